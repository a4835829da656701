//! Lowers a switch to a weight-balanced tree of comparisons, with clusters of cases at its leaves.

use lowr_ir::{Block, Case, Edge, Function, Inst, IntCond, Op, Span, Type, Value};
use smallvec::SmallVec;

use super::clusters::{Cluster, Clusters, Limits, Method, Range};
use super::{branch, edge_to, jump, shareable, weighted, weighted_pair};
use crate::analysis::{Analysis, refill};

/// So many clusters are tested one after another.
const LONGEST_CHAIN: usize = 3;

#[derive(Default)]
pub struct Switches {
    edges: Vec<Edge>,
    /// For each edge, first its number of cases and later its place in the table that is being built.
    marks: Vec<u32>,
    ranges: Vec<Range>,
    clusters: Clusters,
    work: Vec<Subtree>,
    table_edges: Vec<(u32, f64)>,
}

/// `block` is to tell `clusters` apart, knowing that the key lies from `low` to `high`.
#[derive(Clone, Copy)]
struct Subtree {
    block: Block,
    clusters: Span,
    low: u64,
    high: u64,
    /// How often no case matches.
    misses: f64,
}

/// The value that is switched on. Its key is `value ^ bias`, so that keys sort as signed or unsigned values do.
#[derive(Clone, Copy)]
struct Subject {
    value: Value,
    ty: Type,
    bias: u64,
    word: Type,
    always_matches: bool,
}

impl Switches {
    pub fn lower(&mut self, function: &mut Function, analysis: &Analysis, block: Block, limits: Limits) {
        let (terminator, span) = (function.terminator(block), function[block].edges);
        let switch = function[terminator];
        let (value, ty) = (switch.args[0], function.ty(switch.args[0]));
        let most = upper_bound(function, value);
        let bias = if most == ty.mask() { tightest_bias(function.cases(&switch), ty) } else { 0 };
        let always_matches = is_unreachable(function, function.edges_of(block)[0].target);
        let subject = Subject { value, ty, bias, word: limits.word, always_matches };

        let probability = |edge: u32| f64::from(analysis.probability((span.start + edge) as usize)).max(1e-12);
        self.collect_ranges(function.cases(&switch), span.len(), subject, most, probability);
        self.clusters.find(&self.ranges, limits);
        self.edges.clear();
        for index in span.range() {
            self.edges.push(shareable(function, function.edges[index]));
        }
        refill(&mut self.marks, span.len(), u32::MAX);

        let root = function.create_block();
        function[terminator] = jump();
        function[block].edges.end = span.start + 1;
        function.edges[span.start as usize] = edge_to(root);
        let clusters = Span::new(0, self.clusters.all.len());
        self.work.push(Subtree { block: root, clusters, low: 0, high: most, misses: probability(0) });
        while let Some(tree) = self.work.pop() {
            function.begin_block(tree.block);
            match tree.clusters.len() {
                0 => function.terminate(jump(), [self.edges[0]]),
                1..=LONGEST_CHAIN => self.chain(function, subject, tree),
                _ => self.bisect(function, subject, tree),
            }
        }
    }

    fn collect_ranges(
        &mut self,
        cases: &[Case],
        edges: usize,
        subject: Subject,
        most: u64,
        chance: impl Fn(u32) -> f64,
    ) {
        refill(&mut self.marks, edges, 0);
        cases.iter().for_each(|case| self.marks[case.edge as usize] += 1);
        self.ranges.clear();
        self.ranges.extend(cases.iter().filter(|case| case.edge != 0 && case.value <= most).map(|case| {
            let (key, weight) =
                (case.value ^ subject.bias, chance(case.edge) / f64::from(self.marks[case.edge as usize]));
            Range { low: key, high: key, edge: case.edge, weight }
        }));
        self.ranges.sort_unstable_by_key(|range| range.low);
        self.ranges.dedup_by(|next, range| {
            let joins = next.edge == range.edge && (subject.always_matches || next.low - 1 == range.high);
            if joins {
                (range.high, range.weight) = (next.high, range.weight + next.weight);
            }
            joins
        });
    }

    fn bisect(&mut self, function: &mut Function, subject: Subject, tree: Subtree) {
        let clusters = &self.clusters.all[tree.clusters.range()];
        let (first, last) = (clusters[0], clusters[clusters.len() - 1]);
        let (start, end) = (first.preceding, last.preceding + last.weight);
        let half = clusters.partition_point(|each| each.preceding + each.weight / 2.0 < (start + end) / 2.0);
        let half = half.clamp(1, clusters.len() - 1);
        let (pivot, middle, misses) = (clusters[half], tree.clusters.start + half as u32, tree.misses / 2.0);
        let below = Subtree { clusters: Span { end: middle, ..tree.clusters }, high: pivot.low - 1, misses, ..tree };
        let above = Subtree { clusters: Span { start: middle, ..tree.clusters }, low: pivot.low, misses, ..tree };
        let edges = [(below, pivot.preceding - start), (above, end - pivot.preceding)]
            .map(|(side, weight)| (self.enter(function, subject, side), weight + misses));
        let is_below = subject.compare_key(function, IntCond::Ult, pivot.low);
        function.terminate(branch(is_below), weighted_pair(edges));
    }

    /// The edge to a subtree, which needs no block if its outcome is certain.
    fn enter(&mut self, function: &mut Function, subject: Subject, tree: Subtree) -> Edge {
        if let [only] = self.clusters.all[tree.clusters.range()]
            && only.method == Method::Compare
            && (subject.always_matches || (only.low, only.high) == (tree.low, tree.high))
        {
            return self.edges[self.ranges[only.ranges.start as usize].edge as usize];
        }
        let block = function.create_block();
        self.work.push(Subtree { block, ..tree });
        edge_to(block)
    }

    /// Drops one of two lone keys that share an edge and differ in one bit. Returns the other, and that bit.
    fn join_twins(&self, clusters: &mut SmallVec<[Cluster; LONGEST_CHAIN]>) -> Option<(u64, u64)> {
        let edge =
            |cluster: &Cluster| (cluster.low == cluster.high).then(|| self.ranges[cluster.ranges.start as usize].edge);
        let are_twins =
            |a: &Cluster, b: &Cluster| edge(a).is_some() && edge(a) == edge(b) && (a.low ^ b.low).is_power_of_two();
        let mut pairs = (0..clusters.len()).flat_map(|second| (0..second).map(move |first| (first, second)));
        let (first, second) = pairs.find(|&(first, second)| are_twins(&clusters[first], &clusters[second]))?;
        let dropped = clusters.remove(second);
        clusters[first].weight += dropped.weight;
        Some((clusters[first].low, clusters[first].low ^ dropped.low))
    }

    /// Tests the likeliest cluster first.
    fn chain(&mut self, function: &mut Function, subject: Subject, mut tree: Subtree) {
        let mut clusters = SmallVec::<[Cluster; LONGEST_CHAIN]>::from_slice(&self.clusters.all[tree.clusters.range()]);
        let twins = self.join_twins(&mut clusters);
        clusters.sort_by(|a, b| b.weight.total_cmp(&a.weight));
        for (index, cluster) in clusters.iter().enumerate() {
            let is_last = index + 1 == clusters.len();
            let next = if is_last { self.edges[0] } else { edge_to(function.create_block()) };
            let is_certain = is_last && subject.always_matches || (cluster.low, cluster.high) == (tree.low, tree.high);
            if cluster.method != Method::Compare {
                tree.misses /= 2.0;
            }
            let rest = tree.misses + clusters[index + 1..].iter().map(|later| later.weight).sum::<f64>();
            match twins.filter(|&(key, _)| key == cluster.low && !is_certain) {
                Some((key, bit)) => {
                    let mask = function.push(Inst::constant(subject.ty, bit));
                    let merged = function.push(Inst::new(Op::Or, subject.ty, [subject.value, mask]));
                    let is_either = compare(function, IntCond::Eq, merged, (key ^ subject.bias) | bit);
                    let edge = self.edges[self.ranges[cluster.ranges.start as usize].edge as usize];
                    function.terminate(branch(is_either), weighted_pair([(edge, cluster.weight), (next, rest)]));
                }
                None => self.test(function, subject, tree, cluster, (!is_certain).then_some((next, rest))),
            }
            if !is_last {
                function.begin_block(next.target);
                if cluster.low == tree.low {
                    tree.low = cluster.high + 1;
                } else if cluster.high == tree.high {
                    tree.high = cluster.low - 1;
                }
            }
        }
    }

    /// Ends the open block with the test for one cluster. Keys beyond its ends, if there can be any, take `outside`.
    fn test(
        &mut self,
        function: &mut Function,
        subject: Subject,
        tree: Subtree,
        cluster: &Cluster,
        outside: Option<(Edge, f64)>,
    ) {
        let Cluster { method, mut low, high, weight, .. } = *cluster;
        if method == Method::Compare {
            let edge = self.edges[self.ranges[cluster.ranges.start as usize].edge as usize];
            let Some(outside) = outside else { return function.terminate(jump(), [edge]) };
            let is_inside = if low == high {
                subject.compare_key(function, IntCond::Eq, low)
            } else if low == tree.low {
                subject.compare_key(function, IntCond::Ule, high)
            } else if high == tree.high {
                subject.compare_key(function, IntCond::Uge, low)
            } else {
                let offset = subject.offset(function, low);
                compare(function, IntCond::Ule, offset, high - low)
            };
            return function.terminate(branch(is_inside), weighted_pair([(edge, weight), outside]));
        }
        // Starting from zero saves the subtraction. It must not swallow the keys of a cluster that is tested later.
        let is_cheap = if method == Method::Bits { high < u64::from(subject.word.bits()) } else { low <= 2 };
        if subject.bias == 0 && is_cheap && (cluster.ranges.start == 0 || outside.is_none()) {
            low = 0;
        }
        let offset = subject.offset(function, low);
        if let Some(outside) = outside {
            let (is_inside, inside) = (compare(function, IntCond::Ule, offset, high - low), function.create_block());
            function.terminate(branch(is_inside), weighted_pair([(edge_to(inside), weight + tree.misses), outside]));
            function.begin_block(inside);
        }
        let holes = (!subject.always_matches).then_some(tree.misses);
        match method {
            Method::Table => self.table(function, subject.word, offset, Cluster { low, ..*cluster }, holes),
            _ => self.bit_tests(function, offset, Cluster { low, ..*cluster }, holes),
        }
    }

    /// `holes` is how often a key between the ranges occurs, if it can.
    fn table(&mut self, function: &mut Function, word: Type, offset: Value, cluster: Cluster, holes: Option<f64>) {
        let start = function.pools.cases.len();
        let cases = &mut function.pools.cases;
        for index in cluster.ranges.range() {
            let range = self.ranges[index];
            let (from, to) = (range.low - cluster.low, range.high - cluster.low);
            if let Some(misses) = holes.filter(|_| from > (cases.len() - start) as u64) {
                let edge = self.table_edge(0, if self.marks[0] == u32::MAX { misses } else { 0.0 });
                cases.extend(((cases.len() - start) as u64..from).map(|value| Case { value, edge }));
            }
            let edge = self.table_edge(range.edge, range.weight);
            cases.extend(((cases.len() - start) as u64..=to).map(|value| Case { value, edge }));
        }
        let span = Span::new(start, cases.len());
        let index = resize(function, offset, word);
        let total: f64 = self.table_edges.iter().map(|entry| entry.1).sum();
        let edges = self.table_edges.drain(..).map(|(edge, weight)| {
            self.marks[edge as usize] = u32::MAX;
            weighted(self.edges[edge as usize], weight, total)
        });
        function.terminate(Inst::new(Op::JumpTable, Type::VOID, [index]).with_imm(span.pack()), edges);
    }

    fn table_edge(&mut self, edge: u32, weight: f64) -> u32 {
        let place = &mut self.marks[edge as usize];
        if *place == u32::MAX {
            *place = self.table_edges.len() as u32;
            self.table_edges.push((edge, 0.0));
        }
        self.table_edges[*place as usize].1 += weight;
        *place
    }

    fn bit_tests(&mut self, function: &mut Function, offset: Value, cluster: Cluster, holes: Option<f64>) {
        let mut tests = SmallVec::<[(u32, u64, f64); 3]>::new();
        for range in &self.ranges[cluster.ranges.range()] {
            let mask = u64::MAX >> (63 - (range.high - range.low)) << (range.low - cluster.low);
            match tests.iter_mut().find(|test| test.0 == range.edge) {
                Some(test) => *test = (range.edge, test.1 | mask, test.2 + range.weight),
                None => tests.push((range.edge, mask, range.weight)),
            }
        }
        tests.sort_by(|a, b| b.2.total_cmp(&a.2));
        let covered: u32 = tests.iter().map(|test| test.1.count_ones()).sum();
        if let Some(misses) = holes.filter(|_| u64::from(covered) <= cluster.high - cluster.low) {
            tests.push((0, 0, misses));
        }
        let ty = if cluster.high - cluster.low < 32 { Type::I32 } else { Type::I64 };
        let amount = resize(function, offset, ty);
        for (index, &(edge, mask, weight)) in tests[..tests.len() - 1].iter().enumerate() {
            let matches = if mask.is_power_of_two() {
                compare(function, IntCond::Eq, amount, mask.trailing_zeros().into())
            } else {
                let [mask, one] = [mask, 1].map(|bits| function.push(Inst::constant(ty, bits)));
                let shifted = function.push(Inst::new(Op::LShr, ty, [mask, amount]));
                let bit = function.push(Inst::new(Op::And, ty, [shifted, one]));
                compare(function, IntCond::Ne, bit, 0)
            };
            let rest = &tests[index + 1..];
            let next = if let [last] = rest { self.edges[last.0 as usize] } else { edge_to(function.create_block()) };
            let edges = [(self.edges[edge as usize], weight), (next, rest.iter().map(|test| test.2).sum())];
            function.terminate(branch(matches), weighted_pair(edges));
            if rest.len() > 1 {
                function.begin_block(next.target);
            }
        }
    }
}

impl Subject {
    fn compare_key(self, function: &mut Function, unsigned: IntCond, key: u64) -> Value {
        let cond = match unsigned {
            IntCond::Ult if self.bias != 0 => IntCond::Slt,
            IntCond::Ule if self.bias != 0 => IntCond::Sle,
            IntCond::Uge if self.bias != 0 => IntCond::Sge,
            cond => cond,
        };
        compare(function, cond, self.value, key ^ self.bias)
    }

    /// How far the key lies above `low`.
    fn offset(self, function: &mut Function, low: u64) -> Value {
        if low == self.bias {
            return self.value;
        }
        let minus_low = function.push(Inst::constant(self.ty, (low ^ self.bias).wrapping_neg()));
        function.push(Inst::new(Op::Add, self.ty, [self.value, minus_low]))
    }
}

fn compare(function: &mut Function, cond: IntCond, value: Value, bits: u64) -> Value {
    let constant = function.push(Inst::constant(function.ty(value), bits));
    function.push(Inst::new(Op::ICmp, Type::I1, [value, constant]).with_aux(cond as u8))
}

fn resize(function: &mut Function, value: Value, ty: Type) -> Value {
    match function.ty(value).bits() {
        bits if bits == ty.bits() => value,
        bits => function.push(Inst::new(if bits < ty.bits() { Op::ZExt } else { Op::Trunc }, ty, [value])),
    }
}

/// Zero, or the sign bit if the cases lie closer together as signed numbers.
fn tightest_bias(cases: &[Case], ty: Type) -> u64 {
    let extent = |bias: u64| {
        let keys = cases.iter().map(|case| case.value ^ bias);
        keys.clone().max().unwrap_or(0) - keys.min().unwrap_or(0)
    };
    let sign = 1 << (ty.bits() - 1);
    if extent(sign) < extent(0) { sign } else { 0 }
}

fn upper_bound(function: &Function, value: Value) -> u64 {
    let (mut inst, mut most) = (&function[value], u64::MAX);
    for _ in 0..3 {
        most = most.min(inst.ty.mask());
        if !matches!(inst.op, Op::ZExt | Op::Trunc) {
            break;
        }
        inst = &function[inst.args[0]];
    }
    let right = || function.constant(inst.args[1]);
    let bound = match inst.op {
        Op::And | Op::UMin => right(),
        Op::URem => right().and_then(|divisor| divisor.checked_sub(1)),
        Op::LShr => right().filter(|&amount| amount < 64).map(|amount| inst.ty.mask() >> amount),
        _ => None,
    };
    bound.map_or(most, |bound| bound.min(most))
}

fn is_unreachable(function: &Function, block: Block) -> bool {
    let mut ops = function.values(block).map(|value| function[value].op);
    ops.find(|&op| !op.is_floating() && op != Op::Param) == Some(Op::Unreachable)
}
