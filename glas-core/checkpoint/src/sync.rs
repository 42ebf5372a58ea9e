//! Merges into the workspace what has changed in the checkout.

use std::collections::BTreeSet;

use glas_core::text::path_label;
use glas_core::{Code, Error, Result};

use crate::copy::readable;
use crate::entry::{FileStep, FileVersion, Meta, VersionKind, now, same_content};
use crate::git::filters;
use crate::git::packs::Packs;
use crate::git::status::GitStatus;
use crate::git::withheld::WithheldHistory;
use crate::history::note::{LogNote, Move, Rewrite, Upstream};
use crate::merge::{Merge, Merged, incoming_permissions};
use crate::source::unreadable;
use crate::text::Text;
use crate::tree::{FileTree, PathContent};
use crate::{Change, SessionFiles, Source, as_path, in_git, split};

/// How often the checkout is read again because git changed it meanwhile.
const MAX_ATTEMPTS: usize = 4;

/// What a sync brought into the workspace.
#[derive(Debug, Default)]
pub struct Synced {
    pub checkpoint: u64,
    /// The checkout's HEAD, if that had moved.
    pub commit: Option<String>,
    /// Whether the agent's commits are now on top of it, with new ids.
    pub rebased: bool,
    /// The files that those commits lost on the way. Their working copies still have that work.
    pub uncommitted: Vec<String>,
    pub files: Vec<Change>,
    /// The files that both changed in the same place, and that stay as the agent had them.
    pub conflicts: Vec<String>,
    /// The files that stay as they are because a running command writes to them.
    pub busy: Vec<String>,
}

/// A file of the checkout that may not be as its baseline.
struct IncomingChange {
    step: FileStep,
    source: u64,
    extra: Option<bool>,
}

impl SessionFiles {
    /// Merges the checkout's changes into the workspace, which must be as its last checkpoint has
    /// it. Returns `None` if there is nothing to tell the agent. On an error, nothing has changed.
    ///
    /// If commands still run in the workspace, `live_since` is the checkpoint after which every
    /// change is theirs. The files that they have changed are not written to.
    pub fn sync(&mut self, mut source: Source, live_since: Option<u64>) -> Result<Option<Synced>> {
        let root = self.checkout()?;
        if self.history().unfinished.is_some() {
            return Err(stopped("an apply of this session was cut short")
                .hint("settle it with `glas-harness apply` or `glas-harness undo`"));
        }
        if source.root() != Some(&root) {
            return Err(stopped("its path now leads to another folder")
                .hint("give its new place with --repo"));
        }
        self.refresh_left_behind(&source);
        if !self.history().branches.is_empty() {
            let known = self.upstream(self.latest())?.0;
            if source.repo_state.as_ref().is_some_and(|it| it.switch_since(&known).is_none()) {
                self.settle_merged_branches(&root)?;
            }
        }
        for _ in 0..MAX_ATTEMPTS {
            let planned = self.plan_sync(&source, live_since);
            if source.repo_state.as_ref().is_none_or(crate::git::repo_state::RepoState::still_holds)
            {
                let planned = planned?;
                // This comes first, so that no file is there while the log says that it is withheld.
                self.note_withheld(&source.origin.withheld)?;
                let Some((rewrite, synced)) = planned else { return Ok(None) };
                self.rewrite(rewrite)?;
                let is_news = synced.commit.is_some()
                    || !synced.files.is_empty()
                    || !synced.conflicts.is_empty()
                    || !synced.busy.is_empty();
                return Ok(is_news.then(|| Synced { checkpoint: self.latest(), ..synced }));
            }
            source = source.again()?;
        }
        Err(stopped("git kept changing the checkout").hint("the next run tries again"))
    }

    /// Works out what a sync would change, and writes nothing to the workspace. Returns `None` if
    /// the checkout's files, git state and ignore rules are all as the workspace last saw them.
    ///
    /// Each changed file is merged into the workspace's version, and its baseline becomes the
    /// checkout's version. A file in conflict keeps both its content and its old baseline. In a
    /// copy of a whole repository, HEAD, the refs and the index then follow the checkout's.
    fn plan_sync(
        &self,
        source: &Source,
        live_since: Option<u64>,
    ) -> Result<Option<(Rewrite, Synced)>> {
        let (at, origin) = (self.latest(), &self.history().origin);
        let (known, fork) = self.upstream(at)?;
        let is_whole = origin.repo.is_some() && origin.rules.prefix.is_empty();
        let git_changed = match &source.repo_state {
            None if is_whole => return Err(stopped("it is no longer a git repository")),
            None => false,
            Some(repo_state) => {
                let was_asked = is_whole || known.branch.is_some() && origin.repo.is_none();
                let mut obstacle = repo_state.switch_since(&known).filter(|_| was_asked);
                if obstacle.is_none() && is_whole {
                    obstacle = self.obstacle(repo_state, fork.as_deref())?;
                }
                if let Some(cause) = obstacle {
                    return Err(stopped(&cause).hint("the agent goes on with the files as they were; an apply still merges its work"));
                }
                repo_state.index_stamp() != known.index
                    || repo_state.head != known.commit
                    || source.origin.withheld != origin.withheld
                    || is_whole && self.git_has_changed(repo_state)?
            }
        };
        let incoming = self.incoming(source)?;
        let new_rules = source.origin.rules != origin.rules;
        if incoming.is_empty() && !git_changed && !new_rules {
            return Ok(None);
        }
        let mut merged = self.merge_in(&incoming)?;
        let label = |step: &FileStep| path_label(as_path(&step.path));
        let conflicts = merged.conflicts.iter().map(label).collect();
        let busy = self.spare_busy(&mut merged, live_since.unwrap_or(at))?;
        let mut rewrite = Rewrite::default();
        for IncomingChange { step, source, extra } in incoming {
            if merged.conflicts.binary_search_by(|it| it.path.cmp(&step.path)).is_err() {
                rewrite.moves.push(Move {
                    source,
                    extra,
                    ..Move::new(&step.path, at + 1, step.new)
                });
            }
        }
        let mut synced = Synced {
            files: merged
                .writes
                .iter()
                .filter(|step| step.shows_in_git())
                .map(FileStep::change)
                .collect(),
            conflicts,
            busy,
            ..Synced::default()
        };
        rewrite.steps = merged.writes;
        let mut upstream = Upstream::default();
        if let Some((repo_state, root)) = source.repo_state.as_ref().zip(source.root()) {
            let status = repo_state.status(root, &source.listing.files)?;
            if is_whole {
                self.extend_history(source, &status, &rewrite.moves)?;
                let lost;
                (synced.rebased, lost) =
                    self.follow_git(repo_state, &status, fork.as_deref(), &mut rewrite)?;
                synced.uncommitted = lost.iter().map(|path| path_label(as_path(path))).collect();
                synced.commit =
                    repo_state.head.clone().filter(|head| Some(head) != known.commit.as_ref());
            }
            upstream = status.upstream;
        }
        let conflicts = merged.conflicts.into_iter().map(|step| Text(step.path)).collect();
        let rules = new_rules.then(|| source.origin.rules.clone());
        rewrite.upstream = Some(Upstream { at: at + 1, conflicts, rules, ..upstream });
        Ok(Some((rewrite, synced)))
    }

    /// Reads the checkout's files whose metadata does not show them to be as their baseline.
    fn incoming(&self, source: &Source) -> Result<Vec<IncomingChange>> {
        let (history, started, mut found) = (self.history(), now(), Vec::new());
        let checkout = FileTree::checkout(source.root().unwrap_or(self.dir()))?;
        let mut read =
            |path: &[u8], base: Option<FileVersion>, extra: Option<bool>| -> Result<()> {
                let file = || -> std::io::Result<Option<(FileVersion, Meta)>> {
                    let (folder, None) = checkout.nearest(split(path).0)? else { return Ok(None) };
                    let Some(meta) = folder.meta(split(path).1)? else { return Ok(None) };
                    let same = base
                        .filter(|base| base.size == meta.size)
                        .map(|_| folder.hash(split(path).1, &meta))
                        .transpose()?
                        .flatten();
                    let entry = match base.zip(same) {
                        Some((base, same)) if base.hash == same.hash => {
                            Some(FileVersion { place: base.place, ..same })
                        }
                        _ => folder.read(split(path).1, &meta, |file, from| {
                            self.contents().keep_after(base, file, from)
                        })?,
                    };
                    Ok(entry
                        .map(|entry| (FileVersion { permissions: readable(entry), ..entry }, meta)))
                };
                let file = file().map_err(unreadable(path))?;
                let (new, source) =
                    (file.map(|it| it.0), file.map_or(0, |it| it.1.settled_stamp(started)));
                found.push(IncomingChange {
                    step: FileStep { path: path.to_vec(), old: base, new },
                    source,
                    extra,
                });
                Ok(())
            };
        let is_there = |path: &[u8]| -> Result<bool> {
            let (folder, None) = checkout.nearest(split(path).0)? else { return Ok(false) };
            let kind = folder.meta(split(path).1)?.map(|meta| meta.kind());
            Ok(kind.is_some_and(|kind| kind.is_file() || kind.is_symlink()))
        };
        let mut listed = source.listing.files.iter().peekable();
        for (path, track) in history.tracks.iter().filter(|(path, _)| !in_git(path)) {
            while let Some(new) = listed.next_if(|file| file.path < *path) {
                read(&new.path, None, Some(new.extra))?;
            }
            let base = || history.base_of(path, track, history.latest());
            match listed.next_if(|file| file.path == *path) {
                Some(file) if file.meta.stamp() == track.source && file.extra == track.extra => {}
                Some(file) => read(path, base(), Some(file.extra))?,
                // If it is there, the checkout now ignores it, and its new content is not for the agent.
                None if base().is_some() && !is_there(path)? => read(path, base(), None)?,
                None => {}
            }
        }
        listed.try_for_each(|new| read(&new.path, None, Some(new.extra)))?;
        found.retain(|it| it.step.old != it.step.new || it.extra.is_some());
        Ok(found)
    }

    fn merge_in(&self, incoming: &[IncomingChange]) -> Result<Merged> {
        let (history, workspace) = (self.history(), FileTree::workspace(&self.files())?);
        let look = |step: &FileStep| match history.now(&step.path) {
            Some(entry) => Ok(PathContent::File(entry)),
            None => workspace.look(step, Some(self.contents())),
        };
        let merge = Merge {
            contents: self.contents(),
            target: &workspace,
            look: &look,
            gained: &|| Ok(self.work(history.latest())?.steps),
            permissions: incoming_permissions,
            markers: false,
        };
        let steps = incoming.iter().map(|it| it.step.clone()).filter(|step| step.old != step.new);
        let mut merged = merge.run(steps.collect())?;
        // Format 1 did not keep a large file, so nothing but its being untouched can be told.
        let is_untouched = |step: &FileStep| {
            step.old.is_some_and(|old| old.kind == VersionKind::Unkept)
                && same_content(step.old, history.now(&step.path))
        };
        merged.writes.extend(merged.conflicts.extract_if(.., |step| is_untouched(step)));
        Ok(merged)
    }

    /// Makes a conflict of each write to a file that has changed after `since`, and names those.
    /// A command would go on writing to the file that was replaced, and all of that would be lost.
    fn spare_busy(&self, merged: &mut Merged, since: u64) -> Result<Vec<String>> {
        let (history, mut changed, mut busy) = (self.history(), BTreeSet::new(), Vec::new());
        for at in (since..history.latest()).filter(|at| history.past_rewrites(*at) == *at) {
            changed.append(&mut history.touched(at, at + 1)?);
        }
        for write in merged.writes.extract_if(.., |write| changed.contains(&write.path)) {
            let path = path_label(as_path(&write.path));
            let own = merged.settled.iter().find(|step| step.path == write.path);
            // Other writes may depend on a deletion or a rename, so it cannot be left out alone.
            let Some(step) = own.filter(|_| write.new.is_some()) else {
                return Err(stopped(&format!("a background command is writing to {path}"))
                    .hint("type `/stop`, and the next message brings them"));
            };
            merged.conflicts.push(step.clone());
            busy.push(path);
        }
        merged.conflicts.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(busy)
    }

    fn extend_history(&self, source: &Source, status: &GitStatus, moves: &[Move]) -> Result<()> {
        let Some(repo_state) = &source.repo_state else { return Ok(()) };
        let [committed, tips] = repo_state.tip_sets(status);
        let files = &source.origin.withheld;
        let withheld = WithheldHistory::survey((self.dir(), None), repo_state, status, files)?;
        Packs::of(self.dir()).extend(self.dir(), repo_state, &[&committed, &tips], &withheld)?;
        filters::forget(self.dir(), &withheld)?;
        repo_state.write_own_repo(self.dir())?;
        let version = |at: usize| {
            let path = &source.listing.files.get(at)?.path;
            let new =
                moves.binary_search_by(|it| it.path.cmp(path)).ok().and_then(|at| moves.get(at));
            let is_current = self.history().tracks.get(path).is_some_and(|it| {
                source.listing.files.get(at).is_some_and(|file| file.meta.stamp() == it.source)
            });
            new.map_or_else(
                || self.history().base(path, self.latest()).filter(|_| is_current),
                |it| it.entry,
            )
        };
        let filtered = status.filtered.iter().filter_map(|file| Some((file, version(file.file)?)));
        filters::add_to_table((self.dir(), None), self.contents(), filtered)
    }

    /// Changes the workspace in a checkpoint that is not counted as the agent's work. The change is
    /// logged before any file is written, so after a crash it is finished, and is not taken for the
    /// agent's.
    pub(crate) fn rewrite(&mut self, rewrite: Rewrite) -> Result<()> {
        self.record(LogNote::Rewritten(Box::new(Rewrite { time: now(), ..rewrite })).into())?;
        self.finish_rewrite()
    }

    pub(crate) fn finish_rewrite(&mut self) -> Result<()> {
        if self.history().unwritten.is_empty() || self.is_reader() {
            return Ok(());
        }
        // A folder that is gone is rebuilt from the newest checkpoint.
        if self.files().exists() {
            let newest =
                |step: &FileStep| FileStep { new: self.history().now(&step.path), ..step.clone() };
            let steps: Vec<_> = self.history().unwritten.iter().map(newest).collect();
            FileTree::workspace(&self.files())?.restore(self.contents(), &steps)?;
        }
        self.stop_watching();
        self.record(LogNote::Written.into())
    }
}

fn stopped(cause: &str) -> Error {
    Error::new(Code::CONFLICT, cause)
}
