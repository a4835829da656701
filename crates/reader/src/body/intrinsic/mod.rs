//! Calls of intrinsics.

mod numeric;
mod predicated;
mod signature;
mod vector;

use lowr_ir::{Access, Flags, FloatCond, Inst, MathFunction, Op, Type, Value};
use smallvec::SmallVec;

use super::call::convergence;
use super::operand::single;
use super::{Builder, Call};
use crate::error::{bail, ensure};
use crate::llvm::{Class, Form, Intrinsic, Meaning, Node, Operand, Operation, Row, TypeId, align_log2};
use crate::{Error, Result, TargetIntrinsic};

impl Builder<'_> {
    pub(super) fn intrinsic(&mut self, which: Intrinsic, name: &[u8], call: &Call, result: TypeId) -> Result<Operand> {
        let name = || String::from_utf8_lossy(name);
        match which {
            Intrinsic::Unknown | Intrinsic::Generic(Row(_, _, Meaning::Unsupported)) => {
                return Err(Error::unsupported(format_args!("the intrinsic {}", name())));
            }
            Intrinsic::Generic(Row(_, _, Meaning::ReadRegister)) => self.read_register(call, result),
            Intrinsic::Ignored => self.buffers.context.types.expect(result, TypeId::VOID).map(|()| Operand::VOID),
            Intrinsic::Generic(row) => self.generic(row, call, result),
            Intrinsic::Constrained(row) => self.constrained(row, call, result),
            Intrinsic::Predicated(row) => self.predicated(row, call, result),
            Intrinsic::Target(intrinsic) => self.target_intrinsic(intrinsic, call, result),
        }
        .map_err(|error| error.about(name()))
    }

    fn target_intrinsic(&mut self, intrinsic: TargetIntrinsic, call: &Call, result: TypeId) -> Result<Operand> {
        let arguments = self.flattened(call.arguments)?;
        let results: SmallVec<[Type; 8]> = self.leaf_types(result)?.iter().map(|leaf| leaf.0).collect();
        self.unit.platform.check_intrinsic(intrinsic.id, self.function, &arguments, &results).map_err(Error::new)?;
        if let Some(values) = (self.expand)(intrinsic.id, self.function, &arguments, &results) {
            let values = values.map_err(Error::new)?;
            return self.map_leaves(result, |_, index, _, _| values[index]);
        }
        let list = self.function.push_list(arguments);
        let flags = convergence(call.attributes.function);
        let inst = |op, ty| Inst::new(op, ty, []).with_list(list).with_imm(intrinsic.id.into()).with_flags(flags);
        if intrinsic.pure {
            let ty = self.buffers.context.types.value(result)?;
            return Ok(single(result, self.function.push(inst(Op::Intrinsic, ty))));
        }
        self.with_results(inst(Op::EffectIntrinsic, Type::VOID), result)
    }

    /// To the target, each register that can be read is an intrinsic such as `llvm.read_register.vlenb`.
    fn read_register(&mut self, call: &Call, result: TypeId) -> Result<Operand> {
        let context = &self.buffers.context;
        let Some(Node::Bytes(name)) = call.arguments.first().and_then(|&name| context.node(name)) else {
            bail!("argument 1: expected the name of a register")
        };
        let name = context.bytes_at(name);
        let Some(intrinsic) = self.unit.platform.intrinsic(&[b"llvm.read_register.", name].concat()) else {
            return Err(Error::unsupported(format_args!("reading the register {}", String::from_utf8_lossy(name))));
        };
        self.target_intrinsic(intrinsic, &Call { arguments: &[], ..*call }, result)
    }

    fn constrained(&mut self, row: &Row, call: &Call, result: TypeId) -> Result<Operand> {
        let count = call.arguments.iter().take_while(|argument| argument.ty != TypeId::METADATA).count();
        let (arguments, settings) = call.arguments.split_at(count);
        let flags = call.flags | Flags::VOLATILE;
        let Meaning::Compare(signaling) = row.2 else {
            return self.generic(row, &Call { arguments, flags, ..*call }, result);
        };
        signature::check(&self.buffers.context.types, row.1, arguments, result)?;
        let condition = self.predicate(settings, FloatCond::from_name)?;
        self.operation(Operation::FCmp(condition), flags | signaling, arguments)
    }

    /// The condition that the first of a comparison's `settings` names.
    fn predicate<T>(&self, settings: &[Operand], from_name: fn(&[u8]) -> Option<T>) -> Result<T> {
        let context = &self.buffers.context;
        let condition = match settings.first().and_then(|&predicate| context.node(predicate)) {
            Some(Node::Bytes(name)) => from_name(context.bytes_at(name)),
            _ => None,
        };
        let Some(condition) = condition else { bail!("argument 3: expected the name of a predicate") };
        Ok(condition)
    }

    fn generic(&mut self, row: &Row, call: &Call, result: TypeId) -> Result<Operand> {
        let &Row(_, signature, meaning) = row;
        let mut kept = SmallVec::<[Operand; 4]>::new();
        let (arguments, stated_align) = match dropped_argument(meaning, call.arguments.len()) {
            Some(index) => {
                kept.extend_from_slice(call.arguments);
                let dropped = kept.remove(index).as_bits();
                (&kept[..], dropped)
            }
            None => (call.arguments, None),
        };
        signature::check(&self.buffers.context.types, signature, arguments, result)?;
        let ty = self.buffers.context.types[result].value;
        let flags = call.flags;
        let value = match meaning {
            Meaning::Plain(op) => self.apply(op, ty, arguments, flags)?,
            Meaning::Immediate(op) => {
                let imm = arguments[op.arity()].data;
                ensure!(op != Op::IsFpClass || imm < 1 << 10, "the mask names a class that does not exist");
                let value = self.apply(op, ty, arguments, Flags::empty())?;
                self.function[value].imm = imm;
                value
            }
            Meaning::Pair(first, second) => {
                let types = self.leaf_types(result)?;
                let first = self.apply(first, types[0].0, arguments, flags)?;
                let second = self.apply(second, types[1].0, arguments, flags)?;
                return self.gather(result, &[first, second]);
            }
            Meaning::Instruction(operation) => return self.operation(operation, flags, arguments),
            Meaning::Convert(cast) => {
                // The bits of fast-math flags mean something else on a conversion with an integer side.
                return self.operation(Operation::Cast(cast, result), flags & Flags::VOLATILE, arguments);
            }
            Meaning::Math(function) => self.math(function, arguments[0], flags)?,
            Meaning::CountZeros(op) => {
                let flags = if arguments[1].data != 0 { Flags::ZERO_POISON } else { Flags::empty() };
                self.apply(op, ty, arguments, flags)?
            }
            Meaning::Funnel(_, rotation) if arguments[0] == arguments[1] => {
                self.apply(rotation, ty, &arguments[1..], flags)?
            }
            Meaning::Funnel(op, _) => self.apply(op, ty, arguments, flags)?,
            Meaning::FixedPoint { op, signed, saturates } => self.fixed_point(op, signed, saturates, arguments)?,
            Meaning::CarrylessProduct => self.carryless_product(arguments)?,
            Meaning::SinCos => {
                let sine = self.math(MathFunction::Sin, arguments[0], flags)?;
                let cosine = self.math(MathFunction::Cos, arguments[0], flags)?;
                return self.gather(result, &[sine, cosine]);
            }
            Meaning::Modf => return self.modf(arguments[0], result),
            Meaning::FromHalfBits => self.widen_half_bits(arguments[0], ty)?,
            Meaning::ToHalfBits => self.narrow_to_half_bits(arguments[0], ty)?,
            Meaning::FirstArgument => self.value(arguments[0])?,
            Meaning::Constant(bits) => self.constant(ty, bits),
            Meaning::IsConstant => {
                let is_constant = arguments.iter().all(|&argument| self.is_manifest(argument));
                self.constant(ty, is_constant.into())
            }
            // The optimizer has answered where it could. What is left is unknown: at least 0, and at most -1.
            Meaning::ObjectSize => self.signed_constant(ty, if arguments[1].data != 0 { 0 } else { -1 }),
            Meaning::Trap(kind) => {
                let code = arguments.first().map_or(0, |code| code.data);
                self.function.push(Inst::new(Op::Trap, ty, []).with_aux(kind as u8).with_imm(code))
            }
            Meaning::Bulk(op, flags) => self.bulk_memory(op, flags, call, arguments, stated_align)?,
            Meaning::Masked(op) => {
                let address = usize::from(ty.is_void());
                let align_log2 = alignment(call, address, stated_align)?;
                let inst = Inst::new(op, ty, self.values([arguments[0], arguments[1], arguments[2]])?);
                self.function.push(inst.with_aux(align_log2).with_imm(self.plain_access(arguments[address])))
            }
            Meaning::Lifetime(op) => return self.lifetime(op, arguments[0]).map(|()| Operand::VOID),
            Meaning::Prefetch => {
                let [write, locality, data] = [1, 2, 3].map(|index| arguments[index].data);
                ensure!(write < 2 && locality < 4 && data < 2, "a constant argument is out of range");
                let inst = Inst::new(Op::Prefetch, ty, self.values([arguments[0]])?);
                self.function.push(inst.with_imm(locality | write << 2 | data << 3))
            }
            Meaning::PointerMask => self.pointer_mask(arguments, result)?,
            Meaning::LoadRelative => self.load_relative(arguments, result)?,
            Meaning::TypeNumber => self.type_number(arguments[0]).map(|number| self.constant(ty, number.into()))?,
            Meaning::Vector(meaning) => return self.vector_intrinsic(meaning, arguments, flags, result),
            Meaning::Compare(_) | Meaning::Enabled(_) | Meaning::ReadRegister | Meaning::Unsupported => {
                return Err(Error::unsupported("this form of the intrinsic"));
            }
        };
        Ok(if result == TypeId::VOID { Operand::VOID } else { single(result, value) })
    }

    /// Emits `op` on the first of the arguments.
    fn apply(&mut self, op: Op, ty: Type, arguments: &[Operand], flags: Flags) -> Result<Value> {
        ensure!(op != Op::BSwap || ty.bits().is_multiple_of(16), "the width must be a multiple of 16");
        ensure!(!matches!(op, Op::SCmp | Op::UCmp) || ty.bits() >= 2, "the result needs at least 2 bits");
        let mut args = [Value::NONE; 3];
        for (arg, &argument) in args.iter_mut().zip(&arguments[..op.arity()]) {
            let value = self.value(argument)?;
            *arg = self.broadcast(value, ty);
        }
        let flags = if ty.is_float() || matches!(op, Op::Ctlz | Op::Cttz) { flags } else { flags & Flags::VOLATILE };
        Ok(self.function.push(Inst { op, aux: 0, flags, args, ty, imm: 0 }))
    }

    fn math(&mut self, function: MathFunction, argument: Operand, flags: Flags) -> Result<Value> {
        let value = self.value(argument)?;
        let inst = Inst::new(Op::Math, self.function.ty(value), [value]);
        Ok(self.function.push(inst.with_aux(function as u8).with_flags(flags)))
    }

    /// Whether an operand is a constant that needs no linker.
    fn is_manifest(&self, operand: Operand) -> bool {
        let context = &self.buffers.context;
        match context.node(operand) {
            Some(Node::Aggregate { elements, .. }) => {
                context.operands_at(elements).iter().all(|element| matches!(element.form, Form::Bits | Form::Undef))
            }
            Some(node) => matches!(node, Node::Bytes(_)),
            None => matches!(operand.form, Form::Bits | Form::Undef),
        }
    }

    fn plain_access(&self, address: Operand) -> u64 {
        Access { address_space: self.buffers.context.types[address.ty].address_space, ..Access::PLAIN }.pack()
    }

    fn bulk_memory(
        &mut self,
        op: Op,
        mut flags: Flags,
        call: &Call,
        arguments: &[Operand],
        stated_align: Option<u64>,
    ) -> Result<Value> {
        let [mut destination, mut source, length] = self.values([arguments[0], arguments[1], arguments[2]])?;
        let mut align_log2 = alignment(call, 0, stated_align)?;
        let mut access = self.plain_access(arguments[0]);
        if op != Op::MemSet {
            align_log2 = align_log2.min(alignment(call, 1, stated_align)?);
            // An access has one address space, so pointers into two meet in the generic one.
            if access != self.plain_access(arguments[1]) {
                destination = self.generic_pointer(destination, arguments[0].ty);
                source = self.generic_pointer(source, arguments[1].ty);
                access = Access::PLAIN.pack();
            }
        }
        flags.set(Flags::VOLATILE, arguments[3].data != 0);
        let inst = Inst::new(op, Type::VOID, [destination, source, length]);
        Ok(self.function.push(inst.with_aux(align_log2).with_flags(flags).with_imm(access)))
    }

    fn generic_pointer(&mut self, pointer: Value, ty: TypeId) -> Value {
        let types = &self.buffers.context.types;
        let cast = Inst::new(Op::AddrSpaceCast, types[TypeId::PTR].value, [pointer]);
        match types[ty].address_space {
            0 => pointer,
            space => self.function.push(cast.with_imm(space.into())),
        }
    }

    /// A marker on anything but the start of a fixed slot is dropped, as LLVM does.
    fn lifetime(&mut self, op: Op, address: Operand) -> Result<()> {
        let address = self.value(address)?;
        if let slot @ Inst { op: Op::Slot, imm: 0, .. } = self.function[address] {
            self.function.push(Inst::new(op, Type::VOID, []).with_raw(slot.raw()));
        }
        Ok(())
    }

    fn pointer_mask(&mut self, arguments: &[Operand], result: TypeId) -> Result<Value> {
        self.buffers.context.types.expect(arguments[0].ty, result)?;
        let [pointer, mut mask] = self.values([arguments[0], arguments[1]])?;
        let (ty, mask_type) = (self.function.ty(pointer), self.function.ty(mask));
        if ty != mask_type {
            // The bits that a narrow mask does not reach are kept.
            let cleared = self.not(mask);
            let cleared = self.resize(cleared, ty, Op::ZExt);
            mask = self.not(cleared);
        }
        Ok(self.emit(Op::And, ty, [pointer, mask]))
    }

    fn not(&mut self, value: Value) -> Value {
        let ty = self.function.ty(value);
        let ones = self.signed_constant(ty, -1);
        self.emit(Op::Xor, ty, [value, ones])
    }

    fn load_relative(&mut self, arguments: &[Operand], result: TypeId) -> Result<Value> {
        let types = &self.buffers.context.types;
        types.expect(arguments[0].ty, result)?;
        let ty = types.of_class(result, Class::Pointer)?;
        let [base, offset] = self.values([arguments[0], arguments[1]])?;
        let offset = self.resize(offset, ty, Op::SExt);
        let address = self.emit_flagged(Op::Add, ty, [base, offset], Flags::POINTER);
        let load = Inst::new(Op::Load, Type::I32, [address]).with_aux(2).with_imm(self.plain_access(arguments[0]));
        let distance = self.function.push(load);
        let distance = self.resize(distance, ty, Op::SExt);
        Ok(self.emit_flagged(Op::Add, ty, [base, distance], Flags::POINTER))
    }
}

/// Which argument, an alignment or a size, only an older form of the intrinsic has.
fn dropped_argument(meaning: Meaning, count: usize) -> Option<usize> {
    match (meaning, count) {
        (Meaning::Lifetime(_), 2) => Some(0),
        (Meaning::Masked(Op::MaskedLoad | Op::Gather), 4) => Some(1),
        (Meaning::Masked(Op::MaskedStore | Op::Scatter), 4) => Some(2),
        (Meaning::Bulk(..), 5) => Some(3),
        _ => None,
    }
}

/// The logarithm of the alignment of a pointer argument. `stated` is the alignment argument of an older form.
fn alignment(call: &Call, index: usize, stated: Option<u64>) -> Result<u8> {
    match stated {
        Some(bytes) => align_log2(bytes.max(1)),
        None => Ok(call.attributes.param(index).align_log2.unwrap_or(0)),
    }
}
