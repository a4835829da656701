//! Reads the operands of an instruction, as its row asks for them.

use lowr_codegen::assemble::{Cursor, Result, quoted};
use lowr_codegen::mir::{Reg, RegSet};

use super::{Program, Value};
use crate::isa::immediate::FLOATS;
use crate::isa::{GROUPS, Inst, Kind, Modifier, Opcode, rounding};
use crate::registers::{self, FLOAT, V0, VECTOR, ZERO};

pub const ANY_GENERAL: RegSet = RegSet::run(ZERO, 32);

/// Runs of control and status registers: the number of the first, and the names.
const CSRS: &[(i64, &str)] = &[
    (0x001, "fflags frm fcsr"),
    (0x008, "vstart vxsat vxrm"),
    (0x00f, "vcsr"),
    (0x015, "seed"),
    (0x100, "sstatus"),
    (0x104, "sie stvec scounteren"),
    (0x10a, "senvcfg"),
    (0x140, "sscratch sepc scause stval sip"),
    (0x14d, "stimecmp"),
    (0x180, "satp"),
    (0x300, "mstatus misa medeleg mideleg mie mtvec mcounteren"),
    (0x30a, "menvcfg"),
    (0x310, "mstatush"),
    (0x320, "mcountinhibit"),
    (0x340, "mscratch mepc mcause mtval mip"),
    (0x3a0, "pmpcfg0 pmpcfg1 pmpcfg2 pmpcfg3"),
    (0x3b0, "pmpaddr0 pmpaddr1 pmpaddr2 pmpaddr3 pmpaddr4 pmpaddr5 pmpaddr6 pmpaddr7"),
    (0xb00, "mcycle - minstret"),
    (0xb80, "mcycleh - minstreth"),
    (0xc00, "cycle time instret"),
    (0xc20, "vl vtype vlenb"),
    (0xc80, "cycleh timeh instreth"),
    (0xf11, "mvendorid marchid mimpid mhartid"),
];

/// An instruction, and the position and value of the one immediate that may be an expression.
pub type Read = (Inst, Option<(usize, Value)>);

pub fn register(cursor: &mut Cursor, bank: RegSet) -> Result<Reg> {
    let mut ahead = *cursor;
    let reg = registers::parse(&ahead.keyword()).filter(|&reg| bank.contains(reg));
    let reg = reg.ok_or_else(|| cursor.expected("a suitable register"))?;
    *cursor = ahead;
    Ok(reg)
}

pub fn is_register(text: &[u8]) -> bool {
    registers::parse(&String::from_utf8_lossy(text.trim_ascii()).to_ascii_lowercase()).is_some()
}

/// An expression, which may be inside a modifier such as `%lo(...)`.
pub fn value(program: &mut Program, cursor: &mut Cursor) -> Result<Value> {
    if !cursor.eat("%") {
        return program.expression(cursor);
    }
    let name = cursor.keyword();
    let known = Modifier::ALL[1..].iter().find(|(_, known, _)| *known == name);
    let &(modifier, ..) = known.ok_or_else(|| format!("the modifier {} is not supported", quoted(name.as_bytes())))?;
    let value = program.factor(cursor)?;
    if value.plus.is_none() {
        Ok(Value { modifier, ..value })
    } else {
        program.modified(value, modifier, modifier.is_thread_local())
    }
}

/// The offset before a base, which may be left out, as may the parentheses then.
pub fn offset(program: &mut Program, cursor: &mut Cursor) -> Result<Value> {
    let mut ahead = *cursor;
    ahead.eat("(");
    if register(&mut ahead, ANY_GENERAL).is_ok() { Ok(Value::constant(0)) } else { value(program, cursor) }
}

pub fn base(cursor: &mut Cursor) -> Result<Reg> {
    let is_enclosed = cursor.eat("(");
    let reg = register(cursor, ANY_GENERAL)?;
    cursor.expect(if is_enclosed { ")" } else { "" }).map(|()| reg)
}

/// `ordering` comes from the name.
pub fn read(program: &mut Program, opcode: Opcode, ordering: i32, mut cursor: Cursor) -> Result<Read> {
    let (mut inst, mut expression, mut separator) = (Inst::new(opcode, [], 0), None, "");
    let cursor = &mut cursor;
    for (position, operand) in opcode.row().operands.iter().enumerate() {
        if operand.kind == Kind::Ordering || operand.kind == Kind::Rounding && cursor.is_at_end() {
            inst.args[position] = if operand.kind == Kind::Ordering { ordering } else { rounding::DYNAMIC as i32 };
            continue;
        }
        if operand.kind == Kind::Mask && cursor.is_at_end() {
            continue;
        }
        cursor.expect(separator)?;
        let follows_offset = separator.is_empty() && position != 0;
        separator = if matches!(operand.kind, Kind::LoadOffset | Kind::StoreOffset) { "" } else { "," };
        inst.args[position] = match operand.kind {
            Kind::General => register(cursor, ANY_GENERAL)?.0.into(),
            Kind::Float => register(cursor, FLOAT)?.0.into(),
            Kind::Vector => register(cursor, VECTOR)?.0.into(),
            Kind::Mask => cursor.expect("v0.t").map(|()| 1)?,
            Kind::Carry => register(cursor, V0.into()).map(|_| 0)?,
            Kind::VectorType if cursor.peek() == Some(b'e') => vector_type(cursor).ok_or("that is no vector type")?,
            Kind::VectorType => {
                let number = program.constant(cursor)?;
                super::immediate(&inst, position, number, Modifier::None, program.syntax.features)?
            }
            Kind::Base if !follows_offset && offset(program, cursor)?.known() != Some(0) => {
                return Err("the offset must be 0".into());
            }
            Kind::Base => base(cursor)?.0.into(),
            Kind::Rounding => {
                let name = cursor.keyword();
                rounding::NAMES
                    .iter()
                    .position(|&known| known == name && !known.is_empty())
                    .ok_or("there is no such rounding mode")? as i32
            }
            Kind::Accesses => accesses(&cursor.keyword()).ok_or("a fence takes some of the letters 'iorw'")?,
            Kind::FloatIndex => float_index(&cursor.field()?).ok_or("the instruction cannot make this constant")?,
            Kind::Csr => match named_csr(cursor) {
                Some(number) => number,
                None => super::immediate(
                    &inst,
                    position,
                    program.constant(cursor)?,
                    Modifier::None,
                    program.syntax.features,
                )?,
            },
            kind => {
                let is_offset = matches!(kind, Kind::LoadOffset | Kind::StoreOffset);
                expression =
                    Some((position, if is_offset { offset(program, cursor)? } else { value(program, cursor)? }));
                0
            }
        };
    }
    if opcode == Opcode::ADD && cursor.eat(",") {
        expression = Some((2, value(program, cursor)?));
    }
    cursor.expect_end().map(|()| (inst, expression))
}

/// Such as `e8, m1, ta, ma`. What is left out is `m1` and undisturbed.
fn vector_type(cursor: &mut Cursor) -> Option<i32> {
    let width = cursor.keyword();
    let mut bits = ["e8", "e16", "e32", "e64"].iter().position(|&known| known == width)? << 3;
    let mut fields = [(&GROUPS[..], 0), (&["tu", "ta"], 6), (&["mu", "ma"], 7)].into_iter();
    while cursor.eat(",") {
        let word = Some(cursor.keyword()).filter(|word| !word.is_empty())?;
        bits |= fields.find_map(|(names, shift)| Some(names.iter().position(|&known| known == word)? << shift))?;
    }
    Some(bits as i32)
}

fn named_csr(cursor: &mut Cursor) -> Option<i32> {
    let mut ahead = *cursor;
    let name = ahead.keyword();
    let number = CSRS
        .iter()
        .find_map(|(first, names)| Some(first + names.split(' ').position(|known| known == name)? as i64))?;
    *cursor = ahead;
    Some(number as i32)
}

fn accesses(letters: &str) -> Option<i32> {
    if letters == "0" {
        return Some(0);
    }
    letters.chars().try_fold(0, |bits, letter| Some(bits | 8 >> "iorw".find(letter)?)).filter(|&bits| bits != 0)
}

fn float_index(text: &[u8]) -> Option<i32> {
    Some(match str::from_utf8(text).ok()? {
        "min" => 1,
        "nan" => 31,
        number => FLOATS.iter().position(|&known| Ok(known) == number.parse())? as i32,
    })
}
