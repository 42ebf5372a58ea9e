//! Resolving the paths of a call's parts, so that rules see where they really lead.

use std::path::Path;

use glas_core::Result;
use glas_core::plan::Part;
use glas_core::text::path_label;
use glas_core::workspace::{Location, Workspace};
use glas_workspace::Tree;

use super::with_hint;

/// Where a call's paths are resolved.
#[derive(Clone, Copy)]
pub enum PathResolver<'a> {
    Sandbox(&'a dyn Workspace),
    Folder(&'a Tree),
}

impl PathResolver<'_> {
    async fn resolve(self, path: &str) -> Result<Location> {
        match self {
            Self::Sandbox(workspace) => workspace.resolve(Path::new(path)).await,
            Self::Folder(tree) => tree.resolve(Path::new(path)),
        }
    }
}

/// A path inside the workspace, as rules see it.
pub(crate) fn rule_path(path: &Path) -> String {
    if path.as_os_str().is_empty() { ".".into() } else { path_label(path) }
}

/// File tools never leave the workspace.
pub(super) async fn locate_files(
    parts: &mut [Part],
    paths: PathResolver<'_>,
) -> Result<(), String> {
    for path in parts.iter_mut().filter_map(|part| part.path.as_mut()) {
        match paths.resolve(path).await.map_err(with_hint)? {
            Location::Inside(inside) => *path = rule_path(&inside),
            Location::Private | Location::Outside => {
                return Err(
                    "The path leads outside the workspace. Give one that stays inside it.".into()
                );
            }
        }
    }
    Ok(())
}

/// A redirection into the private home or `/tmp` is no effect. One that leads anywhere else outside
/// the workspace cannot be judged by path rules.
pub(super) async fn locate_redirections(
    planned: Vec<Part>,
    folder: Option<&str>,
    paths: PathResolver<'_>,
) -> Vec<Part> {
    let mut parts = Vec::with_capacity(planned.len());
    for mut part in planned {
        let Some(path) = part.path.take() else {
            parts.push(part);
            continue;
        };
        let path = match folder {
            Some(folder) if !path.starts_with(['/', '~']) => format!("{folder}/{path}"),
            _ => path,
        };
        match paths.resolve(&path).await {
            Ok(Location::Inside(inside)) => {
                parts.push(Part { path: Some(rule_path(&inside)), ..part });
            }
            Ok(Location::Private) if part.unclear.is_none() => {}
            Ok(_) => parts.push(part.unclear(format!("`{path}` is outside the workspace"))),
            Err(error) => parts.push(part.unclear(error.message)),
        }
    }
    if parts.is_empty() {
        // Only the shell itself runs.
        parts.push(Part::execute(vec![Some(":".into())]));
    }
    parts
}
