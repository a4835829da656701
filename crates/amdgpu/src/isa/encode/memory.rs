//! The formats that access memory.

use smallvec::SmallVec;

use super::{ACCUMULATOR, BAD_MODIFIER, BAD_OPERAND, Encoded, Fields, Result, bit, require};
use crate::features::Generation::*;
use crate::features::{Chip, Features};
use crate::isa::print::words::hints;
use crate::isa::{Arg, Control, Flags, Format, Inst, Kind, Modifiers, cache, op, reg};

/// The registers of an image's address as the encoding lists them, with their dwords.
pub(crate) fn image_addresses(inst: &Inst, chip: &Chip) -> SmallVec<[(u16, u32); 5]> {
    let first = inst.row().operands().len() - 1;
    let given = inst.args[first..].iter().map_while(|arg| arg.reg());
    let mut listed: SmallVec<_> = given.enumerate().map(|(at, reg)| (reg, inst.dwords(first + at, chip))).collect();
    // A list has as many entries as it can, and gfx12 has nothing but lists.
    let is_list = listed.len() > 1 || chip.generation == Gfx12;
    while is_list
        && listed.len() < chip.image_address_operands(inst.op).0
        && let Some(&mut (reg, ref mut dwords @ 2..)) = listed.last_mut()
    {
        let rest = std::mem::replace(dwords, 1) - 1;
        listed.push((reg + 1, rest));
    }
    listed
}

/// The cache policy, and what else the vector formats share.
struct Access {
    glc: bool,
    slc: bool,
    dlc: bool,
    sc1: bool,
    /// gfx12's scope and temporal hint, in their place in the second word.
    policy: u32,
    /// The field of the stored data.
    data: Option<u32>,
    is_in_agprs: bool,
}

impl Fields<'_> {
    pub(super) fn memory(&self) -> Result<Encoded> {
        let (inst, chip) = (self.inst, self.chip);
        let control = match (self.format, inst.mods.control) {
            (Format::Ds, Control::Gds) if chip.has(Features::GDS) && self.row.has(Flags::LOAD | Flags::STORE) => {
                Control::Gds
            }
            (Format::Flat, Control::Global)
            | (Format::Mubuf | Format::Mtbuf, Control::Buffer(_))
            | (Format::Mimg, Control::Image(_)) => inst.mods.control,
            _ => Control::None,
        };
        let policies = match (self.format, chip.generation) {
            (Format::Ds, _) | (Format::Smem, Gfx6 | Gfx7) => 0,
            (Format::Smem, _) if self.row.sources().is_empty() => 0,
            (Format::Smem, Gfx8 | Gfx9) => cache::GLC,
            (Format::Smem, Gfx10 | Gfx11) => cache::GLC | cache::DLC,
            (Format::Smem, Gfx12) => 3 | cache::SCOPE_SYSTEM,
            (_, Gfx12) if self.row.operands().is_empty() => cache::SCOPE_SYSTEM,
            (_, Gfx12) => 7 | cache::SCOPE_SYSTEM,
            _ if self.row.operands().is_empty() => (cache::GLC | cache::SC1) * u8::from(chip.has(Features::GFX940)),
            (Format::Mubuf, Gfx10) if self.is_atomic() => cache::GLC | cache::SLC,
            (_, Gfx10 | Gfx11) => cache::GLC | cache::SLC | cache::DLC,
            _ if chip.has(Features::GFX940) => cache::GLC | cache::SLC | cache::SC1,
            _ => cache::GLC | cache::SLC,
        };
        self.takes_only(Modifiers { control, cache: inst.mods.cache & policies, ..Modifiers::default() }, true)?;
        require(self.literal.is_none(), BAD_OPERAND)?;
        let fits = || {
            (!self.row.sources().is_empty() || self.row.has(Flags::READS_M0))
                && chip.offsets(inst.op).contains(&inst.offset)
        };
        require(inst.offset == 0 || fits(), "the offset is out of range")?;
        if self.format == Format::Smem {
            return self.scalar_memory();
        }

        let access = self.access()?;
        match self.format {
            Format::Ds => Ok(self.lds(&access)),
            Format::Mubuf | Format::Mtbuf => self.buffer(&access),
            Format::Mimg => self.image(&access),
            _ => self.flat(&access),
        }
    }

    #[inline]
    fn access(&self) -> Result<Access> {
        let (mut data, mut banks) = (None, 0u32);
        for (index, (operand, &code)) in self.row.operands().iter().zip(&self.codes).enumerate() {
            if operand.kind == Kind::VgprOrAgpr && code != 0 {
                banks |= 1 << (code / ACCUMULATOR);
                data = (index >= self.row.results.into()).then_some(code & 255);
            }
        }
        require(banks != 3, "its data is in both VGPRs and AGPRs")?;
        let policy = self.inst.cache_policy();
        if self.is_atomic() {
            let is_returning = self.inst.args[0] != Arg::None;
            let is_tied = !matches!(self.format, Format::Mubuf | Format::Mimg) || data == Some(self.result());
            require(!is_returning || is_tied, "a tied operand is not in the result's register")?;
            require(self.chip.has_atomic_form(self.inst.op, is_returning), "the processor lacks this form of it")?;
        }
        require(self.chip.generation < Gfx12 || !hints(self.row).1[usize::from(policy & 7)].is_empty(), BAD_MODIFIER)?;
        let [glc, slc, dlc, sc1] = [cache::GLC, cache::SLC, cache::DLC, cache::SC1].map(|flag| policy & flag != 0);
        let policy = u32::from(policy >> 3) << 18 | u32::from(policy & 7) << 20;
        Ok(Access { glc, slc, dlc, sc1, policy, data, is_in_agprs: banks == 2 })
    }

    fn scalar_memory(&self) -> Result<Encoded> {
        let (offset, generation, policy) = (self.inst.offset as u32, self.chip.generation, self.inst.mods.cache);
        let data = if self.row.has(Flags::STORE) { self.source(2) } else { self.result() };
        require(data < reg::M0.into(), BAD_OPERAND)?;
        let has_base = !self.row.sources().is_empty();
        let added = (has_base && self.source_arg(1) != Arg::None).then(|| self.source(1));
        require(generation >= Gfx9 || added.is_none() || offset == 0, "it has two offsets")?;
        let (base, number) = (self.source(0) >> 1, self.number);
        let [glc, dlc] = [cache::GLC, cache::DLC].map(|flag| policy & flag != 0);
        let newer =
            |bits: u32| (bit(has_base, 25) * added.unwrap_or(self.chip.null_code())) | offset & ((1 << bits) - 1);
        let words = match generation {
            Gfx6 | Gfx7 => {
                require(offset.is_multiple_of(4), "the offset is misaligned")?;
                let literal = Some(offset / 4).filter(|&dwords| dwords > 255);
                let field = added.or(literal.map(|_| super::LITERAL)).unwrap_or(bit(has_base, 8) | (offset / 4));
                let word = 0xc000_0000 | number << 22 | data << 15 | base << 9 | field;
                return Ok(Encoded::new(self.format, [word]).and(literal));
            }
            Gfx8 | Gfx9 => {
                let (flags, second) = match added {
                    None => (bit(has_base, 17), offset & 0x1f_ffff),
                    Some(added) if offset == 0 => (0, added),
                    Some(added) => (1 << 17 | 1 << 14, added << 25 | offset & 0x1f_ffff),
                };
                [0xc000_0000 | number << 18 | flags | bit(glc, 16), second]
            }
            Gfx10 => [0xf400_0000 | number << 18 | bit(glc, 16) | bit(dlc, 14), newer(21)],
            Gfx11 => [0xf400_0000 | number << 18 | bit(glc, 14) | bit(dlc, 13), newer(21)],
            Gfx12 => {
                [0xf400_0000 | u32::from(policy & 3) << 23 | u32::from(policy >> 3) << 21 | number << 13, newer(24)]
            }
        };
        Ok(Encoded::new(self.format, [words[0] | data << 6 | base, words[1]]))
    }

    fn lds(&self, access: &Access) -> Encoded {
        let [address, mut first, mut second] = [0, 1, 2].map(|index| self.source(index) as u8);
        if self.row.has(Flags::COMPARES) && self.chip.generation < Gfx11 {
            (first, second) = (second, first);
        }
        let opcode = self.number << 1 | u32::from(self.inst.mods.control == Control::Gds);
        let opcode = opcode << (17 - u32::from(matches!(self.chip.generation, Gfx8 | Gfx9)));
        let word = 0xd800_0000 | bit(access.is_in_agprs, 25) | opcode | self.inst.offset as u32;
        Encoded::new(self.format, [word, u32::from_le_bytes([address, first, second, self.result() as u8])])
    }

    fn flat(&self, access: &Access) -> Result<Encoded> {
        let &Access { glc, slc, dlc, sc1, policy, .. } = access;
        let (chip, number, offset) = (self.chip, self.number, self.inst.offset as u32);
        let [has_vector, has_scalar] = [0, 1].map(|index| self.source_arg(index) != Arg::None);
        let (segment, is_scratch) = match self.format {
            Format::Flat => (0, false),
            Format::Scratch => (1, true),
            _ => (2, false),
        };
        let has_all_modes = chip.generation >= Gfx11 || chip.has(Features::GFX940);
        let is_mode = match (has_vector, has_scalar) {
            _ if !is_scratch => segment != 0 || !has_scalar,
            (true, true) => has_all_modes,
            (false, false) => has_all_modes || chip.has(Features::GFX10_3),
            _ => true,
        };
        require(
            is_mode && !(has_scalar && self.source(1) >= reg::M0.into()),
            "the processor lacks this form of address",
        )?;
        let scalar = match chip.generation {
            _ if has_scalar => self.source(1),
            Gfx10 if is_scratch && !has_vector => 0x7f,
            Gfx10 | Gfx11 | Gfx12 => chip.null_code(),
            _ => 0x7f * u32::from(segment != 0),
        };
        let (vector, data) = (self.source(0) & 255, access.data.unwrap_or(0));
        let adds_vector = is_scratch && has_vector && has_all_modes;
        let (flags, high_bit) = match chip.generation {
            Gfx12 => {
                let first = 0xec00_0000 | segment << 24 | number << 14 | scalar;
                let second = self.result() | bit(adds_vector, 17) | policy | data << 23;
                return Ok(Encoded::new(self.format, [first, second, vector | offset << 8]));
            }
            Gfx11 => (offset & 0x1fff | bit(dlc, 13) | bit(glc, 14) | bit(slc, 15) | segment << 16, adds_vector),
            Gfx10 => (offset & 0xfff | bit(dlc, 12) | segment << 14 | bit(glc, 16) | bit(slc, 17), false),
            _ => {
                // Before gfx942, a load to LDS is the plain load with a flag.
                let flag = adds_vector || self.row.has(Flags::TO_LDS) && !chip.has(Features::GFX940);
                let policy = bit(glc, 16) | bit(slc, 17) | bit(sc1, 25);
                (offset & 0x1fff | bit(flag, 13) | segment << 14 | policy, access.is_in_agprs)
            }
        };
        let flags = flags | bit(chip.generation == Gfx10 && self.row.has(Flags::TO_LDS), 13);
        let second = vector | data << 8 | scalar << 16 | bit(high_bit, 23) | self.result() << 24;
        Ok(Encoded::new(self.format, [0xdc00_0000 | number << 18 | flags, second]))
    }

    fn buffer(&self, access: &Access) -> Result<Encoded> {
        let &Access { glc, slc, dlc, sc1, policy, .. } = access;
        let (chip, number, mode) = (self.chip, self.number, self.inst.buffer_mode());
        let (generation, is_typed, offset) = (chip.generation, self.format == Format::Mtbuf, self.inst.offset as u32);
        let is_indexed = mode.idxen || mode.offen;
        require(
            (is_indexed || mode.addr64) == (self.source_arg(0) != Arg::None),
            "the address does not suit the mode",
        )?;
        let is_load = self.row.flags & (Flags::LOAD | Flags::STORE) == Flags::LOAD;
        let goes_to_lds = match self.inst.op {
            op::BUFFER_LOAD_U8..=op::BUFFER_LOAD_B32 | op::BUFFER_LOAD_FORMAT_X => generation < Gfx11,
            op::BUFFER_LOAD_B96 | op::BUFFER_LOAD_B128 => chip.has(Features::GFX950),
            _ => false,
        };
        let suits = (!mode.addr64 || generation < Gfx8 && !is_indexed)
            && (!mode.lds || goes_to_lds && !mode.tfe && self.inst.args[0] == Arg::None)
            && (!mode.tfe || is_load && !is_typed && self.row.tied().is_none() && !chip.has(Features::GFX90A))
            && mode.format <= 127 * u8::from(is_typed);
        require(suits, BAD_MODIFIER)?;
        let added = match self.source_arg(2) {
            _ if self.row.operands().is_empty() => 0,
            Arg::None | Arg::Imm(0) if generation == Gfx12 => chip.null_code(),
            Arg::None => 128,
            _ => self.source(2),
        };
        let (address, data, format) =
            (self.source(0) & 255, access.data.unwrap_or(self.result()), u32::from(mode.format));
        if generation == Gfx12 {
            require(added < 128, BAD_OPERAND)?;
            let flags = (format | u32::from(!is_typed)) << 23 | bit(mode.offen, 30) | bit(mode.idxen, 31);
            let first = 0xc400_0000 | bit(mode.tfe, 22) | number << 14 | added;
            return Ok(Encoded::new(
                self.format,
                [first, data | self.source(1) << 9 | policy | flags, address | offset << 8],
            ));
        }
        let opcode = match generation {
            _ if !is_typed => 0xe000_0000 | number << 18 | bit(mode.lds, 16),
            Gfx6 | Gfx7 | Gfx10 => 0xe800_0000 | format << 19 | (number & 7) << 16,
            _ => 0xe800_0000 | format << 19 | number << 15,
        };
        let modes = bit(mode.offen, 12) | bit(mode.idxen, 13);
        let last = bit(mode.tfe || access.is_in_agprs, 23);
        let [first, second] = match generation {
            Gfx11 => [bit(slc, 12) | bit(dlc, 13), bit(mode.tfe, 21) | modes << 10],
            Gfx8 | Gfx9 if is_typed => [modes, bit(sc1, 21) | bit(slc, 22) | last],
            Gfx8 | Gfx9 => [modes | bit(sc1, 15) | bit(slc, 17), last],
            _ => [modes | bit(mode.addr64 || dlc, 15), bit(is_typed && number >= 8, 21) | bit(slc, 22) | last],
        };
        let second = second | address | data << 8 | self.source(1) >> 2 << 16 | added << 24;
        Ok(Encoded::new(self.format, [opcode | first | bit(glc, 14) | offset, second]))
    }

    fn image(&self, access: &Access) -> Result<Encoded> {
        let &Access { glc, slc, dlc, policy, .. } = access;
        let (chip, number, mode) = (self.chip, self.number, self.inst.image_mode());
        let (generation, addresses) = (chip.generation, image_addresses(self.inst, chip));
        let (most, takes_rest) = chip.image_address_operands(self.inst.op);
        require(
            addresses.len() <= most && addresses.len() <= mode.address_dwords.into(),
            "the address has too many parts",
        )?;
        require(takes_rest || addresses.len() == 1 || addresses.iter().all(|part| part.1 == 1), BAD_OPERAND)?;
        let mut fields = [0; 5];
        for (field, &(number, dwords)) in fields.iter_mut().zip(&addresses) {
            *field = self.register(Kind::Vgpr, number, dwords)? as u8;
        }
        let is_sampling = generation < Gfx12 || self.row.has(Flags::SAMPLES | Flags::MSAA);
        let suits = mode.dmask < 16
            && mode.dim < 8
            && (!mode.d16 || generation >= Gfx8)
            && (!mode.a16 || generation >= Gfx9)
            && (!mode.r128 || generation != Gfx9)
            && (!mode.tfe || !chip.has(Features::GFX90A))
            && (is_sampling || !mode.lwe);
        require(suits, BAD_MODIFIER)?;

        let (dmask, dim, data) = (u32::from(mode.dmask), u32::from(mode.dim), access.data.unwrap_or(self.result()));
        let (resource, sampler) = (self.source(0), if self.row.has(Flags::SAMPLES) { self.source(1) } else { 0 });
        let [head, rest @ ..] = fields;
        if generation == Gfx12 {
            let first = dim | bit(mode.r128, 4) | bit(mode.d16, 5) | bit(mode.a16, 6) | number << 14 | dmask << 22;
            let [flags, second] = match is_sampling {
                true => [0xe400_0000 | bit(mode.tfe, 3) | bit(mode.unorm, 13), bit(mode.lwe, 8) | sampler << 23],
                false => [0xd000_0000, bit(mode.tfe, 23) | u32::from(rest[3]) << 24],
            };
            let third = u32::from_le_bytes([head, rest[0], rest[1], rest[2]]);
            return Ok(Encoded::new(self.format, [first | flags, second | data | resource << 9 | policy, third]));
        }
        let list = (addresses.len() > 1).then_some(u32::from_le_bytes(rest));
        let [first, second] = if generation == Gfx11 {
            let flags = bit(mode.unorm, 7) | bit(mode.r128, 15) | bit(mode.a16, 16) | bit(mode.d16, 17);
            let first = bit(list.is_some(), 0) | dim << 2 | bit(slc, 12) | bit(dlc, 13) | bit(glc, 14) | number << 18;
            [first | flags, bit(mode.tfe, 21) | bit(mode.lwe, 22) | sampler >> 2 << 26]
        } else {
            let own = match generation {
                Gfx10 => number >> 7 | bit(list.is_some(), 1) | dim << 3 | bit(dlc, 7) | bit(mode.r128, 15),
                _ => bit(mode.is_array(), 14) | bit(mode.r128 || mode.a16, 15),
            };
            let flags = bit(mode.unorm, 12) | bit(mode.tfe || access.is_in_agprs, 16) | bit(mode.lwe, 17);
            let second = sampler >> 2 << 21 | bit(mode.a16 && generation == Gfx10, 30) | bit(mode.d16, 31);
            [own | flags | bit(glc, 13) | (number & 127) << 18 | bit(slc, 25), second]
        };
        let second = second | u32::from(head) | data << 8 | resource >> 2 << 16;
        Ok(Encoded::new(self.format, [0xf000_0000 | dmask << 8 | first, second]).and(list))
    }
}
