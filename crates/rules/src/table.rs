//! Reads instruction tables, in which braces and square brackets make a family of one line.

/// For build scripts: the lines of a table without its comments, with a line for each member of a family.
pub fn read(path: &str) -> Vec<String> {
    println!("cargo::rerun-if-changed={path}");
    let text = std::fs::read_to_string(path).unwrap_or_else(|error| panic!("{path}: {error}"));
    let lines = text.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    lines.flat_map(|line| expand(line, ['{', '}'])).flat_map(|member| expand(&member, ['[', ']'])).collect()
}

/// The members of a family.
fn expand(line: &str, brackets: [char; 2]) -> Vec<String> {
    // Every second piece was between brackets.
    let pieces: Vec<&str> = line.split(brackets).collect();
    let mut members = vec![String::new(); pieces.get(1).map_or(1, |choices| split_choices(choices).len())];
    for (index, piece) in pieces.into_iter().enumerate() {
        let choices = if index % 2 == 0 { vec![piece; members.len()] } else { split_choices(piece) };
        assert!(choices.len() == members.len(), "the brackets differ in length: {line}");
        members.iter_mut().zip(choices).for_each(|(member, choice)| *member += choice);
    }
    members
}

/// Splits at the commas outside square brackets.
fn split_choices(choices: &str) -> Vec<&str> {
    let mut nested = false;
    let is_separator = |letter| {
        nested = letter == '[' || (nested && letter != ']');
        letter == ',' && !nested
    };
    choices.split(is_separator).collect()
}
