//! The names and schemas under which the model sees a run's tools.

mod search;

use std::collections::HashMap;

use glas_catalog::OfferedTool;
use glas_core::digest::Digest;
use glas_core::model::Protocol;
use glas_core::text;
use glas_core::tool::{ToolCall, ToolSpec};
use glas_policy::ToolProfile;

use crate::run::setup::BackendSetup;

const MAX_NAME_BYTES: usize = 64;

/// The tools as the model is told of them.
pub(super) struct Toolbox {
    protocol: Protocol,
    specs: Vec<ToolSpec>,
    briefings: Vec<String>,
    /// What the backends tell the agent with this run's task.
    pub(super) news: Vec<String>,
    /// What the backends have loaded of the set-up.
    pub(super) setup: BackendSetup,
    /// From an alias to the name that rules and records use.
    aliases: HashMap<String, String>,
    /// The tools that are reached through `use_tool`, if the profile lists that.
    deferred: Option<Vec<ToolSpec>>,
}

impl Toolbox {
    pub(super) fn new(profile: &ToolProfile, protocol: Protocol) -> Self {
        let (specs, briefings, aliases) = Default::default();
        Self {
            protocol,
            specs,
            briefings,
            news: Vec::new(),
            setup: BackendSetup::default(),
            aliases,
            deferred: search::is_listed(profile).then(Vec::new),
        }
    }

    pub(super) fn specs(&self) -> &[ToolSpec] {
        &self.specs
    }

    /// What the backends add to the agent's instructions.
    pub(super) fn briefings(&self) -> &[String] {
        &self.briefings
    }

    pub(super) fn add_briefing(&mut self, text: String) {
        self.briefings.push(text);
    }

    /// A third party's tool is deferred, or else given a name and a schema that providers accept.
    /// The error says why that cannot be done.
    pub(super) fn add(&mut self, spec: &ToolSpec, is_third_party: bool) -> Result<(), String> {
        match &mut self.deferred {
            _ if !is_third_party => self.specs.push(spec.clone()),
            Some(deferred) => deferred.push(spec.clone()),
            None => {
                let parameters = glas_model::adapt_schema(self.protocol, &spec.parameters)?;
                let name = alias(&spec.name);
                self.aliases.insert(name.clone(), spec.name.clone());
                self.specs.push(ToolSpec {
                    name,
                    description: spec.description.clone(),
                    parameters,
                });
            }
        }
        Ok(())
    }

    /// Knows a third party's tool by its alias without offering it. A model may have the alias from
    /// an earlier run, and the rules must see the real name.
    pub(super) fn add_alias(&mut self, name: &str) {
        self.aliases.insert(alias(name), name.to_owned());
    }

    /// Offers the search for the deferred tools, if there are any, and gives the tool that performs it.
    pub(super) fn add_search(&mut self) -> Option<OfferedTool> {
        let deferred = self.deferred.as_mut().filter(|deferred| !deferred.is_empty())?;
        let search = search::tool(std::mem::take(deferred));
        self.specs.extend([search.spec.clone(), search::use_tool()]);
        Some(search)
    }

    /// A model's call under the name of the tool that it really means.
    pub(super) fn resolve(&self, call: &ToolCall) -> ToolCall {
        let inner = search::unwrap(call).filter(|_| self.deferred.is_some());
        let mut call = inner.unwrap_or_else(|| call.clone());
        if let Some(name) = self.aliases.get(&call.name) {
            call.name.clone_from(name);
        }
        call
    }
}

/// The same in every run, and different for different names. `SERVER.TOOL` becomes `SERVER__TOOL`
/// where that is unambiguous; any other name ends in a part of its digest.
fn alias(name: &str) -> String {
    let fits = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    let plain = name.split_once('.').filter(|(server, tool)| {
        server.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
            && tool.chars().all(fits)
            && name.len() < MAX_NAME_BYTES
    });
    if let Some((server, tool)) = plain {
        return format!("{server}__{tool}");
    }
    // With no `_` in it, it cannot be one of the plain aliases.
    let readable: String =
        name.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '-' }).collect();
    format!(
        "{}-{}",
        text::head(&readable, MAX_NAME_BYTES - 13),
        text::head(Digest::of(name).hex(), 12)
    )
}
