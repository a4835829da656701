//! Masks: comparisons, choices, and the way through scc.

use lowr_ir::{Inst, IntCond, Op, Type, Value};

use super::wide::{Pair, constant};
use super::words::Logic;
use super::{In, Selector, ins};
use crate::features::Features;
use crate::isa::{op, reg, row};
use crate::mir::{Bank, Node, NodeFlags, Part, Parts, piece};

/// scc is set again rather than kept across more nodes than this, which would all have to stay together.
const SCC_REACH: usize = 12;

/// For 16, 32 and 64 bits.
fn comparisons(cond: IntCond) -> [u16; 3] {
    match cond {
        IntCond::Eq => [op::V_CMP_EQ_U16, op::V_CMP_EQ_U32, op::V_CMP_EQ_U64],
        IntCond::Ne => [op::V_CMP_NE_U16, op::V_CMP_NE_U32, op::V_CMP_NE_U64],
        IntCond::Ugt => [op::V_CMP_GT_U16, op::V_CMP_GT_U32, op::V_CMP_GT_U64],
        IntCond::Uge => [op::V_CMP_GE_U16, op::V_CMP_GE_U32, op::V_CMP_GE_U64],
        IntCond::Ult => [op::V_CMP_LT_U16, op::V_CMP_LT_U32, op::V_CMP_LT_U64],
        IntCond::Ule => [op::V_CMP_LE_U16, op::V_CMP_LE_U32, op::V_CMP_LE_U64],
        IntCond::Sgt => [op::V_CMP_GT_I16, op::V_CMP_GT_I32, op::V_CMP_GT_I64],
        IntCond::Sge => [op::V_CMP_GE_I16, op::V_CMP_GE_I32, op::V_CMP_GE_I64],
        IntCond::Slt => [op::V_CMP_LT_I16, op::V_CMP_LT_I32, op::V_CMP_LT_I64],
        IntCond::Sle => [op::V_CMP_LE_I16, op::V_CMP_LE_I32, op::V_CMP_LE_I64],
    }
}

impl Selector<'_> {
    /// The one of two instructions that suits a mask.
    #[inline]
    pub fn for_wave(&self, narrow: u16, wide: u16) -> u16 {
        if self.mask_width == 2 { wide } else { narrow }
    }

    pub fn exec(&mut self) -> Parts {
        self.code.list((reg::EXEC..).take(self.mask_width).map(Part::Fixed))
    }

    pub fn constant_mask(&mut self, truth: bool) -> Parts {
        self.resolve(In::Number(-i64::from(truth)), self.mask_width)
    }

    /// Whether a mask is all ones or all zeros, in its inactive lanes too.
    pub fn is_whole(&self, mask: Parts) -> bool {
        self.known(self.code.part(mask, 0)).signs == 32
    }

    pub fn mask_from_scc(&mut self) -> Parts {
        let mask = self.fresh_mask();
        self.emit_into(Node::new(self.for_wave(op::S_CSELECT_B32, op::S_CSELECT_B64)), &[mask], ins![-1, 0]);
        for index in 0..mask.len() {
            self.learn(self.code.part(mask, index), 0, 32, 0);
        }
        mask
    }

    /// Makes scc tell whether a mask is set, which it is in all active lanes or in none.
    pub fn set_scc(&mut self, mask: Parts) {
        let (first, is_whole) = (self.code.part(mask, 0), self.is_whole(mask));
        let last_operand =
            |cx: &Self, node| cx.code.operands_of(node).last().and_then(|each| cx.code.part(each.parts, 0).cell());
        let flag = self.definition(first).filter(|_| is_whole).and_then(|def| match self.code[def].opcode {
            op::S_CSELECT_B32 | op::S_CSELECT_B64
                if self.code.part(self.code.operands_of(def)[1].parts, 0) == Part::ONES =>
            {
                last_operand(self, def)
            }
            op::S_AND_B32
            | op::S_AND_B64
            | op::S_OR_B32
            | op::S_OR_B64
            | op::S_XOR_B32
            | op::S_XOR_B64
            | op::S_NOT_B32
            | op::S_NOT_B64 => last_operand(self, def),
            _ => None,
        });
        let is_near = |position: usize| self.code.order.len() - position <= SCC_REACH;
        if self.scc.is_some_and(|(held, position)| {
            is_near(position) && (Some(held) == flag || self.scc_mask == Some((held, first)))
        }) {
            return;
        }
        match flag.map(|flag| self.code[flag].def).filter(|&def| row(self.code[def].opcode).results == 0) {
            Some(comparison) => {
                let [x, y] = [0, 1].map(|index| self.code.operands_of(comparison)[index].parts);
                self.emit(Node::new(self.code[comparison].opcode), ins![x, y]);
            }
            None if is_whole => _ = self.emit(Node::new(op::S_CMP_LG_U32), ins![first, 0]),
            None => {
                let (exec, unused) = (self.exec(), self.fresh_mask());
                self.emit_into(
                    Node::new(self.for_wave(op::S_AND_B32, op::S_AND_B64)).with(NodeFlags::PINNED),
                    &[unused],
                    ins![mask, exec],
                );
            }
        }
        self.scc_mask = self.scc.map(|(flag, _)| (flag, first));
    }

    pub fn compare_values(&mut self, cond: IntCond, x: Value, y: Value) -> Parts {
        let bits = self.function.ty(x).bits();
        if bits == 64 {
            let (x, y) = (self.pair(x), self.pair(y));
            return self.compare_pairs(cond, x, y);
        }
        let (x, y) = (self.low(x), self.low(y));
        if bits == 16 && self.chip.has(Features::INSTS_16_BIT) && !(self.is_scalar(x) && self.is_scalar(y)) {
            return self.alu(comparisons(cond)[0], ins![x, y]);
        }
        let is_signed = cond.is_signed() || u32::from(self.known(x).signs) > 32 - bits && self.known(x).zeros == 0;
        let [x, y] = [x, y].map(|part| self.extend(part, bits, is_signed));
        self.compare_words(cond, x, y)
    }

    pub fn compare_words(&mut self, cond: IntCond, x: Part, y: Part) -> Parts {
        self.alu(comparisons(cond)[1], ins![x, y])
    }

    pub fn compare_pairs(&mut self, cond: IntCond, x: Pair, y: Pair) -> Parts {
        use IntCond::*;
        let neutral = if matches!(cond, Ult | Slt | Uge | Sge) { Part::ZERO } else { Part::ONES };
        if x[1] == y[1] {
            let unsigned = if cond.is_signed() { IntCond::from_byte(cond as u8 - 4) } else { cond };
            return self.compare_words(unsigned, x[0], y[0]);
        }
        if self.is_sign_of(x[1], x[0]) && self.is_sign_of(y[1], y[0]) {
            return self.compare_words(cond, x[0], y[0]);
        }
        if x[0] == y[0] || !cond.is_equality() && y[0] == neutral {
            return self.compare_words(cond, x[1], y[1]);
        }
        let (left, right) = (self.code.list(x), self.code.list(y));
        if cond.is_equality() && constant(y) == Some(0) && self.is_scalar(left) && !self.chip.exists(op::S_CMP_EQ_U64) {
            let any = self.logic(Logic::Or, x[0], x[1]);
            return self.compare_words(cond, any, Part::ZERO);
        }
        self.alu(comparisons(cond)[2], ins![left, right])
    }

    /// The opposite of a value that is a comparison.
    pub fn negated_comparison(&mut self, value: Value) -> Option<Parts> {
        let inst = self.look(value);
        match inst.op {
            Op::ICmp => Some(self.compare_values(inst.int_cond().negated(), inst.args[0], inst.args[1])),
            Op::FCmp if !inst.has_effect() => self.select_float(&inst.with_aux(inst.float_cond().negated() as u8)).ok(),
            _ => None,
        }
    }

    pub fn not(&mut self, mask: Parts) -> Parts {
        let ones = self.constant_mask(true);
        self.logic_on(Logic::Xor, mask, ones)
    }

    /// `truth` where the mask is set, and else zero.
    pub fn mask_to_number(&mut self, mask: Parts, truth: Part, is_uniform: bool) -> Part {
        if truth == Part::ONES && self.is_whole(mask) {
            return self.code.part(mask, 0);
        }
        let (truth, zero) = (self.code.list([truth]), self.code.list([Part::ZERO]));
        let number = self.choose(mask, is_uniform, truth, zero);
        self.code.part(number, 0)
    }

    /// 0 or 1 in each lane, so that lanes which are inactive later keep theirs.
    pub fn mask_to_lanes(&mut self, mask: Parts) -> Part {
        let test = self.definition(self.code.part(mask, 0)).filter(|&def| self.code[def].opcode == op::V_CMP_NE_U32);
        let tested = test.map(|def| [1, 2].map(|index| self.code.part(self.code.operands_of(def)[index].parts, 0)));
        match tested {
            Some([number, Part::ZERO]) if self.known(number).zeros == 31 => number,
            _ => self.mask_to_number(mask, Part::Const(1), false),
        }
    }

    pub fn lanes_to_mask(&mut self, number: Part) -> Parts {
        match number {
            Part::Const(bits) => self.constant_mask(bits != 0),
            _ => self.compare_words(IntCond::Ne, number, Part::ZERO),
        }
    }

    pub fn low_bit_to_mask(&mut self, part: Part) -> Parts {
        if part.cell().is_some() && self.is_scalar(part) {
            let field = self.as_field(part);
            self.emit(Node::new(op::S_BITCMP1_B32), ins![field.of, u32::from(field.offset)]);
            return self.mask_from_scc();
        }
        let bit = self.extend(part, 1, false);
        self.lanes_to_mask(bit)
    }

    pub fn select_choice(&mut self, inst: &Inst) -> Parts {
        let [mut condition, mut x, mut y] = inst.args;
        if let Some(inner) = self.complemented(condition) {
            (condition, x, y) = (inner, y, x);
        }
        let (mask, x, y) = (self.parts(condition), self.parts(x), self.parts(y));
        if inst.ty != Type::I1 {
            return self.choose(mask, !self.flow.is_divergent(condition), x, y);
        }
        let opposite = self.not(mask);
        let (outer, sides) = match (self.code.part(x, 0), self.code.part(y, 0)) {
            (Part::ONES, _) => (Logic::Or, [mask, y]),
            (_, Part::ONES) => (Logic::Or, [opposite, x]),
            _ => (Logic::Or, [self.logic_on(Logic::And, mask, x), self.logic_on(Logic::And, opposite, y)]),
        };
        self.logic_on(outer, sides[0], sides[1])
    }

    /// `x` where the mask is set, and else `y`.
    pub fn choose(&mut self, mask: Parts, is_uniform: bool, x: Parts, y: Parts) -> Parts {
        if let Part::Const(bits) = self.code.part(mask, 0) {
            return if bits != 0 { x } else { y };
        }
        let (mut pending, is_uniform) = (None, is_uniform && !self.is_float_test(mask));
        self.build(x.len(), |cx, index| {
            let [one, other] = [x, y].map(|parts| cx.code.part(parts, index));
            let pairs = (index % 2 == 0 && index + 1 < x.len()).then(|| [x, y].map(|parts| piece(parts, index, 2)));
            let chosen = match (pending.take(), one, other) {
                (Some(high), ..) => high,
                (_, Part::Undef, only) | (_, only, Part::Undef) => return only,
                _ if one == other => return one,
                // The vector unit has made the mask, and is likely to need a choice between constants.
                _ if is_uniform
                    && (cx.is_whole(mask) || one.cell().or(other.cell()).is_some())
                    && cx.code.bank(one) == Bank::Scalar
                    && cx.code.bank(other) == Bank::Scalar =>
                {
                    cx.set_scc(mask);
                    let is_inline = |cx: &Selector, pair: Parts| {
                        cx.is_scalar_pair(pair) && cx.code.part(pair, 0).constant().is_none_or(|bits| bits <= 64)
                    };
                    match pairs.filter(|pairs| pairs.iter().all(|&pair| is_inline(cx, pair))) {
                        Some([x, y]) => {
                            let both = cx.alu(op::S_CSELECT_B64, ins![x, y]);
                            pending = Some(cx.code.part(both, 1));
                            cx.code.part(both, 0)
                        }
                        None => cx.word(op::S_CSELECT_B32, ins![one, other]),
                    }
                }
                _ => cx.word(op::V_CNDMASK_B32, ins![other, one, mask]),
            };
            let (one, other) = (cx.known(one), cx.known(other));
            cx.learn(chosen, one.zeros.min(other.zeros), one.signs.min(other.signs), one.trailing.min(other.trailing))
        })
    }
}
