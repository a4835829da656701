//! How a kernel or a shader sets up its wave's stack.

use lowr_ir::Convention;
use lowr_output::Code;

use super::{Frame, STACK_ALIGN, mentioned, scale_log2};
use crate::abi::{Inputs, Interface, STACK_POINTER};
use crate::features::Generation;
use crate::isa::{self, Arg, Inst, Reference, op, reg};
use crate::mir::{Bank, Body, Part, RegSet};
use crate::{Os, Subtarget};

/// The operands of `s_setreg_b32` for the two halves of the base of flat scratch.
const FLAT_SCRATCH_FIELDS: [u32; 2] = [31 << 11 | 20, 31 << 11 | 21];
/// In the last dword of a resource: the stride between lanes is 64, not 32.
const WIDE_STRIDE_BIT: u32 = 21;

/// The last dword of the stack's resource: the format, and dwords swizzled by lane.
fn resource_format(subtarget: &Subtarget) -> u32 {
    let format = match subtarget.chip.generation {
        Generation::Gfx6 | Generation::Gfx7 => 0xc8_f000,
        Generation::Gfx8 => 0xc8_0000,
        Generation::Gfx9 => 0xc0_0000,
        _ => 0x31c1_6000,
    };
    format | u32::from(subtarget.chip.is_wave64()) << WIDE_STRIDE_BIT
}

impl Frame {
    /// Gives the size of the frame.
    pub(super) fn start_wave(
        &mut self,
        (subtarget, interface): (&Subtarget, &Interface),
        code: &mut Body,
        output: &mut Code,
        mut bytes: u32,
    ) -> u32 {
        let has_stack_pointer = self.has_stack_pointer();
        if bytes == 0 && !has_stack_pointer {
            return 0;
        }
        if let Some(offset) = interface.wave_offset.map(Arg::Reg) {
            if interface.inputs.contains(Inputs::FLAT_SCRATCH) {
                self.set_flat_scratch(subtarget, interface, offset);
            }
            if !subtarget.uses_flat_scratch() {
                if !interface.has_scratch_resource {
                    self.lower_resource(interface, code);
                    self.build_resource(subtarget, interface, output);
                }
                self.add_offset(self.resource, self.resource, offset);
            }
        }
        if has_stack_pointer {
            bytes = bytes.next_multiple_of(STACK_ALIGN);
            self.push(op::S_MOV_B32, &[Arg::Reg(STACK_POINTER), Arg::Imm(bytes << scale_log2(subtarget))]);
        }
        bytes
    }

    fn push(&mut self, opcode: u16, args: &[Arg]) {
        self.prologue.push(Inst::new(opcode, args));
    }

    fn add_offset(&mut self, to: u16, from: u16, offset: Arg) {
        self.push(op::S_ADD_U32, &[Arg::Reg(to), Arg::Reg(from), offset]);
        self.push(op::S_ADDC_U32, &[Arg::Reg(to + 1), Arg::Reg(from + 1), Arg::Imm(0)]);
    }

    fn set_flat_scratch(&mut self, subtarget: &Subtarget, interface: &Interface, offset: Arg) {
        let base = interface.flat_scratch_init.unwrap_or_else(|| {
            self.load_from_table(subtarget, interface, op::S_LOAD_B64, reg::VCC);
            self.push(op::S_AND_B32, &[Arg::Reg(reg::VCC_HI), Arg::Reg(reg::VCC_HI), Arg::Imm(0xffff)]);
            reg::VCC
        });
        let [low, high] = [base, base + 1].map(Arg::Reg);
        match subtarget.chip.generation {
            // These take a lane's size, and then the offset in units of 256 bytes.
            Generation::Gfx6 | Generation::Gfx7 | Generation::Gfx8 => {
                self.push(op::S_MOV_B32, &[Arg::Reg(reg::FLAT_SCRATCH), high]);
                self.push(op::S_ADD_I32, &[low, low, offset]);
                self.push(op::S_LSHR_B32, &[Arg::Reg(reg::FLAT_SCRATCH_HI), low, Arg::Imm(8)]);
            }
            Generation::Gfx9 => self.add_offset(reg::FLAT_SCRATCH, base, offset),
            _ => {
                self.add_offset(base, base, offset);
                self.push(op::S_SETREG_B32, &[Arg::Imm(FLAT_SCRATCH_FIELDS[0]), low]);
                self.push(op::S_SETREG_B32, &[Arg::Imm(FLAT_SCRATCH_FIELDS[1]), high]);
            }
        }
    }

    /// Loads the start of the stack's resource from PAL's table, of whose address a user SGPR has the low half.
    fn load_from_table(&mut self, subtarget: &Subtarget, interface: &Interface, opcode: u16, first: u16) {
        match interface.table_high {
            Some(high) => self.push(op::S_MOV_B32, &[Arg::Reg(first + 1), Arg::Imm(high)]),
            None => self.push(op::S_GETPC_B64, &[Arg::Reg(first)]),
        }
        let low = if interface.is_merged_stage(subtarget) { 8 } else { 0 };
        self.push(op::S_MOV_B32, &[Arg::Reg(first), Arg::Reg(low)]);
        let offset = if interface.convention == Convention::AMDGPU_CS { 16 } else { 0 };
        self.prologue.push(Inst { offset, ..Inst::new(opcode, &[Arg::Reg(first), Arg::Reg(first)]) });
    }

    /// Moves the resource to the lowest SGPRs that turned out to be free.
    fn lower_resource(&mut self, interface: &Interface, code: &mut Body) {
        let inputs = RegSet::range(0..interface.entry_sgprs.max(interface.wave_offset.unwrap_or(0)) + 1);
        let free = code.registers.usable - inputs - mentioned(code, Bank::Scalar);
        let free = code.clobbers.iter().fold(free, |free, &clobbered| free - clobbered);
        let old = self.resource;
        let new = (0..old).step_by(4).find(|&first| (first..first + 4).all(|each| free.contains(each)));
        self.resource = new.unwrap_or(old);
        for part in &mut code.parts {
            match part {
                Part::Fixed(register) if (old..old + 4).contains(register) => *register -= old - self.resource,
                _ => {}
            }
        }
    }

    fn build_resource(&mut self, subtarget: &Subtarget, interface: &Interface, output: &mut Code) {
        let words = [0, 1, 2, 3].map(|index| Arg::Reg(self.resource + index));
        match subtarget.os {
            Os::Pal => {
                self.load_from_table(subtarget, interface, op::S_LOAD_B128, self.resource);
                if !subtarget.chip.is_wave64() {
                    self.push(op::S_BITSET0_B32, &[words[3], Arg::Imm(WIDE_STRIDE_BIT)]);
                }
                return;
            }
            // The implicit buffer is the stack of a compute shader, and holds the address of that of any other.
            Os::Mesa if interface.convention == Convention::AMDGPU_CS => {
                self.push(op::S_MOV_B64, &[words[0], Arg::Reg(0)])
            }
            Os::Mesa => self.push(op::S_LOAD_B64, &[words[0], Arg::Reg(0)]),
            Os::Hsa | Os::Bare => {
                for (word, name) in words.into_iter().zip(["SCRATCH_RSRC_DWORD0", "SCRATCH_RSRC_DWORD1"]) {
                    let (part, symbol) = (isa::Part::AbsoluteLow, output.named(name.as_bytes()));
                    let reference = Some(Reference { part, symbol, addend: 0 });
                    self.prologue.push(Inst { reference, ..Inst::new(op::S_MOV_B32, &[word, Arg::Symbol]) });
                }
            }
        }
        self.push(op::S_MOV_B32, &[words[2], Arg::Imm(u32::MAX)]);
        self.push(op::S_MOV_B32, &[words[3], Arg::Imm(resource_format(subtarget))]);
    }
}
