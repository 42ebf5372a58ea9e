//! The files that one of Codex's patches touches.
//!
//! Every line that Codex could take for a file's header counts as one, so the parts are never fewer
//! than what it would do. Whether the rest is well formed is left to Codex.

use glas_core::outside::MappedCall;
use glas_core::plan::Part;
use glas_workspace::agent::plain_path;
use serde_json::json;

use crate::mapping::joined;

const BEGIN: &str = "*** Begin Patch";
const PROGRAMS: [&str; 2] = ["apply_patch", "applypatch"];

/// A patch that only edits files in place is a `search_replace`, and any other a `write_file`.
pub(crate) fn map(text: &str, folder: &str) -> Option<MappedCall> {
    let (mut parts, mut in_place) = (Vec::new(), true);
    for line in text.lines() {
        let header = line.trim_start();
        if !header.starts_with("*** ")
            || matches!(header.trim_end(), BEGIN | "*** End Patch" | "*** End of File")
        {
            continue;
        }
        let (action, path) = header.split_once(": ").unwrap_or_default();
        match action {
            "*** Update File" => parts.push(Part::read(located(folder, path)?)),
            "*** Add File" | "*** Delete File" | "*** Move to" => in_place = false,
            // An unchanged line of the file, which happens to start with stars.
            _ if line.starts_with(' ') && action != "*** Environment ID" => continue,
            _ => return None,
        }
        parts.push(Part::write(located(folder, path)?));
    }
    let path = &parts.first()?.path;
    let arguments = match new_file(text).filter(|_| parts.len() == 1) {
        Some(content) => json!({ "path": path, "content": content }),
        None if folder.is_empty() => json!({ "path": path, "patch": text }),
        None => json!({ "path": path, "patch": text, "folder": folder }),
    };
    Some(MappedCall::new(if in_place { "search_replace" } else { "write_file" }, arguments, parts))
}

/// The folder and the patch of `[cd FOLDER &&] apply_patch <<'END' … END`, which Codex applies
/// without a shell. Only lines that would do no more in a shell are recognized.
pub(crate) fn in_shell_line(line: &str) -> Option<(&str, &str)> {
    let (first, rest) = line.trim_matches([' ', '\n']).split_once('\n')?;
    let (body, last) = rest.rsplit_once('\n')?;
    let (command, opening) = first.split_once("<<")?;
    let words: Vec<_> = command.split(' ').filter(|word| !word.is_empty()).collect();
    let (folder, program) = match *words {
        [program] => ("", program),
        ["cd", folder, "&&", program] if is_word(folder) => (plain_path(folder)?, program),
        _ => return None,
    };
    let opening = opening.trim_matches(' ');
    let quoted = opening == format!("'{last}'") || opening == format!("\"{last}\"");
    let literal = quoted || (opening == last && !body.contains(['$', '`', '\\']));
    let whole = is_word(last) && !body.lines().any(|line| line.trim() == last);
    (PROGRAMS.contains(&program) && literal && whole).then_some((folder, body))
}

/// Whether a shell line may hand a patch to the program that Codex puts on the `PATH`.
pub(crate) fn is_mentioned(line: &str) -> bool {
    line.contains(BEGIN) && PROGRAMS.iter().any(|program| line.contains(program))
}

fn located(folder: &str, path: &str) -> Option<String> {
    // The folder may be a link, and a `..` after it is no longer at the start.
    plain_path(&joined(folder, plain_path(path)?)).map(str::to_owned)
}

/// The content, where all that a patch does is add one file.
fn new_file(patch: &str) -> Option<String> {
    let added = patch.trim().strip_prefix(BEGIN)?.strip_prefix("\n*** Add File: ")?;
    let (_, lines) = added.strip_suffix("*** End Patch")?.split_once('\n')?;
    lines.split_inclusive('\n').map(|line| line.strip_prefix('+')).collect()
}

fn is_word(text: &str) -> bool {
    !text.is_empty()
        && !text.starts_with('-')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-./".contains(c))
}
