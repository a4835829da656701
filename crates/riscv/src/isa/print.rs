//! The text of an instruction.

use lowr_codegen::mir::Reg;
use lowr_output::{Symbol, Text};

use super::immediate::float_name;
use super::{GROUPS, Inst, Kind, Modifier, ORDERINGS, Opcode, Reference, rounding};
use crate::registers::{self, RA, ZERO};

/// The common short spellings: the operands to leave out, and the name.
fn alias(inst: &Inst) -> Option<(u8, &'static str)> {
    let [first, second, third, ..] = inst.args;
    let (zero, link) = (i32::from(ZERO.0), i32::from(RA.0));
    Some(match inst.opcode {
        Opcode::JAL if first == zero => (0b001, "j"),
        _ if inst.reference.is_some() => return None,
        Opcode::ADDI if second == zero => (0b010, "li"),
        Opcode::ADDI if third == 0 => (0b100, "mv"),
        Opcode::ADDIW if third == 0 => (0b100, "sext.w"),
        Opcode::XORI if third == -1 => (0b100, "not"),
        Opcode::SUB if second == zero => (0b010, "neg"),
        Opcode::SLTIU if third == 1 => (0b100, "seqz"),
        Opcode::SLTU if second == zero => (0b010, "snez"),
        Opcode::JALR if [first, second, third] == [zero, 0, link] => (0b111, "ret"),
        _ => return None,
    })
}

pub fn print(inst: &Inst, text: &mut Text) {
    let row = inst.opcode.row();
    let (omitted, name) = alias(inst).unwrap_or((0, row.name));
    let operands = || row.operands.iter().zip(inst.args).enumerate().filter(|(index, _)| omitted >> index & 1 == 0);
    let ordering = operands().find(|(_, (operand, _))| operand.kind == Kind::Ordering);
    text.push("\t");
    text.push(name);
    text.push(ordering.map_or("", |(_, (_, arg))| ORDERINGS[arg as usize]));
    let mut separator = "\t";
    for (_, (operand, arg)) in operands() {
        if operand.kind == Kind::Ordering
            || operand.kind == Kind::Mask && arg == 0
            || operand.kind == Kind::Rounding && i64::from(arg) == rounding::DYNAMIC
        {
            continue;
        }
        text.push(separator);
        separator = if matches!(operand.kind, Kind::LoadOffset | Kind::StoreOffset) { "" } else { ", " };
        match (operand.kind, inst.reference) {
            (Kind::Base, _) => write!(text, "({})", registers::name(Reg(arg as u8))),
            _ if operand.is_register() => text.push(registers::name(Reg(arg as u8))),
            (Kind::Rounding, _) => text.push(rounding::NAMES[arg as usize]),
            (Kind::Accesses, _) if arg != 0 => {
                (0..4).filter(|bit| arg << bit & 8 != 0).for_each(|bit| text.push([b"iorw"[bit]]))
            }
            (Kind::Mask, _) => text.push("v0.t"),
            (Kind::Carry, _) => text.push("v0"),
            (Kind::VectorType, _) if arg < 256 && arg & 0x20 == 0 && arg & 7 != 4 => {
                let [tail, masked] = [6, 7].map(|bit| if arg >> bit & 1 != 0 { 'a' } else { 'u' });
                write!(text, "e{}, {}, t{tail}, m{masked}", 8 << (arg >> 3 & 3), GROUPS[arg as usize & 7]);
            }
            (Kind::FloatIndex, _) => text.push(float_name(arg as usize)),
            (_, Some(reference)) => print_reference(reference, text),
            _ => write!(text, "{arg}"),
        }
    }
    if let Some(marker @ Reference { modifier: Modifier::ThreadAdd, .. }) = inst.reference {
        text.push(", ");
        print_reference(marker, text);
    }
    text.push("\n");
}

fn print_reference(Reference { modifier, symbol, addend }: Reference, text: &mut Text) {
    if modifier == Modifier::None {
        return print_sum(symbol, addend, text);
    }
    write!(text, "%{}(", modifier.name());
    print_sum(symbol, addend, text);
    text.push(")");
}

pub fn print_sum(symbol: Symbol, addend: i64, text: &mut Text) {
    text.symbol(symbol);
    if addend != 0 {
        write!(text, "{addend:+}");
    }
}
