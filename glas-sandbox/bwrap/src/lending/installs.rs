//! Noticing that the user has installed packages, which a running sandbox may not see.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::Lent;
use crate::ecosystem::Content;
use crate::pattern;

/// What an installer writes into a folder of packages, and a test or an editor does not.
const RECORDS: [&str; 8] = [
    ".modules.yaml",
    ".package-lock.json",
    ".yarn-integrity",
    ".yarn-state.yml",
    "conda-meta/*.json",
    "install-state.gz",
    "lib/python*/site-packages/*.dist-info/RECORD",
    "modules.txt",
];

impl Lent {
    /// A test of whether the user has installed or removed a package since this call.
    pub(crate) fn watch_installs(
        &self,
        source: Option<&Path>,
    ) -> impl Fn() -> bool + Send + Sync + use<> {
        let lent = self.folders.iter().filter(|folder| folder.content == Content::Packages);
        let mut folders: Vec<_> = lent.filter_map(|folder| folder.original.clone()).collect();
        // The user's first install makes a folder that was not lent.
        let markers = self.used.iter().filter(|it| it.install.is_some()).flat_map(|it| it.markers);
        let projects = markers.flat_map(|marker| self.survey.folders_with(marker));
        for project in projects.filter_map(|folder| Some(source?.join(folder))) {
            folders.extend(["node_modules", ".venv", "venv", ".yarn"].map(|it| project.join(it)));
        }
        folders.sort();
        folders.dedup();
        let before = records(&folders);
        move || records(&folders) != before
    }
}

fn records(folders: &[PathBuf]) -> Vec<(Option<SystemTime>, PathBuf)> {
    let files = folders
        .iter()
        .filter(|it| it.is_dir())
        .flat_map(|folder| RECORDS.iter().flat_map(|it| pattern::find(folder, it)));
    files.map(|file| (file.metadata().and_then(|it| it.modified()).ok(), file)).collect()
}
