//! Reads and writes git's index file. One from a workspace is hostile.

use std::path::PathBuf;

use glas_core::Result;

use super::SUBMODULE;
use super::object::ObjectFormat;
use crate::entry::{FileVersion, Meta, seconds_and_nanos};
use crate::log::FieldReader;
use crate::{Name, SessionFiles, as_path};

pub(crate) const PATH: &[u8] = b".git/index";
const ASSUME_UNCHANGED: u16 = 0x8000;
const EXTENDED: u16 = 0x4000;
const STAGE: u16 = 0x3000;
const LONGEST_NAME: u16 = 0xfff;
const SKIP_WORKTREE: u16 = 0x4000;
const INTENT_TO_ADD: u16 = 0x2000;
const SPARSE_FOLDER: u32 = 0o40_000;
/// Far above any real path. It bounds what a short index can expand to.
const MAX_PATH: usize = 4096;

#[derive(Clone, Default)]
pub(crate) struct Index {
    /// In path order.
    pub(crate) entries: Vec<IndexRow>,
    /// The cache of trees.
    pub(super) trees: Option<Vec<u8>>,
    /// Whether most entries are in another file.
    pub(super) is_split: bool,
}

#[derive(Clone)]
pub(crate) struct IndexRow {
    pub(crate) path: Name,
    pub(super) mode: u32,
    pub(super) id: [u8; 32],
    flags: u16,
    extended: u16,
    /// The two times in seconds and nanoseconds, device, inode, mode, owner, group and size.
    stat: [u32; 10],
}

/// Two are equal when they stage the same, whatever `git status` has refreshed.
impl PartialEq for IndexRow {
    fn eq(&self, other: &Self) -> bool {
        (self.mode, self.id, self.flags, self.extended, &self.path)
            == (other.mode, other.id, other.flags, other.extended, &other.path)
    }
}

impl IndexRow {
    /// A row of stage 0 whose file git must read to compare it.
    pub(super) fn new(path: &[u8], mode: u32, id: &str) -> Self {
        let mut row =
            Self { path: path.to_vec(), mode, id: [0; 32], flags: 0, extended: 0, stat: [0; 10] };
        row.id
            .iter_mut()
            .zip(hex::decode(id).unwrap_or_default())
            .for_each(|(to, from)| *to = from);
        row
    }

    pub(super) fn hex(&self, format: ObjectFormat) -> String {
        hex::encode(self.id.get(..format.len()).unwrap_or_default())
    }

    pub(super) fn is_unmerged(&self) -> bool {
        self.flags & STAGE != 0
    }

    pub(super) fn is_skipped(&self) -> bool {
        self.extended & SKIP_WORKTREE != 0
    }

    /// Tells git to expect no file at its path.
    pub(super) fn skip(&mut self) {
        (self.extended, self.stat) = (self.extended | SKIP_WORKTREE, [0; 10]);
    }

    pub(super) fn is_intent(&self) -> bool {
        self.extended & INTENT_TO_ADD != 0
    }

    pub(crate) fn is_submodule(&self) -> bool {
        self.mode == SUBMODULE
    }

    /// Whether its id names a blob, and not a submodule's commit or a sparse index's tree.
    pub(super) fn is_blob(&self) -> bool {
        !matches!(self.mode, SUBMODULE | SPARSE_FOLDER)
    }

    /// Whether git expects a file at its path.
    pub(crate) fn is_checked_out(&self) -> bool {
        !self.is_submodule() && !self.is_skipped()
    }

    /// Whether git recorded the file with this metadata, before the index was `written`.
    pub(super) fn describes(&self, meta: &Meta, written: i64) -> bool {
        let parts = |[changed, _, modified, nanos, _, inode, _, _, _, size]: [u32; 10]| {
            ((changed, modified, inode, size), nanos)
        };
        let ((recorded, nanos), found) = (parts(self.stat), parts(stat_of(meta, self.mode)));
        recorded == found.0 && (nanos == found.1 || nanos == 0) && meta.modified < written
    }

    /// Records this metadata in the row, so that git takes the file as unchanged without reading
    /// it.
    pub(super) fn describe(&mut self, meta: &Meta) {
        self.stat = stat_of(meta, self.mode);
    }

    /// Makes git compare the file's size and content.
    pub(super) fn forget_file(&mut self) {
        let [.., size] = self.stat;
        self.stat = [0, 0, 0, 0, 0, 0, self.mode, 0, 0, size];
    }
}

/// The index holds the low 32 bits of each number.
fn stat_of(meta: &Meta, mode: u32) -> [u32; 10] {
    let low = |number: i128| u32::try_from(number & i128::from(u32::MAX)).unwrap_or_default();
    let times = [meta.changed, meta.modified].map(seconds_and_nanos);
    let [[changed, c_nanos], [modified, m_nanos]] =
        times.map(|(s, n)| [low(s.into()), low(n.into())]);
    let (inode, size, (user, group)) = (low(meta.inode.into()), low(meta.size.into()), meta.owner);
    [changed, c_nanos, modified, m_nanos, 0, inode, mode, user, group, size]
}

impl Index {
    /// Reads versions 2 to 4.
    pub(super) fn parse(bytes: &[u8], format: ObjectFormat) -> Option<Self> {
        let body = bytes.get(..bytes.len().checked_sub(format.len())?)?;
        let mut fields = FieldReader(body.strip_prefix(b"DIRC\0\0\0")?);
        let [version @ 2..=4] = fields.array()? else { return None };
        let mut index = Self::default();
        for _ in 0..u32::from_be_bytes(fields.array()?) {
            let previous = index.entries.last().map_or(&[][..], |row| &row.path);
            let row = read_row(&mut fields, format, (version == 4).then_some(previous))?;
            index.entries.push(row);
        }
        while let Some(name) = fields.array() {
            let length = u32::from_be_bytes(fields.array()?);
            match (&name, fields.take(length.into())?) {
                (b"TREE", trees) => index.trees = Some(trees.to_vec()),
                (b"link", _) => index.is_split = true,
                _ => {}
            }
        }
        Some(index)
    }

    /// The id of the tree that the entries make, if git has noted it.
    pub(super) fn tree(&self, format: ObjectFormat) -> Option<String> {
        let mut halves = self.trees.as_ref()?.strip_prefix(b"\0")?.splitn(2, |byte| *byte == b'\n');
        halves.next().filter(|counts| !counts.starts_with(b"-"))?;
        halves.next()?.get(..format.len()).map(hex::encode)
    }

    pub(crate) fn bytes(&self, format: ObjectFormat) -> Vec<u8> {
        let version: u32 = if self.entries.iter().any(|row| row.extended != 0) { 3 } else { 2 };
        let count = u32::try_from(self.entries.len()).unwrap_or(u32::MAX);
        let mut out = [*b"DIRC", version.to_be_bytes(), count.to_be_bytes()].concat();
        for row in &self.entries {
            let (offset, mut stat) = (out.len(), row.stat);
            stat[6] = row.mode;
            out.extend(stat.map(u32::to_be_bytes).as_flattened());
            out.extend(row.id.iter().take(format.len()));
            let length = u16::try_from(row.path.len()).unwrap_or(u16::MAX).min(LONGEST_NAME);
            if row.extended == 0 {
                out.extend((row.flags | length).to_be_bytes());
            } else {
                out.extend(
                    [row.flags | length | EXTENDED, row.extended]
                        .map(u16::to_be_bytes)
                        .as_flattened(),
                );
            }
            out.extend(&row.path);
            out.resize(out.len() + 8 - (out.len() - offset) % 8, 0);
        }
        let is_sparse = self.entries.iter().any(|row| row.mode == SPARSE_FOLDER);
        for (name, data) in
            [(b"TREE", self.trees.as_deref()), (b"sdir", is_sparse.then_some(&[][..]))]
        {
            if let Some((data, Ok(length))) = data.map(|data| (data, u32::try_from(data.len()))) {
                out.extend([name, &length.to_be_bytes(), data].concat());
            }
        }
        let mut checksum = format.hasher();
        checksum.update(&out);
        out.extend(checksum.finish());
        out
    }

    /// The rows of one path: one, or its stages.
    pub(crate) fn rows(&self, path: &[u8]) -> &[IndexRow] {
        let rest = self.from(path);
        rest.get(..rest.iter().take_while(|row| row.path == path).count()).unwrap_or_default()
    }

    pub(crate) fn has_below(&self, folder: &[u8]) -> bool {
        let start = [folder, b"/"].concat();
        self.from(&start).first().is_some_and(|row| row.path.starts_with(&start))
    }

    /// The rows at and after `path`.
    pub(crate) fn from(&self, path: &[u8]) -> &[IndexRow] {
        self.entries
            .get(self.entries.partition_point(|row| *row.path < *path)..)
            .unwrap_or_default()
    }
}

/// In version 4, a path is written as what it changes of the `previous` one.
fn read_row(
    fields: &mut FieldReader,
    format: ObjectFormat,
    previous: Option<&[u8]>,
) -> Option<IndexRow> {
    let (remaining, mut stat, mut id) = (fields.0.len(), [0; 10], [0; 32]);
    for number in &mut stat {
        *number = u32::from_be_bytes(fields.array()?);
    }
    id.get_mut(..format.len())?.copy_from_slice(fields.take(format.len() as u64)?);
    let flags = u16::from_be_bytes(fields.array()?);
    let extended = if flags & EXTENDED == 0 { 0 } else { u16::from_be_bytes(fields.array()?) };
    let mut shared = &[][..];
    if let Some(previous) = previous {
        let [mut byte] = fields.array()?;
        let mut dropped = usize::from(byte & 0x7f);
        while byte & 0x80 != 0 {
            [byte] = fields.array()?;
            dropped = dropped.checked_add(1)?.checked_mul(0x80)? | usize::from(byte & 0x7f);
        }
        shared = previous.get(..previous.len().checked_sub(dropped)?)?;
    }
    let length = fields.0.iter().position(|byte| *byte == 0)?;
    let path = Some([shared, fields.take(length as u64)?].concat())
        .filter(|path| path.len() <= MAX_PATH)?;
    fields.take(if previous.is_some() {
        1
    } else {
        8 - (remaining - fields.0.len()) as u64 % 8
    })?;
    Some(IndexRow {
        path,
        mode: stat[6],
        id,
        flags: flags & (ASSUME_UNCHANGED | STAGE),
        extended,
        stat,
    })
}

impl SessionFiles {
    /// The paths at which git expects a file, as of the newest checkpoint.
    pub fn tracked_files(&self) -> Result<Vec<PathBuf>> {
        let rows = self.index_at(self.latest())?.unwrap_or_default().entries;
        let files = rows.iter().filter(|row| row.is_checked_out());
        Ok(files.map(|row| as_path(&row.path).to_owned()).collect())
    }

    /// The workspace's index, if it has one that can be read.
    pub(crate) fn index_at(&self, checkpoint: u64) -> Result<Option<Index>> {
        self.read_index(self.history().at(PATH, checkpoint))
    }

    pub(crate) fn read_index(&self, entry: Option<FileVersion>) -> Result<Option<Index>> {
        let Some(entry) = entry.filter(FileVersion::is_file) else { return Ok(None) };
        Ok(Index::parse(&self.contents().load(PATH, &entry)?, self.history().origin.format))
    }
}
