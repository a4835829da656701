//! The processors that `-mcpu` names.

pub const CPUS: &[(&str, &str, &str)] = &[
    ("generic generic-ooo generic-rv32 generic-rv64", "", ""),
    ("rocket rocket-rv32 rocket-rv64 sifive-7-series andes-45-series", "", "zicsr,zifencei"),
    ("syntacore-scr1-base", "rocket", "c"),
    ("sifive-e20 syntacore-scr1-max syntacore-scr3-rv32", "rocket", "m,c"),
    ("sifive-e21 sifive-e31 sifive-s21 sifive-s51 syntacore-scr3-rv64", "sifive-e20", "a"),
    ("sifive-e24 sifive-e34 sifive-e76", "sifive-e21", "f"),
    ("syntacore-scr4-rv32", "sifive-e20", "d"),
    ("rp2350-hazard3", "sifive-e21", "b,zbkb,zcb"),
    (
        "sifive-s54 sifive-s76 sifive-u54 sifive-u74 andes-a25 andes-a45 andes-ax25 andes-ax45 andes-n45 andes-nx45 \
         syntacore-scr4-rv64 syntacore-scr5-rv32 syntacore-scr5-rv64",
        "sifive-e21",
        "d",
    ),
    ("andes-ax45mpv", "sifive-u54", "v"),
    ("mips-p8700 sifive-p550", "sifive-u54", "zba,zbb"),
    ("sifive-x280", "sifive-p550", "v,zfh,zvfh,zvl512b"),
    ("sifive-x390", "sifive-x280", "b,zcb,zfa,zfbfmin,zicond,zvbb,zvfbfwma,zvl1024b"),
    ("syntacore-scr7", "sifive-u54", "v,b,zbc,zkn"),
    ("veyron-v1", "sifive-u54", "b,zbc,zicbom,zicbop,zicboz,zihintpause"),
    ("xiangshan-nanhu", "sifive-u54", "b,zbc,zkn,zks,zicbom,zicboz"),
    ("sifive-p450", "rocket", "rva22u64,zihintntl,unaligned-scalar-mem,unaligned-vector-mem"),
    ("sifive-p470 sifive-p670", "sifive-p450", "v,zvbb,zvbc,zvkg,zvkn,zvks"),
    ("spacemit-x60", "rocket", "rva22u64,v,zbc,zbkc,zfh,zicond,zvfh,zvl256b,unaligned-scalar-mem"),
    ("xiangshan-kunminghu", "rocket", "rva23u64,zacas,zbc,zfh,zkn,zks,zvfh"),
    ("sifive-p870", "sifive-p670", "rva23u64,zfbfmin,zfh,zvfbfwma,zvfh"),
    ("tt-ascalon-d8", "sifive-p450", "rva23u64,zfbfmin,zfh,zvbc,zvfbfwma,zvfh,zvkg,zvkn,zvl256b"),
];
