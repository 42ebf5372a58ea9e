//! Ranking a folder's notes with BM25. Each search reads the files, so there is no index to go stale.

use std::cmp::Reverse;
use std::num::NonZero;
use std::thread;

use glas_core::memory::Hit;
use glas_core::{Result, text};

use crate::folder::{Folder, Note};
use crate::query::{self, Term};

/// BM25's `k1`: how soon repeating a word stops helping.
const SATURATION: f32 = 1.2;
/// BM25's `b`: how much a long note is held back.
const LENGTH_WEIGHT: f32 = 0.75;
/// A word in the name counts as this many in the text.
const NAME_WEIGHT: f32 = 3.0;
/// Fewer notes are read sooner than a thread starts.
const MIN_NOTES_A_THREAD: usize = 256;
const EXCERPT_BYTES: usize = 200;
/// How much of a long line is shown before the word that was found.
const LEAD_BYTES: usize = 60;

pub(crate) fn search(folder: &Folder, query: &str, limit: usize) -> Result<Vec<Hit>> {
    let terms = query::terms(query)?;
    let notes = folder.notes()?;
    let found = if query.trim().is_empty() { newest(&notes)? } else { ranked(&notes, &terms)? };
    let mut bytes = Vec::new();
    let hits = found.into_iter().take(limit).map(|note| {
        note.read(&mut bytes)?;
        let excerpt = excerpt(&String::from_utf8_lossy(&bytes), &terms);
        Ok(Hit { name: note.name().to_owned(), excerpt })
    });
    hits.collect()
}

fn newest(notes: &[Note]) -> Result<Vec<&Note>> {
    let mut dated = in_parallel(notes, |share| {
        let modified = |note: &Note| note.entry.metadata().and_then(|data| data.modified()).ok();
        Ok(share.iter().map(|note| (Reverse(modified(note)), note)).collect())
    })?;
    dated.sort_unstable_by(|a, b| a.0.cmp(&b.0).then_with(|| a.1.name().cmp(b.1.name())));
    Ok(dated.into_iter().map(|(_, note)| note).collect())
}

struct TermCounts<'a> {
    note: &'a Note,
    length: usize,
    /// One for each term, or none at all when the note has no term.
    frequencies: Vec<f32>,
}

#[expect(clippy::cast_precision_loss, reason = "a score needs only the size of a count")]
fn ranked<'a>(notes: &'a [Note], terms: &[Term]) -> Result<Vec<&'a Note>> {
    let all_counts = in_parallel(notes, |share| count_terms(share, terms))?;
    let count = all_counts.len() as f32;
    let usual_length = all_counts.iter().map(|counts| counts.length).sum::<usize>() as f32 / count;
    let rarity = |term: usize| {
        let has_it = |counts: &&TermCounts| counts.frequencies.get(term).is_some_and(|f| *f > 0.0);
        let holders = all_counts.iter().filter(has_it).count() as f32;
        ((count - holders + 0.5) / (holders + 0.5)).ln_1p()
    };
    let rarities: Vec<_> = (0..terms.len()).map(rarity).collect();
    let score = |counts: &TermCounts| -> f32 {
        let length = counts.length as f32 / usual_length;
        let damping = SATURATION * (1.0 - LENGTH_WEIGHT + LENGTH_WEIGHT * length);
        counts.frequencies.iter().zip(&rarities).map(|(f, rarity)| rarity * f / (f + damping)).sum()
    };
    let found = all_counts.iter().filter(|counts| !counts.frequencies.is_empty());
    let mut scored: Vec<_> = found.map(|counts| (score(counts), counts.note)).collect();
    scored.sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then_with(|| a.1.name().cmp(b.1.name())));
    Ok(scored.into_iter().map(|(_, note)| note).collect())
}

fn count_terms<'a>(notes: &'a [Note], terms: &[Term]) -> Result<Vec<TermCounts<'a>>> {
    // Threads that share a pattern would queue for its scratch space.
    let terms = terms.to_vec();
    let (mut bytes, mut counts) = (Vec::with_capacity(1 << 16), Vec::new());
    let all_counts = notes.iter().map(|note| {
        note.read(&mut bytes)?;
        let name = note.name().as_bytes();
        counts.clear();
        counts.extend(terms.iter().map(|t| t.frequency(&bytes) + NAME_WEIGHT * t.frequency(name)));
        let frequencies = if counts.iter().any(|f| *f > 0.0) { counts.clone() } else { Vec::new() };
        Ok(TermCounts { note, length: name.len() + bytes.len(), frequencies })
    });
    all_counts.collect()
}

fn in_parallel<'a, T: Send>(
    notes: &'a [Note],
    work: impl Fn(&'a [Note]) -> Result<Vec<T>> + Sync,
) -> Result<Vec<T>> {
    if notes.len() < 2 * MIN_NOTES_A_THREAD {
        return work(notes);
    }
    let cores = thread::available_parallelism().map_or(1, NonZero::get);
    let mut shares = notes.chunks(notes.len().div_ceil(cores).max(MIN_NOTES_A_THREAD));
    let (own, work) = (shares.next().unwrap_or_default(), &work);
    thread::scope(|scope| {
        let others: Vec<_> = shares.map(|share| scope.spawn(move || work(share))).collect();
        let mut all = work(own)?;
        for other in others {
            all.extend(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?);
        }
        Ok(all)
    })
}

/// The first of the lines with the most terms, from shortly before the first of them.
fn excerpt(note: &str, terms: &[Term]) -> String {
    let lines = text::without_bom(note).lines().map(str::trim).filter(|line| !line.is_empty());
    let starts = |line: &str| -> Vec<usize> {
        terms.iter().filter_map(|term| Some(term.places(line.as_bytes()).next()?.0)).collect()
    };
    let line = lines.min_by_key(|line| Reverse(starts(line).len())).unwrap_or_default();
    let first = starts(line).into_iter().min().unwrap_or(0);
    if line.len() <= EXCERPT_BYTES || first <= LEAD_BYTES {
        return text::preview(line, EXCERPT_BYTES);
    }
    format!("…{}", text::preview(text::tail(line, line.len() - first + LEAD_BYTES), EXCERPT_BYTES))
}
