//! `.eh_frame`.

use gimli::write::{
    Address, CallFrameInstruction, CommonInformationEntry, EhFrame, EndianVec, FrameDescriptionEntry, FrameTable,
    Writer,
};
use gimli::{DwEhPe, Encoding, Format, LittleEndian, Register};

use crate::layout::{Layout, Place};
use crate::{Cfi, Error, Result};

#[derive(Default)]
pub(super) struct UnwindTable {
    pub bytes: Vec<u8>,
    /// The offsets of the 4-byte fields that hold the distance to a function, with that function.
    pub functions: Vec<(u64, Place)>,
}

pub(super) fn table(layout: &Layout) -> Result<UnwindTable> {
    let unwinding = &layout.machine.unwinding;
    let encoding = Encoding { format: Format::Dwarf32, version: 1, address_size: layout.machine.pointer_size() };
    let return_address = Register(unwinding.return_address);
    let mut common =
        CommonInformationEntry::new(encoding, unwinding.code_alignment, unwinding.data_alignment, return_address);
    common.fde_address_encoding = gimli::DW_EH_PE_pcrel | gimli::DW_EH_PE_sdata4;
    let mut initial = State::default();
    unwinding.initial.iter().for_each(|&cfi| common.add_instruction(initial.instruction(cfi)));

    let mut frames = FrameTable::default();
    let common = frames.add_cie(common);
    let functions = layout.functions.iter().filter_map(|function| {
        Some((function.place, 0..function.code.bytes.len() as u32, function.code.unwind.as_ref()?))
    });
    let in_fragments = layout.fragments.iter().flat_map(|&(fragment, place)| {
        fragment.frames.iter().map(move |frame| (place, frame.start..frame.end, &frame.rows))
    });
    let mut starts = Vec::new();
    for (place, range, rows) in functions.chain(in_fragments) {
        let address = Address::Symbol { symbol: starts.len(), addend: 0 };
        let (mut entry, mut state) = (FrameDescriptionEntry::new(address, range.end - range.start), initial.clone());
        rows.iter().for_each(|row| entry.add_instruction(row.offset - range.start, state.instruction(row.cfi)));
        frames.add_fde(common, entry);
        starts.push(place.plus(range.start.into()));
    }
    let mut section = EhFrame(Recorder { starts, bytes: EndianVec::new(LittleEndian), functions: Vec::new() });
    frames.write_eh_frame(&mut section).map_err(|error| Error(format!("the unwind rules are invalid: {error}")))?;
    Ok(UnwindTable { bytes: section.0.bytes.into_vec(), functions: section.0.functions })
}

/// The offset of the canonical frame address, on which the relative rules depend.
#[derive(Clone, Default)]
struct State {
    offset: i32,
    remembered: Vec<i32>,
}

impl State {
    fn instruction(&mut self, cfi: Cfi) -> CallFrameInstruction {
        match cfi {
            Cfi::DefCfa { offset, .. } | Cfi::DefCfaOffset(offset) => self.offset = offset,
            Cfi::AdjustCfaOffset(change) => self.offset = self.offset.wrapping_add(change),
            Cfi::RememberState => self.remembered.push(self.offset),
            Cfi::RestoreState => self.offset = self.remembered.pop().unwrap_or(self.offset),
            _ => {}
        }
        match cfi {
            Cfi::DefCfa { register, offset } => CallFrameInstruction::Cfa(Register(register), offset),
            Cfi::DefCfaOffset(_) | Cfi::AdjustCfaOffset(_) => CallFrameInstruction::CfaOffset(self.offset),
            Cfi::DefCfaRegister(register) => CallFrameInstruction::CfaRegister(Register(register)),
            Cfi::Offset { register, offset } => CallFrameInstruction::Offset(Register(register), offset),
            Cfi::RelativeOffset { register, offset } => {
                CallFrameInstruction::Offset(Register(register), offset.wrapping_sub(self.offset))
            }
            Cfi::Register { register, holder } => CallFrameInstruction::Register(Register(register), Register(holder)),
            Cfi::Restore(register) => CallFrameInstruction::Restore(Register(register)),
            Cfi::Undefined(register) => CallFrameInstruction::Undefined(Register(register)),
            Cfi::SameValue(register) => CallFrameInstruction::SameValue(Register(register)),
            Cfi::RememberState => CallFrameInstruction::RememberState,
            Cfi::RestoreState => CallFrameInstruction::RestoreState,
        }
    }
}

/// Notes where gimli writes the address of a function.
struct Recorder {
    starts: Vec<Place>,
    bytes: EndianVec<LittleEndian>,
    functions: Vec<(u64, Place)>,
}

impl Writer for Recorder {
    type Endian = LittleEndian;

    fn endian(&self) -> LittleEndian {
        LittleEndian
    }

    fn len(&self) -> usize {
        self.bytes.len()
    }

    fn write(&mut self, bytes: &[u8]) -> gimli::write::Result<()> {
        self.bytes.write(bytes)
    }

    fn write_at(&mut self, offset: usize, bytes: &[u8]) -> gimli::write::Result<()> {
        self.bytes.write_at(offset, bytes)
    }

    fn write_eh_pointer(&mut self, address: Address, _: DwEhPe, _: u8) -> gimli::write::Result<()> {
        let Address::Symbol { symbol, .. } = address else { return Err(gimli::write::Error::InvalidAddress) };
        self.functions.push((self.len() as u64, self.starts[symbol]));
        self.write_u32(0)
    }
}
