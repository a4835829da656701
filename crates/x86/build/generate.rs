//! Writes the rows of the instruction table as Rust, for `src/isa/row.rs`.

use std::fmt::Write;

use crate::table::Row;

const SIZE_LETTERS: &str = "bwdqxyz";
const REGISTERS: [&str; 12] = ["rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi", "r8", "r9", "r10", "r11"];
const PREFIXES: [&str; 3] = ["66", "F3", "F2"];
const NO_POSITION: usize = 7;

/// The words of the traits column that are flags of `isa::Traits`.
const TRAITS: [(&str, &[&str]); 16] = [
    ("fr", &["READS_FLAGS"]),
    ("fw", &["WRITES_FLAGS"]),
    ("fz", &["WRITES_FLAGS", "TESTS_RESULT"]),
    ("commutes", &["COMMUTES"]),
    ("merges", &["MERGES"]),
    ("aligned", &["ALIGNED"]),
    ("unaligned", &["UNALIGNED"]),
    ("cond", &["CONDITIONAL"]),
    ("pair", &["PAIR"]),
    ("length", &["LENGTH_SUFFIX"]),
    ("indirect", &["INDIRECT"]),
    ("er", &["ROUNDS"]),
    ("sae", &["SUPPRESSES"]),
    ("nomask", &["NO_MASK"]),
    ("masked", &["NEEDS_MASK"]),
    ("vex", &["VEX_ON_REQUEST"]),
];

pub fn generate(rows: &[Row]) -> String {
    let (mut opcodes, mut all, mut entries, mut encodings, mut text) =
        <(String, String, String, String, String)>::default();
    for row in rows {
        let names = [
            row.opcode.as_str(),
            row.values("as").next().unwrap_or(&row.name),
            row.values("evex").next().unwrap_or(""),
        ];
        let spans = names.map(|name| {
            text += name;
            (text.len() - name.len(), name.len())
        });
        write!(opcodes, "{},", row.opcode).unwrap();
        write!(all, "Opcode::{},", row.opcode).unwrap();
        writeln!(entries, "Row {{ names: {spans:?}, {} }},", row_fields(row)).unwrap();
        writeln!(encodings, "Encoding {{ {} }},", encoding_fields(row)).unwrap();
    }
    let count = rows.len();
    let legacy_count = rows.iter().rposition(|row| row.feature(0).is_some()).map_or(0, |last| last + 1);
    format!(
        "/// A row of the table: its name, and a letter for each operand.
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[repr(u16)]
        pub enum Opcode {{ {opcodes} }}
        const COUNT: usize = {count};
        /// No later row has a legacy encoding.
        pub(super) const LEGACY_COUNT: usize = {legacy_count};
        static OPCODES: [Opcode; COUNT] = [{all}];
        #[allow(clippy::eq_op, clippy::erasing_op)]
        static ROWS: [Row; COUNT] = [{entries}];
        static ENCODINGS: [Encoding; COUNT] = [{encodings}];
        static NAMES: &str = {text:?};"
    )
}

fn size_mask(letters: &str) -> u8 {
    letters.chars().filter_map(|letter| SIZE_LETTERS.find(letter)).map(|index| 1 << index).sum()
}

/// A constant expression for the union of `names` in the flags type `kind`.
fn union(kind: &str, names: &[impl AsRef<str>]) -> String {
    let bits: Vec<String> = names.iter().map(|name| format!("{kind}::{}.bits()", name.as_ref())).collect();
    if bits.is_empty() { format!("{kind}::empty()") } else { format!("{kind}::from_bits_retain({})", bits.join("|")) }
}

fn is_general(row: &Row) -> bool {
    row.operands.iter().all(|operand| operand.bank == "General")
}

fn splits(row: &Row) -> bool {
    row.feature(0).is_some()
        && row.feature(1).is_some()
        && row.operands.first().is_some_and(|first| first.access == "ReadWrite")
}

fn row_fields(row: &Row) -> String {
    let mut operands: Vec<String> = (row.operands.iter())
        .map(|it| {
            format!(
                "Operand {{ access: Access::{}, field: Field::{}, bank: Bank::{}, width: Width::{} }}",
                it.access, it.field, it.bank, it.width
            )
        })
        .collect();
    operands.resize(4, "NO_OPERAND".into());
    let implicit = |key| -> u64 {
        let names = row.values(key).chain(row.values("io")).flat_map(|list| list.split(','));
        names
            .map(|name| 1 << REGISTERS.iter().position(|&known| known == name).unwrap_or_else(|| vector_register(name)))
            .sum()
    };
    format!(
        "operands: [{}], operand_count: {}, needs: [{}], traits: {}, implicit_reads: {}, implicit_writes: {}",
        operands.join(","),
        row.operands.len(),
        needs(row).join(","),
        traits(row),
        implicit("in"),
        implicit("out"),
    )
}

fn vector_register(name: &str) -> usize {
    16 + name.strip_prefix("xmm").and_then(|number| number.parse::<usize>().ok()).expect("a register's name")
}

/// The features of the legacy encoding, of VEX below and at 256 bits, and of EVEX.
fn needs(row: &Row) -> [String; 4] {
    let [legacy, vex, evex] = [0, 1, 2].map(|scheme| row.feature(scheme));
    let (avx, vex) = match vex.and_then(|vex| vex.split_once('+')) {
        Some((short, long)) => (Some(short), Some(long)),
        None => (legacy.map(|_| "avx"), vex),
    };
    [vec![legacy], vec![legacy, avx.or(vex)], vec![legacy, avx, vex], vec![legacy, evex, Some("f")]].map(|names| {
        let constant = |name: &str| match name {
            "asm" => "ASSEMBLY_ONLY".into(),
            "f" | "bw" | "dq" | "cd" | "vbmi" | "vbmi2" | "vnni" | "bitalg" | "vpopcntdq" | "ifma" | "bf16" => {
                format!("avx512{name}")
            }
            _ => name.replace('.', "_"),
        };
        let names = names.into_iter().flatten().filter(|&name| name != ".");
        union("Features", &names.map(|name| constant(name).to_uppercase()).collect::<Vec<_>>())
    })
}

/// The bytes of the element that the trait `b32`, `e8` or the like states.
fn element(row: &Row, letter: char) -> Option<u8> {
    row.traits.iter().find_map(|word| word.strip_prefix(letter)?.parse::<u8>().ok()).map(|bits| bits / 8)
}

fn traits(row: &Row) -> String {
    let mut names: Vec<&str> = Vec::new();
    for word in &row.traits {
        match TRAITS.iter().find(|(known, _)| known == word) {
            Some((_, flags)) => names.extend(*flags),
            None => assert!(word.contains(['=', '1', '2', '4', '8']) || word == "suffix", "unknown trait {word}"),
        }
    }
    let named_by_size = row.values("as").any(|name| name.contains('/'));
    let suffix =
        row.has("suffix") || (is_general(row) && !named_by_size && size_mask(&row.sizes) & size_mask("bwdq") != 0);
    let derived = [
        (suffix, "SIZE_SUFFIX"),
        (is_general(row), "GENERAL"),
        (splits(row), "SPLITS"),
        (element(row, 'b').is_some(), "BROADCASTS"),
        (element(row, 'e').is_some(), "BY_ELEMENT"),
    ];
    names.extend(derived.into_iter().filter_map(|(holds, name)| holds.then_some(name)));
    union("Traits", &names)
}

/// The prefix, map, opcode and fixed last byte.
fn opcode_bytes(row: &Row) -> (u8, u8, u8, Option<u8>) {
    let is_hex = |word: &&str| word.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'A'..=b'F'));
    let mut words: Vec<&str> = row.encoding.iter().map(String::as_str).filter(is_hex).collect();
    let mut take = |choices: [&str; 3]| {
        let found = choices.iter().position(|&choice| words.len() > 1 && words[0] == choice);
        words.drain(..usize::from(found.is_some()));
        found.map_or(0, |index| index as u8 + 1)
    };
    let (prefix, map) = (take(PREFIXES), take(["0F", "0F38", "0F3A"]));
    (prefix, map, hex(words[0]), words.get(1).map(|word| hex(word)))
}

fn hex(word: &str) -> u8 {
    u8::from_str_radix(word, 16).unwrap_or_else(|_| panic!("{word} is not a byte"))
}

fn short_form(row: &Row) -> String {
    let byte = |key| row.values(key).next().map(hex);
    if let Some(reversed) = row.values("rev").next() {
        let (prefix, opcode) = reversed.split_once(':').unwrap_or(("", reversed));
        let prefix = PREFIXES.iter().position(|&known| known == prefix).map_or(0, |index| index + 1);
        return format!("Reverse {{ prefix: {prefix}, opcode: {} }}", hex(opcode));
    }
    match byte("swap") {
        Some(opcode) => format!("Swap({opcode})"),
        None if row.has("by1") => "ByOne".into(),
        None if row.has("imm8") || byte("acc").is_some() => {
            format!("Immediate {{ byte: {}, accumulator: {} }}", row.has("imm8"), byte("acc").unwrap_or(0))
        }
        None => "None".into(),
    }
}

fn encoding_fields(row: &Row) -> String {
    let states = |word: &str| row.encoding.iter().any(|known| known == word);
    let (prefix, map, opcode, last_byte) = opcode_bytes(row);
    let digit = row.encoding.iter().find_map(|word| word.strip_prefix('/')).unwrap_or("0");
    let position = |fields: &[&str]| row.operands.iter().position(|operand| fields.contains(&operand.field));
    let reg = position(&["Reg"]);
    let rm = position(&["Rm", "RmRegister", "RmMemory", "VectorIndexed", "Opcode"]);
    let sizes = size_mask(&row.sizes);
    // The sizes at which the operand is a byte register.
    let byte_sizes = |position: Option<usize>| match position.map(|position| &row.operands[position]) {
        Some(operand) if operand.bank == "General" && operand.width == "Size" => sizes & 1,
        Some(operand) if operand.bank == "General" && operand.width == "Bytes(1)" && is_general(row) => 0xFF,
        _ => 0,
    };
    let wide = match () {
        _ if states("W1") => 0xFF,
        _ if states("d64") => 0,
        _ => sizes & size_mask("q"),
    };
    let word = if states("d16") { 0 } else { sizes & size_mask("w") };
    let immediate = position(&["Immediate", "Relative"]).map(|position| row.operands[position].width.as_str());
    let immediate_bytes: [u8; 4] = match immediate {
        None => [0; 4],
        Some("Size") => [1, 2, 4, 8],
        Some("AtMost32") => [1, 2, 4, 4],
        Some("Bytes(1)") => [1; 4],
        Some("Bytes(2)") => [2; 4],
        Some(_) => [4; 4],
    };
    let layout = match (position(&["Opcode"]), rm, last_byte) {
        (Some(_), ..) => "InOpcode".into(),
        (_, Some(_), _) => "ModRm".into(),
        (.., Some(byte)) => format!("Fixed({byte})"),
        _ => "Bare".to_owned(),
    };
    let [reg_at, rm_at, vvvv, last] =
        [reg, rm, position(&["Vvvv"]), position(&["LastByte"])].map(|at| at.unwrap_or(NO_POSITION));
    format!(
        "prefix: {prefix}, map: {map}, opcode: {opcode}, digit: {digit}, layout: Layout::{layout}, short: Short::{}, \
         reg: {reg_at}, rm: {rm_at}, vvvv: {vvvv}, last: {last}, sizes: {sizes}, wide: {wide}, word: {word}, vex_wide: {}, evex_wide: {}, long: {}, \
         byte_reg: {}, byte_rm: {}, immediate_bytes: {immediate_bytes:?}, condition_mask: {}, element: {}, schemes: {}",
        short_form(row),
        states("VW1"),
        states("EW1") || row.has("b64"),
        states("L1"),
        byte_sizes(reg),
        byte_sizes(rm),
        if row.has("cond") { 15 } else { 0 },
        element(row, 'b').or(element(row, 'e')).unwrap_or(0),
        (0..3).filter(|&scheme| row.feature(scheme).is_some()).map(|scheme| 1 << scheme).sum::<u8>(),
    )
}
