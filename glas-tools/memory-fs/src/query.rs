//! The words of a query, and how often a text has them.

use glas_core::{Code, Error, Result};
use regex::bytes::{Regex, RegexBuilder};

const MAX_QUERY_BYTES: usize = 1024;
const MAX_TERMS: usize = 64;
/// Shorter terms start too many unrelated words.
const MIN_PREFIX_CHARS: usize = 3;
/// What `deployment` counts for in a search for `deploy`.
const PREFIX_WEIGHT: f32 = 0.5;

/// One word. It is matched in a note's own bytes, which spares decoding and lower-casing them.
#[derive(Clone)]
pub(crate) struct Term {
    pattern: Regex,
    mode: MatchMode,
}

#[derive(Clone, Copy, PartialEq)]
enum MatchMode {
    WholeWord,
    StartOfWord,
    Anywhere,
}

pub(crate) fn terms(query: &str) -> Result<Vec<Term>> {
    let too_long = || {
        let cause = format!("a query has at most {MAX_TERMS} words and {MAX_QUERY_BYTES} bytes");
        Error::new(Code::BAD_REQUEST, cause).hint("search for a few telling words")
    };
    if query.len() > MAX_QUERY_BYTES {
        return Err(too_long());
    }
    let mut words: Vec<String> =
        query.split(|c| !is_in_word(c)).filter(|w| !w.is_empty()).map(str::to_owned).collect();
    for run in query.split(|c| !is_unspaced(c)).filter(|run| !run.is_empty()) {
        let run: Vec<char> = run.chars().collect();
        words.extend(run.windows(run.len().min(2)).map(String::from_iter));
    }
    words.sort_by_cached_key(|word| word.to_lowercase());
    words.dedup_by_key(|word| word.to_lowercase());
    if words.len() > MAX_TERMS {
        return Err(too_long());
    }
    words.iter().map(|word| Term::new(word)).collect()
}

impl Term {
    fn new(word: &str) -> Result<Self> {
        let pattern = RegexBuilder::new(&regex::escape(word)).case_insensitive(true).build();
        let mode = if word.starts_with(is_unspaced) {
            MatchMode::Anywhere
        } else if word.chars().count() >= MIN_PREFIX_CHARS {
            MatchMode::StartOfWord
        } else {
            MatchMode::WholeWord
        };
        Ok(Self { pattern: pattern.map_err(|e| Error::new(Code::INTERNAL, e.to_string()))?, mode })
    }

    pub(crate) fn frequency(&self, text: &[u8]) -> f32 {
        self.places(text).map(|(_, weight)| weight).sum()
    }

    /// Where the term stands in `text`, and how much each place counts.
    pub(crate) fn places(&self, text: &[u8]) -> impl Iterator<Item = (usize, f32)> {
        self.pattern.find_iter(text).filter_map(move |found| {
            let before = text.get(found.start().saturating_sub(4)..found.start())?;
            let after = text.get(found.end()..text.len().min(found.end() + 4))?;
            let before = before.utf8_chunks().last().and_then(|c| c.valid().chars().next_back());
            let after = after.utf8_chunks().next().and_then(|c| c.valid().chars().next());
            let weight =
                match (self.mode, before.is_some_and(is_in_word), after.is_some_and(is_in_word)) {
                    (MatchMode::Anywhere, ..) | (_, false, false) => 1.0,
                    (MatchMode::StartOfWord, false, true) => PREFIX_WEIGHT,
                    _ => return None,
                };
            Some((found.start(), weight))
        })
    }
}

fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() && !is_unspaced(c)
}

/// Thai, Lao, Myanmar, Khmer, kana, Han and Hangul, where spaces do not mark off the words.
fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}'
        | '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}'
        | '\u{20000}'..='\u{323af}')
}
