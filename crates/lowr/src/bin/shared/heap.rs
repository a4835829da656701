//! Tunes glibc's allocator for one short run. Page faults otherwise take a tenth of the time at `-O0`.

/// A smaller input touches too little memory to pay for clearing a huge page.
const MIN_INPUT_SIZE: usize = 64 << 10;

const HUGE_PAGE: usize = 2 << 20;

/// The largest block that glibc can be told to take from the heap.
const MAX_BLOCK: usize = 32 << 20;

/// Has the next allocations of all threads come from huge pages, where the system offers them.
#[expect(unsafe_code, reason = "the standard library cannot tune the allocator")]
pub fn prepare(input_size: usize) {
    if input_size < MIN_INPUT_SIZE {
        return;
    }
    for (parameter, value) in
        [(libc::M_MMAP_THRESHOLD, MAX_BLOCK as i32), (libc::M_TRIM_THRESHOLD, i32::MAX), (libc::M_ARENA_MAX, 1)]
    {
        // SAFETY: no other thread is running.
        unsafe { libc::mallopt(parameter, value) };
    }
    let mut block = Vec::<u8>::new();
    if block.try_reserve_exact(MAX_BLOCK - HUGE_PAGE).is_err() {
        return;
    }
    let skipped = block.as_ptr().addr().wrapping_neg() % HUGE_PAGE;
    let aligned = block.as_mut_ptr().wrapping_add(skipped);
    // SAFETY: the range lies within `block`, and the advice changes no contents.
    unsafe { libc::madvise(aligned.cast(), block.capacity() - HUGE_PAGE, libc::MADV_HUGEPAGE) };
    // The advised part returns to the allocator. The part before it stays taken, so that it is never touched.
    block.shrink_to(skipped);
    std::mem::forget(block);
}
