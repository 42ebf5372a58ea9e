//! The source's installed dependencies. They are too large to copy, so each folder is mounted as an
//! overlay.

use std::path::{Path, PathBuf};

use glas_core::workspace::Depth;
use glas_workspace::Tree;

use crate::toolchain::{Toolchain, ToolchainAccess};

pub(crate) struct DependencyFolder {
    /// From the workspace root.
    pub(crate) path: PathBuf,
    pub(crate) original: PathBuf,
    toolchain: Toolchain,
}

/// The folders among `left_behind` that belong to one of `toolchains`.
pub(crate) fn find(
    source: Option<&Path>,
    left_behind: &[PathBuf],
    toolchains: &[Toolchain],
) -> Vec<DependencyFolder> {
    let dependency = |path: &PathBuf| {
        let original = source?.join(path);
        let toolchain = match path.file_name()?.to_str()? {
            "node_modules" => Toolchain::Node,
            ".venv" | "venv" if original.join("pyvenv.cfg").is_file() => Toolchain::Python,
            _ => return None,
        };
        // A link could lead out of the repo, or to its ignored secrets.
        let is_plain =
            path.is_relative() && original.is_dir() && original.canonicalize().ok()? == original;
        (is_plain && toolchains.contains(&toolchain)).then(|| DependencyFolder {
            path: path.clone(),
            original,
            toolchain,
        })
    };
    left_behind.iter().filter_map(dependency).collect()
}

impl DependencyFolder {
    pub(crate) fn add_interpreter(&self, offer: &mut ToolchainAccess<'_>) {
        if self.toolchain == Toolchain::Python {
            offer.interpreter_of(&self.original);
        }
    }

    /// Whether the place is an empty folder now. An earlier run may have put a link, a file or
    /// work of its own there, and that stays.
    pub(crate) fn make_mount_point(&self, files: &Tree) -> bool {
        files.make_folder(&self.path).is_ok()
            && files.list(&self.path, Depth::Children).is_ok_and(|entries| entries.is_empty())
    }

    pub(crate) fn is_main_venv(&self) -> bool {
        self.toolchain == Toolchain::Python && self.path.components().count() == 1
    }
}
