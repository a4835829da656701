//! Calls of intrinsics.

use super::{Builder, Call};
use crate::llvm::{Intrinsic, Operand, TypeId};
use crate::{Error, Result};

impl Builder<'_> {
    pub(super) fn intrinsic(&mut self, _: Intrinsic, name: &[u8], _: &Call, _: TypeId) -> Result<Operand> {
        Err(Error::unsupported(format_args!("intrinsic {}", String::from_utf8_lossy(name))))
    }
}
