//! Values as lists of registers: in signatures, calls, block parameters and inline assembly.

use lowr_ir::{
    AbiParam, AsmConstraint, AsmRole, CallFlags, InlineAsm, Inst, Op, ParamFlags, Signature, Span, Type, Value,
};
use smallvec::SmallVec;

use super::policy::Step;
use super::rewriter::Values;
use super::{High, Rewriter, is_mask};

pub fn is_direct_output(constraint: &AsmConstraint) -> bool {
    constraint.role == AsmRole::Output && !constraint.indirect
}

/// Masks cross edges as all ones or all zeros, which is how they are made and used.
fn high_on_edges(ty: Type) -> High {
    if is_mask(ty) { High::SIGN } else { High::ANY }
}

impl High {
    pub(super) fn of(param: AbiParam) -> Self {
        let mut high = Self::ANY;
        high.set(Self::ZERO, param.flags.contains(ParamFlags::ZERO_EXTEND));
        high.set(Self::SIGN, param.flags.contains(ParamFlags::SIGN_EXTEND) && high.is_empty());
        high
    }
}

impl Rewriter<'_> {
    /// The type and number of the registers in which a value is held (`Op::Param`) or passed (`Op::Call`).
    fn registers(&mut self, ty: Type, purpose: Op) -> (Type, u32) {
        let (part, count) = match self.state.table.layout(self.rules, purpose, ty) {
            Step::Legal => return (ty, 1),
            Step::Widen(bits) => (ty.with_int_bits(bits), 1),
            Step::Narrow(bits) => (Type::int(bits), ty.bits() / bits),
            Step::Lanes(lanes) => (ty.with_lanes(lanes), ty.lanes().div_ceil(lanes)),
            Step::Scalarize => (ty.element(), ty.lanes()),
            Step::Bitcast(to) | Step::Promote(to) => (to, 1),
            _ => {
                self.unsupported(ty, format!("values of type {ty}"));
                return (ty, 1);
            }
        };
        let (register, each) = self.registers(part, purpose);
        (register, count * each)
    }

    /// The type of the registers that hold values of the type.
    pub fn carrier(&mut self, ty: Type) -> Type {
        self.registers(ty, Op::Param).0
    }

    /// The type of the parts of a wide integer.
    pub fn word(&mut self) -> Type {
        self.carrier(Type::int(1 << 12))
    }

    /// Whether the type is a scalar of more than a word.
    pub(super) fn is_long(&mut self, ty: Type) -> bool {
        !ty.is_vector() && ty.bits() > self.word().bits()
    }

    /// Appends the registers of a value to `out`.
    pub(super) fn flatten(&mut self, value: Value, purpose: Op, high: High, out: &mut Values) {
        let ty = self.ty(value);
        let parts = match self.state.table.layout(self.rules, purpose, ty) {
            Step::Widen(bits) => Values::from_elem(self.resize(value, ty.with_int_bits(bits), high), 1),
            Step::Narrow(bits) => self.words(value, Type::int(bits)),
            Step::Lanes(lanes) => self.pieces(value, lanes),
            Step::Scalarize => self.elements(value),
            Step::Bitcast(to) => Values::from_elem(self.bitcast(value, to), 1),
            Step::Promote(to) => Values::from_elem(self.cast(Op::FpExt, value, to), 1),
            _ => return out.push(value),
        };
        parts.iter().for_each(|&part| self.flatten(part, purpose, high, out));
    }

    /// The inverse of `flatten`, which takes the registers from `next` on.
    fn unflatten(&mut self, ty: Type, purpose: Op, high: High, next: &mut Value) -> Value {
        let layout = self.state.table.layout(self.rules, purpose, ty);
        let mut parts = |part: Type, count: u32| -> Values {
            (0..count).map(|_| self.unflatten(part, purpose, high, next)).collect()
        };
        let parts = match layout {
            Step::Widen(bits) => parts(ty.with_int_bits(bits), 1),
            Step::Narrow(bits) => parts(Type::int(bits), ty.bits() / bits),
            Step::Lanes(lanes) => parts(ty.with_lanes(lanes), ty.lanes().div_ceil(lanes)),
            Step::Scalarize => parts(ty.element(), ty.lanes()),
            Step::Bitcast(to) | Step::Promote(to) => parts(to, 1),
            _ => return std::mem::replace(next, Value(next.0 + 1)),
        };
        match layout {
            Step::Widen(_) => self.truncate(parts[0], ty, high),
            Step::Narrow(_) => self.join_words(&parts),
            Step::Bitcast(_) => self.bitcast(parts[0], ty),
            Step::Promote(_) => self.cast(Op::FpTrunc, parts[0], ty),
            _ => self.join_pieces(ty, &parts),
        }
    }

    pub(super) fn in_one_register(&mut self, value: Value, high: High, user: &str) -> Value {
        let mut parts = Values::new();
        self.flatten(value, Op::Param, high, &mut parts);
        if parts.len() > 1 {
            self.unsupported(Type::VOID, format!("{user} {}", self.ty(value)));
        }
        parts[0]
    }

    fn next_value(&self) -> Value {
        Value::new(self.function.insts.len())
    }

    pub(super) fn block_parameters(&mut self, types: impl Iterator<Item = Type> + Clone) -> Values {
        let mut next = self.next_value();
        for ty in types.clone() {
            let (register, count) = self.registers(ty, Op::Param);
            (0..count).for_each(|_| _ = self.function.push_param(register));
        }
        types.map(|ty| self.unflatten(ty, Op::Param, high_on_edges(ty), &mut next)).collect()
    }

    pub(super) fn edge_arguments(&mut self, values: &[Value]) -> Span {
        let mut parts = Values::new();
        for &value in values {
            if self.is_in_register(value) {
                parts.push(value);
            } else {
                self.flatten(value, Op::Param, high_on_edges(self.ty(value)), &mut parts);
            }
        }
        self.function.push_list(parts)
    }

    pub(super) fn receive_arguments(&mut self, params: &[AbiParam]) -> Values {
        let mut next = self.next_value();
        for index in self.function.signature.params.range() {
            self.function.push_param(self.function.pools.abi_params[index].ty);
        }
        params.iter().map(|&param| self.unflatten(param.ty, Op::Call, High::of(param), &mut next)).collect()
    }

    /// The integer as which the results are returned, if they are a vector that memory holds packed.
    pub(super) fn packed_result(&mut self, results: Span) -> Option<Type> {
        let &[AbiParam { ty, .. }] = self.function.abi_params(results) else { return None };
        (ty.is_vector() && ty.is_int() && !ty.bits().is_multiple_of(8)).then_some(())?;
        let (register, count) = self.registers(ty, Op::Call);
        (!register.is_vector() && count > self.rules.most_result_lanes).then(|| Type::int(ty.total_bits() as u32))
    }

    pub(super) fn legal_signature(&mut self, signature: Signature) -> Signature {
        let packed = self.packed_result(signature.results).map(|ty| {
            Span::append(
                &mut self.function.pools.abi_params,
                [AbiParam { flags: ParamFlags::IN_MEMORY, ..AbiParam::new(ty) }],
            )
        });
        Signature {
            params: self.legal_params(signature.params),
            results: self.legal_params(packed.unwrap_or(signature.results)),
            ..signature
        }
    }

    fn legal_params(&mut self, params: Span) -> Span {
        let start = self.function.pools.abi_params.len();
        for index in params.range() {
            let whole = self.function.pools.abi_params[index];
            let (ty, count) = self.registers(whole.ty, Op::Call);
            let (mut first, part) = (AbiParam { ty, ..whole }, AbiParam { ty, ..whole });
            if count > 1 && self.rules.marked_split.contains(whole.ty) {
                first.flags |= ParamFlags::SPLIT;
                first.size = count;
                first.align_log2 = whole.ty.store_bytes().next_power_of_two().ilog2().min(4) as u8;
            }
            self.function.pools.abi_params.extend((0..count).map(|index| if index == 0 { first } else { part }));
        }
        Span::new(start, self.function.pools.abi_params.len())
    }

    /// Calls the first operand with the others, and gives the results.
    pub(super) fn call(&mut self, inst: &Inst, signature: Signature, operands: &[Value]) -> Values {
        let mut parts = Values::from_elem(operands[0], 1);
        for (index, &argument) in signature.params.range().zip(&operands[1..]) {
            self.flatten(argument, Op::Call, High::of(self.function.pools.abi_params[index]), &mut parts);
        }
        let legal = self.legal_signature(signature);
        self.function.pools.signatures.push(legal);
        let number = self.function.pools.signatures.len() as u64 - 1;
        let types: SmallVec<[Type; 4]> = self.function.abi_params(legal.results).iter().map(|each| each.ty).collect();
        let mut next = self.push_with_results(inst.with_imm(number), parts, &types);
        let packed = self.packed_result(signature.results);
        let unflatten = |index: usize| {
            let result = self.function.pools.abi_params[index];
            if let Some(packed) = packed {
                let bits = self.unflatten(packed, Op::Call, High::ANY, &mut next);
                return self.bitcast(bits, result.ty);
            }
            self.unflatten(result.ty, Op::Call, High::of(result), &mut next)
        };
        signature.results.range().map(unflatten).collect()
    }

    /// A target's intrinsic takes and gives an integer of several registers as its parts, low first.
    pub(super) fn intrinsic(&mut self, inst: &Inst, operands: &[Value], results: &[Type]) -> Values {
        let types: SmallVec<[Type; 8]> = operands.iter().map(|&operand| self.ty(operand)).collect();
        if let Some(ty) = types.iter().chain(results).find(|&&ty| !ty.is_scalar_int() && !self.is_register(ty)) {
            self.unsupported(Type::VOID, format!("an intrinsic on {ty}"));
            return results.iter().map(|&result| self.undef(result)).collect();
        }
        let mut parts = Values::new();
        operands.iter().for_each(|&operand| self.flatten(operand, Op::Param, High::SIGN, &mut parts));
        let mut registers = SmallVec::<[Type; 8]>::new();
        for &ty in results {
            let (register, count) = self.registers(ty, Op::Param);
            registers.extend((0..count).map(|_| register));
        }
        let mut next = if let (Op::Intrinsic, &[ty]) = (inst.op, &registers[..]) {
            let list = self.function.push_list(parts);
            self.function.push(Inst { ty, ..inst.with_list(list) })
        } else {
            self.push_with_results(Inst { op: Op::EffectIntrinsic, ty: Type::VOID, ..*inst }, parts, &registers)
        };
        results.iter().map(|&ty| self.unflatten(ty, Op::Param, High::ANY, &mut next)).collect()
    }

    /// Gives the first result.
    fn push_with_results(&mut self, inst: Inst, operands: Values, results: &[Type]) -> Value {
        let list = self.function.push_list(operands);
        let source = self.function.push(inst.with_list(list));
        for (number, &ty) in results.iter().enumerate() {
            self.function.push(Inst::new(Op::Result, ty, [source]).with_imm(number as u64));
        }
        Value(source.0 + 1)
    }

    /// Calls a routine of the runtime or the C library. Gives `Value::NONE` if `result` is void.
    pub fn call_routine(&mut self, name: &'static str, result: Type, arguments: &[Value]) -> Value {
        self.call_routine_with(CallFlags::empty(), name, result, arguments)
    }

    pub(super) fn call_routine_with(
        &mut self,
        flags: CallFlags,
        name: &'static str,
        result: Type,
        arguments: &[Value],
    ) -> Value {
        let describe = |ty: Type| {
            let flags = if ty == Type::I32 { ParamFlags::SIGN_EXTEND } else { ParamFlags::empty() };
            AbiParam { flags, ..AbiParam::new(ty) }
        };
        let params: SmallVec<[AbiParam; 6]> = arguments.iter().map(|&argument| describe(self.ty(argument))).collect();
        let pool = &mut self.function.pools.abi_params;
        let signature = Signature {
            flags: flags | CallFlags::NO_UNWIND,
            params: Span::append(pool, params),
            results: Span::append(pool, (!result.is_void()).then(|| AbiParam::new(result))),
            ..Signature::default()
        };
        let callee = Inst::new(Op::External, self.rules.pointer, []).with_imm(self.function.external(name));
        let mut operands = Values::from_elem(self.floating(callee), 1);
        operands.extend_from_slice(arguments);
        let results = self.call(&Inst::new(Op::Call, Type::VOID, []), signature, &operands);
        results.first().copied().unwrap_or(Value::NONE)
    }

    /// Inline assembly of the target's own, for an instruction that no operation stands for.
    pub fn assembly(&mut self, assembly: InlineAsm, operands: &[Value]) -> SmallVec<[Value; 8]> {
        self.function.pools.assembly.push(assembly);
        let number = self.function.pools.assembly.len() as u64 - 1;
        self.inline_assembly(&Inst::new(Op::InlineAsm, Type::VOID, []).with_imm(number), operands)
    }

    pub(super) fn inline_assembly(&mut self, inst: &Inst, operands: &[Value]) -> Values {
        const USER: &str = "an inline assembly operand of type";
        let mut assembly = self.function.pools.assembly[inst.imm as usize].clone();
        let (operands, paired) = self.split_pairs(&mut assembly.constraints, operands);
        let parts = operands.iter().map(|&operand| self.in_one_register(operand, High::SIGN, USER)).collect();
        let outputs = |constraints: &[AsmConstraint]| -> Vec<Type> {
            constraints.iter().filter(|each| is_direct_output(each)).map(|each| each.ty).collect()
        };
        let types = outputs(&assembly.constraints);
        for constraint in assembly.constraints.iter_mut().filter(|each| !each.indirect && !each.ty.is_void()) {
            let (register, count) = self.registers(constraint.ty, Op::Param);
            if count > 1 {
                return types.iter().map(|&ty| self.unsupported(ty, format!("{USER} {}", constraint.ty))).collect();
            }
            constraint.ty = register;
        }
        let registers = outputs(&assembly.constraints);
        self.function.pools.assembly.push(assembly);
        let number = self.function.pools.assembly.len() as u64 - 1;
        let mut next = self.push_with_results(inst.with_imm(number), parts, &registers);
        let mut results: Values = types.iter().map(|&ty| self.unflatten(ty, Op::Param, High::ANY, &mut next)).collect();
        for &low in paired.iter().rev() {
            let high = results.pop().expect("the high parts come last");
            results[low] = self.join_words(&[results[low], high]);
        }
        results
    }

    /// Gives the high word of each value in `Rules::register_pair` a last constraint of its own. Returns the new
    /// operands, and the numbers of the results that are only low words.
    fn split_pairs(&mut self, constraints: &mut Vec<AsmConstraint>, operands: &[Value]) -> (Values, Vec<usize>) {
        let (mut operands, mut paired, word) = (Values::from_slice(operands), Vec::new(), self.rules.pointer);
        let Some([pair, low, high]) = self.rules.register_pair else { return (operands, paired) };
        // The last output of assembly with labels has a meaning of its own.
        let count = if constraints.iter().any(|each| each.role == AsmRole::Label) { 0 } else { constraints.len() };
        let original = constraints.clone();
        let (mut operand, mut result) = (0, 0);
        for (index, constraint) in
            original.iter().enumerate().take(count).filter(|(_, each)| each.role != AsmRole::Clobber)
        {
            let tied = constraint.codes[0].parse().ok().and_then(|number: usize| original.get(number));
            if tied.unwrap_or(constraint).codes == [pair]
                && !constraint.indirect
                && constraint.ty == Type::int(2 * word.bits())
            {
                let half = |code: &str| AsmConstraint { ty: word, codes: vec![code.into()], ..constraint.clone() };
                constraints[index] = half(low);
                constraints.push(half(high));
                if is_direct_output(constraint) {
                    paired.push(result);
                } else {
                    let words = self.words(operands[operand], word);
                    operands[operand] = words[0];
                    operands.push(words[1]);
                }
            }
            *(if is_direct_output(constraint) { &mut result } else { &mut operand }) += 1;
        }
        (operands, paired)
    }
}
