//! The `lowr` command.

mod arguments;
#[cfg(unix)]
mod run;
#[path = "../shared/mod.rs"]
mod shared;

use std::path::Path;
use std::process::ExitCode;

use arguments::Arguments;
use clap::CommandFactory;
use shared::{files, messages};

fn main() -> ExitCode {
    let result = match Arguments::from_words(std::env::args_os()) {
        Ok(arguments) if arguments.help_hidden => print(Arguments::command().render_help().to_string().as_bytes()),
        Ok(Arguments { completions: Some(shell), .. }) => print_completions(shell),
        Ok(arguments) if arguments.asks_for_processors() => list_processors(&arguments),
        Ok(arguments) => match &arguments.explain {
            Some(instruction) => explain(instruction, &arguments),
            None => compile(&arguments),
        },
        Err(help) if !help.use_stderr() => print(help.to_string().as_bytes()),
        Err(usage) => Err(usage.to_string().trim_start_matches("error: ").trim_end().into()),
    };
    let Err(message) = result else { return ExitCode::SUCCESS };
    messages::error(&message);
    ExitCode::FAILURE
}

fn compile(arguments: &Arguments) -> Result<(), String> {
    let path = &arguments.input;
    let name = if path == Path::new("-") { "<stdin>".into() } else { path.to_string_lossy() };
    let input = files::read(path).map_err(|error| format!("cannot read {name}: {error}"))?;
    if let Some(page) = &arguments.report {
        write(page, lowr::page(&input, &arguments.options()).as_bytes())?;
    }
    if arguments.run {
        #[cfg(unix)]
        return run::run(arguments, &name, &input);
        #[cfg(not(unix))]
        return Err("not yet supported: -run on this host".into());
    }
    shared::prepare_heap();
    write(&arguments.output(), &messages::conclude(lowr::compile(&input, &arguments.options()), &name, &input)?)
}

fn print_completions(shell: clap_complete::Shell) -> Result<(), String> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "lowr", &mut script);
    print(&script)
}

fn explain(instruction: &str, arguments: &Arguments) -> Result<(), String> {
    let output = lowr::explain(instruction, &arguments.options()).map_err(|error| error.to_string())?;
    messages::report(&output.report);
    print(&output.bytes)
}

fn list_processors(arguments: &Arguments) -> Result<(), String> {
    let known = lowr::processors(&arguments.options()).map_err(|error| error.to_string())?;
    let (cpus, features) = (known.cpus.join("\n  "), known.features.join("\n  "));
    let list = format!("Processors, for -mcpu:\n  {cpus}\n\nFeatures, for -mattr=+one,-other:\n  {features}\n");
    print(list.as_bytes())
}

fn print(bytes: &[u8]) -> Result<(), String> {
    write(Path::new("-"), bytes)
}

fn write(path: &Path, bytes: &[u8]) -> Result<(), String> {
    let name = if path == Path::new("-") { "<stdout>".into() } else { path.to_string_lossy() };
    files::write(path, bytes).map_err(|error| format!("cannot write {name}: {error}"))
}
