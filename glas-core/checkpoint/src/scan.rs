//! Reads the files that may have changed, and stamps them so that they need not be read again.

use std::collections::BTreeSet;
use std::io;

use glas_core::Result;

use crate::contents::MAX_FILE;
use crate::entry::{Entry, Kind, Meta, now};
use crate::folder::Folder;
use crate::history::Track;
use crate::history::record::Sighting;
use crate::view::View;
use crate::{Name, failed, in_git, parents, split};

/// Folders below this level are not entered.
pub(crate) const MAX_DEPTH: usize = 128;
/// How much content one checkpoint keeps.
pub(crate) const MAX_CHECKPOINT: u64 = 4 << 30;

struct Scan<'a> {
    view: View<'a>,
    started: i64,
    budget: u64,
}

/// Those of `paths` whose content or metadata is not as recorded.
pub(crate) fn run(root: &Folder, paths: &BTreeSet<Name>, view: View<'_>) -> Result<Vec<Sighting>> {
    let mut scan = Scan { view, started: now(), budget: MAX_CHECKPOINT };
    let mut found = Vec::new();
    for siblings in Vec::from_iter(paths).chunk_by(|a, b| split(a).0 == split(b).0) {
        let at = siblings.first().map_or(&[][..], |path| split(path).0);
        let folder = root.below(at).map_err(failed("open", at))?;
        for path in siblings {
            found.extend(scan.examine(folder.as_ref(), path).map_err(failed("read", path))?);
        }
    }
    Ok(found)
}

impl Scan<'_> {
    fn examine(&mut self, folder: Option<&Folder>, path: &[u8]) -> io::Result<Option<Sighting>> {
        let (track, name) = (self.view.tracks().get(path), split(path).1);
        let before = track.and_then(Track::now);
        // Only a folder that is too deep to enter is tracked as one path.
        let is_tracked = |meta: &Meta| !meta.kind().is_dir() || parents(path).count() >= MAX_DEPTH;
        let meta = folder.map(|folder| folder.meta(name)).transpose()?.flatten().filter(is_tracked);
        let mut seen = Sighting::of(path, None);
        if let Some((folder, meta)) = folder.zip(meta) {
            if track.is_some_and(|track| track.stamp == meta.stamp()) {
                return Ok(None);
            }
            seen.entry = self.keep(folder, name, &meta, before)?;
            (seen.stamp, seen.modified) = (meta.settled_stamp(self.started), meta.modified);
        }
        seen.named = in_git(path) && self.view.names(path);
        Ok(seen.entry.or(before).map(|_| seen))
    }

    fn keep(
        &mut self,
        folder: &Folder,
        name: &[u8],
        meta: &Meta,
        before: Option<Entry>,
    ) -> io::Result<Option<Entry>> {
        if let Some(old) = before.filter(|old| old.kind != Kind::Unkept && old.size == meta.size)
            && let Some(new) = folder.hash(name, meta)?.filter(|new| new.hash == old.hash)
        {
            return Ok(Some(Entry { place: old.place, ..new }));
        }
        if meta.size > MAX_FILE.min(self.budget) || meta.kind().is_dir() {
            return Ok(Some(Entry::unkept(meta)));
        }
        self.budget -= meta.size;
        folder.read(name, meta, |file, from| self.view.0.contents.keep_after(before, file, from))
    }
}
