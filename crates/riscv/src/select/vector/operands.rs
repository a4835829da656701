//! What instructions read: registers, scalars that stand for splats, and the narrow sources of extensions.

use lowr_codegen::mir::VReg;
use lowr_codegen::select::Selector as _;
use lowr_ir::{Flags, Op, Type, Value};

use super::{Count, Lanes, Made};
use crate::isa::Opcode;
use crate::select::form::Form;
use crate::select::operand::Arg;
use crate::select::rvv::Source;

#[derive(Clone, Copy)]
pub enum Input {
    /// A vector, which as a splat may go in a scalar register of its own kind.
    Value(Value),
    /// The same for an instruction that only moves bits.
    Bits(Value),
    Source(Source),
}

lowr_codegen::variants_from!(Input: Value => Value, Source => Source);

impl From<VReg> for Input {
    fn from(vreg: VReg) -> Self {
        Self::Source(vreg.into())
    }
}

impl From<Arg> for Input {
    fn from(arg: Arg) -> Self {
        Self::Source(arg.into())
    }
}

impl From<i64> for Input {
    fn from(number: i64) -> Self {
        Arg::Immediate(number).into()
    }
}

impl Lanes<'_, '_> {
    pub(super) fn source(&mut self, input: Input) -> Source {
        let (value, is_moved) = match input {
            Input::Source(source) => return source,
            Input::Value(value) => (value, false),
            Input::Bits(value) => (self.without_cast(value), true),
        };
        let inst = self.look(value);
        match inst.op {
            Op::Const if inst.ty.is_float() && !is_moved => {
                let scope = self.selector.selection.scope();
                Arg::Reg(self.selector.float_constant(inst.ty.element(), inst.imm, scope)).into()
            }
            Op::Const if inst.ty.bits() > 1 => self.number(inst.ty.sign_extend(inst.imm)),
            _ => self.scalar(value).map_or_else(|| self.read(value).into(), |scalar| Arg::Value(scalar).into()),
        }
    }

    /// A lane that holds `number`.
    pub(super) fn number(&self, number: i64) -> Source {
        if self.selector.word.sign_extend(number as u64) == number {
            return Arg::Immediate(number).into();
        }
        Source::Pair(Arg::Immediate((number as i32).into()), Arg::Immediate(number >> 32))
    }

    fn without_cast(&self, value: Value) -> Value {
        let inst = self.look(value);
        if inst.op == Op::Bitcast && self.look(inst.args[0]).ty.bits() == inst.ty.bits() { inst.args[0] } else { value }
    }

    /// The scalar whose register can stand for a splat.
    pub(super) fn scalar(&self, value: Value) -> Option<Value> {
        let inst = self.look(value);
        match inst.op {
            Op::Splat => Some(inst.args[0]),
            Op::SExt if self.look(inst.args[0]).ty.element() == self.selector.word => self.scalar(inst.args[0]),
            _ => None,
        }
    }

    pub(super) fn is_uniform(&self, value: Value) -> bool {
        self.look(value).op == Op::Const || self.scalar(value).is_some()
    }

    /// The vector whose register also holds `value`, in its first bytes.
    fn beneath(&self, value: Value) -> Option<Value> {
        let inst = self.look(value);
        let from = matches!(inst.op, Op::Shuffle | Op::Reshape | Op::Bitcast).then(|| self.look(inst.args[0]).ty)?;
        let registers = |ty: Type| if ty.bits() == 1 { 1 } else { self.selector.shape(ty).registers() };
        ((from.bits() == 1) == (inst.ty.bits() == 1) && registers(from) >= registers(inst.ty)).then_some(inst.args[0])
    }

    /// A register whose first lanes are those of `value` that the present length reaches. It may be of a larger class.
    pub(super) fn read(&mut self, mut value: Value) -> VReg {
        let (ty, mut count) = (self.look(value).ty, self.count);
        while let Some(source) = self.beneath(value).filter(|&source| !self.look(source).op.is_floating()) {
            value = source;
        }
        let from = self.look(value).ty;
        if from.as_int() != ty.as_int() {
            let is_prefix = from.bits() == ty.bits() && !from.is_scalable() && !ty.is_scalable();
            count = match count {
                Count::Whole if is_prefix && ty.lanes() < from.lanes() => Count::Constant(ty.lanes()),
                Count::Constant(lanes) if is_prefix && lanes < from.lanes() => count,
                _ => Count::Whole,
            };
        }
        self.first_lanes(value, count)
    }

    /// As `read`, in the class of the value's own type.
    pub(super) fn exact(&mut self, value: Value) -> VReg {
        self.first_lanes(value, self.count)
    }

    /// As `read`, for an instruction that may reach any lane.
    pub(super) fn read_all(&mut self, value: Value) -> VReg {
        if self.count == Count::Whole {
            return self.read(value);
        }
        self.selector.lanes(self.look(value).ty, Count::Whole).read(value)
    }

    fn first_lanes(&mut self, value: Value, mut count: Count) -> VReg {
        let (inst, selection) = (self.look(value), &self.selector.selection);
        if inst.op.is_floating() {
            return self.constant(inst);
        }
        // The count must be known where the value is computed.
        if let Count::Value(count_value) = count
            && (!selection.is_in_block(value) || selection.is_in_block(count_value) && count_value > value)
        {
            count = Count::Whole;
        }
        let need = &mut self.selector.need(value).count;
        *need = Some(match (need.unwrap_or(count), count) {
            (Count::Constant(first), Count::Constant(second)) => Count::Constant(first.max(second)),
            (first, second) if first == second => count,
            _ => Count::Whole,
        });
        self.selector.selection.partial_reg(value)
    }

    /// The root is its operand as another type: of another length, or with other lanes.
    pub(super) fn retype(&mut self, source: Value) -> Made {
        let (inst, root) = (self.look(source), self.selector.selection.root);
        let is_same_class = self.selector.class(inst.ty) == self.selector.class(self.ty);
        if is_same_class && inst.ty.as_int() == self.ty.as_int() {
            return self.exact(source).into();
        }
        let is_own = !inst.op.is_floating()
            && !matches!(inst.op, Op::Param | Op::Result | Op::Intrinsic | Op::Freeze | Op::Deinterleave);
        let is_shortened = self.beneath(root).is_some();
        if is_same_class {
            return if inst.op.is_floating() { self.selector.local_reg(source) } else { self.read_as(source) }.into();
        }
        if is_own && !is_shortened && self.selector.selection.use_count(source) == 1 {
            self.selector.need(source).held_as = self.ty;
            return self.selector.reg(source).into();
        }
        let result = self.ty;
        if is_shortened && !inst.op.is_floating() {
            let vreg = self.read(root);
            return self.copy(vreg, result).into();
        }
        let vreg = self.selector.reg(source);
        self.selector.lanes(if is_shortened { result } else { inst.ty }, Count::Whole).copy(vreg, result).into()
    }

    /// The register of a source of the root's class.
    fn read_as(&mut self, source: Value) -> VReg {
        let from = self.look(source).ty;
        let is_prefix = from.bits() == self.ty.bits() && !from.is_scalable() && !self.ty.is_scalable();
        let lanes = if let Count::Constant(lanes) = self.count { lanes } else { self.ty.lanes() };
        self.first_lanes(source, if is_prefix && lanes < from.lanes() { Count::Constant(lanes) } else { Count::Whole })
    }

    /// Matches a value that an instruction can extend from half its width, with its sign.
    pub(super) fn signed(&self, value: Value) -> Option<Value> {
        self.is_extension(value, true).then_some(value)
    }

    pub(super) fn unsigned(&self, value: Value) -> Option<Value> {
        self.is_extension(value, false).then_some(value)
    }

    fn is_extension(&self, value: Value, is_signed: bool) -> bool {
        let (outer, half) = (self.look(value), self.look(value).ty.bits() / 2);
        let inst = if outer.op == Op::Splat { self.look(outer.args[0]) } else { outer };
        let from = || self.look(inst.args[0]).ty.bits();
        let fits = match inst.op {
            _ if half < 8 => false,
            Op::Const if is_signed => Type::int(half).sign_extend(inst.imm) == inst.ty.sign_extend(inst.imm),
            Op::Const => inst.imm >> half == 0,
            Op::SExt => is_signed && from() <= half,
            Op::ZExt => from() < half || from() == half && (!is_signed || inst.flags.contains(Flags::NON_NEGATIVE)),
            _ => false,
        };
        // A shared extension by more than twice would be done over again.
        fits && (self.is_uniform(value) || from() == half || self.once(value))
    }

    /// The lanes of half the width for a value that `signed` or `unsigned` has matched.
    pub(super) fn half(&mut self, value: Value) -> Source {
        let (inst, ty) = (self.look(value), self.look(value).ty);
        let half = ty.with_int_bits(ty.bits() / 2);
        match inst.op {
            Op::Const => Arg::Immediate(half.sign_extend(inst.imm)).into(),
            Op::Splat => {
                let scalar = self.look(inst.args[0]);
                let is_plain = scalar.op != Op::Const && self.look(scalar.args[0]).ty == half.element();
                Arg::Value(if is_plain { scalar.args[0] } else { inst.args[0] }).into()
            }
            _ if self.look(inst.args[0]).ty == half => self.source(inst.args[0].into()),
            _ => {
                let op = self.extension(inst.op == Op::SExt, inst.args[0], half);
                self.step(op, half).into()
            }
        }
    }

    /// Matches a float that is exact in half its width.
    pub(super) fn promoted(&self, value: Value) -> Option<Value> {
        let outer = self.look(value);
        let inst = if outer.op == Op::Splat { self.look(outer.args[0]) } else { outer };
        let from = (inst.op == Op::FpExt && !inst.has_effect()).then(|| self.look(inst.args[0]).ty)?;
        (2 * from.bits() == inst.ty.bits() && self.selector.features.computes_with(from)).then_some(inst.args[0])
    }

    /// The source for what `promoted` gives.
    pub(super) fn short(&mut self, value: Value) -> Source {
        let scalar = if self.look(value).ty.is_vector() { self.scalar(value) } else { Some(value) };
        scalar.map_or_else(|| self.read(value).into(), |scalar| Arg::Value(scalar).into())
    }

    /// A shift reads only the low bits of its amount.
    pub(super) fn amount(&self, value: Value) -> Value {
        let inst = self.look(value);
        let last = u64::from(inst.ty.bits() - 1);
        let keeps = |mask: u64| mask & last == last;
        if inst.op == Op::And && self.selector.selection.function.constant(inst.args[1]).is_some_and(keeps) {
            inst.args[0]
        } else {
            value
        }
    }

    /// An index or a count, zero-extended.
    pub(super) fn index(&mut self, value: Value) -> Arg {
        self.selector.extended(value, Form::ZERO)
    }

    /// The register of `value`, which the same instruction also reads as `other`, with elements of another width.
    pub(super) fn apart_from(&mut self, value: Value, other: Source) -> VReg {
        let (vreg, ty) = (self.read(value), self.look(value).ty);
        if matches!(other, Source::Reg(same) if same == vreg) {
            self.emit(Opcode::VMV_V_V, ty, &[vreg.into()])
        } else {
            vreg
        }
    }
}
