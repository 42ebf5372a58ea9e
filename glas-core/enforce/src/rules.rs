//! The ids under which Glas's own checks decide a call. No tool profile can define them.

use glas_core::journal::ToolDecided;
use glas_policy::Ruling;

use crate::Elevation;

pub const NOT_LISTED: &str = "glas.tool-not-listed";
pub const INVALID_ARGUMENTS: &str = ToolDecided::INVALID_ARGUMENTS;
pub const OUTSIDE_WORKSPACE: &str = "glas.outside-workspace";
pub const MASKED_SECRET: &str = "glas.masked-secret";
pub const ELEVATION: &str = "glas.elevation";
pub const READ_ONLY: &str = "glas.read-only";
pub const PROPOSAL_NEEDS_APPROVAL: &str = "glas.proposal";
pub const PROPOSAL_NEEDS_UNDO: &str = "glas.proposal-needs-undo";
pub const PROPOSAL_OUT_OF_SCOPE: &str = "glas.proposal-out-of-scope";

/// Whether a call was denied by a check that no tool profile lifts.
pub fn is_beyond_policy(ruling: &Ruling) -> bool {
    match ruling.rule.as_str() {
        OUTSIDE_WORKSPACE | MASKED_SECRET | READ_ONLY => true,
        ELEVATION => {
            ruling.reason.as_ref().is_some_and(|reason| reason.starts_with(Elevation::UNSAFE))
        }
        _ => false,
    }
}

/// Whether `before` came from a proposal's terms, which would still overrule a policy that says `after`.
pub fn proposal_overrules(before: &Ruling, after: &Ruling) -> bool {
    [PROPOSAL_NEEDS_APPROVAL, PROPOSAL_NEEDS_UNDO, PROPOSAL_OUT_OF_SCOPE]
        .contains(&before.rule.as_str())
        && before.decision > after.decision
}
