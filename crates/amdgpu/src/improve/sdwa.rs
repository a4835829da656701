//! Lets instructions read bytes and words where they lie, in the place of a field that was taken out for them.

use super::fuse::sources_fit;
use crate::features::{Chip, Generation};
use crate::isa::{self, Control, Kind, Sdwa, Select, reg, row};
use crate::mir::{Bank, Body, Field, NodeId, Operand, Part};

/// A field that was taken out further back stays in its register.
const REACH: u32 = 400;

/// Returns whether anything changed. `uses` counts the readers of each cell.
pub fn select_fields(code: &mut Body, chip: &Chip, uses: &[u32]) -> bool {
    let mut has_changed = false;
    for position in 0..code.order.len() {
        let node = code.order[position];
        if code[node].is_pure() && !code[node].is_pseudo() && row(code[node].opcode).unit.is_valu() {
            for index in 0..row(code[node].opcode).sources().len().min(2) {
                has_changed |= select_field(code, chip, uses, node, index).is_some();
            }
        }
    }
    has_changed
}

fn select_field(code: &mut Body, chip: &Chip, uses: &[u32], node: NodeId, index: usize) -> Option<()> {
    let (opcode, modifiers) = (code[node].opcode, code[node].modifiers);
    let (row, results) = (row(opcode), usize::from(row(opcode).results));
    let (place, wanted) = (code[node].operands.start as usize + results + index, row.sources()[index]);
    let &[Part::Cell(cell)] = code.parts_of(code.operands[place].parts) else { return None };
    let info = &code[cell];
    let Field { of, offset, width, is_signed } =
        info.field.filter(|_| !info.is_opaque && node.0.abs_diff(info.def.0) < REACH)?;
    let mut sdwa = match modifiers.control {
        Control::None if modifiers.op_sel == 0 => Sdwa::default(),
        Control::Sdwa(sdwa) if sdwa.sources[index] == Select::Dword => sdwa,
        _ => return None,
    };
    if info.bank != Bank::Vector || code.bank(of) != Bank::Vector || wanted.kind != Kind::Any {
        return None;
    }
    let width = if wanted.ty.is_16_bit() { width.min(16) } else { width };
    if !(wanted.ty.is_16_bit() && (offset, width) == (0, 16)) {
        sdwa.sources[index] = match (width, offset) {
            (8, 0 | 8 | 16 | 24) => {
                [Select::Byte0, Select::Byte1, Select::Byte2, Select::Byte3][usize::from(offset / 8)]
            }
            (16, 0 | 16) => [Select::Word0, Select::Word1][usize::from(offset / 16)],
            _ => return None,
        };
        let extends = is_signed && !(wanted.ty.is_16_bit() && width == 16);
        sdwa.sext |= u8::from(extends) << index;
        if extends && wanted.ty.is_float() || !takes_sdwa(code, chip, node) {
            return None;
        }
        if let Some(mask) = row.operands()[..results].iter().position(|result| result.kind == Kind::Mask) {
            // Only a comparison, from gfx9 on, can name its mask. An unused one may as well be vcc.
            let mask = code[node].operands.start as usize + mask;
            let parts = code.operands[mask].parts;
            if results == 2 || chip.generation == Generation::Gfx8 {
                let is_unused = |cell: crate::mir::Cell| uses.get(cell.index()).is_none_or(|&count| count == 0);
                code.parts_of(parts).iter().all(|part| part.cell().is_some_and(is_unused)).then_some(())?;
                code.operands[mask].parts = code.fixed(reg::VCC, parts.len());
            }
        }
        code[node].modifiers.control = Control::Sdwa(sdwa);
    }
    code.operands[place].parts = code.list([of]);
    Some(())
}

fn takes_sdwa(code: &Body, chip: &Chip, node: NodeId) -> bool {
    let (opcode, row) = (code[node].opcode, row(code[node].opcode));
    let sources = &code.operands_of(node)[row.results.into()..];
    let fits = |(source, wanted): (&Operand, &isa::Operand)| match code.part(source.parts, 0) {
        _ if wanted.kind != Kind::Any => false,
        _ if source.bank == Bank::Vector => true,
        _ if chip.generation == Generation::Gfx8 => false,
        Part::Const(bits) => chip.is_inline(bits.into(), wanted.ty),
        part => !matches!(part, Part::Symbol(_)),
    };
    chip.has_sdwa(opcode)
        && !row.has(isa::Flags::BYTES)
        && (code[node].modifiers.omod == 0 || chip.generation > Generation::Gfx8)
        && sources.len() == row.sources().len()
        && sources.iter().zip(row.sources()).all(fits)
        && sources_fit(code, chip, opcode, sources)
}
