//! Turns the contract's types into styled text. Control characters in text from a model or a user
//! are escaped here.

/// Appends a formatted line to a `String`.
macro_rules! put {
    ($out:expr, $($format:tt)*) => {{
        use std::fmt::Write as _;
        let _ = writeln!($out, $($format)*);
    }};
}
pub(crate) use put;

pub(crate) mod applied;
pub(crate) mod approval;
pub(crate) mod call;
pub(crate) mod chat;
pub(crate) mod evidence;
pub(crate) mod foot;
pub(crate) mod journal;
pub(crate) mod layout;
pub(crate) mod markdown;
pub(crate) mod patch;
pub(crate) mod printed;
pub(crate) mod remarks;
pub(crate) mod runs;
pub(crate) mod section;
pub(crate) mod stat;
pub(crate) mod suggestions;
pub(crate) mod table;
pub(crate) mod transcript;
pub(crate) mod usage;
pub(crate) mod waiting;

use std::fmt::Display;

use anstyle::{AnsiColor, Style};
use glas_core::evidence::{FileChange, FileStatus};
use glas_core::text;
pub(crate) use glas_print::{error, paint};

pub(crate) const PLAIN: Style = Style::new();
pub(crate) const BOLD: Style = Style::new().bold();
pub(crate) const DIM: Style = Style::new().dimmed();
pub(crate) const GREEN: Style = AnsiColor::Green.on_default();
pub(crate) const YELLOW: Style = AnsiColor::Yellow.on_default();
pub(crate) const RED: Style = AnsiColor::Red.on_default();
pub(crate) const CYAN: Style = AnsiColor::Cyan.on_default();

/// Each line of `text` after `margin`, so that none of them can pass for one of ours.
pub(crate) fn block(margin: &str, text: &str) -> String {
    let mut out = String::new();
    for line in text::visible(text).lines() {
        put!(out, "{margin}{line}");
    }
    out
}

/// A command line to paste.
pub(crate) fn command(words: &[&str]) -> String {
    paint(CYAN, format!("glas-harness {}", quoted(words)))
}

fn quoted(words: &[&str]) -> String {
    // Only a NUL cannot be quoted, and no id or argument holds one.
    shlex::try_join(words.iter().copied()).unwrap_or_default()
}

/// At most `max` of `files`, one a line.
pub(crate) fn files(files: &[FileChange], max: usize) -> String {
    lines(files, max, |file| format!("{}  {}", status(file.status), paint(PLAIN, &file.path)))
}

/// At most `max` of `items`, one a line.
fn list(items: &[impl Display], max: usize) -> String {
    lines(items, max, |item| paint(PLAIN, item))
}

fn lines<T>(items: &[T], max: usize, show: impl Fn(&T) -> String) -> String {
    let mut out = String::new();
    for item in items.iter().take(max) {
        put!(out, "  {}", show(item));
    }
    if items.len() > max {
        put!(out, "  {}", paint(DIM, format!("… and {} more", items.len() - max)));
    }
    out
}

fn status(status: FileStatus) -> String {
    match status {
        FileStatus::Added => paint(GREEN, "added   "),
        FileStatus::Modified => paint(YELLOW, "modified"),
        FileStatus::Deleted => paint(RED, "deleted "),
    }
}

/// Such as `1 file` or `1,200 files`.
pub(crate) fn count(number: impl Display, noun: &str) -> String {
    let digits = number.to_string();
    let mut out = String::new();
    for (index, digit) in digits.char_indices() {
        if index > 0 && (digits.len() - index).is_multiple_of(3) {
            out.push(',');
        }
        out.push(digit);
    }
    format!("{out} {noun}{}", if digits == "1" { "" } else { "s" })
}

/// The time from `start` to `end`, as exact as its size deserves.
pub(crate) fn span(start: glas_core::Timestamp, end: glas_core::Timestamp) -> String {
    duration(end.duration_since(start).as_millis().try_into().unwrap_or(0))
}

/// `time` in the user's zone, in a format of `strftime`.
fn local_time(time: glas_core::Timestamp, format: &str) -> String {
    time.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime(format).to_string()
}

pub(crate) fn duration(millis: u128) -> String {
    match millis / 1000 {
        0 => format!("{millis}ms"),
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m {}s", seconds / 60, seconds % 60),
        seconds @ ..86400 => format!("{}h {}m", seconds / 3600, seconds / 60 % 60),
        seconds => format!("{}d", seconds / 86400),
    }
}
