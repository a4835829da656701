//! The same cases under QEMU, with vectors of fixed length and with scalable ones.

use std::sync::LazyLock;

use lowr_testing::{BEYOND_RISCV, Compiler, Outputs, PROFILES, Profile, generate};

use super::cases::{self, Module};
use super::{MODULES, SEED, lowr};

/// The cases with scalable vectors, and what they must write at VLEN 128 and at 256.
static SCALABLE: LazyLock<Vec<(Module, [Outputs; 2])>> = LazyLock::new(|| {
    let with_outputs = |module: Module| {
        let expected = |vscale| Outputs::expected_with_vscale(&module.text, SEED, vscale);
        let outputs =
            [2, cases::MOST_VSCALE as u32].map(|vscale| expected(vscale).unwrap_or_else(|failure| panic!("{failure}")));
        (module, outputs)
    };
    cases::modules(true).into_iter().map(with_outputs).collect()
});

fn compiler(xlen: u32, vlen: u32, options: &str) -> Compiler {
    let abi = if xlen == 64 { "lp64d" } else { "ilp32d" };
    Compiler { vlen, ..lowr(&format!("-mtriple=riscv{xlen} -target-abi={abi} -mattr=+m,+a,+d,+c,{options}"), false) }
}

fn check<'a>(lowr: &Compiler, modules: impl Iterator<Item = (&'a Module, &'a Outputs)>) {
    let failure = |(module, expected): (&Module, _)| {
        let failure = lowr.check(&format!("{}attributes #0 = {{ nounwind }}\n", module.text), SEED, expected).err()?;
        Some(format!("{failure}\n{}\n", module.culprit(&failure.message)))
    };
    let failures: String = modules.filter_map(failure).collect();
    assert!(failures.is_empty(), "{lowr}:\n{failures}");
}

macro_rules! subtargets {
    ($($name:ident: $kind:ident $xlen:literal $vlen:literal $options:literal,)*) => {$(
        #[test]
        fn $name() {
            $kind(&compiler($xlen, $vlen, $options));
        }
    )*};
}

fn fixed(lowr: &Compiler) {
    check(lowr, MODULES.iter().map(|(module, outputs)| (module, outputs)));
}

fn scalable(lowr: &Compiler) {
    check(lowr, SCALABLE.iter().map(|(module, outputs)| (module, &outputs[lowr.vlen as usize / 256])));
}

subtargets! {
    fixed_rv64: fixed 64 256 "+v",
    fixed_rv64_with_extensions: fixed 64 128 "+v,+zvfh,+zvbb,+unaligned-vector-mem",
    fixed_rv32: fixed 32 128 "+v,+zvfhmin,+zvkb",
    fixed_rv32_unoptimized: fixed 32 256 "+v,+zvl256b,+zvfh -O0",
    fixed_embedded: fixed 64 128 "+zve32f",
    fixed_integers_alone: fixed 32 128 "+zve64x",
    scalable_rv64: scalable 64 256 "+v,+zvfhmin",
    scalable_rv64_unoptimized: scalable 64 128 "+v,+zvfh,+zvbb -O0",
    scalable_rv32: scalable 32 128 "+zve64d,+zvfh,+zvkb",
}

#[test]
fn random_programs_behave_as_interpreted() {
    let profiles = PROFILES.into_iter().filter(|(name, _)| matches!(*name, "vectors" | "shapes" | "abi"));
    for (seed, (name, features)) in (400..).zip(profiles) {
        let text = generate(seed, &Profile::new(features - BEYOND_RISCV));
        let expected = Outputs::expected(&text, seed).unwrap_or_else(|failure| panic!("{failure}"));
        for lowr in [compiler(64, 256, "+v"), compiler(32, 128, "+v,+zvbb")] {
            lowr.check(&text, seed, &expected).unwrap_or_else(|failure| panic!("{name} {seed}, {lowr}: {failure}"));
        }
    }
}

/// These need the recent QEMU, which the tests without vectors do not use.
#[test]
fn recent_extensions_behave_as_interpreted() {
    let profiles = PROFILES.into_iter().filter(|(name, _)| matches!(*name, "ints" | "floats" | "formats" | "shapes"));
    for (seed, (name, features)) in (500..).zip(profiles) {
        let text = generate(seed, &Profile { functions: 4, ..Profile::new(features - BEYOND_RISCV) });
        let expected = Outputs::expected(&text, seed).unwrap_or_else(|failure| panic!("{failure}"));
        for xlen in [32, 64] {
            let lowr = compiler(xlen, 128, "+v,+zfa,+zfh,+zfbfmin,+zvfbfmin,+zicond,+zcb,+zba,+zbb,+zbs");
            lowr.check(&text, seed, &expected).unwrap_or_else(|failure| panic!("{name} {seed}, {lowr}: {failure}"));
        }
    }
}
