//! Operands that are rich in edge cases, and that seldom make an operation undefined.

use fastrand::Rng;
use lowr_codegen::legalize::Sample;
use lowr_ir::{Op, RmwOp, Type};

/// The bits of a lane, the lowest first.
type Bits = Vec<bool>;

fn number(value: i128, width: u32) -> Bits {
    (0..width).map(|bit| value >> bit.min(127) & 1 != 0).collect()
}

/// Noise, or long runs of equal bits, which make carries and ties.
fn pattern(rng: &mut Rng, width: u32) -> Bits {
    let (run, mut bit) = ([2, 2, 8, width + 1][rng.usize(..4)], rng.bool());
    let next = |_| {
        bit ^= rng.u32(..run) == 0;
        bit
    };
    (0..width).map(next).collect()
}

fn int(rng: &mut Rng, width: u32) -> Bits {
    let (length, fill) = (rng.u32(..=width) as usize, rng.bool());
    let mut bits = pattern(rng, width);
    match rng.u8(..8) {
        0 => return number(rng.i128(-2..3), width),
        1 => return (0..width).map(|bit| (bit + 1 == width) == fill).collect(),
        2..5 => bits[length..].fill(fill),
        _ => {}
    }
    bits
}

/// A tame float is a small whole number other than zero, so that no order or fusing of operations shows.
fn float(rng: &mut Rng, ty: Type, is_tame: bool) -> Bits {
    let exponent_bits = match ty {
        Type::F16 => 5,
        Type::BF16 | Type::F32 => 8,
        Type::F64 => 11,
        _ => 15,
    };
    let (top, has_one) = ((1 << exponent_bits) - 1, ty == Type::F80);
    let fraction_bits = ty.bits() - 1 - exponent_bits - u32::from(has_one);
    let exponent = match rng.u8(..10) {
        _ if is_tame => top / 2,
        0 => 0,
        1 => top,
        2 => rng.i128(0..top),
        3 | 4 => top / 2 + [7, 8, 15, 16, 31, 32, 63, 64, 127, 128, -15, -25, -127][rng.usize(..13)] - rng.i128(0..2),
        _ => top / 2 + rng.i128(-3..12),
    };
    let exponent = exponent.clamp(0, top);
    let mut bits = if is_tame || rng.u8(..4) == 0 { number(0, fraction_bits) } else { pattern(rng, fraction_bits) };
    bits.extend(has_one.then_some(exponent != 0));
    bits.extend(number(exponent, exponent_bits));
    bits.push(rng.bool());
    bits
}

/// Whether the operand is an address, or a vector of them.
pub fn is_address(op: Op, index: usize) -> bool {
    use Op::*;
    match op {
        Load | AtomicLoad | MaskedLoad | ExpandLoad | Gather | MemSet => index == 0,
        Store | AtomicStore | AtomicRmw | MaskedStore | CompressStore | Scatter => index == 1,
        MemCopy | MemMove => index < 2,
        CmpXchg => index == 2,
        _ => false,
    }
}

fn lane(rng: &mut Rng, sample: &Sample, index: usize, ty: Type) -> Bits {
    use Op::*;
    let (width, op) = (ty.bits(), sample.op);
    let op = match op {
        AtomicRmw if [RmwOp::FMin, RmwOp::FMax].contains(&RmwOp::from_byte(sample.variant)) => MinNum,
        _ => op,
    };
    match (op, index) {
        (MinNum | MaxNum, _) => loop {
            // Either zero may be the result, where both are operands.
            let bits = float(rng, ty, false);
            if bits[..bits.len() - 1].contains(&true) {
                return bits;
            }
        },
        _ if ty.is_float() => float(rng, ty, matches!(op, Reduce | FMulAdd)),
        (Shl | LShr | AShr | UShlSat | SShlSat, 1) => number(rng.i128(0..width.into()), width),
        (Extract, 1) | (Insert, 2) => number(rng.i128(0..=sample.ty.lanes().into()), width),
        (MemCopy | MemMove | MemSet, 2) | (Powi, 1) => number(rng.i128(0..20), width),
        (UDiv | URem | SDiv | SRem, 1) => loop {
            let bits = int(rng, width);
            if bits.contains(&true) && (bits.contains(&false) || width == 1 || !sample.ty.is_vector()) {
                return bits;
            }
        },
        _ => int(rng, width),
    }
}

/// The bytes of each operand, with noise in the bits that are left over. Addresses point into `data`.
pub fn operands(rng: &mut Rng, sample: &Sample, types: &[Type], data: u64) -> Vec<Vec<u8>> {
    let mut operands: Vec<Vec<Bits>> = Vec::new();
    for (index, &ty) in types.iter().enumerate() {
        let each = |position: u32| match operands.first() {
            _ if is_address(sample.op, index) => {
                let offset =
                    if ty.is_vector() { rng.u64(..100) } else { 256 * u64::from(sample.op.arity() == 3 && index == 0) };
                number((data + offset).into(), ty.bits())
            }
            // Operands that are nearly equal test comparisons.
            Some(first) if types[0] == ty && (is_comparison(sample.op) && rng.bool()) => {
                let mut bits = first[position as usize].clone();
                bits[rng.usize(..(ty.bits() as usize).min(if ty.is_float() { 7 } else { usize::MAX }))] ^= rng.bool();
                bits
            }
            _ => lane(rng, sample, index, ty.element()),
        };
        let lanes = (0..ty.lanes()).map(each).collect();
        operands.push(lanes);
    }
    let mut byte =
        |bits: &[bool]| (0..8).map(|bit| u8::from(bits.get(bit).copied().unwrap_or_else(|| rng.bool())) << bit).sum();
    operands.iter().map(|lanes| lanes.concat().chunks(8).map(&mut byte).collect()).collect()
}

fn is_comparison(op: Op) -> bool {
    matches!(op, Op::ICmp | Op::FCmp | Op::SCmp | Op::UCmp | Op::UBorrow | Op::SBorrow | Op::Sub)
}

/// What memory holds at first: the first operand, half of the time, so that a comparison with it can succeed.
pub fn contents(rng: &mut Rng, sample: &Sample, size: usize) -> Vec<u8> {
    let mut bytes = Vec::new();
    if matches!(sample.op, Op::CmpXchg | Op::AtomicRmw) {
        let mut both = [(); 2].map(|()| operands(rng, sample, &[sample.ty], 0).remove(0));
        bytes.append(&mut both[rng.usize(..2)]);
    }
    bytes.resize_with(size, || rng.u8(..));
    bytes
}
