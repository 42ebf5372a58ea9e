//! Compares, merges and makes trees and commits, in the session's own repository.

use std::collections::BTreeMap;
use std::io::{BufRead as _, BufReader, Read as _};
use std::path::{Path, PathBuf};

use glas_core::evidence::FileStatus;
use glas_core::review::Commit;
use glas_core::{Code, Error, Result};

use super::repo_state::text;
use super::{Git, OWN, SUBMODULE, items};
use crate::contents::ContentStore;
use crate::entry::{FileStep, FileVersion};
use crate::merge::{self, FileOutcome};
use crate::tree::umask;
use crate::{Change, Name, SessionFiles, as_path, parents};

/// What a tree has at a path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Blob {
    pub(super) mode: u32,
    pub(super) id: String,
}

#[derive(Clone)]
pub(super) struct TreeChange {
    pub(super) path: Name,
    pub(super) old: Option<Blob>,
    pub(super) new: Option<Blob>,
}

/// The history and the agent's objects. What is made here is thrown away with it, unless it is kept.
pub(crate) struct Objects<'a> {
    dir: &'a Path,
    empty_tree: String,
    scratch: tempfile::TempDir,
    own: PathBuf,
    borrowed: Vec<PathBuf>,
    /// For blobs that are only looked at.
    pub(super) contents: ContentStore,
}

impl Blob {
    pub(super) fn is_submodule(&self) -> bool {
        self.mode == SUBMODULE
    }
}

impl TreeChange {
    pub(super) fn change(&self) -> Change {
        let status = match (&self.old, &self.new) {
            (None, _) => FileStatus::Added,
            (_, None) => FileStatus::Deleted,
            _ => FileStatus::Modified,
        };
        Change { path: as_path(&self.path).to_owned(), status }
    }
}

/// Reads `--raw -z`. Of a merge's combined form, the old side is the first parent's.
pub(super) fn parse_changes(output: &[u8]) -> Vec<TreeChange> {
    let mut fields = items(output);
    let next = || {
        let (line, path) = (text(fields.next()?), fields.next()?.to_vec());
        let sides = line.bytes().take_while(|byte| *byte == b':').count() + 1;
        let words: Vec<_> = line.trim_start_matches(':').split(' ').collect();
        let side = |at: usize| {
            let mode = u32::from_str_radix(words.get(at)?, 8).ok().filter(|mode| *mode != 0)?;
            Some(Blob { mode, id: (*words.get(sides + at)?).to_owned() })
        };
        Some(TreeChange { path, old: side(0), new: side(sides - 1) })
    };
    std::iter::from_fn(next).collect()
}

impl SessionFiles {
    pub(super) fn objects(&self) -> Result<Objects<'_>> {
        self.collect_objects()?;
        self.repack_history()?;
        let scratch = tempfile::tempdir_in(self.dir()).or_else(|_| tempfile::tempdir())?;
        let own = scratch.path().join("objects");
        fs_err::create_dir_all(own.join("pack"))?;
        Ok(Objects {
            dir: self.dir(),
            empty_tree: hex::encode(self.history().origin.format.id("tree", b"")),
            scratch,
            own,
            borrowed: vec![self.dir().join(OWN).join("objects")],
            contents: ContentStore::scratch(self.dir()),
        })
    }
}

impl Objects<'_> {
    /// Keeps what is made from now on, where the workspace's git can read it.
    pub(super) fn kept(mut self) -> Self {
        self.own = self.borrowed.pop().unwrap_or(self.own);
        self
    }

    pub(super) fn borrow(&mut self, store: PathBuf) {
        self.borrowed.push(store);
    }

    pub(super) fn folder(&self) -> &Path {
        self.scratch.path()
    }

    pub(super) fn git(&self) -> Git {
        let git = Git::trusted(self.dir).objects(&self.own, &self.borrowed);
        git.env("GIT_INDEX_FILE", self.folder().join("index"))
            .args(&["-c", "core.sparseCheckout=false"])
    }

    /// Git with the checkout's settings and attributes, and these objects.
    pub(super) fn in_source(&self, top: &Path) -> Git {
        Git::in_source(top).objects(&self.own, &self.borrowed)
    }

    /// The commits that `tip` reaches and `known` do not, oldest first.
    pub(super) fn commits_beyond(
        &self,
        tip: &str,
        known: impl IntoIterator<Item = String>,
    ) -> Result<Vec<String>> {
        let list = ["rev-list", "--topo-order", "--reverse", tip, "--ignore-missing", "--stdin"];
        self.git().args(&list).list(known.into_iter().map(|id| format!("^{id}")), b'\n')?.lines()
    }

    pub(super) fn is_ancestor(&self, old: &str, new: &str) -> Result<bool> {
        self.git().args(&["merge-base", "--is-ancestor", old, new]).succeeds()
    }

    fn raw_commit(&self, commit: &str) -> Result<Vec<u8>> {
        self.git().args(&["cat-file", "commit", commit]).run()
    }

    pub(super) fn title(&self, commit: &str) -> Result<String> {
        let raw = text(&self.raw_commit(commit)?);
        let message = raw.split_once("\n\n").unwrap_or_default().1;
        Ok(glas_core::text::head(message.lines().next().unwrap_or_default(), 200).to_owned())
    }

    pub(super) fn parents(&self, commit: &str) -> Result<Vec<String>> {
        self.git().args(&["rev-parse", &format!("{commit}^@")]).lines()
    }

    /// Each side is a tree or a commit, or nothing at all.
    pub(super) fn changes(&self, old: Option<&str>, new: Option<&str>) -> Result<Vec<TreeChange>> {
        let [old, new] = [old, new].map(|side| side.unwrap_or(&self.empty_tree));
        Ok(parse_changes(
            &self.git().args(&["diff-tree", "-r", "-z", "--raw", old, new]).listing()?,
        ))
    }

    /// What a commit itself changes. For a merge, that is what differs from every parent.
    pub(super) fn changes_of(&self, commit: &str) -> Result<Vec<TreeChange>> {
        let compare = ["diff-tree", "-r", "-z", "--raw", "-c", "--root", "--no-commit-id", commit];
        Ok(parse_changes(&self.git().args(&compare).listing()?))
    }

    pub(crate) fn describe(&self, commit: &str) -> Result<Commit> {
        let files = self.changes_of(commit)?.iter().map(|it| it.change().label()).collect();
        Ok(Commit { id: commit.to_owned(), title: self.title(commit)?, files })
    }

    /// Keeps each blob in `contents`. One that is missing, or is a submodule, is `None`.
    pub(super) fn load<'b>(
        &self,
        contents: &ContentStore,
        blobs: impl Iterator<Item = Option<&'b Blob>>,
    ) -> Result<Vec<Option<FileVersion>>> {
        let blobs: Vec<_> = blobs.map(|blob| blob.filter(|blob| !blob.is_submodule())).collect();
        let git = self.git().args(&["cat-file", "--batch=%(objectsize)"]);
        let git = git.list(blobs.iter().flatten().map(|blob| &blob.id), b'\n')?;
        let mut output = BufReader::new(git.spool(self.folder())?);
        let mut next = |blob: &Blob| -> Result<_> {
            let mut line = String::new();
            output.read_line(&mut line)?;
            let Ok(size) = line.trim().parse() else { return Ok(None) };
            let mode = blob.mode & !0o777
                | (if blob.mode & 0o100 == 0 { 0o666 } else { 0o777 }) & !umask();
            let entry = contents.keep((mode, size), &mut output, |_| Ok(()))?;
            output.read_exact(&mut [0])?;
            Ok(Some(entry))
        };
        blobs.into_iter().map(|blob| blob.map_or(Ok(None), &mut next)).collect()
    }

    /// The changes as steps between their blobs.
    pub(super) fn steps(
        &self,
        contents: &ContentStore,
        changes: &[TreeChange],
    ) -> Result<Vec<FileStep>> {
        let sides = changes.iter().flat_map(|change| [change.old.as_ref(), change.new.as_ref()]);
        let mut loaded = self.load(contents, sides)?.into_iter();
        let step = |change: &TreeChange| FileStep {
            path: change.path.clone(),
            old: loaded.next().flatten(),
            new: loaded.next().flatten(),
        };
        Ok(changes.iter().map(step).collect())
    }

    /// Starts a new tree from `start`.
    pub(super) fn read_tree(&self, start: Option<&str>) -> Result<()> {
        self.git().args(&["read-tree", start.unwrap_or("--empty")]).run().map(drop)
    }

    /// Sets or removes paths in the new tree.
    pub(super) fn set(&self, paths: &[(Name, Option<Blob>)]) -> Result<()> {
        let line = |(path, blob): &(Name, Option<Blob>)| {
            let (mode, id) =
                blob.as_ref().map_or((0, &self.empty_tree), |blob| (blob.mode, &blob.id));
            [format!("{mode:o} {id}\t").as_bytes(), path].concat()
        };
        let (gone, there) =
            (paths.iter().filter(|it| it.1.is_none()), paths.iter().filter(|it| it.1.is_some()));
        let update = ["update-index", "--add", "--replace", "-z", "--index-info"];
        self.git().args(&update).list(gone.chain(there).map(line), 0)?.run().map(drop)
    }

    pub(super) fn write_tree(&self) -> Result<String> {
        self.git().args(&["write-tree", "--missing-ok"]).text()
    }

    /// The tree of `onto` with what `changed` has changed since `base`. Where the two are in conflict
    /// it is as `onto` has it, and the path is given.
    pub(super) fn merge(
        &self,
        base: Option<&str>,
        changed: &str,
        onto: Option<&str>,
    ) -> Result<(String, Vec<Name>)> {
        let theirs = self.changes(base, onto)?.into_iter().map(|change| (change.path, change.new));
        let theirs: BTreeMap<_, _> = theirs.collect();
        let (mut updates, mut conflicts) = (Vec::new(), Vec::new());
        for TreeChange { path, old, new } in self.changes(base, Some(changed))? {
            let is_file = |path: &[u8]| theirs.get(path).is_some_and(Option::is_some);
            let cramped = parents(&path).any(is_file)
                || crate::history::below(&theirs, &path).any(|it| it.1.is_some());
            let merged = match theirs.get(&path) {
                _ if cramped && new.is_some() => None,
                None => Some(new),
                Some(other) if *other == new => continue,
                Some(other) => self.merge_blobs(&path, &[old, new, other.clone()])?.map(Some),
            };
            match merged {
                Some(blob) => updates.push((path, blob)),
                None => conflicts.push(path),
            }
        }
        self.read_tree(onto)?;
        self.set(&updates)?;
        Ok((self.write_tree()?, conflicts))
    }

    fn merge_blobs(&self, path: &[u8], sides: &[Option<Blob>; 3]) -> Result<Option<Blob>> {
        let [base, Some(changed), Some(onto)] = sides else { return Ok(None) };
        let loaded = self.load(&self.contents, sides.iter().map(Option::as_ref))?;
        let [old, new @ Some(_), ours @ Some(_)] = *loaded else { return Ok(None) };
        let FileOutcome::Clean(Some(merged)) =
            merge::content(&self.contents, &FileStep { path: path.to_vec(), old, new }, ours)?
        else {
            return Ok(None);
        };
        let mode = if base.as_ref().is_some_and(|base| base.mode == changed.mode) {
            onto.mode
        } else {
            changed.mode
        };
        let write = self.git().args(&["hash-object", "-w", "--no-filters", "--stdin"]);
        Ok(Some(Blob { mode, id: write.input(&self.contents.load(path, &merged)?)?.text()? }))
    }

    pub(super) fn commit(&self, tree: &str, parents: &[String], message: &str) -> Result<String> {
        let git = parents
            .iter()
            .fold(self.git().args(&["commit-tree", tree]), |git, id| git.args(&["-p", id]));
        git.input(format!("{}\n", message.replace('\0', "").trim_end()).as_bytes())?.text()
    }

    /// Moves the commits after `old` onto `new`, and drops those that `new` has had or that then change
    /// nothing. A path in conflict stays as `new` has it. Gives the new tip, and those paths.
    pub(super) fn rebase(
        &self,
        tip: &str,
        old: Option<&str>,
        new: Option<&str>,
    ) -> Result<(Option<String>, Vec<Name>)> {
        let list = self.git().args(&["rev-list", "--first-parent", "--parents", "--reverse", tip]);
        let lines = list.paths(old.iter().chain(&new).map(|id| format!("^{id}"))).lines()?;
        let marks = new.filter(|_| !lines.is_empty()).and_then(|new| {
            let list = ["rev-list", "--cherry-mark", "--right-only", &format!("{new}...{tip}")];
            self.git().args(&list).paths(old.map(|old| format!("^{old}"))).text().ok()
        });
        let (mut onto, mut conflicts) = (new.map(str::to_owned), Vec::new());
        for line in &lines {
            let mut ids = line.split(' ');
            let (commit, parent) = (ids.next().unwrap_or_default(), ids.next());
            if marks.as_ref().is_some_and(|marks| marks.contains(&format!("={commit}"))) {
                continue;
            }
            let (tree, mut failed) = self.merge(parent, commit, onto.as_deref())?;
            conflicts.append(&mut failed);
            let mut parents = Vec::from_iter(onto.clone());
            for other in ids {
                let is_merged =
                    onto.as_ref().map(|onto| self.is_ancestor(other, onto)).transpose()?;
                parents.extend((is_merged != Some(true)).then(|| other.to_owned()));
            }
            if parents.len() > 1 || !self.changes(onto.as_deref(), Some(&tree))?.is_empty() {
                onto = Some(self.recommit(commit, &tree, &parents)?);
            }
        }
        conflicts.sort();
        conflicts.dedup();
        Ok((onto, conflicts))
    }

    /// A commit with the author, committer and message of `commit`.
    fn recommit(&self, commit: &str, tree: &str, parents: &[String]) -> Result<String> {
        let raw = self.raw_commit(commit)?;
        let end = raw.windows(2).position(|pair| pair == b"\n\n").map_or(raw.len(), |at| at + 1);
        let (headers, message) =
            raw.split_at_checked(end).ok_or_else(|| Error::new(Code::IO, "a commit is damaged"))?;
        let mut new = parents
            .iter()
            .fold(format!("tree {tree}\n"), |new, id| new + "parent " + id + "\n")
            .into_bytes();
        let stays = |line: &&[u8]| {
            [&b"author "[..], b"committer ", b"encoding "].iter().any(|it| line.starts_with(it))
        };
        new.extend(
            headers.split_inclusive(|byte| *byte == b'\n').filter(stays).flatten().chain(message),
        );
        self.git().args(&["hash-object", "-w", "-t", "commit", "--stdin"]).input(&new)?.text()
    }
}
