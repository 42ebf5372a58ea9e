//! Keeping a file's byte-order mark and line endings when it is written anew. A model sees neither.

use std::time::Duration;

use glas_core::text;
use similar::{DiffTag, TextDiff};

const DIFF_TIMEOUT: Duration = Duration::from_secs(1);

/// `content` with the mark and the endings of `existing`. Where that has both endings, an unchanged
/// line keeps its own, and a new one gets the commoner.
pub(crate) fn kept(existing: &str, content: &str) -> String {
    let has_mark = existing.starts_with('\u{feff}') || content.starts_with('\u{feff}');
    let mut out = String::from(if has_mark && !content.is_empty() { "\u{feff}" } else { "" });
    let (existing, content) = (text::without_bom(existing), text::without_bom(content));
    let (crlf, all) = (existing.matches("\r\n").count(), existing.matches('\n').count());
    if crlf == 0 {
        return out + content;
    }
    if crlf == all {
        return out + &content.replace("\r\n", "\n").replace('\n', "\r\n");
    }
    let (old, new): (Vec<_>, Vec<_>) = (existing.lines().collect(), content.lines().collect());
    let usual = if crlf * 2 > all { "\r\n" } else { "\n" };
    let had: Vec<_> = existing.split_inclusive('\n').map(ending).collect();
    let mut endings = vec![usual; new.len()];
    let diff = TextDiff::configure().timeout(DIFF_TIMEOUT).diff_slices(&old, &new);
    for same in diff.ops().iter().filter(|op| op.tag() == DiffTag::Equal) {
        let own = had.get(same.old_range()).unwrap_or_default();
        for (slot, own) in endings.get_mut(same.new_range()).unwrap_or_default().iter_mut().zip(own)
        {
            *slot = own.unwrap_or(usual);
        }
    }
    if let Some(last) = endings.last_mut().filter(|_| !content.ends_with('\n')) {
        *last = "";
    }
    out.extend(new.iter().zip(endings).flat_map(|(line, ending)| [*line, ending]));
    out
}

fn ending(line: &str) -> Option<&'static str> {
    ["\r\n", "\n"].into_iter().find(|ending| line.ends_with(ending))
}
