//! The log's records other than lists of files. They are JSON.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::first_format::Intent;
use crate::Name;
use crate::entry::{FileStep, FileVersion};
use crate::rules::IgnoreRules;
use crate::source::Origin;
use crate::source::identity::CheckoutIdentity;
use crate::text::{self, Text};
use crate::withheld::WithheldFiles;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum LogNote {
    /// The copy is complete.
    Created(Box<Origin>),
    Surveyed(Upstream),
    /// The checkout is at another place.
    Moved {
        #[serde(with = "text")]
        root: Name,
        identity: Option<CheckoutIdentity>,
    },
    Kept {
        from: u64,
        paths: Vec<Text>,
    },
    RolledBack(Vec<Name>),
    Rewritten(Box<Rewrite>),
    /// The workspace's files are as the rewrites have them.
    Written,
    /// As `Begun`, in format 1.
    Intent(Intent),
    Begun(Box<Transfer>),
    /// The new files are on the checkout's disk, and may be renamed from now on.
    Staged(Vec<u64>),
    Done,
    Reversed,
    /// The checkout has got this work by itself.
    Settled(Box<Transfer>),
    Branched(Branched),
    /// The rules deny reading other paths than before, or the checkout has other such files.
    Withheld(WithheldFiles),
}

/// The checkout as git saw it at the copy, or at a sync.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Upstream {
    /// The checkpoint from which on this holds.
    pub(crate) at: u64,
    pub(crate) commit: Option<String>,
    /// The ref that HEAD named.
    pub(crate) branch: Option<String>,
    pub(crate) dirty: Option<bool>,
    /// The user's own uncommitted changes, in path order.
    pub(crate) pending: Vec<UncommittedChange>,
    /// What a merge or rebase under way had changed.
    pub(crate) merging: Vec<Text>,
    /// The paths that kept their old baseline.
    pub(crate) conflicts: Vec<Text>,
    pub(crate) submodules: Vec<Text>,
    /// The stamp of its index file.
    pub(crate) index: u64,
    /// Its ignore rules, if they have changed.
    pub(crate) rules: Option<IgnoreRules>,
}

impl Upstream {
    /// Whether the user had changed `path`, and not committed that.
    pub(crate) fn differs_at(&self, path: &[u8]) -> bool {
        self.pending.binary_search_by(|it| (*it.path).cmp(path)).is_ok()
            || self.conflicts.iter().any(|it| it.0 == path)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct UncommittedChange {
    #[serde(with = "text")]
    pub(crate) path: Name,
    /// The id of a version that is staged, and not committed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) staged: Option<String>,
}

/// Sets a path's baseline from a checkpoint on.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Move {
    #[serde(with = "text")]
    pub(crate) path: Name,
    pub(crate) at: u64,
    pub(crate) entry: Option<FileVersion>,
    /// The stamp of the checkout's file if that is known to equal the newest baseline, or 0.
    pub(crate) source: u64,
    /// Whether the checkout ignores the file, if that is known.
    pub(crate) extra: Option<bool>,
}

impl Move {
    pub(crate) fn new(path: &[u8], at: u64, entry: Option<FileVersion>) -> Self {
        Self { path: path.to_vec(), at, entry, source: 0, extra: None }
    }
}

/// A checkpoint that is not the agent's doing. It is recorded before the files are written.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Rewrite {
    pub(crate) steps: Vec<FileStep>,
    pub(crate) moves: Vec<Move>,
    pub(crate) refused: Vec<FileStep>,
    pub(crate) upstream: Option<Upstream>,
    pub(crate) time: i64,
}

/// An apply, or its undo.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Transfer {
    /// The checkpoint that is applied.
    pub(crate) to: u64,
    /// Whether it takes the newest apply back.
    pub(crate) undoes: bool,
    /// Whether nobody reviewed it.
    pub(crate) automatic: bool,
    /// What happens to the checkout's files, in path order.
    pub(crate) writes: Vec<FileStep>,
    /// The work that it delivers, as steps from the baseline to the workspace's version.
    pub(crate) work: Vec<FileStep>,
    pub(crate) moves: Vec<Move>,
    /// What happens to the workspace once it is done.
    pub(crate) then: Option<Rewrite>,
    /// The agent's other branch or stash that it takes.
    pub(crate) takes: Option<String>,
    /// The folders that were there before files were added to them. Taking those back leaves them.
    pub(crate) existing: BTreeSet<Text>,
    /// The name of the folder in which it stages files.
    pub(crate) staging: String,
    /// For each write, a fingerprint that tells its file from any other. It is 0 where only the
    /// content can tell.
    #[serde(skip)]
    pub(crate) marks: Option<Vec<u64>>,
    /// How many of the checkout's states were known when it was done.
    #[serde(skip)]
    pub(crate) upstreams: usize,
}

/// A branch that was made.
#[derive(Serialize, Deserialize)]
pub(crate) struct Branched {
    pub(crate) commit: Option<String>,
    /// The agent's commit that it came from.
    pub(crate) tip: Option<String>,
    /// The checkpoint whose files it holds, unless it came from another ref.
    pub(crate) files: Option<u64>,
    /// The agent's files that it lacks.
    pub(crate) without: Vec<Text>,
}

impl LogNote {
    pub(super) fn entries(&self) -> Vec<FileVersion> {
        let (transfer, rewrite) = match self {
            Self::Begun(transfer) | Self::Settled(transfer) => {
                (Some(transfer), transfer.then.as_ref())
            }
            Self::Rewritten(rewrite) => (None, Some(&**rewrite)),
            _ => (None, None),
        };
        let steps = transfer.iter().flat_map(|it| it.writes.iter().chain(&it.work));
        let steps = steps.chain(rewrite.iter().flat_map(|it| it.steps.iter().chain(&it.refused)));
        let moves = transfer.iter().flat_map(|it| &it.moves);
        let moves = moves.chain(rewrite.iter().flat_map(|it| &it.moves));
        steps
            .flat_map(|step| [step.old, step.new])
            .chain(moves.map(|it| it.entry))
            .flatten()
            .collect()
    }
}
