//! Where a run works: its repo, the folder that it starts in, and whether it follows the checkout.

use std::io::{self, IsTerminal as _};
use std::path::{Path, PathBuf};

use glas_core::request::ExecutionRequest;
use glas_core::{Code, Error, Result, text};

use super::checkout::{Surroundings, holds_home, top_of};
use super::request::add;
use crate::output;
use crate::view::{DIM, paint};

#[derive(clap::Args)]
pub(crate) struct RepoFlags {
    /// The source checkout, or one folder of it alone; the agent works on a copy [default: at a
    /// terminal, the git checkout that you are in]
    #[arg(long, value_name = "DIR")]
    repo: Option<PathBuf>,
    /// Start with no files, even at a terminal in a git checkout
    #[arg(long, conflicts_with_all = ["repo", "workdir"])]
    no_repo: bool,
    /// The folder that the agent starts in; without --repo, the repo is the git checkout around it
    #[arg(long, value_name = "DIR")]
    workdir: Option<PathBuf>,
    /// In a continued session, do not first merge in what has changed in the checkout
    #[arg(long)]
    no_sync: bool,
}

impl RepoFlags {
    /// Where nothing says otherwise, a person at a terminal gets the checkout that they are in. So
    /// `request` must already have its session and its `repo_url`.
    pub(crate) fn add_to(self, request: &mut ExecutionRequest) -> Result<()> {
        let may_choose = self.may_choose();
        self.add_given_to(request)?;
        if !may_choose || has_a_source(request) {
            return Ok(());
        }
        let found = surroundings();
        if let Some(note) = found.note() {
            output::progress(&(paint(DIM, format_args!("note: {note}")) + "\n"));
        }
        if let Surroundings::Checkout { top, below, is_copied } = found {
            request.repo = Some(top);
            request.workdir = Some(below).filter(|below| is_copied && below != Path::new(""));
        }
        Ok(())
    }

    /// Whether [`add_to`](Self::add_to) says itself why a request is left without a repo.
    pub(crate) fn explains_no_repo(&self) -> bool {
        let is_refused = |top: &Path| holds_home(top, std::env::home_dir().as_deref());
        self.repo.is_none()
            && self.may_choose()
            && std::env::current_dir().is_ok_and(|folder| top_of(&folder).is_some_and(is_refused))
    }

    fn may_choose(&self) -> bool {
        !self.no_repo && io::stdin().is_terminal()
    }

    /// Adds only what the flags say. A request from a file means the same wherever it is run.
    pub(crate) fn add_given_to(self, request: &mut ExecutionRequest) -> Result<()> {
        if self.no_repo && has_a_source(request) {
            let cause = "--no-repo does not go with a session, or with a request that names a repo";
            return Err(Error::new(Code::BAD_REQUEST, cause).hint("leave out one of them"));
        }
        add("repo", &mut request.repo, self.repo.as_deref().map(absolute).transpose()?.map(Some))?;
        add("no-sync", &mut request.sync, self.no_sync.then_some(Some(false)))?;
        let Some(mut workdir) = self.workdir else { return Ok(()) };
        // A repo that is yet to be fetched has no folders to look at.
        if request.repo_url.is_none() {
            let repo;
            (repo, workdir) = locate(request.repo.as_deref(), &workdir)?;
            request.repo.get_or_insert(repo);
        }
        let below_the_top = Some(workdir).filter(|path| !path.as_os_str().is_empty());
        add("workdir", &mut request.workdir, Some(below_the_top))
    }
}

fn surroundings() -> Surroundings {
    // A folder that was deleted is in no checkout.
    let Ok(folder) = std::env::current_dir() else { return Surroundings::NoCheckout };
    Surroundings::of(&folder, std::env::home_dir().as_deref())
}

/// A session has its own repo, or none.
fn has_a_source(request: &ExecutionRequest) -> bool {
    request.repo.is_some() || request.repo_url.is_some() || request.session_id.is_some()
}

pub(crate) fn absolute(repo: &Path) -> Result<PathBuf> {
    Ok(std::path::absolute(repo)?.components().collect())
}

/// The repo's top, and the path from there to `workdir`.
fn locate(repo: Option<&Path>, workdir: &Path) -> Result<(PathBuf, PathBuf)> {
    let wrong = |fault: &str, fix: &str| {
        let cause = format!("--workdir {} {fault}", text::path_label(workdir));
        Error::new(Code::BAD_REQUEST, cause).hint(fix)
    };
    let real = |path: &Path| path.canonicalize().ok().filter(|path| path.is_dir());
    let folder = repo.and_then(|repo| real(&repo.join(workdir))).or_else(|| real(workdir));
    let folder = folder.ok_or_else(|| wrong("is not a folder", "name a folder of the repo"))?;
    let top = match repo {
        Some(repo) => real(repo).unwrap_or_else(|| repo.to_owned()),
        None => top_of(&folder)
            .ok_or_else(|| wrong("is in no git checkout", "name the repo's top with --repo"))?
            .to_owned(),
    };
    let below = folder.strip_prefix(&top).map_err(|_| {
        let outside = format!("is outside the repo {}", text::path_label(&top));
        wrong(&outside, "name a folder of that repo, or leave out --repo")
    })?;
    Ok((top.clone(), below.to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn place(repo: Option<&Path>, workdir: impl Into<PathBuf>) -> Result<ExecutionRequest> {
        let mut request = ExecutionRequest::default();
        let (repo, workdir) = (repo.map(Into::into), Some(workdir.into()));
        let place = RepoFlags { repo, no_repo: false, workdir, no_sync: true };
        place.add_to(&mut request).map(|()| request)
    }

    #[test]
    fn a_workdir_is_found_and_named_from_the_top() {
        let scratch = tempfile::tempdir().unwrap();
        let top = scratch.path().canonicalize().unwrap().join("repo");
        std::fs::create_dir_all(top.join("web/app")).unwrap();
        // A linked worktree has a file there.
        std::fs::write(top.join(".git"), "").unwrap();
        for request in [
            place(None, top.join("web/app/")),
            place(Some(&top), "web/../web/app"),
            place(Some(&top), top.join("web/app")),
        ] {
            let request = request.unwrap();
            assert_eq!((request.repo.as_ref(), request.sync), (Some(&top), Some(false)));
            assert_eq!(request.workdir.unwrap().as_os_str(), "web/app");
        }
        assert_eq!(place(Some(&top), ".").unwrap().workdir, None);
        assert_eq!(place(Some(Path::new("..")), "src").unwrap().workdir.unwrap().iter().count(), 2);
        for (repo, workdir, fault) in [
            (Some(&*top), "..", "is outside the repo"),
            (Some(&top), ".git", "is not a folder"),
            (None, "/", "is in no git checkout"),
        ] {
            assert!(place(repo, workdir).unwrap_err().message.contains(fault), "{fault}");
        }
    }
}
