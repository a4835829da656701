//! Turns allocated machine IR into instructions.

mod branches;

use lowr_codegen::Error;

use crate::Subtarget;
use crate::abi::Interface;
use crate::assembler::Argument;
use crate::features::{Chip, Features, Generation};
use crate::frame::Frame;
use crate::isa::{Arg, Flags, Inst, Kind, Reference, Type, Unit, op, reg, row};
use crate::mir::{Bank, Body, Mention, NO_REG, Node, NodeId, Operand, Part, RegSet, pseudo};
use crate::select::immediate;
use crate::stream::Program;

/// On gfx908, what moves between AGPRs passes through this register, which the allocator must not use.
pub const ACCUMULATOR_PASSAGE: u16 = reg::V0 + 32;

/// Instructions in their final order. A branch names a label.
#[derive(Default)]
pub struct Listing {
    pub insts: Vec<Inst>,
    /// For each label, the index of the instruction that it stands before. The first are those of the blocks.
    pub labels: Vec<u32>,
    /// The second operand of an `op::ASSEMBLY` indexes these, and the first `Body::statements`.
    arguments: Vec<Vec<Argument>>,
}

impl Listing {
    pub fn fill(&self, program: &mut Program, chip: &Chip, code: &Body) -> Result<(), Error> {
        program.reset(chip, self.labels.len() as u32);
        program.make_room(self.insts.len() + self.labels.len());
        let mut entries: Vec<(u32, u32)> =
            self.insts.iter().filter_map(branches::target).map(|label| (self.labels[label as usize], label)).collect();
        entries.sort_unstable();
        entries.dedup();
        let push = |program: &mut Program, insts: &[Inst]| {
            for inst in insts {
                let (op::ASSEMBLY, Arg::Imm(statement), Arg::Imm(list)) = (inst.op, inst.args[0], inst.args[1]) else {
                    program.push(*inst);
                    continue;
                };
                program.push_assembly(&code.statements[statement as usize].template, &self.arguments[list as usize])?;
            }
            Ok(())
        };
        let mut next = 0;
        for (index, label) in entries {
            push(program, &self.insts[std::mem::replace(&mut next, index as usize)..index as usize])?;
            program.bind(label);
        }
        if !code.statements.is_empty() {
            named_by_assembly(code).iter().for_each(|reg| program.reserve(reg));
        }
        push(program, &self.insts[next..])
    }
}

pub struct Lowering<'a> {
    pub subtarget: &'a Subtarget,
    pub interface: &'a Interface,
    pub frame: &'a Frame,
    pub code: &'a Body,
    pub listing: &'a mut Listing,
    /// The first instruction after the last label.
    pub floor: usize,
}

/// The operands of inline assembly, and what it clobbers.
fn named_by_assembly(code: &Body) -> RegSet {
    let nodes = code.order.iter().filter(|&&node| code[node].is_assembly());
    let operands = nodes.flat_map(|&node| code.operands_of(node));
    clobbered_by_assembly(code) | operands.flat_map(|operand| (operand.reg..).take(operand.parts.len())).collect()
}

fn clobbered_by_assembly(code: &Body) -> RegSet {
    let nodes = code.order.iter().map(|&node| &code[node]).filter(|node| node.is_assembly());
    nodes.filter_map(|node| code.clobbers.get(node.clobbers as usize)).fold(RegSet::default(), |all, &each| all | each)
}

/// The registers that the body writes.
pub fn written(code: &Body) -> RegSet {
    let mut written: RegSet = code.spills.holders.iter().copied().collect();
    for &node in code.order.iter().filter(|&&node| code[node].opcode != pseudo::MARK) {
        for operand in code.operands_of(node).iter().filter(|operand| operand.reg != NO_REG) {
            let parts = (operand.reg..).zip(code.parts_of(operand.parts));
            let changes = |&(reg, part): &(u16, &Part)| {
                !operand.is_use() || *part != Part::Undef && part.cell().is_none_or(|cell| code[cell].reg != reg)
            };
            parts.filter(changes).for_each(|(reg, _)| written.insert(reg));
        }
    }
    if code.statements.is_empty() { written } else { written | clobbered_by_assembly(code) }
}

/// scc is not allocated: only the order of the nodes keeps it from its writer to its reader.
fn check_flags(code: &Body, nodes: &[NodeId]) -> Result<(), Error> {
    let mut held = None;
    for operand in nodes.iter().flat_map(|&node| code.operands_of(node)).filter(|operand| operand.bank == Bank::Flag) {
        let flag = Some(code.part(operand.parts, 0));
        if operand.is_use() && flag != held {
            return Err(Error::Internal("scc is overwritten before it is read".into()));
        }
        held = flag;
    }
    Ok(())
}

impl Lowering<'_> {
    pub fn run(&mut self) -> Result<(), Error> {
        let code = self.code;
        self.listing.insts.clear();
        self.listing.labels.clear();
        self.listing.arguments.clear();
        self.listing.labels.resize(code.blocks.len(), 0);
        self.frame.prologue(&mut self.listing.insts);
        // Before gfx9, m0 limits every LDS access.
        let needs_limit = |node: &Node| {
            self.subtarget.chip.generation < Generation::Gfx9
                && !node.is_pseudo()
                && row(node.opcode).unit == Unit::Lds
                && row(node.opcode).has(Flags::LOAD | Flags::STORE)
                && !row(node.opcode).has(Flags::READS_M0)
        };
        let changes_m0 = |&node: &NodeId| {
            code[node].is_assembly()
                || code[node].clobbers != u32::MAX
                || code.cells_of(node, false).any(|cell| code[cell].reg == reg::M0)
        };
        let writes_m0 =
            |node: &Node| node.opcode == pseudo::REPEAT || !node.is_pseudo() && row(node.opcode).has(Flags::WRITES_M0);
        let limit = Inst::new(op::S_MOV_B32, &[Arg::Reg(reg::M0), Arg::Imm(u32::MAX)]);
        let is_limit_kept =
            code.order.iter().any(|&node| needs_limit(&code[node])) && !code.order.iter().any(changes_m0);
        self.listing.insts.reserve(code.order.len() * 3 / 2);
        self.listing.insts.extend(is_limit_kept.then_some(limit));
        for (number, block) in code.blocks.iter().enumerate() {
            self.floor = self.listing.insts.len();
            self.listing.labels[number] = self.floor as u32;
            let (mut has_limit, mut in_m0) = (is_limit_kept, None);
            check_flags(code, &code.order[block.nodes.range()])?;
            for &node in &code.order[block.nodes.range()] {
                if needs_limit(&code[node]) && !std::mem::replace(&mut has_limit, true) {
                    self.listing.insts.push(limit);
                    in_m0 = None;
                }
                let copied = (code[node].opcode == pseudo::COPY && code.operands_of(node)[0].reg == reg::M0)
                    .then(|| code.copied(node).1);
                if copied.is_none() || copied != in_m0 {
                    self.node(node)?;
                }
                if copied.is_some() || in_m0.is_some() && (changes_m0(&node) || writes_m0(&code[node])) {
                    in_m0 = copied.filter(|part| !matches!(part, Part::Fixed(_)));
                }
                has_limit &= is_limit_kept || !changes_m0(&node) && code[node].opcode != pseudo::REPEAT;
            }
        }
        branches::tidy(self.listing);
        Ok(())
    }

    fn push(&mut self, opcode: u16, args: &[Arg]) {
        self.listing.insts.push(Inst::new(opcode, args));
    }

    fn node(&mut self, id: NodeId) -> Result<(), Error> {
        let (code, node, operands) = (self.code, &self.code[id], self.code.operands_of(id));
        if node.opcode == pseudo::COPY {
            self.copy(operands[0].reg, code.copied(id).1);
            return Ok(());
        }
        for operand in operands.iter().filter(|operand| operand.is_use() && operand.reg != NO_REG) {
            (operand.reg..).zip(code.parts_of(operand.parts)).for_each(|(to, &part)| self.copy(to, part));
        }
        match node.opcode {
            pseudo::MARK => {}
            pseudo::SPILL | pseudo::RELOAD => self.transfer(node, &operands[0]),
            pseudo::ADDRESS => self.address(operands[0].reg, code.parts_of(operands[1].parts)),
            pseudo::REPEAT | pseudo::OTHERWISE => {
                self.floor = self.listing.insts.len();
                self.listing.labels.push(self.floor as u32);
            }
            pseudo::UNTIL_DONE => self.push(op::S_CBRANCH_EXECNZ, &[Arg::Block(self.listing.labels.len() as u32 - 1)]),
            pseudo::UNLESS_SCC => {
                self.push(op::S_CBRANCH_SCC1, &[Arg::Block(self.listing.labels.len() as u32)]);
            }
            pseudo::ASSEMBLY => {
                let arguments = code.statements[node.target as usize].mentions.iter().map(|&mention| match mention {
                    Mention::Operand(index) => {
                        Argument::Register(operands[index].reg, operands[index].parts.len() as u32)
                    }
                    Mention::Constant(argument) => argument,
                });
                self.push(op::ASSEMBLY, &[node.target, self.listing.arguments.len() as u32].map(Arg::Imm));
                self.listing.arguments.push(arguments.collect());
            }
            pseudo::RETURN => self.frame.epilogue(self.interface, !operands.is_empty(), &mut self.listing.insts),
            _ if node.is_pseudo() => return Err(Error::Internal("a pseudo instruction is left".into())),
            _ => self.instruction(node, operands),
        }
        Ok(())
    }

    fn instruction(&mut self, node: &Node, operands: &[Operand]) {
        let (row, mut inst) =
            (row(node.opcode), Inst { mods: node.modifiers, offset: node.offset, ..Inst::new(node.opcode, &[]) });
        // An image load with a status has a hidden last operand, which clears its result.
        let has_status = inst.image_mode().tfe || inst.image_mode().lwe;
        let count =
            if row.unit == Unit::Image { operands.len() - usize::from(has_status) } else { row.operands().len() };
        for (index, operand) in operands.iter().take(count).enumerate() {
            let wanted = &row.operands()[index.min(row.operands().len() - 1)];
            inst.args[index] = match self.code.parts_of(operand.parts) {
                _ if wanted.kind == Kind::Label => Arg::Block(node.target),
                [] => Arg::None,
                _ if operand.reg != NO_REG => Arg::Reg(operand.reg),
                parts => self.argument(parts, wanted.ty, &mut inst.reference),
            };
        }
        self.listing.insts.push(inst);
    }

    fn argument(&self, parts: &[Part], ty: Type, reference: &mut Option<Reference>) -> Arg {
        match parts[0] {
            Part::Fixed(reg) => Arg::Reg(reg),
            Part::Cell(cell) => Arg::Reg(self.code[cell].reg),
            Part::Symbol(index) => {
                *reference = Some(self.code.references[index as usize]);
                Arg::Symbol
            }
            _ => immediate(parts, ty).expect("the selector leaves only constants that an operand can hold"),
        }
    }

    fn copy(&mut self, to: u16, part: Part) {
        let mut reference = None;
        let mut from =
            if part == Part::Undef { Arg::Reg(to) } else { self.argument(&[part], Type::B32, &mut reference) };
        let (chip, is_accumulator) = (&self.subtarget.chip, from.reg().is_some_and(reg::is_agpr));
        let opcode = match Bank::of(to) {
            _ if from == Arg::Reg(to) => return,
            Bank::Scalar => op::S_MOV_B32,
            Bank::Vector if is_accumulator => op::V_ACCVGPR_READ_B32,
            Bank::Vector => op::V_MOV_B32,
            _ if is_accumulator && chip.has(Features::GFX90A) => op::V_ACCVGPR_MOV_B32,
            _ => {
                if !from.is_vgpr() && !from.bits().is_some_and(|bits| chip.is_inline(bits, Type::B32)) {
                    self.copy(ACCUMULATOR_PASSAGE, part);
                    from = Arg::Reg(ACCUMULATOR_PASSAGE);
                }
                op::V_ACCVGPR_WRITE_B32
            }
        };
        if !self.widen_last_move(opcode, to, from) {
            self.listing.insts.push(Inst { reference, ..Inst::new(opcode, &[Arg::Reg(to), from]) });
        }
    }

    /// Makes the last instruction move a pair, if it moves the low half of one and this is the high half.
    fn widen_last_move(&mut self, opcode: u16, to: u16, from: Arg) -> bool {
        let (chip, wide) = (&self.subtarget.chip, if opcode == op::S_MOV_B32 { op::S_MOV_B64 } else { op::V_MOV_B64 });
        let Some(last) = self.listing.insts[self.floor..].last_mut() else { return false };
        let source = match (last.args[1], from) {
            (Arg::Reg(low), Arg::Reg(high))
                if low % 2 == 0 && high == low + 1 && !(reg::TTMP0..reg::EXEC).contains(&low) =>
            {
                Some(Arg::Reg(low))
            }
            (Arg::Imm(low), Arg::Imm(high)) => Some(u64::from(high) << 32 | u64::from(low))
                .filter(|&bits| bits < 1 << 31 || chip.is_inline(bits, Type::B64))
                .and_then(Arg::wide),
            _ => None,
        };
        let is_pair = matches!(opcode, op::S_MOV_B32 | op::V_MOV_B32)
            && last.op == opcode
            && last.mods == Default::default()
            && to % 2 == 1
            && last.args[0] == Arg::Reg(to - 1);
        let Some(source) = source.filter(|_| is_pair && chip.exists(wide)) else { return false };
        (last.op, last.args[1]) = (wide, source);
        true
    }

    fn transfer(&mut self, node: &Node, operand: &Operand) {
        let stores = node.opcode == pseudo::SPILL;
        if operand.bank != Bank::Scalar {
            return self.frame.transfer(self.subtarget, stores, operand.reg, node.target, &mut self.listing.insts);
        }
        let (spills, lanes) = (&self.code.spills, self.code.wave_size);
        match node.target.checked_sub(spills.scalars_in_holders) {
            None => self.move_lane(stores, operand.reg, spills.holders[(node.target / lanes) as usize], node.target),
            Some(place) => self.transfer_through_memory(stores, operand.reg, place),
        }
    }

    fn move_lane(&mut self, stores: bool, sgpr: u16, vgpr: u16, lane: u32) {
        let ([own, holder], lane) = ([sgpr, vgpr].map(Arg::Reg), Arg::Imm(lane % self.code.wave_size));
        if stores {
            self.push(op::V_WRITELANE_B32, &[holder, own, lane, holder])
        } else {
            self.push(op::V_READLANE_B32, &[own, holder, lane])
        }
    }

    /// One lane moves the SGPR, while the next ones keep exec. That needs no other SGPR, and keeps scc.
    fn transfer_through_memory(&mut self, stores: bool, sgpr: u16, place: u32) {
        let (lanes, passage) = (self.code.wave_size, self.code.spills.holders[self.code.spills.holders.len() - 1]);
        let halves = || (reg::EXEC..).zip(0..lanes / 32);
        if stores {
            self.move_lane(true, sgpr, passage, place);
        }
        halves().for_each(|(exec, half)| self.move_lane(true, exec, passage, place + 1 + half));
        for (exec, half) in halves() {
            self.push(op::S_MOV_B32, &[Arg::Reg(exec), Arg::Imm((1u64 << (place % lanes) >> (32 * half)) as u32)]);
        }
        self.frame.transfer(self.subtarget, stores, passage, place / lanes, &mut self.listing.insts);
        for (exec, half) in halves() {
            self.move_lane(false, sgpr, passage, place + 1 + half);
            self.push(op::S_MOV_B32, &[exec, sgpr].map(Arg::Reg));
        }
        self.move_lane(false, sgpr, passage, place);
    }

    fn address(&mut self, first: u16, literals: &[Part]) {
        let [low, high] = [first, first + 1].map(Arg::Reg);
        self.push(op::S_GETPC_B64, &[low]);
        // gfx12 leaves the top of the program counter zero.
        let extends = self.subtarget.chip.generation >= Generation::Gfx12;
        if extends {
            self.push(op::S_SEXT_I32_I16, &[high, high]);
        }
        for (opcode, half, part, distance) in
            [(op::S_ADD_U32, low, literals[0], 4), (op::S_ADDC_U32, high, literals[1], 12)]
        {
            let mut inst = Inst::new(opcode, &[half, half, Arg::Symbol]);
            self.argument(&[part], Type::B32, &mut inst.reference);
            inst.reference.iter_mut().for_each(|reference| reference.addend += distance + 4 * i32::from(extends));
            self.listing.insts.push(inst);
        }
    }
}
