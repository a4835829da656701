//! Atomic accesses to 16 bytes, by `cmpxchg16b`.

use lowr_codegen::legalize::Rewriter;
use lowr_ir::{AsmConstraint, AsmRole, InlineAsm, Inst, Op, Type, Value};

pub fn access_double_word(cx: &mut Rewriter, inst: &Inst) -> Option<Value> {
    let [first, second, address] = inst.args;
    Some(match inst.op {
        Op::AtomicLoad => {
            let zero = cx.constant(Type::I128, 0);
            compare_exchange(cx, zero, zero, first)
        }
        Op::AtomicStore => {
            cx.build(Inst { op: Op::AtomicRmw, ty: Type::I128, ..*inst });
            Value::NONE
        }
        _ => compare_exchange(cx, first, second, address),
    })
}

/// With AVX an aligned vector load is atomic, and unlike `cmpxchg16b` it can read memory that cannot be written.
pub fn load_double_word(cx: &mut Rewriter, inst: &Inst) -> Option<Value> {
    let constraints =
        vec![constraint(AsmRole::Output, Type::I64.vector(2), "x"), constraint(AsmRole::Input, Type::I64, "r")];
    let lanes = run(cx, "vmovdqa ($1), $0", constraints, &inst.args[..1])[0];
    Some(cx.bitcast(lanes, Type::I128))
}

fn compare_exchange(cx: &mut Rewriter, expected: Value, new: Value, address: Value) -> Value {
    let outputs = ["{ax}", "{dx}"].map(|code| constraint(AsmRole::Output, Type::I64, code));
    let inputs = ["0", "1", "{bx}", "{cx}", "r"].map(|code| constraint(AsmRole::Input, Type::I64, code));
    let operands = [&cx.words(expected, Type::I64)[..], &cx.words(new, Type::I64), &[address]].concat();
    let old = run(cx, "lock cmpxchg16b ($6)", outputs.into_iter().chain(inputs).collect(), &operands);
    cx.join_words(&old)
}

fn constraint(role: AsmRole, ty: Type, code: &str) -> AsmConstraint {
    AsmConstraint { role, early_clobber: false, indirect: false, ty, codes: vec![code.into()] }
}

fn run(cx: &mut Rewriter, template: &str, mut constraints: Vec<AsmConstraint>, operands: &[Value]) -> Vec<Value> {
    constraints.extend(["{memory}", "{flags}"].map(|code| constraint(AsmRole::Clobber, Type::VOID, code)));
    let assembly = InlineAsm { template: template.into(), constraints, side_effects: true, ..InlineAsm::default() };
    cx.assembly(assembly, operands).to_vec()
}
