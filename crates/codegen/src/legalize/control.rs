//! Loops and conditions inside an expansion.

use lowr_ir::{Block, Edge, Inst, IntCond, Op, Type, Value};

use super::Rewriter;
use super::rewriter::Values;

impl Rewriter<'_> {
    fn edge(&mut self, target: Block, values: &[Value]) -> Edge {
        Edge { target, args: self.edge_arguments(values), weight: 0 }
    }

    fn jump(&mut self, target: Block, values: &[Value]) {
        let edge = self.edge(target, values);
        self.function.terminate(Inst::new(Op::Jump, Type::VOID, []), [edge]);
    }

    /// Begins a block whose parameters have the types of `like`.
    fn enter(&mut self, block: Block, like: &[Value]) -> Values {
        let types: smallvec::SmallVec<[Type; 4]> = like.iter().map(|&value| self.ty(value)).collect();
        self.function.begin_block(block);
        self.block_parameters(types.iter().copied())
    }

    /// Runs `body`, which gives the next values and whether to run again, at least once. Gives the last values.
    pub fn do_while<const N: usize>(
        &mut self,
        initial: [Value; N],
        body: impl FnOnce(&mut Self, [Value; N]) -> ([Value; N], Value),
    ) -> [Value; N] {
        let (head, exit) = (self.function.create_block(), self.function.create_block());
        self.jump(head, &initial);
        let carried = self.enter(head, &initial);
        let (next, again) = body(self, std::array::from_fn(|index| carried[index]));
        let edges = [self.edge(head, &next), self.edge(exit, &[])];
        self.function.terminate(Inst::new(Op::Branch, Type::VOID, [again]), edges);
        self.function.begin_block(exit);
        next
    }

    /// Runs `body` on each index below `count`, which is not zero, and on the value that it gave last.
    pub fn repeat(
        &mut self,
        count: Value,
        initial: Value,
        body: impl FnOnce(&mut Self, Value, Value) -> Value,
    ) -> Value {
        let zero = self.constant(self.ty(count), 0);
        let [_, last] = self.do_while([zero, initial], |cx, [index, carried]| {
            let carried = body(cx, index, carried);
            let next = cx.op_with(Op::Add, index, 1u64);
            ([next, carried], cx.compare(IntCond::Ne, next, count))
        });
        last
    }

    /// Gives what `body` gives if the condition holds, and else `otherwise` without running it.
    pub fn only_if<const N: usize>(
        &mut self,
        condition: Value,
        otherwise: [Value; N],
        body: impl FnOnce(&mut Self) -> [Value; N],
    ) -> [Value; N] {
        if self.is_constant(condition) {
            return if self.look(condition).imm == 0 { otherwise } else { body(self) };
        }
        let (taken, join) = (self.function.create_block(), self.function.create_block());
        let edges = [self.edge(taken, &[]), self.edge(join, &otherwise)];
        self.function.terminate(Inst::new(Op::Branch, Type::VOID, [condition]), edges);
        self.function.begin_block(taken);
        let values = body(self);
        self.jump(join, &values);
        let joined = self.enter(join, &values);
        std::array::from_fn(|index| joined[index])
    }
}
