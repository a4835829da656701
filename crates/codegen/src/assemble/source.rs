//! Splits text into statements, and expands macros, repetitions and conditionals.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::cursor::{Cursor, is_name_byte};
use super::program::Program;
use super::{Result, Syntax, quoted};

/// Without comments. A label is a statement of its own.
pub type Statement = Rc<[u8]>;

/// How many bytes of statements expansion may add.
const MAX_EXPANSION: usize = 1 << 25;
const MAX_DEPTH: usize = 100;

fn split(text: &[u8], semicolon_starts_comment: bool) -> Result<Vec<Statement>> {
    let (mut statements, mut current, mut cursor) = (Vec::new(), Vec::new(), Cursor(text));
    let mut end = |current: &mut Vec<u8>| {
        statements.extend(Some(current.trim_ascii()).filter(|text| !text.is_empty()).map(Rc::from));
        current.clear();
    };
    let mut may_be_label = true;
    loop {
        let start = cursor.0;
        match start {
            [] => break,
            [b'#', ..] | [b'/', b'/', ..] => _ = cursor.take_while(|byte| byte != b'\n'),
            [b';', ..] if semicolon_starts_comment => _ = cursor.take_while(|byte| byte != b'\n'),
            [b'/', b'*', rest @ ..] => {
                let length = rest.windows(2).position(|pair| pair == b"*/").ok_or("a comment is not closed")?;
                cursor.0 = &rest[length + 2..];
                current.push(b' ');
            }
            [b'\n' | b'\r' | b';', rest @ ..] => {
                end(&mut current);
                (cursor.0, may_be_label) = (rest, true);
            }
            [b':', rest @ ..] if may_be_label => {
                may_be_label = is_label(current.trim_ascii());
                current.push(b':');
                if may_be_label {
                    end(&mut current);
                }
                cursor.0 = rest;
            }
            _ => {
                cursor.0 = &start[token_length(start)..];
                current.extend_from_slice(&start[..start.len() - cursor.0.len()]);
            }
        }
    }
    end(&mut current);
    Ok(statements)
}

/// The length of the string or character constant that `text` starts with, or else 1.
fn token_length(text: &[u8]) -> usize {
    match text {
        [b'\'', b'\\', _, b'\'', ..] => 4,
        [b'\'', _, b'\'', ..] => 3,
        [b'"', ..] => {
            let mut length = 1;
            while text.get(length).is_some_and(|&byte| byte != b'"') {
                length += if text[length] == b'\\' { 2 } else { 1 };
            }
            text.len().min(length + 1)
        }
        _ => 1,
    }
}

/// In a macro, the name may still hold parameters.
fn is_label(name: &[u8]) -> bool {
    name.starts_with(b"\"") || name.iter().all(|&byte| is_name_byte(byte) || b"\\@()".contains(&byte))
}

/// The arguments of a macro, which commas separate, or spaces that are beside no operator.
fn split_arguments(text: &[u8]) -> Vec<&[u8]> {
    let is_operator = |byte: Option<&u8>| byte.is_none_or(|byte| b"+-*/&|^<>=,".contains(byte));
    let text = text.trim_ascii();
    let (mut arguments, mut start, mut at, mut depth) = (Vec::new(), 0, 0, 0);
    while at < text.len() {
        let spaces = text[at..].iter().take_while(|byte| byte.is_ascii_whitespace()).count();
        let is_gap = spaces > 0 && !is_operator(text[..at].last()) && !is_operator(text.get(at + spaces));
        depth += i64::from(matches!(text[at], b'(' | b'[')) - i64::from(matches!(text[at], b')' | b']'));
        if depth == 0 && (is_gap || text[at] == b',') {
            arguments.push(text[start..at].trim_ascii());
            start = at + 1;
        }
        at += spaces.max(token_length(&text[at..]));
    }
    arguments.extend((!text.is_empty()).then(|| text[start..].trim_ascii()));
    arguments
}

fn unquote(text: &[u8]) -> &[u8] {
    if let [b'"', inside @ .., b'"'] = text { inside } else { text }
}

struct Parameter {
    name: Vec<u8>,
    default: Vec<u8>,
    is_required: bool,
    takes_rest: bool,
}

struct Macro {
    parameters: Vec<Parameter>,
    body: Vec<u8>,
}

/// The statements that are left of the text or of one expansion.
struct Level {
    statements: std::vec::IntoIter<Statement>,
    open_conditionals: usize,
    is_macro: bool,
}

pub struct Source {
    levels: Vec<Level>,
    macros: FxHashMap<Vec<u8>, Rc<Macro>>,
    macro_uses: usize,
    semicolon_starts_comment: bool,
    expanded: usize,
}

impl Source {
    pub fn new(text: &[u8], semicolon_starts_comment: bool) -> Result<Self> {
        let mut source = Self {
            levels: Vec::new(),
            macros: FxHashMap::default(),
            macro_uses: 0,
            expanded: 0,
            semicolon_starts_comment,
        };
        source.enter(text, false)?;
        Ok(source)
    }

    fn enter(&mut self, text: &[u8], is_macro: bool) -> Result<()> {
        if self.levels.len() == MAX_DEPTH {
            return Err(format!("macros and repetitions are nested more than {MAX_DEPTH} deep"));
        }
        self.levels.push(Level {
            statements: split(text, self.semicolon_starts_comment)?.into_iter(),
            open_conditionals: 0,
            is_macro,
        });
        Ok(())
    }

    fn level(&mut self) -> &mut Level {
        self.levels.last_mut().expect("a statement came from it")
    }

    pub fn next(&mut self) -> Result<Option<Statement>> {
        while let Some(level) = self.levels.last_mut() {
            match level.statements.next() {
                None if level.open_conditionals > 0 => return Err("'.endif' is missing".into()),
                None => _ = self.levels.pop(),
                statement => return Ok(statement),
            }
        }
        Ok(None)
    }

    /// Carries out `statement` and returns true, if it decides which statements follow.
    pub fn control(&mut self, statement: &[u8], program: &mut Program<impl Syntax>) -> Result<bool> {
        let mut cursor = Cursor(statement);
        if let Some(definition) = self.macros.get(cursor.word()).cloned() {
            return self.use_macro(&definition, cursor.0).map(|()| true);
        }
        match Cursor(statement).keyword().as_str() {
            ".macro" => self.define_macro(cursor)?,
            ".purgem" => _ = self.macros.remove(cursor.word()).ok_or("there is no such macro")?,
            ".exitm" => {
                let depth = self.levels.iter().rposition(|level| level.is_macro).ok_or("this is outside a macro")?;
                self.levels.truncate(depth);
            }
            ".rept" | ".rep" => {
                let count = usize::try_from(program.last_constant(cursor)?).map_err(|_| "the count is negative")?;
                let body = self.repeated_body()?;
                self.spend(body.len().saturating_mul(count))?;
                self.enter(&body.repeat(if body.is_empty() { 0 } else { count }), false)?;
            }
            keyword @ (".irp" | ".irpc") => {
                let name = cursor.word();
                cursor.eat(",");
                let characters = || unquote(cursor.0.trim_ascii()).chunks(1).collect();
                let values = if keyword == ".irp" { split_arguments(cursor.0) } else { characters() };
                let (body, mut text) = (self.repeated_body()?, Vec::new());
                for value in values {
                    self.substitute(&body, &[(name, unquote(value))], &mut text)?;
                }
                self.enter(&text, false)?;
            }
            ".else" | ".elseif" | ".endif" if self.level().open_conditionals == 0 => {
                return Err("no '.if' is open".into());
            }
            ".else" | ".elseif" => self.skip_branches(program, false)?,
            ".endif" => self.level().open_conditionals -= 1,
            keyword if keyword.starts_with(".if") => {
                self.level().open_conditionals += 1;
                if !holds(&keyword[3..], cursor, program)? {
                    self.skip_branches(program, true)?;
                }
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Skips to the end of a conditional or, with `may_enter`, to a branch whose condition holds.
    fn skip_branches(&mut self, program: &mut Program<impl Syntax>, may_enter: bool) -> Result<()> {
        let (level, mut depth) = (self.level(), 0);
        loop {
            let statement = level.statements.next().ok_or("'.endif' is missing")?;
            let mut cursor = Cursor(&statement);
            match (cursor.keyword().as_str(), depth, may_enter) {
                (".endif", 0, _) => break level.open_conditionals -= 1,
                (".else", 0, true) => break,
                (".elseif", 0, true) => {
                    if program.last_constant(cursor)? != 0 {
                        break;
                    }
                }
                (".endif", ..) => depth -= 1,
                (keyword, ..) => depth += usize::from(keyword.starts_with(".if")),
            }
        }
        Ok(())
    }

    fn repeated_body(&mut self) -> Result<Vec<u8>> {
        self.body(&[".rept", ".rep", ".irp", ".irpc"], &[".endr"])
    }

    fn body(&mut self, openers: &[&str], closers: &[&str]) -> Result<Vec<u8>> {
        let (mut body, mut depth) = (Vec::new(), 1);
        loop {
            let statement = self.level().statements.next().ok_or_else(|| format!("'{}' is missing", closers[0]))?;
            let keyword = Cursor(&statement).keyword();
            depth = depth + usize::from(openers.contains(&&*keyword)) - usize::from(closers.contains(&&*keyword));
            if depth == 0 {
                return Ok(body);
            }
            body.extend(statement.iter().chain(b"\n"));
        }
    }

    fn spend(&mut self, bytes: usize) -> Result<()> {
        self.expanded = self.expanded.saturating_add(bytes);
        if self.expanded > MAX_EXPANSION {
            return Err(format!("macros and repetitions expand to more than {MAX_EXPANSION} bytes"));
        }
        Ok(())
    }

    fn define_macro(&mut self, mut cursor: Cursor) -> Result<()> {
        let name = cursor.name()?;
        cursor.eat(",");
        let parameters = split_arguments(cursor.0).into_iter().map(|text| {
            let mut cursor = Cursor(text);
            let name = cursor.name()?;
            let (is_required, takes_rest) = (cursor.eat(":req"), cursor.eat(":vararg"));
            if !cursor.eat("=") {
                cursor.expect_end()?;
            }
            Ok(Parameter { name, default: unquote(cursor.0.trim_ascii()).to_vec(), is_required, takes_rest })
        });
        let parameters = parameters.collect::<Result<_>>()?;
        let body = self.body(&[".macro"], &[".endm", ".endmacro"])?;
        match self.macros.insert(name, Rc::new(Macro { parameters, body })) {
            Some(_) => Err("the macro is defined twice".into()),
            None => Ok(()),
        }
    }

    fn use_macro(&mut self, Macro { parameters, body }: &Macro, text: &[u8]) -> Result<()> {
        let mut values: Vec<(&[u8], &[u8])> = parameters.iter().map(|it| (&it.name[..], &it.default[..])).collect();
        let arguments = split_arguments(text);
        let rest = parameters.iter().position(|parameter| parameter.takes_rest).filter(|&at| at < arguments.len());
        let joined = rest.map(|at| arguments[at..].join(&b',')).unwrap_or_default();
        self.spend(parameters.len().saturating_mul(arguments.len() + 1))?;
        for (position, &argument) in arguments.iter().enumerate().take(rest.unwrap_or(usize::MAX)) {
            let mut cursor = Cursor(argument);
            let name = cursor.word();
            let named = parameters.iter().position(|parameter| parameter.name == name).filter(|_| cursor.eat("="));
            let (position, value) = named.map_or((position, argument), |named| (named, cursor.0.trim_ascii()));
            let slot = values.get_mut(position).ok_or("the macro has too many arguments")?;
            slot.1 = if value.is_empty() { slot.1 } else { unquote(value) };
        }
        if let Some(at) = rest {
            values[at].1 = &joined;
        }
        if let Some((missing, _)) =
            parameters.iter().zip(&values).find(|(it, value)| it.is_required && value.1.is_empty())
        {
            return Err(format!("the macro needs the argument {}", quoted(&missing.name)));
        }
        let mut expansion = Vec::new();
        self.substitute(body, &values, &mut expansion)?;
        self.macro_uses += 1;
        self.enter(&expansion, true)
    }

    fn substitute(&mut self, body: &[u8], values: &[(&[u8], &[u8])], out: &mut Vec<u8>) -> Result<()> {
        let mut cursor = Cursor(body);
        self.spend(body.len())?;
        loop {
            out.extend_from_slice(cursor.take_while(|byte| byte != b'\\'));
            if cursor.next_byte().is_none() {
                return Ok(());
            }
            let name = cursor.take_while(is_name_byte);
            match (values.iter().find(|(known, _)| *known == name), name, cursor.0) {
                (Some((_, value)), ..) => {
                    self.spend(value.len() + values.len())?;
                    out.extend_from_slice(value);
                }
                (_, [], [b'(', b')', rest @ ..]) => cursor.0 = rest,
                (_, [], [b'@', rest @ ..]) => {
                    out.extend(self.macro_uses.to_string().bytes());
                    cursor.0 = rest;
                }
                _ => out.extend(b"\\".iter().chain(name)),
            }
        }
    }
}

/// The condition of the directive that is `.if` followed by `kind`.
fn holds(kind: &str, mut cursor: Cursor, program: &mut Program<impl Syntax>) -> Result<bool> {
    Ok(match kind {
        "def" | "ndef" | "notdef" => program.is_defined(&cursor.name()?) == (kind == "def"),
        "b" | "nb" => cursor.is_at_end() == (kind == "b"),
        "c" | "nc" | "eqs" | "nes" => {
            let first = cursor.take_while(|byte| byte != b',');
            cursor.expect(",")?;
            (first.trim_ascii() == cursor.0.trim_ascii()) == matches!(kind, "c" | "eqs")
        }
        "" | "ne" => program.last_constant(cursor)? != 0,
        "eq" => program.last_constant(cursor)? == 0,
        "lt" => program.last_constant(cursor)? < 0,
        "le" => program.last_constant(cursor)? <= 0,
        "gt" => program.last_constant(cursor)? > 0,
        "ge" => program.last_constant(cursor)? >= 0,
        _ => return Err("the directive is not supported".into()),
    })
}
