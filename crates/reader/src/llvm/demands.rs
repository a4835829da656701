//! The attributes and module flags that ask for code which lowr cannot generate. Others are either implemented, or
//! only allow optimizations, or concern the stages before code generation.

use lowr_ir::{Attributes, FunctionFlags, Module};

use crate::{Error, Result};

/// Each key, with the values that ask for nothing.
const ATTRIBUTES: &[(&str, &[&str])] = &[
    ("fentry-call", &["false"]),
    ("function-instrument", &["xray-never"]),
    ("hw-shadow-stack", &[]),
    ("implicit-section-name", &[]),
    ("indirect-tls-seg-refs", &[]),
    ("instrument-function-entry-inlined", &[]),
    ("instrument-function-exit-inlined", &[]),
    ("interrupt", &[]),
    ("no_callee_saved_registers", &[]),
    ("no_caller_saved_registers", &[]),
    ("patchable-function", &[]),
    ("probe-stack", &["inline-asm"]),
    ("split-stack", &[]),
    ("use-soft-float", &["false"]),
    ("xray-instruction-threshold", &[]),
    ("zero-call-used-regs", &["skip"]),
];

const KEYWORDS: [(&str, FunctionFlags); 4] = [
    ("fn_ret_thunk_extern", FunctionFlags::RETURN_THUNK),
    ("safestack", FunctionFlags::SAFE_STACK),
    ("shadowcallstack", FunctionFlags::SHADOW_CALL_STACK),
    ("speculative_load_hardening", FunctionFlags::HARDEN_LOADS),
];

const FLAGS: [&str; 3] = ["kcfi", "override-stack-alignment", "stack-protector-guard-symbol"];

/// Lists that must be empty.
pub const LINKER_METADATA: [&str; 5] = [
    "llvm.dependent-libraries",
    "llvm.linker.options",
    "llvm.printf.fmts",
    "amdgpu.pal.metadata",
    "amdgpu.pal.metadata.msgpack",
];

/// For a function with a body.
pub fn check_attributes(attributes: &Attributes) -> Result<()> {
    if let Some((name, _)) = KEYWORDS.iter().find(|&&(_, flag)| attributes.flags.contains(flag)) {
        return Err(Error::unsupported(format_args!("the attribute {name}")));
    }
    let is_refused = |(key, value): &&(String, String)| {
        ATTRIBUTES.iter().any(|(known, harmless)| known == key && !harmless.contains(&value.as_str()))
    };
    match attributes.strings.iter().find(is_refused) {
        Some((key, value)) if value.is_empty() => Err(Error::unsupported(format_args!("the attribute {key:?}"))),
        Some((key, value)) => Err(Error::unsupported(format_args!("the attribute {key:?}={value:?}"))),
        None => Ok(()),
    }
}

pub fn check_flags(module: &Module) -> Result<()> {
    let is_set = |name: &&str| module.is_set(name) || module.string_flag(name).is_some();
    FLAGS
        .into_iter()
        .find(is_set)
        .map_or(Ok(()), |name| Err(Error::unsupported(format_args!("the module flag {name:?}"))))
}
