//! The bytes and the text of every row.

use iced_x86::{Decoder, DecoderOptions, Formatter, GasFormatter, Instruction};
use lowr_x86::isa::{Inst, Opcode, Size};

use crate::samples::{SAMPLES, forms, is_prefix};
use crate::{assemble, assemble_by_llvm, assert_none, emit, run_on};

pub fn bytes(inst: &Inst) -> Vec<u8> {
    emit(false, |emitter| emitter.inst(inst)).bytes
}

pub fn text(inst: &Inst) -> String {
    String::from_utf8(emit(true, |emitter| emitter.inst(inst)).bytes).unwrap().trim().replace('\t', " ")
}

pub fn decode(bytes: &[u8]) -> Instruction {
    let decoded = Decoder::new(64, bytes, DecoderOptions::NONE).decode();
    assert!(!decoded.is_invalid() && decoded.len() == bytes.len(), "{bytes:02x?} is not one instruction");
    decoded
}

/// The text and the bytes of each instruction, as llvm-mc has them.
fn through_llvm(samples: &[Inst], syntax: u8) -> Vec<(String, Vec<u8>)> {
    let lines: String = samples.iter().map(|inst| text(inst) + "\n").collect();
    let output = run_on(
        lines.as_bytes(),
        &format!("llvm-mc-22 -triple=x86_64 -show-encoding -output-asm-variant={syntax} in.s"),
    );
    let output = String::from_utf8(output).unwrap();
    let results = output.lines().filter_map(|line| line.split_once("encoding: [")).count();
    assert_eq!(results, samples.len());
    let (mut results, mut text) = (Vec::new(), String::new());
    for line in output.lines().filter(|line| !line.trim().starts_with('.')) {
        text += line.split('#').next().unwrap();
        if let Some((_, list)) = line.split_once("encoding: [") {
            let bytes = list.trim_end_matches(']').split(',').map(|byte| u8::from_str_radix(&byte[2..], 16).unwrap());
            results.push((std::mem::take(&mut text).trim().replace('\t', " "), bytes.collect()));
        }
    }
    results
}

#[test]
fn llvm_assembles_the_text_to_the_same_bytes() {
    assert_none(SAMPLES.iter().zip(through_llvm(&SAMPLES, 0)).filter_map(|(inst, (_, expected))| {
        let ours = bytes(inst);
        (ours != expected).then(|| (inst.opcode, format!("{}: {ours:02x?}, not {expected:02x?}", text(inst))))
    }));
}

#[test]
fn prefixes_alone_are_those_of_llvm() {
    for form in forms().filter(|form| is_prefix(form.opcode)) {
        assert_eq!(bytes(&form), assemble_by_llvm((text(&form) + "\n").as_bytes()), "{form:?}");
    }
}

/// The problem, unless `text` assembles to the same operation as `inst`.
fn difference(inst: &Inst, prologue: &str, text: &str, same: impl Fn(&[u8], &[u8]) -> bool) -> Option<(u16, String)> {
    let (expected, found) = (bytes(inst), assemble(&format!("{prologue}{text}")));
    let is_same = found.as_ref().is_ok_and(|found| same(found, &expected));
    (!is_same).then(|| (inst.opcode as u16, format!("{text}: {found:02x?}, not {expected:02x?}")))
}

fn by_iced(bytes: &[u8]) -> String {
    let (mut formatter, mut text) = (GasFormatter::new(), String::new());
    formatter.options_mut().set_rip_relative_addresses(true);
    formatter.format(&decode(bytes), &mut text);
    text
}

/// Disassemblers give some encodings the same text, such as `vpcmpeqd` and `vpcmpd $0`, and disagree on the
/// order of an exchange.
fn read_alike(found: &[u8], expected: &[u8]) -> bool {
    let words = |bytes| {
        let mut words: Vec<String> = by_iced(bytes).split([' ', ',']).map(str::to_owned).collect();
        if words[0] == "xchg" {
            words.sort();
        }
        words
    };
    found == expected || words(found) == words(expected)
}

#[test]
fn the_assembler_reads_what_the_printer_writes() {
    assert_none(SAMPLES.iter().filter_map(|inst| difference(inst, "", &text(inst), <[u8]>::eq)));
}

#[test]
fn every_row_round_trips_through_iced() {
    assert_none(SAMPLES.iter().filter_map(|inst| {
        let prologue = if text(inst).starts_with("{evex}") { "{evex} " } else { "" };
        difference(inst, prologue, by_iced(&bytes(inst)).trim_start_matches("{evex} "), read_alike)
    }));
}

#[test]
fn the_assembler_reads_what_llvm_writes_in_both_syntaxes() {
    for (syntax, prologue) in [(0, ""), (1, ".intel_syntax noprefix\n")] {
        // LLVM's Intel syntax does not show the size of these.
        let is_lossy = |inst: &Inst| {
            inst.size == Size::S16 && [Opcode::PUSH_I, Opcode::PUSHF, Opcode::POPF].contains(&inst.opcode)
        };
        let texts =
            SAMPLES.iter().zip(through_llvm(&SAMPLES, syntax)).filter(|(inst, _)| syntax == 0 || !is_lossy(inst));
        assert_none(texts.filter_map(|(inst, (text, _))| difference(inst, prologue, &text, read_alike)));
    }
}
