//! Recognizes the common legal instructions without a branch on their operation.

use lowr_ir::{Inst, Op, Type};

use super::Rules;

const INDEX_BITS: u32 = 10;
/// Enough for `Type::key` of any scalar.
const TYPE_BITS: u32 = 28;
/// The key of every instruction that has a vector, which is never held.
const UNKNOWN: u64 = u64::MAX;

/// The keys of instructions that were found to be legal whatever else they hold.
pub(in crate::legalize) struct Shortcuts {
    keys: Box<[u64; 1 << INDEX_BITS]>,
    rules: u32,
}

impl Default for Shortcuts {
    fn default() -> Self {
        Self { keys: Box::new([0; _]), rules: 0 }
    }
}

impl Shortcuts {
    /// Forgets what holds for other rules.
    #[inline]
    pub fn keep_to(&mut self, rules: &Rules) {
        if std::mem::replace(&mut self.rules, rules.id) != rules.id {
            self.keys.fill(0);
        }
    }

    /// The operation and the types of the result and of the first operand. Where there is none, any type will do.
    #[inline(always)]
    pub fn key(inst: &Inst, insts: &[Inst]) -> u64 {
        Self::key_of(inst.op, inst.ty, insts.get(inst.args[0].index()).unwrap_or(inst).ty)
    }

    #[inline(always)]
    pub fn key_of(op: Op, ty: Type, operand: Type) -> u64 {
        let (ty, operand) = (ty.key(), operand.key());
        let key = (ty << TYPE_BITS | operand) << 8 | u64::from(op as u8);
        if (ty | operand) >> TYPE_BITS == 0 { key } else { UNKNOWN }
    }

    #[inline(always)]
    fn place(key: u64) -> usize {
        (key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - INDEX_BITS)) as usize
    }

    #[inline(always)]
    pub fn contains(&self, key: u64) -> bool {
        self.keys[Self::place(key)] == key
    }

    pub fn insert(&mut self, key: u64) {
        if key != UNKNOWN {
            self.keys[Self::place(key)] = key;
        }
    }
}
