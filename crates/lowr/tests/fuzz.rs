//! A little of what `cargo xtask fuzz` does at length.

use lowr_testing::{BEYOND_GPU, BEYOND_RISCV, Compiler, Outputs, PROFILES, Profile, RISCV_ABIS, generate};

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

/// Each file of `found` is a shrunk program that once failed. Its first line holds the options.
#[test]
fn programs_that_once_failed_pass() {
    let files: Vec<_> = std::fs::read_dir("tests/found").unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!files.is_empty());
    for file in files {
        let text = std::fs::read_to_string(&file).unwrap();
        let seed = file.file_stem().unwrap().to_str().unwrap().rsplit('-').next().unwrap().parse().unwrap();
        let options = text.lines().next().unwrap().replace(';', "-verify-machineinstrs");
        let lowr = Compiler::new(env!("CARGO_BIN_EXE_lowr"), &options);
        let outcome = Outputs::expected(&text, seed).and_then(|expected| lowr.check(&text, seed, &expected));
        assert_eq!(outcome, Ok(()), "{}", file.display());
    }
}

/// Each ABI runs some profiles, with extensions that between them are each present and absent.
#[test]
fn riscv_programs_behave_as_interpreted() {
    let subtargets = [
        "-mattr=+m,+a,+d,+c,+relax,+zfh -relocation-model=pic",
        "-mattr=+m,+zalrsc,+f,+zba,+zbs -O0",
        "-mattr=+relax -code-model=medium",
        "-mattr=+m,+a,+d,+c,+zba,+zbb,+zbs,+zbkb,+zfhmin,+relax -filetype=asm",
        "-mattr=+zmmul,+a,+d,+unaligned-scalar-mem",
        "-mattr=+m,+a,+c,+relax",
    ];
    let runs = RISCV_ABIS.iter().zip(subtargets).cycle().zip(PROFILES.iter().chain(&PROFILES[1..]));
    for (seed, (((abi, architecture), options), (name, features))) in (300..).zip(runs) {
        let options =
            format!("-verify-machineinstrs -mtriple=riscv{} -target-abi={abi} {options}", &architecture[2..4]);
        let text = generate(seed, &Profile { functions: 4, ..Profile::new(*features - BEYOND_RISCV) });
        let lowr = Compiler::new(env!("CARGO_BIN_EXE_lowr"), &options);
        let outcome = Outputs::expected(&text, seed).and_then(|expected| lowr.check(&text, seed, &expected));
        assert_eq!(outcome, Ok(()), "{name} {seed}: {options}");
    }
}

#[test]
fn gpu_programs_behave_as_interpreted() {
    let chips = ["gfx700", "gfx803 -O0", "gfx900", "gfx942", "gfx1010 -mattr=+wavefrontsize64", "gfx1100", "gfx1201"];
    for (seed, (chip, (name, features))) in (400..).zip(chips.iter().cycle().zip(PROFILES.iter().chain(&PROFILES[1..])))
    {
        let text = generate(seed, &Profile { functions: 4, ..Profile::new(*features - BEYOND_GPU) });
        let lowr = Compiler::new(env!("CARGO_BIN_EXE_lowr"), &format!("-verify-machineinstrs -mcpu={chip}"));
        let outcome = Outputs::expected(&text, seed).and_then(|expected| lowr.check(&text, seed, &expected));
        assert_eq!(outcome, Ok(()), "{name} {seed}: {chip}");
    }
}
