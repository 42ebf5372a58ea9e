//! Compares lines with bounded work and no clock, so that the result is always the same.

use std::collections::HashMap;
use std::convert::Infallible;
use std::ops::Range;

use similar::algorithms::{DiffHook, myers};

/// A longer stretch with no line to anchor on is replaced whole.
const MAX_STRETCH: usize = 2000;

/// A larger file, or one with more lines, counts as binary.
pub(crate) const MAX_TEXT: u64 = 16 << 20;
const MAX_LINES: usize = 1 << 20;
/// How many unchanged lines a hunk has on each side.
pub(crate) const CONTEXT: usize = 3;

/// Old lines, and the new ones that take their place.
pub(crate) type LineEdit = (Range<usize>, Range<usize>);

pub(crate) fn is_text(bytes: &[u8]) -> bool {
    !bytes.contains(&0) && bytes.split(|byte| *byte == b'\n').nth(MAX_LINES).is_none()
}

pub(crate) fn split(bytes: &[u8]) -> Vec<&[u8]> {
    bytes.split_inclusive(|byte| *byte == b'\n').collect()
}

/// The edits that a patch shows together.
pub(crate) fn hunks(edits: &[LineEdit]) -> impl Iterator<Item = &[LineEdit]> {
    edits.chunk_by(|one, next| next.0.start - one.0.end <= 2 * CONTEXT)
}

pub(crate) fn edits(old: &[&[u8]], new: &[&[u8]]) -> Vec<LineEdit> {
    let mut found = LineEdits::default();
    let anchors = if old.len() + new.len() > MAX_STRETCH { anchors(old, new) } else { Vec::new() };
    let (mut from_old, mut from_new) = (0, 0);
    for (to_old, to_new) in anchors.into_iter().chain([(old.len(), new.len())]) {
        let (mut a, mut b) = (from_old..to_old, from_new..to_new);
        while !a.is_empty() && !b.is_empty() && old.get(a.start) == new.get(b.start) {
            (a.start, b.start) = (a.start + 1, b.start + 1);
        }
        while !a.is_empty() && !b.is_empty() && old.get(a.end - 1) == new.get(b.end - 1) {
            (a.end, b.end) = (a.end - 1, b.end - 1);
        }
        found.next = (a.start, b.start);
        if a.len() + b.len() <= MAX_STRETCH {
            let Ok(()) = myers::diff(&mut found, old, a.clone(), new, b.clone());
        }
        let Ok(()) = found.equal(a.end, b.end, 0);
        (from_old, from_new) = (to_old + 1, to_new + 1);
    }
    found.edits
}

/// The longest run, in order on both sides, of lines that each side has exactly once.
fn anchors(old: &[&[u8]], new: &[&[u8]]) -> Vec<(usize, usize)> {
    let mut seen = HashMap::<&[u8], (usize, usize, usize)>::new();
    for line in old {
        seen.entry(line).or_default().0 += 1;
    }
    for (at, line) in new.iter().enumerate() {
        seen.entry(line).and_modify(|seen| *seen = (seen.0, seen.1 + 1, at));
    }
    let mut links = Vec::new();
    let mut tails = Vec::<(usize, usize)>::new();
    for (at_old, line) in old.iter().enumerate() {
        let Some(&(1, 1, at_new)) = seen.get(line) else { continue };
        let length = tails.partition_point(|tail| tail.0 < at_new);
        let previous = length.checked_sub(1).and_then(|at| tails.get(at)).map(|tail| tail.1);
        match tails.get_mut(length) {
            Some(tail) => *tail = (at_new, links.len()),
            None => tails.push((at_new, links.len())),
        }
        links.push(((at_old, at_new), previous));
    }
    let last = tails.last().and_then(|tail| links.get(tail.1));
    let mut run: Vec<_> =
        std::iter::successors(last, |link| links.get(link.1?)).map(|link| link.0).collect();
    run.reverse();
    run
}

/// Collects what lies between equal runs.
#[derive(Default)]
struct LineEdits {
    next: (usize, usize),
    edits: Vec<LineEdit>,
}

impl DiffHook for LineEdits {
    type Error = Infallible;

    fn equal(&mut self, old: usize, new: usize, length: usize) -> Result<(), Infallible> {
        if self.next != (old, new) {
            self.edits.push((self.next.0..old, self.next.1..new));
        }
        self.next = (old + length, new + length);
        Ok(())
    }
}
