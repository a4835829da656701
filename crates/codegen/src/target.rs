//! What the stages ask of a target.

use lowr_ir::{Function, Type, Value};
use lowr_output::{Code, Names};

use crate::emit::buffer::Buffer;
use crate::finish::Layout;
use crate::legalize::Rules;
use crate::mir::{MFunction, MInst, Reg};
use crate::protect::Guard;
use crate::select::Selection;
use crate::{Context, Error, Tuning, Workspace};

/// Reads each body of the module that it can, and hands it over.
pub type Bodies<'a> = dyn Fn(&mut dyn FnMut(&Function)) + 'a;

/// One processor with one set of features.
pub trait Target: Sync {
    /// The integer type of an address in address space 0.
    fn pointer_type(&self) -> Type;

    fn tuning(&self) -> Tuning {
        Tuning::plain(self.pointer_type())
    }

    /// Appends the code for a call of one of the target's intrinsics as it is read, and gives its results or what is
    /// wrong with it. Without an answer, the call becomes an `Op::Intrinsic` or `Op::EffectIntrinsic` of its number.
    fn expand_intrinsic(
        &self,
        _number: u32,
        _function: &mut Function,
        _arguments: &[Value],
        _results: &[Type],
    ) -> Option<Result<Vec<Value>, String>> {
        None
    }

    fn stack_guard(&self, context: &Context) -> Result<Guard, Error> {
        match context.module.string_flag("stack-protector-guard") {
            None | Some("global") => Ok(Guard::Global),
            Some(other) => Err(Error::Unsupported(format!("the stack protector guard '{other}'"))),
        }
    }

    /// What the selector takes, and how the legalizer gets there.
    fn legalizer_rules(&self) -> &Rules;

    /// Whether it gives its code debug info. A [`Processor`] then calls `Stream::mark` and has `BlockWriter::locate`.
    fn keeps_debug_info(&self) -> bool {
        false
    }

    /// Looks at the module before any function is compiled.
    fn survey(&self, _: &Context, _: &Bodies) -> Result<(), Error> {
        Ok(())
    }

    /// Rewrites the function as it was read, and keeps `workspace.analysis` valid.
    fn prepare(&self, _: &Context, _: &mut Function, _workspace: Workspace) -> Result<(), Error> {
        Ok(())
    }

    /// The stages from selection on. For a [`Processor`], this is `workspace.compile_for(self, ..)`.
    fn compile_legal(&self, context: &Context, function: &mut Function, workspace: Workspace) -> Result<Code, Error>;

    /// Once every function is compiled, gives what the object holds after them: fragments, or the text for a listing.
    fn conclude(&self, _: &Context, _functions: &mut [Code]) -> Result<Option<Code>, Error> {
        Ok(None)
    }

    /// Assembly for the notes that tell the linker about the module's code.
    fn notes(&self, _: &lowr_ir::Module) -> String {
        String::new()
    }

    /// Assembles module-level assembly, as text if `names` are given.
    fn assemble(&self, text: &[u8], names: Option<&Names>) -> Result<Code, Error>;
}

/// What the shared stages from selection on ask of a target.
pub trait Processor: Target {
    /// Fills `selection.machine`, by way of `select::run`.
    fn select(&self, selection: Selection) -> Result<(), Error>;

    /// Adds what sets the machine state that the allocated instructions depend on.
    fn place_modes(&self, _function: &mut MFunction) {}

    /// Improves the allocated instructions of each block.
    fn polish(&self, function: &mut MFunction);

    /// Lays out the frame and writes the code.
    fn emit(
        &self,
        context: &Context,
        function: &mut MFunction,
        layout: &Layout,
        buffer: &mut Buffer,
    ) -> Result<(), Error>;

    /// The number that DWARF has for a register.
    fn dwarf_number(&self, reg: Reg) -> Option<u16>;

    fn register_name(&self, reg: Reg) -> String;

    fn instruction_name(&self, inst: &MInst) -> String;
}
