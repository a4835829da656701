//! The RISC-V target of lowr.

mod abi;
pub mod assembler;
pub mod elf;
mod emit;
pub mod features;
pub mod intrinsics;
pub mod isa;
pub mod legal;
mod machine;
pub mod registers;
mod select;
pub mod vector;

pub use abi::Abi;
use features::{FeatureSet, Features};
use std::sync::OnceLock;

use lowr_codegen::emit::buffer::Buffer;
use lowr_codegen::finish::Layout;
use lowr_codegen::legalize::Rules;
use lowr_codegen::mir::{MFunction, MInst, Reg, RegSet};
use lowr_codegen::select::Selection;
use lowr_codegen::{CodeModel, Context, Error, Processor, RelocationModel, Target, Tuning, Workspace};
use lowr_ir::{Function, Type, Value};
use lowr_output::{Code, Names};

/// What `-mcpu` and `-mattr` choose.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Subtarget {
    pub features: Features,
    /// The registers that `reserve-x` keeps from the allocator.
    pub reserved: RegSet,
    /// From `vscale_range`: the logarithm of the least `vscale`, and whether it can be no other.
    pub vscale: (u8, bool),
}

impl Subtarget {
    /// As `FeatureSet::apply`.
    pub fn apply<'a>(&mut self, list: &'a str) -> Vec<&'a str> {
        for (sign, name) in list.split(',').filter_map(|entry| entry.split_once("reserve-")) {
            let regs = registers::parse(name).map_or(RegSet::EMPTY, RegSet::from);
            self.reserved = if sign == "-" { self.reserved - regs } else { self.reserved | regs };
        }
        self.features.apply(list)
    }
}

/// A RISC-V processor with one set of features and one ABI.
pub struct RiscV {
    pub features: Features,
    /// Those of all the code of the module together.
    module_features: Features,
    abi: Abi,
    reserved: RegSet,
    /// Made on first use, since a module's plain subtarget often has no function.
    rules: OnceLock<Rules>,
}

impl RiscV {
    pub fn new(Subtarget { features, mut reserved, vscale }: Subtarget, abi: Abi, module_features: Features) -> Self {
        let mut features = features.completed().with_vscale(vscale.0, vscale.1);
        features.set(Features::UNALIGNED_PAIRS, !abi.aligns_pairs());
        if features.contains(Features::E) {
            reserved |= registers::UPPER_GENERAL;
        }
        Self { features, module_features, abi: Abi { vectors: features, ..abi }, reserved, rules: OnceLock::new() }
    }
}

/// Position-independent code has the global offset table for far symbols, and on RV32 none is far.
fn is_large(context: &Context, abi: Abi) -> bool {
    let options = context.options;
    options.code_model == CodeModel::Large && options.relocation_model == RelocationModel::Static && abi.xlen == 64
}

impl Target for RiscV {
    fn pointer_type(&self) -> Type {
        Type::int(self.features.xlen())
    }

    fn expand_intrinsic(
        &self,
        number: u32,
        function: &mut Function,
        arguments: &[Value],
        results: &[Type],
    ) -> Option<Result<Vec<Value>, String>> {
        Some(vector::segments::Segments::numbered(number)?.expand(self.pointer_type(), function, arguments, results))
    }

    fn keeps_debug_info(&self) -> bool {
        true
    }

    fn legalizer_rules(&self) -> &Rules {
        self.rules.get_or_init(|| legal::rules(self.features))
    }

    fn tuning(&self) -> Tuning {
        let unaligned_access = self.features.contains(Features::UNALIGNED_SCALAR);
        let has_vectors = self.features.elen() != 0;
        Tuning {
            unaligned_access,
            byte_vectors: has_vectors && !unaligned_access,
            high_products: has_vectors,
            widening_lanes: has_vectors,
            strided_access: has_vectors,
            cheap_branches: true,
            ..Tuning::plain(self.pointer_type())
        }
    }

    fn compile_legal(&self, context: &Context, function: &mut Function, workspace: Workspace) -> Result<Code, Error> {
        workspace.compile_for(self, context, function)
    }

    fn assemble(&self, text: &[u8], names: Option<&Names>) -> Result<Code, Error> {
        assembler::module(self.module_features, text, names)
    }
}

impl Processor for RiscV {
    fn select(&self, selection: Selection) -> Result<(), Error> {
        select::select(selection, self)
    }

    fn place_modes(&self, function: &mut MFunction) {
        vector::modes::place(function, self.features);
    }

    fn polish(&self, _: &mut MFunction) {}

    fn emit(
        &self,
        context: &Context,
        function: &mut MFunction,
        layout: &Layout,
        buffer: &mut Buffer,
    ) -> Result<(), Error> {
        emit::emit(context, self, function, layout, buffer)
    }

    fn dwarf_number(&self, reg: Reg) -> Option<u16> {
        Some(registers::dwarf_number(reg))
    }

    fn register_name(&self, reg: Reg) -> String {
        registers::name(reg).into()
    }

    fn instruction_name(&self, inst: &MInst) -> String {
        machine::name(inst)
    }
}
