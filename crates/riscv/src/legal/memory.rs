//! The rules for memory, the stack and variadic arguments.

use lowr_codegen::legalize::{ANY, Condition, FLOAT, Facts, INT, Rewriter, Rules};
use lowr_ir::Op::*;
use lowr_ir::{Inst, IntCond, RmwOp, Type, Value};

use crate::features::Features;

pub fn describe(rules: &mut Rules, features: Features) {
    use RmwOp as Rmw;
    let moves_halves = features.intersects(Features::ZFHMIN | Features::ZFBFMIN);
    rules.on(&[Load, Store]).legal(INT).legal(FLOAT.wider_than(if moves_halves { 0 } else { 16 }));

    let atomic = INT.bits(8, features.xlen()).given(Facts::ALIGNED);
    let reserves = features.contains(Features::ZALRSC);
    let bitwise = [Rmw::Xchg, Rmw::Add, Rmw::Sub, Rmw::And, Rmw::Or, Rmw::Xor, Rmw::Nand].map(|rmw| rmw as u8);
    let extremes = [Rmw::Min, Rmw::Max, Rmw::UMin, Rmw::UMax].map(|rmw| rmw as u8);
    rules
        .on(&[AtomicLoad, AtomicStore])
        .provided(reserves || features.contains(Features::FORCED_ATOMICS))
        .legal(atomic);
    rules.on(&[CmpXchg]).provided(reserves).legal(atomic);
    rules.on(&[AtomicRmw]).provided(reserves).legal(atomic.variants(&bitwise));
    rules.on(&[AtomicRmw]).provided(reserves).legal(atomic.variants(&extremes));

    rules.on(&[Fence, Prefetch, DynAlloca, StackSave, StackRestore, VaStart, Trap, JumpTable, IndirectJump]).legal(ANY);
    rules.on(&[FrameAddress, ReturnAddress, ThreadPointer, ReadCycleCounter]).legal(ANY);
    rules.on(&[ReadCycleCounter]).custom(ANY, read_halves);
    rules.on(&[VaCopy]).custom(ANY, copy_list);
    rules
        .on(&[VaArg])
        .custom(ANY, move |cx, inst| next_argument(cx, inst, !features.contains(Features::UNALIGNED_PAIRS)));
}

/// Reads again if the high half, which `imm` asks for, changed meanwhile.
fn read_halves(cx: &mut Rewriter, inst: &Inst) -> Option<Value> {
    let nothing = cx.undef(Type::I32);
    let halves = cx.do_while([nothing; 2], |cx, _| {
        let [high, low, again] = [1, 0, 1].map(|imm| cx.build(Inst { ty: Type::I32, imm, ..*inst }));
        ([low, high], cx.compare(IntCond::Ne, high, again))
    });
    Some(cx.join_words(&halves))
}

/// A `va_list` is the address of the next argument.
fn copy_list(cx: &mut Rewriter, inst: &Inst) -> Option<Value> {
    let next = cx.load_aligned(cx.rules.pointer, inst.args[1]);
    cx.store_aligned(next, inst.args[0]);
    Some(Value::NONE)
}

fn next_argument(cx: &mut Rewriter, inst: &Inst, aligns_pairs: bool) -> Option<Value> {
    let (pointer, list) = (cx.rules.pointer, inst.args[0]);
    let (word, bytes) = (pointer.store_bytes(), inst.ty.store_bytes());
    let size = if bytes > 2 * word { word } else { bytes.next_multiple_of(word) };
    let mut address = cx.load_aligned(pointer, list);
    let align = if aligns_pairs { size } else { word };
    if align > word {
        let padded = cx.offset(address, size - 1);
        address = cx.op_with(And, padded, !(size - 1));
    }
    let next = cx.offset(address, size);
    cx.store_aligned(next, list);
    if bytes > size {
        address = cx.load_aligned(pointer, address);
    }
    Some(cx.build(Inst::new(Load, inst.ty, [address]).with_aux(align.ilog2() as u8)))
}
