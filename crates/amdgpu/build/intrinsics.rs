//! Compiles the table that `src/intrinsics/table/README.md` describes.

use std::collections::HashMap;
use std::fmt::Write;

const TABLES: &[&str] = &["alu", "graphics", "inputs", "lanes", "matrix", "memory", "sync"];
const FIRST_ID: usize = 0x8000;

/// The arrays hold offsets and no pointers, so that the loader has nothing to relocate.
pub fn generate() -> String {
    let mut lines: Vec<String> =
        TABLES.iter().flat_map(|file| lowr_rules::table::read(&format!("src/intrinsics/table/{file}.txt"))).collect();
    lines.sort_by_key(|line| line.split(' ').next().map(String::from));
    let (mut ids, mut names, mut entries) = (String::new(), String::new(), String::new());
    let (mut places, mut signatures) = (Vec::<String>::new(), HashMap::new());
    for (index, line) in lines.iter().enumerate() {
        let fields: Vec<&str> = line.split('|').map(str::trim).collect();
        let [name, results, operands, traits, how] = fields[..] else { panic!("not five columns: {line}") };
        _ = writeln!(ids, "pub const {}: u32 = {};", name.to_uppercase().replace('.', "_"), FIRST_ID + index);
        let counts = [results, operands].map(|list| list.split_whitespace().count());
        let first = *signatures.entry([results, operands]).or_insert_with(|| {
            places.extend(results.split_whitespace().chain(operands.split_whitespace()).map(place));
            places.len() - counts[0] - counts[1]
        });
        let (mut flags, mut features, mut generations) = (String::new(), String::new(), ["6", "12"]);
        for word in traits.split_whitespace() {
            match (word.strip_prefix('+'), word.strip_prefix("gfx").and_then(|range| range.split_once('-'))) {
                (Some(feature), _) => _ = write!(features, ".union(Features::{})", feature.to_uppercase()),
                (_, Some((first, last))) => generations = [first, if last.is_empty() { "12" } else { last }],
                _ => _ = write!(flags, ".union(Traits::{})", word.to_uppercase()),
            }
        }
        let [oldest, newest] = generations;
        _ = writeln!(
            entries,
            "Entry {{ name: ({}, {}), first: {first}, counts: {counts:?}, traits: Traits::empty(){flags}, \
             features: Features::empty(){features}, generations: [Generation::Gfx{oldest}, Generation::Gfx{newest}], \
             how: How::{how} }},",
            names.len(),
            name.len(),
        );
        names += name;
    }
    format!(
        "/// The number of each intrinsic.\npub mod id {{\n{ids}}}\npub const FIRST_ID: u32 = {FIRST_ID};\n\
         static NAMES: &str = {names:?};\nstatic ENTRIES: [Entry; {}] = {{\n\
         use {{Effect::*, Layout::*, Transfer::*, crate::isa::op::*, lowr_ir::RmwOp::*}};\n[\n{entries}] }};\n\
         static PLACES: [Place; {}] = [\n{}\n];\n",
        lines.len(),
        places.len(),
        places.join(",\n"),
    )
}

fn place(word: &str) -> String {
    let (class, role) =
        word.trim_start_matches('#').split_once(':').unwrap_or((word.trim_start_matches('#'), "source"));
    let class = match class {
        "any" | "int" | "same" | "tuple" => camel_case(class),
        "..." => "Rest".into(),
        "float" => one_of("f16/f32/f64"),
        "mask" => one_of("i32/i64"),
        _ if class.starts_with('b') && !class.starts_with("bf") => format!("Bits({})", &class[1..]),
        _ => one_of(class),
    };
    format!(
        "Place {{ class: Class::{class}, role: Role::{}, is_constant: {} }}",
        camel_case(role),
        word.starts_with('#')
    )
}

fn one_of(list: &str) -> String {
    let types = list.split('/').map(|name| {
        let element = name.trim_start_matches(|letter: char| letter == 'v' || letter.is_ascii_digit());
        let lanes = name[..name.len() - element.len()].strip_prefix('v').map(|lanes| format!(".vector({lanes})"));
        let scalar = element.strip_prefix('i').map_or_else(|| element.to_uppercase(), |bits| format!("int({bits})"));
        format!("Type::{scalar}{}", lanes.unwrap_or_default())
    });
    let mut types: Vec<String> = types.collect();
    assert!(types.len() <= 3, "more than three types: {list}");
    types.resize(3, "Type::VOID".into());
    format!("OneOf([{}])", types.join(", "))
}

fn camel_case(name: &str) -> String {
    name.split('_').map(|word| word[..1].to_uppercase() + &word[1..]).collect()
}
