//! Calls.

use lowr_codegen::mir::{Anchor, InstFlags, MInst, Operand, Reg, RegSet, Role, VReg};
use lowr_codegen::select::call::{Calls as _, copy_steps};
use lowr_codegen::select::{Operands, Selector as _};
use lowr_codegen::{CodeModel, Error};
use lowr_ir::{AbiParam, CallFlags, FunctionFlags, GlobalId, Inst, Op, ParamFlags, Signature, Type, Value};
use lowr_output::Symbol;

use super::Selector;
use super::address::Address;
use crate::abi::{self, Arguments, Location, Results};
use crate::isa::{Modifier, Opcode, Size};
use crate::machine::{Form, Mode, instruction, pseudo};
use crate::registers::{RAX, RCX, RDI, RSI, VECTOR, XMM0, class_of};

/// A larger argument is copied by a string instruction.
const LARGEST_UNROLLED_COPY: u32 = 256;

impl Selector<'_> {
    pub(super) fn make_call(&mut self, root: &Inst, signature: &Signature) -> Result<(), Error> {
        let function = self.selection.function;
        let call = self.selection.root;
        let results = Results::new(signature.convention, function.abi_params(signature.results));
        let memory =
            results.memory.map(|(size, align_log2)| self.selection.machine.create_slot(size.into(), align_log2));
        let memory = memory.map(|slot| Address::anchored(Anchor::Slot(slot), 0));
        let pointer = memory.map(|address| self.address_recipe(Opcode::LEA_RM, address, self.selection.local_scope()));

        let mut fixed = Operands::new();
        let arguments = self.pass_arguments(root, &results, pointer, Anchor::Outgoing, &mut fixed)?;

        let first_result = fixed.len();
        let needed = || function.results(call);
        for value in needed() {
            if let Location::Reg(reg) = results.locations[function[value].imm as usize]
                && self.selection.is_needed(value)
            {
                fixed.push(Operand::fixed(Role::Def, self.vreg(class_of(function.ty(value))), reg));
            }
        }
        let mut clobbered = arguments.rules.clobbered() | results.registers;
        if signature.flags.contains(CallFlags::INVOKED) {
            // The unwinder restores no others.
            clobbered |= abi::C.clobbered();
        }
        self.named_registers |= clobbered - abi::C.clobbered();
        let inst = MInst {
            flags: InstFlags::CALL,
            clobbers: self.selection.machine.clobber_set(clobbered),
            imm: arguments.popped_bytes().into(),
            ..MInst::new(if arguments.popped_bytes() == 0 { Opcode::CALL_M as u16 } else { pseudo::POPPING_CALL })
        };
        let is_unchecked = signature.flags.contains(CallFlags::NO_BRANCH_CHECK) && self.marks_targets();
        let inst = inst.with_form(if is_unchecked { Form::NO_TRACK } else { Form::empty() });
        self.transfer(inst, function.operands(root)[0], &fixed, Reg::NONE);
        self.note_long_vectors(signature.params);

        let (mut defined, mut values) = (fixed[first_result..].iter(), needed().peekable());
        for (index, (&location, param)) in
            results.locations.iter().zip(function.abi_params(signature.results)).enumerate()
        {
            let value = values
                .next_if(|&value| function[value].imm == index as u64)
                .filter(|&value| self.selection.is_needed(value));
            let vreg = match (location, value, memory) {
                (Location::X87, None, _) => {
                    self.discard_x87();
                    continue;
                }
                (_, None, _) => continue,
                (Location::X87, ..) => self.pop_x87(param.ty),
                (Location::Memory(offset), _, Some(memory)) => self.load_from(memory.plus(offset as i32), param.ty),
                _ => defined.next().expect("each needed result in a register is defined").vreg,
            };
            value.into_iter().for_each(|value| self.define_received(value, vreg, param.flags));
        }
        Ok(())
    }

    fn marks_targets(&self) -> bool {
        self.selection.context.module.is_set("cf-protection-branch")
    }

    /// Marks the call or return that was just emitted, if it hands over a vector of more than 128 bits.
    #[inline]
    pub(super) fn note_long_vectors(&mut self, params: lowr_ir::Span) {
        if self.vex
            && self.selection.function.abi_params(params).iter().any(|param| param.ty.total_bits() > 128)
            && let Some(last) = self.selection.machine.insts.last_mut()
        {
            *last = last.with_form(Form::PASSES_LONG);
        }
    }

    /// Stores the arguments that go on the stack, and lists the others in `fixed`.
    pub(super) fn pass_arguments(
        &mut self,
        call: &Inst,
        results: &Results,
        result_address: Option<VReg>,
        area: Anchor,
        fixed: &mut Operands,
    ) -> Result<Arguments, Error> {
        let function = self.selection.function;
        let signature = function.call_signature(call);
        let mut arguments = Arguments::new(signature, results)?;
        fixed.extend(result_address.map(|pointer| Operand::fixed(Role::Use, pointer, arguments.result_pointer)));
        let is_variadic = signature.flags.contains(CallFlags::VARIADIC);
        for (param, &value) in function.abi_params(signature.params).iter().zip(&function.operands(call)[1..]) {
            let location = arguments.place(param)?;
            let pointer = arguments.is_indirect(param).then(|| self.temporary_copy(value, param));
            match (location, pointer) {
                (Location::Reg(reg), _) => {
                    let vreg = pointer.unwrap_or_else(|| self.extended(value, param.flags));
                    fixed.push(Operand::fixed(Role::Use, vreg, reg));
                    self.named_registers |= RegSet::from(reg) - abi::C.clobbered();
                    if is_variadic && arguments.rules.is_positional && VECTOR.contains(reg) {
                        let bits = self.machine(Opcode::MOVD_MR, Type::I64, &[vreg.into()]);
                        fixed.push(Operand::fixed(
                            Role::Use,
                            bits,
                            arguments.rules.general[usize::from(reg.0 - XMM0.0)],
                        ));
                    }
                }
                (Location::Memory(offset), Some(pointer)) => {
                    self.store_register(Address::anchored(area, offset as i32), pointer, Type::I64)
                }
                (Location::Memory(_), _) if area == Anchor::Incoming && param.flags.contains(ParamFlags::BY_VALUE) => {
                    debug_assert!(self.is_copy_in_place(value, location));
                }
                (Location::Memory(offset), _) => {
                    self.pass_in_memory(Address::anchored(area, offset as i32), value, param)
                }
                (Location::X87, _) => unreachable!("only results go there"),
            }
        }
        if is_variadic && signature.flags.contains(CallFlags::MUST_TAIL) {
            fixed.extend(self.unnamed_registers(true)?);
        } else if is_variadic && !arguments.rules.is_positional {
            let count = self.integer_in(Type::I32, arguments.vector.into(), self.selection.local_scope());
            fixed.push(Operand::fixed(Role::Use, count, RAX));
        }
        if is_variadic && fixed.iter().filter(|operand| operand.reg == RAX).count() > 1 {
            return Err(Error::Unsupported("variadic arguments beside one in rax".into()));
        }
        if area == Anchor::Outgoing {
            let frame = &mut self.selection.machine.frame;
            frame.has_calls = true;
            frame.outgoing_bytes = frame.outgoing_bytes.max(arguments.stack_bytes).max(arguments.popped_bytes());
            frame.outgoing_align_log2 = frame.outgoing_align_log2.max(arguments.stack_align_log2);
        }
        Ok(arguments)
    }

    /// The address of a copy of the argument in the caller's frame.
    fn temporary_copy(&mut self, value: Value, param: &AbiParam) -> VReg {
        let size = if param.flags.contains(ParamFlags::BY_VALUE) { param.size.into() } else { param.ty.store_bytes() };
        let natural = param.ty.store_bytes().next_power_of_two().ilog2() as u8;
        let slot = self.selection.machine.create_slot(size.next_multiple_of(16), natural.max(param.align_log2).max(4));
        let address = Address::anchored(Anchor::Slot(slot), 0);
        self.pass_in_memory(address, value, param);
        self.address_recipe(Opcode::LEA_RM, address, self.selection.local_scope())
    }

    /// The register of an argument, in 32 bits if `flags` ask for that.
    #[inline]
    pub(super) fn extended(&mut self, value: Value, flags: ParamFlags) -> VReg {
        let inst = self.look(value);
        match inst.ty.is_scalar_int() && inst.ty.bits() < 32 {
            true if flags.contains(ParamFlags::SIGN_EXTEND) && inst.op == Op::Const => {
                self.integer_in(Type::I32, inst.ty.sign_extend(inst.imm) as u32 as u64, self.selection.local_scope())
            }
            true if flags.contains(ParamFlags::SIGN_EXTEND) => self.sign_extend(value, Type::I32),
            true if flags.contains(ParamFlags::ZERO_EXTEND) && inst.op != Op::Const => self.zero_extend(value),
            _ => self.passed_reg(value),
        }
    }

    fn pass_in_memory(&mut self, address: Address, value: Value, param: &AbiParam) {
        if param.flags.contains(ParamFlags::BY_VALUE) {
            self.copy_argument(address, value, param.size);
        } else if param.ty.is_scalar_int() && param.ty.bits() < 32 {
            let vreg = self.extended(value, param.flags);
            self.store_register(address, vreg, Type::I32);
        } else {
            self.store_to(address, value);
        }
    }

    fn copy_argument(&mut self, target: Address, pointer: Value, size: u32) {
        if size > LARGEST_UNROLLED_COPY {
            let target = self.machine(Opcode::LEA_RM, Type::I64, &[target.into()]);
            let operands = [(target, RDI), (self.local_reg(pointer), RSI), (self.integer(Type::I32, size.into()), RCX)];
            let clobbers = self.selection.machine.clobber_set(RegSet::of(&[RDI, RSI, RCX]));
            let inst = MInst { clobbers, ..instruction(Opcode::MOVS, Size::S8).with_form(Form::REP) };
            return self.selection.emit(inst, &operands.map(|(vreg, reg)| Operand::fixed(Role::Use, vreg, reg)));
        }
        let source =
            if self.look(pointer).op == Op::Slot { self.address(pointer) } else { Address::at(self.reg(pointer), 0) };
        for (offset, bytes) in copy_steps(size, 16) {
            let ty = if bytes == 16 { Type::F128 } else { Type::int(8 * bytes) };
            let piece = self.load_from(source.plus(offset as i32), ty);
            self.store_register(target.plus(offset as i32), piece, ty);
        }
    }

    /// Emits `inst` as a call or tail call of `callee`. If the callee's address needs a register, it may be `reg`.
    pub(super) fn transfer(&mut self, inst: MInst, callee: Value, fixed: &[Operand], reg: Reg) {
        let (is_call, form) = (inst.opcode == Opcode::CALL_M as u16, inst.form());
        let shaped = |opcode: Opcode| MInst {
            opcode: if is_call { opcode as u16 } else { inst.opcode },
            mode: [Size::S64 as u8, 0, 0, 0],
            ..inst
        };
        match self.callee_symbol(callee) {
            Some((symbol, Modifier::GotPcRel)) => {
                let entry = Address { modifier: Modifier::GotPcRel, ..Address::symbol(symbol) };
                self.selection.emit(entry.describe(shaped(Opcode::CALL_M).with_form(form)), fixed);
            }
            Some((symbol, modifier)) => {
                let inst = MInst { anchor: Anchor::Symbol(symbol), ..shaped(Opcode::CALL_I) };
                self.selection.emit(inst.with_form(Form::SYMBOLIC_IMMEDIATE).with_modifier(modifier), fixed);
            }
            None if is_call => _ = self.build(shaped(Opcode::CALL_M).with_form(form), &[callee.into()], fixed),
            None => self.transfer_to_register(shaped(Opcode::CALL_M).with_form(form), callee, reg, fixed),
        }
    }

    #[inline]
    fn callee_symbol(&mut self, callee: Value) -> Option<(Symbol, Modifier)> {
        let (inst, module) = (self.look(callee), self.selection.context.module);
        match inst.op {
            _ if self.code_model() == CodeModel::Large => None,
            Op::Global if inst.imm == 0 && module[GlobalId(inst.raw())].tls.is_none() => {
                let id = GlobalId(inst.raw());
                let binds_now =
                    || module.attributes_of(id).is_some_and(|each| each.flags.contains(FunctionFlags::NON_LAZY_BIND));
                let modifier = match module[id].dso_local {
                    true => Modifier::None,
                    false if binds_now() => Modifier::GotPcRel,
                    false => Modifier::Plt,
                };
                Some((Symbol::Global(id), modifier))
            }
            Op::External => {
                let name = self.selection.function.pools.externals[inst.imm as usize];
                let modifier = if module.flag("RtLibUseGOT").is_some() { Modifier::GotPcRel } else { Modifier::Plt };
                Some((self.selection.machine.code.named(name.as_bytes()), modifier))
            }
            _ => None,
        }
    }
}
