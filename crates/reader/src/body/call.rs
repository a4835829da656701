//! Calls and signatures.

use lowr_ir::{
    AbiParam, CallFlags, Convention, Flags, FunctionFlags, GlobalId, Inst, Op, ParamFlags, Signature, Span, Type, Value,
};

use super::Builder;
use crate::error::ensure;
use crate::llvm::{AttributeList, AttributeSet, Class, Form, Intrinsic, MAX_LEAVES, Node, Operand, TypeId, TypeKind};
use crate::{Error, Result};

pub struct Call<'a> {
    /// The function type.
    pub ty: TypeId,
    pub callee: Operand,
    pub arguments: &'a [Operand],
    pub convention: Convention,
    /// `TAIL` for `tail`, `TAIL | MUST_TAIL` for `musttail`, `INVOKED` for `invoke`, or empty.
    pub flow: CallFlags,
    /// The fast-math flags.
    pub flags: Flags,
    pub attributes: AttributeList<'a>,
}

const CALL_FLAGS: [(FunctionFlags, CallFlags); 7] = [
    (FunctionFlags::NO_BRANCH_CHECK, CallFlags::NO_BRANCH_CHECK),
    (FunctionFlags::NO_RETURN, CallFlags::NO_RETURN),
    (FunctionFlags::COLD, CallFlags::COLD),
    (FunctionFlags::RETURNS_TWICE, CallFlags::RETURNS_TWICE),
    (FunctionFlags::NO_UNWIND, CallFlags::NO_UNWIND),
    (FunctionFlags::READ_ONLY, CallFlags::READ_ONLY),
    (FunctionFlags::NO_BUILTIN, CallFlags::NO_BUILTIN),
];

pub(super) fn convergence(attributes: AttributeSet) -> Flags {
    if attributes.function.contains(FunctionFlags::CONVERGENT) { Flags::CONVERGENT } else { Flags::empty() }
}

impl Builder<'_> {
    /// Gives the type of the result.
    #[inline(always)]
    pub(super) fn check_arguments(&self, call: &Call) -> Result<TypeId> {
        let types = &self.buffers.context.types;
        let (result, params, variadic) = types.function(call.ty)?;
        let (given, wanted) = (call.arguments.len(), params.len());
        ensure!(given == wanted || variadic && given > wanted, "expected {wanted} arguments, found {given}");
        for (argument, &param) in call.arguments.iter().zip(params) {
            types.expect(argument.ty, param)?;
        }
        Ok(result)
    }

    /// Gives `Operand::VOID` if the callee returns nothing.
    pub fn call(&mut self, call: &Call) -> Result<Operand> {
        let (unit, context, result) = (self.unit, &self.buffers.context, self.check_arguments(call)?);
        let mut attributes = [call.attributes, AttributeList::default()];
        if call.callee.form == Form::Global {
            let global = GlobalId(call.callee.data as u32);
            let declaration = unit.declaration(global);
            if let Some(intrinsic) = declaration.intrinsic {
                return self.intrinsic(intrinsic, &unit.module[global].name, call, result);
            }
            attributes[1].function = unit.attributes(declaration).function;
            if declaration.ty == call.ty {
                attributes[1] = unit.attributes(declaration);
            }
        }
        match context.node(call.callee) {
            Some(Node::Assembly { .. }) => self.inline_assembly(call, result, 0),
            Some(Node::Undeclared(name)) => {
                let name = smallvec::SmallVec::<[u8; 64]>::from_slice(context.bytes_at(name));
                let intrinsic = Intrinsic::named(&name, unit.platform).unwrap_or(Intrinsic::Unknown);
                self.intrinsic(intrinsic, &name, call, result)
            }
            _ => self.plain_call(call, &attributes, result),
        }
    }

    #[inline(always)]
    fn plain_call(&mut self, call: &Call, attributes: &[AttributeList; 2], result: TypeId) -> Result<Operand> {
        self.buffers.context.types.scalar_of_class(call.callee.ty, Class::Pointer)?;
        let types = call.arguments.iter().map(|argument| argument.ty);
        let signature = self.signature(call.ty, call.convention, call.flow, types, attributes)?;
        if signature.flags.contains(CallFlags::MUST_TAIL | CallFlags::VARIADIC) {
            let types = |signature: &Signature| self.function.abi_params(signature.params).iter().map(|param| param.ty);
            let own = &self.function.signature;
            let is_alike = own.flags.contains(CallFlags::VARIADIC) && own.convention == signature.convention;
            ensure!(
                is_alike && types(own).eq(types(&signature)),
                "a musttail call must have the parameters of its caller"
            );
        }
        let callee = self.value(call.callee)?;
        let inst = self.call_inst(signature, callee, call.arguments)?;
        if call.flow.contains(CallFlags::INVOKED) {
            self.buffers.unwinding.fork = self.emit(Op::Invoke, Type::VOID, []);
        }
        self.with_results(inst.with_flags(convergence(attributes[0].function.union(attributes[1].function))), result)
    }

    #[inline(always)]
    fn call_inst(&mut self, signature: Signature, callee: Value, arguments: &[Operand]) -> Result<Inst> {
        let list = self.list_after(Some(callee), arguments)?;
        if self.repeats_last(&signature) {
            self.function.pools.abi_params.truncate(signature.params.start as usize);
        } else {
            self.function.pools.signatures.push(signature);
        }
        Ok(Inst::new(Op::Call, Type::VOID, [])
            .with_list(list)
            .with_imm(self.function.pools.signatures.len() as u64 - 1))
    }

    /// Whether the call before had the same signature. That of `new` lies at the end of the pool.
    #[inline(always)]
    fn repeats_last(&self, new: &Signature) -> bool {
        debug_assert_eq!(new.results.end as usize, self.function.pools.abi_params.len());
        let parts = |of: &Signature| {
            (of.convention, of.flags, self.function.abi_params(of.params), self.function.abi_params(of.results))
        };
        self.function.pools.signatures.last().is_some_and(|last| parts(last) == parts(new))
    }

    /// Hands an exception back to the unwinder.
    pub fn resume(&mut self, exception: Operand) -> Result<()> {
        let object = self.extract_value(exception, &[0])?;
        let types = &mut self.buffers.context.types;
        let pointer = types.scalar_of_class(object.ty, Class::Pointer)?;
        let params = [object.ty][..].into();
        let ty = types.intern(TypeKind::Function { result: TypeId::VOID, params, variadic: false })?;
        let flags = CallFlags::NO_RETURN | CallFlags::COLD;
        let signature = self.signature(ty, Convention::C, flags, [object.ty].into_iter(), &Default::default())?;
        let routine = self.function.external("_Unwind_Resume");
        let callee = self.floating(Inst::new(Op::External, pointer, []).with_imm(routine));
        let inst = self.call_inst(signature, callee, &[object])?;
        self.function.push(inst);
        self.unreachable();
        Ok(())
    }

    /// Emits `source`, and a `Result` for each leaf of `ty`.
    #[inline(always)]
    pub(super) fn with_results(&mut self, source: Inst, ty: TypeId) -> Result<Operand> {
        let source = self.function.push(source);
        self.map_leaves(ty, |this, index, ty, _| {
            this.function.push(Inst::new(Op::Result, ty, [source]).with_imm(index as u64))
        })
    }

    /// Checks that a call may go without the operand bundle `tag`. Call it before `call`, for each bundle.
    pub fn operand_bundle(&self, callee: Operand, tag: &[u8]) -> Result<()> {
        let intrinsic = match self.buffers.context.node(callee) {
            Some(Node::Undeclared(name)) => Intrinsic::named(self.buffers.context.bytes_at(name), self.unit.platform),
            _ if callee.form == Form::Global => self.unit.declaration(GlobalId(callee.data as u32)).intrinsic,
            _ => None,
        };
        if matches!(intrinsic, Some(Intrinsic::Ignored)) {
            return Ok(());
        }
        Err(Error::unsupported(format_args!("the operand bundle \"{}\"", String::from_utf8_lossy(tag))))
    }

    /// The signature for passing arguments of `types` to a function of type `ty`, under the union of two lists.
    #[inline(always)]
    pub(super) fn signature(
        &mut self,
        ty: TypeId,
        convention: Convention,
        mut flags: CallFlags,
        types: impl Iterator<Item = TypeId>,
        [first, second]: &[AttributeList; 2],
    ) -> Result<Signature> {
        let (table, pool) = (&self.buffers.context.types, &mut self.function.pools.abi_params);
        let (result, fixed, variadic) = table.function(ty)?;
        let start = pool.len();
        for (index, ty) in types.enumerate() {
            let extra = if index < fixed.len() { ParamFlags::empty() } else { ParamFlags::VARIADIC };
            // A GPU passes these in memory, by a layout that their leaves do not tell.
            if !extra.is_empty() && table[ty].leaves > 1 && self.unit.platform.wants_headers() {
                return Err(Error::unsupported("an aggregate in the place of '...'"));
            }
            let param = match (first.params.get(index), second.params.get(index)) {
                (None, None) => AbiParam::default(),
                _ => first.param(index).union(second.param(index)).abi_param(table)?,
            };
            let leaf = pool.len();
            table.for_each_leaf(ty, &mut |ty, _| pool.push(AbiParam { ty, flags: param.flags | extra, ..param }))?;
            if table[ty].scalable {
                table.mark_tuples(ty, &mut pool[leaf..])?;
            }
            ensure!(
                pool.len() - start <= MAX_LEAVES as usize,
                "the arguments exceed the limit of {MAX_LEAVES} scalars"
            );
        }
        let middle = pool.len();
        let param = first.result.union(second.result).abi_param(table)?;
        let leaf = pool.len();
        table.for_each_leaf(result, &mut |ty, _| pool.push(AbiParam { ty, ..param }))?;
        if table[result].scalable {
            table.mark_tuples(result, &mut pool[leaf..])?;
        }
        let end = pool.len();
        flags.set(CallFlags::VARIADIC, variadic);
        let stated = first.function.function | second.function.function;
        for &(attribute, flag) in &CALL_FLAGS {
            flags |= if stated.contains(attribute) { flag } else { CallFlags::empty() };
        }
        Ok(Signature { convention, flags, params: Span::new(start, middle), results: Span::new(middle, end) })
    }
}
