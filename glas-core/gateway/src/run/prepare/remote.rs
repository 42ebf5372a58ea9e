//! Fetching what is on another machine: a session's files, or a repo that a request names by its URL.

use std::path::Path;
use std::time::Duration;

use glas_catalog::Resolved;
use glas_core::remote::RemoteRepo;
use glas_core::{Code, Error, Result, text};
use glas_enforce::files;
use glas_workspace::HostProgram;

use super::{CLONE, Preparation, shows_repo};

const OUTPUT_LIMIT: usize = 4096;
const MOVED: &str = "The session has moved to another machine. Ignored files, such as build output \
    and installed packages, did not come along.";

impl Preparation<'_> {
    /// Fetches what is not on this machine: the session's files, or the repo that they start from.
    pub(super) async fn bring_files(&mut self, resolved: &Resolved) -> Result<()> {
        let (storage, session) = (&self.run.host.storage, &mut self.run.session.session);
        if self.run.session.checked.is_some() {
            if storage.fetch_files(&session.id).await? {
                self.run.session.handover.news.push(MOVED.to_owned());
            }
            return Ok(());
        }
        let folder = storage.folders().session(&session.id);
        if self.run.request.session_id.is_some() {
            // An earlier run may have died while it copied.
            files::remove(folder.clone()).await?;
        }
        let Some(wanted) = session.remote.as_mut().filter(|_| shows_repo(resolved)) else {
            return Ok(());
        };
        let (into, mut stopping) = (folder.join(CLONE), self.stopping.clone());
        let timeout = Duration::from_secs(resolved.profile.limits.timeout_seconds);
        let commit = tokio::select! {
            commit = fetch(wanted, &into, timeout) => commit?,
            _ = stopping.wait_for(|stopping| *stopping) => {
                return Err(Error::new(Code::CANCELLED, "the run stopped before it had its repo"));
            }
        };
        wanted.commit = Some(commit);
        self.stored.evidence.remote = Some(wanted.clone());
        Ok(())
    }
}

/// Checks out one commit, without the history before it, in the new folder `into`. Returns its id.
async fn fetch(remote: &RemoteRepo, into: &Path, timeout: Duration) -> Result<String> {
    fs_err::create_dir_all(into)?;
    let wanted = remote.commit.as_deref().or(remote.revision.as_deref()).unwrap_or("HEAD");
    let git = async |own_settings: bool, arguments: &[&str]| {
        let is_wanted = |name: &str| {
            !name.starts_with("GIT_")
                || own_settings
                    && ["GIT_CONFIG_", "GIT_SSH", "GIT_SSL", "GIT_ASKPASS"]
                        .iter()
                        .any(|kept| name.starts_with(kept))
        };
        let mut env = crate::credentials::environment();
        env.retain(|(name, _)| is_wanted(name));
        env.push(("GIT_TERMINAL_PROMPT".into(), "0".into()));
        if !own_settings {
            env.push(("GIT_CONFIG_GLOBAL".into(), "/dev/null".into()));
            env.push(("GIT_CONFIG_NOSYSTEM".into(), "1".into()));
        }
        // A redirect could lead beyond the URLs that the caller may name.
        let fixed = ["git", "-c", "core.hooksPath=/dev/null", "-c", "http.followRedirects=false"];
        let argv = fixed.iter().chain(arguments).map(|word| (*word).to_owned()).collect();
        let (cwd, input) = (into.to_owned(), Vec::new());
        let program = HostProgram { argv, env, cwd, input, timeout, output_limit: OUTPUT_LIMIT };
        let captured = program.run().await?;
        let why = match captured.exit {
            Some(exit) if exit.success() => return Ok(captured.stdout.trim().to_owned()),
            Some(_) => text::visible_line(captured.stderr.trim()).into_owned(),
            None => "it took longer than the profile's `timeout_seconds`".to_owned(),
        };
        Err(Error::new(Code::REPO_UNAVAILABLE, format!("cannot fetch {wanted} of {}: {why}", remote.url))
            .hint("give a branch, a tag or a whole commit id, and check `git ls-remote URL` as the gateway's user"))
    };
    git(false, &["init", "--quiet", "--template="]).await?;
    // Only this step needs the operator's credentials. Their filters never see the repo's files.
    let only_this = ["--depth=1", "--no-tags", "--no-recurse-submodules", "--no-auto-gc"];
    git(true, &[&["fetch", "--quiet"], &only_this[..], &["--", &remote.url, wanted]].concat())
        .await?;
    git(false, &["checkout", "--quiet", "-B", "work", "FETCH_HEAD"]).await?;
    git(false, &["rev-parse", "HEAD"]).await
}
