//! LLVM's types and their layout. They are interned by structure: the name of a struct is only a matter of syntax.

use std::fmt;
use std::ops::Index;
use std::sync::Arc;

use lowr_ir::{AbiParam, ParamFlags, Type};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::layered::Layered;
use super::layout::{Alignment, DataLayout};
use crate::error::{bail, ensure};
use crate::{Error, MAX_NESTING, Result};

lowr_ir::id!(TypeId, "type");

pub type TypeList = SmallVec<[TypeId; 8]>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum TypeKind {
    Void,
    Label,
    Metadata,
    Int(u32),
    Float(Type),
    /// Holds the address space.
    Pointer(u32),
    Vector {
        element: TypeId,
        lanes: u32,
        scalable: bool,
    },
    Array {
        element: TypeId,
        length: u64,
    },
    Struct {
        fields: TypeList,
        packed: bool,
    },
    /// `target("riscv.vector.tuple", field, count)`: an aggregate whose fields each start a vector register.
    Tuple {
        field: TypeId,
        count: u32,
    },
    Function {
        result: TypeId,
        params: TypeList,
        variadic: bool,
    },
    Opaque,
    /// A type, such as `token` or `ppc_fp128`, that may be named but not used.
    Unsupported(&'static str),
}

macro_rules! common_types {
    ($($index:literal $name:ident $kind:expr;)*) => {
        impl TypeId { $(pub const $name: Self = Self($index);)* }

        fn common_types() -> impl Iterator<Item = (TypeId, TypeKind)> {
            use TypeKind::*;
            [$((TypeId::$name, $kind)),*].into_iter()
        }
    };
}

common_types! {
    0 VOID Void;
    1 LABEL Label;
    2 METADATA Metadata;
    3 I1 Int(1);
    4 I8 Int(8);
    5 I16 Int(16);
    6 I32 Int(32);
    7 I64 Int(64);
    8 PTR Pointer(0);
    9 HALF Float(Type::F16);
    10 BFLOAT Float(Type::BF16);
    11 FLOAT Float(Type::F32);
    12 DOUBLE Float(Type::F64);
    13 X86_FP80 Float(Type::F80);
    14 FP128 Float(Type::F128);
    15 OPAQUE Opaque;
}

/// What a scalar, or each lane of a vector, is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Int,
    Float,
    Pointer,
    Aggregate,
    Other,
}

#[derive(Clone, Debug)]
pub struct TypeInfo {
    /// The type of a scalar or vector in a function, and void for any other.
    pub value: Type,
    pub class: Class,
    /// Of a pointer, or a vector of them.
    pub address_space: u32,
    /// The distance between the elements of an array, if the type has a size.
    size: Option<u64>,
    /// Whether the size and offsets are to be multiplied by `vscale`.
    pub scalable: bool,
    pub align: Alignment,
    /// How many scalars and vectors the type holds. The count saturates.
    pub leaves: u32,
    /// The sizes of the largest array that the type is or has as a field, and of the largest such array of bytes.
    pub largest_array: Option<u64>,
    pub largest_string: Option<u64>,
    /// For each field of a struct: its offset, and how many leaves lie before it.
    fields: Box<[(u64, u32)]>,
    depth: u16,
    unsupported: Option<&'static str>,
    pub kind: TypeKind,
}

/// One element of an aggregate.
#[derive(Clone, Copy)]
pub struct Member {
    pub ty: TypeId,
    pub offset: u64,
    pub first_leaf: u32,
}

pub const MAX_INT_BITS: u32 = 1 << 23;
const MAX_VECTOR_BITS: u64 = 1 << 28;
pub const MAX_LEAVES: u32 = 1 << 20;

#[derive(Clone, Default)]
pub struct Types {
    pub layout: DataLayout,
    infos: Layered<TypeInfo>,
    shared_ids: Arc<FxHashMap<TypeKind, TypeId>>,
    own_ids: FxHashMap<TypeKind, TypeId>,
}

impl Index<TypeId> for Types {
    type Output = TypeInfo;

    #[inline(always)]
    fn index(&self, ty: TypeId) -> &TypeInfo {
        &self.infos[ty.index()]
    }
}

impl Types {
    pub(super) fn new(layout: &str) -> Result<Self> {
        let mut types = Self { layout: DataLayout::parse(layout)?, ..Self::default() };
        for (id, kind) in common_types() {
            let interned = types.intern(kind)?;
            debug_assert_eq!(id, interned);
        }
        Ok(types)
    }

    pub(super) fn share(&mut self) {
        self.infos.share();
        self.shared_ids = Arc::new(std::mem::take(&mut self.own_ids));
    }

    /// Whether both are clones of one shared table.
    pub fn is_clone_of(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.shared_ids, &other.shared_ids)
    }

    pub fn intern(&mut self, kind: TypeKind) -> Result<TypeId> {
        if let Some(&id) = self.shared_ids.get(&kind).or_else(|| self.own_ids.get(&kind)) {
            return Ok(id);
        }
        let info = self.describe(kind.clone())?;
        let id = TypeId::new(self.infos.push(info));
        self.own_ids.insert(kind, id);
        Ok(id)
    }

    #[inline]
    pub fn pointer(&mut self, space: u32) -> Result<TypeId> {
        if space == 0 { Ok(TypeId::PTR) } else { self.intern(TypeKind::Pointer(space)) }
    }

    /// The scalar `element` in the shape of `shape`.
    #[inline]
    pub fn shaped(&mut self, element: TypeId, shape: Type) -> Result<TypeId> {
        if !shape.is_vector() {
            return Ok(element);
        }
        self.intern(TypeKind::Vector { element, lanes: shape.lanes(), scalable: shape.is_scalable() })
    }

    /// The type of a vector's lanes, or else `ty` itself.
    #[inline]
    pub fn scalar(&self, ty: TypeId) -> TypeId {
        if let TypeKind::Vector { element, .. } = self[ty].kind { element } else { ty }
    }

    fn describe(&self, kind: TypeKind) -> Result<TypeInfo> {
        let mut info = TypeInfo {
            value: Type::VOID,
            class: Class::Other,
            address_space: 0,
            size: None,
            scalable: false,
            align: Alignment::default(),
            leaves: 0,
            largest_array: None,
            largest_string: None,
            fields: Box::default(),
            depth: 0,
            unsupported: None,
            kind: TypeKind::Void,
        };
        match &kind {
            TypeKind::Void | TypeKind::Label | TypeKind::Metadata | TypeKind::Opaque => {}
            TypeKind::Unsupported(name) => info.unsupported = Some(name),
            &TypeKind::Int(bits) => {
                ensure!((1..=MAX_INT_BITS).contains(&bits), "an integer type has 1 to {MAX_INT_BITS} bits");
                self.describe_value(&mut info, Type::int(bits), Class::Int);
            }
            &TypeKind::Float(ty) => self.describe_value(&mut info, ty, Class::Float),
            &TypeKind::Pointer(space) => {
                let (value, align) = self.layout.pointer(space);
                self.describe_value(&mut info, value, Class::Pointer);
                let size = Some(value.store_bytes().next_multiple_of(1 << align.abi));
                (info.address_space, info.align, info.size) = (space, align, size);
            }
            &TypeKind::Vector { element, lanes, scalable } => {
                self.describe_vector(&mut info, element, lanes, scalable)?
            }
            &TypeKind::Array { element, length } => {
                let (is_string, element) = (element == TypeId::I8, self.contain(&mut info, element)?);
                info.class = Class::Aggregate;
                info.size = element.size.and_then(|size| size.checked_mul(length));
                (info.largest_array, info.largest_string) = (info.size, info.size.filter(|_| is_string));
                info.leaves = element.leaves.saturating_mul(length.try_into().unwrap_or(u32::MAX));
                info.align = element.align;
            }
            &TypeKind::Tuple { field, count } => {
                let ty = self.contain(&mut info, field)?.value;
                let is_bytes = ty.is_scalable() && ty.element() == Type::I8 && ty.lanes().is_power_of_two();
                let size = tuple_stride(ty) * u64::from(count);
                ensure!(
                    is_bytes && count >= 2 && size <= 64,
                    "no vector tuple has {count} fields of {}",
                    self.show(field)
                );
                (info.class, info.size, info.leaves) = (Class::Aggregate, Some(size), count);
                info.align = self.layout.alignment(Type::I8.scalable_vector(size as u32));
            }
            TypeKind::Struct { fields, packed } => self.describe_struct(&mut info, fields, *packed)?,
            TypeKind::Function { result, params, .. } => {
                ensure!(!params.contains(&TypeId::VOID), "a parameter cannot have type void");
                info.depth = params.iter().fold(self[*result].depth, |depth, &ty| depth.max(self[ty].depth)) + 1;
            }
        }
        ensure!(usize::from(info.depth) <= MAX_NESTING, "types nest more than {MAX_NESTING} deep");
        Ok(TypeInfo { kind, ..info })
    }

    fn describe_value(&self, info: &mut TypeInfo, value: Type, class: Class) {
        (info.value, info.class, info.leaves, info.align) = (value, class, 1, self.layout.alignment(value));
        info.size = Some(value.store_bytes().next_multiple_of(1 << info.align.abi));
    }

    fn describe_vector(&self, info: &mut TypeInfo, element: TypeId, lanes: u32, scalable: bool) -> Result<()> {
        ensure!(lanes != 0, "a vector needs at least one lane");
        let lane = self.contain(info, element)?;
        if lane.unsupported.is_none() {
            ensure!(!lane.value.is_void() && !lane.value.is_vector(), "{} cannot be a lane", self.show(element));
            let value = if scalable { lane.value.scalable_vector(lanes) } else { lane.value.vector(lanes) };
            ensure!(lanes <= MAX_LEAVES, "a vector exceeds the limit of {MAX_LEAVES} lanes");
            ensure!(value.total_bits() <= MAX_VECTOR_BITS, "a vector exceeds the limit of {MAX_VECTOR_BITS} bits");
            self.describe_value(info, value, lane.class);
            (info.address_space, info.scalable) = (lane.address_space, scalable);
        }
        Ok(())
    }

    fn describe_struct(&self, info: &mut TypeInfo, fields: &[TypeId], packed: bool) -> Result<()> {
        let (mut end, mut align) = (Some(0u64), 0);
        let mut places = Vec::with_capacity(fields.len());
        for &field in fields {
            let field = self.contain(info, field)?;
            let field_align = if packed { 0 } else { field.align.abi };
            let offset = end.and_then(|end| end.checked_next_multiple_of(1 << field_align));
            places.push((offset.unwrap_or(0), info.leaves));
            end = offset.zip(field.size).and_then(|(offset, size)| offset.checked_add(size));
            align = align.max(field_align);
            info.leaves = info.leaves.saturating_add(field.leaves);
        }
        let Alignment { abi, preferred } = self.layout.aggregate;
        info.align = Alignment { abi: if packed { 0 } else { align.max(abi) }, preferred: align.max(preferred) };
        info.size = end.and_then(|end| end.checked_next_multiple_of(1 << info.align.abi));
        (info.class, info.fields) = (Class::Aggregate, places.into());
        Ok(())
    }

    /// Passes on to `outer` what it inherits from an element.
    fn contain(&self, outer: &mut TypeInfo, element: TypeId) -> Result<&TypeInfo> {
        let inner = &self[element];
        if matches!(inner.kind, TypeKind::Void | TypeKind::Label | TypeKind::Metadata | TypeKind::Function { .. }) {
            bail!("{} cannot be an element", self.show(element));
        }
        outer.depth = outer.depth.max(inner.depth + 1);
        outer.scalable |= inner.scalable;
        outer.largest_array = outer.largest_array.max(inner.largest_array);
        outer.largest_string = outer.largest_string.max(inner.largest_string);
        outer.unsupported = outer.unsupported.or(inner.unsupported);
        Ok(inner)
    }

    /// An error that says that `ty` is not what is `wanted`, or that it is not supported at all.
    #[cold]
    pub fn unfit(&self, ty: TypeId, wanted: impl fmt::Display) -> Error {
        match self[ty].unsupported {
            Some(name) => Error::unsupported(format_args!("the type {name}")),
            None => Error::new(format_args!("expected {wanted}, found type {}", self.show(ty))),
        }
    }

    #[inline(always)]
    pub fn expect(&self, found: TypeId, wanted: TypeId) -> Result<()> {
        if found == wanted { Ok(()) } else { Err(self.mismatch(found, wanted)) }
    }

    #[cold]
    fn mismatch(&self, found: TypeId, wanted: TypeId) -> Error {
        self.unfit(found, format_args!("type {}", self.show(wanted)))
    }

    /// The function type of a scalar or vector whose lanes are of `class`.
    #[inline(always)]
    pub fn of_class(&self, ty: TypeId, class: Class) -> Result<Type> {
        let info = &self[ty];
        if info.class == class {
            return Ok(info.value);
        }
        Err(self.unfit(
            ty,
            match class {
                Class::Int => "an integer",
                Class::Float => "a floating-point value",
                Class::Pointer => "a pointer",
                Class::Aggregate | Class::Other => "an aggregate",
            },
        ))
    }

    /// The function type of a scalar of `class`.
    #[inline]
    pub fn scalar_of_class(&self, ty: TypeId, class: Class) -> Result<Type> {
        let value = self.of_class(ty, class)?;
        if value.is_vector() { Err(self.unfit(ty, "a scalar")) } else { Ok(value) }
    }

    /// The function type of a scalar or vector.
    #[inline]
    pub fn value(&self, ty: TypeId) -> Result<Type> {
        let value = self[ty].value;
        if value.is_void() { Err(self.unfit(ty, "a scalar or vector")) } else { Ok(value) }
    }

    pub fn vector(&self, ty: TypeId) -> Result<Type> {
        let value = self[ty].value;
        if value.is_vector() { Ok(value) } else { Err(self.unfit(ty, "a vector")) }
    }

    #[inline(always)]
    pub fn size(&self, ty: TypeId) -> Result<u64> {
        self[ty].size.ok_or_else(|| self.unfit(ty, "a type with a size"))
    }

    /// The result, the parameters, and whether more arguments may follow.
    #[inline]
    pub fn function(&self, ty: TypeId) -> Result<(TypeId, &[TypeId], bool)> {
        match &self[ty].kind {
            TypeKind::Function { result, params, variadic } => Ok((*result, params, *variadic)),
            _ => Err(self.unfit(ty, "a function type")),
        }
    }

    /// How many elements an array, struct or fixed vector has.
    #[inline(always)]
    pub fn member_count(&self, ty: TypeId) -> Result<u64> {
        match &self[ty].kind {
            TypeKind::Array { length, .. } => Ok(*length),
            TypeKind::Struct { fields, .. } => Ok(fields.len() as u64),
            TypeKind::Tuple { count, .. } => Ok((*count).into()),
            TypeKind::Vector { lanes, scalable: false, .. } => Ok((*lanes).into()),
            _ => Err(self.unfit(ty, "an aggregate or fixed vector")),
        }
    }

    #[inline(always)]
    pub fn member(&self, ty: TypeId, index: u64) -> Result<Member> {
        if index >= self.member_count(ty)? {
            return Err(self.out_of_range(ty, index));
        }
        Ok(match &self[ty].kind {
            TypeKind::Struct { fields, .. } => {
                let (offset, first_leaf) = self[ty].fields[index as usize];
                Member { ty: fields[index as usize], offset, first_leaf }
            }
            &TypeKind::Array { element, .. } => {
                let offset = self.size(element)?.wrapping_mul(index);
                Member { ty: element, offset, first_leaf: self[element].leaves.wrapping_mul(index as u32) }
            }
            &TypeKind::Tuple { field, .. } => {
                Member { ty: field, offset: index * tuple_stride(self[field].value), first_leaf: index as u32 }
            }
            _ => Member { ty: self.scalar(ty), offset: index * self[ty].value.element().store_bytes(), first_leaf: 0 },
        })
    }

    #[cold]
    fn out_of_range(&self, ty: TypeId, index: u64) -> Error {
        Error::new(format_args!("index {index} is out of range for {}", self.show(ty)))
    }

    /// Visits the type and offset of each scalar and vector in a value of `ty`. Void has none.
    #[inline(always)]
    pub fn for_each_leaf(&self, ty: TypeId, visit: &mut impl FnMut(Type, u64)) -> Result<()> {
        let info = &self[ty];
        if !info.value.is_void() {
            visit(info.value, 0);
        } else if ty != TypeId::VOID {
            std::hint::cold_path();
            self.size(ty)?;
            if info.leaves > MAX_LEAVES {
                return Err(Error::new(format_args!("a value exceeds the limit of {MAX_LEAVES} scalars")));
            }
            self.visit_leaves(ty, 0, visit)?;
        }
        Ok(())
    }

    fn visit_leaves(&self, ty: TypeId, offset: u64, visit: &mut impl FnMut(Type, u64)) -> Result<()> {
        let info = &self[ty];
        if info.class != Class::Aggregate {
            visit(info.value, offset);
        } else if info.leaves != 0 {
            for index in 0..self.member_count(ty)? {
                let member = self.member(ty, index)?;
                self.visit_leaves(member.ty, offset + member.offset, visit)?;
            }
        }
        Ok(())
    }

    /// Marks the first leaf of each tuple among the `leaves` of `ty` as that of a split value.
    pub fn mark_tuples(&self, ty: TypeId, leaves: &mut [AbiParam]) -> Result<()> {
        match self[ty].kind {
            TypeKind::Tuple { count, .. } => (leaves[0].flags, leaves[0].size) = (ParamFlags::SPLIT, count),
            _ if self[ty].scalable && self[ty].class == Class::Aggregate && self[ty].leaves != 0 => {
                for index in 0..self.member_count(ty)? {
                    let member = self.member(ty, index)?;
                    self.mark_tuples(member.ty, &mut leaves[member.first_leaf as usize..])?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// The type in LLVM's syntax, with deep nesting left out.
    pub fn show(&self, ty: TypeId) -> String {
        format!("'{}'", self.spell(ty, 3))
    }

    fn spell(&self, ty: TypeId, levels: u32) -> String {
        let inner = |&ty: &TypeId| if levels == 0 { "...".to_owned() } else { self.spell(ty, levels - 1) };
        let list = |types: &[TypeId]| {
            let shown = types.iter().take(12).map(inner).chain(types.get(12).map(|_| "...".to_owned()));
            shown.collect::<Vec<_>>().join(", ")
        };
        match &self[ty].kind {
            TypeKind::Void => "void".into(),
            TypeKind::Label => "label".into(),
            TypeKind::Metadata => "metadata".into(),
            TypeKind::Opaque => "opaque".into(),
            TypeKind::Unsupported(name) => (*name).into(),
            TypeKind::Int(bits) => format!("i{bits}"),
            TypeKind::Float(_) => FLOAT_NAMES[ty.index() - TypeId::HALF.index()].into(),
            TypeKind::Pointer(0) => "ptr".into(),
            TypeKind::Pointer(space) => format!("ptr addrspace({space})"),
            TypeKind::Vector { element, lanes, scalable } => {
                format!("<{}{lanes} x {}>", if *scalable { "vscale x " } else { "" }, self.spell(*element, 0))
            }
            TypeKind::Array { element, length } => format!("[{length} x {}]", inner(element)),
            TypeKind::Tuple { field, count } => format!("target(\"{TUPLE_NAME}\", {}, {count})", inner(field)),
            TypeKind::Struct { fields, packed: false } => format!("{{ {} }}", list(fields)),
            TypeKind::Struct { fields, packed: true } => format!("<{{ {} }}>", list(fields)),
            TypeKind::Function { result, params, variadic } => {
                format!("{} ({}{})", inner(result), list(params), if *variadic { ", ..." } else { "" })
            }
        }
    }
}

fn tuple_stride(field: Type) -> u64 {
    field.store_bytes().max(8)
}

pub const TUPLE_NAME: &str = "riscv.vector.tuple";

/// In the order of their ids.
const FLOAT_NAMES: [&str; 6] = ["half", "bfloat", "float", "double", "x86_fp80", "fp128"];
