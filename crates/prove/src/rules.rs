//! Runs each compiled rule on instances of its own pattern, and has the solver compare what comes out.

use std::collections::HashSet;

use fastrand::Rng;
use lowr_codegen::analysis::Analysis;
use lowr_codegen::combine::Combine;
use lowr_codegen::legalize::Size::Exactly;
use lowr_codegen::legalize::{ANY, INT, Rules, fired_rules};
use lowr_codegen::{Context, Options, Tuning};
use lowr_ir::{
    Attributes, Function, Global, GlobalId, GlobalKind, Linkage, Module, Op, Type, UnnamedAddr, Value, Visibility,
    print, verify,
};
use lowr_output::Names;
use lowr_rules::syntax::Rule;

use crate::instance::{Class, draw};
use crate::{Result, Solver, Verdict};

/// Each with the number of instances to prove.
const CLASSES: [(Class, u32); 4] = [
    (Class { ints: &[2, 3, 4], floats: &[Type::F16] }, 8),
    (Class { ints: &[7, 8, 16, 16], floats: &[Type::F16, Type::BF16] }, 2),
    (Class { ints: &[32, 64], floats: &[Type::F32, Type::F64] }, 2),
    (Class { ints: &[24, 33, 48, 65, 128], floats: &[Type::F32] }, 1),
];
const DRAWS: u32 = 600;
/// For a rule that has not fired in so few.
const MORE_DRAWS: u32 = 15_000;
const STEPS: u64 = 300_000;
/// For a rule of which nothing is proved in so few.
const MORE_STEPS: u64 = 8_000_000;

/// Makes a target on which a group of the legalizer's rules gets an instruction with this operation.
pub type Toy = fn(&mut Rules, Op, &mut Rng);

/// The alternatives of one rule as it is written.
pub struct Line {
    pub file: &'static str,
    pub number: u32,
    pub text: &'static str,
    pub alternatives: Vec<Rule>,
    /// The combiner's rules have none.
    toy: Option<Toy>,
    is_for_bools: bool,
}

#[derive(Default)]
pub struct Findings {
    /// Whether some instance of each alternative was proved.
    pub is_proved: bool,
    pub instances: u32,
    pub unfinished: u32,
    pub counterexample: Option<String>,
}

/// The rules of a file, whose path is as its traces give it.
pub fn lines(file: &'static str, text: &'static str, toy: impl Fn(&str) -> Option<Toy>) -> Result<Vec<Line>> {
    let mut lines: Vec<Line> = Vec::new();
    for group in lowr_rules::parse(text).map_err(|error| format!("{file}:{}: {}", error.line, error.message))? {
        for rule in group.rules {
            match lines.last_mut() {
                Some(line) if line.number == rule.line as u32 => line.alternatives.push(rule),
                _ => {
                    let (number, text) = (rule.line as u32, text.lines().nth(rule.line - 1).unwrap_or_default());
                    let (toy, is_for_bools) = (toy(&group.name), group.name == "lower_bool");
                    lines.push(Line { file, number, text, alternatives: vec![rule], toy, is_for_bools });
                }
            }
        }
    }
    Ok(lines)
}

/// Every rule that all targets share.
pub fn shared() -> Result<Vec<Line>> {
    macro_rules! files {
        ($($path:literal),*) => {
            [$((concat!("crates/codegen/src/", $path), include_str!(concat!("../../codegen/src/", $path)))),*]
        };
    }
    let files = files![
        "combine/simplify.rules",
        "legalize/legalize_fold.rules",
        "legalize/scalar/lower_int.rules",
        "legalize/scalar/lower_float.rules",
        "legalize/scalar/widen.rules"
    ];
    let toy = |group: &str| -> Option<Toy> {
        match group {
            "simplify" => None,
            "fold" => Some(|rules, _, rng| _ = rng.bool().then(|| widen_values(rules, rng))),
            "widen_operation" => Some(widening),
            "lower_bool" => Some(|_, _, _| {}),
            _ => Some(|rules, op, _| _ = rules.on(&[op]).lower(ANY)),
        }
    };
    let all = files.into_iter().map(|(file, text)| lines(file, text, toy)).collect::<Result<Vec<_>>>()?;
    Ok(all.into_iter().flatten().collect())
}

fn wider(rng: &mut Rng) -> u32 {
    [8, 16, 32, 64, 128][rng.usize(..5)]
}

/// The spare bits of each argument are then arbitrary.
fn widen_values(rules: &mut Rules, rng: &mut Rng) {
    rules.values().widen_scalar(ANY.of_ints().wider_than(1), Exactly(wider(rng)));
}

/// Where the narrow type stays, what a rule claims of the spare bits stays too, as a flag.
fn widening(rules: &mut Rules, op: Op, rng: &mut Rng) {
    let types = if op == Op::Select { ANY.of_ints() } else { ANY };
    let converts = matches!(op, Op::SiToFp | Op::UiToFp | Op::FpToSi | Op::FpToUi);
    if !converts && rng.bool() {
        widen_values(rules, rng)
    } else {
        _ = rules.on(&[op]).widen_scalar(types, Exactly(wider(rng)))
    }
}

struct Runner {
    module: Module,
    combine: Combine,
    analysis: Analysis,
}

impl Runner {
    fn new() -> Self {
        let function = Global {
            name: b"f".into(),
            kind: GlobalKind::Function { attributes: 0, has_body: true },
            linkage: Linkage::External,
            visibility: Visibility::Default,
            dso_local: true,
            unnamed_addr: UnnamedAddr::No,
            tls: None,
            address_space: 0,
            align_log2: 0,
            section: None,
            comdat: None,
        };
        let module = Module { globals: vec![function], attributes: vec![Attributes::default()], ..Module::default() };
        let mut combine = Combine::default();
        combine.take_trace();
        Self { module, combine, analysis: Analysis::default() }
    }

    /// What the function becomes, if the line fires.
    fn run(&mut self, line: &Line, source: &Function, root: Value, rng: &mut Rng) -> Option<Function> {
        let mut function = Function { global: GlobalId(0), ..source.clone() };
        let Some(toy) = line.toy else {
            let options = Options { optimize: true, ..Options::default() };
            let context = Context { module: &self.module, names: &Names::new(&self.module), options: &options };
            let word = if rng.bool() { Type::I32 } else { Type::I64 };
            self.analysis.compute(&function);
            let tuning = Tuning { high_products: true, widening_lanes: true, ..Tuning::rich(word) };
            self.combine.run(&tuning, &context, &mut function, &mut self.analysis);
            return self.combine.take_trace().contains(&(root, line.number)).then_some(function);
        };
        // The conversions of floats count on routines for 64 bits.
        let has_floats = source.insts.iter().any(|inst| inst.ty.is_float());
        let word = Type::int([32, 64, 4, 8][rng.usize(..if has_floats { 2 } else { 4 })]);
        let rules = Rules::new(word, |rules| {
            rules.values().narrow_scalar(INT.wider_than(1024), word.bits());
            toy(rules, source[root].op, rng);
            // Nothing but the shared rules reaches `lower_bool`.
            let is_legal = |&op: &Op| op != source[root].op || !line.is_for_bools;
            rules.on(&Op::ALL.iter().copied().filter(is_legal).collect::<Vec<_>>()).legal(ANY);
        });
        fired_rules(&rules, &mut function).ok()?.contains(&(line.file, line.number)).then_some(function)
    }
}

/// `effort` multiplies the instances and the solver's steps.
pub fn prove(line: &Line, effort: u32) -> Result<Findings> {
    // What z3 can finish depends on what it was asked before.
    let mut solver = Solver::start()?;
    let (mut runner, mut findings) = (Runner::new(), Findings { is_proved: true, ..Findings::default() });
    for rule in &line.alternatives {
        // Nothing that is drawn depends on where the rule stands.
        let mut rng = Rng::with_seed(line.text.bytes().map(u64::from).sum());
        let (mut seen, mut proved) = (HashSet::new(), 0);
        for (draws, steps) in [(DRAWS, STEPS), (MORE_DRAWS, MORE_STEPS)] {
            let mut unfinished = 0;
            for (class, wanted) in &CLASSES {
                let mut left = wanted * effort;
                for attempt in 0..draws * effort {
                    if left == 0 || draws == MORE_DRAWS && (proved > 0 || unfinished > 1) {
                        break;
                    }
                    let is_plain = left % 2 == wanted * effort % 2 && attempt % 64 < 48;
                    let Some((source, root)) = draw(&rule.pattern, class, is_plain, &mut rng) else { continue };
                    let Some(target) = runner.run(line, &source, root, &mut rng) else { continue };
                    left -= 1;
                    if !seen.insert((print(&source, None) + &print(&target, None), steps)) {
                        continue;
                    }
                    let verdict = match verify(&target) {
                        Ok(()) => solver.refines(&source, &target, steps * u64::from(effort))?,
                        Err(fault) => Verdict::Refuted(format!("{}becomes ill typed: {fault}", print(&source, None))),
                    };
                    match verdict {
                        Verdict::Proved => proved += 1,
                        Verdict::Refuted(text) => {
                            return Ok(Findings { counterexample: Some(text), ..Findings::default() });
                        }
                        Verdict::Unfinished => (left, unfinished) = (0, unfinished + 1),
                        Verdict::Unencoded => {}
                    }
                }
            }
            findings.unfinished += unfinished;
        }
        findings.instances += proved;
        findings.is_proved &= proved > 0;
    }
    Ok(findings)
}
