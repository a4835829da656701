//! Picks the target by triple, and a subtarget for each function. Each architecture is one file here.

#[cfg(feature = "amdgpu")]
mod amdgpu;
#[cfg(feature = "riscv")]
mod riscv;
#[cfg(feature = "x86")]
mod x86;

use lowr_codegen::Target;
use lowr_codegen::features::FeatureSet;
use lowr_ir::{Attributes, GlobalKind, Module};
use lowr_output::Machine;
use lowr_reader::Platform;

use crate::{CodeModel, Error, Options};

#[cfg(not(any(feature = "x86", feature = "riscv", feature = "amdgpu")))]
compile_error!("lowr needs the cargo feature of at least one target");

/// What the library asks of an architecture, besides what the reader does.
pub trait Architecture: Platform + Sync {
    fn processors(&self) -> Processors;

    fn has_code_model(&self, model: CodeModel) -> bool;

    /// Whether two functions that ask for the same processor and features are compiled alike.
    fn shares_subtarget(&self, _: &Attributes, _: &Attributes) -> bool {
        true
    }

    /// The description of the object file, and a subtarget for each of `requests`. The first is that of the options.
    fn subtargets(
        &self,
        options: &Options,
        module: &Module,
        requests: &[Request],
        warnings: &mut Vec<String>,
    ) -> Result<(Machine, Vec<Box<dyn Target>>), Error>;
}

/// An architecture that lowr knows, whether or not this build has it.
struct Known {
    names: &'static [&'static str],
    cargo_feature: &'static str,
    built: Option<&'static dyn Architecture>,
}

macro_rules! known {
    ($names:expr, $feature:literal, $architecture:expr) => {
        Known {
            names: &$names,
            cargo_feature: $feature,
            #[cfg(feature = $feature)]
            built: Some(&$architecture),
            #[cfg(not(feature = $feature))]
            built: None,
        }
    };
}

const KNOWN: &[Known] = &[
    known!(["x86_64", "amd64", "x86-64"], "x86", x86::X86_64),
    known!(["riscv32"], "riscv", riscv::Rv { xlen: 32 }),
    known!(["riscv64"], "riscv", riscv::Rv { xlen: 64 }),
    known!(["amdgcn"], "amdgpu", amdgpu::AmdGcn),
];

const DEFAULT_TRIPLE: &str = "x86_64-unknown-linux-gnu";

/// How the parts of a triple start that stand for another object format, calling convention or pointer size.
const FOREIGN: &str =
    "apple darwin macos ios tvos watchos macho windows win32 mingw cygwin msvc uefi coff gnux32 muslx32 nacl";

/// `in_module` is the triple that the module states.
pub fn choose(options: &Options, in_module: Option<&str>) -> Result<&'static dyn Architecture, Error> {
    let triple = options.triple.as_deref().or(in_module).filter(|triple| !triple.is_empty()).unwrap_or(DEFAULT_TRIPLE);
    let mut parts = triple.split('-');
    let in_triple = parts.next().unwrap_or_default();
    let is_foreign = parts.any(|part| FOREIGN.split(' ').any(|foreign| part.starts_with(foreign)));
    let name = options.architecture.as_deref().unwrap_or(in_triple);
    match KNOWN.iter().find(|known| known.names.contains(&name)) {
        None if options.architecture.is_some() => Err(Error::unsupported(format_args!("the architecture '{name}'"))),
        Some(known) if !is_foreign => known.built.ok_or_else(|| {
            let feature = known.cargo_feature;
            Error::new(format_args!(
                "this build of lowr leaves out {name}: build it with the cargo feature '{feature}'"
            ))
        }),
        _ => Err(Error::unsupported(format_args!("the target '{}'", triple.escape_debug()))),
    }
}

pub fn code_model(architecture: &dyn Architecture, options: &Options, module: &Module) -> Result<CodeModel, Error> {
    let model = match (options.code_model, module.flag("Code Model")) {
        (Some(model), _) => model,
        (None, None | Some(1)) => CodeModel::Small,
        (None, Some(2)) => CodeModel::Kernel,
        (None, Some(3)) => CodeModel::Medium,
        (None, Some(4..)) => CodeModel::Large,
        (None, Some(0)) => return Err(Error::unsupported("the tiny code model")),
    };
    if !architecture.has_code_model(model) {
        return Err(Error::unsupported(format_args!("the {} code model", format!("{model:?}").to_lowercase())));
    }
    Ok(model)
}

/// The names that `Options::cpu` and `Options::features` take.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Processors {
    /// In alphabetical order.
    pub cpus: Vec<&'static str>,
    /// In alphabetical order, and without a sign.
    pub features: Vec<&'static str>,
}

impl Processors {
    fn of<F: FeatureSet>() -> Self {
        let mut known = Self { cpus: F::cpu_names().collect(), features: F::feature_names().collect() };
        known.cpus.sort_unstable();
        known.features.sort_unstable();
        known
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
        architecture: &dyn Architecture,
        options: &Options,
        module: &Module,
        warnings: &mut Vec<String>,
    ) -> Result<Self, Error> {
        let mut by_attributes = vec![None; module.attributes.len()];
        // Mistakes in the options are reported even if no function depends on them.
        let mut requests = vec![Request { features: &options.default_features, ..Request::default() }];
        for global in module.globals.iter().filter(|global| global.is_definition()) {
            let GlobalKind::Function { attributes, .. } = global.kind else { continue };
            by_attributes[attributes as usize].get_or_insert_with(|| {
                let request = Request::of(&module.attributes[attributes as usize], options);
                requests.iter().position(|known| known.is_like(&request, architecture)).unwrap_or_else(|| {
                    requests.push(request);
                    requests.len() - 1
                })
            });
        }
        let (machine, distinct) = architecture.subtargets(options, module, &requests, warnings)?;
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
#[derive(Clone, Copy, Default)]
pub struct Request<'a> {
    cpu: Option<&'a str>,
    features: &'a str,
    /// The preferred and the required width of vectors.
    widths: [Option<u32>; 2],
    /// Those of the first function that made the request.
    attributes: Option<&'a Attributes>,
}

impl<'a> Request<'a> {
    fn of(attributes: &'a Attributes, options: &'a Options) -> Self {
        Self {
            cpu: attributes.get("target-cpu"),
            features: attributes.get("target-features").unwrap_or(&options.default_features),
            widths: ["prefer-vector-width", "min-legal-vector-width"].map(|name| attributes.get(name)?.parse().ok()),
            attributes: Some(attributes),
        }
    }

    fn is_like(&self, other: &Self, architecture: &dyn Architecture) -> bool {
        let plain = Attributes::default();
        (self.cpu, self.features, self.widths) == (other.cpu, other.features, other.widths)
            && architecture.shares_subtarget(self.attributes.unwrap_or(&plain), other.attributes.unwrap_or(&plain))
    }
}

fn warn_unknown(kind: &str, name: &str, known: impl Iterator<Item = &'static str>, warnings: &mut Vec<String>) {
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
