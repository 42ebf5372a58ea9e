//! What a branch may not hold. Checkpoints see only the working files, so the agent's commits can
//! hold what no rule has judged and no person has seen.

use std::collections::{BTreeMap, BTreeSet};

use glas_core::{Code, Error, Result};

use super::branch::{Draft, without_branch};
use super::objects::{Blob, TreeChange};
use crate::entry::{Step, same_content};
use crate::tree::listed;
use crate::view::View;
use crate::{Name, is_plain, merge};

impl Draft<'_> {
    /// The checkout's commit with the user's own uncommitted changes, and those changes. What an
    /// apply has put into the checkout is not the user's.
    pub(super) fn users_changes(&self) -> Result<(String, Vec<TreeChange>)> {
        let (history, upstream, commit) =
            (&self.files.history, &self.upstream, self.upstream.commit.as_deref());
        let applies = || history.applied.iter().filter(|apply| apply.to <= self.at);
        let mut paths: BTreeSet<_> = upstream.pending.iter().map(|it| &it.path).collect();
        paths.extend(upstream.conflicts.iter().map(|it| &it.0));
        let pending = paths.clone();
        // Picking hunks brings the user's newer edits of those files into the workspace.
        paths.extend(
            applies()
                .flat_map(|apply| &apply.work)
                .filter(|step| step.old.is_some())
                .map(|step| &step.path),
        );
        let committed = self.committed(paths.iter().copied())?;
        let mut versions = Vec::new();
        for (path, committed) in paths.into_iter().zip(committed) {
            let mut version = history.base(path, self.at);
            for step in
                applies().rev().flat_map(|apply| &apply.work).filter(|step| step.path == *path)
            {
                if !merge::holds(&self.files.contents, step, committed)? {
                    version = merge::replay(&self.files.contents, &step.reversed(), version)?
                        .unwrap_or(version);
                }
            }
            let is_ignored = committed.is_none() && !pending.contains(path);
            if !is_ignored && version.is_none_or(|entry| entry.kind != crate::entry::Kind::Unkept) {
                versions.push((path.clone(), version));
            }
        }
        let tree = self.tree_with(commit, &versions)?;
        let changes = self.objects.changes(commit, Some(&tree))?;
        Ok((tree, changes))
    }

    /// The versions of `paths` in the checkout's commit.
    fn committed<'p>(
        &self,
        paths: impl Iterator<Item = &'p Name>,
    ) -> Result<Vec<Option<crate::entry::Entry>>> {
        let mut paths = paths.peekable();
        let commit = self.upstream.commit.as_deref().filter(|_| paths.peek().is_some());
        let all: BTreeMap<_, _> =
            self.objects.changes(None, commit)?.into_iter().map(|it| (it.path, it.new)).collect();
        self.objects.load(&self.files.contents, paths.map(|path| all.get(path)?.as_ref()))
    }

    /// Fails if the agent's commits up to `parents`, or `tree` on top of them, hold what they may not.
    pub(super) fn screen(
        &self,
        parents: &[String],
        tree: &str,
        users: &[TreeChange],
    ) -> Result<()> {
        let mut committed = Vec::new();
        for tip in parents {
            for commit in self.objects.commits_beyond(tip, self.files.known())? {
                committed.extend(self.objects.changes_of(&commit)?);
            }
        }
        let last = self.objects.changes(parents.first().map(String::as_str), Some(tree))?;
        // The working files have passed the rules. A stash has not.
        let unjudged =
            [&committed[..], if self.options.from.is_some() { &last } else { &[] }].concat();
        self.refuse_unjudged(&unjudged)?;
        self.refuse_plain_text(&unjudged, &last, tree)?;
        let (history, mut refused) = (&self.files.history, Vec::new());
        for step in history.refused.iter().map(Step::reversed) {
            // What the agent has done again since is in the review again.
            let is_back =
                merge::holds(&self.files.contents, &step, history.at(&step.path, self.at))?;
            refused.extend((!is_back).then_some(step));
        }
        let refused = self.holding(&unjudged, &refused)?;
        refuse(
            &refused,
            "the agent's commits hold changes that you refused or took back, in",
            None,
        )?;
        if self.options.with_uncommitted {
            return Ok(());
        }
        let mut own = users.to_vec();
        let old: BTreeMap<_, _> = users.iter().map(|change| (&change.path, &change.old)).collect();
        for pending in &self.upstream.pending {
            let Some(id) = pending.staged.clone() else { continue };
            let first = committed
                .iter()
                .find(|change| change.path == pending.path)
                .map(|change| &change.old);
            let old = old.get(&pending.path).copied().or(first).cloned().flatten();
            own.push(TreeChange {
                path: pending.path.clone(),
                old,
                new: Some(Blob { mode: 0o100_644, id }),
            });
        }
        own.retain(|change| committed.iter().any(|it| it.path == change.path));
        let held = self.holding(&committed, &self.objects.steps(&self.files.contents, &own)?)?;
        let (behind, held): (Vec<_>, Vec<_>) = held
            .into_iter()
            .partition(|path| self.upstream.conflicts.iter().any(|it| it.0 == *path));
        refuse(&behind, "the agent's commits would take back your newer changes to", None)?;
        refuse(&held, HOLDS_YOURS, Some(WITH_UNCOMMITTED))?;
        refuse_copies(&committed, users)
    }

    /// The paths in which one of `changes` brings in a part of what one of `steps` does.
    fn holding(&self, changes: &[TreeChange], steps: &[Step]) -> Result<Vec<Name>> {
        let paths: BTreeSet<_> = steps.iter().map(|step| &step.path).collect();
        let changes: Vec<_> =
            changes.iter().filter(|change| paths.contains(&change.path)).cloned().collect();
        let mut found = Vec::new();
        for version in self.objects.steps(&self.files.contents, &changes)? {
            for step in steps.iter().filter(|step| step.path == version.path) {
                if merge::holds(&self.files.contents, step, version.new)? {
                    found.push(version.path.clone());
                }
            }
        }
        Ok(found)
    }

    /// A path that a rule names may have only a version that the workspace has had, and has kept.
    fn refuse_unjudged(&self, changes: &[TreeChange]) -> Result<()> {
        let history = &self.files.history;
        let unfit = changes
            .iter()
            .filter(|it| history.rolled_back.contains(&it.path) || !is_plain(&it.path));
        refuse(
            &Vec::from_iter(unfit.map(|it| it.path.clone())),
            "the agent's commits touch rolled-back or .git paths",
            None,
        )?;
        let guarded: Vec<_> =
            changes.iter().filter(|it| View(self.files).names(&it.path)).cloned().collect();
        let mut unseen = Vec::new();
        for step in self.objects.steps(&self.files.contents, &guarded)? {
            let had = |at| same_content(history.at(&step.path, at), step.new);
            unseen.extend((!(0..=self.at).any(had)).then(|| step.path.clone()));
        }
        refuse(
            &unseen,
            "the agent's commits change paths that a rule guards, and that rule never saw the change",
            None,
        )
    }

    /// The agent's git has no real filter, so what it stored of a filtered file is the plain text.
    fn refuse_plain_text(
        &self,
        unfiltered: &[TreeChange],
        last: &[TreeChange],
        tree: &str,
    ) -> Result<()> {
        let written = || {
            unfiltered
                .iter()
                .chain(last)
                .filter(|it| it.new.as_ref().is_some_and(|new| new.mode >> 12 == 0o10))
        };
        let here = self.survey.drivers_here(written().map(|it| &it.path))?;
        self.objects.read_tree(Some(tree))?;
        let there =
            self.objects.git().work_tree(self.objects.folder()).args(&["check-attr", "--cached"]);
        let there = self.survey.drivers_of(there, written().map(|it| &it.path))?;
        let new: Vec<_> = there.into_keys().filter(|path| !here.contains_key(path)).collect();
        refuse(
            &new,
            "the agent's attributes ask for a filter that the checkout's do not, for",
            None,
        )?;
        let filtered = unfiltered.iter().filter(|it| here.contains_key(&it.path));
        let blobs: Vec<_> =
            filtered.filter_map(|it| Some((&it.path, &it.new.as_ref()?.id))).collect();
        let stored = self.files.in_history(blobs.iter().map(|(_, id)| *id))?;
        let plain =
            blobs.into_iter().filter(|(_, id)| !stored.contains(id)).map(|(path, _)| path.clone());
        refuse(
            &Vec::from_iter(plain),
            "the agent's commits hold the plain text of files that the checkout filters",
            None,
        )
    }
}

const HOLDS_YOURS: &str = "the agent's work holds your own uncommitted changes to";
const WITH_UNCOMMITTED: &str =
    "add --with-uncommitted to put them on the branch, or apply the changes without --branch";

/// Fails if any of `changes` has the very content of a file that the user has not committed.
pub(super) fn refuse_copies(changes: &[TreeChange], users: &[TreeChange]) -> Result<()> {
    let empty = [super::object::Format::Sha1, super::object::Format::Sha256]
        .map(|it| hex::encode(it.id("blob", b"")));
    let own: BTreeMap<_, _> =
        users.iter().filter_map(|it| Some((&it.new.as_ref()?.id, &it.path))).collect();
    let ids =
        changes.iter().filter_map(|it| Some(&it.new.as_ref()?.id)).filter(|id| !empty.contains(id));
    let copied: Vec<_> = ids.filter_map(|id| own.get(id).copied().cloned()).collect();
    refuse(&copied, HOLDS_YOURS, Some(WITH_UNCOMMITTED))
}

/// Fails if the agent's changes to any paths cannot be told from the user's.
pub(super) fn refuse_entangled(paths: &[Name]) -> Result<()> {
    refuse(
        paths,
        "the agent's work builds on, or is in conflict with, your own changes to",
        Some(WITH_UNCOMMITTED),
    )
}

fn refuse(paths: &[Name], cause: &str, hint: Option<&str>) -> Result<()> {
    if paths.is_empty() {
        return Ok(());
    }
    let cause = format!("{cause}: {}", listed(&Vec::from_iter(BTreeSet::from_iter(paths))));
    Err(hint.map_or_else(
        || without_branch(Code::CONFLICT, &cause),
        |hint| Error::new(Code::CONFLICT, &*cause).hint(hint),
    ))
}
