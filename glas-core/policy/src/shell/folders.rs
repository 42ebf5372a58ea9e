//! The folders that the shell may be in at a point of a line.

use std::collections::BTreeSet;

const MAX_PLACES: usize = 16;
const MAX_PATH_BYTES: usize = 4096;

/// The workspace root is the empty string. `None` is a folder that cannot be told.
#[derive(Clone, Default)]
pub(super) struct PossibleFolders(BTreeSet<Option<String>>);

/// Where the shell may be after a command, by its exit status.
pub(super) struct FoldersAfter {
    pub(super) ok: PossibleFolders,
    pub(super) failed: PossibleFolders,
}

impl PossibleFolders {
    pub(super) fn root() -> Self {
        Self([Some(String::new())].into())
    }

    pub(super) fn unknown() -> Self {
        Self([None].into())
    }

    pub(super) fn or(mut self, other: &Self) -> Self {
        self.0.extend(other.0.iter().cloned());
        if self.0.len() > MAX_PLACES { Self::unknown() } else { self }
    }

    /// What `path` may name from here.
    pub(super) fn resolve(&self, path: &str) -> Vec<Option<String>> {
        if !is_relative(path) || self.0.is_empty() {
            return vec![Some(path.to_owned())];
        }
        let join = |place: &str| match place {
            "" => path.to_owned(),
            _ => format!("{}/{path}", place.trim_end_matches('/')),
        };
        self.0.iter().map(|place| place.as_deref().map(join)).collect()
    }

    /// Where a `cd` that succeeds leads. Bash takes `..` by name, and failing that, through links.
    pub(super) fn enter(&self, folder: Option<&str>) -> Self {
        let Some(folder) = folder else { return Self::unknown() };
        let folders = self.resolve(folder).into_iter().flat_map(|place| {
            let place = place.filter(|place| place.len() <= MAX_PATH_BYTES);
            [place.as_deref().map(without_parents), place]
        });
        Self::default().or(&Self(folders.collect()))
    }

    pub(super) fn bytes(&self) -> usize {
        self.0.iter().flatten().map(String::len).sum()
    }

    pub(super) fn unchanged(&self) -> FoldersAfter {
        FoldersAfter { ok: self.clone(), failed: self.clone() }
    }
}

impl FoldersAfter {
    pub(super) fn either(self) -> PossibleFolders {
        self.ok.or(&self.failed)
    }
}

pub(super) fn is_relative(path: &str) -> bool {
    !path.starts_with(['/', '~'])
}

fn without_parents(place: &str) -> String {
    let mut names: Vec<&str> = Vec::new();
    for name in place.split('/') {
        let parent = names.iter().rposition(|name| !matches!(*name, "" | ".")).filter(|at| {
            name == ".." && names.get(*at) != Some(&"..") && (*at > 0 || !place.starts_with('~'))
        });
        match parent {
            Some(at) => names.truncate(at),
            None => names.push(name),
        }
    }
    match names.join("/") {
        joined if joined.is_empty() && place.starts_with('/') => "/".into(),
        joined if is_relative(place) && !is_relative(&joined) => format!("./{joined}"),
        joined => joined,
    }
}
