//! Folds a move across lanes into the instruction that reads its result.

use lowr_ir::Span;
use smallvec::SmallVec;

use crate::features::{Chip, Generation};
use crate::isa::{Control, Kind, Modifiers, op, row};
use crate::mir::{Bank, Body, NodeFlags, NodeId, Operand, Part, Role};

/// The first source with which an instruction gives its second.
fn identity(opcode: u16) -> Option<u32> {
    Some(match opcode {
        op::V_ADD_NC_U32 | op::V_OR_B32 | op::V_XOR_B32 | op::V_MAX_U32 => 0,
        op::V_AND_B32 | op::V_MIN_U32 => u32::MAX,
        op::V_MIN_I32 => i32::MAX as u32,
        op::V_MAX_I32 => i32::MIN as u32,
        _ => return None,
    })
}

/// Returns whether anything changed. `uses` counts the readers of each cell.
pub fn fold_lane_moves(code: &mut Body, chip: &Chip, uses: &[u32]) -> bool {
    let (mut has_changed, mut moves) = (false, SmallVec::<[NodeId; 16]>::new());
    for block in 0..code.blocks.len() {
        moves.clear();
        for position in code.blocks[block].nodes.range() {
            let id = code.order[position];
            let node = &code[id];
            if node.has(NodeFlags::BARRIER) || moves.len() == moves.inline_size() {
                moves.drain(..if node.has(NodeFlags::BARRIER) { moves.len() } else { 1 });
            }
            if node.opcode == op::V_MOV_B32 && matches!(node.modifiers.control, Control::Dpp(_) | Control::Dpp8 { .. })
            {
                moves.push(id);
            } else if !moves.is_empty()
                && node.is_pure()
                && !node.is_pseudo()
                && node.modifiers.control == Control::None
            {
                has_changed |= (0..2).any(|side| fold(code, chip, uses, id, side, &moves).is_some());
            }
        }
    }
    has_changed
}

fn fold(code: &mut Body, chip: &Chip, uses: &[u32], user: NodeId, side: usize, moves: &[NodeId]) -> Option<()> {
    let (node, mut operands) = (code[user], SmallVec::<[Operand; 6]>::from_slice(code.operands_of(user)));
    let own = row(node.opcode);
    let &[Part::Cell(cell)] = code.parts_of(operands.get(1 + side).filter(|_| own.results == 1)?.parts) else {
        return None;
    };
    let mover = Some(code[cell].def).filter(|def| moves.contains(def) && uses[cell.index()] == 1)?;
    let is_plain = node.modifiers == Modifiers::default();
    let opcode = if side == 0 { node.opcode } else { own.swapped().filter(|_| is_plain)? };
    let is_short =
        chip.has_short_form(opcode) && is_plain && own.operands().iter().all(|operand| operand.kind != Kind::Mask);
    if !chip.has_dpp(opcode) || !is_short && (chip.generation < Generation::Gfx11 || own.tied().is_some()) {
        return None;
    }
    operands.swap(1, 1 + side);
    let moved = code.operands_of(mover);
    operands[1] = moved[1];
    if operands[2..].iter().any(|other| other.bank != Bank::Vector) {
        return None;
    }
    // Lanes that the move leaves alone must give the other source.
    if let Some(old) = moved.get(2) {
        (is_plain && code.part(old.parts, 0).constant()? == identity(opcode)?).then_some(())?;
        operands[0].role = Role::TiedDef(2);
    }
    let modifiers = Modifiers { control: code[mover].modifiers.control, ..node.modifiers };
    let operands = Span::append(&mut code.operands, operands);
    code[user] = crate::mir::Node { opcode, modifiers, operands, ..node.with(NodeFlags::PINNED) };
    Some(())
}
