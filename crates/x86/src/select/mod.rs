//! Instruction selection for x86.

mod address;
mod assembly;
mod call;
mod carry;
mod compare;
mod condition;
mod constant;
mod control;
mod entry;
mod float;
mod integer;
mod intrinsic;
mod memory;
mod operand;
mod shuffle;
mod stack;
mod tail;
mod variadic;
mod vector;
mod x87;

use lowr_codegen::Error;
use lowr_codegen::mir::{Class, Reg, RegSet, VReg};
use lowr_codegen::select::{self, Selection, Selector as _};
use lowr_ir::{Inst, Op, SlotId, Type, Value};

use crate::abi::Results;
use crate::features::Features;
use crate::intrinsics::Request;
use crate::isa::{Cond, Opcode, Size};
use crate::registers::{RAX, RDX, class_of};

include!(concat!(env!("OUT_DIR"), "/select_scalar.rs"));

pub struct Selector<'a> {
    selection: Selection<'a>,
    features: Features,
    /// Whether vector instructions take their three-operand forms.
    vex: bool,
    /// Where the function's own results go.
    results: Results,
    /// The slot through which values reach the x87.
    scratch: SlotId,
    /// The slot in which a variadic function saves its argument registers.
    saved_arguments: SlotId,
    /// A select that must leave the flags of its condition for the next.
    keeps_flags: Value,
    /// Whether the operation that is being selected will be put under a mask, and the value whose lanes it then keeps.
    awaits_mask: bool,
    kept: Value,
    /// See `unnamed_registers`.
    unnamed: select::Operands,
    /// For `Module::is_far`.
    far_threshold: Option<u64>,
    /// Those that an unusual calling convention names.
    named_registers: RegSet,
    /// The first fault in a place that cannot return one.
    fault: Option<Error>,
}

pub fn select(selection: Selection, features: Features) -> Result<(), Error> {
    if features.intersects(Features::SOFT_FLOAT | Features::HARDENING) {
        return Err(Error::Unsupported("soft-float, retpolines and other hardening".into()));
    }
    let function = selection.function;
    let without_sse2 = || Err(Error::Unsupported("floats, vectors and their registers without SSE2".into()));
    let has_sse2 = features.contains(Features::SSE2);
    if !has_sse2 && function.insts.iter().any(|inst| inst.ty.is_vector() || inst.ty.is_float()) {
        return without_sse2();
    }
    let far_threshold = selection.context.options.code_model.far_threshold(selection.context.module);
    let mut selector = Selector {
        selection,
        features,
        vex: features.contains(Features::AVX),
        results: Results::new(function.signature.convention, function.abi_params(function.signature.results)),
        scratch: SlotId::NONE,
        saved_arguments: SlotId::NONE,
        keeps_flags: Value::NONE,
        awaits_mask: false,
        kept: Value::NONE,
        unnamed: select::Operands::new(),
        far_threshold,
        named_registers: RegSet::EMPTY,
        fault: None,
    };
    select::run(&mut selector)?;
    selector.reserve_registers()?;
    if selector.selection.context.options.verify {
        crate::machine::check_features(&selector.selection.machine.insts, features)?;
    }
    let machine = &selector.selection.machine;
    if !has_sse2
        && machine.vregs.iter().any(|info| machine.registers.info(info.class).bank != crate::registers::GENERAL_BANK)
    {
        return without_sse2();
    }
    selector.fault.map_or(Ok(()), Err)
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
        class_of(ty)
    }

    #[inline]
    fn select(&mut self, root: &Inst) -> Result<Option<VReg>, Error> {
        match root.op {
            Op::Load | Op::AtomicLoad => return Ok(Some(self.load(root))),
            Op::Store => self.store(root),
            Op::MaskedStore | Op::CompressStore => self.masked_store(root),
            Op::EffectIntrinsic => match Request::unpack(root.imm) {
                Some(request) => self.effect_intrinsic(root, request),
                None => self.access_scattered(root),
            },
            Op::Intrinsic if let Some(request) = Request::unpack(root.imm) => {
                return Ok(Some(if request.test.is_some() {
                    self.boolean()
                } else {
                    self.pure_intrinsic(root, request)
                }));
            }
            Op::Branch => self.branch(root),
            lowr_codegen::frame_ops!() => return select::call::select(self, root),
            Op::JumpTable => self.jump_table(root),
            Op::IndirectJump => self.indirect_jump(root),
            Op::InlineAsm => select::assembly::inline_assembly(self, root)?,
            Op::AtomicStore => self.atomic_store(root),
            Op::AtomicRmw => return Ok(self.atomic_update(root)),
            Op::Fence => self.fence(root),
            Op::Prefetch => self.prefetch(root),
            Op::VaStart => self.start_variadic(root)?,
            Op::Trap => self.trap(root),
            _ => return self.value(root).map(Some),
        }
        Ok(None)
    }

    #[inline]
    fn floating(&mut self, value: Value, scope: u32) -> VReg {
        self.materialize(value, scope)
    }

    fn frozen(&mut self, value: Value) -> VReg {
        self.settle_lanes(value)
    }

    fn receive_arguments(&mut self) -> Result<(), Error> {
        self.receive()
    }

    fn exception_registers(&self) -> [Reg; 2] {
        [RAX, RDX]
    }
}

impl<'a> Selector<'a> {
    #[inline]
    fn value(&mut self, root: &Inst) -> Result<VReg, Error> {
        if shuffle::is_lane_move(root) {
            return self.move_lanes(root).ok_or_else(|| Error::Internal(format!("no plan for a {}", root.op.name())));
        }
        let first_new = self.selection.machine.vregs.len();
        let operand_type = self.selection.operand_type(root);
        let selected = if root.ty.is_vector() && root.op != Op::Select || operand_type.is_vector() {
            self.vector(root)
        } else if (root.ty == Type::F80 || operand_type == Type::F80) && !matches!(root.op, Op::Select | Op::FCmp) {
            self.x87(root)
        } else {
            scalar(self, root)
        };
        let vreg = selected.ok_or_else(|| self.selection.refusal(root))?;
        // A scalar takes less room in the frame than the vector register that it was computed in.
        if root.ty.is_float()
            && vreg.index() >= first_new
            && let Some(info) = self.selection.machine.vregs.get_mut(vreg.index())
            && info.recipe == lowr_codegen::mir::NO_RECIPE
        {
            info.class = class_of(root.ty);
        }
        Ok(vreg)
    }

    #[inline]
    fn has(&self, features: Features) -> bool {
        self.features.contains(features)
    }

    fn refuse(&mut self, what: String) {
        self.fault.get_or_insert(Error::Unsupported(what));
    }
}

/// The size of the instructions for a type. That of a scalar float does not matter.
#[inline]
fn size_of(ty: Type) -> Size {
    match ty.total_bits() {
        ..=8 => Size::S8,
        9..=16 => Size::S16,
        17..=32 => Size::S32,
        33..=64 => Size::S64,
        65..=128 => Size::S128,
        129..=256 => Size::S256,
        _ => Size::S512,
    }
}

/// Narrow integers are computed in 32 bits where the upper ones do no harm.
#[inline]
fn wide(ty: Type) -> Type {
    if ty.bits() < 32 { Type::I32 } else { ty }
}
