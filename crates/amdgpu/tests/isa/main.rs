//! Compares the encoder, the printer and the assembler with LLVM's assembler.

mod assembly;
mod forms;
mod stream;
mod table;

use std::collections::BTreeMap;
use std::process::Command;

use lowr_amdgpu::features::Chip;

/// `name`, or `name:features`.
fn chip(spec: &str) -> Chip {
    let (name, features) = spec.split_once(':').unwrap_or((spec, ""));
    let mut chip = Chip::named(name).unwrap();
    assert!(chip.apply(features).is_empty());
    chip
}

/// The bytes that llvm-mc gives each line, or its complaint.
fn llvm_mc(spec: &str, lines: &[String]) -> Vec<Result<Vec<u8>, String>> {
    let (name, features) = spec.split_once(':').unwrap_or((spec, ""));
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, lines.join("\n") + "\n").unwrap();
    let output = Command::new("llvm-mc-22")
        .args(["-triple=amdgcn", "-show-encoding", &format!("-mcpu={name}"), &format!("-mattr={features}")])
        .arg(file.path())
        .output()
        .expect("llvm-mc-22 is installed");
    let (text, complaints) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert!(
        output.status.code().is_some(),
        "llvm-mc crashed: {}",
        &complaints[complaints.len().saturating_sub(2000)..]
    );
    let complaint = |line: &str| {
        let (place, message) = line.split_once(": error: ")?;
        Some((place.rsplit(':').nth(1)?.parse::<usize>().ok()? - 1, message.to_string()))
    };
    let mut errors: BTreeMap<usize, String> = complaints.lines().filter_map(complaint).collect();
    let mut encodings = text.lines().filter_map(|line| line.split_once("encoding: [")).map(|(_, bytes)| {
        let byte =
            |digits: &str| u8::from_str_radix(digits.trim_start_matches("0x"), 16).ok().filter(|_| digits != "A");
        bytes.trim_end_matches(']').split(',').map(|digits| byte(digits).unwrap_or(0)).collect()
    });
    (0..lines.len()).map(|index| errors.remove(&index).map_or_else(|| Ok(encodings.next().unwrap()), Err)).collect()
}

fn bytes(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}
