//! Everything in a module but the function bodies, which the readers decode on demand.

use std::collections::BTreeMap;
use std::ops::Index;

use crate::Label;

crate::id!(GlobalId, "@");

const FAR_SECTIONS: [&str; 3] = [".lbss", ".ldata", ".lrodata"];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Linkage {
    #[default]
    External,
    Private,
    Internal,
    AvailableExternally,
    LinkOnceAny,
    LinkOnceOdr,
    WeakAny,
    WeakOdr,
    Common,
    Appending,
    ExternWeak,
}

impl Linkage {
    pub const fn is_local(self) -> bool {
        matches!(self, Self::Private | Self::Internal)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Visibility {
    #[default]
    Default,
    Hidden,
    Protected,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TlsModel {
    GeneralDynamic,
    LocalDynamic,
    InitialExec,
    LocalExec,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum UnnamedAddr {
    #[default]
    No,
    Local,
    Global,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ComdatKind {
    Any,
    ExactMatch,
    Largest,
    NoDeduplicate,
    SameSize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Comdat {
    pub name: Vec<u8>,
    pub kind: ComdatKind,
}

/// An address that only the linker knows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Address {
    Global(GlobalId),
    /// `dso_local_equivalent`: the function, or its PLT entry.
    LocalEquivalent(GlobalId),
    Block(GlobalId, Label),
}

/// `size` bytes at `offset` hold `target - minus + addend`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DataRelocation {
    pub offset: u64,
    pub size: u8,
    pub target: Address,
    pub minus: Option<Address>,
    pub addend: i64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Initializer {
    /// The start of the variable. The rest is zero.
    pub bytes: Vec<u8>,
    /// In order of their offsets.
    pub relocations: Vec<DataRelocation>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Variable {
    pub size: u64,
    pub is_constant: bool,
    /// The size of an element, if the variable is an array of 8, 16 or 32-bit integers, which may be a string.
    pub character_size: Option<u8>,
    pub initializer: Option<Initializer>,
    /// Whether the initializer as a whole is `undef` or `poison`.
    pub is_undefined: bool,
    /// Whether it may lie more than 2 GiB from the code, if it states a code model of its own.
    pub is_far: Option<bool>,
    /// The sections that `#pragma clang section` names, for each kind that it may turn out to be.
    pub section_by_kind: Vec<(String, String)>,
}

/// The `prefix` and `prologue` data of a function.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Surroundings {
    /// Lies before the symbol. It has all its bytes, zeros too.
    pub prefix: Initializer,
    /// Runs first.
    pub prologue: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FramePointer {
    None,
    Reserved,
    NonLeaf,
    All,
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct FunctionFlags: u32 {
        const NO_RETURN = 1;
        const NO_UNWIND = 1 << 1;
        const UNWIND_TABLE = 1 << 2;
        const COLD = 1 << 3;
        const OPTIMIZE_SIZE = 1 << 4;
        const MINIMIZE_SIZE = 1 << 5;
        const OPTIMIZE_NONE = 1 << 6;
        const NAKED = 1 << 7;
        const NO_RED_ZONE = 1 << 8;
        const RETURNS_TWICE = 1 << 9;
        const CONVERGENT = 1 << 10;
        const NO_BUILTIN = 1 << 11;
        const READ_ONLY = 1 << 12;
        const NON_LAZY_BIND = 1 << 13;
        const NO_IMPLICIT_FLOAT = 1 << 14;
        const STRICT_FLOAT = 1 << 15;
        const STACK_PROTECT = 1 << 16;
        const STACK_PROTECT_STRONG = 1 << 17;
        const STACK_PROTECT_ALWAYS = 1 << 18;
        /// `nocf_check`: reached by indirect branches that the processor does not track.
        const NO_BRANCH_CHECK = 1 << 19;
        const RETURN_THUNK = 1 << 20;
        const SAFE_STACK = 1 << 21;
        const SHADOW_CALL_STACK = 1 << 22;
        const HARDEN_LOADS = 1 << 23;
        /// The two bounds of `vscale_range` are equal.
        const EXACT_VSCALE = 1 << 24;
    }
}

/// The attributes of a function. Functions share them, as in LLVM's attribute groups.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Attributes {
    pub flags: FunctionFlags,
    pub convention: crate::Convention,
    /// `alignstack`.
    pub stack_align_log2: Option<u8>,
    /// The lower bound of `vscale_range`.
    pub least_vscale_log2: u8,
    /// Such as `"target-cpu"="x86-64"`.
    pub strings: Vec<(String, String)>,
}

impl Attributes {
    pub fn get(&self, key: &str) -> Option<&str> {
        self.strings.iter().find(|(name, _)| name == key).map(|(_, value)| value.as_str())
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum GlobalKind {
    Variable(Box<Variable>),
    /// `attributes` indexes `Module::attributes`.
    Function {
        attributes: u32,
        has_body: bool,
    },
    /// `target` is no alias. `size` is that of the alias's own type, or `None` for a function type.
    Alias {
        target: GlobalId,
        offset: i64,
        size: Option<u64>,
    },
    IFunc {
        resolver: GlobalId,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Global {
    /// Empty for a global that has only a number.
    pub name: Vec<u8>,
    pub kind: GlobalKind,
    pub linkage: Linkage,
    pub visibility: Visibility,
    /// Stated, or implied by the linkage or visibility.
    pub dso_local: bool,
    pub unnamed_addr: UnnamedAddr,
    pub tls: Option<TlsModel>,
    pub address_space: u32,
    /// For a variable with none stated, the preferred alignment of its type.
    pub align_log2: u8,
    pub section: Option<Vec<u8>>,
    /// Indexes `Module::comdats`.
    pub comdat: Option<u32>,
}

impl Global {
    /// Whether the object file holds the global.
    pub fn is_definition(&self) -> bool {
        self.linkage != Linkage::AvailableExternally
            && match &self.kind {
                GlobalKind::Variable(variable) => variable.initializer.is_some(),
                GlobalKind::Function { has_body, .. } => *has_body,
                GlobalKind::Alias { .. } | GlobalKind::IFunc { .. } => true,
            }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Module {
    pub source_name: Vec<u8>,
    pub triple: String,
    /// `llvm.used`, `llvm.global_ctors` and their like are among these, as ordinary variables.
    pub globals: Vec<Global>,
    pub comdats: Vec<Comdat>,
    pub attributes: Vec<Attributes>,
    /// Module-level assembly.
    pub assembly: Vec<u8>,
    /// The entries of `llvm.module.flags` whose values are integers, such as `PIE Level`.
    pub flags: Vec<(String, u64)>,
    /// Those whose values are strings, such as `target-abi`.
    pub string_flags: Vec<(String, String)>,
    pub surroundings: BTreeMap<GlobalId, Surroundings>,
    /// The strings of `llvm.ident`.
    pub producers: Vec<Vec<u8>>,
    pub sync_scopes: Vec<String>,
    /// `!associated`: the linker keeps the variable only with the other global, which may be `NONE`.
    pub associations: BTreeMap<GlobalId, GlobalId>,
    /// `!exclude`: the variables whose sections the linker drops.
    pub excluded: std::collections::BTreeSet<GlobalId>,
    pub has_debug_info: bool,
    /// Present once the reader has been asked for it.
    pub debug: Option<crate::debug::ModuleInfo>,
}

impl Index<GlobalId> for Module {
    type Output = Global;

    #[inline]
    fn index(&self, id: GlobalId) -> &Global {
        &self.globals[id.index()]
    }
}

impl Module {
    pub fn flag(&self, name: &str) -> Option<u64> {
        self.flags.iter().find(|(key, _)| key == name).map(|&(_, value)| value)
    }

    pub fn is_set(&self, flag: &str) -> bool {
        self.flag(flag).is_some_and(|value| value != 0)
    }

    pub fn string_flag(&self, name: &str) -> Option<&str> {
        self.string_flags.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// Whether `id` is a variable that may lie more than 2 GiB from the code. `threshold` is the size above which
    /// variables do, in a code model that has such.
    pub fn is_far(&self, mut id: GlobalId, threshold: Option<u64>) -> bool {
        if let GlobalKind::Alias { target, .. } = self[id].kind {
            id = target;
        }
        let global @ Global { tls: None, kind: GlobalKind::Variable(variable), .. } = &self[id] else {
            return false;
        };
        variable.is_far.unwrap_or_else(|| match global.section.as_deref() {
            Some(name) => {
                FAR_SECTIONS.iter().any(|stem| matches!(name.strip_prefix(stem.as_bytes()), Some([] | [b'.', ..])))
            }
            // Without a size, it may mark the end of anything.
            None => threshold.is_some_and(|threshold| variable.size == 0 || variable.size > threshold),
        })
    }

    /// The attributes of `id`, if it is a function.
    pub fn attributes_of(&self, id: GlobalId) -> Option<&Attributes> {
        match self[id].kind {
            GlobalKind::Function { attributes, .. } => Some(&self.attributes[attributes as usize]),
            _ => None,
        }
    }
}
