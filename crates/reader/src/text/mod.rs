//! The reader of LLVM text.

use crate::body::Builder;
use crate::llvm::ModuleBuilder;
use crate::{Error, Result};

#[derive(Default)]
pub struct Buffers;

pub struct Index<'a>(&'a [u8]);

pub fn triple(_: &[u8]) -> Result<Option<String>> {
    Err(Error::unsupported("text"))
}

pub fn read_module<'a>(_: &'a [u8], _: &mut ModuleBuilder) -> Result<Index<'a>> {
    Err(Error::unsupported("text"))
}

impl Index<'_> {
    pub fn read_body(&self, _: usize, _: Builder, _: &mut Buffers) -> Result<()> {
        Err(Error::unsupported("text"))
    }
}
