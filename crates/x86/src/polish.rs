//! Shortens allocated code, in one backward pass over each block that knows which flags are still to be read.

use lowr_codegen::mir::{MFunction, MInst, Operand, Reg, Role, opcode};

use crate::isa::{Cond, Opcode, Scheme, Size, Traits};
use crate::machine::{Form, Mode, instruction, opcode_of, pseudo};

/// How many instructions may lie between a result and the comparison that its flags replace.
const FLAGS_WINDOW: usize = 4;

/// What later instructions read of the flags.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Need {
    Nothing,
    ZeroAndSign,
    All,
}

pub fn polish(function: &mut MFunction) {
    for block in 0..function.blocks.len() {
        let range = function.blocks[block].insts.range();
        let (mut need, mut kept, mut index) = (Need::Nothing, range.end, range.end);
        while index > range.start {
            index -= 1;
            let mut inst = function.insts[index];
            let before = &function.insts[range.start..index];
            match opcode_of(&inst) {
                None if inst.opcode == opcode::DEFINE => continue,
                Some(Opcode::CMP_MI) if need == Need::ZeroAndSign && is_tested_already(function, &inst, before) => {
                    continue;
                }
                Some(Opcode::BT_MI) if is_carry_already(function, &inst, before) => continue,
                Some(Opcode::MOVAPS_RM) if is_extended_already(function, &inst, before) => continue,
                Some(Opcode::MOV_RI) if need == Need::Nothing && inst.imm == 0 && inst.form().is_empty() => {
                    inst.opcode = pseudo::CLEAR
                }
                Some(opcode @ (Opcode::ADD_RM | Opcode::ADD_MI | Opcode::SHL_MI)) => {
                    let copy =
                        before.last().filter(|copy| copy.opcode == opcode::COPY && need == Need::Nothing).copied();
                    if let Some(sum) = copy.and_then(|copy| as_address(function, &inst, opcode, &copy)) {
                        (inst, index) = (MInst { origin: function.insts[index - 1].origin, ..sum }, index - 1);
                    } else if opcode == Opcode::ADD_MI && need < Need::All && matches!(inst.imm, 1 | -1) {
                        inst.opcode = if inst.imm == 1 { Opcode::INC_M } else { Opcode::DEC_M } as u16;
                    }
                }
                _ => {}
            }
            need = need_before(&inst, need);
            kept -= 1;
            function.insts[kept] = inst;
        }
        function.blocks[block].insts.start = kept as u32;
    }
}

#[inline]
fn need_before(inst: &MInst, after: Need) -> Need {
    let (reads, writes) = match opcode_of(inst) {
        Some(opcode) => (opcode.row().has(Traits::READS_FLAGS), opcode.row().has(Traits::WRITES_FLAGS)),
        None => (matches!(inst.opcode, pseudo::BRANCH | pseudo::MOVE_IF), inst.opcode == pseudo::ASSEMBLY),
    };
    // Flags are read only directly after the instruction that was selected to set them.
    let through = if writes { Need::Nothing } else { after };
    match inst.test() {
        _ if !reads => through,
        test if matches!(test.cond, Cond::E | Cond::Ne | Cond::S | Cond::Ns) && !test.with_parity => {
            through.max(Need::ZeroAndSign)
        }
        _ => Need::All,
    }
}

/// Whether `compare` is with zero, of a register whose sign and zero flags one of the instructions `before` it leaves.
fn is_tested_already(function: &MFunction, compare: &MInst, before: &[MInst]) -> bool {
    let Some(inst) = last_writer(function, compare, before) else { return false };
    let is_small_mask =
        inst.opcode == Opcode::AND_MI as u16 && inst.size() == Size::S32 && (0..0x8000_0000).contains(&inst.imm);
    let is_same = inst.size() == compare.size() || is_small_mask && compare.size() == Size::S64;
    is_same && opcode_of(inst).is_some_and(|opcode| opcode.row().has(Traits::TESTS_RESULT))
}

/// The instruction that gave `test`, which has one register and a zero, its operand, if the flags are unchanged since.
fn last_writer<'a>(function: &MFunction, test: &MInst, before: &'a [MInst]) -> Option<&'a MInst> {
    let reg = match function.operands_of(test) {
        [operand] if test.imm == 0 && test.form().is_empty() && operand.reg.is_some() => operand.reg,
        _ => return None,
    };
    for inst in before.iter().rev().take(FLAGS_WINDOW) {
        let writes_register = function.operands_of(inst).iter().any(|operand| !operand.is_use() && operand.reg == reg);
        match opcode_of(inst).map(Opcode::row) {
            Some(_) if writes_register => return Some(inst),
            Some(row) if !row.has(Traits::WRITES_FLAGS) && inst.clobbers == 0 => {}
            None if !writes_register && matches!(inst.opcode, opcode::COPY | opcode::SPILL | opcode::RELOAD) => {}
            _ => return None,
        }
    }
    None
}

/// Whether `test` fetches the carry from the register that one of the instructions `before` it has just saved it in.
fn is_carry_already(function: &MFunction, test: &MInst, before: &[MInst]) -> bool {
    last_writer(function, test, before)
        .is_some_and(|set| set.opcode == Opcode::SET_M as u16 && set.test() == Cond::B.into())
}

/// Whether `copy` only clears the upper part of a register, as the instruction before it has done.
fn is_extended_already(function: &MFunction, copy: &MInst, before: &[MInst]) -> bool {
    let (&[to, from], Some(last)) = (function.operands_of(copy), before.last()) else { return false };
    let has_vex = opcode_of(last).is_some_and(|opcode| opcode.needs(Scheme::Vex, last.size()).is_some());
    let writes = function.operands_of(last).first().is_some_and(|first| !first.is_use() && first.reg == to.reg);
    copy.form().is_empty() && to.reg == from.reg && has_vex && writes && last.size() <= copy.size()
}

/// The one `lea` for a sum or small shift of what `copy` has just put in its destination.
fn as_address(function: &mut MFunction, inst: &MInst, opcode: Opcode, copy: &MInst) -> Option<MInst> {
    let (&[copied, source], &[result, _, ref rest @ ..]) = (function.operands_of(copy), function.operands_of(inst))
    else {
        return None;
    };
    if copied.reg != result.reg || result.is_use() || !inst.form().is_empty() || inst.size() < Size::S32 {
        return None;
    }
    let (lea, result) = (instruction(Opcode::LEA_RM, inst.size()), Operand { role: Role::Def, ..result });
    Some(match (opcode, rest) {
        (Opcode::ADD_RM, &[other]) if other.reg != Reg::SLOT => {
            let other = if other.reg == result.reg { source } else { other };
            function.with_operands(lea.with_form(Form::MEMORY | Form::BASE | Form::INDEX), &[result, source, other])
        }
        (Opcode::ADD_MI, _) => function.with_operands(
            MInst { offset: inst.imm as i32, ..lea.with_form(Form::MEMORY | Form::BASE) },
            &[result, source],
        ),
        (Opcode::SHL_MI, _) if matches!(inst.imm, 2 | 3) => function
            .with_operands(lea.with_form(Form::MEMORY | Form::INDEX).with_scale(inst.imm as u8), &[result, source]),
        _ => return None,
    })
}
