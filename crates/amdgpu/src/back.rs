//! The stages from selection on.

use lowr_codegen::analysis::Analysis;
use lowr_codegen::emit::buffer::Buffer;
use lowr_codegen::{Context, Error, Observer, Stage, Upkeep};
use lowr_ir::{Function, Value};
use lowr_output::Code;

use crate::Subtarget;
use crate::abi::{Interface, Resources};
use crate::allocate::Allocator;
use crate::features::Features;
use crate::flow::Flow;
use crate::frame::Frame;
use crate::improve::{self, Hoister, Sweeper};
use crate::lower::{self, Listing, Lowering};
use crate::mir::{Bank, Body};
use crate::schedule::Scheduler;
use crate::select::{self, Selector};
use crate::stream::{GpuForms, Options, Program};
use lowr_codegen::emit::Stream;

/// What the back half has beside the function.
pub struct Job<'a> {
    pub subtarget: &'a Subtarget,
    pub context: &'a Context<'a>,
    pub interface: &'a Interface,
    pub analysis: &'a mut Analysis,
    pub buffer: &'a mut Buffer,
    /// Takes `after_own` after each stage, for `-print-after` and `-time-passes`.
    pub observer: &'a mut Observer,
    pub upkeep: Upkeep,
}

#[derive(Default)]
pub struct Back {
    flow: Flow,
    frame: Frame,
    code: Body,
    selection: select::Buffers,
    sweeper: Sweeper,
    homes: Vec<u32>,
    hoister: Hoister,
    scheduler: Scheduler,
    allocator: Allocator,
    listing: Listing,
    program: Program,
}

impl Back {
    pub fn compile(&mut self, job: Job, function: &mut Function) -> Result<(Code, Resources), Error> {
        let Job { subtarget, context, interface, analysis, buffer, observer, upkeep } = job;
        let Self { flow, frame, code, sweeper, listing, .. } = self;
        let (chip, optimize, mut output) = (subtarget.chip, context.optimizes(function), Code::new(function.global));
        flow.compute(subtarget, function, analysis)?;
        code.reset(function.insts.len());
        (code.wave_size, code.aligns_vectors) = (chip.wave_size(), chip.has(Features::ALIGNED_VGPRS));
        code.registers = frame.plan(subtarget, interface, function, flow)?;
        let mut selector = Selector {
            context,
            subtarget,
            interface,
            function,
            analysis,
            flow,
            frame,
            code,
            output: &mut output,
            buffers: &mut self.selection,
            chip,
            optimize,
            mask_width: chip.wave_size() as usize / 32,
            position: 0,
            root: Value::NONE,
            scc: None,
            scc_mask: None,
            stretch_start: 0,
            is_rebuilding: false,
        };
        selector.run()?;
        sweeper.run(selector.code);
        selector.expand_accesses(&sweeper.uses);
        upkeep.done_with(&mut self.selection);
        upkeep.done_with(&mut function.insts);
        sweeper.run(code);
        if optimize {
            self.hoister.run(code);
            let has_folded = improve::fold_lane_moves(code, &chip, &sweeper.uses);
            let has_fused = improve::fuse(code, &chip, &sweeper.uses, &mut self.homes);
            let has_packed = improve::load_high_halves(code, &chip, &sweeper.uses, &mut self.homes)
                | improve::read_in_pairs(code, &chip);
            if improve::select_fields(code, &chip, &sweeper.uses) || has_packed || has_fused || has_folded {
                sweeper.run(code);
            }
            self.hoister.gather(code, &sweeper.uses);
            if !self.scheduler.order(code, &chip, &interface.budget) {
                improve::remake(code);
                sweeper.run(code);
                self.scheduler.order(code, &chip, &interface.budget);
            }
            self.scheduler.finish(code, &chip, &interface.budget);
            upkeep.done_with(&mut self.scheduler);
        }
        upkeep.done_with(sweeper);
        upkeep.done_with(&mut self.hoister);
        upkeep.done_with(&mut self.homes);
        upkeep.done_with(analysis);
        observer.after_own(Stage::Select, context, function.global, || code.to_string());

        if code.cells.iter().any(|cell| cell.bank == Bank::Accumulator) {
            code.registers.usable = code.registers.usable - [lower::ACCUMULATOR_PASSAGE].into_iter().collect();
        }
        self.allocator.run(code)?;
        upkeep.done_with(&mut self.allocator);
        observer.after_own(Stage::Allocate, context, function.global, || code.to_string());

        let written = lower::written(code);
        let resources = frame.settle((subtarget, interface), code, &mut output, written)?;
        Lowering { subtarget, interface, frame, code, listing, floor: 0 }.run()?;
        // Only inline assembly still needs the nodes.
        if code.statements.is_empty() {
            upkeep.done_with(code);
        }
        listing.fill(&mut self.program, &chip, code)?;
        upkeep.done_with(listing);
        let used = self.program.finish(Options {
            is_entry: interface.convention.is_entry(),
            optimizes: optimize,
            spare_pair: frame.spare,
        })?;
        let mut out =
            Stream::new(buffer, &mut output, context.options.listing.then_some(context.names), self.program.labels());
        self.program.write(&mut out, |_, _| {})?;
        out.finish::<GpuForms>();
        let resources =
            Resources { sgprs: used.sgprs, vgprs: used.vgprs, agprs: used.agprs, uses_vcc: used.vcc, ..resources };
        Ok((output, resources))
    }
}
