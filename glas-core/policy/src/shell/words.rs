//! Parsing one word: its quotes, expansions and substitutions.

use super::grammar::{Parser, SYNTAX, ends_word, parse};
use super::syntax::{Parsed, ShellWord, Spread, UNKNOWN, is_name_char};

const UNCLOSED: &str = "a quote or bracket is not closed";
const HIDDEN: &str = "an expansion holds text that bash may run as code";

impl Parser<'_> {
    pub(super) fn word(&mut self) -> Parsed<ShellWord> {
        let mut word = ShellWord::default();
        let (mut bracket, mut brace, mut choices, mut equals) = (false, false, false, false);
        let mut previous = ' ';
        loop {
            if self.eat("<(") || self.eat(">(") {
                word.scripts.push(self.substitution()?);
                word.arg.pipe = true;
                word.arg.push_unknown(Spread::One);
                continue;
            }
            if word.assignment && previous == '=' && self.eat("(") {
                self.nested(|parser| parser.array(&mut word))?;
                return if self.peek().is_none_or(ends_word) { Ok(word) } else { Err(SYNTAX) };
            }
            let Some(c) = self.peek().filter(|c| !ends_word(*c)) else { return Ok(word) };
            self.take();
            match c {
                '\\' | '\'' | '"' => {
                    word.quoted = true;
                    match c {
                        '\\' => word.arg.text.push(self.take_raw().unwrap_or(c)),
                        '\'' => word.arg.text.push_str(self.single_quoted()?),
                        _ => self.quoted_text(&mut word, Some(c))?,
                    }
                }
                '$' if self.eat("'") => self.ansi_c(&mut word)?,
                '$' if self.sees("\"") => {}
                '$' => self.dollar(&mut word, Spread::Any)?,
                '`' => self.backticks(&mut word, Spread::Any, false)?,
                '~' if previous == ' ' => {
                    word.arg.home = self.peek().is_none_or(|c| c == '/' || ends_word(c));
                    word.arg.push_unknown(Spread::One);
                }
                '~' if word.assignment && matches!(previous, '=' | ':') => {
                    word.arg.push_unknown(Spread::One);
                }
                '*' | '?' => word.arg.push_unknown(Spread::Alike),
                ']' if bracket => word.arg.push_unknown(Spread::Alike),
                '}' if choices => word.arg.push_unknown(Spread::Alike),
                _ => {
                    if c == '=' && !std::mem::replace(&mut equals, true) {
                        word.assignment = !word.quoted && is_assignable(&word.arg.text);
                    }
                    bracket |= c == '[';
                    choices |= brace && (c == ',' || (c == '.' && previous == '.'));
                    brace |= c == '{';
                    word.arg.text.push(c);
                }
            }
            previous = c;
        }
    }

    /// Double-quoted text up to `closer`, or with none, all of a heredoc's body.
    pub(super) fn quoted_text(&mut self, word: &mut ShellWord, closer: Option<char>) -> Parsed<()> {
        loop {
            match self.take() {
                c if c == closer => return Ok(()),
                None => return Err(UNCLOSED),
                Some('$') => self.dollar(word, Spread::One)?,
                Some('`') => self.backticks(word, Spread::One, closer.is_some())?,
                Some('\\') => {
                    let c = self.take_raw();
                    if c != closer && !matches!(c, Some('$' | '`' | '\\')) {
                        word.arg.text.push('\\');
                    }
                    word.arg.text.extend(c);
                }
                Some(c) => word.arg.text.push(c),
            }
        }
    }

    /// What follows `((`.
    pub(super) fn arithmetic(&mut self) -> Parsed<ShellWord> {
        let mut word = ShellWord::default();
        self.expression(&mut word, Some('('), ')')?;
        word.arg.push_unknown(Spread::One);
        self.eat(")").then_some(word).ok_or("`((` is not arithmetic here; write `( (`")
    }

    fn array(&mut self, word: &mut ShellWord) -> Parsed<()> {
        loop {
            self.lines()?;
            if self.eat(")") {
                word.arg.push_unknown(Spread::One);
                return Ok(());
            }
            self.peek().filter(|c| !ends_word(*c)).ok_or(SYNTAX)?;
            let element = self.word()?;
            if element.arg.text.starts_with('[') && !element.arg.text.contains('=') {
                return Err(HIDDEN);
            }
            word.arg.text.extend([&element.arg.text, " "]);
            word.scripts.extend(element.scripts);
            word.assigning.extend(element.assigning);
        }
    }

    fn single_quoted(&mut self) -> Parsed<&str> {
        let (text, rest) = self.rest.split_once('\'').ok_or(UNCLOSED)?;
        self.rest = rest;
        Ok(text)
    }

    /// What follows `$'`.
    fn ansi_c(&mut self, word: &mut ShellWord) -> Parsed<()> {
        word.quoted = true;
        loop {
            let c = match self.take_raw().ok_or(UNCLOSED)? {
                '\'' => return Ok(()),
                '\\' => self.ansi_c_escape().unwrap_or(UNKNOWN),
                c => c,
            };
            word.arg.text.push(c);
        }
    }

    /// Beyond ASCII, what an escape gives depends on the locale.
    fn ansi_c_escape(&mut self) -> Option<char> {
        let start = self.rest;
        let (radix, most) = match self.take_raw()? {
            'n' => return Some('\n'),
            't' => return Some('\t'),
            'r' => return Some('\r'),
            'e' | 'E' => return Some('\x1b'),
            c @ ('\\' | '\'' | '"' | '?') => return Some(c),
            'x' => (16, 2),
            'u' => (16, 4),
            'U' => (16, 8),
            '0'..='7' => {
                self.rest = start;
                (8, 3)
            }
            _ => return None,
        };
        let count = self.rest.chars().take(most).take_while(|c| c.is_digit(radix)).count();
        let (digits, rest) = self.rest.split_at_checked(count)?;
        self.rest = rest;
        u8::from_str_radix(digits, radix).ok().filter(u8::is_ascii).map(char::from)
    }

    /// What follows `$`.
    fn dollar(&mut self, word: &mut ShellWord, mut spread: Spread) -> Parsed<()> {
        let mut name = String::new();
        if self.eat("((") {
            let inner = self.arithmetic()?;
            word.scripts.extend(inner.scripts);
            word.assigning.extend(inner.assigning);
        } else if self.eat("(") {
            word.scripts.push(self.substitution()?);
        } else if self.eat("[") {
            self.expression(word, Some('['), ']')?;
        } else if self.eat("{") {
            name = self.expression(word, None, '}')?;
            if name.starts_with([' ', '\t', '\n', '|']) || name.ends_with("@P") {
                return Err(HIDDEN);
            }
        } else if self.peek().is_some_and(|c| "@*#?-$!".contains(c)) {
            name.extend(self.take());
        } else {
            name = self.name();
            if name.is_empty() {
                word.arg.text.push('$');
                return Ok(());
            }
        }
        if name.contains('@') {
            spread = Spread::Any;
        } else if name == "HOME" && word.arg.text.is_empty() {
            (word.arg.home, spread) = (true, Spread::One);
        }
        let variable = name.split(|c| !is_name_char(c)).next().filter(|name| !name.is_empty());
        word.arg.variables.extend(variable.map(str::to_owned));
        word.arg.push_unknown(spread);
        Ok(())
    }

    /// The inside of `${ }` or of arithmetic. Its substitutions go to `word`.
    fn expression(
        &mut self,
        word: &mut ShellWord,
        open: Option<char>,
        close: char,
    ) -> Parsed<String> {
        let mut inner = ShellWord::default();
        self.nested(|parser| {
            let mut level = 0_usize;
            loop {
                match parser.take().ok_or(UNCLOSED)? {
                    c if c == close && level == 0 => return Ok(()),
                    '\\' => inner.arg.text.extend(parser.take_raw()),
                    '"' => parser.quoted_text(&mut inner, Some('"'))?,
                    '$' => parser.dollar(&mut inner, Spread::One)?,
                    '`' => parser.backticks(&mut inner, Spread::One, false)?,
                    '<' | '>' if open.is_none() && parser.sees("(") => return Err(HIDDEN),
                    // Whether single quotes quote here depends on the operator and the context.
                    '\'' => {
                        let text = parser.single_quoted()?;
                        let escapes = text.replace("\\n", "").replace("\\t", "").replace("\\r", "");
                        if escapes.contains(['$', '`', '"', '\\', close]) {
                            return Err(HIDDEN);
                        }
                        inner.arg.text.push_str(text);
                    }
                    c => {
                        level = level + usize::from(Some(c) == open) - usize::from(c == close);
                        inner.arg.text.push(c);
                    }
                }
            }
        })?;
        if inner.arg.text.contains("$(") || inner.arg.text.contains('`') {
            return Err(HIDDEN);
        }
        word.scripts.extend(inner.scripts);
        word.assigning.extend(inner.assigning);
        if inner.arg.text.contains('=') {
            word.assigning.push(inner.arg.text.clone());
        }
        Ok(inner.arg.text)
    }

    fn backticks(&mut self, word: &mut ShellWord, spread: Spread, in_quotes: bool) -> Parsed<()> {
        let mut line = String::new();
        loop {
            match self.take().ok_or(UNCLOSED)? {
                '`' => break,
                '\\' => match self.take_raw().ok_or(UNCLOSED)? {
                    '"' if in_quotes => line.push('"'),
                    '"' if spread == Spread::One => return Err(HIDDEN),
                    c @ ('$' | '`' | '\\') => line.push(c),
                    c => line.extend(['\\', c]),
                },
                c => line.push(c),
            }
        }
        word.scripts.push(parse(&line, self.depth)?);
        word.arg.push_unknown(spread);
        Ok(())
    }
}

/// Whether `target` is `NAME` or `NAME[INDEX]`, perhaps with the `+` of `+=`.
fn is_assignable(target: &str) -> bool {
    let index = target.strip_suffix('+').unwrap_or(target).trim_start_matches(is_name_char);
    target.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && (index.is_empty() || (index.starts_with('[') && index.ends_with(UNKNOWN)))
}
