//! Which of a request's tools the model is offered.

use std::borrow::Cow;
use std::collections::HashSet;

use serde_json::Result;

use crate::relay::Governor;
use crate::wire::{FieldEdit, RawObject, RequestTool, ToolRunner, ToolsEdit, WireFormat};

pub(super) struct AllowedTools<'a> {
    format: &'a dyn WireFormat,
    governor: &'a dyn Governor,
    /// The JSON of the tools that stay at the top of the request.
    kept: Vec<&'a str>,
    /// The names of all tools that stay, those offered inside the conversation included.
    names: HashSet<Cow<'a, str>>,
    /// The tool that the request forces the model to call.
    forced: Option<Cow<'a, str>>,
    has_agent_tools: bool,
    has_hosted_tools: bool,
    has_removed: bool,
}

impl<'a> AllowedTools<'a> {
    pub(super) fn new(format: &'a dyn WireFormat, governor: &'a dyn Governor) -> Self {
        Self {
            format,
            governor,
            kept: Vec::new(),
            names: HashSet::new(),
            forced: None,
            has_agent_tools: false,
            has_hosted_tools: false,
            has_removed: false,
        }
    }

    /// Whether the request offers a tool that the agent runs.
    pub(super) fn has_agent_tools(&self) -> bool {
        self.has_agent_tools
    }

    /// Whether a tool that the provider runs stays.
    pub(super) fn has_hosted_tools(&self) -> bool {
        self.has_hosted_tools
    }

    /// Reads the tools at the top of the request, and which of them it forces.
    pub(super) fn read(&mut self, request: &RawObject<'a>) -> Result<()> {
        self.kept = self.filter(request)?;
        self.forced = self.format.forced_tool(request)?;
        Ok(())
    }

    /// The JSON of those of `holder`'s tools that stay. The agent's own do, unless the gateway adds
    /// one of the same name. The provider's stay only if a rule allows them.
    pub(super) fn filter(&mut self, holder: &RawObject<'a>) -> Result<Vec<&'a str>> {
        let mut kept = Vec::new();
        for RequestTool { json, name, runner } in self.format.offered_tools(holder)? {
            let stays = match runner {
                ToolRunner::Agent => {
                    self.has_agent_tools = true;
                    !self.governor.added_tools().iter().any(|added| added.name == name)
                }
                ToolRunner::Provider(name, effect) => {
                    let allowed = self.governor.allows_hosted(name, effect);
                    self.has_hosted_tools |= allowed;
                    allowed
                }
                ToolRunner::Unknown => false,
            };
            self.has_removed |= !stays;
            if stays {
                self.names.insert(name);
                kept.push(json);
            }
        }
        Ok(kept)
    }

    /// The edits to the top of the request. A side request, such as one for a title, offers none of
    /// the agent's tools and so gets none of the gateway's.
    pub(super) fn edits(&self) -> Vec<FieldEdit<'static>> {
        let added = if self.has_agent_tools { self.governor.added_tools() } else { &[] };
        if !self.has_removed && added.is_empty() {
            return Vec::new();
        }
        if !self.has_agent_tools && !self.has_hosted_tools {
            return self.format.edit_tools(ToolsEdit::RemoveAll);
        }
        let unforce =
            self.has_removed && self.forced.as_ref().is_some_and(|name| !self.names.contains(name));
        self.format.edit_tools(ToolsEdit::Replace { kept: &self.kept, added, unforce })
    }
}
