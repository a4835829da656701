//! What each run of glued nodes, a *unit*, must wait for, and what it does to the number of live registers.

use std::ops::{AddAssign, SubAssign};

use lowr_codegen::analysis::refill;
use lowr_ir::Span;

use crate::features::{Chip, Features, Generation};
use crate::isa::{Unit as Pipe, row};
use crate::mir::{Bank, Body, Cell, Life, Lives, Memory, NodeFlags, Point, Spaces};

const NONE: u32 = u32::MAX;
const MATRIX_LATENCY: u32 = 8;
const LOAD_LATENCY: u32 = 16;

/// Counts of registers.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Load {
    pub vectors: i32,
    pub scalars: i32,
}

impl Load {
    #[inline]
    pub fn of(code: &Body, cell: Cell) -> Self {
        let info = &code[cell];
        let counts = |bank| i32::from(info.bank == bank && !matches!(info.life, Life::Param(_)));
        Self { vectors: counts(Bank::Vector), scalars: counts(Bank::Scalar) }
    }
}

impl AddAssign for Load {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        (self.vectors, self.scalars) = (self.vectors + other.vectors, self.scalars + other.scalars);
    }
}

impl SubAssign for Load {
    #[inline]
    fn sub_assign(&mut self, other: Self) {
        (self.vectors, self.scalars) = (self.vectors - other.vectors, self.scalars - other.scalars);
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Compute,
    ScalarLoad,
    LdsLoad,
    VectorLoad,
    /// It has an effect.
    Kept,
}

#[derive(Clone, Copy)]
pub struct Unit {
    pub nodes: Span,
    pub kind: Kind,
    /// A span of `Graph::before`, and one of `Graph::after`.
    pub before: Span,
    pub after: Span,
    /// A span of `Graph::reads`.
    pub reads: Span,
    /// The registers that it fills, and those among them that nothing reads.
    pub fills: Load,
    pub wastes: Load,
    /// After how many other units its results are best used.
    pub latency: u32,
}

/// A cell whose last use lies in the region.
#[derive(Clone, Copy)]
pub struct Ending {
    pub load: Load,
    pub readers: u32,
    /// The exclusive or of their numbers, which tells the last.
    pub mixture: u32,
}

#[derive(Clone, Copy)]
struct Seen {
    writer: u32,
    reader: u32,
    ending: u32,
}

/// The last write to some memory, and the reads since.
struct Chain {
    memory: Memory,
    write: u32,
    reads: Vec<u32>,
}

#[derive(Default)]
pub struct Graph {
    pub units: Vec<Unit>,
    pub before: Vec<u32>,
    pub after: Vec<u32>,
    /// Indices of `endings`, which are those of the last region.
    pub reads: Vec<u32>,
    pub endings: Vec<Ending>,
    /// Of most vector instructions, of transcendental ones, and of those that give a mask.
    latencies: [u32; 3],
    seen: Vec<Seen>,
    chains: Vec<Chain>,
    /// For each unit, the last that has listed it in `before`.
    listed_by: Vec<u32>,
}

impl Graph {
    pub fn reset(&mut self, code: &Body, chip: &Chip) {
        self.latencies = match chip.generation {
            Generation::Gfx10 | Generation::Gfx11 | Generation::Gfx12 => [2, 7, 2],
            _ if chip.has(Features::GFX940) => [1, 2, 3],
            _ => [1; 3],
        };
        self.units.clear();
        self.before.clear();
        self.after.clear();
        self.listed_by.clear();
        refill(&mut self.seen, code.cells.len(), Seen { writer: NONE, reader: NONE, ending: NONE });
    }

    /// Gives the span of the new units.
    pub fn add_region(&mut self, code: &Body, lives: &Lives, nodes: Span) -> Span {
        let (first, first_edge, mut position) = (self.units.len(), self.before.len(), nodes.start as usize);
        self.chains.clear();
        self.reads.clear();
        self.endings.clear();
        while position < nodes.end as usize {
            let unit = code.unit(&code.order, position, nodes.end as usize);
            position = unit.end;
            self.add_unit(code, lives, Span::new(unit.start, unit.end), first as u32, nodes.end);
        }
        self.before[first_edge..].iter().for_each(|&unit| self.units[unit as usize].after.end += 1);
        let mut next = first_edge as u32;
        for unit in &mut self.units[first..] {
            (unit.after, next) = (Span { start: next, end: next }, next + unit.after.end);
        }
        self.after.resize(self.before.len(), 0);
        for number in first..self.units.len() {
            for &earlier in &self.before[self.units[number].before.range()] {
                let after = &mut self.units[earlier as usize].after;
                self.after[after.end as usize] = number as u32;
                after.end += 1;
            }
        }
        Span::new(first, self.units.len())
    }

    fn follow(&mut self, earlier: u32) {
        let number = self.units.len() as u32;
        if earlier < number && std::mem::replace(&mut self.listed_by[earlier as usize], number) != number {
            self.before.push(earlier);
        }
    }

    fn add_unit(&mut self, code: &Body, lives: &Lives, nodes: Span, first: u32, end: u32) {
        let (number, first_edge, first_read) = (self.units.len() as u32, self.before.len(), self.reads.len());
        let (mut kind, mut fills, mut wastes) = (Kind::Compute, Load::default(), Load::default());
        let mut latency = 1;
        for &id in &code.order[nodes.range()] {
            for cell in code.cells_of(id, true) {
                let seen = self.seen[cell.index()];
                if seen.writer == number || seen.reader == number {
                    continue;
                }
                if seen.writer >= first {
                    self.follow(seen.writer);
                }
                if Point::position(lives.of(cell).1) < end {
                    if seen.ending == NONE {
                        self.seen[cell.index()].ending = self.endings.len() as u32;
                        self.endings.push(Ending { load: Load::of(code, cell), readers: 0, mixture: 0 });
                    }
                    let index = self.seen[cell.index()].ending;
                    let ending = &mut self.endings[index as usize];
                    (ending.readers, ending.mixture) = (ending.readers + 1, ending.mixture ^ number);
                    self.reads.push(index);
                }
                self.seen[cell.index()].reader = number;
            }
            for cell in code.cells_of(id, false) {
                self.seen[cell.index()].writer = number;
                fills += Load::of(code, cell);
                if Point::position(lives.of(cell).1) < nodes.end {
                    wastes += Load::of(code, cell);
                }
            }
            let node = &code[id];
            latency =
                match (!node.is_pseudo()).then(|| row(node.opcode)) {
                    Some(row) if row.unit == Pipe::Transcendental => self.latencies[1],
                    Some(row) if row.unit == Pipe::Valu && fills.scalars > 0 => self.latencies[2],
                    Some(row) if row.unit == Pipe::Valu => self.latencies[0],
                    Some(row) if row.unit == Pipe::Matrix => MATRIX_LATENCY,
                    Some(row)
                        if row.unit.is_vmem()
                            || matches!(row.unit, Pipe::Smem | Pipe::Lds) && fills != Load::default() =>
                    {
                        if fills == Load::default() { 1 } else { LOAD_LATENCY }
                    }
                    _ => latency,
                };
            if node.memory.spaces != Spaces::empty() {
                self.order_access(node.memory);
            }
            kind = match (!node.is_pseudo()).then(|| row(node.opcode).unit) {
                _ if node.has(NodeFlags::KEPT) || kind == Kind::Kept => Kind::Kept,
                Some(Pipe::Smem) => Kind::ScalarLoad,
                // A load into part of a register stays with its users, so that the load of the rest can pass it.
                Some(Pipe::Lds) if row(node.opcode).tied().is_some() => kind,
                Some(Pipe::Lds) => Kind::LdsLoad,
                Some(pipe) if pipe.is_vmem() => Kind::VectorLoad,
                _ => kind,
            };
        }
        let (before, reads) = (Span::new(first_edge, self.before.len()), Span::new(first_read, self.reads.len()));
        self.units.push(Unit { nodes, kind, before, after: Span::default(), reads, fills, wastes, latency });
        self.listed_by.push(NONE);
    }

    fn order_access(&mut self, memory: Memory) {
        let (number, mut chains) = (self.units.len() as u32, std::mem::take(&mut self.chains));
        for chain in chains.iter().filter(|chain| chain.memory.may_overlap(memory)) {
            self.follow(chain.write);
            if memory.writes {
                chain.reads.iter().for_each(|&read| self.follow(read));
            }
        }
        // A write to all that a chain covers stands for it from here on.
        let is_covered = |other: Memory| {
            memory.spaces.contains(other.spaces) && (memory.object == 0 || memory.object == other.object)
        };
        chains.retain(|chain| !memory.writes || !is_covered(chain.memory));
        match chains
            .iter_mut()
            .find(|chain| (chain.memory.spaces, chain.memory.object) == (memory.spaces, memory.object))
        {
            Some(chain) => chain.reads.push(number),
            None if memory.writes => chains.push(Chain { memory, write: number, reads: Vec::new() }),
            None => chains.push(Chain { memory, write: NONE, reads: vec![number] }),
        }
        self.chains = chains;
    }
}
