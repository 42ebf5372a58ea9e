//! The tools as the model is told of them, briefly, so that they fit a small context window.

use std::fmt::Write as _;

use glas_core::common::CommonTool;
use glas_core::text::preview;
use glas_core::tool::ToolSpec;
use serde_json::{Map, Value, json};

pub(crate) fn all(delegates: &[(String, String)]) -> Vec<ToolSpec> {
    let todo = object(
        &["content", "status"],
        json!({
            "content": { "type": "string" },
            "status": { "type": "string", "enum": ["pending", "in_progress", "completed"] },
        }),
    );
    vec![
        spec(
            CommonTool::TodoWrite,
            "Replace your to-do list.",
            &["todos"],
            json!({ "todos": { "type": "array", "items": todo } }),
        ),
        spec(
            CommonTool::UpdateGoal,
            "Set the goal to keep in view. Empty clears it.",
            &["goal"],
            json!({ "goal": { "type": "string" } }),
        ),
        spec(
            CommonTool::AskUserQuestion,
            "Ask the user and wait for the answer.",
            &["question"],
            json!({
                "question": { "type": "string", "minLength": 1 },
                "options": { "type": ["array", "null"], "items": { "type": "string" } },
            }),
        ),
        spec(
            CommonTool::EnterPlanMode,
            "Go read-only until the user accepts a plan.",
            &[],
            json!({}),
        ),
        spec(
            CommonTool::ExitPlanMode,
            "Put your plan to the user. If they accept, plan mode ends.",
            &["plan"],
            json!({ "plan": { "type": "string", "minLength": 1 } }),
        ),
        spec(
            CommonTool::Delegate,
            &task_description(delegates),
            &["prompt"],
            json!({
                "prompt": { "type": "string", "minLength": 1 },
                "title": { "type": ["string", "null"] },
                "profile": { "type": ["string", "null"] },
            }),
        ),
    ]
}

fn task_description(delegates: &[(String, String)]) -> String {
    let mut text = String::from(
        "Give work to a subagent, which knows only `prompt`. Calls in one reply run in parallel. \
         Omit `profile` for an agent like you",
    );
    text.push_str(if delegates.is_empty() { "." } else { ", or name:" });
    for (reference, description) in delegates {
        let _ = write!(text, "\n- {reference}: {}", preview(description, 120));
    }
    text
}

fn spec(tool: CommonTool, description: &str, required: &[&str], properties: Value) -> ToolSpec {
    let parameters = object(required, properties);
    ToolSpec { name: tool.into(), description: description.into(), parameters }
}

fn object(required: &[&str], properties: Value) -> Value {
    Value::Object(Map::from_iter([
        ("type".into(), "object".into()),
        ("properties".into(), properties),
        ("required".into(), required.into()),
        ("additionalProperties".into(), false.into()),
    ]))
}
