//! Vectors of `i1`: in mask registers, or else as lanes of all ones or all zeros.

use lowr_codegen::legalize::{Condition, Rewriter, Rules};
use lowr_ir::Op::*;
use lowr_ir::{Inst, IntCond, Op, Type, Value};

use super::lowering::{Values, by, is_regular};
use super::{High, INT, Lowering, MASK};
use crate::features::Features;
use crate::isa::Opcode::{self, *};

pub fn describe(rules: &mut Rules, features: Features) {
    rules.on(&[Reduce]).custom(MASK, by(features, test_lanes));
    if !features.has_masks() {
        rules.on(&[Bitcast]).custom(INT.with(MASK), by(features, gather_signs));
        rules.on(&[Bitcast]).custom(MASK.with(INT), by(features, spread_bits));
        return;
    }
    rules.on(&[And, Or, Xor]).custom(MASK, by(features, logic_by_halves)).legal(MASK);
    rules.on(&[Bitcast]).custom(INT.with(MASK), by(features, to_bits)).custom(MASK.with(INT), by(features, from_bits));
    rules.on(&[Shuffle]).custom(MASK, by(features, shuffle));
    rules.on(&[Extract]).custom(MASK, by(features, extract));
    rules.on(&[Splat]).custom(MASK, by(features, splat));
    rules.on(&[Trunc]).custom(MASK, by(features, from_signs));
}

/// The vector of 512 bits with so many lanes, and the rows that move their bits into and out of a mask register.
/// As intrinsics, those rows also take and give such a vector of all ones or all zeros.
fn full_length(cx: &Lowering, lanes: u32) -> Option<(Type, [Opcode; 2])> {
    let opcodes = match lanes {
        8 | 16 => [KMOVW_KR, KMOVW_RK],
        32 => [KMOVD_KR, KMOVD_RK],
        64 => [KMOVQ_KR, KMOVQ_RK],
        _ => return None,
    };
    (cx.features.vector_bits() == 512 && (lanes <= 16 || cx.has(Features::AVX512BW)))
        .then(|| (Type::int(512 / lanes).vector(lanes), opcodes))
}

/// Each byte of the integer goes to eight lanes, which test one bit each.
fn spread_bits(cx: &mut Lowering, inst: &Inst) -> Option<Value> {
    let (bits, lanes) = (inst.args[0], inst.ty.lanes());
    if let Some((wide, [opcode, _])) = full_length(cx, lanes) {
        let held = cx.row(opcode, wide, &[bits.into()]);
        return Some(cx.truncate(held, inst.ty, High::SIGN));
    }
    let bytes = matches!(lanes, 16 | 32 | 64).then(|| cx.bitcast(bits, Type::I8.vector(lanes / 8)))?;
    let ty = Type::I8.vector(lanes);
    let spread = cx.assemble(ty, (0..lanes).map(|lane| (bytes, lane / 8)));
    let tested = cx.constant_by(ty, |_, lane, _| 1 << (lane % 8));
    let chosen = cx.op(And, [spread, tested]);
    Some(cx.compare(IntCond::Eq, chosen, tested))
}

/// The lanes whose signs are the mask, if it is not made from others.
fn signed_source(cx: &mut Lowering, mask: Value) -> Option<Value> {
    let inst = cx.look(mask);
    let from = matches!(inst.op, ICmp | Trunc).then(|| cx.ty(inst.args[0]))?;
    (is_regular(from) && from.bits() > 1).then_some(())?;
    if inst.op == Trunc {
        let is_full = inst.flags.contains(lowr_ir::Flags::NSW) || cx.signs(inst.args[0]) == from.bits();
        // No shift takes bytes, but what a word's shift moves into a byte does not reach its sign.
        let words =
            (!is_full && from.total_bits().is_multiple_of(32)).then(|| cx.view(inst.args[0], from.bits().max(16)))?;
        let raised = cx.op_with(Shl, words, from.bits() - 1);
        return Some(cx.bitcast(raised, from));
    }
    match (inst.int_cond(), cx.small(inst.args[0]), cx.small(inst.args[1])) {
        (IntCond::Slt, _, Some(0)) => Some(inst.args[0]),
        (IntCond::Sgt, Some(0), _) => Some(inst.args[1]),
        _ => None,
    }
}

/// Slices that still show where their lanes are only signs.
fn mask_pieces(cx: &mut Lowering, mask: Value, count: u32) -> Values {
    let Some(signs) = signed_source(cx, mask) else { return cx.pieces(mask, count) };
    cx.pieces(signs, count).iter().map(|&piece| cx.compare_with(IntCond::Slt, piece, 0)).collect()
}

/// Combines the registers of a long vector with `op`.
fn in_one_register(cx: &mut Lowering, op: Op, vector: Value) -> Value {
    let (ty, longest) = (cx.ty(vector), cx.length_for(PMOVMSKB_RR, u64::MAX));
    let longest = if cx.features.has_masks() { cx.features.vector_bits() } else { longest };
    let pieces = cx.pieces(vector, ty.lanes().min(longest / ty.bits()));
    pieces.into_iter().reduce(|all, piece| cx.op(op, [all, piece])).expect("a vector has a piece")
}

/// Whether any lane is set, or all are. The registers are combined before their lanes are gathered.
fn test_lanes(cx: &mut Lowering, inst: &Inst) -> Option<Value> {
    let (op, mask, source) = (inst.reduction(), inst.args[0], cx.look(inst.args[0]));
    (matches!(op, And | Or) && source.ty.lanes().is_power_of_two()).then_some(())?;
    let is_of_data = |cx: &Lowering| is_regular(cx.ty(source.args[0])) && cx.ty(source.args[0]).bits() > 1;
    let sought = if op == And { IntCond::Eq } else { IntCond::Ne };
    let changes = match source.op {
        ICmp if source.int_cond() == sought && is_of_data(cx) => {
            let is_cheap = cx.small(source.args[1]) == Some(0) || cx.has(Features::SSE4_1) && !cx.features.has_masks();
            is_cheap.then(|| cx.op(Xor, [source.args[0], source.args[1]]))
        }
        Trunc if is_of_data(cx) && cx.has(Features::SSE4_1) && cx.signs(source.args[0]) == 1 => {
            let all = in_one_register(cx, op, source.args[0]);
            let flipped = if op == And { cx.ty(all).mask() } else { 0 };
            let wanted = cx.op_with(Xor, all, flipped);
            Some(cx.op_with(And, wanted, 1u64))
        }
        _ => None,
    };
    if let Some(changes) = changes {
        let changes = in_one_register(cx, Or, changes);
        let bits = cx.ty(changes).total_bits() as u32;
        if bits <= 64 {
            let number = cx.bitcast(changes, Type::int(bits));
            return Some(cx.compare_with(sought, number, 0));
        }
        let bytes = cx.view(changes, 8);
        let are_zero = cx.compare_with(IntCond::Eq, bytes, 0);
        let set = cx.bitcast(are_zero, Type::int(bits / 8));
        return Some(cx.compare_with(sought, set, Type::int(bits / 8).mask()));
    }
    let lanes = (!cx.features.has_masks()).then(|| signed_source(cx, mask).unwrap_or_else(|| cx.mask_lanes(mask)))?;
    let signs = in_one_register(cx, op, lanes);
    (signs != lanes).then_some(())?;
    let mask = cx.compare_with(IntCond::Slt, signs, 0);
    Some(cx.build(Inst::new(Reduce, Type::I1, [mask]).with_aux(op as u8)))
}

/// Converts a mask to an integer, `count` lanes at a time.
fn in_words(cx: &mut Lowering, inst: &Inst, count: u32) -> Value {
    let parts = mask_pieces(cx, inst.args[0], count);
    let words: Values = parts.iter().map(|&part| cx.bitcast(part, Type::int(count))).collect();
    cx.concatenate(&words, inst.ty)
}

fn gather_signs(cx: &mut Lowering, inst: &Inst) -> Option<Value> {
    let (mask, ty, lanes) = (inst.args[0], inst.ty, inst.ty.bits());
    if let Some((wide, [_, opcode])) = full_length(cx, lanes) {
        let held = cx.mask_lanes(mask);
        if cx.ty(held) == wide {
            let bits = cx.row(opcode, Type::int(lanes.max(32)), &[held.into()]);
            return Some(cx.truncate(bits, ty, if lanes == 8 { High::ANY } else { High::ZERO }));
        }
    }
    let length = cx.length_for(PMOVMSKB_RR, u64::MAX);
    if lanes > length / 8 {
        return Some(in_words(cx, inst, length / 8));
    }
    // Only the signs are read, and packing keeps them.
    let mut signs = signed_source(cx, mask).unwrap_or_else(|| cx.mask_lanes(mask));
    let negation = cx.look(signs);
    let is_negated = negation.op == Xor && cx.small(negation.args[1]) == Some(negation.ty.mask());
    signs = cx.slice(if is_negated { negation.args[0] } else { signs }, 0, lanes.next_power_of_two());
    if cx.ty(signs).bits() == 64 && cx.ty(signs).total_bits() > cx.length_for(MOVMSKPD_RR, u64::MAX).into() {
        let (halves, upper) = (cx.view(signs, 32), cx.ty(signs).with_int_bits(32));
        signs = cx.assemble(upper, (0..upper.lanes()).map(|lane| (halves, 2 * lane + 1)));
    }
    let from = cx.ty(signs);
    let mut is_exact = lanes.is_power_of_two() && from.total_bits() >= 128;
    if from.bits() == 16 && lanes == 8 {
        let zero = cx.constant(from, 0);
        signs = cx.row(PACKSSWB_RM, Type::I8.vector(16), &[signs.into(), zero.into()]);
    } else if from.bits() == 16 || from.bits() == 32 && from.total_bits() > cx.length_for(MOVMSKPS_RR, u64::MAX).into()
    {
        signs = cx.pack(signs, from.with_int_bits(8), High::SIGN);
        is_exact &= lanes >= 16;
    }
    let opcode = match cx.ty(signs).bits() {
        8 => PMOVMSKB_RR,
        32 => MOVMSKPS_RR,
        _ => MOVMSKPD_RR,
    };
    let register = cx.padded(signs);
    let bits = cx.row(opcode, Type::I32, &[register.into()]);
    let bits = cx.op_with(Xor, bits, if is_negated { ty.mask() } else { 0 });
    Some(cx.truncate(bits, ty, if is_exact { High::ZERO } else { High::ANY }))
}

fn to_bits(cx: &mut Lowering, inst: &Inst) -> Option<Value> {
    if inst.ty.bits() > 64 {
        return Some(in_words(cx, inst, 64));
    }
    let mask = cx.padded(inst.args[0]);
    let (held, word) = (cx.ty(mask), if inst.ty.bits() > 32 { Type::I64 } else { Type::I32 });
    let opcode = cx.features.by_length(held, [KMOVB_RK, KMOVW_RK, KMOVD_RK, KMOVQ_RK]);
    let bits = cx.row(opcode, word, &[mask.into()]);
    let is_exact = inst.ty.bits() == held.lanes().max(cx.features.shortest_mask());
    Some(cx.truncate(bits, inst.ty, if is_exact { High::ZERO } else { High::ANY }))
}

fn from_bits(cx: &mut Lowering, inst: &Inst) -> Option<Value> {
    let held = (inst.ty.lanes() <= 64).then(|| cx.carrier(inst.ty))?;
    let word = Type::int(held.lanes().max(cx.features.shortest_mask()));
    let bits = cx.resize(inst.args[0], word, High::ANY);
    let opcode = cx.features.by_length(held, [KMOVB_KR, KMOVW_KR, KMOVD_KR, KMOVQ_KR]);
    let mask = cx.row(opcode, held, &[bits.into()]);
    Some(cx.slice(mask, 0, inst.ty.lanes()))
}

/// The first also stands for the join of two masks of fewer than 8 lanes.
const JOINS: [Opcode; 3] = [KUNPCKBW_KKK, KUNPCKWD_KKK, KUNPCKDQ_KKK];

fn join(cx: &mut Lowering, ty: Type, [low, high]: [Value; 2]) -> Value {
    cx.row(JOINS[ty.lanes().max(16).ilog2() as usize - 4], ty, &[high.into(), low.into()])
}

/// The halves that a mask register was joined from.
fn halves(cx: &Rewriter, mask: Value) -> Option<[Value; 2]> {
    let inst = cx.look(mask);
    let is_join = inst.op == Intrinsic && JOINS.iter().any(|&join| inst.imm == join as u64);
    is_join.then(|| [1, 0].map(|index| cx.function.operands(&inst)[index]))
}

/// Masks that come in halves stay so, since their users mostly want halves too.
fn logic_by_halves(cx: &mut Lowering, inst: &Inst) -> Option<Value> {
    let [x, y, _] = inst.args;
    (halves(cx, x).is_some() && (cx.is_constant(y) || halves(cx, y).is_some())).then_some(())?;
    let half = inst.ty.lanes() / 2;
    let parts = [0, half].map(|start| {
        let operands = [x, y].map(|operand| cx.slice(operand, start, half));
        cx.op(inst.op, operands)
    });
    Some(join(cx, inst.ty, parts))
}

/// The lanes of a mask register from `start` on. A shift by zero is free, and only changes the type.
fn window(cx: &mut Lowering, mask: Value, start: u32, ty: Type) -> Value {
    let (from, half) = (cx.ty(mask), cx.ty(mask).lanes() / 2);
    if cx.is_constant(mask) {
        return cx.slice(mask, start, ty.lanes());
    }
    if let Some(parts) = halves(cx, mask).filter(|_| start % half + ty.lanes() <= half) {
        return window(cx, parts[(start / half) as usize], start % half, ty);
    }
    if start == 0 && from == ty {
        return mask;
    }
    let opcode = cx.features.by_length(from, [KSHIFTRB_KKI, KSHIFTRW_KKI, KSHIFTRD_KKI, KSHIFTRQ_KKI]);
    cx.row(opcode, ty, &[mask.into(), i64::from(start).into()])
}

/// Takes a run of lanes, or joins two.
fn shuffle(cx: &mut Lowering, inst: &Inst) -> Option<Value> {
    let (ty, from) = (inst.ty, cx.ty(inst.args[0]));
    if !cx.is_register(ty) || !cx.is_register(from) {
        return None;
    }
    // The operand and the lane from which all of `lanes` follow each other.
    let run = |lanes: &[i32]| {
        let mut starts = (0..)
            .zip(lanes)
            .filter(|&(_, &lane)| lane >= 0)
            .map(|(index, &lane)| (lane - index, lane as u32 / from.lanes()));
        let (start, operand) = starts.next()?;
        let start_within = u32::try_from(start).ok()?.checked_sub(operand * from.lanes())?;
        starts.all(|other| other == (start, operand)).then_some((inst.args[operand as usize], start_within))
    };
    let lanes = cx.function.shuffle_mask(inst);
    if let Some((source, start)) = run(lanes) {
        return Some(window(cx, source, start, ty));
    }
    let (low, high) = lanes.split_at(lanes.len() / 2);
    let half = ty.vector(ty.lanes() / 2);
    let runs = [run(low)?, run(high)?];
    let parts = (half.lanes() > 1).then(|| runs.map(|(source, start)| window(cx, source, start, half)))?;
    Some(join(cx, ty, parts))
}

fn extract(cx: &mut Lowering, inst: &Inst) -> Option<Value> {
    let [mask, index, _] = inst.args;
    let lanes = cx.is_in_register(mask).then(|| cx.ty(mask).lanes())?;
    let (word, bits) = (Type::int(lanes.max(32)), cx.bitcast(mask, Type::int(lanes)));
    let (bits, index) = (cx.resize(bits, word, High::ANY), cx.resize(index, word, High::ZERO));
    let shifted = cx.op(LShr, [bits, index]);
    Some(cx.cast(Trunc, shifted, Type::I1))
}

fn splat(cx: &mut Lowering, inst: &Inst) -> Option<Value> {
    let bits = cx.is_register(inst.ty).then(|| cx.cast(SExt, inst.args[0], Type::int(inst.ty.lanes())))?;
    Some(cx.bitcast(bits, inst.ty))
}

fn from_signs(cx: &mut Lowering, inst: &Inst) -> Option<Value> {
    let source = inst.args[0];
    let is_full = inst.flags.contains(lowr_ir::Flags::NSW) || cx.signs(source) == cx.ty(source).bits();
    is_full.then(|| cx.compare_with(IntCond::Slt, source, 0))
}

/// The instruction tells the signs of zeros and infinities apart, but not those of subnormal numbers.
pub fn classify(cx: &mut Lowering, inst: &Inst) -> Option<Value> {
    // LLVM's classes for each bit of the immediate. Those that see zeros would also see flushed subnormal numbers.
    const CLASSES: [(u64, i64); 4] = [(2, 1), (0x200, 8), (4, 0x10), (1, 0x80)];
    let value = Some(inst.args[0]).filter(|&value| cx.is_in_register(value))?;
    let opcode = if cx.ty(value).bits() == 32 { VFPCLASSPS_KMI } else { VFPCLASSPD_KMI };
    let is_inverted = inst.imm & 0x100 != 0;
    let classes = if is_inverted { !inst.imm & 0x3ff } else { inst.imm };
    let tested: i64 = CLASSES.iter().filter(|class| classes & class.0 != 0).map(|class| class.1).sum();
    let found = (classes & !0x207 == 0).then(|| cx.row(opcode, inst.ty, &[value.into(), tested.into()]))?;
    Some(cx.op_with(Xor, found, is_inverted))
}
