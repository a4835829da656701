//! Metadata blocks. Only the position of each node is noted, and the few that code generation asks for are decoded.

use smallvec::SmallVec;

use super::bits::Bits;
use super::damaged;
use super::stream::{Record, Stream};
use crate::Result;

pub const VALUE: u32 = 2;
pub const NODE: u32 = 3;
const NAME: u32 = 4;
pub const DISTINCT_NODE: u32 = 5;
const KIND: u32 = 6;
const NAMED_NODE: u32 = 10;
pub const STRINGS: u32 = 35;
const DECLARATION_ATTACHMENT: u32 = 36;
const INDEX_OFFSET: u32 = 38;
const INDEX: u32 = 39;

pub enum Node<'a> {
    String(&'a [u8]),
    /// The number of a value.
    Value(u64),
    Other,
}

pub type Nodes<'a> = SmallVec<[Node<'a>; 4]>;

/// One block. Its strings are numbered first, and then its nodes.
#[derive(Default)]
pub struct Metadata<'a> {
    stream: Option<Stream<'a>>,
    characters: &'a [u8],
    string_ends: Vec<usize>,
    positions: Vec<usize>,
    named: Vec<(Vec<u8>, Vec<u64>)>,
    /// The number of a global, the kind of the attachment and its node.
    pub attachments: Vec<[u64; 3]>,
}

/// Whether a record other than `STRINGS` takes a number.
pub fn defines_node(code: u32) -> bool {
    !matches!(code, NAME | NAMED_NODE | KIND | DECLARATION_ATTACHMENT | INDEX_OFFSET | INDEX)
}

/// The characters of a `STRINGS` record, and the length of each string.
pub fn strings([count, offset]: [u64; 2], blob: &[u8]) -> Result<(&[u8], impl Iterator<Item = usize>)> {
    let split = blob.split_at_checked(offset as usize).filter(|_| count / 2 <= offset);
    let (lengths, characters) = split.ok_or_else(|| damaged("bad metadata strings"))?;
    let mut bits = Bits { data: lengths, position: 0 };
    Ok((characters, (0..count).map(move |_| bits.variable(6) as usize)))
}

impl<'a> Metadata<'a> {
    pub fn read(mut stream: Stream<'a>) -> Result<Self> {
        let (mut this, mut record, mut name) = (Self::default(), Record::default(), Vec::new());
        let mut position = stream.position();
        while let Some(code) = stream.next_record(&mut record)? {
            let mut fields = record.fields();
            match code {
                STRINGS => this.read_strings(fields.array()?, stream.blob(&record))?,
                NAME => name = fields.bytes(),
                NAMED_NODE => this.named.push((std::mem::take(&mut name), fields.0.to_vec())),
                INDEX_OFFSET => {
                    let [low, high] = fields.array()?;
                    this.read_index(&mut stream, low | high << 32, &mut record)?;
                }
                DECLARATION_ATTACHMENT => {
                    let global = fields.next()?;
                    this.attachments.extend(fields.0.as_chunks().0.iter().map(|&[kind, node]| [global, kind, node]));
                }
                code => this.positions.extend(defines_node(code).then_some(position)),
            }
            position = stream.position();
        }
        Ok(Self { stream: Some(stream), ..this })
    }

    fn read_strings(&mut self, head: [u64; 2], blob: &'a [u8]) -> Result<()> {
        let ((characters, lengths), mut end) = (strings(head, blob)?, 0usize);
        self.characters = characters;
        self.string_ends.extend(lengths.map(|length| {
            end = end.wrapping_add(length);
            end
        }));
        Ok(())
    }

    /// Steps over all the nodes at once, to the table of their sizes that follows them.
    fn read_index(&mut self, stream: &mut Stream, offset: u64, record: &mut Record) -> Result<()> {
        let mut position = stream.position();
        stream.seek(position.saturating_add(offset as usize));
        if stream.next_record(record)? != Some(INDEX) {
            return Err(damaged("bad metadata index"));
        }
        self.positions.extend(record.fields().0.iter().map(|&size| {
            position = position.wrapping_add(size as usize);
            position
        }));
        Ok(())
    }

    pub fn named(&self, name: &str) -> &[u64] {
        self.named.iter().find(|(known, _)| known == name.as_bytes()).map_or(&[], |(_, nodes)| nodes)
    }

    /// The block that holds `number`, and the number within it. Those of a function follow the module's.
    pub fn locate<'m>(&'m self, number: u64, function: Option<&'m Self>) -> (&'m Self, usize) {
        let count = self.string_ends.len() + self.positions.len();
        function.zip((number as usize).checked_sub(count)).unwrap_or((self, number as usize))
    }

    pub fn string(&self, number: usize) -> Option<&'a [u8]> {
        let end = *self.string_ends.get(number)?;
        self.characters.get(number.checked_sub(1).map_or(0, |previous| self.string_ends[previous])..end)
    }

    /// Decodes a node that is no string, and returns its code.
    fn decode(&self, number: usize, record: &mut Record) -> Result<Option<u32>> {
        let position = self.positions.get(number.wrapping_sub(self.string_ends.len()));
        let (&position, mut stream) = position.zip(self.stream.clone()).ok_or_else(|| damaged("undefined metadata"))?;
        stream.seek(position);
        stream.next_record(record)
    }

    /// The operands of a tuple. Any other node has none.
    pub fn operands(&self, number: u64, function: Option<&Self>, record: &mut Record) -> Result<Nodes<'a>> {
        let (block, number) = self.locate(number, function);
        if !matches!(block.decode(number, record)?, Some(NODE | DISTINCT_NODE)) {
            return Ok(Nodes::new());
        }
        let fields = SmallVec::<[u64; 4]>::from_slice(record.fields().0);
        let operand = |field: u64| {
            let Some(number) = field.checked_sub(1) else { return Ok(Node::Other) };
            let (block, number) = self.locate(number, function);
            Ok(match block.string(number) {
                Some(text) => Node::String(text),
                None if block.decode(number, record)? == Some(VALUE) => Node::Value(record.fields().array::<2>()?[1]),
                None => Node::Other,
            })
        };
        fields.into_iter().map(operand).collect()
    }
}
