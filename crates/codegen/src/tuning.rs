//! What the target-independent stages know of a target's costs.

use lowr_ir::{Function, Inst, Op, Type};

#[derive(Clone, Copy, Debug, Default)]
pub struct Tuning {
    /// The integer type of an address in address space 0.
    pub word: Type,
    /// Whether a load or store of up to a word may have any alignment, at little cost.
    pub unaligned_access: bool,
    /// The most bytes that one load or store moves, at any alignment, if that is more than a word.
    pub vector_bytes: u32,
    /// Whether a short vector of bytes can be loaded and stored at any alignment, where a number cannot.
    pub byte_vectors: bool,
    /// The largest `n` for which `base + (index << n)` is an addressing mode.
    pub index_shift: Option<u32>,
    /// The largest constant, of either sign, that an addressing mode adds.
    pub largest_displacement: u32,
    /// Whether a well-predicted branch is cheaper than a select.
    pub cheap_branches: bool,
    /// Whether vectors have the high half of a product for lanes of every width, and not only of 16 bits.
    pub high_products: bool,
    /// Whether a vector sum or product can be twice as wide as its operands.
    pub widening_lanes: bool,
    /// Whether lanes may take different sides of a branch, so that there are no jump tables, and each branch costs.
    pub branches_diverge: bool,
    /// Whether a gather or scatter of evenly spaced lanes is cheaper than others.
    pub strided_access: bool,
}

impl Tuning {
    /// For a processor whose only addressing mode is a register and a small constant.
    pub fn plain(word: Type) -> Self {
        Self { word, largest_displacement: 2047, ..Self::default() }
    }

    /// The constant that is added to a base first, for the offsets just beyond an addressing mode's.
    #[inline]
    pub fn far_step(&self) -> u64 {
        u64::from(self.largest_displacement).saturating_sub(15)
    }

    /// Whether an addressing mode computes the `Add` `sum`.
    #[inline]
    pub fn is_addressing_mode(&self, function: &Function, sum: &Inst) -> bool {
        let term = &function[sum.args[1]];
        let is_near = || term.ty.sign_extend(term.imm).unsigned_abs() < self.far_step();
        self.index_shift.is_some() || term.op == Op::Const && is_near()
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
