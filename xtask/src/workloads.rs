//! Real C programs as LLVM IR. Each is a driver in `xtask/workloads` and the library that a crate bundles.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{Result, process, root};

#[derive(Hash)]
pub struct Workload {
    pub name: &'static str,
    /// The name and version of the crate.
    package: Option<(&'static str, &'static str)>,
    /// The folder of the library in the crate.
    folder: &'static str,
    /// C files, and folders of them, within `folder`.
    sources: &'static [&'static str],
    flags: &'static [&'static str],
}

pub const WORKLOADS: [Workload; 6] = [
    Workload {
        name: "sqlite",
        package: Some(("libsqlite3-sys", "0.41.0")),
        folder: "sqlite3",
        sources: &["sqlite3.c"],
        flags: &["-DSQLITE_OMIT_LOAD_EXTENSION"],
    },
    Workload { name: "lua", package: Some(("lua-src", "551.1.1")), folder: "lua-5.4.9", sources: &["."], flags: &[] },
    Workload {
        name: "zstd",
        package: Some(("zstd-sys", "2.2.1")),
        folder: "zstd/lib",
        sources: &["common", "compress", "decompress"],
        flags: &["-DZSTD_DISABLE_ASM", "-DZSTD_TRACE=0"],
    },
    Workload {
        name: "bzip2",
        package: Some(("bzip2-sys", "0.1.13")),
        folder: "bzip2-1.0.8",
        sources: &["blocksort.c", "bzlib.c", "compress.c", "decompress.c", "crctable.c", "randtable.c", "huffman.c"],
        flags: &["-DBZ_NO_STDIO"],
    },
    Workload {
        name: "zlib",
        package: Some(("libz-sys", "1.1.33")),
        folder: "src/zlib",
        sources: &[
            "adler32.c",
            "crc32.c",
            "compress.c",
            "uncompr.c",
            "deflate.c",
            "inffast.c",
            "inflate.c",
            "inftrees.c",
            "trees.c",
            "zutil.c",
        ],
        flags: &[],
    },
    Workload { name: "tiny", package: None, folder: "", sources: &[], flags: &[] },
];

impl Workload {
    /// The whole program as one bitcode file, with its text beside it as `.ll`. Both are kept in `work` for later runs.
    pub fn module(&self, level: &str, work: &Path) -> Result<PathBuf> {
        let driver = self.driver();
        let mut hasher = DefaultHasher::new();
        (self, fs::read(&driver)?, fs::read(driver.with_file_name("sample.h"))?).hash(&mut hasher);
        let module = work.join(format!("{}{level}-{:x}.bc", self.name, hasher.finish()));
        if module.with_extension("ll").exists() {
            return Ok(module);
        }
        eprintln!("xtask: making the IR of {} at {level}", self.name);
        let library = self.fetch(work)?;
        let mut link = Command::new("llvm-link-22");
        for (index, source) in [driver].into_iter().chain(self.source_files(&library)?).enumerate() {
            let part = work.join(format!("part{index}.bc"));
            let mut clang = Command::new("clang-22");
            clang.args([level, "-march=x86-64", "-fPIE", "-w", "-emit-llvm", "-c"]).args(self.flags);
            process::run(clang.arg("-I").arg(&library).arg(source).arg("-o").arg(&part))?;
            link.arg(part);
        }
        process::run(link.arg("-o").arg(&module))?;
        process::run(Command::new("llvm-dis-22").arg(&module))?;
        Ok(module)
    }

    /// The program's largest C file, and the flags that it needs.
    pub fn largest_source(&self, work: &Path) -> Result<(PathBuf, &'static [&'static str])> {
        let files = self.source_files(&self.fetch(work)?)?.into_iter();
        let largest = files.max_by_key(|file| fs::metadata(file).map_or(0, |metadata| metadata.len()));
        Ok((largest.unwrap_or_else(|| self.driver()), self.flags))
    }

    fn driver(&self) -> PathBuf {
        root().join("xtask/workloads").join(self.name).with_extension("c")
    }

    /// Has cargo unpack the crate, and returns the folder of the library.
    fn fetch(&self, work: &Path) -> Result<PathBuf> {
        let Some((package, version)) = self.package else { return Ok(work.into()) };
        let project = work.join(package);
        fs::create_dir_all(&project)?;
        let header = "[workspace]\n[package]\nname = 'sources'\nedition = '2024'\n[lib]\npath = 'unused.rs'\n";
        fs::write(project.join("Cargo.toml"), format!("{header}[dependencies]\n{package} = '={version}'\n"))?;
        process::measure(process::cargo().current_dir(&project).args([
            "vendor",
            "--quiet",
            "--respect-source-config",
        ]))?;
        Ok(project.join("vendor").join(package).join(self.folder))
    }

    fn source_files(&self, library: &Path) -> Result<Vec<PathBuf>> {
        let mut files = Vec::new();
        for path in self.sources.iter().map(|source| library.join(source)) {
            if path.is_dir() {
                files.extend(fs::read_dir(path)?.flatten().map(|entry| entry.path()));
            } else {
                files.push(path);
            }
        }
        files.retain(|file| file.extension().is_some_and(|extension| extension == "c"));
        files.sort();
        Ok(files)
    }
}
