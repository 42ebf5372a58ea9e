//! The bubblewrap sandbox provider. This crate is internal; `docs/sandboxes.md` describes it.

mod check;
mod config;
mod dependencies;
mod home;
mod launch;
mod limits;
mod mounts;
mod plan;
mod system;
mod toolchain;
mod user;

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use glas_core::check::Finding;
use glas_core::registry::{ConfigFault, Extension};
use glas_core::sandbox::{SandboxProvider, SandboxRequest, SandboxTraits};
use glas_core::workspace::Workspace;
use glas_core::{Code, Result, async_trait};
use glas_workspace::{Enforced, LocalWorkspace};

pub use config::Config;
use launch::Features;
use limits::SandboxLimits;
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
    /// The folder whose `proc` and `sys` describe the machine.
    machine: PathBuf,
}

/// A sandbox, and the terms on which it runs.
struct Started {
    workspace: LocalWorkspace,
    features: Features,
    limits: SandboxLimits,
    enforced: Enforced,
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
        Ok(Self { config, user: HostUser::new(variables), machine: "/".into() })
    }

    /// Takes the machine's size and cgroups from the `proc` and `sys` in another folder than `/`.
    pub fn on_machine(self, machine: PathBuf) -> Self {
        Self { machine, ..self }
    }

    async fn start(&self, plan: SandboxPlan, request: &SandboxRequest) -> Result<Started> {
        let limits = SandboxLimits::new(self.config.limits, &self.machine, &plan.mounts, request);
        let (supervisor, features) = launch::launch(&self.user, &plan, &limits).await?;
        let mut notes = plan.notes(&self.config, features);
        notes.extend(limits.note());
        let workspace = LocalWorkspace::mounted(plan.tree, supervisor, plan.env, notes).await?;
        let enforced = limits.apply(&workspace, request).await?;
        Ok(Started { workspace, features, limits, enforced })
    }
}

#[async_trait]
impl SandboxProvider for Bwrap {
    fn describe(&self) -> SandboxTraits {
        let mut traits = SandboxTraits::default();
        traits.isolated = true;
        traits.include_ignored.clone_from(&self.config.include_ignored);
        traits.network = self.config.endpoints().collect();
        traits
    }

    async fn check(&self) -> Vec<Finding> {
        check::check(self).await
    }

    async fn create(&self, request: SandboxRequest) -> Result<Arc<dyn Workspace>> {
        let started = async {
            self.start(SandboxPlan::new(&self.config, &self.user, &request)?, &request).await
        };
        let Started { workspace, .. } =
            started.await.map_err(|error| error.recode(Code::SANDBOX_UNAVAILABLE))?;
        Ok(Arc::new(workspace))
    }
}
