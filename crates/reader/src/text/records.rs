//! The debug info of a body in text: locations, debug records, and the calls that came before those.

use lowr_ir::debug::{Location, NodeId, Point};
use smallvec::SmallVec;

use super::body::BodyReader;
use super::debug::NodeReader;
use super::lexer::Token;
use crate::Result;
use crate::body::{DebugRecord, RecordKind};
use crate::llvm::Operand;

impl BodyReader<'_, '_> {
    /// Takes a node.
    pub(super) fn debug_node(&mut self) -> Result<NodeId> {
        let Some(debug) = &mut self.debug else { return self.parser.lex.skip_node().map(|()| NodeId::NONE) };
        NodeReader::new(&mut debug.trace.nodes, self.builder.context()).node(&mut self.parser)
    }

    /// Takes the node of a `!dbg` or a `!DIAssignID` of the latest instruction.
    pub(super) fn debug_attachment(&mut self, is_location: bool) -> Result<()> {
        let (node, point) = (self.debug_node()?, self.marks.len().saturating_sub(1));
        match &mut self.debug {
            Some(debug) if is_location => debug.locate(point, debug.node(node).map(Location::of).unwrap_or_default()),
            Some(debug) => debug.stores.push((node, Point::new(point))),
            None => {}
        }
        Ok(())
    }

    /// Takes the parentheses after `#dbg_name`, or after `@llvm.dbg.name` in a call.
    pub(super) fn debug_record(&mut self, name: &[u8], is_call: bool) -> Result<()> {
        let Some(kind) = RecordKind::named(name).filter(|_| self.debug.is_some()) else {
            return self.parser.lex.skip_group();
        };
        let mut record = DebugRecord::new(kind, self.marks.len() - usize::from(is_call));
        let mut separator = Token::OpenParen;
        let mut next = |this: &mut Self| {
            this.parser.lex.expect(std::mem::replace(&mut separator, Token::Comma))?;
            if is_call { this.parser.lex.expect_word("metadata") } else { Ok(()) }
        };
        if kind != RecordKind::Label {
            record.operands = next(self).and_then(|()| self.debug_operands())?;
        }
        record.subject = next(self).and_then(|()| self.debug_node())?;
        if kind != RecordKind::Label {
            record.expression = next(self).and_then(|()| self.debug_node())?;
        }
        if kind == RecordKind::Assign {
            record.link = next(self).and_then(|()| self.debug_node())?;
            record.address = next(self).and_then(|()| self.debug_operands())?.pop().unwrap_or(Operand::VOID);
            record.address_expression = next(self).and_then(|()| self.debug_node())?;
        }
        if !is_call {
            record.location = next(self).and_then(|()| self.debug_node())?;
        }
        if let Some(debug) = &mut self.debug {
            debug.records.push(record);
        }
        self.parser.lex.expect(Token::CloseParen)
    }

    fn debug_operands(&mut self) -> Result<SmallVec<[Operand; 2]>> {
        let (lex, mut operands) = (&mut self.parser.lex, SmallVec::new());
        if lex.advance_if(lex.token == Token::MetadataName && lex.text == b"DIArgList") {
            lex.expect(Token::OpenParen)?;
            while !self.parser.lex.is_list_end(operands.is_empty(), Token::CloseParen)? {
                operands.push(self.typed_value()?);
            }
        } else if matches!(lex.token, Token::Bang | Token::MetadataName | Token::MetadataNumber) {
            lex.skip_node()?;
            operands.push(Operand::VOID);
        } else {
            operands.push(self.typed_value()?);
        }
        Ok(operands)
    }
}
