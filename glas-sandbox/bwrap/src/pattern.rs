//! Paths with `*` and `?` in their names. A sandbox's start tries dozens, too many to compile.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

/// Whether one name fits `pattern`.
pub(crate) fn fits(pattern: &str, name: impl AsRef<OsStr>) -> bool {
    fits_bytes(pattern.as_bytes(), name.as_ref().as_encoded_bytes())
}

pub(crate) fn fits_any(patterns: &[&str], name: impl AsRef<OsStr>) -> bool {
    patterns.iter().any(|pattern| fits(pattern, &name))
}

/// Whether the last names of `path` fit those of `pattern`.
pub(crate) fn ends_with(path: &Path, pattern: &str) -> bool {
    let mut names = path.iter().rev();
    pattern.rsplit('/').all(|part| names.next().is_some_and(|name| fits(part, name)))
}

/// What there is below `folder` that fits `pattern`, in order.
pub(crate) fn find(folder: &Path, pattern: &str) -> Vec<PathBuf> {
    let mut found = vec![folder.to_owned()];
    for part in pattern.split('/').filter(|part| !part.is_empty()) {
        found = if part.contains(['*', '?']) {
            let entries = found.iter().flat_map(|folder| folder.read_dir()).flatten().flatten();
            entries.filter(|entry| fits(part, entry.file_name())).map(|it| it.path()).collect()
        } else {
            found.into_iter().map(|folder| folder.join(part)).collect()
        };
    }
    found.retain(|path| path.exists());
    found.sort();
    found
}

pub(crate) fn exists(folder: &Path, pattern: &str) -> bool {
    !find(folder, pattern).is_empty()
}

/// The patterns are ours and have few stars, so trying each length is cheap.
fn fits_bytes(pattern: &[u8], name: &[u8]) -> bool {
    match (pattern, name) {
        ([], _) => name.is_empty(),
        ([b'*', rest @ ..], _) => {
            (0..=name.len()).filter_map(|at| name.get(at..)).any(|end| fits_bytes(rest, end))
        }
        ([wanted, rest @ ..], [found, end @ ..]) => {
            (wanted == found || *wanted == b'?') && fits_bytes(rest, end)
        }
        (_, []) => false,
    }
}
