//! Turns a function's debug info from points into addresses, registers and slots. See `docs/debug-info.md`.
//!
//! The stages only keep each instruction's point and follow values. What a variable is at an instruction comes from
//! the control flow as it was read (`flow`), and where that value lies from the allocated code (`holdings`).

mod expression;
mod flow;
mod holdings;
mod scopes;
mod sources;
mod steps;
mod variables;

use lowr_ir::debug::{Field, Graph, Kind, Point, Trace};
use lowr_ir::{AbiParam, Cfg, Function, ParamFlags, SlotId, Value};
use lowr_output::DebugInfo;

use crate::emit::buffer::Buffer;
use crate::finish::Layout;
use crate::mir::{Anchor, MFunction, Origin, Reg};
use crate::{Context, Processor};

/// The origin of the code that receives the arguments.
pub(crate) const RECEIVING: Point = Point(u32::MAX - 1);

/// Where the caller puts an argument.
#[derive(Clone, Copy)]
pub enum Arrival {
    Register(Reg),
    /// At an offset from `Anchor::Incoming`.
    Stack(i32),
    /// The argument is the address of what lies there.
    Copy(i32),
}

impl Arrival {
    pub fn on_stack(offset: i32, param: &AbiParam) -> Self {
        if param.flags.contains(ParamFlags::BY_VALUE) { Self::Copy(offset) } else { Self::Stack(offset) }
    }
}

/// What the machine stages tell debug info.
#[derive(Default)]
pub struct Notes {
    pub(crate) arguments: Vec<(Value, Arrival)>,
    /// For each slot, the one whose memory it uses. Empty if each has its own.
    pub(crate) hosts: Vec<SlotId>,
    pub(crate) unwinds: bool,
    /// How many instructions allocation left. The origins after those are of `merged`.
    positions: u32,
    /// The origins of two instructions that have become one.
    merged: Vec<[Origin; 2]>,
}

/// Notes that `host` is about to run for the end of `block` too.
#[inline]
pub(crate) fn note_shared_tail(function: &mut MFunction, host: u32, block: u32) {
    let Some(notes) = &mut function.debug else { return };
    let [own, other] = [host, block].map(|block| function.blocks[block as usize].insts.range().rev());
    for (own, other) in own.zip(other) {
        notes.merged.push([own, other].map(|index| function.insts[index].origin));
        function.insts[own].origin = Origin::new(notes.positions + notes.merged.len() as u32 - 1);
    }
}

/// An address in the frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FramePlace {
    base: Option<u16>,
    offset: i64,
}

impl FramePlace {
    /// From the canonical frame address of the unwind rules.
    pub fn from_caller(offset: i32) -> Self {
        Self { base: None, offset: offset.into() }
    }

    /// From the register with this DWARF number.
    pub fn from_register(number: u16, offset: i32) -> Self {
        Self { base: Some(number), offset: offset.into() }
    }

    fn plus(self, distance: i64) -> Self {
        Self { offset: self.offset.wrapping_add(distance), ..self }
    }
}

/// What emission tells debug info.
pub struct Survey {
    /// Labels, or offsets in a listing: of the start, of each block and each of its instructions, and of the end.
    pub(crate) marks: Vec<u32>,
    slots: Vec<Option<FramePlace>>,
    incoming: Option<FramePlace>,
}

impl Survey {
    pub(crate) fn new(function: &MFunction, locate: impl Fn(Anchor) -> Option<FramePlace>) -> Box<Self> {
        let hosts = function.debug.as_ref().map_or(&[][..], |notes| &notes.hosts);
        // Only the slots that the code uses have a place.
        let mut places = vec![None; function.slots.len()];
        for inst in &function.insts {
            if let Anchor::Slot(slot) = inst.anchor {
                places[slot.index()] = places[slot.index()].or_else(|| locate(inst.anchor));
            }
        }
        let slot = |index: usize| places[hosts.get(index).map_or(index, |host| host.index())];
        let marks = Vec::with_capacity(function.insts.len() + function.blocks.len() + 2);
        Box::new(Self {
            marks,
            slots: (0..function.slots.len()).map(slot).collect(),
            incoming: locate(Anchor::Incoming),
        })
    }
}

/// The buffers of the stage.
#[derive(Default)]
pub(crate) struct Describer {
    /// The control flow as it was read.
    cfg: Cfg,
    scopes: scopes::Scopes,
    steps: steps::Steps,
    holdings: holdings::Holdings,
    variables: variables::Buffers,
}

fn graph<'a>(context: &Context<'a>, trace: &'a Trace) -> Graph<'a> {
    let module = &context.module.debug.as_ref().expect("only such a module's functions have a trace").nodes;
    Graph { module, own: &trace.nodes, owner: 0 }
}

impl Describer {
    #[inline]
    pub fn begin(&mut self, context: &Context, function: &mut Function) {
        let Some(trace) = &function.debug else { return };
        let unit = graph(context, trace).get(trace.subprogram).and_then(|own| own.get_of(Field::Unit, Kind::Unit));
        if unit.is_some_and(|unit| unit.word(Field::Emission) == 0) {
            function.debug = None;
        } else if !trace.records.is_empty() {
            self.cfg.compute(function);
        }
    }

    /// Later stages may copy, drop and join instructions, but each still finds the state that it has here.
    #[inline]
    pub fn after_allocation(&mut self, context: &Context, function: &Function, machine: &mut MFunction) {
        let Some(trace) = &function.debug else { return };
        self.scopes.reset(graph(context, trace), trace.subprogram);
        self.steps.find_spots(graph(context, trace), trace, machine, &mut self.scopes);
        self.holdings.compute(machine);
        (0..).zip(&mut machine.insts).for_each(|(position, inst)| inst.origin = Origin::new(position));
        machine.debug.iter_mut().for_each(|notes| notes.positions = machine.insts.len() as u32);
    }

    /// Adds the debug info to `machine.code`, which has been written.
    #[inline(never)]
    pub fn finish(
        &mut self,
        target: &dyn Processor,
        context: &Context,
        mut trace: Trace,
        machine: &mut MFunction,
        layout: &Layout,
        buffer: &mut Buffer,
    ) {
        let (Some(notes), Some(survey)) = (machine.debug.take(), buffer.survey.take()) else { return };
        trace.nodes.shrink_to_fit();
        let (graph, is_listing) = (graph(context, &trace), context.options.listing);
        let mut info = DebugInfo {
            is_listing,
            has_assembly: !machine.assembly.is_empty(),
            unwinds: notes.unwinds,
            ..DebugInfo::default()
        };
        self.steps.add_merged(&notes.merged, &self.scopes);
        let labels = buffer.new_label().0;
        self.steps.arrange(machine, layout, &survey.marks, (!is_listing).then_some(buffer), labels);
        self.steps.describe_lines(&mut info);
        self.scopes.find_ranges(&self.steps.all);
        self.scopes.describe(&self.steps, &mut info);
        let function = variables::Subject {
            graph,
            trace: &trace,
            cfg: &self.cfg,
            scopes: &self.scopes,
            steps: &self.steps,
            places: expression::Places {
                target,
                word: target.pointer_type().bits(),
                module: context.module,
                machine,
                survey: &survey,
                holdings: &self.holdings,
            },
        };
        variables::describe(&function, &mut self.variables, &mut info);
        if is_listing {
            self.steps.label_text(context, graph, &mut machine.code, labels, &info);
        }
        info.is_damaged |= self.scopes.is_damaged;
        info.rows.shrink_to_fit();
        machine.code.debug = Some(Box::new(DebugInfo { nodes: trace.nodes, ..info }));
    }
}
