//! Image intrinsics, whose names tell their operands.

use lowr_ir::{Inst, Op, Type, Value};
use smallvec::SmallVec;

use super::Entry;
use super::effect::{Built, has_status, words};
use super::expand::Builder;
use crate::features::{Features, Generation};
use crate::isa::{Flags, ImageMode, op, row};

/// By dimension: the coordinates, and the gradients in one direction.
const COORDINATES: [(usize, usize); 8] = [(1, 1), (2, 2), (3, 3), (3, 2), (2, 1), (3, 2), (3, 2), (4, 2)];

/// The instructions with gradients, and those for gradients of 16 bits from gfx10.
const HALF_GRADIENTS: [[u16; 2]; 16] = {
    macro_rules! pairs { ($($whole:ident $half:ident)*) => { [$([op::$whole, op::$half]),*] }; }
    pairs! {
        IMAGE_SAMPLE_D IMAGE_SAMPLE_D_G16 IMAGE_SAMPLE_D_CL IMAGE_SAMPLE_D_CL_G16
        IMAGE_SAMPLE_D_O IMAGE_SAMPLE_D_O_G16 IMAGE_SAMPLE_D_CL_O IMAGE_SAMPLE_D_CL_O_G16
        IMAGE_SAMPLE_C_D IMAGE_SAMPLE_C_D_G16 IMAGE_SAMPLE_C_D_CL IMAGE_SAMPLE_C_D_CL_G16
        IMAGE_SAMPLE_C_D_O IMAGE_SAMPLE_C_D_O_G16 IMAGE_SAMPLE_C_D_CL_O IMAGE_SAMPLE_C_D_CL_O_G16
        IMAGE_SAMPLE_CD IMAGE_SAMPLE_CD_G16 IMAGE_SAMPLE_CD_CL IMAGE_SAMPLE_CD_CL_G16
        IMAGE_SAMPLE_CD_O IMAGE_SAMPLE_CD_O_G16 IMAGE_SAMPLE_CD_CL_O IMAGE_SAMPLE_CD_CL_O_G16
        IMAGE_SAMPLE_C_CD IMAGE_SAMPLE_C_CD_G16 IMAGE_SAMPLE_C_CD_CL IMAGE_SAMPLE_C_CD_CL_G16
        IMAGE_SAMPLE_C_CD_O IMAGE_SAMPLE_C_CD_O_G16 IMAGE_SAMPLE_C_CD_CL_O IMAGE_SAMPLE_C_CD_CL_O_G16
    }
};

/// The constants of an image access. Its operands are these, the resource, the words of the address, and then the
/// sampler or the data. A load gives words.
#[derive(Clone, Copy, Debug)]
pub struct ImageCall {
    pub opcode: u16,
    pub mode: ImageMode,
    /// LLVM's last argument.
    pub policy: u32,
}

impl ImageCall {
    fn pack(self) -> u64 {
        let ImageMode { dmask, dim, address_dwords, unorm, a16, d16, tfe, lwe, .. } = self.mode;
        let flags = [unorm, a16, d16, tfe, lwe].into_iter().rev().fold(0, |flags, flag| flags << 1 | u8::from(flag));
        let ([low, high], [first, .., last]) = (self.opcode.to_le_bytes(), self.policy.to_le_bytes());
        u64::from_le_bytes([low, high, dmask, dim, address_dwords, flags, first, last])
    }

    pub fn unpack(bits: u64) -> Self {
        let [low, high, dmask, dim, address_dwords, flags, first, last] = bits.to_le_bytes();
        let [unorm, a16, d16, tfe, lwe] = [0, 1, 2, 3, 4].map(|bit| flags >> bit & 1 != 0);
        let mode = ImageMode { dmask, dim, address_dwords, unorm, r128: false, a16, d16, tfe, lwe };
        Self { opcode: u16::from_le_bytes([low, high]), mode, policy: u32::from_le_bytes([first, 0, 0, last]) }
    }
}

impl Entry {
    fn has_word(&self, any_of: &[&str]) -> bool {
        self.name().split('.').any(|word| any_of.contains(&word))
    }

    /// Whether an image intrinsic takes its level of detail from the neighbouring pixels.
    pub fn takes_derivatives(&self) -> bool {
        self.has_word(&["sample", "gather4", "getlod"]) && !self.has_word(&["l", "lz", "d", "cd"])
    }
}

impl Builder<'_> {
    /// Appends values that all have 32 bits, or all 16 and then lie in pairs. Returns whether they have 16.
    fn push_address(&mut self, values: &[Value], address: &mut SmallVec<[Value; 12]>) -> Result<bool, String> {
        let Some(ty) = values.first().map(|&first| self.function.ty(first)) else { return Ok(false) };
        if !matches!(ty, Type::I16 | Type::F16 | Type::I32 | Type::F32)
            || values.iter().any(|&value| self.function.ty(value) != ty)
        {
            return Err("expected an address of one type, with 16 or 32 bits".into());
        }
        for word in values.chunks(32 / ty.bits() as usize) {
            let unset = self.function.push(Inst::new(Op::Undef, ty, []));
            let pair = [word[0], word.get(1).copied().unwrap_or(unset)];
            let word = if ty.bits() == 16 { self.join(ty.vector(2), &pair) } else { word[0] };
            address.push(self.cast(Op::Bitcast, word, Type::I32));
        }
        Ok(ty.bits() == 16)
    }

    fn descriptor(&mut self, value: Value, count: u32) -> Result<Value, String> {
        match self.function.ty(value) {
            ty if ty.total_bits() == (32 * count).into() => Ok(self.cast(Op::Bitcast, value, words(count))),
            ty => Err(format!("expected a descriptor of {count} words, not {ty}")),
        }
    }

    /// Some of the words, or all and then undefined ones.
    fn with_words(&mut self, all: Value, count: u32) -> Value {
        let (given, unset) = (self.function.ty(all).lanes(), self.function.push(Inst::new(Op::Undef, Type::I32, [])));
        let each: SmallVec<[Value; 5]> =
            (0..count).map(|at| if at < given { self.lane(all, at) } else { unset }).collect();
        self.join(words(count), &each)
    }

    pub(super) fn image(
        &mut self,
        (number, entry): (u32, &Entry),
        (mut opcode, dim): (u16, u8),
        operands: &[Value],
        results: &[Type],
    ) -> Built {
        let (chip, flags, has) = (self.chip, row(opcode).flags, |words| usize::from(entry.has_word(words)));
        let (is_atomic, samples) = (flags.contains(Flags::LOAD | Flags::STORE), flags.contains(Flags::SAMPLES));
        let (coordinates, gradients) = COORDINATES[usize::from(dim)];
        let counts = [
            usize::from(flags.contains(Flags::STORE)) + has(&["cmpswap"]),
            usize::from(!is_atomic),
            has(&["o"]) + has(&["b"]) + has(&["c"]),
            2 * gradients * has(&["d", "cd"]),
            if opcode == op::IMAGE_GET_RESINFO { 1 } else { coordinates + has(&["l", "cl", "mip"]) },
            1 + usize::from(samples),
            2 + usize::from(samples),
        ];
        if operands.len() != counts.iter().sum() {
            return Err(format!("expected {} arguments, not {}", counts.iter().sum::<usize>(), operands.len()));
        }
        let mut rest = operands;
        let [data, dmask, extras, gradients, coordinates, descriptors, constants] =
            counts.map(|count| rest.split_off(..count).unwrap_or_default());
        if dmask.iter().chain(constants).any(|&value| self.function.constant(value).is_none()) {
            return Err("expected constants for the mask and the controls".into());
        }

        let (mut address, mut is_g16) = (SmallVec::new(), false);
        extras.chunks(1).try_for_each(|extra| self.push_address(extra, &mut address).map(drop))?;
        for direction in gradients.chunks((gradients.len() / 2).max(1)) {
            is_g16 = self.push_address(direction, &mut address)?;
        }
        let a16 = self.push_address(coordinates, &mut address)?;
        if is_g16 && chip.generation >= Generation::Gfx10 {
            opcode = HALF_GRADIENTS.iter().find(|pair| pair[0] == opcode).map_or(opcode, |pair| pair[1]);
        } else if a16 && chip.generation < Generation::Gfx9
            || !gradients.is_empty() && is_g16 != a16 && chip.generation < Generation::Gfx10
        {
            return Err(format!("{} takes no such address of 16 bits", chip.name()));
        }

        let ty = results.first().copied().unwrap_or_else(|| self.function.ty(data[0]));
        let [failures, policy] = [2, 1].map(|back| self.number(constants[constants.len() - back]));
        let mut mode = ImageMode {
            dmask: dmask.first().map_or(0, |&dmask| self.number(dmask) as u8 & 15),
            dim,
            address_dwords: address.len() as u8,
            unorm: !samples || self.number(constants[0]) != 0,
            a16,
            d16: ty.bits() == 16 && !is_atomic,
            tfe: failures & 1 != 0,
            lwe: failures & 2 != 0,
            r128: false,
        };
        if failures > 3 || failures != 0 && (is_atomic || !has_status(results)? || chip.has(Features::GFX90A)) {
            return Err(format!("this access gives no status on {}", chip.name()));
        }
        let (wanted, last) = if is_atomic {
            if !matches!(ty.total_bits(), 32 | 64) || data.iter().any(|&data| self.function.ty(data) != ty) {
                return Err(format!("it does not take {ty}"));
            }
            let count = ty.total_bits() as u32 / 32;
            mode.dmask = (1 << (count * data.len() as u32)) - 1;
            (count, data.iter().map(|&data| self.cast(Op::Bitcast, data, words(count))).collect())
        } else {
            let wanted = self.formatted_words(ty)?;
            if mode.dmask == 0 && failures == 0 && data.is_empty() {
                return Ok(results.iter().map(|&ty| self.function.push(Inst::new(Op::Undef, ty, []))).collect());
            }
            mode.dmask = mode.dmask.max(u8::from(data.is_empty()));
            let last = match (data, descriptors) {
                (&[data], _) => {
                    let all = self.formatted(data)?;
                    vec![self.with_words(all, mode.data_dwords(chip, opcode))]
                }
                (_, &[_, sampler]) => vec![self.descriptor(sampler, 4)?],
                _ => Vec::new(),
            };
            (wanted, last)
        };

        let constants = self.constant(Type::I64, ImageCall { opcode, mode, policy }.pack());
        let mut plain = vec![constants, self.descriptor(descriptors[0], 8)?];
        plain.push(self.join(words(address.len() as u32), &address));
        plain.extend(last);
        let count = if is_atomic { wanted } else { mode.data_dwords(chip, opcode) };
        let given = results.first().map(|_| words(count + u32::from(failures != 0)));
        let [all] = self.call(number, entry, &plain, given.as_slice())[..] else { return Ok(Vec::new()) };
        let data = self.with_words(all, wanted.min(count));
        let data = self.with_words(data, wanted);
        let mut values = self.loaded(data, &results[..1], mode.d16);
        if has_status(results)? {
            values.push(if failures != 0 { self.lane(all, count) } else { self.constant(Type::I32, 0) });
        }
        Ok(values)
    }
}
