//! Lanes that are picked by variable indices.

use lowr_codegen::legalize::High;
use lowr_ir::{Inst, IntCond, Op, Value};

use super::Lowering;
use super::lowering::Values;
use crate::features::Features;
use crate::isa::Opcode::*;

pub fn permute(cx: &mut Lowering, inst: &Inst) -> Option<Value> {
    let ([source, indices, _], ty) = (inst.args, inst.ty);
    let from = cx.ty(source);
    if cx.is_constant(indices) || from.total_bits() > 512 || !ty.lanes().is_power_of_two() {
        return None;
    }
    let least = 128 / ty.bits();
    let (source, indices) = (cx.bitcast(source, from.as_int()), cx.resize(indices, ty.as_int(), High::ZERO));
    let source = cx.slice(source, 0, from.lanes().next_power_of_two().max(least));
    let indices = cx.slice(indices, 0, ty.lanes().max(least));
    let picked = cx.look_up(source, indices);
    let picked = cx.slice(picked, 0, ty.lanes());
    Some(cx.bitcast(picked, ty))
}

impl Lowering<'_, '_> {
    /// Each of the rows ignores the bits of an index that its table does not need, short of a byte's top bit.
    fn look_up(&mut self, table: Value, indices: Value) -> Value {
        let (from, ty) = (self.ty(table), self.ty(indices));
        let across = [VPERMB_RRM, VPERMW_RRM, VPERMD_RRM, VPERMQ_RRM][ty.bits().ilog2() as usize - 3];
        let is_section = from.total_bits() == 128;
        if is_section && (ty.bits() == 8 || ty.bits() == 32 && self.has(Features::AVX)) {
            let repeated = self.assemble(ty, (0..ty.lanes()).map(|lane| (table, lane % from.lanes())));
            let opcode = if ty.bits() == 8 { PSHUFB_RM } else { VPERMILPS_RRM };
            return self.machine(opcode, ty, &[repeated.into(), indices.into()]);
        }
        let length = self.has_row(across).then(|| self.length_for(across, from.total_bits().max(ty.total_bits())));
        if let Some(length) =
            length.filter(|&length| u64::from(length) >= from.total_bits() && (!is_section || ty.bits() == 16))
        {
            let register = ty.vector(length / ty.bits());
            let (table, pieces) = (self.slice(table, 0, register.lanes()), self.pieces(indices, register.lanes()));
            let on_piece = |&piece: &Value| self.row(across, register, &[piece.into(), table.into()]);
            let pieces: Values = pieces.iter().map(on_piece).collect();
            return self.join_pieces(ty, &pieces);
        }
        match (ty.bits(), self.has(Features::AVX)) {
            (64, true) => self.look_up_parts(table, indices, 32),
            (8, _) | (32, true) => {
                let half = from.lanes() / 2;
                let [low, high] = [0, half].map(|start| {
                    let part = self.slice(table, start, half);
                    self.look_up(part, indices)
                });
                let side = self.op_with(Op::And, indices, half);
                let is_low = self.compare_with(IntCond::Eq, side, 0);
                self.select(is_low, low, high)
            }
            _ => self.look_up_parts(table, indices, 8),
        }
    }

    /// Picks each lane as several narrower ones.
    fn look_up_parts(&mut self, table: Value, indices: Value, bits: u32) -> Value {
        let ty = self.ty(indices);
        let count = ty.bits() / bits;
        let starts = self.op_with(Op::Shl, indices, count.ilog2());
        let (table, starts) = (self.view(table, bits), self.view(starts, bits));
        let parts = self.ty(starts);
        let starts = self.assemble(parts, (0..parts.lanes()).map(|lane| (starts, lane / count * count)));
        let offsets = self.constant_by(parts, |_, lane, _| lane as u64 % u64::from(count));
        let indices = self.op(Op::Or, [starts, offsets]);
        let picked = self.look_up(table, indices);
        self.bitcast(picked, ty)
    }
}
