//! What atomic operations and traps need from the module and the ABI.

use lowr_codegen::Error;
use lowr_ir::{Access, Inst, IntCond, Op, TrapKind, Type, Value};

use super::{Preparer, Result};
use crate::Os;
use crate::abi::{Inputs, space};
use crate::features::{Features, Generation};
use crate::intrinsics::id;
use crate::model::Scope;
use crate::model::atomics::may_miss_stack;

/// Where the implicit arguments hold the address of the queue.
const QUEUE_OFFSET: u64 = 200;

impl Preparer<'_> {
    /// Appends an access or a fence, with its scope numbered as `Scope` does.
    #[inline]
    pub(super) fn push_scoped(&mut self, mut inst: Inst, mut access: Access) -> Result<Value> {
        if let Some(index) = usize::from(access.scope).checked_sub(2) {
            let name = &self.module.sync_scopes[index];
            access.scope =
                Scope::number(name).ok_or_else(|| Error::Unsupported(format!("the synchronization scope '{name}'")))?;
        }
        inst.imm = access.pack();
        if may_miss_stack(&inst) && self.subtarget.chip.generation > Generation::Gfx6 {
            let address = &mut inst.args[inst.op.arity() - 1];
            let halves = [self.high_half(*address), self.aperture(space::PRIVATE)];
            let is_private = self.function.push(Inst::new(Op::ICmp, Type::I1, halves).with_aux(IntCond::Eq as u8));
            *address = self.own_intrinsic(Op::Intrinsic, Type::I64, id::LOWR_TESTED_ADDRESS, &[*address, is_private]);
        }
        Ok(self.function.push(inst))
    }

    /// Before gfx9 the handler of a trap is told the queue.
    pub(super) fn trap(&mut self, inst: &Inst) -> Value {
        let (chip, is_recent) = (&self.subtarget.chip, self.subtarget.object_version >= 5);
        let is_handled = self.subtarget.os == Os::Hsa && chip.has(Features::TRAP_HANDLER);
        if !is_handled || chip.generation >= Generation::Gfx9 || inst.aux == TrapKind::Debug as u8 {
            return self.copy(inst);
        }
        let queue = match self.input(if is_recent { Inputs::IMPLICIT_ARGUMENTS } else { Inputs::QUEUE }) {
            Value::NONE => self.constant(Type::I64, 0),
            arguments if is_recent => {
                let address = self.offset(arguments, QUEUE_OFFSET);
                self.load(Type::I64, space::CONSTANT, address, 3)
            }
            queue => queue,
        };
        self.own_intrinsic(Op::EffectIntrinsic, Type::VOID, id::LOWR_TRAP, &[queue])
    }

    pub(super) fn own_intrinsic(&mut self, op: Op, ty: Type, number: u32, operands: &[Value]) -> Value {
        let list = self.function.push_list(operands.iter().copied());
        self.function.push(Inst::new(op, ty, []).with_list(list).with_imm(number.into()))
    }
}
