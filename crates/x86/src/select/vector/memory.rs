//! Vectors in memory: parts of loads as operands, masked accesses, gathers and scatters.

use lowr_codegen::mir::{InstFlags, Operand, Role, VReg};
use lowr_codegen::select::{Operands, Selector as _};
use lowr_ir::{Inst, Op, Value};

use super::masks::masked_move;
use super::{Selector, by_lane, size_of};
use crate::features::Features;
use crate::isa::Opcode::{self, *};
use crate::isa::{Scheme, Size, Traits};
use crate::machine::{Form, Mode, instruction};
use crate::registers::class_of;
use crate::select::address::Address;

/// How many casts and shuffles are looked through.
const DEEPEST_PART: usize = 6;

impl Selector<'_> {
    /// The memory from which an operand of `bytes` had best read the vector `value`, if any.
    pub(in crate::select) fn fold_vector(
        &mut self,
        value: Value,
        opcode: Opcode,
        bytes: u8,
        size: Size,
    ) -> Option<Address> {
        let inst = self.look(value);
        let broadcasts = self.has(Features::AVX512F)
            && opcode.row().has(Traits::BROADCASTS)
            && opcode.is_available_as(Scheme::Evex, size, self.features);
        let element = if broadcasts { u32::from(opcode.element_bytes()) * 8 } else { 0 };
        if self.is_pooled(value) {
            if inst.op != Op::Const || inst.ty.bits() > element {
                return Some(Address::symbol(self.pool_entry(value, bytes)));
            }
            let repeated = inst.imm.wrapping_mul(u64::MAX / inst.ty.mask()).to_le_bytes();
            let symbol =
                self.selection.machine.code.constant(&repeated[..element as usize / 8], element.ilog2() as u8 - 3);
            return Some(Address { segment: Form::BROADCAST, ..Address::symbol(symbol) });
        }
        if inst.op == Op::Splat {
            let load = self.splat_load(value).filter(|_| inst.ty.bits() == element)?;
            let address = self.accessed(self.look(load));
            return Some(Address { segment: address.segment | Form::BROADCAST, ..address });
        }
        let (load, offset) = self.part_of_load(value, bytes.into())?;
        let alignment = opcode.row().alignment(size, self.vex);
        let is_aligned = self.look(load).align() >= alignment.into() && offset % i32::from(alignment) == 0;
        is_aligned.then(|| self.accessed(self.look(load)).plus(offset))
    }

    pub(super) fn splat_load(&self, splat: Value) -> Option<Value> {
        self.sole_load(self.look(splat).args[0]).filter(|_| self.once(splat))
    }

    /// The load that holds the first `bytes` of `value`, and their offset, if the root had best read them itself.
    pub(super) fn part_of_load(&self, mut value: Value, bytes: u64) -> Option<(Value, i32)> {
        let (function, mut offset, mut is_sole) = (self.selection.function, 0, true);
        for _ in 0..DEEPEST_PART {
            let inst = self.look(value);
            let width = inst.ty.element().store_bytes();
            is_sole &= self.selection.use_count(value) == 1;
            (inst.ty.bits() >= 8 && offset + bytes <= inst.ty.store_bytes()).then_some(())?;
            value = match inst.op {
                Op::Load => {
                    let is_worth_it = is_sole || bytes < inst.ty.store_bytes() && !self.selection.is_needed(value);
                    return (is_worth_it && self.selection.is_movable_load(value)).then_some((value, offset as i32));
                }
                Op::Bitcast => inst.args[0],
                Op::Insert if function.constant(inst.args[2]) == Some(0) => inst.args[1],
                Op::Shuffle if offset % width == 0 => {
                    let lanes =
                        &function.shuffle_mask(inst)[(offset / width) as usize..][..bytes.div_ceil(width) as usize];
                    let (first, count) = (u32::try_from(lanes[0]).ok()?, self.ty(inst.args[0]).lanes());
                    (lanes[0]..).zip(lanes).all(|(expected, &lane)| lane == expected || lane < 0).then_some(())?;
                    offset = u64::from(first % count) * width;
                    inst.args[(first / count) as usize]
                }
                _ => return None,
            };
        }
        None
    }

    fn masked_address(&mut self, access: &Inst, pointer: Value) -> Address {
        self.accessed(&Inst::new(Op::Load, access.ty, [pointer]).with_imm(access.imm))
    }

    /// Whether the access takes its mask from a mask register.
    fn is_under_mask(&self, mask: Value) -> bool {
        self.is_mask(self.ty(mask)) || self.ty(mask).total_bits() == 512
    }

    /// What the disabled lanes keep, unless they may be zero.
    fn kept_lanes(&mut self, others: Value) -> Option<VReg> {
        let inst = self.look(others);
        (!(matches!(inst.op, Op::Undef | Op::Const) && inst.imm == 0)).then(|| self.reg(others))
    }

    pub(super) fn masked_load(&mut self, root: &Inst) -> VReg {
        let ([pointer, mask, others], ty) = (root.args, root.ty);
        let (address, kept) = (self.masked_address(root, pointer), self.kept_lanes(others));
        if self.is_under_mask(mask) {
            let expansion = by_lane(ty, [VPEXPANDB_RM, VPEXPANDW_RM, VPEXPANDD_RM, VPEXPANDQ_RM]);
            let (opcode, mask) =
                (if root.op == Op::ExpandLoad { expansion } else { masked_move(ty) }, self.mask_register(mask));
            let result = self.machine(opcode, ty, &[address.into()]);
            self.apply_mask(mask, kept);
            return result;
        }
        let [load, blend] =
            if ty.bits() == 32 { [VMASKMOVPS_RRM, VBLENDVPS_RRMR] } else { [VMASKMOVPD_RRM, VBLENDVPD_RRMR] };
        let signs = self.reg(self.signs_of(mask, ty.bits()));
        let loaded = self.machine(load, ty, &[signs.into(), address.into()]);
        kept.map_or(loaded, |kept| self.machine(blend, ty, &[kept.into(), loaded.into(), signs.into()]))
    }

    pub(in crate::select) fn masked_store(&mut self, root: &Inst) {
        let ([value, pointer, mask], ty) = (root.args, self.ty(root.args[0]));
        let address = self.masked_address(root, pointer);
        if !self.is_under_mask(mask) {
            let signs = self.signs_of(mask, ty.bits());
            self.machine(
                if ty.bits() == 32 { VMASKMOVPS_MRR } else { VMASKMOVPD_MRR },
                ty,
                &[address.into(), signs.into(), value.into()],
            );
            return;
        }
        let opcodes = match root.op {
            Op::CompressStore => [VPCOMPRESSB_MR, VPCOMPRESSW_MR, VPCOMPRESSD_MR, VPCOMPRESSQ_MR],
            _ => [VMOVDQU8_MR, VMOVDQU16_MR, VMOVDQU32_MR, MOVDQU_MR],
        };
        let mask = self.mask_register(mask);
        self.machine(by_lane(ty, opcodes), ty, &[address.into(), value.into()]);
        self.apply_mask(mask, None);
    }

    /// An `Op::EffectIntrinsic` whose number is the row of a gather or scatter. Its operands are the data, the mask,
    /// the base, the indices and the logarithm of their scale.
    pub(in crate::select) fn access_scattered(&mut self, root: &Inst) {
        let (opcode, function) = (Opcode::from_index(root.imm as usize), self.selection.function);
        let &[data, mask, base, indices, scale] = function.operands(root) else { unreachable!("it has five operands") };
        let (ty, is_gather) = (self.ty(data), !opcode.row().operands()[0].may_be_memory());
        let size = size_of(ty).max(size_of(self.ty(indices)));
        let base = if function.constant(base) == Some(0) { VReg::NONE } else { self.reg(base) };
        let address = Address::indexed(base, self.reg(indices), function[scale].imm as u8);

        // The instruction clears its mask as it goes, and faults if two of its vectors are the same register.
        let is_masked = opcode.row().has(Traits::NEEDS_MASK);
        let (result, cleared) = (
            self.vreg(class_of(ty)),
            self.vreg(if is_masked { crate::registers::MASK_16 } else { class_of(self.ty(mask)) }),
        );
        let mut operands = Operands::new();
        operands.extend(is_gather.then(|| Operand::tied(result, 1)));
        operands.push(Operand::new(Role::Use, self.local_reg(data)));
        let (mut inst, mask) = (instruction(opcode, size), self.mask_operand(mask));
        let add_mask = |operands: &mut Operands| {
            operands.extend([Operand::tied(cleared, operands.len() + 1), Operand::new(Role::Use, mask)]);
        };
        if is_masked {
            inst = address.attach(inst, &mut operands).with_form(Form::MASKED);
            add_mask(&mut operands);
        } else {
            add_mask(&mut operands);
            inst = address.attach(inst, &mut operands);
        }
        inst.flags |= InstFlags::STRICT;
        self.selection.emit(inst, &operands);
        function.results(self.selection.root).for_each(|value| self.selection.define(value, result));
    }
}
