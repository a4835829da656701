//! The text of memory accesses and exports.

use std::fmt;

use super::words::*;
use super::{Printer, Register};
use crate::features::Features;
use crate::features::Generation::*;
use crate::isa::encode::image_addresses;
use crate::isa::{Arg, Control, Flags, Format, Kind, Role, Unit, cache};

impl Printer<'_> {
    pub(super) fn memory(&mut self) -> fmt::Result {
        let (inst, row) = (self.inst, self.inst.row());
        if row.sources().is_empty() && row.unit != Unit::Lds {
            (0..row.results.into()).try_for_each(|index| self.operand(index))?;
            return self.policy();
        }
        let first = usize::from(row.results);
        let result = (first != 0 && inst.args[0] != Arg::None).then_some(0);
        let data = row.sources().iter().position(|source| source.kind == Kind::VgprOrAgpr && source.role != Role::Tied);
        let data = data.map(|index| first + index);
        match row.unit {
            Unit::Export => self.export(),
            Unit::Smem => self.scalar_memory(first),
            Unit::Lds => self.lds(),
            Unit::Buffer => self.buffer(data.or(result), first),
            Unit::Image => self.image(data.unwrap_or(0), first),
            _ => {
                let scalar = (row.unit != Unit::Flat).then_some(first + 1);
                [result, Some(first), data, scalar].into_iter().flatten().try_for_each(|index| self.operand(index))?;
                self.number("offset", inst.offset)?;
                self.policy()?;
                self.flag(row.has(Flags::TO_LDS) && !self.chip.has(Features::GFX940), "lds")
            }
        }
    }

    fn policy(&mut self) -> fmt::Result {
        let (policy, row) = (self.inst.cache_policy(), self.inst.row());
        if self.chip.generation < Gfx12 {
            let is_renamed = self.chip.has(Features::GFX940) && row.unit != Unit::Smem;
            let names = POLICIES.iter().filter(|named| policy & named.0 != 0);
            return names.into_iter().try_for_each(|named| self.flag(true, if is_renamed { named.2 } else { named.1 }));
        }
        if policy & 7 != 0 {
            let hint = match hints(row) {
                (kind @ ("LOAD" | "STORE"), _) if policy == 3 | cache::SCOPE_SYSTEM => (kind, "BYPASS"),
                (kind, names) => (kind, names[usize::from(policy & 7)]),
            };
            write!(self.out, " th:TH_{}_{}", hint.0, hint.1)?;
        }
        if policy >> 3 != 0 { write!(self.out, " scope:{}", SCOPES[usize::from(policy >> 3 & 3)]) } else { Ok(()) }
    }

    fn scalar_memory(&mut self, base: usize) -> fmt::Result {
        self.operand(if base == 0 { 2 } else { 0 })?;
        self.operand(base)?;
        let offset = self.inst.offset / if self.chip.generation < Gfx8 { 4 } else { 1 };
        if self.inst.args[base + 1] == Arg::None {
            self.word(format_args!("{}{:#x}", if offset < 0 { "-" } else { "" }, offset.unsigned_abs()))?;
        } else {
            self.operand(base + 1)?;
            self.number("offset", offset)?;
        }
        self.policy()
    }

    fn lds(&mut self) -> fmt::Result {
        let (inst, row) = (self.inst, self.inst.row());
        let count = row.operands().iter().filter(|operand| operand.role != Role::Tied).count();
        let is_reversed = row.has(Flags::COMPARES) && self.chip.generation < Gfx11;
        for index in 0..count {
            self.operand(if is_reversed && index + 2 >= count { 2 * count - 3 - index } else { index })?;
        }
        if row.has(Flags::TWO_OFFSETS) {
            self.number("offset0", inst.offset & 255)?;
            self.number("offset1", inst.offset >> 8)?;
        } else {
            self.number("offset", inst.offset)?;
        }
        self.flag(inst.mods.control == Control::Gds, "gds")
    }

    fn buffer(&mut self, data: Option<usize>, address: usize) -> fmt::Result {
        let (inst, mode) = (self.inst, self.inst.buffer_mode());
        data.into_iter().chain([address, address + 1]).try_for_each(|index| self.operand(index))?;
        match inst.args[address + 2] {
            Arg::None | Arg::Imm(0) => self.word(if self.chip.generation == Gfx12 { "null" } else { "0" })?,
            _ => self.operand(address + 2)?,
        }
        if self.chip.format(inst.op) == Format::Mtbuf {
            write!(self.out, " format:{}", mode.format)?;
        }
        self.flag(mode.idxen, "idxen")?;
        self.flag(mode.offen, "offen")?;
        self.flag(mode.addr64, "addr64")?;
        self.number("offset", inst.offset)?;
        self.policy()?;
        self.flag(mode.lds, "lds")?;
        self.flag(mode.tfe, "tfe")
    }

    fn image(&mut self, data: usize, resource: usize) -> fmt::Result {
        let (inst, mode, generation) = (self.inst, self.inst.image_mode(), self.chip.generation);
        // LLVM's assembler does not count the status word that `lwe` alone adds.
        let dwords = inst.dwords(data, self.chip) - u32::from(mode.lwe && !mode.tfe);
        self.word(Register(inst.args[data].reg().unwrap_or(0), dwords))?;
        let addresses = image_addresses(inst, self.chip);
        for (index, &(number, dwords)) in addresses.iter().enumerate() {
            let bracket = if index == 0 && addresses.len() > 1 { "[" } else { "" };
            self.word(format_args!("{bracket}{}", Register(number, dwords)))?;
        }
        self.out.write_str(if addresses.len() > 1 { "]" } else { "" })?;
        let row = inst.row();
        (0..1 + usize::from(row.has(Flags::SAMPLES))).try_for_each(|index| self.operand(resource + index))?;
        write!(self.out, " dmask:{:#x}", mode.dmask)?;
        if generation >= Gfx10 {
            write!(self.out, " dim:SQ_RSRC_IMG_{}", DIMENSIONS[usize::from(mode.dim & 7)])?;
        }
        self.flag(mode.unorm && (generation < Gfx12 || row.has(Flags::SAMPLES | Flags::MSAA)), "unorm")?;
        self.policy()?;
        let is_array = generation < Gfx10 && mode.is_array();
        [
            (mode.r128, "r128"),
            (mode.a16, "a16"),
            (mode.tfe, "tfe"),
            (mode.lwe, "lwe"),
            (is_array, "da"),
            (mode.d16, "d16"),
        ]
        .into_iter()
        .try_for_each(|(is_set, name)| self.flag(is_set, name))
    }

    fn export(&mut self) -> fmt::Result {
        let Control::Export(mode) = self.inst.mods.control else { return Ok(()) };
        let &(name, first, count) = TARGETS.iter().rfind(|target| target.1 <= mode.target).unwrap_or(&TARGETS[0]);
        write!(self.out, " {name}")?;
        if count > 1 {
            write!(self.out, "{}", mode.target - first)?;
        }
        (0..4).try_for_each(|index| self.operand(index >> usize::from(mode.compressed)))?;
        [(mode.done, "done"), (mode.compressed, "compr"), (mode.valid_mask, "vm"), (mode.row, "row_en")]
            .into_iter()
            .try_for_each(|(is_set, name)| self.flag(is_set, name))
    }
}
