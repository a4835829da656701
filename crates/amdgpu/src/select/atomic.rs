//! Atomic updates.

use lowr_codegen::Error;
use lowr_ir::{Inst, Op, Value};

use super::address::Path;
use super::{In, Selector};
use crate::isa::{Unit, row};
use crate::mir::{Bank, Node, NodeId, Operand, Parts, Role};
use crate::model::atomics::{self, Form};

impl Selector<'_> {
    pub(super) fn select_update(&mut self, inst: &Inst) -> Result<Parts, Error> {
        let (address, is_used) = (self.plain_address(inst, false)?, self.flow.uses(self.root) != 0);
        let form = match address.path {
            Path::Flat => Form::Flat,
            Path::Global => Form::Global,
            Path::Buffer => Form::Buffer,
            Path::Lds => Form::Lds,
            _ => return Err(self.unsupported(inst)),
        };
        let rmw = (inst.op == Op::AtomicRmw).then_some(inst.access().rmw);
        let opcode = atomics::opcode(&self.chip, rmw, inst.ty, form, is_used).ok_or_else(|| self.unsupported(inst))?;
        Ok(self.with_policy(inst, address.path, |cx, node| {
            let [x, y, _] = inst.args;
            let mut node = Node { opcode, ..node };
            let mut inputs = cx.reach(address, &mut node);
            match rmw {
                Some(_) => inputs.push(x.into()),
                None if form == Form::Lds => inputs.extend([y, x].map(In::from)),
                None => inputs.push(cx.concatenated(&[y, x]).into()),
            }
            cx.emit_update(node, &inputs, cx.width(inst.ty), is_used)
        }))
    }

    pub(super) fn concatenated(&mut self, values: &[Value]) -> Parts {
        let each: smallvec::SmallVec<[Parts; 4]> = values.iter().map(|&value| self.parts(value)).collect();
        let start = self.code.parts.len();
        each.into_iter().for_each(|parts| self.code.parts.extend_from_within(parts.range()));
        Parts::new(start, self.code.parts.len())
    }

    /// Appends an atomic instruction, and gives the old value if that is used or unavoidable.
    pub(super) fn emit_update(&mut self, node: Node, inputs: &[In], width: usize, is_used: bool) -> Parts {
        let row = row(node.opcode);
        let returns = match row.unit {
            Unit::Lds => row.results != 0,
            _ => is_used || !self.chip.has_atomic_form(node.opcode, false),
        };
        let old = self.code.fresh(Bank::Vector, if returns { width } else { 0 });
        let id = self.emit_into(node, &[old][..row.results.into()], inputs);
        match row.unit {
            Unit::Buffer if returns => self.tie_result(id, 4),
            Unit::Image if returns => self.tie_result(id, 2),
            _ => {}
        }
        old
    }

    fn tie_result(&mut self, node: NodeId, source: u8) {
        let first = self.code[node].operands.start as usize;
        self.code.operands[first].role = Role::TiedDef(source);
        self.code.operands[first + usize::from(source)].needs_register = true;
    }

    /// Has the result of the last node, which may leave some of it unwritten, start as zero.
    pub(super) fn clear_result(&mut self, node: NodeId) {
        let operands = self.code[node].operands;
        debug_assert_eq!(operands.end as usize, self.code.operands.len());
        let zeros = self.resolve(0.into(), self.code.operands_of(node)[0].parts.len());
        self.code.operands.push(Operand::new(Role::Use, Bank::Vector, zeros));
        self.code[node].operands.end += 1;
        self.tie_result(node, operands.len() as u8);
    }
}
