//! Records insertions, moves and replacements, and then makes them all in one rebuild that also drops dead code.
//!
//! Blocks and edges keep their numbers, so an `Analysis` stays valid.

mod usage;

use lowr_ir::{Block, BlockData, Cfg, Flags, Function, Holder, Inst, Op, Span, Traits, Type, Value};

pub use usage::Usage;

use crate::analysis::{Loop, make_room, refill};

/// Sorts by position: before what lay at `anchor` when editing began, and there by `rank`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Placement {
    anchor: Value,
    rank: i32,
    value: Value,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Fate {
    Stays,
    /// Goes to the placement of this rank.
    Moves(i32),
    /// Its uses, if any, get this value.
    Vanishes(Value),
}

/// Where a use holds its value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Site {
    Operand(Value, usize),
    /// Indexes `Function::lists`.
    List(usize),
}

impl Site {
    pub fn set(self, function: &mut Function, value: Value) {
        match self {
            Self::Operand(user, index) => function[user].args[index] = value,
            Self::List(index) => function.lists[index] = value,
        }
    }
}

#[derive(Default)]
pub struct Editor {
    /// Homes follow the edits. Counts grow with insertions, and never fall.
    pub usage: Usage,
    /// Empty until the first edit.
    fates: Vec<Fate>,
    placements: Vec<Placement>,
    new_params: Vec<(Block, Value)>,
    map: Vec<Value>,
    /// A value that vanishes, and another with what must be added to that to give it. Only the lineage uses these.
    equivalents: Vec<(Value, Value, i64)>,
    source: Function,
}

impl Editor {
    pub fn begin(&mut self, function: &Function, cfg: &Cfg) {
        self.usage.compute(function, cfg);
        self.forget_edits();
    }

    /// For a pass that counts the uses itself, and needs no homes.
    pub fn begin_uncounted(&mut self, function: &Function) {
        self.usage.reset(function);
        self.forget_edits();
    }

    fn forget_edits(&mut self) {
        self.fates.clear();
        self.placements.clear();
        self.new_params.clear();
        self.equivalents.clear();
    }

    pub fn has_edits(&self) -> bool {
        !self.fates.is_empty()
    }

    /// `new` must dominate the uses of `old`.
    pub fn replace(&mut self, old: Value, new: Value) {
        self.set_fate(old, Fate::Vanishes(new));
    }

    pub fn remove(&mut self, value: Value) {
        self.replace(value, Value::NONE);
    }

    /// Notes that `old` is always `new + addend`.
    pub fn equate(&mut self, old: Value, new: Value, addend: i64) {
        self.equivalents.push((old, new, addend));
    }

    /// What stands for `value` after the replacements so far.
    pub fn resolve(&self, mut value: Value) -> Value {
        while let Some(&Fate::Vanishes(new)) = self.fates.get(value.index()) {
            value = new;
        }
        value
    }

    /// Puts `value` where `anchor` lay in `block` when editing began, after what was put there earlier.
    pub fn move_before(&mut self, value: Value, block: Block, anchor: Value) {
        self.place(value, block, anchor, self.placements.len() as i32);
    }

    /// As `move_before`, but ahead of what was put there earlier.
    pub fn move_ahead(&mut self, value: Value, block: Block, anchor: Value) {
        self.place(value, block, anchor, !(self.placements.len() as i32));
    }

    /// Whether `value` is floating, or lies outside the loop after the edits so far.
    #[inline]
    pub fn is_outside(&self, function: &Function, cfg: &Cfg, around: &Loop, value: Value) -> bool {
        function[value].op.is_floating() || !around.contains(cfg, self.usage.home(value))
    }

    /// Adds an instruction as `move_before` would put it.
    pub fn insert(&mut self, function: &mut Function, inst: Inst, block: Block, anchor: Value) -> Value {
        let value = self.create(function, inst, block);
        self.move_before(value, block, anchor);
        value
    }

    pub fn floating(&mut self, function: &mut Function, inst: Inst) -> Value {
        self.create(function, inst, Block::NONE)
    }

    /// Adds a last parameter. Each edge to the block then needs `pass`.
    pub fn add_param(&mut self, function: &mut Function, block: Block, ty: Type) -> Value {
        let param = self.create(function, Inst::new(Op::Param, ty, []), block);
        self.set_fate(param, Fate::Stays);
        self.new_params.push((block, param));
        param
    }

    /// Appends arguments to an edge.
    pub fn pass(function: &mut Function, edge: usize, values: impl IntoIterator<Item = Value>) {
        let start = function.lists.len();
        function.lists.extend_from_within(function.edges[edge].args.range());
        function.lists.extend(values);
        function.edges[edge].args = Span::new(start, function.lists.len());
    }

    /// Whether a block other than the entry has a parameter that nothing uses.
    pub fn has_dead_params(&self, function: &Function, cfg: &Cfg) -> bool {
        cfg.order()[1..].iter().any(|&block| function.params(block).any(|param| self.usage.count(param) == 0))
    }

    fn create(&mut self, function: &mut Function, inst: Inst, block: Block) -> Value {
        function.operands(&inst).iter().for_each(|operand| self.usage.counts[operand.index()] += 1);
        self.usage.counts.push(1);
        self.usage.homes.push(block);
        function.push(inst)
    }

    fn place(&mut self, value: Value, block: Block, anchor: Value, rank: i32) {
        self.set_fate(value, Fate::Moves(rank));
        self.usage.homes[value.index()] = block;
        self.placements.push(Placement { anchor, rank, value });
    }

    fn set_fate(&mut self, value: Value, fate: Fate) {
        self.fates.resize(self.usage.counts.len(), Fate::Stays);
        self.fates[value.index()] = fate;
    }

    /// Makes the edits, and drops dead code.
    pub fn finish(&mut self, function: &mut Function, cfg: &Cfg) {
        self.fates.resize(function.insts.len(), Fate::Stays);
        refill(&mut self.map, function.insts.len(), Value::NONE);
        self.placements.sort_unstable();
        self.new_params.sort_unstable();
        let mut source = std::mem::take(&mut self.source);
        start_rebuild(function, &mut source);
        let mut placed = 0;
        for &block in cfg.order() {
            placed = self.copy_block(&source, function, block, placed);
        }
        if let Some(trace) = &mut function.debug {
            let copied = (0..).zip(&self.map).zip(&self.fates).filter(|(_, fate)| !matches!(fate, Fate::Vanishes(_)));
            trace.attribute_copies(copied.map(|((old, &new), _)| (Value(old), new)));
        }
        self.equivalents.sort_unstable();
        function.lineage.advance(&source, |old| {
            let equivalent = self.equivalents.binary_search_by_key(&old, |each| each.0).map(|at| self.equivalents[at]);
            let (_, value, addend) = equivalent.unwrap_or((old, old, 0));
            let new = *self.map.get(self.resolve(value).index())?;
            new.is_some().then_some((Holder::Value(new), addend))
        });
        self.source = source;
    }

    /// Returns the index of the placement after the block's, which is a `guess` for the first of the next block.
    fn copy_block(&mut self, source: &Function, function: &mut Function, block: Block, guess: usize) -> usize {
        function.begin_block(block);
        for param in source.params(block) {
            if block == Block::ENTRY || self.keeps_param(param) {
                self.map[param.index()] = function.push_param(source.ty(param));
            }
        }
        let added = self.new_params.partition_point(|new| new.0 < block);
        for &(_, param) in self.new_params[added..].iter().take_while(|new| new.0 == block) {
            self.map[param.index()] = function.push_param(source.ty(param));
        }
        let (data, mut next) = (&source[block], source.first_after_params(block));
        let is_before = |placement: &Placement| placement.anchor < next;
        let (before, after) = self.placements.split_at(guess);
        let is_right = before.last().is_none_or(is_before) && !after.first().is_some_and(is_before);
        let mut index = if is_right { guess } else { self.placements.partition_point(is_before) };
        while let Some(&placed) = self.placements.get(index).filter(|placed| placed.anchor.0 < data.insts.end) {
            index += 1;
            self.copy_run(source, function, std::mem::replace(&mut next, placed.anchor), placed.anchor);
            if self.fates[placed.value.index()] == Fate::Moves(placed.rank) && self.map[placed.value.index()].is_none()
            {
                self.copy(source, function, placed.value);
            }
        }
        self.copy_run(source, function, next, source.terminator(block));
        data.edges.range().for_each(|edge| self.copy_arguments(source, function, edge));
        self.copy(source, function, source.terminator(block));
        function[block].label = data.label;
        close_block(function, data.edges);
        index
    }

    fn copy_run(&mut self, source: &Function, function: &mut Function, start: Value, end: Value) {
        for (index, inst) in (start.index()..).zip(&source.insts[start.index()..end.index()]) {
            let is_live = !inst.op.is_floating() & ((self.usage.counts[index] != 0) | inst.has_effect());
            if is_live & matches!(self.fates[index], Fate::Stays) {
                self.copy(source, function, Value::new(index));
            }
        }
    }

    fn keeps_param(&self, param: Value) -> bool {
        self.usage.count(param) != 0 && self.fates[param.index()] == Fate::Stays
    }

    fn copy_arguments(&mut self, source: &Function, function: &mut Function, index: usize) {
        let (edge, start) = (&source.edges[index], function.lists.len());
        if edge.args.is_empty() {
            return function.edges[index].args = Span::default();
        }
        let mut params = source.params(edge.target);
        for &argument in source.edge_args(edge) {
            if params.next().is_none_or(|param| self.keeps_param(param)) {
                let value = self.operand(source, function, argument);
                function.lists.push(value);
            }
        }
        function.edges[index].args = Span::new(start, function.lists.len());
    }

    #[inline(always)]
    fn copy(&mut self, source: &Function, function: &mut Function, value: Value) {
        let mut inst = source[value];
        if inst.op.has(Traits::LIST) {
            let start = function.lists.len();
            for &operand in &source.lists[inst.list().range()] {
                let operand = self.operand(source, function, operand);
                function.lists.push(operand);
            }
            inst = inst.with_list(Span::new(start, function.lists.len()));
        }
        inst = inst.map_operands(|operand| self.operand(source, function, operand));
        self.map[value.index()] = function.push(inst);
    }

    #[inline(always)]
    fn operand(&mut self, source: &Function, function: &mut Function, value: Value) -> Value {
        let known = self.map[value.index()];
        if known.is_some() { known } else { self.first_use(source, function, value) }
    }

    /// A replacement may be put at the same anchor as a user that was put there before it.
    #[cold]
    fn copy_early(&mut self, source: &Function, function: &mut Function, value: Value) {
        let is_placed =
            matches!(self.fates[value.index()], Fate::Moves(_)) && self.usage.home(value) == function.current;
        assert!(is_placed && is_movable(&source[value]), "{value} is used before it is defined");
        self.copy(source, function, value);
    }

    /// Of a value that is floating or replaced.
    fn first_use(&mut self, source: &Function, function: &mut Function, value: Value) -> Value {
        let resolved = self.resolve(value);
        if self.map[resolved.index()].is_none() && source[resolved].op.is_floating() {
            self.map[resolved.index()] = function.push(source[resolved]);
        } else if self.map[resolved.index()].is_none() {
            self.copy_early(source, function, resolved);
        }
        self.map[value.index()] = self.map[resolved.index()];
        self.map[value.index()]
    }
}

/// Whether the instruction lies in a block, and gives the same value wherever its operands are available.
#[inline]
pub fn is_movable(inst: &Inst) -> bool {
    inst.op.is_pure() && !inst.op.is_floating() && !inst.flags.intersects(Flags::VOLATILE | Flags::CONVERGENT)
}

/// What takes the place of an instruction that is deleted in place.
pub fn erased() -> Inst {
    Inst::new(Op::Undef, Type::I8, [])
}

/// Moves the code to `source`, and leaves as many blocks, all empty, and the same edges, whose arguments are stale.
pub fn start_rebuild(function: &mut Function, source: &mut Function) {
    function.move_code_to(source);
    make_room(&mut function.insts, source.insts.len());
    make_room(&mut function.lists, source.lists.len());
    function.blocks.resize(source.blocks.len(), BlockData::default());
    function.edges.extend_from_slice(&source.edges);
}

/// Ends the open block, whose terminator has been pushed, with edges that exist.
pub fn close_block(function: &mut Function, edges: Span) {
    let block = std::mem::take(&mut function.current);
    function[block].insts.end = function.insts.len() as u32;
    function[block].edges = edges;
}
