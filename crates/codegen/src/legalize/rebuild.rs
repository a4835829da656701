//! The forward pass that copies what is legal and hands the rest to the rewriter.

use std::ops::Range;

use lowr_ir::{AbiParam, Block, BlockData, Function, Inst, Op, Span, Traits, Type, Value, plain_bits};
use smallvec::SmallVec;

use super::policy::Shortcuts;
use super::rewriter::Values;
use super::summed::Summed;
use super::{Check, High, Legalizer, Preferences, Rewriter, Rules, Uses};
use crate::Error;
use crate::analysis::refill;

/// More than the longest expansion of an operation on an ordinary type.
const PIECES_PER_INSTRUCTION: usize = 1024;

impl Legalizer {
    pub(super) fn rebuild(
        &mut self,
        rules: &Rules,
        function: &mut Function,
        order: &[Block],
        preferences: Preferences,
    ) -> Result<(), Error> {
        let Self { source, map, uses, summed, state } = self;
        summed.forget();
        function.move_code_to(source);
        refill(map, source.insts.len(), Value::NONE);
        function
            .blocks
            .extend(source.blocks.iter().map(|block| BlockData { label: block.label, ..Default::default() }));
        function.edges.extend_from_slice(&source.edges);
        function.edges.iter_mut().for_each(|edge| edge.args = Span::default());
        let mut pass = Rebuild {
            cx: Rewriter::new(rules, function, state, preferences),
            source,
            map,
            uses,
            summed,
            order,
            mixes_lanes: false,
        };
        pass.cx.most_pieces += PIECES_PER_INSTRUCTION * source.insts.len();
        pass.cx.function.signature = pass.cx.legal_signature(source.signature);
        for &block in order {
            pass.block(block);
        }
        pass.cx.function.attribute_to(Value::NONE);
        if !pass.cx.function.lineage.links.is_empty() {
            pass.advance_lineage();
        }
        pass.cx.error.map_or(Ok(()), Err)
    }
}

struct Rebuild<'a> {
    cx: Rewriter<'a>,
    source: &'a Function,
    map: &'a mut Vec<Value>,
    uses: &'a mut Uses,
    summed: &'a mut Summed,
    order: &'a [Block],
    /// Whether some vector keeps only the sum of its lanes.
    mixes_lanes: bool,
}

impl Rebuild<'_> {
    fn advance_lineage(&mut self) {
        let mut lineage = std::mem::take(&mut self.cx.function.lineage);
        lineage.advance_by(self.source, self.map);
        lineage.split(|value, parts| {
            let ty = self.cx.ty(value);
            self.cx.append_parts(value, 0, if self.mixes_lanes && ty.is_vector() { 0 } else { plain_bits(ty) }, parts)
        });
        self.cx.function.lineage = lineage;
    }

    /// Copies as `copy_common` does, and attributes what follows to the instruction at which it stops.
    #[inline]
    fn copy_run(&mut self, values: Range<u32>) -> Option<Value> {
        let start = self.cx.function.insts.len();
        let stop = self.copy_common(values.clone());
        let Function { debug: Some(trace), insts, .. } = self.cx.function else { return stop };
        let end = stop.unwrap_or(Value(values.end));
        trace.attribute(start, Value::NONE);
        let pairs = (values.start..end.0).map(|old| (Value(old), self.map[old as usize]));
        trace.attribute_copies(pairs.filter(|(_, new)| (start..insts.len()).contains(&new.index())));
        trace.attribute(insts.len(), end);
        stop
    }

    /// Floating instructions are copied when they are first used.
    #[inline]
    fn value(&mut self, old: Value) -> Value {
        if self.map[old.index()].is_none() {
            self.copy_floating(old);
        }
        self.map[old.index()]
    }

    #[inline(never)]
    fn copy_floating(&mut self, old: Value) {
        let inst = self.source[old];
        self.map[old.index()] =
            if self.cx.is_register(inst.ty) { self.cx.function.push(inst) } else { self.cx.floating(inst) };
    }

    fn values(&mut self, old: &[Value]) -> Values {
        old.iter().map(|&value| self.value(value)).collect()
    }

    #[inline]
    fn check(&mut self) -> (Check<'_>, &Function) {
        let check = Check { rules: self.cx.rules, table: &mut self.cx.state.table, uses: self.uses, order: self.order };
        (check, self.cx.function)
    }

    fn block(&mut self, block: Block) {
        let source = self.source;
        self.cx.function.begin_block(block);
        self.cx.function.attribute_to(Value::NONE);
        self.parameters(block);
        let terminator = source.terminator(block);
        let mut next = source[block].insts.start + source[block].param_count;
        while let Some(value) = self.copy_run(next..terminator.0) {
            next = value.0 + 1;
            let is_traced = self.cx.state.trace.is_some();
            let (mut check, pools) = self.check();
            if !is_traced && check.inst(source, pools, value) {
                self.map[value.index()] = self.copy(&source[value]);
            } else {
                self.cx.state.scratch.release();
                self.map[value.index()] = self.rewrite(value);
            }
        }
        self.edges(block);
        self.terminator(&source[terminator]);
        let function = &mut *self.cx.function;
        let (last, end) = (function.current, function.insts.len() as u32);
        (function[last].insts.end, function[last].edges) = (end, source[block].edges);
        function.current = Block::NONE;
    }

    /// Copies instructions up to the first that needs a closer look. Most of a function takes this loop alone.
    fn copy_common(&mut self, values: Range<u32>) -> Option<Value> {
        let (source, map, shortcuts) = (&self.source.insts[..], &mut self.map[..], &self.cx.state.table.shortcuts);
        let copies = &mut self.cx.function.insts;
        for index in values.start as usize..values.end as usize {
            let inst = source[index];
            if inst.op.is_floating() || map[index].is_some() {
                continue;
            }
            if !shortcuts.contains(Shortcuts::key(&inst, source)) {
                return Some(Value::new(index));
            }
            // The operands of a legal instruction have register types.
            let inst = inst.map_operands(|operand| {
                let new = &mut map[operand.index()];
                if new.is_none() {
                    *new = Value::new(copies.len());
                    copies.push(source[operand.index()]);
                }
                *new
            });
            map[index] = Value::new(copies.len());
            copies.push(inst);
        }
        None
    }

    fn parameters(&mut self, block: Block) {
        let source = self.source;
        let (mut check, pools) = self.check();
        if block != Block::ENTRY && source.params(block).all(|param| check.inst(source, pools, param)) {
            return source
                .params(block)
                .for_each(|old| self.map[old.index()] = self.cx.function.push_param(source.ty(old)));
        }
        let values = if block == Block::ENTRY {
            let params: SmallVec<[AbiParam; 8]> = self.cx.function.abi_params(source.signature.params).into();
            self.cx.receive_arguments(&params)
        } else {
            self.cx.block_parameters(
                source.insts[source[block].insts.range()][..source[block].param_count as usize]
                    .iter()
                    .map(|param| param.ty),
            )
        };
        source.params(block).zip(values).for_each(|(old, new)| self.map[old.index()] = new);
    }

    #[inline]
    fn translate_list(&mut self, values: &[Value]) -> Span {
        let start = self.cx.function.lists.len();
        for &old in values {
            let new = self.value(old);
            self.cx.function.lists.push(new);
        }
        Span::new(start, self.cx.function.lists.len())
    }

    #[inline]
    fn translate(&mut self, inst: &Inst) -> Inst {
        let mut inst = *inst;
        if inst.op.has(Traits::LIST) {
            return inst.with_list(self.translate_list(&self.source.lists[inst.list().range()]));
        }
        for index in 0..inst.op.arity() {
            inst.args[index] = self.value(inst.args[index]);
        }
        inst
    }

    #[inline]
    fn copy(&mut self, inst: &Inst) -> Value {
        let inst = self.translate(inst);
        // An expansion may need the same vector again, as an overflow test does the sum.
        if inst.ty.is_vector() && inst.op.has(Traits::LANEWISE) {
            self.cx.emit(inst)
        } else {
            self.cx.function.push(inst)
        }
    }

    fn rewrite(&mut self, value: Value) -> Value {
        let source = self.source;
        let inst = &source[value];
        let results = match inst.op {
            Op::Call => {
                let operands = self.values(source.operands(inst));
                let signature = *self.cx.function.call_signature(inst);
                self.cx.call(inst, signature, &operands)
            }
            Op::InlineAsm => {
                let operands = self.values(source.operands(inst));
                self.cx.inline_assembly(inst, &operands)
            }
            Op::Intrinsic | Op::EffectIntrinsic => {
                let operands = self.values(source.operands(inst));
                if inst.op == Op::Intrinsic {
                    return match self.cx.rules.expansion_of(inst) {
                        Some(expansion) => (expansion.expand)(&mut self.cx, inst, &operands),
                        None => self.cx.intrinsic(inst, &operands, &[inst.ty])[0],
                    };
                }
                // Results that were dropped keep their numbers.
                let mut types = SmallVec::<[Type; 4]>::new();
                for result in source.results(value) {
                    types.resize(source[result].imm as usize, self.cx.rules.pointer);
                    types.push(source.ty(result));
                }
                self.cx.intrinsic(inst, &operands, &types)
            }
            Op::BuildVector => {
                let elements = self.values(source.operands(inst));
                return self.cx.build_vector(inst.ty, &elements);
            }
            // The selector would skip its load, but not the store of the vector.
            Op::Extract if source[inst.args[1]].op != Op::Const && !self.uses.is_used(source, self.order, value) => {
                return self.cx.undef(inst.ty);
            }
            Op::Result => return self.cx.unsupported(inst.ty, format!("an intrinsic that gives {}", inst.ty)),
            _ => {
                self.cx.is_unused = inst.op == Op::AtomicRmw && !self.uses.is_used(source, self.order, value);
                self.cx.is_summed =
                    inst.op == Op::Add && inst.ty.is_vector() && self.summed.contains(source, self.order, value);
                let inst = self.translate(inst);
                let was_summed = self.cx.is_summed;
                let value = self.cx.build(inst);
                self.mixes_lanes |= was_summed && !self.cx.is_summed;
                self.cx.is_summed = false;
                return value;
            }
        };
        source.results(value).for_each(|old| self.map[old.index()] = results[source[old].imm as usize]);
        Value::NONE
    }

    fn edges(&mut self, block: Block) {
        let source = self.source;
        for index in source[block].edges.range().filter(|&index| !source.edges[index].args.is_empty()) {
            let old = source.edge_args(&source.edges[index]);
            let mut new = self.translate_list(old);
            if !self.cx.function.lists[new.range()].iter().all(|&value| self.cx.is_in_register(value)) {
                let arguments: Values = self.cx.function.lists.drain(new.range()).collect();
                new = self.cx.edge_arguments(&arguments);
            }
            self.cx.function.edges[index].args = new;
        }
    }

    fn terminator(&mut self, inst: &Inst) {
        let mut parts = Values::new();
        let inst = if inst.op == Op::Return {
            for (index, &old) in self.source.signature.results.range().zip(self.source.operands(inst)) {
                let (value, result) = (self.value(old), self.cx.function.pools.abi_params[index]);
                let (value, high) = match self.cx.packed_result(self.source.signature.results) {
                    Some(packed) => (self.cx.bitcast(value, packed), High::ZERO),
                    None => (value, High::of(result)),
                };
                self.cx.flatten(value, Op::Call, high, &mut parts);
            }
            inst.with_list(self.cx.function.push_list(parts))
        } else {
            let mut inst = self.translate(inst);
            if inst.op == Op::Switch {
                inst.args[0] = self.cx.in_one_register(inst.args[0], High::ZERO, "a switch on");
            }
            inst
        };
        self.cx.function.push(inst);
    }
}
