//! Follows values through the stages that renumber, split or drop them. Debug info and the report both rely on it.

use std::ops::Range;

use crate::{Function, GlobalId, Op, SlotId, Type, Value};

/// How many instructions that are gone a link may reach past.
const LONGEST_DETOUR: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holder {
    /// After selection, the number is that of a virtual register.
    Value(Value),
    /// The link's addend is all there is.
    Zero,
    /// Addresses.
    Slot(SlotId),
    Global(GlobalId),
    /// The address of the arguments on the stack.
    Incoming,
    /// What lies at this offset from there.
    Argument(i32),
    /// What the register of this number holds on entry.
    Received(u8),
}

/// `bits` bits of a followed value, from `offset` on, are the low `width` bits of `holder + addend`, extended.
/// With no `bits`, the holder stands for the value in some other way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Link {
    pub key: u32,
    pub holder: Holder,
    pub addend: i64,
    pub offset: u32,
    pub bits: u32,
    pub width: u32,
    pub is_signed: bool,
}

impl Link {
    pub fn new(key: u32, holder: Holder, bits: u32) -> Self {
        Self { key, holder, addend: 0, offset: 0, bits, width: bits, is_signed: false }
    }

    /// The same in terms of the holder's operand, or of no value at all if the holder floats.
    fn detour(self, function: &Function) -> Option<Self> {
        let Holder::Value(value) = self.holder else { return None };
        let inst = &function[value];
        if !inst.ty.is_scalar_int() && (inst.op != Op::Const || inst.ty.is_vector()) || self.bits == 0 {
            return None;
        }
        let plus = |holder, addend: u64| {
            let addend = self.addend.wrapping_add(addend as i64);
            (self.bits <= 64 || addend == 0).then_some(Self { holder, addend, ..self })
        };
        let operand = Holder::Value(inst.args[0]);
        match inst.op {
            Op::Const => plus(Holder::Zero, inst.imm),
            Op::Slot => plus(Holder::Slot(SlotId(inst.raw())), inst.imm),
            Op::Global => plus(Holder::Global(GlobalId(inst.raw())), inst.imm),
            Op::Add => plus(operand, inst.ty.sign_extend(function.constant(inst.args[1])?) as u64),
            Op::Sub => plus(operand, function.constant(inst.args[1])?.wrapping_neg()),
            Op::Trunc | Op::Freeze => plus(operand, 0),
            Op::ZExt | Op::SExt => {
                let (width, is_signed) = (function.ty(inst.args[0]).bits(), inst.op == Op::SExt);
                if width >= self.width {
                    return plus(operand, 0);
                }
                let composes = self.addend == 0 && (self.width == self.bits || self.is_signed || !is_signed);
                composes.then_some(Self { holder: operand, width, is_signed, ..self })
            }
            _ => None,
        }
    }

    pub fn value(&self) -> Option<Value> {
        if let Holder::Value(value) = self.holder { Some(value) } else { None }
    }
}

/// A value that holds `bits` bits of another, from `offset` on, in its low bits. See `Link` for no `bits`.
#[derive(Clone, Copy, Debug)]
pub struct Part {
    pub value: Value,
    pub offset: u32,
    pub bits: u32,
}

/// Empty unless something is followed.
#[derive(Clone, Debug, Default)]
pub struct Lineage {
    /// In order of their keys and offsets.
    pub links: Vec<Link>,
    keys: u32,
}

/// The bits of a type that registers and memory hold alike, or else none.
pub fn plain_bits(ty: Type) -> u32 {
    let is_plain = !ty.is_scalable() && (!ty.is_vector() || ty.bits().is_multiple_of(8));
    u32::try_from(ty.total_bits()).ok().filter(|_| is_plain).unwrap_or(0)
}

impl Lineage {
    pub fn clear(&mut self) {
        self.links.clear();
        self.keys = 0;
    }

    pub fn next_key(&self) -> u32 {
        self.keys
    }

    /// A key for links that the caller adds.
    pub fn new_key(&mut self) -> u32 {
        self.keys += 1;
        self.keys - 1
    }

    /// Replaces each link to a value by the holder and addend that `successor` gives for that, or else for a detour.
    pub fn advance(&mut self, source: &Function, mut successor: impl FnMut(Value) -> Option<(Holder, i64)>) {
        self.links.retain_mut(|link| {
            for _ in 0..LONGEST_DETOUR {
                let Some(value) = link.value() else { return true };
                let is_settled = link.bits != 0 && source[value].op.is_floating();
                if !is_settled && let Some((holder, addend)) = successor(value) {
                    (link.holder, link.addend) = (holder, link.addend.wrapping_add(addend));
                    return true;
                }
                let Some(detour) = link.detour(source) else { break };
                *link = detour;
            }
            false
        });
    }

    /// As `advance`, with a table of each value's successor.
    pub fn advance_by(&mut self, source: &Function, map: &[Value]) {
        self.advance(source, |old| {
            Some(map[old.index()]).filter(|new| new.is_some()).map(|new| (Holder::Value(new), 0))
        });
    }

    /// Replaces each value by the parts that `split` appends, in order.
    pub fn split(&mut self, mut split: impl FnMut(Value, &mut Vec<Part>)) {
        let (mut parts, count) = (Vec::new(), self.links.len());
        for link in std::mem::replace(&mut self.links, Vec::with_capacity(count)) {
            let Some(value) = link.value() else {
                self.links.push(link);
                continue;
            };
            parts.clear();
            split(value, &mut parts);
            let is_plain = link.addend == 0 && link.width == link.bits;
            self.links.extend(parts.iter().map(|part| {
                let (holder, bits) = (Holder::Value(part.value), part.bits.min(link.width.saturating_sub(part.offset)));
                match part.offset {
                    0 if bits == link.width => Link { holder, ..link },
                    _ => Link {
                        offset: link.offset + part.offset,
                        ..Link::new(link.key, holder, bits * u32::from(is_plain))
                    },
                }
            }));
        }
    }
}

impl Function {
    /// Starts to follow `value + addend`, and gives its key.
    pub fn follow(&mut self, value: Value, addend: i64) -> u32 {
        let key = self.lineage.new_key();
        let link = Link { addend, ..Link::new(key, Holder::Value(value), plain_bits(self.ty(value))) };
        // An address in the frame is known even where no register holds it.
        let detours = std::iter::successors(Some(link), |link| link.detour(self));
        let settled = detours.take(LONGEST_DETOUR).find(|link| link.value().is_none());
        self.lineage.links.push(settled.unwrap_or(link));
        key
    }

    /// Starts to follow every value, and gives their keys.
    pub fn follow_all(&mut self) -> Range<u32> {
        let first = self.lineage.keys;
        self.lineage.keys += self.insts.len() as u32;
        let link = |(key, index)| Link::new(key, Holder::Value(Value::new(index)), 0);
        self.lineage.links.extend((first..).zip(0..self.insts.len()).map(link));
        first..self.lineage.keys
    }
}
