//! The bubblewrap sandbox provider. This crate is internal; `docs/sandboxes.md` describes it.

mod certificates;
mod check;
mod config;
mod dependencies;
mod home;
mod java_trust;
mod launch;
mod limits;
mod mounts;
mod network;
mod plan;
mod system;
mod toolchain;
mod user;

use std::ffi::OsString;
use std::sync::Arc;

use glas_core::check::Finding;
use glas_core::registry::{ConfigFault, Extension};
use glas_core::sandbox::{SandboxProvider, SandboxRequest, SandboxTraits};
use glas_core::workspace::Workspace;
use glas_core::{Code, Result, async_trait};
use glas_workspace::LocalWorkspace;

pub use config::Config;
use launch::Features;
use plan::SandboxPlan;
use user::HostUser;

glas_core::register_extension!(Extension::sandbox(
    "bwrap",
    "Isolates commands on this machine with bubblewrap",
    Bwrap::new
));

/// Makes sandboxes with bubblewrap.
pub struct Bwrap {
    config: Config,
    user: HostUser,
}

impl Bwrap {
    /// A provider that looks for bubblewrap and toolchains by this process's variables.
    pub fn new(config: Config) -> Result<Self, ConfigFault> {
        Self::with_variables(config, std::env::vars_os())
    }

    /// A provider that looks for them by `variables`.
    pub fn with_variables(
        config: Config,
        variables: impl IntoIterator<Item = (OsString, OsString)>,
    ) -> Result<Self, ConfigFault> {
        config.validate()?;
        Ok(Self { config, user: HostUser::new(variables) })
    }

    async fn start(&self, plan: SandboxPlan) -> Result<(LocalWorkspace, Features)> {
        let (supervisor, features) = launch::launch(&self.user, &plan).await?;
        let notes = plan.notes(features);
        let workspace = LocalWorkspace::mounted(plan.tree, supervisor, plan.env, notes).await?;
        plan.limits.verify(&workspace).await?;
        Ok((workspace, features))
    }
}

#[async_trait]
impl SandboxProvider for Bwrap {
    fn describe(&self) -> SandboxTraits {
        let mut traits = SandboxTraits::default();
        traits.isolated = true;
        traits.include_ignored.clone_from(&self.config.include_ignored);
        traits.network = self.config.endpoints().collect();
        traits.unlisted_hosts = self.config.unlisted_hosts;
        traits
    }

    async fn check(&self) -> Vec<Finding> {
        check::check(self).await
    }

    async fn create(&self, request: SandboxRequest) -> Result<Arc<dyn Workspace>> {
        let started =
            async { self.start(SandboxPlan::new(&self.config, &self.user, &request)?).await };
        let (workspace, _) =
            started.await.map_err(|error| error.recode(Code::SANDBOX_UNAVAILABLE))?;
        Ok(Arc::new(workspace.with_net_properties(network::net_properties(&request))))
    }
}
