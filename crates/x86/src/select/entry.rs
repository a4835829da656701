//! What a function receives and returns.

use lowr_codegen::Error;
use lowr_codegen::debug::Arrival;
use lowr_codegen::mir::{Anchor, InstFlags, MInst, Operand, RegSet, Role, VReg, opcode};
use lowr_codegen::select::call::Calls as _;
use lowr_codegen::select::{Operands, Selector as _};
use lowr_ir::{Block, Convention, Inst, ParamFlags, Type, Value};

use super::Selector;
use super::address::Address;
use super::memory::load_instruction;
use crate::abi::{self, Arguments, Location};
use crate::isa::Opcode;
use crate::machine::pseudo;
use crate::registers::{GENERAL_64, RAX, class_of};

impl Selector<'_> {
    /// The state after the function's own named parameters.
    pub(super) fn own_arguments(&self) -> Result<Arguments, Error> {
        let function = self.selection.function;
        let mut arguments = Arguments::new(&function.signature, &self.results)?;
        for param in function.abi_params(function.signature.params) {
            arguments.place(param)?;
        }
        Ok(arguments)
    }

    pub(super) fn receive(&mut self) -> Result<(), Error> {
        let function = self.selection.function;
        let (mut arguments, mut defined) = (Arguments::new(&function.signature, &self.results)?, Operands::new());
        if self.selection.result_address.is_some() {
            defined.push(Operand::fixed(Role::Def, self.selection.result_address, arguments.result_pointer));
        }
        let mut later = smallvec::SmallVec::<[_; 8]>::new();
        for (value, param) in function.params(Block::ENTRY).zip(function.abi_params(function.signature.params)) {
            let location = arguments.place(param)?;
            match location {
                _ if arguments.is_indirect(param) => {}
                Location::Reg(reg) => self.selection.note_argument(value, Arrival::Register(reg)),
                Location::Memory(offset) => {
                    self.selection.note_argument(value, Arrival::on_stack(offset as i32, param))
                }
                Location::X87 => {}
            }
            match location {
                _ if !self.selection.is_needed(value) => {}
                Location::Reg(reg) => {
                    let vreg = self.vreg(if arguments.is_indirect(param) { GENERAL_64 } else { class_of(param.ty) });
                    self.named_registers |= RegSet::from(reg) - abi::C.clobbered();
                    defined.push(Operand::fixed(Role::Def, vreg, reg));
                    later.push((value, param, Ok(vreg)));
                }
                Location::Memory(offset) => {
                    later.push((value, param, Err(Address::anchored(Anchor::Incoming, offset as i32))))
                }
                Location::X87 => unreachable!("only results go there"),
            }
        }
        defined.extend(self.unnamed.iter().map(|&operand| Operand { role: Role::Def, ..operand }));
        self.selection.emit(MInst::new(opcode::DEFINE), &defined);
        if self.saved_arguments.is_some() {
            self.save_unnamed(&arguments);
        }

        let overwrites_arguments = self.selection.has_required_tail_call();
        for (value, param, place) in later {
            let vreg = match place {
                _ if arguments.is_indirect(param) => {
                    let pointer = place.unwrap_or_else(|address| self.load_from(address, Type::I64));
                    let is_copy = param.flags.contains(ParamFlags::BY_VALUE);
                    if is_copy { pointer } else { self.load_from(Address::at(pointer, 0), param.ty) }
                }
                Ok(vreg) => vreg,
                Err(address) if param.flags.contains(ParamFlags::BY_VALUE) => {
                    self.address_recipe(Opcode::LEA_RM, address, 0)
                }
                Err(address) if overwrites_arguments => self.load_from(address, param.ty),
                Err(address) => {
                    self.selection.recipe(class_of(param.ty), address.describe(load_instruction(param.ty)), 0)
                }
            };
            self.define_received(value, vreg, param.flags);
        }
        Ok(())
    }

    /// Only the lowest bit of an `i1` counts, unless it comes extended.
    pub(super) fn define_received(&mut self, value: Value, mut vreg: VReg, flags: ParamFlags) {
        if self.ty(value) == Type::I1 && !flags.contains(ParamFlags::ZERO_EXTEND) {
            vreg = self.machine(Opcode::AND_MI, Type::I32, &[vreg.into(), 1.into()]);
        }
        self.selection.define(value, vreg);
    }

    /// The parameter marked `sret`.
    pub(super) fn struct_return(&self) -> Option<Value> {
        let function = self.selection.function;
        let params = function.params(Block::ENTRY).zip(function.abi_params(function.signature.params));
        params.take(2).find(|(_, param)| param.flags.contains(ParamFlags::STRUCT_RETURN)).map(|(value, _)| value)
    }

    pub(super) fn give_results(&mut self, root: &Inst) -> Result<(), Error> {
        let function = self.selection.function;
        let mut operands = Operands::new();
        let results = function.operands(root).iter().zip(function.abi_params(function.signature.results));
        // The first result on the x87 must end up on top.
        for (index, (&value, result)) in results.enumerate().rev() {
            match self.results.locations[index] {
                Location::Reg(reg) => {
                    let vreg = if result.ty == Type::I1 {
                        self.extended(value, result.flags & ParamFlags::SIGN_EXTEND)
                    } else {
                        self.passed_reg(value)
                    };
                    operands.push(Operand::fixed(Role::Use, vreg, reg));
                }
                Location::Memory(offset) => {
                    let address = Address::at(self.own_result_address(), offset as i32);
                    self.store_to(address, value);
                }
                Location::X87 => self.push_x87(value),
            }
        }
        if self.results.memory.is_some() {
            operands.push(Operand::fixed(Role::Use, self.own_result_address(), RAX));
        } else if let Some(pointer) = self.struct_return().filter(|_| !self.results.registers.contains(RAX)) {
            operands.push(Operand::fixed(Role::Use, self.reg(pointer), RAX));
        }
        let popped =
            if function.signature.convention == Convention::TAIL { self.own_arguments()?.popped_bytes() } else { 0 };
        let imm = u16::try_from(popped).map_err(|_| Error::Unsupported("64 KiB of arguments in tailcc".into()))?.into();
        self.selection.emit(MInst { flags: InstFlags::EXIT, imm, ..MInst::new(pseudo::RETURN) }, &operands);
        self.note_long_vectors(function.signature.results);
        Ok(())
    }
}
