//! Debug info in text: nodes with named fields, and debug records.

use std::borrow::Cow;
use std::sync::LazyLock;

use lowr_ir::debug::{Field, IMMEDIATE, Kind, ModuleInfo, NodeFlags, NodeId, Nodes, ProgramFlags, operation};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::lexer::Token;
use super::{Index, Parser};
use crate::Result;
use crate::body::constant_node;
use crate::llvm::{Context, Unit};

/// No operation has this number.
const UNKNOWN: u64 = 0xffff;

static KEYWORDS: LazyLock<FxHashMap<&[u8], u64>> = LazyLock::new(|| {
    let bytes = (0..=u8::MAX).flat_map(|number| {
        let names = [
            gimli::DwOp(number).static_string(),
            gimli::DwAte(number).static_string(),
            gimli::DwCc(number).static_string(),
        ];
        names.map(|name| (name, number.into()))
    });
    let pairs = (0..0x100).chain(0x4080..0x4120).chain(0x8000..0x8010).flat_map(|number| {
        [gimli::DwTag(number).static_string(), gimli::DwLang(number).static_string()].map(|name| (name, number.into()))
    });
    let others = [
        ("DW_OP_LLVM_fragment", operation::FRAGMENT),
        ("DW_OP_LLVM_convert", operation::CONVERT),
        ("DW_OP_LLVM_tag_offset", 0x1002),
        ("DW_OP_LLVM_entry_value", 0x1003),
        ("DW_OP_LLVM_arg", operation::ARGUMENT),
        ("DW_OP_LLVM_extract_bits_sext", operation::EXTRACT_SIGNED),
        ("DW_OP_LLVM_extract_bits_zext", operation::EXTRACT_UNSIGNED),
        ("DW_TAG_GNU_template_parameter_pack", 0x4107),
        ("DW_CC_LLVM_vectorcall", 0xc0),
        ("DW_CC_LLVM_Win64", 0xc1),
        ("DW_CC_LLVM_X86_64SysV", 0xc2),
        ("DW_CC_LLVM_Swift", 0xc8),
        ("DW_CC_LLVM_PreserveMost", 0xc9),
        ("DW_CC_LLVM_PreserveAll", 0xca),
        ("DW_CC_LLVM_X86RegCall", 0xcb),
        ("DW_CC_LLVM_PreserveNone", 0xcd),
        ("DW_CC_LLVM_RISCVVectorCall", 0xce),
        ("DW_CC_LLVM_SwiftTail", 0xcf),
        ("NoDebug", 0),
        ("FullDebug", 1),
        ("LineTablesOnly", 2),
        ("DebugDirectivesOnly", 3),
        ("CSK_MD5", 1),
        ("CSK_SHA1", 2),
        ("CSK_SHA256", 3),
        ("true", 1),
    ];
    let known = bytes.chain(pairs).filter_map(|(name, number)| Some((name?, number)));
    known.chain(others).map(|(name, number)| (name.as_bytes(), number)).collect()
});

/// The number of a keyword, if it means anything to lowr.
fn keyword(word: &[u8]) -> Option<u64> {
    let name = str::from_utf8(word).ok()?;
    match (name.strip_prefix("DIFlag"), name.strip_prefix("DISPFlag")) {
        (Some(flag), _) => NodeFlags::from_name(flag).map(|flag| flag.bits()),
        (_, Some(flag)) => ProgramFlags::from_name(flag).map(|flag| flag.bits()),
        _ => KEYWORDS.get(word).copied(),
    }
}

type Words = SmallVec<[u64; 20]>;

/// Adds nodes to a store.
pub struct NodeReader<'a, 'b> {
    nodes: &'b mut Nodes,
    context: &'b mut Context,
    /// Each string is kept once.
    strings: FxHashMap<Cow<'a, [u8]>, NodeId>,
}

impl Index<'_> {
    pub fn read_debug_info(&self, unit: &Unit) -> Result<ModuleInfo> {
        let (mut info, mut context) = (ModuleInfo::default(), unit.context.clone());
        let parser = |offset| Parser::new(self.source, offset, &self.names);
        info.nodes.reserve(self.names.nodes.len());
        let mut reader = NodeReader::new(&mut info.nodes, &mut context);
        let mut read = || -> Result<()> {
            for (index, &(_, offset)) in self.names.nodes.iter().enumerate() {
                let mut parser = parser(offset);
                parser.lex.advance();
                parser.lex.expect(Token::Equals)?;
                let (kind, words) = reader.contents(&mut parser)?;
                reader.nodes.define(NodeId::new(index), kind, &words);
            }
            for &offset in &self.units {
                info.units.extend(reader.contents(&mut parser(offset))?.1.into_iter().map(NodeId::from_word));
            }
            for attachment in self.attachments.iter().filter(|attachment| attachment.kind == b"dbg") {
                info.variables.push((attachment.global, reader.node(&mut parser(attachment.node))?));
            }
            Ok(())
        };
        read().map_err(|error| error.in_text(self.source))?;
        Ok(info)
    }
}

impl<'a, 'b> NodeReader<'a, 'b> {
    pub fn new(nodes: &'b mut Nodes, context: &'b mut Context) -> Self {
        Self { nodes, context, strings: FxHashMap::default() }
    }

    /// Takes a reference to a node, or anything that may stand in its place.
    pub fn node(&mut self, parser: &mut Parser<'a>) -> Result<NodeId> {
        if parser.lex.token == Token::MetadataNumber {
            let index = parser.node_index()?;
            parser.lex.advance();
            return Ok(NodeId::new(index));
        }
        if parser.lex.eat_word("null") {
            return Ok(NodeId::NONE);
        }
        let is_string = parser.lex.token == Token::Bang && parser.lex.at(parser.lex.start + 1).token == Token::String;
        if parser.lex.advance_if(is_string) || parser.lex.token == Token::String {
            let add = |text: &Cow<[u8]>| {
                self.nodes.push_string(text);
                self.nodes.last()
            };
            return Ok(*self.strings.entry(parser.lex.string()?).or_insert_with_key(add));
        }
        let (kind, words) = parser.nested(|parser| self.contents(parser))?;
        self.nodes.push(kind, &words);
        Ok(self.nodes.last())
    }

    fn contents(&mut self, parser: &mut Parser<'a>) -> Result<(Kind, Words)> {
        let (mut words, mut is_first) = (Words::new(), true);
        parser.lex.eat_word("distinct");
        let name = parser.lex.text;
        if parser.lex.eat(Token::Bang) {
            parser.lex.expect(Token::OpenBrace)?;
            while !parser.lex.is_list_end(std::mem::take(&mut is_first), Token::CloseBrace)? {
                words.push(self.node(parser)?.word());
            }
            return Ok((Kind::Tuple, words));
        }
        if !parser.lex.eat(Token::MetadataName) {
            let (constant, mut words) = (parser.typed_constant(self.context)?, Vec::new());
            return Ok((constant_node(self.context, constant, &mut words), words.into()));
        }
        if let Some(kind) = Kind::named(name) {
            return Ok((kind, self.fields(parser, kind)?));
        }
        if name != b"DIExpression" {
            return parser.lex.skip_group().map(|()| (Kind::Other, words));
        }
        parser.lex.expect(Token::OpenParen)?;
        words.push(0);
        while !parser.lex.is_list_end(std::mem::take(&mut is_first), Token::CloseParen)? {
            words.push(number(parser, UNKNOWN)? as u64);
        }
        Ok((Kind::Expression, words))
    }

    fn fields(&mut self, parser: &mut Parser<'a>, kind: Kind) -> Result<Words> {
        let (mut words, mut is_first): (Words, _) = (smallvec![0; kind.field_count()], true);
        words.get_mut(kind.position(Field::IsDefinition)).into_iter().for_each(|word| *word = 1);
        parser.lex.expect(Token::OpenParen)?;
        while !parser.lex.is_list_end(std::mem::take(&mut is_first), Token::CloseParen)? {
            let field = Field::named(parser.lex.text).unwrap_or(Field::Other);
            if !parser.lex.eat(Token::Label) {
                return Err(parser.lex.expected("the name of a field"));
            }
            let is_number = matches!(parser.lex.token, Token::Int | Token::LongInt);
            let is_node = parser.lex.token != Token::Word || matches!(parser.lex.word(), b"null" | b"distinct");
            let mut set = |field: Field, bits: u64| {
                words.get_mut(kind.position(field)).into_iter().for_each(|word| *word |= bits)
            };
            match (kind, field) {
                (Kind::Enumerator, Field::Value) => {
                    let value = number(parser, 0)?;
                    set(Field::Width, 128);
                    set(Field::Low, value as u64);
                    set(Field::High, (value >> 64) as u64);
                }
                (Kind::Subprogram, Field::IsLocal) => {
                    set(Field::ProgramFlags, u64::from(number(parser, 0)? != 0) * ProgramFlags::LocalToUnit.bits())
                }
                (Kind::Subprogram, Field::IsDefinition) => {
                    set(Field::ProgramFlags, u64::from(number(parser, 0)? != 0) * ProgramFlags::Definition.bits())
                }
                (Kind::GlobalVariable, Field::IsDefinition) => words[kind.position(field)] = number(parser, 0)? as u64,
                (_, Field::IsUnsigned | Field::IsInline) => set(field, (number(parser, 0)? as u64) << 1),
                _ if field.is_node() && is_number => set(field, number(parser, 0)? as u64 | IMMEDIATE),
                _ if field.is_node() => set(field, self.node(parser)?.word()),
                _ if is_node && !is_number => _ = self.node(parser)?,
                (_, Field::Other) => _ = number(parser, 0)?,
                _ => set(field, number(parser, 0)? as u64),
            }
        }
        Ok(words)
    }
}

/// Takes integers or keywords with `|` between them.
fn number(parser: &mut Parser, unknown: u64) -> Result<i128> {
    let (lex, mut all) = (&mut parser.lex, 0);
    loop {
        let long =
            || str::from_utf8(lex.text).ok().and_then(|text| text.parse().or(text.parse().map(u128::cast_signed)).ok());
        let one = match lex.token {
            Token::Int => Some(lex.number.cast_signed().into()),
            Token::LongInt => long(),
            Token::Word => Some(keyword(lex.text).unwrap_or(unknown).into()),
            _ => None,
        };
        all |= lex.take(one).ok_or_else(|| lex.expected("a number or a keyword"))?;
        if !lex.advance_if(lex.source.get(lex.start) == Some(&b'|')) {
            return Ok(all);
        }
    }
}
