//! What a run gives back. Whatever a run never reached, or is not known, is `None`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::actor::Actor;
use crate::approval::HostGrant;
use crate::digest::Digest;
use crate::journal::{PersonActed, ToolsUnavailable};
use crate::remote::RemoteRepo;
use crate::request::{ContractVersion, ExecutionRequest};
use crate::review::{LeftBehind, OtherRef};
use crate::series::PublishedPort;
use crate::session::Session;
use crate::{Error, Timestamp};

/// The account of one run, the same for every agent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ExecutionEvidence {
    /// Always `"1.0"`.
    pub contract_version: ContractVersion,
    /// The run.
    pub run_id: String,
    /// Its session; null when a new one was refused.
    pub session_id: Option<String>,
    /// The run that started this one as a subagent.
    pub parent_run_id: Option<String>,
    /// The request's title.
    pub title: String,
    /// How the run ended. It is absent while the run goes on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outcome: Option<Outcome>,
    /// Whether it has not begun, and waits for its turn in the process that gives this. Sealed
    /// evidence never has it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub queued: bool,
    /// Why it did not complete.
    pub error: Option<Error>,
    /// The agent's last message.
    pub summary: Option<String>,
    /// On whose behalf it acted.
    pub actor: Actor,
    /// The request's organisational references.
    pub refs: Refs,
    /// The repo that its session fetched by URL, with the commit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub remote: Option<RemoteRepo>,
    /// What its workspace was copied from, or last brought up to date with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<SourceEvidence>,
    /// The profile.
    pub profile: ProfileEvidence,
    /// The agent.
    pub rein: Option<ReinEvidence>,
    /// The model.
    pub model: Option<ModelEvidence>,
    /// Where the tools ran.
    pub sandbox: Option<SandboxEvidence>,
    /// The unlisted hosts that its sandbox was let through to, each with the answer that allowed it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub granted_hosts: Vec<HostGrant>,
    /// The ports through which this machine could reach into the sandbox.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub published_ports: Vec<PublishedPort>,
    /// The background commands that went on after the run, in a chat.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left_running: Vec<String>,
    /// What the model was asked for.
    pub usage: Option<UsageEvidence>,
    /// What became of the tool calls.
    pub tool_calls: Option<ToolCallCounts>,
    /// The tools that its profile lists and its agent was not offered.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unavailable_tools: Vec<ToolsUnavailable>,
    /// What the person did in the sandbox themselves, in this run or since the one before it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub by_person: Vec<PersonActed>,
    /// What this run alone changed.
    pub changes: Option<Changes>,
    /// The changed files that are too large for its patch to hold. An apply writes them all the same.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub not_in_patch: Vec<String>,
    /// What its session has made and an apply does not write.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left_behind: Vec<LeftBehind>,
    /// The branches and stashes that its session has made beside HEAD.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub other_refs: Vec<OtherRef>,
    /// When the request was accepted.
    #[schemars(with = "String")]
    pub started_at: Timestamp,
    /// When the run ended; null when its gateway died.
    #[schemars(with = "Option<String>")]
    pub finished_at: Option<Timestamp>,
    /// The journal that this evidence seals.
    pub journal: Option<JournalSeal>,
}

impl ExecutionEvidence {
    /// Of a run that starts now in `session`.
    #[doc(hidden)]
    pub fn new(
        run_id: String,
        actor: Actor,
        request: &ExecutionRequest,
        session: &Session,
    ) -> Self {
        let reference = session.profile_ref.clone();
        Self {
            contract_version: ContractVersion::V1,
            run_id,
            session_id: Some(session.id.clone()),
            parent_run_id: None,
            title: request.title.clone(),
            outcome: None,
            queued: false,
            error: None,
            summary: None,
            actor,
            refs: request.refs(),
            remote: session.remote.clone(),
            source: None,
            profile: ProfileEvidence { reference, digest: None, readiness: None },
            rein: None,
            model: None,
            sandbox: None,
            granted_hosts: Vec::new(),
            published_ports: Vec::new(),
            left_running: Vec::new(),
            usage: None,
            tool_calls: None,
            unavailable_tools: Vec::new(),
            by_person: Vec::new(),
            changes: None,
            not_in_patch: Vec::new(),
            left_behind: Vec::new(),
            other_refs: Vec::new(),
            started_at: Timestamp::now(),
            finished_at: None,
            journal: None,
        }
    }
}

/// How a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// The agent finished. Nothing is said of whether its work is correct.
    Completed,
    /// The agent, model or sandbox failed.
    Failed,
    /// The selection could not run as written.
    Refused,
    /// A limit of the profile was reached.
    LimitExceeded,
    /// Someone stopped it.
    Cancelled,
    /// Its gateway died.
    Interrupted,
}

/// References that pass from the request to the evidence unread.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Refs {
    /// The assignment.
    pub assignment_ref: Option<String>,
    /// The role.
    pub role_ref: Option<String>,
    /// The duty.
    pub duty_ref: Option<String>,
    /// The goals.
    pub goal_refs: Vec<String>,
    /// The resource envelopes.
    pub resource_envelope_refs: Vec<String>,
}

/// The state of the source that a run worked from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SourceEvidence {
    /// The checkout's path, or the URL that was fetched.
    pub repo: String,
    /// Its HEAD; null for a plain folder, or before the first commit.
    pub commit: Option<String>,
    /// Whether its files or its index differed from that commit; null when there is no repository,
    /// or that is not known.
    pub dirty: Option<bool>,
}

/// The profile of a run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ProfileEvidence {
    /// `ID@VERSION`, or what was asked for when that did not resolve.
    #[serde(rename = "ref")]
    pub reference: String,
    /// Covers everything that the profile resolved to.
    pub digest: Option<Digest>,
    /// Its readiness when the run began.
    pub readiness: Option<Readiness>,
}

/// Whether a profile has been shown to work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Readiness {
    /// It has passed a proof on its real route.
    Ready,
    /// It has not; a run on it is a proof attempt.
    Unverified,
    /// It must not run.
    Blocked,
}

/// The agent of a run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ReinEvidence {
    /// Its id in the catalog.
    pub id: String,
    /// The agent's version.
    pub version: Option<String>,
    /// The level that held.
    pub enforcement: Enforcement,
    /// The credentials that an `observed` profile handed into the sandbox.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub credentials: Vec<String>,
}

/// How strongly policy is enforced, weakest first.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Enforcement {
    /// Policy answers the agent's permission requests; only the sandbox is certain.
    Observed,
    /// The agent executes, but Glas decided every call before the agent saw it.
    Gated,
    /// Glas decides and executes every call.
    Mediated,
}

/// The model of a run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ModelEvidence {
    /// The provider that the profile names.
    pub provider: String,
    /// The route's id.
    pub route: String,
    /// The class that the profile names.
    pub class: String,
    /// The model that was asked for.
    pub id: String,
    /// The model that the provider said answered.
    pub reported_id: Option<String>,
    /// The digest of a local model's file.
    pub hash: Option<Digest>,
}

/// The sandbox of a run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SandboxEvidence {
    /// The sandbox.
    pub id: String,
    /// Its profile's id.
    pub profile: String,
    /// Its provider.
    pub provider: String,
    /// Whether commands were kept from the host.
    pub isolated: bool,
    /// Whether commands could reach the network without passing the gateway.
    #[serde(default)]
    pub open_network: bool,
    /// Whether it is known to be gone.
    pub destroyed: bool,
}

/// What a run and its subagents used.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct UsageEvidence {
    /// Tokens sent, cached ones included.
    pub input_tokens: u64,
    /// Those of them that were read from the provider's cache.
    pub cached_tokens: u64,
    /// Tokens generated.
    pub output_tokens: u64,
    /// Model requests.
    pub turns: u64,
    /// Turns whose usage the provider left out; their tokens are estimated from their size.
    pub estimated_turns: u64,
    /// The cost, by the provider's own figures or else the profile's prices; null with neither.
    pub cost_usd: Option<f64>,
}

/// `total` is `allowed + approved + denied`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ToolCallCounts {
    /// All calls.
    pub total: u64,
    /// Allowed by a rule.
    pub allowed: u64,
    /// Asked about, and approved.
    pub approved: u64,
    /// Denied by a rule, or asked about and not approved.
    pub denied: u64,
    /// Allowed or approved, and ended in an error.
    pub failed: u64,
    /// Run outside the sandbox.
    pub elevated: u64,
    /// Run by an `observed` agent without asking, or against a denial. They are not in `total`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unasked: Option<u64>,
    /// Not run, because their arguments did not fit their tool. They are not in `total`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub invalid: Option<u64>,
}

/// What a run changed in its workspace.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Changes {
    /// The files, by path.
    pub files: Vec<FileChange>,
    /// The ids of the agent's commits, oldest first.
    pub commits: Vec<String>,
    /// The digest of what `diff --sealed` prints.
    pub patch_digest: Digest,
}

/// One changed file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct FileChange {
    /// From the workspace root, as [`path_label`](crate::text::path_label) writes it.
    pub path: String,
    /// What happened to it.
    pub status: FileStatus,
}

/// What happened to a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum FileStatus {
    /// It is new.
    Added,
    /// Its content, mode or kind changed.
    Modified,
    /// It is gone.
    Deleted,
}

/// The length and the last hash of a journal chain.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct JournalSeal {
    /// How many records it has.
    pub records: u64,
    /// The last record's hash.
    pub head: Digest,
}

display_as_serialized!(Outcome, Readiness, Enforcement, FileStatus);
