//! Passes over machine IR between selection and scheduling.

mod dead;
mod fuse;
mod hoist;

pub use dead::Sweeper;
pub use fuse::fuse;
pub use hoist::Hoister;
