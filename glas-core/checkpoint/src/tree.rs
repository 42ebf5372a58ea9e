//! Looks at single paths in the workspace or the checkout, and writes the workspace's. No link is
//! followed.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use glas_core::{Code, Error, Result};
use rustix::fs::{self, AtFlags, Mode, OFlags};
use rustix::io::Errno;

use crate::contents::{Contents, MAX_FILE};
use crate::entry::{Entry, Kind, Step, deletions_first};
use crate::folder::{Folder, Unlock, present};
use crate::scan::MAX_DEPTH;
use crate::{Name, failed, join, label, parents, split};

/// A file is written under this name and then renamed, so that it is never seen half done.
pub(crate) const PARTIAL: &[u8] = b".glas-harness-partial";

/// Without this folder, git does not take `.git` for a repository. It may be empty.
pub(crate) const REFS: &[u8] = b".git/refs";

pub(crate) struct Tree {
    pub(crate) root: Folder,
}

/// What is at a path.
#[derive(PartialEq)]
pub(crate) enum Found {
    Nothing,
    File(Entry),
    Folder,
    Special,
    /// This parent is not a folder.
    Behind(Name),
}

impl Found {
    pub(crate) fn entry(&self) -> Option<Entry> {
        if let Self::File(entry) = self { Some(*entry) } else { None }
    }
}

impl Tree {
    pub(crate) fn checkout(path: &Path) -> Result<Self> {
        Ok(Self { root: Folder::root(path, Unlock::Nothing)? })
    }

    /// Writes here succeed whatever is in their way.
    pub(crate) fn workspace(path: &Path) -> Result<Self> {
        Ok(Self { root: Folder::root(path, Unlock::Writing)? })
    }

    /// The deepest open folder on the way to `path`, and the first part of `path` that is none.
    pub(crate) fn nearest<'a>(&self, path: &'a [u8]) -> io::Result<(Folder, Option<&'a [u8]>)> {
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
    pub(crate) fn look(&self, step: &Step, keep_in: Option<&Contents>) -> Result<Found> {
        let look = || {
            let (parent, name) = split(&step.path);
            let (folder, missing) = self.nearest(parent)?;
            if let Some(part) = missing {
                let blocked = folder.stat(split(part).1)?.is_some();
                return Ok(if blocked { Found::Behind(part.to_vec()) } else { Found::Nothing });
            }
            let Some(meta) = folder.meta(name)? else { return Ok(Found::Nothing) };
            if meta.kind().is_dir() {
                return Ok(Found::Folder);
            }
            let mut sides = step.old.iter().chain(&step.new).filter(|side| side.size == meta.size);
            let may_be_known = sides.clone().any(|side| side.kind != Kind::Unkept);
            if meta.size > MAX_FILE && !may_be_known {
                return Ok(Found::File(Entry::unkept(&meta)));
            }
            let found = match (folder.hash(name, &meta)?, keep_in) {
                (Some(found), _) if let Some(side) = sides.find(|side| side.hash == found.hash) => {
                    Some(Entry { place: side.place, ..found })
                }
                (Some(_), Some(contents)) => folder
                    .read(name, &meta, |file, from| contents.keep_after(step.old, file, from))?,
                (found, _) => found,
            };
            Ok(found.map_or(Found::Special, Found::File))
        };
        look().map_err(failed("read", &step.path))
    }

    /// Whether a new file can go to `path`, where `found` is, once `leaving` have been deleted.
    pub(crate) fn has_room(
        &self,
        path: &[u8],
        found: &Found,
        leaving: &BTreeSet<&[u8]>,
    ) -> Result<bool> {
        Ok(match found {
            Found::Nothing => true,
            Found::Behind(parent) => leaving.contains(&**parent),
            Found::Folder => self.holds_only(path, leaving)?,
            Found::File(_) | Found::Special => false,
        })
    }

    /// Fails, naming the paths, unless each step starts from what is there.
    pub(crate) fn check(&self, steps: &[Step]) -> Result<()> {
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
    pub(crate) fn restore(&self, contents: &Contents, steps: &[Step]) -> Result<()> {
        deletions_first(steps)
            .try_for_each(|(_, step)| self.put(contents, &step.path, step.new))?;
        if steps.iter().any(|step| step.path == b".git/HEAD" && step.new.is_some()) {
            self.make_folder(REFS)?;
        }
        Ok(())
    }

    /// Writes or deletes one path.
    pub(crate) fn put(&self, contents: &Contents, path: &[u8], entry: Option<Entry>) -> Result<()> {
        let Some(entry) = entry else { return self.delete(path).map_err(failed("delete", path)) };
        self.replace(path, |folder| create(folder, PARTIAL, contents, path, &entry).map(drop))
    }

    /// Puts at `path` what `make` creates under the name [`PARTIAL`].
    pub(crate) fn replace(
        &self,
        path: &[u8],
        make: impl FnOnce(&Folder) -> Result<()>,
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

    pub(crate) fn make_folder(&self, path: &[u8]) -> io::Result<Folder> {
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
    folder: &Folder,
    name: &[u8],
    contents: &Contents,
    path: &[u8],
    entry: &Entry,
) -> Result<Option<File>> {
    let made = if entry.kind == Kind::Link {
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
pub(crate) fn create_file(folder: &Folder, name: &[u8], permissions: u32) -> io::Result<File> {
    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
    let mode = Mode::from_raw_mode(permissions);
    let file = fs::openat(&folder.fd, name, flags, mode)?;
    if permissions & umask() != 0 {
        fs::fchmod(&file, mode)?;
    }
    Ok(file.into())
}

/// Read without being set, since other threads create files meanwhile.
pub(crate) fn umask() -> u32 {
    static UMASK: std::sync::LazyLock<u32> = std::sync::LazyLock::new(|| {
        let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
        let mask = status.lines().find_map(|line| line.strip_prefix("Umask:"));
        mask.and_then(|mask| u32::from_str_radix(mask.trim(), 8).ok()).unwrap_or(0o077)
    });
    *UMASK
}

/// The paths that `steps` delete.
pub(crate) fn leaving(steps: &[Step]) -> BTreeSet<&[u8]> {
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
