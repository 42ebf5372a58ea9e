//! The runs that a caller with limits sees: their actor's, and anyone's in that actor's sessions.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use glas_core::Result;
use glas_core::actor::Actor;
use glas_core::evidence::ExecutionEvidence;
use glas_core::harness::{Page, RunFilter};

use crate::Transaction;

impl Transaction<'_> {
    /// As [`runs`](Self::runs), of only those that `viewer` sees. `None` is an operator.
    pub fn runs_seen_by(
        &self,
        viewer: Option<&Actor>,
        filter: RunFilter,
        page: &Page,
    ) -> Result<Vec<ExecutionEvidence>> {
        let Some(viewer) = viewer else { return self.runs(filter, page) };
        let mut runs = Vec::new();
        if filter.actor.as_ref().is_none_or(|actor| actor == viewer) {
            runs = self.runs(RunFilter { actor: Some(viewer.clone()), ..filter.clone() }, page)?;
        }
        // A full page has no room for anything older than its last run.
        let limit = page.limit.map_or(usize::MAX, |limit| limit as usize);
        let oldest = runs.last().filter(|_| runs.len() == limit).map(|run| self.place_of(run));
        let mut shared = self.shared_sessions(viewer, oldest.transpose()?)?;
        shared.retain(|id| filter.session_id.as_ref().is_none_or(|wanted| wanted == id));
        if shared.is_empty() {
            return Ok(runs);
        }
        for id in shared {
            runs.extend(self.runs(RunFilter { session_id: Some(id), ..filter.clone() }, page)?);
        }
        let placed = runs.into_iter().map(|run| Ok((Reverse(self.place_of(&run)?), run)));
        Ok(placed.collect::<Result<BTreeMap<_, _>>>()?.into_values().take(limit).collect())
    }

    /// The sessions of `owner` in which another actor has a run, later than `after`.
    fn shared_sessions(&self, owner: &Actor, after: Option<i64>) -> Result<Vec<String>> {
        // SQLite keeps the order of a cross join, and so starts from the shorter side.
        let tables =
            if after.is_some() { "runs CROSS JOIN sessions" } else { "sessions CROSS JOIN runs" };
        let sql = format!(
            "SELECT DISTINCT sessions.id FROM {tables} WHERE runs.session_id = sessions.id
             AND sessions.actor = ?1 AND runs.actor != ?1 AND runs.seq > ?2"
        );
        self.values(&sql, &[&owner.to_string(), &after.unwrap_or_default()])
    }

    fn place_of(&self, run: &ExecutionEvidence) -> Result<i64> {
        Ok(self.value("SELECT seq FROM runs WHERE id = ?1", &[&run.run_id])?.unwrap_or_default())
    }
}
