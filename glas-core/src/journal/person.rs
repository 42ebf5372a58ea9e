//! The records of what a person did beside sending a request.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::digest::Digest;
use crate::evidence::FileChange;

/// The person at the terminal ran commands or changed files themselves, as with `!command` or an
/// editor. No rule decides their commands. The sandbox and the check of changed paths bind them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PersonActed {
    /// Their commands. In a launch, these are the ones that the agent has told its model of.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub commands: Vec<PersonCommand>,
    /// What changed and stayed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<FileChange>,
    /// The background commands that ran meanwhile. They may have made any of those changes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub beside: Vec<String>,
}

/// A shell line that a person typed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PersonCommand {
    /// The line, with secrets masked.
    pub command: String,
    /// The status with which it exited, where that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exit_status: Option<i32>,
}

/// A message that the person typed during the run has been given to the agent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PersonSaid {
    /// The message, with secrets masked.
    pub text: String,
}

/// A file or a folder's listing that the person named in a message goes to the agent with it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PersonAttached {
    /// From the workspace root.
    pub path: String,
    /// Of the text that the agent was given, or of a picture's base64.
    pub digest: Digest,
}

/// The session's agent has forgotten the conversation. It comes after the session's newest run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SessionCleared {
    /// The session.
    pub session_id: String,
}

/// The session's further runs have another profile. It comes after the session's newest run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SessionSwitched {
    /// The session.
    pub session_id: String,
    /// The profile that it had, as `ID@VERSION`.
    pub from: String,
    /// The profile that it has now.
    pub to: String,
    /// Whether the new agent goes on with the conversation.
    pub keeps_conversation: bool,
}
