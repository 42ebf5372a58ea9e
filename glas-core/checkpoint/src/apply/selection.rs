//! The paths that a person names: the part to apply, and what was left behind and is taken too.

use std::collections::BTreeMap;
use std::path::{Component, PathBuf};

use glas_core::review::ApplyOptions;
use glas_core::{Code, Error, Result};

use crate::entry::{FileStep, VersionKind, now};
use crate::history::note::{LogNote, Rewrite};
use crate::session::untracked::each_file;
use crate::{Name, SessionFiles, as_name, failed, in_git, label, split};

/// The paths that a person has named. Each is relative to the workspace's root, which is the empty
/// path.
pub(crate) struct PathSelection {
    only: Vec<Name>,
    include: Vec<Name>,
}

impl PathSelection {
    pub(crate) fn of(options: &ApplyOptions) -> Result<Self> {
        let name = |path: &PathBuf| {
            if path.components().all(|part| matches!(part, Component::Normal(_)))
                && !as_name(path).contains(&0)
            {
                return Ok(as_name(&path.components().collect::<PathBuf>()));
            }
            Err(Error::new(
                Code::BAD_REQUEST,
                format!("{} is not in the checkout", label(&as_name(path))),
            )
            .hint("name a path that `glas-harness diff --stat` lists"))
        };
        let names = |paths: &[PathBuf]| paths.iter().map(name).collect::<Result<_>>();
        Ok(Self { only: names(&options.paths)?, include: names(&options.include)? })
    }

    pub(crate) fn selects(&self, path: &[u8]) -> bool {
        self.only.is_empty()
            || self.only.iter().any(|named| covers(named, path))
            || self.includes(path)
    }

    pub(crate) fn includes(&self, path: &[u8]) -> bool {
        self.include.iter().any(|named| covers(named, path))
    }
}

fn covers(named: &[u8], path: &[u8]) -> bool {
    named.is_empty()
        || path.strip_prefix(named).is_some_and(|rest| rest.is_empty() || rest.starts_with(b"/"))
}

impl SessionFiles {
    /// Checks the named paths, and brings the included files that no checkpoint holds into a new one.
    /// Gives the checkpoint to apply.
    pub(crate) fn select(
        &mut self,
        to: u64,
        options: &ApplyOptions,
    ) -> Result<(u64, PathSelection)> {
        let paths = PathSelection::of(options)?;
        if options.from.is_some() {
            let alone = Error::new(
                Code::BAD_REQUEST,
                "another branch or a stash has no files that were left behind",
            );
            return if paths.include.is_empty() {
                Ok((to, paths))
            } else {
                Err(alone.hint("leave --include out"))
            };
        }
        let to = self.adopt(to, &paths.include)?;
        let (changed, work) = (self.history().in_play(to)?, self.work(to)?);
        for named in paths.only.iter().chain(&paths.include) {
            let is_left = work
                .left
                .iter()
                .any(|(step, _)| covers(named, &step.path) && !paths.includes(&step.path));
            let is_work = work.steps.iter().any(|step| covers(named, &step.path));
            if !changed.iter().any(|path| covers(named, path)) || is_left && !is_work {
                return Err(Error::new(Code::NOT_FOUND, format!("the agent's changes have nothing at {}", label(named)))
                    .hint("`glas-harness diff --stat` lists them; what it names as left behind is taken with --include"));
            }
        }
        Ok((to, paths))
    }

    fn adopt(&mut self, to: u64, include: &[Name]) -> Result<u64> {
        let mut found = BTreeMap::new();
        for (root, named) in
            self.roots()?.iter().flat_map(|root| include.iter().map(move |named| (root, named)))
        {
            let mut keep =
                |folder: &crate::folder::OpenFolder, path: &[u8], meta: &crate::entry::Meta| {
                    let old = self.history().now(path);
                    if !in_git(path)
                        && !found.contains_key(path)
                        && old.is_none_or(|entry| entry.kind == VersionKind::Unkept)
                    {
                        let new = folder.read(split(path).1, meta, |file, from| {
                            self.contents().keep(file, from, |_| Ok(()))
                        })?;
                        found.insert(path.to_vec(), FileStep { path: path.to_vec(), old, new });
                    }
                    Ok(())
                };
            each_file(root, named, &mut keep).map_err(failed("read", named))?;
        }
        if found.is_empty() {
            return Ok(to);
        }
        if to != self.latest() {
            return Err(Error::new(
                Code::CONFLICT,
                "what was left behind is there only as the session's newest run left it",
            )
            .hint("name that run"));
        }
        self.finish_rewrite()?;
        let rewrite =
            Rewrite { steps: found.into_values().collect(), time: now(), ..Rewrite::default() };
        // The workspace has these files already.
        self.record(LogNote::Rewritten(Box::new(rewrite)).into())?;
        self.record(LogNote::Written.into()).map(|()| self.latest())
    }
}
