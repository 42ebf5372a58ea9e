//! Internal to glas-harness: the path of a tool call, and a run's budget. It cannot see the gateway.
//!
//! [`ToolPipeline`] takes a call through these steps:
//!
//! 1. The [`Judge`] validates and plans it, and the [`PolicyStack`] decides it.
//! 2. The decision is recorded, and the [`Approver`] asks a person if it is `ask`.
//! 3. The call runs, in a tool backend or in an outside agent.
//! 4. The [`ChangeGuard`] checks what really changed, and rolls back what a rule forbids.
//! 5. The result is recorded.

pub mod approvals;
mod budget;
mod changes;
mod elevated;
pub mod files;
mod judge;
mod notes;
mod pipeline;
mod policies;
mod project_file;
mod proposal;
pub mod rules;

pub use crate::approvals::{Approver, ApproverSettings, RunTurn};
pub use crate::budget::{Budget, BudgetReservation, RequestSize, limit_exceeded};
pub use crate::changes::ChangeGuard;
pub use crate::elevated::Elevation;
pub use crate::judge::{Judge, Judgement, PathResolver, warm_up};
pub use crate::notes::SessionNotes;
pub use crate::pipeline::{
    Authorization, AuthorizedCall, EndedCall, Executor, FinishedCall, JudgedCall, PipelineParts,
    RunServices, ToolPipeline, Touch,
};
pub use crate::policies::PolicyStack;
pub use crate::project_file::read_project_file;
pub use crate::proposal::{ProposalTerms, can_be_proposed};
