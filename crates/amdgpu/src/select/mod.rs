//! Instruction selection: one forward pass, which also picks each value's bank.
//!
//! A pattern may compute an operand again in its own way. What is then unused is removed afterwards.

mod access;
mod address;
mod assembly;
mod atomic;
mod buffer;
mod call;
mod condition;
mod control;
mod emit;
mod float;
mod graphics;
mod image;
mod induction;
mod integer;
mod intrinsic;
mod lanes;
mod matrix;
mod memory;
mod model;
mod moves;
mod narrow;
mod pixels;
mod sync;
mod wide;
mod words;

use lowr_codegen::analysis::{Analysis, refill};
use lowr_codegen::{Context, Error};
use lowr_ir::{Function, GlobalId, Inst, Op, SlotId, Span, Type, Value};
use lowr_output::{Code, Symbol};

pub use call::is_scalar;
pub use emit::immediate;
use emit::{In, ins};

use crate::Subtarget;
use crate::abi::Interface;
use crate::features::Chip;
use crate::flow::{Flow, NOWHERE};
use crate::frame::Frame;
use crate::mir::{Bank, Block, Body, Cell, Part, Parts};

#[derive(Default)]
pub struct Buffers {
    /// For each value, its parts. Those of a value that escapes are followed by its copy for after the loop.
    values: Vec<[Parts; 2]>,
    recent: Vec<emit::Recent>,
    carries: Vec<Option<wide::Carried>>,
    control: control::Buffers,
    accesses: access::Buffers,
    fetched: Vec<narrow::Fetched>,
    pixels: pixels::Pixels,
}

pub struct Selector<'a> {
    pub context: &'a Context<'a>,
    pub subtarget: &'a Subtarget,
    pub interface: &'a Interface,
    pub function: &'a Function,
    pub analysis: &'a Analysis,
    pub flow: &'a Flow,
    pub frame: &'a mut Frame,
    pub code: &'a mut Body,
    /// Holds the names that the code refers to.
    pub output: &'a mut Code,
    pub buffers: &'a mut Buffers,
    pub chip: Chip,
    pub optimize: bool,
    /// The parts of an `i1`. It has a bit for each lane, and anything in those of inactive lanes.
    pub mask_width: usize,
    /// The block in hand, in the wave's order.
    pub position: u32,
    pub root: Value,
    /// What scc holds, and where in `Body::order` it was written.
    pub scc: Option<(Cell, usize)>,
    /// A flag, and the first part of the mask that it was last set from.
    pub scc_mask: Option<(Cell, Part)>,
    /// The nodes from this one on run with the same lanes as the next.
    pub stretch_start: u32,
    /// Whether selection is over, and nodes are being put among the others.
    pub is_rebuilding: bool,
}

impl Selector<'_> {
    pub fn run(&mut self) -> Result<(), Error> {
        refill(&mut self.buffers.values, self.function.insts.len(), Default::default());
        refill(&mut self.buffers.recent, emit::RECENT, Default::default());
        refill(&mut self.buffers.carries, wide::RECENT, None);
        self.buffers.fetched.clear();
        self.plan_control();
        for (position, place) in (0..).zip(&self.flow.places) {
            let start = self.code.order.len();
            (self.position, self.scc, self.stretch_start) = (position, None, self.code.nodes.len() as u32);
            self.enter()?;
            let terminator = self.function.terminator(place.block);
            for value in (self.function.first_after_params(place.block).0..terminator.0).map(Value) {
                let inst = &self.function[value];
                if !inst.op.is_floating() && inst.op != Op::Result && (self.flow.uses(value) != 0 || inst.has_effect())
                {
                    self.root = value;
                    self.choose_lanes(inst);
                    let parts = self.select(inst)?;
                    self.define(value, parts);
                }
            }
            self.root = terminator;
            self.choose_lanes(&self.function[terminator]);
            self.leave()?;
            self.code.blocks.push(Block {
                nodes: Span::new(start, self.code.order.len()),
                frequency: self.analysis.frequency(place.block),
                header: place.header,
                loop_end: place.loop_end,
                outer: place.outer,
                is_stop: place.stop != crate::flow::Stop::None,
            });
        }
        Ok(())
    }

    /// The parts of the instruction's value. One with `Result`s defines those itself.
    fn select(&mut self, inst: &Inst) -> Result<Parts, Error> {
        use Op::*;
        match inst.op {
            Freeze | Bitcast | Extract | Insert | Shuffle | Splat | BuildVector => Ok(self.select_move(inst)),
            Select => Ok(self.choose_floats(inst).unwrap_or_else(|| self.select_choice(inst))),
            ICmp => Ok(self.compare_values(inst.int_cond(), inst.args[0], inst.args[1])),
            Load | AtomicLoad => self.select_load(inst),
            Store | AtomicStore => self.select_store(inst).map(|()| Parts::default()),
            AtomicRmw | CmpXchg => self.select_update(inst),
            InlineAsm => self.select_assembly(inst),
            Fence => Ok(self.select_fence(inst)),
            Trap => Ok(self.select_trap(inst)),
            ReadCycleCounter => Ok(self.read_cycle_counter()),
            Call => Ok(self.select_call(inst)),
            DynAlloca | StackSave | StackRestore | FrameAddress => Ok(self.select_stack_operation(inst)),
            LifetimeStart | LifetimeEnd | Prefetch => Ok(Parts::default()),
            Intrinsic | EffectIntrinsic => match crate::intrinsics::effect(inst.imm as u32) {
                Some(effect) => self.select_effect(effect, inst),
                None => self.select_intrinsic(inst),
            },
            op if (Add as u8..=BitReverse as u8).contains(&(op as u8)) || matches!(op, Trunc | ZExt | SExt) => {
                self.select_integer(inst)
            }
            op if (FCmp as u8..=Math as u8).contains(&(op as u8)) => self.select_float(inst),
            _ => Err(self.unsupported(inst)),
        }
    }

    pub fn unsupported(&self, inst: &Inst) -> Error {
        Error::Unsupported(format!("{} {} on {}", inst.op.name(), inst.ty, self.chip.name()))
    }

    /// How many parts a value of the type has.
    #[inline]
    pub fn width(&self, ty: Type) -> usize {
        if ty == Type::I1 { self.mask_width } else { ty.total_bits().div_ceil(32) as usize }
    }

    /// Gives a value its parts.
    #[inline]
    pub fn define(&mut self, value: Value, parts: Parts) {
        self.buffers.values[value.index()][0] = parts;
        if self.flow.escapes_at(value) != NOWHERE && !parts.is_empty() {
            self.keep_by_lane(value, parts);
        }
    }

    /// A lane that has left a loop no longer writes its vector registers, so these keep its last value.
    fn keep_by_lane(&mut self, value: Value, parts: Parts) {
        let kept = match self.function.ty(value) {
            Type::I1 => {
                let number = self.mask_to_lanes(parts);
                self.code.list([number])
            }
            _ => parts,
        };
        let kept = self.in_bank(kept, Bank::Vector);
        for index in kept.range() {
            if let Part::Cell(cell) = self.code.parts[index] {
                self.code[cell].is_opaque = true;
            }
        }
        self.buffers.values[value.index()][1] = kept;
    }

    #[inline]
    fn has_escaped(&self, value: Value) -> bool {
        self.position >= self.flow.escapes_at(value)
    }

    /// The instruction that gives a value, or a `Param` if its operands may not be used here.
    #[inline]
    pub fn look(&self, value: Value) -> Inst {
        let inst = self.function[value];
        if self.has_escaped(value) { Inst::new(Op::Param, inst.ty, []) } else { inst }
    }

    /// Whether a pattern that covers the value leaves it unused, and runs no more often than it.
    #[inline]
    pub fn once(&self, value: Value) -> bool {
        self.flow.uses(value) == 1
            && self.function[self.flow.place(self.position).block].insts.range().contains(&value.index())
    }

    /// Whether what the block at `position` has computed still holds.
    fn is_visible(&self, position: u32) -> bool {
        let place = self.flow.place(position);
        self.position < place.shed_end && self.analysis.cfg.dominates(place.block, self.flow.place(self.position).block)
    }

    #[inline]
    pub fn parts(&mut self, value: Value) -> Parts {
        match self.buffers.values[value.index()] {
            [parts, _] if parts.is_empty() => self.floating(value),
            [parts, _] if !self.has_escaped(value) => parts,
            [_, kept] if self.function.ty(value) == Type::I1 => self.lanes_to_mask(self.code.part(kept, 0)),
            [_, kept] => kept,
        }
    }

    fn floating(&mut self, value: Value) -> Parts {
        let (function, inst) = (self.function, &self.function[value]);
        let (ty, width) = (inst.ty, self.width(inst.ty));
        let lane = |lane: usize| function.constant_word(inst, lane.min(ty.lanes() as usize - 1), 0);
        let parts = match inst.op {
            Op::Slot => {
                let address = self.slot_address(SlotId(inst.raw()), inst.imm as u32);
                return self.code.list([address]);
            }
            Op::Global => {
                return self.address_of(Symbol::Global(GlobalId(inst.raw())), ty.sign_extend(inst.imm), width);
            }
            Op::External => {
                let symbol = self.output.named(function.pools.externals[inst.imm as usize].as_bytes());
                return self.address_of(symbol, 0, width);
            }
            Op::Const | Op::ConstWords => self.build(width, |_, index| {
                Part::Const(match ty.bits() {
                    64 => (lane(index / 2) >> (32 * (index % 2))) as u32,
                    16 if ty.is_vector() => (lane(2 * index) | lane(2 * index + 1) << 16) as u32,
                    // Small negative numbers are inline constants.
                    _ if ty.is_int() => ty.sign_extend(lane(index)) as u32,
                    _ => lane(index) as u32,
                })
            }),
            _ => self.build(width, |_, _| if ty == Type::I1 { Part::ZERO } else { Part::Undef }),
        };
        self.buffers.values[value.index()][0] = parts;
        parts
    }
}
