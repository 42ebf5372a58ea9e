//! Which ecosystems a checkout uses, by the names of its files.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::{Path, PathBuf};

use crate::{ecosystem, pattern};

/// Projects keep their manifests near the top, and a run's start must not grow with the repo.
const MAX_DEPTH: usize = 3;
const MAX_FOLDERS: usize = 200;
const MAX_ENTRIES: usize = 500;

/// For each marker that was found, the folders that have it, from the root and the topmost first.
#[derive(Default)]
pub(crate) struct Survey(BTreeMap<&'static str, Vec<PathBuf>>);

impl Survey {
    pub(super) fn of(source: &Path, ignored: &[PathBuf]) -> Self {
        let known = ecosystem::ALL.iter().flat_map(|ecosystem| ecosystem.markers);
        let markers: Vec<_> = known.chain(ecosystem::UNKNOWN.iter().map(|it| &it.0)).collect();
        let (patterns, names): (Vec<&'static str>, Vec<_>) =
            markers.into_iter().partition(|marker| marker.contains('*'));
        let ignored: BTreeSet<_> = ignored.iter().collect();
        let (mut survey, mut waiting) = (Self::default(), VecDeque::from([PathBuf::new()]));
        for _ in 0..MAX_FOLDERS {
            let Some(folder) = waiting.pop_front() else { break };
            let entries = source.join(&folder).read_dir().into_iter().flatten().flatten();
            let entries: Vec<_> = entries.take(MAX_ENTRIES).collect();
            let mut here = BTreeSet::new();
            if entries.len() == MAX_ENTRIES {
                here.extend(names.iter().filter(|it| source.join(&folder).join(it).exists()));
            }
            for entry in entries {
                let name = entry.file_name();
                if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    here.extend(names.iter().filter(|marker| name == **marker));
                    here.extend(patterns.iter().filter(|marker| pattern::fits(marker, &name)));
                } else if !pattern::fits(".*", &name) && folder.iter().count() < MAX_DEPTH {
                    waiting.extend(Some(folder.join(name)).filter(|it| !ignored.contains(it)));
                }
            }
            for marker in here {
                survey.0.entry(marker).or_default().push(folder.clone());
            }
        }
        survey
    }

    pub(crate) fn has_any(&self, markers: &[&str]) -> bool {
        markers.iter().any(|marker| self.0.contains_key(marker))
    }

    pub(crate) fn folders_with(&self, marker: &str) -> &[PathBuf] {
        self.0.get(marker).map(Vec::as_slice).unwrap_or_default()
    }
}
