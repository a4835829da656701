//! x86-64.

use lowr_codegen::Target;
use lowr_ir::Module;
use lowr_output::Machine;
use lowr_reader::{Platform, TargetIntrinsic};
use lowr_x86::X86;
use lowr_x86::features::{FeatureSet, Features};

use super::{Architecture, Processors, Request, warn_unknown};
use crate::{CodeModel, Error, Options};

pub struct X86_64;

impl Platform for X86_64 {
    fn data_layout(&self) -> &str {
        "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
    }

    fn intrinsic(&self, name: &[u8]) -> Option<TargetIntrinsic> {
        lowr_x86::intrinsics::find(name).map(|(id, pure)| TargetIntrinsic { id, pure })
    }
}

impl Architecture for X86_64 {
    fn processors(&self) -> Processors {
        Processors::of::<Features>()
    }

    fn has_code_model(&self, _: CodeModel) -> bool {
        true
    }

    fn subtargets(
        &self,
        options: &Options,
        _module: &Module,
        requests: &[Request],
        warnings: &mut Vec<String>,
    ) -> Result<(Machine, Vec<Box<dyn Target>>), Error> {
        if let Some(abi) = &options.abi {
            return Err(Error::unsupported(format_args!("the ABI '{abi}'")));
        }
        let target = |&request| Box::new(X86::new(resolve(options, request, warnings))) as _;
        Ok((lowr_x86::elf::MACHINE.clone(), requests.iter().map(target).collect()))
    }
}

/// As in llc, the function's processor overrides that of the options, but their features apply after the function's.
fn resolve(options: &Options, request: Request, warnings: &mut Vec<String>) -> Features {
    let cpu = request.cpu.or(options.cpu.as_deref()).unwrap_or_default();
    let mut chosen = Features::for_cpu(cpu).unwrap_or_else(|| {
        warn_unknown("processor", cpu, Features::cpu_names(), warnings);
        Features::for_cpu("").unwrap_or_default()
    });
    let mut unknown_features = chosen.apply(request.features);
    if options.cpu.as_deref() == Some("native") {
        // `native` also stands for a list that turns every extension on or off.
        chosen =
            chosen & (Features::SOFT_FLOAT | Features::HARDENING) | Features::for_cpu("native").unwrap_or_default();
    }
    unknown_features.extend(options.features.iter().flat_map(|list| chosen.apply(list)));
    unknown_features.into_iter().for_each(|name| warn_unknown("feature", name, Features::feature_names(), warnings));
    chosen.limit_vectors(request.widths[0], request.widths[1]);
    chosen
}

#[cfg(test)]
mod tests {
    use super::*;

    fn has_avx2(cpu: &str, features: &str, request: Request) -> bool {
        let options = Options { cpu: Some(cpu.into()), features: vec![features.into()], ..Options::default() };
        resolve(&options, request, &mut Vec::new()).contains(Features::AVX2)
    }

    #[test]
    fn the_function_picks_the_processor_and_the_options_have_the_last_word_on_features() {
        let plain = Request { cpu: Some("x86-64"), features: "+sse2", ..Request::default() };
        assert!(has_avx2("haswell", "", Request::default()));
        assert!(!has_avx2("haswell", "", plain));
        assert!(has_avx2("x86-64", "+avx2", plain));
        assert!(has_avx2("x86-64", "", Request { features: "+avx2", ..Request::default() }));
        assert!(!has_avx2("x86-64", "-avx", Request { features: "+avx2", ..Request::default() }));
    }
}
