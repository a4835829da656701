//! Checks a call of an intrinsic against the signature in its row.

use smallvec::SmallVec;

use crate::error::ensure;
use crate::llvm::{Class, Form, Operand, TypeId, TypeKind, Types};
use crate::{Error, Result};

pub fn check(types: &Types, signature: &str, arguments: &[Operand], result: TypeId) -> Result<()> {
    let signature = signature.as_bytes();
    let split = signature.iter().position(|&letter| letter == b'>').unwrap_or_default();
    let (params, results) = (&signature[..split], &signature[split + 1..]);
    let (params, takes_more) = params.strip_suffix(b"*").map_or((params, false), |params| (params, true));
    let (given, wanted) = (arguments.len(), params.len());
    ensure!(given == wanted || takes_more && given > wanted, "expected {wanted} arguments, found {given}");
    let mut operands = SmallVec::<[(u8, Operand); 8]>::new();
    operands.extend(params.iter().copied().zip(arguments.iter().copied()));
    match (results, &types[result].kind) {
        ([], _) => types.expect(result, TypeId::VOID).map_err(|error| error.about("the result"))?,
        (&[letter], _) => operands.push((letter, Operand::undef(result))),
        (_, TypeKind::Struct { fields, .. }) if fields.len() == results.len() => {
            operands.extend(results.iter().copied().zip(fields.iter().map(|&field| Operand::undef(field))));
        }
        _ => return Err(types.unfit(result, format_args!("a struct of {} fields as the result", results.len()))),
    }
    let leader = operands.iter().position(|(letter, _)| matches!(letter, b'I' | b'F' | b'V' | b'A'));
    let overloaded = leader.map_or(TypeId::VOID, |index| operands[index].1.ty);
    // The operand that defines `T` goes first, so that an error blames the right one.
    for index in leader.into_iter().chain(0..operands.len()) {
        let (letter, operand) = operands[index];
        fits(types, letter, operand, overloaded).map_err(|error| blame(error, index, wanted))?;
    }
    Ok(())
}

#[cold]
fn blame(error: Error, index: usize, argument_count: usize) -> Error {
    if index < argument_count { error.about(format_args!("argument {}", index + 1)) } else { error.about("the result") }
}

#[inline]
fn fits(types: &Types, letter: u8, operand: Operand, overloaded: TypeId) -> Result<()> {
    let ty = operand.ty;
    let shaped = |class| {
        let is_shaped = types.of_class(ty, class)?.as_bool() == types[overloaded].value.as_bool();
        if is_shaped { Ok(()) } else { Err(types.unfit(ty, format_args!("the shape of {}", types.show(overloaded)))) }
    };
    match letter {
        b'I' => types.of_class(ty, Class::Int).map(drop),
        b'F' => types.of_class(ty, Class::Float).map(drop),
        b'V' => types.vector(ty).map(drop),
        b'A' => types.value(ty).map(drop),
        b'T' => types.expect(ty, overloaded),
        b'e' => types.vector(overloaded).and_then(|_| types.expect(ty, types.scalar(overloaded))),
        b'v' => types.vector(ty).and_then(|_| types.expect(types.scalar(ty), types.scalar(overloaded))),
        b'b' => types.expect(types.scalar(ty), TypeId::I1).and_then(|()| shaped(Class::Int)),
        b'i' => shaped(Class::Int),
        b'f' => shaped(Class::Float),
        b'q' => shaped(Class::Pointer),
        b'p' => types.scalar_of_class(ty, Class::Pointer).map(drop),
        b'k' if operand.form != Form::Bits => Err(Error::new("expected a constant integer")),
        b'n' | b'k' => types.scalar_of_class(ty, Class::Int).map(drop),
        b'8' => types.expect(ty, TypeId::I8),
        b'1' => types.expect(ty, TypeId::I1),
        _ => Ok(()),
    }
}
