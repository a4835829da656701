//! Writes the code of a function, as bytes or as a listing.

use lowr_codegen::emit::buffer::{Buffer, CodeLabel, Forms};
use lowr_output::{Cfi, Code, Names, Relocation, Symbol, Text, UnwindRow};

use super::encode::encode;
use super::print::{print, print_reference};
use super::reference::{R_X86_64_PC32, R_X86_64_PLT32};
use super::{Cond, Inst};

/// A jump to a label, as its short opcode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Branch(u8);

impl Branch {
    pub const ALWAYS: Self = Self(0xEB);
    /// The branches on rcx, which have no long form of their own.
    pub(crate) const COUNTING: [(Self, &str); 4] =
        [(Self(0xE0), "loopne"), (Self(0xE1), "loope"), (Self(0xE2), "loop"), (Self(0xE3), "jrcxz")];

    #[inline]
    pub const fn when(cond: Cond) -> Self {
        Self(0x70 + cond as u8)
    }

    /// What precedes a distance of 32 bits.
    pub(crate) fn long_opcode(self) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        X86Forms::write_branch(self.0.into(), true, 0, &mut bytes);
        bytes.truncate(bytes.len() - 4);
        Self::COUNTING.iter().all(|&(counting, _)| counting != self).then_some(bytes)
    }

    fn name(self) -> [&'static str; 2] {
        match self.0 {
            0x70..0x80 => ["j", Cond::ALL[usize::from(self.0 & 15)].name()],
            0xE0..0xE4 => ["", Self::COUNTING[usize::from(self.0 & 3)].1],
            _ => ["", "jmp"],
        }
    }
}

/// By length. Longer ones are slow to decode on some processors.
const NOPS: [&[u8]; 10] = [
    b"\x90",
    b"\x66\x90",
    b"\x0F\x1F\0",
    b"\x0F\x1F\x40\0",
    b"\x0F\x1F\x44\0\0",
    b"\x66\x0F\x1F\x44\0\0",
    b"\x0F\x1F\x80\0\0\0\0",
    b"\x0F\x1F\x84\0\0\0\0\0",
    b"\x66\x0F\x1F\x84\0\0\0\0\0",
    b"\x66\x2E\x0F\x1F\x84\0\0\0\0\0",
];

struct X86Forms;

impl Forms for X86Forms {
    #[inline]
    fn branch_size(kind: u32, long: bool) -> u32 {
        match kind {
            _ if !long => 2,
            0x70..0x80 => 6,
            0xEB => 5,
            _ => 9,
        }
    }

    #[inline]
    fn short_branch_reaches(_: u32, distance: i64) -> bool {
        i8::try_from(distance - 2).is_ok()
    }

    #[inline]
    fn write_branch(kind: u32, long: bool, distance: i64, out: &mut Vec<u8>) {
        let opcode = kind as u8;
        let [a, b, c, d] = ((distance - i64::from(Self::branch_size(kind, long))) as i32).to_le_bytes();
        match opcode {
            _ if !long => out.extend_from_slice(&[opcode, a]),
            0x70..0x80 => out.extend_from_slice(&[0x0F, opcode + 0x10, a, b, c, d]),
            0xEB => out.extend_from_slice(&[0xE9, a, b, c, d]),
            // Branch to a long jump, which the other path skips.
            _ => out.extend_from_slice(&[opcode, 2, 0xEB, 5, 0xE9, a, b, c, d]),
        }
    }

    fn write_nops(count: u32, out: &mut Vec<u8>) {
        let mut left = count as usize;
        while left > 0 {
            let nop = NOPS[left.min(NOPS.len()) - 1];
            out.extend_from_slice(nop);
            left -= nop.len();
        }
    }

    fn resolve(r_type: u32, distance: i64, bytes: &mut [u8]) -> bool {
        let relative = matches!(r_type, R_X86_64_PC32 | R_X86_64_PLT32);
        if relative {
            bytes[..4].copy_from_slice(&(distance as i32).to_le_bytes());
        }
        relative
    }
}

/// The positions that the caller puts in `code.tables` and `code.labels` are the numbers of labels.
pub struct Emitter<'a> {
    pub code: &'a mut Code,
    buffer: &'a mut Buffer,
    /// Present for a listing.
    names: Option<&'a Names<'a>>,
}

impl<'a> Emitter<'a> {
    /// Writes a listing if `names` are given. `CodeLabel(0)` up to `labels` exist from the start, for the blocks.
    pub fn new(buffer: &'a mut Buffer, code: &'a mut Code, names: Option<&'a Names<'a>>, labels: usize) -> Self {
        buffer.reset(labels);
        Self { code, buffer, names }
    }

    /// The text, if this is a listing.
    #[inline]
    pub fn text(&mut self) -> Option<Text<'_>> {
        self.names.map(|names| Text::new(self.code, names))
    }

    pub fn inst(&mut self, inst: &Inst) {
        match self.text() {
            None => encode(inst, self.buffer),
            Some(mut text) => print(inst, &mut text),
        }
    }

    #[inline]
    pub fn new_label(&mut self) -> CodeLabel {
        self.buffer.new_label()
    }

    #[inline]
    pub fn bind(&mut self, label: CodeLabel) {
        match self.text() {
            None => self.buffer.bind(label),
            Some(mut text) => text.position(label.0),
        }
    }

    /// A new label at the present place.
    #[inline]
    pub fn here(&mut self) -> CodeLabel {
        let label = self.new_label();
        self.bind(label);
        label
    }

    /// Jumps to `label` if `cond` holds, or always.
    #[inline]
    pub fn jump(&mut self, cond: Option<Cond>, label: CodeLabel) {
        self.branch(cond.map_or(Branch::ALWAYS, Branch::when), label);
    }

    #[inline]
    pub fn branch(&mut self, branch: Branch, label: CodeLabel) {
        let Some(mut text) = self.text() else { return self.buffer.branch(branch.0.into(), label, 0) };
        let [stem, ending] = branch.name();
        write!(text, "\t{stem}{ending}\t");
        text.symbol(label.symbol());
        text.push("\n");
    }

    /// Pads with nops to a multiple of `1 << log2`, unless that takes more than `max_skip` bytes.
    pub fn align(&mut self, log2: u8, max_skip: u32) {
        self.align_with(log2, max_skip, None);
    }

    pub fn align_with(&mut self, log2: u8, max_skip: u32, fill: Option<u8>) {
        if max_skip == 0 {
            return;
        }
        self.code.align_log2 = self.code.align_log2.max(log2);
        let Some(mut text) = self.text() else { return self.buffer.align(log2, max_skip, fill) };
        let max_skip = (max_skip < (1 << log2) - 1).then_some(max_skip);
        match (fill, max_skip) {
            (None, None) => writeln!(text, "\t.p2align\t{log2}"),
            (None, Some(max_skip)) => writeln!(text, "\t.p2align\t{log2}, , {max_skip}"),
            (Some(fill), None) => writeln!(text, "\t.p2align\t{log2}, {fill}"),
            (Some(fill), Some(max_skip)) => writeln!(text, "\t.p2align\t{log2}, {fill}, {max_skip}"),
        }
    }

    /// Changes the unwind rules from here on, if the function has any: that is, if `code.unwind` is set.
    pub fn cfi(&mut self, cfi: Cfi) {
        if self.code.unwind.is_none() {
            return;
        }
        if let Some(mut text) = self.text() {
            return text.cfi(cfi);
        }
        let offset = self.here().0;
        self.code.unwind.get_or_insert_default().push(UnwindRow { offset, cfi });
    }

    pub fn bytes(&mut self, bytes: &[u8]) {
        let Some(mut text) = self.text() else { return self.buffer.extend(bytes) };
        for line in bytes.chunks(16) {
            for (index, byte) in line.iter().enumerate() {
                write!(text, "{}{byte}", if index == 0 { "\t.byte\t" } else { ", " });
            }
            text.push("\n");
        }
    }

    /// Writes `width` bytes for the linker to fill in. Not for a listing.
    pub(crate) fn relocated(&mut self, width: u8, r_type: u32, symbol: Symbol, addend: i64) {
        self.buffer.relocate(Relocation { offset: 0, r_type, symbol, addend });
        self.buffer.extend(&[0; 8][..width.into()]);
    }

    /// Branches to `addend` bytes after `label`. Not for a listing.
    pub(crate) fn branch_beside(&mut self, branch: Branch, label: CodeLabel, addend: i16) {
        self.buffer.branch(branch.0.into(), label, addend);
    }

    /// Writes `plus - minus + addend` as data of 1, 2, 4 or 8 bytes.
    pub fn difference(&mut self, width: u8, plus: CodeLabel, minus: CodeLabel, addend: i64) {
        let Some(mut text) = self.text() else { return self.buffer.difference(width.into(), plus, minus, addend) };
        text.push(data_directive(width));
        print_reference(plus.symbol().into(), addend, &mut text);
        text.push("-");
        text.symbol(minus.symbol());
        text.push("\n");
    }

    /// Completes `code`. Every label in use must be bound by now.
    pub fn finish(self) {
        if self.names.is_none() {
            self.buffer.finish::<X86Forms>(self.code);
        }
    }
}

fn data_directive(width: u8) -> &'static str {
    ["\t.byte\t", "\t.short\t", "\t.long\t", "\t.quad\t"][width.ilog2() as usize]
}
