//! What a rule file says.

use lowr_ir::Op;

#[derive(Debug)]
pub struct Error {
    pub line: usize,
    pub message: String,
}

pub type Result<T> = std::result::Result<T, Error>;

/// Rules that become one function, which tries them in order.
pub struct Group {
    pub name: String,
    pub context: String,
    pub output: String,
    pub traced: bool,
    pub rules: Vec<Rule>,
}

pub struct Rule {
    pub line: usize,
    pub pattern: Term,
    pub guards: Vec<String>,
    pub bindings: Vec<(String, Term)>,
    pub result: Term,
}

/// What follows a `.` or a `:`.
#[derive(Clone, PartialEq)]
pub enum Suffix {
    Name(String),
    Binding(String),
    Rust(String),
}

#[derive(Clone, PartialEq)]
pub enum Form {
    Variable,
    Literal(i128),
    /// `#name` or `#{rust}`.
    Constant(String),
    Rust(String),
    Operation(Op),
    Machine(String),
    /// `[method ...]`.
    Method(String),
}

/// A pattern or a result.
#[derive(Clone, PartialEq)]
pub struct Term {
    pub form: Form,
    /// The variable itself, or the name before `@`.
    pub name: Option<String>,
    pub condition: Option<Suffix>,
    pub flags: Vec<String>,
    pub ty: Option<Suffix>,
    pub operands: Vec<Term>,
}

impl Term {
    pub fn is_constant(&self) -> bool {
        matches!(self.form, Form::Literal(_) | Form::Constant(_))
    }

    pub fn mentions(&self, name: &str) -> usize {
        let here = usize::from(self.name.as_deref() == Some(name));
        here + self.operands.iter().map(|operand| operand.mentions(name)).sum::<usize>()
    }
}
