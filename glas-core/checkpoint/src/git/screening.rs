//! What a branch may not hold. Checkpoints see only the working files, so the agent's commits can
//! hold what no rule has judged and no person has seen.

use std::collections::BTreeSet;

use glas_core::{Code, Error, Result};

use super::draft::BranchDraft;
use super::objects::TreeChange;
use crate::entry::{FileStep, same_content};
use crate::tree::listed;
use crate::{Name, is_plain, merge};

pub(super) const WITH_MARKERS: &str =
    "apply the changes with --conflicts markers, and without --branch";

impl BranchDraft<'_> {
    /// Fails if what the agent has `committed`, or the `last` changes, which make `tree`, hold what they may not.
    pub(super) fn screen(
        &self,
        committed: &[TreeChange],
        last: &[TreeChange],
        tree: &str,
    ) -> Result<()> {
        // The working files have passed the rules. A stash has not.
        let unjudged = [committed, if self.options.from.is_some() { last } else { &[] }].concat();
        self.refuse_withheld(last)?;
        self.refuse_unjudged(&unjudged)?;
        self.refuse_plain_text(&unjudged, last, tree)?;
        let (history, mut refused) = (self.files.history(), Vec::new());
        for step in history.refused.iter().map(FileStep::reversed) {
            // If the agent has made a refused change again since, it is part of the review again.
            let is_back =
                merge::holds(self.files.contents(), &step, history.at(&step.path, self.at))?;
            refused.extend((!is_back).then_some(step));
        }
        refuse(
            &self.holding(&unjudged, &refused)?,
            "the agent's commits hold changes that you refused or took back, in",
        )
    }

    /// The paths in which one of `changes` contains a part of the change that one of `steps` makes.
    pub(super) fn holding(&self, changes: &[TreeChange], steps: &[FileStep]) -> Result<Vec<Name>> {
        let paths: BTreeSet<_> = steps.iter().map(|step| &step.path).collect();
        let changes: Vec<_> =
            changes.iter().filter(|change| paths.contains(&change.path)).cloned().collect();
        let mut found = Vec::new();
        for version in self.objects.steps(self.files.contents(), &changes)? {
            for step in steps.iter().filter(|step| step.path == version.path) {
                if merge::holds(self.files.contents(), step, version.new)? {
                    found.push(version.path.clone());
                }
            }
        }
        Ok(found)
    }

    /// A path that a rule names may have only a version that the workspace has had, and has kept.
    pub(super) fn refuse_unjudged(&self, changes: &[TreeChange]) -> Result<()> {
        self.refuse_withheld(changes)?;
        let history = self.files.history();
        let unfit = changes
            .iter()
            .filter(|it| history.rolled_back.contains(&it.path) || !is_plain(&it.path));
        refuse(unfit.map(|it| &it.path), "the agent's commits touch rolled-back or .git paths")?;
        let guarded: Vec<_> =
            changes.iter().filter(|it| self.files.view().names(&it.path)).cloned().collect();
        let mut unseen = Vec::new();
        for step in self.objects.steps(self.files.contents(), &guarded)? {
            let had = |at| same_content(history.at(&step.path, at), step.new);
            unseen.extend((!(0..=self.at).any(had)).then(|| step.path.clone()));
        }
        refuse(
            &unseen,
            "the agent's commits change paths that a rule guards, and that rule never saw the change",
        )
    }
}

/// Fails if there are any `paths`, and names them after `cause`.
pub(super) fn refuse<'a>(paths: impl IntoIterator<Item = &'a Name>, cause: &str) -> Result<()> {
    let paths: Vec<_> = BTreeSet::from_iter(paths).into_iter().collect();
    if paths.is_empty() {
        return Ok(());
    }
    Err(Error::new(Code::CONFLICT, format!("{cause}: {}", listed(&paths)))
        .hint("apply the changes without --branch"))
}
