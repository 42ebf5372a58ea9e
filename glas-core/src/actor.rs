//! Who asks for something.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Code, Error};

/// The kind of an [`Actor`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ActorType {
    /// A person.
    Adm,
    /// An agent.
    Agt,
    /// An automation.
    Atm,
}

impl ActorType {
    /// The name that users write.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Adm => "adm",
            Self::Agt => "agt",
            Self::Atm => "atm",
        }
    }
}

/// A person, agent or automation, written `TYPE:ID`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Actor {
    /// Which kind of actor this is.
    #[serde(rename = "type")]
    pub kind: ActorType,
    /// Its name within that kind.
    pub id: String,
}

impl Actor {
    pub(crate) fn has_valid_id(&self) -> bool {
        !self.id.trim().is_empty() && self.id.len() <= 256 && !self.id.contains(char::is_control)
    }
}

impl fmt::Display for Actor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.kind.as_str(), self.id)
    }
}

impl FromStr for Actor {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let parse = || {
            let (name, id) = text.split_once(':')?;
            let kind = [ActorType::Adm, ActorType::Agt, ActorType::Atm]
                .into_iter()
                .find(|kind| kind.as_str().eq_ignore_ascii_case(name))?;
            Some(Self { kind, id: id.to_owned() }).filter(Self::has_valid_id)
        };
        parse().ok_or_else(|| {
            Error::new(
                Code::BAD_REQUEST,
                "an actor is written TYPE:ID, where TYPE is adm, agt or atm",
            )
            .hint("for example `adm:alice` for a person, or `atm:nightly` for an automation")
        })
    }
}

/// Who makes a [`Harness`](crate::harness::Harness) call. The gateway enforces its limits.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Caller {
    /// Who authenticated.
    pub actor: Actor,
    /// The channel that they came through, as records name it.
    pub channel: String,
    /// What they may reach; `None` for an operator, who sees every run and may name any actor.
    pub limits: Option<CallerLimits>,
    /// The current folder of a person at a terminal. Inside a checkout, `last` is that checkout's
    /// newest run from the command line, and relative paths start here.
    pub folder: Option<std::path::PathBuf>,
}

/// What a caller who is not an operator may reach. They see only their own actor's runs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct CallerLimits {
    /// Profile references. One without a version admits every version.
    pub profiles: Vec<String>,
    /// Folders in or below which a repo must be, after resolving links.
    pub repo_roots: Vec<std::path::PathBuf>,
    /// Git URLs at or below which a `repo_url` must be.
    pub repo_urls: Vec<String>,
}

impl CallerLimits {
    /// Limits that admit no repo by URL.
    pub fn new(profiles: Vec<String>, repo_roots: Vec<std::path::PathBuf>) -> Self {
        Self { profiles, repo_roots, repo_urls: Vec::new() }
    }

    /// Admits the repos at or below these URLs.
    #[must_use]
    pub fn repo_urls(self, repo_urls: Vec<String>) -> Self {
        Self { repo_urls, ..self }
    }
}

impl Caller {
    /// A caller without limits, such as the owner of the store at a terminal.
    pub fn operator(actor: Actor, channel: impl Into<String>) -> Self {
        Self { actor, channel: channel.into(), limits: None, folder: None }
    }

    /// A caller who may reach only what `limits` lists.
    pub fn limited(actor: Actor, channel: impl Into<String>, limits: CallerLimits) -> Self {
        Self { actor, channel: channel.into(), limits: Some(limits), folder: None }
    }
}
