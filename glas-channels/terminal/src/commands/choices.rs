//! The arguments that `diff` and `apply` share: which run, which of its work, and in what form.

use std::path::{Path, PathBuf};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use glas_core::evidence::ExecutionEvidence;
use glas_core::review::{ApplyOptions, OnConflict};
use glas_core::session::Session;
use glas_core::{Code, Error, Result};

use super::{CommandContext, LAST};
use crate::view::suggestions::Suggestions;

#[derive(Debug, PartialEq, clap::Args)]
pub(super) struct ApplyFlags {
    /// A run's id, the start of one, or `last` [default: last]
    run: Option<PathBuf>,
    /// Only the changes at or below these paths; outside the checkout they start at its top
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Also take this file or folder, which was left behind; repeatable
    #[arg(long, value_name = "PATH")]
    include: Vec<PathBuf>,
    /// What to do where you and the agent changed the same place [default: refuse]
    #[arg(long, value_name = "MODE", value_parser = on_conflict())]
    conflicts: Option<OnConflict>,
    /// A new branch, in place of changing the checkout's files [default name: glas/RUN]
    #[arg(long, value_name = "NAME")]
    #[expect(clippy::option_option, reason = "clap's form for a flag whose value is optional")]
    branch: Option<Option<String>>,
    /// Let the branch hold what you had not committed
    #[arg(long, requires = "branch")]
    with_uncommitted: bool,
    /// One of the agent's other branches or stashes, in place of its working files
    #[arg(long, value_name = "REF")]
    from: Option<String>,
    #[command(flatten)]
    moved: MovedRepoFlag,
}

#[derive(Debug, PartialEq, clap::Args)]
pub(super) struct MovedRepoFlag {
    /// Where the session's checkout is now, if it has moved
    #[arg(long, value_name = "DIR")]
    pub(super) repo: Option<PathBuf>,
}

#[derive(Clone, Copy)]
pub(super) enum RunAccess {
    Reading,
    Changing,
}

/// The run that was meant, and what of it.
pub(super) struct ApplySelection {
    pub run: ExecutionEvidence,
    pub options: ApplyOptions,
    /// Whether `/diff` and `/apply` in the chat at hand mean this run.
    pub in_chat: bool,
}

fn on_conflict() -> impl TypedValueParser<Value = OnConflict> {
    PossibleValuesParser::new(["refuse", "markers"])
        .map(|mode| if mode == "markers" { OnConflict::Markers } else { OnConflict::Refuse })
}

impl ApplyFlags {
    /// In a chat, `last` is the newest run of its `session`.
    pub(super) async fn resolve(
        mut self,
        context: &CommandContext,
        session: Option<&Session>,
        purpose: RunAccess,
    ) -> Result<ApplySelection> {
        let name = self.take_run()?;
        let newest = session.map(|session| &session.last_run_id);
        let name = newest.filter(|_| name.eq_ignore_ascii_case(LAST)).unwrap_or(&name);
        let run = self.moved.find(context, name, purpose).await.map_err(|error| {
            if error.code != Code::NOT_FOUND || is_run(name) {
                return error;
            }
            error.hint(format!("`glas-harness runs` lists them; for a path, write `last {name}`"))
        })?;
        let in_chat = newest == Some(&run.run_id);
        Ok(ApplySelection { options: self.options(&run.run_id), run, in_chat })
    }

    /// A first word that is plainly a path joins the paths.
    fn take_run(&mut self) -> Result<String> {
        let Some(first) = self.run.take() else {
            return match self.branch.as_ref().and_then(Option::as_ref) {
                Some(name) if is_run(name) => {
                    let cause = format!("`{name}` follows --branch, so it would name the branch");
                    Err(Error::new(Code::BAD_REQUEST, cause)
                        .hint(format!("put the run first, as in `{name} --branch`")))
                }
                _ => Ok(LAST.into()),
            };
        };
        let is_path = |word: &str| word.contains(['/', '.']) || Path::new(word).exists();
        if let Some(word) = first.to_str().filter(|word| is_run(word) || !is_path(word)) {
            return Ok(word.to_owned());
        }
        self.paths.insert(0, first);
        Ok(LAST.into())
    }

    fn options(self, run_id: &str) -> ApplyOptions {
        let mut options = ApplyOptions::default();
        options.paths = self.paths;
        options.include = self.include;
        options.conflicts = self.conflicts.unwrap_or_default();
        options.branch = self.branch.map(|name| name.unwrap_or_else(|| format!("glas/{run_id}")));
        options.with_uncommitted = self.with_uncommitted;
        options.from = self.from;
        options
    }
}

fn is_run(word: &str) -> bool {
    let word = word.to_ascii_lowercase();
    let is_hex = |digits: &str| digits.bytes().all(|digit| digit.is_ascii_hexdigit());
    word == LAST || word.strip_prefix("run_").is_some_and(is_hex)
}

impl MovedRepoFlag {
    /// The run that `name` means. Its session is told of the move, if there was one.
    pub(super) async fn find(
        &self,
        context: &CommandContext,
        name: &str,
        purpose: RunAccess,
    ) -> Result<ExecutionEvidence> {
        let (harness, user) = (&context.harness, &context.user);
        let Some(repo) = &self.repo else {
            return match purpose {
                RunAccess::Reading => harness.evidence(user, name).await,
                RunAccess::Changing => harness.run_to_change(user, name).await,
            };
        };
        // No run is known at the new place yet. The gateway checks that it is the same repo.
        let run = harness.evidence(user, name).await?;
        harness.relocate(user, &run.run_id, &super::run::repo_flags::absolute(repo)?).await?;
        Ok(run)
    }
}

impl ApplySelection {
    /// How to write the suggested commands, for the checkout at `repo`.
    pub(super) fn suggestions<'a>(
        &'a self,
        context: &CommandContext,
        repo: Option<&'a Path>,
    ) -> Suggestions<'a> {
        let is_below = |repo: &&Path| {
            context.user.folder.as_ref().is_some_and(|at| at != repo && at.starts_with(repo))
        };
        Suggestions {
            run_id: &self.run.run_id,
            options: &self.options,
            in_chat: self.in_chat,
            top: repo.filter(is_below),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::commands::parse;

    fn read(line: &str) -> Result<(String, ApplyOptions)> {
        let mut choices: ApplyFlags = parse(line.split_whitespace())?;
        Ok((choices.take_run()?, choices.options("run_1")))
    }

    #[test]
    fn a_first_word_that_is_plainly_a_path_is_one() {
        for (line, run, paths) in [
            ("", "last", &[][..]),
            ("LAST a b", "LAST", &["a", "b"]),
            ("run_3f9a src", "run_3f9a", &["src"]),
            ("gone/a.rs b", "last", &["gone/a.rs", "b"]),
            ("run_tests.sh", "last", &["run_tests.sh"]),
            ("src", "last", &["src"]),
            ("lsat", "lsat", &[]),
        ] {
            let (name, options) = read(line).unwrap();
            assert_eq!(name, run, "{line}");
            assert_eq!(options.paths, paths.iter().map(PathBuf::from).collect::<Vec<_>>());
        }
    }

    #[test]
    fn every_choice_reaches_the_options() {
        let line = "--include a --include b --conflicts markers --from fix --with-uncommitted";
        let (_, options) = read(&format!("{line} --branch")).unwrap();
        assert_eq!((options.include.len(), options.conflicts), (2, OnConflict::Markers));
        assert_eq!(options.branch.unwrap(), "glas/run_1");
        assert!(options.with_uncommitted && options.from.unwrap() == "fix");
        assert!(read(line).unwrap_err().message.contains("--branch"));
        assert_eq!(read("").unwrap().1, ApplyOptions::default());
    }

    #[test]
    fn a_run_is_not_taken_for_the_name_of_a_branch() {
        assert!(read("--branch run_3f").unwrap_err().hint.unwrap().contains("run_3f --branch"));
        assert_eq!(read("last --branch last").unwrap().1.branch.unwrap(), "last");
    }
}
