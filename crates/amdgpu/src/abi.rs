//! What a function agrees on with the hardware, its callers and its callees.
//!
//! `prepare` applies the calling conventions. After it, every entry parameter, result and argument of a call has a
//! register, which `AbiParam::fixed_register` gives, numbered as in `isa::reg`. Each fills one register, in its low bits
//! if it is narrower, or is an i64 in two SGPRs. None is an i1. For an entry parameter:
//!
//! - an SGPR or a VGPR holds the value on entry, and is then free for the allocator;
//! - a number from `reg::SGPRS` to 255 is a read-only source, such as ttmp9 or `reg::SHARED_BASE`, which is copied to an
//!   SGPR if the parameter is used;
//! - outside entry functions, `STACK_POINTER` stands for the address of the arguments on the stack, which are the first
//!   `Interface::incoming_bytes` of the frame;
//! - `AbiParam::leading_zeros` tells how many of its highest bits are zero.
//!
//! A call's arguments on the stack are plain stores at offsets from an `Op::StackSave`. It keeps `CallFlags::TAIL` only
//! if a return of its results follows. The registers that only a prologue reads are no parameters: [`Interface`] names
//! them.

use lowr_ir::{Attributes, Convention, GlobalId};

use crate::Subtarget;
use crate::features::{Features, Generation};

/// The address spaces.
pub mod space {
    pub const FLAT: u32 = 0;
    pub const GLOBAL: u32 = 1;
    /// GDS.
    pub const REGION: u32 = 2;
    /// LDS.
    pub const LOCAL: u32 = 3;
    pub const CONSTANT: u32 = 4;
    /// Scratch.
    pub const PRIVATE: u32 = 5;
    /// `prepare` turns accesses to this into ones to `CONSTANT`.
    pub const CONSTANT_32_BIT: u32 = 6;
    pub const BUFFER_POINTER: u32 = 7;
    pub const BUFFER_RESOURCE: u32 = 8;
    pub const STRIDED_BUFFER_POINTER: u32 = 9;
}

pub const DATA_LAYOUT: &str = "e-m:e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p7:160:256:256:32-\
    p8:128:128:128:48-p9:192:256:256:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-\
    v1024:1024-v2048:2048-n32:64-S32-A5-G1-ni:7:8:9";

/// The first of the four SGPRs that describe the stack's buffer in a function that is called.
pub const SCRATCH_RESOURCE: u16 = 0;
pub const RETURN_ADDRESS: u16 = 30;
pub const STACK_POINTER: u16 = 32;
pub const FRAME_POINTER: u16 = 33;
pub const BASE_POINTER: u16 = 34;

bitflags::bitflags! {
    /// What a function may need beyond its arguments.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Inputs: u16 {
        const DISPATCH = 1;
        const QUEUE = 1 << 1;
        const IMPLICIT_ARGUMENTS = 1 << 2;
        const DISPATCH_ID = 1 << 3;
        const GROUP_X = 1 << 4;
        const GROUP_Y = 1 << 5;
        const GROUP_Z = 1 << 6;
        const KERNEL_ID = 1 << 7;
        const ITEM_X = 1 << 8;
        const ITEM_Y = 1 << 9;
        const ITEM_Z = 1 << 10;
        /// Flat instructions may reach the stack.
        const FLAT_SCRATCH = 1 << 11;
        /// Only a kernel has this one.
        const ARGUMENTS = 1 << 12;
    }
}

impl Inputs {
    pub const GROUPS: [Self; 3] = [Self::GROUP_X, Self::GROUP_Y, Self::GROUP_Z];
    pub const ITEMS: [Self; 3] = [Self::ITEM_X, Self::ITEM_Y, Self::ITEM_Z];

    /// Those that the attributes of a callee do not rule out.
    pub fn allowed_by(attributes: &Attributes) -> Self {
        const NAMES: &str = "dispatch-ptr queue-ptr implicitarg-ptr dispatch-id workgroup-id-x workgroup-id-y \
            workgroup-id-z lds-kernel-id workitem-id-x workitem-id-y workitem-id-z flat-scratch-init";
        let denied = attributes.strings.iter().filter_map(|(key, _)| key.strip_prefix("amdgpu-no-"));
        let denied = denied.filter_map(|name| NAMES.split(' ').position(|known| known == name));
        denied.fold(Self::all() - Self::ARGUMENTS, |all, bit| all - Self::from_bits_retain(1 << bit))
    }
}

/// The segment that holds a kernel's arguments.
#[derive(Clone, Debug, Default)]
pub struct Segment {
    /// The offset of each stated argument.
    pub offsets: Vec<u32>,
    pub implicit_offset: u32,
    pub implicit_bytes: u32,
    pub bytes: u32,
    pub align: u32,
    /// The first SGPR that holds a dword of the segment on entry, and how many do.
    pub first_preloaded: u16,
    pub preloaded_dwords: u16,
}

/// What `prepare` has decided about a function.
#[derive(Clone, Debug, Default)]
pub struct Interface {
    pub convention: Convention,
    /// Those that an entry function has enabled.
    pub inputs: Inputs,
    pub user_sgprs: u16,
    /// How many registers of each kind are set when an entry function starts, without `wave_offset`.
    pub entry_sgprs: u16,
    pub entry_vgprs: u16,
    /// Whether the buffer resource of the stack arrives in `SCRATCH_RESOURCE`.
    pub has_scratch_resource: bool,
    /// The SGPRs in which an entry function finds the base of flat scratch, its wave's offset, and its arguments.
    pub flat_scratch_init: Option<u16>,
    pub wave_offset: Option<u16>,
    pub segment_pointer: Option<u16>,
    pub segment: Segment,
    /// The high half of the address of PAL's table, if it is not that of the code.
    pub table_high: Option<u32>,
    /// For a pixel shader: the inputs that have registers, and those that the hardware must fill.
    pub pixel_inputs: [u32; 2],
    /// The bytes of its own arguments on the stack, and the most that one of its calls puts there.
    pub incoming_bytes: u32,
    pub outgoing_bytes: u32,
    pub lds_bytes: u32,
    pub has_dynamic_lds: bool,
    pub callees: Vec<GlobalId>,
    pub has_indirect_calls: bool,
    /// The most work-items in a group.
    pub group_size: u32,
    pub budget: Budget,
}

impl Interface {
    /// Whether the hardware runs the shader in one wave with the stage before it, and so has taken s0 to s7.
    pub fn is_merged_stage(&self, subtarget: &Subtarget) -> bool {
        let can_merge = matches!(self.convention, Convention::AMDGPU_HS | Convention::AMDGPU_GS);
        can_merge && subtarget.chip.generation >= Generation::Gfx9
    }
}

/// The number, decimal or hexadecimal, that is the value of an attribute.
pub fn number(attributes: &Attributes, name: &str) -> Option<u32> {
    let text = attributes.get(name)?;
    text.strip_prefix("0x").map_or(text.parse(), |digits| u32::from_str_radix(digits, 16)).ok()
}

/// The registers that a function may use.
#[derive(Clone, Copy, Debug, Default)]
pub struct Budget {
    /// From s0. vcc, flat_scratch and xnack_mask come on top.
    pub sgprs: u32,
    /// On gfx90a and later this counts the AGPRs too, and may exceed 256.
    pub vgprs: u32,
    /// The most waves on a SIMD that are worth saving registers for.
    pub waves: u32,
}

/// The numbers of an attribute such as `"1,256"`. One that is missing or zero is `None`.
pub fn number_pair(attributes: &Attributes, name: &str) -> [Option<u32>; 2] {
    let mut fields = attributes.get(name).unwrap_or_default().split(',');
    [(); 2].map(|()| fields.next()?.trim().parse().ok().filter(|&number| number != 0))
}

/// The most work-items that a group of the function has.
pub fn group_size(subtarget: &Subtarget, attributes: &Attributes) -> u32 {
    let is_one_wave = attributes.convention.is_shader() && attributes.convention != Convention::AMDGPU_CS;
    match number_pair(attributes, "amdgpu-flat-work-group-size") {
        [Some(least), Some(most)] if least <= most && most <= 1024 => most,
        _ if is_one_wave => subtarget.chip.wave_size(),
        _ => 1024,
    }
}

impl Budget {
    /// All the waves of a group of `group_size` work-items must fit one compute unit.
    pub fn new(subtarget: &Subtarget, attributes: &Attributes, group_size: u32, lds_bytes: u32) -> Self {
        let chip = &subtarget.chip;
        let is_recent = chip.generation >= Generation::Gfx10;
        let simds = if is_recent && chip.has(Features::CUMODE) { 2 } else { 4 };
        let waves_in_group = group_size.div_ceil(chip.wave_size());
        let implied = waves_in_group.div_ceil(simds);
        let [least, most] = number_pair(attributes, "amdgpu-waves-per-eu");
        let least = least.filter(|&least| least <= chip.max_waves()).unwrap_or(1).max(implied);
        let unit_lds = chip.lds_bytes() << u32::from(is_recent && !chip.has(Features::CUMODE));
        let by_lds = (unit_lds / lds_bytes.max(1) * waves_in_group).div_ceil(simds);
        let waves = most.unwrap_or(u32::MAX).min(chip.max_waves()).min(by_lds).max(least);

        let is_unified = chip.has(Features::GFX90A);
        let stated = |name| number_pair(attributes, name)[0];
        let vgprs = chip.total_vgprs() / least / chip.vgpr_granule() * chip.vgpr_granule();
        let stated_vgprs = stated("amdgpu-num-vgpr").map(|count| count.min(256) << u32::from(is_unified));
        let vgprs = vgprs.min(256 << u32::from(is_unified)).min(stated_vgprs.unwrap_or(u32::MAX));

        let special = special_sgprs(subtarget, true, true);
        let trap = if chip.has(Features::TRAP_HANDLER) { 16 } else { 0 };
        let pooled = chip.sgpr_pool().map_or(u32::MAX, |(pool, unit)| (pool / least - trap) / unit * unit);
        let limit = if chip.generation < Generation::Gfx8 || chip.has(Features::SGPR_INIT_BUG) { 0 } else { special };
        let stated_sgprs = stated("amdgpu-num-sgpr").filter(|&count| count > special);
        let sgprs = pooled.min(chip.addressable_sgprs() + limit).min(stated_sgprs.unwrap_or(u32::MAX)) - special;
        Self { sgprs, vgprs, waves }
    }
}

/// How many SGPRs a wave needs for vcc, flat_scratch and xnack_mask.
pub fn special_sgprs(subtarget: &Subtarget, uses_vcc: bool, uses_flat_scratch: bool) -> u32 {
    let chip = &subtarget.chip;
    match chip.generation {
        // No directive keeps an assembler from counting flat_scratch in a descriptor for gfx6.
        Generation::Gfx6 if subtarget.os == crate::Os::Hsa => 4,
        Generation::Gfx7 if uses_flat_scratch => 4,
        Generation::Gfx8 | Generation::Gfx9 if uses_flat_scratch || chip.has(Features::ARCHITECTED_FLAT_SCRATCH) => 6,
        Generation::Gfx8 | Generation::Gfx9 if chip.has(Features::XNACK_SUPPORT | Features::XNACK) => 4,
        _ => 2 * u32::from(uses_vcc),
    }
}

/// What the code of one function uses, without its callees.
#[derive(Clone, Copy, Debug, Default)]
pub struct Resources {
    /// One more than the highest number of each kind.
    pub sgprs: u32,
    pub vgprs: u32,
    pub agprs: u32,
    pub uses_vcc: bool,
    /// For each lane.
    pub stack_bytes: u32,
    pub has_dynamic_stack: bool,
    pub spilled_sgprs: u32,
    pub spilled_vgprs: u32,
}

impl Resources {
    pub fn uses_stack(&self) -> bool {
        self.stack_bytes != 0 || self.has_dynamic_stack
    }
}
