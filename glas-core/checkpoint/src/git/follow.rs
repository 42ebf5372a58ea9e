//! Brings the workspace's `.git` up to date with the checkout's, without running git in it.

use std::collections::{BTreeMap, BTreeSet};

use glas_core::Result;

use super::index::{self, Index, IndexRow};
use super::objects::TreeChange;
use super::refs::{self, PACKED};
use super::repo_state::{RepoState, is_operation, text};
use super::seed::ALTERNATES;
use super::status::GitStatus;
use crate::entry::FileStep;
use crate::history::note::{Move, Rewrite, Upstream};
use crate::history::{below, has_below};
use crate::{Name, SessionFiles, parents};

const HEAD: &[u8] = b".git/HEAD";

impl RepoState {
    /// A message that says so, if the checkout is no longer on the branch that it was on.
    pub(crate) fn switch_since(&self, known: &Upstream) -> Option<String> {
        let name = |branch: &Option<String>| match branch {
            Some(name) => {
                format!("the branch {}", name.strip_prefix("refs/heads/").unwrap_or(name))
            }
            None => "a detached HEAD".to_owned(),
        };
        let (from, to) = (name(&known.branch), name(&self.branch));
        (from != to).then(|| format!("the checkout has switched from {from} to {to}"))
    }
}

impl SessionFiles {
    /// Whether the checkout's `.git` has anything, its index aside, that the workspace has not been given.
    pub(crate) fn git_has_changed(&self, repo_state: &RepoState) -> Result<bool> {
        Ok(!self.changed_git_files(repo_state)?.is_empty())
    }

    /// Why the workspace cannot follow the checkout now, if it cannot. The agent's commits start at `fork`.
    pub(crate) fn obstacle(
        &self,
        repo_state: &RepoState,
        fork: Option<&str>,
    ) -> Result<Option<String>> {
        let operation =
            |path: &[u8]| path.strip_prefix(b".git/").is_some_and(|name| is_operation(&text(name)));
        if repo_state.has_operation()
            && self.changed_git_files(repo_state)?.iter().any(|(path, _)| operation(path))
        {
            return Ok(Some("a merge or rebase is under way in the checkout".into()));
        }
        if repo_state.head.as_deref() == fork {
            return Ok(None);
        }
        let at = self.latest();
        let mut state = below(&self.history().tracks, b".git").filter(|(path, _)| operation(path));
        if state.any(|(path, track)| {
            track.now().is_some() && track.now() != self.history().base(path, at)
        }) {
            return Ok(Some("the agent is in the middle of a merge or rebase".into()));
        }
        let builds_on_it = match (fork, self.head(at)?) {
            (Some(fork), Some(tip)) => fork == tip || self.objects()?.is_ancestor(fork, &tip)?,
            (fork, _) => fork.is_none(),
        };
        Ok((!builds_on_it).then(|| "the agent's HEAD no longer builds on the checkout's".into()))
    }

    /// The files of the checkout's `.git` that are not as their baseline has them.
    fn changed_git_files(&self, repo_state: &RepoState) -> Result<Vec<(Name, Option<Vec<u8>>)>> {
        let (at, files) = (self.latest(), repo_state.git_files(self.dir()));
        let mut changed = Vec::new();
        let is_gone =
            |path: &&Name| !files.contains_key(*path) && self.history().base(path, at).is_some();
        let gone = below(&self.history().tracks, b".git").map(|(path, _)| path).filter(is_gone);
        changed.extend(
            gone.filter(|path| ![index::PATH, ALTERNATES].contains(&&***path))
                .map(|path| (path.clone(), None)),
        );
        for (path, bytes) in files {
            let base = self
                .history()
                .base(&path, at)
                .map(|entry| self.contents().load(&path, &entry))
                .transpose()?;
            changed.extend((base.as_ref() != Some(&bytes)).then_some((path, Some(bytes))));
        }
        Ok(changed)
    }

    /// Adds to `rewrite` what makes HEAD, the refs and the index follow. The agent's commits start at
    /// `fork`. Says whether any of them were rebased, and which paths they lost to conflicts.
    pub(crate) fn follow_git(
        &self,
        repo_state: &RepoState,
        status: &GitStatus,
        fork: Option<&str>,
        rewrite: &mut Rewrite,
    ) -> Result<(bool, Vec<Name>)> {
        let at = self.latest();
        let (tip, mut moved, mut lost) = (self.head(at)?, Vec::new(), Vec::new());
        let mut new_tip = tip.clone();
        if repo_state.head.as_deref() != fork {
            new_tip.clone_from(&repo_state.head);
            if let Some(tip) = tip.as_deref().filter(|tip| Some(*tip) != fork) {
                let objects = self.objects()?.kept();
                (new_tip, lost) = objects.rebase(tip, fork, repo_state.head.as_deref())?;
                moved = objects.changes(Some(tip), new_tip.as_deref())?;
            } else if self.history().now(index::PATH) != self.history().base(index::PATH, at) {
                moved = self.objects()?.changes(tip.as_deref(), new_tip.as_deref())?;
            }
        }
        let mut files = BTreeMap::new();
        for (path, bytes) in self.changed_git_files(repo_state)? {
            let entry = bytes.map(|bytes| self.contents().keep_bytes(0o644, &bytes)).transpose()?;
            // A file that the agent has changed keeps the agent's version.
            if path != HEAD
                && !path.starts_with(b".git/refs/heads/")
                && self.history().now(&path) == self.history().base(&path, at)
            {
                files.insert(path.clone(), entry);
            }
            rewrite.moves.push(Move::new(&path, at + 1, entry));
        }
        for (name, bytes) in self.followed_refs(repo_state, (tip.as_ref(), new_tip.as_ref()))? {
            let entry = bytes.map(|bytes| self.contents().keep_bytes(0o644, &bytes)).transpose()?;
            files.insert(format!(".git/{name}").into_bytes(), entry);
        }
        let (base, theirs) =
            (self.history().base(index::PATH, at), repo_state.copied_index(status, |_| None));
        let old = self.read_index(base)?.unwrap_or_default();
        if old.entries != theirs.entries || !moved.is_empty() {
            let ours =
                self.index_at(at)?.filter(|index| !index.is_split).unwrap_or_else(|| old.clone());
            let keep =
                |index: &Index| self.contents().keep_bytes(0o644, &index.bytes(repo_state.format));
            rewrite.moves.push(Move::new(index::PATH, at + 1, Some(keep(&theirs)?)));
            files.insert(
                index::PATH.to_vec(),
                Some(keep(&merge_indexes(&old, &ours, &theirs, &moved))?),
            );
        }
        let step = |(path, new): (Name, _)| FileStep { old: self.history().now(&path), new, path };
        rewrite.steps.extend(files.into_iter().map(step).filter(FileStep::shows_in_git));
        Ok((new_tip != tip && new_tip != repo_state.head, lost))
    }

    /// The files that give each ref that the agent has not moved the checkout's value, and HEAD its new tip.
    fn followed_refs(
        &self,
        repo_state: &RepoState,
        (tip, new_tip): (Option<&String>, Option<&String>),
    ) -> Result<Vec<(String, Option<Vec<u8>>)>> {
        let at = self.latest();
        let (old, ours, theirs) = (
            self.copied_refs(at)?,
            self.refs(at)?,
            refs::unpacked(&text(&refs::packed(&repo_state.refs))),
        );
        let names: BTreeSet<_> = old.keys().chain(theirs.keys()).collect();
        let follows = names.into_iter().filter(|name| {
            old.get(*name) != theirs.get(*name) && ours.get(*name) == old.get(*name)
        });
        let mut updates: BTreeMap<_, _> =
            follows.map(|name| (name.clone(), theirs.get(name))).collect();
        let mut files = Vec::new();
        match self.head_ref(at)? {
            Some(name) if name.starts_with("refs/heads/") && crate::is_plain(name.as_bytes()) => {
                updates.remove(&name);
                updates.extend((tip != new_tip).then_some((name, new_tip)));
            }
            _ if tip != new_tip => files
                .extend(new_tip.map(|id| ("HEAD".into(), Some(format!("{id}\n").into_bytes())))),
            _ => {}
        }
        let mut packed = refs::unpacked(&self.git_file(PACKED, at)?.unwrap_or_default());
        for (name, id) in updates {
            match id {
                Some(id) => packed.insert(name.clone(), id.clone()),
                None => packed.remove(&name),
            };
            files.push((name, None));
        }
        files.push((PACKED.into(), Some(refs::packed(&packed))));
        Ok(files)
    }
}

/// The checkout's index, but for the paths that the agent has staged or committed. Where HEAD has
/// `moved` under one of those, the index follows HEAD, or the next commit would take that change back.
fn merge_indexes(base: &Index, ours: &Index, theirs: &Index, moved: &[TreeChange]) -> Index {
    let paths: BTreeSet<_> =
        [base, ours, theirs].iter().flat_map(|it| &it.entries).map(|row| &row.path).collect();
    let moved: BTreeMap<_, _> = moved.iter().map(|change| (&change.path, &change.new)).collect();
    let (mut merged, mut agents) = (BTreeMap::new(), Vec::new());
    for path in paths {
        match (ours.rows(path), theirs.rows(path)) {
            (own, other) if own != base.rows(path) && own != other => agents.push(path),
            (_, []) => {}
            // The workspace's rows have its files' metadata.
            (own, other) => {
                drop(merged.insert(path.clone(), if own == other { own } else { other }.to_vec()));
            }
        }
    }
    for path in agents {
        let mut rows = match moved.get(path) {
            Some(new) => new.iter().map(|blob| IndexRow::new(path, blob.mode, &blob.id)).collect(),
            None => ours.rows(path).to_vec(),
        };
        // A file that is not checked out must not become a deletion.
        if moved.contains_key(path) && theirs.rows(path).iter().any(IndexRow::is_skipped) {
            rows.iter_mut().for_each(IndexRow::skip);
        }
        let is_taken = |folder: &[u8]| {
            merged.contains_key(folder) || merged.contains_key(&[folder, b"/"].concat())
        };
        if !rows.is_empty()
            && !parents(path).any(is_taken)
            && !has_below(&merged, path.strip_suffix(b"/").unwrap_or(path))
        {
            merged.insert(path.clone(), rows);
        }
    }
    Index { entries: merged.into_values().flatten().collect(), ..Index::default() }
}
