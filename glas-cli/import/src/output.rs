//! The files of an import, which are written all or not at all.

use std::collections::BTreeMap;
use std::io::Write as _;
use std::path::{Path, PathBuf};

use fs_err::os::unix::fs::OpenOptionsExt as _;
use glas_core::{Code, Error, Result, text};

use crate::source::bad;

#[derive(Default)]
pub(crate) struct OutputFiles {
    /// The content, and whether it is a program.
    files: BTreeMap<PathBuf, (Vec<u8>, bool)>,
    /// A path that two different contents were meant for.
    clash: Option<PathBuf>,
}

impl OutputFiles {
    pub(crate) fn add(&mut self, path: impl Into<PathBuf>, content: Vec<u8>, is_program: bool) {
        let (path, file) = (path.into(), (content, is_program));
        if self.files.get(&path).is_some_and(|earlier| *earlier != file) {
            self.clash = Some(path.clone());
        }
        self.files.insert(path, file);
    }

    pub(crate) fn paths(&self) -> impl Iterator<Item = &Path> {
        self.files.keys().map(PathBuf::as_path)
    }

    pub(crate) fn has_below(&self, folder: &Path) -> bool {
        self.files.keys().any(|path| path.starts_with(folder))
    }

    pub(crate) fn write(&self, folder: &Path) -> Result<()> {
        if let Some(path) = &self.clash {
            let cause =
                format!("two things in the set-up would both become {}", text::path_label(path));
            return Err(bad(
                cause,
                "rename one, so that they differ in more than case and punctuation",
            ));
        }
        let mut targets = self.files.keys().map(|path| folder.join(path));
        if let Some(taken) = targets.find(|path| path.symlink_metadata().is_ok()) {
            let cause = format!("{} exists, so nothing was written", text::path_label(&taken));
            return Err(bad(cause, "give --output a new or empty folder"));
        }
        let mut created = Vec::new();
        let written = self.files.iter().try_for_each(|(path, (content, is_program))| {
            let path = folder.join(path);
            fs_err::create_dir_all(path.parent().unwrap_or(folder))?;
            // Notes and identity files are personal.
            let mode = if *is_program { 0o700 } else { 0o600 };
            let mut file =
                fs_err::OpenOptions::new().write(true).create_new(true).mode(mode).open(&path)?;
            created.push(path);
            file.write_all(content)
        });
        written.map_err(|error| {
            for path in created {
                let _ = std::fs::remove_file(path);
            }
            Error::new(Code::IO, error.to_string())
                .hint("give --output a folder that you can write to")
        })
    }
}
