//! Intrinsics: each must give what it gives in llc's code.

use super::{Built, kernel, listing, options, random_dwords, refusal};

/// `body` computes the `i32` `%r` from `%x`, the `i32`s `%y` and `%u`, of which the second is uniform, and `%c`.
fn module(body: &str, is_partial: bool) -> String {
    let runs = if is_partial { "icmp ugt i32 %y, 1000000000" } else { "icmp ult i32 %i, 64" };
    let body = format!(
        "%y = mul i32 %x, 77777
        %far = getelementptr i32, ptr addrspace(1) %p, i32 64
        %u = load i32, ptr addrspace(1) %far
        %c = icmp slt i32 %x, %u
        %runs = {runs}
        br i1 %runs, label %some, label %end
        some:
        {body}
        store i32 %r, ptr addrspace(1) %at
        br label %end
        end:"
    );
    kernel("", &body.replace('@', "@llvm.amdgcn."))
}

#[track_caller]
fn compare(chips: &[&str], is_partial: bool, body: &str) {
    let (ir, input) = (module(body, is_partial), random_dwords(65));
    for chip in chips {
        let (ours, theirs) = (Built::new(chip, &ir), Built::by_llc(&options(chip), &ir));
        assert_eq!(ours.run(64, &input), theirs.run(64, &input), "{chip}: {body}");
    }
}

const WAVES: [&str; 2] = ["gfx900", "gfx1100"];

#[test]
fn lanes_are_read_and_written() {
    compare(&WAVES, true, "%b = call i64 @ballot(i1 %c)\n%h = lshr i64 %b, 20\n%r = trunc i64 %h to i32");
    compare(&WAVES, true, "%b = call i64 @icmp(i32 %x, i32 %y, i32 36)\n%h = lshr i64 %b, 9\n%r = trunc i64 %h to i32");
    compare(&WAVES, true, "%r = call i32 @readfirstlane(i32 %x)");
    compare(
        &WAVES,
        false,
        "%l = and i32 %u, 31\n%s = call i32 @readlane(i32 %x, i32 %l)\n%r = call i32 @writelane(i32 %s, i32 %l, i32 %y)",
    );
    compare(
        &WAVES,
        false,
        "%l = shl i32 %y, 2\n%a = add i32 %l, 8\n%b = call i32 @ds.bpermute(i32 %a, i32 %x)\n%r = call i32 @ds.swizzle(i32 %b, i32 1055)",
    );
    compare(
        &["gfx1100"],
        false,
        "%a = call i32 @permlanex16(i32 %y, i32 %x, i32 %u, i32 305419896, i1 false, i1 false)\n%r = call i32 @mov.dpp8(i32 %a, i32 342391)",
    );
    for op in ["add", "sub", "xor", "min", "umax"] {
        compare(&WAVES[..1], true, &format!("%r = call i32 @wave.reduce.{op}(i32 %x, i32 1)"));
    }
    // llc folds this to 7.
    let sevens = Built::new("gfx900", &module("%r = call i32 @wave.reduce.add(i32 7, i32 1)", false));
    assert_eq!(sevens.run(64, &[0; 65])[..64], [7 * 64; 64]);
}

#[test]
fn types_that_no_register_holds_move_as_words() {
    let body =
        "%t = trunc i32 %x to i24\n%v = bitcast i24 %t to <3 x i8>\n%f = call <3 x i8> @readlane(<3 x i8> %v, i32 5)
        %b = bitcast <3 x i8> %f to i24\n%r = zext i24 %b to i32";
    let input = random_dwords(65);
    assert_eq!(Built::new("gfx900", &module(body, false)).run(64, &input)[..64], [input[5] & 0xff_ffff; 64]);
}

#[test]
fn moves_across_lanes_fold_into_their_users() {
    let update = |old: &str, masks: &str| {
        format!("%m = call i32 @update.dpp(i32 {old}, i32 %x, i32 274, {masks})\n%r = add i32 %y, %m")
    };
    for (body, is_folded) in [
        (update("poison", "i32 15, i32 15, i1 true"), true),
        (update("0", "i32 10, i32 15, i1 false"), true),
        (update("%u", "i32 15, i32 7, i1 false"), false),
    ] {
        compare(&WAVES, true, &body);
        assert_eq!(listing(&module(&body, true), &options("gfx900")).contains("v_add_u32_dpp"), is_folded, "{body}");
    }
}

#[test]
fn bit_fields_and_dot_products() {
    compare(
        &WAVES,
        false,
        "%a = call i32 @sbfe(i32 %x, i32 20, i32 16)\n%b = call i32 @ubfe(i32 %x, i32 %y, i32 %u)\n%r = call i32 @perm(i32 %a, i32 %b, i32 %y)",
    );
    compare(
        &["gfx906", "gfx1100"],
        false,
        "%a = call i32 @sdot4(i32 %x, i32 %y, i32 %u, i1 false)\n%r = call i32 @udot8(i32 %a, i32 %y, i32 %x, i1 true)",
    );
}

/// Two products in a row, with factors of `factor` dwords and a result of `sum` lanes.
fn products(name: &str, (factor, sum): (u32, u32), call: impl Fn(&str, &str, &str) -> String) -> String {
    let (factor, sum) = (format!("<{factor} x i32>"), format!("<{sum} x i32>"));
    let spread = |name: &str, first: &str| {
        format!(
            "%{name}0 = insertelement {factor} splat (i32 16909060), i32 %{first}, i32 0\n%{name} = bitcast {factor} %{name}0 to F\n"
        )
    };
    let step = |result: &str, addend: &str| {
        format!("%{result} = call {sum} @{name}({})\n", call("F %a", "F %b", &format!("{sum} {addend}")))
    };
    let text = [spread("a", "x"), spread("b", "y"), step("first", "splat (i32 1)"), step("second", "%first")].concat();
    let picked = format!(
        "%e = extractelement {sum} %first, i32 1\n%f = extractelement {sum} %second, i32 3\n%r = xor i32 %e, %f"
    );
    (text + &picked).replace(
        'F',
        match &factor[..2] {
            "<1" => "i32",
            _ if name.starts_with("mfma") => "i64",
            _ => &factor,
        },
    )
}

#[test]
fn matrices_multiply() {
    let wmma = |a: &str, b: &str, c: &str| format!("i1 true, {a}, i1 false, {b}, {c}, i1 false");
    let mfma = |a: &str, b: &str, c: &str| format!("{a}, {b}, {c}, i32 0, i32 0, i32 0");
    compare(&["gfx1201"], false, &products("wmma.i32.16x16x16.iu8", (2, 8), wmma));
    let older = products("mfma.i32.16x16x16i8", (1, 4), mfma);
    compare(&["gfx90a"], false, &older);
    let adds_in_agprs = |chip| listing(&module(&older, false), &options(chip)).contains("v_mfma_i32_16x16x16i8 a[");
    assert_eq!(["gfx908", "gfx90a"].map(adds_in_agprs), [true, false]);
    compare(&["gfx942"], false, &products("mfma.i32.32x32x16.i8", (2, 16), mfma));
}

#[test]
fn misuse_is_refused() {
    for (chip, body, message) in [
        ("gfx900", "%r = call i32 @permlane64(i32 %x)", "gfx900 has no instruction for it"),
        ("gfx900", "%r = call i32 @ds.swizzle(i32 %x, i32 %y)", "argument 2: expected a constant"),
        ("gfx900", "%r = call i32 @perm(i32 %x, i32 %y)", "expected 3 arguments, not 2"),
        ("gfx900", "%r = call i32 @rcp(i32 %x)", "expected f16 or f32 or f64, not i32"),
        (
            "gfx1100",
            "%r = call i32 @mov.dpp(i32 %x, i32 322, i32 15, i32 15, i1 true)",
            "the DPP control 0x142 on gfx1100",
        ),
    ] {
        let found = refusal(&module(body, false), &options(chip));
        assert!(found.contains(message), "{found}");
    }
}
