//! The operations on the stack, the frame and the processor, and the registers that the frame keeps for itself.

use lowr_codegen::Error;
use lowr_codegen::mir::{Anchor, Class, InstFlags, MInst, Operand, RegSet, RegisterFile, Role, VReg};
use lowr_codegen::select::Selector as _;
use lowr_codegen::select::call::Calls;
use lowr_ir::{Inst, Signature, TrapKind, Value};
use lowr_output::Symbol;

use super::address::Address;
use super::{Form, Selector};
use crate::features::Features;
use crate::isa::Opcode;
use crate::machine::{Mode, pseudo};
use crate::registers::*;

/// The most registers that one instruction takes.
const FEWEST_TEMPORARIES: u32 = 6;

impl<'a> Calls<'a> for Selector<'a> {
    const ALLOCATE: u16 = pseudo::ALLOCATE;
    const SET_STACK: u16 = pseudo::SET_STACK;
    const TRUNCATES_FREELY: bool = false;

    fn address_class(&self) -> Class {
        self.general
    }

    fn call(&mut self, root: &Inst, signature: &Signature) -> Result<(), Error> {
        self.make_call(root, signature)
    }

    fn tail_call(&mut self, call: Value) -> Result<bool, Error> {
        self.make_tail_call(call)
    }

    fn ret(&mut self, root: &Inst) -> Result<(), Error> {
        self.give_results(root)
    }

    fn save_stack(&mut self) -> VReg {
        let (inst, result) =
            (Address::anchored(Anchor::Outgoing, 0).describe(MInst::new(pseudo::ADDRESS)), self.vreg(self.general));
        self.selection.emit(inst, &[Operand::new(Role::Def, result)]);
        result
    }

    fn frame_address(&mut self, depth: u64) -> VReg {
        self.selection.machine.frame.has_frame_pointer = true;
        let frame = self.frame_at(depth);
        self.address_in_register(frame)
    }

    fn return_address(&mut self, depth: u64) -> VReg {
        self.selection.machine.frame.written |= RA;
        let frame = self.frame_at(depth);
        self.word_below(frame, 1)
    }
}

impl Selector<'_> {
    /// The place that a frame pointer has, `depth` calls up.
    fn frame_at(&mut self, depth: u64) -> Address {
        let frame = &mut self.selection.machine.frame;
        frame.has_frame_pointer |= depth != 0;
        let own = Address::anchored(Anchor::Incoming, -(frame.saved_argument_bytes as i32));
        (0..depth).fold(own, |frame, _| Address::at(self.word_below(frame, 2), 0))
    }

    fn word_below(&mut self, frame: Address, words: u32) -> VReg {
        let offset = frame.offset - (words * self.abi.word_bytes()) as i32;
        self.load_from(Address { offset, ..frame }, self.word, Form::SIGN)
    }

    pub(super) fn jump_table(&mut self, root: &Inst) {
        let number = self.selection.jump_table(root);
        let table = self.address_in_scope(self.local(Symbol::Table(number), 0), self.selection.scope());
        let entry = match self.low_bits(root.args[0]) {
            None if self.has(Features::ZBA) => self.op(Opcode::SH2ADD, root.args[0], table),
            Some((index, 32)) if self.has(Features::ZBA) => self.op(Opcode::SH2ADD_UW, index, table),
            low => {
                let (index, length) = low.unwrap_or((root.args[0], self.abi.xlen));
                let offset = self.placed(index, length, 2);
                self.op(Opcode::ADD, offset, table)
            }
        };
        let distance = self.op(Opcode::LW, Address::at(entry, 0), 0);
        let target = self.op(Opcode::ADD, distance, table);
        let jump = MInst { flags: InstFlags::UNIQUE, imm: number.into(), ..MInst::new(pseudo::JUMP_TABLE) };
        self.emit_pseudo(jump, &[], &[target.into()]);
    }

    pub(super) fn indirect_jump(&mut self, root: &Inst) {
        self.build(MInst::new(Opcode::JALR as u16).with_zero(0), Opcode::JALR, &[root.args[0].into()]);
    }

    pub(super) fn trap(&mut self, root: &Inst) {
        let opcode = if TrapKind::from_byte(root.aux) == TrapKind::Debug { Opcode::EBREAK } else { Opcode::UNIMP };
        self.selection.emit(MInst::new(opcode as u16), &[]);
    }

    /// Settles whether the frame needs pointers of its own, and leaves the other registers to the allocator.
    pub(super) fn reserve_registers(&mut self, mut reserved: RegSet) -> Result<(), Error> {
        if let Some(operand) = self
            .selection
            .machine
            .operands
            .iter()
            .take_while(|_| !reserved.is_empty())
            .find(|operand| reserved.contains(operand.reg))
        {
            return Err(Error::Invalid(format!("{} is needed, but is reserved", name(operand.reg))));
        }
        if (GENERAL - SAVED_GENERAL - reserved).len() < FEWEST_TEMPORARIES {
            return Err(Error::Invalid("too many registers are reserved".into()));
        }
        reserved |= self.selection.settle_frame(self.abi.stack_align().ilog2() as u8, FP, BASE_POINTER);
        let (function, machine) = (self.selection.function, &mut *self.selection.machine);
        // A call keeps only a part of these.
        if self.abi.flen != 0 && self.abi.flen < self.features.flen() {
            reserved |= SAVED_FLOAT;
        }
        let banks = [GENERAL - reserved, FLOAT - reserved, VECTOR, RegSet::EMPTY];
        let callee_saved = self.abi.preserved(function.signature.convention)?;
        machine.registers =
            RegisterFile { classes: CLASSES, banks, callee_saved, compact: COMPACT, ..RegisterFile::default() };
        self.selection.check_assembly(GENERAL, reserved & GENERAL)
    }
}
