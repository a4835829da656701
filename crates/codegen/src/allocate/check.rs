//! Proves an allocation right by tracking which values each register and slot holds along every path.

use std::borrow::Cow;
use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::mir::{Anchor, InstFlags, MEdge, MFunction, MInst, NO_RECIPE, Operand, Reg, RegSet, Role, VReg, opcode};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Place {
    Reg(u8),
    /// A slot, one register's share of it, and the size of the access.
    Slot(u32, u8, u8),
}

/// A value, and the number of one of its registers.
type Part = (VReg, u8);
type State = FxHashMap<Place, SmallVec<[Part; 2]>>;

/// `before` is `MFunction::operands` as it was before allocation.
pub fn check(function: &MFunction, before: &[Operand]) -> Result<(), String> {
    check_constraints(function, before)?;
    for block in function.block_numbers() {
        if let [.., before, last] = function.insts_of(block)
            && last.opcode == opcode::INVOKE
            && !before.flags.contains(InstFlags::CALL)
        {
            return Err(format!("the invoke of b{block} does not follow its call"));
        }
    }
    // Some path reaches a value's only definition without it, so no state there holds an older one.
    let mut definitions = vec![0u32; function.vregs.len()];
    for inst in function.insts.iter().filter(|inst| !matches!(inst.opcode, opcode::COPY | opcode::RELOAD)) {
        let defined = function.operands_of(inst).iter().filter(|operand| !operand.is_use());
        defined.for_each(|operand| definitions[operand.vreg.index()] += 1);
    }
    let params = function.blocks.iter().flat_map(|block| block.params.range());
    params.for_each(|param| definitions[param] += 1);
    let mut entries: Vec<Option<State>> = vec![None; function.blocks.len()];
    entries[0] = Some(State::default());
    let mut work = BTreeSet::from([0]);
    // States only shrink, so a use that fails on the way fails at the fixed point too.
    while let Some(block) = work.pop_first() {
        let mut state = entries[block as usize].clone().expect("a block is queued once it has a state");
        for (index, inst) in function.insts_of(block).iter().enumerate() {
            step(function, inst, &definitions, &mut state)
                .map_err(|fault| format!("instruction {index} of b{block}: {fault}"))?;
        }
        for edge in function.edges_of(block) {
            let arriving = across(function, edge, &state);
            match &mut entries[edge.target as usize] {
                Some(known) => {
                    if !intersect(known, &arriving) {
                        continue;
                    }
                }
                entry => *entry = Some(arriving.into_owned()),
            }
            work.insert(edge.target);
        }
    }
    Ok(())
}

fn check_constraints(function: &MFunction, before: &[Operand]) -> Result<(), String> {
    for inst in &function.insts {
        let operands = function.operands_of(inst);
        for (index, operand) in inst.operands().zip(operands) {
            let fixed = before.get(index).map_or(Reg::NONE, |operand| operand.reg);
            let info = |operand: &Operand| function.registers.info(function.class(operand.vreg));
            let bank = function.registers.banks[info(operand).bank as usize].starts_of_runs(info(operand).width)
                & info(operand).starts;
            let span =
                |operand: &Operand| if operand.reg.is_some() { info(operand).span(operand.reg) } else { RegSet::EMPTY };
            let sharing = || operands.iter().filter(|other| !(span(other) & span(operand)).is_empty());
            let is_placed = match operand.reg {
                _ if fixed.is_some() => operand.reg == fixed,
                Reg::SLOT => operand.is_use() && operand.detail != 0,
                reg => (bank - function.registers.out_of_reach.map_or(RegSet::EMPTY, |registers| registers(inst)))
                    .contains(reg),
            };
            let is_apart = match operand.role {
                Role::Use | Role::CommutingUse => true,
                Role::EarlyDef => fixed.is_some() || sharing().count() == 1,
                Role::Def => sharing().filter(|other| !other.is_use()).count() == 1,
                Role::TiedDef => operands[operand.detail as usize].reg == operand.reg,
            };
            if !is_placed || !is_apart {
                return Err(format!("{} breaks its constraint in {:?}", operand.vreg, operand.reg));
            }
        }
    }
    Ok(())
}

fn step(function: &MFunction, inst: &MInst, definitions: &[u32], state: &mut State) -> Result<(), String> {
    let operands = function.operands_of(inst);
    let slot = if let Anchor::Slot(slot) = inst.anchor { slot.0 } else { u32::MAX };
    let info = |operand: &Operand| function.registers.info(function.class(operand.vreg));
    let place = |operand: &Operand, reg: Reg, part: u8| match reg {
        Reg::SLOT => Place::Slot(slot, part, info(operand).size_log2),
        _ => Place::Reg(reg.0 + part),
    };
    let parts = |operand: &Operand| 0..info(operand).width;
    let moved = match inst.opcode {
        opcode::COPY => Some((operands[1].reg, operands[0].reg)),
        opcode::SPILL => Some((operands[0].reg, Reg::SLOT)),
        opcode::RELOAD => Some((Reg::SLOT, operands[0].reg)),
        _ => None,
    };
    if let Some((from, to)) = moved {
        for part in parts(&operands[0]) {
            let [from, to] = [from, to].map(|reg| place(&operands[0], reg, part));
            state.insert(to, state.get(&from).cloned().unwrap_or_default());
        }
        return Ok(());
    }
    for operand in operands.iter().filter(|operand| operand.is_use()) {
        let is_there = |part: u8| {
            state.get(&place(operand, operand.reg, part)).is_some_and(|held| held.contains(&(operand.vreg, part)))
        };
        if !parts(operand).all(is_there) {
            return Err(format!("{} is not in {:?}", operand.vreg, place(operand, operand.reg, 0)));
        }
    }
    for reg in function.clobbers[inst.clobbers as usize].iter() {
        state.remove(&Place::Reg(reg.0));
    }
    for operand in operands.iter().filter(|operand| !operand.is_use()) {
        if definitions[operand.vreg.index()] > 1 && function.vregs[operand.vreg.index()].recipe == NO_RECIPE {
            state.values_mut().for_each(|held| held.retain(|part| part.0 != operand.vreg));
        }
        for part in parts(operand) {
            state.insert(place(operand, operand.reg, part), SmallVec::from_slice(&[(operand.vreg, part)]));
        }
    }
    Ok(())
}

/// The state once the target's parameters have taken their arguments.
fn across<'a>(function: &MFunction, edge: &MEdge, state: &'a State) -> Cow<'a, State> {
    let params = function.blocks[edge.target as usize].params;
    if params.range().is_empty() {
        return Cow::Borrowed(state);
    }
    let mut receivers: FxHashMap<VReg, Vec<VReg>> = FxHashMap::default();
    for (param, &arg) in (params.start..).map(VReg).zip(&function.args[edge.args.range()]) {
        receivers.entry(arg).or_default().push(param);
    }
    let mut state = state.clone();
    for values in state.values_mut() {
        let receive =
            |&(value, part): &Part| receivers.get(&value).into_iter().flatten().map(move |&param| (param, part));
        let received: Vec<Part> = values.iter().flat_map(receive).collect();
        values.retain(|part| !params.range().contains(&part.0.index()));
        values.extend(received);
    }
    Cow::Owned(state)
}

/// Returns whether `known` has lost anything.
fn intersect(known: &mut State, arriving: &State) -> bool {
    let mut has_shrunk = false;
    known.retain(|place, values| {
        let (others, count) = (arriving.get(place).map_or(&[][..], SmallVec::as_slice), values.len());
        values.retain(|value| others.contains(value));
        has_shrunk |= values.len() < count;
        !values.is_empty()
    });
    has_shrunk
}
