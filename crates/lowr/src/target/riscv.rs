//! RV32 and RV64.

use lowr_codegen::Target;
use lowr_ir::{Attributes, Function, FunctionFlags, Module, Type, Value};
use lowr_output::Machine;
use lowr_reader::{Platform, TargetIntrinsic};
use lowr_riscv::features::{FeatureSet, Features};
use lowr_riscv::{Abi, RiscV, Subtarget};

use super::{Architecture, Processors, Request, warn_unknown};
use crate::{CodeModel, Error, Options, RelocationModel};

pub struct Rv {
    pub xlen: u32,
}

impl Platform for Rv {
    fn data_layout(&self) -> &str {
        if self.xlen == 32 { "e-m:e-p:32:32-i64:64-n32-S128" } else { "e-m:e-p:64:64-i64:64-i128:128-n32:64-S128" }
    }

    fn intrinsic(&self, name: &[u8]) -> Option<TargetIntrinsic> {
        lowr_riscv::intrinsics::named(name, self.xlen).map(|(id, pure)| TargetIntrinsic { id, pure })
    }

    fn check_intrinsic(
        &self,
        id: u32,
        function: &Function,
        operands: &[Value],
        results: &[Type],
    ) -> Result<(), String> {
        lowr_riscv::intrinsics::check(id, self.xlen, function, operands, results)
    }
}

impl Architecture for Rv {
    fn processors(&self) -> Processors {
        Processors::of::<Features>()
    }

    fn has_code_model(&self, model: CodeModel) -> bool {
        model != CodeModel::Kernel
    }

    fn shares_subtarget(&self, one: &Attributes, other: &Attributes) -> bool {
        vscale(one) == vscale(other)
    }

    fn subtargets(
        &self,
        options: &Options,
        module: &Module,
        requests: &[Request],
        warnings: &mut Vec<String>,
    ) -> Result<(Machine, Vec<Box<dyn Target>>), Error> {
        let chosen = requests.iter().map(|&request| resolve(self.xlen, options, request, warnings));
        let chosen: Vec<_> = chosen.collect();
        let abi = abi(options, module, chosen[0].features)?;
        let everywhere = chosen.iter().map(|each| each.features.completed()).collect();
        let target = |subtarget| Box::new(RiscV::new(subtarget, abi, everywhere)) as _;
        Ok((lowr_riscv::elf::machine(everywhere, abi), chosen.into_iter().map(target).collect()))
    }
}

fn vscale(attributes: &Attributes) -> (u8, bool) {
    (attributes.least_vscale_log2, attributes.flags.contains(FunctionFlags::EXACT_VSCALE))
}

/// As in llc, a function's processor and features replace those of the options, whose features then apply again.
fn resolve(xlen: u32, options: &Options, request: Request, warnings: &mut Vec<String>) -> Subtarget {
    let cpu = request.cpu.or(options.cpu.as_deref()).filter(|cpu| !cpu.is_empty()).unwrap_or("generic");
    let features = Features::of_cpu(cpu).unwrap_or_else(|| {
        warn_unknown("processor", cpu, Features::cpu_names(), warnings);
        Features::empty()
    });
    let mut chosen =
        Subtarget { features, vscale: request.attributes.map(vscale).unwrap_or_default(), ..Subtarget::default() };
    for list in [request.features].into_iter().chain(options.features.iter().map(String::as_str)) {
        chosen
            .apply(list)
            .into_iter()
            .for_each(|name| warn_unknown("feature", name, Features::feature_names(), warnings));
    }
    chosen.features.set(Features::RV64, xlen == 64);
    chosen.features.set(Features::PIC, options.relocation_model == RelocationModel::Pic);
    chosen
}

/// The ABI that the options or the module name, or else the one that suits the `features` of the options.
fn abi(options: &Options, module: &Module, features: Features) -> Result<Abi, Error> {
    let in_module = module.string_flag("target-abi");
    let Some(name) = options.abi.as_deref().or(in_module) else { return Ok(Abi::default_for(features)) };
    if in_module.is_some_and(|stated| stated != name) {
        return Err(Error::new(format_args!("the module's ABI is not '{}'", name.escape_debug())));
    }
    let abi = Abi::named(name).filter(|abi| abi.xlen == features.xlen());
    abi.ok_or_else(|| Error::unsupported(format_args!("the ABI '{}' on RV{}", name.escape_debug(), features.xlen())))
}
