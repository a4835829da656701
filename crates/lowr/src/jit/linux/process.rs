//! Finds symbols in the process.

use std::ffi::{CStr, CString, c_void};

/// What a compiler's driver would link. The process may well lack them.
const RUNTIME: [&CStr; 4] = [c"libm.so.6", c"libgcc_s.so.1", c"libstdc++.so.6", c"libatomic.so.1"];

/// Looks in the libraries that are loaded, and then, if it `may_load`, in those of the runtime, which stay loaded.
pub fn find(name: &[u8], may_load: bool) -> Option<usize> {
    let name = CString::new(name).ok()?;
    // SAFETY: the handle is open, and the name ends in a zero.
    let look = |library: *mut c_void| Some(unsafe { libc::dlsym(library, name.as_ptr()) }).filter(|at| !at.is_null());
    // SAFETY: loading these libraries has no conditions.
    let runtime = RUNTIME.iter().map(|library| unsafe { libc::dlopen(library.as_ptr(), libc::RTLD_LAZY) });
    let in_runtime = || runtime.filter(|library| !library.is_null()).find_map(look);
    look(libc::RTLD_DEFAULT).or_else(|| may_load.then(in_runtime)?).map(<*mut c_void>::expose_provenance)
}
