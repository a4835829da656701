//! The unnamed arguments of the function itself.

use lowr_codegen::Error;
use lowr_codegen::mir::{Anchor, Operand, Role};
use lowr_codegen::select::{Operands, Selector as _};
use lowr_ir::{Inst, Type};

use super::Selector;
use super::address::Address;
use crate::abi::{Arguments, C};
use crate::features::Features;
use crate::isa::Opcode;
use crate::registers::{GENERAL_64, RAX, VECTOR, VECTOR_128, VECTOR_256, VECTOR_512, XMM0};

const SAVED_GENERAL_BYTES: i32 = 8 * C.general.len() as i32;
const SAVED_BYTES: i32 = SAVED_GENERAL_BYTES + 16 * C.vectors.end as i32;

impl Selector<'_> {
    /// The registers that may hold unnamed arguments, as uses of the values that they have on entry.
    pub(super) fn unnamed_registers(&mut self, is_passed_on: bool) -> Result<Operands, Error> {
        let (named, mut known) = (self.own_arguments()?, std::mem::take(&mut self.unnamed));
        let widest = match () {
            _ if is_passed_on && self.has(Features::AVX512F) => VECTOR_512,
            _ if is_passed_on && self.vex => VECTOR_256,
            _ => VECTOR_128,
        };
        let counter = (is_passed_on && !named.rules.is_positional).then_some(RAX);
        for reg in named.free_registers().chain(counter) {
            let class = if VECTOR.contains(reg) { widest } else { GENERAL_64 };
            match known.iter().find(|operand| operand.reg == reg) {
                Some(operand) if is_passed_on => self.selection.machine.vregs[operand.vreg.index()].class = class,
                Some(_) => {}
                None => known.push(Operand::fixed(Role::Use, self.vreg(class), reg)),
            }
        }
        self.unnamed.clone_from(&known);
        Ok(known)
    }

    /// Stores the registers where `va_arg` looks for them.
    pub(super) fn save_unnamed(&mut self, named: &Arguments) {
        let area = Anchor::Slot(self.saved_arguments);
        for Operand { vreg, reg, .. } in self.unnamed.clone() {
            let (address, ty) = match named.rules.general.iter().position(|&known| known == reg) {
                Some(index) if named.rules.is_positional => {
                    (Address::anchored(Anchor::Incoming, 8 * index as i32), Type::I64)
                }
                Some(index) => (Address::anchored(area, 8 * index as i32), Type::I64),
                None if reg == RAX || named.rules.is_positional => continue,
                None => (Address::anchored(area, SAVED_GENERAL_BYTES + 16 * i32::from(reg.0 - XMM0.0)), Type::F128),
            };
            self.store_register(address, vreg, ty);
        }
    }

    pub(super) fn start_variadic(&mut self, root: &Inst) -> Result<(), Error> {
        let (named, list) = (self.own_arguments()?, self.address(root.args[0]));
        if !named.rules.is_positional && (named.rules.general, &named.rules.vectors) != (C.general, &C.vectors) {
            return Err(Error::Unsupported("va_start in this calling convention".into()));
        }
        if self.saved_arguments.is_none() {
            self.saved_arguments = self.selection.machine.create_slot(SAVED_BYTES as u64, 4);
            self.unnamed_registers(false)?;
        }
        let on_stack = Address::anchored(Anchor::Incoming, named.next_unnamed() as i32);
        let areas: &[_] = if named.rules.is_positional {
            &[(0, on_stack)]
        } else {
            let offsets = [8 * i32::from(named.general), SAVED_GENERAL_BYTES + 16 * i32::from(named.vector)];
            for (field, offset) in [0, 4].into_iter().zip(offsets) {
                self.machine(Opcode::MOV_MI, Type::I32, &[list.plus(field).into(), i64::from(offset).into()]);
            }
            &[(8, on_stack), (16, Address::anchored(Anchor::Slot(self.saved_arguments), 0))]
        };
        for &(field, area) in areas {
            let pointer = self.machine(Opcode::LEA_RM, Type::I64, &[area.into()]);
            self.store_register(list.plus(field), pointer, Type::I64);
        }
        Ok(())
    }
}
