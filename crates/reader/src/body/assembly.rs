//! Calls of inline assembly.

use lowr_ir::{AsmConstraint, AsmRole, Block, CallFlags, InlineAsm, Inst, Op, Type, Value};

use super::call::convergence;
use super::operand::single;
use super::{Builder, Call};
use crate::error::{bail, ensure};
use crate::llvm::{AssemblyFlags, Class, Node, Operand, TypeId};
use crate::{Error, Result};

impl Builder<'_> {
    /// `callbr`: assembly that tells which label it jumped to, and a switch on that.
    pub fn call_and_branch(&mut self, call: &Call, default: Block, targets: &[Block]) -> Result<Operand> {
        let result = self.inline_assembly(call, self.check_arguments(call)?, targets.len())?;
        if targets.is_empty() {
            self.jump(default);
        } else {
            let cases = (1..).zip(targets).map(|(number, &target)| (Operand::bits(TypeId::I32, number), target));
            self.switch(single(TypeId::I32, Value(self.mark() - 1)), default, &cases.collect::<Vec<_>>())?;
        }
        Ok(result)
    }

    pub(super) fn inline_assembly(&mut self, call: &Call, result: TypeId, labels: usize) -> Result<Operand> {
        let context = &self.buffers.context;
        let Some(Node::Assembly { template, constraints, flags }) = context.node(call.callee) else {
            return Err(Error::unsupported("callbr of anything but inline assembly"));
        };
        if flags.unwinds && call.flow.contains(CallFlags::INVOKED) {
            return Err(Error::unsupported("inline assembly that unwinds to a landing pad"));
        }
        let text = String::from_utf8_lossy(context.bytes_at(constraints));
        let mut constraints = text.split_terminator(',').map(parse_constraint).collect::<Result<Vec<_>>>()?;
        let mut outputs = self.leaf_types(result)?.into_iter();
        let mut inputs = call.arguments.iter().enumerate();
        for constraint in constraints.iter_mut().filter(|each| matches!(each.role, AsmRole::Input | AsmRole::Output)) {
            if constraint.role == AsmRole::Output && !constraint.indirect {
                let Some((ty, _)) = outputs.next() else { bail!("inline assembly has more outputs than results") };
                constraint.ty = ty;
                continue;
            }
            let Some((index, argument)) = inputs.next() else {
                bail!("inline assembly has more inputs than arguments")
            };
            if context.types[argument.ty].class == Class::Aggregate && context.types[argument.ty].leaves != 1 {
                return Err(Error::unsupported("an aggregate as an operand of inline assembly"));
            }
            constraint.ty = if constraint.indirect {
                let pointee = call.attributes.param(index).pointee;
                ensure!(pointee.is_some(), "an indirect operand of inline assembly needs an elementtype");
                context.types.scalar_of_class(argument.ty, Class::Pointer)?;
                context.types[pointee].value
            } else {
                self.leaf_types(argument.ty)?[0].0
            };
        }
        ensure!(outputs.next().is_none() && inputs.next().is_none(), "an operand of inline assembly has no constraint");
        let stated = constraints.iter().filter(|each| each.role == AsmRole::Label).count();
        ensure!(stated == labels, "inline assembly has {stated} constraints for {labels} labels");
        if labels != 0 {
            constraints.push(AsmConstraint { ty: Type::I32, ..parse_constraint("=r")? });
        }
        let AssemblyFlags { side_effects, align_stack, intel_syntax, .. } = flags;
        let template = context.bytes_at(template).to_vec();
        let pool = &mut self.function.pools.assembly;
        pool.push(InlineAsm { template, constraints, side_effects, align_stack, intel_syntax });
        let inst = Inst::new(Op::InlineAsm, Type::VOID, []).with_imm(pool.len() as u64 - 1);
        let list = self.list(call.arguments)?;
        let source = Value(self.mark());
        let result =
            self.with_results(inst.with_list(list).with_flags(convergence(call.attributes.function)), result)?;
        if labels != 0 {
            let number = self.mark() - source.0 - 1;
            self.function.push(Inst::new(Op::Result, Type::I32, [source]).with_imm(number.into()));
        }
        Ok(result)
    }
}

/// Of several `|`-separated sets of alternatives, the first is taken, which keeps all operands in step.
fn parse_constraint(text: &str) -> Result<AsmConstraint> {
    let malformed = || Error::new(format_args!("malformed inline assembly constraint '{text}'"));
    let (role, rest) = match text.split_at_checked(1) {
        Some(("=", rest)) => (AsmRole::Output, rest),
        Some(("~", rest)) => (AsmRole::Clobber, rest),
        Some(("!", rest)) => (AsmRole::Label, rest),
        _ => (AsmRole::Input, text),
    };
    let mut codes = rest.trim_start_matches(['*', '&', '%']);
    let modifiers = &rest[..rest.len() - codes.len()];
    let (early_clobber, indirect) = (modifiers.contains('&'), modifiers.contains('*'));
    let mut constraint = AsmConstraint { role, early_clobber, indirect, ty: Type::VOID, codes: Vec::new() };
    while let Some(first) = codes.chars().next().filter(|&first| first != '|') {
        let range = match first {
            '{' => 0..codes.find('}').ok_or_else(malformed)? + 1,
            '0'..='9' => 0..codes.find(|next: char| !next.is_ascii_digit()).unwrap_or(codes.len()),
            '^' => 1..3,
            '@' => 2..2 + codes.chars().nth(1).and_then(|length| length.to_digit(10)).ok_or_else(malformed)? as usize,
            _ => 0..first.len_utf8(),
        };
        constraint.codes.push(codes.get(range.clone()).ok_or_else(malformed)?.to_owned());
        codes = &codes[range.end..];
    }
    if constraint.codes.is_empty() { Err(malformed()) } else { Ok(constraint) }
}
