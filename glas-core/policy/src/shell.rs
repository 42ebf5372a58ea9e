//! From a shell line to the parts that policy decides on.
//!
//! The parser never recovers or backtracks: it reads a construct as bash does, or refuses the line.

mod builtins;
mod folders;
mod git;
mod grammar;
mod heredocs;
mod planner;
mod syntax;
mod unclear;
mod words;
mod wrappers;

use glas_core::plan::Part;

use self::syntax::{Arg, CommandKind};
pub(crate) use self::wrappers::runs_other_programs;

const MAX_DEPTH: usize = 32;
const TOO_DEEP: &str = "it nests more than 32 levels deep";

/// What `bash -c LINE` would do from the workspace root. There is always at least one part.
///
/// Paths are as the shell would open them: relative, absolute, or starting with `~/`.
pub fn plan_shell(line: &str) -> Vec<Part> {
    planner::Planner::plan(line)
}

/// The words of `line`, if running them without a shell does all that the line would.
pub(crate) fn literal_command(line: &str) -> Option<Vec<String>> {
    let [Part { unclear: None, .. }] = plan_shell(line)[..] else { return None };
    let script = grammar::parse(line, 0).ok()?;
    let [chain] = script.as_slice() else { return None };
    let [pipeline] = chain.pipelines.as_slice() else { return None };
    let [command] = pipeline.commands.as_slice() else { return None };
    let CommandKind::Simple(words) = &command.kind else { return None };
    let decorated = chain.background || pipeline.negated || !command.redirects.is_empty();
    if decorated || words.first()?.assignment {
        return None;
    }
    words.iter().map(|word| Arg::known(&word.arg).map(str::to_owned)).collect()
}

pub(crate) fn base_name(program: &str) -> &str {
    program.rsplit('/').next().unwrap_or(program)
}
