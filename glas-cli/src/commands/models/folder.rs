//! The folder of pulled models.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use glas_core::folders::Folders;
use glas_core::{Code, Error, Result};
use glas_model::{KnownModel, projector_file};

const MAX_NAME_BYTES: usize = 200;

pub(super) struct ModelFolder(PathBuf);

impl ModelFolder {
    pub(super) fn new(folders: &Folders) -> Self {
        Self(folders.data.join("models"))
    }

    /// Where a profile's `model.id: NAME` looks.
    pub(super) fn file(&self, name: &str) -> PathBuf {
        self.0.join(format!("{name}.gguf"))
    }

    /// The models that are there, in order.
    pub(super) fn names(&self) -> Result<Vec<String>> {
        let entries = match fs_err::read_dir(&self.0) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries?,
        };
        let files = entries.filter_map(|entry| entry.ok()?.file_name().into_string().ok());
        let names = files.filter_map(|file| Some(file.strip_suffix(".gguf")?.to_owned()));
        let mut names: Vec<_> = names.filter(|name| check_name(name).is_ok()).collect();
        names.sort();
        Ok(names)
    }

    /// Removes all the files of a model, and says how many bytes they held.
    pub(super) fn remove(&self, name: &str) -> Result<u64> {
        check_name(name)?;
        let model = self.file(KnownModel::find(name).map_or(name, |known| known.name));
        let projector = projector_file(&model);
        let mut freed = None;
        for file in [unfinished(&model), unfinished(&projector), model, projector] {
            if let Ok(found) = file.symlink_metadata() {
                fs_err::remove_file(file)?;
                *freed.get_or_insert(0) += found.len();
            }
        }
        freed.ok_or_else(|| {
            Error::new(Code::NOT_FOUND, format!("no model `{name}` has been pulled"))
                .hint("`glas-harness models` lists them")
        })
    }
}

/// Where `file` is until it is whole and checked.
pub(super) fn unfinished(file: &Path) -> PathBuf {
    file.with_added_extension("part")
}

pub(super) fn check_name(name: &str) -> Result<()> {
    if is_plain(name) && !name.to_ascii_lowercase().ends_with(".mmproj") {
        return Ok(());
    }
    Err(Error::new(Code::BAD_REQUEST, format!("`{name}` cannot be a model's name")).hint(
        "a name has letters, digits, `.`, `_` and `-`, starts with a letter or digit, and does not \
         end in `.mmproj`; `models pull --name` chooses one",
    ))
}

/// Whether `word` is safe as one segment of a path or a URL.
pub(super) fn is_plain(word: &str) -> bool {
    word.len() <= MAX_NAME_BYTES
        && word.starts_with(|first: char| first.is_ascii_alphanumeric())
        && word.chars().all(|letter| letter.is_ascii_alphanumeric() || "._-".contains(letter))
}
