//! What whole C, C++ and Rust programs need: each runs, and prints what it does when another compiler builds it.

mod signatures;

use crate::riscv::QEMU;
use crate::{Folder, assert_has};

const LOWR: &str = "lowr -relocation-model=pic -verify-machineinstrs";
const RISCV_CLANG: &str = "clang-22 --target=riscv64-linux-gnu";

fn folder(name: &str, source: &str) -> Folder {
    let folder = Folder::with("");
    folder.write(name, source);
    folder
}

/// Commands that each make `in.o` of `in.ll`, by way of both readers and both writers.
fn builds(flags: &str) -> [String; 3] {
    [
        format!("{LOWR} {flags} -O0 -filetype=obj in.ll"),
        format!("llvm-as-22 in.ll && {LOWR} {flags} -function-sections -filetype=obj in.bc"),
        format!("{LOWR} {flags} in.ll && llvm-mc-22 -filetype=obj in.s -o in.o"),
    ]
}

#[test]
fn long_masks_are_returned_as_llc_returns_them() {
    let folder = folder("main.c", "int check(void); int main(void) { return check(); }");
    for (lanes, width) in [(128, 1), (5, 1), (3, 1), (17, 1), (7, 9)] {
        let (ty, int) = (format!("<{lanes} x i{width}>"), format!("i{}", lanes * width));
        let vector = |number: &str| format!("%a = trunc i256 {number} to {int}  %b = bitcast {int} %a to {ty}");
        let number = "123456789123456789123456789123456789";
        folder.write("callee.ll", format!("define {ty} @give(i256 %n) {{ {}  ret {ty} %b }}", vector("%n")));
        let caller = format!(
            "declare {ty} @give(i256)
            define i32 @check() {{ {}  %got = call {ty} @give(i256 {number})  %differ = icmp ne {ty} %got, %b
              %any = call i1 @llvm.vector.reduce.or(<{lanes} x i1> %differ)  %r = zext i1 %any to i32  ret i32 %r }}",
            vector(number)
        );
        folder.write("caller.ll", caller);
        for (first, second) in [("lowr", "llc-22"), ("llc-22", "lowr")] {
            let objects = format!("{first} -filetype=obj callee.ll && {second} -filetype=obj caller.ll");
            folder.run(&format!("{objects} && cc main.c callee.o caller.o && ./a.out"));
        }
    }
}

#[test]
fn exceptions_reach_their_handlers() {
    let folder = folder("in.cpp", include_str!("exceptions.cpp"));
    let expected = folder.run("clang++-22 -w -std=c++14 in.cpp && ./a.out");
    assert!(expected.ends_with("terminated\n"));
    let variants = [
        ("-O0", "", "-fuse-ld=bfd"),
        ("-O2 -fstack-protector-strong -fcf-protection", "", "-fuse-ld=lld -Wl,--gc-sections"),
        ("-O1 -fno-pic", "-relocation-model=static", "-static"),
    ];
    for (front, flags, link) in variants {
        folder.run(&format!("clang++-22 -w -std=c++14 {front} -S -emit-llvm in.cpp"));
        for build in builds(flags) {
            assert_eq!(
                folder.run(&format!("{build} && clang++-22 {link} in.o && ./a.out")),
                expected,
                "{front}: {build}"
            );
        }
    }
}

#[test]
fn exceptions_and_protectors_work_on_riscv() {
    let clang = "clang++-22 --target=riscv64-linux-gnu -w -std=c++14 -static";
    let folder = folder("in.cpp", include_str!("exceptions.cpp"));
    let expected = folder.run(&format!("{clang} in.cpp && qemu-riscv64 a.out"));
    folder.run(&format!("{clang} -O2 -fstack-protector-strong -S -emit-llvm in.cpp"));
    // In the listing, the linker's relaxation moves the call sites.
    for (flags, file) in [("-O0 -filetype=obj", "in.o"), ("-filetype=obj", "in.o"), ("", "in.s")] {
        assert_eq!(
            folder.run(&format!("{LOWR} {flags} in.ll && {clang} {file} && qemu-riscv64 a.out")),
            expected,
            "{flags}"
        );
    }
}

#[test]
fn rust_programs_unwind() {
    let folder = folder("in.rs", include_str!("panics.rs"));
    let expected = folder.run("rustc --edition 2021 -Copt-level=1 -Clto=fat --emit=llvm-bc,link in.rs && ./in");
    assert_has(&expected, "panic 4:true");
    for level in ["-O0", "-O2"] {
        let build = format!("lowr {level} -relocation-model=pic -filetype=obj in.bc && clang-22 in.o && ./a.out");
        assert_eq!(folder.run(&build), expected);
    }
}

/// Runs `link` on `caller.o` and `callee.o`, with either or both from lowr, and compares with clang's.
fn mix(source: &str, sides: [(&str, &str, &str); 2], link: &str) {
    let folder = folder("in.c", source);
    let use_clang = |side: &str| folder.run(&format!("cp clang_{side}.o {side}.o"));
    for (side, front, _) in sides {
        folder.run(&format!("clang-22 -O2 {front} -c in.c -o clang_{side}.o"));
        use_clang(side);
    }
    let expected = folder.run(link);
    for (index, (side, front, flags)) in [sides[0], sides[1], sides[0]].into_iter().enumerate() {
        if index == 1 {
            use_clang(sides[0].0);
        }
        folder.run(&format!("clang-22 -O2 {front} -S -emit-llvm in.c"));
        for build in builds(flags) {
            assert_eq!(folder.run(&format!("{build} && mv in.o {side}.o && {link}")), expected, "{side}: {build}");
        }
    }
}

#[test]
fn calling_conventions_agree_with_clang() {
    let sides = [("callee", "-DCALLEES", ""), ("caller", "", "")];
    mix(include_str!("conventions.c"), sides, "clang-22 caller.o callee.o && ./a.out");
}

#[test]
fn shared_libraries_work() {
    for (front, flags, link) in [("-fpie", "", "-fuse-ld=lld"), ("-fno-pic", "-relocation-model=static", "-no-pie")] {
        let sides = [("callee", "-DCALLEES -fpic", ""), ("caller", front, flags)];
        let library = "clang-22 -shared -Wl,-z,text callee.o -o library.so";
        mix(include_str!("shared.c"), sides, &format!("{library} && clang-22 {link} caller.o ./library.so && ./a.out"));
    }
}

#[test]
fn shared_libraries_work_on_riscv() {
    let folder = folder("in.c", include_str!("shared.c"));
    let run = |compiler: &str| {
        for (name, front) in [("callee", "-DCALLEES -fpic"), ("caller", "-fpie")] {
            let compile = format!("{compiler} -filetype=obj in.ll -o {name}.o");
            folder.run(&format!("{RISCV_CLANG} -O2 {front} -S -emit-llvm in.c && {compile}"));
        }
        let library = format!("{RISCV_CLANG} -fuse-ld=lld -shared callee.o -o library.so");
        folder.run(&format!("{library} && {RISCV_CLANG} caller.o ./library.so && {QEMU} a.out"))
    };
    let expected = run("llc-22 -relocation-model=pic");
    for level in ["-O0", "-O2"] {
        assert_eq!(run(&format!("{LOWR} {level}")), expected, "{level}");
    }
}

#[test]
fn guaranteed_tail_calls_take_no_stack_on_riscv() {
    // The last two arguments are on the stack, and change places at each call.
    let source = "long chain(long n, long a, long b, long c, long d, long e, long f, long g, long x, long y) {
            if (n == 0) return x + 2 * y + a + g;
            __attribute__((musttail)) return chain(n - 1, b, c, d, e, f, g, a, y, x + 1);
        }
        int main(void) { return chain(7000000, 1, 2, 3, 4, 5, 6, 7, 0, 0) != 10500008; }";
    let folder = folder("in.c", source);
    folder.run(&format!("{RISCV_CLANG} -O1 -Xclang -disable-llvm-passes -S -emit-llvm in.c"));
    for level in ["-O0", "-O2"] {
        folder.run(&format!("{LOWR} {level} -filetype=obj in.ll && {RISCV_CLANG} -static in.o && {QEMU} a.out"));
    }
}

#[test]
fn guaranteed_tail_calls_take_no_stack() {
    let folder = Folder::with(include_str!("tails.ll"));
    let expected = "1 2 3 4\n1 2.5 3 4 5 6 7 8 9.5 3\n5000010000000 250000500005 3000000 110\n";
    for build in builds("") {
        assert_eq!(folder.run(&format!("{build} && clang-22 -Wl,-z,notext in.o && ./a.out")), expected, "{build}");
    }
}

#[test]
fn extensions_work_in_every_code_model() {
    let folder = folder("in.c", include_str!("extensions.c"));
    let expected = folder.run("clang-22 -O1 in.c && ./a.out");
    let variants = [
        ("-fcf-protection -fpatchable-function-entry=5,2", "", ""),
        ("-mcmodel=medium", "", ""),
        ("-mcmodel=large", "", ""),
        ("-mcmodel=large -fpic", "", "-fuse-ld=lld"),
        ("-mcmodel=medium -fno-pic", "-relocation-model=static", "-no-pie"),
        ("-mcmodel=large -fno-pic", "-relocation-model=static", "-no-pie"),
        ("-mcmodel=kernel -fno-pic", "-relocation-model=static", "-no-pie"),
    ];
    for (front, flags, link) in variants {
        folder.run(&format!("clang-22 -O2 {front} -S -emit-llvm in.c"));
        for build in builds(flags) {
            assert_eq!(
                folder.run(&format!("{build} && clang-22 {link} in.o && ./a.out")),
                expected,
                "{front}: {build}"
            );
        }
    }
}

#[test]
fn code_models_reach_far_addresses() {
    let source = "char far[3L << 30], beyond[1 << 17]; int near;\n\
        __attribute__((noinline)) double scale(double x) { return x * 2.5 + near; }\n\
        int main(int count, char **_) { far[sizeof far - count] = beyond[count] = near = 1; return scale(count) != 3.5; }";
    let folder = folder("in.c", source);
    for (front, flags) in [("-fpie", ""), ("-fno-pic", "-relocation-model=static")] {
        folder.run(&format!("clang-22 -w -O2 -mcmodel=medium {front} -S -emit-llvm in.c"));
        folder.run(&format!("{LOWR} {flags} -filetype=obj in.ll && clang-22 -no-pie in.o && ./a.out"));
    }
    // These only have to link.
    let placements = [
        ("kernel", "-fno-pic", "-relocation-model=static", "--image-base=0xffffffff80000000"),
        ("large", "-fno-pic", "-relocation-model=static", "--section-start=.ltext=0x500000000"),
        ("large", "-fpie", "", "-pie --section-start=.ltext=0x500000000"),
    ];
    for (model, front, flags, link) in placements {
        folder.write("in.c", source.replace("3L << 30", "3"));
        folder.run(&format!(
            "clang-22 -w -O2 -mcmodel={model} {front} -fno-asynchronous-unwind-tables -S -emit-llvm in.c"
        ));
        folder.run(&format!("{LOWR} {flags} -filetype=obj in.ll && ld.lld-22 --fatal-warnings -e main {link} in.o"));
    }
}

#[test]
fn stack_protectors_catch_overflows() {
    let folder = folder("in.c", include_str!("protected.c"));
    for (flags, kinds) in [("-fstack-protector", 3), ("-fstack-protector-strong", 5), ("-fstack-protector-all", 5)] {
        folder.run(&format!("clang-22 -O1 {flags} -S -emit-llvm in.c"));
        for build in builds("") {
            assert_eq!(folder.run(&format!("{build} && clang-22 in.o && ./a.out")), "1\n");
            (0..kinds).for_each(|kind| assert_eq!(folder.run(&format!("./a.out {kind}")), "caught\n"));
        }
    }
    let listing = |flags: &str| folder.run(&format!("clang-22 -O1 {flags} -c -emit-llvm in.c && lowr in.bc -o -"));
    assert_eq!(listing("-fstack-protector").matches("__stack_chk_fail@PLT").count(), 4);
    assert_has(&listing("-fstack-protector -mstack-protector-guard=global"), "__stack_chk_guard");
    assert_has(&listing("-fstack-protector -mstack-protector-guard-reg=gs -mstack-protector-guard-offset=8"), "%gs:8");
}

#[test]
fn probes_touch_the_guard_page_first() {
    let folder = folder("in.c", include_str!("probes.c"));
    folder.run("clang-22 -O1 -fstack-clash-protection -S -emit-llvm in.c");
    for build in builds("") {
        folder.run(&format!("{build} && clang-22 in.o && ./a.out 0 && ./a.out 1 && ./a.out 2 && ./a.out 3"));
    }
}

#[test]
fn probes_touch_the_guard_page_first_on_riscv() {
    let folder = folder("in.c", include_str!("probes.c"));
    folder.run(&format!("{RISCV_CLANG} -O1 -fstack-clash-protection -S -emit-llvm in.c"));
    for level in ["-O0", "-O2"] {
        folder.run(&format!("{LOWR} {level} -filetype=obj in.ll && {RISCV_CLANG} -static in.o"));
        (0..4).for_each(|kind| assert_eq!(folder.run(&format!("{QEMU} a.out {kind}; echo $?")), "0\n", "{kind}"));
    }
}

#[test]
fn branch_targets_are_marked_and_patches_listed() {
    let folder = folder("in.c", include_str!("extensions.c"));
    folder.run("clang-22 -O2 -fcf-protection -fpatchable-function-entry=3 -c -emit-llvm in.c && lowr in.bc");
    let listing = folder.run("cat in.s").replace(['\t', ' '], "");
    let code: String = listing.lines().filter(|line| !line.starts_with('.')).flat_map(|line| [line, ";"]).collect();
    for part in ["jumps:;endbr64", "_setjmp@PLT;endbr64", "notrack"] {
        assert_has(&code, part);
    }
    assert_has(&listing, ".byte144,144,144\n");
    let described = folder.run("lowr -filetype=obj in.bc && llvm-readelf-22 --notes --sections in.o");
    assert_has(&described, "IBT, SHSTK");
    assert_has(&described, "__patchable_function_entries");
}

#[test]
fn demands_that_are_not_met_are_named() {
    let function = |attribute: &str| format!("define void @f() {attribute} {{\nret void\n}}");
    let cases = [
        (function("safestack"), "the attribute safestack"),
        (function("speculative_load_hardening"), "the attribute speculative_load_hardening"),
        (function("\"split-stack\""), "the attribute \"split-stack\""),
        (function("\"zero-call-used-regs\"=\"all\""), "\"zero-call-used-regs\"=\"all\""),
        (function("\"probe-stack\"=\"__probe\""), "\"probe-stack\"=\"__probe\""),
        (function("shadowcallstack"), "the attribute shadowcallstack"),
        (function("fn_ret_thunk_extern"), "the attribute fn_ret_thunk_extern"),
        (function("\"function-instrument\"=\"xray-always\""), "xray-always"),
        (function("\"instrument-function-entry-inlined\"=\"mcount\""), "mcount"),
        (function("\"interrupt\"=\"machine\""), "interrupt"),
        (function("gc \"shadow-stack\""), "garbage collectors"),
        ("define swiftcc void @f(ptr swifterror %e) { ret void }".into(), "swifterror"),
        ("define swiftcc void @f(ptr swiftasync %e) { ret void }".into(), "swiftasync"),
        (
            "define void @f() personality ptr @f { invoke void @f() to label %done unwind label %pad
             pad: %p = cleanuppad within none [] cleanupret from %p unwind to caller done: ret void }"
                .into(),
            "cleanuppad",
        ),
        (
            "define void @f() personality ptr @f { invoke void asm unwind \"\", \"\"() to label %done unwind label %pad
             pad: landingpad i8 cleanup br label %done done: ret void }"
                .into(),
            "assembly",
        ),
        (function("partition \"part\""), "partitions"),
        ("@g = global i8 0, partition \"part\"".into(), "partitions"),
        ("!llvm.module.flags = !{!0}\n!0 = !{i32 4, !\"kcfi\", i32 1}".into(), "the module flag \"kcfi\""),
        ("!llvm.dependent-libraries = !{!0}\n!0 = !{!\"m\"}".into(), "llvm.dependent-libraries"),
    ];
    for (module, name) in cases {
        let folder = Folder::with(module);
        for command in ["lowr in.ll", "llvm-as-22 in.ll && lowr in.bc"] {
            let message = folder.fail(command);
            assert_has(&message, "not yet supported: ");
            assert_has(&message, name);
        }
    }
}

#[test]
fn conventions_attributes_and_far_data_show_in_the_listing() {
    let listing = |module: &str, flags: &str| Folder::with(module).run(&format!("lowr {flags} < in.ll"));
    let call = |convention: &str| {
        let body =
            format!("%y = call {convention} double @f(i32 1, double %x, i32 %n) %z = fadd double %x, %y ret double %z");
        listing(&format!("define {convention} double @f(i32 %n, double %x, i32 %m) {{ {body} }}"), "")
    };
    ["fastcc", "coldcc", "x86_64_sysvcc"].iter().for_each(|convention| assert_eq!(call(convention), call("ccc")));

    let framed = "define void @f() \"probe-stack\"=\"inline-asm\" \"stack-probe-size\"=\"1024\" {
        %a = alloca [3000 x i8] call void asm sideeffect \"\", \"r\"(ptr %a) call void @f() ret void }";
    assert_eq!(listing(framed, "").matches("$1024, %rsp").count(), 2);

    let untracked = listing(
        "define void @f(ptr %p) nocf_check { call void %p() nocf_check ret void }
        !llvm.module.flags = !{!0} !0 = !{i32 8, !\"cf-protection-branch\", i32 1}",
        "",
    );
    assert!(untracked.contains("notrack") && !untracked.contains("endbr64"), "{untracked}");

    let far = "@a = global i8 0, code_model \"large\" @b = global i8 1, code_model \"large\"
        @c = constant [65537 x i8] zeroinitializer @d = global [65536 x i8] zeroinitializer";
    let sections = listing(far, "-code-model=medium");
    [".lbss", ".ldata", ".lrodata", ".bss"].iter().for_each(|name| assert_has(&sections, name));
}

#[test]
fn misplaced_landing_pads_are_errors() {
    let invoke = "invoke void @f() to label %done unwind label %pad";
    let cases = [
        ("", invoke, "landingpad i8 cleanup", "needs a personality"),
        ("personality ptr @f", invoke, "", "must unwind to a block that starts with a landingpad"),
        ("personality ptr @f", "br label %pad", "landingpad i8 cleanup", "only an invoke may lead to a landingpad"),
        ("personality ptr @f", invoke, "call void @f()\nlandingpad i8 cleanup", "a landingpad must come first"),
    ];
    for (personality, entry, pad, message) in cases {
        let module =
            format!("define void @f() {personality} {{\n{entry}\npad:\n{pad}\nbr label %done\ndone:\nret void\n}}");
        assert_has(&Folder::with(module).fail("lowr in.ll"), message);
    }
}
