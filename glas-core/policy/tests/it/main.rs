//! The rule language and the shell planner, through the public API.

#![cfg(test)]

mod against_bash;
mod options;
mod properties;
mod rules;
mod shell;
mod unclear;
mod unreadable;

use glas_core::plan::Part;
use glas_core::registry::ConfigFault;
use glas_policy::{PlannedCall, Policy, Ruling, ToolProfile};
use serde_json::{Value, json};

/// A profile for the tool `sh` that denies by default, with `fields` laid over it.
fn compile(fields: &Value) -> Result<Policy, ConfigFault> {
    let mut profile = json!({
        "contract_version": "1.0", "id": "tools.test", "version": "1.0.0",
        "tools": ["sh"], "default": "deny", "require_undo": true, "rules": [],
    });
    profile.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    Policy::compile(&serde_json::from_value::<ToolProfile>(profile).unwrap())
}

/// Asserts that each of `lines` gets the `expected` decision and rule, such as `deny default`.
#[track_caller]
fn all_get(policy: &Policy, expected: &str, lines: &[&str]) {
    let outcome = |line: &&str| {
        let ruling = decide_call(
            policy,
            &json!({ "force": true, "command": line }),
            &glas_policy::plan_shell(line),
        );
        let found = format!("{} {}", ruling.decision, ruling.rule);
        (found != expected).then(|| format!("{line}: {found} {:?}", ruling.reason))
    };
    let wrong: Vec<_> = lines.iter().filter_map(outcome).collect();
    assert!(wrong.is_empty(), "not {expected}: {wrong:#?}");
}

fn decide(policy: &Policy, parts: &[Part]) -> Ruling {
    decide_call(policy, &json!({ "force": true }), parts)
}

fn decide_call(policy: &Policy, arguments: &Value, parts: &[Part]) -> Ruling {
    let actor = &"adm:alice".parse().unwrap();
    policy.decide(&PlannedCall { tool: "sh", arguments, actor, parts, undoable: true }).ruling
}
