//! What precedes a function's own code: data, a mark for indirect branches, and room for patches.

use lowr_ir::{Attributes, FunctionFlags, Label};
use lowr_output::Patchable;

use super::blocks::BlockWriter;
use crate::{Context, Error};

/// No block has this label.
const PATCHABLE: Label = Label(u32::MAX - 1);

/// The number that a string attribute holds.
pub fn number(attributes: &Attributes, key: &str) -> Result<Option<u32>, Error> {
    let parse =
        |text: &str| text.parse().map_err(|_| Error::Invalid(format!("the attribute {key:?} must be a number")));
    attributes.get(key).map(parse).transpose()
}

pub(super) fn write_entry<'a>(
    writer: &mut impl BlockWriter<'a>,
    context: &Context,
    attributes: &Attributes,
    marks_targets: bool,
) -> Result<(), Error> {
    const MOST_NOPS: u32 = u16::MAX as u32;
    let [before, after] = ["patchable-function-prefix", "patchable-function-entry"].map(|key| number(attributes, key));
    let (before, after) = (before?.unwrap_or(0), after?.unwrap_or(0));
    if before.max(after) > MOST_NOPS {
        return Err(Error::Unsupported(format!("more than {MOST_NOPS} patchable instructions")));
    }
    let nop = if before + after == 0 { &[] } else { writer.nop()? };
    let stream = writer.stream();
    stream.buffer.origin = before * nop.len() as u32;
    if before != 0 {
        let start = stream.here().0;
        stream.code.labels.push((PATCHABLE, start));
    }
    if let Some(surroundings) = context.module.surroundings.get(&stream.code.function) {
        stream.buffer.origin += surroundings.prefix.bytes.len() as u32;
        stream.bytes(&surroundings.prologue);
    }
    if marks_targets && !attributes.flags.contains(FunctionFlags::NO_BRANCH_CHECK) {
        writer.mark_target()?;
    }
    if nop.is_empty() {
        return Ok(());
    }
    let stream = writer.stream();
    if before == 0 {
        let start = stream.here().0;
        stream.code.labels.push((PATCHABLE, start));
    }
    stream.bytes(&nop.repeat(after as usize));
    let section = attributes.get("patchable-function-entry-section").unwrap_or("__patchable_function_entries").into();
    stream.code.patchable =
        Some(Box::new(Patchable { before: nop.repeat(before as usize), label: PATCHABLE, section }));
    Ok(())
}
