//! Reduces constant expressions to numbers and to what a relocation can hold.

use lowr_ir::{Address, GlobalId, Op, Type};

use super::{Cast, Context, Form, Node, Operand, Operation, Symbol, TypeId};
use crate::Result;

impl Context {
    /// The constant as an address, or a difference of two, plus an offset.
    pub fn symbol(&self, constant: Operand) -> Option<Symbol> {
        match self.node(constant) {
            Some(Node::Symbol(symbol)) => Some(symbol),
            _ if constant.form == Form::Global => {
                let target = Address::Global(GlobalId(constant.data as u32));
                Some(Symbol { target, minus: None, addend: 0, pointer: self.types[constant.ty].value })
            }
            _ => None,
        }
    }

    /// The operands have been checked, and `ty` is the type of the result.
    pub(super) fn fold(&mut self, operation: Operation, ty: TypeId, operands: &[Operand]) -> Result<Option<Operand>> {
        let result = self.types[ty].value;
        if let (Operation::ShuffleVector, &[first, _, mask]) = (operation, operands)
            && let Some(element) = self.inserted_first(first).filter(|_| mask.as_bits() == Some(0))
        {
            return self.splat(ty, element).map(Some);
        }
        if result.is_vector() || result.bits() > 64 {
            return Ok(None);
        }
        Ok(match (operation, operands) {
            (Operation::Cast(cast, _), &[value]) => self.fold_cast(cast, value, ty, result),
            (Operation::Binary(op), &[left, right]) if result.is_int() => self.fold_binary(op, left, right, result),
            (Operation::GetElementPtr(mut source), &[base, ref indices @ ..]) => {
                let mut offset = 0u64;
                for (position, &index) in indices.iter().enumerate() {
                    let step = self.step(&mut source, index, position == 0)?;
                    if step.index.is_some() || step.scalable {
                        return Ok(None);
                    }
                    offset = offset.wrapping_add(step.bytes);
                }
                self.displace(base, offset, result)
            }
            (Operation::Select, &[condition, yes, no]) => {
                condition.as_bits().map(|bit| if bit != 0 { yes } else { no })
            }
            (Operation::ExtractElement, &[vector, index]) => {
                index.as_bits().and_then(|index| self.element(vector, index).ok().flatten())
            }
            _ => None,
        })
    }

    /// What an `insertelement` puts in lane 0. Bitcode writes a scalable splat as a shuffle of that.
    fn inserted_first(&self, vector: Operand) -> Option<Operand> {
        let Node::Expression { operation: Operation::InsertElement, operands, .. } = self.node(vector)? else {
            return None;
        };
        let &[_, element, index] = self.operands_at(operands) else { return None };
        (index.as_bits() == Some(0)).then_some(element)
    }

    fn fold_cast(&mut self, cast: Cast, value: Operand, ty: TypeId, result: Type) -> Option<Operand> {
        let source = self.types[value.ty].value;
        let spaces = [value.ty, ty].map(|ty| self.types[ty].address_space);
        if cast == Cast::AddressSpace
            && (spaces[0], value.as_bits()) == (0, Some(0))
            && self.types.layout.all_ones_null.contains(&spaces[1])
        {
            return Some(Operand::bits(ty, result.mask()));
        }
        let keeps_low_bits = matches!(cast, Cast::Trunc | Cast::ZExt | Cast::PtrToInt | Cast::IntToPtr | Cast::Bitcast);
        if !keeps_low_bits || source.is_vector() {
            return None;
        }
        if let Some(bits) = value.as_bits() {
            return Some(Operand::bits(ty, bits & result.mask()));
        }
        let symbol = self.symbol(value).filter(|_| result.is_int() && result.bits() <= source.bits())?;
        Some(self.pool(ty, Node::Symbol(symbol)))
    }

    fn fold_binary(&mut self, op: Op, left: Operand, right: Operand, ty: Type) -> Option<Operand> {
        match (op, left.as_bits(), right.as_bits()) {
            (Op::Add, _, Some(offset)) => self.displace(left, offset, ty),
            (Op::Add, Some(offset), _) => self.displace(right, offset, ty),
            (Op::Sub, _, Some(offset)) => self.displace(left, offset.wrapping_neg(), ty),
            (Op::Sub, None, None) => {
                let [plus, minus] = [left, right].map(|side| self.symbol(side).filter(|side| side.minus.is_none()));
                let (plus, minus) = plus.zip(minus).filter(|(plus, minus)| plus.pointer == minus.pointer)?;
                let addend = plus.addend.wrapping_sub(minus.addend);
                Some(if plus.target == minus.target {
                    Operand::bits(left.ty, addend as u64 & ty.mask())
                } else {
                    self.pool(left.ty, Node::Symbol(Symbol { minus: Some(minus.target), addend, ..plus }))
                })
            }
            (Op::Xor, Some(a), Some(b)) => Some(Operand::bits(left.ty, a ^ b)),
            _ => None,
        }
    }

    fn displace(&mut self, base: Operand, offset: u64, ty: Type) -> Option<Operand> {
        if offset == 0 {
            return Some(base);
        }
        if let Some(bits) = base.as_bits() {
            return Some(Operand::bits(base.ty, bits.wrapping_add(offset) & ty.mask()));
        }
        let symbol = self.symbol(base)?;
        let addend = symbol.addend.wrapping_add(ty.sign_extend(offset));
        Some(self.pool(base.ty, Node::Symbol(Symbol { addend, ..symbol })))
    }
}
