//! Searching the text of files, and writing what was found.

use std::collections::VecDeque;
use std::ops::Range;

use glas_core::common::{Grep, GrepOutput};
use glas_core::text::{self, HeadTail};
use regex::Regex;

use crate::{OUTPUT_BUDGET, size};

const MAX_CONTEXT_LINES: usize = 50;
const MAX_LINE_BYTES: usize = 400;

pub(super) struct Results {
    pattern: Regex,
    kind: GrepOutput,
    before: usize,
    after: usize,
    /// The lines of the output that were asked for, counted from 0.
    page: Range<usize>,
    output: HeadTail,
    /// How many lines the whole output has, on this page or not.
    lines: usize,
    page_bytes: usize,
    matches: usize,
}

impl Results {
    pub(super) fn new(pattern: Regex, call: &Grep) -> Self {
        let context =
            |side: Option<u64>| side.or(call.context).map_or(0, size).min(MAX_CONTEXT_LINES);
        let first = call.offset.map_or(0, size);
        Self {
            pattern,
            kind: call.output.unwrap_or_default(),
            before: context(call.before),
            after: context(call.after),
            page: first..first.saturating_add(call.limit.map_or(usize::MAX, size)),
            output: HeadTail::new(OUTPUT_BUDGET),
            lines: 0,
            page_bytes: 0,
            matches: 0,
        }
    }

    pub(super) fn search(&mut self, label: &str, content: &str) {
        if self.kind == GrepOutput::Lines {
            return self.show_lines(label, content);
        }
        let count = content.lines().filter(|line| self.pattern.is_match(line)).count();
        self.matches += count;
        match self.kind {
            _ if count == 0 => {}
            GrepOutput::Count => self.push(&format!("{label}:{count}\n")),
            _ => self.push(&format!("{label}\n")),
        }
    }

    /// What the model must know of output that is missing. `searched` is the number of files.
    pub(super) fn notes(&self, searched: usize) -> Vec<String> {
        let Self { lines, matches, page, .. } = self;
        if *matches == 0 {
            return vec![format!("[No matches. Files searched: {searched}.]")];
        }
        let notes = [
            (self.page_bytes > OUTPUT_BUDGET).then(|| {
                format!(
                    "[{matches} matches in all. Narrow the pattern, path or glob for the rest.]"
                )
            }),
            (page.end < *lines)
                .then(|| format!("[{lines} lines in all. Continue with offset {}.]", page.end)),
            (page.start >= *lines)
                .then(|| format!("[The offset is past the end: there are {lines} lines.]")),
        ];
        notes.into_iter().flatten().collect()
    }

    pub(super) fn into_text(self) -> String {
        self.output.into_text()
    }

    fn show_lines(&mut self, label: &str, content: &str) {
        let mut preceding = VecDeque::new();
        let mut last_match = None;
        let around = self.before + self.after;
        for (number, line) in (1_usize..).zip(content.lines()) {
            let since_match = last_match.map_or(usize::MAX, |last| number - last);
            if let Some(found) = self.pattern.find(line) {
                if around > 0 && self.matches > 0 && since_match > around + 1 {
                    self.push("--\n");
                }
                for (number, line) in preceding.drain(..) {
                    self.push(&format!("{label}-{number}-{}\n", excerpt(line, 0)));
                }
                self.push(&format!("{label}:{number}:{}\n", excerpt(line, found.start())));
                self.matches += 1;
                last_match = Some(number);
            } else if since_match <= self.after {
                self.push(&format!("{label}-{number}-{}\n", excerpt(line, 0)));
            } else {
                preceding.push_back((number, line));
                if preceding.len() > self.before {
                    preceding.pop_front();
                }
            }
        }
    }

    fn push(&mut self, line: &str) {
        if self.page.contains(&self.lines) {
            self.page_bytes += line.len();
            self.output.push(line.as_bytes());
        }
        self.lines += 1;
    }
}

/// `line`, or of a long one the part around byte `at`.
fn excerpt(line: &str, at: usize) -> String {
    if line.len() <= MAX_LINE_BYTES {
        return line.to_owned();
    }
    let rest = text::tail(line, line.len() - at.saturating_sub(MAX_LINE_BYTES / 4));
    let shown = text::head(rest, MAX_LINE_BYTES);
    let dots = |left_out: bool| if left_out { "…" } else { "" };
    format!("{}{shown}{}", dots(rest.len() < line.len()), dots(shown.len() < rest.len()))
}
