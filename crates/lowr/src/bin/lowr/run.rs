//! `-run`: compiles a program into this process and calls its `main`.

#![expect(unsafe_code, reason = "running a program has no safe form")]

use std::ffi::{CStr, CString, OsStr, OsString, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;

use lowr::{Error, Jit, Options};

use crate::arguments::Arguments;
use crate::shared::messages;

unsafe extern "C" {
    static environ: *const *const c_char;
}

type Main = extern "C" fn(c_int, *const *const c_char, *const *const c_char) -> c_int;

/// Returns only if the program cannot start.
pub fn run(arguments: &Arguments, name: &str, input: &[u8]) -> Result<(), String> {
    arguments.dlopen.iter().try_for_each(|library| open_library(library))?;
    let jit = load(input, &arguments.options()).map_err(|error| messages::explain(&error, name, input))?;
    messages::report(jit.report());
    call_main(&jit, arguments.input.as_os_str(), &arguments.for_program);
    std::mem::forget(jit);
    Err(format!("{name}: the module defines no 'main'"))
}

fn c_string(text: &OsStr) -> CString {
    CString::new(text.as_bytes()).expect("a command line holds no zeros")
}

/// Makes the symbols of a shared library those of the process.
fn open_library(name: &OsStr) -> Result<(), String> {
    // SAFETY: the user asks to run this library's code. A failure leaves a message.
    unsafe {
        if libc::dlopen(c_string(name).as_ptr(), libc::RTLD_LAZY | libc::RTLD_GLOBAL).is_null() {
            return Err(format!("cannot load {}", CStr::from_ptr(libc::dlerror()).to_string_lossy()));
        }
    }
    Ok(())
}

fn load(input: &[u8], options: &Options) -> Result<Jit, Error> {
    // SAFETY: the user asks to run this program. It stays loaded until the process exits.
    unsafe {
        // Rust ignores this signal, and a C program expects to end on it.
        libc::signal(libc::SIGPIPE, libc::SIG_DFL);
        // As the code is never freed, threads may run its destructors.
        Jit::with_symbols(input, options, |name| match name {
            "__cxa_thread_atexit" | "__cxa_thread_atexit_impl" => {
                Some(libc::dlsym(libc::RTLD_DEFAULT, c"__cxa_thread_atexit_impl".as_ptr()).cast_const())
                    .filter(|address: &*const c_void| !address.is_null())
            }
            _ => None,
        })
    }
}

/// Returns only if there is no `main`.
fn call_main(jit: &Jit, program: &OsStr, arguments: &[OsString]) {
    let words: Vec<_> = [program].into_iter().chain(arguments.iter().map(|each| &**each)).map(c_string).collect();
    let mut pointers: Vec<_> = words.into_iter().map(|word| word.into_raw().cast_const()).collect();
    let count = pointers.len() as c_int;
    pointers.push(std::ptr::null());
    // SAFETY: a `main` with fewer parameters ignores the others. `exit` drops nothing.
    unsafe {
        if let Some(main) = jit.function::<Main>("main") {
            std::process::exit(main(count, pointers.as_mut_ptr().cast_const(), environ));
        }
    }
}
