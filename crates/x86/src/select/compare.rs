//! Comparisons, which set the flags.

use lowr_codegen::select::Selector as _;
use lowr_ir::{FloatCond, Inst, IntCond, Op, Type, Value};

use super::operand::Arg;
use super::{Selector, wide};
use crate::features::Features;
use crate::isa::{Cond, Opcode};
use crate::machine::Test;

pub fn cond_of(cond: IntCond) -> Cond {
    use Cond::*;
    [E, Ne, A, Ae, B, Be, G, Ge, L, Le][cond as usize]
}

impl Selector<'_> {
    /// The operand `value` of an instruction that may be emitted more than once unless `is_sole`.
    #[inline]
    fn compared(&mut self, value: Value, is_sole: bool) -> Arg {
        if is_sole { value.into() } else { self.reg(value).into() }
    }

    pub(super) fn compare_integers(&mut self, inst: &Inst, is_sole: bool) -> Cond {
        if self.has(Features::SSE4_1)
            && inst.int_cond().is_equality()
            && let Some(cond) = self.test_all_lanes(inst)
        {
            return cond;
        }
        let ([mut left, mut right, _], mut cond) = (inst.args, inst.int_cond());
        let is_memory = |value: Value| is_sole && self.sole_load(value).is_some();
        if self.look(left).op == Op::Const || is_memory(left) && self.immediate(right).is_none() {
            (left, right, cond) = (right, left, cond.swapped());
        }
        let ty = self.ty(left);
        let Some(number) = self.immediate(right) else {
            if cond.is_equality()
                && let Some(difference) = self.difference_of(left, right)
            {
                // The flags of the subtraction mostly make this needless.
                let difference = self.reg(difference);
                self.machine(Opcode::CMP_MI, ty, &[difference.into(), 0.into()]);
                return cond_of(cond);
            }
            let args = [self.reg(left).into(), self.compared(right, is_sole)];
            self.machine(Opcode::CMP_RM, ty, &args);
            // The emitter turns the comparison round if its first operand stays in its slot.
            self.let_first_stay(ty.store_bytes() as u8);
            return cond_of(cond);
        };
        let (cond, number) = match (cond, number) {
            (IntCond::Slt, 0) | (IntCond::Sle, -1) => (Cond::S, 0),
            (IntCond::Sge, 0) | (IntCond::Sgt, -1) => (Cond::Ns, 0),
            (IntCond::Slt, 1) => (Cond::Le, 0),
            (IntCond::Ult, 1) => (Cond::E, 0),
            (IntCond::Ugt, 0) => (Cond::Ne, 0),
            (IntCond::Ult, 128) => (Cond::Be, 127),
            (IntCond::Slt, 128) => (Cond::Le, 127),
            _ => (cond_of(cond), number),
        };
        let reads_result = number == 0 && matches!(cond, Cond::E | Cond::Ne | Cond::S | Cond::Ns);
        if reads_result && is_sole && self.update_for_flags(left).is_some() {
            return cond;
        }
        if matches!(cond, Cond::E | Cond::Ne) && is_sole && self.count_down_for_flags(left, number).is_some() {
            return cond;
        }
        let operand = self.look(left);
        if number == 0
            && operand.op == Op::And
            && self.selection.use_count(left) == 1
            && !self.selection.is_outside_loop(left)
        {
            return self.test_bits(operand, cond, is_sole);
        }
        let is_in_memory = is_sole && self.sole_load(left).is_some();
        if ty == Type::I16
            && i8::try_from(number).is_err()
            && !is_in_memory
            && !matches!(cond, Cond::L | Cond::Ge | Cond::Le | Cond::G)
        {
            // A 16-bit immediate stalls the decoder.
            let extended = self.zero_extend(left);
            self.machine(Opcode::CMP_MI, Type::I32, &[extended.into(), (number & 0xffff).into()]);
        } else {
            let args = [self.compared(left, is_sole), number.into()];
            self.machine(Opcode::CMP_MI, ty, &args);
        }
        cond
    }

    /// A subtraction of the two values that is computed shortly before the root.
    fn difference_of(&self, left: Value, right: Value) -> Option<Value> {
        let near =
            (0..self.selection.root.0).rev().take(4).map(Value).take_while(|&value| self.selection.is_in_block(value));
        near.filter(|&value| self.selection.use_count(value) > 0 && !self.selection.is_only_address(value)).find(
            |&value| {
                let inst = self.look(value);
                inst.op == Op::Sub && (inst.args[..2] == [left, right] || inst.args[..2] == [right, left])
            },
        )
    }

    /// Compares `and` with zero.
    fn test_bits(&mut self, and: &Inst, cond: Cond, is_sole: bool) -> Cond {
        let ([value, mask, _], ty) = (and.args, and.ty);
        let is_equality = matches!(cond, Cond::E | Cond::Ne);
        let bit_cond = if cond == Cond::E { Cond::Ae } else { Cond::B };
        if is_equality
            && let Some((word, bit)) = self.variable_bit(value, mask).or_else(|| self.variable_bit(mask, value))
        {
            let args = [self.reg(word).into(), self.shift_amount(bit, wide(ty)).into()];
            self.machine(Opcode::BT_MR, wide(ty), &args);
            // In memory the bit's number would not be taken modulo the width.
            self.let_first_stay(0);
            return bit_cond;
        }
        match self.selection.function.constant(mask) {
            Some(bits @ 1..) if is_equality => {
                let byte = bits.trailing_zeros() / 8;
                if bits >> (8 * byte) < 0x100
                    && is_sole
                    && let Some(load) = self.sole_load(value)
                {
                    let address = self.accessed(self.look(load)).plus(byte as i32);
                    self.machine(Opcode::TEST_MI, Type::I8, &[address.into(), ((bits >> (8 * byte)) as i64).into()]);
                    return cond;
                }
                let (opcode, ty, operand, cond) = match bits {
                    ..0x100 => (Opcode::TEST_MI, Type::I8, Arg::Immediate(bits as i64), cond),
                    0x100..0x1_0000_0000 => (Opcode::TEST_MI, Type::I32, Arg::Immediate(bits as i64), cond),
                    _ if bits.is_power_of_two() => (Opcode::BT_MI, ty, Arg::Immediate(bits.ilog2().into()), bit_cond),
                    _ => self.immediate(mask).map_or((Opcode::TEST_MR, ty, mask.into(), cond), |bits| {
                        (Opcode::TEST_MI, ty, bits.into(), cond)
                    }),
                };
                let args = [self.compared(value, is_sole), operand];
                self.machine(opcode, ty, &args);
                cond
            }
            _ => {
                let args = [self.compared(value, is_sole), self.compared(mask, is_sole)];
                self.machine(Opcode::TEST_RM, ty, &args);
                cond
            }
        }
    }

    /// The word and the number of the one bit that `value & mask` keeps.
    fn variable_bit(&self, value: Value, mask: Value) -> Option<(Value, Value)> {
        let function = self.selection.function;
        let (shifted, bit) = (self.look(value), self.look(mask));
        let is_variable = |amount: Value| function.constant(amount).is_none();
        if bit.op == Op::Shl && function.constant(bit.args[0]) == Some(1) && is_variable(bit.args[1]) && self.once(mask)
        {
            return Some((value, bit.args[1]));
        }
        let is_lowest = function.constant(mask) == Some(1) && shifted.op == Op::LShr && self.once(value);
        (is_lowest && is_variable(shifted.args[1])).then_some((shifted.args[0], shifted.args[1]))
    }

    pub(super) fn compare_floats(&mut self, inst: &Inst, is_sole: bool) -> Test {
        use FloatCond::*;
        let ([mut left, mut right, _], mut cond) = (inst.args, inst.float_cond());
        let is_symmetric = cond == cond.swapped();
        if matches!(cond, Olt | Ole | Ugt | Uge) || is_symmetric && self.sole_load(left).is_some() {
            (left, right, cond) = (right, left, cond.swapped());
        }
        if matches!(cond, False | True) {
            let zero = self.integer(Type::I32, 0);
            self.machine(Opcode::CMP_MI, Type::I32, &[zero.into(), 0.into()]);
            return if cond == True { Cond::E } else { Cond::Ne }.into();
        }
        if matches!(cond, Ord | Uno) && self.selection.function.constant(right) == Some(0) {
            (right, left) = (left, left);
        }
        let ty = self.ty(left);
        let signals = inst.flags.contains(lowr_ir::Flags::SIGNALING);
        if ty == Type::F80 {
            self.compare_x87(left, right, signals);
        } else {
            let args = [self.reg(left).into(), self.compared(right, is_sole && left != right || self.is_pooled(right))];
            let [single, double] =
                if signals { [Opcode::COMISS_RM, Opcode::COMISD_RM] } else { [Opcode::UCOMISS_RM, Opcode::UCOMISD_RM] };
            self.machine(if ty == Type::F32 { single } else { double }, ty, &args);
        }
        let with_parity = matches!(cond, Oeq | Une) && !inst.flags.contains(lowr_ir::Flags::NO_NANS);
        let cond = match cond {
            Oeq | Ueq => Cond::E,
            One | Une => Cond::Ne,
            Ogt => Cond::A,
            Oge => Cond::Ae,
            Ult => Cond::B,
            Ule => Cond::Be,
            Ord => Cond::Np,
            _ => Cond::P,
        };
        Test { cond, with_parity }
    }
}
