//! The JSON plan that the command takes.

use std::io::Write;
use std::path::Path;

use serde_json::Value;

use crate::{Argument, Launch, Program, Result, read_file};

/// Runs a plan, writing a line for each launch. Returns whether all of them succeeded.
pub fn run(path: &Path, out: &mut impl Write) -> Result<bool> {
    let plan: Value =
        serde_json::from_slice(&read_file(path)?).map_err(|error| format!("{}: {error}", path.display()))?;
    let object = plan["object"].as_str().ok_or("the plan needs an `object`")?;
    let launches = plan["launches"].as_array().ok_or("the plan needs a list of `launches`")?;
    let mut program = Program::load(Path::new(object), plan["assembly"].as_str().map(Path::new))?;
    let mut succeeded = true;
    for launch in launches {
        let outcome = run_launch(&mut program, launch);
        succeeded &= outcome.is_ok();
        let [far, near] = program.stalls();
        match outcome {
            Ok(executed) if plan["stalls"] == true => writeln!(out, "ok {executed} {far} {near}"),
            Ok(executed) => writeln!(out, "ok {executed}"),
            Err(error) => writeln!(out, "error: {error}"),
        }
        .map_err(|error| format!("cannot write the results: {error}"))?;
    }
    Ok(succeeded)
}

fn run_launch(program: &mut Program, spec: &Value) -> Result<u64> {
    let arguments = spec["arguments"].as_array().ok_or("a launch needs a list of `arguments`")?;
    let mut launch = Launch {
        kernel: spec["kernel"].as_str().ok_or("a launch needs a `kernel`")?.to_owned(),
        groups: dimensions(spec, "groups")?,
        group_size: dimensions(spec, "group_size")?,
        dynamic_lds: match &spec["dynamic_lds"] {
            Value::Null => 0,
            bytes => number(bytes).ok_or("`dynamic_lds` must be a number of bytes")?,
        },
        arguments: arguments.iter().map(argument).collect::<Result<_>>()?,
    };
    let executed = program.run(&mut launch)?;
    for (spec, argument) in arguments.iter().zip(&launch.arguments) {
        if let (Some(path), Argument::Buffer(bytes)) = (spec["save"].as_str(), argument) {
            std::fs::write(path, bytes).map_err(|error| format!("cannot write {path}: {error}"))?;
        }
    }
    Ok(executed)
}

fn number(value: &Value) -> Option<u32> {
    value.as_u64()?.try_into().ok()
}

fn dimensions(spec: &Value, key: &str) -> Result<[u32; 3]> {
    let numbers = spec[key].as_array().and_then(|list| list.iter().map(number).collect::<Option<Vec<_>>>());
    numbers.and_then(|list| list.try_into().ok()).ok_or_else(|| format!("`{key}` must be three numbers"))
}

fn argument(spec: &Value) -> Result<Argument> {
    if let Some(path) = spec["buffer"].as_str() {
        return Ok(Argument::Buffer(read_file(Path::new(path))?));
    }
    let hex = spec["bytes"].as_str().ok_or("an argument needs a `buffer` or `bytes`")?;
    let bytes = (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(hex.get(at..at + 2)?, 16).ok());
    bytes.collect::<Option<_>>().map(Argument::Bytes).ok_or_else(|| format!("`{hex}` is not hexadecimal bytes"))
}
