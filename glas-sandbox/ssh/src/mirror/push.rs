//! Making the remote folder match ours.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use glas_core::Result;

use super::archive::{Packer, upload};
use super::local::{Local, Stamp};
use super::{ALTERNATES, Mirror, SyncedPath};
use crate::host_paths::HostPaths;

const MAX_ALTERNATES_BYTES: u64 = 1 << 20;

impl Mirror {
    /// Makes the remote folder match ours at `paths`. Without `paths` it does so everywhere, but
    /// keeps the untracked paths that only the remote side has.
    pub(crate) async fn push(&mut self, paths: Option<Vec<PathBuf>>) -> Result<()> {
        let everywhere = paths.is_none();
        let scope = paths.unwrap_or_else(|| vec![PathBuf::new()]);
        let (folder, roots) = (self.folder.clone(), scope.clone());
        let ours = crate::blocking(move || Ok(survey(&Local::open(&folder)?, &roots)?)).await?;
        if self.seeded {
            self.scan().await?;
        }
        let differs = |(path, stamp): &(&PathBuf, &Stamp)| {
            !everywhere
                || self.pending.contains(*path)
                || self.synced.get(*path).is_none_or(|synced| synced.stamp != **stamp)
        };
        let sending: Vec<_> = ours.iter().filter(differs).map(|(path, _)| path.clone()).collect();
        if self.seeded {
            self.make_room(&scope, everywhere, &ours, &sending).await?;
        }
        if !sending.is_empty() {
            let (folder, run_folder) = (self.folder.clone(), Arc::clone(&self.run_folder));
            let fill = move |packer: &mut Packer| {
                pack(packer, &Local::open(&folder)?, sending, &run_folder.host_paths)
            };
            self.synced
                .extend(upload(&self.run_folder, &self.run_folder.folder(self.name), fill).await?);
        }
        if !self.seeded {
            // Nothing has run yet, so all that is there is what was sent.
            self.scan().await?;
            let listing = &self.listing;
            self.pending.retain(|path| listing.is_unsettled(path) || listing.is_folder(path));
            self.seeded = true;
        }
        Ok(())
    }

    /// Removes what we do not have, or have as another kind, and opens the folders that will change.
    async fn make_room(
        &mut self,
        scope: &[PathBuf],
        everywhere: bool,
        ours: &BTreeMap<PathBuf, Stamp>,
        sending: &[PathBuf],
    ) -> Result<()> {
        let listing = &self.listing;
        let theirs = scope.iter().flat_map(|path| listing.within(path));
        let mut to_remove: BTreeSet<_> =
            theirs.filter(|path| !ours.contains_key(*path)).cloned().collect();
        if everywhere {
            to_remove = &to_remove - &self.untracked(to_remove.iter()).await?;
        }
        let is_other_kind = |(path, stamp): &(&PathBuf, &Stamp)| {
            listing.entries.contains_key(*path)
                && listing.is_folder(path) != (**stamp == Stamp::FOLDER)
        };
        to_remove.extend(ours.iter().filter(is_other_kind).map(|(path, _)| path.clone()));
        let folders = to_remove.iter().chain(sending).filter_map(|path| path.parent());
        let folders: BTreeSet<_> = folders.filter(|path| listing.is_folder(path)).collect();
        let mut script = self.enter().code(" && unlock .").words(folders);
        if !to_remove.is_empty() {
            script = script.code(" && remove").words(&to_remove);
        }
        self.shell.run("cannot restore files on the remote machine", script).await?;
        for path in &to_remove {
            self.synced.remove(path);
        }
        Ok(())
    }
}

/// What we have at and below each of `roots`, and the folders above.
fn survey(local: &Local, roots: &[PathBuf]) -> io::Result<BTreeMap<PathBuf, Stamp>> {
    let mut found = BTreeMap::new();
    for root in roots {
        let within = local.walk(root)?;
        let above = root
            .ancestors()
            .skip(1)
            .filter(|folder| !within.is_empty() && *folder != Path::new(""));
        found.extend(above.map(|folder| (folder.to_owned(), Stamp::FOLDER)));
        found.extend(within);
    }
    Ok(found)
}

fn pack(
    packer: &mut Packer,
    local: &Local,
    paths: Vec<PathBuf>,
    host_paths: &HostPaths,
) -> io::Result<Vec<(PathBuf, SyncedPath)>> {
    let mut sent = Vec::with_capacity(paths.len());
    for path in paths {
        let synced = if path == Path::new(ALTERNATES)
            && let Some((file, stat)) = local.file(&path)?
        {
            let mut stores = Vec::new();
            file.take(MAX_ALTERNATES_BYTES).read_to_end(&mut stores)?;
            packer.text(&path, &host_paths.translate(&String::from_utf8_lossy(&stores)))?;
            Some(SyncedPath { stamp: Stamp::of(&stat), digest: 0 })
        } else {
            packer.copy(local, &path, &path)?
        };
        sent.extend(synced.map(|synced| (path, synced)));
    }
    Ok(sent)
}
