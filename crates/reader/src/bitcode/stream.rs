//! The bitstream container: nested blocks of records, and the abbreviations that compress them.

use std::sync::Arc;

use super::abbreviation::Abbreviation;
use super::bits::Bits;
use super::damaged;
use crate::Result;

/// The ids of blocks.
pub mod block {
    pub const INFO: u32 = 0;
    pub const MODULE: u32 = 8;
    pub const ATTRIBUTE_LISTS: u32 = 9;
    pub const ATTRIBUTE_GROUPS: u32 = 10;
    pub const CONSTANTS: u32 = 11;
    pub const FUNCTION: u32 = 12;
    pub const IDENTIFICATION: u32 = 13;
    pub const NAMES: u32 = 14;
    pub const METADATA: u32 = 15;
    pub const ATTACHMENTS: u32 = 16;
    pub const TYPES: u32 = 17;
    pub const BUNDLE_TAGS: u32 = 21;
    pub const METADATA_KINDS: u32 = 22;
    pub const STRING_TABLE: u32 = 23;
    pub const SYNC_SCOPES: u32 = 26;
}

const END_BLOCK: u64 = 0;
const ENTER_BLOCK: u64 = 1;
const DEFINE_ABBREVIATION: u64 = 2;
pub const UNABBREVIATED: u64 = 3;
pub const FIRST_ABBREVIATION: u64 = 4;

type Abbreviations = Arc<Vec<Abbreviation>>;

/// The abbreviations that every block of a kind starts with.
#[derive(Default)]
pub struct BlockInfo {
    by_block: Vec<Abbreviations>,
}

impl BlockInfo {
    pub fn abbreviations(&self, block: u32) -> &[Abbreviation] {
        self.by_block.get(block as usize).map_or(&[], |abbreviations| abbreviations)
    }

    pub fn read(mut stream: Stream) -> Result<Self> {
        const SET_BLOCK: u32 = 1;
        let mut info = Self { by_block: vec![Abbreviations::default(); block::SYNC_SCOPES as usize + 1] };
        let (mut record, mut block) = (Record::default(), usize::MAX);
        loop {
            let entry = stream.next(&mut record)?;
            let defined = std::mem::take(&mut stream.abbreviations);
            if let Some(abbreviations) = info.by_block.get_mut(block) {
                Arc::make_mut(abbreviations).extend_from_slice(&defined);
            }
            match entry {
                Entry::Record(SET_BLOCK) => block = record.fields().next()? as usize,
                Entry::End => return Ok(info),
                _ => {}
            }
        }
    }
}

/// The fields of the latest record. The buffer only grows.
#[derive(Default)]
pub struct Record {
    buffer: Vec<u64>,
    length: usize,
    /// Where the latest blob lies in the input.
    pub blob: (usize, usize),
}

impl Record {
    #[inline]
    pub fn fields(&self) -> Fields<'_> {
        Fields(&self.buffer[..self.length])
    }

    /// Makes room for the fields from `start` up to `end`, which become the last.
    #[inline(always)]
    pub fn slots(&mut self, start: usize, end: usize) -> &mut [u64] {
        if self.buffer.len() < end {
            self.grow(end);
        }
        self.length = end;
        &mut self.buffer[start..end]
    }

    #[cold]
    fn grow(&mut self, length: usize) {
        self.buffer.resize(length, 0);
    }
}

/// The fields of a record that are still to be taken.
#[derive(Clone, Copy)]
pub struct Fields<'r>(pub &'r [u64]);

impl<'r> Fields<'r> {
    #[inline(always)]
    pub fn next(&mut self) -> Result<u64> {
        self.array().map(|[field]| field)
    }

    #[inline(always)]
    pub fn array<const N: usize>(&mut self) -> Result<[u64; N]> {
        let (fields, rest) = self.0.split_first_chunk().ok_or_else(too_short)?;
        self.0 = rest;
        Ok(*fields)
    }

    pub fn next_u32(&mut self) -> Result<u32> {
        self.next()?.try_into().map_err(|_| damaged("a number is too large"))
    }

    /// Steps over a width and then `count` ranges of integers of that width.
    pub fn skip_ranges(&mut self, count: u64) -> Result<()> {
        let is_wide = self.next()? > 64;
        for _ in 0..count {
            let words = if is_wide { self.next().map(|both| (both >> 32) + u64::from(both as u32))? } else { 2 };
            self.take(words)?;
        }
        Ok(())
    }

    pub fn take(&mut self, count: u64) -> Result<Fields<'r>> {
        self.0.split_off(..count as usize).map(Fields).ok_or_else(too_short)
    }

    /// A field that writers leave out when it is zero, or that older ones do not know.
    #[inline(always)]
    pub fn optional(&mut self) -> u64 {
        self.0.split_off_first().map_or(0, |&field| field)
    }

    pub fn padded<const N: usize>(&mut self) -> [u64; N] {
        std::array::from_fn(|_| self.optional())
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn bytes(self) -> Vec<u8> {
        self.0.iter().map(|&field| field as u8).collect()
    }

    pub fn string(self) -> String {
        String::from_utf8(self.bytes()).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
    }
}

#[cold]
fn too_short() -> crate::Error {
    damaged("a record is too short")
}

/// Decodes a number whose sign is its lowest bit.
#[inline]
pub fn signed(field: u64) -> u64 {
    match field {
        1 => 1 << 63,
        _ if field & 1 == 0 => field >> 1,
        _ => (field >> 1).wrapping_neg(),
    }
}

/// Where a block lies, in bits.
#[derive(Clone, Copy, Default)]
pub struct Extent {
    pub id: u32,
    id_width: u32,
    start: usize,
    end: usize,
}

impl Extent {
    pub fn bytes(&self) -> usize {
        (self.end - self.start) / 8
    }
}

#[derive(Clone, Copy)]
pub enum Entry {
    Record(u32),
    /// The stream has stepped over the block, and `Stream::inner` tells where it lies.
    Block(u32),
    End,
}

/// The entries of one block.
#[derive(Clone)]
pub struct Stream<'a> {
    pub bits: Bits<'a>,
    pub end: usize,
    pub id_width: u32,
    abbreviations: Abbreviations,
    pub inner: Extent,
}

impl<'a> Stream<'a> {
    /// The top level of a file, after its magic number.
    pub fn file(data: &'a [u8]) -> Self {
        Self::new(data, Extent { id: u32::MAX, id_width: 2, start: 32, end: data.len() * 8 }, &BlockInfo::default())
    }

    pub fn new(data: &'a [u8], extent: Extent, info: &BlockInfo) -> Self {
        let abbreviations = info.by_block.get(extent.id as usize).cloned().unwrap_or_default();
        let bits = Bits { data, position: extent.start };
        Self { bits, end: extent.end, id_width: extent.id_width, abbreviations, inner: Extent::default() }
    }

    #[inline]
    pub fn position(&self) -> usize {
        self.bits.position
    }

    pub fn seek(&mut self, position: usize) {
        self.bits.position = position.min(self.end);
    }

    #[inline]
    pub fn remaining_bits(&self) -> usize {
        self.end.saturating_sub(self.bits.position)
    }

    pub fn blob(&self, record: &Record) -> &'a [u8] {
        self.bits.data.get(record.blob.0..record.blob.1).unwrap_or_default()
    }

    /// The code of the next record of a block whose inner blocks mean nothing.
    pub fn next_record(&mut self, record: &mut Record) -> Result<Option<u32>> {
        loop {
            match self.next(record)? {
                Entry::Record(code) => return Ok(Some(code)),
                Entry::Block(_) => {}
                Entry::End => return Ok(None),
            }
        }
    }

    #[inline(always)]
    pub fn next(&mut self, record: &mut Record) -> Result<Entry> {
        loop {
            let mut bits = self.bits;
            let id = bits.fixed(self.id_width);
            let code = match self.abbreviations.get(id.wrapping_sub(FIRST_ABBREVIATION) as usize) {
                Some(abbreviation) => abbreviation.read(&mut bits, self.end, record)?,
                None if id == UNABBREVIATED => {
                    let [code, count] = bits.variables6();
                    let count = checked_count(count, &bits, self.end)?;
                    bits.fill_variable6(record.slots(0, count));
                    code
                }
                None => {
                    self.bits.position = bits.position;
                    match self.structure(id)? {
                        Some(entry) => return Ok(entry),
                        None => continue,
                    }
                }
            };
            self.bits.position = bits.position;
            return if bits.position <= self.end { Ok(Entry::Record(code as u32)) } else { Err(overrun()) };
        }
    }

    /// Reads an entry that is no record. An abbreviation's definition gives `None`.
    fn structure(&mut self, id: u64) -> Result<Option<Entry>> {
        match id {
            END_BLOCK if self.bits.position.next_multiple_of(32) == self.end => Ok(Some(Entry::End)),
            END_BLOCK => Err(damaged("a block does not have its stated length")),
            ENTER_BLOCK => {
                let (id, id_width) = (self.bits.variable(8) as u32, self.bits.variable(4) as u32);
                self.bits.align_to_word();
                let length = self.bits.fixed(32) as usize * 32;
                if !(2..=32).contains(&id_width) || length > self.remaining_bits() || length == 0 {
                    return Err(damaged("a block is cut short"));
                }
                self.inner = Extent { id, id_width, start: self.bits.position, end: self.bits.position + length };
                self.bits.position += length;
                Ok(Some(Entry::Block(id)))
            }
            DEFINE_ABBREVIATION => {
                let abbreviation = Abbreviation::define(&mut self.bits, self.end);
                Arc::make_mut(&mut self.abbreviations).push(abbreviation.ok_or_else(|| damaged("bad abbreviation"))?);
                Ok(None)
            }
            _ => Err(damaged("a record has an undefined abbreviation")),
        }
    }
}

#[cold]
fn overrun() -> crate::Error {
    damaged("a record runs past the end of its block")
}

/// No block has more fields than bits, which bounds what a damaged count can allocate.
#[inline(always)]
pub fn checked_count(count: u64, bits: &Bits, end: usize) -> Result<usize> {
    if count <= end.saturating_sub(bits.position) as u64 { Ok(count as usize) } else { Err(overrun()) }
}
