//! An open folder whose content is hostile: no link is followed and no open blocks.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd as _, OwnedFd};
use std::path::Path;

use rustix::fs::{self, AtFlags, FileType, Mode, OFlags, Stat};
use rustix::io::Errno;

use crate::Name;
use crate::entry::{FileVersion, Meta};

const READ: OFlags = OFlags::NOFOLLOW.union(OFlags::NONBLOCK).union(OFlags::CLOEXEC);

/// Which permission bits may be added for the owner, for as long as a file or folder is open, where
/// they are missing.
#[derive(Clone, Copy)]
pub(crate) enum Unlock {
    Nothing = 0,
    Reading = 0o500,
    Writing = 0o700,
}

pub(crate) struct OpenFolder {
    pub(crate) fd: OwnedFd,
    unlock: Unlock,
    relock: Option<Mode>,
}

impl OpenFolder {
    /// Opens a folder whose own path is trusted.
    pub(crate) fn root(path: &Path, unlock: Unlock) -> io::Result<Self> {
        let name = path.as_os_str().as_encoded_bytes();
        Self::open(fs::CWD, name, unlock)?.ok_or_else(|| {
            io::Error::new(io::ErrorKind::NotFound, format!("{} is not a folder", path.display()))
        })
    }

    /// `None` if `name` is not a real folder.
    pub(crate) fn folder(&self, name: &[u8]) -> io::Result<Option<Self>> {
        Self::open(&self.fd, name, self.unlock)
    }

    /// `None` unless each part of `path`, which may be empty, is a real folder.
    pub(crate) fn below(&self, path: &[u8]) -> io::Result<Option<Self>> {
        let mut names = path.split(|byte| *byte == b'/');
        let first = names.next().filter(|name| !name.is_empty()).unwrap_or(b".");
        names.try_fold(self.folder(first)?, |at, name| at.map_or(Ok(None), |at| at.folder(name)))
    }

    fn open(at: impl std::os::fd::AsFd, name: &[u8], unlock: Unlock) -> io::Result<Option<Self>> {
        let opened = open_unlocked(at, name, OFlags::DIRECTORY, unlock as u32)?;
        Ok(opened.map(|(fd, _, relock)| Self { fd, unlock, relock }))
    }

    /// `None` if `name` is not a regular file.
    pub(crate) fn file(&self, name: &[u8]) -> io::Result<Option<(File, Stat)>> {
        let needed = self.unlock as u32 & 0o400;
        let Some((fd, stat, relock)) = open_unlocked(&self.fd, name, OFlags::NOCTTY, needed)?
        else {
            return Ok(None);
        };
        if let Some(mode) = relock {
            fs::fchmod(&fd, mode)?;
        }
        Ok(kind(&stat).is_file().then(|| (fd.into(), stat)))
    }

    pub(crate) fn link(&self, name: &[u8]) -> io::Result<Option<Vec<u8>>> {
        match fs::readlinkat(&self.fd, name, Vec::new()) {
            Err(Errno::INVAL) => Ok(None),
            read => Ok(present(read)?.map(std::ffi::CString::into_bytes)),
        }
    }

    pub(crate) fn stat(&self, name: &[u8]) -> io::Result<Option<Stat>> {
        present(fs::statat(&self.fd, name, AtFlags::SYMLINK_NOFOLLOW))
    }

    pub(crate) fn meta(&self, name: &[u8]) -> io::Result<Option<Meta>> {
        Ok(self.stat(name)?.as_ref().map(Meta::from))
    }

    /// Gives `read` the mode, size and content of a file or link. Anything else is `None`.
    pub(crate) fn read<T>(
        &self,
        name: &[u8],
        meta: &Meta,
        read: impl FnOnce((u32, u64), &mut dyn io::Read) -> io::Result<T>,
    ) -> io::Result<Option<T>> {
        if meta.kind().is_symlink() {
            let target = self.link(name)?;
            return target.map(|to| read((meta.mode, to.len() as u64), &mut &*to)).transpose();
        }
        let file = if meta.kind().is_file() { self.file(name)? } else { None };
        file.map(|(mut file, _)| read((meta.mode, meta.size), &mut file)).transpose()
    }

    /// Describes a file or link without keeping its content.
    pub(crate) fn hash(&self, name: &[u8], meta: &Meta) -> io::Result<Option<FileVersion>> {
        self.read(name, meta, |(mode, size), from| {
            FileVersion::read(mode, size, from, |_, _| Ok(()))
        })
    }

    /// Whether its permissions had to be changed to open it. They are put back when it is closed.
    pub(crate) fn was_locked(&self) -> bool {
        self.relock.is_some()
    }

    /// Each name, and whether it is a folder.
    pub(crate) fn list(&self) -> io::Result<Vec<(Name, bool)>> {
        fs::seek(&self.fd, fs::SeekFrom::Start(0))?;
        let mut buffer = Vec::with_capacity(32 << 10);
        let mut entries = fs::RawDir::new(&self.fd, buffer.spare_capacity_mut());
        let mut names = Vec::new();
        while let Some(entry) = entries.next() {
            let Some(entry) = present(entry)? else { break };
            let name = entry.file_name().to_bytes();
            let is_folder = match entry.file_type() {
                FileType::Unknown => self.stat(name)?.is_some_and(|stat| kind(&stat).is_dir()),
                known => known.is_dir(),
            };
            if name != b"." && name != b".." {
                names.push((name.to_vec(), is_folder));
            }
        }
        Ok(names)
    }

    /// Removes `name` and all below it. Inner folders are moved up and not entered, so three
    /// descriptors are enough for any depth.
    pub(crate) fn remove_all(&self, name: &[u8]) -> io::Result<()> {
        let Some(top) = self.folder(name)? else {
            return present(fs::unlinkat(&self.fd, name, AtFlags::empty())).map(drop);
        };
        let (mut pending, mut hoisted) = (top.list()?, 0_u64);
        while let Some((child, _)) = pending.pop() {
            let Some(folder) = top.folder(&child)? else {
                present(fs::unlinkat(&top.fd, &*child, AtFlags::empty()))?;
                continue;
            };
            for (inner, is_folder) in folder.list()? {
                if !is_folder {
                    present(fs::unlinkat(&folder.fd, &*inner, AtFlags::empty()))?;
                    continue;
                }
                let _writable = folder.folder(&inner)?;
                while top.stat(hoisted.to_string().as_bytes())?.is_some() {
                    hoisted += 1;
                }
                fs::renameat(&folder.fd, &*inner, &top.fd, hoisted.to_string())?;
                pending.push((hoisted.to_string().into_bytes(), true));
                hoisted += 1;
            }
            fs::unlinkat(&top.fd, &*child, AtFlags::REMOVEDIR)?;
        }
        Ok(fs::unlinkat(&self.fd, name, AtFlags::REMOVEDIR)?)
    }

    /// The space that everything down to `depth` takes on disk. A file's links share its size.
    pub(crate) fn usage(&self, depth: usize) -> u64 {
        let size = |(name, is_folder): (Name, bool)| {
            let stat = self.stat(&name).ok()??;
            let links = if is_folder { 1 } else { i128::from(stat.st_nlink).max(1) };
            let own = u64::try_from(i128::from(stat.st_blocks) * 512 / links).ok()?;
            let inner = if is_folder && depth > 0 { self.folder(&name).ok()? } else { None };
            Some(own + inner.map_or(0, |folder| folder.usage(depth - 1)))
        };
        self.list().unwrap_or_default().into_iter().filter_map(size).sum()
    }
}

impl Drop for OpenFolder {
    fn drop(&mut self) {
        if let Some(mode) = self.relock {
            let _ = fs::fchmod(&self.fd, mode);
        }
    }
}

/// Opens `name` with the `needed` permission bits set, and gives the mode to put back.
fn open_unlocked(
    at: impl std::os::fd::AsFd,
    name: &[u8],
    flags: OFlags,
    needed: u32,
) -> io::Result<Option<(OwnedFd, Stat, Option<Mode>)>> {
    let (opened, pinned) = match fs::openat(&at, name, READ | flags, Mode::empty()) {
        Err(Errno::ACCESS) if needed != 0 => {
            (fs::openat(&at, name, READ | flags | OFlags::PATH, Mode::empty()), true)
        }
        opened => (opened, false),
    };
    let Some(fd) = present(opened)? else { return Ok(None) };
    let stat = fs::fstat(&fd)?;
    if !kind(&stat).is_dir() && !kind(&stat).is_file() {
        return Ok(None);
    }
    if !pinned && stat.st_mode & needed == needed {
        return Ok(Some((fd, stat, None)));
    }
    let held = held(&fd);
    fs::chmod(&held, Mode::from_raw_mode(stat.st_mode | needed))?;
    let fd = fs::open(&held, OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty())?;
    Ok(Some((fd, stat, Some(Mode::from_raw_mode(stat.st_mode)))))
}

/// A path to the very inode that we hold, whatever has happened to its name since.
pub(crate) fn held(fd: &OwnedFd) -> String {
    format!("/proc/self/fd/{}", fd.as_raw_fd())
}

pub(crate) fn kind(stat: &Stat) -> FileType {
    FileType::from_raw_mode(stat.st_mode)
}

pub(crate) fn size(stat: &Stat) -> u64 {
    stat.st_size.cast_unsigned()
}

/// `None` where the name is gone, or is not the kind of thing that was asked for.
pub(crate) fn present<T>(result: rustix::io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP | Errno::NXIO) => Ok(None),
        Err(error) => Err(error.into()),
    }
}
