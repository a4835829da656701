//! Selects the ordinary operations on vectors.
//!
//! A pattern gives its last instruction unemitted, so that a select round it can still add a mask or a length. Each
//! read notes how many lanes it needs, and a value is computed only as far as its users agree.

mod constant;
mod memory;
mod moves;
mod numbers;
mod operands;
mod reduce;

use lowr_codegen::mir::VReg;
use lowr_codegen::select::Selector as _;
use lowr_ir::{Inst, Op, Traits, Type, Value};

use super::Selector;
use super::operand::Arg;
use super::rvv::{Length, VectorOp};
use crate::features::Features;
use crate::isa::{self, Kind, Opcode, rounding};
use crate::vector::{BLOCK_BITS, Keeps};
use Opcode::*;
use numbers::{FROM_SIGNED, FROM_UNSIGNED, TO_ROUNDED, TO_SIGNED, TO_UNSIGNED};
use operands::Input;

/// The value of `vxrm` that drops the bits that are shifted out.
const ROUND_DOWN: i64 = 2;

include!(concat!(env!("OUT_DIR"), "/select_vector.rs"));

/// How many of the first lanes of a vector matter.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Count {
    Whole,
    Constant(u32),
    /// A word that is no more than the vector has lanes.
    Value(Value),
}

/// What the users that are selected so far want of a vector.
#[derive(Clone, Copy, Default)]
pub struct Need {
    count: Option<Count>,
    /// The type in whose class the only user takes it, or void.
    held_as: Type,
}

#[allow(clippy::large_enum_variant)]
pub enum Made {
    Op(VectorOp),
    Reg(VReg),
}

lowr_codegen::variants_from!(Made: VectorOp => Op, VReg => Reg);

/// A mask, and how many lanes it can enable.
#[derive(Clone, Copy)]
struct Predicate {
    mask: Option<Value>,
    count: Count,
}

impl Predicate {
    const ALL: Self = Self { mask: None, count: Count::Whole };
}

/// The context of the patterns: vectors like `ty`, of which `count` lanes are computed.
pub struct Lanes<'s, 'a> {
    selector: &'s mut Selector<'a>,
    ty: Type,
    count: Count,
    length: Length,
    /// The value whose register the result would best take over.
    kept: Value,
}

impl<'a> Selector<'a> {
    #[inline]
    pub(super) fn involves_vectors(&self, root: &Inst) -> bool {
        use Op::*;
        root.ty.is_vector() && root.op != Intrinsic
            || matches!(root.op, Extract | Reduce | ReduceOrdered | MaskedStore | Scatter | CompressStore)
            || root.op == Store && self.ty(self.stored(root)).is_vector()
    }

    fn lanes<'s>(&'s mut self, ty: Type, count: Count) -> Lanes<'s, 'a> {
        let length = match count {
            Count::Constant(count) => Length::Constant(count),
            Count::Value(count) => Length::Reg(self.reg(count)),
            Count::Whole if !ty.is_scalable() || self.fills_group(ty) => Length::of(ty),
            Count::Whole => {
                let (twos, unit) = (ty.lanes().trailing_zeros(), self.times_vscale(ty.lanes().trailing_zeros()));
                Length::Reg((twos + 1..=ty.lanes().ilog2()).filter(|bit| ty.lanes() >> bit & 1 != 0).fold(
                    unit,
                    |sum, bit| {
                        let part = self.times_vscale(bit);
                        self.op(Opcode::ADD, sum, part)
                    },
                ))
            }
        };
        Lanes { selector: self, ty, count, length, kept: Value::NONE }
    }

    fn fills_group(&self, ty: Type) -> bool {
        ty.is_scalable() && ty.lanes() * self.shape(ty).ratio() == BLOCK_BITS
    }

    /// `vscale`, shifted left.
    pub(super) fn times_vscale(&mut self, shift: u32) -> VReg {
        let bytes = self.vlenb();
        match i64::from(shift) - 3 {
            0 => bytes,
            more @ 1.. => self.op(Opcode::SLLI, bytes, more),
            fewer => self.op(Opcode::SRLI, bytes, -fewer),
        }
    }

    pub(super) fn vector_length(&mut self, root: &Inst) -> VReg {
        let shape = self.shape(Type::I8.scalable_vector(root.imm as u32));
        let wanted = self.length(root.args[0], shape);
        self.granted_length(wanted, shape)
    }

    fn need(&mut self, value: Value) -> &mut Need {
        self.needs.resize(self.selection.function.insts.len(), Need::default());
        &mut self.needs[value.index()]
    }

    /// Gives `Some(None)` for an instruction that defines no register, and `None` if no pattern matches.
    pub(super) fn select_vector(&mut self, root: &Inst) -> Option<Option<VReg>> {
        let value = self.selection.root;
        match root.op {
            Op::Store | Op::MaskedStore | Op::Scatter | Op::CompressStore => self.store_lanes(root),
            Op::Load | Op::MaskedLoad if self.load_fields(value) => {}
            Op::Deinterleave if self.is_loaded_apart(root.args[0]) => _ = self.reg(root.args[0]),
            Op::Extract | Op::Reduce | Op::ReduceOrdered => {
                let scalar = if root.op == Op::Extract { self.extract(root) } else { self.reduce(root) };
                return Some(Some(if root.ty.is_vector() {
                    self.as_needed(scalar.into(), root.ty)
                } else {
                    self.keep_promise(value, scalar)
                }));
            }
            _ => {
                let is_partial = !self.selection.is_needed_whole(value) && !root.has_effect();
                // These read all of their source, so a shorter constant length would only cost a `vsetvli`.
                let follows =
                    |count: &Count| matches!(count, Count::Value(_)) || !matches!(root.op, Op::Splice | Op::Permute);
                let count = self.need(value).count.filter(|count| is_partial && follows(count)).unwrap_or(Count::Whole);
                let made = vector(&mut self.lanes(root.ty, count), root)?;
                return Some(Some(self.as_needed(made, root.ty)));
            }
        }
        Some(None)
    }

    /// Gives the root a register of the class that its user wants.
    fn as_needed(&mut self, made: Made, ty: Type) -> VReg {
        let wanted = Some(self.need(self.selection.root).held_as).filter(|held| !held.is_void());
        // A mask may lie in v0, and may overlap its sources in other ways.
        let may_be_mask = |op: &VectorOp| op.mask.is_none() && !op.opcode.row().traits.contains(isa::Traits::NARROWS);
        let vreg = match made {
            Made::Op(op)
                if op.passthru.is_none() && (wanted.is_none_or(|wanted| wanted.bits() > 1) || may_be_mask(&op)) =>
            {
                return self.vector(VectorOp { result: wanted.unwrap_or(ty), ..op });
            }
            Made::Op(op) => self.vector(op),
            Made::Reg(vreg) => vreg,
        };
        match wanted {
            Some(wanted) => {
                let copy = self.lanes(ty, Count::Whole).copy(vreg, wanted);
                self.vector(copy)
            }
            None => vreg,
        }
    }
}

impl<'a> Lanes<'_, 'a> {
    fn look(&self, value: Value) -> &'a Inst {
        self.selector.look(value)
    }

    fn has(&self, features: Features) -> bool {
        self.selector.has(features)
    }

    fn is_mask(&self, ty: Type) -> bool {
        ty.bits() == 1
    }

    /// Whether the root may compute `value` in passing.
    fn once(&self, value: Value) -> bool {
        self.selector.once(value) && !self.look(value).has_effect()
    }

    /// The same lanes, or only so many of them.
    fn within(&mut self, count: Count) -> Lanes<'_, 'a> {
        if count == Count::Whole {
            return Lanes { selector: self.selector, kept: Value::NONE, ..*self };
        }
        self.selector.lanes(self.ty, count)
    }

    /// An instruction whose SEW is that of `ty`.
    fn machine(&mut self, opcode: Opcode, ty: Type, inputs: &[Input]) -> VectorOp {
        let mut op = VectorOp::new(opcode, self.selector.shape(ty), self.length, self.ty, &[]);
        let is_uniform = |input: &&Input| matches!(**input, Input::Value(value) if self.is_uniform(value));
        let needs_splat = inputs.iter().filter(is_uniform).count() > 1;
        for &input in inputs {
            op.sources.push(match input {
                Input::Value(value) if needs_splat && self.look(value).op == Op::Const => self.read(value).into(),
                _ => self.source(input),
            });
        }
        op
    }

    /// Emits a step towards the result.
    fn step(&mut self, op: VectorOp, result: Type) -> VReg {
        self.selector.vector(VectorOp { result, ..op })
    }

    fn emit(&mut self, opcode: Opcode, ty: Type, inputs: &[Input]) -> VReg {
        let op = self.machine(opcode, ty, inputs);
        self.step(op, ty)
    }

    fn rounded(&mut self, op: VectorOp, mode: i64) -> VectorOp {
        VectorOp { rounding: mode as u8, ..op }
    }

    /// Moves the lanes to a register of the class of `result`.
    fn copy(&mut self, vreg: VReg, result: Type) -> VectorOp {
        let sources = [vreg.into(); 2];
        let op = match self.ty.bits() {
            1 => self.machine(Opcode::VMAND_MM, self.ty, &sources),
            _ => self.machine(Opcode::VMV_V_V, self.ty, &sources[..1]),
        };
        VectorOp { result, ..op }
    }

    fn count_of(&self, count: Value, ty: Type) -> Count {
        match self.selector.selection.function.constant(count) {
            Some(count) if !ty.is_scalable() && count >= ty.lanes().into() => Count::Whole,
            Some(count) => Count::Constant(count.min(i32::MAX as u64) as u32),
            None => Count::Value(count),
        }
    }

    fn predicate(&self, mask: Value) -> Predicate {
        let inst = self.look(mask);
        let count = |value: Value| {
            (self.look(value).op == Op::FirstLanes).then(|| self.count_of(self.look(value).args[0], inst.ty))
        };
        let (mask, count) = match (inst.op, inst.args) {
            (Op::Const, _) if inst.imm == 1 => (None, None),
            (Op::FirstLanes, _) => (None, count(mask)),
            (Op::And, [first, second, _]) if count(second).is_some() => (Some(first), count(second)),
            (Op::And, [first, second, _]) if count(first).is_some() => (Some(second), count(first)),
            _ => (Some(mask), None),
        };
        Predicate { mask, count: count.unwrap_or(Count::Whole) }
    }

    /// Makes an instruction leave `other` in the lanes that `mask` disables and, if `has_tail`, beyond its length.
    fn keeping(&mut self, op: VectorOp, mask: Option<Value>, has_tail: bool, other: Value) -> VectorOp {
        let op = match mask {
            Some(mask) => op.with_mask(self.exact(mask)),
            None => op,
        };
        if self.look(other).op == Op::Undef || mask.is_none() && !has_tail {
            return op;
        }
        let passthru = match op.passthru {
            VReg::NONE if has_tail => self.selector.reg(other),
            VReg::NONE => self.exact(other),
            own => own,
        };
        if has_tail && op.passthru.is_some() {
            self.selector.reg(other);
        }
        op.with_passthru(passthru, if has_tail { Keeps::all() } else { Keeps::MASKED })
    }

    /// `chosen` where `condition` holds, and else `other`.
    fn choose(&mut self, condition: Value, chosen: Value, other: Value) -> Made {
        let Predicate { mask, count } = self.predicate(condition);
        let (mut inner, has_tail) = (self.within(count), count != Count::Whole);
        let mut input = Input::Bits(chosen);
        if let Some(made) = inner.fold(chosen, other) {
            input = match made {
                Made::Op(op) if inner.can_keep(&op, mask, other) => {
                    return inner.keeping(op, mask, has_tail, other).into();
                }
                Made::Op(op) => inner.selector.vector(op).into(),
                Made::Reg(vreg) => vreg.into(),
            };
        }
        let op = match mask {
            Some(mask) => {
                inner.machine(Opcode::VMERGE_VVM, inner.ty, &[Input::Bits(other), input]).with_mask(inner.exact(mask))
            }
            None => inner.machine(Opcode::VMV_V_V, inner.ty, &[input]),
        };
        inner.keeping(op, None, has_tail, other).into()
    }

    /// Computes `value` here, if nothing else needs it and that may save a merge.
    fn fold(&mut self, value: Value, other: Value) -> Option<Made> {
        use Op::*;
        let inst = self.look(value);
        let is_single = inst.op.has(Traits::LANEWISE) && !matches!(inst.op, Freeze | Select)
            || matches!(inst.op, Splice | Append | Permute)
            || self.selector.selection.is_movable_load(value)
                && !self.is_mask(inst.ty)
                && !self.selector.is_whole_registers(inst.ty);
        if !is_single || !self.once(value) || self.scalar(value).is_some() || !self.selector.selection.optimize {
            return None;
        }
        self.kept = other;
        vector(self, inst)
    }

    fn can_keep(&mut self, op: &VectorOp, mask: Option<Value>, other: Value) -> bool {
        let row = op.opcode.row();
        let takes_mask = op.mask.is_none() && row.operands.iter().any(|operand| operand.kind == Kind::Mask);
        (takes_mask || mask.is_none() && op.mask.is_none())
            && !row.traits.contains(isa::Traits::FIRST)
            && (op.passthru.is_none() || !self.look(other).op.is_floating() && op.passthru == self.exact(other))
    }
}
