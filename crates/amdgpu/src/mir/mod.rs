//! Machine IR. A value is a list of 32-bit *parts*, so taking tuples apart and putting them together takes no code.

mod lives;
mod node;
mod print;
mod registers;

use std::ops::{Index, IndexMut};

use lowr_codegen::analysis::make_room;
use lowr_ir::Span;

pub use lives::{Lives, Point};
pub use node::*;
pub use registers::*;

use crate::isa::Reference;

lowr_ir::id!(
    /// A virtual register of 32 bits.
    Cell,
    "c"
);
lowr_ir::id!(NodeId, "n");

/// A run of `Body::parts`.
pub type Parts = Span;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Part {
    Cell(Cell),
    Const(u32),
    Undef,
    /// A register that the allocator does not hand out, such as exec.
    Fixed(u16),
    /// Indexes `Body::references`.
    Symbol(u32),
}

impl Part {
    pub const ZERO: Self = Self::Const(0);
    pub const ONES: Self = Self::Const(u32::MAX);

    #[inline]
    pub fn cell(&self) -> Option<Cell> {
        if let Self::Cell(cell) = *self { Some(cell) } else { None }
    }

    #[inline]
    pub fn constant(self) -> Option<u32> {
        if let Self::Const(bits) = self { Some(bits) } else { None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Life {
    /// It has one definition, which dominates its uses.
    Value,
    /// As `Value`, but spilling it would gain nothing.
    Brief,
    /// Each edge to the block at this position copies to it, and that block copies from it first.
    Param(u32),
    /// The mask of a stop, which is changed in place.
    Variable,
}

/// How many of the high bits are zero, how many equal the sign, and how many of the low bits are zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Known {
    pub zeros: u8,
    pub signs: u8,
    pub trailing: u8,
}

/// Some bits of a part, extended to 32.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    pub of: Part,
    pub offset: u8,
    pub width: u8,
    pub is_signed: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct CellInfo {
    pub bank: Bank,
    pub life: Life,
    /// Whether `reg` is given from the start. Such a cell lives only within a run of glued nodes.
    pub is_fixed: bool,
    pub is_mask: bool,
    /// Whether what it is made from may be gone by the time of its uses.
    pub is_opaque: bool,
    pub reg: u16,
    pub known: Known,
    pub field: Option<Field>,
    /// Its last definition.
    pub def: NodeId,
}

/// The numbers are positions in the wave's order, as in `flow::Place`.
#[derive(Clone, Copy, Debug)]
pub struct Block {
    /// A span of `Body::order`. Branches may lie anywhere in it, and the last node is one.
    pub nodes: Span,
    pub frequency: f32,
    pub header: u32,
    pub loop_end: u32,
    pub outer: u32,
    pub is_stop: bool,
}

/// How many 32-bit slots the allocator needs.
#[derive(Default)]
pub struct Spills {
    pub scalars: u32,
    pub vectors: u32,
    /// The VGPRs whose lanes hold the scalar slots. All their lanes change, whatever exec is.
    pub holders: Vec<u16>,
    /// The scalar slots from this one on lie in the lanes of the first vector slots, and pass through the last holder.
    pub scalars_in_holders: u32,
}

/// What `$0`, `$1` and so on stand for in inline assembly.
#[derive(Clone, Copy)]
pub enum Mention {
    Operand(usize),
    Constant(crate::assembler::Argument),
}

pub struct Statement {
    pub template: Vec<u8>,
    pub mentions: Vec<Mention>,
}

/// The code of one function.
#[derive(Default)]
pub struct Body {
    pub blocks: Vec<Block>,
    /// The nodes that count, block by block.
    pub order: Vec<NodeId>,
    pub nodes: Vec<Node>,
    pub operands: Vec<Operand>,
    pub parts: Vec<Part>,
    pub cells: Vec<CellInfo>,
    pub references: Vec<Reference>,
    pub clobbers: Vec<RegSet>,
    pub statements: Vec<Statement>,
    pub registers: Registers,
    pub spills: Spills,
    pub wave_size: u32,
    pub aligns_vectors: bool,
}

macro_rules! indexed {
    ($id:ty => $field:ident: $item:ty) => {
        impl Index<$id> for Body {
            type Output = $item;

            #[inline]
            fn index(&self, id: $id) -> &$item {
                &self.$field[id.index()]
            }
        }

        impl IndexMut<$id> for Body {
            #[inline]
            fn index_mut(&mut self, id: $id) -> &mut $item {
                &mut self.$field[id.index()]
            }
        }
    };
}

indexed!(Cell => cells: CellInfo);
indexed!(NodeId => nodes: Node);

impl Body {
    /// Empties it, and makes room for what `insts` instructions usually become, since growing leaves holes in the heap.
    pub fn reset(&mut self, insts: usize) {
        self.blocks.clear();
        self.order.clear();
        self.references.clear();
        self.clobbers.clear();
        self.statements.clear();
        self.spills = Spills::default();
        make_room(&mut self.nodes, 3 * insts / 2);
        make_room(&mut self.cells, 3 * insts / 2);
        make_room(&mut self.operands, 4 * insts);
        make_room(&mut self.parts, 5 * insts);
    }

    #[inline]
    pub fn operands_of(&self, node: NodeId) -> &[Operand] {
        &self.operands[self[node].operands.range()]
    }

    #[inline]
    pub fn parts_of(&self, parts: Parts) -> &[Part] {
        &self.parts[parts.range()]
    }

    #[inline]
    pub fn part(&self, parts: Parts, index: usize) -> Part {
        self.parts_of(parts)[index]
    }

    /// The cells that a node reads, or writes.
    #[inline]
    pub fn cells_of(&self, node: NodeId, are_read: bool) -> impl Iterator<Item = Cell> {
        let operands = self.operands_of(node).iter().filter(move |operand| operand.is_use() == are_read);
        operands.flat_map(|operand| self.parts_of(operand.parts)).filter_map(Part::cell)
    }

    #[inline]
    pub fn list(&mut self, parts: impl IntoIterator<Item = Part>) -> Parts {
        Span::append(&mut self.parts, parts)
    }

    #[inline]
    pub fn cell(&mut self, bank: Bank) -> Cell {
        self.cells.push(CellInfo {
            bank,
            life: Life::Value,
            is_fixed: false,
            is_mask: false,
            is_opaque: false,
            reg: NO_REG,
            known: Known::default(),
            field: None,
            def: NodeId::NONE,
        });
        Cell::new(self.cells.len() - 1)
    }

    #[inline]
    pub fn fresh(&mut self, bank: Bank, count: usize) -> Parts {
        let first = self.cells.len();
        (0..count).for_each(|_| _ = self.cell(bank));
        self.list((first..first + count).map(|cell| Part::Cell(Cell::new(cell))))
    }

    /// Cells for the registers from `first` on.
    pub fn fixed(&mut self, first: u16, count: usize) -> Parts {
        let parts = self.fresh(Bank::of(first), count);
        let start = self.cells.len() - count;
        for (reg, info) in (first..).zip(&mut self.cells[start..]) {
            (info.is_fixed, info.is_opaque, info.reg) = (true, true, reg);
        }
        parts
    }

    pub fn brief_cell(&mut self, like: Cell) -> Cell {
        let cell = self.cell(self[like].bank);
        (self[cell].life, self[cell].is_mask) = (Life::Brief, self[like].is_mask);
        cell
    }

    /// Constants count as scalar.
    #[inline]
    pub fn bank(&self, part: Part) -> Bank {
        match part {
            Part::Cell(cell) => self[cell].bank,
            Part::Fixed(reg) => Bank::of(reg),
            _ => Bank::Scalar,
        }
    }

    /// Whether the parts are fixed cells in consecutive registers.
    pub fn is_run(&self, parts: &[Part]) -> bool {
        let reg = |part: &Part| part.cell().filter(|&cell| self[cell].is_fixed).map(|cell| self[cell].reg);
        reg(&parts[0]).is_some_and(|first| (first..).zip(parts).all(|(wanted, part)| reg(part) == Some(wanted)))
    }

    /// What the first register of an operand must be a multiple of.
    #[inline]
    pub fn alignment(&self, operand: &Operand) -> u8 {
        match (operand.parts.len(), operand.bank) {
            (0 | 1, _) => 1,
            (2, Bank::Scalar) => 2,
            (_, Bank::Scalar) => 4,
            _ => 1 + u8::from(self.aligns_vectors),
        }
    }

    /// Appends a node to the order.
    #[inline]
    pub fn push(&mut self, node: Node, operands: &[Operand]) -> NodeId {
        let id = NodeId::new(self.nodes.len());
        for operand in operands.iter().filter(|operand| !operand.is_use()) {
            for cell in self.parts[operand.parts.range()].iter().filter_map(Part::cell) {
                self.cells[cell.index()].def = id;
            }
        }
        self.nodes.push(Node { operands: Span::append(&mut self.operands, operands.iter().copied()), ..node });
        self.order.push(id);
        id
    }

    pub fn push_copy(&mut self, to: Cell, from: Part) -> NodeId {
        let (parts, earlier) = (self.list([Part::Cell(to), from]), self[to].def);
        let result = Operand::new(Role::Def, self[to].bank, piece(parts, 0, 1));
        let source = Operand::new(Role::Use, self.bank(from), piece(parts, 1, 1));
        self.push(Node { target: earlier.0, ..Node::new(pseudo::COPY) }, &[result, source])
    }

    /// The destination and the source of a copy.
    #[inline]
    pub fn copied(&self, node: NodeId) -> (Part, Part) {
        let operands = self.operands_of(node);
        (self.part(operands[0].parts, 0), self.part(operands[1].parts, 0))
    }

    /// The constant that a cell is a copy of.
    pub fn constant_of(&self, cell: Cell) -> Option<u32> {
        let def = Some(self[cell].def).filter(|def| def.is_some() && self[cell].life == Life::Value)?;
        (self[def].opcode == pseudo::COPY).then(|| self.copied(def).1)?.constant()
    }

    /// The run of glued nodes that starts at `position` and ends before `end`.
    #[inline]
    pub fn unit(&self, order: &[NodeId], position: usize, end: usize) -> std::ops::Range<usize> {
        let glued = order[position + 1..end].iter().take_while(|&&node| self[node].has(NodeFlags::GLUED));
        position..position + 1 + glued.count()
    }
}

/// `count` of the parts, from `first` on.
#[inline]
pub fn piece(parts: Parts, first: usize, count: usize) -> Parts {
    debug_assert!(first + count <= parts.len());
    Span::new(parts.start as usize + first, parts.start as usize + first + count)
}
