//! Which words of a command are options, and which are their values.

use glas_core::plan::Word;

/// The options that a program takes before its subcommand. One that is not listed is read both with
/// and without a value, so a gap here can only make a deny or ask rule match more.
struct KnownOptions {
    program: &'static str,
    valued: &'static str,
    flags: &'static str,
    /// Those after which no subcommand or script follows.
    last: &'static str,
}

const fn known(program: &'static str, valued: &'static str, flags: &'static str) -> KnownOptions {
    KnownOptions { program, valued, flags, last: "" }
}

const KNOWN: [KnownOptions; 16] = [
    known("aws", "--endpoint-url --output --profile --query --region", "--debug --no-cli-pager"),
    known(
        "cargo",
        "-C -Z --color --config",
        "-q -v -vv --frozen --locked --offline --quiet --verbose",
    ),
    known(
        "docker",
        "-H -c -l --config --context --host --log-level",
        "-D --debug --tls --tlsverify",
    ),
    known("gh", "-R --repo", ""),
    known(
        "git",
        "-C -c --attr-source --config-env --git-dir --namespace --shallow-file --super-prefix \
         --work-tree",
        "-P -p --bare --glob-pathspecs --icase-pathspecs --literal-pathspecs --no-advice \
         --no-lazy-fetch --no-literal-pathspecs --no-optional-locks --no-pager \
         --no-replace-objects --noglob-pathspecs --paginate",
    ),
    known("go", "-C", ""),
    known("helm", "-n --kube-context --kubeconfig --namespace", "--debug"),
    known(
        "kubectl",
        "-n -s --as --cluster --context --kubeconfig --namespace --server --token --user",
        "--insecure-skip-tls-verify",
    ),
    known("make", "-C -f --directory --file", "-B -k -s --no-print-directory --silent"),
    known(
        "npm",
        "-C -w --cache --loglevel --prefix --registry --userconfig --workspace",
        "-f -g -q -s -ws -y --force --global --if-present --json --offline --quiet --silent \
         --workspaces --yes",
    ),
    known("pip", "--cache-dir --python", "-q -v --isolated --no-cache-dir --quiet --verbose"),
    known(
        "pnpm",
        "-C -F --dir --filter",
        "-r -s -w --if-present --parallel --recursive --silent --stream --workspace-root",
    ),
    KnownOptions { last: "-c -m", ..known("python", "-W -X", "-B -E -I -O -S -s -u") },
    known("systemctl", "-H -M --host --machine", "-q --no-pager --now --quiet --system --user"),
    known(
        "uv",
        "-p --directory --extra --group --package --project --python --with",
        "-q -v --frozen --locked --no-cache --no-sync --offline --quiet --verbose",
    ),
    known("yarn", "--cwd", "-s --offline --silent"),
];

/// How many words the option that starts with `word` may have. An operand has no width, and a word
/// that is not known may be an option. `program` is a base name.
pub(crate) fn widths(program: Option<&str>, word: Option<&str>) -> &'static [usize] {
    let Some(word) = word else { return &[1] };
    // As in `cargo +nightly`.
    if word.starts_with('+') {
        return &[1];
    }
    if !word.starts_with('-') || word == "-" || word == "--help" {
        return &[];
    }
    let program = program.map(without_version);
    let has = |list: &str| list.split(' ').any(|option| option == word);
    match KNOWN.iter().find(|own| Some(own.program) == program) {
        Some(own) if has(own.last) => &[],
        Some(own) if has(own.valued) => &[2],
        Some(own) if has(own.flags) => &[1],
        // A value is attached, as in `-nprod`.
        Some(own) if own.valued.split(' ').any(|o| o.len() == 2 && word.starts_with(o)) => &[1],
        _ if word == "--" || word.contains('=') => &[1],
        _ => &[1, 2],
    }
}

/// For each of `arguments`, whether there may be nothing but options before it.
pub(super) fn reachable(program: Option<&str>, arguments: &[Word]) -> impl Iterator<Item = bool> {
    let (mut ahead, mut follows_option) = ([true, false], false);
    arguments.iter().map(move |word| {
        let ([here, next], word) = (ahead, word.as_deref());
        // Some programs take a flag's value as a word of its own: `npm --force true`.
        let is_switch = follows_option && matches!(word, Some("true" | "false"));
        let widths = if is_switch { &[1] } else { widths(program, word) };
        ahead = [next || (here && widths.contains(&1)), here && widths.contains(&2)];
        follows_option = word.is_some_and(|word| word.starts_with('-'));
        here
    })
}

/// `python` for `python3.12`.
pub(crate) fn without_version(program: &str) -> &str {
    program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.')
}
