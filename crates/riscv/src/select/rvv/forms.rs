//! Chooses among the vector, scalar and immediate forms of a row.

use lowr_codegen::mir::VReg;
use lowr_codegen::select::Selector as _;
use lowr_ir::{Op, Type, Value};

use super::{Length, Source, VectorOp};
use crate::isa::Opcode::{self, *};
use crate::isa::{Kind, Traits};
use crate::select::Selector;
use crate::select::operand::Arg;
use crate::vector::{Keeps, Shape};

fn takes_vector(opcode: Opcode, position: usize) -> bool {
    opcode.row().sources().nth(position).is_some_and(|(_, operand)| operand.kind == Kind::Vector)
}

/// The form that does the same with its sources exchanged, of which one is a scalar.
fn mirrored(opcode: Opcode) -> Option<Opcode> {
    Some(match opcode {
        VSUB_VV => VRSUB_VX,
        VMSLT_VV => VMSGT_VX,
        VMSLTU_VV => VMSGTU_VX,
        VMFLT_VV => VMFGT_VF,
        VMFLE_VV => VMFGE_VF,
        VFSUB_VV => VFRSUB_VF,
        VFDIV_VV => VFRDIV_VF,
        _ if opcode.row().traits.contains(Traits::COMMUTES) => opcode.row().scalar,
        _ => return None,
    })
}

/// The form and immediate for a constant at `position` that the row's own family cannot take.
fn adjusted(opcode: Opcode, position: usize, number: i64) -> Option<(Opcode, i64)> {
    Some(match (opcode, position) {
        _ if !(-15..=16).contains(&number) => return None,
        (VSUB_VV | VSUB_VX, 1) => (VADD_VI, -number),
        (VMSLT_VV | VMSLT_VX, 1) => (VMSLE_VI, number - 1),
        (VMSLE_VV, 0) => (VMSGT_VI, number - 1),
        (VMSLTU_VV | VMSLTU_VX, 1) if number != 0 => (VMSLEU_VI, number - 1),
        (VMSLEU_VV, 0) if number != 0 => (VMSGTU_VI, number - 1),
        _ => return None,
    })
}

impl Selector<'_> {
    /// The source for an `i64` on RV32. Instructions extend the sign of a register themselves.
    pub(in crate::select) fn pair(&self, low: Value, high: Value) -> Source {
        let top = self.look(high);
        let is_extended = match (self.signed(low), self.signed(high)) {
            (Some(low), Some(high)) => low >> 31 == high,
            (_, Some(0)) => self.look(low).op == Op::ZExt,
            _ => top.op == Op::AShr && top.args[0] == low && self.signed(top.args[1]) == Some(31),
        };
        if is_extended { Source::Scalar(low.into()) } else { Source::Pair(low.into(), high.into()) }
    }

    /// `length` copies of a scalar of SEW bits.
    pub(in crate::select) fn splat_source(&mut self, scalar: Source, shape: Shape, length: Length) -> VReg {
        let ty = Type::int(shape.bits()).scalable_vector(shape.lanes_per_block());
        self.vector(VectorOp::new(VMV_V_V, shape, length, ty, &[scalar]))
    }

    /// The vector with `bits` in every lane.
    pub(in crate::select) fn uniform_vector(&mut self, ty: Type, bits: u64, scope: u32) -> VReg {
        let number = ty.sign_extend(bits);
        if ty.bits() == 1 {
            // Both sources are then v0, whatever that holds.
            let opcode = if number == 0 { VMXOR_MM } else { VMXNOR_MM };
            return self.vector_recipe(self.whole(opcode, ty, &[Arg::Immediate(0).into(); 2]), scope);
        }
        let scalar = match number {
            -16..16 => return self.vector_recipe(self.whole(VMV_V_I, ty, &[Arg::Immediate(number).into()]), scope),
            _ if self.word.sign_extend(number as u64) == number => Arg::Immediate(number).into(),
            _ => Source::Pair(Arg::Immediate((number as i32).into()), Arg::Immediate(number >> 32)),
        };
        self.vector(self.whole(VMV_V_V, ty, &[scalar]))
    }

    pub(super) fn choose_form(&mut self, op: &mut VectorOp) {
        for position in 0..op.sources.len() {
            match op.sources[position] {
                Source::Reg(_) => {}
                Source::Scalar(arg) => self.take_scalar(op, position, arg),
                Source::Pair(low, high) => self.take_pair(op, position, [low, high]),
            }
        }
    }

    fn take_scalar(&mut self, op: &mut VectorOp, mut position: usize, mut arg: Arg) {
        let other = op.sources.get(position ^ 1).copied().filter(|other| matches!(other, Source::Reg(_)));
        if let (Some(other), Some((opcode, number))) =
            (other, self.number(arg).and_then(|number| adjusted(op.opcode, position, number)))
        {
            (op.opcode, op.sources[0], op.sources[1]) = (opcode, other, Arg::Immediate(number).into());
            return;
        }
        let mut scalar = op.opcode.row().scalar;
        if let Arg::Value(value) = arg
            && self.ty(value).is_float()
            && let Some(&(bits, float)) = [(VMV_V_X, VFMV_V_F), (VMERGE_VXM, VFMERGE_VFM), (VMV_S_X, VFMV_S_F)]
                .iter()
                .find(|forms| forms.0 == scalar)
        {
            let is_zero = self.selection.function.constant(value) == Some(0);
            (scalar, arg) = if is_zero { (bits, Arg::Immediate(0)) } else { (float, arg) };
        }
        if takes_vector(scalar, position) {
            match other.zip(mirrored(op.opcode).filter(|&opcode| !takes_vector(opcode, position ^ 1))) {
                Some((other, opcode)) => (op.sources[position], position, scalar) = (other, position ^ 1, opcode),
                None => return op.sources[position] = self.splat_source(arg.into(), op.shape, op.length).into(),
            }
        }
        let immediate = scalar.row().immediate;
        let field =
            immediate.row().sources().nth(position).map(|(_, field)| field).filter(|field| !field.is_register());
        let fits = field.zip(self.number(arg)).is_some_and(|(field, number)| field.holds(number, self.abi.xlen));
        (op.opcode, op.sources[position]) = (if fits { immediate } else { scalar }, arg.into());
    }

    fn take_pair(&mut self, op: &mut VectorOp, position: usize, [low, high]: [Arg; 2]) {
        match op.opcode {
            VMV_V_V | VMV_V_X | VMV_S_X => {
                if op.opcode == VMV_S_X {
                    op.shape = Shape::new(64, 64);
                    op.length = match op.length {
                        Length::Reg(count) => Length::Reg(self.op(SLTU, 0, count)),
                        length => Length::Constant((length != Length::Constant(0)).into()),
                    };
                }
                let address = self.pair_in_memory([low, high]);
                op.opcode = VLSE64_V;
                op.sources = [Arg::Memory(address).into(), Arg::Immediate(0).into()][..].into();
            }
            VSLIDE1UP_VX => self.slide_pair(op, [high, low]),
            VSLIDE1DOWN_VX => self.slide_pair(op, [low, high]),
            _ => op.sources[position] = self.splat_source(Source::Pair(low, high), op.shape, op.length).into(),
        }
    }

    /// Slides the halves in one by one, and leaves the last step in `op`.
    fn slide_pair(&mut self, op: &mut VectorOp, [first, second]: [Arg; 2]) {
        let length = match op.length {
            Length::All => Length::All,
            Length::Constant(count) if count <= op.shape.least_lanes(self.features) => Length::Constant(2 * count),
            length => {
                let granted = self.granted_length(length, op.shape);
                Length::Reg(self.op(SLLI, granted, 1))
            }
        };
        let shape = Shape::new(32, op.shape.ratio() / 2);
        let slide =
            |source: Source, half: Arg| VectorOp::new(op.opcode, shape, length, op.result, &[source, half.into()]);
        let halfway = self.vector(slide(op.sources[0], first));
        let last = slide(halfway.into(), second);
        *op = if op.mask.is_some() && op.keeps.contains(Keeps::MASKED) {
            let sources = [op.passthru.into(), self.vector(last).into()][..].into();
            VectorOp { opcode: VMERGE_VVM, sources, ..op.clone() }
        } else {
            last.with_passthru(op.passthru, op.keeps)
        };
    }
}
