//! Gives the control flow the shape that a wave can run in one order.
//!
//! Afterwards every cycle is a loop, whose header has two edges: from a block that leads nowhere else, and from a
//! latch that lies in no inner loop. One block ends the function, and no block has two edges to the same target.

use lowr_codegen::Error;
use lowr_codegen::analysis::{Analysis, Loop, refill};
use lowr_ir::{Block, Cfg, Edge, Function, Inst, IntCond, Op, Span, Type, Value};

const FORWARD: u8 = 1;
const BACKWARD: u8 = 2;
const SETTLED: u8 = 4;

#[derive(Default)]
pub struct Shaper {
    marks: Vec<u8>,
    found: Vec<Block>,
}

impl Shaper {
    pub fn run(&mut self, function: &mut Function, analysis: &mut Analysis) -> Result<(), Error> {
        if let Some(op) = analysis
            .cfg
            .order()
            .iter()
            .map(|&block| function[function.terminator(block)].op)
            .find(|op| !matches!(op, Op::Jump | Op::Branch | Op::Return | Op::Unreachable))
        {
            return Err(Error::Unsupported(format!("{} on a GPU", op.name())));
        }
        if super::kills::branch_at_kills(function, &analysis.cfg) {
            analysis.compute(function);
        }
        while self.join_entries(function, analysis) {
            analysis.compute(function);
        }
        let count = function.blocks.len();
        for around in analysis.loops.all() {
            frame_loop(function, analysis, around);
        }
        for &block in analysis.cfg.order() {
            if matches!(function.edges_of(block), [one, other] if one.target == other.target) {
                funnel(function, &[function[block].edges.start]);
            }
        }
        join_exits(function, &analysis.cfg);
        if function.blocks.len() != count {
            analysis.compute(function);
        }
        Ok(())
    }

    /// Gives cycles with several entries a header that dispatches to them. Returns whether there were any.
    fn join_entries(&mut self, function: &mut Function, analysis: &Analysis) -> bool {
        let (cfg, count) = (&analysis.cfg, function.blocks.len());
        refill(&mut self.marks, count, 0);
        let mut cycles = Vec::new();
        for &block in cfg.order() {
            for source in cfg.predecessors(block).iter().map(|edge| edge.block) {
                let is_retreating = cfg.position(source) >= cfg.position(block) && !cfg.dominates(block, source);
                if is_retreating && self.marks[block.index()] & SETTLED == 0 {
                    cycles.extend(self.entries_of_cycle(function, cfg, block, cfg.common_dominator(block, source)));
                }
            }
        }
        cycles.iter().for_each(|entries| dispatch(function, cfg, entries));
        !cycles.is_empty()
    }

    /// The entries of the largest cycle through `start` that lies strictly below `top`, unless it meets a known one.
    fn entries_of_cycle(&mut self, function: &Function, cfg: &Cfg, start: Block, top: Block) -> Option<Vec<Block>> {
        self.found.clear();
        self.found.push(start);
        self.marks[start.index()] |= FORWARD | BACKWARD;
        let mut next = 0;
        while let Some(&block) = self.found.get(next) {
            next += 1;
            for target in function.edges_of(block).iter().map(|edge| edge.target) {
                if target != top && cfg.dominates(top, target) && self.marks[target.index()] & FORWARD == 0 {
                    self.marks[target.index()] |= FORWARD;
                    self.found.push(target);
                }
            }
        }
        let (mut cycle, mut next) = (vec![start], 0);
        while let Some(&block) = cycle.get(next) {
            next += 1;
            for source in cfg.predecessors(block).iter().map(|edge| edge.block) {
                if self.marks[source.index()] & (FORWARD | BACKWARD) == FORWARD {
                    self.marks[source.index()] |= BACKWARD;
                    cycle.push(source);
                }
            }
        }
        let is_outside = |block: Block| self.marks[block.index()] & BACKWARD == 0;
        let is_entry = |&block: &Block| cfg.predecessors(block).iter().any(|edge| is_outside(edge.block));
        let entries: Vec<Block> = cycle.iter().copied().filter(is_entry).collect();
        let is_new = cycle.iter().all(|block| self.marks[block.index()] & SETTLED == 0);
        self.found.iter().for_each(|block| self.marks[block.index()] &= SETTLED);
        cycle.iter().for_each(|block| self.marks[block.index()] |= SETTLED);
        is_new.then_some(entries)
    }
}

fn edge(target: Block, args: Span) -> Edge {
    Edge { target, args, weight: 0 }
}

fn param_types(function: &Function, block: Block) -> Vec<Type> {
    function.params(block).map(|param| function.ty(param)).collect()
}

/// Opens a new block, and lists its parameters.
fn open(function: &mut Function, types: &[Type]) -> (Block, Span) {
    let block = function.create_block();
    function.begin_block(block);
    let params: Vec<Value> = types.iter().map(|&ty| function.push_param(ty)).collect();
    (block, function.push_list(params))
}

/// Leads every edge to one of `entries` through a new block, with the number of its target.
fn dispatch(function: &mut Function, cfg: &Cfg, entries: &[Block]) {
    // Entries share the parameters of each type.
    let mut types = vec![Type::I32];
    let mut places_of = |entry: Block| {
        let mut places: Vec<usize> = Vec::new();
        for ty in param_types(function, entry) {
            let shared = (1..types.len()).find(|place| types[*place] == ty && !places.contains(place));
            places.push(shared.unwrap_or(types.len()));
            types.extend(shared.is_none().then_some(ty));
        }
        places
    };
    let places: Vec<Vec<usize>> = entries.iter().map(|&entry| places_of(entry)).collect();
    let (header, params) = open(function, &types);
    let params = function.lists[params.range()].to_vec();
    let undefined: Vec<Value> = types.iter().map(|&ty| function.push(Inst::new(Op::Undef, ty, []))).collect();
    for (number, (&entry, places)) in entries.iter().zip(&places).enumerate() {
        let selector = function.push(Inst::constant(Type::I32, number as u64));
        for index in cfg.predecessors(entry).iter().map(|each| each.edge as usize) {
            let mut args = undefined.clone();
            args[0] = selector;
            places.iter().zip(function.edge_args(&function.edges[index])).for_each(|(&place, &arg)| args[place] = arg);
            let args = function.push_list(args);
            function.edges[index] = Edge { target: header, args, ..function.edges[index] };
        }
        let taken = edge(entry, function.push_list(places.iter().map(|&place| params[place])));
        if number + 1 == entries.len() {
            return function.terminate(Inst::new(Op::Jump, Type::VOID, []), [taken]);
        }
        let is_taken = function.push(Inst::new(Op::ICmp, Type::I1, [params[0], selector]).with_aux(IntCond::Eq as u8));
        let next = function.create_block();
        function.terminate(Inst::new(Op::Branch, Type::VOID, [is_taken]), [taken, edge(next, Span::default())]);
        function.begin_block(next);
    }
}

/// Leads edges with one target through a new block.
fn funnel(function: &mut Function, edges: &[u32]) {
    let target = function.edges[edges[0] as usize].target;
    let (block, params) = open(function, &param_types(function, target));
    function.terminate(Inst::new(Op::Jump, Type::VOID, []), [edge(target, params)]);
    edges.iter().for_each(|&index| function.edges[index as usize].target = block);
}

fn frame_loop(function: &mut Function, analysis: &Analysis, around: &Loop) {
    let edges = analysis.cfg.predecessors(around.header);
    for is_inside in [false, true] {
        let side: Vec<_> =
            edges.iter().filter(|each| around.contains(&analysis.cfg, each.block) == is_inside).collect();
        let source = side[0].block;
        let is_fit = match is_inside {
            true => analysis.loops.of(source) == analysis.loops.of(around.header),
            false => function[source].edges.len() == 1,
        };
        if side.len() > 1 || !is_fit {
            funnel(function, &side.iter().map(|each| each.edge).collect::<Vec<_>>());
        }
    }
}

fn join_exits(function: &mut Function, cfg: &Cfg) {
    let exits: Vec<Block> = cfg.order().iter().copied().filter(|&block| function[block].edges.is_empty()).collect();
    if exits.len() < 2 {
        return;
    }
    let types: Vec<Type> = function.abi_params(function.signature.results).iter().map(|result| result.ty).collect();
    let (exit, params) = open(function, &types);
    let undefined: Vec<Value> = types.iter().map(|&ty| function.push(Inst::new(Op::Undef, ty, []))).collect();
    let undefined = function.push_list(undefined);
    function.terminate(Inst::new(Op::Return, Type::VOID, []).with_list(params), []);
    for block in exits {
        let terminator = function.terminator(block);
        let args = if function[terminator].op == Op::Return { function[terminator].list() } else { undefined };
        function[terminator] = Inst::new(Op::Jump, Type::VOID, []);
        function[block].edges = Span::append(&mut function.edges, [edge(exit, args)]);
    }
}
