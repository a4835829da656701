//! The `llvm.amdgcn` intrinsics. `table/README.md` tells how to add one.
//!
//! The number of an `Op::Intrinsic` is either an opcode, which the operands are the sources of, or one of `id`.

mod check;
mod effect;
mod expand;
mod image;

use lowr_ir::Type;

use crate::features::{Features, Generation};
pub use effect::{BufferCall, Effect, Layout, Transfer};
pub(crate) use expand::expand;
pub use image::ImageCall;

include!(concat!(env!("OUT_DIR"), "/intrinsics.rs"));

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Traits: u8 {
        const EFFECT = 1;
        const CONVERGENT = 1 << 1;
        const UNIFORM = 1 << 2;
        const DIVERGENT = 1 << 3;
        const LANES = 1 << 4;
    }
}

/// What becomes of a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum How {
    /// One instruction, whose operands and modifiers the roles give.
    Alu(u16),
    /// The same, for a first operand of 16, 32 or 64 bits.
    Family(u16, u16, u16),
    /// The first instruction if it exists, and else the second with both factors signed.
    Signed(u16, u16),
    /// The first instruction, or the second if it scales by nothing.
    Scaled(u16, u16),
    /// Other operations, as it is read.
    Expanded,
    /// Other operations, in `prepare`.
    Prepared,
    /// A loop, in the legalizer.
    Legalized,
    /// `select/lanes.rs` knows its number.
    Lanes,
    /// `select/intrinsic.rs` knows its number.
    Own,
    /// `select/sync.rs` passes it on.
    Effect(Effect),
}

/// What an operand is to the instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Source,
    /// The source that is tied to the result, wherever the call has it.
    Tied,
    /// The next source, of which the result keeps what it does not write.
    Kept,
    Ignored,
    Clamp,
    /// The next source is signed.
    Signed,
    /// The number of the byte or half that is converted.
    Part,
    ResultHalf,
    ResultByte,
    AddendHalf,
    /// Which byte of the next source is the scale.
    ScaleByte,
    Cbsz,
    Abid,
    Blgp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Class {
    /// The list ends with void.
    OneOf([Type; 3]),
    Bits(u32),
    Any,
    Int,
    Same,
    Tuple,
    Rest,
}

/// A result or an operand.
#[derive(Clone, Copy, Debug)]
pub struct Place {
    class: Class,
    pub role: Role,
    pub is_constant: bool,
}

#[derive(Debug)]
pub struct Entry {
    /// The offset and the length.
    name: (u16, u8),
    first: u16,
    /// Of results, and of operands.
    counts: [u8; 2],
    pub traits: Traits,
    features: Features,
    generations: [Generation; 2],
    pub how: How,
}

impl Entry {
    /// Without `llvm.amdgcn.`.
    pub fn name(&self) -> &'static str {
        &NAMES[self.name.0.into()..][..self.name.1.into()]
    }

    pub fn results(&self) -> &'static [Place] {
        &PLACES[self.first.into()..][..self.counts[0].into()]
    }

    pub fn operands(&self) -> &'static [Place] {
        &PLACES[usize::from(self.first) + usize::from(self.counts[0])..][..self.counts[1].into()]
    }

    fn is_pure(&self) -> bool {
        !self.traits.contains(Traits::EFFECT) && matches!(self.results(), [only] if only.class != Class::Rest)
    }

    /// The instruction for a call whose first operand has the type `first`, if the table names one.
    pub fn opcode(&self, chip: &crate::features::Chip, first: Type) -> Option<u16> {
        match self.how {
            How::Alu(opcode) | How::Scaled(opcode, _) => Some(opcode),
            How::Effect(effect) => effect.opcode(),
            How::Family(half, single, double) => Some(match first.bits() {
                16 => half,
                32 => single,
                _ => double,
            }),
            How::Signed(signed, either) => Some(if chip.exists(signed) { signed } else { either }),
            _ => None,
        }
    }
}

/// `None` for an opcode.
#[inline]
pub fn entry(number: u32) -> Option<&'static Entry> {
    ENTRIES.get(number.checked_sub(FIRST_ID)? as usize)
}

/// The number of the intrinsic with this whole name, and whether it is an `Op::Intrinsic`.
pub fn find(name: &[u8]) -> Option<(u32, bool)> {
    let name = name.strip_prefix(if name.starts_with(b"llvm.r600.") { &b"llvm."[..] } else { b"llvm.amdgcn." })?;
    // These take the width of an address to mean LDS.
    let is_elsewhere = || name.split(|&byte| byte == b'.').any(|word| matches!(word, b"p2" | b"p5" | b"p6"));
    if (name.starts_with(b"ds.") || name.starts_with(b"atomic.")) && is_elsewhere() {
        return Some((id::LOWR_OTHER_SPACE, false));
    }
    let search = |name: &[u8]| ENTRIES.binary_search_by(|entry| entry.name().as_bytes().cmp(name)).ok();
    // LLVM takes any suffix for a type, and this one is in use.
    let index = search(name).or_else(|| search(name.strip_suffix(b".ptr")?))?;
    Some((FIRST_ID + index as u32, ENTRIES[index].is_pure()))
}

#[inline]
pub fn effect(number: u32) -> Option<Effect> {
    if let How::Effect(effect) = entry(number)?.how { Some(effect) } else { None }
}

/// Whether all lanes of a wave get the same result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Uniformity {
    Uniform,
    Divergent,
    /// They do if they have the same operands.
    FollowsOperands,
}

#[inline]
pub fn uniformity(number: u32) -> Uniformity {
    match entry(number).map_or(Traits::empty(), |entry| entry.traits) {
        traits if traits.contains(Traits::UNIFORM) => Uniformity::Uniform,
        traits if traits.contains(Traits::DIVERGENT) => Uniformity::Divergent,
        _ => Uniformity::FollowsOperands,
    }
}
