//! Profiles, as callers see them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Error;

/// One profile of the catalog.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ProfileSummary {
    /// `ID@VERSION`.
    #[serde(rename = "ref")]
    pub reference: String,
    /// Its rein's id.
    pub rein: String,
    /// Its model's id.
    pub model: String,
    /// Its sandbox profile's id.
    pub sandbox: String,
    /// `ready`, `unverified` or `blocked`.
    pub readiness: String,
    /// Why it is in that state.
    pub reason: Option<String>,
    /// What it is for.
    pub description: String,
    /// Whether it may run.
    pub enabled: bool,
    /// Why it does not resolve or, where that was checked, cannot run on this machine.
    pub refusal: Option<Error>,
}
