//! Branches, switches and loops, all of which end.

use std::collections::BTreeMap;

use lowr_ir::Type;

use super::builder::{Builder, Val};
use super::constants::int;
use super::list;
use super::memory::Region;
use super::types::spell;
use crate::Features;

/// A block with phis.
pub struct Join {
    label: String,
    /// The name and type of each phi whose values the construct supplies, such as a counter.
    controls: Vec<(String, String)>,
    /// The other phis, whose values come from the pool.
    carried: Vec<Val>,
    /// For each edge, its block and a value for each phi.
    incoming: Vec<(String, Vec<String>)>,
}

impl Join {
    pub fn phis(&self) -> String {
        let carried = self.carried.iter().map(|value| (value.text.clone(), spell(value.ty)));
        let phi = |(index, (name, ty)): (usize, (String, String))| {
            if self.incoming.is_empty() {
                return format!("  {name} = freeze {ty} poison\n");
            }
            let sources = self.incoming.iter().map(|(block, values)| format!("[ {}, %{block} ]", values[index]));
            format!("  {name} = phi {ty} {}\n", list(sources))
        };
        self.controls.iter().cloned().chain(carried).enumerate().map(phi).collect()
    }
}

/// An edge whose values are chosen but whose branch is not written yet.
#[derive(Clone)]
struct Edge {
    join: usize,
    values: Vec<String>,
}

impl Builder<'_> {
    fn carried_types(&self) -> Vec<Type> {
        let most = if self.has(Features::PRESSURE) && self.chance(10) { 20 } else { 4 };
        (0..self.number(..=most)).map(|_| self.common_type()).collect()
    }

    fn join(&self, controls: &[&str], carried: &[Type]) -> usize {
        let mut joins = self.joins.borrow_mut();
        joins.push(Join {
            label: self.fresh("block"),
            controls: controls.iter().map(|&ty| (self.fresh("%control"), ty.into())).collect(),
            carried: carried.iter().map(|&ty| Val::new(ty, self.fresh("%phi"))).collect(),
            incoming: Vec::new(),
        });
        joins.len() - 1
    }

    fn plain_edge(&self) -> Edge {
        self.edge(self.join(&[], &[]), &[])
    }

    fn edge(&self, join: usize, controls: &[String]) -> Edge {
        let carried = self.joins.borrow()[join].carried.clone();
        let values = controls.iter().cloned().chain(carried.iter().map(|phi| self.operand(phi.ty).text)).collect();
        Edge { join, values }
    }

    /// Records that the open block ends with `edge`, and gives its operand.
    fn target(&self, edge: &Edge) -> String {
        let block = self.blocks.borrow().last().expect("a block is open").0.clone();
        let join = &mut self.joins.borrow_mut()[edge.join];
        join.incoming.push((block, edge.values.clone()));
        format!("label %{}", join.label)
    }

    fn jump(&self, edge: &Edge) {
        self.line(format!("br {}", self.target(edge)));
    }

    fn branch(&self, condition: &Val, yes: &Edge, no: &Edge) {
        let weights = self.choose(["", "", "", ", !prof !0", ", !prof !1"]);
        self.line(format!("br {condition}, {}, {}{weights}", self.target(yes), self.target(no)));
    }

    /// Opens the block, puts its carried phis in the pool, and gives the names of the others.
    fn begin(&self, join: usize) -> Vec<String> {
        let data = &self.joins.borrow()[join];
        self.blocks.borrow_mut().push((data.label.clone(), Some(join), String::new()));
        data.carried.iter().for_each(|phi| self.keep(phi.clone()));
        data.controls.iter().map(|(name, _)| name.clone()).collect()
    }

    /// Writes the block that `entry` leads to, and what follows it up to `exit`.
    fn arm(&self, entry: usize, size: usize, exit: usize) {
        self.jump(&self.scope(|| {
            self.begin(entry);
            self.scope.borrow_mut().exits.push(exit);
            self.statements(size);
            self.edge(exit, &[])
        }));
    }

    pub fn conditional(&self, size: usize) {
        let exit = self.join(&[], &self.carried_types());
        let has_else = self.chance(50);
        let (yes, no) = (self.plain_edge(), if has_else { self.plain_edge() } else { self.edge(exit, &[]) });
        self.branch(&self.scalar_condition(), &yes, &no);
        let first = if has_else { self.number(..=size as u32) as usize } else { size };
        self.arm(yes.join, first, exit);
        if has_else {
            self.arm(no.join, size - first, exit);
        }
        self.begin(exit);
    }

    /// Breaks out of an enclosing construct, or has a branch to a trap that is never taken.
    pub fn side_exit(&self) {
        let (exit, onward) = (self.try_choose(self.scope.borrow().exits.clone()), self.plain_edge());
        if let Some(exit) = exit {
            let condition = self.binary("and", &self.scalar_condition(), &self.scalar_condition());
            self.branch(&condition, &self.edge(exit, &[]), &onward);
        } else {
            let (value, trap) = (self.pick(self.usual_int()), self.plain_edge());
            let square = self.with_number("and", &self.binary("mul", &value, &value), 3);
            self.branch(&self.compare("eq", &square, &int(value.ty, 3)), &trap, &onward);
            self.begin(trap.join);
            if self.chance(70) {
                self.line(self.intrinsic_call("trap", "void", &[]));
            }
            self.line("unreachable");
        }
        self.begin(onward.join);
    }

    /// A value to switch on, and different cases that it sometimes equals.
    fn selector(&self) -> (Val, Vec<Val>) {
        let ty = Some(self.int_type()).filter(|ty| ty.bits() >= 7).unwrap_or(Type::I32);
        let (reach, base) = (self.choose([4, 8, 16, 64]), self.choose([0.into(), self.edge_number(ty.bits())]));
        let stride = self.choose([1.into(), 1.into(), 1.into(), 4.into(), self.edge_number(ty.bits())]);
        let value = self.with_number("mul", &self.at_most(ty, reach - 1), stride.clone());
        let density = self.choose([20, 60, 90, 100]);
        let likely = (0..reach).filter(|_| self.chance(density)).map(|step| &base + &stride * step);
        let cases = likely.chain((0..self.choose([0, 0, 3])).map(|_| self.edge_number(ty.bits())));
        let distinct: BTreeMap<String, Val> =
            cases.map(|case| int(ty, case)).map(|case| (case.text.clone(), case)).collect();
        (self.with_number("add", &value, base), distinct.into_values().collect())
    }

    fn write_switch(&self, (value, cases): &(Val, Vec<Val>), default: &Edge, edges: &[Edge]) {
        let cases = cases.iter().map(|case| format!("    {case}, {}\n", self.target(self.choose(edges))));
        self.line(format!("switch {value}, {} [\n{}  ]", self.target(default), cases.collect::<String>()));
    }

    pub fn switch(&self, size: usize) {
        let (exit, selector) = (self.join(&[], &self.carried_types()), self.selector());
        let arms: Vec<Edge> = (0..self.number(1..8)).map(|_| self.plain_edge()).collect();
        let edges = [&arms[..], &[self.edge(exit, &[])]].concat();
        self.write_switch(&selector, self.choose(&edges), &edges);
        for (index, arm) in arms.iter().enumerate() {
            let falls_through = index + 1 < arms.len() && self.chance(25);
            self.arm(arm.join, size.div_ceil(arms.len()), if falls_through { arms[index + 1].join } else { exit });
        }
        self.begin(exit);
    }

    fn repeated<T>(&self, times: u32, body: impl FnOnce() -> T) -> T {
        let outer = self.repeats.replace(self.repeats.get() * times);
        let result = body();
        self.repeats.set(outer);
        result
    }

    /// A loop with a counter and a pointer that advance together, tested at its top or its bottom.
    pub fn counted_loop(&self, size: usize) {
        let (ty, most_trips) = (self.usual_int(), self.choose([2, 4, 4, 8]));
        let (step, low, rises) = (self.choose([1, 1, 1, 2, 3, 4]), self.choose([0, 0, 1, 5]), self.chance(70));
        let high = match self.chance(50) {
            true => int(ty, low + step * self.number(1..=most_trips)),
            false => {
                self.with_number("add", &self.with_number("mul", &self.at_most(ty, most_trips - 1), step), low + step)
            }
        };
        let (start, end) = if rises { (int(ty, low), high) } else { (high, int(ty, low)) };
        let stride = self.choose([1, 2, 4, 8, 12, 16, 32]);
        let walked = self.address(stride * most_trips + 64, 1, self.chance(50));
        let header = self.join(&[&spell(ty), "ptr"], &self.carried_types());
        let (exit, tests_first) = (self.join(&[], &self.carried_types()), self.chance(30));
        self.jump(&self.edge(header, &[start.text, walked.pointer.clone()]));
        let goes_on = |counter: &Val| {
            self.compare(self.choose(if rises { ["ne", "ult", "slt"] } else { ["ne", "ugt", "sgt"] }), counter, &end)
        };
        let body = || {
            let controls = self.begin(header);
            let (counter, pointer) = (Val::new(ty, &controls[0]), &controls[1]);
            if tests_first {
                let inside = self.plain_edge();
                self.branch(&goes_on(&counter), &inside, &self.edge(exit, &[]));
                self.begin(inside.join);
            }
            let region = Region::new(pointer, 64, walked.align_after(stride), walked.is_writable);
            self.scope.borrow_mut().regions.extend([region.clone(), region]);
            self.scope.borrow_mut().indices.push((counter.clone(), low + step * most_trips));
            self.scope.borrow_mut().exits.push(exit);
            self.keep(counter.clone());
            self.statements(size);
            let flags = self.choose(if rises { ["add", "add nsw", "add nuw nsw"] } else { ["add", "add", "add nsw"] });
            let next = self.with_number(flags, &counter, if rises { step as i32 } else { -(step as i32) });
            let advanced = self.named(format!("getelementptr inbounds i8, ptr {pointer}, i64 {stride}"));
            (
                self.edge(header, &[next.text.clone(), advanced]),
                (!tests_first).then(|| (goes_on(&next), self.edge(exit, &[]))),
            )
        };
        match self.repeated(most_trips, || self.scope(body)) {
            (back, Some((condition, out))) => self.branch(&condition, &back, &out),
            (back, None) => self.jump(&back),
        }
        self.begin(exit);
    }

    /// Blocks that go to one another at random, and are entered at several places, until their fuel is spent.
    pub fn tangle(&self, size: usize) {
        let (types, fuel) = (self.carried_types(), self.number(3..8));
        let nodes: Vec<usize> = (0..self.number(2..5)).map(|_| self.join(&["i32"], &types)).collect();
        let exit = self.join(&[], &self.carried_types());
        let edges = |fuel: &str| nodes.iter().map(|&node| self.edge(node, &[fuel.into()])).collect::<Vec<_>>();
        self.dispatch(&edges(&fuel.to_string()));
        for &node in &nodes {
            let body = || {
                let left = self.with_number("add", &Val::new(Type::I32, &self.begin(node)[0]), -1);
                self.statements(size / nodes.len());
                let mut onward = edges(&left.text);
                self.rng.borrow_mut().shuffle(&mut onward);
                onward.truncate(self.number(1..4) as usize);
                (self.compare("eq", &left, &int(Type::I32, 0)), self.edge(exit, &[]), onward)
            };
            let ((is_spent, out, onward), chooser) = (self.repeated(fuel, || self.scope(body)), self.plain_edge());
            self.branch(&is_spent, &out, &chooser);
            self.chooser_block(chooser.join, &onward);
        }
        self.begin(exit);
    }

    /// Writes a block that only chooses among `edges`, and forgets what it defines.
    fn chooser_block(&self, join: usize, edges: &[Edge]) {
        let outer = self.scope.borrow().clone();
        self.begin(join);
        self.dispatch(edges);
        self.scope.replace(outer);
    }

    /// Ends the block with a choice among edges to different blocks.
    fn dispatch(&self, edges: &[Edge]) {
        match edges {
            [only] => self.jump(only),
            _ if self.has(Features::COMPUTED_GOTO) && self.chance(30) => self.computed_goto(edges),
            [yes, no] => self.branch(&self.scalar_condition(), yes, no),
            _ => self.write_switch(&self.selector(), &edges[0], &edges[1..]),
        }
    }

    fn computed_goto(&self, edges: &[Edge]) {
        let index = self.at_most(Type::I64, edges.len() as u32 - 1);
        let address =
            |edge: &Edge| format!("ptr blockaddress({}, %{})", self.name, self.joins.borrow()[edge.join].label);
        let (table, addresses) = (self.fresh("@labels"), list(edges.iter().map(address)));
        *self.globals.borrow_mut() += &format!("{table} = internal constant [{} x ptr] [{addresses}]\n", edges.len());
        let entry = self.named(format!("getelementptr inbounds ptr, ptr {table}, {index}"));
        let chosen = self.named(format!("load ptr, ptr {entry}"));
        self.line(format!("indirectbr ptr {chosen}, [{}]", list(edges.iter().map(|edge| self.target(edge)))));
    }
}
