//! The symbol names of a module's globals.

use std::borrow::Cow;

use lowr_ir::{GlobalId, Linkage, Module};

/// The name of each global as the assembler and the linker know it. Threads share one.
#[derive(Debug)]
pub struct Names<'m> {
    names: Vec<Cow<'m, [u8]>>,
}

impl<'m> Names<'m> {
    pub fn new(module: &'m Module) -> Self {
        let mut unnamed = 0;
        let names = module.globals.iter().map(|global| {
            let name = match global.name.as_slice() {
                // A leading byte 1 asks for the rest as it is.
                [1, exact @ ..] if !exact.is_empty() => return Cow::Borrowed(exact),
                [] => {
                    unnamed += 1;
                    Cow::Owned(format!("__unnamed_{unnamed}").into_bytes())
                }
                name => Cow::Borrowed(name),
            };
            if global.linkage == Linkage::Private { Cow::Owned([b".L", &*name].concat()) } else { name }
        });
        Self { names: names.collect() }
    }

    /// The name of `id`, without quotes.
    pub fn get(&self, id: GlobalId) -> &[u8] {
        &self.names[id.index()]
    }
}
