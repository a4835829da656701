//! What the target-independent stages know of a target's costs.

use lowr_ir::Type;

#[derive(Clone, Copy, Debug, Default)]
pub struct Tuning {
    /// The integer type of an address in address space 0.
    pub word: Type,
    /// Whether a load or store of up to a word may have any alignment, at little cost.
    pub unaligned_access: bool,
    /// The most bytes that one load or store moves, at any alignment, if that is more than a word.
    pub vector_bytes: u32,
    /// The largest `n` for which `base + (index << n)` is an addressing mode.
    pub index_shift: Option<u32>,
    /// The largest constant, of either sign, that an addressing mode adds.
    pub largest_displacement: u32,
    /// Whether a well-predicted branch is cheaper than a select.
    pub cheap_branches: bool,
    /// Whether vectors have the high half of a product for lanes of every width, and not only of 16 bits.
    pub high_products: bool,
    pub avoids_jump_tables: bool,
}

impl Tuning {
    /// For a processor whose only addressing mode is a register and a small constant.
    pub fn plain(word: Type) -> Self {
        Self { word, largest_displacement: 2047, ..Self::default() }
    }

    /// For a processor with scaled indices and 16-byte vectors, which takes any alignment and predicts branches.
    pub fn rich(word: Type) -> Self {
        Self {
            word,
            unaligned_access: true,
            vector_bytes: 16,
            index_shift: Some(3),
            largest_displacement: 1 << 27,
            cheap_branches: true,
            ..Self::default()
        }
    }
}
