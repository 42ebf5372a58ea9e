//! What is where in the data folder.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use glas_core::{Code, Error, Result};

const KEYS: &str = "keys";
const SESSIONS: &str = "sessions";
const SCRATCH: &str = "scratch";
/// The folder, in a session's or a subagent's own, in which an outside agent keeps its state.
pub(crate) const AGENT_STATE: &str = "agent";
const HOMES: &str = "homes";
const REPOS: &str = "repos";

/// All that Glas keeps in its folders.
const ENTRIES: &[&str] = &[
    "memory",
    "proofs",
    "models",
    KEYS,
    SESSIONS,
    SCRATCH,
    HOMES,
    REPOS,
    "claims",
    "reserve",
    "store.db",
    "store.db-lock",
    "store.db-wal",
    "store.db-shm",
    "catalog",
    "config.toml",
];

pub(crate) struct DataFolders {
    data: PathBuf,
    config: PathBuf,
}

impl DataFolders {
    pub(crate) fn create(data: &Path, config: PathBuf) -> Result<Self> {
        // The data folder may be an existing one that others can enter, so each entry is private too.
        let create = || {
            for entry in [SESSIONS, SCRATCH, REPOS, "claims"] {
                create_private(&data.join(entry))?;
            }
            std::fs::canonicalize(data)
        };
        let data = create().map_err(|error| {
            let cause = format!("the data folder {} cannot be written: {error}", data.display());
            Error::new(Code::STORE_UNAVAILABLE, cause)
                .hint("make it writable for this user, or set GLAS_HOME to another folder")
        })?;
        Ok(Self { data, config: std::fs::canonicalize(&config).unwrap_or(config) })
    }

    pub(crate) fn data(&self) -> &Path {
        &self.data
    }

    /// As extensions are told of them.
    pub(crate) fn public(&self) -> glas_core::folders::Folders {
        glas_core::folders::Folders { config: self.config.clone(), data: self.data.clone() }
    }

    /// The folder of all sessions' files and checkpoints.
    pub(crate) fn sessions(&self) -> PathBuf {
        self.data.join(SESSIONS)
    }

    pub(crate) fn session(&self, id: &str) -> PathBuf {
        self.sessions().join(id)
    }

    /// For each repo and actor, which of their sessions the next one can learn from.
    pub(crate) fn repos(&self) -> PathBuf {
        self.data.join(REPOS)
    }

    /// What a run needs only while it goes on, under its own id or its session's.
    pub(crate) fn scratch(&self, id: &str) -> PathBuf {
        self.data.join(SCRATCH).join(id)
    }

    /// Makes a folder for one user of a run's scratch space.
    pub(crate) fn make_scratch(&self, run_id: &str, user: &str) -> Result<PathBuf> {
        let folder = self.scratch(run_id).join(user);
        create_private(&folder)?;
        Ok(folder)
    }

    /// The folder of the sandbox homes that are kept beyond a session.
    pub(crate) fn homes(&self) -> PathBuf {
        self.data.join(HOMES)
    }

    /// The folders in which some agent can write.
    pub(crate) fn agent_writable(&self) -> [PathBuf; 3] {
        [self.sessions(), self.data.join(SCRATCH), self.homes()]
    }

    /// What a run on `repo` must never see: our folders, or only our entries in one that also
    /// holds the repo.
    pub(crate) fn hidden_from(&self, repo: Option<&Path>) -> Vec<PathBuf> {
        let mut folders = vec![&self.data, &self.config];
        folders.dedup();
        let hide = |folder: &PathBuf| match repo {
            Some(repo) if repo.starts_with(folder) => {
                ENTRIES.iter().map(|entry| folder.join(entry)).collect()
            }
            _ => vec![folder.clone()],
        };
        folders.into_iter().flat_map(hide).collect()
    }
}

pub(crate) fn create_private(folder: &Path) -> std::io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

/// The signing keys of a data folder.
pub fn keys(data_dir: &Path) -> glas_bundle::Keys {
    glas_bundle::Keys::at(&data_dir.join(KEYS))
}
