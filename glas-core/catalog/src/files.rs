//! Finding and reading the files of a catalog folder.

use std::fs;
use std::io::{self, Read as _};
use std::path::{Path, PathBuf};

use glas_core::text::{path_label, visible_line};
use glas_core::{Code, Error, Result};

use crate::yaml::FileFault;

const MAX_FILE_BYTES: u64 = 1 << 20;

/// A catalog on disk.
#[derive(Clone)]
pub(crate) struct CatalogFolder {
    /// As the user named it, for messages.
    pub(crate) named: PathBuf,
    /// Absolute and without links.
    pub(crate) real: PathBuf,
}

impl CatalogFolder {
    /// `None` when nothing is at `path`.
    pub(crate) fn open(path: &Path) -> Result<Option<Self>> {
        match fs::canonicalize(path) {
            Ok(real) if real.is_dir() => Ok(Some(Self { named: path.into(), real })),
            Ok(_) => Err(not_a_catalog(path, "is not a folder")),
            Err(error) if is_absent(path, &error) => Ok(None),
            Err(error) => Err(unreadable(path, &error)),
        }
    }

    /// The YAML files in one of its folders, sorted.
    pub(crate) fn files(&self, folder: &str) -> Result<Vec<PathBuf>> {
        let folder = self.named.join(folder);
        match list(&folder) {
            Ok(paths) => Ok(paths.into_iter().filter(|path| is_yaml(path)).collect()),
            Err(error) if is_absent(&folder, &error) => Ok(Vec::new()),
            Err(error) => Err(unreadable(&folder, &error)),
        }
    }

    /// The YAML files, up to two folders down, that are not directly in one of `folders`.
    pub(crate) fn misplaced_files(&self, folders: &[&str]) -> Vec<PathBuf> {
        let mut misplaced_files = Vec::new();
        let mut level = vec![self.named.clone()];
        for _ in 0..3 {
            level = level.iter().flat_map(|folder| list(folder).unwrap_or_default()).collect();
            let is_read = |path: &Path| {
                folders.iter().any(|folder| path.parent() == Some(&self.named.join(folder)))
            };
            misplaced_files
                .extend(level.iter().filter(|path| is_yaml(path) && !is_read(path)).cloned());
        }
        misplaced_files
    }
}

pub(crate) fn read(path: &Path) -> Result<String, FileFault> {
    let unreadable =
        |error: io::Error| FileFault::new(1, format!("the file cannot be read: {error}"));
    // Opening a FIFO would wait for a writer.
    if !fs::metadata(path).map_err(unreadable)?.is_file() {
        return Err(FileFault::new(1, "not a regular file"));
    }
    let mut bytes = Vec::with_capacity(4096);
    let file = fs::File::open(path).map_err(unreadable)?;
    if file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes).map_err(unreadable)? as u64
        > MAX_FILE_BYTES
    {
        return Err(FileFault::new(1, "the file is larger than 1 MiB"));
    }
    // A NUL is valid UTF-8, but means UTF-16 or a damaged file, and the parser would stop at it.
    let valid = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
    let text = valid.split('\0').next().unwrap_or_default();
    if text.len() < bytes.len() {
        return Err(FileFault::new(
            text.split('\n').count(),
            "the file is not UTF-8 text; save it as UTF-8",
        ));
    }
    Ok(text.to_owned())
}

pub(crate) fn is_yaml(path: &Path) -> bool {
    path.extension()
        .is_some_and(|end| end.eq_ignore_ascii_case("yaml") || end.eq_ignore_ascii_case("yml"))
}

pub(crate) fn not_a_catalog(path: &Path, cause: &str) -> Error {
    Error::new(
        Code::CATALOG_INVALID,
        visible_line(&format!("the catalog {} {cause}", path_label(path))),
    )
    .hint("a catalog is a folder that holds folders such as `profiles` and `routes`")
}

/// Hidden names are left out: editors keep locks and swap files under them.
fn list(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if !entry.file_name().as_encoded_bytes().starts_with(b".") {
            paths.push(entry.path());
        }
    }
    paths.sort();
    Ok(paths)
}

/// A link that leads nowhere is a fault, not an absence.
fn is_absent(path: &Path, error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::NotFound && !path.is_symlink()
}

fn unreadable(path: &Path, error: &io::Error) -> Error {
    not_a_catalog(path, &format!("cannot be read: {error}"))
}
