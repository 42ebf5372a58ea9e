//! Parsing lists, compound commands and redirections.

use std::cell::OnceCell;
use std::rc::Rc;

use super::heredocs::Heredoc;
use super::syntax::{
    AndOrList, CommandKind, CommandList, Parsed, Pipeline, Redirect, ShellCommand, ShellWord,
    is_name_char,
};
use super::{MAX_DEPTH, TOO_DEEP};

pub(super) const SYNTAX: &str = "it does not parse as a bash line";
const CLOSERS: [&str; 8] = ["then", "elif", "else", "fi", "do", "done", "esac", "}"];
const REDIRECTIONS: [&str; 12] =
    ["<<<", "<<-", "<<", "<&", "<>", "<", "&>>", "&>", ">>", ">&", ">|", ">"];

pub(super) struct Parser<'a> {
    pub(super) rest: &'a str,
    pub(super) depth: usize,
    /// The heredocs whose bodies start after the next line feed.
    heredocs: Vec<Heredoc>,
    pub(super) in_substitution: bool,
}

pub(super) fn parse(line: &str, depth: usize) -> Parsed<CommandList> {
    let mut parser = Parser::new(line, depth);
    let script = parser.script()?;
    if parser.peek().is_some() { Err(SYNTAX) } else { Ok(script) }
}

pub(super) fn ends_word(c: char) -> bool {
    " \t\n;&|()<>".contains(c)
}

impl<'a> Parser<'a> {
    pub(super) fn new(rest: &'a str, depth: usize) -> Self {
        Self { rest, depth, heredocs: Vec::new(), in_substitution: false }
    }

    /// The next character, past any line continuation.
    pub(super) fn peek(&mut self) -> Option<char> {
        self.rest = self.rest.trim_start_matches("\\\n");
        self.rest.chars().next()
    }

    pub(super) fn take_raw(&mut self) -> Option<char> {
        let mut chars = self.rest.chars();
        let c = chars.next();
        self.rest = chars.as_str();
        c
    }

    pub(super) fn take(&mut self) -> Option<char> {
        self.peek().and_then(|_| self.take_raw())
    }

    /// Consumes nothing unless `read` succeeds.
    pub(super) fn attempt(&mut self, read: impl FnOnce(&mut Self) -> bool) -> bool {
        let start = self.rest;
        let found = read(self);
        if !found {
            self.rest = start;
        }
        found
    }

    pub(super) fn eat(&mut self, token: &str) -> bool {
        self.attempt(|parser| token.chars().all(|c| parser.take() == Some(c)))
    }

    pub(super) fn sees(&mut self, token: &str) -> bool {
        let start = self.rest;
        let found = self.eat(token);
        self.rest = start;
        found
    }

    pub(super) fn name(&mut self) -> String {
        std::iter::from_fn(|| self.peek().filter(|c| is_name_char(*c)).and_then(|_| self.take()))
            .collect()
    }

    pub(super) fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth >= MAX_DEPTH {
            return Err(TOO_DEEP);
        }
        self.depth += 1;
        let value = read(self);
        self.depth -= 1;
        value
    }

    /// What follows `$(`, `<(` or `>(`.
    pub(super) fn substitution(&mut self) -> Parsed<CommandList> {
        let mut inner = Self { in_substitution: true, ..Self::new(self.rest, self.depth) };
        let script = inner.script()?;
        self.rest = inner.rest;
        if inner.heredocs.is_empty() && self.eat(")") { Ok(script) } else { Err(SYNTAX) }
    }

    /// Skips blanks and a comment.
    fn space(&mut self) {
        while self.eat(" ") || self.eat("\t") {}
        if self.peek() == Some('#') {
            self.rest = self.rest.trim_start_matches(|c| c != '\n');
        }
    }

    pub(super) fn lines(&mut self) -> Parsed<()> {
        while self.operator("\n") {
            let heredocs = std::mem::take(&mut self.heredocs);
            for heredoc in &heredocs {
                let body = self.heredoc_body(heredoc, heredocs.len() == 1)?;
                heredoc.body.get_or_init(|| body);
            }
        }
        Ok(())
    }

    fn operator(&mut self, token: &str) -> bool {
        self.space();
        self.eat(token)
    }

    fn keyword(&mut self, word: &str) -> bool {
        self.space();
        self.attempt(|parser| {
            parser.eat(word) && parser.peek().is_none_or(ends_word) && !parser.at_word()
        })
    }

    fn at_word(&mut self) -> bool {
        self.peek().is_some_and(|c| !ends_word(c)) || self.sees("<(") || self.sees(">(")
    }

    fn next_word(&mut self) -> Parsed<Option<ShellWord>> {
        self.space();
        self.at_word().then(|| self.word()).transpose()
    }

    fn script(&mut self) -> Parsed<CommandList> {
        self.nested(|parser| {
            let mut script = Vec::new();
            loop {
                parser.lines()?;
                let start = parser.rest;
                if parser.peek().is_none_or(|c| c == ')' || c == ';')
                    || CLOSERS.iter().any(|word| parser.keyword(word))
                {
                    parser.rest = start;
                    return Ok(script);
                }
                let pipelines = parser.pipelines()?;
                let background = parser.operator("&");
                script.push(AndOrList { pipelines, background });
                let ends_case = parser.sees(";;") || parser.sees(";&");
                if !background && (ends_case || !(parser.eat(";") || parser.sees("\n"))) {
                    return Ok(script);
                }
            }
        })
    }

    fn script_until(&mut self, closer: &str) -> Parsed<CommandList> {
        let script = self.script()?;
        if self.keyword(closer) { Ok(script) } else { Err(SYNTAX) }
    }

    fn pipelines(&mut self) -> Parsed<Vec<Pipeline>> {
        let mut pipelines = Vec::new();
        let mut pipeline = Pipeline::default();
        loop {
            if pipeline.commands.is_empty() && self.keyword("!") {
                pipeline.negated ^= true;
                continue;
            }
            if pipeline.commands.is_empty() && self.keyword("time") {
                pipeline.timed = true;
                self.keyword("-p");
                self.keyword("--");
                continue;
            }
            pipeline.commands.push(self.command()?);
            let on_failure = self.operator("||");
            if on_failure || self.eat("&&") {
                pipelines.push(pipeline);
                pipeline = Pipeline { on_failure, ..Pipeline::default() };
            } else if !(self.eat("|&") || self.eat("|")) {
                pipelines.push(pipeline);
                return Ok(pipelines);
            }
            self.lines()?;
        }
    }

    fn command(&mut self) -> Parsed<ShellCommand> {
        let mut redirects = Vec::new();
        let kind = if self.operator("((") {
            CommandKind::Test(vec![ShellWord::new("(("), self.arithmetic()?, ShellWord::new("))")])
        } else if self.eat("(") {
            let script = self.script()?;
            self.operator(")").then_some(CommandKind::Subshell(script)).ok_or(SYNTAX)?
        } else if self.keyword("{") {
            CommandKind::Group(self.script_until("}")?)
        } else if self.keyword("[[") {
            self.test()?
        } else if self.keyword("if") {
            self.conditional()?
        } else if self.keyword("case") {
            self.case()?
        } else if self.keyword("while") || self.keyword("until") {
            let bodies = vec![self.script_until("do")?, self.script_until("done")?];
            CommandKind::Loop { variable: None, words: Vec::new(), bodies }
        } else if self.keyword("for") || self.keyword("select") {
            self.for_loop()?
        } else if self.keyword("function") {
            let name = self.next_word()?.ok_or(SYNTAX)?;
            self.attempt(|parser| parser.operator("(") && parser.operator(")"));
            self.function(name)?
        } else if self.keyword("coproc") {
            return Err("it starts a coprocess");
        } else {
            self.simple(&mut redirects)?
        };
        while self.redirect(&mut redirects)? {}
        Ok(ShellCommand { kind, redirects })
    }

    fn simple(&mut self, redirects: &mut Vec<Redirect>) -> Parsed<CommandKind> {
        let mut words = Vec::new();
        loop {
            while self.redirect(redirects)? {}
            let Some(word) = self.next_word()? else { break };
            if words.is_empty() && self.attempt(|p| p.operator("(") && p.operator(")")) {
                return self.function(word);
            }
            words.push(word);
        }
        if words.is_empty() && redirects.is_empty() {
            Err(SYNTAX)
        } else {
            Ok(CommandKind::Simple(words))
        }
    }

    fn function(&mut self, name: ShellWord) -> Parsed<CommandKind> {
        self.lines()?;
        Ok(CommandKind::Function {
            name: name.arg.text,
            body: Box::new(self.nested(Self::command)?),
        })
    }

    fn test(&mut self) -> Parsed<CommandKind> {
        let mut words = vec![ShellWord::new("[[")];
        loop {
            // In a regular expression, `#` starts no comment.
            while self.eat(" ") || self.eat("\t") || (self.heredocs.is_empty() && self.eat("\n")) {}
            if self.sees("#") {
                return Err(SYNTAX);
            } else if self.keyword("]]") {
                words.push(ShellWord::new("]]"));
                return Ok(CommandKind::Test(words));
            } else if self.at_word() {
                words.push(self.word()?);
            } else {
                let operator =
                    ["&&", "||", "(", ")", "|", "<", ">"].into_iter().find(|o| self.eat(o));
                words.push(ShellWord::new(operator.ok_or(SYNTAX)?));
            }
        }
    }

    fn conditional(&mut self) -> Parsed<CommandKind> {
        let mut bodies = vec![self.script_until("then")?, self.script()?];
        while self.keyword("elif") {
            bodies.extend([self.script_until("then")?, self.script()?]);
        }
        if self.keyword("else") {
            bodies.push(self.script()?);
        }
        self.keyword("fi")
            .then_some(CommandKind::Branches { words: Vec::new(), bodies })
            .ok_or(SYNTAX)
    }

    fn case(&mut self) -> Parsed<CommandKind> {
        let (mut words, mut bodies) = (vec![self.next_word()?.ok_or(SYNTAX)?], Vec::new());
        self.lines()?;
        self.keyword("in").then_some(()).ok_or(SYNTAX)?;
        loop {
            self.lines()?;
            if self.keyword("esac") {
                return Ok(CommandKind::Branches { words, bodies });
            }
            self.eat("(");
            words.push(self.next_word()?.ok_or(SYNTAX)?);
            while self.operator("|") {
                words.push(self.next_word()?.ok_or(SYNTAX)?);
            }
            self.operator(")").then_some(()).ok_or(SYNTAX)?;
            bodies.push(self.script()?);
            let _ = self.operator(";;&") || self.eat(";;") || self.eat(";&");
        }
    }

    fn for_loop(&mut self) -> Parsed<CommandKind> {
        let (mut variable, mut words) = (None, Vec::new());
        if self.operator("((") {
            words.push(self.arithmetic()?);
        } else {
            variable = Some(self.next_word()?.ok_or(SYNTAX)?.arg.text);
            self.lines()?;
            if self.keyword("in") {
                while let Some(word) = self.next_word()? {
                    words.push(word);
                }
            }
        }
        self.operator(";");
        self.lines()?;
        self.keyword("do").then_some(()).ok_or(SYNTAX)?;
        Ok(CommandKind::Loop { variable, words, bodies: vec![self.script_until("done")?] })
    }

    fn redirect(&mut self, redirects: &mut Vec<Redirect>) -> Parsed<bool> {
        self.space();
        let (mut descriptor, mut operator) = (String::new(), None);
        self.attempt(|parser| {
            let named = parser.eat("{");
            descriptor = parser.name();
            let valid = if named {
                !descriptor.is_empty() && parser.eat("}")
            } else {
                descriptor.chars().all(|c| c.is_ascii_digit())
            };
            if valid && !parser.at_word() && (descriptor.is_empty() || !parser.sees("&")) {
                operator = REDIRECTIONS.into_iter().find(|token| parser.eat(token));
            }
            operator.is_some()
        });
        let Some(operator) = operator else { return Ok(false) };
        // `>&-x` closes the descriptor, and `x` is the next word.
        let closes = operator.ends_with('&') && self.operator("-");
        let word = if closes { ShellWord::new("-") } else { self.next_word()?.ok_or(SYNTAX)? };
        let target = Rc::new(OnceCell::new());
        if matches!(operator, "<<" | "<<-") {
            word.arg.known().ok_or("a heredoc's delimiter is not a plain word")?;
            let (strips_tabs, body) = (operator == "<<-", Rc::clone(&target));
            self.heredocs.push(Heredoc { delimiter: word, strips_tabs, body });
        } else {
            target.get_or_init(|| word);
        }
        redirects.push(Redirect { descriptor, operator, target });
        Ok(true)
    }
}
