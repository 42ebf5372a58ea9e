//! `/v1/runs`.

use std::collections::BTreeMap;
use std::time::Duration;

use glas_core::approval::ApprovalMode;
use glas_core::evidence::{ExecutionEvidence, Outcome};
use glas_core::harness::{RunFilter, RunOptions, RunSummary};
use glas_core::journal::Record;
use glas_core::period::Period;
use glas_core::request::ExecutionRequest;
use glas_core::{Code, Error, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::list::{List, Paging};
use super::reply::{Accepted, Json};
use super::route::{ApiCall, Nothing};
use super::usage::{profile_id, time_zone};

const MAX_WAIT_SECONDS: u16 = 300;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Attendance {
    /// What becomes of a call that needs a person: `wait` for an answer (the default), or `deny`.
    /// Only a run that is given `wait` in so many words asks about an unlisted host.
    approvals: Option<Asks>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
enum Asks {
    Wait,
    Deny,
}

impl Attendance {
    pub(super) fn options(&self) -> RunOptions {
        let approvals = match self.approvals {
            Some(Asks::Deny) => ApprovalMode::Deny,
            Some(Asks::Wait) | None => ApprovalMode::Wait,
        };
        let mut options = RunOptions::from(approvals);
        options.unattended = self.approvals.is_none();
        options
    }
}

pub(super) async fn start(
    call: ApiCall,
    query: Attendance,
    request: ExecutionRequest,
) -> Result<Accepted> {
    let started = call.server.harness.start(&call.caller, request, query.options()).await?;
    Accepted::new(&call, started).await
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Search {
    /// Only runs that ended so, or `running` for those that have not.
    outcome: Option<Standing>,
    /// Only runs on this profile's id, in any version.
    profile: Option<String>,
    /// Only runs on behalf of this `TYPE:ID`.
    actor: Option<String>,
    /// Only this session's runs.
    session_id: Option<String>,
    /// Only this run's subagents, or `none` for runs that are no subagent.
    parent_run_id: Option<String>,
    /// Only runs that started then or later: an age such as `7d`, a date or a time.
    since: Option<String>,
    /// Only runs that started before then, or on that date.
    until: Option<String>,
    /// Where a date begins, such as `Europe/Berlin`; `UTC` by default.
    time_zone: Option<String>,
    /// Only runs on the checkout around this absolute path, or on this git URL.
    repo: Option<String>,
    /// Only runs that changed this file, or anything below this folder, from the top of the repo.
    path: Option<String>,
    /// Only runs with this organisational reference, of any kind.
    #[serde(rename = "ref")]
    reference: Option<String>,
    /// Only runs whose title has each of these words, in any letter case.
    #[serde(rename = "search")]
    title_words: Option<String>,
    /// With `true`, only runs with a pending approval, their own or a subagent's.
    needs_approval: Option<bool>,
    /// The `next` of the page before.
    after: Option<String>,
    /// The most items to return; 50 by default.
    #[schemars(range(min = 1, max = 500))]
    limit: Option<u16>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected `running`, or an outcome such as `completed` or `failed`")]
#[schemars(inline)]
enum Standing {
    Ended(Outcome),
    Open(Unended),
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
enum Unended {
    Running,
}

/// One page of runs.
#[derive(Serialize, JsonSchema)]
pub(super) struct RunList {
    #[serde(flatten)]
    page: List<ExecutionEvidence>,
    /// How each stands now, by its id.
    summaries: BTreeMap<String, RunSummary>,
}

pub(super) async fn list(call: ApiCall, query: Search) -> Result<Json<RunList>> {
    let zone = time_zone(query.time_zone.as_deref())?;
    let filter = RunFilter {
        outcome: query.outcome.map(|standing| match standing {
            Standing::Ended(outcome) => Some(outcome),
            Standing::Open(Unended::Running) => None,
        }),
        profile: profile_id(query.profile)?,
        actor: query.actor.map(|actor| actor.parse()).transpose()?,
        session_id: query.session_id,
        parent_run_id: query.parent_run_id.map(|id| (id != "none").then_some(id)),
        period: Period::parse(query.since.as_deref(), query.until.as_deref(), &zone)?,
        repo: query.repo,
        path: query.path,
        reference: query.reference,
        search: query.title_words,
        needs_approval: query.needs_approval.unwrap_or_default(),
    };
    let paging = Paging { after: query.after, limit: query.limit };
    let runs = call.server.harness.listed_runs(&call.caller, filter, paging.page()?).await?;
    let Json(List { items, next }) = paging.cut(runs, |run| &run.evidence.run_id);
    let (summaries, items) = items
        .into_iter()
        .map(|run| ((run.evidence.run_id.clone(), run.summary), run.evidence))
        .unzip();
    Ok(Json(RunList { page: List { items, next }, summaries }))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Waiting {
    /// Wait up to this many seconds for the run to end.
    #[schemars(range(max = MAX_WAIT_SECONDS))]
    wait: Option<u16>,
}

pub(super) async fn evidence(call: ApiCall, query: Waiting) -> Result<Json<ExecutionEvidence>> {
    let (ApiCall { server, caller, .. }, wait) = (&call, query.wait.unwrap_or(0));
    if wait > MAX_WAIT_SECONDS {
        return Err(Error::new(Code::BAD_REQUEST, format!("`wait` is over {MAX_WAIT_SECONDS}"))
            .hint("ask again until the evidence has an `outcome`"));
    }
    let evidence = server.harness.evidence(caller, &call.id).await?;
    if evidence.outcome.is_some() || wait == 0 {
        return Ok(Json(evidence));
    }
    let mut follower = server.harness.follow(caller, &evidence.run_id, 0).await?;
    tokio::select! {
        () = async { while follower.next().await.is_some() {} } => {}
        () = tokio::time::sleep(Duration::from_secs(wait.into())) => {}
        () = server.closing() => {}
    }
    call.bearer.recheck(&*server.context).await?;
    server.harness.evidence(caller, &evidence.run_id).await.map(Json)
}

/// All that was recorded about a run.
#[derive(Serialize, JsonSchema)]
pub(super) struct Journal {
    /// The run's own chain, which its evidence seals.
    records: Vec<Record>,
    /// The chain of later acts, such as apply and undo.
    later: Vec<Record>,
}

pub(super) async fn journal(call: ApiCall, _: Nothing) -> Result<Json<Journal>> {
    let journal = call.server.harness.journal(&call.caller, &call.id).await?;
    Ok(Json(Journal { records: journal.records, later: journal.later }))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Contents {
    /// Also what each call printed and changed, and what the subagents did.
    with_transcript: Option<bool>,
}

pub(super) async fn bundle(call: ApiCall, query: Contents) -> Result<Json<Value>> {
    let ApiCall { server, caller, id, .. } = &call;
    if query.with_transcript.unwrap_or_default() {
        server.harness.bundle_with_transcript(caller, id).await.map(Json)
    } else {
        server.harness.bundle(caller, id).await.map(Json)
    }
}

pub(super) async fn cancel(
    call: ApiCall,
    _: Nothing,
    _: Nothing,
) -> Result<Json<ExecutionEvidence>> {
    call.server.harness.cancel(&call.caller, &call.id).await.map(Json)
}
