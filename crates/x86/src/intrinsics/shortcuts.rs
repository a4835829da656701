//! The calls that ordinary operations can stand for.

use lowr_ir::{Inst, IntCond, Op, Span, Type, Value};
use smallvec::{SmallVec, smallvec};

use super::Shortcut;
use super::call::Call;
use super::expand::{Expander, Values};
use crate::isa::Rounding;

impl Expander<'_> {
    /// Where it gives nothing, it leaves `call` with the operands that the row takes.
    pub fn shortcut(&mut self, call: &mut Call, results: &[Type]) -> Option<Values> {
        let ([x, y, z], ty) = (call.reads, *results.first()?);
        let value = match call.entry.shortcut {
            _ if call.mask.is_some() || call.rounding != Rounding::None => return None,
            Shortcut::Shift(op) => self.shift(op, call, ty)?,
            Shortcut::Carry(op) => return Some(self.carry(op, [x, y], z)),
            Shortcut::Fused(negates_product, negates_addend) => {
                let operands = [(x, negates_product), (y, false), (z, negates_addend)].map(|(value, is_negated)| {
                    let value = self.bitcast(value, ty);
                    if is_negated { self.op(Op::FNeg, ty, [value]) } else { value }
                });
                self.op(Op::Fma, ty, operands)
            }
            Shortcut::Blend => self.shuffle(ty, [x, y], |at| at + u32::from(call.imm >> (at % 8) & 1) * ty.lanes()),
            Shortcut::WithinSections => {
                let (controls, zero, per) = (self.controls(y, ty)?, self.constant(ty, 0), 128 / ty.bits());
                self.shuffle(ty, [x, zero], |at| match controls[at as usize] {
                    128.. if ty.bits() == 8 => ty.lanes() + at,
                    control => at / per * per + (control >> u32::from(per == 2)) % per,
                })
            }
            Shortcut::Permute => {
                let overwrites_table = call.entry.opcode.name().starts_with("VPERMT2");
                let (indices, table) = if overwrites_table { (y, x) } else { (x, y) };
                let (controls, tables) = (self.controls(indices, ty)?, [table, if z.is_some() { z } else { table }]);
                let count = ty.lanes() << u32::from(z.is_some());
                self.shuffle(ty, tables, |at| controls[at as usize] % count)
            }
            _ => return None,
        };
        Some(smallvec![value])
    }

    fn shift(&mut self, op: Op, call: &mut Call, ty: Type) -> Option<Value> {
        let Some(count) = self.function.constant(call.reads[1]) else {
            let (zeros, first) = (self.constant(Type::I32.vector(4), 0), self.constant(Type::I32, 0));
            call.reads[1] = self.op(Op::Insert, Type::I32.vector(4), [zeros, call.reads[1], first]);
            return None;
        };
        if count >= ty.bits().into() && op != Op::AShr {
            return Some(self.constant(ty, 0));
        }
        let operands = [self.bitcast(call.reads[0], ty), self.constant(ty, count.min(u64::from(ty.bits()) - 1))];
        Some(self.op(op, ty, operands))
    }

    fn carry(&mut self, op: Op, [x, y]: [Value; 2], byte: Value) -> Values {
        let (ty, zero) = (self.function.ty(x), self.constant(Type::I8, 0));
        let carry = self.function.push(Inst::new(Op::ICmp, Type::I1, [byte, zero]).with_aux(IntCond::Ne as u8));
        let (plain, one) = (self.op(op, ty, [x, y]), self.op(Op::ZExt, ty, [carry]));
        let result = self.op(op, ty, [plain, one]);
        let out = self.op(if op == Op::Add { Op::Carry } else { Op::UBorrow }, Type::I1, [x, y, carry]);
        smallvec![self.op(Op::ZExt, Type::I8, [out]), result]
    }

    /// The low byte of each lane of a constant in the shape of `ty`.
    fn controls(&self, value: Value, ty: Type) -> Option<SmallVec<[u32; 64]>> {
        let inst = &self.function[value];
        let lanes = (0..ty.lanes() as usize).map(|lane| self.function.constant_word(inst, lane, 0) as u32 & 255);
        (matches!(inst.op, Op::Const | Op::ConstWords) && inst.ty == ty.as_int()).then(|| lanes.collect())
    }

    fn shuffle(&mut self, ty: Type, sources: [Value; 2], lane: impl Fn(u32) -> u32) -> Value {
        let sources = sources.map(|source| self.bitcast(source, ty));
        let mask = Span::append(&mut self.function.pools.masks, (0..ty.lanes()).map(|at| lane(at) as i32));
        self.function.push(Inst::new(Op::Shuffle, ty, sources).with_imm(mask.pack()))
    }
}
