//! The stages from selection on.

use lowr_codegen::analysis::Analysis;
use lowr_codegen::emit::buffer::Buffer;
use lowr_codegen::{Context, Error, Observer};
use lowr_ir::Function;
use lowr_output::Code;

use crate::Subtarget;
use crate::abi::{Interface, Resources};

/// What the back half has beside the function.
pub struct Job<'a> {
    pub subtarget: &'a Subtarget,
    pub context: &'a Context<'a>,
    pub interface: &'a Interface,
    pub analysis: &'a mut Analysis,
    pub buffer: &'a mut Buffer,
    /// Takes `after_own` after each stage, for `-print-after` and `-time-passes`.
    pub observer: &'a mut Observer,
}

#[derive(Default)]
pub struct Back {}

impl Back {
    pub fn compile(&mut self, _: Job, _: &mut Function) -> Result<(Code, Resources), Error> {
        Err(Error::Unsupported("instruction selection for AMDGPU".into()))
    }
}
