//! The extensions and tunings of a subtarget, and their names in `-mattr` and `target-features`.

mod cpus;

pub use lowr_codegen::features::FeatureSet;

lowr_codegen::feature_set! {
    /// Only the extensions that add instructions have a bit. `PIC` comes from the relocation model, for the assembler,
    /// `EXACT_VLEN` from `vscale_range`, and `UNALIGNED_PAIRS` from the ABI.
    Features: u128 {
        RV64 E M A F D Q C B V H
        ZICBOM ZICBOP ZICBOZ ZICOND ZICSR ZIFENCEI ZIHINTNTL ZIHINTPAUSE ZIMOP ZMMUL ZAAMO ZABHA ZACAS ZALRSC ZAWRS
        ZFA ZFBFMIN ZFH ZFHMIN ZCA ZCB ZCD ZCF ZBA ZBB ZBC ZBKB ZBKC ZBKX ZBS ZKND ZKNE ZKNH ZKSED ZKSH ZTSO
        ZVBB ZVBC ZVE32F ZVE32X ZVE64D ZVE64F ZVE64X ZVFBFMIN ZVFBFWMA ZVFH ZVFHMIN ZVKB ZVKG ZVKNED ZVKNHA ZVKNHB ZVKSED ZVKSH
        ZVL32B ZVL64B ZVL128B ZVL256B ZVL512B ZVL1024B ZVL2048B ZVL4096B ZVL8192B ZVL16384B ZVL32768B ZVL65536B
        RELAX PIC UNALIGNED_SCALAR UNALIGNED_VECTOR FORCED_ATOMICS NO_TRAILING_FENCE EXACT_VLEN UNALIGNED_PAIRS
    }
}

const NONE: Features = Features::empty();

const NAMED: &[(&str, Features, &str)] = &[
    ("e", Features::E, ""),
    ("zicsr", Features::ZICSR, ""),
    ("zifencei", Features::ZIFENCEI, ""),
    ("zmmul", Features::ZMMUL, ""),
    ("m", Features::M, "zmmul"),
    ("zaamo", Features::ZAAMO, ""),
    ("zalrsc", Features::ZALRSC, ""),
    ("a", Features::A, "zaamo zalrsc"),
    ("f", Features::F, "zicsr"),
    ("d", Features::D, "f"),
    ("q", Features::Q, "d"),
    ("zca", Features::ZCA, ""),
    ("c", Features::C, "zca"),
    ("h", Features::H, ""),
    ("zba", Features::ZBA, ""),
    ("zbb", Features::ZBB, ""),
    ("zbs", Features::ZBS, ""),
    ("b", Features::B, "zba zbb zbs"),
    ("zbc", Features::ZBC, ""),
    ("zbkb", Features::ZBKB, ""),
    ("zbkc", Features::ZBKC, ""),
    ("zbkx", Features::ZBKX, ""),
    ("zcb", Features::ZCB, "zca"),
    ("zcd", Features::ZCD, "zca d"),
    ("zcf", Features::ZCF, "zca f"),
    ("zfa", Features::ZFA, "f"),
    ("zfbfmin", Features::ZFBFMIN, "f"),
    ("zfhmin", Features::ZFHMIN, "f"),
    ("zfh", Features::ZFH, "zfhmin"),
    ("zicbom", Features::ZICBOM, ""),
    ("zicbop", Features::ZICBOP, ""),
    ("zicboz", Features::ZICBOZ, ""),
    ("zicond", Features::ZICOND, ""),
    ("zihintntl", Features::ZIHINTNTL, ""),
    ("zihintpause", Features::ZIHINTPAUSE, ""),
    ("zimop", Features::ZIMOP, ""),
    ("zabha", Features::ZABHA, "zaamo"),
    ("zacas", Features::ZACAS, "zaamo"),
    ("zawrs", Features::ZAWRS, ""),
    ("zknd", Features::ZKND, ""),
    ("zkne", Features::ZKNE, ""),
    ("zknh", Features::ZKNH, ""),
    ("zksed", Features::ZKSED, ""),
    ("zksh", Features::ZKSH, ""),
    ("ztso", Features::ZTSO, ""),
    ("zvl32b", Features::ZVL32B, ""),
    ("zvl64b", Features::ZVL64B, "zvl32b"),
    ("zvl128b", Features::ZVL128B, "zvl64b"),
    ("zvl256b", Features::ZVL256B, "zvl128b"),
    ("zvl512b", Features::ZVL512B, "zvl256b"),
    ("zvl1024b", Features::ZVL1024B, "zvl512b"),
    ("zvl2048b", Features::ZVL2048B, "zvl1024b"),
    ("zvl4096b", Features::ZVL4096B, "zvl2048b"),
    ("zvl8192b", Features::ZVL8192B, "zvl4096b"),
    ("zvl16384b", Features::ZVL16384B, "zvl8192b"),
    ("zvl32768b", Features::ZVL32768B, "zvl16384b"),
    ("zvl65536b", Features::ZVL65536B, "zvl32768b"),
    ("zve32x", Features::ZVE32X, "zicsr zvl32b"),
    ("zve32f", Features::ZVE32F, "zve32x f"),
    ("zve64x", Features::ZVE64X, "zve32x zvl64b"),
    ("zve64f", Features::ZVE64F, "zve32f zve64x"),
    ("zve64d", Features::ZVE64D, "zve64f d"),
    ("v", Features::V, "zve64d zvl128b"),
    ("zvkb", Features::ZVKB, "zve32x"),
    ("zvbb", Features::ZVBB, "zvkb"),
    ("zvbc", Features::ZVBC, "zve64x"),
    ("zvfbfmin", Features::ZVFBFMIN, "zve32f"),
    ("zvfbfwma", Features::ZVFBFWMA, "zvfbfmin zfbfmin"),
    ("zvfhmin", Features::ZVFHMIN, "zve32f"),
    ("zvfh", Features::ZVFH, "zvfhmin zfhmin"),
    ("zvkg", Features::ZVKG, "zve32x"),
    ("zvkned", Features::ZVKNED, "zve32x"),
    ("zvknha", Features::ZVKNHA, "zve32x"),
    ("zvknhb", Features::ZVKNHB, "zve64x"),
    ("zvksed", Features::ZVKSED, "zve32x"),
    ("zvksh", Features::ZVKSH, "zve32x"),
    ("relax", Features::RELAX, ""),
    ("unaligned-scalar-mem", Features::UNALIGNED_SCALAR, ""),
    ("unaligned-vector-mem", Features::UNALIGNED_VECTOR, ""),
    ("forced-atomics", Features::FORCED_ATOMICS, ""),
    ("no-trailing-seq-cst-fence", Features::NO_TRAILING_FENCE, ""),
    ("zclsd zcmop zcmp zcmt", NONE, "zca"),
    ("zce", NONE, "zcb"),
    ("zdinx zfinx zhinx zhinxmin zicntr zihpm", NONE, "zicsr"),
    ("zk zkn", NONE, "zbkb zbkc zbkx zknd zkne zknh"),
    ("zks", NONE, "zbkb zbkc zbkx zksed zksh"),
    ("zvkn zvknc zvkng", NONE, "zvkb zvkned zvknhb"),
    ("zvks zvksc zvksg", NONE, "zvkb zvksed zvksh"),
    ("rva20u64 rva20s64", NONE, "m a d c"),
    ("rva22u64 rva22s64", NONE, "rva20u64 b zfhmin zicbom zicbop zicboz zihintpause"),
    ("rvb23u64 rvb23s64", NONE, "rva20u64 b zawrs zcb zfa zicbom zicbop zicboz zicond zihintntl zihintpause zimop"),
    ("rva23u64 rva23s64", NONE, "rvb23u64 v zfhmin zvbb zvfhmin"),
    (WITHOUT_EFFECT, NONE, ""),
];

const WITHOUT_EFFECT: &str = "32bit 64bit i rvi20u32 rvi20u64 za128rs za64rs zalasr zama16b zic64b ziccamoa ziccamoc \
    ziccif zicclsm ziccrse zilsd zilsd-4byte-align zkr zkt zvkt andes45 conditional-cmv-fusion dlen-factor-2 \
    enable-vsetvli-sched-heuristic exact-asm log-vrgather mips-p8700 no-default-unroll no-sink-splat-operands \
    permissive-zalrsc predictable-select-expensive prefer-vsetvli-over-read-vlenb prefer-w-inst tagged-globals \
    use-postra-scheduler ventana-veyron vl-dependent-latency vxrm-pipeline-flush";

/// The extensions whose version is not 1.0.
const VERSIONS: [(&str, &str); 3] = [("m c zicsr zifencei zihintpause", "2p0"), ("a", "2p1"), ("f d q", "2p2")];

impl FeatureSet for Features {
    const NAMED: &[(&str, Self, &str)] = NAMED;
    const CPUS: &[(&str, &str, &str)] = cpus::CPUS;

    /// Those of vendors, of supervisors and of drafts, and tunings. `Subtarget` reads `reserve-x`.
    fn is_ignored(name: &str) -> bool {
        const STARTS: [&str; 6] = ["x", "s", "experimental", "reserve-x", "optimized-", "disable-"];
        STARTS.iter().any(|start| name.starts_with(start)) || name.ends_with("-fusion")
    }
}

impl Features {
    #[inline]
    pub const fn xlen(self) -> u32 {
        if self.contains(Self::RV64) { 64 } else { 32 }
    }

    /// The bits of a float register, or 0.
    #[inline]
    pub const fn flen(self) -> u32 {
        match () {
            _ if self.contains(Self::D) => 64,
            _ if self.contains(Self::F) => 32,
            _ => 0,
        }
    }

    /// The name of the first of these extensions.
    pub fn extension_name(self) -> &'static str {
        NAMED.iter().find(|(_, bit, _)| self.intersects(*bit)).map_or("", |(name, ..)| name)
    }

    /// Adds what only a combination of extensions implies.
    pub fn completed(mut self) -> Self {
        self.set(Self::ZCD, self.contains(Self::ZCD) || self.contains(Self::C | Self::D));
        self.set(Self::ZCF, (self.contains(Self::ZCF) || self.contains(Self::C | Self::F)) && self.xlen() == 32);
        self
    }

    /// The ISA string, such as `rv64i2p1_m2p0`, in the canonical order.
    pub fn isa_string(self) -> String {
        const ORDER: &[u8] = b"imafdqlcbkjtpvh";
        let extensions =
            NAMED.iter().take_while(|(_, bit, _)| *bit != Self::RELAX).filter(|(_, bit, _)| *bit != Self::E);
        let mut names: Vec<&str> =
            extensions.filter(|(_, bit, _)| self.contains(*bit)).map(|(name, ..)| *name).collect();
        let rank = |name: &str| ORDER.iter().position(|&letter| letter == name.as_bytes()[usize::from(name.len() > 1)]);
        names.sort_by_key(|&name| (name.len() > 1, rank(name), name));
        let version = |name: &str| VERSIONS.iter().find(|(names, _)| names.split(' ').any(|each| each == name));
        let rest: String =
            names.iter().map(|name| format!("_{name}{}", version(name).map_or("1p0", |known| known.1))).collect();
        format!("rv{}{}{rest}", self.xlen(), if self.contains(Self::E) { "e2p0" } else { "i2p1" })
    }
}

/// The names in an ISA string after its `rv32` or `rv64`, without their versions.
pub fn extensions_of(isa: &str) -> Vec<&str> {
    let mut names = Vec::new();
    for part in isa.split('_') {
        let (letters, long) = part.split_at(part.find(['z', 's', 'x']).unwrap_or(part.len()));
        for (index, letter) in
            letters.char_indices().filter(|(_, letter)| letter.is_ascii_alphabetic() && *letter != 'p')
        {
            names.push(if letter == 'g' { "m,a,d,zifencei" } else { &letters[index..=index] });
        }
        let versioned = long.trim_end_matches(|letter: char| letter.is_ascii_digit()).strip_suffix('p');
        let stem = versioned.filter(|stem| stem.ends_with(|letter: char| letter.is_ascii_digit()));
        names.push(stem.map_or(long, |stem| stem.trim_end_matches(|letter: char| letter.is_ascii_digit())));
    }
    names
}
