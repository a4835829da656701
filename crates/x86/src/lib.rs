//! The x86-64 target of lowr.

mod abi;
pub mod assembler;
pub mod elf;
mod emit;
pub mod features;
mod hardening;
pub mod intrinsics;
pub mod isa;
pub mod legal;
mod machine;
mod polish;
mod registers;
mod select;

use features::Features;
use std::sync::OnceLock;

use lowr_codegen::emit::buffer::Buffer;
use lowr_codegen::finish::Layout;
use lowr_codegen::legalize::Rules;
use lowr_codegen::mir::{MFunction, MInst, Reg};
use lowr_codegen::protect::Guard;
use lowr_codegen::select::Selection;
use lowr_codegen::{Context, Error, Processor, Target, Tuning, Workspace};
use lowr_ir::{Function, Type, Value};
use lowr_output::{Code, Names};

/// An x86-64 processor with one set of features.
pub struct X86 {
    pub features: Features,
    /// Made on first use, since a module's plain subtarget often has no function.
    rules: OnceLock<Rules>,
}

impl X86 {
    pub fn new(features: Features) -> Self {
        Self { features, rules: OnceLock::new() }
    }
}

impl Target for X86 {
    fn pointer_type(&self) -> Type {
        Type::I64
    }

    fn keeps_debug_info(&self) -> bool {
        true
    }

    fn legalizer_rules(&self) -> &Rules {
        self.rules.get_or_init(|| legal::rules(self.features))
    }

    fn tuning(&self) -> Tuning {
        let rich = Tuning::rich(Type::I64);
        if self.features.contains(Features::SSE2) { rich } else { Tuning { vector_bytes: 0, ..rich } }
    }

    fn expand_intrinsic(
        &self,
        number: u32,
        function: &mut Function,
        arguments: &[Value],
        results: &[Type],
    ) -> Option<Result<Vec<Value>, String>> {
        Some(intrinsics::expand(self.features, number, function, arguments, results))
    }

    fn stack_guard(&self, context: &Context) -> Result<Guard, Error> {
        hardening::stack_guard(context)
    }

    fn compile_legal(&self, context: &Context, function: &mut Function, workspace: Workspace) -> Result<Code, Error> {
        workspace.compile_for(self, context, function)
    }

    fn notes(&self, module: &lowr_ir::Module) -> String {
        hardening::property_note(module).unwrap_or_default()
    }

    fn assemble(&self, text: &[u8], names: Option<&Names>) -> Result<Code, Error> {
        assembler::module(text, names)
    }
}

impl Processor for X86 {
    fn select(&self, selection: Selection) -> Result<(), Error> {
        select::select(selection, self.features)
    }

    fn polish(&self, function: &mut MFunction) {
        polish::polish(function);
    }

    fn emit(
        &self,
        context: &Context,
        function: &mut MFunction,
        layout: &Layout,
        buffer: &mut Buffer,
    ) -> Result<(), Error> {
        emit::emit(context, self.features, function, layout, buffer)
    }

    fn dwarf_number(&self, reg: Reg) -> Option<u16> {
        registers::physical(reg).dwarf_number()
    }

    fn register_name(&self, reg: Reg) -> String {
        registers::physical(reg).name(8).to_string()
    }

    fn instruction_name(&self, inst: &MInst) -> String {
        machine::name(inst)
    }
}
