//! Which paths of a workspace are in view, that is, tracked by checkpoints.

use std::collections::BTreeMap;

use glas_core::text::path_label;

use crate::contents::ContentStore;
use crate::history::{TrackedFile, has_below};
use crate::tree::PARTIAL;
use crate::{Name, SessionFiles, as_path, in_git, split};

/// Git's objects, logs and scratch files.
const GIT_SCRATCH: [&[u8]; 7] =
    [b"objects", b"logs", b"lfs", b"modules", b"COMMIT_EDITMSG", b"FETCH_HEAD", b"ORIG_HEAD"];
/// The one log that is state: the list of stashes.
pub(crate) const STASHES: &[u8] = b".git/logs/refs/stash";

#[derive(Clone, Copy)]
pub(crate) struct WorkspaceView<'a>(pub(super) &'a SessionFiles);

/// A path that may not be as recorded.
pub(crate) struct Candidate {
    pub(crate) path: Name,
    /// Whether it is ignored, has never been tracked, and is in view only because a rule names it.
    pub(crate) only_guarded: bool,
}

/// What a walk or the watcher found in the workspace.
#[derive(Default)]
pub(crate) struct Discovered {
    pub(crate) candidates: Vec<Candidate>,
    /// The files and folders that are out of view.
    pub(crate) skipped: Vec<Name>,
}

impl Discovered {
    pub(crate) fn append(&mut self, more: &mut Self) {
        self.candidates.append(&mut more.candidates);
        self.skipped.append(&mut more.skipped);
    }
}

impl<'a> WorkspaceView<'a> {
    pub(crate) fn contents(self) -> &'a ContentStore {
        &self.0.contents
    }

    pub(crate) fn tracks(self) -> &'a BTreeMap<Name, TrackedFile> {
        &self.0.history.tracks
    }

    /// Adds a file to the candidates, or to what is out of view. `ignored` is about its folder.
    pub(crate) fn classify(self, path: Name, ignored: bool, found: &mut Discovered) {
        let only_guarded = !self.wants(&path) && (ignored || self.ignores(&path, false));
        if only_guarded && !self.names(&path) {
            found.skipped.push(path);
        } else {
            found.candidates.push(Candidate { path, only_guarded });
        }
    }

    /// Whether a path is in view even if it is ignored, and no rule names it.
    pub(crate) fn wants(self, path: &[u8]) -> bool {
        self.tracks().contains_key(path)
            || self.0.history.kept.contains_key(path)
            || self.0.added.contains(path)
            || path == STASHES
    }

    /// Whether an ignored folder could hold a file in view.
    pub(crate) fn reaches_into(self, folder: &[u8]) -> bool {
        let label = || path_label(as_path(folder));
        has_below(self.tracks(), folder)
            || has_below(&self.0.history.kept, folder)
            || crate::any_below(&self.0.added, folder)
            || STASHES.strip_prefix(folder).is_some_and(|rest| rest.starts_with(b"/"))
            || self.0.guarded.as_ref().is_some_and(|rules| rules.may_match_below(&label()))
    }

    pub(crate) fn names(self, path: &[u8]) -> bool {
        self.0.guarded.as_ref().is_some_and(|rules| rules.matches(&path_label(as_path(path))))
    }

    /// Git's state is tracked, but not its scratch files, nor the state of inner repositories. Any
    /// other path is out of view only while both the checkout and the workspace ignore it.
    pub(crate) fn ignores(self, path: &[u8], is_folder: bool) -> bool {
        match path.strip_prefix(b".git/") {
            Some(inner) => GIT_SCRATCH.contains(&inner) || inner.ends_with(b".lock"),
            None if split(path).1 == PARTIAL => true,
            None if in_git(path) => path != b".git",
            None => {
                self.0.history.origin.rules.ignore(path, is_folder)
                    && self.0.ignored(path, is_folder, self.0.latest()).is_some()
            }
        }
    }
}
