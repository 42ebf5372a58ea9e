//! Whether a resolved profile can run as written, on this machine.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use glas_catalog::{Resolved, UsedBackend};
use glas_core::evidence::{ExecutionEvidence, ModelEvidence, ReinEvidence};
use glas_core::rein::Installation;
use glas_core::{Code, Error, Result};

use super::accepted::RunKind;
use super::route;
use crate::credentials::{Secrets, is_slow, secret_files};
use crate::proofs::require_proof;
use crate::sandboxes::proxy::NetworkAccess;
use crate::storage::Storage;

/// What a profile resolved to, with all that was checked before a sandbox exists.
#[derive(Clone)]
pub(super) struct Selection {
    pub(super) resolved: Box<Resolved>,
    pub(super) installation: Installation,
    pub(super) secrets: Secrets,
    /// What the sandbox must not see.
    pub(super) hidden: Vec<PathBuf>,
    /// What the sandbox can reach. It is settled as the run is prepared.
    pub(super) network: NetworkAccess,
}

impl Selection {
    /// Whether a secret comes from a command. That is run once the run exists, so that it can be cancelled.
    pub(super) fn awaits_secrets(&self) -> bool {
        self.resolved.credentials.values().any(is_slow)
    }

    pub(super) async fn read_slow_secrets(&mut self) -> Result<()> {
        for credential in self.resolved.credentials.values().filter(|entry| is_slow(entry)) {
            self.secrets.read(credential).await?;
        }
        Ok(())
    }
}

pub(super) struct Selector {
    storage: Arc<Storage>,
    /// Whether only profiles with a current proof may run.
    pub(super) require_proof: bool,
}

impl Selector {
    pub(super) fn new(storage: &Arc<Storage>, require_proof: bool) -> Self {
        Self { storage: storage.clone(), require_proof }
    }

    /// Checks everything that can refuse a resolved profile before a sandbox exists. What it learns of
    /// the rein and the model goes into `evidence`, even if it then refuses.
    pub(super) async fn select(
        &self,
        resolved: Resolved,
        repo: Option<&Path>,
        kind: &RunKind,
        evidence: &mut ExecutionEvidence,
    ) -> Result<Selection> {
        let needs_proof = match kind {
            RunKind::Proposal(proposed) => {
                return self.select_for_call(&proposed.call.name, resolved, repo).await;
            }
            RunKind::Proof(_) => false,
            RunKind::Top | RunKind::Subagent(_) => self.require_proof,
        };
        let model = &resolved.profile.model;
        evidence.model = Some(ModelEvidence {
            provider: model.provider.clone(),
            route: model.route.clone(),
            class: model.class.clone(),
            id: model.id.clone(),
            reported_id: None,
            hash: None,
        });
        let installation = resolved.rein.check().await?;
        evidence.rein = Some(ReinEvidence {
            id: resolved.profile.rein.id.clone(),
            version: installation.version.clone(),
            enforcement: resolved.rein.describe().enforcement,
            credentials: resolved.profile.rein.credentials.values().cloned().collect(),
        });
        if let Some(path) = installation
            .read_only
            .iter()
            .find(|path| repo.is_some_and(|repo| path.starts_with(repo)))
        {
            let cause = format!(
                "the agent's program {} is inside the repo, which an agent's work can change",
                path.display()
            );
            return Err(Error::new(Code::PROFILE_INCOMPATIBLE, cause).hint(
                "install the agent elsewhere, and name it in a rein entry's `config.program`",
            ));
        }
        if needs_proof {
            require_proof(self.storage.folders().data(), &resolved, &installation)?;
        }
        route::check_route(&resolved, self.storage.folders().data())?;
        self.select_with(resolved, installation, repo).await
    }

    /// Of all that the profile names, only the sandbox and the tool's own backend must work.
    async fn select_for_call(
        &self,
        name: &str,
        mut resolved: Resolved,
        repo: Option<&Path>,
    ) -> Result<Selection> {
        if self.require_proof {
            require_proof(self.storage.folders().data(), &resolved, &resolved.rein.check().await?)?;
        }
        let toolset = &mut resolved.toolset;
        let declared = toolset.tools.iter().find(|tool| tool.spec.name == name);
        toolset.backends.retain(|used: &UsedBackend| match declared {
            Some(tool) => tool.route == used.route,
            None => used.backend.prefix().is_some_and(|prefix| name.starts_with(prefix)),
        });
        let mut needed = resolved.provider.describe().credentials;
        needed.extend(toolset.backends.iter().flat_map(|used| used.credential_routes.clone()));
        resolved.credentials.retain(|id, _| needed.contains(id));
        self.select_with(resolved, Installation::default(), repo).await
    }

    /// The part that needs no rein and no model.
    async fn select_with(
        &self,
        resolved: Resolved,
        installation: Installation,
        repo: Option<&Path>,
    ) -> Result<Selection> {
        let (mut secrets, catalog) = (Secrets::default(), self.storage.catalog()?);
        for credential in resolved.credentials.values().filter(|credential| !is_slow(credential)) {
            let read = secrets.read(credential).await;
            read.map_err(|error| catalog.suggest_subscription(&resolved, credential, error))?;
        }
        let mut hidden = self.storage.folders().hidden_from(repo);
        hidden.extend(secret_files(catalog));
        let network = NetworkAccess::default();
        Ok(Selection { resolved: resolved.into(), installation, secrets, hidden, network })
    }
}
