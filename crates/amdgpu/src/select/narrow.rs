//! Loads of 8 and 16 bits that fill a dword between them become one, which `access.rs` may merge further.

use lowr_ir::{Flags, Inst, Op, Value};
use smallvec::SmallVec;

use super::Selector;
use super::address::{Address, Path, Term};
use super::words::Shift;
use crate::mir::{Node, Part, Parts};

/// How many instructions are searched for the neighbours.
const WINDOW: u32 = 48;
/// How far an address is taken apart.
const DEEPEST: u32 = 6;

type Terms = SmallVec<[Term; 4]>;

/// A load whose bytes an earlier one has fetched.
#[derive(Clone, Copy)]
pub struct Fetched {
    load: Value,
    dword: Part,
    byte: u32,
    /// `Selector::stretch_start` at that time.
    stretch: u32,
}

impl Selector<'_> {
    /// The value of the load in hand, if it was fetched with the same lanes.
    pub fn take_fetched(&mut self) -> Option<Parts> {
        let index = self.buffers.fetched.iter().position(|each| each.load == self.root)?;
        let Fetched { dword, byte, stretch, .. } = self.buffers.fetched.swap_remove(index);
        (stretch == self.stretch_start).then(|| {
            let part = self.shift(Shift::Right, dword, Part::Const(8 * byte));
            self.code.list([part])
        })
    }

    /// Loads the dword that starts at `address`, if the loads that follow `inst` want all the rest of it.
    pub fn load_with_neighbours(&mut self, inst: &Inst, node: Node, address: Address) -> Option<Parts> {
        let size = inst.ty.store_bytes();
        let is_plain = inst.op == Op::Load && !inst.flags.intersects(Flags::VOLATILE | Flags::NON_TEMPORAL);
        let is_fast = match address.path {
            Path::Global => self.grain(address, &node) == 4,
            path => path != Path::Scalar && node.memory.align >= 2,
        };
        (self.optimize && size < 4 && is_plain && is_fast).then_some(())?;
        let (base, start) = self.terms_of(inst.args[0]);
        let (mut found, mut covered) = (SmallVec::<[(Value, u32); 4]>::new(), (1u32 << size) - 1);
        for value in (self.root.0 + 1..).take(WINDOW as usize).map(Value) {
            let later = self.function[value];
            if covered == 0xf || later.op.is_terminator() || later.has_effect() {
                break;
            }
            let is_alike = later.op == Op::Load && (later.imm, later.flags) == (inst.imm, inst.flags);
            if is_alike && later.ty.store_bytes() == size && self.flow.uses(value) != 0 {
                let (other_base, offset) = self.terms_of(later.args[0]);
                let byte = offset.wrapping_sub(start);
                if other_base == base && byte < 4 && byte.is_multiple_of(size) {
                    covered |= ((1 << size) - 1) << byte;
                    found.push((value, byte as u32));
                }
            }
        }
        (covered == 0xf).then_some(())?;
        let parts = self.load(node, address, 4);
        let (dword, stretch) = (self.code.part(parts, 0), self.stretch_start);
        self.buffers.fetched.extend(found.into_iter().map(|(load, byte)| Fetched { load, dword, byte, stretch }));
        Some(parts)
    }

    /// An address, which may be yet to be selected, as terms and a constant.
    fn terms_of(&mut self, address: Value) -> (Terms, u64) {
        let mut terms = Terms::new();
        let constant = self.add_terms(Term { value: address, extension: None, shift: 0 }, 0, &mut terms);
        (terms, constant)
    }

    fn is_ready(&self, value: Value) -> bool {
        self.function[value].op.is_floating() || !self.buffers.values[value.index()][0].is_empty()
    }

    fn add_terms(&mut self, term: Term, depth: u32, terms: &mut Terms) -> u64 {
        if let Some(bits) = term.constant(self.function) {
            return bits;
        }
        let (inst, Term { value, extension, shift }) = (self.look(term.value), term);
        let [x, y, _] = inst.args;
        let is_sum = inst.op == Op::Add && term.is_exact(inst.flags)
            || inst.op == Op::Or && inst.flags.contains(Flags::DISJOINT);
        let count =
            (inst.op == Op::Shl && extension.is_none() && shift == 0).then(|| self.function.constant(y)).flatten();
        match (inst.op, count) {
            _ if depth == DEEPEST => {}
            _ if is_sum
                || inst.op == Op::Add && self.is_ready(x) && self.is_ready(y) && self.is_sum(value, extension) =>
            {
                let [one, other] = [x, y].map(|value| self.add_terms(Term { value, ..term }, depth + 1, terms));
                return one.wrapping_add(other);
            }
            (Op::SExt | Op::ZExt, _) if extension.is_none() => {
                return self.add_terms(Term { value: x, extension: Some(inst.op), shift }, depth + 1, terms);
            }
            (_, Some(count @ ..32)) => {
                return self.add_terms(Term { value: x, shift: count as u32, ..term }, depth + 1, terms);
            }
            _ => {}
        }
        terms.push(term);
        0
    }
}
