//! The bodies of the records that only the gateway reads back. `docs/harness-contract.md` lists them.

use glas_core::Error;
use glas_core::actor::Actor;
use glas_core::approval::{Answered, Approval, ApprovalStatus};
use glas_core::digest::Digest;
use glas_core::evidence::{FileChange, JournalSeal, Outcome, UsageEvidence};
use glas_core::journal::{Body, CallStatus};
use glas_core::model::{StopReason, TokenUsage};
use glas_core::plan::{Decision, Part};
use glas_core::request::ExecutionRequest;
use glas_store::Act;
use serde::{Deserialize, Serialize};

macro_rules! records {
    ($($(#[$doc:meta])* $kind:literal $name:ident { $($(#[$attribute:meta])* $field:ident: $type:ty,)* })*) => {$(
        $(#[$doc])*
        #[derive(Serialize, Deserialize)]
        pub(crate) struct $name {
            $($(#[$attribute])* pub(crate) $field: $type,)*
        }

        impl Body for $name {
            const TYPE: &'static str = $kind;
        }
    )*};
}

/// A catalog document, as it was when the run began.
#[derive(Serialize, Deserialize)]
pub(crate) struct Pinned {
    #[serde(rename = "ref")]
    pub(crate) reference: String,
    pub(crate) digest: Digest,
}

records! {
    "run.started" RunStarted {
        request: ExecutionRequest,
        /// Who authenticated. An operator may act as someone else.
        caller: Actor,
        channel: String,
        approvals: String,
    }
    "profile.resolved" ProfileResolved {
        profile: Pinned,
        tool_profile: Pinned,
        instructions: Vec<Pinned>,
        limits: serde_json::Value,
    }
    "run.finished" RunFinished {
        outcome: Outcome,
        error: Option<Error>,
    }
    "sandbox.created" SandboxCreated {
        sandbox_id: String,
        profile: String,
        provider: String,
        isolated: bool,
        open_network: bool,
        /// Whether it is the parent run's, which outlives this run.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        shared: bool,
        /// Whether an earlier run of its scope had it.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        reused: bool,
        /// The name of the home's folder.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        kept_home: Option<String>,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        read_only: bool,
    }
    /// A step between a sandbox's creation and its end.
    "sandbox.changed" SandboxChanged {
        sandbox_id: String,
        state: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        detail: Option<String>,
    }
    "sandbox.destroyed" SandboxDestroyed {
        sandbox_id: String,
    }
    "agent.started" AgentStarted {
        version: String,
    }
    /// An observed agent ran a call that it had not asked about, or that was denied.
    "tool.unasked" ToolUnasked {
        call_id: String,
        tool: String,
        arguments: serde_json::Value,
        parts: Vec<Part>,
        /// What policy would have said.
        decision: Decision,
        rule: String,
    }
    /// How the model's view of a call differs from its agent's.
    "relay.amended" Amended {
        call_id: String,
        original: Option<String>,
        text: String,
        is_error: bool,
    }
    /// A further host that a running call is about to reach, such as a redirect's.
    "tool.reached" ToolReached {
        call_id: String,
        host: String,
        decision: Decision,
        rule: String,
    }
    "plan.mode" PlanMode {
        on: bool,
    }
    "subagent.started" SubagentStarted {
        call_id: String,
        child_run_id: String,
    }
    /// In the parent's chain. Its head ties the child's chain to the parent's signature.
    "subagent.finished" SubagentFinished {
        child_run_id: String,
        outcome: Outcome,
        usage: Option<UsageEvidence>,
        files: Vec<FileChange>,
        journal: Option<JournalSeal>,
    }
    "model.loaded" ModelLoaded {
        model_hash: Digest,
    }
    "model.requested" ModelRequested {
        turn: u64,
    }
    "model.retried" ModelRetried {
        cause: String,
    }
    /// Tokens that the provider counted for an attempt whose reply was of no use.
    "model.wasted" ModelWasted {
        usage: TokenUsage,
        cost_usd: Option<f64>,
    }
    "model.replied" ModelReplied {
        text: String,
        stop: StopReason,
        reported_id: Option<String>,
        usage: TokenUsage,
        estimated: bool,
        cost_usd: Option<f64>,
        latency_ms: f64,
    }
    "approval.requested" ApprovalRequested {
        approval: Approval,
    }
    "approval.settled" ApprovalSettled {
        approval_id: String,
        call_id: String,
        status: ApprovalStatus,
        answer: Option<Answered>,
    }
    /// It is on disk before the call starts, and repeats the answer, which another run may hold.
    "approval.used" ApprovalUsed {
        approval_id: String,
        call_id: String,
        after_the_fact: bool,
        answer: Option<Answered>,
    }
    /// Changes that belong to no call, such as a background process's.
    "workspace.checkpointed" Checkpointed {
        checkpoint: u64,
        files: Vec<FileChange>,
    }
    /// The user's changes, merged in from the checkout.
    "workspace.synced" Synced {
        checkpoint: u64,
        /// The checkout's HEAD, if that had moved.
        commit: Option<String>,
        files: Vec<FileChange>,
        conflicts: Vec<String>,
    }
    "act.started" ActStarted {
        #[serde(flatten)]
        act: Act,
        channel: String,
        files: Vec<FileChange>,
    }
    "act.finished" ActFinished {
        #[serde(flatten)]
        act: Act,
        status: CallStatus,
        detail: Option<String>,
    }
    "session.ended" SessionEnded {
        session_id: String,
        cause: String,
    }
}

/// A duration as records give it.
pub(crate) fn milliseconds(began: std::time::Instant) -> f64 {
    (began.elapsed().as_secs_f64() * 1e6).round() / 1e3
}
