use std::cell::Cell;
use std::collections::BTreeMap;

thread_local!(pub static CALLS: Cell<u32> = const { Cell::new(0) });

#[inline(never)]
pub fn count_words(text: &str) -> BTreeMap<&str, u128> {
    CALLS.set(CALLS.get() + 1);
    let mut counts = BTreeMap::new();
    text.split_whitespace().for_each(|word| *counts.entry(word).or_default() += 1);
    counts
}
