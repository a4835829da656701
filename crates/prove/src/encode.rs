//! States that one function of one block does not refine another.

use std::fmt::Write;

use lowr_ir::{Block, Function, Inst, Op, Traits, Type, Value};

use crate::float::{self, Format};
use crate::integer;
use crate::term::{FALSE, Lane, any, apply, concat, field, number};

type Lanes = Vec<Lane>;

/// What the names of each function's terms start with.
const OLD: char = 's';
const NEW: char = 't';
/// Up to so many choices of one bit are written out, since the solver is slow with quantifiers.
const UNROLLED_CHOICES: usize = 4;

pub struct Query {
    pub text: String,
    pub is_quantified: bool,
    /// The names of the inputs' bits and poison marks.
    pub inputs: Vec<String>,
}

/// One function, as nested `let`s.
#[derive(Default)]
struct Encoder {
    prefix: char,
    lets: String,
    depth: usize,
    /// The names and widths of what the function may choose freely.
    choices: Vec<(String, u32)>,
    /// The conditions for undefined behaviour.
    faults: Vec<String>,
    values: Vec<Lanes>,
}

impl Encoder {
    fn bind(&mut self, term: String) -> String {
        if !term.starts_with('(') {
            return term;
        }
        self.depth += 1;
        let name = format!("{}{}", self.prefix, self.depth);
        _ = write!(self.lets, "(let (({name} {term})) ");
        name
    }

    fn around(&self, body: &str) -> String {
        format!("{}{body}{}", self.lets, ")".repeat(self.depth))
    }

    fn choose(&mut self, width: u32) -> Lane {
        let bits = format!("{}_choice{}", self.prefix, self.choices.len());
        self.choices.push((bits.clone(), width));
        Lane { bits, poison: FALSE.into(), width }
    }

    fn freeze(&mut self, lane: &Lane) -> Lane {
        if lane.poison == FALSE {
            return lane.clone();
        }
        Lane { poison: FALSE.into(), ..choice(&lane.poison, &self.choose(lane.width), lane) }
    }

    /// Each use of `Undef` is a new choice.
    fn operand(&mut self, function: &Function, value: Value) -> Option<Lanes> {
        let inst = &function[value];
        let (lanes, width) = (0..inst.ty.lanes() as usize, inst.ty.bits());
        let constant = |lane| {
            let words = (0..inst.ty.lane_words()).rev().map(|at| number(function.constant_word(inst, lane, at), 64));
            Lane { bits: field(&concat(words), 0, width), poison: FALSE.into(), width }
        };
        match inst.op {
            Op::Undef => Some(lanes.map(|_| self.choose(width)).collect()),
            Op::Const | Op::ConstWords => Some(lanes.map(constant).collect()),
            op => (!op.is_floating()).then(|| self.values[value.index()].clone()),
        }
    }

    /// The results, unless the function holds something that has no encoding.
    fn run(&mut self, function: &Function, arguments: Vec<Lanes>) -> Option<Vec<Lanes>> {
        self.values = arguments;
        for value in function.values(Block::ENTRY).skip(self.values.len()) {
            let inst = &function[value];
            let operands = function.operands(inst).iter().map(|&operand| self.operand(function, operand));
            let operands: Vec<Lanes> = operands.collect::<Option<_>>()?;
            if inst.op == Op::Return {
                return Some(operands);
            }
            let mut lanes = Lanes::new();
            for index in 0..if inst.op.is_floating() { 0 } else { inst.ty.lanes() } {
                let Lane { bits, poison, width } = self.lane(function, inst, &operands, index)?;
                lanes.push(Lane { bits: self.bind(bits), poison: self.bind(poison), width });
            }
            self.values.push(lanes);
        }
        None
    }

    fn lane(&mut self, function: &Function, inst: &Inst, operands: &[Lanes], index: u32) -> Option<Lane> {
        let (width, at) = (inst.ty.bits(), index as usize);
        let names = |position: &Lane, index: u32| match index.checked_shr(position.width).unwrap_or(0) {
            0 => position.is(index),
            _ => FALSE.into(),
        };
        let checked = |lane: Lane, position: &Lane| {
            let is_inside = any((0..operands[0].len() as u32).map(|index| names(position, index)));
            Lane { poison: any([lane.poison, position.poison.clone(), apply!("not", is_inside)]), ..lane }
        };
        Some(match inst.op {
            op if op.has(Traits::LANEWISE) => {
                let absent = Lane { width: 1, ..Lane::default() };
                let lanes = [0, 1, 2].map(|which| operands.get(which).map_or(&absent, |all| &all[at % all.len()]));
                self.lanewise(inst, function.ty(inst.args[0]), lanes)?
            }
            // The old code gives poison, as in LLVM. In the new, as in the interpreter, other lanes keep their bits.
            Op::Bitcast if self.prefix == NEW && operands[0][0].width != width => {
                let frozen: Lanes = operands[0].iter().map(|lane| self.freeze(lane)).collect();
                Lane::cut(&frozen, index * width, width)
            }
            Op::Bitcast => Lane::cut(&operands[0], index * width, width),
            Op::Splat => operands[0][0].clone(),
            Op::BuildVector => operands[at][0].clone(),
            Op::Extract => {
                let (position, first) = (&operands[1][0], operands[0][0].clone());
                let pick = |rest, (index, lane)| choice(&names(position, index), lane, &rest);
                checked((0..).zip(&operands[0]).fold(first, pick), position)
            }
            Op::Reduce if inst.ty.is_scalar_int() => {
                let (step, absent) = (Inst { op: inst.reduction(), ..*inst }, Lane { width: 1, ..Lane::default() });
                let (first, rest) = operands[0].split_first()?;
                rest.iter().try_fold(first.clone(), |all, lane| self.lanewise(&step, inst.ty, [&all, lane, &absent]))?
            }
            Op::Insert => {
                checked(choice(&names(&operands[2][0], index), &operands[1][0], &operands[0][at]), &operands[2][0])
            }
            Op::Shuffle => match usize::try_from(function.shuffle_mask(inst)[at]) {
                Ok(from) => operands.iter().flatten().nth(from)?.clone(),
                // As in LLVM. The interpreter is more lenient, and gives undefined bits.
                Err(_) => Lane { bits: number(0u8, width), poison: "true".into(), width },
            },
            _ => return None,
        })
    }

    fn lanewise(&mut self, inst: &Inst, from: Type, lanes: [&Lane; 3]) -> Option<Lane> {
        let ([x, y, z], width) = (lanes, inst.ty.bits());
        let (bits, poison) = match inst.op {
            Op::Freeze => return Some(self.freeze(x)),
            Op::Select => {
                let chosen = choice(&x.is(0), z, y);
                let is_mixed = apply!(
                    "and",
                    apply!("not", x.is(0)),
                    apply!("distinct", apply!("bvnot", x.bits), number(0u8, x.width))
                );
                let broken = float::breaks_promise(inst.flags, inst.ty, &chosen.bits);
                return Some(Lane { poison: any([&x.poison, &chosen.poison, &is_mixed, &broken]), ..chosen });
            }
            _ if inst.ty.is_float() || from.is_float() => {
                let pick = float::picks_any_zero(inst).then(|| self.choose(1).bits);
                float::lane(inst, from, lanes, pick)?
            }
            op => {
                self.faults.push(integer::faults(op, lanes));
                integer::lane(inst, lanes)?
            }
        };
        let inherited = lanes[..inst.op.arity()].iter().map(|lane| &lane.poison);
        Some(Lane { bits, poison: any(inherited.chain([&poison])), width })
    }
}

fn choice(condition: &str, yes: &Lane, no: &Lane) -> Lane {
    let (bits, poison) = (apply!("ite", condition, yes.bits, no.bits), apply!("ite", condition, yes.poison, no.poison));
    Lane { bits, poison, width: yes.width }
}

/// Takes the registers that hold a value of `ty`. Gives their lanes, and how many of those hold each of its own.
fn registers(ty: Type, rest: &mut impl Iterator<Item = Lanes>) -> Option<(Lanes, u32)> {
    let mut lanes = rest.next()?;
    let each = ty.bits().div_ceil(lanes[0].width);
    while lanes.len() < (each * ty.lanes()) as usize {
        lanes.extend(rest.next()?);
    }
    Some((lanes, each))
}

fn held(ty: Type, (lanes, each): &(Lanes, u32)) -> Lanes {
    (0..ty.lanes()).map(|index| Lane::cut(lanes, index * each * lanes[0].width, ty.bits())).collect()
}

/// Can be satisfied if, on some input, `target` can do what `source` cannot. `target` may take and give its values in
/// the registers of a legal function, whose spare bits are arbitrary.
pub fn violation(source: &Function, target: &Function) -> Option<Query> {
    let (mut text, mut inputs) = (String::new(), Vec::new());
    let mut parts = Vec::new();
    for param in target.params(Block::ENTRY) {
        let ty = target.ty(param);
        let declare = |lane| {
            let [bits, poison] = ["bits", "poison"].map(|kind| format!("{kind}{}_{lane}", param.0));
            _ = write!(text, "(declare-const {bits} (_ BitVec {}))(declare-const {poison} Bool)", ty.bits());
            inputs.extend([bits.clone(), poison.clone()]);
            Lane { bits, poison, width: ty.bits() }
        };
        parts.push((0..ty.lanes()).map(declare).collect::<Lanes>());
    }
    let mut rest = parts.clone().into_iter();
    let argument = |param| Some(held(source.ty(param), &registers(source.ty(param), &mut rest)?));
    let arguments = source.params(Block::ENTRY).map(argument).collect::<Option<_>>()?;

    let [mut before, mut after] = [OLD, NEW].map(|prefix| Encoder { prefix, ..Encoder::default() });
    let (expected, mut found) = (before.run(source, arguments)?, after.run(target, parts)?.into_iter());
    let mut wrong = after.faults.clone();
    for (result, expected) in source.abi_params(source.signature.results).iter().zip(expected) {
        for (old, new) in expected.iter().zip(held(result.ty, &registers(result.ty, &mut found)?)) {
            let both_nans = Format::of(result.ty).map(|ty| apply!("and", ty.is_nan(&old.bits), ty.is_nan(&new.bits)));
            let alike = any(both_nans.into_iter().chain([apply!("=", old.bits, new.bits)]));
            wrong.push(apply!("and", apply!("not", old.poison), any([new.poison, apply!("not", alike)])));
        }
    }

    let mut body = before.around(&apply!("and", apply!("not", any(&before.faults)), any(wrong)));
    let is_quantified = before.choices.len() > UNROLLED_CHOICES || before.choices.iter().any(|choice| choice.1 > 1);
    for (name, width) in &before.choices {
        body = match is_quantified {
            true => format!("(forall (({name} (_ BitVec {width}))) {body})"),
            false => format!("(and (let (({name} #b0)) {body}) (let (({name} #b1)) {body}))"),
        };
    }
    for (name, width) in &after.choices {
        _ = write!(text, "(declare-const {name} (_ BitVec {width}))");
    }
    Some(Query { text: text + &apply!("assert", after.around(&body)), is_quantified, inputs })
}
