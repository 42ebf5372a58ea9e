//! The copy of the host's skills that a sandbox sees.

use std::fs::{DirBuilder, Permissions};
use std::io::ErrorKind;
use std::os::unix::fs::{DirBuilderExt as _, PermissionsExt as _};
use std::path::{Path, PathBuf};

use glas_core::{Code, Error, Result, text};

use crate::discovery::{FoundSkill, SkillSet, SkipKind, is_left_out};
use crate::host::file_within;

const MAX_ENTRIES_A_SKILL: usize = 1000;
const MAX_BYTES_A_SKILL: u64 = 16 << 20;
const MAX_BYTES_IN_ALL: u64 = 128 << 20;
/// The list of skills is kept beside the mirror, so that the sandbox does not see it.
const INDEX_FILE: &str = "index.json";

pub(crate) fn folder(scratch: &Path) -> PathBuf {
    scratch.join("skills")
}

/// Copies each skill to a folder of its name, keeps the outcome for [`load`], and gives the mirror.
pub(crate) fn create(mut set: SkillSet, scratch: &Path) -> Result<PathBuf> {
    let mirror = folder(scratch);
    DirBuilder::new().recursive(true).mode(0o700).create(&mirror)?;
    for_each_copyable(&mut set, |skill, files| {
        let copy = mirror.join(&skill.document.name);
        for file in files {
            let target = copy.join(&file.path);
            fs_err::create_dir_all(target.parent().unwrap_or(&copy))?;
            fs_err::copy(&file.real, &target)?;
            let mode = if file.is_program { 0o555 } else { 0o444 };
            fs_err::set_permissions(&target, Permissions::from_mode(mode))?;
        }
        skill.folder = copy;
        Ok(())
    });
    fs_err::write(scratch.join(INDEX_FILE), serde_json::to_vec(&set)?)?;
    Ok(mirror)
}

/// Skips what [`create`] would skip, and copies nothing.
pub(crate) fn check(set: &mut SkillSet) {
    for_each_copyable(set, |_, _| Ok(()));
}

/// What [`create`] left in `scratch`.
pub(crate) fn load(scratch: &Path) -> Result<SkillSet> {
    match fs_err::read(scratch.join(INDEX_FILE)) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(SkillSet::default()),
        json => Ok(serde_json::from_slice(&json?)?),
    }
}

fn for_each_copyable(set: &mut SkillSet, act: impl Fn(&mut FoundSkill, &[File]) -> Result<()>) {
    let mut total = 0;
    for mut skill in std::mem::take(&mut set.skills) {
        let outcome = Contents::of(&skill.folder).and_then(|contents| {
            if total + contents.bytes > MAX_BYTES_IN_ALL {
                return Err(over(format!("{} MiB, with the other skills", MAX_BYTES_IN_ALL >> 20)));
            }
            total += contents.bytes;
            skill.document.warnings.extend(contents.left_out);
            act(&mut skill, &contents.files)
        });
        match outcome {
            Ok(()) => set.skills.push(skill),
            Err(error) => set.skip(skill.file, SkipKind::Broken, error.message),
        }
    }
}

/// What is copied of one skill.
#[derive(Default)]
pub(crate) struct Contents {
    pub files: Vec<File>,
    bytes: u64,
    left_out: Vec<String>,
}

pub(crate) struct File {
    /// From the skill's folder.
    pub path: PathBuf,
    real: PathBuf,
    is_program: bool,
}

impl Contents {
    pub(crate) fn of(skill: &Path) -> Result<Self> {
        let (mut contents, mut pending, mut entries) = (Self::default(), vec![PathBuf::new()], 0);
        while let Some(folder) = pending.pop() {
            for entry in fs_err::read_dir(skill.join(&folder))? {
                let entry = entry?;
                if is_left_out(&entry.file_name().to_string_lossy()) {
                    continue;
                }
                entries += 1;
                if entries > MAX_ENTRIES_A_SKILL {
                    return Err(over(format!("{MAX_ENTRIES_A_SKILL} files and folders")));
                }
                let (path, kind) = (folder.join(entry.file_name()), entry.file_type()?);
                if kind.is_dir() {
                    pending.push(path);
                } else if kind.is_file() {
                    contents.add(path, entry.path())?;
                } else {
                    match file_within(skill, &entry.path()) {
                        Ok(real) => contents.add(path, real)?,
                        Err(why) => contents
                            .left_out
                            .push(format!("{} is left out: {why}", text::path_label(&path))),
                    }
                }
            }
        }
        contents.files.sort_unstable_by(|a, b| a.path.cmp(&b.path));
        Ok(contents)
    }

    fn add(&mut self, path: PathBuf, real: PathBuf) -> Result<()> {
        let metadata = fs_err::metadata(&real)?;
        self.bytes = self.bytes.saturating_add(metadata.len());
        if self.bytes > MAX_BYTES_A_SKILL {
            return Err(over(format!("{} MiB", MAX_BYTES_A_SKILL >> 20)));
        }
        self.files.push(File {
            path,
            real,
            is_program: metadata.permissions().mode() & 0o111 != 0,
        });
        Ok(())
    }
}

fn over(limit: impl std::fmt::Display) -> Error {
    Error::new(Code::LIMIT_EXCEEDED, format!("its folder holds over {limit}"))
}
