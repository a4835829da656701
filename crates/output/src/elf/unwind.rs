//! `.eh_frame`, or `.debug_frame` if only debuggers need the rules.

use std::ops::Range;

use gimli::write::{
    Address, CallFrameInstruction, CommonInformationEntry, DebugFrame, EhFrame, EndianVec, Expression,
    FrameDescriptionEntry, FrameTable, Writer,
};
use gimli::{DwEhPe, Encoding, Format, LittleEndian, Register};
use rustc_hash::FxHashMap;

use crate::exceptions::{INDIRECT, RELATIVE};
use crate::layout::{Layout, Place};
use crate::{Cfi, Code, Differences, Error, Result};

#[derive(Default)]
pub(super) struct UnwindTable {
    pub bytes: Vec<u8>,
    /// The offsets of the 4-byte fields that hold the distance to a function, an exception table or a personality.
    pub distances: Vec<(u64, Place)>,
    /// Those fields then hold whole addresses.
    pub is_for_debugger: bool,
    /// The fields that hold an offset in the table itself, with that.
    pub offsets: Vec<(u64, u64)>,
    /// The fields that hold a length of code which the linker may change, with its end and its start.
    pub lengths: Vec<(u64, [u32; 2], [Place; 2])>,
}

pub(super) fn table(layout: &Layout) -> Result<UnwindTable> {
    let unwinding = &layout.machine.unwinding;
    let encoding = Encoding { format: Format::Dwarf32, version: 1, address_size: layout.machine.pointer_size() };
    let return_address = Register(unwinding.return_address);
    let mut common =
        CommonInformationEntry::new(encoding, unwinding.code_alignment, unwinding.data_alignment, return_address);
    let is_for_debugger = layout.has_only_debug_frames();
    if !is_for_debugger {
        common.fde_address_encoding = DwEhPe(RELATIVE);
    }
    let mut initial = State::default();
    unwinding.initial.iter().for_each(|&cfi| common.add_instruction(initial.instruction(cfi)));

    let (mut frames, mut places) = (FrameTable::default(), Vec::new());
    let mut address = |place: Place| {
        places.push(place);
        Address::Symbol { symbol: places.len() - 1, addend: 0 }
    };
    let functions = layout.functions.iter().filter_map(|function| {
        let exceptions = function.code.handlers.as_ref().zip(function.exceptions.as_ref());
        let exceptions = exceptions.map(|(handlers, &(_, table))| (handlers.personality, table));
        Some((
            function.code,
            function.place,
            0..function.code.bytes.len() as u32,
            function.code.unwind.as_ref()?,
            exceptions,
        ))
    });
    let in_fragments = layout.fragments.iter().flat_map(|&(fragment, place)| {
        fragment.frames.iter().map(move |frame| (&fragment.code, place, frame.start..frame.end, &frame.rows, None))
    });
    let mut by_personality = FxHashMap::default();
    let mut shrinking = Vec::new();
    for (code, place, range, rows, exceptions) in functions.chain(in_fragments) {
        let personality = exceptions.map(|(personality, _)| personality);
        let common = *by_personality.entry(personality).or_insert_with(|| {
            let mut common = common.clone();
            common.personality = personality.map(|global| (DwEhPe(INDIRECT), address(layout.indirections[&global])));
            common.lsda_encoding = personality.map(|_| DwEhPe(RELATIVE));
            frames.add_cie(common)
        });
        let start = address(place.plus(range.start.into()));
        let (mut entry, mut state) = (FrameDescriptionEntry::new(start, range.end - range.start), initial.clone());
        entry.lsda = exceptions.map(|(_, table)| address(table));
        rows.iter().for_each(|row| entry.add_instruction(row.offset - range.start, state.instruction(row.cfi)));
        frames.add_fde(common, entry);
        shrinking.push((code, place, range));
    }
    let mut recorder =
        Recorder { places, bytes: EndianVec::new(LittleEndian), distances: Vec::new(), offsets: Vec::new() };
    let invalid = |error| Error(format!("the unwind rules are invalid: {error}"));
    if is_for_debugger {
        let mut section = DebugFrame(recorder);
        frames.write_debug_frame(&mut section).map_err(invalid)?;
        recorder = section.0;
    } else {
        let mut section = EhFrame(recorder);
        frames.write_eh_frame(&mut section).map_err(invalid)?;
        recorder = section.0;
    }
    let Recorder { bytes, distances, offsets, .. } = recorder;
    let mut table = UnwindTable { bytes: bytes.into_vec(), distances, is_for_debugger, offsets, lengths: Vec::new() };
    let (common_mark, field_size) = if is_for_debugger { (u32::MAX, encoding.address_size) } else { (0, 4) };
    if let Some(differences) = layout.machine.differences {
        let mut entry = 0;
        for (code, place, range) in shrinking {
            while table.number(entry + 4, 4) == common_mark {
                entry += 4 + table.word(entry);
            }
            if code.may_shrink(range.start, range.end) {
                table.leave_to_linker(entry, field_size, differences, code, place, range);
            }
            entry += 4 + table.word(entry);
        }
    }
    Ok(table)
}

impl UnwindTable {
    fn word(&self, offset: usize) -> usize {
        self.number(offset, 4) as usize
    }

    fn number(&self, offset: usize, bytes: usize) -> u32 {
        self.bytes[offset..][..bytes].iter().rfold(0, |number, &byte| number << 8 | u32::from(byte))
    }

    /// Finds the lengths in the description at `entry`, since gimli takes only constant ones.
    fn leave_to_linker(
        &mut self,
        entry: usize,
        field_size: u8,
        differences: &Differences,
        code: &Code,
        place: Place,
        range: Range<u32>,
    ) {
        let (length, end) = (entry + 8 + usize::from(field_size), entry + 4 + self.word(entry));
        let ends = |to: u32, from: u32| [to, from].map(|offset| place.plus(offset.into()));
        self.bytes[length..][..4].fill(0);
        self.lengths.push((length as u64, differences.pair(field_size), ends(range.end, range.start)));
        let (mut next, mut location) = (length + usize::from(field_size), range.start);
        if !self.is_for_debugger {
            next += 1 + usize::from(self.bytes[next]);
        }
        while next < end {
            let (opcode, operand) = (self.bytes[next], next + 1);
            // The field of an advance, which of the pairs suits it, and the distance; or else the numbers to skip.
            let (field, pair, advance) = match opcode {
                0x40..0x80 => (next, 0, u32::from(opcode & 0x3f)),
                2..=4 => (operand, usize::from(opcode - 1), self.number(operand, 1 << (opcode - 2))),
                _ => {
                    let numbers = match opcode {
                        0x05 | 0x09 | 0x0c | 0x11 | 0x12 => 2,
                        0x06..=0x08 | 0x0d | 0x0e | 0x13 | 0x80..0xc0 => 1,
                        _ => 0,
                    };
                    let skip =
                        |at: usize, _| at + 1 + self.bytes[at..].iter().take_while(|&&byte| byte >= 0x80).count();
                    next = (0..numbers).fold(operand, skip);
                    continue;
                }
            };
            if code.may_shrink(location, location + advance) {
                self.lengths.push((field as u64, differences.in_advances[pair], ends(location + advance, location)));
            }
            (next, location) = (operand + (1 << pair) / 2, location + advance);
        }
    }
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
            Cfi::ScaledCfa { register, distance } => {
                CallFrameInstruction::CfaExpression(Expression::raw(distance.added_to(Some(register))))
            }
            Cfi::ScaledOffset { register, distance } => {
                CallFrameInstruction::Expression(Register(register), Expression::raw(distance.added_to(None)))
            }
        }
    }
}

/// Notes where gimli writes an address.
struct Recorder {
    places: Vec<Place>,
    bytes: EndianVec<LittleEndian>,
    distances: Vec<(u64, Place)>,
    offsets: Vec<(u64, u64)>,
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

    fn write_offset(&mut self, offset: usize, _: gimli::SectionId, size: u8) -> gimli::write::Result<()> {
        self.offsets.push((self.len() as u64, offset as u64));
        self.write_udata(0, size)
    }

    fn write_eh_pointer(&mut self, address: Address, _: DwEhPe, _: u8) -> gimli::write::Result<()> {
        self.write_address(address, 4)
    }

    fn write_address(&mut self, address: Address, size: u8) -> gimli::write::Result<()> {
        let Address::Symbol { symbol, .. } = address else { return Err(gimli::write::Error::InvalidAddress) };
        self.distances.push((self.len() as u64, self.places[symbol]));
        self.write_udata(0, size)
    }
}
