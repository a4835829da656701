//! What is known of memory within a block: forwards stores and loads, drops overwritten stores and narrows loads.

use lowr_ir::{Flags, Function, GlobalId, GlobalKind, Inst, Op, SlotId, Traits, Type, Value};

use super::Combiner;
use super::known::Known;
use crate::edit::erased;

const MOST_CELLS: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Base {
    Value(Value),
    Slot(u32),
    Global(u32),
}

/// Some bytes of memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Place {
    pub base: Base,
    pub offset: i64,
    pub bytes: i64,
}

impl Place {
    #[inline]
    fn may_overlap(self, other: Self) -> bool {
        match (self.base, other.base) {
            (one, two) if one == two => self.offset < other.end() && other.offset < self.end(),
            (Base::Slot(_), Base::Slot(_) | Base::Global(_)) | (Base::Global(_), Base::Slot(_)) => false,
            _ => true,
        }
    }

    pub fn end(self) -> i64 {
        self.offset + self.bytes
    }
}

/// `place` holds `value`.
#[derive(Clone, Copy)]
pub struct Cell {
    pub place: Place,
    pub value: Value,
    /// The store that put it there, as long as nothing may have read it.
    pub store: Value,
    /// The first value since the write before that store.
    pub since_write: Value,
}

impl Cell {
    /// Leaves the work of the store to the instruction in hand.
    pub fn erase_store(&self, function: &mut Function) {
        function[self.store] = erased();
        if let (Some(trace), Base::Slot(slot)) = (&mut function.debug, self.place.base) {
            trace.delay_store(SlotId(slot), self.store);
        }
    }
}

impl Combiner<'_> {
    pub(super) fn start_region(&mut self) {
        self.since_call = Value::new(self.function.insts.len());
        self.forget_memory();
    }

    fn forget_memory(&mut self) {
        self.since_write = Value::new(self.function.insts.len() + 1);
        self.tables.cells.clear();
    }

    /// Accounts for an instruction that is about to be added as it is.
    pub(super) fn note_effects(&mut self, inst: &Inst) {
        if inst.op == Op::Call {
            self.start_region();
        } else if inst.has_effect() || inst.op.has(Traits::READS) {
            self.forget_memory();
        }
    }

    /// What a plain load or store of a value of `ty` touches.
    #[inline]
    pub(super) fn place(&self, access: &Inst, ty: Type) -> Option<Place> {
        let address = access.args[usize::from(access.op == Op::Store)];
        let inst = &self.function[address];
        let (base, offset) = match inst.op {
            Op::Slot => (Base::Slot(inst.raw()), inst.imm),
            Op::Global => (Base::Global(inst.raw()), inst.imm),
            Op::Add if self.function[inst.args[1]].op == Op::Const => {
                (Base::Value(inst.args[0]), self.function[inst.args[1]].imm)
            }
            _ => (Base::Value(address), 0),
        };
        let is_plain = access.imm == 0 && (access.flags - Flags::INVARIANT).is_empty() && inst.ty == self.word;
        // Small offsets cannot wrap round the address space.
        let offset = self.word.sign_extend(offset);
        (is_plain && offset.unsigned_abs() < 1 << 30 && ty.bits().is_multiple_of(8) && !ty.is_scalable())
            .then_some(Place { base, offset, bytes: ty.store_bytes() as i64 })
    }

    pub(super) fn load(&mut self, inst: Inst) -> Value {
        let Some(place) = self.place(&inst, inst.ty) else {
            self.forget_memory();
            return self.push(inst, Known::NOTHING);
        };
        if let Base::Global(global) = place.base
            && let Some(bits) = self.constant_contents(global, place.offset, inst.ty)
        {
            return self.constant(inst.ty, bits);
        }
        if let Some(&Cell { value, .. }) = self.tables.cells.iter().find(|cell| cell.place == place) {
            self.tables.facts[value.index()].uses += 1;
            return if self.ty(value) == inst.ty {
                value
            } else {
                self.build(Inst::new(Op::Bitcast, inst.ty, [value]))
            };
        }
        for cell in &mut self.tables.cells {
            if cell.store.is_some() && cell.place.may_overlap(place) {
                cell.store = Value::NONE;
            }
        }
        let inst = self.within_reach(inst, place);
        let value = self.push(inst, Known::NOTHING);
        self.remember(Cell { place, value, store: Value::NONE, since_write: value });
        value
    }

    pub(super) fn store(&mut self, mut inst: Inst) {
        let Some(mut place) = self.place(&inst, self.ty(inst.args[0])) else {
            self.forget_memory();
            self.push(inst, Known::NOTHING);
            return;
        };
        loop {
            let function = &mut *self.function;
            self.tables.cells.retain(|cell| {
                if cell.place == place && cell.store.is_some() {
                    cell.erase_store(function);
                }
                !cell.place.may_overlap(place)
            });
            let Some(merged) = self.merge_stores(&inst, place) else { break };
            (inst, place) = merged;
        }
        inst.args[0] = self.copied_as_bytes(&inst, place);
        let inst = self.within_reach(inst, place);
        let store = self.push(inst, Known::NOTHING);
        let since_write = std::mem::replace(&mut self.since_write, store);
        self.remember(Cell { place, value: inst.args[0], store, since_write });
    }

    /// The value of a store, loaded as a vector instead if it is a copy that would go in many pieces.
    #[inline]
    fn copied_as_bytes(&mut self, store: &Inst, place: Place) -> Value {
        const FEWEST_PIECES: u64 = 4;
        let value = store.args[0];
        if !self.tuning.byte_vectors || !matches!(place.bytes, 4 | 8) || self.repeatable_load(value).is_none() {
            return value;
        }
        let load = self.look(value);
        match place.bytes as u64 >= FEWEST_PIECES * load.align().min(store.align()) {
            true => self.push(Inst { ty: Type::I8.vector(place.bytes as u32), ..load }, Known::NOTHING),
            false => value,
        }
    }

    /// Splits an offset that no addressing mode adds, so that the accesses near each other share the larger part.
    #[inline]
    fn within_reach(&mut self, mut access: Inst, place: Place) -> Inst {
        let reach = i64::from(self.tuning.largest_displacement) + 1;
        let (Base::Value(base), false) = (place.base, (-reach..reach).contains(&place.offset)) else { return access };
        // One more immediate is cheaper than a constant in a register.
        let step = self.tuning.far_step() as i64;
        let far = if (0..step + reach).contains(&place.offset) { step } else { (place.offset + reach) & -(2 * reach) };
        let [far, near] = [far, place.offset - far].map(|offset| self.signed_constant(self.word, offset));
        let (start, index) = match self.look(base) {
            Inst { op: Op::Add, flags, args: [start, index, _], .. }
                if flags.contains(Flags::POINTER) && !self.function[start].op.is_floating() =>
            {
                (start, index)
            }
            _ => (base, Value::NONE),
        };
        let add = |sum, term| {
            self.number(Inst::new(Op::Add, self.word, [sum, term]).with_flags(Flags::POINTER), Known::NOTHING)
        };
        let terms = [far, index, near].into_iter().filter(|term| term.is_some());
        access.args[usize::from(access.op == Op::Store)] = terms.fold(start, add);
        access
    }

    /// The bytes that a load of `ty` finds in a constant variable.
    fn constant_contents(&self, global: u32, offset: i64, ty: Type) -> Option<u64> {
        let global = &self.module[GlobalId(global)];
        let GlobalKind::Variable(variable) = &global.kind else { return None };
        let contents = variable.initializer.as_ref().filter(|contents| contents.relocations.is_empty())?;
        let (start, bytes) = (u64::try_from(offset).ok()?, ty.store_bytes());
        let is_final = variable.is_constant && global.linkage.is_local();
        (is_final && ty.is_scalar_int() && bytes <= 8 && start + bytes <= variable.size).then(|| {
            let byte = |index: u64| contents.bytes.get(index as usize).copied().unwrap_or(0);
            (start..start + bytes).rev().fold(0, |bits, index| bits << 8 | u64::from(byte(index)))
        })
    }

    fn remember(&mut self, cell: Cell) {
        if self.tables.cells.len() == MOST_CELLS {
            self.tables.cells.drain(..MOST_CELLS / 2);
        }
        self.tables.cells.push(cell);
    }

    /// The place of a scalar load with one use, if it would give the same value now.
    #[inline]
    pub(super) fn repeatable_load(&self, value: Value) -> Option<Place> {
        self.load_since(value, self.since_write).filter(|_| self.ty(value).is_scalar_int())
    }

    /// The place of a plain load with one use that is no older than `start`.
    #[inline]
    pub(super) fn load_since(&self, value: Value, start: Value) -> Option<Place> {
        let inst = &self.function[value];
        if inst.op == Op::Load && value >= start && self.once(value) { self.place(inst, inst.ty) } else { None }
    }

    /// Whether `width` bits of the value, from bit `start`, are better loaded alone.
    #[inline]
    pub(super) fn can_narrow(&self, value: Value, start: u64, width: u64) -> bool {
        matches!(width, 8 | 16 | 32 | 64)
            && width < self.bits(value)
            && start <= self.bits(value) - width
            && start.is_multiple_of(if self.tuning.unaligned_access { 8 } else { width })
            && self.repeatable_load(value).is_some()
    }

    pub(super) fn repeats_first_lane(&self, shuffle: &Inst) -> bool {
        !shuffle.ty.is_scalable() && self.function.shuffle_mask(shuffle).iter().all(|&lane| lane <= 0)
    }

    /// Whether the vector is a load whose one user could load a lane instead.
    pub(super) fn is_loaded_for_one_lane(&self, vector: Value) -> bool {
        let ty = self.ty(vector);
        let is_regular = matches!(ty.bits(), 8 | 16 | 32 | 64) && ty.lanes().is_power_of_two() && !ty.is_scalable();
        is_regular && self.load_since(vector, self.since_write).is_some()
    }

    /// An index that is out of range gives poison, but must not reach beyond the vector.
    pub(super) fn load_lane(&mut self, vector: Value, index: Value) -> Value {
        let wide = self.look(vector);
        let (lane, pointer) = (wide.ty.element(), self.ty(wide.args[0]));
        let index = self.resize(Op::ZExt, index, pointer);
        let index = self.build(Inst::new(Op::Freeze, pointer, [index]));
        let index = self.with_constant(Op::And, index, (wide.ty.lanes() - 1).into());
        let offset = self.with_constant(Op::Mul, index, lane.store_bytes());
        let address = self.build(Inst::new(Op::Add, pointer, [wide.args[0], offset]).with_flags(Flags::POINTER));
        let aux = wide.aux.min(lane.store_bytes().ilog2() as u8);
        self.load(Inst { ty: lane, args: [address, Value::NONE, Value::NONE], aux, ..wide })
    }

    pub(super) fn narrow(&mut self, value: Value, start: u64, width: u64) -> Value {
        let (wide, offset) = (self.look(value), start / 8);
        let address = self.with_constant(Op::Add, wide.args[0], offset);
        let aux = wide.aux.min(offset.trailing_zeros() as u8);
        self.load(Inst::new(Op::Load, Type::int(width as u32), [address]).with_aux(aux).with_flags(wide.flags))
    }
}
