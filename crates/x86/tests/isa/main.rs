//! Tests of the instruction table, the encoder and the assembler, beside iced-x86 and llvm-mc.

mod assembly;
mod facts;
mod inline;
mod relaxation;
mod rows;
mod samples;

use std::process::Command;

use lowr_ir::Module;
use lowr_output::{Code, Names};
use lowr_x86::assembler;
use lowr_x86::isa::{Buffer, Emitter};

/// The machine code or the text of what `write` emits.
fn emit(as_text: bool, write: impl FnOnce(&mut Emitter)) -> Code {
    let (module, mut buffer, mut code) = (Module::default(), Buffer::default(), Code::default());
    let names = Names::new(&module);
    let mut emitter = Emitter::new(&mut buffer, &mut code, as_text.then_some(&names), 0);
    write(&mut emitter);
    emitter.finish();
    code
}

/// The bytes of `.text`, or the message.
fn assemble(text: &str) -> Result<Vec<u8>, String> {
    let code = assembler::module(text.as_bytes(), None).map_err(|error| error.to_string())?;
    Ok(code.fragments[0].code.bytes.clone())
}

/// The output of a shell command that must succeed, in a folder where `in.s` holds `text`.
fn run_on(text: &[u8], line: &str) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("in.s"), text).unwrap();
    let output = Command::new("sh").args(["-c", line]).current_dir(folder.path()).output().unwrap();
    assert!(output.status.success(), "{line}: {:.6000}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

/// The bytes of `.text`, by llvm-mc.
fn assemble_by_llvm(text: &[u8]) -> Vec<u8> {
    run_on(text, "llvm-mc-22 -triple=x86_64 -filetype=obj in.s -o in.o && llvm-objcopy-22 -O binary -j .text in.o -")
}

/// Fails with the first problem of each kind.
#[track_caller]
fn assert_none<K: Ord>(problems: impl IntoIterator<Item = (K, String)>) {
    let by_kind: std::collections::BTreeMap<K, String> = problems.into_iter().collect();
    let lines: Vec<String> = by_kind.into_values().collect();
    assert!(lines.is_empty(), "{} problems:\n{}", lines.len(), lines.join("\n"));
}
