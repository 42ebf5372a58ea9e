//! The [`Harness`] trait, each method a step away from the module that does the work.

use std::path::Path;
use std::time::Duration;

use glas_core::actor::Caller;
use glas_core::approval::{Answer, Approval};
use glas_core::evidence::ExecutionEvidence;
use glas_core::harness::{
    Applied, Feed, Follower, Harness, Journal, Page, RunFilter, RunOptions, Started, Undone,
};
use glas_core::profile::ProfileSummary;
use glas_core::proposal::Proposal;
use glas_core::request::ExecutionRequest;
use glas_core::review::{ApplyOptions, Review};
use glas_core::session::Session;
use glas_core::tool::ToolSpec;
use glas_core::{Code, Error, Result, async_trait};
use glas_store::{Chain, StoredRun, is_channel_chain};
use serde_json::Value;

use crate::ledger::Ledger;
use crate::{Gateway, access};

#[async_trait]
impl Harness for Gateway {
    async fn start(
        &self,
        caller: &Caller,
        request: ExecutionRequest,
        options: RunOptions,
    ) -> Result<Started> {
        self.admit(caller, request, options, None).await
    }

    async fn propose(&self, caller: &Caller, proposal: Proposal) -> Result<Started> {
        self.propose_call(caller, proposal).await
    }

    async fn resume(&self, caller: &Caller, session_id: &str) -> Result<Option<Started>> {
        self.continue_after_restart(caller, session_id).await
    }

    async fn cancel(&self, caller: &Caller, run: &str) -> Result<ExecutionEvidence> {
        let run = self.run_to_act_on(caller, run).await?;
        if run.evidence.outcome.is_none() {
            self.check_reach_of(caller, &run.session_id).await?;
        }
        let (run_id, by) = (run.evidence.run_id.clone(), caller.actor.clone());
        self.store.write(&run.session_id, move |store| store.request_cancel(&run_id, &by)).await?;
        self.store.wake_owner(&run.session_id);
        self.wait_for_end(&run.evidence.run_id).await
    }

    async fn decide(&self, caller: &Caller, approval_id: &str, answer: Answer) -> Result<Approval> {
        self.answer(caller, approval_id, answer).await
    }

    async fn review(&self, caller: &Caller, run: &str, options: &ApplyOptions) -> Result<Review> {
        self.review_run(caller, run, options).await
    }

    async fn relocate(&self, caller: &Caller, run: &str, repo: &Path) -> Result<()> {
        self.relocate_run(caller, run, repo).await
    }

    async fn apply_with(
        &self,
        caller: &Caller,
        run: &str,
        options: ApplyOptions,
    ) -> Result<Applied> {
        self.subject(caller, run).await?.apply(caller, &options).await
    }

    async fn undo(&self, caller: &Caller, run: &str, call_id: Option<&str>) -> Result<Undone> {
        let mut run = run.to_owned();
        if call_id.is_none() && crate::access::is_last(&run) {
            let last = self.run_to_act_on(caller, &run).await?;
            run = self.newest_applied(&last.session_id).await?.unwrap_or(last.evidence.run_id);
        }
        let subject = self.subject(caller, &run).await?;
        match call_id {
            Some(call_id) => subject.undo_call(call_id).await,
            None => subject.unapply().await,
        }
    }

    async fn end_session(&self, caller: &Caller, session_id: &str) -> Result<Session> {
        let id = self.session_to_act_on(caller, session_id).await?.session.id;
        self.check_reach_of(caller, &id).await?;
        self.end(&self.own(&id).await?, Some(&caller.actor), "asked").await
    }

    async fn profiles(&self, caller: &Caller) -> Result<Vec<ProfileSummary>> {
        let mut profiles = self.catalog()?.profiles();
        profiles.retain(|profile| access::may_use_profile(caller, &profile.reference));
        Ok(profiles)
    }

    async fn tools(&self, caller: &Caller, profile_ref: &str) -> Result<Vec<ToolSpec>> {
        self.proposable_tools(caller, profile_ref).await
    }

    async fn runs(
        &self,
        caller: &Caller,
        mut filter: RunFilter,
        page: Page,
    ) -> Result<Vec<ExecutionEvidence>> {
        if filter.actor.as_ref().is_some_and(|actor| !access::may_see(caller, actor)) {
            return Ok(Vec::new());
        }
        filter.actor = filter.actor.or_else(|| access::only_actor(caller));
        self.recover_all().await?;
        self.store.read(move |store| store.runs(filter, &page)).await
    }

    async fn session(&self, caller: &Caller, session_id: &str) -> Result<Session> {
        self.recover_all().await?;
        Ok(self.visible_session(caller, session_id).await?.session)
    }

    async fn sessions(&self, caller: &Caller, page: Page) -> Result<Vec<Session>> {
        self.recover_all().await?;
        let actor = access::only_actor(caller);
        self.store.read(move |store| store.sessions(actor.as_ref(), &page)).await
    }

    async fn approvals(&self, caller: &Caller) -> Result<Vec<Approval>> {
        self.pending_approvals(caller).await
    }

    async fn approval(&self, caller: &Caller, approval_id: &str) -> Result<Approval> {
        self.visible_approval(caller, approval_id).await
    }

    async fn follow(&self, caller: &Caller, run: &str, after: u64) -> Result<Box<dyn Follower>> {
        self.follower(caller, run, after).await
    }

    async fn feed(&self, caller: &Caller, after: Option<u64>, timeout: Duration) -> Result<Feed> {
        self.read_feed(caller, after, timeout).await
    }

    async fn evidence(&self, caller: &Caller, run: &str) -> Result<ExecutionEvidence> {
        let mut evidence = self.visible_run(caller, run).await?.evidence;
        if evidence.outcome.is_none() {
            let run_id = evidence.run_id.clone();
            self.store.read(move |store| Ledger::read(store, &run_id)).await?.fill(&mut evidence);
        }
        Ok(evidence)
    }

    async fn run_to_change(&self, caller: &Caller, run: &str) -> Result<ExecutionEvidence> {
        self.evidence(caller, &self.run_to_act_on(caller, run).await?.evidence.run_id).await
    }

    async fn journal(&self, caller: &Caller, run: &str) -> Result<Journal> {
        if is_channel_chain(run) && caller.limits.is_none() {
            let name = run.to_owned();
            let records =
                self.store.read(move |store| store.checked_chain(&name, Chain::Own)).await?;
            return Ok(Journal { records, later: Vec::new() });
        }
        self.checked_journal(&self.visible_run(caller, run).await?).await
    }

    async fn patch(&self, caller: &Caller, run: &str) -> Result<Vec<u8>> {
        let evidence = self.ended_run(caller, run).await?.evidence;
        let run_id = evidence.run_id.clone();
        let patch = self.store.read(move |store| store.patch(&run_id)).await?;
        match evidence.changes {
            Some(changes) if changes.patch_digest != glas_core::digest::Digest::of(&patch) => {
                let cause = format!(
                    "the stored patch of {} is not the one in its evidence",
                    evidence.run_id
                );
                Err(Error::new(Code::VERIFICATION_FAILED, cause)
                    .hint("restore the store from a backup"))
            }
            _ => Ok(patch),
        }
    }

    async fn bundle(&self, caller: &Caller, run: &str) -> Result<Value> {
        let run = self.ended_run(caller, run).await?;
        let journal = self.checked_journal(&run).await?;
        crate::keys(self.folders.data()).sign(&run.evidence, &journal.records)
    }
}

impl Gateway {
    pub(crate) async fn checked_journal(&self, run: &StoredRun) -> Result<Journal> {
        let id = run.evidence.run_id.clone();
        let read = move |store: &glas_store::Transaction<'_>| {
            Ok(Journal {
                records: store.checked_chain(&id, Chain::Own)?,
                later: store.checked_chain(&id, Chain::Later)?,
            })
        };
        self.store.read(read).await
    }

    pub(crate) async fn ended_run(&self, caller: &Caller, name: &str) -> Result<StoredRun> {
        let run = self.visible_run(caller, name).await?;
        if run.evidence.outcome.is_none() {
            let id = run.evidence.run_id;
            return Err(Error::new(Code::CONFLICT, format!("{id} is still running"))
                .hint(format!("wait for it, or stop it with `glas-harness cancel {id}`")));
        }
        Ok(run)
    }
}
