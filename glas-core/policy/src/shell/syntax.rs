//! A parsed shell line, with only what planning needs.

use std::cell::OnceCell;
use std::rc::Rc;

/// Stands in a word for each stretch that is not known before the line runs. A line cannot hold
/// this character itself.
pub(super) const UNKNOWN: char = '\0';

/// The error says why the line cannot be planned.
pub(super) type Parsed<T> = Result<T, &'static str>;

pub(super) type CommandList = Vec<AndOrList>;

/// Pipelines joined by `&&` and `||`.
pub(super) struct AndOrList {
    pub(super) pipelines: Vec<Pipeline>,
    pub(super) background: bool,
}

#[derive(Default)]
pub(super) struct Pipeline {
    /// It follows `||`.
    pub(super) on_failure: bool,
    pub(super) negated: bool,
    pub(super) timed: bool,
    pub(super) commands: Vec<ShellCommand>,
}

pub(super) struct ShellCommand {
    pub(super) kind: CommandKind,
    pub(super) redirects: Vec<Redirect>,
}

pub(super) enum CommandKind {
    Simple(Vec<ShellWord>),
    /// `[[ ]]` or `(( ))`, with the brackets.
    Test(Vec<ShellWord>),
    Group(CommandList),
    Subshell(CommandList),
    /// `if` or `case`: each body may run, in order.
    Branches {
        words: Vec<ShellWord>,
        bodies: Vec<CommandList>,
    },
    Loop {
        variable: Option<String>,
        words: Vec<ShellWord>,
        bodies: Vec<CommandList>,
    },
    Function {
        name: String,
        body: Box<ShellCommand>,
    },
}

pub(super) struct Redirect {
    /// The number or `{name}` before the operator, if any.
    pub(super) descriptor: String,
    pub(super) operator: &'static str,
    /// A heredoc's body is filled in when its line ends.
    pub(super) target: Rc<OnceCell<ShellWord>>,
}

#[derive(Default)]
pub(super) struct ShellWord {
    pub(super) arg: Arg,
    pub(super) quoted: bool,
    /// It has the form `NAME=…`.
    pub(super) assignment: bool,
    /// The command and process substitutions in it.
    pub(super) scripts: Vec<CommandList>,
    /// Arithmetic and parameter expansions in it that may assign.
    pub(super) assigning: Vec<String>,
}

/// A word after quote removal.
#[derive(Clone, Default)]
pub(super) struct Arg {
    pub(super) text: String,
    /// The unknown stretch at its start is the home folder.
    pub(super) home: bool,
    /// It holds a process substitution.
    pub(super) pipe: bool,
    pub(super) spread: Spread,
    /// The variables that it expands.
    pub(super) variables: Vec<String>,
}

/// How many words it can become.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Spread {
    #[default]
    One,
    /// Several that share its start, by a glob or braces.
    Alike,
    Any,
}

impl Arg {
    pub(super) fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub(super) fn known(&self) -> Option<&str> {
        (!self.text.contains(UNKNOWN)).then_some(&self.text)
    }

    pub(super) fn push_unknown(&mut self, spread: Spread) {
        self.text.push(UNKNOWN);
        self.spread = self.spread.max(spread);
    }

    /// The file that it names, with `~/` for the home.
    pub(super) fn path(&self) -> Option<String> {
        match self.text.strip_prefix(UNKNOWN) {
            Some("") if self.home => Some("~/".into()),
            Some(rest) if self.home && rest.starts_with('/') && !rest.contains(UNKNOWN) => {
                Some(format!("~{rest}"))
            }
            _ if self.text.starts_with('~') => Some(format!("./{}", self.known()?)),
            _ => self.known().map(str::to_owned),
        }
    }
}

impl ShellWord {
    pub(super) fn new(text: &str) -> Self {
        Self { arg: Arg::new(text), ..Self::default() }
    }
}

pub(super) fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}
