//! Operations on memory. There is one thread, so an atomic one is like any other.

use super::pure::{lanewise, operation};
use super::{Datum, Fault, Memory, undefined};
use crate::{Inst, IntCond, Op, RmwOp, Type};

pub(super) fn run(memory: &mut Memory, inst: &Inst, args: &[Datum]) -> Result<Option<Datum>, Fault> {
    let address = |index: usize| aligned(inst, args[index].word("an address")?);
    match inst.op {
        Op::Load | Op::AtomicLoad => return memory.load(address(0)?, inst.ty).map(Some),
        Op::Store | Op::AtomicStore => memory.store(address(1)?, &args[0])?,
        Op::MaskedLoad | Op::Gather | Op::ExpandLoad => {
            let mut lanes = args[2].lanes.to_vec();
            for place in enabled_lanes(inst, inst.ty, &args[0], &args[1])? {
                lanes[place.lane] = memory.load(place.address, place.bytes)?.lane(0).field(place.bit, inst.ty.bits());
            }
            return Ok(Some(Datum::from_lanes(inst.ty, lanes)));
        }
        Op::MaskedStore | Op::Scatter | Op::CompressStore => {
            for place in enabled_lanes(inst, args[0].ty(), &args[1], &args[2])? {
                let (old, end) =
                    (memory.load(place.address, place.bytes)?.pack(), place.bit + u64::from(args[0].ty().bits()));
                // Each lane of a scatter is a store of its own.
                let old = if inst.op == Op::Scatter { Datum::undefined(place.bytes).pack() } else { old };
                let mut new = old.field(0, place.bit as u32);
                new.deposit(place.bit, args[0].lane(place.lane));
                new.deposit(end, &old.field(end, 8));
                memory.store(place.address, &Datum::unpack(place.bytes, &new))?;
            }
        }
        Op::AtomicRmw => {
            let old = memory.load(address(1)?, inst.ty)?;
            memory.store(address(1)?, &updated(inst.access().rmw, &old, &args[0])?)?;
            return Ok(Some(old));
        }
        Op::CmpXchg => {
            let old = memory.load(address(2)?, inst.ty)?;
            let is_equal = compare(IntCond::Eq, &old, &args[0])?.word("a compare-and-exchange")? != 0;
            memory.store(address(2)?, if is_equal { &args[1] } else { &old })?;
            return Ok(Some(old));
        }
        Op::MemCopy | Op::MemMove | Op::MemSet => match args[2].word("a length")? {
            0 => {}
            size if inst.op == Op::MemSet => memory.fill(address(0)?, args[1].lane(0), size)?,
            size if inst.op == Op::MemCopy && (1..size).contains(&address(0)?.abs_diff(address(1)?)) => {
                return undefined("the source and destination of a copy overlap");
            }
            size => memory.copy(address(0)?, address(1)?, size)?,
        },
        _ => {}
    }
    Ok(None)
}

fn aligned(inst: &Inst, address: u64) -> Result<u64, Fault> {
    if address.is_multiple_of(inst.align()) { Ok(address) } else { undefined(format!("{address:#x} is misaligned")) }
}

/// Where a lane lies: from `bit` on in the integer of whole `bytes` at `address`.
struct Place {
    lane: usize,
    address: u64,
    bit: u64,
    bytes: Type,
}

fn enabled_lanes(inst: &Inst, ty: Type, addresses: &Datum, mask: &Datum) -> Result<Vec<Place>, Fault> {
    let mut places = Vec::new();
    for lane in 0..ty.lanes() as usize {
        if mask.lane(lane).word("a mask")? == 0 {
            continue;
        }
        let base = aligned(inst, addresses.lane(lane).word("an address")?)?;
        let offset = match inst.op {
            Op::Gather | Op::Scatter => 0,
            Op::ExpandLoad | Op::CompressStore => places.len() as u64 * u64::from(ty.bits()),
            _ => lane as u64 * u64::from(ty.bits()),
        };
        let bytes = Type::int((offset as u32 % 8 + ty.bits()).next_multiple_of(8));
        places.push(Place { lane, address: base.wrapping_add(offset / 8), bit: offset % 8, bytes });
    }
    Ok(places)
}

fn compare(cond: IntCond, a: &Datum, b: &Datum) -> Result<Datum, Fault> {
    lanewise(&operation(Op::ICmp, a.ty().as_bool(), cond as u8), &[a.clone(), b.clone()])
}

fn updated(rmw: RmwOp, old: &Datum, operand: &Datum) -> Result<Datum, Fault> {
    let ty = old.ty();
    let apply =
        |op, args: &[&Datum]| lanewise(&operation(op, ty, 0), &args.iter().copied().cloned().collect::<Vec<_>>());
    let (zero, one) = (Datum::new(ty, 0), Datum::new(ty, 1));
    let op = match rmw {
        RmwOp::Xchg => return Ok(operand.clone()),
        RmwOp::Nand => return apply(Op::Sub, &[&apply(Op::Sub, &[&zero, &one])?, &apply(Op::And, &[old, operand])?]),
        RmwOp::UIncWrap => {
            return apply(Op::Select, &[&compare(IntCond::Uge, old, operand)?, &zero, &apply(Op::Add, &[old, &one])?]);
        }
        // Zero wraps to the greatest number, so the minimum covers both cases that give the operand.
        RmwOp::UDecWrap => return apply(Op::UMin, &[&apply(Op::Sub, &[old, &one])?, operand]),
        RmwOp::USubCond => {
            return apply(Op::Select, &[&compare(IntCond::Uge, old, operand)?, &apply(Op::Sub, &[old, operand])?, old]);
        }
        _ => rmw.operation().expect("the others are single operations"),
    };
    apply(op, &[old, operand])
}
