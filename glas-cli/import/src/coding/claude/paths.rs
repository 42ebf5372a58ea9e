//! The patterns of `Read(…)` and `Edit(…)`, which are those of `.gitignore` with four kinds of start.
//!
//! `//` is the root, `~/` the home and `/` the place of the settings. Any other pattern starts in the
//! folder where Claude Code was started. A glob of Glas starts at the top of the repo.

use std::path::{Path, PathBuf};

use super::Scope;
use crate::coding::permissions::escaped;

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
pub(super) fn restricted(pattern: &str, home: &Path) -> (Vec<String>, Option<&'static str>) {
    if pattern.starts_with('!') {
        return (
            Vec::new(),
            Some("a rule can have no exception, so the other rules bind there too"),
        );
    }
    let (root, rest) = match (pattern.strip_prefix("//"), pattern.strip_prefix("~/")) {
        (Some(rest), _) => (Some(Path::new("/")), rest),
        (_, Some(rest)) => (Some(home), rest),
        _ => (None, pattern),
    };
    let names: Vec<_> = rest.split('/').filter(|name| !["", "."].contains(name)).collect();
    let Some(root) = root else {
        let after_climb = names.rsplit(|name| *name == "..").next().unwrap_or_default();
        let is_exact = pattern.starts_with("**/") || !pattern.trim_end_matches('/').contains('/');
        let difference =
            "the path now counts at every depth, since an agent may start in any folder";
        return (vec![glob("**/", after_climb)], (!is_exact).then_some(difference));
    };
    let globs = in_checkouts(root, &names, home);
    let difference = if globs.is_empty() {
        "the path is in no checkout, and no rule can name one outside the workspace; \
         keep it out of your repo, and out of what the sandbox is lent"
    } else {
        "a path now counts from the top of a repo, so it binds in every repo"
    };
    (globs, Some(difference))
}

/// What is left of an absolute pattern in each checkout that it leads into.
fn in_checkouts(root: &Path, names: &[&str], home: &Path) -> Vec<String> {
    let (mut globs, mut folder) = (Vec::new(), PathBuf::from(root));
    let mut rest = names;
    while let Some((name, below)) = rest.split_first() {
        if name.contains(['*', '?', '[']) {
            // From here on the pattern may lead into any checkout.
            let last = below.iter().rfind(|name| !name.trim_matches('*').is_empty());
            globs.extend(last.map(|last| glob("**/", &[last])));
            break;
        }
        folder.push(name);
        rest = below;
        let is_named = below.iter().any(|name| !name.trim_matches('*').is_empty());
        if is_named && folder.join(".git").exists() && !home.starts_with(&folder) {
            globs.push(glob("", below));
        }
    }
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
