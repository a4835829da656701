//! The operations that may be either an instruction or a constant expression, and their typing rules.

use lowr_ir::{FloatCond, IntCond, Op, Type};

use super::{Class, Context, Operand, TypeId, TypeKind, Types};
use crate::error::{bail, ensure};
use crate::{Error, Result};

/// In the order of their numbers in bitcode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cast {
    Trunc,
    ZExt,
    SExt,
    FpToUi,
    FpToSi,
    UiToFp,
    SiToFp,
    FpTrunc,
    FpExt,
    /// Also `ptrtoaddr`.
    PtrToInt,
    IntToPtr,
    Bitcast,
    AddressSpace,
}

/// Operands are in the order of the text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// One of LLVM's 18 binary operators.
    Binary(Op),
    FNeg,
    Cast(Cast, TypeId),
    ICmp(IntCond),
    FCmp(FloatCond),
    Select,
    /// Holds the source element type. `Flags::NSW` stands for `inbounds` and `nusw`.
    GetElementPtr(TypeId),
    ExtractElement,
    InsertElement,
    ShuffleVector,
}

impl Operation {
    /// Checks the operands and gives the type of the result.
    #[inline(always)]
    pub fn result_type(self, types: &mut Types, operands: &[Operand]) -> Result<TypeId> {
        match (self, operands) {
            (Self::Binary(op), [left, right]) => {
                let is_float = matches!(op, Op::FAdd | Op::FSub | Op::FMul | Op::FDiv | Op::FRem);
                types.of_class(left.ty, if is_float { Class::Float } else { Class::Int })?;
                types.expect(right.ty, left.ty).map(|()| left.ty)
            }
            (Self::FNeg, [value]) => types.of_class(value.ty, Class::Float).map(|_| value.ty),
            (Self::Cast(cast, to), [value]) => cast.check(types, value.ty, to).map(|()| to),
            (Self::ICmp(_) | Self::FCmp(_), [left, right]) => {
                let class = match self {
                    Self::FCmp(_) => Class::Float,
                    _ if types[left.ty].class == Class::Pointer => Class::Pointer,
                    _ => Class::Int,
                };
                let shape = types.of_class(left.ty, class)?;
                types.expect(right.ty, left.ty)?;
                types.shaped(TypeId::I1, shape)
            }
            (Self::Select, [condition, yes, no]) => {
                if condition.ty != TypeId::I1 {
                    let mask = types.shaped(TypeId::I1, types[yes.ty].value)?;
                    types.expect(condition.ty, mask)?;
                }
                types.expect(no.ty, yes.ty).map(|()| yes.ty)
            }
            (Self::GetElementPtr(_), [base, indices @ ..]) => pointer_result(types, base.ty, indices),
            (Self::ExtractElement, [vector, index]) => lane_type(types, vector.ty, index.ty),
            (Self::InsertElement, [vector, element, index]) => {
                types.expect(element.ty, lane_type(types, vector.ty, index.ty)?).map(|()| vector.ty)
            }
            (Self::ShuffleVector, [first, second, mask]) => {
                let (source, shape) = (types.vector(first.ty)?, types.vector(mask.ty)?);
                types.expect(second.ty, first.ty)?;
                let is_mask = types.scalar(mask.ty) == TypeId::I32 && source.is_scalable() == shape.is_scalable();
                ensure!(is_mask && mask.is_constant(), "a shuffle's mask must be a constant vector of i32");
                types.shaped(types.scalar(first.ty), shape)
            }
            _ => bail!("wrong number of operands"),
        }
    }
}

fn lane_type(types: &Types, vector: TypeId, index: TypeId) -> Result<TypeId> {
    types.vector(vector)?;
    types.scalar_of_class(index, Class::Int)?;
    Ok(types.scalar(vector))
}

#[inline(always)]
fn pointer_result(types: &mut Types, base: TypeId, indices: &[Operand]) -> Result<TypeId> {
    if base == TypeId::PTR && indices.iter().all(|index| matches!(index.ty, TypeId::I32 | TypeId::I64)) {
        return Ok(base);
    }
    any_pointer_result(types, base, indices)
}

#[inline(never)]
fn any_pointer_result(types: &mut Types, base: TypeId, indices: &[Operand]) -> Result<TypeId> {
    let mut shape = types.of_class(base, Class::Pointer)?;
    for index in indices {
        let index = types.of_class(index.ty, Class::Int)?;
        if index.is_vector() {
            ensure!(!shape.is_vector() || shape.as_bool() == index.as_bool(), "the vectors differ in length");
            shape = index;
        }
    }
    if shape.is_vector() { types.shaped(types.scalar(base), shape) } else { Ok(base) }
}

impl Cast {
    #[inline(always)]
    fn check(self, types: &Types, from: TypeId, to: TypeId) -> Result<()> {
        use Class::{Float, Int, Pointer};
        let (source, target): (Type, Type) = (types.value(from)?, types.value(to)?);
        let classes = (types[from].class, types[to].class);
        let same_space = types[from].address_space == types[to].address_space;
        let valid = match self {
            Self::Trunc => classes == (Int, Int) && source.bits() > target.bits(),
            Self::ZExt | Self::SExt => classes == (Int, Int) && source.bits() < target.bits(),
            Self::FpToUi | Self::FpToSi => classes == (Float, Int),
            Self::UiToFp | Self::SiToFp => classes == (Int, Float),
            Self::FpTrunc => classes == (Float, Float) && source.bits() > target.bits(),
            Self::FpExt => classes == (Float, Float) && source.bits() < target.bits(),
            Self::PtrToInt => classes == (Pointer, Int),
            Self::IntToPtr => classes == (Int, Pointer),
            Self::AddressSpace => classes == (Pointer, Pointer) && !same_space,
            Self::Bitcast => {
                let same_size = source.total_bits() == target.total_bits();
                let same_class = (classes.0 == Pointer) == (classes.1 == Pointer);
                same_size && same_class && same_space && source.is_scalable() == target.is_scalable()
            }
        };
        let valid = valid && (self == Self::Bitcast || source.as_bool() == target.as_bool());
        ensure!(valid, "invalid cast from {} to {}", types.show(from), types.show(to));
        Ok(())
    }
}

/// What one index of a `getelementptr` adds to the address.
pub struct Step {
    /// The variable that multiplies `bytes`, if any.
    pub index: Option<Operand>,
    pub bytes: u64,
    /// Whether `vscale` multiplies `bytes` too.
    pub scalable: bool,
}

impl Context {
    /// Applies an index to `ty`, which becomes the type that the next index applies to.
    #[inline(always)]
    pub fn step(&self, ty: &mut TypeId, index: Operand, is_first: bool) -> Result<Step> {
        let (constant, info) = (self.signed(index), &self.types[*ty]);
        let stride = match info.kind {
            _ if is_first => self.types.size(*ty)?,
            TypeKind::Struct { .. } => {
                let field = constant.ok_or_else(|| Error::new("an index into a struct must be a constant"))?;
                let member = self.types.member(*ty, field as u64)?;
                *ty = member.ty;
                return Ok(Step { index: None, bytes: member.offset, scalable: info.scalable });
            }
            TypeKind::Array { element, .. } => {
                *ty = element;
                self.types.size(element)?
            }
            TypeKind::Vector { element, .. } => {
                *ty = element;
                self.types.value(element)?.store_bytes()
            }
            _ => return Err(self.types.unfit(*ty, "a type that can be indexed")),
        };
        let bytes = stride.wrapping_mul(constant.unwrap_or(1) as u64);
        Ok(Step { index: constant.is_none().then_some(index), bytes, scalable: self.types[*ty].scalable })
    }
}
