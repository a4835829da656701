//! Adds pure instructions: folded, simplified by the rules, and numbered. Also what the rules may ask.

use lowr_ir::eval::fold_int;
use lowr_ir::{Block, Flags, GlobalId, Inst, Op, Traits, Type, Value};

use super::known::{Known, is_tracked, sign_bit};
use super::{Combiner, rules};

/// How many of the source's instructions are searched for a related one.
pub const LOOKAHEAD: usize = 8;
/// An offset that every code model can add to a symbol.
const LARGEST_SYMBOL_OFFSET: u64 = 1 << 23;

#[derive(Clone, Copy)]
pub struct Fact {
    pub known: Known,
    /// An estimate, which only ever decides whether a rewrite pays.
    pub uses: u32,
    /// The source's block.
    home: Block,
}

impl Combiner<'_> {
    /// Appends an instruction as it is.
    #[inline]
    pub(super) fn push(&mut self, inst: Inst, known: Known) -> Value {
        self.describe(known);
        self.function.push(inst)
    }

    /// Records the fact for the next new value.
    #[inline]
    pub(super) fn describe(&mut self, known: Known) {
        self.tables.facts.push(Fact { known, uses: 1, home: self.block });
    }

    pub(super) fn floating(&mut self, inst: Inst) -> Value {
        let is_known = inst.op == Op::Const && is_tracked(inst.ty);
        self.number(inst, if is_known { Known::exactly(inst.ty, inst.imm) } else { Known::NOTHING })
    }

    pub(super) fn constant(&mut self, ty: Type, value: u64) -> Value {
        self.floating(Inst::constant(ty, value))
    }

    pub(super) fn signed_constant(&mut self, ty: Type, value: i64) -> Value {
        debug_assert!(value >= 0 || ty.bits() <= 64);
        self.constant(ty, value as u64)
    }

    pub(super) fn binary(&mut self, op: Op, left: Value, right: Value) -> Value {
        self.build(Inst::new(op, self.ty(left), [left, right]))
    }

    pub(super) fn with_constant(&mut self, op: Op, left: Value, right: u64) -> Value {
        let right = self.constant(self.ty(left), right);
        self.binary(op, left, right)
    }

    /// The value of a pure instruction with one to three operands.
    pub(super) fn build(&mut self, mut inst: Inst) -> Value {
        if self.function[inst.args[0]].op.is_floating() {
            if let Some(folded) = self.fold(&inst) {
                return self.constant(inst.ty, folded);
            }
            if let Some(folded) = self.fold_lanes(&inst) {
                return folded;
            }
            self.put_constant_right(&mut inst);
        }
        let mut known = Known::NOTHING;
        if self.is_field_address(&inst) {
            return self.number(inst, known);
        }
        if is_tracked(inst.ty) {
            known = Known::of(&inst, self.ty(inst.args[0]), |index| self.known(inst.args[index]));
            if let Some(value) = known.value(inst.ty) {
                return self.constant(inst.ty, value);
            }
            match inst.op {
                Op::Or if self.are_disjoint(inst.args[0], inst.args[1]) => inst.flags |= Flags::DISJOINT,
                Op::ZExt if self.is_non_negative(inst.args[0]) => inst.flags |= Flags::NON_NEGATIVE,
                _ => {}
            }
        }
        if self.fuel != 0 {
            self.fuel -= 1;
            if let Some(value) = rules::simplify(self, &inst) {
                return value;
            }
        }
        self.number(inst, known)
    }

    /// The commonest instruction, of which there is nothing to learn.
    #[inline]
    fn is_field_address(&self, inst: &Inst) -> bool {
        inst.op == Op::Add
            && inst.flags.contains(Flags::POINTER)
            && matches!(self.function[inst.args[0]].op, Op::Load | Op::Param | Op::Result)
            && self.word(inst.args[1]).is_some_and(|offset| offset != 0)
    }

    fn fold(&self, inst: &Inst) -> Option<u64> {
        let mut values = [0; 3];
        for (value, &operand) in values.iter_mut().zip(&inst.args[..inst.op.arity()]) {
            *value = self.function.constant(operand)?;
        }
        fold_int(&inst.with_flags(Flags::empty()), self.ty(inst.args[0]), values)
    }

    fn put_constant_right(&self, inst: &mut Inst) {
        let is_constant = |value: Value| matches!(self.function[value].op, Op::Const | Op::ConstWords);
        let aux = match inst.op {
            Op::ICmp => inst.int_cond().swapped() as u8,
            Op::FCmp => inst.float_cond().swapped() as u8,
            op if op.has(Traits::COMMUTES) => inst.aux,
            _ => return,
        };
        if is_constant(inst.args[0]) && !is_constant(inst.args[1]) {
            inst.aux = aux;
            inst.args.swap(0, 1);
        }
    }

    /// Where `Tables::numbered` has an instruction like `inst`, or else the vacancy for it.
    #[inline]
    fn probe(&self, inst: &Inst) -> usize {
        const MIX: u64 = 0x9e37_79b9_7f4a_7c15;
        let operands = u64::from(inst.args[0].0) | u64::from(inst.args[1].0 ^ inst.args[2].0 << 11) << 32;
        let kind = inst.ty.key() ^ (inst.op as u64) << 8 ^ u64::from(inst.aux) << 16;
        let hash = (operands.wrapping_mul(MIX).rotate_left(29) ^ inst.imm ^ kind.rotate_left(27)).wrapping_mul(MIX);
        let table = &self.tables.numbered;
        let mut index = (hash >> (64 - table.len().trailing_zeros())) as usize;
        while table[index].is_some() && self.function[table[index]].with_flags(inst.flags) != *inst {
            index = (index + 1) & (table.len() - 1);
        }
        index
    }

    pub(super) fn number(&mut self, inst: Inst, known: Known) -> Value {
        let index = self.probe(&inst);
        let earlier = self.tables.numbered[index];
        if earlier.is_some() && self.can_reuse(earlier, &inst) {
            self.function[earlier].flags &= inst.flags;
            self.tables.facts[earlier.index()].uses += 1;
            return earlier;
        }
        let value = self.push(inst, known);
        self.tables.numbered[index] = value;
        self.vacancies -= usize::from(earlier.is_none());
        if self.vacancies == 0 {
            self.tables.numbered.fill(Value::NONE);
            self.vacancies = self.tables.numbered.len() / 2;
        }
        value
    }

    fn can_reuse(&self, earlier: Value, inst: &Inst) -> bool {
        inst.op.is_floating()
            || earlier >= self.since_call
            || !self.is_cheaper_than_a_register(inst)
                && self.cfg.dominates(self.tables.facts[earlier.index()].home, self.block)
    }

    fn is_cheaper_than_a_register(&self, inst: &Inst) -> bool {
        match inst.op {
            Op::ICmp | Op::FCmp | Op::Trunc | Op::ZExt | Op::SExt | Op::Bitcast => !inst.ty.is_vector(),
            Op::Add if self.function[inst.args[1]].op == Op::Const => {
                self.tuning.is_addressing_mode(self.function, inst)
            }
            Op::Add | Op::Shl => inst.flags.contains(Flags::POINTER) || self.function[inst.args[1]].op == Op::Const,
            _ => false,
        }
    }
}

/// What guards and patterns use.
impl Combiner<'_> {
    #[inline]
    pub(super) fn fired(&mut self, _file: &'static str, line: u32) {
        if self.tables.fired.is_some() {
            self.record(line);
        }
    }

    #[cold]
    fn record(&mut self, line: u32) {
        self.tables.fired.get_or_insert_default().push((self.origin, line));
    }

    #[inline]
    pub(super) fn look(&self, value: Value) -> Inst {
        self.function[value]
    }

    #[inline]
    pub(super) fn ty(&self, value: Value) -> Type {
        self.function.ty(value)
    }

    #[inline]
    pub(super) fn bits(&self, value: Value) -> u64 {
        self.ty(value).bits().into()
    }

    #[inline]
    pub(super) fn known(&self, value: Value) -> Known {
        self.tables.facts[value.index()].known
    }

    /// The bits that may be set, in an element of up to 64.
    #[inline]
    pub(super) fn maybe(&self, value: Value) -> u64 {
        !self.known(value).zeros & self.ty(value).mask()
    }

    pub(super) fn is_non_negative(&self, value: Value) -> bool {
        is_tracked(self.ty(value)) && self.known(value).zeros & sign_bit(self.ty(value)) != 0
    }

    fn are_disjoint(&self, one: Value, other: Value) -> bool {
        self.maybe(one) & self.maybe(other) == 0
    }

    /// Whether the value probably dies if the instruction in hand stops using it.
    #[inline]
    pub(super) fn once(&self, value: Value) -> bool {
        self.tables.facts[value.index()].uses == 1
    }

    /// A constant of any width whose value fits a word.
    pub(super) fn word(&self, value: Value) -> Option<u64> {
        (self.function[value].op == Op::Const).then(|| self.function[value].imm)
    }

    pub(super) fn is_bool(&self, ty: Type) -> bool {
        ty.element() == Type::I1
    }

    pub(super) fn is_scalar(&self, ty: Type) -> bool {
        ty.is_scalar_int()
    }

    pub(super) fn is_vector(&self, ty: Type) -> bool {
        ty.is_vector()
    }

    /// Whether the instruction has no effect beside its value.
    pub(super) fn is_plain(&self, value: Value) -> bool {
        !self.function[value].has_effect()
    }

    /// Whether a constant is small enough for an address.
    pub(super) fn is_displacement(&self, ty: Type, offset: u64) -> bool {
        i32::try_from(ty.sign_extend(offset)).is_ok()
    }

    /// Whether the sum of two values is at most `most`.
    pub(super) fn sum_fits(&self, left: Value, right: Value, most: u64) -> bool {
        self.bits(left) <= 64 && self.maybe(left).checked_add(self.maybe(right)).is_some_and(|sum| sum <= most)
    }

    /// Whether one instruction adds these values and gives the carry.
    pub(super) fn is_register_sum(&self, left: Value, right: Value) -> bool {
        self.ty(left) == self.word && !self.function[right].op.is_floating()
    }

    /// Whether an operation on `narrow` lanes that are extended to `wide` is better done at twice their width.
    pub(super) fn widens_twice(&self, narrow: Type, wide: Type) -> bool {
        self.tuning.widening_lanes && narrow.bits() > 1 && wide.bits() > 2 * narrow.bits()
    }

    /// Whether the high half of a product of this type is better not taken from a double-width one.
    pub(super) fn wants_high_product(&self, factor: Value) -> bool {
        let ty = self.ty(factor);
        if ty.is_vector() {
            ty.bits() == 16 || self.tuning.high_products && matches!(ty.bits(), 8 | 32 | 64)
        } else {
            ty == self.word
        }
    }

    /// Whether the program divides these values anyway, earlier or soon.
    pub(super) fn has_quotient(&self, op: Op, dividend: Value, divisor: Value) -> bool {
        let quotient = Inst::new(op, self.ty(dividend), [dividend, divisor]);
        let earlier = self.tables.numbered[self.probe(&quotient)];
        let is_quotient = |inst: &Inst| inst.op == op && inst.args == self.source[self.origin].args;
        earlier.is_some() && self.can_reuse(earlier, &quotient) || self.upcoming().iter().any(is_quotient)
    }

    /// The next few instructions of the source's block.
    pub(super) fn upcoming(&self) -> &[Inst] {
        let rest = &self.source.insts[self.origin.index() + 1..self.source[self.block].insts.end as usize];
        &rest[..rest.len().min(LOOKAHEAD)]
    }

    /// Whether `address` is a slot or symbol that can take `offset` at no cost.
    pub(super) fn absorbs(&self, address: Value, offset: u64) -> bool {
        let inst = &self.function[address];
        let is_direct = || {
            let global = &self.module[GlobalId(inst.raw())];
            global.dso_local && global.tls.is_none()
        };
        (inst.op == Op::Slot || inst.op == Op::Global && is_direct())
            && inst.imm.wrapping_add(inst.ty.sign_extend(offset) as u64) < LARGEST_SYMBOL_OFFSET
    }

    pub(super) fn displaced(&mut self, address: Value, offset: u64) -> Value {
        let inst = self.function[address];
        self.floating(inst.with_imm(inst.imm.wrapping_add(inst.ty.sign_extend(offset) as u64)))
    }

    /// Truncates or extends, with `extension`, to `ty`.
    pub(super) fn resize(&mut self, extension: Op, value: Value, ty: Type) -> Value {
        match self.ty(value).bits() {
            bits if bits == ty.bits() => value,
            bits => self.build(Inst::new(if bits < ty.bits() { extension } else { Op::Trunc }, ty, [value])),
        }
    }
}
