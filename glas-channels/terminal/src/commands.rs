//! The subcommands, and what they share.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use clap::Command;
use glas_core::actor::{Actor, Caller};
use glas_core::channel::{Invocation, Status};
use glas_core::harness::{Harness, Page};
use glas_core::subcommand::{CommandGroup, Subcommand, SubcommandNeeds};
use glas_core::{Code, Error, Result};
use serde::Serialize;

pub(crate) use self::run::signals::is_ignored;
use crate::{ID, output};

mod answer;
mod apply;
mod approvals;
mod approve;
mod audit;
mod cancel;
mod chat;
mod choices;
mod deny;
mod diff;
mod export;
mod filters;
mod hosts;
mod launch;
mod resume;
mod run;
mod runs;
mod sessions;
mod show;
mod transcript;
mod undo;
mod uninterrupted;
mod usage;
mod waiting;

const LAST: &str = "last";
const RUNS_A_PROFILE: SubcommandNeeds =
    SubcommandNeeds { keeps_sandboxes: false, profile_argument: Some("harness_profile") };

/// Each module has its command's name, and gives `ABOUT`, `EXAMPLES`, `Args` and `execute`. After
/// the name come its place in `--help`, its group unless it starts an agent, and what it needs of
/// the command line.
macro_rules! subcommands {
    ($($name:ident at $order:literal $(in $group:ident)? $(=> $needs:expr)?),*) => {
        pub(crate) fn all() -> Vec<Subcommand> {
            vec![$({
                let definition = Command::new(stringify!($name));
                let definition = <$name::Args as clap::Args>::augment_args(definition)
                    .about($name::ABOUT)
                    .after_help($name::EXAMPLES)
                    .display_order($order);
                Subcommand::from(definition).in_group(CommandGroup::Start)
                    $(.in_group(CommandGroup::$group))?$(.needing($needs))?
            }),*]
        }

        pub(crate) async fn dispatch(invocation: Invocation) -> Result<Status> {
            let context = CommandContext::new(&invocation);
            match invocation.arguments.subcommand_name() {
                $(Some(stringify!($name)) => $name::execute(invocation.parse()?, &context).await,)*
                _ => Err(Error::new(Code::INTERNAL, "the terminal channel has no such command")),
            }
        }
    };
}

subcommands!(
    run at 2 => RUNS_A_PROFILE,
    launch at 1 => SubcommandNeeds { keeps_sandboxes: true, ..RUNS_A_PROFILE },
    chat at 3 => SubcommandNeeds { keeps_sandboxes: true, ..RUNS_A_PROFILE },
    runs at 10 in History,
    usage at 10 in History,
    show at 10 in Review,
    transcript at 10 in Review,
    diff at 10 in Review,
    apply at 10 in Review,
    undo at 10 in Review,
    audit at 10 in History,
    export at 10 in History,
    cancel at 10 in Steer,
    sessions at 10 in History,
    approvals at 10 in Steer,
    approve at 10 in Steer,
    deny at 10 in Steer,
    resume at 10 in Steer,
    hosts at 10 in Steer
);

struct CommandContext {
    harness: Arc<dyn Harness>,
    /// The OS user.
    user: Caller,
    /// Each `--catalog`, which a suggested `run` must repeat.
    catalogs: Vec<String>,
    data_folder: PathBuf,
}

impl CommandContext {
    fn new(invocation: &Invocation) -> Self {
        let mut user = Caller::operator(invocation.user.clone(), ID);
        user.folder = std::env::current_dir().ok();
        Self {
            harness: Arc::clone(&invocation.harness),
            user,
            catalogs: invocation.catalogs.iter().map(|dir| dir.display().to_string()).collect(),
            data_folder: invocation.folders.data.clone(),
        }
    }

    fn caller(&self, actor: Option<Actor>) -> Caller {
        let mut caller = self.user.clone();
        caller.actor = actor.unwrap_or(caller.actor);
        caller
    }
}

/// Reads a command's arguments from `words` that no shell passed in.
fn parse<T: clap::Args>(words: impl IntoIterator<Item: Into<OsString> + Clone>) -> Result<T> {
    let command = T::augment_args(Command::new(ID).no_binary_name(true).disable_help_flag(true));
    let matches = command.try_get_matches_from(words);
    matches.and_then(|matches| T::from_arg_matches(&matches)).map_err(|error| {
        // The cause is the first paragraph, and the others are for a shell.
        let text = error.to_string();
        let cause = text.trim_start_matches("error: ").split("\n\n").next();
        Error::new(Code::BAD_REQUEST, cause.unwrap_or_default())
    })
}

#[derive(clap::Args)]
struct RunArgs {
    /// A run's id, the start of one, or `last`
    #[arg(default_value = LAST)]
    run: String,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
struct ListArgs {
    /// List at most N [default: 20, or all with --json]
    #[arg(long, short = 'n', value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    limit: Option<u32>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

impl ListArgs {
    const TABLE_ROWS: u32 = 20;

    /// A table asks for one item more than it shows, to learn whether there are others.
    fn page(&self) -> Page {
        let table = self.limit.unwrap_or(Self::TABLE_ROWS).saturating_add(1);
        Page { after: None, limit: if self.json { self.limit } else { Some(table) } }
    }

    fn print<T: Serialize>(
        &self,
        noun: &str,
        items: &[T],
        table: impl FnOnce(&[T]) -> String,
    ) -> Result<Status> {
        let rows = self.limit.unwrap_or(Self::TABLE_ROWS) as usize;
        if self.json {
            output::json(&items)?;
        } else if items.is_empty() {
            output::progress(&format!(
                "No {noun} yet. `glas-harness run --help` shows how to start.\n"
            ));
        } else {
            output::styled(&table(items.get(..rows).unwrap_or(items)))?;
            if items.len() > rows {
                output::progress(&format!("There are older {noun}; --limit N lists more.\n"));
            }
        }
        Ok(Status::Success)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_declared_profile_argument_is_the_one_that_takes_the_profile() {
        let mut declaring = Vec::new();
        for subcommand in all() {
            let Some(id) = subcommand.needs().profile_argument else { continue };
            let flag = (subcommand.name() != "launch").then_some("-p");
            let words = [Some(subcommand.name()), flag, Some("harness.example")];
            let words = words.into_iter().flatten();
            let matches =
                subcommand.definition().clone().ignore_errors(true).get_matches_from(words);
            assert_eq!(matches.get_one::<String>(id).unwrap(), "harness.example");
            declaring.push(subcommand.name().to_owned());
        }
        assert_eq!(declaring, ["run", "launch", "chat"]);
    }

    #[test]
    fn every_command_has_help_and_examples_that_parse() {
        let definitions = all().into_iter().map(|subcommand| subcommand.definition().clone());
        let program = Command::new("glas-harness").subcommands(definitions);
        program.clone().debug_assert();
        for command in program.get_subcommands() {
            let help = command.get_after_help().unwrap().to_string();
            let examples: Vec<_> =
                help.lines().filter(|line| line.starts_with("  glas-harness")).collect();
            assert!(!examples.is_empty(), "{command} has no example");
            for example in examples {
                let words = shlex::split(example.split(" | ").next().unwrap()).unwrap();
                let matches = program.clone().try_get_matches_from(words).unwrap();
                assert_eq!(matches.subcommand_name(), Some(command.get_name()));
            }
        }
    }
}
