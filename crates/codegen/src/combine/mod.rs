//! Simplifies a function: promotes stack slots, and then rebuilds it once, folding each instruction as it is added.

mod blocks;
mod build;
mod bytes;
mod calls;
mod inserts;
mod known;
mod lanes;
mod memory;
mod multiples;
mod promote;
mod selects;

mod rules {
    use lowr_ir::{Flags, Op, Type, Value};

    use super::Combiner;

    include!(concat!(env!("OUT_DIR"), "/simplify.rs"));
}

use lowr_ir::{Block, Cfg, Function, FunctionFlags, Module, Type, Value};

use crate::analysis::{Analysis, make_room, refill};
use crate::edit::{Editor, Usage, start_rebuild};
use crate::{Context, Tuning};

/// `Tables::numbered` and the instructions that it names then stay in the cache. Once full, it starts afresh.
const LARGEST_NUMBERING: usize = 1 << 17;

#[derive(Default)]
pub struct Combine {
    editor: Editor,
    promoter: promote::Promoter,
    source: Function,
    tables: Tables,
}

#[derive(Default)]
struct Tables {
    /// The new value for each of the source's.
    map: Vec<Value>,
    /// One for each new value.
    facts: Vec<build::Fact>,
    /// An open-addressed set of the pure new values.
    numbered: Vec<Value>,
    cells: Vec<memory::Cell>,
    /// For each block, the edges to it that may still be taken.
    entries: Vec<u32>,
    progress: Vec<blocks::Progress>,
    dead_edges: Vec<bool>,
    params: Vec<(Value, known::Known)>,
    fired: Option<Vec<(Value, u32)>>,
}

/// The state of the rebuild. `cfg` and `usage` describe `source`.
pub(crate) struct Combiner<'a> {
    function: &'a mut Function,
    source: &'a Function,
    cfg: &'a Cfg,
    usage: &'a Usage,
    module: &'a Module,
    tuning: Tuning,
    word: Type,
    prefers_size: bool,
    minimizes_size: bool,
    tables: Tables,
    /// The source's block and instruction that are in hand.
    block: Block,
    origin: Value,
    /// How many more rewrites the instruction in hand may cause.
    fuel: u32,
    /// How many more values `Tables::numbered` takes.
    vacancies: usize,
    /// The first new value since the start of the block or the last call.
    since_call: Value,
    /// The first new value since the start of the block or the last write to memory.
    since_write: Value,
    changed_edges: bool,
}

impl Combine {
    /// Gives each line of `simplify.rules` that fired since the last call, with the value of the source that was in hand.
    pub fn take_trace(&mut self) -> Vec<(Value, u32)> {
        self.tables.fired.replace(Vec::new()).unwrap_or_default()
    }

    /// Keeps `analysis` valid. What folding made dead is left for the loop stage to drop.
    pub fn run(&mut self, tuning: &Tuning, context: &Context, function: &mut Function, analysis: &mut Analysis) {
        self.editor.begin(function, &analysis.cfg);
        self.promoter.promote(function, &analysis.cfg, &mut self.editor);
        if self.editor.has_edits() {
            self.editor.finish(function, &analysis.cfg);
            self.editor.begin(function, &analysis.cfg);
        }
        start_rebuild(function, &mut self.source);
        self.tables.reset(&self.source, &analysis.cfg);
        let mut tuning = *tuning;
        if context.attributes(function).flags.contains(FunctionFlags::NO_IMPLICIT_FLOAT) {
            (tuning.vector_bytes, tuning.byte_vectors) = (0, false);
        }
        let mut combiner = Combiner {
            prefers_size: context.prefers_size(function),
            minimizes_size: context.minimizes_size(function),
            function,
            source: &self.source,
            cfg: &analysis.cfg,
            usage: &self.editor.usage,
            module: context.module,
            tuning,
            word: tuning.word,
            vacancies: self.tables.numbered.len() / 4 * 3,
            tables: std::mem::take(&mut self.tables),
            block: Block::ENTRY,
            origin: Value::NONE,
            fuel: 0,
            since_call: Value(0),
            since_write: Value(0),
            changed_edges: false,
        };
        combiner.rebuild();
        combiner.function.attribute_to(Value::NONE);
        combiner.function.lineage.advance_by(combiner.source, &combiner.tables.map);
        self.tables = combiner.tables;
        if combiner.changed_edges {
            analysis.compute(function);
        }
    }
}

impl Tables {
    fn reset(&mut self, source: &Function, cfg: &Cfg) {
        refill(&mut self.map, source.insts.len(), Value::NONE);
        let places = (source.insts.len() * 3 / 2 + 32).next_power_of_two();
        refill(&mut self.numbered, places.min(LARGEST_NUMBERING), Value::NONE);
        refill(&mut self.progress, source.blocks.len(), blocks::Progress::Waiting);
        refill(&mut self.dead_edges, source.edges.len(), false);
        make_room(&mut self.facts, source.insts.len());
        self.entries.clear();
        self.entries.extend((0..source.blocks.len()).map(|block| cfg.predecessors(Block::new(block)).len() as u32));
    }
}
