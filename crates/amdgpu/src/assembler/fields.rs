//! The notations for constants that are made of fields, such as `hwreg(...)` and `vmcnt(0) lgkmcnt(0)`.

use lowr_codegen::assemble::{Cursor, Result, quoted};

use super::Program;
use super::operands::eat_call;
use crate::features::Generation::{self, *};
use crate::isa::print::words::COUNTERS;

/// Names with their numbers, and the first and last generation that has each.
type Names = &'static [(&'static str, i64, Generation, Generation)];

const HARDWARE_REGISTERS: Names = &[
    ("mode", 1, Gfx6, Gfx12),
    ("status", 2, Gfx6, Gfx12),
    ("trapsts", 3, Gfx6, Gfx11),
    ("hw_id", 4, Gfx6, Gfx9),
    ("state_priv", 4, Gfx12, Gfx12),
    ("gpr_alloc", 5, Gfx6, Gfx12),
    ("lds_alloc", 6, Gfx6, Gfx12),
    ("ib_sts", 7, Gfx6, Gfx12),
    ("sh_mem_bases", 15, Gfx9, Gfx11),
    ("flat_scr_lo", 20, Gfx10, Gfx11),
    ("flat_scr_hi", 21, Gfx10, Gfx11),
    ("xcc_id", 20, Gfx9, Gfx9),
    ("hw_id1", 23, Gfx10, Gfx12),
    ("hw_id2", 24, Gfx10, Gfx12),
    ("shader_cycles", 29, Gfx10, Gfx11),
    ("shader_cycles_lo", 29, Gfx12, Gfx12),
    ("shader_cycles_hi", 30, Gfx12, Gfx12),
];

const MESSAGES: Names = &[
    ("interrupt", 1, Gfx6, Gfx12),
    ("gs", 2, Gfx6, Gfx10),
    ("gs_done", 3, Gfx6, Gfx10),
    ("dealloc_vgprs", 3, Gfx11, Gfx12),
    ("save_wave", 4, Gfx8, Gfx10),
    ("gs_alloc_req", 9, Gfx9, Gfx12),
    ("get_doorbell", 10, Gfx9, Gfx10),
    ("rtn_get_doorbell", 128, Gfx11, Gfx12),
    ("rtn_get_ddid", 129, Gfx11, Gfx12),
    ("rtn_get_tma", 130, Gfx11, Gfx12),
    ("rtn_get_realtime", 131, Gfx11, Gfx12),
    ("gs_op_nop", 0, Gfx6, Gfx10),
    ("gs_op_cut", 1, Gfx6, Gfx10),
    ("gs_op_emit", 2, Gfx6, Gfx10),
    ("gs_op_emit_cut", 3, Gfx6, Gfx10),
];

/// The fields of `s_waitcnt_depctr`, with their lowest bits and their largest values.
const DEPENDENCIES: [(&str, u32, i64); 7] = [
    ("depctr_sa_sdst", 0, 1),
    ("depctr_va_vcc", 1, 1),
    ("depctr_vm_vsrc", 2, 7),
    ("depctr_hold_cnt", 7, 1),
    ("depctr_va_ssrc", 8, 1),
    ("depctr_va_sdst", 9, 7),
    ("depctr_va_vdst", 12, 15),
];

const DELAYS: &str = "no_dep valu_dep_1 valu_dep_2 valu_dep_3 valu_dep_4 trans32_dep_1 trans32_dep_2 trans32_dep_3 \
    fma_accum_cycle_1 salu_cycle_1 salu_cycle_2 salu_cycle_3";
const SKIPS: &str = "same next skip_1 skip_2 skip_3 skip_4";

pub fn read(program: &mut Program, cursor: &mut Cursor) -> Result<Option<i64>> {
    let chip = program.syntax.chip;
    if eat_call(cursor, "hwreg") {
        let [id, first, width] = arguments(program, cursor, HARDWARE_REGISTERS, [0, 0, 32])?;
        return Ok(Some(within(id, 63)? | within(first, 31)? << 6 | within(width.wrapping_sub(1), 31)? << 11));
    }
    if eat_call(cursor, "sendmsg") {
        let [message, operation, stream] = arguments(program, cursor, MESSAGES, [0; 3])?;
        return Ok(Some(within(message, 255)? | within(operation, 7)? << 4 | within(stream, 3)? << 8));
    }
    if eat_call(cursor, "gpr_idx") {
        let mut mask = 0;
        while !cursor.eat(")") {
            mask |= 1 << one_of(cursor, "src0 src1 src2 dst")?;
            cursor.eat(",");
        }
        return Ok(Some(mask));
    }
    if eat_call(cursor, "swizzle") {
        return swizzle(program, cursor).map(Some);
    }

    // The rest are lists of calls, each of which sets one field.
    let (mut bits, limits) = (None, chip.waitcnt_fields(0xffff));
    loop {
        if let Some(index) = COUNTERS.iter().position(|name| eat_call(cursor, name)) {
            let mut counts = chip.waitcnt_fields(bits.unwrap_or(0xffff) as u32);
            counts[index] = within(program.constant(cursor)?, limits[index].into())? as u32;
            bits = Some(chip.waitcnt(counts).into());
        } else if let Some(&(_, shift, most)) = DEPENDENCIES.iter().find(|field| eat_call(cursor, field.0)) {
            let all = if chip.has(crate::features::Features::GFX10_3) { 0xff9f } else { 0xff1f };
            bits = Some(bits.unwrap_or(all) & !(most << shift) | within(program.constant(cursor)?, most)? << shift);
        } else if let Some((_, shift, names)) = [("instid0", 0, DELAYS), ("instskip", 4, SKIPS), ("instid1", 7, DELAYS)]
            .into_iter()
            .find(|field| eat_call(cursor, field.0))
        {
            bits = Some(bits.unwrap_or(0) | one_of(cursor, names)? << shift);
        } else {
            return Ok(bits);
        }
        cursor.expect(")")?;
        ["&", "|", ","].iter().any(|separator| cursor.eat(separator));
    }
}

pub fn within(value: i64, most: i64) -> Result<i64> {
    if (0..=most).contains(&value) { Ok(value) } else { Err("the value is out of range".into()) }
}

fn one_of(cursor: &mut Cursor, names: &str) -> Result<i64> {
    let word = cursor.keyword();
    let position = names.split(' ').position(|name| name == word);
    position.map(|position| position as i64).ok_or_else(|| format!("unknown name {}", quoted(word.as_bytes())))
}

/// Reads up to `N` numbers or `names`, and the closing parenthesis.
fn arguments<const N: usize>(
    program: &mut Program,
    cursor: &mut Cursor,
    names: Names,
    mut values: [i64; N],
) -> Result<[i64; N]> {
    let generation = program.syntax.chip.generation;
    for (index, value) in values.iter_mut().enumerate() {
        if index != 0 && !cursor.eat(",") {
            break;
        }
        let mut ahead = *cursor;
        let word = ahead.keyword();
        let name =
            ["hw_reg_wave_", "hw_reg_", "msg_"].iter().find_map(|prefix| word.strip_prefix(prefix)).unwrap_or(&word);
        *value = match names.iter().find(|named| named.0 == name && (named.2..=named.3).contains(&generation)) {
            Some(named) => {
                *cursor = ahead;
                named.1
            }
            None => program.constant(cursor)?,
        };
    }
    cursor.expect(")").map(|()| values)
}

/// The offset of `ds_swizzle_b32`.
fn swizzle(program: &mut Program, cursor: &mut Cursor) -> Result<i64> {
    let mode = one_of(cursor, "quad_perm bitmask_perm broadcast swap reverse")?;
    cursor.expect(",")?;
    let masks = |and: i64, or: i64, xor: i64| and | or << 5 | xor << 10;
    if mode == 1 {
        let pattern = cursor.string()?;
        let mask =
            |letters: &[u8]| pattern.iter().fold(0, |mask, letter| mask << 1 | i64::from(letters.contains(letter)));
        if pattern.len() != 5 || mask(b"01pi") != 31 {
            return Err("the mask must have five of the letters 0, 1, p and i".into());
        }
        return cursor.expect(")").map(|()| masks(mask(b"pi"), mask(b"1"), mask(b"i")));
    }
    let values = arguments(program, cursor, &[], [0; 4])?;
    let size = within(values[0], 32)?;
    match mode {
        0 => values.iter().rev().try_fold(0, |bits, &lane| Ok(bits << 2 | within(lane, 3)?)).map(|bits| bits | 0x8000),
        _ if size.count_ones() != 1 => Err("the size must be a power of two".into()),
        2 => Ok(masks(32 - size, within(values[1], size - 1)?, 0)),
        3 => Ok(masks(31, 0, within(size, 16)?)),
        _ => Ok(masks(31, 0, size - 1)),
    }
}
