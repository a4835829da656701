//! The ELF conventions of the x86-64 System V ABI.

use lowr_output::{Cfi, Machine, Unwinding};
use object::elf::*;

const STACK_POINTER: u16 = 7;
const RETURN_ADDRESS: u16 = 16;

pub static MACHINE: Machine = Machine {
    e_machine: EM_X86_64,
    e_flags: 0,
    os_abi: ELFOSABI_NONE,
    abi_version: 0,
    is_64: true,
    absolute: [Some(R_X86_64_8), Some(R_X86_64_16), Some(R_X86_64_32), Some(R_X86_64_64)],
    relative: [Some(R_X86_64_PC8), Some(R_X86_64_PC16), Some(R_X86_64_PC32), Some(R_X86_64_PC64)],
    plt_relative: (R_X86_64_PLT32, "@PLT"),
    is_distance: |r_type| matches!(r_type, R_X86_64_PC32 | R_X86_64_PLT32),
    uses_only_address: |r_type| {
        matches!(r_type, R_X86_64_64 | R_X86_64_32 | R_X86_64_32S | R_X86_64_PC32 | R_X86_64_PC64 | R_X86_64_PLT32)
    },
    // int3
    padding: 0xcccc_cccc,
    unplaced_spaces: &[],
    has_addends: true,
    linking: None,
    differences: None,
    linker_alignment: None,
    attributes: None,
    unwinding: Unwinding {
        section_type: SHT_X86_64_UNWIND,
        code_alignment: 1,
        data_alignment: -8,
        return_address: RETURN_ADDRESS,
        initial: &[
            Cfi::DefCfa { register: STACK_POINTER, offset: 8 },
            Cfi::Offset { register: RETURN_ADDRESS, offset: -8 },
        ],
    },
};
