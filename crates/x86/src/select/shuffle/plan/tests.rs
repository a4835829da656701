//! Runs plans on a model of the instructions.

use fastrand::Rng;
use lowr_ir::Value;

use super::{Kind, Known, Lane, Mask, Node, Planner, STEP, Step};
use crate::features::Features;
use crate::isa::Field;

type Register = [u8; 64];

const CPUS: [(&str, usize); 8] = [
    ("x86-64", 16),
    ("core2", 16),
    ("x86-64-v2", 16),
    ("sandybridge", 32),
    ("x86-64-v3", 32),
    ("knl", 64),
    ("x86-64-v4", 64),
    ("icelake-server", 64),
];

fn width_of(letter: u8) -> usize {
    1 << b"BWDQ".iter().position(|&known| known == letter).expect("a width")
}

fn signed(register: &Register, width: usize, index: usize) -> i64 {
    let mut bytes = [0; 8];
    bytes[8 - width..].copy_from_slice(&register[index * width..][..width]);
    i64::from_le_bytes(bytes) >> (64 - 8 * width)
}

/// Byte `at` of what the step gives.
fn result_byte(step: &Step, [a, b, c]: &[Register; 3], at: usize) -> u8 {
    let (name, imm) = (step.opcode.name().split('_').next().unwrap(), usize::from(step.imm));
    let (size, section, inner) = (usize::from(step.size.bytes()), at & !15, at & 15);
    let letter = |from_end: usize| width_of(name.as_bytes()[name.len() - from_end]);
    let float = if name.ends_with("PD") || name.ends_with("SD") { 8 } else { 4 };
    let element = || if name.ends_with("PS") { 4 } else { letter(1) };
    // A field of the immediate picks each lane of `width` within a group.
    let picked = |from: &Register, width: usize, group: usize, bits: usize| {
        let field = imm >> (at / width * bits % 8) & ((1 << bits) - 1);
        from[at / group * group + field * width + at % width]
    };
    let inserted =
        |width: usize, index: usize, start: usize| if at / width == index { b[start + at % width] } else { a[at] };
    let piece = if name.ends_with("X4") { 32 } else { 16 };
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
    match name {
        "MOVAPS" => a[at],
        "MOVQ" => a[at] * u8::from(at < 8),
        "MOVSS" | "MOVSD" => inserted(float, 0, 0),
        "MOVLPS" | "MOVHPS" => inserted(8, usize::from(name == "MOVHPS"), 0),
        "MOVDDUP" => a[section + at % 8],
        "PINSRB" | "PINSRW" => inserted(letter(1), imm, 0),
        "PINSRD" => inserted(size, imm, 0),
        "PEXTRW" => a[2 * imm + at % 2] * u8::from(at < 2),
        "INSERTPS" => inserted(4, imm >> 4 & 3, 4 * (imm >> 6)) * u8::from(imm >> (at / 4) & 1 == 0),
        "PAND" | "ANDPS" => a[at] & b[at],
        "POR" | "ORPS" => a[at] | b[at],
        "VPTERNLOGQ" => (0..8)
            .map(|bit| (step.imm >> [a, b, c].iter().fold(0, |row, x| row << 1 | x[at] >> bit & 1) & 1) << bit)
            .sum(),
        "VPBLENDVB" => [a, b][usize::from(c[at] >> 7)][at],
        "PBLENDW" => [a, b][imm >> (inner / 2) & 1][at],
        "VPBLENDD" | "BLENDPS" => [a, b][imm >> (at / 4) & 1][at],
        "VPERMILPS" if step.opcode.name().ends_with("RRM") => a[section + usize::from(b[at & !3] & 3) * 4 + at % 4],
        "PSHUFD" | "VPERMILPS" => picked(a, 4, 16, 2),
        "VPERMILPD" => picked(a, 8, 16, 1),
        "PSHUFLW" | "PSHUFHW" if (inner < 8) == (name == "PSHUFLW") => picked(a, 2, 8, 2),
        "PSHUFLW" | "PSHUFHW" => a[at],
        "VPERMQ" | "VPERMPD" => picked(a, 8, 32, 2),
        "SHUFPS" => picked([a, b][inner / 8], 4, 16, 2),
        "SHUFPD" => picked([a, b][inner / 8], 8, 16, 1),
        "VSHUFI64X2" | "VSHUFF64X2" => picked([a, b][at / 32], 16, 64, 2),
        "PSHUFB" => a[section + usize::from(b[at] & 15)] * u8::from(b[at] < 128),
        "PALIGNR" => [b, a][(inner + imm) / 16][section + (inner + imm) % 16],
        "VALIGND" => [b, a][(at + 4 * imm) / size][(at + 4 * imm) % size],
        "VPERM2I128" | "VPERM2F128" => {
            let field = imm >> (at / 16 * 4);
            [a, b][field >> 1 & 1][(field & 1) * 16 + inner] * u8::from(field & 8 == 0)
        }
        "PSRAD" => (signed(a, 4, at / 4) >> imm >> (at % 4 * 8)) as u8,
        "VBROADCASTSS" | "VBROADCASTSD" => a[at % float],
        _ if starts(&["VBROADCAST"]) => a[at % piece],
        _ if starts(&["VPBROADCAST"]) => a[at % letter(1)],
        _ if starts(&["VEXTRACT"]) => a[imm * piece + at],
        _ if starts(&["VINSERT"]) => inserted(piece, imm, 0),
        _ if starts(&["PMOVZX"]) => {
            a[at / letter(1) * letter(2) + at % letter(2)] * u8::from(at % letter(1) < letter(2))
        }
        _ if starts(&["VPMOV"]) => a[at / letter(1) * letter(2) + at % letter(1)],
        _ if starts(&["PUNPCK", "UNPCK"]) => {
            let width = if name.starts_with('P') { width_of(name.as_bytes()[7]) } else { float };
            let start = section + 8 * usize::from(name.contains('H'));
            [a, b][inner / width % 2][start + inner / (2 * width) * width + at % width]
        }
        _ if starts(&["PSLL", "PSRL"]) => {
            let (group, distance) = if name.ends_with("DQ") { (16, imm) } else { (letter(1), imm / 8) };
            let from = if name.starts_with("PSLL") { at.wrapping_sub(distance) } else { at + distance };
            if from / group == at / group { a[from] } else { 0 }
        }
        _ if starts(&["PACK"]) => {
            let (width, bits) = (letter(1), 8 * letter(1));
            let wide = signed([a, b][inner / 8], 2 * width, section / (2 * width) + inner % 8 / width);
            let least = if name.starts_with("PACKSS") { -1 << (bits - 1) } else { 0 };
            (wide.clamp(least, least + (1 << bits) - 1) >> (at % width * 8)) as u8
        }
        _ if starts(&["VPERMT2"]) => {
            let from = usize::from(b[at / element() * element()]) * element() % (2 * size);
            [a, c][from / size][from % size + at % element()]
        }
        _ if starts(&["VPERM"]) => b[usize::from(a[at / element() * element()]) * element() % size + at % element()],
        _ => panic!("{name} has no model"),
    }
}

/// The value of `node`. Input `n` is `inputs[n]`, with whatever lies beyond it in its register.
fn run(planner: &Planner, inputs: &[Register], node: Node, known: &mut Vec<Option<Register>>) -> Register {
    if let Some(value) = known[node.index()] {
        return value;
    }
    let (entry, bytes) = (planner[node], usize::from(planner[node].bytes));
    let cleared =
        |bytes: usize, byte: &dyn Fn(usize) -> u8| std::array::from_fn(|at| if at < bytes { byte(at) } else { 0 });
    let value = match entry.kind {
        Kind::Zero => [0; 64],
        Kind::Constant(index) => *planner.constant_bytes(index),
        Kind::Vector(value) => inputs[value.index()],
        Kind::General(value) => cleared(bytes.max(4), &|at| inputs[value.index()][at]),
        Kind::Memory { load, offset, .. } => cleared(bytes, &|at| inputs[load.index()][usize::from(offset) + at]),
        Kind::Step(step) => {
            let mut operands = [[0; 64]; 3];
            for (slot, (operand, node)) in operands.iter_mut().zip(step.reads()) {
                assert!(operand.field != Field::RmMemory || planner.folds(&step, operand, node), "{step:?}");
                *slot = run(planner, inputs, node, known);
            }
            cleared(bytes, &|at| result_byte(&step, &operands, at))
        }
    };
    known[node.index()] = Some(value);
    value
}

/// Plans `mask`, checks the result, and gives the cost.
fn check(planner: &mut Planner, inputs: &[Register], mask: &Mask) -> u32 {
    let shown = || {
        format!(
            "{} bytes a lane: {:?}",
            mask.width,
            mask.iter().map(|lane| (lane.node().0, lane.index())).collect::<Vec<_>>()
        )
    };
    let (result, cost) = planner.plan(mask, u32::MAX).unwrap_or_else(|| panic!("no plan for {}", shown()));
    let known = &mut vec![None; planner.entries.len()];
    let given = run(planner, inputs, result, known);
    for (at, lane) in mask.narrowed(1).iter().enumerate().filter(|(_, lane)| lane.is_defined()) {
        let wanted = run(planner, inputs, lane.node(), known)[lane.index()];
        assert_eq!(given[at], wanted, "byte {at} of {}\n{:?}", shown(), planner.entries);
    }
    cost
}

fn noise(rng: &mut Rng) -> Register {
    std::array::from_fn(|_| rng.u8(..))
}

/// An input of any kind, and how many lanes of `width` it has.
fn random_input(
    rng: &mut Rng,
    planner: &mut Planner,
    inputs: &mut Vec<Register>,
    width: usize,
    size: usize,
) -> (Node, usize) {
    let (value, mut bytes, mut known) = (Value::new(inputs.len()), noise(rng), Known::default());
    let memory = Kind::Memory { load: value, offset: 0, align_log2: rng.u8(..7) };
    let (kind, size) = match rng.u8(..12) {
        0 => return (planner.constant(bytes.map(|byte| byte * u8::from(byte > 180))), size / width),
        1 => (Kind::General(value), rng.choice([width, 8]).unwrap()),
        2 => (Kind::Vector(value), width),
        3 => (memory, width),
        4 | 5 => (memory, size),
        _ => (Kind::Vector(value), size),
    };
    let (group, is_signed) = (2 << rng.usize(..2), rng.bool());
    for at in (0..size).filter(|at| at % group >= group / 2 && value.0 % 4 == 3) {
        bytes[at] = if is_signed { (bytes[at - 1] as i8 >> 7) as u8 } else { 0 };
        *if is_signed { &mut known.signs } else { &mut known.zeros } |= 1 << at;
    }
    inputs.push(bytes);
    (planner.input(kind, size, known), size / width)
}

/// Noise rarely matches an instruction, so most masks are a few regular moves, one after another.
fn random_mask(rng: &mut Rng, sources: &[(Node, usize)], width: usize, count: usize) -> Mask {
    let whole = |rng: &mut Rng| {
        let (node, lanes) = sources[rng.usize(..sources.len())];
        let (start, is_zero) = (if rng.bool() { 0 } else { rng.usize(..lanes) }, rng.u8(..8) == 0);
        Mask::from_fn(width, count, |at| if is_zero { Lane::ZERO } else { node.lane((start + at) % lanes) })
    };
    let mut mask = whole(rng);
    for _ in 0..rng.usize(1..=sources.len().max(3)) {
        let pair = [mask.clone(), if rng.bool() { whole(rng) } else { mask.clone() }];
        let group = 1 << rng.u32(1..=count.ilog2());
        let (unit, amount, stride) = (1 << rng.u32(..usize::ilog2(group)), rng.usize(..group), 2 << rng.usize(..3));
        let (kind, picks): (u8, Vec<usize>) = (rng.u8(..9), (0..group).map(|_| rng.usize(..2 * group)).collect());
        mask = Mask::from_fn(width, count, |position| {
            let at = position % group;
            let from = match kind {
                0 => at + amount,
                1 => at ^ amount,
                2 => at / unit % 2 * group + amount / (group / 2) * group / 2 + at / (2 * unit) * unit + at % unit,
                3 => at * stride + amount,
                4 => at % stride * group + at / stride,
                5 => picks[at / unit] / group * group + at,
                6 if at != amount => at,
                7 => picks[at / unit] / unit * unit + at % unit,
                _ => picks[at],
            } % (2 * group);
            pair[from / group][position - at + from % group]
        });
    }
    let (defined, holes) = (count >> [0, 0, 0, 1, 2][rng.usize(..5)], [0, 0, 2, 7][rng.usize(..4)]);
    Mask::from_fn(width, count, |at| if at < defined && rng.u8(..8) >= holes { mask[at] } else { Lane::ANY })
}

/// Each lane is a scalar of its own, zero, undefined, or from one vector.
fn random_insertions(
    rng: &mut Rng,
    planner: &mut Planner,
    inputs: &mut Vec<Register>,
    width: usize,
    count: usize,
) -> Mask {
    let (vector, lanes) = random_input(rng, planner, inputs, width, width * count);
    let kinds: [u8; 3] = std::array::from_fn(|_| rng.u8(..6));
    let mut last = Lane::ANY;
    Mask::from_fn(width, count, |at| {
        let value = Value::new(inputs.len());
        let kind = match kinds[rng.usize(..3)] {
            0 => return Lane::ZERO,
            1 => return Lane::ANY,
            2 => return vector.lane(if rng.bool() { at % lanes } else { rng.usize(..lanes) }),
            3 => return last,
            4 => Kind::General(value),
            _ => Kind::Memory { load: value, offset: 0, align_log2: 0 },
        };
        inputs.push(noise(rng));
        last = planner.input(kind, width, Known::default()).lane(0);
        last
    })
}

#[test]
fn plans_give_random_masks() {
    let rounds = std::env::var("SHUFFLE_ROUNDS").map_or(1500, |rounds| rounds.parse().expect("a number"));
    for (cpu, largest) in CPUS {
        let (features, rng) = (Features::for_cpu(cpu).expect("a processor"), &mut Rng::with_seed(largest as u64));
        for _ in 0..rounds {
            let (mut planner, mut inputs) = (Planner::new(features, rng.bool()), Vec::new());
            planner.is_hasty = rng.u8(..4) == 0;
            let (width, size) = (1 << rng.usize(..4), |rng: &mut Rng| 16 << rng.u32(..=(largest / 16).ilog2()));
            let (source_size, count) = (size(rng), size(rng) / width);
            if rng.u8(..3) == 0 {
                let mask = random_insertions(rng, &mut planner, &mut inputs, width, count);
                check(&mut planner, &inputs, &mask);
                continue;
            }
            let sources: Vec<_> = (0..[1, 2, 2, 2, 4, 4, 24][rng.usize(..7)])
                .map(|_| random_input(rng, &mut planner, &mut inputs, width, source_size))
                .collect();
            check(&mut planner, &inputs, &random_mask(rng, &sources, width, count));
        }
    }
}

/// The highest cost of any mask of four lanes of two vectors that has `choices` a lane: 8, or 10 with zeros and holes.
fn worst_of_four_lanes(cpu: &str, width: usize, choices: usize) -> u32 {
    let (features, rng) = (Features::for_cpu(cpu).expect("a processor"), &mut Rng::with_seed(1));
    let inputs = [noise(rng), noise(rng)];
    let cost = |number: usize| {
        let mut planner = Planner::new(features, number.is_multiple_of(3));
        let [a, b] = [0, 1].map(|index| planner.input(Kind::Vector(Value(index)), 4 * width, Known::default()));
        let lane = |choice: usize| [a, b, [Node::ZERO, Node::ANY][choice % 2]][choice / 4].lane(choice % 4);
        check(&mut planner, &inputs, &Mask::from_fn(width, 4, |at| lane(number / choices.pow(at as u32) % choices)))
    };
    (0..choices.pow(4)).map(cost).max().expect("there are masks")
}

#[test]
fn every_mask_of_four_lanes_is_cheap() {
    for (cpu, width, steps) in [("x86-64", 4, 2), ("x86-64-v2", 4, 2), ("sandybridge", 8, 3), ("x86-64-v3", 8, 3)] {
        assert_eq!(worst_of_four_lanes(cpu, width, 8), steps * STEP, "{cpu}");
        assert!(worst_of_four_lanes(cpu, width, 10) <= (steps + 2) * STEP, "{cpu}");
    }
}
