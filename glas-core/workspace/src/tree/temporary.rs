//! A sandbox's temporary folders, which a tree reaches by absolute paths.
//!
//! Other things may be mounted below one: the workspace of a repo in `/tmp`, or a lent folder of the
//! host. They are no part of it, wherever a program has moved them.

use std::ffi::OsStr;
use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use glas_core::Result;
use rustix::fs::{AtFlags, Mode, OFlags, StatxFlags};
use rustix::io::Errno;

use super::{FOLDER, Tree, outside};

#[derive(Debug)]
pub(super) struct TemporaryFolder {
    /// As programs see it.
    pub(super) path: PathBuf,
    /// `None` where there is no sandbox, so that paths are resolved and no file is reached.
    pub(super) folder: Option<OwnedFd>,
}

impl Tree {
    /// Also reaches the layout's `private` folders, which must be this machine's own of those names,
    /// made for this sandbox alone.
    pub fn with_private_folders(self) -> Result<Self> {
        let open = |path: &PathBuf| {
            let folder = fs_err::File::open(path.join("."))?.into_file().into();
            Ok(TemporaryFolder { path: path.clone(), folder: Some(folder) })
        };
        Ok(Self { temporary: self.layout.private.iter().map(open).collect::<Result<_>>()?, ..self })
    }

    /// Also reaches the layout's `private` folders as they are mounted around the tree's own folder.
    /// No program may have run in the sandbox yet.
    pub(super) fn with_mounted_private_folders(self) -> io::Result<Self> {
        let enter = |folder: OwnedFd, name: &OsStr| {
            rustix::fs::openat(folder, name, FOLDER | OFlags::PATH, Mode::empty())
        };
        let up = |folder, _| enter(folder, "..".as_ref());
        let top = self.layout.root.iter().skip(1).try_fold(self.folder.try_clone()?, up)?;
        let open = |path: &Path| {
            path.iter().skip(1).try_fold(top.try_clone().ok()?, |at, name| enter(at, name).ok())
        };
        // This is the sandbox's `/` only if the way back leads to the same mount.
        let back = open(&self.layout.root).map(|root| mount_of(&root, "".as_ref())).transpose()?;
        if back != Some(mount_of(&self.folder, "".as_ref())?) {
            return Ok(self);
        }
        let temporary = self.layout.private.iter().filter_map(|path| {
            Some(TemporaryFolder { path: path.clone(), folder: Some(open(path)?) })
        });
        Ok(Self { temporary: temporary.collect(), ..self })
    }

    /// The folder in which `path` starts, and the rest of it.
    pub(super) fn start_of<'a>(&self, path: &'a Path) -> io::Result<(&OwnedFd, &'a Path)> {
        if path.is_relative() {
            return Ok((&self.folder, path));
        }
        let mut folders = self.temporary.iter();
        folders
            .find_map(|own| Some((own.folder.as_ref()?, path.strip_prefix(&own.path).ok()?)))
            .ok_or_else(outside)
    }

    /// Whether the absolute `path` is, or would be, a temporary folder's own file.
    pub(super) fn is_temporary(&self, path: &Path) -> bool {
        let is_mounted = |error: io::Error| error.kind() == io::ErrorKind::CrossesDevices;
        self.temporary.iter().any(|own| path.starts_with(&own.path))
            && !self.parent_of(path, false).is_err_and(is_mounted)
    }
}

/// Fails if something is mounted at `name`. A mount point cannot be renamed, so a name that has
/// passed does not become one.
pub(super) fn refuse_mount_point(folder: &OwnedFd, name: &OsStr) -> io::Result<()> {
    match mount_of(folder, name) {
        Err(Errno::NOENT) => Ok(()),
        mount if mount? == mount_of(folder, "".as_ref())? => Ok(()),
        _ => Err(io::Error::new(io::ErrorKind::CrossesDevices, outside())),
    }
}

/// Before Linux 5.8 a mount has no id, and its device stands in.
fn mount_of(folder: &OwnedFd, name: &OsStr) -> Result<(u64, u32), Errno> {
    let flags = AtFlags::SYMLINK_NOFOLLOW | AtFlags::EMPTY_PATH;
    let stat = rustix::fs::statx(folder, name, flags, StatxFlags::MNT_ID)?;
    Ok(if stat.stx_mask & StatxFlags::MNT_ID.bits() == 0 {
        (stat.stx_dev_major.into(), stat.stx_dev_minor)
    } else {
        (stat.stx_mnt_id, 0)
    })
}
