//! Tells the user's uncommitted changes from what is committed, as `git status` would.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::Path;

use glas_core::Result;
use glas_core::sandbox::PathFilter as _;

use super::filters::{self, Filtered};
use super::index::IndexRow;
use super::objects::{TreeChange, parse_changes};
use super::repo_state::{RepoState, text};
use super::{Git, items, quoted};
use crate::entry::VersionKind;
use crate::folder::{OpenFolder, Unlock};
use crate::history::note::{UncommittedChange, Upstream};
use crate::source::listing::SourceFile;
use crate::text::Text;
use crate::{Name, parents};

pub(crate) struct GitStatus {
    /// For each row of the index, the listed file that has just what it stages.
    pub(super) clean: Vec<Option<usize>>,
    /// The objects that only the index reaches.
    pub(crate) staged: BTreeSet<String>,
    pub(crate) filtered: Vec<Filtered>,
    pub(crate) upstream: Upstream,
}

impl RepoState {
    /// `files` are those of `root`, in path order.
    pub(crate) fn status(&self, root: &Path, files: &[SourceFile]) -> Result<GitStatus> {
        let rows = &self.index.entries;
        let drivers = filters::drivers_of_listed(self, root, files)?;
        let modes_count = self.setting("core.filemode") != Some("false");
        let (mut clean, mut doubtful) = (vec![None; rows.len()], Vec::new());
        let mut pending = BTreeMap::<Name, Option<String>>::new();
        let (folder, mut tracked) =
            (OpenFolder::root(root, Unlock::Nothing)?, vec![false; files.len()]);
        let mut ahead = files.iter().zip(&mut tracked).enumerate().peekable();
        for (row, clean) in rows.iter().zip(&mut clean) {
            while ahead.next_if(|(_, (file, _))| file.path < row.path).is_some() {}
            let Some((at, (file, tracked))) =
                ahead.peek_mut().filter(|(_, (it, _))| it.path == row.path)
            else {
                pending.extend(row.is_checked_out().then(|| (row.path.clone(), None)));
                continue;
            };
            **tracked = true;
            let kind = VersionKind::of(file.meta.mode);
            let same_mode = kind.git_mode() == row.mode
                || !modes_count && row.mode >> 12 == 0o10 && kind != VersionKind::Link;
            if row.is_unmerged() || row.is_intent() || !same_mode {
                pending.insert(row.path.clone(), None);
            } else if row.describes(&file.meta, self.index_written)
                || self.is_stored_as_it_is(&folder, file, row)
            {
                *clean = Some(*at);
            } else if kind == VersionKind::Link {
                pending.insert(row.path.clone(), None);
            } else {
                doubtful.push((row, clean, *at));
            }
        }
        let ids = self.stored_ids(doubtful.iter().map(|(row, ..)| &row.path))?;
        for (number, (row, clean, at)) in doubtful.into_iter().enumerate() {
            if ids.get(number) == Some(&row.hex(self.format)) {
                *clean = Some(at);
            } else {
                pending.insert(row.path.clone(), None);
            }
        }
        let submodules: Vec<_> =
            rows.iter().filter(|row| row.is_submodule()).map(|row| &row.path).collect();
        let is_own = |path: &[u8]| {
            !parents(path).any(|at| submodules.binary_search_by(|it| (***it).cmp(at)).is_ok())
        };
        let untracked = files
            .iter()
            .zip(tracked)
            .filter(|(file, tracked)| !tracked && !file.extra && is_own(&file.path));
        pending.extend(untracked.map(|(file, _)| (file.path.clone(), None)));
        pending.extend(self.staged()?);

        let is_denied = |path: &Name| self.unreadable.matches(crate::as_path(path));
        pending.retain(|path, _| !is_denied(path));
        // A merge under way may have staged a denied blob, which then needs a stand-in.
        let is_merging = self.has_operation();
        let unmerged = rows.iter().filter(|row| {
            (row.is_unmerged() || is_merging && is_denied(&row.path)) && row.is_blob()
        });
        let staged = pending
            .values()
            .flatten()
            .cloned()
            .chain(unmerged.map(|row| row.hex(self.format)))
            .collect();
        let pair = |(row, clean): (&IndexRow, &Option<usize>)| {
            Some(Filtered {
                driver: drivers.get(&row.path)?.clone(),
                file: (*clean)?,
                stored: row.hex(self.format),
            })
        };
        let filtered = rows.iter().zip(&clean).filter_map(pair).collect();
        let merging = self.merging(&pending, &clean);
        let upstream = Upstream {
            commit: self.head.clone(),
            branch: self.branch.clone(),
            dirty: Some(!pending.is_empty()),
            pending: pending
                .into_iter()
                .filter(|(path, _)| !merging.contains(path))
                .map(|(path, staged)| UncommittedChange { path, staged })
                .collect(),
            merging: merging.into_iter().map(Text).collect(),
            submodules: submodules.into_iter().cloned().map(Text).collect(),
            index: self.index_stamp(),
            ..Upstream::default()
        };
        Ok(GitStatus { clean, staged, filtered, upstream })
    }

    fn is_stored_as_it_is(&self, root: &OpenFolder, file: &SourceFile, row: &IndexRow) -> bool {
        let id = root.read(&file.path, &file.meta, |(_, size), from| {
            let mut id = self.format.object("blob", size);
            io::copy(from, &mut id).map(|_| hex::encode(id.finish()))
        });
        id.is_ok_and(|id| id == Some(row.hex(self.format)))
    }

    /// The ids of the files once the checkout's filters have had them. It stops at one that fails.
    fn stored_ids<'a>(
        &self,
        paths: impl ExactSizeIterator<Item = &'a Name>,
    ) -> Result<Vec<String>> {
        if paths.len() == 0 {
            return Ok(Vec::new());
        }
        let scratch = tempfile::tempdir()?;
        let git = filters::keeping_in(Git::in_source(&self.top), scratch.path());
        let paths = paths.map(|path| quoted(&crate::join(&self.prefix, path)));
        let git = git.args(&["-c", "core.safecrlf=false", "hash-object", "--stdin-paths"]);
        Ok(text(&git.list(paths, b'\n')?.output()?.stdout).lines().map(str::to_owned).collect())
    }

    /// The paths in which the index differs from HEAD, with what it stages there.
    fn staged(&self) -> Result<impl Iterator<Item = (Name, Option<String>)>> {
        Ok(self.staged_changes()?.into_iter().map(|change| {
            (change.path, change.new.filter(|new| !new.is_submodule()).map(|new| new.id))
        }))
    }

    pub(super) fn staged_changes(&self) -> Result<Vec<TreeChange>> {
        if self.head.is_some() && self.index.tree(self.format) == self.head_tree {
            return Ok(Vec::new());
        }
        let empty = hex::encode(self.format.id("tree", b""));
        let compare = ["diff-index", "--cached", "--raw", "-z", "--no-renames"];
        let relative = [b"--relative=", &*self.prefix, b"/"].concat();
        let output = Git::in_source(&self.top)
            .args(&compare)
            .paths((!self.prefix.is_empty()).then(|| crate::as_path(&relative)))
            .args(&[self.head.as_ref().unwrap_or(&empty)])
            .run()?;
        Ok(parse_changes(&output))
    }

    /// What a merge or the like has itself staged, or left in conflict.
    fn merging(
        &self,
        pending: &BTreeMap<Name, Option<String>>,
        clean: &[Option<usize>],
    ) -> BTreeSet<Name> {
        let rows = self.index.entries.iter().zip(clean);
        let edited: BTreeSet<_> =
            rows.filter(|(_, clean)| clean.is_none()).map(|(row, _)| &row.path).collect();
        let mut merging = BTreeSet::new();
        let (Some(head), true) = (&self.head, self.has_operation() && self.prefix.is_empty())
        else {
            return merging;
        };
        for (name, parent) in [
            ("MERGE_HEAD", ""),
            ("CHERRY_PICK_HEAD", ""),
            ("REBASE_HEAD", ""),
            ("REVERT_HEAD", "^"),
        ] {
            for other in text(self.state.get(name).map_or(&[], |bytes| bytes))
                .lines()
                .filter(|id| self.format.is_id(id))
            {
                let compare =
                    ["diff-tree", "-r", "-z", "--name-only", head, &format!("{other}{parent}")];
                let output = Git::in_source(&self.top).args(&compare).run().unwrap_or_default();
                let is_its = |path: &Name| match self.index.rows(path) {
                    [] => !self.top.join(crate::as_path(path)).exists(),
                    _ => !edited.contains(path),
                };
                merging.extend(
                    items(&output)
                        .map(<[u8]>::to_vec)
                        .filter(|path| pending.contains_key(path) && is_its(path)),
                );
            }
        }
        merging.extend(
            self.index.entries.iter().filter(|row| row.is_unmerged()).map(|row| row.path.clone()),
        );
        merging
    }
}
