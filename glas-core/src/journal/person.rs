//! The record of what a person did in a sandbox without a model.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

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
