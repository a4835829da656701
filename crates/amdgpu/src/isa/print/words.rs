//! The words of assembly, which the printer writes and the assembler reads.

use crate::isa::{Flags, Part, Row, Select, Unused, cache, reg};

/// With the number and the dwords, which are zero if they may be one or two.
pub const REGISTERS: [(&str, u16, u32); 22] = [
    ("vcc", reg::VCC, 2),
    ("vcc_lo", reg::VCC, 1),
    ("vcc_hi", reg::VCC_HI, 1),
    ("exec", reg::EXEC, 2),
    ("exec_lo", reg::EXEC, 1),
    ("exec_hi", reg::EXEC_HI, 1),
    ("m0", reg::M0, 1),
    ("null", reg::NULL, 0),
    ("flat_scratch", reg::FLAT_SCRATCH, 2),
    ("flat_scratch_lo", reg::FLAT_SCRATCH, 1),
    ("flat_scratch_hi", reg::FLAT_SCRATCH_HI, 1),
    ("xnack_mask", reg::XNACK_MASK, 2),
    ("xnack_mask_lo", reg::XNACK_MASK, 1),
    ("xnack_mask_hi", reg::XNACK_MASK_HI, 1),
    ("src_shared_base", reg::SHARED_BASE, 0),
    ("src_shared_limit", reg::SHARED_LIMIT, 0),
    ("src_private_base", reg::PRIVATE_BASE, 0),
    ("src_private_limit", reg::PRIVATE_LIMIT, 0),
    ("src_pops_exiting_wave_id", reg::POPS_EXITING_WAVE_ID, 1),
    ("src_vccz", reg::VCCZ, 1),
    ("src_execz", reg::EXECZ, 1),
    ("src_scc", reg::SCC, 1),
];

pub const FLOATS: [&str; 9] = ["0.5", "-0.5", "1.0", "-1.0", "2.0", "-2.0", "4.0", "-4.0", "0.15915494"];
pub const OUTPUT_MODIFIERS: [&str; 4] = ["mul:1", "mul:2", "mul:4", "div:2"];
pub const CHANNELS: [&str; 4] = ["x", "y", "z", "w"];
pub const SLOTS: [&str; 3] = ["p10", "p20", "p0"];
pub const COUNTERS: [&str; 3] = ["vmcnt", "expcnt", "lgkmcnt"];
pub const SCOPES: [&str; 4] = ["SCOPE_CU", "SCOPE_SE", "SCOPE_DEV", "SCOPE_SYS"];
pub const DIMENSIONS: [&str; 8] = ["1D", "2D", "3D", "CUBE", "1D_ARRAY", "2D_ARRAY", "2D_MSAA", "2D_MSAA_ARRAY"];

/// A name comes before those that it starts with.
pub const PARTS: [(&str, Part); 7] = [
    ("@abs32@lo", Part::AbsoluteLow),
    ("@abs32@hi", Part::AbsoluteHigh),
    ("@gotpcrel32@lo", Part::TableLow),
    ("@gotpcrel32@hi", Part::TableHigh),
    ("@gotpcrel", Part::Table),
    ("@rel32@lo", Part::RelativeLow),
    ("@rel32@hi", Part::RelativeHigh),
];

pub const SELECTS: [(&str, Select); 7] = [
    ("BYTE_0", Select::Byte0),
    ("BYTE_1", Select::Byte1),
    ("BYTE_2", Select::Byte2),
    ("BYTE_3", Select::Byte3),
    ("WORD_0", Select::Word0),
    ("WORD_1", Select::Word1),
    ("DWORD", Select::Dword),
];

pub const UNUSED: [(&str, Unused); 3] =
    [("UNUSED_PAD", Unused::Pad), ("UNUSED_SEXT", Unused::SignExtend), ("UNUSED_PRESERVE", Unused::Preserve)];

/// With the first DPP control, and the argument that gives it.
pub const LANE_PATTERNS: [(&str, u16, Option<u16>); 13] = [
    ("row_shl", 0x101, Some(1)),
    ("row_shr", 0x111, Some(1)),
    ("row_ror", 0x121, Some(1)),
    ("wave_shl", 0x130, Some(1)),
    ("wave_rol", 0x134, Some(1)),
    ("wave_shr", 0x138, Some(1)),
    ("wave_ror", 0x13c, Some(1)),
    ("row_mirror", 0x140, None),
    ("row_half_mirror", 0x141, None),
    ("row_bcast", 0x142, Some(15)),
    ("row_bcast", 0x143, Some(31)),
    ("row_share", 0x150, Some(0)),
    ("row_xmask", 0x160, Some(0)),
];

/// With the usual name, and that of gfx942's vector accesses.
pub const POLICIES: [(u8, &str, &str); 4] =
    [(cache::GLC, "glc", "sc0"), (cache::SLC, "slc", "nt"), (cache::DLC, "dlc", "dlc"), (cache::SC1, "scc", "sc1")];

/// The targets of exports, with the first number and how many there are.
pub const TARGETS: [(&str, u8, u8); 7] = [
    ("mrt", 0, 8),
    ("mrtz", 8, 1),
    ("null", 9, 1),
    ("pos", 12, 5),
    ("prim", 20, 1),
    ("dual_src_blend", 21, 2),
    ("param", 32, 32),
];

/// The kind of access that `row` is, and the names of its temporal hints. Some numbers have no name.
pub fn hints(row: &Row) -> (&'static str, [&'static str; 8]) {
    match (row.has(Flags::LOAD), row.has(Flags::STORE)) {
        (true, true) => ("ATOMIC", ["RT", "RETURN", "NT", "NT_RETURN", "CASCADE_RT", "", "CASCADE_NT", ""]),
        (false, true) => ("STORE", ["RT", "NT", "HT", "WB", "NT_RT", "RT_NT", "NT_HT", "NT_WB"]),
        _ => ("LOAD", ["RT", "NT", "HT", "LU", "NT_RT", "RT_NT", "NT_HT", ""]),
    }
}
