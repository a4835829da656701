//! Turns allocated machine IR into instructions, block by block.

mod assembly;
mod atomic;
mod frame;
mod literals;
mod pseudo;
mod scalable;
mod vector;

use lowr_codegen::debug::FramePlace;
use lowr_codegen::emit::Stream;
use lowr_codegen::emit::blocks::{BlockWriter, Cursor, Unwinding, take_code, write_blocks};
use lowr_codegen::emit::buffer::Buffer;
use lowr_codegen::finish::Layout;
use lowr_codegen::mir::{Anchor, MFunction, MInst, Operand, Reg};
use lowr_codegen::{Context, Error};
use lowr_output::Code;

use self::frame::Frame;
use crate::RiscV;
use crate::features::Features;
use crate::isa::{Access, Emitter, Inst, Kind, Modifier, Opcode, Reference, Traits};
use crate::machine::Mode;
use crate::registers::{GENERAL, SCRATCH, TP, ZERO};

const JUMP_RANGE: usize = 1 << 20;
/// The bytes that a pseudo-instruction may take.
const LARGEST_INSTRUCTION: usize = 64;

struct Writer<'a> {
    out: Emitter<'a>,
    function: &'a MFunction,
    frame: Frame,
    at: Cursor,
    /// Present in the large code model.
    literals: Option<literals::Literals>,
}

pub fn emit(
    context: &Context,
    target: &RiscV,
    function: &mut MFunction,
    layout: &Layout,
    buffer: &mut Buffer,
) -> Result<(), Error> {
    let attributes = context.module.attributes_of(function.code.function).expect("a body belongs to a function");
    let mut code = take_code(function, attributes);
    code.align_log2 = if target.features.contains(Features::ZCA) { 1 } else { 2 };
    // An assembler lengthens branches only as far as a jump reaches.
    let may_be_huge = !function.assembly.is_empty() || function.insts.len() > JUMP_RANGE / LARGEST_INSTRUCTION;
    let mut write_to = |code: &mut Code, names, far_labels| {
        let stream = Stream::new(buffer, code, names, function.blocks.len());
        let out = Emitter { far_labels, ..Emitter::new(stream, target.features) };
        write(out, Frame::new(function, target.abi, attributes)?, target, function, layout, context)
    };
    let mut is_huge = false;
    if context.options.listing && may_be_huge {
        let mut trial = code.clone();
        write_to(&mut trial, None, 0)?;
        is_huge = trial.bytes.len() > JUMP_RANGE - JUMP_RANGE / 8;
    }
    write_to(
        &mut code,
        context.options.listing.then_some(context.names),
        if is_huge { function.blocks.len() } else { 0 },
    )?;
    function.code = code;
    Ok(())
}

fn write(
    mut out: Emitter,
    frame: Frame,
    target: &RiscV,
    function: &MFunction,
    layout: &Layout,
    context: &Context,
) -> Result<(), Error> {
    out.linker_alignment = crate::elf::linker_alignment(target.module_features);
    let is_large = crate::is_large(context, target.abi);
    let mut writer = Writer { out, function, frame, at: Cursor::default(), literals: is_large.then(Vec::new) };
    let has_own_options = target.features - Features::EXACT_VLEN - Features::UNALIGNED_PAIRS != target.module_features;
    if let Some(mut text) = writer.out.text().filter(|_| has_own_options) {
        writeln!(text, "\t.option\tpush\n{}", crate::elf::options(target.features));
    }
    write_blocks(&mut writer, function, layout, context)?;
    writer.write_literals();
    if let Some(mut text) = writer.out.text().filter(|_| has_own_options) {
        text.push("\t.option\tpop\n");
    }
    writer.out.finish();
    Ok(())
}

impl<'a> BlockWriter<'a> for Writer<'a> {
    fn stream(&mut self) -> &mut Stream<'a> {
        &mut self.out
    }

    fn cursor(&mut self) -> &mut Cursor {
        &mut self.at
    }

    fn switch_rules(&mut self, from: Unwinding, is_inside: bool) {
        self.frame.switch_rules(&mut self.out, from, is_inside);
    }

    fn prologue(&mut self) {
        self.frame.prologue(&mut self.out);
    }

    fn locate(&self, anchor: Anchor) -> Option<FramePlace> {
        self.frame.describe(anchor)
    }

    #[inline]
    fn instructions(&mut self, mut insts: &[MInst]) -> Result<(), Error> {
        while let [inst, rest @ ..] = insts {
            insts = rest;
            self.out.mark();
            match Opcode::from_index(inst.opcode) {
                Some(opcode) if opcode.row().traits.contains(Traits::VECTOR) => self.vector_row(inst, opcode),
                Some(opcode) => self.row(inst, opcode),
                None => self.pseudo(inst, &mut insts)?,
            }
        }
        Ok(())
    }
}

/// The registers of an instruction by position, with x0 where it has no operand.
struct Registers<'a> {
    inst: &'a MInst,
    operands: std::slice::Iter<'a, Operand>,
}

impl Registers<'_> {
    #[inline]
    fn take(&mut self, position: usize) -> Reg {
        if self.inst.is_zero(position) { ZERO } else { self.operands.next().map_or(ZERO, |operand| operand.reg) }
    }
}

impl<'a> Writer<'a> {
    #[inline]
    fn registers<'b>(&self, inst: &'b MInst) -> Registers<'b>
    where
        'a: 'b,
    {
        Registers { inst, operands: self.function.operands_of(inst).iter() }
    }

    /// The first registers of a pseudo-instruction.
    #[inline]
    fn first<const N: usize>(&self, inst: &MInst) -> [Reg; N] {
        let mut registers = self.registers(inst);
        std::array::from_fn(|position| registers.take(position))
    }

    #[inline]
    fn row(&mut self, inst: &MInst, opcode: Opcode) {
        let (mut out, mut registers) = (Inst::new(opcode, [], 0), self.registers(inst));
        let (mut temporary, mut anchor) = (SCRATCH, inst.anchor);
        for (position, operand) in opcode.row().operands.iter().enumerate() {
            out.args[position] = match operand.kind {
                Kind::General | Kind::Float | Kind::Vector => {
                    let reg = registers.take(position);
                    if operand.access == Access::ReadWrite {
                        registers.take(position);
                    } else if operand.access == Access::Write && GENERAL.contains(reg) {
                        temporary = reg;
                    }
                    reg.0.into()
                }
                Kind::Base => {
                    let (base, offset, reference) = self.address(inst, registers.take(position), temporary);
                    if offset != 0 {
                        out.args[position - 1] = offset;
                    }
                    (out.reference, anchor) = (reference, Anchor::None);
                    base.0.into()
                }
                Kind::LoadOffset | Kind::StoreOffset => 0,
                Kind::Rounding | Kind::Ordering => inst.variant(),
                Kind::Csr | Kind::VectorType => inst.offset,
                Kind::Accesses => (inst.imm >> (operand.shift - 20)) as i32 & 15,
                _ => inst.imm as i32,
            };
        }
        if let Anchor::Symbol(symbol) = anchor {
            out.reference = Some(inst.modifier().of(symbol, inst.offset.into()));
            if inst.modifier() == Modifier::ThreadAdd {
                out.args[2] = TP.0.into();
            }
        }
        self.out.inst(&out);
    }

    /// The base, and the offset or symbol, of the address of `inst`. The code for them may write to `temporary`.
    #[inline]
    fn address(&mut self, inst: &MInst, base: Reg, temporary: Reg) -> (Reg, i32, Option<Reference>) {
        match (inst.anchor, inst.modifier()) {
            (Anchor::None, _) => (base, inst.offset, None),
            (Anchor::Symbol(symbol), low @ (Modifier::Low | Modifier::ThreadLow)) => {
                (base, 0, Some(low.of(symbol, inst.offset.into())))
            }
            (Anchor::Symbol(symbol), Modifier::High) => {
                self.out
                    .inst(&Inst::new(Opcode::LUI, [temporary], 0).with(Modifier::High.of(symbol, inst.offset.into())));
                (temporary, 0, Some(Modifier::Low.of(symbol, inst.offset.into())))
            }
            (Anchor::Symbol(symbol), Modifier::RelativeHigh) if self.is_far(symbol) => {
                self.load_far_address(temporary, symbol, inst.offset.into());
                (temporary, 0, None)
            }
            (Anchor::Symbol(symbol), high) => {
                (temporary, 0, Some(self.out.relative(temporary, high.of(symbol, inst.offset.into()))))
            }
            (anchor, _) => {
                let (base, offset) = self.frame.reach(&mut self.out, anchor, inst.offset);
                let (base, offset) = self.out.within_reach(base, offset);
                (base, offset, None)
            }
        }
    }
}
