//! Pseudo-instructions, branches and mistakes.

use crate::{EXTENSIONS, assert_same, by_llvm, by_lowr, features};

const ALIASES: &str = "nop; mv a0, a1; not a0, a1; neg a0, a1; negw t0, x5; sext.w a0, a1; zext.b a0, a1; zext.w a0, a1;\
    seqz a0, a1; snez a0, a1; sltz a0, a1; sgtz a0, a1; sgt a0, a1, a2; sgtu a0, a1, a2; jr a0; jr 8(a0); jalr a0;\
    jalr t0, a0; jalr t0, a0, 4; ret; fence; sfence.vma; sfence.vma a0; csrr a0, mhartid; csrw 0x340, a0; csrs sie, a0;\
    csrci mstatus, 8; csrw frm, 1; csrrs a0, sip, 2; rdcycle a0; rdtime a0; rdinstret a0; frcsr a0; frrm a0; frflags a0;\
    fscsr a0; fscsr a0, a1; fsrm a0; fsrmi a0, 2; fsflags a0, a1; fsflagsi 3; fmv.d fa0, f1; fneg.s fa0, f1;\
    fabs.h fa0, f1; fgt.d a0, f0, f1; fge.s a0, f0, f1; fmv.x.s a0, f0; add a0, a1, 5; addw a0, a1, -5; sltu a0, a1, 7;\
    sraw a0, a1, 3; and a0, a1, 1 << 4; lw a0, (a1); sd fp, -8 * 3(sp); lr.w.aq a0, 0(a1); amoadd.d.aqrl a0, a1, (a2);\
    lui a0, %hi(0x12345fff); addi a0, a0, %lo(0x12345888); li a0, -7; ntl.all; c.mv a0, a1; c.li a0, 3; c.addi a0, 1;\
    c.lwsp a0, 4(sp); c.sd a0, 8(a1); c.sub a0, a1; c.jr a0; c.nop; .insn r 0x33, 0, 1, a0, a1, t2; .insn 0x13 + (31 << 20);\
    .insn i custom_0, 1, a0, a1, -3; .insn i 3, 2, t0, 4(a1); .insn s STORE, 2, t0, -4(a1); .insn u lui, a0, 77;\
    .insn r4 madd, 0, 1, f0, f1, f2, f3; vsetvli t0, a0, e32, mf2, tu, ma; vadd.vv v1, v2, v3, v0.t; vneg.v v1, v2;\
    vnot.v v1, v2, v0.t; vmmv.m v1, v2; vmnot.m v1, v2; vmset.m v3; vmclr.m v3; vmsgt.vv v1, v2, v3; vfabs.v v1, v2;\
    vl2r.v v2, (a0); vwcvt.x.x.v v2, v4; vncvt.x.x.w v1, v2; vmfge.vv v1, v2, v3, v0.t; vmsgeu.vv v1, v2, v3";

#[test]
fn aliases_agree_with_llvm_mc() {
    let (features, text) = (features(64, &format!("{EXTENSIONS},c,zihintntl")), ALIASES.replace(';', "\n"));
    assert_same(text.as_bytes(), &by_lowr(features, text.as_bytes()), &by_llvm(features, text.as_bytes()));
}

#[test]
fn branches_take_the_forms_that_llvm_mc_gives_them() {
    let mut text = String::from("sext.b a0, a1; zext.h a0, a1; zext.w a0, a1\n");
    for branch in ["beqz a0,", "bnez t0,", "bgt a0, a1,", "bleu a0, a1,", "bgez a0,", "j"] {
        for distance in
            [0, 250, 252, 254, 256, 258, 2042, 2044, 2046, 2048, 2050, 4088, 4090, 4092, 4094, 4096, 4098, 9000]
        {
            text += &format!("{branch} 1f; .zero {distance}; 1: .zero {distance}; {branch} 1b\n");
        }
    }
    for features in [features(64, ""), features(64, "c")] {
        let (ours, theirs) = (by_lowr(features, text.as_bytes()), by_llvm(features, text.as_bytes()));
        assert_eq!(ours.iter().zip(&theirs).position(|(own, other)| own != other), None);
        assert_eq!(ours.len(), theirs.len());
    }
}

#[test]
fn mistakes_are_named() {
    for (text, complaint) in [
        ("frob a0", "'frob' is not known"),
        ("addi a0, a1, 2048", "out of range"),
        ("slli a0, a1, 32", "out of range"),
        ("add a0, a1, f0", "suitable register"),
        ("mul a0, a1, a2", "not enabled"),
        (".option push; .option arch, +m; mul a0, a1, a2; .option pop; div a0, a1, a2", "not enabled in 'div"),
        ("ld a0, 0(a1)", "not enabled"),
        ("addi a0, a0, symbol", "needs a modifier"),
        ("lui a0, %lo(symbol)", "does not suit"),
        ("li a0, symbol", "must be a constant"),
        (".option pop", "no options were pushed"),
        (".option arch, rv32i_zwhat1p0", "'zwhat' is no extension"),
        (".insn r 0x30, 0, 0, a0, a0, a0", "no major opcode"),
    ] {
        let error = lowr_riscv::assembler::module(features(32, ""), text.as_bytes(), None).unwrap_err().to_string();
        assert!(error.contains(complaint), "{text}: {error}");
    }
}
