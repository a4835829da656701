//! Reads the top-level entities of a module.

use std::collections::hash_map::Entry;

use lowr_ir::{Comdat, ComdatKind, Global, GlobalId, Label, Linkage, Span, TlsModel, UnnamedAddr, Visibility};
use memchr::memmem;
use rustc_hash::FxHashMap;

use super::attributes::Extra;
use super::lexer::{Lexer, Name, Token};
use super::metadata::Element;
use super::outline::{Entity, Kind, next_entity};
use super::{Attachment, Extent, Index, LazyType, Names, Parser};
use crate::llvm::{
    AttributeList, AttributeSet, FunctionHeader, LINKER_METADATA, ModuleBuilder, Properties, Side, Strings,
    blank_global,
};
use crate::{Body, Error, Result};

pub fn read<'a>(mut lexer: Lexer<'a>, builder: &mut ModuleBuilder) -> Result<Index<'a>> {
    let source = lexer.source;
    let (mut names, mut entities) = (Names::default(), Vec::new());
    while let Some(entity) = next_entity(&mut lexer)? {
        enter_name(&mut names, lexer.at(entity.name), entity)?;
        if !matches!(entity.kind, Kind::Node | Kind::Ignored) {
            entities.push(entity);
        }
    }
    names.nodes.sort_unstable();
    if let Some(pair) = names.nodes.windows(2).find(|pair| pair[0].0 == pair[1].0) {
        return Err(defined_twice(&lexer.at(pair[1].1)));
    }
    enter_labels(&mut names, &lexer);
    enter_sync_scopes(builder, &lexer)?;

    let (groups, others): (Vec<_>, _) = entities.into_iter().partition(|entity| entity.kind == Kind::AttributeGroup);
    for entity in groups {
        let mut parser = Parser::new(source, entity.start, &names);
        let (number, group) = parser.attribute_group(builder)?;
        parser.expect_end(entity.end)?;
        names.groups.insert(number, group);
    }
    let mut reader = EntityReader {
        builder,
        bodies: Vec::new(),
        params: Vec::new(),
        attributes: Vec::new(),
        aliases: Vec::new(),
        units: Vec::new(),
        attachments: Vec::new(),
    };
    for entity in others {
        reader.entity(Parser::new(source, entity.start, &names), entity).map_err(|error| error.at(entity.start))?;
    }
    let EntityReader { bodies, params, aliases, units, attachments, .. } = reader;
    for (alias, offset) in aliases {
        builder.resolve_alias(alias).map_err(|error| error.at(offset))?;
    }
    let attachment = |(global, offset)| {
        let mut kind = lexer.at(offset);
        let name = kind.text;
        kind.advance();
        Attachment { global, kind: name, node: kind.start }
    };
    let attachments: Vec<_> = attachments.into_iter().map(attachment).collect();
    for &Attachment { global, kind, node } in &attachments {
        let unit = &mut builder.unit;
        if kind == b"associated" {
            let operands = Parser::new(source, node, &names).tuple(node, &mut unit.context)?;
            let other = if let [Element::Global(other)] = operands[..] { other } else { GlobalId::NONE };
            unit.module.associations.insert(global, other);
        }
        unit.module.excluded.extend((kind == b"exclude").then_some(global));
    }
    Ok(Index { source, names, bodies, params, units, attachments })
}

fn defined_twice(name: &Lexer) -> Error {
    name.error(format_args!("{} is defined twice", name.spelled()))
}

fn enter_name<'a>(names: &mut Names<'a>, name: Lexer<'a>, entity: Entity) -> Result<()> {
    fn enter<'a, T>(map: &mut FxHashMap<Name<'a>, T>, name: &Lexer<'a>, value: impl FnOnce(usize) -> T) -> Result<()> {
        let value = value(map.len());
        let Entry::Vacant(entry) = map.entry(name.name()) else { return Err(defined_twice(name)) };
        entry.insert(value);
        Ok(())
    }
    match entity.kind {
        Kind::Type => enter(&mut names.types, &name, |_| (entity.start, LazyType::unknown()))?,
        Kind::Comdat => enter(&mut names.comdats, &name, |count| count as u32)?,
        Kind::Variable | Kind::Function if name.token == Token::Global => {
            enter(&mut names.globals, &name, |count| (GlobalId::new(count), LazyType::unknown()))?;
        }
        Kind::Node => names.nodes.push((name.number, entity.start)),
        _ => {}
    }
    Ok(())
}

/// A lexer after each `keyword(`. One that lies in a comment or string only makes an entry that nothing uses.
fn after_each<'a>(keyword: &'static str, lexer: &Lexer<'a>) -> impl Iterator<Item = Lexer<'a>> {
    let found = memmem::find_iter(lexer.source, keyword).map(|offset| lexer.at(offset + keyword.len()));
    found.filter_map(|mut lexer| lexer.eat(Token::OpenParen).then_some(lexer))
}

/// Numbers the blocks whose address is taken, which any body may do, within each function.
fn enter_labels<'a>(names: &mut Names<'a>, lexer: &Lexer<'a>) {
    let mut counts = FxHashMap::default();
    for mut operands in after_each("blockaddress", lexer) {
        let Some(&(function, _)) = names.globals.get(&operands.name()) else { continue };
        if operands.eat(Token::Global) && operands.eat(Token::Comma) && operands.token == Token::Local {
            names.labels.entry((function, operands.name())).or_insert_with(|| {
                let count = counts.entry(function).or_insert(0);
                Label(std::mem::replace(count, *count + 1))
            });
        }
    }
}

fn enter_sync_scopes(builder: &mut ModuleBuilder, lexer: &Lexer) -> Result<()> {
    for mut operand in after_each("syncscope", lexer).filter(|operand| operand.token == Token::String) {
        builder.sync_scope(&operand.string()?).map_err(|error| error.at(operand.start))?;
    }
    Ok(())
}

fn lossy(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// One list of the string attributes of groups and single ones. The last value for a key counts.
fn merge_strings(builder: &mut ModuleBuilder, extras: &[Extra]) -> Strings {
    if let [Extra::Group(strings)] = *extras {
        return strings;
    }
    let mut strings = Vec::new();
    for extra in extras {
        match extra {
            Extra::Group(group) => strings.extend_from_slice(builder.strings(*group)),
            Extra::String(key, value) => strings.push((lossy(key), lossy(value))),
        }
    }
    strings.reverse();
    strings.sort_by(|a, b| a.0.cmp(&b.0));
    strings.dedup_by(|a, b| a.0 == b.0);
    builder.add_strings(strings)
}

struct EntityReader<'b, 'm> {
    builder: &'b mut ModuleBuilder<'m>,
    bodies: Vec<Extent>,
    params: Vec<usize>,
    /// Those of the parameters of the present function.
    attributes: Vec<AttributeSet>,
    /// With the offset of each.
    aliases: Vec<(GlobalId, usize)>,
    attachments: Vec<(GlobalId, usize)>,
    units: Vec<usize>,
}

impl EntityReader<'_, '_> {
    fn entity(&mut self, mut parser: Parser, entity: Entity) -> Result<()> {
        match entity.kind {
            Kind::Function if parser.lex.word() == b"define" => return self.function(&mut parser, Some(entity.end)),
            Kind::Function => self.function(&mut parser, None)?,
            Kind::Variable => self.variable(&mut parser)?,
            Kind::Type => parser.type_definition(&mut self.builder.unit.context.types)?,
            Kind::Comdat => self.comdat(&mut parser.lex)?,
            Kind::NamedMetadata => self.named_metadata(&mut parser)?,
            _ => self.directive(&mut parser.lex)?,
        }
        self.builder.unit.context.forget_constants();
        parser.expect_end(entity.end)
    }

    fn directive(&mut self, lex: &mut Lexer) -> Result<()> {
        let module = &mut self.builder.unit.module;
        if lex.eat_word("module") {
            lex.expect_word("asm")?;
            module.assembly.extend_from_slice(&lex.string()?);
            module.assembly.push(b'\n');
            return Ok(());
        }
        lex.eat_word("target");
        let key = Some(lex.word()).filter(|&key| matches!(key, b"source_filename" | b"triple" | b"datalayout"));
        let key = lex.take(key).ok_or_else(|| lex.expected("'triple' or 'datalayout'"))?;
        lex.expect(Token::Equals)?;
        match (key, lex.string()?) {
            (b"source_filename", name) => module.source_name = name.into_owned(),
            (b"triple", triple) => module.triple = lossy(&triple),
            _ => {}
        }
        Ok(())
    }

    fn comdat(&mut self, lex: &mut Lexer) -> Result<()> {
        let Name::Text(name) = lex.name() else { return Err(lex.expected("the name of a comdat")) };
        lex.advance();
        lex.expect(Token::Equals)?;
        lex.expect_word("comdat")?;
        let kind = match lex.word() {
            b"any" => ComdatKind::Any,
            b"exactmatch" => ComdatKind::ExactMatch,
            b"largest" => ComdatKind::Largest,
            b"nodeduplicate" => ComdatKind::NoDeduplicate,
            b"samesize" => ComdatKind::SameSize,
            _ => return Err(lex.expected("a kind of comdat")),
        };
        lex.advance();
        self.builder.unit.module.comdats.push(Comdat { name: name.into_owned(), kind });
        Ok(())
    }

    fn named_metadata(&mut self, parser: &mut Parser) -> Result<()> {
        let (name, unit) = (parser.lex.text, &mut self.builder.unit);
        parser.lex.advance();
        parser.lex.expect(Token::Equals)?;
        if name == b"llvm.dbg.cu" {
            unit.module.has_debug_info = true;
            self.units.push(parser.lex.start);
        }
        if matches!(name, b"llvm.module.flags" | b"llvm.ident") {
            for node in parser.tuple(parser.lex.start, &mut unit.context)? {
                let Element::Node(offset) = node else { continue };
                match (name, &parser.tuple(offset, &mut unit.context)?[..]) {
                    (b"llvm.ident", [Element::String(producer)]) => unit.module.producers.push(producer.to_vec()),
                    (_, [_, Element::String(key), Element::Int(value)]) => unit.module.flags.push((lossy(key), *value)),
                    (_, [_, Element::String(key), Element::String(value)]) => {
                        unit.module.string_flags.push((lossy(key), lossy(value)))
                    }
                    _ => {}
                }
            }
        } else if LINKER_METADATA.iter().any(|known| known.as_bytes() == name)
            && !parser.tuple(parser.lex.start, &mut unit.context)?.is_empty()
        {
            return Err(Error::unsupported(format_args!("the metadata {}", lossy(name))));
        }
        parser.lex.skip_node()
    }

    /// A variable, alias or ifunc.
    fn variable(&mut self, parser: &mut Parser) -> Result<()> {
        let (mut name, start) = (parser.at(parser.lex.start), parser.lex.start);
        parser.lex.advance();
        parser.lex.expect(Token::Equals)?;
        let is_declaration = matches!(parser.lex.word(), b"external" | b"extern_weak");
        let mut global = parser.prefixes()?;
        global.name = symbol_name(&name.lex);
        let context = &mut self.builder.unit.context;
        global.address_space = parser.address_space(&context.types)?.unwrap_or(0);
        parser.lex.eat_word("externally_initialized");
        let keyword =
            Some(parser.lex.word()).filter(|&word| matches!(word, b"global" | b"constant" | b"alias" | b"ifunc"));
        let keyword = parser.lex.take(keyword).ok_or_else(|| parser.lex.expected("'global', 'constant' or 'alias'"))?;
        let ty = parser.ty(&mut context.types)?;
        let value_start = parser.lex.start;
        let value = if matches!(keyword, b"alias" | b"ifunc") {
            parser.lex.expect(Token::Comma)?;
            let has_no_type =
                matches!(parser.lex.word(), b"bitcast" | b"getelementptr" | b"addrspacecast" | b"inttoptr");
            let target = if has_no_type { parser.expression(context)? } else { parser.typed_constant(context)? };
            global.address_space = context.types[target.ty].address_space;
            Some(target)
        } else {
            (!is_declaration).then(|| parser.constant(ty, context)).transpose()?
        };
        let (mut properties, id) = (Properties::default(), GlobalId::new(self.builder.unit.module.globals.len()));
        while parser.lex.eat(Token::Comma) {
            if parser.lex.token == Token::MetadataName {
                self.attachments.push((id, parser.lex.start));
                parser.lex.advance();
                parser.lex.skip_node()?;
            } else if !parser.property(&mut global, &mut properties)? {
                return Err(parser.lex.expected("a property of a global"));
            }
        }
        let mut extras = Vec::new();
        parser.add_attributes(&mut AttributeSet::default(), &mut context.types, &mut |extra| extras.push(extra))?;
        name.global(context.types.pointer(global.address_space)?, &context.types)?;
        properties.strings = merge_strings(self.builder, &extras);
        let id = match keyword {
            b"alias" => self.builder.declare_alias(global, ty),
            b"ifunc" => self.builder.declare_ifunc(global),
            _ => self.builder.declare_variable(global, ty, keyword == b"constant", properties),
        };
        if keyword == b"alias" {
            self.aliases.push((id, start));
        }
        value.map_or(Ok(()), |value| self.builder.define(id, value).map_err(|error| error.at(value_start)))
    }

    /// `end` is where the entity ends, if it has a body.
    fn function(&mut self, parser: &mut Parser, end: Option<usize>) -> Result<()> {
        parser.lex.advance();
        parser.lex.skip_attachments()?;
        let mut global = parser.prefixes()?;
        let context = &mut self.builder.unit.context;
        let convention = parser.convention()?;
        let result = parser.attributes(&mut context.types)?;
        let result_type = parser.ty(&mut context.types)?;
        let mut name = Parser { lex: parser.lex.clone(), ..*parser };
        if !parser.lex.eat(Token::Global) {
            return Err(parser.lex.expected("the name of the function"));
        }
        global.name = symbol_name(&name.lex);
        let first_param = self.params.len();
        self.attributes.clear();
        let ty = parser.parameter_list(result_type, &mut context.types, |parser, types| {
            self.attributes.push(parser.attributes(types)?);
            self.params.extend(end.map(|_| parser.lex.start));
            parser.lex.eat(Token::Local);
            Ok(())
        })?;
        global.unnamed_addr = parser.unnamed_addr();
        global.address_space = parser.address_space(&context.types)?.unwrap_or(context.types.layout.program_space);
        let (mut function, mut extras) = (AttributeSet::default(), Vec::new());
        parser.add_attributes(&mut function, &mut context.types, &mut |extra| extras.push(extra))?;
        let mut properties = Properties { align_log2: function.align_log2, ..Properties::default() };
        while parser.property(&mut global, &mut properties)? {}
        if parser.lex.word() == b"gc" {
            return Err(parser.lex.unsupported("garbage collectors"));
        }
        let mut surroundings = Vec::new();
        for (word, side) in [("prefix", Side::Prefix), ("prologue", Side::Prologue)] {
            if parser.lex.eat_word(word) {
                surroundings.push((side, parser.typed_constant(context)?));
            }
        }
        let personality = parser.lex.eat_word("personality").then(|| parser.typed_constant(context)).transpose()?;
        global.align_log2 = properties.align_log2.unwrap_or(0);
        name.global(context.types.pointer(global.address_space)?, &context.types)?;
        let strings = merge_strings(self.builder, &extras);
        let attributes = AttributeList { function, result, params: &self.attributes };
        let header = FunctionHeader { ty, convention, attributes, strings, has_body: end.is_some() };
        let global = self.builder.declare_function(global, &header)?;
        surroundings.into_iter().try_for_each(|(side, data)| self.builder.surround(global, side, data))?;
        personality.map_or(Ok(()), |routine| self.builder.define(global, routine))?;
        if let Some(end) = end {
            let start = parser.lex.start;
            let subprogram = parser.lex.skip_attachments()?;
            parser.lex.expect(Token::OpenBrace)?;
            self.bodies.push(Extent { start, end, subprogram, params: Span::new(first_param, self.params.len()) });
            self.builder.unit.bodies.push(Body { global, size: end.saturating_sub(start) });
        }
        Ok(())
    }
}

fn symbol_name(name: &Lexer) -> Vec<u8> {
    match name.name() {
        Name::Number(_) => Vec::new(),
        Name::Text(text) => text.into_owned(),
    }
}

impl Parser<'_> {
    /// Checks that nothing is left of an entity that ends at `end`.
    pub(super) fn expect_end(&self, end: usize) -> Result<()> {
        if self.lex.start == end { Ok(()) } else { Err(self.lex.expected("a definition or declaration")) }
    }

    fn attribute_group(&mut self, builder: &mut ModuleBuilder) -> Result<(u64, (AttributeSet, Strings))> {
        self.lex.advance();
        let number = self.lex.number;
        if !self.lex.eat(Token::Group) {
            return Err(self.lex.expected("the number of an attribute group"));
        }
        self.lex.expect(Token::Equals)?;
        self.lex.expect(Token::OpenBrace)?;
        // A second definition adds to the first.
        let (mut set, earlier) = self.names.groups.get(&number).copied().unwrap_or_default();
        let mut extras = vec![Extra::Group(earlier)];
        self.add_attributes(&mut set, &mut builder.unit.context.types, &mut |extra| extras.push(extra))?;
        if !self.lex.eat(Token::CloseBrace) {
            return Err(self.lex.expected("an attribute"));
        }
        Ok((number, (set, merge_strings(builder, &extras))))
    }

    /// A global with the linkage and the like that its definition starts with.
    fn prefixes(&mut self) -> Result<Global> {
        let mut global = blank_global();
        let linkage = match self.lex.word() {
            b"private" => Some(Linkage::Private),
            b"internal" => Some(Linkage::Internal),
            b"available_externally" => Some(Linkage::AvailableExternally),
            b"linkonce" => Some(Linkage::LinkOnceAny),
            b"linkonce_odr" => Some(Linkage::LinkOnceOdr),
            b"weak" => Some(Linkage::WeakAny),
            b"weak_odr" => Some(Linkage::WeakOdr),
            b"common" => Some(Linkage::Common),
            b"appending" => Some(Linkage::Appending),
            b"extern_weak" => Some(Linkage::ExternWeak),
            b"external" => Some(Linkage::External),
            _ => None,
        };
        global.linkage = self.lex.take(linkage).unwrap_or_default();
        global.dso_local = !self.lex.eat_word("dso_preemptable") && self.lex.eat_word("dso_local");
        let visibility = match self.lex.word() {
            b"default" => Some(Visibility::Default),
            b"hidden" => Some(Visibility::Hidden),
            b"protected" => Some(Visibility::Protected),
            _ => None,
        };
        global.visibility = self.lex.take(visibility).unwrap_or_default();
        self.lex.advance_if(matches!(self.lex.word(), b"dllimport" | b"dllexport"));
        if self.lex.eat_word("thread_local") {
            global.tls = Some(self.tls_model()?);
        }
        global.unnamed_addr = self.unnamed_addr();
        Ok(global)
    }

    fn tls_model(&mut self) -> Result<TlsModel> {
        if !self.lex.eat(Token::OpenParen) {
            return Ok(TlsModel::GeneralDynamic);
        }
        let model = match self.lex.word() {
            b"localdynamic" => TlsModel::LocalDynamic,
            b"initialexec" => TlsModel::InitialExec,
            b"localexec" => TlsModel::LocalExec,
            _ => return Err(self.lex.expected("a model of thread-local storage")),
        };
        self.lex.advance();
        self.lex.expect(Token::CloseParen).map(|()| model)
    }

    fn unnamed_addr(&mut self) -> UnnamedAddr {
        let stated = match self.lex.word() {
            b"unnamed_addr" => Some(UnnamedAddr::Global),
            b"local_unnamed_addr" => Some(UnnamedAddr::Local),
            _ => None,
        };
        self.lex.take(stated).unwrap_or_default()
    }

    /// Reads a section, comdat, alignment or the like, if there is one.
    fn property(&mut self, global: &mut Global, properties: &mut Properties) -> Result<bool> {
        if self.lex.eat_word("align") {
            properties.align_log2 = Some(self.alignment()?);
        } else if self.lex.eat_word("section") {
            global.section = Some(self.lex.string()?.into_owned()).filter(|name| !name.is_empty());
        } else if self.lex.word() == b"comdat" {
            global.comdat = Some(self.comdat_use(&global.name)?);
        } else if self.lex.word() == b"partition" {
            return Err(self.lex.unsupported("partitions"));
        } else if self.lex.eat_word("code_model") {
            properties.is_far = Some(*self.lex.string()? == *b"large");
        } else {
            return Ok(self.lex.advance_if(matches!(
                self.lex.word(),
                b"no_sanitize_address" | b"no_sanitize_hwaddress" | b"sanitize_address_dyninit" | b"sanitize_memtag"
            )));
        }
        Ok(true)
    }

    fn comdat_use(&mut self, own_name: &[u8]) -> Result<u32> {
        let (start, mut name) = (self.lex.start, Name::Text(own_name.into()));
        self.lex.advance();
        if self.lex.eat(Token::OpenParen) {
            name = self.lex.name();
            if !self.lex.eat(Token::Comdat) {
                return Err(self.lex.expected("the name of a comdat"));
            }
            self.lex.expect(Token::CloseParen)?;
        }
        self.names.comdats.get(&name).copied().ok_or_else(|| Error::new("the comdat is not defined").at(start))
    }
}
