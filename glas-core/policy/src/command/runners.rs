//! Programs through which deny and ask rules look, and allow rules do not: a profile that allows
//! `uv run *` need not also list what that runs.

use glas_core::plan::Word;

use super::options::{reachable, without_version};
use crate::shell::base_name;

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
pub(super) fn commands_in(command: &[Word]) -> Vec<&[Word]> {
    let (mut commands, mut next) = (vec![command], 0);
    while let Some(outer) = commands.get(next).filter(|_| commands.len() < MAX_READINGS) {
        next += 1;
        let [Some(program), arguments @ ..] = *outer else { continue };
        let name = without_version(base_name(program));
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
            let is_program = |word: Option<&str>| word.is_some_and(|word| !word.starts_with('-'));
            commands.extend(starting_with(name, &rests, is_program));
        }
    }
    commands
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
