//! A series of runs that share a conversation and a workspace.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Timestamp;
use crate::actor::Actor;
use crate::remote::RemoteRepo;
use crate::sandbox::SandboxHandle;

/// A session, as `sessions` lists it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Session {
    /// Its id.
    pub id: String,
    /// What it is doing.
    pub state: SessionState,
    /// Who began it.
    pub actor: Actor,
    /// Its profile, as `ID@VERSION`.
    pub profile_ref: String,
    /// Its source checkout.
    pub repo: Option<PathBuf>,
    /// The repo that it fetched in place of one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub remote: Option<RemoteRepo>,
    /// The folder in which its agent starts, from the top of the repo.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workdir: Option<PathBuf>,
    /// Its first run's title.
    pub title: String,
    /// Its newest run.
    pub last_run_id: String,
    /// Whether it is in plan mode.
    #[serde(default)]
    pub planning: bool,
    /// Its sandbox, while one exists that a provider keeps outside the gateway's process.
    #[serde(default)]
    pub sandbox: Option<SandboxHandle>,
    /// When it began.
    #[schemars(with = "String")]
    pub created_at: Timestamp,
    /// When a run of it last began or ended.
    #[schemars(with = "String")]
    pub updated_at: Timestamp,
}

impl Session {
    /// A session that has had no run yet, and has no repo.
    #[doc(hidden)]
    pub fn new(id: String, actor: Actor, profile_ref: String, title: String) -> Self {
        let now = Timestamp::now();
        Self {
            id,
            state: SessionState::Initializing,
            actor,
            profile_ref,
            repo: None,
            remote: None,
            workdir: None,
            title,
            last_run_id: String::new(),
            planning: false,
            sandbox: None,
            created_at: now,
            updated_at: now,
        }
    }
}

/// What a session is doing. The gateway owns it, and each change is an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SessionState {
    /// Its workspace is being made.
    Initializing,
    /// It waits for a request.
    Idle,
    /// The agent is at work.
    Processing,
    /// A tool call is running.
    Executing,
    /// A call waits for a person.
    WaitingApproval,
    /// Its last run failed. It can go on.
    Error,
    /// It has ended.
    Dead,
}

impl SessionState {
    /// Whether a session may go straight from this state to `next`.
    pub fn may_become(self, next: Self) -> bool {
        use SessionState::{
            Dead, Error, Executing, Idle, Initializing, Processing, WaitingApproval,
        };
        match (self, next) {
            (Dead, _) | (_, Initializing) => false,
            (_, Idle | Error | Dead) => self != next,
            (_, Processing) => matches!(self, Idle | Executing | WaitingApproval),
            (_, Executing | WaitingApproval) => self == Processing,
        }
    }
}

display_as_serialized!(SessionState);
