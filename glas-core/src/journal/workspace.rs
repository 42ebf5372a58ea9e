//! The records of a session's files: checkpoints, syncs, and the acts that follow a run.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::CallStatus;
use crate::evidence::FileChange;

/// Changes that belong to no call, such as a background process's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WorkspaceCheckpointed {
    /// The checkpoint that holds them.
    pub checkpoint: u64,
    /// The changes.
    pub files: Vec<FileChange>,
}

/// The user's changes were merged in from the checkout.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WorkspaceSynced {
    /// The checkpoint that holds them.
    pub checkpoint: u64,
    /// The checkout's HEAD, if that had moved.
    pub commit: Option<String>,
    /// The changes.
    pub files: Vec<FileChange>,
    /// The files that the agent had changed in the same places.
    pub conflicts: Vec<String>,
}

/// Files of the checkout or of its history are not in the sandbox, since a rule denies reading them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WorkspaceWithheld {
    /// The globs of those rules.
    pub globs: Vec<String>,
    /// The first paths. A folder that is left out whole ends in a slash.
    pub paths: Vec<String>,
    /// How many paths there are in all.
    pub count: u64,
}

/// Something that is done to a session, and that a crash can cut short.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "act", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Act {
    /// A run. It has records of its own, and no [`ActStarted`].
    Run,
    /// Writes changes to the checkout.
    Apply {
        /// The last checkpoint that is applied.
        to: u64,
    },
    /// Makes a branch of the changes.
    Branch {
        /// The branch.
        name: String,
    },
    /// Takes an apply back.
    Unapply {
        /// The last checkpoint that the apply had written.
        to: u64,
    },
    /// Reverses a call in the session's files.
    UndoCall {
        /// The call.
        call_id: String,
    },
    /// Takes hunks out of the workspace, and applies none.
    Refuse,
    /// Takes back what an apply or its undo wrote before it was cut short.
    Recover,
    /// Tells the session that its checkout has moved.
    Relocate {
        /// Where it is now.
        repo: PathBuf,
    },
}

impl Act {
    /// As records spell it, such as `undo_call`.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Run => "run",
            Self::Apply { .. } => "apply",
            Self::Branch { .. } => "branch",
            Self::Unapply { .. } => "unapply",
            Self::UndoCall { .. } => "undo_call",
            Self::Refuse => "refuse",
            Self::Recover => "recover",
            Self::Relocate { .. } => "relocate",
        }
    }
}

/// An act begins. It is on disk before anything is written.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ActStarted {
    /// The act.
    #[serde(flatten)]
    pub act: Act,
    /// The channel that asked for it.
    pub channel: String,
    /// What it is about to change.
    pub files: Vec<FileChange>,
}

/// An act has ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ActFinished {
    /// The act.
    #[serde(flatten)]
    pub act: Act,
    /// How it ended.
    pub status: CallStatus,
    /// Its error, or what else a person must know.
    pub detail: Option<String>,
}

/// A session has ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SessionEnded {
    /// The session.
    pub session_id: String,
    /// Why.
    pub cause: String,
}
