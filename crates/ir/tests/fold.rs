//! Constant folding agrees with the interpreter.

use lowr_ir::eval::fold_int;
use lowr_ir::interpret::{Datum, Fault, Machine};
use lowr_ir::{AbiParam, Flags, Function, Inst, IntCond, Module, Op, Signature, Span, Type, Value};

/// A function that returns `inst` of constants.
fn applying(mut inst: Inst, types: [Type; 3], args: [u64; 3]) -> Function {
    let mut function = Function::default();
    let results = Span::append(&mut function.pools.abi_params, [AbiParam::new(inst.ty)]);
    function.signature = Signature { results, ..Signature::default() };
    let entry = function.create_block();
    function.begin_block(entry);
    for index in 0..inst.op.arity() {
        inst.args[index] = function.push(Inst::constant(types[index], args[index]));
    }
    let result = function.push(inst);
    let list = function.push_list([result]);
    function.terminate(Inst::new(Op::Return, Type::VOID, []).with_list(list), []);
    function
}

fn edge_value(rng: &mut fastrand::Rng, ty: Type) -> u64 {
    let value = match rng.u8(..4) {
        0 => rng.u64(..=u64::from(ty.bits())),
        1 => (1u64 << rng.u32(..ty.bits())).wrapping_sub(rng.u64(..2)),
        2 => (ty.mask() >> 1) + rng.u64(..2),
        _ => rng.u64(..),
    };
    (if rng.u8(..4) == 0 { !value } else { value }) & ty.mask()
}

#[test]
fn folding_agrees_with_the_interpreter() {
    let (mut rng, module) = (fastrand::Rng::with_seed(1), Module::default());
    let ops = Op::ALL[Op::Freeze as usize..=Op::SExt as usize].iter().filter(|&&op| op != Op::FCmp);
    for &op in ops {
        let mut checked = 0;
        while checked < 400 {
            let [from, other] = [(); 2].map(|()| Type::int([1, 2, 16, 32, 64, rng.u32(1..=64)][rng.usize(..6)]));
            let types = [if op == Op::Select { Type::I1 } else { from }, from, from];
            let inst = Inst {
                op,
                aux: rng.u8(..IntCond::ALL.len() as u8),
                flags: Flags::from_bits_retain(rng.u16(..64) & rng.u16(..)),
                args: [Value::NONE; 3],
                ty: [from, other, Type::I1][rng.usize(..3)],
                imm: 0,
            };
            let args = types.map(|ty| edge_value(&mut rng, ty));
            let function = applying(inst, types, args);
            let expected = match Machine::new(&module, []).unwrap().call(&function, &[]) {
                Err(Fault::Invalid(_)) => continue,
                Err(Fault::Undefined(_)) => None,
                results => results.unwrap().first().and_then(Datum::to_u128),
            };
            let folded = fold_int(&inst, types[0], args).map(u128::from);
            assert_eq!(folded, expected, "{}", lowr_ir::print(&function, None));
            checked += 1;
        }
    }
}
