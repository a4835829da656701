//! Segments, and the vectors that selection itself keeps in memory.

use lowr_codegen::mir::{Anchor, Operand, Reg, Role, VReg};
use lowr_codegen::select::{Operands, Selector as _};
use lowr_ir::Type;
use smallvec::SmallVec;

use super::{Source, VectorOp};
use crate::isa::{Access, Opcode, Traits};
use crate::registers::V0;
use crate::select::Selector;
use crate::select::address::Address;
use crate::select::operand::Arg;
use crate::vector::BLOCK_BITS;

pub type Fields = SmallVec<[VReg; 8]>;

impl Opcode {
    /// The member of the family of `vle8.v`, or of one like it, for elements or indices of `bits`.
    pub(in crate::select) fn accessing(self, bits: u32, fields: usize) -> Self {
        self.plus(4 * (fields as u32 - 1) + bits.ilog2() - 3)
    }
}

impl Selector<'_> {
    /// Loads or stores segments of `count` fields, in the registers from v8, v16 or v24 on: `area` is 0, 1 or 2.
    ///
    /// `inputs` are the fields to store, or the passthru of each or none, and are not among the sources of `op`.
    pub(in crate::select) fn segments(&mut self, mut op: VectorOp, count: usize, inputs: &[VReg], area: u8) -> Fields {
        let (row, shape) = (op.opcode.row(), op.shape);
        let place = |field: usize| Reg(V0.0 + 8 * (1 + area) + (field as u32 * shape.registers()) as u8);
        let role = if row.traits.contains(Traits::INDEXED) { Role::EarlyDef } else { Role::Def };
        let is_load = row.operands[0].access != Access::Read;
        let results: Fields = (0..count).filter(|_| is_load).map(|_| self.vreg(shape.class())).collect();
        let defs = results.iter().enumerate().map(|(field, &vreg)| Operand::fixed(role, vreg, place(field)));
        let uses = inputs.iter().enumerate().map(|(field, &vreg)| Operand::fixed(Role::Use, vreg, place(field)));
        let mut fields = defs.chain(uses);
        let mut operands = Operands::new();
        if is_load {
            operands.extend(fields.clone().next());
        } else {
            op.sources.insert(0, Source::Reg(inputs[0]));
        }
        let inst = self.add_sources(&op, &mut operands);
        operands[0] = fields.next().expect("a segment has fields");
        operands.extend(fields);
        let inst = op.complete(inst, &mut operands);
        self.selection.emit(inst, &operands);
        results
    }

    /// The access to all of a vector: by whole registers where that is exact, since those need no `vtype`.
    fn whole_access(&self, ty: Type, stored: Option<VReg>, address: Address) -> VectorOp {
        let shape = self.shape(ty);
        let is_exact = ty.is_scalable() && ty.total_bits() >= BLOCK_BITS.into();
        let registers = if ty.bits() == 1 { 1 } else { shape.registers() };
        let [load, store] = match () {
            _ if is_exact => [
                Opcode::VL1RE8_V.plus(4 * registers.ilog2() + shape.width_index()),
                Opcode::VS1R_V.plus(registers.ilog2()),
            ],
            _ if ty.bits() == 1 => [Opcode::VLM_V, Opcode::VSM_V],
            _ => [Opcode::VLE8_V, Opcode::VSE8_V].map(|family| family.accessing(ty.bits(), 1)),
        };
        let address = Arg::Memory(address).into();
        stored.map_or_else(|| self.whole(load, ty, &[address]), |vreg| self.whole(store, ty, &[vreg.into(), address]))
    }

    /// The address is aligned to the element.
    pub(in crate::select) fn load_whole_vector(&mut self, address: Address, ty: Type) -> VReg {
        self.vector(self.whole_access(ty, None, address))
    }

    pub(in crate::select) fn store_whole_vector(&mut self, address: Address, vreg: VReg, ty: Type) {
        self.vector(self.whole_access(ty, Some(vreg), address));
    }

    /// The address that lies the bytes of `registers` vector registers further on.
    pub(in crate::select) fn beyond_registers(&mut self, address: Address, registers: u32) -> Address {
        if registers == 0 {
            return address;
        }
        let (mut sum, unit) = (self.address_in_register(address), self.vlenb());
        for bit in (0..u32::BITS).filter(|bit| registers >> bit & 1 != 0) {
            let part = if bit == 0 { unit } else { self.op(Opcode::SLLI, unit, i64::from(bit)) };
            sum = self.op(Opcode::ADD, sum, part);
        }
        Address::at(sum, 0)
    }

    pub(super) fn pair_in_memory(&mut self, halves: [Arg; 2]) -> Address {
        if let [Some(low), Some(high)] = halves.map(|half| self.number(half)) {
            let bits = high << 32 | i64::from(low as u32);
            let symbol = self.selection.machine.code.constant(&bits.to_le_bytes(), 3);
            return self.local(symbol, 0);
        }
        if self.scratch.is_none() {
            self.scratch = self.selection.machine.create_slot(8, 3);
        }
        for (offset, half) in [0, 4].into_iter().zip(halves) {
            self.store_to(Address::anchored(Anchor::Slot(self.scratch), offset), half, Type::I32);
        }
        Address::anchored(Anchor::Slot(self.scratch), 0)
    }
}
