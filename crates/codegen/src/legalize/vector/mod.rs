//! The expansions that change the number of lanes, or move them.

mod indexed;
mod indirect;
mod lanes;
mod looped;
mod masked;
mod moves;
mod scalable;
mod split;

pub use indexed::move_by_index;
pub use indirect::{move_as_data, move_parts_of_lanes};
pub use lanes::Lane;
pub use looped::compute_in_loop;
pub use masked::access_each_lane;
pub use moves::{change_lane_width, move_lanes, reduce, resize_in_steps};
pub use scalable::{expand_scalable, most_lanes, reinterpret_parts};
pub use split::{in_pieces, keep_mask_width, scalarize};
