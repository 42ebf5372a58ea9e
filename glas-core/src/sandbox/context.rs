//! What the gateway keeps for a provider whose sandboxes can outlive this process.

use std::fmt;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Code, Error, Result, SecretString, async_trait};

/// What any process needs to find a sandbox again.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SandboxHandle {
    /// The sandbox's id.
    pub id: String,
    /// Where it is, in the provider's own terms. It is shown to users, so it holds no secret.
    pub reachability: Value,
}

/// The gateway, as a provider sees it.
#[async_trait]
pub trait SandboxContext: Send + Sync + fmt::Debug {
    /// Stores `handle` durably, in place of any with the same id. Unless the sandbox is then
    /// destroyed without error, a later command passes it to
    /// [`SandboxProvider::reap`](super::SandboxProvider::reap). Call it as soon as something
    /// exists that this process's death would leave behind.
    async fn remember(&self, handle: SandboxHandle) -> Result<()>;

    /// Journals a step in a sandbox's life, such as `provisioning` or `extended`. The gateway
    /// records its creation and its end by itself.
    fn transition(&self, sandbox_id: &str, state: &str);

    /// Tells the user and the journal that the sandbox reached a limit. `what` says which, and what
    /// was stopped.
    fn limit_reached(&self, _sandbox_id: &str, _what: &str) {}

    /// The secret of a credential route that [`SandboxTraits`](super::SandboxTraits) lists.
    async fn credential(&self, id: &str) -> Result<SecretString>;

    /// Those of these workspace paths that [`pull`](crate::workspace::Workspace::pull) may leave in
    /// the sandbox, with all below them: they are ignored, and no rule guards them. `true` marks
    /// a folder.
    async fn untracked(&self, _paths: Vec<(PathBuf, bool)>) -> Result<Vec<PathBuf>> {
        Ok(Vec::new())
    }
}

/// The context of a sandbox that belongs to no run, such as one that `doctor` tries.
#[derive(Debug)]
pub(super) struct Detached;

#[async_trait]
impl SandboxContext for Detached {
    async fn remember(&self, _: SandboxHandle) -> Result<()> {
        Ok(())
    }

    fn transition(&self, _: &str, _: &str) {}

    async fn credential(&self, id: &str) -> Result<SecretString> {
        Err(Error::new(Code::CREDENTIAL_UNAVAILABLE, format!("only a run is given `{id}`")))
    }
}
