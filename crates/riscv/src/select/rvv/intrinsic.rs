//! Selects `llvm.riscv.v*`, whose operands the reader has checked against the same table.

use lowr_codegen::Error;
use lowr_codegen::mir::{MInst, VReg};
use lowr_codegen::select::Selector as _;
use lowr_ir::{Inst, Op, Type, Value};

use super::memory::Fields;
use super::{Length, Source, VectorOp};
use crate::features::Features;
use crate::isa::{Opcode, Traits};
use crate::select::Selector;
use crate::select::operand::Arg;
use crate::vector::intrinsics::{self, Call, Elements, Intrinsic, Role, Special};
use crate::vector::{Keeps, Shape, csr};

/// Segment loads this near to each other get registers of their own.
const SEGMENT_WINDOW: u32 = 40;

impl Selector<'_> {
    pub(in crate::select) fn vector_intrinsic(&mut self, intrinsic: &Intrinsic, root: &Inst) -> Result<(), Error> {
        let (function, value) = (self.selection.function, self.selection.root);
        let operands = function.operands(root);
        let lacking = |what: &str| Error::Unsupported(format!("llvm.riscv.{} without {what}", intrinsic.name));
        if !intrinsic.opcode.row().is_available(self.features) {
            return Err(lacking(intrinsic.opcode.row().features.extension_name()));
        }
        let results = match intrinsic.special {
            Some(Special::SetLength) => {
                let (shape, avl) = intrinsics::set_length(function, root).expect("the reader checked the operands");
                if !shape.is_available(self.features) {
                    return Err(lacking("zve64x"));
                }
                let length = avl.map_or(Length::All, |avl| self.length(avl, shape));
                Fields::from_elem(self.granted_length(length, shape), 1)
            }
            Some(Special::RegisterBytes) => Fields::from_elem(self.vlenb(), 1),
            Some(Special::Extract) => {
                Fields::from_elem(self.passed_reg(operands[self.look(operands[operands.len() - 1]).imm as usize]), 1)
            }
            Some(Special::Insert) => {
                let [fields @ .., new, index] = operands else { unreachable!("the reader checked the operands") };
                for result in
                    function.results(value).filter(|&result| self.selection.is_needed(result)).collect::<Vec<_>>()
                {
                    let number = function[result].imm;
                    let vreg =
                        self.passed_reg(if number == function[*index].imm { *new } else { fields[number as usize] });
                    self.selection.define(result, vreg);
                }
                return Ok(());
            }
            None => {
                let is_used = |result| self.selection.is_needed(result);
                if intrinsic.is_load() && !function.results(value).any(is_used) {
                    return Ok(());
                }
                let result = if root.op == Op::Intrinsic { Some(value) } else { function.results(value).next() };
                let call =
                    Call::new(intrinsic, function, operands, result.map_or(Type::VOID, |result| self.ty(result)));
                if let Some(extension) = self.missing_extension(&call) {
                    return Err(lacking(extension));
                }
                self.operation(&call)
            }
        };
        let is_needed = |&result: &Value| self.selection.is_needed(result);
        let values: smallvec::SmallVec<[Value; 9]> = if root.op == Op::Intrinsic {
            [value][..].into()
        } else {
            function.results(value).filter(is_needed).collect()
        };
        for result in values {
            let vreg = results[if result == value { 0 } else { function[result].imm as usize }];
            let vreg = self.keep_promise(result, vreg);
            self.selection.define(result, vreg);
        }
        Ok(())
    }

    fn missing_extension(&self, call: &Call) -> Option<&'static str> {
        use Opcode::*;
        let (opcode, shape) = (call.intrinsic.opcode, call.shape());
        let converts = matches!(opcode, VFWCVT_F_F_V | VFNCVT_F_F_W);
        let floats = call.intrinsic.signature.vectors().filter(|vector| vector.elements == Elements::Float);
        let mut needs = floats.map(|vector| match vector.bits(shape.bits()) {
            16 if converts => (Features::ZVFHMIN, "zvfhmin"),
            16 => (Features::ZVFH, "zvfh"),
            32 => (Features::ZVE32F, "zve32f"),
            _ => (Features::ZVE64D, "zve64d"),
        });
        match needs.find(|&(feature, _)| !self.has(feature)) {
            Some((_, name)) => Some(name),
            _ if !shape.is_available(self.features) => Some("zve64x"),
            _ if shape.bits() == 64 && matches!(opcode, VMULH_VV | VMULHU_VV | VMULHSU_VV | VSMUL_VV) => {
                (!self.has(Features::V)).then_some("v")
            }
            _ => None,
        }
    }

    fn operation(&mut self, call: &Call) -> Fields {
        let (intrinsic, shape) = (call.intrinsic, call.shape());
        let mut op = VectorOp::new(intrinsic.opcode, shape, Length::All, call.result_type(), &[]);
        let (mut old, mut is_read, mut access_bits) = (&[][..], false, shape.bits());
        op.keeps = if op.result.bits() == 1 { Keeps::MASKED } else { Keeps::all() };
        for (role, values) in call.operands() {
            let (value, ty) = (values[0], self.ty(values[0]));
            match role {
                Role::Passthru => old = values,
                Role::Kept | Role::Fields => (old, is_read) = (values, true),
                Role::Mask if self.selection.function.constant(value) == Some(1) => {}
                Role::Mask | Role::Carry => op = op.with_mask(self.passed_reg(value)),
                Role::Length => op.length = self.length(value, shape),
                Role::Policy => op.keeps = !Keeps::from_bits_truncate(self.look(value).imm as u8),
                Role::Vxrm | Role::Frm => op.rounding = self.look(value).imm as u8,
                Role::Width => {}
                _ if ty.is_vector() => op.sources.push(self.passed_reg(value).into()),
                _ if values.len() == 2 => op.sources.push(self.pair(value, values[1])),
                _ => op.sources.push(Arg::Value(value).into()),
            }
            match role {
                Role::Index => access_bits = ty.bits(),
                Role::Fraction => op.opcode = op.opcode.plus((shape.bits() / ty.bits()).ilog2() - 1),
                _ => {}
            }
        }
        if intrinsic.is_swapped {
            op.sources.reverse();
        }
        if intrinsic.is_access() && !matches!(op.opcode, Opcode::VLM_V | Opcode::VSM_V) {
            op.opcode = op.opcode.accessing(access_bits, intrinsic.fields);
        }
        if op.sources.is_empty() && op.result.bits() == 1 {
            op.sources = [self.undefined_vector(op.result).into(); 2][..].into();
        }

        if op.mask.is_none() {
            op.keeps -= Keeps::MASKED;
        }
        let is_undefined = old.iter().all(|&value| self.look(value).op == Op::Undef);
        if is_undefined || call.intrinsic.is_store() {
            op.keeps = Keeps::empty();
        }
        let is_tied = call.intrinsic.is_store() || !is_undefined && (is_read || !op.keeps.is_empty());
        let inputs: Fields = old.iter().filter(|_| is_tied).map(|&value| self.passed_reg(value)).collect();
        let traits = op.opcode.row().traits;
        let mut results = if intrinsic.fields > 1 {
            let area = self.segment_area(self.selection.root);
            self.segments(op, intrinsic.fields, &inputs, area)
        } else if op.opcode == Opcode::VMV_X_S && shape.bits() > self.abi.xlen {
            self.first_pair(op)
        } else {
            op.passthru = inputs.first().copied().unwrap_or(VReg::NONE);
            let dying = call.operands().nth(1).map(|(_, values)| values[0]).filter(|&value| self.once(value));
            if let Some(wide) =
                dying.filter(|_| op.passthru.is_none() && traits.contains(Traits::WIDE | Traits::WIDENS))
                && matches!(op.sources[1], Source::Reg(_))
            {
                op.passthru = self.passed_reg(wide);
            }
            Fields::from_elem(self.vector(op), 1)
        };
        if traits.contains(Traits::SHORTENS) {
            let read = [i64::from(csr::VL).into(), 0.into()];
            results.push(self.build(MInst::new(Opcode::CSRRS as u16), Opcode::CSRRS, &read));
        }
        results
    }

    /// The halves of a first element of 64 bits.
    fn first_pair(&mut self, op: VectorOp) -> Fields {
        let (shape, whole) = (Shape::new(64, 64), Type::I64.scalable_vector(1));
        let sources = [op.sources[0], Arg::Immediate(32).into()];
        let high = self.vector(VectorOp::new(Opcode::VSRL_VX, shape, Length::Constant(1), whole, &sources));
        let reads = [op.sources[0], high.into()];
        reads.map(|source| self.vector(VectorOp { sources: [source][..].into(), ..op.clone() }))[..].into()
    }

    /// An access to a tuple that was loaded uses the registers of that load. Neighbouring loads take turns.
    fn segment_area(&self, mut access: Value) -> u8 {
        let function = self.selection.function;
        let is_load = |value: Value| {
            Intrinsic::of(&function[value]).is_some_and(|intrinsic| intrinsic.fields > 1 && intrinsic.is_load())
        };
        let first_field = |access: Value| &function[function.operands(&function[access])[0]];
        for _ in 0..SEGMENT_WINDOW {
            match first_field(access) {
                field if field.op == Op::Result && is_load(field.args[0]) => access = field.args[0],
                _ => break,
            }
        }
        let earlier = (access.0.saturating_sub(SEGMENT_WINDOW)..access.0).map(Value);
        let is_fresh = |value: Value| is_load(value) && first_field(value).op == Op::Undef;
        if is_fresh(access) { (earlier.filter(|&value| is_fresh(value)).count() % 3) as u8 } else { 0 }
    }
}
