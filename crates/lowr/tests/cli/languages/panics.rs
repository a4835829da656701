//! Unwinds through destructors, threads and the standard library.

use std::collections::BTreeMap;
use std::hint::black_box;
use std::panic;

struct Noisy(u64);

impl Drop for Noisy {
    fn drop(&mut self) {
        print!("{}:{} ", self.0, std::thread::panicking());
    }
}

fn descend(depth: u64, limit: u64) -> u64 {
    let _guard = Noisy(depth);
    let table: BTreeMap<_, _> = (0..depth).map(|key| (key, key.to_string())).collect();
    if depth == 4 { table[&limit].len() as u64 } else { descend(black_box(depth + 1), limit) + table.len() as u64 }
}

fn main() {
    panic::set_hook(Box::new(|_| print!("panic ")));
    for limit in [2, 9] {
        println!("{:?}", panic::catch_unwind(|| descend(0, black_box(limit))).ok());
    }
    let payload = std::thread::spawn(|| panic::resume_unwind(Box::new(Noisy(7)))).join().map(|()| ()).unwrap_err();
    println!("{}", payload.is::<Noisy>());
}
