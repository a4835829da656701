//! The interpreter, the verifier and the printer on functions that are built by hand.

use lowr_ir::interpret::{Datum, Fault, Machine};
use lowr_ir::{AbiParam, Edge, Flags, Function, Inst, Module, Op, Signature, Span, Type, Value, print, verify};

fn signature(function: &mut Function, params: &[Type], results: &[Type]) -> Signature {
    let mut span =
        |types: &[Type]| Span::append(&mut function.pools.abi_params, types.iter().copied().map(AbiParam::new));
    Signature { params: span(params), results: span(results), ..Signature::default() }
}

/// A function without parameters that returns what `body` gives.
fn build(body: impl FnOnce(&mut Function) -> Value) -> Function {
    let mut function = Function::default();
    let entry = function.create_block();
    function.begin_block(entry);
    let result = body(&mut function);
    let (ty, list) = (function.ty(result), function.push_list([result]));
    function.signature = signature(&mut function, &[], &[ty]);
    function.terminate(Inst::new(Op::Return, Type::VOID, []).with_list(list), []);
    function
}

fn run(body: impl FnOnce(&mut Function) -> Value) -> Result<Datum, Fault> {
    let (module, function) = (Module::default(), build(body));
    let mut machine = Machine::new(&module, [])?;
    machine.steps_left = 1000;
    Ok(machine.call(&function, &[])?.remove(0))
}

fn apply(function: &mut Function, op: Op, a: Value, b: u64) -> Value {
    let ty = function.ty(a);
    let b = function.push(Inst::constant(ty, b));
    function.push(Inst::new(op, ty, [a, b]))
}

fn fresh_slot(function: &mut Function, offset: u64) -> Value {
    let slot = function.create_slot(4, 2);
    function.push(Inst::new(Op::Slot, Type::I64, []).with_raw(slot.0).with_imm(offset))
}

/// Ends the open block with `terminator`, whose edges all lead to a new one.
fn go_on(function: &mut Function, terminator: Inst, edges: usize) {
    let target = function.create_block();
    function.terminate(terminator, vec![Edge { target, args: Span::default(), weight: 0 }; edges]);
    function.begin_block(target);
}

fn routine(name: &'static str, args: &[(Type, u64)], results: &[Type]) -> Option<u128> {
    let last_result = |function: &mut Function| {
        let callee = Inst::new(Op::External, Type::I64, []).with_imm(function.external(name));
        let insts = [callee].into_iter().chain(args.iter().map(|&(ty, bits)| Inst::constant(ty, bits)));
        let operands: Vec<Value> = insts.map(|inst| function.push(inst)).collect();
        let signature = signature(function, &args.iter().map(|arg| arg.0).collect::<Vec<_>>(), results);
        function.pools.signatures.push(signature);
        let list = function.push_list(operands);
        let call = function.push(Inst::new(Op::Call, Type::VOID, []).with_list(list));
        function.push(Inst::new(Op::Result, results[results.len() - 1], [call]).with_imm(results.len() as u64 - 1))
    };
    run(last_result).unwrap().to_u128()
}

fn assert_undefined(outcome: Result<Datum, Fault>, words: &str) {
    assert!(matches!(&outcome, Err(Fault::Undefined(what)) if what.contains(words)), "{outcome:?}");
}

#[test]
fn undefined_bits_can_be_masked_away_but_poison_cannot() {
    let fresh = run(|f| {
        let slot = fresh_slot(f, 0);
        let old = f.push(Inst::new(Op::Load, Type::I32, [slot]));
        let shifted = apply(f, Op::Shl, old, 8);
        let sum = apply(f, Op::Add, shifted, 7);
        apply(f, Op::And, sum, 0xff)
    });
    let poison = run(|f| {
        let one = f.push(Inst::constant(Type::I32, 1));
        let sum = apply(f, Op::Add, one, u64::MAX);
        f[sum].flags = Flags::NUW;
        apply(f, Op::And, sum, 0)
    });
    let (fresh, poison) = (fresh.unwrap(), poison.unwrap());
    assert_eq!((fresh.to_u128(), poison.to_u128()), (Some(7), None));
    assert!(fresh.refines(&poison) && !poison.refines(&fresh) && !poison.refines(&Datum::undefined(Type::I32)));
    assert!(!Datum::new(Type::I32, 6).refines(&fresh));
}

#[test]
fn undefined_behaviour_is_reported() {
    for (offset, align_log2, words) in [(3, 0, "out of bounds"), (1, 1, "misaligned")] {
        let load = |f: &mut Function| {
            let slot = fresh_slot(f, offset);
            f.push(Inst::new(Op::Load, Type::I16, [slot]).with_aux(align_log2))
        };
        assert_undefined(run(load), words);
    }
    for (divisor, words) in [(0, "zero"), (0xff, "overflow")] {
        let divide = |f: &mut Function| {
            let least = f.push(Inst::constant(Type::I8, 0x80));
            apply(f, Op::SDiv, least, divisor)
        };
        assert_undefined(run(divide), words);
    }
    let branch = |f: &mut Function| {
        let condition = f.push(Inst::new(Op::Undef, Type::I1, []));
        go_on(f, Inst::new(Op::Branch, Type::VOID, [condition]), 2);
        condition
    };
    assert_undefined(run(branch), "a branch");
}

#[test]
fn an_endless_loop_reaches_the_limit() {
    let endless = |f: &mut Function| {
        (0..2).for_each(|_| go_on(f, Inst::new(Op::Jump, Type::VOID, []), 1));
        f.edges[1].target = f.edges[0].target;
        f.push(Inst::constant(Type::I8, 0))
    };
    assert_eq!(run(endless), Err(Fault::Limit("steps")));
}

#[test]
fn runtime_routines_take_split_and_soft_float_values() {
    let (word, single) = (Type::I64, |number: f32| (Type::I32, u64::from(number.to_bits())));
    assert_eq!(routine("__udivti3", &[(word, 0), (word, 12), (word, 4), (word, 0)], &[word, word]), Some(3));
    assert_eq!(routine("__ashlti3", &[(word, 1), (word, 0), (Type::I32, 66)], &[word, word]), Some(4));
    assert_eq!(routine("__ltsf2", &[single(1.0), single(2.0)], &[Type::I32]), Some(u32::MAX.into()));
    assert_eq!(routine("__gesf2", &[single(f32::NAN), single(2.0)], &[Type::I32]), Some(u32::MAX.into()));
    assert_eq!(routine("__truncsfhf2", &[single(1.5)], &[Type::F16]), Some(0x3e00));
    assert_eq!(routine("__floatunsisf", &[(Type::I32, 3)], &[Type::F32]), Some(single(3.0).1.into()));
    assert_eq!(routine("ceil", &[(Type::F64, 1.5f64.to_bits())], &[Type::F64]), Some(2f64.to_bits().into()));
}

#[test]
fn square_roots_and_fused_products_match_the_host() {
    let mut rng = fastrand::Rng::with_seed(2);
    for _ in 0..1000 {
        let [a, b] = [(); 2].map(|()| f32::from_bits(rng.u32(..) >> (rng.u32(..8) / 7 * 9)));
        let c = if rng.bool() { -(a * b) } else { f32::from_bits(rng.u32(..)) };
        let args = [a, b, c].map(|number| (Type::F32, u64::from(number.to_bits())));
        for (name, args, expected) in [("sqrtf", &args[..1], a.sqrt()), ("fmaf", &args[..], a.mul_add(b, c))] {
            let result = Datum::new(Type::F32, routine(name, args, &[Type::F32]).unwrap());
            assert!(result.refines(&Datum::new(Type::F32, expected.to_bits().into())), "{name} of {a:e}, {b:e}, {c:e}");
        }
    }
}

fn two_blocks() -> Function {
    build(|f| {
        let slot = fresh_slot(f, 0);
        let loaded = f.push(Inst::new(Op::Load, Type::I32, [slot]).with_aux(2));
        let first = apply(f, Op::Add, loaded, u64::MAX);
        f[first].flags = Flags::NSW;
        go_on(f, Inst::new(Op::Jump, Type::VOID, []), 1);
        apply(f, Op::Mul, first, 3)
    })
}

#[test]
fn a_listing_shows_floating_instructions_at_their_uses() {
    let listing = print(&two_blocks(), None);
    let body = "b0:\n  %1: i32 = load slot0, align 4\n  %3: i32 = add nsw %1, i32 -1\n  jump -> b1\n\
        b1:\n  %6: i32 = mul %3, i32 3\n  return %6\n}\n";
    assert!(listing.ends_with(body), "{listing}");
}

#[test]
fn the_verifier_names_the_broken_rule() {
    assert_eq!(verify(&two_blocks()), Ok(()));
    let broken = |words: &str, damage: fn(&mut Function)| {
        let mut function = two_blocks();
        damage(&mut function);
        let error = verify(&function).unwrap_err().0;
        assert!(error.contains(words), "{error}");
    };
    broken("does not dominate", |f| f.insts[3].args[0] = Value(6));
    broken("does not exist", |f| f.insts[3].args[0] = Value(99));
    broken("types do not suit", |f| f.insts[3].op = Op::FAdd);
    broken("out of range", |f| f.insts[2].imm = u64::MAX);
    broken("only terminator", |f| f.blocks[0].insts.end -= 1);
    broken("arguments differ", |f| f.edges[0].args = f.push_list([Value(1)]));
    broken("leads to no block", |f| f.edges[0].target.0 = 9);
    broken("follow their source", |f| f.insts[6] = Inst::new(Op::Result, Type::I32, [Value(1)]));
}
