//! What a function receives and returns.

use lowr_codegen::Error;
use lowr_codegen::debug::Arrival;
use lowr_codegen::mir::{Anchor, InstFlags, MInst, Operand, Reg, Role, VReg, opcode};
use lowr_codegen::select::call::Calls as _;
use lowr_ir::{AbiParam, Block, CallFlags, Inst, ParamFlags, Type, Value};

use super::address::Address;
use super::{Form, Selector};
use crate::abi::{Location, Place};
use crate::isa::Opcode;
use crate::machine::pseudo;
use crate::registers::{A0, FLOAT, VECTOR};
use lowr_codegen::select::{Operands, Selector as _};

type Defined<'a> = std::slice::Iter<'a, Operand>;

impl Selector<'_> {
    /// Adds a definition for each register of `place`.
    #[inline]
    pub(super) fn define_place(&mut self, place: Place, ty: Type, defined: &mut Operands) {
        let locations = match place {
            Place::Whole(location) | Place::Behind { pointer: location, .. } => [Some(location), None],
            Place::Halves(low, high) => [Some(low), Some(high)],
            Place::Within(_) => return,
        };
        for location in locations {
            if let Some(Location::Reg(reg)) = location {
                let vreg = self.vreg(if (FLOAT | VECTOR).contains(reg) { self.class(ty) } else { self.general });
                defined.push(Operand::fixed(Role::Def, vreg, reg));
            }
        }
    }

    /// An argument on the stack can be loaded again and again, unless a tail call overwrites it.
    fn take_location(&mut self, location: Location, defined: &mut Defined) -> VReg {
        let Location::Stack(offset) = location else { return defined.next().expect("each register is defined").vreg };
        let address = Address::anchored(Anchor::Incoming, offset as i32);
        if self.selection.has_required_tail_call() {
            return self.load_from(address, self.word, Form::SIGN);
        }
        let load = MInst::new(Opcode::load(self.abi.word_bytes(), true) as u16);
        self.selection.recipe(self.general, address.describe(load), 0)
    }

    /// Defines a parameter or a result of a call. `memory` is what `Place::Within` counts from.
    #[inline]
    pub(super) fn take(
        &mut self,
        value: Value,
        param: &AbiParam,
        place: Place,
        defined: &mut Defined,
        memory: Option<Address>,
    ) {
        let mut vreg = match (place, memory) {
            (Place::Whole(location), _) if param.ty.is_vector() => self.take_location(location, defined),
            (Place::Whole(Location::Stack(offset)) | Place::Halves(Location::Stack(offset), _), _)
                if param.ty.is_float() =>
            {
                self.load_from(Address::anchored(Anchor::Incoming, offset as i32), param.ty, Form::empty())
            }
            (Place::Whole(location), _) => {
                let vreg = self.take_location(location, defined);
                let is_float = matches!(location, Location::Reg(reg) if FLOAT.contains(reg));
                self.change_bank(vreg, if is_float { param.ty } else { self.word }, param.ty)
            }
            (Place::Halves(low, high), _) => {
                let halves = [low, high].map(|location| self.take_location(location, defined));
                self.join_double(halves)
            }
            (Place::Within(offset), Some(memory)) => {
                let address = self.within(memory, offset, param.ty);
                self.load_from(address, param.ty, Form::of(param))
            }
            _ => unreachable!("the memory is known by now"),
        };
        if param.ty == Type::I1 && Form::of(param) != Form::ZERO {
            vreg = self.op(Opcode::ANDI, vreg, 1);
        }
        let vreg = self.keep_promise(value, vreg);
        self.selection.define(value, vreg);
    }

    pub(super) fn receive(&mut self) {
        let (function, mut defined) = (self.selection.function, Operands::new());
        let places = std::mem::take(&mut self.arguments.all);
        let params = || function.params(Block::ENTRY).zip(function.abi_params(function.signature.params)).zip(&places);
        for ((value, param), &place) in params() {
            match place {
                Place::Whole(Location::Reg(reg)) if !VECTOR.contains(reg) => {
                    self.selection.note_argument(value, Arrival::Register(reg))
                }
                Place::Whole(Location::Stack(offset)) if !param.flags.contains(ParamFlags::BY_VALUE) => {
                    self.selection.note_argument(value, Arrival::Stack(offset as i32))
                }
                _ => {}
            }
            if self.selection.is_needed(value) || matches!(place, Place::Behind { .. }) {
                self.define_place(place, function.ty(value), &mut defined);
            }
        }
        let first_unnamed = defined.len();
        for number in
            (self.arguments.general..self.abi.argument_registers()).filter(|_| self.reads_unnamed).collect::<Vec<_>>()
        {
            self.define_place(Place::Whole(Location::Reg(Reg(A0.0 + number))), self.word, &mut defined);
        }
        let unnamed = first_unnamed..defined.len();
        defined.extend(
            self.selection
                .result_address
                .is_some()
                .then(|| Operand::fixed(Role::Def, self.selection.result_address, A0)),
        );
        self.selection.emit(MInst::new(opcode::DEFINE), &defined);
        for (index, operand) in (0..).zip(&defined[unnamed]) {
            let address = self.beyond(self.first_unnamed(), index * self.abi.word_bytes());
            self.store_to(address, operand.vreg.into(), self.word);
        }

        let (mut defined, mut memory) = (defined.iter(), None);
        for ((value, param), &(mut place)) in params() {
            if let Place::Behind { pointer, .. } = place {
                (memory, place) = (Some(Address::at(self.take_location(pointer, &mut defined), 0)), Place::Within(0));
            }
            if self.selection.is_needed(value) {
                self.take(value, param, place, &mut defined, memory);
            }
        }
    }

    /// The argument registers without a name go below the arguments on the stack, to make one run with them.
    fn first_unnamed(&self) -> Address {
        let in_registers = u32::from(self.abi.argument_registers() - self.arguments.general) * self.abi.word_bytes();
        Address::anchored(Anchor::Incoming, self.arguments.stack_bytes as i32 - in_registers as i32)
    }

    pub(super) fn claim_unnamed_area(&mut self) {
        if self.selection.function.signature.flags.contains(CallFlags::VARIADIC) {
            let bytes = self.first_unnamed().offset.min(0).unsigned_abs();
            self.selection.machine.frame.saved_argument_bytes =
                bytes.next_multiple_of(self.abi.frame_align().min(2 * self.abi.word_bytes()));
        }
    }

    pub(super) fn start_variadic(&mut self, root: &Inst) {
        self.reads_unnamed = self.selection.function.signature.flags.contains(CallFlags::VARIADIC);
        let list = self.address(root.args[0]);
        let first = self.address_in_register(self.first_unnamed());
        self.store_to(list, first.into(), self.word);
    }

    pub(super) fn give_results(&mut self, root: &Inst) -> Result<(), Error> {
        let (function, mut fixed) = (self.selection.function, Operands::new());
        let memory = Address::at(if self.results.memory.is_some() { self.own_result_address() } else { VReg::NONE }, 0);
        for (index, (&value, result)) in
            function.operands(root).iter().zip(function.abi_params(function.signature.results)).enumerate()
        {
            self.give(value, result, self.results.all[index], Anchor::None, memory, &mut fixed);
        }
        self.selection.emit(MInst { flags: InstFlags::EXIT, ..MInst::new(pseudo::RETURN) }, &fixed);
        Ok(())
    }
}
