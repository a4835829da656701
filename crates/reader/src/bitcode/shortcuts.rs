//! Decodes the records that make up most of a body in registers, with no buffer and no loop over their fields.
//!
//! A shortcut is taken where an abbreviation has the shape that LLVM's writer gives it. Any other record, and any
//! that is too long for one window, is left to `Stream::next`.

use super::abbreviation::{Abbreviation, Scalar, Tail};
use super::bits::Window;
use super::body::BodyReader;
use super::instructions::{BINARY, BRANCH, CAST, COMPARE, GEP, LOAD, STORE, block};
use super::stream::{FIRST_ABBREVIATION, Fields, Stream, UNABBREVIATED};
use crate::Result;
use crate::llvm::Operand;

/// In a pattern, a field of any fixed width. Other numbers are the widths of chunks.
const FIXED: u32 = 0;

const LOAD_PATTERN: [u32; 4] = [6, FIXED, 4, FIXED];
const STORE_PATTERN: [u32; 4] = [6, 6, 4, FIXED];
const PAIR_PATTERN: [u32; 4] = [6, 6, FIXED, FIXED];
const CAST_PATTERN: [u32; 4] = [6, FIXED, FIXED, FIXED];

#[derive(Clone, Copy)]
enum Shape {
    Other,
    Load,
    Store,
    Binary,
    Compare,
    Cast,
    Jump,
    Branch,
    ElementAddress,
}

impl Shape {
    fn of(code: u32, pattern: &[u32], tail: Tail) -> Self {
        match (code, tail) {
            (LOAD, Tail::None) if pattern == LOAD_PATTERN => Self::Load,
            (STORE, Tail::None) if pattern == STORE_PATTERN => Self::Store,
            // Absent flags are read as a field of no bits.
            (BINARY, Tail::None) if pattern == PAIR_PATTERN || pattern == &PAIR_PATTERN[..3] => Self::Binary,
            (COMPARE, Tail::None) if pattern == PAIR_PATTERN || pattern == &PAIR_PATTERN[..3] => Self::Compare,
            (CAST, Tail::None) if pattern == CAST_PATTERN || pattern == &CAST_PATTERN[..3] => Self::Cast,
            (BRANCH, Tail::None) if pattern == [6] => Self::Jump,
            (BRANCH, Tail::None) if pattern == [6; 3] => Self::Branch,
            (GEP, Tail::Array(Scalar::Variable(6))) if pattern == [FIXED; 2] => Self::ElementAddress,
            _ => Self::Other,
        }
    }
}

#[derive(Clone, Copy)]
struct Shortcut {
    shape: Shape,
    /// Those of the fixed fields.
    widths: [u8; 4],
    masks: [u32; 4],
}

/// Indexed by the id of an abbreviation.
#[derive(Default)]
pub struct Shortcuts(Vec<Shortcut>);

impl Shortcuts {
    pub fn new(abbreviations: &[Abbreviation]) -> Self {
        let built_in = [Shortcut::NONE; FIRST_ABBREVIATION as usize];
        Self(built_in.into_iter().chain(abbreviations.iter().map(Shortcut::new)).collect())
    }
}

impl Shortcut {
    const NONE: Self = Self { shape: Shape::Other, widths: [0; 4], masks: [0; 4] };

    fn new(abbreviation: &Abbreviation) -> Self {
        let (mut widths, mut pattern) = ([0; 4], Vec::new());
        for (index, &field) in abbreviation.fields.iter().enumerate() {
            match (field, widths.get_mut(index)) {
                (Scalar::Variable(width), _) => pattern.push(width),
                (Scalar::Fixed(width), Some(slot)) => {
                    *slot = width as u8;
                    pattern.push(FIXED);
                }
                _ => return Self::NONE,
            }
        }
        let Scalar::Literal(code) = abbreviation.code else { return Self::NONE };
        let masks = widths.map(|width| !u32::MAX.unbounded_shl(width.into()));
        Self { shape: Shape::of(code as u32, &pattern, abbreviation.tail), widths, masks }
    }

    #[inline(always)]
    fn fields<const N: usize>(&self, window: &mut Window, pattern: [u32; N]) -> [u64; N] {
        let mut fields = [0; N];
        for index in 0..N {
            fields[index] = match pattern[index] {
                FIXED => window.masked(self.widths[index], self.masks[index]),
                width => window.variable(width),
            };
        }
        fields
    }
}

impl BodyReader<'_, '_> {
    /// Reads instructions up to the first entry that has no shortcut.
    #[inline(always)]
    pub fn take_shortcuts(&mut self, stream: &mut Stream) -> Result<()> {
        let shortcuts = &self.index.shortcuts.0[..];
        while stream.bits.position < stream.end {
            let mut bits = stream.bits;
            let mut window = bits.window();
            let Some(shortcut) = shortcuts.get(window.fixed(stream.id_width) as usize) else { break };
            // Looks up the operands and moves past the record, or else leaves the record to the general path.
            macro_rules! accept {
                ($($distance:ident),*) => {
                    $(let Some(&$distance): Option<&Operand> = self.tables.values.get(self.absolute($distance)) else { break };)*
                    if window.is_spent() {
                        break;
                    }
                    bits.advance(window);
                    stream.bits.position = bits.position;
                    self.begin_instruction()?;
                };
            }
            let result = match shortcut.shape {
                Shape::Load => {
                    let [address, rest @ ..] = shortcut.fields(&mut window, LOAD_PATTERN);
                    accept!(address);
                    self.load(address, Fields(&rest), false)?
                }
                Shape::Store => {
                    let [address, value, rest @ ..] = shortcut.fields(&mut window, STORE_PATTERN);
                    accept!(address, value);
                    self.store([address, value], Fields(&rest), false)?;
                    continue;
                }
                Shape::Binary => {
                    let [left, right, rest @ ..] = shortcut.fields(&mut window, PAIR_PATTERN);
                    accept!(left, right);
                    self.binary([left, right], Fields(&rest))?
                }
                Shape::Compare => {
                    let [left, right, rest @ ..] = shortcut.fields(&mut window, PAIR_PATTERN);
                    accept!(left, right);
                    self.compare([left, right], Fields(&rest))?
                }
                Shape::Cast => {
                    let [value, rest @ ..] = shortcut.fields(&mut window, CAST_PATTERN);
                    accept!(value);
                    self.cast(value, Fields(&rest))?
                }
                Shape::Jump => {
                    let target = window.variable(6);
                    accept!();
                    self.builder.jump(block(target));
                    continue;
                }
                Shape::Branch => {
                    let [yes, no, condition] = shortcut.fields(&mut window, [6; 3]);
                    accept!(condition);
                    self.builder.branch(condition, block(yes), block(no))?;
                    continue;
                }
                Shape::ElementAddress => {
                    let [flags, ty, count] = shortcut.fields(&mut window, [FIXED, FIXED, 6]);
                    if window.is_spent() {
                        break;
                    }
                    // The operands take a window of their own.
                    bits.advance(window);
                    window = bits.window();
                    let [base, first] = shortcut.fields(&mut window, [6, 6]);
                    match count {
                        2 => {
                            accept!(base, first);
                            self.element_address([flags, ty], &[base, first])?
                        }
                        3 => {
                            let second = window.variable(6);
                            accept!(base, first, second);
                            self.element_address([flags, ty], &[base, first, second])?
                        }
                        _ => break,
                    }
                }
                Shape::Other => break,
            };
            self.define(result)?;
        }
        Ok(())
    }
}

/// Steps over records that attach one node to an instruction, such as `!tbaa`, unless `wanted` has the bit of its kind.
#[inline]
pub fn skip_attachments(stream: &mut Stream, wanted: u64) {
    const ATTACHMENT_OF_THREE_FIELDS: u64 = 11 | 3 << 6;
    let (mut bits, head_width) = (stream.bits, stream.id_width + 12);
    while bits.position < stream.end {
        let mut window = bits.window();
        if window.fixed(head_width) != UNABBREVIATED | ATTACHMENT_OF_THREE_FIELDS << stream.id_width {
            break;
        }
        let [_, kind, _] = Shortcut::NONE.fields(&mut window, [6; 3]);
        if window.is_spent() || wanted >> (kind % 64) & 1 != 0 {
            break;
        }
        bits.advance(window);
    }
    stream.bits.position = bits.position;
}
