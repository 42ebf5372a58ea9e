//! Letting what the user has installed show through the sandbox's own installs.
//!
//! Most of it does by itself. Where both have changed a package, the user's newer one counts.

use std::ffi::OsStr;
use std::fs::Metadata;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::Path;
use std::time::{Duration, SystemTime};

use rustix::fs::XattrFlags;

use super::layers::{OPAQUE, whiteout};

/// A folder with one of these is a package, which is replaced whole and never mixed.
const PACKAGE_FILES: [&str; 3] = ["package.json", "__init__.py", "RECORD"];
/// What an installer or Python writes again and again. Its loss is not worth a word.
const RECORDS: &[&str] = &[".*", "*.pyc", "lock.yaml", "modules.txt"];
/// Packages are not deeper than this.
const MAX_DEPTH: usize = 6;

struct CatchUp<'a> {
    original: &'a Path,
    top: &'a Path,
    since: SystemTime,
    held: &'a [&'a Path],
    replaced: bool,
}

/// Removes from the layer `top` what the original has a newer version of, but for the `held` files.
/// Says whether there was any.
pub(super) fn with(original: &Path, top: &Path, since: SystemTime, held: &[&Path]) -> bool {
    let mut work = CatchUp { original, top, since, held, replaced: false };
    work.folder(Path::new(""), 0);
    work.replaced
}

/// Whether a file was written or put in its place `since`. Installers keep a file's time, and link
/// one from their store, which changes it for every project that has it.
pub(super) fn is_new(path: &Path, found: &Metadata, since: SystemTime) -> bool {
    let after = |time: std::io::Result<SystemTime>| time.is_ok_and(|time| time >= since);
    if found.is_dir() {
        return after(found.created().or_else(|_| found.modified()));
    }
    let changed = Duration::new(
        found.ctime().max(0).cast_unsigned(),
        found.ctime_nsec().try_into().unwrap_or(0),
    );
    let folder = || path.parent().and_then(|it| it.metadata().ok());
    SystemTime::UNIX_EPOCH + changed >= since
        && (found.nlink() == 1
            || after(found.modified())
            || folder().is_some_and(|it| after(it.modified())))
}

impl CatchUp<'_> {
    fn folder(&mut self, at: &Path, depth: usize) {
        let entries: Vec<_> =
            self.top.join(at).read_dir().into_iter().flatten().flatten().collect();
        for entry in entries {
            let (path, Ok(kind)) = (at.join(entry.file_name()), entry.file_type()) else {
                continue;
            };
            let theirs = self.original.join(&path);
            let is_outdated = match theirs.symlink_metadata() {
                // With nothing left to hide, a whiteout would hide what the user installs later.
                Err(_) if kind.is_char_device() => {
                    let _ = std::fs::remove_file(entry.path());
                    false
                }
                Err(_) => self.has_newer_metadata(at, &entry.file_name()),
                // The agent has removed a folder, such as a scope, into which the user has since installed.
                Ok(found) if kind.is_char_device() && found.is_dir() && !is_package(&theirs) => {
                    found.modified().is_ok_and(|time| time >= self.since)
                }
                Ok(found) if !found.is_dir() || !kind.is_dir() => {
                    is_new(&theirs, &found, self.since)
                }
                Ok(found) if is_package(&theirs) => self.is_reinstalled(&theirs, &found),
                Ok(_) => {
                    if depth < MAX_DEPTH {
                        self.open_up(&path);
                        self.folder(&path, depth + 1);
                    }
                    false
                }
            };
            if is_outdated && !self.held.iter().any(|held| held.starts_with(&path)) {
                let remove =
                    if kind.is_dir() { std::fs::remove_dir_all } else { std::fs::remove_file };
                let is_record = crate::pattern::fits_any(RECORDS, entry.file_name());
                self.replaced |=
                    remove(entry.path()).is_ok() && !kind.is_char_device() && !is_record;
            }
        }
    }

    fn is_reinstalled(&self, package: &Path, found: &Metadata) -> bool {
        let is_rewritten = |file: &Path| {
            file.metadata().and_then(|it| it.modified()).is_ok_and(|it| it >= self.since)
        };
        is_new(package, found, self.since)
            || PACKAGE_FILES.iter().any(|it| is_rewritten(&package.join(it)))
    }

    /// Python names the folder of a package's metadata by its version, so two would both be there.
    fn has_newer_metadata(&self, folder: &Path, name: &OsStr) -> bool {
        let package = name.to_str().and_then(|it| it.strip_suffix(".dist-info")?.split_once('-'));
        package.is_some_and(|(package, _)| {
            let versions = crate::pattern::find(
                &self.original.join(folder),
                &format!("{}-*.dist-info", package.replace('*', "?")),
            );
            versions
                .iter()
                .any(|it| it.metadata().is_ok_and(|found| is_new(it, &found, self.since)))
        })
    }

    /// A folder that was removed and made again hides all of the original's. From now on it hides
    /// only what was there at the time.
    fn open_up(&self, folder: &Path) {
        let ours = self.top.join(folder);
        if rustix::fs::lgetxattr(&ours, OPAQUE, &mut [0; 1]).is_err() {
            return;
        }
        for entry in self.original.join(folder).read_dir().into_iter().flatten().flatten() {
            let path = ours.join(entry.file_name());
            let is_old = entry.metadata().is_ok_and(|it| !is_new(&entry.path(), &it, self.since));
            let hidden = match path.symlink_metadata() {
                Ok(found) if found.is_dir() => {
                    rustix::fs::lsetxattr(&path, OPAQUE, b"y", XattrFlags::empty())
                        .map_err(Into::into)
                }
                Err(_) if is_old => whiteout(&path),
                _ => Ok(()),
            };
            if hidden.is_err() {
                return;
            }
        }
        let _ = rustix::fs::lremovexattr(&ours, OPAQUE);
    }
}

fn is_package(folder: &Path) -> bool {
    PACKAGE_FILES.iter().any(|name| folder.join(name).exists())
}
