//! The expansions of arithmetic. Most of them suit vectors too, since they treat each lane alike.

mod convert;
mod divide;
mod float;
mod long;
mod lower;
mod narrow;
mod widen;

pub use convert::saturate_in_word;
pub use divide::divide_by_constant;
pub use float::{Format, promote};
pub use lower::lower;
pub(super) use lower::lower_bool;
pub use narrow::narrow;
pub use widen::widen;
