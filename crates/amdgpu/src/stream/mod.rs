//! The instructions of a function in their final order, and all that the hardware needs between them.
//!
//! The passes insert nothing. Each strengthens the [`Prefix`] of an instruction, which is written before it.

mod dual;
mod far;
mod flow;
mod gcn;
mod hints;
mod prefix;
mod rdna;
mod usage;
mod waits;
mod write;

use lowr_codegen::Error;

use self::prefix::Prefix;
use self::usage::{Traits, Usage};
pub(crate) use self::write::write_inst;
pub use self::write::{GpuForms, end_padding};
use crate::assembler::{self, Argument};
use crate::features::{Chip, Features, Generation};
use crate::isa::{Arg, Inst, op, reg};

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// A kernel or shader, as opposed to a function that is called.
    pub is_entry: bool,
    /// Pairs instructions, and adds those that only make the code faster.
    pub optimizes: bool,
    /// An even SGPR that, with the next, is free at every branch.
    pub spare_pair: u16,
}

/// The registers that operands name. Those that only an index reaches are not among them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Used {
    /// One more than the highest number of each kind.
    pub sgprs: u32,
    pub vgprs: u32,
    pub agprs: u32,
    pub vcc: bool,
    pub flat_scratch: bool,
}

/// Fill it with `push` and `bind`, and call `finish` and then `write`. Code falls through a label. `s_setpc_b64` leaves
/// the function, as a return or a tail call. The addends of relative symbols are given as if nothing were inserted
/// after their `s_getpc_b64`.
pub struct Program {
    chip: Chip,
    insts: Vec<Inst>,
    usages: Vec<Usage>,
    prefixes: Vec<Prefix>,
    /// The templates and arguments that `op::ASSEMBLY` refers to.
    statements: Vec<(Vec<u8>, Vec<Argument>)>,
    labels: u32,
    totals: usage::Totals,
    graph: flow::Graph,
    waits: flow::States<waits::State>,
    gcn: flow::States<gcn::State>,
    rdna: flow::States<rdna::State>,
}

impl Default for Program {
    fn default() -> Self {
        Self {
            chip: Chip::named("generic").expect("the table has it"),
            insts: Vec::new(),
            usages: Vec::new(),
            prefixes: Vec::new(),
            statements: Vec::new(),
            labels: 0,
            totals: Default::default(),
            graph: Default::default(),
            waits: Default::default(),
            gcn: Default::default(),
            rdna: Default::default(),
        }
    }
}

impl Program {
    /// Starts a function whose first `labels` labels exist already, so that blocks can use their own numbers.
    pub fn reset(&mut self, chip: &Chip, labels: u32) {
        (self.chip, self.labels, self.totals) = (*chip, labels, Default::default());
        self.insts.clear();
        self.usages.clear();
        self.statements.clear();
    }

    pub fn make_room(&mut self, insts: usize) {
        self.insts.reserve(insts);
        self.usages.reserve(insts);
    }

    /// How many labels there are. The `Stream` for `write` must start with as many, counted after `finish`.
    pub fn labels(&self) -> usize {
        self.labels as usize
    }

    pub fn new_label(&mut self) -> u32 {
        self.labels += 1;
        self.labels - 1
    }

    /// Makes this the place of `Arg::Block(label)`.
    #[inline]
    pub fn bind(&mut self, label: u32) {
        if self.insts.last().is_some_and(|last| last.op == op::S_BRANCH && last.args[0] == Arg::Block(label)) {
            self.insts.pop();
            self.usages.pop();
        }
        self.push_exact(Inst::new(op::LABEL, &[Arg::Block(label)]));
    }

    /// Has `write` report `number` at this place, for unwind rules and line numbers.
    #[inline]
    pub fn mark(&mut self, number: u32) {
        self.push_exact(Inst::new(op::MARK, &[Arg::Imm(number)]));
    }

    #[inline]
    pub fn push(&mut self, inst: Inst) {
        let inst = self.insts.push_mut(inst);
        inst.shorten(&self.chip);
        self.usages.push(Usage::of(inst, &self.chip, &mut self.totals));
    }

    /// Adds a statement of inline assembly. If it is only instructions, they get waits like any others. One with labels,
    /// branches or directives is treated like a call: nothing is pending when it starts, and it must wait for itself.
    pub fn push_assembly(&mut self, template: &[u8], arguments: &[Argument]) -> Result<(), Error> {
        let statement = assembler::read(&self.chip, template, arguments)?;
        for inst in statement.insts {
            let mut usage = Usage::of(&inst, &self.chip, &mut self.totals);
            usage.traits |= Traits::FIXED;
            if statement.is_plain {
                self.usages.push(usage);
                self.insts.push(inst);
            }
        }
        if !statement.is_plain {
            let numbers = [self.statements.len() as u32, statement.bytes as u32];
            self.push_exact(Inst::new(op::ASSEMBLY, &numbers.map(Arg::Imm)));
            self.statements.push((template.to_vec(), arguments.to_vec()));
        }
        Ok(())
    }

    #[inline]
    fn push_exact(&mut self, inst: Inst) {
        self.usages.push(Usage::of(&inst, &self.chip, &mut self.totals));
        self.insts.push(inst);
    }

    /// Counts a register as used, although no instruction may name it.
    pub fn reserve(&mut self, reg: u16) {
        match reg {
            ..128 => self.totals.scalars |= 1 << reg,
            128..reg::V0 => self.totals.has_flat_scratch |= reg <= reg::FLAT_SCRATCH_HI,
            _ => {
                let highest = &mut self.totals.vectors[usize::from(reg >= reg::A0)];
                *highest = (*highest).max(reg % 256 + 1);
            }
        }
    }

    /// Settles the waits, the hazards and the branches.
    pub fn finish(&mut self, options: Options) -> Result<Used, Error> {
        let is_rdna3 = self.chip.generation >= Generation::Gfx11;
        if options.optimizes && is_rdna3 && !self.chip.is_wave64() {
            self.pair();
        }
        self.prioritize_exports(options);
        if options.optimizes && is_rdna3 && options.is_entry {
            self.release_vgprs();
        }
        loop {
            self.prefixes.clear();
            self.prefixes.resize(self.insts.len(), Prefix::NONE);
            self.graph.build(&self.insts, &self.usages, self.labels)?;
            let mut code = flow::Code {
                chip: &self.chip,
                insts: &self.insts,
                usages: &self.usages,
                prefixes: &mut self.prefixes,
                graph: &self.graph,
                all: self.totals.traits,
                is_entry: options.is_entry,
            };
            self.waits.solve(&mut code);
            if options.optimizes {
                hints::merge_waits(&mut code);
            }
            if self.chip.has(Features::XNACK_SUPPORT | Features::XNACK) {
                gcn::break_replayed_clauses(&mut code);
            }
            match self.chip.generation {
                Generation::Gfx10 if self.chip.has(Features::GFX10_3) && !code.all.contains(Traits::FLOAT_ATOMIC) => {}
                Generation::Gfx10 | Generation::Gfx11 | Generation::Gfx12 => self.rdna.solve(&mut code),
                _ => self.gcn.solve(&mut code),
            }
            if options.optimizes {
                hints::add(&mut code);
            }
            if !self.lengthen_branches(options) {
                return Ok(self.used());
            }
        }
    }

    fn used(&self) -> Used {
        let scalars = self.totals.scalars;
        Used {
            sgprs: 128 - (scalars & ((1 << reg::SGPRS) - 1)).leading_zeros(),
            vgprs: self.totals.vectors[0].into(),
            agprs: self.totals.vectors[1].into(),
            vcc: scalars >> reg::VCC & 3 != 0,
            flat_scratch: self.totals.has_flat_scratch,
        }
    }

    /// Rebuilds the function with `change`, which pushes what takes the place of an instruction and returns true.
    fn replace(&mut self, mut change: impl FnMut(&mut Self, usize, &[Inst]) -> bool) {
        let (insts, usages) = (std::mem::take(&mut self.insts), std::mem::take(&mut self.usages));
        for (index, usage) in usages.into_iter().enumerate() {
            if !change(self, index, &insts) {
                self.insts.push(insts[index]);
                self.usages.push(usage);
            }
        }
    }

    /// On gfx11.5 a shader must run at a raised priority, and drop it for a moment after its exports.
    fn prioritize_exports(&mut self, options: Options) {
        if !self.chip.has(Features::REQUIRED_EXPORT_PRIORITY) || !self.totals.traits.contains(Traits::EXPORT) {
            return;
        }
        let with = |op, value| Inst::new(op, &[Arg::Imm(value)]);
        self.replace(|program, index, insts| {
            if index == 0 && options.is_entry {
                program.push(with(op::S_SETPRIO, 2));
            }
            let next = insts[index + 1..].iter().map(|next| next.op).find(|&next| next != op::MARK);
            match (insts[index].op, insts[index].args[0]) {
                (op::S_SETPRIO, Arg::Imm(low @ 0..2)) => program.push(with(op::S_SETPRIO, low + 2)),
                (op::EXP, _) if next != Some(op::EXP) => {
                    let goes_on = next != Some(op::S_ENDPGM);
                    program.push(insts[index]);
                    let steps = [(op::S_SETPRIO, 0, true), (op::S_WAITCNT_EXPCNT, 0, goes_on), (op::S_NOP, 0, true)];
                    for (op, value, is_needed) in steps.into_iter().chain([steps[2], (op::S_SETPRIO, 2, goes_on)]) {
                        if is_needed {
                            program.push(with(op, value));
                        }
                    }
                }
                _ => return false,
            }
            true
        });
    }

    /// Where VGPRs limit the number of waves, lets the next wave start while the last stores are under way.
    fn release_vgprs(&mut self) {
        const DEALLOC_VGPRS: u32 = 3;
        let vgprs = u32::from(self.totals.vectors[0]).next_multiple_of(self.chip.vgpr_granule());
        let ends_with_store = |usages: &[Usage]| {
            let accesses = usages.iter().rev().take(32).filter(|usage| usage.has(Traits::VMEM));
            accesses.take(1).any(|usage| usage.has(Traits::STORE))
        };
        // A store to scratch would lose its memory.
        if vgprs * self.chip.max_waves() > self.chip.total_vgprs()
            && !self.totals.traits.intersects(Traits::MAY_BE_SCRATCH | Traits::CALL)
            && self.insts.last().is_some_and(|last| last.op == op::S_ENDPGM)
            && ends_with_store(&self.usages)
        {
            self.insts.pop();
            self.usages.pop();
            self.push(Inst::new(op::S_NOP, &[Arg::Imm(0)]));
            self.push(Inst::new(op::S_SENDMSG, &[Arg::Imm(DEALLOC_VGPRS)]));
            self.push(Inst::new(op::S_ENDPGM, &[]));
        }
    }
}
