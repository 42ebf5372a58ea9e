//! The values that may be copied. No list of patterns finds every secret, so all else stays behind.

use std::path::Path;

use crate::secret;

/// Programs whose first operand names a package, an image or a script.
const RUNNERS: &str = "bun bunx deno docker java node npm npx pipx pnpm podman python python3 ruby \
    uv uvx yarn";
const SUBCOMMANDS: &str = "dlx exec mcp run serve server start stdio tool x";
/// Options after which comes no value of theirs.
const SWITCHES: &str = "-- -i -it -jar -m -q -y --init --interactive --quiet --rm --stdio --yes";
const HARMLESS_OPTIONS: &str = "--browser --directory --from --package --python --with";
/// Anything else in the path of a web address may be what lets its owner in.
const USUAL_SEGMENTS: &str = "api http mcp rpc sse stream v0 v1 v2 v3 v4";

fn is_among(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|known| known == word)
}

/// Whether a run of letters and digits is spelled as people spell, like `HEAD`, `k8s` or `runInBand`.
fn is_word(piece: &str) -> bool {
    let digits: Vec<_> =
        piece.split(|c: char| !c.is_numeric()).filter(|run| !run.is_empty()).collect();
    let humps: Vec<_> = piece.split(char::is_uppercase).skip(1).collect();
    let has_one_case = humps.is_empty() || !piece.contains(char::is_lowercase);
    let has_humps = digits.is_empty() && humps.iter().all(|hump| !hump.is_empty());
    piece.len() <= 24
        && digits.len() <= 1
        && digits.iter().all(|run| run.len() <= 5)
        && (has_one_case || has_humps)
}

/// Whether `text` has only such words, whatever stands between them.
pub(crate) fn has_only_words(text: &str) -> bool {
    text.split(|c: char| !c.is_alphanumeric()).all(is_word)
}

/// Words with no sign that could join a name to a value, or a user to a password.
fn is_name(text: &str) -> bool {
    text.chars().all(|c| c.is_alphanumeric() || "-_./".contains(c)) && has_only_words(text)
}

/// A name that may have a scope, and a version or a port.
fn is_package(text: &str) -> bool {
    let text = text.strip_prefix('@').unwrap_or(text);
    let (name, version) = text.split_once(['@', ':']).unwrap_or((text, "latest"));
    let is_number = version.trim_start_matches('v').chars().all(|c| c.is_ascii_digit() || c == '.');
    is_name(name) && (version == "latest" || is_number && has_only_words(version))
}

pub(crate) fn is_path(text: &str) -> bool {
    let is_spelled = text == "." || ["/", "~/", "./", "../"].iter().any(|it| text.starts_with(it));
    is_spelled && (is_name(text.trim_start_matches('~')) || Path::new(text).exists())
}

/// The scheme and the path of an address that has only words, and no login, query or parameter.
pub(crate) fn address(text: &str) -> Option<(&str, &str)> {
    let (scheme, rest) = text.split_once("://")?;
    let (host, path) = rest.split_once('/').unwrap_or((rest, ""));
    let host = host.replacen("[::1]", "localhost", 1);
    (is_name(scheme) && !host.contains('@') && is_package(&host) && is_name(path))
        .then_some((scheme, path))
}

pub(crate) fn is_url(text: &str) -> bool {
    address(text).is_some_and(|(scheme, path)| {
        let is_web = ["http", "ws"].iter().any(|web| scheme.to_ascii_lowercase().starts_with(web));
        !is_web || path.split('/').all(|part| part.is_empty() || is_among(USUAL_SEGMENTS, part))
    })
}

/// Whether `text` is harmless as the value of the variable, header or option `name`.
pub(crate) fn is_value(name: &str, text: &str) -> bool {
    let is_known = secret::has_plain_ending(name) || is_among(HARMLESS_OPTIONS, name);
    let wants_address = name.to_ascii_lowercase().ends_with("url");
    let takes_words = is_known && !wants_address && !secret::has_secret_word(name);
    is_url(text) || is_path(text) || takes_words && text.split(' ').all(is_package)
}

/// The name of an option. A short one with more letters may have its value joined to it.
fn is_option(word: &str) -> bool {
    let is_long = word.starts_with("--") && is_name(word) && !secret::is_secret_name(word);
    is_long || word.len() == 2 || is_among(SWITCHES, word)
}

/// Whether each argument of a server is accounted for. `variables` are the names in its `env`.
pub(crate) fn are_arguments(program: &str, arguments: &[String], variables: &[String]) -> bool {
    let mut awaits_package = is_among(RUNNERS, program.rsplit('/').next().unwrap_or(program));
    let mut option = None;
    arguments.iter().all(|word| match option.take() {
        _ if word.starts_with('-') => {
            if let Some((name, value)) = word.split_once('=') {
                return is_option(name) && is_value(name, value);
            }
            option = Some(word).filter(|word| !is_among(SWITCHES, word));
            is_option(word)
        }
        _ if variables.contains(word) => true,
        Some(name) => is_value(name, word),
        None if is_among(SUBCOMMANDS, word) || is_url(word) => true,
        None => (std::mem::take(&mut awaits_package) && is_package(word)) || is_path(word),
    })
}

/// Whether a shell line only names a program, and the place from which it is to fetch a secret.
pub(crate) fn is_lookup(line: &str) -> bool {
    line.split_whitespace().all(|word| is_name(word) || is_path(word) || address(word).is_some())
}
