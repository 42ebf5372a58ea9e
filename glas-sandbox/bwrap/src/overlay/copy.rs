//! Copying what is lent, with its times, since builds go by them.

use std::collections::BTreeMap;
use std::fs::Metadata;
use std::io;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use glas_core::Result;
use rustix::fs::{AtFlags, CWD, Timespec, Timestamps};
use walkdir::WalkDir;

use super::Mask;
use super::catch_up::is_new;

/// Whether `original` takes at most `limit` bytes of a disk.
pub(super) fn fits(original: &Path, limit: u64) -> bool {
    let mut sizes = WalkDir::new(original).into_iter().filter_map(|it| it.ok()?.metadata().ok());
    sizes.try_fold(limit, |left, file| left.checked_sub(file.len().max(4096))).is_some()
}

/// Copies what is new in `original` to `to`, but for the `held` files. Without `since`, all is new.
pub(super) fn changed(
    original: &Path,
    to: &Path,
    since: Option<SystemTime>,
    masks: &[(PathBuf, Mask)],
    held: &[&Path],
) -> Result<()> {
    let mut by_path = BTreeMap::new();
    for (path, mask) in masks {
        if by_path.get(&**path) != Some(&&Mask::Hidden) {
            by_path.insert(&**path, mask);
        }
    }
    let mut walk = WalkDir::new(original).into_iter();
    while let Some(entry) = walk.next() {
        // The user's build may remove a file meanwhile.
        let Some((entry, found)) =
            entry.ok().and_then(|it| it.metadata().ok().map(|found| (it, found)))
        else {
            continue;
        };
        let Ok(path) = entry.path().strip_prefix(original) else { continue };
        let (copy, mask): (PathBuf, _) =
            (to.iter().chain(path).collect(), by_path.get(path).copied());
        let there = copy.symlink_metadata().ok();
        if found.is_dir() && there.as_ref().is_some_and(Metadata::is_dir) && mask.is_none() {
            continue;
        }
        // Whatever is in a new folder is new, though it may have been moved there.
        let is_wanted = mask != Some(&Mask::Hidden)
            && !held.iter().any(|it| it.starts_with(path) && there.is_some())
            && since.is_none_or(|since| {
                entry.path().ancestors().take(entry.depth().max(1)).any(|it| {
                    it.symlink_metadata().is_ok_and(|found| {
                        (there.is_none() || !found.is_dir()) && is_new(it, &found, since)
                    })
                })
            });
        if is_wanted {
            match there {
                Some(there) if there.is_dir() => fs_err::remove_dir_all(&copy)?,
                Some(_) => fs_err::remove_file(&copy)?,
                None => {}
            }
            match one(entry.path(), &found, &copy, mask) {
                Err(error)
                    if !matches!(
                        error.kind(),
                        io::ErrorKind::NotFound | io::ErrorKind::PermissionDenied
                    ) =>
                {
                    return Err(error.into());
                }
                _ => {}
            }
        }
        if found.is_dir() && (!is_wanted || !copy.symlink_metadata().is_ok_and(|it| it.is_dir())) {
            walk.skip_current_dir();
        }
    }
    Ok(())
}

/// Writes `text` at `to`, with the mode and the time of `original` if that exists.
pub(super) fn replaced(original: &Path, to: &Path, text: &str) -> io::Result<()> {
    fs_err::write(to, text)?;
    let Ok(found) = original.metadata() else { return Ok(()) };
    fs_err::set_permissions(to, found.permissions())?;
    keep_time(&found, to)
}

fn one(original: &Path, found: &Metadata, to: &Path, mask: Option<&Mask>) -> io::Result<()> {
    match mask {
        _ if found.is_dir() => return fs_err::create_dir(to),
        Some(Mask::Replaced(text)) => return replaced(original, to, text),
        _ if found.is_symlink() => symlink(original.read_link()?, to)?,
        _ if found.is_file() => drop(fs_err::copy(original, to)?),
        _ => return Ok(()),
    }
    keep_time(found, to)
}

fn keep_time(original: &Metadata, copy: &Path) -> io::Result<()> {
    let time = Timespec { tv_sec: original.mtime(), tv_nsec: original.mtime_nsec() };
    let times = Timestamps { last_access: time, last_modification: time };
    Ok(rustix::fs::utimensat(CWD, copy, &times, AtFlags::SYMLINK_NOFOLLOW)?)
}
