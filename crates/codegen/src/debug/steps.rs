//! Gives each machine instruction a place in the source, puts them in their final order, and makes the line table.

use lowr_ir::debug::{Field, Graph, Location, NodeId, Point, Trace};
use lowr_output::{Boundary, Code, DebugInfo, LineRow, Text, Whereabouts};

use super::RECEIVING;
use super::holdings::{NEVER, Time};
use super::scopes::{ROOT, Scopes};
use crate::Context;
use crate::analysis::refill;
use crate::emit::buffer::{Buffer, CodeLabel};
use crate::finish::{Framing, Layout};
use crate::mir::{InstFlags, MFunction, MInst, Origin, opcode};

/// Where in the source an instruction is.
#[derive(Clone, Copy, Default)]
pub struct Spot {
    /// Tells what the variables are.
    pub point: Point,
    pub scope: u32,
    file: NodeId,
    line: u32,
    column: u32,
    /// It comes before all the function's statements.
    is_prologue: bool,
}

impl Spot {
    fn is_on_line_of(&self, other: &Self) -> bool {
        (self.file, self.line) == (other.file, other.line)
    }
}

/// Some bytes of the code, up to the next step.
#[derive(Clone, Copy)]
pub struct Step {
    pub start: Boundary,
    pub spot: Spot,
    pub time: Time,
    /// A jump arrives here from another line.
    is_entered: bool,
}

#[derive(Default)]
pub struct Steps {
    /// By `Origin` after allocation.
    spots: Vec<Spot>,
    opening: Spot,
    pub all: Vec<Step>,
    end: u32,
    /// For each block, the spot that ends a predecessor, or one that has no line if those differ.
    arrivals: Vec<Option<Spot>>,
    /// In a listing, where in the text each position is.
    text_offsets: Vec<u32>,
}

impl Steps {
    /// An instruction without a point has that of the next one, and one without a line has the latest line.
    pub fn find_spots(&mut self, graph: Graph, trace: &Trace, function: &MFunction, scopes: &mut Scopes) {
        let own = graph.get(trace.subprogram);
        let [line, first_line] =
            [Field::Line, Field::ScopeLine].map(|field| own.map_or(0, |own| own.word(field) as u32));
        let file_of = |scope| graph.get(scope).map_or(NodeId::NONE, |scope| NodeId::from_word(scope.word(Field::File)));
        let unknown = Spot { scope: ROOT, file: file_of(trace.subprogram), ..Spot::default() };
        self.opening = Spot { line: if first_line == 0 { line } else { first_line }, is_prologue: true, ..unknown };
        refill(&mut self.spots, function.insts.len(), unknown);
        refill(&mut self.arrivals, function.blocks.len(), None);
        self.arrivals[0] = Some(self.opening);

        let (mut last, mut last_spot) = (Location::default(), unknown);
        for (number, block) in function.blocks.iter().enumerate() {
            let (insts, spots) = (&function.insts[block.insts.range()], &mut self.spots[block.insts.range()]);
            let arrival = self.arrivals[number].unwrap_or(unknown);
            let point_of = |inst: &MInst| inst.origin.get().map(Point).filter(|&point| point != RECEIVING);
            let points = insts.iter().filter_map(point_of);
            let mut point = points.clone().next_back().unwrap_or(arrival.point);
            for (inst, spot) in insts.iter().zip(&mut *spots).rev() {
                point = point_of(inst).unwrap_or(point);
                spot.point = point;
            }
            let location = |point: Point| trace.locations.get(point.index()).copied().filter(|at| at.scope.is_some());
            let mut spot_at = |at: Location| {
                if (at.scope, at.inlined_at) != (last.scope, last.inlined_at) {
                    (last, last_spot.scope, last_spot.file) = (at, scopes.intern(graph, at), file_of(at.scope));
                }
                Spot { line: at.line, column: at.column, ..last_spot }
            };
            let first = points.clone().find_map(location).filter(|_| number != 0);
            let mut latest = first.map_or(arrival, &mut spot_at);
            let is_receiving = |inst: &MInst| inst.origin.get() == Some(RECEIVING.0);
            let received = if number == 0 { insts.iter().rposition(is_receiving) } else { None };
            for (index, spot) in spots.iter_mut().enumerate() {
                latest = location(spot.point).filter(|_| Some(index) > received).map_or(latest, &mut spot_at);
                *spot = Spot { point: spot.point, ..latest };
            }
            let exit = self.spots[block.insts.end as usize - 1];
            for edge in function.edges_of(number as u32) {
                let known = self.arrivals[edge.target as usize].get_or_insert(exit);
                if known.point != exit.point {
                    *known = Self::join(*known, exit, scopes);
                }
            }
        }
    }

    /// What two spots have in common.
    fn join(one: Spot, other: Spot, scopes: &Scopes) -> Spot {
        let is_same = one.is_on_line_of(&other) && one.scope == other.scope;
        let (line, column) =
            (if is_same { one.line } else { 0 }, if is_same && one.column == other.column { one.column } else { 0 });
        Spot {
            point: Point::NONE,
            scope: scopes.common(one.scope, other.scope),
            line,
            column,
            is_prologue: false,
            ..one
        }
    }

    pub fn add_merged(&mut self, merged: &[[Origin; 2]], scopes: &Scopes) {
        for pair in merged {
            let [one, other] = pair.map(|origin| origin.get().map(|origin| self.spots[origin as usize]));
            let unknown = Spot { line: 0, ..self.opening };
            self.spots.push(Self::join(one.or(other).unwrap_or(unknown), other.or(one).unwrap_or(unknown), scopes));
        }
    }

    /// The spot and the time of the first of `insts`, which end the block. One that came after allocation changes no
    /// value, and has the state of the next.
    fn state(&self, function: &MFunction, block: u32, insts: &[MInst], previous: Option<Spot>) -> (Spot, Time) {
        const FARTHEST: usize = 16;
        let first_origin = |insts: &[MInst]| insts.iter().take(FARTHEST).find_map(|inst| inst.origin.get());
        let own = first_origin(insts);
        let target = || function.edges_of(block).first().filter(|_| insts[0].opcode == opcode::JUMP);
        let origin = own.or_else(|| first_origin(function.insts_of(target()?.target)));
        let spot = origin.map_or(Spot { line: 0, is_prologue: false, ..self.opening }, |at| self.spots[at as usize]);
        (previous.filter(|_| own.is_none()).unwrap_or(spot), origin.map_or(NEVER, |origin| 2 * origin))
    }

    /// `buffer` is absent for a listing, where a position is the number of a mark after all the labels.
    pub fn arrange(
        &mut self,
        function: &MFunction,
        layout: &Layout,
        marks: &[u32],
        buffer: Option<&Buffer>,
        labels: u32,
    ) {
        let position =
            |mark: usize| buffer.map_or(labels + mark as u32, |buffer| buffer.offset(CodeLabel(marks[mark])));
        let count: usize = layout.order.iter().map(|&block| 1 + function.insts_of(block).len()).sum();
        assert_eq!(marks.len(), count + 2, "the target marks each instruction");
        marks.clone_into(&mut self.text_offsets);
        self.all.clear();
        self.end = position(marks.len() - 1);
        self.find_arrivals(function, layout);
        let (mut mark, mut start) = (0, Some(position(0)));
        for (index, &block) in layout.order.iter().enumerate() {
            let (insts, mut previous) = (function.insts_of(block), None);
            mark += 1;
            // The padding before an aligned block runs in the state of the jump that it stands for.
            let next = layout.order.get(index + 1).filter(|&&next| !layout.placements[next as usize].is_aligned);
            let falls_through = function.edges_of(block).first().is_some_and(|edge| Some(&edge.target) == next);
            // What precedes the block's first instruction counts as part of it.
            start = start.or(Some(position(mark)));
            for (number, inst) in insts.iter().enumerate() {
                mark += 1;
                let is_empty = match inst.opcode {
                    opcode::DEFINE => true,
                    opcode::JUMP | opcode::INVOKE if falls_through => true,
                    _ if buffer.is_some() => position(mark) == position(mark + 1),
                    _ => marks[mark] == marks[mark + 1],
                };
                if is_empty {
                    continue;
                }
                let (spot, time) = self.state(function, block, &insts[number..], previous);
                let is_entered =
                    previous.is_none() && self.arrivals[block as usize].is_some_and(|from| !from.is_on_line_of(&spot));
                let mut add = |position, is_within, spot, time| {
                    self.all.push(Step { start: Boundary { position, is_within }, spot, time, is_entered })
                };
                let (own, mut first) = (position(mark), start.take());
                let is_first = first == Some(position(0));
                if is_first
                    && if buffer.is_some() {
                        own != position(0)
                    } else {
                        layout.placements[0].framing == Framing::Builds
                    }
                {
                    add(position(0), false, Spot { point: spot.point, ..self.opening }, time);
                    first = None;
                }
                add(first.unwrap_or(own), false, spot, time);
                if inst.flags.intersects(InstFlags::CALL | InstFlags::EXIT)
                    && (buffer.is_none() || own + 1 < position(mark + 1))
                {
                    // A caller's frame is looked up within its call, and an epilogue gives up the frame.
                    let point = if inst.flags.contains(InstFlags::EXIT) { Point::NONE } else { spot.point };
                    add(own, true, Spot { point, ..spot }, time.saturating_add(1));
                }
                previous = Some(spot);
            }
        }
    }

    fn find_arrivals(&mut self, function: &MFunction, layout: &Layout) {
        refill(&mut self.arrivals, function.blocks.len(), None);
        for &block in &layout.order {
            let Some(origin) = function.insts_of(block).iter().rev().find_map(|inst| inst.origin.get()) else {
                continue;
            };
            let exit = self.spots[origin as usize];
            for edge in function.edges_of(block) {
                let known = self.arrivals[edge.target as usize].get_or_insert(exit);
                known.line = if known.is_on_line_of(&exit) { exit.line } else { 0 };
            }
        }
    }

    /// Where the step starts, or else the function's end.
    pub fn boundary(&self, step: u32) -> Boundary {
        self.all.get(step as usize).map_or(Boundary { position: self.end, is_within: false }, |step| step.start)
    }

    pub fn describe_lines(&self, info: &mut DebugInfo) {
        info.extent = [self.boundary(0).position, self.end];
        let (mut last, mut is_in_prologue) = (None::<Spot>, true);
        let mut last_statement = None::<Spot>;
        for &Step { start, spot, is_entered, .. } in self.all.iter().filter(|step| !step.start.is_within) {
            let ends_prologue = is_in_prologue && !spot.is_prologue && spot.line != 0;
            let is_new = last_statement.is_none_or(|last| !last.is_on_line_of(&spot) || ends_prologue || is_entered);
            let is_statement = is_new && spot.line != 0;
            let is_same =
                |last: Spot| last.is_on_line_of(&spot) && (last.column, last.scope) == (spot.column, spot.scope);
            if is_statement || !last.is_some_and(is_same) {
                let Spot { file, line, column, .. } = spot;
                info.rows.push(LineRow { position: start.position, file, line, column, is_statement, ends_prologue });
            }
            (last, is_in_prologue) = (Some(spot), is_in_prologue && !ends_prologue);
            last_statement = if is_statement { last } else { last_statement };
        }
    }

    /// Puts a label in the listing at each position that `info` names, and a comment at each new line.
    pub fn label_text(&self, context: &Context, graph: Graph, code: &mut Code, labels: u32, info: &DebugInfo) {
        let mut is_named = vec![false; self.text_offsets.len()];
        let in_lists = info.entries.iter().flat_map(|entry| entry.range.map(|end| end.position));
        let of_labels = info
            .locals
            .iter()
            .filter_map(|local| if let Whereabouts::At(at) = local.whereabouts { Some(at) } else { None });
        let others =
            info.ranges.iter().flatten().copied().chain(info.extent).chain(info.rows.iter().map(|row| row.position));
        in_lists.chain(of_labels).chain(others).for_each(|position| is_named[(position - labels) as usize] = true);

        let (old, mut copied, mut rows) = (std::mem::take(&mut code.bytes), 0, info.rows.iter().peekable());
        let mut text = Text::new(code, context.names);
        for ((position, &offset), _) in
            (labels..).zip(&self.text_offsets).zip(is_named).filter(|(_, is_named)| *is_named)
        {
            text.push(&old[std::mem::replace(&mut copied, offset as usize)..offset as usize]);
            text.position(position);
            if let Some(row) = rows.next_if(|row| row.position == position).filter(|row| row.is_statement) {
                let name = graph.get(row.file).map_or(&[][..], |file| file.string(Field::Name));
                writeln!(text, "\t# {}:{}", name.escape_ascii(), row.line);
            }
        }
        text.push(&old[copied..]);
    }
}
