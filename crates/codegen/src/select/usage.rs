//! What is known of each value's uses before selection starts.

use lowr_ir::{Flags, Function, Inst, Op, Value};

use crate::analysis::{Analysis, refill};
use crate::mir::VReg;

bitflags::bitflags! {
    #[derive(Clone, Copy, Default)]
    pub struct Marks: u8 {
        /// An instruction that is already selected reads its register.
        const NEEDED = 1;
        /// The pattern of a later root has emitted it.
        const COVERED = 1 << 1;
        /// Used other than as a part of an address.
        const PLAIN = 1 << 2;
        const EDGE_ARGUMENT = 1 << 3;
        /// Some reader may need every lane.
        const WHOLE = 1 << 4;
        /// A user relies on the load to extend its value in this way.
        const SIGNED = 1 << 5;
        const UNSIGNED = 1 << 6;
    }
}

#[derive(Clone, Copy, Default)]
pub struct ValueState {
    pub vreg: VReg,
    /// How many effects and block ends lie after it.
    pub epoch: u32,
    pub first_user: Value,
    pub uses: u8,
    pub marks: Marks,
}

impl ValueState {
    #[inline]
    fn count_use(&mut self, user: Value, marks: Marks) {
        self.uses = self.uses.saturating_add(1);
        self.first_user = user;
        self.marks |= marks;
    }
}

pub fn survey(function: &Function, analysis: &Analysis, values: &mut Vec<ValueState>) {
    refill(values, function.insts.len(), ValueState::default());
    let mut epoch = 0;
    for &block in analysis.cfg.order().iter().rev() {
        for edge in function.edges_of(block) {
            for arg in function.edge_args(edge) {
                values[arg.index()].count_use(function.terminator(block), Marks::PLAIN | Marks::EDGE_ARGUMENT);
            }
        }
        for value in function.values(block).rev() {
            let (inst, state) = (&function[value], &mut values[value.index()]);
            epoch += u32::from(inst.has_effect());
            state.epoch = epoch;
            if state.uses == 0 && !inst.has_effect() {
                continue;
            }
            let addresses = address_operands(inst, state.marks);
            for (index, operand) in function.operands(inst).iter().enumerate() {
                let is_plain = index > 1 || addresses >> index & 1 == 0;
                values[operand.index()].count_use(value, if is_plain { Marks::PLAIN } else { Marks::empty() });
            }
        }
    }
}

/// A bit for each operand that is only a part of an address.
#[inline]
fn address_operands(inst: &Inst, marks: Marks) -> u8 {
    match inst.op {
        Op::Load | Op::AtomicLoad | Op::Prefetch => 0b01,
        Op::Store | Op::AtomicStore | Op::AtomicRmw => 0b10,
        _ if marks.contains(Marks::PLAIN) => 0,
        Op::Add | Op::Shl => 0b11,
        Op::Or if inst.flags.contains(Flags::DISJOINT) => 0b11,
        _ => 0,
    }
}
