//! What the caller asks for.

use std::num::NonZeroUsize;

use crate::{CodeModel, FramePointer, RelocationModel, Stage};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FileType {
    #[default]
    Assembly,
    Object,
    /// Compiles everything and gives no bytes.
    Null,
}

/// The defaults are those of `llc`.
#[derive(Clone, Debug)]
pub struct Options {
    /// False for `-O0`.
    pub optimize: bool,
    /// Overrides the module's triple.
    pub triple: Option<String>,
    /// Overrides the architecture of the triple. The names are those of `-march`, such as `x86-64`.
    pub architecture: Option<String>,
    /// For functions without a `target-cpu`. May be `native`.
    pub cpu: Option<String>,
    /// Such as `+avx2` and `-fma`. They apply after a function's own `target-features`.
    pub features: Vec<String>,
    pub abi: Option<String>,
    pub file_type: FileType,
    pub relocation_model: RelocationModel,
    /// Overrides the module's code model.
    pub code_model: Option<CodeModel>,
    /// For functions without a `frame-pointer` attribute.
    pub frame_pointer: Option<FramePointer>,
    pub function_sections: bool,
    pub data_sections: bool,
    /// By default as many as the machine has and the module can keep busy. The output does not depend on it.
    pub threads: Option<NonZeroUsize>,
    /// Checks the result of each stage.
    pub verify: bool,
    /// Fills [`crate::Report::snapshots`].
    pub print_after: Vec<Stage>,
    /// Limits `print_after` and [`crate::page`] to these functions.
    pub print_only: Vec<String>,
    /// Fills [`crate::Report::times`].
    pub time_stages: bool,
    /// Saves the time that freeing takes, for a process that is about to exit.
    pub leak_memory: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            optimize: true,
            triple: None,
            architecture: None,
            cpu: None,
            features: Vec::new(),
            abi: None,
            file_type: FileType::default(),
            relocation_model: RelocationModel::default(),
            code_model: None,
            frame_pointer: None,
            function_sections: false,
            data_sections: false,
            threads: None,
            verify: false,
            print_after: Vec::new(),
            print_only: Vec::new(),
            time_stages: false,
            leak_memory: false,
        }
    }
}
