//! Finds calls that may become jumps.

use lowr_ir::{CallFlags, Convention, Inst, Op, ParamFlags, Signature, Value};

use super::Selection;

impl Selection<'_> {
    /// Whether some call must overwrite the function's own arguments.
    pub fn has_required_tail_call(&self) -> bool {
        self.function.pools.signatures.iter().any(|each| each.flags.contains(CallFlags::MUST_TAIL))
    }

    /// Whether a call must become a jump if a return follows it.
    pub fn must_be_tail_call(&self, call: &Signature) -> bool {
        let are_guaranteed =
            call.convention == Convention::TAIL && self.function.signature.convention == Convention::TAIL;
        call.flags.contains(CallFlags::MUST_TAIL) || are_guaranteed && call.flags.contains(CallFlags::TAIL)
    }

    /// The call whose results the root, a return, passes straight on, if that call may give up the caller's frame.
    /// With `truncates_freely`, the upper bits of a narrow result's register do not matter.
    pub fn tail_call(&self, ret: &Inst, truncates_freely: bool) -> Option<Value> {
        let function = self.function;
        let has_no_code = |op: Op| op.is_floating() || matches!(op, Op::Result | Op::LifetimeEnd | Op::Trunc);
        let call = function.values(self.block).rev().skip(1).find(|&value| !has_no_code(function[value].op))?;
        let signature = (function[call].op == Op::Call).then(|| function.call_signature(&function[call]))?;

        let is_wanted = self.optimize
            && signature.flags.contains(CallFlags::TAIL)
            && !self.machine.frame.returns_twice
            && self.context.attributes(function).get("disable-tail-calls") != Some("true");
        let (own, callee) = (function.abi_params(function.signature.results), function.abi_params(signature.results));
        let is_passed_on = |(index, &value): (usize, &Value)| {
            let (result, extension) = (&function[value], ParamFlags::ZERO_EXTEND | ParamFlags::SIGN_EXTEND);
            let is_low_part =
                result.op == Op::Trunc && result.ty.is_scalar_int() && !own[index].flags.intersects(extension);
            let result = if is_low_part && truncates_freely { &function[result.args[0]] } else { result };
            let is_same = result.op == Op::Result && result.args[0] == call && result.imm == index as u64;
            result.op == Op::Undef || is_same && callee[index].flags.contains(own[index].flags & extension)
        };
        let is_allowed = is_wanted || self.must_be_tail_call(signature);
        (is_allowed && function.operands(ret).iter().enumerate().all(is_passed_on)).then_some(call)
    }
}
