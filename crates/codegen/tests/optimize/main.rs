//! The optimizing stages must keep what the interpreter computes, and must make the improvements that they promise.

mod loops;
mod memory;
mod shapes;
mod switches;

use lowr_codegen::analysis::Analysis;
use lowr_codegen::branches::Branches;
use lowr_codegen::combine::Combine;
use lowr_codegen::loops::Loops;
use lowr_codegen::{Context, Options, Stage, Tuning};
use lowr_ir::{Type, print};
use lowr_output::Names;
use lowr_testing::{Features, Profile, Program, generate};

const STAGES: [Stage; 3] = [Stage::Combine, Stage::Branches, Stage::Loops];

/// Calls `after` with the program as each stage leaves it.
fn optimize(program: &mut Program, tuning: &Tuning, stages: &[Stage], mut after: impl FnMut(Stage, &Program)) {
    let (mut analysis, mut combine) = (Analysis::default(), Combine::default());
    let (mut branches, mut loops) = (Branches::default(), Loops::default());
    let options = Options { optimize: true, ..Options::default() };
    for &stage in stages {
        let context = Context { module: &program.module, names: &Names::new(&program.module), options: &options };
        for function in &mut program.functions {
            analysis.compute(function);
            match stage {
                Stage::Combine => combine.run(tuning, &context, function, &mut analysis),
                Stage::Branches => _ = branches.run(tuning, &context, function, &analysis),
                _ => loops.run(tuning, function, &analysis),
            }
        }
        after(stage, program);
    }
}

fn listing(program: &Program) -> String {
    program.functions.iter().map(|function| print(function, Some(&program.module))).collect()
}

/// Compares the results after each stage with those before. Returns false if the source's own behaviour is undefined.
fn keeps_meaning(source: &str, seed: u64) -> bool {
    let mut program = Program::read(source).unwrap_or_else(|error| panic!("{error}\n{source}"));
    let Ok(expected) = program.interpret(seed) else { return false };
    let tuning = if seed % 4 == 3 { Tuning::plain(Type::I64) } else { Tuning::rich(Type::I64) };
    optimize(&mut program, &tuning, &STAGES, |stage, program| {
        let outputs = program.interpret(seed).map_err(|fault| fault.to_string());
        if let Err(fault) = outputs.and_then(|outputs| outputs.compare(&expected)) {
            panic!("{source}\n{}\nseed {seed}, after {}: {fault}", listing(program), stage.name());
        }
    });
    true
}

/// `usual` seeds, times `LOWR_EFFORT` if that is set.
fn seeds(usual: u64) -> std::ops::Range<u64> {
    0..usual * std::env::var("LOWR_EFFORT").map_or(1, |effort| effort.parse().expect("a number"))
}

#[test]
fn random_programs_keep_their_meaning() {
    for seed in seeds(9) {
        let features = if seed % 3 == 0 { Features::all() } else { Features::SCALAR };
        let source = generate(seed, &Profile { functions: 3, ..Profile::new(features) });
        assert!(keeps_meaning(&source, seed), "seed {seed} is undefined");
    }
}
