//! The subtargets and the ABI of a module for RISC-V.

use lowr_ir::Module;
use lowr_riscv::features::{FeatureSet, Features};
use lowr_riscv::{Abi, Subtarget};

use crate::target::{Request, warn_unknown};
use crate::{Error, Options, RelocationModel};

/// As in llc, a function's processor and features replace those of the options, whose features then apply again.
pub fn resolve(xlen: u32, options: &Options, request: Request, warnings: &mut Vec<String>) -> Result<Subtarget, Error> {
    let cpu = request.cpu.or(options.cpu.as_deref()).filter(|cpu| !cpu.is_empty()).unwrap_or("generic");
    let features = Features::of_cpu(cpu).unwrap_or_else(|| {
        warn_unknown("processor", cpu, Features::cpu_names(), warnings);
        Features::empty()
    });
    let mut chosen = Subtarget { features, ..Subtarget::default() };
    for list in [request.features].into_iter().chain(options.features.iter().map(String::as_str)) {
        chosen
            .apply(list)
            .into_iter()
            .for_each(|name| warn_unknown("feature", name, Features::feature_names(), warnings));
    }
    chosen.features.set(Features::RV64, xlen == 64);
    chosen.features.set(Features::PIC, options.relocation_model == RelocationModel::Pic);
    if chosen.features.contains(Features::E) {
        return Err(Error::unsupported(format_args!("the base RV{xlen}E")));
    }
    Ok(chosen)
}

/// The ABI that the options or the module name, or else the one that suits the `features` of the options.
pub fn abi(options: &Options, module: &Module, features: Features) -> Result<Abi, Error> {
    let in_module = module.string_flag("target-abi");
    let Some(name) = options.abi.as_deref().or(in_module) else { return Ok(Abi::default_for(features)) };
    if in_module.is_some_and(|stated| stated != name) {
        return Err(Error::new(format_args!("the module's ABI is not '{}'", name.escape_debug())));
    }
    let abi = Abi::named(name).filter(|abi| abi.xlen == features.xlen());
    abi.ok_or_else(|| Error::unsupported(format_args!("the ABI '{}' on RV{}", name.escape_debug(), features.xlen())))
}
