//! Vectors that are built lane by lane, from scalars that are all computed alike.

use lowr_ir::{Flags, Inst, Op, Traits, Type, Value};
use smallvec::SmallVec;

use super::Combiner;
use super::lanes::is_short;

/// How many operations may lie between the lanes that are taken and those that are inserted.
const DEEPEST: u32 = 3;

/// A scalar for each lane, or `NONE` where it is undefined.
type Scalars = SmallVec<[Value; 16]>;

/// How one vector gives the scalars.
enum Recipe {
    Constants,
    Splat(Value),
    Shuffle([Value; 2]),
    /// The source, and the indices.
    Permute(Value, Box<Plan>),
    /// The same operation in each lane, except that sums of floats may mix with differences.
    Lanewise(Vec<Plan>),
}

struct Plan {
    scalars: Scalars,
    recipe: Recipe,
}

impl Combiner<'_> {
    /// One vector operation for a chain of insertions that ends in `last`.
    pub(super) fn vectorize(&mut self, last: &Inst) -> Option<Value> {
        let goes_on = |next: &Inst| next.op == Op::Insert && next.args[0] == self.origin;
        if !is_short(last.ty) || self.function[last.args[0]].op != Op::Insert || self.upcoming().iter().any(goes_on) {
            return None;
        }
        let plan = self.plan(self.inserted(last)?, DEEPEST)?;
        let pays = match plan.recipe {
            Recipe::Constants | Recipe::Splat(_) => true,
            Recipe::Shuffle(_) => false,
            Recipe::Permute(..) | Recipe::Lanewise(_) => self.tuning.vector_bytes != 0,
        };
        pays.then(|| self.follow(&plan))
    }

    fn inserted(&self, last: &Inst) -> Option<Scalars> {
        let (mut scalars, mut inst) = (Scalars::from_elem(Value::NONE, last.ty.lanes() as usize), last);
        for _ in 0..scalars.len() {
            let scalar = scalars.get_mut(self.word(inst.args[2])? as usize).filter(|scalar| scalar.is_none())?;
            *scalar = inst.args[1];
            inst = &self.function[inst.args[0]];
            if inst.op != Op::Insert {
                break;
            }
        }
        (inst.op == Op::Undef || scalars.iter().all(|scalar| scalar.is_some())).then_some(scalars)
    }

    fn plan(&self, scalars: Scalars, depth: u32) -> Option<Plan> {
        let defined = || scalars.iter().copied().filter(|scalar| scalar.is_some());
        let insts = || defined().map(|scalar| &self.function[scalar]);
        let (value, first) = (defined().next()?, insts().next()?);
        let is_alike = |inst: &Inst| {
            (inst.op == first.op || [inst.op, first.op].iter().all(|op| matches!(op, Op::FAdd | Op::FSub)))
                && self.ty(inst.args[0]) == self.ty(first.args[0])
        };
        let recipe = match first.op {
            _ if first.ty.bits() > 64 => return None,
            _ if insts().all(|inst| inst.op == Op::Const) => Recipe::Constants,
            _ if defined().all(|scalar| scalar == value) && first.op != Op::Extract => Recipe::Splat(value),
            _ if first.op.arity() == 0 || !insts().all(is_alike) => return None,
            Op::Extract if !is_short(self.ty(first.args[0])) => return None,
            Op::Extract => {
                let other = insts().map(|inst| inst.args[0]).find(|&source| source != first.args[0]);
                let sources = [first.args[0], other.unwrap_or(Value::NONE)];
                let lanes = self.ty(sources[0]).lanes().into();
                let is_fixed = |inst: &Inst| {
                    sources.contains(&inst.args[0]) && self.word(inst.args[1]).is_some_and(|lane| lane < lanes)
                };
                if insts().all(is_fixed) {
                    Recipe::Shuffle(sources)
                } else {
                    (other.is_none() && insts().all(|inst| self.ty(inst.args[1]) == self.ty(first.args[1])))
                        .then_some(())?;
                    Recipe::Permute(sources[0], Box::new(self.plan(self.column(&scalars, 1), depth.checked_sub(1)?)?))
                }
            }
            Op::Add | Op::Sub | Op::And | Op::Or | Op::Xor | Op::FAdd | Op::FSub | Op::FMul | Op::Trunc | Op::ZExt => {
                defined().all(|scalar| self.once(scalar) && self.is_plain(scalar)).then_some(())?;
                let operand = |side| self.plan(self.column(&scalars, side), depth.checked_sub(1)?);
                let operands: Vec<Plan> = (0..first.op.arity()).map(operand).collect::<Option<_>>()?;
                Recipe::Lanewise(operands)
            }
            _ => return None,
        };
        Some(Plan { scalars, recipe })
    }

    /// One operand of each scalar. Where they commute, the lanes of one vector keep to one side.
    fn column(&self, scalars: &Scalars, side: usize) -> Scalars {
        let source = |operand: Value| {
            Some(&self.function[operand]).filter(|inst| inst.op == Op::Extract).map(|inst| inst.args[0])
        };
        let defined = scalars.iter().filter(|scalar| scalar.is_some()).map(|&scalar| &self.function[scalar]);
        let left = defined.min_by_key(|inst| inst.op.has(Traits::COMMUTES)).and_then(|model| source(model.args[0]));
        let operand = |&scalar: &Value| {
            let Some(inst) = self.function.insts.get(scalar.index()) else { return Value::NONE };
            let swaps = inst.op.has(Traits::COMMUTES) && source(inst.args[0]) != left && source(inst.args[1]) == left;
            inst.args[side ^ usize::from(swaps)]
        };
        scalars.iter().map(operand).collect()
    }

    fn follow(&mut self, plan: &Plan) -> Value {
        let insts: SmallVec<[Option<Inst>; 16]> =
            plan.scalars.iter().map(|scalar| self.function.insts.get(scalar.index()).copied()).collect();
        let first = *insts.iter().flatten().next().expect("a lane is defined");
        let ty = first.ty.vector(insts.len() as u32);
        match &plan.recipe {
            Recipe::Constants => self.of_numbers(ty, insts.iter().map(|inst| inst.unwrap_or(first).imm)),
            Recipe::Splat(scalar) => self.build(Inst::new(Op::Splat, ty, [*scalar])),
            Recipe::Shuffle(sources) => {
                let lane = |inst: Inst| {
                    let before = if inst.args[0] == sources[0] { 0 } else { self.ty(sources[0]).lanes() };
                    (u64::from(before) + self.function[inst.args[1]].imm) as i32
                };
                let mask: SmallVec<[i32; 16]> = insts.iter().map(|inst| inst.map_or(-1, lane)).collect();
                self.shuffle(ty, *sources, &mask)
            }
            Recipe::Permute(source, indices) => {
                let indices = self.follow(indices);
                self.build(Inst::new(Op::Permute, ty, [*source, indices]))
            }
            Recipe::Lanewise(operands) => self.compute(ty, &insts, operands),
        }
    }

    fn compute(&mut self, ty: Type, insts: &[Option<Inst>], operands: &[Plan]) -> Value {
        let mut args = [Value::NONE; 3];
        args.iter_mut().zip(operands).for_each(|(arg, operand)| *arg = self.follow(operand));
        // An undefined lane must not become poison.
        let flags = insts.iter().flatten().fold(Flags::CONTRACT, |flags, inst| flags & inst.flags);
        let flags = if ty.is_float() { flags } else { Flags::empty() };
        let ops = || insts.iter().flatten().map(|inst| inst.op);
        let mut build = |op: Op| self.build(Inst { op, args, flags, ..Inst::new(Op::Undef, ty, []) });
        if !(ops().any(|op| op == Op::FAdd) && ops().any(|op| op == Op::FSub)) {
            return build(ops().next().expect("a lane is defined"));
        }
        let both = [Op::FSub, Op::FAdd].map(build);
        let lane = |(index, inst): (i32, &Option<Inst>)| {
            inst.map_or(-1, |inst| if inst.op == Op::FAdd { index + ty.lanes() as i32 } else { index })
        };
        let mask: SmallVec<[i32; 16]> = (0..).zip(insts).map(lane).collect();
        self.shuffle(ty, both, &mask)
    }
}
