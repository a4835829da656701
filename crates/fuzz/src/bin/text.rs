//! Compiles a module of text.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let Some((options, module)) = lowr_fuzz::split(input).filter(|(_, module)| !lowr::is_bitcode(module)) {
        lowr_fuzz::compile(module, &options);
    }
});
