//! The rows of one call, with a mark wherever something is left out.

use glas_core::calls::RunCall;

use super::{Detail, INDENT, elevated, margin, standing};
use crate::view::call::words::Words;
use crate::view::layout::{Layout, paint_line, width};
use crate::view::{BOLD, DIM, PLAIN, count, paint};

pub(super) struct Block {
    pub(super) rows: Vec<String>,
    pub(super) detail: Detail,
    layout: Layout,
    /// Each place in `rows` where something is left out, in order.
    cuts: Vec<Cut>,
    is_head_cut: bool,
    is_line_cut: bool,
}

struct Cut {
    row: usize,
    what: LeftOut,
    count: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum LeftOut {
    EarlierLines,
    Lines,
    Files,
}

impl Block {
    pub(super) fn new(detail: Detail, layout: Layout) -> Self {
        let (rows, cuts) = (Vec::new(), Vec::new());
        Self { rows, detail, layout, cuts, is_head_cut: false, is_line_cut: false }
    }

    /// A call that did not run is shown `whole`, since nothing else tells what it would have done.
    pub(super) fn head(&mut self, call: &RunCall, words: &Words, facts: &str, whole: bool) {
        let (mark, style, verb) = standing(call, words);
        let is_quiet = mark == "·";
        let (verb, subject) =
            if is_quiet { (paint(DIM, verb), DIM) } else { (paint(BOLD, verb), PLAIN) };
        let (first, rest) = (paint(style.bold(), mark) + " ", paint(DIM, "  ┆ "));
        let (max_lines, max_rows) = match (whole, self.detail) {
            (true, _) => (usize::MAX, usize::MAX),
            (_, Detail::Brief) if is_quiet => (1, 1),
            (_, detail) => (detail.lines(3), detail.rows()),
        };
        let mut lines = words.subject.trim_matches('\n').split('\n');
        let opening = paint_line(subject, lines.next().unwrap_or_default());
        let opening = format!("{}{verb} {opening}", elevated(call));
        let (mut rows, is_cut) = self.layout.some_rows((&first, &rest), &opening, max_rows);
        self.is_head_cut |= is_cut && !is_quiet;
        for line in lines.by_ref().take(max_lines - 1) {
            let line = paint_line(subject, line);
            let (more, is_cut) = self.layout.some_rows((&rest, &rest), &line, max_rows);
            rows.extend(more);
            self.is_head_cut |= is_cut;
        }
        if lines.next().is_some() && !is_quiet {
            rows.push(format!("{rest}{}", paint(DIM, "…")));
            self.is_head_cut = true;
        }
        let room = self.layout.columns.unwrap_or(usize::MAX);
        match rows.as_mut_slice() {
            _ if facts.is_empty() => {}
            [only] if width(only) + 2 + width(facts) <= room => *only = format!("{only}  {facts}"),
            _ => rows.extend(self.layout.rows(INDENT, INDENT, facts)),
        }
        self.rows.extend(rows);
    }

    /// At most `max` of `lines`, each with what goes before it.
    pub(super) fn start(&mut self, lines: &[(String, String)], max: usize, rest: LeftOut) {
        lines.iter().take(max).for_each(|(before, line)| self.line(before, line));
        self.leave_out(lines.len().saturating_sub(max), rest);
    }

    pub(super) fn line(&mut self, before: &str, line: &str) {
        let (first, rest) = (margin() + before, margin() + &" ".repeat(width(before)));
        let (rows, is_cut) = self.layout.some_rows((&first, &rest), line, self.detail.rows());
        self.rows.extend(rows);
        self.is_line_cut |= is_cut;
    }

    /// Notes that so many are missing just here.
    pub(super) fn leave_out(&mut self, count: usize, what: LeftOut) {
        if count > 0 {
            self.cuts.push(Cut { row: self.rows.len(), what, count });
        }
    }

    /// Marks each cut, and the first also with the `command` that shows the rest. Where the call
    /// `has_more` than the view was given, its lines cannot be counted.
    pub(super) fn finish(mut self, command: &str, has_more: bool, is_kept: bool) -> Vec<String> {
        let mark = |cut: &Cut| match cut.what {
            LeftOut::Files => count(cut.count, "more file"),
            LeftOut::EarlierLines if has_more => "earlier lines".to_owned(),
            LeftOut::EarlierLines => count(cut.count, "earlier line"),
            LeftOut::Lines if has_more => "more lines".to_owned(),
            LeftOut::Lines => count(cut.count, "more line"),
        };
        // The journal has a call's arguments and the names of its files, whatever else is kept.
        let has_rest = |cut: &Cut| is_kept || cut.what == LeftOut::Files;
        let mut marks: Vec<_> =
            self.cuts.iter().map(|it| (it.row, mark(it), has_rest(it))).collect();
        if marks.is_empty() && has_more {
            marks.push((self.rows.len(), "more".into(), is_kept));
        }
        let is_cut = self.is_head_cut || (self.is_line_cut && is_kept);
        if is_cut && !marks.iter().any(|(.., has_rest)| *has_rest) {
            marks.push((self.rows.len(), "in full".into(), true));
        }
        let pointing = marks.iter().position(|(.., has_rest)| *has_rest);
        for (index, (row, mark, has_rest)) in marks.into_iter().enumerate().rev() {
            let rows = if pointing == Some(index) {
                self.pointer(&mark, command)
            } else {
                let lost = if has_rest { "" } else { ", not kept" };
                vec![paint(DIM, format!("{INDENT}… {mark}{lost}"))]
            };
            self.rows.splice(row..row, rows);
        }
        self.rows
    }

    /// The command is not broken, so that it can be copied.
    fn pointer(&self, mark: &str, command: &str) -> Vec<String> {
        let (mark, command) = (paint(DIM, format!("{INDENT}… {mark}:")), paint(DIM, command));
        if self.layout.columns.is_none_or(|all| width(&mark) + 1 + width(&command) <= all) {
            vec![format!("{mark} {command}")]
        } else {
            vec![mark, format!("{INDENT}{command}")]
        }
    }
}
