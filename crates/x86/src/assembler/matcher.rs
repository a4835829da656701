//! Finds the row of the table that has a name and suits some operands.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::operands::{Address, Operand, Operands};
use super::{Dialect, Value, fits};
use crate::isa::{self, Cond, Field, Inst, Opcode, Reg, Scheme, Size, Traits};

static BY_SPELLING: LazyLock<FxHashMap<&str, SmallVec<[Opcode; 8]>>> = LazyLock::new(|| {
    let mut rows = FxHashMap::<_, SmallVec<_>>::with_capacity_and_hasher(Opcode::COUNT, Default::default());
    for opcode in Opcode::all() {
        opcode.spellings().for_each(|spelling| rows.entry(spelling).or_default().push(opcode));
    }
    rows
});

pub fn condition(name: &str) -> Option<Cond> {
    use Cond::*;
    Some(match name {
        "c" | "nae" => B,
        "nc" | "nb" => Ae,
        "z" => E,
        "nz" => Ne,
        "na" => Be,
        "nbe" => A,
        "pe" => P,
        "po" => Np,
        "nge" => L,
        "nl" => Ge,
        "ng" => Le,
        "nle" => G,
        _ => return Cond::ALL.into_iter().find(|cond| cond.name() == name),
    })
}

/// Appends every combination of row, scheme, size and condition that `name` may stand for.
pub fn forms(name: &str, out: &mut Vec<Inst>) {
    forms_of_stem(name, None, out);
    for size in Size::ALL {
        if let Some(stem) = name.strip_suffix(size.suffix()) {
            forms_of_stem(stem, Some(size), out);
        }
    }
}

fn forms_of_stem(name: &str, suffix: Option<Size>, out: &mut Vec<Inst>) {
    let conditional = ["set", "cmov"].into_iter().find_map(|stem| Some((stem, condition(name.strip_prefix(stem)?)?)));
    let (name, cond) = conditional.map_or((name, None), |(stem, cond)| (stem, Some(cond)));
    for parts in [Some(["", name]), name.strip_prefix('v').map(|rest| ["v", rest])].into_iter().flatten() {
        for &opcode in BY_SPELLING.get(parts[1]).into_iter().flatten() {
            let row = opcode.row();
            let takes_suffix = suffix.is_none_or(|size| size <= Size::S64 || row.has(Traits::LENGTH_SUFFIX));
            if row.has(Traits::CONDITIONAL) != cond.is_some() || !takes_suffix {
                continue;
            }
            let any_size = if opcode == Opcode::SET_M { Size::S8 } else { Size::S128 };
            let sizes = opcode.sizes().chain(opcode.sizes().next().is_none().then_some(any_size));
            for size in sizes.filter(|&size| suffix.is_none_or(|suffix| suffix == size)) {
                let is_named =
                    |&scheme: &Scheme| opcode.needs(scheme, size).is_some() && opcode.mnemonic(scheme, size) == parts;
                let inst = Inst { cond: cond.unwrap_or(Cond::O), ..Inst::new(opcode, size) };
                out.extend(Scheme::ALL.into_iter().filter(is_named).map(|scheme| Inst { scheme, ..inst }));
            }
        }
    }
}

/// An instruction with all its registers. Its displacement and immediate are still apart.
#[derive(Clone, Copy)]
pub struct Match {
    pub inst: Inst,
    pub displacement: Value,
    pub immediate: Value,
}

impl Match {
    /// Fills in `form`, if the operands suit it.
    pub fn new(form: Inst, operands: &Operands, dialect: Dialect) -> Option<Self> {
        let &Operands { mask, zeroing, rounding, has_star, .. } = operands;
        let row = form.opcode.row();
        let mut found = Self {
            inst: Inst { mask, zeroing, rounding, ..form },
            displacement: Value::constant(0),
            immediate: Value::constant(0),
        };
        let mut given = operands.list.iter();
        for (position, &wanted) in row.operands().iter().enumerate() {
            found.inst.regs[position] = found.operand(wanted, *given.next()?, has_star, dialect)?;
            if position == 0 && form.scheme != Scheme::Legacy && row.has(Traits::SPLITS) {
                found.inst.source = found.operand(wanted, *given.next()?, has_star, dialect)?;
            }
        }
        (given.next().is_none() && (!has_star || row.has(Traits::INDIRECT)) && found.inst.is_encodable())
            .then_some(found)
    }

    /// Takes an operand, and returns its register or `Reg::NONE`.
    fn operand(&mut self, wanted: isa::Operand, given: Operand, has_star: bool, dialect: Dialect) -> Option<Reg> {
        let Inst { opcode, size, .. } = self.inst;
        let bytes = wanted.bytes(size);
        match (given, wanted.field) {
            (Operand::System(bank, number), _) => return (wanted.system_bank() == Some(bank)).then_some(Reg(number)),
            (Operand::Register(reg, width), Field::Fixed(fixed)) => {
                (reg == fixed && (width == bytes || reg == Reg::ST0)).then_some(())?
            }
            (Operand::Register(reg, width), _) if wanted.may_be_register() && wanted.system_bank().is_none() => {
                let is_suitable = reg.bank() == wanted.bank && reg != Reg::RIP && self.takes_width(wanted, width);
                return is_suitable.then_some(reg);
            }
            (Operand::Immediate(value), Field::Immediate) => {
                let extends_sign = bytes == 4 && size == Size::S64;
                let is_in_range = |value| if extends_sign { i32::try_from(value).is_ok() } else { fits(value, bytes) };
                self.immediate = value.known().is_none_or(is_in_range).then_some(value)?;
            }
            (Operand::Memory(address), Field::Relative) if address.is_bare => self.immediate = address.displacement,
            (Operand::Memory(address), _) if wanted.may_be_memory() => {
                // Without a star, a name is the target of a jump, and not where the target is kept.
                let is_target = address.is_bare && opcode.row().has(Traits::INDIRECT) && !has_star;
                (!is_target && self.takes_memory(wanted, &address, dialect)).then_some(())?;
                (self.inst.mem, self.inst.broadcast) = (Some(address.mem), address.broadcast.is_some());
                self.displacement = address.displacement;
            }
            _ => return None,
        }
        Some(Reg::NONE)
    }

    fn takes_width(&self, wanted: isa::Operand, width: u8) -> bool {
        let Inst { opcode, size, .. } = self.inst;
        let named = opcode.row().register_bytes(wanted, size);
        // Where the upper half makes no difference, the whole register may be named.
        let is_loose = match opcode {
            Opcode::CRC32_RM => size == Size::S8,
            Opcode::MOVMSKPS_RR | Opcode::MOVMSKPD_RR | Opcode::PMOVMSKB_RR | Opcode::EXTRACTPS_MRI => true,
            Opcode::PEXTRB_MRI | Opcode::PEXTRW_RRI | Opcode::PINSRB_RMI | Opcode::PINSRW_RMI => true,
            Opcode::MOV_SM | Opcode::LAR_RM | Opcode::LSL_RM => {
                return width == named || (named == 2 && width > 2 && wanted.may_be_memory());
            }
            _ => false,
        };
        width == named || (is_loose && (named, width) == (4, 8))
    }

    fn takes_memory(&self, wanted: isa::Operand, address: &Address, dialect: Dialect) -> bool {
        let (bytes, element) = (wanted.bytes(self.inst.size), self.inst.opcode.element_bytes());
        let is_indexed = wanted.field == Field::VectorIndexed;
        let stated = address.bytes.filter(|_| dialect == Dialect::Intel && bytes != 0 && !is_indexed);
        let has_index = if is_indexed { address.index_bytes == bytes.max(16) } else { address.index_bytes <= 8 };
        has_index
            && match address.broadcast {
                Some(lanes) => lanes.checked_mul(element) == Some(bytes) && stated.is_none_or(|it| it == element),
                None => stated.is_none_or(|it| it == bytes),
            }
    }

    /// The bytes that the operation accesses, which operands in memory leave open.
    pub fn width(&self) -> u8 {
        let Inst { opcode, size, mem, .. } = self.inst;
        let memory = mem.and(opcode.row().memory_operand());
        memory.map_or(size.bytes(), |position| opcode.row().operands()[position].bytes(size))
    }
}
