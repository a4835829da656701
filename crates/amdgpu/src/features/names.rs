//! The names of features and processors.

use lowr_codegen::features::FeatureSet;

use super::Features;
use super::Generation::{self, *};

/// Features that follow from the generation, belong to gfx1250, or steer passes that lowr does not have.
/// Each has a space on both sides.
const IGNORED: &str = " \
    1024-addressable-vgprs 45-bit-num-records-buffer-resource 64-bit-literals a16 add-min-max-insts \
    add-no-carry-insts add-sub-u64-insts addressablelocalmemorysize163840 addressablelocalmemorysize32768 \
    addressablelocalmemorysize327680 addressablelocalmemorysize65536 aperture-regs ashr-pk-insts \
    assembler-permissive-wavesize atomic-csub-no-rtn-insts atomic-fmin-fmax-flat-f32 atomic-fmin-fmax-flat-f64 \
    bf16-cvt-insts bf16-pk-insts bf16-trans-insts bf8-cvt-scale-insts bitop3-insts block-vgpr-csr \
    bvh-dual-bvh-8-insts ci-insts clusters cube-insts cvt-norm-insts cvt-pk-f16-f32-inst cvt-pknorm-vop2-insts \
    cvt-pknorm-vop3-insts d16-write-vgpr32 default-component-broadcast default-component-zero dpp dpp-64bit dpp8 \
    ds-src2-insts dumpcode emulated-system-scope-atomics enable-prt-strict-null f16bf16-to-fp6bf6-cvt-scale-insts \
    f32-to-f16bf16-cvt-sr-insts fast-denormal-f32 flat-address-space flat-global-insts flat-gvs-mode \
    flat-inst-offsets flat-scratch-insts fma-mix-bf16-insts fmacf64-inst fmaf fp4-cvt-scale-insts fp64 \
    fp6bf6-cvt-scale-insts fp8-cvt-scale-insts fp8e5m3-insts full-rate-64-ops g16 gcn3-encoding get-wave-id-inst \
    gfx10 gfx10-insts gfx10_b-encoding gfx11 gfx11-insts gfx12 gfx12-insts gfx1250-insts gfx7-gfx8-gfx9-insts \
    gfx8-insts gfx9 gfx9-insts globally-addressable-scratch gws half-rate-64-ops ieee-minimum-maximum-insts \
    inst-fwd-prefetch-bug int-clamp-insts lds-barrier-arrive-atomic ldsbankcount32 lerp-inst load-store-opt \
    lshl-add-u64-inst mad-u32-inst max-hard-clause-length-32 max-hard-clause-length-63 max-private-element-size-16 \
    max-private-element-size-4 max-private-element-size-8 mcast-load-insts mimg-r128 min3-max3-pkf16 \
    minimum3-maximum3-f16 minimum3-maximum3-pkf16 movrel no-data-dep-hazard no-sdst-cmpx nsa-encoding \
    partial-nsa-encoding permlane16-swap permlane32-swap pk-add-min-max-insts prng-inst promote-alloca \
    pseudo-scalar-trans qsad-insts r128-a16 real-true16 relaxed-buffer-oob-mode restricted-soffset s-memrealtime \
    s-wakeup-barrier-inst sad-insts safe-cu-prefetch safe-smem-prefetch scalar-atomics scalar-dwordx3-loads \
    scalar-flat-scratch-insts sdwa sdwa-mav sdwa-omod sdwa-out-mods-vopc sdwa-scalar sdwa-sdst sea-islands \
    setprio-inc-wg-inst setreg-vgpr-msb-fixup shader-cycles-hi-lo-registers shader-cycles-register si-scheduler \
    southern-islands tanh-insts tensor-cvt-lut-insts transpose-load-f4f6-insts true16 vgpr-index-mode \
    vmem-pref-insts vmem-to-lds-load-insts vmem-write-vgpr-in-order volcanic-islands vop3-literal vopd vscnt \
    wait-xcnt waits-before-system-scope-stores wavefrontsize16 ";

/// Declares each processor once: its names, its version in hexadecimal digits, its generation and `EF_AMDGPU_MACH`, the
/// processor that it builds on, and how their features differ.
macro_rules! processors {
    ($($names:literal $version:literal $generation:ident $mach:literal $base:literal $changes:literal;)*) => {
        const PROCESSORS: &[(&str, &str, &str)] = &[$(($names, $base, $changes)),*];
        pub(super) const IDENTITIES: &[(u16, Generation, u8)] = &[$(($version, $generation, $mach)),*];
    };
}

processors! {
    "gfx601 pitcairn verde" 0x601 Gfx6 0x21 "" "mad-mac-f32-insts, image-insts, extended-image-insts, gds, \
        s-memtime-inst, trig-reduced-range, atomic-fmin-fmax-global-f32, atomic-fmin-fmax-global-f64";
    "generic" 0x600 Gfx6 0x00 "gfx601" "";
    "gfx600 tahiti" 0x600 Gfx6 0x20 "gfx601" "fast-fmaf";
    "gfx602 hainan oland" 0x602 Gfx6 0x3a "gfx601" "";
    "gfx700 kaveri" 0x700 Gfx7 0x22 "gfx601" "unaligned-buffer-access";
    "generic-hsa" 0x700 Gfx7 0x00 "gfx700" "";
    "gfx701 hawaii" 0x701 Gfx7 0x23 "gfx700" "fast-fmaf";
    "gfx702" 0x702 Gfx7 0x24 "gfx701" "ldsbankcount16";
    "gfx703 kabini mullins" 0x703 Gfx7 0x25 "gfx700" "ldsbankcount16";
    "gfx704 bonaire" 0x704 Gfx7 0x26 "gfx700" "";
    "gfx705" 0x705 Gfx7 0x3b "gfx703" "";
    "gfx803 fiji polaris10 polaris11" 0x803 Gfx8 0x2a "gfx700" "16-bit-insts, inv-2pi-inline-imm, scalar-stores, \
        unpacked-d16-vmem, -atomic-fmin-fmax-global-f32, -atomic-fmin-fmax-global-f64";
    "gfx801 carrizo" 0x801 Gfx8 0x28 "gfx803" "fast-fmaf, xnack-support";
    "gfx802 iceland tonga" 0x802 Gfx8 0x29 "gfx803" "sgpr-init-bug";
    "gfx805 tongapro" 0x805 Gfx8 0x3c "gfx802" "";
    "gfx810 stoney" 0x810 Gfx8 0x2b "gfx803" "-unpacked-d16-vmem, ldsbankcount16, xnack-support, \
        image-store-d16-bug, image-gather4-d16-bug";
    "gfx900" 0x900 Gfx9 0x2c "gfx801" "-unpacked-d16-vmem, -trig-reduced-range, vop3p, mad-mix-insts, \
        unaligned-ds-access, unaligned-scratch-access, negative-scratch-offset-bug, image-gather4-d16-bug";
    "gfx902" 0x902 Gfx9 0x2d "gfx900" "";
    "gfx909" 0x909 Gfx9 0x31 "gfx900" "";
    "gfx90c" 0x90c Gfx9 0x32 "gfx900" "";
    "gfx9-generic" 0x900 Gfx9 0x51 "gfx900" "-mad-mix-insts, requires-cov6";
    "gfx904" 0x904 Gfx9 0x2e "gfx900" "-mad-mix-insts, fma-mix-insts";
    "gfx906" 0x906 Gfx9 0x2f "gfx904" "dl-insts, dot1-insts, dot2-insts, dot7-insts, dot10-insts, sramecc-support";
    "gfx908" 0x908 Gfx9 0x30 "gfx906" "dot3-insts, dot4-insts, dot5-insts, dot6-insts, mai-insts, pk-fmac-f16-inst, \
        atomic-fadd-no-rtn-insts, atomic-buffer-global-pk-add-f16-no-rtn-insts, mfma-inline-literal-bug";
    "gfx90a" 0x90a Gfx9 0x3f "gfx908" "-mfma-inline-literal-bug, -image-gather4-d16-bug, -extended-image-insts, \
        -gds, gfx90a-insts, vgpr-align2, packed-fp32-ops, packed-tid, kernarg-preload, back-off-barrier, \
        atomic-fadd-rtn-insts, atomic-buffer-global-pk-add-f16-insts, flat-buffer-global-fadd-f64-inst, \
        atomic-fmin-fmax-global-f64";
    "gfx942" 0x942 Gfx9 0x4c "gfx90a" "-mad-mac-f32-insts, -image-insts, gfx940-insts, architected-flat-scratch, \
        fp8-insts, fp8-conversion-insts, cvt-fp8-vop1-bug, xf32-insts, atomic-ds-pk-add-16-insts, \
        atomic-flat-pk-add-16-insts, atomic-global-pk-add-bf16-inst, flat-atomic-fadd-f32-inst, \
        memory-atomic-fadd-f32-denormal-support, agent-scope-fine-grained-remote-memory-atomics";
    "gfx9-4-generic" 0x940 Gfx9 0x5f "gfx942" "-fp8-insts, -fp8-conversion-insts, -cvt-fp8-vop1-bug, -xf32-insts, \
        requires-cov6";
    "gfx950" 0x950 Gfx9 0x4f "gfx942" "-cvt-fp8-vop1-bug, -xf32-insts, gfx950-insts, dot12-insts, dot13-insts, \
        minimum3-maximum3-f32, atomic-buffer-pk-add-bf16-inst";
    "gfx1030" 0xa30 Gfx10 0x36 "gfx700" "-mad-mac-f32-insts, -trig-reduced-range, gfx10-3-insts, gfx10_a-encoding, \
        16-bit-insts, inv-2pi-inline-imm, vop3p, fma-mix-insts, fast-fmaf, dl-insts, pk-fmac-f16-inst, dot1-insts, \
        dot2-insts, dot5-insts, dot6-insts, dot7-insts, dot10-insts, unaligned-ds-access, unaligned-scratch-access, \
        back-off-barrier";
    "gfx1031" 0xa31 Gfx10 0x37 "gfx1030" "";
    "gfx1032" 0xa32 Gfx10 0x38 "gfx1030" "";
    "gfx1033" 0xa33 Gfx10 0x39 "gfx1030" "";
    "gfx1034" 0xa34 Gfx10 0x3e "gfx1030" "";
    "gfx1035" 0xa35 Gfx10 0x3d "gfx1030" "";
    "gfx1036" 0xa36 Gfx10 0x45 "gfx1030" "";
    "gfx10-3-generic" 0xa30 Gfx10 0x53 "gfx1030" "requires-cov6";
    "gfx1011" 0xa11 Gfx10 0x34 "gfx1030" "-gfx10-3-insts, -gfx10_a-encoding, mad-mac-f32-insts, scalar-stores, \
        xnack-support, lds-misaligned-bug, offset-3f-bug, nsa-to-vmem-bug, nsa-clause-bug, flat-segment-offset-bug, \
        negative-unaligned-scratch-offset-bug, vcmpx-permlane-hazard, vcmpx-exec-war-hazard, \
        vmem-to-scalar-write-hazard, smem-to-vector-write-hazard, lds-branch-vmem-war-hazard";
    "gfx1012" 0xa12 Gfx10 0x35 "gfx1011" "";
    "gfx1010" 0xa10 Gfx10 0x33 "gfx1011" "-dot1-insts, -dot2-insts, -dot5-insts, -dot6-insts, -dot7-insts, \
        -dot10-insts";
    "gfx1013" 0xa13 Gfx10 0x42 "gfx1010" "gfx10_a-encoding";
    "gfx10-1-generic" 0xa10 Gfx10 0x52 "gfx1010" "requires-cov6";
    "gfx1153" 0xb53 Gfx11 0x58 "gfx1030" "-dot1-insts, -dot2-insts, -dot6-insts, -s-memtime-inst, \
        -atomic-fmin-fmax-global-f64, dot8-insts, dot9-insts, dot12-insts, architected-flat-scratch, packed-tid, \
        atomic-fadd-no-rtn-insts, atomic-fadd-rtn-insts, flat-atomic-fadd-f32-inst, \
        memory-atomic-fadd-f32-denormal-support, vcmpx-permlane-hazard, salu-float, dpp-src1-sgpr, \
        required-export-priority";
    "gfx1150" 0xb50 Gfx11 0x43 "gfx1153" "point-sample-accel";
    "gfx1151" 0xb51 Gfx11 0x4a "gfx1150" "allocate1_5xvgprs";
    "gfx1152" 0xb52 Gfx11 0x55 "gfx1150" "";
    "gfx1103" 0xb03 Gfx11 0x44 "gfx1153" "-salu-float, -dpp-src1-sgpr, -required-export-priority, \
        valu-trans-use-hazard, mad-intra-fwd-bug, msaa-load-dst-sel-bug, priv-enabled-trap2-nop-bug";
    "gfx1101" 0xb01 Gfx11 0x46 "gfx1103" "allocate1_5xvgprs";
    "gfx1102" 0xb02 Gfx11 0x47 "gfx1103" "user-sgpr-init16-bug";
    "gfx1100" 0xb00 Gfx11 0x41 "gfx1102" "allocate1_5xvgprs";
    "gfx11-generic" 0xb00 Gfx11 0x54 "gfx1102" "required-export-priority, point-sample-accel, requires-cov6";
    "gfx1200" 0xc00 Gfx12 0x48 "gfx1153" "-dot5-insts, -gds, -required-export-priority, dot11-insts, \
        allocate1_5xvgprs, architected-sgprs, fp8-conversion-insts, minimum3-maximum3-f32, \
        atomic-buffer-global-pk-add-f16-no-rtn-insts, atomic-buffer-global-pk-add-f16-insts, \
        atomic-ds-pk-add-16-insts, atomic-flat-pk-add-16-insts, atomic-global-pk-add-bf16-inst, \
        atomic-buffer-pk-add-bf16-inst, agent-scope-fine-grained-remote-memory-atomics";
    "gfx1201" 0xc01 Gfx12 0x4e "gfx1200" "";
    "gfx12-generic" 0xc00 Gfx12 0x59 "gfx1200" "requires-cov6";
}

impl FeatureSet for Features {
    const NAMED: &[(&str, Self, &str)] = &[
        ("gfx90a-insts", Self::GFX90A, ""),
        ("gfx940-insts", Self::GFX940, ""),
        ("gfx950-insts", Self::GFX950, ""),
        ("gfx10-3-insts", Self::GFX10_3, ""),
        ("gfx10_a-encoding", Self::BVH, ""),
        ("16-bit-insts", Self::INSTS_16_BIT, ""),
        ("vop3p", Self::PACKED, ""),
        ("mad-mix-insts", Self::MAD_MIX, ""),
        ("fma-mix-insts", Self::FMA_MIX, ""),
        ("mad-mac-f32-insts", Self::MAD_MAC_F32, ""),
        ("fast-fmaf", Self::FAST_FMA_F32, ""),
        ("dl-insts", Self::FMAC_F32, ""),
        ("pk-fmac-f16-inst", Self::PK_FMAC_F16, ""),
        ("packed-fp32-ops", Self::PACKED_F32, ""),
        ("inv-2pi-inline-imm", Self::INV_2PI, ""),
        ("salu-float", Self::SALU_FLOAT, ""),
        ("dot1-insts", Self::DOT1, ""),
        ("dot2-insts", Self::DOT2, ""),
        ("dot3-insts", Self::DOT3, ""),
        ("dot4-insts", Self::DOT4, ""),
        ("dot5-insts", Self::DOT5, ""),
        ("dot6-insts", Self::DOT6, ""),
        ("dot7-insts", Self::DOT7, ""),
        ("dot8-insts", Self::DOT8, ""),
        ("dot9-insts", Self::DOT9, ""),
        ("dot10-insts", Self::DOT10, ""),
        ("dot11-insts", Self::DOT11, ""),
        ("dot12-insts", Self::DOT12, ""),
        ("dot13-insts", Self::DOT13, ""),
        ("mai-insts", Self::MAI, ""),
        ("fp8-insts", Self::FP8_MATRIX, ""),
        ("fp8-conversion-insts", Self::FP8_CONVERSION, ""),
        ("xf32-insts", Self::XF32, ""),
        ("minimum3-maximum3-f32", Self::MINIMUM3_F32, ""),
        ("dpp-src1-sgpr", Self::DPP_SRC1_SGPR, ""),
        ("image-insts", Self::IMAGE, ""),
        ("extended-image-insts", Self::EXTENDED_IMAGE, ""),
        ("gds", Self::GDS, ""),
        ("s-memtime-inst", Self::MEMTIME, ""),
        ("scalar-stores", Self::SCALAR_STORES, ""),
        ("atomic-fadd-no-rtn-insts", Self::ATOMIC_FADD, ""),
        ("atomic-fadd-rtn-insts", Self::ATOMIC_FADD_RETURN, ""),
        ("flat-atomic-fadd-f32-inst", Self::FLAT_ATOMIC_FADD, ""),
        ("flat-buffer-global-fadd-f64-inst", Self::ATOMIC_FADD_F64, ""),
        ("memory-atomic-fadd-f32-denormal-support", Self::ATOMIC_FADD_DENORMALS, ""),
        ("atomic-buffer-global-pk-add-f16-no-rtn-insts", Self::ATOMIC_PK_ADD_F16, ""),
        ("atomic-buffer-global-pk-add-f16-insts", Self::ATOMIC_PK_ADD_F16_RETURN, ""),
        ("atomic-flat-pk-add-16-insts", Self::FLAT_ATOMIC_PK_ADD, ""),
        ("atomic-ds-pk-add-16-insts", Self::DS_ATOMIC_PK_ADD, ""),
        ("atomic-global-pk-add-bf16-inst", Self::GLOBAL_ATOMIC_PK_ADD_BF16, ""),
        ("atomic-buffer-pk-add-bf16-inst", Self::BUFFER_ATOMIC_PK_ADD_BF16, ""),
        ("atomic-fmin-fmax-global-f32", Self::ATOMIC_FMIN_F32, ""),
        ("atomic-fmin-fmax-global-f64", Self::ATOMIC_FMIN_F64, ""),
        ("agent-scope-fine-grained-remote-memory-atomics", Self::FINE_GRAINED_REMOTE_ATOMICS, ""),
        ("vgpr-align2", Self::ALIGNED_VGPRS, ""),
        ("allocate1_5xvgprs", Self::MORE_VGPRS, ""),
        ("packed-tid", Self::PACKED_TID, ""),
        ("architected-flat-scratch", Self::ARCHITECTED_FLAT_SCRATCH, ""),
        ("architected-sgprs", Self::ARCHITECTED_SGPRS, ""),
        ("kernarg-preload", Self::KERNARG_PRELOAD, ""),
        ("unpacked-d16-vmem", Self::UNPACKED_D16, ""),
        ("ldsbankcount16", Self::LDS_16_BANKS, ""),
        ("back-off-barrier", Self::BACK_OFF_BARRIER, ""),
        ("auto-waitcnt-before-barrier", Self::AUTO_WAIT_BEFORE_BARRIER, ""),
        ("trig-reduced-range", Self::TRIG_REDUCED_RANGE, ""),
        ("requires-cov6", Self::REQUIRES_COV6, ""),
        ("unaligned-buffer-access", Self::UNALIGNED_BUFFER, ""),
        ("unaligned-ds-access", Self::UNALIGNED_DS, ""),
        ("unaligned-scratch-access", Self::UNALIGNED_SCRATCH, ""),
        ("xnack-support", Self::XNACK_SUPPORT.union(Self::XNACK), ""),
        ("xnack", Self::XNACK.union(Self::XNACK_ON), ""),
        ("sramecc-support", Self::SRAMECC_SUPPORT.union(Self::SRAMECC), ""),
        ("sramecc", Self::SRAMECC.union(Self::SRAMECC_ON), ""),
        ("wavefrontsize32", Self::WAVE32, ""),
        ("wavefrontsize64", Self::WAVE64, ""),
        ("cumode", Self::CUMODE, ""),
        ("tgsplit", Self::TGSPLIT, ""),
        ("unaligned-access-mode", Self::UNALIGNED_ACCESS_MODE, ""),
        ("enable-flat-scratch", Self::ENABLE_FLAT_SCRATCH, ""),
        ("flat-for-global", Self::FLAT_FOR_GLOBAL, ""),
        ("enable-ds128", Self::ENABLE_DS128, ""),
        ("trap-handler", Self::TRAP_HANDLER, ""),
        ("precise-memory", Self::PRECISE_MEMORY, ""),
        ("unsafe-ds-offset-folding", Self::UNSAFE_DS_OFFSETS, ""),
        ("sgpr-init-bug", Self::SGPR_INIT_BUG, ""),
        ("user-sgpr-init16-bug", Self::USER_SGPR_INIT16_BUG, ""),
        ("image-store-d16-bug", Self::IMAGE_STORE_D16_BUG, ""),
        ("image-gather4-d16-bug", Self::IMAGE_GATHER4_D16_BUG, ""),
        ("mfma-inline-literal-bug", Self::MFMA_INLINE_LITERAL_BUG, ""),
        ("cvt-fp8-vop1-bug", Self::CVT_FP8_VOP1_BUG, ""),
        ("negative-scratch-offset-bug", Self::NEGATIVE_SCRATCH_OFFSET_BUG, ""),
        ("negative-unaligned-scratch-offset-bug", Self::NEGATIVE_UNALIGNED_SCRATCH_OFFSET_BUG, ""),
        ("flat-segment-offset-bug", Self::FLAT_SEGMENT_OFFSET_BUG, ""),
        ("lds-misaligned-bug", Self::LDS_MISALIGNED_BUG, ""),
        ("offset-3f-bug", Self::OFFSET_3F_BUG, ""),
        ("nsa-to-vmem-bug", Self::NSA_TO_VMEM_BUG, ""),
        ("nsa-clause-bug", Self::NSA_CLAUSE_BUG, ""),
        ("vcmpx-permlane-hazard", Self::VCMPX_PERMLANE_HAZARD, ""),
        ("vcmpx-exec-war-hazard", Self::VCMPX_EXEC_WAR_HAZARD, ""),
        ("vmem-to-scalar-write-hazard", Self::VMEM_TO_SCALAR_WRITE_HAZARD, ""),
        ("smem-to-vector-write-hazard", Self::SMEM_TO_VECTOR_WRITE_HAZARD, ""),
        ("lds-branch-vmem-war-hazard", Self::LDS_BRANCH_VMEM_WAR_HAZARD, ""),
        ("valu-trans-use-hazard", Self::VALU_TRANS_USE_HAZARD, ""),
        ("mad-intra-fwd-bug", Self::MAD_INTRA_FORWARD_BUG, ""),
        ("msaa-load-dst-sel-bug", Self::MSAA_LOAD_DST_SEL_BUG, ""),
        ("priv-enabled-trap2-nop-bug", Self::TRAP2_NOP_BUG, ""),
        ("required-export-priority", Self::REQUIRED_EXPORT_PRIORITY, ""),
        ("point-sample-accel", Self::POINT_SAMPLE_ACCELERATION, ""),
    ];
    const CPUS: &[(&str, &str, &str)] = PROCESSORS;

    fn is_ignored(name: &str) -> bool {
        !name.contains(' ') && IGNORED.contains(&[" ", name, " "].concat().to_ascii_lowercase())
    }
}
