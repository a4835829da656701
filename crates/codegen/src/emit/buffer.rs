//! The code of one function while the sizes of its branches and its padding are still open.

use lowr_output::{CallSite, Code, Definition, Differences, Relocation, Symbol};

lowr_ir::id!(
    /// A place in the code. Until [`Buffer::finish`], its number is what `Symbol::Offset` and the positions in a
    /// [`Code`] hold.
    CodeLabel,
    "L"
);

impl CodeLabel {
    #[inline]
    pub fn symbol(self) -> Symbol {
        Symbol::Offset(self.0)
    }
}

/// The parts of a target's encoding that depend on distances. A distance counts from the first byte of the branch or
/// field, and `kind` is the target's own name for a branch.
pub trait Forms {
    /// A branch has forms from 0 to this, which reaches everywhere. None is shorter than the one before it.
    const LONGEST: u8;

    /// Present if the linker may delete bytes of the code.
    const DIFFERENCES: Option<&'static Differences> = None;

    /// Where in a branch its relocation lies, and the type, should the linker have to set the distance.
    fn branch_relocation(_kind: u32, _form: u8) -> Option<(u32, u32)> {
        None
    }

    fn branch_size(kind: u32, form: u8) -> u32;
    fn branch_reaches(kind: u32, form: u8, distance: i64) -> bool;
    fn write_branch(kind: u32, form: u8, distance: i64, out: &mut Vec<u8>);
    fn write_nops(count: u32, out: &mut Vec<u8>);
    /// Fills in the field that `bytes` start with and returns true, if `r_type` is relative to the program counter.
    fn resolve(r_type: u32, distance: i64, bytes: &mut [u8]) -> bool;
}

/// Room for any one instruction.
pub const WINDOW: usize = 32;

/// After this many passes the branches still in doubt become long, which keeps relaxation linear.
const EXACT_PASSES: usize = 12;

#[derive(Clone, Copy)]
enum Stretch {
    Branch { kind: u32, target: CodeLabel, addend: i16, form: u8 },
    Align { log2: u8, max_skip: u32, fill: Option<u8> },
    Nops(u32),
}

/// Bytes of open length, which go before the fixed byte `at`.
#[derive(Clone, Copy)]
struct Gap {
    at: u32,
    stretch: Stretch,
}

#[derive(Clone, Copy)]
struct Place {
    at: u32,
    gaps_before: u32,
}

const UNBOUND: Place = Place { at: u32::MAX, gaps_before: u32::MAX };

/// A little-endian field that holds `plus - minus + addend`.
struct Difference {
    field: Place,
    width: usize,
    plus: CodeLabel,
    minus: CodeLabel,
    addend: i64,
}

/// A worker keeps one, and resets it before each function.
#[derive(Default)]
pub struct Buffer {
    /// How far the code starts from an aligned address.
    pub origin: u32,
    /// Present while a function with debug info is written.
    pub survey: Option<Box<crate::debug::Survey>>,
    /// The fixed bytes are `bytes[..len]`; the rest is scratch space.
    bytes: Vec<u8>,
    len: usize,
    gaps: Vec<Gap>,
    /// The total size of the gaps before each gap, and last that of them all.
    shifts: Vec<u32>,
    labels: Vec<Place>,
    relocations: Vec<(Place, Relocation)>,
    differences: Vec<Difference>,
    shrinking: Vec<Place>,
}

impl Buffer {
    /// Starts a function whose first `labels` labels exist already, so that blocks can use their own numbers.
    pub fn reset(&mut self, labels: usize) {
        (self.origin, self.len, self.survey) = (0, 0, None);
        self.advance(0);
        self.gaps.clear();
        self.labels.clear();
        self.labels.resize(labels, UNBOUND);
        self.relocations.clear();
        self.differences.clear();
        self.shrinking.clear();
    }

    #[inline]
    pub fn new_label(&mut self) -> CodeLabel {
        self.labels.push(UNBOUND);
        CodeLabel::new(self.labels.len() - 1)
    }

    #[inline]
    pub fn bind(&mut self, label: CodeLabel) {
        self.labels[label.index()] = self.place(0);
    }

    #[inline]
    fn place(&self, ahead: usize) -> Place {
        Place { at: (self.len + ahead) as u32, gaps_before: self.gaps.len() as u32 }
    }

    /// The space after the code. [`Self::advance`] keeps what was written there.
    #[inline]
    pub fn window(&mut self) -> &mut [u8; WINDOW] {
        self.bytes.get_mut(self.len..).and_then(<[u8]>::first_chunk_mut).expect("a reset makes room")
    }

    #[cold]
    fn grow(&mut self) {
        self.bytes.resize(2 * self.len + 1024, 0);
    }

    /// Making room here, and not in [`Self::window`], spares an encoder from saving its registers for a call.
    #[inline]
    pub fn advance(&mut self, count: usize) {
        self.len += count;
        if self.bytes.len() < self.len + WINDOW {
            self.grow();
        }
    }

    pub fn extend(&mut self, bytes: &[u8]) {
        for chunk in bytes.chunks(WINDOW) {
            self.window()[..chunk.len()].copy_from_slice(chunk);
            self.advance(chunk.len());
        }
    }

    /// Records a relocation whose offset counts from the present end of the code.
    #[inline]
    pub fn relocate(&mut self, relocation: Relocation) {
        self.relocations.push((self.place(relocation.offset as usize), relocation));
    }

    /// Adds a relocation of `r_type` that lets the linker delete some of the bytes that follow.
    #[inline]
    pub fn allow_shrinking(&mut self, r_type: u32, addend: i64) {
        self.shrinking.push(self.place(0));
        self.relocate(Relocation { offset: 0, r_type, symbol: Symbol::Null, addend });
    }

    pub fn nops(&mut self, bytes: u32) {
        self.gaps.push(Gap { at: self.len as u32, stretch: Stretch::Nops(bytes) });
    }

    /// Appends `plus - minus + addend` in `width` bytes, at most 8.
    pub fn difference(&mut self, width: usize, plus: CodeLabel, minus: CodeLabel, addend: i64) {
        self.differences.push(Difference { field: self.place(0), width, plus, minus, addend });
        self.extend(&[0; 8][..width]);
    }

    #[inline]
    pub fn branch(&mut self, kind: u32, target: CodeLabel, addend: i16) {
        self.gaps.push(Gap { at: self.len as u32, stretch: Stretch::Branch { kind, target, addend, form: 0 } });
    }

    /// Pads to a multiple of `1 << log2` with `fill`, or else with nops, unless that takes more than `max_skip` bytes.
    pub fn align(&mut self, log2: u8, max_skip: u32, fill: Option<u8>) {
        self.gaps.push(Gap { at: self.len as u32, stretch: Stretch::Align { log2, max_skip, fill } });
    }

    /// Where `label` lies, once the function is finished.
    #[inline]
    pub fn offset(&self, label: CodeLabel) -> u32 {
        self.locate(self.labels[label.index()])
    }

    #[inline]
    fn locate(&self, place: Place) -> u32 {
        place.at + self.shifts.get(place.gaps_before as usize).expect("every label in use is bound")
    }

    /// Settles all sizes and writes the bytes and relocations of `code`. The labels in its jump tables, block
    /// addresses, unwind rows, call sites and declarations become offsets.
    pub fn finish<F: Forms>(&mut self, code: &mut Code) {
        self.relax::<F>();
        self.write::<F>(&mut code.bytes);
        code.shrinking.extend(self.shrinking.iter().map(|&place| self.locate(place)));
        code.relocations.reserve_exact(self.relocations.len());
        for &(field, mut relocation) in &self.relocations {
            relocation.offset = self.locate(field);
            if let Symbol::Offset(label) = relocation.symbol {
                let target = self.offset(CodeLabel(label));
                let distance = (i64::from(target) - i64::from(relocation.offset)).wrapping_add(relocation.addend);
                if F::resolve(relocation.r_type, distance, &mut code.bytes[relocation.offset as usize..]) {
                    continue;
                }
                relocation.symbol = Symbol::Offset(target);
            }
            code.relocations.push(relocation);
        }
        for &Difference { field, width, plus, minus, addend } in &self.differences {
            let ends = [plus, minus].map(|label| self.offset(label));
            if let Some(differences) = F::DIFFERENCES.filter(|_| code.may_shrink(ends[0], ends[1])) {
                let parts = differences.pair(width as u8).into_iter().zip(ends).zip([addend, 0]);
                code.relocations.extend(parts.map(|((r_type, end), addend)| Relocation {
                    offset: self.locate(field),
                    r_type,
                    symbol: Symbol::Offset(end),
                    addend,
                }));
                continue;
            }
            let value = (i64::from(self.offset(plus)) - i64::from(self.offset(minus))).wrapping_add(addend);
            code.bytes[self.locate(field) as usize..][..width].copy_from_slice(&value.to_le_bytes()[..width]);
        }
        if !code.shrinking.is_empty() {
            self.relocate_branches::<F>(code);
        }
        let blocks = code.labels.iter_mut().map(|(_, position)| position).chain(&mut code.data_start);
        let rows = code.unwind.iter_mut().flatten().map(|row| &mut row.offset);
        let symbols = code.declarations.iter_mut().filter_map(|declaration| match &mut declaration.definition {
            Definition::At { position, end } => Some(std::iter::once(position).chain(end)),
            _ => None,
        });
        let sites = code.call_sites.iter_mut().flat_map(|CallSite { start, handler }| {
            std::iter::once(start).chain(handler.as_mut().map(|handler| &mut handler.pad))
        });
        for position in code.tables.iter_mut().flatten().chain(blocks).chain(rows).chain(sites).chain(symbols.flatten())
        {
            *position = self.offset(CodeLabel(*position));
        }
    }

    /// Leaves to the linker the branches whose distance it may change.
    fn relocate_branches<F: Forms>(&self, code: &mut Code) {
        for (gap, shift) in self.gaps.iter().zip(&self.shifts) {
            if let Stretch::Branch { kind, target, addend, form } = gap.stretch
                && code.may_shrink(gap.at + shift, self.offset(target))
                && let Some((skip, r_type)) = F::branch_relocation(kind, form)
            {
                let symbol = Symbol::Offset(self.offset(target));
                code.relocations.push(Relocation {
                    offset: gap.at + shift + skip,
                    r_type,
                    symbol,
                    addend: addend.into(),
                });
            }
        }
        code.relocations.sort_by_key(|relocation| relocation.offset);
    }

    fn relax<F: Forms>(&mut self) {
        for _ in 0..EXACT_PASSES {
            self.measure::<F>(false);
            if !self.lengthen::<F>() {
                return;
            }
        }
        // A branch that reaches when every gap is at its largest reaches in any layout.
        self.measure::<F>(true);
        self.lengthen::<F>();
        self.measure::<F>(false);
    }

    fn measure<F: Forms>(&mut self, largest: bool) {
        let mut shift = 0;
        self.shifts.clear();
        self.shifts.push(0);
        self.shifts.extend(self.gaps.iter().map(|gap| {
            shift += match gap.stretch {
                Stretch::Branch { kind, form, .. } => F::branch_size(kind, if largest { F::LONGEST } else { form }),
                Stretch::Nops(bytes) => bytes,
                Stretch::Align { log2, max_skip, .. } if largest => max_skip.min((1 << log2) - 1),
                Stretch::Align { log2, max_skip, .. } => {
                    let padding = (self.origin + gap.at + shift).wrapping_neg() & ((1 << log2) - 1);
                    if padding <= max_skip { padding } else { 0 }
                }
            };
            shift
        }));
    }

    #[inline]
    fn distance(&self, gap: usize, target: CodeLabel, addend: i16) -> i64 {
        i64::from(self.offset(target)) + i64::from(addend) - i64::from(self.gaps[gap].at + self.shifts[gap])
    }

    /// Lengthens the branches that do not reach, and tells whether there were any.
    fn lengthen<F: Forms>(&mut self) -> bool {
        let mut changed = false;
        for index in 0..self.gaps.len() {
            if let Stretch::Branch { kind, target, addend, form: old } = self.gaps[index].stretch
                && old < F::LONGEST
            {
                let distance = self.distance(index, target, addend);
                let form =
                    (old..F::LONGEST).find(|&form| F::branch_reaches(kind, form, distance)).unwrap_or(F::LONGEST);
                self.gaps[index].stretch = Stretch::Branch { kind, target, addend, form };
                changed |= form != old;
            }
        }
        changed
    }

    fn write<F: Forms>(&self, out: &mut Vec<u8>) {
        out.clear();
        out.reserve(self.len + self.shifts[self.gaps.len()] as usize);
        let mut copied = 0;
        for (index, gap) in self.gaps.iter().enumerate() {
            out.extend_from_slice(&self.bytes[copied..gap.at as usize]);
            copied = gap.at as usize;
            let size = self.shifts[index + 1] - self.shifts[index];
            match gap.stretch {
                Stretch::Branch { kind, target, addend, form } => {
                    F::write_branch(kind, form, self.distance(index, target, addend), out)
                }
                Stretch::Align { fill: Some(byte), .. } => out.resize(out.len() + size as usize, byte),
                Stretch::Align { fill: None, .. } | Stretch::Nops(_) => F::write_nops(size, out),
            }
        }
        out.extend_from_slice(&self.bytes[copied..self.len]);
    }
}
