//! Arithmetic instructions in all their forms. Each becomes one or two parts, which read before either writes:
//! packed, dual-issue, swapping and exec-saving instructions have two.

use crate::decode::{Decoder, Decoding, action};
use crate::float::{HALF, Mode, SINGLE};
use crate::hazards::Traits;
use crate::lanes::Dpp;
use crate::operations::{self, Denormals, Flag, Lane, Meaning, Operation, Type, U32};
use crate::syntax::{Syntax, Value};
use crate::wave::{EXEC, Place, Register, SCC, VCC, Wave, set_bits};
use crate::{Result, field, ones, sign_extend};

const BIT: Type = Type::unsigned(1);

/// A range of bits in a register.
#[derive(Clone, Copy)]
struct Slice {
    first: u32,
    bits: u32,
}

#[derive(Clone, Copy)]
struct Source {
    place: Place,
    /// [`BIT`] for a lane mask or scc.
    ty: Type,
    slice: Slice,
    sext: bool,
    abs: bool,
    neg: bool,
}

/// What becomes of the bits around a result that is narrower than its register.
#[derive(Clone, Copy, PartialEq)]
enum Rest {
    Zero,
    Sign,
    Kept,
}

struct Part {
    operation: &'static Operation,
    vector: bool,
    /// The mnemonic's first and last types.
    named: (Type, Type),
    predicate: u32,
    sources: Vec<Source>,
    result: Option<Register>,
    ty: Type,
    slice: Slice,
    rest: Rest,
    /// Where the flag goes, or the outcome of a comparison.
    flags: Vec<Register>,
    clamp: bool,
    multiplier: f64,
    dpp: Option<Dpp>,
}

struct Outcome {
    lanes: u64,
    values: [u64; 64],
    flags: u64,
}

impl Source {
    fn whole(place: Place, ty: Type) -> Source {
        Source { place, ty, slice: Slice { first: 0, bits: ty.bits }, sext: false, abs: false, neg: false }
    }

    #[inline]
    fn bits(&self, raw: u64, lane: usize) -> u64 {
        if self.ty.bits == 1 {
            return raw >> lane & 1;
        }
        let mut bits = field(raw, self.slice.first, self.slice.bits);
        if self.sext {
            bits = sign_extend(bits, self.slice.bits) as u64;
        }
        let sign = self.ty.bits - 1;
        bits & !(u64::from(self.abs) << sign) ^ u64::from(self.neg) << sign
    }
}

impl Part {
    /// A part with no operands yet.
    fn new(unit: &str, name: &str) -> Option<Part> {
        let (operation, to, from) = operations::find(unit, name)?;
        Some(Part {
            operation,
            vector: unit == "v_",
            named: (to, from),
            predicate: 0,
            sources: Vec::new(),
            result: None,
            ty: to,
            slice: Slice { first: 0, bits: to.bits },
            rest: Rest::Zero,
            flags: Vec::new(),
            clamp: false,
            multiplier: 1.0,
            dpp: None,
        })
    }

    fn copy(unit: &str, result: Register, source: Source) -> Result<Part> {
        let part = Part::new(unit, &format!("mov_b{}", source.ty.bits)).ok_or("unknown instruction")?;
        Ok(Part { result: Some(result), sources: vec![source], ..part })
    }

    fn flushes(&self, wave: &Wave, ty: Type, by_mode: fn(Mode, crate::float::Format) -> bool) -> bool {
        ty.format.is_some_and(|format| match self.operation.denormals {
            Denormals::Flushed if format == self.named.0.format.unwrap_or(SINGLE) => true,
            Denormals::Approximate if format == SINGLE => true,
            Denormals::KeptBeforeGfx9 if wave.chip.generation() < 9 => false,
            _ => by_mode(wave.mode, format),
        })
    }

    fn compute(&self, wave: &Wave) -> Result<Outcome> {
        let exec = if self.vector { wave.mask(EXEC) } else { 1 };
        let mut outcome = Outcome { lanes: exec, values: [0; 64], flags: 0 };
        let flush_result = self.flushes(wave, self.ty, Mode::flushes_results);
        if self.multiplier != 1.0 && (wave.mode.is_ieee() || !flush_result) {
            return Err("an output modifier needs IEEE mode off and denormal results flushed".into());
        }
        let flush_source: [bool; 4] = std::array::from_fn(|index| {
            self.sources.get(index).is_some_and(|source| self.flushes(wave, source.ty, Mode::flushes_inputs))
        });
        'lanes: for index in set_bits(exec) {
            let (mut integers, mut reals) = ([0; 4], [0.0; 4]);
            for (at, source) in self.sources.iter().enumerate() {
                let raw = match &self.dpp {
                    Some(dpp) if at == 0 => match dpp.read(wave, source.place, index) {
                        Some(raw) => raw,
                        None => {
                            outcome.lanes &= !(1 << index);
                            continue 'lanes;
                        }
                    },
                    _ => wave.read(source.place, index),
                };
                let bits = source.bits(raw, index);
                integers[at] = source.ty.extend(bits);
                reals[at] = match source.ty.format {
                    Some(format) => format.value(if flush_source[at] { format.flush(bits) } else { bits }),
                    None => integers[at] as i64 as f64,
                };
            }
            let ([a, b, c, d], [x, y, z, _], (to, from)) = (integers, reals, self.named);
            let (mode, predicate) = (wave.mode, self.predicate);
            let mut lane = Lane { a, b, c, d, x, y, z, index, to, from, mode, predicate, flag: false };
            outcome.values[index] = match self.operation.meaning {
                Meaning::Integer(run) => self.finish_integer(run(&mut lane), &mut lane.flag),
                Meaning::Real(run) => self.finish_real(run(&mut lane), mode, flush_result),
            };
            outcome.flags |= u64::from(lane.flag) << index;
        }
        Ok(outcome)
    }

    fn finish_integer(&self, exact: i128, flag: &mut bool) -> u64 {
        let bits = (if self.clamp { self.ty.saturate(exact) } else { exact }) as u64 & ones(self.ty.bits);
        match self.operation.flag {
            Flag::Own => {}
            Flag::Carry if self.vector => *flag = exact >> self.ty.bits & 1 == 1,
            Flag::Carry => *flag = self.ty.saturate(exact) != exact,
            Flag::None | Flag::NonZero => *flag = bits != 0,
        }
        bits
    }

    fn finish_real(&self, mut value: f64, mode: Mode, flush: bool) -> u64 {
        let format = self.ty.format.unwrap_or(SINGLE);
        if self.named.0.format == Some(SINGLE) && format == HALF {
            // Mixed precision computes in f32.
            value = SINGLE.value(SINGLE.encode(value, mode.round(SINGLE)));
        }
        value *= self.multiplier;
        if self.clamp && (!value.is_nan() || mode.clamps_nan_to_zero()) {
            value = if value > 0.0 { value.min(1.0) } else { 0.0 };
        }
        let bits = format.encode(value, mode.round(format));
        if flush { format.flush(bits) } else { bits }
    }

    fn commit(&self, wave: &mut Wave, outcome: &Outcome) {
        let Slice { first, bits } = self.slice;
        if let Some(result) = self.result {
            for lane in set_bits(outcome.lanes) {
                let value = outcome.values[lane] & ones(bits);
                let value = match self.rest {
                    Rest::Zero => value << first,
                    Rest::Sign => (sign_extend(value, bits) << first) as u64,
                    Rest::Kept => u64::from(wave.get(result, lane)) & !(ones(bits) << first) | value << first,
                };
                wave.write(result, self.ty.dwords(), lane, value);
            }
        }
        for &register in &self.flags {
            wave.write(register, if self.vector { wave.lanes / 32 } else { 1 }, 0, outcome.flags);
        }
    }
}

fn run(decoder: &mut Decoder, first: Part, second: Option<Part>) -> Decoding {
    decoder.usage.traits |= if decoder.syntax.name.starts_with("v_") { Traits::VALU } else { Traits::SALU };
    action(move |wave, _| {
        let outcome = first.compute(wave)?;
        let Some(second) = &second else {
            first.commit(wave, &outcome);
            return Ok(());
        };
        let other = second.compute(wave)?;
        first.commit(wave, &outcome);
        second.commit(wave, &other);
        Ok(())
    })
}

pub fn decode_dual<'a>(decoder: &mut Decoder<'a>, second: Syntax<'a>) -> Decoding {
    let half = |decoder: &mut Decoder| match decoder.syntax.name.strip_prefix("v_dual_") {
        Some(name) => plain(decoder, "v_", name),
        None => Ok(None),
    };
    let first = half(decoder)?;
    decoder.syntax = second;
    match (first, half(decoder)?) {
        _ if decoder.lanes == 64 => Err("dual issue needs a wave of 32".into()),
        (Some(first), Some(second)) => run(decoder, first, Some(second)),
        _ => Ok(None),
    }
}

pub fn decode(decoder: &mut Decoder) -> Decoding {
    let Some((unit @ ("s_" | "v_"), name)) = decoder.syntax.name.split_at_checked(2) else { return Ok(None) };
    let pair = if let Some(name) = name.strip_prefix("pk_") {
        packed(decoder, name)?
    } else if name.contains("exec_b") {
        save_exec(decoder, name)?
    } else if let Some(ty) = name.strip_prefix("swap_").and_then(Type::parse) {
        let mut copy = |to, from| -> Result<Part> {
            let (old, new) = (source(decoder, to, ty)?, source(decoder, from, ty)?);
            Ok(Part { slice: old.slice, rest: Rest::Kept, ..Part::copy(unit, decoder.result(to, 1)?, new)? })
        };
        Some((copy(0, 1)?, copy(1, 0)?))
    } else {
        let part = match (name.split_once("_mix"), name.strip_prefix("s_")) {
            (Some((stem, variant)), _) => mixed(decoder, stem, variant)?,
            // gfx12's transcendentals on SGPRs.
            (_, Some(name)) => plain(decoder, unit, name)?.map(|part| Part { vector: false, rest: Rest::Zero, ..part }),
            _ => plain(decoder, unit, name)?,
        };
        let Some(part) = part else { return Ok(None) };
        return run(decoder, part, None);
    };
    pair.map_or(Ok(None), |(first, second)| run(decoder, first, Some(second)))
}

fn source(decoder: &mut Decoder, index: usize, ty: Type) -> Result<Source> {
    let operand = decoder.syntax.operand(index)?;
    let mut source = Source::whole(decoder.source(index, ty)?, ty);
    source.slice.first = 16 * u32::from(operand.high);
    Ok(Source { abs: operand.abs, neg: operand.neg, sext: operand.sext, ..source })
}

/// Finds the operation, reading a comparison's predicate out of its name.
fn named_part(unit: &str, name: &str) -> Option<Part> {
    let name = name.replacen("cmpx_", "cmp_", 1);
    if let [stem @ ("cmp" | "cmpk"), predicate, ty] = name.split('_').collect::<Vec<_>>()[..]
        && let Some(predicate) = operations::predicate(predicate)
    {
        return Some(Part { predicate, ..Part::new(unit, &format!("{stem}_{ty}"))? });
    }
    Part::new(unit, &name)
}

/// Gives an operation its operands as its signature lays them out.
fn with_operands(decoder: &mut Decoder, unit: &str, name: &str) -> Result<Option<Part>> {
    let Some(mut part) = named_part(unit, name) else { return Ok(None) };
    let (result, sources) = part.operation.signature.split_once(' ').unwrap_or_default();
    let (count, mask_dwords) = (decoder.syntax.operands.len(), decoder.lanes / 32);
    let written = sources.split(' ').filter(|&word| word != "=").count();
    let carries = part.vector && result != "m" && part.operation.flag != Flag::None && count == written + 2;
    if carries && part.named.0.bits == 32 {
        // gfx6 and gfx7 call their carrying additions signed.
        part.named.0.signed = false;
    }
    let (to, from) = part.named;
    let type_of = |word| match word {
        "S" => from,
        "m" => BIT,
        word => Type::parse(word).unwrap_or(to),
    };
    part.ty = type_of(result);
    part.slice.bits = part.ty.bits;

    let mut next = 0;
    if result != "m" {
        part.result = Some(decoder.result(0, part.ty.dwords())?);
        part.slice.first = 16 * u32::from(decoder.syntax.operand(0)?.high);
        next += 1;
    }
    if !part.vector && (result == "m" || part.operation.flag != Flag::None) {
        part.flags.push(SCC);
    } else if carries || result == "m" && count > written {
        part.flags.push(decoder.result(next, mask_dwords)?);
        next += 1;
    }
    if name.starts_with("cmpx_") {
        part.flags.push(decoder.writes(EXEC, mask_dwords));
        decoder.usage.traits |= Traits::CMPX;
    }
    for word in sources.split(' ') {
        part.sources.push(match word {
            "=" => source(decoder, 0, part.ty)?,
            "m" if !part.vector => Source::whole(Place::Registers(SCC, 1), BIT),
            "m" if next == count => Source::whole(decoder.reads(VCC, mask_dwords), BIT),
            _ => {
                next += 1;
                match word {
                    "m" => Source::whole(decoder.source(next - 1, Type::unsigned(decoder.lanes as u32))?, BIT),
                    "k" => {
                        let value = Type { bits: 16, ..to }.extend(decoder.first_dword.into());
                        Source::whole(Place::Constant(value as u64), to)
                    }
                    _ => source(decoder, next - 1, type_of(word))?,
                }
            }
        });
    }
    if next != count {
        return Err("unknown instruction form".into());
    }
    part.clamp = decoder.syntax.flag("clamp");
    Ok(Some(part))
}

fn sdwa_slice(decoder: &mut Decoder, key: &str) -> Result<Option<Slice>> {
    let Some(name) = decoder.syntax.take(key) else { return Ok(None) };
    let names = ["BYTE_0", "BYTE_1", "BYTE_2", "BYTE_3", "WORD_0", "WORD_1", "DWORD"];
    let at = names.iter().position(|&each| each == name).ok_or_else(|| format!("unknown {key} {name}"))?;
    let (first, bits) = [(0, 8), (8, 8), (16, 8), (24, 8), (0, 16), (16, 16), (0, 32)][at];
    Ok(Some(Slice { first, bits }))
}

/// An instruction of one part, with its op_sel, SDWA, DPP and output modifiers.
fn plain(decoder: &mut Decoder, unit: &str, name: &str) -> Result<Option<Part>> {
    let Some(mut part) = with_operands(decoder, unit, name)? else { return Ok(None) };
    if !part.vector {
        return Ok(Some(part));
    }
    let keeps_other_half = match decoder.chip.generation() {
        ..9 => false,
        9 => part.sources.len() == 3 && !name.contains("legacy"),
        _ => true,
    };
    if part.ty.bits == 16 && keeps_other_half {
        part.rest = Rest::Kept;
    }
    if let Some(table) = decoder.syntax.number("bitop3")? {
        part.predicate = table as u32;
    }
    if name.starts_with("dot") {
        decoder.usage.traits |= Traits::DOT;
        dot_operands(decoder, &mut part, name)?;
    } else if let Some(op_sel) = decoder.syntax.list("op_sel", 1) {
        let mut slices: Vec<_> =
            part.sources.iter_mut().filter(|each| each.ty != BIT).map(|each| &mut each.slice).collect();
        // A mask operand has no bit in the list, and the result's bit is the last.
        slices.push(&mut part.slice);
        for (at, slice) in slices.into_iter().enumerate().filter(|(_, slice)| slice.bits == 16) {
            slice.first |= 16 * field(op_sel, at as u32, 1) as u32;
        }
    }
    for (source, key) in part.sources.iter_mut().zip(["src0_sel", "src1_sel"]) {
        source.slice = sdwa_slice(decoder, key)?.unwrap_or(source.slice);
    }
    if let Some(slice) = sdwa_slice(decoder, "dst_sel")? {
        part.slice = slice;
        part.rest = match decoder.syntax.take("dst_unused") {
            Some("UNUSED_PAD") => Rest::Zero,
            Some("UNUSED_SEXT") => Rest::Sign,
            _ => Rest::Kept,
        };
        decoder.usage.traits.set(Traits::PARTIAL, slice.bits < 32);
    }
    for source in part.sources.iter().filter(|source| source.slice.bits == 16) {
        if let Place::Registers(register, _) = source.place {
            decoder.usage.halves_read.push((register, source.slice.first));
        }
    }
    decoder.usage.half_written = (part.rest == Rest::Kept).then_some(part.slice.first);
    if part.slice.first != 0 {
        decoder.usage.traits |= Traits::PARTIAL;
    }
    part.multiplier =
        decoder.syntax.number("mul")?.unwrap_or(1) as f64 / decoder.syntax.number("div")?.unwrap_or(1) as f64;
    part.dpp = Dpp::decode(decoder)?;
    if part.operation.denormals == Denormals::Approximate && part.ty.bits < 64 {
        decoder.usage.traits |= Traits::TRANSCENDENTAL;
    }
    if name.starts_with("div_fmas") {
        decoder.usage.traits |= Traits::DIV_FMAS;
    }
    Ok(Some(part))
}

fn dot_operands(decoder: &mut Decoder, part: &mut Part, name: &str) -> Result<()> {
    if name.contains("_iu") {
        part.predicate = decoder.syntax.list("neg_lo", 1).unwrap_or(0) as u32;
    }
    for (at, source) in part.sources.iter_mut().enumerate().take(2) {
        if matches!(decoder.value(at + 1)?, Value::Float(_)) && part.named.1.format.is_some() {
            source.place = decoder.source(at + 1, part.named.1)?;
        }
    }
    Ok(())
}

fn packed(decoder: &mut Decoder, name: &str) -> Result<Option<(Part, Part)>> {
    let [low, high, neg_low, neg_high] = [("op_sel", 0), ("op_sel_hi", 7), ("neg_lo", 0), ("neg_hi", 0)]
        .map(|(key, default)| decoder.syntax.list(key, 1).unwrap_or(default));
    if name == "mov_b32" {
        let result = decoder.result(0, 2)?;
        let mut copy = |half: usize| {
            let place = match decoder.value(half + 1)? {
                Value::Registers(first, _) => decoder.reads(first + (low as usize >> half & 1), 1),
                _ => decoder.source(half + 1, U32)?,
            };
            Part::copy("v_", result + half, Source::whole(place, U32))
        };
        return Ok(Some((copy(0)?, copy(1)?)));
    }
    let clamp = decoder.syntax.flag("clamp");
    let (Some(first), Some(second)) = (with_operands(decoder, "v_", name)?, with_operands(decoder, "v_", name)?) else {
        return Ok(None);
    };
    let mut parts = [first, second];
    let wide = parts[0].ty.bits == 32;
    if wide {
        // Each operand is a pair, of which only the selected registers count as read.
        decoder.usage.reads.clear();
        parts[1].result = Some(decoder.result(0, 2)? + 1);
    } else {
        parts[1].slice.first = 16;
    }
    for (part, (selects, negates)) in parts.iter_mut().zip([(low, neg_low), (high, neg_high)]) {
        (part.clamp, part.rest) = (clamp, Rest::Kept);
        for (at, source) in part.sources.iter_mut().enumerate() {
            let upper = selects as usize >> at & 1;
            source.neg = negates >> at & 1 == 1;
            match source.place {
                Place::Registers(first, _) if wide => source.place = decoder.reads(first + upper, 1),
                _ => source.slice.first = source.ty.bits * upper as u32,
            }
        }
    }
    Ok(Some(parts.into()))
}

/// `fma_mix` and `mad_mix`: an f32 operation whose operands and result may each be an f16.
fn mixed(decoder: &mut Decoder, stem: &str, variant: &str) -> Result<Option<Part>> {
    if !["_f32", "lo_f16", "hi_f16"].contains(&variant) {
        return Ok(None);
    }
    let Some(mut part) = with_operands(decoder, "v_", &format!("{stem}_f32"))? else { return Ok(None) };
    let [upper, narrow] = ["op_sel", "op_sel_hi"].map(|key| decoder.syntax.list(key, 1).unwrap_or(0));
    for at in (0..part.sources.len()).filter(|at| narrow >> at & 1 == 1) {
        part.sources[at] = source(decoder, at + 1, Type::float(HALF))?;
        part.sources[at].slice.first = 16 * field(upper, at as u32, 1) as u32;
    }
    if variant != "_f32" {
        (part.ty, part.rest) = (Type::float(HALF), Rest::Kept);
        part.slice = Slice { first: if variant == "hi_f16" { 16 } else { 0 }, bits: 16 };
    }
    part.dpp = Dpp::decode(decoder)?;
    Ok(Some(part))
}

/// `s_OP_saveexec` keeps the old exec in its result, and `s_OP_wrexec` the new.
fn save_exec(decoder: &mut Decoder, name: &str) -> Result<Option<(Part, Part)>> {
    let operation = name.replace("_saveexec", "").replace("_wrexec", "");
    let Some(template) = Part::new("s_", &operation) else { return Ok(None) };
    let (ty, dwords) = (template.ty, template.ty.dwords());
    let exec = Source::whole(decoder.reads(EXEC, dwords), ty);
    let sources = vec![source(decoder, 1, ty)?, exec];
    let result = decoder.result(0, dwords)?;
    let saved = match Part::new("s_", &operation).filter(|_| name.contains("_wrexec")) {
        Some(part) => Part { sources: sources.clone(), result: Some(result), ..part },
        None => Part::copy("s_", result, exec)?,
    };
    Ok(Some((saved, Part { sources, result: Some(decoder.writes(EXEC, dwords)), flags: vec![SCC], ..template })))
}
