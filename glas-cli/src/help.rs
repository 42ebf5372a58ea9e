//! The program's `--help`, which lists the commands in groups.

use std::fmt::Write as _;

use clap::Command;
use glas_core::subcommand::CommandGroup;

const TEMPLATE: &str = "{about-with-newline}\n{usage-heading} {usage}\n\n{before-help}";

const START_HERE: &str = "Start here, in a git checkout:
  glas-harness profiles
  glas-harness launch claude
  glas-harness run -p anthropic \"Fix the failing test\"";

fn heading(group: CommandGroup) -> &'static str {
    match group {
        CommandGroup::Start => "Start an agent",
        CommandGroup::SetUp => "Set up",
        CommandGroup::Review => "Review and take its work",
        CommandGroup::Steer => "Answer or stop a run",
        CommandGroup::History => "Past runs and their evidence",
        CommandGroup::Other => "Serve, maintain and more",
    }
}

/// Gives `root` a help that lists `commands`, which are in the order of their groups.
pub(crate) fn grouped(root: Command, commands: &[(CommandGroup, &Command)]) -> Command {
    let (header, literal) = (*root.get_styles().get_header(), *root.get_styles().get_literal());
    let shown: Vec<_> = commands.iter().filter(|(_, command)| !command.is_hide_set()).collect();
    let width = shown.iter().map(|(_, command)| command.get_name().len()).max().unwrap_or(0);
    let mut list = String::new();
    for (place, (group, command)) in shown.iter().enumerate() {
        if shown.iter().position(|(first, _)| first == group) == Some(place) {
            let _ = write!(list, "\n\n{header}{}:{header:#}", heading(*group));
        }
        let about = command.get_about().map(ToString::to_string).unwrap_or_default();
        let _ = write!(list, "\n  {literal}{:width$}{literal:#}  {about}", command.get_name());
    }
    root.before_help(list.trim_start().to_owned())
        .help_template(format!("{TEMPLATE}{header}Options:{header:#}\n{{options}}{{after-help}}"))
        .after_help(START_HERE)
}
