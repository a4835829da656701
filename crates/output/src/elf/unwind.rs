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
    unwinding.initial.iter().for_each(|&cfi| common.add_instruction(instruction(cfi)));

    let mut frames = FrameTable::default();
    let common = frames.add_cie(common);
    for (symbol, function) in layout.functions.iter().enumerate() {
        let Some(rows) = &function.code.unwind else { continue };
        let length = function.code.bytes.len() as u32;
        let mut entry = FrameDescriptionEntry::new(Address::Symbol { symbol, addend: 0 }, length);
        rows.iter().for_each(|row| entry.add_instruction(row.offset, instruction(row.cfi)));
        frames.add_fde(common, entry);
    }
    let mut section = EhFrame(Recorder { layout, bytes: EndianVec::new(LittleEndian), functions: Vec::new() });
    frames.write_eh_frame(&mut section).map_err(|error| Error(format!("internal error: unwind table: {error}")))?;
    Ok(UnwindTable { bytes: section.0.bytes.into_vec(), functions: section.0.functions })
}

fn instruction(cfi: Cfi) -> CallFrameInstruction {
    match cfi {
        Cfi::DefCfa { register, offset } => CallFrameInstruction::Cfa(Register(register), offset),
        Cfi::DefCfaOffset(offset) => CallFrameInstruction::CfaOffset(offset),
        Cfi::DefCfaRegister(register) => CallFrameInstruction::CfaRegister(Register(register)),
        Cfi::Offset { register, offset } => CallFrameInstruction::Offset(Register(register), offset),
        Cfi::Restore(register) => CallFrameInstruction::Restore(Register(register)),
        Cfi::RememberState => CallFrameInstruction::RememberState,
        Cfi::RestoreState => CallFrameInstruction::RestoreState,
    }
}

/// Notes where gimli writes the address of a function.
struct Recorder<'a> {
    layout: &'a Layout<'a>,
    bytes: EndianVec<LittleEndian>,
    functions: Vec<(u64, Place)>,
}

impl Writer for Recorder<'_> {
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
        self.functions.push((self.len() as u64, self.layout.functions[symbol].place));
        self.write_u32(0)
    }
}
