//! The meaning of lanewise operations on floats, rounding to nearest.

use lowr_ir::{Flags, Inst, Op, Type};

use crate::term::{FALSE, Lane, any, apply, as_bit, extend, field, lowest, number, ones};

#[derive(Clone, Copy)]
pub struct Format {
    exponent: u32,
    /// With the hidden bit.
    pub precision: u32,
}

impl Format {
    pub fn of(ty: Type) -> Option<Self> {
        let exponent = match ty.element() {
            Type::F16 => 5,
            Type::BF16 | Type::F32 => 8,
            Type::F64 => 11,
            _ => return None,
        };
        Some(Self { exponent, precision: ty.bits() - exponent })
    }

    /// The bits of 2 to the `power`, or of infinity if that is too large.
    pub fn power_of_two(self, power: i32) -> u64 {
        let bias = (1 << (self.exponent - 1)) - 1;
        ((bias + power.min(bias + 1)).max(0) as u64) << (self.precision - 1)
    }

    fn constant(self, bits: u64) -> String {
        number(bits, self.exponent + self.precision)
    }

    fn convert(self) -> String {
        format!("(_ to_fp {} {})", self.exponent, self.precision)
    }

    fn decode(self, bits: &str) -> String {
        apply!(self.convert(), bits)
    }

    fn encode(self, float: &str) -> String {
        let nan = self.constant(self.power_of_two(i32::MAX) | 1 << (self.precision - 2));
        format!("(let ((f {float})) (ite (fp.isNaN f) {nan} (fp.to_ieee_bv f)))")
    }

    pub fn is_nan(self, bits: &str) -> String {
        apply!("fp.isNaN", self.decode(bits))
    }
}

/// When `nnan` or `ninf` rule out a lane of `ty`.
pub fn breaks_promise(flags: Flags, ty: Type, bits: &str) -> String {
    let Some(format) = Format::of(ty) else { return FALSE.into() };
    let promises = [(Flags::NO_NANS, "fp.isNaN"), (Flags::NO_INFS, "fp.isInfinite")];
    any(promises.iter().filter(|each| flags.contains(each.0)).map(|each| apply!(each.1, format.decode(bits))))
}

/// Whether the least or greatest of two zeros may be either.
pub fn picks_any_zero(inst: &Inst) -> bool {
    use Op::*;
    matches!(inst.op, MinNum | MaxNum)
        || matches!(inst.op, Minimum | Maximum | MinimumNum | MaximumNum) && inst.flags.contains(Flags::NO_SIGNED_ZEROS)
}

/// The bits of the result, and when it is poison although no operand is. `pick` is the bit that `picks_any_zero` needs.
pub fn lane(inst: &Inst, from: Type, operands: [&Lane; 3], pick: Option<String>) -> Option<(String, String)> {
    let x = operands[0];
    if from.is_int() {
        let (to, is_signed) = (Format::of(inst.ty)?, inst.op == Op::SiToFp);
        let is_promised = !is_signed && inst.flags.contains(Flags::NON_NEGATIVE);
        let bits = to.encode(&apply!(to.convert(), "RNE", extend(&x.bits, 2, is_signed)));
        return Some((bits, any(is_promised.then(|| x.is_negative()))));
    }
    let (bits, out_of_range) = match inst.op {
        Op::FpToSi | Op::FpToUi | Op::FpToSiSat | Op::FpToUiSat => to_int(inst, Format::of(from)?, x),
        _ => (arithmetic(inst, Format::of(from)?, operands, pick)?, FALSE.into()),
    };
    let promised = operands[..inst.op.arity()].iter().map(|lane| breaks_promise(inst.flags, from, &lane.bits));
    let poison = any(promised.chain([breaks_promise(inst.flags, inst.ty, &bits), out_of_range]));
    Some((bits, poison))
}

fn to_int(inst: &Inst, format: Format, x: &Lane) -> (String, String) {
    let (width, is_signed) = (inst.ty.bits(), matches!(inst.op, Op::FpToSi | Op::FpToSiSat));
    let whole = apply!("fp.roundToIntegral RTZ", format.decode(&x.bits));
    let limit = format.decode(&format.constant(format.power_of_two(width as i32 - i32::from(is_signed))));
    let (least, floor) = match is_signed {
        true => (lowest(width), apply!("fp.neg", limit)),
        false => (number(0u8, width), format.decode(&format.constant(0))),
    };
    let outside = any([apply!("fp.isInfinite", whole), apply!("fp.lt", whole, floor), apply!("fp.geq", whole, limit)]);
    let (bits, is_nan) =
        (field(&format!("((_ fp.to_sbv {}) RTZ {whole})", width + 2), 0, width), format.is_nan(&x.bits));
    if matches!(inst.op, Op::FpToSi | Op::FpToUi) {
        return (bits, any([outside, is_nan]));
    }
    let clamped = apply!("ite", outside, apply!("ite", x.is_negative(), least, apply!("bvnot", least)), bits);
    (apply!("ite", is_nan, number(0u8, width), clamped), FALSE.into())
}

fn arithmetic(inst: &Inst, format: Format, [x, y, _]: [&Lane; 3], pick: Option<String>) -> Option<String> {
    use Op::*;
    let [a, b] = [x, y].map(|lane| format.decode(&lane.bits));
    let (sign, unordered) = (lowest(x.width), any([format.is_nan(&x.bits), format.is_nan(&y.bits)]));
    let size = apply!("bvand", x.bits, apply!("bvnot", sign));
    let test = |cases: &[String], mask: u64| {
        let chosen = cases.iter().enumerate().filter(|case| mask >> case.0 & 1 != 0).map(|case| case.1);
        apply!("ite", any(chosen), ones(inst.ty.bits()), number(0u8, inst.ty.bits()))
    };
    let float = match inst.op {
        FNeg => return Some(apply!("bvxor", x.bits, sign)),
        FAbs => return Some(size),
        CopySign => return Some(apply!("bvor", size, apply!("bvand", y.bits, sign))),
        FCmp => {
            let cases = [apply!("fp.eq", a, b), apply!("fp.gt", a, b), apply!("fp.lt", a, b), unordered];
            return Some(test(&cases, inst.aux.into()));
        }
        IsFpClass => {
            let kinds = ["fp.isZero", "fp.isSubnormal", "fp.isNormal", "fp.isInfinite"].map(|kind| apply!(kind, a));
            let with_bit = |kind: &str, at, bit: &str| apply!("and", kind, apply!("=", field(&x.bits, at, 1), bit));
            let nans = ["#b0", "#b1"].map(|quiet| with_bit(&format.is_nan(&x.bits), format.precision - 2, quiet));
            let negative = kinds.iter().rev().map(|kind| with_bit(kind, x.width - 1, "#b1"));
            let positive = kinds.iter().map(|kind| with_bit(kind, x.width - 1, "#b0"));
            return Some(test(&nans.into_iter().chain(negative).chain(positive).collect::<Vec<_>>(), inst.imm));
        }
        FAdd | FSub | FMul | FDiv => apply!(format!("fp.{} RNE", &inst.op.name()[1..]), a, b),
        FTrunc => apply!("fp.roundToIntegral RTZ", a),
        Round => apply!("fp.roundToIntegral RNA", a),
        Canonicalize => a,
        FpExt | FpTrunc => apply!(Format::of(inst.ty)?.convert(), "RNE", a),
        MinNum | MaxNum | Minimum | Maximum | MinimumNum | MaximumNum => {
            let tie = apply!("=", pick.unwrap_or_else(|| as_bit(&x.is_negative())), "#b1");
            let is_less = any([apply!("fp.lt", a, b), apply!("and", apply!("fp.eq", a, b), tie)]);
            let is_least = matches!(inst.op, MinNum | Minimum | MinimumNum);
            let ordered = if is_least { apply!("ite", is_less, a, b) } else { apply!("ite", is_less, b, a) };
            let [first, second] = if matches!(inst.op, Minimum | Maximum) { [&a, &b] } else { [&b, &a] };
            apply!("ite", unordered, apply!("ite", format.is_nan(&x.bits), first, second), ordered)
        }
        _ => return None,
    };
    Some(Format::of(inst.ty)?.encode(&float))
}
