//! The folder in which a session's agent starts: checking the request's, and entering it.

mod shifted;

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use glas_catalog::{Resolved, WorkspaceAccess};
use glas_core::session::Session;
use glas_core::workspace::Workspace;
use glas_core::{Code, Error, Result, text};

use self::shifted::{InWorkdir, folder_at, make_again};
use super::accepted::AcceptedRun;

const FROM_THE_TOP: &str = "give a folder of the repo, from its top, such as `packages/web`";

/// A new session's folder, from the top of its repo. `None` is the top itself.
pub(super) fn choose(given: &Path, session: &Session) -> Result<Option<PathBuf>> {
    let inside = match (&session.repo, by_name(given)) {
        (_, None) if given.is_relative() => {
            return Err(unusable(given, "it leads out of the repo").hint(FROM_THE_TOP));
        }
        // One answer for all, so that it does not tell what exists outside the repo.
        (Some(repo), _) => on_disk(given, repo).ok_or_else(|| {
            unusable(given, &format!("it is not a folder inside {}", repo.display()))
                .hint(FROM_THE_TOP)
        })?,
        (None, Some(inside)) => inside,
        (None, None) => {
            return Err(unusable(given, "a repo by URL has no absolute paths").hint(FROM_THE_TOP));
        }
    };
    if inside.iter().any(|name| name == ".git") {
        return Err(unusable(given, "it is in git's own folder").hint(FROM_THE_TOP));
    }
    Ok(Some(inside).filter(|inside| inside != Path::new("")))
}

/// Whether `given` is the session's own folder, which may be gone from the checkout by now.
pub(super) fn is_same(given: &Path, session: &Session) -> bool {
    let (own, repo) = (Some(session.workdir.clone().unwrap_or_default()), session.repo.as_deref());
    let relative = repo.and_then(|repo| given.strip_prefix(repo).ok()).unwrap_or(given);
    by_name(relative) == own || repo.and_then(|repo| on_disk(given, repo)) == own
}

/// Whether the workspace's workdir is still a folder, and no link.
pub(super) async fn is_in_place(workspace: &dyn Workspace) -> bool {
    let workdir = workspace.workdir();
    workdir == Path::new("")
        || folder_at(workspace, workdir).await.is_ok_and(|real| real.as_deref() == Some(workdir))
}

/// A relative path without `.` and `..`, unless it climbs out.
fn by_name(path: &Path) -> Option<PathBuf> {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            Component::Normal(name) => plain.push(name),
            Component::CurDir => {}
            Component::ParentDir => plain.pop().then_some(())?,
            Component::RootDir | Component::Prefix(_) => return None,
        }
    }
    Some(plain)
}

fn on_disk(given: &Path, repo: &Path) -> Option<PathBuf> {
    let real = repo.join(given).canonicalize().ok();
    let real = real.filter(|real| real.is_dir() && real.to_str().is_some())?;
    real.strip_prefix(repo).ok().map(Path::to_owned)
}

fn unusable(given: &Path, why: &str) -> Error {
    let given = text::preview(&text::path_label(given), 300);
    Error::new(Code::BAD_REQUEST, format!("the workdir `{given}` cannot be used: {why}"))
}

/// `workspace`, with programs and relative paths starting in the session's folder.
pub(super) async fn enter(
    run: &mut AcceptedRun,
    workspace: Arc<dyn Workspace>,
    resolved: &Resolved,
) -> Result<Arc<dyn Workspace>> {
    let wanted = match run.parent() {
        Some(parent) => parent.workspace().sandbox.workdir().to_owned(),
        None => run.session.session.workdir.clone().unwrap_or_default(),
    };
    // A subagent that shares its parent's sandbox is there already.
    if workspace.workdir() == wanted {
        return Ok(workspace);
    }
    let (label, access) = (text::path_label(&wanted), resolved.profile.sandbox.workspace_access);
    if access == WorkspaceAccess::None {
        run.recorder.notice(&format!(
            "the workdir `{label}` is not used, since {} shows no repo",
            resolved.reference
        ));
        return Ok(workspace);
    }
    if let Some(folder) = folder_at(&*workspace, &wanted).await? {
        return Ok(InWorkdir::wrap(workspace, folder));
    }
    if run.parent().is_none() && run.session.checked.is_none() {
        return Err(unusable(&wanted, "it is not a folder in the copy of the repo")
                .hint("name a folder that holds files which git does not ignore, and is no link out of the repo"));
    }
    // In the same folder, the paths of the conversation so far keep their meaning.
    if !run.policies(resolved).is_read_only() && make_again(&*workspace, &wanted).await? {
        run.recorder.notice(&format!("the workdir `{label}` was gone, and is now an empty folder"));
        run.session
            .handover
            .news
            .push(format!("Your working folder `{label}` was gone. It is now an empty folder."));
        return Ok(InWorkdir::wrap(workspace, wanted));
    }
    run.recorder.notice(&format!(
        "the workdir `{label}` is no longer a folder, so this run starts at the top of the repo"
    ));
    run.session.handover.news.push(format!(
            "`{label}` is no longer a folder. For now, commands and relative paths start in the workspace root."
        ));
    Ok(workspace)
}
