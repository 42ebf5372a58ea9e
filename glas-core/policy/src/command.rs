//! The entries of a rule's `commands`.

pub(crate) mod options;
mod partial;
mod runners;
mod spelled;

use std::iter::once;

use glas_core::plan::{Decision, Word};

use self::partial::PartialPattern;
pub(crate) use self::spelled::SpelledWords;
use crate::glob::{Glob, PatternError, Positions, alternatives};
use crate::shell::{base_name, runs_other_programs};

/// A glob over the words of a command.
#[derive(Debug)]
pub(crate) struct CommandPattern {
    globs: Vec<Glob>,
    partial: Vec<PartialPattern>,
    /// The words after the program in each alternative, without the wildcards around them.
    arguments: Vec<Vec<String>>,
    /// Whether it is a deny or ask rule's, and so also matches other ways to write the command.
    restricts: bool,
    /// The wrapper or interpreter that it leaves free to run anything.
    pub(crate) open_runner: Option<String>,
}

impl CommandPattern {
    pub(crate) fn parse(pattern: &str, decision: Decision) -> Result<Self, PatternError> {
        let restricts = decision != Decision::Allow;
        let (mut globs, mut partial, mut open_runner) = (Vec::new(), Vec::new(), None);
        let mut arguments = Vec::new();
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
            if restricts && !name.contains('*') {
                *program = name;
            }
            partial.extend(restricts.then(|| PartialPattern::new(&words)));
            arguments
                .push(words.iter().skip(1).map(|it| it.trim_matches('*').to_owned()).collect());
            let text = words.join(" ");
            globs.extend(text.strip_suffix(" *").map(Glob::new));
            globs.push(Glob::new(&text));
        }
        Ok(Self { globs, partial, arguments, restricts, open_runner })
    }

    pub(crate) fn matches(&self, command: &[Word]) -> bool {
        if self.restricts {
            return runners::commands_in(command).into_iter().any(|one| self.restricts(&one));
        }
        let Some((program, arguments)) = command.split_first() else { return false };
        let text = program_symbols(program.as_deref())
            .chain(arguments.iter().flat_map(|word| argument_symbols(word.as_deref())));
        self.globs.iter().any(|glob| glob.matches_symbols(text.clone()))
    }

    /// Whether the known words of an unclear `command` could make it one that is denied or asked about.
    pub(crate) fn could_fit(&self, command: &[Word]) -> bool {
        self.restricts
            && (self.matches(command) || self.partial.iter().any(|own| own.could_fit(command)))
    }

    /// Whether `command` is denied or asked about if its unknown arguments are `spelled` words.
    pub(crate) fn fits_spelled(&self, command: &[Word], spelled: &SpelledWords<'_>) -> bool {
        let mut fillings = self.arguments.iter().flat_map(|own| spelled.fillings(command, own));
        self.restricts && fillings.any(|filled| self.matches(&filled))
    }

    fn restricts(&self, command: &[Word]) -> bool {
        let Some((program, arguments)) = command.split_first() else { return false };
        let (program, name) = (program.as_deref(), program.as_deref().map(base_name));
        self.globs.iter().any(|glob| {
            let after = |program| glob.advance(glob.start(), program_symbols(program));
            let mut start = after(program);
            start.extend(after(name));
            // Git's subcommands are programs too, such as `git-push`.
            if let Some(subcommand) = name.and_then(|name| name.strip_prefix("git-")) {
                start.extend(glob.advance(after(Some("git")), argument_symbols(Some(subcommand))));
            }
            !start.is_empty() && matches_past_options(glob, &start, name, arguments)
        })
    }
}

/// Whether `arguments` take `glob` from `start` to its end, if options before a word may be left out.
/// Those at the end stay, or a rule on a bare `python3` would match `python3 -m pytest`.
fn matches_past_options(
    glob: &Glob,
    start: &Positions,
    program: Option<&str>,
    arguments: &[Word],
) -> bool {
    // What a program's options take is known only up to its first subcommand.
    let leading = options::reachable(program, arguments);
    let mut matched = Positions::new();
    // The positions that skip to the next word, and to the one after it.
    let mut skipped = [Positions::new(), Positions::new()];
    for (word, is_leading) in arguments.iter().zip(leading) {
        let [mut here, next] = skipped;
        here.append(&mut matched);
        skipped = [next, Positions::new()];
        for width in options::widths(None, word.as_deref()) {
            skipped.iter_mut().skip(width - 1).take(1).for_each(|ahead| ahead.extend(&here));
        }
        if is_leading {
            here.extend(start);
        }
        matched = glob.advance(here, argument_symbols(word.as_deref()));
    }
    glob.ends_at(if arguments.is_empty() { start } else { &matched })
}

/// A program called `echo /../x` is not `echo` with an argument.
fn program_symbols(program: Option<&str>) -> impl Iterator<Item = Option<char>> + Clone {
    symbols(program).map(|symbol| symbol.filter(|c| *c != ' '))
}

fn argument_symbols(word: Option<&str>) -> impl Iterator<Item = Option<char>> + Clone {
    once(Some(' ')).chain(symbols(word))
}

fn symbols(word: Option<&str>) -> impl Iterator<Item = Option<char>> + Clone {
    word.unwrap_or_default().chars().map(Some).chain(word.is_none().then_some(None))
}
