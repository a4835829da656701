//! Shares jobs among threads, with a result that does not depend on how.

use std::cmp::Reverse;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

/// As much as a main thread usually has.
const STACK_SIZE: usize = 8 << 20;

/// The bytes of input that are worth starting a thread for. Each fills buffers and caches of its own.
const BYTES_PER_THREAD: usize = 512 << 10;

/// A job is small if this many like it fit the share of one thread.
const JOBS_PER_SHARE: usize = 256;

/// As many threads as the machine has and `bytes` of input can keep busy.
pub fn useful_threads(bytes: usize) -> usize {
    match bytes / BYTES_PER_THREAD {
        // Asking the system takes longer than compiling a small module.
        0 | 1 => 1,
        useful => thread::available_parallelism().map_or(1, |count| count.get().min(useful)),
    }
}

/// Runs job `0..sizes.len()` on the calling thread and `threads - 1` others, each with a state of its own.
/// Returns the results in order, up to and including the first that `is_failure`.
pub fn run<State: Default, T: Send>(
    sizes: &[usize],
    threads: usize,
    job: impl Fn(&mut State, usize) -> T + Sync,
    is_failure: impl Fn(&T) -> bool + Sync,
) -> Vec<T> {
    let mut order: Vec<usize> = (0..sizes.len()).collect();
    let small = sizes.iter().sum::<usize>() / threads.max(1) / JOBS_PER_SHARE;
    if threads > 1 {
        // A large job that started last would leave the other threads idle. Small ones keep near their neighbours.
        order.sort_by_key(|&index| Reverse(sizes[index].max(small)));
    }
    // Threads that took tiny jobs by turns would keep taking cache lines from each other.
    let mut size = 0;
    let fits = |&previous: &usize, _: &usize| {
        size = Some(size + sizes[previous]).filter(|&sum| sum < small).unwrap_or(0);
        size != 0
    };
    let batches: Vec<&[usize]> = order.chunk_by(fits).collect();
    let (next, first_failure) = (AtomicUsize::new(0), AtomicUsize::new(usize::MAX));
    let results: Vec<Mutex<Option<T>>> = sizes.iter().map(|_| Mutex::new(None)).collect();
    let work = || {
        let mut state = State::default();
        for &index in std::iter::from_fn(|| batches.get(next.fetch_add(1, Relaxed)).copied()).flatten() {
            if index < first_failure.load(Relaxed) {
                let result = job(&mut state, index);
                if is_failure(&result) {
                    first_failure.fetch_min(index, Relaxed);
                    state = State::default();
                }
                *results[index].lock().expect("each job has its own") = Some(result);
            }
        }
    };
    thread::scope(|scope| {
        // If the system refuses a thread, the others do its share.
        let spawn = |_| thread::Builder::new().stack_size(STACK_SIZE).spawn_scoped(scope, work).ok();
        let helpers: Vec<_> = (1..threads.min(sizes.len())).map_while(spawn).collect();
        work();
        helpers.into_iter().for_each(|helper| helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
    });
    let wanted = results.into_iter().take(first_failure.into_inner().saturating_add(1));
    wanted.map_while(|result| result.into_inner().ok()?).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_are_in_order_and_end_at_the_first_failure() {
        let sizes: Vec<usize> = (0..500).map(|index| index * 37 % 101).collect();
        for threads in [1, 2, 7, 1000] {
            let run_until = |first: usize| run(&sizes, threads, |(): &mut (), index| index, |&index| index >= first);
            assert_eq!(run_until(500), (0..500).collect::<Vec<_>>());
            assert_eq!(run_until(123), (0..=123).collect::<Vec<_>>());
        }
    }

    #[test]
    fn one_thread_is_the_caller() {
        let threads = run(&[1, 2, 3], 1, |(): &mut (), _| thread::current().id(), |_| false);
        assert_eq!(threads, [thread::current().id(); 3]);
    }
}
