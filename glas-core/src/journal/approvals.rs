//! The records of approvals.

use serde::{Deserialize, Serialize};

use crate::approval::{Answered, Approval, ApprovalStatus};

/// Policy asks a person.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ApprovalRequested {
    /// The question.
    pub approval: Approval,
}

/// An approval was answered, expired, was withdrawn or had nobody to ask.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ApprovalSettled {
    /// The approval.
    pub approval_id: String,
    /// The call.
    pub call_id: String,
    /// Which of those it was.
    pub status: ApprovalStatus,
    /// Who answered, and how.
    pub answer: Option<Answered>,
}

/// An approval that this run left waiting was settled in a later run, which had taken it over.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ApprovalSettledLater {
    /// What became of it, with this run's id for the call.
    #[serde(flatten)]
    pub settled: ApprovalSettled,
    /// The run that has the `approval.settled`.
    pub settled_in: String,
}

/// An approval lets a call go ahead. It is on disk before the call starts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ApprovalUsed {
    /// The approval.
    pub approval_id: String,
    /// The call.
    pub call_id: String,
    /// Whether it keeps changes that the call has already made.
    pub after_the_fact: bool,
    /// The answer, which is repeated here since another run may hold it.
    pub answer: Option<Answered>,
}
