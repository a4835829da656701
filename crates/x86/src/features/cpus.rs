//! The processors that `-mcpu` names.

use super::{FeatureSet, Features};

pub const CPUS: &[(&str, &str, &str)] = &[
    ("x86-64 generic", "", "x87,cmov,sse2,vzeroupper"),
    ("x86-64-v2", "x86-64", "sse4.2,crc32,cx16,popcnt,sahf"),
    ("x86-64-v3", "x86-64-v2", "avx2,bmi,bmi2,f16c,fma,lzcnt,movbe"),
    ("x86-64-v4", "x86-64-v3", "avx512bw,avx512cd,avx512dq,avx512vl,prefer-256-bit"),
    ("nocona", "x86-64", "sse3,cx16"),
    ("core2 core_2_duo_ssse3", "nocona", "ssse3,sahf"),
    ("penryn core_2_duo_sse4_1", "core2", "sse4.1"),
    ("bonnell atom", "core2", "movbe"),
    ("nehalem corei7 core_i7_sse4_2", "x86-64-v2", ""),
    ("westmere core_aes_pclmulqdq", "nehalem", "pclmul"),
    ("silvermont slm atom_sse4_2", "westmere", "movbe,prfchw,rdrnd"),
    ("goldmont atom_sse4_2_movbe goldmont-plus goldmont_plus", "silvermont", "aes,rdseed,sha"),
    ("tremont", "goldmont", "gfni"),
    ("sandybridge corei7-avx core_2nd_gen_avx", "westmere", "avx"),
    ("ivybridge core-avx-i core_3rd_gen_avx", "sandybridge", "f16c,rdrnd"),
    ("haswell core-avx2 core_4th_gen_avx core_4th_gen_avx_tsx", "x86-64-v3", "pclmul,rdrnd"),
    ("broadwell core_5th_gen_avx core_5th_gen_avx_tsx", "haswell", "adx,prfchw,rdseed"),
    ("skylake", "broadwell", "aes"),
    ("knl mic_avx512", "skylake", "avx512cd,-vzeroupper"),
    ("knm", "knl", "avx512vpopcntdq"),
    ("skylake-avx512 skx skylake_avx512", "skylake", "avx512bw,avx512cd,avx512dq,avx512vl,prefer-256-bit"),
    ("cascadelake", "skx", "avx512vnni"),
    ("cooperlake", "cascadelake", "avx512bf16"),
    ("cannonlake", "skx", "avx512ifma,avx512vbmi,sha"),
    (
        "icelake-client icelake_client icelake-server icelake_server rocketlake tigerlake",
        "cannonlake",
        "avx512bitalg,avx512vbmi2,avx512vnni,avx512vpopcntdq,gfni,vaes,vpclmulqdq",
    ),
    (
        "sapphirerapids emeraldrapids graniterapids graniterapids-d graniterapids_d diamondrapids novalake",
        "tigerlake",
        "avx512bf16,avxvnni",
    ),
    (
        "alderlake raptorlake meteorlake gracemont arrowlake arrowlake-s arrowlake_s lunarlake pantherlake \
         wildcatlake sierraforest grandridge clearwaterforest",
        "skylake",
        "avxvnni,gfni,sha,vaes,vpclmulqdq",
    ),
    ("k8 opteron athlon64 athlon-fx", "x86-64", "prfchw"),
    ("k8-sse3 opteron-sse3 athlon64-sse3", "k8", "sse3,cx16"),
    ("amdfam10 barcelona", "k8-sse3", "lzcnt,popcnt,sahf"),
    ("btver1", "amdfam10", "ssse3"),
    ("bdver1", "btver1", "avx,aes,crc32,pclmul"),
    ("btver2", "bdver1", "bmi,f16c,movbe,-vzeroupper"),
    ("bdver2 bdver3", "bdver1", "bmi,f16c,fma"),
    ("bdver4", "bdver2", "avx2,bmi2,movbe,rdrnd"),
    ("znver1 znver2", "skylake", "sha"),
    ("znver3", "znver2", "vaes,vpclmulqdq"),
    ("znver4", "tigerlake", "avx512bf16,-prefer-256-bit"),
    ("znver5", "znver4", "avxvnni"),
];

impl Features {
    /// The features of the processor `name`, or `None` if no 64-bit processor has that name.
    pub fn for_cpu(name: &str) -> Option<Self> {
        match name {
            "" => Self::of_cpu("generic"),
            "native" => Some(Self::of_cpu("generic")? | detect_host()),
            _ => Self::of_cpu(name),
        }
    }
}

#[cfg(target_arch = "x86_64")]
fn detect_host() -> Features {
    macro_rules! detect {
        ([$($same:tt)*] $($detected:tt => $names:literal)*) => {
            [$((is_x86_feature_detected!($same), $same),)* $((is_x86_feature_detected!($detected), $names)),*]
        };
    }
    let found = detect! {
        ["sse3" "ssse3" "sse4.1" "avx" "avx2" "fma" "f16c" "bmi2" "lzcnt" "popcnt" "movbe" "adx" "rdseed" "aes" "sha"
        "gfni" "vaes" "vpclmulqdq" "avxvnni" "avx512f" "avx512bw" "avx512dq" "avx512cd" "avx512vbmi" "avx512vbmi2"
        "avx512vnni" "avx512bitalg" "avx512vpopcntdq" "avx512ifma" "avx512bf16"]
        "sse4.2" => "sse4.2 crc32 sahf" "bmi1" => "bmi" "cmpxchg16b" => "cx16" "rdrand" => "rdrnd"
        "pclmulqdq" => "pclmul" "avx512vl" => "avx512vl prefer-256-bit"
    };
    found.into_iter().filter(|&(present, _)| present).map(|(_, names)| Features::closure(names)).collect()
}

#[cfg(not(target_arch = "x86_64"))]
fn detect_host() -> Features {
    Features::closure("sse2")
}
