//! Decides which blobs of the history are withheld, and keeps their paths out of git's way.

mod branch;
mod pending;

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::Path;

use glas_core::Result;
use glas_core::digest::Digest;
use glas_core::sandbox::PathFilter as _;
use glas_policy::UnreadablePaths;
use serde::{Deserialize, Serialize};

use super::packs::Packs;
use super::repo_state::{RepoState, read, text};
use super::status::GitStatus;
use super::{Git, denied_blobs};
use crate::folder::{OpenFolder, Unlock};
use crate::session::untracked::each_file;
use crate::text::Text;
use crate::withheld::WithheldFiles;
use crate::{Name, SessionFiles, as_path, parents, split};

/// In a session's folder, where the sandbox cannot read it.
const FILE: &str = "withheld.json";
/// How many withheld files, and up to which size, are hashed to find them under an earlier name.
const MAX_HASHED: (usize, u64) = (2000, 256 << 10);
const SPARSE_FILE: &str = "info/sparse-checkout";
/// With these, git also takes no notice of a file that the agent makes at such a path.
const SPARSE_SETTINGS: &str = "[core]\n\tsparseCheckout = true\n\tsparseCheckoutCone = false\n\
    [index]\n\tsparse = false\n[sparse]\n\texpectFilesOutsideOfPatterns = true\n\
    [advice]\n\tsparseIndexExpanded = false\n";

/// What the rules deny in a session's history. A session without such rules has no such file.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct WithheldHistory {
    pub(crate) rules: UnreadablePaths,
    /// The denied paths that git knows. A folder that is denied whole ends in a slash.
    pub(crate) paths: BTreeSet<Text>,
    /// The blobs that the checkout has had at denied paths outside its commits.
    uncommitted: BTreeSet<String>,
    scan: HistoryScan,
}

/// What has been found in commits. The next session of the repo goes on from it.
#[derive(Default, Serialize, Deserialize)]
struct HistoryScan {
    tips: BTreeSet<String>,
    /// As for a pack: a shallow or partial clone can gain history below the tips.
    extent: Option<Digest>,
    paths: BTreeSet<Text>,
    blobs: BTreeSet<String>,
}

impl WithheldHistory {
    pub(crate) fn of(dir: &Path) -> Self {
        serde_json::from_slice(&read(&dir.join(FILE))).unwrap_or_default()
    }

    /// Takes further `rules`, which deny nothing that the history holds.
    pub(crate) fn adopt(dir: &Path, rules: &UnreadablePaths) -> Result<()> {
        let mut own = Self::of(dir);
        (own.rules, own.scan.extent) = (rules.clone(), None);
        own.save(dir)
    }

    fn save(&self, dir: &Path) -> Result<()> {
        let partial = dir.join(FILE).with_extension("partial");
        fs_err::write(&partial, serde_json::to_vec(self)?)?;
        Ok(fs_err::rename(partial, dir.join(FILE))?)
    }

    /// Looks at what is new in the checkout, and gives the ids of all blobs to withhold. `earlier`
    /// is the folder of a session that may have looked at most of it.
    pub(crate) fn survey(
        (dir, earlier): (&Path, Option<&Path>),
        repo_state: &RepoState,
        status: &GitStatus,
        files: &WithheldFiles,
    ) -> Result<BTreeSet<String>> {
        let (mut own, rules) = (Self::of(dir), &files.rules);
        if rules.is_empty() {
            if !own.rules.is_empty() {
                fs_err::remove_file(dir.join(FILE))?;
            }
            return Ok(BTreeSet::new());
        }
        let (mut tips, extent) = (repo_state.tips(), Some(repo_state.extent()));
        if own.rules != *rules {
            let offered = earlier.map(Self::of).filter(|it| it.rules == *rules);
            let scan = offered.map(|it| it.scan).filter(|it| repo_state.reaches(&tips, &it.tips));
            own = Self { rules: rules.clone(), scan: scan.unwrap_or_default(), ..Self::default() };
        }
        if own.scan.extent != extent {
            // The packs may hold commits that the checkout has dropped.
            tips.extend(Packs::of(dir).tips().cloned());
            (own.scan.tips, own.scan.extent) = (BTreeSet::new(), extent);
        }
        let git = || repo_state.with_history(dir);
        let range = (&tips, &own.scan.tips);
        for (path, blobs) in denied_blobs::find(&git, range, rules, repo_state.format)? {
            own.scan.paths.insert(topmost(rules, path));
            own.scan.blobs.extend(blobs);
        }
        own.scan.tips.extend(tips);
        let rows = || repo_state.index.entries.iter();
        let staged = rows().filter(|row| files.denies(&row.path));
        let staged = staged.map(|row| topmost(rules, row.path.clone()));
        own.paths = own.scan.paths.iter().cloned().chain(staged).collect();
        own.uncommitted.extend(repo_state.denied_in_index.iter().cloned());
        own.uncommitted.extend(repo_state.blob_ids(&files.paths)?);
        own.save(dir)?;

        // What an allowed file holds now is no secret, and git needs it to compare that file.
        let mut blobs = &own.scan.blobs | &own.uncommitted;
        blobs.remove(&hex::encode(repo_state.format.id("blob", b"")));
        for (row, _) in rows().zip(&status.clean).filter(|(_, clean)| clean.is_some()) {
            blobs.remove(&row.hex(repo_state.format));
        }
        Ok(blobs)
    }

    /// Changes the `files` of a copy's `.git`. A sparse checkout keeps git from writing or missing
    /// the denied paths, on whichever commit.
    pub(super) fn amend(&self, repo_state: &RepoState, files: &mut BTreeMap<String, Vec<u8>>) {
        if self.paths.is_empty() {
            return;
        }
        files.retain(|name, bytes| !(is_patch(name) && self.is_named_in(bytes)));
        let is_on = |value: &str| ["true", "yes", "on", "1"].contains(&&*value.to_lowercase());
        let is_sparse = repo_state.setting("core.sparsecheckout").is_some_and(is_on);
        let mut patterns = files.remove(SPARSE_FILE).filter(|_| is_sparse).unwrap_or_else(|| {
            // Git would clear a flag that the user has set, unless a pattern gives the same.
            let skipped = repo_state.index.entries.iter().filter(|row| row.is_skipped());
            let own =
                skipped.filter(|row| !self.paths.contains(&topmost(&self.rules, row.path.clone())));
            b"*".iter().copied().chain(own.flat_map(|row| exclusion(&row.path))).collect()
        });
        patterns.extend(self.paths.iter().flat_map(|path| exclusion(&path.0)).chain([b'\n']));
        files.insert(SPARSE_FILE.to_owned(), patterns);
        files.entry("config".to_owned()).or_default().extend(SPARSE_SETTINGS.as_bytes());
    }

    /// Whether a patch leads from or to a denied blob, whatever the file was called then.
    fn is_named_in(&self, patch: &[u8]) -> bool {
        let patch = text(patch);
        let pairs = patch.lines().filter_map(|line| line.strip_prefix("index ")?.split(' ').next());
        pairs.flat_map(|pair| pair.split("..")).any(|start| {
            let next = self.scan.blobs.range(start.to_owned()..).next();
            next.is_some_and(|id| id.starts_with(start))
        })
    }
}

impl RepoState {
    /// Whether `tips` reach all of `others`.
    fn reaches(&self, tips: &BTreeSet<String>, others: &BTreeSet<String>) -> bool {
        others.is_subset(tips) || {
            let range = others.iter().cloned().chain(tips.iter().map(|id| format!("^{id}")));
            let git = Git::in_source(&self.top).args(&["rev-list", "-n1", "--stdin"]);
            git.list(range, b'\n').and_then(Git::run).is_ok_and(|beyond| beyond.is_empty())
        }
    }

    /// The ids of the checkout's files at or below `paths`. One that was renamed without git is in
    /// history only under its earlier name. A file that cannot be read gives none.
    fn blob_ids(&self, paths: &BTreeSet<Text>) -> Result<BTreeSet<String>> {
        let (root, (mut left, max_size)) =
            (OpenFolder::root(&self.top, Unlock::Nothing)?, MAX_HASHED);
        let (folders, files): (Vec<_>, Vec<_>) = paths.iter().partition(|it| it.0.ends_with(b"/"));
        let mut ids = BTreeSet::new();
        for Text(path) in files.into_iter().chain(folders) {
            let _ =
                each_file(&root, path.strip_suffix(b"/").unwrap_or(path), &mut |at, path, meta| {
                    left = left.checked_sub(1).ok_or(io::ErrorKind::QuotaExceeded)?;
                    if meta.size <= max_size {
                        let id = at.read(split(path).1, meta, |(_, size), from| {
                            let mut id = self.format.object("blob", size);
                            io::copy(from, &mut id).map(|_| hex::encode(id.finish()))
                        });
                        ids.extend(id.ok().flatten());
                    }
                    Ok(())
                });
        }
        Ok(ids)
    }
}

impl SessionFiles {
    /// The paths that `rules` deny, and of which the workspace's git can show a version.
    pub(crate) fn readable_in_history(&self, rules: &UnreadablePaths) -> Result<Vec<Name>> {
        let (at, objects, mut tips) = (self.latest(), self.objects()?, self.known());
        tips.extend(self.refs(at)?.into_values().chain(self.head(at)?));
        tips.extend(self.own_refs(at)?.into_iter().map(|(_, id)| id));
        let (git, format) = (|| objects.git(), self.history().origin.format);
        let mut found = denied_blobs::find(&git, (&tips, &BTreeSet::new()), rules, format)?;
        for row in self.index_at(at)?.unwrap_or_default().entries {
            if row.is_blob() && rules.matches(as_path(&row.path)) {
                found.entry(row.path.clone()).or_default().insert(row.hex(format));
            }
        }
        let withheld: BTreeSet<_> = Packs::of(self.dir()).withheld().cloned().collect();
        found.retain(|_, blobs| !blobs.is_subset(&withheld));
        Ok(found.into_keys().collect())
    }
}

/// Whether a file of the git folder is a patch that a rebase or `git am` keeps.
pub(super) fn is_patch(name: &str) -> bool {
    name.strip_prefix("rebase-")
        .and_then(|rest| rest.split_once('/'))
        .is_some_and(|(_, name)| name == "patch" || name.bytes().all(|byte| byte.is_ascii_digit()))
}

/// The highest folder above `path` that is denied whole, or else `path`.
fn topmost(rules: &UnreadablePaths, path: Name) -> Text {
    let folder = parents(&path).filter(|folder| rules.matches_all_below(as_path(folder))).last();
    Text(folder.map(|folder| [folder, b"/"].concat()).unwrap_or(path))
}

/// A further line of a sparse checkout's patterns, which leaves out just `path`.
fn exclusion(path: &[u8]) -> Vec<u8> {
    let mut line = b"\n!/".to_vec();
    for byte in path {
        match byte {
            b'\n' | b'\r' => line.push(b'?'),
            b'\\' | b'*' | b'?' | b'[' | b' ' => line.extend([b'\\', *byte]),
            _ => line.push(*byte),
        }
    }
    line.extend(if path.ends_with(b"/") { &b"**"[..] } else { b"" });
    line
}
