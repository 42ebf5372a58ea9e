//! Skills in the workspace, which are read only through it.

use std::path::{Path, PathBuf};

use glas_core::tool::OpenContext;
use glas_core::workspace::{Depth, EntryKind, Location, Workspace};
use glas_core::{Code, Error, Result, async_trait, text};

use crate::discovery::{FolderEntry, SkillSet, SkillSource};

pub(crate) async fn scan(context: &dyn OpenContext) -> SkillSet {
    let mut set = SkillSet::default();
    for folder in crate::project_folders(context.workspace().workdir()) {
        set.scan(&ProjectFiles(context), &folder).await;
    }
    set
}

/// `path`, from the root, with its links resolved.
pub(crate) async fn inside(workspace: &dyn Workspace, path: &Path) -> Result<PathBuf> {
    match workspace.resolve(&workspace.info().root.join(path)).await? {
        Location::Inside(real) => Ok(real),
        _ => Err(Error::new(Code::TOOL_FAILED, "it leads out of the workspace")),
    }
}

struct ProjectFiles<'a>(&'a dyn OpenContext);

#[async_trait]
impl SkillSource for ProjectFiles<'_> {
    fn is_project(&self) -> bool {
        true
    }

    async fn children(&self, folder: &Path) -> Result<Option<Vec<FolderEntry>>> {
        let workspace = self.0.workspace().as_ref();
        let real = inside(workspace, folder).await?;
        // Only reading tells a missing path from a failure; a folder is an error to it.
        if workspace.read(&real, 0).await.is_ok() {
            return Ok(None);
        }
        let entries = workspace.list(&real, Depth::Children).await?;
        let children = entries.iter().filter(|entry| entry.path != real).map(|entry| FolderEntry {
            name: entry.path.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            may_be_folder: matches!(entry.kind, EntryKind::Folder | EntryKind::Link),
        });
        Ok(Some(children.collect()))
    }

    async fn text(&self, folder: &Path, name: &str) -> Result<String> {
        self.0.project_file(&text::path_label(&folder.join(name))).await?.ok_or_else(|| {
            Error::new(Code::FORBIDDEN, "a rule withholds it, or it leads out of the workspace")
        })
    }
}
