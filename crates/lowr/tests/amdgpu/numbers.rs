//! Arithmetic: its results beside the host's, and the instructions that it takes.

use fastrand::Rng;

use super::{Built, CHIPS, kernel, listing, options, refusal};

const ITEMS: usize = 256;
const FLUSHED: &str = r#""denormal-fp-math"="preserve-sign""#;
/// One of each way to divide, round and multiply-add.
const SOME_CHIPS: [&str; 4] = ["gfx600", "gfx803", "gfx900", "gfx1201"];

/// A float type. Its values are held as the `f64`s that equal them.
#[derive(Clone, Copy)]
struct Float {
    name: &'static str,
    bits: u32,
    fraction: i32,
}

const HALF: Float = Float { name: "half", bits: 16, fraction: 10 };
const SINGLE: Float = Float { name: "float", bits: 32, fraction: 23 };
const DOUBLE: Float = Float { name: "double", bits: 64, fraction: 52 };

impl Float {
    fn bias(self) -> i32 {
        (1 << (self.bits as i32 - self.fraction - 2)) - 1
    }

    fn value(self, bits: u64) -> f64 {
        let (exponent, fraction) = ((bits >> 10 & 31) as i32, (bits & 1023) as f64);
        let size = match (self.bits, exponent) {
            (64, _) => return f64::from_bits(bits),
            (32, _) => return f32::from_bits(bits as u32).into(),
            (_, 0) => fraction * 0.5f64.powi(24),
            (_, 31) if fraction == 0.0 => f64::INFINITY,
            (_, 31) => f64::NAN,
            _ => (fraction + 1024.0) * 2f64.powi(exponent - 25),
        };
        if bits >> 15 & 1 != 0 { -size } else { size }
    }

    /// The distance between the numbers around `value`.
    fn ulp(self, value: f64) -> f64 {
        let exponent = (value.abs().to_bits() >> 52) as i32 - 1023;
        2f64.powi(exponent.clamp(1 - self.bias(), self.bias())) * 0.5f64.powi(self.fraction)
    }

    fn round(self, value: f64) -> f64 {
        let rounded =
            if self.bits == 64 { value } else { (value / self.ulp(value)).round_ties_even() * self.ulp(value) };
        if rounded.abs() >= 2f64.powi(self.bias()) * 2.0 { f64::INFINITY.copysign(value) } else { rounded }
    }

    /// Rich in special values, signaling NaNs and neighbouring sizes.
    fn random(self, random: &mut Rng) -> u64 {
        let (top, fraction) = (2 * self.bias() as u64 + 1, random.u64(..1 << self.fraction));
        let near = (self.bias() + random.i32(-8..8)) as u64;
        let exponent = random.choice([0, 1, top, top - 1, near, near, near, near, near]).unwrap();
        let exponent = if random.u8(..4) == 0 { random.u64(..top) } else { exponent };
        let fraction =
            random.choice([0, 1, fraction, fraction, fraction, fraction >> (self.fraction - 3) << (self.fraction - 3)]);
        random.u64(..2) << (self.bits - 1) | exponent << self.fraction | fraction.unwrap()
    }
}

/// What `body` gives as the `i64` `%r` for each three `i64`s `%a0`, `%a1` and `%a2`.
fn evaluate(chip: &str, attributes: &str, body: &str, inputs: &[[u64; 3]]) -> Vec<u64> {
    let load = |n| {
        format!(
            "%p{n} = getelementptr [3 x i64], ptr addrspace(1) %p, i32 %i, i32 {n}\n%a{n} = load i64, ptr addrspace(1) %p{n}\n"
        )
    };
    let body = format!("{}{body}\nstore i64 %r, ptr addrspace(1) %p0", [0, 1, 2].map(load).concat());
    let ir = kernel("!0 = !{float 2.5}", &body).replace("%p) {", &format!("%p) {attributes} {{"));
    let buffer: Vec<u32> = inputs.iter().flatten().flat_map(|&bits| [bits as u32, (bits >> 32) as u32]).collect();
    let output = Built::new(chip, &ir).run(inputs.len() as u32, &buffer);
    output.chunks(6).map(|words| u64::from(words[0]) | u64::from(words[1]) << 32).collect()
}

/// `code` computes `%z` of the type `to` from `%a`, `%b` and `%c` of the type `T`.
struct Case<'a> {
    from: Float,
    to: Float,
    code: &'a str,
    is_flushed: bool,
    ulps: f64,
}

impl<'a> Case<'a> {
    fn new(ty: Float, code: &'a str) -> Self {
        Self { from: ty, to: ty, code, is_flushed: false, ulps: 0.0 }
    }

    #[track_caller]
    fn check(&self, chips: &[&str], exact: impl Fn(f64, f64, f64) -> f64) {
        let mut random = Rng::with_seed(2);
        self.check_on(chips, &[(); ITEMS].map(|()| [(); 3].map(|()| self.from.random(&mut random))), exact);
    }

    #[track_caller]
    fn check_on(&self, chips: &[&str], inputs: &[[u64; 3]], exact: impl Fn(f64, f64, f64) -> f64) {
        let Self { from, to, .. } = *self;
        let lanes = |ty: Float| format!("<{} x {}>", 64 / ty.bits, ty.name);
        let operand = |(n, name)| {
            format!("%v{n} = bitcast i64 %a{n} to {0}\n%{name} = extractelement {0} %v{n}, i32 0\n", lanes(from))
        };
        let result = format!(
            "%w = insertelement {0} zeroinitializer, {1} %z, i32 0\n%r = bitcast {0} %w to i64",
            lanes(to),
            to.name
        );
        let body = format!(
            "{}{}\n{result}",
            [(0, 'a'), (1, 'b'), (2, 'c')].map(operand).concat(),
            self.code.replace('T', from.name)
        );
        let flush = |ty: Float, value: f64| {
            if self.is_flushed && value.abs() < 2f64.powi(1 - ty.bias()) { 0f64.copysign(value) } else { value }
        };
        for chip in chips {
            for (bits, found) in
                inputs.iter().zip(evaluate(chip, if self.is_flushed { FLUSHED } else { "" }, &body, inputs))
            {
                let [a, b, c] = bits.map(|bits| flush(from, from.value(bits)));
                let (found, exact) = (to.value(found), exact(a, b, c));
                let expected = flush(to, to.round(exact));
                let is_same = found.to_bits() == expected.to_bits() || found.is_nan() && expected.is_nan();
                let is_near = self.ulps > 0.0 && (found - exact).abs() <= self.ulps * to.ulp(exact);
                assert!(
                    is_same || is_near,
                    "{chip}, {}: {}\n{a:e}, {b:e}, {c:e} give {found:e}, not {expected:e}",
                    from.name,
                    self.code
                );
            }
        }
    }
}

/// The mnemonics of a function, without waits and the return.
fn mnemonics(chip: &str, function: &str) -> Vec<String> {
    let text = listing(function, &options(chip));
    let words = text.lines().filter_map(|line| line.split_whitespace().next());
    let counts = |word: &&str| {
        word.starts_with("v_")
            || word.starts_with("s_")
                && !["wait", "setpc", "nop", "delay", "code_end"].iter().any(|part| word.contains(part))
    };
    words.filter(counts).map(|word| word.trim_end_matches("_e32").trim_end_matches("_e64").into()).collect()
}

/// Each row has a processor, attributes and the mnemonics for a function that returns `%z`.
#[track_caller]
fn check_code(result: &str, parameters: &str, body: &str, rows: &[(&str, &str, &str)]) {
    for (chip, attributes, expected) in rows {
        let function = format!(
            "define {result} @f({parameters}) {attributes} {{\n{body}\nret {result} %z\n}}\n!0 = !{{float 2.5}}"
        );
        assert_eq!(mnemonics(chip, &function).join(" "), *expected, "{chip} {attributes}: {body}");
    }
}

#[test]
fn division_and_square_root_round_correctly() {
    for ty in [HALF, SINGLE, DOUBLE] {
        Case::new(ty, "%z = fdiv T %a, %b").check(&SOME_CHIPS, |a, b, _| a / b);
        Case::new(ty, "%z = call T @llvm.sqrt(T %a)").check(&SOME_CHIPS[..3], |a, _, _| a.sqrt());
    }
    let flushed = |code| Case { is_flushed: true, ..Case::new(SINGLE, code) };
    flushed("%n = fneg T %b\n%z = fdiv T %a, %n").check(&SOME_CHIPS, |a, b, _| a / -b);
    flushed("%z = call T @llvm.sqrt(T %a)").check(&SOME_CHIPS[1..], |a, _, _| a.sqrt());
}

#[test]
fn looser_division_and_square_root_are_short() {
    let loose = |ulps, code| Case { ulps, ..Case::new(SINGLE, code) };
    loose(2.5, "%z = fdiv T %a, %b, !fpmath !0").check(&["gfx600", "gfx900"], |a, b, _| a / b);
    loose(1.0, "%z = fdiv T -1.0, %b, !fpmath !0").check(&["gfx900"], |_, b, _| -1.0 / b);
    loose(1.0, "%z = call T @llvm.sqrt(T %a), !fpmath !0").check(&["gfx900"], |a, _, _| a.sqrt());
    let inverse_root =
        "%s = call contract float @llvm.sqrt(float %a), !fpmath !0\n%z = fdiv contract float 1.0, %s, !fpmath !0";
    loose(1.0, inverse_root).check(&["gfx900"], |a, _, _| 1.0 / a.sqrt());
    let exact_root = "%s = call float @llvm.sqrt(float %a)\n%z = fdiv afn float 1.0, %s";
    loose(1.0, exact_root).check(&["gfx900"], |a, _, _| 1.0 / a.sqrt());
    check_code("float", "float %a", exact_root, &[("gfx900", FLUSHED, "v_rsq_f32")]);
    check_code("float", "float %a", inverse_root, &[("gfx900", FLUSHED, "v_rsq_f32")]);
    check_code("float", "float %a, float %b", "%z = fdiv afn float %a, %b", &[("gfx900", "", "v_rcp_f32 v_mul_f32")]);
    check_code("half", "half %a, half %b", "%z = fdiv arcp half %a, %b", &[("gfx900", "", "v_rcp_f16 v_mul_f16")]);
    let exact = mnemonics("gfx900", "define half @f(half %a, half %b) {\n%z = fdiv half %a, %b\nret half %z\n}");
    assert_eq!(exact.last().unwrap(), "v_div_fixup_f16");
}

#[test]
fn remainders_and_roundings_are_exact() {
    for ty in [HALF, SINGLE, DOUBLE] {
        Case::new(ty, "%z = frem T %a, %b").check(&["gfx600", "gfx1100"], |a, b, _| a % b);
        Case::new(ty, "%z = call T @llvm.round(T %a)").check(&SOME_CHIPS[..2], |a, _, _| a.round());
    }
    let roundings = [
        ("floor", f64::floor as fn(f64) -> f64),
        ("ceil", f64::ceil),
        ("trunc", f64::trunc),
        ("rint", f64::round_ties_even),
    ];
    for (name, round) in roundings {
        Case::new(DOUBLE, &format!("%z = call T @llvm.{name}(T %a)")).check(&["gfx600"], |a, _, _| round(a));
    }
}

#[test]
fn halves_round_once_for_each_operation() {
    Case::new(HALF, "%m = fmul T %a, %b\n%z = fadd T %m, %c").check(&SOME_CHIPS, |a, b, c| HALF.round(a * b) + c);
    Case::new(HALF, "%z = call T @llvm.fma(T %a, T %b, T %c)").check(&SOME_CHIPS, f64::mul_add);
    let scaled = "%n = trunc i64 %a1 to i8\n%e = sext i8 %n to i32\n%z = call T @llvm.ldexp(T %a, i32 %e)";
    let inputs: Vec<_> = (0..200u64).map(|index| [0x3c01 + 77 * index, index.wrapping_sub(40) & 0xff, 0]).collect();
    Case::new(HALF, scaled)
        .check_on(&SOME_CHIPS, &inputs, |a, b, _| a * 2f64.powi(((b * 2f64.powi(24)) as u8 as i8).into()));

    // Each lies a hair beside a tie between two halves, which an `f32` would land on.
    let near_tie = |index: u64| {
        ((HALF.value(241 * index % 0x7bff) + HALF.value(241 * index % 0x7bff + 1)) / 2.0).to_bits() + index % 3 - 1
    };
    let inputs: Vec<_> = (0..ITEMS as u64).map(|index| [near_tie(index), 0, 0]).collect();
    let narrowed = Case { to: HALF, ..Case::new(DOUBLE, "%z = fptrunc T %a to half") };
    narrowed.check_on(&SOME_CHIPS, &inputs, |a, _, _| a);
    narrowed.check(&["gfx900"], |a, _, _| a);
}

#[test]
fn elementary_functions_are_accurate() {
    let functions = [
        ("exp", f64::exp as fn(f64) -> f64),
        ("exp2", f64::exp2),
        ("exp10", |x| 10f64.powf(x)),
        ("log", f64::ln),
        ("log2", f64::log2),
        ("log10", f64::log10),
    ];
    for (ty, (name, exact)) in [HALF, SINGLE].into_iter().flat_map(|ty| functions.map(|function| (ty, function))) {
        let code = format!("%z = call T @llvm.{name}(T %a)");
        Case { ulps: 2.0, ..Case::new(ty, &code) }.check(&["gfx700", "gfx1100"], |a, _, _| exact(a));
    }
    for (ty, eighth) in [(HALF, 0x3000), (SINGLE, 0x3e00_0000)] {
        let inputs: Vec<_> =
            (0..96).map(|index| [index, 95 - index, 0].map(|step| eighth + (step << (ty.fraction - 5)))).collect();
        let near = |code| Case { ulps: 4.0, ..Case::new(ty, code) };
        near("%z = call T @llvm.sin(T %a)").check_on(&SOME_CHIPS[..3], &inputs, |a, _, _| a.sin());
        near("%z = call T @llvm.cos(T %a)").check_on(&SOME_CHIPS[..3], &inputs, |a, _, _| a.cos());
        near("%z = call T @llvm.pow(T %a, T %b)").check_on(&SOME_CHIPS[..3], &inputs, |a, b, _| a.powf(b));
        let powers = "%m = fneg T %a\n%z = call T @llvm.powi(T %m, i32 -3)";
        near(powers).check_on(&["gfx900"], &inputs, |a, _, _| (-a).powi(-3));
    }
    let varying = "%f = fmul T %b, 8.0\n%n = fptosi T %f to i32\n%z = call T @llvm.powi(T -2.0, i32 %n)";
    let inputs: Vec<_> = (-40..40).map(|n| [0, (f64::from(n) / 8.0).to_bits(), 0]).collect();
    Case::new(DOUBLE, varying).check_on(&["gfx900"], &inputs, |_, b, _| (-2f64).powi((8.0 * b) as i32));
    let tangent = "define float @f(float %a) {\n%z = call float @llvm.tan(float %a)\nret float %z\n}";
    assert!(refusal(tangent, &options("gfx900")).contains("not yet supported"));
}

#[test]
fn extremes_pass_over_signaling_nans() {
    let three = "%m = call T @llvm.maxnum(T %a, T %b)\n%n = call T @llvm.maxnum(T %m, T %c)\n%z = fadd T %n, 0.0";
    let between = |low, high| {
        format!(
            "%m = call T @llvm.maxnum(T %a, T {low:?})\n%n = call T @llvm.minnum(T %m, T {high:?})\n%z = fadd T %n, 0.0"
        )
    };
    for ty in [HALF, SINGLE] {
        Case::new(ty, three).check(&SOME_CHIPS, |a, b, c| a.max(b).max(c) + 0.0);
        for (low, high) in [(0.0, 1.0), (-2.0, 4.0)] {
            Case::new(ty, &between(low, high))
                .check(&SOME_CHIPS[1..3], |a, _, _| if a.is_nan() { low } else { a.clamp(low, high) + 0.0 });
        }
    }
}

#[test]
fn modifiers_and_three_operand_forms_cost_nothing() {
    let halves = "half %a, half %b, half %c";
    let on_gfx900 =
        |result, parameters, body, expected| check_code(result, parameters, body, &[("gfx900", "", expected)]);
    let bounded = |high| {
        format!(
            "%s = fadd half %a, %b\n%m = call half @llvm.maxnum(half %s, half 0.0)\n%z = call half @llvm.minnum(half %m, half {high})"
        )
    };
    let (clamped, median) = (bounded("1.0"), bounded("4.0"));
    on_gfx900("half", halves, &clamped, "v_add_f16");
    on_gfx900("half", halves, &median, "v_add_f16 v_med3_f16");
    on_gfx900(
        "half",
        halves,
        "%m = call nnan half @llvm.minnum(half %a, half %b)\n%z = call nnan half @llvm.minnum(half %m, half %c)",
        "v_min3_f16",
    );
    on_gfx900("half", halves, "%z = call half @llvm.minnum(half %a, half %b)", "v_max_f16 v_max_f16 v_min_f16");
    on_gfx900("half", halves, "%m = fmul half %a, %b\n%z = call half @llvm.canonicalize(half %m)", "v_mul_f16");
    on_gfx900("half", halves, "%z = call half @llvm.canonicalize(half %a)", "v_max_f16");
    on_gfx900(
        "half",
        halves,
        "%s = call half @llvm.fabs(half %a)\n%m = fmul half %s, %b\n%z = fneg half %m",
        "v_mul_f16",
    );
    let high = "%h = extractelement <2 x half> %v, i32 1\n";
    let (fused, sum) =
        (format!("{high}%z = call half @llvm.fma(half %h, half %a, half %a)"), format!("{high}%z = fadd half %h, %a"));
    on_gfx900("half", "<2 x half> %v, half %a", &fused, "v_fma_f16");
    on_gfx900("half", "<2 x half> %v, half %a", &sum, "v_add_f16_sdwa");
    let doubled = "%s = fadd float %a, %b\n%z = fmul nsz float %s, 2.0";
    let outside_ieee = format!(r#"{FLUSHED} "amdgpu-ieee"="false""#);
    check_code("float", "float %a, float %b", doubled, &[("gfx900", &outside_ieee, "v_add_f32")]);
}

#[test]
fn packed_operands_may_be_swapped_and_negated() {
    for ty in [HALF, SINGLE] {
        let code = "%l = insertelement <2 x T> poison, T %a, i32 0\n%u = insertelement <2 x T> %l, T %b, i32 1
            %s = shufflevector <2 x T> %u, <2 x T> poison, <2 x i32> <i32 1, i32 0>\n%n = fneg <2 x T> %s
            %k = insertelement <2 x T> poison, T %c, i32 0\n%t = shufflevector <2 x T> %k, <2 x T> poison, <2 x i32> zeroinitializer
            %f = call <2 x T> @llvm.fma(<2 x T> %u, <2 x T> %t, <2 x T> %n)
            %f0 = extractelement <2 x T> %f, i32 0\n%f1 = extractelement <2 x T> %f, i32 1\n%z = fsub T %f0, %f1";
        let fused = |x: f64, y: f64, z: f64| {
            if ty.bits == 32 { (x as f32).mul_add(y as f32, z as f32).into() } else { ty.round(x.mul_add(y, z)) }
        };
        Case::new(ty, code).check(&["gfx942", "gfx1100"], |a, b, c| fused(a, c, -b) - fused(b, c, -a));
    }
    for (ty, chip, expected) in [("<2 x half>", "gfx900", "v_pk_fma_f16"), ("<2 x float>", "gfx942", "v_pk_fma_f32")] {
        let body = format!("%m = fmul contract {ty} %a, %b\n%z = fsub contract {ty} %m, %c");
        check_code(ty, &format!("{ty} %a, {ty} %b, {ty} %c"), &body, &[(chip, "", expected)]);
    }
}

#[test]
fn multiply_add_follows_flags_mode_and_processor() {
    let singles = "float %a, float %b, float %c";
    let (strict, contracted) = (
        "%m = fmul float %a, %b\n%z = fadd float %m, %c",
        "%m = fmul contract float %a, %b\n%z = fadd contract float %m, %c",
    );
    let separate = "v_mul_f32 v_add_f32";
    check_code(
        "float",
        singles,
        strict,
        &[("gfx900", "", separate), ("gfx900", FLUSHED, "v_mad_f32"), ("gfx1100", FLUSHED, separate)],
    );
    for body in [contracted, "%z = call float @llvm.fmuladd(float %a, float %b, float %c)"] {
        check_code(
            "float",
            singles,
            body,
            &[("gfx900", "", "v_fma_f32"), ("gfx803", "", separate), ("gfx803", FLUSHED, "v_mad_f32")],
        );
    }
    let fused = "%z = call float @llvm.fma(float %a, float %b, float %c)";
    check_code("float", singles, fused, &[("gfx803", FLUSHED, "v_fma_f32")]);
    check_code(
        "float",
        "float inreg %a, float inreg %b",
        "%z = fadd float %a, %b",
        &[("gfx1201", "", "s_add_f32 v_mov_b32")],
    );
}

#[test]
fn extended_halves_fold_where_that_is_exact() {
    let extend = "%ea = fpext half %a to float\n%eb = fpext half %b to float\n%ec = fpext half %c to float\n";
    let [fused, strict] = [
        "%z = call float @llvm.fma(float %ea, float %eb, float %ec)",
        "%m = fmul float %ea, %eb\n%z = fadd float %m, 0x3FB99999A0000000",
    ]
    .map(|code| format!("{extend}{code}"));
    let halves = "half %a, half %b, half %c";
    let apart = "v_cvt_f32_f16 v_cvt_f32_f16 v_cvt_f32_f16 v_fma_f32";
    check_code("float", halves, &fused, &[("gfx906", "", "v_fma_mix_f32"), ("gfx900", "", apart)]);
    let only_singles = r#""denormal-fp-math-f32"="preserve-sign""#;
    check_code("float", halves, &strict, &[("gfx900", only_singles, "s_mov_b32 v_mad_mix_f32")]);
    Case { to: SINGLE, ..Case::new(HALF, &fused) }.check(&["gfx906", "gfx1100"], f64::mul_add);
    Case { to: SINGLE, ..Case::new(HALF, &strict) }.check(&["gfx906", "gfx1100"], |a, b, _| a * b + f64::from(0.1f32));
    Case { to: SINGLE, ..Case::new(HALF, &format!("{extend}%z = fsub float %ea, %eb")) }
        .check(&["gfx1100"], |a, b, _| a - b);

    let lanes = |n| {
        format!(
            "%x{n} = extractelement <2 x half> %x, i32 {n}\n%y{n} = extractelement <2 x half> %y, i32 {n}\n%u{n} = fpext half %x{n} to float\n%v{n} = fpext half %y{n} to float\n"
        )
    };
    let dot = |flags| {
        format!(
            "{}{}%s = call {flags} float @llvm.fma(float %u1, float %v1, float %c)\n%z = call {flags} float @llvm.fma(float %u0, float %v0, float %s)",
            lanes(0),
            lanes(1)
        )
    };
    let pairs = "<2 x half> %x, <2 x half> %y, float %c";
    check_code("float", pairs, &dot("contract"), &[("gfx906", "", "v_dot2_f32_f16")]);
    check_code("float", pairs, &dot(""), &[("gfx906", "", "v_fma_mix_f32 v_fma_mix_f32")]);
}

#[test]
fn integer_division_is_exact_at_each_width() {
    let mut random = Rng::with_seed(3);
    for bits in [16, 20, 24, 32, 64] {
        let mask = u64::MAX >> (64 - bits);
        let mut operands = || {
            let divisor = (random.u64(..) & mask >> random.u32(..bits)).clamp(1, mask - 1);
            let multiple = (random.u64(..) & mask) / divisor * divisor;
            [multiple.wrapping_sub(random.u64(..2)) & mask, divisor, 0]
        };
        let inputs = [(); ITEMS].map(|()| operands());
        let signed = |value: u64| (value << (64 - bits)) as i64 >> (64 - bits);
        let narrow = |n| format!("%w{n} = zext i64 %a{n} to i65\n%n{n} = trunc i65 %w{n} to i{bits}\n");
        for op in ["udiv", "urem", "sdiv", "srem"] {
            let body = format!(
                "{}{}%q = {op} i{bits} %n0, %n1\n%w = zext i{bits} %q to i65\n%r = trunc i65 %w to i64",
                narrow(0),
                narrow(1)
            );
            let expected = inputs.map(|[x, y, _]| match op {
                "udiv" => x / y,
                "urem" => x % y,
                "sdiv" => (signed(x) / signed(y)) as u64 & mask,
                _ => (signed(x) % signed(y)) as u64 & mask,
            });
            assert_eq!(evaluate(CHIPS[random.usize(..CHIPS.len())], "", &body, &inputs), expected, "{op} i{bits}");
        }
    }
}

#[test]
fn odd_products_are_short() {
    let uniform = "define amdgpu_cs i33 @f(i33 inreg %a, i33 inreg %b) {\n%z = mul i33 %a, %b\nret i33 %z\n}";
    let divergent = "define i96 @f(i96 %a, i96 %b) {\n%z = mul i96 %a, %b\nret i96 %z\n}";
    for (chip, limits) in [("gfx700", [8, 12]), ("gfx803", [8, 12]), ("gfx900", [6, 12]), ("gfx1010", [6, 11])] {
        let [uniform, divergent] = [uniform, divergent].map(|function| mnemonics(chip, function));
        assert!(uniform.len() <= limits[0], "{chip}: {uniform:?}");
        // The wait and the return count too.
        assert!(divergent.len() + 2 <= limits[1], "{chip}: {divergent:?}");
    }
}

#[test]
fn memory_moves_in_loops() {
    let bytes: Vec<u8> = (0..=255).collect();
    let dwords = |bytes: &[u8]| bytes.as_chunks().0.iter().map(|&dword| u32::from_le_bytes(dword)).collect::<Vec<_>>();
    for (to, from) in [(3, 10), (10, 3)] {
        // The first byte of the second dword is 4.
        let body = format!(
            "%q = getelementptr i8, ptr addrspace(1) %p, i32 4\n%b = load i8, ptr addrspace(1) %q\n%n = mul i8 %b, 27\n%length = zext i8 %n to i64
            %to = getelementptr i8, ptr addrspace(1) %p, i32 {to}\n%from = getelementptr i8, ptr addrspace(1) %p, i32 {from}
            call void @llvm.memmove(ptr addrspace(1) %to, ptr addrspace(1) %from, i64 %length, i1 false)
            %end = getelementptr i8, ptr addrspace(1) %p, i32 128
            call void @llvm.memset(ptr addrspace(1) align 4 %end, i8 %n, i64 %length, i1 false)"
        );
        let mut expected = bytes.clone();
        expected.copy_within(from..from + 108, to);
        expected[128..128 + 108].fill(108);
        for chip in ["gfx600", "gfx1100"] {
            assert_eq!(Built::new(chip, &kernel("", &body)).run(1, &dwords(&bytes)), dwords(&expected), "{chip}");
        }
    }
}
