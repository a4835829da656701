//! Picks the target by triple, and a subtarget for each function.

use lowr_codegen::Target;
use lowr_ir::{Attributes, Function, GlobalKind, Module, Type, Value};
use lowr_output::Machine;
use lowr_reader::{Platform, TargetIntrinsic};
use lowr_riscv::RiscV;
use lowr_x86::X86;
use lowr_x86::features::{FeatureSet, Features};

use crate::{CodeModel, Error, Options, riscv};

/// The names that `Options::cpu` and `Options::features` take.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Processors {
    pub cpus: Vec<&'static str>,
    pub features: Vec<&'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Architecture {
    X86_64,
    RiscV { xlen: u32 },
}

const DEFAULT_TRIPLE: &str = "x86_64-unknown-linux-gnu";

/// How the parts of a triple start that stand for another object format, calling convention or pointer size.
const FOREIGN: &str =
    "apple darwin macos ios tvos watchos macho windows win32 mingw cygwin msvc uefi coff gnux32 muslx32 nacl";

impl Architecture {
    /// `in_module` is the triple that the module states.
    pub fn choose(options: &Options, in_module: Option<&str>) -> Result<Self, Error> {
        let triple =
            options.triple.as_deref().or(in_module).filter(|triple| !triple.is_empty()).unwrap_or(DEFAULT_TRIPLE);
        let mut parts = triple.split('-');
        let named = |name: &str| match name {
            "x86_64" | "amd64" | "x86-64" => Some(Self::X86_64),
            "riscv32" => Some(Self::RiscV { xlen: 32 }),
            "riscv64" => Some(Self::RiscV { xlen: 64 }),
            _ => None,
        };
        let in_triple = parts.next().and_then(named);
        let is_foreign = parts.any(|part| FOREIGN.split(' ').any(|foreign| part.starts_with(foreign)));
        let stated = options.architecture.as_deref();
        match (stated, stated.map_or(in_triple, named), &options.abi) {
            (Some(name), None, _) => Err(Error::unsupported(format_args!("the architecture '{name}'"))),
            (_, Some(Self::X86_64), Some(abi)) if !is_foreign => {
                Err(Error::unsupported(format_args!("the ABI '{abi}'")))
            }
            (_, Some(architecture), _) if !is_foreign => Ok(architecture),
            _ => Err(Error::unsupported(format_args!("the target '{}'", triple.escape_debug()))),
        }
    }

    pub fn processors(self) -> Processors {
        fn names<F: FeatureSet>() -> Processors {
            Processors { cpus: F::cpu_names().collect(), features: F::feature_names().collect() }
        }
        let mut known = match self {
            Self::X86_64 => names::<Features>(),
            Self::RiscV { .. } => names::<lowr_riscv::features::Features>(),
        };
        known.cpus.sort_unstable();
        known.features.sort_unstable();
        known
    }

    pub fn code_model(self, options: &Options, module: &Module) -> Result<CodeModel, Error> {
        let model = match (options.code_model, module.flag("Code Model")) {
            (Some(model), _) => model,
            (None, None | Some(1)) => CodeModel::Small,
            (None, Some(2)) => CodeModel::Kernel,
            (None, Some(3)) => CodeModel::Medium,
            (None, Some(4..)) => CodeModel::Large,
            (None, Some(0)) => return Err(Error::unsupported("the tiny code model")),
        };
        match model {
            CodeModel::Kernel if self != Self::X86_64 => Err(Error::unsupported("the kernel code model")),
            CodeModel::Large if self != Self::X86_64 => Err(Error::unsupported("the large code model")),
            _ => Ok(model),
        }
    }
}

impl Platform for Architecture {
    fn data_layout(&self) -> &str {
        match self {
            Self::X86_64 => "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128",
            Self::RiscV { xlen: 32 } => "e-m:e-p:32:32-i64:64-n32-S128",
            Self::RiscV { .. } => "e-m:e-p:64:64-i64:64-i128:128-n32:64-S128",
        }
    }

    fn intrinsic(&self, name: &[u8]) -> Option<TargetIntrinsic> {
        let found = match self {
            Self::X86_64 => lowr_x86::intrinsics::find(name),
            &Self::RiscV { xlen } => lowr_riscv::intrinsics::named(name, xlen),
        };
        found.map(|(id, pure)| TargetIntrinsic { id, pure })
    }

    fn check_intrinsic(
        &self,
        id: u32,
        function: &Function,
        operands: &[Value],
        results: &[Type],
    ) -> Result<(), String> {
        match *self {
            Self::X86_64 => Ok(()),
            Self::RiscV { xlen } => lowr_riscv::intrinsics::check(id, xlen, function, operands, results),
        }
    }
}

/// The subtargets that a module needs. Functions that ask for the same processor and features share one.
pub struct Subtargets {
    pub machine: Machine,
    /// The first is that of a function that says nothing about it.
    distinct: Vec<Box<dyn Target>>,
    /// For each of `Module::attributes` that a body has, its index in `distinct`.
    by_attributes: Vec<Option<usize>>,
}

impl Subtargets {
    pub fn new(
        architecture: Architecture,
        options: &Options,
        module: &Module,
        warnings: &mut Vec<String>,
    ) -> Result<Self, Error> {
        let mut by_attributes = vec![None; module.attributes.len()];
        // Mistakes in the options are reported even if no function depends on them.
        let mut requests = vec![Request::default()];
        for global in module.globals.iter().filter(|global| global.is_definition()) {
            let GlobalKind::Function { attributes, .. } = global.kind else { continue };
            by_attributes[attributes as usize].get_or_insert_with(|| {
                let request = Request::of(&module.attributes[attributes as usize]);
                requests.iter().position(|&known| known == request).unwrap_or_else(|| {
                    requests.push(request);
                    requests.len() - 1
                })
            });
        }
        let (machine, distinct) = match architecture {
            Architecture::X86_64 => {
                let target = |request| Box::new(X86::new(resolve(options, request, warnings))) as _;
                (lowr_x86::elf::MACHINE.clone(), requests.into_iter().map(target).collect())
            }
            Architecture::RiscV { xlen } => {
                let chosen = requests.into_iter().map(|request| riscv::resolve(xlen, options, request, warnings));
                let chosen = chosen.collect::<Result<Vec<_>, _>>()?;
                let abi = riscv::abi(options, module, chosen[0].features)?;
                let everywhere = chosen.iter().map(|each| each.features.completed()).collect();
                let target = |subtarget| Box::new(RiscV::new(subtarget, abi, everywhere)) as _;
                (lowr_riscv::elf::machine(everywhere, abi), chosen.into_iter().map(target).collect())
            }
        };
        Ok(Self { machine, distinct, by_attributes })
    }

    /// That of the options alone.
    pub fn plain(&self) -> &dyn Target {
        &*self.distinct[0]
    }

    pub fn get(&self, attributes: u32) -> &dyn Target {
        &*self.distinct[self.by_attributes[attributes as usize].expect("every body's attributes are resolved")]
    }
}

/// What a function says about its subtarget.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Request<'a> {
    pub cpu: Option<&'a str>,
    pub features: &'a str,
    /// The preferred and the required width of vectors.
    widths: [Option<u32>; 2],
}

impl<'a> Request<'a> {
    fn of(attributes: &'a Attributes) -> Self {
        Self {
            cpu: attributes.get("target-cpu"),
            features: attributes.get("target-features").unwrap_or_default(),
            widths: ["prefer-vector-width", "min-legal-vector-width"].map(|name| attributes.get(name)?.parse().ok()),
        }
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

pub fn warn_unknown(kind: &str, name: &str, known: impl Iterator<Item = &'static str>, warnings: &mut Vec<String>) {
    let bare = name.trim_start_matches(['+', '-']);
    let nearest = known.map(|known| (strsim::osa_distance(bare, known), known)).min();
    let suggestion = nearest.filter(|&(distance, _)| distance <= bare.len().div_ceil(3));
    let suggestion = suggestion.map(|(_, known)| format!("; did you mean '{known}'?")).unwrap_or_default();
    let warning =
        format!("'{}' is not a recognized {kind} for this target (ignoring {kind}){suggestion}", name.escape_debug());
    if !warnings.contains(&warning) {
        warnings.push(warning);
    }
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
