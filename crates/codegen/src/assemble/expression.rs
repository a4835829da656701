//! Expressions, whose values are a constant, plus a symbol, minus a symbol.

use object::elf::STT_TLS;

use super::cursor::{Cursor, SYMBOL_MARK, number};
use super::program::{Id, Meaning, Position, Program};
use super::{Result, Syntax};

#[derive(Clone, Copy)]
pub struct Value<M> {
    pub constant: i64,
    pub plus: Option<Id>,
    pub minus: Option<Id>,
    /// Of `plus`.
    pub modifier: M,
}

impl<M: Copy + Default + PartialEq> Value<M> {
    pub fn constant(constant: i64) -> Self {
        Self { constant, plus: None, minus: None, modifier: M::default() }
    }

    pub fn symbol(id: Id) -> Self {
        Self { plus: Some(id), ..Self::constant(0) }
    }

    pub fn is_plain(self) -> bool {
        self.modifier == M::default()
    }

    pub fn known(self) -> Option<i64> {
        (self.plus.is_none() && self.minus.is_none()).then_some(self.constant)
    }

    pub fn require_known(self) -> Result<i64> {
        self.known().ok_or_else(|| "the value must be a constant that is known here".into())
    }

    pub fn negated(self) -> Result<Self> {
        if !self.is_plain() {
            return Err("a symbol with a modifier cannot be subtracted".into());
        }
        Ok(Self { constant: self.constant.wrapping_neg(), plus: self.minus, minus: self.plus, ..self })
    }
}

/// Whether `value` can be stored in `bytes`, with or without a sign.
pub fn fits(value: i64, bytes: u8) -> bool {
    bytes >= 8 || (-1 << (8 * bytes - 1)..1 << (8 * bytes)).contains(&value)
}

/// Each operator, before any that it starts with, and its precedence in AT&T and in Intel syntax.
const OPERATORS: [(&str, [u8; 2]); 19] = [
    ("||", [1, 1]),
    ("&&", [2, 2]),
    ("==", [3, 6]),
    ("!=", [3, 6]),
    ("<>", [3, 6]),
    ("<=", [3, 6]),
    (">=", [3, 6]),
    ("<<", [PRODUCT, 7]),
    (">>", [PRODUCT, 7]),
    ("<", [3, 6]),
    (">", [3, 6]),
    ("+", [4, 8]),
    ("-", [4, 8]),
    ("|", [5, 3]),
    ("^", [5, 4]),
    ("&", [5, 5]),
    ("*", [PRODUCT; 2]),
    ("/", [PRODUCT; 2]),
    ("%", [PRODUCT; 2]),
];
const PRODUCT: u8 = 9;
const MAX_DEPTH: u32 = 64;

impl<S: Syntax> Program<S> {
    pub fn expression(&mut self, cursor: &mut Cursor) -> Result<Value<S::Modifier>> {
        self.binary(cursor, 0, 0)
    }

    /// A number, a symbol or an expression in parentheses, with its unary operators.
    pub fn factor(&mut self, cursor: &mut Cursor) -> Result<Value<S::Modifier>> {
        self.unary(cursor, 0)
    }

    pub fn constant(&mut self, cursor: &mut Cursor) -> Result<i64> {
        self.expression(cursor)?.require_known()
    }

    /// A constant that ends the statement.
    pub fn last_constant(&mut self, mut cursor: Cursor) -> Result<i64> {
        let value = self.constant(&mut cursor)?;
        cursor.expect_end().map(|()| value)
    }

    fn binary(&mut self, cursor: &mut Cursor, above: u8, depth: u32) -> Result<Value<S::Modifier>> {
        let mut left = self.unary(cursor, depth)?;
        loop {
            let mut ahead = *cursor;
            let found = OPERATORS.iter().find(|(operator, _)| ahead.eat(operator));
            let found =
                found.map(|&(operator, precedence)| (operator, precedence[usize::from(self.syntax.is_intel())]));
            let Some((operator, precedence)) = found.filter(|&(_, precedence)| precedence > above) else {
                return Ok(left);
            };
            *cursor = ahead;
            let right = self.binary(cursor, precedence, depth + 1)?;
            left = self.apply(operator, left, right)?;
        }
    }

    pub fn apply(
        &self,
        operator: &str,
        left: Value<S::Modifier>,
        right: Value<S::Modifier>,
    ) -> Result<Value<S::Modifier>> {
        match operator {
            "+" => return self.sum(left, right),
            "-" => return self.sum(left, right.negated()?),
            _ => {}
        }
        let (a, b) = (left.require_known()?, right.require_known()?);
        let truth = |holds: bool| -i64::from(holds);
        Ok(Value::constant(match operator {
            "/" | "%" if b == 0 => return Err("division by zero".into()),
            "<<" | ">>" if !(0..64).contains(&b) => return Err("the shift is out of range".into()),
            "*" => a.wrapping_mul(b),
            "/" => a.wrapping_div(b),
            "%" => a.wrapping_rem(b),
            "<<" => a << b,
            ">>" if self.syntax.is_intel() => a >> b,
            ">>" => (a as u64 >> b) as i64,
            "|" => a | b,
            "^" => a ^ b,
            "&" => a & b,
            "||" => (a != 0 || b != 0).into(),
            "&&" => (a != 0 && b != 0).into(),
            "==" => truth(a == b),
            "<" => truth(a < b),
            "<=" => truth(a <= b),
            ">" => truth(a > b),
            ">=" => truth(a >= b),
            _ => truth(a != b),
        }))
    }

    pub fn position(&self, id: Id) -> Option<Position> {
        if let Meaning::Label(position) = self.entries[id].meaning { Some(position) } else { None }
    }

    fn sum(&self, mut left: Value<S::Modifier>, mut right: Value<S::Modifier>) -> Result<Value<S::Modifier>> {
        for _ in 0..2 {
            // Symbols cancel if their distance is known.
            if let (Some(plus), Some(minus), true) = (left.plus, right.minus, left.is_plain())
                && let Some(distance) = self.distance(plus, minus)
            {
                (left.plus, right.minus, left.constant) = (None, None, left.constant.wrapping_add(distance));
            }
            (left, right) = (right, left);
        }
        if left.plus.and(right.plus).or(left.minus.and(right.minus)).is_some() {
            return Err("the expression has more symbols than a relocation can hold".into());
        }
        Ok(Value {
            constant: left.constant.wrapping_add(right.constant),
            plus: left.plus.or(right.plus),
            minus: left.minus.or(right.minus),
            modifier: if left.plus.is_some() { left.modifier } else { right.modifier },
        })
    }

    fn distance(&self, to: Id, from: Id) -> Option<i64> {
        if to == from { Some(0) } else { self.position(to)?.after(self.position(from)?) }
    }

    /// Replaces the symbols that have been defined since `value` was read.
    pub fn settle(&self, mut value: Value<S::Modifier>) -> Result<Value<S::Modifier>> {
        let definition = |id: Option<Id>| match id.map(|id| self.entries[id].meaning) {
            Some(Meaning::Equal(value)) => Some(value),
            _ => None,
        };
        for _ in 0..MAX_DEPTH {
            value = match (definition(value.plus), definition(value.minus)) {
                (Some(plus), _) if value.is_plain() => self.sum(Value { plus: None, ..value }, plus)?,
                (_, Some(minus)) => self.sum(Value { minus: None, ..value }, minus.negated()?)?,
                _ => {
                    return self
                        .sum(Value { minus: None, ..value }, Value { minus: value.minus, ..Value::constant(0) });
                }
            };
        }
        Err("a symbol is defined by itself".into())
    }

    fn unary(&mut self, cursor: &mut Cursor, depth: u32) -> Result<Value<S::Modifier>> {
        if depth > MAX_DEPTH {
            return Err(format!("the expression is nested more than {MAX_DEPTH} deep"));
        }
        let Some(first @ (b'-' | b'+' | b'~' | b'!' | b'(' | b'\'')) = cursor.peek() else {
            let value = self.atom(cursor)?;
            return S::suffix(self, value, cursor);
        };
        cursor.next_byte();
        match first {
            b'-' => self.unary(cursor, depth + 1)?.negated(),
            b'+' => self.unary(cursor, depth + 1),
            b'~' => Ok(Value::constant(!self.unary(cursor, depth + 1)?.require_known()?)),
            b'!' => Ok(Value::constant((self.unary(cursor, depth + 1)?.require_known()? == 0).into())),
            b'(' => {
                let value = self.binary(cursor, 0, depth + 1)?;
                cursor.expect(")").map(|()| value)
            }
            _ => {
                let value = Value::constant(cursor.character()?.into());
                cursor.expect("'").map(|()| value)
            }
        }
    }

    fn atom(&mut self, cursor: &mut Cursor) -> Result<Value<S::Modifier>> {
        match cursor.peek() {
            Some(SYMBOL_MARK) => {
                cursor.next_byte();
                let id = cursor.keyword().parse().ok().and_then(|index: usize| self.arguments.get(index));
                cursor.next_byte();
                id.map(|&id| Value::symbol(id)).ok_or_else(|| "unexpected null byte".into())
            }
            Some(b'0'..=b'9') => {
                let word = cursor.keyword();
                if let Some(Ok(label)) = word.strip_suffix(['b', 'f']).map(str::parse) {
                    return self.numbered(label, word.ends_with('f')).map(Value::symbol);
                }
                let value = u64::try_from(number(&word)?).map_err(|_| "a number has more than 64 bits")?;
                Ok(Value::constant(value as i64))
            }
            _ => {
                let name = cursor.name().map_err(|_| cursor.expected("an expression"))?;
                let id = if name == b"." { self.here()? } else { self.named(&name) };
                match self.entries[id].meaning {
                    Meaning::Equal(value) if self.entries[id].declaration.binding.is_none() || value.plus.is_none() => {
                        self.settle(value)
                    }
                    _ => Ok(Value::symbol(id)),
                }
            }
        }
    }

    pub fn modified(
        &mut self,
        value: Value<S::Modifier>,
        modifier: S::Modifier,
        is_thread_local: bool,
    ) -> Result<Value<S::Modifier>> {
        let entry = &mut self.entries[value.plus.ok_or("a modifier needs a symbol")?];
        if is_thread_local {
            entry.declaration.st_type = Some(STT_TLS);
        }
        Ok(Value { modifier, ..value })
    }
}

impl Position {
    /// The distance from `earlier`, if it is known.
    pub fn after(self, earlier: Self) -> Option<i64> {
        ((self.section, self.run) == (earlier.section, earlier.run)).then(|| self.offset as i64 - earlier.offset as i64)
    }
}
