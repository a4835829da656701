//! Turns allocated machine IR into instructions, block by block.

mod frame;
mod lower;
mod pseudo;
mod upper;

use lowr_codegen::debug::FramePlace;
use lowr_codegen::emit::Stream;
use lowr_codegen::emit::blocks::{BlockWriter, Cursor, Unwinding, take_code, write_blocks};
use lowr_codegen::finish::Layout;
use lowr_codegen::mir::{Anchor, MFunction, MInst};
use lowr_codegen::{Context, Error};
use lowr_ir::FunctionFlags;

use self::frame::Frame;
use crate::features::Features;
use crate::isa::{Buffer, Emitter, Inst, Opcode, Scheme, Size};

const FUNCTION_ALIGN_LOG2: u8 = 4;
const LOOP_ALIGN_LOG2: u8 = 4;

struct Writer<'a> {
    out: Emitter<'a>,
    function: &'a MFunction,
    frame: Frame,
    features: Features,
    scheme: Scheme,
    at: Cursor,
    /// Indirect branches are tracked.
    marks_targets: bool,
    /// See `upper::dirty_blocks`. That of the present block follows its instructions.
    dirty_blocks: Vec<bool>,
}

pub fn emit(
    context: &Context,
    features: Features,
    function: &mut MFunction,
    layout: &Layout,
    buffer: &mut Buffer,
) -> Result<(), Error> {
    let attributes = context.module.attributes_of(function.code.function).expect("a body belongs to a function");
    let mut code = take_code(function, attributes);
    if !attributes.flags.intersects(FunctionFlags::OPTIMIZE_SIZE | FunctionFlags::MINIMIZE_SIZE) {
        code.align_log2 = FUNCTION_ALIGN_LOG2;
    }
    let mut writer = Writer {
        out: Emitter::new(buffer, &mut code, context.options.listing.then_some(context.names), function.blocks.len()),
        function,
        frame: Frame::new(function, attributes, features)?,
        features,
        scheme: if features.contains(Features::AVX) { Scheme::Vex } else { Scheme::Legacy },
        at: Cursor::default(),
        marks_targets: context.module.is_set("cf-protection-branch"),
        dirty_blocks: if features.contains(Features::AVX | Features::VZEROUPPER) {
            upper::dirty_blocks(function)
        } else {
            Vec::new()
        },
    };
    write_blocks(&mut writer, function, layout, context)?;
    writer.out.finish();
    function.code = code;
    Ok(())
}

impl<'a> BlockWriter<'a> for Writer<'a> {
    fn stream(&mut self) -> &mut Stream<'a> {
        &mut self.out
    }

    fn cursor(&mut self) -> &mut Cursor {
        &mut self.at
    }

    fn align_loop(&mut self) {
        self.out.align(LOOP_ALIGN_LOG2, u32::MAX);
    }

    fn switch_rules(&mut self, from: Unwinding, is_inside: bool) {
        if !self.frame.is_empty() {
            self.frame.switch_rules(&mut self.out, from, is_inside);
        }
    }

    fn prologue(&mut self) {
        self.frame.prologue(&mut self.out, self.at.block == 0);
    }

    fn mark_target(&mut self) -> Result<(), Error> {
        self.out.inst(&Inst::new(Opcode::ENDBR64, Size::S32));
        Ok(())
    }

    fn nop(&self) -> Result<&'static [u8], Error> {
        Ok(&[0x90])
    }

    fn locate(&self, anchor: Anchor) -> Option<FramePlace> {
        self.frame.describe(anchor)
    }

    #[inline]
    fn instructions(&mut self, insts: &[MInst]) -> Result<(), Error> {
        for inst in insts {
            self.out.mark();
            if let Some(is_dirty) = self.dirty_blocks.get_mut(self.at.block as usize) {
                if *is_dirty && upper::needs_clean(inst) {
                    self.out.inst(&Inst::new(Opcode::VZEROUPPER, Size::S128));
                }
                *is_dirty = upper::is_dirty_after(self.function, inst, *is_dirty);
            }
            match crate::machine::opcode_of(inst) {
                Some(opcode) => self.out.inst(&self.lower(inst, opcode)),
                None => self.pseudo(inst)?,
            }
        }
        Ok(())
    }
}
