//! Where `vsetvli` and the writes of rounding modes go.

use crate::Bench;

fn listing_of(bench: &Bench, body: &str) -> String {
    let text =
        format!("declare void @g()\ndefine void @f(ptr %p, i64 %n, V %v) nounwind {{\nentry:\n{body}\n ret void\n}}");
    let text =
        text.replace('V', "<vscale x 2 x i32>").replace('F', "<vscale x 2 x float>").replace("@v", "@llvm.riscv.v");
    bench.listing(&text).unwrap_or_else(|error| panic!("{error}"))
}

/// The settings of `vtype`, the numbers of the CSRs that are accessed, and the names of the vector instructions.
fn outline(bench: &Bench, body: &str) -> String {
    let listing = listing_of(bench, body);
    let lines = listing.lines().filter_map(|line| {
        let words: Vec<&str> = line.split([' ', '\t', ',']).filter(|word| !word.is_empty()).collect();
        Some(match *words.first()? {
            name if name.starts_with("vset") => words[3..].join(","),
            name if name.starts_with("csr") => format!("csr{}", words[2]),
            name if name.starts_with('v') => name.split('.').next()?.into(),
            _ => return None,
        })
    });
    lines.collect::<Vec<_>>().join(" ")
}

#[test]
fn one_setting_serves_other_widths_and_policies() {
    let body = "%vl = call i64 @vsetvli(i64 %n, i64 0, i64 6)
        %a = call <vscale x 2 x i8> @vle(<vscale x 2 x i8> poison, ptr %p, i64 %vl)
        %b = call V @vsext(V poison, <vscale x 2 x i8> %a, i64 %vl)
        %c = call V @vadd(V %v, V %b, i32 1, i64 %n)
        call void @vse(V %c, ptr %p, i64 %vl)
        store i64 %vl, ptr %p";
    assert_eq!(outline(&Bench::new(64), body), "e32,m1,tu,ma vle8 vsext vadd vse32");
}

#[test]
fn settings_leave_a_loop_unless_it_calls() {
    let body = |call: &str| {
        format!(
            "br label %loop
            loop:
            %q = phi ptr [%p, %entry], [%next, %loop]
            %a = call V @vle(V poison, ptr %q, i64 %n)
            %b = call V @vaadd(V poison, V %a, V %a, i64 2, i64 %n)
            call void @vse(V %b, ptr %q, i64 %n)
            {call}
            %next = load ptr, ptr %q
            %done = icmp eq ptr %next, null
            br i1 %done, label %end, label %loop
            end:"
        )
    };
    let bench = Bench::new(64);
    let listing = |call: &str| {
        let listing = listing_of(&bench, &body(call));
        let label = listing.lines().find(|line| line.contains("bne")).and_then(|line| line.rsplit(' ').next());
        let start = listing.find(&format!("{}:", label.expect("a loop"))).expect("its label");
        (listing[start..].matches("vsetvli").count(), listing[start..].matches("csrrwi").count())
    };
    assert_eq!(
        [listing(""), listing("call void @g()"), listing("call void asm sideeffect \"\", \"\"()")],
        [(0, 0), (1, 1), (1, 1)]
    );
}

#[test]
fn a_static_rounding_mode_is_set_once_and_restored() {
    let body = "%a = call F @vle(F poison, ptr %p, i64 4)
        %b = call F @vfadd(F poison, F %a, F %a, i64 1, i64 4)
        %c = call F @vfmul(F poison, F %b, F %a, i64 1, i64 4)
        %d = call F @vfdiv(F poison, F %c, F %a, i64 7, i64 4)
        call void @vse(F %d, ptr %p, i64 4)";
    assert_eq!(outline(&Bench::new(64), body), "e32,m1,ta,ma vle32 csr2 vfadd vfmul csr2 vfdiv vse32");
}

#[test]
fn saturation_keeps_its_order_against_vxsat() {
    let body = "call void asm sideeffect \"csrrwi zero, 9, 0\", \"\"()
        %a = call V @vsadd(V poison, V %v, V %v, i64 4)
        %flag = call i64 asm sideeffect \"csrrs $0, 9, zero\", \"=r\"()
        %b = call V @vsadd(V poison, V %v, V %v, i64 4)
        store i64 %flag, ptr %p";
    assert_eq!(outline(&Bench::new(64), body), "csr9 e32,m1,ta,ma vsadd csr9 e32,m1,ta,ma vsadd");
}

#[test]
fn zve32_has_no_eighth_of_a_register() {
    let mut bench = Bench::new(64);
    bench.features = "+d,+zve32x";
    let body =
        "%a = call <vscale x 2 x i1> @vlm(ptr %p, i64 %n)\n call void @vsm(<vscale x 2 x i1> %a, ptr %p, i64 %n)";
    assert_eq!(outline(&bench, body), "e8,mf4,ta,ma vlm vsm");
    let text = "define i64 @f() {\n %vl = call i64 @llvm.riscv.vsetvlimax(i64 0, i64 5)\n ret i64 %vl\n}";
    assert!(bench.listing(text).expect_err("mf8 is reserved").contains("without zve64x"));
}
