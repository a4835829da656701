//! Each rule refuses code that breaks it, and accepts that code once it is mended.

use crate::Built;

/// In each `code`, `{wrong/right}` marks what differs between the refused and the accepted version.
fn check(cases: &[(&str, &str, &str)]) {
    for &(chip, code, message) in cases {
        let (before, rest) = code.split_once('{').unwrap();
        let (choices, after) = rest.split_once('}').unwrap();
        let (wrong, right) = choices.split_once('/').unwrap();
        let wait = if chip == "gfx1201" { "s_wait_kmcnt 0" } else { "s_waitcnt lgkmcnt(0)" };
        let start = format!(
            "s_load_dwordx2 s[2:3], s[0:1], 0; {wait}; s_mov_b32 s6, 16; s_mov_b32 s7, 0; s_mov_b64 s[4:5], s[2:3]"
        );
        let run = |choice| Built::from_assembly(chip, &format!("{start}; {before}{choice}{after}")).run(1, &[0; 4]);
        let error = run(wrong).expect_err(code);
        assert!(error.contains(message), "{code}: {error}");
        run(right).unwrap_or_else(|error| panic!("{code}: {error}"));
    }
}

#[test]
fn unknown_instructions() {
    check(&[
        ("gfx900", "{v_cubeid_f32/v_fma_f32} v1, v0, v0, v0", "unknown instruction"),
        ("gfx900", "ds_write_b32 v0, v0 {gds/}", "unknown modifier gds"),
        ("gfx1100", "{.long 0xffffffff/s_nop 0}", "unknown instruction"),
    ]);
}

#[test]
fn missing_waits() {
    let loads = "global_load_dword v1, v0, s[2:3]; global_load_dword v2, v0, s[2:3]";
    let [first, other] = ["v1", "v2"].map(|data| format!("buffer_store_dword {data}, off, s[4:7], 0;"));
    check(&[
        ("gfx600", &format!("{first}{}{{/{other}}} v_mov_b32 v1, 0", other.repeat(6)), "wait for a store"),
        ("gfx900", &format!("{loads}; s_waitcnt vmcnt({{1/0}}); v_mov_b32 v3, v2"), "v2 is read before the wait"),
        ("gfx1201", &format!("{loads}; s_wait_loadcnt 1; v_mov_b32 {{v2/v1}}, 0"), "v2 is written before the wait"),
        ("gfx1100", "ds_load_b32 v1, v0; s_waitcnt {vmcnt/lgkmcnt}(0); v_mov_b32 v2, v1", "wait for an LDS"),
        (
            "gfx900",
            "s_load_dword s8, s[2:3], 0; s_load_dword s9, s[2:3], 0; s_waitcnt lgkmcnt({1/0}); s_mov_b32 s4, s8",
            "wait for a scalar load",
        ),
        (
            "gfx600",
            "buffer_store_dword v1, off, s[4:7], 0; {/s_waitcnt expcnt(0)}; v_mov_b32 v1, 0",
            "wait for a store",
        ),
    ]);
}

#[test]
fn hazards() {
    let wmma = "v_wmma_f32_16x16x16_f16";
    let cases = [
        ("gfx600", "v_readfirstlane_b32 s8, v0; s_nop {2/3}; s_load_dword s9, s[2:3], s8"),
        ("gfx803", "v_readfirstlane_b32 s8, v0; s_nop {3/4}; buffer_load_dword v1, off, s[4:7], s8"),
        ("gfx900", "v_mov_b32 v1, 0; s_nop {0/1}; v_mov_b32 v2, v1 row_shr:1"),
        ("gfx900", "v_cmp_eq_u32 vcc, 0, v0; s_nop {2/3}; v_div_fmas_f32 v1, v0, v0, v0"),
        ("gfx900", "v_readfirstlane_b32 s8, v0; s_nop {2/3}; v_readlane_b32 s9, v0, s8"),
        ("gfx900", "global_store_dwordx4 v0, v[4:7], s[2:3]; {/s_nop 0}; v_mov_b32 v5, 0"),
        ("gfx942", "v_rcp_f32 v1, v0; {/s_nop 0}; v_mov_b32 v2, v1"),
        ("gfx942", "v_mfma_f32_16x16x16_f16 v[4:7], v[0:1], v[0:1], 0; s_nop {5/6}; v_mov_b32 v1, v4"),
        ("gfx1010", "global_load_dword v1, v0, s[2:3]; {/v_nop}; s_mov_b32 s2, 0"),
        ("gfx1010", "s_load_dword s8, s[2:3], 0; {/s_mov_b32 null, 0}; v_readfirstlane_b32 s2, v0"),
        ("gfx1010", "v_cmpx_eq_u32 v0, v0; {v_nop/v_mov_b32 v0, v0}; v_permlane16_b32 v1, v0, 0, 0"),
        ("gfx1100", "v_rcp_f32 v1, v0; {/s_waitcnt_depctr 0xfff}; v_mov_b32 v2, v1"),
        ("gfx1100", &format!("{wmma} v[8:15], v[0:7], v[0:7], 0; {{/v_nop}}; {wmma} v[16:23], v[8:15], v[0:7], 0")),
        ("gfx1201", "v_mov_b32 v1, s8; s_mov_b32 s9, 0; {/s_wait_alu 0xfffe}; v_mov_b32 v1, s9"),
    ];
    check(&cases.map(|(chip, code)| (chip, code, "hazard")));
}

#[test]
fn registers_beyond_the_count() {
    check(&[
        ("gfx1100", "v_mov_b32 {v24/v23}, 0", "v24 is beyond the descriptor's count"),
        ("gfx942", "{v_accvgpr_write_b32 a0/v_mov_b32 v0}, 0", "a0 is beyond the descriptor's count"),
        ("gfx700", "s_mov_b32 {s16/s15}, 0", "beyond the descriptor's count"),
        ("gfx700", "s_mov_b32 {s14/s13}, 0; s_mov_b64 vcc, 0", "beyond the descriptor's count"),
    ]);
}

#[test]
fn stray_accesses() {
    check(&[
        ("gfx900", "global_store_dword v0, v0, s[2:3] offset:{13/12}", "stray write"),
        ("gfx900", "global_load_dword v1, v0, s[2:3] offset:{-1/0}", "stray read"),
        ("gfx900", "ds_write_b32 v0, v0 offset:{64/60}", "64 bytes of LDS"),
        ("gfx803", "{/s_mov_b32 m0, -1}; ds_write_b32 v0, v0 offset:4", "limit in m0"),
        ("gfx1100", "{scratch_store_b32 v0, v0, off/}", "0 bytes of scratch"),
        ("gfx900", "{s_setpc_b64 s[2:3]/}", "stray jump"),
    ]);
}

#[test]
fn a_listing_must_match_its_object() {
    let (built, other) = (Built::from_assembly("gfx700", "s_nop 0"), Built::from_assembly("gfx700", "s_nop 1"));
    let error = built.run_grid(&other.path("k.o"), [1; 3], [1; 3], &[]).unwrap_err();
    assert!(error.contains("does not assemble to the object's bytes"), "{error}");
}
