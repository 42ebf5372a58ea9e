//! How the file tools reach a file: only in the workspace or the temporary folder, and never without
//! a size limit.

use std::path::{Path, PathBuf};

use glas_core::workspace::{Location, Workspace};
use glas_core::{Result, text};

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
