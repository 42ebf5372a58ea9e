//! Copying remote changes to this machine. Nothing is changed here until all of them have arrived.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};

use glas_core::workspace::EntryKind;
use glas_core::{Code, Error, Result, text};
use tempfile::SpooledTempFile;

use super::archive::{self, label};
use super::local::{Local, Stamp};
use super::{ALTERNATES, Mirror, SyncedPath};

/// As much as one checkpoint keeps.
const MAX_PULL_BYTES: u64 = 4 << 30;
/// For an entry's headers and long names, and for files that grow while they are packed.
const ENTRY_BYTES: u64 = 12 << 10;
const GROWTH_BYTES: u64 = 256 << 20;
const IN_MEMORY_BYTES: usize = 1 << 20;
/// Each pruned folder costs `find` a comparison for every other folder, so small ones are not.
const MAX_PRUNED: usize = 256;
const WORTH_PRUNING: usize = 16;

impl Mirror {
    pub(crate) async fn pull(&mut self) -> Result<()> {
        if !self.seeded {
            return Ok(());
        }
        // A subagent's rules may have brought a folder into view.
        self.listing.pruned = self.untracked(self.listing.pruned.iter()).await?;
        self.scan().await?;
        let missed = self.fetch().await?;
        let before: Vec<_> =
            missed.iter().map(|path| self.listing.entries.get(path).copied()).collect();
        if missed.is_empty() {
            return Ok(());
        }
        // They were probably moved or removed after the scan.
        self.scan().await?;
        let missed_again = self.fetch().await?;
        let is_stuck = |(path, before): &(&PathBuf, Option<_>)| {
            missed_again.contains(*path) && self.listing.entries.get(*path) == before.as_ref()
        };
        match missed.iter().zip(before).find(is_stuck) {
            Some((path, _)) => Err(Error::new(
                Code::IO,
                format!("cannot read {} on the remote machine", label(path)),
            )),
            None => Ok(()),
        }
    }

    /// Applies what is pending, and gives the files that did not come.
    async fn fetch(&mut self) -> Result<BTreeSet<PathBuf>> {
        let listed = self.pending.iter().filter(|path| self.listing.entries.contains_key(*path));
        let staying = self.untracked(listed).await?;
        let mut batch = self.batch(&staying);
        if !(batch.gone.is_empty() && batch.folders.is_empty() && batch.wanted.is_empty()) {
            let archive = self.download(&batch.wanted).await?;
            let (folder, mut synced) = (self.folder.clone(), std::mem::take(&mut self.synced));
            let apply = move || Ok((batch.apply(archive, &folder, &mut synced), batch, synced));
            let applied;
            (applied, batch, self.synced) = crate::blocking(apply).await?;
            applied.map_err(|error| error.context("cannot bring back the remote changes"))?;
        }
        self.prune(&staying);
        let (listing, missed) = (&self.listing, batch.wanted);
        self.pending.retain(|path| {
            staying.contains(path) || missed.contains(path) || listing.is_unsettled(path)
        });
        Ok(missed)
    }

    fn batch(&self, staying: &BTreeSet<PathBuf>) -> PulledChanges {
        let mut batch = PulledChanges::default();
        for path in self.pending.difference(staying) {
            let synced = self.synced.get(path);
            match self.listing.entries.get(path).map(|seen| seen.kind) {
                Some(EntryKind::Folder) if synced.is_none_or(|it| it.stamp != Stamp::FOLDER) => {
                    batch.folders.push(path.clone());
                }
                Some(EntryKind::File | EntryKind::Link) if path != Path::new(ALTERNATES) => {
                    batch.wanted.insert(path.clone());
                }
                None | Some(EntryKind::Special)
                    if synced.is_some() && !self.listing.is_pruned(path) =>
                {
                    batch.gone.push(path.clone());
                }
                _ => {}
            }
        }
        batch
    }

    async fn download(&self, wanted: &BTreeSet<PathBuf>) -> Result<SpooledTempFile> {
        let archive = tempfile::spooled_tempfile_in(IN_MEMORY_BYTES, &self.scratch);
        let sizes = wanted
            .iter()
            .map(|path| (self.listing.entries.get(path).map_or(0, |seen| seen.size), path));
        let Some((_, largest)) = sizes.clone().max() else { return Ok(archive) };
        let total = sizes.fold(0_u64, |total, (size, _)| total.saturating_add(size));
        if total > MAX_PULL_BYTES {
            let cause = format!(
                "the remote changes have {total} bytes, and the limit is {MAX_PULL_BYTES}; the largest is {}",
                label(largest)
            );
            return Err(Error::new(Code::LIMIT_EXCEEDED, cause)
                .hint("keep large files in a folder that the source's .gitignore names"));
        }
        let limit = total + ENTRY_BYTES * wanted.len() as u64 + GROWTH_BYTES;
        let reply =
            self.shell.ask(self.enter().code(" && pack").words(wanted), archive, limit).await?;
        reply.success("cannot pack the remote changes")
    }

    /// Later scans pass over the larger of these folders.
    fn prune(&mut self, untracked: &BTreeSet<PathBuf>) {
        for path in untracked {
            let listing = &mut self.listing;
            if listing.pruned.len() < MAX_PRUNED
                && !listing.is_pruned(path)
                && listing.within(path).nth(WORTH_PRUNING).is_some()
            {
                listing.pruned.insert(path.clone());
            }
        }
    }
}

/// What one pull does to our copy.
#[derive(Default)]
struct PulledChanges {
    gone: Vec<PathBuf>,
    folders: Vec<PathBuf>,
    /// The files and links that have yet to arrive.
    wanted: BTreeSet<PathBuf>,
}

impl PulledChanges {
    /// Writes the changes to our copy. A remote file that is as it was when last `synced` is not
    /// written, since ours may have changed since.
    fn apply(
        &mut self,
        mut archive: SpooledTempFile,
        folder: &Path,
        synced: &mut BTreeMap<PathBuf, SyncedPath>,
    ) -> Result<()> {
        let unsound = |error: io::Error| {
            Error::new(Code::IO, text::preview(&text::visible_line(&error.to_string()), 300))
        };
        let arrivals = archive::inspect(&mut archive, &mut self.wanted).map_err(unsound)?;
        let local = Local::open(folder)?;
        let at = |path: &Path, error| Error::from(error).context(label(path));
        for path in self.gone.iter().rev() {
            local.remove(path).map_err(|error| at(path, error))?;
            synced.remove(path);
        }
        for path in &self.folders {
            local.put_folder(path).map_err(|error| at(path, error))?;
            synced.insert(path.clone(), SyncedPath::FOLDER);
        }
        for arrival in arrivals {
            if synced.get(&arrival.path).is_none_or(|synced| synced.digest != arrival.digest) {
                let put =
                    arrival.put(&mut archive, &local).map_err(|error| at(&arrival.path, error))?;
                synced.insert(arrival.path, put);
            }
        }
        Ok(())
    }
}
