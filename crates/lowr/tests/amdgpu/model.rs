//! The memory model, which the simulator cannot judge, beside llc's.

use super::*;

const MODELS: [&str; 12] = [
    "gfx600",
    "gfx700",
    "gfx900",
    "gfx90a",
    "gfx90a +tgsplit",
    "gfx942",
    "gfx942 +tgsplit",
    "gfx1010",
    "gfx1030 +cumode",
    "gfx1100",
    "gfx1201",
    "gfx1201 +cumode",
];

/// The instructions of each function `@fN`.
pub fn functions(listing: &str) -> Vec<Vec<&str>> {
    let mut functions = Vec::new();
    for line in listing.lines().map(|line| line.split(';').next().unwrap().trim()) {
        if line.strip_prefix('f').and_then(|rest| rest.strip_suffix(':')).is_some_and(|n| n.parse::<u32>().is_ok()) {
            functions.push(Vec::new());
        } else if let Some(function) = functions.last_mut().filter(|_| line.starts_with(char::is_alphabetic)) {
            function.extend((!line.contains(": ") || line.contains("::")).then_some(line));
        }
    }
    functions
}

/// Compiles each definition, in which `@f` stands for its name, and has `check` compare our code with llc's.
pub fn compare(options: &Options, cases: &[String], trailer: &str, check: impl Fn(&[&str], &[&str]) -> bool) {
    let named = cases.iter().enumerate().map(|(number, case)| case.replace("@f(", &format!("@f{number}(")) + "\n");
    let ir = named.collect::<String>() + trailer;
    let built = Built::empty(options);
    built.write("k.s", listing(&ir, options));
    // The assembler spells fields as llc does.
    let (ours, theirs) = (built.tool(&format!("llvm-mc-22 -{} k.s", built.target_flags())), built.llc(&ir));
    let (ours, theirs) = (functions(&ours), functions(&theirs));
    assert_eq!((ours.len(), theirs.len()), (cases.len(), cases.len()));
    let wrong: Vec<usize> = (0..cases.len()).filter(|&index| !check(&ours[index], &theirs[index])).collect();
    let show = |&index: &usize| format!("{}\nours: {:#?}\nllc's: {:#?}\n", cases[index], ours[index], theirs[index]);
    let shown: String = wrong.iter().step_by(wrong.len() / 2 + 1).map(show).collect();
    assert!(wrong.is_empty(), "{:?} {:?}: {} differ\n{shown}", options.cpu, options.features, wrong.len());
}

const LOADS: u8 = 1;
const STORES: u8 = 2;
const LDS: u8 = 4;

/// Each access and cache operation with its cache bits, and the kinds of access that may be in flight at its start.
fn events(lines: &[&str], counts_stores_apart: bool) -> Vec<(String, u8)> {
    let (mut events, mut pending) = (Vec::new(), 0);
    for line in lines {
        let (name, operands) = line.split_once(' ').unwrap_or((line, ""));
        let waits_for = |counter: &str| match name.strip_prefix("s_wait_") {
            Some(counters) => counters.contains(counter) && matches!(operands, "0x0" | "0"),
            None => line.contains(&format!("{counter}(0)")) || *line == format!("s_waitcnt_{counter} null, 0x0"),
        };
        let all = if counts_stores_apart { LOADS } else { LOADS | STORES };
        let counters = [("vmcnt", all), ("loadcnt", LOADS), ("vscnt", STORES), ("storecnt", STORES)];
        for (counter, kinds) in counters.into_iter().chain([("lgkmcnt", LDS), ("dscnt", LDS)]) {
            pending &= if waits_for(counter) { !kinds } else { !0 };
        }
        if !["ds_", "flat_", "global_", "buffer_", "scratch_"].iter().any(|family| name.starts_with(family)) {
            continue;
        }
        let is_bit = |word: &&str| {
            ["glc", "slc", "dlc", "sc0", "sc1", "nt"].contains(word)
                || word.starts_with("th:")
                || word.starts_with("scope:")
        };
        let bits: Vec<&str> = operands.split(' ').filter(is_bit).collect();
        events.push((format!("{name} {}", bits.join(" ")), pending));
        let returns = bits.iter().any(|bit| ["glc", "sc0"].contains(bit) || bit.contains("RETURN"));
        pending |= match () {
            _ if name.starts_with("ds_") => LDS,
            _ if name.contains("inv") => 0,
            _ if name.contains("load") || name.contains("atomic") && returns => LOADS,
            _ => STORES,
        };
        pending |= if name.starts_with("flat_") { LDS } else { 0 };
    }
    events
}

/// `operation` lies among accesses that keep their order and need no waits.
fn among_accesses(space: u32, operation: &str) -> String {
    let order = "syncscope(\"singlethread\") monotonic, align 4";
    let result = if operation.starts_with("%r =") { "%r" } else { "0" };
    format!(
        "define void @f(ptr addrspace({space}) %p, i32 %x, ptr addrspace(1) %g, ptr addrspace(3) %l) {{
          %loaded = load atomic volatile i32, ptr addrspace(1) %g {order}
          store atomic volatile i32 %x, ptr addrspace(1) %g {order}
          store atomic volatile i32 %x, ptr addrspace(3) %l {order}
          {operation}
          store atomic volatile i32 %x, ptr addrspace(1) %g {order}
          call void asm sideeffect \"\", \"v,v\"(i32 %loaded, i32 {result})
          ret void
        }}"
    )
}

#[test]
fn accesses_have_llcs_cache_bits_and_cache_operations_and_at_least_its_waits() {
    for chip in MODELS {
        let mut cases = Vec::new();
        for space in [1, 3, 0].into_iter().filter(|&space| space != 0 || chip != "gfx600") {
            let at = format!("ptr addrspace({space}) %p");
            let mut add = |operation: String| cases.push(among_accesses(space, &operation));
            for scope in ["wavefront", "workgroup", "agent", "", "workgroup-one-as", "agent-one-as", "one-as"] {
                for ordering in ["monotonic", "acquire", "release", "acq_rel", "seq_cst"] {
                    let how = format!("syncscope(\"{scope}\") {ordering}");
                    if !matches!(ordering, "release" | "acq_rel") {
                        add(format!("%r = load atomic volatile i32, {at} {how}, align 4"));
                    }
                    if !matches!(ordering, "acquire" | "acq_rel") {
                        add(format!("store atomic volatile i32 %x, {at} {how}, align 4"));
                    }
                    add(format!("%r = atomicrmw volatile xchg {at}, i32 %x {how}"));
                    add(format!("%unused = atomicrmw volatile add {at}, i32 %x {how}"));
                    if ordering == "release" {
                        add(format!("%unused = cmpxchg volatile {at}, i32 %x, i32 %x {how} acquire"));
                    }
                    if ordering != "monotonic" && space == 1 {
                        add(format!("fence {how}"));
                    }
                }
            }
            for (volatile, mark) in [("volatile", ""), ("", ", !nontemporal !0"), ("volatile", ", !nontemporal !0")] {
                let fence = "\nfence syncscope(\"wavefront\") seq_cst\n";
                add(format!("%r = load {volatile} i32, {at}{mark}{fence}"));
                add(format!("store {volatile} i32 %x, {at}{mark}{fence}"));
            }
        }
        let counts_stores_apart = chip.split(' ').next().unwrap().len() == 7;
        compare(&options(chip), &cases, "!0 = !{i32 1}", |ours, theirs| {
            let [ours, theirs] = [ours, theirs].map(|lines| events(lines, counts_stores_apart));
            ours.len() == theirs.len()
                && ours.iter().zip(&theirs).all(|(we, they)| we.0 == they.0 && we.1 & !they.1 == 0)
        });
    }
}

#[test]
fn an_update_is_one_instruction_where_llcs_is() {
    let updates = "add i64,sub i32,umax i64,uinc_wrap i32,usub_sat i32,usub_cond i32,xchg float,fadd float,fadd double,\
        fadd <2 x half>,fadd <2 x bfloat>,fmin float,fmax double,fsub float";
    let fine = ", !amdgpu.no.fine.grained.memory !0";
    let marks = [("agent", ""), ("", ""), ("", ", !amdgpu.no.remote.memory !0"), ("", fine)];
    let flushing = format!("{fine}, !amdgpu.ignore.denormal.mode !0");
    for chip in ["gfx700", "gfx803", "gfx908", "gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1201"] {
        let mut cases = Vec::new();
        for (name, ty) in updates.split(',').map(|update| update.split_once(' ').unwrap()) {
            let marks = marks.into_iter().chain((name == "fadd").then_some(("agent", &*flushing)));
            for (space, (scope, mark)) in marks.flat_map(|mark| [(0, mark), (1, mark)]).chain([(3, ("", ""))]) {
                // llc tests the address to choose among three instructions, and we keep the loop.
                let is_tested = space == 0 && mark == flushing && ty == "float" && matches!(chip, "gfx908" | "gfx90a");
                let crashes_llc = (chip, name, mark) == ("gfx700", "fmax", fine)
                    || name == "usub_sat"
                        && (space == 0 && chip.len() == 7 || space == 3 && matches!(chip, "gfx1030" | "gfx1100"));
                if is_tested || crashes_llc {
                    continue;
                }
                for result in if name == "fadd" { &["%r", "%x"][..] } else { &["%r"] } {
                    cases.push(format!(
                        "define {ty} @f(ptr addrspace({space}) %p, {ty} %x) {{
                          %r = atomicrmw {name} ptr addrspace({space}) %p, {ty} %x syncscope(\"{scope}\") monotonic,
                            !noalias.addrspace !1{mark}
                          ret {ty} {result}
                        }}"
                    ));
                }
            }
        }
        compare(&options(chip), &cases, "!0 = !{}\n!1 = !{i32 5, i32 6}", |ours, theirs| {
            let last = |lines: &[&str]| {
                let mut updates = lines.iter().filter(|line| line.contains("_atomic_") || line.starts_with("ds_"));
                updates.next_back().and_then(|line| line.split(' ').next()).map(String::from)
            };
            last(ours).is_some() && last(ours) == last(theirs)
        });
    }
}

#[test]
fn barriers_messages_and_traps_are_llcs_instructions() {
    let calls = [
        "void @llvm.amdgcn.s.barrier()",
        "void @llvm.amdgcn.wave.barrier()",
        "void @llvm.amdgcn.s.setprio(i16 3)",
        "void @llvm.amdgcn.s.sleep(i32 5)",
        "void @llvm.amdgcn.s.sendmsg(i32 1, i32 7)",
        "void @llvm.amdgcn.s.setreg(i32 6147, i32 %x)",
        "i32 @llvm.amdgcn.s.getreg(i32 6145)",
        "i64 @llvm.readcyclecounter()",
        "void @llvm.amdgcn.sched.barrier(i32 0)",
        "void @llvm.debugtrap()",
        "void @llvm.trap()",
    ];
    let attributes = ["", "\"amdgpu-flat-work-group-size\"=\"1,32\""];
    let case = |call: &str, attributes: &str| {
        let result = call.split_once(" @").map(|(ty, _)| ty).filter(|&ty| ty != "void");
        let (name, store) =
            result.map_or(("", String::new()), |ty| ("%r =", format!("store {ty} %r, ptr addrspace(1) %p")));
        format!(
            "define amdgpu_kernel void @f(i32 %x, ptr addrspace(1) %p) {attributes} {{ {name} call {call}\n{store}\nret void }}"
        )
    };
    let cases: Vec<String> = calls.iter().flat_map(|call| attributes.map(|each| case(call, each))).collect();
    let wanted =
        ["s_barrier", "s_setprio", "s_sleep", "s_sendmsg", "s_setreg", "s_getreg", "s_memtime", "s_trap", "s_sethalt"];
    let essence = |lines: &[&str]| -> Vec<String> {
        let lines = lines.iter().filter(|line| wanted.iter().any(|name| line.starts_with(name)));
        let is_register =
            |word: &&str| word.starts_with('s') && word[1..].starts_with(|c: char| c == '[' || c.is_numeric());
        let words = |line: &&str| line.replace("0xffff", "-1").split(' ').filter(|word| !is_register(word)).collect();
        let mut all: Vec<String> = lines.map(words).collect();
        all.sort();
        all
    };
    for chip in CHIPS {
        compare(&options(chip), &cases, "", |ours, theirs| essence(ours) == essence(theirs));
    }
    let unknown = kernel("", "fence syncscope(\"galaxy\") acquire");
    assert!(refusal(&unknown, &options("gfx900")).contains("the synchronization scope 'galaxy'"));
}
