//! What `lowr` and `lowr-cc` share.

pub mod files;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod heap;
pub mod messages;

/// Call this while no other thread runs, with the size of the input.
pub fn prepare_heap(_input_size: usize) {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    heap::prepare(_input_size);
}
