//! Matches sums as addressing modes.

use lowr_codegen::mir::{Anchor, MInst, Operand, Role, VReg};
use lowr_codegen::select::{Operands, Reach, Selector as _};
use lowr_ir::{Flags, GlobalId, Inst, Op, SlotId, Type, Value};
use lowr_output::Symbol;

use super::{Selector, wide};
use crate::isa::{Modifier, Opcode};
use crate::machine::{Form, Mode};

/// Keeps room in 32 bits for the offset of a slot or the address of a symbol.
const LARGEST_ANCHORED_OFFSET: i64 = 1 << 20;
const DEEPEST_SUM: u32 = 4;

#[derive(Clone, Copy)]
pub struct Address {
    pub base: VReg,
    pub index: VReg,
    pub scale_log2: u8,
    pub modifier: Modifier,
    /// Also whether one element is read for all lanes.
    pub segment: Form,
    pub anchor: Anchor,
    pub offset: i32,
}

impl Address {
    #[inline]
    pub const fn anchored(anchor: Anchor, offset: i32) -> Self {
        let (modifier, segment) = (Modifier::None, Form::empty());
        Self { base: VReg::NONE, index: VReg::NONE, scale_log2: 0, modifier, segment, anchor, offset }
    }

    #[inline]
    pub const fn symbol(symbol: Symbol) -> Self {
        Self::anchored(Anchor::Symbol(symbol), 0)
    }

    #[inline]
    pub const fn at(base: VReg, offset: i32) -> Self {
        Self { base, ..Self::anchored(Anchor::None, offset) }
    }

    #[inline]
    pub const fn indexed(base: VReg, index: VReg, scale_log2: u8) -> Self {
        Self { index, scale_log2, ..Self::at(base, 0) }
    }

    /// The address a few `bytes` on.
    #[inline]
    pub const fn plus(self, bytes: i32) -> Self {
        Self { offset: self.offset + bytes, ..self }
    }

    /// Makes this the memory operand of `inst`, which has no registers in it.
    #[inline]
    pub fn describe(&self, inst: MInst) -> MInst {
        MInst { anchor: self.anchor, offset: self.offset, ..inst }
            .with_form(Form::MEMORY | self.segment)
            .with_modifier(self.modifier)
    }

    #[inline]
    pub fn attach(&self, inst: MInst, operands: &mut Operands) -> MInst {
        let mut inst = self.describe(inst).with_scale(self.scale_log2);
        for (vreg, form) in [(self.base, Form::BASE), (self.index, Form::INDEX)] {
            if vreg.is_some() {
                operands.push(Operand::new(Role::Use, vreg));
                inst = inst.with_form(form);
            }
        }
        inst
    }
}

/// A sum whose registers have not been asked for.
#[derive(Clone, Copy, Default)]
struct Sum {
    /// A slot or a global.
    anchor: Value,
    base: Value,
    index: Value,
    scale_log2: u8,
    offset: i64,
    /// How many operations it covers.
    covered: u8,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    Access,
    Arithmetic,
}

impl Sum {
    /// An anchor counts as the base.
    #[inline]
    fn add_register(&mut self, value: Value) -> bool {
        if self.base.is_none() && self.anchor.is_none() {
            self.base = value;
        } else if self.index.is_none() {
            self.index = value;
        } else {
            return false;
        }
        true
    }

    #[inline]
    fn add_offset(&mut self, offset: i64) -> bool {
        let sum = self.offset.wrapping_add(offset);
        let fits = sum.unsigned_abs() < (1 << 31) - 64;
        self.offset = if fits { sum } else { self.offset };
        fits
    }
}

#[inline]
fn is_sum(inst: &Inst) -> bool {
    inst.op == Op::Add || inst.op == Op::Or && inst.flags.contains(Flags::DISJOINT)
}

impl Selector<'_> {
    /// The address that a load or another access of one address goes to.
    #[inline]
    pub(super) fn accessed(&mut self, access: &Inst) -> Address {
        let pointer = access.args[access.op.arity() - 1];
        match access.access().address_space {
            ..256 => self.address(pointer),
            space => self.far_address(pointer, space),
        }
    }

    #[cold]
    fn far_address(&mut self, pointer: Value, space: u32) -> Address {
        if space == 258 {
            self.refuse("the ss segment".into());
        }
        let segment = match space {
            256 => Form::GS,
            257 => Form::FS,
            _ => Form::empty(),
        };
        let base = match (space, self.immediate(pointer)) {
            (270, _) => self.machine(Opcode::MOVSXD_RM, Type::I64, &[pointer.into()]),
            (271, _) => self.zero_extend(pointer),
            (_, Some(offset)) if is_near(offset) => {
                return Address { segment, ..Address::anchored(Anchor::None, offset as i32) };
            }
            _ => self.reg(pointer),
        };
        Address { segment, ..Address::at(base, 0) }
    }

    #[inline]
    pub(super) fn address(&mut self, pointer: Value) -> Address {
        let mut sum = Sum::default();
        self.add_term(&mut sum, pointer, Purpose::Access, 0);
        self.commit(sum, Purpose::Access)
    }

    /// The root, a sum, as one `lea`, where that saves an instruction.
    pub(super) fn sum_as_address(&mut self, root: &Inst) -> Option<VReg> {
        let mut sum = Sum::default();
        let is_matched = self.add_operands(&mut sum, root, Purpose::Arithmetic, 0);
        if !is_matched || sum.covered < 2 && sum.anchor.is_none() {
            return None;
        }
        let address = self.commit(sum, Purpose::Arithmetic);
        Some(self.machine(Opcode::LEA_RM, wide(root.ty), &[address.into()]))
    }

    /// Whether computing `value` again, as a part of the address, costs no more registers than using it.
    #[inline]
    fn is_worth_folding(&self, value: Value, inst: &Inst, purpose: Purpose) -> bool {
        let selection = &self.selection;
        if purpose == Purpose::Arithmetic || !selection.optimize {
            return self.once(value) || inst.op == Op::Shl && selection.optimize && selection.is_in_block(value);
        }
        let has_one_register = self.look(inst.args[1]).op == Op::Const;
        match selection.is_only_address(value) {
            true => {
                has_one_register
                    || selection.is_in_block(value)
                    || selection.use_count(value) == 1 && !selection.is_outside_loop(value)
            }
            false => has_one_register && !selection.is_edge_argument(value) && selection.use_count(inst.args[0]) > 1,
        }
    }

    fn add_operands(&self, sum: &mut Sum, inst: &Inst, purpose: Purpose, depth: u32) -> bool {
        let ([left, right, _], before) = (inst.args, *sum);
        // If the whole of one operand leaves no room for the other, it takes a register.
        for (left_depth, right_depth) in [(depth + 1, depth + 1), (DEEPEST_SUM, depth + 1), (DEEPEST_SUM, DEEPEST_SUM)]
        {
            if self.add_term(sum, left, purpose, left_depth) && self.add_term(sum, right, purpose, right_depth) {
                sum.covered += 1;
                return true;
            }
            *sum = before;
        }
        false
    }

    #[inline]
    fn add_term(&self, sum: &mut Sum, value: Value, purpose: Purpose, depth: u32) -> bool {
        let inst = self.look(value);
        match inst.op {
            Op::Const if sum.add_offset(inst.ty.sign_extend(inst.imm)) => return true,
            Op::Slot | Op::Global if sum.anchor.is_none() && (sum.base.is_none() || sum.index.is_none()) => {
                if sum.base.is_some() {
                    sum.index = std::mem::take(&mut sum.base);
                }
                sum.anchor = value;
                return true;
            }
            Op::Add | Op::Or | Op::Shl | Op::Mul
                if depth < DEEPEST_SUM && self.is_worth_folding(value, inst, purpose) =>
            {
                let is_added = if is_sum(inst) {
                    self.add_operands(sum, inst, purpose, depth)
                } else {
                    self.add_scaled(sum, inst, purpose)
                };
                if is_added {
                    return true;
                }
            }
            _ => {}
        }
        sum.add_register(value)
    }

    fn add_scaled(&self, sum: &mut Sum, inst: &Inst, purpose: Purpose) -> bool {
        let (mut index, is_empty) = (inst.args[0], sum.base.is_none() && sum.anchor.is_none());
        let (scale_log2, is_also_base) = match (inst.op, self.selection.function.constant(inst.args[1])) {
            _ if sum.index.is_some() => return false,
            (Op::Shl, Some(amount @ 1..=3)) => (amount as u8, false),
            (Op::Mul, Some(factor @ (2 | 4 | 8))) => (factor.ilog2() as u8, false),
            (Op::Mul, Some(factor @ (3 | 5 | 9))) if is_empty => (factor.ilog2() as u8, true),
            _ => return false,
        };
        let inner = self.look(index);
        if !is_also_base
            && is_sum(inner)
            && self.is_worth_folding(index, inner, purpose)
            && let Some(offset) = self.selection.function.constant(inner.args[1])
            && sum.add_offset(inner.ty.sign_extend(offset) << scale_log2)
        {
            index = inner.args[0];
        }
        sum.base = if is_also_base { index } else { sum.base };
        (sum.index, sum.scale_log2, sum.covered) = (index, scale_log2, sum.covered + 1);
        true
    }

    #[inline]
    fn commit(&mut self, mut sum: Sum, purpose: Purpose) -> Address {
        if sum.base.is_none() && sum.anchor.is_none() && sum.scale_log2 == 1 {
            (sum.base, sum.scale_log2) = (sum.index, 0);
        }
        let [base, index] =
            [sum.base, sum.index].map(|value| if value.is_some() { self.reg(value) } else { VReg::NONE });
        let address = Address { offset: sum.offset as i32, ..Address::indexed(base, index, sum.scale_log2) };
        if sum.anchor.is_none() {
            return address;
        }
        let anchor = self.look(sum.anchor);
        let offset = sum.offset.wrapping_add(anchor.imm as i64);
        let near = Address { offset: offset as i32, ..address };
        if is_near(offset) {
            if anchor.op == Op::Slot {
                return Address { anchor: Anchor::Slot(SlotId(anchor.raw())), ..near };
            }
            let id = GlobalId(anchor.raw());
            let direct = Address { anchor: Anchor::Symbol(Symbol::Global(id)), ..near };
            match self.reach(id) {
                Reach::Absolute if index.is_some() && sum.scale_log2 == 0 => {
                    return Address { base: index, index: VReg::NONE, ..direct };
                }
                Reach::Absolute => return direct,
                Reach::Relative if index.is_none() => return direct,
                Reach::ThreadOffset if purpose == Purpose::Access => {
                    return Address { segment: Form::FS, modifier: Modifier::TpOff, ..direct };
                }
                _ => return Address { base: self.global(id, 0, self.selection.scope()), ..near },
            }
        }
        Address { base: self.reg(sum.anchor), ..address }
    }
}

/// Whether an instruction can hold `offset` beside a slot or a symbol.
#[inline]
pub fn is_near(offset: i64) -> bool {
    (-LARGEST_ANCHORED_OFFSET..LARGEST_ANCHORED_OFFSET).contains(&offset)
}
