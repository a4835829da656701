//! One numbering of the registers for all generations. A tuple is named by its first register.

/// s0 to s105 are 0 to 105.
pub const SGPRS: u16 = 106;
pub const VCC: u16 = 106;
pub const VCC_HI: u16 = 107;
/// ttmp0 to ttmp15, of which gfx8 and older have twelve.
pub const TTMP0: u16 = 108;
pub const M0: u16 = 124;
/// From gfx10. It reads as zero, and discards what is written.
pub const NULL: u16 = 125;
pub const EXEC: u16 = 126;
pub const EXEC_HI: u16 = 127;
/// gfx7 to gfx9.
pub const FLAT_SCRATCH: u16 = 128;
pub const FLAT_SCRATCH_HI: u16 = 129;
/// gfx8 and gfx9.
pub const XNACK_MASK: u16 = 130;
pub const XNACK_MASK_HI: u16 = 131;
/// The apertures, from gfx9. Read them with 64 bits.
pub const SHARED_BASE: u16 = 235;
pub const SHARED_LIMIT: u16 = 236;
pub const PRIVATE_BASE: u16 = 237;
pub const PRIVATE_LIMIT: u16 = 238;
pub const POPS_EXITING_WAVE_ID: u16 = 239;
pub const VCCZ: u16 = 251;
pub const EXECZ: u16 = 252;
pub const SCC: u16 = 253;
pub const V0: u16 = 256;
pub const A0: u16 = 512;
/// Every register's number is below this.
pub const LIMIT: u16 = 768;

#[inline]
pub const fn is_scalar(reg: u16) -> bool {
    reg < V0
}

#[inline]
pub const fn is_vgpr(reg: u16) -> bool {
    reg >> 8 == 1
}

#[inline]
pub const fn is_agpr(reg: u16) -> bool {
    reg >> 8 == 2
}
