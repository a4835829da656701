use std::path::Path;
use std::process::ExitCode;

const USAGE: &str = "usage: lowr-gpusim PLAN.json

Runs the plan's launches in order, and prints `ok N` or `error: ...` for each.";

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    match arguments.as_slice() {
        [flag] if flag == "--help" || flag == "-h" => {
            println!("{USAGE}");
            ExitCode::SUCCESS
        }
        [plan] => match lowr_gpusim::plan::run(Path::new(plan), &mut std::io::stdout().lock()) {
            Ok(true) => ExitCode::SUCCESS,
            Ok(false) => ExitCode::FAILURE,
            Err(error) => {
                eprintln!("lowr-gpusim: {error}");
                ExitCode::FAILURE
            }
        },
        _ => {
            eprintln!("{USAGE}");
            ExitCode::from(2)
        }
    }
}
