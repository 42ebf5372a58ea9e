//! Listing a folder, or the source files below it.

use std::ffi::OsStr;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use glas_core::workspace::{Depth, Entry, EntryKind};
use glas_core::{Result, text};
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use rustix::fs::{Dir, FileType, Mode, Stat};

use super::{FOLDER, Tree, failure, inspect, read_in, refuse_mount_point};

const MAX_ENTRIES: usize = 1_000_000;
const MAX_NESTING: usize = 128;
const MAX_GITIGNORE_BYTES: u64 = 1 << 20;

impl Tree {
    /// What is in a folder, sorted by path. A file lists as itself.
    pub fn list(&self, path: &Path, depth: Depth) -> Result<Vec<Entry>> {
        let mut entries =
            self.entries(path, depth).map_err(|error| failure("list", path, &error))?;
        entries.sort_unstable_by(|a, b| a.path.cmp(&b.path));
        Ok(entries)
    }

    fn entries(&self, path: &Path, depth: Depth) -> io::Result<Vec<Entry>> {
        let (parent, name) = self.parent_of(path, false)?;
        let itself = entry(path, &inspect(&parent, name)?);
        if itself.kind != EntryKind::Folder {
            return Ok(vec![itself]);
        }
        let folder = rustix::fs::openat(parent, name, FOLDER, Mode::empty())?;
        if depth == Depth::Children {
            return children(&folder, path);
        }
        let mut walk = SourceListing::default();
        let (_, below_start) = self.start_of(path)?;
        for above in path.ancestors().skip(1).take(below_start.iter().count()) {
            walk.rules.push(rules_in(&self.descend(above, false)?, above));
        }
        walk.rules.reverse();
        walk.visit(&folder, path)?;
        Ok(walk.files)
    }
}

#[derive(Default)]
struct SourceListing {
    /// The ignore rules of each folder from the root to the current one.
    rules: Vec<Gitignore>,
    files: Vec<Entry>,
}

impl SourceListing {
    fn visit(&mut self, folder: &OwnedFd, path: &Path) -> io::Result<()> {
        if self.rules.len() > MAX_NESTING {
            return Err(io::Error::other(format!("its folders nest more than {MAX_NESTING} deep")));
        }
        self.rules.push(rules_in(folder, path));
        for child in children(folder, path)? {
            let name = child.path.file_name().unwrap_or_default();
            let is_mounted = || path.is_absolute() && refuse_mount_point(folder, name).is_err();
            if name == ".git" || self.ignores(&child) || is_mounted() {
                continue;
            }
            if child.kind == EntryKind::File {
                add(&mut self.files, child)?;
            } else if child.kind == EntryKind::Folder
                // A folder that has gone, or that may not be read, is skipped.
                && let Ok(below) = rustix::fs::openat(folder, name, FOLDER, Mode::empty())
            {
                self.visit(&below, &child.path)?;
            }
        }
        self.rules.pop();
        Ok(())
    }

    fn ignores(&self, entry: &Entry) -> bool {
        let verdicts = self.rules.iter().rev().map(|rules| {
            let path = Path::new("/").join(&entry.path);
            rules.matched(path, entry.kind == EntryKind::Folder)
        });
        verdicts
            .into_iter()
            .find(|verdict| !verdict.is_none())
            .is_some_and(|verdict| verdict.is_ignore())
    }
}

fn rules_in(folder: &OwnedFd, path: &Path) -> Gitignore {
    let Ok(content) = read_in(folder, ".gitignore".as_ref(), MAX_GITIGNORE_BYTES) else {
        return Gitignore::empty();
    };
    let mut rules = GitignoreBuilder::new(Path::new("/").join(path));
    for line in text::without_bom(&String::from_utf8_lossy(&content)).lines() {
        // Git, too, passes over a line that is no pattern.
        let _ = rules.add_line(None, line);
    }
    rules.build().unwrap_or_else(|_| Gitignore::empty())
}

fn children(folder: &OwnedFd, path: &Path) -> io::Result<Vec<Entry>> {
    let mut entries = Vec::new();
    for child in Dir::new(folder.try_clone()?)? {
        let child = child?;
        let name = OsStr::from_bytes(child.file_name().to_bytes());
        if name != "."
            && name != ".."
            && let Ok(stat) = inspect(folder, name)
        {
            add(&mut entries, entry(&path.join(name), &stat))?;
        }
    }
    Ok(entries)
}

fn add(entries: &mut Vec<Entry>, entry: Entry) -> io::Result<()> {
    if entries.len() == MAX_ENTRIES {
        return Err(io::Error::other(format!(
            "it has more than {MAX_ENTRIES} entries; name a smaller folder"
        )));
    }
    entries.push(entry);
    Ok(())
}

fn entry(path: &Path, stat: &Stat) -> Entry {
    let (kind, size) = match FileType::from_raw_mode(stat.st_mode) {
        FileType::RegularFile => (EntryKind::File, stat.st_size.cast_unsigned()),
        FileType::Directory => (EntryKind::Folder, 0),
        FileType::Symlink => (EntryKind::Link, 0),
        _ => (EntryKind::Special, 0),
    };
    Entry { path: path.to_owned(), kind, size }
}
