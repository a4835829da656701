//! What a function needs, and what follows from that over the call graph.

use lowr_codegen::Bodies;
use lowr_ir::{Address, Function, GlobalId, GlobalKind, Linkage, Module, Op, Type};

use super::lds::{self, Shared};
use super::query::Query;
use crate::abi::{Inputs, space};
use crate::features::Generation;
use crate::{Os, Subtarget};

/// What the instructions of one function ask for.
#[derive(Clone, Default)]
pub struct Needs {
    pub inputs: Inputs,
    /// The variables in LDS and GDS, without repeats.
    pub variables: Vec<GlobalId>,
    /// Without repeats.
    pub callees: Vec<GlobalId>,
    pub has_indirect_calls: bool,
    pub reads_return_address: bool,
    pub has_misplaced_slots: bool,
    pub has_scalable_vectors: bool,
}

/// The global that `id` stands for, and how far into it.
pub fn resolve(module: &Module, id: GlobalId) -> (GlobalId, u64) {
    match module[id].kind {
        GlobalKind::Alias { target, offset, .. } if !may_be_replaced(module, id) => (target, offset as u64),
        _ => (id, 0),
    }
}

fn may_be_replaced(module: &Module, id: GlobalId) -> bool {
    matches!(module[id].linkage, Linkage::WeakAny | Linkage::LinkOnceAny)
}

/// Whether a call of `id` is sure to run the module's own code for it.
pub fn is_known(module: &Module, id: GlobalId) -> bool {
    module[id].is_definition() && !may_be_replaced(module, id)
}

/// The function that a call names, if it names one.
pub fn direct_callee(module: &Module, address: &lowr_ir::Inst) -> Option<GlobalId> {
    let (id, offset) = (address.op == Op::Global).then(|| resolve(module, GlobalId(address.raw())))?;
    (offset == 0 && address.imm == 0 && module.attributes_of(id).is_some()).then_some(id)
}

impl Needs {
    pub fn find(&mut self, subtarget: &Subtarget, module: &Module, function: &Function) {
        let apertures = match () {
            _ if subtarget.chip.generation >= Generation::Gfx9 => Inputs::empty(),
            _ if subtarget.os == Os::Hsa && subtarget.object_version >= 5 => Inputs::IMPLICIT_ARGUMENTS,
            _ => Inputs::QUEUE,
        };
        let (mut inputs, mut has_indirect_calls) = (Inputs::empty(), false);
        (self.reads_return_address, self.has_misplaced_slots) = (false, false);
        self.variables.clear();
        self.callees.clear();
        self.has_scalable_vectors = false;
        for inst in &function.insts {
            self.has_scalable_vectors |= inst.ty.is_scalable();
            match inst.op {
                Op::Intrinsic => {
                    inputs |= match Query::of(inst) {
                        Some(Query::Item(axis)) => Inputs::ITEMS[axis],
                        Some(Query::Group(axis)) => Inputs::GROUPS[axis],
                        Some(Query::Dispatch) => Inputs::DISPATCH,
                        Some(Query::Queue) => Inputs::QUEUE,
                        Some(Query::Arguments | Query::Grid(_)) => Inputs::ARGUMENTS,
                        Some(Query::ImplicitArguments) => Inputs::IMPLICIT_ARGUMENTS,
                        Some(Query::DispatchId) => Inputs::DISPATCH_ID,
                        Some(Query::KernelId) => Inputs::KERNEL_ID,
                        Some(Query::IsShared | Query::IsPrivate) => apertures,
                        _ => continue,
                    };
                }
                // Only an immediate of this value has the flat space as its destination.
                Op::AddrSpaceCast if inst.imm == space::LOCAL.into() => inputs |= apertures,
                Op::AddrSpaceCast if inst.imm == space::PRIVATE.into() => inputs |= apertures | Inputs::FLAT_SCRATCH,
                Op::AtomicRmw | Op::CmpXchg if crate::model::atomics::may_miss_stack(inst) => inputs |= apertures,
                // The handler of a trap finds the queue in s[0:1], unless it can ask for the doorbell.
                Op::Trap if subtarget.os == Os::Hsa => inputs |= apertures,
                Op::Global if matches!(module[GlobalId(inst.raw())].address_space, space::LOCAL | space::REGION) => {
                    self.variables.push(resolve(module, GlobalId(inst.raw())).0);
                }
                Op::ReturnAddress => self.reads_return_address = true,
                Op::Slot | Op::DynAlloca | Op::StackSave => self.has_misplaced_slots |= inst.ty != Type::I32,
                Op::Call => match direct_callee(module, &function[function.operands(inst)[0]]) {
                    Some(callee) => self.callees.push(callee),
                    None => has_indirect_calls = true,
                },
                _ => {}
            }
        }
        let mut params = function.abi_params(function.signature.params).iter();
        if params.any(|param| param.flags.contains(lowr_ir::ParamFlags::BY_VALUE) && param.ty != Type::I32) {
            inputs |= apertures | Inputs::FLAT_SCRATCH;
        }
        for list in [&mut self.variables, &mut self.callees] {
            list.sort_unstable();
            list.dedup();
        }
        (self.inputs, self.has_indirect_calls) = (inputs, has_indirect_calls);
    }
}

/// What is known of the module's functions before any is compiled. It is empty if none can call another.
#[derive(Default)]
pub struct Survey {
    /// For each global. The inputs include those of the callees.
    needs: Vec<Needs>,
    has_address_taken: Vec<bool>,
    pub lds: Shared,
}

impl Survey {
    pub fn new(subtarget: &Subtarget, module: &Module, bodies: &Bodies) -> Self {
        let defined = || (0..module.globals.len()).map(GlobalId::new).filter(|&id| module[id].is_definition());
        let conventions = || defined().filter_map(|id| Some(module.attributes_of(id)?.convention));
        let mut survey = Self::default();
        if conventions().all(|convention| convention.is_entry()) {
            return survey;
        }
        survey.needs.resize(module.globals.len(), Needs::default());
        survey.has_address_taken.resize(module.globals.len(), false);
        bodies(&mut |function| {
            survey.needs[function.global.index()].find(subtarget, module, function);
            survey.note_addresses(module, function);
        });
        for global in &module.globals {
            let GlobalKind::Variable(variable) = &global.kind else { continue };
            for relocation in variable.initializer.iter().flat_map(|initializer| &initializer.relocations) {
                if let (Address::Global(id), false) = (relocation.target, global.name.starts_with(b"llvm.")) {
                    survey.has_address_taken[resolve(module, id).0.index()] = true;
                }
            }
        }
        survey.pass_inputs_to_callers(module);
        survey.lds = lds::share(module, &survey.needs, &survey.has_address_taken);
        survey
    }

    fn note_addresses(&mut self, module: &Module, function: &Function) {
        let operands =
            function.insts.iter().flat_map(|inst| &function.operands(inst)[usize::from(inst.op == Op::Call)..]);
        for &value in operands.chain(function.edges.iter().flat_map(|edge| function.edge_args(edge))) {
            if function[value].op == Op::Global {
                self.has_address_taken[resolve(module, GlobalId(function[value].raw())).0.index()] = true;
            }
        }
    }

    fn pass_inputs_to_callers(&mut self, module: &Module) {
        let mut callers = vec![Vec::new(); self.needs.len()];
        for (caller, needs) in self.needs.iter().enumerate() {
            needs.callees.iter().for_each(|callee| callers[callee.index()].push(caller));
        }
        for needs in self.needs.iter_mut().filter(|needs| needs.has_indirect_calls) {
            needs.inputs = Inputs::all();
        }
        let mut work: Vec<usize> = (0..self.needs.len()).filter(|&callee| !callers[callee].is_empty()).collect();
        while let Some(callee) = work.pop() {
            let inputs = self.inputs_of(module, Some(GlobalId::new(callee)));
            for &caller in &callers[callee] {
                if !self.needs[caller].inputs.contains(inputs) {
                    self.needs[caller].inputs |= inputs;
                    work.push(caller);
                }
            }
        }
    }

    /// What a call must pass to a function, or to one that is not known.
    pub fn inputs_of(&self, module: &Module, callee: Option<GlobalId>) -> Inputs {
        let Some(callee) = callee else { return Inputs::all() - Inputs::ARGUMENTS };
        let allowed = self.inputs_with_registers(module, Some(callee));
        self.needs.get(callee.index()).filter(|_| is_known(module, callee)).map_or(allowed, |own| own.inputs & allowed)
    }

    /// The inputs whose registers a function's arguments keep clear of.
    pub fn inputs_with_registers(&self, module: &Module, function: Option<GlobalId>) -> Inputs {
        let function = function.filter(|id| self.has_address_taken.get(id.index()) != Some(&true));
        function.and_then(|id| module.attributes_of(id)).map_or(Inputs::all() - Inputs::ARGUMENTS, Inputs::allowed_by)
    }
}
