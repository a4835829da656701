//! Shuffles that interleave several long vectors, or take them apart. Few instructions move lanes from one section of
//! 128 bits to another, so whole sections are moved in one step, and lanes within their sections in the other.

use lowr_codegen::legalize::Lane;
use lowr_ir::{Inst, Value};
use smallvec::SmallVec;

use super::Lowering;
use super::lowering::Values;
use crate::isa::Opcode::*;

const MOST_WAYS: u32 = 8;

/// The lanes of a shuffle, and how many a section and a register hold.
struct Shape {
    lanes: SmallVec<[Option<u32>; 64]>,
    section: u32,
    register: u32,
}

pub fn transpose(cx: &mut Lowering, inst: &Inst) -> Option<Value> {
    let bits = inst.ty.bits();
    let permutation = [VPERMT2B_RRM, VPERMT2W_RRM, VPERMT2D_RRM, VPERMT2Q_RRM][bits.ilog2() as usize - 3];
    let register = cx.length_for(PSHUFB_RM, inst.ty.total_bits()) / bits;
    if cx.has_row(permutation) || register * bits == 128 || !inst.ty.lanes().is_multiple_of(register) {
        return None;
    }
    let lanes = cx.function.shuffle_mask(inst).iter().map(|&lane| u32::try_from(lane).ok()).collect();
    let shape = Shape { lanes, section: 128 / bits, register };
    interleave(cx, inst, &shape).or_else(|| deinterleave(cx, inst, &shape))
}

fn source_lane(cx: &Lowering, inst: &Inst, lane: Option<u32>) -> Lane {
    let count = cx.ty(inst.args[0]).lanes();
    lane.map_or((Value::NONE, 0), |lane| cx.locate((inst.args[(lane / count) as usize], lane % count)))
}

/// Each run of `ways` sections of the result comes from the same section of the sources.
fn interleave(cx: &mut Lowering, inst: &Inst, shape: &Shape) -> Option<Value> {
    let &Shape { section, register, .. } = shape;
    let ways = Some(inst.ty.lanes() / register).filter(|ways| (2..=MOST_WAYS).contains(ways))?;
    let sources: SmallVec<[Lane; 64]> = shape.lanes.iter().map(|&lane| source_lane(cx, inst, lane)).collect();
    let stays = |(index, &(source, lane)): (u32, &Lane)| {
        source.is_none() || cx.ty(source).lanes() == register && lane / section == index / (ways * section)
    };
    (0..).zip(&sources).all(stays).then_some(())?;
    let within = |way: u32| {
        let lane = |lane: u32| sources[((lane / section * ways + way) * section + lane % section) as usize];
        cx.assemble(inst.ty.vector(register), (0..register).map(lane))
    };
    let mixed: Values = (0..ways).map(within).collect();
    let lane =
        |lane: u32| (mixed[(lane / section % ways) as usize], lane / (section * ways) * section + lane % section);
    Some(cx.assemble(inst.ty, (0..inst.ty.lanes()).map(lane)))
}

/// Each section of the result comes from its own run of `ways` sections of the sources.
fn deinterleave(cx: &mut Lowering, inst: &Inst, shape: &Shape) -> Option<Value> {
    let (&Shape { section, register, .. }, ty) = (shape, inst.ty.vector(shape.register));
    let ways = shape.lanes.iter().flatten().max()? / inst.ty.lanes() + 1;
    let stays = |(index, lane): (u32, &Option<u32>)| lane.is_none_or(|lane| lane / (ways * section) == index / section);
    let is_inside = ways * inst.ty.lanes() <= 2 * cx.ty(inst.args[0]).lanes();
    ((3..=MOST_WAYS).contains(&ways) && ty.bits() < 32 && is_inside && (0..).zip(&shape.lanes).all(stays))
        .then_some(())?;
    let on_register = |(number, lanes): (u32, &[Option<u32>])| {
        let first = number * register * ways;
        let sections = |way: u32| {
            let lane = |lane: u32| {
                source_lane(cx, inst, Some(first + (lane / section * ways + way) * section + lane % section))
            };
            let lanes: SmallVec<[Lane; 64]> = (0..register).map(lane).collect();
            cx.assemble(ty, lanes)
        };
        let gathered: Values = (0..ways).map(sections).collect();
        let within = |(index, lane): (u32, &Option<u32>)| {
            lane.map_or((Value::NONE, 0), |lane| {
                (gathered[(lane / section % ways) as usize], index / section * section + lane % section)
            })
        };
        let lanes: SmallVec<[Lane; 64]> = (0..).zip(lanes).map(within).collect();
        pick(cx, ty, &lanes)
    };
    let pieces: Values = (0..).zip(shape.lanes.chunks(register as usize)).map(on_register).collect();
    Some(cx.join_pieces(inst.ty, &pieces))
}

/// The vector of these lanes, which stay in their sections: a byte shuffle of each source, and their union.
fn pick(cx: &mut Lowering, ty: lowr_ir::Type, lanes: &[Lane]) -> Value {
    let (size, bytes) = (ty.bits() as usize / 8, super::viewed_as(ty, 8));
    let mut sources: Values = lanes.iter().map(|lane| lane.0).filter(|source| source.is_some()).collect();
    sources.sort_unstable();
    sources.dedup();
    let union = sources.into_iter().fold(cx.constant(bytes, 0), |union, source| {
        let index = |byte: usize| match lanes[byte / size] {
            (from, lane) if from == source => (lane as usize * size + byte % size) as u64 % 16,
            _ => 0x80,
        };
        let indices = cx.constant_by(bytes, |_, byte, _| index(byte));
        let picked = cx.machine(PSHUFB_RM, bytes, &[source.into(), indices.into()]);
        cx.op(lowr_ir::Op::Or, [union, picked])
    });
    cx.bitcast(union, ty)
}
