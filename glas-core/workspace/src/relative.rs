//! Paths in a workspace whose agent starts below the root.

use std::path::{Path, PathBuf};

/// How a program in `folder` names `path`. Both start at the root, and have no link or `..`.
/// An absolute `path` stays as it is.
pub fn path_from(folder: &Path, path: &Path) -> PathBuf {
    if path.is_absolute() {
        return path.to_owned();
    }
    let shared = folder.iter().zip(path).take_while(|(a, b)| a == b).count();
    let up = folder.iter().skip(shared).map(|_| "..".as_ref());
    let relative: PathBuf = up.chain(path.iter().skip(shared)).collect();
    match relative.iter().next() {
        None => ".".into(),
        // A path that starts with `~` would be read as the home folder.
        Some(first) if first == "~" => Path::new(".").join(relative),
        Some(_) => relative,
    }
}

/// The root, each folder on the way to `folder`, and `folder` itself.
pub fn down_to(folder: &Path) -> Vec<&Path> {
    let mut folders: Vec<_> = folder.ancestors().collect();
    folders.reverse();
    folders
}
