//! Every operation on every class of type.

use fastrand::Rng;
use lowr_codegen::legalize::Sample;
use lowr_ir::{Op, Traits, Type};

const FLOATS: [Type; 6] = [Type::F16, Type::BF16, Type::F32, Type::F64, Type::F80, Type::F128];

fn elements(rng: &mut Rng) -> Vec<Type> {
    let widths = [1, 2, 8, 16, 32, 64, 128, rng.u32(3..8), rng.u32(9..32), rng.u32(33..64), rng.u32(65..128)];
    widths.map(Type::int).into_iter().chain(FLOATS).collect()
}

pub fn scalars(rng: &mut Rng) -> Vec<Type> {
    let widths = [24, 33, 48, 65, 96, 192, 256, rng.u32(129..256), rng.u32(513..700)];
    elements(rng).into_iter().chain(widths.map(Type::int)).collect()
}

pub fn vectors(rng: &mut Rng) -> Vec<Type> {
    let mut types = Vec::new();
    for element in elements(rng) {
        let is_usual = [1, 8, 16, 32, 64].contains(&element.bits());
        let odd = [1, 3, 5, 6, 7, 9, 12, 17][rng.usize(..8)];
        let most = if is_usual { (1024 / element.bits()).min(128) } else { 4 << rng.u32(..3) };
        types.extend((1..=most.ilog2()).map(|log| 1 << log).chain([odd]).map(|lanes| element.vector(lanes)));
        types.extend(is_usual.then(|| element.vector(rng.u32(2..most + 8))));
    }
    types
}

fn other_types(op: Op, ty: Type, rng: &mut Rng) -> Vec<Option<Type>> {
    let alike = |elements: Vec<Type>| elements.into_iter().map(|element| Some(ty.with_element(element))).collect();
    match op {
        Op::Select if ty.is_vector() => vec![None, Some(Type::I1)],
        Op::SCmp | Op::UCmp => alike(vec![Type::int(2), Type::I8, Type::I128]),
        Op::LRound | Op::LRint | Op::Ldexp | Op::FrexpExponent => alike(vec![Type::I32, Type::I64]),
        Op::Bitcast => {
            let total = ty.total_bits() as u32;
            let all = (1..=total).filter(|&bits| total.is_multiple_of(bits)).map(Type::int).chain(FLOATS);
            all.flat_map(|element| [element, element.vector(total / element.bits())]).map(Some).collect()
        }
        Op::AddrSpaceCast => alike(vec![Type::I32, Type::I64]),
        _ if (Op::Trunc as u8..=Op::SiToFp as u8).contains(&(op as u8)) => {
            alike(if ty.is_vector() { elements(rng) } else { scalars(rng) })
        }
        _ => vec![None],
    }
}

fn numbers(op: Op, ty: Type, rng: &mut Rng) -> Vec<Vec<i128>> {
    use Op::*;
    let (bits, lanes) = (i128::from(ty.bits()), i128::from(ty.lanes()));
    let mut each_lane = |count: i128, least: i128, end: i128| (0..count).map(|_| rng.i128(least..end)).collect();
    let mut lists = match op {
        Shuffle => {
            let (reversed, joined) = ((0..lanes).rev().collect(), (0..2 * lanes).collect());
            let random = [lanes, lanes, (lanes + 1) / 2, 3].map(|count| each_lane(count, -1, 2 * lanes));
            return random.into_iter().chain([reversed, joined, vec![lanes - 1; lanes as usize]]).collect();
        }
        IsFpClass => return (0..6).map(|_| each_lane(1, 0, 1024)).collect(),
        Shl | LShr | AShr | UShlSat | SShlSat => vec![vec![bits - 1], each_lane(1, 0, bits), each_lane(lanes, 0, bits)],
        RotL | RotR | FShl | FShr => vec![vec![bits], each_lane(1, 0, 3 * bits), each_lane(lanes, 0, 3 * bits)],
        UDiv | SDiv | URem | SRem | Mul => {
            let large = 1 << (bits - 1).min(126);
            let random = [each_lane(1, 2, 4096), each_lane(1, -large, large), each_lane(lanes, 1, 100)];
            [1, -1, 2, -4, 7, 10, 14, -7, large].map(|number| vec![number]).into_iter().chain(random).collect()
        }
        Extract | Insert | Splice | Append | FirstLanes => vec![vec![lanes - 1], each_lane(1, 0, lanes)],
        Add | Sub | And | Or | Xor | ICmp | UAddO | SAddO | USubO | SSubO | UMulO | SMulO | UMin | SMax => {
            vec![vec![0], vec![-1], each_lane(1, -200, 200)]
        }
        MemCopy | MemMove | MemSet if bits >= 8 => (0..6).map(|_| each_lane(1, 0, 128)).collect(),
        Permute => vec![each_lane(lanes, 0, lanes)],
        MaskedStore | Scatter | CompressStore => vec![each_lane(lanes, 0, 2)],
        _ => Vec::new(),
    };
    lists.push(Vec::new());
    lists
}

/// LLVM allows atomic accesses only to whole powers of two of bytes, and a variable argument has no meaning here.
fn exists(op: Op, ty: Type) -> bool {
    match op {
        Op::AtomicLoad | Op::AtomicStore | Op::AtomicRmw | Op::CmpXchg => {
            ty.total_bits().is_power_of_two() && ty.bits() >= 8 && ty.total_bits() <= 256
        }
        Op::MemCopy | Op::MemMove | Op::MemSet => ty == Type::I32 || ty == Type::I64,
        Op::VaArg => false,
        _ => true,
    }
}

pub fn samples(ty: Type, rng: &mut Rng) -> Vec<Sample> {
    let mut samples = Vec::new();
    for &op in Op::ALL.iter().filter(|&&op| exists(op, ty)) {
        let reduces = |variant: u8| Op::ALL[usize::from(variant)].has(Traits::COMMUTES);
        for variant in
            (0..Sample::variants(op)).filter(|&each| !matches!(op, Op::Reduce | Op::ReduceOrdered) || reduces(each))
        {
            for other in other_types(op, ty, rng) {
                let with = |numbers| Sample { op, variant, ty, other, numbers };
                samples.extend(numbers(op, ty, rng).into_iter().map(with));
            }
        }
    }
    samples.retain(|sample| sample.function(Type::I64).is_ok());
    samples
}
