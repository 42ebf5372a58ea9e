//! Finds every blob that some commit has at a path which a rule denies for reading.
//!
//! `rev-list --objects` gives only one name of each object, so the trees are read here.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::io::{BufRead as _, BufReader, Read as _};
use std::process::Stdio;

use glas_core::sandbox::PathFilter as _;
use glas_core::{Code, Error, Result};
use glas_policy::UnreadablePaths;

use super::object::ObjectFormat;
use super::{Git, finish};
use crate::{Name, as_path, join};

const TREE: &[u8] = b"40000";
const SUBMODULE: &[u8] = b"160000";

/// For each path, the ids of its blobs. A submodule has none.
pub(super) type DeniedBlobs = BTreeMap<Name, BTreeSet<String>>;

/// For each folder at one depth, its versions.
type Level = BTreeMap<Name, HashSet<String>>;

struct TreeWalk<'a> {
    rules: &'a UnreadablePaths,
    format: ObjectFormat,
    found: DeniedBlobs,
    next: Level,
}

/// Looks at what `tips` reach and `scanned` do not. Folders that no rule leads into are not read.
pub(super) fn find(
    git: &dyn Fn() -> Git,
    (tips, scanned): (&BTreeSet<String>, &BTreeSet<String>),
    rules: &UnreadablePaths,
    format: ObjectFormat,
) -> Result<DeniedBlobs> {
    if tips.is_subset(scanned) {
        return Ok(DeniedBlobs::new());
    }
    let range = tips.iter().cloned().chain(scanned.iter().map(|id| format!("^{id}")));
    let list = git().args(&["rev-list", "--ignore-missing", "--stdin"]);
    let commits = list.list(range, b'\n')?.lines()?;
    // A tip may be a tree itself, as during a merge.
    let roots = commits.iter().chain(tips.difference(scanned)).map(|id| format!("{id}^{{tree}}"));
    let next = Level::from([(Name::new(), roots.collect())]);
    let mut walk = TreeWalk { rules, format, found: DeniedBlobs::new(), next };
    while !walk.next.is_empty() {
        walk.descend(git()).map_err(|error| {
            error.context("cannot find the files in history that a rule denies for reading").hint(
                "make `git log --all --raw` work offline in the checkout; a clone without trees must fetch them",
            )
        })?;
    }
    Ok(walk.found)
}

impl TreeWalk<'_> {
    fn descend(&mut self, git: Git) -> Result<()> {
        let level = std::mem::take(&mut self.next);
        let read = ["-c", "protocol.allow=never", "cat-file", "--buffer", "--batch=%(objectsize)"];
        let mut git = git.args(&read).list(level.values().flatten(), b'\n')?;
        // Nobody reads it meanwhile, and git remarks on each tip that is a blob.
        git.0.stderr(Stdio::null());
        let mut child = git.start()?;
        let read = child.stdout.take().map(|output| self.read(&level, BufReader::new(output)));
        finish(child).and(read.unwrap_or_else(|| Err(damaged())))
    }

    fn read(
        &mut self,
        level: &Level,
        mut output: BufReader<std::process::ChildStdout>,
    ) -> Result<()> {
        let (mut header, mut tree) = (String::new(), Vec::new());
        for (folder, versions) in level {
            // Most entries of one version are in the others too.
            let mut seen = HashMap::new();
            for _ in versions {
                header.clear();
                output.read_line(&mut header)?;
                if header.ends_with(" missing\n") {
                    continue;
                }
                tree.resize(header.trim().parse().map_err(|_| damaged())?, 0);
                output.read_exact(&mut tree)?;
                output.read_exact(&mut [0])?;
                self.take(folder, &tree, &mut seen).ok_or_else(damaged)?;
            }
        }
        Ok(())
    }

    /// `seen` says for each mode and name in `folder` whether a rule leads to it.
    fn take(
        &mut self,
        folder: &[u8],
        mut tree: &[u8],
        seen: &mut HashMap<Vec<u8>, bool>,
    ) -> Option<()> {
        while !tree.is_empty() {
            let label = tree.split_off(..tree.iter().position(|byte| *byte == 0)?)?;
            let id = tree.split_off(..=self.format.len())?.get(1..)?;
            let is_known = seen.get(label).copied();
            if is_known == Some(false) {
                continue;
            }
            let (mode, name) = label.split_at_checked(label.iter().position(|it| *it == b' ')?)?;
            let (path, mode) =
                (join(folder, name.get(1..)?), mode.strip_prefix(b"0").unwrap_or(mode));
            if is_known.is_none() {
                let at = as_path(&path);
                let matters = if mode == TREE {
                    self.rules.may_match_below(at)
                } else {
                    self.rules.matches(at)
                };
                seen.insert(label.to_vec(), matters);
                if !matters {
                    continue;
                }
            }
            if mode == TREE {
                self.next.entry(path).or_default().insert(hex::encode(id));
            } else {
                let blobs = self.found.entry(path).or_default();
                blobs.extend((mode != SUBMODULE).then(|| hex::encode(id)));
            }
        }
        Some(())
    }
}

fn damaged() -> Error {
    Error::new(Code::IO, "a tree cannot be read")
}
