//! Random operands and modifiers for a row. Many combinations have no encoding, and the encoder must say which.

use fastrand::Rng;
use lowr_amdgpu::features::{Chip, Generation};
use lowr_amdgpu::isa::*;

const CONSTANTS: [u32; 16] = [
    0,
    1,
    64,
    65,
    0x1234,
    0x3c00,
    0xc400,
    0x3118,
    0x3f80,
    0x3f80_0000,
    0x3e22_f983,
    0x3c00_3c00,
    0x8000_0000,
    0x1234_5678,
    -16i32 as u32,
    -17i32 as u32,
];
const SPECIALS: [u16; 12] = [
    reg::VCC,
    reg::VCC_HI,
    reg::M0,
    reg::NULL,
    reg::EXEC,
    reg::TTMP0 + 4,
    reg::FLAT_SCRATCH,
    reg::XNACK_MASK,
    reg::SHARED_BASE,
    reg::SCC,
    102,
    104,
];

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

/// The plainest operands, all in different registers.
pub fn plain(op: u16, chip: &Chip) -> Inst {
    let (mut inst, row) = (Inst::new(op, &[]), row(op));
    let needs_agprs = row.passes(chip) != 0;
    for (index, operand) in row.operands().iter().enumerate() {
        let (scalar, vector) = (16 * index as u16, 34 * index as u16 % 128 + 2);
        inst.args[index] = match operand.kind {
            _ if operand.role == Role::Tied => Arg::None,
            Kind::Mask if operand.is_optional && chip.generation >= Generation::Gfx10 => Arg::None,
            Kind::Mask => Arg::Reg(reg::VCC),
            Kind::Sgpr | Kind::Scalar if operand.is_optional && row.unit != Unit::Buffer => Arg::None,
            Kind::Scalar if row.unit.is_valu() || row.name().contains("barrier") => Arg::Imm(3),
            Kind::Sgpr | Kind::Scalar => Arg::Reg(scalar),
            Kind::Immediate | Kind::Label => Arg::Imm(2),
            Kind::Agpr => Arg::Reg(reg::A0 + vector),
            Kind::VgprOrAgpr | Kind::Addend if needs_agprs => Arg::Reg(reg::A0 + vector),
            _ => Arg::Reg(reg::V0 + vector),
        };
    }
    inst.mods.control = match row.unit {
        Unit::Buffer if !row.operands().is_empty() => {
            Control::Buffer(BufferMode { offen: true, ..BufferMode::default() })
        }
        Unit::Image => Control::Image(ImageMode { dmask: 1, ..ImageMode::default() }),
        Unit::Export => Control::Export(ExportMode::default()),
        _ => Control::None,
    };
    repair(&mut inst, chip, 1);
    inst
}

/// Restores what LLVM's assembler demands, and what would hardly ever happen by chance.
fn repair(inst: &mut Inst, chip: &Chip, parts: usize) {
    let row = inst.row();
    if row.flags.contains(Flags::LOAD | Flags::STORE) && matches!(row.unit, Unit::Buffer | Unit::Image) {
        match inst.args[0] {
            Arg::None => {}
            _ if chip.has_atomic_form(inst.op, true) => {
                inst.args[0] = inst.args[if row.unit == Unit::Image { 2 } else { 4 }]
            }
            _ => inst.args[0] = Arg::None,
        }
    } else if row.unit.is_vmem() && row.results == 1 && !chip.has_atomic_form(inst.op, true) {
        inst.args[0] = Arg::None;
    }
    let Control::Image(mode) = &mut inst.mods.control else { return };
    let words: Vec<&str> = row.name().split('_').collect();
    let has = |word| u8::from(words.contains(&word));
    mode.dim = match mode.dim {
        _ if row.has(Flags::MSAA) => 6,
        dim if row.has(Flags::GATHERS) => [1, 3, 5][usize::from(dim) % 3],
        dim if row.has(Flags::SAMPLES) || has("mip") != 0 => dim % 6,
        dim => dim,
    };
    if has("atomic") != 0 {
        (mode.dmask, mode.d16, mode.tfe, mode.lwe) = (1 + 2 * has("cmpswap"), false, false, false);
    } else if row.has(Flags::GATHERS | Flags::MSAA) {
        mode.dmask = 2;
    }
    mode.d16 &= has("pck") + has("get") == 0 && !(row.has(Flags::GATHERS) && mode.tfe);
    let halved = |count: u8, is_16_bit| if is_16_bit { count.div_ceil(2) } else { count };
    let coordinates = if has("resinfo") != 0 { 0 } else { [1, 2, 3, 3, 2, 3, 3, 4][usize::from(mode.dim)] };
    let level = has("l") + has("cl") + has("mip") + has("resinfo");
    let is_g16 = has("g16") != 0 || mode.a16 && chip.generation < Generation::Gfx10;
    let gradients = 2 * (has("d") + has("cd")) * halved([1, 2, 3, 2, 1, 2, 2, 2][usize::from(mode.dim)], is_g16);
    mode.address_dwords = has("o") + has("b") + has("c") + gradients + halved(coordinates + level, mode.a16);
    for part in 1..parts.min(mode.address_dwords.into()) {
        inst.args[row.operands().len() - 1 + part] = Arg::Reg(reg::V0 + 200 + 3 * part as u16);
    }
}

/// Changes a few things about the plain form.
pub fn random(op: u16, chip: &Chip, rng: &mut Rng) -> Inst {
    let mut inst = plain(op, chip);
    let (row, accepted) = (inst.row(), chip.accepted(op));
    for _ in 0..rng.usize(..3).min(row.operands().len()) {
        let index = rng.usize(..row.operands().len());
        let operand = row.operands()[index];
        inst.args[index] = match rng.u8(..8) {
            _ if operand.role == Role::Tied => continue,
            _ if operand.kind == Kind::Immediate && operand.ty == Type::B8 && !row.unit.is_valu() => {
                Arg::Imm(rng.u32(..16))
            }
            0 => Arg::None,
            1 => Arg::Reg(rng.u16(..reg::SGPRS) & !pick(rng, &[0, 3, 3])),
            2 => Arg::Reg(pick(rng, &SPECIALS)),
            3 => Arg::Reg(reg::V0 + rng.u16(..256)),
            4 => Arg::Reg(reg::A0 + rng.u16(..256)),
            5 => pick(rng, &[Arg::High(0x3ff0_0000), Arg::High(0x4012_3456), Arg::High(1), Arg::InvTwoPi, Arg::Reg(8)]),
            // LLVM gives these operands, of which few bits count, different types on different processors.
            _ if ["class", "align", "ldexp_f16", "pk_f32_"].iter().any(|part| row.name().contains(part)) => {
                Arg::Imm(pick(rng, &CONSTANTS) & 0x3ff)
            }
            _ => Arg::Imm(pick(rng, &CONSTANTS)),
        };
    }
    // Mostly modifiers that the row is said to take.
    let mut mask =
        |taken: u8| if rng.u8(..3) == 0 { rng.u8(..16) & if rng.u8(..16) == 0 { 15 } else { taken } } else { 0 };
    let mods = &mut inst.mods;
    (mods.neg, mods.abs, mods.op_sel) = (mask(accepted.neg), mask(accepted.abs), mask(accepted.op_sel));
    (mods.clamp, mods.omod) = (mask(accepted.clamp.into()) != 0, mask(3 * u8::from(accepted.omod)));
    if chip.format(op) == Format::Vop3p {
        (mods.neg_hi, mods.op_sel_hi_flip) = (mask(accepted.neg), mask(accepted.op_sel));
    }
    if !row.unit.is_valu() && !row.unit.is_salu() {
        mods.cache = if rng.bool() { 0 } else { rng.u8(..32) & pick(rng, &[1, 3, 7, 19, 24, 31]) };
        let range = chip.offsets(op);
        inst.offset = pick(rng, &[0, 0, 4, 1028, *range.start(), *range.end() & !3, range.end().wrapping_add(1), -8]);
    }
    mods.control = control(row, chip.format(op), rng).unwrap_or(mods.control);
    mods.long = row.unit.is_valu() && rng.u8(..8) == 0;
    if inst.buffer_mode().lds {
        inst.args[0] = Arg::None;
    }
    repair(&mut inst, chip, rng.usize(1..=5).min(chip.image_address_operands(op).0));
    inst
}

fn control(row: &Row, format: Format, rng: &mut Rng) -> Option<Control> {
    let [a, b, c, d, e, f] = [0; 6].map(|_| rng.u8(..4) == 0);
    let selects = [Select::Byte0, Select::Byte3, Select::Word0, Select::Word1, Select::Dword];
    Some(match (row.unit, rng.u8(..8)) {
        (Unit::Lds, 0) => Control::Gds,
        (Unit::Buffer, 0..4) => {
            let format = if format == Format::Mtbuf { rng.u8(..128) } else { 0 };
            Control::Buffer(BufferMode { idxen: a, offen: !b, addr64: b && !a, lds: c && d, tfe: e, format })
        }
        (Unit::Image, _) => {
            let (dmask, dim) = (rng.u8(1..16), rng.u8(..8));
            Control::Image(ImageMode {
                dmask,
                dim,
                unorm: a,
                r128: b,
                a16: c,
                d16: d,
                tfe: e,
                lwe: f,
                address_dwords: 0,
            })
        }
        (Unit::Export, _) => {
            Control::Export(ExportMode { target: rng.u8(..34), done: a, compressed: b, valid_mask: c, row: d })
        }
        (Unit::Matrix, 0..3) => {
            Control::Matrix { cbsz: rng.u8(..5), abid: rng.u8(..16) * u8::from(a), blgp: rng.u8(..5) }
        }
        _ if matches!(format, Format::Vinterp | Format::Ldsdir) => Control::Waits { count: rng.u8(..16), vm_vsrc: a },
        (Unit::Valu | Unit::Transcendental, 0) => {
            let control = if c { rng.u16(..256) } else { rng.u16(0x100..0x170) };
            Control::Dpp(Dpp {
                control,
                row_mask: rng.u8(..16),
                bank_mask: rng.u8(..16),
                bound_ctrl: a,
                fetch_inactive: b,
            })
        }
        (Unit::Valu | Unit::Transcendental, 1) => Control::Dpp8 { lanes: rng.u32(..1 << 24), fetch_inactive: a },
        (Unit::Valu | Unit::Transcendental, 2) => Control::Sdwa(Sdwa {
            result: if a { pick(rng, &selects) } else { Select::Dword },
            unused: if b { pick(rng, &[Unused::SignExtend, Unused::Preserve]) } else { Unused::Pad },
            sources: [pick(rng, &selects), pick(rng, &selects)],
            sext: rng.u8(..4) * u8::from(c),
        }),
        _ => return None,
    })
}
