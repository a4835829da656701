//! What the targets for cargo-fuzz share. An input is a line of options, such as `; triple=riscv64 optimize=0`, and a body.

use std::num::NonZeroUsize;

use lowr::Options;

/// `None` if the options are not valid.
pub fn split(input: &[u8]) -> Option<(Options, &[u8])> {
    let (line, body) = input.split_at(input.iter().position(|&byte| byte == b'\n')? + 1);
    let mut options = Options::default();
    for setting in str::from_utf8(line).ok()?.strip_prefix(';')?.split_whitespace() {
        let (name, value) = setting.split_once('=')?;
        options.set(name, value).ok()?;
    }
    Some((Options { threads: Some(NonZeroUsize::MIN), verify: true, ..options }, body))
}

/// Panics if lowr finds a fault of its own.
pub fn compile(module: &[u8], options: &Options) {
    if let Err(error) = lowr::compile(module, options) {
        assert!(!error.message.starts_with("internal error"), "{error}");
    }
}
