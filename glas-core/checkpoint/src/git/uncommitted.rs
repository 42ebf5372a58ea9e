//! Keeps the user's own uncommitted changes off a branch.

use std::collections::{BTreeMap, BTreeSet};

use glas_core::Result;
use glas_core::review::LeftBecause;

use super::draft::BranchDraft;
use super::object::ObjectFormat;
use super::objects::{Blob, TreeChange};
use super::screening::{WITH_MARKERS, refuse};
use crate::entry::{FileStep, FileVersion, VersionKind, same_content};
use crate::history::note::{Transfer, Upstream};
use crate::{Name, merge};

const HOLDS_YOURS: &str = "the agent's work holds your own uncommitted changes to";

/// The user's uncommitted changes at one time, and the tree of the checkout's commit with them.
struct UserChanges {
    tree: String,
    changes: Vec<TreeChange>,
    /// Where the user has edited what an apply wrote, so that the two cannot be told apart.
    entangled: Vec<Name>,
}

/// Each blob that the user has not committed, by its id, with its path.
type Blobs = BTreeMap<String, Name>;

impl BranchDraft<'_> {
    /// Returns `tree` without the user's uncommitted changes, which the workspace was copied with.
    ///
    /// They are taken out by a three-way merge. That cannot be done to the agent's own commits, so
    /// this fails if what the agent has `committed` holds any of them, whether as edits or as a
    /// whole copy of a file. It also fails where the agent's and the user's changes cannot be told
    /// apart.
    pub(super) fn without_users(&mut self, tree: &str, committed: &[TreeChange]) -> Result<String> {
        let (history, base) = (self.files.history(), self.base.as_deref());
        let changed = [&self.objects.changes(base, Some(tree))?, committed].concat();
        let users = self.users(&self.upstream, self.at, &self.may_be_users(&changed))?;
        let mut tangled = users.entangled.clone();
        tangled.retain(|path| changed.iter().any(|change| change.path == *path));
        self.refuse_entangled(&tangled)?;

        let mut blobs: Blobs = users
            .changes
            .iter()
            .filter_map(|it| Some((it.new.clone()?.id, it.path.clone())))
            .collect();
        let mut held =
            self.holding(committed, &self.steps_in(committed, &self.upstream, &users)?)?;
        // What the user has since deleted, ignored or taken back may live on in the agent's work.
        let syncs =
            history.upstreams.iter().map(|it| it.at).filter(|at| (1..=self.at).contains(at));
        for end in syncs.map(|at| at - 1) {
            let upstream = self.files.upstream(end)?.0;
            held.extend(self.holding(committed, &self.given_up(committed, &upstream, end)?)?);
            self.add_given_up_blobs(&mut blobs, &upstream, end)?;
        }
        self.refuse_unsynced(&held)?;
        refuse_yours(&held, HOLDS_YOURS)?;
        refuse_copies(committed, &blobs)?;

        let mut merged = tree.to_owned();
        if !users.changes.is_empty() {
            let conflicts;
            (merged, conflicts) = self.objects.merge(Some(&users.tree), tree, base)?;
            self.refuse_entangled(&conflicts)?;
        }
        if !blobs.is_empty() {
            refuse_copies(&self.objects.changes(base, Some(&merged))?, &blobs)?;
        }
        for TreeChange { path, .. } in self.objects.changes(Some(&merged), Some(tree))? {
            self.left.push((FileStep { path, old: None, new: None }, LeftBecause::Uncommitted));
        }
        Ok(merged)
    }

    /// The paths whose baseline may differ from the checkout's commit. Beside those that git showed,
    /// they are files that the checkout ignores, and those whose baseline an apply has moved.
    fn may_be_users<'p>(&'p self, changed: &'p [TreeChange]) -> BTreeSet<&'p Name> {
        let (history, upstream) = (self.files.history(), &self.upstream);
        let applied = self.delivered_paths(self.at);
        let is_doubtful = |TreeChange { path, old, .. }: &&TreeChange| {
            let base = history.base(path, self.at);
            old.is_none() && base.is_some()
                || base != history.base(path, upstream.at)
                || applied.contains(path)
        };
        let mut paths: BTreeSet<_> =
            changed.iter().filter(is_doubtful).map(|it| &it.path).collect();
        for merging in &upstream.merging {
            paths.remove(&merging.0);
        }
        paths.extend(upstream.pending.iter().map(|it| &it.path));
        paths.extend(upstream.conflicts.iter().map(|it| &it.0));
        paths
    }

    /// What has brought the agent's work up to checkpoint `at` into the checkout, newest first.
    fn delivered(&self, at: u64) -> impl Iterator<Item = &Transfer> {
        let history = self.files.history();
        let mut all: Vec<_> = history.applied.iter().chain(&history.settled).collect();
        all.sort_by_key(|transfer| transfer.to);
        all.into_iter().rev().filter(move |transfer| transfer.to <= at)
    }

    fn delivered_paths(&self, at: u64) -> BTreeSet<&Name> {
        self.delivered(at).flat_map(|it| &it.work).map(|step| &step.path).collect()
    }

    /// The user's changes to `paths` at checkpoint `at`. What an apply has written is not the user's.
    fn users(&self, upstream: &Upstream, at: u64, paths: &BTreeSet<&Name>) -> Result<UserChanges> {
        let (history, contents) = (self.files.history(), self.files.contents());
        let mut delivered = BTreeMap::<_, Vec<_>>::new();
        for transfer in self.delivered(at) {
            for step in transfer.work.iter().filter(|step| paths.contains(&step.path)) {
                delivered.entry(&step.path).or_default().push((transfer.upstreams, step));
            }
        }
        let commit = upstream.commit.as_deref();
        let stored = self.blobs_of(commit.filter(|_| !delivered.is_empty()))?;
        let filtered = self.repo_state.drivers_here(delivered.keys().copied())?;
        let committed =
            self.objects.load(contents, delivered.keys().map(|path| stored.get(*path)))?;
        let mut versions: BTreeMap<_, _> =
            paths.iter().map(|path| (*path, history.base(path, at))).collect();
        let mut entangled = Vec::new();
        for ((path, steps), mut committed) in delivered.into_iter().zip(committed) {
            if let Some(blob) = stored.get(path).filter(|_| filtered.contains_key(path)) {
                committed = Some(self.files.working_form(
                    &self.repo_state,
                    &self.objects,
                    path,
                    (blob.mode & 0o777, &blob.id),
                )?);
            }
            // A sync that found the path clean shows that the user had committed or dropped that work.
            let was_clean = |later: &Upstream| {
                later.at <= at
                    && !later.differs_at(path)
                    && (committed.is_some() || history.base(path, later.at).is_none())
            };
            let version = versions.entry(path).or_default();
            for (upstreams, step) in steps {
                if history.upstreams.iter().skip(upstreams).any(was_clean)
                    || merge::holds(contents, step, committed)?
                {
                    continue;
                }
                match merge::replay(contents, &step.reversed(), *version)? {
                    Some(without) => *version = without,
                    None => entangled.push(path.clone()),
                }
            }
        }
        let is_kept = |version: &Option<FileVersion>| {
            version.is_none_or(|entry| entry.kind != VersionKind::Unkept)
        };
        let versions = versions.into_iter().filter(|(_, version)| is_kept(version));
        let versions: Vec<_> = versions.map(|(path, version)| (path.clone(), version)).collect();
        let tree = self.tree_with(commit, &versions)?;
        Ok(UserChanges { changes: self.objects.changes(commit, Some(&tree))?, tree, entangled })
    }

    pub(super) fn blobs_of(&self, commit: Option<&str>) -> Result<BTreeMap<Name, Blob>> {
        let all = self.objects.changes(None, commit)?.into_iter();
        Ok(all.filter_map(|it| Some((it.path, it.new?))).collect())
    }

    /// The user's changes, and what the user had staged, in the paths of the agent's commits.
    fn steps_in(
        &self,
        committed: &[TreeChange],
        upstream: &Upstream,
        users: &UserChanges,
    ) -> Result<Vec<FileStep>> {
        let first: BTreeMap<_, _> = committed.iter().rev().map(|it| (&it.path, &it.old)).collect();
        let old: BTreeMap<_, _> = users.changes.iter().map(|it| (&it.path, &it.old)).collect();
        let staged = upstream.pending.iter().filter_map(|pending| {
            Some(TreeChange {
                path: pending.path.clone(),
                old: (*old.get(&pending.path).or(first.get(&pending.path))?).clone(),
                new: Some(Blob { mode: 0o100_644, id: pending.staged.clone()? }),
            })
        });
        let own = users.changes.iter().cloned().chain(staged);
        let own: Vec<_> = own.filter(|change| first.contains_key(&change.path)).collect();
        self.objects.steps(self.files.contents(), &own)
    }

    /// As [`steps_in`](Self::steps_in), for the earlier checkpoint `at`, less what has been committed since.
    fn given_up(
        &self,
        committed: &[TreeChange],
        upstream: &Upstream,
        at: u64,
    ) -> Result<Vec<FileStep>> {
        let contents = self.files.contents();
        let paths = committed.iter().map(|change| &change.path);
        let paths: BTreeSet<_> = paths.filter(|path| upstream.differs_at(path)).collect();
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        let users = self.users(upstream, at, &paths)?;
        let mut steps = self.steps_in(committed, upstream, &users)?;
        steps.retain(|step| !users.entangled.contains(&step.path));
        let stored = self.blobs_of(self.base.as_deref())?;
        let now = self.objects.load(contents, steps.iter().map(|step| stored.get(&step.path)))?;
        let (empty, mut given_up) = (contents.keep_bytes(0o644, b"")?, Vec::new());
        for (step, now) in steps.into_iter().zip(now) {
            let step = match merge::replay(contents, &step, now)? {
                Some(new) => FileStep { old: now, new, ..step },
                None if merge::holds(contents, &step, now)? => continue,
                None => step,
            };
            // With the user's file gone, the agent may have made its own of that name.
            given_up.push(FileStep { old: step.old.or(step.new.and(Some(empty))), ..step });
        }
        Ok(given_up)
    }

    /// Adds the user's uncommitted files of the earlier checkpoint `at` that have changed since.
    fn add_given_up_blobs(&self, blobs: &mut Blobs, upstream: &Upstream, at: u64) -> Result<()> {
        let history = self.files.history();
        let applied = self.delivered_paths(at);
        for path in upstream.pending.iter().map(|it| &it.path).filter(|it| !applied.contains(it)) {
            let version = history.base(path, at).filter(FileVersion::is_file);
            if version.is_some() && !same_content(version, history.base(path, at + 1)) {
                blobs.insert(self.files.blob_id(path, version)?, path.clone());
            }
        }
        Ok(())
    }

    /// Fails if any of `paths` lacks the user's newer changes, which a sync could not merge.
    pub(super) fn refuse_unsynced<'p>(
        &self,
        paths: impl IntoIterator<Item = &'p Name>,
    ) -> Result<()> {
        let is_behind = |path: &&Name| self.upstream.conflicts.iter().any(|it| it.0 == **path);
        refuse(
            paths.into_iter().filter(is_behind),
            "the branch would take back your newer changes to",
        )
        .map_err(|error| error.hint(WITH_MARKERS))
    }

    /// Fails if the agent's changes to any paths cannot be told from the user's.
    pub(super) fn refuse_entangled(&self, paths: &[Name]) -> Result<()> {
        self.refuse_unsynced(paths)?;
        refuse_yours(
            paths,
            "the agent's work cannot be told apart from your own uncommitted changes to",
        )
    }
}

/// Fails if any of `changes` has the very content of a file that the user has not committed.
fn refuse_copies(changes: &[TreeChange], users: &Blobs) -> Result<()> {
    let empty =
        [ObjectFormat::Sha1, ObjectFormat::Sha256].map(|it| hex::encode(it.id("blob", b"")));
    let ids = changes.iter().filter_map(|it| Some(&it.new.as_ref()?.id));
    refuse_yours(ids.filter(|id| !empty.contains(id)).filter_map(|id| users.get(id)), HOLDS_YOURS)
}

fn refuse_yours<'a>(paths: impl IntoIterator<Item = &'a Name>, cause: &str) -> Result<()> {
    refuse(paths, cause).map_err(|error| {
        error.hint("add --with-uncommitted to put them on the branch, or apply the changes without --branch")
    })
}
