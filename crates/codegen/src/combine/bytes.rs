//! Joins loads and stores of adjacent bytes. Memory is little-endian.

use lowr_ir::{Flags, Inst, Op, Type, Value};
use smallvec::{SmallVec, smallvec};

use super::Combiner;
use super::memory::{Cell, Place};

/// The bits of `source` from `shift` up, with their bytes reversed if `swapped`.
#[derive(Clone, Copy)]
struct Slice {
    source: Value,
    shift: u64,
    swapped: bool,
}

/// A load that is zero-extended and shifted left.
#[derive(Clone, Copy)]
struct Piece {
    load: Value,
    place: Place,
    shift: i64,
    swapped: bool,
}

/// One load that gives all the pieces of a disjunction.
#[derive(Clone, Copy)]
pub struct WideLoad(Piece);

impl Combiner<'_> {
    fn allows_access(&self, bytes: i64, align: u64) -> bool {
        self.tuning.unaligned_access || align >= bytes as u64
    }

    /// A store that does the work of `store` and of an earlier one beside it, which is erased.
    pub(super) fn merge_stores(&mut self, store: &Inst, place: Place) -> Option<(Inst, Place)> {
        let bytes = 2 * place.bytes;
        for index in (0..self.tables.cells.len()).rev() {
            let cell = self.tables.cells[index];
            let is_beside = cell.place.base == place.base
                && cell.place.bytes == place.bytes
                && cell.place.offset.abs_diff(place.offset) == place.bytes as u64;
            if !is_beside || cell.store.is_none() {
                continue;
            }
            let earlier = self.look(cell.store);
            let (low, high) = if cell.place.offset < place.offset { (&earlier, store) } else { (store, &earlier) };
            if !(bytes as u64).is_power_of_two() || !self.allows_access(bytes, low.align()) {
                continue;
            }
            let copy = self.wide_copy(&cell, low.args[0], high.args[0]);
            let joined = if copy.is_none() { self.concatenate(low.args[0], high.args[0], bytes as u32) } else { None };
            if copy.is_none() && joined.is_none() {
                continue;
            }
            cell.erase_store(self.function);
            self.tables.cells.remove(index);
            if cell.store == self.since_write {
                self.since_write = cell.since_write;
            }
            let value = joined.or_else(|| copy.map(|load| self.load(load)))?;
            let merged = Inst::new(Op::Store, Type::VOID, [value, low.args[1]]).with_aux(low.aux);
            return Some((merged, Place { offset: place.offset.min(cell.place.offset), bytes, ..place }));
        }
        None
    }

    /// The type in which so many bytes are moved at once.
    fn carrier(&self, bytes: u32) -> Option<Type> {
        match u64::from(bytes) <= self.word.store_bytes() {
            true => Some(Type::int(8 * bytes)),
            false => (bytes <= self.tuning.vector_bytes).then(|| Type::I32.vector(bytes / 4)),
        }
    }

    /// One load for two adjacent ones, if only the store of `cell` has written since, and neither has read that.
    fn wide_copy(&self, cell: &Cell, low: Value, high: Value) -> Option<Inst> {
        let (first, second) = (self.load_since(low, cell.since_write)?, self.load_since(high, cell.since_write)?);
        let (load, bytes) = (self.look(low), 2 * first.bytes);
        let ty = self.carrier(u32::try_from(bytes).ok()?)?;
        let are_adjacent = first.base == second.base && first.end() == second.offset;
        (cell.store == self.since_write && are_adjacent && self.allows_access(bytes, load.align())).then_some(Inst {
            ty,
            flags: Flags::empty(),
            ..load
        })
    }

    /// A value of `bytes` with these halves, if it costs no more than they do.
    fn concatenate(&mut self, low: Value, high: Value, bytes: u32) -> Option<Value> {
        let (ty, half) = (self.carrier(bytes)?, u64::from(4 * bytes));
        if ty.is_vector() {
            return (self.word(low) == Some(0) && self.word(high) == Some(0)).then(|| self.constant(ty, 0));
        }
        if self.ty(low).is_vector() || self.ty(high).is_vector() {
            return None;
        }
        if let (Some(low), Some(high)) = (self.word(low), self.word(high)) {
            return Some(self.constant(ty, low | high << half));
        }
        let (low, high) = (self.slice(low)?, self.slice(high)?);
        let swapped = high.shift < low.shift;
        let shift = low.shift.min(high.shift);
        if low.source != high.source
            || low.shift.abs_diff(high.shift) != half
            || half > 8 && (low.swapped != swapped || high.swapped != swapped)
            || shift + 2 * half > self.bits(low.source)
        {
            return None;
        }
        let shifted = self.with_constant(Op::LShr, low.source, shift);
        let value = self.resize(Op::ZExt, shifted, ty);
        Some(if swapped { self.build(Inst::new(Op::BSwap, ty, [value])) } else { value })
    }

    fn slice(&self, value: Value) -> Option<Slice> {
        let (value, swapped) = self.strip(Op::BSwap, value);
        let (value, is_part) = self.strip(Op::Trunc, value);
        let (source, shift) = self.strip_shift(Op::LShr, value);
        is_part.then_some(Slice { source, shift, swapped })
    }

    fn strip(&self, op: Op, value: Value) -> (Value, bool) {
        let inst = &self.function[value];
        if inst.op == op { (inst.args[0], true) } else { (value, false) }
    }

    fn strip_shift(&self, op: Op, value: Value) -> (Value, u64) {
        let inst = &self.function[value];
        let amount = if inst.op == op { self.function.constant(inst.args[1]) } else { None };
        amount.filter(|&amount| amount < 64).map_or((value, 0), |amount| (inst.args[0], amount))
    }

    fn piece(&self, value: Value) -> Option<Piece> {
        let (extended, shift) = self.strip_shift(Op::Shl, value);
        let (narrow, is_extended) = self.strip(Op::ZExt, extended);
        let (load, swapped) = self.strip(Op::BSwap, narrow);
        let place = self.repeatable_load(load)?;
        (is_extended && self.once(value) && self.once(extended)).then_some(Piece {
            load,
            place,
            shift: shift as i64,
            swapped,
        })
    }

    /// The load whose bytes `left | right` puts together, in either order.
    pub(super) fn wide_load(&self, left: Value, right: Value) -> Option<WideLoad> {
        let mut work: SmallVec<[Value; 8]> = smallvec![left, right];
        let mut pieces = SmallVec::<[Piece; 8]>::new();
        while let Some(value) = work.pop() {
            match &self.function[value] {
                _ if pieces.len() + work.len() >= 8 => return None,
                inst if inst.op == Op::Or && self.once(value) => work.extend_from_slice(&inst.args[..2]),
                _ => pieces.push(self.piece(value)?),
            }
        }
        pieces.sort_unstable_by_key(|piece| piece.place.offset);
        let (first, last) = (pieces[0], pieces[pieces.len() - 1]);
        let (bytes, swapped, shift) =
            (last.place.end() - first.place.offset, last.shift < first.shift, first.shift.min(last.shift));
        let follows = |a: &Piece, b: &Piece| a.place.base == b.place.base && a.place.end() == b.place.offset;
        let is_in_order = |piece: &Piece| {
            let below =
                if swapped { last.place.end() - piece.place.end() } else { piece.place.offset - first.place.offset };
            piece.shift == shift + 8 * below && (piece.place.bytes == 1 || piece.swapped == swapped)
        };
        let fits = matches!(bytes, 2 | 4 | 8)
            && 8 * bytes <= i64::from(self.word.bits())
            && (shift + 8 * bytes) as u64 <= self.bits(left)
            && self.allows_access(bytes, self.function[first.load].align());
        (fits && pieces.is_sorted_by(follows) && pieces.iter().all(is_in_order)).then_some(WideLoad(Piece {
            place: Place { bytes, ..first.place },
            shift,
            swapped,
            ..first
        }))
    }

    pub(super) fn load_whole(&mut self, WideLoad(whole): WideLoad, ty: Type) -> Value {
        let (first, loaded) = (self.look(whole.load), Type::int(8 * whole.place.bytes as u32));
        let mut value = self.load(Inst::new(Op::Load, loaded, [first.args[0]]).with_aux(first.aux));
        if whole.swapped {
            value = self.build(Inst::new(Op::BSwap, loaded, [value]));
        }
        let value = self.resize(Op::ZExt, value, ty);
        self.with_constant(Op::Shl, value, whole.shift as u64)
    }
}
