//! Carries, and integer operations on pairs of parts.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use super::words::{Logic, Shift, are_disjoint};
use super::{Selector, ins};
use crate::isa::op;
use crate::mir::{Bank, Node, Part, Parts};

pub const RECENT: usize = 128;

/// Low, high.
pub type Pair = [Part; 2];

/// Whether it subtracts, the operands, and the first part of the carry.
type Key = (bool, Part, Part, Part);

/// A sum and its carry, which the IR asks for one at a time.
#[derive(Clone, Copy)]
pub struct Carried {
    key: Key,
    node: u32,
    block: u32,
    result: (Part, Parts),
}

impl Selector<'_> {
    /// `x + y + carry` or `x - y - carry`, and the mask of what that carries or borrows.
    pub fn add_carrying(&mut self, subtracts: bool, x: Part, y: Part, carry: Option<Parts>) -> (Part, Parts) {
        let carry = carry.filter(|&mask| self.code.part(mask, 0) != Part::ZERO);
        if carry.is_none() {
            let (one, other) = (self.known(x), self.known(y));
            if let (Part::Const(x), Part::Const(y)) = (x, y) {
                let (bits, carries) = if subtracts { x.overflowing_sub(y) } else { x.overflowing_add(y) };
                return (Part::Const(bits), self.constant_mask(carries));
            }
            if y == Part::ZERO || !subtracts && (are_disjoint(one, other) || one.zeros.min(other.zeros) > 0) {
                return (self.add(x, y), self.constant_mask(false));
            }
        }
        let key = (subtracts, x, y, carry.map_or(Part::ZERO, |mask| self.code.part(mask, 0)));
        let slot = FxBuildHasher.hash_one(key) as usize % RECENT;
        if let Some(known) = self.buffers.carries[slot].filter(|known| known.key == key)
            && (known.node >= self.stretch_start
                || !self.is_rebuilding && known.block != self.position && self.is_visible(known.block))
        {
            return known.result;
        }
        let (node, kind) = (self.code.nodes.len() as u32, 2 * usize::from(carry.is_some()) + usize::from(subtracts));
        let result = if self.is_scalar(x) && self.is_scalar(y) && carry.is_none_or(|mask| self.is_whole(mask)) {
            carry.inspect(|&mask| self.set_scc(mask));
            // An earlier sum would not do, since its carry has left scc.
            let (opcode, sum) = (
                [op::S_ADD_U32, op::S_SUB_U32, op::S_ADDC_U32, op::S_SUBB_U32][kind],
                self.code.fresh(Bank::Scalar, 1),
            );
            self.emit_into(Node::new(opcode), &[sum], ins![x, y]);
            (self.code.part(sum, 0), self.mask_from_scc())
        } else {
            let opcode = [op::V_ADD_CO_U32, op::V_SUB_CO_U32, op::V_ADD_CO_CI_U32, op::V_SUB_CO_CI_U32][kind];
            let inputs = ins![x, y, carry.unwrap_or_default()];
            let [sum, mask] = self.emit(Node::new(opcode), &inputs[..2 + kind / 2]);
            (self.code.part(sum, 0), mask)
        };
        self.buffers.carries[slot] = Some(Carried { key, node, block: self.position, result });
        result
    }

    pub fn add_pairs(&mut self, subtracts: bool, x: Pair, y: Pair) -> Pair {
        let is_scalar = [x, y].iter().flatten().all(|&part| self.is_scalar(part));
        let (low, carry) = self.add_carrying(subtracts, x[0], y[0], None);
        let low = self.learn(low, 0, 0, self.known(x[0]).trailing.min(self.known(y[0]).trailing));
        if self.code.part(carry, 0) == Part::ZERO {
            return [low, if subtracts { self.subtract(x[1], y[1]) } else { self.add(x[1], y[1]) }];
        }
        let whole = match (is_scalar, subtracts) {
            (true, false) => op::S_ADD_NC_U64,
            (true, true) => op::S_SUB_NC_U64,
            _ => op::V_LSHL_ADD_U64,
        };
        let (left, right) = (self.code.list(x), self.code.list(y));
        let lies_together = |cx: &Self, pair: Pair, parts: Parts| match pair {
            [Part::Cell(low), Part::Cell(high)] => high.0 == low.0 + 1,
            _ => cx
                .immediate(parts, crate::isa::Type::B64)
                .is_some_and(|bits| cx.chip.is_inline(bits, crate::isa::Type::B64) || is_scalar && bits < 1 << 31),
        };
        if self.chip.exists(whole)
            && (is_scalar || !subtracts)
            && lies_together(self, x, left)
            && lies_together(self, y, right)
        {
            let sum =
                if is_scalar { self.alu(whole, ins![left, right]) } else { self.alu(whole, ins![left, 0, right]) };
            return self.halves(sum);
        }
        let high = self.add_carrying(subtracts, x[1], y[1], Some(carry)).0;
        let zeros = if subtracts { 0 } else { self.known(x[1]).zeros.min(self.known(y[1]).zeros) };
        [low, self.learn(high, zeros.saturating_sub(1), 0, 0)]
    }

    /// `x * y + addend`.
    pub fn multiply_pairs(&mut self, x: Pair, y: Pair, addend: Pair) -> Pair {
        for (factor, other) in [(x, y), (y, x)] {
            if let Some(bits) = constant(factor).filter(|bits| bits.is_power_of_two()) {
                let product = self.shift_pair(Shift::Left, other, Part::Const(bits.ilog2()));
                return self.add_pairs(false, product, addend);
            }
        }
        let is_signed = [x[1], y[1]] != [Part::ZERO; 2] && self.is_sign_of(x[1], x[0]) && self.is_sign_of(y[1], y[0]);
        if !is_signed
            && [x[1], y[1]] != [Part::ZERO; 2]
            && self.chip.exists(op::S_MUL_U64)
            && [x, y].iter().flatten().all(|&part| self.is_scalar(part))
        {
            let factors = [x, y].map(|pair| self.code.list(pair));
            let product = self.alu(op::S_MUL_U64, ins![factors[0], factors[1]]);
            return self.add_pairs(false, self.halves(product), addend);
        }
        let crossed = match is_signed {
            true => Part::ZERO,
            false => {
                let terms = [self.multiply(x[0], y[1]), self.multiply(x[1], y[0])];
                self.add(terms[0], terms[1])
            }
        };
        let stays_scalar = self.is_scalar(addend[0]) || self.chip.generation < crate::features::Generation::Gfx7;
        if self.multiplies_by_halves(x[0], y[0])
            && (stays_scalar
                || self.known(x[0]).zeros + self.known(y[0]).zeros >= 32
                || self.chip.exists(op::S_MUL_HI_U32))
        {
            // The low part comes last, so that it can take the register of a factor.
            let high = self.multiply_high(x[0], y[0], is_signed);
            let (high, low) = (self.add(high, crossed), self.multiply(x[0], y[0]));
            return self.add_pairs(false, [low, high], addend);
        }
        let (opcode, summand) = (if is_signed { op::V_MAD_I64_I32 } else { op::V_MAD_U64_U32 }, self.code.list(addend));
        let sum = self.alu(opcode, ins![x[0], y[0], summand]);
        let [low, high] = self.halves(sum);
        if addend == [Part::ZERO; 2] && !is_signed {
            self.learn(high, self.known(x[0]).zeros + self.known(y[0]).zeros, 0, 0);
        }
        [low, self.add(high, crossed)]
    }

    /// The amount counts modulo 64.
    pub fn shift_pair(&mut self, shift: Shift, [low, high]: Pair, amount: Part) -> Pair {
        let (is_extended, count) = (self.is_sign_of(high, low), amount.constant().map(|count| count % 64));
        let by = |count: u32| Part::Const(count % 32);
        let fill = |cx: &mut Self, top| if shift == Shift::Signed { cx.shift(shift, top, by(31)) } else { Part::ZERO };
        let is_scalar = self.is_scalar(low) && self.is_scalar(high);
        match (shift, count) {
            (_, Some(0)) => return [low, high],
            (Shift::Left, Some(count @ 32..)) => return [Part::ZERO, self.shift(shift, low, by(count))],
            (_, Some(count @ 32..)) => return [self.shift(shift, high, by(count)), fill(self, high)],
            (Shift::Left, Some(count)) if low == Part::ZERO => return [low, self.shift(shift, high, by(count))],
            (Shift::Left, Some(count)) if high == Part::ZERO || is_extended => {
                let (shifted, rest) =
                    (self.shift(shift, low, by(count)), if high == Part::ZERO { Shift::Right } else { Shift::Signed });
                let stays_extended = rest == Shift::Signed && u32::from(self.known(low).signs) > count;
                return [
                    shifted,
                    if stays_extended {
                        self.shift(rest, shifted, by(31))
                    } else {
                        self.shift(rest, low, by(32 - count))
                    },
                ];
            }
            (Shift::Right | Shift::Signed, Some(count)) if high == Part::ZERO => {
                return [self.shift(Shift::Right, low, by(count)), high];
            }
            (Shift::Signed, Some(count)) if is_extended => return [self.shift(shift, low, by(count)), high],
            // Either half is often all that is needed, and neither needs the pair to lie together.
            (Shift::Right | Shift::Signed, Some(count)) if !is_scalar && !self.is_needed_whole() => {
                return [self.funnel(high, low, by(count)), self.shift(shift, high, by(count))];
            }
            _ => {}
        }
        let (opcode, pair) =
            ([op::V_LSHLREV_B64, op::V_LSHRREV_B64, op::V_ASHRREV_I64][shift as usize], self.code.list([low, high]));
        let shifted = self.alu(opcode, ins![self.bare_amount(amount, 6), pair]);
        let ([new_low, new_high], zeros, count) =
            (self.halves(shifted), self.known(high).zeros, count.map(|count| count as u8));
        match shift {
            Shift::Left => [
                self.learn(new_low, 0, 0, self.known(low).trailing + count.unwrap_or(0)),
                self.learn(new_high, zeros.saturating_sub(count.unwrap_or(64)), 0, 0),
            ],
            Shift::Signed if zeros == 0 => [new_low, new_high],
            _ => [new_low, self.learn(new_high, zeros + count.unwrap_or(0), 0, 0)],
        }
    }

    /// Whether the root is not merely truncated by the next instruction.
    fn is_needed_whole(&self) -> bool {
        let mut next =
            self.function.insts[self.root.index() + 1..].iter().filter(|inst| !inst.op.is_floating()).take(3);
        self.flow.uses(self.root) > 1 || !next.any(|inst| inst.op == lowr_ir::Op::Trunc && inst.args[0] == self.root)
    }

    /// The leading or trailing zeros of one part or two. With `allows_zero`, a zero gives the width.
    pub fn count_zeros(&mut self, is_leading: bool, parts: Parts, allows_zero: bool) -> Part {
        let opcode = if is_leading { op::V_CLZ_I32_U32 } else { op::V_CTZ_I32_B32 };
        let count = match *self.code.parts_of(parts) {
            [_, _] if self.is_scalar_pair(parts) => {
                self.word(if is_leading { op::S_CLZ_I32_U64 } else { op::S_CTZ_I32_B64 }, ins![parts])
            }
            [low, high] => {
                let [near, far] = if is_leading { [high, low] } else { [low, high] }.map(|part| match part {
                    Part::ZERO => Part::ONES,
                    _ => self.word(opcode, ins![part]),
                });
                // The count of a zero is all ones, and stays so.
                let far = self.logic(Logic::Or, far, Part::Const(32));
                if near == Part::ONES { far } else { self.word(op::V_MIN_U32, ins![near, far]) }
            }
            _ => self.word(opcode, ins![parts]),
        };
        if !allows_zero {
            return count;
        }
        let count = self.word(op::V_MIN_U32, ins![count, 32 * parts.len() as u32]);
        self.learn(count, 25, 0, 0)
    }

    pub fn count_ones(&mut self, parts: Parts) -> Part {
        let mut count = Part::ZERO;
        if parts.len() == 2 && self.is_scalar_pair(parts) {
            count = self.word(op::S_BCNT1_I32_B64, ins![parts]);
            return self.learn(count, 25, 0, 0);
        }
        for index in 0..parts.len() {
            count = match self.code.part(parts, index) {
                Part::ZERO => count,
                part if self.is_scalar(part) => {
                    let own = self.word(op::S_BCNT1_I32_B32, ins![part]);
                    self.add(count, own)
                }
                part => self.word(op::V_BCNT_U32_B32, ins![part, count]),
            };
        }
        self.learn(count, 25, 0, 0)
    }
}

pub fn constant([low, high]: Pair) -> Option<u64> {
    Some(u64::from(high.constant()?) << 32 | u64::from(low.constant()?))
}

pub fn split(bits: u64) -> Pair {
    [Part::Const(bits as u32), Part::Const((bits >> 32) as u32)]
}
