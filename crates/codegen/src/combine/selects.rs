//! Selects that are better as control flow.

use lowr_ir::{Block, Edge, Flags, Inst, Op, Span, Type, Value};
use smallvec::{SmallVec, smallvec};

use super::Combiner;
use super::known::Known;

/// How many conjunctions and disjunctions are searched below a branch.
const LARGEST_CONDITION: usize = 16;

impl Combiner<'_> {
    #[inline]
    pub(super) fn prefers_branch(&self, select: &Inst) -> bool {
        let [condition, yes, no] = select.args;
        let is_costly = |arm: Value| matches!(self.function[arm].op, Op::FDiv | Op::Sqrt | Op::FRem) && self.once(arm);
        let skips_work =
            || select.ty.is_float() && self.look(condition).op != Op::FCmp && (is_costly(yes) || is_costly(no));
        (select.flags.contains(Flags::BIASED) || skips_work())
            && !select.flags.contains(Flags::UNPREDICTABLE)
            && self.tuning.cheap_branches
            && !self.prefers_size
            && !select.ty.is_vector()
            && select.ty != Type::I1
            && self.function[condition].op != Op::Const
            && (self.function[yes].op != Op::Const || self.function[no].op != Op::Const)
    }

    /// Continues the open block after a diamond, which also serves the selects on the same condition that follow.
    /// Its arms are empty, for operands to sink into.
    pub(super) fn select_by_branch(&mut self, first: Inst) {
        let (source, origin) = (self.source, self.origin);
        let mut selects: SmallVec<[(Value, Inst); 4]> = smallvec![(origin, first)];
        for old in (origin.0 + 1..).map(Value).take(self.upcoming().len()) {
            let is_ready =
                |&operand: &Value| source[operand].op.is_floating() || self.tables.map[operand.index()].is_some();
            let inst = &source[old];
            if inst.op == Op::Select && inst.args[0] == source[origin].args[0] && inst.args.iter().all(is_ready) {
                selects.push((old, self.translated(old)));
            }
        }
        let [yes, no, join] = self.begin_diamond(first.args[0], [0, 0]);
        for (arm, operand) in [(yes, 1), (no, 2)] {
            self.function.begin_block(arm);
            self.jump(join, selects.iter().map(|(_, select)| select.args[operand]));
        }
        self.function.begin_block(join);
        self.start_region();
        for (old, select) in selects {
            self.describe(self.known(select.args[1]).meet(self.known(select.args[2])));
            let param = self.function.push_param(select.ty);
            self.define(old, param);
        }
    }

    /// Ends the open block with a branch to two new ones. Returns those, and a third in which they are to meet.
    pub(super) fn begin_diamond(&mut self, condition: Value, weights: [u32; 2]) -> [Block; 3] {
        // A branch on poison is undefined.
        let condition = self.build(Inst::new(Op::Freeze, Type::I1, [condition]));
        let blocks = [(); 3].map(|()| self.function.create_block());
        let edges = [0, 1].map(|arm| Edge { target: blocks[arm], args: Span::default(), weight: weights[arm] });
        self.describe(Known::NOTHING);
        self.function.terminate(Inst::new(Op::Branch, Type::VOID, [condition]), edges);
        self.changed_edges = true;
        blocks
    }

    pub(super) fn jump(&mut self, target: Block, arguments: impl IntoIterator<Item = Value>) {
        let args = self.function.push_list(arguments);
        self.describe(Known::NOTHING);
        self.function.terminate(Inst::new(Op::Jump, Type::VOID, []), [Edge { target, args, weight: 0 }]);
    }

    /// Whether the instruction in hand is part of its block's branch condition, and so may become a branch itself.
    pub(super) fn decides_branch(&self) -> bool {
        let terminator = &self.source[self.source.terminator(self.block)];
        if terminator.op != Op::Branch {
            return false;
        }
        let mut work: SmallVec<[Value; 8]> = smallvec![terminator.args[0]];
        for _ in 0..LARGEST_CONDITION {
            let Some(value) = work.pop() else { break };
            if value == self.origin {
                return self.usage.count(value) == 1;
            }
            let is_junction = |&operand: &Value| matches!(self.source[operand].op, Op::And | Op::Or | Op::Select);
            if self.usage.count(value) == 1 && self.source.ty(value) == Type::I1 {
                work.extend(self.source.operands(&self.source[value]).iter().copied().filter(is_junction));
            }
        }
        false
    }
}
