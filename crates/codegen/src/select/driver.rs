//! The walk over blocks and roots.

use lowr_ir::{Block, CallFlags, Holder, Op, Span, Type, Value};

use super::{PENDING, Selection, Selector, invoke};
use crate::Error;
use crate::debug::{Arrival, RECEIVING};
use crate::mir::{MBlock, MEdge, MFunction, MInst, NO_BLOCK, Origin, VReg, opcode};

pub fn run<'a>(selector: &mut impl Selector<'a>) -> Result<(), Error> {
    let order = selector.selection().analysis.cfg.order();
    selector.selection().machine.blocks.resize(order.len(), MBlock::default());
    selector.selection().machine.selected_blocks = order.len() as u32;
    for &block in order.iter().rev() {
        select_block(selector, block)?;
    }
    let selection = selector.selection();
    selection.finish();
    selection.share_slots();
    if selection.machine.code.handlers.is_some() {
        invoke::fork_after_calls(selection.machine, &mut selection.buffers.invokes)?;
    }
    Ok(())
}

/// The instructions of the whole function end up in reverse.
fn select_block<'a>(selector: &mut impl Selector<'a>, block: Block) -> Result<(), Error> {
    let selection = selector.selection();
    selection.enter(block);
    let (function, block_start) = (selection.function, selection.machine.insts.len());
    let edges = select_edges(selector, block);

    let (mut group_start, mut pad) = (block_start, None);
    for value in function.values(block).skip(function[block].param_count as usize).rev() {
        let (inst, selection) = (&function[value], selector.selection());
        if !selection.is_root(value) {
            continue;
        }
        (selection.root, selection.starts) = (value, (block_start, group_start));
        match inst.op {
            Op::Jump => selection.emit(MInst::new(opcode::JUMP), &[]),
            Op::Unreachable => selection.emit(MInst::new(opcode::UNREACHABLE), &[]),
            Op::Invoke => selection.emit(MInst { imm: inst.imm as i64, ..MInst::new(opcode::INVOKE) }, &[]),
            Op::LandingPad => pad = Some(value),
            Op::Call if function.call_signature(inst).flags.contains(CallFlags::INVOKED) => {
                invoke::select_call(selector, inst)?
            }
            Op::LifetimeStart | Op::LifetimeEnd => selection.buffers.markers.push((selection.block_number, value)),
            // A target may hold a boolean in more bits, of which poison leaves any set.
            Op::Freeze if inst.ty != Type::I1 => {
                let vreg = selector.frozen(inst.args[0]);
                selector.selection().define(value, vreg);
            }
            _ => {
                if let Some(vreg) = selector.select(inst)? {
                    selector.selection().define(value, vreg);
                }
            }
        }
        group_start = selector.selection().close_group(group_start);
    }

    if let Some(pad) = pad {
        invoke::receive_exception(selector, pad);
    }
    let first_param = selector.selection().machine.vregs.len();
    let mut params = Span::new(first_param, first_param);
    if block == Block::ENTRY {
        selector.receive_arguments()?;
        selector.selection().root = Value::NONE;
        selector.selection().close_group(group_start);
    } else {
        for param in function.params(block) {
            let class = selector.class(function.ty(param));
            let vreg = selector.selection().machine.create_vreg(class);
            selector.selection().define(param, vreg);
            params.end += 1;
        }
    }
    selector.selection().describe_block(block_start, params, edges);
    Ok(())
}

fn select_edges<'a>(selector: &mut impl Selector<'a>, block: Block) -> Span {
    let Selection { function, analysis, block_number: source, .. } = *selector.selection();
    let first_edge = selector.selection().machine.edges.len();
    for index in function[block].edges.range() {
        let (edge, first_arg) = (&function.edges[index], selector.selection().machine.args.len());
        for (&arg, param) in function.edge_args(edge).iter().zip(function.params(edge.target)) {
            let vreg = selector.edge_reg(arg, param);
            selector.selection().machine.args.push(vreg);
        }
        let machine = &mut *selector.selection().machine;
        let (target, args) = (analysis.cfg.position(edge.target), Span::new(first_arg, machine.args.len()));
        machine.edges.push(MEdge { source, target, args, probability: analysis.probability(index) });
    }
    Span::new(first_edge, selector.selection().machine.edges.len())
}

impl Selection<'_> {
    #[inline(always)]
    fn close_group(&mut self, start: usize) -> usize {
        let end = self.machine.insts.len();
        if end > start + 1 {
            self.machine.insts[start..].reverse();
        }
        if self.function.debug.is_some() {
            self.attribute_group(start);
        }
        end
    }

    #[inline(never)]
    fn attribute_group(&mut self, start: usize) {
        let trace = self.function.debug.as_ref().filter(|_| self.root.is_some());
        let origin = Origin::new(trace.map_or(RECEIVING, |trace| trace.origin(self.root)).0);
        self.machine.insts[start..].iter_mut().for_each(|inst| inst.origin = origin);
    }

    fn describe_block(&mut self, start: usize, params: Span, edges: Span) {
        let around = self.analysis.loops.innermost(self.block);
        self.machine.blocks[self.block_number as usize] = MBlock {
            insts: Span::new(start, self.machine.insts.len()),
            params,
            edges,
            frequency: self.analysis.frequency(self.block),
            label: self.function[self.block].label,
            header: around.map_or(NO_BLOCK, |around| around.blocks.start),
            loop_end: around.filter(|around| around.header == self.block).map_or(0, |around| around.blocks.end),
        };
    }

    /// Turns the code round, and replaces each pending register by the real one.
    fn finish(&mut self) {
        let (machine, values) = (&mut *self.machine, &mut self.buffers.values);
        machine.insts.reverse();
        let count = machine.insts.len() as u32;
        for block in &mut machine.blocks {
            block.insts = Span { start: count - block.insts.end, end: count - block.insts.start };
        }
        let operands = machine.operands.iter_mut().map(|operand| &mut operand.vreg);
        for vreg in operands.chain(&mut machine.args).filter(|vreg| vreg.0 & PENDING != 0) {
            let value = (vreg.0 ^ PENDING) as usize;
            while vreg.0 & PENDING != 0 {
                *vreg = values[(vreg.0 ^ PENDING) as usize].vreg;
                assert!(*vreg != VReg::NONE, "a value is used but was not selected");
            }
            values[value].vreg = *vreg;
        }
        self.machine.lineage.clone_from(&self.function.lineage);
        if !self.machine.lineage.links.is_empty() {
            self.advance_lineage();
        }
    }

    fn advance_lineage(&mut self) {
        let keeps_arguments = !self.has_required_tail_call();
        let (values, MFunction { lineage, debug, .. }) = (&self.buffers.values, &mut *self.machine);
        let arguments = debug.as_ref().map_or(&[][..], |notes| &notes.arguments);
        lineage.advance(self.function, |mut value| {
            while values[value.index()].vreg.is_some() && values[value.index()].vreg.0 & PENDING != 0 {
                value = Value(values[value.index()].vreg.0 ^ PENDING);
            }
            let (vreg, argument) = (values[value.index()].vreg, arguments.binary_search_by_key(&value, |each| each.0));
            match argument.map(|index| arguments[index].1) {
                Ok(Arrival::Stack(offset)) if keeps_arguments => Some((Holder::Argument(offset), 0)),
                Ok(Arrival::Copy(offset)) => Some((Holder::Incoming, offset.into())),
                _ if vreg.is_some() => Some((Holder::Value(Value(vreg.0)), 0)),
                Ok(Arrival::Register(reg)) => Some((Holder::Received(reg.0), 0)),
                _ => None,
            }
        });
    }

    /// Tells debug info where the caller puts the parameter `value`, which need not be used. They must come in order.
    #[inline]
    pub fn note_argument(&mut self, value: Value, arrival: Arrival) {
        if let Some(notes) = &mut self.machine.debug {
            notes.arguments.push((value, arrival));
        }
    }
}
