//! What the simulator does not run: images, formats, interpolation and export, with their operands beside llc's.

use std::collections::{BTreeSet, HashMap};

use super::model::{compare, functions};
use super::*;

fn shader_options(chip: &str) -> Options {
    let mut options = Options { triple: Some("amdgcn-amd-amdpal".into()), ..options(chip) };
    options.features.push("-real-true16".into());
    options
}

/// The registers that a word such as `v[4:7]` names.
fn registers(word: &str) -> Vec<String> {
    let word = word.trim_start_matches(['[', '-', '|']).trim_end_matches([']', '|', ',']);
    let Some((bank @ ("v" | "s"), numbers)) = word.split_at_checked(1) else {
        return if word == "m0" { vec![word.into()] } else { Vec::new() };
    };
    let (first, last) = numbers.trim_start_matches('[').split_once(':').unwrap_or((numbers, numbers));
    let range = first.parse::<u32>().ok().zip(last.parse::<u32>().ok());
    range.into_iter().flat_map(|(first, last)| first..=last).map(|number| format!("{bank}{number}")).collect()
}

/// The instructions under test. In the place of each source register stand the arguments that it is made from.
fn essence(lines: &[&str]) -> Vec<String> {
    const FAMILIES: [&str; 9] =
        ["image_", "buffer_", "tbuffer_", "s_buffer_", "exp", "v_interp", "lds_", "ds_param", "global_load"];
    let (mut origins, mut found) = (HashMap::<String, BTreeSet<String>>::new(), Vec::new());
    for line in lines {
        let before = origins.clone();
        let origin = |register: &String| before.get(register).cloned().unwrap_or_else(|| [register.clone()].into());
        for part in line.split(" :: ") {
            let (name, rest) = part.split_once(' ').unwrap_or((part, ""));
            // On gfx9 the older form also clears the high half.
            let name = &name.replace("_legacy", "");
            let words: Vec<&str> =
                rest.split_whitespace().filter(|word| !word.starts_with("wait_") && *word != "offset:0x0").collect();
            let is_tested = FAMILIES.iter().any(|family| name.starts_with(family));
            let only_reads =
                ["store", "exp", "atomic", "_lds_"].iter().any(|word| name.contains(word)) || rest.ends_with(" lds");
            let (result, sources) = words.split_at(usize::from(!only_reads && !words.is_empty()));
            let result: Vec<String> = result.iter().flat_map(|word| registers(word)).collect();
            if is_tested {
                let describe = |word: &&str| match registers(word) {
                    all if all.is_empty() => word.trim_end_matches(',').to_string() + " ",
                    all => all.iter().map(|register| format!("{:?} ", origin(register))).collect(),
                };
                let m0 = before.get("m0").filter(|_| !name.starts_with("exp") || rest.contains("row_en"));
                found.push(format!(
                    "{name} {} {} {m0:?}",
                    result.len(),
                    sources.iter().map(describe).collect::<String>()
                ));
            }
            let sources: Vec<String> = sources.iter().flat_map(|word| registers(word)).collect();
            for (index, register) in result.iter().enumerate() {
                let from =
                    if name.contains("mov_b") { sources.get(index..=index).unwrap_or_default() } else { &sources };
                let from =
                    if is_tested { [format!("{name}.{index}")].into() } else { from.iter().flat_map(origin).collect() };
                origins.insert(register.clone(), from);
            }
        }
    }
    found.sort();
    found
}

/// A shader that returns what the intrinsic gives. Each type in `operands` that stands alone is a new argument.
fn shader(result: &str, name: &str, operands: &str) -> String {
    let (mut params, mut args) = (Vec::new(), Vec::new());
    for operand in operands.split(',').map(str::trim).filter(|operand| !operand.is_empty()) {
        if operand.starts_with("i") && operand.contains(' ') && !operand.ends_with("inreg") {
            args.push(operand.to_string());
        } else {
            args.push(format!("{} %a{}", operand.trim_end_matches(" inreg"), params.len()));
            params.push(format!("{operand} %a{}", params.len()));
        }
    }
    let call = format!("call {result} @llvm.amdgcn.{name}({})", args.join(", "));
    let body = match result {
        "void" => call,
        _ if result.starts_with('{') => {
            let data = &result[2..result.len() - 7];
            format!(
                "%r = {call}\n%data = extractvalue {result} %r, 0\n%status = extractvalue {result} %r, 1
                call void asm sideeffect \"\", \"v,v\"({data} %data, i32 %status)"
            )
        }
        _ => format!("%r = {call}\ncall void asm sideeffect \"\", \"v\"({result} %r)"),
    };
    format!("define amdgpu_ps void @f({}) {{\n{body}\nret void }}", params.join(", "))
}

fn generation(chip: &str) -> u32 {
    chip[3..chip.len() - 2].parse().unwrap()
}

#[test]
fn images_have_llcs_instructions_and_operands() {
    let dimensions = [("1d", 1, 1), ("2d", 2, 2), ("3d", 3, 3), ("cube", 3, 2), ("1darray", 2, 1), ("2darray", 3, 2)];
    let (image, sampler) = ("<8 x i32> inreg", "<8 x i32> inreg, <4 x i32> inreg");
    for chip in ["gfx600", "gfx803", "gfx900", "gfx1010", "gfx1100", "gfx1201"] {
        let (mut cases, generation) = (Vec::new(), generation(chip));
        let mut data = vec![("<4 x float>", 15), ("float", 2), ("<2 x float>", 9), ("<3 x float>", 7)];
        data.extend([("half", 1), ("<2 x half>", 3), ("<4 x half>", 15)].into_iter().filter(|_| generation >= 8));
        let mut data = data.into_iter().cycle();
        for ((dim, count, gradients), is_a16) in dimensions.into_iter().flat_map(|each| [(each, false), (each, true)]) {
            if is_a16 && generation < 9 {
                continue;
            }
            let (int, float) = if is_a16 { ("i16,", "half,") } else { ("i32,", "float,") };
            let mut add = |result: &str, name: &str, operands: String| {
                cases.push(shader(result, &format!("image.{name}.{dim}"), &operands));
            };
            for (mip, extra) in [("", 0), (".mip", 1)] {
                let ((ty, mask), at) = (data.next().unwrap(), int.repeat(count + extra));
                add(ty, &format!("load{mip}"), format!("i32 {mask}, {at} {image}, i32 0, i32 1"));
                add(
                    &format!("{{ {ty}, i32 }}"),
                    &format!("load{mip}"),
                    format!("i32 {mask}, {at} {image}, i32 1, i32 0"),
                );
                add("void", &format!("store{mip}"), format!("{ty}, i32 {mask}, {at} {image}, i32 0, i32 2"));
            }
            add("<4 x float>", "getresinfo", format!("i32 15, {int} {image}, i32 0, i32 0"));
            add("<2 x float>", "getlod", format!("i32 3, {} {sampler}, i1 0, i32 0, i32 0", float.repeat(count)));
            for (ty, name, operands) in
                [("i32", "add", 1), ("i64", "umin", 1), ("i32", "cmpswap", 2), ("i64", "cmpswap", 2)]
            {
                let operands = format!("{ty},").repeat(operands) + &int.repeat(count);
                add(ty, &format!("atomic.{name}"), format!("{operands} {image}, i32 0, i32 0"));
            }
            let gathers = ["gather4", "gather4.c.l", "gather4.b.cl", "gather4.lz.o"];
            let samples =
                ["sample", "sample.l", "sample.c.b.cl", "sample.lz.o", "sample.d", "sample.c.d.cl.o", "sample.d.cl"];
            for name in
                samples.into_iter().chain(gathers.into_iter().filter(|_| matches!(dim, "2d" | "cube" | "2darray")))
            {
                let has = |words: &[&str]| usize::from(name.split('.').any(|word| words.contains(&word)));
                let slope = if name == "sample.d.cl" && generation >= 10 {
                    ["half,", "float,"][usize::from(is_a16)]
                } else {
                    float
                };
                let operands = [
                    "i32,".repeat(has(&["o"])),
                    float.repeat(has(&["b"])),
                    "float,".repeat(has(&["c"])),
                    slope.repeat(2 * gradients * has(&["d"])),
                    float.repeat(count + has(&["l", "cl"])),
                ];
                let (ty, mask) = if name.starts_with('g') { ("<4 x float>", 4) } else { data.next().unwrap() };
                add(ty, name, format!("i32 {mask}, {} {sampler}, i1 {}, i32 0, i32 0", operands.concat(), count % 2));
            }
        }
        cases.push(shader(
            "<4 x float>",
            "image.load.2darraymsaa",
            &format!("i32 15, i32, i32, i32, i32, {image}, i32 0, i32 0"),
        ));
        compare(&shader_options(chip), &cases, "", |ours, theirs| {
            let has_quads = |lines: &[&str]| lines.iter().any(|line| line.starts_with("s_wqm"));
            essence(ours) == essence(theirs) && has_quads(ours) == has_quads(theirs)
        });
    }
}

#[test]
fn formats_interpolation_and_exports_have_llcs_instructions_and_operands() {
    for chip in ["gfx600", "gfx803", "gfx810", "gfx900", "gfx1010", "gfx1100", "gfx1201"] {
        let (mut cases, generation) = (Vec::new(), generation(chip));
        let mut add = |result: &str, name: &str, operands: &str| cases.push(shader(result, name, operands));
        let (buffer, m0) = ("<4 x i32> inreg", "i32 inreg");
        let halves = ["half", "<2 x half>", "<4 x half>"].into_iter().filter(|_| generation >= 8);
        // On gfx6 llc loads four elements for three.
        let triple = (generation > 6).then_some("<3 x float>");
        for ty in ["float", "<2 x i32>", "<4 x float>"].into_iter().chain(triple).chain(halves) {
            add(ty, "raw.buffer.load.format", &format!("{buffer}, i32, i32 inreg, i32 1"));
            add(ty, "struct.tbuffer.load", &format!("{buffer}, i32, i32 44, i32 0, i32 22, i32 0"));
            add("void", "struct.buffer.store.format", &format!("{ty}, {buffer}, i32, i32, i32 0, i32 2"));
            add("void", "raw.tbuffer.store", &format!("{ty}, {buffer}, i32 8, i32 inreg, i32 22, i32 0"));
        }
        for ty in ["i16", "float", "<4 x i32>"] {
            add(&format!("{{ {ty}, i32 }}"), "struct.buffer.load", &format!("{buffer}, i32, i32, i32 0, i32 0"));
        }
        for (ty, offset) in [("i32", "i32 16"), ("<4 x i32>", m0), ("<8 x i32>", "i32 64"), ("<2 x i32>", "i32")] {
            add(ty, "s.buffer.load", &format!("{buffer}, {offset}, i32 0"));
        }
        add("void", "exp", "i32 0, i32 13, float, float, float, float, i1 1, i1 1");
        if (9..=10).contains(&generation) {
            add(
                "void",
                "struct.buffer.load.lds",
                &format!("{buffer}, ptr addrspace(3) inreg, i32 2, i32, i32, i32 0, i32 8, i32 1"),
            );
            add("void", "global.load.lds", "ptr addrspace(1), ptr addrspace(3) inreg, i32 4, i32 16, i32 0");
        }
        if generation < 11 {
            add("void", "exp.compr", "i32 1, i32 12, <2 x half>, <2 x half>, i1 0, i1 0");
            add("float", "interp.mov", &format!("i32 1, i32 2, i32 3, {m0}"));
            add("float", "interp.p1", &format!("float, i32 2, i32 3, {m0}"));
            add("float", "interp.p2", &format!("float, float, i32 2, i32 3, {m0}"));
        } else {
            add("void", "exp.row", &format!("i32 12, i32 15, i32, i32, i32, i32, i1 1, {m0}"));
            add("float", "lds.param.load", &format!("i32 2, i32 3, {m0}"));
            add("float", "interp.inreg.p10", "float, float, float");
            add("float", "interp.inreg.p2", "float, float, float");
            add("float", "interp.inreg.p10.f16", "float, float, float, i1 1");
            add("half", "interp.p2.rtz.f16", "float, float, float, i1 1");
        }
        if (8..11).contains(&generation) {
            add("float", "interp.p1.f16", &format!("float, i32 2, i32 3, i1 1, {m0}"));
            add("half", "interp.p2.f16", &format!("float, float, i32 2, i32 3, i1 0, {m0}"));
        }
        compare(&shader_options(chip), &cases, "", |ours, theirs| essence(ours) == essence(theirs));
    }
}

#[test]
fn helper_lanes_compute_but_do_not_store() {
    // Each lane reads its neighbour's value, even a demoted one's.
    let body = "%bit = and i32 %x, 16\n%stays = icmp ne i32 %bit, 0\ncall void @llvm.amdgcn.wqm.demote(i1 %stays)
        %seed = add i32 %i, 100\n%other = call i32 @llvm.amdgcn.ds.swizzle(i32 %seed, i32 32945)
        %quad = call i32 @llvm.amdgcn.wqm(i32 %other)\n%odd = trunc i32 %x to i1\nbr i1 %odd, label %early, label %late
        early:\nstore i32 0, ptr addrspace(1) %at\nbr label %late
        late:\n%live = call i1 @llvm.amdgcn.live.mask()\n%value = select i1 %live, i32 %quad, i32 7
        store i32 %value, ptr addrspace(1) %at";
    let (input, ir) = (random_dwords(68), kernel("", body));
    let expected: Vec<u32> =
        (0..).zip(&input).map(|(index, &x)| if x & 16 != 0 { (index ^ 1) + 100 } else { x }).collect();
    for chip in CHIPS {
        assert_eq!(Built::new(chip, &ir).run(68, &input), expected, "{chip}");
    }
}

#[test]
fn killed_lanes_leave_even_an_endless_loop() {
    let body = "%limit = and i32 %x, 7\nbr label %loop
        loop:\n%n = phi i32 [0, %entry], [%next, %loop]\n%next = add i32 %n, 1\nstore i32 %n, ptr addrspace(1) %at
        %stays = icmp ult i32 %n, %limit\ncall void @llvm.amdgcn.kill(i1 %stays)\nbr label %loop\nnever:";
    check_each(&CHIPS, &kernel("", body), |_, x| x & 7);

    let shader = "define amdgpu_ps void @f0(float %x) { %stays = fcmp ogt float %x, 0.0
        call void @llvm.amdgcn.kill(i1 %stays)
        call void @llvm.amdgcn.exp(i32 1, i32 1, float %x, float %x, float %x, float %x, i1 1, i1 1)\nret void }";
    for (chip, target) in [("gfx900", "exp null"), ("gfx1100", "exp mrt0")] {
        let listing = listing(shader, &shader_options(chip));
        let lines = &functions(&listing)[0];
        let empty = lines.iter().position(|line| line.starts_with(&format!("{target} off, off, off, off done")));
        assert!(empty.is_some_and(|at| lines[at + 1] == "s_endpgm"), "{listing}");
    }
}
