//! How listings spell symbols, labels and unwind directives.

use std::fmt;
use std::io::Write;

use lowr_ir::GlobalId;

use crate::{Cfi, Code, Names, Symbol};

/// Appends to the text of a function in a listing. `write!` works on it.
pub struct Text<'a> {
    pub code: &'a mut Code,
    names: &'a Names<'a>,
}

impl<'a> Text<'a> {
    /// `code.function` must be set: it keeps the labels of different functions apart.
    pub fn new(code: &'a mut Code, names: &'a Names<'a>) -> Self {
        Self { code, names }
    }

    #[inline]
    pub fn push(&mut self, text: impl AsRef<[u8]>) {
        self.code.bytes.extend_from_slice(text.as_ref());
    }

    /// Makes `write!` infallible.
    pub fn write_fmt(&mut self, arguments: fmt::Arguments) {
        append(&mut self.code.bytes, arguments);
    }

    /// Writes `symbol` as an operand, to which a suffix such as `@PLT` or `+8` may be added.
    pub fn symbol(&mut self, symbol: Symbol) {
        let Code { function, bytes, names, pool, mentions, .. } = &mut *self.code;
        if matches!(symbol, Symbol::Global(_) | Symbol::Named(_) | Symbol::Block(..)) {
            mentions.push(symbol);
        }
        match symbol {
            Symbol::Named(index) => spell_name(bytes, &pool[names[index as usize].range()]),
            _ => spell_symbol(bytes, self.names, *function, symbol),
        }
    }

    /// Writes the name of a global, as a directive takes it.
    pub fn name(&mut self, id: GlobalId) {
        spell_name(&mut self.code.bytes, self.names.get(id));
    }

    /// Writes the line that defines `Symbol::Offset(position)`.
    pub fn position(&mut self, position: u32) {
        self.symbol(Symbol::Offset(position));
        self.push(":\n");
    }

    /// Writes the line of an unwind directive. The listing adds `.cfi_startproc` if `Code::unwind` is not `None`.
    pub fn cfi(&mut self, cfi: Cfi) {
        match cfi {
            Cfi::DefCfa { register, offset } => writeln!(self, "\t.cfi_def_cfa {register}, {offset}"),
            Cfi::DefCfaOffset(offset) => writeln!(self, "\t.cfi_def_cfa_offset {offset}"),
            Cfi::DefCfaRegister(register) => writeln!(self, "\t.cfi_def_cfa_register {register}"),
            Cfi::Offset { register, offset } => writeln!(self, "\t.cfi_offset {register}, {offset}"),
            Cfi::Restore(register) => writeln!(self, "\t.cfi_restore {register}"),
            Cfi::AdjustCfaOffset(change) => writeln!(self, "\t.cfi_adjust_cfa_offset {change}"),
            Cfi::RelativeOffset { register, offset } => writeln!(self, "\t.cfi_rel_offset {register}, {offset}"),
            Cfi::Register { register, holder } => writeln!(self, "\t.cfi_register {register}, {holder}"),
            Cfi::Undefined(register) => writeln!(self, "\t.cfi_undefined {register}"),
            Cfi::SameValue(register) => writeln!(self, "\t.cfi_same_value {register}"),
            Cfi::RememberState => self.push("\t.cfi_remember_state\n"),
            Cfi::RestoreState => self.push("\t.cfi_restore_state\n"),
            Cfi::ScaledCfa { register, distance } => {
                self.cfi_expression(&[gimli::DW_CFA_def_cfa_expression.0], &distance.added_to(Some(register)));
            }
            Cfi::ScaledOffset { register, distance } => {
                let mut head = vec![gimli::DW_CFA_expression.0];
                _ = gimli::leb128::write::unsigned(&mut head, register.into());
                self.cfi_expression(&head, &distance.added_to(None));
            }
        }
    }

    /// The expression has fewer than 128 bytes.
    fn cfi_expression(&mut self, head: &[u8], expression: &[u8]) {
        self.push("\t.cfi_escape ");
        head.iter().for_each(|byte| write!(self, "{byte}, "));
        write!(self, "{}", expression.len());
        expression.iter().for_each(|byte| write!(self, ", {byte}"));
        self.push("\n");
    }
}

impl fmt::Write for Text<'_> {
    #[inline]
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.push(text);
        Ok(())
    }
}

pub(crate) fn append(out: &mut Vec<u8>, arguments: fmt::Arguments) {
    out.write_fmt(arguments).expect("a vector takes any bytes");
}

/// Spells a symbol of `function` other than a `Symbol::Named`. The `$` keeps labels apart from private globals of C.
pub(crate) fn spell_symbol(out: &mut Vec<u8>, names: &Names, function: GlobalId, symbol: Symbol) {
    match symbol {
        Symbol::Global(id) if names.has_local_alias(id) => spell_name(out, &[b".L", names.get(id), b"$local"].concat()),
        Symbol::Global(id) => spell_name(out, names.get(id)),
        Symbol::Constant(index) => append(out, format_args!(".LCPI{}${index}", function.0)),
        Symbol::Table(index) => append(out, format_args!(".LJTI{}${index}", function.0)),
        Symbol::Block(owner, label) => append(out, format_args!(".LBA{}${}", owner.0, label.0)),
        Symbol::Offset(position) => append(out, format_args!(".LBB{}${position}", function.0)),
        Symbol::Named(_) => unreachable!("only the function's code knows the name"),
        Symbol::Null => out.push(b'0'),
    }
}

/// Spells the name of a symbol, section or group, in quotes unless it is a plain identifier.
pub(crate) fn spell_name(out: &mut Vec<u8>, name: &[u8]) {
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'$');
    let starts_like_number = matches!(name, [] | [b'0'..=b'9' | b'$', ..] | [b'.'] | [b'.', b'0'..=b'9', ..]);
    if !starts_like_number && name.iter().all(is_plain) {
        return out.extend_from_slice(name);
    }
    // Assemblers know only these two escapes in a name; every other byte stands for itself.
    out.push(b'"');
    for &byte in name {
        if matches!(byte, b'"' | b'\\') {
            out.push(b'\\');
        }
        out.push(byte);
    }
    out.push(b'"');
}
