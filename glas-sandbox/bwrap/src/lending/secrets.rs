//! Finding what may be a credential in a folder that is lent.

use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::overlay::Mask;
use crate::pattern;

/// Names of what holds a login, a user's variables, or code that a bundler has written those into.
const HIDDEN: &[&str] = &[
    ".condarc",
    ".env",
    ".env.*local",
    ".env.dev*",
    ".env.prod*",
    ".env.stag*",
    ".env.test",
    ".envrc",
    ".git",
    ".git-credentials",
    ".netrc",
    ".npmrc",
    ".pypirc",
    ".yarnrc",
    ".yarnrc.yml",
    "pip.conf",
    "pip.ini",
    "pydistutils.cfg",
];
const HIDDEN_AT_TOP: &[&str] = &["*.env", ".cache", ".vite", "uv.toml"];
/// Names of the files in which installers note where a package came from.
const ADDRESSES: &[&str] = &[
    ".modules.yaml",
    ".package-lock.json",
    ".package-map.json",
    ".pnp.*",
    ".yarn-integrity",
    ".yarn-state.yml",
    "CMakeCache.txt",
    "direct_url.json",
    "lock.yaml",
    "pyvenv.cfg",
];

/// The masks for installed packages, or for one such file. `is_unreadable` names more to hide.
pub(super) fn in_packages(
    original: &Path,
    is_unreadable: impl Fn(&Path) -> bool,
) -> Vec<(PathBuf, Mask)> {
    let (mut masks, mut walk) = (Vec::new(), WalkDir::new(original).into_iter());
    while let Some(entry) = walk.next() {
        let Ok(entry) = entry else { continue };
        let Ok(path) = entry.path().strip_prefix(original) else { continue };
        let (name, depth) = (entry.file_name(), entry.depth());
        // Nearly no name starts as one of ours does, and there may be a million.
        let is_candidate =
            matches!(name.as_encoded_bytes(), [b'.' | b'C' | b'd' | b'l' | b'p', ..]);
        if depth > 0 && (is_candidate && pattern::fits_any(HIDDEN, name) || is_unreadable(path))
            || depth == 1 && pattern::fits_any(HIDDEN_AT_TOP, name)
        {
            masks.push((path.to_owned(), Mask::Hidden));
            if entry.file_type().is_dir() {
                walk.skip_current_dir();
            }
        } else if is_candidate && entry.file_type().is_file() && pattern::fits_any(ADDRESSES, name)
        {
            masks.extend(rewritten(entry.path()).map(|mask| (path.to_owned(), mask)));
        }
    }
    masks
}

/// The masks for a folder that is too large to look through, and whose layout is known.
pub(super) fn listed(original: &Path, hidden: &[&str], addresses: &[&str]) -> Vec<(PathBuf, Mask)> {
    let found = |patterns: &[&str]| -> Vec<_> {
        patterns.iter().flat_map(|it| pattern::find(original, it)).collect()
    };
    let hidden = found(hidden).into_iter().map(|path| (path, Mask::Hidden));
    let rewritten = found(addresses).into_iter().filter_map(|it| rewritten(&it).map(|m| (it, m)));
    let relative =
        |(path, mask): (PathBuf, _)| Some((path.strip_prefix(original).ok()?.into(), mask));
    hidden.chain(rewritten).filter_map(relative).collect()
}

/// The masks for what the links in hidden folders lead to. uv keeps what it has built of a local
/// project in that way, among the downloads.
pub(super) fn linked_from(original: &Path, masks: &[(PathBuf, Mask)]) -> Vec<(PathBuf, Mask)> {
    let hidden = masks.iter().filter(|(_, mask)| *mask == Mask::Hidden);
    let entries = hidden.flat_map(|(path, _)| WalkDir::new(original.join(path)).max_depth(3));
    let links = entries.flatten().filter(walkdir::DirEntry::path_is_symlink);
    let targets = links.filter_map(|it| {
        Some(it.path().canonicalize().ok()?.strip_prefix(original).ok()?.to_owned())
    });
    targets.filter(|it| it.iter().count() > 1).map(|path| (path, Mask::Hidden)).collect()
}

/// `None` if the file has no login.
fn rewritten(file: &Path) -> Option<Mask> {
    let content = std::fs::read(Some(file).filter(|it| it.is_file())?).ok()?;
    let content = String::from_utf8_lossy(&content);
    let clean = without_logins(&content);
    (clean != content).then_some(Mask::Replaced(clean))
}

/// `text`, with each address in it less its user, password, query and conda token.
pub(super) fn without_logins(text: &str) -> String {
    let mut pieces = text.split("://");
    let mut clean = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let end = piece.find(|c: char| c.is_whitespace() || "\"<>".contains(c));
        let (address, after) =
            piece.split_at_checked(end.unwrap_or(piece.len())).unwrap_or_default();
        let address = without_login(address, clean.ends_with("ssh"));
        clean.extend(["://", &address, after]);
    }
    clean
}

fn without_login(address: &str, is_ssh: bool) -> String {
    // A password may have a slash in it, but a host with a port is not a login.
    let (host, _) = address.split_once('/').unwrap_or((address, ""));
    let has_password = !host.contains('@')
        && !host.ends_with(']')
        && host.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_err());
    let address = match if has_password { address.find('@') } else { host.rfind('@') } {
        // An SSH user is part of the repository's name, and no secret.
        Some(_) if is_ssh && !host.contains(':') => address,
        Some(at) => address.get(at + 1..).unwrap_or_default(),
        None => address,
    };
    let (path, query) = address.split_once('?').unwrap_or((address, ""));
    let path = match path.split_once("/t/") {
        Some((host, rest)) => format!("{host}/{}", rest.split_once('/').unwrap_or_default().1),
        None => path.to_owned(),
    };
    let lower = query.to_lowercase();
    let is_secret =
        ["auth", "key", "pass", "secret", "sig", "token"].iter().any(|it| lower.contains(it));
    // What closes the address in its file stays.
    let closing = query.trim_start_matches(|c| !"',;".contains(c));
    match query {
        "" if !address.ends_with('?') => path,
        _ if is_secret => path + closing,
        _ => format!("{path}?{query}"),
    }
}
