//! Turns stack slots that are only loaded and stored, in fixed pieces, into values and block parameters.

use lowr_ir::debug::{Point, Promotion, Trace};
use lowr_ir::{Block, CallFlags, Cfg, Flags, Function, Inst, Op, SlotId, Type, Value};

use crate::analysis::refill;
use crate::edit::{Editor, Usage};
use crate::group;

const NO_VARIABLE: u32 = u32::MAX;
/// An address that takes more additions than this makes its slot escape.
const DEEPEST_OFFSET: usize = 8;

#[derive(Clone, Copy)]
struct Access {
    slot: u32,
    offset: u64,
    inst: Value,
    ty: Type,
}

/// One piece of a slot.
struct Variable {
    slot: SlotId,
    offset: u64,
    ty: Type,
    /// What it holds at the point that renaming has reached.
    value: Value,
}

#[derive(Default)]
pub struct Promoter {
    /// For each slot, the uses of its address that are no access.
    escapes: Vec<i64>,
    accesses: Vec<Access>,
    variables: Vec<Variable>,
    variable_of: Vec<u32>,
    /// The number of a block, and a member of its dominance frontier.
    frontier_pairs: Vec<(u32, Block)>,
    /// Those members, grouped by the number.
    frontiers: Vec<Block>,
    frontier_starts: Vec<u32>,
    /// For each block, the last variable or join that reached it.
    marks: Vec<u32>,
    work: Vec<Block>,
    params: Vec<(Block, Value, u32)>,
    /// The block that assigned a variable, the variable and its value before.
    undo: Vec<(Block, u32, Value)>,
}

fn slot_address(function: &Function, mut address: Value) -> Option<(u32, u64)> {
    let mut offset = 0u64;
    for _ in 0..DEEPEST_OFFSET {
        let inst = &function[address];
        match inst.op {
            Op::Slot => return Some((inst.raw(), offset.wrapping_add(inst.imm) & inst.ty.mask())),
            Op::Add => (address, offset) = (inst.args[0], offset.wrapping_add(function.constant(inst.args[1])?)),
            _ => break,
        }
    }
    None
}

impl Promoter {
    pub fn promote(&mut self, function: &mut Function, cfg: &Cfg, editor: &mut Editor) {
        let returns_twice =
            || function.pools.signatures.iter().any(|each| each.flags.contains(CallFlags::RETURNS_TWICE));
        if function.pools.slots.is_empty() || returns_twice() {
            return;
        }
        self.find_accesses(function, &editor.usage);
        if self.accesses.is_empty() {
            return;
        }
        self.find_frontiers(function, cfg);
        self.create_variables(function, cfg, editor);
        self.rename(function, cfg, editor);
        for access in &self.accesses {
            function.pools.slots[access.slot as usize].size = 0;
        }
    }

    /// Leaves the accesses to the slots that can be promoted, sorted by slot and offset.
    fn find_accesses(&mut self, function: &Function, usage: &Usage) {
        refill(&mut self.escapes, function.pools.slots.len(), 0);
        self.accesses.clear();
        for (index, inst) in function.insts.iter().enumerate() {
            let (value, uses) = (Value::new(index), i64::from(usage.count(Value::new(index))));
            let (address, ty) = match inst.op {
                Op::Load if uses != 0 => (inst.args[0], inst.ty),
                Op::Store if usage.home(value).is_some() => (inst.args[1], function.ty(inst.args[0])),
                Op::Slot | Op::Add if uses != 0 => {
                    if let Some((slot, _)) = slot_address(function, value) {
                        self.escapes[slot as usize] += uses - i64::from(inst.op == Op::Add);
                    }
                    continue;
                }
                _ => continue,
            };
            if let Some((slot, offset)) = slot_address(function, address)
                && !inst.flags.contains(Flags::VOLATILE)
                && !ty.is_scalable()
                && offset.saturating_add(ty.store_bytes()) <= function.pools.slots[slot as usize].size
            {
                self.escapes[slot as usize] -= 1;
                self.accesses.push(Access { slot, offset, inst: value, ty });
            }
        }
        self.accesses.retain(|access| self.escapes[access.slot as usize] == 0);
        self.accesses.sort_unstable_by_key(|access| (access.slot, access.offset, access.inst));
        for (a, b) in self.accesses.iter().zip(self.accesses.iter().skip(1)) {
            let is_same_piece = a.offset == b.offset && a.ty.total_bits() == b.ty.total_bits();
            if a.slot == b.slot && !is_same_piece && a.offset + a.ty.store_bytes() > b.offset {
                self.escapes[a.slot as usize] = 1;
            }
        }
        self.accesses.retain(|access| self.escapes[access.slot as usize] == 0);
    }

    fn find_frontiers(&mut self, function: &Function, cfg: &Cfg) {
        self.frontier_pairs.clear();
        refill(&mut self.marks, function.blocks.len(), u32::MAX);
        for &join in cfg.order() {
            for from in cfg.predecessors(join) {
                let mut block = from.block;
                while block != cfg.idom(join) && std::mem::replace(&mut self.marks[block.index()], join.0) != join.0 {
                    self.frontier_pairs.push((block.0, join));
                    block = cfg.idom(block);
                }
            }
        }
        let pairs = self.frontier_pairs.iter().copied();
        group::by_key(pairs, function.blocks.len(), &mut self.frontier_starts, &mut self.frontiers);
    }

    fn create_variables(&mut self, function: &mut Function, cfg: &Cfg, editor: &mut Editor) {
        self.variables.clear();
        self.params.clear();
        self.marks.fill(NO_VARIABLE);
        refill(&mut self.variable_of, function.insts.len(), NO_VARIABLE);
        for accesses in self.accesses.chunk_by(|a, b| (a.slot, a.offset) == (b.slot, b.offset)) {
            let (variable, ty) = (self.variables.len() as u32, accesses[0].ty);
            let (slot, offset) = (SlotId(accesses[0].slot), accesses[0].offset);
            let value = editor.floating(function, Inst::new(Op::Undef, ty, []));
            self.variables.push(Variable { slot, offset, ty, value });
            accesses.iter().for_each(|access| self.variable_of[access.inst.index()] = variable);
            let stores = accesses.iter().filter(|access| function[access.inst].op == Op::Store);
            self.work.extend(stores.map(|store| editor.usage.home(store.inst)));
            self.work.dedup();
            let scope = scope(function, cfg, &editor.usage, accesses);
            while let Some(block) = self.work.pop() {
                let [start, end] = [0, 1].map(|next| self.frontier_starts[block.index() + next] as usize);
                for &join in &self.frontiers[start..end] {
                    let is_in_scope = join != scope && cfg.dominates(scope, join);
                    if is_in_scope && std::mem::replace(&mut self.marks[join.index()], variable) != variable {
                        self.params.push((join, editor.add_param(function, join, ty), variable));
                        self.work.push(join);
                    }
                }
            }
        }
        self.params.sort_unstable();
    }

    /// Walks the dominator tree with the present value of each variable.
    fn rename(&mut self, function: &mut Function, cfg: &Cfg, editor: &mut Editor) {
        refill(&mut self.work, cfg.order().len(), Block::NONE);
        cfg.order().iter().for_each(|&block| self.work[cfg.dominated(block).start as usize] = block);
        self.undo.clear();
        for position in 0..self.work.len() {
            let block = self.work[position];
            while let Some((_, variable, value)) = self.undo.pop_if(|entry| !cfg.dominates(entry.0, block)) {
                self.variables[variable as usize].value = value;
            }
            for index in self.params_of(block) {
                self.assign(block, self.params[index].2, self.params[index].1);
                self.tell_debugger(function, self.params[index].2, |trace| trace.first_point(block));
            }
            function.values(block).for_each(|value| self.rename_access(function, editor, block, value));
            for edge in function[block].edges.range() {
                let params = &self.params[self.params_of(function.edges[edge].target)];
                if !params.is_empty() {
                    Editor::pass(function, edge, params.iter().map(|param| self.variables[param.2 as usize].value));
                }
            }
        }
        self.work.clear();
    }

    fn rename_access(&mut self, function: &mut Function, editor: &mut Editor, block: Block, value: Value) {
        let (inst, variable) = (function[value], self.variable_of[value.index()]);
        if matches!(inst.op, Op::LifetimeStart | Op::LifetimeEnd) && self.escapes[inst.raw() as usize] == 0 {
            editor.remove(value);
        }
        let Some(&Variable { ty, value: held, .. }) = self.variables.get(variable as usize) else { return };
        let (mut moved, wanted) =
            if inst.op == Op::Load { (held, inst.ty) } else { (editor.resolve(inst.args[0]), ty) };
        if function.ty(moved) != wanted {
            moved = editor.insert(function, Inst::new(Op::Bitcast, wanted, [moved]), block, value);
        }
        editor.replace(value, moved);
        if inst.op == Op::Store {
            self.assign(block, variable, moved);
            self.tell_debugger(function, variable, |trace| trace.origin(value).0.checked_add(1).map(Point));
        }
    }

    /// Notes the variable's present value, and the point from which it has that.
    #[inline]
    fn tell_debugger(&self, function: &mut Function, variable: u32, point: impl FnOnce(&Trace) -> Option<Point>) {
        let Some(trace) = &mut function.debug else { return };
        let Some(point) = point(trace) else { return };
        let Variable { slot, offset, ty, value } = self.variables[variable as usize];
        trace.promotions.push(Promotion {
            slot,
            offset,
            bytes: ty.store_bytes(),
            point,
            key: function.lineage.next_key(),
        });
        function.follow(value, 0);
    }

    fn assign(&mut self, block: Block, variable: u32, value: Value) {
        self.undo.push((block, variable, std::mem::replace(&mut self.variables[variable as usize].value, value)));
    }

    fn params_of(&self, block: Block) -> std::ops::Range<usize> {
        self.params.partition_point(|param| param.0 < block)..self.params.partition_point(|param| param.0 <= block)
    }
}

/// A block outside whose dominance the variable is dead: that of a store that precedes all accesses, or the entry.
fn scope(function: &Function, cfg: &Cfg, usage: &Usage, accesses: &[Access]) -> Block {
    let first = accesses.iter().map(|access| access.inst).min_by_key(|&inst| (cfg.position(usage.home(inst)), inst));
    let dominates_all = |&store: &Value| {
        function[store].op == Op::Store
            && accesses.iter().all(|each| cfg.dominates(usage.home(store), usage.home(each.inst)))
    };
    first.filter(dominates_all).map_or(Block::ENTRY, |store| usage.home(store))
}
