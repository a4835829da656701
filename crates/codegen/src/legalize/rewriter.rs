//! Builds instructions of any type, and applies the rules to each until only legal ones are left.

use std::hash::BuildHasher;

use lowr_ir::{Block, Flags, Function, Inst, IntCond, Op, Part, Span, Traits, Type, Value, plain_bits};
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

use super::policy::{Action, Step, Table};
use super::{Facts, High, Preferences, Query, Rules, bitcast, is_mask, libcall, scalar, vector};
use crate::Error;

include!(concat!(env!("OUT_DIR"), "/legalize_fold.rs"));

pub type Values = SmallVec<[Value; 8]>;

/// Marks a value whose type is no register type. The other bits index `State::composites`.
const COMPOSITE: u32 = 1 << 31;
/// Far more than any chain of rules needs.
const DEPTH_LIMIT: u32 = 200;
/// What a function may grow to, besides what its length allows.
const MOST_PIECES: usize = 1 << 23;
const RECENT: usize = 256;
const COPIES_SOUGHT: usize = 3;
const RECENT_MASKS: usize = 32;
const RECENT_CALLS: usize = 32;

/// How a value that no register can hold is made of others.
#[derive(Clone, Copy, Debug)]
pub(super) enum Form {
    /// It is a register, or a floating instruction that each user takes apart as it needs.
    Whole,
    /// The low bits of a wider integer, or of each wider lane.
    Wide(Value, High),
    /// Integers of one type in `State::parts`, the lowest first.
    Words(Span),
    /// The lanes from `skip` on of the vectors or scalars in `State::parts`, which have one type.
    Lanes { parts: Span, skip: u32 },
    /// The same bits as another type.
    Bits(Value),
}

/// One rule that fired.
pub(super) struct Firing {
    pub depth: u32,
    pub file: &'static str,
    pub line: u32,
    pub step: Option<(Query, Step)>,
}

#[derive(Default)]
pub(super) struct State {
    pub table: Table,
    pub scratch: super::memory::Scratch,
    /// The instruction that gave each value, for patterns to look at, and its form.
    composites: Vec<(Inst, Form)>,
    pub parts: Vec<Value>,
    /// For a vector register that an expansion gave, the entry of `composites` that holds what was expanded.
    origins: Vec<Value>,
    /// The last value with each hash, so that expansions share their common instructions.
    recent: Vec<Value>,
    masks: [Span; RECENT_MASKS],
    calls: Vec<((Inst, Block), Value)>,
    pub trace: Option<Vec<Firing>>,
}

/// An operand of a target's intrinsic. A number becomes an `i32` constant.
#[derive(Clone, Copy, Debug)]
pub enum Operand {
    Value(Value),
    Number(i64),
}

impl From<Value> for Operand {
    fn from(value: Value) -> Self {
        Self::Value(value)
    }
}

impl From<i64> for Operand {
    fn from(number: i64) -> Self {
        Self::Number(number)
    }
}

/// The context of every expansion. Its values may have any type: only those of register types reach the function.
pub struct Rewriter<'a> {
    pub rules: &'a Rules,
    pub function: &'a mut Function,
    pub preferences: Preferences,
    pub(super) state: &'a mut State,
    pub(super) error: Option<Error>,
    pub(super) is_unused: bool,
    /// Whether only the sum of the lanes of the source's present `Add` matters. An expansion that relies on it clears it.
    pub is_summed: bool,
    /// The widths from and to which the innermost `Step::Widen` goes.
    pub(super) widening: (u32, u32),
    /// In vectors of the first number of lanes, those from the second on are padding. Only lanewise steps keep this.
    pub(super) padding: (u32, u32),
    pub(super) most_pieces: usize,
    depth: u32,
}

impl<'a> Rewriter<'a> {
    pub(super) fn new(
        rules: &'a Rules,
        function: &'a mut Function,
        state: &'a mut State,
        preferences: Preferences,
    ) -> Self {
        state.scratch.clear();
        state.composites.clear();
        state.parts.clear();
        state.calls.clear();
        state.origins.clear();
        state.masks = Default::default();
        state.recent.resize(RECENT, Value::NONE);
        state.recent.fill(Value::NONE);
        Self {
            rules,
            function,
            preferences,
            state,
            error: None,
            most_pieces: MOST_PIECES,
            is_unused: false,
            is_summed: false,
            widening: (0, 0),
            padding: (0, 0),
            depth: 0,
        }
    }

    #[inline]
    fn inst(&self, value: Value) -> &Inst {
        if value.0 < COMPOSITE {
            &self.function[value]
        } else {
            &self.state.composites[(value.0 ^ COMPOSITE) as usize].0
        }
    }

    /// Appends the registers that hold the low `bits` bits of `value`, which lie at `offset` of some whole.
    pub(super) fn append_parts(&self, value: Value, offset: u32, bits: u32, out: &mut Vec<Part>) {
        if self.is_in_register(value) {
            return out.push(Part { value, offset, bits });
        }
        let (inst, form) = self.state.composites[(value.0 ^ COMPOSITE) as usize];
        let (parts, bits) = match form {
            Form::Whole => return,
            Form::Wide(inner, _) if inst.ty.is_vector() => return self.append_parts(inner, offset, 0, out),
            Form::Wide(inner, _) | Form::Bits(inner) => {
                return self.append_parts(inner, offset, bits.min(plain_bits(self.ty(inner))), out);
            }
            Form::Words(parts) | Form::Lanes { parts, skip: 0 } => (parts, bits),
            Form::Lanes { parts, .. } => (parts, 0),
        };
        let mut start = 0u32;
        for &part in &self.state.parts[parts.range()] {
            let size = plain_bits(self.ty(part));
            self.append_parts(part, offset + start.min(bits), size.min(bits.saturating_sub(start)), out);
            start = start.saturating_add(size);
        }
    }

    /// The instruction that gives the value, or a `Param` where that is not known.
    #[inline]
    pub fn look(&self, value: Value) -> Inst {
        *self.inst(value)
    }

    /// As `look`, but for a vector register or a square root the instruction that was asked for, not the last of its expansion.
    #[inline]
    pub fn origin(&self, value: Value) -> Inst {
        self.look(self.state.origins.get(value.index()).copied().filter(|origin| origin.is_some()).unwrap_or(value))
    }

    #[inline]
    pub fn ty(&self, value: Value) -> Type {
        self.inst(value).ty
    }

    #[inline]
    pub(super) fn form(&self, value: Value) -> Form {
        if value.0 < COMPOSITE { Form::Whole } else { self.state.composites[(value.0 ^ COMPOSITE) as usize].1 }
    }

    #[inline]
    pub fn is_in_register(&self, value: Value) -> bool {
        value.0 < COMPOSITE
    }

    #[inline]
    pub(super) fn layout(&mut self, ty: Type) -> Step {
        self.state.table.layout(self.rules, Op::Param, ty)
    }

    #[inline]
    pub fn is_register(&mut self, ty: Type) -> bool {
        self.layout(ty) == Step::Legal
    }

    /// Whether the first rule for the query says that the selector takes it.
    pub fn is_legal(&mut self, query: Query) -> bool {
        self.state.table.find(self.rules, &query, 0).0 == Step::Legal
    }

    pub(super) fn composite(&mut self, ty: Type, form: Form) -> Value {
        self.state.composites.push((Inst::new(Op::Param, ty, []), form));
        Value((self.state.composites.len() - 1) as u32 | COMPOSITE)
    }

    pub(super) fn floating(&mut self, inst: Inst) -> Value {
        if self.is_register(inst.ty) {
            return self.emit(inst);
        }
        self.state.composites.push((inst, Form::Whole));
        Value((self.state.composites.len() - 1) as u32 | COMPOSITE)
    }

    /// Appends an instruction without asking the rules.
    pub fn emit(&mut self, inst: Inst) -> Value {
        if !inst.op.is_pure() || inst.flags.intersects(Flags::VOLATILE | Flags::CONVERGENT) {
            return self.function.push(inst);
        }
        let start = if inst.op.is_floating() { 0 } else { self.function[self.function.current].insts.start };
        let recent = &mut self.state.recent[FxBuildHasher.hash_one(inst) as usize % RECENT];
        if recent.0 < start || self.function.insts.get(recent.index()) != Some(&inst) {
            // A copied instruction is not in the table. That of an overflow test lies just before the test.
            let last = self.function.insts.len().saturating_sub(COPIES_SOUGHT).max(start as usize);
            let copied =
                inst.ty.is_vector().then(|| self.function.insts[last..].iter().position(|known| *known == inst));
            *recent = copied.flatten().map_or_else(|| self.function.push(inst), |index| Value::new(last + index));
        }
        *recent
    }

    /// The span for a shuffle's mask. Equal masks mostly get the same, so that equal shuffles are shared.
    pub(super) fn intern_mask(&mut self, mask: &[i32]) -> Span {
        let (masks, recent) = (&mut self.function.pools.masks, &mut self.state.masks);
        let known = &mut recent[FxBuildHasher.hash_one(mask) as usize % RECENT_MASKS];
        if masks.get(known.range()) != Some(mask) {
            *known = Span::append(masks, mask.iter().copied());
        }
        *known
    }

    /// Gives the value of the instruction by legal instructions.
    pub fn build(&mut self, mut inst: Inst) -> Value {
        if inst.op.is_floating() {
            return self.floating(inst);
        }
        if self.function.insts.len() + self.state.parts.len() > self.most_pieces && self.error.is_none() {
            let problem = format!("the operations on wide types exceed the limit of {MOST_PIECES} pieces");
            self.error = Some(Error::Invalid(problem));
        }
        if self.error.is_some() {
            return self.undef(inst.ty);
        }
        self.put_constant_last(&mut inst);
        if let Some(value) = self.fold_constants(&inst).or_else(|| fold(self, &inst)) {
            return value;
        }
        let (known, emitted) = (self.state.composites.len(), self.function.insts.len());
        self.depth += 1;
        let value = self.apply_rules(&inst);
        self.depth -= 1;
        let is_new = value.is_some() && value.0 >= known as u32 | COMPOSITE;
        let is_formula = inst.ty.is_scalable() && matches!(inst.op, Op::Splat | Op::StepVector);
        let is_matched = inst.op.has(Traits::LANEWISE) || matches!(inst.op, Op::Shuffle | Op::Insert) || is_formula;
        if !is_matched || self.inst(value).op.is_floating() {
            return value;
        }
        if is_new {
            self.state.composites[(value.0 ^ COMPOSITE) as usize].0 = inst;
        } else if (inst.ty.is_vector() || inst.op == Op::Sqrt)
            && (emitted..self.function.insts.len()).contains(&value.index())
        {
            self.note_origin(value, inst);
        }
        value
    }

    fn note_origin(&mut self, value: Value, inst: Inst) {
        if self.function[value] != inst && self.function[value].op != Op::Splat {
            self.state.origins.resize(self.function.insts.len(), Value::NONE);
            self.state.origins[value.index()] = Value(self.state.composites.len() as u32 | COMPOSITE);
            self.state.composites.push((inst, Form::Whole));
        }
    }

    /// The order of a vector comparison is left to the target, which may have only one.
    fn put_constant_last(&self, inst: &mut Inst) {
        let swaps = inst.op.has(Traits::COMMUTES) || inst.op == Op::ICmp && !inst.ty.is_vector();
        if swaps && self.is_constant(inst.args[0]) && !self.is_constant(inst.args[1]) {
            inst.args.swap(0, 1);
            if inst.op == Op::ICmp {
                inst.aux = inst.int_cond().swapped() as u8;
            }
        }
    }

    fn apply_rules(&mut self, inst: &Inst) -> Value {
        let mut query = Query::new(inst, |operand| self.inst(operand));
        query.facts.set(Facts::UNUSED, self.is_unused && inst.op == Op::AtomicRmw);
        if self.depth > DEPTH_LIMIT {
            self.error.get_or_insert(Error::Internal(format!("the rules for {query} do not end")));
            return self.undef(inst.ty);
        }
        let mut start = 0;
        loop {
            let (step, index) = self.state.table.find(self.rules, &query, start);
            let Some(rule) = self.rules.list.get(index) else { return self.unsupported(inst.ty, query.to_string()) };
            let traced = self.state.trace.as_ref().map(Vec::len);
            self.record(rule.location.file(), rule.location.line(), Some((query, step)));
            let value = match &rule.action {
                Action::Custom(expand) => self.with_padding((0, 0), |cx| expand(cx, inst)),
                _ => self.apply(step, &query, inst),
            };
            if let Some(value) = value {
                debug_assert!(
                    self.error.is_some() || inst.ty.is_void() || self.ty(value) == inst.ty,
                    "{query}: {step:?}"
                );
                return value;
            }
            if let (Some(trace), Some(length)) = (&mut self.state.trace, traced) {
                trace.truncate(length);
            }
            start = index + 1;
        }
    }

    pub(super) fn with_padding<T>(&mut self, padding: (u32, u32), expand: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.padding, padding);
        let result = expand(self);
        self.padding = outer;
        result
    }

    /// How many lanes of the type matter.
    pub(super) fn live_lanes(&self, ty: Type) -> u32 {
        if ty.lanes() == self.padding.0 { self.padding.1 } else { ty.lanes() }
    }

    /// No later stage knows that a routine is pure, so the last few calls are shared here.
    fn call_once(&mut self, inst: &Inst, query: &Query) -> Option<Value> {
        let key = (*inst, self.function.current);
        if let Some(&(_, value)) = self.state.calls.iter().rev().take(RECENT_CALLS).find(|call| call.0 == key) {
            return Some(value);
        }
        let value = libcall::call_library(self, inst, query)?;
        if inst.op.is_pure() && !inst.flags.contains(Flags::VOLATILE) {
            self.state.calls.push((key, value));
        }
        Some(value)
    }

    fn apply(&mut self, step: Step, query: &Query, inst: &Inst) -> Option<Value> {
        match step {
            Step::Legal => {
                self.function.operands(inst).iter().all(|&each| self.is_in_register(each)).then(|| self.emit(*inst))
            }
            Step::WidenMask => Some(self.emit_with_wide_mask(*inst, query.first.as_int())),
            Step::Widen(bits) => {
                scalar::widen(self, inst, if query.first.is_int() { query.first } else { query.second }, bits)
            }
            Step::Narrow(bits) => scalar::narrow(self, inst, Type::int(bits)),
            Step::Lanes(lanes) => vector::in_pieces(self, inst, query.first, lanes),
            Step::Scalarize => vector::scalarize(self, inst, query.first),
            Step::Bitcast(to) => bitcast::move_as(self, inst, query.first, to),
            Step::Promote(to) => scalar::promote(self, inst, to),
            Step::Lower => scalar::lower(self, inst).or_else(|| vector::access_each_lane(self, inst, query.first)),
            Step::Libcall => self.call_once(inst, query),
            Step::Custom | Step::NoRule => None,
        }
    }

    /// Each lane of the masks is all ones or all zeros, in the type `lanes`.
    fn emit_with_wide_mask(&mut self, mut inst: Inst, lanes: Type) -> Value {
        for index in 0..inst.op.arity() {
            if is_mask(self.ty(inst.args[index])) {
                inst.args[index] = self.resize(inst.args[index], lanes, High::SIGN);
            }
        }
        if !is_mask(inst.ty) {
            return self.emit(inst);
        }
        let wide = self.emit(Inst { ty: lanes, ..inst });
        self.truncate(wide, inst.ty, High::SIGN)
    }

    fn record(&mut self, file: &'static str, line: u32, step: Option<(Query, Step)>) {
        if let Some(trace) = &mut self.state.trace {
            trace.push(Firing { depth: self.depth, file, line, step });
        }
    }

    /// Called by each line of a traced group in a `.rules` file.
    #[inline]
    pub fn fired(&mut self, file: &'static str, line: u32) {
        self.record(file, line, None);
    }

    /// Makes the stage fail, and gives a value to go on with until it does.
    pub fn unsupported(&mut self, ty: Type, what: String) -> Value {
        self.error.get_or_insert(Error::Unsupported(what));
        self.undef(ty)
    }
}

/// Shorthands for expansions that are written in Rust.
impl Rewriter<'_> {
    /// An operation whose result has the type of its first operand.
    pub fn op<const N: usize>(&mut self, op: Op, operands: [Value; N]) -> Value {
        self.build(Inst::new(op, self.ty(operands[0]), operands))
    }

    /// An operation on a value and a number.
    pub fn op_with(&mut self, op: Op, value: Value, number: impl Into<u64>) -> Value {
        let constant = self.constant(self.ty(value), number.into());
        self.op(op, [value, constant])
    }

    /// An operation that gives a truth value for each lane of its first operand.
    pub fn test<const N: usize>(&mut self, op: Op, operands: [Value; N]) -> Value {
        self.build(Inst::new(op, self.ty(operands[0]).as_bool(), operands))
    }

    pub fn cast(&mut self, op: Op, value: Value, ty: Type) -> Value {
        self.build(Inst::new(op, ty, [value]))
    }

    pub fn bitcast(&mut self, value: Value, ty: Type) -> Value {
        self.cast(Op::Bitcast, value, ty)
    }

    pub fn compare(&mut self, cond: IntCond, left: Value, right: Value) -> Value {
        self.build(Inst::new(Op::ICmp, self.ty(left).as_bool(), [left, right]).with_aux(cond as u8))
    }

    pub fn compare_with(&mut self, cond: IntCond, left: Value, right: u64) -> Value {
        let right = self.constant(self.ty(left), right);
        self.compare(cond, left, right)
    }

    pub fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        self.build(Inst::new(Op::Select, self.ty(if_true), [condition, if_true, if_false]))
    }

    /// The target's `Op::Intrinsic` of this number. A `.rules` file writes it as `(NAME:TYPE ...)`.
    pub fn machine(&mut self, number: impl Into<u64>, ty: Type, operands: &[Operand]) -> Value {
        let values: Values = operands
            .iter()
            .map(|&operand| match operand {
                Operand::Value(value) => value,
                Operand::Number(number) => self.signed_constant(Type::I32, number),
            })
            .collect();
        let number = number.into();
        if !self.is_register(ty) || !values.iter().all(|&value| self.is_in_register(value)) {
            self.error.get_or_insert(Error::Internal(format!("intrinsic {number} has a type that no register holds")));
            return self.undef(ty);
        }
        let start = self.function[self.function.current].insts.start;
        let recent = &mut self.state.recent[FxBuildHasher.hash_one((number, &values)) as usize % RECENT];
        let is_same = |inst: &Inst| {
            (inst.op, inst.ty, inst.imm) == (Op::Intrinsic, ty, number) && self.function.operands(inst) == &values[..]
        };
        if recent.0 < start || !self.function.insts.get(recent.index()).is_some_and(is_same) {
            let list = self.function.push_list(values);
            *recent = self.function.push(Inst::new(Op::Intrinsic, ty, []).with_list(list).with_imm(number));
        }
        *recent
    }
}
