//! Resolving the paths of a call's parts, so that rules see where they really lead.

use std::path::Path;

use glas_core::Result;
use glas_core::common::CommonTool;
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

    fn root(&self) -> &Path {
        match self {
            Self::Sandbox(workspace) => &workspace.info().root,
            Self::Folder(tree) => tree.root(),
        }
    }
}

/// A path inside the workspace, as rules see it.
pub(crate) fn rule_path(path: &Path) -> String {
    if path.as_os_str().is_empty() { ".".into() } else { path_label(path) }
}

/// File tools reach the workspace and the sandbox's temporary folder, and other tools only the
/// workspace. A path in the temporary folder stays absolute, so no rule's `paths` match it.
pub(super) async fn locate_files(
    tool: &str,
    parts: &mut Vec<Part>,
    paths: PathResolver<'_>,
) -> Result<(), String> {
    use CommonTool::{Grep, ListDir, ReadFile, SearchReplace, WriteFile};
    let tool = CommonTool::from_name(tool);
    let is_file_tool = matches!(tool, Some(ReadFile | WriteFile | SearchReplace | Grep | ListDir));
    let mut holds_workspace = false;
    for path in parts.iter_mut().filter_map(|part| part.path.as_mut()) {
        match paths.resolve(path).await.map_err(with_hint)? {
            Location::Inside(inside) => *path = rule_path(&inside),
            Location::Temporary(temporary) if is_file_tool => {
                holds_workspace |= paths.root().starts_with(&temporary);
                *path = path_label(&temporary);
            }
            Location::Temporary(_) | Location::Private | Location::Outside => {
                let or = if is_file_tool { ", or in the folder where `mktemp` writes" } else { "" };
                return Err(format!(
                    "The path leads outside the workspace. Give one that stays inside it{or}."
                ));
            }
        }
    }
    // An outside agent's search of `/tmp` goes on into a workspace that is there.
    if holds_workspace && matches!(tool, Some(Grep | ListDir)) {
        parts.push(Part::read("."));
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
            Ok(Location::Temporary(_) | Location::Private) if part.unclear.is_none() => {}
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
