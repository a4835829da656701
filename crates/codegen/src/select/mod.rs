//! Instruction selection: one backward pass, in which a value is computed only if something asks for its register.
//!
//! The target matches patterns at each root and emits instructions in their natural order. A pattern that covers an
//! operand simply does not ask for it.

pub mod assembly;
pub mod call;
mod driver;
mod invoke;
mod linkage;
mod slots;
mod tail;
mod usage;

use lowr_ir::{Block, Cfg, Flags, Function, Inst, Op, Type, Value};

use crate::analysis::Analysis;
use crate::mir::{Class, InstFlags, MFunction, MInst, Operand, Recipe, Reg, VReg, opcode};
use crate::{Context, Error};

pub use driver::run;
pub use linkage::Reach;
use usage::{Marks, ValueState};

/// In a loop of more blocks, only those that run in most rounds keep their constants in registers.
const LARGEST_HOISTING_LOOP: usize = 48;
/// How many instructions back a pattern looks for one that it can compute as well.
const PARTNER_WINDOW: u32 = 12;
/// Marks a `VReg` that stands for the IR value of that number, whose own register is not yet known.
const PENDING: u32 = 1 << 31;

pub type Operands = smallvec::SmallVec<[Operand; 16]>;

/// What the row of an instruction says that it does with an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
    ReadWrite,
}

/// Lets each type convert to the variant of an enumeration that holds it, as the operands of rules must.
#[macro_export]
macro_rules! variants_from {
    ($enum:ty: $($from:ty => $variant:ident),*) => {
        $(impl From<$from> for $enum {
            #[inline]
            fn from(from: $from) -> Self {
                Self::$variant(from)
            }
        })*
    };
}

/// A target's half of selection.
pub trait Selector<'a> {
    fn selection(&mut self) -> &mut Selection<'a>;

    fn shared(&self) -> &Selection<'a>;

    fn class(&self, ty: Type) -> Class;

    /// Emits the code for `Selection::root`, and returns its register if it has a value.
    fn select(&mut self, root: &Inst) -> Result<Option<VReg>, Error>;

    /// A register that holds the floating `value`, with a recipe for `scope` where one instruction can make it.
    /// An undefined value must get definite bits, since it may be frozen.
    fn floating(&mut self, value: Value, scope: u32) -> VReg;

    /// Emits the code that receives the function's arguments, and defines its parameters.
    fn receive_arguments(&mut self) -> Result<(), Error>;

    /// Where the unwinder leaves the exception and the selector.
    fn exception_registers(&self) -> [Reg; 2];

    #[inline]
    fn look(&self, value: Value) -> &'a Inst {
        &self.shared().function[value]
    }

    #[inline]
    fn ty(&self, value: Value) -> Type {
        self.shared().function.ty(value)
    }

    /// Whether the root is the only user of `value`, and near enough to compute it.
    #[inline]
    fn once(&self, value: Value) -> bool {
        self.shared().use_count(value) == 1 && self.shared().is_in_block(value)
    }

    #[inline]
    fn vreg(&mut self, class: Class) -> VReg {
        self.selection().machine.create_vreg(class)
    }

    /// The register of `value`.
    #[inline]
    fn reg(&mut self, value: Value) -> VReg {
        let scope = self.selection().scope;
        self.reg_in_scope(value, scope)
    }

    /// A register that holds `value`, and whose undefined bits do not change.
    #[inline]
    fn frozen(&mut self, value: Value) -> VReg {
        self.reg(value)
    }

    /// As `reg`, where a constant is not worth keeping across a loop.
    #[inline]
    fn local_reg(&mut self, value: Value) -> VReg {
        let scope = self.selection().block_number;
        self.reg_in_scope(value, scope)
    }

    /// As `local_reg`, for a value that is only handed on, and may be anything if it is undefined.
    #[inline]
    fn passed_reg(&mut self, value: Value) -> VReg {
        let Inst { op, ty, .. } = self.selection().function[value];
        if op != Op::Undef || ty == Type::I1 {
            return self.local_reg(value);
        }
        let (class, scope) = (self.class(ty), self.selection().block_number);
        self.selection().recipe(class, MInst::new(opcode::DEFINE), scope)
    }

    /// The register in which an edge hands `value` to a block's parameter.
    #[inline]
    fn edge_reg(&mut self, value: Value, _param: Value) -> VReg {
        self.passed_reg(value)
    }

    #[inline]
    fn reg_in_scope(&mut self, value: Value, scope: u32) -> VReg {
        let selection = self.selection();
        let state = &mut selection.buffers.values[value.index()];
        if !selection.function[value].op.is_floating() {
            state.marks |= Marks::NEEDED | Marks::WHOLE;
            return VReg(PENDING | value.0);
        }
        let known = state.vreg;
        if known.is_some() && selection.recipe_scope(known) == Some(scope) {
            return known;
        }
        let vreg = self.floating(value, scope);
        self.selection().buffers.values[value.index()].vreg = vreg;
        vreg
    }
}

#[derive(Default)]
pub struct Buffers {
    invokes: invoke::Buffers,
    values: Vec<ValueState>,
    /// The recipes of the present scope, for reuse by equal constants.
    recent: Vec<VReg>,
    /// The lifetime markers, each with the number of its block.
    markers: Vec<(u32, Value)>,
    /// For each block, the root of the tree of blocks with one predecessor that it lies in, and its depth there.
    tree_roots: Vec<(u32, u32)>,
}

impl Buffers {
    /// Within such a tree a constant can stay in its register at no cost.
    fn find_trees(&mut self, cfg: &Cfg) {
        const DEEPEST: u32 = 12;
        for (position, &block) in (0..).zip(cfg.order()) {
            let above = match cfg.predecessors(block) {
                [_] => Some(self.tree_roots[cfg.position(cfg.idom(block)) as usize]).filter(|above| above.1 < DEEPEST),
                _ => None,
            };
            self.tree_roots.push(above.map_or((position, 0), |(root, depth)| (root, depth + 1)));
        }
    }
}

pub struct Selection<'a> {
    pub context: &'a Context<'a>,
    pub function: &'a Function,
    pub analysis: &'a Analysis,
    pub machine: &'a mut MFunction,
    pub optimize: bool,
    pub block: Block,
    pub root: Value,
    /// See `Calls::own_result_address`. It has a register only if something reads it.
    pub result_address: VReg,
    block_number: u32,
    /// Where in `MFunction::insts` the instructions of the block start, and those of the root.
    starts: (usize, usize),
    /// The block from which the constants that `block` uses are live.
    scope: u32,
    /// The epoch in which the innermost loop round `block` starts.
    loop_epoch: u32,
    is_hoisting: bool,
    demand: assembly::Demand,
    buffers: &'a mut Buffers,
}

impl<'a> Selection<'a> {
    pub fn new(
        context: &'a Context<'a>,
        function: &'a Function,
        analysis: &'a Analysis,
        machine: &'a mut MFunction,
        buffers: &'a mut Buffers,
    ) -> Self {
        machine.reset(function);
        buffers.recent.clear();
        buffers.markers.clear();
        usage::survey(function, analysis, &mut buffers.values);
        let (block, root, optimize) = (Block::ENTRY, Value::NONE, context.optimizes(function));
        buffers.tree_roots.clear();
        if optimize {
            buffers.find_trees(&analysis.cfg);
        }
        Self {
            context,
            function,
            analysis,
            machine,
            optimize,
            block,
            root,
            result_address: VReg::NONE,
            block_number: 0,
            starts: (0, 0),
            scope: 0,
            loop_epoch: 0,
            demand: Default::default(),
            is_hoisting: false,
            buffers,
        }
    }

    /// The type of the first operand, if there is one.
    #[inline]
    pub fn operand_type(&self, inst: &Inst) -> Type {
        self.function.operands(inst).first().map_or(Type::VOID, |&first| self.function.ty(first))
    }

    /// The error for a root that no pattern matches.
    #[cold]
    pub fn refusal(&self, root: &Inst) -> Error {
        Error::Unsupported(format!("{} from {} to {}", root.op.name(), self.operand_type(root), root.ty))
    }

    #[inline]
    pub fn use_count(&self, value: Value) -> u8 {
        self.buffers.values[value.index()].uses
    }

    /// Whether an instruction that is already selected reads the register of `value`.
    #[inline]
    pub fn is_needed(&self, value: Value) -> bool {
        self.buffers.values[value.index()].marks.contains(Marks::NEEDED)
    }

    /// The register of a vector that is not floating, for a reader that tells the target which lanes it needs.
    pub fn partial_reg(&mut self, value: Value) -> VReg {
        self.buffers.values[value.index()].marks |= Marks::NEEDED;
        VReg(PENDING | value.0)
    }

    /// Whether the register of `value` is read other than by `partial_reg`.
    #[inline]
    pub fn is_needed_whole(&self, value: Value) -> bool {
        self.buffers.values[value.index()].marks.contains(Marks::WHOLE)
    }

    #[inline]
    pub fn is_in_block(&self, value: Value) -> bool {
        self.function[self.block].insts.range().contains(&value.index())
    }

    /// Whether the root's block lies in a loop across which constants stay in registers.
    #[inline]
    pub fn hoists_constants(&self) -> bool {
        self.is_hoisting
    }

    /// Whether `value` is a load that would give the same result at the root.
    #[inline]
    pub fn is_movable_load(&self, value: Value) -> bool {
        self.is_movable_to(value, self.root)
    }

    #[inline]
    pub fn is_movable_to(&self, value: Value, place: Value) -> bool {
        let (inst, values) = (&self.function[value], &self.buffers.values);
        inst.op == Op::Load
            && !inst.flags.contains(Flags::VOLATILE)
            && values[value.index()].epoch == values[place.index()].epoch
    }

    /// Whether `value` is a load that the root may as well do itself.
    #[inline]
    pub fn is_foldable_load(&self, value: Value) -> bool {
        self.is_movable_load(value) && self.use_count(value) == 1
    }

    /// Gives a parameter or a `Result` its register.
    #[inline]
    pub fn define(&mut self, value: Value, vreg: VReg) {
        self.buffers.values[value.index()].vreg = vreg;
    }

    /// Notes that the root's pattern has emitted the earlier instruction `value`.
    pub fn cover(&mut self, value: Value) {
        self.buffers.values[value.index()].marks |= Marks::COVERED;
    }

    /// The nearest value in the block, shortly before `before`, that `matches`.
    #[inline]
    pub fn find_near(&self, before: Value, matches: impl Fn(&Inst) -> bool) -> Option<Value> {
        let start = before.0.saturating_sub(PARTNER_WINDOW).max(self.function[self.block].insts.start);
        (start..before.0).rev().map(Value).find(|&value| matches(&self.function[value]))
    }

    /// As `find_near`, if the root's pattern may give the value as a by-product: it is still to be computed, and
    /// nothing before the root uses it. The root must not read it before it is given.
    #[inline]
    pub fn find_partner(&self, before: Value, matches: impl Fn(&Inst) -> bool) -> Option<Value> {
        let partner = self.find_near(before, matches)?;
        let state = &self.buffers.values[partner.index()];
        let is_free = state.uses != 0 && !state.marks.contains(Marks::COVERED);
        (is_free && !(partner..self.root).contains(&state.first_user)).then_some(partner)
    }

    /// Gives a partner its register.
    pub fn claim(&mut self, partner: Value, vreg: VReg) {
        self.define(partner, vreg);
        self.cover(partner);
    }

    /// Asks that a load leave its value extended, with its sign or with zeros. Only one kind is granted.
    #[inline]
    pub fn ask_extension(&mut self, load: Value, is_signed: bool) -> bool {
        let [asked, other] =
            if is_signed { [Marks::SIGNED, Marks::UNSIGNED] } else { [Marks::UNSIGNED, Marks::SIGNED] };
        let marks = &mut self.buffers.values[load.index()].marks;
        if !marks.contains(other) {
            *marks |= asked;
        }
        marks.contains(asked)
    }

    /// Whether the root, a load, must extend its value's sign.
    #[inline]
    pub fn is_asked_for_sign(&self) -> bool {
        self.buffers.values[self.root.index()].marks.contains(Marks::SIGNED)
    }

    /// Whether every use of `value` is as an address, or as a part of one.
    #[inline]
    pub fn is_only_address(&self, value: Value) -> bool {
        !self.buffers.values[value.index()].marks.contains(Marks::PLAIN)
    }

    #[inline]
    pub fn is_edge_argument(&self, value: Value) -> bool {
        self.buffers.values[value.index()].marks.contains(Marks::EDGE_ARGUMENT)
    }

    /// Whether `value` is computed before the innermost loop round the root.
    #[inline]
    pub fn is_outside_loop(&self, value: Value) -> bool {
        self.buffers.values[value.index()].epoch > self.loop_epoch
    }

    /// The instruction that will be selected next, which runs directly before the root, if it is near.
    pub fn previous_root(&self) -> Option<Value> {
        let start = self.root.0.saturating_sub(PARTNER_WINDOW).max(self.function[self.block].insts.start);
        (start..self.root.0).rev().map(Value).find(|&value| self.is_root(value))
    }

    #[inline]
    fn is_root(&self, value: Value) -> bool {
        let (inst, marks) = (&self.function[value], self.buffers.values[value.index()].marks);
        (marks.contains(Marks::NEEDED) || inst.has_effect()) && !marks.contains(Marks::COVERED) && inst.op != Op::Result
    }

    #[inline]
    pub fn emit(&mut self, mut inst: MInst, operands: &[Operand]) {
        if inst.clobbers != 0 || operands.iter().any(|operand| operand.reg.is_some()) {
            inst.flags |= InstFlags::CONSTRAINED;
        }
        let inst = self.machine.with_operands(inst, operands);
        self.machine.insts.push(inst);
    }

    /// A register whose value `inst` can make anywhere.
    pub fn recipe(&mut self, class: Class, inst: MInst, scope: u32) -> VReg {
        let machine = &mut *self.machine;
        let is_same = |vreg: &&VReg| {
            let (info, recipes) = (machine.vregs[vreg.index()], &machine.recipes);
            info.class == class && recipes[info.recipe as usize] == Recipe { inst, scope }
        };
        if self.optimize
            && let Some(&known) = self.buffers.recent.iter().rev().take(12).find(is_same)
        {
            return known;
        }
        let vreg = machine.create_vreg(class);
        machine.vregs[vreg.index()].recipe = machine.recipes.len() as u32;
        machine.recipes.push(Recipe { inst, scope });
        self.buffers.recent.push(vreg);
        vreg
    }

    /// The scope for recipes that the root makes.
    #[inline]
    pub fn scope(&self) -> u32 {
        self.scope
    }

    /// The scope for a recipe that is not worth keeping across a loop.
    #[inline]
    pub fn local_scope(&self) -> u32 {
        self.block_number
    }

    /// The indices of the first instruction emitted for the block, and for the root. Those between run after the root.
    #[inline]
    pub fn emitted_since(&self) -> (usize, usize) {
        self.starts
    }

    /// Takes back the instructions that the root has emitted from `start` on.
    pub fn retract(&mut self, start: usize) {
        self.machine.insts.truncate(start);
    }

    fn recipe_scope(&self, vreg: VReg) -> Option<u32> {
        self.machine.recipes.get(self.machine.vregs.get(vreg.index())?.recipe as usize).map(|recipe| recipe.scope)
    }

    fn enter(&mut self, block: Block) {
        let cfg = &self.analysis.cfg;
        let around = self.analysis.loops.innermost(block).filter(|_| self.optimize);
        let start = |header: Block| self.buffers.values[self.function[header].insts.start as usize].epoch;
        self.loop_epoch = around.map_or(u32::MAX, |around| start(around.header));
        let is_central = |header: Block| self.analysis.frequency(block) >= 0.5 * self.analysis.frequency(header);
        let hoisting = around
            .filter(|around| around.blocks.len() <= LARGEST_HOISTING_LOOP || is_central(around.header))
            .filter(|_| !self.context.minimizes_size(self.function));
        let start = cfg.position(hoisting.map_or(block, |around| cfg.idom(around.header)));
        let scope = self.buffers.tree_roots.get(start as usize).map_or(start, |&(root, _)| root);
        self.is_hoisting = hoisting.is_some();
        if scope != self.scope {
            self.buffers.recent.clear();
        }
        (self.block, self.block_number, self.scope) = (block, cfg.position(block), scope);
    }
}
