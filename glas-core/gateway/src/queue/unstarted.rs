//! Which runs of this process have not had their first turn.

use std::collections::HashSet;
use std::sync::Mutex;

use glas_core::evidence::ExecutionEvidence;
use glas_journal::lock;

#[derive(Default)]
pub(crate) struct UnstartedRuns(Mutex<HashSet<String>>);

/// Its run counts as queued until it is dropped.
pub(crate) struct Unstarted<'a> {
    runs: &'a UnstartedRuns,
    run_id: &'a str,
}

impl UnstartedRuns {
    pub(crate) fn add<'a>(&'a self, run_id: &'a str) -> Unstarted<'a> {
        lock(&self.0).insert(run_id.to_owned());
        Unstarted { runs: self, run_id }
    }

    pub(crate) fn mark(&self, evidence: &mut ExecutionEvidence) {
        evidence.queued = evidence.outcome.is_none() && lock(&self.0).contains(&evidence.run_id);
    }
}

impl Drop for Unstarted<'_> {
    fn drop(&mut self) {
        lock(&self.runs.0).remove(self.run_id);
    }
}
