//! Operand forms and modes, one instruction at a time.

use lowr_gpusim::{Argument, Launch, Program};

use crate::Built;

/// What `code` leaves in v1 of each of four lanes, given `a` in v2 and `b` in v3.
fn results(chip: &str, [a, b]: [u32; 2], code: &str) -> Vec<u32> {
    let program = format!(
        "s_load_dwordx2 s[2:3], s[0:1], 0; v_mov_b32 v2, {a}; v_mov_b32 v3, {b}; s_waitcnt lgkmcnt(0); s_nop 4; {code};
        v_lshlrev_b32 v0, 2, v0; global_store_dword v0, v1, s[2:3]"
    );
    Built::from_assembly(chip, &program).run(4, &[0; 4]).unwrap_or_else(|error| panic!("{code}: {error}"))
}

#[test]
fn operand_forms() {
    let halves = [0x4000_3c00, 0x4400_4200]; // (1, 2) and (3, 4)
    let bytes = [0x1122_33f4, 0x0102_0304];
    let cases = [
        ("gfx900", bytes, "v_add_u32_sdwa v1, sext(v2), v3 src0_sel:BYTE_0 src1_sel:BYTE_3", -11i32 as u32),
        (
            "gfx900",
            bytes,
            "v_mov_b32 v1, v2; v_mov_b32_sdwa v1, v3 dst_sel:BYTE_2 dst_unused:UNUSED_PRESERVE",
            0x1104_33f4,
        ),
        ("gfx900", bytes, "v_mov_b32 v1, -1; v_add_u16 v1, v2, v3", 0x36f8),
        ("gfx1010", bytes, "v_mov_b32 v1, -1; v_add_nc_u16 v1, v2, v3", 0xffff_36f8),
        ("gfx1010", bytes, "v_sub_nc_u32 v1, v3, v2 clamp", 0),
        ("gfx1100", bytes, "v_dual_mov_b32 v2, v3 :: v_dual_add_nc_u32 v1, v2, v2", 0x2244_67e8),
        ("gfx1100", bytes, "v_dot4_i32_iu8 v1, v2, v3, 0 neg_lo:[1,0,0]", 0x11 + 0x44 + 0x99 - 48),
        ("gfx900", halves, "v_pk_mul_f16 v1, v2, v3 op_sel:[1,0] op_sel_hi:[0,1] neg_hi:[1,0]", 0xc400_4600),
        ("gfx1100", halves, "v_fma_mix_f32 v1, -v2, v3, 0.5 op_sel:[1,0,0] op_sel_hi:[1,1,0]", (-5.5f32).to_bits()),
        ("gfx1100", halves, "v_dot2_f32_f16 v1, v2, v3, 1.0", 12f32.to_bits()),
        (
            "gfx942",
            [2f32, 3.0].map(f32::to_bits),
            "v_pk_mul_f32 v[4:5], v[2:3], v[2:3] op_sel_hi:[0,1]; v_mov_b32 v1, v5",
            6f32.to_bits(),
        ),
        ("gfx950", bytes, "v_bitop3_b32 v1, v2, v3, -1 bitop3:0x20", bytes[0] & !bytes[1]),
        ("gfx900", [0x0123_ff00, 0], "v_sat_pk_u8_i16 v1, v2", 0xff00),
        ("gfx900", bytes, "s_bitreplicate_b64_b32 s[4:5], 5; v_mov_b32 v1, s4", 0x33),
        ("gfx900", bytes, "s_quadmask_b32 s4, 0x801; s_ff0_i32_b32 s4, s4; v_mov_b32 v1, s4", 1),
        ("gfx900", bytes, "v_mov_b32 v1, 7; s_call_b64 s[4:5], 1; v_mov_b32 v1, 8", 7),
        ("gfx1100", bytes, "v_swap_b16 v2.h, v3.l; v_mov_b32 v1, v2", 0x0304_33f4),
        (
            "gfx950",
            bytes,
            "s_or_saveexec_b64 s[4:5], -1; v_mov_b32 v4, 9; s_nop 1; v_permlane32_swap_b32 v4, v3; s_mov_b64 exec, s[4:5]; v_mov_b32 v1, v3",
            9,
        ),
        ("gfx1010", bytes, "s_mov_b32 m0, 1; v_movrels_b32 v1, v2", bytes[1]),
        ("gfx900", bytes, "s_set_gpr_idx_on 1, gpr_idx(SRC0); v_mov_b32 v1, v2; s_set_gpr_idx_off", bytes[1]),
    ];
    for (chip, operands, code, expected) in cases {
        assert_eq!(results(chip, operands, code), [expected; 4], "{code}");
    }
}

#[test]
fn float_modes() {
    let (one, tiny) = (1f32.to_bits(), 1e-30f32.to_bits());
    let cases = [
        ([one, tiny], "v_add_f32 v1, v2, v3", one),
        ([one, tiny], "s_round_mode 1; v_add_f32 v1, v2, v3", one + 1),
        ([one, tiny], "s_round_mode 3; v_sub_f32 v1, v2, v3", one - 1),
        ([1, 0x3ff0_0000], "s_round_mode 4; v_mul_f64 v[4:5], v[2:3], v[2:3]; v_mov_b32 v1, v4", 3),
        ([1, 2], "s_denorm_mode 15; v_add_f64 v[4:5], lit(1), v[2:3]; v_mov_b32 v1, v5", 3),
        ([1, 2], "s_denorm_mode 15; v_add_f64 v[4:5], 1, v[2:3]; v_mov_b32 v1, v5", 2),
        ([1, 2], "s_denorm_mode 3; v_add_f32 v1, v2, v3", 3),
        ([1, 2], "s_denorm_mode 0; v_add_f32 v1, v2, v3", 0),
        ([1, one], "s_denorm_mode 3; v_mad_f32 v1, v2, v3, 0", 0),
        ([one, one], "v_add_f32 v1, v2, v3 clamp", one),
    ];
    for (operands, code, expected) in cases {
        assert_eq!(results("gfx1010", operands, code), [expected; 4], "{code}");
    }
}

#[test]
fn lanes_exchange_values() {
    let cases = [
        ("v_mov_b32 v1, v0 quad_perm:[3,0,0,2]", [3, 0, 0, 2]),
        ("v_mov_b32 v1, v2; v_add_nc_u32 v1, v0, v3 row_shr:2", [7, 7, 10, 11]),
        ("v_add_nc_u32 v1, v0, v3 row_shl:1 bound_ctrl:1", [11, 12, 13, 10]),
        ("ds_swizzle_b32 v1, v0 offset:swizzle(SWAP,2); s_waitcnt lgkmcnt(0)", [2, 3, 0, 1]),
        ("ds_bpermute_b32 v1, v3, v0 offset:4; s_waitcnt lgkmcnt(0)", [3; 4]),
    ];
    for (code, expected) in cases {
        assert_eq!(results("gfx1010", [7, 10], code), expected, "{code}");
    }
}

#[test]
fn a_buffer_reads_zero_beyond_its_range() {
    let code = "s_mov_b64 s[4:5], s[2:3]; s_mov_b32 s6, 8; s_mov_b32 s7, 0x20000; v_lshlrev_b32 v4, 2, v0;
        buffer_store_dword v2, v4, s[4:7], 0 offen; buffer_load_dword v1, v4, s[4:7], 0 offen; s_waitcnt vmcnt(0)";
    assert_eq!(results("gfx900", [7, 0], code), [7, 7, 0, 0]);
}

#[test]
fn unwritten_registers_hold_garbage() {
    let values = results("gfx900", [0, 0], "v_mov_b32 v1, v9");
    assert!(!values.contains(&0) && values[0] != values[1]);
}

#[test]
fn loads_that_are_under_way_together_stall_once() {
    let stalls = |code: &str| {
        let code = format!("s_load_dwordx2 s[2:3], s[0:1], 0; v_mov_b32 v0, 0; s_waitcnt lgkmcnt(0); {code}");
        let built =
            Built::from_assembly("gfx900", &code.replace("load v", "global_load_dword v").replace('@', ", v0, s[2:3]"));
        let arguments = vec![Argument::Buffer(vec![0; 4])];
        let mut launch = Launch { kernel: "k".into(), groups: [1; 3], group_size: [1; 3], dynamic_lds: 0, arguments };
        let mut program = Program::load(&built.path("k.o"), None).unwrap();
        program.run(&mut launch).unwrap();
        program.stalls()
    };
    assert_eq!(stalls("s_waitcnt vmcnt(0)"), [0, 1]);
    assert_eq!(stalls("load v1@; load v2@; s_waitcnt vmcnt(1); s_waitcnt vmcnt(0)"), [1, 1]);
    assert_eq!(stalls("load v1@; s_waitcnt vmcnt(0); load v2@; s_waitcnt vmcnt(0)"), [2, 1]);
    assert_eq!(stalls("load v1@; ds_read_b32 v2, v0; s_waitcnt vmcnt(0); s_waitcnt lgkmcnt(0)"), [1, 1]);
    assert_eq!(stalls("load v1@; ds_read_b32 v2, v0; s_waitcnt lgkmcnt(0); s_waitcnt vmcnt(0)"), [1, 2]);
}
