//! Reading a heredoc's body.

use std::cell::OnceCell;
use std::rc::Rc;

use super::grammar::Parser;
use super::syntax::{Parsed, ShellWord};

pub(super) struct Heredoc {
    pub(super) delimiter: ShellWord,
    pub(super) strips_tabs: bool,
    pub(super) body: Rc<OnceCell<ShellWord>>,
}

impl Parser<'_> {
    /// `is_alone` says that its line has no other heredoc.
    pub(super) fn heredoc_body(&mut self, heredoc: &Heredoc, is_alone: bool) -> Parsed<ShellWord> {
        let ShellWord { arg: delimiter, quoted, .. } = &heredoc.delimiter;
        let mut body = String::new();
        while !self.rest.is_empty() {
            // In a substitution, `EOF)` ends both. Versions of bash differ on any other such line.
            let closing = self.rest.strip_prefix(&delimiter.text).filter(|after| {
                after.starts_with(')') && !after.lines().next().unwrap_or_default().contains('\\')
            });
            if let Some(after) = closing.filter(|_| self.in_substitution && is_alone) {
                self.rest = after;
                break;
            }
            let mut whole = String::new();
            while let Some(c) = if *quoted { self.take_raw() } else { self.take() } {
                match c {
                    '\n' => break,
                    '\\' if !quoted => whole.extend([c].into_iter().chain(self.take_raw())),
                    _ => whole.push(c),
                }
            }
            let line = if heredoc.strips_tabs { whole.trim_start_matches('\t') } else { &whole };
            if line == delimiter.text || whole == delimiter.text {
                break;
            }
            let after = line.strip_prefix(&delimiter.text);
            if self.in_substitution && after.is_some_and(|after| after.contains(')')) {
                return Err("a heredoc's delimiter shares its line with `)`");
            }
            body.extend([line, "\n"]);
        }
        if *quoted {
            return Ok(ShellWord::new(&body));
        }
        let mut word = ShellWord::default();
        Parser::new(&body, self.depth).quoted_text(&mut word, None)?;
        Ok(word)
    }
}
