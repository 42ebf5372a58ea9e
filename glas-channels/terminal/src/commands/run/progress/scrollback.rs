//! What a run shows for good, in order and spaced out.

use glas_core::text;

use crate::view::layout::{Layout, joined};
use crate::view::markdown::MarkdownStream;
use crate::view::{DIM, paint};

#[derive(Default)]
pub(super) struct Scrollback {
    pub(super) layout: Layout,
    pub(super) last: LastShown,
    pub(super) has_text: bool,
    /// What has not been taken yet.
    pub(super) out: String,
    markdown: MarkdownStream,
}

#[derive(Default, PartialEq)]
pub(super) enum LastShown {
    #[default]
    Nothing,
    /// The agent's text as it came, with the line feeds that are owed if more of it comes.
    Text(usize),
    /// The agent's text, rendered.
    Markdown,
    /// One row.
    Line,
    /// Several rows that belong together.
    Block,
    /// The question of this approval.
    Question(String),
}

/// The agent's text goes behind this, so that it cannot pass for a call or a prompt.
fn margin() -> String {
    paint(DIM, "│") + " "
}

fn behind_margin(rows: &[String]) -> Vec<String> {
    rows.iter().map(|row| margin() + row).collect()
}

impl Scrollback {
    pub(super) fn text(&mut self, delta: &str) {
        if self.layout.columns.is_some() {
            return self.markdown.push(delta);
        }
        for (index, piece) in text::visible(delta).split('\n').enumerate() {
            if let LastShown::Text(owed) = &mut self.last {
                *owed += usize::from(index > 0);
                if !piece.is_empty() {
                    self.out += &format!("\n{}", margin()).repeat(std::mem::take(owed));
                }
            } else if piece.trim().is_empty() {
                continue;
            } else {
                self.out += if self.last == LastShown::Nothing { "" } else { "\n" };
                self.out += &margin();
                self.last = LastShown::Text(0);
                self.has_text = true;
            }
            self.out += piece;
        }
    }

    /// Shows the blocks of Markdown that are final, and gives the rows of the one that is not. They
    /// start with the row that parts them from what is above.
    pub(super) fn settle_text(&mut self) -> Vec<String> {
        let layout = self.layout.beside(&margin());
        let rows = self.markdown.settle(layout);
        self.add_markdown(&rows);
        let rows = self.markdown.preview(layout);
        self.placed(&rows)
    }

    /// The agent has stopped speaking.
    pub(super) fn end_text(&mut self) {
        let rows = self.markdown.finish(self.layout.beside(&margin()));
        self.add_markdown(&rows);
    }

    /// More text would be another reply's, and starts a paragraph.
    pub(super) fn end_reply(&mut self) {
        self.end_text();
        if let LastShown::Text(owed) = &mut self.last {
            *owed = 2;
        }
    }

    fn add_markdown(&mut self, rows: &[String]) {
        if !rows.is_empty() {
            let rows = self.placed(rows);
            let skipped = usize::from(self.last == LastShown::Nothing);
            self.out += &joined(rows.get(skipped..).unwrap_or_default());
            (self.last, self.has_text) = (LastShown::Markdown, true);
        }
    }

    fn placed(&self, rows: &[String]) -> Vec<String> {
        if self.last == LastShown::Markdown || rows.is_empty() {
            return behind_margin(rows);
        }
        let rows = rows.get(usize::from(rows.first().is_some_and(String::is_empty))..);
        [vec![String::new()], behind_margin(rows.unwrap_or_default())].concat()
    }

    /// Adds rows that belong together, each behind `label`.
    pub(super) fn add(&mut self, label: &str, rows: &[String]) {
        let next = if rows.len() == 1 { LastShown::Line } else { LastShown::Block };
        self.out += match (&self.last, &next) {
            (LastShown::Text(_), _) => "\n\n",
            (LastShown::Nothing, _) | (LastShown::Line, LastShown::Line) => "",
            _ if self.layout.columns.is_some() => "\n",
            _ => "",
        };
        self.last = next;
        self.append(label, rows);
    }

    /// Adds rows to the last ones.
    pub(super) fn append(&mut self, label: &str, rows: &[String]) {
        self.out.extend(rows.iter().flat_map(|row| [label, row, "\n"]));
    }

    /// Leaves an empty row below all that was shown.
    pub(super) fn close(&mut self) {
        self.end_text();
        self.out += match self.last {
            LastShown::Nothing => "",
            LastShown::Text(_) => "\n\n",
            _ => "\n",
        };
    }
}
