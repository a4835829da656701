//! Finds or makes the values of the function that an operand stands for.

use lowr_ir::{Address, Flags, Inst, Op, Span, Type, Value};
use smallvec::SmallVec;

use super::{Builder, Forward, RECENT_CONSTANTS};
use crate::error::{bail, ensure};
use crate::llvm::{Class, Form, Node, Operand, Symbol, TypeId};
use crate::{Error, Result};

pub(super) type Values = SmallVec<[Value; 8]>;
pub(super) type Leaves = SmallVec<[(Type, u64); 4]>;

/// How many words the wide and vector constants of one function may have together.
const MAX_CONSTANT_WORDS: usize = 1 << 24;

#[inline]
pub(super) fn single(ty: TypeId, value: Value) -> Operand {
    Operand { ty, form: Form::Value, data: value.0.into() }
}

impl Builder<'_> {
    /// Stands for a value that is not yet defined, until `define` is called for it.
    pub fn forward(&mut self, ty: TypeId) -> Operand {
        self.buffers.forwards.push(Forward { placeholder: None, definition: None });
        Operand { ty, form: Form::Forward, data: self.buffers.forwards.len() as u64 - 1 }
    }

    /// `definition` is what an instruction gave.
    pub fn define(&mut self, forward: Operand, definition: Operand) -> Result<()> {
        ensure!(forward.form == Form::Forward, "a value is defined twice");
        let types = &self.buffers.context.types;
        let (used, defined) = (forward.ty, definition.ty);
        ensure!(used == defined, "a value of type {} was used as {}", types.show(defined), types.show(used));
        self.buffers.forwards[forward.data as usize].definition = Some(definition);
        Ok(())
    }

    /// The value of a scalar or vector.
    #[inline(always)]
    pub(super) fn value(&mut self, operand: Operand) -> Result<Value> {
        match operand.form {
            Form::Value => Ok(Value(operand.data as u32)),
            Form::Bits => Ok(self.constant(self.buffers.context.types.value(operand.ty)?, operand.data)),
            _ => self.materialize(operand.ty, operand.form, operand.data),
        }
    }

    #[inline(always)]
    pub(super) fn values<const N: usize>(&mut self, operands: [Operand; N]) -> Result<[Value; N]> {
        let mut values = [Value::NONE; N];
        for (value, operand) in values.iter_mut().zip(operands) {
            *value = self.value(operand)?;
        }
        Ok(values)
    }

    /// Takes the operand in pieces, which can stay in the caller's registers.
    #[inline(never)]
    fn materialize(&mut self, ty: TypeId, form: Form, data: u64) -> Result<Value> {
        let operand = Operand { ty, form, data };
        let ty = self.buffers.context.types.value(operand.ty)?;
        Ok(match operand.form {
            Form::Undef => self.undef(ty),
            Form::Global => self.floating(Inst::new(Op::Global, ty, []).with_raw(operand.data as u32)),
            Form::Forward => Value(self.stand_in(operand)?.data as u32),
            _ => self.pooled(operand, ty)?,
        })
    }

    #[inline(never)]
    fn stand_in(&mut self, operand: Operand) -> Result<Operand> {
        let forward = &self.buffers.forwards[operand.data as usize];
        if let Some(known) = forward.definition.or(forward.placeholder) {
            return Ok(known);
        }
        // A placeholder is never shared, because `finish` replaces its uses.
        let placeholder = self.map_leaves(operand.ty, |this, _, ty, _| this.emit(Op::Undef, ty, []))?;
        self.buffers.forwards[operand.data as usize].placeholder = Some(placeholder);
        Ok(placeholder)
    }

    #[inline(never)]
    fn pooled(&mut self, constant: Operand, ty: Type) -> Result<Value> {
        ensure!(
            self.function.pools.words.len() <= MAX_CONSTANT_WORDS,
            "the constants of the function exceed the limit of {MAX_CONSTANT_WORDS} words"
        );
        match self.buffers.context.node(constant) {
            Some(Node::Symbol(symbol)) => Ok(self.symbol(symbol, ty)),
            Some(Node::Expression { operation, operands, .. }) => {
                let operands = SmallVec::<[Operand; 4]>::from_slice(self.buffers.context.operands_at(operands));
                let result = self.operation(operation, Flags::empty(), &operands)?;
                self.value(result)
            }
            Some(Node::Assembly { .. } | Node::Undeclared(_)) => bail!("this value can only be called"),
            Some(Node::Splat(element)) if ty.is_scalable() => {
                let element = self.value(element)?;
                Ok(match self.function.constant(element) {
                    Some(bits) => self.constant(ty, bits),
                    None => self.emit(Op::Splat, ty, [element]),
                })
            }
            _ if ty.is_vector() => self.vector_constant(constant, ty),
            _ => {
                self.buffers.words.clear();
                self.buffers.context.append_words(constant, &mut self.buffers.words);
                Ok(self.constant_from_words(ty))
            }
        }
    }

    fn vector_constant(&mut self, vector: Operand, ty: Type) -> Result<Value> {
        let mut lanes = SmallVec::<[Operand; 16]>::new();
        for index in 0..ty.lanes() {
            lanes.extend(self.buffers.context.element(vector, index.into())?);
        }
        let Some(&defined) = lanes.iter().find(|lane| lane.form != Form::Undef) else { return Ok(self.undef(ty)) };
        // An undefined lane copies a defined one, which keeps a splat a splat.
        let mut filled = lanes.iter().map(|&lane| if lane.form == Form::Undef { defined } else { lane });
        self.buffers.words.clear();
        if filled.all(|lane| self.buffers.context.append_words(lane, &mut self.buffers.words)) {
            return Ok(self.constant_from_words(ty));
        }
        let values = lanes.iter().map(|&lane| self.value(lane)).collect::<Result<Values>>()?;
        let list = self.function.push_list(values);
        Ok(self.function.push(Inst::new(Op::BuildVector, ty, []).with_list(list)))
    }

    /// The constant that `Buffers::words` holds.
    pub(super) fn constant_from_words(&mut self, ty: Type) -> Value {
        let inst = self.function.constant_from_words(ty, &self.buffers.words);
        self.floating(inst)
    }

    fn symbol(&mut self, symbol: Symbol, ty: Type) -> Value {
        let target = self.address(symbol.target, symbol.pointer);
        let mut value = self.displace(target, symbol.addend as u64, Flags::empty());
        if let Some(minus) = symbol.minus {
            let minus = self.address(minus, symbol.pointer);
            value = self.emit(Op::Sub, symbol.pointer, [value, minus]);
        }
        self.resize(value, ty, Op::ZExt)
    }

    pub(super) fn address(&mut self, address: Address, ty: Type) -> Value {
        self.floating(match address {
            Address::Global(global) | Address::LocalEquivalent(global) => {
                Inst::new(Op::Global, ty, []).with_raw(global.0)
            }
            Address::Block(global, label) => {
                Inst::new(Op::BlockAddress, ty, []).with_raw(global.0).with_imm(label.0.into())
            }
        })
    }

    /// Emits a floating instruction, unless the same one was emitted lately.
    #[inline(always)]
    pub(super) fn floating(&mut self, inst: Inst) -> Value {
        let hash = inst.imm ^ inst.ty.key().rotate_left(20) ^ u64::from(inst.raw()) << 8 ^ (inst.op as u64) << 40;
        let place = hash.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - RECENT_CONSTANTS.ilog2());
        let recent = &mut self.buffers.recent[place as usize];
        let key = |inst: &Inst| (inst.imm, inst.ty, inst.op, inst.raw());
        if self.function.insts.get(recent.index()).is_none_or(|known| key(known) != key(&inst)) {
            *recent = self.function.push(inst);
        }
        *recent
    }

    #[inline(never)]
    pub(super) fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.floating(Inst::constant(ty, bits))
    }

    pub(super) fn undef(&mut self, ty: Type) -> Value {
        self.floating(Inst::new(Op::Undef, ty, []))
    }

    #[inline(always)]
    pub(super) fn signed_constant(&mut self, ty: Type, value: i64) -> Value {
        if ty.bits() <= 64 || value >= 0 {
            return self.constant(ty, value as u64);
        }
        let narrow = self.constant(ty.with_int_bits(64), value as u64);
        self.emit(Op::SExt, ty, [narrow])
    }

    /// Appends the value of each leaf of any operand.
    #[inline(always)]
    pub(super) fn flatten(&mut self, operand: Operand, out: &mut Values) -> Result<()> {
        if operand.form == Form::Value || self.buffers.context.types[operand.ty].class != Class::Aggregate {
            out.push(self.value(operand)?);
            return Ok(());
        }
        self.flatten_aggregate(operand, out)
    }

    fn flatten_aggregate(&mut self, operand: Operand, out: &mut Values) -> Result<()> {
        let count = self.buffers.context.types[operand.ty].leaves as usize;
        self.handle_leaves(count)?;
        match operand.form {
            Form::Version => self.flatten_version(operand.data as usize, count, out)?,
            Form::Leaves => {
                out.extend_from_slice(&self.buffers.leaves[operand.data as usize..][..count]);
            }
            Form::Forward => {
                let known = self.stand_in(operand)?;
                self.flatten_aggregate(known, out)?;
            }
            _ if self.leaf_types(operand.ty)?.is_empty() => {}
            _ => {
                for index in 0..self.buffers.context.types.member_count(operand.ty)? {
                    let Some(element) = self.buffers.context.element(operand, index)? else {
                        return Err(Error::unsupported("constant expressions that give an aggregate"));
                    };
                    self.flatten(element, out)?;
                }
            }
        }
        Ok(())
    }

    pub(super) fn flattened(&mut self, operands: &[Operand]) -> Result<Values> {
        let mut values = Values::new();
        for &operand in operands {
            self.flatten(operand, &mut values)?;
        }
        Ok(values)
    }

    /// Appends the leaves of the operands to `Function::lists`.
    #[inline]
    pub(super) fn list(&mut self, operands: &[Operand]) -> Result<Span> {
        self.list_after(None, operands)
    }

    #[inline(always)]
    pub(super) fn list_after(&mut self, first: Option<Value>, operands: &[Operand]) -> Result<Span> {
        // Making a value may itself append a list.
        let mut values = Values::new();
        if let Some(first) = first {
            values.push(first);
        }
        for &operand in operands {
            self.flatten(operand, &mut values)?;
        }
        Ok(self.function.push_list(values.iter().copied()))
    }

    pub(super) fn leaf_types(&self, ty: TypeId) -> Result<Leaves> {
        let mut leaves = Leaves::new();
        self.buffers.context.types.for_each_leaf(ty, &mut |ty, offset| leaves.push((ty, offset)))?;
        Ok(leaves)
    }

    /// An operand of type `ty`, each of whose leaves is made from its index, type and offset.
    #[inline(always)]
    pub(super) fn map_leaves(
        &mut self,
        ty: TypeId,
        mut make: impl FnMut(&mut Self, usize, Type, u64) -> Value,
    ) -> Result<Operand> {
        let value = self.buffers.context.types[ty].value;
        if !value.is_void() {
            return Ok(single(ty, make(self, 0, value, 0)));
        }
        if ty == TypeId::VOID {
            return Ok(Operand::VOID);
        }
        self.map_aggregate(ty, &mut make)
    }

    #[inline(never)]
    fn map_aggregate(
        &mut self,
        ty: TypeId,
        make: &mut dyn FnMut(&mut Self, usize, Type, u64) -> Value,
    ) -> Result<Operand> {
        let leaves = self.leaf_types(ty)?.into_iter().enumerate();
        let values: Values = leaves.map(|(index, (ty, offset))| make(self, index, ty, offset)).collect();
        self.gather(ty, &values)
    }

    /// The operand that has these leaves.
    pub(super) fn gather(&mut self, ty: TypeId, values: &[Value]) -> Result<Operand> {
        if self.buffers.context.types[ty].class != Class::Aggregate {
            return Ok(single(ty, values[0]));
        }
        self.handle_leaves(values.len())?;
        let span = Span::append(&mut self.buffers.leaves, values.iter().copied());
        Ok(Operand { ty, form: Form::Leaves, data: span.start.into() })
    }
}
