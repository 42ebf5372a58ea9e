//! Finding runs and adding up their use, by a repo and a path as people write them.

use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use glas_core::actor::Caller;
use glas_core::evidence::ExecutionEvidence;
use glas_core::harness::{ListedRun, Page, RunFilter};
use glas_core::period::Period;
use glas_core::usage::{UsageQuery, UsageReport};
use glas_core::{Code, Error, Result, Timestamp, text};
use glas_store::Transaction;

use super::RunHistory;
use crate::access;
use crate::sessions::Checkout;

const DEFAULT_PERIOD: Duration = Duration::from_hours(7 * 24);
/// Linux knows no longer path.
const MAX_PATH_BYTES: usize = 4096;

impl RunHistory {
    pub(crate) async fn runs(
        &self,
        caller: &Caller,
        filter: RunFilter,
        page: Page,
    ) -> Result<Vec<ExecutionEvidence>> {
        let viewer = access::only_actor(caller);
        let found = self.find(caller, filter, move |store, filters| {
            store.runs(viewer.as_ref(), filters, &page)
        });
        let mut runs = found.await?;
        for run in &mut runs {
            self.queue.unstarted.mark(run);
        }
        Ok(runs)
    }

    pub(crate) async fn listed_runs(
        &self,
        caller: &Caller,
        filter: RunFilter,
        page: Page,
    ) -> Result<Vec<ListedRun>> {
        let viewer = access::only_actor(caller);
        let found = self.find(caller, filter, move |store, filters| {
            store.listed_runs(viewer.as_ref(), filters, &page)
        });
        let mut runs = found.await?;
        for run in &mut runs {
            self.queue.unstarted.mark(&mut run.evidence);
        }
        Ok(runs)
    }

    pub(crate) async fn usage(&self, caller: &Caller, query: &UsageQuery) -> Result<UsageReport> {
        let (query, Period { since, until }) = (query.clone(), query.period);
        let since = since.unwrap_or_else(|| {
            let end = until.unwrap_or_else(Timestamp::now);
            end.checked_sub(DEFAULT_PERIOD).unwrap_or(Timestamp::MIN)
        });
        let filter = RunFilter {
            period: Period { since: Some(since), until },
            actor: query.actor.clone().or_else(|| access::only_actor(caller)),
            repo: query.repo.clone(),
            profile: query.profile.clone(),
            reference: query.reference.clone(),
            ..RunFilter::default()
        };
        let is_hidden = filter.actor.as_ref().is_some_and(|actor| !access::may_see(caller, actor));
        self.find(caller, filter, move |store, filters| {
            let filters = if is_hidden { &[] } else { filters };
            let (rows, total) = store.usage(filters, query.by, &query.time_zone)?;
            Ok(UsageReport::new(&query, since, rows, total))
        })
        .await
    }

    /// Gives `read` filters that the store can take as they are, for the runs that meet `filter`.
    /// No run meets two of them.
    async fn find<T: Send + 'static>(
        &self,
        caller: &Caller,
        mut filter: RunFilter,
        read: impl FnOnce(&Transaction<'_>, &[RunFilter]) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        check(&filter)?;
        filter.profile = filter.profile.map(|name| self.storage.full_profile_name(&name));
        self.sessions.recover_all().await?;
        let folder = caller.folder.clone();
        let job =
            move |store: &Transaction<'_>| read(store, &by_repo(store, filter, folder.as_deref())?);
        self.storage.store().read(job).await
    }
}

/// An empty value is most often a variable that was not set, and must not pass for a real answer.
fn check(filter: &RunFilter) -> Result<()> {
    for (name, value) in
        [("repo", &filter.repo), ("path", &filter.path), ("ref", &filter.reference)]
    {
        if value.as_deref() == Some("") {
            return Err(Error::new(Code::BAD_REQUEST, format!("`{name}` is empty"))
                .hint("give it a value, or leave it out"));
        }
    }
    Ok(())
}

/// One filter for each stored repo that `filter` means, with the path from that repo's own top.
fn by_repo(
    store: &Transaction<'_>,
    mut filter: RunFilter,
    folder: Option<&Path>,
) -> Result<Vec<RunFilter>> {
    let (repo, path) = (filter.repo.take(), filter.path.take().map(PathBuf::from));
    let at = |repo: Option<String>, path: Option<&Path>| RunFilter {
        repo,
        path: path.map(text::path_label),
        ..filter.clone()
    };
    if let Some(wanted) = repo.as_deref().and_then(url_key) {
        let path = path.as_deref().map(from_top).transpose()?;
        // A URL begins with anything but `/`, after which comes `0`.
        let mut urls = store.repos_between("", "/")?;
        urls.extend(store.repos_between("0", &char::MAX.to_string())?);
        urls.retain(|url| url_key(url).as_ref() == Some(&wanted));
        return Ok(urls.into_iter().map(|url| at(Some(url), path.as_deref())).collect());
    }
    let mut checkout = None;
    if let Some(repo) = repo {
        let repo = whole(Path::new(&repo), folder).ok_or_else(|| {
            Error::new(Code::BAD_REQUEST, "`repo` is neither an absolute path nor a git URL")
                .hint("give the folder's whole path")
        })?;
        let Some(named) = locate(store, &repo)? else { return Ok(Vec::new()) };
        checkout = Some(named.0);
    }
    let path = match path {
        None => None,
        Some(path) => match (place(store, &path, folder)?, &checkout) {
            (Some((around, below)), named)
                if named.as_ref().is_none_or(|named| named.top() == around.top()) =>
            {
                checkout = Some(around);
                Some(below)
            }
            _ if path.is_absolute() => return Ok(Vec::new()),
            _ => Some(from_top(&path)?),
        },
    };
    let Some(checkout) = checkout else { return Ok(vec![at(None, path.as_deref())]) };
    let (top, path) = (text::path_label(checkout.top()), path.map(|it| checkout.top().join(it)));
    let repos = store.repos_between(&top, &format!("{}0", top.trim_end_matches('/')))?;
    let within = |repo: String| {
        let Some(path) = &path else { return Some(at(Some(repo), None)) };
        // A run on one folder of the checkout names its files from there.
        let all = Path::new(&repo).starts_with(path).then_some(Path::new(""));
        let below = path.strip_prefix(&repo).ok().or(all)?;
        Some(at(Some(repo), Some(below)))
    };
    Ok(repos
        .into_iter()
        .filter(|repo| checkout.holds(Path::new(repo)))
        .filter_map(within)
        .collect())
}

/// Where a path is, if it is absolute or begins at the caller's folder with `.` or `..`.
fn place(
    store: &Transaction<'_>,
    path: &Path,
    folder: Option<&Path>,
) -> Result<Option<(Checkout, PathBuf)>> {
    let is_from_top = matches!(path.components().next(), Some(Component::Normal(_)));
    let Some(path) = whole(path, folder).filter(|_| !is_from_top) else { return Ok(None) };
    match (path.parent(), path.file_name()) {
        // A run changes a link itself, and not what it leads to.
        (Some(parent), Some(name)) if path.is_symlink() && !path.is_dir() => {
            Ok(locate(store, parent)?.map(|(checkout, below)| (checkout, below.join(name))))
        }
        _ => locate(store, &path),
    }
}

/// The checkout around an absolute path, which need not exist, and the way there from its top.
fn locate(store: &Transaction<'_>, path: &Path) -> Result<Option<(Checkout, PathBuf)>> {
    if path.as_os_str().len() > MAX_PATH_BYTES {
        return Ok(None);
    }
    let resolved =
        |above: &Path| Some(above.canonicalize().ok()?.join(path.strip_prefix(above).ok()?));
    let Some(real) = path.ancestors().find_map(resolved).and_then(|real| normal(&real)) else {
        return Ok(None);
    };
    Ok(Checkout::that_had(store, &real)?.and_then(|checkout| {
        let below = real.strip_prefix(checkout.top()).ok()?.to_owned();
        Some((checkout, below))
    }))
}

fn whole(path: &Path, folder: Option<&Path>) -> Option<PathBuf> {
    if path.is_absolute() { Some(path.to_owned()) } else { Some(folder?.join(path)) }
}

fn from_top(path: &Path) -> Result<PathBuf> {
    normal(path).filter(|path| path.is_relative()).ok_or_else(|| {
        Error::new(Code::BAD_REQUEST, "`path` is not in the repo")
            .hint("give it from the top of the repo, such as `src/main.rs`")
    })
}

/// `path` without `.`, `..` and needless slashes. `None` if it leads above its start.
fn normal(path: &Path) -> Option<PathBuf> {
    let mut normal = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir => normal.pop().then_some(())?,
            part => normal.push(part),
        }
    }
    Some(normal)
}

/// What the spellings of one git URL share: the host and the path, without `.git`. `None` for
/// what is no URL.
fn url_key(url: &str) -> Option<(String, &str)> {
    let (authority, path) = match url.split_once("://") {
        Some((scheme, rest)) if !scheme.contains('/') => rest.split_once('/').unwrap_or((rest, "")),
        _ => url.split_once(':').filter(|(at, _)| at.contains('@') && !at.contains('/'))?,
    };
    let host = authority.rsplit('@').next().unwrap_or_default().to_lowercase();
    let path = path.trim_matches('/');
    Some((host, path.strip_suffix(".git").unwrap_or(path)))
}
