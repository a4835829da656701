//! The operands of an instruction, in either syntax.

use super::{Cursor, Dialect, Parser, Result, Value, quoted};
use crate::isa::{Bank, Mem, Reg, Rounding, Segment, SystemBank};

#[derive(Clone, Copy)]
pub enum Operand {
    /// With its width in bytes.
    Register(Reg, u8),
    System(SystemBank, u8),
    Immediate(Value),
    Memory(Address),
}

#[derive(Clone, Copy)]
pub struct Address {
    /// Without displacement and symbol.
    pub mem: Mem,
    pub displacement: Value,
    pub index_bytes: u8,
    /// What `dword ptr` or the like states.
    pub bytes: Option<u8>,
    /// The number of lanes in `{1to8}`.
    pub broadcast: Option<u8>,
    /// Whether it is only an expression, and so can be the target of a branch.
    pub is_bare: bool,
}

#[derive(Clone)]
pub struct Operands {
    /// In Intel's order.
    pub list: Vec<Operand>,
    pub has_star: bool,
    pub mask: Reg,
    pub zeroing: bool,
    pub rounding: Rounding,
}

const SEGMENTS: [Segment; 6] = [Segment::Es, Segment::Cs, Segment::Ss, Segment::Ds, Segment::Fs, Segment::Gs];
const WIDTHS: [(&str, u8); 11] = [
    ("byte", 1),
    ("word", 2),
    ("dword", 4),
    ("qword", 8),
    ("mmword", 8),
    ("tbyte", 10),
    ("xword", 10),
    ("oword", 16),
    ("xmmword", 16),
    ("ymmword", 32),
    ("zmmword", 64),
];

impl Address {
    fn new(displacement: Value) -> Self {
        Self { mem: Mem::at(Reg::NONE, 0), displacement, index_bytes: 0, bytes: None, broadcast: None, is_bare: true }
    }

    fn set_registers(&mut self, base: Option<Operand>, index: Option<Operand>, scale: i64) -> Result<()> {
        let part = |operand| match operand {
            None => Ok((Reg::NONE, 0)),
            Some(Operand::Register(reg, bytes)) => Ok((reg, bytes)),
            Some(_) => Err("the register cannot be part of an address"),
        };
        let ((base, base_bytes), (index, index_bytes)) = (part(base)?, part(index)?);
        let is_vector = index.bank() == Bank::Vector;
        let is_valid = match (base, index) {
            (Reg::RIP, index) => !index.is_some(),
            (_, Reg::RSP | Reg::RIP) => false,
            _ => base.bank() == Bank::General && (is_vector || index.bank() == Bank::General),
        };
        let narrow = match (base_bytes, if is_vector { 0 } else { index_bytes }) {
            (0 | 8, 0 | 8) if is_valid => false,
            (0 | 4, 0 | 4) if is_valid => true,
            _ => return Err("the registers cannot form an address".into()),
        };
        if !matches!(scale, 1 | 2 | 4 | 8) {
            return Err("the scale is not 1, 2, 4 or 8".into());
        }
        self.mem = Mem { base, index, scale_log2: scale.ilog2() as u8, narrow, ..self.mem };
        (self.index_bytes, self.is_bare) = (index_bytes, false);
        Ok(())
    }
}

impl Parser<'_> {
    pub fn operands(&mut self, cursor: &mut Cursor) -> Result<Operands> {
        let mut operands =
            Operands { list: Vec::new(), has_star: false, mask: Reg::NONE, zeroing: false, rounding: Rounding::None };
        let mut more = !cursor.is_at_end();
        while more {
            if cursor.peek() != Some(b'{') {
                operands.has_star |= self.0.syntax.dialect == Dialect::Att && cursor.eat("*");
                let operand = if self.0.syntax.dialect == Dialect::Att { self.att(cursor) } else { self.intel(cursor) };
                operands.list.push(operand?);
            }
            while cursor.eat("{") {
                operands.decorate(cursor.take_while(|byte| byte != b'}').trim_ascii())?;
                cursor.expect("}")?;
            }
            more = cursor.eat(",");
        }
        if self.0.syntax.dialect == Dialect::Att {
            operands.list.reverse();
        }
        cursor.expect_end().map(|()| operands)
    }

    /// Reads a register, if one follows.
    fn register(&self, cursor: &mut Cursor) -> Result<Option<Operand>> {
        let mut ahead = *cursor;
        let has_sigil = ahead.eat("%");
        if !has_sigil && self.0.syntax.dialect == Dialect::Att {
            return Ok(None);
        }
        let mut name = ahead.keyword();
        if name == "st" && ahead.eat("(") {
            name = format!("st({})", ahead.keyword());
            ahead.expect(")")?;
        }
        let in_bank =
            |bank: SystemBank| Some(Operand::System(bank, bank.names().iter().position(|it| *it == name)? as u8));
        let register = Reg::parse(&name).map(|(reg, bytes)| Operand::Register(reg, bytes));
        match register.or_else(|| SystemBank::ALL.into_iter().find_map(in_bank)) {
            None if has_sigil => Err(format!("the register {} is not supported", quoted(name.as_bytes()))),
            None => Ok(None),
            register => {
                *cursor = ahead;
                Ok(register)
            }
        }
    }

    /// Reads `fs:` or the like, if that follows.
    fn segment(&self, cursor: &mut Cursor) -> Result<Option<Segment>> {
        let mut ahead = *cursor;
        let Some(Operand::System(SystemBank::Segment, number)) = self.register(&mut ahead)? else { return Ok(None) };
        Ok(ahead.eat(":").then(|| *cursor = ahead).map(|()| SEGMENTS[usize::from(number)]))
    }

    fn att(&mut self, cursor: &mut Cursor) -> Result<Operand> {
        let mut address = Address::new(Value::constant(0));
        if let Some(segment) = self.segment(cursor)? {
            (address.mem.segment, address.is_bare) = (segment, false);
        } else if let Some(register) = self.register(cursor)? {
            return Ok(register);
        } else if cursor.eat("$") {
            return self.0.expression(cursor).map(Operand::Immediate);
        }
        let mut ahead = *cursor;
        if !(ahead.eat("(") && matches!(ahead.peek(), Some(b'%' | b','))) {
            address.displacement = self.0.expression(cursor)?;
        }
        if cursor.eat("(") {
            let base = self.register(cursor)?;
            let index = if cursor.eat(",") { self.register(cursor)? } else { None };
            let scale = if cursor.eat(",") && cursor.peek() != Some(b')') { self.0.constant(cursor)? } else { 1 };
            cursor.expect(")")?;
            // The port of `in` and `out` may be written as if it were memory.
            if let (Some(port @ Operand::Register(Reg::RDX, 2)), None, Some(0)) =
                (base, index, address.displacement.known())
            {
                return Ok(port);
            }
            address.set_registers(base, index, scale)?;
        }
        Ok(Operand::Memory(address))
    }

    fn intel(&mut self, cursor: &mut Cursor) -> Result<Operand> {
        if cursor.eat_keyword("offset") {
            return self.0.expression(cursor).map(Operand::Immediate);
        }
        cursor.eat_keyword("short");
        let mut address = Address::new(Value::constant(0));
        let mut ahead = *cursor;
        let word = ahead.keyword();
        if let Some(&(_, bytes)) = WIDTHS.iter().find(|(name, _)| *name == word).filter(|_| ahead.eat_keyword("ptr")) {
            (*cursor, address.bytes, address.is_bare) = (ahead, Some(bytes), false);
        }
        if let Some(segment) = self.segment(cursor)? {
            (address.mem.segment, address.is_bare) = (segment, false);
        } else if address.is_bare
            && let Some(register) = self.register(cursor)?
        {
            return Ok(register);
        }
        if cursor.peek() != Some(b'[') {
            address.displacement = self.0.expression(cursor)?;
        }
        if cursor.peek() == Some(b'[') {
            self.intel_address(cursor, &mut address)?;
        }
        let is_immediate =
            address.is_bare && address.displacement.plus.is_some() == address.displacement.minus.is_some();
        Ok(if is_immediate { Operand::Immediate(address.displacement) } else { Operand::Memory(address) })
    }

    /// Reads a sum of products, in which brackets only add.
    fn intel_address(&mut self, cursor: &mut Cursor, address: &mut Address) -> Result<()> {
        let (mut registers, mut depth) = (Vec::new(), 0);
        while depth > 0 || matches!(cursor.peek(), Some(b'[' | b'+' | b'-')) {
            if cursor.eat("[") {
                depth += 1;
                address.mem.segment = self.segment(cursor)?.unwrap_or(address.mem.segment);
                if cursor.peek() == Some(b'[') {
                    continue;
                }
            } else if !matches!(cursor.peek(), Some(b'+' | b'-')) {
                return Err(cursor.expected("']'"));
            }
            cursor.eat("+");
            match self.intel_product(cursor)? {
                (Some(register), scale) => registers.push((register, scale.map(Value::require_known).transpose()?)),
                (None, term) => {
                    address.displacement = self.0.apply("+", address.displacement, term.expect("it has a factor"))?
                }
            }
            while depth > 0 && cursor.eat("]") {
                depth -= 1;
            }
        }
        // The index is the register that has a scale or is a vector. The stack pointer cannot be one.
        registers.sort_by_key(|&(register, scale)| match register {
            Operand::Register(Reg::RSP, _) => 0,
            Operand::Register(_, 16..) => 2,
            _ => 1 + u8::from(scale.is_some()),
        });
        match registers[..] {
            [] => address.set_registers(None, None, 1),
            [(base @ Operand::Register(_, ..16), None)] => address.set_registers(Some(base), None, 1),
            [(index, scale)] => address.set_registers(None, Some(index), scale.unwrap_or(1)),
            [(base, None), (index, scale)] => address.set_registers(Some(base), Some(index), scale.unwrap_or(1)),
            _ => Err("the registers cannot form an address".into()),
        }
    }

    /// The register in a product, and the product of the other factors.
    fn intel_product(&mut self, cursor: &mut Cursor) -> Result<(Option<Operand>, Option<Value>)> {
        let (mut register, mut product, mut operator) = (None, None, "*");
        loop {
            if let Some(found) = self.register(cursor)? {
                if register.replace(found).is_some() {
                    return Err("registers cannot be multiplied".into());
                }
            } else {
                let factor = self.0.factor(cursor)?;
                product = Some(product.map_or(Ok(factor), |product| self.0.apply(operator, product, factor))?);
            }
            operator = match () {
                _ if cursor.eat("*") => "*",
                _ if register.is_none() && cursor.eat("/") => "/",
                _ => return Ok((register, product)),
            };
        }
    }
}

impl Operands {
    /// Applies what stands in braces.
    fn decorate(&mut self, text: &[u8]) -> Result<()> {
        let name = String::from_utf8_lossy(text).to_ascii_lowercase();
        let lanes = name.strip_prefix("1to").and_then(|lanes| lanes.parse().ok());
        let mask =
            Reg::parse(name.trim_start_matches('%')).filter(|&(reg, _)| reg.bank() == Bank::Mask && reg != Reg::K0);
        match (Rounding::ALL.into_iter().find(|rounding| rounding.name() == name), mask, self.list.last_mut()) {
            (Some(rounding), ..) => self.rounding = rounding,
            (_, Some((mask, _)), _) => self.mask = mask,
            (.., Some(Operand::Memory(address))) if lanes.is_some() => address.broadcast = lanes,
            _ if name == "z" => self.zeroing = true,
            _ => return Err(format!("{} cannot stand in braces here", quoted(text))),
        }
        Ok(())
    }
}
