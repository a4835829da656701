//! Debug info in bitcode: blocks of nodes, locations, and debug records.

use lowr_ir::debug::{Field, IMMEDIATE, Kind, Location, ModuleInfo, NodeId, Nodes};
use smallvec::SmallVec;

use super::body::BodyReader;
use super::metadata::{self, DISTINCT_NODE, NODE, STRINGS, VALUE};
use super::stream::{Extent, Fields, Record, Stream, signed};
use super::{Index, damaged};
use crate::Result;
use crate::body::{DebugRecord, RecordKind, constant_node};
use crate::llvm::{Context, Operand, Unit};

/// The kind of attachment that `!dbg` is.
pub const DBG: u64 = 0;

const EXPRESSION: u32 = 29;
const ARGUMENTS: u32 = 46;

pub const SAME_LOCATION: u32 = 33;
pub const LOCATION: u32 = 35;
pub const VALUE_RECORD: u32 = 61;
const DECLARE_RECORD: u32 = 62;
const ASSIGN_RECORD: u32 = 63;
const SIMPLE_VALUE_RECORD: u32 = 64;
const LABEL_RECORD: u32 = 65;

fn node(number: u64) -> NodeId {
    NodeId::from_word(number.wrapping_add(1))
}

/// Appends the nodes of a block. `values` are those that are known by now.
fn read_nodes(
    mut stream: Stream,
    values: &[Operand],
    context: &Context,
    record: &mut Record,
    nodes: &mut Nodes,
) -> Result<()> {
    let mut words = Vec::new();
    while let Some(code) = stream.next_record(record)? {
        let mut fields = record.fields();
        if let Some(kind) = Kind::of_record(code) {
            add_node(kind, fields.0, nodes);
            continue;
        }
        match code {
            NODE | DISTINCT_NODE => _ = nodes.push(Kind::Tuple, fields.0),
            EXPRESSION => _ = nodes.push(Kind::Expression, fields.0),
            ARGUMENTS => nodes.push(Kind::Arguments, fields.0).iter_mut().for_each(|word| *word = node(*word).word()),
            VALUE => {
                let [ty, number] = fields.array()?;
                let constant = values.get(number as usize).filter(|value| value.is_constant());
                let kind = constant.map_or(Kind::Local, |&constant| constant_node(context, constant, &mut words));
                // A record finds any value by the last two words.
                words.extend([ty, number]);
                nodes.push(kind, if kind == Kind::Local { &words[words.len() - 2..] } else { &words });
            }
            STRINGS => {
                let (mut characters, lengths) = metadata::strings(fields.array()?, stream.blob(record))?;
                // A word mostly takes more than 12 bits, and a node more than 64.
                let (bits, strings) = (stream.remaining_bits(), lengths.size_hint().0);
                nodes.make_room(strings + bits / 64, bits / 12, characters.len());
                for length in lengths {
                    nodes.push_string(characters.split_off(..length).ok_or_else(|| damaged("bad metadata strings"))?);
                }
            }
            code if metadata::defines_node(code) => _ = nodes.push(Kind::Other, &[]),
            _ => {}
        }
    }
    Ok(())
}

/// Gives the record the form that every version shares.
#[inline]
fn add_node(kind: Kind, fields: &[u64], nodes: &mut Nodes) {
    let words = nodes.push(kind, &fields[..fields.len().min(kind.field_count())]);
    let version = words.first().copied().unwrap_or(0);
    let mut change = |field: Field, how: fn(u64) -> u64| {
        words.get_mut(kind.position(field)).into_iter().for_each(|word| *word = how(*word));
    };
    match kind {
        Kind::Location => change(Field::Scope, |word| node(word).word()),
        Kind::Enumerator => [Field::Low, Field::High].into_iter().for_each(|field| change(field, signed)),
        // Before LLVM 21, sizes were no nodes.
        Kind::Basic | Kind::Derived | Kind::Composite if version & if kind == Kind::Composite { 4 } else { 2 } == 0 => {
            [Field::Size, Field::Offset].into_iter().for_each(|field| change(field, |word| word | IMMEDIATE))
        }
        _ => {}
    }
}

impl Index<'_> {
    pub fn read_debug_info(&self, unit: &Unit) -> Result<ModuleInfo> {
        let mut info = ModuleInfo::default();
        if let Some(extent) = self.metadata_extent {
            read_nodes(self.stream(extent), &self.values, &unit.context, &mut Record::default(), &mut info.nodes)?;
        }
        info.units.extend(self.metadata.named("llvm.dbg.cu").iter().copied().map(node));
        let attached = self.metadata.attachments.iter().filter(|&&[_, kind, _]| kind == DBG);
        info.variables.extend(
            attached
                .filter_map(|&[value, _, number]| Some((self.values.get(value as usize)?.as_global()?, node(number)))),
        );
        Ok(info)
    }
}

impl BodyReader<'_, '_> {
    pub fn debug_nodes(&mut self, extent: Extent, record: &mut Record) -> Result<()> {
        let Some(debug) = &mut self.debug else { return Ok(()) };
        read_nodes(
            self.index.stream(extent),
            &self.tables.values,
            self.builder.context(),
            record,
            &mut debug.trace.nodes,
        )
    }

    /// A location or a debug record. Both follow the instruction that they belong to.
    #[inline(never)]
    pub fn debug_record(&mut self, code: u32, mut fields: Fields) -> Result<()> {
        let (Some(debug), Some(point)) = (&mut self.debug, self.tables.marks.len().checked_sub(1)) else {
            return Ok(());
        };
        let kind = match code {
            SAME_LOCATION => {
                debug.locate(point, debug.trace.locations.last().copied().unwrap_or_default());
                return Ok(());
            }
            LOCATION => {
                let [line, column, scope, inlined_at] = fields.array()?;
                let [scope, inlined_at] = [scope, inlined_at].map(NodeId::from_word);
                debug.locate(point, Location { line: line as u32, column: column as u32, scope, inlined_at });
                return Ok(());
            }
            VALUE_RECORD | SIMPLE_VALUE_RECORD => RecordKind::Value,
            DECLARE_RECORD => RecordKind::Declare,
            ASSIGN_RECORD => RecordKind::Assign,
            LABEL_RECORD => RecordKind::Label,
            _ => return Ok(()),
        };
        let mut record = DebugRecord::new(kind, point);
        [record.location, record.subject] = fields.array()?.map(node);
        if kind != RecordKind::Label {
            let [expression, value] = fields.array()?;
            record.expression = node(expression);
            if code == SIMPLE_VALUE_RECORD {
                record.operands.extend(self.tables.values.get(self.absolute(value)).copied());
            } else {
                record.operands = self.debug_operands(node(value))?;
            }
        }
        if kind == RecordKind::Assign {
            let [link, expression, address] = fields.array()?.map(node);
            self.add_address(&mut record, [link, address, expression])?;
        }
        if let Some(debug) = &mut self.debug {
            debug.records.push(record);
        }
        Ok(())
    }

    /// A call of an `llvm.dbg` intrinsic.
    #[inline(never)]
    pub fn debug_call(&mut self, name: &[u8], mut fields: Fields) -> Result<()> {
        let Some(kind) = name.strip_prefix(b"llvm.dbg.").and_then(RecordKind::named) else { return Ok(()) };
        let mut record = DebugRecord::new(kind, self.tables.marks.len() - 1);
        let [value, subject, expression, link, address, address_expression] =
            fields.padded().map(|distance| NodeId::new(self.absolute(distance)));
        if kind == RecordKind::Label {
            record.subject = value;
        } else {
            (record.operands, record.subject, record.expression) = (self.debug_operands(value)?, subject, expression);
        }
        if kind == RecordKind::Assign {
            self.add_address(&mut record, [link, address, address_expression])?;
        }
        if let Some(debug) = &mut self.debug {
            debug.records.push(record);
        }
        Ok(())
    }

    fn add_address(&mut self, record: &mut DebugRecord, [link, address, expression]: [NodeId; 3]) -> Result<()> {
        record.address = self.debug_operands(address)?.first().copied().unwrap_or(Operand::VOID);
        (record.link, record.address_expression) = (link, expression);
        Ok(())
    }

    /// The values that a node wraps.
    fn debug_operands(&mut self, id: NodeId) -> Result<SmallVec<[Operand; 2]>> {
        let Some(node) = self.debug.as_ref().and_then(|debug| debug.node(id)) else {
            return Err(damaged("undefined metadata"));
        };
        let wrapped = |node: Option<lowr_ir::debug::Node>| {
            let node = node.filter(|node| matches!(node.kind, Kind::Local | Kind::Constant | Kind::Global))?;
            node.words().last_chunk::<2>().copied()
        };
        let values: SmallVec<[_; 2]> = match node.kind {
            Kind::Arguments => node.operands().map(wrapped).collect(),
            _ => [wrapped(Some(node))].into_iter().collect(),
        };
        let operand = |value: Option<[u64; 2]>| match value {
            Some([ty, number]) => self.numbered(number as u32 as usize, self.index.types.get(ty)?),
            None => Ok(Operand::VOID),
        };
        values.into_iter().map(operand).collect()
    }

    /// An attachment of the instruction at `point`, or else of the function.
    pub fn debug_attachment(&mut self, point: Option<u64>, [kind, number]: [u64; 2]) {
        match (&mut self.debug, point) {
            (Some(debug), None) if kind == DBG => debug.trace.subprogram = node(number),
            (Some(debug), Some(point)) if Some(kind) == self.index.assignment_kind => {
                debug.stores.push((node(number), lowr_ir::debug::Point(point.min(1 << 31) as u32)))
            }
            _ => {}
        }
    }
}
