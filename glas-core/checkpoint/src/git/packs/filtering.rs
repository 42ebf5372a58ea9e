//! Makes packs that lack the withheld blobs, and have stand-ins in their place.

use std::collections::BTreeSet;
use std::path::Path;

use glas_core::digest::Digest;
use glas_core::{Code, Error, Result};

use super::{HISTORY, Pack, Packs, pack_objects};
use crate::git::object::ObjectFormat;
use crate::git::repo_state::RepoState;
use crate::git::{Git, stand_ins};

/// How the name of a pack of stand-ins starts.
const STAND_INS: &str = "withheld-";

impl Packs {
    /// The ids of the blobs that have stand-ins.
    pub(crate) fn withheld(&self) -> impl Iterator<Item = &String> {
        self.0.iter().flat_map(|pack| &pack.withheld)
    }

    /// Writes again each pack that holds a blob of `withheld`, or lacks any other. Returns the blobs
    /// that are withheld from now on: one that the source has lost cannot come back.
    pub(super) fn refilter(
        &mut self,
        dir: &Path,
        repo_state: &RepoState,
        withheld: &BTreeSet<String>,
    ) -> Result<BTreeSet<String>> {
        let mut lost: BTreeSet<_> =
            self.withheld().filter(|id| !withheld.contains(*id)).cloned().collect();
        if !lost.is_empty() {
            for id in Git::in_source(&repo_state.top).having(&lost)? {
                lost.remove(&id);
            }
        }
        let (withheld, format) = (withheld | &lost, repo_state.format);
        let mut unfit = Vec::new();
        for pack in self.0.iter_mut().filter(|pack| !pack.fits(dir, &withheld, format)) {
            let mut objects: Vec<_> = pack.withheld.iter().cloned().collect();
            for ids in pack.indexes(dir, format) {
                objects.extend(ids?.chunks(format.len()).map(hex::encode));
            }
            unfit.push((pack, objects));
        }
        if unfit.is_empty() {
            return Ok(withheld);
        }
        // Git would take a stand-in for the blob that is to come back.
        for file in unfit.iter().flat_map(|(pack, _)| pack.files(dir)) {
            if file.file_name().is_some_and(|name| name.to_string_lossy().contains(STAND_INS)) {
                fs_err::remove_file(file)?;
            }
        }
        for (pack, objects) in unfit {
            pack.fill(dir, repo_state, objects, &withheld)?;
            pack.mark(dir)?;
        }
        self.save(dir)?;
        self.remove_unlisted(dir).map(|()| withheld)
    }

    pub(super) fn remove_unlisted(&self, dir: &Path) -> Result<()> {
        let listed: BTreeSet<_> = self.0.iter().flat_map(|pack| pack.files(dir)).collect();
        for entry in fs_err::read_dir(dir.join(HISTORY).join("pack"))? {
            let file = entry?.path();
            if !listed.contains(&file) {
                fs_err::remove_file(file)?;
            }
        }
        Ok(())
    }
}

impl Pack {
    /// Whether it lacks just the blobs of `withheld`.
    pub(super) fn fits(
        &self,
        dir: &Path,
        withheld: &BTreeSet<String>,
        format: ObjectFormat,
    ) -> bool {
        let wanted: BTreeSet<_> = withheld.iter().filter_map(|id| hex::decode(id).ok()).collect();
        let is_clean = |ids: Vec<u8>| !ids.chunks(format.len()).any(|id| wanted.contains(id));
        self.withheld.is_subset(withheld)
            && (withheld.is_empty() || self.indexes(dir, format).all(|ids| ids.is_ok_and(is_clean)))
    }

    /// Packs `objects`, with stand-ins for those that are `withheld`. Git keeps a delta only if its
    /// base is in the same pack, so no withheld blob comes along as one.
    pub(super) fn fill(
        &mut self,
        dir: &Path,
        repo_state: &RepoState,
        mut objects: Vec<String>,
        withheld: &BTreeSet<String>,
    ) -> Result<()> {
        self.withheld = objects.extract_if(.., |id| withheld.contains(id)).collect();
        self.names = pack_objects(repo_state.with_history(dir), dir, &[], objects)?;
        if !self.withheld.is_empty() {
            let own = Digest::of_json(&(&self.tips, &self.extent, &self.withheld))?;
            let name = format!("{STAND_INS}{}", own.hex());
            let path = dir.join(format!("{HISTORY}/pack/pack-{name}"));
            stand_ins::write(&path, &self.withheld, repo_state.format)?;
            self.names.push(name);
        }
        Ok(())
    }

    /// For each of its files of real objects, their ids end to end.
    fn indexes(&self, dir: &Path, format: ObjectFormat) -> impl Iterator<Item = Result<Vec<u8>>> {
        self.names.iter().filter(|name| !name.starts_with(STAND_INS)).map(move |name| {
            let bytes = fs_err::read(dir.join(format!("{HISTORY}/pack/pack-{name}.idx")))?;
            let ids = || {
                // The last of 256 running counts is that of all objects.
                let rest = bytes.strip_prefix(stand_ins::INDEX_HEADER)?.get(4 * 255..)?;
                let (count, rest) = rest.split_first_chunk()?;
                rest.get(..usize::try_from(u32::from_be_bytes(*count)).ok()? * format.len())
            };
            ids().map(<[u8]>::to_vec).ok_or_else(|| {
                Error::new(Code::IO, "a pack of the session's history is damaged")
                    .hint("start a new session")
            })
        })
    }
}
