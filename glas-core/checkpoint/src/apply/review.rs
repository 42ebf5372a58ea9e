//! Shows what an apply would write, or wrote.

use std::collections::BTreeMap;

use glas_core::Result;
use glas_core::review::{ApplyOptions, Remarks, Review, ReviewKind};

use super::digest;
use super::selection::PathSelection;
use crate::SessionFiles;
use crate::entry::FileStep;

const CUT_SHORT: &str = "An apply of this session was cut short, and the checkout may hold a part of it. \
    `apply` or `undo` first takes that part back.";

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
        let mut paths = PathSelection::of(options)?;
        if let Some(mut to) = to {
            let root = self.checkout()?;
            if options.branch.is_none() {
                self.settle_merged_branches(&root)?;
            }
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
            && to.is_some_and(|to| self.history().applied.iter().any(|it| it.to >= to))
        {
            remarks.notes.push("This run's work was applied with another run's. `diff --sealed` prints its own patch.".into());
        }
        remarks.notes.extend(self.history().unfinished.as_ref().map(|_| CUT_SHORT.to_owned()));
        let files = steps.iter().map(|step| step.change().label()).collect();
        let mut review = Review::new(String::new(), kind, files, Vec::new());
        review.not_in_patch = self.write_patch(&mut review.patch, &steps)?;
        (review.digest, review.remarks) = (digest, remarks);
        Ok(review)
    }

    /// The steps from what the checkout had before the `applied` checkpoints were applied, to what
    /// those applies left.
    fn written_by(&self, applied: &[u64], paths: &PathSelection) -> Vec<FileStep> {
        let mut written = BTreeMap::<_, FileStep>::new();
        let chosen = self.history().applied.iter().filter(|apply| applied.contains(&apply.to));
        for step in chosen.flat_map(|apply| &apply.writes).filter(|step| paths.selects(&step.path))
        {
            written.entry(&step.path).or_insert_with(|| step.clone()).new = step.new;
        }
        written.into_values().filter(|step| step.old != step.new).collect()
    }
}
