//! The words after the operands.

use lowr_codegen::assemble::{Cursor, Result, quoted};

use super::Program;
use super::fields::{self, within};
use crate::features::{Chip, Features, Generation};
use crate::isa::print::words::*;
use crate::isa::{BufferMode, Control, Dpp, ExportMode, Flags, Format, ImageMode, Inst, Sdwa, Unit, cache, op};

/// Those that have no value.
const FLAGS: &str = "clamp glc slc dlc scc sc0 sc1 nt gds idxen offen addr64 lds tfe lwe unorm da r128 a16 d16 high \
    done compr vm row_en row_mirror row_half_mirror";

enum Setting {
    Number(i64),
    List(Vec<i64>),
    Word(String),
}

/// Each is taken away when it has been used, so that what is left is an error.
#[derive(Default)]
pub struct Modifiers(Vec<(String, Setting)>);

impl Modifiers {
    /// Reads one and returns true, if one comes next. `scc` and `a16` are registers where an operand `may_follow`.
    pub fn read(&mut self, program: &mut Program, cursor: &mut Cursor, may_follow: bool) -> Result<bool> {
        let mut ahead = *cursor;
        let name = ahead.keyword();
        let is_last_of_half = ahead.0.trim_ascii_start().starts_with(b"::");
        let setting = if is_last_of_half || !ahead.eat(":") {
            if may_follow && matches!(&*name, "scc" | "a16") || !FLAGS.split(' ').any(|flag| flag == name) {
                return Ok(false);
            }
            Setting::Number(1)
        } else if ahead.eat("[") {
            let mut list = Vec::new();
            while list.is_empty() || ahead.eat(",") {
                list.push(program.constant(&mut ahead)?);
            }
            ahead.expect("]").map(|()| Setting::List(list))?
        } else if name.ends_with("_sel") && name != "byte_sel" || ["dst_unused", "th", "scope", "dim"].contains(&&*name)
        {
            Setting::Word(ahead.keyword().to_ascii_uppercase())
        } else {
            Setting::Number(fields::read(program, &mut ahead)?.map_or_else(|| program.constant(&mut ahead), Ok)?)
        };
        *cursor = ahead;
        self.0.push((name, setting));
        Ok(true)
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.iter().any(|(given, _)| given == name)
    }

    fn take(&mut self, name: &str) -> Option<Setting> {
        self.0.iter().position(|(given, _)| given == name).map(|index| self.0.remove(index).1)
    }

    fn flag(&mut self, name: &str) -> bool {
        matches!(self.take(name), Some(Setting::Number(1..)))
    }

    fn number(&mut self, name: &str, most: i64) -> Result<Option<i64>> {
        match self.take(name) {
            Some(Setting::Number(number)) => within(number, most).map(Some),
            None => Ok(None),
            _ => Err(format!("'{name}' takes a number")),
        }
    }

    fn byte(&mut self, name: &str) -> Result<u8> {
        Ok(self.number(name, 255)?.unwrap_or(0) as u8)
    }

    /// Packs a list of at most `count` numbers of `bits` each, and gives its length too.
    fn list(&mut self, name: &str, bits: u32, count: usize) -> Result<Option<(u32, usize)>> {
        match self.take(name) {
            Some(Setting::List(list)) if list.len() <= count => {
                let packed = list
                    .iter()
                    .rev()
                    .try_fold(0, |all, &item| within(item, (1 << bits) - 1).map(|item| all << bits | item));
                Ok(Some((packed? as u32, list.len())))
            }
            None => Ok(None),
            _ => Err(format!("'{name}' takes a list of up to {count} numbers")),
        }
    }

    fn mask(&mut self, name: &str) -> Result<u8> {
        Ok(self.list(name, 1, 4)?.map_or(0, |(bits, _)| bits as u8))
    }

    /// The position of the word among `choices`, after any of `prefixes`.
    fn word<'a>(
        &mut self,
        name: &str,
        prefix: &str,
        mut choices: impl Iterator<Item = &'a str>,
    ) -> Result<Option<usize>> {
        let Some(Setting::Word(word)) = self.take(name) else { return Ok(None) };
        let position =
            choices.position(|choice| !choice.is_empty() && choice == word.strip_prefix(prefix).unwrap_or(&word));
        position.map(Some).ok_or_else(|| format!("{} does not suit '{name}'", quoted(word.as_bytes())))
    }

    /// Puts all of them into `inst`, which has so many `sources` in its text.
    pub fn apply(mut self, inst: &mut Inst, sources: usize, sdwa: Option<u8>, chip: &Chip) -> Result<()> {
        let unit = inst.row().unit;
        if unit.is_valu() || unit == Unit::LdsDirect {
            self.arithmetic(inst, sources, chip)?;
            inst.mods.control = self.lanes(inst, sdwa, chip)?;
        } else if !unit.is_salu() {
            self.memory(inst, chip)?;
        }
        self.0
            .first()
            .map_or(Ok(()), |(name, _)| Err(format!("the instruction does not take {}", quoted(name.as_bytes()))))
    }

    fn arithmetic(&mut self, inst: &mut Inst, sources: usize, chip: &Chip) -> Result<()> {
        let (row, format, mods) = (inst.row(), chip.format(inst.op), &mut inst.mods);
        mods.clamp = self.flag("clamp");
        mods.omod = match (self.number("mul", 4)?, self.number("div", 2)?) {
            (None | Some(1), None | Some(1)) => 0,
            (Some(factor @ (2 | 4)), None) => factor as u8 / 2,
            (None, Some(2)) => 3,
            _ => return Err("the output modifier is invalid".into()),
        };
        let (op_sel, count) =
            (self.mask("op_sel")?, if chip.accepted(inst.op).op_sel & 4 != 0 { 3 } else { sources.min(3) });
        mods.op_sel = match inst.op {
            op::V_CVT_SR_FP8_F32 | op::V_CVT_SR_BF8_F32 if chip.generation < Generation::Gfx12 => {
                op_sel.rotate_right(2)
            }
            _ if format == Format::Vop3p || row.has(Flags::PERMUTES) => op_sel,
            // The result's bit follows those of the sources.
            _ => op_sel & ((1 << count) - 1) | op_sel >> count << 3,
        };
        if row.has(Flags::PERMUTES) {
            mods.op_sel |= u8::from(self.flag("fi")) | u8::from(self.flag("bound_ctrl")) << 1;
        }
        for (name, is_taken) in [("high", Flags::INTERPOLATES), ("byte_sel", Flags::BYTES), ("index_key", Flags::WMMA)]
        {
            mods.op_sel |= if row.has(is_taken) { self.byte(name)? } else { 0 };
        }
        if format == Format::Vop3p {
            let usual = if row.has(Flags::MIXES) || row.unit == Unit::Matrix { 0 } else { (1 << count) - 1 };
            mods.op_sel_hi_flip = self.list("op_sel_hi", 1, 3)?.map_or(0, |(bits, _)| bits as u8 ^ usual);
            (mods.neg, mods.neg_hi) = (mods.neg | self.mask("neg_lo")?, self.mask("neg_hi")?);
        }
        if matches!(inst.op, op::V_BITOP3_B16 | op::V_BITOP3_B32) {
            inst.args[4] = crate::isa::Arg::Imm(self.byte("bitop3")?.into());
        }
        Ok(())
    }

    fn lanes(&mut self, inst: &Inst, sdwa: Option<u8>, chip: &Chip) -> Result<Control> {
        if inst.row().passes(chip) != 0 {
            let is_negation = inst.row().has(Flags::DGEMM) && chip.has(Features::GFX940);
            let blgp = if is_negation { self.mask("neg")? } else { self.byte("blgp")? };
            let control = Control::Matrix { cbsz: self.byte("cbsz")?, abid: self.byte("abid")?, blgp };
            return Ok(control);
        }
        if matches!(chip.format(inst.op), Format::Vinterp | Format::Ldsdir) {
            let count = self.byte("wait_exp")? | self.byte("wait_vdst")? | self.byte("wait_va_vdst")?;
            return Ok(Control::Waits { count, vm_vsrc: self.flag("wait_vm_vsrc") });
        }
        let has_selects = self.0.iter().any(|(_, setting)| matches!(setting, Setting::Word(_)));
        if let Some(sext) = sdwa.or(has_selects.then_some(0)) {
            let mut select =
                |name| Ok::<_, String>(SELECTS[self.word(name, "", SELECTS.iter().map(|it| it.0))?.unwrap_or(6)].1);
            let (result, sources) = (select("dst_sel")?, [select("src0_sel")?, select("src1_sel")?]);
            let usual = if chip.format(inst.op) == Format::Vopc || inst.row().has(Flags::BYTES) { 0 } else { 2 };
            let unused = UNUSED[self.word("dst_unused", "", UNUSED.iter().map(|it| it.0))?.unwrap_or(usual)].1;
            return Ok(Control::Sdwa(Sdwa { result, unused, sources, sext }));
        }
        if let Some((lanes, _)) = self.list("dpp8", 3, 8)? {
            return Ok(Control::Dpp8 { lanes, fetch_inactive: self.flag("fi") });
        }
        let Some(control) = self.lane_pattern()? else { return Ok(Control::None) };
        let mut mask = |name| self.number(name, 15).map(|mask| mask.unwrap_or(15) as u8);
        let (row_mask, bank_mask) = (mask("row_mask")?, mask("bank_mask")?);
        // For the sake of old code, `bound_ctrl:0` sets the bit too.
        let bound_ctrl = self.number("bound_ctrl", 1)?.is_some();
        Ok(Control::Dpp(Dpp { control, row_mask, bank_mask, bound_ctrl, fetch_inactive: self.flag("fi") }))
    }

    fn lane_pattern(&mut self) -> Result<Option<u16>> {
        if let Some((lanes, _)) = self.list("quad_perm", 2, 4)? {
            return Ok(Some(lanes as u16));
        }
        let mut names = LANE_PATTERNS.iter().map(|pattern| pattern.0).chain(["row_newbcast"]);
        let Some(name) = names.find(|name| self.has(name)) else { return Ok(None) };
        let amount = self.byte(name)?.into();
        let control = |&(known, first, least): &(&str, u16, Option<u16>)| {
            let (least, has_range) = (least.unwrap_or(1), !(0x130..0x150).contains(&first));
            let is_it = known == name.replace("newbcast", "share")
                && (least..=if has_range { 15 } else { least }).contains(&amount);
            is_it.then(|| first + amount - least)
        };
        LANE_PATTERNS.iter().find_map(control).map(Some).ok_or_else(|| format!("the value of '{name}' is out of range"))
    }

    fn memory(&mut self, inst: &mut Inst, chip: &Chip) -> Result<()> {
        let row = inst.row();
        if row.has(Flags::TWO_OFFSETS) {
            inst.offset = i32::from(self.byte("offset0")?) | i32::from(self.byte("offset1")?) << 8;
        } else if let Some(Setting::Number(offset)) = self.take("offset") {
            inst.offset = offset.try_into().map_err(|_| "the offset is out of range")?;
        }
        inst.mods.cache = self.policy(inst, chip)?;
        inst.mods.control = match row.unit {
            Unit::Lds if self.flag("gds") => Control::Gds,
            Unit::Buffer => {
                let [idxen, offen, addr64, lds, tfe] =
                    ["idxen", "offen", "addr64", "lds", "tfe"].map(|name| self.flag(name));
                let is_split = chip.generation < Generation::Gfx10 && (self.has("dfmt") || self.has("nfmt"));
                let format = match is_split {
                    true => self.number("dfmt", 15)?.unwrap_or(1) | self.number("nfmt", 7)?.unwrap_or(0) << 4,
                    false => self.number("format", 127)?.unwrap_or((chip.format(inst.op) == Format::Mtbuf).into()),
                };
                Control::Buffer(BufferMode { idxen, offen, addr64, lds, tfe, format: format as u8 })
            }
            Unit::Image => {
                let [unorm, r128, a16, d16, tfe, lwe] =
                    ["unorm", "r128", "a16", "d16", "tfe", "lwe"].map(|name| self.flag(name));
                let dim = match chip.generation < Generation::Gfx10 {
                    true => 5 * u8::from(self.flag("da")),
                    false => self.word("dim", "SQ_RSRC_IMG_", DIMENSIONS.into_iter())?.ok_or("'dim' is missing")? as u8,
                };
                let ImageMode { address_dwords, .. } = inst.image_mode();
                Control::Image(ImageMode {
                    dmask: self.byte("dmask")?,
                    dim,
                    address_dwords,
                    unorm,
                    r128,
                    a16,
                    d16,
                    tfe,
                    lwe,
                })
            }
            Unit::Export => {
                let [done, compressed, valid_mask, row] = ["done", "compr", "vm", "row_en"].map(|name| self.flag(name));
                let Control::Export(ExportMode { target, .. }) = inst.mods.control else { return Ok(()) };
                Control::Export(ExportMode { target, done, compressed, valid_mask, row })
            }
            _ => {
                _ = row.has(Flags::TO_LDS) && self.flag("lds");
                Control::None
            }
        };
        Ok(())
    }

    fn policy(&mut self, inst: &Inst, chip: &Chip) -> Result<u8> {
        if chip.generation < Generation::Gfx12 {
            let is_renamed = chip.has(Features::GFX940) && inst.row().unit != Unit::Smem;
            let given = POLICIES.iter().filter(|named| self.flag(if is_renamed { named.2 } else { named.1 }));
            return Ok(given.fold(0, |policy, named| policy | named.0));
        }
        let (kind, names) = hints(inst.row());
        let scope = self.word("scope", "", SCOPES.into_iter())?.unwrap_or(0) as u8 * cache::SCOPE_SE;
        let hint =
            self.word("th", &format!("TH_{kind}_"), names.into_iter().chain(["TH_DEFAULT", "", "", "BYPASS"]))?;
        Ok(scope | hint.unwrap_or(0) as u8 & 7)
    }
}
