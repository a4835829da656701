//! The 16-bit forms of instructions other than branches, from their 32-bit encodings.

use super::scatter;
use crate::features::Features;

/// The fields of a full instruction. Which of them mean anything depends on its format.
#[derive(Clone, Copy)]
struct Fields {
    rd: u32,
    rs1: u32,
    rs2: u32,
    funct3: u32,
    funct7: u32,
    imm: i32,
}

const SP: u32 = 2;

#[inline]
fn is_compact(reg: u32) -> bool {
    reg >> 3 == 1
}

#[inline]
fn is_small(imm: i32) -> bool {
    (-32..32).contains(&imm)
}

#[inline]
fn form(quadrant: u32, funct3: u32, bits: u32) -> Option<u16> {
    Some((funct3 << 13 | bits | quadrant) as u16)
}

/// The format with a full register and an immediate of six bits.
#[inline]
fn with_immediate(quadrant: u32, funct3: u32, rd: u32, imm: i32) -> Option<u16> {
    form(quadrant, funct3, rd << 7 | scatter(imm, [(0, 5, 2), (5, 1, 12)]))
}

/// `features` include Zca.
#[inline]
pub fn compress(bits: u32, features: Features) -> Option<u16> {
    let (rd, rs1, rs2) = (bits >> 7 & 31, bits >> 15 & 31, bits >> 20 & 31);
    let fields = Fields { rd, rs1, rs2, funct3: bits >> 12 & 7, funct7: bits >> 25, imm: bits as i32 >> 20 };
    match bits & 0x7f {
        0x13 => on_immediate(fields, features),
        0x33 | 0x3b => on_registers(fields, bits & 8 != 0, features),
        0x03 | 0x07 => access(fields, bits & 4 != 0, false, features),
        0x23 | 0x27 => {
            access(Fields { rd: rs2, imm: fields.imm & !31 | rd as i32, ..fields }, bits & 4 != 0, true, features)
        }
        0x1b if fields.funct3 == 0 && rd != 0 && is_small(fields.imm) && (rs1 == rd || rs1 == 0) => {
            with_immediate(1, if rs1 == 0 { 2 } else { 1 }, rd, fields.imm)
        }
        0x37 if rd != 0 && rd != SP && bits >> 12 != 0 && is_small(bits as i32 >> 12) => {
            with_immediate(1, 3, rd, bits as i32 >> 12)
        }
        0x67 if rd <= 1 && rs1 != 0 && fields.imm == 0 => form(2, 4, rd << 12 | rs1 << 7),
        _ if bits == 0x0010_0073 => Some(0x9002),
        _ if bits == 0xc000_1073 => Some(0),
        _ => None,
    }
}

/// The one-operand instructions of Zcb.
fn unary(rd: u32, which: u32, features: Features) -> Option<u16> {
    form(1, 4, 0x1c60 | (rd & 7) << 7 | which << 2).filter(|_| features.contains(Features::ZCB))
}

#[inline]
fn on_immediate(Fields { rd, rs1, funct3, funct7, imm, .. }: Fields, features: Features) -> Option<u16> {
    let in_place = rd == rs1 && rd != 0;
    let narrow = |which: u32, imm| with_immediate(1, 4, which << 3 | rd & 7, imm);
    match funct3 {
        0 if rd == 0 => (rs1 == 0 && imm == 0).then_some(1),
        0 if rs1 == 0 && is_small(imm) => with_immediate(1, 2, rd, imm),
        0 if imm == 0 => form(2, 4, rd << 7 | rs1 << 2),
        0 if in_place && is_small(imm) => with_immediate(1, 0, rd, imm),
        0 if in_place && rd == SP && imm % 16 == 0 && (-512..512).contains(&imm) => {
            form(1, 3, SP << 7 | scatter(imm, [(4, 1, 6), (5, 1, 2), (6, 1, 5), (7, 2, 3), (9, 1, 12)]))
        }
        0 if rs1 == SP && is_compact(rd) && imm & !0x3fc == 0 => {
            form(0, 0, (rd & 7) << 2 | scatter(imm, [(2, 1, 6), (3, 1, 5), (4, 2, 11), (6, 4, 7)]))
        }
        1 if in_place && (1..64).contains(&imm) => with_immediate(2, 0, rd, imm),
        _ if !in_place || !is_compact(rd) => None,
        5 if funct7 & !0x21 == 0 && imm & 63 != 0 => narrow(funct7 >> 5, imm),
        7 if is_small(imm) => narrow(2, imm),
        7 if imm == 255 => unary(rd, 0, features),
        1 if imm == 0x604 => unary(rd, 1, features),
        1 if imm == 0x605 => unary(rd, 3, features),
        4 if imm == -1 => unary(rd, 5, features),
        _ => None,
    }
}

#[inline]
fn on_registers(fields: Fields, is_word: bool, features: Features) -> Option<u16> {
    let Fields { rd, mut rs1, mut rs2, funct3, funct7, .. } = fields;
    let commutes = matches!((funct7, funct3), (0, 0 | 4 | 6 | 7) | (1, 0));
    if commutes && rd == rs2 && rs1 != 0 {
        (rs1, rs2) = (rs2, rs1);
    }
    let which = match (is_word, funct7, funct3) {
        (false, 0, 0) if rd == 0 || rs1 | rs2 == 0 => return None,
        (false, 0, 0) if rs1 == 0 || rs2 == 0 => return form(2, 4, rd << 7 | (rs1 | rs2) << 2),
        (false, 0, 0) if rd == rs1 => return form(2, 4, 1 << 12 | rd << 7 | rs2 << 2),
        _ if rd != rs1 || !is_compact(rd) => return None,
        (true, 4, 0) if rs2 == 0 => return unary(rd, 4, features),
        (_, 4, 4) if rs2 == 0 && is_word == (features.xlen() == 64) && features.contains(Features::ZBB) => {
            return unary(rd, 2, features);
        }
        (false, 0x20, 0) => 0,
        (false, 0, 4) => 1,
        (false, 0, 6) => 2,
        (false, 0, 7) => 3,
        (true, 0x20, 0) => 4,
        (true, 0, 0) => 5,
        (false, 1, 0) if features.contains(Features::ZCB) => 6,
        _ => return None,
    };
    let bits = 3 << 10 | (rd & 7) << 7 | (rs2 & 7) << 2 | scatter(which, [(0, 2, 5), (2, 1, 12)]);
    form(1, 4, bits).filter(|_| is_compact(rs2))
}

/// `rd` is the register that is loaded or stored.
#[inline]
fn access(fields: Fields, is_float: bool, is_store: bool, features: Features) -> Option<u16> {
    let Fields { rd, rs1, funct3, imm, .. } = fields;
    let registers = (is_compact(rd) && is_compact(rs1)).then_some((rs1 & 7) << 7 | (rd & 7) << 2);
    let which = match (is_float, funct3) {
        (false, 2 | 3) => funct3,
        (true, 3) if features.contains(Features::ZCD) => 1,
        (true, 2) if features.contains(Features::ZCF) => 3,
        (false, _) if features.contains(Features::ZCB) => {
            let (kind, allowed) = match (is_store, funct3) {
                (false, 4) => (0, 3),
                (false, 5) => (0x400, 2),
                (false, 1) => (0x440, 2),
                (true, 0) => (0x800, 3),
                (true, 1) => (0xc00, 2),
                _ => return None,
            };
            return form(0, 4, kind | registers? | scatter(imm, [(0, 1, 6), (1, 1, 5)]))
                .filter(|_| imm & !allowed == 0);
        }
        _ => return None,
    };
    let (which, is_double) = (which | u32::from(is_store) << 2, funct3 == 3);
    if rs1 == SP && imm & !(63 << funct3) == 0 && (rd != 0 || is_float || is_store) {
        let bits = match (is_store, is_double) {
            (false, false) => rd << 7 | scatter(imm, [(2, 3, 4), (5, 1, 12), (6, 2, 2)]),
            (false, true) => rd << 7 | scatter(imm, [(3, 2, 5), (5, 1, 12), (6, 3, 2)]),
            (true, false) => rd << 2 | scatter(imm, [(2, 4, 9), (6, 2, 7)]),
            (true, true) => rd << 2 | scatter(imm, [(3, 3, 10), (6, 3, 7)]),
        };
        return form(2, which, bits);
    }
    let offset = scatter(imm, [(3, 3, 10), (6, 1, 5), (if is_double { 7 } else { 2 }, 1, 6)]);
    form(0, which, registers? | offset).filter(|_| imm & !(31 << funct3) == 0)
}
