//! What would land in the checkout. A review shows this plan, and an apply carries it out.

mod holdback;
mod lock;
mod picks;
pub(crate) mod selection;
mod writer;

use std::collections::{BTreeMap, BTreeSet};

use glas_core::digest::Digest;
use glas_core::review::{ApplyOptions, LeftBecause, OnConflict, Remarks, Review, ReviewKind};
use glas_core::text::path_label;
use glas_core::{Code, Error, Result};

use self::lock::CheckoutLock;
use self::selection::Paths;
use crate::entry::{Entry, Kind, Step, now};
use crate::history::note::{Move, Rewrite, Transfer};
use crate::merge::{self, Merge, Merged, incoming_permissions};
use crate::source::Wanted;
use crate::tree::{Tree, changed_meanwhile, listed, umask};
use crate::{Change, SessionFiles, Source, as_path};

const CUT_SHORT: &str = "An apply of this session was cut short, and the checkout may hold a part of it. \
    `apply` or `undo` first takes that part back.";

/// A checked change to the checkout, which nobody else writes to for as long as this lives.
pub struct Plan {
    transfer: Transfer,
    remarks: Remarks,
    lock: Option<CheckoutLock>,
}

impl Plan {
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
    /// What applying checkpoint `to` would write. If that is nothing, it is what the applies of the
    /// checkpoints `applied` wrote. The result names no run.
    pub fn review(
        &mut self,
        to: Option<u64>,
        applied: &[u64],
        options: &ApplyOptions,
    ) -> Result<Review> {
        let (mut steps, mut remarks, mut kind) =
            (Vec::new(), Remarks::default(), ReviewKind::Pending);
        let mut paths = Paths::of(options)?;
        if let Some(mut to) = to {
            self.checkout()?;
            (to, paths) = self.select(to, options)?;
            if options.branch.is_some() {
                return self.draft(to, (options, &paths), None)?.review();
            }
            let (plan, conflicts) = self.plan(to, options, &paths)?;
            (steps, remarks) = ([plan.transfer.writes, conflicts].concat(), plan.remarks);
            steps.sort_by(|a, b| a.path.cmp(&b.path));
        }
        let (digest, written) = (digest(&steps), self.written_by(applied, &paths));
        match (steps.is_empty(), written.len()) {
            (_, 0) => {}
            _ if options.from.is_some() => {}
            (true, _) => (steps, kind) = (written, ReviewKind::Applied),
            (false, count) => remarks
                .notes
                .push(format!("What an earlier apply wrote to {count} file(s) is not shown.")),
        }
        if steps.is_empty()
            && to.is_some_and(|to| self.history.applied.iter().any(|it| it.to >= to))
        {
            remarks.notes.push("This run's work was applied with another run's. `diff --sealed` prints its own patch.".into());
        }
        remarks.notes.extend(self.history.unfinished.as_ref().map(|_| CUT_SHORT.to_owned()));
        let files = steps.iter().map(|step| step.change().label()).collect();
        let mut review = Review::new(String::new(), kind, files, Vec::new());
        review.not_in_patch = self.write_patch(&mut review.patch, &steps)?;
        (review.digest, review.remarks) = (digest, remarks);
        Ok(review)
    }

    /// From what the checkout had before those applies to what they left.
    fn written_by(&self, applied: &[u64], paths: &Paths) -> Vec<Step> {
        let mut written = BTreeMap::<_, Step>::new();
        let applies = self.history.applied.iter().filter(|apply| applied.contains(&apply.to));
        for step in applies.flat_map(|apply| &apply.writes).filter(|step| paths.selects(&step.path))
        {
            written.entry(&step.path).or_insert_with(|| step.clone()).new = step.new;
        }
        written.into_values().filter(|step| step.old != step.new).collect()
    }

    /// Merges the unapplied work up to checkpoint `to` with the checkout. Writes nothing there.
    pub fn plan_apply(&mut self, to: u64, options: &ApplyOptions) -> Result<Plan> {
        let lock = Some(CheckoutLock::take(&self.checkout()?)?);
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
        Ok(Plan { lock, ..plan })
    }

    /// And the conflicts that stand in its way, each from the baseline to the agent's version.
    fn plan(&self, to: u64, options: &ApplyOptions, paths: &Paths) -> Result<(Plan, Vec<Step>)> {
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
        steps.retain(|step| paths.selects(&step.path));
        if steps.len() < before {
            remarks
                .notes
                .push(format!("{} other changed file(s) stay unapplied.", before - steps.len()));
        }
        left.extend(self.hold_back((&root, &checkout), &mut steps, options.automatic)?);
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
        remarks.left_behind = self.tally(&left, to)?.list();
        remarks.other_refs = self.other_refs(to)?;
        remarks.other_refs.retain(|other| Some(&other.commit) != transfer.takes.as_ref());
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
        Ok((Plan { transfer, remarks, lock: None }, merged.conflicts))
    }

    fn merge_into(&self, checkout: &Tree, steps: Vec<Step>, markers: bool) -> Result<Merged> {
        let look = |step: &Step| checkout.look(step, Some(&self.contents));
        let gained = || {
            let hidden = self
                .history
                .origin
                .hidden
                .iter()
                .map(|it| self.checkout().map(|root| root.join(as_path(&it.0))));
            let wanted = Wanted {
                repo: Some(self.checkout()?),
                hidden: hidden.collect::<Result<_>>()?,
                ..Wanted::default()
            };
            let new = Source::inspect(wanted)?
                .listing
                .files
                .into_iter()
                .filter(|file| self.history.base(&file.path, self.latest()).is_none());
            let step = |file: crate::source::listing::Listed| {
                let step = Step { path: file.path, old: None, new: None };
                Ok(Step { new: look(&step)?.entry().filter(|it| it.kind != Kind::Unkept), ..step })
            };
            new.filter(|file| file.meta.size <= crate::lines::MAX_TEXT)
                .take(merge::MAX_RENAME_CANDIDATES)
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

    /// Moves the baselines along `steps`, at checkpoint `at` and wherever a later sync has set them.
    fn moves(&self, steps: &[Step], at: u64) -> Result<Vec<Move>> {
        let mut moves = Vec::new();
        for step in steps {
            let base = self.history.base(&step.path, at);
            for (at, base) in
                [(at, base)].into_iter().chain(self.history.later_bases(&step.path, at))
            {
                let moved = if base == step.old {
                    Some(step.new)
                } else {
                    merge::replay(&self.contents, step, base)?
                };
                moves.extend(moved.map(|entry| Move::new(&step.path, at, entry)));
            }
        }
        Ok(moves)
    }

    /// Checks that the newest apply, which must be that of checkpoint `to`, can be taken back.
    pub fn plan_unapply(&self, to: u64) -> Result<Plan> {
        let apply = match self.history.applied.last() {
            Some(last) if last.to == to => last,
            _ if self.history.applied.iter().any(|apply| apply.to == to) => {
                return Err(Error::new(
                    Code::CONFLICT,
                    "another run of this session has been applied since",
                )
                .hint("undo that run's apply first"));
            }
            _ => {
                return Err(Error::new(
                    Code::BAD_REQUEST,
                    "these changes are not applied to the source",
                )
                .hint("to reverse one call in the workspace, name it with --call"));
            }
        };
        let root = self.checkout()?;
        let (lock, checkout) = (Some(CheckoutLock::take(&root)?), Tree::checkout(&root)?);
        let look = |step: &Step| checkout.look(step, Some(&self.contents));
        let merge = Merge {
            contents: &self.contents,
            target: &checkout,
            look: &look,
            gained: &|| Ok(Vec::new()),
            permissions: incoming_permissions,
            markers: false,
        };
        let merged = merge.run(apply.writes.iter().map(Step::reversed).collect())?;
        if !merged.conflicts.is_empty() {
            return Err(changed_meanwhile(&Vec::from_iter(
                merged.conflicts.iter().map(|step| &*step.path),
            )));
        }
        let mut work: Vec<_> = apply.work.iter().map(Step::reversed).collect();
        let then = apply.automatic.then(|| self.withdraw(&mut work)).transpose()?;
        let moves = self.moves(&work, to)?;
        let transfer = Transfer {
            to,
            undoes: true,
            existing: apply.existing.clone(),
            writes: merged.writes,
            moves,
            then,
            ..Transfer::default()
        };
        Ok(Plan { transfer, remarks: Remarks::default(), lock })
    }

    /// Takes `work` back in the workspace too. Where later work builds on it, it is dropped from the
    /// list: the baseline then keeps it, so no apply brings it back.
    fn withdraw(&self, work: &mut Vec<Step>) -> Result<Rewrite> {
        let mut rewrite = Rewrite { time: now(), ..Rewrite::default() };
        for step in std::mem::take(work) {
            let old = self.history.now(&step.path);
            if let Some(new) = merge::replay(&self.contents, &step, old)? {
                rewrite.steps.extend((old != new).then(|| Step {
                    path: step.path.clone(),
                    old,
                    new,
                }));
                rewrite.refused.push(step.clone());
                work.push(step);
            }
        }
        Ok(rewrite)
    }

    /// What only this session has, if anything: the reason why `gc` keeps it.
    pub fn only_copy(&self) -> Result<Option<&'static str>> {
        let (history, at) = (&self.history, self.latest());
        let is_branched = |step: &Step| {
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
    Digest::of(format!(
        "{:?}",
        Vec::from_iter(writes.iter().map(|it| (&it.path, side(it.old), side(it.new))))
    ))
}

pub(crate) fn require_reviewed(options: &ApplyOptions, digest: &Digest) -> Result<()> {
    if options.reviewed.as_ref().is_none_or(|reviewed| reviewed == digest) {
        return Ok(());
    }
    Err(Error::new(Code::CONFLICT, "the checkout or the session has changed since the review")
        .hint("nothing was written; look at the changes again"))
}
