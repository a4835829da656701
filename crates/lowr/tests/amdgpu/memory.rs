//! Atomic operations, barriers and buffer accesses, run in the simulator.

use super::*;

const LANES: u32 = 70;

/// A kernel in which each case has 32 bytes for each lane at `%at`. `#` in a case stands for its number.
fn with_cases(declarations: &str, start: &str, cases: &[String]) -> String {
    let each = cases.iter().enumerate().map(|(number, case)| {
        let own = format!("%row# = add i32 %i, {}\n", number as u32 * LANES);
        let own = own + "%at# = getelementptr [8 x i32], ptr addrspace(1) %p, i32 %row#\n";
        (own + &case.replace("%at", "%at#") + "\n").replace('#', &format!(".{number}"))
    });
    kernel(declarations, &(start.to_string() + "\n" + &each.collect::<String>()))
}

/// The words are finite as floats of any size, since the bits of a NaN are not defined.
fn input_for(cases: &[String]) -> Vec<u32> {
    random_dwords(8 * LANES as usize * cases.len()).iter().map(|word| word & 0xbfff_bfff).collect()
}

/// What llc's code for gfx900 leaves in the buffer.
fn reference(ir: &str, cases: &[String]) -> Vec<u32> {
    Built::by_llc(&options("gfx900"), ir).run(LANES, &input_for(cases))
}

fn check(chip: &str, ir: &str, cases: &[String], expected: &[u32]) {
    let input = input_for(cases);
    assert_ne!(expected, input);
    for optimize in [true, false] {
        let found = Built::with(&Options { optimize, ..options(chip) }, ir).run(LANES, &input);
        let wrong = found.iter().zip(expected).position(|(one, other)| one != other);
        let case = wrong.map(|index| (&cases[index / 8 / LANES as usize], index % 8, found[index], expected[index]));
        assert!(case.is_none(), "{chip}, optimized: {optimize}: {case:x?}");
    }
}

#[test]
fn each_update_gives_the_old_value_and_leaves_the_new_one() {
    let words = "xchg add sub and nand or xor max min umax umin uinc_wrap udec_wrap usub_cond usub_sat cmpxchg";
    let kinds = [
        ("i32", words),
        ("i64", words),
        ("i8", "add and max cmpxchg"),
        ("i16", "xchg or umin"),
        ("float", "fadd fsub fmax xchg"),
        ("double", "fadd fmin"),
        ("<2 x half>", "fadd"),
    ];
    let mut expected = None;
    for (turn, chip) in CHIPS.into_iter().enumerate().rev() {
        let mut cases = Vec::new();
        for (ty, name) in kinds.iter().flat_map(|(ty, names)| names.split(' ').map(move |name| (*ty, name))) {
            // Global memory twice, LDS, the stack, and each of those through a flat pointer.
            let (space, is_flat) = [(1, false), (3, false), (1, true), (5, false), (1, false), (3, true), (5, true)]
                [(cases.len() + turn) % 7];
            let is_flat = is_flat && chip != "gfx600";
            let (cell, via) = (["", "%at", "", "%lds", "", "%own"][space], if is_flat { 0 } else { space });
            let pointer = match is_flat {
                true => format!("addrspacecast ptr addrspace({space}) {cell} to ptr\n%known# = select i1 %never, ptr null, ptr %any#
                    %bits# = ptrtoint ptr %known# to i64\n%mixed# = add i64 %bits#, %zero\n%base# = inttoptr i64 %mixed# to ptr"),
                false => format!("freeze ptr addrspace({space}) {cell}\n%base# = getelementptr i8, ptr addrspace({space}) %any#, i32 0"),
            };
            let offset = [("i8", 3), ("i16", 2)].iter().find(|each| each.0 == ty).map_or(0, |each| each.1);
            let (place, mark) = (
                format!("ptr addrspace({via}) %cell#"),
                [", !amdgpu.no.fine.grained.memory !0", ""][cases.len() % 3 / 2],
            );
            let update = match name {
                "cmpxchg" => format!(
                    "%now# = load {ty}, {place}\n%guess# = select i1 %odd, {ty} %now#, {ty} 5
                    %pair# = cmpxchg {place}, {ty} %guess#, {ty} %x# acq_rel monotonic\n%old# = extractvalue {{ {ty}, i1 }} %pair#, 0"
                ),
                _ => format!("%old# = atomicrmw {name} {place}, {ty} %x# syncscope(\"agent\") seq_cst{mark}"),
            };
            cases.push(format!(
                "%first# = load i64, ptr addrspace(1) %at\nstore i64 %first#, ptr addrspace({space}) {cell}
                %second# = getelementptr i64, ptr addrspace(1) %at, i32 1\n%x# = load {ty}, ptr addrspace(1) %second#
                %any# = {pointer}\n%cell# = getelementptr i8, ptr addrspace({via}) %base#, i32 {offset}
                {update}\nstore {ty} %old#, ptr addrspace(1) %second#
                %last# = load atomic i64, ptr addrspace({space}) {cell} acquire, align 8
                store atomic i64 %last#, ptr addrspace(1) %at monotonic, align 8"
            ));
        }
        let start = "%own = alloca i64, addrspace(5)\n%lds = getelementptr i64, ptr addrspace(3) @shared, i32 %i
            %odd = trunc i32 %i to i1\n%group = call i32 @llvm.amdgcn.workgroup.id.x()
            %zero = zext i32 %group to i64\n%never = icmp ne i32 %group, 0";
        let ir = with_cases("@shared = addrspace(3) global [70 x i64] poison\n!0 = !{}", start, &cases);
        check(chip, &ir, &cases, expected.get_or_insert_with(|| reference(&ir, &cases)));
    }
}

#[test]
fn lanes_that_contend_lose_no_update_and_meet_at_barriers() {
    let barrier = "fence syncscope(\"workgroup\") release\ncall void @llvm.amdgcn.s.barrier()
        fence syncscope(\"workgroup\") acquire";
    let body = format!(
        "store i64 0, ptr addrspace(3) @shared\n{barrier}
        %which = and i32 %i, 3\n%byte = getelementptr i8, ptr addrspace(3) @shared, i32 %which
        %a = atomicrmw add ptr addrspace(3) %byte, i8 3 monotonic
        %float = getelementptr i8, ptr addrspace(3) @shared, i32 4
        %b = atomicrmw fsub ptr addrspace(3) %float, float -1.0 monotonic\n{barrier}
        %bytes = load i32, ptr addrspace(3) @shared\n%sum = load i32, ptr addrspace(3) %float
        %both = xor i32 %bytes, %sum\nstore i32 %both, ptr addrspace(1) %at"
    );
    let ir = kernel("@shared = addrspace(3) global i64 poison", &body);
    check_each(&CHIPS, &ir, |_, _| u32::from_le_bytes([54, 54, 51, 51]) ^ 70f32.to_bits());
}

#[test]
fn buffers_move_every_type_within_their_range() {
    let types =
        ["i8", "i16", "half", "float", "<2 x half>", "i64", "<3 x i32>", "<4 x float>", "<8 x i16>", "<2 x double>"];
    let mut cases = Vec::new();
    // A plain resource, one that ends within the rows, one that differs between lanes, and one with a stride.
    for (number, ty) in (0..2 * types.len()).map(|number| (number, types[number % types.len()])) {
        let kind = (number + number / types.len()) % 4;
        let (family, index) = if kind == 3 { ("struct", "i32 %row#, ") } else { ("raw", "") };
        let (resource, offset) =
            [("%all", "%bytes#"), ("%short#", "%bytes#"), ("%mixed", "%bytes#"), ("%rows", "0")][kind];
        let scalar = if kind == 2 { "%uneven" } else { "0" };
        let call = |what: &str, data: &str, offset: &str| {
            let place = format!("ptr addrspace(8) {resource}, {index}i32 {offset}, i32 {scalar}, i32 0");
            format!("@llvm.amdgcn.{family}.ptr.buffer.{what}({data}{place})")
        };
        let end = 32 * (number as u32 * LANES + 40);
        cases.push(format!(
                "%bytes# = shl i32 %row#, 5\n%far# = add i32 {offset}, 16
                %short# = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc(ptr addrspace(1) %p, i16 0, i64 {end}, i32 159744)
                %x# = call {ty} {}\ncall void {}",
                call("load", "", "%far#"),
                call("store", &format!("{ty} %x#, "), offset)
            ));
    }
    for (name, data) in [("add", "i32 %i"), ("umax", "i32 %y"), ("swap", "i32 7"), ("cmpswap", "i32 %i, i32 %now#")] {
        cases.push(format!(
                "%bytes# = shl i32 %row#, 5\n%far# = add i32 %bytes#, 4\n%now# = load i32, ptr addrspace(1) %at
                %old# = call i32 @llvm.amdgcn.raw.ptr.buffer.atomic.{name}({data}, ptr addrspace(8) %all, i32 %bytes#, i32 0, i32 0)
                %new# = add i32 %old#, %i
                %unused# = call i32 @llvm.amdgcn.raw.ptr.buffer.atomic.xor(i32 %new#, ptr addrspace(8) %mixed, i32 %far#, i32 8, i32 0)"
            ));
    }
    let make = |stride: u32, records: u32| {
        format!(
            "call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc(ptr addrspace(1) %p, i16 {stride}, i64 {records}, i32 159744)"
        )
    };
    let start = format!(
        "%all = {}\n%none = {}\n%rows = {}\n%odd = trunc i32 %i to i1\n%y = mul i32 %i, 99999999
            %mixed = select i1 %odd, ptr addrspace(8) %all, ptr addrspace(8) %none
            %high = and i32 %i, 2\n%low = lshr i32 %high, 2\n%uneven = select i1 %odd, i32 %low, i32 64",
        make(0, 1 << 20),
        make(0, 0),
        make(32, 1 << 15)
    );
    let ir = with_cases("", &start, &cases);
    let expected = reference(&ir, &cases);
    CHIPS.into_iter().for_each(|chip| check(chip, &ir, &cases, &expected));
}

#[test]
fn inline_assembly_finds_its_operands() {
    let body = "%group = call i32 @llvm.amdgcn.workgroup.id.x()
        %s = call i32 asm \"s_add_u32 $0, $1, $2\", \"=s,s,i,~{scc}\"(i32 %group, i32 1000)
        %a = call i32 asm \"v_xor_b32 $0, $2, $0\", \"=v,0,s\"(i32 %x, i32 %s)
        %b = call { i32, i32 } asm \"v_mov_b32 $0, $2\nv_not_b32 v9, $3\", \"=&v,={v9},{v3},v\"(i32 %a, i32 %x)
        call void asm sideeffect \"v_mov_b32 v0, 0\nv_mov_b32 v1, 0\ns_mov_b64 s[4:5], 0\", \"~{v[0:1]},~{s4},~{s5}\"()
        %c = extractvalue { i32, i32 } %b, 0\n%d = extractvalue { i32, i32 } %b, 1
        %half = trunc i32 %d to i16\n%float = bitcast i16 %half to half
        %e = call i16 asm \"v_and_b32 $0, $2, $1\", \"=v,v,I\"(half %float, i32 15)
        %f = zext i16 %e to i32\n%pair = insertelement <2 x i32> <i32 poison, i32 9>, i32 %f, i32 0
        %g = call <2 x i32> asm \"; $0\", \"={v[4:5]},0\"(<2 x i32> %pair)
        %h = call i32 @llvm.vector.reduce.add(<2 x i32> %g)
        %sum = add i32 %c, %h\n%all = add i32 %sum, %x\nstore i32 %all, ptr addrspace(1) %at";
    check_each(&CHIPS, &kernel("", body), |_, x| (x ^ 1000).wrapping_add((!x & 15) + 9).wrapping_add(x));

    let through_agpr =
        "%a = call i32 asm \"v_accvgpr_mov_b32 $0, $1\", \"=a,a\"(i32 %i)\nstore i32 %a, ptr addrspace(1) %at";
    check_each(&["gfx942"], &kernel("", through_agpr), |index, _| index);
    for (constraint, argument) in
        [("a", "i32 %x"), ("I", "i32 65"), ("{v[0:2]}", "i64 1"), ("{s999}", "i32 1"), ("m", "i32 %x")]
    {
        let ir = kernel("", &format!("call void asm sideeffect \"\", \"{constraint}\"({argument})"));
        let message = refusal(&ir, &options("gfx900"));
        assert!(message.contains(&format!("the constraint '{constraint}' does not take")), "{message}");
    }
}

#[test]
fn narrow_loads_join_only_where_nothing_writes_between() {
    // The bytes that are loaded, in order. Before a negative one, all are overwritten.
    let shapes: [(&str, &[i32]); 7] = [
        ("i16", &[0, 2, 4, 6]),
        ("i16", &[2, 4, 0, 8]),
        ("i16", &[0, -2, 4, 6]),
        ("i16", &[6, 4, 12, 18]),
        ("i8", &[0, 1, 2, 3]),
        ("i8", &[1, 3, 2, 4]),
        ("i8", &[4, 5, -6, 7]),
    ];
    let mut cases = Vec::new();
    for ((ty, bytes), space) in shapes.into_iter().flat_map(|shape| [(shape, 1), (shape, 3)]) {
        let (pointer, base) = (format!("ptr addrspace({space})"), if space == 1 { "%at" } else { "%lds" });
        let mut case =
            "%all# = load <8 x i32>, ptr addrspace(1) %at\nstore <8 x i32> %all#, ptr addrspace(3) %lds\n".to_owned();
        case += "%v0# = insertelement <4 x i32> poison, i32 0, i32 0\n";
        for (lane, byte) in bytes.iter().enumerate() {
            if *byte < 0 {
                case += &format!("store i64 81985529216486895, {pointer} {base}\n");
            }
            let align = 1 << (byte.abs() | 8).trailing_zeros();
            case += &format!(
                "%p{lane}# = getelementptr i8, {pointer} {base}, i32 {}\n%x{lane}# = load {ty}, {pointer} %p{lane}#, align {align}
                %w{lane}# = {} {ty} %x{lane}# to i32\n%v{}# = insertelement <4 x i32> %v{lane}#, i32 %w{lane}#, i32 {lane}\n",
                byte.abs(),
                ["sext", "zext"][(lane + cases.len() / 2) % 2],
                lane + 1
            );
        }
        cases.push(case + "store <4 x i32> %v4#, ptr addrspace(1) %at");
    }
    // Pairs of distant halves are packed, with and without a store between the load and the packing.
    for between in ["", "store i16 7, ptr addrspace(3) %far#"] {
        cases.push(format!(
            "%all# = load <8 x i32>, ptr addrspace(1) %at\nstore volatile <8 x i32> %all#, ptr addrspace(3) %lds
            %far# = getelementptr i8, ptr addrspace(3) %lds, i32 22\n%high# = load i16, ptr addrspace(3) %far#\n{between}
            %low# = load i16, ptr addrspace(3) %lds\n%one# = insertelement <2 x i16> poison, i16 %low#, i32 0
            %two# = insertelement <2 x i16> %one#, i16 %high#, i32 1\nstore <2 x i16> %two#, ptr addrspace(1) %at"
        ));
    }
    let start = "%lds = getelementptr [8 x i32], ptr addrspace(3) @shared, i32 %i";
    let ir = with_cases("@shared = addrspace(3) global [70 x [8 x i32]] poison, align 32", start, &cases);
    let expected = reference(&ir, &cases);
    CHIPS.into_iter().for_each(|chip| check(chip, &ir, &cases, &expected));
    let text = listing(&ir, &options("gfx1100"));
    assert_eq!(text.matches("ds_load_u16_d16_hi").count(), 1);
    assert!(text.matches("global_load_u8").count() + text.matches("global_load_i8").count() <= 4, "{text}");
}

#[test]
fn any_lane_of_a_load_serves_both_lanes_of_packed_floats_in_place() {
    let case = |lane: u32| {
        format!(
            "%x# = load <4 x float>, ptr addrspace(1) %at\n%next# = getelementptr i8, ptr addrspace(1) %at, i32 16
            %y# = load <2 x float>, ptr addrspace(1) %next#
            %both# = shufflevector <4 x float> %x#, <4 x float> poison, <2 x i32> <i32 {lane}, i32 {lane}>
            %product# = fsub <2 x float> %y#, %both#\nstore <2 x float> %product#, ptr addrspace(1) %next#
            store volatile <4 x float> %x#, ptr addrspace(1) %at"
        )
    };
    let cases: Vec<String> = (0..4).map(case).collect();
    let ir = with_cases("", "", &cases);
    check("gfx942", &ir, &cases, &reference(&ir, &cases));
    assert_eq!(listing(&ir, &options("gfx942")).matches("op_sel:[0,1]").count(), 2);
}
