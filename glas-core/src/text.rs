//! Cutting and showing text that someone else wrote.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::fmt::Write as _;
use std::path::Path;

/// The longest start of `text` that fits `max` bytes.
pub fn head(text: &str, max: usize) -> &str {
    text.get(..text.floor_char_boundary(max)).unwrap_or_default()
}

/// The longest end of `text` that fits `max` bytes.
pub fn tail(text: &str, max: usize) -> &str {
    text.get(text.ceil_char_boundary(text.len().saturating_sub(max))..).unwrap_or_default()
}

/// The first line of `text` within `max` bytes, closed with `…` when anything was left out.
pub fn preview(text: &str, max: usize) -> String {
    let text = text.trim();
    let shown = head(text.lines().next().unwrap_or_default(), max);
    if shown.len() < text.len() { format!("{shown}…") } else { shown.to_owned() }
}

/// `text` in a Markdown fence that nothing in it can close. `language` may be empty.
pub fn fenced(language: &str, text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}", text.trim_end_matches(['\r', '\n']))
}

/// `text` without a leading byte-order mark.
pub fn without_bom(text: &str) -> &str {
    text.strip_prefix('\u{feff}').unwrap_or(text)
}

/// A text file's content: UTF-8, or the encoding that its byte-order mark names.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// `text` with everything that could steer a terminal, hide or reorder text written as an escape.
/// Line feeds and tabs stay.
pub fn visible(text: &str) -> Cow<'_, str> {
    escape(text, |c| is_hidden(c) && c != '\n' && c != '\t')
}

/// As [`visible`], on one line.
pub fn visible_line(text: &str) -> Cow<'_, str> {
    escape(text, is_hidden)
}

fn is_hidden(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}'
            | '\u{2060}'..='\u{2069}' | '\u{feff}' | '\u{e0000}'..='\u{e007f}')
}

fn escape(text: &str, needs_escape: impl Fn(char) -> bool) -> Cow<'_, str> {
    if !text.contains(&needs_escape) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if needs_escape(c) {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    Cow::Owned(shown)
}

/// A path as records name it: itself, with each byte that is not UTF-8 written as `\xNN`.
pub fn path_label(path: &Path) -> String {
    let mut label = String::new();
    for chunk in path.as_os_str().as_encoded_bytes().utf8_chunks() {
        label.push_str(chunk.valid());
        for byte in chunk.invalid() {
            let _ = write!(label, "\\x{byte:02x}");
        }
    }
    label
}

/// Keeps the head and the tail of a stream of any length, in bounded memory.
#[derive(Debug)]
pub struct HeadTail {
    half: usize,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    omitted: usize,
}

impl HeadTail {
    /// A buffer that keeps `limit` bytes in all.
    pub fn new(limit: usize) -> Self {
        Self { half: limit / 2, head: Vec::new(), tail: VecDeque::new(), omitted: 0 }
    }

    /// `text` cut to `limit` bytes, and a line that says so.
    pub fn cut(text: &str, limit: usize) -> String {
        let mut buffer = Self::new(limit);
        buffer.push(text.as_bytes());
        buffer.into_text()
    }

    /// Adds the stream's next bytes.
    pub fn push(&mut self, bytes: &[u8]) {
        let (head, rest) = bytes.split_at(bytes.len().min(self.half - self.head.len()));
        self.head.extend_from_slice(head);
        let (skipped, kept) = rest.split_at(rest.len().saturating_sub(self.half));
        let displaced = (self.tail.len() + kept.len()).saturating_sub(self.half);
        self.tail.drain(..displaced);
        self.tail.extend(kept);
        self.omitted += skipped.len() + displaced;
    }

    /// The stream's last `max` bytes so far, or as many of them as were kept.
    pub fn end(&self, max: usize) -> String {
        let head = if self.omitted == 0 { self.head.as_slice() } else { &[] };
        let mut end: Vec<_> = head.iter().chain(&self.tail).rev().take(max).copied().collect();
        end.reverse();
        String::from_utf8_lossy(&end).into_owned()
    }

    /// What was kept, with a line in place of what was not.
    pub fn into_text(mut self) -> String {
        if self.omitted == 0 {
            self.head.extend(self.tail);
            return String::from_utf8_lossy(&self.head).into_owned();
        }
        let torn_end = self.head.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len());
        self.head.truncate(self.head.len() - torn_end);
        let torn_start = self.tail.iter().take(3).take_while(|byte| *byte & 0xc0 == 0x80).count();
        self.tail.drain(..torn_start);
        format!(
            "{}\n[… {} bytes left out of the middle …]\n{}",
            String::from_utf8_lossy(&self.head),
            self.omitted + torn_end + torn_start,
            String::from_utf8_lossy(self.tail.make_contiguous()),
        )
    }
}
