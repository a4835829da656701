//! The location of each variable and label, all through its scope.

use std::ops::Range;

use lowr_ir::debug::{Field, Graph, Kind, Meaning, Node, NodeId, Point, Promotion, Record, Trace};
use lowr_ir::{Cfg, SlotId, Span};
use lowr_output::{DebugInfo, Expressions, ListEntry, Local, Whereabouts};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::expression::Places;
use super::flow::Flow;
use super::holdings::NEVER;
use super::scopes::Scopes;
use super::sources::{Bits, Operands, Source};
use super::steps::Steps;

/// A variable in more pieces has no location.
const MOST_PIECES: usize = 48;
/// The steps and blocks that all variables together may visit, for each step and record. The rest have no location.
const WORK_PER_STEP: usize = 1000;

/// The function whose variables are described.
pub struct Subject<'a> {
    pub graph: Graph<'a>,
    pub trace: &'a Trace,
    pub cfg: &'a Cfg,
    pub scopes: &'a Scopes,
    pub steps: &'a Steps,
    pub places: Places<'a>,
}

/// Over some steps, one piece of a variable has an expression.
#[derive(Clone, Copy)]
struct Segment {
    steps: Span,
    /// A span of `Buffers::scratch`.
    expression: Span,
    source: u32,
}

#[derive(Default)]
pub struct Buffers {
    flow: Flow,
    /// For each key of the lineage, where its links start.
    link_starts: Vec<u32>,
    /// Variables in order of their first records, each with the call that it was inlined at.
    instances: Vec<(NodeId, NodeId)>,
    numbers: FxHashMap<(NodeId, NodeId), u32>,
    owners: Vec<u32>,
    record_starts: Vec<u32>,
    records: Vec<u32>,
    promotions: Vec<Promotion>,
    late_stores: Vec<(SlotId, Point, Point)>,
    segments: Vec<Segment>,
    scratch: Expressions,
    budget: usize,
}

pub fn describe(subject: &Subject, buffers: &mut Buffers, info: &mut DebugInfo) {
    buffers.prepare(subject);
    let mut sources = Vec::new();
    for number in 0..buffers.instances.len() {
        let (id, inlined_at) = buffers.instances[number];
        let Some(node) = subject.graph.get(id).filter(|node| matches!(node.kind, Kind::LocalVariable | Kind::Label))
        else {
            info.is_damaged = true;
            continue;
        };
        let Some(scope) = subject.scopes.of(node, inlined_at) else { continue };
        let own = buffers.record_starts[number] as usize..buffers.record_starts[number + 1] as usize;
        let whereabouts = match buffers.records[own.clone()].first() {
            None => Whereabouts::Unknown,
            Some(&first) if node.kind == Kind::Label => {
                buffers.label(subject, &subject.trace.records[first as usize], scope)
            }
            Some(_) => {
                buffers.collect(subject, node, own, &mut sources);
                buffers.variable(subject, &sources, Bits::of(node), scope, info)
            }
        };
        info.locals.push(Local { node: id, scope, whereabouts });
    }
    let argument = |local: &Local| subject.graph.get(local.node).map_or(0, |node| node.word(Field::Argument));
    info.locals.sort_by_cached_key(|local| argument(local).wrapping_sub(1));
}

impl Buffers {
    fn prepare(&mut self, Subject { graph, trace, places, steps, .. }: &Subject) {
        self.flow.reset(trace);
        self.budget = WORK_PER_STEP * (steps.all.len() + trace.records.len());
        let lineage = &places.machine.lineage;
        self.link_starts.clear();
        (0..).zip(&lineage.links).for_each(|(index, link)| self.link_starts.resize(link.key as usize + 1, index));
        self.link_starts.resize(lineage.next_key() as usize + 1, lineage.links.len() as u32);
        self.promotions.clone_from(&trace.promotions);
        self.promotions.sort_by_key(|promotion| promotion.slot);
        self.late_stores.clone_from(&trace.late_stores);
        self.late_stores.sort_unstable();

        self.instances.clear();
        self.numbers.clear();
        let mut number = |key| {
            *self.numbers.entry(key).or_insert_with(|| {
                self.instances.push(key);
                self.instances.len() as u32 - 1
            })
        };
        let retained = graph.get(trace.subprogram).into_iter().flat_map(|own| own.list(Field::Elements));
        retained.filter(|node| node.kind == Kind::LocalVariable).for_each(|node| _ = number((node.id, NodeId::NONE)));
        self.owners.clear();
        self.owners.extend(trace.records.iter().map(|record| number((record.subject, record.inlined_at))));
        let owned = self.owners.iter().copied().zip(0..);
        crate::group::by_key(owned, self.instances.len(), &mut self.record_starts, &mut self.records);
    }

    /// Takes `work` from the budget, if there is that much.
    fn afford(&mut self, work: usize) -> bool {
        self.budget = self.budget.saturating_sub(work + std::mem::take(&mut self.flow.work));
        self.budget != 0
    }

    fn label(&mut self, subject: &Subject, record: &Record, scope: u32) -> Whereabouts {
        let ranges = subject.scopes.ranges_of(scope);
        if !self.afford(ranges.iter().map(|range| range.len()).sum()) {
            return Whereabouts::Unknown;
        }
        let is_after = |point: Point| point >= record.point && self.flow.home(point) == self.flow.home(record.point);
        let mut steps = ranges.iter().flat_map(|range| &subject.steps.all[range.range()]);
        let first = steps.find(|step| is_after(step.spot.point) && !step.start.is_within);
        first.map_or(Whereabouts::Unknown, |step| Whereabouts::At(step.start.position))
    }

    /// Leaves the variable's sources in order of their points. They are `is_declared` only if all are.
    fn collect<'a>(&self, subject: &Subject<'a>, variable: Node, own: Range<usize>, sources: &mut Vec<Source<'a>>) {
        let (whole, links) = (Bits::of(variable), &subject.places.machine.lineage.links);
        let operands = |keys| Operands::new(keys, links, &self.link_starts);
        let records = self.records[own].iter().map(|&index| &subject.trace.records[index as usize]);
        let records = records.filter(|record| record.meaning != Meaning::Label);
        sources.clear();
        sources
            .extend(records.filter_map(|record| Source::new(subject.graph, record, whole, operands(record.operands))));
        let Some(&first) = sources.first() else { return };
        let base = first.frame_base();
        if base.is_some() && sources.iter().all(|source| source.frame_base() == base) {
            // Every assignment goes to one place in the frame.
            if let Some(widest) = sources.iter().find(|one| one.bits == whole).copied() {
                *sources = vec![Source { is_declared: true, ..widest }];
            }
        }
        for index in 0..if self.promotions.is_empty() { 0 } else { sources.len().min(MOST_PIECES) } {
            let source = sources[index];
            let Some((slot, base)) = source.frame_base().filter(|_| source.is_declared) else { continue };
            let own = self.promotions[self.promotions.partition_point(|each| each.slot < slot)..].iter();
            let key = |each: &Promotion| operands(Span { start: each.key, end: each.key + 1 });
            sources.extend(
                own.take_while(|each| each.slot == slot).filter_map(|each| source.promoted(base, each, key(each))),
            );
        }
        if !sources.iter().all(|source| source.is_declared) {
            let is_promoted = |(slot, _)| self.promotions.binary_search_by_key(&slot, |each| each.slot).is_ok();
            sources.retain(|source| !(source.is_declared && source.frame_base().is_some_and(is_promoted)));
            sources.iter_mut().for_each(|source| source.is_declared = false);
        }
        sources.sort_by_key(|source| source.point);
    }

    fn late_stores_of(&self, source: &Source) -> &[(SlotId, Point, Point)] {
        let Some((slot, _)) = source.frame_base().filter(|_| !self.late_stores.is_empty()) else { return &[] };
        let [start, end] = [slot.0, slot.0 + 1].map(|slot| self.late_stores.partition_point(|each| each.0.0 < slot));
        &self.late_stores[start..end]
    }

    fn variable(
        &mut self,
        subject: &Subject,
        sources: &[Source],
        whole: Bits,
        scope: u32,
        info: &mut DebugInfo,
    ) -> Whereabouts {
        let (pieces, ranges) = (pieces(sources, whole), subject.scopes.ranges_of(scope));
        self.segments.clear();
        self.scratch.bytes.clear();
        self.scratch.addresses.clear();
        let mut cursors = SmallVec::<[Range<usize>; 4]>::new();
        for &piece in &pieces {
            let first = self.segments.len();
            self.trace_piece(subject, sources, piece, ranges);
            cursors.push(first..self.segments.len());
        }

        let (first_entry, mut step) = (info.entries.len(), ranges[0].start);
        let (mut covered, mut present) = (Span::default(), SmallVec::<[Option<Segment>; 4]>::new());
        loop {
            let mut end = u32::MAX;
            present.clear();
            for cursor in &mut cursors {
                cursor.start += self.segments[cursor.clone()].iter().take_while(|each| each.steps.end <= step).count();
                let next = self.segments[cursor.clone()].first();
                end = end.min(
                    next.map_or(end, |next| if next.steps.start <= step { next.steps.end } else { next.steps.start }),
                );
                present.push(next.filter(|next| next.steps.start <= step).copied());
            }
            if end == u32::MAX {
                break;
            }
            if present.iter().any(Option::is_some) {
                covered = Span { start: step, end };
                let expression = self.compose(sources, &pieces, &present, &mut info.expressions);
                info.entries
                    .push(ListEntry { range: [step, end].map(|step| subject.steps.boundary(step)), expression });
            }
            step = end;
        }
        match info.entries[first_entry..] {
            [] => Whereabouts::Unknown,
            [only] if covered == (Span { start: ranges[0].start, end: ranges[ranges.len() - 1].end }) => {
                info.entries.pop();
                Whereabouts::Fixed(only.expression)
            }
            _ => Whereabouts::Listed(Span::new(first_entry, info.entries.len())),
        }
    }

    /// Appends the segments of one piece. A segment goes on across code outside the scope.
    fn trace_piece(&mut self, subject: &Subject, sources: &[Source], piece: Bits, ranges: &[Span]) {
        let own = || (0..).zip(sources).filter(|(_, source)| source.bits.contains(piece));
        let declared =
            own().next().filter(|(_, first)| first.is_declared && own().all(|(_, other)| other.agrees_with(first)));
        if let Some((source, declared)) = declared.filter(|(_, declared)| self.late_stores_of(declared).is_empty()) {
            let mut during = 0..u32::MAX;
            let expression = subject.places.write(declared, piece, NEVER, &mut during, &mut self.scratch);
            if during == (0..u32::MAX) {
                let steps = Span { start: ranges[0].start, end: ranges[ranges.len() - 1].end };
                return self.segments.extend(expression.map(|expression| Segment { steps, expression, source }));
            }
        }
        if !self.afford(sources.len() + ranges.iter().map(|range| range.len()).sum::<usize>()) {
            return;
        }
        self.flow.start(subject.cfg, own().map(|(number, source)| (source.point, number)));
        let (mut source, mut points) = (None, 0..0);
        let (mut expression, mut times, mut is_open) = (None, 0..0, false);
        for range in ranges {
            for (index, step) in (range.start..).zip(&subject.steps.all[range.range()]) {
                if !points.contains(&step.spot.point.0) {
                    let before = source;
                    (source, points) =
                        self.source_at(subject, sources, declared.map(|declared| declared.0), step.spot.point);
                    times = if source == before { times } else { 0..0 };
                }
                if !times.contains(&step.time) {
                    times = 0..u32::MAX;
                    let write = |number: u32| {
                        subject.places.write(&sources[number as usize], piece, step.time, &mut times, &mut self.scratch)
                    };
                    let before = std::mem::replace(&mut expression, source.and_then(write));
                    is_open &= before.zip(expression).is_some_and(|(one, other)| self.scratch.are_same(one, other));
                }
                match (self.segments.last_mut(), expression.zip(source)) {
                    (Some(last), _) if is_open => last.steps.end = index + 1,
                    (_, Some((expression, source))) => {
                        self.segments.push(Segment {
                            steps: Span { start: index, end: index + 1 },
                            expression,
                            source,
                        });
                        is_open = true;
                    }
                    _ => {}
                }
            }
        }
    }

    fn source_at(
        &mut self,
        subject: &Subject,
        sources: &[Source],
        declared: Option<u32>,
        point: Point,
    ) -> (Option<u32>, Range<u32>) {
        let agree = |one: u32, other: u32| sources[one as usize].agrees_with(&sources[other as usize]);
        let (source, mut points) = match declared {
            Some(_) => (declared, 0..u32::MAX),
            None => self.flow.at(subject.trace, subject.cfg, point, agree),
        };
        let late = source.map_or(&[][..], |source| self.late_stores_of(&sources[source as usize]));
        let index = late.partition_point(|&(_, store, _)| store < point);
        // Within a block, a later store is left at most a few others behind.
        let until =
            late[..index].iter().rev().take(16).map(|&(.., until)| until.0.saturating_add(1)).max().unwrap_or(0);
        if point.0 < until {
            return (None, point.0..point.0 + 1);
        }
        points.start = points.start.max(until);
        points.end = late.get(index).map_or(points.end, |&(_, store, _)| points.end.min(store.0.saturating_add(1)));
        (source, points)
    }

    /// Appends the expression for all the pieces.
    fn compose(&self, sources: &[Source], pieces: &[Bits], present: &[Option<Segment>], out: &mut Expressions) -> Span {
        let start = out.bytes.len();
        let base = |segment: &Option<Segment>| sources[(*segment)?.source as usize].frame_base();
        let is_in_one_place = pieces.len() > 1
            && base(&present[0]).is_some()
            && present.iter().all(|each| base(each) == base(&present[0]));
        if let (true, Some(first)) = (pieces.len() == 1 || is_in_one_place, present[0]) {
            out.append(&self.scratch, first.expression);
            return Span::new(start, out.bytes.len());
        }
        let mut done = 0;
        for (piece, segment) in pieces.iter().zip(present).filter_map(|(piece, segment)| Some((piece, (*segment)?))) {
            out.end_piece(piece.start - done);
            out.append(&self.scratch, segment.expression);
            out.end_piece(piece.count());
            done = piece.end;
        }
        // A debugger may take what no piece covers for zeros.
        out.end_piece(pieces[pieces.len() - 1].end - done);
        Span::new(start, out.bytes.len())
    }
}

/// Cuts the variable wherever a source or a part of a value starts or ends.
fn pieces(sources: &[Source], whole: Bits) -> SmallVec<[Bits; 4]> {
    let mut cuts = SmallVec::<[u64; 8]>::from_slice(&[0, whole.end]);
    for source in sources {
        let parts = source.operands.links.iter().filter(|link| source.is_plain() && link.bits != 0);
        let ends =
            parts.flat_map(|link| [link.offset, link.offset + link.bits]).filter(|_| source.operands.links.len() > 1);
        let ends =
            ends.map(|offset| source.bits.start.saturating_add(offset.into())).filter(|&cut| cut < source.bits.end);
        for cut in ends.chain([source.bits.start, source.bits.end]) {
            if let Err(index) = cuts.binary_search(&cut) {
                cuts.insert(index, cut);
            }
            if cuts.len() > MOST_PIECES {
                return SmallVec::new();
            }
        }
    }
    if whole == Bits::UNSIZED && cuts.len() > 2 {
        cuts.pop();
    }
    cuts.windows(2).map(|ends| Bits { start: ends[0], end: ends[1] }).collect()
}
