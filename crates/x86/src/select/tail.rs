//! Calls that take the place of a return.

use lowr_codegen::Error;
use lowr_codegen::mir::{Anchor, InstFlags, MInst, RegSet};
use lowr_codegen::select::call::Calls as _;
use lowr_codegen::select::{Operands, Selector as _};
use lowr_ir::{Block, CallFlags, Inst, ParamFlags, Value};

use super::Selector;
use crate::abi::{Arguments, Location, Results};
use crate::machine::{ArgumentMove, pseudo};
use crate::registers::{R10, RAX};

/// Each word takes two instructions.
const MOST_MOVED_BYTES: u32 = 4096;

/// How the arguments on the stack get to where the callee looks for them.
enum Route {
    /// They overwrite those of the caller.
    Direct,
    /// They are put together as for any call, and then moved.
    Staged(ArgumentMove),
}

impl Selector<'_> {
    pub(super) fn make_tail_call(&mut self, call: Value) -> Result<bool, Error> {
        let (function, inst) = (self.selection.function, self.look(call));
        let signature = function.call_signature(inst);
        let is_required = self.selection.must_be_tail_call(signature);
        let results = Results::new(signature.convention, function.abi_params(signature.results));
        let (area, mut jump) = match self.route(inst, &results, is_required)? {
            Ok(Route::Direct) => (Anchor::Incoming, MInst::new(pseudo::TAIL_CALL)),
            Ok(Route::Staged(moved)) => (
                Anchor::Outgoing,
                MInst { flags: InstFlags::FRAMED, imm: moved.pack(), ..MInst::new(pseudo::TAIL_CALL) },
            ),
            Err(obstacle) if is_required => {
                return Err(Error::Unsupported(format!("a guaranteed tail call {obstacle}")));
            }
            Err(_) => return Ok(false),
        };
        self.selection.cover(call);
        let mut fixed = Operands::new();
        let pointer = self.results.memory.is_some().then(|| self.own_result_address());
        let arguments = self.pass_arguments(inst, &results, pointer, area, &mut fixed)?;
        jump.flags |= InstFlags::EXIT;
        self.transfer(jump, function.operands(inst)[0], &fixed, arguments.rules.scratch);
        self.note_long_vectors(signature.params);
        Ok(true)
    }

    /// The inner error says what stands in the way.
    fn route(&self, call: &Inst, results: &Results, is_required: bool) -> Result<Result<Route, &'static str>, Error> {
        let function = self.selection.function;
        let signature = function.call_signature(call);
        let (own, mut arguments) = (self.own_arguments()?, Arguments::new(signature, results)?);
        let (mut used, mut returned_pointer, mut moves_copy) = (RegSet::from(arguments.rules.scratch), None, false);
        for (param, &value) in function.abi_params(signature.params).iter().zip(&function.operands(call)[1..]) {
            let location = arguments.place(param)?;
            if arguments.is_indirect(param) {
                return Ok(Err("with an argument that is passed by its address"));
            }
            if let Location::Reg(reg) = location {
                used |= reg;
            }
            moves_copy |= param.flags.contains(ParamFlags::BY_VALUE) && !self.is_copy_in_place(value, location);
            returned_pointer = returned_pointer.or(param.flags.contains(ParamFlags::STRUCT_RETURN).then_some(value));
        }
        let has_other_results = results.locations != self.results.locations
            && (results.memory.is_some()
                || results.locations.contains(&Location::X87)
                || !results.locations.starts_with(&self.results.locations));
        let own_pointer = self.struct_return();
        let kept = own.rules.preserved - self.results.registers;
        let is_popped = own.popped_bytes() != 0;
        let room = if is_required { own.stack_bytes } else { own.rules.home_bytes() };
        let shift = own.popped_bytes() as i32 - arguments.popped_bytes() as i32;
        let is_staged = moves_copy || is_popped && (shift != 0 || arguments.stack_bytes != 0);
        let has_scratch = (used & RegSet::of(&[RAX, R10])).is_empty() && !signature.flags.contains(CallFlags::VARIADIC);
        Ok(match () {
            _ if is_popped != (arguments.popped_bytes() != 0) => Err("to another convention"),
            _ if !is_popped && arguments.stack_bytes > room => Err("with more arguments on the stack than its caller"),
            _ if has_other_results || own_pointer.is_some() && own_pointer != returned_pointer => {
                Err("with other results")
            }
            _ if !(kept - (arguments.rules.preserved - results.registers - used)).is_empty() => {
                Err("that changes a register which its caller preserves")
            }
            _ if !is_staged => Ok(Route::Direct),
            _ if !has_scratch || arguments.stack_bytes > MOST_MOVED_BYTES => Err("whose arguments cannot be moved"),
            _ => Ok(Route::Staged(ArgumentMove { bytes: arguments.stack_bytes, shift })),
        })
    }

    /// Whether `pointer` is the function's own `byval` parameter at `location`.
    pub(super) fn is_copy_in_place(&self, pointer: Value, location: Location) -> bool {
        let function = self.selection.function;
        let mut params = function.params(Block::ENTRY).zip(function.abi_params(function.signature.params));
        Arguments::new(&function.signature, &self.results).is_ok_and(|mut own| {
            params.any(|(value, param)| {
                own.place(param) == Ok(location) && value == pointer && param.flags.contains(ParamFlags::BY_VALUE)
            })
        })
    }
}
