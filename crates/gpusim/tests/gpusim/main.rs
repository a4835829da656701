//! Kernels compiled by llc or assembled by llvm-mc, run and compared with the CPU.

mod assembled;
mod command;
mod compiled;
mod refusals;

use std::path::{Path, PathBuf};
use std::process::Command;

use lowr_gpusim::{Argument, Launch, Program, Result};
use tempfile::TempDir;

const CHIPS: [&str; 8] = ["gfx600", "gfx700", "gfx803", "gfx900", "gfx942", "gfx1010", "gfx1100", "gfx1201"];

/// A code object with a kernel `k`, which takes one buffer, and its listing.
struct Built {
    folder: TempDir,
}

fn tool(command: &mut Command) {
    let output = command.output().expect("LLVM 22's tools are installed");
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
}

impl Built {
    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn with_file(name: &str, text: &str) -> Built {
        let built = Built { folder: tempfile::tempdir().unwrap() };
        std::fs::write(built.path(name), text).unwrap();
        built
    }

    fn assemble(self, chip: &str, flags: &[&str]) -> Built {
        let arguments = ["-triple=amdgcn-amd-amdhsa", &format!("-mcpu={chip}"), "-filetype=obj", "k.s", "-o", "k.o"];
        tool(Command::new("llvm-mc-22").args(arguments).args(flags).current_dir(&self.folder));
        self
    }

    fn from_ir(chip: &str, flags: &[&str], declarations: &str, body: &str) -> Built {
        Built::compile(chip, flags, declarations, body).assemble(chip, flags)
    }

    /// `body` sees the buffer `%p`, the work-item's index `%i`, its dword's address `%at` and that dword, `%x`.
    fn compile(chip: &str, flags: &[&str], declarations: &str, body: &str) -> Built {
        let module = format!(
            "{declarations}
            define amdgpu_kernel void @k(ptr addrspace(1) %p) {{
            entry:
              %i = call i32 @llvm.amdgcn.workitem.id.x()
              %at = getelementptr i32, ptr addrspace(1) %p, i32 %i
              %x = load i32, ptr addrspace(1) %at
              {body}
              ret void
            }}"
        );
        let built = Built::with_file("k.ll", &module);
        let arguments = ["-mtriple=amdgcn-amd-amdhsa", &format!("-mcpu={chip}"), "k.ll"];
        tool(Command::new("llc-22").args(arguments).args(flags).current_dir(&built.folder));
        built
    }

    /// `code`, with `;` between instructions, starts with the arguments' address in `s[0:1]`. It has 24 VGPRs, 16 SGPRs
    /// and 64 bytes of LDS.
    fn from_assembly(chip: &str, code: &str) -> Built {
        let code = code.replace(';', "\n");
        let special = match chip {
            "gfx942" | "gfx950" => ".amdhsa_accum_offset 24",
            _ if chip.len() == 7 => ".amdhsa_wavefront_size32 1",
            "gfx600" => "",
            _ => ".amdhsa_reserve_flat_scratch 0",
        };
        let listing = format!(
            ".text\n.p2align 8\nk:\n{code}\ns_endpgm\n.rodata\n.p2align 6
            .amdhsa_kernel k
              .amdhsa_user_sgpr_kernarg_segment_ptr 1
              .amdhsa_group_segment_fixed_size 64
              .amdhsa_next_free_vgpr 24
              .amdhsa_next_free_sgpr 10
              {special}
            .end_amdhsa_kernel
            .amdgpu_metadata
            {{amdhsa.version: [1, 2], amdhsa.target: amdgcn-amd-amdhsa--{chip}, amdhsa.kernels: [{{
              .name: k, .symbol: k.kd, .kernarg_segment_size: 8, .kernarg_segment_align: 8, .wavefront_size: 64,
              .group_segment_fixed_size: 64, .private_segment_fixed_size: 0, .sgpr_count: 16, .vgpr_count: 24,
              .max_flat_workgroup_size: 256, .args: [{{.offset: 0, .size: 8, .value_kind: global_buffer}}]}}]}}
            .end_amdgpu_metadata\n"
        );
        Built::with_file("k.s", &listing).assemble(chip, &[])
    }

    fn run(&self, items: u32, buffer: &[u32]) -> Result<Vec<u32>> {
        self.run_grid(&self.path("k.o"), [1; 3], [items, 1, 1], buffer)
    }

    fn run_grid(&self, object: &Path, groups: [u32; 3], group_size: [u32; 3], buffer: &[u32]) -> Result<Vec<u32>> {
        let arguments = vec![Argument::Buffer(buffer.iter().flat_map(|dword| dword.to_le_bytes()).collect())];
        let mut launch = Launch { kernel: "k".into(), groups, group_size, dynamic_lds: 0, arguments };
        Program::load(object, Some(&self.path("k.s")))?.run(&mut launch)?;
        let Argument::Buffer(bytes) = &launch.arguments[0] else { unreachable!() };
        Ok(bytes.as_chunks().0.iter().map(|&dword| u32::from_le_bytes(dword)).collect())
    }
}

fn random_dwords(count: usize) -> Vec<u32> {
    let mut random = fastrand::Rng::with_seed(1);
    (0..count).map(|_| random.u32(..)).collect()
}
