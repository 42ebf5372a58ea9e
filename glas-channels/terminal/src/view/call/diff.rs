//! A call's diff, with the numbers of its lines.

use glas_core::evidence::FileStatus;

use crate::view::layout::paint_line;
use crate::view::{BOLD, DIM, GREEN, PLAIN, RED, paint, status};

#[derive(Default)]
pub(super) struct Diff {
    /// Each painted line, with what goes before it: its number and its sign, if it has them.
    pub(super) lines: Vec<(String, String)>,
    pub(super) added: usize,
    pub(super) removed: usize,
}

enum Line<'a> {
    File(String, FileStatus),
    Remark(&'a str),
    /// Lines that are left out.
    Gap,
    Code(char, usize, &'a str),
}

/// It keeps `context` unchanged lines around each change. A file needs no heading if it is `known`.
pub(super) fn read(patch: &str, known: Option<&str>, context: usize) -> Diff {
    let lines = parse(patch);
    let is_change = |line: &Line| matches!(line, Line::Code('+' | '-', ..));
    let numbers = lines.iter().map(|line| if let Line::Code(_, at, _) = line { *at } else { 0 });
    let digits = numbers.max().unwrap_or(0).to_string().len();
    let (mut diff, mut owes_gap, mut has_code) = (Diff::default(), false, false);
    for (index, line) in lines.iter().enumerate() {
        let mut near =
            lines.iter().skip(index.saturating_sub(context)).take(index.min(context) + context + 1);
        match *line {
            Line::File(ref name, change) => {
                has_code = false;
                if known != Some(name) || change == FileStatus::Deleted {
                    diff.lines.push((status(change) + " ", paint(BOLD, name)));
                }
            }
            Line::Remark(remark) => diff.lines.push((String::new(), paint(DIM, remark))),
            Line::Code(sign, number, code) if near.any(is_change) => {
                if std::mem::take(&mut owes_gap) && has_code {
                    diff.lines.push((String::new(), paint(DIM, format!("{:>digits$}", "⋮"))));
                }
                let style = match sign {
                    '+' => GREEN,
                    '-' => RED,
                    _ => PLAIN,
                };
                diff.added += usize::from(sign == '+');
                diff.removed += usize::from(sign == '-');
                let before = paint(DIM, format!("{number:>digits$} ")) + &paint(style, sign) + " ";
                diff.lines.push((before, paint_line(style, code)));
                has_code = true;
            }
            Line::Gap | Line::Code(..) => owes_gap = true,
        }
    }
    diff
}

fn parse(patch: &str) -> Vec<Line<'_>> {
    let (mut lines, mut numbers) = (Vec::new(), None::<(usize, usize)>);
    // A carriage return is part of the change, so it stays.
    for line in patch.split_terminator('\n') {
        let mut chars = line.chars();
        if let (Some(sign @ ('+' | '-' | ' ')), Some((old, new))) = (chars.next(), &mut numbers) {
            lines.push(Line::Code(sign, if sign == '-' { *old } else { *new }, chars.as_str()));
            *old = old.saturating_add(usize::from(sign != '+'));
            *new = new.saturating_add(usize::from(sign != '-'));
        } else if let Some(ranges) = line.strip_prefix("@@ ") {
            let start = |range: &str| range.get(1..)?.split(',').next()?.parse().ok();
            let mut starts = ranges.split(' ').map(|range| start(range).unwrap_or(0));
            numbers = starts.next().zip(starts.next());
            lines.push(Line::Gap);
        } else if let Some(names) = line.trim_start_matches("# ").strip_prefix("diff --git ") {
            numbers = None;
            // The two names differ only in their first letter, and may hold spaces.
            let name = names.get(names.len() / 2 + 1..).unwrap_or(names);
            lines.push(Line::File(name.replacen("b/", "", 1), FileStatus::Modified));
        } else if line.starts_with("Binary files ") {
            lines.push(Line::Remark("binary"));
        } else if let Some(Line::File(_, change)) = lines.last_mut()
            && line.contains(" file mode ")
        {
            *change = if line.starts_with("new") { FileStatus::Added } else { FileStatus::Deleted };
        } else if !["index ", "--- ", "+++ ", "old mode "]
            .iter()
            .any(|start| line.starts_with(start))
        {
            lines.push(Line::Remark(line.trim_start_matches(['#', '\\', ' '])));
        }
    }
    lines
}
