//! Finds the agent's commits, and takes checked copies of their objects.

use std::collections::BTreeSet;
use std::io::{self, Read as _, Seek as _};
use std::path::Path;

use flate2::read::ZlibDecoder;
use glas_core::review::{Commit, OtherRef};
use glas_core::{Code, Error, Result};

use super::packs::{HISTORY, Packs};
use super::repo_state::{self, read, text};
use super::seed::{self, ALTERNATES};
use super::{Git, OWN, refs};
use crate::entry::FileStep;
use crate::folder::{self, OpenFolder};
use crate::history::note::{Move, Rewrite, UncommittedChange, Upstream};
use crate::text::Text;
use crate::{SessionFiles, as_path, label};

/// Larger objects and packs are not taken out of the workspace.
const MAX_OBJECT: u64 = 1 << 30;
const NO_REPOSITORY: &str = "no repository is there";
/// The title of the commit in which format 1 kept the user's uncommitted changes.
const LABEL: &str = "glas-harness: uncommitted changes in the source";

impl SessionFiles {
    /// The commits that HEAD gained and the source did not have, oldest first.
    /// A repository that the agent made in a plain folder has none.
    pub fn commits(&self, from: u64, to: u64) -> Result<Vec<String>> {
        let (old, new) = (self.head(from)?, self.head(to)?);
        match new.filter(|new| old.as_ref() != Some(new) && self.history().origin.repo.is_some()) {
            Some(new) => self.objects()?.commits_beyond(&new, self.known().into_iter().chain(old)),
            None => Ok(Vec::new()),
        }
    }

    /// The agent's commits at HEAD that no branch has taken.
    pub(crate) fn describe_untaken_commits(&self, at: u64) -> Result<Vec<Commit>> {
        let taken = self.taken();
        let tip = self
            .head(at)?
            .filter(|tip| !taken.contains(tip) && self.history().origin.repo.is_some());
        let Some(tip) = tip else { return Ok(Vec::new()) };
        let objects = self.objects()?;
        objects.commits_beyond(&tip, taken)?.iter().map(|commit| objects.describe(commit)).collect()
    }

    /// Whether the repository at `root` has any commit of the session's history. `None` if that has none.
    pub(crate) fn shares_history_with(&self, root: &Path) -> Result<Option<bool>> {
        // The copy of a subfolder that format 1 made has a history of its own.
        let is_whole = self.history().origin.rules.prefix.is_empty();
        let mut known = if is_whole { self.known() } else { BTreeSet::new() };
        known
            .extend(self.history().upstreams.iter().filter_map(|upstream| upstream.commit.clone()));
        let Some(top) = repo_state::top_of(root).filter(|_| !known.is_empty()) else {
            return Ok((!known.is_empty()).then_some(false));
        };
        let first = ["rev-list", "--max-parents=0", "--ignore-missing", "--stdin"];
        known.extend(
            Git::trusted(self.dir()).args(&first).list(&known, b'\n')?.lines().unwrap_or_default(),
        );
        Ok(Some(!Git::in_source(top).having(&known)?.is_empty()))
    }

    /// The agent's branches, tags and stashes with commits that HEAD lacks and nobody has taken.
    pub fn other_refs(&self, at: u64) -> Result<Vec<OtherRef>> {
        let mut candidates = self.own_refs(at)?;
        if candidates.is_empty() || self.history().origin.repo.is_none() {
            return Ok(Vec::new());
        }
        let (mut taken, mut found) = (self.taken(), Vec::new());
        taken.extend(self.head(at)?);
        candidates.retain(|(_, id)| !taken.contains(id));
        let Some(objects) = (!candidates.is_empty()).then(|| self.objects()).transpose()? else {
            return Ok(found);
        };
        for (name, id) in candidates {
            // A ref that names no sound commit holds nothing to take.
            let commits = objects.commits_beyond(&id, taken.clone()).unwrap_or_default();
            if let Some(commit) = commits.last().cloned() {
                found.push(OtherRef { name, title: objects.title(&commit)?, commit });
            }
        }
        Ok(found)
    }

    /// The ids of the commits that came from the source.
    pub(super) fn known(&self) -> BTreeSet<String> {
        let mut known: BTreeSet<_> = Packs::of(self.dir()).tips().cloned().collect();
        if let Some(base) = self.history().origin.repo.as_ref().and_then(|repo| repo.base.clone()) {
            known.extend(
                refs::unpacked(&text(&read(&self.dir().join(OWN).join(refs::PACKED))))
                    .into_values(),
            );
            known.insert(base);
        }
        known
    }

    /// The ids of the commits that came from the source, or that have been brought there.
    fn taken(&self) -> BTreeSet<String> {
        let branched = self.history().branches.iter().filter_map(|branch| branch.tip.clone());
        let applied = self.history().applied.iter().filter_map(|apply| apply.takes.clone());
        self.known().into_iter().chain(branched).chain(applied).collect()
    }

    /// Those of `ids` that came from the source.
    pub(super) fn in_history<'a>(
        &self,
        ids: impl IntoIterator<Item = &'a String>,
    ) -> Result<Vec<String>> {
        let mut stores = self.history().origin.history_folders(self.dir());
        let first = stores.pop().unwrap_or_else(|| self.dir().join(HISTORY));
        Git::trusted(self.dir()).objects(&first, &stores).having(ids)
    }

    /// The checkout's state at a checkpoint, and the commit that the agent's commits start from.
    /// The two differ only where format 1 committed the user's changes.
    pub(crate) fn upstream(&self, at: u64) -> Result<(Upstream, Option<String>)> {
        if let Some(upstream) = self.history().upstream(at) {
            return Ok((upstream.clone(), upstream.commit.clone()));
        }
        let Some(repo) = &self.history().origin.repo else { return Ok(Default::default()) };
        let submodules = repo.submodules.iter().cloned().map(Text).collect();
        let (commit, branch) = (repo.base.clone(), repo.branch.clone());
        let mut upstream =
            Upstream { commit, branch, dirty: Some(false), submodules, ..Upstream::default() };
        let objects = self.objects()?;
        if let Some(base) =
            repo.base.as_ref().filter(|base| objects.title(base).is_ok_and(|it| it == LABEL))
        {
            (upstream.commit, upstream.dirty) = (objects.parents(base)?.pop(), Some(true));
            let changes = objects.changes(upstream.commit.as_deref(), Some(base))?.into_iter();
            upstream.pending = changes
                .map(|change| UncommittedChange { path: change.path, staged: None })
                .collect();
        }
        Ok((upstream, repo.base.clone()))
    }

    /// Packs the checkout's history again, if the session has come here from another machine.
    pub(super) fn repack_history(&self) -> Result<()> {
        let (origin, packs) = (&self.history().origin, Packs::of(self.dir()));
        let (Some(root), Some(_)) = (&origin.root, &origin.repo) else { return Ok(()) };
        if origin.borrows_history(self.dir()) || packs.are_here(self.dir()) {
            return Ok(());
        }
        fs_err::create_dir_all(self.dir().join(HISTORY).join("pack"))?;
        let rebuild = |repo_state: Option<_>| match repo_state {
            Some(repo_state) => packs.rebuild(self.dir(), &repo_state),
            None => Err(Error::new(Code::CONFLICT, NO_REPOSITORY)),
        };
        repo_state::run(as_path(root))
            .and_then(rebuild)
            .map_err(|error| history_is_missing(root, &error))
    }

    /// Brings the history to this machine if it is not here. A session of format 1, which borrowed
    /// the source's objects, gets its own packs.
    pub fn require_history(&mut self) -> Result<()> {
        let origin = &self.history().origin;
        let (Some(root), Some(_)) = (&origin.root, &origin.repo) else { return Ok(()) };
        if !origin.borrows_history(self.dir()) {
            return self.repack_history();
        }
        let links = origin.history_folders(self.dir());
        if !links.iter().all(|link| link.exists()) {
            return Err(history_is_missing(root, &NO_REPOSITORY));
        }
        let (at, format) = (self.latest(), origin.format);
        self.collect_objects()?;
        // A subfolder's copy had none of the source's refs.
        let (known, staged) = (self.known(), self.index_at(at)?.unwrap_or_default().entries);
        let mut all: BTreeSet<_> = self.refs(at)?.into_values().chain(self.head(at)?).collect();
        all.extend(staged.iter().map(|row| row.hex(format)).chain(known.iter().cloned()));
        all.extend(self.own_refs(at)?.into_iter().map(|(_, id)| id));
        fs_err::create_dir_all(self.dir().join(HISTORY).join("pack"))?;
        Packs::of_borrowed(self.dir(), known, &all)?;
        let new = Some(self.contents().keep_bytes(0o644, &seed::alternates(self.dir()))?);
        let steps =
            vec![FileStep { path: ALTERNATES.to_vec(), old: self.history().now(ALTERNATES), new }];
        self.rewrite(Rewrite {
            steps,
            moves: vec![Move::new(ALTERNATES, at + 1, new)],
            ..Rewrite::default()
        })?;
        let history = [self.dir().join(HISTORY).as_os_str().as_encoded_bytes(), b"\n"].concat();
        fs_err::write(self.dir().join(OWN).join("objects/info/alternates"), history)?;
        links.iter().try_for_each(|link| Ok(fs_err::remove_file(link)?))
    }

    /// Copies the workspace's objects into our own repository. What is not what its name says is left out.
    pub(super) fn collect_objects(&self) -> Result<()> {
        for root in self.roots()? {
            root.below(b".git/objects")?.map_or(Ok(()), |objects| self.collect_from(&objects))?;
        }
        Ok(())
    }

    fn collect_from(&self, objects: &OpenFolder) -> Result<()> {
        for (group, _) in objects.list()? {
            let Some(folder) = objects.folder(&group)? else { continue };
            for (name, _) in folder.list()? {
                let target =
                    self.dir().join(OWN).join("objects").join(as_path(&group)).join(as_path(&name));
                let id = String::from_utf8_lossy(&[&*group, &*name].concat()).into_owned();
                let is_pack = group == b"pack" && name.ends_with(b".pack");
                let is_loose = group.len() == 2 && self.history().origin.format.is_id(&id);
                if !(is_pack || is_loose) || target.exists() {
                    continue;
                }
                match folder.file(&name)?.filter(|(_, stat)| folder::size(stat) <= MAX_OBJECT) {
                    Some((file, _)) if is_pack => {
                        let git = Git::trusted(self.dir()).args(&["index-pack", "--stdin"]);
                        git.input_file(file)?.succeeds()?;
                    }
                    Some((file, _)) => self.collect_loose(file, &id, &target)?,
                    None => {}
                }
            }
        }
        Ok(())
    }

    /// The copy is what gets checked, since the original may change at any time.
    fn collect_loose(&self, file: std::fs::File, id: &str, target: &Path) -> io::Result<()> {
        let mut copy = tempfile::NamedTempFile::new_in(self.dir().join(OWN))?;
        io::copy(&mut file.take(MAX_OBJECT), &mut copy)?;
        copy.rewind()?;
        let mut hasher = self.history().origin.format.hasher();
        let inflated = io::copy(&mut ZlibDecoder::new(&copy).take(MAX_OBJECT), &mut hasher);
        if inflated.is_ok() && hex::encode(hasher.finish()) == id {
            target.parent().map(fs_err::create_dir_all).transpose()?;
            copy.persist(target)?;
        }
        Ok(())
    }
}

fn history_is_missing(root: &[u8], why: &dyn std::fmt::Display) -> Error {
    let cause =
        format!("the session's history, from {}, is not on this machine: {why}", label(root));
    Error::new(Code::CONFLICT, cause)
        .hint("go on where its repo is, or name its new place with --repo")
}
