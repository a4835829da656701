//! The `lowr` command.

mod arguments;
mod files;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod heap;
mod messages;

use std::path::Path;
use std::process::ExitCode;

use arguments::Arguments;

fn main() -> ExitCode {
    let result = match Arguments::from_words(std::env::args_os()) {
        Ok(arguments) if arguments.asks_for_processors() => list_processors(&arguments),
        Ok(arguments) => match &arguments.explain {
            Some(instruction) => explain(instruction, &arguments),
            None => compile(&arguments),
        },
        Err(help) if !help.use_stderr() => write(Path::new("-"), help.to_string().as_bytes()),
        Err(usage) => Err(usage.to_string().trim_start_matches("error: ").trim_end().into()),
    };
    let Err(message) = result else { return ExitCode::SUCCESS };
    messages::print(format_args!("lowr: error: {message}\n"));
    ExitCode::FAILURE
}

fn compile(arguments: &Arguments) -> Result<(), String> {
    let path = &arguments.input;
    let name = if path == Path::new("-") { "<stdin>".into() } else { path.to_string_lossy() };
    let input = files::read(path).map_err(|error| format!("cannot read {name}: {error}"))?;
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    heap::prepare(input.len());
    if let Some(page) = &arguments.report {
        write(page, lowr::page(&input, &arguments.options()).as_bytes())?;
    }
    let output = lowr::compile(&input, &arguments.options()).map_err(|error| {
        messages::report(&error.report);
        messages::describe(&error, &name, &input)
    })?;
    messages::report(&output.report);
    write(&arguments.output(), &output.bytes)
}

fn explain(instruction: &str, arguments: &Arguments) -> Result<(), String> {
    let output = lowr::explain(instruction, &arguments.options()).map_err(|error| error.to_string())?;
    messages::report(&output.report);
    write(Path::new("-"), &output.bytes)
}

fn list_processors(arguments: &Arguments) -> Result<(), String> {
    let known = lowr::processors(&arguments.options()).map_err(|error| error.to_string())?;
    let (cpus, features) = (known.cpus.join("\n  "), known.features.join("\n  "));
    let list = format!("Processors, for -mcpu:\n  {cpus}\n\nFeatures, for -mattr=+one,-other:\n  {features}\n");
    write(Path::new("-"), list.as_bytes())
}

fn write(path: &Path, bytes: &[u8]) -> Result<(), String> {
    let name = if path == Path::new("-") { "<stdout>".into() } else { path.to_string_lossy() };
    files::write(path, bytes).map_err(|error| format!("cannot write {name}: {error}"))
}
