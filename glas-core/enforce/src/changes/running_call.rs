//! A call that may be changing files, and the changes that have been attributed to it.

use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::sync::Mutex;

use glas_core::actor::Actor;
use glas_core::evidence::FileChange;
use glas_core::plan::{Effect, Part};
use glas_core::tool::ToolCall;
use glas_journal::lock;
use glas_policy::Ruling;

use crate::PolicyStack;

pub(crate) struct RunningCall {
    run_id: String,
    call: ToolCall,
    parts: Vec<Part>,
    approved: bool,
    policies: PolicyStack,
    changes: Mutex<CallChanges>,
}

#[derive(Default)]
pub(crate) struct CallChanges {
    /// The first checkpoint that held a change of the call's.
    pub(crate) checkpoint: Option<u64>,
    /// The last checkpoint that did.
    pub(crate) through: u64,
    /// The changes that stayed.
    pub(crate) files: Vec<FileChange>,
    /// The other calls that were credited with some of the same changes.
    pub(crate) shared_with: Vec<String>,
    /// What the model is told of those that were rolled back.
    pub(crate) notes: String,
}

impl RunningCall {
    pub(super) fn new(
        run_id: &str,
        call: ToolCall,
        parts: Vec<Part>,
        approved: bool,
        policies: PolicyStack,
    ) -> Self {
        Self {
            run_id: run_id.to_owned(),
            call,
            parts,
            approved,
            policies,
            changes: Mutex::default(),
        }
    }

    pub(crate) fn call(&self) -> &ToolCall {
        &self.call
    }

    pub(crate) fn parts(&self) -> &[Part] {
        &self.parts
    }

    /// What it was planned to do, if a person approved that.
    pub(crate) fn approved_parts(&self) -> Option<&[Part]> {
        self.approved.then_some(&self.parts)
    }

    pub(crate) fn mutates(&self) -> bool {
        self.parts.iter().any(|part| matches!(part.effect, Effect::Write | Effect::Execute))
    }

    pub(crate) fn take_changes(&self) -> CallChanges {
        let mut changes = std::mem::take(&mut *lock(&self.changes));
        changes.files.sort_by(|a, b| a.path.cmp(&b.path));
        changes.files.dedup_by(|a, b| a.path == b.path);
        changes.shared_with.sort();
        changes.shared_with.dedup();
        changes
    }

    pub(super) fn run_id(&self) -> &str {
        &self.run_id
    }

    /// A program can change any path. A call that runs none changes only what it planned to.
    pub(super) fn could_change(&self, path: &str) -> bool {
        self.planned(path) || self.runs_program()
    }

    pub(super) fn planned(&self, path: &str) -> bool {
        self.planned_writes().any(|planned| planned == path)
    }

    /// Whether a person saw that it would write `path`, and agreed.
    pub(super) fn was_approved_for(&self, path: &str) -> bool {
        self.approved && self.planned(path)
    }

    /// The `ask` or `deny` rule of its own run's policies that names `path`.
    pub(super) fn ruling_on(&self, path: &str, actor: &Actor) -> Option<Ruling> {
        self.policies.decide_change(path, actor, Some((&self.call.name, &self.call.arguments)))
    }

    /// The files that it writes, if it is a file tool's call and no program's.
    pub(crate) fn written_files(&self) -> Vec<PathBuf> {
        self.planned_writes().filter(|_| !self.runs_program()).map(PathBuf::from).collect()
    }

    pub(super) fn credit(
        &self,
        checkpoints: &RangeInclusive<u64>,
        files: Vec<FileChange>,
        shared_with: Vec<String>,
    ) {
        let mut changes = lock(&self.changes);
        changes.checkpoint.get_or_insert(*checkpoints.start());
        changes.through = *checkpoints.end();
        changes.files.extend(files);
        changes.shared_with.extend(shared_with);
    }

    pub(super) fn add_note(&self, note: &str) {
        lock(&self.changes).notes.push_str(note);
    }

    fn runs_program(&self) -> bool {
        self.parts.iter().any(|part| part.effect == Effect::Execute)
    }

    fn planned_writes(&self) -> impl Iterator<Item = &str> {
        let writes = self.parts.iter().filter(|part| part.effect == Effect::Write);
        // An absolute path is in the temporary folder, which no checkpoint holds.
        writes.filter_map(|part| part.path.as_deref()).filter(|path| !path.starts_with('/'))
    }
}
