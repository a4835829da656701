//! How code finds globals and frames, and what else the options and attributes settle for every target alike.

use lowr_ir::{FramePointer, GlobalId, Inst, Label, Linkage, Op, TlsModel, Value};
use lowr_output::Symbol;

use super::Selection;
use crate::RelocationModel;
use crate::mir::{Reg, RegSet};

/// How code finds a global.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// Its address is known when the program is linked.
    Absolute,
    Relative,
    /// Through the global offset table.
    Table,
    /// At an offset from the thread pointer that the linker knows.
    ThreadOffset,
    /// At an offset from the thread pointer that the table holds.
    ThreadTable,
    ThreadCall,
}

impl Selection<'_> {
    #[inline]
    pub fn is_static(&self) -> bool {
        self.context.options.relocation_model == RelocationModel::Static
    }

    #[inline]
    pub fn reach(&self, id: GlobalId) -> Reach {
        let module = self.context.module;
        let global = &module[id];
        let Some(asked) = global.tls else {
            return match global.dso_local {
                true if self.is_static() => Reach::Absolute,
                true if global.linkage != Linkage::ExternWeak => Reach::Relative,
                _ => Reach::Table,
            };
        };
        let is_executable = self.is_static() || module.flag("PIE Level").is_some_and(|level| level != 0);
        match asked {
            _ if is_executable && global.dso_local => Reach::ThreadOffset,
            TlsModel::LocalExec => Reach::ThreadOffset,
            _ if is_executable => Reach::ThreadTable,
            TlsModel::InitialExec => Reach::ThreadTable,
            TlsModel::GeneralDynamic | TlsModel::LocalDynamic => Reach::ThreadCall,
        }
    }

    /// The symbol whose address `value` is, and the offset from it.
    #[inline]
    pub fn symbol(&mut self, value: Value) -> Option<(Symbol, i64)> {
        let inst = &self.function[value];
        Some(match inst.op {
            Op::Global => (Symbol::Global(GlobalId(inst.raw())), inst.ty.sign_extend(inst.imm)),
            Op::BlockAddress => (Symbol::Block(GlobalId(inst.raw()), Label(inst.imm as u32)), 0),
            Op::External => (self.machine.code.named(self.function.pools.externals[inst.imm as usize].as_bytes()), 0),
            _ => return None,
        })
    }

    /// Adds the table of a `JumpTable`, and gives its number.
    pub fn jump_table(&mut self, inst: &Inst) -> u32 {
        let tables = &mut self.machine.code.tables;
        tables.push(self.function.cases(inst).iter().map(|case| case.edge).collect());
        tables.len() as u32 - 1
    }

    /// Settles the frame's alignment and which of the two pointers it has, and gives those that are reserved. The base
    /// pointer addresses the slots of a frame that is both realigned and of dynamic size.
    pub fn settle_frame(&mut self, stack_align_log2: u8, frame_pointer: Reg, base_pointer: Reg) -> RegSet {
        let attributes = self.context.attributes(self.function);
        let policy = match attributes.get("frame-pointer") {
            Some("all") => FramePointer::All,
            Some("non-leaf" | "non-leaf-no-reserve") => FramePointer::NonLeaf,
            Some("reserved") => FramePointer::Reserved,
            Some(_) => FramePointer::None,
            None => self.context.options.frame_pointer.unwrap_or(FramePointer::None),
        };
        let frame = &mut self.machine.frame;
        let forced = attributes.stack_align_log2.or(attributes.get("stackrealign").map(|_| stack_align_log2));
        let widest = self.machine.slots.iter().map(|slot| slot.align_log2).fold(frame.outgoing_align_log2, u8::max);
        let realigns = widest > stack_align_log2 || forced.is_some();
        frame.realign_log2 = if realigns { widest.max(forced.unwrap_or(0)).max(stack_align_log2) } else { 0 };
        frame.has_frame_pointer |= frame.has_dynamic_size
            || realigns
            || policy == FramePointer::All
            || policy == FramePointer::NonLeaf && frame.has_calls;
        let mut reserved = RegSet::EMPTY;
        if frame.has_frame_pointer || policy != FramePointer::None {
            reserved |= frame_pointer;
        }
        if frame.has_dynamic_size && realigns {
            reserved |= base_pointer;
            frame.written |= base_pointer;
        }
        reserved
    }
}
