//! The directives for data, alignment, sections, symbols and unwinding.

use lowr_output::{Cfi, Declaration, Definition, SectionRequest};
use object::elf;

use super::cursor::{Cursor, number};
use super::expression::fits;
use super::program::{HOME, Item, Program};
use super::{Result, Syntax, quoted};

const MAX_ALIGN_LOG2: i64 = 24;

impl<S: Syntax> Program<S> {
    pub fn directive(&mut self, name: &str, cursor: &mut Cursor) -> Result<()> {
        if S::directive(self, name, cursor)? {
            return Ok(());
        }
        match name {
            ".word" => self.integers(cursor, S::WORD_BYTES),
            ".byte" => self.integers(cursor, 1),
            ".short" | ".half" | ".value" | ".hword" | ".2byte" => self.integers(cursor, 2),
            ".long" | ".int" | ".4byte" => self.integers(cursor, 4),
            ".quad" | ".dword" | ".8byte" => self.integers(cursor, 8),
            ".octa" => self.each(cursor, |this, cursor| this.bytes(&number(&cursor.keyword())?.to_le_bytes())),
            ".float" | ".single" => self.each(cursor, |this, cursor| this.bytes(&float::<f32>(cursor)?.to_le_bytes())),
            ".double" => self.each(cursor, |this, cursor| this.bytes(&float::<f64>(cursor)?.to_le_bytes())),
            ".uleb128" | ".sleb128" => self.each(cursor, |this, cursor| this.leb128(cursor, name == ".sleb128")),
            ".ascii" | ".asciz" | ".string" => self.each(cursor, |this, cursor| this.strings(cursor, name != ".ascii")),
            ".zero" | ".skip" | ".space" | ".fill" => self.fill(cursor, name == ".fill"),
            ".p2align" | ".balign" | ".align" => {
                self.align(cursor, name == ".p2align" || name == ".align" && S::ALIGNS_BY_LOGARITHM)
            }
            ".set" | ".equ" | ".equiv" => {
                let symbol = cursor.name()?;
                if name == ".equiv" && self.is_defined(&symbol) {
                    return Err("the symbol is defined twice".into());
                }
                cursor.expect(",").and_then(|()| self.equate(&symbol, cursor))
            }
            ".globl" | ".global" => self.declare(cursor, |it| it.binding = it.binding.max(Some(elf::STB_GLOBAL))),
            ".weak" => self.declare(cursor, |it| it.binding = Some(elf::STB_WEAK)),
            ".local" => self.declare(cursor, |it| it.binding = Some(elf::STB_LOCAL)),
            ".hidden" => self.declare(cursor, |it| it.visibility = Some(elf::STV_HIDDEN)),
            ".protected" => self.declare(cursor, |it| it.visibility = Some(elf::STV_PROTECTED)),
            ".internal" => self.declare(cursor, |it| it.visibility = Some(elf::STV_INTERNAL)),
            ".extern" => self.declare(cursor, |_| {}),
            ".type" | ".size" | ".comm" | ".lcomm" | ".symver" => self.describe(name, cursor),
            ".text" | ".data" | ".bss" | ".rodata" | ".section" | ".pushsection" | ".popsection" | ".previous" => {
                self.change_section(name, cursor)
            }
            ".error" | ".err" => Err("the text reports an error".into()),
            // These have no effect on the program.
            ".file" | ".loc" | ".ident" | ".warning" | ".addrsig" | ".addrsig_sym" | ".cfi_sections" => {
                cursor.0 = &[];
                Ok(())
            }
            _ => self.unwinding(name, cursor),
        }
    }

    /// Reads a list that commas separate.
    fn each(&mut self, cursor: &mut Cursor, mut read: impl FnMut(&mut Self, &mut Cursor) -> Result<()>) -> Result<()> {
        let mut more = !cursor.is_at_end();
        while more {
            read(self, cursor)?;
            more = cursor.eat(",");
        }
        Ok(())
    }

    /// A further operand, which may be left out.
    fn optional(&mut self, cursor: &mut Cursor) -> Result<Option<i64>> {
        (cursor.eat(",") && !matches!(cursor.peek(), None | Some(b','))).then(|| self.constant(cursor)).transpose()
    }

    fn integers(&mut self, cursor: &mut Cursor, width: u8) -> Result<()> {
        self.each(cursor, |this, cursor| {
            let value = this.expression(cursor)?;
            match value.known() {
                Some(known) if fits(known, width) => this.bytes(&known.to_le_bytes()[..width.into()]),
                _ => {
                    let position = this.section().end;
                    this.push(Item::Data(width, value, position), width.into())
                }
            }
        })
    }

    fn leb128(&mut self, cursor: &mut Cursor, is_signed: bool) -> Result<()> {
        let value = self.constant(cursor)?;
        let mut rest = if is_signed { i128::from(value) } else { (value as u64).into() };
        while !(if is_signed { -64..64 } else { 0..128 }).contains(&rest) {
            self.bytes(&[rest as u8 | 0x80])?;
            rest >>= 7;
        }
        self.bytes(&[rest as u8 & 0x7F])
    }

    fn strings(&mut self, cursor: &mut Cursor, is_terminated: bool) -> Result<()> {
        self.bytes(&cursor.string()?)?;
        while !is_terminated && cursor.peek() == Some(b'"') {
            self.bytes(&cursor.string()?)?;
        }
        self.repeat(&[0], is_terminated.into())
    }

    fn fill(&mut self, cursor: &mut Cursor, has_width: bool) -> Result<()> {
        let count = u64::try_from(self.constant(cursor)?).map_err(|_| "the count is negative")?;
        let width = if has_width { self.optional(cursor)? } else { None }.unwrap_or(1);
        // Only four bytes of the value count.
        let pattern = u64::from(self.optional(cursor)?.unwrap_or(0) as u32).to_le_bytes();
        self.repeat(pattern.get(..width as usize).ok_or("the size is not between 0 and 8")?, count)
    }

    fn align(&mut self, cursor: &mut Cursor, is_logarithm: bool) -> Result<()> {
        let log2 = alignment(self.constant(cursor)?, is_logarithm)?;
        let request = &self.section().request;
        let is_code = request.implied_flags() & elf::SHF_EXECINSTR != 0;
        let fill = match self.optional(cursor)? {
            Some(fill) if !fits(fill, 1) => return Err("the filler is no byte".into()),
            Some(fill) => Some(fill as u8),
            None => (!is_code).then_some(0),
        };
        let largest = (1 << log2) - 1;
        let max_skip = self.optional(cursor)?.filter(|max_skip| (1..largest).contains(max_skip)).unwrap_or(largest);
        self.push(Item::Align { log2, max_skip: max_skip as u32, fill }, max_skip as u64)
    }

    fn declare(&mut self, cursor: &mut Cursor, change: impl Fn(&mut Declaration)) -> Result<()> {
        self.each(cursor, |this, cursor| {
            let id = this.named(&cursor.name()?);
            change(&mut this.entries[id].declaration);
            Ok(())
        })
    }

    fn describe(&mut self, directive: &str, cursor: &mut Cursor) -> Result<()> {
        let name = cursor.name()?;
        let id = self.named(&name);
        cursor.eat(",");
        match directive {
            ".type" => self.entries[id].declaration.st_type = Some(symbol_type(&cursor.field()?)?),
            ".size" => self.entries[id].size = Some(self.expression(cursor)?),
            ".symver" => {
                let versioned = cursor.field()?;
                if !matches!(versioned.iter().filter(|&&byte| byte == b'@').count(), 1 | 2) {
                    return Err("only names with '@' or '@@' are supported".into());
                }
                let definition = Definition::Version(name);
                self.versions.push(Declaration { name: versioned, definition, ..Declaration::default() });
            }
            _ => {
                let size = u64::try_from(self.constant(cursor)?).map_err(|_| "the size is negative")?;
                let log2 = alignment(self.optional(cursor)?.unwrap_or(1), false)?;
                let declaration = &mut self.entries[id].declaration;
                (declaration.size, declaration.st_type) = (Some(size), Some(elf::STT_OBJECT));
                if directive == ".comm" && declaration.binding != Some(elf::STB_LOCAL) {
                    declaration.definition = Definition::Common { align_log2: log2 };
                    declaration.binding.get_or_insert(elf::STB_GLOBAL);
                    return Ok(());
                }
                let current = self.current;
                self.switch_to(SectionRequest::named(b".bss"));
                self.push(Item::Align { log2, max_skip: u32::MAX, fill: Some(0) }, 1 << log2)?;
                self.define_label(&name)?;
                self.repeat(&[0], size)?;
                self.current = current;
            }
        }
        Ok(())
    }

    fn change_section(&mut self, directive: &str, cursor: &mut Cursor) -> Result<()> {
        match directive {
            ".previous" => self.current = (self.current.1, self.current.0),
            ".popsection" => self.current = self.saved.pop().ok_or("no section was pushed")?,
            ".section" | ".pushsection" => {
                self.saved.extend((directive == ".pushsection").then_some(self.current));
                let request = self.section_request(cursor)?;
                self.switch_to(request);
            }
            _ => self.switch_to(SectionRequest::named(directive.as_bytes())),
        }
        Ok(())
    }

    fn section_request(&mut self, cursor: &mut Cursor) -> Result<SectionRequest> {
        let mut request = SectionRequest::named(&cursor.field()?);
        if request.name.is_empty() {
            return Err(cursor.expected("a name"));
        } else if !cursor.eat(",") {
            return Ok(request);
        }
        let letters = cursor.string()?;
        let flags =
            request.set_flags(&letters).map_err(|letter| format!("the flag {} is not supported", quoted(&[letter])))?;
        if cursor.eat(",") {
            let name = cursor.field()?;
            request
                .set_type(without_sigil(&name))
                .ok_or_else(|| format!("the type {} is not supported", quoted(&name)))?;
        }
        if flags & elf::SHF_MERGE != 0 {
            let size = self.optional(cursor)?.and_then(|size| size.try_into().ok());
            request.entry_size = size.ok_or("a mergeable section needs a size of entries below 256")?;
        }
        if flags & elf::SHF_GROUP != 0 {
            cursor.expect(",")?;
            request.group = Some(cursor.name()?);
            request.is_comdat = cursor.eat(",");
            cursor.expect(if request.is_comdat { "comdat" } else { "" })?;
        } else if letters.contains(&b'?') {
            let current = &self.sections[self.current.0].request;
            (request.group, request.is_comdat) = (current.group.clone(), current.is_comdat);
            request.joins_function = self.is_in_function && (self.current.0 == HOME || current.joins_function);
        }
        Ok(request)
    }

    fn unwinding(&mut self, name: &str, cursor: &mut Cursor) -> Result<()> {
        let is_in_function = self.is_in_function && self.current.0 == HOME;
        let item = match name.strip_prefix(".cfi_").unwrap_or("") {
            "startproc" | "endproc" if is_in_function => return Err("a function's frame cannot be split".into()),
            "startproc" => Item::StartFrame,
            "endproc" => Item::EndFrame,
            kind => Item::Cfi(self.cfi(kind, cursor)?),
        };
        match (&item, std::mem::replace(&mut self.section().has_open_frame, !matches!(item, Item::EndFrame))) {
            (Item::StartFrame, true) => Err("a frame is open already".into()),
            (Item::EndFrame | Item::Cfi(_), false) => Err("there is no unwind table here".into()),
            _ => self.push(item, 0),
        }
    }

    fn cfi(&mut self, kind: &str, cursor: &mut Cursor) -> Result<Cfi> {
        Ok(match kind {
            "def_cfa" => Cfi::DefCfa { register: self.column(cursor)?, offset: self.frame_offset(cursor, 1)? },
            "def_cfa_offset" => Cfi::DefCfaOffset(self.frame_offset(cursor, 1)?),
            "adjust_cfa_offset" => Cfi::AdjustCfaOffset(self.frame_offset(cursor, 1)?),
            "def_cfa_register" => Cfi::DefCfaRegister(self.column(cursor)?),
            "offset" => {
                Cfi::Offset { register: self.column(cursor)?, offset: self.frame_offset(cursor, S::SAVED_ALIGN)? }
            }
            "rel_offset" => Cfi::RelativeOffset {
                register: self.column(cursor)?,
                offset: self.frame_offset(cursor, S::SAVED_ALIGN)?,
            },
            "register" => Cfi::Register { register: self.column(cursor)?, holder: self.column(cursor)? },
            "restore" => Cfi::Restore(self.column(cursor)?),
            "undefined" => Cfi::Undefined(self.column(cursor)?),
            "same_value" => Cfi::SameValue(self.column(cursor)?),
            "remember_state" => Cfi::RememberState,
            "restore_state" => Cfi::RestoreState,
            _ => return Err("the directive is not supported".into()),
        })
    }

    fn frame_offset(&mut self, cursor: &mut Cursor, unit: i32) -> Result<i32> {
        let offset = i32::try_from(self.constant(cursor)?).map_err(|_| "the offset is out of range")?;
        if offset % unit == 0 { Ok(offset) } else { Err(format!("the offset is no multiple of {unit}")) }
    }

    /// The DWARF number of a register, and the comma after it.
    fn column(&mut self, cursor: &mut Cursor) -> Result<u16> {
        let mut ahead = *cursor;
        ahead.eat("%");
        let column = match S::dwarf_number(&ahead.keyword()) {
            None => self.constant(cursor).ok().and_then(|number| number.try_into().ok()),
            known => {
                *cursor = ahead;
                known
            }
        };
        cursor.eat(",");
        column.ok_or_else(|| "the register has no place in an unwind table".into())
    }
}

fn float<T: std::str::FromStr>(cursor: &mut Cursor) -> Result<T> {
    let text = cursor.field()?;
    String::from_utf8_lossy(&text).parse().map_err(|_| format!("{} is not a decimal number", quoted(&text)))
}

/// The base-2 logarithm.
fn alignment(value: i64, is_logarithm: bool) -> Result<u8> {
    let log2 = match value {
        _ if is_logarithm => value,
        0 => 0,
        _ if value.count_ones() == 1 => value.trailing_zeros().into(),
        _ => -1,
    };
    let problem = || format!("the alignment is not a power of two up to 2^{MAX_ALIGN_LOG2}");
    (0..=MAX_ALIGN_LOG2).contains(&log2).then_some(log2 as u8).ok_or_else(problem)
}

fn without_sigil(name: &[u8]) -> &[u8] {
    if let [b'@' | b'%', rest @ ..] = name { rest } else { name }
}

fn symbol_type(name: &[u8]) -> Result<u8> {
    Ok(match without_sigil(name) {
        b"function" | b"STT_FUNC" => elf::STT_FUNC,
        b"object" | b"STT_OBJECT" => elf::STT_OBJECT,
        b"tls_object" | b"STT_TLS" => elf::STT_TLS,
        b"notype" | b"STT_NOTYPE" => elf::STT_NOTYPE,
        b"gnu_indirect_function" | b"STT_GNU_IFUNC" => elf::STT_GNU_IFUNC,
        _ => return Err(format!("the type {} is not supported", quoted(name))),
    })
}
