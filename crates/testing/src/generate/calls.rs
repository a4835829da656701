//! Helper functions, and calls to them.

use lowr_ir::Type;

use super::builder::{Builder, Val, pointer_argument};
use super::memory::Region;
use super::types::spell;
use super::{Generator, list};
use crate::Features;

/// The most instructions that one call site may run in all.
const CALL_BUDGET: u32 = 3000;

/// How a parameter or the result is passed.
#[derive(Clone, PartialEq)]
enum Passing {
    /// With `zeroext`, `signext` or nothing.
    Value(Type, &'static str),
    /// A struct, whose last field is an array of one element.
    Aggregate(Vec<Type>),
    /// A pointer with `byval`, `sret` or nothing.
    Memory { attribute: &'static str, size: u32, align: u32 },
}

impl Passing {
    fn spelling(&self) -> String {
        match self {
            Self::Value(ty, _) => spell(*ty),
            Self::Aggregate(types) => {
                let field =
                    |(index, &ty)| if index + 1 == types.len() { format!("[1 x {}]", spell(ty)) } else { spell(ty) };
                format!("{{ {} }}", list(types.iter().enumerate().map(field)))
            }
            Self::Memory { .. } => "ptr".into(),
        }
    }

    fn attributes(&self) -> String {
        match self {
            Self::Value(_, extension) => (*extension).into(),
            Self::Aggregate(_) => String::new(),
            Self::Memory { attribute: "", align, .. } => format!("align {align} "),
            Self::Memory { attribute, size, align } => format!("{attribute}([{size} x i8]) align {align} "),
        }
    }

    fn with_operand(&self, operand: &str) -> String {
        format!("{} {}{operand}", self.spelling(), self.attributes())
    }
}

/// The type and the indices of each leaf of an aggregate.
fn leaves(types: &[Type]) -> impl Iterator<Item = (Type, String)> {
    types
        .iter()
        .enumerate()
        .map(|(index, &ty)| (ty, format!("{index}{}", if index + 1 == types.len() { ", 0" } else { "" })))
}

/// Every helper takes `%in` and `%out` after its parameters.
#[derive(Clone, PartialEq)]
struct Signature {
    convention: &'static str,
    params: Vec<Passing>,
    /// What the helper reads from its `...`, if it has one.
    variadic: Vec<Type>,
    result: Option<Passing>,
}

impl Signature {
    fn head(&self) -> String {
        let result = self.result.as_ref().map_or("void".into(), |result| result.attributes() + &result.spelling());
        format!("{}{result}", self.convention)
    }

    fn ellipsis(&self) -> Option<String> {
        (!self.variadic.is_empty()).then(|| "...".into())
    }

    fn arguments(&self, operands: &[String]) -> impl Iterator<Item = String> {
        let own = self.params.iter().zip(operands).map(|(param, operand)| param.with_operand(operand));
        own.chain(["ptr %in".into(), "ptr %out".into()])
    }
}

#[derive(Clone)]
pub struct Helper {
    name: String,
    signature: Signature,
    cost: u32,
}

impl Generator {
    fn passing(&self) -> Passing {
        match self.any_type() {
            _ if self.chance(12) => Passing::Aggregate((0..self.number(1..6)).map(|_| self.any_type()).collect()),
            ty @ (Type::I1 | Type::I8 | Type::I16) => Passing::Value(ty, self.choose(["", "zeroext ", "signext "])),
            ty => Passing::Value(ty, ""),
        }
    }

    fn signature(&self) -> Signature {
        let memory =
            |attribute| Passing::Memory { attribute, size: 8 * self.number(1..9), align: self.choose([8, 8, 16, 32]) };
        let param = |_| if self.chance(12) { memory(self.choose(["byval", "byval", ""])) } else { self.passing() };
        let mut params: Vec<Passing> = (0..self.choose([self.number(..5), self.number(..20)])).map(param).collect();
        let result = self.chance(80).then(|| self.passing());
        if result.is_none() && self.chance(50) {
            params.insert(0, memory("sret"));
        }
        let promoted =
            [(Features::empty(), 1, Type::I32), (Features::empty(), 1, Type::I64), (Features::FLOATS, 2, Type::F64)];
        let count = if self.has(Features::VARARGS) && self.chance(15) { self.number(1..20) } else { 0 };
        let variadic = (0..count).map(|_| self.choose_allowed(&promoted)).collect();
        Signature { convention: if count == 0 && self.chance(30) { "fastcc " } else { "" }, params, variadic, result }
    }

    /// Gives the text of a new helper. Some share a signature, which allows indirect calls and tail calls.
    pub fn define_helper(&self, statements: usize) -> String {
        let twin = self.helpers.borrow().last().cloned().filter(|_| self.chance(40));
        let signature = twin.as_ref().map_or_else(|| self.signature(), |twin| twin.signature.clone());
        let builder = Builder::new(self, self.fresh("@helper"), true);
        let names: Vec<String> = signature.params.iter().map(|_| self.fresh("%param")).collect();
        let passes_memory = signature.params.iter().any(|param| matches!(param, Passing::Memory { .. }));
        let tail_callee = twin.filter(|twin| !passes_memory && twin.cost < CALL_BUDGET && self.chance(70));
        let (call, result) = builder.scope(|| {
            let regions: Vec<Region> =
                signature.params.iter().zip(&names).filter_map(|(param, name)| builder.receive(param, name)).collect();
            builder.scope.borrow_mut().regions.extend(regions.iter().cloned());
            builder.read_variadic(&signature.variadic);
            builder.statements(statements);
            regions.iter().for_each(|region| builder.show_region(region));
            match &tail_callee {
                Some(callee) => (Some(format!("tail {}", builder.call(callee, &callee.name).0)), None),
                None => (None, signature.result.as_ref().map(|result| builder.supply(result).0)),
            }
        });
        match (&signature.result, call.and_then(|call| builder.perform(&signature, &call)).or(result)) {
            (Some(passing), Some(operand)) => builder.line(format!("ret {} {operand}", passing.spelling())),
            _ => builder.line("ret void"),
        }
        let (name, params) = (builder.name.clone(), list(signature.arguments(&names).chain(signature.ellipsis())));
        let header = format!("{}{} {name}({params})", self.choose(["", "internal ", "dso_local "]), signature.head());
        self.helpers.borrow_mut().push(Helper { name, signature, cost: builder.cost.get() });
        builder.finish(&header)
    }
}

impl Builder<'_> {
    /// Puts what was passed in the pool, or gives the memory that it points to.
    fn receive(&self, passing: &Passing, name: &str) -> Option<Region> {
        match passing {
            Passing::Value(ty, _) => self.keep(Val::new(*ty, name)),
            Passing::Aggregate(types) => leaves(types).for_each(|(ty, indices)| {
                self.keep(self.emit(ty, format!("extractvalue {} {name}, {indices}", passing.spelling())));
            }),
            &Passing::Memory { size, align, .. } => return Some(Region::new(name, size, align, true)),
        }
        None
    }

    /// An operand to pass, and the memory that the callee may write its result to.
    fn supply(&self, passing: &Passing) -> (String, Option<Region>) {
        let operand = match passing {
            Passing::Value(ty, _) => self.operand(*ty).text,
            Passing::Aggregate(types) => leaves(types).fold("poison".into(), |whole, (ty, indices)| {
                self.named(format!("insertvalue {} {whole}, {}, {indices}", passing.spelling(), self.operand(ty)))
            }),
            &Passing::Memory { attribute: "sret", size, align } => {
                let region = self.alloca(size, align);
                self.initialize(&region);
                return (region.pointer.clone(), Some(region));
            }
            &Passing::Memory { attribute, size, align } => self.address(size, align, attribute.is_empty()).pointer,
        };
        (operand, None)
    }

    fn read_variadic(&self, types: &[Type]) {
        if types.is_empty() {
            return;
        }
        let step = |name: &str, lists: &[&String]| {
            self.line(self.intrinsic_call(name, "void", &lists.iter().map(pointer_argument).collect::<Vec<_>>()));
        };
        let mut lists = vec![self.alloca(24, 8).pointer];
        step("va_start.p0", &[&lists[0]]);
        for &ty in types {
            if self.chance(10) {
                lists.insert(0, self.alloca(24, 8).pointer);
                step("va_copy.p0", &[&lists[0], &lists[1]]);
            }
            self.keep(self.emit(ty, format!("va_arg ptr {}, {}", lists[0], spell(ty))));
        }
        lists.iter().for_each(|list| step("va_end.p0", &[list]));
    }

    /// Prepares the arguments, and gives the text of the call and the memory that will hold its result.
    fn call(&self, helper: &Helper, callee: &str) -> (String, Vec<Region>) {
        let signature = &helper.signature;
        self.cost.set(self.cost.get() + helper.cost * self.repeats.get());
        let (operands, results): (Vec<_>, Vec<_>) = signature.params.iter().map(|param| self.supply(param)).unzip();
        let args = list(
            signature.arguments(&operands).chain(signature.variadic.iter().map(|&ty| self.operand(ty).to_string())),
        );
        let types = signature.params.iter().map(Passing::spelling).chain(["ptr".into(), "ptr".into()]);
        let prototype = signature.ellipsis().map_or(String::new(), |dots| format!(" ({})", list(types.chain([dots]))));
        let cold = if self.chance(15) { " cold" } else { "" };
        (
            format!("call {}{prototype} {callee}({args}){cold}", signature.head()),
            results.into_iter().flatten().collect(),
        )
    }

    /// Writes a call, and gives the name of its result.
    fn perform(&self, signature: &Signature, call: &str) -> Option<String> {
        if signature.result.is_none() {
            self.line(call);
        }
        signature.result.as_ref().map(|_| self.named(call))
    }

    pub fn call_statement(&self) {
        let mut helpers = self.helpers.borrow().clone();
        helpers.retain(|helper| helper.cost * self.repeats.get() <= CALL_BUDGET);
        let Some(helper) = self.try_choose(&helpers) else { return };
        let callee = match self.choose(&helpers) {
            other if other.signature == helper.signature && self.chance(30) => {
                self.named(format!("select {}, ptr {}, ptr {}", self.scalar_condition(), helper.name, other.name))
            }
            _ => helper.name.clone(),
        };
        let (call, results) = self.call(helper, &callee);
        if let (Some(name), Some(result)) = (self.perform(&helper.signature, &call), &helper.signature.result) {
            self.receive(result, &name);
        }
        results.iter().for_each(|region| self.show_region(region));
    }
}
