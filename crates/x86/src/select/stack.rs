//! The operations on the stack and the frame, and the registers that the frame keeps for itself.

use lowr_codegen::Error;
use lowr_codegen::mir::{Anchor, Class, RegSet, RegisterFile, VReg};
use lowr_codegen::select::call::Calls;
use lowr_ir::{Inst, Signature, Type, Value};

use super::Selector;
use super::address::Address;
use crate::abi;
use crate::isa::Opcode;
use crate::machine::out_of_reach;
use crate::machine::pseudo;
use crate::registers::{BASE_POINTER, CLASSES, GENERAL, GENERAL_64, HIGH_VECTOR, MASKS, R11, RBP, VECTOR};

const RETURN_ADDRESS: Address = Address::anchored(Anchor::Incoming, -8);
const SAVED_FRAME_POINTER: Address = Address::anchored(Anchor::Incoming, -16);

impl<'a> Calls<'a> for Selector<'a> {
    const ALLOCATE: u16 = pseudo::ALLOCATE;
    const SET_STACK: u16 = pseudo::SET_STACK;
    const TRUNCATES_FREELY: bool = true;

    fn address_class(&self) -> Class {
        GENERAL_64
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
        self.machine(Opcode::LEA_RM, Type::I64, &[Address::anchored(Anchor::Outgoing, 0).into()])
    }

    fn frame_address(&mut self, depth: u64) -> VReg {
        self.selection.machine.frame.has_frame_pointer = true;
        let own = self.machine(Opcode::LEA_RM, Type::I64, &[SAVED_FRAME_POINTER.into()]);
        (0..depth).fold(own, |frame, _| self.load_from(Address::at(frame, 0), Type::I64))
    }

    fn return_address(&mut self, depth: u64) -> VReg {
        let address = if depth == 0 { RETURN_ADDRESS } else { Address::at(self.frame_address(depth), 8) };
        self.load_from(address, Type::I64)
    }
}

impl Selector<'_> {
    pub(super) fn address_of_return_address(&mut self) -> VReg {
        self.machine(Opcode::LEA_RM, Type::I64, &[RETURN_ADDRESS.into()])
    }

    /// Settles whether the frame needs pointers of its own, and leaves the other registers to the allocator.
    pub(super) fn reserve_registers(&mut self) -> Result<(), Error> {
        let reserved = self.selection.settle_frame(4, RBP, BASE_POINTER);
        let (function, machine) = (self.selection.function, &mut *self.selection.machine);
        let frame = &mut machine.frame;
        if frame.has_frame_pointer && !(self.named_registers & reserved).is_empty() {
            return Err(Error::Unsupported("a calling convention that uses a register which the frame needs".into()));
        }
        let rules = abi::Rules::of(function.signature.convention)?;
        let callee_saved = rules.preserved - self.results.registers;
        if rules.scratch != R11 && self.selection.context.attributes(function).get("probe-stack").is_some() {
            return Err(Error::Unsupported("stack probes in a convention that passes an argument in r11".into()));
        }
        if rules.preserves_long && self.vex {
            // Clearing the upper parts, here or in a callee, changes them all.
            frame.written |= VECTOR;
            frame.saves_long_vectors = true;
        }

        let has_masks = self.features.has_all_masks();
        machine.registers = RegisterFile {
            classes: CLASSES,
            banks: [GENERAL - reserved, if has_masks { VECTOR | HIGH_VECTOR } else { VECTOR }, MASKS, RegSet::EMPTY],
            out_of_reach: has_masks.then_some(out_of_reach),
            callee_saved,
            compact: RegSet::EMPTY,
        };
        self.selection.check_assembly(GENERAL, reserved)
    }
}
