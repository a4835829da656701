//! The stack frame: its layout, the code that builds and leaves it, and the rules that unwind it.
//!
//! From the top it holds the variadic argument registers, the saved registers, the slots, and the arguments of calls.
//! The frame pointer points just above the saved registers, of which the first two are then ra and its old value.
//!
//! Saved vector registers and scalable slots lie above the other slots, or below them if the frame pointer finds those.

use lowr_codegen::Error;
use lowr_codegen::debug::FramePlace;
use lowr_codegen::emit::blocks::Unwinding;
use lowr_codegen::finish::SlotOffsets;
use lowr_codegen::mir::{Anchor, MFunction, Reg, RegSet};
use lowr_ir::{Attributes, SlotId};
use lowr_output::Cfi;
use smallvec::SmallVec;

use super::scalable::{Position, add_vectors, transfer_vectors};
use crate::Abi;
use crate::isa::immediate::is_i12;
use crate::isa::{Branch, Emitter, Opcode};
use crate::registers::{BASE_POINTER, FLOAT, FP, RA, SCRATCH, SP, VECTOR, ZERO, dwarf_number};

/// The largest step that both the prologue and the epilogue make in one instruction.
const LARGEST_STEP: i32 = 2032;
const PROBE_STEP: i32 = 2048;

pub struct Frame {
    abi: Abi,
    /// With their offsets from the caller's stack pointer.
    saved: SmallVec<[(Reg, i32); 16]>,
    /// The offset of the frame pointer from the caller's stack pointer, if there is one.
    pointer: Option<i32>,
    has_base_pointer: bool,
    /// Whether the stack pointer's distance from the saved registers is known only at run time.
    is_floating: bool,
    realign_log2: u8,
    /// How far the stack pointer moves down before the registers are saved, and in all.
    first_step: i32,
    size: i32,
    /// The room that each allocation at run time leaves below itself for arguments.
    outgoing_bytes: i32,
    probes: bool,
    slots: SlotOffsets,
    slot_base: (Reg, i32),
    is_scalable: Vec<bool>,
    /// The size of the scalable part in vector registers, and where its slots start.
    vectors: i32,
    scalable_base: Position,
    /// With the offset from the caller's stack pointer that they lie below.
    saved_vectors: (RegSet, i32),
}

impl Frame {
    pub fn new(function: &MFunction, abi: Abi, attributes: &Attributes) -> Result<Self, Error> {
        if lowr_codegen::emit::entry::number(attributes, "stack-probe-size")?
            .is_some_and(|size| size < PROBE_STEP as u32)
        {
            return Err(Error::Unsupported(format!("a stack-probe-size below {PROBE_STEP}")));
        }
        let (needs, stack_align) = (&function.frame, abi.frame_align());
        let outgoing_bytes =
            needs.outgoing_bytes.next_multiple_of(if needs.has_dynamic_size { stack_align } else { 1 });
        let slots = SlotOffsets::with_scalable(function, outgoing_bytes)?;
        let mut regs = needs.written & (function.registers.callee_saved | RA);
        let saved_vectors = regs & VECTOR;
        regs -= VECTOR;
        let step = stack_align.div_ceil(abi.vectors.least_vlen() / 8);
        let vectors = (slots.scalable_end.div_ceil(8) + saved_vectors.len()).next_multiple_of(step);
        let is_scalable: Vec<bool> =
            function.slots.iter().filter(|_| vectors != 0).map(|slot| slot.is_scalable).collect();
        // ra serves as a second scratch register, unless every address in the scalable part is simple.
        let starts = (0..is_scalable.len()).filter(|&slot| is_scalable[slot]).map(|slot| slots.of(SlotId::new(slot)));
        let is_near = || {
            slots.end < 512
                && function.insts.iter().all(|inst| inst.anchor == Anchor::None || inst.offset.unsigned_abs() < 1024)
        };
        let is_simple = vectors == 0
            || starts.chain([vectors]).all(|count| count.count_ones() <= 1) && is_near() && saved_vectors.is_empty();
        if needs.has_calls || needs.has_frame_pointer || !is_simple {
            regs |= RA;
        }
        if needs.has_frame_pointer {
            regs |= FP;
        }
        let mut depth = needs.saved_argument_bytes;
        let save = |reg: Reg| {
            let bytes = if FLOAT.contains(reg) { abi.flen / 8 } else { abi.word_bytes() };
            depth = depth.next_multiple_of(bytes) + bytes;
            (reg, -(depth as i32))
        };
        let saved = regs.iter().map(save).collect();
        let (vectors, top) = (vectors as i32, depth.next_multiple_of(stack_align) as i32);
        let slots_end = slots.end.next_multiple_of(if vectors != 0 { stack_align } else { 1 });
        let size = (slots_end + depth).next_multiple_of(stack_align) as i32;
        let pointer = -(needs.saved_argument_bytes as i32);
        let has_base_pointer = needs.has_dynamic_size && needs.realign_log2 != 0;
        let is_from_above = needs.has_dynamic_size && !has_base_pointer;
        let slot_base =
            if is_from_above { (FP, -pointer - size) } else { (if has_base_pointer { BASE_POINTER } else { SP }, 0) };
        let scalable_base = match is_from_above {
            true => Position { base: FP, offset: slot_base.1 + outgoing_bytes as i32, vectors: -vectors },
            false => Position::at(slot_base.0, slots_end as i32),
        };
        Ok(Self {
            abi,
            saved,
            pointer: needs.has_frame_pointer.then_some(pointer),
            has_base_pointer,
            is_floating: needs.has_dynamic_size || vectors != 0 || needs.realign_log2 != 0,
            realign_log2: needs.realign_log2,
            first_step: match size {
                ..=LARGEST_STEP => size,
                _ if size <= 2 * LARGEST_STEP => LARGEST_STEP,
                _ => top,
            },
            size,
            outgoing_bytes: outgoing_bytes as i32,
            probes: attributes.get("probe-stack").is_some(),
            slots,
            slot_base,
            is_scalable,
            vectors,
            scalable_base,
            saved_vectors: (saved_vectors, if is_from_above { outgoing_bytes as i32 - size } else { -top }),
        })
    }

    #[inline]
    fn locate(&self, anchor: Anchor) -> Position {
        match (anchor, self.pointer) {
            (Anchor::Slot(slot), _) if self.is_scalable.get(slot.index()) == Some(&true) => {
                Position { vectors: self.scalable_base.vectors + self.slots.of(slot) as i32 / 8, ..self.scalable_base }
            }
            (Anchor::Slot(slot), _) => Position::at(self.slot_base.0, self.slot_base.1 + self.slots.of(slot) as i32),
            (Anchor::Incoming, Some(pointer)) => Position::at(FP, -pointer),
            (Anchor::Incoming, None) => Position { base: SP, offset: self.size, vectors: self.vectors },
            _ => Position::at(SP, 0),
        }
    }

    /// As `locate`, for a debugger.
    pub fn describe(&self, anchor: Anchor) -> Option<FramePlace> {
        if anchor == Anchor::Incoming {
            return Some(FramePlace::from_caller(0));
        }
        let Position { base, offset, vectors } = self.locate(anchor);
        (vectors == 0).then(|| match self.pointer {
            Some(pointer) if base == FP => FramePlace::from_caller(offset + pointer),
            _ if self.is_floating => FramePlace::from_register(dwarf_number(base), offset),
            _ => FramePlace::from_caller(offset - self.size),
        })
    }

    /// A register and an offset for `offset` from an anchor in the frame.
    #[inline]
    pub fn reach(&self, out: &mut Emitter, anchor: Anchor, offset: i32) -> (Reg, i32) {
        let position = self.locate(anchor);
        Position { offset: position.offset.wrapping_add(offset), ..position }.resolve(out)
    }

    fn transfer_vectors(&self, out: &mut Emitter, stores: bool) {
        let ((regs, top), caller) = (self.saved_vectors, self.locate(Anchor::Incoming));
        transfer_vectors(out, regs, Position { offset: caller.offset + top, ..caller }, stores);
    }

    fn describe_vectors(&self, out: &mut Emitter) {
        let (regs, offset) = self.saved_vectors;
        for (reg, count) in regs.iter().zip(1..) {
            let distance = Position { base: SP, offset, vectors: -count }.distance();
            out.cfi(Cfi::ScaledOffset { register: dwarf_number(reg), distance });
        }
    }

    fn descend_by_vectors(&self, out: &mut Emitter) {
        add_vectors(out, if self.probes { SCRATCH } else { SP }, SP, -self.vectors);
        if self.probes {
            if self.pointer.is_none() {
                out.cfi(Position { base: SCRATCH, ..self.locate(Anchor::Incoming) }.as_frame_address());
            }
            probe_down_to(out, SCRATCH);
            out.add_offset(SP, SCRATCH, 0);
        }
        align_down(out, SP, self.realign_log2);
    }

    /// Loads or stores the saved registers, with the stack pointer at the first step.
    fn transfer(&self, out: &mut Emitter, stores: bool) {
        let word = self.abi.word_bytes();
        for &(reg, offset) in &self.saved {
            let general = [Opcode::load(word, true), Opcode::store(word)];
            let opcodes = if FLOAT.contains(reg) { Opcode::float_accesses(self.abi.flen / 8) } else { general };
            out.access(opcodes[usize::from(stores)], reg, SP, self.first_step + offset);
        }
    }

    pub fn prologue(&self, out: &mut Emitter) {
        if self.first_step != 0 {
            out.add_offset(SP, SP, -self.first_step);
            out.cfi(Cfi::DefCfaOffset(self.first_step));
        }
        self.transfer(out, true);
        self.describe_saved(out);
        if let Some(pointer) = self.pointer {
            out.add_offset(FP, SP, self.first_step + pointer);
            self.describe_base(out);
        }
        let rest = self.size - self.first_step;
        if self.probes && (self.size > PROBE_STEP || 1 << self.realign_log2 > PROBE_STEP / 2) {
            self.descend_with_probes(out, rest);
        } else {
            out.add_offset(SP, SP, -rest);
            align_down(out, SP, self.realign_log2);
        }
        if self.vectors != 0 {
            if rest != 0 && self.pointer.is_none() {
                out.cfi(Position::at(SP, self.size).as_frame_address());
            }
            self.descend_by_vectors(out);
        }
        if (rest != 0 || self.vectors != 0) && self.pointer.is_none() {
            self.describe_base(out);
        }
        self.transfer_vectors(out, true);
        self.describe_vectors(out);
        if self.has_base_pointer {
            out.add_offset(BASE_POINTER, SP, 0);
        }
    }

    fn descend_with_probes(&self, out: &mut Emitter, bytes: i32) {
        out.add_offset(SCRATCH, SP, -bytes);
        if self.pointer.is_none() {
            out.cfi(Cfi::DefCfa { register: dwarf_number(SCRATCH), offset: self.size });
        }
        align_down(out, SCRATCH, self.realign_log2);
        probe_down_to(out, SCRATCH);
        out.add_offset(SP, SCRATCH, 0);
    }

    fn describe_base(&self, out: &mut Emitter) {
        out.cfi(self.locate(Anchor::Incoming).as_frame_address());
    }

    fn describe_saved(&self, out: &mut Emitter) {
        self.saved.iter().for_each(|&(reg, offset)| out.cfi(Cfi::Offset { register: dwarf_number(reg), offset }));
    }

    pub fn epilogue(&self, out: &mut Emitter) {
        self.transfer_vectors(out, false);
        self.forget_vectors(out);
        if self.vectors != 0 && self.pointer.is_none() {
            add_vectors(out, SP, SP, self.vectors);
            out.cfi(Position::at(SP, self.size).as_frame_address());
        }
        match self.pointer {
            Some(pointer) if self.is_floating => out.add_offset(SP, FP, -pointer - self.first_step),
            _ => out.add_offset(SP, SP, self.size - self.first_step),
        }
        if self.pointer.is_some() || self.size != self.first_step {
            out.cfi(Cfi::DefCfa { register: dwarf_number(SP), offset: self.first_step });
        }
        self.transfer(out, false);
        if self.first_step != 0 {
            out.add_offset(SP, SP, self.first_step);
            out.cfi(Cfi::DefCfaOffset(0));
            self.forget_saved(out);
        }
    }

    /// There is no red zone, so the saved values are gone once the stack pointer has passed them.
    fn forget_saved(&self, out: &mut Emitter) {
        self.saved.iter().for_each(|&(reg, _)| out.cfi(Cfi::Restore(dwarf_number(reg))));
    }

    fn forget_vectors(&self, out: &mut Emitter) {
        self.saved_vectors.0.iter().for_each(|reg| out.cfi(Cfi::Restore(dwarf_number(reg))));
    }

    /// Changes the unwind rules from `from` to those of a block inside or outside the frame.
    #[inline]
    pub fn switch_rules(&self, out: &mut Emitter, from: Unwinding, is_inside: bool) {
        match (from == Unwinding::Inside, is_inside) {
            _ if self.size == 0 && self.vectors == 0 => {}
            (false, true) => {
                self.describe_base(out);
                self.describe_saved(out);
                self.describe_vectors(out);
            }
            (true, false) => {
                out.cfi(Cfi::DefCfa { register: dwarf_number(SP), offset: 0 });
                self.forget_saved(out);
                self.forget_vectors(out);
            }
            _ => {}
        }
    }

    /// Takes as many bytes as `reg` holds from the stack, and leaves their address in it.
    pub fn allocate(&self, out: &mut Emitter, reg: Reg, align: i64) {
        out.op(Opcode::SUB, [reg, SP, reg], 0);
        out.add_offset(reg, reg, self.outgoing_bytes);
        align_down(out, reg, align.max(self.abi.frame_align().into()).ilog2() as u8);
        if self.probes {
            probe_down_to(out, reg);
        }
        out.add_offset(SP, reg, -self.outgoing_bytes);
    }
}

fn align_down(out: &mut Emitter, reg: Reg, log2: u8) {
    match -1 << log2 {
        -1 => {}
        mask if is_i12(mask) => out.op(Opcode::ANDI, [reg, reg], mask as i32),
        _ => {
            out.op(Opcode::SRLI, [SCRATCH, reg], log2.into());
            out.op(Opcode::SLLI, [reg, SCRATCH], log2.into());
        }
    }
}

/// Moves the stack pointer down in steps, touching each, until it has reached `reg`.
/// The byte that it points to is left alone: on a fresh stack, that may not be mapped.
fn probe_down_to(out: &mut Emitter, reg: Reg) {
    let again = out.here();
    out.access(Opcode::LB, ZERO, SP, -1);
    out.add_offset(SP, SP, -PROBE_STEP);
    out.branch(Branch { opcode: Opcode::BLTU, left: reg, right: SP }, again);
}
