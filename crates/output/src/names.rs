//! The symbol names of a module's globals.

use std::borrow::Cow;

use lowr_ir::{ComdatKind, GlobalId, GlobalKind, Linkage, Module, Visibility};

/// The name of each global as the assembler and the linker know it. Threads share one.
#[derive(Debug)]
pub struct Names<'m> {
    pub(crate) module: &'m Module,
    names: Vec<Cow<'m, [u8]>>,
    is_for_shared_library: bool,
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
        Self { module, names: names.collect(), is_for_shared_library: false }
    }

    /// The names for position-independent code, which may end up in a shared library unless the module says otherwise.
    pub fn position_independent(module: &'m Module) -> Self {
        Self { is_for_shared_library: module.flag("PIE Level").unwrap_or(0) == 0, ..Self::new(module) }
    }

    /// Whether code reaches `id` through a local symbol. It addresses a `dso_local` global directly, which the linker
    /// allows in a shared library only for a symbol that cannot be interposed.
    pub(crate) fn has_local_alias(&self, id: GlobalId) -> bool {
        let global = &self.module[id];
        self.is_for_shared_library
            && global.dso_local
            && (global.linkage, global.visibility, global.tls) == (Linkage::External, Visibility::Default, None)
            && global.is_definition()
            && !matches!(global.kind, GlobalKind::IFunc { .. })
            && global.comdat.is_none_or(|index| self.module.comdats[index as usize].kind == ComdatKind::NoDeduplicate)
    }

    /// The name of `id`, without quotes.
    pub fn get(&self, id: GlobalId) -> &[u8] {
        &self.names[id.index()]
    }
}
