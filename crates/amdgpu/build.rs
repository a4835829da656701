//! Compiles the instruction table that `src/isa/table/README.md` describes.

use std::collections::HashMap;
use std::fmt::Write;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::{env, fs};

#[path = "build/intrinsics.rs"]
mod intrinsics;

const TABLES: &[&str] = &["scalar", "vector", "matrix", "memory"];
const COLUMNS: [&str; 9] = ["6", "7", "8", "9", "90a", "940", "10", "11", "12"];

fn main() {
    lowr_rules::build(&[
        "src/legal/legal_convert.rules",
        "src/legal/legal_divide.rules",
        "src/legal/legal_float.rules",
        "src/legal/legal_integer.rules",
        "src/legal/legal_math.rules",
    ]);
    let lines: Vec<String> =
        TABLES.iter().flat_map(|file| lowr_rules::table::read(&format!("src/isa/table/{file}.txt"))).collect();
    let mut table = Table::default();
    lines.iter().for_each(|line| table.add(line));
    let path = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR")).join("table.rs");
    fs::write(path.with_file_name("intrinsics.rs"), intrinsics::generate()).expect("OUT_DIR is writable");
    fs::write(path, table.finish()).expect("OUT_DIR is writable");
}

/// The arrays hold offsets and no pointers, so that the loader has nothing to relocate.
#[derive(Default)]
struct Table {
    constants: String,
    rows: Vec<String>,
    operands: Vec<String>,
    signatures: HashMap<Vec<String>, usize>,
    /// Each name, with a space after it.
    text: String,
    names: HashMap<String, usize>,
    /// Each name of each row, with its offset and the opcode.
    index: Vec<(String, usize, usize)>,
    /// How many rows have used each cell that ends in `+`.
    runs: HashMap<String, u16>,
}

impl Table {
    fn add(&mut self, line: &str) {
        let fields: Vec<&str> = line.split('|').collect();
        let words = |index: usize| fields.get(index).unwrap_or(&"").split_whitespace();
        let name = fields[0].trim();
        let encodings = self.encodings(words(3));
        let Some(&(format, _)) = encodings.iter().flatten().next() else { return };
        let opcode = name.to_uppercase();
        _ = writeln!(self.constants, "pub const {opcode}: u16 = {};", self.rows.len());

        let canonical = self.name(name);
        let mut spellings = [canonical; COLUMNS.len()];
        for (range, spelling) in words(4).map(|word| word.split_once('=').expect("columns=name")) {
            if columns(range).any(|column| encodings[column].is_some()) {
                spellings[columns(range)].fill(self.name(spelling));
            }
        }
        let (mut flags, mut swapped, mut feature, mut passes) = (Vec::new(), "NONE".into(), "255".into(), [0; 3]);
        for word in words(2) {
            match (word.split_once('='), word.strip_prefix('+')) {
                (Some(("swaps", partner)), _) => swapped = format!("op::{}", partner.to_uppercase()),
                (Some(("passes", list)), _) => passes = numbers(list),
                (_, Some(name)) => feature = format!("Features::{}.bits().trailing_zeros() as u8", name.to_uppercase()),
                _ if word == "commutes" => swapped = format!("op::{opcode}"),
                _ => flags.push(word.to_uppercase()),
            }
        }
        let flags: String = flags.iter().map(|flag| format!(".union(Flags::{flag})")).collect();
        let unit = unit(format, &flags, passes[0] != 0);
        let operands: Vec<String> = words(1).map(|word| operand(word, unit)).collect();
        let (count, results) = (operands.len(), words(1).filter(|word| word.starts_with(['=', '&'])).count());
        let first = *self.signatures.entry(operands).or_insert_with_key(|operands| {
            self.operands.extend(operands.iter().cloned());
            self.operands.len() - count
        });
        let encodings = encodings.map(|encoding| {
            let (format, number) = encoding.unwrap_or(("absent", 0));
            format!("Encoding {{ format: Format::{}{}, number: {number} }}", format[..1].to_uppercase(), &format[1..])
        });
        self.rows.push(format!(
            "Row {{ flags: Flags::empty(){flags}, unit: Unit::{unit}, results: {results}, count: {count}, \
             first: {first}, swapped: {swapped}, feature: {feature}, passes: {passes:?}, name: {canonical}, \
             spellings: {spellings:?}, encodings: [{}] }}",
            encodings.join(", ")
        ));
    }

    fn name(&mut self, name: &str) -> usize {
        let offset = *self.names.entry(name.into()).or_insert_with(|| {
            _ = write!(self.text, "{name} ");
            self.text.len() - name.len() - 1
        });
        self.index.push((name.into(), offset, self.rows.len()));
        offset
    }

    fn encodings<'a>(&mut self, words: impl Iterator<Item = &'a str>) -> [Option<(&'a str, u16)>; COLUMNS.len()] {
        let (mut encodings, mut format) = ([None; COLUMNS.len()], "");
        for word in words {
            let Some((range, number)) = word.split_once(':') else {
                format = word;
                continue;
            };
            let Ok(mut value) = u16::from_str_radix(number.trim_end_matches('+'), 16) else {
                assert_eq!(number, "-", "neither a number nor a gap");
                continue;
            };
            if number.ends_with('+') {
                let run = self.runs.entry(format!("{format} {word}")).or_default();
                value += std::mem::replace(run, *run + 1);
            }
            encodings[columns(range)].fill(Some((format, value)));
        }
        encodings
    }

    fn finish(mut self) -> String {
        self.index.sort();
        self.index.dedup();
        let index: Vec<(usize, usize)> = self.index.iter().map(|&(_, offset, opcode)| (offset, opcode)).collect();
        let array = |name: &str, ty: &str, items: &[String]| {
            format!("static {name}: [{ty}; {}] = [\n{}\n];\n", items.len(), items.join(",\n"))
        };
        format!(
            "/// The opcodes, by their canonical names.\npub mod op {{\n{}pub const COUNT: u16 = {};\n}}\n{}{}\
             static NAMES: &str = {:?};\nstatic BY_NAME: [(u16, u16); {}] = {index:?};\n",
            self.constants,
            self.rows.len(),
            array("ROWS", "Row", &self.rows),
            array("OPERANDS", "Operand", &self.operands),
            self.text,
            index.len(),
        )
    }
}

fn columns(range: &str) -> RangeInclusive<usize> {
    let column = |name| COLUMNS.iter().position(|&known| known == name).unwrap_or_else(|| panic!("no column {name}"));
    let (first, last) = range.split_once('-').unwrap_or((range, range));
    column(first)..=column(last)
}

/// Numbers between slashes, of which the last repeats.
fn numbers<const N: usize>(list: &str) -> [u8; N] {
    let given: Vec<u8> = list.split('/').map(|number| number.parse().expect("a number")).collect();
    std::array::from_fn(|index| given[index.min(given.len() - 1)])
}

fn unit(format: &str, flags: &str, is_mfma: bool) -> &'static str {
    match format {
        _ if flags.contains("BRANCH") => "Branch",
        _ if flags.contains("TRANSCENDENTAL") => "Transcendental",
        _ if flags.contains("WMMA") || is_mfma => "Matrix",
        "smem" => "Smem",
        "ds" => "Lds",
        "ldsdir" => "LdsDirect",
        "mubuf" | "mtbuf" => "Buffer",
        "mimg" => "Image",
        "flat" => "Flat",
        "global" => "Global",
        "scratch" => "Scratch",
        "exp" => "Export",
        "pseudo" => "Pseudo",
        _ if format.starts_with("sop") => "Salu",
        _ => "Valu",
    }
}

fn operand(word: &str, unit: &str) -> String {
    let roles = [("=", "Result"), ("&", "EarlyResult"), ("^", "Tied"), ("", "Source")];
    let (mark, role) = roles.into_iter().find(|(mark, _)| word.starts_with(mark)).expect("the last always fits");
    let bare = word[mark.len()..].trim_end_matches('?');
    let (class, ty) = bare.split_once(':').unwrap_or(("", bare));
    let (is_scalar, is_source) = (matches!(unit, "Salu" | "Branch" | "Smem"), mark.is_empty());
    let kind = match (class, ty) {
        (_, "mask") => "Mask",
        (_, "label") => "Label",
        (_, "k8" | "k16" | "k32" | "attr" | "slot") => "Immediate",
        ("r", _) => "Sgpr",
        ("s", _) if is_source => "Scalar",
        ("s", _) => "Sgpr",
        ("v", _) | (_, "address") => "Vgpr",
        ("a", _) => "Agpr",
        ("av", _) => "VgprOrAgpr",
        ("c", _) => "Addend",
        _ if is_scalar && is_source => "Scalar",
        _ if is_scalar => "Sgpr",
        _ if matches!(unit, "Valu" | "Transcendental") && is_source => "Any",
        _ if matches!(unit, "Valu" | "Transcendental" | "Matrix" | "LdsDirect") && !is_source => "Vgpr",
        _ if unit == "Matrix" => "Any",
        _ => "VgprOrAgpr",
    };
    let (element, counts) = ty.split_once('x').map_or((ty, None), |(element, counts)| (element, Some(counts)));
    let (ty, dwords) = match element {
        "mask" => ("B64", [1, 2, 1, 2]),
        "label" | "k32" | "address" => ("B32", [1; 4]),
        "k8" => ("B8", [1; 4]),
        "k16" | "b16" => ("B16", [1; 4]),
        "attr" => ("Attribute", [1; 4]),
        "slot" => ("Slot", [1; 4]),
        "f16" => ("F16", [1; 4]),
        "bf16" => ("Bf16", [1; 4]),
        "f32" => ("F32", [1; 4]),
        "b64" => ("B64", [2; 4]),
        "f64" => ("F64", [2; 4]),
        "pb16" => ("PackedB16", [1; 4]),
        "pf16" => ("PackedF16", [1; 4]),
        "pbf16" => ("PackedBf16", [1; 4]),
        "pb32" => ("PackedB32", [2; 4]),
        "pf32" => ("PackedF32", [2; 4]),
        _ => ("B32", [(element[1..].parse::<u16>().unwrap_or_else(|_| panic!("bad operand {word}")) / 32) as u8; 4]),
    };
    format!(
        "Operand {{ role: Role::{role}, kind: Kind::{kind}, ty: Type::{ty}, is_optional: {}, widths: {:?} }}",
        word.ends_with('?'),
        counts.map_or(dwords, numbers),
    )
}
