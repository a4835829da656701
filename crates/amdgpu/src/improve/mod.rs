//! Passes over machine IR between selection and scheduling.

mod dead;
mod dpp;
mod fuse;
mod halves;
mod hoist;
mod sdwa;
mod shorten;

pub use dead::Sweeper;
pub use dpp::fold_lane_moves;
pub use fuse::fuse;
pub use halves::{load_high_halves, read_in_pairs};
pub use hoist::Hoister;
pub use sdwa::select_fields;
pub use shorten::remake;
