//! Calls and frames.

use super::*;

const STACKS: [&str; 7] =
    ["gfx700", "gfx803", "gfx900", "gfx942", "gfx1010", "gfx1030 +enable-flat-scratch +wavefrontsize64", "gfx1201"];

/// Each type of argument, with its bits.
#[rustfmt::skip]
const TYPES: [(&str, u32); 24] = [
    ("i1", 1), ("i8 signext", 8), ("i16 zeroext", 16), ("half", 16), ("bfloat", 16), ("i24", 24), ("float", 32),
    ("i64", 64), ("double", 64), ("i65", 65), ("<3 x i8>", 24), ("<4 x i1>", 4), ("<2 x half>", 32),
    ("<3 x i16>", 48), ("<4 x bfloat>", 64), ("<3 x float>", 96), ("<2 x i64>", 128), ("i128", 128),
    ("<8 x i32>", 256), ("i8", 8), ("half", 16), ("i64", 64), ("<5 x half>", 80), ("i1 zeroext", 1),
];

/// The callee's module and the caller's. The callee stores its arguments and returns the first `returned` of them.
fn echo(returned: usize) -> [String; 2] {
    let bare = |ty: &'static str| ty.trim_end_matches(" signext").trim_end_matches(" zeroext");
    let store = |index: usize, name: &str, place: usize| {
        let (ty, bits) = (bare(TYPES[index].0), TYPES[index].1);
        format!(
            "{name}.b = bitcast {ty} {name} to i{bits}\n{name}.w = zext i{bits} {name}.b to i288
            {name}.p = getelementptr [9 x i32], ptr addrspace(1) %out, i32 {place}
            store i288 {name}.w, ptr addrspace(1) {name}.p, align 4\n"
        )
    };
    let params: String = TYPES.iter().enumerate().map(|(index, (ty, _))| format!("{ty} %a{index}, ")).collect();
    let result = TYPES[..returned].iter().map(|(ty, _)| bare(ty)).collect::<Vec<_>>().join(", ");
    let (result, params) = (format!("{{ {result} }}"), format!("{params}ptr addrspace(1) %out"));
    let mut callee = format!("define hidden {result} @f({params}) {{\n%r0 = freeze {result} poison\n");
    let mut caller = "%out = getelementptr [512 x i32], ptr addrspace(1) %p, i32 %i\n".to_string();
    let mut after = String::new();
    for (index, &(ty, bits)) in TYPES.iter().enumerate() {
        let (ty, next) = (bare(ty), index + 1);
        callee += &store(index, &format!("%a{index}"), index);
        caller += &format!(
            "%q{index} = getelementptr i32, ptr addrspace(1) %out, i32 {index}
            %l{index} = load i288, ptr addrspace(1) %q{index}, align 4
            %t{index} = trunc i288 %l{index} to i{bits}\n%a{index} = bitcast i{bits} %t{index} to {ty}\n"
        );
        if index < returned {
            callee += &format!("%r{next} = insertvalue {result} %r{index}, {ty} %a{index}, {index}\n");
            after += &format!("%e{index} = extractvalue {result} %r, {index}\n");
            after += &store(index, &format!("%e{index}"), TYPES.len() + index);
        }
    }
    let caller = format!("{caller}%r = call {result} @f({params})\n{after}store i32 %x, ptr addrspace(1) %out");
    [
        format!("{callee}ret {result} %r{returned}\n}}"),
        kernel(&format!("declare hidden {result} @f({params})"), &caller),
    ]
}

/// Assembles the two listings as one, and gives the kernel every register that the callee may use.
fn joined(built: &Built, caller: &str, callee: &str) {
    let callee = &callee[..callee.find("\t.amdgpu_metadata").unwrap()];
    let callee =
        callee.lines().filter(|line| !line.contains("amdgpu.max_num")).map(|line| line.replace(".L", ".Lcallee"));
    let caller = caller.lines().map(|line| match line.split_whitespace().next() {
        Some(".amdhsa_next_free_vgpr") => ".amdhsa_next_free_vgpr 256",
        Some(".amdhsa_accum_offset") => ".amdhsa_accum_offset 128",
        Some(".amdhsa_next_free_sgpr") => ".amdhsa_next_free_sgpr 100",
        _ => line,
    });
    built.assemble(&caller.map(String::from).chain(callee).map(|line| line + "\n").collect::<String>());
}

#[test]
fn arguments_and_results_pass_between_our_code_and_llcs() {
    // No byte makes a float that a conversion would change.
    let input: Vec<u32> = random_dwords(3 * 512).iter().map(|dword| dword & 0x9f9f_9f9f | 0x2020_2020).collect();
    for (chip, returned) in [("gfx700", 14), ("gfx900", 17), ("gfx900", 20), ("gfx1201", 17)] {
        let (built, modules) = (Built::empty(&options(chip)), echo(returned));
        let [callees, callers] = modules.map(|ir| [built.llc(&ir), listing(&ir, &built.options)]);
        let results = [(0, 0), (0, 1), (1, 0), (1, 1)].map(|(caller, callee)| {
            joined(&built, &callers[caller], &callees[callee]);
            built.run(3, &input)
        });
        assert_ne!(results[0], input);
        (1..4).for_each(|pair| assert!(results[pair] == results[0], "{chip}, {returned} results, pair {pair}"));
    }
}

#[test]
fn a_callee_keeps_the_registers_that_llc_relies_on() {
    let each = |line: &dyn Fn(usize) -> String| (0..70).map(line).collect::<String>();
    // More values than either side has registers that it may simply overwrite.
    let body = |call: &str| {
        let before = each(&|n| {
            format!(
                "%v{n} = load volatile i32, ptr addrspace(1) %at\n%u{n} = add i32 %v{n}, {n}
                %s{n} = call i32 @llvm.amdgcn.readfirstlane(i32 %u{n})\n"
            )
        });
        let after = each(&|n| format!("%m{n} = mul i32 %h{n}, %s{n}\n%h{} = xor i32 %m{n}, %u{n}\n", n + 1));
        format!("{before}%h0 = {call}\n{after}")
    };
    let callee = format!(
        "define internal i32 @g(ptr addrspace(1) %at) noinline {{ {} ret i32 %h70 }}
        define hidden i32 @f(ptr addrspace(1) %at) {{ {} ret i32 %h70 }}",
        body("load volatile i32, ptr addrspace(1) %at"),
        body("call i32 @g(ptr addrspace(1) %at)")
    );
    let call = body("call i32 @f(ptr addrspace(1) %at)");
    let caller =
        kernel("declare hidden i32 @f(ptr addrspace(1))", &format!("{call}store i32 %h70, ptr addrspace(1) %at"));
    let input: Vec<u32> = random_dwords(5).iter().map(|dword| dword | 1).collect();
    for chip in ["gfx803", "gfx1100"] {
        let built = Built::empty(&options(chip));
        let [callees, callers] = [&callee, &caller].map(|ir| [built.llc(ir), listing(ir, &built.options)]);
        let results = [(0, 0), (0, 1), (1, 0), (1, 1)].map(|(caller, callee)| {
            joined(&built, &callers[caller], &callees[callee]);
            built.run(5, &input)
        });
        assert!(results.iter().all(|result| *result == results[0]), "{chip}: {results:x?}");
    }
}

#[test]
fn recursion_and_tail_calls() {
    let functions = "
        define internal i32 @twice(i32 %n, i32 inreg %k) { %r = mul i32 %n, %k\nret i32 %r }
        define internal i32 @pass(i32 %n) { %m = add i32 %n, 1\n%r = musttail call i32 @on(i32 %m)\nret i32 %r }
        define internal i32 @on(i32 %n) { %r = tail call i32 @twice(i32 %n, i32 inreg 2)\nret i32 %r }
        define internal i32 @sum(i32 %n) {
          %done = icmp eq i32 %n, 0
          br i1 %done, label %end, label %more
        more:
          %less = sub i32 %n, 1
          %rest = call i32 @sum(i32 %less)
          %own = call i32 @pass(i32 %n)
          %all = add i32 %rest, %own
          ret i32 %all
        end:
          ret i32 0
        }";
    let ir = kernel(functions, "%n = and i32 %x, 7\n%r = call i32 @sum(i32 %n)\nstore i32 %r, ptr addrspace(1) %at");
    check_each(&[&STACKS[..], &["gfx600"]].concat(), &ir, |_, x| (1..=x & 7).map(|n| 2 * (n + 1)).sum());
}

#[test]
fn each_lane_calls_its_own_function() {
    let functions = "
        define internal i32 @a(i32 %n) { %r = add i32 %n, 5\nret i32 %r }
        define internal i32 @b(i32 %n) { %i = call i32 @llvm.amdgcn.workitem.id.x()\n%r = xor i32 %n, %i\nret i32 %r }
        define i32 @c(i32 %n) { %r = call i32 @a(i32 %n)\n%s = shl i32 %r, 1\nret i32 %s }
        @table = addrspace(4) constant [4 x ptr] [ptr @a, ptr @b, ptr @c, ptr @a]";
    let body = "%n = and i32 %x, 3
        %entry.at = getelementptr ptr, ptr addrspace(4) @table, i32 %n
        %f = load ptr, ptr addrspace(4) %entry.at
        %r = call i32 %f(i32 %x)
        %s = sub i32 %r, %n
        store i32 %s, ptr addrspace(1) %at";
    check_each(&STACKS, &kernel(functions, body), |i, x| {
        let sum = x.wrapping_add(5);
        [sum, x ^ i, sum << 1, sum][x as usize & 3].wrapping_sub(x & 3)
    });
}

#[test]
fn frames_with_aligned_dynamic_and_copied_slots() {
    let functions = "
        define internal i32 @peek(ptr %flat, ptr addrspace(5) byval([3 x i32]) %copy) {
          %third = getelementptr i32, ptr addrspace(5) %copy, i32 2
          %a = load i32, ptr addrspace(5) %third
          store volatile i32 0, ptr addrspace(5) %third
          %b = load i32, ptr %flat
          %r = add i32 %a, %b
          ret i32 %r
        }
        define internal i32 @f(<31 x i32> %unused, i32 %x, i32 %count) {
          %far = alloca [1500 x i32], addrspace(5)
          %aligned = alloca [3 x i32], align 256, addrspace(5)
          %dynamic = alloca i32, i32 %count, align 32, addrspace(5)
          store volatile i32 1, ptr addrspace(5) %far
          %third = getelementptr i32, ptr addrspace(5) %aligned, i32 2
          store i32 %x, ptr addrspace(5) %third
          %index = sub i32 %count, 1
          %last = getelementptr i32, ptr addrspace(5) %dynamic, i32 %index
          store i32 %count, ptr addrspace(5) %last
          %flat = addrspacecast ptr addrspace(5) %last to ptr
          %r = call i32 @peek(ptr %flat, ptr addrspace(5) byval([3 x i32]) %aligned)
          %kept = load volatile i32, ptr addrspace(5) %third
          %address = ptrtoint ptr addrspace(5) %aligned to i32
          %hidden = call i32 @llvm.amdgcn.readfirstlane(i32 %address)
          %low = and i32 %hidden, 255
          %s = add i32 %r, %kept
          %t = add i32 %s, %low
          ret i32 %t
        }";
    let body = "%own = alloca i32, addrspace(5)
        store volatile i32 %i, ptr addrspace(5) %own
        %count = add i32 %i, 1
        %r = call i32 @f(<31 x i32> poison, i32 %x, i32 %count)
        %kept = load volatile i32, ptr addrspace(5) %own
        %s = sub i32 %r, %kept
        store i32 %s, ptr addrspace(1) %at";
    check_each(&STACKS, &kernel(functions, body), |_, x| x.wrapping_mul(2).wrapping_add(1));
}

#[test]
fn unnamed_arguments_lie_in_dwords() {
    let function = "define internal i32 @f(i32 %first, ...) {
          %list = alloca ptr addrspace(5), addrspace(5)
          call void @llvm.va_start.p5(ptr addrspace(5) %list)
          %a = va_arg ptr addrspace(5) %list, i32
          %b = va_arg ptr addrspace(5) %list, i64
          %next = load ptr addrspace(5), ptr addrspace(5) %list
          %c = load i32, ptr addrspace(5) %next
          %high = lshr i64 %b, 32
          %d = trunc i64 %high to i32
          %r = add i32 %first, %a
          %s = mul i32 %r, %d
          %t = sub i32 %s, %c
          ret i32 %t
        }";
    let body =
        "%r = call i32 (i32, ...) @f(i32 1, i32 %x, i64 12884901888, i32 %i)\nstore i32 %r, ptr addrspace(1) %at";
    check_each(&["gfx900", "gfx1100"], &kernel(function, body), |i, x| {
        x.wrapping_add(1).wrapping_mul(3).wrapping_sub(i)
    });
}

#[test]
fn the_graphics_convention_mixes_with_the_usual_one() {
    let functions = "
        define internal i32 @plain(i32 %n, i32 inreg %k) { %r = sub i32 %n, %k\nret i32 %r }
        define internal amdgpu_gfx <48 x i32> @wide(i32 %n, i32 inreg %k) {
          %r = call i32 @plain(i32 %n, i32 inreg 1)
          %s = mul i32 %r, %k
          %v = insertelement <48 x i32> zeroinitializer, i32 %s, i32 41
          ret <48 x i32> %v
        }";
    let body = "%v = call amdgpu_gfx <48 x i32> @wide(i32 %x, i32 inreg 3)
        %r = extractelement <48 x i32> %v, i32 41
        %s = add i32 %r, %i
        store i32 %s, ptr addrspace(1) %at";
    check_each(&["gfx900", "gfx1100"], &kernel(functions, body), |i, x| {
        x.wrapping_sub(1).wrapping_mul(3).wrapping_add(i)
    });
}

/// Shaders do not run in the simulator, but the instructions that only move a value show where it arrives and leaves.
#[test]
fn shaders_have_their_arguments_where_llc_has_them() {
    let shaders = [
        "amdgpu_ps float @f(i32 inreg %s, <2 x float> %u, <2 x float> %v, float %w) \"InitialPSInputAddr\"=\"2\" { ret float %w }",
        "amdgpu_ps float @f(float %a, float %b, float %c, float %d, float %e, float %f, float %g, float %h) { ret float %h }",
        "amdgpu_vs i32 @f(<3 x i32> inreg %a, float %v, i32 inreg %b) { ret i32 %b }",
        "amdgpu_cs i32 @f(<3 x i16> %a, i64 %b, i32 %c) { ret i32 %c }",
        "amdgpu_gs float @f(i65 inreg %a, float inreg %b) { ret float %b }",
    ];
    for (triple, chip) in [("amdgcn", "gfx700"), ("amdgcn--mesa3d", "gfx900"), ("amdgcn--amdpal", "gfx1010")] {
        let built = Built::empty(&Options { triple: Some(triple.into()), ..options(chip) });
        for ir in shaders.map(|shader| format!("define {shader}")) {
            let moves = [listing(&ir, &built.options), built.llc(&ir)].map(|text| {
                let lines = text.lines().map(str::trim).filter(|line| line.starts_with("s_") || line.starts_with("v_"));
                lines.map(String::from).collect::<Vec<_>>()
            });
            assert_eq!(moves[0], moves[1], "{triple}: {ir}");
        }
    }
}
