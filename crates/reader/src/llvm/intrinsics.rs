//! The table of intrinsics.

#[derive(Clone, Copy, Debug)]
pub enum Intrinsic {
    Unknown,
    Ignored,
}

impl Intrinsic {
    pub fn named(name: &[u8], _: &dyn crate::Platform) -> Option<Self> {
        name.starts_with(b"llvm.").then_some(Self::Unknown)
    }
}
