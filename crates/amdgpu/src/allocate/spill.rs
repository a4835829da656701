//! Moves whole webs out of their registers: each definition stores, and each use loads or makes the constant again.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use lowr_codegen::analysis::refill;
use lowr_ir::Span;
use smallvec::SmallVec;

use super::groups::{Groups, Web};
use crate::isa::reg;
use crate::mir::{Bank, Body, Cell, CellInfo, Life, Node, NodeId, Operand, Part, Role, pseudo};

const NO_SLOT: u32 = u32::MAX;

#[derive(Default)]
pub struct Spiller {
    changes: Vec<i32>,
    /// For each cell, where it is to lie.
    slots: Vec<u32>,
    order: Vec<NodeId>,
}

impl Spiller {
    /// If more than `most` webs are live at once, marks some to spill, to leave `room`. Returns whether it did.
    pub fn relieve(&mut self, groups: &mut Groups, most: u32, room: u32) -> bool {
        refill(&mut self.changes, groups.points as usize + 1, 0);
        for segment in groups.webs.iter().flat_map(|web| &web.segments) {
            self.changes[segment.first as usize] += 1;
            self.changes[segment.last as usize + 1] -= 1;
        }
        let mut live = 0;
        if self.changes.iter().all(|change| {
            live += change;
            live <= most as i32
        }) {
            return false;
        }
        let segments = (0..)
            .zip(&groups.webs)
            .flat_map(|(number, web)| web.segments.iter().map(move |each| (each.first, each.last, number)));
        let mut segments: Vec<(u32, u32, usize)> = segments.collect();
        segments.sort_unstable();
        let cost =
            |web: &Web| web.weight / web.segments.iter().map(|each| each.last - each.first + 1).sum::<u32>() as f32;
        let costs: Vec<u32> = groups.webs.iter().map(|web| cost(web).to_bits()).collect();
        // The ends of the segments that are in registers, and those that could leave, the cheapest first.
        let (mut ends, mut victims) = (BinaryHeap::new(), BinaryHeap::new());
        let (mut is_live, mut live, mut any) = (vec![false; groups.webs.len()], 0, false);
        for (first, last, number) in segments {
            while let Some(&Reverse((_, ended))) = ends.peek().filter(|&&Reverse((last, _))| last < first) {
                ends.pop();
                live -= u32::from(std::mem::take::<bool>(&mut is_live[ended]));
            }
            if groups.webs[number].is_spilled {
                continue;
            }
            (is_live[number], live) = (true, live + 1);
            ends.push(Reverse((last, number)));
            victims.extend((groups.webs[number].weight > 0.0).then_some(Reverse((costs[number], number))));
            while live > room
                && let Some(Reverse((_, victim))) = victims.pop()
            {
                if std::mem::take(&mut is_live[victim]) {
                    (groups.webs[victim].is_spilled, live, any) = (true, live - 1, true);
                }
            }
        }
        any
    }

    pub fn rewrite(&mut self, code: &mut Body, groups: &mut Groups, bank: Bank) {
        self.share_slots(code, groups, bank);
        std::mem::swap(&mut self.order, &mut code.order);
        code.order.clear();
        for block in 0..code.blocks.len() {
            let start = code.order.len();
            for position in code.blocks[block].nodes.range() {
                self.rewrite_node(code, self.order[position]);
            }
            code.blocks[block].nodes = Span::new(start, code.order.len());
        }
    }

    /// Webs whose lives do not overlap share a slot. A web that is one constant needs none.
    fn share_slots(&mut self, code: &mut Body, groups: &mut Groups, bank: Bank) {
        // A mask that is changed in place goes as a whole.
        for cell in
            (0..code.cells.len()).filter(|&cell| code.cells[cell].life == Life::Variable && bank == Bank::Scalar)
        {
            let web = groups.find(cell as u32) as usize;
            let first = web - usize::from(groups.webs[web].offset);
            groups.webs[web].is_spilled =
                groups.webs[first..][..groups.webs[first].width.into()].iter().any(|each| each.is_spilled);
        }
        let can_leave = |cell: &usize| code.cells[*cell].bank == bank && code.cells[*cell].life != Life::Brief;
        let mut cells: Vec<(u32, u32, usize)> = Vec::new();
        for cell in (0..code.cells.len()).filter(can_leave) {
            let web = groups.find(cell as u32);
            let Web { is_spilled: true, segments, .. } = &groups.webs[web as usize] else { continue };
            cells.push((segments[0].first, web, cell));
        }
        cells.sort_unstable();
        refill(&mut self.slots, code.cells.len(), NO_SLOT);
        let mut in_use: BinaryHeap<Reverse<(u32, u32)>> = BinaryHeap::new();
        for members in cells.chunk_by(|one, other| one.1 == other.1) {
            let (first, web, _) = members[0];
            let mut slot = 0;
            if members.iter().any(|member| code.constant_of(Cell::new(member.2)).is_none()) {
                let count = if bank == Bank::Scalar { &mut code.spills.scalars } else { &mut code.spills.vectors };
                slot = match in_use.peek() {
                    Some(&Reverse((last, slot))) if last < first => in_use.pop().map_or(slot, |_| slot),
                    _ => std::mem::replace(count, *count + 1),
                };
                in_use.extend(groups.webs[web as usize].segments.last().map(|segment| Reverse((segment.last, slot))));
            }
            members.iter().for_each(|member| self.slots[member.2] = slot);
        }
    }

    fn slot_of(&self, part: Part) -> Option<(Cell, u32)> {
        let cell = part.cell()?;
        self.slots.get(cell.index()).filter(|&&slot| slot != NO_SLOT).map(|&slot| (cell, slot))
    }

    fn rewrite_node(&mut self, code: &mut Body, node: NodeId) {
        if code[node].opcode == pseudo::COPY && self.rewrite_copy(code, node) {
            return;
        }
        let mut stand_ins = SmallVec::<[(Cell, Cell); 4]>::new();
        let mut stores = SmallVec::<[(Cell, u32); 4]>::new();
        for index in code[node].operands.range() {
            let operand = code.operands[index];
            if code.parts_of(operand.parts).iter().all(|&part| self.slot_of(part).is_none()) {
                continue;
            }
            let start = code.parts.len();
            code.parts.extend_from_within(operand.parts.range());
            code.operands[index].parts = Span::new(start, code.parts.len());
            for place in start..code.parts.len() {
                let Some((cell, slot)) = self.slot_of(code.parts[place]) else { continue };
                let known =
                    stand_ins.iter().find(|pair| pair.0 == cell).map(|pair| pair.1).filter(|_| operand.is_use());
                let brief = known.unwrap_or_else(|| code.brief_cell(cell));
                code.parts[place] = Part::Cell(brief);
                if !operand.is_use() {
                    stores.push((brief, slot));
                } else if known.is_none() {
                    stand_ins.push((cell, brief));
                    load(code, brief, cell, slot);
                }
            }
        }
        code.order.push(node);
        stores.iter().for_each(|&(cell, slot)| transfer(code, pseudo::SPILL, Role::Use, cell, slot));
    }

    /// A copy within a bank needs no register between, but only copies may name a parameter. Returns whether it is dealt with.
    fn rewrite_copy(&mut self, code: &mut Body, node: NodeId) -> bool {
        let (to, from) = code.copied(node);
        let alike = |part: Part, cell: Cell| {
            // `v_readlane` cannot write m0.
            let is_plain =
                |info: &CellInfo| !(matches!(info.life, Life::Param(_)) || info.is_fixed && info.reg == reg::M0);
            part.cell().filter(|&other| code[other].bank == code[cell].bank && is_plain(&code[other]))
        };
        match (self.slot_of(to), self.slot_of(from)) {
            (Some((cell, _)), _) if code.constant_of(cell).is_some() => {}
            (Some((to, slot)), Some((from, same))) => {
                return slot == same && code[to].bank == code[from].bank && code.constant_of(from).is_none();
            }
            (Some((cell, slot)), None) => {
                let Some(from) = alike(from, cell) else { return false };
                transfer(code, pseudo::SPILL, Role::Use, from, slot);
            }
            (None, Some((cell, slot))) => {
                let Some(to) = alike(to, cell) else {
                    return false;
                };
                load(code, to, cell, slot);
            }
            (None, None) => return false,
        }
        true
    }
}

fn load(code: &mut Body, to: Cell, spilled: Cell, slot: u32) {
    match code.constant_of(spilled) {
        Some(bits) => _ = code.push_copy(to, Part::Const(bits)),
        None => transfer(code, pseudo::RELOAD, Role::Def, to, slot),
    }
}

fn transfer(code: &mut Body, opcode: u16, role: Role, cell: Cell, slot: u32) {
    let operand = Operand::new(role, code[cell].bank, code.list([Part::Cell(cell)]));
    code.push(Node { target: slot, ..Node::new(opcode) }, &[operand]);
}
