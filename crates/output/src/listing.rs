//! Assembly listings, in the syntax that llvm-mc and the GNU assembler share.

use std::collections::BTreeSet;
use std::fmt;

use lowr_ir::{Address, DataRelocation, GlobalId, GlobalKind, Initializer, Label};
use object::elf;
use rustc_hash::FxHashSet;

use crate::assembly::{FLAG_LETTERS, TYPE_NAMES};
use crate::dwarf::{self, Part};
use crate::exceptions::{ExceptionTable, Field, INDIRECT, Point, RELATIVE};
use crate::layout::{Content, Form, Layout, Piece, Place};
use crate::sections::Header;
use crate::symbols::Home;
use crate::text::{append, spell_name, spell_symbol};
use crate::{Code, Error, Result, Symbol};

impl Layout<'_> {
    /// The assembly listing. The layout must be that of functions in text form.
    pub fn listing(&self) -> std::result::Result<Vec<u8>, Error> {
        let size = self.functions.iter().map(|function| function.code.bytes.len() + 256).sum();
        let is_mentioned = vec![false; self.module.globals.len()];
        let mut listing =
            Listing { layout: self, out: Vec::with_capacity(size), is_mentioned, blocks: BTreeSet::new() };
        listing.module()?;
        Ok(listing.out)
    }
}

struct Listing<'a> {
    layout: &'a Layout<'a>,
    out: Vec<u8>,
    is_mentioned: Vec<bool>,
    /// The block addresses that something refers to.
    blocks: BTreeSet<(GlobalId, Label)>,
}

const BYTES_PER_LINE: usize = 64;

// The labels that exception tables need. The number of a global follows each.
const START: &str = ".Lstart$";
const END: &str = ".Lend$";
const EXCEPTIONS: &str = ".Lexceptions$";
const INDIRECTION: &str = ".Lpointer$";
/// The start of a section of debug info.
const DEBUG: &str = ".Ldebug$";
const STRING: &str = ".Lstring$";

impl Listing<'_> {
    fn write_fmt(&mut self, arguments: fmt::Arguments) {
        append(&mut self.out, arguments);
    }

    fn push(&mut self, text: &str) {
        self.out.extend_from_slice(text.as_bytes());
    }

    fn name(&mut self, id: GlobalId) {
        spell_name(&mut self.out, self.layout.names.get(id));
    }

    fn symbol(&mut self, function: GlobalId, symbol: Symbol) {
        spell_symbol(&mut self.out, self.layout.names, function, symbol);
    }

    fn label(&mut self, function: GlobalId, symbol: Symbol) {
        self.symbol(function, symbol);
        self.push(":\n");
    }

    /// A line with a directive whose first operand is `id`.
    fn directive(&mut self, directive: &str, id: GlobalId, rest: impl fmt::Display) {
        write!(self, "\t{directive}\t");
        self.name(id);
        writeln!(self, "{rest}");
    }

    fn string_directive(&mut self, directive: &str, bytes: &[u8]) {
        write!(self, "\t{directive}\t\"");
        for &byte in bytes {
            match byte {
                b'"' | b'\\' => self.out.extend([b'\\', byte]),
                b' '..=b'~' => self.out.push(byte),
                _ => self.out.extend([b'\\', b'0' + (byte >> 6), b'0' + (byte >> 3 & 7), b'0' + (byte & 7)]),
            }
        }
        self.push("\"\n");
    }

    fn module(&mut self) -> Result<()> {
        let layout = self.layout;
        self.push(layout.machine.attributes.as_ref().map_or("", |attributes| &attributes.directives));
        if !layout.file_name().is_empty() {
            self.string_directive(".file", layout.file_name());
        }
        self.push(if layout.has_only_debug_frames() { "\t.cfi_sections\t.debug_frame\n" } else { "" });
        self.out.extend_from_slice(&layout.assembly.bytes);
        self.note_mentions(layout.assembly);
        // An assembler has its own flags for many names that start with a dot, and one set of flags for each name.
        let explicit: FxHashSet<_> =
            layout.module.globals.iter().filter_map(|global| global.section.as_deref()).collect();
        let mut seen = FxHashSet::default();
        for (index, section) in (0..).zip(&layout.sections) {
            let name = &*section.header.name;
            let is_repeat = !seen.insert((name, section.header.group.map(|group| group.signature)));
            let may_be_known = index != 0 && name.starts_with(b".") && explicit.contains(name);
            self.section(&section.header, (is_repeat || may_be_known).then_some(index));
            for piece in &section.pieces {
                self.piece(Place { section: index, offset: piece.offset }, piece)?;
            }
        }
        self.out.extend(layout.assembly.appendix.iter().flat_map(|appendix| &appendix.bytes));
        layout.global_ids().for_each(|id| self.global_without_piece(id));
        self.block_addresses()?;
        layout.module.producers.iter().for_each(|producer| self.string_directive(".ident", producer));
        self.section(&Header::new(".note.GNU-stack", elf::SHT_PROGBITS, 0), None);
        Ok(())
    }

    fn section(&mut self, header: &Header, unique: Option<u32>) {
        self.push("\n\t.section\t");
        spell_name(&mut self.out, &header.name);
        self.push(",\"");
        let flags = header.flags | if header.group.is_some() { elf::SHF_GROUP } else { 0 };
        self.out.extend(FLAG_LETTERS.iter().filter(|(flag, _)| flags & flag != 0).map(|(_, letter)| letter));
        self.push(if flags & elf::SHF_LINK_ORDER != 0 { "o" } else { "" });
        let (_, type_name) =
            TYPE_NAMES.iter().find(|(sh_type, _)| *sh_type == header.sh_type).unwrap_or(&TYPE_NAMES[0]);
        write!(self, "\",@{type_name}");
        if header.entry_size != 0 {
            write!(self, ",{}", header.entry_size);
        }
        if flags & elf::SHF_LINK_ORDER != 0 {
            self.push(",");
            if header.link.is_some() { self.name(header.link) } else { self.push("0") }
        }
        if let Some(group) = header.group {
            self.push(",");
            spell_name(&mut self.out, group.signature);
            self.push(if group.is_comdat { ",comdat" } else { "" });
        }
        match unique {
            Some(number) => writeln!(self, ",unique,{number}"),
            None => self.push("\n"),
        }
    }

    fn piece(&mut self, start: Place, piece: &Piece) -> Result<()> {
        let layout = self.layout;
        let has_filler = layout.machine.padding.rotate_left(8) == layout.machine.padding;
        match piece.content {
            Content::Function(_) | Content::Prefix(..) if layout.machine.differences.is_some() || !has_filler => {
                writeln!(self, "\n\t.p2align\t{}", piece.align_log2)
            }
            Content::Function(_) | Content::Prefix(..) => {
                writeln!(self, "\n\t.p2align\t{}, {:#x}", piece.align_log2, layout.machine.padding as u8)
            }
            _ if piece.align_log2 != 0 => writeln!(self, "\t.p2align\t{}, 0", piece.align_log2),
            _ => {}
        }
        match piece.content {
            Content::Function(index) => self.function(layout.functions[index as usize].code),
            Content::Table(index, number) => self.table(layout.functions[index as usize].code, number),
            Content::Constant(index) => {
                let constant = &layout.constants[index as usize];
                constant.users.iter().for_each(|&(function, number)| self.label(function, Symbol::Constant(number)));
                self.bytes(constant.bytes, 0, piece.size);
            }
            Content::Variable(id, initializer) => self.variable(start, id, initializer, piece.size)?,
            Content::Prefix(bytes, relocations) => self.data(start, bytes, relocations, piece.size)?,
            Content::Pointer(pointer) => self.relocation(start, &pointer)?,
            Content::Indirection(global) => {
                writeln!(self, "{INDIRECTION}{}:", global.0);
                self.relocation(start, &layout.pointer_to(global))?;
            }
            Content::Exceptions(index) => self.exceptions(layout.functions[index as usize].code),
            Content::Debug(part) => self.debug_info(part),
            Content::Fragment(_) => unreachable!("a listing holds the text of assembly"),
        }
        Ok(())
    }

    /// States the binding, visibility and type of a symbol.
    fn describe(&mut self, id: GlobalId) {
        let symbol = self.layout.symbols.get(id);
        match symbol.binding {
            elf::STB_WEAK => self.directive(".weak", id, ""),
            elf::STB_GLOBAL if symbol.home != Home::Undefined => self.directive(".globl", id, ""),
            _ => {}
        }
        match symbol.visibility {
            elf::STV_HIDDEN => self.directive(".hidden", id, ""),
            elf::STV_PROTECTED => self.directive(".protected", id, ""),
            _ => {}
        }
        if symbol.has_variant_convention {
            self.directive(".variant_cc", id, "");
        }
        match symbol.st_type {
            elf::STT_FUNC => self.directive(".type", id, ",@function"),
            elf::STT_OBJECT => self.directive(".type", id, ",@object"),
            elf::STT_TLS => self.directive(".type", id, ",@tls_object"),
            elf::STT_GNU_IFUNC => self.directive(".type", id, ",@gnu_indirect_function"),
            _ => {}
        }
    }

    fn define(&mut self, id: GlobalId) {
        self.describe(id);
        self.name(id);
        self.push(":\n");
        if self.layout.names.has_local_alias(id) {
            self.label(id, Symbol::Global(id));
        }
    }

    fn function(&mut self, code: &Code) {
        let has_unwind_table = code.unwind.is_some();
        self.define(code.function);
        self.push(if has_unwind_table { "\t.cfi_startproc\n" } else { "" });
        let number = code.function.0;
        if let Some(handlers) = &code.handlers {
            writeln!(self, "\t.cfi_personality {INDIRECT}, {INDIRECTION}{}", handlers.personality.0);
            writeln!(self, "\t.cfi_lsda {RELATIVE}, {EXCEPTIONS}{number}\n{START}{number}:");
        }
        self.out.extend_from_slice(&code.bytes);
        if code.handlers.is_some() {
            writeln!(self, "{END}{number}:");
        }
        self.push(if has_unwind_table { "\t.cfi_endproc\n\t.size\t" } else { "\t.size\t" });
        self.name(code.function);
        self.push(", .-");
        self.name(code.function);
        self.push("\n");
        self.note_mentions(code);
    }

    fn exceptions(&mut self, code: &Code) {
        let Some(handlers) = &code.handlers else { return };
        let (table, mut written) = (ExceptionTable::new(handlers, &code.call_sites, None), 0);
        writeln!(self, "{EXCEPTIONS}{}:", code.function.0);
        for &(offset, field) in &table.fields {
            self.bytes(&table.bytes, written, offset as u64);
            self.push("\t.long\t");
            match field {
                Field::Type(global) => write!(self, "{INDIRECTION}{}-.", global.0),
                Field::Distance(to, from) => {
                    self.point(code.function, to);
                    self.push("-");
                    self.point(code.function, from);
                }
            }
            self.push("\n");
            written = offset as u64 + 4;
        }
        self.bytes(&table.bytes, written, table.bytes.len() as u64);
    }

    fn debug_info(&mut self, part: Part) {
        let layout = self.layout;
        let (contents, mut written) = (&layout.debug[part as usize].0, 0);
        let owner = |function: u32| layout.functions[function as usize].code.function;
        if part == Part::Strings {
            // The linker merges these, so each needs a label of its own.
            return contents.bytes.split_inclusive(|&byte| byte == 0).for_each(|string| {
                writeln!(self, "{STRING}{written}:");
                self.string_directive(".asciz", &string[..string.len() - 1]);
                written += string.len() as u64;
            });
        }
        writeln!(self, "{DEBUG}{}:", part as u8);
        for &(offset, field) in &contents.fields {
            let size = field.size(layout.machine.pointer_size());
            self.bytes(&contents.bytes, written, offset.into());
            self.data_directive(size);
            let addend = match field {
                dwarf::Field::Offset(Part::Strings, offset) => {
                    write!(self, "{STRING}{offset}");
                    0
                }
                dwarf::Field::Offset(part, offset) => {
                    write!(self, "{DEBUG}{}", part as u8);
                    offset
                }
                dwarf::Field::Code { function, at } => {
                    self.symbol(owner(function), Symbol::Offset(at.position));
                    at.is_within.into()
                }
                dwarf::Field::Distance { function, to, from, .. } => {
                    self.symbol(owner(function), Symbol::Offset(to));
                    self.push("-");
                    self.symbol(owner(function), Symbol::Offset(from));
                    0
                }
                dwarf::Field::Global(id) | dwarf::Field::ThreadOffset(id) => {
                    if layout.symbols.get(id).home == Home::Undefined {
                        self.push("0")
                    } else {
                        self.name(id)
                    }
                    let suffix = layout.thread_offset().filter(|_| layout.module[id].tls.is_some());
                    self.push(suffix.map_or("", |(_, suffix)| suffix));
                    0
                }
            };
            self.end_with_offset(addend.into());
            written = u64::from(offset) + u64::from(size);
        }
        self.bytes(&contents.bytes, written, contents.bytes.len() as u64);
    }

    fn data_directive(&mut self, size: u8) {
        self.push(match size {
            1 => "\t.byte\t",
            2 => "\t.short\t",
            4 => "\t.long\t",
            _ => "\t.quad\t",
        });
    }

    fn point(&mut self, function: GlobalId, point: Point) {
        match point {
            Point::Start => write!(self, "{START}{}", function.0),
            Point::Position(position) => self.symbol(function, Symbol::Offset(position)),
            Point::End => write!(self, "{END}{}", function.0),
        }
    }

    fn note_mentions(&mut self, code: &Code) {
        for &symbol in &code.mentions {
            match symbol {
                Symbol::Global(id) => self.mention(id),
                Symbol::Named(index) => {
                    self.layout.symbols.find(code.name(index)).into_iter().for_each(|id| self.mention(id))
                }
                Symbol::Block(function, label) => _ = self.blocks.insert((function, label)),
                _ => {}
            }
        }
    }

    fn mention(&mut self, id: GlobalId) {
        self.is_mentioned[self.layout.symbols.canonical(id).index()] = true;
    }

    fn table(&mut self, code: &Code, number: u32) {
        self.label(code.function, Symbol::Table(number));
        for &position in &code.tables[number as usize] {
            self.push("\t.long\t");
            self.symbol(code.function, Symbol::Offset(position));
            self.push("-");
            self.symbol(code.function, Symbol::Table(number));
            self.push("\n");
        }
    }

    fn variable(&mut self, start: Place, id: GlobalId, initializer: &Initializer, size: u64) -> Result<()> {
        self.define(id);
        self.data(start, &initializer.bytes, &initializer.relocations, size)?;
        self.directive(".size", id, format_args!(", {size}"));
        Ok(())
    }

    fn data(&mut self, start: Place, bytes: &[u8], relocations: &[DataRelocation], size: u64) -> Result<()> {
        let mut written = 0;
        for relocation in relocations {
            self.bytes(bytes, written, relocation.offset);
            self.relocation(start, relocation)?;
            written = relocation.offset + u64::from(relocation.size);
        }
        self.bytes(bytes, written, size);
        Ok(())
    }

    /// Writes the range from `start` to `end` of `bytes`, which go on as zeros.
    fn bytes(&mut self, bytes: &[u8], start: u64, end: u64) {
        let clamp = |offset: u64| offset.min(bytes.len() as u64) as usize;
        let given = &bytes[clamp(start)..clamp(end)];
        let given = &given[..given.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)];
        given.chunks(BYTES_PER_LINE).for_each(|line| self.string_directive(".ascii", line));
        let zeros = end - start - given.len() as u64;
        if zeros != 0 {
            writeln!(self, "\t.zero\t{zeros}");
        }
    }

    fn relocation(&mut self, start: Place, relocation: &DataRelocation) -> Result<()> {
        let (plt_type, plt_suffix) = self.layout.machine.plt_relative;
        let plt_addend = match self.layout.form(start, relocation)? {
            Form::Relocated { r_type, addend } if r_type == plt_type => Some(addend),
            _ => None,
        };
        self.data_directive(relocation.size);
        if let Some(addend) = plt_addend.filter(|_| plt_suffix.starts_with('%')) {
            write!(self, "{plt_suffix}(");
            self.address(relocation.target);
            writeln!(self, "{addend:+})");
            return Ok(());
        }
        self.address(relocation.target);
        self.push(if plt_addend.is_some() { plt_suffix } else { "" });
        if let Some(minus) = relocation.minus {
            self.push("-");
            self.address(minus);
        }
        self.end_with_offset(relocation.addend);
        Ok(())
    }

    fn end_with_offset(&mut self, offset: i64) {
        if offset == 0 { self.push("\n") } else { writeln!(self, "{offset:+}") }
    }

    fn address(&mut self, address: Address) {
        match address {
            Address::Global(id) | Address::LocalEquivalent(id) => {
                self.mention(id);
                self.name(id);
            }
            Address::Block(function, label) => {
                self.blocks.insert((function, label));
                self.symbol(function, Symbol::Block(function, label));
            }
        }
    }

    /// Writes a declaration, a common symbol, an alias or an ifunc.
    fn global_without_piece(&mut self, id: GlobalId) {
        let symbol = self.layout.symbols.all[id.index()];
        match (symbol.home, &self.layout.module[id].kind) {
            (Home::Undefined, _) if self.is_mentioned[id.index()] => self.describe(id),
            (Home::Common { align_log2 }, _) => {
                self.describe(id);
                self.directive(".comm", id, format_args!(",{},{}", symbol.size, 1u64 << align_log2));
            }
            (Home::At(_), &GlobalKind::IFunc { resolver }) => self.alias(id, resolver, 0),
            (Home::At(_), &GlobalKind::Alias { target, offset, size }) => {
                self.alias(id, target, offset);
                if let Some(size) = size.filter(|_| self.layout.symbols.get(target).is_private()) {
                    self.directive(".size", id, format_args!(", {size}"));
                }
            }
            _ => {}
        }
    }

    fn alias(&mut self, id: GlobalId, target: GlobalId, offset: i64) {
        self.describe(id);
        self.name(id);
        self.equate(target, offset);
        if self.layout.names.has_local_alias(id) {
            self.symbol(id, Symbol::Global(id));
            self.equate(target, offset);
        }
    }

    fn equate(&mut self, target: GlobalId, offset: i64) {
        self.push(" = ");
        self.name(target);
        self.end_with_offset(offset);
    }

    fn block_addresses(&mut self) -> Result<()> {
        for (function, label) in std::mem::take(&mut self.blocks) {
            self.layout.block_place(function, label)?;
            self.symbol(function, Symbol::Block(function, label));
            if let Some(&position) = self.layout.labels.get(&(function, label)) {
                self.push(" = ");
                self.symbol(function, Symbol::Offset(position));
                self.push("\n");
            } else {
                self.equate(function, 1 + i64::from(label.0));
            }
        }
        Ok(())
    }
}
