//! The stack frame: its layout, the code that builds and leaves it, and the rules that unwind it.
//!
//! From the top it holds the return address, the saved general and vector registers, the slots, and the arguments of calls.

use lowr_codegen::Error;
use lowr_codegen::debug::FramePlace;
use lowr_codegen::emit::blocks::Unwinding;
use lowr_codegen::emit::entry::number;
use lowr_codegen::finish::SlotOffsets;
use lowr_codegen::mir::{Anchor, MFunction, Reg, RegSet};
use lowr_ir::{Attributes, FunctionFlags};
use lowr_output::Cfi;
use smallvec::SmallVec;

use crate::features::Features;
use crate::isa::{self, Cond, Emitter, Inst, Mem, Opcode, Scheme, Size};
use crate::machine::ArgumentMove;
use crate::registers::{BASE_POINTER, R10, R11, RAX, RBP, RSP, VECTOR, dwarf_number, physical};

/// A function that makes no calls may use this much below the stack pointer.
const RED_ZONE: u32 = 128;
const PAGE: u32 = 4096;
const MOST_UNROLLED_PROBES: u32 = 8;

pub struct Frame {
    /// In the order in which they are pushed.
    saved: SmallVec<[Reg; 16]>,
    vectors: RegSet,
    /// The instruction that saves the first of those, but for its operands, and its offset beside the slots.
    vector_area: (Inst, u32),
    has_pointer: bool,
    has_base_pointer: bool,
    /// Whether the stack pointer's distance from the saved registers is known only at run time.
    is_floating: bool,
    realign_log2: u8,
    /// How far the prologue moves the stack pointer after the pushes.
    size: u32,
    /// The room that each allocation at run time leaves below itself for arguments.
    outgoing_bytes: u32,
    outgoing_align: u32,
    /// The distance at which the stack is touched as it grows.
    probes: Option<u32>,
    slots: SlotOffsets,
    slot_base: (Reg, i32),
}

fn on_register(opcode: Opcode, reg: Reg) -> Inst {
    Inst::new(opcode, Size::S64).with_regs([physical(reg)])
}

fn copy(to: Reg, from: Reg) -> Inst {
    on_register(Opcode::MOV_RM, to).with_reg(1, physical(from))
}

fn point(to: Reg, base: Reg, offset: i32) -> Inst {
    on_register(Opcode::LEA_RM, to).with_mem(Mem::at(physical(base), offset))
}

fn touch_stack() -> Inst {
    Inst::new(Opcode::OR_MI, Size::S64).with_mem(Mem::at(isa::Reg::RSP, 0))
}

impl Frame {
    pub fn new(function: &MFunction, attributes: &Attributes, features: Features) -> Result<Self, Error> {
        let needs = &function.frame;
        let has_pointer = needs.has_frame_pointer;
        let changed = needs.written & function.registers.callee_saved;
        let (mut saved, vectors) = ((changed - VECTOR).iter().collect::<SmallVec<[Reg; 16]>>(), changed & VECTOR);
        if has_pointer {
            saved.retain(|reg| *reg != RBP);
            saved.insert(0, RBP);
        }
        let outgoing_align = 1 << needs.outgoing_align_log2.max(4);
        let outgoing_bytes =
            needs.outgoing_bytes.next_multiple_of(if needs.has_dynamic_size { outgoing_align } else { 8 });
        let mut slots = SlotOffsets::new(function, outgoing_bytes)?;
        let width = if needs.saves_long_vectors { Size::S256 } else { Size::S128 };
        let scheme = if features.contains(Features::AVX) { Scheme::Vex } else { Scheme::Legacy };
        let vector_area = (Inst { scheme, ..Inst::new(Opcode::MOVUPS_MR, width) }, slots.end);
        slots.end += vectors.len() * u32::from(width.bytes());
        let pushed = 8 * (saved.len() as u32 + 1);
        let is_floating = needs.has_dynamic_size || needs.realign_log2 != 0;
        let mut size = match needs.realign_log2 {
            0 if needs.has_calls || is_floating || slots.align_log2 > 3 => {
                (slots.end + pushed).next_multiple_of(16) - pushed
            }
            log2 => slots.end.next_multiple_of(1 << log2.max(3)),
        };
        let has_base_pointer = needs.has_dynamic_size && needs.realign_log2 != 0;
        let is_leaf = !needs.has_calls && !is_floating && !attributes.flags.contains(FunctionFlags::NO_RED_ZONE);
        let slot_base = match () {
            _ if has_base_pointer => (BASE_POINTER, 0),
            _ if needs.has_dynamic_size => (RBP, 16 - (pushed + size) as i32),
            _ if is_leaf && size <= RED_ZONE => (RSP, -(std::mem::take(&mut size) as i32)),
            _ => (RSP, 0),
        };
        let page = || Ok(number(attributes, "stack-probe-size")?.map_or(PAGE, |size| size.clamp(16, 1 << 30) & !15));
        let (realign_log2, probes) = (needs.realign_log2, attributes.get("probe-stack").map(|_| page()).transpose()?);
        Ok(Self {
            saved,
            vectors,
            vector_area,
            has_pointer,
            has_base_pointer,
            is_floating,
            realign_log2,
            size,
            outgoing_bytes,
            outgoing_align,
            probes,
            slots,
            slot_base,
        })
    }

    /// The register and offset of an anchor in the frame.
    #[inline]
    pub fn locate(&self, anchor: Anchor) -> Option<(isa::Reg, i32)> {
        let (base, offset) = match anchor {
            Anchor::Slot(slot) => self.shorter(self.slot_base.0, self.slot_base.1 + self.slots.of(slot) as i32),
            Anchor::Outgoing => (RSP, 0),
            Anchor::Incoming if self.has_pointer => (RBP, 16),
            Anchor::Incoming => (RSP, self.depth()),
            Anchor::None | Anchor::Symbol(_) => return None,
        };
        Some((physical(base), offset))
    }

    /// An address from `rbp` takes a byte less than one from `rsp`, unless only that has a short offset.
    #[inline]
    fn shorter(&self, base: Reg, offset: i32) -> (Reg, i32) {
        let from_pointer = offset + 16 - self.depth();
        let pays = || i8::try_from(from_pointer).is_ok() || i8::try_from(offset).is_err();
        if self.has_pointer && !self.is_floating && pays() { (RBP, from_pointer) } else { (base, offset) }
    }

    /// As `locate`, for a debugger.
    pub fn describe(&self, anchor: Anchor) -> Option<FramePlace> {
        let (base, offset) = self.locate(anchor)?;
        match () {
            _ if base == physical(RBP) => Some(FramePlace::from_caller(offset - 16)),
            _ if self.is_floating => Some(FramePlace::from_register(base.dwarf_number()?, offset)),
            _ => Some(FramePlace::from_caller(offset - self.depth())),
        }
    }

    /// From the caller's stack pointer to the function's, in a frame that does not float.
    fn depth(&self) -> i32 {
        8 * (self.saved.len() as i32 + 1) + self.size as i32
    }

    pub fn is_empty(&self) -> bool {
        self.depth() == 8
    }

    /// `is_at_entry` tells that r11 is free.
    pub fn prologue(&self, out: &mut Emitter, is_at_entry: bool) {
        for (index, &reg) in (2..).zip(&self.saved) {
            out.inst(&on_register(Opcode::PUSH_R, reg));
            if !self.has_pointer || reg == RBP {
                out.cfi(Cfi::DefCfaOffset(8 * index));
            }
            if self.has_pointer && reg == RBP {
                out.cfi(Cfi::Offset { register: dwarf_number(RBP), offset: -16 });
                out.inst(&copy(RBP, RSP));
                out.cfi(Cfi::DefCfaRegister(dwarf_number(RBP)));
            }
        }
        if self.realign_log2 != 0 {
            self.realign(out);
        }
        if self.size != 0 {
            self.descend(out, is_at_entry);
        }
        if self.has_base_pointer {
            out.inst(&copy(BASE_POINTER, RSP));
        }
        self.describe_saved(out, usize::from(self.has_pointer));
        self.move_vectors(out, Opcode::MOVUPS_MR, 1);
    }

    /// `position` is that of the register among the operands of `opcode`.
    fn move_vectors(&self, out: &mut Emitter, opcode: Opcode, position: usize) {
        let ((inst, start), (base, offset)) = (self.vector_area, self.slot_base);
        for (reg, place) in self.vectors.iter().zip((offset + start as i32..).step_by(inst.size.bytes().into())) {
            out.inst(
                &Inst { opcode, ..inst }.with_reg(position, physical(reg)).with_mem(Mem::at(physical(base), place)),
            );
        }
    }

    fn realign(&self, out: &mut Emitter) {
        let mask = -1 << self.realign_log2;
        if let Some(page) = self.probes.filter(|page| 1 << self.realign_log2 > page / 2) {
            out.inst(&copy(R11, RSP));
            out.inst(&on_register(Opcode::AND_MI, R11).with_imm(mask));
            probe_down_to(out, R11, page);
            out.inst(&copy(RSP, R11));
            out.inst(&touch_stack());
        } else {
            out.inst(&on_register(Opcode::AND_MI, RSP).with_imm(mask));
        }
    }

    /// Moves the stack pointer down by the frame's size, and touches each page on the way if that is asked for.
    fn descend(&self, out: &mut Emitter, is_at_entry: bool) {
        let page = self.probes.unwrap_or(PAGE);
        let (pages, mut depth) = (self.probes.map_or(0, |page| self.size / page), self.depth() - self.size as i32);
        let describe = |out: &mut Emitter, cfi: Cfi| (!self.has_pointer).then(|| out.cfi(cfi));
        let step = on_register(Opcode::SUB_MI, RSP).with_imm(page.into());
        if pages > MOST_UNROLLED_PROBES && is_at_entry {
            depth += (pages * page) as i32;
            out.inst(&point(R11, RSP, -((pages * page) as i32)));
            describe(out, Cfi::DefCfa { register: dwarf_number(R11), offset: depth });
            let again = out.here();
            out.inst(&step);
            out.inst(&touch_stack());
            out.inst(&on_register(Opcode::CMP_RM, RSP).with_reg(1, physical(R11)));
            out.jump(Some(Cond::Ne), again);
            describe(out, Cfi::DefCfaRegister(dwarf_number(RSP)));
        } else {
            for _ in 0..pages {
                depth += page as i32;
                out.inst(&step);
                describe(out, Cfi::DefCfaOffset(depth));
                out.inst(&touch_stack());
            }
        }
        match self.size - pages * page {
            0 => return,
            8 => out.inst(&on_register(Opcode::PUSH_R, RAX)),
            rest => out.inst(&step.with_imm(rest.into())),
        }
        describe(out, Cfi::DefCfaOffset(self.depth()));
    }

    fn describe_saved(&self, out: &mut Emitter, first: usize) {
        for (index, &reg) in (2..).zip(&self.saved).skip(first) {
            out.cfi(Cfi::Offset { register: dwarf_number(reg), offset: -8 * index });
        }
    }

    /// Does the work of an epilogue for a tail call whose arguments may cover the frame. Uses rax and r10.
    pub fn leave_with_arguments(&self, out: &mut Emitter, moved: ArgumentMove) {
        let at = |base: Reg, offset: i32| Mem::at(physical(base), offset);
        let (base, offset) = if self.has_pointer { (RBP, 16) } else { (RSP, self.depth()) };
        self.move_vectors(out, Opcode::MOVUPS_RM, 0);
        out.inst(&point(R10, base, offset));
        out.cfi(Cfi::DefCfa { register: dwarf_number(R10), offset: 0 });
        for (index, &reg) in (1..).zip([RAX].iter().chain(&self.saved)) {
            out.inst(&on_register(Opcode::MOV_RM, reg).with_mem(at(R10, -8 * index)));
        }
        // The target lies above the source.
        for offset in (0..moved.bytes as i32).step_by(8).rev() {
            out.inst(&Inst::new(Opcode::PUSH_M, Size::S64).with_mem(at(RSP, offset)));
            out.inst(&Inst::new(Opcode::POP_M, Size::S64).with_mem(at(R10, moved.shift + offset)));
        }
        out.inst(&point(RSP, R10, moved.shift));
        out.inst(&on_register(Opcode::PUSH_R, RAX));
        out.cfi(Cfi::DefCfa { register: dwarf_number(RSP), offset: 8 });
    }

    pub fn epilogue(&self, out: &mut Emitter) {
        self.move_vectors(out, Opcode::MOVUPS_RM, 0);
        if self.is_floating {
            out.inst(&point(RSP, RBP, 8 - 8 * self.saved.len() as i32));
        } else if self.size != 0 {
            out.inst(&on_register(Opcode::ADD_MI, RSP).with_imm(self.size.into()));
            if !self.has_pointer {
                out.cfi(Cfi::DefCfaOffset(self.depth() - self.size as i32));
            }
        }
        for (index, &reg) in self.saved.iter().enumerate().rev() {
            out.inst(&on_register(Opcode::POP_R, reg));
            if !self.has_pointer {
                out.cfi(Cfi::DefCfaOffset(8 * (index as i32 + 1)));
            }
        }
        if self.has_pointer {
            out.cfi(Cfi::DefCfa { register: dwarf_number(RSP), offset: 8 });
        }
    }

    /// Changes the unwind rules from `from` to those of a block inside or outside the frame.
    pub fn switch_rules(&self, out: &mut Emitter, from: Unwinding, is_inside: bool) {
        match (from, is_inside) {
            (Unwinding::Inside, true) | (Unwinding::Entry, false) => {}
            (_, true) => {
                let (base, offset) = if self.has_pointer { (RBP, 16) } else { (RSP, self.depth()) };
                out.cfi(Cfi::DefCfa { register: dwarf_number(base), offset });
                if from == Unwinding::Entry {
                    self.describe_saved(out, 0);
                }
            }
            (_, false) => {
                if from == Unwinding::Inside {
                    out.cfi(Cfi::DefCfa { register: dwarf_number(RSP), offset: 8 });
                }
                self.saved.iter().for_each(|&reg| out.cfi(Cfi::Restore(dwarf_number(reg))));
            }
        }
    }

    /// Takes as many bytes as `reg` holds from the stack, and leaves their address in it.
    pub fn allocate(&self, out: &mut Emitter, reg: Reg, align: i64) {
        let outgoing = self.outgoing_bytes as i32;
        out.inst(&on_register(Opcode::NEG_M, reg));
        out.inst(&on_register(Opcode::LEA_RM, reg).with_mem(Mem::indexed(isa::Reg::RSP, physical(reg), 0, outgoing)));
        out.inst(&on_register(Opcode::AND_MI, reg).with_imm(-align.max(self.outgoing_align.into())));
        if let Some(page) = self.probes {
            probe_down_to(out, reg, page);
        }
        out.inst(&point(RSP, reg, -outgoing));
    }
}

/// Moves the stack pointer down page by page, touching each, until it has passed `reg`.
fn probe_down_to(out: &mut Emitter, reg: Reg, page: u32) {
    let again = out.here();
    out.inst(&touch_stack());
    out.inst(&on_register(Opcode::SUB_MI, RSP).with_imm(page.into()));
    out.inst(&on_register(Opcode::CMP_RM, RSP).with_reg(1, physical(reg)));
    out.jump(Some(Cond::Ae), again);
}
