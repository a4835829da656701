//! What an object holds beside the code: descriptors, metadata and the header's flags.

mod descriptor;
mod document;
mod graphics;
mod hsa;
mod totals;

use lowr_codegen::{Context, Error};
use lowr_ir::{GlobalId, Header};
use lowr_output::{
    Attributes, Code, Declaration, Fixup, Fragment, Linking, Machine, SectionRequest, Symbol, Text, Unwinding,
};

use self::document::Node;
use crate::abi::{Interface, Resources};
use crate::features::{Chip, Features, Generation, Setting};
use crate::{Os, Subtarget};

/// The relocation types.
pub mod relocation {
    pub const ABS32_LO: u32 = 1;
    pub const ABS32_HI: u32 = 2;
    pub const ABS64: u32 = 3;
    pub const REL32: u32 = 4;
    pub const REL64: u32 = 5;
    pub const ABS32: u32 = 6;
    pub const GOTPCREL: u32 = 7;
    pub const GOTPCREL32_LO: u32 = 8;
    pub const GOTPCREL32_HI: u32 = 9;
    pub const REL32_LO: u32 = 10;
    pub const REL32_HI: u32 = 11;
    pub const RELATIVE64: u32 = 13;
}

const EM_AMDGPU: u16 = 224;
const S_NOP: u32 = 0xbf80_0000;

const LINKING: Linking = {
    use relocation::*;
    Linking {
        fixup: |r_type| {
            (!matches!(r_type, ABS32_LO | ABS32_HI | ABS32)).then_some(Fixup {
                is_relative: r_type != ABS64,
                is_through_table: matches!(r_type, GOTPCREL..=GOTPCREL32_HI),
                shift: if matches!(r_type, GOTPCREL32_HI | REL32_HI) { 32 } else { 0 },
                bytes: if matches!(r_type, ABS64 | REL64) { 8 } else { 4 },
            })
        },
        base_relative: RELATIVE64,
        symbolic: ABS64,
    }
};

/// The triple, the processor and its modes, as the runtime compares them.
fn target_id(subtarget: &Subtarget) -> String {
    let chip = &subtarget.chip;
    let mut id = match chip.name() {
        "generic" => "amdgcn-amd-amdhsa--gfx600".into(),
        "generic-hsa" => "amdgcn-amd-amdhsa--gfx700".into(),
        name => format!("amdgcn-amd-amdhsa--{name}"),
    };
    for (name, setting) in [(":sramecc", chip.sramecc()), (":xnack", chip.xnack())] {
        match setting {
            Setting::On => id.extend([name, "+"]),
            Setting::Off => id.extend([name, "-"]),
            Setting::Any | Setting::Unsupported => {}
        }
    }
    id
}

pub fn machine(subtarget: &Subtarget) -> Machine {
    use relocation::*;
    let (chip, is_hsa) = (&subtarget.chip, subtarget.os == Os::Hsa);
    let may_be_on = |setting| u32::from(matches!(setting, Setting::Any | Setting::On));
    let modes = match is_hsa {
        true => chip.xnack() as u32 | (chip.sramecc() as u32) << 2,
        false => may_be_on(chip.xnack()) | may_be_on(chip.sramecc()) << 1,
    };
    let generic_version = u32::from(is_hsa && chip.has(Features::REQUIRES_COV6));
    let directives = || {
        let (id, version) = (target_id(subtarget), subtarget.object_version);
        format!("\t.amdgcn_target \"{id}\"\n\t.amdhsa_code_object_version {version}\n")
    };
    Machine {
        e_machine: EM_AMDGPU,
        e_flags: u32::from(chip.mach) | modes << 8 | generic_version << 24,
        os_abi: [64, 65, 66, 0][subtarget.os as usize],
        abi_version: if is_hsa { subtarget.object_version - 2 } else { 0 },
        is_64: true,
        has_addends: is_hsa,
        absolute: [None, None, Some(ABS32), Some(ABS64)],
        relative: [None, None, Some(REL32), Some(REL64)],
        plt_relative: (REL32, ""),
        is_distance: |r_type| r_type == REL32,
        uses_only_address: |r_type| !matches!(r_type, GOTPCREL..=GOTPCREL32_HI),
        padding: S_NOP,
        unplaced_spaces: &[crate::abi::space::REGION, crate::abi::space::LOCAL],
        linking: Some(&LINKING),
        differences: None,
        linker_alignment: None,
        attributes: is_hsa.then(|| Attributes {
            section: "",
            section_type: 0,
            bytes: Vec::new(),
            directives: directives(),
        }),
        unwinding: Unwinding {
            section_type: 1,
            code_alignment: 4,
            data_alignment: 4,
            return_address: 16,
            initial: &[],
        },
    }
}

/// What is remembered of a function until all are compiled.
pub struct Summary {
    pub function: GlobalId,
    pub subtarget: Subtarget,
    pub interface: Interface,
    pub resources: Resources,
    pub header: Box<Header>,
}

/// A function once its callees are known.
struct Placed<'a> {
    own: &'a Summary,
    name: &'a [u8],
    attributes: &'a lowr_ir::Attributes,
    total: Resources,
}

impl Placed<'_> {
    fn chip(&self) -> &Chip {
        &self.own.subtarget.chip
    }

    fn check_stack(&self) -> Result<(), Error> {
        let for_wave = match self.chip().generation {
            Generation::Gfx12 => 256 * ((1 << 18) - 1),
            Generation::Gfx11 => 256 * ((1 << 15) - 1),
            _ => 1024 * ((1 << 13) - 1),
        };
        let (name, bytes, most) =
            (self.name.escape_ascii(), self.total.stack_bytes, for_wave / self.chip().wave_size());
        if bytes <= most || !self.own.interface.convention.is_entry() {
            return Ok(());
        }
        Err(Error::Invalid(format!("'{name}' needs {bytes} bytes of stack, but a work-item can have only {most}")))
    }
}

/// What follows the functions and variables: fragments of an object, or the end of a listing.
struct Appendix<'a> {
    context: &'a Context<'a>,
    code: Code,
}

fn to_bytes(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

fn to_text(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| format!("\t.long\t{word:#x}\n").into_bytes()).collect()
}

impl Appendix<'_> {
    /// Only a listing has it.
    fn text(&mut self) -> Option<Text<'_>> {
        self.context.options.listing.then(|| Text::new(&mut self.code, self.context.names))
    }

    fn fragment(&mut self, name: &str, flags: &[u8], align_log2: u8, bytes: Vec<u8>) -> &mut Code {
        let mut section = SectionRequest::named(name.as_bytes());
        section.set_flags(flags).expect("the flags are known");
        let code = Code { bytes, align_log2, ..Code::default() };
        &mut self.code.fragments.push_mut(Fragment { section, code, frames: Vec::new() }).code
    }

    /// A section that is not loaded.
    fn words(&mut self, name: &str, words: &[u32]) {
        if let Some(mut text) = self.text() {
            writeln!(text, "\n\t.section\t{name},\"\",@progbits");
            return text.push(to_text(words));
        }
        self.fragment(name, b"", 0, to_bytes(words));
    }

    fn note(&mut self, directive: &str, flags: &[u8], metadata: Node) {
        const OWNER: &[u8; 8] = b"AMDGPU\0\0";
        const METADATA: u32 = 32;
        if let Some(mut text) = self.text() {
            let mut document = String::new();
            metadata.print(&mut document, 0);
            return writeln!(text, "\n\t.{directive}\n---\n{document}\n...\n\t.end_{directive}");
        }
        let mut packed = rmp::encode::ByteBuf::new();
        metadata.pack(&mut packed);
        let packed = packed.into_vec();
        let mut bytes = [&to_bytes(&[7, packed.len() as u32, METADATA])[..], OWNER, &packed].concat();
        bytes.resize(bytes.len().next_multiple_of(4), 0);
        self.fragment(".note", flags, 2, bytes);
    }

    /// The processor fetches some lines beyond the last instruction.
    fn pad_code(&mut self, chip: &Chip) {
        let Some((word, line_log2, count)) = crate::stream::end_padding(chip) else { return };
        if let Some(mut text) = self.text() {
            return writeln!(text, "\n\t.text\n\t.p2align\t{line_log2}\n\t.fill\t{count}, 4, {word:#x}");
        }
        self.fragment(".text", b"ax", line_log2, to_bytes(&vec![word; count as usize]));
    }
}

/// Puts machine code or text before that of a function.
fn prepend(code: &mut Code, bytes: Vec<u8>) {
    let count = bytes.len() as u32;
    code.bytes.splice(..0, bytes);
    for relocation in &mut code.relocations {
        relocation.offset += count;
        if let Symbol::Offset(position) = &mut relocation.symbol {
            *position += count;
        }
    }
}

/// Gives a kernel what its loader expects before the first instruction.
fn add_header(context: &Context, kernel: &Placed, code: &mut Code) -> Result<(), Error> {
    const KERNEL_SYMBOL: u8 = 10;
    let (chip, is_listing) = (kernel.chip(), context.options.listing);
    let mut header = Code::new(code.function);
    if kernel.own.subtarget.os == Os::Mesa && is_listing {
        let mut text = Text::new(&mut header, context.names);
        text.push("\t.amdgpu_hsa_kernel ");
        text.name(code.function);
        text.push([&b"\n"[..], &to_text(&graphics::kernel_header(kernel))].concat());
    } else if kernel.own.subtarget.os == Os::Mesa {
        header.bytes = to_bytes(&graphics::kernel_header(kernel));
        let (name, st_type) = (kernel.name.to_vec(), Some(KERNEL_SYMBOL));
        code.declarations.push(Declaration { name, st_type, ..Declaration::default() });
    }
    for inst in hsa::preload_header(kernel.own) {
        let encoded =
            inst.encode(chip).map_err(|_| Error::Internal(format!("cannot encode {}", inst.describe(chip))))?;
        let line = || format!("\t{}\n", inst.describe(chip)).into_bytes();
        header.bytes.extend(if is_listing { line() } else { to_bytes(encoded.words()) });
    }
    prepend(code, header.bytes);
    Ok(())
}

/// What describes the compiled `functions` to their loader.
pub fn conclude(subtarget: &Subtarget, context: &Context, functions: &mut [Code]) -> Result<Code, Error> {
    let summary = |code: &mut Code| code.summary.0.take()?.downcast::<Summary>().ok();
    let summaries: Vec<_> = functions.iter_mut().map(|code| summary(code).expect("each function has one")).collect();
    let summaries: Vec<&Summary> = summaries.iter().map(|summary| &**summary).collect();
    let totals = totals::totals(context.module, &summaries);
    let placed = summaries.into_iter().zip(totals).map(|(own, total)| Placed {
        own,
        name: context.names.get(own.function),
        attributes: context.module.attributes_of(own.function).expect("it is a function"),
        total,
    });
    let placed: Vec<_> = placed.collect();
    for (function, code) in placed.iter().zip(functions) {
        function.check_stack()?;
        if function.own.interface.convention.is_kernel() {
            add_header(context, function, code)?;
        }
    }
    let mut appendix = Appendix { context, code: Code::default() };
    if matches!(subtarget.os, Os::Hsa | Os::Pal) && !placed.is_empty() {
        appendix.pad_code(&subtarget.chip);
    }
    match subtarget.os {
        Os::Hsa => hsa::describe(&mut appendix, subtarget, &placed),
        Os::Pal => graphics::describe_for_pal(&mut appendix, &placed),
        Os::Mesa | Os::Bare => graphics::configure(&mut appendix, &placed),
    }
    Ok(appendix.code)
}
