//! Indirect jumps, traps and the cycle counter.

use lowr_codegen::mir::{Anchor, InstFlags, MInst, Operand, Role, VReg};
use lowr_codegen::select::Selector as _;
use lowr_ir::{Inst, TrapKind, Type};
use lowr_output::Symbol;

use super::Selector;
use super::address::Address;
use crate::isa::{Opcode, Size};
use crate::machine::{instruction, pseudo};
use crate::registers::{GENERAL_64, RAX, RDX};

impl Selector<'_> {
    pub(super) fn jump_table(&mut self, root: &Inst) {
        let number = self.selection.jump_table(root);
        let table = self.address_recipe(Opcode::LEA_RM, Address::symbol(Symbol::Table(number)), self.selection.scope());
        let entry = Address::indexed(table, self.reg(root.args[0]), 2);
        let distance = self.machine(Opcode::MOVSXD_RM, Type::I64, &[entry.into()]);
        let target = self.machine(Opcode::ADD_RM, Type::I64, &[distance.into(), table.into()]);
        let jump = MInst { flags: InstFlags::UNIQUE, imm: number.into(), ..MInst::new(pseudo::JUMP_TABLE) };
        self.selection.emit(jump, &[Operand::new(Role::Use, target)]);
    }

    pub(super) fn indirect_jump(&mut self, root: &Inst) {
        self.machine(Opcode::JMP_M, Type::I64, &[root.args[0].into()]);
    }

    pub(super) fn trap(&mut self, root: &Inst) {
        match TrapKind::from_byte(root.aux) {
            TrapKind::Trap => self.selection.emit(instruction(Opcode::UD2, Size::S32), &[]),
            TrapKind::Debug => self.selection.emit(instruction(Opcode::INT3, Size::S32), &[]),
            // The displacement tells a debugger which check failed.
            TrapKind::Sanitizer => {
                let any = self.integer(Type::I32, 0);
                self.machine(
                    Opcode::UD1_RM,
                    Type::I32,
                    &[any.into(), Address::anchored(Anchor::None, root.imm as i32).into()],
                );
            }
        }
    }

    pub(super) fn read_cycle_counter(&mut self) -> VReg {
        let [low, high] = [(); 2].map(|()| self.vreg(GENERAL_64));
        let halves = [Operand::fixed(Role::Def, low, RAX), Operand::fixed(Role::Def, high, RDX)];
        self.selection.emit(instruction(Opcode::RDTSC, Size::S32), &halves);
        let shifted = self.machine(Opcode::SHL_MI, Type::I64, &[high.into(), 32.into()]);
        self.machine(Opcode::OR_RM, Type::I64, &[low.into(), shifted.into()])
    }
}
