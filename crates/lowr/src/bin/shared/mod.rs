//! What `lowr` and `lowr-cc` share.

pub mod files;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod heap;
pub mod messages;

/// Call this while no other thread runs.
pub fn prepare_heap() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    heap::prepare();
}
