//! Turns a group of rules into a Rust function: a switch on the operation, then a tree of tests that rules share.

mod matcher;
mod result;

use lowr_ir::{FloatCond, IntCond, Op};

use crate::syntax::{Error, Form, Group, Result};

/// Tests, each of which opens a brace, and what to do when all have passed.
struct Path {
    tests: Vec<String>,
    action: String,
}

pub fn function(file: &str, group: &Group) -> Result<String> {
    let mut arms: Vec<(Op, Vec<Path>)> = Vec::new();
    for rule in &group.rules {
        let at_rule = |message| Error { line: rule.line, message };
        let Form::Operation(op) = rule.pattern.form else {
            return Err(at_rule("a pattern starts with an operation".into()));
        };
        let trace = if group.traced { format!("cx.fired({file:?}, {});", rule.line) } else { String::new() };
        let result = result::statements(rule).map_err(at_rule)?;
        if !arms.iter().any(|arm| arm.0 == op) {
            arms.push((op, Vec::new()));
        }
        for pattern in matcher::commuted(&rule.pattern, &rule.pattern) {
            let (tests, bindings) = matcher::tests(&pattern).map_err(at_rule)?;
            let guards: String = rule.guards.iter().map(|guard| format!("if {guard} {{ ")).collect();
            let closers = "}".repeat(rule.guards.len());
            let action = format!("{{ // {file}:{}\n{bindings}{guards}{trace}{result}{closers} }}\n", rule.line);
            arms.iter_mut().filter(|arm| arm.0 == op).for_each(|arm| {
                arm.1.push(Path { tests: tests.clone(), action: action.clone() });
            });
        }
    }

    let Group { name, context, output, .. } = group;
    let signature = format!("(cx: &mut {context}, root: &lowr_ir::Inst) -> Option<{output}>");
    let (mut functions, mut dispatch) = (String::new(), String::new());
    for (op, paths) in &arms {
        let uses = |name: &str| {
            paths.iter().any(|path| path.tests.iter().chain([&path.action]).any(|text| text.contains(name)))
        };
        let looks: String = (0..op.arity())
            .filter(|index| uses(&format!("inst_{index}.")))
            .map(|index| format!("let inst_{index} = cx.look(root.args[{index}]);\n"))
            .collect();
        let body = tree(paths, 0);
        functions += &format!("fn on_{}{signature} {{\nlet ty = root.ty;\n{looks}{body}None\n}}\n", op.name());
        dispatch += &format!("lowr_ir::Op::{op:?} => on_{}(cx, root),\n", op.name());
    }
    Ok(format!(
        "#[allow(unused, irrefutable_let_patterns, clippy::all)]\n#[inline]\npub(crate) fn {name}{signature} {{\n\
         {functions}match root.op {{\n{dispatch}_ => None,\n}}\n}}\n"
    ))
}

fn tree(paths: &[Path], depth: usize) -> String {
    let share_test = |a: &Path, b: &Path| depth < a.tests.len() && a.tests.get(depth) == b.tests.get(depth);
    let branch = |run: &[Path]| match run[0].tests.get(depth) {
        Some(test) => format!("{test}\n{}}}\n", tree(run, depth + 1)),
        None => run[0].action.clone(),
    };
    paths.chunk_by(share_test).map(branch).collect()
}

/// The Rust for a type name such as `i32`, `bf16` or `v4f32`.
fn concrete_type(name: &str) -> Option<String> {
    if let Some(rest) = name.strip_prefix('v') {
        let (lanes, element) = rest.split_at(rest.find(char::is_alphabetic)?);
        return Some(format!("{}.vector({})", concrete_type(element)?, lanes.parse::<u32>().ok()?));
    }
    match name.split_at_checked(1)? {
        ("b", "f16") => Some("lowr_ir::Type::BF16".into()),
        ("i", bits) => Some(format!("lowr_ir::Type::int({})", bits.parse::<u32>().ok()?)),
        ("f", bits) => Some(format!("lowr_ir::Type::float({})", bits.parse::<u32>().ok()?)),
        _ => None,
    }
}

/// The Rust for a word that `aux` can hold: a comparison's condition, or a reduction's operation.
fn named_condition(op: Op, name: &str) -> Option<String> {
    match op {
        Op::ICmp => IntCond::from_name(name.as_bytes()).map(|cond| format!("lowr_ir::IntCond::{cond:?}")),
        Op::FCmp => FloatCond::from_name(name.as_bytes()).map(|cond| format!("lowr_ir::FloatCond::{cond:?}")),
        Op::Reduce | Op::ReduceOrdered => Op::from_name(name).map(|op| format!("lowr_ir::Op::{op:?}")),
        _ => None,
    }
}

fn flag(name: &str) -> String {
    format!("lowr_ir::Flags::{}", name.to_uppercase())
}
