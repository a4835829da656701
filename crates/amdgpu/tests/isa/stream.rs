//! What the stream inserts. In each case, the lines marked `+` are what it must add to the others, and those marked `-`
//! what it must replace.

use lowr_amdgpu::assembler;
use lowr_amdgpu::isa::{Arg, Control, Inst, Unit, op};
use lowr_amdgpu::stream::{GpuForms, Options, Program, Used};
use lowr_codegen::emit::Stream;
use lowr_codegen::emit::buffer::Buffer;
use lowr_output::Code;

use crate::chip;

const KERNEL: Options = Options { is_entry: true, optimizes: false, spare_pair: 40 };
const FUNCTION: Options = Options { is_entry: false, ..KERNEL };
const FAST: Options = Options { optimizes: true, ..KERNEL };

/// Labels are `L0` to `L9`. `wait N` is a request, `asm` precedes a statement whose lines `/` separates, and a flat
/// access after `global` is known to be that.
fn compile<'a>(spec: &str, options: Options, lines: impl Iterator<Item = &'a str>) -> (Vec<u8>, Used) {
    let (chip, mut program) = (chip(spec), Program::default());
    program.reset(&chip, 10);
    let parse = |line: &str| assembler::read(&chip, line.as_bytes(), &[]).unwrap().insts[0];
    for line in lines {
        match line.split_once(' ').unwrap_or((line, "")) {
            (label, "") if label.ends_with(':') => program.bind(label[1..2].parse().unwrap()),
            ("wait", kinds) => program.push(Inst::new(op::WAIT_FOR, &[Arg::Imm(kinds.parse().unwrap())])),
            ("asm", text) => program.push_assembly(text.replace('/', "\n").as_bytes(), &[]).unwrap(),
            ("global", text) => {
                let mut inst = parse(text);
                inst.mods.control = Control::Global;
                program.push(inst)
            }
            (_, operands) => {
                let mut inst = parse(line);
                if let (Unit::Branch, Some(label)) = (inst.row().unit, operands.strip_prefix('L')) {
                    inst = Inst::new(inst.op, &[Arg::Block(label.parse().unwrap())]);
                }
                program.push(inst)
            }
        }
    }
    let used = program.finish(options).unwrap();
    let (mut buffer, mut code) = <(Buffer, Code)>::default();
    let mut out = Stream::new(&mut buffer, &mut code, None, program.labels());
    program.write(&mut out, |_, _| {}).unwrap();
    out.finish::<GpuForms>();
    (code.bytes, used)
}

#[track_caller]
fn check(spec: &str, options: Options, text: &str) {
    let lines = || text.split(['\n', ';']).map(str::trim).filter(|line| !line.is_empty());
    let given = lines().filter(|line| !line.starts_with('+')).map(|line| line.trim_start_matches("- "));
    let expected: Vec<String> = lines()
        .filter(|line| !line.starts_with('-') && !line.starts_with("wait "))
        .map(|line| {
            ["+ ", "asm ", "global "].iter().fold(line, |line, mark| line.trim_start_matches(mark)).replace('/', "\n")
        })
        .collect();
    let expected = assembler::module(&chip(spec), expected.join("\n").as_bytes(), None).unwrap();
    let words = |bytes: &[u8]| -> Vec<String> {
        bytes.chunks(4).map(|word| format!("{:08x}", u32::from_le_bytes(word.try_into().unwrap()))).collect()
    };
    assert_eq!(words(&compile(spec, options, given).0), words(&expected.fragments[0].code.bytes), "{spec}:\n{text}");
}

#[test]
fn waits_are_counted() {
    let text = "global_load_dword v1, v0, s[0:1]; global_store_dword v0, v9, s[0:1]; global_load_dword v2, v0, s[0:1]
        + s_waitcnt vmcnt(N); v_mov_b32 v3, v1; v_mov_b32 v3, v1; + s_waitcnt vmcnt(0); v_mov_b32 v2, 0";
    check("gfx900:-xnack", KERNEL, &text.replace('N', "2"));
    check("gfx1030", KERNEL, &text.replace('N', "1"));
    // A load may overwrite an earlier one, until gfx12.
    check("gfx1100", KERNEL, "global_load_b32 v1, v0, s[0:1]; global_load_b32 v1, v0, s[0:1]");
    check("gfx1201", KERNEL, "global_load_b32 v1, v0, s[0:1]; + s_wait_loadcnt 0; global_load_b32 v1, v0, s[0:1]");
    let text = "ds_load_b32 v1, v0; global_load_b32 v2, v0, s[0:1]; ds_load_b32 v3, v0; s_load_b32 s4, s[0:1], 0
        + s_wait_loadcnt_dscnt 1; + s_wait_kmcnt 0; v_add3_u32 v0, v1, v2, s4";
    check("gfx1201", KERNEL, text);
}

#[test]
fn unordered_results_need_zero() {
    let text = "s_load_dword s2, s[0:1], 0; s_load_dword s3, s[0:1], 4; + s_waitcnt lgkmcnt(0); s_mov_b32 s4, s2";
    check("gfx900", KERNEL, text);
    let text =
        "flat_load_dword v2, v[0:1]; flat_load_dword v3, v[0:1]; + s_waitcnt vmcnt(0) lgkmcnt(0); v_mov_b32 v4, v2";
    check("gfx803", KERNEL, text);
    check("gfx803", KERNEL, &text.replace("flat_", "global flat_").replace("(0) lgkmcnt(0)", "(1)"));
}

#[test]
fn waits_follow_paths() {
    let text = "global_load_b32 v1, v0, s[0:1]; s_cbranch_scc0 L1; global_load_b32 v2, v0, s[0:1]; L1:
        global_load_b32 v3, v0, s[0:1]; + s_waitcnt vmcnt(1); v_mov_b32 v4, v1";
    check("gfx1100", KERNEL, text);
    // What the loop only uses is awaited before it, and what it loads on each round.
    let text = "s_load_b32 s2, s[0:1], 0; global_load_b32 v1, v0, s[0:1]; + s_waitcnt vmcnt(0) lgkmcnt(0); L1:
        v_add_f32 v5, s2, v1; + s_waitcnt vmcnt(1); v_mov_b32 v4, v2; global_load_b32 v2, v0, s[0:1]
        global_load_b32 v3, v0, s[0:1]; s_cbranch_scc0 L1";
    check("gfx1100", KERNEL, text);
}

#[test]
fn requests_and_conventions() {
    let text = "wait 31; ds_store_b32 v0, v1; global_store_b32 v0, v1, s[0:1]; wait 5; + s_waitcnt lgkmcnt(0)
        s_barrier; wait 7; + s_waitcnt_vscnt null, 0; s_endpgm";
    check("gfx1100", KERNEL, text);
    check("gfx1201", KERNEL, "s_barrier_signal_isfirst -1; + s_wait_kmcnt 0; s_cselect_b32 s0, 1, 0");
    check("gfx900", KERNEL, "ds_write_b32 v0, v1; + s_waitcnt lgkmcnt(0); s_barrier");
    let text = "+ s_waitcnt 0; global_load_dword v1, v0, s[0:1]; s_swappc_b64 s[30:31], s[4:5]; v_mov_b32 v2, v1
        ds_read_b32 v0, v0; + s_waitcnt vmcnt(0) lgkmcnt(0); s_setpc_b64 s[30:31]";
    check("gfx900", FUNCTION, text);
    check("gfx900", KERNEL, "s_load_dword s2, s[0:1], 0; + s_waitcnt lgkmcnt(0); global_store_dword v0, v1, s[0:1]");
    let text = "global_load_lds_dword v[0:1], off; + s_waitcnt vmcnt(0); ds_read_b32 v2, v3";
    check("gfx942", KERNEL, text);
}

#[test]
fn sources_are_kept_until_read() {
    check("gfx600", KERNEL, "buffer_store_dword v1, off, s[0:3], 0; + s_waitcnt expcnt(0); v_mov_b32 v1, 0");
    check("gfx1030", KERNEL, "exp mrt0 v0, v1, off, off; v_mov_b32 v2, v1; + s_waitcnt expcnt(0); v_mov_b32 v1, 0");
    let text = "global_load_dword v2, v[0:1], off; + s_nop 0; global_load_dword v0, v[4:5], off";
    check("gfx900", KERNEL, text);
    check("gfx900:-xnack", KERNEL, &text.replace("+ s_nop 0;", ""));
}

#[test]
fn wait_states() {
    let cases = [
        ("gfx803", "v_readfirstlane_b32 s0, v0; s_mov_b32 s9, 0; + s_nop 3; buffer_load_dword v1, off, s[0:3], 0"),
        ("gfx600", "v_readfirstlane_b32 s0, v0; + s_nop 3; s_load_dword s4, s[0:1], 0"),
        ("gfx700", "v_cmp_eq_u32 vcc, v0, v1; + s_nop 3; v_div_fmas_f32 v0, v1, v2, v3"),
        ("gfx700", "buffer_store_dwordx4 v[0:3], off, s[0:3], 0; + s_nop 0; v_mov_b32 v3, 0"),
        ("gfx900", "L1:; + s_nop 0; v_mov_b32 v1, v0 row_shr:1; v_not_b32 v0, v2; s_cbranch_scc0 L1"),
        (
            "gfx900",
            "s_mov_b32 m0, s0; + s_nop 0; s_movrels_b32 s1, s2; s_setreg_b32 1, s0; + s_nop 1; s_getreg_b32 s0, 1",
        ),
        ("gfx900", "s_mov_b32 vcc_lo, 0; + s_mov_b64 vcc, vcc; s_cbranch_vccz L1; s_nop 0; L1:"),
        ("gfx942", "v_rcp_f32 v0, v1; + s_nop 0; v_cmp_lt_f32 vcc, v0, v1; + s_nop 1; v_cndmask_b32 v0, v1, v2, vcc"),
        ("gfx908", "v_mfma_f32_4x4x1f32 a[0:3], v0, v1, a[0:3]; + s_nop 3; v_accvgpr_read_b32 v2, a1"),
        ("gfx90a", "v_dot4_u32_u8 v0, v1, v2, v0; v_dot4_u32_u8 v0, v1, v2, v0; + s_nop 2; v_mov_b32 v1, v0"),
    ];
    cases.into_iter().for_each(|(spec, text)| check(spec, KERNEL, text));
    let product = "v_mfma_f32_32x32x8_f16 v[0:15], v[16:17], v[18:19], v[0:15]";
    check("gfx942", KERNEL, &format!("{product}; {product}; + s_nop 10; v_mov_b32 v20, v15"));
    check("gfx950", KERNEL, &format!("{product}; + s_nop 10; s_setpc_b64 s[30:31]"));
}

#[test]
fn missing_interlocks() {
    let cases = [
        ("gfx1010", "global_store_dword v0, v1, s[0:1]; + s_waitcnt_depctr 0xffe3; s_mov_b32 s0, 0"),
        ("gfx1010", "s_load_dword s2, s[0:1], 0; + s_mov_b32 null, 0; v_readfirstlane_b32 s0, v0"),
        ("gfx1010", "s_mov_b32 s0, exec_lo; + s_waitcnt_depctr 0xfffe; v_cmpx_eq_u32 v0, v1"),
        (
            "gfx1010",
            "ds_write_b32 v0, v1; s_cbranch_scc0 L1; L1:; + s_waitcnt_vscnt null, 0; global_load_dword v2, v0, s[0:1]",
        ),
        ("gfx1030", "global_atomic_fmin v0, v1, s[0:1]; + s_nop 2; s_denorm_mode 3"),
        ("gfx1100", "v_cmpx_eq_u32 v0, v1; + v_mov_b32 v3, v3; v_permlane16_b32 v2, v3, s0, s1"),
        ("gfx1100", "v_exp_f32 v0, v1; v_mov_b32 v2, 0; + s_waitcnt_depctr 0xfff; v_add_f32 v0, v0, v2"),
        ("gfx1150", "v_exp_f32 v0, v1; v_add_f32 v0, v0, v2"),
        (
            "gfx1100:+wavefrontsize64",
            "v_cndmask_b32 v0, v1, v2, s[2:3]; s_mov_b32 s2, 0; + s_waitcnt_depctr 0xfffe; s_mov_b32 s4, s2",
        ),
        (
            "gfx1100:+wavefrontsize64",
            "v_mov_b32 v0, 0; s_mov_b64 exec, -1; v_mov_b32 v1, 0; + s_waitcnt_depctr 0xfff; v_add_f32 v2, v0, v1",
        ),
        (
            "gfx1201",
            "v_mov_b32 v0, s0; s_mov_b32 s1, 0; s_mov_b32 s2, 0; v_mov_b32 v0, s2; + s_wait_alu 0xfffe; v_mov_b32 v0, s1",
        ),
        ("gfx1201", "v_cndmask_b32 v0, v1, v2; v_cmp_eq_u32 v0, v1; + s_wait_alu 0xfffd; v_cndmask_b32 v0, v1, v2"),
        ("gfx1150", "+ s_setprio 2; exp mrt0 v0, off, off, off done; + s_setprio 0; + s_nop 0; + s_nop 0; s_endpgm"),
    ];
    cases.into_iter().for_each(|(spec, text)| check(spec, KERNEL, text));
    let product = |to, from| format!("v_wmma_f32_16x16x16_f16 v[{to}], v[{from}], v[{from}], v[{to}]");
    let [first, second] = [product("0:7", "8:15"), product("16:23", "0:7")];
    check("gfx1100", KERNEL, &format!("{first}; {first}; + v_nop; {second}"));
}

#[test]
fn instructions_shrink_and_pair() {
    let text = "- s_mov_b32 s0, 1000; + s_movk_i32 s0, 1000; - s_cmp_gt_u32 1000, s0; + s_cmpk_lt_u32 s0, 1000
        - s_cmp_eq_i32 s0, 0x8000; + s_cmpk_eq_u32 s0, 0x8000; s_cmp_lt_i32 s0, 0x8000
        - s_add_i32 s0, -1000, s0; + s_addk_i32 s0, -1000; - v_sub_f32 v0, v1, s0; + v_subrev_f32 v0, s0, v1
        - v_fma_f32 v0, v1, s0, v0; + v_fmac_f32 v0, s0, v1; - v_fma_f32 v0, 3.0, v1, v2; + v_fmamk_f32 v0, v1, 3.0, v2
        - v_mov_b32 v0, 0x80000000; + v_bfrev_b32 v0, 1
        - v_pk_add_f16 v0, v1, 0x3c003c00; + v_pk_add_f16 v0, v1, 1.0 op_sel_hi:[1,0]";
    check("gfx1030", KERNEL, text);
    let text = "- v_add_f32 v0, v4, v5; + v_dual_add_f32 v0, v4, v5 :: v_dual_mul_f32 v1, v9, v8; v_not_b32 v2, v0
        - v_mul_f32 v1, v8, v9; v_mov_b32 v4, 0; v_not_b32 v6, v4; v_mov_b32 v7, v6";
    check("gfx1100", FAST, text);
    let text = "ds_read_b32 v1, v0; ds_read_b32 v2, v0; ds_read_b32 v3, v0; ds_read_b32 v4, v0; + s_waitcnt lgkmcnt(2)
        v_not_b32 v1, v1; v_not_b32 v2, v2; ds_write_b32 v0, v1; + s_waitcnt lgkmcnt(2); v_not_b32 v3, v3";
    check("gfx900", FAST, text);
    let loads: Vec<String> = (1..4).map(|index| format!("global_load_b32 v{index}, v0, s[0:1]")).collect();
    check("gfx1100", FAST, &format!("+ s_clause 2; {}", loads.join(";")));
    check(
        "gfx1100",
        FAST,
        "global_store_b32 v0, v200, s[0:1]; + s_nop 0; + s_sendmsg sendmsg(MSG_DEALLOC_VGPRS); s_endpgm",
    );
}

#[test]
fn inline_assembly_is_seen() {
    check("gfx900", KERNEL, "asm ds_read_b32 v1, v0; + s_waitcnt lgkmcnt(0); v_mov_b32 v2, v1");
    check("gfx900", KERNEL, "ds_read_b32 v1, v0; asm s_waitcnt lgkmcnt(0); v_mov_b32 v2, v1");
    check("gfx1030", KERNEL, "ds_read_b32 v1, v0; + s_waitcnt lgkmcnt(0); asm 1:/s_cbranch_scc0 1b; v_mov_b32 v2, v1");
    let (_, used) =
        compile("gfx90a", KERNEL, ["asm 1:/v_accvgpr_write_b32 a3, s20", "v_cmp_eq_u64 vcc, 0, v[8:9]"].into_iter());
    assert_eq!(used, Used { sgprs: 21, vgprs: 10, agprs: 4, vcc: true, flat_scratch: false });
}

#[test]
fn branches_reach() {
    let filler = |count| "s_sleep 1;".repeat(count);
    check("gfx1010", KERNEL, &format!("s_cbranch_scc0 L1; {} L1:", filler(62)));
    check("gfx1030", KERNEL, &format!("s_cbranch_scc0 L1; {} L1:", filler(32_000)));
    let (bytes, _) = compile("gfx1010", KERNEL, format!("s_branch L1;{}L1:", filler(63)).split(';'));
    assert_eq!(bytes[..8], crate::bytes(&[0xbf82_0040, 0xbf80_0000]));
    let text = format!(
        "L1:; {} - s_cbranch_execz L1; + s_cbranch_execnz L2; + s_getpc_b64 s[40:41]; + L3:; + s_addc_u32 s40, s40, L1 - L3
        + s_addc_u32 s41, s41, lit(-1); + s_bitcmp1_b32 s40, 0; + s_bitset0_b32 s40, 0; + s_setpc_b64 s[40:41]; + L2:",
        filler(33_000)
    );
    check("gfx900", KERNEL, &text);
}
