//! Calls, and how values get to the places that the ABI gives them.

use lowr_codegen::Error;
use lowr_codegen::mir::{Anchor, InstFlags, MInst, Operand, Reg, Role, VReg};
use lowr_codegen::select::call::{Calls as _, copy_steps};
use lowr_codegen::select::{Operands, Selector as _};
use lowr_ir::{AbiParam, CallFlags, Convention, GlobalId, Inst, Op, ParamFlags, Signature, Type, Value};
use lowr_output::Symbol;

use super::address::Address;
use super::{Form, Selector};
use crate::abi::{Location, Place, Places};
use crate::machine::pseudo;
use crate::registers::{A0, ALL, FLOAT, T0, T3};

/// A copy of an argument that takes more moves is left to `memcpy`.
const MOST_UNROLLED_MOVES: u32 = 8;

impl Selector<'_> {
    fn places_of(&self, call: &Inst) -> (Places, Places) {
        let function = self.selection.function;
        let signature = function.call_signature(call);
        let results = Places::of_results(self.abi, function.abi_params(signature.results));
        (Places::of_arguments(self.abi, function.abi_params(signature.params), &results), results)
    }

    /// The memory for arguments or results that go by reference.
    fn memory_for(&mut self, params: &[AbiParam], bytes: u32, align_log2: u8) -> Address {
        let machine = &mut *self.selection.machine;
        let is_scalable = params.iter().any(|param| param.ty.is_scalable());
        let slot =
            machine.create_slot(bytes.into(), if params[0].ty.is_vector() { align_log2.max(3) } else { align_log2 });
        machine.slots[slot.index()].is_scalable = is_scalable;
        Address::anchored(Anchor::Slot(slot), 0)
    }

    /// The address of what is at `Place::Within(offset)`.
    pub(super) fn within(&mut self, memory: Address, offset: u32, ty: Type) -> Address {
        if ty.is_scalable() { self.beyond_registers(memory, offset / 8) } else { self.beyond(memory, offset) }
    }

    fn new_slot(&mut self, bytes: u32, align_log2: u8) -> Address {
        Address::anchored(Anchor::Slot(self.selection.machine.create_slot(bytes.into(), align_log2)), 0)
    }

    pub(super) fn make_call(&mut self, root: &Inst, signature: &Signature) -> Result<(), Error> {
        let (function, call) = (self.selection.function, self.selection.root);
        let (arguments, results) = self.places_of(root);
        let (memory, mut fixed) = (
            results.memory.map(|bytes| self.memory_for(function.abi_params(signature.results), bytes, 4)),
            Operands::new(),
        );
        fixed.extend(memory.map(|memory| Operand::fixed(Role::Use, self.address_in_register(memory), A0)));
        self.pass_arguments(root, &arguments, Anchor::Outgoing, &mut fixed);
        let frame = &mut self.selection.machine.frame;
        frame.outgoing_bytes = frame.outgoing_bytes.max(arguments.stack_bytes);

        let first_result = fixed.len();
        let needed: smallvec::SmallVec<[Value; 4]> =
            function.results(call).filter(|&value| self.selection.is_needed(value)).collect();
        needed.iter().for_each(|&value| {
            self.define_place(results.all[function[value].imm as usize], function.ty(value), &mut fixed)
        });
        self.abi.preserved(signature.convention)?;
        // The unwinder restores no vector registers.
        let is_invoked = signature.flags.contains(CallFlags::INVOKED);
        let inst = self.calling(if is_invoked { Convention::C } else { signature.convention })?;
        self.transfer(inst, function.operands(root)[0], &fixed);
        let mut defined = fixed[first_result..].iter();
        for value in needed {
            let index = function[value].imm as usize;
            self.take(value, &function.abi_params(signature.results)[index], results.all[index], &mut defined, memory);
        }
        Ok(())
    }

    fn calling(&mut self, convention: Convention) -> Result<MInst, Error> {
        let machine = &mut *self.selection.machine;
        machine.frame.has_calls = true;
        let clobbers = machine.clobber_set(ALL - self.abi.preserved(convention)?);
        Ok(MInst { flags: InstFlags::CALL, clobbers, ..MInst::new(pseudo::CALL) })
    }

    /// Calls a function of the C library that takes and gives words.
    pub(super) fn call_routine(&mut self, name: &str, arguments: &[VReg]) -> VReg {
        let result = self.vreg(self.general);
        let uses = arguments.iter().zip(A0.0..).map(|(&vreg, number)| Operand::fixed(Role::Use, vreg, Reg(number)));
        let operands: Operands = uses.chain([Operand::fixed(Role::Def, result, A0)]).collect();
        let anchor = Anchor::Symbol(self.selection.machine.code.named(name.as_bytes()));
        let inst = self.calling(Convention::C).expect("C is supported");
        self.selection.emit(MInst { anchor, ..inst }, &operands);
        result
    }

    pub(super) fn make_tail_call(&mut self, call: Value) -> Result<bool, Error> {
        let (function, inst) = (self.selection.function, self.look(call));
        let (signature, (arguments, results)) = (function.call_signature(inst), self.places_of(inst));
        let is_required = signature.flags.contains(CallFlags::MUST_TAIL);
        let is_copied =
            function.abi_params(signature.params).iter().any(|param| param.flags.contains(ParamFlags::BY_VALUE));
        let unkept = self.abi.preserved(function.signature.convention)? - self.abi.preserved(signature.convention)?;
        let obstacle = match () {
            _ if !unkept.is_empty() => "to a function that keeps fewer registers",
            _ if is_copied || arguments.all.iter().any(|place| matches!(place, Place::Behind { .. })) => {
                "with an argument in memory"
            }
            _ if arguments.stack_bytes > if is_required { self.arguments.stack_bytes } else { 0 } => {
                "with more arguments on the stack than its caller"
            }
            _ if results.memory != self.results.memory || !results.all.starts_with(&self.results.all) => {
                "with other results"
            }
            _ if is_required && function.signature.flags.contains(CallFlags::VARIADIC) => {
                "that forwards variadic arguments"
            }
            _ => {
                self.selection.cover(call);
                let mut fixed = Operands::new();
                fixed.extend(results.memory.map(|_| Operand::fixed(Role::Use, self.own_result_address(), A0)));
                self.pass_arguments(inst, &arguments, Anchor::Incoming, &mut fixed);
                let jump = MInst { flags: InstFlags::EXIT, ..MInst::new(pseudo::TAIL_CALL) };
                self.transfer(jump, function.operands(inst)[0], &fixed);
                return Ok(true);
            }
        };
        if is_required { Err(Error::Unsupported(format!("a musttail call {obstacle}"))) } else { Ok(false) }
    }

    /// Stores the arguments that go on the stack, and lists the others in `fixed`.
    fn pass_arguments(&mut self, call: &Inst, places: &Places, area: Anchor, fixed: &mut Operands) {
        let function = self.selection.function;
        let params = function.abi_params(function.call_signature(call).params);
        let arguments = || params.iter().zip(&function.operands(call)[1..]).zip(&places.all);
        // A copy may take a call, which must come before anything is put on the stack.
        let is_copied = |param: &AbiParam| param.flags.contains(ParamFlags::BY_VALUE);
        let copies: Vec<VReg> = arguments()
            .filter(|((param, _), _)| is_copied(param))
            .map(|((param, &value), _)| self.copy_argument(value, param))
            .collect();
        let (mut copies, mut memory) = (copies.into_iter(), Address::anchored(area, 0));
        for ((param, &value), &place) in arguments() {
            match place {
                Place::Whole(location) if is_copied(param) => {
                    self.put(copies.next().expect("each was copied"), self.word, location, area, fixed)
                }
                Place::Behind { pointer, bytes } => {
                    memory = self.memory_for(&[*param], bytes, param.align_log2);
                    let address = self.address_in_register(memory);
                    self.put(address, self.word, pointer, area, fixed);
                    self.give(value, param, Place::Within(0), area, memory, fixed);
                }
                _ => self.give(value, param, place, area, memory, fixed),
            }
        }
    }

    /// Puts an argument or a result in its place. `memory` is what `Place::Within` counts from.
    #[inline]
    pub(super) fn give(
        &mut self,
        value: Value,
        param: &AbiParam,
        place: Place,
        area: Anchor,
        memory: Address,
        fixed: &mut Operands,
    ) {
        match place {
            Place::Whole(Location::Reg(reg)) if param.ty.is_vector() => {
                fixed.push(Operand::fixed(Role::Use, self.passed_reg(value), reg))
            }
            Place::Whole(location) => {
                let (vreg, ty) =
                    (self.passed(value, Form::of(param)), if param.ty.is_float() { param.ty } else { self.word });
                self.put(vreg, ty, location, area, fixed);
            }
            Place::Halves(Location::Stack(offset), _) => {
                self.store_to(Address::anchored(area, offset as i32), value.into(), Type::F64)
            }
            Place::Halves(low, high) => {
                let halves = self.split_double(value);
                halves.into_iter().zip([low, high]).for_each(|(half, at)| self.put(half, self.word, at, area, fixed));
            }
            Place::Within(offset) => {
                let address = self.within(memory, offset, param.ty);
                self.store_to(address, value.into(), param.ty);
            }
            Place::Behind { .. } => unreachable!("the caller makes the memory"),
        }
    }

    #[inline]
    fn put(&mut self, vreg: VReg, ty: Type, location: Location, area: Anchor, fixed: &mut Operands) {
        match location {
            Location::Reg(reg) => {
                let vreg = self.change_bank(vreg, ty, if FLOAT.contains(reg) { ty } else { self.word });
                fixed.push(Operand::fixed(Role::Use, vreg, reg));
            }
            Location::Stack(offset) => self.store_to(Address::anchored(area, offset as i32), vreg.into(), ty),
        }
    }

    fn copy_argument(&mut self, pointer: Value, param: &AbiParam) -> VReg {
        let (copy, step) =
            (self.new_slot(param.size, param.align_log2), self.abi.word_bytes().min(1 << param.align_log2.min(3)));
        let (target, source) = (self.address_in_register(copy), self.reg(pointer));
        if param.size > MOST_UNROLLED_MOVES * step {
            let size = self.integer(self.word.sign_extend(param.size.into()), self.selection.local_scope());
            self.call_routine("memcpy", &[target, source, size]);
            return target;
        }
        for (offset, bytes) in copy_steps(param.size, step) {
            let ty = Type::int(8 * bytes);
            let piece = self.load_from(Address::at(source, offset as i32), ty, Form::empty());
            self.store_to(Address { offset: offset as i32, ..copy }, piece.into(), ty);
        }
        target
    }

    /// Emits `inst` as a call or tail call of `callee`. The epilogue before a tail call leaves t0 and t3 alone.
    fn transfer(&mut self, inst: MInst, callee: Value, fixed: &[Operand]) {
        let module = self.selection.context.module;
        let is_thread_local = |inst: &Inst| inst.op == Op::Global && module[GlobalId(inst.raw())].tls.is_some();
        if let Some((symbol @ (Symbol::Global(_) | Symbol::Named(_)), 0)) = self.selection.symbol(callee)
            && !is_thread_local(self.look(callee))
        {
            return self.selection.emit(MInst { anchor: Anchor::Symbol(symbol), ..inst }, fixed);
        }
        let spare = if self.abi.is_embedded { T0 } else { T3 };
        self.transfer_to_register(
            inst,
            callee,
            if inst.opcode == pseudo::TAIL_CALL { spare } else { Reg::NONE },
            fixed,
        );
    }
}
