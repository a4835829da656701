//! Gathers and scatters.

use lowr_ir::{Flags, Inst, Op, Type, Value};

use super::Lowering;
use super::lowering::Values;
use crate::isa::Opcode::{self, *};

impl Lowering<'_, '_> {
    /// The scalar that every lane holds.
    fn uniform(&self, vector: Value) -> Option<Value> {
        let (first, _) = self.locate((vector, 0));
        let splat = first.is_some().then(|| self.look(first)).filter(|inst| inst.op == Op::Splat)?;
        (1..self.ty(vector).lanes()).all(|lane| self.locate((vector, lane)).0 == first).then_some(splat.args[0])
    }

    /// A base, indices of 32 or 64 bits and the logarithm of a scale, which make these addresses.
    fn indexed(&mut self, addresses: Value) -> (Value, Value, u64) {
        let sum = self.look(addresses);
        let split = |side: usize| Some((self.uniform(sum.args[side])?, sum.args[1 - side]));
        let Some((base, mut indices)) = (sum.op == Op::Add).then(|| split(0).or_else(|| split(1))).flatten() else {
            return (self.constant(Type::I64, 0), addresses, 0);
        };
        let scaled = self.look(indices);
        let scale = match scaled.op {
            Op::Shl => self.small(scaled.args[1]),
            Op::Mul => {
                self.small(scaled.args[1]).filter(|factor| factor.is_power_of_two()).map(|factor| factor.ilog2().into())
            }
            _ => None,
        };
        let scale = scale.filter(|&scale| scale <= 3).inspect(|_| indices = scaled.args[0]).unwrap_or(0);
        (base, if self.is_extended(indices, 32, true) { self.narrowed(indices, 32) } else { indices }, scale)
    }

    /// `count` lanes from `start` on, at the start of a register.
    fn part(&mut self, vector: Value, start: u32, count: u32) -> Value {
        let slice = self.slice(vector, start, count);
        self.padded(slice)
    }
}

pub fn access(cx: &mut Lowering, inst: &Inst) -> Option<Value> {
    let (data, addresses, mask) = match (inst.op, inst.args) {
        (Op::Gather, [addresses, mask, others]) => (others, addresses, mask),
        (_, [data, addresses, mask]) => (data, addresses, mask),
    };
    let ty = cx.ty(data);
    if inst.access().address_space != 0 || inst.flags.contains(Flags::VOLATILE) || cx.ty(addresses).bits() != 64 {
        return None;
    }
    let (base, indices, scale) = cx.indexed(addresses);
    let (index_bits, has_masks) = (cx.ty(indices).bits(), cx.features.has_masks());
    let opcodes: [Opcode; 4] = match inst.op {
        Op::Gather if has_masks => [VPGATHERDD_RM, VPGATHERDQ_RM, VPGATHERQD_RM, VPGATHERQQ_RM],
        Op::Gather => [VPGATHERDD_RMR, VPGATHERDQ_RMR, VPGATHERQD_RMR, VPGATHERQQ_RMR],
        _ => [VPSCATTERDD_MR, VPSCATTERDQ_MR, VPSCATTERQD_MR, VPSCATTERQQ_MR],
    };
    let (opcode, lane_bits) = (opcodes[(index_bits / 64 * 2 + ty.bits() / 64) as usize], index_bits.max(ty.bits()));
    let count = cx.length_for(opcode, u64::from(lane_bits) * u64::from(ty.lanes())) / lane_bits;
    let mask = if has_masks { mask } else { cx.cast(Op::SExt, mask, ty.as_int()) };
    let (mask, scale) = (cx.with_zeros(mask, ty.lanes().next_multiple_of(count)), cx.constant(Type::I32, scale));
    let on_piece = |start: u32| {
        let [data, mask, indices] = [data, mask, indices].map(|vector| cx.part(vector, start, count));
        let list = cx.function.push_list([data, mask, base, indices, scale]);
        let access = cx.emit(Inst::new(Op::EffectIntrinsic, Type::VOID, []).with_list(list).with_imm(opcode.into()));
        (inst.op == Op::Gather).then(|| {
            let result = Inst::new(Op::Result, cx.ty(data), [access]);
            let register = cx.emit(result);
            cx.slice(register, 0, count)
        })
    };
    let pieces: Values = (0..ty.lanes()).step_by(count as usize).filter_map(on_piece).collect();
    Some(if pieces.is_empty() { Value::NONE } else { cx.join_pieces(ty, &pieces) })
}
