//! The `llvm.x86` intrinsics. As it is read, each call becomes ordinary operations, or a `Request` for one instruction.

mod call;
mod expand;
mod shortcuts;

use lowr_ir::{Function, Op, Type, Value};

use crate::features::Features;
use crate::isa::{Cond, Opcode, Rounding, Size};
use crate::machine::Test;
use call::{Call, Misfit};
use expand::Expander;
pub(crate) use expand::HAS_MASKABLE_LANES;

include!(concat!(env!("OUT_DIR"), "/intrinsics.rs"));

/// One line of `table.txt`. Its name and parameters lie in `TEXT`.
struct Entry {
    start: u32,
    lengths: [u8; 2],
    opcode: Opcode,
    size: Size,
    gives: Gives,
    has_effects: bool,
    shortcut: Shortcut,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Gives {
    Nothing,
    Scalar(Type),
    /// A vector of this element.
    Vector(Type),
    /// A bit for each lane of so many bits, or for 0 any number of them.
    Mask(u32),
    Test(Test),
    /// A number, and whether it is valid.
    Attempt(Type),
    /// rdx:rax, and perhaps rcx.
    Pair(bool),
    /// The carry, then the sum.
    Carry,
}

/// What more is known of an intrinsic than its row. Most make ordinary operations, which later stages understand.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Shortcut {
    None,
    /// The count is an `i32`.
    Shift(Op),
    /// Operand 2 is a byte that stands for the carry.
    Carry(Op),
    /// Whether the product, and whether the addend, is negated.
    Fused(bool, bool),
    /// With constant indices, these two are shuffles.
    WithinSections,
    Permute,
    Blend,
    /// The upper half of the immediate is ignored, though EVEX would give it a meaning.
    Round,
    /// Only VEX has immediates above 7.
    Predicate,
    /// The lanes of the operand have so many bits.
    From(u32),
}

impl Entry {
    fn name(&self) -> &'static str {
        &TEXT[self.start as usize..][..self.lengths[0].into()]
    }

    fn parameters(&self) -> impl Iterator<Item = &'static str> + use<> {
        TEXT[self.start as usize + usize::from(self.lengths[0])..][..self.lengths[1].into()].split_whitespace()
    }
}

/// The number of the intrinsic with this name, and whether it is a pure function.
pub fn find(name: &[u8]) -> Option<(u32, bool)> {
    let name = name.strip_prefix(b"llvm.x86.")?;
    let index = ENTRIES.partition_point(|entry| entry.name().as_bytes() < name);
    ENTRIES.get(index).filter(|entry| entry.name().as_bytes() == name).map(|entry| (index as u32, !entry.has_effects))
}

/// Each name without `llvm.x86.`, with the roles of its parameters, its row and its size, as in the table.
pub fn catalogue() -> impl Iterator<Item = (&'static str, Vec<&'static str>, Opcode, Size)> {
    let firsts = ENTRIES.chunk_by(|one, next| one.name() == next.name()).map(|entries| &entries[0]);
    firsts.map(|entry| (entry.name(), entry.parameters().collect(), entry.opcode, entry.size))
}

/// Appends the code of a call, and gives its results.
pub(crate) fn expand(
    features: Features,
    number: u32,
    function: &mut Function,
    arguments: &[Value],
    results: &[Type],
) -> Result<Vec<Value>, String> {
    let (entries, mut closest) = (&ENTRIES[number as usize..], None);
    for entry in entries.iter().take_while(|entry| entry.name() == entries[0].name()) {
        match Call::check(entry, features, function, arguments, results) {
            Ok(call) => return Ok(Expander { function, features }.expand(call, results).into_vec()),
            Err(misfit) => closest = Some(misfit).max(closest),
        }
    }
    Err(closest.as_ref().map(Misfit::to_string).unwrap_or_default())
}

/// What the `imm` of an `Op::Intrinsic` or `Op::EffectIntrinsic` asks for, if it is more than an opcode.
///
/// The operands are those of the row that are read or in memory, then the implicit registers in order, the lanes that
/// a mask keeps, and the mask. Masks may be integers. The results are the row's, its implicit ones, and the test.
#[derive(Clone, Copy)]
pub(crate) struct Request {
    pub opcode: Opcode,
    pub size: Size,
    pub imm: u8,
    pub rounding: Rounding,
    /// Whether the operand that may be memory is an address.
    pub has_address: bool,
    pub masking: Masking,
    pub test: Option<Test>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Masking {
    None,
    /// The other lanes are zero, or unwritten in memory.
    Clears,
    Keeps,
}

impl Request {
    fn pack(self) -> u64 {
        let test = self.test.map_or(0, |test| 32 | u8::from(test.with_parity) << 4 | test.cond as u8);
        let [low, high] = (self.opcode as u16).to_le_bytes();
        let (size, masking) = (self.size as u8 | 8, self.masking as u8);
        u64::from_le_bytes([low, high, size, self.imm, self.rounding as u8, self.has_address.into(), masking, test])
    }

    #[inline]
    pub fn unpack(imm: u64) -> Option<Self> {
        let [low, high, size, imm, rounding, has_address, masking, test] = imm.to_le_bytes();
        (size != 0).then(|| Self {
            opcode: Opcode::from_index(u16::from_le_bytes([low, high]).into()),
            size: Size::ALL[usize::from(size & 7)],
            imm,
            rounding: Rounding::ALL.get(usize::from(rounding)).copied().unwrap_or(Rounding::None),
            has_address: has_address != 0,
            masking: [Masking::None, Masking::Clears, Masking::Keeps][usize::from(masking)],
            test: (test != 0).then(|| Test { cond: Cond::ALL[usize::from(test & 15)], with_parity: test & 16 != 0 }),
        })
    }
}
