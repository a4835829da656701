//! The stack frame, and the registers that the allocator may use. The stack grows upward.

use lowr_codegen::Error;
use lowr_ir::{Function, SlotId};

use crate::Subtarget;
use crate::abi::{Interface, Resources, SCRATCH_RESOURCE, STACK_POINTER};
use crate::isa::{Arg, Control, Inst, op, reg};
use crate::mir::{Body, RegSet, Registers};

#[derive(Default)]
pub struct Frame {
    /// The register that offsets count from. An entry function's frame starts at zero.
    pub base: Option<u16>,
    /// The first register of the stack's buffer resource.
    pub resource: u16,
    offsets: Vec<u32>,
    /// Where the slots end, and spilled VGPRs begin.
    slot_bytes: u32,
    /// An SGPR that the allocator leaves alone, for far offsets.
    spare: u16,
}

impl Frame {
    /// Runs before selection.
    pub fn plan(
        &mut self,
        subtarget: &Subtarget,
        interface: &Interface,
        function: &Function,
    ) -> Result<Registers, Error> {
        self.offsets.clear();
        let mut end = 0u64;
        for slot in &function.pools.slots {
            self.offsets.push(end.next_multiple_of(1 << slot.align_log2) as u32);
            end = end.next_multiple_of(1 << slot.align_log2).saturating_add(slot.size);
            if end >= 1 << 24 {
                return Err(Error::Invalid("the stack frame is larger than a lane can have".into()));
            }
        }
        let is_entry = interface.convention.is_entry();
        (self.slot_bytes, self.spare) = (end.next_multiple_of(4) as u32, interface.budget.sgprs as u16 - 1);
        (self.base, self.resource) = ((!is_entry).then_some(STACK_POINTER), SCRATCH_RESOURCE);
        let vectors = interface.budget.vgprs.min(256) as u16;
        let mut usable = RegSet::range(0..self.spare)
            | RegSet::range(reg::V0..reg::V0 + vectors)
            | RegSet::range(reg::A0..reg::A0 + vectors);
        if !is_entry {
            usable = usable - RegSet::range(30..reg::SGPRS) - RegSet::range(reg::V0 + 40..reg::A0);
        }
        if !subtarget.uses_flat_scratch() && (!is_entry || interface.has_scratch_resource) {
            usable = usable - RegSet::range(self.resource..self.resource + 4);
        }
        Ok(Registers { usable, preserved: RegSet::default() })
    }

    pub fn offset_of(&self, slot: SlotId) -> u32 {
        self.offsets[slot.index()]
    }

    /// Runs after allocation. `written` are the registers that the body changes.
    pub fn settle(&mut self, code: &Body, _written: RegSet) -> Resources {
        let stack_bytes = self.slot_bytes + 4 * code.spills.vectors;
        Resources {
            stack_bytes,
            spilled_sgprs: code.spills.scalars,
            spilled_vgprs: code.spills.vectors,
            ..Resources::default()
        }
    }

    pub fn prologue(&self, _: &Subtarget, _: &Interface, _: &mut Vec<Inst>) {}

    /// Ends with the instruction that leaves.
    pub fn epilogue(&self, interface: &Interface, has_results: bool, insts: &mut Vec<Inst>) {
        match interface.convention.is_entry() {
            true if has_results => {}
            true => insts.push(Inst::new(op::S_ENDPGM, &[])),
            false => insts.push(Inst::new(op::S_SETPC_B64, &[Arg::Reg(crate::abi::RETURN_ADDRESS)])),
        }
    }

    /// Stores or loads a spilled VGPR. It must keep scc.
    pub fn transfer(&self, subtarget: &Subtarget, stores: bool, vgpr: u16, slot: u32, insts: &mut Vec<Inst>) {
        let is_flat = subtarget.uses_flat_scratch();
        let opcode = [[op::BUFFER_LOAD_B32, op::BUFFER_STORE_B32], [op::SCRATCH_LOAD_B32, op::SCRATCH_STORE_B32]]
            [usize::from(is_flat)][usize::from(stores)];
        let whole = (self.slot_bytes + 4 * slot) as i32;
        let (offset, spare) = (whole & *subtarget.chip.offsets(opcode).end(), Arg::Reg(self.spare));
        let rest = Arg::Imm(((whole - offset) as u32) << if is_flat { 0 } else { subtarget.chip.wave_size().ilog2() });
        let base = match self.base.map(Arg::Reg) {
            Some(base) if whole == offset => base,
            Some(base) => {
                // The sum is aligned, so its lowest bit can carry scc across the addition.
                insts.push(Inst::new(op::S_ADDC_U32, &[spare, base, rest]));
                insts.push(Inst::new(op::S_BITCMP1_B32, &[spare, Arg::Imm(0)]));
                insts.push(Inst::new(op::S_BITSET0_B32, &[spare, Arg::Imm(0)]));
                spare
            }
            None if whole == offset
                && (!is_flat || subtarget.chip.has(crate::features::Features::ARCHITECTED_FLAT_SCRATCH)) =>
            {
                Arg::None
            }
            None => {
                insts.push(Inst::new(op::S_MOV_B32, &[spare, rest]));
                spare
            }
        };
        let address = if is_flat { &[Arg::None, base][..] } else { &[Arg::None, Arg::Reg(self.resource), base] };
        let data = &[Arg::Reg(vgpr)][..];
        let mut inst =
            Inst { offset, ..Inst::new(opcode, &if stores { [address, data] } else { [data, address] }.concat()) };
        if !is_flat {
            inst.mods.control = Control::Buffer(Default::default());
        }
        insts.push(inst);
    }
}
