//! Hash-chained records, and a type for the body of each kind.

mod approvals;
mod model;
mod person;
mod run;
mod sandbox;
mod setup;
mod tools;
mod workspace;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub use self::approvals::*;
pub use self::model::*;
pub use self::person::*;
pub use self::run::*;
pub use self::sandbox::*;
pub use self::setup::*;
pub use self::tools::*;
pub use self::workspace::*;
use crate::actor::Actor;
use crate::digest::Digest;
use crate::{Code, Error, Result, Timestamp};

/// One link of a journal chain.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Record {
    /// Its place in the chain, from 1.
    pub seq: u64,
    /// When it was written.
    #[schemars(with = "String")]
    pub time: Timestamp,
    /// What it records, such as `tool.decided`.
    #[serde(rename = "type")]
    pub kind: String,
    /// The run that it is about.
    pub run_id: String,
    /// On whose behalf it happened.
    pub actor: Actor,
    /// The fields that its type adds.
    #[serde(flatten)]
    pub body: Map<String, Value>,
    /// The hash of the record before it; null at first.
    pub prev: Option<Digest>,
    /// The digest of its RFC 8785 form without this field.
    pub hash: Digest,
}

impl Record {
    /// The body as the type that [`kind`](Self::kind) names. It fails if the fields do not fit
    /// that type, so that a damaged record is never passed over as one of another kind.
    pub fn parse(&self) -> Result<RecordBody> {
        RecordBody::of(self)
    }

    fn fields_as<B: DeserializeOwned>(&self) -> Result<B> {
        B::deserialize(&self.body).map_err(|error| {
            let Self { seq, kind, run_id, .. } = self;
            let message = format!("record {seq} of `{run_id}` is no valid `{kind}`: {error}");
            Error::new(Code::VERIFICATION_FAILED, message)
                .hint("if a newer glas-harness wrote it, read it with that one")
        })
    }

    /// What [`hash`](Self::hash) must be.
    pub fn compute_hash(&self) -> Result<Digest> {
        Self::hash_json(serde_json::to_value(self)?)
    }

    /// The hash of a record in JSON, whatever its `hash` field says.
    #[doc(hidden)]
    pub fn hash_json(mut record: Value) -> Result<Digest> {
        if let Some(fields) = record.as_object_mut() {
            fields.remove("hash");
        }
        Digest::of_json(&record)
    }
}

/// The fields that one type of record adds.
pub trait Body: Serialize {
    /// The record's `type`.
    const TYPE: &'static str;
}

/// The bodies of those `records` that are of `B`'s kind, in order.
pub fn bodies<'a, B: Body + DeserializeOwned>(
    records: impl IntoIterator<Item = &'a Record>,
) -> Result<Vec<B>> {
    records.into_iter().filter(|record| record.kind == B::TYPE).map(Record::fields_as).collect()
}

macro_rules! record_kinds {
    ($($kind:literal => $name:ident,)*) => {
        /// The body of any record, from [`Record::parse`].
        #[derive(Clone, Debug, PartialEq)]
        #[non_exhaustive]
        pub enum RecordBody {
            $(
                #[doc = concat!("`", $kind, "`.")]
                $name($name),
            )*
            /// A kind of a channel's own, or of a later release.
            Other,
        }

        impl RecordBody {
            fn of(record: &Record) -> Result<Self> {
                match record.kind.as_str() {
                    $($kind => record.fields_as().map(Self::$name),)*
                    _ => Ok(Self::Other),
                }
            }
        }

        $(impl Body for $name {
            const TYPE: &'static str = $kind;
        })*
    };
}

record_kinds! {
    "run.started" => RunStarted,
    "request.masked" => RequestMasked,
    "profile.resolved" => ProfileResolved,
    "proof.started" => ProofStarted,
    "setup.loaded" => SetupLoaded,
    "agent.started" => AgentStarted,
    "agent.said" => AgentSaid,
    "person.acted" => PersonActed,
    "person.said" => PersonSaid,
    "person.attached" => PersonAttached,
    "subagent.started" => SubagentStarted,
    "subagent.finished" => SubagentFinished,
    "run.finished" => RunFinished,
    "sandbox.created" => SandboxCreated,
    "sandbox.changed" => SandboxChanged,
    "sandbox.kept" => SandboxKept,
    "sandbox.destroyed" => SandboxDestroyed,
    "port.published" => PortPublished,
    "network.connected" => NetworkConnected,
    "network.granted" => NetworkGranted,
    "network.revoked" => NetworkRevoked,
    "network.failed" => NetworkFailed,
    "network.refused" => NetworkRefused,
    "network.flooded" => NetworkFlooded,
    "model.loaded" => ModelLoaded,
    "model.requested" => ModelRequested,
    "model.retried" => ModelRetried,
    "model.wasted" => ModelWasted,
    "model.replied" => ModelReplied,
    "tool.decided" => ToolDecided,
    "tool.finished" => ToolFinished,
    "tool.unasked" => ToolUnasked,
    "tool.reached" => ToolReached,
    "tools.unavailable" => ToolsUnavailable,
    "effect.rolled_back" => RolledBack,
    "relay.amended" => RelayAmended,
    "plan.mode" => PlanMode,
    "approval.requested" => ApprovalRequested,
    "approval.settled" => ApprovalSettled,
    "approval.settled_later" => ApprovalSettledLater,
    "approval.used" => ApprovalUsed,
    "workspace.checkpointed" => WorkspaceCheckpointed,
    "workspace.synced" => WorkspaceSynced,
    "workspace.withheld" => WorkspaceWithheld,
    "act.started" => ActStarted,
    "act.finished" => ActFinished,
    "session.cleared" => SessionCleared,
    "session.switched" => SessionSwitched,
    "session.ended" => SessionEnded,
}
