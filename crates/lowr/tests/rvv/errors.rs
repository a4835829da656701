//! Calls that do not fit their intrinsic.

use crate::Bench;

fn refusal(bench: &Bench, call: &str) -> String {
    let text = format!(
        "define void @f(V %v, W %w, i8 %byte, i32 %word, i64 %long, ptr %p) {{\n %r = call {call}\n \
         call void asm sideeffect \"\", \"^vr\"({} %r)\n ret void\n}}",
        call.split(" @").next().expect("a result")
    );
    let text = text.replace('V', "<vscale x 2 x i32>").replace('W', "<vscale x 2 x i64>");
    bench.listing(&text).expect_err(call)
}

#[test]
fn a_shift_amount_is_a_vector_or_has_xlen_bits() {
    let shifts = ["vsll", "vsrl", "vsra", "vnsrl", "vnsra", "vssrl", "vssra", "vnclip", "vnclipu"];
    for (xlen, amount) in [(32, "i64 %long"), (32, "i8 %byte"), (64, "i32 %word"), (64, "W %w")] {
        let bench = Bench::new(xlen);
        for name in shifts {
            let source = if name.starts_with("vn") { "W %w" } else { "V %v" };
            let rounding = if name.starts_with("vss") || name.contains("clip") { "i0 0, " } else { "" };
            let call = format!("V @llvm.riscv.{name}(V poison, {source}, {amount}, {rounding}i0 4)");
            let error = refusal(&bench, &call.replace("i0", &format!("i{xlen}")));
            let expected = format!(
                "llvm.riscv.{name}: operand 3: expected a shift amount of type '<vscale x 2 x i32>' or 'i{xlen}'"
            );
            assert!(error.contains(&expected), "{error}");
        }
    }
}

#[test]
fn other_operands_are_checked() {
    let mut bench = Bench::new(64);
    for (call, expected) in [
        ("V @llvm.riscv.vadd(V poison, V %v, i64 %long, i64 4)", "operand 3: expected a vector or an element of type"),
        ("V @llvm.riscv.vadd(V poison, V %v, V %v, i32 4)", "operand 4: expected a length of type 'i64'"),
        ("V @llvm.riscv.vadd(W poison, V %v, V %v, i64 4)", "llvm.riscv.vadd: "),
        ("V @llvm.riscv.vadd(V poison, V %v, V %v)", "expected 4 operands"),
        ("V @llvm.riscv.vsmul(V poison, V %v, V %v, i64 %long, i64 4)", "operand 4: expected a rounding mode"),
        ("V @llvm.riscv.vsmul(V poison, V %v, V %v, i64 4, i64 4)", "one of the constants 0, 1, 2, 3"),
        (
            "V @llvm.riscv.vfadd(V poison, V %v, V %v, i64 7, i64 4)",
            "the result: expected a vector of type '<vscale x 2 x float>'",
        ),
        ("V @llvm.riscv.vlseg2(V poison, ptr %p, i64 4, i64 5)", "tuples of 2 fields"),
        ("i8 @llvm.riscv.vid(i8 poison, i64 4)", "no register group holds type 'i8'"),
        ("i64 @llvm.riscv.vsetvli(i64 4, i64 3, i64 5)", "LMUL is too small for SEW"),
    ] {
        let error = refusal(&bench, call);
        assert!(error.contains(expected), "{error}");
    }
    bench.features = "+d,+v,+zvfhmin";
    assert!(refusal(&bench, "V @llvm.riscv.vclz(V poison, V %v, i64 4)").contains("llvm.riscv.vclz without zvbb"));
    let halves = "<vscale x 2 x half> @llvm.riscv.vfmv.v.f(<vscale x 2 x half> poison, half 1.0, i64 4)";
    assert!(refusal(&bench, halves).contains("llvm.riscv.vfmv.v.f without zvfh"));
}
