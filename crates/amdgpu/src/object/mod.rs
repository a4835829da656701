//! What an object holds beside the code: descriptors, metadata and the header's flags.

use lowr_output::{Attributes, Machine, Unwinding};

use crate::features::Setting;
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
    let generic_version = u32::from(is_hsa && chip.has(crate::features::Features::REQUIRES_COV6));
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
        absolute: [None, None, Some(ABS32), Some(ABS64)],
        relative: [None, None, Some(REL32), Some(REL64)],
        plt_relative: (REL32, ""),
        is_distance: |r_type| r_type == REL32,
        uses_only_address: |r_type| !matches!(r_type, GOTPCREL..=GOTPCREL32_HI),
        padding: S_NOP,
        unplaced_spaces: &[crate::abi::space::REGION, crate::abi::space::LOCAL],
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
