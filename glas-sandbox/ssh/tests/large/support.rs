//! A provider together with the machine that it logs in to.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use glas_core::check::Finding;
use glas_core::sandbox::{
    SandboxContext, SandboxHandle, SandboxProvider, SandboxRequest, SandboxTraits,
};
use glas_core::workspace::Workspace;
use glas_core::{Code, Error, Result, SecretString, async_trait};
use glas_counterparts::sshd::Sshd;
use glas_sandbox_ssh::{Config, Ssh};

/// The SSH config of a machine that a parent process runs.
const INHERITED: &str = "GLAS_TEST_SSH_CONFIG";

pub(crate) const ROOT: &str = "/home/worker/sand boxes";

pub(crate) struct Remote {
    ssh: Ssh,
    sshd: Option<Sshd>,
}

impl Remote {
    pub(crate) fn with(change: impl FnOnce(&mut Config)) -> Self {
        let inherited = std::env::var_os(INHERITED).map(PathBuf::from);
        let sshd = inherited.is_none().then(Sshd::start);
        let mut config = Config {
            destination: Sshd::HOST.into(),
            root: "~/sand boxes".into(),
            ssh_config: inherited.or(sshd.as_ref().map(Sshd::config)),
            ..Config::default()
        };
        change(&mut config);
        Self { ssh: Ssh::new(config).unwrap(), sshd }
    }

    pub(crate) fn sshd(&self) -> &Sshd {
        self.sshd.as_ref().unwrap()
    }

    /// How many entries the usual root holds.
    pub(crate) fn leftovers(&self) -> usize {
        std::fs::read_dir(self.sshd().local(ROOT)).map_or(0, Iterator::count)
    }

    pub(crate) fn handed_down(&self) -> Vec<(String, String)> {
        self.sshd
            .iter()
            .map(|sshd| (INHERITED.into(), sshd.config().display().to_string()))
            .collect()
    }
}

#[async_trait]
impl SandboxProvider for Remote {
    fn describe(&self) -> SandboxTraits {
        self.ssh.describe()
    }

    async fn check(&self) -> Vec<Finding> {
        self.ssh.check().await
    }

    async fn create(&self, request: SandboxRequest) -> Result<Arc<dyn Workspace>> {
        self.ssh.create(request).await
    }

    async fn reap(&self, handle: &SandboxHandle, context: Arc<dyn SandboxContext>) -> Result<()> {
        self.ssh.reap(handle, context).await
    }
}

/// A gateway that ignores `build`, but for what is under `guarded` in it once `guarding` is set.
#[derive(Debug, Default)]
pub(crate) struct TestContext {
    pub(crate) handles: Mutex<Vec<SandboxHandle>>,
    pub(crate) guarding: Mutex<bool>,
}

#[async_trait]
impl SandboxContext for TestContext {
    async fn remember(&self, handle: SandboxHandle) -> Result<()> {
        self.handles.lock().unwrap().push(handle);
        Ok(())
    }

    fn transition(&self, _: &str, _: &str) {}

    async fn credential(&self, id: &str) -> Result<SecretString> {
        Err(Error::new(Code::CREDENTIAL_UNAVAILABLE, id))
    }

    async fn untracked(&self, paths: Vec<(PathBuf, bool)>) -> Result<Vec<PathBuf>> {
        let guarding = *self.guarding.lock().unwrap();
        let is_guarded =
            |path: &PathBuf| path.starts_with("build/guarded") || path.ends_with("build");
        let paths = paths.into_iter().map(|(path, _)| path);
        Ok(paths
            .filter(|path| path.starts_with("build") && !(guarding && is_guarded(path)))
            .collect())
    }
}

pub(crate) async fn until(what: &str, holds: impl Fn() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < Duration::from_mins(2), "it never happened that {what}");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}
