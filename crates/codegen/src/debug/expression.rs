//! Writes the DWARF expression for one piece of a variable at one time.

#![allow(non_upper_case_globals, reason = "DWARF's constants keep their spelling in patterns")]

use std::ops::Range;

use gimli::constants::*;
use lowr_ir::debug::operation::{self, ARGUMENT, CONVERT, EXTRACT_SIGNED, EXTRACT_UNSIGNED};
use lowr_ir::{GlobalId, Holder, Link, Module, Span};
use lowr_output::Expressions;

use super::holdings::{Holdings, Time};
use super::sources::{Bits, Source};
use super::{FramePlace, Survey};
use crate::Processor;
use crate::mir::MFunction;

/// A longer expression gives no location. With the most pieces, its length still fits a list of DWARF 4.
const LONGEST: usize = 1024;

/// Where a link's holder is.
#[derive(Clone, Copy)]
enum Held {
    /// By its DWARF number, and whether an expression can read it.
    Register(u16, bool),
    Memory(FramePlace),
    Address(FramePlace),
    Global(GlobalId),
    Zero,
}

pub struct Places<'a> {
    pub target: &'a dyn Processor,
    /// The bits of an address.
    pub word: u32,
    pub module: &'a Module,
    pub machine: &'a MFunction,
    pub survey: &'a Survey,
    pub holdings: &'a Holdings,
}

impl Places<'_> {
    /// Appends an expression, if there is one. Narrows `during` to the times for which the answer is the same.
    pub fn write(
        &self,
        source: &Source,
        piece: Bits,
        time: Time,
        during: &mut Range<Time>,
        out: &mut Expressions,
    ) -> Option<Span> {
        let (start, addresses) = (out.bytes.len(), out.addresses.len());
        let mut writer = Writer { places: self, time, during, out, word: self.word };
        let done = if source.is_plain() { writer.plain(source, piece) } else { writer.computed(source, piece) };
        if done.is_none() || out.bytes.len() - start > LONGEST {
            out.bytes.truncate(start);
            out.addresses.truncate(addresses);
            return None;
        }
        Some(Span::new(start, out.bytes.len()))
    }

    fn locate(&self, link: &Link, time: Time, during: &mut Range<Time>) -> Option<Held> {
        let value = match link.holder {
            Holder::Zero => return Some(Held::Zero),
            Holder::Slot(slot) => return self.survey.slots[slot.index()].map(Held::Address),
            Holder::Incoming => return self.survey.incoming.map(Held::Address),
            Holder::Argument(offset) => return Some(Held::Memory(self.survey.incoming?.plus(offset.into()))),
            Holder::Global(id) => {
                let global = self.module.globals.get(id.index())?;
                return (global.is_definition() && global.tls.is_none()).then_some(Held::Global(id));
            }
            Holder::Value(value) => value.0,
            Holder::Received(reg) => Holdings::received(self.machine, reg),
        };
        match self.holdings.find(value, time, during)?.get() {
            Ok(reg) => {
                Some(Held::Register(self.target.dwarf_number(reg)?, self.machine.registers.banks[0].contains(reg)))
            }
            Err(slot) => self.survey.slots[slot.index()].map(Held::Memory),
        }
    }
}

struct Writer<'a> {
    places: &'a Places<'a>,
    time: Time,
    during: &'a mut Range<Time>,
    out: &'a mut Expressions,
    /// The bits of an entry of the stack.
    word: u32,
}

/// The low `width` bits of the number, extended.
fn extended(number: u64, width: u32, is_signed: bool) -> u64 {
    let unused = 64 - width.clamp(1, 64);
    if is_signed { ((number << unused) as i64 >> unused) as u64 } else { number << unused >> unused }
}

impl Writer<'_> {
    fn op(&mut self, op: DwOp) {
        self.out.bytes.push(op.0);
    }

    fn constant(&mut self, number: u64) {
        match extended(number, self.word, true) as i64 {
            small @ 0..32 => self.op(DwOp(DW_OP_lit0.0 + small as u8)),
            number => {
                self.op(DW_OP_consts);
                _ = gimli::leb128::write::signed(&mut self.out.bytes, number);
            }
        }
    }

    fn with_constant(&mut self, op: DwOp, number: u64) {
        if number != 0 {
            self.constant(number);
            self.op(op);
        }
    }

    fn add(&mut self, number: i64) {
        if number > 0 {
            self.out.with_operand(DW_OP_plus_uconst, number as u64)
        } else {
            self.with_constant(DW_OP_plus, number as u64)
        }
    }

    fn address(&mut self, FramePlace { base, offset }: FramePlace) {
        match base {
            None => self.op(DW_OP_fbreg),
            Some(number @ ..32) => self.op(DwOp(DW_OP_breg0.0 + number as u8)),
            Some(number) => self.out.with_operand(DW_OP_bregx, number.into()),
        }
        _ = gimli::leb128::write::signed(&mut self.out.bytes, offset);
    }

    /// Keeps the low bits of the top of the stack, and extends them.
    fn wrap(&mut self, width: u32, is_signed: bool) {
        match self.word.saturating_sub(width) {
            0 => {}
            unused if is_signed => {
                [DW_OP_shl, DW_OP_shra].into_iter().for_each(|op| self.with_constant(op, unused.into()))
            }
            _ => self.with_constant(DW_OP_and, (1 << width) - 1),
        }
    }

    /// Pushes the link's bits. Those above are zero, unless the link extends a sign.
    fn push(&mut self, link: &Link, held: Held) -> Option<()> {
        match held {
            _ if link.width > self.word => return None,
            Held::Zero => {
                self.constant(extended(link.addend as u64, link.width, link.is_signed));
                return Some(());
            }
            Held::Register(number, true) => self.address(FramePlace { base: Some(number), offset: link.addend }),
            Held::Register(_, false) => return None,
            Held::Address(place) => self.address(place.plus(link.addend)),
            Held::Memory(place) => {
                self.address(place);
                self.out.bytes.extend([DW_OP_deref_size.0, link.width.div_ceil(8).next_power_of_two() as u8]);
                self.add(link.addend);
            }
            Held::Global(id) => {
                self.op(DW_OP_addr);
                self.out.addresses.push((self.out.bytes.len() as u32, id));
                self.out.bytes.extend(std::iter::repeat_n(0, self.word as usize / 8));
                self.add(link.addend);
            }
        }
        self.wrap(link.width, link.is_signed);
        Some(())
    }

    /// The operand is the value itself.
    fn plain(&mut self, source: &Source, piece: Bits) -> Option<()> {
        let start = piece.start - source.bits.start;
        let covers = |link: &&Link| (link.offset.into()..u64::from(link.offset + link.bits)).contains(&start);
        let link = source.operands.links.iter().find(covers)?;
        let (skipped, held) =
            ((start - u64::from(link.offset)) as u32, self.places.locate(link, self.time, self.during)?);
        let has = link.bits - skipped;
        let needs = if piece == Bits::UNSIZED { has } else { u16::try_from(piece.count()).ok()?.into() };
        // A truth value is extended with zeros, and an x87 number has padding.
        let is_padded = (link.bits, link.width, skipped) == (80, 80, 0);
        if needs > has && has >= 8 && !is_padded {
            return None;
        }
        let is_as_held = link.addend == 0 && (skipped + needs <= link.width || is_padded);
        match held {
            Held::Register(number @ ..32, _) if is_as_held && skipped == 0 => {
                self.op(DwOp(DW_OP_reg0.0 + number as u8))
            }
            Held::Register(number, _) if is_as_held && skipped == 0 => self.out.with_operand(DW_OP_regx, number.into()),
            Held::Memory(place) if is_as_held && skipped.is_multiple_of(8) => {
                self.address(place.plus((skipped / 8).into()))
            }
            Held::Zero if link.width > self.word && link.bits <= 64 => {
                let bytes = (extended(link.addend as u64, link.width, link.is_signed) >> skipped).to_le_bytes();
                self.out.with_operand(DW_OP_implicit_value, needs.div_ceil(8).into());
                self.out.bytes.extend_from_slice(bytes.get(..needs.div_ceil(8) as usize)?);
            }
            _ if skipped + needs > self.word => return None,
            _ => {
                self.push(link, held)?;
                self.with_constant(DW_OP_shr, skipped.into());
                self.op(DW_OP_stack_value);
            }
        }
        Some(())
    }

    fn operand(&mut self, source: &Source, number: u64) -> Option<u32> {
        let link = source.operands.whole(number).filter(|link| link.bits <= self.word)?;
        let held = self.places.locate(link, self.time, self.during)?;
        self.push(link, held)?;
        if link.is_signed {
            self.wrap(link.bits, false);
        }
        Some(link.bits)
    }

    fn computed(&mut self, source: &Source, piece: Bits) -> Option<()> {
        let skipped = piece.start - source.bits.start;
        if let Some((slot, base)) = source.frame_base().filter(|_| piece.start.is_multiple_of(8)) {
            self.address(self.places.survey.slots[slot.index()]?.plus(base).plus((piece.start / 8) as i64));
            return Some(());
        }
        self.operations(source)?;
        if source.is_address {
            self.add((skipped / 8) as i64);
            return skipped.is_multiple_of(8).then_some(());
        }
        self.with_constant(DW_OP_shr, skipped);
        self.op(DW_OP_stack_value);
        (piece == Bits::UNSIZED || skipped.saturating_add(piece.count()) <= self.word.into()).then_some(())
    }

    /// LLVM's operations have the widths of their operands, but DWARF's have that of an address. Any whose result
    /// could differ gives no location.
    fn operations(&mut self, source: &Source) -> Option<()> {
        let operations = operation::each(source.operations);
        let names_operands = operations.clone().any(|words| words[0] == ARGUMENT);
        let mut narrowest = if names_operands { self.word } else { self.operand(source, 0)? };
        let (mut has_garbage, mut depth) = (false, u32::from(!names_operands));
        for words in operations {
            let op = DwOp(u8::try_from(words[0]).unwrap_or(0));
            let (takes, gives) = match (words, op) {
                (&[ARGUMENT, number], _) => {
                    narrowest = narrowest.min(self.operand(source, number)?);
                    (0, 1)
                }
                (&[CONVERT, bits @ 1..=64, encoding], _) if bits <= self.word.into() => {
                    self.wrap(bits as u32, [DW_ATE_signed, DW_ATE_signed_char].contains(&DwAte(encoding as u8)));
                    (has_garbage, narrowest) =
                        (has_garbage && depth > 1, if depth > 1 { narrowest.min(bits as u32) } else { bits as u32 });
                    has_garbage |= narrowest < self.word && encoding == DW_ATE_signed.0.into();
                    (1, 1)
                }
                (&[kind @ (EXTRACT_SIGNED | EXTRACT_UNSIGNED), start @ ..64, bits @ 1..=64], _)
                    if !source.is_address =>
                {
                    (start + bits <= narrowest.into()).then_some(())?;
                    self.with_constant(DW_OP_shr, start);
                    self.wrap(bits as u32, kind == EXTRACT_SIGNED);
                    (1, 1)
                }
                (&[_, number], DW_OP_constu | DW_OP_consts) => {
                    self.constant(number);
                    has_garbage |= narrowest < self.word && number >> narrowest != 0;
                    (0, 1)
                }
                (&[_, number], DW_OP_plus_uconst) => {
                    self.add(number as i64);
                    has_garbage |= narrowest < self.word;
                    (1, 1)
                }
                (&[_, bytes @ 1..=8], DW_OP_deref_size) if bytes * 8 <= self.word.into() => {
                    self.out.bytes.extend([op.0, bytes as u8]);
                    (1, 1)
                }
                (&[_], _) => {
                    let shape = match op {
                        DW_OP_shr | DW_OP_eq | DW_OP_ne if has_garbage => return None,
                        DW_OP_div | DW_OP_shra if narrowest < self.word => return None,
                        DW_OP_plus | DW_OP_minus | DW_OP_mul | DW_OP_shl => {
                            has_garbage |= narrowest < self.word;
                            (2, 1)
                        }
                        DW_OP_and | DW_OP_or | DW_OP_xor | DW_OP_shr | DW_OP_shra | DW_OP_eq | DW_OP_ne => (2, 1),
                        DW_OP_not | DW_OP_neg => {
                            has_garbage |= narrowest < self.word;
                            (1, 1)
                        }
                        DW_OP_div => (2, 1),
                        DW_OP_deref => (1, 1),
                        DW_OP_dup => (1, 2),
                        DW_OP_swap => (2, 2),
                        DW_OP_over => (2, 3),
                        _ if (DW_OP_lit0.0..=DW_OP_lit31.0).contains(&op.0) => (0, 1),
                        // LLVM does not say whether a remainder or an ordering has a sign.
                        _ => return None,
                    };
                    self.op(op);
                    shape
                }
                _ => return None,
            };
            depth = depth.checked_sub(takes)? + gives;
        }
        (depth != 0).then_some(())
    }
}
