//! What an apply would write, what it wrote, and what stays out of it.

use std::collections::HashSet;
use std::fmt;
use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::digest::Digest;
use crate::evidence::{ExecutionEvidence, FileChange};

/// Which of a session's work to bring out, and how. The default is all of it, into the checkout's
/// files. A review with the same options shows it beforehand.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ApplyOptions {
    /// Only the changes at or below these paths. A relative one starts at the
    /// [caller's folder](crate::actor::Caller::folder) if that is in the checkout, and else at its top.
    pub paths: Vec<PathBuf>,
    /// Files or folders that were left behind, and are to be taken too. They are written as `paths` are.
    pub include: Vec<PathBuf>,
    /// What becomes of a file that both sides changed in the same place.
    pub conflicts: OnConflict,
    /// A new branch to make, in place of changing the checkout's files. A review ignores the name.
    pub branch: Option<String>,
    /// Whether the branch may hold what the user had not committed.
    pub with_uncommitted: bool,
    /// One of the agent's [other branches or stashes](OtherRef), in place of its working files.
    pub from: Option<String>,
    /// A choice for each part of the review that `reviewed` names. A part without one stays unapplied.
    pub picks: Option<Vec<Pick>>,
    /// The [digest](Review::digest) of the review that a person saw. If the apply would write
    /// anything else, it fails.
    pub reviewed: Option<Digest>,
    /// Whether nobody reviews this apply. Files that would run by themselves on the host are then
    /// held back, and an undo takes the work out of the workspace too.
    pub automatic: bool,
    /// Whether a review's patch is shown to nobody. Otherwise a later apply leaves out what
    /// background commands have changed since that review.
    pub unseen: bool,
}

/// What an apply does about a conflict.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum OnConflict {
    /// It fails, and changes nothing.
    #[default]
    Refuse,
    /// It writes conflict markers into text files, and leaves other files in conflict unapplied.
    Markers,
}

/// A person's choice about one part of a review.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pick {
    /// The file's place in [`Review::files`].
    pub file: usize,
    /// The hunk's place in the section of a modified text file; `None` for the whole file.
    pub hunk: Option<usize>,
    /// Whether it is applied. If not, it is refused, and leaves the workspace too.
    pub accepted: bool,
}

/// What `diff` shows.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Review {
    /// The run.
    pub run_id: String,
    /// What the patch is of.
    pub kind: ReviewKind,
    /// The source checkout, unless there is nothing to apply to.
    pub repo: Option<PathBuf>,
    /// The files, in the patch's order.
    pub files: Vec<FileChange>,
    /// Those of `files` that are too large for the patch to hold. An apply writes them all the same.
    pub not_in_patch: Vec<String>,
    /// A patch that `git apply` accepts. It holds the files' own bytes, so it need not be UTF-8.
    #[serde(skip)]
    pub patch: Vec<u8>,
    /// Covers all that would be written.
    pub digest: Digest,
    /// What else a person must know.
    #[serde(flatten)]
    pub remarks: Remarks,
}

/// What a review's patch is of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ReviewKind {
    /// What an apply would write now. It may be nothing.
    Pending,
    /// What the run's applies wrote, since nothing is left to apply.
    Applied,
    /// What a branch would hold.
    Branch,
    /// The run's own signed patch, since there is nothing to apply to.
    Sealed,
}

impl Review {
    /// A review with no remarks, whose digest is that of its patch.
    #[doc(hidden)]
    pub fn new(run_id: String, kind: ReviewKind, files: Vec<FileChange>, patch: Vec<u8>) -> Self {
        let (digest, remarks) = (Digest::of(&patch), Remarks::default());
        Self { run_id, kind, repo: None, files, not_in_patch: Vec::new(), patch, digest, remarks }
    }

    /// A run's own signed `patch`, with what its evidence says beside it.
    pub fn sealed(run: ExecutionEvidence, patch: Vec<u8>) -> Self {
        let ExecutionEvidence { run_id, changes, not_in_patch, left_behind, other_refs, .. } = run;
        let files = changes.map(|changes| changes.files).unwrap_or_default();
        let remarks = Remarks { left_behind, other_refs, ..Remarks::default() };
        Self { not_in_patch, remarks, ..Self::new(run_id, ReviewKind::Sealed, files, patch) }
    }

    /// What to say of a patch that is empty, or is not what an apply would write.
    pub fn caption(&self) -> Option<&'static str> {
        Some(match (self.kind, self.files.is_empty()) {
            (ReviewKind::Pending, true) => "An apply would write no files.",
            (ReviewKind::Branch, true) => "The branch would change no files.",
            (ReviewKind::Pending | ReviewKind::Branch, false) => return None,
            (ReviewKind::Applied, _) => "This is what was applied. Nothing is left to apply.",
            (ReviewKind::Sealed, true) => {
                "There is nothing to apply to, and the run's own patch is empty."
            }
            (ReviewKind::Sealed, false) => {
                "There is nothing to apply to, so this is the run's own patch."
            }
        })
    }

    /// Each of `files` with its part of the patch, which is empty for one that is not in it.
    pub fn sections(&self) -> Vec<(&FileChange, &[u8])> {
        let (mut starts, mut at, mut header) = (Vec::new(), 0, &[][..]);
        for line in self.patch.split_inclusive(|byte| *byte == b'\n') {
            // A change of permissions that git cannot see has its header in a comment.
            let is_header = line.strip_prefix(b"# ").unwrap_or(line).starts_with(b"diff --git ");
            // A file that became a link, or the reverse, has the same header twice.
            if is_header && std::mem::replace(&mut header, line) != line {
                starts.push(at);
            }
            at += line.len();
        }
        let ends = starts.iter().copied().skip(1).chain([at]);
        let mut parts = starts.iter().zip(ends).filter_map(|(from, to)| self.patch.get(*from..to));
        let omitted: HashSet<_> = self.not_in_patch.iter().collect();
        let mut part = |path| if omitted.contains(path) { None } else { parts.next() };
        self.files.iter().map(|file| (file, part(&file.path).unwrap_or_default())).collect()
    }
}

/// A review and its patch, as JSON gives them.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ReviewJson {
    #[serde(flatten)]
    review: Review,
    /// A patch that `git apply` accepts; null when it is not UTF-8.
    patch: Option<String>,
    /// The patch in Base64, when it is not UTF-8 and so would no longer apply as a string.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    patch_base64: Option<String>,
}

impl From<Review> for ReviewJson {
    fn from(mut review: Review) -> Self {
        let (patch, patch_base64) = match String::from_utf8(std::mem::take(&mut review.patch)) {
            Ok(text) => (Some(text), None),
            Err(error) => (None, Some(BASE64_STANDARD.encode(error.as_bytes()))),
        };
        Self { review, patch, patch_base64 }
    }
}

/// What a list of changed files does not tell.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Remarks {
    /// The files that both sides changed in the same place.
    #[serde(default)]
    pub conflicts: Vec<String>,
    /// What is not written.
    #[serde(default)]
    pub left_behind: Vec<LeftBehind>,
    /// Oldest first: the commits that a branch holds, or those that an apply to files leaves out.
    #[serde(default)]
    pub commits: Vec<Commit>,
    /// The agent's other branches and stashes that have not been taken.
    #[serde(default)]
    pub other_refs: Vec<OtherRef>,
    /// Anything else, a sentence each.
    #[serde(default)]
    pub notes: Vec<String>,
}

/// A file, or a folder of them, that is in the workspace and is not delivered.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct LeftBehind {
    /// From the workspace root. A folder ends in `/`.
    pub path: String,
    /// Why.
    pub reason: LeftBecause,
    /// How many files that is; 0 when it is not known.
    pub files: u64,
    /// Their size.
    pub bytes: u64,
}

/// The path, how much it is, and why, as in `dist/ (3 files, 12 KiB): ignored by git`.
impl fmt::Display for LeftBehind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let files = match self.files {
            1 if self.path.ends_with('/') => Some("1 file".to_owned()),
            0 | 1 => None,
            files => Some(format!("{files} files")),
        };
        let units = [(30, "GiB"), (20, "MiB"), (10, "KiB"), (0, "B")];
        let unit = units.into_iter().find(|(shift, _)| self.bytes >> shift > 0);
        let size = unit.map(|(shift, unit)| {
            format!("{} {unit}", self.bytes.saturating_add(1 << shift >> 1) >> shift)
        });
        let amount = files.into_iter().chain(size).collect::<Vec<_>>().join(", ");
        let amount = if amount.is_empty() { amount } else { format!(" ({amount})") };
        write!(f, "{}{amount}: {}", self.path, self.reason.describe())
    }
}

/// Why a path is not delivered.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum LeftBecause {
    /// Git ignores it, and nothing shows that the agent meant to keep it. It can be included.
    Ignored,
    /// It is too large for checkpoints. It can be included.
    TooLarge,
    /// Git ignores it, and it stayed in a sandbox on another machine.
    Remote,
    /// The checkout has an ignored file there, which the agent never saw.
    NotCopied,
    /// It is in a folder of the checkout's installed dependencies.
    Dependencies,
    /// It would run by itself on the host, so only an apply that a person asks for writes it.
    RunsOnHost,
    /// It would stop git ignoring files of the user's, so only an apply that a person asks for writes it.
    Unignores,
    /// It is the folder of a repository that the agent made, and an apply writes into none.
    Repository,
    /// It is in conflict, and cannot hold markers.
    Conflict,
    /// It is the user's uncommitted work, which a branch holds only when asked to.
    Uncommitted,
    /// Git ignores it and the agent did not add it, so a branch does not hold it.
    NotInGit,
    /// It is in the place of a file that a rule kept from the agent, or it is the stand-in for one.
    Withheld,
}

impl LeftBecause {
    /// The reason in a few words, for a list.
    pub fn describe(self) -> &'static str {
        match self {
            Self::Ignored => "ignored by git",
            Self::TooLarge => "too large for checkpoints",
            Self::Remote => "ignored by git, and not brought back from the other machine",
            Self::NotCopied => "your ignored file of that name was never copied",
            Self::Dependencies => "among your installed dependencies",
            Self::RunsOnHost => "it would run by itself on your machine",
            Self::Unignores => "git would no longer ignore some files of yours",
            Self::Repository => "a repository's own folder, which is never written",
            Self::Conflict => "in conflict, and it cannot hold markers",
            Self::Uncommitted => "your own uncommitted change",
            Self::NotInGit => "ignored by git, and not added to it",
            Self::Withheld => "your file was withheld from the agent, and stays as it is",
        }
    }

    /// Whether [`ApplyOptions::include`] takes it.
    pub fn can_be_included(self) -> bool {
        matches!(self, Self::Ignored | Self::TooLarge)
    }
}

/// One commit.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Commit {
    /// Its id. A review does not fix that of a commit which Glas would make.
    pub id: String,
    /// The first line of its message.
    pub title: String,
    /// What it changes. For a merge, that is what differs from every parent.
    pub files: Vec<FileChange>,
}

/// The start of its id, and its title.
impl fmt::Display for Commit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.12}  {}", self.id, self.title)
    }
}

/// A branch, tag or stash of the agent's, with commits that its HEAD does not have.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct OtherRef {
    /// As [`ApplyOptions::from`] takes it, such as `fix` or `stash@{0}`.
    pub name: String,
    /// Its tip.
    pub commit: String,
    /// The first line of that commit's message.
    pub title: String,
}

/// Its name, and its tip's title.
impl fmt::Display for OtherRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}  {}", self.name, self.title)
    }
}
