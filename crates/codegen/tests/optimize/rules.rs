//! Builds random instances of each combine's pattern, and checks that the result refines them.

use fastrand::Rng;
use lowr_codegen::{Stage, Tuning};
use lowr_ir::interpret::{Datum, Machine};
use lowr_ir::{AbiParam, Flags, Function, Inst, IntCond, Op, Span, Type, Value, verify};
use lowr_rules::syntax::{Form, Suffix, Term};
use lowr_testing::Program;

const WIDTHS: [u32; 10] = [1, 2, 3, 8, 16, 32, 32, 64, 64, 128];
/// Variables are cut from so many parameters, of this type.
const PARAMS: u32 = 4;
const PARAM: Type = Type::int(256);

struct Instance<'a> {
    rng: &'a mut Rng,
    function: &'a mut Function,
    named: Vec<(String, Value)>,
    types: Vec<(String, Type)>,
    last_constant: u64,
    variables: u32,
}

fn edge_value(rng: &mut Rng, bits: u64, earlier: u64) -> u64 {
    let power = 1u64 << rng.u64(..bits.min(64));
    let choices = [0, 1, rng.u64(..8), bits, bits - 1, bits / 2, bits.wrapping_sub(earlier), earlier, power, power - 1];
    let chosen = rng.choice(choices).expect("there is a choice");
    [chosen, chosen, chosen, chosen, !chosen, chosen.wrapping_add(1), rng.u64(..)][rng.usize(..7)]
}

impl Instance<'_> {
    fn any_int(&mut self, shape: Type) -> Type {
        shape.with_int_bits(WIDTHS[self.rng.usize(..WIDTHS.len())])
    }

    fn constant(&mut self, ty: Type) -> Value {
        self.last_constant = edge_value(self.rng, ty.bits().into(), self.last_constant);
        self.function.push(Inst::constant(ty, self.last_constant))
    }

    /// Some have known bits.
    fn variable(&mut self, ty: Type) -> Option<Value> {
        self.variables += 1;
        let whole = Some(Type::int(ty.total_bits() as u32)).filter(|whole| whole.bits() <= PARAM.bits())?;
        let mut value = Value(self.variables % PARAMS);
        for (op, ty) in [(Op::Trunc, whole), (Op::Bitcast, ty)] {
            if self.function.ty(value) != ty {
                value = self.function.push(Inst::new(op, ty, [value]));
            }
        }
        // Keeps the rules from seeing through the conversions.
        value = self.function.push(Inst::new(Op::Freeze, ty, [value]));
        if ty.is_int() && self.rng.u8(..3) == 0 {
            let (op, mask) = ([Op::And, Op::And, Op::Or][self.rng.usize(..3)], self.constant(ty));
            value = self.function.push(Inst::new(op, ty, [value, mask]));
        }
        Some(value)
    }

    /// The type that the term asks for, or else `free`.
    fn wanted_type(&mut self, term: &Term, free: Type) -> Type {
        match &term.ty {
            Some(Suffix::Binding(name)) => match self.types.iter().find(|known| known.0 == *name) {
                Some(known) => known.1,
                None => self.types.push_mut((name.clone(), free)).1,
            },
            Some(Suffix::Name(name)) if name == "bool" => free.as_bool(),
            _ if matches!(term.form, Form::Operation(Op::ICmp | Op::FCmp)) => free.as_bool(),
            _ => free,
        }
    }

    fn term(&mut self, term: &Term, ty: Type) -> Option<Value> {
        let name = if let Form::Constant(name) = &term.form { Some(name) } else { term.name.as_ref() };
        if let Some(&(_, value)) = self.named.iter().find(|known| Some(&known.0) == name && known.0 != "_") {
            return Some(value);
        }
        let value = match term.form {
            Form::Variable => self.variable(ty)?,
            Form::Literal(number) => self.function.push(Inst::constant(ty, number as u64)),
            Form::Operation(op) => self.operation(term, op, ty)?,
            _ => self.constant(ty),
        };
        self.named.extend(name.into_iter().chain(&term.name).map(|name| (name.clone(), value)));
        Some(value)
    }

    fn operation(&mut self, term: &Term, op: Op, ty: Type) -> Option<Value> {
        let first = match op {
            Op::ZExt | Op::SExt if self.rng.bool() => ty.with_int_bits((ty.bits() / 2).max(1)),
            Op::Trunc if self.rng.bool() => ty.with_int_bits(ty.bits() * 2),
            Op::ZExt | Op::SExt | Op::Trunc | Op::ICmp | Op::UiToFp | Op::SiToFp => self.any_int(ty),
            Op::FCmp => ty.with_element(Type::F32),
            Op::Select => ty.as_bool(),
            Op::Splat => ty.element(),
            Op::Extract => ty.vector(2),
            Op::Bitcast => {
                [ty.as_int(), ty.with_element(Type::F32), Type::int(ty.total_bits() as u32)][self.rng.usize(..3)]
            }
            _ => ty,
        };
        let mut inst = Inst { op, ..Inst::new(Op::Undef, ty, []) };
        for (index, operand) in term.operands.iter().enumerate() {
            let free = match (op, index) {
                (_, 0) => first,
                (Op::Select, _) => ty,
                (Op::Insert, 1) => ty.element(),
                (Op::Insert | Op::Extract, _) => Type::I1,
                _ => self.function.ty(inst.args[0]),
            };
            let wanted = self.wanted_type(operand, free);
            inst.args[index] = self.term(operand, wanted)?;
        }
        if op == Op::Shuffle {
            let mask: Vec<i32> = (0..ty.lanes()).map(|_| i32::from(self.rng.u8(..4) == 0)).collect();
            inst.imm = Span::append(&mut self.function.pools.masks, mask).pack();
        }
        inst.aux = match (&term.condition, op) {
            (Some(Suffix::Name(name)), Op::ICmp) => IntCond::from_name(name.as_bytes())? as u8,
            (_, Op::ICmp | Op::FCmp) => self.rng.u8(..10),
            _ => 0,
        };
        let promises = match op {
            Op::Add | Op::Sub | Op::Mul | Op::Shl | Op::Trunc => Flags::NUW | Flags::NSW,
            Op::LShr | Op::AShr | Op::UDiv | Op::SDiv => Flags::EXACT,
            _ => Flags::empty(),
        };
        inst.flags = promises & Flags::from_bits_retain(self.rng.u16(..) & self.rng.u16(..));
        inst.flags.extend(term.flags.iter().map(|name| Flags::from_name(&name.to_uppercase()).expect("a flag")));
        Some(self.function.push(inst))
    }
}

/// Replaces the body, and returns whether it is well typed.
fn instantiate(function: &mut Function, pattern: &Term, rng: &mut Rng) -> bool {
    function.clear();
    let entry = function.create_block();
    function.begin_block(entry);
    (0..PARAMS).for_each(|_| _ = function.push_param(PARAM));
    let mut instance = Instance { rng, function, named: Vec::new(), types: Vec::new(), last_constant: 1, variables: 0 };
    let shape = if instance.rng.u8(..4) == 0 { Type::I8.vector(2) } else { Type::I8 };
    let free = match instance.rng.u8(..12) {
        0 => shape.with_element(Type::F32),
        1 => shape.with_element(Type::F64),
        _ => instance.any_int(shape),
    };
    let ty = instance.wanted_type(pattern, free);
    let Some(root) = instance.term(pattern, ty) else { return false };
    function.signature.params = Span::append(&mut function.pools.abi_params, [AbiParam::new(PARAM); PARAMS as usize]);
    function.signature.results = Span::append(&mut function.pools.abi_params, [AbiParam::new(ty)]);
    let results = function.push_list([root]);
    function.terminate(Inst::new(Op::Return, Type::VOID, []).with_list(results), []);
    verify(function).is_ok()
}

fn argument(rng: &mut Rng) -> Datum {
    let bits = u64::from(WIDTHS[rng.usize(..WIDTHS.len())]);
    let low = edge_value(rng, bits, 3);
    let high = [0, 0, u64::MAX, rng.u64(..)][rng.usize(..4)];
    Datum::from_bytes(PARAM, [low, high, low, 0].map(u64::to_le_bytes).as_flattened())
}

#[test]
fn each_rule_refines_its_pattern() {
    let groups = lowr_rules::parse(include_str!("../../src/combine/simplify.rules")).expect("the rules are valid");
    let (mut before, mut rng) = (Program::read("define void @f() { ret void }").unwrap(), Rng::with_seed(5));
    for rule in groups.iter().flat_map(|group| &group.rules) {
        for _ in super::seeds(12) {
            let is_built = (0..5000).any(|_| instantiate(&mut before.functions[0], &rule.pattern, &mut rng));
            assert!(is_built, "the rule on line {} matches nothing that is well typed", rule.line);
            let mut after = before.clone();
            super::optimize(&mut after, &Tuning::rich(Type::I64), &[Stage::Combine], |_, _| {});
            let mut machine = Machine::new(&before.module, []).unwrap();
            for _ in 0..6 {
                let arguments = [(); PARAMS as usize].map(|()| argument(&mut rng));
                let Ok(expected) = machine.call(&before.functions[0], &arguments) else { continue };
                let found = machine.call(&after.functions[0], &arguments);
                assert!(
                    found.as_ref().is_ok_and(|found| found[0].refines(&expected[0])),
                    "line {}: {arguments:?} gives {found:?}, not {expected:?}\n{}{}",
                    rule.line,
                    super::listing(&before),
                    super::listing(&after),
                );
            }
        }
    }
}
