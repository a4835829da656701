//! The text of machine IR, for `-print-after`.

use std::fmt;

use super::{Body, NO_REG, NodeFlags, Operand, Part, pseudo};
use crate::isa::{Modifiers, Unit, row};

impl Body {
    fn write_operand(&self, f: &mut fmt::Formatter<'_>, operand: &Operand) -> fmt::Result {
        let letter = |bank| ["s", "v", "a", "scc"][bank as usize];
        for (index, &part) in self.parts_of(operand.parts).iter().enumerate() {
            f.write_str(if index == 0 { " " } else { ":" })?;
            match part {
                Part::Cell(cell) => write!(f, "%{}{}", letter(self[cell].bank), cell.0)?,
                Part::Const(bits) => write!(f, "{bits:#x}")?,
                Part::Undef => f.write_str("undef")?,
                Part::Fixed(reg) => write!(f, "r{reg}")?,
                Part::Symbol(index) => write!(f, "symbol{index}")?,
            }
        }
        if operand.reg == NO_REG { Ok(()) } else { write!(f, "({}{})", letter(operand.bank), operand.reg % 256) }
    }
}

impl fmt::Display for Body {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (number, block) in self.blocks.iter().enumerate() {
            writeln!(f, "b{number}:")?;
            for &id in &self.order[block.nodes.range()] {
                let (node, operands) = (&self[id], self.operands_of(id));
                f.write_str(if node.has(NodeFlags::GLUED) { "  +" } else { "   " })?;
                operands.iter().filter(|each| !each.is_use()).try_for_each(|each| self.write_operand(f, each))?;
                f.write_str(if operands.iter().all(Operand::is_use) { " " } else { " = " })?;
                match node.opcode.checked_sub(pseudo::FIRST) {
                    Some(index) => f.write_str(pseudo::NAMES[usize::from(index)])?,
                    None => f.write_str(row(node.opcode).name())?,
                }
                operands.iter().filter(|each| each.is_use()).try_for_each(|each| self.write_operand(f, each))?;
                if node.offset != 0 {
                    write!(f, " offset:{}", node.offset)?;
                }
                if node.modifiers != Modifiers::default() {
                    f.write_str(" modified")?;
                }
                match node.opcode {
                    pseudo::SPILL | pseudo::RELOAD => writeln!(f, " slot{}", node.target)?,
                    opcode if !node.is_pseudo() && row(opcode).unit == Unit::Branch => {
                        writeln!(f, " b{}", node.target)?
                    }
                    _ => writeln!(f)?,
                }
            }
        }
        Ok(())
    }
}
