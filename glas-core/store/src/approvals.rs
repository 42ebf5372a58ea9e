//! Stored approvals.

use glas_core::approval::Approval;
use glas_core::{Code, Error, Result};
use serde::{Deserialize, Serialize};

use crate::Transaction;

/// An approval, and whether it can still let a call run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredApproval {
    pub approval: Approval,
    /// Pending, approved and not yet used, or a grant that still holds.
    pub live: bool,
    /// The call's files as they were when it was asked about.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub files: Option<AskedFiles>,
    /// The runs that waited for it before the one that has it now.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub earlier: Vec<EarlierAsk>,
}

/// The files that a call depends on, at one checkpoint.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AskedFiles {
    pub checkpoint: u64,
    /// Each with all below it. `None` is the whole workspace.
    pub paths: Option<Vec<String>>,
}

/// A run that left an approval waiting, and its id for the call.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct EarlierAsk {
    pub run_id: String,
    pub call_id: String,
}

impl StoredApproval {
    pub fn new(approval: Approval, live: bool) -> Self {
        Self { approval, live, files: None, earlier: Vec::new() }
    }

    /// The error for an approval that does not exist, or that the caller may not see.
    pub fn unknown(id: &str) -> Error {
        Error::new(Code::NOT_FOUND, format!("there is no approval `{id}`"))
            .hint("`glas-harness approvals` lists those that are pending")
    }
}

impl Transaction<'_> {
    pub fn put_approval(&self, stored: &StoredApproval) -> Result<()> {
        let approval = &stored.approval;
        self.execute(
            "INSERT INTO approvals (id, session_id, live, doc) VALUES (?1, ?2, ?3, ?4)
             ON CONFLICT (id) DO UPDATE SET live = ?3, doc = ?4",
            &[&approval.id, &approval.session_id, &stored.live, &serde_json::to_string(stored)?],
        )
    }

    pub fn approval(&self, id: &str) -> Result<StoredApproval> {
        self.doc("SELECT doc FROM approvals WHERE id = ?1", &[&id])?
            .ok_or_else(|| StoredApproval::unknown(id))
    }

    /// The approvals whose id starts so, pending or settled, in the order of their ids.
    pub fn approvals_starting(&self, start: &str) -> Result<Vec<StoredApproval>> {
        self.docs(
            "SELECT doc FROM approvals WHERE id >= ?1 AND id < ?1 || '~' ORDER BY id",
            &[&start],
        )
    }

    /// The live approvals of one session or of all, oldest first.
    pub fn live_approvals(&self, session_id: Option<&str>) -> Result<Vec<StoredApproval>> {
        let index = if self.engine.is_shared() { "" } else { "INDEXED BY approvals_live" };
        let select =
            |also| format!("SELECT doc FROM approvals {index} WHERE live {also} ORDER BY seq");
        match session_id {
            Some(id) => self.docs(&select("AND session_id = ?1"), &[&id]),
            None => self.docs(&select(""), &[]),
        }
    }
}
