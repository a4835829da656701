//! The intrinsics that have an effect: which file takes which, and barriers, messages, clocks and traps.

use lowr_codegen::Error;
use lowr_ir::{Inst, IntCond, Op, TrapKind, Type, Value};
use smallvec::SmallVec;

use super::words::Logic;
use super::{In, Selector, ins};
use crate::Os;
use crate::features::{Features, Generation};
use crate::intrinsics::Effect;
use crate::isa::{Kind, op, row};
use crate::mir::{Bank, Node, NodeFlags, Operand, Part, Parts, Role, pseudo};

/// The number of the barrier that a whole group shares.
const GROUP_BARRIER: i32 = -1;
const TRAP: u32 = 2;
const DEBUG_TRAP: u32 = 3;

/// The operand of `s_getreg_b32` for the low bits of a register.
const fn hardware_register(number: u32, bits: u32) -> u32 {
    number | (bits - 1) << 11
}

impl Selector<'_> {
    pub(super) fn select_effect(&mut self, effect: Effect, inst: &Inst) -> Result<Parts, Error> {
        let operands = self.function.operands(inst);
        let parts = match effect {
            Effect::Ordered(opcode) => self.one_instruction(Node::ordered(opcode), operands),
            Effect::Boundary(opcode) => self.one_instruction(Node::barrier(opcode), operands),
            Effect::GroupBarrier | Effect::SplitBarrier(op::S_BARRIER_SIGNAL | op::S_BARRIER_WAIT)
                if self.is_one_wave() && operands.iter().all(|&barrier| self.low(barrier) == Part::ONES) =>
            {
                self.mark(Node::ordered(pseudo::MARK))
            }
            Effect::GroupBarrier if self.chip.exists(op::S_BARRIER) => self.emit(Node::ordered(op::S_BARRIER), &[])[0],
            Effect::GroupBarrier => {
                self.emit(Node::ordered(op::S_BARRIER_SIGNAL), ins![GROUP_BARRIER]);
                self.emit(Node::ordered(op::S_BARRIER_WAIT), ins![GROUP_BARRIER & 0xffff])[0]
            }
            Effect::SplitBarrier(opcode @ op::S_BARRIER_SIGNAL_ISFIRST) => self.signal_first(opcode, operands[0]),
            Effect::SplitBarrier(opcode) => self.one_instruction(Node::ordered(opcode), operands),
            Effect::WaveBarrier => self.mark(Node::ordered(pseudo::MARK)),
            Effect::ScheduleBarrier if self.low(operands[0]) == Part::ZERO => self.mark(Node::barrier(pseudo::MARK)),
            Effect::ScheduleBarrier | Effect::Hint => Parts::default(),
            Effect::Question => {
                let is_wide = self.result().is_some_and(|result| self.function.ty(result) == Type::I64);
                let opcode = if is_wide { op::S_SENDMSG_RTN_B64 } else { op::S_SENDMSG_RTN_B32 };
                self.one_instruction(Node::ordered(opcode), operands)
            }
            Effect::ProgramCounter => {
                let counter = self.emit(Node::new(op::S_GETPC_B64).with(NodeFlags::PINNED), &[])[0];
                let [low, high] = self.halves(counter);
                let high = if self.chip.generation == Generation::Gfx12 { self.extend(high, 16, true) } else { high };
                self.code.list([low, high])
            }
            Effect::TrapWithQueue => self.trap_with_queue(operands[0]),
            Effect::FirstOperand | Effect::WholeQuads => self.parts(operands[0]),
            Effect::Buffer(transfer) => self.select_buffer(transfer, inst)?,
            Effect::GlobalToLds => self.global_to_lds(inst)?,
            Effect::Transposed(opcode) => self.load_transposed(opcode, inst)?,
            Effect::Image(..) => self.select_image(inst)?,
            Effect::Interpolation(opcode) => self.interpolate(opcode, inst)?,
            Effect::Parameter(opcode) => match self.buffers.values[self.root.index()][0] {
                loaded if loaded.is_empty() => self.load_parameter(opcode, inst)?,
                loaded => loaded,
            },
            Effect::FromQuad(opcode) => self.interpolate_from_quad(opcode, inst),
            Effect::Export => self.select_export(inst),
            Effect::Demote => self.demote(operands[0]),
            Effect::LiveLanes => self.live_lanes(),
            Effect::Resource | Effect::Rmw(_) | Effect::OtherSpace | Effect::Kill => return Err(self.unsupported(inst)),
        };
        if inst.op == Op::Intrinsic {
            return Ok(parts);
        }
        if let Some(result) = self.result() {
            self.define(result, parts);
        }
        Ok(Parts::default())
    }

    /// The result of the intrinsic in hand, if something uses it.
    pub(super) fn result(&self) -> Option<Value> {
        match self.function[self.root].op {
            Op::Intrinsic => Some(self.root),
            _ => self.function.results(self.root).find(|&result| self.flow.uses(result) != 0),
        }
    }

    pub(super) fn constant_operand(&self, value: Value) -> u64 {
        self.function.constant(value).expect("the reader checks that it is a constant")
    }

    pub(super) fn lacks_instruction(&self, inst: &Inst) -> Error {
        let name = crate::intrinsics::entry(inst.imm as u32).map_or("", |entry| entry.name());
        Error::Unsupported(format!("this form of llvm.amdgcn.{name} on {}", self.chip.name()))
    }

    fn is_one_wave(&self) -> bool {
        self.optimize && self.interface.group_size <= self.chip.wave_size()
    }

    fn mark(&mut self, node: Node) -> Parts {
        self.push(node, &[]);
        Parts::default()
    }

    /// The operands are its sources, and then m0.
    fn one_instruction(&mut self, node: Node, operands: &[Value]) -> Parts {
        let sources = row(node.opcode).sources();
        let field_mask = if row(node.opcode).name().starts_with("s_sendmsg_rtn") { 0xff } else { 0xffff };
        let input = |(index, &value): (usize, &Value)| match sources.get(index) {
            Some(source) if source.kind == Kind::Immediate => {
                In::from(self.constant_operand(value) as u32 & field_mask)
            }
            _ => value.into(),
        };
        let mut inputs: SmallVec<[In; 2]> = operands.iter().enumerate().map(input).collect();
        for input in &mut inputs {
            let parts = self.resolve(*input, 1);
            *input = self.in_bank(parts, Bank::Scalar).into();
        }
        self.emit(node, &inputs)[0]
    }

    /// scc must be set beforehand, since a group of one wave leaves it alone.
    fn signal_first(&mut self, opcode: u16, barrier: Value) -> Parts {
        self.emit(Node::ordered(op::S_CMP_EQ_U32), ins![0, 0]);
        self.emit(Node::ordered(opcode).with(NodeFlags::GLUED), ins![barrier]);
        self.mask_from_scc()
    }

    pub(super) fn read_cycle_counter(&mut self) -> Parts {
        const CYCLES: u32 = 29;
        if self.chip.exists(op::S_MEMTIME) && !self.chip.has(Features::GFX10_3) {
            return self.emit(Node::ordered(op::S_MEMTIME), &[])[0];
        }
        let read = |cx: &mut Self, number, bits| {
            let [parts, _] = cx.emit(Node::ordered(op::S_GETREG_B32), ins![hardware_register(number, bits)]);
            cx.code.part(parts, 0)
        };
        if self.chip.generation < Generation::Gfx12 {
            let low = read(self, CYCLES, 20);
            return self.code.list([low, Part::ZERO]);
        }
        // If the low half has wrapped between the reads, zero is a time between them.
        let [earlier, low, high] = [CYCLES + 1, CYCLES, CYCLES + 1].map(|number| read(self, number, 32));
        let is_steady = self.compare_words(IntCond::Eq, earlier, high);
        let [low, zero] = [low, Part::ZERO].map(|part| self.code.list([part]));
        let low = self.choose(is_steady, true, low, zero);
        self.code.list([self.code.part(low, 0), high])
    }

    pub(super) fn select_trap(&mut self, inst: &Inst) -> Parts {
        let is_handled = self.subtarget.os == Os::Hsa && self.chip.has(Features::TRAP_HANDLER);
        match (inst.aux == TrapKind::Debug as u8, is_handled) {
            (true, false) => {}
            (true, true) => _ = self.emit(Node::barrier(op::S_TRAP), ins![DEBUG_TRAP]),
            (false, false) => _ = self.emit(Node::barrier(op::S_ENDPGM), &[]),
            (false, true) => {
                self.emit(Node::barrier(op::S_TRAP), ins![TRAP]);
                if self.chip.has(Features::TRAP2_NOP_BUG) {
                    self.abort_queue();
                }
            }
        }
        Parts::default()
    }

    fn trap_with_queue(&mut self, queue: Value) -> Parts {
        let parts = self.parts(queue);
        let parts = self.in_bank(parts, Bank::Scalar);
        let number = Operand::new(Role::Use, Bank::Scalar, self.code.list([Part::Const(TRAP)]));
        let queue = Operand::new(Role::Use, Bank::Scalar, self.put_in_fixed(0, parts, false));
        self.push(Node::barrier(op::S_TRAP).with(NodeFlags::GLUED), &[number, queue]);
        Parts::default()
    }

    /// Does what the handler would, where a privileged wave ignores the trap: tells the host, and halts for good.
    fn abort_queue(&mut self) {
        const GET_DOORBELL: u32 = 128;
        const INTERRUPT: u32 = 1;
        const WAVE_ABORT: u32 = 0x400;
        const FATAL_HALT: u32 = 5;
        let [doorbell, _] = self.emit(Node::barrier(op::S_SENDMSG_RTN_B32), ins![GET_DOORBELL]);
        let number = self.logic(Logic::And, self.code.part(doorbell, 0), Part::Const(WAVE_ABORT - 1));
        let message = self.logic(Logic::Or, number, Part::Const(WAVE_ABORT));
        self.emit(Node::barrier(op::S_SENDMSG), ins![INTERRUPT, message]);
        self.push(Node::barrier(pseudo::REPEAT), &[]);
        self.emit(Node::barrier(op::S_SETHALT), ins![FATAL_HALT]);
        self.push(Node::barrier(pseudo::UNTIL_DONE), &[]);
    }
}
