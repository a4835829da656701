//! The syntax of constants, and of the operators that instructions share with them.

use lowr_ir::{Address, Flags, FloatCond, GlobalId, IntCond, Op};
use smallvec::SmallVec;

use super::lexer::Token;
use super::{LazyType, Parser, numbers};
use crate::Result;
use crate::error::ensure;
use crate::llvm::{Cast, Class, Context, Operand, Operation, TypeId, TypeKind, Types};

const WRAP: Flags = Flags::NUW.union(Flags::NSW);
const FAST: Flags = Flags::from_bits_retain((Flags::APPROXIMATE.bits() << 1) - 1);

/// The flags that may follow an operator.
#[derive(Clone, Copy)]
enum Allowed {
    Integer(Flags),
    FastMath,
    Address,
}

impl<'a> Parser<'a> {
    pub(super) fn typed_constant(&mut self, context: &mut Context) -> Result<Operand> {
        let ty = self.ty(&mut context.types)?;
        self.constant(ty, context)
    }

    #[inline]
    pub(super) fn constant(&mut self, ty: TypeId, context: &mut Context) -> Result<Operand> {
        let value = context.types[ty].value;
        if self.lex.token == Token::Int && value.is_scalar_int() && context.types[ty].class == Class::Int {
            let number = self.lex.number.cast_signed();
            self.lex.advance();
            return context.int(ty, number);
        }
        self.other_constant(ty, context)
    }

    #[inline(never)]
    fn other_constant(&mut self, ty: TypeId, context: &mut Context) -> Result<Operand> {
        self.nested(|this| {
            let constant = match (this.lex.token, this.lex.word()) {
                (Token::Global, _) => return this.global(ty, &context.types).map(|id| Operand::global(ty, id)),
                (Token::Int | Token::LongInt, _) | (_, [b'u' | b's', b'0', b'x', ..]) => {
                    numbers::long_int(context, ty, this.lex.text)?
                }
                (Token::Float, _) => numbers::float(context, ty, this.lex.text)?,
                (Token::OpenBracket | Token::OpenBrace | Token::OpenAngle, _) => return this.aggregate(ty, context),
                (_, word @ (b"true" | b"false")) => {
                    context.types.expect(TypeId::I1, ty).map(|()| Operand::bits(ty, (word == b"true").into()))?
                }
                (_, b"null") => context.types.scalar_of_class(ty, Class::Pointer).map(|_| Operand::zero(ty))?,
                (_, b"zeroinitializer" | b"none") => context.types.size(ty).map(|_| Operand::zero(ty))?,
                (_, b"undef" | b"poison") => context.types.size(ty).map(|_| Operand::undef(ty))?,
                _ => return this.compound_constant(ty, context),
            };
            this.lex.advance();
            Ok(constant)
        })
    }

    /// The global that the lexer is at, whose address is said to be of type `ty`.
    pub(super) fn global(&mut self, ty: TypeId, types: &Types) -> Result<GlobalId> {
        let (id, known) = self.find_global()?;
        if known.get().is_none() {
            types.scalar_of_class(ty, Class::Pointer)?;
            known.set(ty);
        } else if known.get() != ty {
            let (name, first, second) = (self.lex.spelled(), types.show(known.get()), types.show(ty));
            return Err(self.lex.error(format_args!("{name} has both type {first} and type {second}")));
        }
        self.lex.advance();
        Ok(*id)
    }

    fn find_global(&self) -> Result<&'a (GlobalId, LazyType)> {
        if self.lex.token != Token::Global {
            return Err(self.lex.expected("the name of a global"));
        }
        let found = self.names.globals.get(&self.lex.name());
        found.ok_or_else(|| self.lex.error(format_args!("{} is not defined", self.lex.spelled())))
    }

    fn aggregate(&mut self, ty: TypeId, context: &mut Context) -> Result<Operand> {
        let (open, close) = match context.types[ty].kind {
            TypeKind::Array { .. } => (Token::OpenBracket, Token::CloseBracket),
            TypeKind::Struct { .. } => (Token::OpenBrace, Token::CloseBrace),
            TypeKind::Vector { .. } => (Token::OpenAngle, Token::CloseAngle),
            _ => return Err(context.types.unfit(ty, "an aggregate or vector type")),
        };
        let is_packed = matches!(context.types[ty].kind, TypeKind::Struct { packed: true, .. });
        if is_packed {
            self.lex.expect(Token::OpenAngle)?;
        }
        self.lex.expect(open)?;
        let mut elements = SmallVec::<[Operand; 8]>::new();
        while !self.lex.is_list_end(elements.is_empty(), close)? {
            elements.push(self.typed_constant(context)?);
        }
        if is_packed {
            self.lex.expect(Token::CloseAngle)?;
        }
        context.aggregate(ty, &elements)
    }

    /// A constant that starts with a keyword and does not end there.
    fn compound_constant(&mut self, ty: TypeId, context: &mut Context) -> Result<Operand> {
        if self.lex.eat_word("c") {
            let is_string = matches!(context.types[ty].kind, TypeKind::Array { element: TypeId::I8, .. });
            ensure!(is_string, "a string cannot have type {}", context.types.show(ty));
            context.data(ty, &self.lex.string()?)
        } else if self.lex.eat_word("splat") {
            self.lex.expect(Token::OpenParen)?;
            let element = self.typed_constant(context)?;
            self.lex.expect(Token::CloseParen)?;
            context.splat(ty, element)
        } else if self.lex.eat_word("blockaddress") {
            self.lex.expect(Token::OpenParen)?;
            let function = self.global(ty, &context.types)?;
            self.lex.expect(Token::Comma)?;
            let label = self.names.labels.get(&(function, self.lex.name())).filter(|_| self.lex.token == Token::Local);
            let label = self.lex.take(label.copied()).ok_or_else(|| self.lex.expected("the name of a block"))?;
            self.lex.expect(Token::CloseParen)?;
            context.address(ty, Address::Block(function, label))
        } else if self.lex.eat_word("dso_local_equivalent") {
            let function = self.global(ty, &context.types)?;
            context.address(ty, Address::LocalEquivalent(function))
        } else if self.lex.eat_word("no_cfi") {
            Ok(Operand::global(ty, self.global(ty, &context.types)?))
        } else if self.lex.word() == b"ptrauth" {
            Err(self.lex.unsupported("signed pointers"))
        } else {
            let constant = self.expression(context)?;
            context.types.expect(constant.ty, ty).map(|()| constant)
        }
    }

    pub(super) fn expression(&mut self, context: &mut Context) -> Result<Operand> {
        let Some((mut operation, _)) = self.operator()? else { return Err(self.lex.expected("a value")) };
        if self.lex.eat_word("inrange") {
            self.lex.skip_group()?;
        }
        self.lex.expect(Token::OpenParen)?;
        if let Operation::GetElementPtr(source) = &mut operation {
            *source = self.ty(&mut context.types)?;
            self.lex.expect(Token::Comma)?;
        }
        let mut operands = SmallVec::<[Operand; 4]>::new();
        while !self.lex.is_list_end(operands.is_empty(), Token::CloseParen)? {
            self.lex.eat_word("inrange");
            operands.push(self.typed_constant(context)?);
            if let Operation::Cast(_, to) = &mut operation {
                self.lex.expect_word("to")?;
                *to = self.ty(&mut context.types)?;
            }
        }
        context.expression(operation, &operands)
    }

    /// An operator with its flags and predicate. The type in a cast or `getelementptr` is left for the caller to set.
    #[inline]
    pub(super) fn operator(&mut self) -> Result<Option<(Operation, Flags)>> {
        let integer = |op, flags| (Operation::Binary(op), Allowed::Integer(flags));
        let float = |op| (Operation::Binary(op), Allowed::FastMath);
        let cast = |cast, allowed| (Operation::Cast(cast, TypeId::NONE), allowed);
        let none = Allowed::Integer(Flags::empty());
        let (mut operation, allowed) = match self.lex.word() {
            b"getelementptr" => (Operation::GetElementPtr(TypeId::NONE), Allowed::Address),
            b"icmp" => (Operation::ICmp(IntCond::Eq), none),
            b"fcmp" => (Operation::FCmp(FloatCond::False), Allowed::FastMath),
            b"select" => (Operation::Select, Allowed::FastMath),
            b"add" => integer(Op::Add, WRAP),
            b"sub" => integer(Op::Sub, WRAP),
            b"mul" => integer(Op::Mul, WRAP),
            b"shl" => integer(Op::Shl, WRAP),
            b"udiv" => integer(Op::UDiv, Flags::EXACT),
            b"sdiv" => integer(Op::SDiv, Flags::EXACT),
            b"lshr" => integer(Op::LShr, Flags::EXACT),
            b"ashr" => integer(Op::AShr, Flags::EXACT),
            b"urem" => integer(Op::URem, Flags::empty()),
            b"srem" => integer(Op::SRem, Flags::empty()),
            b"and" => integer(Op::And, Flags::empty()),
            b"or" => integer(Op::Or, Flags::DISJOINT),
            b"xor" => integer(Op::Xor, Flags::empty()),
            b"fadd" => float(Op::FAdd),
            b"fsub" => float(Op::FSub),
            b"fmul" => float(Op::FMul),
            b"fdiv" => float(Op::FDiv),
            b"frem" => float(Op::FRem),
            b"fneg" => (Operation::FNeg, Allowed::FastMath),
            b"trunc" => cast(Cast::Trunc, Allowed::Integer(WRAP)),
            b"zext" => cast(Cast::ZExt, Allowed::Integer(Flags::NON_NEGATIVE)),
            b"sext" => cast(Cast::SExt, none),
            b"fptoui" => cast(Cast::FpToUi, none),
            b"fptosi" => cast(Cast::FpToSi, none),
            b"uitofp" => cast(Cast::UiToFp, Allowed::Integer(Flags::NON_NEGATIVE)),
            b"sitofp" => cast(Cast::SiToFp, none),
            b"fptrunc" => cast(Cast::FpTrunc, Allowed::FastMath),
            b"fpext" => cast(Cast::FpExt, Allowed::FastMath),
            b"ptrtoint" | b"ptrtoaddr" => cast(Cast::PtrToInt, none),
            b"inttoptr" => cast(Cast::IntToPtr, none),
            b"bitcast" => cast(Cast::Bitcast, none),
            b"addrspacecast" => cast(Cast::AddressSpace, none),
            b"extractelement" => (Operation::ExtractElement, none),
            b"insertelement" => (Operation::InsertElement, none),
            b"shufflevector" => (Operation::ShuffleVector, none),
            _ => return Ok(None),
        };
        self.lex.advance();
        let flags = self.flags(allowed);
        match &mut operation {
            Operation::ICmp(condition) => {
                self.lex.eat_word("samesign");
                *condition = self.predicate(IntCond::from_name(self.lex.word()))?;
            }
            Operation::FCmp(condition) => *condition = self.predicate(FloatCond::from_name(self.lex.word()))?,
            _ => {}
        }
        Ok(Some((operation, flags)))
    }

    fn predicate<T>(&mut self, found: Option<T>) -> Result<T> {
        self.lex.take(found).ok_or_else(|| self.lex.expected("a predicate"))
    }

    #[inline]
    pub(super) fn fast_math(&mut self) -> Flags {
        self.flags(Allowed::FastMath)
    }

    #[inline]
    fn flags(&mut self, allowed: Allowed) -> Flags {
        let mut flags = Flags::empty();
        loop {
            let flag = match (allowed, self.lex.word()) {
                (Allowed::Integer(allowed), b"nuw") => allowed & Flags::NUW,
                (Allowed::Integer(allowed), b"nsw") => allowed & Flags::NSW,
                (Allowed::Integer(allowed), b"exact") => allowed & Flags::EXACT,
                (Allowed::Integer(allowed), b"disjoint") => allowed & Flags::DISJOINT,
                (Allowed::Integer(allowed), b"nneg") => allowed & Flags::NON_NEGATIVE,
                (Allowed::Address, b"inbounds" | b"nusw") => Flags::NSW,
                (Allowed::Address, b"nuw") => Flags::NUW,
                (Allowed::FastMath, b"fast") => FAST,
                (Allowed::FastMath, b"reassoc") => Flags::REASSOC,
                (Allowed::FastMath, b"nnan") => Flags::NO_NANS,
                (Allowed::FastMath, b"ninf") => Flags::NO_INFS,
                (Allowed::FastMath, b"nsz") => Flags::NO_SIGNED_ZEROS,
                (Allowed::FastMath, b"arcp") => Flags::RECIPROCAL,
                (Allowed::FastMath, b"contract") => Flags::CONTRACT,
                (Allowed::FastMath, b"afn") => Flags::APPROXIMATE,
                _ => Flags::empty(),
            };
            if !self.lex.advance_if(!flag.is_empty()) {
                return flags;
            }
            flags |= flag;
        }
    }
}
