//! Vector operations and idioms behave as interpreted, on every level of x86 and on RISC-V. AVX-512 runs in an emulator.

mod cases;
mod riscv;
mod strict;

use std::sync::LazyLock;

use lowr_testing::{Compiler, Outputs, PROFILES, Profile, generate, run_emulated};

const SEED: u64 = 1;

/// Modules, with what they must write.
static MODULES: LazyLock<Vec<(cases::Module, Outputs)>> = LazyLock::new(|| {
    let with_outputs = |module: cases::Module| {
        let outputs = Outputs::expected(&module.text, SEED).unwrap_or_else(|failure| panic!("{failure}"));
        (module, outputs)
    };
    cases::modules(false).into_iter().map(with_outputs).collect()
});

fn lowr(options: &str, is_emulated: bool) -> Compiler {
    Compiler { is_emulated, ..Compiler::new(env!("CARGO_BIN_EXE_lowr"), &format!("-verify-machineinstrs {options}")) }
}

fn check(options: &str, is_emulated: bool, attributes: &str) {
    let (lowr, mut failures) = (lowr(options, is_emulated), String::new());
    for (module, expected) in MODULES.iter() {
        if let Err(failure) =
            lowr.check(&format!("{}attributes #0 = {{ nounwind {attributes} }}\n", module.text), SEED, expected)
        {
            failures += &format!("{failure}\n{}\n", module.culprit(&failure.message));
        }
    }
    assert!(failures.is_empty(), "{lowr}:\n{failures}");
}

macro_rules! subtargets {
    ($($name:ident: $options:literal $is_emulated:literal $attributes:literal,)*) => {$(
        #[test]
        fn $name() {
            check($options, $is_emulated, $attributes);
        }
    )*};
}

subtargets! {
    sse2: "-mcpu=x86-64" false "",
    sse2_unoptimized: "-mcpu=x86-64 -O0" false "",
    sse2_with_strict_floats: "-mcpu=x86-64" false "strictfp",
    ssse3: "-mcpu=core2" false "",
    sse4: "-mcpu=x86-64-v2" false "",
    avx: "-mcpu=ivybridge" false "",
    avx2: "-mcpu=x86-64-v3" false "",
    avx2_unoptimized: "-mcpu=x86-64-v3 -O0" false "",
    avx512_foundation: "-mcpu=knl" true "",
    avx512_without_short_vectors: "-mattr=+avx512bw,+avx512dq" true "",
    avx512_without_bytes: "-mattr=+avx512vl" true "",
    avx512_without_short_masks: "-mattr=+avx512vl,+avx512bw" true "",
    avx512: "-mcpu=x86-64-v4" true "",
    avx512_unoptimized: "-mcpu=x86-64-v4 -O0" true "",
    avx512_in_256_bits: "-mcpu=x86-64-v4" true r#""min-legal-vector-width"="0""#,
    avx512_with_extensions: "-mcpu=icelake-server -mattr=-gfni" true "",
}

/// Bochs 2.7 complements every result of `gf2p8affineqb`, which an immediate of all ones undoes. No choice of the matrix
/// could do that, so one of the two forms is the true test.
#[test]
fn gfni() {
    for cpu in ["tremont", "icelake-server"] {
        let assembler = Compiler::new("llvm-mc-22", "");
        for (module, expected) in MODULES.iter() {
            let listing = listing(cpu, &format!("{}attributes #0 = {{ nounwind }}\n", module.text));
            let run = |listing: &str| run_emulated(&assembler.compile(listing).unwrap(), SEED)?.compare(expected);
            let outcome = run(&listing).or_else(|_| run(&listing.replace("affineqb\t$0,", "affineqb\t$255,")));
            outcome.unwrap_or_else(|failure| panic!("{cpu}: {failure}\n{}", module.culprit(&failure)));
        }
    }
}

#[test]
fn random_programs_behave_as_interpreted() {
    let profiles = PROFILES.into_iter().filter(|(name, _)| matches!(*name, "vectors" | "shapes" | "abi"));
    for (seed, (name, features)) in (300..).zip(profiles) {
        let text = generate(seed, &Profile::new(features));
        let expected = Outputs::expected(&text, seed).unwrap_or_else(|failure| panic!("{failure}"));
        for (cpu, is_emulated) in [("x86-64-v3", false), ("x86-64-v4", true)] {
            let outcome = lowr(&format!("-mcpu={cpu}"), is_emulated).check(&text, seed, &expected);
            outcome.unwrap_or_else(|failure| panic!("profile {name}, seed {seed}, {cpu}: {failure}"));
        }
    }
}

fn listing(cpu: &str, module: &str) -> String {
    let mut lowr = std::process::Command::new(env!("CARGO_BIN_EXE_lowr"));
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, module).unwrap();
    let output = lowr.args([&format!("-mcpu={cpu}"), "-o", "-"]).arg(file.path()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// The names of the instructions for a module.
fn instructions(cpu: &str, module: &str) -> Vec<String> {
    let listing = listing(cpu, module);
    let names = listing.lines().filter_map(|line| line.strip_prefix('\t')?.split_whitespace().next());
    names.filter(|name| !name.starts_with('.')).map(String::from).collect()
}

#[test]
fn upper_parts_are_cleared_unless_a_long_vector_is_handed_over() {
    let listing = |result: &str, last: &str| {
        let body = "%v = load <8 x float>, ptr %p\n%w = fadd <8 x float> %v, %v\nstore <8 x float> %w, ptr %p";
        instructions("x86-64-v3", &format!("declare void @g(...)\ndefine {result} @f(ptr %p) {{\n{body}\n{last}\n}}"))
    };
    let count = |names: Vec<String>| names.iter().filter(|name| *name == "vzeroupper").count();
    assert_eq!(count(listing("void", "ret void")), 1);
    assert_eq!(count(listing("float", "%e = extractelement <8 x float> %w, i32 0\nret float %e")), 1);
    assert_eq!(count(listing("void", "call void @g()\ncall void @g()\nret void")), 1);
    assert_eq!(count(listing("<8 x float>", "ret <8 x float> %w")), 0);
}

#[test]
fn chains_of_lanes_become_one_instruction() {
    let chain = |ty: &str, lane: &dyn Fn(usize) -> String| {
        let step = |n| format!("{} %v{} = insertelement <4 x {ty}> %v{n}, {ty} %s{n}, i32 {n}\n", lane(n), n + 1);
        let body = (0..4).map(step).collect::<String>().replace("%v0", "poison");
        format!("define <4 x {ty}> @f(<4 x {ty}> %a, <4 x {ty}> %b) nounwind {{\n{body}ret <4 x {ty}> %v4\n}}")
    };
    let take =
        |name: &str, n: usize, from: &str, lane: &str| format!("%{name}{n} = extractelement {from}, i32 {lane}\n");
    let alternating = chain("float", &|n| {
        let [x, y] = ["a", "b"].map(|name| take(name, n, &format!("<4 x float> %{name}"), &n.to_string()));
        format!("{x}{y}%s{n} = {} float %a{n}, %b{n}", ["fsub", "fadd"][n % 2])
    });
    assert_eq!(instructions("x86-64-v3", &alternating), ["vaddsubps", "retq"]);
    let indexed = chain("i32", &|n| {
        take("i", n, "<4 x i32> %b", &n.to_string()) + &take("s", n, "<4 x i32> %a", &format!("%i{n}"))
    });
    assert_eq!(instructions("x86-64-v3", &indexed), ["vpermilps", "retq"]);
}

#[test]
fn idioms_become_their_instructions() {
    for (name, bits, lanes, cpu, wanted) in [
        ("average", 8, 16, "x86-64", "pavgb"),
        ("clamp_signed", 8, 16, "x86-64", "packsswb"),
        ("clamp_to_unsigned", 16, 16, "x86-64-v3", "vpackusdw"),
        ("sum_of_distances", 8, 16, "x86-64", "psadbw"),
        ("summed_in_loop", 8, 16, "x86-64", "psadbw"),
        ("dot_product", 16, 8, "x86-64", "pmaddwd"),
        ("paired_products", 16, 8, "x86-64", "pmaddwd"),
        ("saturated_paired_products", 8, 16, "core2", "pmaddubsw"),
        ("signed_product", 32, 4, "x86-64-v3", "vpmuldq"),
        ("all_zero", 32, 8, "x86-64-v3", "vptest"),
        ("any_less", 8, 64, "x86-64-v4", "kortestq"),
        ("formula", 32, 16, "x86-64-v4", "vpternlogd"),
        ("gather", 32, 8, "x86-64-v3", "vpgatherdd"),
    ] {
        let names = instructions(cpu, &cases::single(name, bits, lanes));
        assert!(names.iter().any(|name| name == wanted), "{name}: {names:?}");
    }
}
