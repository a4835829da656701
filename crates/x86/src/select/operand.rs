//! Builds an instruction from its row: makes the results, and folds loads and constants into the memory operand.

use lowr_codegen::mir::{MInst, Operand, Reg, Role, VReg};
use lowr_codegen::select::{Operands, Selector as _};
use lowr_ir::{Op, Type, Value};
use lowr_output::Symbol;

use super::address::Address;
use super::{Selector, size_of};
use crate::features::Features;
use crate::isa::{self, Access, Bank, Field, Opcode, Row, Size, Traits};
use crate::machine::Mode;
use crate::machine::instruction;
use crate::registers::{MASK_16, MASK_64, general_class, vector_class};

/// What an instruction reads.
#[derive(Clone, Copy)]
pub enum Arg {
    Value(Value),
    Reg(VReg),
    Immediate(i64),
    Memory(Address),
    /// An entry of the constant pool.
    Pool(Symbol, Size),
}

lowr_codegen::variants_from!(Arg: Value => Value, VReg => Reg, i64 => Immediate, Address => Memory);

impl Selector<'_> {
    /// Emits `opcode` at the size of `ty`, and gives its first result, if any.
    #[inline]
    pub(super) fn machine(&mut self, opcode: Opcode, ty: Type, args: &[Arg]) -> VReg {
        self.build(instruction(opcode, size_of(ty)), args, &[])
    }

    /// `args` are the operands that the row reads.
    pub(super) fn build(&mut self, mut inst: MInst, args: &[Arg], implicit: &[Operand]) -> VReg {
        let opcode = Opcode::from_index(inst.opcode.into());
        let (row, size) = (opcode.row(), inst.size());
        let commutes = row.has(Traits::COMMUTES) && args.len() >= 2;
        let swap = usize::from(commutes && self.folds_better_swapped(row, size, args));
        let mut operands = Operands::new();
        let (mut next, mut result, mut address, mut first_read) = (0, VReg::NONE, None, 0);
        for (position, &operand) in row.operands().iter().enumerate() {
            if operand.bank == Bank::X87 {
                continue;
            }
            let arg = args.get(if next < 2 { next ^ swap } else { next });
            match (operand.field, arg) {
                (Field::Immediate, Some(&Arg::Immediate(imm))) => inst.imm = imm,
                (Field::Rm | Field::RmMemory, Some(&Arg::Memory(memory))) => address = Some(memory),
                _ => {
                    if operand.access != Access::Read {
                        let vreg = self.result_for(operand, size);
                        let is_tied = row.access(position, self.vex) == Access::ReadWrite;
                        operands.push(if is_tied {
                            Operand::tied(vreg, operands.len() + 1)
                        } else {
                            Operand::new(Role::Def, vreg)
                        });
                        result = if result.is_none() { vreg } else { result };
                        if operand.access == Access::Write {
                            continue;
                        }
                    }
                    let arg = *arg.expect("each operand that is read has an argument");
                    let may_fold = operand.access == Access::Read && operand.may_be_memory();
                    if may_fold && let Some(memory) = self.fold(arg, opcode, operand, size) {
                        address = Some(memory);
                    } else {
                        let reg = if let Field::Fixed(reg) = operand.field { Reg(reg.0) } else { Reg::NONE };
                        // No slot is aligned to more than 16 bytes.
                        let detail = if may_fold && (size <= Size::S128 || !row.has(Traits::ALIGNED)) {
                            operand.bytes(size)
                        } else {
                            0
                        };
                        match next {
                            0 => first_read = operands.len(),
                            1 if commutes && first_read + 1 == operands.len() && address.is_none() => {
                                operands[first_read].role = Role::CommutingUse;
                            }
                            _ => {}
                        }
                        operands.push(Operand { vreg: self.in_register(arg), reg, role: Role::Use, detail });
                    }
                }
            }
            next += 1;
        }
        if let Some(address) = address {
            inst = address.attach(inst, &mut operands);
        }
        operands.extend_from_slice(implicit);
        self.selection.emit(inst, &operands);
        result
    }

    /// Sets how many bytes the last instruction reads if its first operand stays in its slot.
    pub(super) fn let_first_stay(&mut self, bytes: u8) {
        let machine = &mut *self.selection.machine;
        if let Some(last) = machine.insts.last().filter(|last| !last.form().contains(crate::machine::Form::MEMORY)) {
            machine.operands[last.first_operand as usize].detail = bytes;
        }
    }

    /// Keeps the allocator from leaving an operand of the last instruction in its slot.
    pub(super) fn forbid_slots(&mut self) {
        self.last_uses().for_each(|operand| operand.detail = 0);
    }

    /// Keeps the allocator from exchanging the operands of the last instruction.
    pub(super) fn forbid_exchange(&mut self) {
        self.last_uses().for_each(|operand| operand.role = Role::Use);
    }

    fn last_uses(&mut self) -> impl Iterator<Item = &mut Operand> {
        let machine = &mut *self.selection.machine;
        let operands = machine.insts.last().map_or(0..0, MInst::operands);
        machine.operands[operands].iter_mut().filter(|operand| operand.is_use())
    }

    #[inline]
    fn result_for(&mut self, operand: isa::Operand, size: Size) -> VReg {
        let bytes = operand.bytes(size);
        self.vreg(match operand.bank {
            Bank::General => general_class(bytes),
            Bank::Mask if self.has(Features::AVX512BW) => MASK_64,
            Bank::Mask => MASK_16,
            _ => vector_class(bytes.max(16)),
        })
    }

    #[inline]
    pub(super) fn in_register(&mut self, arg: Arg) -> VReg {
        match arg {
            Arg::Value(value) => self.reg(value),
            Arg::Reg(vreg) => vreg,
            Arg::Immediate(imm) => self.integer(Type::I64, imm as u64),
            Arg::Pool(symbol, size) => self.pool_register(symbol, size, self.selection.scope()),
            Arg::Memory(_) => unreachable!("the row takes no memory there"),
        }
    }

    #[inline]
    fn folds_better_swapped(&self, row: &Row, size: Size, args: &[Arg]) -> bool {
        let (Arg::Value(first), &[.., operand]) = (args[0], row.operands()) else { return false };
        let is_memory = |value: Value| match self.look(value).op {
            Op::Shuffle | Op::Splat => self.vex && self.is_memory(value),
            _ => self.foldable_load(value, row, operand, size).is_some() || self.is_pooled(value),
        };
        args.len() == 2
            && operand.may_be_memory()
            && is_memory(first)
            && match args[1] {
                Arg::Value(second) => !is_memory(second),
                other => matches!(other, Arg::Reg(_)),
            }
    }

    /// The load that `operand` can do in place of reading `value`.
    #[inline]
    fn foldable_load(&self, value: Value, row: &Row, operand: isa::Operand, size: Size) -> Option<Value> {
        let load = self.sole_load(value)?;
        let (inst, bytes) = (self.look(load), u64::from(operand.bytes(size)));
        let fits =
            bytes <= inst.ty.store_bytes() && (bytes < 16 || inst.align() >= row.alignment(size, self.vex).into());
        fits.then_some(load)
    }

    /// The load whose first bytes are `value`, if the root may do it and nothing else needs it.
    #[inline]
    pub(super) fn sole_load(&self, mut value: Value) -> Option<Value> {
        let inst = self.look(value);
        if inst.op != Op::Load {
            let is_prefix =
                inst.op == Op::Bitcast || inst.op == Op::Trunc && inst.ty.is_scalar_int() && inst.ty != Type::I1;
            value = (is_prefix && self.selection.use_count(value) == 1).then_some(inst.args[0])?;
        }
        self.selection.is_foldable_load(value).then_some(value)
    }

    #[inline]
    fn fold(&mut self, arg: Arg, opcode: Opcode, operand: isa::Operand, size: Size) -> Option<Address> {
        let row = opcode.row();
        match arg {
            Arg::Value(value) if operand.bank == Bank::Vector && self.ty(value).is_vector() => {
                self.fold_vector(value, opcode, operand.bytes(size), size)
            }
            Arg::Value(value) if operand.bank == Bank::Vector && self.is_pooled(value) => {
                Some(Address::symbol(self.pool_entry(value, operand.bytes(size))))
            }
            Arg::Value(value) => {
                self.foldable_load(value, row, operand, size).map(|load| self.accessed(self.look(load)))
            }
            Arg::Pool(symbol, _) if !self.selection.hoists_constants() => Some(Address::symbol(symbol)),
            _ => None,
        }
    }
}
