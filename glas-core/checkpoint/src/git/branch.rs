//! Makes a branch of the agent's work alone, and brings it into the source.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use glas_core::digest::Digest;
use glas_core::review::{ApplyOptions, LeftBecause, Remarks, Review, ReviewKind};
use glas_core::{Code, Error, Result};

use super::objects::{Blob, Objects, TreeChange};
use super::survey::{self, Survey, is_operation, text};
use super::{Git, filters};
use crate::apply::selection::Paths;
use crate::entry::{Entry, Kind, Step};
use crate::history::below;
use crate::history::note::{Branched, Note, Upstream};
use crate::text::Text;
use crate::tree::{Tree, listed};
use crate::{Change, Name, SessionFiles, as_path, label, merge};

/// A branch that has been built, and is not yet in the source.
pub(crate) struct Draft<'a> {
    pub(super) files: &'a SessionFiles,
    pub(super) objects: Objects<'a>,
    pub(super) survey: Survey,
    pub(super) upstream: Upstream,
    pub(super) options: &'a ApplyOptions,
    pub(super) at: u64,
    /// The checkout's commit that it builds on.
    base: Option<String>,
    /// The agent's commit that it comes from.
    pub(crate) tip: Option<String>,
    commit: String,
    /// Whether it is only looked at, so that nothing may be written in the checkout.
    is_preview: bool,
    left: Vec<(Step, LeftBecause)>,
    notes: Vec<String>,
}

/// A new branch in the source.
#[derive(Debug)]
pub struct Branch {
    /// Its tip.
    pub commit: String,
    /// How the tip differs from the checkout's commit that it builds on.
    pub files: Vec<Change>,
    pub remarks: Remarks,
}

impl SessionFiles {
    /// Writes the agent's commits up to checkpoint `to`, one with `message` for what it left
    /// uncommitted, and the ref. Nothing else in the source changes.
    pub fn branch(&mut self, to: u64, options: &ApplyOptions, message: &str) -> Result<Branch> {
        let (root, name) = (self.checkout()?, options.branch.as_deref().unwrap_or_default());
        let (to, paths) = self.select(to, options)?;
        self.require_whole_repo()?;
        let reference = new_ref(&root, name)?;
        let draft = self.draft(to, (options, &paths), Some(message))?;
        let (changes, remarks) = draft.contents()?;
        crate::apply::require_reviewed(options, &digest(&changes, &remarks))?;
        draft.send(&reference)?;
        let Draft { commit, tip, left, .. } = draft;
        let without = left.into_iter().filter(|(_, why)| *why != LeftBecause::Uncommitted);
        let without = without.map(|(step, _)| Text(step.path)).collect();
        self.record(
            Note::Branched(Branched { tip, files: options.from.is_none().then_some(to), without })
                .into(),
        )?;
        Ok(Branch { commit, files: changes.iter().map(TreeChange::change).collect(), remarks })
    }

    fn require_whole_repo(&self) -> Result<()> {
        let origin = &self.history.origin;
        if origin.repo.is_some() && origin.rules.prefix.is_empty() {
            return Ok(());
        }
        Err(without_branch(Code::BAD_REQUEST, "the source is not the top of a git repository"))
    }

    /// Without a `message`, it is only looked at.
    pub(crate) fn draft<'a>(
        &'a self,
        at: u64,
        (options, paths): (&'a ApplyOptions, &Paths),
        message: Option<&str>,
    ) -> Result<Draft<'a>> {
        self.require_whole_repo()?;
        if options.branch.is_some() && (!options.paths.is_empty() || options.picks.is_some()) {
            return Err(without_branch(
                Code::BAD_REQUEST,
                "a branch holds all of the agent's work, not a part of it",
            ));
        }
        let survey = survey::run(&self.checkout()?)?.ok_or_else(|| {
            without_branch(Code::CONFLICT, "the checkout is no longer a git repository")
        })?;
        let (upstream, fork) = self.upstream(at)?;
        let (objects, base) = (self.objects()?, upstream.commit.clone());
        let (commit, left, notes, is_preview) =
            (String::new(), Vec::new(), Vec::new(), message.is_none());
        let mut draft = Draft {
            files: self,
            objects,
            survey,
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
        draft.build(fork, paths, message.unwrap_or("What the agent left uncommitted"))?;
        Ok(draft)
    }
}

impl Draft<'_> {
    fn build(&mut self, fork: Option<String>, paths: &Paths, message: &str) -> Result<()> {
        let (mut parents, mut tree) = match &self.options.from {
            Some(name) => self.other_ref(name)?,
            None => self.working_files(paths)?,
        };
        let users = self.users_changes()?;
        self.screen(&parents, &tree, &users.1)?;
        if !self.options.with_uncommitted {
            tree = self.without_users(&tree, &users)?;
            if let Some(tip) = parents.first().filter(|_| fork != self.base) {
                let (rebased, conflicts) =
                    self.objects.rebase(tip, fork.as_deref(), self.base.as_deref())?;
                super::screening::refuse_entangled(&conflicts)?;
                parents.splice(..1, rebased);
            }
        }
        self.commit = match &*parents {
            [tip] if self.objects.changes(Some(tip), Some(&tree))?.is_empty() => tip.clone(),
            _ => self.objects.commit(&tree, &parents, message)?,
        };
        self.leave_dropped_commits()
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
        self.objects.read_tree(Some(&commit))?;
        let mut parents = vec![commit.clone()];
        if wanted.starts_with("stash@{") {
            parents = self.objects.parents(&commit)?;
            let untracked = self.objects.changes(None, parents.get(2).map(String::as_str))?;
            self.objects.set(&Vec::from_iter(untracked.into_iter().map(|it| (it.path, it.new))))?;
            parents.truncate(1);
        }
        Ok((parents, self.objects.write_tree()?))
    }

    /// The parents and the tree of the commit that `git add -A && git commit` would make.
    fn working_files(&mut self, paths: &Paths) -> Result<(Vec<String>, String)> {
        let (files, at, history) = (self.files, self.at, &self.files.history);
        self.tip = files.head(at)?;
        let merged = files.git_file("MERGE_HEAD", at)?.unwrap_or_default();
        let merged = merged.lines().filter(|id| self.survey.format.is_id(id)).map(str::to_owned);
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
        for path in candidates.into_iter().filter(|path| crate::is_plain(path)) {
            let step = Step { old: history.base(&path, at), new: history.at(&path, at), path };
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
            } else if step.new.is_some_and(|entry| entry.kind == Kind::Unkept) {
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
            } else if rows.iter().any(super::index::Row::is_unmerged)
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

    fn has_markers(&self, version: Option<Entry>) -> Result<bool> {
        let bytes = merge::text(&self.files.contents, version)?.unwrap_or_default();
        Ok(bytes.split(|byte| *byte == b'\n').any(|line| line.starts_with(b"<<<<<<< ")))
    }

    /// The tree of `start` with these versions of files, in the form in which git stores them.
    pub(super) fn tree_with(
        &self,
        start: Option<&str>,
        versions: &[(Name, Option<Entry>)],
    ) -> Result<String> {
        let (objects, scratch) = (&self.objects, tempfile::tempdir_in(self.objects.folder())?);
        let (tree, mut plain, mut set) = (Tree::workspace(scratch.path())?, Vec::new(), Vec::new());
        let drivers = self.survey.drivers_here(versions.iter().map(|(path, _)| path))?;
        for (path, version) in versions {
            match version {
                None => set.push((path.clone(), None)),
                Some(entry) if entry.is_file() && drivers.contains_key(path) => {
                    set.push((path.clone(), Some(self.cleaned(path, entry)?)));
                }
                Some(entry) => {
                    tree.put(
                        &self.files.contents,
                        path,
                        Some(entry.with_permissions(entry.permissions | 0o400)),
                    )?;
                    plain.push(path);
                }
            }
        }
        objects.read_tree(start)?;
        objects.set(&set)?;
        let update = ["update-index", "--add", "--replace", "-z", "--stdin"];
        objects.git().work_tree(scratch.path()).args(&update).list(plain, 0)?.run()?;
        objects.write_tree()
    }

    /// A file as the checkout's own filter stores it.
    fn cleaned(&self, path: &[u8], entry: &Entry) -> Result<Blob> {
        let (mode, id) = (entry.kind.git_mode(), self.files.blob_id(path, Some(*entry))?);
        if !self.files.in_history([&id])?.is_empty() && entry.size > 0 {
            return Ok(Blob { mode, id });
        }
        let mut input = tempfile::tempfile_in(self.objects.folder())?;
        self.files.contents.copy(path, entry, &mut input)?;
        let mut git = self.objects.in_source(&self.survey.top);
        if self.is_preview {
            git = filters::keeping_in(git, self.objects.folder());
        }
        // Unless it is required, git stores the plain text when a filter fails.
        for driver in self.survey.drivers() {
            git = git.args(&["-c", &format!("filter.{driver}.required=true")]);
        }
        let git = git.args(&["hash-object", "-w", "--stdin", "--path"]).paths([as_path(path)]);
        let id = git.input_file(input)?.text().map_err(|error| {
            error
                .context(format_args!("the checkout's filter cannot store {}", label(path)))
                .hint("make `git add` work for that file, or apply the changes without --branch")
        })?;
        Ok(Blob { mode, id })
    }

    /// `tree` less the user's own uncommitted changes, which `users` has as a tree and as a list.
    fn without_users(
        &mut self,
        tree: &str,
        (users, changes): &(String, Vec<TreeChange>),
    ) -> Result<String> {
        if changes.is_empty() {
            return Ok(tree.to_owned());
        }
        let (merged, conflicts) = self.objects.merge(Some(users), tree, self.base.as_deref())?;
        super::screening::refuse_entangled(&conflicts)?;
        let kept_out = |change: TreeChange| {
            (Step { path: change.path, old: None, new: None }, LeftBecause::Uncommitted)
        };
        self.left
            .extend(self.objects.changes(Some(&merged), Some(tree))?.into_iter().map(kept_out));
        super::screening::refuse_copies(
            &self.objects.changes(self.base.as_deref(), Some(&merged))?,
            changes,
        )?;
        Ok(merged)
    }

    /// A commit that the user has since amended or dropped must not come back with the branch.
    fn leave_dropped_commits(&mut self) -> Result<()> {
        let source = || Git::in_source(&self.survey.top);
        let (Some(base), Some(head)) = (self.base.clone(), self.survey.head.clone()) else {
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
        self.objects.borrow(self.survey.common.join("objects"));
        let (rebased, conflicts) = self.objects.rebase(&self.commit, Some(&base), Some(&head))?;
        if !conflicts.is_empty() {
            let cause = format!(
                "the commit that the agent worked on has been rewritten, and its work is in conflict with that in: {}",
                listed(&conflicts)
            );
            return Err(Error::new(Code::CONFLICT, cause)
                .hint("apply the changes with --conflicts markers, and without --branch"));
        }
        self.notes.push(format!("The checkout no longer has the commit {base:.12}, so the agent's work is rebased onto its HEAD."));
        (self.commit, self.base) = (rebased.unwrap_or_else(|| head.clone()), Some(head));
        Ok(())
    }

    /// How it differs from the checkout's commit, and all else that is to be said of it.
    fn contents(&self) -> Result<(Vec<TreeChange>, Remarks)> {
        let (mut remarks, files) = (Remarks::default(), self.files);
        let known = files
            .known()
            .into_iter()
            .chain(self.base.clone())
            .filter(|id| !self.is_format_1_commit(id));
        for commit in self.objects.commits_beyond(&self.commit, known)? {
            remarks.commits.push(self.objects.describe(&commit)?);
        }
        if self.options.from.is_none() {
            remarks.left_behind = files.tally(&self.left, self.at)?.list();
        }
        remarks.other_refs = files.other_refs(self.at)?;
        remarks.other_refs.retain(|other| Some(&other.commit) != self.tip.as_ref());
        remarks.notes.clone_from(&self.notes);
        Ok((self.objects.changes(self.base.as_deref(), Some(&self.commit))?, remarks))
    }

    /// Whether it is the commit in which format 1 kept the user's changes, which the source lacks.
    fn is_format_1_commit(&self, id: &String) -> bool {
        let repo = self.files.history.origin.repo.as_ref();
        repo.is_some_and(|repo| repo.base.as_ref() == Some(id))
            && self.files.history.upstream(self.at).is_none()
            && self.upstream.commit.as_ref() != Some(id)
    }

    pub(crate) fn review(&self) -> Result<Review> {
        let (changes, remarks) = self.contents()?;
        let mut steps = self.objects.steps(&self.files.contents, &changes)?;
        let mut review = Review::new(String::new(), ReviewKind::Branch, Vec::new(), Vec::new());
        for (step, change) in steps.iter().zip(&changes).filter(|(step, _)| !step.shows_in_git()) {
            review.not_in_patch.extend(step.old.is_none().then(|| change.change().label().path));
        }
        steps.retain(Step::shows_in_git);
        review.not_in_patch.extend(self.files.write_patch(&mut review.patch, &steps)?);
        review.files = changes.iter().map(|change| change.change().label()).collect();
        (review.digest, review.remarks) = (digest(&changes, &remarks), remarks);
        Ok(review)
    }

    /// Its changes since it left the checkout's history, as the checkout's git would write them.
    pub(crate) fn working_steps(&self) -> Result<Vec<Step>> {
        let fork = self
            .base
            .as_ref()
            .map(|base| self.objects.git().args(&["merge-base", base, &self.commit]).text());
        let mut steps = Vec::new();
        for TreeChange { path, old, new } in
            self.objects.changes(fork.transpose()?.as_deref(), Some(&self.commit))?
        {
            let form = |blob: Option<Blob>| {
                let Some(stored) = self
                    .objects
                    .load(&self.files.contents, [blob.as_ref()].into_iter())?
                    .pop()
                    .flatten()
                else {
                    return Ok(None);
                };
                match blob.filter(|_| stored.is_file()) {
                    Some(blob) => self
                        .files
                        .working_form(
                            &self.survey,
                            &self.objects,
                            &path,
                            (stored.permissions, &blob.id),
                        )
                        .map(Some),
                    None => Ok(Some(stored)),
                }
            };
            steps.push(Step { old: form(old)?, new: form(new)?, path });
        }
        steps.retain(|step| step.shows_in_git() && crate::is_plain(&step.path));
        Ok(steps)
    }

    fn send(&self, reference: &str) -> Result<()> {
        let (top, mut known) = (&self.survey.top, self.files.known());
        known.extend(self.base.clone());
        let known: HashSet<_> = Git::in_source(top).having(&known)?.into_iter().collect();
        let list = [self.commit.clone()].into_iter().chain(known.iter().map(|id| format!("^{id}")));
        let packer = self.objects.git().args(&["pack-objects", "-q", "--revs", "--stdout"]);
        let pack = packer.list(list, b'\n')?.spool(self.objects.folder())?;
        // Our own repository goes first, so that a pack that fails leaves nothing in the source.
        for git in [self.objects.git(), Git::as_owner(top)?] {
            git.args(&["index-pack", "--fsck-objects", "--stdin"])
                .input_file(pack.try_clone()?)?
                .run()?;
        }
        let create =
            ["-c", "core.logAllRefUpdates=false", "update-ref", reference, &self.commit, ""];
        Git::as_owner(top)?
            .args(&create)
            .run()
            .map(drop)
            .map_err(|error| error.recode(Code::CONFLICT))
    }
}

/// The id of the last commit depends on the time, so it covers that commit's changes instead.
fn digest(changes: &[TreeChange], remarks: &Remarks) -> Digest {
    let changes: Vec<_> = changes.iter().map(|it| (&it.path, &it.old, &it.new)).collect();
    let commits: Vec<_> = remarks.commits.iter().map(|commit| &commit.files).collect();
    Digest::of(format!("{changes:?}{commits:?}"))
}

fn new_ref(root: &Path, name: &str) -> Result<String> {
    let reference = format!("refs/heads/{name}");
    let git = || Git::in_source(root);
    if name.starts_with('-')
        || name == "HEAD"
        || name.contains('\0')
        || !Git::alone().args(&["check-ref-format", &reference]).succeeds()?
    {
        return Err(Error::new(Code::BAD_REQUEST, format!("{name:?} is not a valid branch name"))
            .hint("use a name such as glas/fix-parser"));
    }
    let is_current =
        git().args(&["symbolic-ref", "-q", "HEAD"]).text().is_ok_and(|head| head == reference);
    if is_current || git().args(&["show-ref", "--verify", "--quiet", &reference]).succeeds()? {
        return Err(Error::new(Code::CONFLICT, format!("the branch {name:?} already exists"))
            .hint("choose another name"));
    }
    Ok(reference)
}

pub(super) fn without_branch(code: Code, cause: &str) -> Error {
    Error::new(code, cause).hint("apply the changes without --branch")
}
