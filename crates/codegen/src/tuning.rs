//! What the optimizing stages know of a target's costs.

/// The default assumes the least.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tuning {
    /// Whether a load or store of up to a word may have any alignment, at little cost.
    pub unaligned_access: bool,
    /// The most bytes of zeros that one store writes.
    pub zero_store_bytes: u32,
    /// The largest `n` for which `base + (index << n)` is an addressing mode.
    pub index_shift: Option<u32>,
    /// Whether the low part of an integer register can be used as it is.
    pub free_truncation: bool,
    /// Whether a well-predicted branch is cheaper than a select.
    pub cheap_branches: bool,
    /// The integer registers that can hold values, and how many of them a call preserves.
    pub registers: u32,
    pub preserved_registers: u32,
}
