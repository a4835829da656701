//! The library's JIT.

#![expect(unsafe_code, reason = "these tests run generated code")]

use std::ffi::c_void;
use std::sync::Mutex;

use lowr::{Jit, Options};

use crate::assert_has;

fn load(module: &str, symbols: &[(&str, *const ())]) -> Result<Jit, lowr::Error> {
    let find = |name: &str| symbols.iter().find(|(known, _)| *known == name).map(|(_, at)| at.cast::<c_void>());
    // SAFETY: the modules below suit their symbols.
    unsafe { Jit::with_symbols(module.as_bytes(), &Options { verify: true, ..Options::default() }, find) }
}

fn call(jit: &Jit, name: &str, argument: i32) -> i32 {
    // SAFETY: all functions below have this type.
    unsafe { jit.function::<extern "C-unwind" fn(i32) -> i32>(name) }.unwrap()(argument)
}

/// The rights of the mapping that holds `address`.
fn rights(address: *mut c_void) -> Option<String> {
    std::fs::read_to_string("/proc/self/maps").unwrap().lines().find_map(|line| {
        let (start, rest) = line.split_once('-')?;
        let (end, rest) = rest.split_once(' ')?;
        let [start, end] = [start, end].map(|bound| usize::from_str_radix(bound, 16).unwrap());
        (start..end).contains(&address.addr()).then(|| rest[..3].to_owned())
    })
}

#[test]
fn the_callers_symbols_come_before_those_of_the_process() {
    extern "C" fn triple(x: i32) -> i32 {
        3 * x
    }
    static BIAS: i32 = 1000;
    let module = "@bias = external dso_local global i32
        declare dso_local i32 @toupper(i32)
        declare i32 @tolower(i32)
        define internal i32 @inner() { ret i32 0 }
        define hidden i32 @f(i32 %x) {
            %lower = call i32 @tolower(i32 %x)
            %ours = call i32 @toupper(i32 %lower)
            %bias = load i32, ptr @bias
            %sum = add i32 %ours, %bias
            ret i32 %sum
        }";
    let jit = load(module, &[("toupper", triple as _), ("bias", (&raw const BIAS).cast())]).unwrap();
    assert_eq!(call(&jit, "f", 65), 1000 + 3 * 97);
    assert_eq!(["inner", "tolower", "absent"].map(|name| jit.address(name)), [None; 3]);
}

#[test]
fn panics_cross_its_frames_and_run_their_cleanups() {
    extern "C-unwind" fn fail(x: i32) -> i32 {
        std::panic::resume_unwind(Box::new(x))
    }
    let module = "@cleaned = global i32 0
        declare i32 @fail(i32)
        declare i32 @__gcc_personality_v0(...)
        define i32 @plain(i32 %x) noinline {
            %y = call i32 @fail(i32 %x)
            %z = add i32 %y, %x
            ret i32 %z
        }
        define i32 @f(i32 %x) personality ptr @__gcc_personality_v0 {
            %y = invoke i32 @plain(i32 %x) to label %done unwind label %pad
        done:
            ret i32 %y
        pad:
            %exception = landingpad { ptr, i32 } cleanup
            store i32 %x, ptr @cleaned
            resume { ptr, i32 } %exception
        }";
    // Later rounds would find the tables of a module that is gone.
    for round in 1..4 {
        let jit = load(module, &[("fail", fail as _)]).unwrap();
        let panic = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| call(&jit, "f", round))).unwrap_err();
        assert_eq!(panic.downcast_ref(), Some(&round));
        // SAFETY: the variable has this type.
        assert_eq!(unsafe { *jit.address("cleaned").unwrap().cast::<i32>() }, round);
    }
}

#[test]
fn dropping_runs_destructors_and_exit_handlers_in_reverse() {
    static EVENTS: Mutex<Vec<i32>> = Mutex::new(Vec::new());
    extern "C" fn note(event: i32) {
        EVENTS.lock().unwrap().push(event);
    }
    let module = "@llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 9, ptr @start, ptr null }]
        @llvm.global_dtors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 9, ptr @end, ptr null }]
        declare void @note(i32)
        declare i32 @atexit(ptr)
        define void @start() { call void @note(i32 1) call i32 @atexit(ptr @handler) ret void }
        define void @handler() { call void @note(i32 2) ret void }
        define void @end() { call void @note(i32 3) ret void }";
    let jit = load(module, &[("note", note as _)]).unwrap();
    assert_eq!(*EVENTS.lock().unwrap(), [1]);
    drop(jit);
    assert_eq!(*EVENTS.lock().unwrap(), [1, 2, 3]);
}

#[test]
fn memory_is_never_writable_and_executable_and_is_freed() {
    let module = "@fixed = constant ptr @f
        @changing = global i32 1
        @large = common global [1073741824 x i8] zeroinitializer
        define i32 @f(i32 %x) { ret i32 %x }";
    let jit = load(module, &[]).unwrap();
    let found = ["f", "fixed", "changing", "large"].map(|name| rights(jit.address(name).unwrap()).unwrap());
    assert_eq!(found, ["r-x", "r--", "rw-", "rw-"]);
    // Other tests map memory too, but far less than this.
    let mapped_gigabytes = || {
        let pages = std::fs::read_to_string("/proc/self/statm").unwrap();
        pages.split(' ').next().unwrap().parse::<usize>().unwrap() >> 18
    };
    let before = mapped_gigabytes();
    (0..40).for_each(|round| assert_eq!(call(&load(module, &[]).unwrap(), "f", round), round));
    assert!(mapped_gigabytes() < before + 20);
}

#[test]
fn each_thread_and_module_has_its_own_variables() {
    let module = "@total = internal thread_local(localexec) global i32 5
        define i32 @add(i32 %x) {
            %old = load i32, ptr @total
            %new = add i32 %old, %x
            store i32 %new, ptr @total
            ret i32 %new
        }";
    let kept = load(module, &[]).unwrap();
    // More modules than a process has keys for thread-local data.
    for round in 1..1100 {
        assert_eq!((call(&load(module, &[]).unwrap(), "add", 1), call(&kept, "add", 1)), (6, 5 + round));
    }
    assert_eq!(std::thread::scope(|scope| scope.spawn(|| call(&kept, "add", 2)).join().unwrap()), 7);
}

#[test]
fn what_cannot_be_loaded_is_an_error() {
    let calling = |name: &str| format!("declare void @{name}()\ndefine void @f() {{ call void @{name}() ret void }}");
    for (module, message) in [
        (&*calling("nowhere"), "the symbol 'nowhere' is not defined"),
        (&calling("__cxa_thread_atexit"), "not yet supported: destructors of thread-local variables"),
        ("target triple = \"riscv64\"", "only code for this machine"),
        ("module asm \".section .both,\\22awx\\22; nop\"", "'.both' is both writable and executable"),
        ("module asm \"movl $here, %eax; here:\"", "out of range"),
        ("@v = thread_local global i8 0\nmodule asm \"mov %fs:v@TPOFF, %al\"", "type 23 to 'v' in the JIT"),
        ("@v = global [4294967296 x i8] zeroinitializer", "more than 2 GiB"),
        ("define", "1:"),
    ] {
        assert_has(&load(module, &[]).unwrap_err().to_string(), message);
    }
    assert_eq!(load("", &[]).unwrap().address("f"), None);
}
