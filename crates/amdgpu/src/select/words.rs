//! Integer operations on single parts. They fold constants, and follow which bits are known.

use super::{Selector, ins};
use crate::features::{Features, Generation};
use crate::isa::op;
use crate::mir::{Field, Known, NodeId, Part, Parts};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Logic {
    And,
    Or,
    Xor,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shift {
    Left,
    Right,
    Signed,
}

/// The low or the high 16 bits of a part.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Half {
    pub of: Part,
    pub is_high: bool,
}

impl Selector<'_> {
    #[inline]
    pub fn known(&self, part: Part) -> Known {
        match part {
            Part::Cell(cell) => self.code[cell].known,
            Part::Const(bits) => Known {
                zeros: bits.leading_zeros() as u8,
                signs: bits.leading_zeros().max(bits.leading_ones()) as u8,
                trailing: bits.trailing_zeros() as u8,
            },
            _ => Known::default(),
        }
    }

    /// Adds to what is known of a part. One that has no bit left becomes zero.
    pub fn learn(&mut self, part: Part, zeros: u8, signs: u8, trailing: u8) -> Part {
        let Part::Cell(cell) = part else { return part };
        let known = &mut self.code[cell].known;
        known.zeros = known.zeros.max(zeros).min(32);
        known.signs = known.signs.max(signs).max(known.zeros).min(32);
        known.trailing = known.trailing.max(trailing).min(32);
        if known.zeros + known.trailing >= 32 { Part::ZERO } else { part }
    }

    /// The node that defines a part, if its sources may be used in the part's place.
    #[inline]
    pub fn definition(&self, part: Part) -> Option<NodeId> {
        let info = &self.code[part.cell()?];
        (!info.is_opaque && info.def.is_some()).then_some(info.def)
    }

    /// The bits of another part that this one is, or else all its own.
    pub fn as_field(&self, part: Part) -> Field {
        let field = part.cell().filter(|&cell| !self.code[cell].is_opaque).and_then(|cell| self.code[cell].field);
        field.unwrap_or(Field { of: part, offset: 0, width: 32, is_signed: false })
    }

    /// Where else the low 16 bits of a part lie.
    pub fn as_half(&self, part: Part) -> Half {
        match self.as_field(part) {
            Field { of, offset: offset @ (0 | 16), width: 16.., .. } => Half { of, is_high: offset == 16 },
            _ => Half { of: part, is_high: false },
        }
    }

    /// The part and the constant amount that `part` is a left shift of.
    pub fn as_shifted(&self, part: Part) -> Option<(Part, u32)> {
        let node = self.definition(part)?;
        let (value, amount) = match self.code[node].opcode {
            op::V_LSHLREV_B32 => (2, 1),
            op::S_LSHL_B32 => (1, 2),
            _ => return None,
        };
        let source = |index: usize| self.code.part(self.code.operands_of(node)[index].parts, 0);
        Some((source(value), source(amount).constant()?))
    }

    pub fn add(&mut self, x: Part, y: Part) -> Part {
        match (x, y) {
            (Part::Const(x), Part::Const(y)) => Part::Const(x.wrapping_add(y)),
            (Part::ZERO, other) | (other, Part::ZERO) => other,
            _ => {
                let (one, other) = (self.known(x), self.known(y));
                // Small negative constants end at -16.
                let sum = match y {
                    Part::Const(bits) if (-64..-16).contains(&(bits as i32)) && !self.is_scalar(x) => {
                        self.word(op::V_SUB_NC_U32, ins![x, bits.wrapping_neg()])
                    }
                    _ => self.word(op::V_ADD_NC_U32, ins![x, y]),
                };
                let carries = u8::from(!are_disjoint(one, other));
                let [zeros, signs] =
                    [one.zeros.min(other.zeros), one.signs.min(other.signs)].map(|count| count.saturating_sub(carries));
                self.learn(sum, zeros, signs, one.trailing.min(other.trailing))
            }
        }
    }

    pub fn subtract(&mut self, x: Part, y: Part) -> Part {
        if let Part::Const(bits) = y {
            return self.add(x, Part::Const(bits.wrapping_neg()));
        }
        let (one, other, difference) = (self.known(x), self.known(y), self.word(op::V_SUB_NC_U32, ins![x, y]));
        self.learn(difference, 0, one.signs.min(other.signs).saturating_sub(1), one.trailing.min(other.trailing))
    }

    /// The instructions for the low and the high part of a product, if both factors fit 24 bits in a vector unit.
    fn short_product(&mut self, x: Part, y: Part) -> Option<[u16; 2]> {
        let (one, other) = (self.known(x), self.known(y));
        match () {
            _ if self.is_scalar(x) && self.is_scalar(y) => None,
            _ if one.zeros.min(other.zeros) >= 8 => Some([op::V_MUL_U32_U24, op::V_MUL_HI_U32_U24]),
            _ if one.signs.min(other.signs) > 8 => Some([op::V_MUL_I32_I24, op::V_MUL_HI_I32_I24]),
            _ => None,
        }
    }

    /// A part with the same low 24 bits, which may be cheaper.
    fn low_24(&self, part: Part) -> Part {
        match self.as_field(part) {
            Field { of, offset: 0, width: 24.., .. } => of,
            _ => part,
        }
    }

    pub fn multiply(&mut self, x: Part, y: Part) -> Part {
        match (x, y) {
            (Part::Const(x), Part::Const(y)) => Part::Const(x.wrapping_mul(y)),
            (Part::ZERO, _) | (_, Part::ZERO) => Part::ZERO,
            (Part::Const(bits), other) | (other, Part::Const(bits)) if bits.is_power_of_two() => {
                self.shift(Shift::Left, other, Part::Const(bits.ilog2()))
            }
            (Part::ONES, other) | (other, Part::ONES) => self.subtract(Part::ZERO, other),
            _ => {
                let (one, other) = (self.known(x), self.known(y));
                let product = match self.short_product(x, y) {
                    Some([opcode, _]) => self.word(opcode, ins![self.low_24(x), self.low_24(y)]),
                    None => self.word(op::V_MUL_LO_U32, ins![x, y]),
                };
                let (zeros, signs) =
                    ((one.zeros + other.zeros).saturating_sub(32), (one.signs + other.signs).saturating_sub(33));
                self.learn(product, zeros, signs, one.trailing + other.trailing)
            }
        }
    }

    pub fn multiply_high(&mut self, x: Part, y: Part, is_signed: bool) -> Part {
        let (one, other) = (self.known(x), self.known(y));
        let zeros = if is_signed && one.zeros.min(other.zeros) == 0 { 0 } else { one.zeros + other.zeros };
        let high = match self.short_product(x, y) {
            _ if zeros >= 32 => Part::ZERO,
            Some([_, opcode]) if is_signed || opcode == op::V_MUL_HI_U32_U24 => {
                self.word(opcode, ins![self.low_24(x), self.low_24(y)])
            }
            _ => self.word(if is_signed { op::V_MUL_HI_I32 } else { op::V_MUL_HI_U32 }, ins![x, y]),
        };
        self.learn(high, zeros, 0, 0)
    }

    /// Whether the whole product is best made by `multiply` and `multiply_high`.
    pub fn multiplies_by_halves(&mut self, x: Part, y: Part) -> bool {
        self.known(x).zeros + self.known(y).zeros >= 32
            || self.is_scalar(x) && self.is_scalar(y)
            || !self.chip.exists(op::V_MAD_U64_U32)
    }

    /// The result, if it takes no instruction.
    pub fn fold_logic(&self, logic: Logic, x: Part, y: Part) -> Option<Part> {
        let possible = |part: Part| {
            let known = self.known(part);
            (u64::from(u32::MAX) >> known.zeros >> known.trailing << known.trailing) as u32
        };
        Some(match (logic, x, y) {
            (Logic::And, Part::Const(x), Part::Const(y)) => Part::Const(x & y),
            (Logic::Or, Part::Const(x), Part::Const(y)) => Part::Const(x | y),
            (Logic::Xor, Part::Const(x), Part::Const(y)) => Part::Const(x ^ y),
            (Logic::Or | Logic::Xor, Part::ZERO, other) | (Logic::Or | Logic::Xor, other, Part::ZERO) => other,
            (Logic::Or, Part::ONES, _) | (Logic::Or, _, Part::ONES) => Part::ONES,
            (Logic::And, _, _) if possible(x) & possible(y) == 0 => Part::ZERO,
            (Logic::And, Part::Const(bits), other) | (Logic::And, other, Part::Const(bits))
                if possible(other) & !bits == 0 =>
            {
                other
            }
            (Logic::And | Logic::Or, ..) if x == y => x,
            _ => return None,
        })
    }

    pub fn logic(&mut self, logic: Logic, x: Part, y: Part) -> Part {
        if let Some(part) = self.fold_logic(logic, x, y) {
            return part;
        }
        let result = match (logic, x, y) {
            (_, Part::Const(_), _) => return self.logic(logic, y, x),
            (Logic::And, _, Part::Const(bits)) if bits.wrapping_add(1).is_power_of_two() => {
                return self.field(x, 0, bits.count_ones(), false);
            }
            (Logic::Xor, _, Part::ONES) => self.word(op::V_NOT_B32, ins![x]),
            _ => self.word([op::V_AND_B32, op::V_OR_B32, op::V_XOR_B32][logic as usize], ins![x, y]),
        };
        self.learn_logic(logic, result, x, y)
    }

    pub fn learn_logic(&mut self, logic: Logic, result: Part, x: Part, y: Part) -> Part {
        let (one, other) = (self.known(x), self.known(y));
        let join = if logic == Logic::And { u8::max } else { u8::min };
        self.learn(result, join(one.zeros, other.zeros), one.signs.min(other.signs), join(one.trailing, other.trailing))
    }

    /// A shift amount without a mask that the instruction applies anyway.
    pub fn bare_amount(&self, amount: Part, bits: u8) -> Part {
        match self.as_field(amount) {
            Field { of, offset: 0, width, .. } if width >= bits => of,
            _ => amount,
        }
    }

    /// The amount counts modulo 32.
    pub fn shift(&mut self, shift: Shift, x: Part, amount: Part) -> Part {
        let known = self.known(x);
        let Some(count) = amount.constant().map(|count| count % 32) else {
            let opcode = [op::V_LSHLREV_B32, op::V_LSHRREV_B32, op::V_ASHRREV_I32][shift as usize];
            let result = if x == Part::ZERO { x } else { self.word(opcode, ins![self.bare_amount(amount, 5), x]) };
            return match shift {
                Shift::Left => self.learn(result, 0, 0, known.trailing),
                _ => self.learn(result, known.zeros, if shift == Shift::Signed { known.signs } else { 0 }, 0),
            };
        };
        match (shift, x) {
            (Shift::Right | Shift::Signed, _) => self.field(x, count, 32 - count, shift == Shift::Signed),
            (_, Part::Const(bits)) => Part::Const(bits << count),
            _ if count == 0 => x,
            _ => {
                let (source, total) = match (self.as_field(x), self.as_shifted(x)) {
                    (Field { of, offset: 0, width, .. }, _) if of != x && u32::from(width) + count >= 32 => (of, count),
                    (_, Some((of, earlier))) if earlier + count < 32 => (of, earlier + count),
                    _ => (x, count),
                };
                let result = match self.as_field(x) {
                    Field { of, offset, width, .. } if u32::from(offset) == count && offset + width == 32 => {
                        self.word(op::V_AND_B32, ins![of, u32::MAX << count])
                    }
                    _ => self.word(op::V_LSHLREV_B32, ins![total, source]),
                };
                let count = count as u8;
                self.learn(
                    result,
                    known.zeros.saturating_sub(count),
                    known.signs.saturating_sub(count),
                    known.trailing + count,
                )
            }
        }
    }

    /// `width` bits from `offset` on, extended. They lie within the part, and there is at least one.
    pub fn field(&mut self, x: Part, offset: u32, width: u32, is_signed: bool) -> Part {
        let (known, above) = (self.known(x), 32 - offset - width);
        if let Part::Const(bits) = x {
            let top = bits << above;
            return Part::Const(if is_signed { (top as i32 >> (32 - width)) as u32 } else { top >> (32 - width) });
        }
        let is_signed = is_signed && u32::from(known.zeros) <= above;
        // Whether the bits above it already extend it.
        let is_extended =
            above == 0 || if is_signed { u32::from(known.signs) > above } else { u32::from(known.zeros) >= above };
        if offset == 0 && is_extended || is_signed && known.signs == 32 {
            return x;
        }
        let zeros = if is_signed { 0 } else { (32 - width).max(offset + u32::from(known.zeros)) };
        if zeros >= 32 {
            return Part::ZERO;
        }
        let inner = self.as_field(x);
        if inner.of != x && offset + width <= inner.width.into() {
            return self.field(inner.of, u32::from(inner.offset) + offset, width, is_signed);
        }
        if inner.of != x && is_extended && inner.is_signed == is_signed && offset < inner.width.into() {
            return self.field(inner.of, u32::from(inner.offset) + offset, u32::from(inner.width) - offset, is_signed);
        }
        if let Some((of, count)) = self.as_shifted(x).filter(|&(_, count)| count <= offset) {
            return self.field(of, offset - count, width, is_signed);
        }
        let result = match (self.is_scalar(x), is_signed, offset, width) {
            _ if is_extended => {
                self.word(if is_signed { op::V_ASHRREV_I32 } else { op::V_LSHRREV_B32 }, ins![offset, x])
            }
            (_, false, 0, _) => self.word(op::V_AND_B32, ins![x, (1u32 << width) - 1]),
            (true, true, 0, 8) => self.word(op::S_SEXT_I32_I8, ins![x]),
            (true, true, 0, 16) => self.word(op::S_SEXT_I32_I16, ins![x]),
            (true, ..) => {
                self.word(if is_signed { op::S_BFE_I32 } else { op::S_BFE_U32 }, ins![x, offset | width << 16])
            }
            (false, ..) => self.word(if is_signed { op::V_BFE_I32 } else { op::V_BFE_U32 }, ins![x, offset, width]),
        };
        if let Part::Cell(cell) = result {
            self.code[cell].field = Some(Field { of: x, offset: offset as u8, width: width as u8, is_signed });
        }
        let signs = if is_signed { (33 - width).max(offset + u32::from(known.signs)) } else { 0 };
        self.learn(result, zeros as u8, signs as u8, known.trailing.saturating_sub(offset as u8))
    }

    /// The low `bits` of a part, extended.
    #[inline]
    pub fn extend(&mut self, x: Part, bits: u32, is_signed: bool) -> Part {
        if bits >= 32 { x } else { self.field(x, 0, bits, is_signed) }
    }

    /// Whether `high` is what extends the sign of `low`.
    pub fn is_sign_of(&self, high: Part, low: Part) -> bool {
        let sign = |part: Part| match self.as_field(part) {
            Field { of, offset, width, is_signed: true } => (of, offset + width - 1),
            _ => (part, 31),
        };
        match (high, low) {
            (Part::ZERO, _) => self.known(low).zeros > 0,
            (Part::ONES, Part::Const(bits)) => (bits as i32) < 0,
            _ => {
                let shifted = self.as_shifted(low).map(|(of, count)| (of, 31 - count as u8));
                self.known(high).signs == 32 && [Some(sign(low)), Some((low, 31)), shifted].contains(&Some(sign(high)))
            }
        }
    }

    /// The low bits of `high:low` after a shift to the right, by an amount that counts modulo 32.
    pub fn funnel(&mut self, high: Part, low: Part, amount: Part) -> Part {
        match (high, low, amount.constant().map(|count| count % 32)) {
            (_, _, Some(0)) => low,
            (Part::ZERO, ..) => self.shift(Shift::Right, low, amount),
            (_, Part::ZERO, Some(count)) => self.shift(Shift::Left, high, Part::Const(32 - count)),
            (_, _, Some(16))
                if self.is_scalar(high) && self.is_scalar(low) && self.chip.exists(op::S_PACK_HL_B32_B16) =>
            {
                self.word(op::S_PACK_HL_B32_B16, ins![low, high])
            }
            _ if [high, low, amount].into_iter().all(|part| self.is_scalar(part)) => {
                let (pair, amount) = (self.code.list([low, high]), self.extend(amount, 5, false));
                self.word(op::S_LSHR_B64, ins![pair, amount])
            }
            _ => self.word(op::V_ALIGNBIT_B32, ins![high, low, self.bare_amount(amount, 5)]),
        }
    }

    /// Half of a part, in the low bits, with anything above.
    pub fn unpack(&mut self, half: Half) -> Part {
        if half.is_high && half.of != Part::Undef { self.field(half.of, 16, 16, false) } else { half.of }
    }

    /// Two halves in one part.
    pub fn pack(&mut self, low: Half, high: Half) -> Part {
        let is_scalar = self.is_scalar(low.of) && self.is_scalar(high.of);
        let is_constant = low.of.constant().is_some() && high.of.constant().is_some();
        let by_halves = [op::S_PACK_LL_B32_B16, op::S_PACK_LH_B32_B16, op::S_PACK_HL_B32_B16, op::S_PACK_HH_B32_B16];
        let by_halves = by_halves[2 * usize::from(low.is_high) + usize::from(high.is_high)];
        let is_clean = !low.is_high && self.known(low.of).zeros >= 16;
        match (low.of, high.of, low.is_high, high.is_high) {
            (_, Part::Undef, ..) => return self.unpack(low),
            (Part::Undef, _, _, true) => return high.of,
            (Part::Undef, ..) => return self.shift(Shift::Left, high.of, Part::Const(16)),
            (_, _, false, true) if low.of == high.of => return low.of,
            (Part::ZERO, ..) | (_, Part::ZERO, ..) => {}
            _ if is_constant => {}
            _ if is_scalar && self.chip.exists(by_halves) => return self.word(by_halves, ins![low.of, high.of]),
            _ if is_scalar => {}
            (_, _, true, false) => return self.funnel(high.of, low.of, Part::Const(16)),
            (_, _, false, false) if is_clean && self.chip.has(Features::PACKED) => {}
            _ if self.chip.generation >= Generation::Gfx8 => {
                let selector = 0x0504_0100 + 0x0202 * u32::from(low.is_high) + 0x0202_0000 * u32::from(high.is_high);
                return self.word(op::V_PERM_B32, ins![high.of, low.of, selector]);
            }
            (_, _, false, true) => return self.word(op::V_BFI_B32, ins![0xffff, low.of, high.of]),
            _ => {}
        }
        let bottom = self.field(low.of, 16 * u32::from(low.is_high), 16, false);
        let top = match high.is_high {
            true => self.logic(Logic::And, high.of, Part::Const(0xffff_0000)),
            false => self.shift(Shift::Left, high.of, Part::Const(16)),
        };
        self.logic(Logic::Or, bottom, top)
    }

    /// Logic on whole values. Scalars that lie in pairs take one instruction for the pair.
    pub fn logic_on(&mut self, logic: Logic, x: Parts, y: Parts) -> Parts {
        let mut pending = None;
        self.build(x.len(), |cx, index| {
            let [one, other] = [x, y].map(|parts| cx.code.part(parts, index));
            if let Some(result) = pending.take() {
                return cx.learn_logic(logic, result, one, other);
            }
            let pairs =
                (index % 2 == 0 && index + 1 < x.len()).then(|| [x, y].map(|parts| crate::mir::piece(parts, index, 2)));
            let takes_both = |cx: &Self| {
                (index..index + 2).all(|at| cx.fold_logic(logic, cx.code.part(x, at), cx.code.part(y, at)).is_none())
            };
            let Some([x, y]) =
                pairs.filter(|pairs| pairs.iter().all(|&pair| cx.is_scalar_pair(pair)) && takes_both(cx))
            else {
                return cx.logic(logic, one, other);
            };
            let results = match (logic, cx.halves(y)) {
                (Logic::Xor, [Part::ONES, Part::ONES]) => cx.alu(op::S_NOT_B64, ins![x]),
                _ => cx.alu([op::S_AND_B64, op::S_OR_B64, op::S_XOR_B64][logic as usize], ins![x, y]),
            };
            pending = Some(cx.code.part(results, 1));
            cx.learn_logic(logic, cx.code.part(results, 0), one, other)
        })
    }

    /// Whether a scalar instruction would take the two parts as they lie.
    pub fn is_scalar_pair(&self, pair: Parts) -> bool {
        match self.halves(pair) {
            [Part::Cell(low), Part::Cell(high)] => {
                high.0 == low.0 + 1 && [low, high].iter().all(|&cell| self.code[cell].bank == crate::mir::Bank::Scalar)
            }
            [Part::Fixed(_), Part::Fixed(_)] => true,
            _ => self
                .immediate(pair, crate::isa::Type::B64)
                .is_some_and(|bits| bits < 1 << 31 || self.chip.is_inline(bits, crate::isa::Type::B64)),
        }
    }
}

/// Whether no bit can be set in both.
pub fn are_disjoint(one: Known, other: Known) -> bool {
    one.zeros + other.trailing >= 32 || other.zeros + one.trailing >= 32
}
