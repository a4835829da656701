//! Writes the finished program, as bytes or as a listing.

use std::fmt;

use lowr_codegen::Error;
use lowr_codegen::emit::Stream;
use lowr_codegen::emit::buffer::{CodeLabel, Forms};
use lowr_output::{Relocation, Symbol, Text};

use super::Program;
use super::prefix::Prefix;
use crate::features::{Chip, Features, Generation};
use crate::isa::{Arg, Control, Encoded, Inst, Listing, Part, Refusal, op};

const S_NOP: u32 = 0xbf80_0000;

/// A branch's kind is its encoding without a distance. The lowest bit says that it must avoid a distance of 63 words,
/// which it does with a nop after it.
pub struct GpuForms;

impl GpuForms {
    pub(crate) fn kind(encoded: &Encoded, chip: &Chip) -> u32 {
        encoded.words()[0] | u32::from(chip.has(Features::OFFSET_3F_BUG))
    }
}

impl Forms for GpuForms {
    const LONGEST: u8 = 1;

    fn branch_size(_: u32, form: u8) -> u32 {
        4 << form
    }

    fn branch_reaches(kind: u32, _: u8, distance: i64) -> bool {
        kind & 1 == 0 || distance != 4 * 64
    }

    fn write_branch(kind: u32, form: u8, distance: i64, out: &mut Vec<u8>) {
        let words = i16::try_from(distance / 4 - 1).expect("far branches have been replaced");
        assert!(Self::branch_reaches(kind, form, distance), "relaxation has avoided the distance");
        out.extend_from_slice(&(kind & !1 | u32::from(words as u16)).to_le_bytes());
        Self::write_nops(4 * u32::from(form), out);
    }

    fn write_nops(count: u32, out: &mut Vec<u8>) {
        out.resize(out.len() + count as usize % 4, 0);
        (0..count / 4).for_each(|_| out.extend_from_slice(&S_NOP.to_le_bytes()));
    }

    fn resolve(r_type: u32, distance: i64, bytes: &mut [u8]) -> bool {
        let half = [Part::RelativeLow, Part::RelativeHigh].iter().position(|&part| part as u32 == r_type);
        half.map(|half| bytes[..4].copy_from_slice(&distance.to_le_bytes()[4 * half..][..4])).is_some()
    }
}

/// What must follow the last function, for processors that fetch ahead: the word, the logarithm of the alignment to pad
/// to with it, and how many more of it come then.
pub fn end_padding(chip: &Chip) -> Option<(u32, u8, u32)> {
    let (log2, code_end) = (6 + u8::from(chip.generation >= Generation::Gfx11), Inst::new(op::S_CODE_END, &[]));
    match code_end.encode(chip) {
        Ok(encoded) => Some((encoded.words()[0], log2, 3 << (log2 - 2))),
        Err(_) => chip.has(Features::GFX90A).then_some((S_NOP, log2, 16 << (log2 - 2))),
    }
}

struct Line<'a>(Text<'a>);

impl fmt::Write for Line<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.push(text);
        Ok(())
    }
}

impl Listing for Line<'_> {
    fn symbol(&mut self, symbol: Symbol) {
        self.0.symbol(symbol);
    }
}

impl Program {
    /// Calls `mark` for each mark. The caller then completes the stream with `finish::<GpuForms>`.
    pub fn write(&self, out: &mut Stream, mut mark: impl FnMut(&mut Stream, u32)) -> Result<(), Error> {
        let chip = &self.chip;
        let refuse = |inst: &Inst, why| {
            Error::Invalid(format!("'{}' has no encoding on {}: {why}", inst.describe(chip), chip.name()))
        };
        // The bytes that have been inserted since the last `s_getpc_b64`.
        let mut inserted = 0;
        let mut items = self.insts.iter().zip(&self.prefixes);
        while let Some((inst, prefix)) = items.next() {
            if *prefix != Prefix::NONE {
                let mut result = Ok(());
                prefix.expand(chip, inst, |extra| {
                    inserted += 4;
                    if let Err(why) = write_inst(out, &extra, chip) {
                        result = Err(refuse(&extra, why));
                    }
                });
                result?;
            }
            let written = match (inst.op, inst.args[0], inst.reference) {
                (op::LABEL, Arg::Block(label), _) => {
                    out.bind(CodeLabel(label));
                    continue;
                }
                (op::MARK, Arg::Imm(number), _) => {
                    mark(out, number);
                    continue;
                }
                (op::ASSEMBLY, Arg::Imm(number), _) => {
                    let (template, arguments) = &self.statements[number as usize];
                    crate::assembler::inline(out, chip, template, arguments)?;
                    continue;
                }
                (op::WAIT_FOR, ..) => continue,
                _ if inst.mods.control == Control::Dual => match items.next() {
                    Some((second, _)) => write_dual(out, inst, second, chip),
                    None => Err("its second half is missing"),
                },
                (.., Some(mut reference)) if reference.part as u32 >= Part::Table as u32 => {
                    reference.addend = reference.addend.wrapping_add(inserted);
                    write_inst(out, &Inst { reference: Some(reference), ..*inst }, chip)
                }
                _ => write_inst(out, inst, chip),
            };
            written.map_err(|why| refuse(inst, why))?;
            if inst.op == op::S_GETPC_B64 {
                inserted = 0;
            }
        }
        Ok(())
    }
}

#[inline]
fn append(out: &mut Stream, encoded: &Encoded) {
    let length = encoded.store(out.buffer.window());
    out.buffer.advance(length);
}

fn list(out: &mut Stream, print: impl FnOnce(&mut Line)) {
    if let Some(mut line) = out.text().map(Line) {
        line.0.push("\t");
        print(&mut line);
        line.0.push("\n");
    }
}

pub(crate) fn write_inst(out: &mut Stream, inst: &Inst, chip: &Chip) -> Result<(), Refusal> {
    let encoded = inst.encode(chip)?;
    match (inst.args[0], inst.reference) {
        _ if out.is_listing() => list(out, |line| inst.print(chip, encoded.format, line)),
        (Arg::Block(label), _) => out.buffer.branch(GpuForms::kind(&encoded, chip), CodeLabel(label), 0),
        (_, Some(reference)) if inst.args.contains(&Arg::Symbol) => {
            let (offset, r_type) = (4 * (encoded.words().len() as u32 - 1), reference.part as u32);
            out.buffer.relocate(Relocation {
                offset,
                r_type,
                symbol: reference.symbol,
                addend: reference.addend.into(),
            });
            append(out, &encoded);
        }
        _ if matches!(inst.args[1], Arg::Block(_)) => return Err("it cannot go to a label"),
        _ => append(out, &encoded),
    }
    Ok(())
}

fn write_dual(out: &mut Stream, first: &Inst, second: &Inst, chip: &Chip) -> Result<(), Refusal> {
    let encoded = first.encode_dual(second, chip)?;
    match out.is_listing() {
        true => list(out, |line| first.print_dual(second, chip, line)),
        false => append(out, &encoded),
    }
    Ok(())
}
