//! Emits vector instructions. `Selector::vector` is the one way to do so; `vsetvli` is placed after allocation.

mod forms;
mod intrinsic;
mod memory;

use lowr_codegen::mir::{InstFlags, MInst, Operand, Role, VReg, opcode};
use lowr_codegen::select::{Operands, Selector as _};
use lowr_ir::{Type, Value};
use smallvec::SmallVec;

use super::Selector;
use super::operand::Arg;
use crate::isa::{Access, Kind, Opcode, Traits, rounding};
use crate::machine::Mode;
use crate::registers::V0;
use crate::vector::{self, Control, Extent, Keeps, Shape, csr, intrinsics};

/// The application vector length.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Length {
    /// VLMAX.
    All,
    /// At most `i32::MAX`.
    Constant(u32),
    Reg(VReg),
}

impl Length {
    /// That of a whole vector.
    pub fn of(ty: Type) -> Self {
        if ty.is_scalable() { Self::All } else { Self::Constant(ty.lanes()) }
    }
}

#[derive(Clone, Copy)]
pub enum Source {
    /// A register of the bank that the row takes here.
    Reg(VReg),
    /// A number or an address. In the place of a vector it has SEW bits, and stands for as many copies as the length.
    /// The `.vx`, `.vf` or `.vi` form is then used if there is one, on either side, and else a splat.
    Scalar(Arg),
    /// As `Scalar`: the low and the high half of an `i64` on RV32.
    Pair(Arg, Arg),
}

lowr_codegen::variants_from!(Source: VReg => Reg, Arg => Scalar);

#[derive(Clone)]
pub struct VectorOp {
    pub opcode: Opcode,
    /// SEW and LMUL. For a load or store, those of the data.
    pub shape: Shape,
    pub length: Length,
    /// The type of a vector result, which gives its class.
    pub result: Type,
    /// What the row only reads, in the order of assembly and without v0.
    pub sources: SmallVec<[Source; 3]>,
    /// The old value of the destination: the addend of a multiply-add, or what `keeps` keeps. Or none.
    pub passthru: VReg,
    pub keeps: Keeps,
    /// What goes in v0: the mask, or the carry or choice of a row that always takes one. Or none.
    pub mask: VReg,
    /// The value for `vxrm`, or a static mode for `frm`.
    pub rounding: u8,
}

impl VectorOp {
    /// Unmasked and agnostic. Floats round as `frm` says; a row that reads `vxrm` needs `rounding`.
    pub fn new(opcode: Opcode, shape: Shape, length: Length, result: Type, sources: &[Source]) -> Self {
        let rounding = if opcode.row().traits.contains(Traits::VXRM) { 0 } else { rounding::DYNAMIC as u8 };
        let (passthru, mask) = (VReg::NONE, VReg::NONE);
        Self { opcode, shape, length, result, sources: sources.into(), passthru, keeps: Keeps::empty(), mask, rounding }
    }

    pub fn with_passthru(self, passthru: VReg, keeps: Keeps) -> Self {
        Self { passthru, keeps, ..self }
    }

    pub fn with_mask(self, mask: VReg) -> Self {
        Self { mask, ..self }
    }

    /// Whether the destination must share no register with a source. Overlaps in part are never used.
    fn writes_early(&self) -> bool {
        let (row, bits) = (self.opcode.row(), self.shape.bits());
        let is_group = |bits: u32| self.shape.with_bits(bits).registers() > 1;
        match () {
            _ if row.traits.intersects(Traits::APART | Traits::WIDENS) => true,
            _ if row.traits.contains(Traits::NARROWS) => {
                is_group(if self.result.bits() == 1 { bits } else { 2 * bits })
            }
            _ if row.traits.contains(Traits::INDEXED) => {
                let index_bits = row.access_bits();
                index_bits < bits || index_bits > bits && is_group(index_bits)
            }
            _ => false,
        }
    }

    /// The instruction, and the operands that come last.
    fn complete(&self, inst: MInst, operands: &mut Operands) -> MInst {
        operands.extend(self.mask.is_some().then(|| Operand::fixed(Role::Use, self.mask, V0)));
        let extent = match self.length {
            Length::All => Extent::Constant(Extent::ALL),
            Length::Constant(count) => Extent::Constant(count),
            Length::Reg(vreg) => {
                operands.push(Operand::new(Role::Use, vreg));
                Extent::Operand
            }
        };
        let is_masked = self.mask.is_some() && self.opcode.row().operands.iter().any(|each| each.kind == Kind::Mask);
        let keeps = if is_masked { self.keeps } else { self.keeps - Keeps::MASKED };
        Control { shape: self.shape, extent, keeps, is_masked, rounding: self.rounding }.apply_to(inst)
    }
}

impl Selector<'_> {
    #[inline]
    pub(super) fn shape(&self, ty: Type) -> Shape {
        Shape::of(ty, self.features)
    }

    /// The operation on all of a vector of `ty` that gives another.
    pub(super) fn whole(&self, opcode: Opcode, ty: Type, sources: &[Source]) -> VectorOp {
        VectorOp::new(opcode, self.shape(ty), Length::of(ty), ty, sources)
    }

    /// Emits an operation, and gives its result if it has one.
    pub(super) fn vector(&mut self, mut op: VectorOp) -> VReg {
        self.choose_form(&mut op);
        let (mut operands, mut result) = (Operands::new(), VReg::NONE);
        let destination = op.opcode.row().operands[0];
        if destination.access != Access::Read {
            result = self.vreg(match destination.kind {
                Kind::General => self.general,
                Kind::Float => self.float,
                _ => vector::class(op.result, self.features),
            });
            operands.push(Operand::new(if op.writes_early() { Role::EarlyDef } else { Role::Def }, result));
        }
        let mut inst = self.add_sources(&op, &mut operands);
        if op.passthru.is_some() {
            inst.flags.set(InstFlags::STRICT, op.writes_early());
            // A wide source may be the destination, though the narrow one may not.
            if op.opcode.row().traits.contains(Traits::WIDE) && operands[1].vreg == op.passthru {
                operands[0] = Operand::tied(result, 1);
            } else {
                operands[0] = Operand::tied(result, operands.len());
                operands.push(Operand::new(Role::Use, op.passthru));
            }
        }
        let inst = op.complete(inst, &mut operands);
        self.selection.emit(inst, &operands);
        result
    }

    fn add_sources(&mut self, op: &VectorOp, operands: &mut Operands) -> MInst {
        let mut inst = MInst::new(op.opcode as u16);
        debug_assert_eq!(op.opcode.row().sources().count(), op.sources.len(), "{:?}", op.opcode);
        for ((position, operand), &source) in op.opcode.row().sources().zip(&op.sources) {
            let vreg = match source {
                Source::Reg(vreg) => vreg,
                Source::Scalar(arg) => match self.number(arg) {
                    Some(number) if !operand.is_register() => {
                        inst.imm = number;
                        continue;
                    }
                    Some(0) => {
                        inst = inst.with_zero(position);
                        continue;
                    }
                    _ => self.in_register(arg),
                },
                Source::Pair(..) => unreachable!("{:?} has no form for a pair", op.opcode),
            };
            operands.push(Operand::new(Role::Use, vreg));
        }
        inst
    }

    /// A vector that one instruction without register sources makes, wherever the allocator needs it.
    pub(super) fn vector_recipe(&mut self, op: VectorOp, scope: u32) -> VReg {
        let mut operands = Operands::new();
        let inst = self.add_sources(&op, &mut operands);
        let inst = op.complete(inst, &mut operands);
        debug_assert!(operands.is_empty());
        self.selection.recipe(vector::class(op.result, self.features), inst, scope)
    }

    /// A vector of any contents.
    pub(super) fn undefined_vector(&mut self, ty: Type) -> VReg {
        let scope = self.selection.local_scope();
        self.selection.recipe(vector::class(ty, self.features), MInst::new(opcode::DEFINE), scope)
    }

    /// The bytes of a vector register.
    pub(super) fn vlenb(&mut self) -> VReg {
        let read = MInst { offset: csr::VLENB, ..MInst::new(Opcode::CSRRS as u16) }.with_zero(2);
        self.selection.recipe(self.general, read, self.selection.scope())
    }

    /// The length for an AVL that is a whole register.
    pub(super) fn length(&mut self, mut value: Value, shape: Shape) -> Length {
        // The AVL of a `vsetvli` gives the same `vl` again, and may make that instruction needless.
        if let Some((source, avl)) = intrinsics::set_length(self.selection.function, self.look(value))
            && source.ratio() == shape.ratio()
        {
            match avl {
                None => return Length::All,
                Some(avl) if !self.selection.is_needed(value) => value = avl,
                Some(_) => {}
            }
        }
        match self.signed(value) {
            Some(-1) => Length::All,
            Some(count @ 0..=0x7fff_ffff) => Length::Constant(count as u32),
            _ => Length::Reg(self.reg(value)),
        }
    }

    /// The `vl` that a length gives.
    pub(super) fn granted_length(&mut self, length: Length, shape: Shape) -> VReg {
        let (opcode, avl) = match length {
            Length::Constant(count) if count <= shape.least_lanes(self.features) => {
                return self.integer(count.into(), self.selection.scope());
            }
            Length::Constant(count) => {
                (if count < 32 { Opcode::VSETIVLI } else { Opcode::VSETVLI }, Arg::Immediate(count.into()))
            }
            Length::All => (Opcode::VSETVLI, Arg::Immediate(0)),
            Length::Reg(vreg) => (Opcode::VSETVLI, vreg.into()),
        };
        self.build(MInst::new(opcode as u16), opcode, &[avl, Arg::Immediate(shape.vtype(Keeps::empty()).into())])
    }
}
