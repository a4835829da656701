//! The meaning of lanewise operations on integers.

use lowr_ir::{Flags, Inst, IntCond, Op};

use crate::term::{FALSE, Lane, any, apply, as_bit, concat, extend, field, lowest, number, ones};

/// When the operation has undefined behaviour.
pub fn faults(op: Op, [x, y, _]: [&Lane; 3]) -> String {
    let by_zero = || any([y.poison.clone(), y.is(0)]);
    match op {
        Op::UDiv | Op::URem => by_zero(),
        Op::SDiv | Op::SRem => {
            let may_be_lowest = any([x.poison.clone(), apply!("=", x.bits, lowest(x.width))]);
            any([by_zero(), apply!("and", may_be_lowest, apply!("=", y.bits, ones(y.width)))])
        }
        _ => FALSE.into(),
    }
}

/// The bits of the result, and when it is poison although no operand is.
pub fn lane(inst: &Inst, [x, y, z]: [&Lane; 3]) -> Option<(String, String)> {
    use Op::*;
    let (op, width, to, a, b) = (inst.op, x.width, inst.ty.bits(), &x.bits, &y.bits);
    let is_signed = matches!(op, SMulH | SDiv | SRem | AShr | SMin | SMax | SAddSat | SSubSat | SShlSat)
        || matches!(op, SAddO | SSubO | SMulO | SBorrow | SCmp | SExt);
    let name = match op {
        Add | UAddSat | SAddSat | UAddO | SAddO => "bvadd",
        Sub | USubSat | SSubSat | USubO | SSubO => "bvsub",
        Mul | UMulH | SMulH | UMulO | SMulO => "bvmul",
        Shl | UShlSat | SShlSat => "bvshl",
        _ => "",
    };
    let plain = apply!(name, a, b);
    let wide = |added, is_signed| apply!(name, extend(a, added, is_signed), extend(b, added, is_signed));
    let right = |is_signed| if is_signed { "bvashr" } else { "bvlshr" };
    let overflows = |is_signed| match name {
        "bvshl" => apply!("distinct", apply!(right(is_signed), plain, b), a),
        "bvmul" => apply!("distinct", wide(width, is_signed), extend(&plain, width, is_signed)),
        _ => apply!("distinct", wide(1, is_signed), extend(&plain, 1, is_signed)),
    };
    let less = |a: &str, b: &str| apply!(if is_signed { "bvslt" } else { "bvult" }, a, b);
    let funnel = |low: &str, amount: &str| {
        let (both, amount) = (apply!("concat", a, low), apply!("bvurem", amount, number(width, width)));
        let (shift, offset) = if matches!(op, RotL | FShl) { ("bvshl", width) } else { ("bvlshr", 0) };
        field(&apply!(shift, both, extend(&amount, width, false)), offset, width)
    };
    let zeros = |position: &dyn Fn(u32) -> u32| {
        (0..width).rev().fold(number(width, width), |rest, count| {
            apply!("ite", apply!("=", field(a, position(count), 1), "#b1"), number(count, width), rest)
        })
    };
    let reversed = |unit: u32| concat((0..width / unit).map(|index| field(a, index * unit, unit)));
    let sum_with = |addend: String| apply!("bvadd", extend(a, 1, false), extend(b, 1, false), addend);
    let remainder = apply!(if is_signed { "bvsrem" } else { "bvurem" }, a, b);
    let bits = match op {
        Add | Sub | Mul | Shl => plain.clone(),
        And | Or | Xor | UDiv | SDiv | URem | SRem | LShr | AShr => apply!(format!("bv{}", op.name()), a, b),
        UMulH | SMulH => field(&wide(width, is_signed), width, width),
        RotL | RotR => funnel(a, b),
        FShl | FShr => funnel(b, &z.bits),
        SMin | UMin => apply!("ite", less(a, b), a, b),
        SMax | UMax => apply!("ite", less(a, b), b, a),
        UAvg => field(&sum_with(number(1u8, width + 1)), 1, width),
        UAddSat | UShlSat => apply!("ite", overflows(false), ones(width), plain),
        USubSat => apply!("ite", overflows(false), number(0u8, width), plain),
        SAddSat | SSubSat | SShlSat => {
            let limit = apply!("ite", x.is_negative(), lowest(width), apply!("bvnot", lowest(width)));
            apply!("ite", overflows(true), limit, plain)
        }
        UAddO | SAddO | USubO | SSubO | UMulO | SMulO => as_bit(&overflows(is_signed)),
        Carry => field(&sum_with(extend(&z.bits, width, false)), width, 1),
        UBorrow | SBorrow => {
            let [a, b] = [a, b].map(|term| extend(term, 2, is_signed));
            as_bit(&less(&a, &apply!("bvadd", b, extend(&z.bits, width + 1, false))))
        }
        SCmp | UCmp => apply!("ite", less(a, b), ones(to), apply!("ite", less(b, a), number(1u8, to), number(0u8, to))),
        Abs => apply!("ite", x.is_negative(), apply!("bvneg", a), a),
        Ctlz => zeros(&|count| width - 1 - count),
        Cttz => zeros(&|count| count),
        Ctpop => {
            let size = width.ilog2() + 1;
            let add = |total: String, bit| apply!("bvadd", total, extend(&field(a, bit, 1), size - 1, false));
            extend(&(0..width).fold(number(0u8, size), add), width - size, false)
        }
        BSwap => reversed(8),
        BitReverse => reversed(1),
        ICmp => {
            let holds = match inst.int_cond() {
                IntCond::Eq => apply!("=", a, b),
                IntCond::Ne => apply!("distinct", a, b),
                cond => apply!(format!("bv{}", cond.name()), a, b),
            };
            extend(&as_bit(&holds), to - 1, true)
        }
        Trunc | ZExt | SExt | AddrSpaceCast if to < width => field(a, 0, to),
        Trunc | ZExt | SExt | AddrSpaceCast => extend(a, to - width, is_signed),
        _ => return None,
    };

    let mut poison = Vec::new();
    if matches!(op, Shl | LShr | AShr | UShlSat | SShlSat) {
        poison.push(apply!("bvuge", b, number(width, width)));
    }
    poison.extend(inst.flags.iter().filter_map(|flag| {
        Some(match (flag, op) {
            (Flags::NUW | Flags::NSW, Add | Sub | Mul | Shl) => overflows(flag == Flags::NSW),
            (Flags::NUW | Flags::NSW, Trunc) => apply!("distinct", extend(&bits, width - to, flag == Flags::NSW), a),
            (Flags::EXACT, UDiv | SDiv) => apply!("distinct", remainder, number(0u8, width)),
            (Flags::EXACT, LShr | AShr) => apply!("distinct", apply!("bvshl", bits, b), a),
            (Flags::DISJOINT, Or) => apply!("distinct", apply!("bvand", a, b), number(0u8, width)),
            (Flags::NON_NEGATIVE, ZExt) => x.is_negative(),
            (Flags::ZERO_POISON, Ctlz | Cttz) => x.is(0),
            _ => return None,
        })
    }));
    Some((bits, any(poison)))
}
