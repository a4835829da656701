//! The tests that match a pattern. They name what they look at by its path, so that equal tests have equal text.

use lowr_ir::{Op, Traits};

use super::{concrete_type, flag, named_condition};
use crate::syntax::{Form, Suffix, Term};

/// The pattern with each useful order of its commutative operands. Constants stay on the right, where the IR has them.
pub fn commuted(term: &Term, whole: &Term) -> Vec<Term> {
    let mut variants = vec![term.clone()];
    for (index, operand) in term.operands.iter().enumerate() {
        let choices = commuted(operand, whole);
        let with_choice = |variant: &Term, choice: &Term| {
            let mut variant = variant.clone();
            variant.operands[index] = choice.clone();
            variant
        };
        variants = variants.iter().flat_map(|variant| choices.iter().map(|each| with_choice(variant, each))).collect();
    }
    let is_equality = matches!(&term.condition, Some(Suffix::Name(name)) if name == "eq" || name == "ne");
    let is_free = |operand: &Term| {
        let name = operand.name.as_deref().unwrap_or_default();
        operand.form == Form::Variable && (name == "_" || whole.mentions(name) == 1)
    };
    if let (Form::Operation(op), [left, right, ..]) = (&term.form, &term.operands[..])
        && (op.has(Traits::COMMUTES) || is_equality)
        && !(left == right || right.is_constant() || is_free(left) && is_free(right))
    {
        for mut variant in variants.clone() {
            variant.operands.swap(0, 1);
            variants.push(variant);
        }
    }
    variants
}

/// The tests, and the `let` statements for the pattern's variables.
pub fn tests(pattern: &Term) -> Result<(Vec<String>, String), String> {
    let mut matcher = Matcher::default();
    matcher.inst(pattern, "root", "")?;
    matcher.tests.append(&mut matcher.equalities);
    let bindings = matcher.bindings.iter().map(|(name, value)| format!("let {name} = {value}; ")).collect();
    Ok((matcher.tests, bindings))
}

#[derive(Default)]
struct Matcher {
    tests: Vec<String>,
    equalities: Vec<String>,
    bindings: Vec<(String, String)>,
}

impl Matcher {
    fn require(&mut self, condition: String) {
        self.tests.push(format!("if {condition} {{"));
    }

    fn bind(&mut self, name: &str, value: String) {
        match self.bindings.iter().find(|binding| binding.0 == name) {
            Some((_, first)) => self.equalities.push(format!("if {first} == {value} {{")),
            None if name == "_" => {}
            None => self.bindings.push((name.into(), value)),
        }
    }

    fn value(&mut self, term: &Term, value: &str, path: &str) -> Result<(), String> {
        if let Some(name) = &term.name {
            self.bind(name, value.into());
        }
        let inst = format!("inst{path}");
        let is_root_operand = value.starts_with("root.");
        if !is_root_operand && (term.ty.is_some() || !matches!(term.form, Form::Variable | Form::Method(_))) {
            self.tests.push(format!("{{ let {inst} = cx.look({value});"));
        }
        self.inst(term, &inst, path)?;
        if let Form::Method(method) = &term.form {
            let outputs: Vec<String> = (0..term.operands.len()).map(|index| format!("{path}_out{index}")).collect();
            match outputs.len() {
                0 => self.require(format!("cx.{method}({value})")),
                _ => self.require(format!("let Some(({})) = cx.{method}({value})", outputs.join(", "))),
            }
            for (operand, output) in term.operands.iter().zip(&outputs) {
                self.value(operand, output, output)?;
            }
        }
        Ok(())
    }

    fn inst(&mut self, term: &Term, inst: &str, path: &str) -> Result<(), String> {
        let is_constant = format!("{inst}.op == lowr_ir::Op::Const");
        let is_word = format!("{is_constant} && {inst}.ty.bits() <= 64");
        match &term.form {
            Form::Variable | Form::Method(_) => {}
            Form::Literal(number @ 0..) => self.require(format!("{is_constant} && {inst}.imm == {number}")),
            Form::Literal(number) => {
                self.require(format!("{is_word} && {inst}.ty.sign_extend({inst}.imm) == {number}"));
            }
            Form::Constant(name) => {
                self.require(is_word);
                self.bind(name, format!("{inst}.imm"));
            }
            Form::Operation(_) if path.is_empty() => {}
            Form::Operation(op) => self.require(format!("{inst}.op == lowr_ir::Op::{op:?}")),
            Form::Rust(_) | Form::Machine(_) => return Err("only a result may hold Rust or an instruction".into()),
        }
        self.ty(term, &format!("{inst}.ty"));
        let Form::Operation(op) = term.form else { return Ok(()) };
        self.condition(term, op, inst);
        for name in &term.flags {
            self.require(format!("{inst}.flags.contains({})", flag(name)));
        }
        if op.has(Traits::LIST) && !term.operands.is_empty() {
            return Err(format!("the operands of `{}` cannot be matched", op.name()));
        }
        for (index, operand) in term.operands.iter().enumerate() {
            self.value(operand, &format!("{inst}.args[{index}]"), &format!("{path}_{index}"))?;
        }
        Ok(())
    }

    fn ty(&mut self, term: &Term, ty: &str) {
        match &term.ty {
            None => {}
            Some(Suffix::Binding(name)) => self.bind(name, ty.into()),
            Some(Suffix::Rust(rust)) => self.require(format!("{ty} == {rust}")),
            Some(Suffix::Name(name)) => {
                self.require(match (concrete_type(name), name.strip_prefix('v').and_then(concrete_type)) {
                    (Some(wanted), _) => format!("{ty} == const {{ {wanted} }}"),
                    (_, Some(element)) => format!("{ty}.is_vector() && {ty}.element() == const {{ {element} }}"),
                    _ => format!("cx.is_{name}({ty})"),
                });
            }
        }
    }

    fn condition(&mut self, term: &Term, op: Op, inst: &str) {
        let condition = match op {
            Op::ICmp => format!("{inst}.int_cond()"),
            Op::FCmp => format!("{inst}.float_cond()"),
            Op::Reduce | Op::ReduceOrdered => format!("{inst}.reduction()"),
            _ => format!("{inst}.aux"),
        };
        match &term.condition {
            None => {}
            Some(Suffix::Rust(rust)) => self.require(format!("{condition} == {rust}")),
            Some(Suffix::Binding(name)) => self.bind(name, condition),
            Some(Suffix::Name(name)) => {
                let wanted = named_condition(op, name).unwrap_or_else(|| name.clone());
                self.require(format!("{inst}.aux == {wanted} as u8"));
            }
        }
    }
}
