//! The result of compiling one function, for any target.

use lowr_ir::{GlobalId, Handlers, Label, Span};

use crate::{DebugInfo, Declaration, Fragment};

/// What a relocation or an operand in a listing refers to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Symbol {
    Global(GlobalId),
    /// From [`Code::named`]: a runtime routine, or a symbol in inline assembly. It is the module's global of that name
    /// if there is one.
    Named(u32),
    /// From [`Code::constant`].
    Constant(u32),
    /// Indexes [`Code::tables`].
    Table(u32),
    /// The address of a block of this or another function.
    Block(GlobalId, Label),
    /// A position in the function itself.
    Offset(u32),
    /// For a relocation that only marks a place.
    Null,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Relocation {
    pub offset: u32,
    /// The ELF type, such as `R_X86_64_PLT32`.
    pub r_type: u32,
    pub symbol: Symbol,
    pub addend: i64,
}

/// An entry of the constant pool. Equal entries of different functions share one address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Constant {
    /// A span of [`Code::pool`].
    pub bytes: Span,
    pub align_log2: u8,
}

/// A change to the rules that unwind the frame. Registers have their DWARF numbers, and offsets are in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cfi {
    DefCfa {
        register: u16,
        offset: i32,
    },
    DefCfaOffset(i32),
    DefCfaRegister(u16),
    /// The register is saved at the canonical frame address plus `offset`.
    Offset {
        register: u16,
        offset: i32,
    },
    Restore(u16),
    AdjustCfaOffset(i32),
    /// The register is saved at `offset` from the register that the frame address is based on.
    RelativeOffset {
        register: u16,
        offset: i32,
    },
    Register {
        register: u16,
        holder: u16,
    },
    Undefined(u16),
    SameValue(u16),
    RememberState,
    RestoreState,
    /// The frame address is `register` plus the distance.
    ScaledCfa {
        register: u16,
        distance: Scaled,
    },
    /// The register is saved at that distance from the frame address.
    ScaledOffset {
        register: u16,
        distance: Scaled,
    },
}

/// `offset` plus `count` times the value of the register `unit`, which holds the length of a vector.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scaled {
    pub offset: i32,
    pub count: i32,
    pub unit: u16,
}

impl Scaled {
    /// The DWARF expression that adds the distance to `base`, or else to the top of the stack.
    pub(crate) fn added_to(self, base: Option<u16>) -> Vec<u8> {
        use gimli::{DW_OP_bregx, DW_OP_consts, DW_OP_mul, DW_OP_plus, leb128::write};
        let mut bytes = Vec::new();
        let mut push = |register: Option<u16>, number: i32, then: &[u8]| {
            bytes.push(register.map_or(DW_OP_consts, |_| DW_OP_bregx).0);
            register.inspect(|&register| _ = write::unsigned(&mut bytes, register.into()));
            _ = write::signed(&mut bytes, number.into());
            bytes.extend_from_slice(then);
        };
        push(base, self.offset, if base.is_some() { &[] } else { &[DW_OP_plus.0] });
        push(None, self.count, &[]);
        push(Some(self.unit), 0, &[DW_OP_mul.0, DW_OP_plus.0]);
        bytes
    }
}

/// `cfi` holds from the instruction at `offset` on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct UnwindRow {
    pub offset: u32,
    pub cfi: Cfi,
}

/// Where a call unwinds to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Handler {
    /// A position.
    pub pad: u32,
    /// A span of `Handlers::clauses`.
    pub clauses: Span,
}

/// The calls from the position `start` up to the next site. Without a handler, they unwind to the caller.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CallSite {
    pub start: u32,
    pub handler: Option<Handler>,
}

/// The room that a function leaves for patches.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Patchable {
    /// The nops before the function's symbol.
    pub before: Vec<u8>,
    /// Among `Code::labels`: the symbol if there are such nops, and else the first nop after it.
    pub label: Label,
    /// The section that lists where each room starts.
    pub section: String,
}

/// A compiled function: machine code, or its text for a listing.
///
/// A *position* is an offset in `bytes`. In a listing it is instead a number that [`crate::Text::position`] has put
/// in the text, such as that of a block.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Code {
    pub function: GlobalId,
    /// The machine code, or in a listing the lines between the function's label and its end.
    pub bytes: Vec<u8>,
    /// What the code asks for. The alignment that the module states for the function is applied on top.
    pub align_log2: u8,
    /// Lazy binding would destroy registers that the function's convention uses. Only RISC-V sets this.
    pub has_variant_convention: bool,
    /// Empty in a listing.
    pub relocations: Vec<Relocation>,
    /// The offsets at which the linker may delete bytes, in order.
    pub shrinking: Vec<u32>,
    pub constants: Vec<Constant>,
    /// The positions that each jump table leads to. An entry has 32 bits: its target minus the start of the table.
    pub tables: Vec<Vec<u32>>,
    /// The positions of the blocks whose address is taken.
    pub labels: Vec<(Label, u32)>,
    /// The position from which the bytes are data, if they end with a pool.
    pub data_start: Option<u32>,
    /// In order of their offsets, or `None` for no unwind table. In a listing the text holds the rows.
    pub unwind: Option<Vec<UnwindRow>>,
    /// Present if the function has a personality, which needs an unwind table.
    pub handlers: Option<Box<Handlers>>,
    /// With `handlers`, these cover every call, in order.
    pub call_sites: Vec<CallSite>,
    pub patchable: Option<Box<Patchable>>,
    /// The spans of `pool` that `Symbol::Named` indexes.
    pub names: Vec<Span>,
    /// The bytes of the constants and the names.
    pub pool: Vec<u8>,
    /// The globals, names and block addresses that the text of a listing refers to.
    pub mentions: Vec<Symbol>,
    /// What inline assembly puts in other sections. Empty in a listing.
    pub fragments: Vec<Fragment>,
    /// What it says about symbols. Empty in a listing.
    pub declarations: Vec<Declaration>,
    /// For module-level assembly: fragments, or the text of a listing, that follow everything else.
    pub appendix: Option<Box<Code>>,
    pub summary: Summary,
    pub debug: Option<Box<DebugInfo>>,
}

/// What a target remembers of a function until all are compiled. It has no part in comparisons.
#[derive(Clone, Debug, Default)]
pub struct Summary(pub Option<std::sync::Arc<dyn std::any::Any + Send + Sync>>);

impl PartialEq for Summary {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Summary {}

/// How many of the latest entries are searched for a repeat. The writers merge the rest.
const REPEAT_WINDOW: usize = 32;

impl Code {
    pub fn new(function: GlobalId) -> Self {
        Self { function, ..Self::default() }
    }

    /// Whether the linker may change the distance between two offsets.
    pub fn may_shrink(&self, one: u32, other: u32) -> bool {
        let next = self.shrinking.partition_point(|&offset| offset < one.min(other));
        self.shrinking.get(next).is_some_and(|&offset| offset < one.max(other))
    }

    /// The symbol called `name`.
    pub fn named(&mut self, name: &[u8]) -> Symbol {
        let known = find_recent(&self.names, |span| &self.pool[span.range()] == name);
        Symbol::Named(known.unwrap_or_else(|| {
            self.names.push(Span::append(&mut self.pool, name.iter().copied()));
            self.names.len() - 1
        }) as u32)
    }

    /// The address of a read-only copy of `bytes`.
    pub fn constant(&mut self, bytes: &[u8], align_log2: u8) -> Symbol {
        let index = find_recent(&self.constants, |constant| self.constant_bytes(constant) == bytes);
        let index = index.unwrap_or_else(|| {
            self.constants.push(Constant { bytes: Span::append(&mut self.pool, bytes.iter().copied()), align_log2 });
            self.constants.len() - 1
        });
        self.constants[index].align_log2 = self.constants[index].align_log2.max(align_log2);
        Symbol::Constant(index as u32)
    }

    /// The name of `Symbol::Named(index)`.
    pub fn name(&self, index: u32) -> &[u8] {
        &self.pool[self.names[index as usize].range()]
    }

    pub fn constant_bytes(&self, constant: &Constant) -> &[u8] {
        &self.pool[constant.bytes.range()]
    }
}

fn find_recent<T>(items: &[T], matches: impl Fn(&T) -> bool) -> Option<usize> {
    let start = items.len().saturating_sub(REPEAT_WINDOW);
    items[start..].iter().position(matches).map(|index| start + index)
}
