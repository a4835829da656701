//! The arguments of a kernel, which lie in a segment of constant memory.

use lowr_codegen::Error;
use lowr_ir::{Argument, ArgumentFlags, Block, Op, Span, Type, Value};

use super::{Preparer, Result};
use crate::Os;
use crate::abi::{Inputs, Segment, number_pair, space};
use crate::features::Features;

const MOST_USER_SGPRS: u16 = 16;
const LARGEST_SEGMENT: u64 = 1 << 30;
/// The segment starts at a multiple of 16.
const SEGMENT_ALIGN_LOG2: u32 = 4;

impl Preparer<'_> {
    pub(super) fn enter_kernel(&mut self) -> Result<()> {
        if !self.function.signature.results.is_empty() {
            return Err(Error::Invalid("a kernel cannot return a value".into()));
        }
        let mut header = self.function.header.take().expect("the platform asks for headers");
        let arguments = std::mem::take(&mut header.arguments);
        self.function.header = Some(header);
        self.interface.segment = self.lay_out_segment(&arguments)?;
        if !arguments.is_empty() || self.interface.inputs.contains(Inputs::IMPLICIT_ARGUMENTS) {
            self.interface.inputs |= Inputs::ARGUMENTS;
        }
        self.receive_user_sgprs();
        self.receive_preloaded(&arguments);
        self.receive_system_registers();
        self.receive_sources();

        let mut params = self.source.params(Block::ENTRY);
        for (index, argument) in arguments.iter().enumerate() {
            let start = self.interface.segment.offsets[index];
            for (&offset, param) in argument.leaves.iter().zip(&mut params) {
                self.map[param.index()] = if argument.flags.contains(ArgumentFlags::BY_REFERENCE) {
                    let address = self.offset(self.given[Inputs::ARGUMENTS], start.into());
                    self.resize(address, self.source.ty(param), Op::ZExt)
                } else {
                    self.segment_field(self.source.ty(param), start + offset as u32)
                };
            }
        }
        self.function.signature.results = Span::default();
        self.function.header.as_mut().expect("it was put back").arguments = arguments;
        Ok(())
    }

    fn lay_out_segment(&self, arguments: &[Argument]) -> Result<Segment> {
        let os = self.subtarget.os;
        // Without an operating system, the sizes of the grid come first.
        let start = if os == Os::Bare { 36 } else { 0 };
        let (mut end, mut segment) = (0u64, Segment { align: 4, ..Segment::default() });
        for argument in arguments {
            let offset = end.next_multiple_of(1 << argument.align_log2);
            end = offset.saturating_add(argument.size);
            if end.max(1 << argument.align_log2) > LARGEST_SEGMENT {
                return Err(Error::Unsupported("more than 1 GiB of kernel arguments".into()));
            }
            segment.offsets.push(start + offset as u32);
            segment.align = segment.align.max(1 << argument.align_log2);
        }
        let implicit_align = if os == Os::Hsa { 8 } else { 4 };
        segment.implicit_offset = start + (end as u32).next_multiple_of(implicit_align);
        segment.bytes = (start + end as u32).next_multiple_of(4);
        if self.interface.inputs.contains(Inputs::IMPLICIT_ARGUMENTS) {
            let stated =
                number_pair(self.attributes, "amdgpu-implicitarg-num-bytes")[0].map(|bytes| bytes.min(1 << 16));
            segment.implicit_bytes = match os {
                Os::Mesa => 16,
                _ => stated.unwrap_or(if self.subtarget.object_version >= 5 { 256 } else { 56 }),
            };
            segment.bytes = (segment.implicit_offset + segment.implicit_bytes).next_multiple_of(4);
            segment.align = segment.align.max(implicit_align);
        }
        Ok(segment)
    }

    /// The leading `inreg` arguments arrive in the user SGPRs that are left.
    fn receive_preloaded(&mut self, arguments: &[Argument]) {
        if self.subtarget.os != Os::Hsa || !self.subtarget.chip.has(Features::KERNARG_PRELOAD) {
            return;
        }
        let (first, segment) = (self.interface.user_sgprs, &mut self.interface.segment);
        let is_asked = |(argument, _): &(&Argument, _)| {
            argument.flags & (ArgumentFlags::IN_REGISTER | ArgumentFlags::BY_REFERENCE) == ArgumentFlags::IN_REGISTER
        };
        let asked = arguments.iter().zip(&segment.offsets).take_while(is_asked);
        let ends = asked.map(|(argument, &offset)| (u64::from(offset) + argument.size).div_ceil(4));
        let dwords = ends.take_while(|&end| end <= (MOST_USER_SGPRS - first).into()).last().unwrap_or(0) as u16;
        (segment.first_preloaded, segment.preloaded_dwords) = (first, dwords);
        self.interface.user_sgprs += dwords;
        self.first_preloaded = Value::new(self.function.insts.len());
        (first..first + dwords).for_each(|register| _ = self.param(Type::I32, register, 0));
    }

    /// What lies at `offset` in the segment. Whole dwords are read, since a scalar load reads no less.
    pub(super) fn segment_field(&mut self, ty: Type, offset: u32) -> Value {
        let (first, skipped) = (offset / 4, offset % 4);
        let dwords = (skipped + ty.store_bytes() as u32).div_ceil(4);
        let is_regular = ty.is_vector() && matches!(ty.bits(), 8 | 16) && skipped == 0;
        let whole = match dwords {
            _ if ty.total_bits() == 32 * u64::from(dwords) && ty.bits() >= 16 => ty,
            1 => Type::I32,
            _ => Type::I32.vector(dwords),
        };
        let value = if first + dwords <= self.interface.segment.preloaded_dwords.into() {
            let parts: super::Values =
                (first..first + dwords).map(|dword| Value(self.first_preloaded.0 + dword)).collect();
            let parts = if dwords == 1 { parts[0] } else { self.build_vector(&parts) };
            self.bitcast(parts, whole)
        } else {
            let address = self.offset(self.given[Inputs::ARGUMENTS], (4 * first).into());
            self.load(whole, space::CONSTANT, address, (4 * first).trailing_zeros().min(SEGMENT_ALIGN_LOG2))
        };
        if whole == ty {
            return value;
        }
        if is_regular {
            let padded = self.bitcast(value, ty.with_lanes(32 * dwords / ty.bits()));
            return self.with_lanes(padded, ty.lanes());
        }
        let bits = self.bitcast(value, Type::int(32 * dwords));
        let bits = self.shifted(Op::LShr, bits, (8 * skipped).into());
        let bits = self.resize(bits, Type::int(ty.total_bits() as u32), Op::ZExt);
        self.bitcast(bits, ty)
    }
}
