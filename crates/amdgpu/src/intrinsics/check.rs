//! Tells what is wrong with a call.

use lowr_ir::{Function, Type, Value};

use super::{Class, Entry, Place, Role};
use crate::features::Chip;
use crate::isa::row;

impl Entry {
    pub(super) fn check(
        &self,
        chip: &Chip,
        function: &Function,
        operands: &[Value],
        results: &[Type],
    ) -> Result<(), String> {
        let first = operands.first().map_or(Type::I32, |&operand| function.ty(operand));
        let opcode = self.opcode(chip, first);
        let is_present =
            (self.generations[0]..=self.generations[1]).contains(&chip.generation) && chip.has(self.features);
        if !is_present || opcode.is_some_and(|opcode| !chip.exists(opcode)) {
            return Err(absent(chip));
        }
        check_count("result", self.results(), results.len())?;
        check_count("argument", self.operands(), operands.len())?;

        let described = opcode.map_or(&[][..], |opcode| row(opcode).operands());
        let bits = |index: usize| described.get(index).map_or(0, |operand| 32 * operand.dwords(chip));
        let (mut chosen, mut source) = (Type::VOID, results.len());
        for (index, (place, &ty)) in self.results().iter().zip(results).enumerate() {
            place
                .check(ty, &mut chosen, bits(index))
                .map_err(|wanted| format!("the result: expected {wanted}, not {ty}"))?;
        }
        for (number, (place, &operand)) in (1..).zip(self.operands().iter().zip(operands)) {
            let (ty, size) = (function.ty(operand), bits(if place.role == Role::Tied { 0 } else { source }));
            source += usize::from(matches!(place.role, Role::Source | Role::Kept));
            place
                .check(ty, &mut chosen, size)
                .map_err(|wanted| format!("argument {number}: expected {wanted}, not {ty}"))?;
            if place.is_constant && function.constant(operand).is_none() {
                return Err(format!("argument {number}: expected a constant"));
            }
        }
        Ok(())
    }
}

pub(super) fn absent(chip: &Chip) -> String {
    format!("{} has no instruction for it", chip.name())
}

fn check_count(what: &str, places: &[Place], count: usize) -> Result<(), String> {
    let is_open = places.last().is_some_and(|last| last.class == Class::Rest);
    let least = places.len() - usize::from(is_open);
    if count == least || is_open && count > least {
        return Ok(());
    }
    Err(format!("expected {least} {what}{}, not {count}", if least == 1 { "" } else { "s" }))
}

impl Place {
    /// `chosen` is the type of the last place that had a choice. The error says what was expected.
    fn check(&self, ty: Type, chosen: &mut Type, tuple_bits: u32) -> Result<(), String> {
        let require = |holds: bool, wanted: &dyn Fn() -> String| if holds { Ok(()) } else { Err(wanted()) };
        let sized = |bits: u32| require(ty.total_bits() == bits.into() && ty.bits() >= 16, &|| format!("{bits} bits"));
        match self.class {
            Class::Same => return require(ty == *chosen, &|| chosen.to_string()),
            Class::Tuple => return sized(tuple_bits),
            Class::OneOf([only, Type::VOID, _]) => return require(ty == only, &|| only.to_string()),
            Class::OneOf(types) => require(types.contains(&ty), &|| {
                types.iter().filter(|ty| !ty.is_void()).map(Type::to_string).collect::<Vec<_>>().join(" or ")
            })?,
            Class::Bits(bits) => sized(bits)?,
            Class::Int => require(ty.is_scalar_int() && ty.bits() <= 64, &|| "an integer of up to 64 bits".into())?,
            Class::Any => require(ty.total_bits() <= 1024 && !ty.is_scalable(), &|| "at most 1024 bits".into())?,
            Class::Rest => {}
        }
        *chosen = ty;
        Ok(())
    }
}
