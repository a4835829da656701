//! Tunes glibc's allocator for one short run. Page faults otherwise take a tenth of the time at `-O0`.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// A smaller input touches too little memory to pay for clearing a huge page.
const MIN_INPUT_SIZE: usize = 64 << 10;

const PAGE: usize = 4096;
const HUGE_PAGE: usize = 2 << 20;

/// The largest block that glibc can be told to take from the heap.
const MAX_BLOCK: usize = 32 << 20;

/// The system's allocator, with huge pages for the large blocks that outgrow what each thread sets aside.
/// Running out of memory is an error like any other.
struct Heap;

static IS_PREPARED: AtomicBool = AtomicBool::new(false);

thread_local! {
    static HAS_HUGE_PAGES: Cell<bool> = const { Cell::new(false) };
}

#[global_allocator]
static HEAP: Heap = Heap;

#[expect(unsafe_code, reason = "the trait is unsafe")]
// SAFETY: each method is the system's.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if !HAS_HUGE_PAGES.get() && IS_PREPARED.load(Relaxed) {
            set_aside_huge_pages();
        }
        // SAFETY: the caller's promises are passed on, here and below.
        advised(unsafe { System.alloc(layout) }, layout.size())
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        advised(unsafe { System.alloc_zeroed(layout) }, layout.size())
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as above.
        advised(unsafe { System.realloc(block, layout, size) }, size)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(block, layout) }
    }
}

#[expect(unsafe_code, reason = "the standard library cannot ask for huge pages")]
#[inline]
fn advised(block: *mut u8, size: usize) -> *mut u8 {
    if block.is_null() {
        give_up();
    }
    if size >= 2 * HUGE_PAGE {
        let before = block.addr() % PAGE;
        // SAFETY: the advice changes no contents.
        unsafe { libc::madvise(block.wrapping_sub(before).cast(), before + size, libc::MADV_HUGEPAGE) };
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

/// Has the next allocations of all threads come from huge pages, where the system offers them.
#[expect(unsafe_code, reason = "the standard library cannot tune the allocator")]
pub fn prepare(input_size: usize) {
    if input_size < MIN_INPUT_SIZE {
        return;
    }
    for (parameter, value) in [(libc::M_MMAP_THRESHOLD, MAX_BLOCK as i32), (libc::M_TRIM_THRESHOLD, i32::MAX)] {
        // SAFETY: no other thread is running.
        unsafe { libc::mallopt(parameter, value) };
    }
    IS_PREPARED.store(true, Relaxed);
}

/// Grows the arena of this thread. With one arena for all, they would wait for each other.
#[expect(unsafe_code, reason = "the standard library cannot tune the allocator")]
#[cold]
fn set_aside_huge_pages() {
    HAS_HUGE_PAGES.set(true);
    let size = MAX_BLOCK - HUGE_PAGE;
    // SAFETY: the block is only resized. Its huge pages return to the allocator, and the part before them stays taken,
    // so that it is never touched.
    unsafe {
        let block = libc::malloc(size).cast::<u8>();
        if !block.is_null() {
            libc::realloc(advised(block, size).cast(), block.addr().wrapping_neg() % HUGE_PAGE + 1);
        }
    }
}
