//! Checks that a function keeps every rule of the IR. Only what the entry reaches has to.

mod dominance;
mod types;

pub use dominance::Dominance;

use crate::print::reachable_blocks;
use crate::{AbiParam, Block, Cfg, Function, Inst, Op, Span, Traits, Type, Value};

/// The first broken rule that was found, and where.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("invalid IR: {0}")]
pub struct VerifyError(pub String);

/// The rule that does not hold, if any.
type Check = Result<(), &'static str>;

fn require(holds: bool, rule: &'static str) -> Check {
    if holds { Ok(()) } else { Err(rule) }
}

fn within<T>(span: Span, pool: &[T]) -> bool {
    pool.get(span.range()).is_some()
}

pub fn verify(function: &Function) -> Result<(), VerifyError> {
    check_graph(function).map_err(|rule| VerifyError(rule.into()))?;
    let reached = reachable_blocks(function);
    let blocks = || (0..reached.len()).filter(|&index| reached[index]).map(Block::new);
    let in_block = |block: Block| move |rule| VerifyError(format!("{block}: {rule}"));
    let mut homes = vec![Block::NONE; function.insts.len()];
    blocks().try_for_each(|block| check_layout(function, block, &mut homes).map_err(in_block(block)))?;
    let mut cfg = Cfg::default();
    cfg.compute(function);
    let verifier = Verifier { function, cfg };
    for block in blocks() {
        for value in function.values(block).filter(|&value| !function[value].op.is_floating()) {
            verifier.inst(block, value).map_err(|rule| verifier.error(block, value, rule))?;
        }
        verifier.edges(block).map_err(in_block(block))?;
    }
    if let Some(value) = Dominance::default().find_fault(function, &verifier.cfg) {
        return Err(VerifyError(format!("the definition of {value} does not dominate its use")));
    }
    check_indirect_jumps(function, blocks()).map_err(|rule| VerifyError(rule.into()))
}

/// What a walk over the blocks relies on.
fn check_graph(function: &Function) -> Check {
    require(!function.blocks.is_empty(), "there is no entry block")?;
    let abi_params = &function.pools.abi_params;
    require(
        within(function.signature.params, abi_params) && within(function.signature.results, abi_params),
        "the signature lies outside its pool",
    )?;
    for block in &function.blocks {
        let edges = function.edges.get(block.edges.range()).ok_or("a block's edges lie outside their pool")?;
        for edge in edges {
            require(edge.target.index() < function.blocks.len(), "an edge leads to no block")?;
            require(edge.target != Block::ENTRY, "an edge enters the entry block")?;
            require(within(edge.args, &function.lists), "an edge's arguments lie outside their pool")?;
        }
    }
    Ok(())
}

fn check_layout(function: &Function, block: Block, homes: &mut [Block]) -> Check {
    let data = &function[block];
    require(within(data.insts, &function.insts), "its instructions lie outside the function")?;
    require(data.insts.len() > data.param_count as usize, "it has no terminator")?;
    for (position, value) in function.values(block).enumerate() {
        let op = function[value].op;
        require(std::mem::replace(&mut homes[value.index()], block).is_none(), "it overlaps another block")?;
        require((op == Op::Param) == (position < data.param_count as usize), "its parameters must come first")?;
        require(op.is_terminator() == (position + 1 == data.insts.len()), "it must end in its only terminator")?;
    }
    let types = function.params(block).map(|param| function.ty(param));
    require(
        block != Block::ENTRY || types.eq(abi_types(function.abi_params(function.signature.params))),
        "its parameters differ from the signature",
    )
}

fn check_indirect_jumps(function: &Function, blocks: impl Iterator<Item = Block> + Clone) -> Check {
    let mut jumps = blocks.clone().filter(|&block| function[function.terminator(block)].op == Op::IndirectJump);
    let Some(jump) = jumps.next() else { return Ok(()) };
    require(jumps.next().is_none(), "there is more than one indirect jump")?;
    let mut entries = vec![0u32; function.blocks.len()];
    blocks.flat_map(|block| function.edges_of(block)).for_each(|edge| entries[edge.target.index()] += 1);
    function.edges_of(jump).iter().try_for_each(|edge| {
        let target = &function[edge.target];
        require(
            target.label.is_some() && target.param_count == 0 && entries[edge.target.index()] == 1,
            "the target of an indirect jump must have a label, no parameter and no other edge",
        )
    })
}

fn abi_types(params: &[AbiParam]) -> impl Iterator<Item = Type> {
    params.iter().map(|param| param.ty)
}

struct Verifier<'a> {
    function: &'a Function,
    cfg: Cfg,
}

impl Verifier<'_> {
    fn error(&self, block: Block, value: Value, rule: &str) -> VerifyError {
        let inst = &self.function[value];
        let operands = if self.has_valid_list(inst) { self.function.operands(inst) } else { &[] };
        let typed = |operand: &Value| match self.function.insts.get(operand.index()) {
            Some(source) => format!("{operand}: {}", source.ty),
            None => operand.to_string(),
        };
        let operands = operands.iter().take(16).map(typed).collect::<Vec<_>>().join(", ");
        VerifyError(format!("{block}: {value}: {} = {} {operands}: {rule}", inst.ty, inst.op.name()))
    }

    fn has_valid_list(&self, inst: &Inst) -> bool {
        !inst.op.has(Traits::LIST) || within(inst.list(), &self.function.lists)
    }

    fn inst(&self, block: Block, value: Value) -> Check {
        let inst = &self.function[value];
        require(self.has_valid_list(inst), "its operands lie outside their pool")?;
        self.function.operands(inst).iter().try_for_each(|&operand| self.operand(value, operand))?;
        if !inst.op.has(Traits::LIST) && !matches!(inst.op, Op::LifetimeStart | Op::LifetimeEnd) {
            require(inst.args[inst.op.arity()..].iter().all(|arg| arg.is_none()), "it has a stray operand")?;
        }
        if inst.op == Op::Result {
            let (source, previous) = (inst.args[0], Value(value.0.wrapping_sub(1)));
            let follows_sibling =
                |before: &Inst| before.op == Op::Result && before.args[0] == source && before.imm < inst.imm;
            require(
                value.0 > self.function[block].insts.start
                    && (previous == source || follows_sibling(&self.function[previous])),
                "results must directly follow their source, in order",
            )?;
        }
        types::check(self.function, inst)
    }

    fn operand(&self, user: Value, operand: Value) -> Check {
        let source = self.function.insts.get(operand.index()).ok_or("an operand does not exist")?;
        require(!source.ty.is_void() || self.function[user].op == Op::Result, "an operand has no value")?;
        if source.op.is_floating() { types::check(self.function, source) } else { Ok(()) }
    }

    fn edges(&self, block: Block) -> Check {
        let function = self.function;
        let (terminator, edges) = (function.terminator(block), function.edges_of(block));
        let inst = &function[terminator];
        let count_fits = match inst.op {
            Op::Jump => edges.len() == 1,
            Op::Branch => edges.len() == 2,
            Op::Switch | Op::JumpTable => {
                !edges.is_empty() && function.cases(inst).iter().all(|case| (case.edge as usize) < edges.len())
            }
            Op::IndirectJump => true,
            Op::Invoke => {
                let is_own = |target: Block| self.cfg.predecessors(target).len() == 1;
                edges.len() == 2 && edges.iter().all(|edge| edge.args.is_empty() && is_own(edge.target))
            }
            _ => edges.is_empty(),
        };
        require(count_fits, "its edges do not suit its terminator")?;
        for edge in edges {
            let args = function.edge_args(edge);
            args.iter().try_for_each(|&arg| self.operand(terminator, arg))?;
            let params = function.params(edge.target).map(|param| function.ty(param));
            require(
                params.eq(args.iter().map(|&arg| function.ty(arg))),
                "an edge's arguments differ from its target's parameters",
            )?;
        }
        Ok(())
    }
}
