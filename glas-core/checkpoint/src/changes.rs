//! Takes what has changed in the workspace into its history.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use glas_core::Result;

use crate::entry::Entry;
use crate::folder::{Folder, Unlock};
use crate::git::index;
use crate::history::note::Note;
use crate::history::record::{Record, Sighting};
use crate::text::Text;
use crate::view::{Suspect, View};
use crate::walk::{self, LARGE};
use crate::watch::Watch;
use crate::{Guarded, Name, SessionFiles, as_name, in_git, is_plain, rules, scan, split};

/// Fewer refreshed stamps than this are cheaper to find again than to log.
const STAMPS_WORTH_A_RECORD: usize = 32;
/// How often one checkpoint looks again, since each look can uncover a further ignore file.
const MAX_LOOKS: usize = 8;

/// How a checkpoint finds the changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScanMode {
    /// By notifications, in a large workspace. A later look everywhere finds what they miss.
    Incremental,
    /// By the metadata of every file.
    Full,
}

/// What one look leaves for the next. A look that fails leaves nothing, so the next one walks.
pub(crate) struct Lookout {
    watch: Watch,
    unread: BTreeSet<Name>,
}

impl SessionFiles {
    /// Gives a new checkpoint if anything changed, git's state included.
    pub fn checkpoint(&mut self, look: ScanMode) -> Result<Option<u64>> {
        let next = self.latest() + 1;
        for _ in 0..MAX_LOOKS {
            if !self.look_once(look, next)? {
                break;
            }
            // Only a walk watches the folders that have come into view.
            self.stop_watching();
        }
        Ok((self.latest() == next).then_some(next))
    }

    /// Adds what it finds to checkpoint `next`, and says whether that has brought more into view.
    fn look_once(&mut self, look: ScanMode, next: u64) -> Result<bool> {
        let (suspects, watch) = self.suspects(look)?;
        let found = self.scan(&suspects.into_iter().map(|suspect| suspect.path).collect())?;
        let changed: Vec<_> =
            found.iter().filter(|seen| seen.entry != self.history.now(&seen.path)).collect();
        let is_rules = |path: &[u8]| split(path).1 == rules::FILE || path == rules::EXCLUDE;
        let new_rules = changed.iter().any(|seen| is_rules(&seen.path));
        let new_index = changed.iter().any(|seen| seen.path == index::PATH);
        let moved = self.moved(&changed)?;
        if !changed.is_empty() {
            self.record(Record::Files(next, found))?;
        } else if found.iter().filter(|seen| seen.stamp != 0).count() >= STAMPS_WORTH_A_RECORD {
            self.record(Record::Files(self.latest(), found))?;
        } else {
            self.history.replay(Record::Files(self.latest(), found));
        }
        self.lookout = watch.map(|watch| Lookout { watch, unread: BTreeSet::new() });
        let moved = moved.into_iter().filter(|path| self.ignored(path, false, next).is_some());
        let newly_kept = self.keep_from(next, moved.collect())?;
        Ok((new_index && self.follow_index()?) | new_rules | newly_kept)
    }

    /// Notes the paths that a file tool writes. They are tracked and delivered even if ignored.
    pub fn keep(&mut self, paths: &[PathBuf]) -> Result<()> {
        let paths = paths.iter().map(|path| as_name(path)).filter(|path| is_plain(path));
        if self.keep_from(self.latest() + 1, paths.collect())? {
            self.stop_watching();
        }
        Ok(())
    }

    /// Says whether any of `paths` was out of view.
    fn keep_from(&mut self, from: u64, mut paths: Vec<Name>) -> Result<bool> {
        paths.retain(|path| !self.history.kept.contains_key(path));
        if paths.is_empty() {
            return Ok(false);
        }
        let hidden = paths.iter().any(|path| self.is_out_of_view(path, false));
        self.record(Note::Kept { from, paths: paths.into_iter().map(Text).collect() }.into())?;
        Ok(hidden)
    }

    /// Brings the ignored files that the agent has added to git into view. Says whether any are new.
    fn follow_index(&mut self) -> Result<bool> {
        let staged = self.index_at(self.latest())?.unwrap_or_default().entries;
        let is_new = |path: &Name| !View(self).wants(path) && is_plain(path);
        let files = staged.into_iter().filter(index::Row::is_checked_out).map(|row| row.path);
        let new: Vec<_> = files.filter(is_new).collect();
        let any = !new.is_empty();
        self.added.extend(new);
        Ok(any)
    }

    /// Where the files that have gone are now. A move keeps the content and the modification time.
    fn moved(&self, changed: &[&Sighting]) -> Result<Vec<Name>> {
        let delivery = self.delivery(self.latest());
        let mut gone = HashMap::<(u64, i64), Vec<Entry>>::new();
        for seen in changed.iter().filter(|seen| seen.entry.is_none() && !in_git(&seen.path)) {
            if let Some(track) = self.history.tracks.get(&seen.path)
                && let Some(entry) = track.now()
                && delivery.delivers(&seen.path)?
            {
                gone.entry((entry.size, track.modified)).or_default().push(entry);
            }
        }
        let was_there = |entry: Entry, modified: i64| {
            let alike = gone.get(&(entry.size, modified));
            alike.is_some_and(|alike| alike.iter().any(|old| old.hash == entry.hash))
        };
        let arrived = changed.iter().filter(|seen| {
            !in_git(&seen.path) && seen.entry.is_some_and(|entry| was_there(entry, seen.modified))
        });
        let mut moved: Vec<_> = arrived.map(|seen| seen.path.clone()).collect();
        if moved.len() < gone.values().map(Vec::len).sum() {
            self.each_untracked(&mut |folder, path, meta| {
                if gone.contains_key(&(meta.size, meta.modified))
                    && !in_git(path)
                    && folder
                        .hash(split(path).1, meta)?
                        .is_some_and(|it| was_there(it, meta.modified))
                {
                    moved.push(path.to_vec());
                }
                Ok(())
            })?;
        }
        Ok(moved)
    }

    /// Takes a later run's rules. Files that they bring into view count as having been there.
    pub fn guard(&mut self, guarded: Arc<dyn Guarded>) -> Result<()> {
        self.keep_guarding(guarded);
        let (suspects, watch) = self.suspects(ScanMode::Incremental)?;
        let (mut unveiled, mut unread) = (BTreeSet::new(), BTreeSet::new());
        for suspect in suspects {
            if suspect.unveiled { &mut unveiled } else { &mut unread }.insert(suspect.path);
        }
        let adopted = self.scan(&unveiled)?;
        if !adopted.is_empty() {
            self.record(Record::Files(0, adopted))?;
        }
        self.lookout = watch.map(|watch| Lookout { watch, unread });
        self.name_git_paths()
    }

    /// Takes the rules that the last checkpoint was made under. Whatever they bring into view is new.
    pub fn keep_guarding(&mut self, guarded: Arc<dyn Guarded>) {
        self.guarded = Some(guarded);
        self.stop_watching();
    }

    /// Watches a large copy that has just been made, so that the first look need not be a walk.
    pub(crate) fn watch_fresh_copy(&mut self) -> Result<()> {
        let Some(watch) = (self.history.tracks.len() >= LARGE).then(Watch::new).flatten() else {
            return Ok(());
        };
        self.walks += 1;
        let root = Folder::root(&self.files(), Unlock::Reading)?;
        let found = walk::run(root, View(self), (self.walks, true), Some(&watch))?;
        self.skipped = Some(found.skipped.into_iter().collect());
        let unread = found.suspects.into_iter().map(|suspect| suspect.path).collect();
        self.lookout = watch.is_whole().then_some(Lookout { watch, unread });
        Ok(())
    }

    /// Makes the next look a walk.
    pub(crate) fn stop_watching(&mut self) {
        if let Some(lookout) = self.lookout.take() {
            // The kernel takes many milliseconds to close a watch.
            let _ = std::thread::Builder::new().spawn(|| drop(lookout));
        }
    }

    /// And the watch that has every folder in view, if the next look can use one.
    fn suspects(&mut self, look: ScanMode) -> Result<(Vec<Suspect>, Option<Watch>)> {
        let files = self.files();
        self.walks += 1;
        if look == ScanMode::Full {
            self.stop_watching();
        }
        let watch = match self.lookout.take() {
            Some(Lookout { watch, unread }) => {
                if let Some(mut found) = watch.suspects(&files, View(self)) {
                    let unread = unread.into_iter().map(|path| Suspect { path, unveiled: false });
                    found.suspects.extend(unread);
                    self.skipped.get_or_insert_default().extend(found.skipped);
                    return Ok((found.suspects, Some(watch)));
                }
                Some(watch)
            }
            None if look == ScanMode::Incremental && self.history.tracks.len() >= LARGE => {
                Watch::new()
            }
            None => None,
        };
        let root = Folder::root(&files, Unlock::Reading)?;
        let found = walk::run(root, View(self), (self.walks, false), watch.as_ref())?;
        self.skipped = Some(found.skipped.into_iter().collect());
        Ok((found.suspects, watch.filter(Watch::is_whole)))
    }

    fn scan(&self, paths: &BTreeSet<Name>) -> Result<Vec<Sighting>> {
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        let (root, end) = (Folder::root(&self.files(), Unlock::Reading)?, self.contents.end());
        // On a full disk, what was kept in vain must not take the room that closing the run needs.
        scan::run(&root, paths, View(self)).inspect_err(|_| self.contents.cut(end))
    }
}
