//! The parts of the integer expansions that take a loop or a table.

use lowr_ir::{IntCond, Op, Type, Value};

use super::Lowering;
use super::lowering::{Values, viewed_as};
use crate::features::Features;
use crate::isa::Opcode;

pub fn shifted_byte(op: Op, byte: u8, amount: u8) -> u32 {
    match op {
        Op::Shl => u32::from(byte) << amount,
        Op::LShr => u32::from(byte) >> amount,
        _ => (i32::from(byte as i8) >> amount) as u32,
    }
}

impl Lowering<'_, '_> {
    /// Whether one instruction shifts each lane of `bits` by its own amount, in a vector as long as `ty`.
    pub fn shifts_lanes(&self, ty: Type, bits: u32) -> bool {
        match bits {
            8 | 128 => false,
            16 => self.has(Features::AVX512BW) && (ty.total_bits() == 512 || self.has(Features::AVX512VL)),
            _ => self.has(Features::AVX2),
        }
    }

    pub fn has_unsigned_order(&self, ty: Type) -> bool {
        match ty.bits() {
            8 => true,
            64 => self.has(Features::AVX512VL),
            _ => self.has(Features::SSE4_1),
        }
    }

    /// Whether a product that is shifted right by `amount` is best computed in the lanes of `ty`.
    pub fn is_high_product(&self, ty: Type, amount: u64) -> bool {
        amount == ty.bits().into()
            && (ty.bits() > 8 || ty.total_bits() > super::widest_bytes_to_widen(self.features).into())
    }

    pub fn halved(&mut self, value: Value, is_signed: bool) -> Value {
        self.op_with(if is_signed { Op::AShr } else { Op::LShr }, value, 1u64)
    }

    /// With their signs flipped, signed numbers are in the order of unsigned ones.
    pub fn mean_rounded_up(&mut self, x: Value, y: Value, ty: Type, is_signed: bool) -> Value {
        let flip = u64::from(is_signed) << (ty.bits() - 1);
        let operands = [x, y].map(|operand| {
            let narrow = self.narrowed(operand, ty.bits());
            self.op_with(Op::Xor, narrow, flip)
        });
        let mean = self.op(Op::UAvg, operands);
        self.op_with(Op::Xor, mean, flip)
    }

    /// Whether one instruction counts the ones of each lane.
    pub fn counts_ones(&self, ty: Type) -> bool {
        self.has(if ty.bits() >= 32 { Features::AVX512VPOPCNTDQ } else { Features::AVX512BITALG })
    }

    /// Shifts bytes by 4, 2 and 1, wherever the amount has that bit.
    pub fn shift_in_steps(&mut self, op: Op, value: Value, amounts: Value) -> Value {
        let (ty, words) = (self.ty(value), self.pairs(amounts));
        let raised = self.op_with(Op::Shl, words, 5u64);
        let mut bits = self.bitcast(raised, ty);
        [4u64, 2, 1].into_iter().fold(value, |value, step| {
            let is_set = self.compare_with(IntCond::Slt, bits, 0);
            bits = self.op(Op::Add, [bits, bits]);
            if (op, step) == (Op::Shl, 1) && !self.has(Features::SSE4_1) {
                let zero = self.constant(ty, 0);
                let again = self.select(is_set, value, zero);
                return self.op(Op::Add, [value, again]);
            }
            let shifted = self.op_with(op, value, step);
            self.select(is_set, shifted, value)
        })
    }

    /// The two amounts of a constant that has no others.
    pub fn two_amounts(&self, amounts: Value) -> Option<(u64, u64)> {
        let lanes = (self.look(amounts).op == Op::ConstWords).then(|| 0..self.ty(amounts).lanes() as usize)?;
        let mut numbers = lanes.map(|lane| self.constant_word(amounts, lane, 0));
        let first = numbers.next()?;
        let second = numbers.find(|&number| number != first)?;
        numbers.all(|number| number == first || number == second).then_some((first, second))
    }

    /// Takes `yes` in the lanes where the constant holds `number`.
    pub fn blend_where(&mut self, constant: Value, number: u64, yes: Value, no: Value) -> Value {
        let ty = self.ty(yes);
        let source = |lane: u32| if self.constant_word(constant, lane as usize, 0) == number { yes } else { no };
        let sources: Values = (0..ty.lanes()).map(source).collect();
        self.assemble(ty, sources.into_iter().zip(0..))
    }

    /// Shifts the two lanes of 64 bits one at a time.
    pub fn shift_each_lane(&mut self, opcode: Opcode, value: Value, amounts: Value) -> Value {
        let ty = self.ty(value);
        let lanes = [0, 1].map(|lane| {
            let amount = self.assemble(ty, [(amounts, lane)]);
            (self.machine(opcode, ty, &[value.into(), amount.into()]), lane)
        });
        self.assemble(ty, lanes)
    }

    /// Two to the power of each lane, which is taken modulo the width.
    pub fn power(&mut self, exponents: Value) -> Value {
        let (ty, bits) = (self.ty(exponents), self.ty(exponents).bits());
        let is_reduced = self.zeros(exponents) >= bits - bits.ilog2();
        let exponents = if is_reduced { exponents } else { self.op_with(Op::And, exponents, bits - 1) };
        let one = self.constant(ty, 1);
        match bits {
            _ if self.is_constant(exponents) => self.op(Op::Shl, [one, exponents]),
            8 if self.has(Features::SSSE3) => self.table(exponents, |exponent| 1 << exponent),
            8 => self.shift_in_steps(Op::Shl, one, exponents),
            _ if self.has(Features::AVX2) => self.op(Op::Shl, [one, exponents]),
            16 => {
                let even = self.pairs(exponents);
                let odd = self.op_with(Op::LShr, even, 16u64);
                let halves = [self.power_by_float(even, 0), self.power_by_float(odd, 16)];
                let both = self.op(Op::Or, halves);
                self.bitcast(both, ty)
            }
            _ => self.power_by_float(exponents, 0),
        }
    }

    /// Builds the exponent of a float from the low 9 bits. The conversion of 2^31 overflows to just that number.
    fn power_by_float(&mut self, exponents: Value, extra: u64) -> Value {
        let raised = self.op_with(Op::Shl, exponents, 23u64);
        let (ty, float) = (self.ty(raised), self.op_with(Op::Add, raised, (127 + extra) << 23));
        self.machine(Opcode::CVTTPS2DQ_RM, ty, &[float.into()])
    }

    /// Whether `power` may be used for these exponents.
    pub fn has_power(&self, exponents: Value) -> bool {
        self.may_use_floats()
            || self.is_constant(exponents)
            || self.ty(exponents).bits() == 8
            || self.has(Features::AVX2)
    }

    /// Moves the bits within each byte as `op` does.
    pub fn permute_bits(&mut self, value: Value, op: Op, amount: u64) -> Value {
        let (ty, amount) = (self.ty(value), amount as u32);
        let moved = |bit: u8| match op {
            Op::Shl => bit << amount,
            Op::LShr => bit >> amount,
            Op::AShr => (bit as i8 >> amount) as u8,
            Op::RotL => bit.rotate_left(amount),
            Op::RotR => bit.rotate_right(amount),
            _ => bit.reverse_bits(),
        };
        // Byte `7 - i` of the matrix picks the bits of the source for bit `i`.
        let row = |byte: usize| (0..8).map(|from| u64::from(moved(1 << from) >> (7 - byte) & 1) << from).sum::<u64>();
        let matrix = self.constant(viewed_as(ty, 64), (0..8).map(|byte| row(byte) << (8 * byte)).sum());
        self.machine(Opcode::GF2P8AFFINEQB_RMI, ty, &[value.into(), matrix.into(), 0.into()])
    }

    /// Nibble number `index` of each byte.
    pub fn nibbles(&mut self, value: Value, index: u32) -> Value {
        let words = self.view(value, 16);
        let shifted = self.op_with(Op::LShr, words, 4 * index);
        let bytes = self.view(shifted, 8);
        self.op_with(Op::And, bytes, 15u64)
    }

    /// Each nibble proposes a count as if it held the first one, or the width if it is zero. The least is right.
    pub fn count_zeros(&mut self, op: Op, value: Value) -> Value {
        let (ty, is_leading) = (self.ty(value), op == Op::Ctlz);
        let (bytes, size) = (viewed_as(ty, 8), ty.bits() as usize / 8);
        // A byte with its top bit set looks up zero, which is its count of leading zeros.
        let (low, high) = (if is_leading { value } else { self.nibbles(value, 0) }, self.nibbles(value, 1));
        let proposals = [(low, 0), (high, 4)].map(|(nibbles, shift)| {
            self.table(nibbles, |nibble| match nibble << shift {
                0 => ty.bits(),
                byte if is_leading => byte.leading_zeros(),
                byte => byte.trailing_zeros(),
            })
        });
        let counts = self.op(Op::UMin, proposals);
        let before = |byte: usize| 8 * if is_leading { size - 1 - byte % size } else { byte % size } as u64;
        let offsets = self.constant_by(bytes, |_, byte, _| before(byte));
        let counts = self.op(Op::Add, [counts, offsets]);
        let least = (3..ty.bits().ilog2()).fold(counts, |counts, log| {
            let lanes = self.bitcast(counts, ty);
            let upper = self.op_with(Op::LShr, lanes, 1u64 << log);
            let upper = self.bitcast(upper, bytes);
            self.op(Op::UMin, [counts, upper])
        });
        self.bitcast(least, ty)
    }

    /// Exchanges neighbouring groups of 1, 2 and 4 bits.
    pub fn reverse_in_bytes(&mut self, value: Value) -> Value {
        let (ty, words) = (self.ty(value), self.pairs(value));
        let reversed =
            [(4u64, 0x0f0fu64), (2, 0x3333), (1, 0x5555)].into_iter().fold(words, |words, (size, groups)| {
                let (shifted, low) = (self.op_with(Op::LShr, words, size), self.op_with(Op::And, words, groups));
                let halves = [self.op_with(Op::And, shifted, groups), self.op_with(Op::Shl, low, size)];
                self.op(Op::Or, halves)
            });
        self.bitcast(reversed, ty)
    }

    /// Rotates each lane of `value` to the left by a number of its parts of `bits`.
    pub fn rotate_parts(&mut self, value: Value, bits: u32, count: u64) -> Value {
        let (ty, parts) = (self.ty(value), self.view(value, bits));
        let (view, size) = (self.ty(parts), ty.bits() / bits);
        let source = |part: u32| part / size * size + part.wrapping_sub(count as u32) % size;
        let rotated = self.assemble(view, (0..view.lanes()).map(|part| (parts, source(part))));
        self.bitcast(rotated, ty)
    }

    /// Reverses the words of each lane.
    pub fn reverse_words(&mut self, words: Value, ty: Type) -> Value {
        let (view, last) = (self.ty(words), ty.bits() / 16 - 1);
        let reversed = self.assemble(view, (0..view.lanes()).map(|word| (words, word ^ last)));
        self.bitcast(reversed, ty)
    }

    /// An operand of an instruction that reads the low half of each lane, without what only sets the high half.
    pub fn without_extension(&self, value: Value) -> Value {
        let inst = self.look(value);
        let (half, is_half) =
            (u64::from(inst.ty.bits() / 2), |shift: &lowr_ir::Inst, half| self.small(shift.args[1]) == Some(half));
        match inst.op {
            Op::And if self.small(inst.args[1]) == Some(inst.ty.mask() >> half) => inst.args[0],
            Op::AShr if is_half(&inst, half) => {
                let raised = self.look(inst.args[0]);
                if raised.op == Op::Shl && is_half(&raised, half) { raised.args[0] } else { value }
            }
            _ => value,
        }
    }

    /// The high half of each lane of 64 bits in the low one. What is left in the high one does not matter.
    pub fn odd_dwords(&mut self, value: Value) -> Value {
        let inst = self.look(value);
        match inst.op {
            Op::Const if inst.imm >> 32 == inst.imm & 0xffff_ffff => value,
            _ if self.is_constant(value) || self.has(Features::AVX) => self.op_with(Op::LShr, value, 32u64),
            _ => self.spread(value, 1),
        }
    }

    /// The vector of which `even` and `odd` hold the even and the odd lanes.
    fn deinterleaved(&self, even: Value, odd: Value) -> Option<Value> {
        let (even, odd) = (self.look(even), self.look(odd));
        let takes = |shuffle: &lowr_ir::Inst, first: i32| {
            shuffle.op == Op::Shuffle
                && (0..).zip(self.function.shuffle_mask(shuffle)).all(|(lane, &from)| from == 2 * lane + first)
        };
        let whole = (takes(&even, 0) && takes(&odd, 1) && even.args[0] == odd.args[0]).then_some(even.args[0])?;
        (self.ty(whole).lanes() == 2 * even.ty.lanes()).then_some(whole)
    }

    /// The narrow vector whose even and odd lanes are extended in `even` and `odd`.
    fn extended_pairs(&self, even: Value, odd: Value, extension: Op, bits: u32) -> Option<Value> {
        let (first, second) = (self.look(even), self.look(odd));
        let whole = if first.op == extension && second.op == extension {
            self.deinterleaved(first.args[0], second.args[0])?
        } else {
            Some(self.look(self.deinterleaved(even, odd)?)).filter(|wide| wide.op == extension)?.args[0]
        };
        (self.ty(whole).bits() == bits).then_some(whole)
    }

    /// Matches the products of the even and of the odd lanes of two vectors of `bits`, in any order. The first is
    /// extended by `extension`, and the second with its sign.
    pub fn paired_products(&self, x: Value, y: Value, extension: Op, bits: u32) -> Option<(Value, Value)> {
        [(x, y), (y, x)].into_iter().find_map(|(even, odd)| {
            let (first, second) = (self.look(even), self.look(odd));
            if first.op != Op::Mul || second.op != Op::Mul {
                return None;
            }
            [(0, 0), (0, 1), (1, 0), (1, 1)].into_iter().find_map(|(one, other)| {
                let left = self.extended_pairs(first.args[one], second.args[other], extension, bits)?;
                Some((left, self.extended_pairs(first.args[1 - one], second.args[1 - other], Op::SExt, bits)?))
            })
        })
    }

    /// Matches the even and the odd lanes of a product of extended words.
    pub fn split_product(&self, x: Value, y: Value) -> Option<(Value, Value)> {
        let product = self.look(self.deinterleaved(x, y).or_else(|| self.deinterleaved(y, x))?);
        let [left, right, _] = product.args;
        (product.op == Op::Mul && self.are_extended([left, right], 16, true)).then_some((left, right))
    }

    /// Whether `fewer_terms` can shorten the vector.
    pub fn has_fewer_terms(&self, value: Value) -> bool {
        let inst = self.look(value);
        let is_of_bytes =
            |inst: &lowr_ir::Inst| inst.op == Op::Sub && self.are_extended([inst.args[0], inst.args[1]], 8, false);
        inst.ty.lanes().is_power_of_two()
            && inst.ty.lanes() >= 4
            && match inst.op {
                Op::ZExt => self.ty(inst.args[0]).bits() == 8 && inst.ty.lanes() >= 8,
                Op::Abs => is_of_bytes(&self.look(inst.args[0])),
                Op::Mul => inst.ty.bits() == 32 && self.are_extended([inst.args[0], inst.args[1]], 16, true),
                _ => false,
            }
    }

    /// A vector of no more lanes that has the same total.
    pub fn fewer_terms(&mut self, value: Value) -> Value {
        let inst = self.look(value);
        let ty = inst.ty;
        let terms = match inst.op {
            Op::Mul => {
                let words = [0, 1].map(|index| self.narrowed(inst.args[index], 16).into());
                return self.machine(Opcode::PMADDWD_RM, ty.vector(ty.lanes() / 2), &words);
            }
            Op::Abs => self.look(inst.args[0]).args,
            _ => [value, self.constant(ty, 0), Value::NONE],
        };
        let lanes = ty.lanes().max(16);
        let bytes = [0, 1].map(|index| {
            let narrow = self.narrowed(terms[index], 8);
            self.with_zeros(narrow, lanes).into()
        });
        let sums = self.machine(Opcode::PSADBW_RM, ty.vector(8 * lanes / ty.bits()), &bytes);
        let count = self.ty(sums).lanes().min(ty.lanes());
        self.slice(sums, 0, count)
    }

    /// Adds the terms to whichever lanes of `sums` suit.
    pub fn accumulate(&mut self, sums: Value, terms: Value) -> Value {
        self.is_summed = false;
        let terms = self.fewer_terms(terms);
        let padded = self.with_zeros(terms, self.ty(sums).lanes());
        self.op(Op::Add, [sums, padded])
    }
}
