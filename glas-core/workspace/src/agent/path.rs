//! Paths in an agent's calls.

/// `path`, if the gateway and every agent find the same file by it. Agents differ on spaces at its
/// ends, `~`, URLs, backslashes, and whether `..` comes before a link is followed. No link comes
/// before a `..` at its start, which an agent below the root needs.
pub fn plain_path(path: &str) -> Option<&str> {
    let odd = path.is_empty()
        || path != path.trim()
        || path.starts_with('~')
        || path.contains("://")
        || path.get(..5).is_some_and(|start| start.eq_ignore_ascii_case("file:"))
        || path.contains(|c: char| c.is_control() || matches!(c, '\\' | '\u{feff}'))
        || path.split('/').skip_while(|name| matches!(*name, "." | "..")).any(|name| name == "..");
    (!odd).then_some(path)
}
