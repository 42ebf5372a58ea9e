//! How many proposals one actor may have open, so that none can flood the people who approve.

use std::collections::HashMap;
use std::sync::Arc;

use glas_core::actor::{Actor, Caller};
use glas_core::harness::{Harness, Page, RunFilter, Started};
use glas_core::proposal::Proposal;
use glas_core::{Code, Error, Result};
use tokio::sync::Mutex;

use crate::record::is_proposal;

pub(crate) struct Quota {
    max_pending: usize,
    /// An actor's proposals are counted and admitted one at a time.
    turns: Mutex<HashMap<Actor, Arc<Mutex<()>>>>,
}

impl Quota {
    pub(crate) fn new(max_pending: usize) -> Self {
        Self { max_pending, turns: Mutex::default() }
    }

    pub(crate) async fn admit(
        &self,
        harness: &dyn Harness,
        caller: &Caller,
        proposal: Proposal,
    ) -> Result<Started> {
        let turn = Arc::clone(self.turns.lock().await.entry(caller.actor.clone()).or_default());
        let _turn = turn.lock().await;
        let unfinished = RunFilter {
            outcome: Some(None),
            actor: Some(caller.actor.clone()),
            ..RunFilter::default()
        };
        let mut runs = harness.runs(caller, unfinished, Page::default()).await?;
        // A proposal stays open for as long as its approval does, which may outlast its run.
        for asked in harness.approvals(caller).await? {
            if asked.actor == caller.actor && runs.iter().all(|run| run.run_id != asked.run_id) {
                runs.push(harness.evidence(caller, &asked.run_id).await?);
            }
        }
        let open: Vec<_> =
            runs.iter().filter(|run| is_proposal(run)).map(|run| run.run_id.as_str()).collect();
        if open.len() >= self.max_pending {
            let cause = format!("you have as many open proposals as you may: {}", open.join(", "));
            return Err(Error::new(Code::BUSY, cause)
                .hint("wait for one of them with get_invocation, and then propose again"));
        }
        harness.propose(caller, proposal).await
    }
}
