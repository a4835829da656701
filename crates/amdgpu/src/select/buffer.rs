//! Accesses through a buffer resource, loads to LDS, and transposing loads.

use lowr_codegen::Error;
use lowr_ir::{Inst, Type, Value};
use smallvec::SmallVec;

use super::access::SCALAR_LOADS;
use super::address::{Address, Inputs, Path};
use super::memory::{LOADS, NARROW_LOADS, STORES};
use super::model::Direction;
use super::{In, Selector, ins};
use crate::abi::space;
use crate::features::Generation;
use crate::intrinsics::{BufferCall, Layout, Transfer};
use crate::isa::{BufferMode, Control, Unit, op, row};
use crate::mir::{Bank, Memory, Node, NodeFlags, Part, Parts, Spaces, piece};
use crate::model::atomics::{self, Form};
use crate::model::stated_bits;

const BUFFER: usize = Path::Buffer as usize;
/// The bit of LLVM's last argument for a volatile access.
pub const VOLATILE: u32 = 1 << 31;

/// The first of four opcodes, for one to four elements. By whether it is typed, is D16, and stores.
const FORMATTED: [[[u16; 2]; 2]; 2] = [
    [
        [op::BUFFER_LOAD_FORMAT_X, op::BUFFER_STORE_FORMAT_X],
        [op::BUFFER_LOAD_D16_FORMAT_X, op::BUFFER_STORE_D16_FORMAT_X],
    ],
    [
        [op::TBUFFER_LOAD_FORMAT_X, op::TBUFFER_STORE_FORMAT_X],
        [op::TBUFFER_LOAD_D16_FORMAT_X, op::TBUFFER_STORE_D16_FORMAT_X],
    ],
];

/// Where an access goes.
#[derive(Clone, Copy)]
struct Place {
    /// The resource, and then the scalar offset.
    scalars: Parts,
    index: Option<Part>,
    offset: Part,
    constant: u32,
    mode: BufferMode,
}

impl Selector<'_> {
    /// A node with the cache bits that an intrinsic states.
    pub(super) fn stated_node(&self, policy: u32, direction: Direction) -> Node {
        let writes = direction != Direction::Load;
        let mut node = Node::new(0).with(if writes { NodeFlags::KEPT } else { NodeFlags::empty() });
        node.memory = Memory { spaces: Spaces::GLOBAL, writes, ..Memory::default() };
        node.modifiers.cache = stated_bits(&self.chip, policy, direction == Direction::Update);
        node
    }

    /// Runs `body` with the values in scalar registers, in a loop if they differ between lanes.
    pub(super) fn with_scalars<T>(&mut self, values: &[Value], body: impl FnOnce(&mut Self, Parts) -> T) -> T {
        let (all, mut start) = (self.concatenated(values), 0);
        for &value in values {
            let own = piece(all, start, self.width(self.function.ty(value)));
            start += own.len();
            if !self.flow.is_divergent(value) {
                let scalars = self.in_bank(own, Bank::Scalar);
                self.code.parts.copy_within(scalars.range(), own.start as usize);
            }
        }
        if self.is_scalar(all) { body(self, all) } else { self.for_each_distinct(all, body) }
    }

    pub(super) fn select_buffer(&mut self, transfer: Transfer, inst: &Inst) -> Result<Parts, Error> {
        let &[constants, resource, index, offset, scalar_offset, ref data @ ..] = self.function.operands(inst) else {
            return Err(self.unsupported(inst));
        };
        let call = BufferCall::unpack(self.constant_operand(constants));
        let direction = match transfer {
            Transfer::Store(_) => Direction::Store,
            Transfer::Update(_) | Transfer::CompareSwap => Direction::Update,
            _ => Direction::Load,
        };
        let mut node = self.stated_node(call.policy, direction);
        let (mut is_volatile, mut ty) = (call.policy & VOLATILE != 0, Type::VOID);
        match transfer {
            Transfer::AtomicLoad | Transfer::ToLds => {
                node = Node { memory: Memory::ORDERED, ..node.with(NodeFlags::KEPT | NodeFlags::PINNED) };
            }
            Transfer::ScalarLoad => {
                (node.memory, is_volatile) = (Memory::default(), false);
                if let Some(parts) = self.scalar_buffer_load(node, call, resource, offset) {
                    return Ok(parts);
                }
            }
            Transfer::Update(_) | Transfer::CompareSwap => {
                let rmw = if let Transfer::Update(rmw) = transfer { Some(rmw) } else { None };
                ty = self.function.ty(data[0]);
                node.opcode = atomics::opcode(&self.chip, rmw, ty, Form::Buffer, self.result().is_some())
                    .ok_or_else(|| self.lacks_instruction(inst))?;
            }
            Transfer::Load(Layout::Bytes) | Transfer::Store(Layout::Bytes) => {}
            Transfer::Load(layout) | Transfer::Store(layout) => {
                let first = FORMATTED[usize::from(layout == Layout::Typed)][usize::from(call.is_d16)];
                node.opcode = first[direction as usize] + u16::from(call.size) - 1;
            }
        }
        let is_formatted =
            matches!(transfer, Transfer::Load(layout) | Transfer::Store(layout) if layout != Layout::Bytes);
        let (offset, constant) = match transfer {
            Transfer::ToLds => (self.low(offset), call.offset.into()),
            _ => self.split_offset(offset),
        };
        let index = call.is_indexed.then(|| self.low(index));
        let mode =
            BufferMode { idxen: call.is_indexed, tfe: call.has_status, format: call.format, ..Default::default() };
        let (data, bytes) = (self.concatenated(data), usize::from(call.size));
        Ok(self.with_volatility(is_volatile, direction, node, |cx, node| {
            cx.with_scalars(&[resource, scalar_offset], |cx, scalars| {
                let place = Place { scalars, index, offset, constant, mode };
                match direction {
                    _ if transfer == Transfer::ToLds => cx.buffer_to_lds(node, place, data, bytes),
                    Direction::Load if is_formatted => {
                        let width = if call.is_d16 { cx.d16_words(bytes) } else { bytes };
                        cx.load_from(node, place, width)
                    }
                    Direction::Load => cx.load_bytes(node, place, bytes),
                    Direction::Store if is_formatted => cx.store_to(node, place, data),
                    Direction::Store => cx.store_bytes(node, place, data, bytes),
                    Direction::Update => {
                        let mut node = node;
                        let mut inputs = cx.reach_buffer(place, &mut node);
                        inputs.push(data.into());
                        cx.emit_update(node, &inputs, cx.width(ty), cx.result().is_some())
                    }
                }
            })
        }))
    }

    pub(super) fn d16_words(&self, elements: usize) -> usize {
        if self.chip.has(crate::features::Features::UNPACKED_D16) { elements } else { elements.div_ceil(2) }
    }

    /// The hardware checks the range of the sum, so a constant that is not negative may be taken from it.
    fn split_offset(&mut self, offset: Value) -> (Part, u32) {
        let (rest, constant) = self.without_constants(offset, false);
        match self.low(rest) {
            Part::Const(bits) => (Part::ZERO, bits.wrapping_add(constant as u32)),
            _ if (constant as i32) < 0 => (self.low(offset), 0),
            rest => (rest, constant as u32),
        }
    }

    /// Sets the offset and the mode of `node`, and gives its address operands.
    fn reach_buffer(&mut self, place: Place, node: &mut Node) -> Inputs {
        let most = if (place.constant as i32) < 0 { 0 } else { *self.chip.offsets(node.opcode).end() };
        node.offset = place.constant as i32 & most;
        let offset = self.add(place.offset, Part::Const(place.constant - node.offset as u32));
        let offset = Some(offset).filter(|&offset| offset != Part::ZERO);
        node.modifiers.control = Control::Buffer(BufferMode { offen: offset.is_some(), ..place.mode });
        let scalar_offset = match self.code.part(place.scalars, 4) {
            Part::ZERO | Part::Undef => In::None,
            constant @ Part::Const(_) if self.chip.generation == Generation::Gfx12 => {
                self.copy_to(Bank::Scalar, constant).into()
            }
            part => part.into(),
        };
        let vectors = self.code.list(place.index.into_iter().chain(offset));
        Inputs::from_slice(ins![vectors, piece(place.scalars, 0, 4), scalar_offset])
    }

    /// The status, if any, comes on top of `width`.
    fn load_from(&mut self, mut node: Node, place: Place, width: usize) -> Parts {
        let inputs = self.reach_buffer(place, &mut node);
        let parts = self.code.fresh(Bank::Vector, width + usize::from(place.mode.tfe));
        let id = self.emit_into(node, &[parts], &inputs);
        if place.mode.tfe {
            self.clear_result(id);
        }
        parts
    }

    fn store_to(&mut self, mut node: Node, place: Place, data: Parts) -> Parts {
        let mut inputs = self.reach_buffer(place, &mut node);
        inputs.push(data.into());
        self.emit(node, &inputs)[0]
    }

    fn load_bytes(&mut self, node: Node, place: Place, bytes: usize) -> Parts {
        if bytes < 4 {
            let parts = self.load_from(Node { opcode: NARROW_LOADS[bytes / 2][BUFFER], ..node }, place, 1);
            self.learn(self.code.part(parts, 0), 32 - 8 * bytes as u8, 0, 0);
            return parts;
        }
        let mut all = SmallVec::<[Part; 16]>::new();
        for first in (0..bytes / 4).step_by(4) {
            // gfx6 cannot load three words.
            let count = (bytes / 4 - first).min(4);
            let width = if self.chip.exists(LOADS[count - 1][BUFFER]) { count } else { 4 };
            let place = Place { constant: place.constant.wrapping_add(4 * first as u32), ..place };
            let parts = self.load_from(Node { opcode: LOADS[width - 1][BUFFER], ..node }, place, width);
            let parts = self.code.parts_of(parts);
            all.extend(parts[..count].iter().chain(&parts[width..]).copied());
        }
        self.code.list(all)
    }

    fn store_bytes(&mut self, node: Node, place: Place, data: Parts, bytes: usize) -> Parts {
        if bytes < 4 {
            let (opcode, part) = self.narrow_store(Path::Buffer, self.code.part(data, 0), bytes);
            let data = self.code.list([part]);
            return self.store_to(Node { opcode, ..node }, place, data);
        }
        let opcode = STORES[data.len() - 1][BUFFER];
        if self.chip.exists(opcode) {
            return self.store_to(Node { opcode, ..node }, place, data);
        }
        self.store_bytes(node, place, piece(data, 0, 2), 8);
        self.store_bytes(node, Place { constant: place.constant.wrapping_add(8), ..place }, piece(data, 2, 1), 4)
    }

    fn scalar_buffer_load(&mut self, node: Node, call: BufferCall, resource: Value, offset: Value) -> Option<Parts> {
        let width = usize::from(call.size / 4);
        let (size, opcode) = match call.size {
            1 => (1, op::S_BUFFER_LOAD_U8),
            2 => (1, op::S_BUFFER_LOAD_U16),
            _ => {
                let (size, plain) =
                    *SCALAR_LOADS.iter().rev().find(|&&(size, opcode)| size >= width && self.chip.exists(opcode))?;
                let first = if size == 3 { op::S_BUFFER_LOAD_B96 } else { op::S_BUFFER_LOAD_B32 };
                (size, first + plain - if size == 3 { op::S_LOAD_B96 } else { op::S_LOAD_B32 })
            }
        };
        if self.flow.is_divergent(resource) || self.flow.is_divergent(offset) || !self.chip.exists(opcode) {
            return None;
        }
        let mut node = Node { opcode, ..node };
        node.modifiers.cache &= match self.chip.generation {
            Generation::Gfx6 | Generation::Gfx7 => 0,
            Generation::Gfx8 | Generation::Gfx9 => 1,
            Generation::Gfx10 | Generation::Gfx11 => 5,
            Generation::Gfx12 => !4,
        };
        let offset = match self.low(offset) {
            Part::Const(bits) if bits % 4 == 0 && self.chip.offsets(opcode).contains(&(bits as i32)) => {
                node.offset = bits as i32;
                In::None
            }
            part => part.into(),
        };
        let parts = self.code.fresh(Bank::Scalar, size);
        self.emit_into(node, &[parts], ins![resource, offset]);
        Some(piece(parts, 0, width.max(1)))
    }

    fn buffer_to_lds(&mut self, node: Node, place: Place, lds: Parts, bytes: usize) -> Parts {
        let opcode = if bytes < 4 { NARROW_LOADS[bytes / 2][BUFFER] } else { LOADS[bytes / 4 - 1][BUFFER] };
        let (mut node, mode) = (Node { opcode, ..node }, BufferMode { lds: true, ..place.mode });
        let mut inputs = self.reach_buffer(Place { mode, ..place }, &mut node);
        // What the field cannot hold counts in LDS too.
        inputs.push(self.add(self.code.part(lds, 0), Part::Const(place.constant - node.offset as u32)).into());
        self.emit_into(node, &[Parts::default()], &inputs);
        Parts::default()
    }

    pub(super) fn global_to_lds(&mut self, inst: &Inst) -> Result<Parts, Error> {
        let &[source, lds, size, offset, policy] = self.function.operands(inst) else {
            return Err(self.unsupported(inst));
        };
        let [size, offset, policy] = [size, offset, policy].map(|value| self.constant_operand(value) as u32);
        let opcode = match size {
            1 => Some(op::GLOBAL_LOAD_LDS_UBYTE),
            2 => Some(op::GLOBAL_LOAD_LDS_USHORT),
            4 => Some(op::GLOBAL_LOAD_LDS_DWORD),
            12 => Some(op::GLOBAL_LOAD_LDS_DWORDX3),
            16 => Some(op::GLOBAL_LOAD_LDS_DWORDX4),
            _ => None,
        };
        let opcode = opcode.filter(|&opcode| self.chip.exists(opcode)).ok_or_else(|| self.lacks_instruction(inst))?;
        // The offset of the instruction counts on both sides, so none is taken from the address.
        let address = self.address(source, space::GLOBAL, false).filter(|address| address.offset == 0);
        let whole = Address { path: Path::Global, base: self.parts(source), index: Parts::default(), offset: 0 };
        let modifiers = self.stated_node(policy, Direction::Load).modifiers;
        let node = Node { modifiers, ..Node::ordered(opcode) };
        Ok(self.with_volatility(policy & VOLATILE != 0, Direction::Load, node, |cx, mut node| {
            let mut inputs = cx.reach(address.unwrap_or(whole).plus(offset as i32 as usize), &mut node);
            let lds = cx.low(lds);
            inputs.push(cx.add(lds, Part::Const(offset.wrapping_sub(node.offset as u32))).into());
            cx.emit(node, &inputs)[0]
        }))
    }

    pub(super) fn load_transposed(&mut self, opcode: u16, inst: &Inst) -> Result<Parts, Error> {
        let (space, spaces) =
            if row(opcode).unit == Unit::Lds { (space::LOCAL, Spaces::LDS) } else { (space::GLOBAL, Spaces::GLOBAL) };
        let address = self.address(self.function.operands(inst)[0], space, false);
        let address = address.ok_or_else(|| self.lacks_instruction(inst))?;
        let mut node = Node { memory: Memory { spaces, ..Memory::default() }, ..Node::new(opcode) };
        let inputs = self.reach(address, &mut node);
        Ok(self.emit(node.with(NodeFlags::PINNED), &inputs)[0])
    }
}
