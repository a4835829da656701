//! Turns allocated machine IR into instructions, block by block.

mod frame;
mod lower;
mod pseudo;

use lowr_codegen::finish::{Framing, Layout};
use lowr_codegen::mir::MFunction;
use lowr_codegen::{Context, Error};
use lowr_ir::FunctionFlags;

use self::frame::{Frame, Rules};
use crate::features::Features;
use crate::isa::{Buffer, CodeLabel, Emitter, Scheme};

const FUNCTION_ALIGN_LOG2: u8 = 4;
const LOOP_ALIGN_LOG2: u8 = 4;

struct Writer<'a> {
    out: Emitter<'a>,
    function: &'a MFunction,
    frame: Frame,
    features: Features,
    scheme: Scheme,
    rules: Rules,
    block: u32,
    /// The block that follows in the layout.
    next: Option<u32>,
}

pub fn emit(
    context: &Context,
    features: Features,
    function: &mut MFunction,
    layout: &Layout,
    buffer: &mut Buffer,
) -> Result<(), Error> {
    let attributes = context.module.attributes_of(function.code.function).expect("a body belongs to a function");
    let mut code = std::mem::take(&mut function.code);
    let unwinds =
        attributes.flags.contains(FunctionFlags::UNWIND_TABLE) || !attributes.flags.contains(FunctionFlags::NO_UNWIND);
    code.unwind = unwinds.then(Vec::new);
    if !attributes.flags.intersects(FunctionFlags::OPTIMIZE_SIZE | FunctionFlags::MINIMIZE_SIZE) {
        code.align_log2 = FUNCTION_ALIGN_LOG2;
    }
    let mut writer = Writer {
        out: Emitter::new(buffer, &mut code, context.options.listing.then_some(context.names), function.blocks.len()),
        function,
        frame: Frame::new(function, attributes)?,
        features,
        scheme: if features.contains(Features::AVX) { Scheme::Vex } else { Scheme::Legacy },
        rules: Rules::Entry,
        block: 0,
        next: None,
    };
    let is_naked = attributes.flags.contains(FunctionFlags::NAKED);
    for (index, &block) in layout.order.iter().enumerate() {
        (writer.block, writer.next) = (block, layout.order.get(index + 1).copied());
        let placement = layout.placements[block as usize];
        if placement.is_aligned {
            writer.out.align(LOOP_ALIGN_LOG2, u32::MAX);
        }
        writer.block(if is_naked { Framing::Bare } else { placement.framing })?;
    }
    writer.out.finish();
    function.code = code;
    Ok(())
}

impl Writer<'_> {
    fn block(&mut self, framing: Framing) -> Result<(), Error> {
        let (function, block) = (self.function, self.block);
        self.out.bind(CodeLabel(block));
        let label = function.blocks[block as usize].label;
        if label.is_some() {
            self.out.code.labels.push((label, block));
        }
        if !self.frame.is_empty() {
            self.frame.switch_rules(&mut self.out, self.rules, framing == Framing::Inside);
        }
        if framing == Framing::Builds {
            self.frame.prologue(&mut self.out, block == 0);
        }
        self.rules = if framing == Framing::Bare { Rules::Entry } else { Rules::Inside };
        for inst in function.insts_of(block) {
            match crate::machine::opcode_of(inst) {
                Some(opcode) => self.out.inst(&self.lower(inst, opcode)),
                None => self.pseudo(inst)?,
            }
        }
        Ok(())
    }
}
