//! Turns the statement of an instruction into bytes and fields.

use lowr_output::Symbol;

use super::aliases;
use super::matcher::{self, Match};
use super::operands::{Operand, Operands};
use super::syntax::Deferred;
use super::{Cursor, Parser, Result, Value, fits, quoted};
use crate::isa::{Branch, Emitter, Inst, Opcode, Prefix, Reference, Reg, Scheme, Size, Traits};

/// Stand-ins, which tell the relocations of the two fields apart.
const DISPLACEMENT: Symbol = Symbol::Named(0);
const IMMEDIATE: Symbol = Symbol::Named(1);

const ADDRESS_SIZE_PREFIX: u8 = 0x67;
const LONGEST_BRANCH: u64 = 9;

fn prefix(name: &str) -> Option<Prefix> {
    Some(match name {
        "lock" => Prefix::Lock,
        "rep" | "repe" | "repz" | "xrelease" => Prefix::Rep,
        "repne" | "repnz" | "xacquire" => Prefix::Repne,
        "notrack" => Prefix::NoTrack,
        _ => return None,
    })
}

fn branch(name: &str) -> Option<Branch> {
    let name = match name {
        "jmp" | "jmpq" => return Some(Branch::ALWAYS),
        "loopz" => "loope",
        "loopnz" => "loopne",
        "jecxz" => "jrcxz",
        _ => name,
    };
    let counting = Branch::COUNTING.iter().find(|(_, known)| *known == name).map(|&(branch, _)| branch);
    counting.or_else(|| matcher::condition(name.strip_prefix('j')?).map(Branch::when))
}

impl Parser<'_> {
    pub fn instruction(&mut self, mut cursor: Cursor) -> Result<()> {
        let (mut held, mut scheme) = (Prefix::None, None);
        let name = loop {
            if cursor.eat("{") {
                scheme = Some(match cursor.keyword().as_str() {
                    "vex" => Scheme::Vex,
                    "evex" => Scheme::Evex,
                    other => return Err(format!("the prefix {} is not supported", quoted(other.as_bytes()))),
                });
                cursor.expect("}")?;
                continue;
            }
            let name = cursor.keyword();
            if let Some(next) = prefix(&name) {
                self.lone_prefix(std::mem::replace(&mut held, next))?;
            } else if matches!(&*name, "data16" | "rex64" | "addr32" | "cs" | "ds" | "es" | "fs" | "gs" | "ss") {
                self.lone_prefix(std::mem::replace(&mut held, Prefix::None))?;
                self.plain(&name)?;
            } else {
                break name;
            }
        };
        if name.is_empty() {
            return if cursor.is_at_end() { self.lone_prefix(held) } else { Err(cursor.expected("an instruction")) };
        }
        let mut operands = self.operands(&mut cursor)?;
        if let (Some(branch), [Operand::Memory(target)], false) = (branch(&name), &operands.list[..], operands.has_star)
            && target.is_bare
        {
            self.lone_prefix(held)?;
            self.0.repeat(&[ADDRESS_SIZE_PREFIX], (name == "jecxz").into())?;
            return self.0.defer(Deferred::Branch(branch), target.displacement, LONGEST_BRANCH, true);
        }
        let waitless = aliases::without_wait(&name);
        if waitless.is_some() {
            self.plain("wait")?;
        }
        let mut found = self.choose(waitless.as_ref().unwrap_or(&name), &mut operands, scheme)?;
        if held != Prefix::None && found.inst.scheme != Scheme::Legacy {
            return Err("the instruction takes no prefix".into());
        }
        found.inst.prefix = held;
        self.encode(found)
    }

    fn lone_prefix(&mut self, prefix: Prefix) -> Result<()> {
        self.0.repeat(&[prefix as u8], (prefix != Prefix::None).into())
    }

    /// Appends an instruction without operands.
    fn plain(&mut self, name: &str) -> Result<()> {
        let mut operands = self.operands(&mut Cursor(b""))?;
        let found = self.choose(name, &mut operands, None)?;
        self.encode(found)
    }

    fn choose(&self, name: &str, operands: &mut Operands, scheme: Option<Scheme>) -> Result<Match> {
        let mut forms = Vec::new();
        aliases::resolve(name, &mut operands.list, self.0.syntax.dialect)
            .iter()
            .for_each(|name| matcher::forms(name, &mut forms));
        if forms.is_empty() && branch(name).is_none() {
            return Err(format!("the instruction {} is not known", quoted(name.as_bytes())));
        }
        forms.retain(|form| scheme.is_none_or(|scheme| form.scheme == scheme));
        let mut matches: Vec<_> =
            forms.into_iter().filter_map(|form| Match::new(form, operands, self.0.syntax.dialect)).collect();
        // The stack is used in quadwords, and a conversion reads a doubleword, unless something says otherwise.
        let usual = match name {
            "push" | "pop" => Some(Size::S64),
            "cvtsi2ss" | "cvtsi2sd" | "vcvtsi2ss" | "vcvtsi2sd" | "nop" | "lret" | "sysexit" => Some(Size::S32),
            _ => None,
        };
        if matches.iter().any(|found| Some(found.inst.size) == usual) {
            matches.retain(|found| Some(found.inst.size) == usual);
        }
        let rank = |found: &Match| match found.inst.scheme {
            Scheme::Vex if found.inst.opcode.row().has(Traits::VEX_ON_REQUEST) => Scheme::ALL.len(),
            scheme => scheme as usize,
        };
        let mut best =
            *matches.iter().min_by_key(|found| rank(found)).ok_or("the operands do not suit the instruction")?;
        let is_sized_by_memory = best.inst.mem.is_some() || operands.list.is_empty();
        if is_sized_by_memory && matches.iter().any(|other| other.width() != best.width()) {
            return Err("the size of the operation is ambiguous".into());
        }
        // The compiler's own moves are shortened in ways that an assembler leaves to the author.
        if (best.inst.opcode, best.inst.size) == (Opcode::MOV_RI, Size::S64) {
            best.inst.opcode = Opcode::MOVABS_RI;
        }
        Ok(best)
    }

    fn encode(&mut self, Match { mut inst, displacement, immediate }: Match) -> Result<()> {
        inst.imm = immediate.constant;
        let stand_in = |symbol, value: Value, fixup| match value.modifier.r_type(fixup) {
            Some(_) => Ok(Some(Reference::new(symbol, value.modifier))),
            None => Err(format!("'{}' does not suit this operand", value.modifier.suffix())),
        };
        if let Some(mem) = &mut inst.mem {
            let wraps = mem.narrow || (inst.opcode == Opcode::LEA_RM && inst.size < Size::S64 && mem.base != Reg::RIP);
            match displacement.known() {
                Some(known) if i32::try_from(known).is_ok() || (wraps && fits(known, 4)) => {
                    mem.displacement = known as i32
                }
                Some(_) => return Err("the displacement is out of range".into()),
                None => mem.symbol = stand_in(DISPLACEMENT, displacement, mem.fixup())?,
            }
        }
        if inst.is_direct_branch() && immediate.plus.is_none() {
            return Err("the target must be the address of a symbol".into());
        } else if immediate.known().is_none() {
            inst.imm_symbol = stand_in(IMMEDIATE, immediate, inst.immediate_fixup())?;
        }
        self.append(&inst, displacement, immediate)
    }

    fn append(&mut self, inst: &Inst, displacement: Value, immediate: Value) -> Result<()> {
        let (mut buffer, mut code) = std::mem::take(&mut self.0.syntax.scratch);
        let mut emitter = Emitter::new(&mut buffer, &mut code, None, 0);
        emitter.inst(inst);
        emitter.finish();
        let mut done = 0;
        for relocation in code.relocations.drain(..) {
            let (value, fixup) = match inst.mem {
                Some(mem) if relocation.symbol == DISPLACEMENT => (displacement, mem.fixup()),
                _ => (immediate, inst.immediate_fixup()),
            };
            self.0.bytes(&code.bytes[done..relocation.offset as usize])?;
            let addend = relocation.addend.wrapping_sub(if relocation.symbol == IMMEDIATE { inst.imm } else { 0 });
            self.0.defer(Deferred::Field(fixup, relocation.r_type, addend), value, fixup.bytes().into(), false)?;
            done = relocation.offset as usize + usize::from(fixup.bytes());
        }
        self.0.bytes(&code.bytes[done..])?;
        self.0.syntax.scratch = (buffer, code);
        Ok(())
    }
}
