//! The context of the vector expansions: a rewriter that knows the subtarget and its instructions.

use std::ops::{Deref, DerefMut};

use lowr_codegen::legalize::{Operand, Rewriter};
use lowr_ir::{Inst, Op, Type, Value};
use smallvec::SmallVec;

use crate::features::Features;
use crate::isa::{Opcode, Size};

pub type Values = SmallVec<[Value; 8]>;

pub struct Lowering<'a, 'b> {
    rewriter: &'a mut Rewriter<'b>,
    pub features: Features,
}

impl<'b> Deref for Lowering<'_, 'b> {
    type Target = Rewriter<'b>;

    #[inline]
    fn deref(&self) -> &Rewriter<'b> {
        self.rewriter
    }
}

impl DerefMut for Lowering<'_, '_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Self::Target {
        self.rewriter
    }
}

/// An `Op::Intrinsic` of this number stands for the row.
impl From<Opcode> for u64 {
    fn from(opcode: Opcode) -> Self {
        opcode as u64
    }
}

/// A rule's expansion. It is only asked about vectors whose lanes registers hold as they are, and about masks.
pub fn by(
    features: Features,
    expand: fn(&mut Lowering, &Inst) -> Option<Value>,
) -> impl Fn(&mut Rewriter, &Inst) -> Option<Value> {
    move |rewriter, inst| {
        let operand = rewriter.function.operands(inst).first().map_or(inst.ty, |&operand| rewriter.ty(operand));
        (is_regular(inst.ty) && is_regular(operand)).then(|| expand(&mut Lowering::new(rewriter, features), inst))?
    }
}

pub fn is_regular(ty: Type) -> bool {
    !ty.is_vector() || ty.lanes() > 1 && matches!(ty.bits(), 1 | 8 | 16 | 32 | 64)
}

/// The integer vector of the same size whose lanes have `bits`.
pub fn viewed_as(ty: Type, bits: u32) -> Type {
    Type::int(bits).vector(ty.total_bits() as u32 / bits)
}

impl<'a, 'b> Lowering<'a, 'b> {
    pub fn new(rewriter: &'a mut Rewriter<'b>, features: Features) -> Self {
        Self { rewriter, features }
    }

    /// Patterns see the operations of the source, even where those are already expanded.
    #[inline]
    pub fn look(&self, value: Value) -> Inst {
        self.rewriter.origin(value)
    }

    #[inline]
    pub fn has(&self, features: Features) -> bool {
        self.features.contains(features)
    }

    /// Whether the row is there for some length of vector.
    pub fn has_row(&self, opcode: Opcode) -> bool {
        self.lengths(opcode).next().is_some()
    }

    fn lengths(&self, opcode: Opcode) -> impl Iterator<Item = u32> + use<> {
        let features = self.features;
        let fits =
            move |&bits: &u32| bits <= features.vector_bits() && opcode.is_available(Size::from_bits(bits), features);
        [128, 256, 512].into_iter().filter(fits)
    }

    /// The shortest form of the row that takes `bits`, or else its longest.
    pub fn length_for(&self, opcode: Opcode, bits: u64) -> u32 {
        let fitting = self.lengths(opcode).find(|&length| u64::from(length) >= bits);
        fitting.or_else(|| self.lengths(opcode).last()).expect("a guard has asked for the row")
    }

    /// A row that works within each 128 bits, on vectors that all have the size of `ty`. It is split or padded to fit.
    pub fn machine(&mut self, opcode: Opcode, ty: Type, operands: &[Operand]) -> Value {
        let length = self.length_for(opcode, ty.total_bits());
        if u64::from(length) == ty.total_bits() {
            return self.rewriter.machine(opcode, ty, operands);
        }
        let cx = &mut *self.rewriter;
        let on_piece = |start: u64| {
            let slice = |&operand: &Operand| match operand {
                Operand::Value(value) => {
                    let bits = cx.ty(value).bits();
                    cx.slice(value, (start / u64::from(bits)) as u32, length / bits).into()
                }
                number => number,
            };
            let operands: SmallVec<[Operand; 4]> = operands.iter().map(slice).collect();
            cx.machine(opcode, ty.vector(length / ty.bits()), &operands)
        };
        let pieces: Values = (0..ty.total_bits()).step_by(length as usize).map(on_piece).collect();
        cx.join_pieces(ty, &pieces)
    }

    /// A row as it stands, on registers.
    pub fn row(&mut self, opcode: Opcode, ty: Type, operands: &[Operand]) -> Value {
        self.rewriter.machine(opcode, ty, operands)
    }

    /// A row that changes the width of each lane. The shorter of its two vectors lies at the start of a register.
    pub fn convert(&mut self, opcode: Opcode, source: Value, ty: Type, rest: &[Operand]) -> Value {
        let (from, lane_bits) = (self.ty(source), self.ty(source).bits().max(ty.bits()));
        let count = self.length_for(opcode, u64::from(lane_bits) * u64::from(ty.lanes())) / lane_bits;
        let cx = &mut *self.rewriter;
        let on_piece = |start: u32| {
            let lanes = (start..start + count).map(|lane| (source, lane));
            let operand = cx.assemble(from.vector(count.max(128 / from.bits())), lanes);
            let operands: SmallVec<[Operand; 2]> = [operand.into()].into_iter().chain(rest.iter().copied()).collect();
            let register = cx.machine(opcode, ty.vector(count.max(128 / ty.bits())), &operands);
            cx.slice(register, 0, count)
        };
        let pieces: Values = (0..ty.lanes()).step_by(count as usize).map(on_piece).collect();
        cx.join_pieces(ty, &pieces)
    }

    /// The same bits in integer lanes of `bits`.
    pub fn view(&mut self, value: Value, bits: u32) -> Value {
        let ty = viewed_as(self.ty(value), bits);
        self.bitcast(value, ty)
    }

    /// The same bits in lanes of twice the width.
    pub fn pairs(&mut self, value: Value) -> Value {
        self.view(value, 2 * self.ty(value).bits())
    }

    /// Takes half number `halves[i]` of each lane of `sources[i]`, and alternates between the two.
    fn alternate(&mut self, sources: [Value; 2], halves: [u32; 2]) -> Value {
        let ty = viewed_as(self.ty(sources[0]), self.ty(sources[0]).bits() / 2);
        let sources = sources.map(|source| self.bitcast(source, ty));
        self.assemble(
            ty,
            (0..ty.lanes()).map(|lane| (sources[lane as usize % 2], lane & !1 | halves[lane as usize % 2])),
        )
    }

    /// The low half of each lane of `low`, and the high half of each of `high`, as lanes of their own.
    pub fn merge(&mut self, low: Value, high: Value) -> Value {
        let ty = self.ty(low);
        if ty.bits() > 16 && self.has(Features::SSE4_1) {
            return self.alternate([low, high], [0, 1]);
        }
        let (low, high) = (self.low_half(low), self.high_half(high));
        let both = self.op(Op::Or, [low, high]);
        self.view(both, ty.bits() / 2)
    }

    /// Half number `half` of each lane of `even` and of `odd`, in turn.
    pub fn interleave(&mut self, even: Value, odd: Value, half: u32) -> Value {
        self.alternate([even, odd], [half; 2])
    }

    /// The lanes of the two in turn.
    pub fn zip(&mut self, even: Value, odd: Value) -> Value {
        let ty = self.ty(even).vector(2 * self.ty(even).lanes());
        self.assemble(ty, (0..ty.lanes()).map(|lane| (if lane % 2 == 0 { even } else { odd }, lane / 2)))
    }

    /// Copies half number `half` of each lane over the other.
    pub fn spread(&mut self, value: Value, half: u32) -> Value {
        let (ty, halves) = (self.ty(value), self.alternate([value; 2], [half; 2]));
        self.bitcast(halves, ty)
    }

    /// Clears the high half of each lane.
    pub fn low_half(&mut self, value: Value) -> Value {
        let ty = self.ty(value);
        if self.zeros(value) >= ty.bits() / 2 {
            value
        } else {
            self.op_with(Op::And, value, ty.mask() >> (ty.bits() / 2))
        }
    }

    /// Clears the low half of each lane.
    pub fn high_half(&mut self, value: Value) -> Value {
        let ty = self.ty(value);
        self.op_with(Op::And, value, ty.mask() << (ty.bits() / 2))
    }

    /// Looks up each byte of `indices` in a table of 16. An index with its top bit set gives zero.
    pub fn table(&mut self, indices: Value, entry: impl Fn(u8) -> u32) -> Value {
        let ty = viewed_as(self.ty(indices), 8);
        let table = self.constant_by(ty, |_, lane, _| entry(lane as u8 % 16).into());
        self.machine(Opcode::PSHUFB_RM, ty, &[table.into(), indices.into()])
    }

    /// The vector, followed by zeros or cut to `lanes`.
    pub fn with_zeros(&mut self, value: Value, lanes: u32) -> Value {
        let ty = self.ty(value);
        let zero = self.constant(ty.vector(lanes), 0);
        self.assemble(ty.vector(lanes), (0..lanes).map(|lane| (if lane < ty.lanes() { value } else { zero }, lane)))
    }

    /// Whether integers may be computed as floats, which can raise an exception.
    pub fn may_use_floats(&self) -> bool {
        !self.preferences.strict_floats
    }
}
