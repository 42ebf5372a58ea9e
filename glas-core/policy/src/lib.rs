//! Internal to glas-harness: from rules and a planned call to a decision.
//!
//! Nothing here does I/O. `docs/policy.md` describes the rule language.

mod command;
mod glob;
mod paths;
mod patterns;
mod policy;
mod profile;
mod rule;
mod shell;
mod unreadable;

pub use paths::PathSet;
pub use policy::{PartVerdict, PlannedCall, Policy, Ruling, Verdict};
pub use profile::{DefaultDecision, Elevated, Rule, ToolProfile, UnclearParts};
pub use shell::plan_shell;
pub use unreadable::UnreadablePaths;
