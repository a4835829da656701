//! The statements that build a rule's result, operands first and from left to right.

use lowr_ir::Op;

use super::{concrete_type, flag, named_condition};
use crate::syntax::{Form, Rule, Suffix, Term};

pub fn statements(rule: &Rule) -> Result<String, String> {
    let mut builder = Builder::default();
    for (name, term) in &rule.bindings {
        let value = builder.term(term, "ty")?;
        builder.text += &format!("let {name} = {value}; ");
    }
    let result = builder.term(&rule.result, "ty")?;
    Ok(format!("{}return Some({result}.into());", builder.text))
}

#[derive(Default)]
struct Builder {
    text: String,
    temporaries: usize,
}

fn explicit_type(term: &Term) -> Option<String> {
    term.ty.as_ref().map(|suffix| match suffix {
        Suffix::Name(name) => concrete_type(name).unwrap_or_else(|| name.clone()),
        Suffix::Binding(rust) | Suffix::Rust(rust) => format!("({rust})"),
    })
}

/// Whether the operands' type says nothing of the result's.
fn changes_type(op: Op) -> bool {
    (Op::Trunc as u8..=Op::AddrSpaceCast as u8).contains(&(op as u8))
        || (Op::Shuffle as u8..=Op::Load as u8).contains(&(op as u8))
        || matches!(op, Op::SCmp | Op::UCmp | Op::FrexpExponent)
}

fn gives_bool(op: Op) -> bool {
    (Op::UAddO as u8..=Op::SBorrow as u8).contains(&(op as u8)) || matches!(op, Op::ICmp | Op::FCmp | Op::IsFpClass)
}

impl Builder {
    fn temporary(&mut self, expression: &str) -> String {
        self.temporaries += 1;
        self.text += &format!("let built{} = {expression}; ", self.temporaries);
        format!("built{}", self.temporaries)
    }

    /// `constant_type` is the type of the term if that is a constant which states none.
    fn term(&mut self, term: &Term, constant_type: &str) -> Result<String, String> {
        let constant_type = explicit_type(term).unwrap_or_else(|| constant_type.into());
        let expression = match &term.form {
            Form::Variable => return term.name.clone().ok_or_else(|| "a variable has a name".into()),
            Form::Rust(rust) => format!("{{ {rust} }}"),
            Form::Literal(number) => format!("cx.signed_constant({constant_type}, {}i64)", *number as i64),
            Form::Constant(rust) => {
                let bits = self.temporary(&format!("({rust}) as u64"));
                format!("cx.constant({constant_type}, {bits})")
            }
            Form::Method(method) => format!("cx.{method}({})", self.raw_operands(term, "")?.join(", ")),
            Form::Machine(name) => {
                let size = self.temporary(&explicit_type(term).unwrap_or_else(|| "ty".into()));
                format!("cx.machine(Opcode::{name}, {size}, &[{}])", self.raw_operands(term, ".into()")?.join(", "))
            }
            Form::Operation(op) => self.operation(term, *op)?,
        };
        Ok(self.temporary(&expression))
    }

    /// Operands of a method or machine instruction, where a number stays a number.
    fn raw_operands(&mut self, term: &Term, conversion: &str) -> Result<Vec<String>, String> {
        let suffix = if conversion.is_empty() { "" } else { "i64" };
        let operand = |operand: &Term| match operand.form {
            Form::Literal(number) if operand.ty.is_none() => Ok(format!("({}{suffix}){conversion}", number as i64)),
            _ => Ok(self.term(operand, "ty")? + conversion),
        };
        term.operands.iter().map(operand).collect()
    }

    fn operation(&mut self, term: &Term, op: Op) -> Result<String, String> {
        let mut operands = vec![String::new(); term.operands.len()];
        let mut operand_type = None;
        for (index, operand) in term.operands.iter().enumerate().filter(|(_, operand)| !operand.is_constant()) {
            operands[index] = self.term(operand, "ty")?;
            if operand_type.is_none() && !(op == Op::Select && index == 0) {
                operand_type = Some(format!("cx.look({}).ty", operands[index]));
            }
        }
        let operand_type = self.temporary(&operand_type.or(explicit_type(term)).unwrap_or_else(|| "ty".into()));
        for (index, operand) in term.operands.iter().enumerate().filter(|(_, operand)| operand.is_constant()) {
            let is_lane_index = matches!((op, index), (Op::Extract, 1) | (Op::Insert, 2));
            operands[index] = self.term(operand, if is_lane_index { "lowr_ir::Type::I32" } else { &operand_type })?;
        }
        let ty = explicit_type(term).unwrap_or_else(|| match op {
            Op::Store => "lowr_ir::Type::VOID".into(),
            Op::Extract => format!("{operand_type}.element()"),
            _ if changes_type(op) => "ty".into(),
            _ if gives_bool(op) => format!("{operand_type}.as_bool()"),
            _ => operand_type,
        });
        let mut inst = format!("lowr_ir::Inst::new(lowr_ir::Op::{op:?}, {ty}, [{}])", operands.join(", "));
        if let Some(Suffix::Name(condition) | Suffix::Rust(condition) | Suffix::Binding(condition)) = &term.condition {
            let condition = named_condition(op, condition).unwrap_or_else(|| condition.clone());
            inst += &format!(".with_aux(({condition}) as u8)");
        }
        if !term.flags.is_empty() {
            let flag = |name: &String| if name == "same" { "root.flags".into() } else { flag(name) };
            inst += &format!(".with_flags({})", term.flags.iter().map(flag).collect::<Vec<_>>().join(" | "));
        }
        Ok(format!("cx.build({})", self.temporary(&inst)))
    }
}
