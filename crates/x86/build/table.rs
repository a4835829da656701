//! Reads the instruction table, whose format `src/isa/table/README.md` describes.

const FILES: [&str; 7] = ["general", "system", "x87", "sse", "sse4", "avx", "avx512"];

/// The columns of one row, with its family's braces resolved.
pub struct Row {
    /// Such as `ADD_RM`.
    pub opcode: String,
    pub name: String,
    pub operands: Vec<Operand>,
    pub sizes: String,
    pub encoding: Vec<String>,
    pub features: Vec<String>,
    pub traits: Vec<String>,
}

/// The fields are Rust's names for the values in `isa::Operand`.
pub struct Operand {
    pub access: &'static str,
    pub field: &'static str,
    pub bank: &'static str,
    pub width: String,
    pub letter: char,
}

impl Row {
    pub fn has(&self, name: &str) -> bool {
        self.traits.iter().any(|word| word == name)
    }

    /// The values of the traits `key=value`.
    pub fn values(&self, key: &str) -> impl Iterator<Item = &str> {
        self.traits.iter().filter_map(move |word| word.strip_prefix(key)?.strip_prefix('='))
    }

    /// The feature of the legacy (0), VEX (1) or EVEX (2) encoding, if the row has that encoding.
    pub fn feature(&self, scheme: usize) -> Option<&str> {
        let unstated = (scheme == 0).then_some(".");
        self.features.get(scheme).map(String::as_str).or(unstated).filter(|&feature| feature != "-")
    }
}

pub fn read(directory: &str) -> Vec<Row> {
    let lines = FILES.iter().flat_map(|file| lowr_rules::table::read(&format!("{directory}/{file}.txt")));
    lines.map(|line| parse_row(&line)).collect()
}

fn parse_row(line: &str) -> Row {
    let column = |index| -> Vec<String> {
        line.split('|').nth(index).unwrap_or("").split_whitespace().map(str::to_owned).collect()
    };
    let name = column(0).concat();
    let operands: Vec<Operand> = column(1).iter().map(|word| parse_operand(word)).collect();
    let letters: String = operands.iter().map(|operand| operand.letter).collect();
    let opcode = format!("{}_{letters}", name.to_uppercase()).trim_end_matches('_').to_owned();
    Row {
        opcode,
        name,
        operands,
        sizes: column(2).concat(),
        encoding: column(3),
        features: column(4),
        traits: column(5),
    }
}

fn parse_operand(word: &str) -> Operand {
    let (access, word) = match word.split_at(1) {
        ("=", rest) => ("Write", rest),
        ("+", rest) => ("ReadWrite", rest),
        _ => ("Read", word),
    };
    let (field, bank, width, letter) = match word {
        "rel" => ("Relative", "General", "32", 'I'),
        "iz" | "iq" | "i8" | "i16" => ("Immediate", "General", &word[1..], 'I'),
        "%cl" => ("Fixed(Reg::RCX)", "General", "8", 'C'),
        "%dx" => ("Fixed(Reg::RDX)", "General", "16", 'D'),
        "%acc" | "%acc16" => ("Fixed(Reg::RAX)", "General", &word[4..], 'A'),
        "%st" => ("Fixed(Reg::ST0)", "X87", "", 'T'),
        "rsegment" => ("Reg", "General", "Segment", 'S'),
        "rcontrol" => ("Reg", "General", "Control", 'X'),
        "rdebug" => ("Reg", "General", "Debug", 'G'),
        _ => parse_encoded_operand(word),
    };
    let width = match width {
        "" | "q" if bank == "Vector" => "Vector".into(),
        "" | "q" => "Size".into(),
        "z" => "AtMost32".into(),
        "y" => "AtLeast32".into(),
        "Segment" | "Control" | "Debug" => format!("System(SystemBank::{width})"),
        "dup" => "Duplicated".into(),
        _ => match width.strip_prefix('/') {
            Some(divisor) => format!("Part({divisor})"),
            None => format!("Bytes({})", width.parse::<u32>().expect("a number of bits") / 8),
        },
    };
    Operand { access, field, bank, width, letter }
}

fn parse_encoded_operand(word: &str) -> (&'static str, &'static str, &str, char) {
    let (bank, width) = match word[1..].split_at_checked(1) {
        Some(("x", width)) => ("Vector", width),
        Some(("k", width)) => ("Mask", width),
        Some(("f", width)) => ("X87", width),
        _ => ("General", &word[1..]),
    };
    let register = if bank == "Mask" { 'K' } else { 'R' };
    let (field, letter) = match &word[..1] {
        "r" => ("Reg", register),
        "u" => ("RmRegister", register),
        "v" => ("Vvvv", register),
        "o" => ("Opcode", register),
        "l" => ("LastByte", register),
        "m" => ("Rm", 'M'),
        "a" => ("RmMemory", 'M'),
        "s" => ("VectorIndexed", 'M'),
        _ => panic!("unknown operand {word}"),
    };
    (field, bank, width, letter)
}
