//! From a proposed call to a decision, with no effect on anything. `policy explain` shares it.

use std::path::Path;
use std::sync::OnceLock;

use glas_catalog::{OfferedTool, Toolset};
use glas_core::Result;
use glas_core::actor::Actor;
use glas_core::plan::{Decision, Effect, Part, Plan};
use glas_core::text::{self, path_label};
use glas_core::tool::ToolCall;
use glas_core::workspace::{Location, Workspace};
use glas_policy::{PlannedCall, Ruling, Verdict, plan_shell};
use glas_workspace::Tree;
use jsonschema::Validator;
use serde_json::Value;

use super::authority::Authority;
use crate::recorder::is_exact;

pub(crate) const NOT_LISTED: &str = "glas.tool-not-listed";
pub(crate) const INVALID_ARGUMENTS: &str = "glas.invalid-arguments";
pub(crate) const OUTSIDE_WORKSPACE: &str = "glas.outside-workspace";
pub(crate) const MASKED_SECRET: &str = "glas.masked-secret";
pub(crate) const ELEVATION: &str = "glas.elevation";

const NOT_AN_OBJECT: &str =
    "The arguments are not a valid JSON object. Send the call again with one.";

pub(crate) struct Judge {
    pub(crate) toolset: Toolset,
    pub(crate) authority: Authority,
    pub(crate) actor: Actor,
    /// One for each tool, compiled at its first call.
    validators: Vec<OnceLock<Result<Validator, String>>>,
}

/// Where a call's paths are resolved.
#[derive(Clone, Copy)]
pub(crate) enum Site<'a> {
    Sandbox(&'a dyn Workspace),
    Folder(&'a Tree),
}

pub(crate) struct Judgement {
    pub(crate) verdict: Verdict,
    pub(crate) parts: Vec<Part>,
    pub(crate) undoable: bool,
    /// Whether the call asked to run outside the sandbox.
    pub(crate) elevated: bool,
    /// The command to run there, when the tool profile grants it.
    pub(crate) command: Option<Vec<String>>,
}

/// The first schema to be compiled costs milliseconds, which are free while a sandbox starts.
pub(crate) fn warm_up() {
    static DONE: std::sync::Once = std::sync::Once::new();
    DONE.call_once(|| drop(jsonschema::validator_for(&serde_json::json!({ "type": "object" }))));
}

impl Judge {
    pub(crate) fn new(toolset: Toolset, actor: Actor) -> Self {
        let validators = toolset.tools.iter().map(|_| OnceLock::new()).collect();
        Self { authority: Authority::new(&toolset.policy), toolset, actor, validators }
    }

    pub(crate) fn within(self, authority: &Authority) -> Self {
        Self { authority: self.authority.within(authority), ..self }
    }

    /// Replaces the tools with those that the backends offer in this run.
    pub(crate) fn offer(&mut self, tools: Vec<OfferedTool>) {
        self.validators = tools.iter().map(|_| OnceLock::new()).collect();
        self.toolset.tools = tools;
    }

    pub(crate) fn tool(&self, name: &str) -> Option<&OfferedTool> {
        self.toolset.tools.iter().find(|tool| tool.spec.name == name)
    }

    /// Any error on the way denies the call.
    pub(crate) async fn judge(&self, call: &ToolCall, site: Site<'_>) -> Judgement {
        let unplanned = Judgement::new(refuse(INVALID_ARGUMENTS, String::new()), Vec::new(), true);
        let mut offered = self.toolset.tools.iter().zip(&self.validators);
        let Some((tool, validator)) = offered.find(|(tool, _)| tool.spec.name == call.name) else {
            let tools: Vec<_> =
                self.toolset.tools.iter().map(|tool| tool.spec.name.as_str()).collect();
            let tools = text::preview(&tools.join(", "), 1000);
            return unplanned.denied(
                NOT_LISTED,
                format!("This profile has no such tool. Its tools are: {tools}"),
            );
        };
        let validator = validator.get_or_init(|| {
            jsonschema::validator_for(&tool.spec.parameters).map_err(|error| error.to_string())
        });
        let plan = validate(&call.arguments, validator)
            .and_then(|()| tool.backend.plan(call).map_err(super::with_hint));
        match plan {
            Ok(plan) => self.judge_plan(call, plan, None, site).await,
            Err(why) => unplanned.denied(INVALID_ARGUMENTS, why),
        }
    }

    /// Judges an outside agent's call by its rein's plan. A shell line starts in `folder`.
    pub(crate) async fn judge_mapped(
        &self,
        call: &ToolCall,
        plan: Plan,
        folder: Option<&str>,
        site: Site<'_>,
    ) -> Judgement {
        let judgement =
            self.judge_plan(call, plan, folder.filter(|folder| !folder.is_empty()), site).await;
        if !call.arguments.is_object() {
            return judgement.denied(INVALID_ARGUMENTS, NOT_AN_OBJECT.into());
        }
        if judgement.elevated {
            return judgement
                .denied(ELEVATION, "An outside agent cannot leave the sandbox.".into());
        }
        judgement
    }

    /// Whether some rule could let a tool read one file and not another.
    pub(crate) fn tells_reads_apart(&self) -> bool {
        self.authority.policies().any(|policy| policy.tells_reads_apart())
    }

    /// Policy's word on parts whose paths are already resolved.
    pub(crate) fn rule(&self, call: &ToolCall, parts: &[Part], undoable: bool) -> Verdict {
        let (tool, arguments, actor) = (&call.name, &call.arguments, &self.actor);
        self.authority.decide(&PlannedCall { tool, arguments, actor, parts, undoable })
    }

    async fn judge_plan(
        &self,
        call: &ToolCall,
        plan: Plan,
        folder: Option<&str>,
        site: Site<'_>,
    ) -> Judgement {
        let decide = |parts: Vec<Part>, undoable| {
            Judgement::new(self.rule(call, &parts, undoable), parts, undoable)
        };
        match plan {
            Plan::Shell(line) => {
                decide(locate_redirections(plan_shell(&line), folder, site).await, true)
            }
            Plan::Elevated(line) => {
                let judgement = Judgement { elevated: true, ..decide(plan_shell(&line), false) };
                match self.authority.elevate(&self.actor, &line) {
                    _ if judgement.verdict.ruling.decision == Decision::Deny => judgement,
                    Ok(command) => Judgement { command: Some(command), ..judgement },
                    Err(why) => judgement.denied(ELEVATION, why),
                }
            }
            Plan::Parts { mut parts, undoable } if !parts.is_empty() => {
                let undoable = undoable || parts.iter().all(|part| part.effect != Effect::External);
                match locate_files(&mut parts, site).await {
                    Ok(()) => decide(parts, undoable),
                    Err(why) => Judgement::new(refuse(OUTSIDE_WORKSPACE, why), parts, undoable),
                }
            }
            _ => Judgement::new(
                refuse(INVALID_ARGUMENTS, "Its effects cannot be told.".into()),
                Vec::new(),
                false,
            ),
        }
    }
}

impl Judgement {
    fn new(verdict: Verdict, parts: Vec<Part>, undoable: bool) -> Self {
        Self { verdict, parts, undoable, elevated: false, command: None }
    }

    /// Denies the call by one of the gateway's own checks.
    pub(crate) fn denied(mut self, rule: &str, why: String) -> Self {
        self.verdict.ruling = refuse(rule, why).ruling;
        Self { command: None, ..self }
    }
}

impl Site<'_> {
    async fn resolve(self, path: &str) -> Result<Location> {
        match self {
            Self::Sandbox(workspace) => workspace.resolve(Path::new(path)).await,
            Self::Folder(tree) => tree.resolve(Path::new(path)),
        }
    }
}

/// A path inside the workspace, as rules see it.
pub(crate) fn rule_path(path: &Path) -> String {
    if path.as_os_str().is_empty() { ".".into() } else { path_label(path) }
}

fn refuse(rule: &str, why: String) -> Verdict {
    let ruling = Ruling { decision: Decision::Deny, rule: rule.into(), reason: Some(why) };
    Verdict { ruling, parts: Vec::new() }
}

fn validate(arguments: &Value, validator: &Result<Validator, String>) -> Result<(), String> {
    let validator =
        validator.as_ref().map_err(|error| format!("The tool's own schema is broken: {error}"))?;
    if !arguments.is_object() {
        return Err(NOT_AN_OBJECT.into());
    }
    if !is_exact(arguments) {
        return Err("The arguments hold an integer beyond 2^53, or are nested too deeply.".into());
    }
    let faults: Vec<_> = validator
        .iter_errors(arguments)
        .take(5)
        .map(|fault| match fault.instance_path().as_str().strip_prefix('/') {
            Some(field) => format!("`{field}`: {}", fault.masked()),
            None => fault.masked().to_string(),
        })
        .map(|fault| text::preview(&fault, 300))
        .collect();
    if faults.is_empty() {
        return Ok(());
    }
    Err(format!(
        "The arguments do not fit the tool's schema: {}. Send the call again.",
        faults.join("; ")
    ))
}

/// File tools never leave the workspace.
async fn locate_files(parts: &mut [Part], site: Site<'_>) -> Result<(), String> {
    for path in parts.iter_mut().filter_map(|part| part.path.as_mut()) {
        match site.resolve(path).await.map_err(super::with_hint)? {
            Location::Inside(inside) => *path = rule_path(&inside),
            Location::Private | Location::Outside => {
                return Err(
                    "The path leads outside the workspace. Give one that stays inside it.".into()
                );
            }
        }
    }
    Ok(())
}

/// A redirection into the private home or `/tmp` is no effect. One that leads anywhere else outside
/// the workspace cannot be judged by path rules.
async fn locate_redirections(
    planned: Vec<Part>,
    folder: Option<&str>,
    site: Site<'_>,
) -> Vec<Part> {
    let mut parts = Vec::with_capacity(planned.len());
    for mut part in planned {
        let Some(path) = part.path.take() else {
            parts.push(part);
            continue;
        };
        let path = match folder {
            Some(folder) if !path.starts_with(['/', '~']) => format!("{folder}/{path}"),
            _ => path,
        };
        match site.resolve(&path).await {
            Ok(Location::Inside(inside)) => {
                parts.push(Part { path: Some(rule_path(&inside)), ..part });
            }
            Ok(Location::Private) if part.unclear.is_none() => {}
            Ok(_) => parts.push(part.unclear(format!("`{path}` is outside the workspace"))),
            Err(error) => parts.push(part.unclear(error.message)),
        }
    }
    if parts.is_empty() {
        // Only the shell itself runs.
        parts.push(Part::execute(vec![Some(":".into())]));
    }
    parts
}
