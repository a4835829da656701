//! Chooses the induction variables that serve a loop's uses at the least cost, in instructions for each trip.

use lowr_ir::{Function, IntCond, Op, Value};

use super::affine::Affine;
use super::survey::{Purpose, Survey, Use};
use crate::analysis::refill;

const MOST_FAMILIES: usize = 16;
/// The cost of an instruction before the loop. Many loops take only a few trips.
const SETUP: f32 = 0.15;
/// The cost of a comparison, which is saved where an increment reaches zero.
const COMPARISON: f32 = 0.3;
const MULTIPLICATION: f32 = 1.5;
const COPY: f32 = 0.5;
/// With a shorter stride than this, a 64-bit variable takes more trips to wrap round than any program can.
const LONGEST_UNWRAPPING_STRIDE: u64 = 1 << 10;

/// The uses that differ by constants only, and so can share a register.
#[derive(Clone, Copy)]
struct Family {
    /// The variable that the family would choose for itself.
    own: Affine,
    /// Whether the loop has that variable already.
    exists: bool,
    has_value_use: bool,
    /// Indexes `Plan::variables`.
    server: Option<usize>,
    /// A list of uses, through `Plan::next_use`.
    last_use: usize,
}

#[derive(Default)]
pub struct Plan {
    pub variables: Vec<Affine>,
    families: Vec<Family>,
    /// For each use.
    family_of: Vec<usize>,
    next_use: Vec<usize>,
    /// For each node, how often the present code computes it.
    needed: Vec<f32>,
}

impl Plan {
    /// The index of the variable for `Survey::uses[index]`.
    pub fn server(&self, index: usize) -> usize {
        self.families[self.family_of[index]].server.expect("a plan serves every family")
    }

    /// Returns whether the plan is better than the present code.
    pub fn make(&mut self, function: &Function, survey: &Survey) -> bool {
        let instructions = self.present_instructions(function, survey);
        // A lone increment cannot be beaten.
        if instructions <= 1.0 || !self.group(survey) {
            return false;
        }
        let tests = survey.uses.iter().filter(|each| each.purpose == Purpose::Test);
        let needs_comparison = |each: &&Use| each.affine != survey.nodes[each.node].affine;
        let comparisons: f32 = tests.filter(needs_comparison).map(|each| each.weight * COMPARISON).sum();
        let registers = survey.increments.len() + self.families.iter().filter(|family| !family.exists).count();
        let present = instructions + comparisons + registers as f32 * register_cost(survey);
        self.choose(function, survey) + SETUP < present
    }

    fn present_instructions(&mut self, function: &Function, survey: &Survey) -> f32 {
        refill(&mut self.needed, survey.nodes.len(), 0.0);
        for each in &survey.uses {
            let value = survey.nodes[each.node].value;
            match each.purpose {
                Purpose::Address => self.need_address(function, survey, value, each.weight),
                _ => self.need(survey, value, each.weight),
            }
        }
        survey.increments.iter().for_each(|&next| self.need(survey, next, 1.0));
        let mut total = survey.early_increments as f32 * COPY;
        for index in (survey.increments.len()..survey.nodes.len()).rev() {
            let node = &survey.nodes[index];
            let (inst, weight) = (&function[node.value], self.needed[index].min(node.weight));
            total += weight * if inst.op == Op::Mul { MULTIPLICATION } else { 1.0 };
            if inst.op == Op::Add && survey.tuning.index_shift.is_some() {
                self.need_address(function, survey, node.value, weight);
            } else {
                inst.args[..2].iter().for_each(|&operand| self.need(survey, operand, weight));
            }
        }
        total
    }

    fn need(&mut self, survey: &Survey, value: Value, weight: f32) {
        if let Some(node) = survey.node_of(value) {
            self.needed[node] += weight;
        }
    }

    /// Needs what an addressing mode does not cover.
    fn need_address(&mut self, function: &Function, survey: &Survey, mut address: Value, weight: f32) {
        let with_constant = |op: Op, value: Value| {
            let inst = &function[value];
            (inst.op == op).then(|| function.constant(inst.args[1]).map(|constant| (inst.args[0], constant)))?
        };
        address = with_constant(Op::Add, address).map_or(address, |(base, _)| base);
        let (Some(most), Op::Add) = (survey.tuning.index_shift, function[address].op) else {
            return self.need(survey, address, weight);
        };
        for &part in &function[address].args[..2] {
            let index = with_constant(Op::Shl, part).filter(|&(_, shift)| shift <= most.into());
            self.need(survey, index.map_or(part, |(index, _)| index), weight);
        }
    }

    fn group(&mut self, survey: &Survey) -> bool {
        self.families.clear();
        self.family_of.clear();
        self.next_use.clear();
        let params = &survey.nodes[..survey.increments.len()];
        for (index, each) in survey.uses.iter().enumerate() {
            let known = self.families.iter().position(|family| family.own.differs_by_constant(&each.affine));
            let number = known.unwrap_or(self.families.len());
            if number == MOST_FAMILIES {
                return false;
            }
            if known.is_none() {
                let param = params.iter().map(|node| node.affine).find(|param| param.differs_by_constant(&each.affine));
                let own = param.unwrap_or_else(|| match each.purpose {
                    Purpose::Test => {
                        each.affine.with_offset(each.affine.offset.wrapping_sub(each.affine.step().offset))
                    }
                    _ => each.affine.with_offset(0),
                });
                let exists = param.is_some();
                self.families.push(Family { own, exists, has_value_use: false, server: None, last_use: usize::MAX });
            }
            let family = &mut self.families[number];
            if each.purpose == Purpose::Value && !std::mem::replace(&mut family.has_value_use, true) && !family.exists {
                family.own = each.affine;
            }
            self.family_of.push(number);
            self.next_use.push(std::mem::replace(&mut family.last_use, index));
        }
        true
    }

    /// Adds the variable that saves most beside one for each family, until all are served. Returns the cost.
    fn choose(&mut self, function: &Function, survey: &Survey) -> f32 {
        self.variables.clear();
        let mut alone = [0.0; MOST_FAMILIES];
        for (cost, family) in alone.iter_mut().zip(&self.families) {
            *cost = variable_cost(survey, &family.own) + self.service_cost(function, survey, family, &family.own);
        }
        let mut total: f32 = alone.iter().sum();
        loop {
            let waiting = || self.families.iter().enumerate().filter(|(_, family)| family.server.is_none());
            let mut best: Option<(f32, Affine, u32)> = None;
            for candidate in waiting().flat_map(|(_, family)| [family.own, family.own.growth()]) {
                let (mut saving, mut served) = (-variable_cost(survey, &candidate), 0u32);
                for (index, family) in waiting() {
                    let gain = alone[index] - self.service_cost(function, survey, family, &candidate);
                    if gain > 0.0 || family.own == candidate {
                        (saving, served) = (saving + gain, served | 1 << index);
                    }
                }
                if served != 0 && best.is_none_or(|best| saving > best.0 + 0.01) {
                    best = Some((saving, candidate, served));
                }
            }
            let Some((saving, variable, served)) = best else { return total };
            for (_, family) in self.families.iter_mut().enumerate().filter(|(index, _)| served >> index & 1 != 0) {
                family.server = Some(self.variables.len());
            }
            self.variables.push(variable);
            total -= saving;
        }
    }

    /// What it takes to get the family's uses from `variable`; infinite where that cannot be done.
    fn service_cost(&self, function: &Function, survey: &Survey, family: &Family, variable: &Affine) -> f32 {
        if family.own.ty != variable.ty || family.own.factor != variable.factor {
            return f32::INFINITY;
        }
        let relation = family.own.in_terms_of(variable);
        let (mut cost, mut needs_base, mut priced) = (0.0, false, None);
        let mut index = family.last_use;
        while let Some(each) = survey.uses.get(index) {
            index = self.next_use[index];
            if each.purpose == Purpose::Test {
                cost += test_cost(function, survey, each, variable).unwrap_or(f32::INFINITY);
                continue;
            }
            let Some((times, rest)) = &relation else { return f32::INFINITY };
            let has_base = !rest.terms().is_empty();
            let is_index = |most: u32| times.count_ones() == 1 && times.trailing_zeros() <= most;
            let is_mode = *times == 1 && !has_base || survey.tuning.index_shift.is_some_and(is_index);
            let offset = each.affine.offset.wrapping_sub(variable.offset);
            let is_variable = *times == 1 && !has_base && (offset == 0 || offset == variable.step().offset);
            let instructions = match each.purpose {
                _ if is_variable || priced == Some(each.node) => 0.0,
                Purpose::Address if is_mode => 0.0,
                _ if is_mode => 1.0,
                _ => scaling_cost(*times) + f32::from(u8::from(has_base)),
            };
            if instructions > 0.0 {
                priced = Some(each.node);
            }
            cost += instructions * each.weight;
            needs_base |= has_base;
        }
        match relation {
            Some((_, rest)) if needs_base => cost + register_cost(survey) + setup_cost(&rest.with_offset(0)),
            _ => cost,
        }
    }
}

fn register_cost(survey: &Survey) -> f32 {
    if survey.is_crowded { 0.6 } else { 0.2 }
}

fn scaling_cost(times: i64) -> f32 {
    match times {
        1 => 0.0,
        _ if times == -1 || times.count_ones() == 1 => 1.0,
        _ => MULTIPLICATION,
    }
}

fn setup_cost(invariant: &Affine) -> f32 {
    let terms = invariant.terms();
    let sums = (terms.len() + usize::from(invariant.offset != 0)).saturating_sub(1);
    SETUP * (sums + terms.iter().filter(|term| term.times != 1).count()) as f32
}

fn variable_cost(survey: &Survey, variable: &Affine) -> f32 {
    let registers = if variable.factor.is_some() { 2.0 } else { 1.0 };
    1.0 + registers * register_cost(survey) + setup_cost(variable)
}

fn test_cost(function: &Function, survey: &Survey, test: &Use, variable: &Affine) -> Option<f32> {
    let (times, limit) = variable.in_terms_of(&test.affine)?;
    if times % 2 == 0 && !cannot_wrap(function, survey, test, variable) {
        return None;
    }
    let limit = limit.plus(&variable.step(), 1)?;
    Some(match limit.terms() {
        [] if limit.offset == 0 => 0.0,
        [] => COMPARISON * test.weight,
        _ => COMPARISON * test.weight + register_cost(survey) + setup_cost(&limit),
    })
}

/// Whether the tested difference stays too small to vanish when it is scaled to the variable's stride.
fn cannot_wrap(function: &Function, survey: &Survey, test: &Use, variable: &Affine) -> bool {
    let is_small = |value: Value| {
        let inst = &function[value];
        match inst.op {
            Op::ZExt | Op::SExt => function.ty(inst.args[0]).bits() <= 32,
            Op::And => function.constant(inst.args[1]).is_some_and(|mask| mask >> 32 == 0),
            _ => false,
        }
    };
    let starts_small = test.affine.offset.unsigned_abs() >> 32 == 0
        && test.affine.terms().iter().all(|term| term.times.unsigned_abs() == 1 && is_small(term.value));
    // If the loop runs until the difference is zero, then the difference is no more than the trips that are left.
    let ends_loop = || {
        let (branch, edges) = (&function[test.anchor], function[survey.latch].edges);
        let stays_if_true = survey.back_edge == edges.start as usize;
        test.anchor == survey.only_exit
            && test.block == survey.latch
            && !survey.is_crowded
            && (function[branch.args[0]].int_cond() == IntCond::Ne) == stays_if_true
    };
    variable.ty == survey.tuning.word
        && variable.ty.bits() == 64
        && variable.factor.is_none()
        && variable.stride.unsigned_abs() <= LONGEST_UNWRAPPING_STRIDE
        && (starts_small || ends_loop())
}
