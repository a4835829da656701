//! Draws functions that match a rule's pattern.

use fastrand::Rng;
use lowr_ir::{AbiParam, Flags, FloatCond, Function, Inst, IntCond, Op, Span, Type, Value, verify};
use lowr_rules::syntax::{Form, Suffix, Term};

/// Those that no variable takes stay `i1`.
const PARAMS: u32 = 4;

/// The types to draw from.
pub struct Class {
    pub ints: &'static [u32],
    pub floats: &'static [Type],
}

struct Drawing<'a> {
    rng: &'a mut Rng,
    class: &'a Class,
    /// Whether variables are bare parameters, and instructions have only the flags that the pattern asks for.
    is_plain: bool,
    function: Function,
    named: Vec<(&'a String, Value)>,
    types: Vec<(&'a String, Type)>,
    root: Type,
    last_constant: u64,
    variables: u32,
}

fn is_between(op: Op, first: Op, last: Op) -> bool {
    (first as u8..=last as u8).contains(&(op as u8))
}

fn is_test(op: Op) -> bool {
    matches!(op, Op::ICmp | Op::FCmp | Op::IsFpClass) || is_between(op, Op::UAddO, Op::SBorrow)
}

impl<'a> Drawing<'a> {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn int(&mut self, shape: Type) -> Type {
        let bits = self.pick(self.class.ints);
        shape.with_int_bits(if self.rng.u8(..8) == 0 { 1 } else { bits })
    }

    fn float(&mut self, shape: Type) -> Type {
        shape.with_element(self.pick(self.class.floats))
    }

    fn constant(&mut self, ty: Type) -> Value {
        let (bits, earlier) = (u64::from(ty.bits()), self.last_constant);
        let (power, small, random) = (1u64 << self.rng.u64(..bits.min(64)), self.rng.u64(..13), self.rng.u64(..));
        let narrow = self.types.first().map_or(self.root, |named| named.1);
        let near = [bits, bits - 1, bits / 2, bits.wrapping_sub(earlier), earlier, narrow.mask(), narrow.bits().into()];
        let near = self.pick(&near);
        let chosen = self.pick(&[near, near, near, small, small, power, power - 1]);
        self.last_constant = self.pick(&[chosen, chosen, chosen, chosen, !chosen, chosen.wrapping_add(1), random]);
        self.function.push(Inst::constant(ty, self.last_constant))
    }

    /// Some are constants, or have known bits.
    fn variable(&mut self, ty: Type) -> Value {
        let param = Value(self.variables);
        self.variables += 1;
        assert!(self.variables <= PARAMS, "a pattern has too many variables");
        self.function[param].ty = ty;
        match self.rng.u8(..8) {
            _ if self.is_plain => param,
            0 => self.constant(ty),
            kind @ 1..4 if ty.is_int() => {
                let mask = self.constant(ty);
                self.function.push(Inst::new(if kind == 1 { Op::Or } else { Op::And }, ty, [param, mask]))
            }
            _ => param,
        }
    }

    /// The type that the term asks for, or else `free`.
    fn wanted_type(&mut self, term: &'a Term, free: Type) -> Type {
        match &term.ty {
            Some(Suffix::Binding(name)) => match self.types.iter().find(|known| known.0 == name) {
                Some(known) => known.1,
                None => self.types.push_mut((name, free)).1,
            },
            Some(Suffix::Name(name)) => match (&name[..1], name[1..].parse()) {
                ("i", Ok(bits)) => Type::int(bits),
                ("f", Ok(bits)) => Type::float(bits),
                _ if name == "bool" => free.as_bool(),
                _ if name == "vector" => free.vector(2),
                _ => free.element(),
            },
            _ if matches!(term.form, Form::Operation(op) if is_test(op)) => free.as_bool(),
            _ => free,
        }
    }

    fn term(&mut self, term: &'a Term, ty: Type) -> Value {
        let name = if let Form::Constant(name) = &term.form { Some(name) } else { term.name.as_ref() };
        if let Some(&(_, value)) = self.named.iter().find(|known| Some(known.0) == name && known.0 != "_") {
            return value;
        }
        let value = match term.form {
            Form::Variable => self.variable(ty),
            Form::Literal(number) => self.function.push(Inst::constant(ty, number as u64)),
            Form::Operation(op) => self.operation(term, op, ty),
            _ => self.constant(ty),
        };
        self.named.extend(name.into_iter().chain(&term.name).map(|name| (name, value)));
        value
    }

    fn first_type(&mut self, op: Op, ty: Type) -> Type {
        use Op::*;
        let (int, float, root) = (self.int(ty), self.float(ty), ty.with_int_bits(self.root.bits()));
        match op {
            ZExt | SExt => self.pick(&[ty.with_int_bits(ty.bits().div_ceil(2)), int, root]),
            Trunc => self.pick(&[ty.with_int_bits(ty.bits() * 2), int, root]),
            FpExt | FpTrunc => ty.with_element(self.pick(&[Type::F16, Type::BF16, Type::F32, Type::F64])),
            FCmp | IsFpClass => float,
            _ if is_between(op, FpToUi, FpToSiSat) => float,
            _ if is_test(op) || matches!(op, SCmp | UCmp | UiToFp | SiToFp | AddrSpaceCast) => int,
            Select => self.pick(&[ty.as_bool(), ty.as_bool(), Type::I1]),
            Splat => ty.element(),
            Extract | Reduce => ty.vector(2),
            Bitcast => {
                let whole = Type::int(ty.total_bits() as u32);
                self.pick(&[ty.as_int(), float, whole, whole.with_int_bits(whole.bits().div_ceil(2)).vector(2)])
            }
            _ => ty,
        }
    }

    fn operation(&mut self, term: &'a Term, op: Op, ty: Type) -> Value {
        use Op::*;
        let mut inst = Inst { op, ..Inst::new(Undef, ty, []) };
        for (index, operand) in term.operands.iter().enumerate() {
            let free = match (op, index) {
                (_, 0) => self.first_type(op, ty),
                (Select, _) | (Carry | UBorrow | SBorrow, 2) => ty,
                (Insert, 1) => ty.element(),
                (Insert | Extract, _) => self.pick(&[Type::I1, Type::int(2)]),
                _ => self.function.ty(inst.args[0]),
            };
            let wanted = self.wanted_type(operand, free);
            inst.args[index] = self.term(operand, wanted);
        }
        if op == Shuffle {
            let mask: Vec<i32> = (0..ty.lanes()).map(|_| self.pick(&[0, 0, 0, 1, -1])).collect();
            inst.imm = Span::append(&mut self.function.pools.masks, mask).pack();
        } else if op == IsFpClass {
            inst.imm = self.rng.u64(..1024);
        }
        let name = if let Some(Suffix::Name(name)) = &term.condition { name.as_bytes() } else { &[] };
        inst.aux = match op {
            ICmp => IntCond::from_name(name).unwrap_or(self.pick(IntCond::ALL)) as u8,
            FCmp => FloatCond::from_name(name).unwrap_or(self.pick(FloatCond::ALL)) as u8,
            Reduce => std::str::from_utf8(name).ok().and_then(Op::from_name).unwrap_or(Add) as u8,
            _ => 0,
        };
        if !self.is_plain {
            inst.flags = promises(op) & Flags::from_bits_retain(self.rng.u16(..));
        }
        inst.flags.extend(term.flags.iter().map(|name| Flags::from_name(&name.to_uppercase()).expect("a flag")));
        self.function.push(inst)
    }
}

/// The flags that can make the operation give poison, or that rules look at.
pub fn promises(op: Op) -> Flags {
    use Op::*;
    match op {
        Add => Flags::NUW | Flags::NSW | Flags::POINTER,
        Sub | Mul | Shl | Trunc => Flags::NUW | Flags::NSW,
        LShr | AShr | UDiv | SDiv => Flags::EXACT,
        Or => Flags::DISJOINT,
        ZExt | UiToFp => Flags::NON_NEGATIVE,
        Ctlz | Cttz => Flags::ZERO_POISON,
        _ if op == FCmp || is_between(op, FAdd, MaximumNum) => Flags::NO_NANS | Flags::NO_INFS,
        _ => Flags::empty(),
    }
}

/// Gives the open block's function its signature, and returns `results` from it.
pub fn finish(function: &mut Function, results: &[Value]) {
    let params: Vec<Value> = function.params(function.current).collect();
    let [params, returned] = [&params[..], results].map(|values| {
        let types: Vec<_> = values.iter().map(|&value| AbiParam::new(function.ty(value))).collect();
        Span::append(&mut function.pools.abi_params, types)
    });
    (function.signature.params, function.signature.results) = (params, returned);
    let list = function.push_list(results.iter().copied());
    function.terminate(Inst::new(Op::Return, Type::VOID, []).with_list(list), []);
}

/// A function with an open block.
pub fn begin() -> Function {
    let mut function = Function::default();
    let entry = function.create_block();
    function.begin_block(entry);
    function
}

/// A function and the value in it that matches the pattern, unless what was drawn is ill typed.
pub fn draw(pattern: &Term, class: &Class, is_plain: bool, rng: &mut Rng) -> Option<(Function, Value)> {
    use Op::*;
    let Form::Operation(op) = pattern.form else { return None };
    let (function, named, types, root) = (begin(), Vec::new(), Vec::new(), Type::I1);
    let mut drawing = Drawing { rng, class, is_plain, function, named, types, root, last_constant: 1, variables: 0 };
    (0..PARAMS).for_each(|_| _ = drawing.function.push_param(Type::I1));
    let shape = drawing.pick(&[Type::I1, Type::I1, Type::I1, Type::I1.vector(2)]);
    let is_float = match op {
        Select | Bitcast | Freeze | Splat | Extract => drawing.rng.u8(..4) == 0,
        _ => matches!(op, FpExt | FpTrunc | UiToFp | SiToFp) || is_between(op, FAdd, Math),
    };
    let free = if is_float { drawing.float(shape) } else { drawing.int(shape) };
    let ty = drawing.wanted_type(pattern, free);
    drawing.root = ty;
    let root = drawing.term(pattern, ty);
    let (mut function, mut results) = (drawing.function, vec![root]);
    let inst = function[root];
    if matches!(op, URem | SRem) && !is_plain && rng.bool() {
        results.push(function.push(Inst { op: if op == URem { UDiv } else { SDiv }, ..inst }));
    }
    finish(&mut function, &results);
    // Only expansions build a conversion that changes nothing.
    let is_idle = matches!(op, Trunc | ZExt | SExt | FpExt | FpTrunc)
        && function[inst.args[0]].op == Param
        && function.ty(inst.args[0]) == ty
        && pattern.operands[0].ty.is_some();
    (is_idle || verify(&function).is_ok()).then_some((function, root))
}
