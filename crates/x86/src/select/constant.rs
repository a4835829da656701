//! Constants and the addresses of slots and symbols. None of their code but a call for a thread-local changes the flags.

use lowr_codegen::CodeModel;
use lowr_codegen::mir::{Anchor, InstFlags, MInst, Operand, Role, VReg};
use lowr_codegen::select::{Reach, Selector as _};
use lowr_ir::{GlobalId, Inst, Label, Op, SlotId, TlsModel, Type, Value};
use lowr_output::Symbol;
use smallvec::SmallVec;

use super::address::{Address, is_near};
use super::operand::Arg;
use super::{Selector, size_of};
use crate::abi;
use crate::isa::{Modifier, Opcode, Size};
use crate::machine::{Form, Mode, instruction, pseudo, sized};
use crate::registers::{GENERAL_32, GENERAL_64, RAX, class_of, vector_class};

impl Selector<'_> {
    pub(super) fn materialize(&mut self, value: Value, scope: u32) -> VReg {
        let inst = self.look(value);
        match inst.op {
            Op::Const | Op::Undef if inst.ty.is_scalar_int() => self.integer_in(inst.ty, inst.imm, scope),
            Op::Slot => {
                let offset = inst.imm as i64;
                let address = Address::anchored(
                    Anchor::Slot(SlotId(inst.raw())),
                    if is_near(offset) { offset as i32 } else { 0 },
                );
                let near = self.address_recipe(Opcode::LEA_RM, address, scope);
                self.displaced(near, offset - i64::from(address.offset))
            }
            Op::Global => self.global(GlobalId(inst.raw()), inst.imm as i64, scope),
            Op::External => {
                let name = self.selection.function.pools.externals[inst.imm as usize];
                let symbol = self.selection.machine.code.named(name.as_bytes());
                self.distant(symbol, false, scope)
            }
            Op::BlockAddress => {
                let symbol = Symbol::Block(GlobalId(inst.raw()), Label(inst.imm as u32));
                if self.code_model() == CodeModel::Large && inst.raw() != self.selection.function.global.0 {
                    return self.distant(symbol, true, scope);
                }
                self.address_recipe(Opcode::LEA_RM, Address::symbol(symbol), scope)
            }
            _ => match uniform_vector(inst) {
                Some(opcode) => self.selection.recipe(class_of(inst.ty), sized(opcode, size_of(inst.ty)), scope),
                None if inst.ty.is_vector() && self.vex => self.vector_constant(value, scope),
                None => {
                    let size = size_of(inst.ty).max(Size::S32);
                    let symbol = self.pool_entry(value, size.bytes());
                    self.pool_register(symbol, size, scope)
                }
            },
        }
    }

    #[inline]
    pub(super) fn integer(&mut self, ty: Type, bits: u64) -> VReg {
        self.integer_in(ty, bits, self.selection.scope())
    }

    #[inline]
    pub(super) fn integer_in(&mut self, ty: Type, bits: u64, scope: u32) -> VReg {
        let (class, size) = if ty.bits() > 32 { (GENERAL_64, Size::S64) } else { (GENERAL_32, Size::S32) };
        self.selection.recipe(class, MInst { imm: bits as i64, ..instruction(Opcode::MOV_RI, size) }, scope)
    }

    pub(super) fn zero_vector(&mut self, ty: Type) -> VReg {
        self.selection.recipe(class_of(ty), sized(pseudo::ZERO_VECTOR, size_of(ty)), self.selection.local_scope())
    }

    pub(super) fn ones_vector(&mut self, ty: Type) -> VReg {
        self.selection.recipe(class_of(ty), sized(pseudo::ONES_VECTOR, size_of(ty)), self.selection.scope())
    }

    /// Of a constant that repeats itself, the pool need hold only the start.
    fn vector_constant(&mut self, value: Value, scope: u32) -> VReg {
        let (ty, bytes) = (self.ty(value), self.constant_bytes(value));
        let repeats = |period: usize| period < bytes.len() && bytes[period..] == bytes[..bytes.len() - period];
        let (opcode, period) = match () {
            _ if ty.bits() == 1 => (Opcode::KMOVQ_KM, 8),
            _ if repeats(4) => (Opcode::VBROADCASTSS_RM, 4),
            _ if repeats(8) && bytes.len() > 16 => (Opcode::VBROADCASTSD_RM, 8),
            _ if repeats(16) => (Opcode::VBROADCASTF128_RM, 16),
            _ => (Opcode::MOVAPS_RM, bytes.len()),
        };
        let symbol = self.selection.machine.code.constant(&bytes[..period], period.ilog2() as u8);
        self.selection.recipe(class_of(ty), Address::symbol(symbol).describe(instruction(opcode, size_of(ty))), scope)
    }

    pub(super) fn address_recipe(&mut self, opcode: Opcode, address: Address, scope: u32) -> VReg {
        self.selection.recipe(GENERAL_64, address.describe(instruction(opcode, Size::S64)), scope)
    }

    fn table_entry(&mut self, symbol: Symbol, modifier: Modifier, scope: u32) -> VReg {
        self.address_recipe(Opcode::MOV_RM, Address { modifier, ..Address::symbol(symbol) }, scope)
    }

    pub(super) fn thread_pointer(&mut self) -> VReg {
        let own_address = Address { segment: Form::FS, ..Address::anchored(Anchor::None, 0) };
        self.address_recipe(Opcode::MOV_RM, own_address, self.selection.scope())
    }

    fn displaced(&mut self, base: VReg, offset: i64) -> VReg {
        let address = match i32::try_from(offset) {
            Ok(0) => return base,
            Ok(offset) => Address::at(base, offset),
            Err(_) => Address::indexed(base, self.integer(Type::I64, offset as u64), 0),
        };
        self.machine(Opcode::LEA_RM, Type::I64, &[address.into()])
    }

    pub(super) fn global(&mut self, id: GlobalId, offset: i64, scope: u32) -> VReg {
        let symbol = Symbol::Global(id);
        let near = Address::symbol(symbol).plus(if is_near(offset) { offset as i32 } else { 0 });
        let rest = offset - i64::from(near.offset);
        let (base, rest) = match self.reach(id) {
            Reach::Absolute if near.offset >= 0 => {
                let inst =
                    MInst { anchor: near.anchor, imm: near.offset.into(), ..instruction(Opcode::MOV_RI, Size::S32) };
                (self.selection.recipe(GENERAL_64, inst.with_form(Form::SYMBOLIC_IMMEDIATE), scope), rest)
            }
            Reach::Absolute | Reach::Relative => (self.address_recipe(Opcode::LEA_RM, near, scope), rest),
            Reach::Table => (self.distant(symbol, self.selection.reach(id) != Reach::Table, scope), offset),
            Reach::ThreadOffset => {
                let address = Address { base: self.thread_pointer(), modifier: Modifier::TpOff, ..near };
                (self.machine(Opcode::LEA_RM, Type::I64, &[address.into()]), rest)
            }
            Reach::ThreadTable => {
                let address =
                    Address::indexed(self.thread_pointer(), self.table_entry(symbol, Modifier::GotTpOff, scope), 0);
                (self.machine(Opcode::LEA_RM, Type::I64, &[address.into()]), offset)
            }
            Reach::ThreadCall if self.is_in_own_module(id) => {
                let base = self.look_up_thread_local(symbol, Modifier::TlsLd);
                let address = Address { base, modifier: Modifier::DtpOff, ..near };
                (self.machine(Opcode::LEA_RM, Type::I64, &[address.into()]), rest)
            }
            Reach::ThreadCall => (self.look_up_thread_local(symbol, Modifier::TlsGd), offset),
        };
        self.displaced(base, rest)
    }

    #[inline]
    pub(super) fn code_model(&self) -> CodeModel {
        self.selection.context.options.code_model
    }

    /// Here `Reach::Table` stands for any address that needs `distant`.
    #[inline]
    pub(super) fn reach(&self, id: GlobalId) -> Reach {
        let is_far = || self.selection.context.module.is_far(id, self.far_threshold);
        match (self.selection.reach(id), self.code_model()) {
            (Reach::Absolute | Reach::Relative, model) if model == CodeModel::Large || is_far() => Reach::Table,
            (Reach::Absolute, CodeModel::Kernel) => Reach::Relative,
            (reach, _) => reach,
        }
    }

    /// The address of a symbol that may be anywhere. `is_local` tells that no other module defines it.
    fn distant(&mut self, symbol: Symbol, is_local: bool, scope: u32) -> VReg {
        let (is_static, is_large) = (self.selection.is_static(), self.code_model() == CodeModel::Large);
        let mut whole = |modifier: Modifier| {
            let inst = MInst { anchor: Anchor::Symbol(symbol), ..instruction(Opcode::MOVABS_RI, Size::S64) };
            self.selection.recipe(GENERAL_64, inst.with_form(Form::SYMBOLIC_IMMEDIATE).with_modifier(modifier), scope)
        };
        if is_static && (is_local || is_large) {
            return whole(Modifier::None);
        }
        if !is_large {
            return self.table_entry(symbol, Modifier::GotPcRel, scope);
        }
        let offset = whole(if is_local { Modifier::GotOff } else { Modifier::Got });
        let [table, temporary] = [(); 2].map(|()| Operand::new(Role::Def, self.vreg(GENERAL_64)));
        self.selection.emit(MInst::new(pseudo::GLOBAL_TABLE), &[table, temporary]);
        let address = Address::indexed(table.vreg, offset, 0);
        if is_local {
            self.machine(Opcode::LEA_RM, Type::I64, &[address.into()])
        } else {
            self.load_from(address, Type::I64)
        }
    }

    fn is_in_own_module(&self, id: GlobalId) -> bool {
        let global = &self.selection.context.module[id];
        global.dso_local || global.tls == Some(TlsModel::LocalDynamic)
    }

    fn look_up_thread_local(&mut self, symbol: Symbol, model: Modifier) -> VReg {
        let result = self.vreg(GENERAL_64);
        let clobbers = self.selection.machine.clobber_set(abi::C.clobbered());
        let inst = MInst {
            flags: InstFlags::CALL,
            clobbers,
            anchor: Anchor::Symbol(symbol),
            ..MInst::new(pseudo::TLS_ADDRESS)
        };
        self.selection.emit(inst.with_modifier(model), &[Operand::fixed(Role::Def, result, RAX)]);
        self.selection.machine.frame.has_calls = true;
        result
    }

    /// Whether `value` is a constant that is best read from the pool by the instruction that uses it.
    #[inline]
    pub(super) fn is_pooled(&self, value: Value) -> bool {
        let inst = self.look(value);
        matches!(inst.op, Op::Const | Op::ConstWords)
            && !inst.ty.is_scalar_int()
            && uniform_vector(inst).is_none()
            && !self.selection.hoists_constants()
    }

    fn constant_bytes(&self, value: Value) -> SmallVec<[u8; 64]> {
        let (inst, mut bytes) = (self.look(value), SmallVec::<[u8; 64]>::new());
        if inst.ty.bits() == 1 {
            let bit = |lane: u32| self.selection.function.constant_word(inst, lane as usize, 0) << lane;
            return SmallVec::from_slice(&(0..inst.ty.lanes()).map(bit).sum::<u64>().to_le_bytes());
        }
        let lane_bytes = inst.ty.element().store_bytes() as usize;
        for lane in 0..inst.ty.lanes() as usize {
            let words = (0..inst.ty.lane_words()).map(|word| self.selection.function.constant_word(inst, lane, word));
            bytes.extend(words.flat_map(u64::to_le_bytes).take(lane_bytes));
        }
        bytes
    }

    /// The constant `value`, with zeros after it if it has fewer than `least_bytes`.
    pub(super) fn pool_entry(&mut self, value: Value, least_bytes: u8) -> Symbol {
        let mut bytes = self.constant_bytes(value);
        bytes.resize(bytes.len().max(least_bytes.into()).next_power_of_two(), 0);
        self.selection.machine.code.constant(&bytes, bytes.len().ilog2() as u8)
    }

    /// `bytes` are as many as a vector register has.
    pub(super) fn pool(&mut self, bytes: &[u8]) -> Arg {
        let symbol = self.selection.machine.code.constant(bytes, bytes.len().ilog2() as u8);
        Arg::Pool(symbol, Size::from_bits(8 * bytes.len() as u32))
    }

    pub(super) fn pool_register(&mut self, symbol: Symbol, size: Size, scope: u32) -> VReg {
        let opcode = match size {
            Size::S32 => Opcode::MOVSS_RM,
            Size::S64 => Opcode::MOVSD_RM,
            _ => Opcode::MOVAPS_RM,
        };
        self.selection.recipe(
            vector_class(size.bytes()),
            Address::symbol(symbol).describe(instruction(opcode, size)),
            scope,
        )
    }

    /// A constant as an instruction of its type holds it, if one can.
    #[inline]
    pub(super) fn immediate(&self, value: Value) -> Option<i64> {
        let inst = self.look(value);
        let number = (inst.op == Op::Const && inst.ty.bits() <= 64).then(|| inst.ty.sign_extend(inst.imm))?;
        if inst.ty == Type::I1 { Some(number & 1) } else { i32::try_from(number).ok().map(i64::from) }
    }
}

/// The instruction that makes a constant of all zeros or all ones.
#[inline]
fn uniform_vector(inst: &Inst) -> Option<u16> {
    match inst.op {
        Op::Undef | Op::Const if inst.imm == 0 => Some(pseudo::ZERO_VECTOR),
        Op::Const if inst.ty.is_vector() && inst.imm == inst.ty.mask() => Some(pseudo::ONES_VECTOR),
        _ => None,
    }
}
