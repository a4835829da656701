//! What the graphics drivers read: PAL's metadata, and the register settings and kernel headers of the others.

use std::collections::BTreeMap;

use lowr_ir::Convention;

use super::descriptor::{PROPERTIES, RSRC1, RSRC2};
use super::document::{Map, Node};
use super::{Appendix, Placed};
use crate::features::{Features, Generation};

// The addresses of registers, in bytes.
const COMPUTE_RSRC1: u32 = 0xb848;
const COMPUTE_SCRATCH_SIZE: u32 = 0xb860;
const DISPATCH_INITIATOR: u32 = 0xb800;
const GRAPHICS_SCRATCH_SIZE: u32 = 0x286e8;
const PIXEL_INPUTS_ENABLED: u32 = 0x286cc;
const PIXEL_INPUTS_PLACED: u32 = 0x286d0;
const PIXEL_CONTROL: u32 = 0x286d8;
const STAGES_ENABLED: u32 = 0x28b54;
// These two are no registers.
const SPILLED_SGPRS: u32 = 4;
const SPILLED_VGPRS: u32 = 8;

/// A stage of the hardware's pipeline.
struct Stage {
    name: &'static str,
    /// The second resource word follows it.
    first_resource_word: u32,
    /// From gfx10: the bits of that word for ordered memory and for work-group processors.
    modes: [u32; 2],
    /// The register and the bit that ask for waves of 32.
    narrow_waves: Option<(u32, u32)>,
}

fn stage(convention: Convention) -> Stage {
    let (name, first_resource_word, modes, narrow_waves) = match convention {
        Convention::AMDGPU_PS => ("ps", 0xb028, [1 << 25, 0], Some((PIXEL_CONTROL, 15))),
        Convention::AMDGPU_VS => ("vs", 0xb128, [1 << 27, 0], Some((STAGES_ENABLED, 23))),
        Convention::AMDGPU_GS => ("gs", 0xb228, [1 << 25, 1 << 27], Some((STAGES_ENABLED, 22))),
        Convention::AMDGPU_ES => ("es", 0xb328, [0, 0], None),
        Convention::AMDGPU_HS => ("hs", 0xb428, [1 << 24, 1 << 26], Some((STAGES_ENABLED, 21))),
        Convention::AMDGPU_LS => ("ls", 0xb528, [0, 0], None),
        Convention::AMDGPU_CS => ("cs", COMPUTE_RSRC1, [0, 0], Some((DISPATCH_INITIATOR, 15))),
        _ => ("cs", COMPUTE_RSRC1, [0, 0], None),
    };
    Stage { name, first_resource_word, modes, narrow_waves }
}

impl Placed<'_> {
    fn is_compute(&self) -> bool {
        let convention = self.own.interface.convention;
        convention != Convention::AMDGPU_GFX && stage(convention).first_resource_word == COMPUTE_RSRC1
    }

    /// What a pixel shader adds to its second resource word, and its two masks of inputs.
    fn pixel_settings(&self) -> Vec<(u32, u32)> {
        let (convention, [placed, enabled]) = (self.own.interface.convention, self.own.interface.pixel_inputs);
        if convention != Convention::AMDGPU_PS {
            return Vec::new();
        }
        let extra_lds = self.lds_blocks().div_ceil(if self.chip().generation >= Generation::Gfx11 { 2 } else { 1 });
        let second = stage(convention).first_resource_word + 4;
        vec![(second, extra_lds << 8), (PIXEL_INPUTS_ENABLED, enabled), (PIXEL_INPUTS_PLACED, placed)]
    }
}

/// The section `.AMDGPU.config`, with pairs of a register and its value for each function in turn.
pub fn configure(appendix: &mut Appendix, functions: &[Placed]) {
    let mut settings = Vec::new();
    for function in functions {
        let (chip, total, convention) = (function.chip(), &function.total, function.own.interface.convention);
        let unit = if chip.generation >= Generation::Gfx11 { 256 } else { 1024 };
        let scratch = ((u64::from(total.stack_bytes) * u64::from(chip.wave_size())).div_ceil(unit) << 12) as u32;
        let (first, words) = (stage(convention).first_resource_word, function.descriptor());
        if function.is_compute() {
            settings.extend([(first, words[RSRC1]), (first + 4, words[RSRC2]), (COMPUTE_SCRATCH_SIZE, scratch)]);
        } else {
            settings.extend([(first, function.register_blocks()), (GRAPHICS_SCRATCH_SIZE, scratch)]);
        }
        settings.extend(function.pixel_settings());
        settings.extend([(SPILLED_SGPRS, total.spilled_sgprs), (SPILLED_VGPRS, total.spilled_vgprs)]);
    }
    let words: Vec<u32> = settings.into_iter().flat_map(<[u32; 2]>::from).collect();
    appendix.words(".AMDGPU.config", &words);
}

/// The `amd_kernel_code_t` with which mesa3d's kernels start.
pub fn kernel_header(kernel: &Placed) -> [u32; 64] {
    const WIDE_POINTERS: u32 = 1 << 19;
    /// The stack is swizzled in dwords.
    const ELEMENT_SIZE: u32 = 1 << 17;
    let (chip, segment, descriptor) = (kernel.chip(), &kernel.own.interface.segment, kernel.descriptor());
    let [major, minor, stepping] = chip.version().map(u32::from);
    let may_replay = chip.has(Features::XNACK_SUPPORT | Features::XNACK);
    let extras = u32::from(kernel.total.has_dynamic_stack) << 20 | u32::from(may_replay) << 22;
    let mut words = [0; 64];
    words[..5].copy_from_slice(&[1, 2, 1 | major << 16, minor | stepping << 16, 256]);
    words[12..14].copy_from_slice(&descriptor[RSRC1..=RSRC2]);
    words[14] = descriptor[PROPERTIES] & 0x7ff | ELEMENT_SIZE | WIDE_POINTERS | extras;
    (words[15], words[16], words[18]) = (kernel.total.stack_bytes, kernel.own.interface.lds_bytes, segment.bytes);
    words[21] = kernel.all_sgprs() | kernel.all_vgprs() << 16;
    words[25] = segment.align.max(16).ilog2() | 4 << 8 | 4 << 16 | chip.wave_size().ilog2() << 24;
    words[26] = u32::MAX;
    words
}

pub fn describe_for_pal(appendix: &mut Appendix, functions: &[Placed]) {
    let (mut stages, mut called, mut registers) = (Map::default(), Map::default(), BTreeMap::new());
    for function in functions {
        let (chip, total, interface) = (function.chip(), &function.total, &function.own.interface);
        let counts = Map::default().with(".sgpr_count", function.all_sgprs()).with(".vgpr_count", function.all_vgprs());
        if interface.convention == Convention::AMDGPU_GFX {
            let sizes = counts.with(".backend_stack_size", total.stack_bytes).with(".lds_size", interface.lds_bytes);
            called = called.with(function.name, sizes.with(".stack_frame_size_in_bytes", total.stack_bytes));
            continue;
        }
        if !interface.convention.is_entry() {
            continue;
        }
        let Stage { name, first_resource_word: first, modes: [ordered, paired], narrow_waves } =
            stage(interface.convention);
        let entry = counts
            .with_some(".agpr_count", chip.has(Features::MAI).then_some(total.agprs))
            .with(".entry_point", &*format!("_amdgpu_{name}_main"))
            .with(".entry_point_symbol", function.name)
            .with(".scratch_memory_size", total.stack_bytes.next_multiple_of(16));
        stages = stages.with(&*format!(".{name}"), entry);
        let mut words = function.descriptor();
        if !function.is_compute() {
            let bit = |index: u32| words[RSRC1] >> index & 1;
            words[RSRC1] = words[RSRC1] & 0xff_ffff | (bit(30) * ordered) | (bit(29) * paired);
            words[RSRC2] &= 1;
        }
        let narrow = narrow_waves.filter(|_| !chip.is_wave64()).map(|(register, bit)| (register, 1 << bit));
        let settings = [(first, words[RSRC1]), (first + 4, words[RSRC2])].into_iter().chain(narrow);
        for (register, value) in settings.chain(function.pixel_settings()) {
            *registers.entry(register / 4).or_insert(0u32) |= value;
        }
    }
    let registers = registers.into_iter().fold(Map::default(), |all, (register, value)| all.with(register, value));
    let pipeline = Map::default()
        .with_some(".hardware_stages", stages.unless_empty())
        .with(".registers", registers)
        .with_some(".shader_functions", called.unless_empty());
    let metadata = Map::default().with("amdpal.pipelines", vec![Node::from(pipeline)]);
    appendix.note("amdgpu_pal_metadata", b"", metadata.into());
}
