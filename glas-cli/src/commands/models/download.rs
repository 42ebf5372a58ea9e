//! One file from the hub. It gets its name only once it is whole and checked.

use std::fs::TryLockError;
use std::io::{IsTerminal as _, Read, Seek as _, Write as _};
use std::path::Path;

use fs_err::File;
use glas_core::digest::Digest;
use glas_core::{Code, Error, Result, text};
use reqwest::StatusCode;
use sha2::{Digest as _, Sha256};

use super::hub::{self, Hub, HubEntry};
use super::{folder, size};

pub(super) struct Download<'a> {
    pub hub: &'a Hub,
    pub repo: &'a str,
    pub file: &'a HubEntry,
    pub sha256: &'a str,
}

impl Download<'_> {
    /// Whether `target` is this very file.
    pub(super) fn is_at(&self, target: &Path) -> Result<bool> {
        Ok(target.metadata().is_ok_and(|found| found.len() == self.file.size)
            && self.matches(hash(&mut File::open(target)?)?))
    }

    /// Downloads to `target`, going on from what an earlier try left.
    pub(super) async fn to(&self, target: &Path) -> Result<()> {
        let (name, path) = (&self.file.path, folder::unfinished(target));
        target.parent().map(fs_err::create_dir_all).transpose()?;
        let mut part = File::options().read(true).append(true).create(true).open(&path)?;
        if let Err(TryLockError::WouldBlock) = part.file().try_lock() {
            return Err(Error::new(Code::CONFLICT, format!("{name} is already being pulled"))
                .hint("wait for that download to end"));
        }
        let mut hasher = hash(&mut part)?;
        if part.stream_position()? < self.file.size {
            self.fetch(&mut part, &mut hasher).await?;
        }
        let have = part.metadata()?.len();
        if have < self.file.size {
            let cause = format!("the download was cut at {have} of {} bytes", self.file.size);
            return Err(
                Error::new(Code::IO, cause).hint("pull again; it goes on from where it stopped")
            );
        }
        if !self.matches(hasher) {
            fs_err::remove_file(&path)?;
            let cause = format!("{name} arrived with another SHA-256 than {}", self.sha256);
            return Err(Error::new(Code::IO, cause).hint("it was thrown away; pull again"));
        }
        part.sync_all()?;
        Ok(fs_err::rename(path, target)?)
    }

    async fn fetch(&self, part: &mut File, hasher: &mut Sha256) -> Result<()> {
        let mut have = part.metadata()?.len();
        let mut response = self.hub.open(self.repo, self.file, have).await?;
        if response.status() != StatusCode::PARTIAL_CONTENT {
            part.set_len(0)?;
            (have, *hasher) = (0, Sha256::new());
        }
        let mut progress = DownloadProgress::new(self.file);
        progress.show(have);
        // Anything past the promised size fails the checksum, so there is no use in reading on.
        while have <= self.file.size
            && let Some(chunk) = hub::chunk(&mut response).await?
        {
            let chunk = chunk.as_ref();
            part.write_all(chunk)?;
            hasher.update(chunk);
            have += chunk.len() as u64;
            progress.show(have);
        }
        Ok(())
    }

    fn matches(&self, hasher: Sha256) -> bool {
        Digest::from_raw(hasher.finalize().into()).hex() == self.sha256
    }
}

/// Writes to stderr, with no line end of its own.
pub(super) fn say(text: &str) {
    let _ = std::io::stderr().write_all(text.as_bytes());
}

fn hash(file: &mut File) -> Result<Sha256> {
    let (mut hasher, mut chunk) = (Sha256::new(), Vec::new());
    while Read::take(&mut *file, 1 << 20).read_to_end(&mut chunk)? > 0 {
        hasher.update(&chunk);
        chunk.clear();
    }
    Ok(hasher)
}

/// One line that is rewritten on a terminal, and a line for each tenth elsewhere.
struct DownloadProgress<'a> {
    file: &'a HubEntry,
    on_terminal: bool,
    shown: Option<u64>,
}

impl<'a> DownloadProgress<'a> {
    fn new(file: &'a HubEntry) -> Self {
        Self { file, on_terminal: std::io::stderr().is_terminal(), shown: None }
    }

    fn show(&mut self, have: u64) {
        let permille = (have.saturating_mul(1000) / self.file.size.max(1)).min(1000);
        let step = if self.on_terminal { permille } else { permille / 100 };
        if self.shown.replace(step) != Some(step) {
            let (name, total) = (text::visible_line(&self.file.path), size(self.file.size));
            let line = format!("{name}: {:3}.{}% of {total}", permille / 10, permille % 10);
            say(&if self.on_terminal { format!("\r{line}") } else { line + "\n" });
        }
    }
}

impl Drop for DownloadProgress<'_> {
    fn drop(&mut self) {
        if self.on_terminal {
            say("\n");
        }
    }
}
