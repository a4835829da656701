//! Recognizes the commonest command line, which makes one object of one source. That needs no plan, so clang starts
//! once instead of twice, which would take as long as the rest of a small compilation.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

const SOURCES: [&str; 6] = ["c", "cc", "cpp", "cxx", "i", "ii"];

/// The options that are known neither to add a job nor to name a file after the output.
const SWITCHES: &str = "-c -w -g -g0 -g1 -g2 -g3 -ggdb -pipe -pthread -pedantic -ansi -nostdinc -MD -MMD -MP \
    -fPIC -fpic -fPIE -fpie -fno-pic -fno-pie -ffunction-sections -fdata-sections -fexceptions -fno-exceptions -fno-rtti \
    -fomit-frame-pointer -fno-omit-frame-pointer -fno-strict-aliasing -fwrapv -fcommon -fno-common -fno-builtin \
    -ffreestanding -ffast-math -fno-plt -fcolor-diagnostics -m64";
const STARTS: &str = "-D -U -I -O -W -std= -march= -mcpu= -mtune= -mabi= -msse -mavx -mno- -gdwarf- -fvisibility \
    -fstack-protector -fdiagnostics-color --target= --sysroot= --driver-mode=g++";
const WITH_VALUE: &str = "-o -D -U -I -isystem -iquote -include -MF -MT -MQ";

pub struct Plain {
    pub output: PathBuf,
    /// They name the dependency file and its target, so that another output may follow.
    pub arguments: Vec<OsString>,
}

pub fn recognize(arguments: &[OsString]) -> Option<Plain> {
    let lists = |list: &str, word: &str| list.split(' ').any(|known| known == word);
    let (mut flags, mut sources, mut output) = (Vec::new(), Vec::new(), None);
    let mut words = arguments.iter();
    while let Some(word) = words.next() {
        let word = word.to_str()?;
        if lists(WITH_VALUE, word) {
            let value = words.next().filter(|value| !value.as_encoded_bytes().starts_with(b"@"))?;
            output = if word == "-o" { Some(PathBuf::from(value)) } else { output };
        } else if !word.starts_with(['-', '@']) {
            sources.push(Path::new(word));
        } else if !lists(SWITCHES, word) && !STARTS.split(' ').any(|start| word.starts_with(start))
            || ["-Wa,", "-Wp,", "-Obj"].iter().any(|start| word.starts_with(start))
        {
            return None;
        }
        flags.push(word);
    }
    let has = |names: &[&str]| names.iter().any(|name| flags.contains(name));
    let &[source] = &sources[..] else { return None };
    if !has(&["-c"]) || !SOURCES.contains(&source.extension()?.to_str()?) {
        return None;
    }
    let output = output.unwrap_or_else(|| Path::new(source.file_name().unwrap_or_default()).with_extension("o"));
    let mut arguments = arguments.to_vec();
    if has(&["-MD", "-MMD"]) {
        if !has(&["-MF"]) {
            // Clang and Rust differ on what the extension of `.o` is.
            output.extension()?;
            arguments.extend(["-MF".into(), output.with_extension("d").into()]);
        }
        if !has(&["-MT", "-MQ"]) {
            arguments.extend(["-MQ".into(), output.clone().into()]);
        }
    }
    Some(Plain { output, arguments })
}
