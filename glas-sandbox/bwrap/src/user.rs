//! The user whose toolchains are offered, as their variables describe them.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::system;

#[derive(Clone)]
pub(crate) struct HostUser {
    variables: BTreeMap<OsString, OsString>,
}

impl HostUser {
    pub(crate) fn new(variables: impl IntoIterator<Item = (OsString, OsString)>) -> Self {
        Self { variables: variables.into_iter().collect() }
    }

    pub(crate) fn variable(&self, name: &str) -> Option<&str> {
        self.variables.get(&OsString::from(name))?.to_str().filter(|value| !value.is_empty())
    }

    pub(crate) fn variables(&self) -> impl Iterator<Item = (&str, &str)> {
        self.variables.iter().filter_map(|(name, value)| name.to_str().zip(value.to_str()))
    }

    /// The absolute path that a variable holds.
    pub(crate) fn path(&self, name: &str) -> Option<PathBuf> {
        self.variable(name).map(PathBuf::from).filter(|path| path.is_absolute())
    }

    /// Where the private home goes: in the place of the real one, so that paths into it still work.
    pub(crate) fn sandbox_home(&self) -> PathBuf {
        self.path("HOME")
            .filter(|home| home.parent().is_some() && !system::is_reserved(home))
            .filter(|home| !home.to_string_lossy().contains([':', '\n']))
            .unwrap_or_else(|| "/home/agent".into())
    }

    pub(crate) fn name(&self) -> &str {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
        self.variable("USER").filter(|name| name.chars().all(is_plain)).unwrap_or("agent")
    }

    /// Each program of this name on the `PATH`. Relative entries, which would search the current
    /// folder, are passed over.
    pub(crate) fn programs(&self, name: &str) -> impl Iterator<Item = PathBuf> {
        std::env::split_paths(self.variable("PATH").unwrap_or(system::PATH))
            .filter(|folder| folder.is_absolute())
            .map(move |folder| folder.join(name))
            .filter(|program| is_program(program))
    }
}

fn is_program(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}
