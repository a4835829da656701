//! The walk over the source: parameters, instructions and terminators, with the control flow that folds away.

use lowr_ir::{Block, CallFlags, Edge, Flags, Inst, IntCond, Op, Span, Traits, Type, Value};
use smallvec::SmallVec;

use super::Combiner;
use super::known::Known;
use crate::edit::{close_block, erased};

const FUEL: u32 = 24;
/// A block of more instructions than this is not looked through for its return.
const LONGEST_RETURN_BLOCK: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    Waiting,
    Done,
    Dead,
}

impl Combiner<'_> {
    pub(super) fn rebuild(&mut self) {
        for &block in self.cfg.order() {
            if self.tables.progress[block.index()] != Progress::Waiting {
                continue;
            }
            if self.changed_edges && !self.may_run(block) {
                self.tables.progress[block.index()] = Progress::Dead;
                self.kill_edges(block, None);
                continue;
            }
            self.open(block);
            self.body();
            while let Some(next) = self.terminate() {
                self.block = next;
                self.sort_params();
                self.body();
            }
        }
        self.pass_arguments();
    }

    /// The new value for an operand of the source.
    #[inline(always)]
    pub(super) fn value(&mut self, old: Value) -> Value {
        let known = self.tables.map[old.index()];
        if known.is_some() { known } else { self.first_use(old) }
    }

    fn first_use(&mut self, old: Value) -> Value {
        debug_assert!(self.source[old].op.is_floating());
        self.tables.map[old.index()] = self.floating(self.source[old]);
        self.tables.map[old.index()]
    }

    #[inline]
    pub(super) fn define(&mut self, old: Value, new: Value) {
        self.tables.map[old.index()] = new;
        let uses = &mut self.tables.facts[new.index()].uses;
        *uses = uses.saturating_add(self.usage.count(old).saturating_sub(1));
    }

    fn may_run(&self, block: Block) -> bool {
        let mut entries = self.cfg.predecessors(block).iter();
        self.tables.progress[self.cfg.idom(block).index()] != Progress::Dead
            && entries.any(|from| !self.tables.dead_edges[from.edge as usize] && !self.cfg.dominates(block, from.block))
    }

    fn kill_edges(&mut self, block: Block, survivor: Option<usize>) {
        for edge in self.source[block].edges.range().filter(|&edge| Some(edge) != survivor) {
            self.tables.dead_edges[edge] = true;
            self.tables.entries[self.source.edges[edge].target.index()] -= 1;
            self.changed_edges = true;
        }
    }

    fn open(&mut self, block: Block) {
        self.block = block;
        self.sort_params();
        self.function.begin_block(block);
        self.function[block].label = self.source[block].label;
        self.start_region();
        for index in 0..self.tables.params.len() {
            let (old, known) = self.tables.params[index];
            self.describe(known);
            let new = self.function.push_param(self.source.ty(old));
            self.define(old, new);
        }
    }

    /// Maps the parameters that always get the same value, and leaves the other live ones in `Tables::params`.
    fn sort_params(&mut self) {
        self.tables.params.clear();
        for (index, param) in self.source.params(self.block).enumerate() {
            if self.block == Block::ENTRY {
                let stated = self.function.abi_params(self.function.signature.params)[index];
                let ones = |count| stated.ty.mask().checked_shr(count).unwrap_or(0);
                let known = match stated.leading_zeros {
                    0 => Known::NOTHING,
                    count => Known { zeros: stated.ty.mask() & !ones(count.into()), ones: 0 },
                };
                self.tables.params.push((param, known));
            } else if self.usage.count(param) != 0 {
                match self.incoming(param, index) {
                    Ok(only) => self.define(param, only),
                    Err(known) => self.tables.params.push((param, known)),
                }
            }
        }
    }

    /// The only value that the parameter gets, or else what all have in common.
    fn incoming(&mut self, param: Value, index: usize) -> Result<Value, Known> {
        let (mut only, mut differs, mut known) = (Value::NONE, false, None::<Known>);
        for from in self.cfg.predecessors(self.block) {
            let argument = self.source.edge_args(&self.source.edges[from.edge as usize])[index];
            if argument == param || self.tables.dead_edges[from.edge as usize] {
                continue;
            }
            if self.tables.map[argument.index()].is_none() && !self.source[argument].op.is_floating() {
                return Err(Known::NOTHING);
            }
            let value = self.value(argument);
            differs |= only.is_some() && value != only;
            only = value;
            known = Some(known.map_or(self.known(value), |known| known.meet(self.known(value))));
        }
        if differs || only.is_none() { Err(known.unwrap_or_default()) } else { Ok(only) }
    }

    fn body(&mut self) {
        let data = &self.source[self.block];
        self.tables.progress[self.block.index()] = Progress::Done;
        for old in (data.insts.start + data.param_count..data.insts.end - 1).map(Value) {
            let is_pending = !self.source[old].op.is_floating() && self.tables.map[old.index()].is_none();
            if is_pending && self.usage.is_live(self.source, old) {
                (self.origin, self.fuel) = (old, FUEL);
                self.function.attribute_to(old);
                self.instruction(old);
            }
        }
    }

    #[inline]
    fn instruction(&mut self, old: Value) {
        let inst = self.translated(old);
        let is_plain = !inst.flags.intersects(Flags::VOLATILE | Flags::CONVERGENT);
        let new = match inst.op {
            Op::Load if is_plain => self.load(inst),
            Op::Store if is_plain => return self.store(inst),
            Op::Call if is_plain && self.expand_call(&inst) => return,
            Op::Select if is_plain && self.prefers_branch(&inst) => return self.select_by_branch(inst),
            Op::Insert if let Some(vector) = self.vectorize(&inst) => vector,
            op if is_plain && op.is_pure() && op.arity() != 0 => self.build(inst),
            _ => {
                self.note_effects(&inst);
                self.push(inst, Known::NOTHING)
            }
        };
        self.define(old, new);
    }

    /// The source's instruction with new operands.
    #[inline(always)]
    pub(super) fn translated(&mut self, old: Value) -> Inst {
        let inst = self.source[old];
        if inst.op.has(Traits::LIST) {
            let start = self.function.lists.len();
            for &operand in &self.source.lists[inst.list().range()] {
                let operand = self.value(operand);
                self.function.lists.push(operand);
            }
            return inst.with_list(Span::new(start, self.function.lists.len()));
        }
        inst.map_operands(|operand| self.value(operand))
    }

    /// Ends the open block, or returns the block that continues it.
    fn terminate(&mut self) -> Option<Block> {
        self.function.attribute_to(self.source.terminator(self.block));
        let mut inst = self.translated(self.source.terminator(self.block));
        let mut edges = self.source[self.block].edges;
        if let Some(edge) = self.certain_edge(&inst).map(|edge| edges.start as usize + edge) {
            self.kill_edges(self.block, Some(edge));
            let target = self.source.edges[edge].target;
            if self.tables.entries[target.index()] == 1
                && self.source[target].label.is_none()
                && self.tables.progress[target.index()] == Progress::Waiting
            {
                self.changed_edges = true;
                return Some(target);
            }
            (inst, edges) = (Inst::new(Op::Jump, Type::VOID, []), Span::new(edge, edge + 1));
            if let Some(exit) = self.return_after_tail_call(edge) {
                self.tables.dead_edges[edge] = true;
                self.tables.entries[target.index()] -= 1;
                (inst, edges, self.changed_edges) = (exit, Span::default(), true);
            }
        } else if inst.op == Op::Branch
            && let negation = self.look(inst.args[0])
            && negation.op == Op::Xor
            && self.function.constant(negation.args[1]) == Some(1)
        {
            inst.args[0] = negation.args[0];
            self.function.edges[edges.range()].reverse();
            self.changed_edges = true;
        }
        if inst.op == Op::Return {
            self.drop_last_lifetime_ends();
        }
        self.push(inst, Known::NOTHING);
        close_block(self.function, edges);
        None
    }

    fn certain_edge(&self, terminator: &Inst) -> Option<usize> {
        let constant = || self.function.constant(terminator.args[0]);
        match terminator.op {
            Op::Jump => Some(0),
            Op::Branch => {
                let [yes, no] = self.source.edges_of(self.block) else { return None };
                let are_alike = yes.target == no.target && self.source.edge_args(yes) == self.source.edge_args(no);
                constant().map(|holds| usize::from(holds == 0)).or(are_alike.then_some(0))
            }
            Op::Switch => constant().map(|value| {
                let mut cases = self.function.cases(terminator).iter();
                cases.find(|case| case.value == value).map_or(0, |case| case.edge as usize)
            }),
            _ => None,
        }
    }

    /// The new values of the open block, from the last.
    fn recent(&self) -> impl Iterator<Item = Value> + use<> {
        (self.function[self.function.current].insts.start..self.function.insts.len() as u32).rev().map(Value)
    }

    /// They mean nothing before a return, and would hide a tail call.
    fn drop_last_lifetime_ends(&mut self) {
        for value in self.recent() {
            match self.function[value].op {
                Op::LifetimeEnd => self.function[value] = erased(),
                op if op.is_floating() => {}
                _ => break,
            }
        }
    }

    /// The return that `edge` leads to, if it just passes on the results of a call that ends the open block.
    fn return_after_tail_call(&mut self, edge: usize) -> Option<Inst> {
        let (source, edge) = (self.source, &self.source.edges[edge]);
        let (exit, target) = (&source[source.terminator(edge.target)], source[edge.target]);
        let is_idle = |op: Op| op.is_floating() || matches!(op, Op::Param | Op::LifetimeEnd | Op::Return);
        if exit.op != Op::Return
            || target.insts.len() > LONGEST_RETURN_BLOCK
            || !source.insts[target.insts.range()].iter().all(|inst| is_idle(inst.op))
        {
            return None;
        }
        let call =
            self.recent().find(|&value| !is_idle(self.function[value].op) && self.function[value].op != Op::Result)?;
        let inst = &self.function[call];
        if inst.op != Op::Call || !self.function.call_signature(inst).flags.contains(CallFlags::TAIL) {
            return None;
        }
        let result = |(index, returned): (usize, &Value)| {
            let argument = source.edge_args(edge).get(returned.0.wrapping_sub(target.insts.start) as usize);
            let value = self.tables.map[argument.unwrap_or(returned).index()];
            let inst = self.function.insts.get(value.index())?;
            (inst.op == Op::Result && inst.args[0] == call && inst.imm == index as u64).then_some(value)
        };
        let results: SmallVec<[Value; 4]> =
            source.operands(exit).iter().enumerate().map(result).collect::<Option<_>>()?;
        Some(exit.with_list(self.function.push_list(results)))
    }

    /// A parameter and the constant that it equals on the edge, where passing it on is likely to need no move.
    fn equality_on(&self, block: Block, index: usize, edge: &Edge) -> Option<[Value; 2]> {
        let branch = &self.function[self.function.terminator(block)];
        if edge.args.is_empty() || branch.op != Op::Branch {
            return None;
        }
        let (test, is_taken) = (&self.function[branch.args[0]], index == self.function[block].edges.start as usize);
        let [holder, constant, _] = test.args;
        let is_equal = test.op == Op::ICmp && test.int_cond() == if is_taken { IntCond::Eq } else { IntCond::Ne };
        (is_equal && self.function[holder].op == Op::Param && self.function[constant].op == Op::Const)
            .then_some([holder, constant])
    }

    /// Gives the source's surviving edges their new arguments, now that all parameters are settled.
    fn pass_arguments(&mut self) {
        let source = self.source;
        for block in 0..self.function.blocks.len() {
            for index in self.function.blocks[block].edges.range().filter(|&index| index < source.edges.len()) {
                let (edge, start) = (self.function.edges[index], self.function.lists.len());
                let (kept, equality) = (self.function[edge.target], self.equality_on(Block::new(block), index, &edge));
                for (param, &argument) in source.params(edge.target).zip(source.edge_args(&edge)) {
                    if self.tables.map[param.index()].0.wrapping_sub(kept.insts.start) < kept.param_count {
                        let value = self.value(argument);
                        let holder = equality.filter(|&[_, constant]| constant == value).map(|[holder, _]| holder);
                        self.function.lists.push(holder.unwrap_or(value));
                    }
                }
                self.function.edges[index].args = Span::new(start, self.function.lists.len());
            }
        }
    }
}
