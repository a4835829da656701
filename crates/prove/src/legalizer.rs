//! Checks the legalizer's whole output for each integer operation: with the solver, and on every input with 4-bit words.

#[path = "../../lowr/tests/legalize/models.rs"]
mod models;

use lowr_codegen::legalize::Size::NextMultipleOf;
use lowr_codegen::legalize::{ANY, INT, Rules, Sample};
use lowr_ir::eval::fold_int;
use lowr_ir::{Block, Function, Op, Traits, Type, Value};

use crate::{Fired, Result, Solver, Verdict, legalized};

const STEPS: u64 = 600_000;
const WORD: u32 = 4;

/// The lanewise operations on integers.
pub fn operations() -> Vec<Op> {
    Op::ALL[Op::Freeze as usize..=Op::SExt as usize].iter().copied().filter(|&op| op != Op::FCmp).collect()
}

/// Each condition of the operation on `ty`, and each way to change its width, that is well typed.
fn samples(op: Op, ty: Type) -> Vec<Sample> {
    let others = match op {
        Op::Trunc | Op::ZExt | Op::SExt => [1, 9, 32, 70].map(|bits| Some(ty.with_int_bits(bits))).into(),
        Op::SCmp | Op::UCmp => vec![Some(ty.with_int_bits(8))],
        _ => vec![None],
    };
    let variants =
        |other| (0..Sample::variants(op)).map(move |variant| Sample { op, variant, ty, other, numbers: vec![] });
    others.into_iter().flat_map(variants).filter(|sample| sample.function(Type::I32).is_ok()).collect()
}

#[derive(Default)]
pub struct Findings {
    pub proved: u32,
    /// The samples that the solver did not decide.
    pub left: Vec<String>,
    pub exhausted: u32,
    pub fired: Fired,
}

fn is_product(op: Op) -> bool {
    matches!(op, Op::Mul | Op::UMulH | Op::SMulH | Op::UMulO | Op::SMulO) || op.has(Traits::TRAPS)
}

pub fn check(op: Op, effort: u32) -> Result<Findings> {
    let (mut solver, mut findings) = (Solver::start()?, Findings::default());
    let targets = [
        ("bare", models::bare(), [1, 7, 16, 32, 33, 64, 96].map(Type::int).to_vec()),
        ("packed", models::packed(), vec![Type::int(24), Type::I64, Type::int(65)]),
        ("simd", models::simd(64, 128, false), vec![Type::I128, Type::I8.vector(3)]),
    ];
    for (name, rules, types) in targets {
        for sample in types.into_iter().flat_map(|ty| samples(op, ty)) {
            let (source, target) = legalized(&rules, &sample, &mut Fired::new())?;
            let is_hopeless = is_product(op) && sample.ty.bits() > 1 && effort == 1;
            match if is_hopeless {
                Verdict::Unfinished
            } else {
                solver.refines(&source, &target, STEPS * u64::from(effort))?
            } {
                Verdict::Proved => findings.proved += 1,
                Verdict::Refuted(text) => return Err(format!("`{sample}` on {name} is wrong:\n{text}").into()),
                Verdict::Unfinished | Verdict::Unencoded => findings.left.push(format!("{sample} on {name}")),
            }
        }
    }
    if !findings.left.is_empty() {
        for has_carries in [false, true] {
            let rules = tiny(has_carries);
            for sample in tiny_samples(op) {
                exhaust(&rules, &sample, &mut findings.fired)?;
                findings.exhausted += 1;
            }
        }
    }
    Ok(findings)
}

/// Words of 4 bits, and no divider. `i32` is there to count a loop's rounds.
fn tiny(has_carries: bool) -> Rules {
    use Op::*;
    let mut rules = Rules::new(Type::int(WORD), |rules| {
        let (word, counter) = (INT.bits(WORD, WORD), INT.bits(32, 32));
        let values = &mut rules.values();
        values.legal(word).legal(counter).legal(INT.bits(1, 1));
        values.widen_scalar(INT.not_a_multiple_of(WORD), NextMultipleOf(WORD)).narrow_scalar(INT, WORD);
        rules.on(&[And, Or, Xor, Trunc, ZExt, SExt]).legal(INT);
        rules.on(&[Select]).legal(ANY);
        rules.on(&[Add, Sub, Mul, Shl, LShr, AShr, ICmp]).legal(word).legal(counter);
        // Their expansions work on bytes.
        rules.on(&[Ctpop, BitReverse]).legal(word);
        rules.on(&[UMulH, SMulH, Carry, UBorrow, SBorrow, UAddO, USubO]).provided(has_carries).legal(word);
    });
    (rules.has_library, rules.register_words) = (false, 8);
    rules
}

fn tiny_samples(op: Op) -> Vec<Sample> {
    let widths: &[u32] = [&[5, 8, 12][..], if is_product(op) { &[5, 8] } else { &[5, 7] }, &[5]][op.arity() - 1];
    let mut all: Vec<Sample> = widths.iter().flat_map(|&bits| samples(op, Type::int(bits))).collect();
    if is_product(op) {
        let every = (1..256).map(|number| (8, number));
        let constants = every.chain([3, 7, 10, 641, -7].map(|number| (12, number)));
        let with = |(bits, number)| Sample { op, variant: 0, ty: Type::int(bits), other: None, numbers: vec![number] };
        all.extend(constants.map(with));
    }
    all.retain(|sample| sample.other.is_none_or(|other| other.bits() < 16));
    all
}

fn exhaust(rules: &Rules, sample: &Sample, fired: &mut Fired) -> Result<()> {
    let (source, target) = legalized(rules, sample, fired)?;
    let types: Vec<Type> = source.params(Block::ENTRY).map(|param| source.ty(param)).collect();
    let variables = types.len() - sample.numbers.len();
    let mask = source.abi_params(source.signature.results)[0].ty.mask();
    let (mut rng, mut evaluator) = (fastrand::Rng::with_seed(1), Evaluator::default());
    let (mut arguments, mut words) = (Vec::new(), Vec::new());
    for input in 0..1u64 << types[..variables].iter().map(|ty| ty.bits()).sum::<u32>() {
        let mut rest = input;
        arguments.clear();
        words.clear();
        for ty in &types {
            arguments.push(rest & ty.mask());
            let padded = rest & ty.mask() | if ty.bits() > 1 { rng.u64(..) << ty.bits() } else { 0 };
            words.extend((0..ty.bits().div_ceil(WORD)).map(|index| padded >> (index * WORD) & ((1 << WORD) - 1)));
            rest >>= ty.bits();
        }
        let Some(expected) = evaluator.run(&source, &arguments) else { continue };
        let found = evaluator.run(&target, &words).map(|found| found & mask);
        if found != Some(expected) {
            let code = lowr_ir::print(&target, None);
            return Err(format!("`{sample}` gives {found:?} on {arguments:?}, not {expected}, as\n{code}").into());
        }
    }
    Ok(())
}

/// Far quicker than the interpreter, for scalar integers in registers. `None` is poison.
#[derive(Default)]
struct Evaluator {
    values: Vec<Option<u64>>,
    passed: Vec<Option<u64>>,
}

impl Evaluator {
    /// The results as the words of one number, unless they are poison or the behaviour is undefined.
    fn run(&mut self, function: &Function, arguments: &[u64]) -> Option<u64> {
        const MOST_BLOCKS: u32 = 1000;
        let Self { values, passed } = self;
        values.clear();
        values.extend(function.insts.iter().map(|inst| (inst.op == Op::Const).then_some(inst.imm)));
        passed.clear();
        passed.extend(arguments.iter().copied().map(Some));
        let mut block = Block::ENTRY;
        for _ in 0..MOST_BLOCKS {
            function.params(block).zip(&*passed).for_each(|(param, &value)| values[param.index()] = value);
            let last = function.terminator(block);
            for value in (function.first_after_params(block).0..last.0).map(Value) {
                let inst = &function[value];
                let operand =
                    |index: usize| if index < inst.op.arity() { values[inst.args[index].index()] } else { Some(0) };
                let fold = || fold_int(inst, function.ty(inst.args[0]), [operand(0)?, operand(1)?, operand(2)?]);
                values[value.index()] = match inst.op {
                    op if op.is_floating() => continue,
                    Op::Select => operand(0).and_then(|condition| operand(if condition == 0 { 2 } else { 1 })),
                    Op::Freeze => operand(0).or(Some(inst.ty.mask())),
                    op if op.has(Traits::TRAPS) => Some(fold()?),
                    _ => fold(),
                };
            }
            let mut operands = function.operands(&function[last]).iter().map(|operand| values[operand.index()]);
            let edge = match function[last].op {
                Op::Return => return operands.rev().try_fold(0, |high, word| Some(high << WORD | word?)),
                Op::Branch => usize::from(operands.next()?? == 0),
                _ => 0,
            };
            let edge = &function.edges_of(block)[edge];
            passed.clear();
            passed.extend(function.edge_args(edge).iter().map(|argument| values[argument.index()]));
            block = edge.target;
        }
        None
    }
}
