//! The calling conventions: which register or stack offset each part of an argument or a result has.

use lowr_codegen::Error;
use lowr_ir::{
    AbiParam, Block, CallFlags, Convention, Flags, GlobalId, Inst, Op, ParamFlags, Signature, Span, Type, Value,
};
use smallvec::SmallVec;

use super::inputs::{PASSED, PASSED_ITEMS};
use super::parts::{align_in_memory, size_in_memory};
use super::{Preparer, Result, Values, survey};
use crate::Os;
use crate::abi::{self, Inputs, STACK_POINTER, space};
use crate::features::Features;
use crate::isa::reg::V0;

/// The VGPRs that a shader's arguments and results, and those that `amdgpu_gfx` returns, may take.
const GRAPHICS_VGPRS: u16 = 136;
const SHADER_SGPRS: u16 = 44;
const STACK_ALIGN_LOG2: u32 = 4;

#[derive(Clone, Copy)]
enum Location {
    Register(u16),
    /// From the stack pointer at the call.
    Stack(u32),
}

type Params = SmallVec<[AbiParam; 8]>;

/// Hands out the places of arguments in order.
struct Assigner {
    free_sgprs: u64,
    vgprs: std::ops::Range<u16>,
    stack_bytes: u32,
}

impl Assigner {
    fn next(&mut self, is_uniform: bool) -> Location {
        if is_uniform && self.free_sgprs != 0 {
            let register = self.free_sgprs.trailing_zeros() as u16;
            self.free_sgprs &= self.free_sgprs - 1;
            return Location::Register(register);
        }
        self.vgprs.next().map_or_else(|| Location::Stack(self.on_stack(4, 2)), |number| Location::Register(V0 + number))
    }

    fn on_stack(&mut self, bytes: u32, align_log2: u8) -> u32 {
        let offset = self.stack_bytes.checked_next_multiple_of(1 << align_log2.clamp(2, 31)).unwrap_or(u32::MAX);
        self.stack_bytes = offset.saturating_add(bytes.max(4));
        offset
    }
}

fn check_callable(convention: Convention) -> Result<()> {
    match convention {
        Convention::C | Convention::FAST | Convention::COLD | Convention::AMDGPU_GFX | Convention(75) => Ok(()),
        _ if convention.is_entry() => Err(Error::Invalid("a kernel or a shader cannot be called".into())),
        Convention(number) => Err(Error::Unsupported(format!("the calling convention {number}"))),
    }
}

/// The offset of each result where they are returned in memory, and then their size.
fn results_in_memory(results: &[AbiParam]) -> SmallVec<[u64; 8]> {
    let mut offsets = SmallVec::new();
    let end = results.iter().fold(0u64, |end, result| {
        offsets.push(end.next_multiple_of(align_in_memory(result.ty)));
        offsets[offsets.len() - 1] + size_in_memory(result.ty)
    });
    offsets.push(end);
    offsets
}

impl Preparer<'_> {
    fn assigner(&self, convention: Convention, callee: Option<GlobalId>) -> Assigner {
        let range = |first: u16, end: u16| (1u64 << end) - (1 << first);
        let (free_sgprs, vgprs) = if convention.is_shader() {
            (range(self.interface.user_sgprs, SHADER_SGPRS), self.interface.entry_vgprs..GRAPHICS_VGPRS)
        } else if convention == Convention::AMDGPU_GFX {
            (range(4, 30), 0..32)
        } else {
            let inputs = self.survey.inputs_with_registers(self.module, callee);
            let taken = PASSED.iter().filter(|row| inputs.contains(row.0));
            let taken = taken.fold(0, |all, &(_, first, ty)| all | range(first, first + ty.bits() as u16 / 32));
            (range(if self.subtarget.uses_flat_scratch() { 0 } else { 4 }, 30) & !taken, 0..PASSED_ITEMS - V0)
        };
        Assigner { free_sgprs, vgprs, stack_bytes: 0 }
    }

    fn stated(&self, span: Span) -> Params {
        Params::from_slice(self.function.abi_params(span))
    }

    /// The registers of the results, unless they do not fit.
    fn result_registers(&self, convention: Convention, results: &[AbiParam]) -> Option<Params> {
        let most = if convention.is_shader() || convention == Convention::AMDGPU_GFX { GRAPHICS_VGPRS } else { 32 };
        let (mut sgprs, mut vgprs, mut registers) = (0..SHADER_SGPRS, V0..V0 + most, Params::new());
        for &result in results {
            let ((part, count), lane) = (self.parts(result), result.ty.element());
            let is_paired_bfloat = lane == Type::BF16 && part != Type::F32 && result.ty.is_vector();
            let is_float = lane.is_float() && lane.bits() <= 32 && !is_paired_bfloat;
            let file = if convention.is_shader() && !is_float { &mut sgprs } else { &mut vgprs };
            for _ in 0..count {
                registers.push(AbiParam::fixed(part, file.next()?));
            }
        }
        Some(registers)
    }

    pub(super) fn enter_by_convention(&mut self) -> Result<()> {
        let signature = self.function.signature;
        let (convention, params) = (signature.convention, self.stated(signature.params));
        self.results = self.stated(signature.results).to_vec();
        let registers = self.result_registers(convention, &self.results);
        let mut is_passed = vec![true; params.len()];
        if convention.is_shader() {
            self.begin_shader(&params, &mut is_passed);
        } else {
            check_callable(convention)?;
        }
        let mut assigner = self.assigner(convention, Some(self.function.global));
        if registers.is_none() {
            self.result_address = self.receive(assigner.next(false), Type::I32, 0).0;
        }
        let (mut parts, mut counts) = (Vec::new(), Vec::new());
        let unnamed = signature.flags.contains(CallFlags::VARIADIC).then(|| AbiParam::new(Type::I32));
        for (&param, is_passed) in params.iter().chain(&unnamed).zip(is_passed.into_iter().chain([true])) {
            let ((part, count), start) = (self.parts(param), parts.len());
            if param.flags.contains(ParamFlags::BY_VALUE) && !convention.is_shader() {
                parts.push((Value::NONE, assigner.on_stack(param.size, param.align_log2), Type::VOID));
            } else if is_passed {
                let is_extended = param.flags.contains(ParamFlags::ZERO_EXTEND) && param.ty.is_scalar_int();
                let leading_zeros = if is_extended { 32u32.saturating_sub(param.ty.bits()) as u8 } else { 0 };
                let is_uniform = param.flags.contains(ParamFlags::IN_REGISTER);
                (0..count).for_each(|_| parts.push(self.receive(assigner.next(is_uniform), part, leading_zeros)));
            }
            counts.push(parts.len() - start);
        }
        if convention.is_shader() {
            self.finish_shader(&assigner, registers.is_some())?;
        } else if convention != Convention::AMDGPU_GFX {
            self.receive_from_caller();
        }
        self.receive_sources();
        self.interface.incoming_bytes = assigner.stack_bytes;
        let stack = if assigner.stack_bytes == 0 { Value::NONE } else { self.param(Type::I32, STACK_POINTER, 0) };

        let mut parts = parts.into_iter();
        let mut olds = self.source.params(Block::ENTRY);
        for (&param, count) in params.iter().chain(&unnamed).zip(counts) {
            let parts: Values = parts.by_ref().take(count).map(|part| self.fetch(stack, part)).collect();
            let value = match parts[..] {
                [] => self.emit(Op::Undef, param.ty, []),
                [address] if param.flags.contains(ParamFlags::BY_VALUE) && param.ty != Type::I32 => {
                    let aperture = self.aperture(space::PRIVATE);
                    self.join(param, &[address, aperture])
                }
                _ => self.join(param, &parts),
            };
            *olds.next().map_or(&mut self.given.variadic, |old| &mut self.map[old.index()]) = value;
        }
        let results = Span::append(&mut self.function.pools.abi_params, registers.unwrap_or_default());
        self.function.signature = Signature { results, flags: signature.flags - CallFlags::VARIADIC, ..signature };
        Ok(())
    }

    /// A parameter, or else the offset of a value on the stack, with its type.
    fn receive(&mut self, location: Location, ty: Type, leading_zeros: u8) -> (Value, u32, Type) {
        match location {
            Location::Register(register) => (self.param(ty, register, leading_zeros), 0, ty),
            Location::Stack(offset) => (Value::NONE, offset, ty),
        }
    }

    /// The value of what `receive` gave. A void type asks for its address.
    fn fetch(&mut self, stack: Value, (value, offset, ty): (Value, u32, Type)) -> Value {
        if value.is_some() {
            return value;
        }
        let address = self.offset(stack, offset.into());
        if ty.is_void() {
            return address;
        }
        let value = self.load(ty, space::PRIVATE, address, offset.trailing_zeros().min(STACK_ALIGN_LOG2));
        self.function[value].flags = Flags::INVARIANT;
        value
    }

    /// Takes the registers that come before a shader's arguments, and drops a pixel shader's unused inputs.
    fn begin_shader(&mut self, params: &[AbiParam], is_passed: &mut [bool]) {
        let (subtarget, source) = (self.subtarget, self.source);
        if subtarget.os == Os::Mesa {
            self.given.implicit_buffer = self.param(Type::I64, 0, 0);
            self.interface.user_sgprs = 2;
        }
        let needs_base = subtarget.uses_flat_scratch() && !subtarget.chip.has(Features::ARCHITECTED_FLAT_SCRATCH);
        self.interface.inputs = if needs_base { Inputs::FLAT_SCRATCH } else { Inputs::empty() };
        if self.interface.convention == Convention::AMDGPU_CS && subtarget.chip.has(Features::ARCHITECTED_SGPRS) {
            self.interface.inputs |= Inputs::allowed_by(self.attributes) & Inputs::from_iter(Inputs::GROUPS);
        }
        if needs_base && subtarget.os != Os::Pal {
            self.interface.flat_scratch_init = Some(self.interface.user_sgprs);
            self.interface.user_sgprs += 2;
        }
        if self.interface.convention != Convention::AMDGPU_PS {
            return;
        }
        let mut is_used = vec![false; params.len()];
        let operands = source.insts.iter().flat_map(|inst| &inst.args[..inst.op.arity()]).chain(&source.lists);
        for operand in operands {
            if let Some(used) = is_used.get_mut(operand.0.wrapping_sub(source[Block::ENTRY].insts.start) as usize) {
                *used = true;
            }
        }
        let mut placed = abi::number(self.attributes, "InitialPSInputAddr").unwrap_or(0);
        let mut enabled = 0;
        let inputs = (0..params.len()).filter(|&index| !params[index].flags.contains(ParamFlags::IN_REGISTER));
        for (bit, index) in inputs.take(16).enumerate() {
            enabled |= u32::from(is_used[index]) << bit;
            is_passed[index] = (placed | enabled) >> bit & 1 != 0;
        }
        placed |= enabled;
        // The hardware hangs without some interpolation mode, and the position's w needs a perspective one.
        let lacks_mode = |inputs: u32| inputs & 0x7f == 0 || inputs & 0xf == 0 && inputs >> 11 & 1 != 0;
        if lacks_mode(placed) {
            (placed, enabled, self.interface.entry_vgprs) = (placed | 1, enabled | 1, 2);
        }
        if subtarget.os == Os::Pal && lacks_mode(enabled) {
            enabled |= 1 << placed.trailing_zeros();
        }
        self.interface.pixel_inputs = [placed, enabled];
    }

    fn finish_shader(&mut self, assigner: &Assigner, do_results_fit: bool) -> Result<()> {
        if assigner.stack_bytes != 0 || !do_results_fit {
            return Err(Error::Invalid("the shader's arguments or results do not fit its registers".into()));
        }
        let (chip, interface) = (&self.subtarget.chip, &mut *self.interface);
        interface.entry_sgprs = (assigner.free_sgprs.trailing_zeros() as u16).min(SHADER_SGPRS);
        interface.entry_vgprs = assigner.vgprs.start;
        let register = if interface.is_merged_stage(self.subtarget) { 5 } else { interface.entry_sgprs };
        interface.wave_offset = (!chip.has(Features::ARCHITECTED_FLAT_SCRATCH)).then_some(register);
        Ok(())
    }

    /// Pushes the terminator that returns the source's `values`.
    pub(super) fn leave(&mut self, values: &[Value]) {
        let mut parts = Values::new();
        if let Some(forwarded) = self.forwarded.take() {
            parts = forwarded;
        } else if self.result_address.is_some() {
            for (&old, offset) in values.iter().zip(results_in_memory(&self.results)) {
                let (value, address) = (self.value(old), self.offset(self.result_address, offset));
                self.store(value, space::PRIVATE, address, offset.trailing_zeros().min(2));
            }
        } else {
            for (index, &old) in values.iter().enumerate() {
                let value = self.value(old);
                self.split(value, self.results[index], &mut parts);
            }
        }
        let list = self.function.push_list(parts);
        self.function.push(Inst::new(Op::Return, Type::VOID, []).with_list(list));
    }

    pub(super) fn call(&mut self, old: Value, inst: &Inst) -> Result<Value> {
        let signature = *self.function.call_signature(inst);
        let (convention, results) = (signature.convention, self.stated(signature.results));
        let (&address, arguments) = self.source.operands(inst).split_first().expect("a call has a callee");
        let callee = survey::direct_callee(self.module, &self.source[address]);
        check_callable(convention)?;
        if self.source.ty(address) != Type::I64 {
            return Err(Error::Invalid("the address of a callee must have 64 bits".into()));
        }
        let (registers, offsets) = (self.result_registers(convention, &results), results_in_memory(&results));
        let room = registers.is_none().then(|| self.temporary(offsets[results.len()]));

        let mut passed: Vec<_> = room.iter().map(|&room| (room, AbiParam::new(Type::I32))).collect();
        for (&argument, param) in arguments.iter().zip(self.stated(signature.params)) {
            passed.push((self.value(argument), param));
        }
        if signature.flags.contains(CallFlags::VARIADIC) {
            let named = passed.iter().take_while(|(_, param)| !param.flags.contains(ParamFlags::VARIADIC)).count();
            let unnamed = self.pack_unnamed(&passed.split_off(named));
            passed.push((unnamed, AbiParam::new(Type::I32)));
        }
        let mut assigner = self.assigner(convention, callee);
        let (mut operands, mut params) = (Values::from_elem(self.value(address), 1), Params::new());
        for (value, register) in
            self.place_arguments(&passed, &mut assigner)?.into_iter().chain(self.inputs_for(convention, callee))
        {
            operands.push(value);
            params.push(AbiParam::fixed(self.function.ty(value), register));
        }

        let is_tail = assigner.stack_bytes == 0
            && registers.is_some()
            && !signature.flags.contains(CallFlags::VARIADIC)
            && self.is_in_tail_position(old, &signature, &results);
        if !is_tail && signature.flags.contains(CallFlags::MUST_TAIL) {
            return Err(Error::Unsupported("a musttail call that passes arguments or results on the stack".into()));
        }
        let mut flags = signature.flags - CallFlags::VARIADIC;
        flags.set(CallFlags::TAIL, is_tail);
        let registers = registers.unwrap_or_default();
        let pools = &mut self.function.pools;
        let params = Span::append(&mut pools.abi_params, params);
        let spanned = Span::append(&mut pools.abi_params, registers.iter().copied());
        pools.signatures.push(Signature { convention, flags, params, results: spanned });
        let new = inst.with_imm(pools.signatures.len() as u64 - 1).with_list(self.function.push_list(operands));
        let call = self.function.push(new);
        let result = |(index, part): (usize, &AbiParam)| Inst::new(Op::Result, part.ty, [call]).with_imm(index as u64);
        let parts: Values = registers.iter().enumerate().map(|part| self.function.push(result(part))).collect();

        let mut rest = &parts[..];
        for ((old, &result), offset) in self.source.results(old).zip(&results).zip(offsets) {
            self.map[old.index()] = if let Some(room) = room {
                let address = self.offset(room, offset);
                self.load(result.ty, space::PRIVATE, address, offset.trailing_zeros().min(2))
            } else {
                let own = rest.split_off(..self.parts(result).1 as usize).expect("each result has its registers");
                self.join(result, own)
            };
        }
        self.forwarded = is_tail.then_some(parts);
        Ok(call)
    }

    /// Whether the callee could return straight to this function's caller.
    fn is_in_tail_position(&self, call: Value, signature: &Signature, results: &[AbiParam]) -> bool {
        let mut following = self.source.insts[call.index() + 1..].iter();
        let next = following.find(|inst| !inst.op.is_floating() && inst.op != Op::Result).expect("a block ends");
        let is_graphics = |convention| convention == Convention::AMDGPU_GFX;
        signature.flags.contains(CallFlags::TAIL)
            && !self.interface.convention.is_entry()
            && is_graphics(signature.convention) == is_graphics(self.interface.convention)
            && next.op == Op::Return
            && results == self.results
            && self.source.operands(next).iter().copied().eq(self.source.results(call))
    }

    fn temporary(&mut self, bytes: u64) -> Value {
        let slot = self.function.create_slot(bytes.max(1), 2);
        self.function.push(Inst::new(Op::Slot, Type::I32, []).with_raw(slot.0))
    }

    /// Stores an argument on the stack, or what it points to if it is passed by value.
    fn store_argument(&mut self, (value, param): (Value, AbiParam), address: Value) {
        if !param.flags.contains(ParamFlags::BY_VALUE) {
            self.store(value, space::PRIVATE, address, 2);
            return;
        }
        let from = if param.ty == Type::I32 { None } else { Some(space::FLAT as u8) };
        let access = lowr_ir::Access { address_space: space::PRIVATE, source_space: from, ..lowr_ir::Access::PLAIN };
        let copy = Inst::new(Op::MemCopy, Type::VOID, [address, value, self.constant(Type::I32, param.size.into())]);
        self.function.push(copy.with_aux(param.align_log2.min(2)).with_flags(Flags::INLINE).with_imm(access.pack()));
    }

    /// The address of a copy of the arguments that stand for `...`.
    fn pack_unnamed(&mut self, unnamed: &[(Value, AbiParam)]) -> Value {
        let size = |param: &AbiParam| match param.flags.contains(ParamFlags::BY_VALUE) {
            true => u64::from(param.size).next_multiple_of(4),
            false => size_in_memory(param.ty).next_multiple_of(4),
        };
        let room = self.temporary(unnamed.iter().map(|(_, param)| size(param)).sum());
        unnamed.iter().fold(0, |offset, &argument| {
            let address = self.offset(room, offset);
            self.store_argument(argument, address);
            offset + size(&argument.1)
        });
        room
    }

    /// Stores what goes on the stack, and gives the other parts with their registers.
    fn place_arguments(&mut self, passed: &[(Value, AbiParam)], assigner: &mut Assigner) -> Result<Vec<(Value, u16)>> {
        let (mut in_registers, mut on_stack, mut parts) = (Vec::new(), Vec::new(), Values::new());
        for &(value, param) in passed {
            if param.flags.contains(ParamFlags::BY_VALUE) {
                on_stack.push(((value, param), assigner.on_stack(param.size, param.align_log2)));
                continue;
            }
            self.split(value, param, &mut parts);
            for part in parts.drain(..) {
                match assigner.next(param.flags.contains(ParamFlags::IN_REGISTER)) {
                    Location::Register(register) => in_registers.push((part, register)),
                    Location::Stack(offset) => on_stack.push(((part, AbiParam::default()), offset)),
                }
            }
        }
        if assigner.stack_bytes > 1 << 20 {
            return Err(Error::Invalid("a call has more arguments than a stack can hold".into()));
        }
        let top = if on_stack.is_empty() { Value::NONE } else { self.emit(Op::StackSave, Type::I32, []) };
        for (argument, offset) in on_stack {
            let address = self.offset(top, offset.into());
            self.store_argument(argument, address);
        }
        self.interface.outgoing_bytes = self.interface.outgoing_bytes.max(assigner.stack_bytes);
        Ok(in_registers)
    }

    /// The inputs that a callee may need and this function has, with their registers.
    fn inputs_for(&mut self, convention: Convention, callee: Option<GlobalId>) -> Vec<(Value, u16)> {
        if convention == Convention::AMDGPU_GFX {
            return Vec::new();
        }
        let wanted = self.survey.inputs_of(self.module, callee);
        let mut inputs: Vec<_> =
            self.passed(wanted).map(|(input, register, _)| (self.input(input), register)).collect();
        inputs.push((self.packed_items(wanted), PASSED_ITEMS));
        inputs.retain(|(value, _)| value.is_some());
        inputs
    }
}
