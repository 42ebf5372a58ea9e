//! A table of Markdown, within the width.

use pulldown_cmark::Alignment;

use crate::view::layout::{Layout, clip, width, wrap};
use crate::view::{DIM, paint};

const GAP: &str = "  ";
/// Where columns would have to be narrower than this, each cell gets a line of its own.
const MIN_COLUMN: usize = 10;

pub(super) struct Table {
    alignments: Vec<Alignment>,
    /// Painted, row after row, from the header on. The parser makes all rows equally long.
    cells: Vec<String>,
}

impl Table {
    pub(super) fn new(alignments: Vec<Alignment>) -> Self {
        Self { alignments, cells: Vec::new() }
    }

    pub(super) fn push(&mut self, cell: String) {
        self.cells.push(cell);
    }

    pub(super) fn rows(&self, layout: Layout) -> Vec<String> {
        let Some(widths) = self.widths(layout.columns.unwrap_or(usize::MAX)) else {
            return self.as_records();
        };
        let mut rows = Vec::new();
        for (index, cells) in self.lines().enumerate() {
            let cells: Vec<_> = cells.iter().zip(&widths).map(|(it, max)| wrap(it, *max)).collect();
            for row in 0..cells.iter().map(Vec::len).max().unwrap_or(0) {
                let columns = cells.iter().zip(&widths).zip(&self.alignments);
                let padded = columns.map(|((cell, max), alignment)| {
                    pad(cell.get(row).map_or("", String::as_str), *max, *alignment)
                });
                rows.push(padded.collect::<Vec<_>>().join(GAP).trim_end().to_owned());
            }
            if index == 0 {
                let rules: Vec<_> = widths.iter().map(|max| "─".repeat(*max)).collect();
                rows.push(paint(DIM, rules.join(GAP)));
            }
        }
        rows
    }

    fn lines(&self) -> std::slice::Chunks<'_, String> {
        self.cells.chunks(self.alignments.len().max(1))
    }

    /// The widest columns give way first.
    fn widths(&self, room: usize) -> Option<Vec<usize>> {
        let widest = |column| {
            self.lines().filter_map(|line| line.get(column)).map(|it: &String| width(it)).max()
        };
        let natural: Vec<_> = (0..self.alignments.len()).filter_map(widest).collect();
        let room = room.checked_sub(GAP.len() * natural.len().saturating_sub(1))?;
        let capped = |cap: usize| natural.iter().map(move |own| cap.min(*own));
        let most = natural.iter().copied().max()?.min(room).max(MIN_COLUMN);
        let cap = (MIN_COLUMN..=most).rev().find(|cap| capped(*cap).sum::<usize>() <= room)?;
        Some(capped(cap).collect())
    }

    fn as_records(&self) -> Vec<String> {
        let mut lines = self.lines();
        let header = lines.next().unwrap_or_default();
        let mut rows = Vec::new();
        for cells in lines {
            rows.extend((!rows.is_empty()).then(String::new));
            let filled = header.iter().zip(cells).filter(|(_, cell)| !cell.is_empty());
            // A long name is given whole once, so that the rows cannot multiply it.
            let is_first = rows.is_empty();
            let room = if is_first { usize::MAX } else { 4 * MIN_COLUMN };
            rows.extend(filled.map(|(name, cell)| format!("{}: {cell}", clip(name, room))));
        }
        if rows.is_empty() { header.to_vec() } else { rows }
    }
}

fn pad(cell: &str, columns: usize, alignment: Alignment) -> String {
    let spare = columns.saturating_sub(width(cell));
    let before = match alignment {
        Alignment::Right => spare,
        Alignment::Center => spare / 2,
        Alignment::Left | Alignment::None => 0,
    };
    format!("{}{cell}{}", " ".repeat(before), " ".repeat(spare - before))
}
