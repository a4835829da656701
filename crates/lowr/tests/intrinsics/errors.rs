//! What is said about a call that cannot be compiled.

use crate::lowr;

#[test]
fn misuse_is_named() {
    let parameters = "<4 x i32> %x, <8 x i32> %y, <16 x float> %z, <4 x float> %f, i32 %n, ptr %p";
    let cases = [
        ("x86-64", "<8 x i32> @llvm.x86.avx2.permd(<8 x i32> %y, <8 x i32> %y)", "avx2.permd: needs avx and avx2"),
        ("x86-64", "i32 @llvm.x86.sse42.crc32.32.32(i32 %n, i32 %n)", "needs crc32"),
        ("x86-64", "<4 x float> @llvm.x86.sse.cmp.ps(<4 x float> %f, <4 x float> %f, i8 9)", "needs avx"),
        ("x86-64", "<4 x float> @llvm.x86.sse41.blendvps(<4 x float> %f, <4 x float> %f, <4 x float> %f)", "needs "),
        ("knl", "<4 x i32> @llvm.x86.avx512.conflict.d.128(<4 x i32> %x)", "needs avx512vl"),
        ("skx", "<8 x i32> @llvm.x86.avx2.permd(<8 x i32> %y)", "expected 2 arguments, found 1"),
        (
            "skx",
            "<8 x i32> @llvm.x86.avx2.permd(<8 x i32> %y, <4 x i32> %x)",
            "argument 2: expected a vector of 256 bits",
        ),
        ("skx", "void @llvm.x86.avx2.permd(<8 x i32> %y, <8 x i32> %y)", "the result: expected v8i32"),
        (
            "skx",
            "<4 x float> @llvm.x86.sse41.round.ps(<4 x float> %f, i32 %n)",
            "argument 2: expected a constant integer",
        ),
        ("skx", "<16 x float> @llvm.x86.avx512.sqrt.ps.512(<16 x float> %z, i32 3)", "expected a rounding mode"),
        (
            "skx",
            "<4 x i32> @llvm.x86.avx2.gather.d.d(<4 x i32> %x, ptr %p, <4 x i32> %x, <4 x i32> %x, i8 3)",
            "a scale of",
        ),
        (
            "skx",
            "<16 x float> @llvm.x86.avx512.rcp14.ps.512(<16 x float> %z, <16 x float> %z, i8 1)",
            "at least 16 bits",
        ),
        ("skx", "void @llvm.x86.sse.stmxcsr(i32 %n)", "expected a pointer"),
        ("skx", "void @llvm.x86.tilerelease()", "llvm.x86.tilerelease"),
    ];
    for (cpu, call, wanted) in cases {
        let text = format!("define void @f({parameters}) {{\n  call {call}\n  ret void\n}}\n");
        let message = lowr(&format!("-mcpu={cpu}")).compile(&text).expect_err(call).message;
        assert!(message.contains(wanted) && message.contains(":2:"), "{call}: {message}");
    }
}
