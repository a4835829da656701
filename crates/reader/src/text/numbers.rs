//! The values of long integer and floating-point literals.

use rustc_apfloat::ieee::{BFloat, Double, Half, Quad, Single, X87DoubleExtended};
use rustc_apfloat::{Float, FloatConvert};

use crate::error::{bail, ensure};
use crate::llvm::{Class, Context, Operand, TypeId};
use crate::{Error, Result};

/// Converting decimal digits takes quadratic time.
const MAX_DIGITS: usize = 200_000;

fn hexadecimal(digits: &[u8]) -> Result<u64> {
    ensure!(digits.len() <= 16, "the constant has too many digits");
    digits.iter().try_fold(0, |value, &digit| match char::from(digit).to_digit(16) {
        Some(digit) => Ok(value << 4 | u64::from(digit)),
        None => bail!("'{}' is not a hexadecimal digit", char::from(digit)),
    })
}

/// A decimal integer of any length, or one that starts with `u0x` or `s0x`.
pub fn long_int(context: &mut Context, ty: TypeId, text: &[u8]) -> Result<Operand> {
    context.types.scalar_of_class(ty, Class::Int)?;
    let (mut words, mut negative) = (Vec::new(), text[0] == b'-');
    if let [sign, b'0', b'x', digits @ ..] = text {
        words = digits.rchunks(16).map(hexadecimal).collect::<Result<_>>()?;
        // The highest bit that is set is the sign.
        if let Some(top) = words.iter().rposition(|&word| word != 0).filter(|_| *sign == b's') {
            words.truncate(top + 1);
            words[top] |= u64::MAX << words[top].ilog2();
            negative = true;
        }
        return context.words(ty, &words, negative);
    }
    let digits = &text[usize::from(!text[0].is_ascii_digit())..];
    if digits.len() > MAX_DIGITS {
        return Err(Error::unsupported(format_args!("integers of more than {MAX_DIGITS} digits")));
    }
    for chunk in digits.chunks(19) {
        let mut carry = chunk.iter().fold(0, |value, digit| value * 10 + u64::from(digit - b'0'));
        for word in &mut words {
            (*word, carry) = word.carrying_mul(10u64.pow(chunk.len() as u32), carry);
        }
        words.push(carry);
    }
    if negative {
        let mut borrow = false;
        for word in &mut words {
            (*word, borrow) = 0u64.borrowing_sub(*word, borrow);
        }
        negative = borrow;
    }
    context.words(ty, &words, negative)
}

pub fn float(context: &mut Context, ty: TypeId, text: &[u8]) -> Result<Operand> {
    context.types.scalar_of_class(ty, Class::Float)?;
    let (stated, words) = match text {
        [b'0', b'x', b'H', digits @ ..] => (TypeId::HALF, [hexadecimal(digits)?, 0]),
        [b'0', b'x', b'R', digits @ ..] => (TypeId::BFLOAT, [hexadecimal(digits)?, 0]),
        [b'0', b'x', b'K', digits @ ..] => {
            let (high, low) = digits.split_at(digits.len().min(4));
            (TypeId::X86_FP80, [hexadecimal(low)?, hexadecimal(high)?])
        }
        [b'0', b'x', b'L', digits @ ..] => {
            let (low, high) = digits.split_at_checked(16).unwrap_or((&[], digits));
            (TypeId::FP128, [hexadecimal(low)?, hexadecimal(high)?])
        }
        [b'0', b'x', digits @ ..] => (ty, from_double(hexadecimal(digits)?, ty)?),
        _ => {
            let value = str::from_utf8(text).ok().and_then(|text| text.parse::<f64>().ok());
            (ty, from_double(value.ok_or_else(|| Error::new("malformed floating-point constant"))?.to_bits(), ty)?)
        }
    };
    context.types.expect(stated, ty)?;
    context.words(ty, &words, false)
}

/// Most literals are doubles, whatever their type.
fn from_double(bits: u64, ty: TypeId) -> Result<[u64; 2]> {
    let converted = match ty {
        TypeId::HALF => exactly::<Half>(bits),
        TypeId::BFLOAT => exactly::<BFloat>(bits),
        TypeId::FLOAT => exactly::<Single>(bits),
        TypeId::X86_FP80 => exactly::<X87DoubleExtended>(bits),
        TypeId::FP128 => exactly::<Quad>(bits),
        _ => Some(bits.into()),
    };
    let Some(converted) = converted else { bail!("the type cannot hold this floating-point constant exactly") };
    Ok([converted as u64, (converted >> 64) as u64])
}

fn exactly<T: Float>(bits: u64) -> Option<u128>
where
    Double: FloatConvert<T>,
{
    let (double, mut loses_info) = (Double::from_bits(bits.into()), false);
    let converted = double.convert(&mut loses_info).value.to_bits();
    // Converting makes a NaN quiet, which reading must not.
    let quiet_bit = u128::from(double.is_signaling()) << (T::PRECISION - 2);
    (!loses_info).then_some(converted & !quiet_bit)
}
