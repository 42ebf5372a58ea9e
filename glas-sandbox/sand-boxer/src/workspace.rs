//! An SSH workspace in a sandbox that sand-boxer must be told to end.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use glas_core::sandbox::SandboxRequest;
use glas_core::workspace::{
    Command, Connection, Depth, Entry, Listener, Location, Process, Workspace, WorkspaceInfo,
};
use glas_core::{Result, async_trait};
use tokio::sync::OnceCell;
use tokio::task::AbortHandle;

use crate::interface::SandboxId;
use crate::service::SandBoxerClient;

/// Our reservation of a sandbox in sand-boxer, which passes from run to run.
pub(crate) struct Reservation {
    pub service: SandBoxerClient,
    pub id: SandboxId,
    /// The task that extends its life.
    pub extender: AbortHandle,
    /// The session whose repo sand-boxer was sent. No other may have the sandbox.
    pub built_for: Option<String>,
    pub destroyed: OnceCell<()>,
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.extender.abort();
    }
}

pub(crate) struct ReservedWorkspace {
    pub remote: Arc<dyn Workspace>,
    pub reservation: Arc<Reservation>,
}

#[async_trait]
impl Workspace for ReservedWorkspace {
    async fn reuse(&self, request: SandboxRequest) -> Result<Option<Arc<dyn Workspace>>> {
        let Reservation { service, id, built_for, .. } = &*self.reservation;
        let is_anothers = built_for.as_ref().is_some_and(|session| *session != request.session_id);
        // Its machine may still take logins after the sandbox has expired.
        if is_anothers || !service.is_ready(id).await {
            return Ok(None);
        }
        let remote = self.remote.reuse(request).await?;
        Ok(remote
            .map(|remote| Arc::new(Self { remote, reservation: self.reservation.clone() }) as _))
    }

    async fn destroy(&self) -> Result<()> {
        let Reservation { service, id, extender, destroyed, .. } = &*self.reservation;
        extender.abort();
        // The sandbox may be out of reach already. That does no harm: its processes end with the
        // connection, and its folder with the sandbox.
        if let Err(error) = self.remote.destroy().await {
            tracing::debug!("cannot clear the sandbox {} over SSH: {error}", id.as_str());
        }
        destroyed.get_or_try_init(|| service.destroy(id)).await.copied()
    }

    fn info(&self) -> &WorkspaceInfo {
        self.remote.info()
    }

    async fn resolve(&self, path: &Path) -> Result<Location> {
        self.remote.resolve(path).await
    }

    async fn read(&self, path: &Path, limit: u64) -> Result<Option<Vec<u8>>> {
        self.remote.read(path, limit).await
    }

    async fn write(&self, path: &Path, content: &[u8]) -> Result<()> {
        self.remote.write(path, content).await
    }

    async fn list(&self, path: &Path, depth: Depth) -> Result<Vec<Entry>> {
        self.remote.list(path, depth).await
    }

    async fn spawn(&self, command: Command) -> Result<Process> {
        self.remote.spawn(command).await
    }

    async fn stop_processes(&self) -> Result<()> {
        self.remote.stop_processes().await
    }

    async fn listen(&self) -> Result<Box<dyn Listener>> {
        self.remote.listen().await
    }

    async fn connect(&self, port: u16) -> Result<Box<dyn Connection>> {
        self.remote.connect(port).await
    }

    async fn pull(&self) -> Result<()> {
        self.remote.pull().await
    }

    async fn push(&self, paths: Option<&[PathBuf]>) -> Result<()> {
        self.remote.push(paths).await
    }
}
