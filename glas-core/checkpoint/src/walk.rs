//! Finds candidates by comparing the metadata of every file in view.

use std::collections::btree_map::{BTreeMap, Range};
use std::io;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, PoisonError};

use glas_core::{Error, Result};
use rayon::Scope;

use crate::folder::OpenFolder;
use crate::history::TrackedFile;
use crate::scan::MAX_DEPTH;
use crate::session::view::{Candidate, Discovered, WorkspaceView};
use crate::watch::Watcher;
use crate::{Name, failed, join, lock, parents};

/// From this many files on, threads and notifications save more than they cost.
pub(crate) const LARGE: usize = 1000;

struct WorkspaceWalk<'a> {
    view: WorkspaceView<'a>,
    number: u64,
    is_fresh: bool,
    watch: Option<&'a Watcher>,
    found: Mutex<Result<Discovered>>,
}

/// Each walk of a workspace has a `number` of its own. `watch` gets every folder that is entered.
/// In a copy that `is_fresh`, nobody has written yet, so the files' stamps still hold.
pub(crate) fn run(
    root: OpenFolder,
    view: WorkspaceView<'_>,
    (number, is_fresh): (u64, bool),
    watch: Option<&Watcher>,
) -> Result<Discovered> {
    let walk = WorkspaceWalk {
        view,
        number,
        is_fresh,
        watch,
        found: Mutex::new(Ok(Discovered::default())),
    };
    if view.tracks().len() < LARGE {
        walk.folder(root, b"", false, None)?;
    } else {
        rayon::in_place_scope(|threads| walk.folder(root, b"", false, Some(threads)))?;
    }
    let mut found = walk.found.into_inner().unwrap_or_else(PoisonError::into_inner)?;
    for (path, track) in view.tracks() {
        if track.seen.load(Ordering::Relaxed) != number && track.now().is_some() {
            found.candidates.push(Candidate { path: path.clone(), only_guarded: false });
        }
    }
    Ok(found)
}

impl WorkspaceWalk<'_> {
    fn folder<'s>(
        &'s self,
        folder: OpenFolder,
        at: &[u8],
        ignored: bool,
        threads: Option<&Scope<'s>>,
    ) -> Result<()> {
        // The watch is added before the folder is listed, so that no change falls between the two.
        self.watch.inspect(|watch| watch.add(&folder, at, ignored));
        let (folder, mut found) = (Arc::new(folder), Discovered::default());
        let (mut names, mut tracks) =
            (folder.list().map_err(failed("list", at))?, TrackCursor::new(self.view.tracks()));
        names.sort_unstable();
        for (name, is_folder) in names {
            let path = join(at, &name);
            if !is_folder {
                let is_same = self.is_same(tracks.find(&path), &folder, &name);
                if !is_same.map_err(failed("read", &path))? {
                    self.view.classify(path, ignored, &mut found);
                }
                continue;
            }
            let ignored = ignored || self.view.ignores(&path, true);
            if ignored && !self.view.reaches_into(&path) {
                found.skipped.push(path);
                continue;
            }
            if parents(&path).count() >= MAX_DEPTH {
                found.candidates.push(Candidate { path, only_guarded: false });
                continue;
            }
            let parent = Arc::clone(&folder);
            let enter = move |threads: Option<&Scope<'s>>| {
                let inner = parent.folder(&name).map_err(failed("open", &path))?;
                inner.map_or(Ok(()), |inner| self.folder(inner, &path, ignored, threads))
            };
            match threads {
                Some(threads) => threads.spawn(move |threads| {
                    enter(Some(threads)).unwrap_or_else(|error| self.fail(error));
                }),
                None => enter(None)?,
            }
        }
        lock(&self.found).iter_mut().for_each(|all| all.append(&mut found));
        Ok(())
    }

    fn is_same(
        &self,
        track: Option<&TrackedFile>,
        folder: &OpenFolder,
        name: &[u8],
    ) -> io::Result<bool> {
        let Some(track) = track else { return Ok(false) };
        track.seen.store(self.number, Ordering::Relaxed);
        if self.is_fresh {
            return Ok(track.stamp != 0);
        }
        Ok(folder.meta(name)?.is_some_and(|meta| meta.stamp() == track.stamp))
    }

    fn fail(&self, error: Error) {
        *lock(&self.found) = Err(error);
    }
}

/// Looks up tracked files by paths that come in order, so that the next one wanted is mostly the
/// next in the map.
struct TrackCursor<'a> {
    tracks: &'a BTreeMap<Name, TrackedFile>,
    ahead: Range<'a, Name, TrackedFile>,
}

impl<'a> TrackCursor<'a> {
    fn new(tracks: &'a BTreeMap<Name, TrackedFile>) -> Self {
        Self { tracks, ahead: Range::default() }
    }

    fn find(&mut self, path: &Name) -> Option<&'a TrackedFile> {
        let matching = |(name, track): (&Name, &'a TrackedFile)| (name == path).then_some(track);
        self.ahead.next().and_then(matching).or_else(|| {
            self.ahead = self.tracks.range::<Name, _>(path..);
            self.ahead.next().and_then(matching)
        })
    }
}
