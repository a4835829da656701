//! The command line, which is that of `llc`.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use clap::builder::{BoolishValueParser, PossibleValuesParser, TypedValueParser};
use clap::{Arg, ArgAction, Command, CommandFactory, FromArgMatches, Parser};
use lowr::{CodeModel, FileType, FramePointer, Named, Options, RelocationModel, Stage};

/// The options that only `--help-hidden` lists.
const HIDDEN: [&str; 7] =
    ["time_passes", "print_after", "report", "filter_print_funcs", "verify_machineinstrs", "explain", "march"];

/// Switches of llc that choose among its own ways to the same behaviour, or add comments.
const WITHOUT_EFFECT: [&str; 5] = ["addrsig", "asm-verbose", "disable-verify", "fast-isel", "global-isel"];

/// Compiles LLVM IR, as text or bitcode, to assembly or an object file.
#[derive(Parser)]
#[command(name = "lowr", version, args_override_self = true, after_help = "Every option takes one dash or two.")]
pub struct Arguments {
    /// A .ll or .bc file, or - for standard input
    #[arg(default_value = "-")]
    pub input: PathBuf,
    /// The output, or - for standard output [default: the input's name with .s or .o]
    #[arg(short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The optimization level, 0 to 3
    #[arg(short = 'O', default_value_t = 2, value_parser = clap::value_parser!(u8).range(0..=3))]
    level: u8,
    /// What to write
    #[arg(long, value_name = "TYPE", default_value = "asm", value_parser = one_of(FileType::NAMES))]
    filetype: FileType,
    /// Override the module's target triple
    #[arg(long, value_name = "TRIPLE")]
    mtriple: Option<String>,
    /// Override the triple's architecture
    #[arg(long, value_name = "NAME")]
    march: Option<String>,
    /// The processor of functions that name none; native for this one, help for a list
    #[arg(long, value_name = "NAME")]
    mcpu: Option<String>,
    /// Turn features on or off, as in +avx2,-fma; help for a list
    #[arg(long, value_name = "FEATURES", value_delimiter = ',')]
    mattr: Vec<String>,
    /// The ABI, where the target has several
    #[arg(long, value_name = "NAME")]
    target_abi: Option<String>,
    /// Whether the code can be loaded at any address
    #[arg(long, value_name = "MODEL", default_value = "static", value_parser = one_of(RelocationModel::NAMES))]
    relocation_model: RelocationModel,
    /// How far apart code and data may be
    #[arg(long, value_name = "MODEL", value_parser = one_of(CodeModel::NAMES))]
    code_model: Option<CodeModel>,
    /// Which functions keep a frame pointer, of those that do not say
    #[arg(long, value_name = "WHICH", value_parser = one_of(FramePointer::NAMES))]
    frame_pointer: Option<FramePointer>,
    /// Give each function its own section
    #[arg(long)]
    function_sections: bool,
    /// Give each variable its own section
    #[arg(long)]
    data_sections: bool,
    /// Run the module's main, with the arguments that follow the input
    #[arg(long, conflicts_with = "output")]
    pub run: bool,
    /// Load a shared library for -run
    #[arg(long, value_name = "LIBRARY")]
    pub dlopen: Vec<OsString>,
    /// The number of threads; the output is the same for any
    #[arg(short = 'j')]
    threads: Option<NonZeroUsize>,
    /// Print the time that each stage took
    #[arg(long)]
    time_passes: bool,
    /// Print each function after these stages
    #[arg(long, value_name = "STAGES", value_delimiter = ',', value_parser = one_of(&Stage::ALL.map(|stage| (stage.name(), stage))))]
    print_after: Vec<Stage>,
    /// Write a web page that shows each function after each stage
    #[arg(long, value_name = "FILE")]
    pub report: Option<PathBuf>,
    /// Print and report only these functions
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    filter_print_funcs: Vec<String>,
    /// Check the result of each stage
    #[arg(long)]
    verify_machineinstrs: bool,
    /// Show how an instruction such as 'mul i65' is made legal, and compile nothing
    #[arg(long, value_name = "INSTRUCTION")]
    pub explain: Option<String>,
    /// Print completions for a shell
    #[arg(long, value_name = "SHELL")]
    pub completions: Option<clap_complete::Shell>,
    /// Print help, with the options for debugging lowr
    #[arg(long)]
    pub help_hidden: bool,
    /// What follows the input of `-run`.
    #[arg(skip)]
    pub for_program: Vec<OsString>,
}

fn one_of<T: Copy + Send + Sync + 'static>(choices: &[(&'static str, T)]) -> impl TypedValueParser<Value = T> + use<T> {
    let choices = choices.to_vec();
    PossibleValuesParser::new(choices.iter().map(|&(name, _)| name))
        .map(move |given| choices.iter().find(|(name, _)| *name == given).expect("clap has checked the name").1)
}

impl Arguments {
    pub fn from_words(words: impl Iterator<Item = OsString>) -> Result<Self, clap::Error> {
        let without_effect = WITHOUT_EFFECT.map(|name| Arg::new(name).long(name).action(ArgAction::SetTrue).hide(true));
        let command =
            HIDDEN.iter().fold(Self::command(), |command, name| command.mut_arg(name, |each| each.hide(true)));
        let mut for_program = Vec::new();
        let words = with_clap_dashes(&command, words, &mut for_program);
        // The help is shorter without what `in_llvm_style` adds.
        if words.iter().take_while(|word| *word != "--").any(|word| word == "--help" || word == "-h") {
            command.clone().try_get_matches_from(["lowr", "-h"])?;
        }
        let command = command.args(without_effect).mut_args(in_llvm_style);
        Ok(Self { for_program, ..Self::from_arg_matches_mut(&mut command.try_get_matches_from(words)?)? })
    }

    /// Whether `-mcpu=help` or `-mattr=help` is given.
    pub fn asks_for_processors(&self) -> bool {
        self.mcpu.iter().chain(&self.mattr).any(|name| name.trim_start_matches('+') == "help")
    }

    pub fn options(&self) -> Options {
        let unless_empty = |name: &Option<String>| name.clone().filter(|name| !name.is_empty());
        Options {
            optimize: self.level != 0,
            triple: unless_empty(&self.mtriple),
            architecture: unless_empty(&self.march),
            cpu: unless_empty(&self.mcpu),
            features: self.mattr.clone(),
            abi: unless_empty(&self.target_abi),
            file_type: self.filetype,
            relocation_model: self.relocation_model,
            code_model: self.code_model,
            frame_pointer: self.frame_pointer,
            function_sections: self.function_sections,
            data_sections: self.data_sections,
            threads: self.threads,
            verify: self.verify_machineinstrs,
            print_after: self.print_after.clone(),
            print_only: self.filter_print_funcs.clone(),
            time_stages: self.time_passes,
            leak_memory: !self.run,
            ..Options::default()
        }
    }

    /// Where the output goes: `-` is standard output.
    pub fn output(&self) -> PathBuf {
        let extension = match (&self.output, self.filetype) {
            (Some(output), _) => return output.clone(),
            (None, FileType::Assembly) if self.input != Path::new("-") => "s",
            (None, FileType::Object) if self.input != Path::new("-") => "o",
            (None, FileType::Hsaco) if self.input != Path::new("-") => "hsaco",
            (None, _) => return "-".into(),
        };
        match self.input.extension() {
            Some(known) if known == "ll" || known == "bc" => self.input.with_extension(extension),
            _ => self.input.with_added_extension(extension),
        }
    }
}

/// A switch may be followed by `=false`, and a value may start with a dash.
fn in_llvm_style(argument: Arg) -> Arg {
    match argument.get_action() {
        ArgAction::SetTrue => argument
            .action(ArgAction::Set)
            .value_parser(BoolishValueParser::new())
            .value_name("BOOL")
            .num_args(0..=1)
            .require_equals(true)
            .default_value("false")
            .default_missing_value("true")
            .hide_default_value(true)
            .hide_possible_values(true),
        _ if argument.is_positional() => argument,
        _ => argument.allow_hyphen_values(true),
    }
}

/// Gives options of one letter one dash and all others two, and leaves their values alone.
/// What follows both `-run` and the input goes to `for_program`.
fn with_clap_dashes(
    command: &Command,
    mut words: impl Iterator<Item = OsString>,
    for_program: &mut Vec<OsString>,
) -> Vec<OsString> {
    let mut result: Vec<OsString> = words.next().into_iter().collect();
    let (mut is_run, mut has_input) = (false, false);
    while let Some(word) = words.next() {
        let text = word.to_string_lossy().into_owned();
        let body = text.strip_prefix("--").or(text.strip_prefix('-')).unwrap_or_default();
        let name = body.split('=').next().unwrap_or_default();
        let is_short = name.len() == 1
            || name.starts_with('O')
            || name.strip_prefix('j').is_some_and(|count| count.parse::<usize>().is_ok());
        result.push(match (text.starts_with("--"), is_short) {
            _ if body.is_empty() => word,
            (true, true) => text[1..].into(),
            (false, false) => ["-".into(), word].into_iter().collect(),
            _ => word,
        });
        let is_named = |argument: &&Arg| argument.get_long() == Some(body) || body.chars().eq(argument.get_short());
        is_run |= matches!(body, "run" | "run=true" | "run=1");
        has_input |= body.is_empty();
        if text == "--" {
            result.extend(words.by_ref().take(if is_run { 1 } else { usize::MAX }));
        } else if command
            .get_arguments()
            .find(is_named)
            .is_some_and(|known| !body.is_empty() && known.get_action().takes_values())
        {
            result.extend(words.next());
        }
        if is_run && has_input {
            for_program.extend(&mut words);
        }
    }
    result
}
