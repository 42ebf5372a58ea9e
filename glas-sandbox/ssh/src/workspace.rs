//! One run's workspace on the remote machine.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use glas_core::sandbox::SandboxRequest;
use glas_core::workspace::{
    Command, Connection, Depth, Entry, Listener, Location, Process, Workspace, WorkspaceInfo,
};
use glas_core::{Result, async_trait};
use glas_workspace::{Layout, Tree};

use crate::files::RemoteFiles;
use crate::machine::Machine;
use crate::mirror::Mirror;
use crate::mirror::archive::upload;
use crate::ports::Ports;
use crate::run_folder::{RunFolder, ShellRole};
use crate::script::ShellScript;
use crate::{blocking, lock, ports, process, uncancellable};

/// An agent's state grows with every call, so during a run it is pulled only this often.
const STATE_INTERVAL: Duration = Duration::from_secs(10);
/// The longest pause between the reads of a search.
const SEARCH_PAUSE: Duration = Duration::from_millis(250);

type SharedMirror = Arc<tokio::sync::Mutex<Mirror>>;

pub(crate) struct RemoteWorkspace {
    info: WorkspaceInfo,
    run_folder: Arc<RunFolder>,
    files: RemoteFiles,
    ports: Ports,
    /// The session's files.
    folder: PathBuf,
    home: Option<PathBuf>,
    mirror: SharedMirror,
    state: Option<SharedMirror>,
    /// When the agent's state was last pulled, or `None` if it must be pulled now.
    state_pulled: Mutex<Option<Instant>>,
    search: Mutex<Option<SearchWindow>>,
}

/// A search lists the source files and at once reads each. Listing has just pulled them, so it
/// reads our copies, and spares a round trip for every file.
struct SearchWindow {
    unread: HashSet<PathBuf>,
    last_step: Instant,
}

impl RemoteWorkspace {
    pub(crate) async fn open(machine: Arc<Machine>, request: SandboxRequest) -> Result<Self> {
        let id = machine.id.clone();
        let run_folder = Arc::new(RunFolder::create(machine, &request).await?);
        let files = RemoteFiles::open(&run_folder).await?;
        let mirror = |name, folder, context| {
            let mirror = Mirror::new(
                (&run_folder, &files.shell),
                name,
                folder,
                request.scratch.clone(),
                context,
            );
            Arc::new(tokio::sync::Mutex::new(mirror))
        };
        Ok(Self {
            info: WorkspaceInfo { id, root: run_folder.layout().root, notes: run_folder.notes() },
            mirror: mirror("files", request.files.clone(), Some(request.context)),
            state: request.agent_state.map(|state| mirror("state", state, None)),
            folder: request.files,
            home: request.home,
            run_folder,
            files,
            ports: Ports::default(),
            state_pulled: Mutex::default(),
            search: Mutex::default(),
        })
    }

    async fn on_our_copy<T: Send + 'static>(
        &self,
        path: &Path,
        work: impl FnOnce(&Tree, &Path) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (folder, path) = (self.folder.clone(), path.to_owned());
        blocking(move || work(&Tree::open(&folder, Layout::default())?, &path)).await
    }

    fn is_searching(&self, path: &Path) -> bool {
        let mut search = lock(&self.search);
        search.take_if(|search| search.last_step.elapsed() > SEARCH_PAUSE);
        search.as_mut().is_some_and(|search| {
            search.last_step = Instant::now();
            search.unread.remove(path)
        })
    }

    fn end_search(&self) {
        *lock(&self.search) = None;
    }

    /// Sends the host paths that programs need, which is done once for each run.
    async fn send_host_paths(&self) -> Result<()> {
        let copies = async {
            if !self.run_folder.host_paths.any() {
                return Ok(());
            }
            let host_paths = self.run_folder.host_paths.clone();
            upload(&self.run_folder, &self.run_folder.folder("host"), move |packer| {
                host_paths.pack(packer)
            })
            .await
        };
        let state = async {
            let Some(state) = &self.state else { return Ok(()) };
            push(state, None).await
        };
        let (copies, state) = tokio::join!(copies, state);
        copies.and(state)
    }
}

async fn pull(mirror: &SharedMirror) -> Result<()> {
    let mut mirror = Arc::clone(mirror).lock_owned().await;
    uncancellable(async move { mirror.pull().await }).await
}

async fn push(mirror: &SharedMirror, paths: Option<Vec<PathBuf>>) -> Result<()> {
    let mut mirror = Arc::clone(mirror).lock_owned().await;
    uncancellable(async move { mirror.push(paths).await }).await
}

#[async_trait]
impl Workspace for RemoteWorkspace {
    fn info(&self) -> &WorkspaceInfo {
        &self.info
    }

    async fn resolve(&self, path: &Path) -> Result<Location> {
        self.files.resolve(path).await
    }

    async fn read(&self, path: &Path, limit: u64) -> Result<Option<Vec<u8>>> {
        if self.is_searching(path) {
            return self.on_our_copy(path, move |tree, path| tree.read(path, limit)).await;
        }
        self.files.read(path, limit).await
    }

    async fn write(&self, path: &Path, content: &[u8]) -> Result<()> {
        self.end_search();
        self.files.write(path, content).await
    }

    async fn list(&self, path: &Path, depth: Depth) -> Result<Vec<Entry>> {
        // The temporary folders have no copy here.
        if depth == Depth::Children || path.is_absolute() {
            return self.files.list(path, depth).await;
        }
        pull(&self.mirror).await?;
        if self.mirror.lock().await.follows(path) {
            let entries = self.on_our_copy(path, move |tree, path| tree.list(path, depth)).await?;
            // An ignored folder that a rule could reach into is followed, but its files are not.
            if !entries.is_empty() || path.as_os_str().is_empty() {
                let unread = entries.iter().map(|entry| entry.path.clone()).collect();
                *lock(&self.search) = Some(SearchWindow { unread, last_step: Instant::now() });
                return Ok(entries);
            }
        }
        self.files.list(path, depth).await
    }

    async fn spawn(&self, command: Command) -> Result<Process> {
        self.end_search();
        self.ports.wait_for_closed().await;
        // If the caller is cancelled, the handle is dropped, and that kills the program.
        let run_folder = Arc::clone(&self.run_folder);
        uncancellable(async move { process::spawn(&run_folder, ShellRole::Program, command).await })
            .await
    }

    async fn stop_processes(&self) -> Result<()> {
        let sweep = ShellScript::new("sweep $tag");
        self.run_folder.machine.control.run("cannot stop the remote processes", sweep).await?;
        *lock(&self.state_pulled) = None;
        Ok(())
    }

    async fn listen(&self) -> Result<Box<dyn Listener>> {
        self.ports.listen(&self.run_folder.machine).await
    }

    async fn connect(&self, port: u16) -> Result<Box<dyn Connection>> {
        ports::connect(&self.run_folder.machine, port).await
    }

    async fn pull(&self) -> Result<()> {
        self.end_search();
        pull(&self.mirror).await?;
        let is_due = lock(&self.state_pulled).is_none_or(|at| at.elapsed() >= STATE_INTERVAL);
        if let Some(state) = self.state.as_ref().filter(|_| is_due) {
            *lock(&self.state_pulled) = Some(Instant::now());
            pull(state).await?;
        }
        Ok(())
    }

    async fn push(&self, paths: Option<&[PathBuf]>) -> Result<()> {
        self.end_search();
        if self.mirror.lock().await.is_seeded() {
            return push(&self.mirror, paths.map(<[_]>::to_vec)).await;
        }
        let (files, lent) = tokio::join!(push(&self.mirror, None), self.send_host_paths());
        files.and(lent)
    }

    async fn reuse(&self, request: SandboxRequest) -> Result<Option<Arc<dyn Workspace>>> {
        let machine = &self.run_folder.machine;
        let keeps_home = request.home.is_some() && request.home == self.home;
        let vacate = ShellScript::new(if keeps_home {
            "vacate"
        } else {
            "vacate && remove \"$root/$id/home\""
        });
        // A connection that was lost while the sandbox was idle is no reason to fail a run.
        if machine.control.run("cannot empty the sandbox", vacate).await.is_err() {
            return Ok(None);
        }
        Ok(Some(Arc::new(Self::open(Arc::clone(machine), request).await?)))
    }

    async fn destroy(&self) -> Result<()> {
        let destroyed = self.run_folder.machine.destroy().await;
        // A pull whose caller was cancelled must not write after the last checkpoint.
        for mirror in self.state.iter().chain([&self.mirror]) {
            drop(mirror.lock().await);
        }
        destroyed
    }
}
