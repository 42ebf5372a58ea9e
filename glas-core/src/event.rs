//! What a caller hears while a run goes on.

use serde::Serialize;

use crate::approval::Approval;
use crate::evidence::ExecutionEvidence;
use crate::journal::Record;
use crate::session::SessionState;

/// Something that happened in a run.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "event", content = "data", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Event {
    /// More of the agent's text.
    Text(String),
    /// Something that Glas has to say, such as a retry.
    Notice(String),
    /// The session's state changed.
    State {
        /// The state that it left.
        from: SessionState,
        /// The state that it is in.
        to: SessionState,
    },
    /// A record was written.
    Record(Box<Record>),
    /// A command that Glas runs has printed more.
    Output(CallOutput),
    /// What a call gave back. The record of the call's end comes next.
    Result(Box<CallResult>),
    /// The run waits for this to be answered.
    ApprovalRequested(Box<Approval>),
    /// An approval was settled, here or elsewhere.
    ApprovalSettled(Box<Approval>),
    /// The run waits for its caller to perform this call.
    CallRequested(crate::run::CallRequest),
    /// The run ended. No event follows.
    Finished(Box<ExecutionEvidence>),
    /// The run ended, and its evidence could not be stored. The next command closes it as
    /// interrupted. No event follows.
    Aborted(crate::Error),
}

/// The end of what a running call has printed. At most ten come in a second.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct CallOutput {
    /// The run that made the call, which may be a subagent's.
    pub run_id: String,
    /// The call.
    pub call_id: String,
    /// The last 2 KiB, with secrets masked. It takes the place of the call's earlier ones.
    pub tail: String,
}

/// What a call gave back, with secrets masked. It is told whether or not results are kept.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct CallResult {
    /// The run that made the call, which may be a subagent's.
    pub run_id: String,
    /// The call.
    pub call_id: String,
    /// What the model was given. It is what the command printed if the call was cut off, or if an
    /// outside agent gave its model only a part of that, or words of its own around it.
    pub text: String,
    /// Its changes, as a unified diff.
    pub diff: Option<String>,
    /// Whether the call gave more than this, which its [transcript](crate::transcript) has if kept.
    pub is_cut: bool,
    /// Whether the call's texts are kept. If not, its transcript has none of them.
    pub is_kept: bool,
}

/// A run's events, in order. A slow reader never slows the run, and dropping it stops nothing.
pub type Events = tokio::sync::mpsc::UnboundedReceiver<Event>;
