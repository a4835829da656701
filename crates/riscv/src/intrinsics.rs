//! The `llvm.riscv` intrinsics for scalars. Each is the instruction of its name, and its number is the opcode.

use lowr_ir::{Function, Op, Type, Value};

use crate::features::Features;
use crate::isa::Opcode;
use crate::vector;
use crate::vector::segments::Segments;

/// How the names start of the instructions that have one.
const WITH_INTRINSICS: &str = "orc.b brev8 zip unzip clmul xperm sha256 sha512 sm3 sm4 aes pause";

/// The number of the intrinsic, of any extension, and whether it is a pure function.
pub fn named(name: &[u8], xlen: u32) -> Option<(u32, bool)> {
    let scalar = || {
        let name = str::from_utf8(name.strip_prefix(b"llvm.riscv.")?).ok()?;
        WITH_INTRINSICS.split(' ').find(|&start| name.starts_with(start))?;
        let opcode =
            Opcode::all().find(|opcode| opcode.row().name == name && [0, xlen].contains(&opcode.row().xlen))?;
        Some((opcode as u32, opcode != Opcode::PAUSE))
    };
    scalar().or_else(|| vector::intrinsics::named(name)).or_else(|| Some((Segments::number(name)?, false)))
}

pub fn opcode(id: u64) -> Option<Opcode> {
    Opcode::from_index(id.try_into().ok()?)
}

/// Says what is wrong with a call.
pub fn check(id: u32, xlen: u32, function: &Function, operands: &[Value], results: &[Type]) -> Result<(), String> {
    if Segments::numbered(id).is_some() {
        // It is checked as it is expanded.
        return Ok(());
    }
    let Some(row) = opcode(id.into()).map(Opcode::row) else {
        return vector::intrinsics::check(id, xlen, function, operands, results);
    };
    let fields = row.operands.get(1..).unwrap_or_default();
    if operands.len() != fields.len() || results.len() != row.operands.len().min(1) {
        return Err(format!("expected {} operands and one result at most", fields.len()));
    }
    let is_word = |ty: &Type| {
        *ty == Type::int(xlen) || *ty == Type::I32 && row.xlen != 64 && !row.features.contains(Features::ZBKX)
    };
    for (number, (field, &operand)) in (1..).zip(fields.iter().zip(operands)) {
        let inst = &function[operand];
        if field.is_register() && !(results.iter().all(is_word) && results == [inst.ty]) {
            return Err(format!("operand {number} and the result must be i{xlen}"));
        }
        if !(field.is_register() || inst.op == Op::Const && field.holds(inst.imm as i64, xlen)) {
            return Err(format!("operand {number} must be a constant of {} bits", field.bits));
        }
    }
    Ok(())
}
