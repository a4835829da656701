//! What the user asks of the code generator.

use lowr_ir::{FramePointer, Module};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum RelocationModel {
    #[default]
    Static,
    Pic,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CodeModel {
    #[default]
    Small,
    Kernel,
    Medium,
    Large,
}

impl CodeModel {
    /// The size above which the module's variables may lie far from the code.
    pub fn far_threshold(self, module: &Module) -> Option<u64> {
        let usual = match self {
            Self::Small | Self::Kernel => return None,
            Self::Medium => 1 << 16,
            Self::Large => 0,
        };
        Some(module.flag("Large Data Threshold").unwrap_or(usual))
    }
}

/// A step of the pipeline.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Read,
    Analyse,
    Combine,
    Branches,
    Legalize,
    Loops,
    Select,
    Allocate,
    Finish,
    Emit,
}

impl Stage {
    pub const ALL: [Self; 10] = {
        use Stage::*;
        [Read, Analyse, Combine, Branches, Legalize, Loops, Select, Allocate, Finish, Emit]
    };

    pub const fn name(self) -> &'static str {
        ["read", "analyse", "combine", "branches", "legalize", "loops", "select", "allocate", "finish", "emit"]
            [self as usize]
    }
}

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// False at `-O0`.
    pub optimize: bool,
    pub relocation_model: RelocationModel,
    pub code_model: CodeModel,
    /// For functions without a `frame-pointer` attribute.
    pub frame_pointer: Option<FramePointer>,
    /// Write assembly text and no machine code.
    pub listing: bool,
    /// Check the result of each stage.
    pub verify: bool,
    pub print_after: Vec<Stage>,
    /// The functions to print, or none for all.
    pub print_only: Vec<String>,
    pub time_stages: bool,
}
