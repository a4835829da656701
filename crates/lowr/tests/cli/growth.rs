//! Shapes on which a careless stage takes quadratic time or memory. In linear time each needs a tenth of the cap.

use crate::{Folder, TARGETS, each};

fn scramble(index: usize) -> usize {
    (index * 2_654_435_761 + 12_345) % (1 << 31)
}

#[track_caller]
fn check(body: &str) {
    let folder = Folder::with(format!("define void @f(ptr %p, i64 %v0) {{\nentry:\n{body}\nret void\n}}"));
    for target in TARGETS {
        for level in ["-O0", "-O2"] {
            folder.run(&format!("ulimit -v 1500000; ulimit -t 20; lowr in.ll -filetype=obj {level} {target}"));
        }
    }
}

/// A step from `%v{n}` to `%v{n + 1}`, with a condition `%c{n}`.
fn step(n: usize) -> String {
    format!("%v{0} = xor i64 %v{n}, {1}  %c{n} = icmp ult i64 %v{0}, {1}", n + 1, scramble(n))
}

#[test]
fn one_block_of_stores() {
    check(&each(20_000, |n| format!("%q{n} = getelementptr i64, ptr %p, i64 {}  store i64 {n}, ptr %q{n}", 3 * n)));
}

#[test]
fn a_function_past_the_budgets_of_numbering_and_liveness_gives_its_result() {
    const DIAMONDS: usize = 3000;
    const STEPS: usize = 20;
    let mixed = |n: usize| {
        each(STEPS, |step| {
            let (at, factor) = (n * STEPS + step, scramble(n * STEPS + step) | 1);
            format!("%m{} = mul i32 %s{at}, {factor}  %s{0} = xor i32 %m{0}, %seed", at + 1)
        })
    };
    let diamond = |n: usize| {
        let value = format!("%s{}", (n + 1) * STEPS);
        let test = format!("%c{n} = icmp slt i32 {value}, 0  br i1 %c{n}, label %t{n}, label %b{}", n + 1);
        format!("b{n}: {}{test}\nt{n}: store volatile i32 {value}, ptr @seed  br label %b{}", mixed(n), n + 1)
    };
    let sum = each(DIAMONDS, |n| format!("%u{n} = mul i32 %h{n}, 3  %h{} = add i32 %u{n}, %s{}", n + 1, n * STEPS));
    let folder = Folder::with(format!(
        "@seed = global i32 77\n@format = constant [3 x i8] c\"%u\\00\"\ndeclare i32 @printf(ptr, ...)
        define i32 @main() {{
        %seed = load volatile i32, ptr @seed  %s0 = add i32 %seed, 1  %h0 = add i32 %seed, 2  br label %b0
        {}b{DIAMONDS}: {sum}call i32 (ptr, ...) @printf(ptr @format, i32 %h{DIAMONDS})  ret i32 0\n}}",
        each(DIAMONDS, diamond)
    ));
    let values = (0..DIAMONDS * STEPS)
        .scan(78u32, |value, at| Some(std::mem::replace(value, value.wrapping_mul(scramble(at) as u32 | 1) ^ 77)));
    let expected = values.step_by(STEPS).fold(79u32, |hash, value| hash.wrapping_mul(3).wrapping_add(value));
    for level in ["-O0", "-O2"] {
        assert_eq!(folder.run(&format!("lowr {level} -run in.ll")), expected.to_string());
    }
}

#[test]
fn an_aggregate_built_field_by_field() {
    const COUNT: usize = 10_000;
    let ty = format!("[{COUNT} x i64]");
    let fields = each(COUNT, |n| format!("%a{} = insertvalue {ty} %a{n}, i64 %v0, {n}", n + 1));
    check(&format!("%a0 = load {ty}, ptr %p\n{fields}store {ty} %a{COUNT}, ptr %p  store volatile {ty} %a0, ptr %p"));
}

#[test]
fn a_loop_that_rotates_values_of_two_widths() {
    const COUNT: usize = 3000;
    let ty = |n: usize| ["i32", "i64"][n % 2];
    let phis = each(COUNT, |n| format!("%r{n} = phi {} [{n}, %entry], [%r{}, %loop]", ty(n), (n + 2) % COUNT));
    let stores = each(COUNT, |n| format!("store volatile {} %r{n}, ptr %p", ty(n)));
    let test = "%c = load volatile i1, ptr %p  br i1 %c, label %loop, label %done";
    check(&format!("br label %loop\nloop:\n{phis}{test}\ndone:\n{stores}"));
}

#[test]
fn a_loop_with_many_exits() {
    const COUNT: usize = 4000;
    let blocks = each(COUNT, |n| format!("b{n}: {}  br i1 %c{n}, label %out, label %b{}", step(n), n + 1));
    let incoming: Vec<_> = (0..COUNT).map(|n| format!("[%v{n}, %b{n}]")).collect();
    let out = format!("out: %r = phi i64 {}  store i64 %r, ptr %p", incoming.join(","));
    check(&format!("br label %b0\n{blocks}b{COUNT}: store volatile i8 0, ptr %p  br label %b0\n{out}"));
}

#[test]
fn branches_that_lead_anywhere() {
    const COUNT: usize = 3000;
    let block = |n| {
        format!(
            "b{n}: %c{n} = load volatile i1, ptr %p  br i1 %c{n}, label %b{}, label %b{}",
            scramble(n) % COUNT,
            n + 1
        )
    };
    check(&format!("br label %b0\n{}b{COUNT}:", each(COUNT, block)));
}

#[test]
fn a_sparse_switch() {
    const COUNT: usize = 4000;
    let cases = each(COUNT, |n| format!("i64 {}, label %b{n}", scramble(n)));
    let blocks = each(COUNT, |n| format!("b{n}: store volatile i32 {n}, ptr %p  br label %out"));
    check(&format!("switch i64 %v0, label %out [{cases}]\n{blocks}out:"));
}
