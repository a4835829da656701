//! Takes addresses apart into what a memory instruction can add by itself.

use lowr_ir::{Flags, Function, Op, SlotId, Type, Value};
use lowr_output::Symbol;
use smallvec::SmallVec;

use super::wide::{Pair, split};
use super::words::{Shift, are_disjoint};
use super::{In, Selector, ins};
use crate::abi::space;
use crate::features::{Features, Generation};
use crate::isa::{self, BufferMode, Control, Reference, op};
use crate::mir::{Bank, Node, Operand, Part, Parts, Role, pseudo};

const MOST_TERMS: usize = 4;
const DEEPEST_TERM: u32 = 6;
/// The last word of a buffer resource for plain 32-bit data, and its bit for addresses that the host translates.
const PLAIN_DATA: u32 = 0xf000;
const TRANSLATED: u32 = 1 << 24;

/// The kind of instruction that reaches an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Path {
    Flat,
    Global,
    Scratch,
    /// Global memory through a resource that is made for it.
    Buffer,
    /// The stack through its resource.
    Swizzled,
    Lds,
    Scalar,
}

impl Path {
    pub const ALL: [Self; 7] =
        [Self::Flat, Self::Global, Self::Scratch, Self::Buffer, Self::Swizzled, Self::Lds, Self::Scalar];
}

/// `base + index + offset`. The index, if any, is unsigned, and has one part unless the path is `Buffer`. On the stack it is the register that the frame starts at.
#[derive(Clone, Copy, Debug)]
pub struct Address {
    pub path: Path,
    pub base: Parts,
    pub index: Parts,
    pub offset: i32,
}

/// The address operands of an instruction, in the order of its row.
pub type Inputs = SmallVec<[In; 5]>;

/// A value, after its extension if any, and then shifted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Term {
    pub value: Value,
    pub extension: Option<Op>,
    pub shift: u32,
}

impl Term {
    pub fn constant(self, function: &Function) -> Option<u64> {
        let bits = function.constant(self.value)?;
        let is_unsigned = self.extension == Some(Op::ZExt);
        Some((if is_unsigned { bits } else { function.ty(self.value).sign_extend(bits) as u64 }) << self.shift)
    }

    /// Whether an operation with these flags gives the same before the extension as after it.
    pub fn is_exact(self, flags: Flags) -> bool {
        self.extension.is_none_or(|op| flags.contains(if op == Op::SExt { Flags::NSW } else { Flags::NUW }))
    }
}

#[derive(Default)]
struct Sum {
    terms: SmallVec<[Term; MOST_TERMS]>,
    constant: u64,
    /// Whether a term has another extension than in the IR, to match those of its neighbours.
    is_recast: bool,
}

impl Selector<'_> {
    pub(super) fn slot_address(&mut self, slot: SlotId, offset: u32) -> Part {
        let base = match self.frame.base {
            None => Part::ZERO,
            Some(reg) if self.subtarget.uses_flat_scratch() => Part::Fixed(reg),
            Some(reg) => self.shift(Shift::Right, Part::Fixed(reg), Part::Const(self.chip.wave_size().ilog2())),
        };
        match self.add(base, Part::Const(self.frame.offset_of(slot).wrapping_add(offset))) {
            Part::Fixed(_) => self.copy_to(Bank::Scalar, base),
            address => self.learn(address, 1, 0, 0),
        }
    }

    pub fn reference(&mut self, part: isa::Part, symbol: Symbol, addend: i32) -> Part {
        self.code.references.push(Reference { part, symbol, addend });
        Part::Symbol(self.code.references.len() as u32 - 1)
    }

    /// The first `width` parts of the address of a symbol.
    pub fn address_of(&mut self, symbol: Symbol, offset: i64, width: usize) -> Parts {
        use isa::Part::*;
        let is_local =
            |id| self.context.module[id].dso_local && self.context.module[id].linkage != lowr_ir::Linkage::ExternWeak;
        let is_near = matches!(symbol, Symbol::Global(id) if is_local(id));
        let addend = i32::try_from(offset).ok().filter(|&addend| is_near && addend < i32::MAX - 16).unwrap_or(0);
        let mut address = self.code.fresh(Bank::Scalar, 2);
        if self.subtarget.os == crate::Os::Pal {
            for (index, part) in [AbsoluteLow, AbsoluteHigh].into_iter().enumerate() {
                let literal = self.reference(part, symbol, addend);
                self.code.push_copy(self.cell_at(address, index), literal);
            }
        } else {
            let [low, high] = if is_near { [RelativeLow, RelativeHigh] } else { [TableLow, TableHigh] };
            let literals = [self.reference(low, symbol, addend), self.reference(high, symbol, addend)];
            let literals = Operand::new(Role::Use, Bank::Scalar, self.code.list(literals));
            self.push(Node::new(pseudo::ADDRESS), &[Operand::new(Role::Def, Bank::Scalar, address), literals]);
            if !is_near {
                address = self.emit(Node::new(op::S_LOAD_B64), ins![address])[0];
            }
        }
        let address = self.add_pairs(false, self.halves(address), split(offset.wrapping_sub(addend.into()) as u64));
        self.code.list(address.into_iter().take(width))
    }

    /// Whether the instruction is a sum that the extension may be applied to term by term.
    pub(super) fn is_sum(&mut self, value: Value, extension: Option<Op>) -> bool {
        let inst = self.look(value);
        if !matches!(inst.op, Op::Add | Op::Or) {
            return false;
        }
        let [one, other] = [0, 1].map(|index| {
            let part = self.low(inst.args[index]);
            self.known(part)
        });
        match (inst.op, extension) {
            (Op::Or, _) => inst.flags.contains(Flags::DISJOINT) || inst.ty == Type::I32 && are_disjoint(one, other),
            (_, None) => true,
            _ if inst.ty == Type::I32 && are_disjoint(one, other) => true,
            (_, Some(Op::SExt)) => inst.flags.contains(Flags::NSW) || one.signs.min(other.signs) > 1,
            _ => inst.flags.contains(Flags::NUW) || inst.ty == Type::I32 && one.zeros.min(other.zeros) > 0,
        }
    }

    fn gather(&mut self, term: Term, depth: u32, sum: &mut Sum) {
        let (inst, Term { extension, shift, .. }) = (self.look(term.value), term);
        let [x, y, _] = inst.args;
        let constant = |value: Value| self.function.constant(value);
        if let Some(bits) = term.constant(self.function) {
            return sum.constant = sum.constant.wrapping_add(bits);
        }
        let (before, count) = (sum.terms.len(), (inst.op == Op::Shl).then(|| constant(y)).flatten());
        let (constant_before, was_recast) = (sum.constant, sum.is_recast);
        match inst.op {
            _ if depth == DEEPEST_TERM => sum.terms.push(term),
            Op::SExt | Op::ZExt if extension.is_none() && self.function.ty(x) == Type::I32 => {
                let (mut value, mut extension) = (x, inst.op);
                if inst.flags.contains(Flags::NON_NEGATIVE) && (shift > 0 || self.look(x).op == Op::Add) {
                    // Adding a positive constant cannot have wrapped if the sum is not negative.
                    let (rest, addend) = self.without_constants(x, false);
                    let is_short = {
                        let low = self.low(x);
                        self.known(low).zeros > 0
                    };
                    if !is_short && addend < 1 << 31 && (shift > 0 || addend > 0 && !self.is_sum(x, Some(Op::ZExt))) {
                        (value, extension, sum.is_recast) = (rest, Op::SExt, true);
                        sum.constant = sum.constant.wrapping_add(addend << shift);
                    }
                }
                self.gather(Term { value, extension: Some(extension), shift }, depth + 1, sum);
            }
            Op::Shl if term.is_exact(inst.flags) && count.is_some_and(|count| count < (32 - shift).into()) => {
                self.gather(Term { value: x, extension, shift: shift + count.unwrap_or(0) as u32 }, depth + 1, sum);
            }
            _ if self.is_sum(term.value, extension) => {
                [x, y].into_iter().for_each(|value| self.gather(Term { value, ..term }, depth + 1, sum))
            }
            _ => sum.terms.push(term),
        }
        // The value is at hand, so it is taken apart only to free a constant, or its scalar share.
        let banks = sum.terms[before..].iter().fold(0, |banks, each| banks | 1 << u8::from(self.is_scalar(each.value)));
        let is_small = |cx: &mut Self| {
            let low = cx.low(term.value);
            u32::from(cx.known(low).zeros) > shift
        };
        let separates = banks == 3
            && inst.ty.bits() + 32 * u32::from(extension.is_some()) == 64
            && (extension.is_none() || !is_small(self));
        if sum.terms.len() > MOST_TERMS
            || sum.constant == constant_before && !separates && (was_recast || !sum.is_recast)
        {
            sum.terms.truncate(before);
            sum.terms.push(term);
            sum.constant = constant_before;
        }
    }

    fn wide_term(&mut self, Term { value, extension, shift }: Term) -> Pair {
        let low = self.low(value);
        let pair = match extension {
            None => self.pair(value),
            Some(Op::SExt) => [low, self.shift(Shift::Signed, low, Part::Const(31))],
            Some(_) => [low, Part::ZERO],
        };
        self.shift_pair(Shift::Left, pair, Part::Const(shift))
    }

    /// A value without the constants that are last added to it.
    pub fn without_constants(&mut self, mut value: Value, must_not_wrap: bool) -> (Value, u64) {
        let mut offset = 0u64;
        for _ in 0..DEEPEST_TERM {
            let inst = self.look(value);
            let is_sum = self.is_sum(value, must_not_wrap.then_some(Op::ZExt));
            let Some(bits) = is_sum.then(|| self.function.constant(inst.args[1])).flatten() else { break };
            (value, offset) = (inst.args[0], offset.wrapping_add(inst.ty.sign_extend(bits) as u64));
        }
        (value, offset)
    }

    /// How an access to `space` reaches `value`. `may_be_scalar` allows the scalar unit.
    pub fn address(&mut self, value: Value, space: u32, may_be_scalar: bool) -> Option<Address> {
        let path = match space {
            space::LOCAL => Path::Lds,
            space::PRIVATE if self.subtarget.uses_flat_scratch() => Path::Scratch,
            space::PRIVATE => Path::Swizzled,
            space::FLAT => Path::Flat,
            space::REGION | space::BUFFER_POINTER..=space::STRIDED_BUFFER_POINTER => return None,
            _ if may_be_scalar && !self.flow.is_divergent(value) && self.is_scalar(value) => Path::Scalar,
            _ if self.chip.generation >= Generation::Gfx9 => Path::Global,
            _ if self.chip.has(Features::FLAT_FOR_GLOBAL) && self.chip.generation > Generation::Gfx6 => Path::Flat,
            _ if self.chip.generation == Generation::Gfx8 && !self.is_scalar(value) => Path::Flat,
            _ => Path::Buffer,
        };
        match self.function.ty(value) {
            _ if path == Path::Flat && self.chip.generation == Generation::Gfx6 => None,
            Type::I64 if !matches!(space, space::LOCAL | space::PRIVATE) => {
                Some(self.wide_address(value, path, space == space::FLAT))
            }
            Type::I32 if matches!(space, space::LOCAL | space::PRIVATE) => Some(self.narrow_address(value, path)),
            _ => None,
        }
    }

    fn wide_address(&mut self, value: Value, path: Path, has_apertures: bool) -> Address {
        let (rest, outer) = self.without_constants(value, has_apertures);
        // The base alone decides which memory a flat address is in, so it must not lie before the object.
        let (rest, outer) = if has_apertures && (outer as i64) < 0 { (value, 0) } else { (rest, outer) };
        let (mut base, mut index, mut offset, mut sum) = (self.pair(rest), [Part::ZERO; 2], outer, Sum::default());
        if self.optimize && !has_apertures {
            self.gather(Term { value: rest, extension: None, shift: 0 }, 0, &mut sum);
        }
        if sum.terms.len() > 1 || sum.constant != 0 || sum.is_recast {
            let (mut scalars, mut vectors) = ([Part::ZERO; 2], [Part::ZERO; 2]);
            for term in sum.terms {
                let pair = self.wide_term(term);
                let total = if pair.iter().all(|&part| self.is_scalar(part)) { &mut scalars } else { &mut vectors };
                *total = self.add_pairs(false, *total, pair);
            }
            let is_indexed = path == Path::Buffer || path == Path::Global && vectors[1] == Part::ZERO;
            if is_indexed {
                (base, index) = (scalars, vectors);
            } else if sum.constant != 0 || sum.is_recast {
                base = self.add_pairs(false, scalars, vectors);
            }
            offset = offset.wrapping_add(sum.constant);
        }
        let near = i32::try_from(offset as i64).ok().filter(|offset| offset.unsigned_abs() < 1 << 30).unwrap_or(0);
        let base = self.add_pairs(false, base, split(offset.wrapping_sub(near as u64)));
        let index = self.code.list(
            index.into_iter().take(index.iter().rposition(|&part| part != Part::ZERO).map_or(0, |last| last + 1)),
        );
        Address { path, base: self.code.list(base), index, offset: near }
    }

    fn narrow_address(&mut self, value: Value, path: Path) -> Address {
        // These check the base by itself against the bounds.
        let must_not_wrap = match path {
            Path::Lds => self.chip.generation == Generation::Gfx6 && !self.chip.has(Features::UNSAFE_DS_OFFSETS),
            _ => true,
        };
        let (rest, outer) = self.without_constants(value, must_not_wrap);
        let (mut offset, mut frame, mut sum) = (outer as i32, None, Sum::default());
        if self.optimize && !must_not_wrap {
            self.gather(Term { value: rest, extension: None, shift: 0 }, 0, &mut sum);
        }
        let inst = self.function[rest];
        let mut base = self.low(rest);
        if inst.op == Op::Slot {
            base = Part::Const(self.frame.offset_of(SlotId(inst.raw())).wrapping_add(inst.imm as u32));
            frame = self.frame.base.map(Part::Fixed);
        } else if let Some(register) = self.stack_register(rest).filter(|_| path != Path::Lds) {
            (base, frame) = (Part::ZERO, Some(Part::Fixed(register)));
        } else if sum.constant != 0 && (0..1 << 16).contains(&offset.wrapping_add(sum.constant as i32)) {
            (base, offset) = (Part::ZERO, offset.wrapping_add(sum.constant as i32));
            for term in sum.terms {
                let low = self.low(term.value);
                let shifted = self.shift(Shift::Left, low, Part::Const(term.shift));
                base = self.add(base, shifted);
            }
        }
        if let Part::Const(bits) = base {
            (base, offset) = (Part::ZERO, offset.wrapping_add(bits as i32));
        }
        if !(0..1 << 30).contains(&offset) {
            (base, offset) = (self.add(base, Part::Const(offset as u32)), 0);
        }
        Address { path, base: self.code.list([base]), index: self.code.list(frame), offset }
    }

    /// Sets the offset and the mode of `node`, and gives its address operands.
    pub fn reach(&mut self, address: Address, node: &mut Node) -> Inputs {
        let Address { path, base, index, offset } = address;
        let range = self.chip.offsets(node.opcode);
        let is_held = range.contains(&offset)
            && (offset >= 0 || matches!(path, Path::Global))
            && (path != Path::Scalar || offset % 4 == 0);
        // Neighbours share the rest.
        node.offset = if is_held {
            offset
        } else if path == Path::Scalar {
            0
        } else {
            offset & *range.end()
        };
        let high = self.code.parts_of(index).get(1).copied().unwrap_or(Part::ZERO);
        let (rest, index) = (offset - node.offset, self.code.parts_of(index).first().copied());
        let first = self.code.part(base, 0);
        let mut mode = BufferMode::default();
        let inputs = match path {
            Path::Lds => Inputs::from_slice(ins![self.add(first, Part::Const(rest as u32))]),
            Path::Scalar if rest > 0 => Inputs::from_slice(ins![base, rest]),
            Path::Scalar => Inputs::from_slice(ins![self.advanced(base, None, rest)]),
            Path::Flat => Inputs::from_slice(ins![self.advanced(base, index, rest), In::None]),
            Path::Global if self.is_scalar(base) => {
                let (base, index) = match index {
                    None if rest >= 0 => (base, Part::Const(rest as u32)),
                    _ => (self.advanced(base, None, rest), index.unwrap_or(Part::ZERO)),
                };
                Inputs::from_slice(ins![index, base])
            }
            Path::Global => Inputs::from_slice(ins![self.advanced(base, index, rest), In::None]),
            Path::Scratch => {
                let whole = self.add(index.unwrap_or(Part::ZERO), first);
                match self.add(whole, Part::Const(rest as u32)) {
                    Part::ZERO if self.chip.features.intersects(Features::GFX10_3 | Features::GFX940) => {
                        Inputs::from_slice(&[In::None; 2])
                    }
                    whole if self.is_scalar(whole) => Inputs::from_slice(ins![In::None, whole]),
                    whole => Inputs::from_slice(ins![whole, In::None]),
                }
            }
            Path::Swizzled => {
                let lane_offset = self.add(first, Part::Const(rest as u32));
                mode.offen = lane_offset != Part::ZERO;
                let resource = self.code.list((self.frame.resource..).take(4).map(Part::Fixed));
                Inputs::from_slice(ins![
                    if mode.offen { lane_offset.into() } else { In::None },
                    resource,
                    index.map_or(In::None, In::Part)
                ])
            }
            Path::Buffer => {
                let (base, rest) = if rest < 0 { (self.advanced(base, None, rest), 0) } else { (base, rest) };
                let (scalars, vectors) = match (self.is_scalar(base), index) {
                    (true, None) => (self.halves(base), In::None),
                    (true, Some(index)) => (self.halves(base), self.code.list([index, high]).into()),
                    (false, _) => ([Part::ZERO; 2], self.advanced(base, index, 0).into()),
                };
                mode.addr64 = !matches!(vectors, In::None);
                let format = PLAIN_DATA | if self.subtarget.os == crate::Os::Hsa { TRANSLATED } else { 0 };
                let resource =
                    [scalars[0], scalars[1], if mode.addr64 { Part::ZERO } else { Part::ONES }, Part::Const(format)];
                Inputs::from_slice(ins![
                    vectors,
                    self.code.list(resource),
                    if rest == 0 { In::None } else { rest.into() }
                ])
            }
        };
        if matches!(path, Path::Buffer | Path::Swizzled) {
            node.modifiers.control = Control::Buffer(mode);
        }
        inputs
    }

    fn advanced(&mut self, base: Parts, index: Option<Part>, offset: i32) -> Parts {
        let moved = self.add_pairs(false, self.halves(base), split(offset as u64));
        let sum = self.add_pairs(false, moved, [index.unwrap_or(Part::ZERO), Part::ZERO]);
        self.code.list(sum)
    }
}
