//! Reads LLVM text, and runs it in the interpreter.

use lowr_ir::interpret::Machine;
use lowr_ir::{Flags, Function, FunctionFlags, Module, Op};
use lowr_reader::{Error, Location, Platform, Reader, Scratch, TargetIntrinsic};

const SYNTAX: &str = include_str!("syntax.ll");
const INTRINSICS: &str = include_str!("intrinsics.ll");

struct Target;

impl Platform for Target {
    fn data_layout(&self) -> &str {
        "e-i64:64-i128:128-f80:128"
    }

    fn intrinsic(&self, name: &[u8]) -> Option<TargetIntrinsic> {
        (name == b"llvm.own.mix.128").then_some(TargetIntrinsic { id: 7, pure: true })
    }
}

fn read(text: impl AsRef<[u8]>) -> Result<(Module, Vec<Function>), Error> {
    let (reader, mut scratch) = (Reader::new(text.as_ref(), &Target)?, Scratch::default());
    let mut functions = vec![Function::default(); reader.bodies().len()];
    for (index, function) in functions.iter_mut().enumerate() {
        reader.read_body(index, &mut scratch, function)?;
    }
    Ok((reader.module().clone(), functions))
}

fn listing(text: impl AsRef<[u8]>) -> String {
    let (module, functions) = read(text).unwrap();
    functions.iter().fold(format!("{module:?}"), |all, function| all + &lowr_ir::print(function, Some(&module)))
}

/// A function with these lines, the first of which is line 2.
fn body(lines: &str) -> String {
    format!("define void @f(i32 %n, ptr %p, float %x, <4 x i32> %v) {{\n{lines}\nret void\n}}")
}

fn assert_all_give_true(text: &str) {
    let (module, functions) = read(text).unwrap();
    let mut machine = Machine::new(&module, &functions).unwrap();
    let checks: Vec<_> = functions.iter().filter(|function| function.signature.params.is_empty()).collect();
    assert_eq!(checks.len(), text.matches("() {").count() + text.matches("() strictfp {").count());
    for function in checks {
        let result = machine.call(function, &[]).map(|results| results[0].to_u128());
        assert_eq!(result, Ok(Some(1)), "{}", module[function.global].name.escape_ascii());
    }
}

#[test]
fn unusual_syntax_keeps_its_meaning() {
    assert_all_give_true(SYNTAX);
}

#[test]
fn intrinsics_give_their_results() {
    assert_all_give_true(INTRINSICS);
}

#[test]
fn attributes_and_metadata_reach_the_module() {
    let (module, functions) = read(SYNTAX).unwrap();
    assert_eq!(lowr_reader::triple(SYNTAX.as_bytes()).unwrap().unwrap(), "x86_64-unknown-linux-gnu");
    assert_eq!(module.assembly, b"# one\n# two\n");
    assert_eq!((module.flag("PIE Level"), &module.producers[0][..]), (Some(2), &b"a compiler"[..]));
    assert_eq!((&module.globals[0].name[..], module.globals[0].comdat), (&b"odd \"name\""[..], Some(0)));
    assert_eq!(module.sync_scopes, ["agent"]);
    let attributes = module.attributes_of(functions[1].global).unwrap();
    assert_eq!(attributes.flags, FunctionFlags::NO_UNWIND | FunctionFlags::READ_ONLY | FunctionFlags::UNWIND_TABLE);
    assert_eq!((attributes.stack_align_log2, attributes.get("target-cpu")), (Some(5), Some("x86-64-v2")));
    let weights = functions.iter().flat_map(|function| &function.edges).map(|edge| edge.weight);
    assert_eq!(weights.filter(|&weight| weight != 0).collect::<Vec<_>>(), [90, 10]);
}

#[test]
fn intrinsics_keep_their_demands() {
    let text = body(
        "call void @llvm.memcpy(ptr align 8 %p, ptr align 4 %p, i32 %n, i1 true)
        call i32 @llvm.cttz.i8(i32 %n, i1 true)
        call i1 @llvm.experimental.constrained.fcmps(float %x, float %x, metadata !\"olt\", metadata !\"fpexcept.strict\")
        call <4 x i32> @llvm.masked.load.v4i32.p0v4i32(ptr %p, i32 8, <4 x i1> undef, <4 x i32> %v)
        call void @llvm.dbg.value(metadata i32 %n, metadata !{}, metadata !DIExpression(DW_OP_deref))
        #dbg_value(i32 %n, !1, !DIExpression(), !2)
        call i32 @llvm.own.mix.128.v4i32.p0(i32 %n)",
    );
    let function = read(text).unwrap().1.remove(0);
    let insts = function.insts.iter().filter(|inst| !inst.op.is_floating() && inst.op != Op::Param);
    let expected = [
        (Op::MemCopy, 2, Flags::VOLATILE, 0),
        (Op::Cttz, 0, Flags::ZERO_POISON, 0),
        (Op::FCmp, lowr_ir::FloatCond::Olt as u8, Flags::VOLATILE | Flags::SIGNALING, 0),
        (Op::MaskedLoad, 3, Flags::empty(), 0),
        (Op::Intrinsic, 0, Flags::empty(), 7),
        (Op::Return, 0, Flags::empty(), 0),
    ];
    assert_eq!(insts.map(|inst| (inst.op, inst.aux, inst.flags, inst.imm)).collect::<Vec<_>>(), expected);
}

#[test]
fn resume_calls_the_unwinder() {
    let function =
        read(body("%pair = insertvalue {ptr, i32} undef, ptr %p, 0\nresume {ptr, i32} %pair")).unwrap().1.remove(0);
    lowr_ir::verify(&function).unwrap();
    let call = function.insts.iter().find(|inst| inst.op == Op::Call).unwrap();
    let &[callee, object] = function.operands(call) else { panic!("expected one argument") };
    assert_eq!(function.pools.externals[function[callee].imm as usize], "_Unwind_Resume");
    assert_eq!(Some(object), function.params(lowr_ir::Block::ENTRY).nth(1));
}

#[test]
fn the_way_a_file_was_saved_changes_nothing() {
    let latin_comment = [b"; caf\xe9 \xff\n", SYNTAX.as_bytes(), b"; \x80"].concat();
    let variants = [SYNTAX.replace('\n', "\r\n"), format!("\u{feff}{SYNTAX}"), SYNTAX.replace("\n  ", " \n\n\t")];
    for variant in variants.map(String::into_bytes).into_iter().chain([latin_comment, SYNTAX.trim_end().into()]) {
        assert_eq!(listing(variant), listing(SYNTAX));
    }
    assert_eq!(listing(b"@s = constant [2 x i8] c\"\xe9\xff\""), listing(r#"@s = constant [2 x i8] c"\E9\FF""#));
    assert_eq!(read(b"\xff\xfe;\0").unwrap_err().to_string(), "1:1: the text is in UTF-16; save it as UTF-8");
}

#[track_caller]
fn assert_error(text: &str, expected: &str) {
    for variant in [text.to_owned(), format!("\u{feff}{}", text.replace('\n', "\r\n"))] {
        assert_eq!(read(variant).map(drop).map_err(|error| error.to_string()), Err(expected.into()), "{text}");
    }
}

#[test]
fn errors_in_the_module_have_a_place() {
    for (text, expected) in [
        ("int main() {}", "1:1: expected a definition or declaration, found 'int'"),
        ("@a = global i8 0 extra", "1:18: expected a definition or declaration, found 'extra'"),
        ("@a = global i8 0\n@a = global i8 1", "2:1: @a is defined twice"),
        ("@a = global ptr @b", "1:17: @b is not defined"),
        ("@a = global %t undef", "1:13: the type %t is not defined"),
        ("%t = type { %t }\n@a = global %t undef", "2:16: expected a type with a size, found type '{ opaque }'"),
        ("@a = global [2 x i8] [i8 1]", "1:22: 1 elements do not have type '[2 x i8]'"),
        ("@a = global float 0.1", "1:19: the type cannot hold this floating-point constant exactly"),
        ("@a = global i8 0, align 3", "1:25: an alignment must be a power of two of at most 2^32"),
        ("@a = global i8 0, comdat", "1:19: the comdat is not defined"),
        ("@a = global i8 0, section \"x", "1:27: this string is never closed"),
        ("@a = global ptr addrspace(1) @a", "1:1: @a has both type 'ptr addrspace(1)' and type 'ptr'"),
        ("@a = alias i8, ptr @a", "1:1: the alias 'a' leads to no definition"),
        ("define void @f() {\nret void", "1:18: this '{' is never closed"),
        ("define void @f() {\n}", "2:1: expected an instruction, found '}'"),
        ("define i8 @f() {\n  ret void\n}", "2:3: expected type 'i8', found type 'void'"),
        ("attributes #0 = { quick }", "1:19: expected an attribute, found 'quick'"),
        ("!0 = !{}\n!0 = !{}", "2:1: !0 is defined twice"),
        ("!llvm.ident = !{!4}", "1:17: the metadata !4 is not defined"),
    ] {
        assert_error(text, expected);
    }
}

#[test]
fn errors_in_a_body_have_a_place() {
    for (lines, expected) in [
        ("%a = add i32 %n %n", "2:17: expected ',', found '%n'"),
        ("%a = add i32 %n, %x", "2:18: %x has type 'float', but 'i32' is expected"),
        ("%a = add i32 %n, %b", "2:18: %b is not defined"),
        ("%a = add i32 %n, 1.0", "2:18: expected a floating-point value, found type 'i32'"),
        ("%a = add float %x, %x", "2:1: expected an integer, found type 'float'"),
        ("%a = add exact i32 %n, 1", "2:10: expected a type, found 'exact'"),
        ("%a = add i32 %b, 1\n%b = add i8 1, 1", "3:1: a value of type 'i8' was used as 'i32'"),
        ("%n = add i32 1, 1", "2:1: a value is defined twice"),
        ("%0 = add i32 1, 1", "2:1: expected a number of at least 1"),
        ("%a = store i32 1, ptr %p", "2:1: an instruction that gives no value cannot have a name"),
        ("%a = trunc i32 %n to i64", "2:1: invalid cast from 'i32' to 'i64'"),
        ("br label %away", "2:10: %away is not defined"),
        ("br label %b\nb: %a = phi i8 [1, %b]", "3:4: the phi lacks a value for one of the block's predecessors"),
        ("%a = load i8, ptr %p\nnext:", "3:1: expected an instruction, found 'next:'"),
        ("cleanuppad within none []", "2:1: not yet supported: the instruction cleanuppad"),
        ("%a = load ppc_fp128, ptr %p", "2:1: not yet supported: the type ppc_fp128"),
    ] {
        assert_error(&body(lines), expected);
    }
}

#[test]
fn a_misused_intrinsic_is_named() {
    for (call, expected) in [
        ("i32 @llvm.ctpop(i32 1, i32 2)", "llvm.ctpop: expected 1 arguments, found 2"),
        ("i32 @llvm.sqrt.i32(i32 1)", "llvm.sqrt.i32: argument 1: expected a floating-point value, found type 'i32'"),
        ("i32 @llvm.smin(i32 1, i8 2)", "llvm.smin: argument 2: expected type 'i32', found type 'i8'"),
        ("i8 @llvm.smin(i32 1, i32 2)", "llvm.smin: the result: expected type 'i32', found type 'i8'"),
        ("i8 @llvm.bswap(i8 1)", "llvm.bswap: the width must be a multiple of 16"),
        ("i1 @llvm.is.fpclass(float %x, i32 %n)", "llvm.is.fpclass: argument 2: expected a constant integer"),
        (
            "i32 @llvm.vector.reduce.add(i32 1)",
            "llvm.vector.reduce.add: the result: expected a vector, found type 'i32'",
        ),
        (
            "<2 x i32> @llvm.vector.extract(<4 x i32> %v, i64 4)",
            "llvm.vector.extract: the subvector does not lie within the vector",
        ),
        ("void @llvm.own.mix.256()", "not yet supported: the intrinsic llvm.own.mix.256"),
    ] {
        assert_error(&body(&format!("call {call}")), &format!("2:1: {expected}"));
    }
}

#[test]
fn deep_nesting_is_refused() {
    let chain: String = (0..5000).map(|index| format!("%t{index} = type {{ %t{} }}\n", index + 1)).collect();
    let arrays = format!("@a = external global {}i8{}", "[1 x ".repeat(5000), "]".repeat(5000));
    let sums = format!("@a = global i8 {}0{}", "add (i8 1, i8 ".repeat(5000), ")".repeat(5000));
    for text in [chain, arrays, sums] {
        assert_eq!(read(text).unwrap_err().message(), "types and constants nest more than 256 deep");
    }
}

/// Dominance is the verifier's to check. All else that it asks for, the reader must ensure.
#[test]
fn damaged_text_gives_a_placed_error_or_valid_code() {
    let mut random = fastrand::Rng::with_seed(1);
    let rounds = std::env::var("LOWR_ROUNDS").map_or(400, |rounds| rounds.parse().unwrap());
    for round in 0..rounds {
        let original = [SYNTAX, INTRINSICS][round % 2];
        let mut pieces: Vec<&str> = original.split_inclusive([' ', '(', ',', '\n']).collect();
        let (place, other) = (random.usize(..pieces.len()), pieces[random.usize(..pieces.len())]);
        let text = match random.u8(..4) {
            0 => original.replace(pieces[place], other),
            1 => original[..random.usize(..original.len())].to_owned(),
            kind => {
                pieces[place] = if kind == 2 { other } else { "" };
                pieces.concat()
            }
        };
        match read(&text) {
            Err(error) => assert!(matches!(error.location(), Location::Text { .. }), "{error}\n{text}"),
            Ok((_, functions)) => {
                for error in functions.iter().filter_map(|function| lowr_ir::verify(function).err()) {
                    assert!(error.0.contains("dominate"), "{error}\n{text}");
                }
            }
        }
    }
}
