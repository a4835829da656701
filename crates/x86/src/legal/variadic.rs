//! The System V `va_list`: two offsets into the saved registers, the next argument on the stack, and the save area.

use lowr_codegen::legalize::Rewriter;
use lowr_ir::{Convention, Inst, IntCond, Op, Type, Value};

const LIST_SIZE: u64 = 24;
const STACK_FIELD: u64 = 8;
const SAVE_AREA_FIELD: u64 = 16;

/// The field that holds the offset of the next saved register, the size of each, and the offset beyond the last.
const GENERAL: (u64, u64, u64) = (0, 8, 48);
const VECTOR: (u64, u64, u64) = (4, 16, 176);

/// In Microsoft's convention the list is only the address of the next argument.
fn is_pointer(cx: &Rewriter) -> bool {
    cx.function.signature.convention == Convention::WIN64
}

pub fn copy_list(cx: &mut Rewriter, inst: &Inst) -> Option<Value> {
    let size = cx.constant(Type::I64, if is_pointer(cx) { 8 } else { LIST_SIZE });
    Some(cx.build(Inst::new(Op::MemCopy, Type::VOID, [inst.args[0], inst.args[1], size]).with_aux(3)))
}

pub fn next_argument(cx: &mut Rewriter, inst: &Inst) -> Option<Value> {
    let (list, ty, size) = (inst.args[0], inst.ty, inst.ty.store_bytes().next_multiple_of(8));
    if size > if is_pointer(cx) { 8 } else { 16 } {
        return None;
    }
    let stack_field = cx.offset(list, if is_pointer(cx) { 0 } else { STACK_FIELD });
    let stack = cx.load_aligned(Type::I64, stack_field);
    let padded = cx.op_with(Op::Add, stack, if size > 8 { 15u64 } else { 0 });
    let mut address = cx.op_with(Op::And, padded, if size > 8 { !15 } else { u64::MAX });
    let mut next = cx.offset(address, size);
    if ty != Type::F80 && !is_pointer(cx) {
        let (field, step, end) = if ty.is_scalar_int() { GENERAL } else { VECTOR };
        let (field, needed) = (cx.offset(list, field), size.next_multiple_of(step));
        let offset = cx.load_aligned(Type::I32, field);
        let (fits, advanced) =
            (cx.compare_with(IntCond::Ule, offset, end - needed), cx.op_with(Op::Add, offset, needed));
        let new_offset = cx.select(fits, advanced, offset);
        cx.store_aligned(new_offset, field);
        let area_field = cx.offset(list, SAVE_AREA_FIELD);
        let area = cx.load_aligned(Type::I64, area_field);
        let saved = cx.index(area, offset, 1);
        (address, next) = (cx.select(fits, saved, address), cx.select(fits, stack, next));
    }
    cx.store_aligned(next, stack_field);
    Some(cx.build(Inst::new(Op::Load, ty, [address]).with_aux(3)))
}
