//! The "widen scalar" action.

use lowr_ir::{Inst, Op, Type, Value};

use crate::legalize::rewriter::Form;
use crate::legalize::{High, Query, Rewriter, is_mask, memory};

include!(concat!(env!("OUT_DIR"), "/widen.rs"));

pub fn widen(cx: &mut Rewriter, inst: &Inst, from: Type, bits: u32) -> Option<Value> {
    if inst.op == Op::CmpXchg {
        return Some(memory::exchange_within_word(cx, inst, Type::int(bits)));
    }
    let outer = std::mem::replace(&mut cx.widening, (from.bits(), bits));
    let value = widen_operation(cx, inst);
    cx.widening = outer;
    value
}

impl Rewriter<'_> {
    fn widened(&self, ty: Type) -> Type {
        ty.with_int_bits(self.widening.1)
    }

    fn spare(&self) -> u32 {
        self.widening.1 - self.widening.0
    }

    /// Whether the widened funnel shift by `amount` is cheaper than two shifts.
    fn has_funnel(&mut self, amount: Value) -> bool {
        let (ty, word) = (self.widened(self.ty(amount)), self.word());
        let part = if ty.is_vector() || ty.bits() < word.bits() { ty } else { word };
        !self.is_constant(amount) && self.is_legal(Query::of_type(Op::FShr, part))
    }

    fn extended(&mut self, value: Value, high: High) -> Value {
        self.resize(value, self.widened(self.ty(value)), high)
    }

    fn any(&mut self, value: Value) -> Value {
        self.extended(value, High::ANY)
    }

    fn zero(&mut self, value: Value) -> Value {
        self.extended(value, High::ZERO)
    }

    fn sign(&mut self, value: Value) -> Value {
        self.extended(value, High::SIGN)
    }

    fn raised(&mut self, value: Value) -> Value {
        let wide = self.any(value);
        self.op_with(Op::Shl, wide, self.spare())
    }

    fn cheapest_extension(&self, x: Value, y: Value) -> High {
        // A mask that comes from a comparison, or from a scalar, is best kept as all ones or all zeros.
        let is_signed = |mask| {
            !self.is_constant(mask)
                && (self.free_extensions(mask).contains(High::SIGN) || !matches!(self.form(mask), Form::Wide(..)))
        };
        match self.free_extensions(x) & self.free_extensions(y) {
            _ if is_mask(self.ty(x)) && (is_signed(x) || is_signed(y)) => High::SIGN,
            both if both.contains(High::ZERO) => High::ZERO,
            both => both,
        }
    }

    /// An operation that treats each bit of `x` and `y` alike, and so keeps an extension that both have.
    fn widen_bitwise(&mut self, root: &Inst, x: Value, y: Value) -> Value {
        let both = self.cheapest_extension(x, y);
        let clears = |value| root.op == Op::And && both.is_empty() && self.free_extensions(value).contains(High::ZERO);
        let highs = [x, y].map(|value| if clears(value) { High::ZERO } else { both });
        let (x, y) = (self.extended(x, highs[0]), self.extended(y, highs[1]));
        let wide = if root.op == Op::Select {
            self.build(Inst::new(Op::Select, self.ty(x), [root.args[0], x, y]).with_flags(root.flags))
        } else {
            self.op(root.op, [x, y])
        };
        self.truncate(wide, root.ty, highs[0] | highs[1])
    }
}
