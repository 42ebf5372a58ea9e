//! Line numbers: showing them to a model, and keeping them out of what it writes.

use std::collections::HashSet;
use std::time::Duration;

use glas_core::{Error, Result, text};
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
    let (number, rest) = line.trim_start().split_once(MARK)?;
    Some((number.parse().ok()?, rest))
}

/// Whether any line starts as a numbered one does.
fn are_in(text: &str) -> bool {
    text::without_bom(text).lines().any(|line| split(line).is_some())
}

/// Refuses an edit of `file` whose texts have the numbers of a read.
pub(crate) fn check_edit(file: &str, old: &str, new: &str) -> Result<()> {
    let [file, old] = [file, old].map(|it| text::without_bom(it).replace("\r\n", "\n"));
    match file.split_once(&old) {
        Some((above, _)) => check("new", new, &file, &old, above.matches('\n').count() + 1),
        None if are_in(&old) => Err(failure(format!(
            "`old` is not in the file, and has the line numbers of a read, such as `12{MARK}`"
        ))
        .hint("send it again without them, in `old` and in `new`")),
        None => Ok(()),
    }
}

/// Refuses new `content` for `file` that has the numbers of a read.
pub(crate) fn check_content(file: &str, content: &str) -> Result<()> {
    check("content", content, file, file, 1)
}

/// `new` takes the place of `old`, which starts at line `first` of `file`. It is never corrected,
/// since a number and an arrow may be meant as they are.
fn check(argument: &str, new: &str, file: &str, old: &str, first: usize) -> Result<()> {
    if !are_in(new) {
        return Ok(());
    }
    let lines: Vec<_> = text::without_bom(file).lines().map(str::trim).collect();
    let (known, had_arrows) = (lines.iter().copied().collect::<HashSet<_>>(), are_in(old));
    let mut previous = None;
    for (line, place) in text::without_bom(new).lines().zip(first..) {
        let numbered = split(line).filter(|(number, _)| *number > 0);
        let numbered = numbered.filter(|_| !known.contains(line.trim()));
        let above = std::mem::replace(&mut previous, numbered.map(|(number, _)| number));
        let Some((number, rest)) = numbered.map(|(number, rest)| (number, rest.trim())) else {
            continue;
        };
        // People write a step from one number to another in this way.
        let is_step = rest.starts_with(|c: char| c.is_ascii_digit());
        let has_moved = !is_step && !rest.is_empty() && known.contains(rest);
        let counts_lines = number == place || (!is_step && above == Some(number - 1));
        if lines.get(number - 1) == Some(&rest) || has_moved || (counts_lines && !had_arrows) {
            return Err(refusal(argument, number));
        }
    }
    Ok(())
}

fn refusal(argument: &str, number: usize) -> Error {
    failure(format!("`{argument}` has the line numbers of a read in it, such as `{number}{MARK}`"))
        .hint("send it again without them; if the file must really hold them, write it with a command")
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

#[cfg(test)]
mod tests {
    use super::*;

    const FILE: &str = "\u{feff}'use strict';\r\nSteps:\r\n\tend\r\n4→5 at last\r\n";

    #[test]
    fn the_numbers_of_a_read_are_refused() {
        for (old, new) in [
            ("'use strict';", "1→'use strict';\n// added a\n// added b"),
            ("2→Steps:", "2→Steps:\n0→1 on start\n1→2 on stop"),
            ("Steps:", "2→Stages:"),
            ("Steps:", "7→Steps:\nafter a stale read\nof it"),
            ("end", "a\n40→from another\n41→file\nb\nc"),
            ("4→5 at last", "4→4→5 at last"),
        ] {
            let error = check_edit(FILE, old, new).unwrap_err();
            assert!(error.hint.unwrap().contains("again without them"), "{new}");
        }
        assert!(check_content("a\nb\nc\n", "1→a\nx\n2→b\ny\n3→c\nz").is_err());
        assert!(check_content("", "1→10\n2→20\n").is_err());
    }

    #[test]
    fn real_arrows_are_written() {
        for (old, new) in [
            ("Steps:", "Steps:\n0→1 on start\n1→2 on stop\n2→3 on exit"),
            ("4→5 at last", "4→6 at last\n5→done"),
            ("end", "404→not found"),
        ] {
            assert_eq!(check_edit(FILE, old, new), Ok(()), "{new}");
        }
        assert_eq!(check_content("1→a\n2→b\n", "1→a\n2→b\n3→c\n"), Ok(()));
        assert_eq!(check_content("", "0→1\n1→2\n"), Ok(()));
    }
}
