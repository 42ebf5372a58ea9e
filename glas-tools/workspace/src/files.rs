//! How the file tools reach a file: only in the workspace or the temporary folder, and never without
//! a size limit.

use std::path::{Component, Path, PathBuf};

use glas_core::tool::ToolContext;
use glas_core::workspace::{Depth, EntryKind, Location, Workspace};
use glas_core::{Code, Result, text};

use crate::failure;

/// The largest file that is read, searched or edited.
pub(crate) const MAX_FILE_BYTES: u64 = 16 << 20;

/// Resolves `path` afresh, because a link may have changed since the call was decided.
pub(crate) async fn locate(workspace: &dyn Workspace, path: &str) -> Result<PathBuf> {
    match workspace.resolve(Path::new(path)).await? {
        Location::Inside(path) | Location::Temporary(path) => Ok(path),
        Location::Private | Location::Outside => {
            Err(failure(format!("`{}` is outside the workspace", text::preview(path, 300))).hint(
                "give a path below the workspace root, or in the folder where `mktemp` writes",
            ))
        }
    }
}

/// The files that a search below `base` looks at, in order: those that no ignore rule excludes, and
/// as for `git grep` those that git tracks all the same.
pub(crate) async fn searchable(context: &dyn ToolContext, base: &Path) -> Result<Vec<PathBuf>> {
    let workspace = context.workspace();
    let listed = workspace.list(base, Depth::SourceFiles).await?;
    let mut paths: Vec<_> = listed.into_iter().map(|entry| entry.path).collect();
    let Ok(run) = context.run() else { return Ok(paths) };
    let mut tracked = run.tracked_files().await?;
    // The agent can write the index, so its paths may lead anywhere.
    let is_plain = |path: &Path| path.components().all(|it| matches!(it, Component::Normal(_)));
    tracked.retain(|path| {
        path.starts_with(base) && paths.binary_search(path).is_err() && is_plain(path)
    });
    tracked.dedup();
    for path in tracked {
        match workspace.list(&path, Depth::Children).await {
            Ok(found) if found.iter().any(|it| it.path == path && it.kind == EntryKind::File) => {
                paths.push(path);
            }
            Err(error) if error.code == Code::SANDBOX_LOST => return Err(error),
            _ => {}
        }
    }
    paths.sort();
    Ok(paths)
}

/// The content of a file that must exist and be text.
pub(crate) async fn read_existing(workspace: &dyn Workspace, path: &Path) -> Result<Vec<u8>> {
    unless_binary(workspace, path, read_any(workspace, path).await?)
}

/// The content of a file that must exist.
pub(crate) async fn read_any(workspace: &dyn Workspace, path: &Path) -> Result<Vec<u8>> {
    workspace.read(path, MAX_FILE_BYTES).await?.ok_or_else(|| {
        failure(format!("`{}` does not exist", shown(workspace, path)))
            .hint("check the path, which starts in your working folder, or create the file first")
    })
}

pub(crate) fn unless_binary(
    workspace: &dyn Workspace,
    path: &Path,
    bytes: Vec<u8>,
) -> Result<Vec<u8>> {
    if is_binary(&bytes) {
        let cause =
            format!("`{}` is binary or UTF-16 ({} bytes)", shown(workspace, path), bytes.len());
        return Err(failure(cause).hint("use a program that understands its format"));
    }
    Ok(bytes)
}

pub(crate) fn is_binary(bytes: &[u8]) -> bool {
    bytes.contains(&0)
}

/// A path from the root as the model would write it, in a call or in the shell.
pub(crate) fn shown(workspace: &dyn Workspace, path: &Path) -> String {
    label(&glas_workspace::path_from(workspace.workdir(), path))
}

/// A path on one line, so that no file name can pass for another line of a result.
pub(crate) fn label(path: &Path) -> String {
    text::visible_line(&text::path_label(path)).into_owned()
}
