//! Writes the code of a function, as bytes or as a listing.

use lowr_codegen::emit::Stream;
use lowr_codegen::emit::buffer::{Buffer, CodeLabel, Forms};
use lowr_output::{Code, Names};

use super::encode::encode;
use super::print::print;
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

    pub(crate) fn kind(self) -> u32 {
        self.0.into()
    }

    /// What precedes a distance of 32 bits.
    pub(crate) fn long_opcode(self) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        X86Forms::write_branch(self.0.into(), 1, 0, &mut bytes);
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

pub struct X86Forms;

impl Forms for X86Forms {
    const LONGEST: u8 = 1;

    #[inline]
    fn branch_size(kind: u32, form: u8) -> u32 {
        match kind {
            _ if form == 0 => 2,
            0x70..0x80 => 6,
            0xEB => 5,
            _ => 9,
        }
    }

    #[inline]
    fn branch_reaches(_: u32, _: u8, distance: i64) -> bool {
        i8::try_from(distance - 2).is_ok()
    }

    #[inline]
    fn write_branch(kind: u32, form: u8, distance: i64, out: &mut Vec<u8>) {
        let opcode = kind as u8;
        let [a, b, c, d] = ((distance - i64::from(Self::branch_size(kind, form))) as i32).to_le_bytes();
        match opcode {
            _ if form == 0 => out.extend_from_slice(&[opcode, a]),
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

/// Adds x86's instructions to a stream.
pub struct Emitter<'a>(Stream<'a>);

lowr_codegen::wraps_stream!(Emitter, 0);

impl<'a> Emitter<'a> {
    pub fn new(buffer: &'a mut Buffer, code: &'a mut Code, names: Option<&'a Names<'a>>, labels: usize) -> Self {
        Self(Stream::new(buffer, code, names, labels))
    }

    #[inline]
    pub fn inst(&mut self, inst: &Inst) {
        if self.is_listing() { self.list(inst) } else { encode(inst, self.buffer) }
    }

    #[inline(never)]
    fn list(&mut self, inst: &Inst) {
        print(inst, &mut self.text().expect("this is a listing"));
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

    /// Completes `code`. Every label in use must be bound by now.
    pub fn finish(self) {
        self.0.finish::<X86Forms>();
    }
}
