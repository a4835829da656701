//! The syntax of types.

use super::Parser;
use super::lexer::Token;
use crate::Result;
use crate::llvm::{TUPLE_NAME, TypeId, TypeKind, TypeList, Types};

impl Parser<'_> {
    #[inline]
    pub(super) fn ty(&mut self, types: &mut Types) -> Result<TypeId> {
        let ty = match self.lex.word() {
            b"ptr" => TypeId::PTR,
            b"i32" => TypeId::I32,
            b"i64" => TypeId::I64,
            b"i8" => TypeId::I8,
            b"i1" => TypeId::I1,
            b"i16" => TypeId::I16,
            b"void" => TypeId::VOID,
            b"float" => TypeId::FLOAT,
            b"double" => TypeId::DOUBLE,
            _ => return self.uncommon_type(types),
        };
        self.lex.advance();
        if self.at_type_suffix() { self.type_suffixes(ty, types) } else { Ok(ty) }
    }

    #[inline]
    fn at_type_suffix(&self) -> bool {
        matches!(self.lex.token, Token::Star | Token::OpenParen) || self.lex.word() == b"addrspace"
    }

    /// Parameter lists, address spaces, and the stars of typed pointers.
    #[inline(never)]
    fn type_suffixes(&mut self, mut ty: TypeId, types: &mut Types) -> Result<TypeId> {
        while self.at_type_suffix() {
            if self.lex.token == Token::OpenParen {
                ty = self.nested(|this| this.function_type(ty, types))?;
                continue;
            }
            let space = self.address_space(types)?;
            if ty != TypeId::PTR || space.is_none() {
                self.lex.expect(Token::Star)?;
            }
            ty = types.pointer(space.unwrap_or(0))?;
        }
        Ok(ty)
    }

    #[inline(never)]
    fn uncommon_type(&mut self, types: &mut Types) -> Result<TypeId> {
        let ty = self.nested(|this| match this.lex.token {
            Token::Local => this.named_type(types),
            Token::OpenBracket => {
                this.lex.advance();
                let length = this.lex.unsigned()?;
                let element = this.element_type(Token::CloseBracket, types)?;
                types.intern(TypeKind::Array { element, length })
            }
            Token::OpenBrace => this.struct_type(false, types),
            Token::OpenAngle => this.angled_type(types),
            _ => this.keyword_type(types),
        })?;
        self.type_suffixes(ty, types)
    }

    fn keyword_type(&mut self, types: &mut Types) -> Result<TypeId> {
        let ty = match self.lex.word() {
            b"half" => TypeId::HALF,
            b"bfloat" => TypeId::BFLOAT,
            b"x86_fp80" => TypeId::X86_FP80,
            b"fp128" => TypeId::FP128,
            b"label" => TypeId::LABEL,
            b"metadata" => TypeId::METADATA,
            b"token" => types.intern(TypeKind::Unsupported("token"))?,
            b"ppc_fp128" => types.intern(TypeKind::Unsupported("ppc_fp128"))?,
            b"x86_amx" => types.intern(TypeKind::Unsupported("x86_amx"))?,
            b"target" => {
                self.lex.advance();
                return self.target_type(types);
            }
            [b'i', digits @ ..] if !digits.is_empty() && digits.iter().all(u8::is_ascii_digit) => {
                let add = |bits: u32, digit: &u8| bits.saturating_mul(10).saturating_add((digit - b'0').into());
                types.intern(TypeKind::Int(digits.iter().fold(0, add)))?
            }
            _ => return Err(self.lex.expected("a type")),
        };
        self.lex.advance();
        Ok(ty)
    }

    fn target_type(&mut self, types: &mut Types) -> Result<TypeId> {
        self.lex.expect(Token::OpenParen)?;
        let is_tuple = *self.lex.string()? == *TUPLE_NAME.as_bytes();
        let (mut parameters, mut numbers) = (TypeList::new(), Vec::new());
        while self.lex.eat(Token::Comma) {
            match self.lex.token {
                Token::Int => numbers.push(self.lex.unsigned()?),
                _ => parameters.push(self.ty(types)?),
            }
        }
        self.lex.expect(Token::CloseParen)?;
        types.intern(match (&parameters[..], &numbers[..]) {
            (&[field], &[count]) if is_tuple => TypeKind::Tuple { field, count },
            _ => TypeKind::Unsupported("target(...)"),
        })
    }

    /// The type of the name that the lexer is at. Its definition is read when it is first needed.
    pub(super) fn named_type(&mut self, types: &mut Types) -> Result<TypeId> {
        let Some((offset, ty)) = self.names.types.get(&self.lex.name()) else {
            return Err(self.lex.error(format_args!("the type {} is not defined", self.lex.spelled())));
        };
        self.lex.advance();
        if ty.get().is_none() {
            if self.lex.token == Token::Star || self.lex.word() == b"addrspace" {
                return Ok(TypeId::OPAQUE);
            }
            self.at(*offset).type_definition(types)?;
        }
        Ok(ty.get())
    }

    /// `%name = type ...`. A type that holds itself has no size.
    pub(super) fn type_definition(&mut self, types: &mut Types) -> Result<()> {
        let slot = self.names.types.get(&self.lex.name()).map(|(_, slot)| slot).filter(|slot| slot.get().is_none());
        self.lex.advance();
        self.lex.expect(Token::Equals)?;
        self.lex.expect_word("type")?;
        slot.inspect(|slot| slot.set(TypeId::OPAQUE));
        let ty = if self.lex.eat_word("opaque") { TypeId::OPAQUE } else { self.ty(types)? };
        slot.inspect(|slot| slot.set(ty));
        Ok(())
    }

    fn element_type(&mut self, close: Token, types: &mut Types) -> Result<TypeId> {
        self.lex.expect_word("x")?;
        let element = self.ty(types)?;
        self.lex.expect(close).map(|()| element)
    }

    /// A vector or a packed struct.
    fn angled_type(&mut self, types: &mut Types) -> Result<TypeId> {
        self.lex.advance();
        if self.lex.token == Token::OpenBrace {
            let ty = self.struct_type(true, types)?;
            return self.lex.expect(Token::CloseAngle).map(|()| ty);
        }
        let scalable = self.lex.eat_word("vscale");
        if scalable {
            self.lex.expect_word("x")?;
        }
        let lanes = self.lex.unsigned()?;
        let element = self.element_type(Token::CloseAngle, types)?;
        types.intern(TypeKind::Vector { element, lanes, scalable })
    }

    fn struct_type(&mut self, packed: bool, types: &mut Types) -> Result<TypeId> {
        self.lex.advance();
        let mut fields = TypeList::new();
        while !self.lex.is_list_end(fields.is_empty(), Token::CloseBrace)? {
            fields.push(self.ty(types)?);
        }
        types.intern(TypeKind::Struct { fields, packed })
    }

    fn function_type(&mut self, result: TypeId, types: &mut Types) -> Result<TypeId> {
        self.parameter_list(result, types, |_, _| Ok(()))
    }

    /// Reads a function's parameters in parentheses. `after_type` reads whatever follows the type of each.
    pub(super) fn parameter_list(
        &mut self,
        result: TypeId,
        types: &mut Types,
        mut after_type: impl FnMut(&mut Self, &mut Types) -> Result<()>,
    ) -> Result<TypeId> {
        self.lex.expect(Token::OpenParen)?;
        let mut params = TypeList::new();
        while !self.lex.is_list_end(params.is_empty(), Token::CloseParen)? {
            if self.lex.eat(Token::Ellipsis) {
                self.lex.expect(Token::CloseParen)?;
                return types.intern(TypeKind::Function { result, params, variadic: true });
            }
            params.push(self.ty(types)?);
            after_type(self, types)?;
        }
        types.intern(TypeKind::Function { result, params, variadic: false })
    }

    /// An optional `addrspace(N)`.
    #[inline]
    pub(super) fn address_space(&mut self, types: &Types) -> Result<Option<u32>> {
        if !self.lex.eat_word("addrspace") {
            return Ok(None);
        }
        self.lex.expect(Token::OpenParen)?;
        let symbolic = match (self.lex.token, self.lex.text) {
            (Token::String, b"A") => Some(types.layout.alloca_space),
            (Token::String, b"G") => Some(types.layout.globals_space),
            (Token::String, b"P") => Some(types.layout.program_space),
            _ => None,
        };
        let space = self.lex.take(symbolic).map_or_else(|| self.lex.unsigned(), Ok)?;
        self.lex.expect(Token::CloseParen).map(|()| Some(space))
    }
}
