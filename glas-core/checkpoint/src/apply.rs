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
use self::selection::Paths;
use crate::entry::{Entry, Kind, Step};
use crate::history::note::{Move, Transfer};
use crate::merge::{self, Merge, Merged};
use crate::source::WantedFiles;
use crate::tree::{Tree, listed, umask};
use crate::{Change, SessionFiles, Source, as_path, parents};

/// A checked change to the checkout, which nobody else writes to for as long as this lives.
pub struct TransferPlan {
    transfer: Transfer,
    remarks: Remarks,
    lock: Option<CheckoutLock>,
}

impl TransferPlan {
    /// What will happen to the checkout.
    pub fn files(&self) -> Vec<Change> {
        self.transfer.writes.iter().map(Step::change).collect()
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
        self.transfer.then.iter().flat_map(|then| &then.refused).map(Step::change).collect()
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

    /// And the conflicts that stand in its way, each from the baseline to the agent's version.
    fn plan(
        &self,
        to: u64,
        options: &ApplyOptions,
        paths: &Paths,
    ) -> Result<(TransferPlan, Vec<Step>)> {
        let (root, mut remarks) = (self.checkout()?, Remarks::default());
        let mut transfer = Transfer { to, automatic: options.automatic, ..Transfer::default() };
        let (checkout, markers) =
            (Tree::checkout(&root)?, options.conflicts == OnConflict::Markers);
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
        let conflicts = merged.conflicts.iter().map(|step| &step.path).chain(&merged.marked);
        remarks.conflicts = conflicts
            .collect::<BTreeSet<_>>()
            .into_iter()
            .map(|path| path_label(as_path(path)))
            .collect();
        if markers {
            left.extend(merged.conflicts.drain(..).map(|step| (step, LeftBecause::Conflict)));
        }
        // The ref is still the only copy of what stays behind.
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
            let own = |step: Step| Step { new: self.history.at(&step.path, to), ..step };
            transfer.work = merged.settled.into_iter().map(own).collect();
            transfer.moves = self.moves(&transfer.work, to)?;
        }
        transfer.writes = merged.writes;
        Ok((TransferPlan { transfer, remarks, lock: None }, merged.conflicts))
    }

    fn merge_into(&self, checkout: &Tree, steps: Vec<Step>, markers: bool) -> Result<Merged> {
        let look = |step: &Step| checkout.look(step, Some(&self.contents));
        let gained = || {
            let new = self
                .inspect_checkout()?
                .listing
                .files
                .into_iter()
                .filter(|file| self.history.base(&file.path, self.latest()).is_none());
            let step = |file: crate::source::listing::Listed| {
                let step = Step { path: file.path, old: None, new: None };
                Ok(Step { new: look(&step)?.entry().filter(|it| it.kind != Kind::Unkept), ..step })
            };
            new.filter(|file| file.meta.size <= crate::lines::MAX_TEXT)
                .take(crate::renames::MAX_CANDIDATES)
                .map(step)
                .collect()
        };
        let permissions = delivered_permissions;
        Merge {
            contents: &self.contents,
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
            self.history.origin.hidden.iter().map(|it| root.join(as_path(&it.0))).collect();
        Source::inspect(WantedFiles { repo: Some(root), hidden, ..WantedFiles::default() })
    }

    /// Moves the baselines along `steps`, at checkpoint `at` and wherever a later sync has set them.
    pub(crate) fn moves(&self, steps: &[Step], at: u64) -> Result<Vec<Move>> {
        let mut moves = Vec::new();
        for step in steps {
            let base = self.history.base(&step.path, at);
            for (at, base) in
                [(at, base)].into_iter().chain(self.history.later_bases(&step.path, at))
            {
                let new = if base == step.old {
                    Some(step.new)
                } else {
                    merge::replay(&self.contents, step, base)?
                };
                moves.extend(new.map(|entry| Move::new(&step.path, at, entry)));
            }
        }
        Ok(moves)
    }
}

/// The user's own bits, less what the agent took away. Only the executable bit is ever added.
fn delivered_permissions(step: &Step, ours: Option<Entry>) -> u32 {
    let Some(new) = step.new.filter(Entry::is_file) else { return 0 };
    let Some(own) = ours.filter(Entry::is_file) else { return new.permissions & !umask() | 0o400 };
    let old = step.old.filter(Entry::is_file).unwrap_or(own);
    let bits = own.permissions & !new.tightened_since(&old);
    match new.kind {
        kind if kind == old.kind => bits,
        Kind::Executable => bits | 0o100 | (bits & 0o044) >> 2,
        _ => bits & !0o111,
    }
}

fn digest(writes: &[Step]) -> Digest {
    let side = |side: Option<Entry>| side.map(|it| (it.kind, it.permissions, it.hash));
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
