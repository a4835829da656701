//! Compiles the rules, and the instruction table that `src/isa/table/README.md` describes.

use std::fmt::Write;
use std::path::PathBuf;
use std::{env, fs};

const TABLES: &[&str] = &["integer", "float", "vector"];

/// The operands other than registers: the name, the `Kind`, the lowest bit and the number of bits.
const IMMEDIATES: &[(&str, &str, u8, u8)] = &[
    ("i12", "Signed", 20, 12),
    ("u20", "Upper", 12, 20),
    ("shift", "Shift", 20, 6),
    ("shift5", "Unsigned", 20, 5),
    ("byte", "Unsigned", 30, 2),
    ("round", "Unsigned", 20, 4),
    ("u5", "Unsigned", 15, 5),
    ("s5", "Signed", 15, 5),
    ("load", "LoadOffset", 20, 12),
    ("store", "StoreOffset", 0, 12),
    ("(x1)", "Base", 15, 5),
    ("branch", "BranchOffset", 0, 13),
    ("jump", "JumpOffset", 0, 21),
    ("csr", "Csr", 20, 12),
    ("rm", "Rounding", 12, 3),
    ("aqrl", "Ordering", 25, 2),
    ("before", "Accesses", 24, 4),
    ("after", "Accesses", 20, 4),
    ("fli", "FloatIndex", 15, 5),
    ("u6", "Rotation", 15, 6),
    ("vtype", "VectorType", 20, 11),
    ("vtype10", "VectorType", 20, 10),
    ("vm", "Mask", 25, 1),
    ("v0", "Carry", 25, 1),
];

fn main() {
    lowr_rules::build(&[
        "src/legal/vector/legal_vector.rules",
        "src/select/select_scalar.rules",
        "src/select/vector/select_vector.rules",
    ]);
    let lines = TABLES.iter().flat_map(|file| lowr_rules::table::read(&format!("src/isa/table/{file}.txt")));
    let rows: Vec<Vec<String>> =
        lines.map(|line| line.split('|').map(|column| column.trim().into()).collect()).collect();
    let names: Vec<&str> = rows.iter().map(|row| row[0].as_str()).collect();
    let opcodes: Vec<String> = names.iter().map(|name| opcode(name)).collect();
    let mut out = format!(
        "#[allow(non_camel_case_types, clippy::upper_case_acronyms)]\n#[derive(Clone, Copy, Debug, PartialEq, Eq)]\n\
         #[repr(u16)]\npub enum Opcode {{ {} }}\nstatic ROWS: [Row; {}] = [\n",
        opcodes.join(", "),
        rows.len()
    );
    rows.iter().for_each(|columns| _ = writeln!(out, "{},", row(columns, &names)));
    let path = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR")).join("table.rs");
    fs::write(path, out + "];\n").expect("OUT_DIR is writable");
}

fn opcode(name: &str) -> String {
    name.to_uppercase().replace(['.', '/'], "_")
}

fn row(columns: &[String], names: &[&str]) -> String {
    let words = |index: usize| columns.get(index).map_or("", String::as_str).split_whitespace();
    let name = columns[0].as_str();
    let operands: Vec<String> = words(1).map(operand).collect();
    let xlen = words(3).find_map(|word| word.strip_prefix("rv")).unwrap_or("0");
    let features: String = words(3)
        .filter(|word| !word.starts_with("rv"))
        .map(|word| format!(".union(Features::{})", opcode(word)))
        .collect();
    let single = name.split('.').position(|part| part == "s");
    let in_format = |letter| -> Vec<&str> {
        name.split('.').enumerate().map(|(index, part)| if Some(index) == single { letter } else { part }).collect()
    };
    let first_known = |siblings: &[String]| {
        opcode(siblings.iter().map(String::as_str).find(|each| names.contains(each)).unwrap_or(name))
    };
    let is_vector = operands.iter().any(|operand| operand.contains("Kind::Vector,"));
    let [word, double, half] =
        [format!("{name}w"), in_format("d").join("."), in_format("h").join(".")].map(|sibling| first_known(&[sibling]));
    let with_source = |letters: &str| -> Vec<String> {
        let (stem, suffix) = name.rsplit_once('.').filter(|_| is_vector).unwrap_or((name, ""));
        let replace = |at: usize, letter| format!("{stem}.{}{letter}{}", &suffix[..at], &suffix[at + 1..]);
        suffix.rfind(['v', 'x']).iter().flat_map(|&at| letters.chars().map(move |letter| replace(at, letter))).collect()
    };
    let [scalar, immediate] = ["xf", "i"].map(|letters| first_known(&with_source(letters)));
    let traits = words(4).chain(is_vector.then_some("vector"));
    let traits: String = traits.map(|word| format!(".union(Traits::{})", opcode(word))).collect();
    format!(
        "Row {{ opcode: Opcode::{}, name: {:?}, operands: &[{}], bits: {:#x}, xlen: {xlen}, \
         features: Features::empty(){features}, word: Opcode::{word}, double: Opcode::{double}, half: Opcode::{half}, \
         scalar: Opcode::{scalar}, immediate: Opcode::{immediate}, traits: Traits::empty(){traits} }}",
        opcode(name),
        name.split('/').next().unwrap_or(name),
        operands.join(", "),
        bits(words(2)),
    )
}

fn register_shift(field: &str) -> Option<u8> {
    [("d", 7), ("1", 15), ("2", 20), ("3", 27), ("f", 26), ("n", 29)]
        .iter()
        .find(|(name, _)| *name == field)
        .map(|&(_, shift)| shift)
}

fn operand(word: &str) -> String {
    let bare = word.trim_start_matches(['=', '+']);
    let access = [("=", "Write"), ("+", "ReadWrite"), ("", "Read")].iter().find(|(mark, _)| word.starts_with(mark));
    let listed = IMMEDIATES.iter().find(|(name, ..)| *name == bare).map(|&(_, kind, shift, bits)| (kind, shift, bits));
    let register = || {
        let banks = [("x", "General"), ("f", "Float"), ("v", "Vector")];
        banks.iter().find_map(|&(letter, kind)| Some((kind, register_shift(bare.strip_prefix(letter)?)?, 5)))
    };
    let (kind, shift, bits) = listed.or_else(register).unwrap_or_else(|| panic!("unknown operand {word}"));
    let access = access.map_or("Read", |access| access.1);
    format!("Operand {{ kind: Kind::{kind}, access: Access::{access}, shift: {shift}, bits: {bits} }}")
}

/// The opcode, funct3 and funct7 in order, and fixed register fields such as `2=1f`.
fn bits<'a>(words: impl Iterator<Item = &'a str>) -> u32 {
    let mut shifts = [0, 12, 25].into_iter();
    let field = |word: &str| {
        let (shift, digits) =
            word.split_once('=').map_or_else(|| (shifts.next(), word), |(at, digits)| (register_shift(at), digits));
        let placed = shift.zip(u32::from_str_radix(digits, 16).ok()).map(|(shift, value)| value << shift);
        placed.unwrap_or_else(|| panic!("bad field {word}"))
    };
    words.map(field).fold(0, |bits, field| bits | field)
}
