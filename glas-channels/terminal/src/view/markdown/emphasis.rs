//! Marks that Markdown reads as emphasis, and that are part of a name, a path or a formula.

use std::ops::Range;

use glas_core::text;
use pulldown_cmark::{Event, Tag, TagEnd};

/// No more is looked at on either side, nor of a name, so that deep nesting stays quick.
const NEAR_BYTES: usize = 64;
const MARKS: [char; 2] = ['*', '_'];
/// What joins the pieces of a path or of a name in code.
const JOINERS: [char; 6] = ['.', '/', '\\', '-', ':', '='];

/// The mark to show as text, if `event` opens or closes an emphasis at `span` that is not meant as one.
pub(super) fn literal_mark<'a>(
    event: &Event,
    source: &'a str,
    span: Range<usize>,
) -> Option<&'a str> {
    let length = match event {
        Event::Start(Tag::Emphasis) | Event::End(TagEnd::Emphasis) => 1,
        Event::Start(Tag::Strong) | Event::End(TagEnd::Strong) => 2,
        _ => return None,
    };
    let mark = source.get(span.start..span.start + length)?;
    let inside = source.get(span.start + length..span.end.checked_sub(length)?)?;
    let before = text::tail(source.get(..span.start)?, NEAR_BYTES).trim_end_matches(MARKS);
    let after = text::head(source.get(span.end..)?, NEAR_BYTES).trim_start_matches(MARKS);
    // Scripts that put no spaces between words do emphasise within a run of letters.
    let is_letter = |c: char| c.is_ascii_alphanumeric();
    let is_literal = if mark.starts_with('*') {
        let is_glob = inside.starts_with(['.', '/']) && (length == 1 || before.ends_with('/'));
        is_glob || before.ends_with(is_letter) || after.starts_with(is_letter)
    } else {
        let is_special_name = length == 2
            && inside.len() <= NEAR_BYTES
            && inside.chars().all(|c| is_letter(c) || c == '_');
        is_special_name
            || before.ends_with('/')
            || after.starts_with(['/', '('])
            || before.trim_end_matches(JOINERS).ends_with(is_letter)
            || after.trim_start_matches(JOINERS).starts_with(is_letter)
    };
    is_literal.then_some(mark)
}
