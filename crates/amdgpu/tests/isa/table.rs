//! Every row on every family of processors.

use std::collections::BTreeMap;

use lowr_amdgpu::features::Features;
use lowr_amdgpu::isa::*;
use lowr_codegen::features::FeatureSet;

use crate::{bytes, chip, forms, llvm_mc};

pub const FAMILIES: &[&str] = &[
    "gfx600",
    "gfx700",
    "gfx803",
    "gfx810",
    "gfx900",
    "gfx906",
    "gfx908",
    "gfx90a",
    "gfx942",
    "gfx950",
    "gfx1010",
    "gfx1012",
    "gfx1030:+wavefrontsize64",
    "gfx1100",
    "gfx1150:+wavefrontsize64",
    "gfx1201",
    "gfx1201:+wavefrontsize64",
];

/// Collects the first fault of each kind for each family of rows.
#[derive(Default)]
pub struct Faults(BTreeMap<String, (usize, String)>);

impl Faults {
    pub fn add(&mut self, name: &str, kind: &str, detail: String) {
        let stem: String = name.chars().take(8).collect();
        self.0.entry(format!("{kind} {stem}")).or_insert((0, detail)).0 += 1;
    }

    pub fn assert_none(self) {
        let lines: Vec<String> =
            self.0.iter().map(|(kind, (count, first))| format!("{count} {kind} | {first}")).collect();
        assert!(lines.is_empty(), "\n{}", lines.join("\n"));
    }
}

/// Calls `each` with the plain form of every row that the processor has, and with some random forms that encode.
pub fn for_each_form(spec: &str, mut each: impl FnMut(&Inst, Encoded)) {
    let (chip, mut rng) = (chip(spec), fastrand::Rng::with_seed(7));
    let rounds = std::env::var("LOWR_FORMS").map_or(8, |rounds| rounds.parse().unwrap());
    for op in (0..op::COUNT).filter(|&op| !matches!(chip.format(op), Format::Absent | Format::Pseudo)) {
        let plain = forms::plain(op, &chip);
        each(&plain, plain.encode(&chip).unwrap_or_else(|why| panic!("{spec}: {}: {why}", plain.describe(&chip))));
        for _ in 0..rounds {
            let mut inst = forms::random(op, &chip, &mut rng);
            inst.shorten(&chip);
            if let Ok(encoded) = inst.encode(&chip) {
                each(&inst, encoded);
            }
        }
    }
}

fn compare(spec: &str, forms: Vec<(String, Encoded)>, faults: &mut Faults) {
    let lines: Vec<String> = forms.iter().map(|form| form.0.clone()).collect();
    for ((line, ours), theirs) in forms.iter().zip(llvm_mc(spec, &lines)) {
        match theirs {
            Ok(theirs) if theirs == bytes(ours.words()) => {}
            Ok(theirs) => {
                let words: Vec<u32> =
                    theirs.chunks(4).map(|word| u32::from_le_bytes(word.try_into().unwrap())).collect();
                faults.add(line, "differs", format!("{spec}: {line}: {:08x?}, not {words:08x?}", ours.words()))
            }
            Err(complaint) => faults.add(line, &complaint, format!("{spec}: {line}")),
        }
    }
}

#[test]
fn encodings_equal_llvm_mc() {
    let mut faults = Faults::default();
    for spec in FAMILIES {
        let (chip, mut forms) = (chip(spec), Vec::new());
        for_each_form(spec, |inst, encoded| forms.push((inst.describe(&chip), encoded)));
        compare(spec, forms, &mut faults);
    }
    faults.assert_none();
}

#[test]
fn dual_instructions_equal_llvm_mc() {
    let (mut faults, mut rng) = (Faults::default(), fastrand::Rng::with_seed(3));
    for spec in ["gfx1100", "gfx1201"] {
        let (chip, mut forms) = (chip(spec), Vec::new());
        let halves: Vec<u16> = (0..op::COUNT).filter(|&op| dual_number(op).is_some()).collect();
        for _ in 0..20_000 {
            let [mut x, y] = [0; 2].map(|_| {
                let mut inst = forms::plain(halves[rng.usize(..halves.len())], &chip);
                for arg in inst.args.iter_mut().filter(|arg| arg.is_vgpr()) {
                    *arg = [Arg::Reg(rng.u16(..3)), Arg::Imm(rng.u32(63..67))]
                        .get(rng.usize(..8))
                        .copied()
                        .unwrap_or(Arg::Reg(reg::V0 + rng.u16(..256)));
                }
                inst
            });
            x.mods.control = Control::Dual;
            if let Ok(encoded) = x.encode_dual(&y, &chip) {
                let mut line = String::new();
                x.print_dual(&y, &chip, &mut line);
                forms.push((line, encoded));
            }
        }
        assert!(forms.len() > 1000);
        compare(spec, forms, &mut faults);
    }
    faults.assert_none();
}

/// The rows that need a feature are where processors of one family differ.
#[test]
fn processors_have_the_rows_that_llvm_gives_them() {
    let mut faults = Faults::default();
    for name in Features::cpu_names().filter(|name| name.starts_with("gfx")) {
        let chip = chip(name);
        let mut complete = chip;
        complete.features |=
            Features::all() - Features::WAVE64 - Features::GFX90A - Features::GFX940 - Features::UNPACKED_D16;
        let mut bare = chip;
        bare.features = Features::empty();
        let is_optional = |&op: &u16| complete.format(op) != Format::Absent && bare.format(op) == Format::Absent;
        let ops: Vec<u16> = (0..op::COUNT).filter(is_optional).collect();
        let lines: Vec<String> = ops.iter().map(|&op| forms::plain(op, &chip).describe(&chip)).collect();
        for ((&op, line), theirs) in ops.iter().zip(&lines).zip(llvm_mc(name, &lines)) {
            if theirs.is_ok() != (chip.format(op) != Format::Absent) {
                faults.add(line, if theirs.is_ok() { "missing" } else { "surplus" }, format!("{name}: {line}"));
            }
        }
    }
    faults.assert_none();
}

#[test]
fn every_feature_and_processor_of_llc_is_known() {
    let mut command = std::process::Command::new("llc-22");
    let help = command.args(["-mtriple=amdgcn", "-mcpu=help"]).stdin(std::process::Stdio::null()).output().unwrap();
    let help = String::from_utf8_lossy(&help.stderr);
    let entries: Vec<(&str, &str)> =
        help.lines().filter_map(|line| line.strip_prefix("  ")?.split_once(" - ")).collect();
    assert!(entries.len() > 300);
    for (name, meaning) in entries.into_iter().map(|(name, meaning)| (name.trim(), meaning)) {
        match meaning.starts_with("Select the") {
            true => assert_eq!(lowr_amdgpu::features::Chip::named(name).is_ok(), !name.starts_with("gfx125"), "{name}"),
            false => assert!(chip("gfx900").apply(name).is_empty(), "{name}"),
        }
    }
}
