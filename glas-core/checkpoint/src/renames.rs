//! Finds the new name of a file that is gone.

use std::collections::{BTreeSet, HashMap};
use std::hash::{BuildHasher as _, RandomState};
use std::rc::Rc;

use glas_core::Result;

use crate::contents::ContentStore;
use crate::entry::{FileStep, FileVersion, same_content};
use crate::{lines, merge};

/// With more new or missing files than this, only a file that was renamed and not changed is looked for.
pub(crate) const MAX_CANDIDATES: usize = 1000;

/// The hash and length of each distinct line of a text, in the order of the hashes.
type Lines = Rc<[(u64, usize)]>;

pub(crate) struct Renames<'a> {
    contents: &'a ContentStore,
    hasher: RandomState,
    /// By the hash of the content, so that each file is read once.
    read: HashMap<[u8; 32], Lines>,
    searches: usize,
}

impl<'a> Renames<'a> {
    pub(crate) fn new(contents: &'a ContentStore) -> Self {
        Self { contents, hasher: RandomState::new(), read: HashMap::new(), searches: 0 }
    }

    /// The new file that has at least half of its lines in common with `base`, as git asks.
    pub(crate) fn most_alike(
        &mut self,
        base: &FileVersion,
        new: &[&FileStep],
    ) -> Result<Option<FileStep>> {
        if let Some(same) = new.iter().find(|it| base.size > 0 && same_content(it.new, Some(*base)))
        {
            return Ok(Some((*same).clone()));
        }
        self.searches += 1;
        if new.len().max(self.searches) > MAX_CANDIDATES {
            return Ok(None);
        }
        let (old, mut best) = (self.lines(base)?, None);
        for step in new {
            let is_near =
                |new: &FileVersion| new.size / 2 <= base.size && base.size / 2 <= new.size;
            let Some(near) = step.new.filter(is_near) else { continue };
            let (lines, mut shared) = (self.lines(&near)?, 0);
            let mut others = lines.iter().peekable();
            for line in &*old {
                while others.next_if(|other| *other < line).is_some() {}
                shared += if others.peek() == Some(&line) { line.1 as u64 } else { 0 };
            }
            let score = shared * 100 / base.size.max(near.size).max(1);
            if score >= 50 && best.is_none_or(|(most, _)| score > most) {
                best = Some((score, *step));
            }
        }
        Ok(best.map(|(_, step)| step.clone()))
    }

    /// A file that is not text has none.
    fn lines(&mut self, entry: &FileVersion) -> Result<Lines> {
        if let Some(lines) = self.read.get(&entry.hash) {
            return Ok(Rc::clone(lines));
        }
        let bytes = merge::text(self.contents, Some(*entry))?.unwrap_or_default();
        let hashed = |line: &[u8]| (self.hasher.hash_one(line), line.len());
        let lines: BTreeSet<_> = lines::split(&bytes).into_iter().map(hashed).collect();
        Ok(Rc::clone(self.read.entry(entry.hash).or_insert(lines.into_iter().collect())))
    }
}
