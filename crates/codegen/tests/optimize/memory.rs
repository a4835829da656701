//! Random runs of adjacent and overlapping loads and stores, through pointers that may be the same.

use fastrand::Rng;

const START: &str = "declare i32 @bcmp(ptr, ptr, i64)
define void @f0(ptr %in, ptr %out) {
  %slot = alloca [64 x i8], align 16
  call void @llvm.memcpy.p0.p0.i64(ptr %slot, ptr %in, i64 64, i1 false)
  %v0 = load i64, ptr %in
  %skew = and i64 %v0, 7
  %alias = getelementptr i8, ptr %out, i64 %skew
";

const END: &str = "  %copy = getelementptr i8, ptr %out, i64 64
  call void @llvm.memcpy.p0.p0.i64(ptr %copy, ptr %slot, i64 64, i1 false)
  ret void
}
";

/// Appends an instruction and returns its value.
fn emit(lines: &mut Vec<String>, operation: String) -> String {
    lines.push(format!("  %n{} = {operation}", lines.len()));
    format!("%n{}", lines.len() - 1)
}

/// Defines `%v{number}`.
fn run(rng: &mut Rng, lines: &mut Vec<String>, number: u32) {
    let [from, to] = [(); 2].map(|()| ["%in", "%out", "%out", "%alias", "%slot"][rng.usize(..5)]);
    let (bytes, count, kind) = (1u32 << rng.u32(..4), rng.u32(1..6), rng.u8(..6));
    let (ty, starts, is_reversed) = (format!("i{}", 8 * bytes), [rng.u32(..9), rng.u32(..9)], rng.bool());
    let (source, mut result) = (format!("%v{}", rng.u32(..number)), "0".to_string());
    let resize = |lines: &mut Vec<String>, op: &str, value: String, [from, to]: [&str; 2]| {
        if from == to { value } else { emit(lines, format!("{op} {from} {value} to {to}")) }
    };
    let mut stores = Vec::new();
    let mut order: Vec<u32> = (0..count).collect();
    if rng.u8(..3) == 0 {
        rng.shuffle(&mut order);
    }
    let stores_at_once = rng.bool();
    for index in order {
        let shift = 8 * bytes * if is_reversed { count - 1 - index } else { index } % 64;
        let [from, to] = [(from, starts[0]), (to, starts[1])]
            .map(|(base, start)| emit(lines, format!("getelementptr i8, ptr {base}, i64 {}", start + index * bytes)));
        let load = format!("load {ty}, ptr {from}, align 1");
        let stored = match kind {
            0 => rng.i8(..).to_string(),
            1 => "0".into(),
            2 => emit(lines, load),
            3 => {
                let shifted = emit(lines, format!("lshr i64 {source}, {shift}"));
                resize(lines, "trunc", shifted, ["i64", &ty])
            }
            _ => {
                let loaded = emit(lines, load);
                let wide = resize(lines, "zext", loaded, [&ty, "i64"]);
                let part = match rng.u8(..8) {
                    0 => emit(lines, format!("lshr i64 {wide}, {}", 8 * rng.u32(..8))),
                    1 => emit(lines, format!("and i64 {wide}, {}", [255, 65535][rng.usize(..2)])),
                    _ => emit(lines, format!("shl i64 {wide}, {shift}")),
                };
                result = emit(lines, format!("or i64 {result}, {part}"));
                if rng.u8(..8) != 0 {
                    continue;
                }
                "1".into()
            }
        };
        if stores_at_once { &mut *lines } else { &mut stores }
            .push(format!("  store {ty} {stored}, ptr {to}, align 1"));
    }
    lines.append(&mut stores);
    if rng.u8(..8) == 0 {
        let order = emit(lines, format!("call i32 @bcmp(ptr {from}, ptr {to}, i64 {})", rng.u32(..36)));
        let differs = emit(lines, format!("icmp ne i32 {order}, 0"));
        result = emit(lines, format!("zext i1 {differs} to i64"));
    }
    lines.push(format!("  %v{number} = xor i64 {result}, {source}"));
}

#[test]
fn random_accesses_keep_their_meaning() {
    const RUNS: u32 = 6;
    for seed in super::seeds(200) {
        let (mut rng, mut lines) = (Rng::with_seed(seed), vec![START.to_string()]);
        (1..=RUNS).for_each(|number| run(&mut rng, &mut lines, number));
        for number in 1..=RUNS {
            let address = emit(&mut lines, format!("getelementptr i64, ptr %out, i64 {}", 16 + number));
            lines.push(format!("  store i64 %v{number}, ptr {address}"));
        }
        lines.push(END.into());
        assert!(super::keeps_meaning(&lines.join("\n"), seed), "seed {seed} is undefined");
    }
}
