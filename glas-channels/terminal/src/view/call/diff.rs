//! A call's diff, with the numbers of its lines.

use std::collections::HashMap;

use glas_core::evidence::{FileChange, FileStatus};

use crate::view::layout::paint_line;
use crate::view::{BOLD, DIM, GREEN, PLAIN, RED, paint, status};

#[derive(Default)]
pub(super) struct Diff {
    /// Each painted line, with what goes before it: its number and its sign, if it has them.
    pub(super) lines: Vec<(String, String)>,
    pub(super) counts: Counts,
    files: Vec<FileDiff>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Counts {
    added: usize,
    removed: usize,
}

struct FileDiff {
    path: String,
    counts: Counts,
    /// What is said of it that no line shows, such as a new mode.
    traits: Vec<String>,
}

impl Counts {
    /// Such as `+2 -1`, painted. There is none where no line changed.
    pub(super) fn shown(self) -> Option<String> {
        let counts = [(GREEN, '+', self.added), (RED, '-', self.removed)];
        let counts = counts.into_iter().filter(|(.., lines)| *lines > 0);
        let counts: Vec<_> =
            counts.map(|(style, sign, lines)| paint(style, format!("{sign}{lines}"))).collect();
        (!counts.is_empty()).then(|| counts.join(" "))
    }

    fn add(&mut self, sign: char) {
        self.added += usize::from(sign == '+');
        self.removed += usize::from(sign == '-');
    }
}

impl Diff {
    /// A line for each of a call's `files`, with what the diff tells of it. If the diff `is_cut`,
    /// the counts of its last file may be too low, and are left out.
    pub(super) fn list(&self, files: &[FileChange], is_cut: bool) -> Vec<(String, String)> {
        let whole = self.files.iter().take(self.files.len().saturating_sub(usize::from(is_cut)));
        let whole: HashMap<_, _> = whole.map(|file| (&file.path, file)).collect();
        let line = |file: &FileChange| {
            let mut parts = vec![paint(PLAIN, &file.path)];
            if let Some(told) = whole.get(&file.path) {
                parts.extend(told.counts.shown());
                parts.extend(told.traits.iter().map(|text| paint(DIM, text)));
            }
            (status(file.status) + " ", parts.join("  "))
        };
        files.iter().map(line).collect()
    }
}

/// How a diff says which file its lines are of.
#[derive(Clone, Copy)]
pub(super) enum Headings<'a> {
    /// With each file's name and change, unless it is this file, which the call names.
    Except(Option<&'a str>),
    /// With the name alone, and only above lines, since a list has told the rest.
    AfterList,
}

enum Line<'a> {
    File(String, FileStatus),
    /// Something about the file as a whole.
    Trait(&'a str),
    Remark(&'a str),
    /// Lines that are left out.
    Gap,
    Code(char, usize, &'a str),
}

/// It keeps `context` unchanged lines around each change.
pub(super) fn read(patch: &str, headings: Headings, context: usize) -> Diff {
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
                if let Headings::Except(known) = headings
                    && (known != Some(name) || change == FileStatus::Deleted)
                {
                    diff.lines.push((status(change) + " ", paint(BOLD, name)));
                }
                // A file that becomes a link has two parts.
                if diff.files.last().is_none_or(|last| last.path != *name) {
                    diff.files.push(FileDiff {
                        path: name.clone(),
                        counts: Counts::default(),
                        traits: vec![],
                    });
                }
            }
            Line::Trait(text) => match (headings, diff.files.last_mut()) {
                (Headings::AfterList, Some(file)) => file.traits.push(text.to_owned()),
                _ => diff.lines.push((String::new(), paint(DIM, text))),
            },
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
                diff.counts.add(sign);
                if let Some(file) = diff.files.last_mut() {
                    file.counts.add(sign);
                    if !has_code && matches!(headings, Headings::AfterList) {
                        diff.lines.push((String::new(), paint(BOLD, format!("{}:", file.path))));
                    }
                }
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
            lines.push(Line::File(unquoted(&name.replacen("b/", "", 1)), FileStatus::Modified));
        } else if line.starts_with("Binary files ") {
            lines.push(Line::Trait("binary"));
        } else if line.trim_start_matches("# ").starts_with("new mode ") {
            lines.push(Line::Trait(line.trim_start_matches("# ")));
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

/// Git puts a name in quotes to escape its special bytes, those of `é` among them.
fn unquoted(name: &str) -> String {
    let Some(inner) = name.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) else {
        return name.to_owned();
    };
    let (mut bytes, mut rest) = (Vec::new(), inner.bytes());
    while let Some(byte) = rest.next() {
        let escaped = if byte == b'\\' { rest.next() } else { None };
        bytes.push(match escaped {
            Some(b'n') => b'\n',
            Some(b'r') => b'\r',
            Some(b't') => b'\t',
            Some(first @ b'0'..=b'3') => {
                rest.by_ref().take(2).fold(first & 7, |sum, digit| (sum << 3) | (digit & 7))
            }
            other => other.unwrap_or(byte),
        });
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
