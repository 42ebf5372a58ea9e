//! Tells a session's checkout from another folder at the same path, and follows it when it moves.

use std::os::unix::fs::MetadataExt as _;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use glas_core::{Code, Error, Result};
use serde::{Deserialize, Serialize};

use crate::entry::{FileStep, same_content};
use crate::git::repo_state::top_of;
use crate::history::note::LogNote;
use crate::tree::FileTree;
use crate::{SessionFiles, as_name, as_path, in_git};

/// How many files are compared where no commit can tell.
const SAMPLES: usize = 32;

/// Of the repository's `.git`, or of a plain folder. A move within one file system keeps it.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct CheckoutIdentity {
    inode: u64,
    /// The file system soon gives a freed inode to another folder.
    born: Option<std::time::Duration>,
}

impl CheckoutIdentity {
    pub(crate) fn of(root: &Path) -> Option<Self> {
        let meta = top_of(root).map_or(root.to_owned(), |top| top.join(".git")).metadata().ok()?;
        let born = meta.created().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        Some(Self { inode: meta.ino(), born })
    }
}

impl SessionFiles {
    /// Whether the session was copied from a folder that an apply can write to.
    pub fn has_checkout(&self) -> bool {
        self.history().origin.root.is_some()
    }

    /// The checkout's path, if it is still there.
    pub fn checkout(&self) -> Result<PathBuf> {
        let root = self.history().origin.root.as_deref().map(as_path).ok_or_else(|| {
            Error::new(
                Code::BAD_REQUEST,
                "this session began empty, or from a URL, and has no checkout",
            )
            .hint("save its patch with `glas-harness diff`, and use `git apply`")
        })?;
        let cause = if !root.is_dir() {
            format!("the checkout is no longer at {}", root.display())
        } else if self.is_same_repo(root)? {
            return Ok(root.to_owned());
        } else {
            format!("another repo now stands at {}", root.display())
        };
        Err(Error::new(Code::CONFLICT, cause)
            .hint("if the checkout has moved, give its new place with --repo"))
    }

    /// Takes `root` for the checkout from now on, unless it is plainly another repo.
    pub fn relocate(&mut self, root: &Path) -> Result<()> {
        let origin = &self.history().origin;
        let Some(old) = origin.root.as_deref().map(as_path) else {
            return self.checkout().map(drop);
        };
        if old != root && self.checkout().is_ok() {
            let cause = format!("the session works on {}, which is still there", old.display());
            return Err(Error::new(Code::BAD_REQUEST, cause)
                .hint("leave the repo out, or start a new session"));
        }
        if !self.is_same_repo(root)? && origin.repo.is_some() && !self.resembles(root)? {
            let cause =
                format!("{} is not the repo that this session was copied from", root.display());
            return Err(Error::new(Code::CONFLICT, cause)
                .hint("name the folder to which that checkout has moved"));
        }
        for link in origin.history_folders(self.dir()).into_iter().filter(|link| link.is_symlink())
        {
            if let Ok(store) = fs_err::read_link(&link)?.strip_prefix(old) {
                fs_err::remove_file(&link)?;
                fs_err::os::unix::fs::symlink(root.join(store), link)?;
            }
        }
        self.record(
            LogNote::Moved { root: as_name(root), identity: CheckoutIdentity::of(root) }.into(),
        )
    }

    fn is_same_repo(&self, root: &Path) -> Result<bool> {
        let known = self.history().origin.identity;
        if known.is_some() && known == CheckoutIdentity::of(root) {
            return Ok(true);
        }
        match self.shares_history_with(root)? {
            Some(shares) => Ok(shares),
            None => Ok(known.is_none() || self.resembles(root)?),
        }
    }

    /// Whether at least half of some files are there as their baseline has them.
    fn resembles(&self, root: &Path) -> Result<bool> {
        let (history, tree) = (self.history(), FileTree::checkout(root)?);
        let copied = history.tracks.iter().filter(|(path, _)| !in_git(path));
        let copied = copied.filter_map(|(path, track)| {
            Some((path, history.base_of(path, track, history.latest())?))
        });
        let (mut alike, mut compared) = (0, 0);
        for (path, base) in copied.step_by(history.tracks.len() / SAMPLES + 1) {
            let found =
                tree.look(&FileStep { path: path.clone(), old: Some(base), new: None }, None)?;
            (alike, compared) =
                (alike + usize::from(same_content(found.entry(), Some(base))), compared + 1);
        }
        Ok(2 * alike >= compared)
    }
}
