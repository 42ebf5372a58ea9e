//! Looks at single paths in the workspace or the checkout, and writes the workspace's. No link is
//! followed.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use glas_core::{Code, Error, Result};
use rustix::fs::{self, AtFlags, Mode, OFlags};
use rustix::io::Errno;

use crate::contents::{ContentStore, MAX_FILE};
use crate::entry::{FileStep, FileVersion, VersionKind, deletions_first};
use crate::folder::{OpenFolder, Unlock, present};
use crate::scan::MAX_DEPTH;
use crate::{Name, failed, join, label, parents, split};

/// A file is written under this name and then renamed, so that it is never seen half done.
pub(crate) const PARTIAL: &[u8] = b".glas-harness-partial";

/// Without this folder, git does not take `.git` for a repository. It may be empty.
pub(crate) const REFS: &[u8] = b".git/refs";

pub(crate) struct FileTree {
    pub(crate) root: OpenFolder,
}

/// What is at a path.
#[derive(PartialEq)]
pub(crate) enum PathContent {
    Nothing,
    File(FileVersion),
    Folder,
    Special,
    /// The path cannot exist, since this parent of it is not a folder.
    Behind(Name),
}

impl PathContent {
    pub(crate) fn entry(&self) -> Option<FileVersion> {
        if let Self::File(entry) = self { Some(*entry) } else { None }
    }
}

impl FileTree {
    pub(crate) fn checkout(path: &Path) -> Result<Self> {
        Ok(Self { root: OpenFolder::root(path, Unlock::Nothing)? })
    }

    /// Writes here succeed whatever is in their way.
    pub(crate) fn workspace(path: &Path) -> Result<Self> {
        Ok(Self { root: OpenFolder::root(path, Unlock::Writing)? })
    }

    /// The deepest open folder on the way to `path`, and the first part of `path` that is none.
    pub(crate) fn nearest<'a>(&self, path: &'a [u8]) -> io::Result<(OpenFolder, Option<&'a [u8]>)> {
        let mut folder = self.root.folder(b".")?.ok_or(Errno::NOENT)?;
        let way: Vec<_> = [path].into_iter().chain(parents(path)).collect();
        for part in way.into_iter().rev().filter(|part| !part.is_empty()) {
            match folder.folder(split(part).1)? {
                Some(inner) => folder = inner,
                None => return Ok((folder, Some(part))),
            }
        }
        Ok((folder, None))
    }

    /// What is at the step's path. A file with the content of either side shares its place in the
    /// store, and any other is kept in `keep_in`, if that is given.
    pub(crate) fn look(
        &self,
        step: &FileStep,
        keep_in: Option<&ContentStore>,
    ) -> Result<PathContent> {
        let look = || {
            let (parent, name) = split(&step.path);
            let (folder, missing) = self.nearest(parent)?;
            if let Some(part) = missing {
                let blocked = folder.stat(split(part).1)?.is_some();
                return Ok(if blocked {
                    PathContent::Behind(part.to_vec())
                } else {
                    PathContent::Nothing
                });
            }
            let Some(meta) = folder.meta(name)? else { return Ok(PathContent::Nothing) };
            if meta.kind().is_dir() {
                return Ok(PathContent::Folder);
            }
            let mut sides = step.old.iter().chain(&step.new).filter(|side| side.size == meta.size);
            let may_be_known = sides.clone().any(|side| side.kind != VersionKind::Unkept);
            if meta.size > MAX_FILE && !may_be_known {
                return Ok(PathContent::File(FileVersion::unkept(&meta)));
            }
            let found = match (folder.hash(name, &meta)?, keep_in) {
                (Some(found), _) if let Some(side) = sides.find(|side| side.hash == found.hash) => {
                    Some(FileVersion { place: side.place, ..found })
                }
                (Some(_), Some(contents)) => folder
                    .read(name, &meta, |file, from| contents.keep_after(step.old, file, from))?,
                (found, _) => found,
            };
            Ok(found.map_or(PathContent::Special, PathContent::File))
        };
        look().map_err(failed("read", &step.path))
    }

    /// Whether a new file can go to `path`, where `found` is, once `leaving` have been deleted.
    pub(crate) fn has_room(
        &self,
        path: &[u8],
        found: &PathContent,
        leaving: &BTreeSet<&[u8]>,
    ) -> Result<bool> {
        Ok(match found {
            PathContent::Nothing => true,
            PathContent::Behind(parent) => leaving.contains(&**parent),
            PathContent::Folder => self.holds_only(path, leaving)?,
            PathContent::File(_) | PathContent::Special => false,
        })
    }

    /// Fails, naming the paths, unless each step starts from what is there.
    pub(crate) fn check(&self, steps: &[FileStep]) -> Result<()> {
        let (leaving, mut conflicts) = (leaving(steps), Vec::new());
        for step in steps {
            let found = self.look(step, None)?;
            let fits = match step.old {
                None => self.has_room(&step.path, &found, &leaving)?,
                old => found.entry() == old,
            };
            conflicts.extend((!fits).then_some(&*step.path));
        }
        if conflicts.is_empty() { Ok(()) } else { Err(changed_meanwhile(&conflicts)) }
    }

    pub(crate) fn holds_only(&self, path: &[u8], files: &BTreeSet<&[u8]>) -> io::Result<bool> {
        let (folder, None) = self.nearest(path)? else { return Ok(false) };
        for (name, is_folder) in folder.list()? {
            let inner = join(path, &name);
            let may_enter = is_folder && parents(&inner).count() < MAX_DEPTH;
            if !(files.contains(&*inner) || may_enter && self.holds_only(&inner, files)?) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Gives each path its new content and permissions.
    pub(crate) fn restore(&self, contents: &ContentStore, steps: &[FileStep]) -> Result<()> {
        deletions_first(steps)
            .try_for_each(|(_, step)| self.put(contents, &step.path, step.new))?;
        if steps.iter().any(|step| step.path == b".git/HEAD" && step.new.is_some()) {
            self.make_folder(REFS)?;
        }
        Ok(())
    }

    /// Writes or deletes one path.
    pub(crate) fn put(
        &self,
        contents: &ContentStore,
        path: &[u8],
        entry: Option<FileVersion>,
    ) -> Result<()> {
        let Some(entry) = entry else { return self.delete(path).map_err(failed("delete", path)) };
        self.replace(path, |folder| create(folder, PARTIAL, contents, path, &entry).map(drop))
    }

    /// Puts at `path` what `make` creates under the name [`PARTIAL`].
    pub(crate) fn replace(
        &self,
        path: &[u8],
        make: impl FnOnce(&OpenFolder) -> Result<()>,
    ) -> Result<()> {
        let (parent, name) = split(path);
        let folder = self.make_folder(parent).map_err(failed("write", path))?;
        folder.remove_all(PARTIAL)?;
        make(&folder)?;
        if folder.meta(name)?.is_some_and(|meta| meta.kind().is_dir()) {
            folder.remove_all(name)?;
        }
        fs::renameat(&folder.fd, PARTIAL, &folder.fd, name)
            .map_err(|e| failed("write", path)(e.into()))
    }

    pub(crate) fn make_folder(&self, path: &[u8]) -> io::Result<OpenFolder> {
        loop {
            let (folder, missing) = self.nearest(path)?;
            let Some(part) = missing else { return Ok(folder) };
            folder.remove_all(split(part).1)?;
            fs::mkdirat(&folder.fd, split(part).1, Mode::from_raw_mode(0o777))?;
        }
    }

    fn delete(&self, path: &[u8]) -> io::Result<()> {
        let (parent, name) = split(path);
        if let (folder, None) = self.nearest(parent)? {
            match fs::unlinkat(&folder.fd, name, AtFlags::empty()) {
                // Only a folder that was too deep to enter is tracked as one path.
                Err(Errno::ISDIR) if parents(path).count() >= MAX_DEPTH => {
                    folder.remove_all(name)?;
                }
                Err(Errno::ISDIR) => {}
                result => drop(present(result)?),
            }
        }
        self.prune(path, &|folder| folder == REFS)
    }

    /// Removes the empty folders above `path`, up to one that `stays`.
    pub(crate) fn prune(&self, path: &[u8], stays: &dyn Fn(&[u8]) -> bool) -> io::Result<()> {
        for (above, name) in parents(path).take_while(|folder| !stays(folder)).map(split) {
            if let (folder, None) = self.nearest(above)?
                && present(fs::unlinkat(&folder.fd, name, AtFlags::REMOVEDIR)).is_err()
            {
                break;
            }
        }
        Ok(())
    }
}

/// Makes `name` in `folder` the version `entry` of `path`. Gives the open file, unless it is a link.
pub(crate) fn create(
    folder: &OpenFolder,
    name: &[u8],
    contents: &ContentStore,
    path: &[u8],
    entry: &FileVersion,
) -> Result<Option<File>> {
    let made = if entry.kind == VersionKind::Link {
        let target = contents.load(path, entry)?;
        fs::symlinkat(target, &folder.fd, name)
            .map(|()| None)
            .map_err(|e| io::Error::from(e).into())
    } else {
        create_file(folder, name, entry.permissions).map_err(Error::from).and_then(|mut file| {
            contents.copy(path, entry, &mut file as &mut dyn Write).map(|()| Some(file))
        })
    };
    made.map_err(|error: Error| match error.code {
        code if code == Code::IO => {
            Error::new(code, format!("cannot write {}: {}", label(path), error.message))
        }
        _ => error,
    })
}

/// A new, empty file with exactly these permissions.
pub(crate) fn create_file(folder: &OpenFolder, name: &[u8], permissions: u32) -> io::Result<File> {
    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
    let mode = Mode::from_raw_mode(permissions);
    let file = fs::openat(&folder.fd, name, flags, mode)?;
    if permissions & umask() != 0 {
        fs::fchmod(&file, mode)?;
    }
    Ok(file.into())
}

/// The process's umask. It is read without being set, since other threads create files meanwhile.
pub(crate) fn umask() -> u32 {
    static UMASK: std::sync::LazyLock<u32> = std::sync::LazyLock::new(|| {
        let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
        let mask = status.lines().find_map(|line| line.strip_prefix("Umask:"));
        mask.and_then(|mask| u32::from_str_radix(mask.trim(), 8).ok()).unwrap_or(0o077)
    });
    *UMASK
}

/// The paths that `steps` delete.
pub(crate) fn leaving(steps: &[FileStep]) -> BTreeSet<&[u8]> {
    steps.iter().filter(|step| step.new.is_none()).map(|step| &*step.path).collect()
}

pub(crate) fn changed_meanwhile(paths: &[&[u8]]) -> Error {
    Error::new(Code::CONFLICT, format!("changed in the meantime: {}", listed(paths)))
        .hint("nothing was overwritten; take those changes back first")
}

pub(crate) fn listed(paths: &[impl AsRef<[u8]>]) -> String {
    let mut names: Vec<_> = paths.iter().take(50).map(|path| label(path.as_ref())).collect();
    names.extend((paths.len() > 50).then(|| format!("and {} more", paths.len() - 50)));
    names.join(", ")
}
