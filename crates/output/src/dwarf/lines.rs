//! A unit's line table, with a sequence for each function.

use gimli::constants::*;
use lowr_ir::debug::{Field, Node};

use super::units::path_of;
use super::{Contents, Function, Part, Writer};

const LINE_BASE: i64 = -5;
const LINE_RANGE: u8 = 14;
/// The operands of each standard opcode. The special ones follow those.
const OPERAND_COUNTS: [u8; 12] = [0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1];
const OPCODE_BASE: u8 = OPERAND_COUNTS.len() as u8 + 1;
/// In a listing, so many instructions surely fit the 16 bits of a fixed advance.
const NEAR_INSTRUCTIONS: u32 = 64;

fn md5(file: Node) -> Option<[u8; 16]> {
    let digits = Some(file.string(Field::Checksum))
        .filter(|digits| file.word(Field::ChecksumKind) == 1 && digits.len() == 32)?;
    u128::from_str_radix(str::from_utf8(digits).ok()?, 16).ok().map(u128::to_be_bytes)
}

impl Contents {
    fn set_address(&mut self, function: &Function, position: u32) {
        self.bytes.extend([0, 1 + self.address_size, DW_LNE_set_address.0]);
        self.field(function.at(position));
    }

    /// Gives the distance, or else zero once it has written what moves there.
    fn distance(&mut self, function: &Function, to: u32, from: u32) -> u32 {
        if let Some(distance) = function.distance(to, from).or((to == from).then_some(0)) {
            return distance;
        }
        let nearest = if function.info.is_listing { NEAR_INSTRUCTIONS } else { u16::MAX.into() };
        if to - from > nearest || function.info.is_listing && function.info.has_assembly {
            self.set_address(function, to);
        } else {
            self.bytes.push(DW_LNS_fixed_advance_pc.0);
            self.field(super::Field::Distance { function: function.index, size: 2, to, from });
        }
        0
    }

    fn with_operand(&mut self, opcode: DwLns, operand: u32) {
        self.bytes.push(opcode.0);
        self.unsigned(operand.into());
    }

    fn add_row(&mut self, bytes: u32, mut lines: i64) {
        if !(LINE_BASE..LINE_BASE + i64::from(LINE_RANGE)).contains(&lines) {
            self.bytes.push(DW_LNS_advance_line.0);
            self.signed(std::mem::take(&mut lines));
        }
        let opcode = OPCODE_BASE + (lines - LINE_BASE) as u8;
        let special = u8::try_from(u64::from(bytes) * u64::from(LINE_RANGE) + u64::from(opcode));
        if special.is_err() {
            self.with_operand(DW_LNS_advance_pc, bytes);
        }
        self.bytes.push(special.unwrap_or(opcode));
    }
}

impl<'a> Writer<'a> {
    /// Gives the table's offset.
    pub fn write_lines(&mut self, unit: u32) -> u32 {
        let mut program = Contents { address_size: self.tree.values.address_size, ..Contents::default() };
        for index in 0..self.units[unit as usize].functions.len() {
            if let Some(function) = self.function(self.units[unit as usize].functions[index]) {
                self.write_sequence(unit, &function, &mut program);
            }
        }
        let (version, out) = (self.version, &mut self.parts[Part::Lines as usize]);
        let (offset, start) = (out.offset(), out.begin_length());
        out.fixed(2, version.into());
        out.bytes.extend([out.address_size, 0].iter().filter(|_| version == 5));
        let header = out.begin_length();
        out.bytes.extend([1, 1, 1, LINE_BASE as u8, LINE_RANGE, OPCODE_BASE].iter().chain(&OPERAND_COUNTS));
        write_files(&self.units[unit as usize].files, version, out);
        out.end_length(header);
        let moved = out.offset();
        out.fields.extend(program.fields.iter().map(|&(at, field)| (moved + at, field)));
        out.bytes.extend_from_slice(&program.bytes);
        out.end_length(start);
        offset
    }

    fn write_sequence(&mut self, unit: u32, function: &Function<'a>, out: &mut Contents) {
        let [mut position, end] = function.info.extent;
        let (mut file, mut line, mut column, mut is_statement) = ((None, 1), 1, 0, true);
        out.set_address(function, position);
        for row in &function.info.rows {
            if file.0.replace(row.file) != Some(row.file) {
                let number = self.file_number(unit, function.graph.get(row.file));
                if std::mem::replace(&mut file.1, number) != number {
                    out.with_operand(DW_LNS_set_file, number);
                }
            }
            if std::mem::replace(&mut column, row.column) != row.column {
                out.with_operand(DW_LNS_set_column, row.column);
            }
            out.bytes.extend(
                (std::mem::replace(&mut is_statement, row.is_statement) != row.is_statement)
                    .then_some(DW_LNS_negate_stmt.0),
            );
            out.bytes.extend(row.ends_prologue.then_some(DW_LNS_set_prologue_end.0));
            let bytes = out.distance(function, row.position, std::mem::replace(&mut position, row.position));
            out.add_row(bytes, i64::from(row.line) - i64::from(std::mem::replace(&mut line, row.line)));
        }
        let bytes = out.distance(function, end, position);
        out.with_operand(DW_LNS_advance_pc, bytes);
        out.bytes.extend([0, 1, DW_LNE_end_sequence.0]);
    }
}

/// The unit's own file and directory come first. DWARF 4 leaves those out.
fn write_files(files: &[Option<Node>], version: u16, out: &mut Contents) {
    let mut directories = vec![path_of(files[0])[0]];
    let mut numbers = rustc_hash::FxHashMap::from_iter([(directories[0], 0), (&[], 0)]);
    let number = |&file| {
        *numbers.entry(path_of(file)[0]).or_insert_with_key(|&directory| {
            directories.push(directory);
            directories.len() as u64 - 1
        })
    };
    let homes: Vec<u64> = files.iter().map(number).collect();
    let sums: Option<Vec<_>> = files.iter().map(|file| md5((*file)?)).collect();
    let (path, first) = ([DW_LNCT_path.0 as u8, DW_FORM_string.0 as u8], usize::from(version == 4));
    if version == 5 {
        out.bytes.extend([1].iter().chain(&path));
        out.unsigned(directories.len() as u64);
    }
    for (index, &directory) in directories.iter().enumerate().skip(first) {
        out.string(if index == 0 { directory } else { named(directory) });
    }
    if version == 5 {
        out.bytes.extend([2 + u8::from(sums.is_some())].iter().chain(&path));
        out.bytes.extend([DW_LNCT_directory_index.0 as u8, DW_FORM_udata.0 as u8]);
        out.bytes.extend([DW_LNCT_MD5.0 as u8, DW_FORM_data16.0 as u8].iter().filter(|_| sums.is_some()));
        out.unsigned(files.len() as u64);
    } else {
        out.bytes.push(0);
    }
    for (index, file) in files.iter().enumerate().skip(first) {
        out.string(named(path_of(*file)[1]));
        out.unsigned(homes[index]);
        out.bytes.extend(if version == 4 { &[0, 0][..] } else { sums.as_ref().map_or(&[][..], |sums| &sums[index]) });
    }
    out.bytes.extend((version == 4).then_some(0));
}

/// An empty name would end its list.
fn named(name: &[u8]) -> &[u8] {
    if matches!(name, [] | [0, ..]) { b"<unknown>" } else { name }
}
