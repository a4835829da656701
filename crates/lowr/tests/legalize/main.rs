//! The legalizer is total and keeps the meaning, for every class of subtarget.
//!
//! `LOWR_SEED` picks other widths, constants and operands, and `LOWR_ONLY` runs every sample whose text has that
//! substring, which may be empty.

mod check;
mod inputs;
mod models;
mod samples;

use std::panic::{AssertUnwindSafe, catch_unwind};

use check::Checker;
use fastrand::Rng;
use lowr_codegen::legalize::{Rules, Sample};
use lowr_ir::{Function, MathFunction, Op, Type};
use lowr_testing::{Features as Parts, Profile, Program, generate};
use lowr_x86::features::Features;

const PROGRAMS: u64 = 3;

fn seed() -> u64 {
    std::env::var("LOWR_SEED").map_or(0, |seed| seed.parse().expect("LOWR_SEED is a number"))
}

/// Whether a GPU refuses it.
fn needs_library(sample: &Sample) -> bool {
    let types = [sample.ty, sample.other.unwrap_or(sample.ty)];
    let is_elementary = sample.op == Op::Pow
        || sample.op == Op::Math && !(MathFunction::Tan as u8..=MathFunction::Tanh as u8).contains(&sample.variant);
    match sample.op {
        Op::Math | Op::Pow | Op::Atan2 => !is_elementary || sample.ty.bits() > 32,
        Op::AtomicLoad | Op::AtomicStore | Op::AtomicRmw | Op::CmpXchg => sample.ty.total_bits() > 64,
        _ => types.iter().any(|ty| ty.is_float() && ty.bits() > 64),
    }
}

/// Legalizes every sample without constants and some of the others, and runs one in `stride` of those.
fn sweep(rules: Rules, types: fn(&mut Rng) -> Vec<Type>, stride: usize, trials: usize) {
    let (mut checker, mut rng) = (Checker::new(rules), Rng::with_seed(seed()));
    let only = std::env::var("LOWR_ONLY").ok();
    let (mut failures, mut compared) = (Vec::new(), 0);
    for ty in types(&mut rng) {
        for sample in samples::samples(ty, &mut rng) {
            let mut rng = rng.fork();
            let is_foreign = [Some(ty), sample.other].iter().flatten().any(|ty| ty.element() == Type::F80)
                && checker.rules.long_double != Type::F80;
            if is_foreign
                || !checker.rules.has_library && needs_library(&sample)
                || only.as_ref().is_some_and(|only| !sample.to_string().contains(only))
            {
                continue;
            }
            if only.is_none() && !sample.numbers.is_empty() && rng.u8(..6) != 0 {
                continue;
            }
            let trials = if only.is_some() || rng.usize(..stride) == 0 { trials } else { 0 };
            match catch_unwind(AssertUnwindSafe(|| checker.sample(&sample, &mut rng, trials))) {
                Ok(Ok(count)) => compared += count,
                Ok(Err(failure)) => failures.push(format!("{sample}: {failure:.600}")),
                Err(_) => failures.push(format!("{sample}: a panic")),
            }
        }
    }
    assert!(failures.is_empty(), "{} failures:\n{}", failures.len(), failures.join("\n"));
    assert!(compared > 0 || only.is_some());
}

/// Values that flow through phis, calls and many operations meet forms that one instruction does not.
fn run_programs(rules: Rules, features: Parts) {
    let mut checker = Checker::new(rules);
    for seed in (0..PROGRAMS).map(|index| PROGRAMS * seed() + index) {
        let mut program = Program::read(generate(seed, &Profile::new(features))).unwrap();
        let expected = program.interpret(seed).unwrap();
        let legalized = program.functions.iter_mut().try_for_each(|function| checker.legalize(function));
        let found = legalized.and_then(|()| program.interpret(seed).map_err(|fault| fault.to_string()));
        found.and_then(|found| found.compare(&expected)).unwrap_or_else(|failure| panic!("seed {seed}: {failure}"));
    }
}

#[test]
fn programs_keep_their_meaning() {
    // The interpreter does not know the intrinsics that x86 uses for vectors, and for halves with F16C.
    run_programs(x86("x86-64"), Parts::all() - Parts::VECTORS);
    run_programs(x86("x86-64-v4"), Parts::all() - Parts::VECTORS - Parts::HALF);
    for (size, has_mask_registers) in [(128, false), (256, false), (512, true)] {
        run_programs(
            models::simd(64, size, has_mask_registers),
            Parts::all() - Parts::X87 - Parts::QUAD - Parts::VARARGS,
        );
    }
}

fn legalized(rules: Rules, text: &str) -> Function {
    let mut function = text.parse::<Sample>().unwrap().function(rules.pointer).unwrap();
    Checker::new(rules).legalize(&mut function).unwrap();
    function
}

/// Few operands would round twice, or make a long division correct its estimate.
#[test]
fn rare_paths_hold_on_many_operands() {
    let samples = "fma f16, fma bf16, fptrunc f64 to bf16, fptrunc f128 to bf16, sitofp i64 to bf16, uitofp i64 to f32, \
               uitofp i64 to f64, uitofp i200 to f64, sitofp i128 to f128, udiv i192, srem i250, urem i128 4093, sdiv i96 -7";
    for rules in [x86("x86-64"), models::bare()] {
        let (mut checker, mut rng) = (Checker::new(rules), Rng::with_seed(seed()));
        for text in samples.split(", ") {
            let trials = if text.starts_with('f') { 400 } else { 60 };
            let compared = checker.sample(&text.parse().unwrap(), &mut rng, trials);
            assert!(compared.unwrap_or_else(|failure| panic!("{text}: {failure}")) > trials / 2, "{text}");
        }
    }
}

#[test]
fn odd_widths_compute_only_the_words_that_they_need() {
    let count =
        |text: &str, op: Op| legalized(models::packed(), text).insts.iter().filter(|inst| inst.op == op).count();
    for (width, low_products, high_products, carries) in [(33, 3, 1, 0), (65, 6, 3, 1), (96, 6, 3, 1)] {
        let (product, sum) = (format!("mul i{width}"), format!("add i{width}"));
        assert_eq!((count(&product, Op::Mul), count(&product, Op::UMulH)), (low_products, high_products), "{product}");
        assert_eq!((count(&sum, Op::UAddO), count(&sum, Op::Carry)), (1, carries), "{sum}");
    }
}

#[test]
fn padding_lanes_make_no_calls() {
    let function = legalized(x86("x86-64"), "frem v3f32");
    assert_eq!(function.insts.iter().filter(|inst| inst.op == Op::Call).count(), 3);
}

#[test]
fn code_grows_in_step_with_the_type() {
    for text in
        ["mul i#1", "udiv i#1", "shl i#1", "fshl i#1", "ctlz i#1", "uitofp i#1 to f64", "mul v#i8", "reduce.add v#i3"]
    {
        let [small, large] = ["400", "4000"].map(|size| legalized(x86("x86-64"), &text.replace('#', size)).insts.len());
        assert!(large < 12 * small, "{text}: {small} instructions, and then {large}");
    }
}

fn x86(cpu: &str) -> Rules {
    lowr_x86::legal::rules(Features::for_cpu(cpu).expect("the processor is known"))
}

fn riscv(xlen: u32, list: &str) -> Rules {
    use lowr_riscv::features::{FeatureSet, Features};
    let mut features = if xlen == 64 { Features::RV64 } else { Features::empty() };
    features.apply(list);
    lowr_riscv::legal::rules(features)
}

fn amdgpu(cpu: &str) -> Rules {
    use lowr_amdgpu::{FloatMode, Os, Subtarget, features::Chip};
    lowr_amdgpu::legal::rules(&Subtarget::new(Chip::named(cpu).unwrap(), Os::Hsa, FloatMode::default()))
}

macro_rules! subtargets {
    ($($name:ident: $rules:expr,)*) => {$(
        mod $name {
            use super::*;

            #[test]
            fn scalars() {
                sweep($rules, samples::scalars, 6, 6);
            }

            #[test]
            fn vectors() {
                sweep($rules, samples::vectors, 32, 2);
            }
        }
    )*};
}

subtargets! {
    x86_64: x86("x86-64"),
    x86_64_v2: x86("x86-64-v2"),
    x86_64_v3: x86("x86-64-v3"),
    x86_64_v4: x86("x86-64-v4"),
    rv32i: riscv(32, ""),
    rv32g: riscv(32, "m,a,d,zfhmin"),
    rv64gb: riscv(64, "m,a,d,b,zbkb,zfa,zfh,zfbfmin"),
    rv64gcv: riscv(64, "m,a,v,zvfh,zvfbfmin,zvbb"),
    rv32gcv: riscv(32, "m,a,v,zvfhmin"),
    rv64_embedded: riscv(64, "m,zve32f"),
    rv32_embedded: riscv(32, "m,zve64x,zvl512b"),
    gfx600: amdgpu("gfx600"),
    gfx803: amdgpu("gfx803"),
    gfx950: amdgpu("gfx950"),
    gfx1201: amdgpu("gfx1201"),
    bare: models::bare(),
    packed: models::packed(),
    wide_masks: models::simd(64, 256, false),
    mask_registers: models::simd(64, 512, true),
short_words: models::simd(32, 128, true),
}
