//! Patches that the model hands to Codex in a shell line.

use glas_workspace::agent::{BEGIN_PATCH, plain_path};

const PROGRAMS: [&str; 2] = ["apply_patch", "applypatch"];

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
    line.contains(BEGIN_PATCH) && PROGRAMS.iter().any(|program| line.contains(program))
}

fn is_word(text: &str) -> bool {
    !text.is_empty()
        && !text.starts_with('-')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-./".contains(c))
}
