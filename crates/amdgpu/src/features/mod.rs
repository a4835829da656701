//! Processors and their features.

mod names;

use lowr_codegen::feature_set;
use lowr_codegen::features::FeatureSet;

feature_set! {
    /// What differs between processors, apart from their [`Generation`]. `names.rs` pairs these with LLVM's names.
    Features: u128 {
        GFX90A GFX940 GFX950 GFX10_3 BVH
        INSTS_16_BIT PACKED MAD_MIX FMA_MIX MAD_MAC_F32 FAST_FMA_F32 FMAC_F32 PK_FMAC_F16 PACKED_F32 INV_2PI SALU_FLOAT
        DOT1 DOT2 DOT3 DOT4 DOT5 DOT6 DOT7 DOT8 DOT9 DOT10 DOT11 DOT12 DOT13
        MAI FP8_MATRIX FP8_CONVERSION XF32 MINIMUM3_F32 DPP_SRC1_SGPR IMAGE EXTENDED_IMAGE GDS MEMTIME SCALAR_STORES
        ATOMIC_FADD ATOMIC_FADD_RETURN FLAT_ATOMIC_FADD ATOMIC_FADD_F64 ATOMIC_FADD_DENORMALS
        ATOMIC_PK_ADD_F16 ATOMIC_PK_ADD_F16_RETURN FLAT_ATOMIC_PK_ADD DS_ATOMIC_PK_ADD GLOBAL_ATOMIC_PK_ADD_BF16
        BUFFER_ATOMIC_PK_ADD_BF16 ATOMIC_FMIN_F32 ATOMIC_FMIN_F64 FINE_GRAINED_REMOTE_ATOMICS
        ALIGNED_VGPRS MORE_VGPRS PACKED_TID ARCHITECTED_FLAT_SCRATCH ARCHITECTED_SGPRS KERNARG_PRELOAD UNPACKED_D16
        LDS_16_BANKS BACK_OFF_BARRIER AUTO_WAIT_BEFORE_BARRIER TRIG_REDUCED_RANGE REQUIRES_COV6
        UNALIGNED_BUFFER UNALIGNED_DS UNALIGNED_SCRATCH
        // `XNACK` and `SRAMECC` say that the mode may be on, and `_ON` that it was asked for.
        XNACK_SUPPORT XNACK XNACK_ON SRAMECC_SUPPORT SRAMECC SRAMECC_ON
        // Options.
        WAVE32 WAVE64 CUMODE TGSPLIT UNALIGNED_ACCESS_MODE ENABLE_FLAT_SCRATCH FLAT_FOR_GLOBAL ENABLE_DS128
        TRAP_HANDLER PRECISE_MEMORY UNSAFE_DS_OFFSETS
        // Errata.
        SGPR_INIT_BUG USER_SGPR_INIT16_BUG IMAGE_STORE_D16_BUG IMAGE_GATHER4_D16_BUG MFMA_INLINE_LITERAL_BUG
        CVT_FP8_VOP1_BUG NEGATIVE_SCRATCH_OFFSET_BUG NEGATIVE_UNALIGNED_SCRATCH_OFFSET_BUG FLAT_SEGMENT_OFFSET_BUG
        LDS_MISALIGNED_BUG OFFSET_3F_BUG NSA_TO_VMEM_BUG NSA_CLAUSE_BUG VCMPX_PERMLANE_HAZARD VCMPX_EXEC_WAR_HAZARD
        VMEM_TO_SCALAR_WRITE_HAZARD SMEM_TO_VECTOR_WRITE_HAZARD LDS_BRANCH_VMEM_WAR_HAZARD VALU_TRANS_USE_HAZARD
        MAD_INTRA_FORWARD_BUG MSAA_LOAD_DST_SEL_BUG TRAP2_NOP_BUG REQUIRED_EXPORT_PRIORITY POINT_SAMPLE_ACCELERATION
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Generation {
    Gfx6,
    Gfx7,
    Gfx8,
    Gfx9,
    Gfx10,
    Gfx11,
    Gfx12,
}

/// The state of xnack or sramecc, numbered as in an ELF header's flags.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Setting {
    Unsupported,
    Any,
    Off,
    On,
}

/// A processor with its options.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Chip {
    pub features: Features,
    pub generation: Generation,
    /// The `EF_AMDGPU_MACH` part of an ELF header's flags.
    pub mach: u8,
    /// Its column of the instruction table.
    pub(crate) column: u8,
    /// Its line of `Features::CPUS`.
    line: u8,
}

impl Chip {
    /// The processor that `-mcpu` names. The error is for the user.
    pub fn named(name: &str) -> Result<Self, String> {
        let line = Features::CPUS.iter().position(|(names, ..)| names.split(' ').any(|known| known == name));
        let Some((line, features)) = line.zip(Features::of_cpu(name)) else {
            return Err(match name {
                "gfx1250" | "gfx1251" => format!("the processor {name} is not supported: the newest is gfx1201"),
                _ => format!("unknown processor '{name}'"),
            });
        };
        let (_, generation, mach) = names::IDENTITIES[line];
        let column = generation as u8
            + match generation {
                Generation::Gfx9 => {
                    features.intersection(Features::GFX90A | Features::GFX940).bits().count_ones() as u8
                }
                _ => 2 * u8::from(generation > Generation::Gfx9),
            };
        Ok(Self { features, generation, mach, column, line: line as u8 })
    }

    /// Applies a list such as `+xnack,-cumode`, and returns the entries that name no feature.
    pub fn apply<'a>(&mut self, list: &'a str) -> Vec<&'a str> {
        self.features.apply(list)
    }

    /// The name that is no alias, such as `gfx803` for `fiji`.
    pub fn name(&self) -> &'static str {
        let names = Features::CPUS[usize::from(self.line)].0;
        names.split(' ').next().unwrap_or(names)
    }

    /// The major version, the minor one and the stepping.
    pub fn version(&self) -> [u8; 3] {
        let digits = names::IDENTITIES[usize::from(self.line)].0;
        [(digits >> 8) as u8, (digits >> 4 & 15) as u8, (digits & 15) as u8]
    }

    /// Whether it has all of `features`.
    #[inline]
    pub fn has(&self, features: Features) -> bool {
        self.features.contains(features)
    }

    #[inline]
    pub fn is_wave64(&self) -> bool {
        self.generation < Generation::Gfx10 || self.has(Features::WAVE64)
    }

    #[inline]
    pub fn wave_size(&self) -> u32 {
        32 << u32::from(self.is_wave64())
    }

    /// Which of an operand's widths applies.
    #[inline]
    pub(crate) fn width_column(&self) -> usize {
        usize::from(self.is_wave64()) + 2 * usize::from(self.generation == Generation::Gfx12)
    }

    pub fn xnack(&self) -> Setting {
        self.setting([Features::XNACK_SUPPORT, Features::XNACK, Features::XNACK_ON])
    }

    pub fn sramecc(&self) -> Setting {
        self.setting([Features::SRAMECC_SUPPORT, Features::SRAMECC, Features::SRAMECC_ON])
    }

    fn setting(&self, bits: [Features; 3]) -> Setting {
        match bits.map(|bit| self.has(bit)) {
            [false, ..] => Setting::Unsupported,
            [_, false, _] => Setting::Off,
            [_, _, false] => Setting::Any,
            _ => Setting::On,
        }
    }

    /// Whether a D16 load keeps the other half of its register. With ECC it writes the whole.
    pub fn d16_preserves_other_half(&self) -> bool {
        self.generation >= Generation::Gfx9 && !self.has(Features::SRAMECC_SUPPORT | Features::SRAMECC)
    }

    /// The bytes of LDS that one group can address.
    pub fn lds_bytes(&self) -> u32 {
        match self.generation {
            Generation::Gfx6 => 32 << 10,
            _ if self.has(Features::GFX950) => 160 << 10,
            _ => 64 << 10,
        }
    }

    /// The SGPRs from s0 that code may name, before any are set aside for vcc, flat_scratch and xnack_mask.
    pub fn addressable_sgprs(&self) -> u32 {
        match self.generation {
            _ if self.has(Features::SGPR_INIT_BUG) => 96,
            Generation::Gfx6 | Generation::Gfx7 => 104,
            Generation::Gfx8 | Generation::Gfx9 => 102,
            _ => 106,
        }
    }

    /// The SGPRs that the waves of a SIMD share, and the unit in which they get them. From gfx10 each has its own.
    pub fn sgpr_pool(&self) -> Option<(u32, u32)> {
        match self.generation {
            Generation::Gfx6 | Generation::Gfx7 => Some((512, 8)),
            Generation::Gfx8 | Generation::Gfx9 => Some((800, 16)),
            _ => None,
        }
    }

    /// The VGPRs that the waves of a SIMD share, with the AGPRs on gfx90a and later.
    pub fn total_vgprs(&self) -> u32 {
        match self.generation {
            _ if self.has(Features::GFX90A) => 512,
            generation if generation < Generation::Gfx10 => 256,
            _ => (if self.has(Features::MORE_VGPRS) { 1536 } else { 1024 }) >> u32::from(self.is_wave64()),
        }
    }

    /// The unit in which a wave gets VGPRs.
    pub fn vgpr_granule(&self) -> u32 {
        match () {
            _ if self.has(Features::MORE_VGPRS) => 24 >> u32::from(self.is_wave64()),
            _ if self.has(Features::GFX10_3) => 16 >> u32::from(self.is_wave64()),
            _ => self.vgpr_encoding_granule(),
        }
    }

    /// The unit in which a kernel descriptor counts VGPRs.
    pub fn vgpr_encoding_granule(&self) -> u32 {
        if self.has(Features::GFX90A) || !self.is_wave64() { 8 } else { 4 }
    }

    /// The most waves that a SIMD holds.
    pub fn max_waves(&self) -> u32 {
        match self.generation {
            _ if self.has(Features::GFX90A) => 8,
            _ if self.has(Features::GFX10_3) => 16,
            Generation::Gfx10 => 20,
            _ => 10,
        }
    }
}
