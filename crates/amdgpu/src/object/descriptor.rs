//! The words that tell the hardware how to start an entry function.

use super::Placed;
use crate::Os;
use crate::abi::{Inputs, special_sgprs};
use crate::features::{Features, Generation};

/// The indices of the dwords of a kernel descriptor.
const RSRC3: usize = 11;
pub const RSRC1: usize = 12;
pub const RSRC2: usize = 13;
pub const PROPERTIES: usize = 14;

/// The name of a directive after `.amdhsa_`, and the dword and the lowest bit of its value.
struct Field(&'static str, usize, u32, u32);

impl Placed<'_> {
    fn uses_flat_scratch(&self) -> bool {
        self.own.interface.inputs.contains(Inputs::FLAT_SCRATCH)
    }

    /// With those that have names of their own.
    pub fn all_sgprs(&self) -> u32 {
        self.total.sgprs + special_sgprs(&self.own.subtarget, self.total.uses_vcc, self.uses_flat_scratch())
    }

    /// The VGPRs that a wave gets, with the AGPRs where they share a file.
    pub fn all_vgprs(&self) -> u32 {
        match self.chip().has(Features::GFX90A) && self.total.agprs != 0 {
            true => self.first_agpr() + self.total.agprs,
            false => self.total.vgprs.max(self.total.agprs),
        }
    }

    fn first_agpr(&self) -> u32 {
        self.total.vgprs.max(1).next_multiple_of(4)
    }

    /// The low ten bits of the first resource word.
    pub fn register_blocks(&self) -> u32 {
        let chip = self.chip();
        let blocks = |count: u32, unit| count.max(1).div_ceil(unit) - 1;
        let sgprs = match chip.sgpr_pool() {
            None => 0,
            Some(_) if chip.has(Features::SGPR_INIT_BUG) => chip.addressable_sgprs(),
            Some(_) => self.all_sgprs(),
        };
        blocks(self.all_vgprs(), chip.vgpr_encoding_granule()) | blocks(sgprs, 8) << 6
    }

    /// Those that the processor has.
    fn fields(&self) -> impl Iterator<Item = Field> {
        let (subtarget, interface, chip) = (&self.own.subtarget, &self.own.interface, self.chip());
        let (mode, segment) = (subtarget.mode, &interface.segment);
        let input = |input| u32::from(interface.inputs.contains(input));
        let [is_recent, has_modes] = [chip.generation >= Generation::Gfx10, chip.generation < Generation::Gfx12];
        let [is_architected, preloads, splits] =
            [Features::ARCHITECTED_FLAT_SCRATCH, Features::KERNARG_PRELOAD, Features::GFX90A]
                .map(|each| chip.has(each));
        let stack = u32::from(self.total.uses_stack());
        [
            (true, Field("group_segment_fixed_size", 0, 0, interface.lds_bytes)),
            (true, Field("private_segment_fixed_size", 1, 0, self.total.stack_bytes)),
            (true, Field("kernarg_size", 2, 0, segment.bytes)),
            (true, Field("user_sgpr_count", RSRC2, 1, interface.user_sgprs.into())),
            (
                !is_architected,
                Field("user_sgpr_private_segment_buffer", PROPERTIES, 0, interface.has_scratch_resource.into()),
            ),
            (true, Field("user_sgpr_dispatch_ptr", PROPERTIES, 1, input(Inputs::DISPATCH))),
            (true, Field("user_sgpr_queue_ptr", PROPERTIES, 2, input(Inputs::QUEUE))),
            (true, Field("user_sgpr_kernarg_segment_ptr", PROPERTIES, 3, input(Inputs::ARGUMENTS))),
            (true, Field("user_sgpr_dispatch_id", PROPERTIES, 4, input(Inputs::DISPATCH_ID))),
            (!is_architected, Field("user_sgpr_flat_scratch_init", PROPERTIES, 5, input(Inputs::FLAT_SCRATCH))),
            (preloads, Field("user_sgpr_kernarg_preload_length", PROPERTIES, 16, segment.preloaded_dwords.into())),
            (is_recent, Field("wavefront_size32", PROPERTIES, 10, (!chip.is_wave64()).into())),
            (
                subtarget.object_version >= 5,
                Field("uses_dynamic_stack", PROPERTIES, 11, self.total.has_dynamic_stack.into()),
            ),
            (is_architected, Field("enable_private_segment", RSRC2, 0, stack)),
            (!is_architected, Field("system_sgpr_private_segment_wavefront_offset", RSRC2, 0, stack)),
            (true, Field("system_sgpr_workgroup_id_x", RSRC2, 7, input(Inputs::GROUP_X))),
            (true, Field("system_sgpr_workgroup_id_y", RSRC2, 8, input(Inputs::GROUP_Y))),
            (true, Field("system_sgpr_workgroup_id_z", RSRC2, 9, input(Inputs::GROUP_Z))),
            (true, Field("system_vgpr_workitem_id", RSRC2, 11, input(Inputs::ITEM_Y) + input(Inputs::ITEM_Z))),
            (true, Field("float_denorm_mode_32", RSRC1, 16, mode.f32_denormals.field())),
            (true, Field("float_denorm_mode_16_64", RSRC1, 18, mode.f64_denormals.field())),
            (has_modes, Field("dx10_clamp", RSRC1, 21, mode.dx10_clamp.into())),
            (has_modes, Field("ieee_mode", RSRC1, 23, mode.ieee.into())),
            (splits, Field("tg_split", RSRC3, 16, chip.has(Features::TGSPLIT).into())),
            (is_recent, Field("workgroup_processor_mode", RSRC1, 29, (!chip.has(Features::CUMODE)).into())),
            (is_recent, Field("memory_ordered", RSRC1, 30, 1)),
            (is_recent, Field("forward_progress", RSRC1, 31, 1)),
        ]
        .into_iter()
        .filter_map(|(exists, field)| exists.then_some(field))
    }

    /// LDS in the units of the second resource word.
    pub fn lds_blocks(&self) -> u32 {
        let unit = match self.chip().generation {
            Generation::Gfx6 => 256,
            _ if self.chip().has(Features::GFX950) => 1280,
            _ => 512,
        };
        self.own.interface.lds_bytes.div_ceil(unit)
    }

    /// The descriptor, without the distance to the code.
    pub fn descriptor(&self) -> [u32; 16] {
        let mut words = [0; 16];
        self.fields().for_each(|Field(_, word, shift, value)| words[word] |= value << shift);
        words[RSRC1] |= self.register_blocks();
        if self.chip().has(Features::GFX90A) {
            words[RSRC3] |= self.first_agpr() / 4 - 1;
        }
        // With amdhsa, the command processor fills these in.
        if self.own.subtarget.os != Os::Hsa {
            words[RSRC2] |= u32::from(self.chip().has(Features::TRAP_HANDLER)) << 6 | self.lds_blocks() << 15;
        }
        words
    }

    /// The directives from which an assembler builds the descriptor.
    pub fn directives(&self) -> impl Iterator<Item = (&'static str, u32)> {
        let chip = self.chip();
        let names_flat_scratch = chip.generation >= Generation::Gfx7 && !chip.has(Features::ARCHITECTED_FLAT_SCRATCH);
        let counts = [
            ("next_free_vgpr", Some(self.all_vgprs().max(1))),
            ("next_free_sgpr", Some(self.total.sgprs)),
            ("accum_offset", chip.has(Features::GFX90A).then(|| self.first_agpr())),
            ("reserve_vcc", Some(self.total.uses_vcc.into())),
            ("reserve_flat_scratch", names_flat_scratch.then(|| self.uses_flat_scratch().into())),
        ];
        let counts = counts.into_iter().filter_map(|(name, count)| Some((name, count?)));
        self.fields().map(|Field(name, _, _, value)| (name, value)).chain(counts)
    }
}
