//! From a call to a decision, with no effect on anything. `policy explain` shares it.

mod paths;

use std::sync::OnceLock;

use glas_catalog::{OfferedTool, Toolset};
use glas_core::actor::Actor;
use glas_core::common::CommonTool;
use glas_core::plan::{Decision, Effect, Part, Plan};
use glas_core::text;
use glas_core::tool::ToolCall;
use glas_core::{Error, Result};
use glas_journal::is_exact;
use glas_policy::{PlannedCall, Ruling, Verdict, plan_shell};
use jsonschema::Validator;
use serde_json::Value;

pub use self::paths::PathResolver;
pub(crate) use self::paths::rule_path;
use self::paths::{locate_files, locate_redirections};
use crate::PolicyStack;
use crate::rules::{ELEVATION, INVALID_ARGUMENTS, NOT_LISTED, OUTSIDE_WORKSPACE};

const SEND_AGAIN: &str = " Send the call again.";
const NOT_AN_OBJECT: &str =
    "The arguments are not a valid JSON object. Send the call again with one.";

/// Validates and plans calls, and has the policies decide them.
pub struct Judge {
    tools: Vec<JudgedTool>,
    policies: PolicyStack,
    actor: Actor,
}

struct JudgedTool {
    offered: OfferedTool,
    /// Compiled at the tool's first call.
    validator: OnceLock<Result<Validator, String>>,
}

/// What a call would do, and what is decided about that.
pub struct Judgement {
    pub verdict: Verdict,
    pub parts: Vec<Part>,
    pub undoable: bool,
    /// Whether the call asked to run outside the sandbox.
    pub elevated: bool,
    /// The command to run there, when the tool profile grants it.
    pub(crate) command: Option<Vec<String>>,
}

/// The first schema to be compiled costs milliseconds, which are free while a sandbox starts.
pub fn warm_up() {
    static DONE: std::sync::Once = std::sync::Once::new();
    DONE.call_once(|| drop(jsonschema::validator_for(&serde_json::json!({ "type": "object" }))));
}

impl Judge {
    pub fn new(tools: Vec<OfferedTool>, policies: PolicyStack, actor: Actor) -> Self {
        let tool = |offered| JudgedTool { offered, validator: OnceLock::new() };
        Self { tools: tools.into_iter().map(tool).collect(), policies, actor }
    }

    /// For a tool profile by itself, outside any run.
    pub fn of(toolset: &Toolset, actor: Actor) -> Self {
        Self::new(toolset.tools.clone(), PolicyStack::new(&toolset.policy), actor)
    }

    pub fn tool(&self, name: &str) -> Option<&OfferedTool> {
        self.find(name).map(|tool| &tool.offered)
    }

    /// Any error on the way denies the call.
    pub async fn judge(&self, call: &ToolCall, paths: PathResolver<'_>) -> Judgement {
        let unplanned = |rule, why| Judgement::new(refuse(rule, why), Vec::new(), true);
        match self.find(&call.name).map(|tool| tool.plan(call)) {
            Some(Ok(plan)) => self.judge_plan(call, plan, None, paths).await,
            Some(Err(why)) => unplanned(INVALID_ARGUMENTS, why),
            None => {
                let names: Vec<_> =
                    self.tools.iter().map(|tool| &*tool.offered.spec.name).collect();
                let names = text::preview(&names.join(", "), 1000);
                unplanned(
                    NOT_LISTED,
                    format!("This profile has no such tool. Its tools are: {names}"),
                )
            }
        }
    }

    /// Judges an outside agent's call by its rein's plan. A shell line starts in `folder`.
    pub(crate) async fn judge_mapped(
        &self,
        call: &ToolCall,
        plan: Plan,
        folder: Option<&str>,
        paths: PathResolver<'_>,
    ) -> Judgement {
        let judgement =
            self.judge_plan(call, plan, folder.filter(|folder| !folder.is_empty()), paths).await;
        if !call.arguments.is_object() {
            return judgement.denied(INVALID_ARGUMENTS, NOT_AN_OBJECT.into());
        }
        if judgement.elevated {
            return judgement
                .denied(ELEVATION, "An outside agent cannot leave the sandbox.".into());
        }
        judgement
    }

    /// The policies' verdict on parts whose paths are already resolved.
    pub fn decide(&self, call: &ToolCall, parts: &[Part], undoable: bool) -> Verdict {
        self.policies.decide(&self.planned(call, parts, undoable))
    }

    /// Whether `call` may show the file at `path`. `approved` is its parts, if a person approved it.
    pub(crate) fn lets_read(&self, call: &ToolCall, approved: Option<&[Part]>, path: &str) -> bool {
        let call = self.planned(call, approved.unwrap_or_default(), true);
        let lets = |call| self.policies.lets_read(call, approved.is_some(), path);
        if call.tool != CommonTool::ListDir.name()
            || !call.arguments.get("pattern").is_some_and(Value::is_string)
        {
            return lets(&call);
        }
        // A rule on the arguments must hold as if each folder had been listed by itself.
        let folder = path.rsplit_once('/').map_or(".", |(folder, _)| folder);
        let listing = PlannedCall { arguments: &serde_json::json!({ "path": folder }), ..call };
        lets(&call) && lets(&listing)
    }

    /// Why no backend can perform the call, if that is so.
    pub(crate) fn obstacle(&self, call: &ToolCall) -> Option<String> {
        let Some(tool) = self.find(&call.name) else { return Some("It has no such tool.".into()) };
        tool.plan(call).err().map(|why| why.trim_end_matches(SEND_AGAIN).into())
    }

    pub(crate) fn is_shell(&self, call: &ToolCall) -> bool {
        self.find(&call.name).is_some_and(|tool| matches!(tool.plan(call), Ok(Plan::Shell(_))))
    }

    pub(crate) fn policies(&self) -> &PolicyStack {
        &self.policies
    }

    fn find(&self, name: &str) -> Option<&JudgedTool> {
        self.tools.iter().find(|tool| tool.offered.spec.name == name)
    }

    fn planned<'a>(
        &'a self,
        call: &'a ToolCall,
        parts: &'a [Part],
        undoable: bool,
    ) -> PlannedCall<'a> {
        PlannedCall {
            tool: &call.name,
            arguments: &call.arguments,
            actor: &self.actor,
            parts,
            undoable,
        }
    }

    async fn judge_plan(
        &self,
        call: &ToolCall,
        plan: Plan,
        folder: Option<&str>,
        paths: PathResolver<'_>,
    ) -> Judgement {
        let decide = |parts: Vec<Part>, undoable| {
            Judgement::new(self.decide(call, &parts, undoable), parts, undoable)
        };
        match plan {
            Plan::Shell(line) => {
                decide(locate_redirections(plan_shell(&line), folder, paths).await, true)
            }
            Plan::Elevated(line) => {
                let judgement = Judgement { elevated: true, ..decide(plan_shell(&line), false) };
                match self.policies.elevate(&self.actor, &line) {
                    _ if judgement.verdict.ruling.decision == Decision::Deny => judgement,
                    Ok(command) => Judgement { command: Some(command), ..judgement },
                    Err(why) => judgement.denied(ELEVATION, why),
                }
            }
            Plan::Parts { mut parts, undoable } if !parts.is_empty() => {
                let undoable = undoable || parts.iter().all(|part| part.effect != Effect::External);
                match locate_files(&call.name, &mut parts, paths).await {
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

impl JudgedTool {
    /// The error says why the call is not valid, for the model.
    fn plan(&self, call: &ToolCall) -> Result<Plan, String> {
        let validator = self.validator.get_or_init(|| {
            jsonschema::validator_for(&self.offered.spec.parameters)
                .map_err(|error| error.to_string())
        });
        validate(&call.arguments, validator)?;
        self.offered.backend.plan(call).map_err(with_hint)
    }
}

impl Judgement {
    fn new(verdict: Verdict, parts: Vec<Part>, undoable: bool) -> Self {
        Self { verdict, parts, undoable, elevated: false, command: None }
    }

    /// Denies the call by one of Glas's own checks.
    pub(crate) fn denied(mut self, rule: &str, why: String) -> Self {
        self.verdict.ruling = refuse(rule, why).ruling;
        Self { command: None, ..self }
    }
}

/// An error as the model is told it.
pub(crate) fn with_hint(error: Error) -> String {
    match error.hint {
        Some(hint) => format!("{}; {hint}", error.message),
        None => error.message,
    }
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
    Err(format!("The arguments do not fit the tool's schema: {}.{SEND_AGAIN}", faults.join("; ")))
}
