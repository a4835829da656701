//! Joins an instruction with the one that gives its source, where nothing else reads that.

use smallvec::SmallVec;

use crate::features::{Chip, Generation};
use crate::isa::{self, Modifiers, op, row};
use crate::mir::{Bank, Body, NodeId, Operand, Part};
use crate::select::immediate;

/// The sources of the fused instruction: those of the inner one, and the other one of the outer.
#[derive(Clone, Copy)]
enum Source {
    A,
    B,
    Other,
}

/// The instruction that does `outer` to the result of `inner`. Shifts have their amount first.
fn fused(outer: u16, inner: u16) -> Option<(u16, &'static [Source])> {
    use Source::*;
    macro_rules! table {
        ($($($outer:ident)|+, $($inner:ident)|+ => $fused:ident $($from:ident)*;)*) => {
            match (outer, inner) {
                $(($(op::$outer)|+, $(op::$inner)|+) => Some((op::$fused, &[$($from),*])),)*
                _ => None,
            }
        };
    }
    table! {
        V_ADD_NC_U32, V_LSHLREV_B32 => V_LSHL_ADD_U32 B A Other;
        V_ADD_NC_U32, V_ADD_NC_U32 => V_ADD3_U32 A B Other;
        V_ADD_NC_U32, V_XOR_B32 => V_XAD_U32 A B Other;
        V_ADD_NC_U32 | V_ADD_CO_U32, V_MUL_U32_U24 => V_MAD_U32_U24 A B Other;
        V_ADD_NC_U32 | V_ADD_CO_U32, V_MUL_I32_I24 => V_MAD_I32_I24 A B Other;
        V_LSHLREV_B32, V_ADD_NC_U32 => V_ADD_LSHL_U32 A B Other;
        V_OR_B32, V_LSHLREV_B32 => V_LSHL_OR_B32 B A Other;
        V_OR_B32, V_AND_B32 => V_AND_OR_B32 A B Other;
        V_OR_B32, V_OR_B32 => V_OR3_B32 A B Other;
        V_XOR_B32, V_XOR_B32 => V_XOR3_B32 A B Other;
        V_NOT_B32, V_XOR_B32 => V_XNOR_B32 A B;
        V_XOR_B32, V_NOT_B32 => V_XNOR_B32 A Other;
        V_MIN_I32, V_MIN_I32 => V_MIN3_I32 A B Other;
        V_MIN_U32, V_MIN_U32 => V_MIN3_U32 A B Other;
        V_MAX_I32, V_MAX_I32 => V_MAX3_I32 A B Other;
        V_MAX_U32, V_MAX_U32 => V_MAX3_U32 A B Other;
        V_MIN_I32, V_MAX_I32 => V_MAXMIN_I32 A B Other;
        V_MIN_U32, V_MAX_U32 => V_MAXMIN_U32 A B Other;
        V_MAX_I32, V_MIN_I32 => V_MINMAX_I32 A B Other;
        V_MAX_U32, V_MIN_U32 => V_MINMAX_U32 A B Other;
        V_MIN_I16, V_MIN_I16 => V_MIN3_I16 A B Other;
        V_MIN_U16, V_MIN_U16 => V_MIN3_U16 A B Other;
        V_MAX_I16, V_MAX_I16 => V_MAX3_I16 A B Other;
        V_MAX_U16, V_MAX_U16 => V_MAX3_U16 A B Other;
        V_ADD_NC_U16, V_MUL_LO_U16 => V_MAD_U16 A B Other;
        V_PK_ADD_U16, V_PK_MUL_LO_U16 => V_PK_MAD_U16 A B Other;
        S_AND_B32, S_NOT_B32 => S_AND_NOT1_B32 Other A;
        S_AND_B64, S_NOT_B64 => S_AND_NOT1_B64 Other A;
        S_OR_B32, S_NOT_B32 => S_OR_NOT1_B32 Other A;
        S_OR_B64, S_NOT_B64 => S_OR_NOT1_B64 Other A;
        S_XOR_B32, S_NOT_B32 => S_XNOR_B32 Other A;
        S_XOR_B64, S_NOT_B64 => S_XNOR_B64 Other A;
        S_NOT_B32, S_AND_B32 => S_NAND_B32 A B;
        S_NOT_B64, S_AND_B64 => S_NAND_B64 A B;
        S_NOT_B32, S_OR_B32 => S_NOR_B32 A B;
        S_NOT_B64, S_OR_B64 => S_NOR_B64 A B;
        S_NOT_B32, S_XOR_B32 => S_XNOR_B32 A B;
        S_NOT_B64, S_XOR_B64 => S_XNOR_B64 A B;
        S_ADD_I32, S_LSHL_B32 => S_LSHL1_ADD_U32 A Other;
    }
}

/// Returns whether anything changed. `uses` counts the readers of each cell.
pub fn fuse(code: &mut Body, chip: &Chip, uses: &[u32], homes: &mut Vec<u32>) -> bool {
    lowr_codegen::analysis::refill(homes, code.nodes.len(), u32::MAX);
    let mut has_changed = false;
    for block in 0..code.blocks.len() {
        for position in code.blocks[block].nodes.range() {
            let node = code.order[position];
            if !code[node].is_pure() || code[node].is_pseudo() || code[node].modifiers != Modifiers::default() {
                continue;
            }
            homes[node.index()] = block as u32;
            let is_near = |inner: NodeId| homes.get(inner.index()) == Some(&(block as u32));
            if let Some((opcode, operands)) =
                (0..2).rev().find_map(|side| attempt(code, chip, uses, node, side, is_near))
            {
                (code[node].opcode, has_changed) = (opcode, true);
                code[node].operands = lowr_ir::Span::append(&mut code.operands, operands);
            }
        }
    }
    has_changed
}

fn attempt(
    code: &Body,
    chip: &Chip,
    uses: &[u32],
    outer: NodeId,
    side: usize,
    is_near: impl Fn(NodeId) -> bool,
) -> Option<(u16, SmallVec<[Operand; 6]>)> {
    let (operands, outer_row) = (code.operands_of(outer), row(code[outer].opcode));
    let results = usize::from(outer_row.results);
    let sources = operands.get(results..results + outer_row.sources().len())?;
    let source = code.parts_of(sources.get(side)?.parts);
    let inner = code[source.first()?.cell()?].def;
    if !is_near(inner) || code[outer].opcode == op::V_LSHLREV_B32 && side == 0 {
        return None;
    }
    let (mut opcode, order) = fused(code[outer].opcode, code[inner].opcode)?;
    let (inner_operands, first) = (code.operands_of(inner), usize::from(row(code[inner].opcode).results));
    let count = |parts| {
        code.parts_of(parts).iter().filter_map(Part::cell).map(|cell| uses[cell.index()] as usize).sum::<usize>()
    };
    let only_here = code.parts_of(inner_operands[0].parts) == source && count(inner_operands[0].parts) == source.len();
    if opcode == op::S_LSHL1_ADD_U32 {
        let amount = code.part(inner_operands[2].parts, 0).constant().filter(|amount| (1..=4).contains(amount))?;
        opcode += amount as u16 - 1;
    }
    // On gfx9 the short 16-bit instructions clear the high half, and of the others only the legacy ones do.
    let is_cleared = code.cells_of(outer, false).next().is_some_and(|cell| code[cell].known.zeros >= 16);
    if chip.generation == Generation::Gfx9 && row(opcode).operands()[0].ty.is_16_bit() && is_cleared {
        opcode = (opcode == op::V_MAD_U16).then_some(op::V_MAD_LEGACY_U16)?;
    }
    let loses_carry = results == 2 && count(operands[1].parts) != 0;
    if !only_here || loses_carry || !chip.exists(opcode) {
        return None;
    }
    let mut fused = SmallVec::from_slice(&operands[..1]);
    fused.extend(order.iter().map(|from| match from {
        Source::A => inner_operands[first],
        Source::B => inner_operands[first + 1],
        Source::Other => sources[1 - side],
    }));
    let fits = sources_fit(code, chip, opcode, &fused[1..]);
    fused.extend_from_slice(&operands[results + sources.len()..]);
    fits.then_some((opcode, fused))
}

/// Whether the literals and the constant bus allow these sources.
pub(super) fn sources_fit(code: &Body, chip: &Chip, opcode: u16, sources: &[Operand]) -> bool {
    let (mut scalars, mut literals) = (SmallVec::<[&[Part]; 4]>::new(), 0);
    for (source, wanted) in sources.iter().zip(row(opcode).sources()).filter(|(source, _)| source.bank == Bank::Scalar)
    {
        let parts = code.parts_of(source.parts);
        let bits = immediate(parts, wanted.ty).and_then(isa::Arg::bits);
        if !bits.is_some_and(|bits| chip.is_inline(bits, wanted.ty)) && !scalars.contains(&parts) {
            scalars.push(parts);
            literals += usize::from(matches!(parts[0], Part::Const(_) | Part::Symbol(_)));
        }
    }
    literals <= usize::from(chip.takes_literal_anywhere(opcode))
        && (row(opcode).unit.is_salu() || scalars.len() <= chip.constant_bus_limit(opcode) as usize)
}
