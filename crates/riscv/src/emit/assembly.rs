//! Hands inline assembly its operands.

use lowr_codegen::Error;
use lowr_codegen::emit::buffer::CodeLabel;
use lowr_codegen::mir::{AsmArgument, MInst, Reg};

use super::Writer;
use crate::assembler::{self, Argument};
use crate::registers::ZERO;

impl Writer<'_> {
    pub(super) fn assembly(&mut self, inst: &MInst) -> Result<(), Error> {
        let (assembly, operands) = (&self.function.assembly[inst.imm as usize], self.function.operands_of(inst));
        let (mut labels, mut outputs) = (Vec::new(), Vec::new());
        let argument = |&argument: &AsmArgument| match argument {
            AsmArgument::Register { operand, .. } => Argument::Register(operands[usize::from(operand)].reg),
            AsmArgument::Reserved { operand, reg } => {
                match operands[usize::from(operand)] {
                    input if input.is_use() && reg != ZERO => self.copy(reg, input.reg),
                    input if input.is_use() => {}
                    output => outputs.push((output.reg, reg)),
                }
                Argument::Register(reg)
            }
            AsmArgument::Implicit(reg) => Argument::Register(reg),
            AsmArgument::Memory { operand } => Argument::Memory(operands[usize::from(operand)].reg),
            AsmArgument::Immediate(number) => Argument::Immediate(number),
            AsmArgument::Symbol(symbol, addend) => Argument::Symbol(symbol, addend),
            AsmArgument::Label => {
                labels.push(self.out.new_label());
                Argument::Symbol(labels[labels.len() - 1].symbol(), 0)
            }
        };
        let arguments: Vec<Argument> = assembly.arguments.iter().map(argument).collect();
        assembler::inline(&mut self.out, &assembly.template, &arguments)?;
        if let (false, Some(&Argument::Register(taken))) = (labels.is_empty(), arguments.last()) {
            self.number_labels(&labels, taken);
        }
        outputs.into_iter().for_each(|(to, from)| self.copy(to, from));
        Ok(())
    }

    /// Leaves in `taken` the number of the label that the assembly jumped to. Its jumps are near, so t1 survives.
    fn number_labels(&mut self, labels: &[CodeLabel], taken: Reg) {
        let done = self.out.new_label();
        self.out.load_integer(taken, 0);
        for (number, &label) in (1..).zip(labels) {
            self.out.jump(done);
            self.out.bind(label);
            self.out.load_integer(taken, number);
        }
        self.out.bind(done);
    }
}
