//! The walk that writes a function's blocks in the order of their layout.

use lowr_ir::{Attributes, FunctionFlags, Span};
use lowr_output::{CallSite, Code, Handler};

use super::Stream;
use super::buffer::CodeLabel;
use super::entry::write_entry;
use crate::debug::{FramePlace, Survey};
use crate::finish::{Framing, Layout};
use crate::mir::{Anchor, InstFlags, MEdge, MFunction, MInst, opcode};
use crate::{Context, Error};

/// The unwind rules that hold at a point of the code.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Unwinding {
    #[default]
    Entry,
    Inside,
    /// After an epilogue, which leaves the places of the saved registers described.
    Left,
}

/// Where the walk is.
#[derive(Clone, Copy, Default)]
pub struct Cursor {
    pub block: u32,
    /// The block that follows in the layout.
    pub next: Option<u32>,
    pub rules: Unwinding,
}

impl Cursor {
    /// Whether a branch should go to the second of its `edges` on the opposite condition.
    #[inline]
    pub fn inverts(&self, edges: &[MEdge]) -> bool {
        self.next == Some(edges[0].target)
            || self.next != Some(edges[1].target) && edges[1].probability > edges[0].probability
    }

    /// Whether an exit from here needs an epilogue, which then counts as written.
    #[inline]
    pub fn leaves_frame(&mut self) -> bool {
        let is_inside = self.rules == Unwinding::Inside;
        if is_inside {
            self.rules = Unwinding::Left;
        }
        is_inside
    }
}

/// A target's half of emission.
pub trait BlockWriter<'a> {
    fn stream(&mut self) -> &mut Stream<'a>;

    fn cursor(&mut self) -> &mut Cursor;

    fn align_loop(&mut self) {}

    /// Changes the unwind rules from `from` to those of a block inside or outside the frame.
    fn switch_rules(&mut self, from: Unwinding, is_inside: bool);

    fn prologue(&mut self);

    /// Allows indirect branches to arrive here.
    fn mark_target(&mut self) -> Result<(), Error> {
        Err(Error::Unsupported("cf-protection-branch on this target".into()))
    }

    /// The instruction that fills the room for patches.
    fn nop(&self) -> Result<&'static [u8], Error> {
        Err(Error::Unsupported("patchable-function-entry on this target".into()))
    }

    /// Where an anchor in the frame lies, for debug info.
    fn locate(&self, _: Anchor) -> Option<FramePlace> {
        None
    }

    fn instructions(&mut self, insts: &[MInst]) -> Result<(), Error>;
}

/// Takes the function's code, ready for unwind rules if it needs any.
pub fn take_code(function: &mut MFunction, attributes: &Attributes) -> Code {
    let flags = attributes.flags;
    let unwinds = flags.contains(FunctionFlags::UNWIND_TABLE) || !flags.contains(FunctionFlags::NO_UNWIND);
    let unwinds = unwinds || function.code.handlers.is_some();
    function.debug.iter_mut().for_each(|notes| notes.unwinds = unwinds);
    Code { unwind: (unwinds || function.debug.is_some()).then(Vec::new), ..std::mem::take(&mut function.code) }
}

pub fn write_blocks<'a>(
    writer: &mut impl BlockWriter<'a>,
    function: &MFunction,
    layout: &Layout,
    context: &Context,
) -> Result<(), Error> {
    let attributes = context.module.attributes_of(writer.stream().code.function).expect("a body belongs to a function");
    let is_naked = attributes.flags.contains(FunctionFlags::NAKED);
    let marks_targets = context.module.is_set("cf-protection-branch");
    if function.debug.is_some() {
        writer.stream().buffer.survey = Some(Survey::new(function, |anchor| writer.locate(anchor)));
    }
    writer.stream().mark();
    write_entry(writer, context, attributes, marks_targets)?;
    let mut is_pad = vec![false; if marks_targets { function.blocks.len() } else { 0 }];
    for &block in layout.order.iter().filter(|_| marks_targets) {
        if function.insts_of(block).last().is_some_and(|inst| inst.opcode == opcode::INVOKE) {
            is_pad[function.edges_of(block)[1].target as usize] = true;
        }
    }
    for (index, &block) in layout.order.iter().enumerate() {
        let placement = layout.placements[block as usize];
        let framing = if is_naked { Framing::Bare } else { placement.framing };
        let rules = if framing == Framing::Bare { Unwinding::Entry } else { Unwinding::Inside };
        let before =
            std::mem::replace(writer.cursor(), Cursor { block, next: layout.order.get(index + 1).copied(), rules });
        if placement.is_aligned {
            writer.align_loop();
        }
        writer.stream().bind(CodeLabel(block));
        writer.stream().mark();
        let label = function.blocks[block as usize].label;
        if label.is_some() {
            writer.stream().code.labels.push((label, block));
        }
        writer.switch_rules(before.rules, framing == Framing::Inside);
        if marks_targets && (label.is_some() || is_pad[block as usize]) {
            writer.mark_target()?;
        }
        if framing == Framing::Builds {
            writer.prologue();
        }
        let marks_returns = marks_targets && function.frame.returns_twice;
        if marks_returns || writer.stream().code.handlers.is_some() {
            write_by_calls(writer, function, block, marks_returns)?;
        } else {
            writer.instructions(function.insts_of(block))?;
        }
    }
    writer.stream().mark();
    Ok(())
}

/// Starts a call site at each call that unwinds elsewhere than the one before. `longjmp` returns by an indirect branch.
fn write_by_calls<'a>(
    writer: &mut impl BlockWriter<'a>,
    function: &MFunction,
    block: u32,
    marks_returns: bool,
) -> Result<(), Error> {
    let (insts, mut written) = (function.insts_of(block), 0);
    for index in (0..insts.len()).filter(|&index| insts[index].flags.contains(InstFlags::CALL)) {
        let invoke = insts.get(index + 1).filter(|next| next.opcode == opcode::INVOKE);
        let handler = invoke.map(|invoke| Handler {
            pad: function.edges_of(block)[1].target,
            clauses: Span::unpack(invoke.imm as u64),
        });
        let code = &*writer.stream().code;
        if code.handlers.is_some() && code.call_sites.last().is_none_or(|last| last.handler != handler) {
            writer.instructions(&insts[std::mem::replace(&mut written, index)..index])?;
            let start = writer.stream().here().0;
            writer.stream().code.call_sites.push(CallSite { start, handler });
        }
        if marks_returns {
            writer.instructions(&insts[std::mem::replace(&mut written, index + 1)..=index])?;
            writer.mark_target()?;
        }
    }
    writer.instructions(&insts[written..])
}
