//! Constants, and the addresses of slots and symbols.

use lowr_codegen::CodeModel;
use lowr_codegen::mir::{Anchor, Class, MInst, Reg, VReg};
use lowr_codegen::select::{Reach, Selector as _};
use lowr_ir::{GlobalId, Inst, Linkage, Op, SlotId, Type, Value};
use lowr_output::Symbol;

use super::Selector;
use super::address::{Address, is_near};
use crate::features::Features;
use crate::isa::immediate::{FLOATS, is_i12, sequence};
use crate::isa::{Modifier, Opcode};
use crate::machine::pseudo;
use crate::registers::TP;

/// A longer sequence is slower than a load from the constant pool.
const LONGEST_SEQUENCE: usize = 4;
/// This many accesses to a global within so many instructions of each other share its address.
const CROWD: usize = 3;
const CROWD_WINDOW: u32 = 16;

fn symbolic(symbol: Symbol, modifier: Modifier, offset: i64) -> Address {
    Address { modifier, ..Address::anchored(Anchor::Symbol(symbol), offset as i32) }
}

impl Selector<'_> {
    #[inline]
    pub(super) fn materialize(&mut self, value: Value, scope: u32) -> VReg {
        let inst = self.look(value);
        let offset = self.word.sign_extend(inst.imm);
        let address = match (inst.op, self.signed(value)) {
            _ if inst.ty.is_vector() => return self.vector_constant(value, scope),
            (_, Some(number)) => return self.integer(number, scope),
            (Op::Slot, _) if is_near(offset) => Address::anchored(Anchor::Slot(SlotId(inst.raw())), offset as i32),
            (Op::Slot, _) => {
                let start = self.address_in_scope(Address::anchored(Anchor::Slot(SlotId(inst.raw())), 0), scope);
                self.displaced(start, offset)
            }
            (Op::Global, _) => self.global(GlobalId(inst.raw()), offset, scope),
            _ => match self.selection.symbol(value) {
                Some((symbol, _)) if inst.op == Op::External && !self.selection.is_static() => {
                    return self.table_entry(symbol, Modifier::TableHigh, scope);
                }
                Some((symbol, _)) => self.local(symbol, 0),
                None => return self.float_constant(inst.ty, inst.imm, scope),
            },
        };
        self.address_in_scope(address, scope)
    }

    #[inline]
    pub(super) fn integer(&mut self, number: i64, scope: u32) -> VReg {
        if i32::try_from(number).is_err() && sequence(number, self.features).len() > LONGEST_SEQUENCE {
            return self.pooled(Opcode::LD, self.general, number as u64, scope);
        }
        self.selection.recipe(self.general, MInst { imm: number, ..MInst::new(pseudo::INTEGER) }, scope)
    }

    fn pooled(&mut self, load: Opcode, class: Class, bits: u64, scope: u32) -> VReg {
        let symbol = self.selection.machine.code.constant(&bits.to_le_bytes(), 3);
        let inst = self.local(symbol, 0).describe(MInst::new(load as u16));
        self.selection.recipe(class, inst, scope)
    }

    pub(super) fn float_constant(&mut self, ty: Type, bits: u64, scope: u32) -> VReg {
        let (mut bytes, mut number) = (ty.store_bytes() as i32, ty.sign_extend(bits));
        if let Some(index) = self.float_index(ty, bits) {
            let inst = MInst { imm: index as i64, ..MInst::new(Opcode::FLI_S.in_format(ty) as u16) };
            return self.selection.recipe(self.float, inst, scope);
        }
        if bytes == 8 && bits != 0 && (self.abi.xlen == 32 || sequence(number, self.features).len() > 2) {
            return self.pooled(Opcode::FLD, self.float, bits, scope);
        }
        if bytes == 2 && !self.moves_halves() {
            (bytes, number) = (4, number | !0xffff);
        }
        self.selection.recipe(self.float, MInst { imm: number, offset: bytes, ..MInst::new(pseudo::FLOAT) }, scope)
    }

    /// The operand of the `fli` that makes a constant.
    fn float_index(&self, ty: Type, bits: u64) -> Option<usize> {
        let number = match ty {
            _ if !self.has(Features::ZFA) => return None,
            Type::F64 => f64::from_bits(bits),
            Type::F32 => f32::from_bits(bits as u32).into(),
            Type::F16 if self.has(Features::ZFH) && (1..31).contains(&(bits >> 10 & 31)) => {
                f64::from_bits((bits >> 15) << 63 | (((bits & 0x7fff) << 42) + (1008 << 52)))
            }
            _ => return None,
        };
        FLOATS.iter().position(|&known| known == number)
    }

    /// Whether `lui` reaches every symbol.
    #[inline]
    fn is_absolute(&self) -> bool {
        self.selection.is_static() && self.selection.context.options.code_model == CodeModel::Small
    }

    /// The address of a symbol that needs no entry in the global offset table.
    pub(super) fn local(&self, symbol: Symbol, offset: i64) -> Address {
        symbolic(symbol, if self.is_absolute() { Modifier::High } else { Modifier::RelativeHigh }, offset)
    }

    /// A weak symbol that is left undefined is zero, which may be out of the reach of the program counter.
    #[inline]
    fn reach(&self, id: GlobalId) -> Reach {
        let is_weak = self.selection.context.module[id].linkage == Linkage::ExternWeak;
        match self.selection.reach(id) {
            Reach::Absolute | Reach::Table if self.is_absolute() => Reach::Absolute,
            Reach::Absolute | Reach::Table if self.selection.is_static() => {
                if is_weak && !crate::is_large(self.selection.context, self.abi) {
                    Reach::Table
                } else {
                    Reach::Relative
                }
            }
            other => other,
        }
    }

    fn table_entry(&mut self, symbol: Symbol, modifier: Modifier, scope: u32) -> VReg {
        let load = MInst::new(Opcode::load(self.abi.word_bytes(), true) as u16);
        self.selection.recipe(self.general, symbolic(symbol, modifier, 0).describe(load), scope)
    }

    fn upper(&mut self, symbol: Symbol, modifier: Modifier, offset: i64, scope: u32) -> VReg {
        self.selection.recipe(
            self.general,
            symbolic(symbol, modifier, offset).describe(MInst::new(Opcode::LUI as u16)),
            scope,
        )
    }

    pub(super) fn read_register(&mut self, reg: Reg) -> VReg {
        self.selection.recipe(
            self.general,
            MInst { imm: reg.0.into(), ..MInst::new(pseudo::READ) },
            self.selection.scope(),
        )
    }

    fn global(&mut self, id: GlobalId, offset: i64, scope: u32) -> Address {
        let symbol = Symbol::Global(id);
        let base = match self.reach(id) {
            Reach::Absolute | Reach::Relative if is_near(offset) => return self.local(symbol, offset),
            Reach::Absolute | Reach::Relative => self.address_in_scope(self.local(symbol, 0), scope),
            Reach::Table => self.table_entry(symbol, Modifier::TableHigh, scope),
            Reach::ThreadOffset => {
                let near = if is_near(offset) { offset } else { 0 };
                let high = self.upper(symbol, Modifier::ThreadHigh, near, scope);
                let sum = symbolic(symbol, Modifier::ThreadAdd, near).describe(MInst::new(Opcode::ADD as u16));
                let base = self.build(sum, Opcode::ADD, &[high.into(), 0.into()]);
                let address = Address { base, ..symbolic(symbol, Modifier::ThreadLow, near) };
                if near == offset {
                    return address;
                }
                self.address_in_register(address)
            }
            Reach::ThreadTable => {
                let (distance, thread) =
                    (self.table_entry(symbol, Modifier::ThreadTableHigh, scope), self.read_register(TP));
                self.op(Opcode::ADD, distance, thread)
            }
            Reach::ThreadCall => {
                let entry = self.address_in_register(symbolic(symbol, Modifier::ThreadCallHigh, 0));
                self.call_routine("__tls_get_addr", &[entry])
            }
        };
        self.displaced(base, offset)
    }

    /// The address for a load or store, with as much as possible in a register that others can share.
    pub(super) fn global_access(&mut self, global: &Inst, offset: i64) -> Address {
        let (id, scope) = (GlobalId(global.raw()), self.selection.scope());
        let (symbol, reach) = (Symbol::Global(id), self.reach(id));
        if !matches!(reach, Reach::Absolute | Reach::Relative) || !is_near(offset) {
            return self.global(id, offset, scope);
        }
        // The high part is the same throughout an aligned block.
        let block = 1 << self.known_align_log2(id).min(11);
        let is_shared = || self.selection.hoists_constants() || self.is_crowded(global);
        match reach {
            Reach::Absolute if (0..block).contains(&offset) || !is_i12(offset) || !is_shared() => {
                let base = self.upper(symbol, Modifier::High, offset & -block, scope);
                Address { base, ..symbolic(symbol, Modifier::Low, offset) }
            }
            _ if is_shared() => {
                let base = self.address_in_scope(self.local(symbol, offset & !2047), scope);
                Address::at(base, offset as i32 & 2047)
            }
            _ => self.local(symbol, offset),
        }
    }

    /// Another object's definition may have less than the alignment that this one would prefer.
    pub(super) fn known_align_log2(&self, id: GlobalId) -> u8 {
        let global = &self.selection.context.module[id];
        let is_final = global.is_definition() && (global.linkage.is_local() || global.linkage == Linkage::External);
        if is_final { global.align_log2 } else { 0 }
    }

    fn is_crowded(&self, global: &Inst) -> bool {
        let (function, root) = (self.selection.function, self.selection.root.0);
        let block = function[self.selection.block].insts;
        let near =
            root.saturating_sub(CROWD_WINDOW).max(block.start) as usize..(root + CROWD_WINDOW).min(block.end) as usize;
        let accesses = |inst: &&Inst| {
            matches!(inst.op, Op::Load | Op::Store) && {
                let address = &function[inst.args[inst.op.arity() - 1]];
                address.op == Op::Global && address.raw() == global.raw()
            }
        };
        self.selection.optimize && function.insts[near].iter().filter(accesses).count() >= CROWD
    }
}
