//! The intrinsics that ask for an id, a pointer or a size. None is left after `prepare`.

use lowr_ir::{Inst, Op};

use crate::intrinsics::id;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Query {
    Item(usize),
    Group(usize),
    Dispatch,
    Queue,
    Arguments,
    ImplicitArguments,
    DispatchId,
    KernelId,
    WaveId,
    /// The pointer that mesa3d gives to a shader.
    ImplicitBuffer,
    StaticLdsBytes,
    WaveSize,
    IsShared,
    IsPrivate,
    /// One of the nine dwords that precede a kernel's arguments without an operating system.
    Grid(u32),
}

impl Query {
    #[inline]
    pub fn of(inst: &Inst) -> Option<Self> {
        Some(match inst.imm as _ {
            _ if inst.op != Op::Intrinsic => return None,
            id::WORKITEM_ID_X => Self::Item(0),
            id::WORKITEM_ID_Y => Self::Item(1),
            id::WORKITEM_ID_Z => Self::Item(2),
            id::WORKGROUP_ID_X => Self::Group(0),
            id::WORKGROUP_ID_Y => Self::Group(1),
            id::WORKGROUP_ID_Z => Self::Group(2),
            id::DISPATCH_PTR => Self::Dispatch,
            id::QUEUE_PTR => Self::Queue,
            id::KERNARG_SEGMENT_PTR => Self::Arguments,
            id::IMPLICITARG_PTR => Self::ImplicitArguments,
            id::DISPATCH_ID => Self::DispatchId,
            id::LDS_KERNEL_ID => Self::KernelId,
            id::WAVE_ID => Self::WaveId,
            id::IMPLICIT_BUFFER_PTR => Self::ImplicitBuffer,
            id::GROUPSTATICSIZE => Self::StaticLdsBytes,
            id::WAVEFRONTSIZE => Self::WaveSize,
            id::IS_SHARED => Self::IsShared,
            id::IS_PRIVATE => Self::IsPrivate,
            id::R600_READ_NGROUPS_X => Self::Grid(0),
            id::R600_READ_NGROUPS_Y => Self::Grid(1),
            id::R600_READ_NGROUPS_Z => Self::Grid(2),
            id::R600_READ_GLOBAL_SIZE_X => Self::Grid(3),
            id::R600_READ_GLOBAL_SIZE_Y => Self::Grid(4),
            id::R600_READ_GLOBAL_SIZE_Z => Self::Grid(5),
            id::R600_READ_LOCAL_SIZE_X => Self::Grid(6),
            id::R600_READ_LOCAL_SIZE_Y => Self::Grid(7),
            id::R600_READ_LOCAL_SIZE_Z => Self::Grid(8),
            _ => return None,
        })
    }
}
