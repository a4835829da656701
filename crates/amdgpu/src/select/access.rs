//! Turns accesses of whole dwords into instructions: neighbours merge, unused dwords go, and the rest is cut to size.

use lowr_ir::Span;
use smallvec::SmallVec;

use super::address::{Address, Path};
use super::memory::{LOADS, STORES};
use super::{In, Selector};
use crate::features::{Features, Generation};
use crate::isa::op;
use crate::mir::{Bank, Node, NodeFlags, NodeId, Part, Spaces, pseudo};

/// So many groups take members at a time, and none more dwords than this.
const OPEN_GROUPS: usize = 24;
const LARGEST_GROUP: usize = 512;
pub const SCALAR_LOADS: [(usize, u16); 6] = [
    (16, op::S_LOAD_B512),
    (8, op::S_LOAD_B256),
    (4, op::S_LOAD_B128),
    (3, op::S_LOAD_B96),
    (2, op::S_LOAD_B64),
    (1, op::S_LOAD_B32),
];
/// By stride and by size: loads, then stores.
const DOUBLE_ACCESSES: [[[u16; 2]; 2]; 2] = [
    [[op::DS_LOAD_2ADDR_B32, op::DS_LOAD_2ADDR_B64], [op::DS_LOAD_2ADDR_STRIDE64_B32, op::DS_LOAD_2ADDR_STRIDE64_B64]],
    [
        [op::DS_STORE_2ADDR_B32, op::DS_STORE_2ADDR_B64],
        [op::DS_STORE_2ADDR_STRIDE64_B32, op::DS_STORE_2ADDR_STRIDE64_B64],
    ],
];

#[derive(Clone, Copy)]
struct Dword {
    /// The position of the first access of its group, and that of its own.
    group: u32,
    position: u32,
    offset: i32,
    part: Part,
    is_needed: bool,
}

/// Accesses with the same address operands, which nothing between them forbids to move together.
struct Group {
    leader: u32,
    offsets: SmallVec<[i32; 16]>,
}

/// One instruction. Its dwords are one run or two of `Buffers::dwords`.
#[derive(Clone, Copy)]
struct Piece {
    position: u32,
    first: Span,
    /// How many dwords the instruction moves from the first run's offset on.
    size: usize,
    second: Option<Span>,
}

#[derive(Default)]
pub struct Buffers {
    order: Vec<NodeId>,
    groups: Vec<Group>,
    dwords: Vec<Dword>,
    pieces: Vec<Piece>,
}

fn is_access(node: &Node) -> bool {
    matches!(node.opcode, pseudo::LOAD | pseudo::STORE)
}

impl Selector<'_> {
    /// `uses` counts the readers of each cell.
    pub fn expand_accesses(&mut self, uses: &[u32]) {
        let mut buffers = std::mem::take(&mut self.buffers.accesses);
        std::mem::swap(&mut buffers.order, &mut self.code.order);
        self.code.order.clear();
        self.is_rebuilding = true;
        for block in 0..self.code.blocks.len() {
            let (nodes, start) = (self.code.blocks[block].nodes, self.code.order.len());
            self.collect_dwords(&mut buffers, nodes, uses);
            self.cut(&mut buffers);
            (self.position, self.stretch_start) = (block as u32, self.code.nodes.len() as u32);
            let mut pieces = buffers.pieces.iter().peekable();
            for position in nodes.start..nodes.end {
                let id = buffers.order[position as usize];
                if !is_access(&self.code[id]) {
                    self.code.order.push(id);
                    if self.code[id].has(NodeFlags::BARRIER) {
                        self.stretch_start = self.code.nodes.len() as u32;
                    }
                }
                while let Some(piece) = pieces.next_if(|piece| piece.position == position) {
                    self.scc = None;
                    self.emit_piece(id, piece, &buffers.dwords);
                }
            }
            self.code.blocks[block].nodes = Span::new(start, self.code.order.len());
        }
        self.buffers.accesses = buffers;
    }

    fn are_alike(&self, one: NodeId, other: NodeId) -> bool {
        let key = |id: NodeId| {
            let (node, operands) = (&self.code[id], self.code.operands_of(id));
            let address = [1, 2].map(|index| self.code.parts_of(operands[index].parts));
            (
                node.opcode,
                node.target,
                node.modifiers.cache,
                node.memory.spaces,
                node.memory.object,
                node.offset & 3,
                address,
            )
        };
        key(one) == key(other)
    }

    fn collect_dwords(&self, Buffers { order, groups, dwords, .. }: &mut Buffers, nodes: Span, uses: &[u32]) {
        groups.clear();
        dwords.clear();
        for position in nodes.start..nodes.end {
            let (id, node) = (order[position as usize], &self.code[order[position as usize]]);
            let parts = if is_access(node) { self.code.parts_of(self.code.operands_of(id)[0].parts) } else { &[] };
            let merges = self.optimize && !parts.is_empty() && !node.has(NodeFlags::PINNED);
            let offsets = (node.offset..).step_by(4).take(parts.len());
            let admits = |group: &Group| {
                merges
                    && self.are_alike(order[group.leader as usize], id)
                    && group.offsets.len() < LARGEST_GROUP
                    && (!node.memory.writes || offsets.clone().all(|offset| !group.offsets.contains(&offset)))
            };
            if node.has(NodeFlags::BARRIER) {
                groups.clear();
            } else if node.memory.spaces != Spaces::empty() {
                groups.retain(|group| {
                    let memory = self.code[order[group.leader as usize]].memory;
                    !(memory.writes || node.memory.writes) || !memory.may_overlap(node.memory) || admits(group)
                });
            }
            let mut leader = position;
            match groups.iter_mut().rev().find(|group| admits(group)) {
                Some(group) => {
                    leader = group.leader;
                    group.offsets.extend(offsets.clone());
                }
                None if merges => {
                    groups.drain(..(groups.len() + 1).saturating_sub(OPEN_GROUPS));
                    groups.push(Group { leader, offsets: offsets.clone().collect() });
                }
                None => {}
            }
            dwords.extend(offsets.zip(parts).map(|(offset, &part)| {
                let is_needed = match node.opcode {
                    _ if node.has(NodeFlags::PINNED) => true,
                    pseudo::LOAD => part.cell().is_some_and(|cell| uses[cell.index()] != 0),
                    _ => part != Part::Undef,
                };
                Dword { group: leader, position, offset, part, is_needed }
            }));
        }
        dwords.sort_unstable_by_key(|dword| (dword.group, dword.offset, dword.position));
    }

    fn cut(&self, Buffers { order, dwords, pieces, .. }: &mut Buffers) {
        pieces.clear();
        let mut start = 0;
        for group in dwords.chunk_by(|one, other| one.group == other.group) {
            let node_of = |dword: &Dword| &self.code[order[dword.position as usize]];
            let (leader, first_piece) = (node_of(&group[0]), pieces.len());
            let anchor = group.iter().map(node_of).max_by_key(|node| node.memory.align).unwrap_or(leader);
            let mut next = 0;
            while let Some(skipped) = group[next..].iter().position(|dword| dword.is_needed) {
                let rest = &group[next + skipped..];
                let align =
                    u32::from(anchor.memory.align).min(rest[0].offset.wrapping_sub(anchor.offset).trailing_zeros());
                let size = self.piece_size(leader, rest, align);
                let count = rest.iter().take_while(|dword| dword.offset < rest[0].offset + 4 * size as i32).count();
                let positions = rest[..count].iter().map(|dword| dword.position);
                let position = if leader.opcode == pseudo::STORE { positions.max() } else { positions.min() };
                next += skipped + count;
                let first = Span::new(start + next - count, start + next);
                let piece = Piece { position: position.unwrap_or(0), first, size, second: None };
                let is_aligned = align >= 2 && (size == 1 || size == 2 && align >= 3);
                match pieces[first_piece..].last_mut() {
                    Some(last)
                        if is_aligned
                            && last.size == size
                            && last.second.is_none()
                            && self.pairs(leader, dwords, last.first, first, size) =>
                    {
                        last.second = Some(first);
                        last.position = if leader.opcode == pseudo::STORE {
                            last.position.max(piece.position)
                        } else {
                            last.position.min(piece.position)
                        };
                    }
                    _ => pieces.push(piece),
                }
            }
            start += group.len();
        }
        pieces.sort_by_key(|piece| piece.position);
    }

    /// Whether one LDS instruction can have both addresses.
    fn pairs(&self, node: &Node, dwords: &[Dword], one: Span, other: Span, size: usize) -> bool {
        let offsets = [one, other].map(|run| dwords[run.start as usize].offset);
        node.target == Path::Lds as u32 && !node.has(NodeFlags::PINNED) && double_offsets(offsets, size).is_some()
    }

    /// How many dwords from the first one instruction should move, given the logarithm of its alignment.
    fn piece_size(&self, node: &Node, dwords: &[Dword], align: u32) -> usize {
        let path = Path::ALL[node.target as usize];
        let most = match path {
            Path::Scalar => 16,
            Path::Swizzled => 1,
            Path::Lds
                if align < 2 && self.chip.has(Features::LDS_MISALIGNED_BUG) && !self.chip.has(Features::CUMODE) =>
            {
                1
            }
            Path::Lds if align < 2 => 4,
            Path::Lds
                if align >= 4 && self.chip.generation > Generation::Gfx6 && self.chip.has(Features::ENABLE_DS128) =>
            {
                4
            }
            Path::Lds => 1 + usize::from(align >= 3),
            Path::Flat
                if node.memory.spaces == Spaces::all()
                    && self.chip.has(Features::LDS_MISALIGNED_BUG)
                    && !self.chip.has(Features::CUMODE) =>
            {
                1 << (align.clamp(2, 4) - 2)
            }
            _ => 4,
        };
        // `present` dwords may be read, and the last needed one ends at `needed`.
        let (mut present, mut needed) = (0, 0);
        for dword in dwords {
            let index = ((i64::from(dword.offset) - i64::from(dwords[0].offset)) / 4) as usize;
            // A scalar load may cross a small hole, which shares its page with a neighbour.
            if index > present + if path == Path::Scalar { 3 } else { 0 } {
                break;
            }
            present = index + 1;
            if index >= most {
                break;
            }
            needed = if dword.is_needed { present } else { needed };
        }
        if path != Path::Scalar {
            return if self.chip.exists(LOADS[needed - 1][path as usize]) { needed } else { 2 };
        }
        let readable = present.next_multiple_of(1 << (align.clamp(2, 4) - 2));
        let sizes = || SCALAR_LOADS.iter().filter(|load| self.chip.exists(load.1)).map(|load| load.0);
        let covering =
            sizes().filter(|&size| size >= needed).min().filter(|&size| size <= readable && size - needed <= 3);
        covering.or(sizes().find(|&size| size <= needed)).unwrap_or(1)
    }

    /// The parts of a run, and the cells that are only another load of one of them.
    fn data_of(
        &mut self,
        node: &Node,
        run: &[Dword],
        size: usize,
        repeats: &mut SmallVec<[(Part, Part); 4]>,
    ) -> SmallVec<[Part; 16]> {
        let mut parts = SmallVec::from_elem(Part::Undef, size);
        for dword in run {
            match &mut parts[(dword.offset - run[0].offset) as usize / 4] {
                place @ Part::Undef => *place = dword.part,
                place => repeats.extend(dword.is_needed.then_some((dword.part, *place))),
            }
        }
        if node.opcode == pseudo::LOAD {
            let bank = if node.target == Path::Scalar as u32 { Bank::Scalar } else { Bank::Vector };
            parts
                .iter_mut()
                .filter(|part| **part == Part::Undef)
                .for_each(|part| *part = Part::Cell(self.code.cell(bank)));
        }
        parts
    }

    fn emit_piece(&mut self, id: NodeId, piece: &Piece, dwords: &[Dword]) {
        let (access, mut repeats) = (self.code[id], SmallVec::new());
        let (path, stores) = (Path::ALL[access.target as usize], access.opcode == pseudo::STORE);
        let [base, index] = [1, 2].map(|index| self.code.operands_of(id)[index].parts);
        let mut address = Address { path, base, index, offset: dwords[piece.first.start as usize].offset };
        let mut data = self.data_of(&access, &dwords[piece.first.range()], piece.size, &mut repeats);
        let mut node = Node { target: 0, ..access };
        node.opcode = match path {
            Path::Scalar => {
                SCALAR_LOADS.iter().find(|load| load.0 == piece.size).expect("the size is that of a load").1
            }
            _ => (if stores { STORES } else { LOADS })[piece.size - 1][path as usize],
        };
        let mut fields = None;
        if let Some(second) = piece.second {
            let (stride, both) = double_offsets([address.offset, dwords[second.start as usize].offset], piece.size)
                .expect("they were paired");
            (node.opcode, fields, address.offset) =
                (DOUBLE_ACCESSES[usize::from(stores)][stride][piece.size - 1], Some(both), 0);
            data.extend(self.data_of(&access, &dwords[second.range()], piece.size, &mut repeats));
        }
        let mut inputs = self.reach(address, &mut node);
        node.offset = fields.unwrap_or(node.offset);
        if stores {
            inputs.extend(data.chunks(piece.size).map(|chunk| In::Parts(self.code.list(chunk.iter().copied()))));
            self.emit_into(node, &[], &inputs);
        } else {
            let results = self.code.list(data);
            self.emit_into(node, &[results], &inputs);
        }
        for (to, from) in repeats {
            self.code.push_copy(to.cell().expect("a load defines cells"), from);
        }
    }
}

/// Whether two offsets need the long stride, and their fields.
fn double_offsets(offsets: [i32; 2], size: usize) -> Option<(usize, i32)> {
    [4 * size as i32, 256 * size as i32].into_iter().enumerate().find_map(|(stride, unit)| {
        let fits = offsets.iter().all(|offset| offset % unit == 0 && (0..256).contains(&(offset / unit)));
        fits.then(|| (stride, (offsets[0] / unit) | ((offsets[1] / unit) << 8)))
    })
}
