//! A session's files: the copy of the source, its checkpoints, and the ways back out.
//!
//! `docs/workspaces.md` describes the behaviour, the limits and the format on disk.

mod apply;
mod cache;
mod contents;
mod copy;
mod delivery;
mod entry;
mod folder;
mod git;
mod history;
mod lines;
mod log;
mod merge;
mod patch;
mod renames;
mod rules;
mod scan;
mod session;
mod snapshot;
mod source;
mod sync;
mod text;
mod tree;
mod undo;
mod walk;
mod watch;
mod withheld;

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt as _;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use glas_core::Error;
use glas_core::evidence::{FileChange, FileStatus};
use glas_core::text::{path_label, visible_line};

pub use apply::TransferPlan;
pub use cache::{Cache, ClaimSession, Earlier};
pub use git::branch::Branch;
pub use git::repo_state::is_git_top;
pub use patch::RunPatch;
pub use session::{ScanMode, SessionFiles};
pub use snapshot::{BlobStore, SnapshotScope};
pub use source::{Source, WantedFiles};
pub use sync::Synced;
pub use undo::Revert;
pub use withheld::Withheld;

/// What a sandbox needs to know about a session's files.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FilesLayout {
    /// The workspace, on the host.
    pub files: PathBuf,
    /// The topmost ignored paths that were not copied, from the source's root.
    pub left_behind: Vec<PathBuf>,
    /// The files at or below those that checkpoints hold all the same.
    pub tracked: Vec<PathBuf>,
    /// Host paths to mount read-only under the same names: the history.
    pub read_only: Vec<PathBuf>,
}

/// The paths that a rule names. They are tracked even if ignored, or under `.git`.
pub trait Guarded: Send + Sync {
    /// Whether a rule names `path`, which is written as [`path_label`] does.
    fn matches(&self, path: &str) -> bool;
    /// Whether a rule could name something inside `folder`.
    fn may_match_below(&self, folder: &str) -> bool;
}

/// One changed file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    /// From the workspace's root.
    pub path: PathBuf,
    /// What happened to it.
    pub status: FileStatus,
}

impl Change {
    /// The change as records name it.
    pub fn label(&self) -> FileChange {
        FileChange { path: path_label(&self.path), status: self.status }
    }
}

/// A path as bytes, which sort as git sorts them.
type Name = Vec<u8>;

fn as_path(name: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(name))
}

fn as_name(path: &Path) -> Name {
    path.as_os_str().as_bytes().to_vec()
}

fn label(name: &[u8]) -> String {
    visible_line(&path_label(as_path(name))).into_owned()
}

fn join(folder: &[u8], name: &[u8]) -> Name {
    if folder.is_empty() || name.is_empty() {
        [folder, name].concat()
    } else {
        [folder, name].join(&b'/')
    }
}

/// The folder, which may be empty, and the last component.
fn split(path: &[u8]) -> (&[u8], &[u8]) {
    let mut parts = path.rsplitn(2, |byte| *byte == b'/');
    let name = parts.next().unwrap_or_default();
    (parts.next().unwrap_or_default(), name)
}

/// The folders above `path`, nearest first, without the root.
fn parents(path: &[u8]) -> impl Iterator<Item = &[u8]> + Clone {
    std::iter::successors(Some(split(path).0), |path| Some(split(path).0))
        .take_while(|path| !path.is_empty())
}

/// Whether any component is `.git` to some file system; git refuses the same names.
fn in_git(path: &[u8]) -> bool {
    path.split(|byte| matches!(byte, b'/' | b'\\')).any(|name| {
        [&b".git"[..], b"git~1"].iter().any(|git| {
            name.split_at_checked(git.len()).is_some_and(|(start, rest)| {
                let mut rest = rest.iter().take_while(|byte| **byte != b':');
                start.eq_ignore_ascii_case(git) && rest.all(|byte| matches!(byte, b'.' | b' '))
            })
        })
    })
}

/// Whether a path that came from a workspace stays inside it, and out of `.git`.
fn is_plain(path: &[u8]) -> bool {
    !in_git(path)
        && path.split(|byte| *byte == b'/').all(|name| !matches!(name, b"" | b"." | b".."))
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn failed(verb: &str, path: &[u8]) -> impl FnOnce(std::io::Error) -> Error {
    move |error| Error::from(error).context(format_args!("cannot {verb} {}", label(path)))
}

/// Whether any of `paths` is inside `folder`.
fn any_below(paths: &std::collections::BTreeSet<Name>, folder: &[u8]) -> bool {
    let start = [folder, b"/"].concat();
    paths.range(start.clone()..).next().is_some_and(|path| path.starts_with(&start))
}
