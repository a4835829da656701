//! The ELF conventions of the RISC-V psABI.

use lowr_output::{Attributes, Cfi, Differences, LinkerAlignment, Machine, Unwinding};
use object::elf::*;

use crate::Abi;
use crate::features::Features;
use crate::registers::{RA, SP};

const R_RISCV_PLT32: u32 = 59;
const NOP: u32 = 0x13;
const TWO_SHORT_NOPS: u32 = 0x0001_0001;

pub static DIFFERENCES: Differences = Differences {
    in_bytes: [
        [R_RISCV_ADD8, R_RISCV_SUB8],
        [R_RISCV_ADD16, R_RISCV_SUB16],
        [R_RISCV_ADD32, R_RISCV_SUB32],
        [R_RISCV_ADD64, R_RISCV_SUB64],
    ],
    in_advances: [
        [R_RISCV_SET6, R_RISCV_SUB6],
        [R_RISCV_SET8, R_RISCV_SUB8],
        [R_RISCV_SET16, R_RISCV_SUB16],
        [R_RISCV_SET32, R_RISCV_SUB32],
    ],
};

pub fn linker_alignment(features: Features) -> Option<LinkerAlignment> {
    let least_log2 = if features.contains(Features::ZCA) { 1 } else { 2 };
    features.contains(Features::RELAX).then_some(LinkerAlignment { r_type: R_RISCV_ALIGN, least_log2 })
}

/// `features` are those that any code of the module has.
pub fn machine(features: Features, abi: Abi) -> Machine {
    let flag = |feature: Features, flag: u32| if features.contains(feature) { flag } else { 0 };
    let float_abi =
        [EF_RISCV_FLOAT_ABI_SOFT, EF_RISCV_FLOAT_ABI_SINGLE, EF_RISCV_FLOAT_ABI_DOUBLE][abi.flen as usize / 32];
    Machine {
        e_machine: EM_RISCV,
        e_flags: float_abi
            | if abi.is_embedded { EF_RISCV_RVE } else { 0 }
            | flag(Features::ZCA, EF_RISCV_RVC)
            | flag(Features::ZTSO, EF_RISCV_TSO),
        os_abi: ELFOSABI_NONE,
        abi_version: 0,
        is_64: abi.xlen == 64,
        absolute: [None, None, Some(R_RISCV_32), Some(R_RISCV_64)],
        relative: [None, None, Some(R_RISCV_32_PCREL), None],
        plt_relative: (R_RISCV_PLT32, "%pltpcrel"),
        is_distance: |_| false,
        uses_only_address: |_| false,
        padding: if features.contains(Features::ZCA) { TWO_SHORT_NOPS } else { NOP },
        unplaced_spaces: &[],
        has_addends: true,
        linking: None,
        differences: Some(&DIFFERENCES),
        linker_alignment: linker_alignment(features),
        attributes: Some(attributes(features, abi.stack_align() as u8)),
        unwinding: Unwinding {
            section_type: SHT_PROGBITS,
            code_alignment: 1,
            data_alignment: -4,
            return_address: RA.0.into(),
            initial: &[Cfi::DefCfa { register: SP.0 as u16, offset: 0 }],
        },
    }
}

fn attributes(features: Features, stack_align: u8) -> Attributes {
    const STACK_ALIGN: u8 = 4;
    const ARCH: u8 = 5;
    let (isa, size) =
        (features.isa_string(), |bytes: &[u8], extra: usize| ((bytes.len() + extra) as u32).to_le_bytes());
    let tags = [&[STACK_ALIGN, stack_align, ARCH], isa.as_bytes(), &[0]].concat();
    let vendor = [b"riscv\0\x01", &size(&tags, 5)[..], &tags].concat();
    Attributes {
        section: ".riscv.attributes",
        section_type: SHT_RISCV_ATTRIBUTES,
        bytes: [b"A", &size(&vendor, 4)[..], &vendor].concat(),
        directives: format!(
            "\t.attribute\t{STACK_ALIGN}, {stack_align}\n\t.attribute\t{ARCH}, \"{isa}\"\n{}\n",
            linking(features)
        ),
    }
}

fn linking(features: Features) -> String {
    let [relax, pic] = [Features::RELAX, Features::PIC].map(|option| if features.contains(option) { "" } else { "no" });
    format!("\t.option\t{relax}relax\n\t.option\t{pic}pic")
}

/// The directives that make an assembler use just these features.
pub fn options(features: Features) -> String {
    format!("\t.option\tarch, {}\n{}", features.isa_string(), linking(features))
}
