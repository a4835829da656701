//! Shortens chains of branches, and drops those that gain nothing.

use super::Listing;
use crate::isa::{Arg, Inst, Unit, op};

/// Up to so many vector instructions run without lanes rather than being skipped.
const LONGEST_UNSKIPPED: usize = 8;

pub fn target(inst: &Inst) -> Option<u32> {
    if let Arg::Block(label) = inst.args[0] { Some(label) } else { None }
}

fn opposite(opcode: u16) -> Option<u16> {
    let pairs = [
        [op::S_CBRANCH_SCC0, op::S_CBRANCH_SCC1],
        [op::S_CBRANCH_EXECZ, op::S_CBRANCH_EXECNZ],
        [op::S_CBRANCH_VCCZ, op::S_CBRANCH_VCCNZ],
    ];
    pairs.into_iter().find(|pair| pair.contains(&opcode)).map(|[one, other]| one + other - opcode)
}

pub fn tidy(listing: &mut Listing) {
    thread(listing);
    let Listing { insts, labels, .. } = listing;
    let mut is_entered = vec![false; insts.len() + 1];
    insts.iter().filter_map(target).for_each(|label| is_entered[labels[label as usize] as usize] = true);
    // For each instruction, the first from it on that stays.
    let mut next: Vec<usize> = (0..=insts.len()).collect();
    let (mut is_reached, mut stays) = (true, vec![true; insts.len()]);
    for (index, inst) in insts.iter().enumerate() {
        stays[index] = is_reached || is_entered[index];
        is_reached = stays[index] && !matches!(inst.op, op::S_BRANCH | op::S_ENDPGM);
    }
    for index in (0..insts.len()).rev() {
        let following = next[index + 1];
        let goal = target(&insts[index])
            .map(|label| labels[label as usize] as usize)
            .filter(|&goal| goal > index)
            .map(|goal| next[goal]);
        let runs_idle = |goal: usize| {
            let mut skipped =
                std::iter::successors(Some(following), |&at| next.get(at + 1).copied()).take_while(|&at| at < goal);
            let is_harmless = |at: usize| {
                insts[at].row().unit == Unit::Valu && insts[at].args[0].is_vgpr() && insts[at].op != op::V_WRITELANE_B32
            };
            skipped.clone().nth(LONGEST_UNSKIPPED).is_none() && skipped.all(is_harmless)
        };
        if !stays[index]
            || goal.is_some_and(|goal| goal == following || insts[index].op == op::S_CBRANCH_EXECZ && runs_idle(goal))
        {
            stays[index] = false;
        } else if let Some(opposite) = opposite(insts[index].op)
            && insts.get(following).is_some_and(|inst| inst.op == op::S_BRANCH)
            && !is_entered[index + 1..=following].contains(&true)
            && goal == Some(next[following + 1])
        {
            insts[following].op = opposite;
            stays[index] = false;
        }
        next[index] = if stays[index] { index } else { following };
    }
    let mut count = 0;
    for index in 0..=insts.len() {
        next[index] = count;
        if stays.get(index) == Some(&true) {
            insts[count] = insts[index];
            count += 1;
        }
    }
    insts.truncate(count);
    labels.iter_mut().for_each(|label| *label = next[*label as usize] as u32);
}

/// A branch to a forward jump goes where that goes, and a jump to the end of the wave ends it.
fn thread(Listing { insts, labels, .. }: &mut Listing) {
    for index in (0..insts.len()).rev() {
        let Some(goal) =
            target(&insts[index]).map(|label| labels[label as usize] as usize).filter(|&goal| goal > index)
        else {
            continue;
        };
        match insts.get(goal).map(|inst| inst.op) {
            Some(op::S_BRANCH) => insts[index].args[0] = insts[goal].args[0],
            Some(op::S_ENDPGM) if insts[index].op == op::S_BRANCH && goal != index + 1 => insts[index] = insts[goal],
            _ => {}
        }
    }
}
