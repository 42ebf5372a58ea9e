//! The record of which instructions, skills and commands a run had.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::digest::Digest;

/// Files of the repo's and the user's set-up were loaded, or left out.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SetupLoaded {
    /// The call whose result brought them to the model. Without one, they came at the run's start.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call_id: Option<String>,
    /// The slash command that the run's task was made from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    /// What was loaded.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<SetupFile>,
    /// What was found, and not used.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub skipped: Vec<SetupSkipped>,
}

/// A file that was loaded.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SetupFile {
    /// From the top of the repo, or else on the host.
    pub path: String,
    /// What it is used as.
    pub kind: SetupKind,
    /// Of its text as it is used: decoded, and without front matter.
    pub digest: Digest,
}

/// What a [`SetupFile`] is used as.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum SetupKind {
    /// The model was given its text.
    Instructions,
    /// The model, or the person, could load it.
    Skill,
    /// The person could start it.
    Command,
}

/// Something of the set-up that a run does not use.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct SetupSkipped {
    /// As [`SetupFile::path`].
    pub path: String,
    /// What it is, or why it could not be loaded.
    pub reason: String,
}
