//! Assembles text at the level of a module, and within a function, where it has operands.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((options, source)) = lowr_fuzz::split(input) else { return };
    let text: String = source.iter().map(|byte| format!("\\{byte:02x}")).collect();
    lowr_fuzz::compile(format!("module asm \"{text}\"").as_bytes(), &options);
    let [result, other] = if options.triple.as_ref().is_some_and(|triple| triple.starts_with("amdgcn")) {
        ["v", "s"]
    } else {
        ["r", "r"]
    };
    let function = format!(
        "define i32 @f(i64 %x) {{\n%y = call i32 asm sideeffect \"{text}\", \"={result},{other},i\"(i64 %x, i32 7)\nret i32 %y\n}}"
    );
    lowr_fuzz::compile(function.as_bytes(), &options);
});
