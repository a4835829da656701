//! How a machine instruction of the shared IR stands for one of x86.
//!
//! The operands follow the instruction's row, with a definition and a use for one that is both read and written. Then
//! come the base and index of the address, and last the implicit registers.

use lowr_codegen::Error;
use lowr_codegen::mir::{MInst, RegSet};

use crate::features::Features;
use crate::isa::{Cond, Modifier, Opcode, Scheme, Size, Traits};
use crate::registers::HIGH_VECTOR;

/// The instructions that are no single row.
pub mod pseudo {
    lowr_codegen::pseudo_opcodes! {
        /// Takes the first edge if its test holds.
        BRANCH
        /// Jumps to its operand, which comes from the table `imm`.
        JUMP_TABLE
        /// Takes `imm` bytes of arguments off the stack.
        RETURN
        /// A call whose callee takes `imm` bytes off the stack, which it then gets back.
        POPPING_CALL
        /// Leaves the frame, then does what `call` would with the same operands, but as a jump. `imm` is an
        /// `ArgumentMove`.
        TAIL_CALL
        /// Result, the value that it is tied to, and the value that replaces it if the test holds.
        MOVE_IF
        /// Clears a general register, and with it the flags.
        CLEAR
        ZERO_VECTOR
        ONES_VECTOR
        /// Moves the stack pointer down by its tied operand, aligned to `imm`, and gives the new space.
        ALLOCATE
        SET_STACK
        /// The call that gives the address of a thread-local, or with `Modifier::TlsLd` that of its module's block.
        TLS_ADDRESS
        /// Gives the address of the global offset table at any distance, with the help of a second register.
        GLOBAL_TABLE
        /// `imm` indexes `MFunction::assembly`.
        ASSEMBLY
    }
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Form: u16 {
        /// The operand that may be memory is.
        const MEMORY = 1;
        const BASE = 1 << 1;
        const INDEX = 1 << 2;
        const FS = 1 << 3;
        const GS = 1 << 4;
        const LOCK = 1 << 5;
        const REP = 1 << 6;
        /// See `Test::with_parity`.
        const PARITY = 1 << 7;
        /// The anchor belongs to the immediate.
        const SYMBOLIC_IMMEDIATE = 1 << 8;
        /// The last operand is a mask register. If the result is tied to the one before, that has the other lanes.
        const MASKED = 1 << 9;
        const ZEROING = 1 << 10;
        /// Every lane reads the same element of memory.
        const BROADCAST = 1 << 11;
        /// A call or return hands over a vector of more than 128 bits.
        const PASSES_LONG = 1 << 12;
        /// The offset is a `Rounding`.
        const ROUNDS = 1 << 13;
        /// An indirect branch whose target needs no mark.
        const NO_TRACK = 1 << 15;
    }
}

/// The arguments that a tail call moves up from the bottom of the frame, and how far above the caller's own they go.
#[derive(Clone, Copy)]
pub struct ArgumentMove {
    pub bytes: u32,
    pub shift: i32,
}

impl ArgumentMove {
    pub fn pack(self) -> i64 {
        i64::from(self.shift) << 32 | i64::from(self.bytes)
    }

    pub fn unpack(bits: i64) -> Option<Self> {
        (bits != 0).then_some(Self { bytes: bits as u32, shift: (bits >> 32) as i32 })
    }
}

/// What the flags must show.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Test {
    pub cond: Cond,
    /// Floats are equal only without parity, and unequal also with it.
    pub with_parity: bool,
}

impl From<Cond> for Test {
    #[inline]
    fn from(cond: Cond) -> Self {
        Self { cond, with_parity: false }
    }
}

impl Test {
    #[inline]
    pub fn inverted(self) -> Self {
        Self { cond: self.cond.inverted(), ..self }
    }
}

#[inline]
pub fn instruction(opcode: Opcode, size: Size) -> MInst {
    sized(opcode as u16, size)
}

#[inline]
pub fn sized(opcode: u16, size: Size) -> MInst {
    MInst { mode: [size as u8, 0, 0, 0], ..MInst::new(opcode) }
}

const MODIFIERS: [Modifier; 10] = {
    use Modifier::*;
    [None, Plt, GotPcRel, TpOff, GotTpOff, TlsGd, TlsLd, DtpOff, Got, GotOff]
};

/// The fields of `MInst::mode`. Each is set at most once.
pub trait Mode: Copy {
    fn mode(&self) -> [u8; 4];

    fn with_bits(self, bits: [u8; 4]) -> Self;

    #[inline]
    fn size(&self) -> Size {
        Size::ALL[usize::from(self.mode()[0] & 7).min(6)]
    }

    #[inline]
    fn scale_log2(&self) -> u8 {
        self.mode()[0] >> 4
    }

    #[inline]
    fn test(&self) -> Test {
        Test { cond: Cond::ALL[usize::from(self.mode()[1] & 15)], with_parity: self.form().contains(Form::PARITY) }
    }

    #[inline]
    fn modifier(&self) -> Modifier {
        MODIFIERS[usize::from(self.mode()[1] >> 4).min(MODIFIERS.len() - 1)]
    }

    #[inline]
    fn form(&self) -> Form {
        Form::from_bits_retain(u16::from_le_bytes([self.mode()[2], self.mode()[3]]))
    }

    #[inline]
    fn with_scale(self, scale_log2: u8) -> Self {
        self.with_bits([scale_log2 << 4, 0, 0, 0])
    }

    #[inline]
    fn with_test(self, test: Test) -> Self {
        self.with_bits([0, test.cond as u8, 0, 0]).with_form(if test.with_parity {
            Form::PARITY
        } else {
            Form::empty()
        })
    }

    #[inline]
    fn with_modifier(self, modifier: Modifier) -> Self {
        debug_assert_eq!(MODIFIERS[modifier as usize], modifier);
        self.with_bits([0, (modifier as u8) << 4, 0, 0])
    }

    #[inline]
    fn with_form(self, form: Form) -> Self {
        let [low, high] = form.bits().to_le_bytes();
        self.with_bits([0, 0, low, high])
    }
}

impl Mode for MInst {
    #[inline]
    fn mode(&self) -> [u8; 4] {
        self.mode
    }

    #[inline]
    fn with_bits(self, bits: [u8; 4]) -> Self {
        Self { mode: (u32::from_le_bytes(self.mode) | u32::from_le_bytes(bits)).to_le_bytes(), ..self }
    }
}

/// The row of an instruction that has one.
#[inline]
pub fn opcode_of(inst: &MInst) -> Option<Opcode> {
    (inst.opcode < pseudo::FIRST).then(|| Opcode::from_index(inst.opcode.into()))
}

/// The registers that an instruction cannot name, where there are mask registers.
pub fn out_of_reach(inst: &MInst) -> RegSet {
    // A subtarget may have the other encodings of these alone.
    let optional = Features::VAES | Features::VPCLMULQDQ | Features::AVX512VNNI;
    let has_evex =
        |opcode: Opcode| opcode.needs(Scheme::Evex, inst.size()).is_some_and(|needed| !needed.intersects(optional));
    let reaches_all = match opcode_of(inst) {
        Some(opcode) => opcode.row().has(Traits::GENERAL) || has_evex(opcode),
        None => inst.opcode != pseudo::ASSEMBLY,
    };
    if reaches_all { RegSet::EMPTY } else { HIGH_VECTOR }
}

/// Checks that the subtarget has every vector instruction, at its size and with its mask or broadcast.
pub fn check_features(insts: &[MInst], features: Features) -> Result<(), Error> {
    let is_missing = |inst: &&MInst| {
        opcode_of(inst).filter(|opcode| !opcode.row().has(Traits::GENERAL)).is_some_and(|opcode| {
            let size = if opcode.sizes().next().is_none() { Size::S128 } else { inst.size() };
            match inst.form().intersects(Form::MASKED | Form::BROADCAST) {
                true => !opcode.is_available_as(Scheme::Evex, size, features),
                false => !opcode.is_available(size, features),
            }
        })
    };
    insts
        .iter()
        .find(is_missing)
        .map_or(Ok(()), |inst| Err(Error::Internal(format!("the subtarget lacks {}", name(inst)))))
}

pub fn name(inst: &MInst) -> String {
    let name = opcode_of(inst).map_or_else(|| pseudo::NAMES[usize::from(inst.opcode - pseudo::FIRST)], Opcode::name);
    let is_conditional = opcode_of(inst).is_some_and(|opcode| opcode.row().has(Traits::CONDITIONAL))
        || matches!(inst.opcode, pseudo::BRANCH | pseudo::MOVE_IF);
    let condition = if is_conditional { format!(".{}", inst.test().cond.name()) } else { String::new() };
    format!("{}{condition}:{}", name.to_lowercase(), 8 * u32::from(inst.size().bytes()))
}
