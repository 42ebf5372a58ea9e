//! Which running call is held to have made a change, and which changes a rule objects to.
//!
//! A checkpoint shows that a file changed, and not who changed it. With several calls running, as
//! those of subagents do, a change is therefore judged by every call that could have made it.

use std::collections::HashSet;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::sync::Arc;

use glas_checkpoint::Change;
use glas_core::actor::Actor;
use glas_core::evidence::FileChange;
use glas_core::plan::Decision;
use glas_core::text::{self, path_label};
use glas_policy::Ruling;

use super::RunningCall;
use crate::PolicyStack;

/// Changes that one `ask` or `deny` rule names, and the call that is held to have made them.
pub(super) struct Objection {
    pub(super) ruling: Ruling,
    /// `None` when no running call could have, so that a background process did.
    pub(super) call: Option<Arc<RunningCall>>,
    pub(super) changes: Vec<Change>,
}

/// Groups the `changes` that a rule names by rule and call. `all_policies` judges a change that no
/// running call explains.
pub(super) fn objections(
    changes: Vec<Change>,
    running: &[Arc<RunningCall>],
    all_policies: &PolicyStack,
    actor: &Actor,
) -> Vec<Objection> {
    let mut objections = Vec::<Objection>::new();
    let identity = |call: &Option<Arc<RunningCall>>| call.as_ref().map(Arc::as_ptr);
    for change in changes {
        let path = path_label(&change.path);
        let Some((ruling, call)) = objection_to(&path, running, all_policies, actor) else {
            continue;
        };
        let same = |known: &&mut Objection| {
            // Two policies may use one id, for an `ask` in one and a `deny` in the other.
            known.ruling == ruling && identity(&known.call) == identity(&call)
        };
        match objections.iter_mut().find(same) {
            Some(objection) => objection.changes.push(change),
            None => objections.push(Objection { ruling, call, changes: vec![change] }),
        }
    }
    objections
}

/// The strictest ruling over the calls that could have changed `path`. An `ask` is not repeated for
/// a path that a person has approved as part of a call.
fn objection_to(
    path: &str,
    running: &[Arc<RunningCall>],
    all_policies: &PolicyStack,
    actor: &Actor,
) -> Option<(Ruling, Option<Arc<RunningCall>>)> {
    let mut candidates = running.iter().filter(|call| call.could_change(path)).peekable();
    if candidates.peek().is_none() {
        return Some((all_policies.decide_change(path, actor, None)?, None));
    }
    let is_approved = running.iter().any(|call| call.was_approved_for(path));
    candidates
        .filter_map(|call| Some((call.ruling_on(path, actor)?, Some(Arc::clone(call)))))
        .max_by_key(|(ruling, _)| ruling.decision)
        .filter(|(ruling, _)| ruling.decision == Decision::Deny || !is_approved)
}

/// Credits the `running` calls with the `files` that changed in `checkpoints`.
///
/// A call gets the files that it planned to write. It also gets those that it could have changed,
/// and those that no running call explains, unless a call of another run planned to write them.
/// So a file is credited to at least one call, and may be credited to several, which then name each other.
///
/// A call that gets nothing while another run is at work does not get the checkpoint either.
/// Undoing a call reverts its whole checkpoint, which would take the other run's work back.
pub(super) fn credit(
    running: &[Arc<RunningCall>],
    checkpoints: &RangeInclusive<u64>,
    files: &[FileChange],
) {
    let is_explained = |path: &str| running.iter().any(|call| call.could_change(path));
    let mut credited = Vec::new();
    for call in running {
        let others: Vec<_> =
            running.iter().filter(|other| other.run_id() != call.run_id()).collect();
        let is_own = |FileChange { path, .. }: &&FileChange| {
            call.planned(path)
                || ((call.could_change(path) || !is_explained(path))
                    && !others.iter().any(|other| other.planned(path)))
        };
        let own: Vec<_> = files.iter().filter(is_own).collect();
        if !own.is_empty() || files.is_empty() || others.is_empty() {
            let paths: HashSet<_> = own.iter().map(|file| &file.path).collect();
            credited.push((call, own, paths));
        }
    }
    for (call, own, paths) in &credited {
        let sharing = credited
            .iter()
            .filter(|(other, _, theirs)| !Arc::ptr_eq(other, call) && !theirs.is_disjoint(paths));
        let shared_with = sharing.map(|(other, ..)| other.call().id.clone()).collect();
        call.credit(checkpoints, own.iter().copied().cloned().collect(), shared_with);
    }
}

impl Objection {
    pub(super) fn paths(&self) -> Vec<PathBuf> {
        self.changes.iter().map(|change| change.path.clone()).collect()
    }

    pub(super) fn summary(&self) -> String {
        let paths: Vec<_> = self.changes.iter().map(|change| path_label(&change.path)).collect();
        text::preview(&paths.join(", "), 500)
    }

    pub(super) fn reason(&self) -> String {
        let Ruling { rule, reason, .. } = &self.ruling;
        format!("rule `{rule}` does not let it stay. {}", reason.as_deref().unwrap_or_default())
            .trim_end()
            .into()
    }
}
