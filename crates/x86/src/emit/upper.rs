//! Where the upper parts of the vector registers must be cleared. While they are in use, code without VEX is slow.

use lowr_codegen::mir::{InstFlags, MFunction, MInst};

use crate::machine::{Form, Mode};
use crate::registers::is_long;

/// Whether `inst` must find the upper parts cleared: it leads to other code, and hands over no long vector.
#[inline]
pub fn needs_clean(inst: &MInst) -> bool {
    inst.flags.intersects(InstFlags::CALL | InstFlags::EXIT) && !inst.form().contains(Form::PASSES_LONG)
}

/// Whether the upper parts may be in use after `inst`.
#[inline]
pub fn is_dirty_after(function: &MFunction, inst: &MInst, is_dirty: bool) -> bool {
    let is_transfer = inst.flags.intersects(InstFlags::CALL | InstFlags::EXIT);
    let counts = |operand: &&lowr_codegen::mir::Operand| !is_transfer || !operand.is_use();
    is_dirty && !needs_clean(inst)
        || function.operands_of(inst).iter().filter(counts).any(|operand| is_long(function.class(operand.vreg)))
}

/// For each block, whether the upper parts may be in use at its start. It is empty if they never are.
pub fn dirty_blocks(function: &MFunction) -> Vec<bool> {
    if !function.vregs.iter().any(|info| is_long(info.class)) {
        return Vec::new();
    }
    let mut dirty = vec![false; function.blocks.len()];
    let mut pending: Vec<u32> = function.block_numbers().rev().collect();
    while let Some(block) = pending.pop() {
        let after = |is_dirty, inst| is_dirty_after(function, inst, is_dirty);
        if function.insts_of(block).iter().fold(dirty[block as usize], after) {
            let targets = function.edges_of(block).iter().map(|edge| edge.target);
            pending.extend(targets.filter(|&target| !std::mem::replace(&mut dirty[target as usize], true)));
        }
    }
    dirty
}
