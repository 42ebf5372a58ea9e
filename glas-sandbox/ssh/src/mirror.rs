//! Keeping a folder of this machine and its remote copy in step.

pub(crate) mod archive;
mod listing;
pub(crate) mod local;
mod pull;
mod push;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use glas_core::Result;
use glas_core::sandbox::SandboxContext;

use self::listing::RemoteListing;
use self::local::Stamp;
use crate::run_folder::RunFolder;
use crate::script::ShellScript;
use crate::shell::Shell;

/// This file names the history's folders by their paths, so each machine has its own version.
const ALTERNATES: &str = ".git/objects/info/alternates";

/// A path as it was when both sides last agreed on it.
#[derive(Clone, Copy)]
pub(crate) struct SyncedPath {
    /// The stamp of the file on this machine.
    stamp: Stamp,
    /// The digest of its mode and content.
    digest: u64,
}

impl SyncedPath {
    const FOLDER: Self = Self { stamp: Stamp::FOLDER, digest: 0 };
}

pub(crate) struct Mirror {
    run_folder: Arc<RunFolder>,
    shell: Arc<Shell>,
    /// The remote folder's name in the run's folder.
    name: &'static str,
    folder: PathBuf,
    scratch: PathBuf,
    /// Decides which paths may stay on the remote machine. Without it, none does.
    context: Option<Arc<dyn SandboxContext>>,
    listing: RemoteListing,
    synced: BTreeMap<PathBuf, SyncedPath>,
    /// The paths that may have changed remotely since they were synced.
    pending: BTreeSet<PathBuf>,
    seeded: bool,
}

impl Mirror {
    pub(crate) fn new(
        (run_folder, shell): (&Arc<RunFolder>, &Arc<Shell>),
        name: &'static str,
        folder: PathBuf,
        scratch: PathBuf,
        context: Option<Arc<dyn SandboxContext>>,
    ) -> Self {
        Self {
            run_folder: Arc::clone(run_folder),
            shell: Arc::clone(shell),
            name,
            folder,
            scratch,
            context,
            listing: RemoteListing::default(),
            synced: BTreeMap::new(),
            pending: BTreeSet::new(),
            seeded: false,
        }
    }

    pub(crate) fn is_seeded(&self) -> bool {
        self.seeded
    }

    /// Whether our copy of `path` is a folder that pulls keep up to date.
    pub(crate) fn follows(&self, path: &Path) -> bool {
        let is_followed = self.listing.is_folder(path)
            && !self.pending.contains(path)
            && !self.listing.pruned.contains(path);
        path.as_os_str().is_empty() || is_followed
    }

    async fn scan(&mut self) -> Result<()> {
        let (clock, folder) =
            (self.run_folder.folder("clock/time"), self.run_folder.folder(self.name));
        let changed = self.listing.scan(&self.shell, &clock, &folder, self.name).await?;
        self.pending.extend(changed);
        Ok(())
    }

    /// Those of these listed paths that no checkpoint has a use for.
    async fn untracked(&self, paths: impl Iterator<Item = &PathBuf>) -> Result<BTreeSet<PathBuf>> {
        let paths: Vec<_> =
            paths.map(|path| (path.clone(), self.listing.is_folder(path))).collect();
        match &self.context {
            Some(context) if !paths.is_empty() => {
                Ok(context.untracked(paths).await?.into_iter().collect())
            }
            _ => Ok(BTreeSet::new()),
        }
    }

    /// The start of a request that works in the remote folder.
    fn enter(&self) -> ShellScript {
        ShellScript::new("cd -P").word(self.run_folder.folder(self.name))
    }
}
