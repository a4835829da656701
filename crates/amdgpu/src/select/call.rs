//! Arguments, results, calls and the stack pointer. `prepare` has given each argument and result its register.

use lowr_ir::{AbiParam, Block, Inst, Op, Span, Value};

use super::words::{Logic, Shift};
use super::{Selector, ins};
use crate::abi::{RETURN_ADDRESS, SCRATCH_RESOURCE, STACK_POINTER};
use crate::frame::{self, OUTER_STACK, STACK_ALIGN, TAIL_CALLEE};
use crate::isa::{op, reg};
use crate::mir::{Bank, Node, NodeFlags, Operand, Part, Parts, Role, piece, pseudo};

fn register(param: &AbiParam) -> u16 {
    param.fixed_register().expect("every parameter has a register")
}

/// Whether the parameter arrives in scalar registers.
pub fn is_scalar(param: &AbiParam) -> bool {
    reg::is_scalar(register(param))
}

/// One operand for each of the fixed cells.
fn each_of(role: Role, first: u16, cells: Parts) -> impl Iterator<Item = Operand> {
    (0..cells.len()).map(move |index| Operand::new(role, Bank::of(first), piece(cells, index, 1)))
}

impl Selector<'_> {
    /// Where a parameter lies once the prologue has run, and whether the allocator may then reuse that register.
    fn arrival(&self, param: &AbiParam) -> (u16, bool) {
        match (register(param), self.frame.base) {
            (STACK_POINTER, Some(_)) if self.frame.is_realigned() => (OUTER_STACK, true),
            (STACK_POINTER, Some(base)) => (base, false),
            (register, _) => (register, !(reg::SGPRS..reg::V0).contains(&register)),
        }
    }

    pub(super) fn receive_arguments(&mut self) {
        let params = self.function.params(Block::ENTRY).zip(self.function.abi_params(self.function.signature.params));
        let (mut received, mut operands) = (Vec::new(), Vec::new());
        for (value, param) in params {
            let ((first, is_freed), width) = (self.arrival(param), self.width(param.ty));
            if !is_freed {
                received.push((value, param, self.code.list((first..).take(width).map(Part::Fixed))));
            } else if self.flow.uses(value) != 0 {
                let cells = self.code.fixed(first, width);
                operands.extend(each_of(Role::Def, first, cells));
                received.push((value, param, cells));
            }
        }
        self.push(Node::barrier(pseudo::MARK), &operands);
        for (_, _, parts) in &mut received {
            if self.code.part(*parts, 0).cell().is_some() {
                *parts = self.take_from_fixed(*parts);
            }
        }
        for (value, param, mut parts) in received {
            match (register(param), self.code.part(parts, 0)) {
                _ if self.flow.uses(value) == 0 => {}
                (STACK_POINTER, pointer) if self.frame.base.is_some() => parts = self.lane_address(pointer),
                (reg::SHARED_BASE..reg::V0, _) => parts = self.emit(Node::new(op::S_MOV_B64), ins![parts])[0],
                (reg::SGPRS..reg::V0, source) => parts = self.build(1, |cx, _| cx.copy_to(Bank::Scalar, source)),
                _ => _ = self.learn(self.code.part(parts, parts.len() - 1), param.leading_zeros.min(31), 0, 0),
            }
            self.define(value, parts);
        }
    }

    /// The register that an address on the stack is the start of, if it is one that `narrow_address` can count from.
    pub(super) fn stack_register(&self, value: Value) -> Option<u16> {
        match self.function[value].op {
            Op::StackSave => (!self.frame.has_dynamic_slots && self.frame.has_stack_pointer()).then_some(STACK_POINTER),
            Op::Param if !self.frame.is_realigned() => {
                let index = value.0.wrapping_sub(self.function[Block::ENTRY].insts.start);
                let param = self.function.abi_params(self.function.signature.params).get(index as usize)?;
                self.frame.base.filter(|_| register(param) == STACK_POINTER)
            }
            _ => None,
        }
    }

    /// What a stack or frame pointer stands for in each lane.
    fn lane_address(&mut self, pointer: Part) -> Parts {
        let address = match (frame::scale_log2(self.subtarget), pointer) {
            (0, Part::Fixed(_)) => self.copy_to(Bank::Scalar, pointer),
            (scale, _) => self.shift(Shift::Right, pointer, Part::Const(scale)),
        };
        let address = self.learn(address, 1, 0, STACK_ALIGN.ilog2() as u8);
        self.code.list([address])
    }

    /// The values, each in the bank of its register.
    fn with_registers(&mut self, values: &[Value], params: Span) -> Vec<(u16, Parts)> {
        let placed = values.iter().zip(self.function.abi_params(params)).map(|(&value, param)| {
            let parts = self.parts(value);
            (register(param), if is_scalar(param) { self.in_bank(parts, Bank::Scalar) } else { parts })
        });
        placed.collect()
    }

    /// Copies the parts to their registers, and appends `node`, which reads them after its `operands`.
    fn push_with_fixed(&mut self, node: Node, mut operands: Vec<Operand>, placed: &[(u16, Parts)]) {
        for (index, &(first, parts)) in placed.iter().enumerate() {
            let cells = self.put_in_fixed(first, parts, index != 0);
            operands.extend(each_of(Role::Use, first, cells));
        }
        self.push(if placed.is_empty() { node } else { node.with(NodeFlags::GLUED) }, &operands);
    }

    pub(super) fn select_return(&mut self, inst: &Inst) {
        if self.frame.tail_call.is_none() {
            let values = if inst.op == Op::Return { self.function.operands(inst) } else { &[] };
            let placed = self.with_registers(values, self.function.signature.results);
            return self.push_with_fixed(Node::barrier(pseudo::RETURN), Vec::new(), &placed);
        }
        let call = &self.function[self.frame.tail_call];
        let (address, mut placed) = self.callee_and_arguments(call);
        placed.push((TAIL_CALLEE, self.in_bank(address, Bank::Scalar)));
        self.push_with_fixed(Node::barrier(pseudo::RETURN), Vec::new(), &placed);
    }

    fn callee_and_arguments(&mut self, call: &Inst) -> (Parts, Vec<(u16, Parts)>) {
        let (&callee, arguments) = self.function.operands(call).split_first().expect("a call has a callee");
        let mut placed = self.with_registers(arguments, self.function.call_signature(call).params);
        if !self.subtarget.uses_flat_scratch() && self.frame.resource != SCRATCH_RESOURCE {
            placed.push((SCRATCH_RESOURCE, self.code.list((self.frame.resource..).take(4).map(Part::Fixed))));
        }
        (self.parts(callee), placed)
    }

    pub(super) fn select_call(&mut self, inst: &Inst) -> Parts {
        if self.root == self.frame.tail_call {
            return Parts::default();
        }
        let (address, placed) = self.callee_and_arguments(inst);
        let results = if self.flow.is_divergent(self.function.operands(inst)[0]) && !self.is_scalar(address) {
            self.for_each_distinct(address, |cx, address| cx.call(inst, address, &placed))
        } else {
            let address = self.in_bank(address, Bank::Scalar);
            self.call(inst, address, &placed)
        };
        for result in self.function.results(self.root) {
            self.define(result, results[self.function[result].imm as usize]);
        }
        Parts::default()
    }

    fn call(&mut self, inst: &Inst, address: Parts, placed: &[(u16, Parts)]) -> Vec<Parts> {
        let (signature, link) =
            (self.function.call_signature(inst), [0, 1].map(|half| Part::Fixed(RETURN_ADDRESS + half)));
        let target = Operand { needs_register: true, ..Operand::new(Role::Use, Bank::Scalar, address) };
        let mut operands = vec![Operand::new(Role::Def, Bank::Scalar, self.code.list(link)), target];
        let registers = self.function.abi_params(signature.results).iter().map(register);
        let results: Vec<Parts> = registers.clone().map(|first| self.code.fixed(first, 1)).collect();
        operands.extend(results.iter().map(|&cell| Operand::new(Role::Def, Bank::Vector, cell)));
        let clobbered = frame::clobbered(self.subtarget, signature.convention) | registers.collect();
        let known = self.code.clobbers.iter().position(|&known| known == clobbered);
        let clobbers = known.unwrap_or(self.code.clobbers.len()) as u32;
        self.code.clobbers.extend(known.is_none().then_some(clobbered));
        self.push_with_fixed(Node { clobbers, ..Node::barrier(op::S_SWAPPC_B64) }, operands, placed);
        self.scc = None;
        results.into_iter().map(|cell| self.take_from_fixed(cell)).collect()
    }

    fn stack_pointer(&mut self) -> Part {
        match self.frame.has_dynamic_slots {
            true => {
                let copy =
                    self.emit(Node::new(op::S_MOV_B32).with(NodeFlags::BARRIER), ins![Part::Fixed(STACK_POINTER)]);
                self.code.part(copy[0], 0)
            }
            false if self.frame.has_stack_pointer() => Part::Fixed(STACK_POINTER),
            false => Part::ZERO,
        }
    }

    /// `address` is the same in all lanes.
    fn set_stack_pointer(&mut self, address: Part) {
        let scaled = self.shift(Shift::Left, address, Part::Const(frame::scale_log2(self.subtarget)));
        let pointer = self.code.list([Part::Fixed(STACK_POINTER)]);
        self.emit_into(Node::barrier(op::S_MOV_B32), &[pointer], ins![scaled]);
    }

    fn rounded_up(&mut self, number: Part, align: u32) -> Part {
        let above = self.add(number, Part::Const(align - 1));
        self.logic(Logic::And, above, Part::Const(align.wrapping_neg()))
    }

    pub(super) fn select_stack_operation(&mut self, inst: &Inst) -> Parts {
        match (inst.op, self.frame.base) {
            (Op::FrameAddress, Some(base)) if inst.imm == 0 && self.width(inst.ty) == 1 => {
                self.lane_address(Part::Fixed(base))
            }
            (Op::FrameAddress, _) => self.build(self.width(inst.ty), |_, _| Part::ZERO),
            (Op::StackRestore, _) => {
                let address = self.low(inst.args[0]);
                self.set_stack_pointer(address);
                Parts::default()
            }
            _ => {
                let pointer = self.stack_pointer();
                let top = self.lane_address(pointer);
                if inst.op == Op::StackSave {
                    return top;
                }
                let (mut start, size) = (self.code.part(top, 0), self.low(inst.args[0]));
                if inst.align() > STACK_ALIGN.into() {
                    start = self.rounded_up(start, 1 << inst.aux.min(31));
                }
                let size = self.rounded_up(size, STACK_ALIGN);
                let end = self.add(start, size);
                self.set_stack_pointer(end);
                self.code.list([start])
            }
        }
    }
}
