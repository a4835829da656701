//! Tests for a remainder of zero, without a division (Granlund and Montgomery, section 9).

use lowr_ir::eval::odd_inverse;
use lowr_ir::{Inst, IntCond, Op, Type, Value};

use super::Combiner;
use super::lanes::Numbers;

/// `x` is a multiple just if `x * inverse + offset`, rotated right by `twos`, is at most `limit`.
struct Test {
    inverse: u64,
    offset: u64,
    twos: u64,
    limit: u64,
}

impl Test {
    fn new(ty: Type, divisor: u64, is_signed: bool) -> Self {
        let size = if is_signed { ty.sign_extend(divisor).unsigned_abs() } else { divisor };
        let (twos, odd) = (size.trailing_zeros(), size >> size.trailing_zeros());
        // Negative multiples give negative quotients, which the offset lifts.
        let most = ty.mask() / 2 / size;
        let (offset, limit) = if is_signed && odd > 1 { (most << twos, 2 * most) } else { (0, ty.mask() / size) };
        Self { inverse: odd_inverse(odd), offset, twos: twos.into(), limit }
    }
}

impl Combiner<'_> {
    /// Matches constants of which none is zero.
    pub(super) fn divisors(&self, value: Value) -> Option<Numbers> {
        self.numbers(value).filter(|numbers| !numbers.contains(&0))
    }

    /// Compares the result of `remainder` with zero.
    pub(super) fn test_remainder(&mut self, cond: IntCond, remainder: Value, divisors: &[u64]) -> Value {
        let Inst { op, ty, args: [dividend, ..], .. } = self.look(remainder);
        let tests: Vec<Test> = divisors.iter().map(|&divisor| Test::new(ty, divisor, op == Op::SRem)).collect();
        let fields: [fn(&Test) -> u64; 4] =
            [|test| test.inverse, |test| test.offset, |test| test.twos, |test| test.limit];
        let [inverse, offset, twos, limit] = fields.map(|field| self.of_numbers(ty, tests.iter().map(field)));
        let steps = [(Op::Mul, inverse), (Op::Add, offset), (Op::RotR, twos)];
        let rank = steps.into_iter().fold(dividend, |value, (op, constant)| self.binary(op, value, constant));
        let cond = if cond == IntCond::Eq { IntCond::Ule } else { IntCond::Ugt };
        self.build(Inst::new(Op::ICmp, ty.as_bool(), [rank, limit]).with_aux(cond as u8))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_test_holds_for_every_byte() {
        for (divisor, x) in (1..=255u8).flat_map(|divisor| (0..=255u8).map(move |x| (divisor, x))) {
            for (is_signed, rest) in [(false, x % divisor), (true, (x as i8).wrapping_rem(divisor as i8) as u8)] {
                let test = Test::new(Type::I8, divisor.into(), is_signed);
                let sum = u64::from(x).wrapping_mul(test.inverse).wrapping_add(test.offset) as u8;
                let rank = u64::from(sum.rotate_right(test.twos as u32));
                assert_eq!(rank <= test.limit, rest == 0, "{x} by {divisor}, signed: {is_signed}");
            }
        }
    }
}
