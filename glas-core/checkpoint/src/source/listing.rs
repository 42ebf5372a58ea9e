//! Lists the source's files that a copy has: the tracked ones, and those that are not ignored.

use std::collections::BTreeSet;
use std::io::Read as _;
use std::sync::{Arc, Mutex, PoisonError, RwLock};

use glas_core::sandbox::PathFilter as _;
use glas_core::{Code, Error, Result};
use glas_policy::UnreadablePaths;
use rayon::Scope;
use rayon::slice::ParallelSliceMut as _;

use super::{Origin, unreadable};
use crate::entry::Meta;
use crate::folder::OpenFolder;
use crate::git::index::Index;
use crate::git::repo_state::{self, RepoState};
use crate::rules::{self, Patterns};
use crate::scan::MAX_DEPTH;
use crate::text::Text;
use crate::walk::LARGE;
use crate::{Name, any_below, as_path, failed, in_git, join, label, lock, parents};

#[derive(Default)]
pub(crate) struct SourceListing {
    /// In path order, so parents come before their children.
    pub(crate) folders: Vec<Name>,
    /// In path order.
    pub(crate) files: Vec<SourceFile>,
    left_behind: Vec<Name>,
    withheld: Vec<Text>,
}

pub(crate) struct SourceFile {
    pub(crate) path: Name,
    pub(crate) meta: Meta,
    /// Whether it is ignored, and copied all the same.
    pub(crate) extra: bool,
}

/// What a folder passes on to all that is in it.
#[derive(Clone, Copy, Default)]
struct Inherited {
    ignored: bool,
    included: bool,
}

struct SourceWalk<'a> {
    /// With the rules that have been found so far. A folder's are added before it is entered.
    origin: RwLock<&'a mut Origin>,
    index: &'a Index,
    include_ignored: &'a [String],
    included: Patterns,
    unreadable: UnreadablePaths,
    /// What submodules and other inner repositories track.
    nested: RwLock<BTreeSet<Name>>,
    found: Mutex<Result<SourceListing>>,
}

/// Also gives `origin` the source's ignore rules, and the ignored and denied paths that stay behind.
pub(super) fn run(
    root: OpenFolder,
    origin: &mut Origin,
    repo_state: Option<&RepoState>,
    include_ignored: &[String],
) -> Result<SourceListing> {
    let none = Index::default();
    let walk = SourceWalk {
        unreadable: origin.withheld.rules.clone(),
        origin: RwLock::new(origin),
        index: repo_state.map_or(&none, |repo_state| &repo_state.index),
        include_ignored,
        included: Patterns::new(include_ignored.join("\n")),
        nested: RwLock::default(),
        found: Mutex::new(Ok(SourceListing::default())),
    };
    let is_large = walk.index.entries.len() >= LARGE;
    if is_large {
        rayon::in_place_scope(|threads| {
            walk.folder(root, b"", Inherited::default(), Some(threads))
        })?;
    } else {
        walk.folder(root, b"", Inherited::default(), None)?;
    }
    let mut listing = walk.found.into_inner().unwrap_or_else(PoisonError::into_inner)?;
    let by_path = |a: &SourceFile, b: &SourceFile| a.path.cmp(&b.path);
    if is_large {
        listing.files.par_sort_by(by_path);
    } else {
        listing.files.sort_by(by_path);
    }
    listing.folders.sort_unstable();
    listing.left_behind.sort_unstable();
    origin.left_behind = std::mem::take(&mut listing.left_behind);
    origin.withheld.paths = listing.withheld.drain(..).collect();
    Ok(listing)
}

impl SourceWalk<'_> {
    fn folder<'s>(
        &'s self,
        folder: OpenFolder,
        at: &[u8],
        above: Inherited,
        threads: Option<&Scope<'s>>,
    ) -> Result<()> {
        if parents(at).count() >= MAX_DEPTH {
            let cause = format!("{} is more than {MAX_DEPTH} folders deep", label(at));
            return Err(Error::new(Code::LIMIT_EXCEEDED, cause).hint("add it to .gitignore"));
        }
        let mut names = folder.list().map_err(failed("list", at))?;
        // Nearly the index's order, so that the next row is mostly the one that is looked for.
        names.sort_unstable();
        if !above.ignored {
            self.learn_rules(&folder, at, &names)?;
        }
        let (folder, mut found, mut entered) = (Arc::new(folder), SourceListing::default(), false);
        let (mut ahead, mut ignored_rules) = (&[][..], None);
        for (name, is_folder) in names {
            let path = join(at, &name);
            if ahead.first().is_none_or(|row: &crate::git::index::IndexRow| row.path != path) {
                ahead = self.index.from(&path);
            }
            let is_staged = ahead.split_off_first().is_some_and(|row| row.path == path);
            let Some(own) = self.judge(&path, is_folder, is_staged, above) else { continue };
            if is_folder && self.unreadable.matches_all_below(as_path(&path)) {
                found.withheld.push(Text([&*path, b"/"].concat()));
            } else if !is_folder && self.unreadable.matches(as_path(&path)) {
                found.withheld.push(Text(path));
            } else if own.ignored && !own.included && !(is_folder && self.leads_in(&path)) {
                let is_rules = name == rules::FILE && !above.ignored && !is_folder;
                if is_rules { ignored_rules = Some(path) } else { found.left_behind.push(path) }
            } else if is_folder {
                let parent = Arc::clone(&folder);
                let enter = move |threads: Option<&Scope<'s>>| {
                    let inner = parent.folder(&name).map_err(unreadable(&path))?;
                    inner.map_or(Ok(()), |inner| self.folder(inner, &path, own, threads))
                };
                entered = true;
                match threads {
                    Some(threads) => threads.spawn(move |threads| {
                        enter(Some(threads))
                            .unwrap_or_else(|error| *lock(&self.found) = Err(error));
                    }),
                    None => enter(None)?,
                }
            } else {
                found.add(&folder, path, own.ignored)?;
            }
        }
        match ignored_rules {
            // A folder that ignores all of itself, such as a tool's cache, stays behind whole.
            Some(_) if !at.is_empty() && !entered && found.files.is_empty() => {
                found.left_behind = vec![at.to_vec()];
            }
            ignored_rules => {
                // Without its ignore files, the copy's git would see more than the checkout's.
                ignored_rules.into_iter().try_for_each(|path| found.add(&folder, path, true))?;
                found.folders.extend((!at.is_empty()).then(|| at.to_vec()));
            }
        }
        if let Ok(all) = &mut *lock(&self.found) {
            all.files.append(&mut found.files);
            all.folders.append(&mut found.folders);
            all.left_behind.append(&mut found.left_behind);
            all.withheld.append(&mut found.withheld);
        }
        Ok(())
    }

    /// `None` for what is never copied, nor named.
    fn judge(
        &self,
        path: &[u8],
        is_folder: bool,
        is_staged: bool,
        above: Inherited,
    ) -> Option<Inherited> {
        let origin = self.origin.read().unwrap_or_else(PoisonError::into_inner);
        if in_git(crate::split(path).1) || origin.hidden.iter().any(|hidden| hidden.0 == path) {
            return None;
        }
        let nested = || self.nested.read().unwrap_or_else(PoisonError::into_inner);
        let is_tracked = is_staged || !is_folder && nested().contains(path);
        let ignored = !is_tracked && (above.ignored || origin.rules.ignore(path, is_folder));
        Some(Inherited {
            ignored,
            included: self.included.verdict(path, is_folder).unwrap_or(above.included),
        })
    }

    fn learn_rules(&self, folder: &OpenFolder, at: &[u8], names: &[(Name, bool)]) -> Result<()> {
        let has = |wanted: &[u8]| names.binary_search_by(|(name, _)| (**name).cmp(wanted)).is_ok();
        let write = || self.origin.write().unwrap_or_else(PoisonError::into_inner);
        if !at.is_empty() && has(b".git") {
            let root = write().root.clone().unwrap_or_default();
            let (tracked, excluded) = repo_state::inner(&as_path(&root).join(as_path(at)));
            let tracked = tracked.into_iter().map(|path| join(at, &path));
            self.nested.write().unwrap_or_else(PoisonError::into_inner).extend(tracked);
            let mut origin = write();
            let here = join(&origin.rules.prefix, at);
            origin.rules.add(&here, &excluded);
            origin.outer.add(&here, &excluded);
        }
        let path = join(at, rules::FILE);
        if has(rules::FILE)
            && let Some((mut file, _)) = folder.file(rules::FILE).map_err(failed("read", &path))?
        {
            let mut text = Vec::new();
            file.read_to_end(&mut text).map_err(failed("read", &path))?;
            let rules = &mut write().rules;
            rules.add(&join(&rules.prefix, at), &text);
        }
        Ok(())
    }

    /// Whether git tracks something in an ignored folder, or an included pattern spells out a way into it.
    fn leads_in(&self, folder: &[u8]) -> bool {
        let start = [folder, b"/"].concat();
        self.index.has_below(folder)
            || any_below(&self.nested.read().unwrap_or_else(PoisonError::into_inner), folder)
            || self
                .include_ignored
                .iter()
                .any(|p| p.trim_start_matches('/').as_bytes().starts_with(&start))
    }
}

impl SourceListing {
    /// Sockets, pipes and devices are passed over.
    fn add(&mut self, folder: &OpenFolder, path: Name, extra: bool) -> Result<()> {
        let meta = folder.meta(crate::split(&path).1).map_err(unreadable(&path))?;
        let meta = meta.filter(|meta| meta.kind().is_file() || meta.kind().is_symlink());
        self.files.extend(meta.map(|meta| SourceFile { path, meta, extra }));
        Ok(())
    }
}
