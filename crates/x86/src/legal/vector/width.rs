//! Truncation and extension.

use lowr_codegen::legalize::{High, Lane};
use lowr_ir::{Flags, Inst, Op, Type, Value};
use smallvec::SmallVec;

use super::Lowering;
use super::lowering::{Values, viewed_as};
use crate::features::Features;
use crate::isa::Opcode::{self, *};

/// Indexes the tables of rows, which go by the two widths.
fn pair_index(narrow: Type, wide: Type) -> usize {
    match (narrow.bits(), wide.bits()) {
        (8, 16) => 0,
        (8, 32) => 1,
        (8, _) => 2,
        (16, 32) => 3,
        (16, _) => 4,
        _ => 5,
    }
}

const ZERO_EXTENSIONS: [Opcode; 6] = [PMOVZXBW_RM, PMOVZXBD_RM, PMOVZXBQ_RM, PMOVZXWD_RM, PMOVZXWQ_RM, PMOVZXDQ_RM];
const SIGN_EXTENSIONS: [Opcode; 6] = [PMOVSXBW_RM, PMOVSXBD_RM, PMOVSXBQ_RM, PMOVSXWD_RM, PMOVSXWQ_RM, PMOVSXDQ_RM];
const TRUNCATIONS: [Opcode; 6] = [VPMOVWB_MR, VPMOVDB_MR, VPMOVQB_MR, VPMOVDW_MR, VPMOVQW_MR, VPMOVQD_MR];
const SIGNED_CLAMPS: [Opcode; 6] = [VPMOVSWB_MR, VPMOVSDB_MR, VPMOVSQB_MR, VPMOVSDW_MR, VPMOVSQW_MR, VPMOVSQD_MR];
const UNSIGNED_CLAMPS: [Opcode; 6] =
    [VPMOVUSWB_MR, VPMOVUSDB_MR, VPMOVUSQB_MR, VPMOVUSDW_MR, VPMOVUSQW_MR, VPMOVUSQD_MR];

pub fn extend(cx: &mut Lowering, inst: &Inst) -> Option<Value> {
    let (source, ty, from) = (inst.args[0], inst.ty, cx.ty(inst.args[0]));
    let is_signed = inst.op == Op::SExt && cx.zeros(source) == 0;
    let is_mask = is_signed && cx.signs(source) == from.bits();
    let opcode = if is_signed { SIGN_EXTENSIONS } else { ZERO_EXTENSIONS }[pair_index(from, ty)];
    if cx.has_row(opcode) {
        // Unpacking reaches the upper half of a register in one instruction.
        let (first, _) = cx.locate((source, 0));
        let is_loaded = first.is_some() && cx.look(first).op == Op::Load;
        let unpacks = !cx.has(Features::AVX2) && ty.bits() == 2 * from.bits() && ty.total_bits() > 128 && !is_loaded;
        if !unpacks || is_signed && !is_mask {
            return Some(cx.convert(opcode, source, ty, &[]));
        }
    }
    if !is_signed {
        return (inst.op == Op::SExt).then(|| cx.cast(Op::ZExt, source, ty));
    }
    if ty.bits() == 64 && !is_mask {
        return None;
    }
    let mut repeated = source;
    while cx.ty(repeated).bits() < ty.bits() {
        let halves = cx.ty(repeated).vector(2 * ty.lanes());
        let doubled = cx.assemble(halves, (0..halves.lanes()).map(|lane| (repeated, lane / 2)));
        repeated = cx.pairs(doubled);
    }
    Some(if is_mask { repeated } else { cx.op_with(Op::AShr, repeated, ty.bits() - from.bits()) })
}

/// Which of the two ranges of `ty` reaches from `low` to `high`, if any.
pub fn range_of(ty: Type, low: i64, high: i64) -> High {
    match ty.mask() as i64 {
        most if (low, high) == (0, most) => High::ZERO,
        most if (low, high) == (!(most / 2), most / 2) => High::SIGN,
        _ => High::ANY,
    }
}

impl Lowering<'_, '_> {
    /// Matches a signed value that is kept between two constants.
    pub fn clamped(&self, value: Value) -> Option<(Value, i64, i64)> {
        let bound = |inst: &Inst| {
            self.small(inst.args[1]).filter(|_| inst.ty.bits() <= 64).map(|bits| inst.ty.sign_extend(bits))
        };
        let outer = Some(self.look(value)).filter(|outer| matches!(outer.op, Op::SMin | Op::SMax | Op::UMin))?;
        let inner = self.look(outer.args[0]);
        match (outer.op, inner.op) {
            (Op::SMin, Op::SMax) => Some((inner.args[0], bound(&inner)?, bound(&outer)?)),
            (Op::UMin, Op::SMax) if bound(&inner)? == 0 => Some((inner.args[0], 0, bound(&outer)?)),
            (Op::SMax, Op::SMin) => Some((inner.args[0], bound(&outer)?, bound(&inner)?)),
            _ => None,
        }
    }

    /// The row for a conversion between integers and floats that the selector does not take as it is.
    pub fn converting_row(&self, inst: &Inst) -> Option<Opcode> {
        let opcode = match (inst.op, self.ty(inst.args[0]).bits(), inst.ty.bits()) {
            (Op::SiToFp, 32, 64) => CVTDQ2PD_RM,
            (Op::SiToFp, 64, 32) => VCVTQQ2PS_RM,
            (Op::SiToFp, 64, 64) => VCVTQQ2PD_RM,
            (Op::UiToFp, 32, 32) => VCVTUDQ2PS_RM,
            (Op::UiToFp, 32, 64) => VCVTUDQ2PD_RM,
            (Op::UiToFp, 64, 32) => VCVTUQQ2PS_RM,
            (Op::UiToFp, 64, 64) => VCVTUQQ2PD_RM,
            (Op::FpToSi, 64, 32) => CVTTPD2DQ_RM,
            (Op::FpToSi, 32, 64) => VCVTTPS2QQ_RM,
            (Op::FpToSi, 64, 64) => VCVTTPD2QQ_RM,
            (Op::FpToUi, 32, 32) => VCVTTPS2UDQ_RM,
            (Op::FpToUi, 64, 32) => VCVTTPD2UDQ_RM,
            (Op::FpToUi, 32, 64) => VCVTTPS2UQQ_RM,
            (Op::FpToUi, 64, 64) => VCVTTPD2UQQ_RM,
            (Op::LRint, 32, 32) => CVTPS2DQ_RM,
            (Op::LRint, 64, 32) => CVTPD2DQ_RM,
            (Op::LRint, 32, 64) => VCVTPS2QQ_RM,
            (Op::LRint, 64, 64) => VCVTPD2QQ_RM,
            _ => return None,
        };
        self.has_row(opcode).then_some(opcode)
    }

    pub fn narrow(&mut self, inst: &Inst) -> Value {
        let (source, ty, from) = (inst.args[0], inst.ty, self.ty(inst.args[0]));
        let (dropped, spare) = (from.bits() - ty.bits(), self.spare(source));
        let mut high = High::ANY;
        high.set(High::ZERO, inst.flags.contains(Flags::NUW) || spare.zeros >= dropped);
        high.set(High::SIGN, inst.flags.contains(Flags::NSW) || spare.signs > dropped);
        let packs =
            [High::SIGN, High::ZERO].into_iter().find(|&each| high.contains(each) && self.can_pack(from, ty, each));

        let opcode = TRUNCATIONS[pair_index(ty, from)];
        let is_one_pack =
            packs.is_some() && dropped == ty.bits() && from.total_bits() != self.features.vector_bits().into();
        if self.has_row(opcode)
            && !is_one_pack
            && self.length_for(opcode, from.total_bits()) as u64 <= from.total_bits().max(128)
        {
            return self.convert(opcode, source, ty, &[]);
        }
        let is_one_shuffle = self.has(Features::SSSE3) && from.total_bits() <= 128 && !is_one_pack
            || self.has(Features::AVX2) && from.total_bits() == 256 && packs.is_none();
        if is_one_shuffle || ty.bits() == 32 {
            let (parts, step) = (self.view(source, ty.bits()), from.bits() / ty.bits());
            return self.assemble(ty, (0..ty.lanes()).map(|lane| (parts, lane * step)));
        }
        if from.bits() == 64 {
            let halves = self.truncate(source, ty.with_int_bits(32), high);
            return self.truncate(halves, ty, high);
        }
        match packs {
            Some(high) => self.pack(source, ty, high),
            None if self.can_pack(from, ty, High::ZERO) => {
                let low = self.op_with(Op::And, source, ty.mask());
                self.pack(low, ty, High::ZERO)
            }
            None => {
                let raised = self.op_with(Op::Shl, source, dropped);
                let extended = self.op_with(Op::AShr, raised, dropped);
                self.pack(extended, ty, High::SIGN)
            }
        }
    }

    pub fn can_pack(&self, from: Type, ty: Type, range: High) -> bool {
        from.bits() <= 32 && (range == High::SIGN || ty.bits() == 8 || self.has(Features::SSE4_1))
    }

    /// The row of AVX-512 that clamps signed lanes to the signed range of `ty`, or unsigned ones to its unsigned range.
    pub fn clamping_row(&self, source: Value, ty: Type, range: High) -> Option<Opcode> {
        let from = self.ty(source);
        let opcode = if range == High::SIGN { SIGNED_CLAMPS } else { UNSIGNED_CLAMPS }[pair_index(ty, from)];
        let is_one_pack =
            range == High::SIGN && from.bits() <= 32 && from.bits() == 2 * ty.bits() && from.total_bits() != 512;
        (self.has_row(opcode) && !is_one_pack).then_some(opcode)
    }

    /// Clamps signed lanes of at most 32 bits to the signed or the unsigned `range` of `ty`.
    pub fn pack(&mut self, source: Value, ty: Type, range: High) -> Value {
        const NOWHERE: u32 = u32::MAX;
        let from = self.ty(source);
        let (mut length, mut bits) = (self.length_for(PACKSSWB_RM, from.total_bits()), from.bits());
        let mut registers: Values = self.pieces(source, length / bits);
        // The lane of the source that each lane of the registers holds. A pack works within each 128 bits.
        let mut order: SmallVec<[u32; 64]> = (0..registers.len() as u32 * length / bits).collect();
        while bits > ty.bits() {
            if registers.len() == 1 && length > 128 {
                length /= 2;
                registers = self.pieces(registers[0], length / bits);
            }
            let opcode = match (bits, range == High::ZERO && bits == 2 * ty.bits()) {
                (16, false) => PACKSSWB_RM,
                (16, true) => PACKUSWB_RM,
                (_, false) => PACKSSDW_RM,
                (_, true) => PACKUSDW_RM,
            };
            let (count, group) = ((length / bits) as usize, (128 / bits) as usize);
            let packed = Type::int(bits / 2).vector(2 * count as u32);
            let pack = |pair: &[Value]| self.row(opcode, packed, &[pair[0].into(), pair[pair.len() - 1].into()]);
            registers = registers.chunks(2).map(pack).collect();
            let place = |lane: usize| {
                let (first, within) = (lane - lane % (2 * count), lane % (2 * count));
                first + within / group % 2 * count + within / (2 * group) * group + within % group
            };
            order = (0..registers.len() * 2 * count).map(|lane| *order.get(place(lane)).unwrap_or(&NOWHERE)).collect();
            bits /= 2;
        }
        let mut lanes: SmallVec<[Lane; 64]> = SmallVec::from_elem((Value::NONE, 0), ty.lanes() as usize);
        for (place, &lane) in (0..).zip(&order).filter(|&(_, &lane)| lane < ty.lanes()) {
            lanes[lane as usize] = (registers[(place / (length / bits)) as usize], place % (length / bits));
        }
        if registers.len() == 1 && ty.total_bits() < 128 && (0..).zip(&lanes).all(|(place, lane)| lane.1 == place) {
            return self.slice(registers[0], 0, ty.lanes());
        }
        self.assemble(ty, lanes)
    }

    /// Converts one `half` to or from `float` in the first lane of a register.
    pub fn convert_first_lane(&mut self, opcode: Opcode, value: Value, ty: Type) -> Value {
        let [from, to] = [self.ty(value), ty].map(|each| viewed_as(Type::I128, each.bits()).with_element(each));
        let (others, index) = (self.undef(from), self.constant(Type::I32, 0));
        let mut vector = self.op(Op::Insert, [others, value, index]);
        if !self.may_use_floats() {
            let first = self.slice(vector, 0, 1);
            vector = self.with_zeros(first, from.lanes());
        }
        let operands = [vector.into(), ROUND_AS_USUAL.into()];
        let converted = self.row(opcode, to, &operands[..if opcode == VCVTPS2PH_MRI { 2 } else { 1 }]);
        self.element(converted, 0)
    }
}

/// The immediate with which a conversion obeys the control register.
pub const ROUND_AS_USUAL: i64 = 4;
