//! The instruction table and the assembler, beside llvm-mc.

mod assembly;
mod constants;
mod table;

use std::fs;
use std::process::Command;

use lowr_riscv::features::{FeatureSet, Features};
use object::{Object, ObjectSection};

/// Every extension that has rows, but for the compressed ones.
const EXTENSIONS: &str = "m,a,d,v,b,zbc,zbkb,zbkx,zfa,zfh,zfbfmin,zicond,zicbom,zicbop,zicboz,zifencei,zihintpause,zawrs,\
    zabha,zacas,zknd,zkne,zknh,zksed,zksh,zvbb,zvbc,zvfh,zvfbfwma";

fn features(xlen: u32, list: &str) -> Features {
    let mut features = if xlen == 64 { Features::RV64 } else { Features::empty() };
    assert_eq!(features.apply(list), [""; 0]);
    features.completed()
}

/// The code that llvm-mc makes of `text`.
fn by_llvm(features: Features, text: &[u8]) -> Vec<u8> {
    let source = tempfile::NamedTempFile::new().unwrap();
    fs::write(&source, [lowr_riscv::elf::options(features).as_bytes(), b"\n", text].concat()).unwrap();
    let mut command = Command::new("llvm-mc-22");
    let output = command
        .arg(format!("-triple=riscv{}", features.xlen()))
        .arg("-filetype=obj")
        .arg(source.path())
        .output()
        .unwrap();
    assert!(output.status.success(), "{:.3000}", String::from_utf8_lossy(&output.stderr));
    object::File::parse(&*output.stdout).unwrap().section_by_name(".text").unwrap().data().unwrap().to_vec()
}

fn by_lowr(features: Features, text: &[u8]) -> Vec<u8> {
    let code = lowr_riscv::assembler::module(features, text, None).unwrap();
    code.fragments[0].code.bytes.clone()
}

/// `text` has one instruction on each line.
fn assert_same<'a>(text: &[u8], mut ours: &'a [u8], mut theirs: &'a [u8]) {
    let mut faults = Vec::new();
    for line in text.split(|&byte| byte == b'\n').filter(|line| !line.is_empty()) {
        let [own, other] =
            [&mut ours, &mut theirs].map(|code| code.split_off(..if code[0] & 3 == 3 { 4 } else { 2 }).unwrap());
        faults
            .extend((own != other).then(|| format!("{}: {own:02x?}, not {other:02x?}", String::from_utf8_lossy(line))));
    }
    assert!(faults.is_empty() && ours.is_empty() && theirs.is_empty(), "{:.3000}", faults.join("\n"));
}
