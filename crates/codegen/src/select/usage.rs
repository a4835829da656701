//! What is known of each value's uses before selection starts.

use std::hint::select_unpredictable;

use lowr_ir::{Flags, Function, Inst, Op, Traits, Value};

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

#[inline(never)]
pub fn survey(function: &Function, analysis: &Analysis, states: &mut Vec<ValueState>) {
    let spare = function.insts.len();
    refill(states, spare + 3, ValueState::default());
    let values = &mut states[..];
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
            if state.uses | u8::from(inst.has_effect()) == 0 {
                continue;
            }
            let addresses = address_operands(inst, state.marks);
            for (index, operand) in inst.operands_or_spares(spare).into_iter().enumerate() {
                let marks = select_unpredictable(addresses >> index & 1 == 0, Marks::PLAIN, Marks::empty());
                values[operand].count_use(value, marks);
            }
            if inst.op.has(Traits::LIST) {
                for operand in &function.lists[inst.list().range()] {
                    values[operand.index()].count_use(value, Marks::PLAIN);
                }
            }
        }
    }
    states.truncate(spare);
}

/// A bit for each operand that is only a part of an address.
#[inline]
fn address_operands(inst: &Inst, marks: Marks) -> u8 {
    /// By operation: the bits for an access, and above them those for a sum that is itself only a part of an address.
    const BITS: [u8; Op::ALL.len()] = {
        let (mut bits, mut index) = ([0; _], 0);
        while index < Op::ALL.len() {
            bits[index] = match Op::ALL[index] {
                Op::Load | Op::AtomicLoad | Op::Prefetch => 0b0101,
                Op::Store | Op::AtomicStore | Op::AtomicRmw => 0b1010,
                Op::Add | Op::Shl | Op::Or => 0b1100,
                _ => 0,
            };
            index += 1;
        }
        bits
    };
    let is_plain = marks.contains(Marks::PLAIN) | (inst.op == Op::Or) & !inst.flags.contains(Flags::DISJOINT);
    BITS[inst.op as usize] >> (2 * u8::from(!is_plain)) & 3
}
