//! What a working folder that is handed on holds, and how it is made to hold something else.

use std::io;

use glas_core::Result;
use rustix::fs::{self, AtFlags, Mode};

use crate::entry::{FileVersion, Meta, modified_at};
use crate::folder::{OpenFolder, present};
use crate::{Name, failed};

/// The tracked content of a working folder, in path order.
#[derive(Default)]
pub(crate) struct Inventory {
    pub(crate) files: Vec<InventoryFile>,
    pub(crate) folders: Vec<Name>,
}

pub(crate) struct InventoryFile {
    pub(crate) path: Name,
    pub(crate) entry: FileVersion,
    pub(crate) meta: Meta,
}

impl Inventory {
    /// The files at and after `path`.
    pub(crate) fn from(&self, path: &[u8]) -> &[InventoryFile] {
        self.files.get(self.files.partition_point(|held| *held.path < *path)..).unwrap_or_default()
    }

    /// Removes from `root` all but `files` and `folders`, and makes the missing folders. Both are in path order.
    pub(crate) fn reshape<'a>(
        &self,
        root: &OpenFolder,
        files: impl Iterator<Item = &'a Name>,
        folders: &[Name],
    ) -> Result<()> {
        let mut wanted = files.peekable();
        for InventoryFile { path, .. } in &self.files {
            while wanted.next_if(|wanted| *wanted < path).is_some() {}
            if wanted.peek() != Some(&path) {
                present(fs::unlinkat(&root.fd, &**path, AtFlags::empty()))
                    .map_err(failed("delete", path))?;
            }
        }
        for path in self.folders.iter().rev().filter(|path| folders.binary_search(path).is_err()) {
            match fs::unlinkat(&root.fd, &**path, AtFlags::REMOVEDIR) {
                // The sandbox may have made a mount point in it.
                Ok(()) | Err(rustix::io::Errno::NOTEMPTY | rustix::io::Errno::BUSY) => {}
                Err(error) => return Err(failed("delete", path)(error.into())),
            }
        }
        for path in folders.iter().filter(|path| self.folders.binary_search(path).is_err()) {
            match fs::mkdirat(&root.fd, &**path, Mode::from_raw_mode(0o777)) {
                // The sandbox may have made it already, on the way to a mount point.
                Ok(()) | Err(rustix::io::Errno::EXIST) => {}
                Err(error) => return Err(failed("create", path)(error.into())),
            }
        }
        Ok(())
    }
}

impl InventoryFile {
    /// Gives the file this modification time, and then its metadata.
    pub(crate) fn with_time(&self, root: &OpenFolder, modified: i64) -> io::Result<Meta> {
        if self.meta.modified == modified {
            return Ok(self.meta);
        }
        fs::utimensat(&root.fd, &*self.path, &modified_at(modified), AtFlags::SYMLINK_NOFOLLOW)?;
        root.meta(&self.path)?.ok_or_else(|| io::ErrorKind::NotFound.into())
    }
}
