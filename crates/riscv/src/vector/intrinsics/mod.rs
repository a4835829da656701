//! The intrinsics of the vector extension, as `table.txt` declares them.

mod check;
mod signature;

use std::collections::HashMap;
use std::sync::LazyLock;

use lowr_ir::{Function, Inst, Op, Type, Value};

use super::{BLOCK_BITS, Shape};
use crate::isa::{Access, Opcode};

pub use check::check;
pub use signature::{Elements, Role, Scale, Signature, Vector};

/// The number of the first. Those below are free for other intrinsics.
const FIRST: u32 = 1 << 24;

/// The intrinsics that are no single operation on vectors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Special {
    /// `vsetvli`, and `vsetvlimax`, which takes no AVL.
    SetLength,
    /// `llvm.read_register` of `vlenb`.
    RegisterBytes,
    Extract,
    Insert,
}

pub struct Intrinsic {
    /// Without `llvm.riscv.` and the types.
    pub name: String,
    pub signature: Signature,
    pub opcode: Opcode,
    pub special: Option<Special>,
    /// Of a segment, and otherwise 1.
    pub fields: usize,
    /// The row takes the two sources the other way round.
    pub is_swapped: bool,
    /// Keeps its order against other effects, such as a read of `vxsat`.
    is_ordered: bool,
}

/// In the order of their names.
pub static ALL: LazyLock<Vec<Intrinsic>> = LazyLock::new(|| {
    let mut rows = HashMap::new();
    for opcode in Opcode::all().filter(|opcode| opcode.row().name.starts_with('v')) {
        let name = opcode.row().name;
        rows.insert(name, opcode);
        rows.entry(name.split('.').next().unwrap_or(name)).or_insert(opcode);
    }
    let (mut all, mut class) = (Vec::new(), "");
    for line in include_str!("table.txt").lines().filter(|line| !line.starts_with('#')) {
        if line.contains('=') {
            class = line;
            continue;
        }
        for word in line.split_whitespace() {
            let bare = word.trim_end_matches('!');
            let (name, row) = bare.split_once(':').unwrap_or((bare, bare));
            let forms = if class.contains('?') { &[false, true][..] } else { &[false] };
            for fields in if name.contains('#') { 2..=8 } else { 1..=1 } {
                all.extend(forms.iter().map(|&is_masked| Intrinsic {
                    name: name.replace('#', &fields.to_string()) + if is_masked { ".mask" } else { "" },
                    signature: Signature::parse(class, is_masked),
                    opcode: rows[row.trim_start_matches('~')],
                    special: None,
                    fields,
                    is_swapped: row.starts_with('~'),
                    is_ordered: bare != word,
                }));
            }
        }
    }
    let specials = [
        ("vsetvli", Special::SetLength),
        ("vsetvlimax", Special::SetLength),
        ("vlenb", Special::RegisterBytes),
        ("tuple.extract", Special::Extract),
        ("tuple.insert", Special::Insert),
    ];
    all.extend(specials.map(|(name, special)| Intrinsic {
        name: name.into(),
        signature: Signature::default(),
        opcode: Opcode::VSETVLI,
        special: Some(special),
        fields: 1,
        is_swapped: false,
        is_ordered: special == Special::Insert,
    }));
    all.sort_unstable_by(|one, other| one.name.cmp(&other.name));
    all
});

/// The number of the intrinsic of this whole name, and whether it is pure.
pub fn named(name: &[u8]) -> Option<(u32, bool)> {
    let name = match name {
        b"llvm.read_register.vlenb" => b"vlenb",
        _ => name.strip_prefix(b"llvm.riscv.").filter(|name| matches!(name.first(), Some(b'v' | b't')))?,
    };
    let index = ALL.binary_search_by(|known| known.name.as_bytes().cmp(name)).ok()?;
    Some((FIRST + index as u32, !ALL[index].is_ordered && !ALL[index].is_access()))
}

impl Intrinsic {
    pub fn numbered(id: u32) -> Option<&'static Self> {
        let index = id.checked_sub(FIRST)?;
        ALL.get(index as usize)
    }

    #[inline]
    pub fn of(inst: &Inst) -> Option<&'static Self> {
        if matches!(inst.op, Op::Intrinsic | Op::EffectIntrinsic) { Self::numbered(inst.imm as u32) } else { None }
    }

    pub fn is_access(&self) -> bool {
        self.signature.operands.contains(&Role::Address)
    }

    pub fn is_store(&self) -> bool {
        self.opcode.row().operands[0].access == Access::Read
    }

    pub fn is_load(&self) -> bool {
        self.is_access() && !self.is_store()
    }

    /// How many values an operand is, unless the legalizer has split it.
    pub fn leaves(&self, role: Role) -> usize {
        if matches!(role, Role::Passthru | Role::Fields) { self.fields } else { 1 }
    }
}

/// The shape that a call of `vsetvli` or `vsetvlimax` names, and the AVL of the former.
pub(crate) fn set_length(function: &Function, inst: &Inst) -> Option<(Shape, Option<Value>)> {
    Intrinsic::of(inst).filter(|intrinsic| intrinsic.special == Some(Special::SetLength))?;
    let (avl, &[width, group]) = function.operands(inst).split_last_chunk()?;
    Some((Shape::from_vtype(function.constant(width)? << 3 | function.constant(group)?)?, avl.first().copied()))
}

/// A call with the right number of operands.
pub(crate) struct Call<'a> {
    pub intrinsic: &'a Intrinsic,
    function: &'a Function,
    values: &'a [Value],
    /// That of the first result, where there is no passthru to tell.
    result: Type,
}

impl<'a> Call<'a> {
    pub fn new(intrinsic: &'a Intrinsic, function: &'a Function, values: &'a [Value], result: Type) -> Self {
        Self { intrinsic, function, values, result }
    }

    pub fn operands(&self) -> impl Iterator<Item = (Role, &'a [Value])> {
        let (intrinsic, mut rest) = (self.intrinsic, self.values);
        let roles = intrinsic.signature.operands.iter().copied();
        let extra = rest.len() - roles.clone().map(|role| intrinsic.leaves(role)).sum::<usize>();
        roles.map(move |role| {
            let is_split = matches!(role, Role::Element(_) | Role::Scalar(_));
            let values;
            (values, rest) = rest.split_at(intrinsic.leaves(role) + if is_split { extra } else { 0 });
            (role, values)
        })
    }

    pub fn result_type(&self) -> Type {
        let old = self.operands().find(|(role, _)| matches!(role, Role::Passthru | Role::Kept));
        old.map_or(self.result, |(_, values)| self.function.ty(values[0]))
    }

    /// A vector of SEW and LMUL, from the operand that states them best. It is checked like the others afterwards.
    pub fn key_type(&self) -> Type {
        if let Some((_, width)) = self.operands().find(|(role, _)| *role == Role::Width) {
            let bits = 1 << self.function[width[0]].imm.clamp(3, 6);
            return Type::int(bits).scalable_vector(self.function.ty(self.values[0]).lanes() * 8 / bits);
        }
        let result = self.intrinsic.signature.results.first().map(|&role| (role, self.result_type()));
        let typed = result.into_iter().chain(self.operands().map(|(role, values)| (role, self.function.ty(values[0]))));
        let ranked = typed.filter_map(|(role, ty)| match role {
            Role::Vector(Vector { elements: Elements::Bits, .. }) => Some((2, ty.with_int_bits(8))),
            Role::Vector(Vector { scale: Scale::Same, is_single: false, .. }) => Some((0, ty)),
            Role::Vector(Vector { scale: Scale::Double, is_single: false, .. }) => {
                Some((1, ty.with_int_bits(ty.bits() / 2)))
            }
            _ => None,
        });
        ranked.min_by_key(|&(rank, _)| rank).map_or(Type::VOID, |(_, ty)| ty)
    }

    pub fn shape(&self) -> Shape {
        let ty = self.key_type();
        Shape::new(ty.bits(), BLOCK_BITS / ty.lanes())
    }
}
