//! Runs each intrinsic that this machine has, beside llc's code for it.

use std::fmt::Write;

use fastrand::Rng;
use lowr_testing::{BUFFER_BYTES, Compiler, MOST_FUNCTIONS, run_native};
use lowr_x86::features::Features;

use crate::{INTRINSICS, Intrinsic, lowr};

/// These change the processor's state, or give other results each time.
const UNREPEATABLE: &[&str] = &["rdrand", "rdseed", "rdtsc", "ldmxcsr", "monitor", "mwait"];
const SLOT: usize = 64;

pub fn runs_on(intrinsic: &Intrinsic, cpu: &str) -> bool {
    let features = Features::for_cpu(cpu).expect("a processor");
    let is_native =
        Features::for_cpu("native").is_some_and(|native| intrinsic.opcode.is_available(intrinsic.size, native));
    is_native
        && intrinsic.opcode.is_available(intrinsic.size, features)
        && (!intrinsic.name.starts_with("avx512") || features.contains(Features::AVX512BF16))
        && !UNREPEATABLE.iter().any(|part| intrinsic.name.contains(part))
}

/// A number of `ty`, or a vector of them, in which few bits are set.
fn small_constant(rng: &mut Rng, ty: &str) -> Option<String> {
    let Some((count, element)) = ty.trim_matches(['<', '>']).split_once(" x ") else {
        return ty.starts_with('i').then(|| rng.u8(..70).to_string());
    };
    let lanes = (0..count.parse().ok()?)
        .map(|_: u32| format!("{element} {}", if element == "i1" { rng.i8(-1..1) } else { rng.i8(-20..70) }));
    element.starts_with('i').then(|| format!("<{}>", lanes.collect::<Vec<_>>().join(", ")))
}

/// Stores what the intrinsic gives for loaded arguments, or for a constant as the last, in `slot`.
fn write_call(text: &mut String, rng: &mut Rng, intrinsic: &Intrinsic, slot: usize, has_constant: bool) {
    writeln!(text, "  %out{slot} = getelementptr i8, ptr %out, i64 {}", slot * SLOT).unwrap();
    let mut arguments = Vec::new();
    let is_fused = ["VFM", "VFNM"].iter().any(|start| intrinsic.opcode.name().starts_with(start));
    for (index, (role, ty)) in intrinsic.parameters.iter().enumerate() {
        let (name, is_indexed) = (format!("%v{slot}.{index}"), intrinsic.parameters.iter().any(|each| each.0 == "n"));
        let is_constant = has_constant && *role != "n" && (index == 1 || index + 1 == intrinsic.parameters.len());
        let constant = intrinsic.constant(role, rng.u8(..)).map(|number| (number as i8).to_string());
        let constant = constant.or_else(|| is_constant.then(|| small_constant(rng, ty))?);
        writeln!(text, "  {name}.at = getelementptr i8, ptr %in, i64 {}", rng.usize(..BUFFER_BYTES / 2 / 16) * 16)
            .unwrap();
        arguments.push(constant.unwrap_or_else(|| {
            if ty == "ptr" {
                return if intrinsic.result == "void" { format!("%out{slot}") } else { format!("{name}.at") };
            }
            writeln!(text, "  {name} = load {ty}, ptr {name}.at, align 16").unwrap();
            let element = ty.trim_end_matches('>').rsplit(' ').next().unwrap();
            // Indices stay in range, and shift counts and lengths matter only when they are small.
            let limit = match *role {
                // Which of several NaNs a fused operation gives depends on its form.
                _ if is_fused && !element.starts_with('i') => {
                    writeln!(text, "  {name}.nan = fcmp uno {ty} {name}, zeroinitializer").unwrap();
                    let condition = ty.replace(element, "i1");
                    writeln!(text, "  {name}.real = select {condition} {name}.nan, {ty} zeroinitializer, {ty} {name}")
                        .unwrap();
                    return format!("{name}.real");
                }
                "n" if is_indexed => 3,
                "a" | "d" => 31,
                "1" if intrinsic.name.contains(".ps")
                    && intrinsic.opcode.name().contains("PS")
                    && element.starts_with('i')
                    && rng.bool() =>
                {
                    31
                }
                _ => return name,
            };
            let limit = if ty.starts_with('<') { format!("splat ({element} {limit})") } else { limit.to_string() };
            writeln!(text, "  {name}.small = and {ty} {name}, {limit}").unwrap();
            format!("{name}.small")
        }));
    }
    text.push_str(&intrinsic.call(&format!("r{slot}"), &arguments));
    if intrinsic.result != "void" {
        writeln!(text, "  store {} %r{slot}, ptr %out{slot}", intrinsic.result).unwrap();
    }
}

#[test]
fn results_are_those_of_llc() {
    for (cpu, level) in [("x86-64", 2), ("westmere", 2), ("native", 0), ("native", 2)] {
        let runnable: Vec<_> = INTRINSICS.iter().filter(|intrinsic| runs_on(intrinsic, cpu)).collect();
        let cases: Vec<_> =
            runnable.iter().flat_map(|&intrinsic| [false, false, true].map(|kind| (intrinsic, kind))).collect();
        assert!(runnable.len() > 90, "only {} run on {cpu}", runnable.len());
        for module in cases.chunks(MOST_FUNCTIONS * BUFFER_BYTES / SLOT) {
            let (mut text, rng) =
                (runnable.iter().map(|each| each.declaration()).collect::<String>(), &mut Rng::with_seed(level));
            let mut contents = String::new();
            for (number, function) in module.chunks(BUFFER_BYTES / SLOT).enumerate() {
                writeln!(text, "define void @f{number}(ptr %in, ptr %out) {{").unwrap();
                for (slot, &(intrinsic, has_constant)) in function.iter().enumerate() {
                    write_call(&mut text, rng, intrinsic, slot, has_constant);
                    write!(contents, " f{number}+{}:{}", slot * SLOT, intrinsic.name).unwrap();
                }
                text.push_str("  ret void\n}\n");
            }
            let options = format!("-mcpu={cpu} -O{level}");
            let objects = [Compiler::new("llc-22", &options), lowr(&options)]
                .map(|compiler| compiler.compile(&text).unwrap_or_else(|failure| panic!("{compiler}: {failure}")));
            for seed in 0..3 {
                let [expected, given] = objects.each_ref().map(|object| run_native(object, seed).expect("it runs"));
                given.compare(&expected).unwrap_or_else(|difference| panic!("{options}: {difference}\n{contents}"));
            }
        }
    }
}
