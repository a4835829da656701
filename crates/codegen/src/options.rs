//! What the user asks of the code generator.

use lowr_ir::FramePointer;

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
