//! A folder of this machine whose content came from elsewhere. No link in it is followed.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Component, Path, PathBuf};
use std::time::SystemTime;

use rustix::fs::{self, AtFlags, Dir, FileType, Mode, OFlags, Stat};
use rustix::io::Errno;

const READ: OFlags = OFlags::NOFOLLOW.union(OFlags::NONBLOCK).union(OFlags::CLOEXEC);
/// As deep as checkpoints, and `scan` in `files.sh`, look.
pub(crate) const MAX_DEPTH: usize = 129;

/// A digest of metadata that any change to a file or link changes too. All folders have the same
/// one.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Stamp(u64);

impl Stamp {
    pub(crate) const FOLDER: Self = Self(0);

    pub(crate) fn of(stat: &Stat) -> Self {
        if kind(stat).is_dir() {
            return Self::FOLDER;
        }
        let mut hasher = DefaultHasher::new();
        (stat.st_ino, stat.st_size, stat.st_mode, stat.st_ctime, stat.st_ctime_nsec)
            .hash(&mut hasher);
        Self(hasher.finish() | 1)
    }
}

pub(crate) struct Local(OwnedFd);

impl Local {
    pub(crate) fn open(folder: &Path) -> io::Result<Self> {
        Ok(Self(fs_err::File::open(folder.join("."))?.into_file().into()))
    }

    /// `path` and all below it, but for special files. The root itself is left out.
    pub(crate) fn walk(&self, path: &Path) -> io::Result<BTreeMap<PathBuf, Stamp>> {
        let mut found = BTreeMap::new();
        if path.as_os_str().is_empty() {
            visit(&self.0, ".".as_ref(), path, &mut found)?;
            found.remove(path);
        } else if let Some((folder, name)) = present(self.beside(path, false))? {
            visit(&folder, name, path, &mut found)?;
        }
        Ok(found)
    }

    pub(crate) fn stat(&self, path: &Path) -> io::Result<Option<Stat>> {
        present(self.beside(path, false).and_then(|(folder, name)| inspect(&folder, name)))
    }

    pub(crate) fn link(&self, path: &Path) -> Option<PathBuf> {
        let (folder, name) = self.beside(path, false).ok()?;
        Some(OsString::from_vec(fs::readlinkat(folder, name, Vec::new()).ok()?.into_bytes()).into())
    }

    /// A file or folder, opened. `None` for anything else.
    pub(crate) fn file(&self, path: &Path) -> io::Result<Option<(File, Stat)>> {
        let open = |(folder, name)| fs::openat(folder, name, READ | OFlags::NOCTTY, Mode::empty());
        let Some(file) = present(self.beside(path, false).and_then(open))? else { return Ok(None) };
        let stat = fs::fstat(&file)?;
        Ok((kind(&stat).is_file() || kind(&stat).is_dir()).then(|| (file.into(), stat)))
    }

    pub(crate) fn put_folder(&self, path: &Path) -> io::Result<()> {
        let (folder, name) = self.beside(path, true)?;
        Ok(enter(&folder, name, true).map(drop)?)
    }

    pub(crate) fn put_link(&self, path: &Path, target: &OsStr) -> io::Result<Stamp> {
        self.replace(path, |folder, draft| Ok(fs::symlinkat(target, folder, draft)?))
    }

    pub(crate) fn put_file(
        &self,
        path: &Path,
        mode: u32,
        modified: SystemTime,
        content: &mut impl Read,
    ) -> io::Result<Stamp> {
        self.replace(path, |folder, draft| {
            let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
            let mut file = File::from(fs::openat(folder, draft, flags, Mode::RUSR)?);
            io::copy(content, &mut file)?;
            fs::fchmod(&file, Mode::from_raw_mode(mode & 0o777) | Mode::RUSR)?;
            file.set_modified(modified)
        })
    }

    /// A folder stays while anything is in it.
    pub(crate) fn remove(&self, path: &Path) -> io::Result<()> {
        let Some((folder, name)) = present(self.beside(path, false))? else { return Ok(()) };
        let removed = fs::unlinkat(&folder, name, AtFlags::empty()).or_else(|errno| match errno {
            Errno::ISDIR => fs::unlinkat(&folder, name, AtFlags::REMOVEDIR),
            _ => Err(errno),
        });
        if removed == Err(Errno::NOTEMPTY) { Ok(()) } else { present(removed).map(drop) }
    }

    /// Replaces whatever is at `path` in one step, so that a file is never half written.
    fn replace(
        &self,
        path: &Path,
        make: impl FnOnce(&OwnedFd, &str) -> io::Result<()>,
    ) -> io::Result<Stamp> {
        let (folder, name) = self.beside(path, true)?;
        if inspect(&folder, name).is_ok_and(|stat| kind(&stat).is_dir()) {
            self.walk(path)?.keys().rev().try_for_each(|inner| self.remove(inner))?;
        }
        let draft = format!(".{}", glas_core::id::new_id("glas").map_err(io::Error::other)?);
        let placed =
            make(&folder, &draft).and_then(|()| Ok(fs::renameat(&folder, &draft, &folder, name)?));
        if placed.is_err() {
            let _ = fs::unlinkat(&folder, &draft, AtFlags::empty());
        }
        placed.and_then(|()| Ok(Stamp::of(&inspect(&folder, name)?)))
    }

    /// The folder that holds `path`, and its name there.
    fn beside<'a>(&self, path: &'a Path, make: bool) -> Result<(OwnedFd, &'a OsStr), Errno> {
        let mut names = path.components().map(|part| match part {
            Component::Normal(name) => Ok(name),
            _ => Err(Errno::INVAL),
        });
        let name = names.next_back().ok_or(Errno::INVAL)??;
        let root = rustix::io::fcntl_dupfd_cloexec(&self.0, 0)?;
        Ok((names.try_fold(root, |folder, name| enter(&folder, name?, make))?, name))
    }
}

/// With `make`, a folder takes the place of whatever else has its name.
fn enter(folder: &OwnedFd, name: &OsStr, make: bool) -> Result<OwnedFd, Errno> {
    let open = || fs::openat(folder, name, READ | OFlags::DIRECTORY, Mode::empty());
    match open() {
        Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP) if make => {
            let _ = fs::unlinkat(folder, name, AtFlags::empty());
            fs::mkdirat(folder, name, Mode::from_raw_mode(0o777)).and_then(|()| open())
        }
        opened => opened,
    }
}

fn visit(
    folder: &OwnedFd,
    name: &OsStr,
    path: &Path,
    found: &mut BTreeMap<PathBuf, Stamp>,
) -> io::Result<()> {
    let Some(stat) = present(inspect(folder, name))? else { return Ok(()) };
    let kind = kind(&stat);
    if kind.is_dir() || kind.is_file() || kind.is_symlink() {
        found.insert(path.to_owned(), Stamp::of(&stat));
    }
    if kind.is_dir()
        && path.iter().count() < MAX_DEPTH
        && let Some(inner) = present(enter(folder, name, false))?
    {
        for child in Dir::read_from(&inner)? {
            let child = child?;
            let name = OsStr::from_bytes(child.file_name().to_bytes());
            if name != "." && name != ".." {
                visit(&inner, name, &path.join(name), found)?;
            }
        }
    }
    Ok(())
}

fn inspect(folder: &OwnedFd, name: &OsStr) -> Result<Stat, Errno> {
    fs::statat(folder, name, AtFlags::SYMLINK_NOFOLLOW)
}

pub(crate) fn kind(stat: &Stat) -> FileType {
    FileType::from_raw_mode(stat.st_mode)
}

/// `None` where the name is gone, or is not the kind of thing that was asked for.
fn present<T>(result: Result<T, Errno>) -> io::Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP | Errno::NXIO) => Ok(None),
        Err(errno) => Err(errno.into()),
    }
}
