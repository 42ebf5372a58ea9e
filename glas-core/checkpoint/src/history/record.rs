//! The bytes of a record in the log.

use glas_core::Result;

use super::note::LogNote;
use crate::Name;
use crate::entry::{ContentLocation, FileVersion, VersionKind};
use crate::log::FieldReader;

/// A list of files as format 1 wrote it, with no times and all content in one segment.
const FIRST_FILES: u8 = 0;
const NOTE: u8 = 1;
const FILES: u8 = 2;
const KINDS: [VersionKind; 4] =
    [VersionKind::File, VersionKind::Executable, VersionKind::Link, VersionKind::Unkept];

pub(crate) enum LogRecord {
    /// What a checkpoint found. Further records can add to the newest, and to checkpoint 0.
    Files(u64, Vec<ScanResult>),
    FirstFiles(u64, Vec<ScanResult>),
    Note(Box<LogNote>),
}

/// What a scan learned about one path. Its fields are those of a [`TrackedFile`](super::TrackedFile).
#[derive(Default)]
pub(crate) struct ScanResult {
    pub(crate) path: Name,
    pub(crate) entry: Option<FileVersion>,
    pub(crate) stamp: u64,
    pub(crate) modified: i64,
    pub(crate) source: u64,
    pub(crate) named: bool,
    pub(crate) extra: bool,
}

impl From<LogNote> for LogRecord {
    fn from(note: LogNote) -> Self {
        Self::Note(Box::new(note))
    }
}

impl LogRecord {
    pub(crate) fn read(bytes: &[u8]) -> Option<Self> {
        let (&tag, body) = bytes.split_first()?;
        if tag == NOTE {
            return serde_json::from_slice(body).ok().map(Self::Note);
        }
        let mut fields = FieldReader([FIRST_FILES, FILES].contains(&tag).then_some(body)?);
        let (checkpoint, mut sightings) = (fields.number()?, Vec::new());
        while !fields.0.is_empty() {
            sightings.push(ScanResult::read(&mut fields, tag == FILES)?);
        }
        Some(if tag == FILES { Self::Files } else { Self::FirstFiles }(checkpoint, sightings))
    }

    pub(crate) fn bytes(&self) -> Result<Vec<u8>> {
        match self {
            Self::Note(note) => Ok([vec![NOTE], serde_json::to_vec(note)?].concat()),
            Self::Files(checkpoint, sightings) | Self::FirstFiles(checkpoint, sightings) => {
                let mut out = vec![FILES];
                out.extend(checkpoint.to_le_bytes());
                for seen in sightings {
                    seen.write(&mut out);
                }
                Ok(out)
            }
        }
    }

    /// Every version whose content it needs.
    pub(crate) fn entries(&self) -> Vec<FileVersion> {
        let mut entries = match self {
            Self::Files(_, sightings) | Self::FirstFiles(_, sightings) => {
                sightings.iter().filter_map(|seen| seen.entry).collect()
            }
            Self::Note(note) => note.entries(),
        };
        entries.retain(|entry| entry.kind != VersionKind::Unkept);
        entries
    }
}

impl ScanResult {
    /// Of a file whose metadata is not known.
    pub(crate) fn of(path: &[u8], entry: Option<FileVersion>) -> Self {
        Self { path: path.to_vec(), entry, ..Self::default() }
    }

    fn read(fields: &mut FieldReader, is_current: bool) -> Option<Self> {
        let length = fields.number()?;
        let (path, stamp, [flags, kind]) =
            (fields.take(length)?, fields.number()?, fields.array()?);
        let (named, extra) = (flags & 1 != 0, flags & 2 != 0);
        let mut seen = Self { stamp, named, extra, ..Self::of(path, None) };
        let Some(&kind) = KINDS.get(usize::from(kind)) else { return Some(seen) };
        let permissions = u32::from_le_bytes(fields.array()?);
        let permissions = if kind == VersionKind::Link { 0 } else { permissions };
        let (hash, offset, size) = (fields.array()?, fields.number()?, fields.number()?);
        let mut place = ContentLocation { offset, ..ContentLocation::default() };
        if is_current {
            (place.segment, place.extents) =
                (fields.number()?, u32::from_le_bytes(fields.array()?));
            (seen.modified, seen.source) = (fields.number()?.cast_signed(), fields.number()?);
        }
        seen.entry = Some(FileVersion { kind, permissions, hash, size, place });
        Some(seen)
    }

    fn write(&self, out: &mut Vec<u8>) {
        out.extend((self.path.len() as u64).to_le_bytes());
        out.extend(&self.path);
        out.extend(self.stamp.to_le_bytes());
        out.push(u8::from(self.named) | u8::from(self.extra) << 1);
        out.push(self.entry.map_or(u8::MAX, |entry| entry.kind as u8));
        let Some(FileVersion { permissions, hash, size, place, .. }) = self.entry else { return };
        out.extend(permissions.to_le_bytes());
        out.extend(hash);
        out.extend([place.offset, size, place.segment].map(u64::to_le_bytes).as_flattened());
        out.extend(place.extents.to_le_bytes());
        out.extend(self.modified.to_le_bytes());
        out.extend(self.source.to_le_bytes());
    }
}
