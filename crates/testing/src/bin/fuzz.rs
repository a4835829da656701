//! Runs random programs through a compiler, and keeps those that do not behave as the interpreter says.

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Parser;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use lowr_testing::{
    BEYOND_GPU, BEYOND_RISCV, Compiler, Failure, Features, MOST_FUNCTIONS, Outputs, PROFILES, Profile, RISCV_ABIS,
    generate, shrink,
};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Compares the code of random programs with the interpreter, and saves and shrinks what fails.
#[derive(Parser)]
#[command(bin_name = "cargo xtask fuzz", args_override_self = true)]
struct Arguments {
    /// One seed, or A..B without B
    #[arg(long, default_value = "0..100", value_parser = parse_seeds)]
    seeds: Range<u64>,
    /// What the programs hold [default: each profile in turn]
    #[arg(long, value_delimiter = ',', value_parser = profile_parser())]
    profile: Vec<(&'static str, Features)>,
    /// How many functions each program has
    #[arg(long, default_value_t = MOST_FUNCTIONS as u8, value_parser = clap::value_parser!(u8).range(1..=MOST_FUNCTIONS as i64))]
    functions: u8,
    /// The processor to compile for; the code of a gfx one runs in the simulator
    #[arg(long, default_value = "x86-64")]
    cpu: String,
    /// Compile for RISC-V with this ABI, and run the code under qemu-user
    #[arg(long, value_name = "ABI", value_parser = RISCV_ABIS.map(|(abi, _)| abi))]
    riscv: Option<String>,
    /// The extensions for --riscv, as for -mattr
    #[arg(long, default_value = "+m,+a,+f,+d,+c,+relax", allow_hyphen_values = true)]
    features: String,
    /// The bits of a vector register for --riscv, whose features must then have vectors
    #[arg(long, default_value_t = 0)]
    vlen: u32,
    /// Run the code on an emulated processor that has AVX-512
    #[arg(long)]
    emulate: bool,
    /// The optimization levels
    #[arg(long, value_delimiter = ',', default_values = ["0", "2"])]
    levels: Vec<u8>,
    /// Compile to assembly, and assemble that with llvm-mc
    #[arg(long)]
    listing: bool,
    /// The command to test; with llc, what it is known to get wrong is left out
    #[arg(long, value_name = "FILE")]
    compiler: PathBuf,
    /// Where failures are saved
    #[arg(long, value_name = "FOLDER")]
    save: PathBuf,
    /// The most attempts at shrinking each failure
    #[arg(long, value_name = "COUNT", default_value_t = 2000)]
    shrink: usize,
    /// Stop after this many failures
    #[arg(long, value_name = "COUNT", default_value_t = 5)]
    failures: usize,
    /// Check saved modules instead, with the seeds that their names end in
    files: Vec<PathBuf>,
}

fn parse_seeds(text: &str) -> std::result::Result<Range<u64>, std::num::ParseIntError> {
    match text.split_once("..") {
        Some((start, end)) => Ok(start.parse()?..end.parse()?),
        None => text.parse().map(|seed: u64| seed..seed.saturating_add(1)),
    }
}

fn profile_parser() -> impl TypedValueParser<Value = (&'static str, Features)> {
    PossibleValuesParser::new(PROFILES.map(|(name, _)| name))
        .map(|given| PROFILES.into_iter().find(|(name, _)| *name == given).expect("clap has checked the name"))
}

impl Arguments {
    /// The first compiler and level that fail on a module.
    fn check(&self, text: &str, seed: u64) -> Option<(Compiler, Failure)> {
        let expected = Outputs::expected(text, seed);
        self.levels.iter().find_map(|level| {
            let listing = if self.listing { "-filetype=asm" } else { "" };
            let model = if seed.is_multiple_of(2) { "static" } else { "pic" };
            let gpu = match seed / 2 % 3 {
                _ if !self.is_gpu() => "",
                0 => "-mtriple=amdgcn-amd-amdhsa -mattr=+wavefrontsize64",
                _ => "-mtriple=amdgcn-amd-amdhsa",
            };
            let target = self.riscv.as_ref().map_or(format!("-mcpu={} {gpu}", self.cpu), |abi| {
                let (xlen, model) = (
                    if abi.starts_with("lp64") { 64 } else { 32 },
                    ["small", "medium", "large"][seed as usize / 4 % 3],
                );
                format!("-mtriple=riscv{xlen} -target-abi={abi} -mattr={} -code-model={model}", self.features)
            });
            let options = format!("-O{level} {target} -relocation-model={model} {listing}");
            let verify = if self.is_llc() { "" } else { "-verify-machineinstrs" };
            let compiler = Compiler {
                is_emulated: self.emulate,
                vlen: self.vlen,
                ..Compiler::new(&self.compiler, &format!("{options} {verify}"))
            };
            let outcome = expected.clone().and_then(|expected| compiler.check(text, seed, &expected));
            outcome.err().map(|failure| (compiler, failure))
        })
    }

    fn is_gpu(&self) -> bool {
        self.cpu.starts_with("gfx")
    }

    fn is_llc(&self) -> bool {
        self.compiler.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"llc"))
    }

    /// Whether the seed's program passes.
    fn try_seed(&self, seed: u64) -> Result<bool> {
        let profiles = if self.profile.is_empty() { &PROFILES[..] } else { &self.profile };
        // Each profile gets an even seed and an odd one, and so both relocation models.
        let (name, mut features) = profiles[(seed / 2 % profiles.len() as u64) as usize];
        if self.is_llc() {
            features -= Features::BEYOND_LLC;
        }
        if self.riscv.is_some() {
            features -= BEYOND_RISCV;
        }
        if self.is_gpu() {
            features -= BEYOND_GPU;
        }
        let text = generate(seed, &Profile { functions: self.functions.into(), ..Profile::new(features) });
        let Some((compiler, failure)) = self.check(&text, seed) else { return Ok(true) };
        fs::create_dir_all(&self.save)?;
        let path = self.save.join(format!("{name}-{seed}.ll"));
        save(&path.with_extension("whole.ll"), &text, &compiler, &failure)?;
        let small = shrink(&text, self.shrink, |text| compiler.reproduces(&failure, text, seed));
        let (compiler, failure) = self.check(&small, seed).unwrap_or((compiler, failure));
        save(&path, &small, &compiler, &failure)?;
        report(&path, &compiler, &failure);
        Ok(false)
    }

    /// Whether a saved module passes.
    fn try_file(&self, path: &Path) -> Result<bool> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let seed = name.split('.').next().and_then(|stem| stem.rsplit('-').next()?.parse().ok());
        let seed = seed.ok_or_else(|| format!("{name} is not named as NAME-SEED.ll"))?;
        let text = fs::read_to_string(path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
        Ok(self.check(&text, seed).inspect(|(compiler, failure)| report(path, compiler, failure)).is_none())
    }

    /// Whether everything passes.
    fn run(&self) -> Result<bool> {
        let seeds = if self.files.is_empty() { self.seeds.clone() } else { 0..0 };
        let outcomes = self.files.iter().map(|path| self.try_file(path)).chain(seeds.map(|seed| self.try_seed(seed)));
        let (mut passed, mut failed) = (0, 0);
        for outcome in outcomes {
            *(if outcome? { &mut passed } else { &mut failed }) += 1;
            if failed >= self.failures.max(1) {
                break;
            }
        }
        println!("{passed} passed, {failed} failed");
        Ok(failed == 0)
    }
}

fn save(path: &Path, text: &str, compiler: &Compiler, failure: &Failure) -> Result<()> {
    let comment: String = format!("{compiler}\n{failure}").lines().map(|line| format!("; {line}\n")).collect();
    Ok(fs::write(path, format!("{text}\n{comment}"))?)
}

fn report(path: &Path, compiler: &Compiler, failure: &Failure) {
    let start: Vec<_> = failure.to_string().lines().take(3).map(String::from).collect();
    println!("{}: {}\n  {}", path.display(), compiler.options.join(" "), start.join("\n  "));
}

fn main() -> ExitCode {
    match Arguments::parse().run().inspect_err(|error| eprintln!("fuzz: error: {error}")) {
        Ok(true) => ExitCode::SUCCESS,
        _ => ExitCode::FAILURE,
    }
}
