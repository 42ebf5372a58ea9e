//! A text without its terminal codes, with the way back to the text that had them.

/// What a program printed, without its terminal codes. It goes line by line, so that a code which is
/// never closed hides no further line.
pub fn plain_text(printed: &str) -> String {
    let mut plain = String::with_capacity(printed.len());
    for line in printed.split_inclusive('\n') {
        if line.contains('\x1b') {
            let body = line.trim_end_matches('\n');
            plain.extend(anstream::adapter::strip_str(body));
            plain.extend(line.ends_with('\n').then_some('\n'));
        } else {
            plain.push_str(line);
        }
    }
    plain
}

pub(crate) struct Uncoloured {
    pub(crate) text: String,
    /// For each code, its place in `text`, and how many bytes have been dropped up to its end.
    drops: Vec<(usize, usize)>,
}

impl Uncoloured {
    pub(crate) fn of(coloured: &str) -> Self {
        let mut parts = coloured.split('\x1b');
        let (mut text, mut drops) = (parts.next().unwrap_or_default().to_owned(), Vec::new());
        let mut dropped = 0;
        for part in parts {
            let rest = after_code(part).unwrap_or(part);
            dropped += 1 + part.len() - rest.len();
            drops.push((text.len(), dropped));
            text.push_str(rest);
        }
        Self { text, drops }
    }

    /// Where a byte of [`text`](Self::text) was.
    pub(crate) fn origin(&self, at: usize) -> usize {
        let before = self.drops.partition_point(|(place, _)| *place <= at).checked_sub(1);
        at + before.and_then(|last| self.drops.get(last)).map_or(0, |(_, dropped)| *dropped)
    }
}

/// What follows a control sequence or a choice of character set, given without its escape character.
fn after_code(part: &str) -> Option<&str> {
    let body = part.strip_prefix(['[', '('])?;
    body.trim_start_matches(|c| matches!(c, ' '..='?')).strip_prefix(|c| matches!(c, '@'..='~'))
}
