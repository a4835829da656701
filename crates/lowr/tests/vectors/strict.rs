//! Constrained conversions and comparisons of vectors raise the exceptions of their lanes, and no others.

use std::fmt::Write;
use std::process::Command;

use crate::lowr;

/// Each vector function is followed by one for a single lane. The lanes beyond a short vector would all raise exceptions.
const DRIVER: &str = r#"
#include <fenv.h>
#include <stdio.h>
#include <string.h>
struct Pair { const char *name; void (*whole)(void *, void *), (*lane)(void *, void *); int lanes, from, to, is_float; };
extern const struct Pair pairs[];
int main(void) {
    static const double samples[] = {0, 1, 7, 100, 2.5, 1e-3, 1e30, 16777217, __builtin_nan("")};
    for (const struct Pair *pair = pairs; pair->name; pair++)
        for (int round = 0; round < 8; round++) {
            char in[256], whole[256], lanes[256];
            for (int at = 0; at < 128 / pair->from; at++) {
                double wide = at < pair->lanes ? samples[(at * round + round) % (round + 2)] : __builtin_nans("");
                float narrow = wide;
                long long number = at < pair->lanes ? (1ll << 4 * round) + at : 0x7ffffff17ffffff1;
                memcpy(in + at * pair->from, !pair->is_float ? (void *)&number : pair->from == 4 ? (void *)&narrow : &wide, pair->from);
            }
            feclearexcept(FE_ALL_EXCEPT);
            pair->whole(in, whole);
            int raised = fetestexcept(FE_ALL_EXCEPT);
            feclearexcept(FE_ALL_EXCEPT);
            for (int at = 0; at < pair->lanes; at++) pair->lane(in + at * pair->from, lanes + at * pair->to);
            if (raised != fetestexcept(FE_ALL_EXCEPT) || (!(raised & FE_INVALID) && memcmp(whole, lanes, pair->lanes * pair->to)))
                printf("%s, round %d\n", pair->name, round);
        }
    puts("done");
}"#;

fn bytes(ty: &str) -> u32 {
    match ty {
        "float" => 4,
        "double" => 8,
        _ => ty[1..].parse::<u32>().unwrap() / 8,
    }
}

fn function(name: &str, op: &str, from: &str, to: &str, truth: &str) -> String {
    let strict = r#"metadata !"fpexcept.strict""#;
    let operation = match op.split_once(' ') {
        Some((op, cond)) => format!(
            r#"%c = call {truth} @llvm.experimental.constrained.{op}({from} %a, {from} zeroinitializer, metadata !"{cond}", {strict})
            %r = sext {truth} %c to {to}"#
        ),
        None if op.ends_with("tofp") || op == "fptrunc" => {
            format!(
                r#"%r = call {to} @llvm.experimental.constrained.{op}({from} %a, metadata !"round.dynamic", {strict})"#
            )
        }
        None => format!("%r = call {to} @llvm.experimental.constrained.{op}({from} %a, {strict})"),
    };
    format!(
        "define void @{name}(ptr %in, ptr %out) strictfp {{
          %a = load {from}, ptr %in, align 1\n{operation}\nstore {to} %r, ptr %out, align 1\nret void }}\n"
    )
}

#[test]
fn each_lane_raises_what_a_scalar_would() {
    let mut rows = vec![("fpext".to_owned(), "float", "double"), ("fptrunc".into(), "double", "float")];
    for real in ["float", "double"] {
        for int in ["i8", "i16", "i32"] {
            rows.extend([("sitofp".into(), int, real), ("uitofp".into(), int, real), ("fptosi".into(), real, int)]);
        }
        for cond in ["oeq", "olt", "uge", "une", "one", "ueq", "ord"] {
            rows.extend(["fcmp", "fcmps"].map(|op| (format!("{op} {cond}"), real, "i32")));
        }
    }
    let (mut module, mut table) = (String::new(), Vec::new());
    for (index, ((op, from, to), lanes)) in
        rows.iter().flat_map(|row| [2, 3, 4, 8].map(|lanes| (row, lanes))).enumerate()
    {
        let [whole_from, whole_to, truth] = [from, to, &"i1"].map(|ty| format!("<{lanes} x {ty}>"));
        module += &function(&format!("whole{index}"), op, &whole_from, &whole_to, &truth);
        module += &function(&format!("lane{index}"), op, from, to, "i1");
        let name = format!("{op} {whole_from} to {to}");
        writeln!(module, "@name{index} = constant [{} x i8] c\"{name}\\00\"", name.len() + 1).unwrap();
        let sizes = format!("i32 {}, i32 {}, i32 {}", bytes(from), bytes(to), u8::from(!from.starts_with('i')));
        table.push(format!("%pair {{ptr @name{index}, ptr @whole{index}, ptr @lane{index}, i32 {lanes}, {sizes}}}"));
    }
    module += "%pair = type {ptr, ptr, ptr, i32, i32, i32, i32}\n";
    writeln!(module, "@pairs = constant [{} x %pair] [{}, %pair zeroinitializer]", table.len() + 1, table.join(","))
        .unwrap();
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("driver.c"), DRIVER).unwrap();
    for cpu in ["x86-64", "x86-64-v2", "x86-64-v3"] {
        let object = lowr(&format!("-mcpu={cpu} -relocation-model=pic"), false).compile(&module).unwrap();
        std::fs::write(folder.path().join("pairs.o"), object).unwrap();
        let mut shell = Command::new("sh");
        let output = shell.args(["-c", "cc driver.c pairs.o -lm && ./a.out"]).current_dir(&folder).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stdout), "done\n", "{cpu}: {output:?}");
    }
}
