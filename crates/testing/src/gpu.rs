//! Runs generated functions as AMDGPU kernels in the simulator. Each round is a lane, so their branches diverge.

use std::collections::HashMap;

use lowr_gpusim::{Argument, Launch, Program};

use crate::native::file_of;
use crate::run::{COMMON_BYTES, ROUNDS, buffers, has_common_start};
use crate::{BUFFER_BYTES, Features, MOST_FUNCTIONS, Outputs};

/// What kernels cannot hold. Lanes would race for a global.
pub const BEYOND_GPU: Features =
    crate::BEYOND_RISCV.union(Features::COMPUTED_GOTO).union(Features::GLOBALS).union(Features::VARARGS);

/// The lanes take the rounds in turn. With this many, a wave of 64 has some in each half.
const LANES: usize = 35;
/// Makes a kernel without calls spill.
const FEW_REGISTERS: &str = r#""amdgpu-num-vgpr"="12" "amdgpu-num-sgpr"="32""#;
/// No scalar is larger.
const SCALAR_BYTES: usize = 64;

/// The module with a kernel in the place of each `@fN`. What all rounds read alike is read through a uniform address.
pub fn as_kernels(text: &str) -> String {
    let (mut out, mut is_common) = (String::from("target triple = \"amdgcn-amd-amdhsa\"\n"), false);
    let mut offsets: HashMap<&str, usize> = HashMap::from([("%in", 0)]);
    let mut prologue = None;
    for line in text.lines().filter(|line| !line.starts_with("target ") && !line.contains("@llvm.lifetime")) {
        let (name, rest) = line.trim_start().split_once(" = ").unwrap_or_default();
        if let Some(number) = line.strip_prefix("define void @f").and_then(|rest| rest.split_once("(ptr %in")) {
            is_common = number.0.parse().is_ok_and(has_common_start);
            let buffers = "ptr addrspace(1) %ins, ptr addrspace(1) %outs, ptr addrspace(4) %common";
            let is_starved = matches!(number.0, "2" | "3" | "6") && !text.contains("@helper");
            let budget = if is_starved { FEW_REGISTERS } else { "" };
            out += &format!("define amdgpu_kernel void @f{}({buffers}) nounwind {budget} {{\n", number.0);
            prologue = Some(());
            continue;
        }
        is_common &= !line.starts_with("define ");
        if rest.starts_with("getelementptr") && rest.contains(" i8, ptr %in, i") {
            offsets.extend(rest.rsplit(' ').next().and_then(|offset| Some((name, offset.parse().ok()?))));
        }
        let load = rest.strip_prefix("load ").filter(|load| is_common && load.starts_with(['i', 'f', 'd', 'h']));
        let load = load.and_then(|load| load.split_once(", ptr ")).and_then(|(ty, place)| {
            let (pointer, more) = place.split_at(place.find(',').unwrap_or(place.len()));
            Some((ty, *offsets.get(pointer).filter(|&&offset| offset + SCALAR_BYTES <= COMMON_BYTES)?, more))
        });
        out += &match load {
            Some((ty, offset, more)) => format!(
                "  {name}.at = getelementptr i8, ptr addrspace(4) %common, i64 {offset}\n  \
                 {name} = load {ty}, ptr addrspace(4) {name}.at{more}\n"
            ),
            None if rest.starts_with("alloca ") => format!(
                "  {name}.at = {rest}, addrspace(5)\n  {name} = addrspacecast ptr addrspace(5) {name}.at to ptr\n"
            ),
            None if line.contains("@llvm.stack") => {
                line.replace(".p0", ".p5").replace("ptr", "ptr addrspace(5)") + "\n"
            }
            None => format!("{line}\n"),
        };
        if prologue.take().is_some() {
            out += "  %lane = call i32 @llvm.amdgcn.workitem.id.x()\n";
            for buffer in ["%in", "%out"] {
                out += &format!(
                    "  {buffer}.at = getelementptr [{BUFFER_BYTES} x i8], ptr addrspace(1) {buffer}s, i32 %lane\n"
                );
                out += &format!("  {buffer} = addrspacecast ptr addrspace(1) {buffer}.at to ptr\n");
            }
        }
    }
    out + "declare i32 @llvm.amdgcn.workitem.id.x()\n"
}

/// As [`crate::run_native`], for the code of [`as_kernels`]. gfx6 and gfx7 need the listing too.
pub fn run_gpu(text: &str, object: &[u8], listing: Option<&[u8]>, seed: u64) -> Result<Outputs, String> {
    let (object, listing) = (file_of(object), listing.map(file_of));
    let mut program = Program::load(object.path(), listing.as_ref().map(|file| file.path()))?;
    let mut outputs = Vec::new();
    for function in 0..MOST_FUNCTIONS {
        if !text.contains(&format!("void @f{function}(")) {
            outputs.extend([0; ROUNDS * BUFFER_BYTES]);
            continue;
        }
        let rounds: Vec<_> = (0..ROUNDS).map(|round| buffers(seed, function * ROUNDS + round)).collect();
        let of_lanes =
            |which: usize| (0..LANES).map(|lane| &rounds[lane % ROUNDS][which][..]).collect::<Vec<_>>().concat();
        let arguments = [of_lanes(0), of_lanes(1), rounds[0][0].clone()].map(Argument::Buffer).into();
        let kernel = format!("f{function}");
        let mut launch = Launch { kernel, groups: [1; 3], group_size: [LANES as u32, 1, 1], dynamic_lds: 0, arguments };
        program.run(&mut launch).map_err(|error| format!("@f{function}: {error}"))?;
        let Argument::Buffer(written) = &launch.arguments[1] else { unreachable!("it was a buffer") };
        let first = &written[..ROUNDS * BUFFER_BYTES];
        if !written.chunks(first.len()).all(|chunk| first.starts_with(chunk)) {
            return Err(format!("@f{function}: lanes with the same input disagree"));
        }
        outputs.extend_from_slice(first);
    }
    Ok(Outputs(outputs))
}
