//! The bits that the variables of a counted loop can have, which decide whether an index fits 32 bits.

use lowr_ir::{Block, IntCond, Op, Type, Value};

use super::Selector;
use crate::mir::Part;

impl Selector<'_> {
    /// The first value of a header's parameter, and the constant that each round adds.
    fn induction(&self, header: Block, param: Value) -> Option<(Value, u64)> {
        let (function, place) = (self.function, self.flow.place(self.position));
        let argument = |position: u32| {
            let edge = function.edges_of(self.flow.place(position).block).iter().find(|edge| edge.target == header)?;
            function.edge_args(edge).get((param.0 - function[header].insts.start) as usize).copied()
        };
        let next = &function[argument(place.loop_end - 1)?];
        let step = (next.op == Op::Add && next.args[0] == param).then(|| function.constant(next.args[1]))??;
        Some((argument(self.position - 1)?, step))
    }

    /// The most times that the header in hand runs in a row, if its latch counts to a constant.
    fn most_rounds(&self, header: Block) -> Option<u64> {
        let (function, latch) = (self.function, self.flow.place(self.flow.place(self.position).loop_end - 1).block);
        let branch = Some(&function[function.terminator(latch)]).filter(|branch| branch.op == Op::Branch)?;
        let test = Some(&function[branch.args[0]]).filter(|test| test.op == Op::ICmp)?;
        let stays =
            if function.edges_of(latch)[0].target == header { test.int_cond() } else { test.int_cond().negated() };
        let (tested, limit) = (&function[test.args[0]], function.constant(test.args[1])?);
        let (param, lead) = match tested.op {
            Op::Add => (tested.args[0], function.constant(tested.args[1])?),
            _ => (test.args[0], 0),
        };
        let (start, step) =
            function.params(header).any(|each| each == param).then(|| self.induction(header, param))??;
        let [start, lead, step, limit] =
            [function.constant(start)?, lead, step, limit].map(|bits| i128::from(tested.ty.sign_extend(bits)));
        let distance = limit - start - lead;
        let ends = match stays {
            IntCond::Ne => step != 0 && distance % step == 0 && distance / step >= 0,
            IntCond::Ult | IntCond::Slt => {
                start + lead >= 0 && step > 0 && distance >= 0 && (limit + step) >> (tested.ty.bits() - 1) == 0
            }
            _ => false,
        };
        ends.then(|| u64::try_from(distance / step + 2).ok())?
    }

    /// Learns what it can of the parameters of the header in hand, whose `parts` are given.
    pub(super) fn bound_variables(&mut self, params: &[Value]) {
        let header = self.flow.place(self.position).block;
        let rounds = self.most_rounds(header);
        for &param in params.iter().filter(|&&param| matches!(self.function.ty(param), Type::I32 | Type::I64)) {
            let Some((start, step)) = self.induction(header, param) else { continue };
            let (own, parts) = (self.buffers.values[param.index()][0], self.parts(start));
            let first = self.code.part(parts, 0);
            let largest = first.constant().map_or((1 << (32 - self.known(first).zeros)) - 1, u128::from);
            let is_short = parts.len() == 1 || self.code.part(parts, 1) == Part::ZERO;
            let last = rounds
                .filter(|_| is_short)
                .and_then(|rounds| u32::try_from(largest + u128::from(step) * u128::from(rounds)).ok());
            let trailing = self.known(first).trailing.min(step.trailing_zeros() as u8);
            let low =
                self.learn(self.code.part(own, 0), last.map_or(0, |last| last.leading_zeros() as u8), 0, trailing);
            if last.is_some() && own.len() == 2 {
                self.buffers.values[param.index()][0] = self.code.list([low, Part::ZERO]);
            }
        }
    }
}
