//! Picks, among the opcodes that do the same, the one with the shortest encoding.

use super::{Arg, Control, Flags, Format, Inst, Modifiers, Sdwa, Select, Type, Unit, op};
use crate::features::{Chip, Features, Generation};

impl Inst {
    /// Changes the opcode and the order of the sources where that makes the instruction shorter, or possible at all.
    #[inline]
    pub fn shorten(&mut self, chip: &Chip) {
        let row = self.row();
        match row.unit {
            Unit::Salu => self.shorten_scalar(chip),
            Unit::Valu if !self.mods.long => self.shorten_vector(chip),
            _ => {}
        }
    }

    fn swap_sources(&mut self, op: u16) {
        let first = usize::from(self.row().results);
        self.op = op;
        self.args.swap(first, first + 1);
        let mods = &mut self.mods;
        for mask in [&mut mods.neg, &mut mods.abs, &mut mods.neg_hi, &mut mods.op_sel, &mut mods.op_sel_hi_flip] {
            *mask ^= ((*mask ^ *mask >> 1) & 1) * 3;
        }
    }

    fn rewrite(&mut self, op: u16, args: &[Arg]) {
        *self = Self { mods: self.mods, reference: self.reference, ..Self::new(op, args) };
    }

    fn shorten_scalar(&mut self, chip: &Chip) {
        let literal = |arg| if let Arg::Imm(bits) = arg { Some(bits) } else { None };
        let literal = |arg| literal(arg).filter(|&bits| !chip.is_inline(bits.into(), Type::B32));
        let is_signed = |bits: u32| bits as i16 as u32 == bits;
        let [first, second, third, ..] = self.args;
        match self.op {
            op::S_MOV_B32 => match literal(second) {
                Some(bits) if is_signed(bits) => self.rewrite(op::S_MOVK_I32, &[first, second]),
                Some(bits) if chip.is_inline(bits.reverse_bits().into(), Type::B32) => {
                    self.rewrite(op::S_BREV_B32, &[first, Arg::Imm(bits.reverse_bits())])
                }
                _ => {}
            },
            op::S_ADD_I32 | op::S_MUL_I32 if first == second || first == third => {
                let other = if first == second { third } else { second };
                if literal(other).is_some_and(is_signed) {
                    self.rewrite(
                        if self.op == op::S_ADD_I32 { op::S_ADDK_I32 } else { op::S_MULK_I32 },
                        &[first, other],
                    )
                }
            }
            op::S_CMP_EQ_I32..=op::S_CMP_LE_U32 if chip.generation < Generation::Gfx12 => {
                let (op, tested, bits) = match (first, second, self.row().swapped()) {
                    (Arg::Reg(tested), constant, _) => (self.op, tested, literal(constant)),
                    (constant, Arg::Reg(tested), Some(swapped)) => (swapped, tested, literal(constant)),
                    _ => return,
                };
                let Some(bits) = bits.filter(|_| tested < 128) else { return };
                // Signed and unsigned rows alternate, and the first four do not care.
                let index = op - op::S_CMP_EQ_I32;
                let index = if index < 4 { index & !1 | u16::from(!is_signed(bits)) } else { index };
                if if index & 1 == 0 { is_signed(bits) } else { bits <= 0xffff } {
                    self.rewrite(op::S_CMPK_EQ_I32 + index, &[Arg::Reg(tested), Arg::Imm(bits)]);
                }
            }
            _ => {}
        }
    }

    fn shorten_vector(&mut self, chip: &Chip) {
        let row = self.row();
        let (format, first) = (row.encoding(chip).format, usize::from(row.results));
        match format {
            Format::Vop2 | Format::Vopc => {
                if !self.args[first + 1].is_vgpr()
                    && self.args[first].is_vgpr()
                    && self.mods.control == Control::None
                    && let Some(swapped) = row.swapped().filter(|&swapped| chip.has_short_form(swapped))
                {
                    self.swap_sources(swapped);
                }
            }
            Format::Absent => {
                if let Some(swapped) = row.swapped().filter(|_| self.mods.control == Control::None) {
                    self.swap_sources(swapped);
                }
            }
            Format::Vop1 if self.op == op::V_MOV_B32 => self.shorten_move(chip),
            Format::Vop1 if row.has(Flags::BYTES) && chip.has(Features::GFX940) => self.select_with_sdwa(chip),
            Format::Vop3 => self.shorten_multiply_add(chip),
            Format::Vop3p if !row.has(Flags::DOT | Flags::MIXES) => self.splat_constants(chip),
            _ => {}
        }
    }

    fn shorten_move(&mut self, chip: &Chip) {
        // Only a plain move can be half of a dual instruction.
        let may_pair = chip.generation >= Generation::Gfx11 && !chip.is_wave64();
        if let Arg::Imm(bits) = self.args[1]
            && !may_pair
            && !chip.is_inline(bits.into(), Type::B32)
            && let Some((op, bits)) = [(op::V_BFREV_B32, bits.reverse_bits()), (op::V_NOT_B32, !bits)]
                .into_iter()
                .find(|&(_, bits)| chip.is_inline(bits.into(), Type::B32))
        {
            (self.op, self.args[1]) = (op, Arg::Imm(bits));
        }
    }

    /// CDNA selects the 8-bit floats to convert with SDWA, which gfx942 needs even for the lowest.
    fn select_with_sdwa(&mut self, chip: &Chip) {
        let parts: &[Select] = match self.op {
            op::V_CVT_F32_FP8 | op::V_CVT_F32_BF8 => &[Select::Byte0, Select::Byte1, Select::Byte2, Select::Byte3],
            _ => &[Select::Word0, Select::Word1],
        };
        if self.mods.control == Control::None
            && (self.mods.op_sel != 0 || chip.has(Features::CVT_FP8_VOP1_BUG))
            && let Some(&part) = parts.get(usize::from(self.mods.op_sel))
        {
            self.mods.op_sel = 0;
            self.mods.control = Control::Sdwa(Sdwa { sources: [part, Select::Dword], ..Sdwa::default() });
        }
    }

    fn shorten_multiply_add(&mut self, chip: &Chip) {
        // The forms that accumulate, that add a literal, and that multiply by one.
        let (accumulating, with_literal) = match self.op {
            op::V_FMA_F32 => (op::V_FMAC_F32, Some((op::V_FMAAK_F32, op::V_FMAMK_F32))),
            op::V_FMA_F16 => (op::V_FMAC_F16, Some((op::V_FMAAK_F16, op::V_FMAMK_F16))),
            op::V_MAD_F32 => (op::V_MAC_F32, Some((op::V_MADAK_F32, op::V_MADMK_F32))),
            op::V_MAD_F16 => (op::V_MAC_F16, Some((op::V_MADAK_F16, op::V_MADMK_F16))),
            op::V_FMA_F64 => (op::V_FMAC_F64, None),
            op::V_FMA_DX9_ZERO_F32 => (op::V_FMAC_DX9_ZERO_F32, None),
            _ => return,
        };
        let ([result, left, right, addend, ..], ty) = (self.args, self.row().operands()[0].ty);
        let is_far = |arg: &Arg| arg.reg().is_some_and(|reg| reg >= super::reg::V0 + 128);
        if (Modifiers { control: Control::None, ..self.mods }) != Modifiers::default()
            || ty == Type::F16 && chip.generation >= Generation::Gfx11 && self.args.iter().any(is_far)
        {
            return;
        }
        let is_plain = self.mods.control == Control::None;
        let (left, right) = if is_plain && !right.is_vgpr() { (right, left) } else { (left, right) };
        let is_literal = |arg| matches!(arg, Arg::Imm(bits) if !chip.is_inline(bits.into(), ty));
        let with_literal = with_literal.filter(|&(op, _)| is_plain && chip.has_short_form(op));
        match with_literal {
            _ if result == addend && right.is_vgpr() && chip.has_short_form(accumulating) => {
                self.rewrite(accumulating, &[result, left, right, addend])
            }
            Some((op, _)) if is_literal(addend) && right.is_vgpr() => self.rewrite(op, &[result, left, right, addend]),
            Some((_, op)) if is_literal(left) && addend.is_vgpr() => self.rewrite(op, &[result, right, left, addend]),
            Some((_, op)) if is_literal(right) && addend.is_vgpr() => self.rewrite(op, &[result, left, right, addend]),
            _ => {}
        }
    }

    /// An inline constant fills only the low half, so both halves of the operation must read that.
    fn splat_constants(&mut self, chip: &Chip) {
        for (index, source) in self.row().sources().iter().enumerate() {
            let Arg::Imm(bits) = self.args[index + 1] else { continue };
            if chip.is_inline_splat(bits, source.ty) && !chip.is_inline(bits.into(), source.ty) {
                self.args[index + 1] =
                    Arg::Imm(if (-16..0).contains(&(bits as i16)) { bits | !0xffff } else { bits & 0xffff });
            } else if !matches!(source.ty, Type::PackedF32 | Type::PackedB32) {
                continue;
            }
            self.mods.op_sel &= !(1 << index);
            self.mods.op_sel_hi_flip |= 1 << index;
        }
    }
}
