//! Groups the sorted cases of a switch into ranges, jump tables and bit tests.

use lowr_ir::{Function, Span, Type};

use crate::{Context, Tuning};

const FEWEST_TABLE_RANGES: usize = 4;
const LONGEST_TABLE: u64 = 1 << 24;
const MOST_BIT_TESTS: usize = 3;
/// The comparisons that one, two or three bit tests must replace.
const BIT_TEST_BREAK_EVEN: [usize; MOST_BIT_TESTS] = [3, 5, 6];

#[derive(Clone, Copy)]
pub struct Limits {
    pub word: Type,
    /// The percentage of a table that cases must fill, if tables are allowed.
    density: Option<u64>,
}

impl Limits {
    pub fn new(tuning: &Tuning, context: &Context, function: &Function) -> Self {
        let allows_tables =
            !tuning.branches_diverge && context.attributes(function).get("no-jump-tables") != Some("true");
        let density = if context.prefers_size(function) { 40 } else { 10 };
        Self { word: tuning.word, density: allows_tables.then_some(density) }
    }
}

/// The keys from `low` to `high` take one edge.
#[derive(Clone, Copy)]
pub struct Range {
    pub low: u64,
    pub high: u64,
    pub edge: u32,
    pub weight: f64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Method {
    Compare,
    Table,
    Bits,
}

#[derive(Clone, Copy)]
pub struct Cluster {
    pub method: Method,
    pub ranges: Span,
    pub low: u64,
    pub high: u64,
    pub weight: f64,
    /// The weight of all earlier clusters.
    pub preceding: f64,
}

#[derive(Default)]
pub struct Clusters {
    pub all: Vec<Cluster>,
    /// Dense runs of ranges, with the number of keys in each.
    runs: Vec<(Span, u64)>,
}

impl Clusters {
    pub fn find(&mut self, ranges: &[Range], limits: Limits) {
        self.all.clear();
        self.find_dense_runs(ranges, limits);
        let mut done = 0;
        for index in 0..self.runs.len() {
            let run = self.runs[index].0;
            let members = &ranges[run.range()];
            if run.len() >= FEWEST_TABLE_RANGES && bit_test_prefix(members, limits) != run.len() {
                self.add_without_tables(ranges, done, run.start as usize, limits);
                self.add(Method::Table, ranges, run);
                done = run.end as usize;
            }
        }
        self.add_without_tables(ranges, done, ranges.len(), limits);
    }

    fn find_dense_runs(&mut self, ranges: &[Range], limits: Limits) {
        self.runs.clear();
        let Some(density) = limits.density else { return };
        let is_dense = |run: Span, keys: u64| {
            let extent = ranges[run.end as usize - 1].high - ranges[run.start as usize].low;
            // A few long ranges are better compared than spelled out.
            extent < LONGEST_TABLE.min(256 * run.len() as u64) && keys * 100 >= (extent + 1) * density
        };
        let keys_in = |range: &Range| (range.high - range.low).min(LONGEST_TABLE) + 1;
        let whole = (Span::new(0, ranges.len()), ranges.iter().map(keys_in).sum());
        if !ranges.is_empty() && is_dense(whole.0, whole.1) {
            return self.runs.push(whole);
        }
        for (index, range) in ranges.iter().enumerate() {
            let (mut run, mut keys) = (Span::new(index, index + 1), keys_in(range));
            while let Some((before, more)) =
                self.runs.pop_if(|(before, more)| is_dense(Span { start: before.start, ..run }, keys + *more))
            {
                (run.start, keys) = (before.start, keys + more);
            }
            self.runs.push((run, keys));
        }
    }

    fn add_without_tables(&mut self, ranges: &[Range], mut start: usize, end: usize, limits: Limits) {
        while start < end {
            let (method, count) = match bit_test_prefix(&ranges[start..end], limits) {
                0 => (Method::Compare, 1),
                count => (Method::Bits, count),
            };
            self.add(method, ranges, Span::new(start, start + count));
            start += count;
        }
    }

    fn add(&mut self, method: Method, ranges: &[Range], span: Span) {
        let members = &ranges[span.range()];
        self.all.push(Cluster {
            method,
            ranges: span,
            low: members[0].low,
            high: members[members.len() - 1].high,
            weight: members.iter().map(|range| range.weight).sum(),
            preceding: self.all.last().map_or(0.0, |last| last.preceding + last.weight),
        });
    }
}

/// The most leading ranges for which bit tests pay.
fn bit_test_prefix(ranges: &[Range], limits: Limits) -> usize {
    let (mut edges, mut tests, mut comparisons, mut best) = ([0; MOST_BIT_TESTS], 0, 0, 0);
    let fits = |range: &&Range| range.high - ranges[0].low < u64::from(limits.word.bits());
    for (index, range) in ranges.iter().take_while(fits).enumerate() {
        if !edges[..tests].contains(&range.edge) {
            let Some(free) = edges.get_mut(tests) else { break };
            *free = range.edge;
            tests += 1;
        }
        comparisons += if range.low == range.high { 1 } else { 2 };
        if comparisons >= BIT_TEST_BREAK_EVEN[tests - 1] && index + 1 > tests {
            best = index + 1;
        }
    }
    best
}
