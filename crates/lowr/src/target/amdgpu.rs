//! AMDGPU.

use lowr_amdgpu::abi::{DATA_LAYOUT, space};
use lowr_amdgpu::features::{Chip, Features};
use lowr_amdgpu::{AmdGpu, FloatMode, Os, Subtarget};
use lowr_codegen::Target;
use lowr_codegen::features::FeatureSet;
use lowr_ir::{Attributes, GlobalId, Module};
use lowr_output::Machine;
use lowr_reader::{Platform, TargetIntrinsic};

use super::{Architecture, Processors, Request, warn_unknown};
use crate::{CodeModel, Error, Options};

pub struct AmdGcn;

impl Platform for AmdGcn {
    fn data_layout(&self) -> &str {
        DATA_LAYOUT
    }

    fn intrinsic(&self, name: &[u8]) -> Option<TargetIntrinsic> {
        lowr_amdgpu::intrinsics::find(name).map(|(id, pure)| TargetIntrinsic { id, pure })
    }

    fn spaces_with_all_ones_null(&self) -> &'static [u32] {
        &[space::REGION, space::LOCAL, space::PRIVATE]
    }

    fn wants_headers(&self) -> bool {
        true
    }
}

impl Architecture for AmdGcn {
    fn processors(&self) -> Processors {
        Processors::of::<Features>()
    }

    fn has_code_model(&self, model: CodeModel) -> bool {
        model != CodeModel::Kernel
    }

    fn shares_subtarget(&self, one: &Attributes, other: &Attributes) -> bool {
        FloatMode::of(one) == FloatMode::of(other)
    }

    fn subtargets(
        &self,
        options: &Options,
        module: &Module,
        requests: &[Request],
        warnings: &mut Vec<String>,
    ) -> Result<(Machine, Vec<Box<dyn Target>>), Error> {
        if let Some(abi) = &options.abi {
            return Err(Error::unsupported(format_args!("the ABI '{abi}'")));
        }
        let os = Os::of_triple(options.triple.as_deref().unwrap_or(&module.triple));
        let object_version = match module.flag("amdhsa_code_object_version").unwrap_or(600) {
            version @ (400 | 500 | 600) => (version / 100) as u8,
            version => return Err(Error::unsupported(format_args!("the code object version {version}"))),
        };
        let resolve = |request: &Request| {
            let mode = request.attributes.map(FloatMode::of).unwrap_or_default();
            Ok(Subtarget { object_version, ..Subtarget::new(chip(options, os, request, warnings)?, os, mode) })
        };
        let mut chosen = requests.iter().map(resolve).collect::<Result<Vec<_>, Error>>()?;
        // The object is for the processor that its functions name, even if the options name none or another.
        let defined = (0..module.globals.len()).map(GlobalId::new).filter(|&id| module[id].is_definition());
        let mut functions = defined.filter_map(|id| module.attributes_of(id));
        if chosen.len() > 1 && !functions.any(|each| requests[0].is_like(&Request::of(each, options), self)) {
            chosen[0].chip = chosen[1].chip;
        }
        let chip = chosen[0].chip;
        if os == Os::Hsa && object_version < 6 && chip.has(Features::REQUIRES_COV6) {
            return Err(Error::new(format_args!("{} needs code object version 6", chip.name())));
        }
        let machine = lowr_amdgpu::object::machine(&chosen[0]);
        Ok((machine, AmdGpu::for_module(chosen).map(|target| Box::new(target) as _).collect()))
    }
}

/// As in llc, the function's processor overrides that of the options, but their features apply after the function's.
fn chip(options: &Options, os: Os, request: &Request, warnings: &mut Vec<String>) -> Result<Chip, Error> {
    let name = request.cpu.or(options.cpu.as_deref()).filter(|name| !name.is_empty());
    let mut chip = Chip::named(name.unwrap_or(os.generic_processor())).map_err(Error::new)?;
    os.set_defaults(&mut chip);
    for list in [request.features].into_iter().chain(options.features.iter().map(String::as_str)) {
        if list.contains("+wavefrontsize") {
            chip.features -= Features::WAVE32 | Features::WAVE64;
        }
        chip.apply(list)
            .into_iter()
            .for_each(|name| warn_unknown("feature", name, Features::feature_names(), warnings));
    }
    Ok(chip)
}
