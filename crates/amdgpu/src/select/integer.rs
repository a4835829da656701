//! The integer operations of the IR, in terms of operations on parts.

use lowr_codegen::Error;
use lowr_ir::{Flags, Inst, IntCond, Op, Type, Value};

use super::words::{Half, Logic, Shift};
use super::{Selector, ins};
use crate::features::{Features, Generation};
use crate::isa::{Modifiers, op};
use crate::mir::{Node, Part, Parts};

/// How far an addition looks for the test of its carry.
const CARRY_WINDOW: usize = 6;

/// The instructions for 32 bits, 16 bits and pairs of 16 bits. Shifts take their amount first.
fn family(op: Op) -> Option<[u16; 3]> {
    Some(match op {
        Op::Add | Op::UAddSat => [op::V_ADD_NC_U32, op::V_ADD_NC_U16, op::V_PK_ADD_U16],
        Op::Sub | Op::USubSat => [op::V_SUB_NC_U32, op::V_SUB_NC_U16, op::V_PK_SUB_U16],
        Op::SAddSat => [op::V_ADD_NC_I32, op::V_ADD_NC_I16, op::V_PK_ADD_I16],
        Op::SSubSat => [op::V_SUB_NC_I32, op::V_SUB_NC_I16, op::V_PK_SUB_I16],
        Op::Mul => [op::V_MUL_LO_U32, op::V_MUL_LO_U16, op::V_PK_MUL_LO_U16],
        Op::Shl => [op::V_LSHLREV_B32, op::V_LSHLREV_B16, op::V_PK_LSHLREV_B16],
        Op::LShr => [op::V_LSHRREV_B32, op::V_LSHRREV_B16, op::V_PK_LSHRREV_B16],
        Op::AShr => [op::V_ASHRREV_I32, op::V_ASHRREV_I16, op::V_PK_ASHRREV_I16],
        Op::SMin => [op::V_MIN_I32, op::V_MIN_I16, op::V_PK_MIN_I16],
        Op::SMax | Op::Abs => [op::V_MAX_I32, op::V_MAX_I16, op::V_PK_MAX_I16],
        Op::UMin => [op::V_MIN_U32, op::V_MIN_U16, op::V_PK_MIN_U16],
        Op::UMax => [op::V_MAX_U32, op::V_MAX_U16, op::V_PK_MAX_U16],
        _ => return None,
    })
}

fn shift_of(op: Op) -> Option<Shift> {
    [Op::Shl, Op::LShr, Op::AShr]
        .iter()
        .position(|&each| each == op)
        .map(|index| [Shift::Left, Shift::Right, Shift::Signed][index])
}

fn saturates(op: Op) -> bool {
    matches!(op, Op::UAddSat | Op::USubSat | Op::SAddSat | Op::SSubSat)
}

impl Selector<'_> {
    pub fn select_integer(&mut self, inst: &Inst) -> Result<Parts, Error> {
        let ([x, y, z], ty) = (inst.args, inst.ty);
        let parts = match inst.op {
            Op::And | Op::Or | Op::Xor => Some(self.select_logic(inst)),
            Op::Trunc | Op::ZExt | Op::SExt if !ty.is_vector() => Some(self.resize(inst)),
            Op::UAddO | Op::USubO | Op::Carry | Op::UBorrow if self.function.ty(x) == Type::I32 => {
                let (left, right, carry) = (self.low(x), self.low(y), z.is_some().then(|| self.parts(z)));
                Some(self.add_carrying(matches!(inst.op, Op::USubO | Op::UBorrow), left, right, carry).1)
            }
            _ if ty == Type::I64 => self.select_pair(inst).map(|pair| self.code.list(pair)),
            _ if ty.is_vector() => self.select_packed(inst).map(|part| self.code.list([part])),
            _ => self.select_word(inst).map(|part| self.code.list([part])),
        };
        parts.ok_or_else(|| self.unsupported(inst))
    }

    /// The value of which `value` is the complement.
    pub fn complemented(&self, value: Value) -> Option<Value> {
        let inst = self.look(value);
        (inst.op == Op::Xor && self.function.constant(inst.args[1]) == Some(inst.ty.mask())).then_some(inst.args[0])
    }

    fn select_logic(&mut self, inst: &Inst) -> Parts {
        let [x, y, _] = inst.args;
        if inst.ty == Type::I1
            && let Some(negated) = self
                .complemented(self.root)
                .filter(|&inner| self.once(inner))
                .and_then(|inner| self.negated_comparison(inner))
        {
            return negated;
        }
        if let Some([mask, ones, zeros]) =
            self.as_blend(inst).filter(|_| inst.ty != Type::I1 && self.flow.is_divergent(self.root))
        {
            let [mask, ones, zeros] = [mask, ones, zeros].map(|value| self.parts(value));
            return self.build(mask.len(), |cx, index| {
                let [mask, ones, zeros] = [mask, ones, zeros].map(|parts| cx.code.part(parts, index));
                cx.word(op::V_BFI_B32, ins![mask, ones, zeros])
            });
        }
        let logic = [Logic::And, Logic::Or, Logic::Xor][inst.op as usize - Op::And as usize];
        let (x, y) = (self.parts(x), self.parts(y));
        self.logic_on(logic, x, y)
    }

    /// The mask, and what its ones and its zeros choose: `m & a | ~m & b`, or `(a ^ b) & m ^ b`.
    fn as_blend(&self, inst: &Inst) -> Option<[Value; 3]> {
        let both = |inst: Inst| [[inst.args[0], inst.args[1]], [inst.args[1], inst.args[0]]];
        let operands = |value: Value, op: Op| {
            Some(self.look(value)).filter(|inner| inner.op == op && self.once(value)).into_iter().flat_map(both)
        };
        both(*inst).into_iter().find_map(|[left, right]| {
            operands(left, Op::And).find_map(|[mask, ones]| match inst.op {
                Op::Or => operands(right, Op::And)
                    .find(|&[other, _]| self.complemented(other) == Some(mask))
                    .map(|[_, zeros]| [mask, ones, zeros]),
                Op::Xor => {
                    operands(ones, Op::Xor).find(|&[_, zeros]| zeros == right).map(|[ones, zeros]| [mask, ones, zeros])
                }
                _ => None,
            })
        })
    }

    fn resize(&mut self, inst: &Inst) -> Parts {
        let (source, is_signed) = (inst.args[0], inst.op == Op::SExt);
        let low = match self.function.ty(source) {
            Type::I1 => {
                let mask = self.parts(source);
                self.mask_to_number(
                    mask,
                    if is_signed { Part::ONES } else { Part::Const(1) },
                    !self.flow.is_divergent(source),
                )
            }
            _ if inst.ty == Type::I1 => {
                let low = self.low(source);
                return self.low_bit_to_mask(low);
            }
            _ if inst.op == Op::Trunc => self.low(source),
            from => {
                let low = self.low(source);
                if is_signed
                    && self.flow.uses(source) == 1
                    && matches!(self.look(source).op, Op::Load | Op::AtomicLoad | Op::Result)
                {
                    self.load_with_sign(low);
                }
                self.extend(low, from.bits(), is_signed)
            }
        };
        match inst.ty {
            Type::I64 => {
                let high = if is_signed { self.shift(Shift::Signed, low, Part::Const(31)) } else { Part::ZERO };
                self.code.list([low, high])
            }
            _ => self.code.list([low]),
        }
    }

    /// `x + y + zext carry`, however it is associated, or `x - y - zext carry`.
    fn with_carry(&mut self, inst: &Inst) -> Option<Part> {
        let [x, y, _] = inst.args;
        let orders = [[x, y], [y, x]].into_iter().take(if inst.op == Op::Add { 2 } else { 1 });
        let is_carry = |value: Value| matches!(self.look(value), Inst { op: Op::ZExt | Op::SExt, args: [bit, ..], .. } if self.function.ty(bit) == Type::I1);
        let [rest, extended] = orders.into_iter().find(|&[_, extended]| is_carry(extended))?;
        let (carry, inner) = (self.look(extended), self.look(rest));
        let subtracts = (inst.op == Op::Sub) != (carry.op == Op::SExt);
        let [x, y] = match inner.op == if subtracts { Op::Sub } else { Op::Add } && self.once(rest) {
            true => [self.low(inner.args[0]), self.low(inner.args[1])],
            false => [self.low(rest), Part::ZERO],
        };
        let mask = self.parts(carry.args[0]);
        Some(self.add_carrying(subtracts, x, y, Some(mask)).0)
    }

    fn has_carry_test(&self, inst: &Inst) -> bool {
        let (test, index) = (if inst.op == Op::Add { Op::UAddO } else { Op::USubO }, self.root.index());
        let mut near = self.function.insts[index.saturating_sub(CARRY_WINDOW)..].iter().take(2 * CARRY_WINDOW);
        near.any(|other| other.op == test && other.args == inst.args)
    }

    fn select_word(&mut self, inst: &Inst) -> Option<Part> {
        let (bits, op) = (inst.ty.bits(), inst.op);
        if matches!(op, Op::Add | Op::Sub)
            && bits == 32
            && let Some(sum) = self.with_carry(inst)
        {
            return Some(sum);
        }
        if let Some(median) = self.median(inst) {
            return Some(median);
        }
        let x = self.low(inst.args[0]);
        let y = if op.arity() > 1 { self.low(inst.args[1]) } else { Part::ZERO };
        if bits == 16
            && let Some(result) = self.select_half(op, x, y)
        {
            return Some(result);
        }
        let is_signed = matches!(op, Op::AShr | Op::SMin | Op::SMax | Op::Abs | Op::SMulH);
        Some(match op {
            Op::Add | Op::Sub if bits == 32 && self.has_carry_test(inst) => {
                self.add_carrying(op == Op::Sub, x, y, None).0
            }
            Op::Add => self.add(x, y),
            Op::Sub => self.subtract(x, y),
            Op::Mul if bits <= 24 && !(self.is_scalar(x) && self.is_scalar(y)) => {
                self.word(op::V_MUL_U32_U24, ins![x, y])
            }
            Op::Mul => self.multiply(x, y),
            Op::Shl => self.shift(Shift::Left, x, y),
            Op::LShr | Op::AShr => {
                let x = self.extend(x, bits, is_signed);
                self.shift(shift_of(op)?, x, y)
            }
            Op::SMin | Op::SMax | Op::UMin | Op::UMax => {
                let [x, y] = [x, y].map(|part| self.extend(part, bits, is_signed));
                self.extreme(op, x, y)
            }
            Op::Abs => {
                let x = self.extend(x, bits, true);
                match self.is_scalar(x) {
                    true => self.word(op::S_ABS_I32, ins![x]),
                    false => {
                        let negated = self.subtract(Part::ZERO, x);
                        self.word(op::V_MAX_I32, ins![x, negated])
                    }
                }
            }
            _ if bits != 32 => return None,
            Op::UMulH | Op::SMulH => self.multiply_high(x, y, is_signed),
            Op::FShr => {
                let amount = self.low(inst.args[2]);
                self.funnel(x, y, amount)
            }
            Op::BSwap => self.swap_bytes(x),
            Op::BitReverse => self.word(op::V_BFREV_B32, ins![x]),
            Op::Ctlz | Op::Cttz | Op::Ctpop => self.count(inst),
            _ if saturates(op) => self.clamped(family(op)?[0], x, y),
            _ => return None,
        })
    }

    /// A clamp between constants, or `max(min(x, y), min(max(x, y), z))` and its mirror image.
    fn median(&mut self, inst: &Inst) -> Option<Part> {
        let (outer, ty) = (inst.op, inst.ty);
        let (inner, opcodes) = match outer {
            Op::SMin | Op::SMax => ([Op::SMin, Op::SMax], [op::V_MED3_I32, op::V_MED3_I16]),
            Op::UMin | Op::UMax => ([Op::UMin, Op::UMax], [op::V_MED3_U32, op::V_MED3_U16]),
            _ => return None,
        };
        let (inner, is_signed) = (inner[usize::from(inner[0] == outer)], inner[0] == Op::SMin);
        let operands = |inst: Inst, op: Op| {
            (inst.op == op)
                .then_some([[0, 1], [1, 0]].map(|order| order.map(|index| inst.args[index])))
                .into_iter()
                .flatten()
        };
        let number = |value: Value| {
            self.function.constant(value).map(|bits| if is_signed { ty.sign_extend(bits) } else { bits as i64 })
        };
        let is_ordered = |first: Value, last: Value| {
            number(first)
                .zip(number(last))
                .is_some_and(|(first, last)| (first < last) == matches!(outer, Op::SMin | Op::UMin))
        };
        let sources = operands(*inst, outer).filter(|&[left, _]| self.once(left)).find_map(|[left, right]| {
            operands(self.look(left), inner).find_map(|[x, y]| {
                let is_other_way = |value: Value| operands(self.look(value), outer).any(|pair| pair == [x, y]);
                let third = operands(self.look(right), inner).find(|&[both, _]| is_other_way(both)).map(|[_, z]| z);
                Some([x, y, if is_ordered(y, right) { right } else { third? }])
            })
        })?;
        let opcode = opcodes[usize::from(ty == Type::I16 && self.chip.exists(opcodes[1]))];
        let [x, y, z] = sources.map(|value| {
            let part = self.low(value);
            if opcode == opcodes[0] { self.extend(part, ty.bits(), is_signed) } else { part }
        });
        (![x, y, z].into_iter().all(|part| self.is_scalar(part))).then(|| self.word(opcode, ins![x, y, z]))
    }

    fn clamped(&mut self, opcode: u16, x: Part, y: Part) -> Part {
        let result = self.alu_with(opcode, Modifiers { clamp: true, ..Modifiers::default() }, ins![x, y]);
        self.code.part(result, 0)
    }

    fn extreme(&mut self, op: Op, x: Part, y: Part) -> Part {
        let opcode = family(op).expect("it is a minimum or a maximum")[0];
        let result = self.word(opcode, ins![x, y]);
        let (one, other) = (self.known(x), self.known(y));
        let zeros = match op {
            Op::UMin => one.zeros.max(other.zeros),
            Op::SMax => one.zeros.max(other.zeros).min(one.signs).min(other.signs),
            _ => one.zeros.min(other.zeros),
        };
        self.learn(result, zeros, one.signs.min(other.signs), one.trailing.min(other.trailing))
    }

    fn swap_bytes(&mut self, x: Part) -> Part {
        if self.chip.exists(op::V_PERM_B32) {
            return self.word(op::V_PERM_B32, ins![0, x, 0x0001_0203]);
        }
        let [right, left] = [8, 24].map(|amount| self.word(op::V_ALIGNBIT_B32, ins![x, x, amount]));
        self.word(op::V_BFI_B32, ins![0x00ff_00ff, left, right])
    }

    fn count(&mut self, inst: &Inst) -> Part {
        let parts = self.parts(inst.args[0]);
        match inst.op {
            Op::Ctpop => self.count_ones(parts),
            op => self.count_zeros(op == Op::Ctlz, parts, !inst.flags.contains(Flags::ZERO_POISON)),
        }
    }

    /// An operation in a 16-bit instruction, where that is best.
    fn select_half(&mut self, op: Op, mut x: Part, mut y: Part) -> Option<Part> {
        let is_field = shift_of(op).is_some() && y.constant().is_some();
        if !self.chip.has(Features::INSTS_16_BIT)
            || is_field
            || self.is_scalar(x) && self.is_scalar(y) && !saturates(op)
        {
            return None;
        }
        let opcode = family(op)?[1];
        if op == Op::Abs {
            y = self.word(op::V_SUB_NC_U16, ins![0, x]);
        }
        if shift_of(op).is_some() {
            (x, y) = (self.bare_amount(y, 4), x);
        }
        let result = if saturates(op) { self.clamped(opcode, x, y) } else { self.word(opcode, ins![x, y]) };
        let clears_high_half = self.chip.generation < Generation::Gfx10 && self.chip.has_short_form(opcode);
        Some(self.learn(result, if clears_high_half { 16 } else { 0 }, 0, 0))
    }

    fn select_packed(&mut self, inst: &Inst) -> Option<Part> {
        let opcode = family(inst.op).filter(|_| inst.ty == Type::I16.vector(2) && self.chip.has(Features::PACKED))?[2];
        let x = self.lanes_of(inst.args[0]);
        let y = match inst.op {
            Op::Abs => {
                let negated = self.packed(op::V_PK_SUB_U16, Modifiers::default(), &[Half::both(Part::ZERO), x]);
                Half::both(negated)
            }
            _ => self.lanes_of(inst.args[1]),
        };
        let modifiers = Modifiers { clamp: saturates(inst.op), ..Modifiers::default() };
        Some(self.packed(opcode, modifiers, &if shift_of(inst.op).is_some() { [y, x] } else { [x, y] }))
    }

    /// A `V_PK` instruction on pairs of halves, which `op_sel` picks where each pair lies in one part.
    pub fn packed(&mut self, opcode: u16, mut modifiers: Modifiers, sources: &[[Half; 2]]) -> Part {
        let mut inputs = [super::In::None; 3];
        for (index, &[low, high]) in sources.iter().enumerate() {
            let part = match (low.of, high.of) {
                (Part::Cell(_), _) | (Part::Undef, Part::Cell(_))
                    if low.of == high.of || high.of == Part::Undef || low.of == Part::Undef =>
                {
                    modifiers.op_sel |= u8::from(low.is_high) << index;
                    modifiers.op_sel_hi_flip |= u8::from(!high.is_high) << index;
                    if low.of == Part::Undef { high.of } else { low.of }
                }
                _ => self.pack(low, high),
            };
            inputs[index] = part.into();
        }
        let [result, _] = self.emit(Node { modifiers, ..Node::new(opcode) }, &inputs[..sources.len()]);
        self.code.part(result, 0)
    }

    fn select_pair(&mut self, inst: &Inst) -> Option<[Part; 2]> {
        let [x, y, _] = inst.args;
        if inst.op == Op::Add {
            for [term, addend] in [[x, y], [y, x]] {
                if let Some(sum) = self.once(term).then(|| self.add_to(self.look(term), addend)).flatten() {
                    return Some(sum);
                }
            }
        }
        let left = self.pair(x);
        let right = if inst.op.arity() > 1 { self.pair(y) } else { [Part::ZERO; 2] };
        Some(match inst.op {
            Op::Add | Op::Sub => self.add_pairs(inst.op == Op::Sub, left, right),
            Op::Mul => self.multiply_pairs(left, right, [Part::ZERO; 2]),
            Op::Shl | Op::LShr | Op::AShr => self.shift_pair(shift_of(inst.op)?, left, right[0]),
            Op::Ctlz | Op::Cttz | Op::Ctpop => [self.count(inst), Part::ZERO],
            Op::BSwap => [left[1], left[0]].map(|part| self.swap_bytes(part)),
            Op::BitReverse => {
                let whole = self.parts(x);
                if self.is_scalar_pair(whole) {
                    let reversed = self.alu(op::S_BREV_B64, ins![whole]);
                    return Some(self.halves(reversed));
                }
                [left[1], left[0]].map(|part| self.word(op::V_BFREV_B32, ins![part]))
            }
            Op::SMin | Op::SMax | Op::UMin | Op::UMax => {
                let cond =
                    [IntCond::Slt, IntCond::Sgt, IntCond::Ult, IntCond::Ugt][inst.op as usize - Op::SMin as usize];
                let (mask, one, other) = (self.compare_pairs(cond, left, right), self.parts(x), self.parts(y));
                let chosen = self.choose(mask, !self.flow.is_divergent(self.root), one, other);
                self.halves(chosen)
            }
            _ => return None,
        })
    }

    /// A sum in one instruction with the product or the shift that is added.
    fn add_to(&mut self, term: Inst, addend: Value) -> Option<[Part; 2]> {
        match term.op {
            Op::Mul => {
                let [x, y, addend] = [term.args[0], term.args[1], addend].map(|value| self.pair(value));
                Some(self.multiply_pairs(x, y, addend))
            }
            Op::Shl if self.chip.exists(op::V_LSHL_ADD_U64) && !self.is_scalar(term.args[0]) => {
                let count = self.function.constant(term.args[1]).filter(|&count| count <= 4)?;
                let sum = self.alu(op::V_LSHL_ADD_U64, ins![term.args[0], count as u32, addend]);
                Some(self.halves(sum))
            }
            _ => None,
        }
    }
}
