//! The patterns for vectors.

use lowr_codegen::mir::{Operand, Role, VReg};
use lowr_codegen::select::Selector as _;
use lowr_ir::{Flags, FloatCond, Inst, Op, Type, Value};
use smallvec::SmallVec;

use super::operand::Arg;
use super::{Selector, size_of, wide};
use crate::features::Features;
use crate::isa::{Field, Opcode};
use crate::machine::instruction;
use crate::registers::XMM0;

include!(concat!(env!("OUT_DIR"), "/select_vector.rs"));

/// Stands for `!x & y` among the logical operations.
const AND_NOT: Op = Op::Sub;

impl Selector<'_> {
    /// Selects an operation that gives a vector, or whose first operand is one.
    pub(super) fn vector(&mut self, root: &Inst) -> Option<VReg> {
        vector(self, root)
    }

    /// An `Op::Intrinsic` whose number is an opcode. It has the operands that the row reads, and the size of the
    /// longest vector among them and the result.
    fn by_row(&mut self, root: &Inst) -> VReg {
        let (opcode, function) = (Opcode::from_index(root.imm as usize), self.selection.function);
        let operands = function.operands(root);
        let types = operands.iter().map(|&operand| function.ty(operand)).chain([root.ty]);
        let longest = types.max_by_key(|ty| ty.total_bits()).unwrap_or(root.ty);
        let mut args: SmallVec<[Arg; 4]> = operands.iter().map(|&operand| operand.into()).collect();
        if opcode.row().operands().last().is_some_and(|last| last.field == Field::Immediate) {
            args[operands.len() - 1] = Arg::Immediate(function[operands[operands.len() - 1]].imm as i64);
        }
        self.machine(opcode, longest, &args)
    }

    /// Whether the bits come from the floating-point unit, from which the integer one takes them a cycle later.
    fn holds_floats(&self, value: Value) -> bool {
        let inst = self.look(value);
        inst.ty.is_float() || matches!(inst.op, Op::Bitcast | Op::FCmp) && self.ty(inst.args[0]).is_float()
    }

    /// Whether integer instructions take vectors of this length.
    fn has_integer_unit(&self, ty: Type) -> bool {
        ty.total_bits() == 128 || self.has(Features::AVX2)
    }

    fn logic_opcode(&self, op: Op, ty: Type, holds_floats: bool) -> Opcode {
        use Opcode::*;
        let has_float_form = ty.total_bits() < 512 || self.has(Features::AVX512DQ);
        let forms = match op {
            Op::And => [PAND_RM, ANDPS_RM],
            Op::Or => [POR_RM, ORPS_RM],
            Op::Xor => [PXOR_RM, XORPS_RM],
            _ => [PANDN_RM, ANDNPS_RM],
        };
        forms[usize::from(holds_floats && has_float_form || !self.has_integer_unit(ty))]
    }

    fn logic(&mut self, op: Op, x: Value, y: Value) -> VReg {
        let ty = self.ty(x);
        let opcode = self.logic_opcode(op, ty, self.holds_floats(x) || self.holds_floats(y));
        self.machine(opcode, ty, &[x.into(), y.into()])
    }

    /// A shift reads all 64 bits of its count.
    fn shift_count(&mut self, count: Value) -> VReg {
        let ty = self.ty(count);
        let extended = if ty.bits() < 32 { self.zero_extend(count).into() } else { Arg::Value(count) };
        self.machine(Opcode::MOVD_RM, wide(ty), &[extended])
    }

    fn compare_lanes(&mut self, root: &Inst) -> VReg {
        use FloatCond::*;
        let ([mut left, mut right, _], mut cond) = (root.args, root.float_cond());
        let is_memory = |value: Value| self.sole_load(value).is_some() || self.is_pooled(value);
        let is_free = self.vex || cond == cond.swapped();
        if if is_free { is_memory(left) && !is_memory(right) } else { matches!(cond, Ogt | Oge | Ult | Ule) } {
            (left, right, cond) = (right, left, cond.swapped());
        }
        if matches!(cond, Ord | Uno) && self.selection.function.constant(right) == Some(0) {
            right = left;
        }
        const PREDICATES: [i64; 16] = [11, 0, 14, 13, 1, 2, 12, 7, 3, 8, 6, 5, 9, 10, 4, 15];
        let mut predicate = PREDICATES[cond as usize];
        // Those that ask for an order raise an exception for a quiet NaN, and bit 4 turns that round.
        let signals = matches!(predicate & 3, 1 | 2);
        if root.flags.contains(Flags::VOLATILE) && signals != root.flags.contains(Flags::SIGNALING) {
            predicate |= 16;
        }
        let ty = self.ty(left);
        let opcode = if ty.bits() == 32 { Opcode::CMPPS_RMI } else { Opcode::CMPPD_RMI };
        let right = if left == right { self.reg(right).into() } else { right.into() };
        self.machine(opcode, ty, &[left.into(), right, predicate.into()])
    }

    fn blend_by_mask(&mut self, mask: Value, yes: Value, no: Value) -> VReg {
        use Opcode::*;
        let (ty, function) = (self.ty(yes), self.selection.function);
        let opcodes = [Op::And, AND_NOT, Op::Or].map(|op| self.logic_opcode(op, ty, ty.is_float()));
        let [and, and_not, or] = opcodes;
        let (constant_yes, constant_no) = (function.constant(yes), function.constant(no));
        if constant_no == Some(0) {
            return self.machine(and, ty, &[mask.into(), yes.into()]);
        }
        if constant_yes == Some(0) || constant_yes == Some(ty.mask()) {
            return self.machine(if constant_yes == Some(0) { and_not } else { or }, ty, &[mask.into(), no.into()]);
        }
        if !self.has(Features::SSE4_1) || ty.bits() < 32 && !self.has_integer_unit(ty) {
            let mask = self.reg(mask);
            let taken = self.machine(and, ty, &[yes.into(), mask.into()]);
            let rest = self.machine(and_not, ty, &[mask.into(), no.into()]);
            return self.machine(or, ty, &[taken.into(), rest.into()]);
        }
        let (legacy, vex) = match ty.bits() {
            32 => (BLENDVPS_RM, VBLENDVPS_RRMR),
            64 => (BLENDVPD_RM, VBLENDVPD_RRMR),
            _ => (PBLENDVB_RM, VPBLENDVB_RRMR),
        };
        if self.vex {
            return self.machine(vex, ty, &[no.into(), yes.into(), mask.into()]);
        }
        let implicit = [Operand::fixed(Role::Use, self.reg(mask), XMM0)];
        self.build(instruction(legacy, size_of(ty)), &[no.into(), yes.into()], &implicit)
    }
}
