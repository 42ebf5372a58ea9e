//! Wildcards that need no regex to be built, and that can match text with unknown stretches.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

/// Why a pattern is refused. It quotes nothing of the pattern.
pub(crate) type PatternError = &'static str;

/// The places in a glob at which a match of the text so far can stand.
pub(crate) type Positions = BTreeSet<usize>;

const MAX_PATTERN_BYTES: usize = 1024;
const MAX_ALTERNATIVES: usize = 256;
const UNCLOSED: PatternError = "a `[` or `{` opens no whole class or group; close it, or write `\\[` or `\\{` for the character";

/// A pattern with `*`, `?`, `[a-z]` and `\` escapes.
#[derive(Clone, Debug)]
pub(crate) struct Glob(Vec<GlobToken>);

#[derive(Clone, Debug)]
enum GlobToken {
    Star,
    Char(char),
    Class { negated: bool, ranges: Vec<RangeInclusive<char>> },
}

impl Glob {
    pub(crate) fn new(pattern: &str) -> Self {
        let mut tokens = Vec::with_capacity(pattern.len());
        let mut chars = pattern.chars();
        while let Some(c) = chars.next() {
            tokens.push(match c {
                '*' => GlobToken::Star,
                '?' => GlobToken::Class { negated: true, ranges: Vec::new() },
                '\\' => GlobToken::Char(chars.next().unwrap_or(c)),
                '[' => class(chars.as_str()).map_or(GlobToken::Char(c), |(class, rest)| {
                    chars = rest.chars();
                    class
                }),
                _ => GlobToken::Char(c),
            });
        }
        Self(tokens)
    }

    /// As [`new`](Self::new), but refuses a stray bracket, which is a typing mistake that would
    /// make a rule miss.
    pub(crate) fn balanced(pattern: &str) -> Result<Self, PatternError> {
        let (mut chars, mut braces) = (pattern.chars(), 0_usize);
        while let Some(c) = chars.next() {
            match c {
                '\\' => _ = chars.next(),
                '[' => chars = class(chars.as_str()).ok_or(UNCLOSED)?.1.chars(),
                '{' => braces += 1,
                '}' => braces = braces.saturating_sub(1),
                _ => {}
            }
        }
        if braces == 0 { Ok(Self::new(pattern)) } else { Err(UNCLOSED) }
    }

    pub(crate) fn matches(&self, text: &str) -> bool {
        self.matches_symbols(text.chars().map(Some))
    }

    /// `None` stands for text that is not known, which only a `*` can cover.
    pub(crate) fn matches_symbols(
        &self,
        mut text: impl Iterator<Item = Option<char>> + Clone,
    ) -> bool {
        let mut tokens = self.0.iter();
        let mut last_star = None;
        loop {
            match tokens.next() {
                Some(GlobToken::Star) if tokens.len() == 0 => return true,
                Some(GlobToken::Star) => last_star = Some((tokens.clone(), text.clone())),
                token => match (token, text.next()) {
                    (None, None) => return true,
                    (Some(token), Some(Some(c))) if token.accepts(c) => {}
                    _ => {
                        let Some((after_star, rest)) = &mut last_star else { return false };
                        if rest.next().is_none() {
                            return false;
                        }
                        (tokens, text) = (after_star.clone(), rest.clone());
                    }
                },
            }
        }
    }

    /// Where a match stands before any text. With [`advance`](Self::advance), it can follow several
    /// readings of a command at once.
    pub(crate) fn start(&self) -> Positions {
        self.entered(0).collect()
    }

    /// Where a match that stands `at` these positions can stand after `text`.
    pub(crate) fn advance(
        &self,
        mut at: Positions,
        text: impl Iterator<Item = Option<char>>,
    ) -> Positions {
        let closing_star = self.0.len().checked_sub(1).filter(|last| self.is_star(*last));
        for symbol in text {
            if at.is_empty() || closing_star.is_some_and(|star| at.contains(&star)) {
                break;
            }
            let step = |at: usize| match (self.0.get(at)?, symbol) {
                (GlobToken::Star, _) => Some(at),
                (token, Some(c)) => token.accepts(c).then_some(at + 1),
                (_, None) => None,
            };
            at = at.into_iter().filter_map(step).flat_map(|at| self.entered(at)).collect();
        }
        at
    }

    pub(crate) fn ends_at(&self, at: &Positions) -> bool {
        at.contains(&self.0.len())
    }

    /// `at`, and the positions after each `*` that follows it and matches nothing.
    fn entered(&self, at: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(at), |at| self.is_star(*at).then_some(at + 1))
    }

    fn is_star(&self, at: usize) -> bool {
        matches!(self.0.get(at), Some(GlobToken::Star))
    }
}

impl GlobToken {
    fn accepts(&self, c: char) -> bool {
        match self {
            Self::Star => true,
            Self::Char(own) => *own == c,
            Self::Class { negated, ranges } => ranges.iter().any(|r| r.contains(&c)) != *negated,
        }
    }
}

/// Parses the character class whose rest is at the start of `text`, and returns it with what
/// follows. Brackets with a space in them are no class, since `[ -f x ]` is a command.
fn class(text: &str) -> Option<(GlobToken, &str)> {
    let (body, rest) = text.split_once(']')?;
    let members = body.strip_prefix(['!', '^']).unwrap_or(body);
    if members.is_empty() || members.contains(' ') {
        return None;
    }
    let mut ranges = Vec::new();
    let mut chars = members.chars();
    while let Some(low) = chars.next() {
        let spans = chars.as_str().strip_prefix('-').is_some_and(|high| !high.is_empty());
        ranges.push(low..=if spans { chars.nth(1)? } else { low });
    }
    Some((GlobToken::Class { negated: members.len() < body.len(), ranges }, rest))
}

/// `pattern`, trimmed, once for each choice in its `{a,b}` groups.
pub(crate) fn alternatives(pattern: &str) -> Result<Vec<String>, PatternError> {
    let pattern = pattern.trim();
    if pattern.is_empty() || pattern.len() > MAX_PATTERN_BYTES {
        return Err("a pattern has 1 to 1024 bytes");
    }
    let (mut open, mut done) = (vec![pattern.to_owned()], Vec::new());
    while let Some(pattern) = open.pop() {
        match innermost_group(&pattern) {
            Some((before, choices, after)) => {
                open.extend(choices.split(',').map(|choice| format!("{before}{choice}{after}")));
            }
            None => done.push(pattern),
        }
        if open.len() + done.len() > MAX_ALTERNATIVES {
            return Err("the braces give more than 256 alternatives; split the pattern");
        }
    }
    Ok(done)
}

fn innermost_group(pattern: &str) -> Option<(&str, &str, &str)> {
    pattern.rmatch_indices('{').find_map(|(at, _)| {
        let (before, group) = pattern.split_at_checked(at)?;
        let (choices, after) = group.get(1..)?.split_once('}')?;
        (choices.contains(',') && !before.ends_with('\\')).then_some((before, choices, after))
    })
}
