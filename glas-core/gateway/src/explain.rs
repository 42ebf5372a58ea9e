//! What policy would say, without running anything: of one call, or of a past run's calls.

use std::path::Path;

use glas_catalog::Toolset;
use glas_core::Result;
use glas_core::actor::Actor;
use glas_core::journal::{Record, ToolDecided, bodies};
use glas_core::plan::{Decision, Part};
use glas_core::tool::ToolCall;
use glas_enforce::rules::{is_beyond_policy, proposal_overrules};
use glas_enforce::{Judge, PathResolver};
use glas_policy::Ruling;
use glas_workspace::Tree;
use serde::Serialize;
use serde_json::Value;

/// Why a call gets its decision.
#[derive(Clone, Debug, Serialize)]
pub struct Explanation {
    pub decision: Decision,
    pub rule: String,
    pub reason: Option<String>,
    pub parts: Vec<ExplainedPart>,
    pub undoable: bool,
    pub elevated: bool,
}

/// One part of a call, with every rule that matches it.
#[derive(Clone, Debug, Serialize)]
pub struct ExplainedPart {
    #[serde(flatten)]
    pub part: Part,
    pub decision: Decision,
    pub rule: String,
    pub matched: Vec<String>,
}

/// One recorded call under another tool profile.
#[derive(Clone, Debug, Serialize)]
pub struct Replayed {
    pub call_id: String,
    pub tool: String,
    pub arguments: Value,
    pub before: Ruling,
    pub after: Ruling,
    /// Whether the decision differs; another rule with the same decision is no change.
    pub changed: bool,
}

/// Judges a call as a run would. Paths are resolved in `repo`, or else in an empty workspace.
pub async fn explain(
    toolset: &Toolset,
    actor: &Actor,
    tool: &str,
    arguments: Value,
    repo: Option<&Path>,
) -> Result<Explanation> {
    let empty = tempfile::tempdir()?;
    let tree = Tree::at(repo.unwrap_or(empty.path()))?;
    let call = ToolCall { id: String::new(), name: tool.to_owned(), arguments };
    let judgement =
        Judge::of(toolset, actor.clone()).judge(&call, PathResolver::Folder(&tree)).await;
    let parts = judgement.parts.into_iter().zip(judgement.verdict.parts).map(|(part, verdict)| {
        ExplainedPart {
            part,
            decision: verdict.ruling.decision,
            rule: verdict.ruling.rule,
            matched: verdict.matched,
        }
    });
    let Ruling { decision, rule, reason } = judgement.verdict.ruling;
    Ok(Explanation {
        decision,
        rule,
        reason,
        parts: parts.collect(),
        undoable: judgement.undoable,
        elevated: judgement.elevated,
    })
}

/// Decides each call in a run's `records` again, by `toolset`.
pub(crate) async fn replay(
    toolset: &Toolset,
    actor: Actor,
    records: &[Record],
) -> Result<Vec<Replayed>> {
    let (judge, empty) = (Judge::of(toolset, actor), tempfile::tempdir()?);
    let tree = Tree::at(empty.path())?;
    let mut replayed = Vec::new();
    for decided in bodies::<ToolDecided>(records)? {
        let ToolDecided {
            call_id,
            tool,
            arguments,
            parts,
            decision,
            rule,
            reason,
            elevated,
            undoable,
            ..
        } = decided;
        let (call, before) =
            (ToolCall { id: call_id, name: tool, arguments }, Ruling { decision, rule, reason });
        let listed = judge.tool(&call.name).is_some();
        let after = if listed && is_beyond_policy(&before) {
            before.clone()
        } else if listed && !parts.is_empty() && !elevated {
            // The recorded parts have the links resolved as they were then.
            judge.decide(&call, &parts, undoable).ruling
        } else {
            judge.judge(&call, PathResolver::Folder(&tree)).await.verdict.ruling
        };
        let after = if proposal_overrules(&before, &after) { before.clone() } else { after };
        let changed = after.decision != before.decision;
        replayed.push(Replayed {
            call_id: call.id,
            tool: call.name,
            arguments: call.arguments,
            before,
            after,
            changed,
        });
    }
    Ok(replayed)
}
