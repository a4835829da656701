//! Tunes glibc's allocator for one short run.
//!
//! It asks for no huge pages. They save up to a twentieth of the time, but cost a third where a virtual machine has
//! handed its free ones back to the host.

use std::alloc::{GlobalAlloc, Layout, System};
use std::io::Write;

/// How much the heap grows at a time.
const STEP: i32 = 2 << 20;

/// The system's allocator. Running out of memory is an error like any other.
struct Heap;

#[global_allocator]
static HEAP: Heap = Heap;

#[expect(unsafe_code, reason = "the trait is unsafe")]
// SAFETY: each method is the system's.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are passed on, here and below.
        checked(unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        checked(unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as above.
        checked(unsafe { System.realloc(block, layout, size) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(block, layout) }
    }
}

#[inline]
fn checked(block: *mut u8) -> *mut u8 {
    if block.is_null() {
        give_up();
    }
    block
}

/// Rust would abort. Nothing here may allocate.
#[expect(unsafe_code, reason = "the standard library's exit runs handlers")]
#[cold]
fn give_up() -> ! {
    _ = std::io::stderr().write_all(concat!(env!("CARGO_BIN_NAME"), ": error: out of memory\n").as_bytes());
    // SAFETY: it has no precondition.
    unsafe { libc::_exit(1) }
}

/// Keeps freed memory for the next block, since each fresh page costs a fault.
#[expect(unsafe_code, reason = "the standard library cannot tune the allocator")]
pub fn prepare() {
    for (parameter, value) in [(libc::M_MMAP_MAX, 0), (libc::M_TRIM_THRESHOLD, i32::MAX), (libc::M_TOP_PAD, STEP)] {
        // SAFETY: no other thread is running.
        unsafe { libc::mallopt(parameter, value) };
    }
}
