//! The build-time compiler of lowr's rules. `docs/rules.md` describes their language.

mod generate;
mod parse;
pub mod syntax;
pub mod table;
mod token;

use std::path::Path;
use std::{env, fs};

/// Reads the text of a rule file, for tools that check its rules.
pub fn parse(text: &str) -> syntax::Result<Vec<syntax::Group>> {
    parse::groups(&token::tokenize(text)?)
}

/// Compiles the text of a rule file to Rust. `file` names it in errors and traces.
pub fn compile(file: &str, text: &str) -> Result<String, String> {
    let functions = parse(text).and_then(|groups| groups.iter().map(|group| generate::function(file, group)).collect());
    functions.map_err(|error| format!("{file}:{}: {}", error.line, error.message))
}

/// For build scripts: compiles each `DIR/NAME.rules` of the package to `$OUT_DIR/NAME.rs`, and exits on an error.
pub fn build(files: &[&str]) {
    for file in files {
        println!("cargo::rerun-if-changed={file}");
        if let Err(message) = build_one(Path::new(file)) {
            eprintln!("{message}");
            std::process::exit(1);
        }
    }
}

fn build_one(file: &Path) -> Result<(), Box<dyn std::error::Error>> {
    let package = env::var("CARGO_PKG_NAME")?;
    let name = format!("crates/{}/{}", package.trim_start_matches("lowr-"), file.display());
    let rust = compile(&name, &fs::read_to_string(file)?)?;
    let output = Path::new(&env::var("OUT_DIR")?).join(file.file_name().ok_or("no file name")?).with_extension("rs");
    Ok(fs::write(output, rust)?)
}

#[cfg(test)]
mod tests {
    use super::compile;

    fn compiled(rules: &str) -> Result<String, String> {
        compile("test.rules", &format!("rules test(Context) -> Value\n{rules}"))
    }

    #[test]
    fn alternatives_advance_together() {
        let rust = compiled("(add|sub x y) => (ADD|SUB x y)").unwrap();
        let (add, sub) = rust.split_once("fn on_sub").unwrap();
        assert!(add.contains("Opcode::ADD") && !add.contains("Opcode::SUB") && sub.contains("Opcode::SUB"));
    }

    #[test]
    fn commutative_operands_match_in_both_orders() {
        let results = |rule| compiled(rule).unwrap().matches("return").count();
        assert_eq!(results("(add x (sub 0 y)) => (sub x y)"), 2);
        assert_eq!(results("(sub x (sub 0 y)) => (add x y)"), 1);
        assert_eq!(results("(add x 0) => x"), 1);
    }

    #[test]
    fn errors_name_the_line() {
        assert_eq!(compiled("\n(ad x y) => x").unwrap_err(), "test.rules:3: unknown operation `ad`");
        assert_eq!(compiled("(add x) => x").unwrap_err(), "test.rules:2: `add` takes 2 operands");
        assert!(compiled("(add|sub x y) => (A|B|C x y)").unwrap_err().contains("alternatives"));
    }
}
