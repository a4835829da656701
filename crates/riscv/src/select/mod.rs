//! Instruction selection for RISC-V.

mod address;
mod assembly;
mod atomic;
mod bits;
mod call;
mod condition;
mod constant;
mod entry;
mod float;
mod form;
mod memory;
mod operand;
mod rvv;
mod stack;
mod vector;

use lowr_codegen::Error;
use lowr_codegen::mir::{Class, Reg, VReg};
use lowr_codegen::select::{self, Selection, Selector as _};
use lowr_ir::{Inst, Op, SlotId, Type, Value};

use self::form::{Form, Forms};
use self::operand::Arg;
use crate::abi::Places;
use crate::features::Features;
use crate::isa::immediate::is_i12;
use crate::isa::{Opcode, rounding};
use crate::registers::{A0, FLOAT_32, FLOAT_64, GENERAL_32, GENERAL_64, TP};
use crate::vector::intrinsics::Intrinsic;
use crate::{Abi, RiscV};

include!(concat!(env!("OUT_DIR"), "/select_scalar.rs"));

pub struct Selector<'a> {
    selection: Selection<'a>,
    features: Features,
    abi: Abi,
    /// The type of a whole general register, and the classes of the two scalar banks.
    word: Type,
    general: Class,
    float: Class,
    forms: Forms,
    /// Where the function's own arguments and results are.
    arguments: Places,
    results: Places,
    /// The slot through which RV32 moves a double between the banks.
    scratch: SlotId,
    reads_unnamed: bool,
    /// Indexed by value, once the function has a vector.
    needs: Vec<vector::Need>,
}

pub fn select(selection: Selection, target: &RiscV) -> Result<(), Error> {
    let (function, features, abi) = (selection.function, target.features, target.abi);
    abi.check(features)?;
    if selection.context.attributes(function).get("interrupt").is_some() {
        return Err(Error::Unsupported("interrupt handlers".into()));
    }
    let results = Places::of_results(abi, function.abi_params(function.signature.results));
    let mut selector = Selector {
        features,
        abi,
        word: Type::int(abi.xlen),
        general: if abi.xlen == 64 { GENERAL_64 } else { GENERAL_32 },
        float: if features.contains(Features::D) { FLOAT_64 } else { FLOAT_32 },
        forms: Forms::new(&selection, abi.xlen),
        arguments: Places::of_arguments(abi, function.abi_params(function.signature.params), &results),
        results,
        scratch: SlotId::NONE,
        reads_unnamed: false,
        needs: Vec::new(),
        selection,
    };
    let signature = function.signature;
    let mut passed = function.abi_params(signature.params).iter().chain(function.abi_params(signature.results));
    selector.selection.machine.code.has_variant_convention =
        signature.convention == lowr_ir::Convention::RISCV_VECTOR || passed.any(|param| param.ty.is_vector());
    selector.claim_unnamed_area();
    select::run(&mut selector)?;
    selector.reserve_registers(target.reserved)
}

impl<'a> select::Selector<'a> for Selector<'a> {
    #[inline]
    fn selection(&mut self) -> &mut Selection<'a> {
        &mut self.selection
    }

    #[inline]
    fn shared(&self) -> &Selection<'a> {
        &self.selection
    }

    #[inline]
    fn class(&self, ty: Type) -> Class {
        match () {
            _ if ty.is_scalar_int() => self.general,
            _ if ty.is_vector() => crate::vector::class(ty, self.features),
            _ => self.float,
        }
    }

    #[inline]
    fn select(&mut self, root: &Inst) -> Result<Option<VReg>, Error> {
        match root.op {
            Op::Intrinsic | Op::EffectIntrinsic if let Some(intrinsic) = Intrinsic::of(root) => {
                self.vector_intrinsic(intrinsic, root)?
            }
            _ if self.involves_vectors(root) => {
                return self.select_vector(root).ok_or_else(|| self.selection.refusal(root));
            }
            Op::Store => self.store(root),
            Op::Branch => self.branch(root),
            lowr_codegen::frame_ops!() => return select::call::select(self, root),
            Op::JumpTable => self.jump_table(root),
            Op::IndirectJump => self.indirect_jump(root),
            Op::InlineAsm => select::assembly::inline_assembly(self, root)?,
            Op::Intrinsic | Op::EffectIntrinsic if let Some(opcode) = crate::intrinsics::opcode(root.imm) => {
                return self.intrinsic(opcode, root);
            }
            Op::AtomicStore => self.atomic_store(root),
            Op::Fence => self.fence(root),
            Op::Prefetch => self.prefetch(root),
            Op::VaStart => self.start_variadic(root),
            Op::Trap => self.trap(root),
            _ => return self.value(root).map(Some),
        }
        Ok(None)
    }

    #[inline]
    fn floating(&mut self, value: Value, scope: u32) -> VReg {
        self.materialize(value, scope)
    }

    #[inline]
    fn edge_reg(&mut self, value: Value, param: Value) -> VReg {
        self.passed(value, self.forms.promised(param))
    }

    fn exception_registers(&self) -> [Reg; 2] {
        [A0, Reg(A0.0 + 1)]
    }

    fn receive_arguments(&mut self) -> Result<(), Error> {
        self.receive();
        Ok(())
    }
}

impl<'a> Selector<'a> {
    #[inline]
    fn value(&mut self, root: &Inst) -> Result<VReg, Error> {
        let vreg = scalar(self, root).ok_or_else(|| self.selection.refusal(root))?;
        Ok(self.keep_promise(self.selection.root, vreg))
    }

    /// Whether the subtarget has any of `features`.
    #[inline]
    fn has(&self, features: Features) -> bool {
        self.features.intersects(features)
    }
}
