//! The patterns of `Read(…)` and `Edit(…)`, which are those of `.gitignore` with four kinds of start.
//!
//! `//` is the root, `~/` the home and `/` the place of the settings. Any other pattern starts in the
//! folder where Claude Code was started. A glob of Glas starts at the top of the repo.

use std::path::Path;

use super::host_pattern::HostPattern;
use super::{Scope, lent};
use crate::coding::AgentFolders;
use crate::coding::permissions::{Permissions, escaped};

/// The glob for an allow rule, if one matches no more than `pattern` does from the repo's top.
pub(super) fn allowed(pattern: &str, scope: Scope) -> Option<String> {
    let relative = match pattern.strip_prefix('/') {
        Some(rest) if matches!(scope, Scope::Project | Scope::Local) => rest,
        Some(_) => return None,
        None => pattern.strip_prefix("./").unwrap_or(pattern),
    };
    let is_plain = |name: &str| {
        name == "**"
            || !(["", ".", ".."].contains(&name)
                || name.contains("**")
                || name.contains(|c| r"~!#[]{}\".contains(c)))
    };
    let mut names = relative.strip_suffix('/').unwrap_or(relative).split('/');
    names.all(is_plain).then(|| relative.to_owned())
}

/// Globs that match all that `pattern` could in a repo, and how they differ from it.
///
/// What no glob can hold is taken out of the sandbox, or else blocks the profile.
pub(super) fn restricted(
    pattern: &str,
    binds_reads: bool,
    folders: &AgentFolders,
    permissions: &mut Permissions,
) -> (Vec<String>, Option<&'static str>) {
    if pattern.starts_with('!') {
        return (
            Vec::new(),
            Some("a rule can have no exception, so the other rules bind there too"),
        );
    }
    let project = folders.project.as_deref();
    let (root, rest) = match (pattern.strip_prefix("//"), pattern.strip_prefix("~/")) {
        (Some(rest), _) => (Some(Path::new("/")), rest),
        (_, Some(rest)) => (Some(&*folders.home), rest),
        _ if pattern == "~" => (Some(&*folders.home), ""),
        _ => (None, pattern),
    };
    let names: Vec<_> = rest.split('/').filter(|name| !["", "."].contains(name)).collect();
    let Some(root) = root else {
        let after_climb = names.rsplit(|name| *name == "..").next().unwrap_or_default();
        let mut globs = vec![glob("**/", after_climb)];
        if let Some(top) = project.filter(|_| names.contains(&"..")) {
            globs.extend(in_checkouts(&HostPattern::new(top, &names).real(), project));
        }
        let is_exact = pattern.starts_with("**/") || !pattern.trim_end_matches('/').contains('/');
        let difference =
            "the path now counts at every depth, since an agent may start in any folder";
        return (globs, (!is_exact).then_some(difference));
    };
    let written = HostPattern::new(root, &names);
    let real = written.real();
    let mut globs = [in_checkouts(&written, project), in_checkouts(&real, project)].concat();
    globs.sort();
    globs.dedup();
    let mut difference = if !globs.is_empty() {
        "a path now counts from the top of a repo, so it binds in every repo"
    } else if project.is_some() {
        "the path is outside this project, and a rule can name only what is in the workspace"
    } else {
        "the path is in no checkout and holds none, and a rule can name only what is in the \
         workspace; give the profile no folder there"
    };
    let unlent = if binds_reads { lent::toolchains(&real, &folders.home) } else { Vec::new() };
    if !unlent.is_empty() {
        permissions.unlent.extend(unlent);
        difference = "a toolchain would show what is at that path, so the sandbox goes without it";
    }
    if project.is_none() && real.covers_a_checkout() {
        difference = "the path may hold a whole checkout, and a rule cannot tell repos apart";
        permissions.unread_limits = Some(format!(
            "the rule on `{pattern}` may cover a whole checkout, and a rule cannot tell repos \
             apart; import each project with `--project DIR`"
        ));
    }
    if binds_reads && lent::is_always_shown(&real) {
        difference = "every sandbox shows the system's folders";
        permissions.unread_limits = Some(format!(
            "the rule on `{pattern}` covers system files that every sandbox shows; \
             if the agent may read those, change this state"
        ));
    }
    (globs, Some(difference))
}

/// What is left of `pattern` in `project`, and in each checkout that it leads into.
fn in_checkouts(pattern: &HostPattern<'_>, project: Option<&Path>) -> Vec<String> {
    if project.is_some_and(|top| pattern.covers(top)) {
        return vec!["**".into()];
    }
    let mut globs = Vec::new();
    let is_top = |folder: &&Path| Some(*folder) == project || folder.join(".git").exists();
    for top in pattern.folder.ancestors().filter(is_top) {
        let fixed = pattern.folder.strip_prefix(top).unwrap_or(top).to_string_lossy();
        let below: Vec<_> = fixed.split_terminator('/').chain(pattern.names.clone()).collect();
        globs.extend((!below.is_empty()).then(|| glob("", &below)));
    }
    // From a wildcard on, the pattern may lead into any checkout.
    globs.extend(pattern.names.iter().skip(1).next_back().map(|last| glob("**/", &[last])));
    globs
}

/// What `names` match, with all below it, after `start`.
fn glob(start: &str, names: &[&str]) -> String {
    let names = names.iter().map(|name| widened(name));
    let mut names: Vec<_> = start.split_terminator('/').map(String::from).chain(names).collect();
    names.push("**".into());
    names.dedup_by(|a, b| a == "**" && b == "**");
    names.join("/")
}

fn widened(name: &str) -> String {
    if name == "**" || name == ".." {
        return "**".into();
    }
    // A class may hold nearly anything, so all from its start on is left open.
    let (known, class) = name.split_once('[').map_or((name, ""), |(known, _)| (known, "*"));
    let mut glob = String::new();
    for piece in known.chars().filter(|c| *c != '\\').chain(class.chars()) {
        match piece {
            '*' if glob.ends_with('*') => {}
            '*' | '?' => glob.push(piece),
            '!' | '~' if glob.is_empty() => glob.push('?'),
            _ => glob += &escaped(&piece.to_string()),
        }
    }
    if ["", ".", ".."].contains(&glob.as_str()) { "*".into() } else { glob }
}
