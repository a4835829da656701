//! The names of the values and blocks of one body.

use std::hash::{BuildHasher, BuildHasherDefault, Hash, Hasher};

use indexmap::IndexMap;
use lowr_ir::Block;
use rustc_hash::FxBuildHasher;

use super::lexer::{Lexer, Name, Token};
use crate::body::Builder;
use crate::llvm::{Form, Operand, TypeId};
use crate::{Error, Result};

const UNSEEN: Operand = Operand::undef(TypeId::NONE);

/// A value has `Form::Forward` until it is defined. So has a block, whose `data` is its number in the builder.
pub struct Locals<'a> {
    numbered: &'a mut Vec<Operand>,
    /// Also holds the numbers from `dense_limit` on, so that gaps take no memory. Neighbours in the text are neighbours here.
    named: IndexMap<Key<'a>, Operand, BuildHasherDefault<Verbatim>>,
    dense_limit: u64,
    next_number: u64,
    /// Where each name was first used, if that was before its definition.
    early_uses: &'a mut Vec<usize>,
    undefined_count: usize,
}

/// Front ends tell names apart by a counter at the end. Names that differ only in their last byte get neighbouring
/// buckets, so that a body whose table outgrows the cache misses once for ten of them.
#[derive(PartialEq, Eq)]
struct Key<'a>(Name<'a>);

impl Hash for Key<'_> {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        /// The table takes the bucket from the lowest bits, and a tag from the highest seven.
        const STEP: u64 = 1 << 57 | 1;
        state.write_u64(match &self.0 {
            Name::Text(text) if let [stem @ .., last] = &text[..] => {
                FxBuildHasher.hash_one(stem).wrapping_add(STEP.wrapping_mul((*last).into()))
            }
            name => FxBuildHasher.hash_one(name),
        });
    }
}

/// Passes on the hash that a `Key` makes.
#[derive(Default)]
struct Verbatim(u64);

impl Hasher for Verbatim {
    fn write(&mut self, _: &[u8]) {
        unreachable!("a key writes one word");
    }

    #[inline]
    fn write_u64(&mut self, hash: u64) {
        self.0 = hash;
    }

    #[inline]
    fn finish(&self) -> u64 {
        self.0
    }
}

fn block_operand(block: Block, form: Form) -> Operand {
    Operand { ty: TypeId::LABEL, form, data: block.0.into() }
}

impl<'a> Locals<'a> {
    /// `size` is that of the body in bytes.
    pub fn new(numbered: &'a mut Vec<Operand>, early_uses: &'a mut Vec<usize>, size: usize) -> Self {
        numbered.clear();
        early_uses.clear();
        let named = IndexMap::default();
        Self { numbered, named, dense_limit: size as u64, next_number: 0, early_uses, undefined_count: 0 }
    }

    #[inline(always)]
    fn numbered_slot(&mut self, number: u64) -> &mut Operand {
        if number >= self.numbered.len() as u64 {
            if number >= self.dense_limit {
                return self.named_slot(Name::Number(number));
            }
            self.numbered.resize((number + 32).min(self.dense_limit) as usize, UNSEEN);
        }
        &mut self.numbered[number as usize]
    }

    #[inline(never)]
    fn named_slot(&mut self, name: Name<'a>) -> &mut Operand {
        /// About what a line takes.
        const BYTES_PER_NAME: u64 = 40;
        if self.named.capacity() == 0 {
            self.named.reserve((self.dense_limit / BYTES_PER_NAME) as usize);
        }
        self.named.entry(Key(name)).or_insert(UNSEEN)
    }

    #[inline(always)]
    fn slot(&mut self, name: &Lexer<'a>) -> &mut Operand {
        match name.name_number() {
            Some(number) => self.numbered_slot(number),
            None => self.named_slot(name.name()),
        }
    }

    /// Takes the name of a value of type `ty`, or of a block.
    #[inline(always)]
    pub fn take(&mut self, lex: &mut Lexer<'a>, ty: TypeId, builder: &mut Builder) -> Result<Operand> {
        let mut operand = *self.slot(lex);
        if operand.ty != ty {
            operand = self.use_early(lex, operand, ty, builder)?;
        }
        lex.advance();
        Ok(operand)
    }

    #[inline(never)]
    fn use_early(&mut self, name: &Lexer<'a>, known: Operand, ty: TypeId, builder: &mut Builder) -> Result<Operand> {
        if known != UNSEEN {
            let types = &builder.context().types;
            let (spelled, found, wanted) = (name.spelled(), types.show(known.ty), types.show(ty));
            return Err(name.error(format_args!("{spelled} has type {found}, but {wanted} is expected")));
        }
        let is_block = ty == TypeId::LABEL;
        let operand = if is_block { block_operand(builder.create_block(), Form::Forward) } else { builder.forward(ty) };
        *self.slot(name) = operand;
        self.early_uses.push(name.start);
        self.undefined_count += 1;
        Ok(operand)
    }

    #[inline]
    pub fn take_block(&mut self, lex: &mut Lexer<'a>, builder: &mut Builder) -> Result<Block> {
        if lex.token != Token::Local {
            return Err(lex.expected("the name of a block"));
        }
        self.take(lex, TypeId::LABEL, builder).map(|block| Block(block.data as u32))
    }

    /// The slot for a definition. One without a name gets the next number.
    #[inline(always)]
    fn new_slot(&mut self, name: Option<Name<'a>>) -> Result<&mut Operand> {
        let number = match name {
            None => self.next_number,
            Some(Name::Number(number)) if number >= self.next_number => number,
            Some(Name::Number(_)) => {
                return Err(Error::new(format_args!("expected a number of at least {}", self.next_number)));
            }
            Some(name) => return Ok(self.named_slot(name)),
        };
        self.next_number = number + 1;
        Ok(self.numbered_slot(number))
    }

    #[inline(always)]
    pub fn define(&mut self, name: Option<Name<'a>>, value: Operand, builder: &mut Builder) -> Result<()> {
        let earlier = std::mem::replace(self.new_slot(name)?, value);
        if earlier.ty.is_some() {
            builder.define(earlier, value)?;
            self.undefined_count -= 1;
        }
        Ok(())
    }

    /// `fresh` makes the block, unless a use has made it.
    #[inline]
    pub fn define_block(&mut self, name: Option<Name<'a>>, fresh: impl FnOnce() -> Block) -> Result<Block> {
        let slot = self.new_slot(name)?;
        let was_used = *slot != UNSEEN;
        let block = match *slot {
            UNSEEN => fresh(),
            Operand { ty: TypeId::LABEL, form: Form::Forward, data } => Block(data as u32),
            _ => return Err(Error::new("the name of this block is already that of a value or block")),
        };
        *slot = block_operand(block, Form::Value);
        self.undefined_count -= usize::from(was_used);
        Ok(block)
    }

    /// Checks that each name that was used has been defined.
    pub fn finish(&mut self, lex: &Lexer<'a>) -> Result<()> {
        for index in 0..if self.undefined_count == 0 { 0 } else { self.early_uses.len() } {
            let name = lex.at(self.early_uses[index]);
            if self.slot(&name).form == Form::Forward {
                return Err(name.error(format_args!("{} is not defined", name.spelled())));
            }
        }
        Ok(())
    }
}
