//! Reads what LLVM's tools write, and compares it with what the text reader makes of the same module.

use std::path::Path;
use std::process::Command;

use lowr_ir::{Function, Global, GlobalKind};
use lowr_reader::{Error, Location, Platform, Reader, Scratch, TargetIntrinsic};

struct X86;

impl Platform for X86 {
    fn data_layout(&self) -> &str {
        "e-i64:64-i128:128-f80:128-n8:16:32:64-S128"
    }

    fn intrinsic(&self, _: &[u8]) -> Option<TargetIntrinsic> {
        None
    }
}

/// What a command prints for an input that lies beside this file.
fn run(command: &str, input: impl AsRef<Path>) -> Vec<u8> {
    let mut words = command.split(' ');
    let mut process = Command::new(words.next().unwrap());
    process.args(words).arg(input.as_ref()).current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/bitcode"));
    let output = process.output().unwrap_or_else(|error| panic!("{command}: {error}"));
    assert!(output.status.success(), "{command}: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

fn disassemble(bitcode: &[u8]) -> Vec<u8> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bitcode).unwrap();
    run("llvm-dis-22 -o -", file.path())
}

fn functions(reader: &Reader) -> impl Iterator<Item = Result<Function, Error>> {
    let mut scratch = Scratch::default();
    (0..reader.bodies().len()).map(move |index| {
        let mut function = Function::default();
        reader.read_body(index, &mut scratch, &mut function).map(|()| function)
    })
}

fn bodies(input: &[u8]) -> String {
    let reader = Reader::new(input, &X86).unwrap();
    let list = |function: Result<Function, Error>| {
        let function = function.unwrap();
        lowr_ir::verify(&function).unwrap();
        format!("{}{:?}\n", lowr_ir::print(&function, Some(reader.module())), function.pools.assembly)
    };
    functions(&reader).map(list).collect()
}

/// Everything but the bodies. The formats number globals differently, so they are listed by name.
fn declarations(input: &[u8]) -> String {
    let mut module = Reader::new(input, &X86).unwrap().module().clone();
    let mut globals = std::mem::take(&mut module.globals);
    let names: Vec<_> = globals.iter().map(|global| global.name.escape_ascii().to_string()).collect();
    // Each version of LLVM gives intrinsics attributes of its own.
    globals.retain(|global| !(global.name.starts_with(b"llvm.") && matches!(global.kind, GlobalKind::Function { .. })));
    globals.sort_by(|a, b| a.name.cmp(&b.name));
    let sets = std::mem::take(&mut module.attributes);
    let describe = |mut global: Global| {
        let set = match &mut global.kind {
            GlobalKind::Function { attributes, .. } => Some(&sets[std::mem::take(attributes) as usize]),
            _ => None,
        };
        format!("{global:?} {set:?}\n")
    };
    let listing: String = globals.into_iter().map(describe).collect();
    let name_id = |piece: &str| {
        let (id, rest) = piece.split_at(piece.bytes().take_while(u8::is_ascii_digit).count());
        id.parse().map_or("", |id: usize| &names[id]).to_owned() + rest
    };
    format!("{}{module:#?}", listing.split('@').map(name_id).collect::<String>())
}

#[track_caller]
fn assert_same(bitcode: &[u8], text: &[u8]) {
    let [found, expected] = [bitcode, text].map(|input| bodies(input) + &declarations(input));
    let difference = found.lines().zip(expected.lines()).find(|(found, expected)| found != expected);
    assert!(found == expected, "{found}\nbitcode and text first differ at {difference:?}");
}

#[test]
fn the_oldest_and_the_newest_version_agree_with_the_text() {
    for command in ["llvm-as-15 -o -", "llvm-as-22 -o -"] {
        let bitcode = run(command, "common.ll");
        assert_same(&bitcode, &disassemble(&bitcode));
    }
}

#[test]
fn recent_additions_are_read_through_a_wrapper() {
    let bitcode = run("llvm-as-22 -o -", "recent.ll");
    assert!(!bitcode.starts_with(b"BC"));
    assert_eq!(lowr_reader::triple(&bitcode).unwrap().unwrap(), "x86_64-apple-macosx14.0.0");
    assert_same(&bitcode, &disassemble(&bitcode));
}

#[test]
fn typed_pointers_become_opaque() {
    let bitcode = run("llvm-as-15 -o -", "typed.ll");
    assert_eq!(bodies(&bitcode), bodies(&disassemble(&bitcode)));
}

#[test]
fn old_constant_expressions_become_instructions() {
    let bitcode = run("llvm-as-15 -o -", "expressions.ll");
    assert_eq!(bodies(&bitcode), bodies(&disassemble(&bitcode)));
}

#[test]
fn debug_information_is_stepped_over() {
    for level in ["-O0", "-O2"] {
        let bitcode = run(&format!("clang-22 {level} -g -c -emit-llvm -o -"), "program.c");
        assert_same(&bitcode, &disassemble(&bitcode));
    }
}

#[test]
fn what_cannot_be_compiled_is_named() {
    let bitcode = run("llvm-as-22 -o -", "unsupported.ll");
    let reader = Reader::new(&bitcode, &X86).unwrap();
    let errors: Vec<_> = functions(&reader).map(|function| function.unwrap_err().to_string()).collect();
    let expected = [
        "in function 'unwinding': not yet supported: inline assembly that unwinds to a landing pad",
        "in function 'bundled': not yet supported: the operand bundle \"deopt\"",
    ];
    assert_eq!(errors, expected);
}

#[test]
fn a_file_that_is_cut_short_is_refused() {
    let bitcode = run("llvm-as-22 -o -", "common.ll");
    for length in 4..bitcode.len() {
        let error = Reader::new(&bitcode[..length], &X86).err().unwrap_or_else(|| panic!("{length} bytes were read"));
        assert!(error.message().starts_with("damaged bitcode"), "{length}: {error}");
    }
}

#[test]
fn damage_gives_an_error_that_names_its_function() {
    let inputs = [
        run("llvm-as-22 -o -", "common.ll"),
        run("llvm-as-22 -o -", "recent.ll"),
        run("llvm-as-15 -o -", "typed.ll"),
        run("llvm-as-15 -o -", "expressions.ll"),
        run("clang-22 -O2 -g -c -emit-llvm -o -", "program.c"),
    ];
    let (mut rng, mut refused_bodies) = (fastrand::Rng::with_seed(1), 0);
    for input in inputs.iter().cycle().take(4000) {
        let mut damaged = input.clone();
        for _ in 0..rng.usize(1..3) {
            damaged[rng.usize(4..input.len())] ^= if rng.bool() { 1 << rng.u8(..8) } else { rng.u8(..) };
        }
        let Ok(reader) = Reader::new(&damaged, &X86) else { continue };
        for (body, function) in reader.bodies().iter().zip(functions(&reader)) {
            if let Err(error) = function {
                let name = String::from_utf8_lossy(&reader.module()[body.global].name);
                assert_eq!(error.location(), &Location::Function(name.into_owned()));
                refused_bodies += 1;
            }
        }
    }
    assert!(refused_bodies > 100, "{refused_bodies}");
}
