//! Builds the commits of a branch, in the session's own repository.

use std::collections::BTreeSet;

use glas_core::review::{ApplyOptions, LeftBecause};
use glas_core::{Code, Error, Result};

use super::Git;
use super::branch::without_branch;
use super::objects::{Objects, TreeChange};
use super::repo_state::{self, RepoState, is_operation, text};
use super::screening::{WITH_MARKERS, refuse};
use crate::apply::selection::PathSelection;
use crate::entry::{FileStep, FileVersion, VersionKind};
use crate::history::below;
use crate::history::note::Upstream;
use crate::tree::listed;
use crate::{Name, SessionFiles, label, merge};

/// A branch that has been built, and is not yet in the source.
pub(crate) struct BranchDraft<'a> {
    pub(super) files: &'a SessionFiles,
    pub(super) objects: Objects<'a>,
    pub(super) repo_state: RepoState,
    pub(super) upstream: Upstream,
    pub(super) options: &'a ApplyOptions,
    pub(super) at: u64,
    /// The checkout's commit that it builds on.
    pub(super) base: Option<String>,
    /// The agent's commit that it comes from.
    pub(crate) tip: Option<String>,
    pub(super) commit: String,
    /// Whether the branch is only previewed, so that nothing may be written in the checkout.
    pub(super) is_preview: bool,
    pub(super) left: Vec<(FileStep, LeftBecause)>,
    pub(super) notes: Vec<String>,
}

impl SessionFiles {
    /// Builds the branch in the session's own repository. Without a `message`, it is only a
    /// preview.
    pub(crate) fn draft<'a>(
        &'a self,
        at: u64,
        (options, paths): (&'a ApplyOptions, &PathSelection),
        message: Option<&str>,
    ) -> Result<BranchDraft<'a>> {
        self.require_whole_repo()?;
        if options.branch.is_some() && (!options.paths.is_empty() || options.picks.is_some()) {
            return Err(without_branch(
                Code::BAD_REQUEST,
                "a branch holds all of the agent's work, not a part of it",
            ));
        }
        let repo_state = repo_state::run(&self.checkout()?)?.ok_or_else(|| {
            without_branch(Code::CONFLICT, "the checkout is no longer a git repository")
        })?;
        let (upstream, fork) = self.upstream(at)?;
        let (objects, base) = (self.objects()?, upstream.commit.clone());
        let (commit, left, notes, is_preview) =
            (String::new(), Vec::new(), Vec::new(), message.is_none());
        let mut draft = BranchDraft {
            files: self,
            objects,
            repo_state,
            upstream,
            options,
            at,
            base,
            tip: None,
            commit,
            is_preview,
            left,
            notes,
        };
        draft.build(
            fork.as_deref(),
            paths,
            message.unwrap_or("What the agent left uncommitted"),
        )?;
        Ok(draft)
    }
}

impl BranchDraft<'_> {
    /// Makes the branch's last commit. `start` is the commit that the agent's commits at HEAD build
    /// on.
    ///
    /// If they build on a commit that the user has since dropped, they are rebased first. Then
    /// everything that they and the working files change is checked against the rules. Last, the
    /// user's own uncommitted changes are taken out, unless `with_uncommitted` asks for them.
    fn build(&mut self, start: Option<&str>, paths: &PathSelection, message: &str) -> Result<()> {
        let (mut parents, mut tree) = match &self.options.from {
            Some(name) => self.other_ref(name)?,
            None => self.working_files(paths)?,
        };
        if let Some(tip) = parents.first().cloned()
            && let Some(dropped) = self.dropped_below(&tip)?
        {
            let (rebased, mut conflicts) =
                self.objects.rebase(&tip, Some(&dropped), self.base.as_deref())?;
            // Format 1 committed the user's changes, and the working files have those too.
            if self.options.from.is_none() && start == Some(&dropped) {
                conflicts.retain(|_| !self.options.with_uncommitted);
                self.refuse_entangled(&conflicts)?;
            } else {
                let more;
                (tree, more) = self.objects.merge(Some(&tip), &tree, rebased.as_deref())?;
                refuse_rewritten(&[conflicts, more].concat())?;
            }
            parents.splice(..1, rebased);
        }
        let mut committed = Vec::new();
        for tip in &parents {
            for commit in self.objects.commits_beyond(tip, self.files.known())? {
                committed.extend(self.objects.changes_of(&commit)?);
            }
        }
        let last = self.objects.changes(parents.first().map(String::as_str), Some(&tree))?;
        self.screen(&committed, &last, &tree)?;
        if self.options.with_uncommitted {
            self.refuse_unsynced(committed.iter().chain(&last).map(|change| &change.path))?;
        } else {
            tree = self.without_users(&tree, &committed)?;
        }
        self.commit = match &*parents {
            [tip] if self.objects.changes(Some(tip), Some(&tree))?.is_empty() => tip.clone(),
            _ => self.objects.commit(&tree, &parents, message)?,
        };
        if self.options.from.is_some() {
            // A merge can take a path back to an old version, and that is no commit's own change.
            self.refuse_unjudged(&self.net_changes()?)?;
        }
        self.leave_dropped_commits()
    }

    /// The newest commit below `tip` that the workspace once started from, and that the checkout's
    /// commit no longer builds on.
    fn dropped_below(&self, tip: &str) -> Result<Option<String>> {
        let history = self.files.history();
        let followed = history.upstreams.iter().filter(|upstream| upstream.at <= self.at);
        let first = history.origin.repo.iter().map(|repo| &repo.base);
        let mut starts: Vec<_> = first.chain(followed.map(|it| &it.commit)).flatten().collect();
        starts.dedup();
        for start in starts.into_iter().rev().filter(|start| Some(*start) != self.base.as_ref()) {
            let Ok(shared) = self.objects.git().args(&["merge-base", start, tip]).text() else {
                continue;
            };
            let stands = self.base.as_ref().map(|base| self.objects.is_ancestor(&shared, base));
            if stands.transpose()? != Some(true) {
                return Ok(Some(shared));
            }
        }
        Ok(None)
    }

    /// What it has changed since it left the checkout's history.
    pub(super) fn net_changes(&self) -> Result<Vec<TreeChange>> {
        let shared = |base: &String| {
            let found = self.objects.git().args(&["merge-base", base, &self.commit]).text();
            found.map_err(|_| {
                Error::new(Code::CONFLICT, "that ref has no history in common with the checkout")
                    .hint("have the agent check its files out, and apply those")
            })
        };
        let fork = self.base.as_ref().map(shared).transpose()?;
        self.objects.changes(fork.as_deref(), Some(&self.commit))
    }

    /// The parents and the tree of one of the agent's other branches, or of a stash.
    fn other_ref(&mut self, name: &str) -> Result<(Vec<String>, String)> {
        let refs = self.files.own_refs(self.at)?;
        let wanted = if name == "stash" { "stash@{0}" } else { name };
        let Some((_, id)) = refs.iter().find(|(known, _)| known == wanted) else {
            let names: Vec<_> = refs.iter().map(|(name, _)| name).collect();
            let hint = if names.is_empty() {
                "it made none; leave --from out".into()
            } else {
                format!("it has: {}", listed(&names))
            };
            return Err(Error::new(
                Code::NOT_FOUND,
                format!("the agent has no other branch or stash {name:?}"),
            )
            .hint(hint));
        };
        let commit = self.objects.git().args(&["rev-parse", &format!("{id}^{{commit}}")]).text()?;
        self.tip = Some(commit.clone());
        // This refuses a tree that is too large, before git is asked to hold all of it.
        self.objects.changes(self.base.as_deref(), Some(&commit))?;
        self.objects.read_tree(Some(&commit))?;
        let mut parents = vec![commit.clone()];
        if wanted.starts_with("stash@{") {
            parents = self.objects.parents(&commit)?;
            let untracked = self.objects.changes(None, parents.get(2).map(String::as_str))?;
            let untracked: Vec<_> = untracked.into_iter().map(|it| (it.path, it.new)).collect();
            self.objects.set(&untracked)?;
            parents.truncate(1);
        }
        Ok((parents, self.objects.write_tree()?))
    }

    /// The parents and the tree of the commit that `git add -A && git commit` would make.
    fn working_files(&mut self, paths: &PathSelection) -> Result<(Vec<String>, String)> {
        let (files, at, history) = (self.files, self.at, self.files.history());
        self.tip = files.head(at)?;
        let merged = files.git_file("MERGE_HEAD", at)?.unwrap_or_default();
        let merged =
            merged.lines().filter(|id| self.repo_state.format.is_id(id)).map(str::to_owned);
        let parents: Vec<_> = self.tip.clone().into_iter().chain(merged).collect();
        let is_rebase = |path: &[u8]| {
            path.strip_prefix(b".git/")
                .is_some_and(|name| name.starts_with(b"rebase-") && is_operation(&text(name)))
        };
        if below(&history.tracks, b".git")
            .any(|(path, track)| is_rebase(path) && track.at(at).is_some())
        {
            return Err(Error::new(Code::CONFLICT, "a rebase is under way in the workspace")
                .hint("have the agent finish it, or apply the changes without --branch"));
        }
        let mut candidates: BTreeSet<Name> = history.in_play(at)?.into_iter().cloned().collect();
        candidates.extend(
            self.objects
                .changes(self.base.as_deref(), self.tip.as_deref())?
                .into_iter()
                .map(|it| it.path),
        );
        candidates.extend(self.upstream.pending.iter().map(|it| it.path.clone()));
        candidates.extend(self.upstream.merging.iter().map(|it| it.0.clone()));
        let (index, delivery, mut versions) =
            (files.index_at(at)?.unwrap_or_default(), files.delivery(at), Vec::new());
        if parents.len() > 1 {
            self.refuse_withheld_merge(&index)?;
        }
        for path in self.without_withheld(candidates)?.into_iter().filter(|it| crate::is_plain(it))
        {
            let step = FileStep { old: history.base(&path, at), new: history.at(&path, at), path };
            let (rows, is_work) = (index.rows(&step.path), step.shows_in_git());
            let is_sparse = |folder: &[u8]| !index.rows(&[folder, b"/"].concat()).is_empty();
            if crate::parents(&step.path)
                .any(|at| self.upstream.submodules.iter().any(|it| it.0 == at))
            {
                if is_work && delivery.delivers(&step.path)? {
                    let cause = format!(
                        "{} is in a submodule, which a branch cannot change",
                        label(&step.path)
                    );
                    return Err(without_branch(Code::BAD_REQUEST, &cause));
                }
            } else if step.new.is_none()
                && (rows.iter().any(|row| !row.is_checked_out())
                    || crate::parents(&step.path).any(is_sparse))
            {
            } else if step.new.is_some_and(|entry| entry.kind == VersionKind::Unkept) {
                self.left.extend(is_work.then_some((step, LeftBecause::TooLarge)));
            } else if rows.is_empty()
                && step.new.is_some()
                && files.ignored(&step.path, false, at).is_some()
                && !paths.includes(&step.path)
            {
                versions.push((step.path.clone(), None));
                let why = if delivery.delivers(&step.path)? {
                    LeftBecause::NotInGit
                } else {
                    LeftBecause::Ignored
                };
                self.left.extend(is_work.then_some((step, why)));
            } else if rows.iter().any(super::index::IndexRow::is_unmerged)
                && self.has_markers(step.new)?
            {
                let cause = format!("{} still has conflict markers", label(&step.path));
                return Err(Error::new(Code::CONFLICT, cause)
                    .hint("have the agent resolve it, or apply the changes without --branch"));
            } else {
                versions.push((step.path, step.new));
            }
        }
        Ok((parents, self.tree_with(self.tip.as_deref(), &versions)?))
    }

    fn has_markers(&self, version: Option<FileVersion>) -> Result<bool> {
        let bytes = merge::text(self.files.contents(), version)?.unwrap_or_default();
        Ok(bytes.split(|byte| *byte == b'\n').any(|line| line.starts_with(b"<<<<<<< ")))
    }

    /// A commit that the user has since amended or dropped must not come back with the branch.
    fn leave_dropped_commits(&mut self) -> Result<()> {
        let source = || Git::in_source(&self.repo_state.top);
        let (Some(base), Some(head)) = (self.base.clone(), self.repo_state.head.clone()) else {
            return Ok(());
        };
        let holders = [
            "for-each-ref",
            "--count=1",
            "--contains",
            &base,
            "refs/heads",
            "refs/remotes",
            "refs/tags",
        ];
        if base == head
            || source().args(&["merge-base", "--is-ancestor", &base, &head]).succeeds()?
            || source().args(&holders).run().is_ok_and(|found| !found.is_empty())
            || !self.objects.is_ancestor(&base, &self.commit)?
        {
            return Ok(());
        }
        self.objects.borrow(self.repo_state.common.join("objects"));
        let (rebased, conflicts) = self.objects.rebase(&self.commit, Some(&base), Some(&head))?;
        refuse_rewritten(&conflicts)?;
        self.notes.push(format!("The checkout no longer has the commit {base:.12}, so the agent's work is rebased onto its HEAD."));
        (self.commit, self.base) = (rebased.unwrap_or_else(|| head.clone()), Some(head));
        Ok(())
    }
}

fn refuse_rewritten(conflicts: &[Name]) -> Result<()> {
    let cause = "the commit that the agent worked on has been rewritten, and its work is in conflict with that in";
    refuse(conflicts, cause).map_err(|error| error.hint(WITH_MARKERS))
}
