//! Asks z3, through a pipe.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use lowr_ir::{Function, Inst, Op, print};

use crate::{Result, encode};

const BLAST: &str = "(then simplify propagate-values fpa2bv simplify solve-eqs max-bv-sharing bit-blast sat)";
const QUANTIFIED: &str = "(then simplify smt)";
const STEPS_PER_CELL: u64 = 100;
const END: &str = "end of answer";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    Proved,
    /// With both functions, and an input on which they differ.
    Refuted(String),
    /// The solver ran out of steps.
    Unfinished,
    /// A function has branches, memory, calls or other operations without an encoding.
    Unencoded,
}

/// About how many adders the products and quotients take. z3 builds them without counting its steps.
fn cells(function: &Function) -> u64 {
    let size = |inst: &Inst| {
        let factor = match inst.op {
            Op::Mul => 1,
            Op::UMulH | Op::SMulH | Op::UMulO | Op::SMulO | Op::UDiv | Op::SDiv | Op::URem | Op::SRem => 4,
            _ => return 0,
        };
        let Inst { op, ty, imm, .. } = function[inst.args[1]];
        let is_cheap = op == Op::Const && (imm.is_power_of_two() || inst.op == Op::Mul && imm.count_ones() <= 4);
        if is_cheap { 0 } else { factor * ty.total_bits() * u64::from(ty.bits()) }
    };
    function.insts.iter().map(size).sum()
}

pub struct Solver {
    child: Child,
    answers: BufReader<ChildStdout>,
}

impl Solver {
    pub fn start() -> Result<Self> {
        let mut command = Command::new("z3");
        // What z3 gives for the bits of a NaN, or for a conversion out of range, is never used.
        command.args(["-in", "rewriter.hi_fp_unspecified=true"]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.spawn().map_err(|error| format!("cannot run z3: {error}"))?;
        let answers = BufReader::new(child.stdout.take().expect("the output is piped"));
        Ok(Self { child, answers })
    }

    fn ask(&mut self, commands: &str) -> Result<String> {
        let input = self.child.stdin.as_mut().expect("the input is piped");
        input.write_all(format!("{commands}(echo \"{END}\")\n").as_bytes())?;
        let mut answer = String::new();
        while !answer.contains(END) {
            if self.answers.read_line(&mut answer)? == 0 {
                return Err(format!("z3 stopped on {commands}").into());
            }
        }
        Ok(answer.replace(END, "").trim().into())
    }

    /// Whether `target` refines `source` on every input. The limit is in z3's `steps`, which no load changes.
    pub fn refines(&mut self, source: &Function, target: &Function, steps: u64) -> Result<Verdict> {
        let Some(query) = encode::violation(source, target) else { return Ok(Verdict::Unencoded) };
        if (cells(source) + cells(target)) * STEPS_PER_CELL > steps {
            return Ok(Verdict::Unfinished);
        }
        let tactic = if query.is_quantified { QUANTIFIED } else { BLAST };
        let check = format!("(set-option :rlimit {steps})(check-sat-using {tactic})(set-option :rlimit 0)");
        let verdict = match &self.ask(&format!("(push){}{check}", query.text))?[..] {
            "unsat" => Verdict::Proved,
            "sat" => {
                let names = query.inputs.join(" ");
                let input = if names.is_empty() { names } else { self.ask(&format!("(get-value ({names}))"))? };
                let input = input.replace('\n', "");
                Verdict::Refuted(format!(
                    "{}becomes\n{}which differs on {input}",
                    print(source, None),
                    print(target, None)
                ))
            }
            answer if answer.ends_with("unknown") && !answer.contains("error") => Verdict::Unfinished,
            answer if answer.contains("resource limit") || answer.contains("canceled") => Verdict::Unfinished,
            answer => return Err(format!("z3 answers {answer} to {}", query.text).into()),
        };
        self.ask("(pop)")?;
        Ok(verdict)
    }
}

impl Drop for Solver {
    fn drop(&mut self) {
        // Closes the input first, which ends z3.
        _ = self.child.wait();
    }
}
