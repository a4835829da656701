//! The text and address of every instruction, from LLVM's tools.

use std::path::Path;
use std::process::Command;

use object::{Object, ObjectSection, ObjectSymbol, SectionKind};

use crate::chip::Chip;
use crate::image::{self, Elf, Image};
use crate::{Result, read_file};

pub struct Line {
    pub address: u64,
    pub size: u64,
    pub text: String,
}

fn output_of(command: &mut Command) -> Result<String> {
    let tool = command.get_program().display().to_string();
    let output = command.output().map_err(|error| format!("cannot run {tool}: {error}"))?;
    if !output.status.success() {
        let message = String::from_utf8_lossy(&output.stderr);
        return Err(format!("{tool} failed: {}", message.lines().next().unwrap_or_default()));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

fn code_sections<'a, 'b>(elf: &'b Elf<'a>) -> impl Iterator<Item = impl ObjectSection<'a> + use<'a, 'b>> {
    elf.sections().filter(|section| section.kind() == SectionKind::Text && section.size() > 0)
}

pub fn disassemble(path: &Path, elf: &Elf, image: &Image, chip: Chip) -> Result<Vec<Line>> {
    let mut command = Command::new("llvm-objdump-22");
    command.args(["--disassemble", "--disassemble-zeroes"]);
    if chip.generation() >= 11 {
        // Otherwise the high half of v1 may be printed as v129.
        command.arg("--mattr=+real-true16");
    }
    let mut sections = code_sections(elf);
    let (mut lines, mut bias) = (Vec::new(), None);
    for line in output_of(command.arg(Path::new(".").join(path)))?.lines() {
        if line.starts_with("Disassembly of section") {
            bias = sections.next().and_then(|section| image.biases.get(&section.index()));
        } else if let Some((text, comment)) = line.split_once("// ")
            && let Some((address, encoding)) = comment.split_once(':')
            && let (Ok(address), Some(bias)) = (u64::from_str_radix(address, 16), bias)
        {
            let words = encoding.split_whitespace().take_while(|word| u32::from_str_radix(word, 16).is_ok()).count();
            let address = bias.wrapping_add(address);
            lines.push(Line { address, size: 4 * words as u64, text: text.trim().to_owned() });
        }
    }
    Ok(lines)
}

/// Assembles the listing with labels around each instruction, which tell its place once the bytes are known to agree.
pub fn read_assembly(path: &Path, elf: &Elf, image: &Image, chip: Chip) -> Result<Vec<Line>> {
    let source = String::from_utf8_lossy(&read_file(path)?).into_owned();
    let (mut labelled, mut texts) = (String::new(), Vec::new());
    for line in source.lines() {
        let text = line.split(';').next().and_then(|text| text.split("//").next()).unwrap_or_default().trim();
        let mnemonic = text.split_whitespace().next().unwrap_or_default();
        let families = ["s_", "v_", "ds_", "flat_", "buffer_", "tbuffer_", "image_"];
        if families.iter().any(|family| mnemonic.starts_with(family)) && !mnemonic.contains(':') {
            labelled += &format!("gpusim.start.{0}:\n{text}\ngpusim.end.{0}:\n", texts.len());
            texts.push(text);
        } else {
            labelled.extend([line, "\n"]);
        }
    }
    let failed = |error| format!("cannot write a temporary file: {error}");
    let folder = tempfile::tempdir().map_err(failed)?;
    let (input, output) = (folder.path().join("listing.s"), folder.path().join("listing.o"));
    std::fs::write(&input, labelled).map_err(failed)?;
    let flags = ["-triple=amdgcn-amd-amdhsa", &format!("-mcpu=gfx{:x}", chip.0), "-filetype=obj", "-o"];
    output_of(Command::new("llvm-mc-22").args(flags).args([&output, &input]))?;
    let bytes = read_file(&output)?;
    let assembled = image::parse(&bytes)?;

    if !code_sections(elf).map(|section| section.data()).eq(code_sections(&assembled).map(|section| section.data())) {
        return Err(format!("{} does not assemble to the object's bytes", path.display()));
    }
    let mut labels = std::collections::HashMap::new();
    for (ours, theirs) in code_sections(elf).zip(code_sections(&assembled)) {
        let Some(bias) = image.biases.get(&ours.index()) else { continue };
        for symbol in assembled.symbols().filter(|symbol| symbol.section_index() == Some(theirs.index())) {
            labels.insert(symbol.name().map_err(image::malformed)?, bias.wrapping_add(symbol.address()));
        }
    }
    let line = |(index, text): (usize, &str)| {
        let [start, end] = ["start", "end"].map(|edge| labels.get(format!("gpusim.{edge}.{index}").as_str()));
        Some(Line { address: *start?, size: end? - start?, text: text.to_owned() })
    };
    Ok(texts.into_iter().enumerate().filter_map(line).collect())
}
