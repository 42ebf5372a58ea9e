//! Markdown that arrives in pieces. A block is final once the next one has begun.

use glas_core::text;
use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};

use super::{OPTIONS, render};
use crate::view::layout::Layout;

/// The parser never gets more at once, which bounds its time whatever the text is.
const MAX_BLOCK_BYTES: usize = 16 << 10;
const MAX_FENCE_BYTES: usize = 80;

#[derive(Default)]
pub(crate) struct MarkdownStream {
    /// The text that has not been given out as final rows.
    pending: String,
    /// Whether rows have been given out, which an empty one must part from the next block.
    owes_gap: bool,
}

impl MarkdownStream {
    pub(crate) fn push(&mut self, more: &str) {
        self.pending += more;
    }

    /// The rows that no further text can change.
    pub(crate) fn settle(&mut self, layout: Layout) -> Vec<String> {
        let (mut rows, all) = (Vec::new(), std::mem::take(&mut self.pending));
        // `fence` opens again a block of code that had to be split.
        let (mut rest, mut fence) = (all.as_str(), String::new());
        loop {
            let window = text::head(rest, MAX_BLOCK_BYTES);
            let is_full = window.len() < rest.len();
            let whole_lines = window.rfind('\n').map(|end| text::head(window, end + 1));
            let taken = whole_lines.unwrap_or(if is_full { window } else { "" });
            let source = format!("{fence}{taken}");
            let (start, is_fenced) = last_block(&source);
            let end = if start > fence.len() {
                start
            } else if is_full {
                source.len()
            } else {
                break;
            };
            rows.extend(self.rows(text::head(&source, end), layout));
            rest = rest.get(end - fence.len()..).unwrap_or_default();
            let is_split = end == source.len();
            self.owes_gap = !is_split && (self.owes_gap || !rows.is_empty());
            fence = if is_split && is_fenced { open_fence(&source) } else { String::new() };
        }
        self.pending = fence + rest;
        rows
    }

    /// How the block that is still arriving looks so far. It follows a [`settle`](Self::settle).
    pub(crate) fn preview(&self, layout: Layout) -> Vec<String> {
        self.rows(&self.pending, layout)
    }

    /// All rows that are left. The next text starts afresh, after an empty row.
    pub(crate) fn finish(&mut self, layout: Layout) -> Vec<String> {
        let mut rows = self.settle(layout);
        rows.extend(self.preview(layout));
        self.pending.clear();
        self.owes_gap |= !rows.is_empty();
        rows
    }

    fn rows(&self, source: &str, layout: Layout) -> Vec<String> {
        let mut rows = render(source, layout);
        if self.owes_gap && !rows.is_empty() {
            rows.insert(0, String::new());
        }
        rows
    }
}

/// Where the line starts on which the last outermost block does, and whether that is fenced code.
fn last_block(source: &str) -> (usize, bool) {
    let (mut depth, mut last) = (0_usize, (0, false));
    for (event, range) in Parser::new_ext(source, OPTIONS).into_offset_iter() {
        if depth == 0 {
            let is_fenced = matches!(event, Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))));
            last = (range.start, is_fenced);
        }
        match event {
            Event::Start(_) => depth += 1,
            Event::End(_) => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    (text::head(source, last.0).rfind('\n').map_or(0, |end| end + 1), last.1)
}

/// The line that opens the fenced code with which `source` starts, unless that has been closed.
fn open_fence(source: &str) -> String {
    let is_closed = last_block(&format!("{source}\n\nx\n")).0 > source.len();
    let first = source.trim_start().lines().next().filter(|_| !is_closed);
    first.map(|line| format!("{}\n", text::head(line, MAX_FENCE_BYTES))).unwrap_or_default()
}
