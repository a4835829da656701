//! Calls, stack frames and variable arguments.

use super::{Callee, Datum, Fault, Foreign, Machine, runtime, undefined};
use crate::{AbiParam, Block, CallFlags, Function, Inst, Op, ParamFlags, Type, Value};

const MOST_FRAMES: usize = 4096;

/// The start of an x86-64 `va_list` whose registers are used up, so that code which walks it reads the overflow area.
const EXHAUSTED_REGISTERS: u128 = 48 | 176 << 32;

pub(super) struct Frame<'a> {
    pub function: &'a Function,
    pub block: Block,
    pub next: Value,
    pub values: Vec<Option<Datum>>,
    /// The stack slots in their order, then copies of arguments, then dynamic allocations.
    pub allocations: Vec<u64>,
    /// The arguments in the place of the `...`, with how each was passed.
    variadic: Vec<(Datum, AbiParam)>,
}

impl Frame<'_> {
    pub fn jump(&mut self, target: Block, args: Vec<Datum>) {
        self.function.params(target).zip(args).for_each(|(param, arg)| self.values[param.index()] = Some(arg));
        let data = &self.function[target];
        (self.block, self.next) = (target, Value(data.insts.start + data.param_count));
    }
}

impl<'a> Machine<'a> {
    /// `passed` is the caller's view of the arguments, where there is a caller.
    pub(super) fn enter(
        &mut self,
        function: &'a Function,
        mut args: Vec<Datum>,
        passed: &[AbiParam],
    ) -> Result<(), Fault> {
        let params = function.abi_params(function.signature.params);
        let is_variadic = function.signature.flags.contains(CallFlags::VARIADIC);
        let fixed = if is_variadic { params.len().min(args.len()) } else { args.len() };
        if !args[..fixed].iter().map(Datum::ty).eq(params.iter().map(|param| param.ty)) {
            return undefined("the arguments do not suit the callee");
        }
        if self.frames.len() == MOST_FRAMES {
            return Err(Fault::Limit("nested calls"));
        }
        let describe = |(index, arg): (usize, Datum)| {
            let param = passed.get(index).copied().unwrap_or(AbiParam::new(arg.ty()));
            (arg, param)
        };
        let variadic = (fixed..).zip(args.split_off(fixed)).map(describe).collect();
        let values = vec![None; function.insts.len()];
        self.frames.push(Frame {
            function,
            block: Block::ENTRY,
            next: Value::NONE,
            values,
            allocations: Vec::new(),
            variadic,
        });
        for slot in &function.pools.slots {
            self.allocate_in_frame(slot.size, slot.align_log2)?;
        }
        for (arg, param) in args.iter_mut().zip(params).filter(|(_, param)| param.flags.contains(ParamFlags::BY_VALUE))
        {
            let copy = self.allocate_in_frame(param.size.into(), param.align_log2)?;
            self.memory.copy(copy, arg.word("an address")?, param.size.into())?;
            *arg = Datum::new(param.ty, copy.into());
        }
        self.frame().jump(Block::ENTRY, args);
        Ok(())
    }

    pub(super) fn leave(&mut self) {
        self.free_from(0);
        self.frames.pop();
    }

    fn allocate_in_frame(&mut self, size: u64, align_log2: u8) -> Result<u64, Fault> {
        let address = self.memory.allocate_undefined(size, align_log2)?;
        self.frame().allocations.push(address);
        Ok(address)
    }

    fn free_from(&mut self, first: usize) {
        self.frame().allocations.split_off(first).into_iter().for_each(|address| self.memory.free(address));
    }

    /// Hands results to the instruction that ran last in the innermost frame.
    pub(super) fn receive(&mut self, results: &[Datum]) -> Result<(), Fault> {
        let frame = self.frame();
        let (function, source) = (frame.function, Value(frame.next.0 - 1));
        let own = (function[source].op == Op::Intrinsic).then_some((source, 0));
        for (value, number) in function.results(source).map(|value| (value, function[value].imm as usize)).chain(own) {
            match results.get(number) {
                Some(result) if result.ty() == function.ty(value) => frame.values[value.index()] = Some(result.clone()),
                _ => return undefined("the results do not suit the caller"),
            }
        }
        Ok(())
    }

    pub(super) fn call_site(&mut self, function: &Function, inst: &Inst, mut args: Vec<Datum>) -> Result<(), Fault> {
        let signature = function.call_signature(inst);
        let (params, results) = (function.abi_params(signature.params), function.abi_params(signature.results));
        let name = match self.callees.get(&args.remove(0).word("a callee")?) {
            Some(&Callee::Defined(callee)) => return self.enter(callee, args, params),
            Some(&Callee::Named(name)) => name,
            None => return undefined("the callee is no function"),
        };
        let long_double = if self.is_x86() { Type::F80 } else { Type::F128 };
        let call = runtime::Call { args: &args, params, results, long_double };
        let results = (self.hook)(&mut self.memory, Foreign::Function(name), &args)
            .or_else(|| call.run(&mut self.memory, str::from_utf8(name).ok()?))
            .ok_or_else(|| Fault::Unsupported(format!("a call to {}", name.escape_ascii())))??;
        self.receive(&results)
    }

    pub(super) fn foreign_inst(&mut self, foreign: Foreign<'_>, args: &[Datum]) -> Result<(), Fault> {
        let results = (self.hook)(&mut self.memory, foreign, args);
        self.receive(&results.ok_or_else(|| Fault::Unsupported(format!("{foreign:?}")))??)
    }

    fn is_x86(&self) -> bool {
        self.module.triple.is_empty() || self.module.triple.starts_with("x86_64")
    }

    pub(super) fn stack_operation(&mut self, inst: &Inst, args: &[Datum]) -> Result<Option<Datum>, Fault> {
        let word = |index: usize| args[index].word(inst.op.name());
        let give = |word: u64| Ok(Some(Datum::new(inst.ty, word.into())));
        match inst.op {
            Op::DynAlloca => return give(self.allocate_in_frame(word(0)?, inst.aux)?),
            Op::StackSave => return give(self.allocate_in_frame(0, 4)?),
            Op::StackRestore => {
                let mark = word(0)?;
                match self.frame().allocations.iter().rposition(|&address| address == mark) {
                    Some(index) => self.free_from(index + 1),
                    None => return undefined("the stack is restored to a state that is gone"),
                }
            }
            Op::LifetimeStart | Op::LifetimeEnd => {
                let slot = self.frame().allocations[inst.raw() as usize];
                self.memory.forget_contents(slot);
                self.memory.protect(slot, inst.op == Op::LifetimeStart);
            }
            Op::VaStart => self.start_variadic(word(0)?, args[0].ty())?,
            Op::VaCopy => {
                self.memory.copy(word(0)?, word(1)?, if self.is_x86() { 24 } else { args[0].ty().store_bytes() })?
            }
            Op::VaArg => {
                let (cursor, pointer) = (self.variadic_cursor(word(0)?), args[0].ty());
                let next = self.memory.load(cursor, pointer)?.word("a variable argument")?;
                let address = next.next_multiple_of(variadic_layout(&AbiParam::new(inst.ty), pointer).1);
                let end = address + variadic_layout(&AbiParam::new(inst.ty), pointer).0;
                self.memory.store(cursor, &Datum::new(pointer, end.into()))?;
                return self.memory.load(address, inst.ty).map(Some);
            }
            Op::ReadCycleCounter => return give(!self.steps_left),
            Op::Trap => return Err(Fault::Trap),
            Op::Prefetch => {}
            // The addresses of frames and threads are the target's affair.
            _ => return Ok(Some(Datum::undefined(inst.ty))),
        }
        Ok(None)
    }

    /// Where a `va_list` holds the address of the next argument.
    fn variadic_cursor(&self, list: u64) -> u64 {
        list.wrapping_add(if self.is_x86() { 8 } else { 0 })
    }

    /// Lays the variable arguments out as if all had been passed on the stack.
    fn start_variadic(&mut self, list: u64, pointer: Type) -> Result<(), Fault> {
        let args = self.frame().variadic.clone();
        let mut end = 0u64;
        let place = |(_, param): &(Datum, AbiParam)| {
            let (size, align) = variadic_layout(param, pointer);
            end = end.next_multiple_of(align) + size;
            end - size
        };
        let offsets: Vec<u64> = args.iter().map(place).collect();
        let area = self.memory.allocate_undefined(end, 12)?;
        // The area outlives any restoring of the stack, so it goes right after the slots.
        let frame = self.frame();
        frame.allocations.insert(frame.function.pools.slots.len(), area);
        for ((arg, param), offset) in args.iter().zip(offsets) {
            if param.flags.contains(ParamFlags::BY_VALUE) {
                self.memory.copy(area + offset, arg.word("an address")?, param.size.into())?;
            } else {
                self.memory.store(area + offset, arg)?;
            }
        }
        if self.is_x86() {
            self.memory.store(list, &Datum::new(Type::I64, EXHAUSTED_REGISTERS))?;
            self.memory.write(list + 16, &[0; 8])?;
        }
        self.memory.store(self.variadic_cursor(list), &Datum::new(pointer, area.into()))
    }
}

/// The size and alignment of a variable argument.
fn variadic_layout(param: &AbiParam, pointer: Type) -> (u64, u64) {
    let (slot, natural) = (pointer.store_bytes(), param.ty.store_bytes().next_power_of_two());
    let size = if param.flags.contains(ParamFlags::BY_VALUE) { param.size.into() } else { natural };
    (size.next_multiple_of(slot), natural.min(64).max(slot).max(1 << param.align_log2))
}
