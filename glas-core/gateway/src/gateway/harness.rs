//! The [`Harness`] trait, whose methods each forward to the service that does the work.

use std::path::Path;
use std::time::Duration;

use glas_core::actor::Caller;
use glas_core::approval::{Answer, Approval, HostGrant};
use glas_core::evidence::ExecutionEvidence;
use glas_core::harness::{
    Applied, Feed, Follower, Harness, Journal, ListedRun, Page, RunFilter, RunOptions, Started,
    Undone,
};
use glas_core::profile::ProfileSummary;
use glas_core::proposal::Proposal;
use glas_core::request::ExecutionRequest;
use glas_core::review::{ApplyOptions, Review};
use glas_core::series::{RunSeries, SeriesOptions};
use glas_core::session::Session;
use glas_core::tool::ToolSpec;
use glas_core::transcript::{Transcript, TranscriptOptions};
use glas_core::usage::{UsageQuery, UsageReport};
use glas_core::{Result, async_trait};
use serde_json::Value;

use super::Gateway;
use super::series::OpenSeries;
use crate::access;
use crate::run::proposable_tools;

#[async_trait]
impl Harness for Gateway {
    async fn start(
        &self,
        caller: &Caller,
        request: ExecutionRequest,
        options: RunOptions,
    ) -> Result<Started> {
        self.runs.start(caller, request, options).await
    }

    async fn series(&self, caller: &Caller, options: SeriesOptions) -> Result<Box<dyn RunSeries>> {
        Ok(Box::new(OpenSeries::open(self, caller, &options).await?))
    }

    async fn propose(&self, caller: &Caller, proposal: Proposal) -> Result<Started> {
        self.runs.propose(caller, proposal).await
    }

    async fn resume(&self, caller: &Caller, session_id: &str) -> Result<Option<Started>> {
        self.runs.resume(caller, session_id, None).await
    }

    async fn continuation(&self, caller: &Caller, run: &str) -> Result<Option<Started>> {
        self.continuing().after(caller, run, None).await
    }

    async fn cancel(&self, caller: &Caller, run: &str) -> Result<ExecutionEvidence> {
        self.runs.cancel(caller, run).await
    }

    async fn decide(&self, caller: &Caller, approval_id: &str, answer: Answer) -> Result<Approval> {
        self.approvals.answer(caller, approval_id, answer).await
    }

    async fn review(&self, caller: &Caller, run: &str, options: &ApplyOptions) -> Result<Review> {
        self.acts.review(caller, run, options).await
    }

    async fn relocate(&self, caller: &Caller, run: &str, repo: &Path) -> Result<()> {
        self.acts.relocate(caller, run, repo).await
    }

    async fn apply(&self, caller: &Caller, run: &str, options: ApplyOptions) -> Result<Applied> {
        self.acts.apply(caller, run, &options).await
    }

    async fn undo(&self, caller: &Caller, run: &str, call_id: Option<&str>) -> Result<Undone> {
        self.acts.undo(caller, run, call_id).await
    }

    async fn end_session(&self, caller: &Caller, session_id: &str) -> Result<Session> {
        self.sessions.end_on_request(caller, session_id).await
    }

    async fn profiles(&self, caller: &Caller) -> Result<Vec<ProfileSummary>> {
        let mut profiles = self.storage.catalog()?.profiles();
        profiles.retain(|profile| access::may_use_profile(caller, &profile.reference));
        Ok(profiles)
    }

    async fn checked_profiles(&self, caller: &Caller) -> Result<Vec<ProfileSummary>> {
        let mut profiles = self.profiles(caller).await?;
        for profile in &mut profiles {
            profile.refusal = self.runs.check_profile(&profile.reference).await.err();
        }
        Ok(profiles)
    }

    fn full_profile_name(&self, name: &str) -> String {
        self.storage.full_profile_name(name)
    }

    async fn tools(&self, caller: &Caller, profile_ref: &str) -> Result<Vec<ToolSpec>> {
        proposable_tools(self.storage.catalog()?, caller, &self.full_profile_name(profile_ref))
            .await
    }

    async fn runs(
        &self,
        caller: &Caller,
        filter: RunFilter,
        page: Page,
    ) -> Result<Vec<ExecutionEvidence>> {
        self.history.runs(caller, filter, page).await
    }

    async fn listed_runs(
        &self,
        caller: &Caller,
        filter: RunFilter,
        page: Page,
    ) -> Result<Vec<ListedRun>> {
        self.history.listed_runs(caller, filter, page).await
    }

    async fn usage(&self, caller: &Caller, query: &UsageQuery) -> Result<UsageReport> {
        self.history.usage(caller, query).await
    }

    async fn session(&self, caller: &Caller, session_id: &str) -> Result<Session> {
        self.history.session(caller, session_id).await
    }

    async fn sessions(&self, caller: &Caller, page: Page) -> Result<Vec<Session>> {
        self.history.sessions(caller, page).await
    }

    async fn approvals(&self, caller: &Caller) -> Result<Vec<Approval>> {
        self.approvals.pending(caller).await
    }

    async fn approval(&self, caller: &Caller, approval_id: &str) -> Result<Approval> {
        self.approvals.find(caller, approval_id).await
    }

    async fn host_grants(&self, caller: &Caller) -> Result<Vec<HostGrant>> {
        self.approvals.host_grants(caller).await
    }

    async fn revoke_host_grant(&self, caller: &Caller, approval_id: &str) -> Result<HostGrant> {
        self.approvals.revoke_host_grant(caller, approval_id).await
    }

    async fn follow(&self, caller: &Caller, run: &str, after: u64) -> Result<Box<dyn Follower>> {
        self.history.follow(caller, run, after).await
    }

    async fn feed(&self, caller: &Caller, after: Option<u64>, timeout: Duration) -> Result<Feed> {
        self.history.feed(caller, after, timeout).await
    }

    async fn evidence(&self, caller: &Caller, run: &str) -> Result<ExecutionEvidence> {
        self.history.evidence(self.sessions.names().run_to_read(caller, run).await?).await
    }

    async fn run_to_change(&self, caller: &Caller, run: &str) -> Result<ExecutionEvidence> {
        self.history.evidence(self.sessions.names().run_to_change(caller, run).await?).await
    }

    async fn journal(&self, caller: &Caller, run: &str) -> Result<Journal> {
        self.history.journal(caller, run).await
    }

    async fn transcript(
        &self,
        caller: &Caller,
        run: &str,
        options: &TranscriptOptions,
    ) -> Result<Transcript> {
        self.history.transcript(caller, run, options).await
    }

    async fn patch(&self, caller: &Caller, run: &str) -> Result<Vec<u8>> {
        self.history.patch(caller, run).await
    }

    async fn bundle(&self, caller: &Caller, run: &str) -> Result<Value> {
        self.history.bundle(caller, run, false).await
    }

    async fn bundle_with_transcript(&self, caller: &Caller, run: &str) -> Result<Value> {
        self.history.bundle(caller, run, true).await
    }
}
