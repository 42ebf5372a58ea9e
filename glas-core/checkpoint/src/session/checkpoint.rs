//! Takes what has changed in the workspace into its history.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use glas_core::Result;

use crate::entry::FileVersion;
use crate::folder::{OpenFolder, Unlock};
use crate::git::index;
use crate::history::note::LogNote;
use crate::history::record::{LogRecord, ScanResult};
use crate::session::view::Candidate;
use crate::text::Text;
use crate::walk::{self, LARGE};
use crate::watch::Watcher;
use crate::{Guarded, Name, SessionFiles, as_name, in_git, is_plain, rules, scan, split};

/// Fewer refreshed stamps than this are cheaper to find again than to log.
const STAMPS_WORTH_A_RECORD: usize = 32;
/// How many scans one checkpoint may take. Each can uncover a further ignore file, which brings
/// more paths into view.
const MAX_SCANS: usize = 8;

/// How a checkpoint finds the changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScanMode {
    /// By the kernel's notifications, in a large workspace. A later full scan finds what they miss.
    Incremental,
    /// By the metadata of every file.
    Full,
}

/// What one scan leaves for the next: the watcher, and the candidates that it has not read yet. A
/// scan that fails leaves nothing, so the next one walks the whole workspace.
pub(super) struct WatchState {
    watch: Watcher,
    unread: BTreeSet<Name>,
}

impl SessionFiles {
    /// Gives a new checkpoint if anything changed, git's state included.
    pub fn checkpoint(&mut self, mode: ScanMode) -> Result<Option<u64>> {
        let next = self.latest() + 1;
        for _ in 0..MAX_SCANS {
            if !self.scan_once(mode, next)? {
                break;
            }
            // Only a walk watches the folders that have come into view.
            self.stop_watching();
        }
        Ok((self.latest() == next).then_some(next))
    }

    /// Scans once, and adds what it finds to checkpoint `next`. Returns true if that has brought
    /// more paths into view, so that another scan is needed.
    fn scan_once(&mut self, mode: ScanMode, next: u64) -> Result<bool> {
        let (candidates, watch) = self.candidates(mode)?;
        let found = self.scan(&candidates.into_iter().map(|candidate| candidate.path).collect())?;
        let changed: Vec<_> =
            found.iter().filter(|result| result.entry != self.history.now(&result.path)).collect();
        let is_rules = |path: &[u8]| split(path).1 == rules::FILE || path == rules::EXCLUDE;
        let new_rules = changed.iter().any(|result| is_rules(&result.path));
        let new_index = changed.iter().any(|result| result.path == index::PATH);
        let moved = self.moved(&changed)?;
        if !changed.is_empty() {
            self.record(LogRecord::Files(next, found))?;
        } else if found.iter().filter(|result| result.stamp != 0).count() >= STAMPS_WORTH_A_RECORD {
            self.record(LogRecord::Files(self.latest(), found))?;
        } else {
            self.history.replay(LogRecord::Files(self.latest(), found));
        }
        self.watch_state = watch.map(|watch| WatchState { watch, unread: BTreeSet::new() });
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
        self.record(LogNote::Kept { from, paths: paths.into_iter().map(Text).collect() }.into())?;
        Ok(hidden)
    }

    /// Brings the ignored files that the agent has added to git into view. Says whether any are new.
    fn follow_index(&mut self) -> Result<bool> {
        let staged = self.index_at(self.latest())?.unwrap_or_default().entries;
        let is_new = |path: &Name| !self.view().wants(path) && is_plain(path);
        let files = staged.into_iter().filter(index::IndexRow::is_checked_out).map(|row| row.path);
        let new: Vec<_> = files.filter(is_new).collect();
        let any = !new.is_empty();
        self.added.extend(new);
        Ok(any)
    }

    /// Where the files that have gone are now. A move keeps the content and the modification time.
    fn moved(&self, changed: &[&ScanResult]) -> Result<Vec<Name>> {
        let delivery = self.delivery(self.latest());
        let mut gone = HashMap::<(u64, i64), Vec<FileVersion>>::new();
        for result in
            changed.iter().filter(|result| result.entry.is_none() && !in_git(&result.path))
        {
            if let Some(track) = self.history.tracks.get(&result.path)
                && let Some(entry) = track.now()
                && delivery.delivers(&result.path)?
            {
                gone.entry((entry.size, track.modified)).or_default().push(entry);
            }
        }
        let was_there = |entry: FileVersion, modified: i64| {
            let alike = gone.get(&(entry.size, modified));
            alike.is_some_and(|alike| alike.iter().any(|old| old.hash == entry.hash))
        };
        let arrived = changed.iter().filter(|result| {
            !in_git(&result.path)
                && result.entry.is_some_and(|entry| was_there(entry, result.modified))
        });
        let mut moved: Vec<_> = arrived.map(|result| result.path.clone()).collect();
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
        let (candidates, watch) = self.candidates(ScanMode::Incremental)?;
        let (mut only_guarded, mut unread) = (BTreeSet::new(), BTreeSet::new());
        for candidate in candidates {
            if candidate.only_guarded { &mut only_guarded } else { &mut unread }
                .insert(candidate.path);
        }
        let adopted = self.scan(&only_guarded)?;
        if !adopted.is_empty() {
            self.record(LogRecord::Files(0, adopted))?;
        }
        self.watch_state = watch.map(|watch| WatchState { watch, unread });
        self.name_git_paths()
    }

    /// Takes the rules that the last checkpoint was made under. Whatever they bring into view is new.
    pub fn keep_guarding(&mut self, guarded: Arc<dyn Guarded>) {
        self.guarded = Some(guarded);
        self.stop_watching();
    }

    /// Watches a large copy that has just been made, so that the first scan need not be a walk.
    pub(super) fn watch_fresh_copy(&mut self) -> Result<()> {
        let Some(watch) = (self.history.tracks.len() >= LARGE).then(Watcher::new).flatten() else {
            return Ok(());
        };
        self.walks += 1;
        let root = OpenFolder::root(&self.files(), Unlock::Reading)?;
        let found = walk::run(root, self.view(), (self.walks, true), Some(&watch))?;
        self.skipped = Some(found.skipped.into_iter().collect());
        let unread = found.candidates.into_iter().map(|candidate| candidate.path).collect();
        self.watch_state = watch.is_whole().then_some(WatchState { watch, unread });
        Ok(())
    }

    /// Makes the next scan a walk.
    pub(crate) fn stop_watching(&mut self) {
        if let Some(watch_state) = self.watch_state.take() {
            // The kernel takes many milliseconds to close a watch.
            let _ = std::thread::Builder::new().spawn(|| drop(watch_state));
        }
    }

    /// Finds the paths that may have changed: from the watcher if there is one and it has missed
    /// nothing, and otherwise by a walk. Also returns the watcher, if it covers every folder in view
    /// and so can serve the next scan.
    fn candidates(&mut self, mode: ScanMode) -> Result<(Vec<Candidate>, Option<Watcher>)> {
        let files = self.files();
        self.walks += 1;
        if mode == ScanMode::Full {
            self.stop_watching();
        }
        let watch = match self.watch_state.take() {
            Some(WatchState { watch, unread }) => {
                if let Some(mut found) = watch.candidates(&files, self.view()) {
                    let unread =
                        unread.into_iter().map(|path| Candidate { path, only_guarded: false });
                    found.candidates.extend(unread);
                    self.skipped.get_or_insert_default().extend(found.skipped);
                    return Ok((found.candidates, Some(watch)));
                }
                Some(watch)
            }
            None if mode == ScanMode::Incremental && self.history.tracks.len() >= LARGE => {
                Watcher::new()
            }
            None => None,
        };
        let root = OpenFolder::root(&files, Unlock::Reading)?;
        let found = walk::run(root, self.view(), (self.walks, false), watch.as_ref())?;
        self.skipped = Some(found.skipped.into_iter().collect());
        Ok((found.candidates, watch.filter(Watcher::is_whole)))
    }

    fn scan(&self, paths: &BTreeSet<Name>) -> Result<Vec<ScanResult>> {
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        let (root, end) = (OpenFolder::root(&self.files(), Unlock::Reading)?, self.contents.end());
        // On a full disk, what was kept in vain must not take the room that closing the run needs.
        scan::run(&root, paths, self.view()).inspect_err(|_| self.contents.cut(end))
    }
}
