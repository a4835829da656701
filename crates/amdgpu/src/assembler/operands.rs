//! Reads one operand.

use lowr_codegen::assemble::{Cursor, Result};
use rustc_apfloat::ieee::{BFloat, Double, Half};
use rustc_apfloat::{Float, FloatConvert};

use super::{Program, Value, fields};
use crate::features::Chip;
use crate::isa::print::words::{CHANNELS, REGISTERS, SLOTS};
use crate::isa::{Arg, Kind, Operand, Type, reg};

#[derive(Clone)]
pub enum Token {
    Off,
    /// With its dwords, which are zero if they may be one or two.
    Register(u16, u32),
    /// The address of an image.
    Registers(Vec<(u16, u32)>),
    Integer(i64),
    Float(f64),
    /// `lit(...)`.
    Literal(Box<Token>),
    Symbolic(Value),
}

#[derive(Clone)]
pub struct Given {
    pub token: Token,
    pub neg: bool,
    pub abs: bool,
    pub sext: bool,
}

/// Reads `name(`, if that comes next.
pub fn eat_call(cursor: &mut Cursor, name: &str) -> bool {
    let mut ahead = *cursor;
    (ahead.eat_keyword(name) && ahead.eat("(")).then(|| *cursor = ahead).is_some()
}

pub fn read(program: &mut Program, cursor: &mut Cursor) -> Result<Given> {
    let mut closers = Vec::new();
    let mut opens = |cursor: &mut Cursor, name| eat_call(cursor, name).then(|| closers.push(")")).is_some();
    let (sext, mut neg) = (opens(cursor, "sext"), opens(cursor, "neg"));
    // Before a number, the sign is a part of it.
    let mut ahead = *cursor;
    if !neg && ahead.eat("-") {
        let (mut as_call, mut as_register) = (ahead, ahead);
        neg = ahead.peek() == Some(b'|')
            || eat_call(&mut as_call, "abs")
            || register(program, &mut as_register)?.is_some();
        *cursor = if neg { ahead } else { *cursor };
    }
    let (mut abs, has_bars) = (opens(cursor, "abs"), cursor.eat("|"));
    let is_literal = opens(cursor, "lit");
    abs |= has_bars;
    let token = plain(program, cursor, has_bars && !is_literal)?;
    if has_bars {
        closers.insert(closers.len() - usize::from(is_literal), "|");
    }
    closers.into_iter().rev().try_for_each(|closer| cursor.expect(closer))?;
    Ok(Given { token: if is_literal { Token::Literal(token.into()) } else { token }, neg, abs, sext })
}

fn plain(program: &mut Program, cursor: &mut Cursor, is_between_bars: bool) -> Result<Token> {
    if let Some((first, dwords)) = register(program, cursor)? {
        return Ok(Token::Register(first, dwords));
    }
    if cursor.eat("[") {
        let mut list = Vec::new();
        while list.is_empty() || cursor.eat(",") {
            list.push(register(program, cursor)?.ok_or_else(|| cursor.expected("a register"))?);
        }
        return cursor.expect("]").map(|()| Token::Registers(list));
    }
    if let Some(number) = float(cursor) {
        return Ok(Token::Float(number));
    }
    if let Some(number) = fields::read(program, cursor)? {
        return Ok(Token::Integer(number));
    }
    let mut ahead = *cursor;
    let word = ahead.keyword();
    let attribute = word.strip_prefix("attr").and_then(|rest| rest.split_once('.')).and_then(|(number, channel)| {
        Some(4 * usize::from(number.parse::<u8>().ok()?) + CHANNELS.iter().position(|&known| known == channel)?)
    });
    let named = attribute.or(SLOTS.iter().position(|&slot| slot == word)).map(|number| Token::Integer(number as i64));
    if let Some(token) = named.or((word == "off").then_some(Token::Off)) {
        *cursor = ahead;
        return Ok(token);
    }
    let value = if is_between_bars { program.factor(cursor) } else { program.expression(cursor) }?;
    Ok(value.known().map_or(Token::Symbolic(value), Token::Integer))
}

fn float(cursor: &mut Cursor) -> Option<f64> {
    let (mut ahead, mut previous) = (*cursor, b'e');
    ahead.peek();
    let text = ahead.take_while(|byte| {
        let follows_exponent = std::mem::replace(&mut previous, byte) | 32 == b'e';
        byte.is_ascii_alphanumeric() || byte == b'.' || matches!(byte, b'+' | b'-') && follows_exponent
    });
    let text = str::from_utf8(text).ok().filter(|text| text.contains(['.', 'e', 'E']))?;
    text.parse().ok().inspect(|_| *cursor = ahead)
}

pub fn register(program: &mut Program, cursor: &mut Cursor) -> Result<Option<(u16, u32)>> {
    const BANKS: [(&str, u16, i64); 5] =
        [("v", reg::V0, 256), ("s", 0, 106), ("a", reg::A0, 256), ("acc", reg::A0, 256), ("ttmp", reg::TTMP0, 16)];
    let mut ahead = *cursor;
    let word = ahead.keyword();
    if let Some(&(_, first, dwords)) =
        REGISTERS.iter().find(|named| word == named.0.trim_start_matches("src_") || word == named.0)
    {
        *cursor = ahead;
        return Ok(Some((first, dwords)));
    }
    // gfx11 calls a 16-bit value in the low half `v0.l`.
    let word = word.strip_suffix(".l").unwrap_or(&word);
    let (name, digits) = word.split_at(word.trim_end_matches(|letter: char| letter.is_ascii_digit()).len());
    let Some(&(_, base, count)) = BANKS.iter().find(|bank| bank.0 == name) else { return Ok(None) };
    let (first, last) = match digits.parse() {
        Ok(number) => (number, number),
        Err(_) if digits.is_empty() && ahead.eat("[") => {
            let first = program.constant(&mut ahead)?;
            let last = if ahead.eat(":") { program.constant(&mut ahead)? } else { first };
            ahead.expect("]").map(|()| (first, last))?
        }
        Err(_) => return Ok(None),
    };
    if !(0..=last).contains(&first) || last >= count {
        return Err("there is no such register".into());
    }
    *cursor = ahead;
    Ok(Some((base + first as u16, (last - first + 1) as u32)))
}

impl Token {
    /// As the `operand` of an instruction.
    pub fn arg(&self, operand: &Operand, chip: &Chip) -> Result<Arg> {
        let (ty, out_of_range) = (operand.ty, || "the value is out of range".to_string());
        let bits = match *self {
            Self::Off => return Ok(Arg::None),
            Self::Register(first, _) => return Ok(Arg::Reg(first)),
            Self::Registers(_) => return Err("only the address of an image can be a list".into()),
            Self::Symbolic(_) => return Ok(if operand.kind == Kind::Label { Arg::Block(0) } else { Arg::Symbol }),
            Self::Literal(ref inner) => {
                return match inner.arg(operand, chip)? {
                    Arg::Imm(bits) | Arg::High(bits) | Arg::Literal(bits) => Ok(Arg::Literal(bits)),
                    _ => Err("a literal must be a number".into()),
                };
            }
            Self::Integer(number) => number,
            Self::Float(number) => {
                let (wide, inexact) = (Double::from_bits(number.to_bits().into()), &mut false);
                match ty {
                    Type::B64 | Type::F64 if chip.is_inline(number.to_bits(), ty) => number.to_bits() as i64,
                    Type::B64 => return Err("a 64-bit integer cannot be this float".into()),
                    Type::F64 => return Ok(Arg::High((number.to_bits() >> 32) as u32)),
                    Type::F16 | Type::B16 | Type::PackedF16 => {
                        FloatConvert::<Half>::convert(wide, inexact).value.to_bits() as i64
                    }
                    Type::Bf16 | Type::PackedBf16 if number as f32 == 0.159_154_94 => 0x3e22,
                    Type::Bf16 | Type::PackedBf16 => {
                        FloatConvert::<BFloat>::convert(wide, inexact).value.to_bits() as i64
                    }
                    _ => (number as f32).to_bits().into(),
                }
            }
        };
        let fits = |bytes| lowr_codegen::assemble::fits(bits, bytes);
        match ty {
            Type::B64 | Type::F64 if fits(4) && !chip.is_inline(bits as u64, ty) => Ok(Arg::Literal(bits as u32)),
            Type::B64 | Type::F64 => Arg::wide(bits as u64).ok_or_else(out_of_range),
            _ if fits(if ty.is_16_bit() { 2 } else { 4 }) => Ok(Arg::Imm(bits as u32)),
            _ => Err(out_of_range()),
        }
    }
}
