//! `search_tool` and `use_tool`, which keep large sets of tools out of the prompt.

use std::cmp::Reverse;
use std::sync::Arc;

use glas_catalog::{OfferedTool, SEARCH_TOOL, USE_TOOL};
use glas_core::plan::{Effect, Part, Plan};
use glas_core::tool::{ToolBackend, ToolCall, ToolContext, ToolOutput, ToolSpec};
use glas_core::{Result, async_trait, text};
use glas_policy::ToolProfile;
use serde_json::{Value, json};

const MOST_FOUND: usize = 5;

struct ToolSearch(Vec<ToolSpec>);

pub(super) fn is_listed(profile: &ToolProfile) -> bool {
    [SEARCH_TOOL, USE_TOOL].iter().all(|name| profile.tools.iter().any(|tool| tool == name))
}

/// The tool that finds the `deferred` ones.
pub(super) fn tool(deferred: Vec<ToolSpec>) -> OfferedTool {
    let search = ToolSearch(deferred);
    OfferedTool {
        spec: search.spec(),
        route: "gateway".into(),
        backend: Arc::new(search),
        credential_routes: Vec::new(),
    }
}

/// It is never performed: the call inside it goes through the pipeline instead.
pub(super) fn use_tool() -> ToolSpec {
    ToolSpec {
        name: USE_TOOL.into(),
        description: "Calls a tool that search_tool found, with arguments that fit its parameters."
            .into(),
        parameters: json!({
            "type": "object",
            "properties": { "name": { "type": "string" }, "arguments": { "type": "object", "additionalProperties": true } },
            "required": ["name", "arguments"],
        }),
    }
}

/// The call inside a call of `use_tool`.
pub(super) fn unwrap(call: &ToolCall) -> Option<ToolCall> {
    let name = call.arguments.get("name").filter(|_| call.name == USE_TOOL)?.as_str()?;
    let arguments = call.arguments.get("arguments").filter(|value| !value.is_null());
    Some(ToolCall {
        id: call.id.clone(),
        name: name.into(),
        arguments: arguments.cloned().unwrap_or_else(|| json!({})),
    })
}

impl ToolSearch {
    fn spec(&self) -> ToolSpec {
        let mut servers: Vec<_> =
            self.0.iter().filter_map(|tool| tool.name.split('.').next()).collect();
        servers.dedup();
        ToolSpec {
            name: SEARCH_TOOL.into(),
            description: format!(
                "Finds further tools by keywords, and gives their parameters. There are {}, from: {}. Call one with use_tool.",
                self.0.len(),
                servers.join(", ")
            ),
            parameters: json!({
                "type": "object",
                "properties": { "query": { "type": "string", "maxLength": 500 } },
                "required": ["query"],
                "additionalProperties": false,
            }),
        }
    }
}

#[async_trait]
impl ToolBackend for ToolSearch {
    fn tools(&self) -> Vec<ToolSpec> {
        vec![self.spec()]
    }

    fn plan(&self, _: &ToolCall) -> Result<Plan> {
        Ok(Plan::one(Part::new(Effect::Session)))
    }

    async fn execute(&self, call: &ToolCall, _: &dyn ToolContext) -> Result<ToolOutput> {
        let query =
            call.arguments.get("query").and_then(Value::as_str).unwrap_or_default().to_lowercase();
        let words: Vec<_> =
            query.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
        let score = |tool: &ToolSpec| {
            let (name, description) = (tool.name.to_lowercase(), tool.description.to_lowercase());
            words
                .iter()
                .map(|word| {
                    3 * usize::from(name.contains(word)) + usize::from(description.contains(word))
                })
                .sum::<usize>()
        };
        let mut found: Vec<_> =
            self.0.iter().map(|tool| (score(tool), tool)).filter(|(score, _)| *score > 0).collect();
        found.sort_by_key(|(score, _)| Reverse(*score));
        if found.is_empty() {
            let names: Vec<_> = self.0.iter().map(|tool| tool.name.as_str()).collect();
            return Ok(ToolOutput::ok(format!(
                "Nothing fits. The tools are: {}",
                text::preview(&names.join(", "), 4000)
            )));
        }
        let lines = found.iter().take(MOST_FOUND).map(|(_, tool)| serde_json::to_string(tool));
        Ok(ToolOutput::ok(lines.collect::<Result<Vec<_>, _>>()?.join("\n")))
    }
}
