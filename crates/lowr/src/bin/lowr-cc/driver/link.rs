//! The linker's job. Bitcode among its inputs is compiled first, where clang would have a plugin do so.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::ops::Deref;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use ar_archive_writer::{ArchiveKind, DEFAULT_OBJECT_READER, NewArchiveMember};
use lowr::{FileType, Options, RelocationModel};
use object::read::archive::ArchiveFile;

use super::job::{self, Job};
use super::{Failure, Result};
use crate::shared::{self, files, messages};

/// The linker's options whose next argument is a file that is not an input.
const WITH_OTHER_FILE: [&str; 7] = ["-o", "-plugin", "-dynamic-linker", "-soname", "-Map", "-T", "--version-script"];

type Bytes<'a> = Box<dyn Deref<Target = [u8]> + 'a>;

/// A file that is or holds bitcode.
struct Input {
    path: PathBuf,
    is_archive: bool,
    /// An object is its own only member.
    members: Vec<(String, Vec<u8>)>,
}

pub fn run(mut job: Job, folder: &Path) -> Result<()> {
    let options = options(&job)?;
    drop_plugin(&mut job);
    let (mut inputs, mut known, mut uses) = (Vec::new(), HashMap::new(), Vec::new());
    for (position, path) in input_files(&job) {
        if !known.contains_key(&path) {
            let input = read(&path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
            known.insert(path.clone(), input.is_some().then_some(inputs.len()));
            inputs.extend(input);
        }
        uses.extend(known[&path].map(|input| (position, input)));
    }
    compile(&mut inputs, &options)?;
    let replacements = (0..).zip(inputs).map(|(number, input)| write(&input, &folder.join(format!("input{number}"))));
    let replacements = replacements.collect::<Result<Vec<_>>>()?;
    for (position, input) in uses {
        job.arguments[position] = replacements[input].clone().into();
    }
    job.run(folder).map_err(|failure| {
        let (tool, status) = (job.program.file_name().unwrap_or_default().display(), failure.status);
        let role = if job.has("-m") { "linker".into() } else { tool.to_string() };
        let usual = || format!("{role} command failed with exit code {status} (use -v to see invocation)");
        Failure { message: failure.message.or_else(|| Some(usual())), status }
    })
}

/// The options of link-time optimization say what the IR does not.
fn options(job: &Job) -> Result<Options> {
    let setting =
        |name: &str| ["-plugin-opt=", "--plugin-opt="].iter().find_map(|start| job.suffix(&format!("{start}{name}")));
    let has_any = |flags: &[&str]| flags.iter().any(|flag| job.has(flag));
    let is_movable = has_any(&["-pie", "--pie", "-shared", "--shared", "-r", "--relocatable"]);
    let collects = has_any(&["--gc-sections", "-gc-sections"]);
    let mut options = Options {
        file_type: FileType::Object,
        optimize: setting("O") != Some("0"),
        cpu: setting("mcpu=").map(Into::into),
        relocation_model: if is_movable { RelocationModel::Pic } else { RelocationModel::Static },
        function_sections: collects || setting("-function-sections=") == Some("1"),
        data_sections: collects || setting("-data-sections=") == Some("1"),
        ..Options::default()
    };
    if let Some(threads) = setting("jobs=").filter(|&jobs| jobs != "all" && jobs != "0") {
        options.set("threads", threads).map_err(|error| error.to_string())?;
    }
    Ok(options)
}

/// Also joins `-l` and `-L` to their values. Another compiler's plugin stays, with its options.
fn drop_plugin(job: &mut Job) {
    let is_ours = job.value("-plugin").is_none_or(|plugin| Path::new(plugin).ends_with("LLVMgold.so"));
    let mut words = std::mem::take(&mut job.arguments).into_iter();
    while let Some(mut word) = words.next() {
        let bytes = word.as_bytes();
        match bytes.strip_prefix(b"-").filter(|rest| rest.starts_with(b"-")).unwrap_or(bytes) {
            b"-plugin" | b"-plugin-opt" if is_ours => _ = words.next(),
            other if is_ours && other.starts_with(b"-plugin-opt=") => {}
            b"-l" | b"-L" => {
                word.extend(words.next());
                job.arguments.push(word);
            }
            _ => job.arguments.push(word),
        }
    }
}

/// The files that the linker will read, each with the index of the argument that names it.
fn input_files(job: &Job) -> Vec<(usize, PathBuf)> {
    let after = |word: &'_ OsString, start: &[u8]| word.as_bytes().strip_prefix(start).map(<[u8]>::to_vec);
    let folders: Vec<_> = job.arguments.iter().filter_map(|word| after(word, b"-L")).collect();
    let (mut files, mut is_static, mut pushed) = (Vec::new(), false, Vec::new());
    for (position, word) in job.arguments.iter().enumerate() {
        match (word.to_str().unwrap_or_default(), after(word, b"-l")) {
            _ if position > 0 && WITH_OTHER_FILE.iter().any(|option| job.arguments[position - 1] == *option) => {}
            ("-Bstatic" | "-static" | "--static" | "-dn" | "-non_shared", _) => is_static = true,
            ("-Bdynamic" | "-dy" | "-call_shared", _) => is_static = false,
            ("--push-state", _) => pushed.push(is_static),
            ("--pop-state", _) => is_static = pushed.pop().unwrap_or(is_static),
            (_, Some(name)) => files.extend(find_library(&name, &folders, is_static).map(|path| (position, path))),
            _ if word.as_bytes().starts_with(b"-") || !Path::new(word).is_file() => {}
            _ => files.push((position, word.into())),
        }
    }
    files
}

fn find_library(name: &[u8], folders: &[Vec<u8>], is_static: bool) -> Option<PathBuf> {
    let names = match name.strip_prefix(b":") {
        Some(exact) => vec![exact.to_vec()],
        None => [&b".so"[..], b".a"][usize::from(is_static)..].iter().map(|end| [b"lib", name, end].concat()).collect(),
    };
    let in_folder =
        |folder| names.iter().map(move |name| Path::new(OsStr::from_bytes(folder)).join(OsStr::from_bytes(name)));
    folders.iter().flat_map(|folder| in_folder(folder)).find(|path| path.is_file())
}

/// Gives nothing for a file without bitcode. Whatever is wrong with such a file, the linker reports.
fn read(path: &Path) -> io::Result<Option<Input>> {
    let Ok(bytes) = files::read(path) else { return Ok(None) };
    let input = |is_archive, members| Some(Input { path: path.into(), is_archive, members });
    if lowr::is_bitcode(&bytes) {
        return Ok(input(false, vec![(String::new(), bytes.to_vec())]));
    }
    let Ok(archive) = ArchiveFile::parse(&**bytes) else { return Ok(None) };
    let mut members: Vec<(&[u8], Bytes)> = Vec::new();
    for member in archive.members() {
        let Ok(member) = member else { return Ok(None) };
        let contents = if member.is_thin() {
            files::read(&path.with_file_name(OsStr::from_bytes(member.name()))).ok().map(|file| file as Bytes)
        } else {
            member.data(&**bytes).ok().map(|data| Box::new(data) as _)
        };
        let Some(contents) = contents else { return Ok(None) };
        members.push((member.name(), contents));
    }
    if !members.iter().any(|(_, contents)| lowr::is_bitcode(contents)) {
        return Ok(None);
    }
    let short = |name: &[u8]| String::from_utf8_lossy(name.rsplit(|&byte| byte == b'/').next().unwrap_or(name)).into();
    Ok(input(true, members.iter().map(|(name, contents)| (short(name), contents.to_vec())).collect()))
}

/// Replaces all bitcode with objects.
fn compile(inputs: &mut [Input], options: &Options) -> Result<()> {
    let mut modules = Vec::new();
    for Input { path, is_archive, members } in inputs {
        for (member, bytes) in members.iter_mut().filter(|(_, bytes)| lowr::is_bitcode(bytes)) {
            let name = if *is_archive { format!("{}({member})", path.display()) } else { path.display().to_string() };
            modules.push((name, bytes));
        }
    }
    shared::prepare_heap();
    let results = lowr::compile_all(&modules.iter().map(|(_, bytes)| bytes.as_slice()).collect::<Vec<_>>(), options);
    for ((name, bytes), result) in modules.into_iter().zip(results) {
        *bytes = messages::conclude(result, &name, bytes)?;
    }
    Ok(())
}

/// The file keeps its name, which the linker's messages, its scripts and `--exclude-libs` use.
fn write(input: &Input, folder: &Path) -> Result<PathBuf> {
    let path = folder.join(input.path.file_name().unwrap_or_default());
    std::fs::create_dir_all(folder).map_err(|error| format!("cannot make {}: {error}", folder.display()))?;
    if input.is_archive {
        write_archive(&path, &input.members).map_err(|error| format!("cannot write {}: {error}", path.display()))?;
    } else {
        job::write(&path, &input.members[0].1)?;
    }
    Ok(path)
}

fn write_archive(path: &Path, members: &[(String, Vec<u8>)]) -> io::Result<()> {
    let members =
        members.iter().map(|(name, bytes)| NewArchiveMember::new(bytes, &DEFAULT_OBJECT_READER, name.clone()));
    let mut file = BufWriter::new(File::create(path)?);
    ar_archive_writer::write_archive_to_stream(&mut file, &members.collect::<Vec<_>>(), ArchiveKind::Gnu, false, None)?;
    file.flush()
}
