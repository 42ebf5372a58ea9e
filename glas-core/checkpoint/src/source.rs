//! Decides what a workspace starts with. The source is only read.

pub(crate) mod identity;
pub(crate) mod listing;

use std::path::{Path, PathBuf};

use glas_core::{Code, Error, Result};
use glas_policy::UnreadablePaths;
use serde::{Deserialize, Serialize};

use self::identity::CheckoutIdentity;
use self::listing::SourceListing;
use crate::folder::{OpenFolder, Unlock};
use crate::git::OWN;
use crate::git::object::ObjectFormat;
use crate::git::packs::HISTORY;
use crate::git::repo_state::{self, RepoState};
use crate::rules::IgnoreRules;
use crate::text::Text;
use crate::withheld::WithheldFiles;
use crate::{FilesLayout, Name, as_name, as_path, failed, parents};

/// A folder that has been looked at, ready to be copied.
#[derive(Default)]
pub struct Source {
    pub(crate) origin: Origin,
    pub(crate) repo_state: Option<RepoState>,
    pub(crate) listing: SourceListing,
    wanted: WantedFiles,
}

/// What to copy.
#[derive(Clone, Default)]
pub struct WantedFiles {
    /// Without one, the workspace is empty.
    pub repo: Option<PathBuf>,
    /// Patterns in `.gitignore` syntax, of ignored files that are copied all the same.
    pub include_ignored: Vec<String>,
    /// Host paths that are never copied.
    pub hidden: Vec<PathBuf>,
    /// The paths that a rule denies for reading. They are left out, and so are their versions in history.
    pub unreadable: UnreadablePaths,
    /// The folders that the caller may reach, if there is such a limit. History that is stored
    /// beyond them stays behind, unless the checkout is itself one of them.
    pub roots: Option<Vec<PathBuf>>,
    /// Whether it is a clone that was made for this session alone, and is removed after the copy.
    pub disposable: bool,
}

/// What a session remembers about its source.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Origin {
    pub(crate) root: Option<Name>,
    /// Set if the workspace is a copy of the repository too.
    pub(crate) repo: Option<Repo>,
    pub(crate) format: ObjectFormat,
    /// All of the checkout's ignore rules.
    pub(crate) rules: IgnoreRules,
    /// Those of them that are in no file of the workspace.
    #[serde(default)]
    pub(crate) outer: IgnoreRules,
    pub(crate) left_behind: Vec<Name>,
    /// Glas's own folders in the checkout.
    #[serde(default)]
    pub(crate) hidden: Vec<Text>,
    #[serde(default)]
    pub(crate) identity: Option<CheckoutIdentity>,
    #[serde(default, skip_serializing_if = "WithheldFiles::is_empty")]
    pub(crate) withheld: WithheldFiles,
}

/// Only format 1 fills this in. It borrowed the source's objects, and committed the user's changes.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Repo {
    /// The source's object folders, to which the session's folder has links.
    stores: Vec<Name>,
    /// The commit that the workspace started at.
    pub(crate) base: Option<String>,
    pub(crate) branch: Option<String>,
    pub(crate) submodules: Vec<Name>,
}

impl Origin {
    pub(crate) fn layout(&self, dir: &Path) -> FilesLayout {
        let objects =
            || self.history_folders(dir).into_iter().chain([dir.join(OWN).join("objects")]);
        FilesLayout {
            files: dir.join("files"),
            left_behind: self.left_behind.iter().map(|path| as_path(path).to_owned()).collect(),
            tracked: Vec::new(),
            read_only: self.repo.iter().flat_map(|_| objects()).collect(),
        }
    }

    /// The folders of git objects that came from the source.
    pub(crate) fn history_folders(&self, dir: &Path) -> Vec<PathBuf> {
        let count = self.repo.as_ref().map_or(0, |repo| repo.stores.len());
        let links = (0..count).map(|number| dir.join(format!("history-{number}")));
        let links: Vec<_> = links.filter(|link| link.symlink_metadata().is_ok()).collect();
        if links.is_empty() { vec![dir.join(HISTORY)] } else { links }
    }

    pub(crate) fn borrows_history(&self, dir: &Path) -> bool {
        self.history_folders(dir).iter().any(|folder| folder.is_symlink())
    }

    /// Whether the checkout ignores `path`, or a folder above it.
    pub(crate) fn ignores(&self, path: &[u8], is_folder: bool) -> bool {
        self.rules.ignore(path, is_folder) || parents(path).any(|at| self.rules.ignore(at, true))
    }
}

impl Source {
    /// Lists the files of the source, and asks its repository how it stands.
    pub fn inspect(wanted: WantedFiles) -> Result<Self> {
        let Some(repo) = &wanted.repo else { return Ok(Self::default()) };
        let unusable = |cause: &dyn std::fmt::Display| {
            Error::new(Code::BAD_REQUEST, format!("cannot work on {}: {cause}", repo.display()))
                .hint("give --repo a folder that exists and that you can read")
        };
        let root = repo.canonicalize().map_err(|error| unusable(&error))?;
        let folder = OpenFolder::root(&root, Unlock::Nothing).map_err(|error| unusable(&error))?;
        let inside =
            |path: &PathBuf| Some(as_name(path.canonicalize().ok()?.strip_prefix(&root).ok()?));
        let hidden: Vec<_> = wanted.hidden.iter().filter_map(inside).collect();
        if hidden.contains(&Name::new()) {
            return Err(unusable(&"it is a folder of glas-harness's own"));
        }
        let mut repo_state = repo_state::run(&root)?;
        let mut origin = Origin {
            root: Some(as_name(&root)),
            hidden: hidden.into_iter().map(Text).collect(),
            identity: CheckoutIdentity::of(&root),
            withheld: WithheldFiles {
                rules: wanted.unreadable.clone(),
                ..WithheldFiles::default()
            },
            ..Origin::default()
        };
        if let Some(repo_state) = &repo_state {
            origin.learn_outer_rules(repo_state);
        }
        let listing =
            listing::run(folder, &mut origin, repo_state.as_ref(), &wanted.include_ignored)?;
        if let Some(roots) = &wanted.roots {
            let may_copy = may_copy_history(&root, repo_state.as_ref(), roots)?;
            repo_state = repo_state.filter(|_| may_copy);
        }
        repo_state.iter_mut().try_for_each(|it| it.withhold(&mut origin.withheld))?;
        match &repo_state {
            Some(repo_state) if repo_state.prefix.is_empty() => {
                (origin.repo, origin.format) = (Some(Repo::default()), repo_state.format);
                // The workspace's own `.git/info/exclude` has these.
                origin.outer.forget(b"");
            }
            _ => {}
        }
        Ok(Self { origin, repo_state, listing, wanted })
    }

    /// The same source as it is now.
    pub(crate) fn again(&self) -> Result<Self> {
        Self::inspect(self.wanted.clone())
    }

    pub(crate) fn root(&self) -> Option<&Path> {
        self.origin.root.as_deref().map(as_path)
    }

    pub(crate) fn is_disposable(&self) -> bool {
        self.wanted.disposable
    }

    /// The top of the repository, and the folder's path in it, if the source is a part of one.
    pub fn part_of(&self) -> Option<(&Path, &Path)> {
        let repo_state =
            self.repo_state.as_ref().filter(|repo_state| !repo_state.prefix.is_empty())?;
        Some((&repo_state.top, as_path(&repo_state.prefix)))
    }

    /// Makes `dir` and every path that the layout names, so that a sandbox can start during the copy.
    pub fn layout(&self, dir: &Path) -> Result<FilesLayout> {
        let dir = std::path::absolute(dir)?;
        fs_err::create_dir_all(dir.join("files"))?;
        if self.origin.repo.is_some() {
            fs_err::create_dir_all(dir.join(OWN).join("objects/info"))?;
            fs_err::create_dir_all(dir.join(HISTORY).join("pack"))?;
        }
        Ok(self.origin.layout(&dir))
    }
}

impl Origin {
    fn learn_outer_rules(&mut self, repo_state: &RepoState) {
        let prefix = &repo_state.prefix;
        self.outer.prefix.clone_from(prefix);
        self.outer.add(b"", &repo_state.excludes());
        for folder in parents(prefix).chain((!prefix.is_empty()).then_some(&[][..])) {
            let file = repo_state.top.join(as_path(folder)).join(".gitignore");
            // As in git, a link is not followed.
            if !file.is_symlink() {
                self.outer.add(folder, &repo_state::read(&file));
            }
        }
        self.rules = self.outer.clone();
    }
}

/// Fails unless `root` is still in one of `roots`.
fn may_copy_history(
    root: &Path,
    repo_state: Option<&RepoState>,
    roots: &[PathBuf],
) -> Result<bool> {
    let roots: Vec<_> = roots.iter().filter_map(|root| root.canonicalize().ok()).collect();
    let is_within = |path: &Path| roots.iter().any(|root| path.starts_with(root));
    if !is_within(root) {
        return Err(Error::new(Code::FORBIDDEN, "the repo now leads out of the caller's roots")
            .hint("name a folder within them"));
    }
    let Some(repo_state) = repo_state else { return Ok(false) };
    let is_named = repo_state.prefix.is_empty() && roots.iter().any(|one| one == root);
    Ok(is_named || repo_state.stores()?.iter().all(|store| is_within(store)))
}

pub(crate) fn unreadable(path: &[u8]) -> impl FnOnce(std::io::Error) -> Error {
    move |error| {
        let denied = error.kind() == std::io::ErrorKind::PermissionDenied;
        let error = failed("copy", path)(error);
        if denied { error.hint("make it readable, or add it to .gitignore") } else { error }
    }
}
