//! One version of a file, and what a file's metadata says without its being read.

use std::hash::{DefaultHasher, Hash as _, Hasher as _};
use std::io::{self, Read};
use std::time::{SystemTime, UNIX_EPOCH};

use glas_core::evidence::FileStatus;
use rustix::fs::{FileType, Stat, Timespec, Timestamps, UTIME_OMIT};
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use crate::{Change, Name, as_path, text};

/// How much of a file is read at a time.
pub(crate) const BLOCK: u64 = 64 << 10;
const SECOND: i64 = 1_000_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum VersionKind {
    File,
    Executable,
    Link,
    /// Too large or too deep to keep. Its hash stands for its size and times.
    Unkept,
}

impl VersionKind {
    pub(crate) fn of(mode: u32) -> Self {
        match (FileType::from_raw_mode(mode), mode & 0o100) {
            (FileType::Symlink, _) => Self::Link,
            (_, 0) => Self::File,
            _ => Self::Executable,
        }
    }

    pub(crate) fn git_mode(self) -> u32 {
        match self {
            Self::File | Self::Unkept => 0o100_644,
            Self::Executable => 0o100_755,
            Self::Link => 0o120_000,
        }
    }
}

/// Where content is kept.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct ContentLocation {
    pub(crate) segment: u64,
    pub(crate) offset: u64,
    /// Unless it is 0, what lies at the offset is a table of this many extents.
    pub(crate) extents: u32,
}

/// One version of a file. Two are equal when their kind, permissions and content are.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct FileVersion {
    pub(crate) kind: VersionKind,
    /// The permission bits. A link has none.
    pub(crate) permissions: u32,
    #[serde(with = "hex")]
    pub(crate) hash: [u8; 32],
    pub(crate) size: u64,
    pub(crate) place: ContentLocation,
}

impl PartialEq for FileVersion {
    fn eq(&self, other: &Self) -> bool {
        (self.kind, self.permissions, self.hash) == (other.kind, other.permissions, other.hash)
    }
}

impl FileVersion {
    pub(crate) fn unkept(meta: &Meta) -> Self {
        let hash = Sha256::digest(meta.stamp().to_le_bytes()).into();
        Self {
            kind: VersionKind::Unkept,
            permissions: 0,
            hash,
            size: meta.size,
            place: ContentLocation::default(),
        }
    }

    /// Describes up to `size` bytes of `from`, handing each block and its position to `each`.
    pub(crate) fn read(
        mode: u32,
        size: u64,
        from: impl Read,
        mut each: impl FnMut(&[u8], u64) -> io::Result<()>,
    ) -> io::Result<Self> {
        let mut block = Vec::with_capacity(usize::try_from(size.min(BLOCK)).unwrap_or_default());
        let (mut from, mut hash, mut size) = (from.take(size), Sha256::new(), 0);
        while (&mut from).take(BLOCK).read_to_end(&mut block)? > 0 {
            hash.update(&block);
            each(&block, size)?;
            size += block.len() as u64;
            block.clear();
        }
        let kind = VersionKind::of(mode);
        let permissions = if kind == VersionKind::Link { 0 } else { mode & 0o777 };
        Ok(Self {
            kind,
            permissions,
            hash: hash.finalize().into(),
            size,
            place: ContentLocation::default(),
        })
    }

    /// Whether it is a regular file whose content is kept.
    pub(crate) fn is_file(&self) -> bool {
        matches!(self.kind, VersionKind::File | VersionKind::Executable)
    }

    pub(crate) fn with_permissions(self, permissions: u32) -> Self {
        if self.is_file() {
            Self { kind: VersionKind::of(permissions), permissions, ..self }
        } else {
            self
        }
    }

    /// The permission bits that `self` has lost since `old`. The group's right to write is left
    /// out, because nobody chose it: it follows the umask of whatever last wrote the file.
    pub(crate) fn tightened_since(&self, old: &Self) -> u32 {
        let lost = old.permissions & !self.permissions & 0o277;
        let by_kind = if self.kind == VersionKind::File { 0o111 } else { 0 };
        if self.is_file() && lost & !0o020 & !by_kind != 0 { lost } else { 0 }
    }
}

/// Whether the bytes are the same, whatever the permissions.
pub(crate) fn same_content(one: Option<FileVersion>, other: Option<FileVersion>) -> bool {
    let content = |entry: FileVersion| (entry.hash, entry.kind == VersionKind::Link);
    one.map(content) == other.map(content)
}

/// One path's difference between two states.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct FileStep {
    #[serde(with = "text")]
    pub(crate) path: Name,
    pub(crate) old: Option<FileVersion>,
    pub(crate) new: Option<FileVersion>,
}

impl FileStep {
    pub(crate) fn change(&self) -> Change {
        let status = match (self.old, self.new) {
            (None, _) => FileStatus::Added,
            (_, None) => FileStatus::Deleted,
            _ => FileStatus::Modified,
        };
        Change { path: as_path(&self.path).to_owned(), status }
    }

    pub(crate) fn reversed(&self) -> Self {
        Self { path: self.path.clone(), old: self.new, new: self.old }
    }

    /// Whether git would see a difference.
    pub(crate) fn shows_in_git(&self) -> bool {
        self.old.map(|old| (old.kind, old.hash)) != self.new.map(|new| (new.kind, new.hash))
    }

    /// Wider permissions alone are not delivered.
    pub(crate) fn is_worth_delivering(&self) -> bool {
        self.shows_in_git()
            || self.old.zip(self.new).is_some_and(|(old, new)| new.tightened_since(&old) != 0)
    }

    pub(crate) fn is_unkept(&self) -> bool {
        self.old.iter().chain(&self.new).any(|entry| entry.kind == VersionKind::Unkept)
    }
}

/// Orders `steps` with the deletions first, so that a file can take a folder's place, and the
/// reverse.
pub(crate) fn deletions_first(
    steps: &[FileStep],
) -> impl DoubleEndedIterator<Item = (usize, &FileStep)> {
    let deletions = steps.iter().enumerate().filter(|(_, step)| step.new.is_none());
    deletions.chain(steps.iter().enumerate().filter(|(_, step)| step.new.is_some()))
}

/// A file's metadata. Times are in nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Meta {
    pub(crate) mode: u32,
    pub(crate) size: u64,
    pub(crate) inode: u64,
    pub(crate) modified: i64,
    pub(crate) changed: i64,
    pub(crate) owner: (u32, u32),
}

impl From<&Stat> for Meta {
    fn from(stat: &Stat) -> Self {
        let nanos = |seconds: i64, nanos| {
            seconds.saturating_mul(SECOND).saturating_add(i64::try_from(nanos).unwrap_or_default())
        };
        Self {
            mode: stat.st_mode,
            size: stat.st_size.cast_unsigned(),
            inode: stat.st_ino,
            modified: nanos(stat.st_mtime, stat.st_mtime_nsec),
            changed: nanos(stat.st_ctime, stat.st_ctime_nsec),
            owner: (stat.st_uid, stat.st_gid),
        }
    }
}

impl Meta {
    pub(crate) fn kind(&self) -> FileType {
        FileType::from_raw_mode(self.mode)
    }

    /// A non-zero digest of all that a write changes.
    pub(crate) fn stamp(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        (self.size, self.inode, self.mode).hash(&mut hasher);
        let (modified, changed) =
            (seconds_and_nanos(self.modified), seconds_and_nanos(self.changed));
        (modified, changed).hash(&mut hasher);
        hasher.finish() | 1
    }

    /// The stamp, or 0 if a write after `now` could fall in the same tick of the file system's clock.
    pub(crate) fn settled_stamp(&self, now: i64) -> u64 {
        let tick = if self.changed % SECOND == 0 { 2 * SECOND } else { SECOND / 50 };
        if self.changed.saturating_add(tick) < now { self.stamp() } else { 0 }
    }
}

pub(crate) fn seconds_and_nanos(time: i64) -> (i64, i64) {
    (time.div_euclid(SECOND), time.rem_euclid(SECOND))
}

pub(crate) fn now() -> i64 {
    let since = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    i64::try_from(since.as_nanos()).unwrap_or(i64::MAX)
}

/// The timestamps that set a file's modification time, and leave its access time alone.
pub(crate) fn modified_at(time: i64) -> Timestamps {
    let (seconds, nanos) = seconds_and_nanos(time);
    Timestamps {
        last_access: Timespec { tv_sec: 0, tv_nsec: UTIME_OMIT },
        last_modification: Timespec { tv_sec: seconds, tv_nsec: nanos },
    }
}
