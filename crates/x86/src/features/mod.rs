//! The extensions and tunings of a subtarget, and their names in `-mattr` and `target-features`.

mod cpus;

pub use lowr_codegen::features::FeatureSet;

lowr_codegen::feature_set! {
    /// `ASSEMBLY_ONLY` is in no subtarget: it marks instructions that only inline assembly may use.
    /// `WITHOUT_512_BIT` keeps a function from the longest registers of AVX-512.
    /// `HARDENING` stands for the mitigations of speculative execution, such as retpolines.
    Features: u64 {
    X87 CMOV SSE SSE2 SSE3 SSSE3 SSE4_1 SSE4_2 AVX AVX2 FMA F16C
    BMI BMI2 LZCNT POPCNT MOVBE ADX CX16 SAHF PRFCHW RDRND RDSEED
    AES PCLMUL CRC32 SHA GFNI VAES VPCLMULQDQ AVXVNNI
    AVX512F AVX512VL AVX512BW AVX512DQ AVX512CD AVX512VBMI AVX512VBMI2 AVX512VNNI AVX512BITALG AVX512VPOPCNTDQ AVX512IFMA
    AVX512BF16
    PREFER_128_BIT PREFER_256_BIT WITHOUT_512_BIT VZEROUPPER SOFT_FLOAT HARDENING ASSEMBLY_ONLY
    }
}

const NAMED: &[(&str, Features, &str)] = &[
    ("x87", Features::X87, ""),
    ("cmov", Features::CMOV, ""),
    ("sse", Features::SSE, ""),
    ("sse2", Features::SSE2, "sse"),
    ("sse3", Features::SSE3, "sse2"),
    ("ssse3", Features::SSSE3, "sse3"),
    ("sse4.1", Features::SSE4_1, "ssse3"),
    ("sse4.2", Features::SSE4_2, "sse4.1"),
    ("avx", Features::AVX, "sse4.2"),
    ("avx2", Features::AVX2, "avx"),
    ("fma", Features::FMA, "avx"),
    ("f16c", Features::F16C, "avx"),
    ("bmi", Features::BMI, ""),
    ("bmi2", Features::BMI2, ""),
    ("lzcnt", Features::LZCNT, ""),
    ("popcnt", Features::POPCNT, ""),
    ("movbe", Features::MOVBE, ""),
    ("adx", Features::ADX, ""),
    ("cx16", Features::CX16, ""),
    ("sahf", Features::SAHF, ""),
    ("prfchw", Features::PRFCHW, ""),
    ("rdrnd", Features::RDRND, ""),
    ("rdseed", Features::RDSEED, ""),
    ("aes", Features::AES, "sse2"),
    ("pclmul", Features::PCLMUL, "sse2"),
    ("crc32", Features::CRC32, ""),
    ("sha", Features::SHA, "sse2"),
    ("gfni", Features::GFNI, "sse2"),
    ("vaes", Features::VAES, "avx2 aes"),
    ("vpclmulqdq", Features::VPCLMULQDQ, "avx pclmul"),
    ("avxvnni", Features::AVXVNNI, "avx2"),
    ("avx512f", Features::AVX512F, "avx2 fma f16c"),
    ("avx512vl", Features::AVX512VL, "avx512f"),
    ("avx512bw", Features::AVX512BW, "avx512f"),
    ("avx512dq", Features::AVX512DQ, "avx512f"),
    ("avx512cd", Features::AVX512CD, "avx512f"),
    ("avx512vbmi", Features::AVX512VBMI, "avx512bw"),
    ("avx512vbmi2", Features::AVX512VBMI2, "avx512bw"),
    ("avx512vnni", Features::AVX512VNNI, "avx512f"),
    ("avx512bitalg", Features::AVX512BITALG, "avx512bw"),
    ("avx512vpopcntdq", Features::AVX512VPOPCNTDQ, "avx512f"),
    ("avx512ifma", Features::AVX512IFMA, "avx512f"),
    ("avx512bf16", Features::AVX512BF16, "avx512bw"),
    ("prefer-128-bit", Features::PREFER_128_BIT, ""),
    ("prefer-256-bit", Features::PREFER_256_BIT, ""),
    ("vzeroupper", Features::VZEROUPPER, ""),
    ("soft-float", Features::SOFT_FLOAT, ""),
    (
        "retpoline retpoline-external-thunk retpoline-indirect-branches retpoline-indirect-calls lvi-cfi \
         lvi-load-hardening seses harden-sls-ijmp harden-sls-ret",
        Features::HARDENING,
        "",
    ),
    ("kl widekl", Features::empty(), "sse2"),
    ("sse4a", Features::empty(), "sse3"),
    ("fma4 xop sm3", Features::empty(), "avx"),
    ("avxifma avxneconvert avxvnniint16 avxvnniint8 sha512 sm4", Features::empty(), "avx2"),
    ("avx512vp2intersect", Features::empty(), "avx512f"),
    ("avx512fp16", Features::empty(), "avx512bw"),
    (
        "avx10.1 avx10.1-512 avx10.2 avx10.2-512",
        Features::empty(),
        "avx512vl avx512dq avx512cd avx512vbmi avx512vbmi2 avx512vnni avx512bitalg avx512vpopcntdq avx512ifma \
         avx512bf16",
    ),
    (WITHOUT_EFFECT, Features::empty(), ""),
];

const WITHOUT_EFFECT: &str = "16bit-mode 32bit-mode 64bit 64bit-mode allow-light-256-bit amx-avx512 amx-bf16 \
    amx-complex amx-fp16 amx-fp8 amx-int8 amx-movrs amx-tf32 amx-tile branch-hint branchfusion ccmp cf cldemote \
    clflushopt clwb clzero cmpccxadd cx8 egpr enqcmd ermsb evex512 false-deps-getmant false-deps-lzcnt-tzcnt \
    false-deps-mulc false-deps-mullq false-deps-perm false-deps-popcnt false-deps-range fast-11bytenop fast-15bytenop \
    fast-7bytenop fast-bextr fast-dpwssd fast-gather fast-hops fast-imm16 fast-lzcnt fast-movbe fast-scalar-fsqrt \
    fast-scalar-shift-masks fast-shld-rotate fast-variable-crosslane-shuffle fast-variable-perlane-shuffle \
    fast-vector-fsqrt fast-vector-shift-masks faster-shift-than-shuffle fsgsbase fsrm fxsr hreset idivl-to-divb \
    idivq-to-divl inline-asm-use-gpr32 invpcid lea-sp lea-uses-ag lwp macrofusion mmx movdir64b movdiri movrs mwaitx \
    ndd nf no-bypass-delay no-bypass-delay-blend no-bypass-delay-mov no-bypass-delay-shuffle nopl pad-short-functions \
    pconfig pku ppx prefer-legacy-setcc prefer-mask-registers prefer-movmsk-over-vtest prefer-no-gather \
    prefer-no-scatter prefetchi ptwrite push2pop2 raoint rdpid rdpru rtm sbb-dep-breaking serialize sgx shstk \
    slow-3ops-lea slow-incdec slow-lea slow-pmaddwd slow-pmulld slow-pmullq slow-shld slow-two-mem-ops \
    slow-unaligned-mem-16 slow-unaligned-mem-32 sse-unaligned-mem tagged-globals tbm tsxldtrk \
    tuning-fast-imm-vector-shift uintr use-glm-div-sqrt-costs use-slm-arith-costs usermsr waitpkg wbnoinvd x32 xsave \
    xsavec xsaveopt xsaves zu";

impl FeatureSet for Features {
    const NAMED: &[(&str, Self, &str)] = NAMED;
    const CPUS: &[(&str, &str, &str)] = cpus::CPUS;
}

impl Features {
    /// The bits of the longest vector register.
    pub fn vector_bits(self) -> u32 {
        match () {
            _ if self.contains(Self::AVX512F) && !self.contains(Self::WITHOUT_512_BIT) => 512,
            _ if self.contains(Self::AVX) => 256,
            _ => 128,
        }
    }

    /// Whether vectors of `i1` live in mask registers. With less of AVX-512, too many lane widths and lengths lack the
    /// instructions.
    #[inline]
    pub fn has_masks(self) -> bool {
        self.contains(Self::AVX512VL.union(Self::AVX512BW))
    }

    /// Whether every operation on masks has its instruction, and nearly every row reaches 32 vector registers.
    #[inline]
    pub fn has_all_masks(self) -> bool {
        self.has_masks() && self.contains(Self::AVX512DQ)
    }

    /// The fewest lanes that an instruction on mask registers takes.
    pub fn shortest_mask(self) -> u32 {
        if self.contains(Self::AVX512DQ) { 8 } else { 16 }
    }

    /// One of four rows, which take masks of up to 8, 16, 32 and 64 lanes.
    pub fn by_length<T: Copy>(self, mask: lowr_ir::Type, rows: [T; 4]) -> T {
        rows[mask.lanes().max(self.shortest_mask()).ilog2() as usize - 3]
    }

    /// Applies a function's `prefer-vector-width` and `min-legal-vector-width` as llc does, which decides how long
    /// vectors are passed.
    pub fn limit_vectors(&mut self, preferred: Option<u32>, required: Option<u32>) {
        let prefers_less = preferred
            .filter(|&bits| bits != 0)
            .map_or(self.intersects(Self::PREFER_128_BIT | Self::PREFER_256_BIT), |bits| bits < 512);
        let needs_less = required.is_some_and(|bits| bits <= 256);
        self.set(Self::WITHOUT_512_BIT, self.contains(Self::AVX512VL) && prefers_less && needs_less);
    }
}
