//! What a caller may see and ask for.

use std::path::{Path, PathBuf};

use glas_core::actor::{Actor, ActorType, Caller};
use glas_core::channel::COMMAND_LINE;
use glas_core::session::Session;
use glas_core::{Code, Error, Result};

const MAX_MISSING_FOLDERS: usize = 16;

/// The one actor whose runs the caller sees, or `None` for an operator, who sees all.
pub(crate) fn only_actor(caller: &Caller) -> Option<Actor> {
    caller.limits.as_ref().map(|_| caller.actor.clone())
}

pub(crate) fn may_see(caller: &Caller, owner: &Actor) -> bool {
    caller.limits.is_none() || caller.actor == *owner
}

/// A session's owner sees what an operator does in it, and may not act on that.
pub(crate) fn check_own(caller: &Caller, owner: &Actor, id: &str) -> Result<()> {
    if may_see(caller, owner) {
        return Ok(());
    }
    let cause = format!("{id} is on behalf of {owner}, so {} may only read it", caller.actor);
    Err(Error::new(Code::FORBIDDEN, cause).hint("leave it to them, or ask an operator"))
}

/// On whose behalf a request acts. Only an operator may name someone else.
pub(crate) fn acting_as(caller: &Caller, named: Option<Actor>) -> Result<Actor> {
    let actor = named.unwrap_or_else(|| caller.actor.clone());
    if !may_see(caller, &actor) {
        return Err(Error::new(
            Code::FORBIDDEN,
            format!("{} may not act as {actor}", caller.actor),
        )
        .hint("leave `actor` out of the request"));
    }
    Ok(actor)
}

pub(crate) fn check_reach(caller: &Caller, profile_ref: &str, session: &Session) -> Result<()> {
    check_profile(caller, profile_ref)?;
    check_url(caller, session.remote.as_ref().map(|remote| &*remote.url))?;
    check_repo(caller, session.repo.as_deref())
}

pub(crate) fn check_profile(caller: &Caller, profile_ref: &str) -> Result<()> {
    if may_use_profile(caller, profile_ref) { Ok(()) } else { Err(out_of_reach(caller, "profile")) }
}

/// A prefix ends where a part of the path does.
pub(crate) fn check_url(caller: &Caller, url: Option<&str>) -> Result<()> {
    let (Some(limits), Some(url)) = (&caller.limits, url) else { return Ok(()) };
    let admits = |prefix: &String| {
        let rest = url.strip_prefix(prefix);
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/') || prefix.ends_with('/'))
    };
    if limits.repo_urls.iter().any(admits) { Ok(()) } else { Err(out_of_reach(caller, "repo")) }
}

pub(crate) fn may_use_profile(caller: &Caller, profile_ref: &str) -> bool {
    let limits = caller.limits.as_ref();
    limits.is_none_or(|limits| limits.profiles.iter().any(|name| names_profile(name, profile_ref)))
}

/// A repo that is missing counts by the folder that it would be in, so that the answer does not
/// tell what exists beyond the caller's roots.
pub(crate) fn check_repo(caller: &Caller, repo: Option<&Path>) -> Result<()> {
    let (Some(limits), Some(repo)) = (&caller.limits, repo) else { return Ok(()) };
    let real = repo.ancestors().take(MAX_MISSING_FOLDERS).find_map(|path| path.canonicalize().ok());
    let mut roots = limits.repo_roots.iter().filter_map(|root| root.canonicalize().ok());
    if real.is_some_and(|real| roots.any(|root| real.starts_with(root))) {
        return Ok(());
    }
    Err(out_of_reach(caller, "repo"))
}

fn out_of_reach(caller: &Caller, what: &str) -> Error {
    Error::new(Code::FORBIDDEN, format!("{} may not use that {what}", caller.actor))
        .hint("ask an operator to widen what this caller may reach")
}

/// Whether `name` is `profile_ref`, or its id without the version.
pub(crate) fn names_profile(name: &str, profile_ref: &str) -> bool {
    name == profile_ref || profile_ref.split_once('@').is_some_and(|(id, _)| id == name)
}

/// Whether `mode: non-main` exempts a run: that of a person at the terminal, in their own name.
pub(crate) fn is_main(caller: &Caller, actor: &Actor) -> bool {
    caller.channel == COMMAND_LINE
        && caller.limits.is_none()
        && caller.actor.kind == ActorType::Adm
        && actor.kind == ActorType::Adm
}

/// The real path of the folder that a caller names as its repo.
pub(crate) fn find_repo(repo: &Path) -> Result<PathBuf> {
    let cause = match repo.canonicalize() {
        Ok(real) if real.is_dir() && real.to_str().is_some() => return Ok(real),
        Ok(_) => "it is not a folder with a path in UTF-8".to_owned(),
        Err(error) => error.to_string(),
    };
    Err(Error::new(
        Code::BAD_REQUEST,
        format!("the repo {} cannot be used: {cause}", repo.display()),
    )
    .hint("name the folder that the agent should work on"))
}
