//! Turns a checked call into IR.

use lowr_ir::{Function, Inst, Op, Type, Value};
use smallvec::{SmallVec, smallvec};

use super::call::{Call, IMPLICIT};
use super::{Gives, Masking, Request};
use crate::features::Features;
use crate::isa::{Access, Bank, Field, Rounding, Size, Traits};

pub type Values = SmallVec<[Value; 6]>;

/// The `aux` of an `Op::Intrinsic` that is an opcode, if a mask would apply to the lanes of its type.
pub const HAS_MASKABLE_LANES: u8 = 1;

pub struct Expander<'a> {
    pub function: &'a mut Function,
    pub features: Features,
}

impl Expander<'_> {
    pub fn op<const N: usize>(&mut self, op: Op, ty: Type, operands: [Value; N]) -> Value {
        self.function.push(Inst::new(op, ty, operands))
    }

    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.function.push(Inst::constant(ty, bits))
    }

    pub fn bitcast(&mut self, value: Value, ty: Type) -> Value {
        if self.function.ty(value) == ty { value } else { self.op(Op::Bitcast, ty, [value]) }
    }

    pub fn expand(&mut self, mut call: Call, results: &[Type]) -> Values {
        if call.indices.is_some() {
            return self.scattered(&call, results);
        }
        if call.mask.is_some() && self.function.constant(call.mask) == Some(self.function.ty(call.mask).mask()) {
            (call.mask, call.kept) = (Value::NONE, Value::NONE);
        }
        if let Some(values) = self.shortcut(&mut call, results) {
            return values;
        }
        match call.entry.gives {
            Gives::Test(_) => {
                let holds = self.request(&call, &[Type::I1])[0];
                smallvec![self.op(Op::ZExt, Type::I32, [holds])]
            }
            Gives::Attempt(ty) => {
                let values = self.request(&call, &[ty, Type::I1]);
                smallvec![values[0], self.op(Op::ZExt, Type::I32, [values[1]])]
            }
            Gives::Pair(has_third) => {
                let words = self.request(&call, &[Type::I64, Type::I64, Type::I64][..2 + usize::from(has_third)]);
                let distance = self.constant(Type::I64, 32);
                let high = self.op(Op::Shl, Type::I64, [words[words.len() - 1], distance]);
                let whole = self.op(Op::Or, Type::I64, [high, words[0]]);
                std::iter::once(whole).chain(has_third.then(|| self.op(Op::Trunc, Type::I32, [words[1]]))).collect()
            }
            Gives::Mask(_) if results[0].is_vector() && !self.features.has_masks() => {
                let lanes = results[0].lanes();
                let mut bits = self.request(&call, &[Type::int(lanes.max(8))])[0];
                if lanes < 8 {
                    bits = self.op(Op::Trunc, Type::int(lanes), [bits]);
                }
                smallvec![self.bitcast(bits, results[0])]
            }
            _ => self.request(&call, results),
        }
    }

    /// The form of a mask that a register holds: a vector where the legalizer knows mask registers.
    fn mask(&mut self, mask: Value) -> Value {
        let bits = self.function.ty(mask).total_bits() as u32;
        if self.features.has_masks() {
            return self.bitcast(mask, Type::I1.vector(bits));
        }
        let number = self.bitcast(mask, Type::int(bits));
        if bits < 8 { self.op(Op::ZExt, Type::I8, [number]) } else { number }
    }

    fn intrinsic(&mut self, number: u64, has_effects: bool, operands: Values, results: &[Type]) -> Values {
        let list = self.function.push_list(operands);
        let (op, ty) = if has_effects { (Op::EffectIntrinsic, Type::VOID) } else { (Op::Intrinsic, results[0]) };
        let source = self.function.push(Inst::new(op, ty, []).with_list(list).with_imm(number));
        if !has_effects {
            return smallvec![source];
        }
        (0..)
            .zip(results)
            .map(|(index, &ty)| self.function.push(Inst::new(Op::Result, ty, [source]).with_imm(index)))
            .collect()
    }

    /// A gather or scatter, in the form in which the legalizer makes them.
    fn scattered(&mut self, call: &Call, results: &[Type]) -> Values {
        let mask = if call.mask.is_some() { self.mask(call.mask) } else { call.reads[1] };
        let scale = self.constant(Type::I32, call.imm.ilog2().into());
        self.intrinsic(
            call.entry.opcode.into(),
            true,
            smallvec![call.reads[0], mask, call.address, call.indices, scale],
            results,
        )
    }

    fn request(&mut self, call: &Call, results: &[Type]) -> Values {
        let (entry, row) = (call.entry, call.entry.opcode.row());
        let (mut operands, mut reads) = (Values::new(), call.reads.into_iter());
        for operand in row.operands().iter().filter(|operand| operand.field != Field::Immediate) {
            if call.address.is_some() && operand.may_be_memory() {
                operands.push(call.address);
            } else if operand.access != Access::Write {
                let value = reads.next().expect("no row reads more");
                operands.push(if operand.bank == Bank::Mask { self.mask(value) } else { value });
            }
        }
        if self.is_plain(call, results) {
            let has_immediate = row.operands().last().is_some_and(|operand| operand.field == Field::Immediate);
            operands.extend(has_immediate.then(|| self.constant(Type::I32, call.imm.into())));
            let values = self.intrinsic(entry.opcode.into(), false, operands, results);
            if row.operands()[0].bytes(entry.size) == entry.size.bytes() && results[0].is_vector() {
                self.function[values[0]].aux = HAS_MASKABLE_LANES;
            }
            return values;
        }
        for (&value, (_, reg)) in call.implicit.iter().zip(IMPLICIT) {
            if row.implicit_reads(entry.size) >> reg.0 & 1 != 0 {
                operands.push(if value.is_some() { value } else { self.constant(Type::I32, 0) });
            }
        }
        operands.extend(call.kept.is_some().then_some(call.kept));
        operands.extend(call.mask.is_some().then(|| self.mask(call.mask)));
        let request = Request {
            opcode: entry.opcode,
            size: entry.size,
            imm: call.imm,
            rounding: call.rounding,
            has_address: call.address.is_some(),
            masking: [Masking::None, Masking::Clears, Masking::Keeps]
                [usize::from(call.mask.is_some()) + usize::from(call.kept.is_some())],
            test: match entry.gives {
                Gives::Test(test) => Some(test),
                Gives::Attempt(_) => Some(crate::isa::Cond::B.into()),
                _ => None,
            },
        };
        self.intrinsic(request.pack(), entry.has_effects, operands, results)
    }

    /// Whether the opcode says it all, as it does for the instructions that the legalizer names.
    fn is_plain(&self, call: &Call, results: &[Type]) -> bool {
        let (entry, row) = (call.entry, call.entry.opcode.row());
        let is_bare = call.mask.is_none() && call.rounding == Rounding::None && !entry.has_effects;
        is_bare
            && matches!(entry.gives, Gives::Vector(_) | Gives::Scalar(_))
            && results[0].bits() > 1
            && entry.opcode.sizes().any(|size| size >= Size::S128)
            && !row.has(Traits::WRITES_FLAGS)
            && row.implicit_reads(entry.size) == 0
            && row.operands().iter().all(|operand| operand.bank != Bank::Mask)
    }
}
