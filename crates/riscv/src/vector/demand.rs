//! What is known of `vtype` and `vl` at a point, and what instructions need of them.

use lowr_codegen::mir::{MFunction, MInst, Reg, RegSet, opcode};

use super::{Control, Extent, Keeps, Shape, csr};
use crate::features::Features;
use crate::isa::{Kind, Opcode, Traits};
use crate::machine::Mode;
use crate::registers::VECTOR;

/// A bit for each `Shape`. The others stand for an illegal `vtype`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Shapes(u32);

impl Shapes {
    pub fn available(features: Features) -> Self {
        let is_available = |&index: &u8| index & 7 != 7 && Shape(index).is_available(features);
        Self((0..32).filter(is_available).fold(0, |bits, index| bits | 1 << index))
    }

    fn only(shape: Shape) -> Self {
        Self(1 << shape.0)
    }

    fn with_ratio_of(self, shape: Shape) -> Self {
        Self(self.0 & 0x0101_0101 << (shape.0 & 7))
    }

    fn with_width_of(self, shape: Shape) -> Self {
        Self(self.0 & 0xff << (shape.0 & !7))
    }

    fn covers(self, other: Self) -> bool {
        other.0 & !self.0 == 0
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Length {
    Any,
    Positive,
    Constant(u32),
    Register(Reg),
}

#[derive(Clone, Copy)]
pub struct Demand {
    shapes: Shapes,
    /// The one of `shapes` to set.
    pub shape: Shape,
    pub keeps: Keeps,
    pub length: Length,
}

impl Demand {
    /// What `inst` needs or, if it is a `vsetvli`, what it must go on giving.
    pub fn of(function: &MFunction, inst: &MInst, available: Shapes) -> Option<Self> {
        let operands = function.operands_of(inst);
        let last = || Length::Register(operands[operands.len() - 1].reg);
        if inst.opcode == opcode::COPY {
            // A move of whole registers may trap while `vill` is set.
            let any = Self { shapes: available, shape: Shape::new(8, 8), keeps: Keeps::empty(), length: Length::Any };
            return VECTOR.contains(operands[0].reg).then_some(any);
        }
        let row = Opcode::from_index(inst.opcode)?.row();
        if is_setter(inst) {
            let shape = Shape::from_vtype(inst.offset as u64)?;
            let length = match row.opcode {
                Opcode::VSETIVLI => Length::Constant(inst.imm as u32),
                _ if inst.is_zero(1) => Length::Constant(Extent::ALL),
                _ => last(),
            };
            return Some(Self { shapes: available.with_ratio_of(shape), shape, keeps: Keeps::empty(), length });
        }
        if !row.traits.contains(Traits::VECTOR) || row.traits.contains(Traits::WHOLE) {
            return None;
        }
        let Control { shape, extent, keeps, .. } = Control::of(inst);
        let is_first = row.traits.contains(Traits::FIRST);
        let length = match extent {
            _ if is_first && row.operands[0].kind != Kind::Vector => Length::Any,
            Extent::Constant(1..) if is_first => Length::Positive,
            Extent::Constant(count) => Length::Constant(count),
            Extent::Operand => last(),
        };
        let shapes = match () {
            _ if is_first => available.with_width_of(shape),
            _ if row.traits.contains(Traits::RATIO) => available.with_ratio_of(shape),
            _ => Shapes::only(shape),
        };
        Some(Self { shapes, shape, keeps, length })
    }

    /// Whether all states that satisfy it have the same `vl`.
    pub fn fixes_length(&self) -> bool {
        !matches!(self.length, Length::Any | Length::Positive) && self.shapes.with_ratio_of(self.shape) == self.shapes
    }

    /// A demand of `length` whose `vtype` serves both. To leave elements undisturbed is one way to be agnostic.
    pub fn shared_with(self, later: Self, length: Length) -> Option<Self> {
        let shapes = Shapes(self.shapes.0 & later.shapes.0);
        let lowest = Shape(shapes.0.trailing_zeros() as u8);
        let candidates = (shapes.0 != 0).then_some([self.shape, later.shape, lowest])?;
        let shape = candidates.into_iter().find(|&shape| shapes.covers(Shapes::only(shape)))?;
        Some(Self { shapes, shape, keeps: self.keeps | later.keeps, length })
    }
}

pub fn is_setter(inst: &MInst) -> bool {
    inst.opcode == Opcode::VSETVLI as u16 || inst.opcode == Opcode::VSETIVLI as u16
}

pub fn traits(inst: &MInst) -> Traits {
    Opcode::from_index(inst.opcode).map_or(Traits::empty(), |opcode| opcode.row().traits)
}

pub fn written_by(function: &MFunction, inst: &MInst) -> RegSet {
    let defs = function.operands_of(inst).iter().filter(|operand| !operand.is_use() && operand.reg.is_some());
    defs.fold(function.clobbers[inst.clobbers as usize], |regs, operand| regs | operand.reg)
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct State {
    /// Those that `vtype` may have.
    shapes: Shapes,
    keeps: Keeps,
    /// The registers, and the constant, that as an AVL would give the present `vl`.
    holders: RegSet,
    constant: Option<u32>,
    pub vxrm: Option<u8>,
}

impl State {
    pub const UNKNOWN: Self =
        Self { shapes: Shapes(u32::MAX), keeps: Keeps::empty(), holders: RegSet::EMPTY, constant: None, vxrm: None };

    pub fn meet(self, other: Self) -> Self {
        Self {
            shapes: Shapes(self.shapes.0 | other.shapes.0),
            keeps: self.keeps & other.keeps,
            holders: self.holders & other.holders,
            constant: self.constant.filter(|_| self.constant == other.constant),
            vxrm: self.vxrm.filter(|_| self.vxrm == other.vxrm),
        }
    }

    pub fn has_length(&self, length: Length) -> bool {
        match length {
            Length::Any => true,
            Length::Positive => self.constant.is_some_and(|count| count != 0),
            Length::Constant(count) => self.constant == Some(count),
            Length::Register(reg) => self.holders.contains(reg),
        }
    }

    pub fn satisfies(&self, demand: &Demand) -> bool {
        demand.shapes.covers(self.shapes) && self.keeps.contains(demand.keeps) && self.has_length(demand.length)
    }

    /// Whether a change of `vtype` alone would satisfy `demand`.
    pub fn can_keep_length(&self, demand: &Demand) -> bool {
        Shapes(u32::MAX).with_ratio_of(demand.shape).covers(self.shapes) && self.has_length(demand.length)
    }

    pub fn set(&mut self, demand: &Demand) {
        if !self.can_keep_length(demand) {
            self.set_length(demand.length);
        }
        (self.shapes, self.keeps) = (Shapes::only(demand.shape), demand.keeps);
    }

    pub fn set_length(&mut self, length: Length) {
        (self.holders, self.constant) = match length {
            Length::Any | Length::Positive => (RegSet::EMPTY, Some(1)),
            Length::Constant(count) => (RegSet::EMPTY, Some(count)),
            Length::Register(reg) => (reg.into(), None),
        };
    }

    /// Follows what `inst` does to `vl` and to the registers that hold it.
    pub fn pass(&mut self, function: &MFunction, inst: &MInst) {
        if traits(inst).contains(Traits::SHORTENS) {
            (self.holders, self.constant) = (RegSet::EMPTY, None);
        }
        let operands = function.operands_of(inst);
        let gives_length = is_setter(inst)
            || inst.opcode == Opcode::CSRRS as u16 && inst.offset == csr::VL
            || inst.opcode == opcode::COPY && self.holders.contains(operands[1].reg);
        self.holders -= written_by(function, inst);
        if gives_length {
            self.holders |= operands[0].reg;
        }
    }
}
