//! The prologue and the epilogue of a function that is called.
//!
//! Saved SGPRs go to the lanes of a few VGPRs, the *keepers*. Those, and the VGPRs that hold spilled SGPRs, change in
//! lanes that are not active, so all their lanes are saved.

use lowr_codegen::Error;

use super::{Frame, OUTER_FRAME, OUTER_STACK, STACK_ALIGN, mentioned, scale_log2};
use crate::Subtarget;
use crate::abi::{FRAME_POINTER, RETURN_ADDRESS, STACK_POINTER};
use crate::isa::{Arg, Inst, op, reg};
use crate::mir::{Bank, Body, RegSet};

fn moved(to: u16, from: u16) -> Inst {
    Inst::new(op::S_MOV_B32, &[Arg::Reg(to), Arg::Reg(from)])
}

impl Frame {
    /// Gives the size of the frame.
    pub(super) fn enter_and_leave(
        &mut self,
        subtarget: &Subtarget,
        code: &Body,
        written: RegSet,
        own_bytes: u32,
    ) -> Result<u32, Error> {
        let clobbered = code.clobbers.iter().fold(RegSet::default(), |all, &each| all | each);
        let (changed, has_own_frame) = (written | clobbered, self.base == Some(FRAME_POINTER));
        let return_address = changed & RegSet::range(RETURN_ADDRESS..RETURN_ADDRESS + 2);
        let mut scalars: Vec<u16> =
            (changed & self.preserved & Bank::Scalar.registers() | return_address).iter().collect();
        scalars.extend(has_own_frame.then_some(OUTER_FRAME));
        scalars.extend(self.is_realigned().then_some(OUTER_STACK));

        let mut keepers = Vec::new();
        if !scalars.is_empty() {
            let free = (code.registers.usable | self.spare_keepers) & Bank::Vector.registers();
            let count = scalars.len().div_ceil(code.wave_size as usize);
            keepers.extend((free - changed - mentioned(code, Bank::Vector)).iter().take(count));
            if keepers.len() < count {
                return Err(Error::Invalid("no VGPR is left for the SGPRs that the function must save".into()));
            }
        }
        let whole: RegSet = keepers.iter().chain(&code.spills.holders).copied().collect();
        let active = (changed & self.preserved) - Bank::Scalar.registers() - whole;
        let mut bytes = own_bytes + 4 * (whole.len() + active.len());
        if has_own_frame {
            bytes = bytes.next_multiple_of(STACK_ALIGN);
        } else if bytes == 0 {
            return Ok(0);
        }

        let lanes = (0..).zip(scalars).map(|(index, sgpr): (u32, _)| {
            [Arg::Reg(sgpr), Arg::Reg(keepers[(index / code.wave_size) as usize]), Arg::Imm(index % code.wave_size)]
        });
        let (mut prologue, mut epilogue) = (std::mem::take(&mut self.prologue), std::mem::take(&mut self.epilogue));
        if has_own_frame {
            self.open(subtarget, bytes, &mut prologue);
        }
        self.transfer_saved(subtarget, code, true, [whole, active], &mut prologue);
        for [sgpr, keeper, lane] in lanes {
            prologue.push(Inst::new(op::V_WRITELANE_B32, &[keeper, sgpr, lane, keeper]));
            epilogue.push(Inst::new(op::V_READLANE_B32, &[sgpr, keeper, lane]));
        }
        self.transfer_saved(subtarget, code, false, [whole, active], &mut epilogue);
        if has_own_frame {
            epilogue.push(moved(STACK_POINTER, if self.is_realigned() { OUTER_STACK } else { FRAME_POINTER }));
            epilogue.push(moved(FRAME_POINTER, OUTER_FRAME));
        }
        (self.prologue, self.epilogue) = (prologue, epilogue);
        Ok(if self.is_realigned() { bytes + self.incoming_gap() } else { bytes })
    }

    /// The most that realignment skips.
    fn incoming_gap(&self) -> u32 {
        self.align - STACK_ALIGN
    }

    /// Sets the frame pointer, and moves the stack pointer past the frame.
    fn open(&self, subtarget: &Subtarget, bytes: u32, insts: &mut Vec<Inst>) {
        let ([frame, stack], scale) = ([FRAME_POINTER, STACK_POINTER].map(Arg::Reg), scale_log2(subtarget));
        insts.push(moved(OUTER_FRAME, FRAME_POINTER));
        if self.is_realigned() {
            insts.push(moved(OUTER_STACK, STACK_POINTER));
            insts.push(Inst::new(op::S_ADD_I32, &[frame, stack, Arg::Imm(self.incoming_gap() << scale)]));
            insts.push(Inst::new(op::S_AND_B32, &[frame, frame, Arg::Imm((self.align << scale).wrapping_neg())]));
        } else {
            insts.push(moved(FRAME_POINTER, STACK_POINTER));
        }
        insts.push(Inst::new(op::S_ADD_I32, &[stack, frame, Arg::Imm(bytes << scale)]));
    }

    /// Stores or loads all lanes of the first set, and the active lanes of the second.
    fn transfer_saved(
        &self,
        subtarget: &Subtarget,
        code: &Body,
        stores: bool,
        sets: [RegSet; 2],
        insts: &mut Vec<Inst>,
    ) {
        let ([whole, active], mut slots) = (sets, code.spills.vectors..);
        let [enable, restore] = match subtarget.chip.is_wave64() {
            true => [op::S_OR_SAVEEXEC_B64, op::S_MOV_B64],
            false => [op::S_OR_SAVEEXEC_B32, op::S_MOV_B32],
        };
        if whole.len() != 0 {
            insts.push(Inst::new(enable, &[Arg::Reg(reg::VCC), Arg::Imm(u32::MAX)]));
            whole.iter().zip(&mut slots).for_each(|(vgpr, slot)| self.transfer(subtarget, stores, vgpr, slot, insts));
            insts.push(Inst::new(restore, &[Arg::Reg(reg::EXEC), Arg::Reg(reg::VCC)]));
        }
        active.iter().zip(slots).for_each(|(vgpr, slot)| self.transfer(subtarget, stores, vgpr, slot, insts));
    }
}
