//! Appends instructions, and makes their sources fit: banks, literals and the constant bus.

use std::hash::BuildHasher;

use lowr_codegen::variants_from;
use lowr_ir::{Span, Value};
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

use super::Selector;
use crate::features::{Features, Generation};
use crate::isa::{self, Arg, Flags, Kind, Modifiers, Type, Unit, op, reg, row};
use crate::mir::{Bank, Cell, Node, NodeFlags, NodeId, Operand, Part, Parts, Role, piece, pseudo};

pub const RECENT: usize = 512;
/// A copy is not reused from further back than this many nodes, since it is cheaper than its register.
const COPY_REACH: u32 = 256;

/// A source of an instruction.
#[derive(Clone, Copy, Debug)]
pub enum In {
    None,
    Value(Value),
    Parts(Parts),
    Part(Part),
    /// As wide as the operand.
    Number(i64),
}

variants_from!(In: Value => Value, Parts => Parts, Part => Part, i64 => Number);

impl From<u32> for In {
    fn from(bits: u32) -> Self {
        Self::Number(bits.into())
    }
}

impl From<i32> for In {
    fn from(number: i32) -> Self {
        Self::Number(number.into())
    }
}

/// A list of `In`.
macro_rules! ins {
    ($($input:expr),* $(,)?) => { &[$($crate::select::In::from($input)),*] };
}
pub(crate) use ins;

/// A pure node, for reuse.
#[derive(Clone, Copy, Default)]
pub struct Recent {
    node: NodeId,
    block: u32,
    results: [Parts; 2],
}

pub type Operands = SmallVec<[Operand; 8]>;

/// The scalar instruction that does the same, and whether its two sources are the other way round.
fn scalar_twin(opcode: u16) -> Option<(u16, bool)> {
    macro_rules! twins {
        ($($vector:ident $scalar:ident),* ; $($reversed:ident $twin:ident),*) => {
            match opcode {
                $(op::$vector => Some((op::$scalar, false)),)*
                $(op::$reversed => Some((op::$twin, true)),)*
                _ => None,
            }
        };
    }
    twins! {
        V_ADD_NC_U32 S_ADD_I32, V_SUB_NC_U32 S_SUB_I32, V_MUL_LO_U32 S_MUL_I32, V_MUL_HI_U32 S_MUL_HI_U32,
        V_MUL_HI_I32 S_MUL_HI_I32, V_AND_B32 S_AND_B32, V_OR_B32 S_OR_B32, V_XOR_B32 S_XOR_B32, V_NOT_B32 S_NOT_B32,
        V_MIN_I32 S_MIN_I32, V_MIN_U32 S_MIN_U32, V_MAX_I32 S_MAX_I32, V_MAX_U32 S_MAX_U32, V_BFREV_B32 S_BREV_B32,
        V_CLZ_I32_U32 S_CLZ_I32_U32, V_CTZ_I32_B32 S_CTZ_I32_B32, V_CLS_I32 S_CLS_I32, V_BFM_B32 S_BFM_B32,
        V_CMP_EQ_U32 S_CMP_EQ_U32, V_CMP_NE_U32 S_CMP_LG_U32, V_CMP_GT_U32 S_CMP_GT_U32, V_CMP_GE_U32 S_CMP_GE_U32,
        V_CMP_LT_U32 S_CMP_LT_U32, V_CMP_LE_U32 S_CMP_LE_U32, V_CMP_GT_I32 S_CMP_GT_I32, V_CMP_GE_I32 S_CMP_GE_I32,
        V_CMP_LT_I32 S_CMP_LT_I32, V_CMP_LE_I32 S_CMP_LE_I32, V_CMP_EQ_U64 S_CMP_EQ_U64, V_CMP_NE_U64 S_CMP_LG_U64;
        V_LSHLREV_B32 S_LSHL_B32, V_LSHRREV_B32 S_LSHR_B32, V_ASHRREV_I32 S_ASHR_I32,
        V_LSHLREV_B64 S_LSHL_B64, V_LSHRREV_B64 S_LSHR_B64, V_ASHRREV_I64 S_ASHR_I64
    }
}

impl Selector<'_> {
    /// The first result of a vector instruction, or of its scalar twin if the sources allow that.
    #[inline]
    pub fn alu(&mut self, opcode: u16, inputs: &[In]) -> Parts {
        self.alu_with(opcode, Modifiers::default(), inputs)
    }

    /// As `alu`, for a result of one part.
    #[inline]
    pub fn word(&mut self, opcode: u16, inputs: &[In]) -> Part {
        let parts = self.alu(opcode, inputs);
        self.code.part(parts, 0)
    }

    pub fn alu_with(&mut self, mut opcode: u16, modifiers: Modifiers, inputs: &[In]) -> Parts {
        if let Some((twin, is_reversed)) = scalar_twin(opcode)
            && self.chip.exists(twin)
            && modifiers == Modifiers::default()
            && inputs.iter().all(|&input| self.is_scalar(input))
        {
            let results = match is_reversed {
                true => self.emit(Node::new(twin), &[inputs[1], inputs[0]]),
                false => self.emit(Node::new(twin), inputs),
            };
            return if row(twin).results == 0 { self.mask_from_scc() } else { results[0] };
        }
        if self.chip.generation < Generation::Gfx9 {
            opcode = match opcode {
                op::V_ADD_NC_U32 => op::V_ADD_CO_U32,
                op::V_SUB_NC_U32 => op::V_SUB_CO_U32,
                _ => opcode,
            };
        }
        self.emit(Node { modifiers, ..Node::new(opcode) }, inputs)[0]
    }

    /// Whether no part of the input lies in a vector register.
    #[inline]
    pub fn is_scalar(&mut self, input: impl Into<In>) -> bool {
        let parts = match input.into() {
            In::Value(value) => self.parts(value),
            In::Parts(parts) => parts,
            In::Part(part) => return self.code.bank(part) == Bank::Scalar,
            In::None | In::Number(_) => return true,
        };
        self.code.parts_of(parts).iter().all(|&part| self.code.bank(part) == Bank::Scalar)
    }

    /// Appends the very instruction, unless an equal one is at hand, and gives its results.
    ///
    /// A source that must be scalar is read from the first lane, so it has to be uniform. One more input than the row
    /// has sources goes to the vcc or m0 that the instruction reads. A reader of scc is glued to its last writer.
    pub fn emit(&mut self, node: Node, inputs: &[In]) -> [Parts; 2] {
        let row = row(node.opcode);
        let mut operands = Operands::new();
        let needs_vcc = self.sources(&node, inputs, &mut operands);
        let is_shared =
            node.is_pure() && row.results > 0 && !row.has(Flags::READS_SCC) && inputs.len() <= row.sources().len();
        let slot = is_shared.then(|| self.recent_slot(node.opcode, &operands)).flatten();
        if let Some(results) = slot.and_then(|slot| self.reuse(slot, &node, &operands)) {
            return results;
        }
        let mut results = [Parts::default(); 2];
        for (result, operand) in results.iter_mut().zip(&row.operands()[..row.results.into()]) {
            *result = match operand.kind {
                Kind::Mask if needs_vcc => self.code.fixed(reg::VCC, self.mask_width),
                Kind::Mask => self.fresh_mask(),
                kind => self.code.fresh(self.home_of(kind, row.unit), operand.dwords(&self.chip) as usize),
            };
        }
        let id = self.finish(node, &results[..row.results.into()], &mut operands, inputs);
        if needs_vcc {
            let mask = &mut results[usize::from(row.results) - 1];
            *mask = self.take_from_fixed(*mask);
            self.mark_mask(*mask);
        }
        if let Some(slot) = slot {
            self.buffers.recent[slot] = Recent { node: id, block: self.position, results };
        }
        results
    }

    /// As `emit`, with results that the caller has made. They may be empty or `Part::Fixed`.
    pub fn emit_into(&mut self, node: Node, results: &[Parts], inputs: &[In]) -> NodeId {
        let mut operands = Operands::new();
        let needs_vcc = self.sources(&node, inputs, &mut operands);
        debug_assert!(!needs_vcc, "a literal has a place for the mask only in `emit`");
        self.finish(node, results, &mut operands, inputs)
    }

    /// The bank of a result, or of a source that must lie in registers.
    fn home_of(&self, kind: Kind, unit: Unit) -> Bank {
        match kind {
            Kind::Sgpr | Kind::Scalar | Kind::Mask | Kind::Immediate | Kind::Label => Bank::Scalar,
            Kind::Agpr => Bank::Accumulator,
            Kind::VgprOrAgpr | Kind::Addend if unit == Unit::Matrix && self.adds_in_agprs() => Bank::Accumulator,
            _ => Bank::Vector,
        }
    }

    pub fn adds_in_agprs(&self) -> bool {
        self.chip.has(Features::MAI) && !self.chip.has(Features::GFX90A)
    }

    fn finish(&mut self, mut node: Node, results: &[Parts], operands: &mut Operands, inputs: &[In]) -> NodeId {
        let row = row(node.opcode);
        let mut ties =
            (0..).zip(row.operands()).filter(|(_, each)| each.role == isa::Role::Tied).map(|(index, _)| index);
        for (index, (&parts, operand)) in results.iter().zip(row.operands()).enumerate() {
            let tie =
                ties.next().filter(|&tie: &u8| !operands[usize::from(tie) + index - results.len()].parts.is_empty());
            let replays = row.unit == Unit::Smem && self.chip.has(Features::XNACK_SUPPORT | Features::XNACK);
            let forwards_badly = matches!(node.opcode, op::V_MAD_U64_U32 | op::V_MAD_I64_I32)
                && self.chip.has(Features::MAD_INTRA_FORWARD_BUG);
            let role = match tie {
                Some(tie) => Role::TiedDef(tie),
                None if operand.role == isa::Role::EarlyResult || replays || forwards_badly => Role::EarlyDef,
                None => Role::Def,
            };
            let bank = self.code.parts_of(parts).first().map_or(Bank::Scalar, |&part| self.code.bank(part));
            operands.insert(index, Operand::new(role, bank, parts));
        }
        if let Some(&extra) = inputs.get(row.sources().len()).filter(|_| row.unit != Unit::Image) {
            let (first, width) = if row.has(Flags::READS_VCC) { (reg::VCC, self.mask_width) } else { (reg::M0, 1) };
            let parts = self.resolve(extra, width);
            let parts = self.in_bank(parts, Bank::Scalar);
            operands.push(Operand::new(Role::Use, Bank::Scalar, self.put_in_fixed(first, parts, false)));
            node.flags |= NodeFlags::GLUED;
        }
        if row.has(Flags::READS_SCC) {
            let (flag, position) = self.scc.expect("scc is set before it is read");
            for index in position + 1..self.code.order.len() {
                let between = self.code.order[index];
                self.code[between].flags |= NodeFlags::GLUED;
            }
            node.flags |= NodeFlags::GLUED;
            operands.push(Operand::new(Role::Use, Bank::Flag, self.code.list([Part::Cell(flag)])));
        }
        if row.has(Flags::WRITES_SCC) {
            let flag = self.code.fresh(Bank::Flag, 1);
            self.scc = self.code.part(flag, 0).cell().map(|cell| (cell, self.code.order.len()));
            operands.push(Operand::new(Role::Def, Bank::Flag, flag));
        }
        self.push(node, operands)
    }

    /// Appends a node as it is.
    #[inline]
    pub fn push(&mut self, node: Node, operands: &[Operand]) -> NodeId {
        let id = self.code.push(node, operands);
        if node.has(NodeFlags::BARRIER) && node.opcode != pseudo::COPY {
            self.stretch_start = id.0 + 1;
        }
        if node.is_pseudo() || row(node.opcode).unit > Unit::Transcendental || row(node.opcode).unit == Unit::Smem {
            self.scc = None;
        }
        id
    }

    /// Copies scalar or vector parts to the registers from `first` on. The next node must be glued to the copies.
    pub fn put_in_fixed(&mut self, first: u16, parts: Parts, mut is_glued: bool) -> Parts {
        let fixed = self.code.fixed(first, parts.len());
        for index in 0..parts.len() {
            let copy = self.code.push_copy(self.cell_at(fixed, index), self.code.part(parts, index));
            self.code[copy].flags.set(NodeFlags::GLUED, std::mem::replace(&mut is_glued, true));
        }
        fixed
    }

    /// Copies the fixed cells that the last node defines to cells of their own.
    pub fn take_from_fixed(&mut self, fixed: Parts) -> Parts {
        let free = self.code.fresh(self.code.bank(self.code.part(fixed, 0)), fixed.len());
        for index in 0..fixed.len() {
            let copy = self.code.push_copy(self.cell_at(free, index), self.code.part(fixed, index));
            self.code[copy].flags |= NodeFlags::GLUED;
        }
        free
    }

    #[inline]
    pub fn cell_at(&self, parts: Parts, index: usize) -> Cell {
        self.code.part(parts, index).cell().expect("the part is a cell")
    }

    pub fn fresh_mask(&mut self) -> Parts {
        let mask = self.code.fresh(Bank::Scalar, self.mask_width);
        self.mark_mask(mask);
        mask
    }

    fn mark_mask(&mut self, mask: Parts) {
        let first = self.cell_at(mask, 0);
        self.code[first].is_mask = true;
    }

    /// The parts of an input, where a number has `width`.
    #[inline]
    pub fn resolve(&mut self, input: In, width: usize) -> Parts {
        match input {
            In::None => Parts::default(),
            In::Value(value) => self.parts(value),
            In::Parts(parts) => parts,
            In::Part(part) => self.code.list([part]),
            In::Number(number) => {
                self.code.list((0..width).map(|index| Part::Const((number >> (32 * index).min(63)) as u32)))
            }
        }
    }

    /// Adds the operands for the sources. Returns whether a literal among them needs the mask result in vcc.
    fn sources(&mut self, node: &Node, inputs: &[In], operands: &mut Operands) -> bool {
        let row = row(node.opcode);
        let count = if row.unit == Unit::Image { inputs.len() } else { row.sources().len() };
        for index in 0..count {
            let wanted = &row.sources()[index.min(row.sources().len() - 1)];
            let mut parts =
                self.resolve(inputs.get(index).copied().unwrap_or(In::None), wanted.dwords(&self.chip) as usize);
            let takes_constants =
                matches!(wanted.kind, Kind::Any | Kind::Scalar | Kind::Immediate) && wanted.role != isa::Role::Tied;
            if takes_constants && self.code.parts_of(parts).iter().all(|part| matches!(part, Part::Undef)) {
                parts = self.code.list(std::iter::repeat_n(Part::ZERO, parts.len()));
            }
            let is_inline = || self.immediate(parts, wanted.ty).is_some_and(|bits| self.is_inline(bits, wanted.ty));
            let is_factor =
                row.unit == Unit::Matrix && wanted.kind == Kind::VgprOrAgpr && wanted.role != isa::Role::Tied;
            let home = if is_factor { Bank::Vector } else { self.home_of(wanted.kind, row.unit) };
            let operand = match wanted.kind {
                _ if parts.is_empty() => Operand::new(Role::Use, Bank::Scalar, parts),
                Kind::Immediate => Operand::new(Role::Use, Bank::Scalar, parts),
                Kind::Addend if is_inline() && !self.chip.has(Features::MFMA_INLINE_LITERAL_BUG) => {
                    Operand::new(Role::Use, Bank::Scalar, parts)
                }
                // Assemblers disagree on which of these constants are inline.
                Kind::Any
                    if wanted.ty == Type::F16
                        && self.chip.generation < Generation::Gfx8
                        && self.immediate(parts, wanted.ty).is_some() =>
                {
                    self.in_registers(parts, home)
                }
                Kind::Any if takes_constants && self.is_scalar(parts) => Operand::new(Role::Use, Bank::Scalar, parts),
                Kind::Scalar if takes_constants => {
                    Operand::new(Role::Use, Bank::Scalar, self.in_bank(parts, Bank::Scalar))
                }
                // What is tied is copied anyway, so no copy is shared.
                _ if home != Bank::Scalar && (wanted.role == isa::Role::Tied || wanted.kind == Kind::Addend) => {
                    Operand { needs_register: true, ..Operand::new(Role::Use, home, parts) }
                }
                _ => self.in_registers(parts, home),
            };
            operands.push(operand);
        }
        operands.iter().any(|each| each.bank == Bank::Scalar) && self.limit_scalars(node, operands)
    }

    /// Moves into registers what is beyond the one literal or the constant bus.
    fn limit_scalars(&mut self, node: &Node, operands: &mut Operands) -> bool {
        let row = row(node.opcode);
        let is_valu = row.unit.is_valu();
        let limit = if is_valu { self.chip.constant_bus_limit(node.opcode) as usize } else { usize::MAX };
        let mut on_bus = SmallVec::<[Parts; 4]>::new();
        on_bus.extend((is_valu && row.has(Flags::READS_VCC | Flags::READS_M0)).then_some(Parts::default()));
        let (mut literal, mut needs_vcc) = (None, false);
        // What must be scalar has the first claim.
        for is_free in [false, true] {
            for index in 0..operands.len().min(row.sources().len()) {
                let (wanted, parts) = (&row.sources()[index], operands[index].parts);
                let is_field = matches!(wanted.kind, Kind::Immediate | Kind::Addend);
                if (wanted.kind == Kind::Any) != is_free
                    || operands[index].bank != Bank::Scalar
                    || parts.is_empty()
                    || is_field
                {
                    continue;
                }
                let bits = self.immediate(parts, wanted.ty);
                if bits.is_some_and(|bits| self.is_inline(bits, wanted.ty)) {
                    continue;
                }
                let is_new = on_bus.iter().all(|&known| self.code.parts_of(known) != self.code.parts_of(parts));
                if is_free && is_new && on_bus.len() >= limit {
                    operands[index] = self.in_registers(parts, Bank::Vector);
                    continue;
                }
                let word = match self.code.parts_of(parts) {
                    [Part::Symbol(symbol)] => Some(1 << 32 | u64::from(*symbol)),
                    _ => bits.and_then(|bits| isa::literal(bits, wanted.ty)).map(u64::from),
                };
                if word.is_some()
                    && literal.is_none_or(|known| word == Some(known))
                    && self.takes_literal(node, operands, index)
                {
                    literal = word;
                    needs_vcc = is_valu
                        && !self.chip.takes_literal_anywhere(node.opcode)
                        && row.operands()[usize::from(row.results) - 1].kind == Kind::Mask;
                    on_bus.extend(is_new.then_some(parts));
                } else {
                    operands[index] = self.in_registers(parts, Bank::Scalar);
                    let is_constant = parts != operands[index].parts;
                    on_bus.extend((is_new || is_constant).then_some(operands[index].parts));
                    if is_free && is_constant && on_bus.len() > limit {
                        operands[index] = self.in_registers(parts, Bank::Vector);
                    }
                }
            }
        }
        needs_vcc
    }

    /// Before gfx10 only the short formats have a literal, and their second source is a VGPR.
    fn takes_literal(&self, node: &Node, operands: &Operands, index: usize) -> bool {
        use isa::Control;
        let is_plain = matches!(node.modifiers.control, Control::None);
        if self.chip.takes_literal_anywhere(node.opcode) {
            return is_plain;
        }
        let row = row(node.opcode);
        let swaps = row.swapped().is_some_and(|other| self.chip.has_short_form(other));
        let is_short = match node.opcode {
            op::V_MAD_F32 => self.chip.exists(op::V_MADAK_F32),
            op::V_FMA_F32 => self.chip.exists(op::V_FMAAK_F32),
            opcode => !row.has(Flags::PLAIN) && (index == 0 && self.chip.has_short_form(opcode) || index == 1 && swaps),
        };
        let are_vectors = operands.iter().enumerate().all(|(other, each)| other == index || each.bank == Bank::Vector);
        is_short && are_vectors && node.modifiers == Modifiers::default()
    }

    /// The constant that a source of this type would see, if an `Arg` can stand for it.
    pub fn immediate(&self, parts: Parts, ty: Type) -> Option<u64> {
        immediate(self.code.parts_of(parts), ty).and_then(Arg::bits)
    }

    fn is_inline(&self, bits: u64, ty: Type) -> bool {
        self.chip.is_inline(bits, ty) || self.chip.is_inline_splat(bits as u32, ty)
    }

    fn in_registers(&mut self, parts: Parts, bank: Bank) -> Operand {
        let is_there = |code: &crate::mir::Body, part: Part| match part {
            Part::Const(_) | Part::Symbol(_) => false,
            part => part == Part::Undef || code.bank(part) == bank,
        };
        // A constant that a tuple repeats needs a register for each place.
        let mut seen = SmallVec::<[Part; 8]>::new();
        let parts = self.map_unless(parts, is_there, |cx, part| {
            seen.push(part);
            cx.nth_copy_to(bank, part, seen.iter().filter(|&&each| each == part).count() - 1)
        });
        Operand::new(Role::Use, bank, parts)
    }

    /// Leaves constants as they are.
    pub fn in_bank(&mut self, parts: Parts, bank: Bank) -> Parts {
        let is_there = |code: &crate::mir::Body, part: Part| part.cell().is_none() || code.bank(part) == bank;
        self.map_unless(parts, is_there, |cx, part| cx.copy_to(bank, part))
    }

    #[inline]
    fn map_unless(
        &mut self,
        parts: Parts,
        stays: impl Fn(&crate::mir::Body, Part) -> bool,
        mut change: impl FnMut(&mut Self, Part) -> Part,
    ) -> Parts {
        if self.code.parts_of(parts).iter().all(|&part| stays(self.code, part)) {
            return parts;
        }
        self.map(parts, |cx, part| if stays(cx.code, part) { part } else { change(cx, part) })
    }

    /// The list of what `change` makes of each part.
    #[inline]
    pub fn map(&mut self, parts: Parts, mut change: impl FnMut(&mut Self, Part) -> Part) -> Parts {
        self.build(parts.len(), |cx, index| change(cx, cx.code.part(parts, index)))
    }

    /// The list of `count` parts that `make` gives.
    #[inline]
    pub fn build(&mut self, count: usize, mut make: impl FnMut(&mut Self, usize) -> Part) -> Parts {
        let parts = self.code.list(std::iter::repeat_n(Part::Undef, count));
        for (index, place) in parts.range().enumerate() {
            self.code.parts[place] = make(self, index);
        }
        parts
    }

    /// A cell of `bank` with the same bits. A vector becomes a scalar by its first lane.
    pub fn copy_to(&mut self, bank: Bank, part: Part) -> Part {
        self.nth_copy_to(bank, part, 0)
    }

    fn nth_copy_to(&mut self, bank: Bank, mut part: Part, number: usize) -> Part {
        if self.code.bank(part) == Bank::Accumulator && bank == Bank::Scalar
            || self.code.bank(part) == Bank::Scalar && part.cell().is_some() && bank == Bank::Accumulator
        {
            part = self.copy_to(Bank::Vector, part);
        }
        let parts = self.code.list([part]);
        let source = [Operand::new(Role::Use, self.code.bank(part), parts)];
        let is_read = bank == Bank::Scalar && source[0].bank != Bank::Scalar;
        let opcode = if is_read { op::V_READFIRSTLANE_B32 } else { pseudo::COPY };
        let slot = self.recent_slot(opcode, &source).map(|slot| (slot + 3 * number + bank as usize) % RECENT);
        let known = slot
            .and_then(|slot| self.reuse(slot, &Node::new(opcode), &source))
            .map(|results| self.code.part(results[0], 0));
        if let Some(known) = known.filter(|&known| self.code.bank(known) == bank) {
            return known;
        }
        let result = self.code.fresh(bank, 1);
        let cell = self.cell_at(result, 0);
        let node = match is_read {
            true => self.code.push(Node::new(opcode), &[Operand::new(Role::Def, bank, result), source[0]]),
            false => self.code.push_copy(cell, part),
        };
        self.code[cell].known = self.known(part);
        if let Some(slot) = slot {
            self.buffers.recent[slot] = Recent { node, block: self.position, results: [result, Span::default()] };
        }
        Part::Cell(cell)
    }

    fn recent_slot(&self, opcode: u16, sources: &[Operand]) -> Option<usize> {
        let mut hash = u64::from(opcode);
        for &part in sources.iter().flat_map(|operand| self.code.parts_of(operand.parts)) {
            if matches!(part, Part::Fixed(reg::EXEC | reg::EXEC_HI | reg::M0)) {
                return None;
            }
            hash = FxBuildHasher.hash_one((hash, part));
        }
        self.optimize.then_some(hash as usize % RECENT)
    }

    fn reuse(&self, slot: usize, node: &Node, sources: &[Operand]) -> Option<[Parts; 2]> {
        let Recent { node: id, block, results } = self.buffers.recent[slot];
        let known = self
            .code
            .nodes
            .get(id.index())
            .filter(|known| (known.opcode, known.modifiers) == (node.opcode, node.modifiers))?;
        let theirs = self
            .code
            .operands_of(id)
            .iter()
            .filter(|operand| operand.is_use())
            .map(|each| self.code.parts_of(each.parts));
        let is_at_hand = match known.opcode {
            _ if self.is_rebuilding || known.opcode == pseudo::COPY => {
                id.0 >= self.stretch_start && self.code.nodes.len() as u32 - id.0 < COPY_REACH
            }
            _ => id.0 >= self.stretch_start || block != self.position && self.is_visible(block),
        };
        (is_at_hand && theirs.eq(sources.iter().map(|each| self.code.parts_of(each.parts)))).then_some(results)
    }

    /// The low part of a value.
    #[inline]
    pub fn low(&mut self, value: Value) -> Part {
        let parts = self.parts(value);
        self.code.part(parts, 0)
    }

    #[inline]
    pub fn pair(&mut self, value: Value) -> [Part; 2] {
        let parts = self.parts(value);
        self.halves(parts)
    }

    #[inline]
    pub fn halves(&self, parts: Parts) -> [Part; 2] {
        [0, 1].map(|index| self.code.part(piece(parts, 0, 2), index))
    }
}

/// The `Arg` for constant parts as a source of this type, if there is one.
pub fn immediate(parts: &[Part], ty: Type) -> Option<Arg> {
    match (parts, ty) {
        (&[Part::Const(low), Part::Const(high), ..], Type::B64 | Type::F64) => {
            Arg::wide(u64::from(high) << 32 | u64::from(low))
                .filter(|_| parts.chunks(2).all(|pair| pair == &parts[..2]))
        }
        (&[Part::Const(bits), ..], _) => parts.iter().all(|part| *part == parts[0]).then_some(Arg::Imm(bits)),
        _ => None,
    }
}
