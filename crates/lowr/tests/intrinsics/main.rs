//! Compares the `llvm.x86` intrinsics with llc's: by their results where this machine can run them, and by their
//! instructions elsewhere.

mod errors;
mod listed;
mod run;

use std::process::Command;
use std::sync::LazyLock;

use lowr_testing::Compiler;
use lowr_x86::isa::{Opcode, Size};

/// Those that LLVM overloads or only upgrades, a few of each family.
const OTHERS: &str = include_str!("others.ll");

struct Intrinsic {
    name: String,
    result: String,
    /// The role and type of each.
    parameters: Vec<(&'static str, String)>,
    opcode: Opcode,
    size: Size,
}

fn lowr(options: &str) -> Compiler {
    Compiler::new(env!("CARGO_BIN_EXE_lowr"), &format!("-verify-machineinstrs {options}"))
}

fn output_of(command: &mut Command) -> String {
    let output = command.output().expect("the tool is installed");
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).expect("text")
}

static INTRINSICS: LazyLock<Vec<Intrinsic>> = LazyLock::new(|| {
    let catalogue: Vec<_> = lowr_x86::intrinsics::catalogue().collect();
    let directory = tempfile::tempdir().expect("a temporary directory");
    let (source, program) =
        (concat!(env!("CARGO_MANIFEST_DIR"), "/tests/intrinsics/declare.c"), directory.path().join("declare"));
    output_of(Command::new("clang-22").args([source, "-l:libLLVM-22.so", "-o"]).arg(&program));
    let declarations =
        output_of(Command::new(program).args(catalogue.iter().map(|entry| format!("llvm.x86.{}", entry.0))));
    let parse = |line: &str| {
        let (result, rest) = line.strip_prefix("declare ")?.split_once(" @llvm.x86.")?;
        let (name, parameters) = rest[..rest.rfind(')')?].split_once('(')?;
        let is_named =
            |known: &str| name == known || name.strip_prefix(known).is_some_and(|rest| rest.starts_with(".v"));
        let (_, roles, opcode, size) =
            catalogue.iter().rfind(|entry| is_named(entry.0)).expect("it is in the table").clone();
        let bare = |ty: &str| ty[..ty.find('>').map_or(ty.find(' ').unwrap_or(ty.len()), |end| end + 1)].to_owned();
        let types: Vec<_> = parameters.split(", ").filter(|ty| !ty.is_empty()).map(bare).collect();
        assert_eq!(roles.len(), types.len(), "{line}");
        Some(Intrinsic {
            name: name.into(),
            result: result.into(),
            parameters: roles.into_iter().zip(types).collect(),
            opcode,
            size,
        })
    };
    let all: Vec<_> = declarations.lines().chain(OTHERS.lines()).filter_map(parse).collect();
    assert!(all.len() > 850, "LLVM knows only {} of the names", all.len());
    all
});

impl Intrinsic {
    /// The constant for a parameter that must be one.
    fn constant(&self, role: &str, random: u8) -> Option<u8> {
        let (name, row) = (&self.name, self.opcode.row());
        let is_full = self.size == Size::S512 || self.opcode.sizes().all(|size| size < Size::S512);
        Some(match role {
            "i" if name.starts_with("sse") && name.contains(".cmp.") => random % 8,
            "i" if name.contains("cmp.") || name.contains("vcomi") => random % 32,
            "i" if name.contains("getmant") || name.contains("range") || name.contains("round.") => random % 16,
            "i" if name.contains("ps2ph") => random % 5,
            "i" if name.contains("rnds4") => random % 4,
            "i" if name.contains("pclmul") => random & 0x11,
            "i" => random,
            "s" => 1 << (random % 4),
            "r" if !is_full || random.is_multiple_of(4) => 4,
            "r" if row.has(lowr_x86::isa::Traits::ROUNDS) => 8 + random / 4 % 4,
            "r" => 8,
            _ => return None,
        })
    }

    fn declaration(&self) -> String {
        let types: Vec<_> = self.parameters.iter().map(|parameter| parameter.1.as_str()).collect();
        format!("declare {} @llvm.x86.{}({})\n", self.result, self.name, types.join(", "))
    }

    /// The line of a call, which defines `%{result}` if it gives anything.
    fn call(&self, result: &str, arguments: &[String]) -> String {
        let typed: Vec<_> =
            self.parameters.iter().zip(arguments).map(|((_, ty), value)| format!("{ty} {value}")).collect();
        let assignment = if self.result == "void" { String::new() } else { format!("%{result} = ") };
        format!("  {assignment}call {} @llvm.x86.{}({})\n", self.result, self.name, typed.join(", "))
    }
}
