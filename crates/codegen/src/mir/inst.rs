//! Machine instructions and their operands.

use lowr_ir::SlotId;
use lowr_output::Symbol;

use super::Reg;

lowr_ir::id!(
    /// A virtual register. It has one definition, which dominates its uses.
    VReg,
    "v"
);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Use,
    /// A use that may change places with the next operand.
    CommutingUse,
    Def,
    /// Written before all uses are read, so it shares a register with none.
    EarlyDef,
    /// Written to the register of the use at `Operand::detail`, which is not fixed.
    TiedDef,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operand {
    pub vreg: VReg,
    /// Before allocation, the register that the operand is fixed to, if any. Afterwards, where it is.
    pub reg: Reg,
    pub role: Role,
    /// For a use, the bytes that the instruction reads if the operand is left in its stack slot; 0 if it cannot be.
    pub detail: u8,
}

impl Operand {
    #[inline]
    pub const fn new(role: Role, vreg: VReg) -> Self {
        Self { vreg, reg: Reg::NONE, role, detail: 0 }
    }

    #[inline]
    pub const fn fixed(role: Role, vreg: VReg, reg: Reg) -> Self {
        Self { vreg, reg, role, detail: 0 }
    }

    #[inline]
    pub const fn tied(vreg: VReg, input: usize) -> Self {
        Self { vreg, reg: Reg::NONE, role: Role::TiedDef, detail: input as u8 }
    }

    #[inline]
    pub const fn is_use(self) -> bool {
        matches!(self.role, Role::Use | Role::CommutingUse)
    }
}

/// What `MInst::offset` counts from, beside any registers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Anchor {
    #[default]
    None,
    Slot(SlotId),
    /// The arguments that the caller put on the stack.
    Incoming,
    /// The arguments of the function's own calls.
    Outgoing,
    Symbol(Symbol),
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct InstFlags: u8 {
        /// Calls a function and comes back.
        const CALL = 1;
        /// Has fixed operands or clobbers.
        const CONSTRAINED = 1 << 1;
        /// No operand may lie in a clobbered register, and a tied operand shares its register with no other.
        const STRICT = 1 << 2;
        /// Within the allocator: a spill that it drops again if it stores the value at its definition.
        const OPTIONAL = 1 << 3;
        /// Must not be duplicated.
        const UNIQUE = 1 << 4;
        /// Needs the stack frame, though it is no call and has no anchor in the frame.
        const FRAMED = 1 << 5;
        /// Leaves the function: a return or a tail call.
        const EXIT = 1 << 6;
        /// The allocator has exchanged a `Role::CommutingUse` and the next operand.
        const COMMUTED = 1 << 7;
    }
}

/// The opcodes that all targets share. Their own are lower.
pub mod opcode {
    /// Destination, source. Like the next two, it moves the whole class of its first operand and keeps the flags.
    pub const COPY: u16 = 0xff00;
    /// Stores its operand in its slot.
    pub const SPILL: u16 = 0xff01;
    pub const RELOAD: u16 = 0xff02;
    /// Defines its operands and takes no code: an undefined value, or the function's arguments.
    pub const DEFINE: u16 = 0xff03;
    /// Takes the block's one edge.
    pub const JUMP: u16 = 0xff04;
    pub const UNREACHABLE: u16 = 0xff05;
    /// Follows a call, and takes the first edge. The unwinder takes the second. `imm` is that of the `Op::Invoke`.
    pub const INVOKE: u16 = 0xff06;
}

/// Numbers a target's instructions that are no single row of its table.
#[macro_export]
macro_rules! pseudo_opcodes {
    ($($(#[$doc:meta])* $name:ident)*) => {
        pub const FIRST: u16 = 0xfe00;
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum Number { $($name),* }
        $($(#[$doc])* pub const $name: u16 = FIRST + Number::$name as u16;)*
        pub const NAMES: &[&str] = &[$(stringify!($name)),*];
    };
}

/// Where an instruction comes from, for debug info: a `Point` until allocation, and then a position in the allocated
/// code. All origins are equal, so that no comparison of instructions depends on debug info.
#[derive(Clone, Copy, Debug, Default, Eq)]
pub struct Origin(u32);

impl Origin {
    /// `u32::MAX` stands for none.
    #[inline]
    pub fn new(number: u32) -> Self {
        Self(number.wrapping_add(1))
    }

    #[inline]
    pub fn get(self) -> Option<u32> {
        self.0.checked_sub(1)
    }
}

impl PartialEq for Origin {
    #[inline]
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

/// Only the target knows what `opcode`, `mode`, `offset` and `imm` mean.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MInst {
    pub opcode: u16,
    pub flags: InstFlags,
    pub operand_count: u8,
    /// Indexes `MFunction::operands`.
    pub first_operand: u32,
    pub mode: [u8; 4],
    /// Indexes `MFunction::clobbers`, whose first entry is empty.
    pub clobbers: u32,
    pub anchor: Anchor,
    pub offset: i32,
    pub imm: i64,
    pub origin: Origin,
}

impl MInst {
    #[inline]
    pub fn new(opcode: u16) -> Self {
        Self { opcode, ..Self::default() }
    }

    #[inline]
    pub fn operands(&self) -> std::ops::Range<usize> {
        self.first_operand as usize..self.first_operand as usize + self.operand_count as usize
    }
}

/// What the template of inline assembly gets for one of its operands. `operand` counts among the instruction's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AsmArgument {
    Register {
        operand: u8,
        bytes: u8,
    },
    /// The template names `reg`, and the value passes between that and the operand.
    Reserved {
        operand: u8,
        reg: Reg,
    },
    /// The operand holds the address.
    Memory {
        operand: u8,
    },
    Immediate(i64),
    Symbol(Symbol, i64),
    /// One that the allocator does not hand out.
    Implicit(Reg),
    /// See `AsmRole::Label`.
    Label,
}

pub struct Assembly {
    pub template: Vec<u8>,
    pub intel_syntax: bool,
    pub arguments: Vec<AsmArgument>,
}
