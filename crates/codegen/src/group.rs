//! Counting sort.

use crate::analysis::refill;

/// Puts the items of key `k`, in their order, at `starts[k]..starts[k + 1]` of `grouped`.
#[inline]
pub fn by_key<T: Copy + Default>(
    items: impl Iterator<Item = (u32, T)> + Clone,
    keys: usize,
    starts: &mut Vec<u32>,
    grouped: &mut Vec<T>,
) {
    refill(starts, keys + 2, 0);
    items.clone().for_each(|(key, _)| starts[key as usize + 2] += 1);
    let mut total = 0;
    for start in starts.iter_mut() {
        total += *start;
        *start = total;
    }
    grouped.resize(total as usize, T::default());
    items.for_each(|(key, item)| {
        let next = &mut starts[key as usize + 1];
        grouped[*next as usize] = item;
        *next += 1;
    });
}
