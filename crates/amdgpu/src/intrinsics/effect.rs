//! The intrinsics for memory, synchronization and graphics, and the plain forms that their calls take as they are read.

use lowr_ir::{Access, Flags, Inst, Op, Ordering, RmwOp, Type, Value};
use smallvec::SmallVec;

use super::expand::Builder;
use super::{Entry, Traits, id};
use crate::abi::space;
use crate::features::Features;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// One instruction, which keeps its order with all accesses.
    Ordered(u16),
    /// One instruction, which nothing moves across.
    Boundary(u16),
    GroupBarrier,
    WaveBarrier,
    SplitBarrier(u16),
    ScheduleBarrier,
    /// It takes no code.
    Hint,
    /// A message that has an answer.
    Question,
    ProgramCounter,
    TrapWithQueue,
    FirstOperand,
    /// These two become ordinary operations.
    Resource,
    Rmw(RmwOp),
    /// It is refused.
    OtherSpace,
    Buffer(Transfer),
    GlobalToLds,
    /// A load that deals its elements out among the lanes.
    Transposed(u16),
    /// With its dimension.
    Image(u16, u8),
    /// Before gfx11.
    Interpolation(u16),
    /// From gfx11, a load puts the values at the vertices into a quad, and an interpolation takes them from there.
    Parameter(u16),
    FromQuad(u16),
    Export,
    WholeQuads,
    /// The lanes become helpers. Those that are killed then leave the function.
    Demote,
    Kill,
    LiveLanes,
}

impl Effect {
    pub(super) fn opcode(self) -> Option<u16> {
        match self {
            Self::Ordered(opcode) | Self::Boundary(opcode) | Self::Transposed(opcode) | Self::Image(opcode, _) => {
                Some(opcode)
            }
            Self::Interpolation(opcode) | Self::Parameter(opcode) | Self::FromQuad(opcode) => Some(opcode),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transfer {
    Load(Layout),
    AtomicLoad,
    ScalarLoad,
    ToLds,
    Store(Layout),
    Update(RmwOp),
    CompareSwap,
}

/// Who tells the format of a buffer's elements: nobody, the resource or the instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    Bytes,
    Formatted,
    Typed,
}

/// The constants of a buffer access. Its operands are these, the resource, the index, the offset, the scalar offset,
/// and then its data or its address in LDS. A load gives words, or an integer of 8 or 16 bits.
#[derive(Clone, Copy, Debug, Default)]
pub struct BufferCall {
    /// LLVM's last argument.
    pub policy: u32,
    pub format: u8,
    /// In bytes, or for a formatted access in elements.
    pub size: u8,
    pub is_indexed: bool,
    pub is_d16: bool,
    /// The last word of the result tells whether the page was resident.
    pub has_status: bool,
    /// Of a load to LDS. It counts on both sides.
    pub offset: u16,
}

impl BufferCall {
    fn pack(self) -> u64 {
        let flags = u8::from(self.is_indexed) | u8::from(self.is_d16) << 1 | u8::from(self.has_status) << 2;
        let [low, high] = self.offset.to_le_bytes();
        u64::from_le_bytes([self.policy as u8, (self.policy >> 24) as u8, self.format, self.size, flags, low, high, 0])
    }

    pub fn unpack(bits: u64) -> Self {
        let [first, last, format, size, flags, low, high, _] = bits.to_le_bytes();
        let [is_indexed, is_d16, has_status] = [1, 2, 4].map(|flag| flags & flag != 0);
        let (policy, offset) = (u32::from_le_bytes([first, 0, 0, last]), u16::from_le_bytes([low, high]));
        Self { policy, format, size, is_indexed, is_d16, has_status, offset }
    }
}

pub(super) type Built = Result<Vec<Value>, String>;

pub(super) fn words(count: u32) -> Type {
    if count == 1 { Type::I32 } else { Type::I32.vector(count) }
}

/// Whether the results are data and then a status.
pub(super) fn has_status(results: &[Type]) -> Result<bool, String> {
    match results {
        [] | [_] => Ok(false),
        [_, Type::I32] => Ok(true),
        _ => Err("the result: expected data, and perhaps an i32".into()),
    }
}

impl Builder<'_> {
    pub(super) fn effect(
        &mut self,
        (number, entry, effect): (u32, &Entry, Effect),
        operands: &[Value],
        results: &[Type],
    ) -> Built {
        match effect {
            Effect::Resource => Ok(vec![self.resource(operands)]),
            Effect::OtherSpace => Err("this address space is not supported".into()),
            Effect::Rmw(rmw) => self.old_update(entry, rmw, operands, results[0]),
            Effect::Buffer(transfer) => self.buffer(number, entry, transfer, operands, results),
            Effect::Image(opcode, dim) => self.image((number, entry), (opcode, dim), operands, results),
            Effect::Kill if self.function.constant(operands[0]) == Some(1) => Ok(Vec::new()),
            Effect::Kill => {
                self.call(id::LOWR_DEMOTE, entry, operands, results);
                Ok(self.call(number, entry, operands, results))
            }
            _ => Ok(self.call(number, entry, operands, results)),
        }
    }

    pub(super) fn call(&mut self, number: u32, entry: &Entry, operands: &[Value], results: &[Type]) -> Vec<Value> {
        if entry.is_pure() {
            return vec![self.intrinsic(number, results[0], operands)];
        }
        let flags = if entry.traits.contains(Traits::CONVERGENT) { Flags::CONVERGENT } else { Flags::empty() };
        let list = self.function.push_list(operands.iter().copied());
        let inst = Inst::new(Op::EffectIntrinsic, Type::VOID, []).with_list(list).with_imm(number.into());
        let call = self.function.push(inst.with_flags(flags));
        (0..).zip(results).map(|(at, &ty)| self.function.push(Inst::new(Op::Result, ty, [call]).with_imm(at))).collect()
    }

    pub(super) fn number(&self, constant: Value) -> u32 {
        self.function.constant(constant).unwrap_or_default() as u32
    }

    fn resized(&mut self, value: Value, ty: Type) -> Value {
        self.cast(if self.function.ty(value).bits() < ty.bits() { Op::ZExt } else { Op::Trunc }, value, ty)
    }

    pub(super) fn lane(&mut self, vector: Value, lane: u32) -> Value {
        let (ty, index) = (self.function.ty(vector), self.constant(Type::I32, lane.into()));
        if ty.is_vector() { self.function.push(Inst::new(Op::Extract, ty.element(), [vector, index])) } else { vector }
    }

    pub(super) fn join(&mut self, ty: Type, lanes: &[Value]) -> Value {
        if !ty.is_vector() {
            return lanes[0];
        }
        let list = self.function.push_list(lanes.iter().copied());
        self.function.push(Inst::new(Op::BuildVector, ty, []).with_list(list))
    }

    fn resource(&mut self, operands: &[Value]) -> Value {
        let halves = self.cast(Op::Bitcast, operands[0], words(2));
        let [low, high] = [0, 1].map(|lane| self.lane(halves, lane));
        let [mask, sixteen] = [0xffff, 16].map(|bits| self.constant(Type::I32, bits));
        let [stride, records] = [1, 2].map(|index| self.resized(operands[index], Type::I32));
        let fields = [self.op(Op::And, [high, mask]), self.op(Op::Shl, [stride, sixteen])];
        let second = self.op(Op::Or, fields);
        let resource = self.join(words(4), &[low, second, records, operands[3]]);
        self.cast(Op::Bitcast, resource, Type::I128)
    }

    /// It promises what `atomicrmw` needs to become the instruction. Its scope is the widest.
    fn old_update(&mut self, entry: &Entry, rmw: RmwOp, operands: &[Value], ty: Type) -> Built {
        let is_float = matches!(rmw, RmwOp::FAdd | RmwOp::FMin | RmwOp::FMax);
        let own = if is_float && ty == Type::I16.vector(2) { Type::BF16.vector(2) } else { ty };
        let suits = if is_float { own.element().is_float() } else { own.is_scalar_int() };
        if !suits || !matches!(ty.total_bits(), 32 | 64) || self.function.ty(operands[1]) != ty {
            return Err(format!("it does not take {}", self.function.ty(operands[1])));
        }
        let address_space = match self.function.ty(operands[0]) {
            Type::I32 => space::LOCAL,
            _ if entry.name().starts_with("global") => space::GLOBAL,
            _ => space::FLAT,
        };
        let ordering = match operands.get(2).and_then(|&ordering| self.function.constant(ordering)) {
            Some(2) => Ordering::Monotonic,
            _ if entry.name().ends_with(".num") => Ordering::Monotonic,
            _ => Ordering::SeqCst,
        };
        let flags = Flags::NO_FINE_GRAINED_MEMORY | Flags::IGNORE_DENORMAL_MODE | Flags::NOT_PRIVATE;
        let access = Access { address_space, ordering, rmw, ..Access::PLAIN };
        let operand = self.cast(Op::Bitcast, operands[1], own);
        let update = Inst::new(Op::AtomicRmw, own, [operand, operands[0]]).with_aux(ty.store_bytes().ilog2() as u8);
        let old = self.function.push(update.with_flags(flags).with_imm(access.pack()));
        Ok(vec![self.cast(Op::Bitcast, old, ty)])
    }

    /// How many elements of 16 bits a word of formatted data holds.
    fn halves_in_word(&self) -> u32 {
        2 - u32::from(self.chip.has(Features::UNPACKED_D16))
    }

    /// The words that formatted data of this type fills.
    pub(super) fn formatted_words(&self, ty: Type) -> Result<u32, String> {
        match (ty.bits(), ty.lanes()) {
            (32, lanes @ ..=4) => Ok(lanes),
            (16, lanes @ ..=4) if self.chip.has(Features::INSTS_16_BIT) => Ok(lanes.div_ceil(self.halves_in_word())),
            _ => Err(format!("{} has no format for {ty}", self.chip.name())),
        }
    }

    pub(super) fn formatted(&mut self, data: Value) -> Result<Value, String> {
        let (ty, step) = (self.function.ty(data), 2 / self.halves_in_word());
        let count = self.formatted_words(ty)?;
        if ty.bits() == 32 {
            return Ok(self.cast(Op::Bitcast, data, words(count)));
        }
        let unset = self.function.push(Inst::new(Op::Undef, ty.element(), []));
        let half = |at: u32| {
            if at.is_multiple_of(step) && at / step < ty.lanes() { self.lane(data, at / step) } else { unset }
        };
        let halves: SmallVec<[Value; 8]> = (0..2 * count).map(half).collect();
        let halves = self.join(ty.element().vector(2 * count), &halves);
        Ok(self.cast(Op::Bitcast, halves, words(count)))
    }

    /// The data in the first of some words, whose elements each take `step` times their size.
    fn unpacked(&mut self, all: Value, ty: Type, step: u32) -> Value {
        let all_bits = self.function.ty(all).total_bits();
        if all_bits == ty.total_bits() {
            return self.cast(Op::Bitcast, all, ty);
        }
        let element = if ty.bits() > 32 { Type::I32 } else { ty.element() };
        let (total, count) = (all_bits as u32 / element.bits(), ty.total_bits() as u32 / element.bits());
        let all = self.cast(Op::Bitcast, all, element.vector(total));
        let lanes: SmallVec<[Value; 8]> = (0..count).map(|lane| self.lane(all, lane * step)).collect();
        let data = self.join(if count == 1 { element } else { element.vector(count) }, &lanes);
        self.cast(Op::Bitcast, data, ty)
    }

    /// The results of a load that has given the words `all`.
    pub(super) fn loaded(&mut self, all: Value, results: &[Type], is_d16: bool) -> Vec<Value> {
        let data = self.unpacked(all, results[0], if is_d16 { 2 / self.halves_in_word() } else { 1 });
        let last = self.function.ty(all).lanes() - 1;
        [data].into_iter().chain((results.len() == 2).then(|| self.lane(all, last))).collect()
    }

    fn buffer(
        &mut self,
        number: u32,
        entry: &Entry,
        transfer: Transfer,
        operands: &[Value],
        results: &[Type],
    ) -> Built {
        use Transfer::*;
        let layout = if let Load(layout) | Store(layout) = transfer { layout } else { Layout::Bytes };
        let (data, rest) = operands.split_at(match transfer {
            Store(_) | Update(_) => 1,
            CompareSwap => 2,
            _ => 0,
        });
        let (mut data, mut rest) = (SmallVec::<[Value; 2]>::from_slice(data), SmallVec::<[Value; 8]>::from_slice(rest));
        let last = rest.len() - 1;
        let mut call = BufferCall {
            policy: self.number(rest[last]),
            is_indexed: entry.name().starts_with("struct"),
            has_status: has_status(results)?,
            ..BufferCall::default()
        };
        let zero = self.constant(Type::I32, 0);
        let mut ty = results.first().copied().or(data.first().map(|&data| self.function.ty(data))).unwrap_or(Type::I32);
        let mut bytes = if ty.total_bits().is_multiple_of(8) { ty.store_bytes() as u32 } else { 0 };
        match transfer {
            ToLds => {
                let offset = self.number(rest[last - 1]);
                call.offset = offset.try_into().map_err(|_| format!("the offset {offset} is out of range"))?;
                data.push(rest.remove(1));
                bytes = self.number(rest.remove(1));
            }
            ScalarLoad => rest.insert(2, zero),
            _ if layout == Layout::Typed => call.format = self.number(rest[last - 1]) as u8,
            _ => {}
        }
        if !call.is_indexed {
            rest.insert(1, zero);
        }
        rest[0] = self.cast(Op::Bitcast, rest[0], words(4));

        let mut count = bytes.div_ceil(4);
        match transfer {
            Update(RmwOp::Xchg) if matches!(bytes, 4 | 8) => {
                ty = Type::int(8 * bytes);
                data[0] = self.cast(Op::Bitcast, data[0], ty);
            }
            Update(_) | CompareSwap if matches!(bytes, 4 | 8) && ty.bits() >= 16 && ty.lanes() != 3 => {}
            Load(_) | Store(_) if layout != Layout::Bytes => {
                (count, bytes, call.is_d16) = (self.formatted_words(ty)?, ty.lanes(), ty.bits() == 16);
                ty = words(count);
                data.iter_mut().try_for_each(|data| self.formatted(*data).map(|words| *data = words))?;
            }
            ToLds if matches!(bytes, 1 | 2 | 4) || matches!(bytes, 12 | 16) && self.chip.has(Features::GFX950) => {}
            Load(_) | AtomicLoad | ScalarLoad | Store(_)
                if matches!(bytes, 1 | 2 | 4 | 8 | 12 | 16) || transfer == ScalarLoad && matches!(bytes, 32 | 64) =>
            {
                ty = if bytes < 4 { Type::int(8 * bytes) } else { words(count) };
                data.iter_mut().for_each(|data| *data = self.cast(Op::Bitcast, *data, ty));
            }
            ToLds => return Err(format!("{} cannot load {bytes} bytes to LDS", self.chip.name())),
            _ => return Err(format!("it does not take {ty}")),
        }
        if call.has_status && self.chip.has(Features::GFX90A) {
            return Err(format!("{} gives no status", self.chip.name()));
        }
        let constants = self.constant(Type::I64, BufferCall { size: bytes as u8, ..call }.pack());
        let plain: SmallVec<[Value; 8]> = [constants].into_iter().chain(rest.drain(..4)).chain(data).collect();
        let given = results.first().map(|_| if call.has_status { words(count + 1) } else { ty });
        Ok(match self.call(number, entry, &plain, given.as_slice())[..] {
            [all] => self.loaded(all, results, call.is_d16),
            _ => Vec::new(),
        })
    }
}
