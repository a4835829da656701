//! Invokes. In the IR, control forks before the call, so that no stage can give the pad what is computed later. In
//! machine IR it forks after the call, so that the allocator keeps what the pad needs across it.

use lowr_ir::{Inst, Span, Value};

use super::Selector;
use crate::Error;
use crate::analysis::refill;
use crate::mir::{InstFlags, MFunction, MInst, Operand, Role, opcode};

/// Emits the first instruction of the block that holds the `Op::LandingPad` `pad`.
pub(super) fn receive_exception<'a>(selector: &mut impl Selector<'a>, pad: Value) {
    let (function, registers) = (selector.selection().function, selector.exception_registers());
    let mut operands = smallvec::SmallVec::<[Operand; 2]>::new();
    for result in function.results(pad) {
        let class = selector.class(function.ty(result));
        let vreg = selector.selection().machine.create_vreg(class);
        selector.selection().define(result, vreg);
        operands.push(Operand::fixed(Role::Def, vreg, registers[function[result].imm as usize]));
    }
    selector.selection().emit(MInst::new(opcode::DEFINE), &operands);
}

/// Tells `fork_after_calls` which instruction makes an invoked call. Its results must be its last operands.
const INVOKED: InstFlags = InstFlags::CALL.union(InstFlags::UNIQUE);

pub(super) fn select_call<'a>(selector: &mut impl Selector<'a>, call: &Inst) -> Result<(), Error> {
    selector.select(call)?;
    let mut insts = selector.selection().machine.insts.iter_mut();
    insts.rfind(|inst| inst.flags.contains(InstFlags::CALL)).expect("a call is selected as one").flags |= INVOKED;
    Ok(())
}

#[derive(Default)]
pub(super) struct Buffers {
    old: Vec<MInst>,
    /// For each block that held a call: the invoke's block, and what defines the results.
    origins: Vec<Option<(u32, MInst)>>,
}

/// Moves the start of each invoke's first target, up to the call, before the invoke.
pub(super) fn fork_after_calls(function: &mut MFunction, buffers: &mut Buffers) -> Result<(), Error> {
    let Buffers { old, origins } = buffers;
    std::mem::swap(old, &mut function.insts);
    function.insts.clear();
    refill(origins, function.blocks.len(), None);
    for block in function.block_numbers() {
        let (start, insts) = (function.insts.len(), &old[function.blocks[block as usize].insts.range()]);
        let (&terminator, body) = insts.split_last().expect("a block has a terminator");
        function.insts.extend(origins[block as usize].map(|(_, results)| results));
        function.insts.extend_from_slice(body);
        if terminator.opcode == opcode::INVOKE {
            let target = function.edges_of(block)[0].target as usize;
            let following = &old[function.blocks[target].insts.range()];
            let position = following.iter().position(|inst| inst.flags.contains(INVOKED));
            let position = position.ok_or_else(|| Error::Unsupported("an invoke with so wide an argument".into()))?;
            let (call, results) = without_results(function, following[position]);
            function.insts.extend_from_slice(&following[..position]);
            function.insts.push(call);
            function.blocks[target].insts.start += position as u32 + 1;
            origins[target] = Some((block, results));
        }
        function.insts.push(terminator);
        function.blocks[block as usize].insts = Span::new(start, function.insts.len());
    }
    for recipe in &mut function.recipes {
        recipe.scope = origins[recipe.scope as usize].map_or(recipe.scope, |(block, _)| block);
    }
    Ok(())
}

/// Splits a call into one that only destroys the registers of its results, and the definition of those.
fn without_results(function: &mut MFunction, call: MInst) -> (MInst, MInst) {
    let uses = function.operands_of(&call).iter().take_while(|operand| operand.is_use()).count() as u8;
    let results = MInst {
        flags: InstFlags::CONSTRAINED,
        first_operand: call.first_operand + u32::from(uses),
        operand_count: call.operand_count - uses,
        ..MInst::new(opcode::DEFINE)
    };
    let destroyed =
        function.operands_of(&results).iter().fold(function.clobbers[call.clobbers as usize], |all, def| all | def.reg);
    (MInst { operand_count: uses, clobbers: function.clobber_set(destroyed), ..call }, results)
}
