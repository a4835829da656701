//! Moving data between the lanes of a wave.

use crate::decode::{Decoder, Decoding, action};
use crate::hazards::Traits;
use crate::operations::U32;
use crate::waits::Queue;
use crate::wave::{EXEC, Place, Register, Wave};
use crate::{Result, field};

/// From a lane and the control's value to the lane that is read, if there is one.
type Pattern = fn(usize, usize) -> Option<usize>;

const PATTERNS: [(&str, Pattern); 13] = [
    ("row_shl", |lane, n| (lane % 16 + n < 16).then_some(lane + n)),
    ("row_shr", |lane, n| (lane % 16 >= n).then(|| lane - n)),
    ("row_ror", |lane, n| Some(lane & !15 | lane.wrapping_sub(n) & 15)),
    ("wave_shl", |lane, _| (lane < 63).then_some(lane + 1)),
    ("wave_shr", |lane, _| lane.checked_sub(1)),
    ("wave_rol", |lane, _| Some((lane + 1) % 64)),
    ("wave_ror", |lane, _| Some((lane + 63) % 64)),
    ("row_mirror", |lane, _| Some(lane ^ 15)),
    ("row_half_mirror", |lane, _| Some(lane ^ 7)),
    ("row_bcast", |lane, n| if n == 15 { (lane & !15).checked_sub(1) } else { (lane >= 32).then_some(31) }),
    ("row_share", |lane, n| Some(lane & !15 | n)),
    ("row_newbcast", |lane, n| Some(lane & !15 | n)),
    ("row_xmask", |lane, n| Some(lane ^ n)),
];

fn within_quad(lane: usize, selectors: usize) -> Option<usize> {
    Some(lane & !3 | selectors >> (2 * (lane & 3)) & 3)
}

/// The data-parallel primitives, by which an instruction takes its first source from another lane.
pub struct Dpp {
    pattern: Pattern,
    control: usize,
    row_mask: i64,
    bank_mask: i64,
    /// A lane with nothing to read takes zero, instead of being left out.
    zero_fill: bool,
    fetch_inactive: bool,
}

impl Dpp {
    pub fn decode(decoder: &mut Decoder) -> Result<Option<Dpp>> {
        let syntax = &mut decoder.syntax;
        let mut zero_fill = syntax.flag("bound_ctrl");
        let (pattern, control): (Pattern, _) = if let Some(selectors) = syntax.list("quad_perm", 2) {
            (within_quad, selectors as usize)
        } else if let Some(selectors) = syntax.list("dpp8", 3) {
            zero_fill = true;
            (|lane, selectors| Some(lane & !7 | selectors >> (3 * (lane & 7)) & 7), selectors as usize)
        } else {
            let found = PATTERNS.iter().find_map(|&(name, pattern)| Some((pattern, syntax.take(name)?)));
            let Some((pattern, control)) = found else { return Ok(None) };
            (pattern, control.parse().unwrap_or(0))
        };
        decoder.usage.traits |= Traits::DPP;
        Ok(Some(Dpp {
            pattern,
            control,
            row_mask: syntax.number("row_mask")?.unwrap_or(15),
            bank_mask: syntax.number("bank_mask")?.unwrap_or(15),
            zero_fill,
            fetch_inactive: syntax.number("fi")? == Some(1),
        }))
    }

    /// The value that `lane` sees, or nothing if the instruction leaves the lane alone.
    pub fn read(&self, wave: &Wave, place: Place, lane: usize) -> Option<u64> {
        if self.row_mask >> (lane / 16) & self.bank_mask >> (lane / 4 % 4) & 1 == 0 {
            return None;
        }
        let from = (self.pattern)(lane, self.control).filter(|&from| self.fetch_inactive || is_active(wave, from));
        from.map(|from| wave.read(place, from)).or(self.zero_fill.then_some(0))
    }
}

fn is_active(wave: &Wave, lane: usize) -> bool {
    wave.mask(EXEC) >> lane & 1 == 1
}

/// Gives each active lane its value, all of them computed before any is written.
fn gather(wave: &mut Wave, result: Register, value: impl Fn(&Wave, usize) -> Option<u64>) {
    let values: Vec<_> = wave.active_lanes().filter_map(|lane| Some((lane, value(wave, lane)?))).collect();
    for (lane, value) in values {
        wave.set(result, lane, value as u32);
    }
}

pub fn decode(decoder: &mut Decoder) -> Decoding {
    match decoder.syntax.name {
        name @ ("v_readfirstlane_b32" | "v_readlane_b32" | "v_writelane_b32") => one_lane(decoder, name),
        name @ ("v_permlane16_b32" | "v_permlanex16_b32" | "v_permlane64_b32") => permute_rows(decoder, name),
        "v_permlane16_swap_b32" => swap_rows(decoder, 16),
        "v_permlane32_swap_b32" => swap_rows(decoder, 32),
        name @ ("ds_swizzle_b32" | "ds_bpermute_b32" | "ds_permute_b32") => through_lds(decoder, name),
        _ => Ok(None),
    }
}

fn one_lane(decoder: &mut Decoder, name: &str) -> Decoding {
    decoder.usage.traits |=
        Traits::VALU | if name == "v_writelane_b32" { Traits::WRITE_LANE } else { Traits::READ_LANE };
    let (result, value) = (decoder.result(0, 1)?, decoder.source(1, U32)?);
    let selector = (name != "v_readfirstlane_b32").then(|| decoder.source(2, U32)).transpose()?;
    if let Some(Place::Registers(register, _)) = selector {
        decoder.usage.special = register..register + 1;
    }
    action(move |wave, _| {
        let lane = match selector {
            Some(selector) => wave.read(selector, 0) as usize % wave.lanes,
            None => wave.active_lanes().next().unwrap_or(0),
        };
        wave.set(result, lane, wave.read(value, lane) as u32);
        Ok(())
    })
}

fn permute_rows(decoder: &mut Decoder, name: &str) -> Decoding {
    decoder.usage.traits |= Traits::VALU | Traits::PERMLANE;
    let (result, value) = (decoder.result(0, 1)?, decoder.source(1, U32)?);
    if name == "v_permlane64_b32" {
        return action(move |wave, _| {
            gather(wave, result, |wave, lane| (wave.lanes == 64).then(|| wave.read(value, lane ^ 32)));
            Ok(())
        });
    }
    let (low, high) = (decoder.source(2, U32)?, decoder.source(3, U32)?);
    let other_row = if name == "v_permlanex16_b32" { 16 } else { 0 };
    let options = decoder.syntax.list("op_sel", 1).unwrap_or(0);
    let (fetch_inactive, zero_fill) = (options & 1 != 0, options & 2 != 0);
    action(move |wave, _| {
        let selectors = wave.read(high, 0) << 32 | wave.read(low, 0);
        gather(wave, result, |wave, lane| {
            let from = (lane & !15 ^ other_row) | field(selectors, 4 * (lane as u32 & 15), 4) as usize;
            if fetch_inactive || is_active(wave, from) { Some(wave.read(value, from)) } else { zero_fill.then_some(0) }
        });
        Ok(())
    })
}

/// Exchanges the odd runs of `run` lanes in the first operand with the even runs in the second.
fn swap_rows(decoder: &mut Decoder, run: usize) -> Decoding {
    decoder.usage.traits |= Traits::VALU | Traits::PERMLANE;
    let (first, second) = (decoder.result(0, 1)?, decoder.result(1, 1)?);
    decoder.usage.reads.extend([first, second]);
    action(move |wave, _| {
        if wave.active_lanes().count() < wave.lanes {
            return Err("unknown effect of swapping rows while some lanes are inactive".into());
        }
        for even in (0..wave.lanes).filter(|lane| lane & run == 0) {
            let (upper, lower) = (wave.get(first, even + run), wave.get(second, even));
            wave.set(first, even + run, lower);
            wave.set(second, even, upper);
        }
        Ok(())
    })
}

/// The permutations that use the LDS crossbar, though none of its memory.
fn through_lds(decoder: &mut Decoder, name: &str) -> Decoding {
    decoder.usage.traits |= Traits::LDS;
    decoder.usage.ordered_in = Some(Queue::Lds);
    // A swizzle's offset is printed as a macro, so it is read from the encoding.
    decoder.syntax.take("offset");
    let offset = decoder.first_dword as usize & 0xffff;
    let (swizzle, backward) = (name == "ds_swizzle_b32", name == "ds_bpermute_b32");
    if swizzle && offset >= 0xc000 && decoder.chip.generation() >= 9 {
        return Err("unknown swizzle mode".into());
    }
    let (result, address) = (decoder.result(0, 1)?, decoder.source(1, U32)?);
    let value = if swizzle { address } else { decoder.source(2, U32)? };
    // gfx10 and gfx11 permute each half of a wave of 64 by itself.
    let span = if matches!(decoder.chip.generation(), 10 | 11) { 32 } else { decoder.lanes };
    action(move |wave, _| {
        let addressed =
            |wave: &Wave, lane| lane & !(span - 1) | ((wave.read(address, lane) as usize + offset) / 4 % span);
        gather(wave, result, |wave, lane| {
            let from = match (swizzle, backward) {
                (true, _) if offset & 0x8000 != 0 => within_quad(lane, offset),
                (true, _) => Some(lane & 32 | ((lane & offset | offset >> 5) ^ offset >> 10) & 31),
                (_, true) => Some(addressed(wave, lane)),
                _ => wave.active_lanes().filter(|&from| addressed(wave, from) == lane).last(),
            };
            Some(from.filter(|&from| is_active(wave, from)).map_or(0, |from| wave.read(value, from)))
        });
        wave.waits.issue(Queue::Lds, [result]);
        Ok(())
    })
}
