//! Whether a command of which only some words are known could be one that a pattern names.

use std::collections::BTreeSet;

use glas_core::plan::Word;

use super::options::widths;
use crate::glob::Glob;
use crate::shell::base_name;

/// A pattern's words, without those that are only `*`.
#[derive(Debug)]
pub(super) struct PartialPattern(Vec<PatternWord>);

#[derive(Debug)]
struct PatternWord {
    glob: Glob,
    /// Whether a `*` lets any words come before it.
    after_gap: bool,
}

/// How many of the pattern's words are matched, and whether a known word matched one of them.
type Progress = (usize, bool);

impl PartialPattern {
    pub(super) fn new(words: &[&str]) -> Self {
        let mut gap = false;
        let words = words.iter().filter_map(|word| {
            let after_gap =
                std::mem::replace(&mut gap, word.ends_with('*')) || word.starts_with('*');
            (*word != "*").then(|| PatternWord { glob: Glob::new(word), after_gap })
        });
        Self(words.collect())
    }

    /// An unknown word may stand for any of the pattern's words, or be a wrapper, so a match may
    /// start anywhere. At least one known word must take part, or every unclear command would fit.
    pub(super) fn could_fit(&self, command: &[Word]) -> bool {
        let mut ahead = [BTreeSet::<Progress>::new(), BTreeSet::new()];
        for (at, word) in command.iter().enumerate() {
            let [here, mut next] = ahead;
            let mut after_next = BTreeSet::new();
            for (done, is_known) in here.into_iter().chain([(0, false)]) {
                let Some(text) = word.as_deref() else {
                    next.extend((done..=self.0.len()).map(|done| (done, is_known)));
                    continue;
                };
                let Some(own) = self.0.get(done) else { continue };
                if own.glob.matches(text) || (done == 0 && own.glob.matches(base_name(text))) {
                    next.insert((done + 1, true));
                }
                let widths = widths(None, Some(text));
                // In `-C "$dir"`, the unknown word is taken for the option's value.
                let has_value = widths.contains(&2) && command.get(at + 1) == Some(&None);
                if own.after_gap || (widths.contains(&1) && !has_value) {
                    next.insert((done, is_known));
                }
                if widths.contains(&2) {
                    after_next.insert((done, is_known));
                }
            }
            if next.contains(&(self.0.len(), true)) {
                return true;
            }
            ahead = [next, after_next];
        }
        false
    }
}
