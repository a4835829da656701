//! Calls.

use lowr_codegen::Error;
use lowr_codegen::mir::{Anchor, InstFlags, MInst, Operand, Reg, RegSet, Role, VReg};
use lowr_codegen::select::Selector as _;
use lowr_ir::{AbiParam, CallFlags, FunctionFlags, GlobalId, Inst, Op, ParamFlags, Signature, Type, Value};
use lowr_output::Symbol;

use super::Selector;
use super::address::Address;
use super::operand::Operands;
use crate::abi::{self, Arguments, Location, Results};
use crate::isa::{Modifier, Opcode, Size};
use crate::machine::{Form, Mode, instruction, pseudo};
use crate::registers::{ALL, R11, RAX, RCX, RDI, RSI, class_of};

/// A larger argument is copied by a string instruction.
const LARGEST_UNROLLED_COPY: u32 = 256;

impl Selector<'_> {
    pub(super) fn call(&mut self, root: &Inst) -> Result<(), Error> {
        let function = self.selection.function;
        let (signature, call) = (function.call_signature(root), self.selection.root);
        if signature.flags.contains(CallFlags::MUST_TAIL) {
            return Err(Error::Unsupported("a musttail call whose result is converted".into()));
        }
        let results = Results::new(function.abi_params(signature.results));
        let memory =
            results.memory.map(|(size, align_log2)| self.selection.machine.create_slot(size.into(), align_log2));
        let memory = memory.map(|slot| Address::anchored(Anchor::Slot(slot), 0));
        let pointer = memory.map(|address| self.address_recipe(Opcode::LEA_RM, address, self.selection.local_scope()));

        let mut fixed = Operands::new();
        let arguments = self.pass_arguments(root, pointer, Anchor::Outgoing, &mut fixed)?;
        let frame = &mut self.selection.machine.frame;
        frame.has_calls = true;
        frame.outgoing_bytes = frame.outgoing_bytes.max(arguments.stack_bytes);
        frame.outgoing_align_log2 = frame.outgoing_align_log2.max(arguments.stack_align_log2);

        let first_result = fixed.len();
        let needed = || function.results(call);
        for value in needed() {
            if let Location::Reg(reg) = results.locations[function[value].imm as usize]
                && self.selection.is_needed(value)
            {
                fixed.push(Operand::fixed(Role::Def, self.vreg(class_of(function.ty(value))), reg));
            }
        }
        let mut clobbered = (ALL - abi::preserved(signature.convention)?) | results.registers;
        if signature.flags.contains(CallFlags::INVOKED) {
            // The unwinder restores no others.
            clobbered |= ALL - abi::preserved(lowr_ir::Convention::C)?;
        }
        let inst = MInst {
            flags: InstFlags::CALL,
            clobbers: self.selection.machine.clobber_set(clobbered),
            ..MInst::default()
        };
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

    /// Makes `call` in place of the return, if its arguments allow that.
    pub(super) fn tail_call(&mut self, call: Value) -> Result<bool, Error> {
        let (function, inst) = (self.selection.function, self.look(call));
        let signature = function.call_signature(inst);
        let is_required = signature.flags.contains(CallFlags::MUST_TAIL);
        if let Some(obstacle) = self.tail_call_obstacle(inst, signature)? {
            return if is_required {
                Err(Error::Unsupported(format!("a musttail call {obstacle}")))
            } else {
                Ok(false)
            };
        }
        self.selection.cover(call);
        let mut fixed = Operands::new();
        let pointer = self.results.memory.is_some().then(|| self.own_result_address());
        self.pass_arguments(inst, pointer, Anchor::Incoming, &mut fixed)?;
        let jump = MInst { flags: InstFlags::EXIT, ..MInst::new(pseudo::TAIL_CALL) };
        self.transfer(jump, function.operands(inst)[0], &fixed, R11);
        self.note_long_vectors(signature.params);
        Ok(true)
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

    fn tail_call_obstacle(&self, call: &Inst, signature: &Signature) -> Result<Option<&'static str>, Error> {
        let function = self.selection.function;
        let is_required = signature.flags.contains(CallFlags::MUST_TAIL);
        let results = Results::new(function.abi_params(signature.results));
        let (mut arguments, mut returned_pointer) = (Arguments::after(&results), None);
        for (param, &value) in function.abi_params(signature.params).iter().zip(&function.operands(call)[1..]) {
            arguments.place(param)?;
            if param.flags.contains(ParamFlags::BY_VALUE) {
                return Ok(Some("with a byval argument"));
            }
            returned_pointer = returned_pointer.or(param.flags.contains(ParamFlags::STRUCT_RETURN).then_some(value));
        }
        let room = if is_required { self.own_arguments()?.stack_bytes } else { 0 };
        let has_other_results = results.locations != self.results.locations
            && (results.memory.is_some()
                || results.locations.contains(&Location::X87)
                || !results.locations.starts_with(&self.results.locations));
        let own_pointer = self.struct_return();
        let preserved = abi::preserved(function.signature.convention)?;
        Ok(match () {
            _ if arguments.stack_bytes > room => Some("with more arguments on the stack than its caller"),
            _ if has_other_results || own_pointer.is_some() && own_pointer != returned_pointer => {
                Some("with other results")
            }
            _ if preserved != abi::preserved(lowr_ir::Convention::C)? => {
                Some("in a convention that preserves arguments")
            }
            _ if is_required && function.signature.flags.contains(CallFlags::VARIADIC) => {
                Some("that forwards variadic arguments")
            }
            _ => None,
        })
    }

    /// Stores the arguments that go on the stack, and lists the others in `fixed`.
    fn pass_arguments(
        &mut self,
        call: &Inst,
        result_address: Option<VReg>,
        area: Anchor,
        fixed: &mut Operands,
    ) -> Result<Arguments, Error> {
        let function = self.selection.function;
        let signature = function.call_signature(call);
        let mut arguments = Arguments::default();
        if let Some(pointer) = result_address {
            arguments.general = 1;
            fixed.push(Operand::fixed(Role::Use, pointer, RDI));
        }
        for (param, &value) in function.abi_params(signature.params).iter().zip(&function.operands(call)[1..]) {
            match arguments.place(param)? {
                Location::Reg(reg) => fixed.push(Operand::fixed(Role::Use, self.extended(value, param.flags), reg)),
                Location::Memory(offset) => self.pass_in_memory(Address::anchored(area, offset as i32), value, param),
                Location::X87 => unreachable!("only results go there"),
            }
        }
        if signature.flags.contains(CallFlags::VARIADIC) {
            let count = self.integer_in(Type::I32, arguments.vector.into(), self.selection.local_scope());
            fixed.push(Operand::fixed(Role::Use, count, RAX));
        }
        Ok(arguments)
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
        let mut offset = 0;
        while offset < size {
            let bytes = 1 << (size - offset).ilog2().min(4);
            let ty = if bytes == 16 { Type::F128 } else { Type::int(8 * bytes) };
            let piece = self.load_from(source.plus(offset as i32), ty);
            self.store_register(target.plus(offset as i32), piece, ty);
            offset += bytes;
        }
    }

    /// Emits `inst` as a call or tail call of `callee`. If the callee's address needs a register, it may be `reg`.
    fn transfer(&mut self, inst: MInst, callee: Value, fixed: &[Operand], reg: Reg) {
        let is_call = inst.opcode != pseudo::TAIL_CALL;
        let shaped = |opcode: Opcode| MInst {
            opcode: if is_call { opcode as u16 } else { inst.opcode },
            mode: [Size::S64 as u8, 0, 0, 0],
            ..inst
        };
        match self.callee_symbol(callee) {
            Some((symbol, Modifier::GotPcRel)) => {
                let entry = Address { modifier: Modifier::GotPcRel, ..Address::symbol(symbol) };
                self.selection.emit(entry.describe(shaped(Opcode::CALL_M)), fixed);
            }
            Some((symbol, modifier)) => {
                let inst = MInst { anchor: Anchor::Symbol(symbol), ..shaped(Opcode::CALL_I) };
                self.selection.emit(inst.with_form(Form::SYMBOLIC_IMMEDIATE).with_modifier(modifier), fixed);
            }
            None if is_call => _ = self.build(shaped(Opcode::CALL_M), &[callee.into()], fixed),
            None => {
                let target = Operand::fixed(Role::Use, self.local_reg(callee), reg);
                let operands: Operands = [target].into_iter().chain(fixed.iter().copied()).collect();
                self.selection.emit(shaped(Opcode::CALL_M), &operands);
            }
        }
    }

    #[inline]
    fn callee_symbol(&mut self, callee: Value) -> Option<(Symbol, Modifier)> {
        let (inst, module) = (self.look(callee), self.selection.context.module);
        match inst.op {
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
