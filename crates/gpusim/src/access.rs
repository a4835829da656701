//! Loads, stores and atomics. Every family shares the transfer; they differ in how an address is formed.

use std::ops::Range;

use crate::decode::{Decoder, Decoding, action};
use crate::float::{BRAIN, HALF};
use crate::hazards::Traits;
use crate::memory::{self, Memory, PRIVATE_APERTURE, SCRATCH_BASE, SCRATCH_WAVE_OFFSET, SHARED_APERTURE};
use crate::operations::{Type, U32, U64};
use crate::syntax::Value;
use crate::waits::Queue;
use crate::wave::{EXEC, FLAT_SCRATCH, M0, Place, Register, Wave, set_bits};
use crate::{Result, field, little_endian, ones};

/// The bit in a buffer descriptor's last dword that interleaves lanes, as scratch memory does.
pub const ADD_LANE_ID: u32 = 1 << 23;

/// From the old value, the data and the second datum to the new value.
type Atomic = fn(Type, u64, u64, u64) -> u64;

#[rustfmt::skip]
const ATOMICS: [(&str, Atomic); 16] = [
    ("swap wrxchg storexchg", |_, _, data, _| data),
    ("cmpswap cmpstore", |_, old, data, expected| if old == expected { data } else { old }),
    ("cmpst", |_, old, expected, data| if old == expected { data } else { old }),
    ("add", |ty, old, data, _| ty.format.map_or(old.wrapping_add(data), |f| f.nearest(f.value(old) + f.value(data)))),
    ("sub", |_, old, data, _| old.wrapping_sub(data)),
    ("csub sub_clamp", |_, old, data, _| old.saturating_sub(data)),
    ("cond_sub", |_, old, data, _| old.checked_sub(data).unwrap_or(old)),
    ("rsub", |_, old, data, _| data.wrapping_sub(old)),
    ("min smin umin fmin min_num", |ty, old, data, _| if precedes(ty, data, old) || is_nan(ty, old) { data } else { old }),
    ("max smax umax fmax max_num", |ty, old, data, _| if precedes(ty, old, data) || is_nan(ty, old) { data } else { old }),
    ("and", |_, old, data, _| old & data),
    ("or", |_, old, data, _| old | data),
    ("xor", |_, old, data, _| old ^ data),
    ("mskor", |_, old, mask, data| old & !mask | data),
    ("inc", |_, old, limit, _| if old >= limit { 0 } else { old + 1 }),
    ("dec", |_, old, limit, _| if old == 0 || old > limit { limit } else { old - 1 }),
];

fn precedes(ty: Type, a: u64, b: u64) -> bool {
    ty.format.map_or(ty.extend(a) < ty.extend(b), |format| format.value(a) < format.value(b))
}

fn is_nan(ty: Type, bits: u64) -> bool {
    ty.format.is_some_and(|format| format.value(bits).is_nan())
}

#[derive(Clone, Copy)]
enum Kind {
    Load,
    Store,
    /// With the type of an element, which is narrower than the access for packed floats.
    Atomic(Atomic, Type),
}

/// What a mnemonic says, apart from its family.
#[derive(Clone, Copy)]
struct Shape {
    kind: Kind,
    bytes: usize,
    signed: bool,
    /// The first bit of the half register that a D16 access uses.
    half: Option<u32>,
    /// For the LDS forms with two addresses, the elements in each unit of offset.
    pair_stride: Option<u64>,
    returns: bool,
    /// An atomic with two data operands.
    two_data: bool,
}

impl Shape {
    fn parse(name: &str) -> Option<Shape> {
        let mut shape = Shape {
            kind: Kind::Load,
            bytes: 4,
            signed: false,
            half: None,
            pair_stride: None,
            returns: false,
            two_data: false,
        };
        let (mut verbs, mut ty, mut packed) = (Vec::new(), None, false);
        for word in name.split('_') {
            match word {
                "atomic" => {}
                "rtn" => shape.returns = true,
                "pk" => packed = true,
                "d16" => shape.half = Some(0),
                "hi" => shape.half = Some(16),
                "2addr" => shape.pair_stride = Some(1),
                "stride64" => shape.pair_stride = Some(64),
                "read2" | "write2" | "read2st64" | "write2st64" => {
                    shape.pair_stride = Some(if word.ends_with("st64") { 64 } else { 1 });
                    verbs.extend(word.split('2').next());
                }
                "byte" | "ubyte" | "sbyte" => (shape.bytes, shape.signed) = (1, word == "sbyte"),
                "short" | "ushort" | "sshort" => (shape.bytes, shape.signed) = (2, word == "sshort"),
                "dword" => {}
                "b96" | "b128" | "b256" | "b512" => shape.bytes = word[1..].parse::<usize>().ok()? / 8,
                _ => match (
                    word.trim_start_matches("dword").strip_prefix('x').map(str::parse::<usize>),
                    Type::parse(word),
                ) {
                    (Some(Ok(dwords)), _) => shape.bytes = 4 * dwords,
                    (_, Some(named)) => {
                        (shape.bytes, shape.signed, ty) = (named.bits as usize / 8, named.signed, Some(named))
                    }
                    _ => verbs.push(word),
                },
            }
        }
        shape.kind = match verbs.join("_").as_str() {
            "load" | "read" => Kind::Load,
            "store" | "write" => Kind::Store,
            verb => {
                let (_, atomic) = ATOMICS.into_iter().find(|(names, _)| names.split(' ').any(|each| each == verb))?;
                let letter = match verb {
                    "smin" | "smax" => 'i',
                    "fmin" | "fmax" => 'f',
                    _ => 'u',
                };
                let ty = ty.or_else(|| Type::parse(&format!("{letter}{}", 8 * shape.bytes)))?;
                shape.two_data = verb.starts_with("cmp") || verb == "mskor";
                if shape.pair_stride.is_some() || shape.two_data && ty.format.is_some() {
                    return None;
                }
                if packed && matches!(ty.format, Some(HALF | BRAIN)) {
                    shape.bytes = 4;
                }
                Kind::Atomic(atomic, ty)
            }
        };
        Some(shape)
    }

    fn dwords(&self) -> usize {
        self.bytes.div_ceil(4)
    }
}

#[derive(Clone, Copy)]
enum Target {
    Global(u64),
    Lds(u64),
    Scratch(u64),
    /// Beyond a buffer's range: loads give zero and stores are dropped.
    Dropped,
}

/// From a lane, an offset into the access and a size to the memory there.
type Addressing = Box<dyn Fn(&Wave, usize, u64, usize) -> Result<Target>>;

/// One contiguous access in each lane.
struct Transfer {
    shape: Shape,
    offset: u64,
    data: [Register; 2],
    result: Option<Register>,
}

fn bytes_at<'a>(
    target: Target,
    (wave, lane): (&'a mut Wave, usize),
    memory: &'a mut Memory,
    size: usize,
    writing: bool,
) -> Result<Option<&'a mut [u8]>> {
    Ok(Some(match target {
        Target::Global(address) => memory.global(address, size, writing)?,
        Target::Lds(offset) => memory::segment("LDS", &mut memory.lds, offset, size)?,
        Target::Scratch(offset) => {
            let each = wave.scratch.len() / wave.lanes;
            memory::segment("scratch", &mut wave.scratch[lane * each..][..each], offset, size)?
        }
        Target::Dropped => return Ok(None),
    }))
}

impl Transfer {
    /// Accesses memory for one lane, and adds to `results` what its registers are to receive.
    fn run(
        &self,
        locate: &Addressing,
        (wave, lane): (&mut Wave, usize),
        memory: &mut Memory,
        results: &mut Vec<(Register, u32)>,
    ) -> Result<Target> {
        let Shape { kind, bytes, signed, half, .. } = self.shape;
        let size = if matches!(kind, Kind::Atomic(..)) { bytes } else { bytes.min(4) };
        let (dwords, mut target) = (size.div_ceil(4), Target::Dropped);
        for piece in 0..bytes / size {
            target = locate(wave, lane, self.offset.wrapping_add(4 * piece as u64), size)?;
            let datum = |which: usize| wave.read(Place::Registers(self.data[which] + piece, dwords), lane);
            let (data, second) = match kind {
                Kind::Load => (0, 0),
                _ => (datum(0) >> half.unwrap_or(0), datum(1)),
            };
            let mut old = 0;
            if let Some(place) = bytes_at(target, (wave, lane), memory, size, !matches!(kind, Kind::Load))? {
                old = little_endian(place);
                let new = match kind {
                    Kind::Load => old,
                    Kind::Store => data,
                    Kind::Atomic(atomic, ty) => (0..8 * size as u32).step_by(ty.bits as usize).fold(0, |new, at| {
                        let [old, data, second] = [old, data, second].map(|value| field(value, at, ty.bits));
                        new | (atomic(ty, old, data, second) & ones(ty.bits)) << at
                    }),
                };
                place.copy_from_slice(&new.to_le_bytes()[..size]);
            }
            let Some(result) = self.result.map(|first| first + piece) else { continue };
            let mut value = Type { bits: 8 * size as u32, signed, format: None }.extend(old) as u64;
            if let Some(first) = half {
                // With SRAM ECC, which these processors may have on, the other half is cleared.
                let cleared = wave.chip.has_unified_registers();
                let kept = if cleared { 0 } else { u64::from(wave.get(result, lane)) & !(0xffff << first) };
                value = kept | (value & 0xffff) << first;
            }
            results.extend((0..dwords).map(|at| (result + at, (value >> (32 * at)) as u32)));
        }
        Ok(target)
    }
}

pub fn decode(decoder: &mut Decoder) -> Decoding {
    let name = decoder.syntax.name;
    let families = ["s_buffer_", "s_", "ds_", "buffer_", "flat_", "global_", "scratch_"];
    let Some((family, rest)) = families.into_iter().find_map(|each| Some((each, name.strip_prefix(each)?))) else {
        return Ok(None);
    };
    let scalar = family.starts_with("s_");
    let Some(mut shape) = Shape::parse(rest).filter(|_| !scalar || rest.starts_with("load")) else { return Ok(None) };
    // Of the cache policy, only the request for an atomic's old value matters here.
    let syntax = &mut decoder.syntax;
    let returns =
        syntax.flag("glc") | syntax.flag("sc0") | syntax.take("th").is_some_and(|hint| hint.contains("RETURN"));
    for policy in ["slc", "dlc", "scc", "sc1", "nt", "nv", "scope"] {
        syntax.take(policy);
    }
    shape.returns = match shape.kind {
        Kind::Load => true,
        Kind::Store => false,
        Kind::Atomic(..) => shape.returns || returns,
    };
    let offset = syntax.number("offset")?.unwrap_or(0) as u64;
    let mut transfer = Transfer { shape, offset, data: [0; 2], result: None };
    if shape.returns {
        let count = shape.dwords() * if shape.pair_stride.is_some() { 2 } else { 1 };
        transfer.result = Some(decoder.result(0, count)?);
    }
    let (queue, traits) = match family {
        "ds_" => (Queue::Lds, Traits::LDS),
        _ if scalar => (Queue::Scalar, Traits::SMEM),
        _ => (Queue::Vector, Traits::VMEM),
    };
    decoder.usage.traits |= traits;
    decoder.usage.ordered_in = Some(queue).filter(|_| !scalar);
    let (locate, transfers) = match family {
        "ds_" => lds(decoder, transfer)?,
        "buffer_" => (buffer(decoder, &mut transfer)?, vec![transfer]),
        _ if scalar => (scalar_load(decoder, family == "s_buffer_", &mut transfer)?, vec![transfer]),
        _ => (flat(decoder, family, &mut transfer)?, vec![transfer]),
    };

    let (written, data) = (decoder.usage.writes.clone(), decoder.usage.special.clone());
    let generation = decoder.chip.generation();
    let counted = shape.returns || queue != Queue::Vector || generation < 10;
    action(move |wave, memory| {
        let (mut results, mut in_lds, mut elsewhere) = (Vec::new(), false, false);
        for lane in set_bits(if scalar { 1 } else { wave.mask(EXEC) }) {
            for transfer in &transfers {
                let target = transfer.run(&locate, (wave, lane), memory, &mut results)?;
                *(if matches!(target, Target::Lds(_)) { &mut in_lds } else { &mut elsewhere }) = true;
            }
            results.drain(..).for_each(|(register, value)| wave.set(register, lane, value));
        }
        // A flat access is counted where its addresses lead.
        if in_lds && queue == Queue::Vector {
            wave.waits.issue(Queue::Lds, written.iter().copied());
        }
        if counted && (elsewhere || !in_lds || queue == Queue::Lds) {
            wave.waits.issue(queue, written.iter().copied());
        }
        if generation == 6 && queue == Queue::Vector && !data.is_empty() {
            wave.waits.issue(Queue::StoreData, data.clone());
        }
        Ok(())
    })
}

/// Takes the data of a vector memory store or atomic, whose second datum follows the first in one tuple.
fn take_data(decoder: &mut Decoder, index: usize, transfer: &mut Transfer) -> Result<Range<Register>> {
    let (first, count) = decoder.source_tuple(index)?;
    transfer.data = [first, first + if transfer.shape.two_data { transfer.shape.dwords() } else { 0 }];
    decoder.usage.traits.set(Traits::WIDE_STORE, count > 2);
    Ok(first..first + count)
}

fn lds(decoder: &mut Decoder, mut transfer: Transfer) -> Result<(Addressing, Vec<Transfer>)> {
    let (shape, at) = (transfer.shape, usize::from(transfer.shape.returns));
    let address = decoder.source(at, U32)?;
    for (which, index) in (at + 1..decoder.syntax.operands.len()).enumerate() {
        transfer.data[which.min(1)..].fill(decoder.source_tuple(index)?.0);
    }
    let mut transfers = Vec::new();
    if let Some(stride) = shape.pair_stride {
        for (which, key) in ["offset0", "offset1"].into_iter().enumerate() {
            let offset = decoder.syntax.number(key)?.unwrap_or(0) as u64 * stride * shape.bytes as u64;
            let result = transfer.result.map(|first| first + which * shape.dwords());
            transfers.push(Transfer { shape, offset, data: [transfer.data[which]; 2], result });
        }
    } else {
        transfers.push(transfer);
    }
    let strict = decoder.chip.generation() <= 8;
    let limit = if strict { decoder.reads(M0, 1) } else { Place::Constant(u64::MAX) };
    let locate = move |wave: &Wave, lane, offset: u64, size| {
        let base = wave.read(address, lane);
        let address = base.wrapping_add(offset) & ones(32);
        if address >= wave.read(limit, 0) {
            return Err(format!("stray access at {address:#x} in LDS, beyond the limit in m0"));
        } else if strict && !address.is_multiple_of(size as u64) || wave.chip.generation() == 6 && base >> 31 == 1 {
            return Err(format!("stray access at {address:#x} in LDS, misaligned or from a negative base"));
        }
        Ok(Target::Lds(address))
    };
    Ok((Box::new(locate), transfers))
}

struct Descriptor {
    base: u64,
    stride: u64,
    records: u64,
    per_lane: bool,
}

impl Descriptor {
    fn read(wave: &Wave, first: Register) -> Descriptor {
        let low = wave.read(Place::Registers(first, 2), 0);
        let (records, flags) = (wave.get(first + 2, 0).into(), wave.get(first + 3, 0));
        Descriptor { base: field(low, 0, 48), stride: field(low, 48, 14), records, per_lane: flags & ADD_LANE_ID != 0 }
    }
}

fn scalar_load(decoder: &mut Decoder, buffered: bool, transfer: &mut Transfer) -> Result<Addressing> {
    let (base, _) = decoder.source_tuple(1)?;
    decoder.usage.traits.set(Traits::SCALAR_BUFFER, buffered);
    let mut extra = Place::Constant(0);
    match decoder.value(2)? {
        Value::Registers(..) | Value::Null => extra = decoder.source(2, U32)?,
        _ => transfer.offset = (decoder.immediate(2)? * if decoder.chip.generation() < 8 { 4 } else { 1 }) as u64,
    }
    Ok(Box::new(move |wave, _, offset, size| {
        let offset = offset.wrapping_add(wave.read(extra, 0));
        let start = match buffered.then(|| Descriptor::read(wave, base)) {
            Some(buffer) if offset >= buffer.records * buffer.stride.max(1) => return Ok(Target::Dropped),
            Some(buffer) => buffer.base,
            None => wave.read(Place::Registers(base, 2), 0),
        };
        Ok(Target::Global(start.wrapping_add(offset) & !(size as u64 - 1)))
    }))
}

fn buffer(decoder: &mut Decoder, transfer: &mut Transfer) -> Result<Addressing> {
    let [indexed, offset_given, wide] = ["idxen", "offen", "addr64"].map(|flag| decoder.syntax.flag(flag));
    if !matches!(transfer.shape.kind, Kind::Load) {
        decoder.usage.special = take_data(decoder, 0, transfer)?;
    }
    let (address, _) = decoder.registers(1)?;
    let mut part = |present: bool, first, count| if present { decoder.reads(first, count) } else { Place::Constant(0) };
    let (index, pointer) = (part(indexed, address, 1), part(wide, address, 2));
    let lane_offset = part(offset_given, address + usize::from(indexed), 1);
    let ((descriptor, _), scalar_offset) = (decoder.source_tuple(2)?, decoder.source(3, U32)?);
    if matches!(scalar_offset, Place::Registers(..)) {
        decoder.usage.traits.remove(Traits::WIDE_STORE);
    }
    Ok(Box::new(move |wave, lane, offset, size| {
        let buffer = Descriptor::read(wave, descriptor);
        let offset = offset.wrapping_add(wave.read(lane_offset, lane)) & ones(32);
        let (index, scalar_offset) = (wave.read(index, lane), wave.read(scalar_offset, 0));
        if buffer.per_lane {
            // The base and the scalar offset count the bytes of all lanes together.
            let frame = (buffer.base + scalar_offset).checked_sub(SCRATCH_BASE + SCRATCH_WAVE_OFFSET);
            let frame = frame.ok_or("stray access to another wave's scratch")? / wave.lanes as u64;
            return Ok(Target::Scratch((frame + offset) & ones(32)));
        }
        let in_range = match buffer.stride {
            _ if wide => true,
            0 => offset + size as u64 + if wave.chip.generation() < 10 { scalar_offset } else { 0 } <= buffer.records,
            _ => index < buffer.records,
        };
        let address =
            wave.read(pointer, lane).wrapping_add(buffer.base + scalar_offset + index * buffer.stride + offset);
        Ok(if in_range { Target::Global(address) } else { Target::Dropped })
    }))
}

/// A flat or scratch instruction reaches the wave's scratch only if the kernel has set up flat_scratch.
fn private(wave: &Wave, offset: u64) -> Result<Target> {
    let (pair, expected) = (wave.read(Place::Registers(FLAT_SCRATCH, 2), 0), SCRATCH_BASE + SCRATCH_WAVE_OFFSET);
    let ready = match wave.chip.generation() {
        _ if wave.chip.has_architected_scratch() => true,
        ..9 => pair >> 32 == SCRATCH_WAVE_OFFSET >> 8,
        9 => pair == expected,
        _ => wave.flat_scratch == [expected as u32, (expected >> 32) as u32],
    };
    if ready { Ok(Target::Scratch(offset & ones(32))) } else { Err("stray access: flat_scratch is not set up".into()) }
}

fn flat(decoder: &mut Decoder, family: &'static str, transfer: &mut Transfer) -> Result<Addressing> {
    let at = usize::from(transfer.shape.returns);
    let stores = !matches!(transfer.shape.kind, Kind::Load);
    if stores {
        decoder.usage.special = take_data(decoder, at + 1, transfer)?;
    }
    let base_at = at + 1 + usize::from(stores);
    let has_base = base_at < decoder.syntax.operands.len() && decoder.value(base_at)? != Value::Null;
    let pointer = if family == "scratch_" { U32 } else { U64 };
    let base = if has_base { decoder.source(base_at, pointer)? } else { Place::Constant(0) };
    let address = decoder.source(at, if has_base { U32 } else { pointer })?;
    let (scratch, generic) = (family == "scratch_", family == "flat_");
    Ok(Box::new(move |wave, lane, offset, _| {
        let start = wave.read(base, 0).wrapping_add(wave.read(address, lane));
        let address = start.wrapping_add(offset);
        match start >> 32 {
            _ if scratch => private(wave, address),
            PRIVATE_APERTURE if generic => private(wave, address),
            SHARED_APERTURE if generic => Ok(Target::Lds(address & ones(32))),
            _ => Ok(Target::Global(address)),
        }
    }))
}
