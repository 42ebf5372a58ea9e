//! A file of checksummed records that only grows.

use std::fmt::Display;
use std::io::{self, Write as _};
use std::path::{Path, PathBuf};

use fs_err::os::unix::fs::{FileExt as _, OpenOptionsExt as _};
use glas_core::{Code, Error, Result};
use sha2::{Digest as _, Sha256};

pub(crate) const NAME: &str = "checkpoints";

pub(crate) struct CheckpointLog {
    file: fs_err::File,
    end: u64,
    /// The bytes after the last whole record. They stay in the file until we write, since we may
    /// only be reading a log that its owner is writing.
    torn: Vec<u8>,
    /// Where those bytes were moved, until the user has been told.
    pub(crate) set_aside: Option<PathBuf>,
}

impl CheckpointLog {
    /// Opens the log and hands each whole record to `each`.
    pub(crate) fn open(dir: &Path, mut each: impl FnMut(&[u8]) -> Option<()>) -> Result<Self> {
        let path = dir.join(NAME);
        let file = open_private(&path)?;
        let bytes = fs_err::read(&path)?;
        let mut rest = FieldReader(&bytes);
        loop {
            let (torn, end) = (rest.0, (bytes.len() - rest.0.len()) as u64);
            let record = next(&mut rest);
            // A crash can leave zeros where the file had grown but the data had not landed.
            if record.is_none() && rest.0.iter().all(|byte| *byte == 0) {
                return Ok(Self { file, end, torn: torn.to_vec(), set_aside: None });
            }
            record
                .and_then(&mut each)
                .ok_or_else(|| damaged(format_args!("{} at byte {end}", path.display())))?;
        }
    }

    pub(crate) fn append(&mut self, record: &[u8]) -> Result<()> {
        if !self.torn.is_empty() {
            let aside = self.file.path().with_extension("torn");
            let mut options = fs_err::OpenOptions::new();
            options.create(true).append(true).open(&aside)?.write_all(&self.torn)?;
            self.file.set_len(self.end)?;
            self.torn.clear();
            self.set_aside = Some(aside);
        }
        let length = record.len() as u64;
        let head =
            [&length.to_le_bytes(), &(!length).to_le_bytes(), &*Sha256::digest(record)].concat();
        let body = self.end + head.len() as u64;
        let written = self.file.write_all_at(&head, self.end);
        if let Err(error) = written.and_then(|()| self.file.write_all_at(record, body)) {
            self.file.set_len(self.end)?;
            return Err(error.into());
        }
        self.end = body + length;
        Ok(())
    }

    /// The whole records from byte `from` on.
    pub(crate) fn since(&self, from: u64) -> Result<Vec<u8>> {
        let length = self.end.checked_sub(from).and_then(|length| usize::try_from(length).ok());
        let mut bytes = vec![0; length.ok_or_else(|| damaged(self.file.path().display()))?];
        self.file.read_exact_at(&mut bytes, from)?;
        Ok(bytes)
    }

    pub(crate) fn sync(&self) -> Result<()> {
        Ok(self.file.sync_data()?)
    }
}

/// Visits the records in what [`CheckpointLog::since`] gave.
pub(crate) fn each_record(bytes: &[u8], visit: impl FnMut(&[u8])) {
    let mut rest = FieldReader(bytes);
    std::iter::from_fn(|| next(&mut rest)).for_each(visit);
}

/// The next record, if it is whole. `rest` is left at what follows the part that was read.
fn next<'a>(rest: &mut FieldReader<'a>) -> Option<&'a [u8]> {
    let whole = match (rest.number(), rest.number()) {
        (Some(length), Some(check)) if length != !check => return None,
        (Some(length), Some(_)) => rest.array::<32>().and_then(|h| Some((h, rest.take(length)?))),
        _ => None,
    };
    let Some((hash, record)) = whole else {
        rest.0 = &[];
        return None;
    };
    (Sha256::digest(record) == hash).then_some(record)
}

/// Reads binary fields off the front of a slice.
pub(crate) struct FieldReader<'a>(pub(crate) &'a [u8]);

impl<'a> FieldReader<'a> {
    pub(crate) fn take(&mut self, count: u64) -> Option<&'a [u8]> {
        self.0.split_off(..usize::try_from(count).ok()?)
    }

    pub(crate) fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.take(N as u64)?.try_into().ok()
    }

    pub(crate) fn number(&mut self) -> Option<u64> {
        self.array().map(u64::from_le_bytes)
    }
}

pub(crate) fn open_private(path: &Path) -> io::Result<fs_err::File> {
    let mut options = fs_err::OpenOptions::new();
    options.read(true).write(true).create(true).truncate(false).mode(0o600).open(path)
}

pub(crate) fn damaged(what: impl Display) -> Error {
    Error::new(Code::VERIFICATION_FAILED, format!("{what} is damaged"))
        .hint("start a new session; `glas-harness diff --sealed` still prints each run's patch")
}
