//! The checkout that a person stands in, which decides what `last` is.

use std::path::{Path, PathBuf};

use glas_checkpoint::is_git_top;
use glas_core::Result;
use glas_core::actor::Actor;
use glas_store::{StoredRun, Transaction};

/// A git checkout, or a plain folder that some run named as its repo.
pub(crate) struct Checkout {
    top: PathBuf,
}

impl Checkout {
    /// The innermost one that holds `folder`.
    pub(super) fn around(store: &Transaction<'_>, folder: &Path) -> Result<Option<Self>> {
        // Sessions name their repos with links resolved.
        let folder = folder.canonicalize().unwrap_or_else(|_| folder.to_owned());
        if let Some(top) = folder.ancestors().find(|above| is_git_top(above)) {
            return Ok(Some(Self { top: top.to_owned() }));
        }
        for above in folder.ancestors() {
            if store.is_repo(above)? {
                return Ok(Some(Self { top: above.to_owned() }));
            }
        }
        Ok(None)
    }

    /// As [`around`](Self::around), and a repo that is gone is not taken for a part of what held it.
    pub(crate) fn that_had(store: &Transaction<'_>, path: &Path) -> Result<Option<Self>> {
        for gone in path.ancestors().take_while(|above| !above.exists()) {
            if store.is_repo(gone)? {
                return Ok(Some(Self { top: gone.to_owned() }));
            }
        }
        Self::around(store, path)
    }

    pub(crate) fn top(&self) -> &Path {
        &self.top
    }

    /// Whether `repo` is this checkout or a folder of it. A nested repo or a linked worktree is not.
    pub(crate) fn holds(&self, repo: &Path) -> bool {
        repo.starts_with(&self.top)
            && !repo.ancestors().take_while(|above| *above != self.top).any(is_git_top)
    }

    /// Its newest run from the command line.
    pub(super) fn last_run(
        &self,
        store: &Transaction<'_>,
        actor: Option<&Actor>,
    ) -> Result<Option<StoredRun>> {
        store.newest_terminal_run(&self.top, actor, |repo| self.holds(repo))
    }
}
