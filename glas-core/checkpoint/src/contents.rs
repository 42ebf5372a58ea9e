//! Every kept version of every file, in segments: files that only grow.
//!
//! Segment 0 is the session's own. What was copied from the source is in segments that the sessions
//! of a repo share by hard links, so the file system frees each with its last user.

use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::os::unix::fs::FileExt as _;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use glas_core::{Code, Error, Result};
use sha2::{Digest as _, Sha256};

use crate::entry::{BLOCK, ContentLocation, FileVersion, VersionKind};
use crate::log::{FieldReader, damaged, open_private};
use crate::{label, lock};

pub(crate) const OWN: &str = "contents";
pub(crate) const SHARED: &str = "shared";
/// Larger files in a workspace are watched, but their content is not kept.
pub(crate) const MAX_FILE: u64 = 256 << 20;
/// A smaller file is not compared with its earlier version, since a table of extents would save
/// nothing.
const WORTH_COMPARING: u64 = 1 << 10;
const SCRATCH: u64 = u64::MAX;
const EXTENT_BYTES: u64 = 24;

/// A stretch of a segment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Extent {
    pub(crate) segment: u64,
    pub(crate) offset: u64,
    pub(crate) length: u64,
}

/// Reads every segment of a session, and writes one.
pub(crate) struct ContentStore {
    dir: PathBuf,
    writing: u64,
    end: AtomicU64,
    open: Mutex<HashMap<u64, Arc<std::fs::File>>>,
}

impl ContentStore {
    /// Writes the session's own segment, which only its owner may.
    pub(crate) fn own(dir: &Path) -> Result<Self> {
        let contents = Self::writing(dir, 0);
        contents.end.store(contents.segment(0)?.metadata()?.len(), Ordering::Relaxed);
        Ok(contents)
    }

    /// Writes a new shared segment.
    pub(crate) fn shared(dir: &Path) -> Self {
        Self::writing(dir, fastrand::u64(1..SCRATCH))
    }

    /// Writes a temporary file.
    pub(crate) fn scratch(dir: &Path) -> Self {
        Self::writing(dir, SCRATCH)
    }

    fn writing(dir: &Path, writing: u64) -> Self {
        Self { dir: dir.to_owned(), writing, end: AtomicU64::new(0), open: Mutex::default() }
    }

    pub(crate) fn path(dir: &Path, segment: u64) -> PathBuf {
        if segment == 0 { dir.join(OWN) } else { dir.join(SHARED).join(format!("{segment:016x}")) }
    }

    fn segment(&self, segment: u64) -> io::Result<Arc<std::fs::File>> {
        let mut open = lock(&self.open);
        if let Some(file) = open.get(&segment) {
            return Ok(Arc::clone(file));
        }
        let file = match segment {
            SCRATCH => tempfile::tempfile()?,
            _ if segment == self.writing => self.create(segment)?,
            _ => fs_err::File::open(Self::path(&self.dir, segment))?.into(),
        };
        Ok(Arc::clone(open.entry(segment).or_insert(Arc::new(file))))
    }

    fn create(&self, segment: u64) -> io::Result<std::fs::File> {
        if segment != 0 {
            fs_err::create_dir_all(self.dir.join(SHARED))?;
        }
        Ok(open_private(&Self::path(&self.dir, segment))?.into())
    }

    /// Keeps up to `size` bytes of `from` in one extent, showing them to `each` on the way.
    pub(crate) fn keep(
        &self,
        (mode, size): (u32, u64),
        from: impl Read,
        mut each: impl FnMut(&[u8]) -> io::Result<()>,
    ) -> io::Result<FileVersion> {
        let file = self.segment(self.writing)?;
        let offset = self.end.fetch_add(size, Ordering::Relaxed);
        let entry = FileVersion::read(mode, size, from, |block, at| {
            file.write_all_at(block, offset + at)?;
            each(block)
        })?;
        Ok(FileVersion {
            place: ContentLocation { segment: self.writing, offset, extents: 0 },
            ..entry
        })
    }

    pub(crate) fn keep_bytes(&self, mode: u32, bytes: &[u8]) -> io::Result<FileVersion> {
        self.keep((mode, bytes.len() as u64), bytes, |_| Ok(()))
    }

    /// As [`keep`](Self::keep), but what `earlier` has in the same place is not kept again. So a
    /// file that grows, or is changed in place, costs only its new bytes.
    pub(crate) fn keep_after(
        &self,
        earlier: Option<FileVersion>,
        (mode, size): (u32, u64),
        from: impl Read,
    ) -> io::Result<FileVersion> {
        let Some(earlier) = earlier.filter(|old| old.is_file() && old.size >= WORTH_COMPARING)
        else {
            return self.keep((mode, size), from, |_| Ok(()));
        };
        let mut ahead = self.extents(&earlier)?;
        ahead.reverse();
        let (mut extents, mut old) = (Vec::new(), Vec::new());
        let entry = FileVersion::read(mode, size, from, |mut block, _| {
            while !block.is_empty() {
                let known = take_front(&mut ahead, block.len() as u64);
                let length = known.map_or(block.len() as u64, |known| known.length);
                let part = block.split_off(..index(length)).unwrap_or_default();
                let extent = match known {
                    Some(known) if self.read(known, &mut old).is_ok() && old == part => known,
                    _ => self.append(part)?,
                };
                push_joined(&mut extents, extent);
            }
            Ok(())
        })?;
        let place = if let [Extent { segment, offset, .. }] = *extents {
            ContentLocation { segment, offset, extents: 0 }
        } else {
            let numbers = extents.iter().flat_map(|one| [one.segment, one.offset, one.length]);
            let Extent { segment, offset, .. } =
                self.append(&numbers.flat_map(u64::to_le_bytes).collect::<Vec<_>>())?;
            ContentLocation {
                segment,
                offset,
                extents: u32::try_from(extents.len()).map_err(io::Error::other)?,
            }
        };
        Ok(FileVersion { place, ..entry })
    }

    pub(crate) fn append(&self, bytes: &[u8]) -> io::Result<Extent> {
        let (segment, length) = (self.writing, bytes.len() as u64);
        let offset = self.end.fetch_add(length, Ordering::Relaxed);
        if length > 0 {
            self.segment(segment)?.write_all_at(bytes, offset)?;
        }
        Ok(Extent { segment, offset, length })
    }

    /// Where an entry's table of extents is, if it has one.
    pub(crate) fn table(entry: &FileVersion) -> Option<Extent> {
        let ContentLocation { segment, offset, extents } = entry.place;
        (extents > 0).then(|| Extent { segment, offset, length: u64::from(extents) * EXTENT_BYTES })
    }

    pub(crate) fn extents(&self, entry: &FileVersion) -> io::Result<Vec<Extent>> {
        let Some(table) = Self::table(entry) else {
            let ContentLocation { segment, offset, .. } = entry.place;
            return Ok(vec![Extent { segment, offset, length: entry.size }]);
        };
        let mut bytes = Vec::new();
        self.read(table, &mut bytes)?;
        let mut fields = FieldReader(&bytes);
        let next = || {
            Some(Extent {
                segment: fields.number()?,
                offset: fields.number()?,
                length: fields.number()?,
            })
        };
        Ok(std::iter::from_fn(next).collect())
    }

    pub(crate) fn read(&self, extent: Extent, into: &mut Vec<u8>) -> io::Result<()> {
        into.resize(index(extent.length), 0);
        self.segment(extent.segment)?.read_exact_at(into, extent.offset)
    }

    /// Writes out the content that `path` had in `entry`, and then fails unless it was intact.
    pub(crate) fn copy(&self, path: &[u8], entry: &FileVersion, to: &mut dyn Write) -> Result<()> {
        if entry.kind == VersionKind::Unkept {
            let cause = format!("{} is too large or too deep for checkpoints to keep", label(path));
            return Err(Error::new(Code::LIMIT_EXCEEDED, cause)
                .hint("undo the call that made it, or take it with `apply --include`"));
        }
        let lost = || damaged(format_args!("the stored content of {}", label(path)));
        let missing = |error: io::Error| match error.kind() {
            io::ErrorKind::UnexpectedEof | io::ErrorKind::NotFound => lost(),
            _ => error.into(),
        };
        let (mut ahead, mut block) = (self.extents(entry).map_err(missing)?, Vec::new());
        ahead.reverse();
        let mut hash = Sha256::new();
        while let Some(extent) = take_front(&mut ahead, 4 * BLOCK) {
            self.read(extent, &mut block).map_err(missing)?;
            hash.update(&block);
            to.write_all(&block)?;
        }
        if hash.finalize() == entry.hash { Ok(()) } else { Err(lost()) }
    }

    pub(crate) fn load(&self, path: &[u8], entry: &FileVersion) -> Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(index(entry.size.min(MAX_FILE)));
        self.copy(path, entry, &mut bytes).map(|()| bytes)
    }

    /// Puts back content that another machine kept there.
    pub(crate) fn put_back(&self, segment: u64, offset: u64, bytes: &[u8]) -> Result<()> {
        if segment == self.writing {
            self.end.fetch_max(offset + bytes.len() as u64, Ordering::Relaxed);
        }
        Ok(self.create(segment)?.write_all_at(bytes, offset)?)
    }

    pub(crate) fn end(&self) -> u64 {
        self.end.load(Ordering::Relaxed)
    }

    /// Frees what was stored after the offset `end`. No record may refer to any of it.
    pub(crate) fn cut(&self, end: u64) {
        if self.segment(self.writing).and_then(|file| file.set_len(end)).is_ok() {
            self.end.store(end, Ordering::Relaxed);
        }
    }

    /// Syncs the session's own segment, and those that hold `entries`.
    pub(crate) fn sync<'a>(&self, entries: impl Iterator<Item = &'a FileVersion>) -> Result<()> {
        let mut segments = std::collections::BTreeSet::from([0]);
        for entry in entries.filter(|entry| entry.size > 0) {
            segments.extend(self.extents(entry)?.iter().map(|extent| extent.segment));
        }
        segments.into_iter().try_for_each(|segment| Ok(self.segment(segment)?.sync_data()?))
    }
}

/// Takes up to `most` bytes off the next extent in `ahead`, which lists them in reverse order.
fn take_front(ahead: &mut Vec<Extent>, most: u64) -> Option<Extent> {
    let next = std::iter::from_fn(|| ahead.pop()).find(|extent| extent.length > 0)?;
    let length = next.length.min(most);
    ahead.push(Extent { offset: next.offset + length, length: next.length - length, ..next });
    Some(Extent { length, ..next })
}

/// Adds `next`, as part of the last extent if it starts where that one ends.
fn push_joined(extents: &mut Vec<Extent>, next: Extent) {
    match extents.last_mut() {
        Some(last) if (last.segment, last.offset + last.length) == (next.segment, next.offset) => {
            last.length += next.length;
        }
        _ => extents.push(next),
    }
}

fn index(length: u64) -> usize {
    usize::try_from(length).unwrap_or_default()
}
