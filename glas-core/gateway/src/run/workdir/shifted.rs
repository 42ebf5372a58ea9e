//! A workspace in which programs and relative paths start below the root. Tools and policy both
//! resolve paths through it, so they agree on what a path means.

use std::net::SocketAddr;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use glas_core::workspace::{
    BackgroundProcesses, Command, Connection, Depth, Entry, Exit, Listener, Location, Process,
    Workspace, WorkspaceInfo,
};
use glas_core::{Code, Error, Result, async_trait, text};
use glas_workspace::{capture, path_from};

const MKDIR_TIMEOUT: Duration = Duration::from_mins(1);

pub(super) struct InWorkdir {
    whole: Arc<dyn Workspace>,
    workdir: PathBuf,
    info: WorkspaceInfo,
}

impl InWorkdir {
    /// `workdir` is a folder from the root, with no link in it.
    pub(super) fn wrap(whole: Arc<dyn Workspace>, workdir: PathBuf) -> Arc<dyn Workspace> {
        if workdir == Path::new("") {
            return whole;
        }
        let mut info = whole.info().clone();
        let label = |path: &Path| text::visible_line(&text::path_label(path)).into_owned();
        let note = format!(
            "Your working folder is {}: commands and relative paths start there. You can reach all of \
             the repository, at {}. Rules, and notes about changes, name paths from its top.",
            label(&info.root.join(&workdir)),
            label(&info.root)
        );
        info.notes.insert(0, note);
        Arc::new(Self { whole, workdir, info })
    }

    /// The model reads these errors, and takes a path in them to start in its folder.
    fn retold(&self, path: &Path, mut error: Error) -> Error {
        let quoted = |path: &Path| format!("`{}`", text::path_label(path));
        error.message =
            error.message.replacen(&quoted(path), &quoted(&path_from(&self.workdir, path)), 1);
        error
    }
}

#[async_trait]
impl Workspace for InWorkdir {
    fn info(&self) -> &WorkspaceInfo {
        &self.info
    }

    fn workdir(&self) -> &Path {
        &self.workdir
    }

    async fn resolve(&self, path: &Path) -> Result<Location> {
        if path.is_absolute() || path.starts_with("~") {
            return self.whole.resolve(path).await;
        }
        // Some agents take `..` by name, which finds another file once the folder has become a link.
        let start = Path::new(".").join(&self.workdir);
        if path.components().any(|part| part == Component::ParentDir)
            && self.whole.resolve(&start).await? != Location::Inside(self.workdir.clone())
        {
            let cause = "the working folder has become a link, so where `..` leads is unclear";
            return Err(Error::new(Code::TOOL_FAILED, cause).hint("give an absolute path"));
        }
        self.whole.resolve(&start.join(path)).await
    }

    async fn read(&self, path: &Path, limit: u64) -> Result<Option<Vec<u8>>> {
        self.whole.read(path, limit).await.map_err(|error| self.retold(path, error))
    }

    async fn write(&self, path: &Path, content: &[u8]) -> Result<()> {
        self.whole.write(path, content).await.map_err(|error| self.retold(path, error))
    }

    async fn list(&self, path: &Path, depth: Depth) -> Result<Vec<Entry>> {
        self.whole.list(path, depth).await.map_err(|error| self.retold(path, error))
    }

    /// A command was judged as one that starts in the folder, so it never starts in another.
    async fn spawn(&self, command: Command) -> Result<Process> {
        if command.cwd.is_some() {
            return self.whole.spawn(command).await;
        }
        let command = Command { cwd: Some(self.workdir.clone()), ..command };
        match self.whole.spawn(command.clone()).await {
            // An agent that has removed its folder would otherwise have no shell to make it with.
            Err(_) if make_again(&*self.whole, &self.workdir).await? => {
                self.whole.spawn(command).await
            }
            spawned => spawned,
        }
    }

    async fn stop_processes(&self) -> Result<()> {
        self.whole.stop_processes().await
    }

    fn background(&self) -> Option<&dyn BackgroundProcesses> {
        self.whole.background()
    }

    fn is_outdated(&self) -> bool {
        self.whole.is_outdated()
    }

    async fn listen(&self) -> Result<Box<dyn Listener>> {
        self.whole.listen().await
    }

    async fn listen_as_proxy(&self) -> Result<Box<dyn Listener>> {
        self.whole.listen_as_proxy().await
    }

    async fn listen_at(&self, address: SocketAddr) -> Result<Box<dyn Listener>> {
        self.whole.listen_at(address).await
    }

    async fn connect(&self, port: u16) -> Result<Box<dyn Connection>> {
        self.whole.connect(port).await
    }

    async fn pull(&self) -> Result<()> {
        self.whole.pull().await
    }

    async fn push(&self, paths: Option<&[PathBuf]>) -> Result<()> {
        self.whole.push(paths).await
    }

    async fn destroy(&self) -> Result<()> {
        self.whole.destroy().await
    }
}

/// The folder of the workspace that `path`, from the root, leads to.
pub(super) async fn folder_at(workspace: &dyn Workspace, path: &Path) -> Result<Option<PathBuf>> {
    let located = unless_failed(workspace.resolve(&workspace.info().root.join(path)).await)?;
    let Some(Location::Inside(real)) = located else { return Ok(None) };
    let entries = unless_failed(workspace.list(&real, Depth::Children).await)?;
    // A file lists as itself.
    Ok(entries.is_some_and(|all| all.iter().all(|entry| entry.path != real)).then_some(real))
}

/// Makes an empty folder at `path` if nothing is there and no link is on the way, and says whether it did.
pub(super) async fn make_again(workspace: &dyn Workspace, path: &Path) -> Result<bool> {
    let located = unless_failed(workspace.resolve(&workspace.info().root.join(path)).await)?;
    if located != Some(Location::Inside(path.to_owned()))
        || unless_failed(workspace.read(path, 0).await)? != Some(None)
    {
        return Ok(false);
    }
    let mkdir = Command::new(["mkdir", "-p", "--", &path.to_string_lossy()]);
    let Some(process) = unless_failed(workspace.spawn(mkdir).await)? else { return Ok(false) };
    Ok(capture(process, &[], MKDIR_TIMEOUT, 1024).await?.exit.is_some_and(Exit::success))
}

/// Only the loss of the sandbox is an error here.
fn unless_failed<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.code == Code::SANDBOX_LOST => Err(error),
        other => Ok(other.ok()),
    }
}
