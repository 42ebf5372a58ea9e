//! Questions about a host that a sandbox profile does not list, and what a yes to one grants.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Approval, ApprovalStatus};
use crate::Timestamp;
use crate::actor::Actor;

/// A person's yes to a host. It never lifts a deny rule, or opens a private address.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct HostGrant {
    /// The approval that they answered.
    pub approval_id: String,
    /// The host and port.
    pub host: String,
    /// How long it holds.
    pub scope: GrantScope,
    /// Whose runs it holds for.
    pub actor: Actor,
    /// The checkout's path or the repo's URL; null for a session without one.
    pub repo: Option<String>,
    /// The session that asked.
    pub session_id: String,
    /// Who answered.
    pub granted_by: Actor,
    /// When.
    #[schemars(with = "String")]
    pub granted_at: Timestamp,
}

/// How long a [`HostGrant`] holds, unless it is taken back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum GrantScope {
    /// Until the run that asked ends.
    Run,
    /// Until its session ends.
    Session,
    /// In every session on its repo.
    Repo,
}

impl Approval {
    /// The rule under which a connection waits for a person. Its arguments are the `host`, with
    /// its port, and the `repo` if there is one.
    pub const UNLISTED_HOST: &str = "glas.unlisted-host";

    /// The host and port, if this is a question about one.
    pub fn host(&self) -> Option<&str> {
        self.arguments.get("host")?.as_str().filter(|_| self.rule == Self::UNLISTED_HOST)
    }

    /// The repo for which the [`host`](Self::host) can be granted.
    pub fn host_repo(&self) -> Option<&str> {
        self.host().and(self.arguments.get("repo")?.as_str())
    }

    /// What was granted, if this is a question about a host and the answer was yes.
    pub fn host_grant(&self) -> Option<HostGrant> {
        let answer = self.answer.as_ref().filter(|_| self.status == ApprovalStatus::Approved)?;
        Some(HostGrant {
            approval_id: self.id.clone(),
            host: self.host()?.to_owned(),
            scope: match (answer.for_repo, answer.for_session) {
                (true, _) => GrantScope::Repo,
                (_, true) => GrantScope::Session,
                _ => GrantScope::Run,
            },
            actor: self.actor.clone(),
            repo: self.host_repo().map(str::to_owned),
            session_id: self.session_id.clone(),
            granted_by: answer.by.clone(),
            granted_at: answer.at,
        })
    }
}

display_as_serialized!(GrantScope);
