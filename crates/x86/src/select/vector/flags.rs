//! Tests for "any lane" and "all lanes" that set the flags straight from a vector or a mask.

use lowr_codegen::select::Selector as _;
use lowr_ir::{Inst, IntCond, Op, Value};

use super::Selector;
use crate::isa::Cond;
use crate::isa::Opcode::{self, *};

impl Selector<'_> {
    /// Sets the flags for an equality of a constant and the bits of a mask, if that saves moving them.
    pub(in crate::select) fn test_all_lanes(&mut self, compare: &Inst) -> Option<Cond> {
        let (function, mut value) = (self.selection.function, compare.args[0]);
        let (mut wanted, compared) = (function.constant(compare.args[1])?, self.ty(value).mask());
        let bits = loop {
            let inst = Some(self.look(value)).filter(|_| self.once(value))?;
            match inst.op {
                Op::Trunc => {}
                Op::Xor => wanted ^= function.constant(inst.args[1])? & compared,
                Op::Intrinsic if inst.imm < Opcode::COUNT as u64 => break inst,
                _ => return None,
            }
            value = inst.args[0];
        };
        let source = function.operands(bits)[0];
        let (ty, opcode) = (self.ty(source), Opcode::from_index(bits.imm as usize));
        let all = u64::MAX >> (64 - ty.lanes());
        (all & !compared == 0 && (wanted == 0 || wanted == all)).then_some(())?;
        let holds = match opcode {
            KMOVB_RK | KMOVW_RK | KMOVD_RK | KMOVQ_RK
                if ty.lanes() >= self.features.shortest_mask() && self.is_mask(ty) =>
            {
                let args = self.operands_of(source, Op::Or).map(|mask| self.reg(mask).into());
                self.machine(
                    self.features.by_length(ty, [KORTESTB_KK, KORTESTW_KK, KORTESTD_KK, KORTESTQ_KK]),
                    ty,
                    &args,
                );
                if wanted == 0 { Cond::E } else { Cond::B }
            }
            PMOVMSKB_RR | MOVMSKPS_RR | MOVMSKPD_RR if wanted == all => {
                let equal = self.look(source);
                let reads_each_lane = ty.bits()
                    == if opcode == PMOVMSKB_RR {
                        8
                    } else if opcode == MOVMSKPS_RR {
                        32
                    } else {
                        64
                    };
                let is_zero_test = equal.op == Op::ICmp
                    && equal.int_cond() == IntCond::Eq
                    && function.constant(equal.args[1]) == Some(0);
                (reads_each_lane && is_zero_test && self.once(source)).then_some(())?;
                let args = self.operands_of(equal.args[0], Op::And).map(|vector| self.reg(vector).into());
                self.machine(PTEST_RM, ty, &args);
                Cond::E
            }
            _ => return None,
        };
        Some(if compare.int_cond() == IntCond::Eq { holds } else { holds.inverted() })
    }

    /// Two values that `op` combines to `value`.
    fn operands_of(&self, value: Value, op: Op) -> [Value; 2] {
        let inst = self.look(value);
        if inst.op == op && self.once(value) { [inst.args[0], inst.args[1]] } else { [value; 2] }
    }
}
