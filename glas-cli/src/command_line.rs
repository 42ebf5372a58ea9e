//! The command line: the program's own subcommands, and those that extensions add.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Arg, ArgAction, ArgMatches, Command, Subcommand as _, value_parser};
use glas_core::registry::{Extension, Kind, Registry};
use glas_core::subcommand::Subcommand;
use glas_core::{Code, Error, Result};

use crate::commands::OwnCommand;
use crate::settings::Flags;

/// In their group, our own commands come before those that ask for no place, which clap gives 999.
const OWN_ORDER: usize = 500;
const CATALOG: &str = "glas.catalog";
const LOG: &str = "glas.log";

pub(crate) struct CommandLine<'a> {
    parser: Command,
    /// Each name and alias that is taken, with the extension that added it. Our own have none.
    owners: Vec<(String, Option<&'a Extension>)>,
    added: Vec<(&'a Extension, Subcommand)>,
}

impl<'a> CommandLine<'a> {
    pub(crate) fn assemble(registry: &'a Registry) -> Result<Self> {
        let own = OwnCommand::augment_subcommands(Command::new("own"));
        let own = own.get_subcommands().map(|command| {
            let group = OwnCommand::group(command.get_name());
            (group, command.clone().display_order(OWN_ORDER), None)
        });
        let mut all: Vec<_> = own.collect();
        let mut added = Vec::new();
        for extension in registry.iter() {
            for subcommand in extension.subcommands() {
                check_performable(extension, &subcommand)?;
                all.push((subcommand.group(), subcommand.definition().clone(), Some(extension)));
                added.push((extension, subcommand));
            }
        }
        all.sort_by_key(|(group, command, _)| (*group, command.get_display_order()));

        let listed: Vec<_> = all.iter().map(|(group, command, _)| (*group, command)).collect();
        let parser = crate::help::grouped(root(), &listed);
        let mut line = Self { parser, owners: vec![("help".to_owned(), None)], added };
        for (place, (_, command, owner)) in all.into_iter().enumerate() {
            for name in command.get_all_aliases().chain([command.get_name()]) {
                line.claim(name, owner)?;
            }
            line.parser = line.parser.subcommand(with_catalog(command).display_order(place));
        }
        Ok(line)
    }

    pub(crate) fn into_parser(self) -> Command {
        self.parser
    }

    pub(crate) fn parse(&mut self, arguments: Vec<OsString>) -> Result<ArgMatches, clap::Error> {
        self.parser.try_get_matches_from_mut(arguments)
    }

    /// The chosen subcommand and the extension that added it, or `None` for one of our own.
    pub(crate) fn chosen(&self, matches: &ArgMatches) -> Option<&(&'a Extension, Subcommand)> {
        let name = matches.subcommand_name()?;
        self.added.iter().find(|(_, subcommand)| subcommand.name() == name)
    }

    fn claim(&mut self, name: &str, owner: Option<&'a Extension>) -> Result<()> {
        if let Some((_, first)) = self.owners.iter().find(|(taken, _)| taken == name) {
            let [first, second] =
                [*first, owner].map(|owner| owner.map_or("glas-cli".to_owned(), full_name));
            let cause = format!("both {first} and {second} add the command `{name}`");
            return Err(Error::new(Code::INTERNAL, cause)
                .hint("rename one of them, or build without the feature that brings the other"));
        }
        self.owners.push((name.to_owned(), owner));
        Ok(())
    }
}

/// Such as `tool-skills`. An id alone is unique only within its kind.
pub(crate) fn full_name(extension: &Extension) -> String {
    format!("{}-{}", extension.kind(), extension.id)
}

/// Only a channel has a method that can perform a subcommand without a handler.
fn check_performable(extension: &Extension, subcommand: &Subcommand) -> Result<()> {
    if subcommand.handler().is_some() || extension.kind() == Kind::Channel {
        return Ok(());
    }
    let (owner, name) = (full_name(extension), subcommand.name());
    let cause = format!("{owner} adds the command `{name}`, but nothing to perform it");
    Err(Error::new(Code::INTERNAL, cause).hint("give it a function, with `Subcommand::new`"))
}

pub(crate) fn flags(matches: &ArgMatches) -> Flags {
    let levels = std::iter::successors(Some(matches), |level| Some(level.subcommand()?.1));
    let catalogs = levels.filter_map(|level| level.try_get_many::<PathBuf>(CATALOG).ok()?);
    let serve = matches.subcommand_matches("serve");
    Flags {
        catalogs: catalogs.flatten().cloned().collect(),
        log: matches.get_one(LOG).cloned(),
        listen: serve.and_then(|serve| serve.get_one("listen").cloned()),
    }
}

fn root() -> Command {
    let log = Arg::new(LOG)
        .long("log")
        .value_name("LEVEL")
        .global(true)
        .help_heading("Global options")
        .help("Write diagnostics to stderr: error, warn, info, debug or trace");
    let root = Command::new("glas-harness")
        .version(env!("CARGO_PKG_VERSION"))
        .about(env!("CARGO_PKG_DESCRIPTION"))
        .subcommand_required(true)
        .arg_required_else_help(true);
    with_catalog(root).arg(log)
}

/// Each level gets a flag of its own, since clap's global ones keep only the last level's values.
fn with_catalog(command: Command) -> Command {
    let catalog = Arg::new(CATALOG)
        .long("catalog")
        .value_name("DIR")
        .value_parser(value_parser!(PathBuf))
        .action(ArgAction::Append)
        .help_heading("Global options")
        .help("Add a catalog folder; repeatable");
    command.arg(catalog).mut_subcommands(with_catalog)
}
