//! The parts of a module that instruct the code generator: `llvm.used` and constructors.

use lowr_ir::{Address, DataRelocation, Global, GlobalId, GlobalKind, Initializer, Linkage, Module};

use crate::{Error, Result};

/// An entry of `llvm.global_ctors` or `llvm.global_dtors`.
pub(crate) struct Structor {
    pub priority: u16,
    pub pointer: DataRelocation,
    /// The entry is dropped when this global is.
    pub key: Option<GlobalId>,
}

/// Whether the global only carries information, and has no bytes or symbol of its own.
pub(crate) fn is_special(global: &Global) -> Result<bool> {
    match global.name.as_slice() {
        b"llvm.used" | b"llvm.compiler.used" | b"llvm.global_ctors" | b"llvm.global_dtors" => Ok(true),
        _ if global.section.as_deref() == Some(b"llvm.metadata") => Ok(true),
        name if global.linkage == Linkage::Appending => {
            Err(Error::about(name, "has appending linkage, which only LLVM's own arrays may have"))
        }
        _ => Ok(false),
    }
}

fn initializer<'m>(module: &'m Module, name: &str) -> Option<&'m Initializer> {
    match &module.globals.iter().find(|global| global.name == name.as_bytes())?.kind {
        GlobalKind::Variable(variable) => variable.initializer.as_ref(),
        _ => None,
    }
}

/// For each global, whether `llvm.used` lists it.
pub(crate) fn retained(module: &Module) -> Vec<bool> {
    let mut retained = vec![false; module.globals.len()];
    for relocation in initializer(module, "llvm.used").iter().flat_map(|list| &list.relocations) {
        if let Address::Global(id) = relocation.target {
            retained[id.index()] = true;
        }
    }
    retained
}

/// The entries of the array `name` that this object must hold, by priority.
pub(crate) fn structors(module: &Module, name: &str, pointer_size: u8) -> Vec<Structor> {
    let Some(list) = initializer(module, name) else { return Vec::new() };
    let word = u64::from(pointer_size);
    let pointer_at = |offset| {
        let index = list.relocations.binary_search_by_key(&offset, |relocation| relocation.offset).ok()?;
        Some(list.relocations[index])
    };
    // An entry is three words: priority, function and key. A null function ends the list.
    let entries = (0..).map(|index| index * 3 * word).map_while(|start| {
        let priority = std::array::from_fn(|byte| list.bytes.get(start as usize + byte).copied().unwrap_or(0));
        Some(Structor {
            priority: u32::from_le_bytes(priority).try_into().unwrap_or(u16::MAX),
            pointer: DataRelocation { offset: 0, ..pointer_at(start + word)? },
            key: pointer_at(start + 2 * word).and_then(|key| match key.target {
                Address::Global(id) => Some(id),
                _ => None,
            }),
        })
    });
    let mut entries: Vec<_> = entries.filter(|entry| entry.key.is_none_or(|id| module[id].is_definition())).collect();
    entries.sort_by_key(|entry| entry.priority);
    entries
}
