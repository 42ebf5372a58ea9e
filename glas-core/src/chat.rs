//! What only the person at a chat can add to a run, or change in a session. No request can ask for
//! any of it.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// The call id in the events that carry the output of a person's own command.
pub const OWN_COMMAND: &str = "glas.own-command";

/// What goes with one run of a chat, beside its request.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ChatTurn {
    /// A shell line to run in the sandbox in place of the agent. No model is asked.
    pub command: Option<String>,
    /// The paths that the message names, from the working folder. The agent is given those that are
    /// in the workspace and that the rules let it read.
    pub files: Vec<String>,
    /// What the person types while the run goes on.
    pub inbox: Inbox,
}

/// A message that was typed during a run.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TypedMessage {
    /// As it was typed.
    pub text: String,
    /// As [`ChatTurn::files`].
    pub files: Vec<String>,
}

/// Messages that wait for an agent's next step. Those that a run does not take stay in it.
#[derive(Clone, Debug, Default)]
pub struct Inbox(Arc<Mutex<VecDeque<TypedMessage>>>);

impl Inbox {
    /// Adds a message behind the others.
    pub fn push(&self, message: TypedMessage) {
        self.lock().push_back(message);
    }

    /// The messages that wait, oldest first. They stay.
    pub fn waiting(&self) -> Vec<TypedMessage> {
        self.lock().iter().cloned().collect()
    }

    /// Takes out the oldest `count` messages, or all if there are fewer.
    pub fn take(&self, count: usize) -> Vec<TypedMessage> {
        let mut messages = self.lock();
        let count = count.min(messages.len());
        messages.drain(..count).collect()
    }

    fn lock(&self) -> MutexGuard<'_, VecDeque<TypedMessage>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// What came of giving a session another profile.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ProfileSwitch {
    /// The profile, as `ID@VERSION`.
    pub reference: String,
    /// Whether its agent goes on with the conversation.
    pub keeps_conversation: bool,
    /// What else a person must know, a sentence each.
    pub notes: Vec<String>,
}
