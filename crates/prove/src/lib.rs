//! Shows that the rules and the legalizer keep the meaning of a program. `docs/proofs.md` says what that covers.

mod encode;
mod float;
pub mod halves;
pub mod instance;
mod integer;
pub mod legalizer;
pub mod rules;
mod solver;
mod term;

use std::collections::HashSet;

use lowr_codegen::legalize::{Rules, Sample, fired_rules};
use lowr_ir::{Function, verify};

pub use solver::{Solver, Verdict};

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// The files and lines of rules.
pub type Fired = HashSet<(&'static str, u32)>;

/// The sample's function, before and after the legalizer.
fn legalized(rules: &Rules, sample: &Sample, fired: &mut Fired) -> Result<(Function, Function)> {
    let source = sample.function(rules.pointer)?;
    let mut target = source.clone();
    fired.extend(fired_rules(rules, &mut target).map_err(|error| format!("`{sample}`: {error}"))?);
    verify(&target).map_err(|error| format!("`{sample}`: {error}"))?;
    Ok((source, target))
}
