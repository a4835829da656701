//! The syntax of attributes and calling conventions.

use std::borrow::Cow;

use lowr_ir::Convention;

use super::Parser;
use super::lexer::Token;
use crate::Result;
use crate::llvm::{AttributeSet, MEMORY_WRITES, Strings, Types, align_log2};

/// The attributes of a function that are not in its `AttributeSet`.
pub enum Extra<'a> {
    Group(Strings),
    String(Cow<'a, [u8]>, Cow<'a, [u8]>),
}

/// Whether a keyword is an attribute. Only that tells it from the type, value or instruction that follows.
#[rustfmt::skip]
#[inline]
fn is_attribute(word: &[u8]) -> bool {
    matches!(word,
        b"align" | b"alignstack" | b"allocalign" | b"allockind" | b"allocptr" | b"allocsize" | b"alwaysinline"
        | b"argmemonly" | b"builtin" | b"byref" | b"byval" | b"captures" | b"cold" | b"convergent"
        | b"coro_elide_safe" | b"coro_only_destroy_when_complete" | b"dead_on_return" | b"dead_on_unwind"
        | b"dereferenceable" | b"dereferenceable_or_null" | b"disable_sanitizer_instrumentation" | b"elementtype"
        | b"fn_ret_thunk_extern" | b"hot" | b"hybrid_patchable" | b"immarg" | b"inaccessiblemem_or_argmemonly"
        | b"inaccessiblememonly" | b"inalloca" | b"initializes" | b"inlinehint" | b"inreg" | b"jumptable" | b"memory"
        | b"minsize" | b"mustprogress" | b"naked" | b"nest" | b"noalias" | b"nobuiltin" | b"nocallback"
        | b"nocapture" | b"nocf_check" | b"nocreateundeforpoison" | b"nodivergencesource" | b"noduplicate" | b"noext"
        | b"nofpclass" | b"nofree" | b"noimplicitfloat" | b"noinline" | b"nomerge" | b"nonlazybind" | b"nonnull"
        | b"nooutline" | b"noprofile" | b"norecurse" | b"noredzone" | b"noreturn" | b"nosanitize_bounds"
        | b"nosanitize_coverage" | b"nosync" | b"noundef" | b"nounwind" | b"null_pointer_is_valid" | b"optdebug"
        | b"optforfuzzing" | b"optnone" | b"optsize" | b"preallocated" | b"presplitcoroutine" | b"range"
        | b"readnone" | b"readonly" | b"returned" | b"returns_twice" | b"safestack" | b"sanitize_address"
        | b"sanitize_alloc_token" | b"sanitize_hwaddress" | b"sanitize_memory" | b"sanitize_memtag"
        | b"sanitize_numerical_stability" | b"sanitize_realtime" | b"sanitize_realtime_blocking"
        | b"sanitize_thread" | b"sanitize_type" | b"shadowcallstack" | b"signext" | b"skipprofile"
        | b"speculatable" | b"speculative_load_hardening" | b"sret" | b"ssp" | b"sspreq" | b"sspstrong"
        | b"strictfp" | b"swiftasync" | b"swifterror" | b"swiftself" | b"uwtable" | b"vscale_range" | b"willreturn"
        | b"writable" | b"writeonly" | b"zeroext"
    )
}

#[inline]
fn convention_number(word: &[u8]) -> Option<u16> {
    Some(match word {
        b"ccc" => 0,
        b"fastcc" => 8,
        b"coldcc" => 9,
        b"ghccc" => 10,
        b"anyregcc" => 13,
        b"preserve_mostcc" => 14,
        b"preserve_allcc" => 15,
        b"swiftcc" => 16,
        b"cxx_fast_tlscc" => 17,
        b"tailcc" => 18,
        b"cfguard_checkcc" => 19,
        b"swifttailcc" => 20,
        b"preserve_nonecc" => 21,
        b"x86_stdcallcc" => 64,
        b"x86_fastcallcc" => 65,
        b"x86_thiscallcc" => 70,
        b"ptx_kernel" => 71,
        b"ptx_device" => 72,
        b"spir_func" => 75,
        b"spir_kernel" => 76,
        b"intel_ocl_bicc" => 77,
        b"x86_64_sysvcc" => 78,
        b"win64cc" => 79,
        b"x86_vectorcallcc" => 80,
        b"x86_intrcc" => 83,
        b"amdgpu_vs" => 87,
        b"amdgpu_gs" => 88,
        b"amdgpu_ps" => 89,
        b"amdgpu_cs" => 90,
        b"amdgpu_kernel" => 91,
        b"x86_regcallcc" => 92,
        b"amdgpu_hs" => 93,
        b"amdgpu_ls" => 95,
        b"amdgpu_es" => 96,
        b"amdgpu_gfx" => 100,
        b"amdgpu_cs_chain" => 104,
        b"amdgpu_cs_chain_preserve" => 105,
        b"graalcc" => 107,
        b"riscv_vector_cc" => 110,
        b"amdgpu_gfx_whole_wave" => 124,
        [b'c', b'c', digits @ ..] => str::from_utf8(digits).ok()?.parse().ok()?,
        _ => return None,
    })
}

impl<'a> Parser<'a> {
    #[inline]
    pub(super) fn convention(&mut self) -> Result<Convention> {
        if self.lex.eat_word("cc") {
            return self.lex.unsigned().map(Convention);
        }
        if self.lex.word() == b"riscv_vls_cc" {
            return Err(self.lex.unsupported("the calling convention riscv_vls_cc"));
        }
        Ok(self.lex.take(convention_number(self.lex.word())).map_or(Convention::C, Convention))
    }

    /// The number after `align`, as a logarithm.
    #[inline]
    pub(super) fn alignment(&mut self) -> Result<u8> {
        let start = self.lex.start;
        align_log2(self.lex.unsigned()?).map_err(|error| error.at(start))
    }

    /// The attributes of a parameter, a result or a call.
    #[inline]
    pub(super) fn attributes(&mut self, types: &mut Types) -> Result<AttributeSet> {
        let mut set = AttributeSet::default();
        if matches!(self.lex.token, Token::Word | Token::String | Token::Group) {
            self.add_attributes(&mut set, types, &mut drop)?;
        }
        Ok(set)
    }

    pub(super) fn add_attributes(
        &mut self,
        set: &mut AttributeSet,
        types: &mut Types,
        extra: &mut impl FnMut(Extra<'a>),
    ) -> Result<()> {
        loop {
            match self.lex.token {
                Token::Word if is_attribute(self.lex.text) => self.keyword_attribute(set, types)?,
                Token::Group => {
                    // As in LLVM, a group that is not defined is empty.
                    if let Some(&(group, strings)) = self.names.groups.get(&self.lex.number) {
                        *set = set.union(group);
                        extra(Extra::Group(strings));
                    }
                    self.lex.advance();
                }
                Token::String => {
                    let key = self.lex.string()?;
                    let value = if self.lex.eat(Token::Equals) { self.lex.string()? } else { Cow::default() };
                    extra(Extra::String(key, value));
                }
                _ => return Ok(()),
            }
        }
    }

    fn keyword_attribute(&mut self, set: &mut AttributeSet, types: &mut Types) -> Result<()> {
        let (name, start) = (self.lex.text, self.lex.start);
        self.lex.advance();
        match name {
            b"noundef" => {}
            b"align" | b"alignstack" => {
                let in_parentheses = !self.lex.eat(Token::Equals) && self.lex.eat(Token::OpenParen);
                set.add_int(name, self.lex.unsigned()?).map_err(|error| error.at(start))?;
                if in_parentheses {
                    self.lex.expect(Token::CloseParen)?;
                }
            }
            b"byval" | b"byref" | b"sret" | b"elementtype" | b"inalloca" | b"preallocated" => {
                self.lex.expect(Token::OpenParen)?;
                set.add_type(name, self.ty(types)?);
                self.lex.expect(Token::CloseParen)?;
            }
            b"vscale_range" => {
                self.lex.expect(Token::OpenParen)?;
                let least = self.lex.unsigned()?;
                let most = if self.lex.eat(Token::Comma) { self.lex.unsigned()? } else { least };
                let [least, most] = [least, most].map(|bound: u64| bound.min(u32::MAX.into()));
                set.add_int(name, least << 32 | most).map_err(|error| error.at(start))?;
                self.lex.expect(Token::CloseParen)?;
            }
            b"memory" => set.add_int(name, self.memory_writes()?)?,
            _ => {
                set.add(name);
                if self.lex.token == Token::OpenParen {
                    self.lex.skip_group()?;
                }
            }
        }
        Ok(())
    }

    fn memory_writes(&mut self) -> Result<u64> {
        self.lex.expect(Token::OpenParen)?;
        let (mut writes, mut is_first) = (0, true);
        while !self.lex.is_list_end(std::mem::take(&mut is_first), Token::CloseParen)? {
            self.lex.eat(Token::Label);
            match self.lex.word() {
                b"none" | b"read" => {}
                b"write" | b"readwrite" => writes = MEMORY_WRITES,
                _ => return Err(self.lex.expected("a kind of memory access")),
            }
            self.lex.advance();
        }
        Ok(writes)
    }
}
