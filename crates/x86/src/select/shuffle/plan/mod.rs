//! Finds the instructions that give a mask. It knows nothing of the IR or of registers.
//!
//! One instruction is taken where there is one. Otherwise each strategy that fits cuts the mask into simpler ones, and
//! the cheapest wins. A *section* is 128 bits of a vector, which most instructions never leave.

mod across;
mod gather;
mod mask;
mod narrow;
mod single;
#[cfg(test)]
mod tests;
mod within;

use lowr_ir::Value;
use smallvec::SmallVec;

use crate::features::Features;
use crate::isa::{self, Access, Bank, Field, Opcode, Size};
pub use mask::{Lane, Mask, Node, Nodes};

pub const SECTION: usize = 16;

/// The cost of an instruction.
const STEP: u32 = 4;
/// What a constant adds, which a loop keeps in a register.
const CONSTANT: u32 = 2;
/// After this much `Planner::work`, a search takes the best that it has found: the search for the whole mask, one
/// within that, and any other.
const PATIENCE: [usize; 3] = [2000, 600, 200];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Zero,
    /// Indexes `Planner::constants`.
    Constant(u16),
    /// A vector or a float in a register.
    Vector(Value),
    /// An integer in a general register.
    General(Value),
    /// Part of what a load reads.
    Memory {
        load: Value,
        offset: u8,
        align_log2: u8,
    },
    Step(Step),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Step {
    pub opcode: Opcode,
    pub size: Size,
    pub imm: u8,
    args: [Node; 3],
}

impl Step {
    /// The operands that it reads, and their values.
    #[inline]
    pub fn reads(&self) -> impl Iterator<Item = (isa::Operand, Node)> + use<> {
        let is_read = |operand: &isa::Operand| operand.access != Access::Write && operand.field != Field::Immediate;
        self.opcode.row().operands().iter().copied().filter(is_read).zip(self.args)
    }

    /// From memory, `insertps` takes the first lane, whichever its immediate names.
    #[inline]
    pub fn takes_memory(&self) -> bool {
        self.opcode != Opcode::INSERTPS_RMI || self.imm >> 6 == 0
    }
}

/// A bit for each byte.
#[derive(Clone, Copy, Debug, Default)]
pub struct Known {
    pub zeros: u64,
    /// Those that repeat the sign of the byte before.
    pub signs: u64,
}

#[derive(Clone, Copy, Debug)]
pub struct Entry {
    pub kind: Kind,
    pub bytes: u8,
    pub known: Known,
}

/// A mask in its simplest form, and what the patterns ask about it.
struct Problem {
    mask: Mask,
    bytes: usize,
    sources: Nodes,
    has_zeros: bool,
    /// Whether a lane leaves its place, and whether one leaves its section.
    moves: bool,
    crosses: bool,
    repeated: Option<Mask>,
}

impl Problem {
    /// What each section does, if all do the same.
    #[inline]
    fn section(&self) -> Option<&Mask> {
        if self.bytes == SECTION { Some(&self.mask) } else { self.repeated.as_ref() }
    }

    /// The source, if there is only one.
    #[inline]
    fn only_source(&self) -> Option<Node> {
        (self.sources.len() == 1).then(|| self.sources[0])
    }

    /// The source of a mask that has nothing else, not even zeros.
    #[inline]
    fn permuted(&self) -> Option<Node> {
        self.only_source().filter(|_| !self.has_zeros)
    }

    /// The two sources, or the one and zero.
    #[inline]
    fn pair(&self) -> Option<[Node; 2]> {
        match (&self.sources[..], self.has_zeros) {
            (&[source], true) => Some([source, Node::ZERO]),
            (&[first, second], false) => Some([first, second]),
            _ => None,
        }
    }
}

type Strategy = fn(&mut Planner, &Problem) -> Option<Node>;

/// Steps come after their operands. Those of the attempts that lost may lie among them.
pub struct Planner {
    features: Features,
    /// Whether the instructions for floats are preferred.
    is_float: bool,
    pub entries: SmallVec<[Entry; 24]>,
    constants: SmallVec<[[u8; 64]; 4]>,
    cost: u32,
    /// The cost of the best plan so far. No step is made that reaches it.
    limit: u32,
    /// About how many lanes have been looked at.
    work: usize,
    depth: usize,
    /// Whether each search takes the first strategy that fits.
    pub is_hasty: bool,
}

/// A bit for each byte from `start` on.
#[inline]
fn bytes_from(start: usize) -> u64 {
    u64::MAX.checked_shl(start as u32).unwrap_or(0)
}

impl std::ops::Index<Node> for Planner {
    type Output = Entry;

    #[inline]
    fn index(&self, node: Node) -> &Entry {
        &self.entries[node.index()]
    }
}

impl Planner {
    #[inline]
    pub fn new(features: Features, is_float: bool) -> Self {
        let (entries, constants) = (SmallVec::new(), SmallVec::new());
        let mut planner = Self {
            features,
            is_float,
            entries,
            constants,
            cost: 0,
            limit: u32::MAX,
            work: 0,
            depth: 0,
            is_hasty: false,
        };
        planner.push(Kind::Zero, 64, Known { zeros: u64::MAX, signs: u64::MAX });
        planner
    }

    /// An input. Whatever moves it to a vector register clears the rest of that.
    pub fn input(&mut self, kind: Kind, bytes: usize, mut known: Known) -> Node {
        if let Some(index) =
            self.entries.iter().position(|entry| entry.kind == kind && usize::from(entry.bytes) == bytes)
        {
            return Node(index as u16);
        }
        known.zeros |= match kind {
            Kind::General(_) => bytes_from(bytes.max(4)),
            Kind::Memory { .. } => bytes_from(bytes),
            _ => 0,
        };
        self.push(kind, bytes, known)
    }

    pub fn constant(&mut self, bytes: [u8; 64]) -> Node {
        if bytes == [0; 64] {
            return Node::ZERO;
        }
        self.constants.push(bytes);
        self.push(Kind::Constant(self.constants.len() as u16 - 1), 64, Known::default())
    }

    pub fn constant_bytes(&self, index: u16) -> &[u8; 64] {
        &self.constants[usize::from(index)]
    }

    /// The node that holds the lanes of `mask`, and what it costs, if that is less than `limit`.
    pub fn plan(&mut self, mask: &Mask, limit: u32) -> Option<(Node, u32)> {
        (self.cost, self.limit) = (0, limit);
        let node = self.lower(mask)?;
        let is_in_register = matches!(self[node].kind, Kind::Vector(_) | Kind::Step(_));
        Some((node, self.cost + if is_in_register { 0 } else { STEP })).filter(|&(_, cost)| cost < limit)
    }

    /// Whether `step` can read `node` from memory as its `operand`.
    #[inline]
    pub fn folds(&self, step: &Step, operand: isa::Operand, node: Node) -> bool {
        let may_fold = operand.access == Access::Read && operand.may_be_memory() && step.takes_memory();
        match self[node].kind {
            Kind::Memory { align_log2, .. } if may_fold => {
                operand.bytes(step.size) <= self[node].bytes
                    && u32::from(align_log2) >= step.opcode.row().alignment(step.size, self.has(Features::AVX)).ilog2()
            }
            Kind::Constant(_) => may_fold,
            _ => false,
        }
    }

    #[inline]
    fn push(&mut self, kind: Kind, bytes: usize, known: Known) -> Node {
        self.entries.push(Entry { kind, bytes: bytes as u8, known });
        Node(self.entries.len() as u16 - 1)
    }

    #[inline]
    fn has(&self, features: Features) -> bool {
        self.features.contains(features)
    }

    #[inline]
    fn is_memory(&self, node: Node) -> bool {
        matches!(self[node].kind, Kind::Memory { .. })
    }

    #[inline]
    fn is_constant(&self, node: Node) -> bool {
        matches!(self[node].kind, Kind::Constant(_))
    }

    /// Some bytes of `node`, if that is memory which has them.
    fn part(&mut self, node: Node, start: usize, bytes: usize) -> Option<Node> {
        let Kind::Memory { load, offset, align_log2 } = self[node].kind else { return None };
        let align_log2 = align_log2.min(start.trailing_zeros() as u8);
        let (kind, known) = (
            Kind::Memory { load, offset: offset + start as u8, align_log2 },
            Known { zeros: bytes_from(bytes), signs: 0 },
        );
        (start + bytes <= self[node].bytes.into()).then(|| self.push(kind, bytes, known))
    }

    /// Adds a step, if the processor has it and it is within the limit.
    fn step<const N: usize>(&mut self, opcode: Opcode, bytes: usize, operands: [Node; N], imm: usize) -> Option<Node> {
        let args = std::array::from_fn(|index| operands.get(index).copied().unwrap_or(Node::ANY));
        self.add(Step { opcode, size: Size::from_bits(8 * bytes as u32), imm: imm as u8, args })
    }

    fn add(&mut self, step: Step) -> Option<Node> {
        if !step.opcode.is_available(step.size, self.features) {
            return None;
        }
        let (mut cost, mut last) = (self.cost + STEP, Node::ANY);
        for (operand, node) in step.reads() {
            cost += match self[node].kind {
                _ if node == last => 0,
                Kind::Zero => CONSTANT,
                Kind::Constant(_) => CONSTANT + u32::from(!self.folds(&step, operand, node)),
                Kind::General(_) if operand.bank != Bank::General => STEP,
                Kind::Memory { .. } if !self.folds(&step, operand, node) => STEP,
                _ => 0,
            };
            last = node;
        }
        if cost >= self.limit {
            return None;
        }
        self.cost = cost;
        // Vectors of more than one section only exist where each instruction clears what lies above its result.
        let bytes = usize::from(step.opcode.row().operands()[0].bytes(step.size));
        Some(self.push(Kind::Step(step), bytes, Known { zeros: bytes_from(bytes), signs: 0 }))
    }

    /// As `step`, with the instruction for integers or the one for floats.
    fn either<const N: usize>(
        &mut self,
        [int, float]: [Opcode; 2],
        bytes: usize,
        operands: [Node; N],
        imm: usize,
    ) -> Option<Node> {
        let [preferred, other] = if self.is_float { [float, int] } else { [int, float] };
        self.step(preferred, bytes, operands, imm).or_else(|| self.step(other, bytes, operands, imm))
    }

    /// The constant that has ones in the bytes with a bit in `set`.
    fn byte_mask(&mut self, set: u64) -> Node {
        let mut bytes = [0; 64];
        for (word, bits) in bytes.chunks_exact_mut(8).zip(set.to_le_bytes()) {
            // Byte `n` keeps bit `n`, which the sum carries to its top.
            let apart = (u64::from(bits) * 0x0101_0101_0101_0101) & 0x8040_2010_0804_0201;
            word.copy_from_slice(
                &((((apart + 0x7f7f_7f7f_7f7f_7f7f) >> 7) & 0x0101_0101_0101_0101) * 0xff).to_le_bytes(),
            );
        }
        self.constant(bytes)
    }

    /// Gives the mask the widest lanes, and the least size that holds both it and what it reads.
    fn problem(&mut self, mask: &Mask) -> Problem {
        self.work += mask.len() + SECTION;
        let (reach, moved, has_zeros) = mask.survey();
        let (bytes, moved) = (((reach + 1).next_power_of_two() * mask.width).max(SECTION), moved * mask.width);
        let (mask, crosses) = (mask.narrowed(8), moved >= SECTION);
        let mut problem =
            Problem { sources: Nodes::new(), mask, bytes, has_zeros, moves: moved != 0, crosses, repeated: None };
        let mask = &mut problem.mask;
        mask.resize(mask.per(bytes));
        problem.sources = mask.sources();
        // A scalar can only be inserted or broadcast at its own width.
        let scalars = problem
            .sources
            .iter()
            .map(|&source| &self[source])
            .filter(|entry| matches!(entry.kind, Kind::General(_) | Kind::Memory { .. }));
        let widest = scalars.filter(|_| bytes == SECTION).fold(8, |widest, entry| widest.min(entry.bytes.into()));
        while mask.width < widest && mask.widen() {}
        if bytes > SECTION && !crosses {
            problem.repeated = mask.repeated(SECTION);
        }
        problem
    }

    fn lower(&mut self, mask: &Mask) -> Option<Node> {
        let problem = &self.problem(mask);
        self.direct_problem(problem).or_else(|| {
            // Hardly any strategy takes fewer than two steps, and none joins more than one source a step.
            (self.cost + (problem.sources.len().max(3) as u32 - 1) * STEP < self.limit).then_some(())?;
            let strategies = match problem.sources.len() {
                3.. => gather::strategies(self, problem),
                _ if problem.crosses => across::STRATEGIES,
                1 if !problem.has_zeros && problem.bytes == SECTION => narrow::strategies(problem),
                _ => within::strategies(problem),
            };
            self.cheapest(problem, strategies)
        })
    }

    /// Takes at most one step.
    fn direct(&mut self, mask: &Mask) -> Option<Node> {
        let problem = &self.problem(mask);
        self.direct_problem(problem)
    }

    fn direct_problem(&mut self, problem: &Problem) -> Option<Node> {
        self.without_step(problem).or_else(|| {
            (problem.sources.len() <= 2 && self.cost + STEP < self.limit).then_some(())?;
            self.single(problem)
        })
    }

    fn cheapest(&mut self, problem: &Problem, strategies: &[Strategy]) -> Option<Node> {
        let (start, limit, mut best) = (self.cost, self.limit, None);
        let last_work = if self.is_hasty { 0 } else { self.work + PATIENCE[self.depth.min(2)] };
        self.depth += 1;
        for strategy in strategies {
            let (entries, constants) = (self.entries.len(), self.constants.len());
            self.cost = start;
            if let Some(node) = strategy(self, problem) {
                (best, self.limit) = (Some(node), self.cost);
            } else {
                self.entries.truncate(entries);
                self.constants.truncate(constants);
            }
            if best.is_some() && (self.work >= last_work || self.limit <= start + 2 * STEP + CONSTANT) {
                break;
            }
        }
        self.depth -= 1;
        (self.cost, self.limit) = (if best.is_some() { self.limit } else { start }, limit);
        best
    }

    /// Constants, an input as it is, and a shorter load.
    fn without_step(&mut self, problem: &Problem) -> Option<Node> {
        let mask = &problem.mask;
        if problem.sources.iter().all(|&source| self.is_constant(source)) {
            return Some(self.fold_constants(mask));
        }
        let source = problem.only_source()?;
        let (first, lane) = mask.taken().next()?;
        let start = lane.index().checked_sub(first)?;
        mask.taken().all(|(position, lane)| lane.index() == start + position).then_some(())?;
        let zeros = mask.bytes_where(|lane| lane == Lane::ZERO);
        if start == 0 && zeros & !self[source].known.zeros == 0 {
            return Some(source);
        }
        let bytes = (mask.taken().next_back()?.0 + 1).next_power_of_two() * mask.width;
        (bytes >= 4 && zeros & !bytes_from(bytes) == 0).then_some(())?;
        self.part(source, start * mask.width, bytes)
    }

    /// The lanes that come from constants, and zeros in the others.
    fn fold_constants(&mut self, mask: &Mask) -> Node {
        let (mut bytes, width) = ([0; 64], mask.width);
        for (position, lane) in mask.taken() {
            if let Kind::Constant(index) = self[lane.node()].kind {
                let constant = &self.constant_bytes(index)[lane.index() * width..][..width];
                bytes[position * width..][..width].copy_from_slice(constant);
            }
        }
        self.constant(bytes)
    }
}
