//! A little of what `cargo xtask fuzz` does at length.

use lowr_testing::{Compiler, Outputs, PROFILES, Profile, generate};

fn check_every_profile(first_seed: u64, options: &str) {
    let lowr = Compiler::new(env!("CARGO_BIN_EXE_lowr"), &format!("-verify-machineinstrs {options}"));
    let failures = (first_seed..).zip(PROFILES).filter_map(|(seed, (name, features))| {
        let text = generate(seed, &Profile::new(features));
        let failure = Outputs::expected(&text, seed).and_then(|expected| lowr.check(&text, seed, &expected)).err()?;
        Some(format!("cargo xtask fuzz --profile {name} --seeds {seed}\n{failure}\n"))
    });
    let failures: String = failures.collect();
    assert!(failures.is_empty(), "{lowr}:\n{failures}");
}

#[test]
fn unoptimized_programs_behave_as_interpreted() {
    check_every_profile(100, "-O0");
}

#[test]
fn optimized_programs_behave_as_interpreted() {
    check_every_profile(200, "-O2 -relocation-model=pic");
}
