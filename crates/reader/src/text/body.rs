//! Reads the blocks and instructions of one function.

use lowr_ir::{Access, Attached, Block, CallFlags, Flags, Label, Ordering, RmwOp};
use smallvec::SmallVec;

use super::debug::NodeReader;
use super::lexer::{Lexer, Name, Token};
use super::locals::Locals;
use super::metadata::Element;
use super::{Extent, Parser};
use crate::Result;
use crate::body::{Annotation, Builder, Call, Findings, MemoryAccess, PadClause};
use crate::error::ensure;
use crate::llvm::{AssemblyFlags, AttributeList, AttributeSet, Operand, Operation, TypeId, TypeKind, known_sync_scope};

#[derive(Default)]
pub struct Buffers {
    numbered: Vec<Operand>,
    early_uses: Vec<usize>,
    lists: Lists,
}

/// The parts of the present instruction.
#[derive(Default)]
struct Lists {
    operands: Vec<Operand>,
    attributes: Vec<AttributeSet>,
    /// The operands of a phi, or the cases of a switch.
    pairs: Vec<(Operand, Block)>,
    weights: Vec<u32>,
}

pub(super) struct BodyReader<'a, 'b> {
    pub parser: Parser<'a>,
    pub builder: Builder<'b>,
    pub debug: Option<Findings<'b>>,
    /// With debug info, the builder's mark before each instruction.
    pub marks: Vec<u32>,
    locals: Locals<'a>,
    lists: &'a mut Lists,
}

/// The parser is at the function's attachments or opening brace, and `params` are the offsets of the parameters' names.
pub(super) fn read<'a>(
    parser: Parser<'a>,
    params: &[usize],
    &Extent { end, subprogram, .. }: &Extent,
    mut builder: Builder,
    buffers: &'a mut Buffers,
) -> Result<()> {
    /// A low guess, since memory that is never written costs little.
    const BYTES_PER_INSTRUCTION: usize = 16;
    const MOST_EXPECTED: usize = 1 << 22;
    let size = end.saturating_sub(parser.lex.start);
    builder.expect_instructions((size / BYTES_PER_INSTRUCTION).min(MOST_EXPECTED));
    let locals = Locals::new(&mut buffers.numbered, &mut buffers.early_uses, size);
    let debug = subprogram.and_then(|_| builder.findings());
    let mut reader = BodyReader { parser, builder, debug, marks: Vec::new(), locals, lists: &mut buffers.lists };
    if let (Some(debug), Some(offset)) = (&mut reader.debug, subprogram) {
        let mut nodes = NodeReader::new(&mut debug.trace.nodes, reader.builder.context());
        debug.trace.subprogram = nodes.node(&mut reader.parser.at(offset))?;
    }
    reader.arguments(params)?;
    reader.header(params)?;
    reader.blocks().map_err(|error| error.at(reader.builder.position))?;
    reader.parser.expect_end(end)?;
    reader.locals.finish(&reader.parser.lex)?;
    if let Some(findings) = reader.debug {
        reader.builder.finish_debug_info(findings, &reader.marks);
    }
    reader.builder.finish()
}

impl<'a> BodyReader<'a, '_> {
    fn arguments(&mut self, params: &[usize]) -> Result<()> {
        self.lists.operands.clear();
        self.builder.begin(|argument| self.lists.operands.push(argument))?;
        for (&offset, &argument) in params.iter().zip(&self.lists.operands) {
            let name = self.parser.lex.at(offset);
            let name = (name.token == Token::Local).then(|| name.name());
            self.locals.define(name, argument, &mut self.builder).map_err(|error| error.at(offset))?;
        }
        Ok(())
    }

    fn header(&mut self, params: &[usize]) -> Result<()> {
        let Some(header) = self.builder.header() else { return self.parser.lex.skip_attachments().map(drop) };
        for (argument, &offset) in header.arguments.iter_mut().zip(params) {
            let name = self.parser.lex.at(offset);
            if let (Token::Local, super::lexer::Name::Text(text)) = (name.token, name.name()) {
                argument.name = text.into_owned();
            }
        }
        while self.parser.lex.token == Token::MetadataName {
            let kind = lowr_ir::Header::kind_named(self.parser.lex.text);
            self.parser.lex.advance();
            if let Some(kind) = kind {
                let tuple = self.parser.tuple(self.parser.lex.start, self.builder.context())?;
                let tuple = tuple.into_iter().map(|element| match element {
                    Element::Int(number) => Attached::Number(number),
                    Element::String(text) => Attached::Text(text.into_owned()),
                    _ => Attached::Other,
                });
                self.builder.header().expect("it was there before").metadata.push((kind, tuple.collect()));
            }
            self.parser.lex.skip_node()?;
        }
        Ok(())
    }

    fn blocks(&mut self) -> Result<()> {
        self.parser.lex.advance();
        let name = self.take_name(Token::Label);
        self.locals.define_block(name, || Block::ENTRY)?;
        loop {
            while self.builder.in_block() {
                self.statement()?;
            }
            if self.parser.lex.word() == b"uselistorder" {
                self.use_list_orders()?;
            }
            if self.parser.lex.eat(Token::CloseBrace) {
                return Ok(());
            }
            let name = self.take_name(Token::Label);
            let block = self.locals.define_block(name, || self.builder.create_block())?;
            self.builder.begin_block(block)?;
        }
    }

    /// Takes the name that a block or instruction may start with.
    #[inline(always)]
    fn take_name(&mut self, token: Token) -> Option<Name<'a>> {
        let lex = &mut self.parser.lex;
        self.builder.position = lex.start;
        lex.take((lex.token == token).then(|| lex.name()))
    }

    fn use_list_orders(&mut self) -> Result<()> {
        while self.parser.lex.eat_word("uselistorder") {
            self.typed_value()?;
            self.parser.lex.expect(Token::Comma)?;
            self.parser.lex.skip_group()?;
        }
        Ok(())
    }

    #[inline(always)]
    fn statement(&mut self) -> Result<()> {
        if self.parser.lex.token == Token::Record {
            let name = self.parser.lex.text;
            self.parser.lex.advance();
            return self.debug_record(name.strip_prefix(b"dbg_").unwrap_or_default(), false);
        }
        let name = self.take_name(Token::Local);
        if name.is_some() {
            self.parser.lex.expect(Token::Equals)?;
        }
        let mark = self.builder.mark();
        if self.debug.is_some() {
            self.marks.push(mark);
        }
        let result = self.instruction()?;
        if result.ty == TypeId::VOID {
            ensure!(name.is_none(), "an instruction that gives no value cannot have a name");
        } else {
            self.locals.define(name, result, &mut self.builder)?;
        }
        while self.parser.lex.eat(Token::Comma) || self.parser.lex.token == Token::MetadataName {
            self.attachment(mark)?;
        }
        Ok(())
    }

    fn attachment(&mut self, mark: u32) -> Result<()> {
        let (kind, marks) = (self.parser.lex.text, mark..self.builder.mark());
        if !self.parser.lex.eat(Token::MetadataName) {
            return Err(self.parser.lex.expected("metadata"));
        }
        if self.debug.is_some() && matches!(kind, b"dbg" | b"DIAssignID") {
            return self.debug_attachment(kind == b"dbg");
        }
        let Some(annotation) = Annotation::named(kind) else { return self.parser.lex.skip_node() };
        if annotation.has_numbers() {
            let (numbers, mut are_weights) = (&mut self.lists.weights, false);
            numbers.clear();
            self.parser.visit_tuple(self.parser.lex.start, self.builder.context(), |element| match element {
                Element::String(tag) => are_weights |= *tag == *b"branch_weights",
                Element::Int(number) => numbers.push(number.try_into().unwrap_or(u32::MAX)),
                _ => {}
            })?;
            if let Some(annotation) = annotation.with_numbers(numbers, are_weights) {
                self.builder.annotate(marks, annotation);
            }
        } else {
            self.builder.annotate(marks, annotation);
        }
        self.parser.lex.skip_node()
    }

    /// Takes a comma, and tells whether anything but metadata follows it.
    #[inline(always)]
    fn has_more(&mut self) -> bool {
        self.parser.lex.eat(Token::Comma) && self.parser.lex.token != Token::MetadataName
    }

    #[inline(always)]
    fn comma(&mut self) -> Result<()> {
        self.parser.lex.expect(Token::Comma)
    }

    fn ty(&mut self) -> Result<TypeId> {
        self.parser.ty(&mut self.builder.context().types)
    }

    #[inline(always)]
    fn value(&mut self, ty: TypeId) -> Result<Operand> {
        if self.parser.lex.token == Token::Local && ty != TypeId::LABEL {
            self.locals.take(&mut self.parser.lex, ty, &mut self.builder)
        } else {
            self.parser.constant(ty, self.builder.context())
        }
    }

    pub(super) fn typed_value(&mut self) -> Result<Operand> {
        let ty = self.parser.ty(&mut self.builder.context().types)?;
        self.value(ty)
    }

    /// A comma and a typed value.
    #[inline(always)]
    fn next_value(&mut self) -> Result<Operand> {
        self.comma()?;
        self.typed_value()
    }

    fn label(&mut self) -> Result<Block> {
        take_label(&mut self.parser.lex, &mut self.locals, &mut self.builder)
    }

    #[inline(always)]
    fn instruction(&mut self) -> Result<Operand> {
        let read: fn(&mut Self) -> Result<Operand> = match self.parser.lex.word() {
            b"load" => Self::load,
            b"store" => Self::store,
            b"br" => Self::branch,
            b"phi" => Self::phi,
            b"call" => |this| this.call(CallFlags::empty()),
            b"tail" => |this| this.marked_call(CallFlags::TAIL),
            b"musttail" => |this| this.marked_call(CallFlags::TAIL | CallFlags::MUST_TAIL),
            b"notail" => |this| this.marked_call(CallFlags::empty()),
            b"invoke" => |this| this.call_then(CallFlags::INVOKED, Self::invoke),
            b"callbr" => |this| this.call_then(CallFlags::empty(), Self::call_and_branch),
            b"landingpad" => Self::landing_pad,
            b"ret" => Self::ret,
            b"alloca" => Self::alloca,
            b"switch" => Self::switch,
            b"indirectbr" => Self::indirect_branch,
            b"unreachable" => Self::unreachable,
            b"resume" => Self::resume,
            b"extractvalue" => Self::extract_value,
            b"insertvalue" => Self::insert_value,
            b"freeze" => |this| this.typed_value().and_then(|value| this.builder.freeze(value)),
            b"atomicrmw" => Self::atomic_rmw,
            b"cmpxchg" => Self::compare_exchange,
            b"fence" => Self::fence,
            b"va_arg" => Self::va_arg,
            _ => return self.operation(),
        };
        self.parser.lex.advance();
        read(self)
    }

    fn operation(&mut self) -> Result<Operand> {
        let Some((operation, flags)) = self.parser.operator()? else {
            let lex = &self.parser.lex;
            return Err(match lex.word() {
                b"catchswitch" | b"catchpad" | b"catchret" | b"cleanuppad" | b"cleanupret" => {
                    lex.unsupported(format_args!("the instruction {}", lex.spelled()))
                }
                _ => lex.expected("an instruction"),
            });
        };
        match operation {
            Operation::Binary(_) | Operation::ICmp(_) | Operation::FCmp(_) => {
                let left = self.typed_value()?;
                self.comma()?;
                let right = self.value(left.ty)?;
                self.builder.operation(operation, flags, &[left, right])
            }
            Operation::Cast(cast, _) => {
                let value = self.typed_value()?;
                self.parser.lex.expect_word("to")?;
                let to = self.ty()?;
                self.builder.operation(Operation::Cast(cast, to), flags, &[value])
            }
            Operation::GetElementPtr(_) => {
                let source = self.ty()?;
                self.comma()?;
                self.operand_list(Operation::GetElementPtr(source), flags)
            }
            _ => self.operand_list(operation, flags),
        }
    }

    fn operand_list(&mut self, operation: Operation, flags: Flags) -> Result<Operand> {
        self.lists.operands.clear();
        while self.lists.operands.is_empty() || self.has_more() {
            let operand = self.typed_value()?;
            self.lists.operands.push(operand);
        }
        self.builder.operation(operation, flags, &self.lists.operands)
    }

    fn member_path(&mut self) -> Result<SmallVec<[u64; 4]>> {
        let mut path = SmallVec::new();
        while self.has_more() {
            path.push(self.parser.lex.unsigned()?);
        }
        Ok(path)
    }

    fn extract_value(&mut self) -> Result<Operand> {
        let (aggregate, path) = (self.typed_value()?, self.member_path()?);
        self.builder.extract_value(aggregate, &path)
    }

    fn insert_value(&mut self) -> Result<Operand> {
        let (aggregate, member, path) = (self.typed_value()?, self.next_value()?, self.member_path()?);
        self.builder.insert_value(aggregate, member, &path)
    }
}

/// Control flow.
impl BodyReader<'_, '_> {
    fn phi(&mut self) -> Result<Operand> {
        self.parser.fast_math();
        let ty = self.ty()?;
        self.lists.pairs.clear();
        let mut has_more = self.parser.lex.token == Token::OpenBracket;
        while has_more {
            self.parser.lex.expect(Token::OpenBracket)?;
            let value = self.value(ty)?;
            self.comma()?;
            self.lists.pairs.push((value, self.locals.take_block(&mut self.parser.lex, &mut self.builder)?));
            self.parser.lex.expect(Token::CloseBracket)?;
            has_more = self.has_more();
        }
        self.builder.phi(ty, &self.lists.pairs)
    }

    fn ret(&mut self) -> Result<Operand> {
        let ty = self.ty()?;
        let value = if ty == TypeId::VOID { Operand::VOID } else { self.value(ty)? };
        self.builder.ret(value).map(|()| Operand::VOID)
    }

    fn unreachable(&mut self) -> Result<Operand> {
        self.builder.unreachable();
        Ok(Operand::VOID)
    }

    fn resume(&mut self) -> Result<Operand> {
        let exception = self.typed_value()?;
        self.builder.resume(exception).map(|()| Operand::VOID)
    }

    fn branch(&mut self) -> Result<Operand> {
        if self.parser.lex.word() == b"label" {
            let target = self.label()?;
            self.builder.jump(target);
            return Ok(Operand::VOID);
        }
        let condition = self.typed_value()?;
        self.comma()?;
        let yes = self.label()?;
        self.comma()?;
        let no = self.label()?;
        self.builder.branch(condition, yes, no).map(|()| Operand::VOID)
    }

    fn switch(&mut self) -> Result<Operand> {
        let selector = self.typed_value()?;
        self.comma()?;
        let default = self.label()?;
        self.parser.lex.expect(Token::OpenBracket)?;
        self.lists.pairs.clear();
        while !self.parser.lex.eat(Token::CloseBracket) {
            let value = self.typed_value()?;
            self.comma()?;
            let target = self.label()?;
            self.lists.pairs.push((value, target));
        }
        self.builder.switch(selector, default, &self.lists.pairs).map(|()| Operand::VOID)
    }

    fn indirect_branch(&mut self) -> Result<Operand> {
        let address = self.typed_value()?;
        self.comma()?;
        self.parser.lex.expect(Token::OpenBracket)?;
        let mut targets = Vec::new();
        while !self.parser.lex.is_list_end(targets.is_empty(), Token::CloseBracket)? {
            self.parser.lex.expect_word("label")?;
            let label = self.parser.names.labels.get(&(self.builder.global(), self.parser.lex.name()));
            let label = label.copied().unwrap_or(Label::NONE);
            targets.push((self.locals.take_block(&mut self.parser.lex, &mut self.builder)?, label));
        }
        self.builder.indirect_branch(address, &targets).map(|()| Operand::VOID)
    }
}

/// Memory.
impl BodyReader<'_, '_> {
    fn alloca(&mut self) -> Result<Operand> {
        self.parser.lex.eat_word("inalloca");
        self.parser.lex.eat_word("swifterror");
        let ty = self.ty()?;
        let (mut count, mut align_log2, mut space) = (Operand::bits(TypeId::I32, 1), None, 0);
        while self.has_more() {
            if self.parser.lex.eat_word("align") {
                align_log2 = Some(self.parser.alignment()?);
            } else if let Some(stated) = self.parser.address_space(&self.builder.context().types)? {
                space = stated;
            } else {
                count = self.typed_value()?;
            }
        }
        self.builder.alloca(ty, count, align_log2, Some(space))
    }

    fn scope(&mut self) -> Result<u8> {
        let lex = &mut self.parser.lex;
        if !lex.eat_word("syncscope") {
            return Ok(Access::SYSTEM);
        }
        lex.expect(Token::OpenParen)?;
        let scope = known_sync_scope(&self.builder.unit.module.sync_scopes, &lex.string()?);
        lex.expect(Token::CloseParen)?;
        scope.ok_or_else(|| lex.error("the synchronization scope is unknown"))
    }

    fn ordering(&mut self) -> Result<Ordering> {
        let lex = &mut self.parser.lex;
        let ordering = Ordering::from_name(lex.word()).filter(|&ordering| ordering != Ordering::NotAtomic);
        lex.take(ordering).ok_or_else(|| lex.expected("a memory ordering"))
    }

    /// What follows the operands, but for the alignment.
    #[inline(always)]
    fn access(&mut self, is_atomic: bool, volatile: bool) -> Result<MemoryAccess> {
        let mut access = MemoryAccess { volatile, ..MemoryAccess::PLAIN };
        if is_atomic {
            (access.scope, access.ordering) = (self.scope()?, self.ordering()?);
        }
        Ok(access)
    }

    #[inline(always)]
    fn aligned(&mut self, mut access: MemoryAccess) -> Result<MemoryAccess> {
        if self.has_more() {
            self.parser.lex.expect_word("align")?;
            access.align_log2 = Some(self.parser.alignment()?);
        }
        Ok(access)
    }

    fn load(&mut self) -> Result<Operand> {
        let (is_atomic, volatile) = (self.parser.lex.eat_word("atomic"), self.parser.lex.eat_word("volatile"));
        let (ty, address, access) = (self.ty()?, self.next_value()?, self.access(is_atomic, volatile)?);
        let access = self.aligned(access)?;
        self.builder.load(ty, address, access)
    }

    fn store(&mut self) -> Result<Operand> {
        let (is_atomic, volatile) = (self.parser.lex.eat_word("atomic"), self.parser.lex.eat_word("volatile"));
        let (value, address, access) = (self.typed_value()?, self.next_value()?, self.access(is_atomic, volatile)?);
        let access = self.aligned(access)?;
        self.builder.store(value, address, access).map(|()| Operand::VOID)
    }

    fn atomic_rmw(&mut self) -> Result<Operand> {
        let lex = &mut self.parser.lex;
        let volatile = lex.eat_word("volatile");
        let rmw = lex.take(RmwOp::from_name(lex.word())).ok_or_else(|| lex.expected("an atomic operation"))?;
        let (address, value, access) = (self.typed_value()?, self.next_value()?, self.access(true, volatile)?);
        let access = self.aligned(access)?;
        self.builder.atomic_rmw(rmw, address, value, access)
    }

    fn compare_exchange(&mut self) -> Result<Operand> {
        self.parser.lex.eat_word("weak");
        let volatile = self.parser.lex.eat_word("volatile");
        let operands = [self.typed_value()?, self.next_value()?, self.next_value()?];
        let (access, failure) = (self.access(true, volatile)?, self.ordering()?);
        let access = self.aligned(access)?;
        self.builder.compare_exchange(operands, access, failure)
    }

    fn fence(&mut self) -> Result<Operand> {
        let access = self.access(true, false)?;
        self.builder.fence(access.ordering, access.scope).map(|()| Operand::VOID)
    }

    fn va_arg(&mut self) -> Result<Operand> {
        let list = self.typed_value()?;
        self.comma()?;
        let ty = self.ty()?;
        self.builder.va_arg(ty, list)
    }
}

fn take_label<'a>(lex: &mut Lexer<'a>, locals: &mut Locals<'a>, builder: &mut Builder) -> Result<Block> {
    lex.expect_word("label")?;
    locals.take_block(lex, builder)
}

/// Calls.
impl<'a> BodyReader<'a, '_> {
    fn marked_call(&mut self, tail: CallFlags) -> Result<Operand> {
        self.parser.lex.expect_word("call")?;
        self.call(tail)
    }

    fn call(&mut self, tail: CallFlags) -> Result<Operand> {
        self.call_then(tail, |_, _, builder, call| builder.call(call))
    }

    fn invoke(lex: &mut Lexer<'a>, locals: &mut Locals<'a>, builder: &mut Builder, call: &Call) -> Result<Operand> {
        let [normal, unwind] = ["to", "unwind"].map(|word| {
            lex.expect_word(word)?;
            take_label(lex, locals, builder)
        });
        builder.invoke(call, normal?, unwind?)
    }

    fn call_and_branch(
        lex: &mut Lexer<'a>,
        locals: &mut Locals<'a>,
        builder: &mut Builder,
        call: &Call,
    ) -> Result<Operand> {
        lex.expect_word("to")?;
        let (default, mut targets) = (take_label(lex, locals, builder)?, Vec::new());
        lex.expect(Token::OpenBracket)?;
        while !lex.is_list_end(targets.is_empty(), Token::CloseBracket)? {
            targets.push(take_label(lex, locals, builder)?);
        }
        builder.call_and_branch(call, default, &targets)
    }

    fn landing_pad(&mut self) -> Result<Operand> {
        let (ty, is_cleanup, mut clauses) =
            (self.ty()?, self.parser.lex.eat_word("cleanup"), SmallVec::<[_; 4]>::new());
        loop {
            let clause = match self.parser.lex.word() {
                b"catch" => PadClause::Catch,
                b"filter" => PadClause::Filter,
                _ => return self.builder.landing_pad(ty, is_cleanup, &clauses),
            };
            self.parser.lex.advance();
            clauses.push(clause(self.typed_value()?));
        }
    }

    /// Reads what all kinds of call have in common, and leaves the rest to `finish`.
    #[inline(always)]
    fn call_then(
        &mut self,
        flow: CallFlags,
        finish: impl FnOnce(&mut Lexer<'a>, &mut Locals<'a>, &mut Builder, &Call) -> Result<Operand>,
    ) -> Result<Operand> {
        let (flags, convention) = (self.parser.fast_math(), self.parser.convention()?);
        let types = &mut self.builder.context().types;
        let result = self.parser.attributes(types)?;
        let space = self.parser.address_space(types)?.unwrap_or(types.layout.program_space);
        let pointer = types.pointer(space)?;
        let mut ty = self.ty()?;
        let lex = &self.parser.lex;
        let is_named = self.debug.is_some() && lex.token == Token::Global && lex.name_number().is_none();
        let (name, callee) = (is_named.then_some(lex.text), self.callee(pointer)?);
        if let Some(name) = name.and_then(|name| name.strip_prefix(b"llvm.dbg.")) {
            let arguments = self.parser.lex.clone();
            self.debug_record(name, true)?;
            self.parser.lex = arguments;
        }
        self.call_arguments(flow)?;
        let types = &mut self.builder.context().types;
        let function = self.parser.attributes(types)?;
        if !matches!(types[ty].kind, TypeKind::Function { .. }) {
            let params = self.lists.operands.iter().map(|argument| argument.ty).collect();
            ty = types.intern(TypeKind::Function { result: ty, params, variadic: false })?;
        }
        if self.parser.lex.eat(Token::OpenBracket) {
            self.operand_bundles(callee)?;
        }
        let attributes = AttributeList { function, result, params: &self.lists.attributes };
        let call = Call { ty, callee, arguments: &self.lists.operands, convention, flow, flags, attributes };
        finish(&mut self.parser.lex, &mut self.locals, &mut self.builder, &call)
    }

    fn callee(&mut self, pointer: TypeId) -> Result<Operand> {
        let lex = &mut self.parser.lex;
        if lex.eat_word("asm") {
            let flags = AssemblyFlags {
                side_effects: lex.eat_word("sideeffect"),
                align_stack: lex.eat_word("alignstack"),
                intel_syntax: lex.eat_word("inteldialect"),
                unwinds: lex.eat_word("unwind"),
            };
            let template = lex.string()?;
            lex.expect(Token::Comma)?;
            return Ok(self.builder.context().assembly(&template, &lex.string()?, flags));
        }
        let is_intrinsic = lex.token == Token::Global && lex.name_number().is_none() && lex.text.starts_with(b"llvm.");
        if is_intrinsic && !self.parser.names.globals.contains_key(&lex.name()) {
            let callee = self.builder.context().undeclared(lex.text);
            lex.advance();
            return Ok(callee);
        }
        self.value(pointer)
    }

    fn call_arguments(&mut self, flow: CallFlags) -> Result<()> {
        self.lists.operands.clear();
        self.lists.attributes.clear();
        self.parser.lex.expect(Token::OpenParen)?;
        while !self.parser.lex.is_list_end(self.lists.operands.is_empty(), Token::CloseParen)? {
            if flow.contains(CallFlags::MUST_TAIL) && self.parser.lex.eat(Token::Ellipsis) {
                return self.parser.lex.expect(Token::CloseParen);
            }
            let ty = self.ty()?;
            self.lists.attributes.push(self.parser.attributes(&mut self.builder.context().types)?);
            let argument = match ty {
                TypeId::METADATA => {
                    self.parser.metadata_argument(self.lists.operands.is_empty(), self.builder.context())?
                }
                _ => self.value(ty)?,
            };
            self.lists.operands.push(argument);
        }
        Ok(())
    }

    fn operand_bundles(&mut self, callee: Operand) -> Result<()> {
        let (lex, mut is_first) = (&mut self.parser.lex, true);
        while !lex.is_list_end(std::mem::take(&mut is_first), Token::CloseBracket)? {
            self.builder.operand_bundle(callee, &lex.string()?)?;
            lex.skip_group()?;
        }
        Ok(())
    }
}
