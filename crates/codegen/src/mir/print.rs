//! A listing of machine IR, for people.

use std::fmt::Write;

use super::{Anchor, MFunction, MInst, Operand, Reg, Role, VReg, opcode};
use crate::Processor;

pub fn print(function: &MFunction, target: &dyn Processor, order: impl IntoIterator<Item = u32>) -> String {
    let mut text = String::new();
    for (index, info) in function.vregs.iter().enumerate() {
        if let Some(recipe) = function.recipes.get(info.recipe as usize) {
            _ = writeln!(
                text,
                "{} = {}  ; from b{}",
                VReg::new(index),
                inst(function, target, &recipe.inst),
                recipe.scope
            );
        }
    }
    for number in order {
        let block = &function.blocks[number as usize];
        let params = list((block.params.start..block.params.end).map(VReg));
        _ = writeln!(text, "b{number}({params}):  ; frequency {:.3}", block.frequency);
        for each in function.insts_of(number) {
            _ = writeln!(text, "  {}", inst(function, target, each));
        }
        for edge in function.edges_of(number) {
            _ = writeln!(text, "  -> b{}({})", edge.target, list(&function.args[edge.args.range()]));
        }
    }
    text
}

fn list(items: impl IntoIterator<Item: ToString>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

fn inst(function: &MFunction, target: &dyn Processor, inst: &MInst) -> String {
    let operand = |operand: &Operand| {
        let role = match operand.role {
            Role::Use | Role::CommutingUse => "",
            Role::Def => "def ",
            Role::EarlyDef => "early ",
            Role::TiedDef => "tied ",
        };
        match operand.reg {
            Reg::NONE => format!("{role}{}", operand.vreg),
            Reg::SLOT => format!("{role}{}@slot", operand.vreg),
            reg => format!("{role}{}@{}", operand.vreg, target.register_name(reg)),
        }
    };
    let name = match inst.opcode.checked_sub(opcode::COPY) {
        Some(shared) => ["copy", "spill", "reload", "define", "jump", "unreachable", "invoke"][shared as usize].into(),
        None => target.instruction_name(inst),
    };
    let mut parts: Vec<String> = function.operands_of(inst).iter().map(operand).collect();
    match inst.anchor {
        Anchor::None if inst.offset == 0 => {}
        Anchor::None => parts.push(format!("[{:+}]", inst.offset)),
        anchor => parts.push(format!("[{anchor:?}{:+}]", inst.offset)),
    }
    parts.extend((inst.imm != 0).then(|| inst.imm.to_string()));
    format!("{name} {}", parts.join(", "))
}
