//! Debug info that makes no sense, or is built to be deep.

use std::fmt::Write;

use lowr::{FileType, Options, compile};

use super::{CLASSES, SHAPES, folder};

const CALLS: &str = include_str!("calls.ll");

fn object(input: &[u8]) -> Result<lowr::Output, lowr::Error> {
    compile(input, &Options { file_type: FileType::Object, ..Default::default() })
}

/// A panic would come back as an internal error.
fn survive(input: &[u8], file_type: FileType) {
    if let Err(error) = compile(input, &Options { file_type, ..Default::default() }) {
        let message = error.to_string();
        assert!(!message.contains("internal error"), "{message}\n{}", String::from_utf8_lossy(input));
    }
}

#[test]
fn each_kind_of_damage_has_its_warning() {
    let warnings =
        |from: &str, to: &str| object(CALLS.replace(from, to).as_bytes()).unwrap().report.warnings.join("\n");
    assert_eq!(warnings("", ""), "");
    assert_eq!(warnings("Version\", i32 3", "Version\", i32 2"), "debug info is left out: its version is not 3");
    assert_eq!(warnings("!{null, !3, !3}", "!{!99}"), "debug info is left out: 29:8: the metadata !99 is not defined");
    let cycle = "column: 3, scope: !14)\n!14 = !DILexicalBlock(scope: !14)\n!13 =";
    for (from, to) in [("type: !3)", "type: !1)"), ("column: 3, scope: !4)\n!13 =", cycle), (", unit: !0", "")] {
        assert_eq!(warnings(from, to), "damaged debug info is left out", "{to}");
    }
}

#[test]
fn crossed_references_and_flipped_bits_cause_no_panic() {
    let rounds = std::env::var("LOWR_DAMAGE_ROUNDS").map_or(400, |rounds| rounds.parse().unwrap());
    let mut rng = fastrand::Rng::with_seed(6);
    for (name, source) in [("in.c", SHAPES), ("in.c", include_str!("values.c")), ("in.cpp", CLASSES)] {
        let folder = folder(name, source);
        let text = folder.run(&format!("clang-22 -O2 -g -c -emit-llvm {name} && llvm-dis-22 in.bc -o -"));
        let is_digit = |at: usize| text.as_bytes()[at].is_ascii_digit();
        let after = |start: &'static str| {
            text.match_indices(start).map(move |(at, _)| at + start.len()).filter(|&at| is_digit(at))
        };
        let (nodes, bitcode) = (after("\n!").count(), folder.read("in.bc"));
        let references: Vec<_> = after(" !").chain(after("{!")).collect();
        let numbers: Vec<_> =
            after(": ").chain(after("fragment, ")).chain(after("constu, ")).chain(after("convert, ")).collect();
        for round in 0..rounds {
            let mut changes: Vec<_> = (0..rng.usize(1..12))
                .map(|_| (references[rng.usize(..references.len())], rng.u64(..nodes as u64)))
                .collect();
            changes.push((numbers[rng.usize(..numbers.len())], rng.u64(..) >> rng.u32(..64)));
            changes.sort_unstable();
            let mut damaged = text.clone();
            for (at, number) in changes.into_iter().rev() {
                let length = damaged[at..].bytes().take_while(u8::is_ascii_digit).count();
                damaged.replace_range(at..at + length, &number.to_string());
            }
            survive(damaged.as_bytes(), if round % 4 == 0 { FileType::Assembly } else { FileType::Object });
            let mut damaged = bitcode.clone();
            damaged[rng.usize(..bitcode.len())] ^= 1 << rng.u8(..8);
            survive(&damaged, FileType::Object);
        }
    }
}

#[test]
fn long_chains_of_types_scopes_and_calls_need_no_stack() {
    const LENGTH: usize = 30_000;
    let mut text = CALLS
        .replace("line: 2, type: !3", "line: 2, type: !100")
        .replace("line: 3, column: 3, scope: !4", "line: 3, scope: !101, inlinedAt: !102");
    for first in (100..).step_by(4).take(LENGTH) {
        let [ty, scope, call, space] = [0, 1, 2, 3].map(|index| first + index);
        let next = |node: usize, last: usize| if first == 96 + 4 * LENGTH { last } else { node + 4 };
        writeln!(
            text,
            "!{ty} = !DIDerivedType(tag: DW_TAG_typedef, name: \"t\", scope: !{space}, baseType: !{})",
            next(ty, 3)
        )
        .unwrap();
        writeln!(text, "!{scope} = !DILexicalBlock(scope: !{})", next(scope, 4)).unwrap();
        writeln!(text, "!{call} = !DILocation(line: 1, scope: !4, inlinedAt: !{})", next(call, 12)).unwrap();
        writeln!(text, "!{space} = !DINamespace(name: \"n\", scope: !{})", next(space, 1)).unwrap();
    }
    let small_stack = std::thread::Builder::new().stack_size(512 << 10);
    let output = small_stack.spawn(move || object(text.as_bytes()).unwrap()).unwrap().join().unwrap();
    assert!(output.bytes.len() > 10 * LENGTH);
    assert_eq!(output.report.warnings, [""; 0]);
}
