//! A `.rules` file. It is a program in Starlark, of which only calls with written-out values are read.

use serde_json::{Map, Value};

const MAX_DEPTH: usize = 8;

pub(super) struct Call {
    pub line: usize,
    pub name: String,
    /// An argument without a name has its place as its key.
    pub arguments: Map<String, Value>,
}

/// The error is the line of the first thing that is not understood.
pub(super) fn parse(content: &str) -> Result<Vec<Call>, usize> {
    let (mut parser, mut calls) = (Parser { rest: content, line: 1 }, Vec::new());
    while !parser.skip_blanks().is_empty() {
        calls.push(parser.call().ok_or(parser.line)?);
    }
    Ok(calls)
}

struct Parser<'a> {
    rest: &'a str,
    line: usize,
}

impl<'a> Parser<'a> {
    fn next(&mut self) -> Option<char> {
        let mut characters = self.rest.chars();
        let first = characters.next()?;
        self.rest = characters.as_str();
        self.line += usize::from(first == '\n');
        Some(first)
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> String {
        let mut taken = String::new();
        while self.rest.starts_with(&wanted) {
            taken.extend(self.next());
        }
        taken
    }

    fn skip_blanks(&mut self) -> &'a str {
        loop {
            self.take_while(char::is_whitespace);
            if !self.rest.starts_with('#') {
                return self.rest;
            }
            self.take_while(|c| c != '\n');
        }
    }

    fn eat(&mut self, sign: char) -> bool {
        self.skip_blanks().starts_with(sign) && self.next().is_some()
    }

    fn name(&mut self) -> String {
        self.take_while(|c| c.is_ascii_alphabetic() || c == '_')
    }

    fn call(&mut self) -> Option<Call> {
        let (line, name, mut arguments) = (self.line, self.name(), Map::new());
        self.eat('(').then_some(())?;
        self.items(')', |parser| {
            let key = match parser.name() {
                name if name.is_empty() => arguments.len().to_string(),
                name => parser.eat('=').then_some(name)?,
            };
            arguments.insert(key, parser.value(0)?).is_none().then_some(())
        })?;
        Some(Call { line, name, arguments })
    }

    /// Reads items with commas between them, up to `end`.
    fn items(&mut self, end: char, mut item: impl FnMut(&mut Self) -> Option<()>) -> Option<()> {
        while !self.eat(end) {
            item(self)?;
            (self.eat(',') || self.rest.starts_with(end)).then_some(())?;
        }
        Some(())
    }

    fn value(&mut self, depth: usize) -> Option<Value> {
        if depth >= MAX_DEPTH || !self.eat('[') {
            return self.text().map(Value::String);
        }
        let mut list = Vec::new();
        self.items(']', |parser| parser.value(depth + 1).map(|value| list.push(value)))?;
        Some(list.into())
    }

    fn text(&mut self) -> Option<String> {
        let start = self.skip_blanks();
        let quote = ["\"\"\"", "'''", "\"", "'"].into_iter().find(|it| start.starts_with(it))?;
        self.rest = start.strip_prefix(quote)?;
        let mut text = String::new();
        while !self.rest.starts_with(quote) {
            text.push(match self.next()? {
                '\\' => match self.next()? {
                    'n' => '\n',
                    'r' => '\r',
                    't' => '\t',
                    sign @ ('\\' | '"' | '\'') => sign,
                    _ => return None,
                },
                character => character,
            });
        }
        self.rest = self.rest.strip_prefix(quote)?;
        Some(text)
    }
}
