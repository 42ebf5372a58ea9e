//! What a tool call would do, in the terms that policy decides on.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What policy says, mildest first.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Decision {
    /// The call runs.
    Allow,
    /// A person decides.
    Ask,
    /// The call does not run.
    Deny,
}

/// The kind of one [`Part`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Effect {
    /// Reads a path.
    Read,
    /// Writes a path.
    Write,
    /// Runs one simple command.
    Execute,
    /// Reaches a host.
    Network,
    /// Changes only the session, such as its to-do list.
    Session,
    /// Acts outside the workspace.
    External,
}

/// One word of a command, unquoted. `None` is a word that is not known beforehand, such as `$X`.
pub type Word = Option<String>;

/// One effect of a call.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Part {
    /// What it does.
    pub effect: Effect,
    /// The path read or written. A backend gives it as the model wrote it; policy and the journal
    /// get it from the workspace root with links resolved, and `.` for the root. A file tool's path
    /// in the sandbox's temporary folder is absolute.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// The program and its arguments.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<Vec<Word>>,
    /// The host reached, as `NAME:PORT`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    /// Why the part's target cannot be told. Such a part gets no better than the default, unless
    /// the tool profile has it judged by its effect.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unclear: Option<String>,
}

impl Part {
    /// A part with no target, as `session` and `external` effects are.
    pub fn new(effect: Effect) -> Self {
        Self { effect, path: None, command: None, host: None, unclear: None }
    }

    /// Reading `path`.
    pub fn read(path: impl Into<String>) -> Self {
        Self { path: Some(path.into()), ..Self::new(Effect::Read) }
    }

    /// Writing `path`.
    pub fn write(path: impl Into<String>) -> Self {
        Self { path: Some(path.into()), ..Self::new(Effect::Write) }
    }

    /// Running one simple command.
    pub fn execute(command: Vec<Word>) -> Self {
        Self { command: Some(command), ..Self::new(Effect::Execute) }
    }

    /// Reaching `host`, written `NAME:PORT`.
    pub fn network(host: impl Into<String>) -> Self {
        Self { host: Some(host.into()), ..Self::new(Effect::Network) }
    }

    /// Marks the part's target as impossible to tell.
    pub fn unclear(self, why: impl Into<String>) -> Self {
        Self { unclear: Some(why.into()), ..self }
    }
}

/// A backend's account of a call, before it is decided.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Plan {
    /// Effects that the backend knows.
    Parts {
        /// At least one.
        parts: Vec<Part>,
        /// Whether the backend can reverse those that are outside the workspace. Checkpoints
        /// cover the rest.
        undoable: bool,
    },
    /// A shell line that starts in the workspace's `workdir`. The gateway parses it.
    Shell(String),
    /// A command that asks to run outside the sandbox. The gateway runs it, not the backend.
    Elevated(String),
}

impl Plan {
    /// One part, with no undo of the backend's own.
    pub fn one(part: Part) -> Self {
        Self::Parts { parts: vec![part], undoable: false }
    }
}

display_as_serialized!(Decision, Effect);
