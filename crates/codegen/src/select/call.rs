//! What calls, returns and the operations on the stack have in common on every target.

use lowr_ir::{CallFlags, Inst, Op, Signature, Value};

use super::{Operands, Selector};
use crate::Error;
use crate::mir::{Class, InstFlags, MInst, Operand, Reg, Role, VReg};

/// No program has a use for a frame further up, and each level takes a load.
const DEEPEST_FRAME: u64 = 1 << 16;
const LARGEST_STACK_ALIGN_LOG2: u8 = 30;

/// A target's calling conventions and stack.
pub trait Calls<'a>: Selector<'a> {
    /// Takes as many bytes from the stack as its tied operand says, aligned to `imm`, and gives their address.
    const ALLOCATE: u16;
    /// Moves its operand to the stack pointer.
    const SET_STACK: u16;
    /// Whether the bits of a register above a narrow result do not matter.
    const TRUNCATES_FREELY: bool;

    fn address_class(&self) -> Class;

    /// Makes the root, a call that returns here.
    fn call(&mut self, root: &Inst, signature: &Signature) -> Result<(), Error>;

    /// Makes `call` in place of the return, if its arguments allow that.
    fn tail_call(&mut self, call: Value) -> Result<bool, Error>;

    fn ret(&mut self, root: &Inst) -> Result<(), Error>;

    fn save_stack(&mut self) -> VReg;

    /// Like the next, for the frame that is `depth` calls up.
    fn frame_address(&mut self, depth: u64) -> VReg;

    fn return_address(&mut self, depth: u64) -> VReg;

    /// The address at which the caller takes results that do not fit the registers.
    fn own_result_address(&mut self) -> VReg {
        if self.shared().result_address.is_none() {
            self.selection().result_address = self.vreg(self.address_class());
        }
        self.shared().result_address
    }

    /// Emits a call or jump to the address `callee`, which goes in `reg` if that is one.
    fn transfer_to_register(&mut self, inst: MInst, callee: Value, reg: Reg, fixed: &[Operand]) {
        let target = Operand::fixed(Role::Use, self.local_reg(callee), reg);
        let operands: Operands = [target].into_iter().chain(fixed.iter().copied()).collect();
        self.selection().emit(inst, &operands);
    }
}

/// The pattern for the operations that `select` takes.
#[macro_export]
macro_rules! frame_ops {
    () => {
        Op::Call | Op::Return | Op::DynAlloca | Op::StackSave | Op::StackRestore | Op::FrameAddress | Op::ReturnAddress
    };
}

#[inline]
pub fn select<'a, S: Calls<'a>>(selector: &mut S, root: &Inst) -> Result<Option<VReg>, Error> {
    match root.op {
        Op::Call => {
            let signature = selector.shared().function.call_signature(root);
            if signature.flags.contains(CallFlags::MUST_TAIL) {
                return Err(Error::Unsupported("a musttail call whose result is converted".into()));
            }
            selector.call(root, signature)?;
        }
        Op::Return => {
            let call = selector.shared().tail_call(root, S::TRUNCATES_FREELY);
            if !call.map_or(Ok(false), |call| selector.tail_call(call))? {
                selector.ret(root)?;
            }
        }
        Op::FrameAddress | Op::ReturnAddress if root.imm > DEEPEST_FRAME => {
            return Err(Error::Unsupported(format!("a frame more than {DEEPEST_FRAME} calls up")));
        }
        Op::FrameAddress => return Ok(Some(selector.frame_address(root.imm))),
        Op::ReturnAddress => return Ok(Some(selector.return_address(root.imm))),
        _ => return move_stack(selector, root),
    }
    Ok(None)
}

fn move_stack<'a, S: Calls<'a>>(selector: &mut S, root: &Inst) -> Result<Option<VReg>, Error> {
    selector.selection().machine.frame.has_dynamic_size = true;
    if root.op == Op::StackSave {
        return Ok(Some(selector.save_stack()));
    }
    let operand = Operand::new(Role::Use, selector.reg(root.args[0]));
    if root.op == Op::StackRestore {
        selector.selection().emit(MInst { flags: InstFlags::FRAMED, ..MInst::new(S::SET_STACK) }, &[operand]);
        return Ok(None);
    }
    if root.aux > LARGEST_STACK_ALIGN_LOG2 {
        return Err(Error::Unsupported("an alignment of 2 GiB or more on the stack".into()));
    }
    let result = selector.vreg(selector.address_class());
    let inst = MInst { flags: InstFlags::FRAMED, imm: root.align() as i64, ..MInst::new(S::ALLOCATE) };
    selector.selection().emit(inst, &[Operand::tied(result, 1), operand]);
    Ok(Some(result))
}

/// The offset and size of each move that copies an argument of `size` bytes. `widest` is a power of two.
pub fn copy_steps(size: u32, widest: u32) -> impl Iterator<Item = (u32, u32)> {
    let step = move |offset: u32| (offset < size).then(|| (offset, widest.min(1 << (size - offset).ilog2())));
    std::iter::successors(step(0), move |&(offset, bytes)| step(offset + bytes))
}
