//! One little-endian address space of separate allocations. No address is used twice, so dangling ones are caught.

use std::collections::BTreeMap;
use std::ops::Range;

use num_bigint::BigUint;

use super::datum::{Lane, padded_bytes};
use super::{Datum, Fault, undefined};
use crate::Type;

const FIRST_ADDRESS: u64 = 1 << 16;
/// The unmapped bytes between allocations.
const GAP: u64 = 256;
const MOST_LIVE_BYTES: u64 = 1 << 28;

#[derive(Clone, Copy)]
struct Byte {
    bits: u8,
    undefined: u8,
}

const UNDEFINED: Byte = Byte { bits: 0, undefined: u8::MAX };

struct Allocation {
    bytes: Vec<Byte>,
    is_writable: bool,
}

#[derive(Default)]
pub struct Memory {
    allocations: BTreeMap<u64, Allocation>,
    reserved: u64,
    live_bytes: u64,
}

impl Memory {
    /// The address of a new copy of `bytes`, aligned to 64.
    pub fn allocate(&mut self, bytes: &[u8]) -> Result<u64, Fault> {
        let address = self.allocate_undefined(bytes.len() as u64, 6)?;
        self.write(address, bytes)?;
        Ok(address)
    }

    /// The bytes at `address`, all of which must be defined.
    pub fn read(&self, address: u64, size: u64) -> Result<Vec<u8>, Fault> {
        let bytes = self.bytes(address, size)?;
        match bytes.iter().position(|byte| byte.undefined != 0) {
            Some(offset) => undefined(format!("byte {offset} after {address:#x} is poison or undefined")),
            None => Ok(bytes.iter().map(|byte| byte.bits).collect()),
        }
    }

    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Fault> {
        let targets = self.bytes_mut(address, bytes.len() as u64)?;
        targets.iter_mut().zip(bytes).for_each(|(target, &bits)| *target = Byte { bits, undefined: 0 });
        Ok(())
    }

    pub fn load(&self, address: u64, ty: Type) -> Result<Datum, Fault> {
        let bytes = self.bytes(address, ty.store_bytes())?;
        let gather = |part: fn(&Byte) -> u8| BigUint::from_bytes_le(&bytes.iter().map(part).collect::<Vec<_>>());
        let packed = Lane { bits: gather(|byte| byte.bits), undefined: gather(|byte| byte.undefined), poison: false };
        Ok(Datum::unpack(ty, &packed))
    }

    /// The rest of a last, partly filled byte becomes undefined.
    pub fn store(&mut self, address: u64, datum: &Datum) -> Result<(), Fault> {
        let (mut packed, bits, size) = (datum.pack(), datum.ty().total_bits(), datum.ty().store_bytes());
        packed.deposit(bits, &Lane::undefined((8 * size - bits) as u32));
        let sources = padded_bytes(&packed.bits, size).into_iter().zip(padded_bytes(&packed.undefined, size));
        for (target, (bits, undefined)) in self.bytes_mut(address, size)?.iter_mut().zip(sources) {
            *target = Byte { bits, undefined };
        }
        Ok(())
    }

    pub(super) fn copy(&mut self, target: u64, source: u64, size: u64) -> Result<(), Fault> {
        let bytes = self.bytes(source, size)?.to_vec();
        self.bytes_mut(target, size)?.copy_from_slice(&bytes);
        Ok(())
    }

    pub(super) fn fill(&mut self, target: u64, byte: &Lane, size: u64) -> Result<(), Fault> {
        let byte = Byte { bits: byte.bits.to_bytes_le()[0], undefined: byte.undefined.to_bytes_le()[0] };
        self.bytes_mut(target, size)?.fill(byte);
        Ok(())
    }

    /// Takes addresses that have the alignment and no greater one, which exposes code that assumes more.
    pub(super) fn reserve(&mut self, size: u64, align_log2: u8) -> u64 {
        let address = (FIRST_ADDRESS + self.reserved).next_multiple_of(1 << align_log2) | 1 << align_log2;
        self.reserved = address + size + GAP - FIRST_ADDRESS;
        address
    }

    pub(super) fn allocate_undefined(&mut self, size: u64, align_log2: u8) -> Result<u64, Fault> {
        if size > MOST_LIVE_BYTES - self.live_bytes || align_log2 > 32 {
            return Err(Fault::Limit("memory"));
        }
        self.live_bytes += size;
        let address = self.reserve(size, align_log2);
        self.allocations.insert(address, Allocation { bytes: vec![UNDEFINED; size as usize], is_writable: true });
        Ok(address)
    }

    pub(super) fn free(&mut self, base: u64) {
        self.live_bytes -= self.allocations.remove(&base).map_or(0, |allocation| allocation.bytes.len() as u64);
    }

    pub(super) fn protect(&mut self, base: u64, is_writable: bool) {
        self.allocations.entry(base).and_modify(|allocation| allocation.is_writable = is_writable);
    }

    pub(super) fn forget_contents(&mut self, base: u64) {
        self.allocations.entry(base).and_modify(|allocation| allocation.bytes.fill(UNDEFINED));
    }

    fn locate(&self, address: u64, size: u64) -> Result<(u64, Range<usize>), Fault> {
        let found = self.allocations.range(..=address).next_back().and_then(|(&base, allocation)| {
            let (start, end) = (address - base, (address - base).checked_add(size)?);
            (end <= allocation.bytes.len() as u64).then_some((base, start as usize..end as usize))
        });
        found.map_or_else(|| undefined(format!("an access to {size} bytes at {address:#x} is out of bounds")), Ok)
    }

    fn bytes(&self, address: u64, size: u64) -> Result<&[Byte], Fault> {
        if size == 0 {
            return Ok(&[]);
        }
        let (base, range) = self.locate(address, size)?;
        Ok(&self.allocations[&base].bytes[range])
    }

    fn bytes_mut(&mut self, address: u64, size: u64) -> Result<&mut [Byte], Fault> {
        if size == 0 {
            return Ok(&mut []);
        }
        let (base, range) = self.locate(address, size)?;
        match self.allocations.get_mut(&base) {
            Some(allocation) if allocation.is_writable => Ok(&mut allocation.bytes[range]),
            _ => undefined(format!("a write at {address:#x} changes a constant or a dead stack slot")),
        }
    }
}
