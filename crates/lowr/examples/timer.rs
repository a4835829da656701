//! `timer FILE ROUNDS` prints the least CPU seconds that an object takes, and that loading and freeing take.

#![expect(unsafe_code, reason = "loading a module and reading the CPU's clock have no safe form")]

use lowr::{FileType, Jit, Options, RelocationModel};

fn now() -> f64 {
    let mut time = libc::timespec::default();
    // SAFETY: the pointer is valid.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, path, rounds] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: timer FILE ROUNDS".into());
    };
    let module = std::fs::read(path)?;
    let options = Options { file_type: FileType::Object, relocation_model: RelocationModel::Pic, ..Options::default() };
    for loads in [false, true] {
        let mut least = f64::INFINITY;
        for _ in 0..rounds.parse()? {
            let start = now();
            if loads {
                // SAFETY: the user asks to load this module.
                unsafe { Jit::new(&module, &options) }?;
            } else {
                lowr::compile(&module, &options)?;
            }
            least = least.min(now() - start);
        }
        println!("{least:.9}");
    }
    Ok(())
}
