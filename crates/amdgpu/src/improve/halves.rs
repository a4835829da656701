//! Spares the instructions that only put a half of a register, or of a pair, in its place.

use lowr_ir::Span;

use crate::features::{Chip, Features};
use crate::isa::op;
use crate::mir::{Bank, Body, Node, NodeFlags, NodeId, Operand, Part, Role, piece};

/// Loads a half from LDS straight into the high half of a register, where it would be packed there.
/// Returns whether anything changed. `uses` counts the readers of each cell.
///
/// The load then waits for the low half, which is cheap only for LDS.
pub fn load_high_halves(code: &mut Body, chip: &Chip, uses: &[u32], stretches: &mut Vec<u32>) -> bool {
    // With ECC the load clears the other half.
    if !chip.exists(op::DS_LOAD_U16_D16_HI) || chip.has(Features::SRAMECC_SUPPORT | Features::SRAMECC) {
        return false;
    }
    stretches.clear();
    let mut has_changed = false;
    // A load may move down within a stretch, in which nothing writes.
    let mut stretch = 0;
    for block in 0..code.blocks.len() {
        stretch += 1;
        for position in code.blocks[block].nodes.range() {
            let id = code.order[position];
            let node = &code[id];
            if node.memory.writes || node.has(NodeFlags::BARRIER | NodeFlags::KEPT) {
                stretch += 1;
            } else if node.opcode == op::DS_LOAD_U16 {
                stretches.resize(code.nodes.len(), 0);
                stretches[id.index()] = stretch;
            } else if node.opcode == op::V_LSHL_OR_B32 && node.is_pure() {
                has_changed |= fold(code, uses, id, |load| stretches.get(load.index()) == Some(&stretch)).is_some();
            }
        }
    }
    has_changed
}

fn fold(code: &mut Body, uses: &[u32], pack: NodeId, may_move: impl Fn(NodeId) -> bool) -> Option<()> {
    let &[result, high, amount, low] = code.operands_of(pack) else { return None };
    let [high_cell, low_cell] = [code.part(high.parts, 0).cell()?, code.part(low.parts, 0).cell()?];
    let load = Some(code[high_cell].def).filter(|&load| may_move(load) && uses[high_cell.index()] == 1)?;
    let &[_, address] = code.operands_of(load) else { return None };
    let is_packing = code.part(amount.parts, 0) == Part::Const(16) && code[low_cell].known.zeros >= 16;
    (is_packing && low.bank == Bank::Vector).then_some(())?;
    let operands = Span::append(&mut code.operands, [Operand { role: Role::TiedDef(2), ..result }, address, low]);
    let flags = (code[load].flags - NodeFlags::GLUED) | code[pack].flags;
    code[pack] = Node { opcode: op::DS_LOAD_U16_D16_HI, operands, flags, ..code[load] };
    Some(())
}

/// A float that serves both lanes is read from the pair that it was defined in, which spares a copy to an even register.
pub fn read_in_pairs(code: &mut Body, chip: &Chip) -> bool {
    let mut has_changed = false;
    for position in 0..if chip.exists(op::V_PK_FMA_F32) { code.order.len() } else { 0 } {
        let id = code.order[position];
        if !matches!(code[id].opcode, op::V_PK_ADD_F32 | op::V_PK_MUL_F32 | op::V_PK_FMA_F32) {
            continue;
        }
        for (source, index) in code[id].operands.range().skip(1).enumerate() {
            let &[Part::Cell(cell), Part::Undef] = code.parts_of(code.operands[index].parts) else { continue };
            let Some(defined) = code.operands_of(code[cell].def).first().filter(|each| !each.is_use()) else {
                continue;
            };
            let place = code.parts_of(defined.parts).iter().position(|&part| part == Part::Cell(cell));
            let reads_low = code[id].modifiers.op_sel_hi_flip & !code[id].modifiers.op_sel & 1 << source != 0;
            if let Some(place) = place.filter(|place| reads_low && place | 1 < defined.parts.len()) {
                code.operands[index].parts = piece(defined.parts, place & !1, 2);
                let is_high = (place as u8 & 1) << source;
                code[id].modifiers.op_sel |= is_high;
                code[id].modifiers.op_sel_hi_flip ^= is_high;
                has_changed = true;
            }
        }
    }
    has_changed
}
