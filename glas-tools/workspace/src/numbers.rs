//! Line numbers: showing them to a model, and keeping them out of what it writes.

use std::time::Duration;

use glas_core::{Error, text};
use similar::TextDiff;

use crate::failure;

/// Unlike a tab or a colon, it follows a number at the start of hardly any real line.
const MARK: char = '→';
const CONTEXT_LINES: usize = 3;
const MAX_SNIPPET_LINES: usize = 40;
const MAX_SNIPPET_LINE_BYTES: usize = 400;
const DIFF_TIMEOUT: Duration = Duration::from_millis(100);

/// `line` after its number, and with LF for its ending.
pub(crate) fn shown(number: usize, line: &str) -> String {
    format!("{number}{MARK}{}\n", line.lines().next().unwrap_or_default())
}

/// The number that `line` starts with, and the rest of it.
fn split(line: &str) -> Option<(usize, &str)> {
    let (number, rest) = line.trim_start_matches(' ').split_once(MARK)?;
    Some((number.parse().ok()?, rest))
}

/// Whether any line starts as a numbered one does.
pub(crate) fn are_in(text: &str) -> bool {
    text::without_bom(text).lines().any(|line| split(line).is_some())
}

/// Whether `text` seems copied from a read: most of its lines have a number, or two in a row count up.
pub(crate) fn seem_pasted(text: &str) -> bool {
    let lines = text.lines().filter(|line| !line.trim().is_empty());
    let numbers: Vec<_> = lines.map(|line| split(line).map(|(number, _)| number)).collect();
    let count_up =
        |pair: &[_]| matches!(pair, [Some(a), Some(b)] if usize::checked_sub(*b, *a) == Some(1));
    numbers.iter().flatten().count() * 2 > numbers.len() || numbers.windows(2).any(count_up)
}

pub(crate) fn removed(text: &str) -> String {
    text.split_inclusive('\n').map(|line| split(line).map_or(line, |(_, rest)| rest)).collect()
}

/// Such text may also be meant as it is, so it is neither written nor changed.
pub(crate) fn refusal(argument: &str) -> Error {
    failure(format!("`{argument}` has the line numbers of a read in it, such as `12{MARK}`")).hint(
        "send it again without them; if the file must really hold them, write it with a command",
    )
}

/// The lines of `after` around what differs from `before`, with their numbers.
pub(crate) fn snippet(before: &str, after: &str) -> String {
    let (before, after) = (text::without_bom(before), text::without_bom(after));
    let lines: Vec<_> = after.lines().collect();
    let diff = TextDiff::configure()
        .timeout(DIFF_TIMEOUT)
        .diff_slices(&before.lines().collect::<Vec<_>>(), &lines)
        .grouped_ops(CONTEXT_LINES);
    let mut indices = diff.iter().flatten().flat_map(similar::DiffOp::new_range);
    let (mut snippet, mut next) = (String::new(), None);
    for index in indices.by_ref().take(MAX_SNIPPET_LINES) {
        if next.replace(index + 1).is_some_and(|next| next != index) {
            snippet += "…\n";
        }
        let line = lines.get(index).copied().unwrap_or_default();
        let start = text::head(line, MAX_SNIPPET_LINE_BYTES);
        let dots = if start.len() < line.len() { "…" } else { "" };
        snippet += &shown(index + 1, &format!("{start}{dots}"));
    }
    snippet + indices.next().map_or("", |_| "[Further lines are not shown.]")
}
