//! The functions of `include/lowr.h`, which documents them.

#![expect(unsafe_code, reason = "C passes raw pointers")]
#![expect(clippy::missing_safety_doc, reason = "the header states what each pointer must be")]

use std::ffi::{CStr, CString, c_char, c_void};
use std::ptr;

use lowr::{Error, Jit, Location, Options, Report};

type Resolver = unsafe extern "C" fn(context: *mut c_void, name: *const c_char) -> *const c_void;

enum Product {
    /// With a zero at its end.
    Bytes(Vec<u8>),
    Module(Jit),
    Error(CString),
}

pub struct Outcome {
    product: Product,
    warnings: Vec<CString>,
}

fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).expect("no zero is left")
}

fn warnings(report: &Report) -> Vec<CString> {
    report.warnings.iter().map(|warning| c_string(warning)).collect()
}

fn misuse(message: String) -> Error {
    Error { message, location: Location::Module, report: Box::default() }
}

unsafe fn read_options(mut list: *const *const c_char) -> Result<Options, Error> {
    let mut options = Options::default();
    // SAFETY: the list is null, or holds strings up to a null pointer.
    while let Some(entry) = unsafe { list.as_ref().filter(|entry| !entry.is_null()).map(|&at| CStr::from_ptr(at)) } {
        let entry = entry.to_string_lossy();
        let problem = || misuse(format!("the option '{}' lacks '=' and a value", entry.escape_debug()));
        let (name, value) = entry.split_once('=').ok_or_else(problem)?;
        options.set(name, value)?;
        list = list.wrapping_add(1);
    }
    Ok(options)
}

unsafe fn make(
    ir: *const u8,
    size: usize,
    options: *const *const c_char,
    work: impl FnOnce(&[u8], &Options) -> Result<Outcome, Error>,
) -> Box<Outcome> {
    let input = match size {
        0 => Ok(&[][..]),
        _ if ir.is_null() => Err(misuse("the module is a null pointer".into())),
        // SAFETY: the caller passes so many bytes.
        _ => Ok(unsafe { std::slice::from_raw_parts(ir, size) }),
    };
    // SAFETY: the caller passes such a list.
    let result = input.and_then(|input| work(input, &unsafe { read_options(options) }?));
    Box::new(result.unwrap_or_else(|error| Outcome {
        product: Product::Error(c_string(&error.to_string())),
        warnings: warnings(&error.report),
    }))
}

#[unsafe(no_mangle)]
pub extern "C" fn lowr_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn lowr_compile(ir: *const u8, size: usize, options: *const *const c_char) -> Box<Outcome> {
    let work = |input: &[u8], options: &Options| {
        let mut output = lowr::compile(input, options)?;
        output.bytes.push(0);
        Ok(Outcome { product: Product::Bytes(output.bytes), warnings: warnings(&output.report) })
    };
    // SAFETY: the pointers are the caller's.
    unsafe { make(ir, size, options, work) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C-unwind" fn lowr_jit(
    ir: *const u8,
    size: usize,
    options: *const *const c_char,
    resolver: Option<Resolver>,
    context: *mut c_void,
) -> Box<Outcome> {
    // SAFETY: the resolver gets its own context and a string.
    let find = |name: &str| Some(unsafe { resolver?(context, c_string(name).as_ptr()) }).filter(|at| !at.is_null());
    let work = |input: &[u8], options: &Options| {
        // SAFETY: the caller asks to run this module.
        let jit = unsafe { Jit::with_symbols(input, options, find) }?;
        Ok(Outcome { warnings: warnings(jit.report()), product: Product::Module(jit) })
    };
    // SAFETY: the pointers are the caller's.
    unsafe { make(ir, size, options, work) }
}

#[unsafe(no_mangle)]
pub extern "C" fn lowr_error(outcome: &Outcome) -> *const c_char {
    if let Product::Error(message) = &outcome.product { message.as_ptr() } else { ptr::null() }
}

#[unsafe(no_mangle)]
pub extern "C" fn lowr_warning(outcome: &Outcome, index: usize) -> *const c_char {
    outcome.warnings.get(index).map_or(ptr::null(), |warning| warning.as_ptr())
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn lowr_output(outcome: &Outcome, size: *mut usize) -> *const u8 {
    let (start, length) = match &outcome.product {
        Product::Bytes(bytes) => (bytes.as_ptr(), bytes.len() - 1),
        _ => (ptr::null(), 0),
    };
    if !size.is_null() {
        // SAFETY: the caller passes a place for the size.
        unsafe { size.write(length) };
    }
    start
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn lowr_symbol(outcome: &Outcome, name: *const c_char) -> *mut c_void {
    let Product::Module(jit) = &outcome.product else { return ptr::null_mut() };
    // SAFETY: the caller passes a string.
    unsafe { CStr::from_ptr(name) }.to_str().ok().and_then(|name| jit.address(name)).unwrap_or(ptr::null_mut())
}

#[unsafe(no_mangle)]
pub extern "C" fn lowr_free(outcome: Option<Box<Outcome>>) {
    drop(outcome);
}
