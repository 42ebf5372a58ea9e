//! Skills in folders of this machine.

use std::io::{ErrorKind, Read as _};
use std::path::{Path, PathBuf};

use glas_core::folders::Folders;
use glas_core::setup::PersonalFolders;
use glas_core::{Code, Error, Result, async_trait, text};

use crate::discovery::{FolderEntry, SkillSet, SkillSource, SkipKind};
use crate::{SHARED_FOLDER, document};

/// The skills in `listed`, each of which must exist, and then the config folder's and the person's.
pub(crate) async fn scan(
    listed: &[PathBuf],
    user: Option<(&Folders, Option<&PersonalFolders>)>,
) -> SkillSet {
    let (mut set, source, home) =
        (SkillSet::default(), HostFiles { repo: None }, std::env::home_dir());
    for folder in listed {
        let full = match folder.strip_prefix("~") {
            Ok(rest) => home.as_ref().map(|home| home.join(rest)),
            Err(_) => Some(folder.clone()),
        };
        let exists = match full {
            Some(full) => set.scan(&source, &full).await,
            None => false,
        };
        if !exists {
            set.skip(text::path_label(folder), SkipKind::Broken, "there is no such folder");
        }
    }
    if let Some((folders, personal)) = user {
        set.scan(&source, &folders.config.join("skills")).await;
        if let Some(personal) = personal {
            set.scan(&source, &personal.home.join(SHARED_FOLDER)).await;
            for (_, folder) in personal.used() {
                set.scan(&source, &folder.join("skills")).await;
            }
        }
    }
    set
}

/// The skills that a run in `workdir` of `repo`, a real path, would find in its workspace.
pub(crate) async fn scan_repo(repo: &Path, workdir: &Path) -> SkillSet {
    let mut set = SkillSet::default();
    for folder in crate::project_folders(workdir) {
        set.scan(&HostFiles { repo: Some(repo) }, &repo.join(folder)).await;
    }
    set
}

/// The real path of `file`, if that is a regular file below `boundary`.
pub(crate) fn file_within(boundary: &Path, file: &Path) -> Result<PathBuf> {
    let real = fs_err::canonicalize(file)?;
    let fault = if !real.starts_with(fs_err::canonicalize(boundary)?) {
        format!("it is a link that leads out of {}", text::path_label(boundary))
    } else if real.is_file() {
        return Ok(real);
    } else {
        "it is not a regular file".to_owned()
    };
    Err(Error::new(Code::TOOL_FAILED, fault))
}

/// A file's content, up to one byte past `limit`.
pub(crate) fn read_up_to(file: &Path, limit: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    fs_err::File::open(file)?.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

pub(crate) struct HostFiles<'a> {
    pub repo: Option<&'a Path>,
}

#[async_trait]
impl SkillSource for HostFiles<'_> {
    fn is_project(&self) -> bool {
        self.repo.is_some()
    }

    async fn children(&self, folder: &Path) -> Result<Option<Vec<FolderEntry>>> {
        let entries = match fs_err::read_dir(folder) {
            Err(error) if error.kind() == ErrorKind::NotFound && folder.is_symlink() => {
                return Err(Error::new(Code::IO, "it is a link to nothing"));
            }
            Err(e) if matches!(e.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                return Ok(None);
            }
            entries => entries?,
        };
        if let Some(repo) = self.repo
            && !fs_err::canonicalize(folder)?.starts_with(repo)
        {
            return Err(Error::new(Code::IO, "it leads out of the repo"));
        }
        let mut children = Vec::new();
        for entry in entries {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy().into_owned();
            children.push(FolderEntry { name, may_be_folder: !entry.file_type()?.is_file() });
        }
        children.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        Ok(Some(children))
    }

    async fn text(&self, folder: &Path, name: &str) -> Result<String> {
        let file = file_within(self.repo.unwrap_or(folder), &folder.join(name))?;
        Ok(text::decode(&read_up_to(&file, document::MAX_BYTES)?).into_owned())
    }
}
