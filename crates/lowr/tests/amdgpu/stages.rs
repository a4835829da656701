//! Integers, divergence, merging, scheduling and spilling.

use super::{Built, CHIPS, check_each, kernel, listing, options, refusal};

/// The names of the instructions, in order.
fn mnemonics(chip: &str, ir: &str) -> Vec<String> {
    let text = listing(ir, &options(chip));
    let code = text.lines().take_while(|line| !line.contains(".size")).filter(|line| line.starts_with('\t'));
    let names = code.filter_map(|line| line.split_whitespace().next());
    names.filter(|name| !name.starts_with(['.', ';'])).map(String::from).collect()
}

fn count(chip: &str, ir: &str, start: &str) -> usize {
    mnemonics(chip, ir).iter().filter(|name| name.starts_with(start)).count()
}

#[test]
fn sixteen_bits_use_their_own_instructions() {
    let product = |ty: &str| format!("define {ty} @f({ty} %x, {ty} %y) {{ %p = mul {ty} %x, %y ret {ty} %p }}");
    assert_eq!(count("gfx700", &product("i16"), "v_mul_u32_u24"), 1);
    assert_eq!(count("gfx803", &product("i16"), "v_mul_lo_u16"), 1);
    assert_eq!(count("gfx803", &product("<2 x i16>"), "v_mul_lo_u16"), 2);
    assert_eq!(count("gfx900", &product("<2 x i16>"), "v_pk_mul_lo_u16"), 1);
}

#[test]
fn a_fused_half_keeps_its_high_bits_clear() {
    let body = "%h = trunc i32 %x to i16  %m = mul i16 %h, 5  %s = add i16 %m, 9
        %z = zext i16 %s to i32  store i32 %z, ptr addrspace(1) %at";
    check_each(&CHIPS, &kernel("", body), |_, x| (x as u16).wrapping_mul(5).wrapping_add(9).into());
}

#[test]
fn lanes_leave_a_loop_with_their_own_last_values() {
    let body = "%n = and i32 %x, 7  br label %loop
        loop: %k = phi i32 [0, %entry], [%next, %loop]
          %next = add i32 %k, 1  %odd = trunc i32 %k to i1  %again = icmp ult i32 %k, %n
          br i1 %again, label %loop, label %done
        done: %r = select i1 %odd, i32 %next, i32 100  store i32 %r, ptr addrspace(1) %at";
    let chips = [&CHIPS[..], &["gfx1100 +wavefrontsize64"]].concat();
    check_each(&chips, &kernel("", body), |_, x| if x & 1 == 1 { (x & 7) + 1 } else { 100 });
}

#[test]
fn a_cycle_with_two_entries_diverges() {
    let body = "%start = and i32 %x, 63  %c = icmp slt i32 %x, 0  br i1 %c, label %a, label %b
        a: %va = phi i32 [%start, %entry], [%nb, %b]  %na = add i32 %va, 7
          %ca = icmp ult i32 %na, 200  br i1 %ca, label %b, label %done
        b: %vb = phi i32 [%start, %entry], [%na, %a]  %nb = mul i32 %vb, 2
          %cb = icmp ult i32 %nb, 150  br i1 %cb, label %a, label %done
        done: %r = phi i32 [%na, %a], [%nb, %b]  store i32 %r, ptr addrspace(1) %at";
    check_each(&CHIPS, &kernel("", body), |_, x| {
        let (mut value, mut adds) = (x & 63, (x as i32) < 0);
        loop {
            value = if adds { value + 7 } else { value * 2 };
            if value >= if adds { 200 } else { 150 } {
                return value;
            }
            adds = !adds;
        }
    });
}

#[test]
fn a_uniform_loop_inside_a_divergent_branch_stays_scalar() {
    let body = "%c = icmp slt i32 %x, 0  br i1 %c, label %loop, label %done
        loop: %k = phi i32 [0, %entry], [%next, %loop]  %next = add i32 %k, 1
          store volatile i32 %k, ptr addrspace(1) %at  %again = icmp ult i32 %next, 9  br i1 %again, label %loop, label %done
        done:";
    let ir = kernel("", body);
    check_each(&CHIPS, &ir, |_, x| if (x as i32) < 0 { 8 } else { x });
    assert_eq!(["s_cbranch_scc", "s_cbranch_execnz"].map(|name| count("gfx1100", &ir, name)), [1, 0]);
}

#[test]
fn neighbours_merge_and_uniform_loads_are_scalar() {
    let copy = |index: &str| {
        let steps = (0..4).map(|word| {
            format!(
                "%f{word} = getelementptr i32, ptr addrspace(1) %from, i32 {word}  %v{word} = load i32, ptr addrspace(1) %f{word}
                %t{word} = getelementptr i32, ptr addrspace(1) %to, i32 {word}  store i32 %v{word}, ptr addrspace(1) %t{word}\n"
            )
        });
        format!(
            "define amdgpu_kernel void @k(ptr addrspace(1) noalias %to, ptr addrspace(1) noalias %in) {{
              %i = call i32 @llvm.amdgcn.{index}.id.x()  %from = getelementptr [4 x i32], ptr addrspace(1) %in, i32 %i
              {} ret void }}",
            steps.collect::<String>()
        )
    };
    let accesses = |ir: &str| ["global_load", "global_store", "s_load"].map(|name| count("gfx1100", ir, name));
    assert_eq!(accesses(&copy("workitem")), [1, 1, 1]);
    assert_eq!(accesses(&copy("workgroup")), [0, 1, 2]);
}

#[test]
fn loads_are_issued_before_the_first_is_awaited() {
    let steps = (1..=6).map(|step| {
        format!(
            "%a{step} = getelementptr i32, ptr addrspace(1) %at, i32 {}  %v{step} = load i32, ptr addrspace(1) %a{step}
            %s{step} = mul i32 %s{}, %v{step}\n",
            100 * step,
            step - 1
        )
    });
    let ir =
        kernel("", &format!("%s0 = add i32 %x, 1 {} store i32 %s6, ptr addrspace(1) %at", steps.collect::<String>()));
    let names = mnemonics("gfx1100", &ir);
    let early =
        names.iter().skip_while(|name| !name.starts_with("global_load")).take_while(|name| *name != "s_waitcnt");
    assert!(early.filter(|name| name.starts_with("global_load")).count() >= 6, "{names:?}");
}

/// Forty values of each bank pass round a loop, with far fewer registers.
#[test]
fn both_banks_spill() {
    const COUNT: u32 = 40;
    let each =
        |line: &dyn Fn(u32, u32) -> String| (0..COUNT).map(|n| line(n, (n + 1) % COUNT) + "\n").collect::<String>();
    let body = [
        "br label %loop loop: %k = phi i32 [0, %entry], [%next, %loop]\n".into(),
        each(&|n, _| {
            format!("%v{n} = phi i32 [%x, %entry], [%w{n}, %loop]  %s{n} = phi i32 [{n}, %entry], [%t{n}, %loop]")
        }),
        each(&|n, m| format!("%t{n} = mul i32 %s{m}, 3  %w{n} = add i32 %v{m}, %s{n}")),
        "%next = add i32 %k, 1  %again = icmp ult i32 %next, 5  br i1 %again, label %loop, label %done  done:\n".into(),
        "%r0 = add i32 %w0, 0\n".into(),
        each(&|n, _| format!("%q{n} = mul i32 %r{n}, 5  %r{} = xor i32 %q{n}, %w{n}", n + 1)),
        format!("store i32 %r{COUNT}, ptr addrspace(1) %at"),
    ];
    let ir = kernel("", &body.concat()).replace("%p) {", r#"%p) "amdgpu-num-vgpr"="12" "amdgpu-num-sgpr"="32" {"#);
    check_each(&CHIPS, &ir, |_, x| {
        let (mut vectors, mut scalars): (Vec<u32>, Vec<u32>) = (vec![x; COUNT as usize], (0..COUNT).collect());
        for _ in 0..5 {
            vectors.rotate_left(1);
            vectors.iter_mut().zip(&scalars).for_each(|(vector, &scalar)| *vector = vector.wrapping_add(scalar));
            scalars.rotate_left(1);
            scalars.iter_mut().for_each(|scalar| *scalar *= 3);
        }
        vectors.iter().fold(vectors[0], |sum, vector| sum.wrapping_mul(5) ^ vector)
    });
    let text = std::fs::read_to_string(Built::new("gfx1100", &ir).path("k.s")).unwrap();
    assert!(text.contains("v_writelane") && text.contains("scratch_store"), "{text}");
}

/// More scalars are live than the lanes of the few vector registers hold.
#[test]
fn scalars_overflow_to_the_stack() {
    const COUNT: u32 = 600;
    let load = |n| format!("%s{n} = call i32 @llvm.amdgcn.readfirstlane(i32 %y{n})  %y{} = add i32 %y{n}, 7\n", n + 1);
    let sum = |n| format!("%q{n} = mul i32 %r{n}, 5  %r{} = xor i32 %q{n}, %s{}\n", n + 1, COUNT - 1 - n);
    let [loads, sums]: [String; 2] = [(0..COUNT).map(load).collect(), (0..COUNT).map(sum).collect()];
    let body = format!(
        "%y0 = lshr i32 %i, 10\n{loads} %r0 = load volatile i32, ptr addrspace(1) %at  %c = icmp ult i32 %i, 1000
        br i1 %c, label %sum, label %done  sum:\n{sums} store i32 %r{COUNT}, ptr addrspace(1) %at  br label %done  done:"
    );
    let ir = kernel("", &body).replace("%p) {", r#"%p) "amdgpu-num-vgpr"="12" {"#);
    check_each(&["gfx803", "gfx1100"], &ir, |_, x| (0..COUNT).rev().fold(x, |sum, n| sum.wrapping_mul(5) ^ (7 * n)));
}

#[test]
fn a_branch_reaches_past_128_kib_with_every_scalar_in_use() {
    const COUNT: u32 = 120;
    let scalar = |n| format!("%s{n} = call i32 asm sideeffect \"s_mov_b32 $0, {n}\", \"=s\"()\n");
    let sum = |n| format!("%r{} = add i32 %r{n}, %s{n}\n", n + 1);
    let [scalars, sums]: [String; 2] = [(0..COUNT).map(scalar).collect(), (0..COUNT).map(sum).collect()];
    let long = "store volatile i32 %x, ptr addrspace(1) %at\n".repeat(17_000);
    let body = format!(
        "{scalars} %c = icmp eq i32 %s1, 0  br i1 %c, label %long, label %done  long: {long} br label %done
        done: %r0 = add i32 %x, 0\n{sums} store i32 %r{COUNT}, ptr addrspace(1) %at"
    );
    let ir = kernel("", &body);
    assert!(listing(&ir, &options("gfx900")).contains("s_setpc_b64"));
    check_each(&["gfx900", "gfx1201"], &ir, |_, x| x.wrapping_add((0..COUNT).sum()));
}

#[test]
fn a_literal_is_no_register_that_a_result_may_overlap() {
    let body = "%a = sext i32 %x to i64  %m = mul i64 %a, -3  %s = add i64 %m, 248  %h = lshr i64 %s, 7
        %r = trunc i64 %h to i32  store i32 %r, ptr addrspace(1) %at";
    check_each(&CHIPS, &kernel("", body), |_, x| ((i64::from(x as i32) * -3 + 248) >> 7) as u32);
}

#[test]
fn a_sum_that_takes_a_carry_keeps_its_own() {
    let body = "%c = icmp slt i32 %x, 0  %in = zext i1 %c to i32  %y = mul i32 %x, 77  %a = add i32 %y, %in
        %both = call {i32, i1} @llvm.uadd.with.overflow(i32 %a, i32 %x)
        %s = extractvalue {i32, i1} %both, 0  %o = extractvalue {i32, i1} %both, 1  %out = zext i1 %o to i32
        %r = add i32 %s, %out  store i32 %r, ptr addrspace(1) %at";
    check_each(&CHIPS, &kernel("", body), |_, x| {
        let (sum, carry) = x.wrapping_mul(77).wrapping_add(x >> 31).overflowing_add(x);
        sum.wrapping_add(carry.into())
    });
}

/// The simulator refuses a listing that does not assemble to the object's bytes.
#[test]
fn half_constants_assemble_alike_before_gfx8() {
    let body = "%h = fpext half 0xH3800 to float  %b = bitcast float %h to i32  %r = xor i32 %b, %x
        store i32 %r, ptr addrspace(1) %at";
    check_each(&["gfx600", "gfx700"], &kernel("", body), |_, x| x ^ 0.5f32.to_bits());
}

#[test]
fn scalable_vectors_are_refused() {
    let body = "%v = load volatile <vscale x 2 x i32>, ptr addrspace(1) %at";
    assert_eq!(refusal(&kernel("", body), &options("gfx900")), "in function 'k': AMDGPU has no scalable vectors");
}

#[test]
fn clamps_and_medians_take_one_instruction() {
    let call = |result: &str, name: &str, x: &str, y: &str| {
        format!("%{result} = call i32 @llvm.{name}.i32(i32 {x}, i32 {y})\n")
    };
    let ir = |calls: &[String]| {
        kernel(
            "",
            &format!("%y = mul i32 %x, %i  %z = mul i32 %y, %x {} store i32 %r, ptr addrspace(1) %at", calls.concat()),
        )
    };
    let clamp = ir(&[call("a", "smax", "%x", "-99999"), call("r", "smin", "%a", "900000000")]);
    check_each(&CHIPS, &clamp, |_, x| (x as i32).clamp(-99999, 900_000_000) as u32);
    let median = ir(&[
        call("a", "umin", "%x", "%y"),
        call("b", "umax", "%y", "%x"),
        call("c", "umin", "%z", "%b"),
        call("r", "umax", "%c", "%a"),
    ]);
    check_each(&CHIPS, &median, |i, x| {
        let mut all = [x, x.wrapping_mul(i), x.wrapping_mul(i).wrapping_mul(x)];
        all.sort_unstable();
        all[1]
    });
    assert_eq!([clamp, median].map(|ir| count("gfx900", &ir, "v_med3")), [1, 1]);
    check_each(&CHIPS, &ir(&[call("a", "smax", "%x", "9"), call("r", "smin", "%a", "3")]), |_, _| 3);
}
