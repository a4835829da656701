//! The outside of a bitcode file: its wrapper, its producer, and where its module and string table lie.

use std::ops::RangeInclusive;

use super::damaged;
use super::stream::{BlockInfo, Entry, Extent, Record, Stream, block};
use crate::{Error, Result};

const MAGIC: &[u8] = b"BC\xc0\xde";
const WRAPPER_MAGIC: &[u8] = b"\xde\xc0\x17\x0b";
const KNOWN_VERSIONS: RangeInclusive<u32> = 15..=22;

pub fn is_bitcode(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC) || bytes.starts_with(WRAPPER_MAGIC)
}

pub fn triple(bytes: &[u8]) -> Result<Option<String>> {
    let (mut stream, mut record) = (File::open(bytes)?.module_stream(), Record::default());
    while let Some(code) = stream.next_record(&mut record)? {
        if code == super::module::TRIPLE {
            return Ok(Some(record.fields().string()));
        }
    }
    Ok(None)
}

#[derive(Default)]
pub struct File<'a> {
    pub data: &'a [u8],
    pub strings: &'a [u8],
    module: Option<Extent>,
    /// Such as `LLVM22.1.8`.
    producer: String,
}

impl<'a> File<'a> {
    pub fn open(bytes: &'a [u8]) -> Result<Self> {
        let data = unwrap(bytes).filter(|data| data.starts_with(MAGIC)).ok_or_else(|| damaged("bad wrapper"))?;
        let mut file = Self { data, ..Self::default() };
        file.find_blocks().map_err(|error| file.explain(error))?;
        Ok(file)
    }

    fn find_blocks(&mut self) -> Result<()> {
        let (mut top, mut record, mut strings) = (Stream::file(self.data), Record::default(), None);
        // What follows the string table is padding, or further modules.
        while strings.is_none() && top.remaining_bits() != 0 {
            let Entry::Block(id) = top.next(&mut record)? else { return Err(damaged("expected a block")) };
            let mut stream = Stream::new(self.data, top.inner, &BlockInfo::default());
            match id {
                block::IDENTIFICATION => self.identify(stream, &mut record)?,
                block::MODULE if self.module.is_some() => {
                    return Err(Error::unsupported("several modules in one file"));
                }
                block::MODULE => self.module = Some(top.inner),
                block::STRING_TABLE => strings = stream.next_record(&mut record)?.map(|_| stream.blob(&record)),
                _ => {}
            }
        }
        self.module.ok_or_else(|| damaged("the file has no module"))?;
        self.strings = strings.ok_or_else(|| damaged("the file is cut short, or is older than LLVM 5"))?;
        Ok(())
    }

    fn identify(&mut self, mut stream: Stream, record: &mut Record) -> Result<()> {
        const PRODUCER: u32 = 1;
        const EPOCH: u32 = 2;
        while let Some(code) = stream.next_record(record)? {
            match (code, record.fields().optional()) {
                (PRODUCER, _) => self.producer = record.fields().string(),
                (EPOCH, epoch @ 1..) => return Err(Error::unsupported(format_args!("bitcode of epoch {epoch}"))),
                _ => {}
            }
        }
        Ok(())
    }

    pub fn module_stream(&self) -> Stream<'a> {
        Stream::new(self.data, self.module.unwrap_or_default(), &BlockInfo::default())
    }

    /// Adds the likely cause to an error in a file from a version of LLVM that is not known.
    #[cold]
    pub fn explain(&self, error: Error) -> Error {
        let version = self.producer.strip_prefix("LLVM").and_then(|rest| rest.split('.').next()?.parse::<u32>().ok());
        let Some(version) = version.filter(|version| !KNOWN_VERSIONS.contains(version)) else { return error };
        let (first, last) = KNOWN_VERSIONS.into_inner();
        Error::new(format_args!(
            "{error} (this is bitcode of LLVM {version}; versions {first} to {last} are supported)"
        ))
    }
}

/// The bitcode within the header that Apple's tools put round it, if there is one.
fn unwrap(bytes: &[u8]) -> Option<&[u8]> {
    if !bytes.starts_with(WRAPPER_MAGIC) {
        return Some(bytes);
    }
    let word = |index: usize| bytes.as_chunks().0.get(index).map(|&word| u32::from_le_bytes(word) as usize);
    bytes.get(word(2)?..)?.get(..word(3)?)
}
