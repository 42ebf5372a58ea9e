//! Programs through which deny and ask rules look, and allow rules do not: a profile that allows
//! `uv run *` need not also list what that runs.

use std::borrow::Cow;

use glas_core::plan::Word;

use super::options::{reachable, without_version};
use crate::shell::{base_name, plan_shell, runs_other_programs};

/// The words before the command that each runs, without options. `_` is any operand.
const RUNNERS: [&str; 27] = [
    "bundle exec",
    "bunx",
    "chronic",
    "chrt _",
    "conda run",
    "direnv exec _",
    "flock _",
    "git submodule foreach",
    "ltrace",
    "mise exec",
    "mise exec _",
    "npm exec",
    "npx",
    "pipx run",
    "pnpm dlx",
    "pnpm exec",
    "poetry run",
    "python -m",
    "rustup run _",
    "strace",
    "taskset _",
    "uv run",
    "uv tool run",
    "uvx",
    "watch",
    "xvfb-run",
    "yarn exec",
];
/// It bounds the work on a long command whose options can be read in many ways.
const MAX_READINGS: usize = 16;

/// `command`, and those that it may run through a runner.
pub(super) fn commands_in(command: &[Word]) -> Vec<Cow<'_, [Word]>> {
    let (mut commands, mut next) = (vec![Cow::Borrowed(command)], 0);
    while let Some(outer) = commands.get(next).filter(|_| commands.len() < MAX_READINGS) {
        next += 1;
        let inner = run_by(outer);
        commands.extend(inner.into_iter().map(Cow::Owned));
    }
    commands
}

/// The commands that `command` may run, if it is a runner.
fn run_by(command: &[Word]) -> Vec<Vec<Word>> {
    let [Some(program), arguments @ ..] = command else { return Vec::new() };
    let (name, mut commands) = (without_version(base_name(program)), Vec::new());
    for runner in RUNNERS {
        let mut words = runner.split(' ');
        if words.next() != Some(name) {
            continue;
        }
        let rests = words.fold(vec![arguments], |rests, wanted| {
            let found = starting_with(name, &rests, |word| match wanted {
                "_" => word.is_none_or(|word| !word.starts_with('-')),
                _ => word == Some(wanted),
            });
            found.into_iter().filter_map(|rest| rest.get(1..)).collect()
        });
        let is_program = |word: Option<&str>| {
            word.is_some_and(|word| !word.starts_with('-') || attached_line(word).is_some())
        };
        commands.extend(starting_with(name, &rests, is_program).into_iter().flat_map(readings));
    }
    commands
}

/// What a runner's `command` stands for: itself, the line that is quoted in its program's place,
/// or also what it wraps.
fn readings(command: &[Word]) -> Vec<Vec<Word>> {
    let [Some(program), arguments @ ..] = command else { return Vec::new() };
    let is_line = program.contains(|c: char| c.is_whitespace() || ";&|(`".contains(c));
    let mut found = Vec::new();
    if is_line || (runs_other_programs(base_name(program)) && !is_runner(program)) {
        let quoted = |word: &Word| match word {
            Some(word) => format!(" '{}'", word.replace('\'', r"'\''")),
            None => r#" "$_""#.to_owned(),
        };
        let start = attached_line(program).unwrap_or(program).to_owned();
        let line = start + &arguments.iter().map(quoted).collect::<String>();
        found.extend(plan_shell(&line).into_iter().filter_map(|part| part.command));
    }
    if !found.iter().any(|one| one == command) {
        found.push(command.to_vec());
    }
    found
}

fn is_runner(program: &str) -> bool {
    let name = without_version(base_name(program));
    RUNNERS.iter().any(|runner| runner.split(' ').next() == Some(name))
}

/// As in `npx --call='git push'`.
fn attached_line(word: &str) -> Option<&str> {
    word.strip_prefix("--call=").or_else(|| word.strip_prefix("--command="))
}

/// What is left of each of `rests` after its options, where that starts with a `wanted` word.
fn starting_with<'a>(
    program: &str,
    rests: &[&'a [Word]],
    wanted: impl Fn(Option<&str>) -> bool,
) -> Vec<&'a [Word]> {
    let ends = rests.iter().flat_map(|rest| {
        let places = reachable(Some(program), rest).enumerate();
        places.filter_map(|(at, is_reached)| rest.get(at..).filter(|_| is_reached))
    });
    let fits = |end: &&[Word]| end.first().is_some_and(|word| wanted(word.as_deref()));
    ends.filter(fits).take(MAX_READINGS).collect()
}
