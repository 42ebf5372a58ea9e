//! Where a run works: its repo, the folder that it starts in, and whether it follows the checkout.

use std::path::{Path, PathBuf};

use glas_core::request::ExecutionRequest;
use glas_core::{Code, Error, Result, text};

use super::request::add;

#[derive(clap::Args)]
pub(crate) struct RepoFlags {
    /// The source checkout, or one folder of it alone; the agent works on a copy
    #[arg(long, value_name = "DIR")]
    repo: Option<PathBuf>,
    /// The folder that the agent starts in; without --repo, the repo is the git checkout around it
    #[arg(long, value_name = "DIR")]
    workdir: Option<PathBuf>,
    /// In a continued session, do not first merge in what has changed in the checkout
    #[arg(long)]
    no_sync: bool,
}

impl RepoFlags {
    pub(crate) fn add_to(self, request: &mut ExecutionRequest) -> Result<()> {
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
        None => folder
            .ancestors()
            .find(|above| above.join(".git").exists())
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
        let place =
            RepoFlags { repo: repo.map(Into::into), workdir: Some(workdir.into()), no_sync: true };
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
