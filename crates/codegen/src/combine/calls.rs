//! Calls of the C library that are better as operations.

use lowr_ir::{CallFlags, FloatCond, FunctionFlags, GlobalId, GlobalKind, Inst, IntCond, Op, Type, Value};

use super::Combiner;
use super::known::Known;

/// The most pairs of loads that stand in for a comparison of memory.
const MOST_COMPARED_WORDS: u64 = 4;

/// The operation and type of a function of `<math.h>`.
fn math_operation(name: &[u8]) -> Option<(Op, Type)> {
    let (stem, ty) = name.strip_suffix(b"f").map_or((name, Type::F64), |stem| (stem, Type::F32));
    let op = match stem {
        b"sqrt" => Op::Sqrt,
        b"fabs" => Op::FAbs,
        b"copysign" => Op::CopySign,
        b"floor" => Op::Floor,
        b"ceil" => Op::Ceil,
        b"trunc" => Op::FTrunc,
        b"rint" => Op::Rint,
        b"nearbyint" => Op::NearbyInt,
        b"round" => Op::Round,
        b"roundeven" => Op::RoundEven,
        b"fmin" => Op::MinNum,
        b"fmax" => Op::MaxNum,
        _ => return None,
    };
    Some((op, ty))
}

impl Combiner<'_> {
    /// Defines the result of the call in hand without a call, if that is possible.
    pub(super) fn expand_call(&mut self, call: &Inst) -> bool {
        let Some(name) = self.library_name(call) else { return false };
        let Some(result) = self.source.results(self.origin).next() else { return false };
        let value = match name {
            b"bcmp" => self.compare_memory(call, result),
            b"memcmp" if self.is_only_tested(result) => self.compare_memory(call, result),
            _ => self.math(call, name, result),
        };
        value.inspect(|&value| self.define(result, value)).is_some()
    }

    fn math(&mut self, call: &Inst, name: &[u8], result: Value) -> Option<Value> {
        let flags = self.function.call_signature(call).flags;
        let sets_errno = !flags.contains(CallFlags::READ_ONLY);
        if sets_errno && (!name.starts_with(b"sqrt") || self.prefers_size) {
            return None;
        }
        let (op, ty) = math_operation(name)?;
        let arguments = &self.function.operands(call)[1..];
        if arguments.len() != op.arity()
            || self.source.ty(result) != ty
            || arguments.iter().any(|&each| self.ty(each) != ty)
        {
            return None;
        }
        let mut args = [Value::NONE; 3];
        args[..arguments.len()].copy_from_slice(arguments);
        let value = self.build(Inst { op, args, ..Inst::new(Op::Undef, ty, []) });
        Some(if sets_errno { self.call_if_negative(call, args[0], value) } else { value })
    }

    /// Gives `root`, but leaves a negative operand to the library.
    fn call_if_negative(&mut self, call: &Inst, operand: Value, root: Value) -> Value {
        let ty = self.ty(root);
        let zero = self.constant(ty, 0);
        let is_negative = self.build(Inst::new(Op::FCmp, Type::I1, [operand, zero]).with_aux(FloatCond::Olt as u8));
        let [slow, fast, join] = self.begin_diamond(is_negative, [1, 2000]);
        self.function.begin_block(slow);
        let call = self.push(*call, Known::NOTHING);
        let result = self.push(Inst::new(Op::Result, ty, [call]), Known::NOTHING);
        self.jump(join, [result]);
        self.function.begin_block(fast);
        self.jump(join, [root]);
        self.function.begin_block(join);
        self.start_region();
        self.describe(Known::NOTHING);
        self.function.push_param(ty)
    }

    /// Whether the source's value is only compared with zero, for equality and soon.
    pub(super) fn is_only_tested(&self, result: Value) -> bool {
        let is_test = |inst: &&Inst| {
            inst.op == Op::ICmp
                && inst.int_cond().is_equality()
                && inst.args[0] == result
                && self.source.constant(inst.args[1]) == Some(0)
        };
        let following = (self.origin.0 + 1..).map(Value).zip(self.upcoming());
        let tests = following.filter(|(value, inst)| is_test(inst) && self.usage.count(*value) != 0);
        tests.count() as u32 == self.usage.count(result)
    }

    /// Gives 1 if the bytes differ and 0 if not. The last pair of loads may overlap the one before.
    fn compare_memory(&mut self, call: &Inst, result: Value) -> Option<Value> {
        let &[_, left, right, length] = self.function.operands(call) else { return None };
        let (length, ty) = (self.function.constant(length)?, self.source.ty(result));
        let step = (1u64 << length.checked_ilog2()?).min(self.word.store_bytes());
        let most = if self.prefers_size { 1 } else { MOST_COMPARED_WORDS };
        let has_right_types = ty.is_scalar_int() && self.ty(left) == self.word && self.ty(right) == self.word;
        if !has_right_types || !self.tuning.unaligned_access || length > most * step {
            return None;
        }
        let piece = Type::int(8 * step as u32);
        let zero = self.constant(piece, 0);
        let mut difference = zero;
        for offset in (0..length).step_by(step as usize) {
            self.fuel += 8;
            let [a, b] = [left, right].map(|start| {
                let address = self.with_constant(Op::Add, start, offset.min(length - step));
                self.load(Inst::new(Op::Load, piece, [address]))
            });
            let differing = self.binary(Op::Xor, a, b);
            difference = self.binary(Op::Or, difference, differing);
        }
        let differs = self.build(Inst::new(Op::ICmp, Type::I1, [difference, zero]).with_aux(IntCond::Ne as u8));
        Some(self.resize(Op::ZExt, differs, ty))
    }
}

impl<'a> Combiner<'a> {
    /// The name of a callee with one result that may be taken for the library's.
    fn library_name(&self, call: &Inst) -> Option<&'a [u8]> {
        let (callee, signature) = (&self.function[self.function.operands(call)[0]], self.function.call_signature(call));
        let forbidding = CallFlags::NO_BUILTIN | CallFlags::MUST_TAIL | CallFlags::VARIADIC | CallFlags::INVOKED;
        if callee.op != Op::Global
            || callee.imm != 0
            || signature.results.len() != 1
            || signature.flags.intersects(forbidding)
        {
            return None;
        }
        let global = &self.module[GlobalId(callee.raw())];
        let caller = self.module.attributes_of(self.function.global)?;
        let is_builtin = matches!(global.kind, GlobalKind::Function { has_body: false, .. })
            && !caller.flags.contains(FunctionFlags::STRICT_FLOAT);
        is_builtin.then_some(&global.name)
    }
}
