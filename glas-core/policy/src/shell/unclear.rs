//! The parts that stand for what cannot be told, with the words that the line gives away.
//!
//! Such a part's command starts with an unknown word. One with no command at all stands for text that
//! could not be read, which no tool profile judges by its effect.

use glas_core::plan::{Effect, Part, Word};

use super::planner::{Planner, execution};
use super::syntax::{Arg, UNKNOWN};

const UNKNOWN_PROGRAM: &str = "a program's name is not written out";

impl Planner {
    /// Notes text that could not be read, and so may hold any command.
    pub(super) fn unreadable(&mut self, why: &str) {
        self.push(Part::new(Effect::Execute).unclear(why));
    }

    pub(super) fn unclear(&mut self, why: &str) {
        self.unclear_with(&[], why);
    }

    /// Notes that something runs whose words may be those in `args`.
    pub(super) fn unclear_with(&mut self, args: &[Arg], why: &str) {
        let mut words = vec![None];
        for arg in args {
            self.add_words(arg, &mut words);
        }
        self.push(Part::execute(words).unclear(why));
    }

    /// Notes a command whose program is not known, and a second one if the line tells more of it, as
    /// `run="git push"; $run` does.
    pub(super) fn unknown_program(&mut self, args: &[Arg]) {
        self.push(execution(args).unclear(UNKNOWN_PROGRAM));
        // Bash reads `name[` on to its `]`, across blanks and operators.
        if args.first().is_some_and(|program| program.text.contains('[')) {
            return self.unreadable("a program's name has a `[`");
        }
        let (mut words, mut is_code) = (vec![None], false);
        for arg in args {
            match arg.known() {
                Some(text) if !is_code => words.push(Some(text.to_owned())),
                _ => self.add_words(arg, &mut words),
            }
            // The program may be a shell.
            is_code = matches!(arg.text.as_str(), "-c" | "-lc" | "-ec");
        }
        if !words.iter().flatten().eq(args.iter().filter_map(Arg::known)) {
            self.push(Part::execute(words).unclear(UNKNOWN_PROGRAM));
        }
    }

    /// Notes that `value` may be what the variable `name` holds.
    pub(super) fn remember(&mut self, name: &str, value: &str) {
        self.values.entry(name.to_owned()).or_default().extend([value, " "]);
    }

    /// Adds the words in `arg`, and in the values that the line gave its variables.
    fn add_words(&mut self, arg: &Arg, words: &mut Vec<Word>) {
        let bytes: usize =
            arg.variables.iter().filter_map(|name| Some(self.values.get(name)?.len())).sum();
        if !self.afford(bytes + arg.text.len() + 1) {
            return;
        }
        let values = arg.variables.iter().filter_map(|name| self.values.get(name));
        let own = if bytes > 0 { arg.text.replace(UNKNOWN, " ") } else { arg.text.clone() };
        for text in values.chain([&own]) {
            for (index, stretch) in text.split(UNKNOWN).enumerate() {
                if index > 0 && words.last() != Some(&None) {
                    words.push(None);
                }
                words.extend(plain_words(stretch).map(|word| Some(word.to_owned())));
            }
        }
    }
}

/// The words in text that may be code, without its quotes and operators.
pub(super) fn plain_words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| c.is_whitespace() || ";&|()<>`'\"".contains(c))
        .filter(|word| !word.is_empty())
}
