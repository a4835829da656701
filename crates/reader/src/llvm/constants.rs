//! Operands, and the pool of those constants that an operand cannot hold by itself.

use lowr_ir::{Address, GlobalId, Span, Type};
use smallvec::SmallVec;

use super::layered::Layered;
use super::{Class, Operation, TypeId, TypeKind, Types};
use crate::error::ensure;
use crate::{Error, MAX_NESTING, Result};

const MAX_FILLED_WORDS: usize = 1 << 23;

/// What the `data` of an operand is. Its width leaves an `Operand` without padding, which is slow to copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Form {
    /// A value of the function.
    Value,
    /// Where the values of an aggregate start in the body builder's list of leaves.
    Leaves,
    /// The number of a version of a large aggregate.
    Version,
    /// The number of a value that is used before it is defined.
    Forward,
    /// The zero-extended bits of a scalar or of every lane. They are zero for an aggregate.
    Bits,
    Undef,
    Global,
    /// The index of a `Node`.
    Pooled,
}

/// Any LLVM value: a constant, an argument or the result of an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operand {
    pub ty: TypeId,
    pub form: Form,
    pub data: u64,
}

impl Operand {
    /// What an instruction without a result gives.
    pub const VOID: Self = Self::undef(TypeId::VOID);
    /// A metadata argument that is not a string.
    pub const METADATA: Self = Self::undef(TypeId::METADATA);

    /// `undef` or `poison`.
    #[inline]
    pub const fn undef(ty: TypeId) -> Self {
        Self { ty, form: Form::Undef, data: 0 }
    }

    /// `zeroinitializer`, `null` or `none`.
    #[inline]
    pub const fn zero(ty: TypeId) -> Self {
        Self::bits(ty, 0)
    }

    /// A scalar or splat with these bits, which fit its type.
    #[inline]
    pub const fn bits(ty: TypeId, bits: u64) -> Self {
        Self { ty, form: Form::Bits, data: bits }
    }

    /// The address of a global. `ty` is the pointer type of its address space.
    #[inline]
    pub const fn global(ty: TypeId, global: GlobalId) -> Self {
        Self { ty, form: Form::Global, data: global.0 as u64 }
    }

    #[inline]
    pub fn as_bits(self) -> Option<u64> {
        (self.form == Form::Bits).then_some(self.data)
    }

    pub fn as_global(self) -> Option<GlobalId> {
        (self.form == Form::Global).then_some(GlobalId(self.data as u32))
    }

    #[inline]
    pub fn is_constant(self) -> bool {
        !matches!(self.form, Form::Value | Form::Leaves | Form::Version | Form::Forward)
    }
}

/// `target - minus + addend`, computed in the type `pointer` and truncated to that of the operand.
#[derive(Clone, Copy, Debug)]
pub struct Symbol {
    pub target: Address,
    pub minus: Option<Address>,
    pub addend: i64,
    pub pointer: Type,
}

/// The keywords of inline assembly.
#[derive(Clone, Copy, Debug, Default)]
pub struct AssemblyFlags {
    pub side_effects: bool,
    pub align_stack: bool,
    pub intel_syntax: bool,
    pub unwinds: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum Node {
    /// The little-endian bytes of a wide scalar, of an array or vector of scalars, or of a metadata string.
    Bytes(Span),
    /// `depth` counts the levels of the tree, and `size` the expressions in it.
    Aggregate {
        elements: Span,
        depth: u16,
    },
    Expression {
        operation: Operation,
        operands: Span,
        depth: u16,
        size: u16,
    },
    Splat(Operand),
    Symbol(Symbol),
    Assembly {
        template: Span,
        constraints: Span,
        flags: AssemblyFlags,
    },
    /// The name of an intrinsic that the module does not declare.
    Undeclared(Span),
}

/// The types and constants of a module. Each thread has a clone, to which it adds those of its functions.
#[derive(Clone, Default)]
pub struct Context {
    pub types: Types,
    nodes: Layered<Node>,
    operands: Layered<Operand>,
    bytes: Layered<u8>,
    /// How many words have been added to wide constants, beyond those that the input spells.
    filled_words: usize,
}

impl Context {
    pub(super) fn new(layout: &str) -> Result<Self> {
        Ok(Self { types: Types::new(layout)?, ..Self::default() })
    }

    pub(super) fn share(&mut self) {
        self.filled_words = 0;
        self.types.share();
        self.nodes.share();
        self.operands.share();
        self.bytes.share();
    }

    /// Drops the constants that are not shared.
    pub fn forget_constants(&mut self) {
        self.filled_words = 0;
        self.nodes.clear_own();
        self.operands.clear_own();
        self.bytes.clear_own();
    }

    #[inline]
    pub fn node(&self, operand: Operand) -> Option<Node> {
        (operand.form == Form::Pooled).then(|| self.nodes[operand.data as usize])
    }

    pub fn operands_at(&self, span: Span) -> &[Operand] {
        self.operands.slice(span)
    }

    pub fn bytes_at(&self, span: Span) -> &[u8] {
        self.bytes.slice(span)
    }

    pub(super) fn pool(&mut self, ty: TypeId, node: Node) -> Operand {
        Operand { ty, form: Form::Pooled, data: self.nodes.push(node) as u64 }
    }

    fn pool_bytes(&mut self, bytes: &[u8]) -> Span {
        self.bytes.append(bytes.iter().copied())
    }

    /// An integer, or a splat of one, that is sign-extended or truncated to `ty`.
    #[inline]
    pub fn int(&mut self, ty: TypeId, value: i64) -> Result<Operand> {
        let value_type = self.types.of_class(ty, Class::Int)?;
        if value_type.bits() <= 64 {
            return Ok(Operand::bits(ty, value as u64 & value_type.mask()));
        }
        self.words(ty, &[value as u64], value < 0)
    }

    /// An integer or float, or a splat of one, from its bits, low word first. Missing words are all ones if `negative`.
    pub fn words(&mut self, ty: TypeId, words: &[u64], negative: bool) -> Result<Operand> {
        let value = self.types.value(ty)?;
        if !negative && words.iter().skip(1).all(|&word| word == 0) && value.bits() >= 64 {
            return Ok(Operand::bits(ty, words.first().copied().unwrap_or(0)));
        }
        self.filled_words += value.lane_words().saturating_sub(words.len().max(4));
        ensure!(self.filled_words <= MAX_FILLED_WORDS, "wide constants exceed the limit of {MAX_FILLED_WORDS} words");
        let mut all = SmallVec::<[u64; 4]>::from_slice(words);
        all.resize(value.lane_words(), if negative { u64::MAX } else { 0 });
        all[value.lane_words() - 1] &= u64::MAX >> (value.bits().wrapping_neg() % 64);
        if all[1..].iter().all(|&word| word == 0) {
            return Ok(Operand::bits(ty, all[0]));
        }
        let bytes = all.iter().flat_map(|word| word.to_le_bytes()).take(value.element().store_bytes() as usize);
        let node = Node::Bytes(self.bytes.append(bytes));
        let scalar = self.pool(self.types.scalar(ty), node);
        if value.is_vector() { self.splat(ty, scalar) } else { Ok(scalar) }
    }

    /// An array or vector of integers or floats of 8, 16, 32 or 64 bits, from its little-endian bytes.
    pub fn data(&mut self, ty: TypeId, bytes: &[u8]) -> Result<Operand> {
        let count = self.types.member_count(ty)?;
        let element = match self.types[ty].kind {
            TypeKind::Array { element, .. } | TypeKind::Vector { element, .. } => self.types[element].value,
            _ => Type::VOID,
        };
        let fits = matches!(element.bits(), 8 | 16 | 32 | 64) && !element.is_vector();
        let fits = fits && count.checked_mul(element.store_bytes()) == Some(bytes.len() as u64);
        ensure!(fits, "{} bytes of data do not have type {}", bytes.len(), self.types.show(ty));
        let node = Node::Bytes(self.pool_bytes(bytes));
        Ok(self.pool(ty, node))
    }

    /// An array, struct or vector of constants.
    pub fn aggregate(&mut self, ty: TypeId, elements: &[Operand]) -> Result<Operand> {
        let count = self.types.member_count(ty)?;
        ensure!(count == elements.len() as u64, "{} elements do not have type {}", elements.len(), self.types.show(ty));
        for (index, element) in (0..).zip(elements) {
            self.types.expect(element.ty, self.types.member(ty, index)?.ty)?;
        }
        let (elements, depth) = self.pool_operands(elements)?;
        Ok(self.pool(ty, Node::Aggregate { elements, depth }))
    }

    pub fn splat(&mut self, ty: TypeId, element: Operand) -> Result<Operand> {
        self.types.vector(ty)?;
        self.types.expect(element.ty, self.types.scalar(ty))?;
        self.depth_above(&[element])?;
        Ok(match element.form {
            Form::Bits | Form::Undef => Operand { ty, ..element },
            _ => self.pool(ty, Node::Splat(element)),
        })
    }

    /// A `blockaddress` or `dso_local_equivalent`. A `no_cfi` is just its global.
    pub fn address(&mut self, ty: TypeId, target: Address) -> Result<Operand> {
        let pointer = self.types.scalar_of_class(ty, Class::Pointer)?;
        Ok(self.pool(ty, Node::Symbol(Symbol { target, minus: None, addend: 0, pointer })))
    }

    /// A constant expression.
    pub fn expression(&mut self, operation: Operation, operands: &[Operand]) -> Result<Operand> {
        let ty = operation.result_type(&mut self.types, operands)?;
        if let Some(folded) = self.fold(operation, ty, operands)? {
            return Ok(folded);
        }
        // Bitcode can share subexpressions, so a short input may hold a huge tree.
        let size = operands.iter().try_fold(1, |size: u16, &operand| size.checked_add(self.tree_size(operand)));
        let size = size.ok_or_else(|| Error::unsupported("constant expressions of more than 65535 operations"))?;
        let (operands, depth) = self.pool_operands(operands)?;
        Ok(self.pool(ty, Node::Expression { operation, operands, depth, size }))
    }

    /// The callee of a call of inline assembly.
    pub fn assembly(&mut self, template: &[u8], constraints: &[u8], flags: AssemblyFlags) -> Operand {
        let (template, constraints) = (self.pool_bytes(template), self.pool_bytes(constraints));
        self.pool(TypeId::PTR, Node::Assembly { template, constraints, flags })
    }

    /// The callee of a call of an intrinsic that has no declaration.
    pub fn undeclared(&mut self, name: &[u8]) -> Operand {
        let name = self.pool_bytes(name);
        self.pool(TypeId::PTR, Node::Undeclared(name))
    }

    /// A metadata argument that is a string, such as the predicate of a constrained comparison.
    pub fn metadata_string(&mut self, text: &[u8]) -> Operand {
        let text = self.pool_bytes(text);
        self.pool(TypeId::METADATA, Node::Bytes(text))
    }

    fn pool_operands(&mut self, operands: &[Operand]) -> Result<(Span, u16)> {
        let depth = self.depth_above(operands)?;
        Ok((self.operands.append(operands.iter().copied()), depth))
    }

    fn depth_above(&self, operands: &[Operand]) -> Result<u16> {
        ensure!(operands.iter().all(|operand| operand.is_constant()), "a constant can only hold constants");
        let depth = operands.iter().map(|&operand| self.depth(operand)).max().unwrap_or(0) + 1;
        ensure!(usize::from(depth) <= MAX_NESTING, "constants nest more than {MAX_NESTING} deep");
        Ok(depth)
    }

    fn depth(&self, operand: Operand) -> u16 {
        match self.node(operand) {
            Some(Node::Aggregate { depth, .. } | Node::Expression { depth, .. }) => depth,
            Some(Node::Splat(element)) => self.depth(element) + 1,
            _ => 0,
        }
    }

    fn tree_size(&self, operand: Operand) -> u16 {
        match self.node(operand) {
            Some(Node::Expression { size, .. }) => size,
            Some(Node::Splat(element)) => self.tree_size(element),
            Some(Node::Aggregate { elements, .. }) if self.types[operand.ty].class != Class::Aggregate => {
                self.operands_at(elements).iter().fold(0, |size, &lane| size.saturating_add(self.tree_size(lane)))
            }
            _ => 0,
        }
    }

    /// One element of a constant aggregate or vector, unless the whole is an expression.
    pub fn element(&self, constant: Operand, index: u64) -> Result<Option<Operand>> {
        let member = self.types.member(constant.ty, index)?;
        Ok(match self.node(constant) {
            Some(Node::Aggregate { elements, .. }) => Some(self.operands_at(elements)[index as usize]),
            Some(Node::Splat(element)) => Some(element),
            Some(Node::Bytes(bytes)) => {
                let size = self.types[member.ty].value.store_bytes() as usize;
                Some(Operand::bits(member.ty, word_from_bytes(&self.bytes_at(bytes)[index as usize * size..][..size])))
            }
            _ => matches!(constant.form, Form::Bits | Form::Undef).then_some(Operand { ty: member.ty, ..constant }),
        })
    }

    /// Appends the `Type::lane_words` words of a scalar, if it is a number.
    pub fn append_words(&self, scalar: Operand, words: &mut Vec<u64>) -> bool {
        let end = words.len() + self.types[scalar.ty].value.lane_words();
        match (scalar.as_bits(), self.node(scalar)) {
            (Some(bits), _) => words.push(bits),
            (_, Some(Node::Bytes(bytes))) => words.extend(self.bytes_at(bytes).chunks(8).map(word_from_bytes)),
            _ => return false,
        }
        words.resize(end, 0);
        true
    }

    /// The low 64 bits of a constant integer or splat, sign-extended.
    #[inline(always)]
    pub fn signed(&self, operand: Operand) -> Option<i64> {
        match (operand.form, operand.ty) {
            (Form::Bits, TypeId::I64) => Some(operand.data as i64),
            (Form::Bits, TypeId::I32) => Some((operand.data as i32).into()),
            (Form::Value, _) => None,
            _ => self.any_signed(operand),
        }
    }

    #[inline(never)]
    fn any_signed(&self, operand: Operand) -> Option<i64> {
        let ty = self.types[operand.ty].value;
        match operand.form {
            Form::Bits if (1..64).contains(&ty.bits()) => Some(ty.sign_extend(operand.data)),
            Form::Bits => Some(operand.data as i64),
            Form::Pooled if ty.is_vector() && !ty.is_scalable() => {
                let lane = |index| self.element(operand, index).ok().flatten().filter(|lane| lane.form == Form::Bits);
                let first = lane(0)?;
                (1..ty.lanes().into()).all(|index| lane(index) == Some(first)).then(|| self.signed(first))?
            }
            _ => None,
        }
    }
}

fn word_from_bytes(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte))
}
