//! The prover itself: its encoding must agree with the interpreter, and it must catch wrong rules.

use fastrand::Rng;
use lowr_codegen::legalize::{ANY, Rewriter, Sample};
use lowr_ir::interpret::{Datum, Machine};
use lowr_ir::{Flags, Function, Inst, Module, Op, Type, Value, print};
use lowr_prove::instance::{begin, finish, promises};
use lowr_prove::{Solver, Verdict, rules};

include!(concat!(env!("OUT_DIR"), "/planted.rs"));

#[test]
fn planted_wrong_rules_are_caught() {
    let toy = |_: &str| -> Option<rules::Toy> { Some(|rules, op, _| _ = rules.on(&[op]).custom(ANY, planted)) };
    let lines = rules::lines("crates/prove/tests/planted.rules", include_str!("planted.rules"), toy).unwrap();
    assert_eq!(lines.len(), 6);
    for (index, line) in lines.iter().enumerate() {
        let findings = rules::prove(line, 1).unwrap();
        assert_eq!((findings.is_proved, findings.counterexample.is_some()), (index == 0, index > 0), "{}", line.text);
    }
}

fn poison(function: &mut Function, ty: Type) -> Value {
    let width = function.push(Inst::constant(ty.as_int(), ty.bits().into()));
    let shifted = function.push(Inst::new(Op::Shl, ty.as_int(), [width, width]));
    function.push(Inst::new(Op::Bitcast, ty, [shifted]))
}

fn operand(function: &mut Function, ty: Type, rng: &mut Rng) -> Value {
    let (top, random) = (1u64 << (ty.bits() - 1), rng.u64(..));
    let floats = [top / 2 + (random >> (68 - ty.bits().max(8))), top - 1, top + top / 2, top / 2 - top / 64, 0x7c00];
    let bits = [0, 1, top, top - 1, u64::MAX, rng.u64(..=u64::from(ty.bits())), random, random][rng.usize(..8)];
    let bits = if ty.is_float() && rng.bool() { floats[rng.usize(..5)] } else { bits };
    if rng.u8(..16) == 0 { poison(function, ty) } else { function.push(Inst::constant(ty, bits)) }
}

/// A function that does what the interpreter did: gives the same bits, gives poison, or has undefined behaviour.
fn outcome(function: &Function, ty: Type) -> Function {
    let (module, mut same) = (Module::default(), begin());
    let value = match Machine::new(&module, []).unwrap().call(function, &[]).map(|results| results[0].clone()) {
        Ok(result) => match Datum::to_u128(&result) {
            Some(bits) => {
                let whole = same.push(Inst::constant(Type::int(ty.total_bits() as u32), bits as u64));
                same.push(Inst::new(Op::Bitcast, ty, [whole]))
            }
            None => poison(&mut same, ty),
        },
        Err(_) => {
            let zero = same.push(Inst::constant(ty, 0));
            same.push(Inst::new(Op::UDiv, ty, [zero, zero]))
        }
    };
    finish(&mut same, &[value]);
    same
}

#[test]
fn the_encoding_agrees_with_the_interpreter() {
    let (mut solver, mut rng) = (Solver::start().unwrap(), Rng::with_seed(2));
    let ints = [1, 2, 3, 5, 16, 33, 64].map(Type::int);
    let types = [&ints[..], &[Type::F16, Type::BF16, Type::F32, Type::F64]].concat();
    let mut compared = 0;
    for &op in &Op::ALL[Op::Freeze as usize..=Op::Splat as usize] {
        let mut left = 24;
        for _ in 0..400 {
            let [ty, other] = [(); 2].map(|()| types[rng.usize(..types.len())]);
            let ty = if op as u8 >= Op::Extract as u8 && ty.bits() <= 32 { ty.vector(2) } else { ty };
            let numbers = match op {
                Op::Shuffle => vec![rng.i128(0..2), rng.i128(0..2)],
                Op::IsFpClass => vec![rng.i128(0..1024)],
                _ => vec![],
            };
            let sample = Sample { op, variant: rng.u8(..Sample::variants(op)), ty, other: Some(other), numbers };
            if sample.function(Type::I64).is_err() {
                continue;
            }
            let ((operands, result), mut function) = (sample.signature(Type::I64).unwrap(), begin());
            let operands = operands.iter().map(|&ty| operand(&mut function, ty, &mut rng)).collect();
            let value = sample.append(&mut function, result, operands);
            function[value].flags = promises(op) & Flags::from_bits_retain(rng.u16(..) & rng.u16(..));
            finish(&mut function, &[value]);
            if solver.refines(&function, &function, 1).unwrap() == Verdict::Unencoded {
                break;
            }
            // A vector may be poison in one lane alone.
            let interpreted = outcome(&function, result);
            let is_partial = op == Op::Insert && interpreted.insts.iter().any(|inst| inst.op == Op::Shl);
            let has_choice = matches!(op, Op::Freeze | Op::MinNum | Op::MaxNum);
            let directions = [(&function, &interpreted, is_partial), (&interpreted, &function, has_choice)];
            for (source, target, _) in directions.into_iter().filter(|direction| !direction.2) {
                let verdict = solver.refines(source, target, 10_000_000).unwrap();
                assert_eq!(verdict, Verdict::Proved, "{}", print(&function, None));
            }
            (compared, left) = (compared + 1, left - 1);
            if left == 0 {
                break;
            }
        }
    }
    assert!(compared > 1500, "only {compared} cases");
}
