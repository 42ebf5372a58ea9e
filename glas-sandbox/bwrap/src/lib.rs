//! The bubblewrap sandbox provider. This crate is internal; `docs/sandboxes.md` describes it.

mod certificates;
mod check;
mod config;
mod ecosystem;
mod home;
mod java_trust;
mod launch;
mod lending;
mod limits;
mod mounts;
mod network;
mod overlay;
mod pattern;
mod plan;
mod repo_check;
mod report;
mod system;
mod user;

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use glas_core::check::{Finding, Health};
use glas_core::registry::{ConfigFault, Extension};
use glas_core::sandbox::{SandboxProvider, SandboxRequest, SandboxTraits};
use glas_core::workspace::Workspace;
use glas_core::{Code, Error, Result, async_trait};
use glas_workspace::{Enforced, LocalWorkspace};

pub use config::Config;
use launch::Features;
use lending::Lent;
use limits::SandboxLimits;
use overlay::Outcome;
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
    lent: Lent,
    outcomes: Vec<Outcome>,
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

    async fn plan(&self, request: SandboxRequest) -> Result<SandboxPlan> {
        let (config, user) = (self.config.clone(), self.user.clone());
        blocking(move || SandboxPlan::new(&config, &user, request)).await
    }

    async fn start(&self, plan: SandboxPlan) -> Result<Started> {
        let limits =
            SandboxLimits::new(self.config.limits, &self.machine, &plan.mounts, &plan.request);
        let has_installed = plan.lent.watch_installs(plan.request.source.as_deref());
        let (supervisor, features, plan) = launch::launch(&self.user, plan, &limits).await?;
        plan.arranged.settle()?;
        let notes = plan.notes().into_iter().chain(limits.note()).collect();
        let workspace = LocalWorkspace::mounted(plan.tree, supervisor, plan.env, notes).await?;
        let workspace = workspace
            .with_lending(report::lending(&plan.lent, &plan.arranged.outcomes))
            .outdated_when(has_installed)
            .with_net_properties(network::net_properties(&plan.request));
        let enforced = limits.apply(&workspace, &plan.request).await?;
        let (lent, outcomes) = (plan.lent, plan.arranged.outcomes);
        Ok(Started { workspace, features, limits, enforced, lent, outcomes })
    }
}

async fn blocking<T: Send + 'static>(
    job: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let done = tokio::task::spawn_blocking(job).await;
    done.map_err(|error| Error::new(Code::INTERNAL, error.to_string()))?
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

    async fn check_repo(&self, request: SandboxRequest) -> Vec<Finding> {
        let findings = repo_check::check(self, request).await;
        findings.unwrap_or_else(|error| vec![Finding::problem("repo", Health::Failed, error)])
    }

    async fn create(&self, request: SandboxRequest) -> Result<Arc<dyn Workspace>> {
        let started = async { self.start(self.plan(request).await?).await };
        let Started { workspace, .. } =
            started.await.map_err(|error| error.recode(Code::SANDBOX_UNAVAILABLE))?;
        Ok(Arc::new(workspace))
    }
}
