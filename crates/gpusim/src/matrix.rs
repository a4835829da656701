//! WMMA and MFMA: `D = A × B + C` on square tiles that are spread over the lanes of a wave.

use crate::decode::{Decoder, Decoding, action};
use crate::float::DOUBLE;
use crate::hazards::Traits;
use crate::operations::Type;
use crate::syntax::Value;
use crate::wave::{Place, Register, Wave};
use crate::{Result, field, ones};

/// Which row of the result an element of a lane is. Its column is the lane's number within its group.
#[derive(Clone, Copy)]
struct Rows {
    /// Each group of lanes holds this many consecutive rows, before the next group has its turn.
    run: usize,
    groups: usize,
}

impl Rows {
    fn row(self, group: usize, element: usize) -> usize {
        (element / self.run * self.groups + group) * self.run + element % self.run
    }
}

/// Elements in consecutive registers, `pitch` bits apart.
#[derive(Clone, Copy)]
struct Tile {
    place: Place,
    ty: Type,
    pitch: usize,
    first_bit: usize,
}

impl Tile {
    fn locate(&self, first: Register, element: usize) -> (Register, u32) {
        let bit = element * self.pitch + self.first_bit;
        (first + bit / 32, bit as u32 % 32)
    }

    fn get(&self, wave: &Wave, lane: usize, element: usize) -> f64 {
        let bits = match self.place {
            Place::Registers(first, _) => {
                let (register, shift) = self.locate(first, element);
                field(wave.read(Place::Registers(register, self.ty.dwords()), lane), shift, self.ty.bits)
            }
            Place::Constant(bits) => bits,
        };
        self.ty.format.map_or(self.ty.extend(bits) as f64, |format| format.value(bits))
    }

    fn set(&self, wave: &mut Wave, first: Register, lane: usize, element: usize, bits: u64) {
        let (register, shift) = self.locate(first, element);
        let old = wave.read(Place::Registers(register, self.ty.dwords()), lane);
        let mask = ones(self.ty.bits) << shift;
        wave.write(register, self.ty.dwords(), lane, old & !mask | bits << shift & mask);
    }
}

/// The result's type, the tile's side, the length of the sums and the inputs' type in `f32_16x16x16_f16`.
fn parse(name: &str) -> Option<(Type, usize, usize, Type)> {
    let (result, rest) = name.trim_end_matches("_1k").split_once('_')?;
    let (shape, input) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit() && c != 'x')?);
    let sizes: Vec<usize> = shape.split('x').map(|size| size.parse().ok()).collect::<Option<_>>()?;
    let input = Type::parse(&input.trim_start_matches('_').replace("iu", "u").replace("xf", "f"))?;
    match sizes[..] {
        [side @ (16 | 32), _, depth] => Some((Type::parse(result)?, side, depth, input)),
        _ => None,
    }
}

fn tile(decoder: &mut Decoder, index: usize, ty: Type, pitch: usize, elements: usize) -> Result<Tile> {
    let place = match decoder.value(index)? {
        Value::Registers(_, count) if count == (elements * pitch).div_ceil(32) => {
            Place::Registers(decoder.source_tuple(index)?.0, count)
        }
        Value::Registers(..) => return Err("unknown instruction form".into()),
        _ => decoder.source(index, ty)?,
    };
    Ok(Tile { place, ty, pitch, first_bit: 0 })
}

pub fn decode(decoder: &mut Decoder) -> Decoding {
    let Some((family @ ("v_wmma_" | "v_mfma_"), name)) = decoder.syntax.name.split_at_checked(7) else {
        return Ok(None);
    };
    let Some((ty, side, depth, input)) = parse(name) else { return Ok(None) };
    let (groups, generation) = (decoder.lanes / side, decoder.chip.generation());
    if generation >= 10 && decoder.lanes == 64 {
        return Ok(None);
    }
    let elements = side / groups;
    // gfx11 repeats the inputs in each group of lanes, and gives every result a register to itself.
    let repeated = generation == 11;
    let held = if repeated { depth } else { depth / groups };
    let pitch = ty.bits.max(if repeated { 32 } else { 0 }) as usize;
    let run = match generation {
        12 => elements,
        _ if repeated || ty.format == Some(DOUBLE) => 1,
        _ => 4,
    };
    let rows = Rows { run, groups };
    let signs = if name.contains("_iu") { decoder.syntax.list("neg_lo", 1).unwrap_or(0) } else { 0 };
    let mut factor = |index: usize| {
        let signed = input.signed || signs >> (index - 1) & 1 == 1;
        tile(decoder, index, Type { signed, ..input }, input.bits as usize, held)
    };
    let (a, b) = (factor(1)?, factor(2)?);
    let mut c = tile(decoder, 3, ty, pitch, elements)?;
    if repeated && ty.bits == 16 {
        c.first_bit = 16 * field(decoder.syntax.list("op_sel", 1).unwrap_or(0), 2, 1) as usize;
    }
    let (result, count) = decoder.registers(0)?;
    if held == 0 || count != elements * pitch / 32 {
        return Err("unknown instruction form".into());
    }
    decoder.writes(result, count);
    if let Place::Registers(first, count) = c.place {
        decoder.usage.special = first..first + count;
    }
    let clamp = decoder.syntax.flag("clamp");
    decoder.usage.traits |= Traits::VALU | if family == "v_wmma_" { Traits::WMMA } else { Traits::MFMA };
    // xf32 is an f32 of which only ten fraction bits count.
    let reduced = name.ends_with("xf32");
    let precision = if reduced { !ones(52 - 10) } else { u64::MAX };
    let narrow = input.bits < 32 || reduced;
    // gfx942's timing, which is the shortest.
    decoder.usage.passes = side as u64 / if narrow { 4 } else { 2 };
    decoder.usage.traits.set(Traits::NARROW_MFMA, narrow);

    action(move |wave, _| {
        let unpack = |tile: Tile| -> Vec<f64> {
            let values = (0..wave.lanes * held).map(|at| tile.get(wave, at / held, at % held));
            values.map(|value| f64::from_bits(value.to_bits() & precision)).collect()
        };
        let (a, b) = (unpack(a), unpack(b));
        let mut sums = Vec::with_capacity(side * side);
        for (lane, element) in (0..wave.lanes).flat_map(|lane| (0..elements).map(move |element| (lane, element))) {
            let (group, column) = (lane / side, lane % side);
            let row = rows.row(group, element);
            let mut sum = c.get(wave, lane, element);
            for from in if repeated { group..group + 1 } else { 0..groups } {
                let (a, b) = (&a[(from * side + row) * held..][..held], &b[(from * side + column) * held..][..held]);
                sum = a.iter().zip(b).fold(sum, |sum, (a, b)| sum + a * b);
            }
            let integer = if clamp { ty.saturate(sum as i128) as u64 } else { sum as i64 as u64 };
            sums.push(ty.format.map_or(integer, |format| format.nearest(sum)));
        }
        for (at, bits) in sums.into_iter().enumerate() {
            c.set(wave, result, at / elements, at % elements, bits);
        }
        Ok(())
    })
}
