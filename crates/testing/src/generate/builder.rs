//! The function that is being written, and its instructions.

use std::cell::{Cell, RefCell};
use std::fmt::{self, Display};
use std::ops::Deref;

use lowr_ir::Type;
use num_bigint::BigInt;

use super::constants::{int, simple_float};
use super::control::Join;
use super::memory::{Region, SCRATCH_BYTES};
use super::types::spell;
use super::{Generator, PINNED, list};
use crate::{BUFFER_BYTES, Features};

/// An operand. It prints with its type.
#[derive(Clone)]
pub struct Val {
    pub ty: Type,
    pub text: String,
}

impl Val {
    pub fn new(ty: Type, text: impl Into<String>) -> Self {
        Self { ty, text: text.into() }
    }
}

impl Display for Val {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", spell(self.ty), self.text)
    }
}

/// What the statement that is being written may refer to.
#[derive(Clone, Default)]
pub struct Scope {
    /// With whether each has been used.
    pub pool: Vec<(Val, bool)>,
    pub regions: Vec<Region>,
    /// Induction variables, which lie between zero and the number beside them.
    pub indices: Vec<(Val, u32)>,
    /// The joins that a `break` may go to.
    pub exits: Vec<usize>,
}

pub struct Builder<'a> {
    generator: &'a Generator,
    pub name: String,
    pub is_helper: bool,
    /// The types that most values have, so that they feed one another.
    pub palette: Vec<Type>,
    /// The start of the entry block.
    pub allocas: RefCell<String>,
    /// The label of each block, the join that it is unless it is the entry, and its text.
    pub blocks: RefCell<Vec<(String, Option<usize>, String)>>,
    pub joins: RefCell<Vec<Join>>,
    pub scope: RefCell<Scope>,
    /// Promotable allocas: the address of each, beside the type that it holds.
    pub variables: RefCell<Vec<Val>>,
    /// The bytes of `%out` that values have been shown in.
    pub shown: Cell<u32>,
    /// How often the present block may run.
    pub repeats: Cell<u32>,
    /// A bound on the instructions that a call runs.
    pub cost: Cell<u32>,
    /// How the names of new values start.
    prefix: Cell<&'static str>,
}

impl Deref for Builder<'_> {
    type Target = Generator;

    fn deref(&self) -> &Generator {
        self.generator
    }
}

impl<'a> Builder<'a> {
    pub fn new(generator: &'a Generator, name: String, is_helper: bool) -> Self {
        let regions =
            vec![Region::new("%in", BUFFER_BYTES as u32, 64, false), Region::new("%out", SCRATCH_BYTES, 64, true)];
        let builder = Self {
            generator,
            name,
            is_helper,
            palette: (0..generator.number(2..6)).map(|_| generator.any_type()).collect(),
            allocas: RefCell::default(),
            blocks: RefCell::new(vec![("entry".into(), None, String::new())]),
            joins: RefCell::default(),
            scope: RefCell::new(Scope { regions, ..Scope::default() }),
            variables: RefCell::default(),
            shown: Cell::new(0),
            repeats: Cell::new(1),
            cost: Cell::new(0),
            prefix: Cell::new("%v"),
        };
        if builder.has(Features::GLOBALS) {
            (0..builder.number(..3)).for_each(|_| builder.define_global());
        }
        builder
    }

    /// `header` is all between `define` and the attributes.
    pub fn finish(self, header: &str) -> String {
        let size = [" optsize", " optsize minsize"].get(self.next_name.get() as usize % 8).unwrap_or(&"");
        let mut text = format!("define {header} nounwind{size} {{\n");
        for (label, join, body) in self.blocks.take() {
            let start = join.map_or_else(|| self.allocas.take(), |join| self.joins.borrow()[join].phis());
            text += &format!("{label}:\n{start}{body}");
        }
        text + "}\n\n"
    }

    pub fn line(&self, text: impl Display) {
        self.cost.set(self.cost.get() + self.repeats.get());
        self.blocks.borrow_mut().last_mut().expect("a block is open").2 += &format!("  {text}\n");
    }

    /// Writes an instruction and gives the name of its result.
    pub fn named(&self, text: impl Display) -> String {
        let name = self.fresh(self.prefix.get());
        self.line(format!("{name} = {text}"));
        name
    }

    /// Keeps the shrinker from replacing the values that `write` defines.
    pub fn pinned(&self, write: impl FnOnce() -> Val) -> Val {
        let outer = self.prefix.replace(PINNED);
        let value = write();
        self.prefix.set(outer);
        value
    }

    pub fn emit(&self, ty: Type, text: impl Display) -> Val {
        Val::new(ty, self.named(text))
    }

    pub fn binary(&self, op: &str, a: &Val, b: &Val) -> Val {
        self.emit(a.ty, format!("{op} {a}, {}", b.text))
    }

    pub fn with_number(&self, op: &str, a: &Val, number: impl Into<BigInt>) -> Val {
        self.binary(op, a, &int(a.ty, number))
    }

    pub fn compare(&self, predicate: &str, a: &Val, b: &Val) -> Val {
        let op = if a.ty.is_int() { "icmp" } else { "fcmp" };
        self.emit(a.ty.as_bool(), format!("{op} {predicate} {a}, {}", b.text))
    }

    pub fn select(&self, condition: &Val, yes: &Val, no: &Val) -> Val {
        self.emit(yes.ty, format!("select {condition}, {yes}, {no}"))
    }

    pub fn cast(&self, op: &str, value: &Val, ty: Type) -> Val {
        if value.ty == ty { value.clone() } else { self.emit(ty, format!("{op} {value} to {}", spell(ty))) }
    }

    /// Truncates an integer, or extends it either way.
    pub fn resize(&self, value: &Val, ty: Type) -> Val {
        self.cast(if ty.bits() < value.ty.bits() { "trunc" } else { self.choose(["zext", "sext"]) }, value, ty)
    }

    /// Replaces any NaN with the quiet one that has no payload.
    pub fn tame(&self, value: &Val) -> Val {
        if value.ty.is_int() {
            return value.clone();
        }
        self.pinned(|| self.select(&self.compare("uno", value, value), &simple_float(value.ty, f64::NAN), value))
    }

    /// Makes any zero positive.
    pub fn unsign_zero(&self, value: &Val) -> Val {
        self.pinned(|| self.binary("fadd", value, &simple_float(value.ty, 0.0)))
    }

    /// Declares an intrinsic and gives the text of a call to it. Each argument is a type and what follows it.
    pub fn intrinsic_call(&self, name: &str, result: &str, args: &[(String, String)]) -> String {
        let declaration = format!("declare {result} @llvm.{name}({})\n", list(args.iter().map(|(ty, _)| ty)));
        self.declarations.borrow_mut().insert(declaration);
        format!("call {result} @llvm.{name}({})", list(args.iter().map(|(ty, text)| format!("{ty} {text}"))))
    }

    /// `name` ends in the types that the intrinsic is overloaded on.
    pub fn intrinsic(&self, name: &str, ty: Type, args: &[Val]) -> Val {
        self.emit(ty, self.intrinsic_call(name, &spell(ty), &args.iter().map(argument).collect::<Vec<_>>()))
    }

    /// Calls an intrinsic that gives two values.
    pub fn paired_intrinsic(&self, name: &str, types: [Type; 2], args: &[Val]) -> [Val; 2] {
        let pair = format!("{{ {} }}", list(types.map(spell)));
        let both = self.named(self.intrinsic_call(name, &pair, &args.iter().map(argument).collect::<Vec<_>>()));
        [0, 1].map(|index| self.emit(types[index], format!("extractvalue {pair} {both}, {index}")))
    }
}

pub fn argument(value: &Val) -> (String, String) {
    (spell(value.ty), value.text.clone())
}

pub fn pointer_argument(pointer: impl Display) -> (String, String) {
    ("ptr".into(), pointer.to_string())
}
