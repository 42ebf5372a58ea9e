//! A gated agent's tool, as its entry maps it to a common one.

use std::collections::BTreeMap;

use glas_core::outside::MappedCall;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::common::TargetTool;

/// One of the agent's tools. A call with an argument that is not named here is `external`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct DeclaredTool {
    /// The common tool that it is.
    pub tool: TargetTool,
    /// From the agent's name for an argument to the common one.
    #[serde(default)]
    arguments: BTreeMap<String, String>,
    /// Arguments that do not change what a call does, such as a label.
    #[serde(default)]
    ignored: Vec<String>,
}

impl DeclaredTool {
    pub(crate) fn check(&self) -> Result<(), String> {
        let (required, optional) = self.tool.arguments();
        let known = [required, optional].concat();
        if !self.arguments.values().all(|common| known.contains(&&**common)) {
            return Err(format!("`arguments` can only lead to {}", known.join(", ")));
        }
        if self.ignored.iter().any(|name| self.arguments.contains_key(name)) {
            return Err("an argument is both mapped and `ignored`".into());
        }
        match required.iter().find(|name| !self.arguments.values().any(|common| common == *name)) {
            Some(missing) => Err(format!("one of `arguments` must lead to `{missing}`")),
            None => Ok(()),
        }
    }

    pub(crate) fn map(&self, arguments: &Value) -> Option<MappedCall> {
        let mut common = Map::new();
        for (name, value) in arguments.as_object()? {
            if value.is_null() || self.ignored.contains(name) {
                continue;
            }
            // With two names for one argument, which of them the agent heeds is not known.
            if common.insert(self.arguments.get(name)?.clone(), value.clone()).is_some() {
                return None;
            }
        }
        self.tool.call(&common)
    }
}
