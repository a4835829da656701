//! The module's block: everything but the function bodies, whose extents are only noted.

use std::sync::Arc;

use lowr_ir::{Comdat, ComdatKind, Convention, Global, GlobalId, Linkage, TlsModel, UnnamedAddr, Visibility};

use super::attributes::AttributeTable;
use super::constants::{ConstantReader, Labels};
use super::file::File;
use super::metadata::{Metadata, Node};
use super::shortcuts::Shortcuts;
use super::stream::{BlockInfo, Entry, Extent, Fields, Record, Stream, block};
use super::types::TypeTable;
use super::{damaged, look_up, look_up_optional, operators, undefined};
use crate::body::Annotation;
use crate::llvm::{FunctionHeader, LINKER_METADATA, ModuleBuilder, Operand, Properties, Side, blank_global};
use crate::{Body, Error, Result};

const VERSION: u32 = 1;
pub const TRIPLE: u32 = 2;
const ASSEMBLY: u32 = 4;
const SECTION: u32 = 5;
const VARIABLE: u32 = 7;
const FUNCTION: u32 = 8;
const COMDAT: u32 = 12;
const ALIAS: u32 = 14;
const SOURCE_NAME: u32 = 16;
const IFUNC: u32 = 18;

const LARGE_MODEL: u64 = 5;

/// What decoding a body needs to know of the module.
#[derive(Default)]
pub struct Index<'a> {
    pub(super) file: File<'a>,
    pub(super) info: BlockInfo,
    pub(super) shortcuts: Shortcuts,
    pub(super) types: TypeTable,
    pub(super) attributes: AttributeTable,
    /// The globals and then the constants.
    pub(super) values: Arc<Vec<Operand>>,
    pub(super) labels: Labels,
    pub(super) metadata: Metadata<'a>,
    pub(super) metadata_extent: Option<Extent>,
    /// The kind of `!DIAssignID`.
    pub(super) assignment_kind: Option<u64>,
    /// The kinds of metadata that change the code.
    pub(super) annotations: Vec<(u64, Annotation<'static>)>,
    pub(super) header_kinds: Vec<(u64, &'static str)>,
    pub(super) bundle_tags: Vec<Vec<u8>>,
    pub(super) scopes: Vec<u8>,
    pub(super) bodies: Vec<Extent>,
}

impl<'a> Index<'a> {
    pub(super) fn stream(&self, extent: Extent) -> Stream<'a> {
        Stream::new(self.file.data, extent, &self.info)
    }
}

pub fn read_module<'a>(bytes: &'a [u8], builder: &mut ModuleBuilder) -> Result<Index<'a>> {
    let index = Index { file: File::open(bytes)?, ..Index::default() };
    let mut reader = ModuleReader {
        index,
        builder,
        values: Vec::new(),
        sections: Vec::new(),
        definitions: Vec::new(),
        surroundings: Vec::new(),
        association_kind: None,
        exclusion_kind: None,
    };
    reader.read().map_err(|error| reader.index.file.explain(error))?;
    Ok(Index { values: Arc::new(reader.values), ..reader.index })
}

struct ModuleReader<'a, 'b, 'p> {
    index: Index<'a>,
    builder: &'b mut ModuleBuilder<'p>,
    values: Vec<Operand>,
    sections: Vec<Vec<u8>>,
    /// Globals with the number of their initializer, target, resolver or personality.
    definitions: Vec<(GlobalId, u64)>,
    surroundings: Vec<(GlobalId, Side, u64)>,
    /// The kinds of `!associated` and `!exclude`.
    association_kind: Option<u64>,
    exclusion_kind: Option<u64>,
}

impl ModuleReader<'_, '_, '_> {
    fn read(&mut self) -> Result<()> {
        let (mut stream, mut record) = (self.index.file.module_stream(), Record::default());
        loop {
            match stream.next(&mut record)? {
                Entry::Record(code) => self.record(code, record.fields())?,
                Entry::Block(block::FUNCTION) => self.index.bodies.push(stream.inner),
                Entry::Block(_) => self.block(stream.inner, &mut record)?,
                Entry::End => break,
            }
        }
        for &(global, number) in &self.definitions {
            self.builder.define(global, *look_up(&self.values, number, "constant")?).map_err(|error| {
                let name = String::from_utf8_lossy(&self.builder.unit.module[global].name);
                Error::new(format_args!("in the definition of '{name}': {error}"))
            })?;
        }
        for &(function, side, number) in &self.surroundings {
            self.builder.surround(function, side, *look_up(&self.values, number, "constant")?)?;
        }
        let bodies = &mut self.builder.unit.bodies;
        if bodies.len() != self.index.bodies.len() {
            return Err(damaged(format_args!("{} functions have {} bodies", bodies.len(), self.index.bodies.len())));
        }
        bodies.iter_mut().zip(&self.index.bodies).for_each(|(body, extent)| body.size = extent.bytes());
        self.named_metadata(&mut record)
    }

    fn block(&mut self, extent: Extent, record: &mut Record) -> Result<()> {
        let (mut stream, index) = (self.index.stream(extent), &mut self.index);
        match extent.id {
            block::INFO => {
                index.info = BlockInfo::read(stream)?;
                index.shortcuts = Shortcuts::new(index.info.abbreviations(block::FUNCTION));
            }
            block::TYPES => index.types = TypeTable::read(stream, &mut self.builder.unit.context.types)?,
            block::ATTRIBUTE_GROUPS => index.attributes.read_groups(stream, &index.types, self.builder)?,
            block::ATTRIBUTE_LISTS => index.attributes.read_lists(stream)?,
            block::METADATA => (index.metadata, index.metadata_extent) = (Metadata::read(stream)?, Some(extent)),
            block::CONSTANTS => ConstantReader {
                types: &index.types,
                context: &mut self.builder.unit.context,
                values: &mut self.values,
                label: &mut |function, block| index.labels.list(function, block),
                buffers: &mut Default::default(),
            }
            .read(stream, record)?,
            block::METADATA_KINDS | block::BUNDLE_TAGS | block::SYNC_SCOPES => {
                while stream.next_record(record)?.is_some() {
                    self.name(extent.id, record.fields())?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Reads a record of one of the blocks that give numbers to names.
    fn name(&mut self, block: u32, mut fields: Fields) -> Result<()> {
        match block {
            block::BUNDLE_TAGS => self.index.bundle_tags.push(fields.bytes()),
            block::SYNC_SCOPES => self.index.scopes.push(self.builder.sync_scope(&fields.bytes())?),
            _ => {
                let (kind, name) = (fields.next()?, fields.bytes());
                match &name[..] {
                    b"DIAssignID" => self.index.assignment_kind = Some(kind),
                    b"associated" => self.association_kind = Some(kind),
                    b"exclude" => self.exclusion_kind = Some(kind),
                    _ => {}
                }
                self.index.annotations.extend(Annotation::named(&name).map(|annotation| (kind, annotation)));
                self.index.header_kinds.extend(lowr_ir::Header::kind_named(&name).map(|name| (kind, name)));
            }
        }
        Ok(())
    }

    fn record(&mut self, code: u32, mut fields: Fields) -> Result<()> {
        let module = &mut self.builder.unit.module;
        match code {
            VERSION if fields.0 != [2] => return Err(Error::unsupported("this version of the module's format")),
            TRIPLE => module.triple = fields.string(),
            SOURCE_NAME => module.source_name = fields.bytes(),
            ASSEMBLY => module.assembly = fields.bytes(),
            SECTION => self.sections.push(fields.bytes()),
            COMDAT => {
                use ComdatKind::*;
                let name = self.symbol(&mut fields)?;
                let kinds = [Any, ExactMatch, Largest, NoDeduplicate, SameSize];
                let kind = *look_up(&kinds, fields.next()?.wrapping_sub(1), "kind of comdat")?;
                self.builder.unit.module.comdats.push(Comdat { name, kind });
            }
            VARIABLE | FUNCTION | ALIAS | IFUNC => {
                let global = Global { name: self.symbol(&mut fields)?, ..blank_global() };
                let id = match code {
                    VARIABLE => self.variable(global, fields)?,
                    FUNCTION => self.function(global, fields)?,
                    _ => self.indirect(global, code, fields)?,
                };
                let unit = &mut self.builder.unit;
                self.values.push(Operand::global(unit.context.types.pointer(unit.module[id].address_space)?, id));
            }
            _ => {}
        }
        Ok(())
    }

    fn symbol(&self, fields: &mut Fields) -> Result<Vec<u8>> {
        let [start, length] = fields.array()?;
        let name = self.index.file.strings.get(start as usize..).and_then(|rest| rest.get(..length as usize));
        name.map(<[u8]>::to_vec).ok_or_else(|| damaged("a name lies outside the string table"))
    }

    fn variable(&mut self, mut global: Global, mut fields: Fields) -> Result<GlobalId> {
        let [ty, bits, initializer, linkage, align, section] = fields.array()?;
        let [visibility, tls, unnamed_addr, _, _, comdat, attributes, dso_local, _, partition, _, model] =
            fields.padded();
        refuse_partition(partition)?;
        if bits & 2 == 0 {
            return Err(damaged("a variable does not state its type"));
        }
        link(&mut global, [linkage, visibility, dso_local, unnamed_addr, tls])?;
        self.place(&mut global, section, comdat)?;
        global.address_space = (bits >> 2) as u32;
        let (align_log2, strings) = (operators::align(align)?, self.index.attributes.get(attributes)?.1);
        let properties = Properties { align_log2, is_far: (model != 0).then_some(model == LARGE_MODEL), strings };
        let id = self.builder.declare_variable(global, self.index.types.get(ty)?, bits & 1 != 0, properties);
        self.definitions.extend(initializer.checked_sub(1).map(|number| (id, number)));
        Ok(id)
    }

    fn function(&mut self, mut global: Global, mut fields: Fields) -> Result<GlobalId> {
        let [ty, convention, is_declaration, linkage, attributes, align, section, visibility] = fields.array()?;
        let [collector, unnamed_addr, prologue, _, comdat, prefix, personality, dso_local, space, _, partition] =
            fields.padded();
        refuse_partition(partition)?;
        let has_body = is_declaration == 0;
        if collector != 0 && has_body {
            return Err(Error::unsupported("garbage collectors").in_function(&global.name));
        }
        link(&mut global, [linkage, visibility, dso_local, unnamed_addr, 0])?;
        self.place(&mut global, section, comdat)?;
        (global.address_space, global.align_log2) = (space as u32, operators::align(align)?.unwrap_or(0));
        let (attributes, strings) = self.index.attributes.get(attributes)?;
        let (ty, convention) = (self.index.types.get(ty)?, Convention(convention as u16));
        let id =
            self.builder.declare_function(global, &FunctionHeader { ty, convention, attributes, strings, has_body })?;
        self.definitions.extend(personality.checked_sub(1).map(|number| (id, number)));
        for (side, field) in [(Side::Prefix, prefix), (Side::Prologue, prologue)] {
            self.surroundings.extend(field.checked_sub(1).map(|number| (id, side, number)));
        }
        self.builder.unit.bodies.extend(has_body.then_some(Body { global: id, size: 0 }));
        Ok(id)
    }

    /// An alias or an ifunc.
    fn indirect(&mut self, mut global: Global, code: u32, mut fields: Fields) -> Result<GlobalId> {
        let [ty, space, target, linkage, visibility] = fields.array()?;
        let [_, tls, unnamed_addr] = if code == ALIAS { fields.padded() } else { [0; 3] };
        link(&mut global, [linkage, visibility, fields.optional(), unnamed_addr, tls])?;
        global.address_space = space as u32;
        let id = match code {
            ALIAS => self.builder.declare_alias(global, self.index.types.get(ty)?),
            _ => self.builder.declare_ifunc(global),
        };
        self.definitions.push((id, target));
        Ok(id)
    }

    fn place(&self, global: &mut Global, section: u64, comdat: u64) -> Result<()> {
        global.section = look_up_optional(&self.sections, section, "section")?.cloned();
        global.comdat =
            look_up_optional(&self.builder.unit.module.comdats, comdat, "comdat")?.map(|_| comdat as u32 - 1);
        Ok(())
    }

    fn named_metadata(&mut self, record: &mut Record) -> Result<()> {
        let (metadata, module) = (&self.index.metadata, &mut self.builder.unit.module);
        let mut operands = |number| metadata.operands(number, None, record);
        for &number in metadata.named("llvm.module.flags") {
            let lossy = |bytes| String::from_utf8_lossy(bytes).into_owned();
            match operands(number)?[..] {
                [_, Node::String(name), Node::Value(value)] => {
                    let value = look_up(&self.values, value, "constant")?.as_bits();
                    module.flags.extend(value.map(|value| (lossy(name), value)));
                }
                [_, Node::String(name), Node::String(value)] => module.string_flags.push((lossy(name), lossy(value))),
                _ => {}
            }
        }
        if let Some(name) = LINKER_METADATA.into_iter().find(|name| !metadata.named(name).is_empty()) {
            return Err(Error::unsupported(format_args!("the metadata {name}")));
        }
        for &number in metadata.named("llvm.ident") {
            if let [Node::String(producer)] = operands(number)?[..] {
                module.producers.push(producer.to_vec());
            }
        }
        let global = |number: u64| self.values.get(number as usize).and_then(|value| value.as_global());
        for &[number, kind, node] in &metadata.attachments {
            let Some(id) = global(number) else { continue };
            if Some(kind) == self.association_kind {
                let other = if let [Node::Value(other)] = operands(node)?[..] { global(other) } else { None };
                module.associations.insert(id, other.unwrap_or_default());
            }
            module.excluded.extend((Some(kind) == self.exclusion_kind).then_some(id));
        }
        module.has_debug_info = !metadata.named("llvm.dbg.cu").is_empty();
        Ok(())
    }
}

fn refuse_partition(name_length: u64) -> Result<()> {
    if name_length == 0 { Ok(()) } else { Err(Error::unsupported("partitions")) }
}

fn link(global: &mut Global, [linkage, visibility, dso_local, unnamed_addr, tls]: [u64; 5]) -> Result<()> {
    use TlsModel::*;
    global.linkage = match linkage {
        0 => Linkage::External,
        2 => Linkage::Appending,
        3 => Linkage::Internal,
        7 => Linkage::ExternWeak,
        8 => Linkage::Common,
        9 => Linkage::Private,
        12 => Linkage::AvailableExternally,
        16 => Linkage::WeakAny,
        17 => Linkage::WeakOdr,
        18 => Linkage::LinkOnceAny,
        19 => Linkage::LinkOnceOdr,
        _ => return Err(undefined("linkage", linkage)),
    };
    let visibilities = [Visibility::Default, Visibility::Hidden, Visibility::Protected];
    global.visibility = *look_up(&visibilities, visibility, "visibility")?;
    global.dso_local = dso_local != 0;
    let significances = [UnnamedAddr::No, UnnamedAddr::Global, UnnamedAddr::Local];
    global.unnamed_addr = *look_up(&significances, unnamed_addr, "kind of unnamed_addr")?;
    global.tls = look_up_optional(&[GeneralDynamic, LocalDynamic, InitialExec, LocalExec], tls, "TLS model")?.copied();
    Ok(())
}
