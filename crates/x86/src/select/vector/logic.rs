//! Logic on vectors, and selects that are made of it.

use lowr_codegen::mir::{Operand, Role, VReg};
use lowr_codegen::select::Selector as _;
use lowr_ir::{Inst, IntCond, Op, Type, Value};
use smallvec::SmallVec;

use super::{Arg, Selector, size_of};
use crate::features::Features;
use crate::isa::Opcode::{self, *};
use crate::machine::instruction;
use crate::registers::XMM0;

/// Stands for `!x & y` among the logical operations.
pub const AND_NOT: Op = Op::Sub;
/// The truth tables of the three operands of `vpternlog`.
const INPUTS: [u8; 3] = [0xf0, 0xcc, 0xaa];
/// How many operations one `vpternlog` is tried for.
const LARGEST_FORMULA: usize = 6;

/// A function of up to three values.
#[derive(Default)]
struct Formula {
    inputs: SmallVec<[Value; 4]>,
    covered: SmallVec<[Value; LARGEST_FORMULA]>,
}

impl Selector<'_> {
    /// Whether the bits come from the floating-point unit, from which the integer one takes them a cycle later.
    fn holds_floats(&self, value: Value) -> bool {
        let inst = self.look(value);
        inst.ty.is_float() || matches!(inst.op, Op::Bitcast | Op::FCmp) && self.ty(inst.args[0]).is_float()
    }

    /// Whether integer instructions take vectors of this length.
    fn has_integer_unit(&self, ty: Type) -> bool {
        ty.total_bits() == 128 || self.has(Features::AVX2)
    }

    pub(super) fn logic_opcode(&self, op: Op, ty: Type, holds_floats: bool) -> Opcode {
        let has_float_form = ty.total_bits() < 512 || self.has(Features::AVX512DQ);
        let [integer, float, by_dwords] = match op {
            Op::And => [PAND_RM, ANDPS_RM, VPANDD_RRM],
            Op::Or => [POR_RM, ORPS_RM, VPORD_RRM],
            Op::Xor => [PXOR_RM, XORPS_RM, VPXORD_RRM],
            _ => [PANDN_RM, ANDNPS_RM, VPANDND_RRM],
        };
        match ty.bits() {
            32 if self.awaits_mask => by_dwords,
            _ if !self.awaits_mask && (holds_floats && has_float_form || !self.has_integer_unit(ty)) => float,
            _ => integer,
        }
    }

    pub(super) fn logic(&mut self, op: Op, x: Value, y: Value) -> VReg {
        let ty = self.ty(x);
        let opcode = self.logic_opcode(op, ty, self.holds_floats(x) || self.holds_floats(y));
        self.machine(opcode, ty, &[x.into(), y.into()])
    }

    /// Looks through casts that only the root needs.
    fn uncast(&self, value: Value) -> Value {
        let inst = self.look(value);
        let is_cast = inst.op == Op::Bitcast && self.ty(inst.args[0]).is_vector();
        if is_cast && (self.once(value) || !self.once(inst.args[0])) { inst.args[0] } else { value }
    }

    fn is_all_ones(&self, value: Value) -> bool {
        self.selection.function.constant(value) == Some(self.ty(value).mask())
    }

    fn add_inputs(&self, inputs: &mut SmallVec<[Value; 4]>, inst: &Inst) {
        for operand in inst.args[..2].iter().map(|&operand| self.uncast(operand)) {
            if !self.is_all_ones(operand) && !inputs.contains(&operand) {
                inputs.push(operand);
            }
        }
    }

    fn truth_table(&self, formula: &Formula, inst: &Inst) -> u8 {
        let [x, y] = [0, 1].map(|index| match self.uncast(inst.args[index]) {
            value if formula.covered.contains(&value) => self.truth_table(formula, self.look(value)),
            value => formula.inputs.iter().position(|&input| input == value).map_or(0xff, |input| INPUTS[input]),
        });
        match inst.op {
            Op::And => x & y,
            Op::Or => x | y,
            _ => x ^ y,
        }
    }

    /// One `vpternlog` for the root and the logic that only it uses, if that saves an instruction.
    pub(super) fn ternary_logic(&mut self, root: &Inst) -> Option<VReg> {
        let opcode = if root.ty.bits() == 64 { VPTERNLOGQ_RRMI } else { VPTERNLOGD_RRMI };
        (self.selection.optimize && opcode.is_available(size_of(root.ty), self.features)).then_some(())?;
        let mut formula = Formula::default();
        self.add_inputs(&mut formula.inputs, root);
        while formula.covered.len() < LARGEST_FORMULA {
            let is_logic =
                |&&input: &&Value| matches!(self.look(input).op, Op::And | Op::Or | Op::Xor) && self.once(input);
            let expanded = formula.inputs.iter().filter(is_logic).find_map(|&input| {
                let mut inputs = formula.inputs.iter().copied().filter(|&other| other != input).collect();
                self.add_inputs(&mut inputs, self.look(input));
                (inputs.len() <= 3).then_some((input, inputs))
            });
            let Some((input, inputs)) = expanded else { break };
            formula.covered.push(input);
            formula.inputs = inputs;
        }
        // The first input is overwritten, and the last may be memory.
        formula.inputs.sort_by_key(|&input| {
            (
                input != self.kept,
                self.is_memory(input),
                self.selection.use_count(input) > 1 || self.look(input).op.is_floating(),
            )
        });
        let last = *formula.inputs.last()?;
        let is_short = formula.inputs.len() < 3;
        if is_short {
            formula.inputs = [formula.inputs[0], formula.inputs[0], last].into_iter().collect();
        }
        let table = self.truth_table(&formula, root);
        let is_and_not = formula.covered.len() == 1 && is_short && table.count_ones() == 2;
        let is_not = formula.inputs[0] == last;
        let saves_constant = is_not && !self.selection.hoists_constants();
        if formula.covered.is_empty() && !saves_constant || is_and_not {
            return None;
        }
        let first = self.reg(formula.inputs[0]).into();
        let (second, third) = (self.reg(formula.inputs[1]).into(), if is_not { first } else { last.into() });
        Some(self.machine(opcode, root.ty, &[first, second, third, i64::from(table).into()]))
    }

    /// A value with the signs of the mask, whose lanes have `bits`.
    pub(super) fn signs_of(&self, mask: Value, bits: u32) -> Value {
        let (inst, function) = (self.look(mask), self.selection.function);
        match inst.op {
            _ if inst.ty.bits() != bits => mask,
            Op::ICmp if inst.int_cond() == IntCond::Sgt && function.constant(inst.args[0]) == Some(0) => inst.args[1],
            Op::AShr if function.constant(inst.args[1]).is_some() => inst.args[0],
            _ => mask,
        }
    }

    /// A select on lanes of all ones or all zeros.
    pub(super) fn blend_by_mask(&mut self, mask: Value, yes: Value, no: Value) -> VReg {
        let (ty, function) = (self.ty(yes), self.selection.function);
        let [and, and_not, or] = [Op::And, AND_NOT, Op::Or].map(|op| self.logic_opcode(op, ty, ty.is_float()));
        if function.constant(no) == Some(0) {
            return self.machine(and, ty, &[mask.into(), yes.into()]);
        }
        if function.constant(yes) == Some(0) || self.is_all_ones(yes) {
            return self.machine(if self.is_all_ones(yes) { or } else { and_not }, ty, &[mask.into(), no.into()]);
        }
        if ty.total_bits() == 512 {
            let chosen = INPUTS[0] & INPUTS[1] | !INPUTS[0] & INPUTS[2];
            return self.machine(VPTERNLOGD_RRMI, ty, &[mask.into(), yes.into(), no.into(), i64::from(chosen).into()]);
        }
        if !self.has(Features::SSE4_1) || ty.bits() < 32 && !self.has_integer_unit(ty) {
            let mask = self.reg(mask);
            let taken = self.machine(and, ty, &[yes.into(), mask.into()]);
            let rest = self.machine(and_not, ty, &[mask.into(), no.into()]);
            return self.machine(or, ty, &[taken.into(), rest.into()]);
        }
        let (legacy, vex, bits) = match ty.bits() {
            32 => (BLENDVPS_RM, VBLENDVPS_RRMR, 32),
            64 => (BLENDVPD_RM, VBLENDVPD_RRMR, 64),
            _ => (PBLENDVB_RM, VPBLENDVB_RRMR, 8),
        };
        let signs = self.reg(self.signs_of(mask, bits));
        if self.vex {
            return self.machine(vex, ty, &[no.into(), yes.into(), Arg::Reg(signs)]);
        }
        self.build(
            instruction(legacy, size_of(ty)),
            &[no.into(), yes.into()],
            &[Operand::fixed(Role::Use, signs, XMM0)],
        )
    }
}
