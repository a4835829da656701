//! Truncation and extension, which make and take apart widened and split integers.

use lowr_ir::{Flags, Inst, IntCond, Op, Span, Type, Value};

use super::policy::Step;
use super::rewriter::{Form, Values};
use super::{Query, Rewriter, vector};

bitflags::bitflags! {
    /// What the bits above a widened value are. They are the `NUW` and `NSW` flags of its truncation.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct High: u16 {
        const ZERO = Flags::NUW.bits();
        const SIGN = Flags::NSW.bits();
    }
}

impl High {
    /// Garbage.
    pub const ANY: Self = Self::empty();
}

impl Rewriter<'_> {
    /// Truncates a value whose high bits are known to be `high`.
    pub fn truncate(&mut self, value: Value, ty: Type, high: High) -> Value {
        self.build(Inst::new(Op::Trunc, ty, [value]).with_flags(Flags::from_bits_retain(high.bits())))
    }

    /// Truncates, or extends with `high`.
    pub fn resize(&mut self, value: Value, ty: Type, high: High) -> Value {
        let inst = self.look(value);
        if ty.bits() <= inst.ty.bits() {
            return self.cast(Op::Trunc, value, ty);
        }
        if !high.is_empty() {
            return self.cast(if high == High::SIGN { Op::SExt } else { Op::ZExt }, value, ty);
        }
        match (self.form(value), inst.op) {
            (Form::Wide(wide, _), _) => self.resize(wide, ty, high),
            (_, Op::Undef) => self.undef(ty),
            (Form::Whole, Op::Trunc) if !ty.is_vector() => self.resize(inst.args[0], ty, high),
            (_, Op::Const) if inst.ty.bits() > 1 => self.cast(Op::SExt, value, ty),
            _ => self.cast(Op::ZExt, value, ty),
        }
    }

    /// The extensions of the value that cost nothing.
    pub(super) fn free_extensions(&self, value: Value) -> High {
        match self.form(value) {
            Form::Wide(_, high) => high,
            _ if self.is_constant(value) => High::all(),
            _ => High::ANY,
        }
    }

    /// The words of an integer whose width is a multiple of theirs, the lowest first.
    pub fn words(&mut self, value: Value, word: Type) -> Values {
        let (ty, bits) = (self.ty(value), word.bits());
        let count = ty.bits() / bits;
        match self.form(value) {
            _ if count == 1 => Values::from_elem(value, 1),
            Form::Words(parts) => {
                let parts = Values::from_slice(&self.state.parts[parts.range()]);
                if parts.len() == count as usize {
                    return parts;
                }
                (0..count).map(|index| self.field(&parts, u64::from(index) * u64::from(bits), word)).collect()
            }
            Form::Wide(wide, _) => {
                let whole = self.resize(wide, Type::int(self.ty(wide).bits().next_multiple_of(bits)), High::ANY);
                self.words(whole, word)[..count as usize].into()
            }
            _ if self.look(value).op == Op::Undef => Values::from_elem(self.undef(word), count as usize),
            _ if self.is_constant(value) => (0..u64::from(count))
                .map(|index| {
                    self.constant_by(word, |cx, _, at| {
                        cx.constant_bits(value, index * u64::from(bits) + 64 * at as u64, 64)
                    })
                })
                .collect(),
            _ if self.is_extended_word(value, word) => {
                let Inst { op, args: [source, ..], .. } = self.look(value);
                let low = self.cast(op, source, word);
                let fill = if op == Op::SExt { self.sign_mask(low) } else { self.constant(word, 0) };
                (0..count).map(|index| if index == 0 { low } else { fill }).collect()
            }
            _ if self.is_register(word.vector(count)) => {
                let lanes = self.bitcast(value, word.vector(count));
                self.elements(lanes)
            }
            _ => (0..count).map(|index| self.field(&[value], (index * bits).into(), word)).collect(),
        }
    }

    fn is_extended_word(&self, value: Value, word: Type) -> bool {
        let inst = self.look(value);
        matches!(inst.op, Op::ZExt | Op::SExt) && self.ty(inst.args[0]).bits() <= word.bits()
    }

    /// The words of any integer, the last of which is filled with `high`.
    pub fn padded_words(&mut self, value: Value, word: Type, high: High) -> Values {
        let whole = self.resize(value, Type::int(self.ty(value).bits().next_multiple_of(word.bits())), high);
        self.words(whole, word)
    }

    /// The integer that has these words, the lowest first.
    pub fn join_words(&mut self, words: &[Value]) -> Value {
        let (word, count) = (self.ty(words[0]), words.len() as u32);
        let ty = Type::int(word.bits() * count);
        if count == 1 {
            return words[0];
        }
        if matches!(self.layout(ty), Step::Narrow(_)) {
            let parts = Span::append(&mut self.state.parts, words.iter().copied());
            return self.composite(ty, Form::Words(parts));
        }
        if self.is_register(word.vector(count)) {
            let lanes = self.build_vector(word.vector(count), words);
            return self.bitcast(lanes, ty);
        }
        let zero = self.constant(ty, 0);
        (0..count).fold(zero, |joined, index| self.deposit(joined, words[index as usize], index * word.bits()))
    }

    /// Puts `field` into bits of `whole` that are zero.
    pub fn deposit(&mut self, whole: Value, field: Value, offset: u32) -> Value {
        let wide = self.cast(Op::ZExt, field, self.ty(whole));
        let placed = self.op_with(Op::Shl, wide, offset);
        self.op(Op::Or, [whole, placed])
    }

    /// The integer that starts `offset` bits into a list of words.
    pub(super) fn field(&mut self, words: &[Value], offset: u64, ty: Type) -> Value {
        let bits = u64::from(self.ty(words[0]).bits());
        let covering =
            self.join_words(&words[(offset / bits) as usize..(offset + u64::from(ty.bits())).div_ceil(bits) as usize]);
        let shifted = self.op_with(Op::LShr, covering, offset % bits);
        self.cast(Op::Trunc, shifted, ty)
    }

    /// How many low bits the value is known to be the extension of, by its own instruction.
    pub fn significant_bits(&self, value: Value, high: High) -> u32 {
        let (inst, is_signed) = (self.look(value), high == High::SIGN);
        let (bits, constant) = (inst.ty.bits(), (inst.op.arity() == 2).then(|| self.small(inst.args[1])).flatten());
        match (inst.op, constant) {
            (Op::And, Some(mask)) => 64 - mask.leading_zeros() + u32::from(is_signed),
            (Op::LShr, Some(amount)) => bits.saturating_sub(amount as u32) + u32::from(is_signed),
            (Op::AShr, Some(amount)) if is_signed => bits.saturating_sub(amount as u32),
            (Op::ZExt, _) => self.ty(inst.args[0]).bits() + u32::from(is_signed),
            (Op::SExt, _) if is_signed => self.ty(inst.args[0]).bits(),
            _ => bits,
        }
    }

    fn has_legal_extension(&mut self, ty: Type, bits: u32) -> bool {
        let (low, query) = (Type::int(bits), |op, first, second| Query { second, ..Query::of_type(op, first) });
        !ty.is_vector() && self.is_legal(query(Op::Trunc, low, ty)) && self.is_legal(query(Op::SExt, ty, low))
    }

    /// Makes the bits of `wide` above its low `bits` zeros, or copies of the sign.
    fn extend_in_place(&mut self, wide: Value, bits: u32, high: High) -> Value {
        let ty = self.ty(wide);
        if let Form::Words(parts) = self.form(wide) {
            let mut words = Values::from_slice(&self.state.parts[parts.range()]);
            let (top, word) = (words.len() - 1, self.ty(words[0]).bits());
            words[top] = self.extend_in_place(words[top], bits - top as u32 * word, high);
            return self.join_words(&words);
        }
        if self.significant_bits(wide, high) <= bits {
            return wide;
        }
        if high == High::SIGN && bits > 1 && self.has_legal_extension(ty, bits) {
            let low = self.emit(Inst::new(Op::Trunc, Type::int(bits), [wide]));
            return self.cast(Op::SExt, low, ty);
        }
        if high == High::SIGN && (bits > 1 || ty.is_vector() && matches!(ty.bits(), 16 | 32)) {
            let raised = self.op_with(Op::Shl, wide, ty.bits() - bits);
            return self.op_with(Op::AShr, raised, ty.bits() - bits);
        }
        let (ones, zero) = (self.ones(ty, bits), self.constant(ty, 0));
        let low = self.op(Op::And, [wide, ones]);
        if high == High::SIGN { self.op(Op::Sub, [zero, low]) } else { low }
    }

    /// Whether values of the type always lie in the low bits of wider ones.
    pub(super) fn is_widened(&mut self, ty: Type) -> bool {
        if !ty.is_vector() {
            return matches!(self.layout(ty), Step::Widen(_));
        }
        let carrier = self.carrier(ty);
        carrier.is_vector() && carrier.bits() != ty.bits()
    }
}

/// `Trunc`, `ZExt` and `SExt`.
pub fn change_width(cx: &mut Rewriter, inst: &Inst) -> Option<Value> {
    let (source, ty) = (inst.args[0], inst.ty);
    let from = cx.ty(source);
    let high = match inst.op {
        Op::Trunc => High::from_bits_truncate(inst.flags.bits()),
        Op::ZExt => High::ZERO,
        _ => High::SIGN,
    };
    if ty.is_vector() && !(cx.carrier(ty).is_vector() && cx.carrier(from).is_vector()) {
        return vector::scalarize(cx, inst, ty);
    }
    match (inst.op, cx.form(source)) {
        (Op::Trunc, Form::Wide(wide, known)) => Some(cx.truncate(wide, ty, high & known)),
        (Op::ZExt, Form::Wide(wide, _)) if inst.flags.contains(Flags::PADDING) && cx.ty(wide) == ty => Some(wide),
        (_, Form::Wide(wide, known)) => Some(extend_widened(cx, wide, known, from.bits(), ty, high)),
        (Op::Trunc, Form::Words(parts)) => Some(truncate_words(cx, source, parts, ty, high)),
        (Op::Trunc, _) if !ty.is_vector() && !cx.is_register(ty) || cx.is_widened(ty) => {
            Some(cx.composite(ty, Form::Wide(source, high)))
        }
        _ if cx.is_widened(ty) => {
            let bits = if let Step::Widen(bits) = cx.layout(ty) { bits } else { cx.carrier(ty).bits() };
            let wide = cx.resize(source, ty.with_int_bits(bits), high);
            Some(cx.composite(ty, Form::Wide(wide, high | High::SIGN)))
        }
        (Op::Trunc, _) if ty.bits() == 1 => {
            let low = if high.is_empty() { cx.op_with(Op::And, source, 1u64) } else { source };
            Some(cx.compare_with(IntCond::Ne, low, 0))
        }
        _ if ty.is_vector() => vector::change_lane_width(cx, inst),
        _ => extend_to_words(cx, source, ty, high),
    }
}

fn extend_widened(cx: &mut Rewriter, mut wide: Value, known: High, bits: u32, ty: Type, high: High) -> Value {
    if !known.contains(high) {
        // Masks change their width most cheaply while they are all ones or all zeros.
        let is_wide_mask = ty.is_vector() && bits == 1 && known == High::SIGN;
        if (is_wide_mask || cx.ty(wide).bits() > ty.bits()) && !cx.is_widened(ty) {
            wide = extend_widened(cx, wide, known, bits, ty, known & High::SIGN);
        }
        wide = cx.extend_in_place(wide, bits, high);
    }
    if cx.ty(wide).bits() < ty.bits() {
        return cx.resize(wide, ty, high);
    }
    cx.truncate(wide, ty, if high == High::ZERO { High::all() } else { high })
}

fn truncate_words(cx: &mut Rewriter, source: Value, parts: Span, ty: Type, high: High) -> Value {
    let needed = ty.bits().div_ceil(cx.ty(cx.state.parts[parts.start as usize]).bits()) as usize;
    if needed == parts.len() {
        return cx.composite(ty, Form::Wide(source, high));
    }
    let low = Values::from_slice(&cx.state.parts[parts.range()][..needed]);
    let low = cx.join_words(&low);
    cx.truncate(low, ty, high)
}

fn extend_to_words(cx: &mut Rewriter, source: Value, ty: Type, high: High) -> Option<Value> {
    let word = cx.word();
    if ty.bits() <= word.bits() {
        return None;
    }
    let mut words = cx.padded_words(source, word, high);
    let fill = match high {
        High::SIGN => cx.op_with(Op::AShr, words[words.len() - 1], word.bits() - 1),
        _ => cx.constant(word, 0),
    };
    words.resize((ty.bits() / word.bits()) as usize, fill);
    Some(cx.join_words(&words))
}
