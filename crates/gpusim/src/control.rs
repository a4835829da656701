//! Branches, barriers, waits and hardware registers.

use crate::decode::{Decoder, Decoding, action};
use crate::hazards::Traits;
use crate::memory::{PRIVATE_APERTURE, SHARED_APERTURE};
use crate::operations::{U32, U64};
use crate::syntax::{self, Value};
use crate::waits::Queue;
use crate::wave::{EXEC, M0, Place, SCC, Status, VCC, Wave};
use crate::{Result, field, ones};

/// Hints, and cache control, which changes nothing in a memory that is always coherent.
const NO_EFFECT: [&str; 13] = [
    "s_delay_alu",
    "s_clause",
    "s_setprio",
    "s_sleep",
    "s_inst_prefetch",
    "s_set_inst_prefetch_distance",
    "s_icache_inv",
    "s_dcache_inv",
    "s_dcache_inv_vol",
    "s_dcache_wb",
    "s_gl1_inv",
    "buffer_gl0_inv",
    "buffer_gl1_inv",
];

/// Cache control that counts as a vector memory operation.
const COUNTED: [&str; 7] = [
    "buffer_wbinvl1",
    "buffer_wbinvl1_vol",
    "buffer_wbinvl1_sc",
    "buffer_wbl2",
    "buffer_inv",
    "buffer_invl2",
    "global_inv",
];

fn simple(change: impl Fn(&mut Wave) + 'static) -> Decoding {
    action(move |wave, _| {
        change(wave);
        Ok(())
    })
}

pub fn decode(decoder: &mut Decoder) -> Decoding {
    let (name, immediate) = (decoder.syntax.name, decoder.first_dword & 0xffff);
    if name.starts_with("s_wait") {
        return wait(decoder);
    } else if name == "s_branch" || name.starts_with("s_cbranch_") {
        return branch(decoder);
    } else if NO_EFFECT.contains(&name) || COUNTED.contains(&name) || name == "global_wb" {
        decoder.syntax.modifiers.clear();
        return if COUNTED.contains(&name) {
            simple(|wave| wave.waits.issue(Queue::Vector, []))
        } else {
            simple(|_| {})
        };
    }
    match name {
        "s_nop" => {
            decoder.usage.idle = u64::from(immediate) & if decoder.chip.generation() < 8 { 7 } else { 15 };
            simple(|_| {})
        }
        "v_nop" => {
            decoder.usage.traits |= Traits::VALU | Traits::NOP;
            simple(|_| {})
        }
        "s_endpgm" => simple(|wave| wave.status = Status::Ended),
        "s_trap" => action(|_, _| Err("the kernel trapped".into())),
        "s_sendmsg" if decoder.syntax.operands == ["sendmsg(MSG_DEALLOC_VGPRS)"] => simple(|_| {}),
        "s_barrier" => simple(|wave| (wave.barriers, wave.status) = (wave.barriers + 1, Status::AtBarrier)),
        "s_barrier_signal" if decoder.syntax.operands == ["-1"] => simple(|wave| wave.barriers += 1),
        "s_barrier_wait" if immediate == 0xffff => simple(|wave| wave.status = Status::AtBarrier),
        "s_getpc_b64" | "s_setpc_b64" | "s_swappc_b64" => {
            decoder.usage.traits |= Traits::SALU;
            let link = (name != "s_setpc_b64").then(|| decoder.result(0, 2)).transpose()?;
            // llc's callees read their return address without a wait.
            decoder.usage.traits.set(Traits::CALL, name == "s_swappc_b64");
            let target = (name != "s_getpc_b64").then(|| decoder.source(link.iter().len(), U64)).transpose()?;
            simple(move |wave| {
                let next = wave.pc;
                wave.pc = target.map_or(next, |target| wave.read(target, 0));
                link.into_iter().for_each(|link| wave.write(link, 2, 0, next));
            })
        }
        "s_call_b64" => {
            decoder.usage.traits |= Traits::SALU;
            let link = decoder.result(0, 2)?;
            simple(move |wave| {
                wave.write(link, 2, 0, wave.pc);
                wave.pc = wave.pc.wrapping_add_signed(4 * i64::from(immediate as i16));
            })
        }
        "s_round_mode" => simple(move |wave| wave.mode.0 = wave.mode.0 & !0xf | immediate & 15),
        "s_denorm_mode" => simple(move |wave| wave.mode.0 = wave.mode.0 & !0xf0 | (immediate & 15) << 4),
        "s_getreg_b32" | "s_setreg_b32" | "s_setreg_imm32_b32" => hardware_register(decoder, immediate.into()),
        "s_set_gpr_idx_on" => {
            decoder.usage.traits |= Traits::SALU;
            let (index, operands) = (decoder.source(0, U32)?, immediate >> 8 & 15);
            decoder.writes(M0, 1);
            simple(move |wave| {
                wave.scalars[M0] = wave.scalars[M0] & !0xf0ff | operands << 12 | wave.read(index, 0) as u32 & 0xff;
                wave.indexed_operands = operands;
            })
        }
        "s_set_gpr_idx_off" => simple(|wave| wave.indexed_operands = 0),
        _ => Ok(None),
    }
}

fn branch(decoder: &mut Decoder) -> Decoding {
    let condition = decoder.syntax.name.trim_start_matches("s_cbranch_");
    let dwords = decoder.lanes / 32;
    let tested = match condition {
        "s_branch" => Place::Constant(1),
        "scc0" | "scc1" => Place::Registers(SCC, 1),
        "vccz" | "vccnz" => decoder.reads(VCC, dwords),
        "execz" | "execnz" => Place::Registers(EXEC, dwords),
        _ => return Ok(None),
    };
    decoder.usage.traits |= Traits::BRANCH;
    let on_zero = matches!(condition, "scc0" | "vccz" | "execz");
    let distance = 4 * i64::from(decoder.first_dword as i16);
    simple(move |wave| {
        if (wave.read(tested, 0) == 0) == on_zero {
            wave.pc = wave.pc.wrapping_add_signed(distance);
        }
    })
}

fn wait(decoder: &mut Decoder) -> Decoding {
    let immediate = u64::from(decoder.first_dword & 0xffff);
    let words: Vec<_> = decoder.syntax.operands.iter().copied().chain(decoder.syntax.modifiers.drain(..)).collect();
    let counters: Vec<(&str, u64)> = match decoder.syntax.name.split('_').collect::<Vec<_>>()[1..] {
        ["waitcnt", "depctr"] | ["wait", "alu"] => {
            let fields = [
                (0, 1, Traits::AWAITS_SALU_SGPR),
                (1, 1, Traits::AWAITS_VALU_VCC),
                (2, 3, Traits::AWAITS_MEMORY_SOURCES),
                (9, 3, Traits::AWAITS_VALU_SGPR),
                (12, 4, Traits::AWAITS_VALU_VGPR),
            ];
            for (first, count, awaited) in fields {
                decoder.usage.traits.set(awaited, field(immediate, first, count) == 0);
            }
            Vec::new()
        }
        ["waitcnt"] => {
            decoder.usage.traits.set(Traits::AWAITS_MEMORY_SOURCES, immediate == 0);
            let count = |word: &'_ str, name| syntax::call(word, name)?.parse().ok();
            let named =
                |word| ["vmcnt", "expcnt", "lgkmcnt"].into_iter().find_map(|name| Some((name, count(word, name)?)));
            words.into_iter().map(named).collect::<Option<_>>().ok_or("unknown counter")?
        }
        ["waitcnt", counter] if decoder.value(0)? == Value::Null => vec![(counter, immediate)],
        ["wait", counter] => vec![(counter, immediate)],
        ["wait", first, second] => vec![(first, immediate >> 8), (second, immediate & 0xff)],
        _ => return Ok(None),
    };
    let mut waits = Vec::new();
    for (counter, count) in counters {
        let queues: &[Queue] = match counter {
            "vmcnt" | "loadcnt" => &[Queue::Vector],
            "lgkmcnt" => &[Queue::Lds, Queue::Scalar],
            "dscnt" => &[Queue::Lds],
            "kmcnt" => &[Queue::Scalar],
            "expcnt" => &[Queue::StoreData],
            "vscnt" | "storecnt" | "samplecnt" | "bvhcnt" => &[],
            _ => return Ok(None),
        };
        match (counter, count) {
            ("lgkmcnt", 0) => decoder.usage.traits |= Traits::AWAITS_SCALAR_LOADS,
            ("vscnt", 0) => decoder.usage.traits |= Traits::AWAITS_STORES,
            _ => {}
        }
        waits.extend(queues.iter().map(|&queue| (queue, count as u32)));
    }
    simple(move |wave| waits.iter().for_each(|&(queue, count)| wave.waits.wait(queue, count)))
}

fn hardware_register(decoder: &mut Decoder, selector: u64) -> Decoding {
    let (id, first, count) = (field(selector, 0, 6), field(selector, 6, 5), field(selector, 11, 5) as u32 + 1);
    let mask = (ones(count) << first) as u32;
    fn register(wave: &mut Wave, id: u64) -> Result<&mut u32> {
        match id {
            1 => Ok(&mut wave.mode.0),
            20 | 21 if wave.chip.generation() == 10 => Ok(&mut wave.flat_scratch[id as usize - 20]),
            _ => Err("unknown hardware register".into()),
        }
    }
    decoder.usage.traits |= Traits::SALU | Traits::HARDWARE_REGISTER;
    if decoder.syntax.name == "s_getreg_b32" {
        let result = decoder.result(0, 1)?;
        return action(move |wave, _| {
            let apertures = (SHARED_APERTURE & 0xffff_0000 | PRIVATE_APERTURE >> 16) as u32;
            let value = if id == 15 { apertures } else { *register(wave, id)? };
            wave.scalars[result] = (value & mask) >> first;
            Ok(())
        });
    }
    decoder.usage.traits |= Traits::SETS_HARDWARE_REGISTER;
    let source = decoder.source(1, U32)?;
    action(move |wave, _| {
        let value = (wave.read(source, 0) << first) as u32;
        register(wave, id).map(|register| *register = *register & !mask | value & mask)
    })
}
