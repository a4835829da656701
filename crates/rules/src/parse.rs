//! Parses tokens into groups of rules, with one rule for each alternative.

use lowr_ir::{Op, Traits};

use crate::syntax::{Error, Form, Group, Result, Rule, Suffix, Term};
use crate::token::{Kind, Token};

struct Parser<'a> {
    tokens: &'a [Token],
    at: usize,
    /// Which of each word's alternatives is read, and how many the present rule has.
    choice: usize,
    choices: usize,
}

pub fn groups(tokens: &[Token]) -> Result<Vec<Group>> {
    let mut parser = Parser { tokens, at: 0, choice: 0, choices: 1 };
    let mut groups = Vec::new();
    while parser.peek().is_some() {
        groups.push(parser.group()?);
    }
    Ok(groups)
}

impl Parser<'_> {
    fn group(&mut self) -> Result<Group> {
        if !self.take_keyword("rules") {
            return self.error("expected a rule or `rules NAME(CONTEXT) -> OUTPUT`");
        }
        let name = self.word()?;
        self.expect("(")?;
        let context = self.word()?;
        self.expect(")")?;
        self.expect("->")?;
        let output = self.word()?;
        let mut group = Group { name, context, output, traced: self.take_keyword("traced"), rules: Vec::new() };
        while self.peek() == Some(&Kind::Mark("(")) {
            let start = self.at;
            while self.choice < self.choices {
                self.at = start;
                group.rules.push(self.rule()?);
                self.choice += 1;
            }
            (self.choice, self.choices) = (0, 1);
        }
        Ok(group)
    }

    fn rule(&mut self) -> Result<Rule> {
        let (line, pattern) = (self.tokens[self.at].line, self.term()?);
        let (mut guards, mut bindings) = (Vec::new(), Vec::new());
        while self.take_keyword("if") {
            let Some(guard) = self.take_rust() else { return self.error("expected a guard in braces") };
            guards.push(guard);
        }
        self.expect("=>")?;
        while self.take_keyword("let") {
            let name = self.word()?;
            self.expect("=")?;
            bindings.push((name, self.term()?));
            self.expect(";")?;
        }
        Ok(Rule { line, pattern, guards, bindings, result: self.term()? })
    }

    fn term(&mut self) -> Result<Term> {
        let mut term =
            Term { form: Form::Variable, name: None, condition: None, flags: Vec::new(), ty: None, operands: vec![] };
        if self.tokens.get(self.at + 1).is_some_and(|token| token.kind == Kind::Mark("@")) {
            term.name = Some(self.word()?);
            self.at += 1;
        }
        if self.take("(") {
            self.operation(&mut term)?;
            return Ok(term);
        }
        if self.take("[") {
            term.form = Form::Method(self.word()?);
            term.operands = self.terms_until("]")?;
        } else if self.take("#") {
            term.form = Form::Constant(self.take_rust().map_or_else(|| self.word(), Ok)?);
        } else if let Some(rust) = self.take_rust() {
            term.form = Form::Rust(rust);
        } else {
            let word = self.word()?;
            match word.strip_prefix("0x").map_or_else(|| word.parse(), |digits| i128::from_str_radix(digits, 16)) {
                Ok(number) => term.form = Form::Literal(number),
                Err(_) => term.name = Some(word),
            }
        }
        term.ty = self.suffix(":")?;
        Ok(term)
    }

    fn operation(&mut self, term: &mut Term) -> Result<()> {
        let name = self.word()?;
        term.form = match Op::from_name(&name) {
            Some(op) => Form::Operation(op),
            None if name.starts_with(char::is_uppercase) => Form::Machine(name.clone()),
            None => return self.error(&format!("unknown operation `{name}`")),
        };
        term.condition = self.suffix(".")?;
        while self.take("!") {
            term.flags.push(self.word()?);
        }
        term.ty = self.suffix(":")?;
        term.operands = self.terms_until(")")?;
        match term.form {
            Form::Operation(op) if term.operands.len() != op.arity() && !op.has(Traits::LIST) => {
                self.error(&format!("`{name}` takes {} operands", op.arity()))
            }
            _ => Ok(()),
        }
    }

    fn terms_until(&mut self, end: &'static str) -> Result<Vec<Term>> {
        let mut terms = Vec::new();
        while !self.take(end) {
            terms.push(self.term()?);
        }
        Ok(terms)
    }

    fn suffix(&mut self, mark: &'static str) -> Result<Option<Suffix>> {
        Ok(if !self.take(mark) {
            None
        } else if let Some(rust) = self.take_rust() {
            Some(Suffix::Rust(rust))
        } else if self.take("?") {
            Some(Suffix::Binding(self.word()?))
        } else {
            Some(Suffix::Name(self.word()?))
        })
    }

    fn word(&mut self) -> Result<String> {
        let Some(Kind::Word(word)) = self.peek() else { return self.error("expected a name or a number") };
        let alternatives: Vec<String> = word.split('|').map(String::from).collect();
        self.at += 1;
        if alternatives.len() == 1 {
            return Ok(alternatives[0].clone());
        }
        if self.choices > 1 && self.choices != alternatives.len() {
            return self.error("every list of alternatives in a rule must have the same length");
        }
        self.choices = alternatives.len();
        Ok(alternatives[self.choice].clone())
    }

    fn peek(&self) -> Option<&Kind> {
        self.tokens.get(self.at).map(|token| &token.kind)
    }

    fn take_if(&mut self, kind: &Kind) -> bool {
        let found = self.peek() == Some(kind);
        self.at += usize::from(found);
        found
    }

    fn take(&mut self, mark: &'static str) -> bool {
        self.take_if(&Kind::Mark(mark))
    }

    fn take_keyword(&mut self, keyword: &str) -> bool {
        self.take_if(&Kind::Word(keyword.into()))
    }

    fn take_rust(&mut self) -> Option<String> {
        let Some(Kind::Rust(rust)) = self.peek().cloned() else { return None };
        self.at += 1;
        Some(rust)
    }

    fn expect(&mut self, mark: &'static str) -> Result<()> {
        if self.take(mark) { Ok(()) } else { self.error(&format!("expected `{mark}`")) }
    }

    fn error<T>(&self, message: &str) -> Result<T> {
        Err(Error { line: self.tokens[self.at.saturating_sub(1)].line, message: message.into() })
    }
}
