//! Reads one instruction.

use lowr_codegen::assemble::{Cursor, Result, quoted};
use lowr_output::Symbol;

use super::modifiers::Modifiers;
use super::operands::{self, Given, Token};
use super::{Program, Value};
use crate::features::{Chip, Features, Generation};
use crate::isa::print::words::TARGETS;
use crate::isa::{
    Arg, Control, ExportMode, Flags, Format, ImageMode, Inst, Kind, Part, Reference, Role, Type, Unit, op,
    opcodes_spelled, reg, row,
};

const WRONG_COUNT: &str = "the number of operands is wrong";

pub fn read(program: &mut Program, mut cursor: Cursor) -> Result<()> {
    let (chip, name) = (program.syntax.chip, cursor.keyword());
    let (encoded, value) = if let Some(rest) = name.strip_prefix("v_dual_") {
        let (mut first, _) = one(program, &format!("v_{rest}"), &mut cursor)?;
        cursor.expect("::")?;
        cursor.expect("v_dual_")?;
        let (second, _) = one(program, &format!("v_{}", cursor.keyword()), &mut cursor)?;
        if first.mods.control == Control::None {
            first.mods.control = Control::Dual;
        }
        program.syntax.insts.extend([first, second]);
        (first.encode_dual(&second, &chip)?, None)
    } else {
        let (inst, value) = one(program, &name, &mut cursor)?;
        let encoded = inst.encode(&chip)?;
        if name.ends_with("_e32") && encoded.format == Format::Vop3 {
            return Err("the operands do not fit the 32-bit encoding".into());
        }
        program.syntax.insts.push(inst);
        (encoded, value.map(|value| (inst, value)))
    };
    cursor.expect_end()?;
    let mut bytes = [0; 20];
    let length = encoded.store(&mut bytes);
    program.syntax.bytes += length as u64;
    match value {
        Some((inst, value)) if inst.row().unit == Unit::Branch => {
            let is_elastic = chip.has(Features::OFFSET_3F_BUG);
            program.defer((inst, chip), value, (length as u64) << u8::from(is_elastic), is_elastic)
        }
        Some((inst, value)) => program.defer((inst, chip), value, length as u64, false),
        None => program.bytes(&bytes[..length]),
    }
}

/// From gfx11, the older names of an instruction are good too.
fn opcode(name: &str, goes_to_lds: bool, chip: &Chip) -> Result<u16> {
    let is_marked = |op: u16| {
        row(op).has(Flags::TO_LDS) == goes_to_lds || chip.has(Features::GFX940) || row(op).unit != Unit::Global
    };
    let found = || {
        opcodes_spelled(name).filter(|&op| !matches!(chip.format(op), Format::Absent | Format::Pseudo) && is_marked(op))
    };
    let alias = || {
        found()
            .find(|&op| chip.generation >= Generation::Gfx11 && !row(op).has(Flags::COMPARES) && op != op::V_ADD_CO_U32)
    };
    found().find(|&op| row(op).spelling(chip) == name).or_else(alias).ok_or_else(|| {
        match opcodes_spelled(name).next() {
            Some(_) => format!("{} does not have the instruction", chip.name()),
            None => format!("unknown instruction {}", quoted(name.as_bytes())),
        }
    })
}

/// An instruction or half of one, and the value that it waits for.
fn one(program: &mut Program, name: &str, cursor: &mut Cursor) -> Result<(Inst, Option<Value>)> {
    let chip = program.syntax.chip;
    let suffix =
        ["_e64_dpp", "_e32", "_e64", "_dpp", "_sdwa"].into_iter().find(|suffix| name.ends_with(suffix)).unwrap_or("");
    let target = matches!(name, "exp" | "export").then(|| export_target(cursor)).transpose()?;
    let (mut given, mut modifiers, mut follows_comma) = (Vec::new(), Modifiers::default(), false);
    while !matches!(cursor.peek(), None | Some(b':')) {
        if !modifiers.read(program, cursor, follows_comma || given.is_empty())? {
            given.push(operands::read(program, cursor)?);
        }
        follows_comma = cursor.eat(",");
    }

    let mut inst = Inst::new(opcode(&name[..name.len() - suffix.len()], modifiers.has("lds"), &chip)?, &[]);
    let row = inst.row();
    inst.mods.long = suffix.starts_with("_e64") && chip.has_short_form(inst.op);
    inst.mods.control =
        target.map_or(Control::None, |target| Control::Export(ExportMode { target, ..ExportMode::default() }));
    let order = arrange(&mut inst, &mut given, &modifiers, &chip)?;
    if order.len() != given.len() {
        return Err(WRONG_COUNT.into());
    }
    let (mut value, mut sext, mut sources) = (None, 0, 0);
    for (&index, given) in order.iter().zip(&given) {
        let operand = &row.operands()[index.min(row.operands().len() - 1)];
        inst.args[index] = given.token.arg(operand, &chip)?;
        if let Token::Symbolic(symbolic) = given.token {
            value = Some(symbolic);
            inst.reference = Some(Reference { part: Part::Absolute, symbol: Symbol::Null, addend: 0 });
        }
        let is_source = operand.role == Role::Source && operand.kind != Kind::Mask && row.unit.is_valu();
        if (given.neg || given.abs || given.sext) && !is_source {
            return Err("only a VALU source can have a sign modifier".into());
        }
        for (mask, is_set) in
            [(&mut inst.mods.neg, given.neg), (&mut inst.mods.abs, given.abs), (&mut sext, given.sext)]
        {
            *mask |= u8::from(is_set) << sources;
        }
        sources += usize::from(is_source);
    }
    modifiers.apply(&mut inst, sources, (suffix == "_sdwa" || sext != 0).then_some(sext), &chip)?;
    if suffix.ends_with("_dpp") && !matches!(inst.mods.control, Control::Dpp(_) | Control::Dpp8 { .. }) {
        return Err("the lane pattern is missing".into());
    }
    if matches!(inst.mods.control, Control::Sdwa(_)) {
        inst.mods.long = false;
    }
    complete(&mut inst, &chip);
    for (&index, given) in order.iter().zip(&given) {
        let is_status_hidden = inst.image_mode().lwe && !inst.image_mode().tfe && index == order[0];
        if matches!(given.token, Token::Register(_, dwords @ 1..) if dwords + u32::from(is_status_hidden) != inst.dwords(index, &chip))
        {
            return Err("a register has the wrong width".into());
        }
    }
    Ok((inst, value))
}

fn export_target(cursor: &mut Cursor) -> Result<u8> {
    let word = cursor.keyword();
    let number = |&(name, first, count): &(&str, u8, u8)| match word.strip_prefix(name)? {
        "" if count == 1 => Some(first),
        digits => digits.parse().ok().filter(|&number: &u8| number < count && count > 1).map(|number| first + number),
    };
    cursor.eat(",");
    TARGETS.iter().find_map(number).ok_or_else(|| format!("unknown target {}", quoted(word.as_bytes())))
}

/// The index in the row of each operand in the text. It fills in those that the text implies, and removes from `given`
/// those that are no operands of the row.
fn arrange(inst: &mut Inst, given: &mut Vec<Given>, modifiers: &Modifiers, chip: &Chip) -> Result<Vec<usize>> {
    let (row, first) = (inst.row(), usize::from(inst.row().results));
    let mut all: Vec<usize> =
        (0..row.operands().len()).filter(|&index| row.operands()[index].role != Role::Tied).collect();
    let data = all.iter().copied().rfind(|&index| row.operands()[index].kind == Kind::VgprOrAgpr);
    Ok(match row.unit {
        _ if row.sources().is_empty() => all,
        Unit::Smem => {
            // A number in place of the register is the offset, in dwords before gfx8.
            let mut order = if first == 0 { vec![2, 0, 1] } else { all };
            if let Some(&Given { token: Token::Integer(offset), .. }) =
                given.get(2).filter(|_| !modifiers.has("offset"))
            {
                let bytes = offset.checked_mul(if chip.generation < Generation::Gfx8 { 4 } else { 1 });
                inst.offset = bytes.and_then(|bytes| bytes.try_into().ok()).ok_or("the offset is out of range")?;
                given.remove(2);
            }
            order.truncate(given.len().max(2));
            order
        }
        Unit::Lds if row.has(Flags::COMPARES) && chip.generation < Generation::Gfx11 => {
            all.swap(first + 1, first + 2);
            all
        }
        Unit::Flat | Unit::Global | Unit::Scratch => {
            let scalar = (row.unit != Unit::Flat).then_some(first + 1);
            let sources: Vec<usize> =
                [Some(first), data.filter(|&data| data >= first), scalar].into_iter().flatten().collect();
            (0..first).filter(|_| given.len() > sources.len()).chain(sources.iter().copied()).collect()
        }
        Unit::Buffer => data.into_iter().filter(|_| !modifiers.has("lds")).chain(first..first + 3).collect(),
        Unit::Image => {
            let list = match given.get(1).map(|address| &address.token) {
                Some(Token::Registers(list)) if list.len() <= 5 => list.clone(),
                Some(&Token::Register(first, dwords)) => vec![(first, dwords)],
                _ => return Err("the address must be a register, or a list of up to five".into()),
            };
            let address_dwords = list.iter().map(|part| part.1).sum::<u32>().min(255) as u8;
            inst.mods.control = Control::Image(ImageMode { address_dwords, ..ImageMode::default() });
            let parts =
                list.iter().map(|&(first, dwords)| Given { token: Token::Register(first, dwords), ..given[1].clone() });
            given.splice(1..2, parts.collect::<Vec<_>>());
            let descriptors = first..first + 1 + usize::from(row.has(Flags::SAMPLES));
            data.into_iter().chain(all.len() - 1..all.len() - 1 + list.len()).chain(descriptors).collect()
        }
        Unit::Export if modifiers.has("compr") => vec![0, 0, 1, 1],
        _ if (op::S_WAITCNT_VSCNT..=op::S_WAITCNT_LGKMCNT).contains(&inst.op) => match given.first() {
            Some(Given { token: Token::Register(reg::NULL, _), .. }) => {
                given.remove(0);
                all
            }
            _ => return Err("the register must be null".into()),
        },
        _ if row.unit.is_valu() => {
            let operand = |index: &usize| row.operands()[*index];
            all.retain(|index| {
                operand(index).ty != Type::B8 && !(operand(index).is_optional && chip.generation >= Generation::Gfx10)
            });
            // The short encodings may leave out their vcc.
            if given.len() < all.len() && chip.has_short_form(inst.op) {
                all.extract_if(.., |index| operand(index).kind == Kind::Mask)
                    .for_each(|index| inst.args[index] = Arg::Reg(reg::VCC));
            }
            all
        }
        _ => all,
    })
}

/// The text of a buffer or image atomic says only by its cache policy whether it returns a value.
fn complete(inst: &mut Inst, chip: &Chip) {
    let row = inst.row();
    if row.flags.contains(Flags::LOAD | Flags::STORE)
        && matches!(row.unit, Unit::Buffer | Unit::Image)
        && inst.mods.cache & 1 != 0
    {
        inst.args[0] = inst.args[if row.unit == Unit::Image { 2 } else { 4 }];
    }
    if row.unit == Unit::Smem
        && chip.generation >= Generation::Gfx10
        && inst.args[usize::from(row.results) + 1] == Arg::Reg(reg::NULL)
    {
        inst.args[usize::from(row.results) + 1] = Arg::None;
    }
}
