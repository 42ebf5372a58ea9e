//! Which of a workspace's files are the agent's work, and which are left behind.

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashSet};

use glas_core::Result;
use glas_core::review::{LeftBecause, LeftBehind};
use glas_core::text::path_label;

use crate::entry::{FileStep, FileVersion, Meta, VersionKind};
use crate::{Name, SessionFiles, as_path, in_git, parents};

/// A longer list of what is left behind is summed up by folders.
const MAX_LISTED: usize = 100;

/// Decides which files are delivered at one checkpoint: those that git would not ignore, and those
/// that the agent plainly meant to keep.
pub(crate) struct Delivery<'a> {
    files: &'a SessionFiles,
    at: u64,
    staged: OnceCell<HashSet<Name>>,
}

impl Delivery<'_> {
    pub(crate) fn delivers(&self, path: &[u8]) -> Result<bool> {
        let history = self.files.history();
        let is_visible = match (history.base(path, self.at), history.tracks.get(path)) {
            (Some(_), Some(track)) if !track.extra => true,
            _ => self.files.ignored(path, false, self.at).is_none(),
        };
        Ok(is_visible
            || history.kept.get(path).is_some_and(|from| *from <= self.at)
            || self.is_staged(path)?)
    }

    pub(crate) fn is_staged(&self, path: &[u8]) -> Result<bool> {
        if self.staged.get().is_none() {
            let rows = self.files.index_at(self.at)?.unwrap_or_default().entries;
            let _ = self.staged.set(rows.into_iter().map(|row| row.path).collect());
        }
        Ok(self.staged.get().is_some_and(|staged| staged.contains(path)))
    }

    /// The version that a checkout would have with all the work applied.
    fn version(&self, path: &[u8]) -> Result<Option<FileVersion>> {
        let history = self.files.history();
        let (own, base) = (history.at(path, self.at), history.base(path, self.at));
        let is_kept = own.is_none_or(|entry| entry.kind != VersionKind::Unkept);
        Ok(if own == base || is_kept && self.delivers(path)? { own } else { base })
    }
}

/// How the workspace differs from its baseline.
#[derive(Default)]
pub(crate) struct UnappliedWork {
    /// What is delivered, in path order.
    pub(crate) steps: Vec<FileStep>,
    pub(crate) left: Vec<(FileStep, LeftBecause)>,
}

/// Counts what is left behind.
#[derive(Default)]
pub(crate) struct LeftBehindTally(BTreeMap<(Name, LeftBecause), (u64, u64)>);

impl SessionFiles {
    pub(crate) fn delivery(&self, at: u64) -> Delivery<'_> {
        Delivery { files: self, at, staged: OnceCell::new() }
    }

    /// The unapplied work at a checkpoint.
    pub(crate) fn work(&self, at: u64) -> Result<UnappliedWork> {
        let (history, delivery, mut work) =
            (self.history(), self.delivery(at), UnappliedWork::default());
        // If a later run was applied, that has delivered this run's work on the same paths too.
        let later = history.applied.iter().filter(|apply| apply.to > at);
        let overtaken: HashSet<_> = later.flat_map(|it| &it.work).map(|step| &step.path).collect();
        for path in history.in_play(at)?.into_iter().filter(|path| !overtaken.contains(path)) {
            let step = FileStep {
                path: path.clone(),
                old: history.base(path, at),
                new: history.at(path, at),
            };
            if !step.is_worth_delivering() {
            } else if step.is_unkept() {
                work.left.push((step, LeftBecause::TooLarge));
            } else if delivery.delivers(path)? {
                work.steps.push(step);
            } else {
                work.left.push((step, LeftBecause::Ignored));
            }
        }
        Ok(work)
    }

    /// How what is delivered changed between two checkpoints.
    pub(crate) fn delivered_between(&self, from: u64, to: u64) -> Result<Vec<FileStep>> {
        let (before, after, mut steps) = (self.delivery(from), self.delivery(to), Vec::new());
        for path in self.history().in_play(to)? {
            let step = FileStep {
                path: path.clone(),
                old: before.version(path)?,
                new: after.version(path)?,
            };
            steps.extend((step.is_worth_delivering() && !step.is_unkept()).then_some(step));
        }
        Ok(steps)
    }

    /// What the session has made up to checkpoint `at`, and an apply does not write.
    pub fn left_behind(&self, at: u64) -> Result<Vec<LeftBehind>> {
        Ok(self.tally(&self.work(at)?.left, at)?.list())
    }

    /// The reason why `gc` must keep this session, if it holds the only copy of something.
    pub fn only_copy(&self) -> Result<Option<&'static str>> {
        let (history, at) = (self.history(), self.latest());
        let is_branched = |step: &FileStep| {
            let mut holders = history
                .branches
                .iter()
                .filter(|it| !it.without.iter().any(|path| path.0 == step.path));
            holders
                .any(|it| it.files.is_some_and(|files| history.at(&step.path, files) == step.new))
        };
        let mut work = self.work(at)?;
        work.left.retain(|(step, _)| step.new.is_some() && !is_branched(step));
        Ok(if history.unfinished.is_some() {
            Some("an apply of it was cut short")
        } else if !work.steps.iter().all(is_branched) || self.has_unrecorded_changes()? {
            Some("it has unapplied work")
        } else if !self.describe_untaken_commits(at)?.is_empty() || !self.other_refs(at)?.is_empty()
        {
            Some("it has commits that are on no branch of the checkout")
        } else if !self.tally(&work.left, at)?.list().is_empty() {
            Some("it has files that were left behind")
        } else {
            None
        })
    }

    /// Whether an untracked file is a sandbox's copy of the checkout's own, and so no work of the agent's.
    /// A copy is shorter where a login was taken out of it.
    fn is_as_in_checkout(&self, path: &[u8], meta: &Meta) -> bool {
        let theirs =
            self.history().origin.root.as_ref().map(|root| as_path(root).join(as_path(path)));
        let theirs = theirs.and_then(|path| rustix::fs::lstat(path).ok()).map(|it| Meta::from(&it));
        theirs.is_some_and(|theirs| theirs.modified == meta.modified && theirs.size >= meta.size)
    }

    /// Counts `left`, and what no checkpoint holds.
    pub(crate) fn tally(
        &self,
        left: &[(FileStep, LeftBecause)],
        at: u64,
    ) -> Result<LeftBehindTally> {
        let mut tally = LeftBehindTally::default();
        let mut last_top = Name::new();
        let mut add_ignored = |tally: &mut LeftBehindTally, path: &[u8], size: u64| {
            if last_top.is_empty() || !path.starts_with(&last_top) || !last_top.ends_with(b"/") {
                let inner_git = parents(path).filter(|folder| in_git(folder)).last();
                let top = self.ignored(path, false, at).or(inner_git).unwrap_or(path);
                last_top = [top, if top == path { b"" } else { b"/" }].concat();
            }
            let why =
                if in_git(&last_top) { LeftBecause::Repository } else { LeftBecause::Ignored };
            tally.add(&last_top, why, size);
        };
        for (step, reason) in left {
            let size = step.new.map_or(0, |entry| entry.size);
            match reason {
                LeftBecause::Ignored => add_ignored(&mut tally, &step.path, size),
                _ => tally.add(&step.path, *reason, size),
            }
        }
        self.each_untracked(&mut |_, path, meta| {
            if !self.is_as_in_checkout(path, meta) {
                add_ignored(&mut tally, path, meta.size);
            }
            Ok(())
        })?;
        if self.history().origin.repo.is_none() && self.head(at)?.is_some() {
            tally.0.insert((b".git/".to_vec(), LeftBecause::Repository), (0, 0));
        }
        for (path, is_folder) in self.remote_paths() {
            let is_topmost = !parents(path).any(|folder| self.remote_paths().contains_key(folder));
            if is_topmost && !in_git(path) && !self.holds(path, *is_folder) {
                let name = [&**path, if *is_folder { &b"/"[..] } else { b"" }].concat();
                tally.0.insert((name, LeftBecause::Remote), (0, 0));
            }
        }
        Ok(tally)
    }
}

impl LeftBehindTally {
    pub(crate) fn add(&mut self, path: &[u8], reason: LeftBecause, size: u64) {
        let (files, bytes) = self.0.entry((path.to_vec(), reason)).or_default();
        (*files, *bytes) = (*files + 1, bytes.saturating_add(size));
    }

    pub(crate) fn list(mut self) -> Vec<LeftBehind> {
        let depth = |path: &Name| parents(path.strip_suffix(b"/").unwrap_or(path)).count();
        let mut deepest = self.0.keys().map(|(path, _)| depth(path)).max().unwrap_or(0);
        while self.0.len() > MAX_LISTED && deepest > 0 {
            for ((mut path, reason), (files, bytes)) in std::mem::take(&mut self.0) {
                if depth(&path) == deepest && reason.can_be_included() {
                    let folder = parents(path.strip_suffix(b"/").unwrap_or(&path)).next();
                    path = [folder.unwrap_or_default(), b"/"].concat();
                }
                let sum = self.0.entry((path, reason)).or_default();
                *sum = (sum.0 + files, sum.1.saturating_add(bytes));
            }
            deepest -= 1;
        }
        let named = |((path, reason), (files, bytes)): ((Name, _), _)| LeftBehind {
            path: path_label(as_path(&path)),
            reason,
            files,
            bytes,
        };
        self.0.into_iter().map(named).collect()
    }
}
