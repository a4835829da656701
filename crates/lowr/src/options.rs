//! What the caller asks for.

use std::num::NonZeroUsize;

use crate::{CodeModel, Error, FramePointer, RelocationModel, Stage};

/// What a compilation gives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FileType {
    /// A listing for an assembler.
    #[default]
    Assembly,
    /// A relocatable ELF object.
    Object,
    /// For AMDGPU: a code object that is ready to load, as `ld.lld -shared` would make it.
    Hsaco,
    /// Compiles everything and gives no bytes.
    Null,
}

/// A choice whose values have names on `llc`'s command line.
pub trait Named: Copy + 'static {
    /// Each name with its value.
    const NAMES: &[(&str, Self)];
}

impl Named for FileType {
    const NAMES: &[(&str, Self)] =
        &[("asm", Self::Assembly), ("obj", Self::Object), ("hsaco", Self::Hsaco), ("null", Self::Null)];
}

impl Named for CodeModel {
    const NAMES: &[(&str, Self)] =
        &[("small", Self::Small), ("kernel", Self::Kernel), ("medium", Self::Medium), ("large", Self::Large)];
}

impl Named for RelocationModel {
    /// On x86-64, llc treats `dynamic-no-pic` as `pic`.
    const NAMES: &[(&str, Self)] = &[("static", Self::Static), ("pic", Self::Pic), ("dynamic-no-pic", Self::Pic)];
}

impl Named for FramePointer {
    const NAMES: &[(&str, Self)] = &[
        ("all", Self::All),
        ("non-leaf", Self::NonLeaf),
        ("non-leaf-no-reserve", Self::NonLeaf),
        ("reserved", Self::Reserved),
        ("none", Self::None),
    ];
}

/// The defaults are those of `llc`.
#[derive(Clone, Debug)]
pub struct Options {
    /// False for `-O0`.
    pub optimize: bool,
    /// Overrides the module's triple.
    pub triple: Option<String>,
    /// Overrides the architecture of the triple. The names are those of `-march`, such as `x86-64`.
    pub architecture: Option<String>,
    /// For functions without a `target-cpu`. May be `native`.
    pub cpu: Option<String>,
    /// Such as `+avx2` and `-fma`. They apply after a function's own `target-features`.
    pub features: Vec<String>,
    /// A list such as `+avx2,-fma`, for functions without `target-features` and for module-level assembly.
    pub default_features: String,
    /// Where the target has several, such as `lp64d`.
    pub abi: Option<String>,
    /// What to give.
    pub file_type: FileType,
    /// Whether the code can be loaded at any address.
    pub relocation_model: RelocationModel,
    /// Overrides the module's code model.
    pub code_model: Option<CodeModel>,
    /// For functions without a `frame-pointer` attribute.
    pub frame_pointer: Option<FramePointer>,
    /// Gives each function its own section.
    pub function_sections: bool,
    /// Gives each variable its own section.
    pub data_sections: bool,
    /// By default as many as the machine has and the module can keep busy. The output does not depend on it.
    pub threads: Option<NonZeroUsize>,
    /// Checks the result of each stage.
    pub verify: bool,
    /// Fills [`crate::Report::snapshots`].
    pub print_after: Vec<Stage>,
    /// Limits `print_after` and [`crate::page`] to these functions.
    pub print_only: Vec<String>,
    /// Fills [`crate::Report::times`].
    pub time_stages: bool,
    /// Saves the time that freeing takes, for a process that is about to exit.
    pub leak_memory: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            optimize: true,
            triple: None,
            architecture: None,
            cpu: None,
            features: Vec::new(),
            default_features: String::new(),
            abi: None,
            file_type: FileType::default(),
            relocation_model: RelocationModel::default(),
            code_model: None,
            frame_pointer: None,
            function_sections: false,
            data_sections: false,
            threads: None,
            verify: false,
            print_after: Vec::new(),
            print_only: Vec::new(),
            time_stages: false,
            leak_memory: false,
        }
    }
}

impl Options {
    /// Sets the field `name` from text, as the C and Python interfaces do. Those for debugging lowr have no such form.
    ///
    /// ```
    /// let mut options = lowr::Options::default();
    /// options.set("file_type", "obj")?;
    /// options.set("features", "+avx2,-fma")?;
    /// assert!(options.set("optimize", "maybe").is_err());
    /// # Ok::<(), lowr::Error>(())
    /// ```
    pub fn set(&mut self, name: &str, value: &str) -> Result<(), Error> {
        fn choose<T: Copy>(choices: &[(&str, T)], name: &str, value: &str) -> Result<T, Error> {
            choices.iter().find(|&&(known, _)| known == value).map(|&(_, choice)| choice).ok_or_else(|| {
                let names = choices.iter().map(|&(known, _)| known).collect::<Vec<_>>().join(", ");
                Error::new(format_args!("the option '{name}' cannot be '{}', only {names}", value.escape_debug()))
            })
        }
        let switch = || choose(&[("true", true), ("false", false), ("1", true), ("0", false)], name, value);
        let text = || (!value.is_empty()).then(|| value.to_owned());
        match name {
            "optimize" => self.optimize = switch()?,
            "triple" => self.triple = text(),
            "architecture" => self.architecture = text(),
            "cpu" => self.cpu = text(),
            "features" => self.features = text().into_iter().collect(),
            "default_features" => self.default_features = value.into(),
            "abi" => self.abi = text(),
            "file_type" => self.file_type = choose(Named::NAMES, name, value)?,
            "relocation_model" => self.relocation_model = choose(Named::NAMES, name, value)?,
            "code_model" => self.code_model = Some(choose(Named::NAMES, name, value)?),
            "frame_pointer" => self.frame_pointer = Some(choose(Named::NAMES, name, value)?),
            "function_sections" => self.function_sections = switch()?,
            "data_sections" => self.data_sections = switch()?,
            "threads" => {
                let problem = |_| Error::new(format_args!("'{}' is no number of threads", value.escape_debug()));
                self.threads = Some(value.parse().map_err(problem)?);
            }
            "verify" => self.verify = switch()?,
            _ => return Err(Error::new(format_args!("there is no option '{}'", name.escape_debug()))),
        }
        Ok(())
    }
}
