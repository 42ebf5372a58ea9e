//! The records of a run's start, its subagents and its end.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Error;
use crate::actor::Actor;
use crate::approval::ApprovalMode;
use crate::digest::Digest;
use crate::evidence::{FileChange, JournalSeal, Outcome, UsageEvidence};
use crate::request::ExecutionRequest;

/// The first record of every run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunStarted {
    /// What was asked for, with secrets masked.
    pub request: ExecutionRequest,
    /// Who authenticated. An operator may act as someone else.
    pub caller: Actor,
    /// The channel that the request came through.
    pub channel: String,
    /// What becomes of an `ask`.
    pub approvals: ApprovalMode,
    /// Whether an `ask` waits although no person is known to be at hand.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unattended: bool,
}

/// The request that [`RunStarted`] withheld until its secrets were known.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RequestMasked {
    /// The request, with secrets masked.
    pub request: ExecutionRequest,
}

/// A catalog document, as it was when the run began.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PinnedDocument {
    /// Its id and version.
    #[serde(rename = "ref")]
    pub reference: String,
    /// The digest of its content.
    pub digest: Digest,
}

/// The documents that govern a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ProfileResolved {
    /// The profile.
    pub profile: PinnedDocument,
    /// Its tools and rules.
    pub tool_profile: PinnedDocument,
    /// Its instructions.
    pub instructions: Vec<PinnedDocument>,
    /// Its limits, as a profile spells them.
    pub limits: Value,
}

/// The run is that of a proof.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ProofStarted {
    /// The rules that held beside the tool profile's, as a tool profile spells them.
    pub added_rules: Vec<Value>,
    /// The content of the file that those rules withhold.
    pub guarded_word: String,
    /// As the rein tells it before a run, which is what can be compared later.
    pub agent_version: Option<String>,
}

/// An outside agent has told its version.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AgentStarted {
    /// The version.
    pub version: String,
}

/// An observed agent has said something. The text of any other is in `model.replied`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AgentSaid {
    /// What it said.
    pub text: String,
}

/// A call has started a subagent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SubagentStarted {
    /// The call.
    pub call_id: String,
    /// The subagent's run.
    pub child_run_id: String,
}

/// A subagent has ended. It is in the parent's chain.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SubagentFinished {
    /// The subagent's run.
    pub child_run_id: String,
    /// How it ended.
    pub outcome: Outcome,
    /// What it and its own subagents used.
    pub usage: Option<UsageEvidence>,
    /// What it changed.
    pub files: Vec<FileChange>,
    /// The head of its chain, which the parent's signature thereby covers.
    pub journal: Option<JournalSeal>,
}

/// The last record of every run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunFinished {
    /// How it ended.
    pub outcome: Outcome,
    /// Why, unless it completed.
    pub error: Option<Error>,
    /// The digest of the run's evidence, which ties every field of that to the chain. The first
    /// release wrote none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub evidence_digest: Option<Digest>,
}
