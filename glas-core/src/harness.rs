//! What every caller sees.

use std::collections::HashMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::actor::{Actor, Caller};
use crate::approval::{Answer, Approval, ApprovalMode, HostGrant};
use crate::calls::{self, RunCall};
use crate::event::{Event, Events};
use crate::evidence::{ExecutionEvidence, FileChange, Outcome};
use crate::journal::{Record, SubagentFinished, SubagentStarted, bodies};
use crate::period::Period;
use crate::profile::ProfileSummary;
use crate::proposal::Proposal;
use crate::request::ExecutionRequest;
use crate::review::{ApplyOptions, Remarks, Review};
use crate::series::{RunSeries, SeriesOptions};
use crate::session::Session;
use crate::tool::ToolSpec;
use crate::transcript::{Transcript, TranscriptOptions};
use crate::usage::{UsageQuery, UsageReport, UsageTotals};
use crate::{Code, Error, Result, async_trait};

/// The gateway, as channels and embedding programs use it. Only Glas implements it.
///
/// Wherever a method takes a `run`, that is a run's id, the start of exactly one, or `last` for the
/// caller's newest run without a parent. With a [`Caller::folder`] in a checkout, `last` is that
/// checkout's newest run from the command line, and no method changes another repo's run by it.
#[async_trait]
pub trait Harness: Send + Sync {
    /// Accepts a request and starts its run, which may first wait for its turn. A malformed
    /// request and a full queue are errors; a selection that cannot run is a run that ends as refused.
    async fn start(
        &self,
        caller: &Caller,
        request: ExecutionRequest,
        options: RunOptions,
    ) -> Result<Started>;

    /// Opens a series of runs, and takes its ports. Only the command line may ask.
    async fn series(&self, caller: &Caller, options: SeriesOptions) -> Result<Box<dyn RunSeries>>;

    /// Starts a run of one call, which takes the same tool pipeline as a rein's. A read runs at once. A
    /// mutation needs an undo path and waits for a stored approval, whatever the rules allow. The
    /// evidence's summary is the call's result.
    async fn propose(&self, caller: &Caller, proposal: Proposal) -> Result<Started>;

    /// Goes on with a session whose last run was interrupted or ran out of time while it waited for
    /// approvals, once those have been answered. `None` when there is nothing to go on with.
    async fn resume(&self, caller: &Caller, session_id: &str) -> Result<Option<Started>>;

    /// Waits until the approvals that an ended run left waiting are settled, and gives the run that
    /// goes on from it, whoever starts that. `None` if it left none, or nobody answered.
    async fn continuation(&self, caller: &Caller, run: &str) -> Result<Option<Started>>;

    /// Stops a run, in whichever process it is, and returns its evidence. An approval that the run
    /// has left waiting is withdrawn.
    async fn cancel(&self, caller: &Caller, run: &str) -> Result<ExecutionEvidence>;

    /// Answers a pending approval, named as for [`approval`](Self::approval).
    async fn decide(&self, caller: &Caller, approval_id: &str, answer: Answer) -> Result<Approval>;

    /// All that [`apply`](Self::apply) would write with these options, or what it wrote.
    /// Where there is nothing to apply to, it is the run's own [patch](Self::patch).
    async fn review(&self, caller: &Caller, run: &str, options: &ApplyOptions) -> Result<Review>;

    /// Merges the unapplied changes of a run's session, up to that run, into the source's files;
    /// or, with [`ApplyOptions::branch`], makes a new branch of them. The checkout changes wholly or
    /// not at all.
    async fn apply(&self, caller: &Caller, run: &str, options: ApplyOptions) -> Result<Applied>;

    /// Tells a run's session that its checkout is now at `repo`. It fails if that is another repo.
    async fn relocate(&self, caller: &Caller, run: &str, repo: &std::path::Path) -> Result<()>;

    /// Takes a run's apply back; or, with `call_id`, reverses one of its calls.
    async fn undo(&self, caller: &Caller, run: &str, call_id: Option<&str>) -> Result<Undone>;

    /// Ends a session. Its journals and patches stay.
    async fn end_session(&self, caller: &Caller, session_id: &str) -> Result<Session>;

    /// The profiles that the caller may name.
    async fn profiles(&self, caller: &Caller) -> Result<Vec<ProfileSummary>>;

    /// As [`profiles`](Self::profiles), with a `refusal` also for what this machine lacks: an agent,
    /// a model's file, a secret or a required proof. It runs no credential's command, and tries no
    /// sandbox or model.
    async fn checked_profiles(&self, caller: &Caller) -> Result<Vec<ProfileSummary>>;

    /// The reference that a person means by `name`: `claude` is `glas.claude`, unless a profile has
    /// that very id. Any other name is given back. A request may have either form, but a caller's
    /// [limits](crate::actor::CallerLimits) admit only the full one.
    fn full_profile_name(&self, name: &str) -> String;

    /// The tools that can be proposed under a profile.
    async fn tools(&self, caller: &Caller, profile_ref: &str) -> Result<Vec<ToolSpec>>;

    /// Runs, newest first.
    async fn runs(
        &self,
        caller: &Caller,
        filter: RunFilter,
        page: Page,
    ) -> Result<Vec<ExecutionEvidence>>;

    /// As [`runs`](Self::runs), each with what a list shows beside its evidence.
    async fn listed_runs(
        &self,
        caller: &Caller,
        filter: RunFilter,
        page: Page,
    ) -> Result<Vec<ListedRun>>;

    /// What the runs that the caller may see have used and cost.
    async fn usage(&self, caller: &Caller, query: &UsageQuery) -> Result<UsageReport>;

    /// One session, by its id, the start of exactly one, or `last`.
    async fn session(&self, caller: &Caller, session_id: &str) -> Result<Session>;

    /// Sessions, newest first.
    async fn sessions(&self, caller: &Caller, page: Page) -> Result<Vec<Session>>;

    /// Pending approvals, oldest first.
    async fn approvals(&self, caller: &Caller) -> Result<Vec<Approval>>;

    /// One approval, pending or settled, by its id or a start that no other shares.
    async fn approval(&self, caller: &Caller, approval_id: &str) -> Result<Approval>;

    /// The unlisted hosts that people have granted, as far as that still holds, oldest first.
    async fn host_grants(&self, caller: &Caller) -> Result<Vec<HostGrant>>;

    /// Takes a grant back, in runs that are going on too.
    async fn revoke_host_grant(&self, caller: &Caller, approval_id: &str) -> Result<HostGrant>;

    /// The events of a run in any process, from the first record of its own chain whose `seq` is
    /// above `after` up to [`Event::Finished`]. No record is missed. Other events arrive only from
    /// a run in this process, and only while the reader keeps up.
    async fn follow(&self, caller: &Caller, run: &str, after: u64) -> Result<Box<dyn Follower>>;

    /// The next records of all chains, in the order written, after the cursor `after`: 0 for the
    /// beginning, and `None` for now. It waits up to `timeout` for one. Only an operator may ask.
    async fn feed(&self, caller: &Caller, after: Option<u64>, timeout: Duration) -> Result<Feed>;

    /// A run's evidence, which has no outcome while the run goes on.
    async fn evidence(&self, caller: &Caller, run: &str) -> Result<ExecutionEvidence>;

    /// As [`evidence`](Self::evidence), for a run that is about to be applied, undone or continued.
    /// Inside a checkout, `last` is then never a run on another repo.
    async fn run_to_change(&self, caller: &Caller, run: &str) -> Result<ExecutionEvidence>;

    /// A run's journal, after checking each of its chains. For an operator, `channel.ID` names a
    /// channel's own.
    async fn journal(&self, caller: &Caller, run: &str) -> Result<Journal>;

    /// A run's calls so far, each with how it stands. The calls of a subagent follow the call that
    /// started it, at any depth.
    async fn calls(&self, caller: &Caller, run: &str) -> Result<Vec<RunCall>> {
        let top = self.journal(caller, run).await?;
        let (mut unread, mut subagents) = (subagents_of(&top)?, HashMap::new());
        while let Some((run_id, has_ended)) = unread.pop() {
            match self.journal(caller, &run_id).await {
                Ok(journal) if !subagents.contains_key(&run_id) => {
                    unread.extend(subagents_of(&journal)?);
                    subagents.insert(run_id, journal);
                }
                // The parent records a subagent just before that has a journal of its own.
                Err(error) if has_ended || error.code != Code::NOT_FOUND => return Err(error),
                _ => {}
            }
        }
        calls::of_tree(&top, subagents)
    }

    /// A run so far: its task, the agent's text, and each call with its result and its diff. It
    /// fails if a record or a kept text is not as it was written.
    async fn transcript(
        &self,
        caller: &Caller,
        run: &str,
        options: &TranscriptOptions,
    ) -> Result<Transcript>;

    /// What a run itself changed, as its evidence seals it: a patch that `git apply` accepts.
    async fn patch(&self, caller: &Caller, run: &str) -> Result<Vec<u8>>;

    /// A finished run's signed bundle.
    async fn bundle(&self, caller: &Caller, run: &str) -> Result<Value>;

    /// As [`bundle`](Self::bundle), with all that the run's [transcript](Self::transcript) is made from.
    async fn bundle_with_transcript(&self, caller: &Caller, run: &str) -> Result<Value>;
}

/// The id of each subagent that a run has started, and whether the run has recorded its end.
fn subagents_of(journal: &Journal) -> Result<Vec<(String, bool)>> {
    let ended = bodies::<SubagentFinished>(&journal.records)?;
    let with_end = |SubagentStarted { child_run_id, .. }| {
        let has_ended = ended.iter().any(|ended| ended.child_run_id == child_run_id);
        (child_run_id, has_ended)
    };
    Ok(bodies(&journal.records)?.into_iter().map(with_end).collect())
}

/// How a run is attended. None of it is part of the request.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct RunOptions {
    /// What becomes of an `ask`.
    pub approvals: ApprovalMode,
    /// Whether an `ask` waits only by a channel's default, so that no person is known to be at
    /// hand. A connection to an unlisted host is then refused, and not kept waiting.
    pub unattended: bool,
}

impl From<ApprovalMode> for RunOptions {
    fn from(approvals: ApprovalMode) -> Self {
        Self { approvals, unattended: false }
    }
}

/// A run that has been accepted.
#[derive(Debug)]
pub struct Started {
    /// Its id.
    pub run_id: String,
    /// Its events. When an idempotency key names an earlier run, only the last one arrives.
    pub events: Events,
}

impl Started {
    /// Waits for the evidence, passing over all other events.
    pub async fn finished(mut self) -> Result<ExecutionEvidence> {
        while let Some(event) = self.events.recv().await {
            match event {
                Event::Finished(evidence) => return Ok(*evidence),
                Event::Aborted(error) => return Err(error),
                _ => {}
            }
        }
        Err(Error::new(Code::INTERNAL, "the run ended without evidence"))
    }
}

/// Reads a run's events at its own pace, which never slows the run.
#[async_trait]
pub trait Follower: Send {
    /// The next event, or `None` after the last. It may be dropped and called again.
    async fn next(&mut self) -> Option<Event>;
}

/// A stretch of the store's records.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Feed {
    /// Each record, with the cursor that lies just after it.
    pub records: Vec<(u64, Record)>,
    /// Where to go on.
    pub cursor: u64,
}

/// Which runs to list. A run must meet every field that is set. It may gain fields, so end one
/// with `..RunFilter::default()`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RunFilter {
    /// `Some(None)` for those that have not ended.
    pub outcome: Option<Option<Outcome>>,
    /// A profile's id, without its version.
    pub profile: Option<String>,
    /// On whose behalf they act.
    pub actor: Option<Actor>,
    /// Their session.
    pub session_id: Option<String>,
    /// The run that started them; `Some(None)` for those that are no subagent.
    pub parent_run_id: Option<Option<String>>,
    /// When they started.
    pub period: Period,
    /// A git URL, or any folder of a checkout. A relative one begins at [`Caller::folder`].
    pub repo: Option<String>,
    /// A file that they changed, or a folder above one, from the top of the repo. One that is
    /// absolute, or begins at [`Caller::folder`] with `.` or `..`, names its checkout too.
    pub path: Option<String>,
    /// One of their organisational references, of any kind.
    pub reference: Option<String>,
    /// Words that are all in their title, in any order and letter case.
    pub search: Option<String>,
    /// Only those with a pending approval, their own or a subagent's.
    pub needs_approval: bool,
}

/// A run in a list.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ListedRun {
    /// Its evidence, as [`Harness::runs`] gives it.
    pub evidence: ExecutionEvidence,
    /// What else the list shows.
    pub summary: RunSummary,
}

/// How a run stands now, which its sealed evidence cannot say.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct RunSummary {
    /// Its session's folder or git URL.
    pub repo: Option<String>,
    /// What it and its subagents have used so far.
    pub usage: UsageTotals,
    /// Whether it, or a subagent below it, has a pending approval. A run that has ended may.
    pub needs_approval: bool,
}

/// One stretch of a list.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Page {
    /// The id of the last item of the page before.
    pub after: Option<String>,
    /// The most items to return; all of them by default.
    pub limit: Option<u32>,
}

/// All that was recorded about a run.
#[derive(Clone, Debug, PartialEq)]
pub struct Journal {
    /// The run's own chain, which its evidence seals.
    pub records: Vec<Record>,
    /// The chain of later acts, such as apply and undo.
    pub later: Vec<Record>,
}

/// What `apply` did.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Applied {
    /// The run.
    pub run_id: String,
    /// The source checkout.
    pub repo: std::path::PathBuf,
    /// The files that changed, in the checkout or on the branch. None when all was applied before.
    pub files: Vec<FileChange>,
    /// The branch that was made.
    pub branch: Option<String>,
    /// The commit at its tip.
    pub commit: Option<String>,
    /// What else a person must know.
    #[serde(flatten)]
    pub remarks: Remarks,
}

impl Applied {
    /// An apply to the checkout's files, with no remarks.
    #[doc(hidden)]
    pub fn new(run_id: String, repo: std::path::PathBuf, files: Vec<FileChange>) -> Self {
        Self { run_id, repo, files, branch: None, commit: None, remarks: Remarks::default() }
    }
}

/// What `undo` did.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Undone {
    /// The run.
    pub run_id: String,
    /// The calls that were reversed, in the session's files; none when an apply was taken back.
    pub call_ids: Vec<String>,
    /// What the undo did to each file.
    pub files: Vec<FileChange>,
    /// What a backend's own undo reported, or what else a person must know.
    pub output: Option<String>,
}
