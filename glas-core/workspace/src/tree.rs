//! File access that stays inside one folder, whatever is planted there.

mod list;
mod resolve;
mod temporary;

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::path::{Component, Path, PathBuf};

use glas_core::{Code, Error, Result, text};
use rustix::fs::{AtFlags, FileType, Mode, OFlags, Stat};
use rustix::io::Errno;

use self::temporary::{TemporaryFolder, refuse_mount_point};

const FOLDER: OFlags = OFlags::DIRECTORY.union(OFlags::NOFOLLOW).union(OFlags::CLOEXEC);

/// The paths that programs in a sandbox see.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Layout {
    /// The workspace root: absolute, and with no link in it.
    pub root: PathBuf,
    /// What `~` stands for. It is private too.
    pub home: Option<PathBuf>,
    /// The private folders for temporary files, such as `/tmp`.
    pub private: Vec<PathBuf>,
}

/// A folder whose content is untrusted.
///
/// Its methods take paths from the root, or absolute ones in a temporary folder, and open them a name
/// at a time without following a link. They block. Their errors are written for the model, and name no path of the host.
#[derive(Debug)]
pub struct Tree {
    folder: OwnedFd,
    layout: Layout,
    temporary: Vec<TemporaryFolder>,
}

impl Tree {
    /// The host's `folder`, which programs see as `layout` says.
    pub fn open(folder: &Path, layout: Layout) -> Result<Self> {
        let folder = fs_err::File::open(folder.join("."))?.into_file().into();
        Ok(Self { folder, layout, temporary: Vec::new() })
    }

    /// A folder under its own name, with `/tmp` and `~` private as in a sandbox. It reaches no file
    /// in those.
    pub fn at(folder: impl AsRef<Path>) -> Result<Self> {
        let root = fs_err::canonicalize(folder.as_ref())?;
        let home =
            std::env::home_dir().filter(|home| home.is_absolute() && home.parent().is_some());
        let layout = Layout { root: root.clone(), home, private: vec!["/tmp".into()] };
        let temporary = vec![TemporaryFolder { path: "/tmp".into(), folder: None }];
        Ok(Self { temporary, ..Self::open(&root, layout)? })
    }

    /// A regular file's content, or `None` when nothing is there. A file of more than `limit`
    /// bytes, a folder, a link or a special file is an error.
    pub fn read(&self, path: &Path, limit: u64) -> Result<Option<Vec<u8>>> {
        let read =
            self.parent_of(path, false).and_then(|(folder, name)| read_in(&folder, name, limit));
        match read {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            read => read.map(Some).map_err(|error| failure("read", path, &error)),
        }
    }

    /// Creates or replaces a file, with any missing folders. It is replaced whole, so another hard
    /// link to it keeps the old content. Its permissions stay.
    pub fn write(&self, path: &Path, content: &[u8]) -> Result<()> {
        self.parent_of(path, true)
            .and_then(|(folder, name)| write_in(&folder, name, content))
            .map_err(|error| failure("write", path, &error))
    }

    /// Creates a folder and those above it, unless they exist.
    pub fn make_folder(&self, path: &Path) -> Result<()> {
        self.descend(path, true).map(drop).map_err(|error| failure("create", path, &error))
    }

    /// The root, as programs see it.
    pub fn root(&self) -> &Path {
        &self.layout.root
    }

    /// Goes through `view` from now on: the same folder, with a sandbox's mounts below and around it.
    pub(crate) fn seen_through(self, view: OwnedFd) -> Result<Self> {
        let identity = |fd| rustix::fs::fstat(fd).map(|stat| (stat.st_dev, stat.st_ino));
        if identity(&view).map_err(io::Error::from)?
            != identity(&self.folder).map_err(io::Error::from)?
        {
            return Err(Error::new(
                Code::INTERNAL,
                "the sandbox did not start in the session's files",
            ));
        }
        Ok(Self { folder: view, ..self }.with_mounted_private_folders()?)
    }

    /// The folder that holds `path`, and its name there. The root is `.` in itself.
    fn parent_of<'a>(&self, path: &'a Path, create: bool) -> io::Result<(OwnedFd, &'a OsStr)> {
        let (start, rest) = self.start_of(path)?;
        let mut above = rest.components();
        let name = above.next_back().map_or(Ok(OsStr::new(".")), name_of)?;
        let folder = descend(start, above.as_path(), create, path.is_absolute())?;
        if path.is_absolute() {
            refuse_mount_point(&folder, name)?;
        }
        Ok((folder, name))
    }

    fn descend(&self, path: &Path, create: bool) -> io::Result<OwnedFd> {
        let (start, rest) = self.start_of(path)?;
        descend(start, rest, create, path.is_absolute())
    }
}

/// The folder at `path` below `start`. With `one_mount`, nothing that is mounted there is entered.
fn descend(start: &OwnedFd, path: &Path, create: bool, one_mount: bool) -> io::Result<OwnedFd> {
    let names: Vec<_> = path.components().map(name_of).collect::<io::Result<_>>()?;
    names.into_iter().try_fold(start.try_clone()?, |folder, name| {
        if one_mount {
            refuse_mount_point(&folder, name)?;
        }
        let enter = || rustix::fs::openat(&folder, name, FOLDER | OFlags::PATH, Mode::empty());
        match enter() {
            Err(Errno::NOENT) if create => {
                match rustix::fs::mkdirat(&folder, name, Mode::from_raw_mode(0o777)) {
                    Ok(()) | Err(Errno::EXIST) => Ok(enter()?),
                    Err(errno) => Err(errno.into()),
                }
            }
            entered => Ok(entered?),
        }
    })
}

fn outside() -> io::Error {
    io::Error::other("it is outside the workspace")
}

fn name_of(component: Component<'_>) -> io::Result<&OsStr> {
    match component {
        Component::Normal(_) | Component::CurDir => Ok(component.as_os_str()),
        _ => Err(outside()),
    }
}

fn inspect(folder: &OwnedFd, name: &OsStr) -> io::Result<Stat> {
    Ok(rustix::fs::statat(folder, name, AtFlags::SYMLINK_NOFOLLOW)?)
}

fn require_file(stat: &Stat) -> io::Result<()> {
    Err(io::Error::other(match FileType::from_raw_mode(stat.st_mode) {
        FileType::RegularFile => return Ok(()),
        FileType::Directory => "it is a folder",
        FileType::Symlink => "it is a symbolic link",
        _ => "it is not a regular file",
    }))
}

fn read_in(folder: &OwnedFd, name: &OsStr, limit: u64) -> io::Result<Vec<u8>> {
    require_file(&inspect(folder, name)?)?;
    // The file may have been replaced by a link or a special file since it was looked at.
    let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::openat(folder, name, flags, Mode::empty())?);
    let stat = rustix::fs::fstat(&file)?;
    require_file(&stat)?;
    let mut size = stat.st_size.cast_unsigned();
    let mut content = Vec::new();
    if size <= limit {
        content.try_reserve_exact(usize::try_from(size).unwrap_or_default())?;
        size = file.take(limit.saturating_add(1)).read_to_end(&mut content)? as u64;
    }
    if size > limit {
        return Err(io::Error::other(format!("it has {size} bytes, and the limit is {limit}")));
    }
    Ok(content)
}

fn write_in(folder: &OwnedFd, name: &OsStr, content: &[u8]) -> io::Result<()> {
    let mode = match inspect(folder, name) {
        Ok(stat) => {
            require_file(&stat).map(|()| Some(Mode::from_raw_mode(stat.st_mode & 0o777)))?
        }
        Err(error) if error.kind() == io::ErrorKind::NotFound => None,
        Err(error) => return Err(error),
    };
    let draft = format!(".{}", glas_core::id::new_id("glas").map_err(io::Error::other)?);
    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
    let mut file =
        File::from(rustix::fs::openat(folder, &draft, flags, Mode::from_raw_mode(0o666))?);
    let written = file.write_all(content).and_then(|()| {
        mode.map_or(Ok(()), |mode| rustix::fs::fchmod(&file, mode))?;
        // A script cannot be run while it is open for writing.
        drop(file);
        Ok(rustix::fs::renameat(folder, &draft, folder, name)?)
    });
    if written.is_err() {
        let _ = rustix::fs::unlinkat(folder, &draft, AtFlags::empty());
    }
    written
}

/// Why `action`, such as `read`, failed on a workspace's `path`, in words for the model.
pub fn failure(action: &str, path: &Path, error: &io::Error) -> Error {
    let cause = match Errno::from_io_error(error) {
        Some(Errno::NOENT) => "it does not exist".to_owned(),
        Some(Errno::NOTDIR | Errno::LOOP) => "a part of the path is not a folder".to_owned(),
        Some(Errno::ACCESS | Errno::PERM) => "permission is denied".to_owned(),
        Some(Errno::ROFS) => "it is read-only".to_owned(),
        Some(Errno::NAMETOOLONG) => "the name is too long".to_owned(),
        Some(Errno::INVAL) => "the name is not valid".to_owned(),
        _ => error.to_string(),
    };
    let label = if path.as_os_str().is_empty() { ".".to_owned() } else { text::path_label(path) };
    let shown = text::preview(&text::visible_line(&label), 300);
    Error::new(Code::TOOL_FAILED, format!("cannot {action} `{shown}`: {cause}"))
}
