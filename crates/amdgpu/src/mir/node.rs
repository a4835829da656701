//! One instruction whose operands are parts.

use lowr_ir::Span;

use super::{Bank, NO_REG, Parts};
use crate::isa::Modifiers;

/// The opcodes that are no row of the table.
pub mod pseudo {
    lowr_codegen::pseudo_opcodes! {
        /// One part to one cell. `target` is the cell's previous definition.
        COPY
        /// Defines or uses its operands, and takes no code.
        MARK
        /// `target` is the slot of the operand's bank.
        SPILL
        RELOAD
        /// An access of whole dwords, at any offset, that has yet to be merged and split. See `select/access.rs`.
        LOAD
        STORE
        /// Gives the address in its two `Part::Symbol`s, which count from the program counter.
        ADDRESS
        /// The start of a loop within a block, and the branch back to it while exec is not zero.
        REPEAT
        UNTIL_DONE
        /// What lies between these two is skipped if scc is set.
        UNLESS_SCC
        OTHERWISE
        /// The epilogue and the return. Its operands are the results.
        RETURN
        /// `target` indexes `Body::statements`.
        ASSEMBLY
    }
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct NodeFlags: u8 {
        /// It stays even if nothing reads its results.
        const KEPT = 1;
        /// Nothing moves across it.
        const BARRIER = 1 << 1;
        /// It stays directly behind the node before it. The allocator may put copies and spills between.
        const GLUED = 1 << 2;
        /// Its result depends on exec, or on more than its operands: it is never shared, and stays in its block.
        const PINNED = 1 << 3;
        /// It belongs to the code with which its block is left.
        const ENDING = 1 << 4;
    }
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Spaces: u8 {
        const GLOBAL = 1;
        const LDS = 1 << 1;
        const PRIVATE = 1 << 2;
    }
}

/// What a node may touch. A load from memory that never changes touches nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Memory {
    pub spaces: Spaces,
    /// Different objects, other than 0, do not overlap.
    pub object: u8,
    pub writes: bool,
    /// The logarithm of the alignment.
    pub align: u8,
}

impl Memory {
    /// For a node that keeps its order with every access.
    pub const ORDERED: Self = Self { spaces: Spaces::all(), object: 0, writes: true, align: 0 };

    #[inline]
    pub fn may_overlap(self, other: Self) -> bool {
        self.spaces.intersects(other.spaces) && (self.object == other.object || self.object == 0 || other.object == 0)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Node {
    pub opcode: u16,
    pub flags: NodeFlags,
    pub memory: Memory,
    pub modifiers: Modifiers,
    /// A span of `Body::operands`: those of the row, in its order, and then any hidden ones.
    pub operands: Span,
    pub offset: i32,
    /// The block that a branch goes to. Some pseudo instructions have other uses for it.
    pub target: u32,
    /// Indexes `Body::clobbers`, if it is in range.
    pub clobbers: u32,
}

impl Node {
    #[inline]
    pub fn new(opcode: u16) -> Self {
        Self {
            opcode,
            flags: NodeFlags::empty(),
            memory: Memory::default(),
            modifiers: Modifiers::default(),
            operands: Span::default(),
            offset: 0,
            target: 0,
            clobbers: u32::MAX,
        }
    }

    /// A node that stays, and that nothing moves across.
    pub fn barrier(opcode: u16) -> Self {
        Self::new(opcode).with(NodeFlags::KEPT | NodeFlags::BARRIER)
    }

    /// A node that stays, in its order with every access and every other such node.
    pub fn ordered(opcode: u16) -> Self {
        Self { memory: Memory::ORDERED, ..Self::new(opcode).with(NodeFlags::KEPT) }
    }

    #[inline]
    pub fn with(self, flags: NodeFlags) -> Self {
        Self { flags: self.flags | flags, ..self }
    }

    #[inline]
    pub fn has(&self, any_of: NodeFlags) -> bool {
        self.flags.intersects(any_of)
    }

    #[inline]
    pub fn is_pseudo(&self) -> bool {
        self.opcode >= pseudo::FIRST
    }

    #[inline]
    pub fn is_assembly(&self) -> bool {
        self.opcode == pseudo::ASSEMBLY
    }

    /// Whether it only computes its results from its operands.
    #[inline]
    pub fn is_pure(&self) -> bool {
        use crate::isa::{Unit, row};
        !self.has(NodeFlags::KEPT | NodeFlags::BARRIER | NodeFlags::PINNED)
            && match self.is_pseudo() {
                true => matches!(self.opcode, pseudo::COPY | pseudo::ADDRESS),
                false => matches!(row(self.opcode).unit, Unit::Salu | Unit::Valu | Unit::Transcendental),
            }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Use,
    Def,
    /// It shares a register with no use.
    EarlyDef,
    /// It takes the registers of the operand of this number, which has as many parts or more.
    TiedDef(u8),
}

/// An operand without parts is left out.
#[derive(Clone, Copy, Debug)]
pub struct Operand {
    pub parts: Parts,
    pub role: Role,
    /// Where the instruction finds it. The allocator copies the parts that lie elsewhere.
    pub bank: Bank,
    /// Whether constants too must be copied to registers.
    pub needs_register: bool,
    /// After allocation, its first register, if it has cells or needs registers.
    pub reg: u16,
}

impl Operand {
    #[inline]
    pub fn new(role: Role, bank: Bank, parts: Parts) -> Self {
        Self { parts, role, bank, needs_register: false, reg: NO_REG }
    }

    #[inline]
    pub fn is_use(&self) -> bool {
        self.role == Role::Use
    }
}
