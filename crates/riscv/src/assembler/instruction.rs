//! Turns the statement of an instruction into bytes, or into an instruction that waits for a symbol.

use lowr_codegen::assemble::{Cursor, Result, quoted};
use lowr_codegen::mir::Reg;

use super::operands::{self, ANY_GENERAL, Read, is_register, register};
use super::{Deferred, Program, Value, Waiting, aliases};
use crate::features::Features;
use crate::isa::immediate::load_sequence;
use crate::isa::{Inst, Kind, Modifier, ORDERINGS, Opcode, compress, store_offset};
use crate::registers::{FLOAT, RA, SCRATCH, ZERO};

const LONGEST_TRANSFER: u64 = 12;

fn find(name: &str, features: Features) -> Option<Opcode> {
    let mut named = Opcode::all().filter(|opcode| opcode.row().name == name);
    named.clone().find(|opcode| opcode.row().is_available(features)).or_else(|| named.next())
}

pub fn read(program: &mut Program, name: &str, cursor: Cursor) -> Result<()> {
    let features = program.syntax.features;
    let list: Vec<&[u8]> = cursor.0.split(|&byte| byte == b',').filter(|_| !cursor.0.trim_ascii().is_empty()).collect();
    if let Some(done) = sequence(program, name, cursor, &list) {
        return done;
    }
    let suffix = ORDERINGS.iter().rposition(|suffix| name.ends_with(suffix)).unwrap_or(0);
    let has_ordering =
        |opcode: &Opcode| suffix == 0 || opcode.row().operands.iter().any(|each| each.kind == Kind::Ordering);
    let found = find(&name[..name.len() - ORDERINGS[suffix].len()], features).filter(has_ordering);
    let is_short_form =
        matches!((name, list.len()), ("jal" | "jalr", 1) | ("jalr", 3) | ("fence", 0) | ("sfence.vma", ..2));
    let Some(mut opcode) = found.filter(|_| !is_short_form) else {
        let unknown = || format!("the instruction {} is not known with these operands", quoted(name.as_bytes()));
        let (meaning, text) =
            aliases::resolve(name, &list).filter(|(meaning, _)| !meaning.starts_with("c.")).ok_or_else(unknown)?;
        if name.starts_with("c.") && !features.contains(Features::ZCA) {
            return Err("compressed instructions are not enabled".into());
        }
        return read(program, &meaning, Cursor(&text));
    };
    if list.len() == 3
        && !is_register(list[2])
        && opcode.row().operands.last().is_some_and(|last| last.kind == Kind::General)
    {
        opcode = find(&aliases::with_immediate(name), features).unwrap_or(opcode);
    }
    let is_access =
        opcode.row().operands.get(1).is_some_and(|second| matches!(second.kind, Kind::LoadOffset | Kind::StoreOffset));
    if is_access && list.len() > 1 && !list[1].contains(&b'(') && !is_register(list[1]) {
        return access_symbol(program, opcode, cursor);
    }
    let read = operands::read(program, opcode, suffix as i32, cursor)?;
    append(program, read)
}

fn append(program: &mut Program, (mut inst, expression): Read) -> Result<()> {
    let features = program.syntax.features;
    if !inst.opcode.row().is_available(features) {
        return Err("the instruction needs an extension that is not enabled".into());
    }
    if let Some((position, value)) = expression {
        let kind = inst.opcode.row().operands[position].kind;
        let suits = match value.modifier {
            Modifier::None => kind != Kind::General,
            Modifier::ThreadAdd => kind == Kind::General,
            Modifier::Low | Modifier::RelativeLow | Modifier::ThreadLow => {
                inst.opcode.row().operands[position].bits == 12
            }
            _ => kind == Kind::Upper,
        };
        suits.then_some(()).ok_or("the modifier does not suit the operand")?;
        match (value.known(), kind) {
            (Some(known), _) => {
                inst.args[position] = super::immediate(&inst, position, known, value.modifier, features)?
            }
            (_, Kind::BranchOffset | Kind::JumpOffset) => {
                return program.defer(Deferred(Waiting::Transfer(inst), features), value, LONGEST_TRANSFER, true);
            }
            _ => {
                return program.defer(
                    Deferred(Waiting::Immediate(inst, position), features),
                    value,
                    4,
                    features.contains(Features::RELAX),
                );
            }
        }
    }
    match compress(inst.encode(), features).filter(|_| features.contains(Features::ZCA)) {
        Some(short) => program.bytes(&short.to_le_bytes()),
        None => program.bytes(&inst.encode().to_le_bytes()),
    }
}

/// Reads a pseudo-instruction that may take several, if `name` is one.
fn sequence(program: &mut Program, name: &str, mut cursor: Cursor, list: &[&[u8]]) -> Option<Result<()>> {
    let features = program.syntax.features;
    let load = Opcode::load(features.xlen() / 8, true);
    let (opcode, modifier) = match name {
        "call" | "tail" | "jump" => return Some(call(program, name, cursor, list.len())),
        "zext.w" | "zext.h" | "sext.b" | "sext.h" if list.len() == 2 => return extension(program, name, list),
        "li" | "lla" => (Opcode::ADDI, Modifier::RelativeHigh),
        "la" if !features.contains(Features::PIC) => (Opcode::ADDI, Modifier::RelativeHigh),
        "la" | "lga" => (load, Modifier::TableHigh),
        "la.tls.ie" => (load, Modifier::ThreadTableHigh),
        "la.tls.gd" => (Opcode::ADDI, Modifier::ThreadCallHigh),
        _ => return None,
    };
    let mut read = || {
        let reg = register(&mut cursor, ANY_GENERAL)?;
        cursor.expect(",")?;
        let value = program.expression(&mut cursor)?;
        cursor.expect_end()?;
        let Some(number) = value.known() else {
            let low = if opcode == load { Inst::access(opcode, reg, reg, 0) } else { Inst::new(opcode, [reg, reg], 0) };
            (name != "li").then_some(()).ok_or("the value must be a constant that is known here")?;
            return relative(program, reg, value, modifier, low);
        };
        (features.xlen() == 64 || lowr_codegen::assemble::fits(number, 4))
            .then_some(())
            .ok_or("the value is out of range")?;
        let number = if features.xlen() == 32 { (number as i32).into() } else { number };
        load_sequence(reg, number, features).try_for_each(|inst| append(program, (inst, None)))
    };
    Some(read())
}

/// Without the extension that has an instruction for it, an extension is two shifts.
fn extension(program: &mut Program, name: &str, list: &[&[u8]]) -> Option<Result<()>> {
    let features = program.syntax.features;
    let mut write = |name: &str, source: &[u8], last: String| {
        read(program, name, Cursor(&[list[0], source, last.as_bytes()].join(&b',')))
    };
    if name == "zext.w" && features.contains(Features::ZBA) {
        return Some(write("add.uw", list[1], "x0".into()));
    }
    if find(name, features).is_some_and(|opcode| opcode.row().is_available(features)) {
        return None;
    }
    let amount = (features.xlen() - (8 << "bhw".find(&name[5..])?)).to_string();
    let right = if name.starts_with('z') { "srli" } else { "srai" };
    Some(write("slli", list[1], amount.clone()).and_then(|()| write(right, list[0], amount)))
}

/// Appends an `auipc` to `reg`, and `low`, which adds the rest of the address.
fn relative(program: &mut Program, reg: Reg, value: Value, modifier: Modifier, low: Inst) -> Result<()> {
    let (label, high) = (program.here()?, program.modified(value, modifier, modifier.is_thread_local())?);
    append(program, (Inst::new(Opcode::AUIPC, [reg], 0), Some((1, high))))?;
    let rest = Value { modifier: Modifier::RelativeLow, ..Value::symbol(label) };
    append(program, (low, Some((if low.opcode == Opcode::ADDI { 2 } else { 1 }, rest))))
}

/// `lw a0, symbol`, or with a register for the address, `sw a0, symbol, t0`.
fn access_symbol(program: &mut Program, opcode: Opcode, mut cursor: Cursor) -> Result<()> {
    let row = opcode.row();
    let reg = register(&mut cursor, if row.operands[0].kind == Kind::Float { FLOAT } else { ANY_GENERAL })?;
    cursor.expect(",")?;
    let value = program.expression(&mut cursor)?;
    let is_own_base = row.operands[1].kind == Kind::LoadOffset && !FLOAT.contains(reg);
    let base = if is_own_base { reg } else { cursor.expect(",").and_then(|()| register(&mut cursor, ANY_GENERAL))? };
    cursor.expect_end()?;
    relative(program, base, value, Modifier::RelativeHigh, Inst::access(opcode, reg, base, 0))
}

fn call(program: &mut Program, name: &str, mut cursor: Cursor, operand_count: usize) -> Result<()> {
    let (mut link, mut through) = if name == "call" { (RA, RA) } else { (ZERO, SCRATCH) };
    if name == "call" && operand_count == 2 {
        link = register(&mut cursor, ANY_GENERAL)?;
        through = cursor.expect(",").map(|()| link)?;
    }
    let value = program.expression(&mut cursor)?;
    if name == "jump" {
        through = cursor.expect(",").and_then(|()| register(&mut cursor, ANY_GENERAL))?;
    }
    cursor.expect_end()?;
    program.defer(Deferred(Waiting::Call { link, through }, program.syntax.features), value, 8, true)
}

/// `.insn`, with a number or with the fields of one of the formats without a target.
pub fn read_raw(program: &mut Program, mut cursor: Cursor) -> Result<()> {
    let mut ahead = cursor;
    // Each field is a letter and its lowest bit. Those of numbers also have their count of bits.
    let fields: &[(u8, u32, u32)] = match ahead.keyword().as_str() {
        "r" if ahead.0.iter().filter(|&&byte| byte == b',').count() == 5 => {
            &[(b'n', 12, 3), (b'n', 25, 7), (b'r', 7, 0), (b'r', 15, 0), (b'r', 20, 0)]
        }
        "r" | "r4" => &[(b'n', 12, 3), (b'n', 25, 2), (b'r', 7, 0), (b'r', 15, 0), (b'r', 20, 0), (b'r', 27, 0)],
        "i" if ahead.0.trim_ascii_end().ends_with(b")")
            && ahead.0.iter().filter(|&&byte| byte == b',').count() == 3 =>
        {
            &[(b'n', 12, 3), (b'r', 7, 0), (b'l', 20, 12)]
        }
        "i" => &[(b'n', 12, 3), (b'r', 7, 0), (b'r', 15, 0), (b'n', 20, 12)],
        "s" => &[(b'n', 12, 3), (b'r', 20, 0), (b's', 0, 12)],
        "u" => &[(b'r', 7, 0), (b'n', 12, 20)],
        _ => {
            let first = program.constant(&mut cursor)?;
            let bits =
                if cursor.eat(",") { program.last_constant(cursor)? } else { cursor.expect_end().map(|()| first)? };
            let bytes = if bits & 3 == 3 { 4 } else { 2 };
            return if bits >> (8 * bytes) == 0 {
                program.bytes(&bits.to_le_bytes()[..bytes])
            } else {
                Err("the value is out of range".into())
            };
        }
    };
    let mut bits = major_opcode(program, &mut ahead)?;
    for &(kind, shift, count) in fields {
        ahead.expect(",")?;
        if kind == b'r' {
            bits |= u32::from(register(&mut ahead, ANY_GENERAL | FLOAT | crate::registers::VECTOR)?.0 % 32) << shift;
            continue;
        }
        let number = operands::offset(program, &mut ahead)?.require_known()?;
        (-1 << (count - 1)..1 << count).contains(&number).then_some(()).ok_or("the value is out of range")?;
        bits |= if kind == b's' { store_offset(number as i32) } else { (number as u32 & ((1 << count) - 1)) << shift };
        if kind != b'n' {
            bits |= u32::from(operands::base(&mut ahead)?.0) << 15;
        }
    }
    ahead.expect_end().and_then(|()| program.bytes(&bits.to_le_bytes()))
}

fn major_opcode(program: &mut Program, cursor: &mut Cursor) -> Result<u32> {
    const NAMES: &str = "load load_fp custom_0 misc_mem op_imm auipc op_imm_32 - store store_fp custom_1 amo op lui op_32 - \
        madd msub nmsub nmadd op_fp op_v custom_2 - branch jalr - jal system op_ve custom_3";
    let mut ahead = *cursor;
    let name = ahead.keyword();
    if let Some(index) = NAMES.split(' ').position(|known| known == name) {
        *cursor = ahead;
        return Ok((index as u32) << 2 | 3);
    }
    u32::try_from(program.constant(cursor)?)
        .ok()
        .filter(|opcode| opcode & !0x7c == 3)
        .ok_or_else(|| "that is no major opcode".into())
}
