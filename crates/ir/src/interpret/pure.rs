//! Operations whose result depends on their operands alone.

use super::datum::{Lane, is_zero, ones};
use super::{Datum, Fault, float, integer};
use crate::{Flags, Function, Inst, Op, Traits, Type};

pub(super) fn run(function: &Function, inst: &Inst, args: &[Datum]) -> Result<Datum, Fault> {
    let ty = inst.ty;
    let indices = 0..ty.lanes() as usize;
    let poison = || Datum::splat(ty, &Lane::poison(ty.bits()));
    let position = |index: &Datum| index.word("").ok().filter(|&index| index < args[0].ty().lanes().into());
    let count = |count: &Datum| Some(count.word("").ok().filter(|&count| count <= ty.lanes().into())? as usize);
    Ok(match inst.op {
        Op::ICmp | Op::FCmp if ty.bits() > 1 => {
            lanewise(&operation(Op::SExt, ty, 0), &[lanewise(&Inst { ty: ty.as_bool(), ..*inst }, args)?])?
        }
        Op::Select if args[0].ty().bits() > 1 => {
            let condition = Inst { flags: Flags::NSW, ..operation(Op::Trunc, ty.as_bool(), 0) };
            lanewise(inst, &[lanewise(&condition, &args[..1])?, args[1].clone(), args[2].clone()])?
        }
        op if op.has(Traits::LANEWISE) => lanewise(inst, args)?,
        Op::Bitcast if ty.bits() == args[0].ty().bits() => Datum::from_lanes(ty, args[0].lanes.iter().cloned()),
        Op::Bitcast => Datum::unpack(ty, &args[0].pack()),
        Op::Extract => position(&args[1]).map_or_else(poison, |index| Datum::splat(ty, args[0].lane(index as usize))),
        Op::Insert => position(&args[2]).map_or_else(poison, |at| {
            Datum::from_lanes(ty, indices.map(|index| args[usize::from(index as u64 == at)].lane(index).clone()))
        }),
        Op::Shuffle => {
            let count = args[0].lanes.len();
            let pick = |&index: &i32| match usize::try_from(index) {
                Ok(index) => args[index / count].lane(index % count).clone(),
                Err(_) => Lane::undefined(ty.bits()),
            };
            Datum::from_lanes(ty, function.shuffle_mask(inst).iter().map(pick))
        }
        Op::Permute => {
            let pick = |index: &Lane| index.word("").ok().and_then(|index| args[0].lanes.get(index as usize)).cloned();
            Datum::from_lanes(ty, args[1].lanes.iter().map(|index| pick(index).unwrap_or(Lane::poison(ty.bits()))))
        }
        Op::Splice => count(&args[2]).map_or_else(poison, |skipped| {
            Datum::from_lanes(
                ty,
                args[0].lanes.iter().chain(args[1].lanes.iter()).skip(skipped).take(indices.end).cloned(),
            )
        }),
        Op::Append => count(&args[2]).map_or_else(poison, |kept| {
            Datum::from_lanes(ty, args[0].lanes[..kept].iter().chain(&args[1].lanes[..indices.end - kept]).cloned())
        }),
        Op::Interleave => {
            Datum::from_lanes(ty, indices.map(|index| args[index % args.len()].lane(index / args.len()).clone()))
        }
        Op::Deinterleave => {
            let group = args[0].lanes.len() / indices.end;
            Datum::from_lanes(ty, indices.map(|index| args[0].lane(index * group + inst.imm as usize).clone()))
        }
        Op::FirstLanes => count(&args[0]).map_or_else(poison, |count| {
            Datum::from_lanes(ty, indices.map(|index| Lane::new(u8::from(index < count))))
        }),
        Op::Splat => Datum::splat(ty, args[0].lane(0)),
        Op::BuildVector => Datum::from_lanes(ty, args.iter().map(|arg| arg.lane(0).clone())),
        Op::Reduce | Op::ReduceOrdered => {
            let step = Inst { op: inst.reduction(), aux: 0, ..*inst };
            let mut lanes = args.iter().flat_map(|arg| arg.lanes.iter()).map(|lane| Datum::splat(ty, lane));
            let first = lanes.next().unwrap_or_else(poison);
            lanes.try_fold(first, |total, lane| lanewise(&step, &[total, lane]))?
        }
        Op::StepVector => {
            Datum::from_lanes(ty, indices.map(|index| Lane::new(ones(ty.bits()) & Lane::new(index).bits)))
        }
        op => return Err(Fault::Unsupported(op.name().into())),
    })
}

/// `FMulAdd` that rounds its product.
pub(super) fn unfused(inst: &Inst, args: &[Datum]) -> Result<Datum, Fault> {
    let product = lanewise(&Inst { op: Op::FMul, ..*inst }, &args[..2])?;
    lanewise(&Inst { op: Op::FAdd, ..*inst }, &[product, args[2].clone()])
}

/// An instruction for `lanewise`, which reads no operand from it.
pub(super) fn operation(op: Op, ty: Type, aux: u8) -> Inst {
    Inst { op, aux, ..Inst::new(Op::Undef, ty, []) }
}

pub(super) fn lanewise(inst: &Inst, args: &[Datum]) -> Result<Datum, Fault> {
    let absent = Lane::default();
    let types = [0, 1, 2].map(|index| args.get(index).map_or(Type::VOID, Datum::ty));
    let lane = |lane| {
        let lanes = [0, 1, 2].map(|index| args.get(index).map_or(&absent, |arg| arg.lane(lane)));
        match inst.op {
            Op::Freeze => Ok(Lane::new(lanes[0].bits.clone())),
            Op::Select => Ok(select(inst, lanes)),
            _ if inst.ty.is_float() || types[0].is_float() => Ok(float::run(inst, types, lanes)),
            _ => integer::run(inst, types[0].bits(), lanes),
        }
    };
    Ok(Datum::from_lanes(inst.ty, (0..inst.ty.lanes() as usize).map(lane).collect::<Result<Vec<_>, _>>()?))
}

fn select(inst: &Inst, [condition, yes, no]: [&Lane; 3]) -> Lane {
    let chosen = if is_zero(&condition.bits) { no } else { yes };
    let may_choose_poison = !condition.is_defined() && (yes.poison || no.poison);
    if condition.poison || may_choose_poison || float::breaks_promise(inst.flags, inst.ty, chosen) {
        Lane::poison(inst.ty.bits())
    } else if condition.is_defined() {
        chosen.clone()
    } else {
        Lane::partly(yes.bits.clone(), (&yes.bits ^ &no.bits) | &yes.undefined | &no.undefined)
    }
}
