//! Makes a branch of the agent's work alone, and brings it into the source.

use std::collections::HashSet;
use std::path::Path;

use glas_core::digest::Digest;
use glas_core::review::{ApplyOptions, LeftBecause, Remarks, Review, ReviewKind};
use glas_core::{Code, Error, Result};

use super::Git;
use super::draft::BranchDraft;
use super::objects::{Blob, TreeChange};
use crate::entry::FileStep;
use crate::history::note::{Branched, LogNote};
use crate::text::Text;
use crate::{Change, SessionFiles};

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
        let BranchDraft { commit, tip, left, .. } = draft;
        let without = left.into_iter().filter(|(_, why)| *why != LeftBecause::Uncommitted);
        let without = without.map(|(step, _)| Text(step.path)).collect();
        let files = options.from.is_none().then_some(to);
        let branched = Branched { commit: Some(commit.clone()), tip, files, without };
        self.record(LogNote::Branched(branched).into())?;
        Ok(Branch { commit, files: changes.iter().map(TreeChange::change).collect(), remarks })
    }

    pub(super) fn require_whole_repo(&self) -> Result<()> {
        let origin = &self.history().origin;
        if origin.repo.is_some() && origin.rules.prefix.is_empty() {
            return Ok(());
        }
        Err(without_branch(Code::BAD_REQUEST, "the source is not the top of a git repository"))
    }
}

impl BranchDraft<'_> {
    /// How it differs from the checkout's commit, and all else that is to be said of it.
    fn contents(&self) -> Result<(Vec<TreeChange>, Remarks)> {
        let (mut remarks, files) = (Remarks::default(), self.files);
        for commit in self.objects.commits_beyond(&self.commit, self.base.clone())? {
            remarks.commits.push(self.objects.describe(&commit)?);
        }
        if self.options.from.is_none() {
            remarks.left_behind = files.tally(&self.left, self.at)?.list();
        }
        remarks.other_refs = files.other_refs(self.at)?;
        remarks.other_refs.retain(|other| Some(&other.commit) != self.tip.as_ref());
        remarks.notes.clone_from(&self.notes);
        let changes = self.objects.changes(self.base.as_deref(), Some(&self.commit))?;
        let deleted = changes.iter().filter(|change| change.new.is_none());
        remarks.notes.extend(files.stranded_note(deleted.map(|change| &change.path), self.at));
        Ok((changes, remarks))
    }

    pub(crate) fn review(&self) -> Result<Review> {
        let (changes, remarks) = self.contents()?;
        let mut steps = self.objects.steps(self.files.contents(), &changes)?;
        let mut review = Review::new(String::new(), ReviewKind::Branch, Vec::new(), Vec::new());
        for (step, change) in steps.iter().zip(&changes).filter(|(step, _)| !step.shows_in_git()) {
            review.not_in_patch.extend(step.old.is_none().then(|| change.change().label().path));
        }
        steps.retain(FileStep::shows_in_git);
        review.not_in_patch.extend(self.files.write_patch(&mut review.patch, &steps)?);
        review.files = changes.iter().map(|change| change.change().label()).collect();
        (review.digest, review.remarks) = (digest(&changes, &remarks), remarks);
        Ok(review)
    }

    /// Its changes since it left the checkout's history, as the checkout's git would write them.
    pub(crate) fn working_steps(&self) -> Result<Vec<FileStep>> {
        let mut steps = Vec::new();
        for TreeChange { path, old, new } in self.net_changes()? {
            let written = |blob: Option<Blob>| {
                let Some(stored) = self
                    .objects
                    .load(self.files.contents(), [blob.as_ref()].into_iter())?
                    .pop()
                    .flatten()
                else {
                    return Ok(None);
                };
                match blob.filter(|_| stored.is_file()) {
                    Some(blob) => self
                        .files
                        .working_form(
                            &self.repo_state,
                            &self.objects,
                            &path,
                            (stored.permissions, &blob.id),
                        )
                        .map(Some),
                    None => Ok(Some(stored)),
                }
            };
            steps.push(FileStep { old: written(old)?, new: written(new)?, path });
        }
        steps.retain(|step| step.shows_in_git() && crate::is_plain(&step.path));
        Ok(steps)
    }

    fn send(&self, reference: &str) -> Result<()> {
        let (top, mut known) = (&self.repo_state.top, self.files.known());
        known.extend(self.base.clone());
        let known: HashSet<_> = Git::in_source(top).having(&known)?.into_iter().collect();
        let list = [self.commit.clone()].into_iter().chain(known.iter().map(|id| format!("^{id}")));
        let list: Vec<_> = list.collect();
        self.require_withheld_blobs(&list)?;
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

/// A digest of the branch, for a review to name. The id of the last commit depends on the time, so
/// the digest covers that commit's changes instead.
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
