//! What the selector takes, and how the legalizer gets there.

use lowr_codegen::legalize::{ANY, Rules};
use lowr_ir::{Op, Type};

use crate::Subtarget;

pub fn rules(_: &Subtarget) -> Rules {
    Rules::new(Type::I64, |rules| _ = rules.on(Op::ALL).legal(ANY))
}
