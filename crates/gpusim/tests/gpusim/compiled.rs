//! llc's code gives the CPU's results.

use std::process::Command;

use crate::{Built, CHIPS, random_dwords, tool};

/// Runs `body`, which computes `%r`, on every chip and on a wave of 64 where that is a choice.
fn check_everywhere(declarations: &str, body: &str, input: &[u32], expected: impl Fn(usize) -> u32) {
    let body = format!("{body}\nstore i32 %r, ptr addrspace(1) %at");
    let expected: Vec<_> = (0..input.len()).map(expected).collect();
    let usual = CHIPS.map(|chip| (chip, &[][..]));
    for (chip, flags) in usual.into_iter().chain([("gfx1100", &["-mattr=+wavefrontsize64"][..])]) {
        let output = Built::from_ir(chip, flags, declarations, &body).run(input.len() as u32, input);
        assert_eq!(output.as_ref(), Ok(&expected), "{chip} {flags:?}");
    }
}

#[test]
fn divergent_loop_with_wide_division() {
    let input = random_dwords(100);
    let body = "%wide = zext i32 %x to i64
        %square = mul i64 %wide, %wide
        %j = zext i32 %i to i64
        %divisor = add i64 %j, 2
        br label %loop
      loop:
        %n = phi i64 [%square, %entry], [%quotient, %loop]
        %sum = phi i32 [0, %entry], [%r, %loop]
        %quotient = udiv i64 %n, %divisor
        %low = trunc i64 %quotient to i32
        %r = add i32 %sum, %low
        %more = icmp ne i64 %quotient, 0
        br i1 %more, label %loop, label %done
      done:";
    check_everywhere("", body, &input, |i| {
        let quotients = std::iter::successors(Some(u64::from(input[i]).pow(2)), |n| Some(n / (i as u64 + 2)));
        quotients.skip(1).take_while(|&n| n != 0).fold(0, |sum: u32, n| sum.wrapping_add(n as u32))
    });
}

#[test]
fn division_and_square_root_round_correctly() {
    // Every exponent occurs, so quotients overflow and become denormal.
    let input: Vec<_> = (0..).zip(random_dwords(255)).map(|(exponent, bits)| exponent << 23 | bits >> 9).collect();
    let body = "%a = bitcast i32 %x to float
        %scrambled = mul i32 %x, 77
        %finite = urem i32 %scrambled, 2139095040
        %b = bitcast i32 %finite to float
        %quotient = fdiv float %a, %b
        %root = call float @llvm.sqrt(float %quotient)
        %wide = fpext float %a to double
        %ratio = fdiv double 3.0, %wide
        %q = bitcast float %quotient to i32
        %s = bitcast float %root to i32
        %bits = bitcast double %ratio to i64
        %d = trunc i64 %bits to i32
        %both = add i32 %q, %s
        %r = xor i32 %both, %d";
    check_everywhere("", body, &input, |i| {
        let (a, b) = (f32::from_bits(input[i]), f32::from_bits(input[i].wrapping_mul(77) % 0x7f80_0000));
        ((a / b).to_bits() + (a / b).sqrt().to_bits()) ^ (3.0 / f64::from(a)).to_bits() as u32
    });
}

#[test]
fn waves_meet_at_a_barrier_and_share_lds() {
    let input = random_dwords(200);
    let declarations = "@shared = addrspace(3) global [200 x i32] poison
        @largest = addrspace(3) global i32 poison";
    let barrier = r#"fence syncscope("workgroup") release
        call void @llvm.amdgcn.s.barrier()
        fence syncscope("workgroup") acquire"#;
    let body = format!(
        r#"%mine = getelementptr i32, ptr addrspace(3) @shared, i32 %i
        store i32 %x, ptr addrspace(3) %mine
        store i32 0, ptr addrspace(3) @largest
        {barrier}
        %old = atomicrmw max ptr addrspace(3) @largest, i32 %x syncscope("workgroup") monotonic
        {barrier}
        %j = sub i32 199, %i
        %theirs = getelementptr i32, ptr addrspace(3) @shared, i32 %j
        %y = load i32, ptr addrspace(3) %theirs
        %top = load i32, ptr addrspace(3) @largest
        %r = sub i32 %top, %y"#
    );
    let largest = input.iter().map(|&x| x as i32).max().unwrap() as u32;
    check_everywhere(declarations, &body, &input, |i| largest.wrapping_sub(input[199 - i]));
}

const CALLEE: &str = "@table = addrspace(4) constant [4 x i32] [i32 11, i32 22, i32 33, i32 44]
    define i32 @pick(ptr addrspace(5) %slot, i32 %index) noinline {
      %own = alloca i32, addrspace(5)
      %entry = getelementptr i32, ptr addrspace(4) @table, i32 %index
      %a = load i32, ptr addrspace(4) %entry
      store volatile i32 %a, ptr addrspace(5) %own
      %b = load i32, ptr addrspace(5) %slot
      %c = load volatile i32, ptr addrspace(5) %own
      %sum = add i32 %b, %c
      ret i32 %sum
    }";
const CALLER: &str = "%array = alloca [4 x i32], addrspace(5)
    %index = and i32 %x, 3
    %slot = getelementptr i32, ptr addrspace(5) %array, i32 %index
    store i32 %i, ptr addrspace(5) %slot
    %r = call i32 @pick(ptr addrspace(5) %slot, i32 %index)";

#[test]
fn calls_use_scratch_and_relocations() {
    let input = random_dwords(70);
    check_everywhere(CALLEE, CALLER, &input, |i| i as u32 + 11 * (input[i] % 4 + 1));
}

#[test]
fn a_linked_object_runs() {
    let built = Built::from_ir("gfx1100", &[], CALLEE, &format!("{CALLER}\nstore i32 %r, ptr addrspace(1) %at"));
    tool(Command::new("ld.lld-22").args(["-shared", "k.o", "-o", "k.hsaco"]).current_dir(&built.folder));
    assert_eq!(built.run_grid(&built.path("k.hsaco"), [1; 3], [3, 1, 1], &[3, 0, 1]), Ok(vec![44, 12, 24]));
}

#[test]
fn flat_addresses_reach_lds_and_scratch() {
    let body = "%own = alloca i32, addrspace(5)
        %mine = getelementptr i32, ptr addrspace(3) @shared, i32 %i
        store volatile i32 100, ptr addrspace(5) %own
        store volatile i32 200, ptr addrspace(3) %mine
        %private = addrspacecast ptr addrspace(5) %own to ptr
        %local = addrspacecast ptr addrspace(3) %mine to ptr
        %odd = trunc i32 %x to i1
        %either = select i1 %odd, ptr %private, ptr %local
        %y = load volatile i32, ptr %either
        store i32 %y, ptr addrspace(1) %at";
    for chip in &CHIPS[1..] {
        let built = Built::from_ir(chip, &[], "@shared = addrspace(3) global [4 x i32] poison", body);
        assert_eq!(built.run(4, &[1, 0, 0, 1]), Ok(vec![100, 200, 200, 100]), "{chip}");
    }
}

#[test]
fn every_item_of_a_grid_has_its_ids() {
    let mut body = "%n0 = add i32 0, 0\n".to_owned();
    let digits = [("workgroup", 'z', 2), ("workgroup", 'y', 3), ("workgroup", 'x', 2)];
    let digits = digits.into_iter().chain([("workitem", 'z', 3), ("workitem", 'y', 5), ("workitem", 'x', 7)]);
    for (at, (level, axis, base)) in digits.enumerate() {
        body += &format!(
            "%id{at} = call i32 @llvm.amdgcn.{level}.id.{axis}()
            %shifted{at} = mul i32 %n{at}, {base}
            %n{} = add i32 %shifted{at}, %id{at}\n",
            at + 1
        );
    }
    body += r#"%hidden = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
        %groups = load i32, ptr addrspace(4) %hidden
        %counter = getelementptr i32, ptr addrspace(1) %p, i32 %n6
        %old = atomicrmw add ptr addrspace(1) %counter, i32 %groups syncscope("agent") seq_cst"#;
    for chip in CHIPS {
        let built = Built::from_ir(chip, &[], "", &body);
        assert_eq!(built.run_grid(&built.path("k.o"), [2, 3, 2], [7, 5, 3], &[40; 1260]), Ok(vec![42; 1260]), "{chip}");
    }
}

#[test]
fn a_wave_reduces_through_dpp() {
    let input = random_dwords(65);
    let body = r#"%total = getelementptr i32, ptr addrspace(1) %p, i32 64
        %before = atomicrmw add ptr addrspace(1) %total, i32 %x syncscope("agent") monotonic
        store i32 %before, ptr addrspace(1) %at"#;
    let sums = (0..=64).map(|count| input[..count].iter().fold(input[64], |sum, &x| sum.wrapping_add(x)));
    let expected: Vec<_> = sums.collect();
    for chip in &CHIPS[2..] {
        let built = Built::compile(chip, &["-amdgpu-atomic-optimizer-strategy=DPP"], "", body).assemble(chip, &[]);
        assert!(std::fs::read_to_string(built.path("k.s")).unwrap().contains("row_shr"));
        assert_eq!(built.run(64, &input).as_ref(), Ok(&expected), "{chip}");
    }
}

/// Each lane holds `held` bytes of a row of A and of a column of B, and as many results as fill the tile.
#[test]
fn matrix_instructions_multiply() {
    type Row = fn(usize, usize) -> usize;
    let wmma = "wmma.i32.16x16x16.iu8(i1 true, FACTOR %a, i1 true, FACTOR %b, SUM splat (i32 5), i1 false)";
    let mfma = |shape| format!("mfma.i32.{shape}.i8(FACTOR %a, FACTOR %b, SUM splat (i32 5), i32 0, i32 0, i32 0)");
    let cases: [(&str, String, &str, [usize; 4], Row); 4] = [
        ("gfx1100", wmma.into(), "<4 x i32>", [32, 16, 16, 16], |group, element| 2 * element + group),
        ("gfx1201", wmma.into(), "<2 x i32>", [32, 16, 16, 8], |group, element| 8 * group + element),
        ("gfx942", mfma("16x16x32"), "i64", [64, 16, 32, 8], |group, element| 4 * group + element),
        ("gfx942", mfma("32x32x16"), "i64", [64, 32, 16, 8], |group, e| 8 * (e / 4) + 4 * group + e % 4),
    ];
    let random = random_dwords(2048);
    let entry = |matrix: usize, line: usize, k: usize| random[1024 * matrix + 32 * line + k] as i8;
    for (chip, call, factor, [lanes, side, depth, held], row) in cases {
        let elements = side * side / lanes;
        let body = format!(
            "%pa = getelementptr [64 x i8], ptr addrspace(1) %p, i32 %i
            %pb = getelementptr i8, ptr addrspace(1) %pa, i32 16
            %a = load FACTOR, ptr addrspace(1) %pa
            %b = load FACTOR, ptr addrspace(1) %pb
            %d = call SUM @llvm.amdgcn.{call}
            store SUM %d, ptr addrspace(1) %pa"
        );
        let body = body.replace("FACTOR", factor).replace("SUM", &format!("<{elements} x i32>"));
        let input = (0..16 * lanes).map(|at| {
            let (lane, matrix, first) = (at / 16, at / 4 % 2, at % 4 * 4);
            u32::from_le_bytes(
                [0, 1, 2, 3].map(|k| entry(matrix, lane % side, (lane / side * held + first + k) % depth) as u8),
            )
        });
        let output = Built::from_ir(chip, &[], "", &body).run(lanes as u32, &input.collect::<Vec<_>>()).unwrap();
        for (lane, element) in (0..lanes).flat_map(|lane| (0..elements).map(move |element| (lane, element))) {
            let term = |k| i32::from(entry(0, row(lane / side, element), k)) * i32::from(entry(1, lane % side, k));
            assert_eq!(output[16 * lane + element] as i32, 5 + (0..depth).map(term).sum::<i32>(), "{chip} {call}");
        }
    }
}

#[test]
fn pieces_of_two_over_pi_add_up() {
    let body = "%piece = call double @llvm.amdgcn.trig.preop(double 1.0, i32 %i)
        %out = getelementptr double, ptr addrspace(1) %p, i32 %i
        store double %piece, ptr addrspace(1) %out";
    let output = Built::from_ir("gfx900", &[], "", body).run(2, &[0; 4]).unwrap();
    let [first, second] = [0, 2].map(|at| f64::from_bits(u64::from(output[at + 1]) << 32 | u64::from(output[at])));
    assert!(second > 0.0 && second < f64::EPSILON / 2.0);
    assert_eq!(first + second, std::f64::consts::FRAC_2_PI);
}
