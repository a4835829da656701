//! A few bytes of input that stand for something huge, with little time and memory to spend on them.

use crate::{Folder, TARGETS, assert_has, each};

const CAPPED: &str = "ulimit -v 1500000; ulimit -t 30; lowr in.ll -filetype=obj";
const DEEP: usize = 100_000;

fn function(body: &str) -> String {
    format!("define void @f(ptr %p) {{\n{body}\nret void\n}}\n")
}

fn nested(open: &str, inner: &str, close: &str) -> String {
    [&open.repeat(DEEP), inner, &close.repeat(DEEP)].concat()
}

#[track_caller]
fn assert_refused(module: &str, message: &str) {
    assert_has(&Folder::with(module).fail(CAPPED), message);
}

#[test]
fn deep_nesting_is_refused() {
    for module in [
        format!("@g = external global {}", nested("[1 x ", "i8", "]")),
        format!("@g = external global {}", nested("{", "i8", "}")),
        format!("@g = global ptr {}", nested("getelementptr (i8, ptr ", "@g", ", i64 1)")),
        format!("declare void @f({})", nested("void (", "", ")*")),
        each(DEEP, |n| format!("%t{n} = type {{%t{}}}", n + 1)) + &format!("%t{DEEP} = type {{i8}}"),
        format!("%t0 = type {{i8}}\n{}", each(DEEP, |n| format!("%t{} = type {{%t{n}}}", n + 1))),
    ] {
        assert_refused(&module, "nest more than 256 deep");
    }
}

#[test]
fn huge_values_are_refused() {
    let load = |ty: &str| function(&format!("%a = load volatile {ty}, ptr %p"));
    assert_refused(&load("i8388609"), "8388608");
    assert_refused(&load("<4294967295 x i64>"), "limit of 1048576 lanes");
    assert_refused(&load("<64 x i8388608>"), "limit of 268435456 bits");
    assert_refused(&load("[100000000 x i8]"), "limit of 1048576 scalars");
    let parameters = ["[1000000 x i8]"; 1000].join(",");
    assert_refused(&format!("define void @f({parameters}) {{ ret void }}"), "arguments exceed the limit of 1048576");
    assert_refused(&function("%a = alloca [1000000000000 x i8]\nstore volatile i8 0, ptr %a"), "2 GiB");
}

#[test]
fn many_large_values_are_refused() {
    let loads = each(1000, |n| format!("%a{n} = load volatile [1000000 x i8], ptr %p"));
    assert_refused(&function(&loads), "limit of 4194304 scalars");
    let constants = each(10_000, |n| format!("store i8388608 -{}, ptr %p", n + 1));
    assert_refused(&function(&constants), "limit of 8388608 words");
    let sums = each(1000, |n| format!("%v{} = add i8388608 %v{n}, %v0", n + 1));
    let sums = format!("%v0 = load i8388608, ptr %p\n{sums}store i8388608 %v1000, ptr %p");
    assert_refused(&function(&sums), "limit of 8388608 pieces");
}

#[test]
fn huge_output_is_refused() {
    assert_refused("@g = constant [1125899906842624 x i8] zeroinitializer", "limit of 16 GiB");
    assert_refused(&each(100, |n| format!("@g{n} = global i8 1, align 4294967296")), "limit of 16 GiB");
    let padded = |size: u64| format!("@g = global {{[{size} x i8], i8}} {{[{size} x i8] zeroinitializer, i8 1}}");
    assert_refused(&padded(1 << 40), "limit of 4 GiB");
    assert_refused(&padded(3 << 30), "out of memory");
    assert_refused(r#"module asm ".rept 1000000000\0anop\0a.endr""#, "more than 33554432 bytes");
    assert_refused(r#"module asm ".zero 100000000000""#, "exceeds 268435456 bytes");
}

#[test]
fn what_only_looks_huge_compiles() {
    let doubling = each(100, |n| format!("%t{} = type {{%t{n}, %t{n}}}", n + 1));
    let aliases = each(DEEP / 10, |n| format!("@a{n} = alias i8, ptr @a{}", n + 1));
    for module in [
        format!("%t0 = type {{}}\n{doubling}{}", function("store %t100 zeroinitializer, ptr %p")),
        function("store {i8, [4000000000000 x {}]} zeroinitializer, ptr %p"),
        function("call void @llvm.memset.inline(ptr %p, i8 1, i64 100000000000, i1 true)"),
        format!("{aliases}@a{} = global i8 0", DEEP / 10),
        format!("!n = !{{!0}}\n!0 = {}", nested("!{", "", "}")),
        "@g = addrspace(1) global [1000000000000 x i8] zeroinitializer".into(),
        "!4000000000 = !{}\nattributes #4000000000 = {nounwind}\n%4000000000 = type {}".into(),
    ] {
        let folder = Folder::with(&module);
        for target in TARGETS {
            folder.run(&format!("{CAPPED} {target}"));
            assert!(folder.read("in.o").len() < 1 << 20, "{target}");
        }
    }
}
