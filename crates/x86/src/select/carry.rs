//! Additions and subtractions whose flags are used: overflow tests, and chains of `adc` and `sbb`.

use lowr_codegen::mir::{MInst, VReg, opcode};
use lowr_codegen::select::Selector as _;
use lowr_ir::{Inst, IntCond, Op, Type, Value};
use smallvec::SmallVec;

use super::operand::Arg;
use super::{Selector, wide};
use crate::isa::{Cond, Opcode};
use crate::registers::class_of;

/// One word of a chain.
#[derive(Clone, Copy)]
struct Link {
    adds: bool,
    ty: Type,
    left: VReg,
    right: Arg,
    /// The sum or difference that this word gives on the way, if it is wanted.
    partner: Value,
}

/// The carry into a chain's first word.
#[derive(Clone, Copy)]
enum Start {
    Clear,
    Register(VReg),
    /// Set unless the register, which holds this type, is zero.
    NotZero(VReg, Type),
}

fn adds(op: Op) -> bool {
    matches!(op, Op::Add | Op::UAddO | Op::SAddO | Op::Carry)
}

/// What shows an overflow, carry or borrow.
pub fn cond_of(op: Op) -> Cond {
    match op {
        Op::SAddO | Op::SSubO => Cond::O,
        Op::SBorrow => Cond::L,
        _ => Cond::B,
    }
}

fn has_carry_in(op: Op) -> bool {
    matches!(op, Op::Carry | Op::UBorrow | Op::SBorrow)
}

impl Selector<'_> {
    /// Sets the flags for an overflow, carry or borrow.
    pub(super) fn carry_chain(&mut self, flag: Value) -> Cond {
        let inst = self.look(flag);
        let link = self.link_of(flag);
        self.emit_chain(link, if has_carry_in(inst.op) { inst.args[2] } else { Value::NONE });
        cond_of(inst.op)
    }

    /// All ones if `carry` holds, and else zero.
    pub(super) fn carry_mask(&mut self, carry: Value, ty: Type) -> VReg {
        self.carry_chain(carry);
        let any = self.selection.recipe(class_of(ty), MInst::new(opcode::DEFINE), self.selection.local_scope());
        self.machine(Opcode::SBB_RM, wide(ty), &[any.into(), any.into()])
    }

    /// Whether the carry flag can be made to hold `flag` by one instruction, or a chain.
    pub(super) fn is_carry(&self, flag: Value) -> bool {
        let inst = self.look(flag);
        let is_below = inst.op == Op::ICmp && inst.int_cond() == IntCond::Ult;
        (is_below || matches!(inst.op, Op::UAddO | Op::USubO | Op::Carry | Op::UBorrow))
            && self.selection.is_in_block(flag)
    }

    /// The root, which is `left op right op carry`. Without `right`, zero takes its place.
    pub(super) fn with_carry(&mut self, left: Value, right: Option<Value>, carry: Value) -> VReg {
        let root = self.look(self.selection.root);
        let right = right.map_or(Arg::Immediate(0), |right| self.chained(right, 1));
        let link = Link { adds: adds(root.op), ty: root.ty, left: self.reg(left), right, partner: self.selection.root };
        self.emit_chain(link, carry)
    }

    /// An operand for which no code is needed once the chain has begun. The word accounts for `uses` of it.
    fn chained(&mut self, value: Value, uses: u8) -> Arg {
        if self.selection.is_movable_load(value) && self.selection.use_count(value) == uses {
            return self.accessed(self.look(value)).into();
        }
        self.immediate(value).map_or_else(|| self.reg(value).into(), Arg::Immediate)
    }

    /// Whether `sum` is the word whose carry is `flag`.
    fn is_word_of(&self, flag: Value, sum: &Inst) -> bool {
        let inst = self.look(flag);
        let ([left, right, carry], op) = (inst.args, if adds(inst.op) { Op::Add } else { Op::Sub });
        let is_plain = |sum: &Inst| {
            sum.op == op && (sum.args[..2] == [left, right] || op == Op::Add && sum.args[..2] == [right, left])
        };
        let is_carry = |value: Value| self.look(value).op == Op::ZExt && self.look(value).args[0] == carry;
        match has_carry_in(inst.op) {
            true if sum.op != op || !is_carry(sum.args[1]) => false,
            true => {
                is_plain(self.look(sum.args[0]))
                    || sum.args[0] == left && self.selection.function.constant(right) == Some(0)
            }
            false => is_plain(sum),
        }
    }

    fn link_of(&mut self, flag: Value) -> Link {
        let &Inst { op, args: [left, right, _], .. } = self.look(flag);
        let partner = self.selection.find_partner(flag, |sum| self.is_word_of(flag, sum)).unwrap_or(Value::NONE);
        Link {
            adds: adds(op),
            ty: self.ty(left),
            left: self.reg(left),
            right: self.chained(right, 1 + u8::from(partner.is_some())),
            partner,
        }
    }

    /// Emits the words that lead up to `carry`, then `last`, whose result it gives.
    fn emit_chain(&mut self, last: Link, mut carry: Value) -> VReg {
        let mut links = SmallVec::<[Link; 4]>::from_elem(last, 1);
        let start = loop {
            if carry.is_none() || self.selection.function.constant(carry) == Some(0) {
                break Start::Clear;
            }
            let inst = self.look(carry);
            // A word's carry is used by the next word's sum and by its carry. Anything more would repeat the chain.
            let is_chained =
                self.is_carry(carry) && (!has_carry_in(inst.op) || self.is_private_carry(carry, links.len()));
            if inst.op == Op::ICmp && inst.int_cond() == IntCond::Ne && self.immediate(inst.args[1]) == Some(0) {
                break Start::NotZero(self.reg(inst.args[0]), self.ty(inst.args[0]));
            }
            if !is_chained {
                break Start::Register(self.reg(carry));
            }
            let link = self.link_of(carry);
            if link.partner.is_some() {
                self.selection.cover(link.partner);
            }
            links.push(link);
            carry = if has_carry_in(inst.op) { inst.args[2] } else { Value::NONE };
        };
        match start {
            Start::Clear => {}
            Start::Register(flag) => _ = self.machine(Opcode::BT_MI, Type::I32, &[flag.into(), 0.into()]),
            Start::NotZero(number, ty) => _ = self.machine(Opcode::NEG_M, ty, &[number.into()]),
        }
        let mut result = VReg::NONE;
        for (index, link) in links.iter().rev().enumerate() {
            let carries_in = index > 0 || !matches!(start, Start::Clear);
            let [by_register, by_immediate] = match (link.adds, carries_in) {
                (true, false) => [Opcode::ADD_RM, Opcode::ADD_MI],
                (true, true) => [Opcode::ADC_RM, Opcode::ADC_MI],
                (false, false) if link.partner.is_none() => [Opcode::CMP_RM, Opcode::CMP_MI],
                (false, false) => [Opcode::SUB_RM, Opcode::SUB_MI],
                (false, true) => [Opcode::SBB_RM, Opcode::SBB_MI],
            };
            let opcode = if matches!(link.right, Arg::Immediate(_)) { by_immediate } else { by_register };
            result = self.machine(opcode, link.ty, &[link.left.into(), link.right]);
            if link.partner.is_some() && link.partner != self.selection.root {
                self.selection.claim(link.partner, result);
            }
        }
        result
    }

    /// Whether the chain may go on through `carry` without computing a word twice, or making the work quadratic.
    fn is_private_carry(&self, carry: Value, length: usize) -> bool {
        const FREELY_REPEATED: usize = 2;
        let is_word = |sum: &Inst| self.is_word_of(carry, sum);
        match self.selection.find_near(carry, is_word).filter(|&word| self.selection.use_count(word) != 0) {
            Some(_) => self.selection.find_partner(carry, is_word).is_some(),
            None => length <= FREELY_REPEATED || self.selection.use_count(carry) == 1,
        }
    }
}
