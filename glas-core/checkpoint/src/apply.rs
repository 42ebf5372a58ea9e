//! What would land in the checkout. A review shows this plan, and an apply carries it out.

mod holdback;
mod lock;
mod picks;
mod review;
pub(crate) mod selection;
mod unapply;
mod writer;

use std::collections::BTreeSet;

use glas_core::digest::Digest;
use glas_core::review::{ApplyOptions, LeftBecause, OnConflict, Remarks};
use glas_core::text::path_label;
use glas_core::{Code, Error, Result};

use self::lock::CheckoutLock;
use self::selection::PathSelection;
use crate::entry::{FileStep, FileVersion, VersionKind};
use crate::history::note::{Move, Transfer};
use crate::merge::{self, Merge, Merged};
use crate::source::WantedFiles;
use crate::tree::{FileTree, listed, umask};
use crate::{Change, SessionFiles, Source, as_path, parents};

/// A change to the checkout that has been checked. It holds the checkout's lock, so no other apply
/// writes there until it is dropped.
pub struct TransferPlan {
    transfer: Transfer,
    remarks: Remarks,
    lock: Option<CheckoutLock>,
}

impl TransferPlan {
    /// What will happen to the checkout.
    pub fn files(&self) -> Vec<Change> {
        self.transfer.writes.iter().map(FileStep::change).collect()
    }

    pub fn remarks(&self) -> &Remarks {
        &self.remarks
    }

    /// The checkpoint that it applies, or takes back.
    pub fn checkpoint(&self) -> u64 {
        self.transfer.to
    }

    /// The files from which a refusal or an undo takes work out of the workspace.
    pub fn withdrawn(&self) -> Vec<Change> {
        self.transfer.then.iter().flat_map(|then| &then.refused).map(FileStep::change).collect()
    }
}

impl SessionFiles {
    /// Merges the unapplied work up to checkpoint `to` with the checkout. Writes nothing there.
    pub fn plan_apply(&mut self, to: u64, options: &ApplyOptions) -> Result<TransferPlan> {
        let root = self.checkout()?;
        let lock = Some(CheckoutLock::take(&root)?);
        self.settle_merged_branches(&root)?;
        let (to, paths) = self.select(to, options)?;
        let (mut plan, conflicts) = self.plan(to, options, &paths)?;
        if !conflicts.is_empty() {
            let paths: Vec<_> = conflicts.iter().map(|step| &step.path).collect();
            let cause = format!(
                "you and the agent have both changed, in the same place: {}",
                listed(&paths)
            );
            return Err(Error::new(Code::CONFLICT, cause).hint(
                "nothing was written; add `--conflicts markers` to resolve them in your files, name the other paths to apply those alone, or add `--branch NAME`",
            ));
        }
        require_reviewed(options, &digest(&plan.transfer.writes))?;
        if let Some(picks) = &options.picks {
            self.pick(&mut plan, options, picks)?;
        }
        Ok(TransferPlan { lock, ..plan })
    }

    /// Works out what applying checkpoint `to` would write, and returns that plan with the
    /// conflicts that prevent it, each as a step from the baseline to the agent's version.
    ///
    /// It starts from the agent's unapplied work, or from the ref that `options.from` names. It
    /// keeps the selected paths, takes out the files that are held back, and merges the rest with
    /// the checkout as it is now. What is taken out on the way is named in the remarks.
    fn plan(
        &self,
        to: u64,
        options: &ApplyOptions,
        paths: &PathSelection,
    ) -> Result<(TransferPlan, Vec<FileStep>)> {
        let (root, mut remarks) = (self.checkout()?, Remarks::default());
        let mut transfer = Transfer { to, automatic: options.automatic, ..Transfer::default() };
        let (checkout, markers) =
            (FileTree::checkout(&root)?, options.conflicts == OnConflict::Markers);
        let (mut steps, mut left) = if options.from.is_some() {
            let draft = self.draft(to, (options, paths), None)?;
            transfer.takes = draft.tip.clone().filter(|_| options.paths.is_empty());
            (draft.working_steps()?, Vec::new())
        } else {
            let mut work = self.work(to)?;
            let included = work
                .left
                .extract_if(.., |(step, _)| paths.includes(&step.path) && !step.is_unkept());
            work.steps.extend(included.map(|(step, _)| step));
            self.smudge(&root, &mut work.steps)?;
            (work.steps, work.left)
        };
        let before = steps.len();
        // A file that became a folder must go, or what is named in that folder has no room.
        let named = steps.iter().filter(|step| paths.selects(&step.path));
        let folders: BTreeSet<_> =
            named.flat_map(|step| parents(&step.path)).map(<[u8]>::to_vec).collect();
        steps.retain(|step| paths.selects(&step.path) || folders.contains(&step.path));
        if steps.len() < before {
            remarks
                .notes
                .push(format!("{} other changed file(s) stay unapplied.", before - steps.len()));
        }
        left.extend(self.hold_back((&root, &checkout), &mut steps, (to, options.automatic))?);
        let mut merged = self.merge_into(&checkout, steps, markers)?;
        let deleted = merged.writes.iter().filter(|step| step.new.is_none());
        remarks.notes.extend(self.stranded_note(deleted.map(|step| &step.path), to));
        let conflicts = merged.conflicts.iter().map(|step| &step.path).chain(&merged.marked);
        remarks.conflicts = conflicts
            .collect::<BTreeSet<_>>()
            .into_iter()
            .map(|path| path_label(as_path(path)))
            .collect();
        if markers {
            left.extend(merged.conflicts.drain(..).map(|step| (step, LeftBecause::Conflict)));
        }
        // If anything is left behind, the ref does not count as taken, since it is still the only
        // copy of that.
        let takes = transfer.takes.clone();
        transfer.takes.take_if(|_| !left.is_empty());
        remarks.left_behind = self.tally(&left, to)?.list();
        remarks.other_refs = self.other_refs(to)?;
        remarks.other_refs.retain(|other| Some(&other.commit) != takes.as_ref());
        if options.from.is_none() {
            remarks.commits = self.describe_untaken_commits(to).unwrap_or_else(|error| {
                remarks.notes.push(format!("The agent's commits cannot be read: {error}"));
                Vec::new()
            });
            // The baseline follows the workspace's own version, whatever form the checkout got.
            let own = |step: FileStep| FileStep { new: self.history().at(&step.path, to), ..step };
            transfer.work = merged.settled.into_iter().map(own).collect();
            transfer.moves = self.moves(&transfer.work, to)?;
        }
        transfer.writes = merged.writes;
        Ok((TransferPlan { transfer, remarks, lock: None }, merged.conflicts))
    }

    fn merge_into(
        &self,
        checkout: &FileTree,
        steps: Vec<FileStep>,
        markers: bool,
    ) -> Result<Merged> {
        let look = |step: &FileStep| checkout.look(step, Some(self.contents()));
        let gained = || {
            let new = self
                .inspect_checkout()?
                .listing
                .files
                .into_iter()
                .filter(|file| self.history().base(&file.path, self.latest()).is_none());
            let step = |file: crate::source::listing::SourceFile| {
                let step = FileStep { path: file.path, old: None, new: None };
                Ok(FileStep {
                    new: look(&step)?.entry().filter(|it| it.kind != VersionKind::Unkept),
                    ..step
                })
            };
            new.filter(|file| file.meta.size <= crate::lines::MAX_TEXT)
                .take(crate::renames::MAX_CANDIDATES)
                .map(step)
                .collect()
        };
        let permissions = delivered_permissions;
        Merge {
            contents: self.contents(),
            target: checkout,
            look: &look,
            gained: &gained,
            permissions,
            markers,
        }
        .run(steps)
    }

    /// The checkout as it is now.
    fn inspect_checkout(&self) -> Result<Source> {
        let root = self.checkout()?;
        let hidden =
            self.history().origin.hidden.iter().map(|it| root.join(as_path(&it.0))).collect();
        let unreadable = self.history().origin.withheld.rules.clone();
        Source::inspect(WantedFiles {
            repo: Some(root),
            hidden,
            unreadable,
            ..WantedFiles::default()
        })
    }

    /// The new baselines after `steps` have been delivered. A path's baseline changes at checkpoint
    /// `at`, and at each later sync that set it. Where a later baseline differs, the step is merged
    /// into it, and if that is a conflict it stays as it is.
    pub(crate) fn moves(&self, steps: &[FileStep], at: u64) -> Result<Vec<Move>> {
        let mut moves = Vec::new();
        for step in steps {
            let base = self.history().base(&step.path, at);
            for (at, base) in
                [(at, base)].into_iter().chain(self.history().later_bases(&step.path, at))
            {
                let new = if base == step.old {
                    Some(step.new)
                } else {
                    merge::replay(self.contents(), step, base)?
                };
                moves.extend(new.map(|entry| Move::new(&step.path, at, entry)));
            }
        }
        Ok(moves)
    }
}

/// The permissions that a delivered file gets: those of the user's file, less the bits that the
/// agent took away. Only the executable bit is ever added.
fn delivered_permissions(step: &FileStep, ours: Option<FileVersion>) -> u32 {
    let Some(new) = step.new.filter(FileVersion::is_file) else { return 0 };
    let Some(own) = ours.filter(FileVersion::is_file) else {
        return new.permissions & !umask() | 0o400;
    };
    let old = step.old.filter(FileVersion::is_file).unwrap_or(own);
    let bits = own.permissions & !new.tightened_since(&old);
    match new.kind {
        kind if kind == old.kind => bits,
        VersionKind::Executable => bits | 0o100 | (bits & 0o044) >> 2,
        _ => bits & !0o111,
    }
}

fn digest(writes: &[FileStep]) -> Digest {
    let side = |side: Option<FileVersion>| side.map(|it| (it.kind, it.permissions, it.hash));
    let writes: Vec<_> = writes.iter().map(|it| (&it.path, side(it.old), side(it.new))).collect();
    Digest::of(format!("{writes:?}"))
}

pub(crate) fn require_reviewed(options: &ApplyOptions, digest: &Digest) -> Result<()> {
    if options.reviewed.as_ref().is_none_or(|reviewed| reviewed == digest) {
        return Ok(());
    }
    Err(Error::new(Code::CONFLICT, "the checkout or the session has changed since the review")
        .hint("nothing was written; look at the changes again"))
}
