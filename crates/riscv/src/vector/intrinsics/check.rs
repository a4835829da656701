//! Checks a call against its signature. Nothing is adjusted to fit.

use std::ops::RangeInclusive;

use lowr_ir::{Function, Kind, Type, Value};

use super::{Call, Elements, Intrinsic, Role, Special, Vector};
use crate::vector::{BLOCK_BITS, Shape};

type Verdict = Result<(), String>;

/// The type in LLVM's syntax.
fn show(ty: Type) -> String {
    let element = match ty.element() {
        Type::F16 => "half".into(),
        Type::BF16 => "bfloat".into(),
        Type::F32 => "float".into(),
        Type::F64 => "double".into(),
        other => other.to_string(),
    };
    let scale = if ty.is_scalable() { "vscale x " } else { "" };
    if ty.is_vector() { format!("'<{scale}{} x {element}>'", ty.lanes()) } else { format!("'{element}'") }
}

fn expect(found: Type, what: &str, wanted: &[Type]) -> Verdict {
    if wanted.contains(&found) {
        return Ok(());
    }
    let wanted: Vec<String> = wanted.iter().map(|&ty| show(ty)).collect();
    Err(format!("expected {what} of type {}, found type {}", wanted.join(" or "), show(found)))
}

fn fits_group(ty: Type) -> bool {
    let is_known = match ty.kind() {
        Kind::Int => matches!(ty.bits(), 1 | 8 | 16 | 32 | 64),
        _ => matches!(ty.bits(), 16 | 32 | 64),
    };
    is_known && ty.is_scalable() && ty.lanes().is_power_of_two() && ty.total_bits() <= 512 && ty.lanes() <= 64
}

struct Checker<'a> {
    function: &'a Function,
    word: Type,
    /// A vector of SEW and LMUL.
    key: Type,
}

/// Says what is wrong with a call of the intrinsic `id`, if that is one of the vector extension's.
pub fn check(id: u32, xlen: u32, function: &Function, operands: &[Value], results: &[Type]) -> Verdict {
    let Some(intrinsic) = Intrinsic::numbered(id) else { return Ok(()) };
    let mut checker = Checker { function, word: Type::int(xlen), key: Type::VOID };
    if let Some(special) = intrinsic.special {
        return checker.special(special, intrinsic.name.ends_with("max"), operands, results);
    }
    let signature = &intrinsic.signature;
    let count = |roles: &[Role]| roles.iter().map(|&role| intrinsic.leaves(role)).sum::<usize>();
    let tuple =
        if intrinsic.fields > 1 { format!(", with tuples of {} fields", intrinsic.fields) } else { String::new() };
    if operands.len() != count(&signature.operands) {
        return Err(format!("expected {} operands{tuple}", signature.operands.len()));
    }
    if results.len() != count(&signature.results) {
        return Err(format!("expected {} results{tuple}", signature.results.len()));
    }
    let result = results.first().copied().unwrap_or_default();
    let call = Call::new(intrinsic, function, operands, result);
    checker.key = call.key_type();
    if !fits_group(checker.key) || checker.key.bits() < 8 {
        return Err(format!("no register group holds type {}", show(checker.key)));
    }
    let roles = signature.results.iter().flat_map(|&role| std::iter::repeat_n(role, intrinsic.leaves(role)));
    for (role, &ty) in roles.zip(results) {
        checker.typed(role, ty, result).map_err(|fault| format!("the result: {fault}"))?;
    }
    if intrinsic.fields as u32 * call.shape().registers() > 8 {
        return Err("the fields take more than 8 registers".into());
    }
    for (index, (role, values)) in call.operands().enumerate() {
        let verdict = values.iter().try_for_each(|&value| checker.operand(role, value, result));
        verdict.map_err(|fault| format!("operand {}: {fault}", index + 1))?;
    }
    Ok(())
}

impl Checker<'_> {
    fn resolve(&self, vector: Vector) -> Result<Type, String> {
        let bits = vector.bits(self.key.bits());
        let element = match vector.elements {
            Elements::Int | Elements::Bits => Type::int(bits),
            Elements::Float => Type::float(bits),
            Elements::BFloat if bits == 16 => Type::BF16,
            Elements::BFloat => Type::VOID,
            Elements::Any => self.key.element(),
        };
        let ty = element.scalable_vector(if vector.is_single { BLOCK_BITS / bits } else { self.key.lanes() });
        if fits_group(ty) { Ok(ty) } else { Err(format!("the intrinsic has no form for type {}", show(self.key))) }
    }

    fn operand(&self, role: Role, value: Value, result: Type) -> Verdict {
        match role {
            Role::Vxrm => self.constant(value, "a rounding mode", &[0..=3]),
            Role::Frm => self.constant(value, "a rounding mode", &[0..=4, 7..=7]),
            Role::Policy => self.constant(value, "a policy", &[0..=3]),
            Role::Width => self.constant(value, "the logarithm of the element's width", &[3..=6]),
            _ => self.typed(role, self.function.ty(value), result),
        }
    }

    fn constant(&self, value: Value, what: &str, ranges: &[RangeInclusive<u64>]) -> Verdict {
        expect(self.function.ty(value), what, &[self.word])?;
        self.function
            .constant(value)
            .filter(|number| ranges.iter().any(|range| range.contains(number)))
            .map(drop)
            .ok_or_else(|| {
                let numbers: Vec<String> = ranges.iter().cloned().flatten().map(|number| number.to_string()).collect();
                format!("expected {what}, which is one of the constants {}", numbers.join(", "))
            })
    }

    fn typed(&self, role: Role, ty: Type, result: Type) -> Verdict {
        let integers = |widest: u32| -> Vec<Type> {
            let widths = [8, 16, 32, 64].into_iter().filter(|&bits| bits <= widest);
            widths.map(|bits| self.key.with_int_bits(bits)).filter(|&ty| fits_group(ty)).collect()
        };
        match role {
            Role::Vector(vector) => expect(ty, "a vector", &[self.resolve(vector)?]),
            Role::Element(vector) => {
                let vector = self.resolve(vector)?;
                expect(ty, "a vector or an element", &[vector, vector.element()])
            }
            Role::Scalar(vector) => expect(ty, "an element", &[self.resolve(vector)?.element()]),
            Role::Shift(vector) => expect(ty, "a shift amount", &[self.resolve(vector)?, self.word]),
            Role::Passthru | Role::Kept => expect(ty, "a passthru", &[result]),
            Role::Fields => expect(ty, "fields", &[Type::I8.scalable_vector(self.key.total_bits() as u32 / 8)]),
            Role::Index => expect(ty, "indices", &integers(self.word.bits())),
            Role::Fraction if self.key.bits() == 8 => Err("no element is narrower than a byte".into()),
            Role::Fraction => expect(ty, "a vector", &integers(self.key.bits() / 2)),
            Role::Mask | Role::Carry => expect(ty, "a mask", &[self.key.as_bool()]),
            Role::Address => expect(ty, "an address", &[self.word]),
            Role::Stride => expect(ty, "a stride", &[self.word]),
            Role::Offset => expect(ty, "an offset", &[self.word]),
            _ => expect(ty, "a length", &[self.word]),
        }
    }

    fn special(&self, special: Special, is_most: bool, operands: &[Value], results: &[Type]) -> Verdict {
        let ty = |value: &Value| self.function.ty(*value);
        let blame = |number: usize| move |fault: String| format!("operand {number}: {fault}");
        let (fields, field, index) = match (special, operands, results) {
            (Special::SetLength, [avl @ .., width, group], &[result]) if avl.len() == usize::from(!is_most) => {
                expect(result, "a length", &[self.word]).map_err(|fault| format!("the result: {fault}"))?;
                avl.iter().try_for_each(|avl| expect(ty(avl), "a length", &[self.word])).map_err(blame(1))?;
                self.constant(*width, "the code of SEW", &[0..=3]).map_err(blame(avl.len() + 1))?;
                self.constant(*group, "the code of LMUL", &[0..=3, 5..=7]).map_err(blame(avl.len() + 2))?;
                let shape = Shape::from_vtype(self.function[*width].imm << 3 | self.function[*group].imm);
                return shape.map(drop).ok_or_else(|| "LMUL is too small for SEW".into());
            }
            (Special::RegisterBytes, [], &[result]) => return expect(result, "a result", &[self.word]),
            (Special::Extract, [fields @ .., index], &[field]) => (fields, field, index),
            (Special::Insert, [fields @ .., field, index], _) if fields.iter().map(ty).eq(results.iter().copied()) => {
                (fields, ty(field), index)
            }
            _ => return Err("the operands or the result are not the intrinsic's".into()),
        };
        let is_alike = |value| ty(value).is_scalable() && ty(value).total_bits() == field.total_bits();
        if !fits_group(field)
            || field.bits() == 1
            || !fields.iter().all(|value| is_alike(value) && ty(value).bits() == 8)
        {
            return Err(format!("the tuple has no fields of the size of type {}", show(field)));
        }
        let is_inside =
            ty(index) == Type::I32 && self.function.constant(*index).is_some_and(|index| index < fields.len() as u64);
        is_inside.then_some(()).ok_or_else(|| format!("expected a constant index of type 'i32' below {}", fields.len()))
    }
}
