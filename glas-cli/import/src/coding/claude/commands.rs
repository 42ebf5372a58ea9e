//! The patterns of `Bash(…)`. Claude Code matches them to a command's text, and Glas to its words.

use serde_json::{Value, json};

use crate::coding::permissions::argument;

/// What a shell reads otherwise than as part of a word, or a glob of Glas as more than itself.
const SPECIAL: &str = "'\"`\\$;&|<>(){}[]?~#!\n\t";

/// The older `npm:*` is `npm *`.
fn modern(pattern: &str) -> String {
    pattern.strip_suffix(":*").map_or(pattern.to_owned(), |start| format!("{} *", start.trim_end()))
}

/// Whether its text and its words say the same.
fn is_plain(pattern: &str) -> bool {
    !pattern.contains(|c| SPECIAL.contains(c))
        && pattern
            .split(' ')
            .next()
            .is_some_and(|program| !program.is_empty() && !program.contains('='))
}

/// The glob for an allow rule, if one matches no more than `pattern`.
pub(super) fn allowed(pattern: &str) -> Option<String> {
    let glob = Some(modern(pattern)).filter(|glob| is_plain(glob) && !glob.contains("  "))?;
    match glob.strip_suffix(" *").filter(|start| start.contains('*')) {
        None => Some(glob),
        // Before `:*`, a star is only a star.
        Some(_) if pattern.ends_with(":*") => None,
        // A closing star matches no arguments only if it is the one star.
        Some(start) => Some(format!("{start} ?*")),
    }
}

/// The matchers of the rules that together match all that `pattern` does.
///
/// Glas does not know a word such as `~/x` or `/*` beforehand, so only the line's text can show it.
pub(super) fn restricted(pattern: &str) -> Vec<Value> {
    let pattern = modern(pattern);
    let (start, is_open) = pattern.strip_suffix(" *").map_or((&*pattern, false), |it| (it, true));
    let mut matchers = Vec::new();
    if is_plain(&pattern) {
        matchers.push(json!({ "commands": [pattern] }));
    }
    if !is_plain(&pattern) || start.contains('*') {
        let pieces = start.chars().map(|piece| match piece {
            '*' => r"[\s\S]*".to_owned(),
            ' ' => r"\s+".to_owned(),
            _ if r"\^$.+?()[]{}|".contains(piece) => format!("\\{piece}"),
            _ => piece.to_string(),
        });
        let end = if is_open { r"($|[\s;&|)`<>])" } else { r"\s*($|[\n;&|)`<>#]|[0-9]>)" };
        let expression = format!(r"(^|[\s;&|(`]){}{end}", pieces.collect::<String>());
        matchers
            .push(json!({ "arguments": argument("command", &json!({ "pattern": expression })) }));
    }
    matchers
}
