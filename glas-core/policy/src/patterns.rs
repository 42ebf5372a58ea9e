//! The entries of a rule's `tools`, `commands`, `hosts` and `actors`.

use glas_core::actor::Actor;
use glas_core::plan::{Decision, Word};

use crate::glob::{Glob, PatternError, alternatives};
use crate::shell::{base_name, runs_other_programs};

/// A glob over a name.
#[derive(Debug)]
pub(crate) struct NamePattern(Vec<Glob>);

impl NamePattern {
    pub(crate) fn parse(pattern: &str) -> Result<Self, PatternError> {
        alternatives(pattern)?
            .iter()
            .map(|glob| Glob::balanced(glob))
            .collect::<Result<_, _>>()
            .map(Self)
    }

    /// `TYPE` or `TYPE:ID`, to be matched against an actor as it is displayed.
    pub(crate) fn actor(pattern: &str) -> Result<Self, PatternError> {
        let (kind, id) = pattern.trim().split_once(':').unwrap_or((pattern.trim(), "*"));
        if kind != "*" && format!("{kind}:{id}").parse::<Actor>().is_err() {
            return Err("an actor is written TYPE or TYPE:ID, where TYPE is adm, agt or atm");
        }
        Self::parse(&format!("{}:{id}", kind.to_ascii_lowercase()))
    }

    pub(crate) fn matches(&self, name: &str) -> bool {
        self.0.iter().any(|glob| glob.matches(name))
    }
}

/// A glob over the words of a command.
#[derive(Debug)]
pub(crate) struct CommandPattern {
    globs: Vec<Glob>,
    by_base_name: bool,
    /// The wrapper or interpreter that it leaves free to run anything.
    pub(crate) open_runner: Option<String>,
}

impl CommandPattern {
    pub(crate) fn parse(pattern: &str, decision: Decision) -> Result<Self, PatternError> {
        let by_base_name = decision != Decision::Allow;
        let (mut globs, mut open_runner) = (Vec::new(), None);
        for text in alternatives(pattern)? {
            let mut words: Vec<&str> = text.split_whitespace().collect();
            let code_is_free = words.get(1).is_some_and(|word| word.starts_with('*'))
                || (words.contains(&"*") && words.iter().any(|word| matches!(*word, "-c" | "-e")));
            let Some(program) = words.first_mut() else { continue };
            let name = base_name(program);
            let stem = name.trim_end_matches('*');
            if runs_other_programs(stem) && (code_is_free || stem != name) {
                open_runner = Some(stem.to_owned());
            }
            // A pattern with a wildcard in its name is not matched by base name, since `scripts/*`
            // would then match every program.
            if by_base_name && !name.contains('*') {
                *program = name;
            }
            let text = words.join(" ");
            globs.extend(text.strip_suffix(" *").map(Glob::new));
            globs.push(Glob::new(&text));
        }
        Ok(Self { globs, by_base_name, open_runner })
    }

    pub(crate) fn matches(&self, command: &[Word]) -> bool {
        let Some((program, arguments)) = command.split_first() else { return false };
        let matches_as = |program: Option<&str>| {
            // A program called `echo /../x` is not `echo` with an argument.
            let program = symbols(program).map(|symbol| symbol.filter(|c| *c != ' '));
            let arguments = arguments
                .iter()
                .flat_map(|word| std::iter::once(Some(' ')).chain(symbols(word.as_deref())));
            let text = program.chain(arguments);
            self.globs.iter().any(|glob| glob.matches_symbols(text.clone()))
        };
        let program = program.as_deref();
        matches_as(program) || (self.by_base_name && matches_as(program.map(base_name)))
    }
}

fn symbols(word: Option<&str>) -> impl Iterator<Item = Option<char>> + Clone {
    word.unwrap_or_default().chars().map(Some).chain(word.is_none().then_some(None))
}

/// `NAME`, `*.NAME` or `*`, with or without a port.
#[derive(Debug)]
pub(crate) struct HostPattern {
    name: String,
    port: Option<u16>,
}

impl HostPattern {
    pub(crate) fn parse(pattern: &str) -> Result<Self, PatternError> {
        let (name, port) = name_and_port(pattern.trim());
        let is_label = |label: &str| {
            !label.is_empty()
                && label.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
        };
        let address = name.strip_prefix('[').and_then(|name| name.strip_suffix(']'));
        let valid = name == "*"
            || address.is_some_and(|address| address.parse::<std::net::Ipv6Addr>().is_ok())
            || name.strip_prefix("*.").unwrap_or(&name).split('.').all(is_label);
        valid
            .then_some(Self { name, port })
            .ok_or("a host is written NAME, NAME:PORT or *.NAME, in ASCII, with no scheme or path")
    }

    pub(crate) fn matches(&self, host: &str) -> bool {
        let (name, port) = name_and_port(host);
        (self.port.is_none() || self.port == port)
            && self.name.strip_prefix('*').map_or(name == self.name, |end| name.ends_with(end))
    }
}

fn name_and_port(host: &str) -> (String, Option<u16>) {
    let split =
        host.rsplit_once(':').and_then(|(name, port)| Some((name, Some(port.parse().ok()?))));
    let (name, port) = split.unwrap_or((host, None));
    (name.trim_end_matches('.').to_ascii_lowercase(), port)
}
