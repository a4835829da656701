//! The hosts that have no JIT.

use std::ffi::c_void;

use super::Resolver;
use crate::Error;

pub enum Image {}

impl Image {
    pub unsafe fn load(_object: &[u8], _symbols: Resolver) -> Result<Self, Error> {
        Err(Error::unsupported("the JIT on a host other than x86-64 Linux with glibc"))
    }

    pub fn address(&self, _name: &str) -> Option<*mut c_void> {
        match *self {}
    }
}
