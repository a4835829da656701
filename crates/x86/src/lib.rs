//! The x86-64 target of lowr.

pub mod elf;
pub mod features;
pub mod isa;
pub mod legal;

use features::Features;
use lowr_codegen::Target;
use lowr_codegen::legalize::Rules;
use lowr_ir::Type;

/// An x86-64 processor with one set of features.
pub struct X86 {
    pub features: Features,
    rules: Rules,
}

impl X86 {
    pub fn new(features: Features) -> Self {
        Self { features, rules: legal::rules(features) }
    }
}

impl Target for X86 {
    fn pointer_type(&self) -> Type {
        Type::I64
    }

    fn legalizer_rules(&self) -> &Rules {
        &self.rules
    }
}
