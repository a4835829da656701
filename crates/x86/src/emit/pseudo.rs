//! The code of the instructions that are no single row.

use lowr_codegen::Error;
use lowr_codegen::mir::{Anchor, AsmArgument, Assembly, InstFlags, MInst, Operand, opcode};

use super::Writer;
use crate::assembler::{self, Argument, Dialect};
use crate::features::Features;
use crate::isa::{Bank, CodeLabel, Cond, Inst, Mem, Modifier, Opcode, Prefix, Reference, Reg, Size};
use crate::machine::{ArgumentMove, Form, Mode, Test, pseudo};
use crate::registers::{GENERAL_BANK, physical};

/// The load or copy, and the store, of a mask register.
fn mask_moves(size: Size) -> [Opcode; 2] {
    if size == Size::S16 { [Opcode::KMOVW_KM, Opcode::KMOVW_MK] } else { [Opcode::KMOVQ_KM, Opcode::KMOVQ_MK] }
}

impl Writer<'_> {
    #[inline]
    pub(super) fn pseudo(&mut self, inst: &MInst) -> Result<(), Error> {
        let (operands, edges) = (self.function.operands_of(inst), self.function.edges_of(self.at.block));
        let reg = |index: usize| physical(operands[index].reg);
        match inst.opcode {
            opcode::COPY => self.copy(operands[0], reg(1)),
            opcode::SPILL | opcode::RELOAD => self.move_slot(inst, operands[0]),
            opcode::DEFINE => {}
            opcode::JUMP | opcode::INVOKE => self.jump(edges[0].target),
            opcode::UNREACHABLE => {
                let follows_call = matches!(self.function.insts_of(self.at.block), [.., last, _] if last.flags.contains(InstFlags::CALL));
                if !follows_call {
                    self.out.inst(&Inst::new(Opcode::UD2, Size::S32));
                }
            }
            pseudo::BRANCH => self.branch(inst.test(), edges[0].target, edges[1].target),
            pseudo::JUMP_TABLE => {
                self.out.settle_table(inst.imm as usize, edges);
                let prefix = if self.marks_targets { Prefix::NoTrack } else { Prefix::None };
                self.out.inst(&Inst { prefix, ..Inst::new(Opcode::JMP_M, Size::S64).with_regs([reg(0)]) });
            }
            pseudo::RETURN if inst.imm != 0 => self.leave(Inst::new(Opcode::RET_I, Size::S64).with_imm(inst.imm)),
            pseudo::RETURN => self.leave(Inst::new(Opcode::RET, Size::S64)),
            pseudo::POPPING_CALL => {
                self.out.inst(&self.transfer(inst, [Opcode::CALL_I, Opcode::CALL_M]));
                self.out.inst(&Inst::new(Opcode::SUB_MI, Size::S64).with_regs([Reg::RSP]).with_imm(inst.imm));
            }
            pseudo::TAIL_CALL => {
                let jump = self.transfer(inst, [Opcode::JMP_I, Opcode::JMP_M]);
                if let Some(moved) = ArgumentMove::unpack(inst.imm)
                    && self.at.leaves_frame()
                {
                    self.frame.leave_with_arguments(&mut self.out, moved);
                }
                self.leave(jump);
            }
            pseudo::GLOBAL_TABLE => self.global_table(reg(0), reg(1)),
            pseudo::MOVE_IF => {
                let skip = self.out.new_label();
                self.jump_if(inst.test().inverted(), skip);
                self.copy(operands[0], reg(2));
                self.out.bind(skip);
            }
            pseudo::CLEAR => self.out.inst(&Inst::new(Opcode::XOR_RM, Size::S32).with_regs([reg(0); 2])),
            pseudo::ZERO_VECTOR | pseudo::ONES_VECTOR if reg(0).bank() == Bank::Mask => {
                let opcode = if inst.opcode == pseudo::ZERO_VECTOR { Opcode::KXORQ_KKK } else { Opcode::KXNORQ_KKK };
                self.out.inst(&Inst::new(opcode, Size::S64).with_regs([reg(0), Reg::K0, Reg::K0]))
            }
            pseudo::ZERO_VECTOR => self.on_itself(Opcode::XORPS_RM, Size::S128, reg(0), 0),
            pseudo::ONES_VECTOR => match inst.size() {
                _ if inst.size() == Size::S512 || reg(0).needs_evex() => {
                    let size = inst.size().max(Size::S128);
                    self.out.inst(&Inst::new(Opcode::VPTERNLOGD_RRMI, size).with_regs([reg(0); 3]).with_imm(0xff))
                }
                Size::S256 if !self.features.contains(Features::AVX2) => {
                    self.on_itself(Opcode::CMPPS_RMI, Size::S256, reg(0), 15)
                }
                size => self.on_itself(Opcode::PCMPEQD_RM, size.max(Size::S128), reg(0), 0),
            },
            pseudo::ALLOCATE => self.frame.allocate(&mut self.out, operands[0].reg, inst.imm),
            pseudo::SET_STACK => self.out.inst(&Inst::new(Opcode::MOV_RM, Size::S64).with_regs([Reg::RSP, reg(0)])),
            pseudo::TLS_ADDRESS => self.thread_local_address(inst.anchor, inst.modifier()),
            pseudo::ASSEMBLY => return self.assembly(&self.function.assembly[inst.imm as usize], operands),
            other => unreachable!("{other:#x} is no opcode"),
        }
        Ok(())
    }

    fn assembly(&mut self, assembly: &Assembly, operands: &[Operand]) -> Result<(), Error> {
        let reg = |operand: u8| physical(operands[usize::from(operand)].reg);
        let mut labels = Vec::new();
        let argument = |&argument: &AsmArgument| match argument {
            AsmArgument::Register { operand, bytes } => {
                Argument::Register(reg(operand), Size::from_bits(8 * u32::from(bytes)))
            }
            AsmArgument::Memory { operand } => Argument::Memory(Mem::at(reg(operand), 0)),
            AsmArgument::Reserved { .. } => unreachable!("no constraint asks for that"),
            AsmArgument::Immediate(number) => Argument::Immediate(number),
            AsmArgument::Symbol(symbol, addend) => Argument::Symbol(symbol.into(), addend),
            AsmArgument::Implicit(reg) => Argument::Register(physical(reg), Size::S64),
            AsmArgument::Label => {
                labels.push(self.out.new_label());
                Argument::Label(labels[labels.len() - 1])
            }
        };
        let arguments: Vec<Argument> = assembly.arguments.iter().map(argument).collect();
        let dialect = if assembly.intel_syntax { Dialect::Intel } else { Dialect::Att };
        assembler::inline(&mut self.out, &assembly.template, dialect, &arguments)?;
        if let (false, Some(&Argument::Register(taken, _))) = (labels.is_empty(), arguments.last()) {
            self.number_labels(&labels, taken);
        }
        Ok(())
    }

    /// Leaves in `taken` which label was jumped to. The flags may be outputs too, and stay as they are.
    fn number_labels(&mut self, labels: &[CodeLabel], taken: Reg) {
        let (set, done) = (Inst::new(Opcode::MOV_RI, Size::S32).with_regs([taken]), self.out.new_label());
        self.out.inst(&set);
        for (number, &label) in (1..).zip(labels) {
            self.out.jump(None, done);
            self.out.bind(label);
            self.out.inst(&set.with_imm(number));
        }
        self.out.bind(done);
    }

    fn on_itself(&mut self, opcode: Opcode, size: Size, reg: Reg, imm: i64) {
        self.out.inst(&Inst { scheme: self.scheme, source: reg, imm, ..Inst::new(opcode, size).with_regs([reg; 2]) });
    }

    /// Whether the operand's class is of general registers, and its size.
    #[inline]
    fn shape(&self, operand: Operand) -> (bool, Size) {
        let info = self.function.registers.info(self.function.class(operand.vreg));
        (info.bank == GENERAL_BANK, Size::ALL[usize::from(info.size_log2)])
    }

    #[inline]
    fn copy(&mut self, to: Operand, from: Reg) {
        let inst = match self.shape(to) {
            (true, size) => Inst::new(Opcode::MOV_RM, size),
            (_, size) if from.bank() == Bank::Mask => Inst::new(mask_moves(size)[0], size),
            (false, size) => Inst { scheme: self.scheme, ..Inst::new(Opcode::MOVAPS_RM, size.max(Size::S128)) },
        };
        self.out.inst(&inst.with_regs([physical(to.reg), from]));
    }

    #[inline]
    fn move_slot(&mut self, inst: &MInst, operand: Operand) {
        let (is_general, size) = self.shape(operand);
        let [load, store] = match size {
            _ if is_general => [Opcode::MOV_RM, Opcode::MOV_MR],
            _ if physical(operand.reg).bank() == Bank::Mask => mask_moves(size),
            Size::S32 => [Opcode::MOVSS_RM, Opcode::MOVSS_MR],
            Size::S64 => [Opcode::MOVSD_RM, Opcode::MOVSD_MR],
            _ => [Opcode::MOVUPS_RM, Opcode::MOVUPS_MR],
        };
        let (opcode, position) = if inst.opcode == opcode::SPILL { (store, 1) } else { (load, 0) };
        let access = Inst { scheme: self.scheme, ..Inst::new(opcode, size) };
        self.out.inst(&access.with_reg(position, physical(operand.reg)).with_mem(self.address(inst, &[])));
    }

    #[inline]
    fn jump(&mut self, target: u32) {
        if self.at.next != Some(target) {
            self.out.jump(None, CodeLabel(target));
        }
    }

    #[inline]
    fn jump_if(&mut self, test: Test, label: CodeLabel) {
        if !test.with_parity {
            return self.out.jump(Some(test.cond), label);
        }
        let unordered = if test.cond == Cond::Ne { label } else { self.out.new_label() };
        self.out.jump(Some(Cond::P), unordered);
        self.out.jump(Some(test.cond), label);
        if unordered != label {
            self.out.bind(unordered);
        }
    }

    #[inline]
    fn branch(&mut self, mut test: Test, mut taken: u32, mut other: u32) {
        if self.at.inverts(self.function.edges_of(self.at.block)) {
            (test, taken, other) = (test.inverted(), other, taken);
        }
        self.jump_if(test, CodeLabel(taken));
        self.jump(other);
    }

    fn transfer(&self, inst: &MInst, [direct, indirect]: [Opcode; 2]) -> Inst {
        self.lower(
            &MInst { imm: 0, ..*inst },
            if inst.form().contains(Form::SYMBOLIC_IMMEDIATE) { direct } else { indirect },
        )
    }

    /// Adds the distance from an instruction to the table to the address of that instruction.
    fn global_table(&mut self, table: Reg, distance: Reg) {
        const OPCODE_BYTES: i32 = 2;
        let (start, symbol) = (self.out.here().symbol(), self.out.code.named(b"_GLOBAL_OFFSET_TABLE_"));
        if let Some(mut text) = self.out.text() {
            text.push("\tmovabsq\t$");
            text.symbol(symbol);
            text.push("-");
            text.symbol(start);
            writeln!(text, ", %{}", distance.name(8));
        } else {
            self.out.bytes(&[0x48 | distance.number() >> 3, 0xb8 | distance.number() & 7]);
            self.out.relocated(8, object::elf::R_X86_64_GOTPC64, symbol, OPCODE_BYTES.into());
        }
        let point = Inst::new(Opcode::LEA_RM, Size::S64).with_regs([table]);
        self.out.inst(&point.with_mem(Mem::rip(start, 0)));
        self.out.inst(&point.with_mem(Mem::indexed(table, distance, 0, 0)));
    }

    fn leave(&mut self, exit: Inst) {
        if self.at.leaves_frame() {
            self.frame.epilogue(&mut self.out);
        }
        self.out.inst(&exit);
    }

    /// Linkers recognize these very bytes, padding included.
    fn thread_local_address(&mut self, anchor: Anchor, model: Modifier) {
        let Anchor::Symbol(symbol) = anchor else { unreachable!("the variable is the anchor") };
        let routine = Reference::new(self.out.code.named(b"__tls_get_addr"), Modifier::Plt);
        let argument = Mem::rip(Reference::new(symbol, model), 0);
        let [pad, wide] = [Opcode::DATA16, Opcode::REX64].map(|prefix| Inst::new(prefix, Size::S32));
        let load = Inst::new(Opcode::LEA_RM, Size::S64).with_regs([Reg::RDI]).with_mem(argument);
        let call = Inst::new(Opcode::CALL_I, Size::S64).with_symbol(routine);
        let insts: &[Inst] = if model == Modifier::TlsLd { &[load, call] } else { &[pad, load, pad, pad, wide, call] };
        for inst in insts {
            self.out.inst(inst);
        }
    }
}
