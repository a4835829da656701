//! Decodes the records that make up most of a body in registers, with no buffer and no loop over their fields.
//!
//! A shortcut is taken where an abbreviation has the shape that LLVM's writer gives it. Any other record, and any
//! that is too long for one window, is left to `Stream::next`.

use super::abbreviation::{Abbreviation, Scalar, Tail};
use super::bits::Window;
use super::body::BodyReader;
use super::instructions::{BINARY, BRANCH, CAST, COMPARE, GEP, LOAD, STORE};
use super::stream::{FIRST_ABBREVIATION, Fields, Stream, UNABBREVIATED};
use crate::Result;

/// In a pattern, a field of any fixed width. Other numbers are the widths of chunks.
const FIXED: u32 = 0;

#[derive(Clone, Copy)]
struct Shortcut {
    shape: Shape,
    /// Those of the fixed fields.
    widths: [u8; 4],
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
    const NONE: Self = Self { shape: Shape::Other, widths: [0; 4] };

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
        Self { shape: Shape::of(code as u32, &pattern, abbreviation.tail), widths }
    }

    #[inline(always)]
    fn fields<const N: usize>(&self, window: &mut Window, pattern: [u32; N]) -> [u64; N] {
        let mut fields = [0; N];
        for index in 0..N {
            fields[index] = match pattern[index] {
                FIXED => window.fixed(self.widths[index].into()),
                width => window.variable(width),
            };
        }
        fields
    }
}

macro_rules! shapes {
    ($($name:ident $code:ident [$($field:tt),*];)*) => {
        #[derive(Clone, Copy)]
        enum Shape { Other, ElementAddress, $($name),* }

        impl Shape {
            fn of(code: u32, pattern: &[u32], tail: Tail) -> Self {
                match (code, pattern, tail) {
                    $(($code, [$($field),*], Tail::None) => Self::$name,)*
                    (GEP, [FIXED, FIXED], Tail::Array(Scalar::Variable(6))) => Self::ElementAddress,
                    _ => Self::Other,
                }
            }
        }

        impl BodyReader<'_, '_> {
            /// Reads instructions up to the first entry that has no shortcut.
            #[inline(always)]
            pub fn take_shortcuts(&mut self, stream: &mut Stream) -> Result<()> {
                let shortcuts = &self.index.shortcuts.0[..];
                while stream.bits.position < stream.end {
                    let mut window = stream.bits.window();
                    let Some(shortcut) = shortcuts.get(window.fixed(stream.id_width) as usize) else { break };
                    match shortcut.shape {
                        $(Shape::$name => {
                            let fields = shortcut.fields(&mut window, [$($field),*]);
                            if window.is_spent() {
                                break;
                            }
                            stream.bits.advance(window);
                            self.instruction($code, Fields(&fields))?;
                        })*
                        Shape::ElementAddress if self.short_address(shortcut, window, stream)? => {}
                        _ => break,
                    }
                }
                Ok(())
            }
        }
    };
}

shapes! {
    Load LOAD [6, FIXED, 4, FIXED];
    Store STORE [6, 6, 4, FIXED];
    Binary BINARY [6, 6, FIXED];
    FlaggedBinary BINARY [6, 6, FIXED, FIXED];
    Cast CAST [6, FIXED, FIXED];
    FlaggedCast CAST [6, FIXED, FIXED, FIXED];
    Compare COMPARE [6, 6, FIXED];
    Jump BRANCH [6];
    Branch BRANCH [6, 6, 6];
}

impl BodyReader<'_, '_> {
    /// Reads a `getelementptr` if it has one or two indices, which take a window of their own.
    #[inline(always)]
    fn short_address(&mut self, shortcut: &Shortcut, mut head: Window, stream: &mut Stream) -> Result<bool> {
        let [flags, ty, count] = shortcut.fields(&mut head, [FIXED, FIXED, 6]);
        let mut bits = stream.bits;
        bits.advance(head);
        let mut window = bits.window();
        let [base, first] = shortcut.fields(&mut window, [6, 6]);
        let second = if count == 3 { window.variable(6) } else { 0 };
        if head.is_spent() || window.is_spent() || !matches!(count, 2 | 3) {
            return Ok(false);
        }
        bits.advance(window);
        stream.bits.position = bits.position;
        match count {
            2 => self.instruction(GEP, Fields(&[flags, ty, base, first]))?,
            _ => self.instruction(GEP, Fields(&[flags, ty, base, first, second]))?,
        }
        Ok(true)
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
