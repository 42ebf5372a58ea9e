//! Reads the files that may have changed, and stamps them so that they need not be read again.

use std::collections::BTreeSet;
use std::io;

use glas_core::Result;

use crate::contents::MAX_FILE;
use crate::entry::{FileVersion, Meta, VersionKind, now};
use crate::folder::OpenFolder;
use crate::history::TrackedFile;
use crate::history::record::ScanResult;
use crate::session::view::WorkspaceView;
use crate::{Name, failed, in_git, parents, split};

/// Folders below this level are not entered.
pub(crate) const MAX_DEPTH: usize = 128;
/// How much content one checkpoint keeps.
pub(crate) const MAX_CHECKPOINT: u64 = 4 << 30;

struct Scan<'a> {
    view: WorkspaceView<'a>,
    started: i64,
    budget: u64,
}

/// Those of `paths` whose content or metadata is not as recorded.
pub(crate) fn run(
    root: &OpenFolder,
    paths: &BTreeSet<Name>,
    view: WorkspaceView<'_>,
) -> Result<Vec<ScanResult>> {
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
    fn examine(
        &mut self,
        folder: Option<&OpenFolder>,
        path: &[u8],
    ) -> io::Result<Option<ScanResult>> {
        let (track, name) = (self.view.tracks().get(path), split(path).1);
        let before = track.and_then(TrackedFile::now);
        // Only a folder that is too deep to enter is tracked as one path.
        let is_tracked = |meta: &Meta| !meta.kind().is_dir() || parents(path).count() >= MAX_DEPTH;
        let meta = folder.map(|folder| folder.meta(name)).transpose()?.flatten().filter(is_tracked);
        let mut seen = ScanResult::of(path, None);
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
        folder: &OpenFolder,
        name: &[u8],
        meta: &Meta,
        before: Option<FileVersion>,
    ) -> io::Result<Option<FileVersion>> {
        if let Some(old) =
            before.filter(|old| old.kind != VersionKind::Unkept && old.size == meta.size)
            && let Some(new) = folder.hash(name, meta)?.filter(|new| new.hash == old.hash)
        {
            return Ok(Some(FileVersion { place: old.place, ..new }));
        }
        if meta.size > MAX_FILE.min(self.budget) || meta.kind().is_dir() {
            return Ok(Some(FileVersion::unkept(meta)));
        }
        self.budget -= meta.size;
        folder.read(name, meta, |file, from| self.view.contents().keep_after(before, file, from))
    }
}
