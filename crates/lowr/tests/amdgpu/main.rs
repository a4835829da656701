//! AMDGPU code, run in the simulator and set beside llc's.

mod calls;
mod graphics;
mod kernels;
mod lanes;
mod memory;
mod model;
mod numbers;
mod objects;
mod stages;

use std::path::PathBuf;
use std::process::Command;

use lowr::{FileType, Options};
use lowr_gpusim::{Argument, Launch, Program};
use tempfile::TempDir;

const HSA: &str = "amdgcn-amd-amdhsa";
const CHIPS: [&str; 8] = ["gfx600", "gfx700", "gfx803", "gfx900", "gfx942", "gfx1010", "gfx1100", "gfx1201"];

/// `chip` is a processor, and then any features after spaces, as in `gfx1030 +wavefrontsize64`.
fn options(chip: &str) -> Options {
    let mut words = chip.split(' ').map(String::from);
    Options {
        triple: Some(HSA.into()),
        cpu: words.next(),
        features: words.collect(),
        verify: true,
        ..Options::default()
    }
}

fn compile(ir: &str, options: &Options, file_type: FileType) -> Vec<u8> {
    let output = lowr::compile(ir.as_bytes(), &Options { file_type, ..options.clone() });
    output.unwrap_or_else(|error| panic!("{:?}: {error}", options.cpu)).bytes
}

fn listing(ir: &str, options: &Options) -> String {
    String::from_utf8(compile(ir, options, FileType::Assembly)).unwrap()
}

/// The message with which `ir` is refused.
fn refusal(ir: &str, options: &Options) -> String {
    lowr::compile(ir.as_bytes(), options).expect_err("the module is refused").to_string()
}

/// A module whose kernel `k` takes a buffer. `body` sees the buffer `%p`, the work-item's index `%i`, its dword's address
/// `%at` and that dword, `%x`.
fn kernel(declarations: &str, body: &str) -> String {
    format!(
        "{declarations}
        define amdgpu_kernel void @k(ptr addrspace(1) %p) {{
        entry:
          %i = call i32 @llvm.amdgcn.workitem.id.x()
          %at = getelementptr i32, ptr addrspace(1) %p, i32 %i
          %x = load i32, ptr addrspace(1) %at
          {body}
          ret void
        }}"
    )
}

/// A folder for the files of one processor and triple. Its object is `k.o`, and its listing `k.s`.
struct Built {
    folder: TempDir,
    options: Options,
}

impl Built {
    fn empty(options: &Options) -> Self {
        Self { folder: tempfile::tempdir().unwrap(), options: options.clone() }
    }

    fn new(chip: &str, ir: &str) -> Self {
        Self::with(&options(chip), ir)
    }

    fn with(options: &Options, ir: &str) -> Self {
        let built = Self::empty(options);
        built.write("k.o", compile(ir, options, FileType::Object));
        built.write("k.s", listing(ir, options));
        built
    }

    fn by_llc(options: &Options, ir: &str) -> Self {
        let built = Self::empty(options);
        built.write("k.s", built.llc(ir));
        built.tool(&format!("llc-22 -m{} -filetype=obj llc.ll -o k.o", built.target_flags()));
        built
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), bytes).unwrap();
    }

    /// Runs a command line in the folder, and gives its output.
    fn tool(&self, line: &str) -> String {
        let mut words = line.split_whitespace();
        let output = Command::new(words.next().unwrap()).args(words).current_dir(&self.folder).output();
        let output = output.expect("LLVM 22's tools are installed");
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).into()
    }

    fn target_flags(&self) -> String {
        let Options { triple, cpu, features, .. } = &self.options;
        format!("triple={} -mcpu={} -mattr={}", triple.as_ref().unwrap(), cpu.as_ref().unwrap(), features.join(","))
    }

    /// llc's listing.
    fn llc(&self, ir: &str) -> String {
        self.write("llc.ll", ir);
        self.tool(&format!("llc-22 -m{} llc.ll -o -", self.target_flags()))
    }

    /// Makes `text` the listing, and its assembly the object.
    fn assemble(&self, text: &str) {
        self.write("k.s", text);
        self.tool(&format!("llvm-mc-22 -{} -filetype=obj k.s -o k.o", self.target_flags()));
    }

    /// Runs `k` in one group, and gives the buffer afterwards.
    fn run(&self, items: u32, buffer: &[u32]) -> Vec<u32> {
        self.launch(launch([1; 3], [items, 1, 1], buffer))
    }

    /// Gives the first argument afterwards.
    fn launch(&self, mut launch: Launch) -> Vec<u32> {
        let result = Program::load(&self.path("k.o"), Some(&self.path("k.s"))).and_then(|mut all| all.run(&mut launch));
        if let Err(error) = result {
            panic!("{}\n{}: {error}", std::fs::read_to_string(self.path("k.s")).unwrap(), self.target_flags());
        }
        let Argument::Buffer(bytes) = &launch.arguments[0] else { panic!("the first argument is no buffer") };
        bytes.as_chunks().0.iter().map(|&dword| u32::from_le_bytes(dword)).collect()
    }
}

/// A launch of `k` with one buffer.
fn launch(groups: [u32; 3], group_size: [u32; 3], buffer: &[u32]) -> Launch {
    let arguments = vec![Argument::Buffer(buffer.iter().flat_map(|dword| dword.to_le_bytes()).collect())];
    Launch { kernel: "k".into(), groups, group_size, dynamic_lds: 0, arguments }
}

fn random_dwords(count: usize) -> Vec<u32> {
    let mut random = fastrand::Rng::with_seed(1);
    (0..count).map(|_| random.u32(..)).collect()
}

/// Checks at both levels that a kernel changes each of 70 dwords as `expected` says for its index and its value.
#[track_caller]
fn check_each(chips: &[&str], ir: &str, expected: impl Fn(u32, u32) -> u32) {
    let input = random_dwords(70);
    let expected: Vec<u32> = (0..).zip(&input).map(|(index, &dword)| expected(index, dword)).collect();
    for (chip, optimize) in chips.iter().flat_map(|chip| [(chip, true), (chip, false)]) {
        let built = Built::with(&Options { optimize, ..options(chip) }, ir);
        assert_eq!(built.run(70, &input), expected, "{chip}, optimized: {optimize}");
    }
}
