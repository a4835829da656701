//! The assembler reads what the printer writes, and agrees with LLVM's on other notations.

use lowr_amdgpu::assembler::{self, Argument};
use lowr_amdgpu::isa::reg;

use crate::table::{FAMILIES, Faults, for_each_form};
use crate::{bytes, chip, llvm_mc};

fn assemble(spec: &str, text: &str) -> Result<Vec<u8>, String> {
    let code = assembler::module(&chip(spec), text.as_bytes(), None).map_err(|error| error.to_string())?;
    Ok(code.fragments[0].code.bytes.clone())
}

#[test]
fn printed_instructions_read_back() {
    let mut faults = Faults::default();
    for spec in FAMILIES {
        let chip = chip(spec);
        for_each_form(spec, |inst, encoded| {
            let line = inst.describe(&chip);
            match assembler::read(&chip, line.as_bytes(), &[]) {
                Ok(statement) if statement.insts[0].encode(&chip).is_ok_and(|again| again == encoded) => {}
                Ok(statement) => {
                    faults.add(&line, "differs", format!("{spec}: {line}: {}", statement.insts[0].describe(&chip)))
                }
                Err(error) => faults.add(&line, "refused", format!("{spec}: {error}")),
            }
        });
    }
    faults.assert_none();
}

const NOTATIONS: [(&str, &str); 4] = [
    (
        "gfx900",
        "s_waitcnt vmcnt(17) & lgkmcnt(0)
        s_getreg_b32 s1, hwreg(HW_REG_MODE, 4, 2)
        s_setreg_imm32_b32 hwreg(1), 7
        s_sendmsg sendmsg(MSG_GS, GS_OP_EMIT, 1)
        s_set_gpr_idx_on s1, gpr_idx(SRC0,DST)
        s_mov_b64 s[2:3], -100 ; a comment
        s_mov_b64 s[2:3], 0xffff0000
        s_mov_b32 s[1 + 1], scc
        s_load_dword s1, s[2:3], s4 offset:8 glc
        v_add_f32 v1, -1.5e3, v2
        v_add_f16 v1, 0.1, v2
        v_add_f32 v1, abs(v2), -|s3|
        v_mov_b32 v1, lit(1)
        v_rcp_f64 v[0:1], 3.0
        v_cndmask_b32 v1, v2, v3
        v_mov_b32 v1, v2 row_bcast:31 bound_ctrl:0
        v_add_u32_sdwa v1, sext(v2), v3 src0_sel:BYTE_1
        ds_swizzle_b32 v1, v2 offset:swizzle(QUAD_PERM, 0, 1, 3, 2)
        ds_swizzle_b32 v1, v2 offset:swizzle(BITMASK_PERM, \"01pip\")
        ds_swizzle_b32 v1, v2 offset:swizzle(BROADCAST, 8, 3)
        ds_swizzle_b32 v1, v2 offset:swizzle(SWAP, 4)
        ds_swizzle_b32 v1, v2 offset:swizzle(REVERSE, 16)
        tbuffer_load_format_x v1, off, s[4:7], s1 format:47",
    ),
    ("gfx1010", "s_waitcnt_depctr depctr_vm_vsrc(0)\ns_load_dword s1, s[2:3], null"),
    (
        "gfx1100",
        "s_delay_alu instid0(VALU_DEP_2) | instskip(SKIP_1) | instid1(SALU_CYCLE_1)
        s_waitcnt_depctr depctr_va_vdst(0) depctr_sa_sdst(0)
        s_sendmsg_rtn_b64 s[0:1], sendmsg(MSG_RTN_GET_REALTIME)
        global_load_dword v1, v[2:3], off
        v_add_f16 v1.l, v2.l, v3.l
        v_dual_cndmask_b32 v1, v2, v3 :: v_dual_fmaak_f32 v4, v5, v6, 0x1234",
    ),
    ("gfx1201", "global_load_b32 v1, v2, s[0:1] th:TH_LOAD_BYPASS scope:SCOPE_SYS\ns_add_i32 s0, s1, 1"),
];

#[test]
fn other_notations_equal_llvm_mc() {
    for (spec, text) in NOTATIONS {
        let lines: Vec<String> = text.lines().map(String::from).collect();
        for (line, theirs) in lines.iter().zip(llvm_mc(spec, &lines)) {
            assert_eq!(assemble(spec, line), Ok(theirs.unwrap()), "{line}");
        }
    }
}

#[test]
fn labels_and_symbols() {
    let text = "top: s_cbranch_scc1 1f\ns_mov_b32 s0, 1f - top\ns_branch top\n1: s_add_u32 s0, s0, far@rel32@lo+4";
    let expected = [0xbf85_0003, 0xbe80_00ff, 16, 0xbf82_fffc, 0x8000_ff00, 0];
    assert_eq!(assemble("gfx900", text), Ok(bytes(&expected)));
    let code = assembler::module(&chip("gfx900"), text.as_bytes(), None).unwrap();
    let relocation = code.fragments[0].code.relocations[0];
    assert_eq!((relocation.offset, relocation.r_type, relocation.addend), (20, 10, 4));
}

#[test]
fn arguments_fill_the_template() {
    let arguments = [Argument::Register(reg::V0 + 2, 2), Argument::Register(4, 2), Argument::Immediate(3)];
    let statement = assembler::read(&chip("gfx900"), b"; shift $0\nv_lshlrev_b64 $0, $2, $1", &arguments).unwrap();
    assert!(statement.is_plain);
    assert_eq!(statement.insts[0].describe(&chip("gfx900")), "v_lshlrev_b64 v[2:3], 3, s[4:5]");
    assert!(!assembler::read(&chip("gfx900"), b"s_nop 0\n.long 0", &[]).unwrap().is_plain);
}

#[test]
fn mistakes_are_named() {
    let mistakes = [
        ("v_frob v0", "unknown instruction"),
        ("v_add_nc_u16 v0, v1, v2", "does not have"),
        ("v_mov_b32 v0", "number of operands"),
        ("v_mov_b32 v[0:1], 0", "wrong width"),
        ("v_mov_b32 v256, 0", "no such register"),
        ("v_add_f32_e32 v0, v1, s0", "32-bit encoding"),
        ("v_add_f32 v0, s1, s0", "too many scalars"),
        ("s_mov_b64 s[1:2], 0", "misaligned"),
        ("s_mov_b32 s0, 0 glc", "does not take"),
        ("global_load_dword v0, v[0:1], off offset:4096", "out of range"),
        ("s_branch nowhere", "local label"),
        ("s_branch 1f\n.zero 200000\n1:", "128 KiB"),
    ];
    for (text, complaint) in mistakes {
        let error = assemble("gfx900", text).unwrap_err();
        assert!(error.contains(complaint), "{text}: {error}");
    }
}

#[test]
fn damaged_text_never_panics() {
    let mut rng = fastrand::Rng::with_seed(5);
    for spec in ["gfx700", "gfx950", "gfx1201"] {
        let (mut lines, mut accepted) = (Vec::new(), 0);
        for_each_form(spec, |inst, _| lines.push(inst.describe(&chip(spec))));
        lines.extend(NOTATIONS.iter().flat_map(|(_, text)| text.lines()).cycle().take(2000).map(String::from));
        for _ in 0..10_000 {
            let [first, second] = [0; 2].map(|_| &lines[rng.usize(..lines.len())]);
            let text =
                [&first[..rng.usize(first.len() / 3..=first.len())], &second[rng.usize(..=second.len())..]].concat();
            accepted += usize::from(assemble(spec, &text).is_ok());
        }
        assert!(accepted > 50);
    }
}
