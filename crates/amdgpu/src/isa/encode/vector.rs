//! The formats of the VALU.

use super::{ACCUMULATOR, BAD_MODIFIER, BAD_OPERAND, Encoded, Fields, LITERAL, Result, bit, require};
use crate::features::Generation::*;
use crate::features::{Chip, Features};
use crate::isa::{
    Arg, Control, Dpp, Flags, Format, Inst, Kind, Modifiers, Role, Sdwa, Select, Type, Unit, Unused, op, reg,
};

/// In place of the first source, these announce a word of their own.
const DPP8: u32 = 233;
const SDWA: u32 = 249;
const DPP16: u32 = 250;
const NO_LITERAL: &str = "it cannot have a literal here";

/// The number of `op` in a dual instruction. Those from 16 can only be its second half.
#[inline]
pub fn dual_number(op: u16) -> Option<u32> {
    Some(match op {
        op::V_FMAC_F32 => 0,
        op::V_FMAAK_F32 => 1,
        op::V_FMAMK_F32 => 2,
        op::V_MUL_F32 => 3,
        op::V_ADD_F32 => 4,
        op::V_SUB_F32 => 5,
        op::V_SUBREV_F32 => 6,
        op::V_MUL_DX9_ZERO_F32 => 7,
        op::V_MOV_B32 => 8,
        op::V_CNDMASK_B32 => 9,
        op::V_MAX_F32 => 10,
        op::V_MIN_F32 => 11,
        op::V_DOT2ACC_F32_F16 => 12,
        op::V_ADD_NC_U32 => 16,
        op::V_LSHLREV_B32 => 17,
        op::V_AND_B32 => 18,
        _ => return None,
    })
}

impl Inst {
    /// The bits of this instruction and `second` as one, in VOPD.
    pub fn encode_dual(&self, second: &Inst, chip: &Chip) -> Result<Encoded> {
        const UNFIT: &str = "these instructions cannot be issued together";
        let [mut x, mut y] = [self, second].map(|inst| Fields::new(inst, chip));
        let numbers = dual_number(self.op).filter(|&number| number < 16).zip(dual_number(second.op)).ok_or(UNFIT)?;
        require(chip.generation >= Gfx11 && !chip.is_wave64(), UNFIT)?;
        x.takes_only(Modifiers { control: Control::Dual, ..Modifiers::default() }, false)?;
        y.takes_only(Modifiers::default(), false)?;
        x.number_operands()?;
        y.number_operands()?;
        require(x.fits_short() && y.fits_short() && !self.args.contains(&Arg::Symbol), UNFIT)?;
        require(!second.args.contains(&Arg::Symbol), UNFIT)?;
        let literal = y.literal.map_or(Ok(LITERAL), |literal| x.use_literal(literal)).map(|_| x.literal)?;

        // Each of the three read ports serves the two halves from different banks.
        let ports = |half: &Fields| match half.inst.op {
            op::V_FMAC_F32 | op::V_DOT2ACC_F32_F16 => [half.codes[1], half.codes[2], half.codes[0]],
            _ => [half.codes[1], half.codes[2], half.codes[3]],
        };
        let (left, right) = (ports(&x), ports(&y));
        let are_moves = chip.generation == Gfx12 && numbers == (8, 8);
        let clashes = |port: usize, banks| left[port] & right[port] >= 256 && (left[port] ^ right[port]) & banks == 0;
        require((are_moves || !clashes(0, 3)) && !clashes(1, 3) && !clashes(2, 1), UNFIT)?;
        require((x.codes[0] ^ y.codes[0]) & 1 != 0, UNFIT)?;
        let mut bus = Bus::default();
        left.into_iter().chain(right).for_each(|code| bus.read(code, 1, chip));
        require(bus.count <= 2, UNFIT)?;

        let sources = |half: &Fields| half.source(0) | (half.second_source() & 255) << 9;
        let first = 0xc800_0000 | numbers.0 << 22 | numbers.1 << 17 | sources(&x);
        Ok(Encoded::new(Format::Vop2, [first, sources(&y) | y.result() >> 1 << 17 | x.result() << 24]).and(literal))
    }
}

/// The different scalars that an instruction reads.
#[derive(Default)]
struct Bus {
    seen: [u32; 2],
    count: u32,
}

impl Bus {
    #[inline]
    fn read(&mut self, code: u32, dwords: u32, chip: &Chip) {
        let is_free = matches!(code, 128..=208 | 240..=248 | 256..) || code == chip.null_code();
        let key = code | dwords << 8;
        if !is_free && !self.seen.contains(&key) {
            self.seen = [key, self.seen[0]];
            self.count += 1;
        }
    }
}

impl Fields<'_> {
    #[inline]
    pub(super) fn vector(&self) -> Result<Encoded> {
        let mods = &self.inst.mods;
        require(self.inst.offset == 0 && mods.cache == 0, BAD_MODIFIER)?;
        if self.has_scalars || self.row.has(Flags::PLAIN) {
            self.check_scalars()?;
        }
        if self.format != Format::Vop2 && self.chip.is_early_clobber(self.inst.op) {
            self.check_overlap()?;
        }
        match mods.control {
            _ if self.row.unit == Unit::Matrix && !self.row.has(Flags::WMMA) => self.mfma(),
            Control::None if mods.are_none() && self.fits_short() => {
                Ok(Encoded::new(self.format, [self.short_word(self.source(0))]).and(self.literal))
            }
            Control::None => {
                require(self.literal.is_none() || self.chip.takes_literal_anywhere(self.inst.op), NO_LITERAL)?;
                Ok(self.long(self.source(0))?.and(self.literal))
            }
            Control::Dpp(dpp) => self.dpp(DPP16, self.dpp_word(dpp)?),
            Control::Dpp8 { lanes, fetch_inactive } if self.chip.generation >= Gfx10 && lanes < 1 << 24 => {
                self.dpp(DPP8 + u32::from(fetch_inactive), lanes << 8)
            }
            Control::Sdwa(sdwa) => self.sdwa(sdwa),
            _ => Err(BAD_MODIFIER),
        }
    }

    fn check_scalars(&self) -> Result<()> {
        let mut bus = Bus::default();
        for (operand, &code) in self.row.sources().iter().zip(&self.codes[self.row.results.into()..]) {
            if code < 256
                && operand.role == Role::Source
                && (operand.kind != Kind::Immediate || operand.ty == Type::B32)
            {
                bus.read(code, operand.dwords(self.chip), self.chip);
            }
        }
        if self.row.has(Flags::READS_VCC) {
            // The hardware does not notice that an explicit vcc is the same.
            bus.read(reg::VCC.into(), 0, self.chip);
        }
        if self.row.has(Flags::READS_M0) {
            bus.read(self.chip.scalar_code(reg::M0, 1)?, 1, self.chip);
        }
        if self.row.operands().first().is_some_and(|result| result.kind == Kind::Sgpr) {
            let is_barred = match self.inst.args[0] {
                Arg::Reg(reg::M0) => self.row.unit == Unit::Valu,
                Arg::Reg(reg::EXEC | reg::EXEC_HI) => self.row.unit == Unit::Transcendental,
                _ => false,
            };
            require(!is_barred, BAD_OPERAND)?;
        }
        let is_free_lane = self.inst.op == op::V_WRITELANE_B32 && self.source_arg(1) == Arg::Reg(reg::M0);
        require(bus.count <= self.chip.constant_bus_limit(self.inst.op) || is_free_lane, "it reads too many scalars")
    }

    fn check_overlap(&self) -> Result<()> {
        let span = |index: usize| self.codes[index]..self.codes[index] + self.inst.dwords(index, self.chip);
        for (index, operand) in self.row.operands().iter().enumerate().skip(self.row.results.into()) {
            // The hardware has read the factors of a matrix product before it writes.
            let matters = match operand.kind {
                Kind::Addend => span(index) != span(0),
                _ => self.row.unit != Unit::Matrix && operand.role == Role::Source,
            };
            let is_register = self.inst.args[index].reg().is_some();
            let overlaps = is_register && span(index).start < span(0).end && span(0).start < span(index).end;
            require(!(matters && overlaps), "the result overlaps a source")?;
        }
        Ok(())
    }

    /// The source in the second field of VOP2 and VOPC.
    #[inline]
    fn second_source(&self) -> u32 {
        let is_constant = self.row.sources().get(1).is_some_and(|source| source.kind == Kind::Immediate);
        self.source(1 + usize::from(is_constant))
    }

    #[inline]
    fn fits_short(&self) -> bool {
        let fits = match self.format {
            Format::Vop1 => true,
            _ if matches!(self.inst.op, op::V_READLANE_B32 | op::V_WRITELANE_B32) => {
                return self.format == Format::Vop2 && self.source(1) != LITERAL;
            }
            Format::Vop2 | Format::Vopc => self.second_source() >= 256 && self.has_implied_masks,
            _ => false,
        };
        // From gfx11, the top bit of a 16-bit operand's field selects the half.
        fits && (self.chip.generation < Gfx11
            || (self.codes[0] | self.codes[1] | self.codes[2] | self.codes[3]) & 128 == 0
            || self.codes.iter().all(|&code| code < 384)
            || !self.row.operands().iter().any(|operand| operand.ty.is_16_bit()))
    }

    #[inline]
    fn short_word(&self, first: u32) -> u32 {
        let second = (self.second_source() & 255) << 9;
        match self.format {
            // The second result of a swap is in the source's field.
            Format::Vop1 if self.row.results == 2 => {
                0x7e00_0000 | self.result() << 17 | self.number << 9 | self.codes[1]
            }
            Format::Vop1 => 0x7e00_0000 | self.result() << 17 | self.number << 9 | first & 511,
            Format::Vop2 => self.number << 25 | self.result() << 17 | second | first,
            _ => 0x7c00_0000 | self.number << 17 | second | first,
        }
    }

    fn check_modifiers(&self) -> Result<()> {
        let mods = &self.inst.mods;
        if mods.neg | mods.abs | mods.neg_hi | mods.op_sel | mods.op_sel_hi_flip | mods.omod == 0 && !mods.clamp {
            return Ok(());
        }
        let (accepted, is_packed) = (self.chip.accepted(self.inst.op), self.format == Format::Vop3p);
        let neg_hi = if is_packed && !self.row.has(Flags::MIXES | Flags::CLAMPS) { accepted.neg } else { 0 };
        let stray = mods.neg & !accepted.neg
            | mods.abs & !accepted.abs
            | mods.neg_hi & !neg_hi
            | mods.op_sel & !accepted.op_sel
            | mods.op_sel_hi_flip & !if is_packed && !self.row.has(Flags::WMMA) { accepted.op_sel } else { 0 }
            | mods.omod & !if accepted.omod { 3 } else { 0 };
        require(stray == 0 && (accepted.clamp || !mods.clamp), BAD_MODIFIER)
    }

    /// VOP3 or VOP3P, with `first` in the field of the first source.
    fn long(&self, first: u32) -> Result<Encoded> {
        let is_old_lane_access =
            self.format == Format::Vop2 && self.row.has(Flags::PLAIN) && self.chip.generation < Gfx8;
        require(
            !self.row.has(Flags::SHORT) && !is_old_lane_access,
            "its operands or modifiers need a format that it lacks",
        )?;
        self.check_modifiers()?;
        let (mods, generation) = (&self.inst.mods, self.chip.generation);
        let [mut neg, mut abs, mut op_sel, mut omod]: [u32; 4] =
            [mods.neg.into(), mods.abs.into(), mods.op_sel.into(), mods.omod.into()];
        let mut sources = [first & 511, self.source(1) & 511, self.source(2) & 511];
        if self.format == Format::Vop3p {
            require(self.row.unit != Unit::Matrix || self.literal.is_none(), NO_LITERAL)?;
            let is_scalar_write = self.inst.op == op::V_ACCVGPR_WRITE_B32 && matches!(first, 0..128);
            require(!is_scalar_write || self.chip.has(Features::GFX90A), BAD_OPERAND)?;
            let high = u32::from(mods.op_sel_hi_flip) ^ if self.row.has(Flags::MIXES) { 0 } else { 7 };
            let base = if generation == Gfx9 { 0xd380_0000 } else { 0xcc00_0000 };
            let flags = (abs | u32::from(mods.neg_hi)) << 8 | op_sel << 11 | high >> 2 << 14 | bit(mods.clamp, 15);
            let second = pack(sources) | (high & 3) << 27 | neg << 29;
            return Ok(Encoded::new(self.format, [base | self.number << 16 | flags | self.result(), second]));
        }

        let mut result = self.result();
        if self.row.has(Flags::WRITES_EXEC) {
            require(self.only_writes_exec() == (self.inst.args[0] == Arg::None), BAD_OPERAND)?;
            result = if self.only_writes_exec() { reg::EXEC.into() } else { result };
        } else if self.row.has(Flags::INTERPOLATES) {
            sources = [sources[1] >> 2 | (sources[1] & 3) << 6 | op_sel << 8, sources[0], sources[2]];
            [neg, abs, op_sel] = [neg & 4 | (neg & 1) << 1, abs & 4 | (abs & 1) << 1, 0];
        } else if self.row.has(Flags::BYTES) {
            op_sel = match self.inst.op {
                op::V_CVT_F32_FP8 | op::V_CVT_F32_BF8 => op_sel >> 1 | (op_sel & 1) << 1,
                op::V_CVT_SR_FP8_F32 | op::V_CVT_SR_BF8_F32 => op_sel << 2,
                _ => op_sel,
            };
        } else if matches!(self.inst.op, op::V_BITOP3_B16 | op::V_BITOP3_B32) {
            [neg, abs, omod] = [self.source(3) & 7, self.source(3) >> 3 & 7, self.source(3) >> 6];
        } else if self.row.results == 2 && self.row.operands()[1].kind == Kind::Mask {
            require(generation >= Gfx8 || !mods.clamp, BAD_MODIFIER)?;
            abs = self.codes[1];
        } else if self.row.results == 2 {
            sources[0] = self.codes[1];
        }
        let number = self.number
            + match self.format {
                Format::Vop1 if matches!(generation, Gfx8 | Gfx9) => 0x140,
                Format::Vop1 => 0x180,
                Format::Vop2 => 0x100,
                _ => 0,
            };
        let first = match generation {
            Gfx6 | Gfx7 => 0xd000_0000 | number << 17 | bit(mods.clamp, 11),
            Gfx8 | Gfx9 => 0xd000_0000 | number << 16 | bit(mods.clamp, 15),
            _ => 0xd400_0000 | number << 16 | bit(mods.clamp, 15),
        };
        Ok(Encoded::new(
            Format::Vop3,
            [first | op_sel << 11 | abs << 8 | result, pack(sources) | omod << 27 | neg << 29],
        ))
    }

    fn dpp_word(&self, dpp: Dpp) -> Result<u32> {
        let generation = self.chip.generation;
        let is_control = match dpp.control {
            0..=0xff | 0x101..=0x10f | 0x111..=0x11f | 0x121..=0x12f | 0x140 | 0x141 => generation >= Gfx8,
            0x130 | 0x134 | 0x138 | 0x13c | 0x142 | 0x143 => matches!(generation, Gfx8 | Gfx9),
            0x150..=0x15f => generation >= Gfx10 || self.chip.has(Features::GFX90A),
            0x160..=0x16f => generation >= Gfx10,
            _ => false,
        };
        require(is_control && dpp.row_mask | dpp.bank_mask < 16, "the processor has no such lane pattern")?;
        require(!dpp.fetch_inactive || generation >= Gfx10, BAD_MODIFIER)?;
        let masks = u32::from(dpp.bank_mask) << 24 | u32::from(dpp.row_mask) << 28;
        Ok(u32::from(dpp.control) << 8 | bit(dpp.fetch_inactive, 18) | bit(dpp.bound_ctrl, 19) | masks)
    }

    fn dpp(&self, marker: u32, word: u32) -> Result<Encoded> {
        let (mods, chip) = (&self.inst.mods, self.chip);
        let is_broadcast = matches!(mods.control, Control::Dpp(Dpp { control: 0x150..=0x15f, .. }));
        let is_wide_broadcast = is_broadcast
            && chip.has(Features::GFX90A)
            && matches!(self.format, Format::Vop1 | Format::Vop2)
            && self.row.results == 1;
        require(chip.has_dpp(self.inst.op) || is_wide_broadcast && !self.row.has(Flags::PLAIN), "it has no DPP form")?;
        require(self.source(0) >= 256 && self.literal.is_none(), BAD_OPERAND)?;
        let word = word | self.source(0) & 255;
        let (neg, abs) = if marker == DPP16 { (mods.neg, mods.abs) } else { (0, 0) };
        if self.fits_short() && *mods == (Modifiers { neg, abs, control: mods.control, ..Modifiers::default() }) {
            self.check_modifiers()?;
            let signs = |index: u32| u32::from(neg >> index & 1 | (abs >> index & 1) << 1) << (20 + 2 * index);
            return Ok(Encoded::new(self.format, [self.short_word(marker), word | signs(0) | signs(1)]));
        }
        require(chip.generation >= Gfx11, "its operands or modifiers need a format that it lacks")?;
        let has_second = self.row.sources().get(1).is_some_and(|source| source.role == Role::Source);
        require(
            !has_second || self.source(1) >= 256 || chip.has(Features::DPP_SRC1_SGPR) && !self.row.has(Flags::MIXES),
            BAD_OPERAND,
        )?;
        Ok(self.long(marker)?.and(Some(word)))
    }

    fn sdwa(&self, sdwa: Sdwa) -> Result<Encoded> {
        let (mods, generation) = (&self.inst.mods, self.chip.generation);
        require(self.chip.has_sdwa(self.inst.op) && self.literal.is_none(), "it has no SDWA form")?;
        let is_compare = self.format == Format::Vopc;
        let has_own_mask = is_compare && generation >= Gfx9 && !self.only_writes_exec();
        require(self.has_implied_masks || has_own_mask && self.inst.args[0] != Arg::None, BAD_OPERAND)?;
        let (accepted, count) = (self.chip.accepted(self.inst.op), 1 + usize::from(self.format != Format::Vop1));
        let takes_omod = accepted.omod && generation >= Gfx9;
        let stray = (mods.neg | mods.abs) & !accepted.neg
            | sdwa.sext & if self.row.has(Flags::BYTES) { 0xff } else { accepted.neg | 0xff << count }
            | mods.neg_hi
            | mods.op_sel
            | mods.op_sel_hi_flip
            | mods.omod & !if takes_omod { 3 } else { 0 };
        require(stray == 0 && !(is_compare && mods.clamp), BAD_MODIFIER)?;
        let has_no_select = is_compare || self.row.has(Flags::BYTES);
        require(!has_no_select || (sdwa.result, sdwa.unused) == (Select::Dword, Unused::Pad), BAD_MODIFIER)?;

        let mut word = match self.codes[0] {
            mask if has_own_mask && mask != reg::VCC.into() => (mask | 0x80) << 8,
            _ if is_compare => 0,
            _ if has_no_select => 6 << 8,
            _ => (sdwa.result as u32) << 8 | (sdwa.unused as u32) << 11,
        } | bit(mods.clamp, 13)
            | u32::from(mods.omod) << 14;
        for index in 0..count {
            let is_scalar = self.source(index) < 256;
            require(!is_scalar || generation >= Gfx9, BAD_OPERAND)?;
            let signs = [sdwa.sext, mods.neg, mods.abs].map(|mask| u32::from(mask >> index & 1));
            let field = sdwa.sources[index] as u32 | signs[0] << 3 | signs[1] << 4 | signs[2] << 5 | bit(is_scalar, 7);
            word |= field << (16 + 8 * index);
        }
        Ok(Encoded::new(self.format, [self.short_word(SDWA), word | self.source(0) & 255]))
    }

    fn mfma(&self) -> Result<Encoded> {
        let (mods, chip) = (&self.inst.mods, self.chip);
        let [cbsz, abid, blgp] = match mods.control {
            Control::Matrix { cbsz, abid, blgp } if cbsz | blgp < 8 && abid < 16 => [cbsz, abid, blgp].map(u32::from),
            Control::None => [0; 3],
            _ => return Err(BAD_MODIFIER),
        };
        self.check_modifiers()?;
        let is_sparse = self.row.tied().is_some();
        require(
            !(is_sparse && blgp != 0) && (!self.row.has(Flags::FORMATS) || abid == 0 && cbsz.max(blgp) <= 4),
            BAD_MODIFIER,
        )?;
        require(self.literal.is_none(), NO_LITERAL)?;
        let (is_in_agprs, addend) = (self.codes[0] >= ACCUMULATOR, self.source(2));
        let suits = match addend {
            _ if is_sparse => true,
            256.. => is_in_agprs == (addend >= ACCUMULATOR),
            _ => !chip.has(Features::MFMA_INLINE_LITERAL_BUG),
        };
        require(suits && (is_in_agprs || chip.has(Features::GFX90A)), BAD_OPERAND)?;

        let is_scaled = self.row.sources().len() == 5;
        let flags =
            cbsz << 8 | (abid | u32::from(is_scaled)) << 11 | bit(is_in_agprs && chip.has(Features::GFX90A), 15);
        let banks = bit(self.source(0) >= ACCUMULATOR, 27) | bit(self.source(1) >= ACCUMULATOR, 28);
        let first = 0xd380_0000 | self.number << 16 | flags | self.result();
        let second = pack([0, 1, 2].map(|index| self.source(index) & 511)) | banks | blgp << 29;
        if !is_scaled {
            return Ok(Encoded::new(self.format, [first, second]));
        }
        require([3, 4].iter().all(|&index| matches!(self.source(index), 128..=208 | 256..)), BAD_OPERAND)?;
        let scales = pack([self.source(3), self.source(4), 0]) | u32::from(mods.op_sel_hi_flip) << 27;
        Ok(Encoded::new(self.format, [0xd3ac_0000 | u32::from(mods.op_sel) << 11, scales, first, second]))
    }

    pub(super) fn interpolation(&self) -> Result<Encoded> {
        let (mods, generation) = (self.inst.mods, self.chip.generation);
        let (control, count, vm_vsrc) = match mods.control {
            Control::Waits { count, vm_vsrc } if self.format != Format::Vintrp => (mods.control, count.into(), vm_vsrc),
            _ => (Control::None, 0, false),
        };
        let taken = Modifiers { control, ..Modifiers::default() };
        let word = match self.format {
            Format::Vinterp => {
                self.takes_only(Modifiers { neg: mods.neg, op_sel: mods.op_sel, clamp: mods.clamp, ..taken }, false)?;
                self.check_modifiers()?;
                require(count < 8 && !vm_vsrc, BAD_MODIFIER)?;
                let flags: u32 = count << 8 | u32::from(mods.op_sel) << 11 | bit(mods.clamp, 15);
                let sources = pack([0, 1, 2].map(|index| self.source(index))) | u32::from(mods.neg) << 29;
                return Ok(Encoded::new(
                    self.format,
                    [0xcd00_0000 | self.number << 16 | flags | self.result(), sources],
                ));
            }
            Format::Vintrp => {
                let base = if matches!(generation, Gfx8 | Gfx9) { 0xd400_0000 } else { 0xc800_0000 };
                base | self.result() << 18 | self.number << 16 | self.source(1) << 8 | self.source(0) & 255
            }
            _ => {
                require(count < 16 && (!vm_vsrc || generation == Gfx12), BAD_MODIFIER)?;
                0xce00_0000 | bit(vm_vsrc, 23) | self.number << 20 | count << 16 | self.source(0) << 8 | self.result()
            }
        };
        self.takes_only(taken, false)?;
        Ok(Encoded::new(self.format, [word]))
    }
}

#[inline]
fn pack(sources: [u32; 3]) -> u32 {
    sources[0] | sources[1] << 9 | sources[2] << 18
}
