//! amdhsa's descriptors and metadata.

use lowr_ir::{Argument, ArgumentFlags, Header, Linkage, Visibility};
use lowr_output::{Declaration, Definition, Relocation, Symbol};

use super::document::{Map, Node};
use super::{Appendix, Placed, relocation, target_id, to_bytes};
use crate::Subtarget;
use crate::abi::{Inputs, space};
use crate::features::{Features, Generation};
use crate::isa::{Arg, Inst, op};

/// Where a descriptor holds its distance to the code.
const ENTRY_OFFSET: u32 = 16;

/// The offset, the size and the kind of each implicit argument, and what follows `amdgpu-no-` to leave it out.
const HIDDEN: &[(u32, u32, &str, &str)] = &[
    (0, 4, "block_count_x", ""),
    (4, 4, "block_count_y", ""),
    (8, 4, "block_count_z", ""),
    (12, 2, "group_size_x", ""),
    (14, 2, "group_size_y", ""),
    (16, 2, "group_size_z", ""),
    (18, 2, "remainder_x", ""),
    (20, 2, "remainder_y", ""),
    (22, 2, "remainder_z", ""),
    (40, 8, "global_offset_x", ""),
    (48, 8, "global_offset_y", ""),
    (56, 8, "global_offset_z", ""),
    (64, 2, "grid_dims", ""),
    (80, 8, "hostcall_buffer", "hostcall-ptr"),
    (88, 8, "multigrid_sync_arg", "multigrid-sync-arg"),
    (96, 8, "heap_v1", "heap-ptr"),
    (104, 8, "default_queue", "default-queue"),
    (112, 8, "completion_action", "completion-action"),
    (120, 4, "dynamic_lds_size", ""),
    (192, 4, "private_base", ""),
    (196, 4, "shared_base", ""),
    (200, 8, "queue_ptr", "queue-ptr"),
];

const HIDDEN_IN_VERSION_4: &[(u32, u32, &str, &str)] = &[
    (0, 8, "global_offset_x", ""),
    (8, 8, "global_offset_y", ""),
    (16, 8, "global_offset_z", ""),
    (24, 8, "hostcall_buffer", "hostcall-ptr"),
    (32, 8, "default_queue", "default-queue"),
    (40, 8, "completion_action", "completion-action"),
    (48, 8, "multigrid_sync_arg", "multigrid-sync-arg"),
];

pub fn describe(appendix: &mut Appendix, subtarget: &Subtarget, functions: &[Placed]) {
    let kernels = || functions.iter().filter(|function| function.own.interface.convention.is_kernel());
    kernels().for_each(|kernel| add_descriptor(appendix, kernel));
    let metadata = Map::default()
        .with("amdhsa.kernels", kernels().map(|kernel| metadata(kernel).into()).collect::<Vec<Node>>())
        .with("amdhsa.target", &*target_id(subtarget))
        .with("amdhsa.version", [1, if subtarget.object_version >= 5 { 2 } else { 1 }]);
    appendix.note("amdgpu_metadata", b"a", metadata.into());
}

fn add_descriptor(appendix: &mut Appendix, kernel: &Placed) {
    let (id, name) = (kernel.own.function, kernel.name);
    if let Some(mut text) = appendix.text() {
        text.push("\n\t.section\t.rodata,\"a\",@progbits\n\t.p2align\t6, 0\n\t.amdhsa_kernel ");
        text.name(id);
        kernel.directives().for_each(|(name, value)| write!(text, "\n\t\t.amdhsa_{name} {value}"));
        return text.push("\n\t.end_amdhsa_kernel\n");
    }
    let global = &appendix.context.module[id];
    let code = appendix.fragment(".rodata", b"a", 6, to_bytes(&kernel.descriptor()));
    let (r_type, symbol) = (relocation::REL64, Symbol::Global(id));
    code.relocations.push(Relocation { offset: ENTRY_OFFSET, r_type, symbol, addend: ENTRY_OFFSET.into() });
    const PROTECTED: u8 = 3;
    code.declarations.push(Declaration {
        name: [name, b".kd"].concat(),
        definition: Definition::At { position: 0, end: Some(64) },
        binding: Some(match global.linkage {
            Linkage::Private | Linkage::Internal => 0,
            Linkage::External => 1,
            _ => 2,
        }),
        visibility: Some([0, 2, PROTECTED][global.visibility as usize]),
        st_type: Some(1),
        size: None,
    });
    // The linker must be able to tell the distance.
    let visibility = (global.visibility == Visibility::Default).then_some(PROTECTED);
    code.declarations.push(Declaration { name: name.to_vec(), visibility, ..Declaration::default() });
}

fn metadata(kernel: &Placed) -> Map {
    let (own, chip, total) = (kernel.own, kernel.chip(), &kernel.total);
    let (interface, header) = (&own.interface, &own.header);
    let stated = (0..header.arguments.len()).map(|index| argument(header, index, interface.segment.offsets[index]));
    let arguments: Vec<Node> = stated.chain(hidden_arguments(kernel)).map(Node::from).collect();
    let is_recent = own.subtarget.object_version >= 5;
    let is_uniform = is_recent && kernel.attributes.get("uniform-work-group-size") == Some("true");
    let has_modes = is_recent && chip.generation >= Generation::Gfx10;
    let kind = [("device-init", "init"), ("device-fini", "fini")];
    Map::default()
        .with_some(".agpr_count", chip.has(Features::MAI).then_some(total.agprs))
        .with(".args", arguments)
        .with(".group_segment_fixed_size", interface.lds_bytes)
        .with(".kernarg_segment_align", interface.segment.align)
        .with(".kernarg_segment_size", interface.segment.bytes)
        .with_some(".kind", kind.into_iter().find_map(|(key, kind)| kernel.attributes.get(key).map(|_| kind)))
        .with(".max_flat_workgroup_size", interface.group_size)
        .with(".name", kernel.name)
        .with(".private_segment_fixed_size", total.stack_bytes)
        .with_some(".reqd_workgroup_size", header.dimensions("reqd_work_group_size"))
        .with(".sgpr_count", kernel.all_sgprs())
        .with(".sgpr_spill_count", total.spilled_sgprs)
        .with(".symbol", &*[kernel.name, b".kd"].concat())
        .with_some(".uniform_work_group_size", is_uniform.then_some(1u32))
        .with_some(".uses_dynamic_stack", is_recent.then_some(total.has_dynamic_stack))
        .with(".vgpr_count", kernel.all_vgprs())
        .with(".vgpr_spill_count", total.spilled_vgprs)
        .with(".wavefront_size", chip.wave_size())
        .with_some(".workgroup_processor_mode", has_modes.then_some(u32::from(!chip.has(Features::CUMODE))))
        .with_some(".workgroup_size_hint", header.dimensions("work_group_size_hint"))
}

fn argument(header: &Header, index: usize, offset: u32) -> Map {
    let Argument { name, flags, size, address_space, pointee_align_log2, .. } = &header.arguments[index];
    let text = |kind| Some(header.text(kind, index)).filter(|text| !text.is_empty());
    let qualifiers = || header.text("kernel_arg_type_qual", index).split(|&byte| byte == b' ');
    let qualified = |word: &str| qualifiers().any(|each| each == word.as_bytes()).then_some(true);
    let address_space = address_space.filter(|_| !flags.contains(ArgumentFlags::BY_REFERENCE));
    let kind = match (header.text("kernel_arg_base_type", index), address_space) {
        _ if qualified("pipe").is_some() => "pipe",
        ([b'i', b'm', b'a', b'g', b'e', b'1'..=b'3', b'd', .., b'_', b't'], _) => "image",
        (b"sampler_t", _) => "sampler",
        (b"queue_t", _) => "queue",
        (_, Some(space::LOCAL)) => "dynamic_shared_pointer",
        (_, Some(_)) => "global_buffer",
        (_, None) => "by_value",
    };
    let spaces = ["generic", "global", "region", "local", "constant", "private"];
    let is_pointer = matches!(kind, "global_buffer" | "dynamic_shared_pointer");
    let uses = [(ArgumentFlags::READ_ONLY, "read_only"), (ArgumentFlags::WRITE_ONLY, "write_only")];
    let actual = uses.into_iter().find(|&(flag, _)| flags.contains(flag | ArgumentFlags::NO_ALIAS));
    Map::default()
        .with_some(".access", text("kernel_arg_access_qual").filter(|&access| access != b"none"))
        .with_some(".actual_access", actual.map(|(_, name)| name))
        .with_some(
            ".address_space",
            address_space.filter(|_| is_pointer).and_then(|at| spaces.get(at as usize).copied()),
        )
        .with_some(".is_const", qualified("const"))
        .with_some(".is_pipe", qualified("pipe"))
        .with_some(".is_restrict", qualified("restrict"))
        .with_some(".is_volatile", qualified("volatile"))
        .with_some(".name", text("kernel_arg_name").or((!name.is_empty()).then_some(name)))
        .with(".offset", offset)
        .with_some(".pointee_align", (address_space == Some(space::LOCAL)).then(|| 1u64 << pointee_align_log2))
        .with(".size", *size)
        .with_some(".type_name", text("kernel_arg_type"))
        .with(".value_kind", kind)
}

fn hidden_arguments(kernel: &Placed) -> impl Iterator<Item = Map> {
    let (interface, subtarget) = (&kernel.own.interface, &kernel.own.subtarget);
    let rows = if subtarget.object_version >= 5 { HIDDEN } else { HIDDEN_IN_VERSION_4 };
    let is_present = move |&&(offset, size, kind, denial): &&(u32, u32, &str, &str)| match kind {
        _ if offset + size > interface.segment.implicit_bytes => false,
        "dynamic_lds_size" => {
            let mut arguments = kernel.own.header.arguments.iter();
            interface.has_dynamic_lds || arguments.any(|argument| argument.address_space == Some(space::LOCAL))
        }
        "private_base" | "shared_base" => subtarget.chip.generation < Generation::Gfx9,
        "queue_ptr" if interface.inputs.contains(Inputs::QUEUE) => true,
        _ => denial.is_empty() || kernel.attributes.get(&format!("amdgpu-no-{denial}")).is_none(),
    };
    rows.iter().filter(is_present).map(|&(offset, size, kind, _)| {
        let (offset, kind) = (interface.segment.implicit_offset + offset, format!("hidden_{kind}"));
        Map::default().with(".offset", offset).with(".size", size).with(".value_kind", &*kind)
    })
}

/// The first 256 bytes of a kernel with preloaded arguments. Firmware that preloads skips them; other firmware runs them.
pub fn preload_header(kernel: &super::Summary) -> Vec<Inst> {
    const DWORDS: u32 = 64;
    const WAIT_FOR_SCALAR_LOADS: u32 = 0xc07f;
    let (segment, pointer) = (&kernel.interface.segment, kernel.interface.segment_pointer);
    let Some(pointer) = pointer.filter(|_| segment.preloaded_dwords != 0) else { return Vec::new() };
    let load = |dword: u16| Inst {
        offset: 4 * i32::from(dword),
        ..Inst::new(op::S_LOAD_B32, &[Arg::Reg(segment.first_preloaded + dword), Arg::Reg(pointer)])
    };
    let mut insts: Vec<_> = (0..segment.preloaded_dwords).map(load).collect();
    insts.push(Inst::new(op::S_WAITCNT, &[Arg::Imm(WAIT_FOR_SCALAR_LOADS)]));
    let rest = DWORDS - 2 * u32::from(segment.preloaded_dwords) - 1;
    insts.extend((0..rest).map(|_| Inst::new(op::S_NOP, &[Arg::Imm(0)])));
    insts
}
